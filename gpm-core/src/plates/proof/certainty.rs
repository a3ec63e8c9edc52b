//! The links that a model has whatever its given indices pick, and however long its ragged rows are.
//!
//! Only those can show that a path is always open. Two facts give more of them than the plain ones:
//!
//! - Merging elements never closes a path. So along an axis whose positions are all alike, a path that is open while every
//!   index picks an element of its own is open for any states.
//! - A claim speaks only of elements that exist. So a row is long enough if the claim names an element of it, or if any row
//!   will do.

use super::setting::Setting;
use crate::ir::{AxisId, Index};

/// States for the given indices, with which no two of their elements pick the same.
pub struct DistinctPicks {
    /// For each variable. Those of one that is no given index are empty.
    pub states: Vec<Vec<u32>>,
}

impl Setting<'_> {
    /// Lengthens the indexed axes to have room for them. `None` unless such picks stand for all.
    pub(super) fn distinct_picks(&self, lengths: &mut [usize]) -> Option<DistinctPicks> {
        let model = self.model;
        let indexed = model.axes_indexed_by_givens();
        let is_alike = |&axis: &AxisId| {
            self.profiles[axis].is_symmetric()
                && self.profiles[axis].has_any_length()
                && model.edge_sets.iter().all(|set| set.axis != axis)
                && model.axes.iter().all(|other| other.per != Some(axis))
        };
        let is_plain = |index: &Index| matches!(*index, Index::Offset(axis, 0) if !indexed.contains(&axis) && !model.numbers_pairs(axis));
        if !indexed.iter().all(is_alike) || !model.given_lookups().all(|lookup| lookup.access.iter().all(is_plain)) {
            return None;
        }
        let mut states = vec![Vec::new(); model.variables.len()];
        let mut count = 0;
        for lookup in model.given_lookups() {
            if states[lookup.variable].is_empty() {
                let axes = model.variables[lookup.variable].axes.iter();
                let elements = axes.fold(1_usize, |elements, &axis| elements.saturating_mul(lengths[axis]));
                let end = u16::try_from(elements).ok().map(u32::from)? + count;
                states[lookup.variable] = (count..end).collect();
                count = end;
            }
        }
        indexed.iter().for_each(|&axis| lengths[axis] = count as usize);
        Some(DistinctPicks { states })
    }

    /// Whether a ragged axis may have rows that are shorter than in the cases with the fewest links.
    pub(super) fn may_fall_short(&self, axis: AxisId) -> bool {
        let model = self.model;
        let Some(outer) = model.axes[axis].per else { return false };
        let has_one_row =
            self.profiles[outer].constants == 0 && self.profiles[outer].narrowest().iter().all(|case| case.length == 1);
        let names_axis = |axis: AxisId| {
            let mut named = self.sets.iter().flatten().filter(|elements| elements.access.is_some());
            named.any(|elements| model.variables[elements.variable].axes.contains(&axis))
        };
        // Two ragged axes need not be filled in the same row.
        let is_alone = model.axes.iter().filter(|other| other.per == Some(outer)).count() == 1;
        let is_filled = names_axis(axis) || (is_alone && !names_axis(outer));
        !has_one_row || !is_filled || self.may_fall_short(outer)
    }
}
