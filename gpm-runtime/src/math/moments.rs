//! Weighted means and scatter by Welford's online algorithm. A point z of weight w joins a total weight W by
//!
//! ```text
//! step = z - mean,  share = w / (W + w)
//! mean += share · step,  scatter += W · share · step · stepᵀ
//! ```
//!
//! Sums are kept about the running mean, so a large offset costs no accuracy. Two sets merge in the same way: Chan, Golub
//! and LeVeque (1979), "Updating formulae and a pairwise algorithm for computing sample variances".
//!
//! The first coordinates may be the *inputs* of a regression. All the scatter that they explain is then kept as a
//! [square root](super::root), and only the rest as plain products.

use fearless_simd::Simd;

use super::root::Root;
use super::simd::dispatch;
use super::{AlignedLanes, Batch, Lane, add_scaled, detect, inner, inners, sum};

/// In plain products, what is left of a variance below this share of it is rounding.
const CANCELLED: f64 = 1e-13;

#[derive(Debug, Clone, Default)]
pub struct Moments {
    pub weight: f64,
    pub mean: Vec<f64>,
    /// What rounding has dropped from the mean.
    low_digits: Vec<f64>,
    /// Σ weight · (z - mean)(z - mean)ᵀ is rootᵀ · root + products.
    root: Root,
    /// On and below the diagonal.
    products: Vec<f64>,
    /// Products of two different coordinates are kept only if one is among this many first.
    paired: usize,
    step: Vec<f64>,
}

impl Moments {
    pub fn new(width: usize, paired: usize) -> Self {
        Self::with_inputs(0, width, paired)
    }

    /// For a regression on the first coordinates, which must be among the paired.
    pub fn with_inputs(inputs: usize, width: usize, paired: usize) -> Self {
        Self {
            weight: 0.0,
            mean: vec![0.0; width],
            low_digits: vec![0.0; width],
            root: Root::new(inputs, width),
            products: vec![0.0; width * width],
            paired,
            step: vec![0.0; width],
        }
    }

    /// Σ weight · (z[i] - mean[i]) · (z[j] - mean[j])
    pub fn scatter(&self, i: usize, j: usize) -> f64 {
        self.root.product(i, j) + self.unexplained(i, j)
    }

    /// Σ weight · z[i] · z[j]
    pub fn product(&self, i: usize, j: usize) -> f64 {
        self.scatter(i, j) + self.weight * self.mean[i] * self.mean[j]
    }

    /// A row for each input. Once the moments are [`settled`](Self::settled), it has all the scatter that involves one.
    pub fn root(&self) -> &Root {
        &self.root
    }

    /// The scatter that is not in the root. Once the moments are settled, it is that of the residuals of least squares.
    pub fn unexplained(&self, i: usize, j: usize) -> f64 {
        self.products[i.max(j) * self.mean.len() + i.min(j)]
    }

    /// For each input, how much of the length of its column in the settled root may be rounding.
    pub fn rounding(&self) -> Vec<f64> {
        let of_input = |a: usize| {
            let of_spread = (CANCELLED * self.unexplained(a, a).abs()).sqrt();
            Root::rounding(self.weight.sqrt() * self.mean[a], self.scatter(a, a)) + of_spread
        };
        (0..self.root.pivots()).map(of_input).collect()
    }

    /// The same moments, with the spread of any hidden inputs moved into the root by Cholesky's method.
    pub fn settled(&self) -> Self {
        let width = self.mean.len();
        let mut settled = self.clone();
        for a in 0..self.root.pivots() {
            let variance = settled.unexplained(a, a);
            if variance > CANCELLED * self.unexplained(a, a).abs() {
                let slope = |i: usize| if i < a { 0.0 } else { settled.unexplained(i, a) / variance };
                settled.step = (0..width).map(slope).collect();
                settled.add_products_from(a, -variance);
                settled.add_step(variance);
            }
        }
        settled
    }

    /// Adds a point.
    pub fn add(&mut self, point: &[f64], weight: f64) {
        if weight <= 0.0 {
            return;
        }
        let share = weight / (self.weight + weight);
        // From the heavier side, or a far point of tiny weight would leave its rounding behind.
        let is_heavier = share > 0.5;
        let part = if is_heavier { -self.weight / (self.weight + weight) } else { share };
        let coordinates = self.mean.iter_mut().zip(&mut self.low_digits).zip(&mut self.step).zip(point);
        for (((mean, low_digits), step), &value) in coordinates {
            *step = (value - *mean) - *low_digits;
            let (from, change) = if is_heavier { (value, part * *step) } else { (*mean, *low_digits + part * *step) };
            *mean = from + change;
            *low_digits = change - (*mean - from);
        }
        self.add_step(self.weight * share);
        self.weight += weight;
    }

