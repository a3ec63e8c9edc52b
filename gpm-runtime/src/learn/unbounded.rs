//! Cliques whose likelihood has no maximum, but rises for ever as some weights grow.

use gpm_core::ir::SlotId;

use super::Estimator;
use super::e_step::{Pass, Side};
use super::problem::Problem;
use super::trainer::Candidate;
use crate::infer::Distribution;

/// Below this for each element, the data is certain under the model.
const PERFECT: f64 = 1e-7;
/// A state with less than this share of the elements is one that the data does not show.
const NEVER: f64 = 1e-9;

/// Each such slot, with the place in it of a state that the data never shows, or `None` if it is about the whole.
pub fn unbounded_cliques(
    problem: &Problem<'_>,
    candidate: &Candidate,
    ln_likelihood: f64,
) -> Vec<(SlotId, Option<usize>)> {
    let unknowns = &problem.unknowns;
    let is_unpenalised = |(id, slot): (SlotId, &super::free_values::SlotUnknowns)| {
        unknowns.cliques[id] && problem.model.slots[id].sets.is_none() && slot.l1 == 0.0 && slot.l2 == 0.0
    };
    let wanted: Vec<_> = unknowns.slots.iter().enumerate().map(is_unpenalised).collect();
    if !wanted.contains(&true) || problem.settings.estimator == Estimator::MaxMargin {
        return Vec::new();
    }
    let mut unbounded = unseen_states(problem, &candidate.distribution, &wanted);
    let is_discrete = problem.model.slots.iter().all(|slot| slot.sets.is_none());
    let is_perfect = is_discrete && ln_likelihood > -PERFECT * problem.data.elements;
    // A state that is never shown explains why other weights run too.
    if unbounded.is_empty() {
        let is_unbounded = |&id: &SlotId| wanted[id] && (is_perfect || candidate.runaways.contains(&id));
        unbounded.extend((0..wanted.len()).filter(is_unbounded).map(|id| (id, None)));
    }
    unbounded
}

/// The same for the states and the features of the `wanted` slots that the data never shows.
fn unseen_states(problem: &Problem<'_>, at: &Distribution, wanted: &[bool]) -> Vec<(SlotId, Option<usize>)> {
    // With gaps in them, this would cost as much as a method that was chosen to spare it.
    if problem.data.estimator != Estimator::Exact && problem.has_gaps_in_cliques() {
        return Vec::new();
    }
    let pass = Pass { of: Some(f64::abs), ..Pass::new(Side::Data, Estimator::Exact, wanted) };
    let Ok(seen) = problem.data.run(at, pass) else { return Vec::new() };

    let mut unbounded = Vec::new();
    for id in (0..wanted.len()).filter(|&id| wanted[id]) {
        let slot = &problem.model.slots[id];
        let table = slot.as_table();
        let values = &at.values()[slot.layout.range.clone()];
        let sizes = table.present(&table.sums(&seen.statistics.0[id], values, f64::abs));
        let is_free = &problem.unknowns.is_free[slot.layout.range.clone()];
        let mut unseen = (0..sizes.len()).filter(|&at| is_free[at]);
        if slot.layout.family.has_weights() || slot.layout.family.is_smoothing() {
            // A feature that is 0 in every state leaves its weight at 0.
            unbounded.extend(unseen.any(|at| sizes[at] == 0.0 && values[at] != 0.0).then_some((id, None)));
            continue;
        }
        // A block that the data never chooses has no likelihood at all.
        let totals: Vec<f64> = sizes.chunks_exact(slot.layout.block_len).map(|block| block.iter().sum()).collect();
        let is_unseen = |&at: &usize| sizes[at] < NEVER * totals[at / slot.layout.block_len];
        unbounded.extend(unseen.filter(is_unseen).map(|at| (id, Some(at))));
    }
    unbounded
}
