//! The density of a linear Gaussian, with any of its coordinates missing.
//!
//! With centre = mean + weights · inputs and cov = L D Lᵀ, the vector e = L⁻¹ · (child - centre) has independent coordinates:
//!
//! ```text
//! ln p(child | inputs) = -½ Σ (ln 2π + ln D[i] + e[i]² / D[i])
//! ```
//!
//! Gaps are integrated out of those equations by Givens rotations. The M step is in `regression`.

use std::sync::OnceLock;

use fearless_simd::{Simd, SimdBase, f64x8};
use rand::Rng;

use super::normal::split;
use super::{Density, Dimensions, noise};
use crate::math::simd::dispatch;
use crate::math::{
    Batch, CANCELLED, Equations, LN_TWO_PI, Lane, Ldl, Residuals, Triangle, add_scaled, detect, inner, propagate,
    substitute,
};

/// Rows whose running sums fill the vector registers.
const CHUNK: usize = 8 * VECTORS;
const VECTORS: usize = 4;

/// A number for each of those rows, on whole cache lines.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Chunk([f64; CHUNK]);

/// A linear Gaussian, with its covariance factored.
pub(super) struct LinearGaussian {
    pub dimensions: Dimensions,
    mean: Vec<f64>,
    weights: Vec<f64>,
    /// Without its triangle if the covariance is diagonal.
    cov: Ldl,
    /// ln of the density at the mean.
    pub ln_peak: f64,
    equations: OnceLock<Equations>,
}

/// What the known coordinates of a child say about its gaps.
pub(super) struct GivenKnown {
    pub residuals: Residuals,
    /// The coordinates that are missing.
    pub gaps: Vec<usize>,
    /// Over their distances from `centre`, and 1.
    triangle: Triangle,
    centre: Vec<f64>,
}

impl LinearGaussian {
    pub fn new(dimensions: Dimensions, set: &[f64], is_diagonal: bool) -> Result<Self, String> {
        let [mean, weights, cov] = split(dimensions, set);
        let n = dimensions.outputs;
        let cov = if is_diagonal || n == 1 {
            if let Some(negative) = cov[..n].iter().find(|&&variance| variance < 0.0) {
                return Err(format!("`cov` has the negative variance {negative}"));
            }
            Ldl { order: (0..n).collect(), lower: Vec::new(), diagonal: cov[..n].to_vec() }
        } else {
            Ldl::of(&cov[..n * n], n).map_err(|why| format!("`cov` {why}"))?
        };
        let ln_peak = cov.diagonal.iter().map(|variance| -0.5 * (LN_TWO_PI + variance.ln())).sum();
        let (mean, weights) = (mean.to_vec(), weights.to_vec());
        Ok(Self { dimensions, mean, weights, cov, ln_peak, equations: OnceLock::new() })
    }

    fn weights_of(&self, coordinate: usize) -> &[f64] {
        &self.weights[coordinate * self.dimensions.inputs..][..self.dimensions.inputs]
    }

    /// A row of L, up to its diagonal. It is empty if the covariance is diagonal.
    fn lower(&self, step: usize) -> &[f64] {
        let start = step * self.mean.len();
        self.cov.lower.get(start..start + step).unwrap_or_default()
    }

    fn centre(&self, coordinate: usize, row: &[f64]) -> f64 {
        self.mean[coordinate] + inner(self.weights_of(coordinate), &row[..self.dimensions.inputs])
    }

    fn has_independent_coordinates(&self) -> bool {
        self.cov.lower.is_empty()
    }

    /// For independent coordinates: sets each gap of the child to its centre, plus `shift(its number, its variance)`.
    fn fill_apart(&self, row: &mut [f64], mut shift: impl FnMut(usize, f64) -> f64) {
        for (coordinate, &variance) in self.cov.diagonal.iter().enumerate() {
            if row[self.dimensions.inputs + coordinate].is_nan() {
                row[self.dimensions.inputs + coordinate] = self.centre(coordinate, row) + shift(coordinate, variance);
            }
        }
    }

    /// L⁻¹ · (child - mean - weights · inputs) has independent coordinates.
    fn whitened(&self) -> &Equations {
        self.equations.get_or_init(|| {
            let Dimensions { inputs, outputs } = self.dimensions;
            let width = inputs + outputs + 1;
            let mut rows = vec![0.0; outputs * width];
            for (step, &coordinate) in self.cov.order.iter().enumerate() {
                let (earlier, row) = rows.split_at_mut(step * width);
                add_scaled(row, -1.0, self.weights_of(coordinate));
                row[inputs + coordinate] = 1.0;
                row[width - 1] = -self.mean[coordinate];
                for (l, other) in self.lower(step).iter().zip(earlier.chunks_exact(width)) {
                    if self.cov.diagonal[step] > 0.0 {
                        add_scaled(row, -l, other);
                        continue;
                    }
                    // In an exact equation, a remnant of rounding would pass for a constraint.
                    for (entry, other) in row[..width - 1].iter_mut().zip(other) {
                        let left = *entry - l * other;
                        *entry = if left.abs() < CANCELLED * entry.abs() { 0.0 } else { left };
                    }
                    row[width - 1] -= l * other[width - 1];
                }
            }
            Equations { rows, variances: self.cov.diagonal.clone(), ..Equations::default() }
        })
    }

