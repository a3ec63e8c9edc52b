//! Whether an effect is identifiable: the ID and IDC algorithms (Tian and Pearl, 2002; Shpitser and Pearl, 2006).
//!
//! Write Q(S) for the distribution of S when all else is set. Let D be the outcomes and their ancestors, once the causes
//! are taken out. Then Pr(y | do(x)) = Σ_{D - Y} Π Q(C), over the districts C of D. The data give Q of each district of
//! the whole graph, and Q(T) gives Q of any ancestral part of T and of any district of T. So those two steps narrow T
//! down to C. If they stall, T and C are a *hedge*, and two models agree on the data but not on the effect.

use super::diagram::{Heading, NO_DISTRICT};
use super::{CausalDiagram, CausalQuestion, SearchLimit};
use crate::graph::Graph;
use crate::ir::VariableId;
use crate::wording::Quoted;

/// How many hidden variables a witness tries as the one to measure.
const MOST_REMEDIES_TRIED: usize = 32;

/// Whether the graph and any positive joint of the observed variables fix an effect.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verdict {
    /// They do.
    Identifiable,
    /// They do not.
    Confounded(Witness),
    /// It depends on a clique that has this hidden variable, and a clique does not say what causes what.
    Undecided(VariableId),
}

/// A hedge, and what a person can check and act on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Witness {
    /// Observed variables that hidden causes connect. Some are causes, and all lead to the `affected`.
    pub hedge: Vec<VariableId>,
    /// Those of them that the outcomes depend on once the causes are set. Hidden causes connect these by themselves.
    pub affected: Vec<VariableId>,
    /// From a cause to one of the `affected`, by arrows out of hidden variables.
    pub confounding_path: Vec<VariableId>,
    /// From that cause through the hedge, and on to an outcome or a condition.
    pub causal_path: Vec<VariableId>,
    /// Hidden variables, any one of which would make the effect identifiable if it were observed.
    pub remedies: Vec<VariableId>,
}

/// One round of narrowing: from Q(T) to Q of the ancestors of C in T, and on to Q of C's district among those.
pub(super) struct Narrowing {
    pub ancestors: Vec<VariableId>,
    pub district: Vec<VariableId>,
}

/// How Q(C) comes from the data.
pub(super) struct DistrictDescent {
    pub target: Vec<VariableId>,
    /// The district of the whole graph that holds the target, as its position among [`Descents::districts`].
    pub start: usize,
    pub rounds: Vec<Narrowing>,
}

/// The run of the ID algorithm on an effect without conditions.
pub(super) struct Descents {
    /// The observed ancestors of the outcomes, and their districts.
    pub ancestors: Vec<VariableId>,
    pub districts: Vec<Vec<VariableId>>,
    pub descents: Vec<DistrictDescent>,
}

/// Where narrowing stalled.
pub(super) struct Stall {
    hedge: Vec<VariableId>,
    target: Vec<VariableId>,
}

impl CausalDiagram {
    /// IDC: makes a cause of each condition that rule 2 of the do-calculus allows. The effect is then identifiable just
    /// if that on the outcomes and the remaining conditions together is.
    pub(super) fn exchange_conditions(&self, question: &CausalQuestion) -> CausalQuestion {
        let mut question = question.clone();
        while let Some(position) = (0..question.conditions.len()).find(|&at| self.may_exchange(&question, at)) {
            question.causes.push(question.conditions.remove(position));
        }
        question
    }

    /// Whether a condition is separated from the outcomes, without the arrows into the causes and out of it.
    fn may_exchange(&self, question: &CausalQuestion, position: usize) -> bool {
        let mut others = [&question.conditions[..], &question.causes].concat();
        let condition = others.remove(position);
        let is_cause = self.mask(&question.causes);
        let mut graph = Graph::new(vec![false; is_cause.len()]);
        let arrows = self.dag.arrows().filter(|&(parent, child)| parent != condition && !is_cause[child]);
        arrows.for_each(|(parent, child)| graph.add_arrow(parent, child));
        graph.open_path(&[condition], &question.outcomes, &others).is_none()
    }

    /// Runs ID for the outcomes and the conditions together.
    pub(super) fn descend(&self, question: &CausalQuestion) -> Result<Descents, Stall> {
        let outcomes = [&question.outcomes[..], &question.conditions].concat();
        let ancestors = self.ancestors_without(&outcomes, &[]);
        let districts = self.districts(&ancestors);
        let numbers = self.district_numbers(&ancestors);
        let mut descents = Vec::new();
        for target in self.districts(&self.ancestors_without(&outcomes, &question.causes)) {
            let start = numbers[target[0]];
            let rounds = self.narrow(&districts[start], &target)?;
            descents.push(DistrictDescent { target, start, rounds });
        }
        Ok(Descents { ancestors, districts, descents })
    }

    fn narrow(&self, start: &[VariableId], target: &[VariableId]) -> Result<Vec<Narrowing>, Stall> {
        let mut rounds: Vec<Narrowing> = Vec::new();
        loop {
            let current = rounds.last().map_or(start, |round| &round.district);
            if current.len() == target.len() {
                return Ok(rounds);
            }
            let ancestors = self.ancestors_within(target, current);
            if ancestors.len() == current.len() {
                return Err(Stall { hedge: ancestors, target: target.to_vec() });
            }
            rounds.push(Narrowing { district: self.district_of(target[0], &ancestors), ancestors });
        }
    }

