//! The Wishart family, of a positive definite matrix X of side d. A set is `dof`, and then `scale` by rows.
//!
//! ```text
//! density = det X^((dof - d - 1) / 2) · exp(-½ trace(scale⁻¹ X)) / (det(2 scale)^(dof / 2) · Γ_d(dof / 2))
//! ```
//!
//! The M step solves scale = mean X / dof and ψ_d(dof / 2) + ln det(2 scale) = mean ln det X, where ψ_d is the derivative of
//! ln Γ_d. Draws use Bartlett's decomposition. See Anderson, *An Introduction to Multivariate Statistical Analysis*, chapter 7.

use std::f64::consts::LN_2;

use ndarray::Array2;
use rand::Rng;
use rand_distr::{Distribution, StandardNormal};

use super::concentration::{MOST_LEARNED, check_positive, ln_gamma_draw, solve, starting_concentration};
use super::fields::{matrix, shaped, square};
use super::firm::{FIRM, ln_wishart_density};
use super::{Constraints, CoordinateScale, Density, Dimensions, Field, Fields, Gathered, Maximised, Parameters, Rule};
use crate::evidence::cells::Cells;
use crate::math::special::{ln_multigamma, multidigamma};
use crate::math::{add_scaled, cholesky, inner};
use crate::support::parallel::Random;

/// The positions of the fields.
const DOF: usize = 0;
const SCALE: usize = 1;

/// A symmetric, positive definite matrix whose mean is `dof` · `scale`. It is the conjugate prior of a precision matrix.
#[derive(Clone, PartialEq)]
pub struct Wishart {
    /// The degrees of freedom, which must be above the side less 1.
    pub dof: f64,
    /// Symmetric and positive definite.
    pub scale: Array2<f64>,
}

impl Wishart {
    /// The scale is arrays, `Vec`s or an `ndarray`. A vector is its diagonal.
    pub fn new(dof: f64, scale: impl Cells<f64>) -> Self {
        Self { dof, scale: square(&scale, 1) }
    }

    /// `dof` · `scale`
    pub fn mean(&self) -> Array2<f64> {
        self.dof * &self.scale
    }

    /// The variance of each entry.
    pub fn var(&self) -> Array2<f64> {
        let diagonal = |i: usize| self.scale.get((i, i)).copied().unwrap_or(0.0);
        let variance = |(i, j)| self.dof * (self.scale[(i, j)].powi(2) + diagonal(i) * diagonal(j));
        Array2::from_shape_fn(self.scale.dim(), variance)
    }

    /// It is -∞ unless the matrix is symmetric and positive definite, and for fields that are not valid.
    pub fn ln_density(&self, x: impl Cells<f64>) -> f64 {
        let x = matrix(&x);
        if x.dim() != self.scale.dim() || !x.is_square() {
            return f64::NEG_INFINITY;
        }
        let set: Vec<_> = [self.dof].iter().chain(&self.scale).copied().collect();
        WishartDensity::new(&set).map_or(f64::NEG_INFINITY, |density| density.at(&Vec::from_iter(x)))
    }
}

impl Parameters for Wishart {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::Wishart;

    fn read(_: Dimensions, set: &[f64]) -> Self {
        Self { dof: set[DOF], scale: shaped(side_of(set), side_of(set), &set[SCALE..]) }
    }

    fn to_fields(&self) -> Fields {
        Fields::default().with("dof", &self.dof).with("scale", &self.scale)
    }
}

fn side_of(set: &[f64]) -> usize {
    set[SCALE..].len().isqrt()
}

/// -∞ unless the matrix is positive definite.
fn ln_det(matrix: &[f64]) -> f64 {
    cholesky::ln_det(matrix).unwrap_or(f64::NEG_INFINITY)
}

pub(super) fn check(set: &[f64]) -> Result<(), String> {
    let side = side_of(set);
    check_positive("dof", set[DOF])?;
    if set[DOF] <= side as f64 - 1.0 {
        Err(format!("`dof` must be above {} for a matrix of side {side}, not {:?}", side - 1, set[DOF]))
    } else if !cholesky::is_symmetric(&set[SCALE..], side) {
        Err("`scale` is not symmetric".to_owned())
    } else if ln_det(&set[SCALE..]) == f64::NEG_INFINITY {
        Err("`scale` is not positive definite".to_owned())
    } else {
        Ok(())
    }
}

