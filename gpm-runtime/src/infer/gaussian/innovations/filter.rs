//! The Kalman filter, with its covariance held as P = L D Lᵀ, so that a vague start costs no accuracy.
//!
//! Each coordinate brings an independent source of noise, of variance D. Its column of L says how far that source moves
//! every coordinate: itself by 1, and the earlier ones not at all. See Bierman, *Factorization Methods for Discrete
//! Sequential Estimation*, 1977, chapters 5 and 6.

use super::Stride;
use super::schedule::{Arrow, Input, Schedule, Step};
use crate::math::{LN_TWO_PI, Ldl, add_scaled};

/// A variance that dies away is taken for 0 below this, before it reaches the slow subnormal numbers.
const NEGLIGIBLE: f64 = 1e-250;

/// What the pass back needs of the filter.
pub(super) struct Tape<'a> {
    pub by_weights: &'a [bool],
    /// For each observation: the gain K = P[.., place] / F, then v / F and 1 / F.
    /// For each hidden input whose weights are wanted: P[.., place], then its mean.
    pub numbers: Vec<f64>,
}

impl<'a> Tape<'a> {
    pub fn new(by_weights: &'a [bool], capacity: usize) -> Self {
        Self { by_weights, numbers: Vec::with_capacity(capacity) }
    }
}

/// A place that is not in use has zeros in its row of L.
pub(super) struct Filter<'a, const S: usize> {
    stride: Stride<S>,
    schedule: &'a Schedule,
    numbers: &'a [f64],
    noises: &'a [Ldl],
    /// The places in use, earliest first.
    order: Vec<usize>,
    means: Vec<f64>,
    /// L, by columns.
    columns: Vec<f64>,
    /// D.
    variances: Vec<f64>,
    spare: Vec<f64>,
}

/// A sum of logarithms, most of which are taken as one.
struct LnProduct {
    ln: f64,
    product: f64,
}

impl LnProduct {
    #[inline(always)]
    fn multiply(&mut self, factor: f64) {
        let product = self.product * factor;
        if (1e-100..1e100).contains(&product) {
            self.product = product;
        } else {
            self.ln += self.product.ln() + factor.ln();
            self.product = 1.0;
        }
    }
}

impl<'a, const S: usize> Filter<'a, S> {
    #[inline(always)]
    pub fn new(stride: Stride<S>, schedule: &'a Schedule, numbers: &'a [f64], noises: &'a [Ldl]) -> Self {
        let vector = || vec![0.0; stride.get()];
        let columns = vec![0.0; stride.get() * stride.get()];
        let order = Vec::with_capacity(stride.get());
        Self {
            stride,
            schedule,
            numbers,
            noises,
            order,
            means: vector(),
            columns,
            variances: vector(),
            spare: vector(),
        }
    }

    #[inline(always)]
    pub fn run(mut self, mut tape: Option<&mut Tape<'_>>) -> Option<f64> {
        let mut variances = LnProduct { ln: 0.0, product: 1.0 };
        let mut squares = 0.0;
        let mut observations = 0.0;
        for step in &self.schedule.steps {
            match *step {
                Step::Predict(ref arrow) => {
                    self.predict(arrow)?;
                    if let Some(tape) = tape.as_deref_mut().filter(|tape| tape.by_weights[arrow.slot]) {
                        self.record_inputs(arrow, &mut tape.numbers);
                    }
                }
                Step::Observe { place, value } => {
                    let error = value - self.means[place];
                    let variance = self.observe(place, error)?;
                    variances.multiply(variance);
                    squares += error * error / variance;
                    observations += 1.0;
                    if let Some(tape) = tape.as_deref_mut() {
                        tape.numbers.extend_from_slice(&self.spare[..self.stride.get()]);
                        tape.numbers.extend([error / variance, 1.0 / variance]);
                    }
                }
                Step::Forget { place } => self.forget(place),
            }
        }
        let ln_likelihood = -0.5 * (observations * LN_TWO_PI + variances.ln + variances.product.ln() + squares);
        ln_likelihood.is_finite().then_some(ln_likelihood)
    }

