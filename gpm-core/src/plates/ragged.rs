//! Ragged plates. An axis and the one that it is `per` are stored as one flat axis, with the offset of each row beside it.

use std::sync::Arc;

use super::Unrolling;
use crate::ir::{AxisId, Index, VariableId};

/// Where each row of a ragged axis starts in the flat axis, and last their total length. There is a row for each place along
/// the axis that it is `per`, which may itself be flat.
pub type Offsets = Arc<[usize]>;

impl Unrolling<'_> {
    /// With the rows of each ragged axis, by axis. The length of such an axis must be the total of its rows.
    #[must_use]
    pub fn with_rows(self, rows: Vec<Option<Offsets>>) -> Self {
        if rows.iter().all(Option::is_none) {
            return self;
        }
        let longest = |offsets: &Offsets| offsets.windows(2).map(|row| row[1] - row[0]).max().unwrap_or(0);
        let longest_rows = rows.iter().map(|offsets| offsets.as_ref().map_or(0, longest)).collect();
        Self { rows, longest_rows, ..self }
    }

    /// The rows of a ragged axis.
    #[inline]
    pub fn offsets(&self, axis: AxisId) -> Option<&Offsets> {
        self.rows.get(axis)?.as_ref()
    }

    /// The rows of each axis, or nothing if none is ragged.
    pub fn all_offsets(&self) -> &[Option<Offsets>] {
        &self.rows
    }

    /// The rows of each of a variable's ragged axes, in order.
    pub fn offsets_of(&self, variable: VariableId) -> Vec<Offsets> {
        self.model.variables[variable].axes.iter().filter_map(|&axis| self.offsets(axis).cloned()).collect()
    }

    /// Whether the axis at this position among a variable's is stored as part of the next.
    #[inline]
    pub fn is_merged(&self, axes: &[AxisId], position: usize) -> bool {
        axes.get(position + 1).is_some_and(|&next| self.offsets(next).is_some())
    }

    /// For each of a variable's axes, how far a step along it moves the element. That is 0 where it depends on the rows.
    pub fn strides(&self, variable: VariableId) -> impl Iterator<Item = usize> {
        let axes = &self.model.variables[variable].axes;
        let stored_length =
            move |position: usize| if self.is_merged(axes, position) { 1 } else { self.lengths[axes[position]] };
        let stride =
            move |position: usize| (position + 1..axes.len()).map(stored_length).fold(1, usize::saturating_mul);
        (0..axes.len()).map(move |position| if self.is_merged(axes, position) { 0 } else { stride(position) })
    }

    /// [`Self::element`], for axes of which some may be ragged.
    pub(super) fn ragged_element(&self, axes: &[AxisId], access: &[Index], at: &[usize]) -> Option<usize> {
        self.element_by(axes, |position, length| self.position_within(axes[position], length, access[position], at))
    }

    /// The number of the element with these indices, if there is one.
    pub fn element_at(&self, variable: VariableId, indices: &[usize]) -> Option<usize> {
        let axes = &self.model.variables[variable].axes;
        if indices.len() != axes.len() {
            return None;
        }
        self.element_by(axes, |position, length| Some(indices[position]).filter(|&index| index < length))
    }

    /// `index(position among the axes, length there)` gives each index in turn.
    #[inline]
    fn element_by(&self, axes: &[AxisId], index: impl Fn(usize, usize) -> Option<usize>) -> Option<usize> {
        let mut element = 0;
        let mut flat = 0;
        for (position, &axis) in axes.iter().enumerate() {
            flat = match self.offsets(axis) {
                Some(offsets) => offsets[flat] + index(position, offsets[flat + 1] - offsets[flat])?,
                None => index(position, self.lengths[axis])?,
            };
            if !self.is_merged(axes, position) {
                element = element * self.lengths[axis] + flat;
            }
        }
        Some(element)
    }

    /// Calls `visit(position among the axes, index)` for each index of an element, from the last to the first.
    #[inline]
    pub fn for_each_index(&self, axes: &[AxisId], element: usize, mut visit: impl FnMut(usize, usize)) {
        let mut rest = element;
        let mut flat = 0;
        for (position, &axis) in axes.iter().enumerate().rev() {
            if !self.is_merged(axes, position) {
                flat = rest % self.lengths[axis];
                rest /= self.lengths[axis];
            }
            match self.offsets(axis) {
                Some(offsets) => {
                    let row = offsets.partition_point(|&start| start <= flat) - 1;
                    visit(position, flat - offsets[row]);
                    flat = row;
                }
                None => visit(position, flat),
            }
        }
    }

    /// The indices of an element, one for each axis of its variable.
    pub fn indices(&self, variable: VariableId, element: usize) -> Vec<usize> {
        let axes = &self.model.variables[variable].axes;
        let mut indices = vec![0; axes.len()];
        self.for_each_index(axes, element, |position, index| indices[position] = index);
        indices
    }

    /// Puts the running indices of an axis, and of those that it is `per`, at a place along its flat axis.
    pub fn move_to(&self, axis: AxisId, flat: usize, at: &mut [usize]) {
        at[axis] = flat;
        if let Some((offsets, outer)) = self.offsets(axis).zip(self.model.axes[axis].per) {
            let row = offsets.partition_point(|&start| start <= flat) - 1;
            at[axis] -= offsets[row];
            self.move_to(outer, row, at);
        }
    }

    /// Where the running indices are along the flat axis that ends with this one, if they all run.
    fn flat_position(&self, axis: AxisId, running: &[AxisId], at: &[usize]) -> Option<usize> {
        if !running.contains(&axis) {
            return None;
        }
        match self.offsets(axis).zip(self.model.axes[axis].per) {
            Some((offsets, outer)) => Some(offsets[self.flat_position(outer, running, at)?] + at[axis]),
            None => Some(at[axis]),
        }
    }

    /// How far one of the `running` axes runs, with those before it at `at`. In a statement that fixes the row, as
    /// `x[0, n]` does, a ragged axis runs as far as its longest row.
    #[inline]
    pub fn running_length(&self, axis: AxisId, running: &[AxisId], at: &[usize]) -> usize {
        let Some((offsets, outer)) = self.offsets(axis).zip(self.model.axes[axis].per) else {
            return self.lengths[axis];
        };
        match self.flat_position(outer, running, at) {
            Some(row) => offsets[row + 1] - offsets[row],
            None => self.longest_rows[axis],
        }
    }

    /// Sets the running indices of these axes to their first place. Says whether there is one.
    pub fn first_place(&self, running: &[AxisId], at: &mut [usize]) -> bool {
        !running.iter().any(|&axis| self.lengths[axis] == 0) && self.settle(running, 0, at)
    }

    /// Moves them to the next place, the last axis changing fastest. Says whether there is one.
    #[inline]
    pub fn next_place(&self, running: &[AxisId], at: &mut [usize]) -> bool {
        self.carry(running, running.len(), at).is_some_and(|moved| self.settle(running, moved + 1, at))
    }

    /// Steps the last of the first `count` axes that is not at its end, and gives its position.
    #[inline]
    fn carry(&self, running: &[AxisId], count: usize, at: &mut [usize]) -> Option<usize> {
        let has_room = |&position: &usize| {
            let axis = running[position];
            at[axis] + 1 < self.running_length(axis, running, at)
        };
        let moved = (0..count).rev().find(has_room)?;
        at[running[moved]] += 1;
        Some(moved)
    }

    /// Puts the axes from a position on at their starts, and moves on past empty rows.
    #[inline]
    fn settle(&self, running: &[AxisId], mut position: usize, at: &mut [usize]) -> bool {
        while let Some(&axis) = running.get(position) {
            at[axis] = 0;
            if self.running_length(axis, running, at) == 0 {
                let Some(moved) = self.carry(running, position, at) else { return false };
                position = moved;
            }
            position += 1;
        }
        true
    }

    /// How many places these axes run through, which may be too many for an integer.
    pub fn places(&self, running: &[AxisId]) -> f64 {
        let is_outermost = |&&axis: &&AxisId| !self.is_inside(axis, running);
        let along = |&axis: &AxisId| match self.offsets(axis) {
            None => self.places_in(axis, 0..self.lengths[axis], running),
            Some(_) => self.places_in_longest(axis, running),
        };
        running.iter().filter(is_outermost).map(along).product()
    }

    /// Those of a ragged axis whose row is fixed, and of the running axes inside it.
    fn places_in_longest(&self, axis: AxisId, running: &[AxisId]) -> f64 {
        let inner = running.iter().filter(|&&inner| self.is_per(inner, axis));
        self.longest_rows[axis] as f64 * inner.map(|&inner| self.places_in_longest(inner, running)).product::<f64>()
    }

    fn is_per(&self, inner: AxisId, outer: AxisId) -> bool {
        self.offsets(inner).is_some() && self.model.axes[inner].per == Some(outer)
    }

    fn is_inside(&self, axis: AxisId, running: &[AxisId]) -> bool {
        running.iter().any(|&outer| self.is_per(axis, outer))
    }

    /// Those of an axis and the running axes that are `per` it, in a stretch of its flat axis.
    fn places_in(&self, axis: AxisId, stretch: std::ops::Range<usize>, running: &[AxisId]) -> f64 {
        let inner = running.iter().filter(|&&inner| self.is_per(inner, axis));
        let in_rows = |inner: AxisId, first: usize, end: usize| {
            let offsets = self.offsets(inner).expect("it is ragged");
            self.places_in(inner, offsets[first]..offsets[end], running)
        };
        match inner.clone().count() {
            0 => stretch.len() as f64,
            1 => inner.map(|&inner| in_rows(inner, stretch.start, stretch.end)).sum(),
            _ => stretch.map(|row| inner.clone().map(|&inner| in_rows(inner, row, row + 1)).product::<f64>()).sum(),
        }
    }
}
