//! The score of a real: a linear regression on its k real parents, in each of the q strata of its other parents.
//!
//! ```text
//! ln likelihood = -½ Σ nⱼ (ln 2π + ln vⱼ + 1)       vⱼ is the mean squared residual in stratum j
//! BIC           = ln likelihood - q (k + 2) / 2 · ln N
//! ```
//!
//! Lauritzen and Wermuth (1989) call such a network conditional Gaussian. An exact fit would have an infinite score, so vⱼ has a
//! floor, and a stratum with too few rows for its regression counts as if the child had no parents.

use super::scatter::{COLLINEAR, Partialled, Scatter};
use super::score::Score;
use super::strata::RowPartition;
use super::table::SearchTable;
use crate::math::LN_TWO_PI;

/// A stratum needs this many rows beyond its real parents: one for the mean, and two for the variance.
pub const SPARE_ROWS: f64 = 3.0;

/// The floor that rounding sets is at most this share of a column's variance.
const COARSEST: f64 = 1e-4;

/// What is known of a real column by itself, in its own unit.
#[derive(Clone, Copy, Default)]
struct ColumnSpread {
    /// In the scatter of all reals.
    position: usize,
    variance: f64,
    floor: f64,
    ln_unit: f64,
}

pub struct Gaussian<'a> {
    table: &'a SearchTable<'a>,
    score: Score,
    /// Of all reals, over all rows.
    whole: Scatter,
    /// For each variable, if it is a real.
    spreads: Vec<ColumnSpread>,
}

impl<'a> Gaussian<'a> {
    /// Only a constant column may have gaps.
    pub fn new(table: &'a SearchTable<'a>, score: Score) -> Self {
        let (reals, categories) = table.by_kind(0..table.variables());
        let rows = if reals.is_empty() { Vec::new() } else { RowPartition::of(table, &[]).into_rows() };
        let whole = Scatter::of(table, &reals, reals.len(), &rows);
        let mut spreads = vec![ColumnSpread::default(); table.variables()];
        for (position, &variable) in reals.iter().enumerate() {
            let column = table.measure(variable);
            let variance = if column.range > 0.0 { whole.diagonal[position] / table.total } else { 0.0 };
            // Rounding to a step h can make the few values of a stratum equal. It has the variance h² / 12.
            let step = if categories.is_empty() { 0.0 } else { least_step(&column.values) / column.unit() };
            let floor = (step * step / 12.0).clamp(COLLINEAR * variance, COARSEST * variance);
            spreads[variable] = ColumnSpread { position, variance, floor, ln_unit: column.unit().ln() };
        }
        Self { table, score, whole, spreads }
    }

    /// Shows `visit` the scatter of some reals in each stratum of some categories.
    pub fn for_each_scatter(
        &self,
        categories: &[usize],
        reals: &[usize],
        leading: usize,
        mut visit: impl FnMut(&Scatter),
    ) {
        if categories.is_empty() {
            let positions: Vec<_> = reals.iter().map(|&variable| self.spreads[variable].position).collect();
            return visit(&self.whole.part(&positions, leading));
        }
        for rows in RowPartition::of(self.table, categories).strata() {
            visit(&Scatter::of(self.table, reals, leading, rows));
        }
    }

    /// Of one stratum, from the sum of its squared residuals. A constant adds nothing to any score.
    pub fn ln_likelihood(&self, child: usize, real_parents: usize, weight: f64, residuals: f64) -> f64 {
        let spread = self.spreads[child];
        if spread.variance == 0.0 {
            return 0.0;
        }
        let has_enough_rows = weight >= real_parents as f64 + SPARE_ROWS;
        let variance = if has_enough_rows { (residuals / weight).max(spread.floor) } else { spread.variance };
        -weight * (0.5 * (LN_TWO_PI + variance.ln() + 1.0) + spread.ln_unit)
    }

    pub fn penalty(&self, strata: f64, real_parents: usize) -> f64 {
        self.score.penalty(strata * (real_parents + 2) as f64, self.table.total)
    }

    /// The ln likelihood in a stratum whose scatter has the real parents, and then the child.
    fn regression(&self, child: usize, scatter: &Scatter) -> f64 {
        let k = scatter.diagonal.len() - 1;
        self.ln_likelihood(child, k, scatter.weight, Partialled::new(scatter, k).residuals()[k])
    }

    pub fn family(&self, child: usize, parents: &[usize]) -> f64 {
        let (mut reals, categories) = self.table.by_kind(parents.iter().copied());
        let k = reals.len();
        reals.push(child);
        let mut sum = 0.0;
        self.for_each_scatter(&categories, &reals, k, |scatter| sum += self.regression(child, scatter));
        sum - self.penalty(self.table.joint_states(&categories), k)
    }

    /// The score with each of the `candidates` as one more parent.
    pub fn additions(&self, child: usize, parents: &[usize], candidates: &[usize]) -> Vec<f64> {
        let (mut reals, categories) = self.table.by_kind(parents.iter().copied());
        reals.push(child);
        let (more_reals, more_categories) = self.table.by_kind(candidates.iter().copied());
        let mut of_reals = self.with_each_real(child, &reals, &categories, &more_reals).into_iter();
        let mut of_categories = self.with_each_category(child, &reals, &categories, &more_categories).into_iter();
        let score =
            |&candidate: &usize| if self.table.is_real(candidate) { of_reals.next() } else { of_categories.next() };
        candidates.iter().filter_map(score).collect()
    }

    /// `reals` has the real parents, and then the child.
    fn with_each_real(&self, child: usize, reals: &[usize], categories: &[usize], candidates: &[usize]) -> Vec<f64> {
        if candidates.is_empty() {
            return Vec::new();
        }
        let k = reals.len() - 1;
        let mut scores = vec![-self.penalty(self.table.joint_states(categories), k + 1); candidates.len()];
        self.for_each_scatter(categories, &[reals, candidates].concat(), k + 1, |scatter| {
            let partialled = Partialled::new(scatter, k);
            let residuals = partialled.residuals();
            let products = partialled.products(k);
            for (column, score) in (k + 1..).zip(&mut scores) {
                let explained =
                    if partialled.is_determined(column) { 0.0 } else { products[column].powi(2) / residuals[column] };
                *score += self.ln_likelihood(child, k + 1, scatter.weight, residuals[k] - explained);
            }
        });
        scores
    }

    fn with_each_category(
        &self,
        child: usize,
        reals: &[usize],
        categories: &[usize],
        candidates: &[usize],
    ) -> Vec<f64> {
        if candidates.is_empty() {
            return Vec::new();
        }
        let k = reals.len() - 1;
        let partition = RowPartition::of(self.table, categories);
        let score = |&candidate: &usize| {
            let column = self.table.category(candidate);
            let ln_likelihood = |rows| self.regression(child, &Scatter::of(self.table, reals, k, rows));
            let sum: f64 = partition.split_by(column).strata().map(ln_likelihood).sum();
            sum - self.penalty(self.table.joint_states(categories) * column.states as f64, k)
        };
        candidates.iter().map(score).collect()
    }
}

/// The least difference between two values that differ, or 0.
fn least_step(values: &[f64]) -> f64 {
    let mut sorted = values.to_vec();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted.windows(2).map(|pair| pair[1] - pair[0]).filter(|&step| step > 0.0).reduce(f64::min).unwrap_or(0.0)
}
