//! The upper triangular square root R of a sum of products: RᵀR = Σ weight · z zᵀ. It is the R of a QR factorisation.
//!
//! Forming the products themselves would lose half the digits in which two nearly equal columns differ. Here a single row
//! joins R by Givens rotations, and a batch of rows by Householder reflections. R may have rows for only the first columns,
//! its *pivots*. The later columns are then right-hand sides of least squares, and a row leaves its residuals in them.
//!
//! Golub and Van Loan, *Matrix Computations*, chapter 5.

use super::{BATCH, Lane, add_scaled, inner, vectorised};

#[derive(Debug, Clone, Default)]
pub struct Root {
    pivots: usize,
    width: usize,
    /// A row for each pivot, with zeros before it. No pivot is negative.
    entries: Vec<f64>,
}

impl Root {
    pub fn new(pivots: usize, width: usize) -> Self {
        Self { pivots, width, entries: vec![0.0; pivots * width] }
    }

    /// Of the sum of no rows but this multiple of each unit vector.
    pub fn diagonal(pivots: &[f64]) -> Self {
        let mut root = Self::new(pivots.len(), pivots.len());
        root.entries.iter_mut().step_by(pivots.len() + 1).zip(pivots).for_each(|(entry, &pivot)| *entry = pivot);
        root
    }

    pub fn pivots(&self) -> usize {
        self.pivots
    }

    pub fn row(&self, index: usize) -> &[f64] {
        &self.entries[index * self.width..][..self.width]
    }

    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        (0..self.pivots).map(|index| self.row(index))
    }

    pub fn column(&self, index: usize) -> Vec<f64> {
        self.rows().map(|row| row[index]).collect()
    }

    pub fn pivot(&self, index: usize) -> f64 {
        self.row(index)[index]
    }

    /// (RᵀR)[i, j]
    pub fn product(&self, i: usize, j: usize) -> f64 {
        self.rows().fold(0.0, |sum, row| sum + row[i] * row[j])
    }

    /// Takes in a row, which is left with its residuals.
    #[inline]
    pub fn add(&mut self, row: &mut [f64], weight: f64) {
        for j in 0..self.pivots {
            self.rotate(j, row, weight);
        }
    }

    /// Moves entry j of a row into row j of the root.
    #[inline]
    fn rotate(&mut self, j: usize, row: &mut [f64], weight: f64) {
        let entry = std::mem::take(&mut row[j]);
        let square = weight * entry * entry;
        if square < f64::MIN_POSITIVE {
            return;
        }
        let upper = &mut self.entries[j * self.width..][j..self.width];
        let length = (upper[0] * upper[0] + square).sqrt();
        let cosine = upper[0] / length;
        let slope = entry / length;
        upper[0] = length;
        for (upper, lower) in upper[1..].iter_mut().zip(&mut row[j + 1..]) {
            (*upper, *lower) = (cosine * *upper + weight * slope * *lower, cosine * *lower - slope * *upper);
        }
    }

    /// Takes in a row for each weight, from a lane for each column. The lanes after the pivots are left with the residuals.
    #[inline(always)]
    pub fn add_lanes(&mut self, lanes: &mut [Lane], weights: &[f64]) {
        let count = weights.len();
        for j in 0..self.pivots {
            let (lane, later) = lanes[j..].split_first_mut().expect("there is a lane for each column");
            let lane = &lane[..count];
            let mut weighted = [0.0; BATCH];
            let weighted = &mut weighted[..count];
            for row in 0..count {
                weighted[row] = lane[row] * weights[row];
            }
            let square = inner(weighted, lane);
            if square < f64::MIN_POSITIVE {
                continue;
            }
            let upper = &mut self.entries[j * self.width..][j..self.width];
            let pivot = upper[0];
            let length = (pivot * pivot + square).sqrt();
            upper[0] = length;
            for (upper, other) in upper[1..].iter_mut().zip(later) {
                let reflected = (pivot * *upper + inner(weighted, &other[..count])) / length;
                add_scaled(&mut other[..count], -(*upper + reflected) / (pivot + length), lane);
                *upper = reflected;
            }
        }
    }

    /// How much of a column's length may be rounding, given its square and the length of an offset that was taken off it.
    pub fn rounding(offset: f64, square: f64) -> f64 {
        f64::EPSILON * (8.0 * offset.abs() + 256.0 * square.sqrt())
    }

    /// Leaves a column out, as are all that have a pivot of 0.
    pub fn leave_out(&mut self, j: usize) {
        self.drop_row(j, |pivot| pivot > 0.0);
    }

    /// Sets a column's row to 0. The rest of it says something about the later columns, and goes to each whose pivot `takes` it.
    fn drop_row(&mut self, j: usize, takes: impl Fn(f64) -> bool) {
        let mut rest = self.row(j).to_vec();
        rest[j] = 0.0;
        self.entries[j * self.width..][..self.width].fill(0.0);
        for k in j + 1..self.pivots {
            if takes(self.pivot(k)) {
                self.rotate(k, &mut rest, 1.0);
            }
        }
    }

    /// Sets to 0 the row of each column that earlier ones explain, up to the `rounding` in the length of each.
    pub fn drop_dependent(&mut self, rounding: &[f64]) {
        for j in 0..self.pivots {
            let mut coefficients: Vec<_> = self.rows().take(j).map(|row| row[j]).collect();
            self.solve(&mut coefficients);
            let inherited: f64 = coefficients.iter().zip(rounding).map(|(times, error)| times.abs() * error).sum();
            if self.pivot(j) <= rounding[j] + inherited {
                self.drop_row(j, |_| true);
            }
        }
    }

    /// Replaces b by the x with R x = b, in as many leading rows as b has. Where a pivot is 0, so is x.
    pub fn solve(&self, vector: &mut [f64]) {
        let length = vector.len();
        for j in (0..length).rev() {
            let left = vector[j] - inner(&self.row(j)[j + 1..length], &vector[j + 1..]);
            vector[j] = if self.pivot(j) > 0.0 { left / self.pivot(j) } else { 0.0 };
        }
    }

    /// The same for Rᵀ x = b.
    pub fn solve_transposed(&self, vector: &mut [f64]) {
        for j in 0..vector.len() {
            let solved = if self.pivot(j) > 0.0 { vector[j] / self.pivot(j) } else { 0.0 };
            vector[j] = solved;
            add_scaled(&mut vector[j + 1..], -solved, &self.row(j)[j + 1..]);
        }
    }
}

/// Collects rows, and gives them to a root a batch at a time.
pub struct RootBuilder {
    root: Root,
    lanes: Vec<Lane>,
    weights: Vec<f64>,
}

impl RootBuilder {
    pub fn new(root: Root) -> Self {
        Self { lanes: vec![[0.0; BATCH]; root.width], weights: Vec::new(), root }
    }

    pub fn add(&mut self, row: impl Iterator<Item = f64>, weight: f64) {
        let index = self.weights.len();
        self.lanes.iter_mut().zip(row).for_each(|(lane, entry)| lane[index] = entry);
        self.weights.push(weight);
        if self.weights.len() == BATCH {
            self.flush();
        }
    }

    fn flush(&mut self) {
        vectorised!(self.root.add_lanes(&mut self.lanes, &self.weights));
        self.weights.clear();
    }

    pub fn finish(mut self) -> Root {
        self.flush();
        self.root
    }
}