    /// scatter += weight · step · stepᵀ
    #[inline]
    fn add_step(&mut self, weight: f64) {
        self.root.add(&mut self.step, weight);
        self.add_products_from(self.root.pivots(), weight);
    }

    /// products += weight · step · stepᵀ, for a step that is 0 before the `first` coordinate.
    #[inline]
    fn add_products_from(&mut self, first: usize, weight: f64) {
        for (i, row) in self.products.chunks_exact_mut(self.step.len().max(1)).enumerate().skip(first) {
            let scaled = weight * self.step[i];
            add_scaled(&mut row[first..i.min(self.paired)], scaled, &self.step[first..]);
            row[i] += scaled * self.step[i];
        }
    }

    /// Adds uncertainty about a point: `cov(a, b)` for the coordinates `i` and `j` of the pairs `(i, a)` and `(j, b)`.
    pub fn add_spread(&mut self, places: &[(usize, usize)], cov: impl Fn(usize, usize) -> f64, weight: f64) {
        for (position, &(i, a)) in places.iter().enumerate() {
            for &(j, b) in places[..=position].iter().filter(|&&(j, _)| j < self.paired || j == i) {
                self.products[i * self.mean.len() + j] += weight * cov(a, b);
            }
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.add_scatter(other, 1.0);
        self.add(&other.mean, other.weight);
    }

    /// Adds a share of another's scatter. The mean and the weight stay.
    pub fn add_scatter(&mut self, other: &Self, share: f64) {
        add_scaled(&mut self.products, share, &other.products);
        for row in other.root.rows() {
            self.step.copy_from_slice(row);
            self.add_step(share);
        }
    }

    /// Adds rows without NaN. The weights beyond the batch's count must be 0.
    pub fn add_batch(&mut self, batch: &Batch, weights: &Lane, room: &mut AlignedLanes) {
        room.resize(self.mean.len() + 2);
        dispatch!(detect(), simd => self.add_lanes(simd, batch, weights, room));
    }

    #[inline(always)]
    fn add_lanes<S: Simd>(&mut self, simd: S, batch: &Batch, weights: &Lane, room: &mut [Lane]) {
        let width = self.mean.len();
        let count = batch.count.next_multiple_of(16);
        let [aligned, weighted, centred @ ..] = room else { unreachable!("there are two lanes to spare") };
        *aligned = *weights;
        let weights = &aligned[..count];
        let total = sum(weights);
        if total < f64::MIN_POSITIVE {
            return;
        }
        let mut means = vec![0.0; width];
        for ((lane, centred), mean) in batch.coordinates.iter().zip(&mut *centred).zip(&mut means) {
            *mean = centre(&lane[..count], weights, total, &mut centred[..count]);
        }
        self.root.add_lanes(centred, weights);
        let inputs = self.root.pivots();
        let weighted = &mut weighted[..count];
        for i in inputs..width {
            for row in 0..count {
                weighted[row] = centred[i][row] * weights[row];
            }
            // Its partners go four at a time, as far as that fits.
            let end = if i <= self.paired { i + 1 } else { self.paired.max(inputs) };
            let products = &mut self.products[i * width..][..width];
            let mut j = inputs;
            while j + 1 < end
                && let Some(four) = centred[j..].first_chunk::<4>()
            {
                add_scaled(&mut products[j..end], 1.0, &inners(simd, weighted, four));
                j += 4;
            }
            for j in (j..end).chain((i >= end).then_some(i)) {
                products[j] += inner(weighted, &centred[j][..count]);
            }
        }
        self.add(&means, total);
    }
}

/// Writes the values less their weighted mean, and gives that.
#[inline(always)]
fn centre(values: &[f64], weights: &[f64], total: f64, centred: &mut [f64]) -> f64 {
    let mean = inner(values, weights) / total;
    for (centred, value) in centred.iter_mut().zip(values) {
        *centred = value - mean;
    }
    // The rounding of the mean matters only where the values are far closer to each other than to 0.
    if centred[0].abs() >= 1e-6 * mean.abs() {
        return mean;
    }
    let correction = inner(centred, weights) / total;
    for centred in centred {
        *centred -= correction;
    }
    mean + correction
}
