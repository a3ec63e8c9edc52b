//! The formula of an identifiable effect.
//!
//! Adjustment and the front door come first, since readers know them. Any other formula follows the run of the ID
//! algorithm in `hedge`, by three rules of Tian and Pearl. The variables v₁, v₂, … are in topological order.
//!
//! - For a district S of the whole graph, Q(S) = Π Pr(vᵢ | v₁, …, vᵢ₋₁) over its members.
//! - For an ancestral part A of T, Q(A) = Σ_{T - A} Q(T).
//! - For a district S of A, Q(S) = Π Q(A up to vᵢ) / Q(A up to vᵢ₋₁) over its members.

use super::diagram::Heading;
use super::formula::union;
use super::hedge::{Descents, DistrictDescent, Narrowing};
use super::{CausalDiagram, CausalQuestion, Formula, SearchLimit};
use crate::Error;
use crate::ir::VariableId;

/// The most names in a formula.
const LONGEST_FORMULA: usize = 20_000;
/// The variables and arrows that may be visited in looking for a shorter formula.
const SEARCH_STEPS: usize = 1 << 22;

/// How a formula was found.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Derivation {
    /// No path leads from a cause to an outcome or a condition.
    NoEffect,
    /// By adjusting for these variables.
    Adjustment(Vec<VariableId>),
    /// Through these mediators.
    FrontDoor(Vec<VariableId>),
    /// By the ID algorithm.
    General,
}

/// An effect in terms of the observed variables.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Identified {
    /// What was asked.
    pub question: CausalQuestion,
    /// What it equals.
    pub formula: Formula,
    /// How that was found.
    pub derivation: Derivation,
}

impl Identified {
    /// The variables of the formula that the question does not have. Any of their values gives the same result.
    pub fn free_variables(&self) -> Vec<VariableId> {
        let asked = self.question.variables();
        self.formula.variables().into_iter().filter(|variable| !asked.contains(variable)).collect()
    }
}

fn without(set: &[VariableId], others: &[VariableId]) -> Vec<VariableId> {
    let others = union(others, &[]);
    set.iter().copied().filter(|variable| others.binary_search(variable).is_err()).collect()
}

fn checked(formula: Formula) -> Result<Formula, Error> {
    if formula.length() <= LONGEST_FORMULA { Ok(formula) } else { Err(too_long()) }
}

fn too_long() -> Error {
    Error::too_large(format!("the effect is identifiable, but its formula would have over {LONGEST_FORMULA} names"))
}

impl Descents {
    /// How deeply the ratios of its formula may nest.
    fn depth(&self) -> usize {
        let splits = |round: &&Narrowing| round.district.len() < round.ancestors.len();
        self.descents.iter().map(|descent| descent.rounds.iter().filter(splits).count()).max().unwrap_or(0)
    }
}

impl CausalDiagram {
    /// Formulas for an effect, the best first: up to `most` by adjustment and as many by the front door, or else one by
    /// the ID algorithm. There are none if it is not identifiable.
    pub fn identify(&self, question: &CausalQuestion, most: usize) -> Result<Vec<Identified>, Error> {
        let identified = |formula, derivation| Identified { question: question.clone(), formula, derivation };
        let reduced = self.without_idle_causes(question);
        let CausalQuestion { causes, outcomes, conditions } = &reduced;
        if causes.is_empty() {
            return Ok(vec![identified(Formula::probability(outcomes, conditions), Derivation::NoEffect)]);
        }
        let limit = SearchLimit { sets: most, steps: SEARCH_STEPS };
        let mut formulas = Vec::new();
        for set in self.adjustment_sets(&reduced, limit).sets {
            // The formula names each member three times.
            if 3 * set.len() > LONGEST_FORMULA {
                return Err(too_long());
            }
            let mut formula = Formula::probability(outcomes, &[&causes[..], conditions, &set].concat());
            if !set.is_empty() {
                formula = formula.times(Formula::probability(&set, conditions)).summed(&set);
            }
            formulas.push(identified(formula, Derivation::Adjustment(set)));
        }
        if conditions.is_empty() && formulas.len() < most {
            for set in self.front_door_sets(&reduced, limit).sets {
                let second_step = Formula::probability(outcomes, &union(causes, &set));
                let second_step = second_step.times(Formula::probability(causes, &[])).summed(causes);
                let formula = Formula::probability(&set, causes).times(second_step).summed(&set);
                formulas.push(identified(formula, Derivation::FrontDoor(set)));
            }
        }
        if formulas.is_empty() {
            formulas.extend(self.general_formula(&reduced)?.map(|formula| identified(formula, Derivation::General)));
        }
        Ok(formulas)
    }

