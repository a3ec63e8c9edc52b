//! A Gaussian potential in information (canonical) form: exp(-½ xᵀ · precision · x + shift · x).
//!
//! It is a clique of real variables, and its row x is their coordinates, in the order written. It has no M step of its
//! own, since the normaliser is shared with the other cliques. Learning follows the gradient: -½ x xᵀ for the precision and
//! x for the shift, expected under the data, less the same under the model.

use ndarray::{Array1, Array2};
use rand::Rng;

use super::fields::{shaped, square, vector};
use super::{Constraints, CoordinateScale, Density, Dimensions, Field, Fields, Gathered, Maximised, Parameters, Rule};
use crate::evidence::cells::Cells;
use crate::math::{Equations, LN_TWO_PI, Ldl, Moments, inner};
use crate::support::parallel::Random;

/// The clique exp(-½ xᵀ · `precision` · x + `shift` · x), where x is its variables one after another.
#[derive(Clone, PartialEq)]
pub struct Quadratic {
    /// Symmetric and positive semi-definite. The cliques together must bound every direction.
    pub precision: Array2<f64>,
    /// For one clique alone, `precision` times the mean.
    pub shift: Array1<f64>,
}

impl Quadratic {
    /// Each argument is a number, arrays, `Vec`s or an `ndarray`.
    pub fn new(precision: impl Cells<f64>, shift: impl Cells<f64>) -> Self {
        let shift = vector(&shift);
        Self { precision: square(&precision, shift.len()), shift }
    }
}

impl Parameters for Quadratic {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::Quadratic;

    fn read(Dimensions { outputs: n, .. }: Dimensions, set: &[f64]) -> Self {
        Self { precision: shaped(n, n, set), shift: vector(&set[n * n..]) }
    }

    fn to_fields(&self) -> Fields {
        Fields::default().with("precision", &self.precision).with("shift", &self.shift)
    }
}

struct QuadraticDensity(Equations);

impl Density for QuadraticDensity {
    fn ln_density(&self, row: &[f64]) -> f64 {
        let Equations { ln_scale, tilt, .. } = &self.0;
        let ln_normal = |(equation, variance): (&[f64], f64)| {
            let residual = inner(&equation[..row.len()], row) + equation[row.len()];
            -0.5 * (LN_TWO_PI + variance.ln() + residual * residual / variance)
        };
        ln_scale + inner(tilt, &row[..tilt.len()]) + self.0.iter().map(ln_normal).sum::<f64>()
    }

    fn expect(&self, _: &mut [f64], _: &mut [f64]) {
        unreachable!("a clique has no child");
    }

    fn draw(&self, _: &mut [f64], _: &mut dyn Rng) {
        unreachable!("a clique has no child");
    }

    fn drop_constant(&mut self) {
        self.0.ln_scale = 0.0;
    }

    fn equations(&self) -> Option<&Equations> {
        Some(&self.0)
    }
}

pub(super) struct QuadraticRule;

impl Rule for QuadraticRule {
    fn name(&self) -> &'static str {
        "Quadratic"
    }

    fn fields(&self, Dimensions { outputs: n, .. }: Dimensions) -> Vec<Field> {
        vec![Field::new("precision", &[n, n], 1.0), Field::new("shift", &[n], 0.0)]
    }

    /// Independent coordinates, as wide as the data.
    fn initialise(&self, _: Dimensions, row: &[CoordinateScale], _: Option<&mut Random>, set: &mut [f64]) {
        let (precision, shift) = set.split_at_mut(row.len() * row.len());
        for (i, scale) in row.iter().enumerate() {
            precision[i * row.len() + i] = 1.0 / scale.variance;
            shift[i] = scale.mean / scale.variance;
        }
    }

    /// With precision = Σ d · l lᵀ, each l completes a square. What they cannot take of the shift is the tilt.
    fn prepare(&self, Dimensions { outputs: n, .. }: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String> {
        let ldl = Ldl::of(&set[..n * n], n).map_err(|why| format!("`precision` {why}"))?;
        let shift = &set[n * n..];
        let mut equations = Equations::default();
        let mut tilt = shift.to_vec();
        for (step, &d) in ldl.diagonal[..ldl.rank()].iter().enumerate() {
            let taken = tilt[ldl.order[step]];
            let mut row = vec![0.0; n + 1];
            for (later, &i) in ldl.order.iter().enumerate().skip(step) {
                row[i] = ldl.lower[later * n + step];
                tilt[i] -= taken * row[i];
            }
            row[n] = -taken / d;
            equations.rows.extend(row);
            equations.variances.push(1.0 / d);
            equations.ln_scale += 0.5 * (LN_TWO_PI - d.ln() + taken * taken / d);
        }
        if tilt.iter().zip(shift).any(|(left, whole)| left.abs() > 8.0 * f64::EPSILON * whole.abs()) {
            equations.tilt = tilt;
        }
        Ok(Box::new(QuadraticDensity(equations)))
    }

    fn moments(&self, Dimensions { outputs: n, .. }: Dimensions) -> Option<Moments> {
        Some(Moments::new(n, n))
    }

    fn maximise(&self, _: Dimensions, _: &Gathered, _: Constraints<'_>, _: &mut [f64]) -> Maximised {
        unreachable!("a clique follows its gradient");
    }

    /// Σ weight · x xᵀ and Σ weight · x.
    fn statistics(&self, Dimensions { outputs: n, .. }: Dimensions, gathered: &Gathered, _: &[f64], sums: &mut [f64]) {
        let (products, totals) = sums.split_at_mut(n * n);
        (0..n * n).for_each(|at| products[at] = gathered.moments.product(at / n, at % n));
        (0..n).for_each(|i| totals[i] = gathered.moments.weight * gathered.moments.mean[i]);
    }

    fn gradient(&self, dimensions: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]) {
        self.statistics(dimensions, gathered, set, gradient);
        gradient[..dimensions.outputs.pow(2)].iter_mut().for_each(|entry| *entry *= -0.5);
    }
}
