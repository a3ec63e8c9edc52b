//! What a graph says about effects.

use std::fmt;

use gpm_core::causal::{CausalDiagram, CausalQuestion, FoundSets, SearchLimit, Verdict, Witness};
use gpm_core::ir::VariableId;
use gpm_core::plates::Refutation;
use gpm_core::{Obstacle, Text};

use super::estimand::{Estimand, Hedge};
use crate::Error;
use crate::answers::check_distinct;
use crate::structure::{Graph, Structure};

/// Where a list of sets is refused.
const LONGEST_LIST: SearchLimit = SearchLimit { sets: 100_000, steps: 1 << 27 };

/// A [`Graph`] whose arrows are read as causes, with some variables hidden. [`Graph::hiding`] makes one.
///
/// Each method takes a set of causes and a set of outcomes. It fails if a name is unknown, hidden or repeated, if a set is
/// empty, or if a cause is in a clique. Sets come in the order of declaration, and lists of sets with the smallest first.
///
/// ```
/// let arrows = [("gene", "smoking"), ("gene", "cancer"), ("smoking", "tar"), ("tar", "cancer")];
/// let graph = gpm::Graph::directed(&["gene", "smoking", "tar", "cancer"], &arrows)?.hiding(["gene"])?;
/// assert!(graph.adjustment_sets(&["smoking"], &["cancer"])?.is_empty());
/// assert_eq!(graph.front_door_sets(&["smoking"], &["cancer"])?, [["tar"]]);
/// # Ok::<(), gpm::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "ADMG", alias = "latent_projection", alias = "CausalInference")]
pub struct CausalGraph {
    pub(super) graph: Graph,
    pub(super) diagram: CausalDiagram,
}

fn unsupported(Refutation { message, help }: Refutation) -> Error {
    Error::unsupported(format!("{message}; {help}"))
}

pub(super) fn texts<V: AsRef<str>>(names: &[V]) -> Vec<&str> {
    names.iter().map(AsRef::as_ref).collect()
}

impl Graph {
    /// Reads the arrows as causes, with every variable observed. Fails if the model has plates: unroll it first.
    pub fn causal(&self) -> Result<CausalGraph, Error> {
        self.check_unrolled("an effect")?;
        // In data, a decision was made from what it saw, and that can confound its effect.
        let graph =
            self.informed.as_ref().map_or_else(|| self.clone(), |model| Structure::of(model.clone()).graph().clone());
        Ok(CausalGraph { diagram: CausalDiagram::new(&graph.core, &[]), graph })
    }

    /// The same, with these variables never observed. In an unrolled model, `"u"` names every element of `u`.
    ///
    /// # Errors
    /// If the model has plates, or a variable is unknown or is a given.
    #[doc(alias = "latent", alias = "unobserved")]
    pub fn hiding(&self, variables: impl IntoIterator<Item: AsRef<str>>) -> Result<CausalGraph, Error> {
        let mut graph = self.causal()?;
        for variable in variables {
            graph = graph.hiding(variable.as_ref())?;
        }
        Ok(graph)
    }
}

impl CausalGraph {
    fn hiding(self, name: &str) -> Result<Self, Error> {
        let schema = &self.graph.schema;
        let hidden = match schema.find(name) {
            Ok(variable) => vec![variable],
            Err(unknown) => {
                let array_of = |variable| schema.model.name_of(variable).rsplit_once('[').map(|(array, _)| array);
                let elements: Vec<_> = (0..schema.variables()).filter(|&v| array_of(v) == Some(name)).collect();
                Some(elements).filter(|elements| !elements.is_empty()).ok_or(unknown)?
            }
        };
        if let Some(&given) = hidden.iter().find(|&&variable| self.graph.core.is_given(variable)) {
            return Err(Error::wrong_variable(format!("`{}` is given, so it cannot be hidden", self.name(given))));
        }
        Ok(Self { diagram: self.diagram.hiding(&hidden), ..self })
    }

