//! The filter's steps in reverse. They carry the derivatives of the later observations' ln likelihood by the filter's mean
//! and covariance, which are r and ½ (r rᵀ - N). For an arrow from inputs p to outputs x:
//!
//! ```text
//! ∂/∂mean = r[x]        ∂/∂cov = ½ (r rᵀ - N)[x, x]        ∂/∂weights = r[x] · (E p + P[p, ..] · r) - N[x, ..] · P[.., p]
//! ```
//!
//! These are the r and N of the disturbance smoother.

use super::filter::Tape;
use super::schedule::{Arrow, Input, Schedule, Step};
use super::{Derivatives, Stride};
use crate::math::{add_scaled, inner};

/// A place that is not in use has zeros in both.
pub(super) struct Adjoint<'a, const S: usize> {
    stride: Stride<S>,
    schedule: &'a Schedule,
    numbers: &'a [f64],
    /// r.
    slopes: Vec<f64>,
    /// N, which is symmetric.
    curvatures: Vec<f64>,
    spare: Vec<f64>,
}

/// Takes numbers off the end of a tape.
#[inline(always)]
fn pop<'a>(tape: &mut &'a [f64], count: usize) -> &'a [f64] {
    let (rest, last) = tape.split_at(tape.len() - count);
    *tape = rest;
    last
}

impl<'a, const S: usize> Adjoint<'a, S> {
    #[inline(always)]
    pub fn new(stride: Stride<S>, schedule: &'a Schedule, numbers: &'a [f64]) -> Self {
        let size = stride.get();
        Self {
            stride,
            schedule,
            numbers,
            slopes: vec![0.0; size],
            curvatures: vec![0.0; size * size],
            spare: vec![0.0; size],
        }
    }

    #[inline(always)]
    pub fn run(mut self, tape: &Tape<'_>, mut derivatives: Derivatives<'_>) {
        let mut tape = &tape.numbers[..];
        for step in self.schedule.steps.iter().rev() {
            match *step {
                Step::Predict(ref arrow) => {
                    self.differentiate(arrow, &mut tape, &mut derivatives);
                    self.pass_to_inputs(arrow);
                }
                Step::Observe { place, .. } => self.observe(place, pop(&mut tape, self.stride.get() + 2)),
                Step::Forget { .. } => {}
            }
        }
    }

    /// r[place] = v / F - K · r, N[place, ..] = -N K, and N[place, place] = 1 / F + K · N K.
    #[inline(always)]
    fn observe(&mut self, place: usize, recorded: &[f64]) {
        let stride = self.stride;
        let (gain, rest) = recorded.split_at(stride.get());
        let (scaled_error, precision) = (rest[0], rest[1]);
        self.slopes[place] = scaled_error - inner(gain, &self.slopes[..stride.get()]);
        let row = &mut self.spare[..stride.get()];
        row.fill(0.0);
        for (other, &gain) in gain[..self.schedule.places].iter().enumerate() {
            add_scaled(row, -gain, stride.of(&self.curvatures, other));
        }
        row[place] = precision - inner(gain, row);
        self.set_row_and_column(place);
    }

    /// From `spare`.
    #[inline(always)]
    fn set_row_and_column(&mut self, place: usize) {
        let stride = self.stride;
        let row = &self.spare[..stride.get()];
        stride.of_mut(&mut self.curvatures, place).copy_from_slice(row);
        for (other, &entry) in self.curvatures.chunks_exact_mut(stride.get()).zip(row) {
            other[place] = entry;
        }
    }

    #[inline(always)]
    fn differentiate(&self, arrow: &Arrow, tape: &mut &[f64], derivatives: &mut Derivatives<'_>) {
        let stride = self.stride;
        let slopes = &self.slopes[..stride.get()];
        let inputs = &self.schedule.inputs[arrow.inputs.clone()];
        let outputs = &self.schedule.outputs[arrow.outputs.clone()];
        let weight = derivatives.weight;
        for (i, &place) in outputs.iter().enumerate() {
            derivatives.numbers[arrow.mean + i] += weight * slopes[place];
            for (j, &other) in outputs.iter().enumerate() {
                let excess = slopes[place] * slopes[other] - stride.of(&self.curvatures, place)[other];
                derivatives.numbers[arrow.cov + i * outputs.len() + j] += 0.5 * weight * excess;
            }
        }
        if !derivatives.by_weights[arrow.slot] {
            return;
        }
        for (j, input) in inputs.iter().enumerate().rev() {
            let (smoothed, covariances) = match *input {
                Input::Known(value) => (value, None),
                Input::Hidden { .. } => {
                    let (covariances, mean) = pop(tape, stride.get() + 1).split_at(stride.get());
                    (mean[0] + inner(covariances, slopes), Some(covariances))
                }
            };
            for (i, &place) in outputs.iter().enumerate() {
                let spread =
                    covariances.map_or(0.0, |covariances| inner(stride.of(&self.curvatures, place), covariances));
                derivatives.numbers[arrow.weights + i * inputs.len() + j] +=
                    weight * (slopes[place] * smoothed - spread);
            }
        }
    }

    /// r ← Aᵀ r and N ← Aᵀ N A, where A makes the outputs from the inputs. One output at a time.
    #[inline(always)]
    fn pass_to_inputs(&mut self, arrow: &Arrow) {
        let stride = self.stride;
        let inputs = &self.schedule.inputs[arrow.inputs.clone()];
        for (i, &place) in self.schedule.outputs[arrow.outputs.clone()].iter().enumerate() {
            let weights = &self.numbers[arrow.weights + i * inputs.len()..];
            let hidden = inputs.iter().zip(weights).filter_map(|(input, &weight)| match *input {
                Input::Hidden { place } if weight != 0.0 => Some((place, weight)),
                _ => None,
            });
            // With w for the weights and n for the output's row, N gains w hᵀ + h wᵀ, where h = n + ½ n[place] · w.
            let half = &mut self.spare[..stride.get()];
            half.copy_from_slice(stride.of(&self.curvatures, place));
            let own = std::mem::take(&mut half[place]);
            let slope = std::mem::take(&mut self.slopes[place]);
            for (parent, weight) in hidden.clone() {
                half[parent] += 0.5 * own * weight;
                self.slopes[parent] += weight * slope;
            }
            for (parent, weight) in hidden {
                add_scaled(stride.of_mut(&mut self.curvatures, parent), weight, half);
                for (row, entry) in self.curvatures.chunks_exact_mut(stride.get()).zip(&*half) {
                    row[parent] += weight * entry;
                }
            }
            half.fill(0.0);
            self.set_row_and_column(place);
        }
    }
}
