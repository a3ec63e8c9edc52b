//! Densities and divergences of priors that are all but certain.
//!
//! Under a concentration of 1e12, an ln normaliser cancels all but the last three digits of the other terms. So these are
//! written in how far a value is from its mean, or one law from another.

use std::f64::consts::PI;

use gpm_core::ir::Family;

use crate::math::special::{digamma, ln_gamma};
use crate::math::{LN_TWO_PI, cholesky, inner, sum};

/// Below this concentration, the plain formulas are right to 1e-9.
pub const FIRM: f64 = 1e5;
/// Above this, they are not right to 1e-4.
pub const TOO_FIRM: f64 = 1e10;
/// From here on, three terms of Stirling's series are all that a float holds.
const LARGE: f64 = 1e4;

/// How many observations a law with these fields is worth.
pub fn concentration(family: Family, set: &[f64]) -> f64 {
    if matches!(family, Family::Beta | Family::Dirichlet) { sum(set) } else { set[0] }
}

/// shape · ln shape - shape - ln Γ(shape)
fn ln_peak(shape: f64) -> f64 {
    if shape < LARGE {
        return shape * shape.ln() - shape - ln_gamma(shape);
    }
    0.5 * (shape.ln() - LN_TWO_PI) - 1.0 / (12.0 * shape)
}

/// That of a Gamma at an x above 0: ln_peak - shape · (t - 1 - ln t) - ln x, where t is x over the mean.
pub fn ln_gamma_density(shape: f64, rate: f64, x: f64) -> f64 {
    let t = x * (rate / shape);
    let ln_t = if t.is_normal() { t.ln() } else { x.ln() + rate.ln() - shape.ln() };
    ln_peak(shape) - shape * (t - 1.0 - ln_t) - x.ln()
}

/// That of a Dirichlet, at shares that are all above 0. It is a product of Gammas, given that they add up to 1.
pub fn ln_dirichlet_density(alpha: &[f64], shares: &[f64]) -> f64 {
    let total = sum(alpha);
    alpha.iter().zip(shares).map(|(&alpha, &x)| ln_gamma_density(alpha, total, x)).sum::<f64>() - ln_peak(total)
}

/// That of a Wishart, at a positive definite x.
pub fn ln_wishart_density(dof: f64, scale: &[f64], x: &[f64]) -> f64 {
    let (shape, side) = (0.5 * dof, x.len().isqrt());
    let mean: Vec<_> = scale.iter().map(|entry| dof * entry).collect();
    let Change { trace, ln_det: ln_ratio } = Change::between(&mean, x);
    let of_row = |less: f64| ln_peak(shape) + less * (digamma(shape) - PI.ln()) - above_tangent(shape - less, shape);
    let constant: f64 = (0..side).map(|row| of_row(0.5 * row as f64)).sum();
    constant - shape * (trace - ln_ratio) - 0.5 * (side as f64 + 1.0) * ln_det(x)
}

/// KL(posterior ‖ prior). Both are given by their fields, but with the inverse of a Wishart's `scale`.
pub fn divergence(family: Family, posterior: &[f64], prior: &[f64]) -> f64 {
    match family {
        Family::Beta | Family::Dirichlet => {
            let of_entries: f64 = prior.iter().zip(posterior).map(|(&from, &to)| above_tangent(from, to)).sum();
            of_entries - above_tangent(sum(prior), sum(posterior))
        }
        Family::Gamma => of_wisharts(1.0, posterior, prior),
        Family::Wishart => of_wisharts(0.5, posterior, prior),
        _ => unreachable!("{family:?} is no prior"),
    }
}

/// How far ln Γ(x) lies above the tangent at `at`: ln Γ(x) - ln Γ(at) - (x - at) · ψ(at).
fn above_tangent(x: f64, at: f64) -> f64 {
    let share = (x - at) / at;
    if x.min(at) < LARGE || share.abs() > 0.5 {
        return ln_gamma(x) - ln_gamma(at) - (x - at) * digamma(at);
    }
    (x - 0.5) * share.ln_1p() - (at - 0.5) * share + share * share / (12.0 * x)
}

/// Of laws with a count and a matrix S, whose shapes are `per_count` times their counts. A Gamma is one of side 1.
///
/// With E = S⁻¹ (S₀ - S), it is shape · tr E - shape₀ · ln det(I + E), and a term in ln Γ for each row.
fn of_wisharts(per_count: f64, posterior: &[f64], prior: &[f64]) -> f64 {
    let (shape, prior_shape) = (per_count * posterior[0], per_count * prior[0]);
    let change = Change::between(&posterior[1..], &prior[1..]);
    let of_row = |less: f64| above_tangent(prior_shape - less, shape - less);
    let of_rows: f64 = (0..prior[1..].len().isqrt()).map(|row| of_row(0.5 * row as f64)).sum();
    of_rows + shape * change.trace - prior_shape * change.ln_det
}

fn ln_det(matrix: &[f64]) -> f64 {
    cholesky::ln_det(matrix).unwrap_or(f64::NAN)
}

/// Of E = A⁻¹ (B - A), for two positive definite matrices: tr E and ln det(I + E).
struct Change {
    trace: f64,
    ln_det: f64,
}

impl Change {
    fn between(a: &[f64], b: &[f64]) -> Self {
        let side = a.len().isqrt();
        let mut inverse = a.to_vec();
        if cholesky::invert(&mut inverse, side).is_none() {
            return Self { trace: f64::INFINITY, ln_det: 0.0 };
        }
        let difference: Vec<_> = b.iter().zip(a).map(|(b, a)| b - a).collect();
        let entry = |at: usize| inner(&inverse[at / side * side..][..side], &difference[at % side * side..][..side]);
        let excess: Vec<_> = (0..side * side).map(entry).collect();
        let trace = excess.iter().step_by(side + 1).sum();
        // tr E² is the sum of its squared eigenvalues.
        let size: f64 = (0..side * side).map(|at| excess[at] * excess[at % side * side + at / side]).sum();
        Self { trace, ln_det: if size < 0.01 { ln_det_beside_identity(excess) } else { ln_det(b) - ln_det(a) } }
    }
}

/// ln det(I + E) for a small E, by an elimination that never adds the 1s.
fn ln_det_beside_identity(mut excess: Vec<f64>) -> f64 {
    let side = excess.len().isqrt();
    for pivot in 0..side {
        for row in pivot + 1..side {
            let share = excess[row * side + pivot] / (1.0 + excess[pivot * (side + 1)]);
            for column in pivot + 1..side {
                excess[row * side + column] -= share * excess[pivot * side + column];
            }
        }
    }
    excess.iter().step_by(side + 1).map(|pivot| pivot.ln_1p()).sum()
}
