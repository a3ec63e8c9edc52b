//! Splitting rows into *strata*, one for each joint state of some categories that occurs. A row with a gap there is in none.
//!
//! Bit planes serve while the strata are few and the rows weigh the same. A `RowPartition` serves always, in time that grows only
//! with the rows.

use std::ops::ControlFlow;

use super::table::{Category, RowWeights, SearchTable};
use crate::kernels::bit_planes::{BitPlanes, RowBits};

/// About where a pass over a plane for each cell takes as long as one pass over the rows.
const MOST_CELLS_BY_PLANES: f64 = 4096.0;

/// It takes a stratum's rows, their number, and a spare plane.
pub type StratumVisitor<'a> = dyn FnMut(&[RowBits], u32, &mut [RowBits]) -> ControlFlow<()> + 'a;

impl SearchTable<'_> {
    /// Whether planes are the quicker way to count these variables, in this many cells.
    pub fn suits_planes<'v>(&self, variables: impl IntoIterator<Item = &'v usize>, cells: f64) -> bool {
        matches!(self.weights, RowWeights::Equal(_))
            && cells <= MOST_CELLS_BY_PLANES
            && variables.into_iter().all(|&variable| self.category(variable).planes.is_some())
    }

    pub fn planes(&self, variable: usize) -> &BitPlanes {
        self.category(variable).planes.as_ref().expect("the variable suits planes")
    }

    /// Shows `visit` each stratum, until it breaks. `room` is any list, which is kept for the next call.
    pub fn for_each_stratum(&self, variables: &[usize], room: &mut Vec<RowBits>, visit: &mut StratumVisitor<'_>) {
        room.resize(room.len().max((variables.len() + 1) * self.all_rows.len()), RowBits::default());
        _ = self.descend(variables, (&self.all_rows, self.rows as u32), room, visit);
    }

    fn descend(
        &self,
        variables: &[usize],
        (rows, count): (&[RowBits], u32),
        room: &mut [RowBits],
        visit: &mut StratumVisitor<'_>,
    ) -> ControlFlow<()> {
        let (part, room) = room.split_at_mut(rows.len());
        let Some((&first, rest)) = variables.split_first() else { return visit(rows, count, part) };
        let mut left = count;
        for plane in self.planes(first).iter() {
            let in_part = self.popcount.intersect(rows, plane, part);
            if in_part > 0 {
                self.descend(rest, (part, in_part), room, visit)?;
            }
            left -= in_part;
            if left == 0 {
                break;
            }
        }
        ControlFlow::Continue(())
    }
}

/// The weight of each state among some rows. It takes no time for the states that they lack.
#[derive(Default)]
pub struct StateWeights {
    weights: Vec<f64>,
    /// The states that occur, in the order in which they first do.
    seen: Vec<u32>,
}

impl StateWeights {
    /// Forgets the rows before.
    #[inline]
    pub fn count(&mut self, rows: &[u32], column: &Category<'_>, weights: &RowWeights<'_>) {
        self.seen.drain(..).for_each(|state| self.weights[state as usize] = 0.0);
        if self.weights.len() < column.states {
            self.weights.resize(column.states, 0.0);
        }
        for &row in rows {
            let Some(state) = column.codes.get(row as usize) else { continue };
            if self.weights[state] == 0.0 {
                self.seen.push(state as u32);
            }
            self.weights[state] += weights.get(row as usize);
        }
    }

    pub fn get(&self, state: usize) -> f64 {
        self.weights[state]
    }

    /// Each state that occurs, with its weight.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (usize, f64)> {
        self.seen.iter().map(|&state| (state as usize, self.weights[state as usize]))
    }
}

/// Row numbers, sorted by stratum.
#[derive(Clone, Default)]
pub struct RowPartition {
    rows: Vec<u32>,
    /// Where each stratum ends among those. None is empty.
    ends: Vec<u32>,
}

impl RowPartition {
    /// One stratum.
    pub fn of_rows(rows: Vec<u32>) -> Self {
        let ends = if rows.is_empty() { Vec::new() } else { vec![rows.len() as u32] };
        Self { rows, ends }
    }

    /// The strata of some categories, over all rows.
    pub fn of(table: &SearchTable<'_>, variables: &[usize]) -> Self {
        Self::of_rows((0..table.rows as u32).collect()).split_by_all(table, variables)
    }

    pub fn strata(&self) -> impl ExactSizeIterator<Item = &[u32]> {
        let start = |stratum: usize| if stratum == 0 { 0 } else { self.ends[stratum - 1] as usize };
        (0..self.ends.len()).map(move |stratum| &self.rows[start(stratum)..self.ends[stratum] as usize])
    }

    pub fn split_by_all(self, table: &SearchTable<'_>, variables: &[usize]) -> Self {
        variables.iter().fold(self, |partition, &variable| partition.split_by(table.category(variable)))
    }

    /// Each stratum is split by one more column, with a counting sort.
    pub fn split_by(&self, column: &Category<'_>) -> Self {
        let mut rows = vec![0; self.rows.len()];
        let mut ends = Vec::with_capacity(self.ends.len());
        let mut counts = StateWeights::default();
        // For each state, where its next row goes.
        let mut places = vec![0; column.states];
        let mut end = 0;
        for stratum in self.strata() {
            counts.count(stratum, column, &RowWeights::Equal(1.0));
            for (state, count) in counts.iter() {
                places[state] = end;
                end += count as u32;
                ends.push(end);
            }
            for &row in stratum {
                let Some(state) = column.codes.get(row as usize) else { continue };
                rows[places[state] as usize] = row;
                places[state] += 1;
            }
        }
        rows.truncate(end as usize);
        Self { rows, ends }
    }

    /// Only the strata that `keep` accepts.
    pub fn filtered(&self, mut keep: impl FnMut(&[u32]) -> bool) -> Self {
        let mut kept = Self { rows: Vec::with_capacity(self.rows.len()), ends: Vec::with_capacity(self.ends.len()) };
        for stratum in self.strata().filter(|stratum| keep(stratum)) {
            kept.rows.extend_from_slice(stratum);
            kept.ends.push(kept.rows.len() as u32);
        }
        kept
    }

    pub fn into_rows(self) -> Vec<u32> {
        self.rows
    }
}
