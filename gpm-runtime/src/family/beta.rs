//! The beta family, of a real between 0 and 1:
//!
//! ```text
//! density = Γ(a + b) / (Γ(a) Γ(b)) · x^(a - 1) · (1 - x)^(b - 1)
//! ```
//!
//! It is the [Dirichlet](super::dirichlet) law of (x, 1 - x), which has the M step.

use rand::Rng;

use super::concentration::{check_positive, ln_power};
use super::conjugate::{NEAR_ONE, NearEdge};
use super::dirichlet::{self, LnSums};
use super::firm::{FIRM, ln_dirichlet_density};
use super::{Constraints, CoordinateScale, Density, Dimensions, Field, Fields, Gathered, Maximised, Parameters, Rule};
use crate::support::parallel::Random;

/// A real between 0 and 1, with density ∝ x^(`a` - 1) · (1 - x)^(`b` - 1). It is the conjugate prior of a probability.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Beta {
    /// Above 0. Each success that is seen adds 1.
    pub a: f64,
    /// Above 0. Each failure that is seen adds 1.
    pub b: f64,
}

impl Beta {
    /// `a` / (`a` + `b`)
    pub fn mean(&self) -> f64 {
        moments(&[self.a, self.b]).0
    }

    /// The variance.
    pub fn cov(&self) -> f64 {
        moments(&[self.a, self.b]).1
    }

    /// It is -∞ outside the support, which holds 0 only if `a` is 1 and 1 only if `b` is, and for fields that are not valid.
    pub fn ln_density(&self, x: f64) -> f64 {
        BetaDensity::new(&[self.a, self.b]).map_or(f64::NEG_INFINITY, |density| density.at(x))
    }
}

impl Parameters for Beta {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::Beta;

    fn read(_: Dimensions, set: &[f64]) -> Self {
        Self { a: set[0], b: set[1] }
    }

    fn to_fields(&self) -> Fields {
        Fields::default().with("a", &self.a).with("b", &self.b)
    }
}

pub(super) fn check(set: &[f64]) -> Result<(), String> {
    check_positive("a", set[0])?;
    check_positive("b", set[1])
}

/// The mean and the variance.
pub(super) fn moments(set: &[f64]) -> (f64, f64) {
    let total = set[0] + set[1];
    let mean = set[0] / total;
    (mean, mean * (set[1] / total) / (total + 1.0))
}

pub(super) fn draw(set: &[f64], x: &mut f64, random: &mut (impl Rng + ?Sized)) -> Option<NearEdge> {
    let mut shares = [0.0; 2];
    let underflow = dirichlet::draw(set, &mut shares, random).pop().map(|near| near.ln_distance);
    *x = shares[0].min(1_f64.next_down());
    let ln_distance = underflow.or_else(|| (*x > NEAR_ONE).then(|| shares[1].ln()))?;
    Some(NearEdge { coordinate: 0, ln_distance })
}

/// ln x and ln(1 - x).
fn lns(x: f64) -> [f64; 2] {
    [x.ln(), (-x).ln_1p()]
}

struct BetaDensity {
    set: [f64; 2],
    ln_normaliser: f64,
}

impl BetaDensity {
    fn new(set: &[f64]) -> Result<Self, String> {
        check(set)?;
        Ok(Self { set: [set[0], set[1]], ln_normaliser: dirichlet::ln_normaliser(set) })
    }

    fn at(&self, x: f64) -> f64 {
        if !(0.0..=1.0).contains(&x) {
            return f64::NEG_INFINITY;
        }
        if self.set[0] + self.set[1] > FIRM && x > 0.0 && x < 1.0 {
            return ln_dirichlet_density(&self.set, &[x, 1.0 - x]);
        }
        let [ln_x, ln_rest] = lns(x);
        ln_power(self.set[0], ln_x) + ln_power(self.set[1], ln_rest) - self.ln_normaliser
    }
}

impl Density for BetaDensity {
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

fn ln_sums(gathered: &Gathered) -> LnSums {
    let mut sums = vec![0.0; 2];
    for (row, weight) in gathered.weighted(1) {
        crate::math::add_scaled(&mut sums, weight, &lns(row[0]));
    }
    LnSums { sums, weight: gathered.weight(1) }
}

pub(super) struct BetaRule;

impl Rule for BetaRule {
    fn name(&self) -> &'static str {
        "Beta"
    }

    fn fields(&self, _: Dimensions) -> Vec<Field> {
        vec![Field::new("a", &[], 1.0), Field::new("b", &[], 1.0)]
    }

    fn prepare(&self, _: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String> {
        Ok(Box::new(BetaDensity::new(set)?))
    }

    fn initialise(&self, _: Dimensions, row: &[CoordinateScale], random: Option<&mut Random>, set: &mut [f64]) {
        let rest = CoordinateScale { mean: 1.0 - row[0].mean, ..row[0] };
        dirichlet::match_moments(&[row[0], rest], random, set);
    }

    fn maximise(&self, _: Dimensions, gathered: &Gathered, constraints: Constraints<'_>, set: &mut [f64]) -> Maximised {
        ln_sums(gathered).maximise(|field| constraints.is_free[field], set)
    }

    /// Σ weight · ln x and Σ weight · ln(1 - x).
    fn statistics(&self, _: Dimensions, gathered: &Gathered, _: &[f64], statistics: &mut [f64]) {
        statistics.copy_from_slice(&ln_sums(gathered).sums);
    }

    fn gradient(&self, _: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]) {
        ln_sums(gathered).gradient(set, gradient);
    }
}
