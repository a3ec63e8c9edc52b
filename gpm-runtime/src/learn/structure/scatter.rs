//! Sums of products of reals about their means, and what is left of those once some of the reals are known.
//!
//! Knowing the variable a takes S[i, a] S[a, j] / S[a, a] off each S[i, j]. That is one step of a Cholesky factorisation.

use fearless_simd::Simd;

use super::table::{Measure, RowWeights, SearchTable};
use crate::math::simd::dispatch;
use crate::math::{AlignedLanes, BATCH, add_scaled, detect, inner, inners, sum};

/// A variable is taken for a linear function of others if they leave less than this share of its variance.
pub const COLLINEAR: f64 = 1e-10;

/// S[i, j] = Σ weight · (xᵢ - mean) (xⱼ - mean), with each column in units of its range. It has all of the diagonal, and the rows of
/// its first columns: those that may become known.
pub struct Scatter {
    /// Of the rows that were summed.
    pub weight: f64,
    pub diagonal: Vec<f64>,
    rows: Vec<f64>,
}

impl Scatter {
    /// Over some `rows` of the table, which have no gaps in these `variables`. The first `leading` may become known.
    pub fn of(table: &SearchTable<'_>, variables: &[usize], leading: usize, rows: &[u32]) -> Self {
        let width = variables.len();
        let weight = table.weights.sum(rows);
        let mut scatter = Self { weight, diagonal: vec![0.0; width], rows: vec![0.0; leading * width] };
        dispatch!(detect(), simd => scatter.add_rows(simd, table, variables, rows));
        for i in 0..leading {
            for j in 0..i {
                scatter.rows[i * width + j] = scatter.rows[j * width + i];
            }
            scatter.rows[i * width + i] = scatter.diagonal[i];
        }
        scatter
    }

    #[inline(always)]
    fn add_rows<S: Simd>(&mut self, simd: S, table: &SearchTable<'_>, variables: &[usize], rows: &[u32]) {
        let width = variables.len();
        // Products are taken with four lanes at a time, so three more stay 0.
        let mut lanes = AlignedLanes::default();
        lanes.resize(width + 3);
        let mut means = vec![0.0; width];
        for batch in rows.chunks(BATCH).map(RowBatch::of) {
            for (mean, &variable) in means.iter_mut().zip(variables) {
                let lane = &mut lanes[0][..batch.rows.len()];
                batch.gather(table.measure(variable), rows[0], lane);
                batch.weigh(lane, &table.weights, |weight| weight);
                *mean += sum(lane) / self.weight;
            }
        }
        for batch in rows.chunks(BATCH).map(RowBatch::of) {
            let length = batch.rows.len().next_multiple_of(8);
            for ((lane, &variable), mean) in lanes.iter_mut().zip(variables).zip(&means) {
                let (lane, padding) = lane[..length].split_at_mut(batch.rows.len());
                padding.fill(0.0);
                batch.gather(table.measure(variable), rows[0], lane);
                lane.iter_mut().for_each(|value| *value -= mean);
                batch.weigh(lane, &table.weights, f64::sqrt);
            }
            let lanes = &lanes[..];
            for (total, lane) in self.diagonal.iter_mut().zip(lanes) {
                *total += inner(&lane[..length], &lane[..length]);
            }
            for (i, row) in self.rows.chunks_exact_mut(width.max(1)).enumerate() {
                for j in (i + 1..width).step_by(4) {
                    let products =
                        inners(simd, &lanes[i][..length], lanes[j..].first_chunk().expect("three are spare"));
                    row[j..].iter_mut().zip(products).for_each(|(total, product)| *total += product);
                }
            }
        }
    }

    /// From all its entries.
    pub fn of_matrix(weight: f64, rows: Vec<f64>) -> Self {
        Self { weight, diagonal: rows.iter().copied().step_by(rows.len().isqrt() + 1).collect(), rows }
    }

