//! What a factor's parameters mean. The learner sees every family as a [`FactorFamily`].
//!
//! The tables of families over discrete variables are made in `gpm_core::family`. One with a real or count variable is a
//! [`Rule`] here, with a [`Density`] for each *set* of its parameters: there is one for each joint state of the discrete parents.
//!
//! A *row* is the coordinates of a factor's real parents, then those of its child.

mod beta;
mod binary;
mod concentration;
pub mod conjugate;
pub mod counts;
mod dirichlet;
mod factor_family;
mod fields;
pub(crate) mod firm;
mod flat;
mod gamma;
mod glm;
mod linear;
mod logistic;
mod normal;
mod poisson;
mod probit;
mod quadratic;
mod regression;
mod rows;
mod scalar;
mod sets;
mod softmax;
mod statistics;
mod student;
mod tabular;
mod wishart;

use std::ops::Range;
use std::sync::Arc;

pub use beta::Beta;
pub use binary::Sigmoid;
pub use dirichlet::Dirichlet;
pub use factor_family::{Constraints, CoordinateScale, FactorFamily, FieldSpec, MStepReport};
pub use fields::{Field, Fields, Fill, Parameters};
pub use flat::Flat;
pub use gamma::Gamma;
use gpm_core::ir;
pub use logistic::Logistic;
pub use normal::{DiagonalNormal, Normal};
pub use poisson::{Poisson, PoissonRegression};
pub use probit::Probit;
pub use quadratic::Quadratic;
use rand::Rng;
pub use regression::TINIEST_VARIANCE;
pub use rows::{RowRules, share_out};
pub use scalar::{Family, Scalar, ScalarRule, has_field};
pub use sets::Sets;
pub use softmax::Softmax;
pub use statistics::Deferred;
pub use statistics::{Gathered, SlotStatistics};
pub use student::{MOST_DOF, StudentT, ln_student_peak};
pub use tabular::{Tabular, units_of};
pub use wishart::Wishart;

use crate::math::{Batch, Equations, Lane, Moments, Scale};
use crate::support::parallel::Random;

/// `Debug` without the shapes and strides that an `ndarray` would show.
macro_rules! debug_fields {
    ($($family:ident { $($field:ident),* })*) => {$(
        impl std::fmt::Debug for $family {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let mut fields = f.debug_struct(stringify!($family));
                $(fields.field(stringify!($field), &std::fmt::from_fn(|f| std::fmt::Display::fmt(&self.$field, f)));)*
                fields.finish()
            }
        }
    )*};
}

debug_fields! {
    Normal { mean, weights, cov }
    DiagonalNormal { mean, weights, cov }
    StudentT { mean, weights, cov, dof }
    PoissonRegression { rate, weights }
    Softmax { weights, bias }
    Quadratic { precision, shift }
    Dirichlet { alpha }
    Wishart { dof, scale }
    Logistic { score, weights }
    Probit { score, weights }
}

/// The sizes of a factor's variables.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Dimensions {
    /// The coordinates of all real parents.
    pub inputs: usize,
    /// The coordinates or the states of the child, or the coordinates of a whole clique.
    pub outputs: usize,
}

/// One set of parameters, ready for use. In a row, the inputs are known and NaN marks a gap in the child.
pub trait Density: Send + Sync {
    /// With the gaps integrated out.
    fn ln_density(&self, row: &[f64]) -> f64;

    /// The same for each row, except that one with a gap may get NaN.
    fn ln_densities(&self, batch: &Batch, ln_densities: &mut Lane) {
        let mut row = Vec::new();
        for (index, ln_density) in ln_densities[..batch.count].iter_mut().enumerate() {
            batch.row(index, &mut row);
            *ln_density = self.ln_density(&row);
        }
    }

    /// For a discrete child: the probability of each of its states, given each row's inputs.
    fn outcomes(&self, _: &Batch, _: Scale, _outcomes: &mut [Lane]) {
        unreachable!("this family has no discrete child");
    }

    /// Whether the row's density is one on a subspace, which cannot be compared with others.
    fn is_degenerate(&self, _row: &[f64]) -> bool {
        false
    }

    /// Whether that can happen.
    fn is_singular(&self) -> bool {
        false
    }

    /// Fills the gaps with their means, and writes the child's covariance, given the rest of the row. Of a matrix, it
    /// writes only the variance of each coordinate, and so it does of a Dirichlet vector if `cov` has room for no more.
    fn expect(&self, row: &mut [f64], cov: &mut [f64]);

    /// That of the child given the row's inputs, if it is a count.
    fn count_distribution(&self, _row: &[f64]) -> Option<Arc<counts::CountDistribution>> {
        None
    }

    /// Fills the gaps with a draw, which is not finite if it is out of range.
    fn draw(&self, row: &mut [f64], random: &mut dyn Rng);

