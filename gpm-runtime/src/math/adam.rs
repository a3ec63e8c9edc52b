//! Adam: stochastic gradient ascent, here at a rate that falls linearly to zero.
//!
//! ```text
//! m = β₁ m + (1 - β₁) g
//! v = β₂ v + (1 - β₂) g²
//! x += rate · m̂ / (√v̂ + ε),  where m̂ = m / (1 - β₁ᵗ) and v̂ = v / (1 - β₂ᵗ)
//! ```
//!
//! With a penalty Σ l1 · |x|, g is the pseudo-gradient. Its noise would keep a coordinate hopping about 0 for ever, so in the
//! last tenth of the steps one that reaches 0 stays there.
//!
//! Kingma and Ba (2015), "Adam: a method for stochastic optimization".

use super::lbfgs::pseudo_gradient;
use super::vectorised;

const STEPS_PER_RECORD: usize = 20;
/// β₁: how much of the running mean each step keeps.
const MEAN_KEPT: f64 = 0.8;
/// β₂: how much of the running square each step keeps.
const SQUARE_KEPT: f64 = 0.995;

/// The state of Adam.
pub struct Stochastic {
    pub point: Vec<f64>,
    /// For each coordinate, what its absolute value costs. Empty for no penalty.
    pub l1: Vec<f64>,
    /// What counts as a step of 1 along each coordinate.
    units: Vec<f64>,
    /// What makes each coordinate's gradient that of one row and one unit.
    scales: Vec<f64>,
    /// The coordinates that stay at 0 or above.
    bounded: Vec<usize>,
    means: Vec<f64>,
    squares: Vec<f64>,
    /// The sum of the gradients over the last quarter.
    late: Vec<f64>,
    taken: i32,
    steps: usize,
    rate: f64,
}

impl Stochastic {
    /// `rows` says how many terms each coordinate's gradient is the sum of.
    pub fn new(point: Vec<f64>, rows: Vec<f64>, units: Vec<f64>, bounded: Vec<usize>, steps: usize, rate: f64) -> Self {
        let [means, squares, late] = [(); 3].map(|()| vec![0.0; point.len()]);
        let scales = rows.into_iter().zip(&units).map(|(rows, unit)| unit / rows).collect();
        Self { point, l1: Vec::new(), units, scales, bounded, means, squares, late, taken: 0, steps, rate }
    }

    /// Whether the objective is estimated before this step.
    pub fn is_recorded(&self, step: usize) -> bool {
        step.is_multiple_of(STEPS_PER_RECORD) || step >= self.steps
    }

    /// The gradient is that of the function without the penalty.
    pub fn step(&mut self, step: usize, mut gradient: Vec<f64>) {
        for ((slope, &entry), &strength) in gradient.iter_mut().zip(&self.point).zip(&self.l1) {
            // Shrinking a noisy slope at 0 would not shrink its mean as much, so that waits for the test of convergence.
            if entry != 0.0 {
                *slope = pseudo_gradient(*slope, entry, strength);
            }
        }
        let is_ending = step >= self.steps - self.steps / 10;
        let before = if is_ending && !self.l1.is_empty() { self.point.clone() } else { Vec::new() };
        vectorised!(self.follow(step, &gradient));
        for ((entry, before), &strength) in self.point.iter_mut().zip(before).zip(&self.l1) {
            if strength > 0.0 && *entry * before <= 0.0 {
                *entry = 0.0;
            }
        }
    }

    #[inline(always)]
    fn follow(&mut self, step: usize, gradient: &[f64]) {
        self.taken = self.taken.saturating_add(1);
        let bias_correction = |kept: f64| (1.0 - kept.powi(self.taken)).recip();
        let mean_correction = bias_correction(MEAN_KEPT);
        let square_correction = bias_correction(SQUARE_KEPT);
        let rate = self.rate * (1.0 - step as f64 / self.steps as f64);
        let is_late = step >= self.steps - self.steps / 4;
        // Slices of one length spare the loop its bounds checks.
        let n = self.point.len();
        let point = &mut self.point[..n];
        let means = &mut self.means[..n];
        let squares = &mut self.squares[..n];
        let late = &mut self.late[..n];
        let gradient = &gradient[..n];
        let scales = &self.scales[..n];
        let units = &self.units[..n];
        for at in 0..n {
            let slope = gradient[at] * scales[at];
            late[at] += if is_late { slope } else { 0.0 };
            means[at] = MEAN_KEPT * means[at] + (1.0 - MEAN_KEPT) * slope;
            squares[at] = SQUARE_KEPT * squares[at] + (1.0 - SQUARE_KEPT) * slope * slope;
            let size = (squares[at] * square_correction).sqrt() + 1e-4;
            point[at] += rate * units[at] * (means[at] * mean_correction) / size;
        }
        for &at in &self.bounded {
            point[at] = point[at].max(0.0);
        }
    }

    /// Whether, over the last quarter, no mean gradient exceeded 0.02 for each row.
    pub fn has_settled(&self) -> bool {
        let is_small = |at: usize| {
            let kink = self.l1.get(at).filter(|_| self.point[at] == 0.0).map_or(0.0, |l1| l1 * self.scales[at]);
            self.late[at].abs() < (0.02 + kink) * (self.steps / 4) as f64
        };
        (0..self.late.len()).all(is_small)
    }
}