pub(super) fn ln_normaliser(set: &[f64]) -> f64 {
    let side = side_of(set);
    0.5 * set[DOF] * (side as f64 * LN_2 + ln_det(&set[SCALE..])) + ln_multigamma(0.5 * set[DOF], side)
}

pub(super) fn moments(set: &[f64], means: &mut [f64], variances: &mut [f64]) {
    let side = side_of(set);
    let diagonal = |i: usize| set[SCALE + i * side + i];
    for (at, &scale) in set[SCALE..].iter().enumerate() {
        means[at] = set[DOF] * scale;
        variances[at] = set[DOF] * (scale * scale + diagonal(at / side) * diagonal(at % side));
    }
}

/// X = (L A)(L A)ᵀ, where scale = L Lᵀ. A is lower triangular, with A[i, i]² ~ χ²(dof - i) and standard normals below.
pub(super) fn draw(set: &[f64], value: &mut [f64], random: &mut (impl Rng + ?Sized)) {
    let side = side_of(set);
    let mut root = set[SCALE..].to_vec();
    cholesky::factor(&mut root, side).expect("the scale has been checked");
    // Column j of L A needs only the columns of L from j on, so it can take the place of the first of those.
    let mut column = vec![0.0; side];
    for j in 0..side {
        column[j] = (0.5 * (LN_2 + ln_gamma_draw(0.5 * (set[DOF] - j as f64), random))).exp();
        column[j + 1..].fill_with(|| StandardNormal.sample(random));
        for row in root.chunks_exact_mut(side).skip(j) {
            row[j] = inner(&row[j..], &column[j..]);
        }
    }
    for (at, entry) in value.iter_mut().enumerate() {
        *entry = inner(&root[at / side * side..][..side], &root[at % side * side..][..side]);
    }
    // With few degrees of freedom, the least eigenvalue is often lost in the rounding of the others.
    let mut margin = f64::EPSILON * side as f64;
    while ln_det(value) == f64::NEG_INFINITY && margin < 1.0 {
        value.iter_mut().step_by(side + 1).for_each(|entry| *entry = (*entry * (1.0 + margin)).max(f64::MIN_POSITIVE));
        margin *= 4.0;
    }
}

struct WishartDensity {
    set: Vec<f64>,
    inverse_scale: Vec<f64>,
    ln_normaliser: f64,
}

fn inverse_scale(set: &[f64]) -> Vec<f64> {
    let mut inverse = set[SCALE..].to_vec();
    cholesky::invert(&mut inverse, side_of(set)).expect("the scale has been checked");
    inverse
}

impl WishartDensity {
    fn new(set: &[f64]) -> Result<Self, String> {
        check(set)?;
        let inverse_scale = inverse_scale(set);
        if inverse_scale.iter().any(|entry| !entry.is_finite()) {
            return Err("the inverse of `scale` is beyond the range of a float".to_owned());
        }
        Ok(Self { set: set.to_vec(), inverse_scale, ln_normaliser: ln_normaliser(set) })
    }

    fn at(&self, x: &[f64]) -> f64 {
        let side = side_of(&self.set);
        let ln_det = ln_det(x);
        let trace = inner(&self.inverse_scale, x);
        if ln_det == f64::NEG_INFINITY || !trace.is_finite() || !cholesky::is_symmetric(x, side) {
            return f64::NEG_INFINITY;
        }
        if self.set[DOF] > FIRM {
            return ln_wishart_density(self.set[DOF], &self.set[SCALE..], x);
        }
        0.5 * ((self.set[DOF] - side as f64 - 1.0) * ln_det - trace) - self.ln_normaliser
    }
}

/// A query takes a matrix whole or not at all, so its first entry tells which.
impl Density for WishartDensity {
    fn ln_density(&self, row: &[f64]) -> f64 {
        if row[0].is_nan() { 0.0 } else { self.at(row) }
    }

    /// It writes only the variance of each entry.
    fn expect(&self, row: &mut [f64], variances: &mut [f64]) {
        if row[0].is_nan() {
            moments(&self.set, row, variances);
        } else {
            variances[..row.len()].fill(0.0);
        }
    }

    fn draw(&self, row: &mut [f64], random: &mut dyn Rng) {
        if row[0].is_nan() {
            draw(&self.set, row, random);
        }
    }
}

