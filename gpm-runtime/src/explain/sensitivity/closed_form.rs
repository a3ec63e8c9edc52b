//! The value that one entry needs, where one instance of one factor has it (Chan and Darwiche, 2002).
//!
//! N and R are then both linear in the entry, so the posterior is a ratio of linear functions.

use gpm_core::ir::SlotId;

use super::entries::{Entries, EntryId, EntryKind};
use super::partials::{Cause, Pair, Partials, SlotPartials};
use super::search::{TOLERANCE, is_at};
use crate::math::Wide;

/// What the derivatives say about changing one entry.
#[derive(Debug, Clone, Copy)]
pub enum Solution {
    At(f64),
    Never,
    NotLinear,
    /// It is an infinite energy, by which every derivative is 0.
    Forbidden,
}

impl Solution {
    pub fn at(self, id: EntryId) -> Option<(EntryId, f64)> {
        if let Self::At(value) = self { Some((id, value)) } else { None }
    }
}

fn plus(a: Pair, b: Pair) -> Pair {
    [a[0] + b[0], a[1] + b[1]]
}

fn times(pair: Pair, factor: Wide) -> Pair {
    pair.map(|number| number * factor)
}

/// For each term, the sum of the others. Nothing is subtracted, so a sum that should be 0 is.
fn sums_of_others(terms: &[Pair]) -> Vec<Pair> {
    let mut sums = vec![[Wide::ZERO; 2]; terms.len()];
    for at in 1..terms.len() {
        sums[at] = plus(sums[at - 1], terms[at - 1]);
    }
    let mut later = [Wide::ZERO; 2];
    for (sum, &term) in sums.iter_mut().zip(terms).rev() {
        *sum = plus(*sum, later);
        later = plus(later, term);
    }
    sums
}

/// One for each entry of a slot, or none if no instance of it matters.
pub fn solve_slot(entries: Entries<'_>, partials: &Partials, slot: SlotId, wanted: f64) -> Vec<Solution> {
    let form = entries.slot(slot);
    let of_slot = &partials.slots[slot];
    let Some(kind) = EntryKind::of(form).filter(|_| !of_slot.uses.is_empty()) else { return Vec::new() };
    let table = form.as_table();
    let values = &entries.0.values()[form.layout.range.clone()];
    let coordinates = if kind == EntryKind::Chance { table.coordinates(values) } else { values.to_vec() };
    let (block, length) = (table.block_coordinates(), table.row_len());

    let mut solutions = vec![Solution::Never; of_slot.by_coordinate.len()];
    for (copy, &uses) in of_slot.uses.iter().enumerate() {
        let starts = (copy * block..(copy + 1) * block).step_by(length);
        let is_read = |start: &usize| of_slot.is_read[*start..][..length].contains(&true);
        if uses > 1 || kind == EntryKind::Weight {
            starts.filter(is_read).for_each(|start| solutions[start..][..length].fill(Solution::NotLinear));
            continue;
        }
        // What the states that have each entry in their product add to N and R.
        let mass = |at: usize| {
            times(of_slot.by_coordinate[at], if kind == EntryKind::Energy { 1.0 } else { coordinates[at] }.into())
        };
        let of_row = |start: usize| (start..start + length).map(mass).fold([Wide::ZERO; 2], plus);
        let rows: Vec<_> = starts.clone().map(of_row).collect();
        let others = match form.layout.family.is_noisy() {
            true => others_by_cause(of_slot, &rows, copy * block, length),
            false => sums_of_others(&rows),
        };
        for (start, others) in starts.zip(others).filter(|(start, _)| is_read(start)) {
            let row = start..start + length;
            let lines = Line::of_row(kind, &coordinates[row.clone()], &of_slot.by_coordinate[row.clone()], others);
            for (solution, line) in solutions[row].iter_mut().zip(lines) {
                *solution = line.and_then(|line| line.solve(wanted)).map_or(Solution::Never, Solution::At);
            }
        }
    }
    if kind == EntryKind::Energy {
        let is_forbidden = |at: &usize| values[*at] == f64::INFINITY && of_slot.is_read[*at];
        (0..solutions.len()).filter(is_forbidden).for_each(|at| solutions[at] = Solution::Forbidden);
    }
    // A noisy-OR stores the second half of each row.
    if kind == EntryKind::Chance { solutions.into_iter().skip(1).step_by(2).collect() } else { solutions }
}