    pub(super) fn name(&self, variable: VariableId) -> String {
        self.graph.schema.model.name_of(variable).to_owned()
    }

    pub(super) fn names(&self, variables: &[VariableId]) -> Vec<String> {
        variables.iter().map(|&variable| self.name(variable)).collect()
    }

    fn find_all(&self, names: &[&str]) -> Result<Vec<VariableId>, Error> {
        names.iter().map(|name| self.graph.schema.find(name)).collect()
    }

    pub(super) fn question(&self, causes: &[&str], outcomes: &[&str], given: &[&str]) -> Result<CausalQuestion, Error> {
        let question = CausalQuestion {
            causes: self.find_all(causes)?,
            outcomes: self.find_all(outcomes)?,
            conditions: self.find_all(given)?,
        };
        if causes.is_empty() || outcomes.is_empty() {
            return Err(Error::missing("an effect needs at least one cause and one outcome"));
        }
        check_distinct(causes.iter().chain(outcomes).chain(given).copied())?;
        if let Some(hidden) = question.variables().into_iter().find(|&variable| self.diagram.is_hidden(variable)) {
            let name = self.name(hidden);
            return Err(Error::wrong_variable(format!(
                "`{name}` is hidden, and an effect is among observed variables"
            )));
        }
        if let Some(&given) = question.outcomes.iter().find(|&&outcome| self.graph.core.is_given(outcome)) {
            let name = self.name(given);
            return Err(Error::wrong_variable(format!("`{name}` is given, so the model does not say what affects it")));
        }
        match question.causes.iter().find(|&&cause| self.diagram.is_joined(cause)) {
            Some(&cause) => Err(unsupported(Refutation::cause_in_clique(&self.name(cause)))),
            None => Ok(question),
        }
    }

    /// The hidden variables.
    pub fn hidden(&self) -> Vec<&str> {
        self.graph.names((0..self.graph.core.variables()).filter(|&variable| self.diagram.is_hidden(variable)))
    }

    fn listed(&self, mut found: FoundSets, what: &str, advice: &str) -> Result<Vec<Vec<&str>>, Error> {
        if found.is_cut_short {
            let count = found.sets.len();
            return Err(Error::too_large(format!(
                "this effect has too many minimal {what} to list, and the search stopped after {count}; {advice}"
            )));
        }
        found.sets.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        Ok(found.sets.into_iter().map(|set| self.graph.names(set)).collect())
    }

    /// Every minimal set Z of observed variables with Pr(y | do(x)) = Σ Pr(y | x, z) Pr(z). One empty set means that no
    /// adjustment is needed, and no sets that none works.
    ///
    /// # Errors
    /// [`Error::TooLarge`] if there are over 100,000, or listing them would take over 2²⁷ steps.
    #[doc(alias = "backdoor", alias = "back_door", alias = "confounders")]
    pub fn adjustment_sets<V: AsRef<str>>(&self, causes: &[V], outcomes: &[V]) -> Result<Vec<Vec<&str>>, Error> {
        let question = self.question(&texts(causes), &texts(outcomes), &[])?;
        let found = self.diagram.adjustment_sets(&question, LONGEST_LIST);
        self.listed(found, "adjustment sets", "`adjustment_set` finds one")
    }

    /// The minimal adjustment set that is nearest to the outcomes, if there is any. Takes time linear in the graph.
    pub fn adjustment_set<V: AsRef<str>>(&self, causes: &[V], outcomes: &[V]) -> Result<Option<Vec<&str>>, Error> {
        let question = self.question(&texts(causes), &texts(outcomes), &[])?;
        let mut found = self.diagram.adjustment_sets(&question, SearchLimit::FIRST_SET);
        Ok(found.sets.pop().map(|set| self.graph.names(set)))
    }