    /// Whether there is no hedge. Merging variables of one role, or adding links, never removes one.
    pub fn is_identifiable(&self, question: &CausalQuestion) -> bool {
        self.descend(&self.exchange_conditions(question)).is_ok()
    }

    /// The same, with a witness.
    pub fn verdict(&self, question: &CausalQuestion) -> Verdict {
        let exchanged = self.exchange_conditions(question);
        let Err(stall) = self.descend(&exchanged) else { return Verdict::Identifiable };
        let numbers = self.district_numbers(&stall.hedge);
        let confounders: Vec<_> =
            (0..numbers.len()).filter(|&v| numbers[v] != NO_DISTRICT && self.is_hidden[v]).collect();
        if let Some(hidden) = self.hidden_in_clique(question) {
            // A stand-in hides which variables a clique leaves independent, and adjustment reads those.
            if !self.adjustment_sets(&self.without_idle_causes(question), SearchLimit::FIRST_SET).sets.is_empty() {
                return Verdict::Identifiable;
            } else if !question.conditions.is_empty() || confounders.iter().any(|&other| self.is_stand_in(other)) {
                return Verdict::Undecided(hidden);
            }
        }
        let mut witness = self.witness(&exchanged, stall, &numbers);
        let mut diagram = self.clone();
        for &confounder in confounders.iter().take(MOST_REMEDIES_TRIED) {
            diagram.is_hidden[confounder] = false;
            witness.remedies.extend(diagram.is_identifiable(question).then_some(confounder));
            diagram.is_hidden[confounder] = true;
        }
        Verdict::Confounded(witness)
    }

    /// A hidden variable in a clique, among the ancestors of a question.
    fn hidden_in_clique(&self, question: &CausalQuestion) -> Option<VariableId> {
        let is_ancestor = self.reach(&question.variables(), Heading::ToParents, &|_| true);
        (0..self.mixed.variables()).find(|&v| is_ancestor[v] && self.is_hidden[v] && self.mixed.is_in_clique(v))
    }

    fn witness(&self, question: &CausalQuestion, Stall { hedge, target }: Stall, numbers: &[usize]) -> Witness {
        let is_cause = self.mask(&question.causes);
        let is_target = self.mask(&target);
        let causes: Vec<_> = hedge.iter().copied().filter(|&variable| is_cause[variable]).collect();
        let links =
            |variable| self.confounding_links(variable).filter(|&other| numbers[other] != NO_DISTRICT).collect();
        let confounding_path = self.shortest_path(&causes, &links, &|variable| is_target[variable]);
        let confounding_path = confounding_path.expect("a hedge is one district, and has a cause");

        let is_in_hedge = |variable: VariableId| numbers[variable] != NO_DISTRICT || self.is_hidden[variable];
        let causal_path = self.directed_path(&confounding_path[..1], &target, &is_in_hedge);
        let mut causal_path = causal_path.expect("all of a hedge leads to its target");
        let outcomes = [&question.outcomes[..], &question.conditions].concat();
        let last = causal_path.split_off(causal_path.len() - 1);
        let onwards = self.directed_path(&last, &outcomes, &|variable| !is_cause[variable]);
        causal_path.extend(onwards.expect("a target leads to the outcomes"));
        Witness { hedge, affected: target, confounding_path, causal_path, remedies: Vec::new() }
    }

    /// A path as `x <- u -> y`. With `is_causal` every arrow points forwards, and otherwise out of a hidden variable.
    fn path_text(&self, path: &[VariableId], is_causal: bool, name: &dyn Fn(VariableId) -> String) -> String {
        let mut text = name(path[0]);
        for pair in path.windows(2) {
            let is_forwards = is_causal || self.is_hidden[pair[0]] && self.dag.parents(pair[1]).contains(&pair[0]);
            text += if is_forwards { " -> " } else { " <- " };
            text += &name(pair[1]);
        }
        text
    }
}

impl Witness {
    /// Why the effect is not identifiable, as a clause.
    pub fn reason(&self, diagram: &CausalDiagram, name: &dyn Fn(VariableId) -> String) -> String {
        let causal = diagram.path_text(&self.causal_path, true, name);
        let confounding = diagram.path_text(&self.confounding_path, false, name);
        let [hedge, affected] = [&self.hedge, &self.affected].map(|set| {
            const SHOWN: usize = 12;
            let names: Vec<_> = set.iter().take(SHOWN).map(|&variable| name(variable)).collect();
            names.join(", ") + if set.len() > SHOWN { ", …" } else { "" }
        });
        format!(
            "no data can tell the causal path {causal} from the hidden one {confounding} (the hedge is {{{hedge}}} \
             over {{{affected}}})"
        )
    }

    /// What would help, as a clause.
    pub fn advice(&self, diagram: &CausalDiagram, name: &dyn Fn(VariableId) -> String) -> String {
        let names = |set: &[VariableId]| set.iter().map(|&variable| name(variable)).collect::<Vec<_>>();
        let mut hidden = self.confounding_path.clone();
        hidden.retain(|&variable| diagram.is_hidden(variable));
        let measure = match self.remedies.len() {
            0 => format!("more than one hidden variable, such as {}", Quoted(names(&hidden))),
            1 => Quoted(names(&self.remedies)).to_string(),
            _ => format!("one of {}", Quoted(names(&self.remedies))),
        };
        format!("measure {measure}, or set `{}` in an experiment", name(self.causal_path[0]))
    }
}