    /// Rule 3 of the do-calculus: setting a cause changes nothing if its every path leads through another.
    pub fn without_idle_causes(&self, question: &CausalQuestion) -> CausalQuestion {
        let is_cause = self.mask(&question.causes);
        let ends = [&question.outcomes[..], &question.conditions].concat();
        let matters = self.reach(&ends, Heading::ToParents, &|variable| !is_cause[variable]);
        let mut reduced = question.clone();
        reduced.causes.retain(|&cause| self.dag.children(cause).iter().any(|&child| matters[child]));
        reduced
    }

    fn general_formula(&self, question: &CausalQuestion) -> Result<Option<Formula>, Error> {
        let question = self.exchange_conditions(question);
        let Ok(run) = self.descend(&question) else { return Ok(None) };
        let (diagram, run) = self.pruned(&question, run);
        if run.ancestors.len() > LONGEST_FORMULA {
            return Err(too_long());
        }
        let is_ancestor = diagram.mask(&run.ancestors);
        let mut order = diagram.dag.topological_order();
        order.retain(|&variable| is_ancestor[variable]);

        let mut product = Formula::default();
        let mut summed = Vec::new();
        for descent in &run.descents {
            product = checked(product.times(diagram.follow(descent, &run.districts[descent.start], &order)?))?;
            summed.extend(&descent.target);
        }
        let joint = product.summed(&without(&summed, &question.variables()));
        if question.conditions.is_empty() {
            return Ok(Some(joint));
        }
        let of_conditions = joint.clone().summed(&question.outcomes);
        Ok(Some(joint.over(of_conditions)))
    }

    /// Hides each variable that the formula can do without, so that it is short and needs few columns.
    fn pruned(&self, question: &CausalQuestion, mut run: Descents) -> (Self, Descents) {
        let mut diagram = self.clone();
        let is_ancestor = self.mask(&run.ancestors);
        let mut steps = 0;
        for variable in without(&self.dag.topological_order(), &question.variables()) {
            if !is_ancestor[variable] || steps > SEARCH_STEPS {
                continue;
            }
            steps += self.size * (1 + run.descents.iter().map(|descent| descent.rounds.len()).sum::<usize>());
            diagram.is_hidden[variable] = true;
            match diagram.descend(question) {
                Ok(shorter) if shorter.depth() <= run.depth() => run = shorter,
                _ => diagram.is_hidden[variable] = false,
            }
        }
        (diagram, run)
    }

    /// Pr(the last variable | the earlier ones). Only its district and that district's parents matter.
    fn conditional(&self, order: &[VariableId]) -> Formula {
        let last = order[order.len() - 1];
        let numbers = self.district_numbers(order);
        let mut is_given = vec![false; numbers.len()];
        for variable in (0..numbers.len()).filter(|&variable| numbers[variable] == numbers[last]) {
            is_given[variable] = variable != last;
            self.dag.parents(variable).iter().for_each(|&parent| is_given[parent] = true);
        }
        Formula::probability(&[last], &self.observed_in(&is_given))
    }

    /// Q of a descent's target.
    fn follow(&self, descent: &DistrictDescent, start: &[VariableId], order: &[VariableId]) -> Result<Formula, Error> {
        let is_in_start = self.mask(start);
        let mut formula = Formula::default();
        for position in (0..order.len()).filter(|&position| is_in_start[order[position]]) {
            formula = checked(formula.times(self.conditional(&order[..=position])))?;
        }
        let in_order = |set: &[VariableId]| without(order, &without(order, set));
        let mut current = start;
        for Narrowing { ancestors, district } in &descent.rounds {
            let mut up_to_here = formula.summed(&in_order(&without(current, ancestors)));
            formula = Formula::default();
            for variable in in_order(ancestors).into_iter().rev() {
                let before = up_to_here.clone().summed(&[variable]);
                if district.contains(&variable) {
                    formula = checked(formula.times(up_to_here.over(before.clone())))?;
                }
                up_to_here = before;
            }
            // Q of nothing is 1, though the sum over all of A may not look it.
            if district.contains(&in_order(ancestors)[0]) {
                formula = formula.times(up_to_here);
            }
            current = district;
        }
        Ok(formula)
    }
}