    /// A new row of L is the weighted sum of its parents' rows, and a new column is the arrow's own noise.
    #[inline(always)]
    fn predict(&mut self, arrow: &Arrow) -> Option<()> {
        let stride = self.stride;
        let inputs = &self.schedule.inputs[arrow.inputs.clone()];
        let outputs = &self.schedule.outputs[arrow.outputs.clone()];
        for (coordinate, &place) in outputs.iter().enumerate() {
            let mut mean = self.numbers[arrow.mean + coordinate];
            for (input, &weight) in inputs.iter().zip(&self.numbers[arrow.weights + coordinate * inputs.len()..]) {
                match *input {
                    Input::Known(value) => mean += weight * value,
                    Input::Hidden { .. } if weight == 0.0 => {}
                    Input::Hidden { place: parent } => {
                        mean += weight * self.means[parent];
                        for &source in &self.order {
                            let column = stride.of_mut(&mut self.columns, source);
                            column[place] += weight * column[parent];
                        }
                    }
                }
            }
            self.means[place] = mean;
            stride.of_mut(&mut self.columns, place).fill(0.0);
        }

        if let [place] = *outputs {
            self.variances[place] = Some(self.numbers[arrow.cov]).filter(|&variance| variance >= 0.0)?;
            stride.of_mut(&mut self.columns, place)[place] = 1.0;
            self.order.push(place);
            return Some(());
        }
        let noise = &self.noises[arrow.noise];
        for (source, &coordinate) in noise.order.iter().enumerate() {
            let place = outputs[coordinate];
            let column = stride.of_mut(&mut self.columns, place);
            for later in source..outputs.len() {
                column[outputs[noise.order[later]]] = noise.lower[later * outputs.len() + source];
            }
            self.variances[place] = noise.diagonal[source];
            self.order.push(place);
        }
        Some(())
    }

    #[inline(always)]
    fn record_inputs(&mut self, arrow: &Arrow, tape: &mut Vec<f64>) {
        let stride = self.stride;
        for input in &self.schedule.inputs[arrow.inputs.clone()] {
            let Input::Hidden { place } = *input else { continue };
            let covariances = &mut self.spare[..stride.get()];
            covariances.fill(0.0);
            for &source in &self.order {
                let column = stride.of(&self.columns, source);
                add_scaled(covariances, column[place] * self.variances[source], column);
            }
            tape.extend_from_slice(covariances);
            tape.push(self.means[place]);
        }
    }

    /// Bierman's update, for a coordinate that is read exactly. Gives F, and leaves the gain in `spare`.
    #[inline(always)]
    fn observe(&mut self, place: usize, error: f64) -> Option<f64> {
        let stride = self.stride;
        // Both are summed over the sources so far, latest first. They end as P[.., place] and F.
        let covariances = &mut self.spare[..stride.get()];
        let mut variance = 0.0;
        covariances.fill(0.0);
        for &source in self.order.iter().rev() {
            let column = stride.of_mut(&mut self.columns, source);
            let loading = column[place];
            let share = loading * self.variances[source];
            if loading != 0.0 {
                let earlier = variance;
                variance += loading * share;
                let pull = if earlier > NEGLIGIBLE { loading / earlier } else { 0.0 };
                for (entry, covariance) in column.iter_mut().zip(covariances.iter_mut()) {
                    let old = *entry;
                    *entry -= pull * *covariance;
                    *covariance += share * old;
                }
                column[place] = 0.0;
                if variance > NEGLIGIBLE {
                    self.variances[source] *= earlier / variance;
                }
            }
        }
        if !(variance > NEGLIGIBLE && variance.is_finite()) {
            return None;
        }
        let precision = 1.0 / variance;
        covariances.iter_mut().for_each(|covariance| *covariance *= precision);
        covariances[place] = 0.0;
        add_scaled(&mut self.means[..stride.get()], error, covariances);
        // Its own source has no variance left.
        self.leave(place);
        Some(variance)
    }

    /// The coordinate's source still moves the later ones, so it is rotated into their sources: Gentleman's rotations,
    /// which need no square root.
    #[inline(always)]
    fn forget(&mut self, place: usize) {
        let stride = self.stride;
        let position = self.leave(place);
        for &source in &self.order[..position] {
            stride.of_mut(&mut self.columns, source)[place] = 0.0;
        }
        let rest = &mut self.spare[..stride.get()];
        rest.copy_from_slice(stride.of(&self.columns, place));
        rest[place] = 0.0;
        let mut variance = self.variances[place];
        for &source in &self.order[position..] {
            if variance < NEGLIGIBLE {
                break;
            }
            let loading = rest[source];
            let total = self.variances[source] + variance * loading * loading;
            if loading == 0.0 || total < NEGLIGIBLE {
                rest[source] = 0.0;
                continue;
            }
            let inverse = 1.0 / total;
            let cosine = self.variances[source] * inverse;
            let sine = variance * loading * inverse;
            let column = stride.of_mut(&mut self.columns, source);
            for (entry, rest) in column.iter_mut().zip(rest.iter_mut()) {
                let old = *entry;
                *entry = cosine * old + sine * *rest;
                *rest -= loading * old;
            }
            column[source] = 1.0;
            self.variances[source] = total;
            variance *= cosine;
        }
    }

    /// Gives the position that the place had in the order.
    #[inline(always)]
    fn leave(&mut self, place: usize) -> usize {
        let position = self.order.iter().rposition(|&held| held == place).expect("the schedule placed it");
        // They are too few to be worth a call that moves memory.
        for later in position + 1..self.order.len() {
            self.order.swap(later - 1, later);
        }
        self.order.pop();
        position
    }
}