    /// Whether adjusting for a set gives the effect. The criterion is the complete one, so unlike the back-door rule it
    /// allows a descendant of a cause that does no harm.
    pub fn is_adjustment_set<V: AsRef<str>>(&self, causes: &[V], outcomes: &[V], set: &[V]) -> Result<bool, Error> {
        let mut question = self.question(&texts(causes), &texts(outcomes), &texts(set))?;
        let set = std::mem::take(&mut question.conditions);
        Ok(self.diagram.is_adjustment_set(&question, &set))
    }

    /// Every minimal set of observed variables that meets Pearl's front-door criterion. There is none if no path leads
    /// from a cause to an outcome. Fails as [`adjustment_sets`](Self::adjustment_sets) does.
    #[doc(alias = "frontdoor", alias = "mediators")]
    pub fn front_door_sets<V: AsRef<str>>(&self, causes: &[V], outcomes: &[V]) -> Result<Vec<Vec<&str>>, Error> {
        let question = self.question(&texts(causes), &texts(outcomes), &[])?;
        self.listed(self.diagram.front_door_sets(&question, LONGEST_LIST), "front-door sets", "`identify` finds one")
    }

    /// Whether enough rows of the observed variables would fix Pr(outcomes | do(causes)).
    pub fn is_identifiable<V: AsRef<str>>(&self, causes: &[V], outcomes: &[V]) -> Result<bool, Error> {
        Ok(self.hedge(causes, outcomes)?.is_none())
    }

    /// The reason why they would not, or `None` if they would.
    #[doc(alias = "witness")]
    pub fn hedge<V: AsRef<str>>(&self, causes: &[V], outcomes: &[V]) -> Result<Option<Hedge>, Error> {
        let question = self.question(&texts(causes), &texts(outcomes), &[])?;
        Ok(self.witness(&question)?.map(|witness| Hedge::of(self, &question, &witness)))
    }

    fn witness(&self, question: &CausalQuestion) -> Result<Option<Witness>, Error> {
        match self.diagram.verdict(question) {
            Verdict::Identifiable => Ok(None),
            Verdict::Confounded(witness) => Ok(Some(witness)),
            Verdict::Undecided(hidden) => Err(unsupported(Refutation::hidden_in_clique(&self.name(hidden)))),
        }
    }

    /// Refuses an effect that is not identifiable, with the witness and a `note` after it.
    pub(super) fn check_identifiable(&self, question: &CausalQuestion, note: &str) -> Result<(), Error> {
        let Some(witness) = self.witness(question)? else { return Ok(()) };
        let variables = self.names(&witness.confounding_path).into_iter().map(Text::from).collect();
        Err(Error::not_identifiable(
            Obstacle::Confounding,
            variables,
            Hedge::of(self, question, &witness).to_string() + note,
        ))
    }

    /// The formula for Pr(outcomes | do(causes)) in terms of the observed variables.
    ///
    /// # Errors
    /// [`Error::NotIdentifiable`] if there is none, and [`Error::TooLarge`] if it would have over 20,000 names.
    #[doc(alias = "do_calculus", alias = "ID", alias = "identify_effect")]
    pub fn identify<V: AsRef<str>>(&self, causes: &[V], outcomes: &[V]) -> Result<Estimand, Error> {
        self.identify_given(causes, outcomes, &[])
    }

    /// The same for Pr(outcomes | do(causes), given), where `given` is seen after the causes have been set.
    #[doc(alias = "IDC")]
    pub fn identify_given<V: AsRef<str>>(&self, causes: &[V], outcomes: &[V], given: &[V]) -> Result<Estimand, Error> {
        self.estimand(&self.question(&texts(causes), &texts(outcomes), &texts(given))?)
    }

    fn estimand(&self, question: &CausalQuestion) -> Result<Estimand, Error> {
        self.check_identifiable(question, "")?;
        let formulas = self.diagram.identify(question, 1)?;
        Ok(Estimand::of(self, formulas.first().expect("an identifiable effect has a formula")))
    }
}

impl fmt::Debug for CausalGraph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CausalGraph({}; hidden: {})", self.graph, self.hidden().join(", "))
    }
}