    /// Eliminates the gaps from the whitened equations. What is left over is the density of the known coordinates.
    pub fn condition(&self, row: &[f64]) -> GivenKnown {
        let inputs = self.dimensions.inputs;
        let child = &row[inputs..];
        let gaps: Vec<_> = (0..child.len()).filter(|&i| child[i].is_nan()).collect();
        let centre: Vec<_> = (0..child.len()).map(|i| self.centre(i, row)).collect();
        let known = || (0..child.len()).filter(|&i| !child[i].is_nan());
        let mut residuals = Residuals::default();
        let mut equation = Vec::new();
        let mut triangle = Triangle::default();
        triangle.reset(gaps.len(), gaps.len() + 1);
        let mut magnitude = 0.0;
        for (whitened, variance) in self.whitened().iter() {
            let coefficients = &whitened[inputs..];
            equation.clear();
            equation.extend(gaps.iter().map(|&i| coefficients[i]));
            equation.push(known().map(|i| coefficients[i] * (child[i] - centre[i])).sum());
            if variance == 0.0 {
                magnitude += known().map(|i| coefficients[i].abs() * (child[i].abs() + centre[i].abs())).sum::<f64>();
            }
            if let Some(variance) = triangle.absorb(&mut equation, variance) {
                residuals.add(equation[gaps.len()], variance, || magnitude);
            }
        }
        residuals.ln_scale += triangle.ln_scale;
        GivenKnown { residuals, gaps, triangle, centre }
    }

    /// (child - centre)ᵀ · cov⁻¹ · (child - centre) for a row without gaps. The covariance must not be singular.
    fn square(&self, row: &[f64]) -> f64 {
        let child = &row[self.dimensions.inputs..];
        let mut whitened = Vec::with_capacity(child.len());
        let mut square = 0.0;
        for (step, (&coordinate, variance)) in self.cov.order.iter().zip(&self.cov.diagonal).enumerate() {
            let distance = child[coordinate] - self.centre(coordinate, row) - inner(self.lower(step), &whitened);
            whitened.push(distance);
            square += distance * distance / variance;
        }
        square
    }

    /// The same for each row of a batch.
    pub fn squares(&self, batch: &Batch, squares: &mut Lane) {
        self.scaled_squares(batch, [0.0, 1.0], squares);
    }

    /// Each of those times a slope, plus an intercept.
    fn scaled_squares(&self, batch: &Batch, line: [f64; 2], squares: &mut Lane) {
        // Only a full covariance needs the earlier coordinates.
        let remembered = if self.cov.lower.is_empty() { 0 } else { self.mean.len() };
        let mut whitened = vec![Chunk([0.0; CHUNK]); remembered];
        dispatch!(detect(), simd => self.squares_by_chunks(simd, batch, line, &mut whitened, squares));
    }

    #[inline(always)]
    fn squares_by_chunks<S: Simd>(
        &self,
        simd: S,
        batch: &Batch,
        [intercept, slope]: [f64; 2],
        whitened: &mut [Chunk],
        squares: &mut Lane,
    ) {
        let (inputs, child) = batch.coordinates.split_at(self.dimensions.inputs);
        let chunks = &mut squares.as_chunks_mut::<CHUNK>().0[..batch.count.div_ceil(CHUNK)];
        for (chunk, scaled) in chunks.iter_mut().enumerate() {
            let mut squares = [f64x8::splat(simd, 0.0); VECTORS];
            for (step, (&coordinate, variance)) in self.cov.order.iter().zip(&self.cov.diagonal).enumerate() {
                let mut distance = [f64x8::splat(simd, -self.mean[coordinate]); VECTORS];
                for (sum, eight) in
                    distance.iter_mut().zip(child[coordinate].as_chunks::<CHUNK>().0[chunk].as_chunks().0)
                {
                    *sum += f64x8::load_array_ref(simd, eight);
                }
                for (&weight, input) in self.weights_of(coordinate).iter().zip(inputs) {
                    subtract_scaled(simd, &mut distance, weight, &input.as_chunks::<CHUNK>().0[chunk]);
                }
                for (&l, Chunk(earlier)) in self.lower(step).iter().zip(&*whitened) {
                    subtract_scaled(simd, &mut distance, l, earlier);
                }
                if let Some(Chunk(place)) = whitened.get_mut(step) {
                    for (eight, distance) in place.as_chunks_mut().0.iter_mut().zip(distance) {
                        distance.store_array(eight);
                    }
                }
                let precision = 1.0 / variance;
                for (square, distance) in squares.iter_mut().zip(distance) {
                    *square += distance * precision * distance;
                }
            }
            for (eight, square) in scaled.as_chunks_mut().0.iter_mut().zip(squares) {
                (square * slope + intercept).store_array(eight);
            }
        }
    }
}

