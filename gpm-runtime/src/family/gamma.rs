//! The gamma family, of a positive real:
//!
//! ```text
//! density = rate^shape / Γ(shape) · x^(shape - 1) · exp(-rate · x)
//! ```
//!
//! The M step solves rate = shape / mean x and ψ(shape) - ln rate = mean ln x, for the digamma function ψ.

use rand::Rng;

use super::concentration::{
    MOST_LEARNED, check_positive, ln_gamma_draw, ln_power, slope_unless_on_edge, solve, starting_concentration,
};
use super::conjugate::NearEdge;
use super::firm::{FIRM, ln_gamma_density};
use super::{Constraints, CoordinateScale, Density, Dimensions, Field, Fields, Gathered, Maximised, Parameters, Rule};
use crate::math::special::{digamma, ln_gamma};
use crate::support::parallel::Random;

/// The positions of the fields.
const SHAPE: usize = 0;
const RATE: usize = 1;

/// A positive real, with density ∝ x^(`shape` - 1) · exp(-`rate` · x). It is the conjugate prior of a rate or a precision.
#[derive(Debug, Clone, Copy, PartialEq)]
#[doc(alias = "Exponential", alias = "ChiSquared")]
pub struct Gamma {
    /// Above 0. At 1, the law is the exponential one.
    pub shape: f64,
    /// Above 0. It is the inverse of the scale.
    pub rate: f64,
}

impl Gamma {
    /// `shape` / `rate`
    pub fn mean(&self) -> f64 {
        moments(&self.set()).0
    }

    /// The variance.
    pub fn cov(&self) -> f64 {
        moments(&self.set()).1
    }

    /// It is -∞ outside the support, which holds 0 only if `shape` is 1, and for fields that are not valid.
    pub fn ln_density(&self, x: f64) -> f64 {
        GammaDensity::new(&self.set()).map_or(f64::NEG_INFINITY, |density| density.at(x))
    }

    fn set(&self) -> [f64; 2] {
        [self.shape, self.rate]
    }
}

impl Parameters for Gamma {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::Gamma;

    fn read(_: Dimensions, set: &[f64]) -> Self {
        Self { shape: set[SHAPE], rate: set[RATE] }
    }

    fn to_fields(&self) -> Fields {
        Fields::default().with("shape", &self.shape).with("rate", &self.rate)
    }
}

pub(super) fn check(set: &[f64]) -> Result<(), String> {
    check_positive("shape", set[SHAPE])?;
    check_positive("rate", set[RATE])
}

pub(super) fn ln_normaliser(set: &[f64]) -> f64 {
    ln_gamma(set[SHAPE]) - set[SHAPE] * set[RATE].ln()
}

/// The mean and the variance.
pub(super) fn moments(set: &[f64]) -> (f64, f64) {
    let mean = set[SHAPE] / set[RATE];
    (mean, mean / set[RATE])
}

pub(super) fn draw(set: &[f64], x: &mut f64, random: &mut (impl Rng + ?Sized)) -> Option<NearEdge> {
    let ln_distance = ln_gamma_draw(set[SHAPE], random) - set[RATE].ln();
    *x = ln_distance.exp().max(f64::MIN_POSITIVE);
    (*x == f64::MIN_POSITIVE).then_some(NearEdge { coordinate: 0, ln_distance })
}

struct GammaDensity {
    set: [f64; 2],
    ln_normaliser: f64,
}

impl GammaDensity {
    fn new(set: &[f64]) -> Result<Self, String> {
        check(set)?;
        Ok(Self { set: [set[SHAPE], set[RATE]], ln_normaliser: ln_normaliser(set) })
    }

    fn at(&self, x: f64) -> f64 {
        if !(0.0..f64::INFINITY).contains(&x) {
            return f64::NEG_INFINITY;
        }
        if self.set[SHAPE] > FIRM && x > 0.0 {
            return ln_gamma_density(self.set[SHAPE], self.set[RATE], x);
        }
        ln_power(self.set[SHAPE], x.ln()) - self.set[RATE] * x - self.ln_normaliser
    }
}

impl Density for GammaDensity {
    fn ln_density(&self, row: &[f64]) -> f64 {
        if row[0].is_nan() { 0.0 } else { self.at(row[0]) }
    }

    fn expect(&self, row: &mut [f64], cov: &mut [f64]) {
        (row[0], cov[0]) = if row[0].is_nan() { moments(&self.set) } else { (row[0], 0.0) };
    }

    fn draw(&self, row: &mut [f64], random: &mut dyn Rng) {
        if row[0].is_nan() {
            draw(&self.set, &mut row[0], random);
        }
    }
}

/// Σ weight · ln x and Σ weight · x.
fn sums(gathered: &Gathered) -> [f64; 2] {
    gathered
        .weighted(1)
        .fold([0.0; 2], |[lns, values], (row, weight)| [lns + weight * row[0].ln(), values + weight * row[0]])
}

pub(super) struct GammaRule;

impl Rule for GammaRule {
    fn name(&self) -> &'static str {
        "Gamma"
    }

    fn fields(&self, _: Dimensions) -> Vec<Field> {
        vec![Field::new("shape", &[], 1.0), Field::new("rate", &[], 1.0)]
    }

    fn prepare(&self, _: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String> {
        Ok(Box::new(GammaDensity::new(set)?))
    }

    /// With the mean and the variance of the data.
    fn initialise(&self, _: Dimensions, row: &[CoordinateScale], random: Option<&mut Random>, set: &mut [f64]) {
        let CoordinateScale { mean, variance, .. } = row[0];
        if mean > 0.0 {
            set[SHAPE] = starting_concentration(mean / variance * mean, random);
            set[RATE] = set[SHAPE] / mean;
        }
    }

    fn maximise(&self, _: Dimensions, gathered: &Gathered, constraints: Constraints<'_>, set: &mut [f64]) -> Maximised {
        let total = gathered.weight(1);
        let [mean_ln, mean] = sums(gathered).map(|sum| sum / total);
        let known_rate = set[RATE];
        let rate_at = |shape: f64| if constraints.is_free[RATE] { shape / mean } else { known_rate };
        let is_on_edge = mean_ln == f64::NEG_INFINITY;
        if constraints.is_free[SHAPE] && !is_on_edge {
            set[SHAPE] = solve(|shape| mean_ln + rate_at(shape).ln() - digamma(shape));
        }
        set[RATE] = rate_at(set[SHAPE]).clamp(1e-300, 1e300);
        let is_shape_unbounded = constraints.is_free[SHAPE] && (is_on_edge || set[SHAPE] == MOST_LEARNED);
        let is_rate_unbounded = constraints.is_free[RATE] && mean == 0.0;
        Maximised { is_unbounded: is_shape_unbounded || is_rate_unbounded, ..Maximised::default() }
    }

    fn statistics(&self, _: Dimensions, gathered: &Gathered, _: &[f64], statistics: &mut [f64]) {
        statistics.copy_from_slice(&sums(gathered));
    }

    fn gradient(&self, _: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]) {
        let total = gathered.weight(1);
        let [lns, values] = sums(gathered);
        gradient[SHAPE] = slope_unless_on_edge(lns + total * (set[RATE].ln() - digamma(set[SHAPE])));
        gradient[RATE] = total * set[SHAPE] / set[RATE] - values;
    }
}
