//! The score of a real: a linear regression on its k real parents, in each of the q strata of its other parents.
//!
//! ```text
//! ln likelihood = -½ Σ nⱼ (ln 2π + ln vⱼ + 1)       vⱼ is the mean squared residual in stratum j
//! BIC           = ln likelihood - q (k + 2) / 2 · ln N
//! ```
//!
//! Lauritzen and Wermuth (1989) call such a network conditional Gaussian. Three things keep chance from passing for a relation:
//!
//! - vⱼ has a floor, since an exact fit would have an infinite score.
//! - A stratum with too few rows for its regression counts as if the child had no parents.
//! - The variances of strata differ by chance (κ - 1) / 2 times as much under the kurtosis κ as under a normal's (Box, 1953). For a
//!   column with heavy tails, each further variance counts as that many parameters.

use super::scatter::{COLLINEAR, Partialled, Scatter};
use super::score::Score;
use super::split_scatter::for_each_part_scatter;
use super::strata::RowPartition;
use super::table::{Category, Measure, SearchTable};
use crate::math::LN_TWO_PI;

/// A stratum needs this many rows beyond its real parents: one for the mean, and two for the variance.
const SPARE_ROWS: f64 = 3.0;

/// Strata may well be constant in a column where one value has this share of the rows. Its floor is then this share of its variance.
const COMMON_VALUE: f64 = 0.1;
const FLOOR_OF_TIES: f64 = 1e-4;

/// Tails are heavy beyond this kurtosis. A normal's is 3, and an exponential's 9.
const HEAVY_TAILS: f64 = 6.0;

/// What is known of a real column by itself, in its own unit.
#[derive(Clone, Copy, Default)]
struct ColumnSpread {
    /// In the scatter of all reals.
    position: usize,
    variance: f64,
    floor: f64,
    /// The variance of its rounding, h² / 12 for a step h, if that may matter.
    rounding: f64,
    /// How many parameters the variance of each stratum but the first counts as.
    cost_of_variance: f64,
    ln_unit: f64,
}

impl ColumnSpread {
    /// Looks at the ties and the tails, which matter only where there are strata.
    fn allow_for_strata(&mut self, column: &Measure<'_>, table: &SearchTable<'_>) {
        let scaled = |row: usize| (column.values[row] - column.values[0]) / column.unit();
        let mut rows: Vec<_> = (0..table.rows).map(|row| (scaled(row), table.weights.get(row) / table.total)).collect();
        let mean: f64 = rows.iter().map(|(value, share)| share * value).sum();
        let kurtosis: f64 =
            rows.iter().map(|(value, share)| share * ((value - mean).powi(2) / self.variance).powi(2)).sum();
        if kurtosis > HEAVY_TAILS {
            self.cost_of_variance = (kurtosis - 1.0) / 2.0;
        }
        rows.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let step = rows.windows(2).map(|pair| pair[1].0 - pair[0].0).filter(|&step| step > 0.0).fold(1.0, f64::min);
        self.rounding = step * step / 12.0;
        if rows
            .chunk_by(|a, b| a.0 == b.0)
            .any(|ties| ties.len() > 1 && ties.iter().map(|row| row.1).sum::<f64>() >= COMMON_VALUE)
        {
            self.floor = FLOOR_OF_TIES * self.variance;
        }
    }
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
            let floor = COLLINEAR * variance;
            let spread = &mut spreads[variable];
            *spread = ColumnSpread {
                position,
                variance,
                floor,
                rounding: 0.0,
                cost_of_variance: 1.0,
                ln_unit: column.unit().ln(),
            };
            if !categories.is_empty() && variance > 0.0 {
                spread.allow_for_strata(column, table);
            }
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
        // No normal may be narrower than the rounding. The residuals then fill only a share of it.
        let width = variance.max(spread.rounding);
        -weight * (0.5 * (LN_TWO_PI + width.ln() + variance / width) + spread.ln_unit)
    }

    pub fn penalty(&self, child: usize, strata: f64, real_parents: usize) -> f64 {
        let for_tails = (strata - 1.0) * (self.spreads[child].cost_of_variance - 1.0);
        self.score.penalty(strata * (real_parents + 2) as f64 + for_tails, self.table.total)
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
        sum - self.penalty(child, self.table.joint_states(&categories), k)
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
        let mut scores = vec![-self.penalty(child, self.table.joint_states(categories), k + 1); candidates.len()];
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

    /// In each stratum, the candidates share the products of each row's values. Each adds those up by its own states.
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
        let table = self.table;
        let strata = table.joint_states(categories);
        let columns: Vec<_> = candidates.iter().map(|&candidate| table.category(candidate)).collect();
        let penalty = |column: &&Category<'_>| -self.penalty(child, strata * column.states as f64, reals.len() - 1);
        let mut scores: Vec<_> = columns.iter().map(penalty).collect();
        for rows in RowPartition::of(table, categories).strata() {
            let mut add = |candidate: usize, scatter: &Scatter| scores[candidate] += self.regression(child, scatter);
            for_each_part_scatter(table, reals, rows, &columns, &mut add);
        }
        scores
    }
}
