//! The maximum of a concave quadratic under the elastic net's penalties. For the change Δ from a starting point x₀ it is
//!
//! ```text
//! gradient · Δ - ½ |A Δ|² - Σ (l2 · x² + l1 · |x|),   with x = x₀ + Δ
//! ```
//!
//! Coordinate descent finds which coordinates are not 0, and their signs (Friedman, Hastie and Tibshirani, 2010,
//! "Regularization paths for generalized linear models via coordinate descent"). With those known the problem is linear, and is
//! solved exactly by a [QR factorisation](super::root), however alike the columns of A are. A coordinate that would change its
//! sign on the way stops at 0. The two steps alternate until no coordinate wants to leave 0.

use super::root::{Root, RootBuilder};
use super::{add_scaled, inner};

/// The most alternations, and the most sweeps of coordinate descent in each.
const ROUNDS: usize = 100;
const SWEEPS: usize = 200;
/// The least `damping`. It only keeps the step along a flat direction finite.
pub const LEAST_DAMPING: f64 = 1e-15;
/// A coordinate leaves 0 if its slope exceeds `l1` by more than this share.
const MARGIN: f64 = 1e-10;
/// An alternation that gains less than this share of the terms of the objective is the last.
const SETTLED: f64 = 1e-14;

/// The penalties on one coordinate.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Penalty {
    pub l1: f64,
    pub l2: f64,
}

impl Penalty {
    pub fn is_none(self) -> bool {
        self == Self::default()
    }

    pub fn of(self, x: f64) -> f64 {
        (self.l1 + self.l2 * x.abs()) * x.abs()
    }
}

/// One coordinate of the problem.
pub struct Coordinate {
    /// Its column of A.
    pub column: Vec<f64>,
    pub gradient: f64,
    pub penalty: Penalty,
    /// A step is held back as if the coordinate had a row of its own in A, with this share of the column's length.
    pub damping: f64,
    /// x₀, and then x.
    pub value: f64,
}

/// Moves the values to the maximum. Gives |A Δ|².
pub fn maximise(coordinates: &mut [Coordinate]) -> f64 {
    let rows = coordinates.first().map_or(0, |coordinate| coordinate.column.len());
    let curvatures = coordinates.iter().map(|coordinate| inner(&coordinate.column, &coordinate.column)).collect();
    let starts: Vec<_> = coordinates.iter().map(|coordinate| coordinate.value).collect();
    let mut search = SignSearch { coordinates, curvatures, image: vec![0.0; rows] };
    let mut objective = f64::NEG_INFINITY;
    for _ in 0..ROUNDS {
        if search.any_wants_to_leave_zero() {
            search.descend();
        }
        search.solve_with_signs();
        let mut gain = -0.5 * inner(&search.image, &search.image);
        let mut cost = 0.0;
        for (coordinate, start) in search.coordinates.iter().zip(&starts) {
            gain += coordinate.gradient * (coordinate.value - start);
            cost += coordinate.penalty.of(coordinate.value);
        }
        if !search.any_wants_to_leave_zero() || gain - cost <= objective + SETTLED * (gain.abs() + cost) {
            break;
        }
        objective = gain - cost;
    }
    inner(&search.image, &search.image)
}

struct SignSearch<'a> {
    coordinates: &'a mut [Coordinate],
    /// The squared length of each column.
    curvatures: Vec<f64>,
    /// A Δ
    image: Vec<f64>,
}

impl SignSearch<'_> {
    /// Without the `l1` penalty.
    fn slope(&self, j: usize) -> f64 {
        let Coordinate { column, gradient, penalty, value, .. } = &self.coordinates[j];
        gradient - inner(column, &self.image) - 2.0 * penalty.l2 * value
    }

    fn set(&mut self, j: usize, value: f64) {
        let coordinate = &mut self.coordinates[j];
        add_scaled(&mut self.image, value - coordinate.value, &coordinate.column);
        coordinate.value = value;
    }

    fn is_held_at_zero(&self, j: usize) -> bool {
        self.coordinates[j].value == 0.0 && self.coordinates[j].penalty.l1 > 0.0
    }

    fn any_wants_to_leave_zero(&self) -> bool {
        let wants = |j: usize| self.slope(j).abs() > (1.0 + MARGIN) * self.coordinates[j].penalty.l1;
        (0..self.coordinates.len()).any(|j| self.is_held_at_zero(j) && self.curvatures[j] > 0.0 && wants(j))
    }

    /// Coordinate descent, until a sweep changes no sign.
    fn descend(&mut self) {
        for _ in 0..SWEEPS {
            let mut has_changed = false;
            for j in 0..self.coordinates.len() {
                let Coordinate { penalty, value: old, .. } = self.coordinates[j];
                let curvature = self.curvatures[j] + 2.0 * penalty.l2;
                if curvature == 0.0 {
                    continue;
                }
                // The soft threshold of the slope at 0.
                let pull = self.slope(j) + curvature * old;
                let new = (pull - pull.clamp(-penalty.l1, penalty.l1)) / curvature;
                has_changed |= penalty.l1 > 0.0 && new.partial_cmp(&0.0) != old.partial_cmp(&0.0);
                self.set(j, new);
            }
            if !has_changed {
                return;
            }
        }
    }

    /// Finds the maximum that keeps the present signs, or takes coordinates to 0.
    fn solve_with_signs(&mut self) {
        let active: Vec<_> = (0..self.coordinates.len()).filter(|&j| !self.is_held_at_zero(j)).collect();
        let own_pivot = |&j: &usize| {
            let Coordinate { penalty, damping, .. } = self.coordinates[j];
            (2.0 * penalty.l2 + damping * damping * self.curvatures[j]).max(f64::MIN_POSITIVE).sqrt()
        };
        let mut root = RootBuilder::new(Root::diagonal(&active.iter().map(own_pivot).collect::<Vec<_>>()));
        for row in 0..self.image.len() {
            root.add(active.iter().map(|&j| self.coordinates[j].column[row]), 1.0);
        }
        let mut root = root.finish();
        while let Some(position) = self.head_for_maximum(&active, &root) {
            root.leave_out(position);
        }
    }

    /// Stops where the first of the active coordinates reaches 0, and gives its position among them.
    fn head_for_maximum(&mut self, active: &[usize], root: &Root) -> Option<usize> {
        let slope = |&j: &usize| self.slope(j) - self.coordinates[j].penalty.l1.copysign(self.coordinates[j].value);
        let mut step: Vec<_> = active.iter().map(slope).collect();
        root.solve_transposed(&mut step);
        root.solve(&mut step);

        let mut share = 1.0;
        let mut first_at_zero = None;
        for (position, &j) in active.iter().enumerate() {
            let Coordinate { penalty, value, .. } = self.coordinates[j];
            let to_zero = -value / step[position];
            if penalty.l1 > 0.0 && (0.0..=share).contains(&to_zero) {
                share = to_zero;
                first_at_zero = Some(position);
            }
        }
        for (position, &j) in active.iter().enumerate() {
            let moved = self.coordinates[j].value + share * step[position];
            self.set(j, if first_at_zero == Some(position) { 0.0 } else { moved });
        }
        first_at_zero
    }
}