/// For each row of one copy of a noisy slot, what the states without it add. The copy starts at the coordinate `first`.
fn others_by_cause(slot: &SlotPartials, rows: &[Pair], first: usize, row_len: usize) -> Vec<Pair> {
    let mut others = vec![[Wide::ZERO; 2]; rows.len()];
    for (_, Cause { coordinates, idle }) in slot.causes.range(first..first + rows.len() * row_len) {
        let own_rows = (coordinates.start - first) / row_len..(coordinates.end - first) / row_len;
        for (row, sum) in own_rows.clone().zip(sums_of_others(&rows[own_rows])) {
            others[row] = plus(sum, *idle);
        }
    }
    others
}

/// N and R as functions of one entry: u · `low` + v · `high`, for the weights (u, v) of its value.
struct Line {
    kind: EntryKind,
    value: f64,
    low: Pair,
    high: Pair,
}

impl Line {
    /// One for each entry of a row that can move. `others` is what the states without this row add to N and R.
    fn of_row(kind: EntryKind, values: &[f64], partials: &[Pair], others: Pair) -> Vec<Option<Self>> {
        if matches!(kind, EntryKind::Potential | EntryKind::Energy) {
            return vec![Some(Self { kind, value: values[0], low: others, high: partials[0] })];
        }
        if kind == EntryKind::Chance {
            let [low, high] = [partials[0], partials[1]].map(|own| plus(others, own));
            return vec![None, Some(Self { kind, value: values[1], low, high })];
        }
        let masses: Vec<_> = values.iter().zip(partials).map(|(&value, &pair)| times(pair, value.into())).collect();
        let shares: Vec<_> = values.iter().map(|&value| [value.into(); 2]).collect();
        let rest_masses = sums_of_others(&masses);
        let rest_shares = sums_of_others(&shares);
        let rest_partials = sums_of_others(partials);
        let line = |at: usize| {
            let [share, _] = rest_shares[at];
            // The rest of the row keeps its proportions or, if it has none, shares equally.
            let rest = match share.is_zero() {
                false => times(rest_masses[at], Wide::ONE / share),
                true => times(rest_partials[at], (1.0 / (values.len() - 1) as f64).into()),
            };
            Self { kind, value: values[at], low: plus(others, rest), high: plus(others, partials[at]) }
        };
        (0..values.len()).map(|at| (values.len() > 1).then(|| line(at))).collect()
    }

    fn weights(&self, value: f64) -> [Wide; 2] {
        match self.kind {
            EntryKind::Potential => [Wide::ONE, value.into()],
            EntryKind::Energy => [Wide::ONE, Wide::exp(self.value - value)],
            _ => [(1.0 - value).into(), value.into()],
        }
    }

    /// NaN if the evidence is impossible there.
    fn posterior_at(&self, value: f64) -> f64 {
        let [u, v] = self.weights(value);
        let [n, r] = plus(times(self.low, u), times(self.high, v));
        (n / (n + r)).to_f64()
    }

    /// The value at which N · (1 - wanted) = R · wanted, if a float comes near enough and the evidence is possible there.
    fn solve(&self, wanted: f64) -> Option<f64> {
        let excess = |[n, r]: Pair| n * Wide::from(1.0 - wanted) - r * Wide::from(wanted);
        let [low, high] = [self.low, self.high].map(excess);
        let value = if low * high > Wide::ZERO {
            // An end of the range may miss only by rounding.
            let ends: &[f64] = match self.kind {
                EntryKind::Potential => &[0.0],
                EntryKind::Energy => &[f64::INFINITY],
                _ if self.value < 0.5 => &[0.0, 1.0],
                _ => &[1.0, 0.0],
            };
            ends.iter().copied().find(|&end| is_at(self.posterior_at(end), wanted))?
        } else {
            match self.kind {
                EntryKind::Potential => (low / high).abs().to_f64(),
                EntryKind::Energy => self.value - (low / high).abs().ln(),
                _ => (low / (low - high)).abs().to_f64(),
            }
        };
        let is_allowed = value.is_finite() || (self.kind == EntryKind::Energy && value == f64::INFINITY);
        let is_lost_to_rounding = self.kind == EntryKind::Probability && value == 1.0 && self.value == 1.0;
        if !is_allowed || is_lost_to_rounding {
            return None;
        }
        ((self.posterior_at(value) - wanted).abs() <= TOLERANCE).then_some(value)
    }
}