    /// That of the columns at some `positions`, if this has all its rows.
    pub fn part(&self, positions: &[usize], leading: usize) -> Self {
        let mut rows = Vec::with_capacity(leading * positions.len());
        for &i in &positions[..leading] {
            let row = self.row(i);
            rows.extend(positions.iter().map(|&j| row[j]));
        }
        Self { weight: self.weight, diagonal: positions.iter().map(|&i| self.diagonal[i]).collect(), rows }
    }

    pub fn row(&self, i: usize) -> &[f64] {
        &self.rows[i * self.diagonal.len()..][..self.diagonal.len()]
    }
}

/// Some rows of the table.
struct RowBatch<'a> {
    rows: &'a [u32],
    /// Whether they follow each other there.
    is_run: bool,
}

impl<'a> RowBatch<'a> {
    #[inline(always)]
    fn of(rows: &'a [u32]) -> Self {
        Self { rows, is_run: rows.windows(2).all(|pair| pair[0] + 1 == pair[1]) }
    }

    /// Their values less that of the row `origin`, in the column's unit.
    #[inline(always)]
    fn gather(&self, column: &Measure<'_>, origin: u32, lane: &mut [f64]) {
        let values = &*column.values;
        let origin = values[origin as usize];
        let scale = 1.0 / column.unit();
        if self.is_run {
            lane.iter_mut()
                .zip(&values[self.rows[0] as usize..])
                .for_each(|(place, value)| *place = (value - origin) * scale);
        } else {
            lane.iter_mut().zip(self.rows).for_each(|(place, &row)| *place = (values[row as usize] - origin) * scale);
        }
    }

    #[inline(always)]
    fn weigh(&self, lane: &mut [f64], weights: &RowWeights<'_>, factor: impl Fn(f64) -> f64) {
        match weights {
            RowWeights::Equal(1.0) => {}
            RowWeights::Equal(weight) => lane.iter_mut().for_each(|value| *value *= factor(*weight)),
            RowWeights::Each(weights) => {
                lane.iter_mut().zip(self.rows).for_each(|(value, &row)| *value *= factor(weights[row as usize]));
            }
        }
    }
}

/// A scatter, given a stack of its columns.
pub struct Partialled<'a> {
    scatter: &'a Scatter,
    /// A row of the Cholesky factor for each column that is known.
    factor: Vec<f64>,
    /// The diagonal at first, and after each of those.
    diagonals: Vec<f64>,
}

impl<'a> Partialled<'a> {
    /// Given the first `known` columns.
    pub fn new(scatter: &'a Scatter, known: usize) -> Self {
        let room = (known + 1) * scatter.diagonal.len();
        let mut partialled = Self { scatter, factor: Vec::with_capacity(room), diagonals: Vec::with_capacity(room) };
        partialled.diagonals.extend(&scatter.diagonal);
        (0..known).for_each(|column| partialled.push(column));
        partialled
    }

    /// Each column's sum of squared residuals.
    pub fn residuals(&self) -> &[f64] {
        &self.diagonals[self.diagonals.len() - self.scatter.diagonal.len()..]
    }

    pub fn is_determined(&self, column: usize) -> bool {
        self.residuals()[column] <= COLLINEAR * self.scatter.diagonal[column]
    }

    /// The sums of products of one column's residuals with each other's.
    pub fn products(&self, column: usize) -> Vec<f64> {
        let mut products = self.scatter.row(column).to_vec();
        for row in self.factor.chunks_exact(products.len()) {
            add_scaled(&mut products, -row[column], row);
        }
        products
    }

    /// One more column is known.
    pub fn push(&mut self, column: usize) {
        let scale = if self.is_determined(column) { 0.0 } else { 1.0 / self.residuals()[column].sqrt() };
        let products = self.products(column);
        let before = self.diagonals.len() - products.len();
        for (other, product) in products.into_iter().enumerate() {
            let entry = product * scale;
            self.factor.push(entry);
            self.diagonals.push(self.diagonals[before + other] - entry * entry);
        }
    }

    /// The last is no longer known.
    pub fn pop(&mut self) {
        let width = self.scatter.diagonal.len();
        self.factor.truncate(self.factor.len() - width);
        self.diagonals.truncate(self.diagonals.len() - width);
    }
}
