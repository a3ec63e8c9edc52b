//! The floors and the unbounded sets of values that no M step has made.

use gpm_core::ir::SlotId;

use super::e_step::Side;
use super::m_step::{Report, m_step};
use super::problem::Problem;
use super::scales::LinearSet;
use crate::Error;
use crate::infer::Distribution;
use crate::math::clamp;

/// A variance within this factor of its floor is on it.
const JUST_ABOVE: f64 = 1.01;

pub fn report_after_climb(problem: &Problem<'_>, at: &Distribution) -> Result<Report, Error> {
    let model = problem.model;
    // Only an M step knows what a mixture owes to its floors, or that a regression separates its data. So one is tried.
    let needs_step = |id: SlotId| {
        let sets = model.slots[id].sets.as_ref().filter(|_| problem.unknowns.conditionals[id]);
        sets.is_some_and(|sets| !sets.is_gaussian || problem.summary.floors[id].is_of_mixture)
    };
    let tried: Vec<_> = (0..model.slots.len()).map(needs_step).collect();
    let mut report = Report::default();
    if tried.contains(&true) {
        let seen = problem.data.expect(at, Side::Data, &tried)?;
        report = m_step(problem, &seen.statistics, &tried, &mut at.values().to_vec());
    }

    let changing = problem.changing_slots(&problem.unknowns.is_free);
    for id in (0..model.slots.len()).filter(|&id| changing[id]) {
        let floor = &problem.summary.floors[id].variances;
        let Some(first) = LinearSet::of(model, model.slots[id].layout.factor) else { continue };
        if floor.contains(&0.0) || report.floored.iter().any(|floored| floored.slot == id) {
            continue;
        }
        for (number, set) in first.siblings(model).enumerate() {
            report.note_floor(problem, id, number, floored_directions(problem, set, floor, at.values()));
        }
    }
    Ok(report)
}

/// Among the variances that are learned. A 0 beside a param is written.
fn floored_directions(problem: &Problem<'_>, set: LinearSet, floor: &[f64], values: &[f64]) -> usize {
    let is_learned =
        |place: usize| problem.unknowns.is_free[place] || (problem.model.is_derived[place] && values[place] != 0.0);
    let least: Vec<_> = floor.iter().map(|floor| JUST_ABOVE * floor).collect();
    if set.cov().len() > floor.len() && set.cov().all(is_learned) {
        return clamp(&mut values[set.cov()].to_vec(), &least);
    }
    (0..floor.len()).filter(|&i| is_learned(set.variance(i)) && values[set.variance(i)] < least[i]).count()
}
