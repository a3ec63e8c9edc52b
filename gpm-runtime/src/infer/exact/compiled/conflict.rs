//! Saying which findings make evidence impossible.

use gpm_core::ir::{Factor, VariableId};
use gpm_core::plan::{Goal, Treatment};

use super::{Engine, relevance};
use crate::Error;
use crate::evidence::{Cell, Findings};
use crate::infer::Distribution;

/// Narrowing a large conflict down may take this many multiplications.
const MOST_WORK: f64 = 2e8;
/// An intervention needs a plan for each trial, which takes as long as this many runs.
const PLANNING: f64 = 20.0;

/// Which of `count` findings that cannot all hold are needed for that. It leaves out the later half, then the earlier,
/// and splits a half that cannot go (Junker, 2004), so k findings are found in about 2 k log₂(count / k) trials.
///
/// `is_impossible` is told which are kept, and gives `None` if it cannot tell. After the `affordable` trials, or enough for
/// a pair if that is more, the findings that are undecided stay.
pub fn narrow(count: usize, affordable: f64, mut is_impossible: impl FnMut(&[bool]) -> Option<bool>) -> Vec<bool> {
    /// Being refused is slow, and tends to happen again.
    const TRIALS_PER_REFUSAL: f64 = 8.0;
    let mut is_kept = vec![true; count];
    let mut trials_left = affordable.max(4.0 * (count as f64 + 1.0).log2() + 8.0);
    let mut undecided = Vec::from_iter((count > 0).then_some(0..count));
    while trials_left > 0.0
        && let Some(range) = undecided.pop()
    {
        is_kept[range.clone()].fill(false);
        let verdict = is_impossible(&is_kept);
        trials_left -= if verdict.is_some() { 1.0 } else { TRIALS_PER_REFUSAL };
        if verdict != Some(true) {
            is_kept[range.clone()].fill(true);
            if range.len() > 1 {
                let middle = range.start.midpoint(range.end);
                undecided.extend([range.start..middle, middle..range.end]);
            }
        }
    }
    is_kept
}

/// A factor whose variables are all known, and which is zero there. Finding one needs no inference.
fn violated_factor<'a>(distribution: &'a Distribution, seen: Findings<'_>) -> Option<&'a Factor> {
    let states: Vec<_> = seen.cells.iter().map(|cell| cell.state().unwrap_or(0)).collect();
    distribution.schema().model.factors.iter().find(|factor| {
        factor.scope.iter().all(|&variable| seen.cells[variable].state().is_some())
            && !crate::infer::approx::is_cut(factor, seen)
            && distribution.model.layout().ln_weight(factor, distribution.values(), &states) == f64::NEG_INFINITY
    })
}

impl Engine {
    /// Names findings that cannot all hold, of which none could be left out, and the givens that bear on them.
    #[cold]
    pub fn explain_conflict(&mut self, distribution: &Distribution, seen: Findings<'_>) -> Error {
        let model = &distribution.model;
        let is_given = |variable: VariableId| model.graph.is_given(variable);
        let mut cells = seen.cells.to_vec();
        if let Some(factor) = violated_factor(distribution, seen) {
            seen.known().filter(|&variable| !is_given(variable)).for_each(|variable| cells[variable] = Cell::Unseen);
            factor.scope.iter().for_each(|&variable| cells[variable] = seen.cells[variable]);
        }

        let mut suspects = model.topological.to_vec();
        suspects.retain(|&variable| cells[variable] != Cell::Unseen && !is_given(variable));
        let keep = |cells: &mut [Cell], is_kept: &[bool]| {
            for (&variable, &is_kept) in suspects.iter().zip(is_kept) {
                cells[variable] = if is_kept { seen.cells[variable] } else { Cell::Unseen };
            }
        };
        let plan = distribution.universal_plan(Goal::Marginals);
        let work = plan.map_or(f64::INFINITY, |plan| plan.work + 50.0 * cells.len() as f64);
        let work = if seen.has_interventions() { PLANNING * work } else { work };
        let is_kept = narrow(suspects.len(), MOST_WORK / work, |is_kept| {
            keep(&mut cells, is_kept);
            Some(self.unconditioned_ln_total(distribution, seen.with_cells(&cells)).ok()? == f64::NEG_INFINITY)
        });
        keep(&mut cells, &is_kept);

        // A given matters if it would be summed out, were it not known.
        (0..cells.len()).filter(|&variable| is_given(variable)).for_each(|variable| cells[variable] = Cell::Unseen);
        let treatments = relevance(distribution, seen.with_cells(&cells));
        let is_named = |&&variable: &&VariableId| match is_given(variable) {
            true => treatments[variable] != Treatment::Pruned,
            false => cells[variable] != Cell::Unseen,
        };
        // Effects come last, since a message reads "the last cannot hold given the rest".
        let conflict = model.topological.iter().filter(is_named);
        Error::impossible(conflict.map(|&variable| seen.describe(variable).into()).collect())
    }
}
