//! Groups the real variables that arrows join, and chooses the state of each group's Kalman filter.

use super::planner::{Applied, Planner, since, unserved};
use super::{Component, Term};
use crate::Error;
use crate::ir::{Family, VariableId};

/// What a [`Component`] is at every step.
pub(super) struct RealGroup {
    /// Its real variables and counts, or the discrete child of a softmax.
    variables: Vec<VariableId>,
    state: Vec<usize>,
    forgotten: usize,
    leaves: Vec<VariableId>,
}

/// How far back each variable is read.
#[derive(Clone, Copy, Default)]
struct Reach {
    /// By anything, if it is a parent.
    lag: Option<usize>,
    /// By a leaf.
    lag_of_leaves: usize,
}

impl Planner<'_> {
    fn child_of(&self, applied: &Applied) -> Option<VariableId> {
        let factor = &self.model.factors[applied.factor];
        factor.child().filter(|_| !self.model.family_of(factor).is_tabular())
    }

    /// The real parents of a density.
    fn parents_of<'a>(&self, applied: &'a Applied) -> &'a [usize] {
        match self.model.family_of(&self.model.factors[applied.factor]) {
            Family::Softmax => &applied.reals,
            _ => &applied.reals[..applied.reals.len() - 1],
        }
    }
}

impl RealGroup {
    /// `applied` has the factors of every step.
    pub fn of_all<'a>(planner: &Planner<'_>, applied: impl Iterator<Item = &'a Applied>) -> Vec<Self> {
        let count = planner.model.variables.len();
        let mut arrows = Vec::new();
        // Each member is labelled by the least variable of its group.
        let is_real = |id: usize| !planner.variable_of(id).is_discrete() && !planner.variable_of(id).given;
        let mut labels: Vec<_> = (0..count).map(|id| is_real(id).then_some(id)).collect();
        for applied in applied {
            let Some(child) = planner.child_of(applied) else { continue };
            labels[child].get_or_insert(child);
            for &parent in planner.parents_of(applied).iter().filter(|&&node| is_real(node)) {
                arrows.push((parent, child));
                let joined = [labels[parent % count], labels[child]];
                labels
                    .iter_mut()
                    .filter(|label| joined.contains(label))
                    .for_each(|label| *label = joined[0].min(joined[1]));
            }
        }

        let mut reaches = vec![Reach::default(); count];
        for &(parent, _) in &arrows {
            reaches[parent % count].lag = reaches[parent % count].lag.max(Some(parent / count));
        }
        for &(parent, child) in &arrows {
            if reaches[child].lag.is_none() {
                let reach = &mut reaches[parent % count];
                reach.lag_of_leaves = reach.lag_of_leaves.max(parent / count);
            }
        }
        let members = |label: usize| (0..count).filter(|&id| labels[id] == Some(label)).collect::<Vec<_>>();
        (0..count).filter(|&id| labels[id] == Some(id)).map(|label| Self::of(members(label), &reaches)).collect()
    }

    /// The state has each parent at this step, and as far back as a leaf reads it now or anything reads it later.
    fn of(variables: Vec<VariableId>, reaches: &[Reach]) -> Self {
        let node = |id: VariableId, lag: usize| lag * reaches.len() + id;
        let (mut state, mut remembered, mut leaves) = (Vec::new(), Vec::new(), Vec::new());
        for &id in &variables {
            let Reach { lag: Some(reach), lag_of_leaves } = reaches[id] else {
                leaves.push(id);
                continue;
            };
            if lag_of_leaves == reach {
                state.push(node(id, reach));
            }
            remembered.extend((0..reach).rev().map(|lag| node(id, lag)));
        }
        let forgotten = state.len();
        state.append(&mut remembered);
        Self { variables, state, forgotten, leaves }
    }

    /// Its densities at one step, parents first.
    fn densities<'a>(&self, planner: &Planner<'_>, applied: &'a [Applied]) -> Vec<&'a Applied> {
        let is_own =
            |applied: &&Applied| planner.child_of(applied).is_some_and(|child| self.variables.contains(&child));
        let mut waiting: Vec<_> = applied.iter().filter(is_own).collect();
        let mut ordered = Vec::new();
        while !waiting.is_empty() {
            let is_pending = |&parent: &usize| waiting.iter().any(|other| planner.child_of(other) == Some(parent));
            let is_ready = |applied: &&Applied| !planner.parents_of(applied).iter().any(is_pending);
            // A model that has a cycle is refused before it is asked anything.
            ordered.push(waiting.remove(waiting.iter().position(is_ready).unwrap_or(0)));
        }
        ordered
    }

    /// Adds its component of one step, but for the tables. Gives the switches.
    pub fn add_component(
        &self,
        planner: &mut Planner<'_>,
        step: usize,
        applied: &[Applied],
    ) -> Result<Vec<usize>, Error> {
        let model = planner.model;
        let densities = self.densities(planner, applied);
        for &id in self.variables.iter().filter(|&&id| !model.variables[id].is_discrete()) {
            let laws = densities.iter().filter(|applied| planner.child_of(applied) == Some(id)).count();
            if laws != usize::from(step >= model.variables[id].given_first) {
                return Err(Error::unsupported(format!("`{}` needs one distribution at each step", model.name_of(id))));
            }
        }
        let mut switches = Vec::new();
        for &node in densities.iter().flat_map(|applied| &applied.discrete) {
            if !planner.variable_of(node).given && !switches.contains(&node) {
                switches.push(node);
            }
        }

        let is_single = self.variables.len() == 1 && densities.len() == 1;
        let first_term = planner.draft.terms.len();
        let mut is_constant = self.variables.iter().all(|&id| step >= model.variables[id].given_first);
        for applied in densities {
            let factor = &model.factors[applied.factor];
            let slot = planner.draft.slots[factor.slot];
            if !is_single && !matches!(slot.family, Family::Normal | Family::DiagonalNormal) {
                return Err(unserved(model, factor));
            }
            is_constant &= !slot.is_computed && !factor.scope.iter().any(|&id| model.variables[id].given);
            let term = Term {
                slot: factor.slot,
                child: factor.scope[factor.scope.len() - 1],
                nodes: planner.draft.add_nodes(&applied.discrete),
                parents: {
                    let parents = planner.parents_of(applied);
                    planner.draft.add_nodes(parents)
                },
                is_aligned: applied.discrete == switches,
            };
            planner.draft.terms.push(term);
        }
        let draft = &mut planner.draft;
        let component = Component {
            terms: since(&draft.terms, first_term),
            state: draft.add_nodes(&self.state),
            forgotten: self.forgotten,
            leaves: draft.add_nodes(&self.leaves),
            is_single,
            is_constant,
            ..Component::BLANK
        };
        draft.components.push(component);
        Ok(switches)
    }
}
