//! Textbook formulas, written without the library.

use std::f64::consts::PI;

#[track_caller]
pub fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance * expected.abs().max(1.0), "found {found}, expected {expected}");
}

#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    assert_near(found, expected, 1e-10);
}

#[track_caller]
pub fn assert_fails<T>(outcome: Result<T, gpm::Error>, parts: &[&str]) {
    let message = outcome.err().expect("it should fail").to_string();
    assert!(parts.iter().all(|part| message.contains(part)), "{message}");
}

pub fn digamma(x: f64) -> f64 {
    let far = x + 200.0;
    let series = far.ln() - 0.5 / far - 1.0 / (12.0 * far * far) + 1.0 / (120.0 * far.powi(4));
    series - (0..200).map(|step| 1.0 / (x + f64::from(step))).sum::<f64>()
}

/// ln of Π Γ(αᵢ) / Γ(Σ α)
pub fn ln_beta(alpha: &[f64]) -> f64 {
    alpha.iter().map(|&alpha| libm::lgamma(alpha)).sum::<f64>() - libm::lgamma(alpha.iter().sum())
}

pub fn ln_normal(x: f64, mean: f64, variance: f64) -> f64 {
    -0.5 * ((2.0 * PI * variance).ln() + (x - mean).powi(2) / variance)
}

/// The inverse of a small positive definite matrix by Gauss-Jordan elimination, and the ln of its determinant.
pub fn inverse(matrix: &[Vec<f64>]) -> (Vec<Vec<f64>>, f64) {
    let n = matrix.len();
    let unit = |i: usize| (0..n).map(move |j| f64::from(i == j));
    let mut rows: Vec<Vec<f64>> =
        matrix.iter().enumerate().map(|(i, row)| row.iter().copied().chain(unit(i)).collect()).collect();
    let mut ln_det = 0.0;
    for i in 0..n {
        let pivot: Vec<_> = rows[i].iter().map(|entry| entry / rows[i][i]).collect();
        ln_det += rows[i][i].ln();
        for row in &mut rows {
            let factor = row[i];
            row.iter_mut().zip(&pivot).for_each(|(entry, pivot)| *entry -= factor * pivot);
        }
        rows[i] = pivot;
    }
    (rows.into_iter().map(|row| row[n..].to_vec()).collect(), ln_det)
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The posterior of x under equations `row · x = value + noise`, each with its precision.
pub struct LeastSquares {
    pub mean: Vec<f64>,
    pub cov: Vec<Vec<f64>>,
    /// Of the precision.
    pub ln_det: f64,
}

impl LeastSquares {
    pub fn of(equations: &[(Vec<f64>, f64, f64)]) -> Self {
        let n = equations[0].0.len();
        let sum = |term: &dyn Fn(&[f64], f64) -> f64| -> f64 {
            equations.iter().map(|(row, value, precision)| precision * term(row, *value)).sum()
        };
        let precision: Vec<Vec<_>> = (0..n).map(|i| (0..n).map(|j| sum(&|row, _| row[i] * row[j])).collect()).collect();
        let shift: Vec<_> = (0..n).map(|i| sum(&|row, value| row[i] * value)).collect();
        let (cov, ln_det) = inverse(&precision);
        Self { mean: cov.iter().map(|row| dot(row, &shift)).collect(), cov, ln_det }
    }

    /// Var(row · x)
    pub fn variance(&self, row: &[f64]) -> f64 {
        self.cov.iter().zip(row).map(|(line, weight)| weight * dot(line, row)).sum()
    }
}
