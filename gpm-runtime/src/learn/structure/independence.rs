//! Is x independent of y, given some other columns? Rows with a gap in any of them are left out.
//!
//! ```text
//! categories   G² = 2 Σ n(x, y, z) ln [n(x, y, z) n(z) / n(x, z) n(y, z)]
//! reals        z  = √(N - given - 3) · atanh(partial correlation)                       Fisher's z
//! ```
//!
//! Each is compared with χ², and z as its square. For both kinds together, see `wilks`.

use std::ops::ControlFlow;
use std::sync::{Arc, OnceLock};

use super::scatter::{COLLINEAR, Partialled, Scatter};
use super::strata::{RowPartition, StateWeights};
use super::table::{MOST_PLANES, SearchTable};
use super::wilks::wilks_test;
use crate::kernels::bit_planes::RowBits;
use crate::math::gamma::ln_chi_squared_tail;

/// The outcome of [`Dataset::test_independence`](crate::Dataset::test_independence).
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub struct IndependenceTest {
    /// G² for categories, Fisher's z for reals, and Bartlett's χ² of Wilks' Λ for a mixture.
    pub statistic: f64,
    /// The degrees of freedom. For categories, every stratum counts in full.
    pub freedom: f64,
    /// The chance of a statistic as large as this, if the two are independent.
    pub p: f64,
    /// The same without the states that each stratum lacks.
    pub adjusted_freedom: f64,
    /// The chance on those degrees of freedom, which in a sparse table is the better guide.
    pub adjusted_p: f64,
    /// If all the columns are reals.
    pub partial_correlation: Option<f64>,
}

/// A statistic that is χ² if the two are independent.
#[derive(Debug, Clone, Copy, Default)]
pub struct Dependence {
    pub chi_squared: f64,
    pub freedom: f64,
    pub adjusted_freedom: f64,
    pub correlation: Option<f64>,
    /// The weight of the rows that were counted.
    pub rows: f64,
    /// With nothing given: whether each determines the other.
    pub is_copy: bool,
}

impl Dependence {
    pub fn ln_p(&self, is_adjusted: bool) -> f64 {
        ln_chi_squared_tail(self.chi_squared, if is_adjusted { self.adjusted_freedom } else { self.freedom })
    }

    pub fn report(&self) -> IndependenceTest {
        IndependenceTest {
            statistic: self.correlation.map_or(self.chi_squared, |r| self.chi_squared.sqrt().copysign(r)),
            freedom: self.freedom,
            p: self.ln_p(false).exp(),
            adjusted_freedom: self.adjusted_freedom,
            adjusted_p: self.ln_p(true).exp(),
            partial_correlation: self.correlation,
        }
    }

    /// Adds a stratum, from its rows of `width` counts.
    fn add_counts(&mut self, counts: &[u32], width: usize, weight: f64) {
        let column_totals = &mut [0; MOST_PLANES][..width];
        for row in counts.chunks_exact(width) {
            column_totals.iter_mut().zip(row).for_each(|(total, count)| *total += count);
        }
        let total = f64::from(column_totals.iter().sum::<u32>());
        let mut sum = 0.0;
        let mut sizes = [0, column_totals.iter().filter(|&&total| total > 0).count(), 0];
        for row in counts.chunks_exact(width) {
            let row_total = f64::from(row.iter().sum::<u32>());
            sizes[0] += usize::from(row_total > 0.0);
            for (&count, &column_total) in row.iter().zip(&*column_totals).filter(|(count, _)| **count > 0) {
                sum += cell_term(count.into(), row_total, column_total.into(), total);
                sizes[2] += 1;
            }
        }
        self.rows += weight * total;
        self.add_stratum(weight * sum, sizes);
    }

    /// Adds a stratum, from its Σ n ln (n / expected), and how many of its rows, columns and cells are not empty.
    fn add_stratum(&mut self, sum: f64, [rows, columns, cells]: [usize; 3]) {
        self.chi_squared += 2.0 * sum.max(0.0);
        self.adjusted_freedom += (rows.saturating_sub(1) * columns.saturating_sub(1)) as f64;
        self.is_copy = cells > 1 && cells == rows && cells == columns;
    }
}

/// Each thread has a clone.
#[derive(Clone)]
pub struct Tester<'a> {
    table: &'a SearchTable<'a>,
    /// For a table without gaps: its reals, and their scatter.
    whole: Arc<OnceLock<(Vec<usize>, Scatter)>>,
    room: Vec<RowBits>,
    counts: Vec<u32>,
}

impl<'a> Tester<'a> {
    pub fn new(table: &'a SearchTable<'a>) -> Self {
        Self { table, whole: Arc::default(), room: Vec::new(), counts: Vec::new() }
    }

    /// The count may end early, once it is sure that ln p is below `ln_level`.
    pub fn test(&mut self, x: usize, y: usize, given: &[usize], ln_level: f64) -> Dependence {
        match given.iter().chain([&x, &y]).filter(|&&variable| self.table.is_real(variable)).count() {
            0 => self.g_squared(x, y, given, ln_level),
            reals if reals == given.len() + 2 => self.fisher_z(x, y, given),
            _ => wilks_test(self.table, [x, y], given, self.rows_with(&[given, &[x, y]].concat())),
        }
    }

