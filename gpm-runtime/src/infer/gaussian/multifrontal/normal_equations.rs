//! The normal equations, for many rows that indices tie to a few effects, as in a regression with crossed factors.
//!
//! Rotations take each of m rows through a front of n unknowns, which costs m n². Adding the rows up first costs m + n³:
//!
//! ```text
//! Λ = Aᵀ D⁻¹ A,   Λ mean = -Aᵀ D⁻¹ b,   ln total = ln N(A mean + b; 0, D) + ½ (n ln 2π - ln det Λ)
//! ```
//!
//! That squares the condition number, so the result is kept only if Λᵢᵢ · Var(xᵢ) shows that few digits were lost.

use rand::Rng;

use super::{Component, Factored, Front, FrontFactor, Route, RowEntry};
use crate::Error;
use crate::family::noise;
use crate::infer::gaussian::equations;
use crate::infer::gaussian::kalman::StateOf;
use crate::infer::query::chosen;
use crate::kernels::cholesky::{Pattern, Scratch};
use crate::math::{COARSE, LN_TWO_PI, Residuals};

/// Rotations are about as quick through narrower fronts.
const NARROWEST: usize = 48;
/// The largest Λᵢᵢ · Var(xᵢ), which is about how much rounding is magnified.
const MOST_MAGNIFIED: f64 = 1e6;

/// A solution of the normal equations. Each front is a node of the pattern.
pub struct NormalEquations {
    pattern: Pattern,
    /// For each unknown, its front.
    nodes: Vec<u32>,
    factor: Vec<f64>,
    /// The entries of Λ⁻¹ where Λ has any.
    inverse: Vec<f64>,
    pub means: Vec<f64>,
}

/// Every equation Σ coefficient · unknown + constant ~ N(0, variance).
#[derive(Default)]
struct SparseRows {
    /// Each is an unknown with its coefficient.
    terms: Vec<(usize, f64)>,
    rows: Vec<SparseRow>,
    ln_scale: f64,
}

struct SparseRow {
    terms: std::ops::Range<usize>,
    constant: f64,
    variance: f64,
}

impl SparseRows {
    /// The ln density of the equations at these values. `None` if rounding would show in it.
    fn ln_density(&self, values: &[f64]) -> Option<f64> {
        let mut residuals = Residuals { ln_scale: self.ln_scale, ..Residuals::default() };
        for SparseRow { terms, constant, variance } in &self.rows {
            if constant.abs() > COARSE * variance.sqrt() {
                return None;
            }
            let explained: f64 = self.terms[terms.clone()].iter().map(|&(unknown, a)| a * values[unknown]).sum();
            residuals.add(explained + constant, *variance, || 0.0);
        }
        residuals.is_regular().then(|| residuals.ln_density())
    }

    /// -Aᵀ D⁻¹ (A · values + b), by which the normal equations are missed.
    fn shortfall(&self, values: &[f64]) -> Vec<f64> {
        let mut shortfall = vec![0.0; values.len()];
        for SparseRow { terms, constant, variance } in &self.rows {
            let terms = &self.terms[terms.clone()];
            let residual = terms.iter().map(|&(unknown, a)| a * values[unknown]).sum::<f64>() + constant;
            terms.iter().for_each(|&(unknown, a)| shortfall[unknown] -= a * residual / variance);
        }
        shortfall
    }
}

impl NormalEquations {
    /// Where the entry for two unknowns that share a factor is stored.
    #[inline]
    fn place(&self, first: usize, second: usize) -> usize {
        let [a, b] = [first, second].map(|unknown| self.nodes[unknown]);
        let block = self.pattern.block(a, b).expect("they share a factor");
        let (row, column) = (first - self.pattern.start(a), second - self.pattern.start(b));
        block.offset + row * block.row_stride + column * block.column_stride
    }

    fn precision(&self, rows: &SparseRows) -> Vec<f64> {
        let mut precision = vec![0.0; self.pattern.len()];
        for SparseRow { terms, variance, .. } in &rows.rows {
            let terms = &rows.terms[terms.clone()];
            for &(first, a) in terms {
                for &(second, b) in terms.iter().filter(|&&(second, _)| self.nodes[first] <= self.nodes[second]) {
                    precision[self.place(first, second)] += a * b / variance;
                }
            }
        }
        precision
    }

    pub fn draw(&self, random: &mut dyn Rng) -> Vec<f64> {
        let mut values: Vec<_> = self.means.iter().map(|_| noise(1.0, random)).collect();
        self.pattern.colour(&self.factor, &mut values, &mut Scratch::default());
        values.iter_mut().zip(&self.means).for_each(|(value, mean)| *value += mean);
        values
    }
}