/// Σ weight · ln det X, and then Σ weight · X.
fn sums(gathered: &Gathered, width: usize) -> Vec<f64> {
    let mut sums = vec![0.0; SCALE + width];
    for (row, weight) in gathered.weighted(width) {
        sums[DOF] += weight * ln_det(row);
        add_scaled(&mut sums[SCALE..], weight, row);
    }
    sums
}

/// The mean of ln det X, given ln det scale.
fn expected_ln_det(dof: f64, ln_det_scale: f64, side: usize) -> f64 {
    multidigamma(0.5 * dof, side) + side as f64 * LN_2 + ln_det_scale
}

pub(super) struct WishartRule;

impl Rule for WishartRule {
    fn name(&self) -> &'static str {
        "Wishart"
    }

    fn fields(&self, dimensions: Dimensions) -> Vec<Field> {
        let side = dimensions.outputs.isqrt();
        vec![Field::new("dof", &[], side as f64 + 1.0), Field::new("scale", &[side, side], 1.0)]
    }

    fn prepare(&self, _: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String> {
        Ok(Box::new(WishartDensity::new(set)?))
    }

    /// With the means of the data's diagonal.
    fn initialise(&self, _: Dimensions, row: &[CoordinateScale], random: Option<&mut Random>, set: &mut [f64]) {
        let side = side_of(set);
        set[DOF] = (side - 1) as f64 + starting_concentration(2.0, random);
        for at in (0..row.len()).step_by(side + 1).filter(|&at| row[at].mean > 0.0) {
            set[SCALE + at] = row[at].mean / set[DOF];
        }
    }

    fn maximise(
        &self,
        dimensions: Dimensions,
        gathered: &Gathered,
        constraints: Constraints<'_>,
        set: &mut [f64],
    ) -> Maximised {
        let side = side_of(set);
        let total = gathered.weight(dimensions.outputs);
        let means: Vec<_> = sums(gathered, dimensions.outputs).iter().map(|sum| sum / total).collect();
        let is_scale_free = constraints.is_free[SCALE];
        let mut is_unbounded = false;
        if constraints.is_free[DOF] {
            let ln_det = ln_det(if is_scale_free { &means[SCALE..] } else { &set[SCALE..] });
            let ln_det_scale = |dof: f64| if is_scale_free { ln_det - side as f64 * dof.ln() } else { ln_det };
            let dof_of = |concentration: f64| (side - 1) as f64 + concentration;
            let excess = |dof: f64| means[DOF] - expected_ln_det(dof, ln_det_scale(dof), side);
            let concentration = solve(|concentration| excess(dof_of(concentration)));
            set[DOF] = dof_of(concentration);
            is_unbounded = concentration == MOST_LEARNED;
        }
        if is_scale_free {
            for at in 0..dimensions.outputs {
                let mirror = at % side * side + at / side;
                set[SCALE + at] = 0.5 * (means[SCALE + at] + means[SCALE + mirror]) / set[DOF];
            }
        }
        Maximised { is_unbounded, ..Maximised::default() }
    }

    fn statistics(&self, dimensions: Dimensions, gathered: &Gathered, _: &[f64], statistics: &mut [f64]) {
        statistics.copy_from_slice(&sums(gathered, dimensions.outputs));
    }

    /// By the scale S, it is ½ S⁻¹ · Σ weight · (X - dof · S) · S⁻¹.
    fn gradient(&self, dimensions: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]) {
        let side = side_of(set);
        let total = gathered.weight(dimensions.outputs);
        let mut sums = sums(gathered, dimensions.outputs);
        gradient[DOF] = 0.5 * (sums[DOF] - total * expected_ln_det(set[DOF], ln_det(&set[SCALE..]), side));

        add_scaled(&mut sums[SCALE..], -total * set[DOF], &set[SCALE..]);
        let inverse = inverse_scale(set);
        for (row, slopes) in inverse.chunks_exact(side).zip(gradient[SCALE..].chunks_exact_mut(side)) {
            let product: Vec<_> = sums[SCALE..].chunks_exact(side).map(|column| inner(row, column)).collect();
            for (slope, column) in slopes.iter_mut().zip(inverse.chunks_exact(side)) {
                *slope = 0.5 * inner(&product, column);
            }
        }
    }
}