#[inline(always)]
fn subtract_scaled<S: Simd>(simd: S, sums: &mut [f64x8<S>; VECTORS], factor: f64, numbers: &[f64; CHUNK]) {
    for (sum, eight) in sums.iter_mut().zip(numbers.as_chunks().0) {
        *sum -= f64x8::load_array_ref(simd, eight) * factor;
    }
}

impl GivenKnown {
    /// Sets each gap of `child` to its mean, plus `shift(its variance given the later gaps)`.
    pub fn fill(&self, child: &mut [f64], mut shift: impl FnMut(f64) -> f64) {
        let mut values = vec![1.0; self.triangle.width];
        substitute(&self.triangle.rows, self.triangle.width, &mut values, |_, variance| shift(variance));
        self.gaps.iter().zip(values).for_each(|(&i, distance)| child[i] = self.centre[i] + distance);
    }

    /// Writes the child's covariance times `scale`, which may be infinite.
    pub fn spread(&self, scale: f64, cov: &mut [f64]) {
        let size = self.gaps.len();
        let n = self.centre.len();
        let mut of_gaps = vec![0.0; size * size];
        propagate(&self.triangle.rows, self.triangle.width, &mut of_gaps, size);
        cov.fill(0.0);
        for (&i, row) in self.gaps.iter().zip(of_gaps.chunks_exact(size.max(1))) {
            for (&j, &entry) in self.gaps.iter().zip(row) {
                // ∞ · 0 would be NaN.
                if entry != 0.0 {
                    cov[i * n + j] = scale * entry;
                }
            }
        }
    }
}

impl Density for LinearGaussian {
    fn ln_density(&self, row: &[f64]) -> f64 {
        let child = &row[self.dimensions.inputs..];
        if child.iter().all(|x| x.is_nan()) {
            return 0.0;
        }
        let is_diagonal = self.has_independent_coordinates();
        if is_diagonal && !self.is_singular() && !child.iter().any(|x| x.is_nan()) {
            let square = |i: usize| (child[i] - self.centre(i, row)).powi(2) / self.cov.diagonal[i];
            return self.ln_peak - 0.5 * (0..child.len()).map(square).sum::<f64>();
        }
        if is_diagonal && !self.is_singular() {
            let of_coordinate = |i: usize| {
                let variance = self.cov.diagonal[i];
                LN_TWO_PI + variance.ln() + (child[i] - self.centre(i, row)).powi(2) / variance
            };
            return -0.5 * (0..child.len()).filter(|&i| !child[i].is_nan()).map(of_coordinate).sum::<f64>();
        }
        let is_whole = !self.is_singular() && !child.iter().any(|x| x.is_nan());
        match is_whole.then(|| self.square(row)).filter(|square| square.is_finite()) {
            Some(square) => self.ln_peak - 0.5 * square,
            None => self.condition(row).residuals.ln_density(),
        }
    }

    fn ln_densities(&self, batch: &Batch, ln_densities: &mut Lane) {
        if self.is_singular() {
            return ln_densities.fill(f64::NAN);
        }
        self.scaled_squares(batch, [self.ln_peak, -0.5], ln_densities);
    }

    fn is_degenerate(&self, row: &[f64]) -> bool {
        self.is_singular() && self.condition(row).residuals.is_degenerate
    }

    fn is_singular(&self) -> bool {
        self.ln_peak == f64::INFINITY
    }

    fn expect(&self, row: &mut [f64], cov: &mut [f64]) {
        if self.has_independent_coordinates() {
            cov.fill(0.0);
            return self.fill_apart(row, |coordinate, variance| {
                cov[coordinate * (self.mean.len() + 1)] = variance;
                0.0
            });
        }
        let conditioned = self.condition(row);
        conditioned.fill(&mut row[self.dimensions.inputs..], |_| 0.0);
        conditioned.spread(1.0, cov);
    }

    fn draw(&self, row: &mut [f64], random: &mut dyn Rng) {
        let inputs = self.dimensions.inputs;
        if self.has_independent_coordinates() {
            return self.fill_apart(row, |_, variance| noise(variance, random));
        } else if !row[inputs..].iter().all(|x| x.is_nan()) {
            return self.condition(row).fill(&mut row[inputs..], |variance| noise(variance, random));
        }
        let white: Vec<_> = self.cov.diagonal.iter().map(|&variance| noise(variance, random)).collect();
        for (step, &coordinate) in self.cov.order.iter().enumerate() {
            let lower = self.lower(step);
            row[inputs + coordinate] = self.centre(coordinate, row) + white[step] + inner(lower, &white[..lower.len()]);
        }
    }

    fn equations(&self) -> Option<&Equations> {
        Some(self.whitened())
    }
}
