//! The Kullback-Leibler divergence of one law of a prior's family from another.
//!
//! Under a concentration of 1e12, the ln normalisers of a prior and of its posterior agree in all but their last three digits.
//! So it is written in the differences of the parameters, which are exact.

use gpm_core::ir::Family;

use crate::math::special::{digamma, ln_gamma};
use crate::math::{cholesky, inner, sum};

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
    /// From here on, three terms of Stirling's series are all that a float holds.
    const LARGE: f64 = 1e4;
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
    let (matrix, prior_matrix) = (&posterior[1..], &prior[1..]);
    let side = matrix.len().isqrt();
    let mut inverse = matrix.to_vec();
    cholesky::invert(&mut inverse, side).expect("the posterior is proper");
    let change: Vec<_> = prior_matrix.iter().zip(matrix).map(|(from, to)| from - to).collect();
    let entry = |at: usize| inner(&inverse[at / side * side..][..side], &change[at % side * side..][..side]);
    let excess: Vec<_> = (0..side * side).map(entry).collect();

    let trace: f64 = excess.iter().step_by(side + 1).sum();
    let ln_det = |matrix: &[f64]| cholesky::factor(&mut matrix.to_vec(), side).unwrap_or(f64::NAN);
    // A posterior's S is at least its prior's, so E's eigenvalues are all from -1 to 0, and the trace bounds them.
    let ln_ratio =
        if trace.abs() < 0.5 { ln_det_beside_identity(excess) } else { ln_det(prior_matrix) - ln_det(matrix) };
    let of_rows: f64 =
        (0..side).map(|row| 0.5 * row as f64).map(|less| above_tangent(prior_shape - less, shape - less)).sum();
    of_rows + shape * trace - prior_shape * ln_ratio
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
