//! The M step: each conditional's best values for its expected statistics. The families hold the formulas.

use std::ops::Range;

use gpm_core::ir::SlotId;

use super::collapse::Components;
use super::problem::Problem;
use crate::infer::query::Statistics;

/// What a step has to say.
#[derive(Debug, Clone, Default)]
pub struct Report {
    pub floored: Vec<FlooredSet>,
    /// Slots, and places among their values, that no data bears on.
    pub unsupported: Vec<(SlotId, Range<usize>)>,
    /// Whether that list is complete.
    pub knows_support: bool,
    /// Slots, and their blocks, whose likelihood has no maximum.
    pub unbounded: Vec<(SlotId, usize)>,
}

/// A covariance that is held up by its floor.
#[derive(Debug, Clone, Copy)]
pub struct FlooredSet {
    pub slot: SlotId,
    pub set: usize,
    pub directions: usize,
    /// What the ln likelihood [owes to that](super::collapse).
    windfall: f64,
}

impl Report {
    /// Of a clique.
    pub fn note_floor(&mut self, problem: &Problem<'_>, slot: SlotId, set: usize, directions: usize) {
        if directions > 0 && problem.summary.floors[slot].is_positive() {
            self.floored.push(FlooredSet { slot, set, directions, windfall: 0.0 });
        }
    }

    /// Takes over what another says of some slots' floors.
    pub fn add_floors_of(&mut self, other: &Self, slots: &[bool]) {
        self.floored.extend(other.floored.iter().filter(|floored| slots[floored.slot]));
    }

    /// What the ln likelihood [owes to the floors](super::collapse). Restarts are compared without it.
    pub fn windfall(&self) -> f64 {
        self.floored.iter().map(|floored| floored.windfall).sum()
    }
}

/// Improves the slots that are wanted.
pub fn m_step(problem: &Problem<'_>, statistics: &Statistics, wanted: &[bool], values: &mut [f64]) -> Report {
    let mut report = Report::default();
    for (id, slot) in problem.model.slots.iter().enumerate().filter(|&(id, _)| wanted[id]) {
        let floor = &problem.summary.floors[id];
        let pooled =
            problem.settings.pooled_rows.filter(|_| slot.sets.is_some()).map(|rows| statistics.0[id].pooled(rows));
        let seen = pooled.as_ref().unwrap_or(&statistics.0[id]);
        let values = &mut values[slot.layout.range.clone()];
        let step = slot.family().m_step(seen, problem.unknowns.slots[id].constraints(&floor.variances), values);
        report.unsupported.extend(step.unsupported.into_iter().map(|place| (id, place)));
        report.unbounded.extend(step.unbounded.into_iter().map(|block| (id, block)));
        if let Some(sets) = slot.sets.as_ref().filter(|_| floor.is_positive()) {
            let components = Components { problem, slot: id, sets, seen, values, floored: &step.floored };
            for &(set, directions) in &step.floored {
                report.floored.push(FlooredSet { slot: id, set, directions, windfall: components.windfall(set) });
            }
        }
    }
    report
}