    /// Forgets a clique's constant factor.
    fn drop_constant(&mut self) {}

    /// The density as equations over the row, if it is Gaussian.
    fn equations(&self) -> Option<&Equations> {
        None
    }
}

/// What the M step of one set has to say.
#[derive(Debug, Clone, Copy, Default)]
pub struct Maximised {
    /// In how many directions the floor holds up the covariance.
    pub floored: usize,
    /// Whether the likelihood has no maximum, but rises for ever as some parameters grow.
    pub is_unbounded: bool,
}

/// A family of densities.
pub trait Rule: Sync {
    /// As the language writes it.
    fn name(&self) -> &'static str;

    /// The fields of one set, in the order in which they are stored.
    fn fields(&self, dimensions: Dimensions) -> Vec<Field>;

    /// Checks one set of finite numbers.
    fn prepare(&self, dimensions: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String>;

    /// How many of a field's numbers can vary independently.
    fn free_parameters(&self, field: &Field) -> usize {
        match (field.name, &field.shape[..]) {
            ("cov" | "precision" | "scale", &[side, _]) => side * (side + 1) / 2,
            _ => field.len(),
        }
    }

    /// Where learning starts, given the scale of each coordinate of a row. See `FactorFamily::initialise`.
    fn initialise(&self, _: Dimensions, _row: &[CoordinateScale], _: Option<&mut Random>, _set: &mut [f64]) {}

    /// Empty moments, if its densities have equations.
    fn moments(&self, _dimensions: Dimensions) -> Option<Moments> {
        None
    }

    /// The M step: raises the expected ln density of what was gathered, less the penalties.
    fn maximise(
        &self,
        dimensions: Dimensions,
        gathered: &Gathered,
        constraints: Constraints<'_>,
        set: &mut [f64],
    ) -> Maximised;

    /// Writes the sufficient statistics, each in the place of its parameter.
    fn statistics(&self, dimensions: Dimensions, gathered: &Gathered, set: &[f64], statistics: &mut [f64]);

    /// Writes the derivatives of the expected ln density.
    fn gradient(&self, dimensions: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]);
}

impl std::fmt::Debug for dyn Rule {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.name())
    }
}

/// The rule of a family that is built in.
pub fn rule(family: ir::Family) -> Option<&'static dyn Rule> {
    Some(match family {
        ir::Family::Normal => &normal::NormalRule { is_diagonal: false },
        ir::Family::DiagonalNormal => &normal::NormalRule { is_diagonal: true },
        ir::Family::StudentT => &student::StudentRule,
        ir::Family::Poisson => &poisson::PoissonRule,
        ir::Family::Softmax => &softmax::SoftmaxRule,
        ir::Family::Quadratic => &quadratic::QuadraticRule,
        ir::Family::Beta => &beta::BetaRule,
        ir::Family::Dirichlet => &dirichlet::DirichletRule,
        ir::Family::Gamma => &gamma::GammaRule,
        ir::Family::Wishart => &wishart::WishartRule,
        ir::Family::Logistic => &binary::BinaryRule(Sigmoid::Logistic),
        ir::Family::Probit => &binary::BinaryRule(Sigmoid::Probit),
        ir::Family::Flat => &flat::FlatRule,
        _ => return None,
    })
}

/// An entry of the covariance that [`Density::expect`] wrote for `width` coordinates. Of variances alone, i and j must be equal.
#[inline]
pub fn cov_entry(cov: &[f64], width: usize, i: usize, j: usize) -> f64 {
    if cov.len() == width { cov[i] } else { cov[i * width + j] }
}

/// Where each field lies in a set.
pub fn ranges(fields: &[Field]) -> impl Iterator<Item = Range<usize>> + Clone {
    fields.iter().scan(0, |end, field| {
        let start = *end;
        *end += field.len();
        Some(start..*end)
    })
}

/// The slope and the downward curvature of `value` at `at`, by differences over `step`; one-sided at the edge of its domain.
fn differences(value: impl Fn(f64) -> f64, at: f64, step: f64) -> (f64, f64) {
    match [at - step, at, at + step].map(value) {
        [below, here, above] if below.is_finite() && above.is_finite() => {
            ((above - below) / (2.0 * step), (2.0 * here - above - below) / (step * step))
        }
        [below, here, _] if below.is_finite() => ((here - below) / step, 0.0),
        [_, here, above] if above.is_finite() => ((above - here) / step, 0.0),
        _ => (0.0, 0.0),
    }
}

fn standard_normal(random: &mut dyn Rng) -> f64 {
    rand_distr::Distribution::sample(&rand_distr::StandardNormal, random)
}

/// A draw from N(0, variance).
pub fn noise(variance: f64, random: &mut dyn Rng) -> f64 {
    variance.sqrt() * standard_normal(random)
}
