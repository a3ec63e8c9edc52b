//! Which update each variable gets.

use gpm_core::InputKind;
use gpm_core::ir::{Family, VariableId};

use super::blocks::Part;
use super::collapsed::Collapsed;
use crate::Error;
use crate::infer::exact::union_find::find;
use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::hierarchy::conjugate::ConjugateModel;
use crate::infer::hierarchy::conjugate::expectations::Layout;
use crate::infer::hierarchy::conjugate::pieces::{Piece, is_normal};
use crate::infer::hierarchy::evaluation::reads;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::hierarchy::point::{Point, Pointwise};
use crate::infer::query::Query;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// It has no live element.
    Nothing,
    /// A row that is integrated out, or a state under such rows.
    Collapsed,
    Block,
    /// A normal that the exact engines draw, since some `cov` is singular.
    Singular,
    /// Each element from its blanket.
    Single,
}

pub struct Updates {
    pub of_variables: Vec<Update>,
    pub collapsed: Vec<Collapsed>,
}

/// Whether a cohort's family is conjugate to the hidden real at a position.
fn is_conjugate(query: &Query<'_>, cohort: &Cohort, position: usize) -> bool {
    let variable = cohort.operands[position].variable;
    let prior = query.model.variables[variable].prior;
    let is_in_row = query.model.factors[cohort.factor].row.contains(&position);
    if reads(query, cohort.factor).positions.contains(&position) {
        return false;
    }
    match query.model.slot_of(cohort.factor).layout.family {
        Family::Normal | Family::DiagonalNormal | Family::Flat if is_in_row => is_normal(query, variable),
        Family::Normal | Family::DiagonalNormal => matches!(prior, Some(Family::Gamma | Family::Wishart)),
        Family::Table => matches!(prior, Some(Family::Beta | Family::Dirichlet)),
        family if family.is_prior() && is_in_row => prior.is_some(),
        Family::Poisson | Family::Gamma if !is_in_row => prior == Some(Family::Gamma),
        _ => false,
    }
}

/// Whether an error says that blocks cannot serve, and not that the model or the evidence is at fault.
pub fn is_out_of_reach(error: &Error) -> bool {
    matches!(
        error,
        Error::Intractable { .. } | Error::TooLarge { .. } | Error::InvalidInput { kind: InputKind::Unsupported, .. }
    )
}

fn is_row(query: &Query<'_>, variable: VariableId) -> bool {
    matches!(query.model.variables[variable].prior, Some(Family::Beta | Family::Dirichlet))
}

/// Whether a cohort is the prior of some hidden rows.
fn is_prior_of_rows(query: &Query<'_>, cohort: &Cohort) -> bool {
    let last = cohort.operands.len() - 1;
    query.child(cohort.factor).is_some_and(|child| is_row(query, child)) && cohort.hidden_reals(query).contains(&last)
}

impl Updates {
    /// `point` has a value for every element, at which the blocks are tried.
    pub fn choose(hierarchy: &Hierarchy<'_>, point: &Point, has_blocks: bool) -> Result<Self, Error> {
        let query = hierarchy.query;
        let mut updates = Self { of_variables: vec![Update::Nothing; query.columns.len()], collapsed: Vec::new() };
        hierarchy.live.iter().for_each(|&(variable, _)| updates.of_variables[variable] = Update::Block);
        for cohort in hierarchy.live_cohorts() {
            let reals = cohort.hidden_reals(query).into_iter().filter(|&at| !is_conjugate(query, cohort, at));
            let nested = cohort.switches(query).into_iter().filter(|&at| !cohort.operands[at].shifts.is_empty());
            updates.hold(reals.chain(nested).map(|position| cohort.operands[position].variable));
        }
        updates.find_singular(hierarchy, point)?;
        updates.collapse(hierarchy, has_blocks)?;
        if !has_blocks {
            updates.hold((0..query.columns.len()).filter(|&at| query.model.variables[at].prior.is_none()));
        }
        loop {
            updates.hold_switches_of_held_priors(hierarchy);
            let Some(culprits) = updates.beyond_blocks(hierarchy, point) else { return Ok(updates) };
            updates.hold(culprits.into_iter());
        }
    }

    /// A block takes a held value as a plain float, which is not enough to choose among its priors near an
    /// [edge](crate::infer::hierarchy::edges).
    fn hold_switches_of_held_priors(&mut self, hierarchy: &Hierarchy<'_>) {
        let query = hierarchy.query;
        for cohort in hierarchy.live_cohorts() {
            let is_prior = query.model.slot_of(cohort.factor).layout.family.is_prior();
            if is_prior && self.of_variables[cohort.last().variable] == Update::Single {
                self.hold(cohort.switches(query).into_iter().map(|position| cohort.operands[position].variable));
            }
        }
    }

    /// Takes some variables out of the blocks.
    fn hold(&mut self, variables: impl Iterator<Item = VariableId>) {
        for variable in variables {
            if self.of_variables[variable] == Update::Block {
                self.of_variables[variable] = Update::Single;
            }
        }
    }

