//! The Cholesky factorisation A = L Lᵀ of a small dense matrix, in place.
//!
//! Golub and Van Loan, *Matrix Computations*, section 4.2.

use super::{add_scaled, inner};

/// ln det A of a symmetric matrix, or `None` unless it is positive definite.
pub fn ln_det(matrix: &[f64]) -> Option<f64> {
    factor(&mut matrix.to_vec(), matrix.len().isqrt())
}

/// Replaces a symmetric matrix, of which only the lower triangle is read, by L, with zeros above the diagonal. Gives ln det A,
/// or `None` unless A is positive definite.
pub fn factor(matrix: &mut [f64], side: usize) -> Option<f64> {
    let mut ln_det = 0.0;
    for i in 0..side {
        let (above, rest) = matrix.split_at_mut(i * side);
        let row = &mut rest[..side];
        for (j, earlier) in above.chunks_exact(side).enumerate() {
            row[j] = (row[j] - inner(&row[..j], &earlier[..j])) / earlier[j];
        }
        let pivot = row[i] - inner(&row[..i], &row[..i]);
        if pivot <= 0.0 || !pivot.is_finite() {
            return None;
        }
        ln_det += pivot.ln();
        row[i] = pivot.sqrt();
        row[i + 1..].fill(0.0);
    }
    Some(ln_det)
}

/// Replaces A by its whole inverse. Gives ln det A, or `None` unless A is positive definite.
pub fn invert(matrix: &mut [f64], side: usize) -> Option<f64> {
    let ln_det = factor(matrix, side)?;
    // M = L⁻¹: row i is (eᵢ - Σ L[i, k] · M[k]) / L[i, i] over k < i.
    for i in 0..side {
        let (above, row) = matrix.split_at_mut(i * side);
        row[i] = row[i].recip();
        for (k, earlier) in above.chunks_exact(side).enumerate() {
            let weight = -std::mem::take(&mut row[k]) * row[i];
            add_scaled(&mut row[..=k], weight, earlier);
        }
    }
    // A⁻¹ = Mᵀ M: the left part of row i is Σ M[k, i] · M[k] over k ≥ i.
    for i in 0..side {
        let (row, below) = matrix[i * side..side * side].split_at_mut(side);
        let diagonal = row[i];
        row[..=i].iter_mut().for_each(|entry| *entry *= diagonal);
        for later in below.chunks_exact(side) {
            add_scaled(&mut row[..=i], later[i], later);
        }
    }
    for i in 0..side {
        for j in 0..i {
            matrix[j * side + i] = matrix[i * side + j];
        }
    }
    Some(ln_det)
}

/// Whether each entry equals its mirror image, up to rounding.
pub fn is_symmetric(matrix: &[f64], side: usize) -> bool {
    let entry = |i: usize, j: usize| matrix[i * side + j];
    let tolerance = |i: usize, j: usize| 1e-9 * (entry(i, i).abs().sqrt() * entry(j, j).abs().sqrt());
    (0..side).all(|i| (0..i).all(|j| (entry(i, j) - entry(j, i)).abs() <= tolerance(i, j)))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MATRIX: [f64; 9] = [4.0, 12.0, -16.0, 12.0, 37.0, -43.0, -16.0, -43.0, 98.0];

    #[test]
    fn a_textbook_matrix_has_its_factor() {
        let mut lower = MATRIX;
        assert!((factor(&mut lower, 3).unwrap() - 36_f64.ln()).abs() < 1e-14);
        assert_eq!(lower, [2.0, 0.0, 0.0, 6.0, 1.0, 0.0, -8.0, 5.0, 3.0]);
    }

    #[test]
    fn an_inverse_undoes_its_matrix() {
        let mut inverse = MATRIX;
        invert(&mut inverse, 3).unwrap();
        for (i, row) in MATRIX.chunks(3).enumerate() {
            for (j, column) in inverse.chunks(3).enumerate() {
                assert!((inner(row, column) - f64::from(i == j)).abs() < 1e-12);
            }
        }
    }

    #[test]
    fn only_a_positive_definite_matrix_has_a_factor() {
        for corner in [1.0, 0.5, f64::NAN, f64::INFINITY] {
            assert_eq!(factor(&mut [1.0, 1.0, 1.0, corner], 2), None);
        }
    }
}