impl Component<'_> {
    /// `None` if rotations would be as quick, or the result cannot be trusted.
    pub(super) fn by_normal_equations(&self, states: StateOf<'_>) -> Result<Option<Factored>, Error> {
        let is_wide = self.fronts.iter().any(|front| front.columns.len() >= NARROWEST);
        if !is_wide || self.keeps || self.query.model.ir().lookups.is_empty() {
            return Ok(None);
        }
        Ok(self.sparse_rows(states)?.and_then(|rows| self.solve_normal_equations(&rows)))
    }

    /// `None` if some equation is exact, or some factor has a tilt.
    fn sparse_rows(&self, states: StateOf<'_>) -> Result<Option<SparseRows>, Error> {
        let query = self.query;
        let mut all = SparseRows::default();
        for FrontFactor { instance, row } in &self.factors {
            let Some(instance) = instance else { return Ok(None) };
            let (held, first, _) = query.held(instance.factor, instance.at, instance.elements)?;
            let equations = equations(&held, first + chosen(query, instance.factor, instance.elements, states));
            if !equations.tilt.is_empty() || equations.variances.contains(&0.0) {
                return Ok(None);
            }
            all.ln_scale += equations.ln_scale;
            for (coefficients, variance) in equations.iter() {
                let start = all.terms.len();
                let mut constant = coefficients[row.len()];
                for (entry, &coefficient) in row.iter().zip(coefficients) {
                    match *entry {
                        RowEntry::Hidden(unknown) => all.terms.push((unknown, coefficient)),
                        RowEntry::Known(value) => constant += coefficient * value,
                    }
                }
                all.rows.push(SparseRow { terms: start..all.terms.len(), constant, variance });
            }
        }
        Ok(Some(all))
    }

    fn solve_normal_equations(&self, rows: &SparseRows) -> Option<Factored> {
        let count = self.unknowns.len();
        let widths: Vec<_> = self.fronts.iter().map(|front| front.pivots).collect();
        let nodes: Vec<_> = (0..).zip(&widths).flat_map(|(node, &width)| std::iter::repeat_n(node, width)).collect();
        let clique_of = |factor: &FrontFactor<'_>| {
            let mut clique: Vec<u32> = factor.unknowns().map(|unknown| nodes[unknown]).collect();
            clique.sort_unstable();
            clique.dedup();
            clique
        };
        let cliques: Vec<_> = self.factors.iter().map(clique_of).collect();
        let pattern = Pattern::new(&widths, cliques.iter().map(Vec::as_slice), self.query.distribution.budget).ok()?;
        let mut solved =
            NormalEquations { pattern, nodes, factor: Vec::new(), inverse: Vec::new(), means: vec![0.0; count] };

        let scratch = &mut Scratch::default();
        solved.factor = solved.precision(rows);
        let diagonal: Vec<_> = (0..count).map(|unknown| solved.factor[solved.place(unknown, unknown)]).collect();
        let ln_determinant = solved.pattern.factor(&mut solved.factor, scratch).ok()?;
        solved.inverse = solved.factor.clone();
        solved.pattern.invert(&mut solved.inverse, scratch);
        let is_sound =
            |unknown: usize| diagonal[unknown] * solved.inverse[solved.place(unknown, unknown)] <= MOST_MAGNIFIED;
        if !(0..count).all(is_sound) {
            return None;
        }

        // The second step wins back the digits that the first has lost.
        for _ in 0..2 {
            let mut step = rows.shortfall(&solved.means);
            solved.pattern.solve(&solved.factor, &mut step, scratch);
            solved.means.iter_mut().zip(step).for_each(|(mean, step)| *mean += step);
        }
        let ln_total = rows.ln_density(&solved.means)? + 0.5 * (count as f64 * LN_TWO_PI - ln_determinant);
        Some(Factored { route: Route::NormalEquations(Box::new(solved)), ln_total, is_degenerate: false })
    }

    /// Tells `visit` the covariance of each element, and then of each factor's unknowns, as fronts that have nothing else.
    pub(super) fn for_each_small_cov(
        &self,
        solved: &NormalEquations,
        mut visit: impl FnMut(&Front, &[f64]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut cov = Vec::new();
        let mut report = |small: &Front| {
            cov.clear();
            for &first in &small.columns {
                cov.extend(small.columns.iter().map(|&second| solved.inverse[solved.place(first, second)]));
            }
            visit(small, &cov)
        };
        for front in &self.fronts {
            report(&Front {
                columns: front.columns[..front.pivots].to_vec(),
                pivots: front.pivots,
                ..Front::default()
            })?;
        }
        let mut small = Front { factors: vec![0], ..Front::default() };
        for (id, factor) in self.factors.iter().enumerate() {
            small.factors[0] = id;
            small.columns.clear();
            small.columns.extend(factor.unknowns());
            small.columns.sort_unstable();
            small.columns.dedup();
            report(&small)?;
        }
        Ok(())
    }
}
