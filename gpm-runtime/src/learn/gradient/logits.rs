//! A conditional table, by the logarithms z of its rows: θ = softmax(z).
//!
//! ```text
//! ∂/∂zₖ = (nₖ + α) - θₖ · Σⱼ (nⱼ + α)
//! ```
//!
//! for the expected counts n and the pseudo-count α. A zero stays zero.

use super::coordinates::{Chart, Sides};
use crate::family::{RowRules, SlotStatistics, Tabular, share_out};
use crate::math::to_probabilities;

pub struct Logits<'a> {
    table: Tabular<'a>,
    /// For each entry, whether it is positive and free. A point has 0 at any other.
    moves: Vec<bool>,
    rules: &'a RowRules,
}

impl<'a> Logits<'a> {
    pub fn new(table: Tabular<'a>, origin: &[f64], rules: &'a RowRules) -> Self {
        let rows = table.coordinates(origin);
        let moves = rows.iter().zip(&rules.is_movable).map(|(&p, &is_movable)| is_movable && p > 0.0).collect();
        Self { table, moves, rules }
    }

    fn probabilities(&self, point: &[f64], origin: &[f64]) -> Vec<f64> {
        let length = self.table.row_len();
        let mut rows = self.table.coordinates(origin);
        for ((row, logits), moves) in
            rows.chunks_exact_mut(length).zip(point.chunks(length)).zip(self.moves.chunks(length))
        {
            if moves.contains(&true) {
                let mut shares: Vec<_> =
                    (0..length).map(|k| if moves[k] { logits[k] } else { f64::NEG_INFINITY }).collect();
                to_probabilities(&mut shares, false);
                share_out(row, moves, &shares);
            }
        }
        rows
    }

    /// Writes `combine(nₖ + α, θₖ · Σⱼ (nⱼ + α))` for each entry that moves.
    fn by_entry(
        &self,
        point: &[f64],
        origin: &[f64],
        seen: &SlotStatistics,
        combine: fn(f64, f64) -> f64,
        numbers: &mut [f64],
    ) {
        let rows = self.probabilities(point, origin);
        let mut values = origin.to_vec();
        self.table.set_coordinates(&rows, &mut values);
        let counts = self.rules.with_prior(&self.table.sums(seen, &values, |x| x));
        for first in (0..rows.len()).step_by(self.table.row_len()) {
            let entries = (first..first + self.table.row_len()).filter(|&at| self.moves[at]);
            let total: f64 = entries.clone().map(|at| counts[at]).sum();
            let mass: f64 = entries.clone().map(|at| rows[at]).sum();
            entries.for_each(|at| numbers[at] = combine(counts[at], total * rows[at] / mass));
        }
    }
}

impl Chart for Logits<'_> {
    fn len(&self) -> usize {
        self.moves.len()
    }

    fn read(&self, origin: &[f64]) -> Vec<f64> {
        let entries = self.table.coordinates(origin).into_iter().zip(&self.moves);
        entries.map(|(p, &moves)| if moves { p.ln() } else { 0.0 }).collect()
    }

    fn write(&self, point: &[f64], values: &mut [f64]) {
        self.table.set_coordinates(&self.probabilities(point, values), values);
    }

    fn ln_prior(&self, point: &[f64], origin: &[f64]) -> f64 {
        if self.rules.has_prior() { self.rules.ln_prior(&self.probabilities(point, origin)) } else { 0.0 }
    }

    fn gradient(&self, point: &[f64], origin: &[f64], sides: Sides<&SlotStatistics>, gradient: &mut [f64]) {
        self.by_entry(point, origin, sides.data, |seen, expected| seen - expected, gradient);
    }

    fn curvature(&self, point: &[f64], origin: &[f64], sides: Sides<&SlotStatistics>, curvature: &mut [f64]) {
        self.by_entry(point, origin, sides.data, f64::midpoint, curvature);
    }

    fn units(&self, _: &[f64]) -> Vec<f64> {
        vec![1.0; self.len()]
    }
}