    /// Under a singular `cov`, no element can move alone.
    fn find_singular(&mut self, hierarchy: &Hierarchy<'_>, point: &Point) -> Result<(), Error> {
        let query = hierarchy.query;
        let mut is_any_singular = false;
        for cohort in hierarchy.live_cohorts().filter(|cohort| !cohort.hidden_reals(query).is_empty()) {
            let Some(instance) = Pointwise::new(query, cohort.factor).first_singular(cohort, point) else { continue };
            let is_drawn_exactly = |&at: &VariableId| self.of_variables[at] == Update::Block && is_normal(query, at);
            if let Some(stuck) = cohort.hidden_variables().find(|variable| !is_drawn_exactly(variable)) {
                let (instance, name) = (cohort.describe(query, instance), query.model.ir().name_of(stuck));
                return Err(Error::unreliable(format!(
                    "{instance} has a singular `cov`, which would keep a chain from moving `{name}`; give it a small \
                     variance, or write its mean in the place of its child"
                )));
            }
            is_any_singular = true;
        }
        for (variable, update) in self.of_variables.iter_mut().enumerate() {
            if is_any_singular && *update == Update::Block && is_normal(query, variable) {
                *update = Update::Singular;
            }
        }
        Ok(())
    }

    /// Collapses each connected set of states and rows that only tables join. A chain of states is better drawn as a block.
    fn collapse(&mut self, hierarchy: &Hierarchy<'_>, has_blocks: bool) -> Result<(), Error> {
        let query = hierarchy.query;
        let is_link = |cohort: &&Cohort| !is_prior_of_rows(query, cohort) || !cohort.switches(query).is_empty();
        let links: Vec<_> = hierarchy.live_cohorts().filter(is_link).collect();
        let mut parents: Vec<_> = (0..query.columns.len()).collect();
        for cohort in &links {
            for (first, second) in cohort.hidden_variables().zip(cohort.hidden_variables().skip(1)) {
                let root = find(&mut parents, first);
                parents[root] = find(&mut parents, second);
            }
        }
        let roots: Vec<_> = (0..parents.len()).map(|variable| find(&mut parents, variable)).collect();

        let is_chain = |cohort: &Cohort| {
            let variables: Vec<_> = cohort.switches(query).iter().map(|&at| cohort.operands[at].variable).collect();
            (0..variables.len()).any(|at| variables[..at].contains(&variables[at]))
        };
        for root in (0..roots.len()).filter(|&variable| roots[variable] == variable) {
            let variables: Vec<_> = (0..roots.len()).filter(|&variable| roots[variable] == root).collect();
            let is_own = |cohort: &&Cohort| cohort.hidden_variables().any(|variable| roots[variable] == root);
            let cohorts: Vec<_> = links.iter().copied().filter(is_own).collect();
            let fits = variables.iter().all(|&variable| self.of_variables[variable] == Update::Block)
                && variables.iter().all(|&variable| is_row(query, variable) || query.is_discrete(variable))
                && variables.iter().any(|&variable| is_row(query, variable))
                && variables.iter().any(|&variable| query.is_discrete(variable))
                && !(has_blocks && cohorts.iter().any(|cohort| is_chain(cohort)));
            match if fits { Collapsed::new(hierarchy, &variables, &cohorts) } else { Ok(None) } {
                Ok(Some(collapsed)) => {
                    variables.iter().for_each(|&variable| self.of_variables[variable] = Update::Collapsed);
                    self.collapsed.push(collapsed);
                }
                Err(error) if !is_out_of_reach(&error) => return Err(error),
                _ => {}
            }
        }
        Ok(())
    }

    /// Tries the blocks. If they are out of reach, it gives some variables to take out of them.
    fn beyond_blocks(&self, hierarchy: &Hierarchy<'_>, point: &Point) -> Option<Vec<VariableId>> {
        let part = Part::new(hierarchy, &self.of_variables);
        let in_blocks = || (0..self.of_variables.len()).filter(|&at| self.of_variables[at] == Update::Block);
        let suspects = part.given(&part.evidence(point), |query| {
            let held = part.at(query, point);
            match ConjugateModel::for_draws(&held) {
                Ok(model) if model.states.is_cheap_to_draw() => None,
                Err(error) if !is_out_of_reach(&error) => None,
                _ => Some(suspects(&held)),
            }
        })?;
        let culprits = suspects.into_iter().find(|variables| !variables.is_empty());
        culprits.or_else(|| Some(in_blocks().collect())).filter(|variables| !variables.is_empty())
    }
}

/// Sets of variables that may be what puts the blocks out of reach, the likeliest first.
fn suspects(hierarchy: &Hierarchy<'_>) -> [Vec<VariableId>; 4] {
    let query = hierarchy.query;
    let variables = |cohort: &Cohort, positions: Vec<usize>| -> Vec<_> {
        positions.into_iter().map(|position| cohort.operands[position].variable).collect()
    };
    let unfit = Layout::of(query).ok().and_then(|layout| {
        let is_unfit = |cohort: &&Cohort| Piece::of(query, cohort, &layout).is_err_and(|error| is_out_of_reach(&error));
        hierarchy.live_cohorts().find(is_unfit)
    });
    let couplings = hierarchy.live_cohorts().filter(|cohort| cohort.switches(query).len() > 1);
    let reals = hierarchy.live_cohorts().flat_map(|cohort| variables(cohort, cohort.hidden_reals(query)));
    // Too many joint states are the fault of the states, and any other failure that of the reals.
    let has_many_states = |cohort: &&Cohort| cohort.switches(query).len() > 1 || cohort.hidden_reals(query).is_empty();
    [
        unfit.filter(has_many_states).map(|cohort| variables(cohort, cohort.switches(query))).unwrap_or_default(),
        unfit.map(|cohort| variables(cohort, cohort.hidden_reals(query))).unwrap_or_default(),
        couplings.flat_map(|cohort| variables(cohort, cohort.switches(query))).collect(),
        reals.filter(|&variable| is_normal(query, variable)).collect(),
    ]
}