    fn g_squared(&mut self, x: usize, y: usize, given: &[usize], ln_level: f64) -> Dependence {
        let table = self.table;
        let seen = |variable: &usize| table.category(*variable).seen as f64;
        let freedom = (seen(&x) - 1.0).max(0.0) * (seen(&y) - 1.0).max(0.0) * given.iter().map(seen).product::<f64>();
        // P(χ² ≥ freedom + 2 √(freedom · t) + 2 t) ≤ exp(-t), by Laurent and Massart (2000). No stratum lowers G².
        let enough = freedom + 2.0 * (-freedom.max(1.0) * ln_level).sqrt() - 2.0 * ln_level;
        let mut found = Dependence { freedom, ..Dependence::default() };
        let cells = table.joint_states(given) * table.joint_states(&[x, y]);
        if table.suits_planes(given.iter().chain([&x, &y]), cells) {
            self.count_by_planes(x, y, given, enough, &mut found);
        } else {
            self.count_by_rows(x, y, given, enough, &mut found);
        }
        found
    }

    fn count_by_planes(&mut self, x: usize, y: usize, given: &[usize], enough: f64, found: &mut Dependence) {
        let table = self.table;
        let width = table.category(y).states.max(1);
        // Without gaps, the last state of y has the rows that its others leave.
        let counted = if table.has_gaps { width } else { width - 1 };
        let mut planes = [&[][..]; MOST_PLANES];
        planes.iter_mut().zip(table.planes(y).iter()).for_each(|(place, plane)| *place = plane);
        let planes = &planes[..counted.min(table.category(y).states)];
        let counts = &mut self.counts;
        table.for_each_stratum(given, &mut self.room, &mut |stratum, stratum_rows, part| {
            // The counts have a row for each state of x that occurs.
            counts.clear();
            let mut left = stratum_rows;
            for plane in table.planes(x).iter() {
                let rows = if left > 0 { table.popcount.intersect(stratum, plane, part) } else { 0 };
                if rows > 0 {
                    let start = counts.len();
                    counts.resize(start + width, 0);
                    let (row, last) = counts[start..].split_at_mut(counted);
                    table.popcount.overlaps(part, planes, row);
                    last.iter_mut().for_each(|last| *last = rows - row.iter().sum::<u32>());
                    left -= rows;
                }
            }
            found.add_counts(counts, width, table.weights.get(0));
            if found.chi_squared > enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
    }

    fn count_by_rows(&self, x: usize, y: usize, given: &[usize], enough: f64, found: &mut Dependence) {
        let table = self.table;
        let strata = self.rows_with(&[x, y]).split_by_all(table, given);
        let parts = strata.split_by(table.category(x));
        let mut parts = parts.strata();
        let mut column_totals = StateWeights::default();
        let mut row = StateWeights::default();
        for stratum in strata.strata() {
            column_totals.count(stratum, table.category(y), &table.weights);
            let total: f64 = column_totals.iter().map(|(_, weight)| weight).sum();
            let mut sum = 0.0;
            let mut sizes = [0, column_totals.iter().len(), 0];
            let mut left = stratum.len();
            while left > 0 {
                let part = parts.next().expect("the parts fill the strata");
                left -= part.len();
                row.count(part, table.category(y), &table.weights);
                let row_total = row.iter().map(|(_, weight)| weight).sum();
                sum +=
                    row.iter().map(|(y, count)| cell_term(count, row_total, column_totals.get(y), total)).sum::<f64>();
                sizes[0] += 1;
                sizes[2] += row.iter().len();
            }
            found.rows += total;
            found.add_stratum(sum, sizes);
            if found.chi_squared > enough {
                return;
            }
        }
    }

    /// The rows that have values for all these variables.
    fn rows_with(&self, variables: &[usize]) -> RowPartition {
        let table = self.table;
        let has_gap = |row: u32| table.has_gaps && variables.iter().any(|&at| table.columns[at].is_gap(row as usize));
        RowPartition::of_rows((0..table.rows as u32).filter(|&row| !has_gap(row)).collect())
    }

    fn fisher_z(&self, x: usize, y: usize, given: &[usize]) -> Dependence {
        let k = given.len();
        let variables = [given, &[x, y]].concat();
        let scatter = if self.table.has_gaps {
            Scatter::of(self.table, &variables, k + 1, &self.rows_with(&variables).into_rows())
        } else {
            let (reals, whole) = self.whole.get_or_init(|| {
                let (reals, _) = self.table.by_kind(0..self.table.variables());
                let whole = Scatter::of(self.table, &reals, reals.len(), &self.rows_with(&[]).into_rows());
                (reals, whole)
            });
            let position = |variable: &usize| reals.partition_point(|real| real < variable);
            whole.part(&variables.iter().map(position).collect::<Vec<_>>(), k + 1)
        };
        let partialled = Partialled::new(&scatter, k);
        let residuals = partialled.residuals();
        let r = match partialled.is_determined(k) || partialled.is_determined(k + 1) {
            true => 0.0,
            false => (partialled.products(k)[k + 1] / residuals[k].sqrt() / residuals[k + 1].sqrt()).clamp(-1.0, 1.0),
        };
        let z = (scatter.weight - k as f64 - 3.0).max(0.0).sqrt() * r.abs().min(1.0 - f64::EPSILON).atanh();
        let is_copy = 1.0 - r * r <= COLLINEAR;
        Dependence {
            chi_squared: z * z,
            freedom: 1.0,
            adjusted_freedom: 1.0,
            correlation: Some(r),
            rows: scatter.weight,
            is_copy,
        }
    }
}

/// n ln (n / expected)
#[inline]
fn cell_term(count: f64, row_total: f64, column_total: f64, total: f64) -> f64 {
    // Equal shares round alike, so exact independence gives exactly 0.
    count * ((count / row_total) / (column_total / total)).ln()
}
