//! Orthonormal columns, by the modified Gram-Schmidt process with a second pass.
//!
//! Two time stamps may agree in their first six digits, while the wait between them is the confounder. Products of such
//! columns would lose that difference to rounding. Columns that span the same space give the same fit, and orthogonal ones
//! lose nothing.

use crate::math::add_scaled;

/// A column is taken to follow from the others if they leave less than this share of its length, which is rounding.
const LEAST_OWN_LENGTH: f64 = 1e-13;

/// Columns with Σ share · a · b = 0 for any two, and Σ share · a² = 1 for each.
pub struct OrthonormalColumns {
    /// Each row's part of the total weight.
    shares: Vec<f64>,
    pub columns: Vec<Vec<f64>>,
}

impl OrthonormalColumns {
    pub fn new(weights: &[f64]) -> Self {
        let total: f64 = weights.iter().sum();
        Self { shares: weights.iter().map(|weight| weight / total).collect(), columns: Vec::new() }
    }

    fn product(&self, a: &[f64], b: &[f64]) -> f64 {
        self.shares.iter().zip(a).zip(b).map(|((share, a), b)| share * a * b).sum()
    }

    fn length(&self, column: &[f64]) -> f64 {
        self.product(column, column).sqrt()
    }

    /// Takes from a column what the others explain.
    fn subtract_projections(&self, column: &mut [f64]) {
        for earlier in &self.columns {
            let overlap = self.product(column, earlier);
            add_scaled(column, -overlap, earlier);
        }
    }

    /// Adds the part of a column that the others do not explain, and says whether there is any.
    pub fn add(&mut self, mut column: Vec<f64>) -> bool {
        let whole_length = self.length(&column);
        self.subtract_projections(&mut column);
        if self.length(&column) < whole_length / 2.0 {
            // The rounding of the first pass may be large beside what is left.
            self.subtract_projections(&mut column);
        }
        let own_length = self.length(&column);
        if own_length <= LEAST_OWN_LENGTH * whole_length {
            return false;
        }
        column.iter_mut().for_each(|value| *value /= own_length);
        self.columns.push(column);
        true
    }
}
