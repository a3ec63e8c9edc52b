//! The Dirichlet family, of a vector of probabilities. A set is `alpha`.
//!
//! ```text
//! density = Γ(Σ alpha) / Π Γ(alpha[i]) · Π x[i]^(alpha[i] - 1)
//! ```
//!
//! In a value with gaps, those act as one coordinate, whose `alpha` is the sum of theirs. They share it out by a Dirichlet law of
//! their own. The M step solves ψ(alpha[i]) = ψ(Σ alpha) + mean ln x[i], for the digamma function ψ, by a search for the sum.
//!
//! Minka (2000), "Estimating a Dirichlet distribution".

use ndarray::Array1;
use rand::Rng;

use super::concentration::{
    MOST_LEARNED, check_positive, ln_gamma_draw, ln_power, slope_unless_on_edge, solve, starting_concentration,
};
use super::conjugate::NearEdge;
use super::fields::vector;
use super::firm::{FIRM, ln_dirichlet_density};
use super::{Constraints, CoordinateScale, Density, Dimensions, Field, Fields, Gathered, Maximised, Parameters, Rule};
use crate::evidence::cells::Cells;
use crate::math::special::{digamma, inverse_digamma, ln_gamma};
use crate::math::{exp_all, largest, sum};
use crate::plain::argmax;
use crate::support::parallel::Random;

/// A value's coordinates must add up to 1 within this.
const SUM_TOLERANCE: f64 = 1e-6;

/// A vector of probabilities, with density ∝ Π x\[i\]^(`alpha[i]` - 1). It is the conjugate prior of a table's row.
#[derive(Clone, PartialEq)]
pub struct Dirichlet {
    /// Each is above 0, and gains 1 whenever its state is seen.
    pub alpha: Array1<f64>,
}

impl Dirichlet {
    /// From an array, a `Vec` or an `ndarray`.
    pub fn new(alpha: impl Cells<f64>) -> Self {
        Self { alpha: vector(&alpha) }
    }

    /// `alpha` over its sum.
    pub fn mean(&self) -> Array1<f64> {
        &self.alpha / self.alpha.sum()
    }

    /// The variance of each coordinate.
    pub fn var(&self) -> Array1<f64> {
        let mut variances = vec![0.0; self.alpha.len()];
        moments(&self.alpha.to_vec(), &mut variances.clone(), &mut variances);
        variances.into()
    }

    /// It is -∞ outside the support, and for an `alpha` that is not valid. The coordinates must add up to 1 within 1e-6, and one
    /// may be 0 only if its `alpha` is 1.
    pub fn ln_density(&self, x: impl Cells<f64>) -> f64 {
        let x = vector(&x).to_vec();
        match DirichletDensity::new(&self.alpha.to_vec()) {
            Ok(density) if x.len() == self.alpha.len() => density.ln_density(&x),
            _ => f64::NEG_INFINITY,
        }
    }
}

impl Parameters for Dirichlet {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::Dirichlet;

    fn read(_: Dimensions, set: &[f64]) -> Self {
        Self { alpha: set.to_vec().into() }
    }

    fn to_fields(&self) -> Fields {
        Fields::default().with("alpha", &self.alpha)
    }
}

pub(super) fn check(alpha: &[f64]) -> Result<(), String> {
    alpha.iter().try_for_each(|&alpha| check_positive("alpha", alpha))?;
    check_positive("alpha", sum(alpha))
}

pub(super) fn ln_normaliser(alpha: &[f64]) -> f64 {
    alpha.iter().map(|&alpha| ln_gamma(alpha)).sum::<f64>() - ln_gamma(sum(alpha))
}

pub(super) fn moments(alpha: &[f64], means: &mut [f64], variances: &mut [f64]) {
    let total = sum(alpha);
    // Taking the largest off the total would lose the digits of the others.
    let top = argmax(alpha);
    let beside_top: f64 = alpha.iter().enumerate().filter(|&(i, _)| i != top).map(|(_, alpha)| alpha).sum();
    for (i, &alpha) in alpha.iter().enumerate() {
        let others = if i == top { beside_top } else { total - alpha };
        means[i] = alpha / total;
        variances[i] = means[i] * (others / total) / (total + 1.0);
    }
}

/// Gamma draws over their sum.
pub(super) fn draw(alpha: &[f64], value: &mut [f64], random: &mut (impl Rng + ?Sized)) -> Vec<NearEdge> {
    /// Only a share whose ln is below this, beside the largest, can underflow.
    const TINY: f64 = -650.0;
    for (share, &alpha) in value.iter_mut().zip(alpha) {
        *share = ln_gamma_draw(alpha, random);
    }
    let top = largest(value);
    value.iter_mut().for_each(|share| *share -= top);
    let tiny = value.iter().enumerate().filter(|&(_, &ln)| ln < TINY);
    let mut underflows: Vec<_> = tiny.map(|(coordinate, &ln_distance)| NearEdge { coordinate, ln_distance }).collect();
    exp_all(value);
    let total = sum(value);
    value.iter_mut().for_each(|share| *share = (*share / total).max(f64::MIN_POSITIVE));
    underflows.retain(|near| value[near.coordinate] == f64::MIN_POSITIVE);
    underflows.iter_mut().for_each(|near| near.ln_distance -= total.ln());
    underflows
}

/// The coordinates of a value that are missing.
struct Gaps {
    places: Vec<usize>,
    alpha: Vec<f64>,
    /// What the known coordinates leave of 1. Rounding may take it below 0.
    rest: f64,
}

impl Gaps {
    fn of(row: &[f64], alpha: &[f64]) -> Self {
        let places: Vec<_> = (0..row.len()).filter(|&i| row[i].is_nan()).collect();
        let known: f64 = row.iter().filter(|x| !x.is_nan()).sum();
        Self { alpha: places.iter().map(|&i| alpha[i]).collect(), places, rest: 1.0 - known }
    }

    fn mass(&self) -> f64 {
        self.rest.max(0.0)
    }
}

struct DirichletDensity {
    alpha: Vec<f64>,
    ln_normaliser: f64,
}

impl DirichletDensity {
    fn new(alpha: &[f64]) -> Result<Self, String> {
        check(alpha)?;
        Ok(Self { alpha: alpha.to_vec(), ln_normaliser: ln_normaliser(alpha) })
    }
}

impl Density for DirichletDensity {
    fn ln_density(&self, row: &[f64]) -> f64 {
        if row.iter().all(|x| x.is_nan()) {
            return 0.0;
        }
        let gaps = Gaps::of(row, &self.alpha);
        let excess = if gaps.places.is_empty() { gaps.rest.abs() } else { -gaps.rest };
        if excess > SUM_TOLERANCE || row.iter().any(|&x| x < 0.0) {
            return f64::NEG_INFINITY;
        }
        if sum(&self.alpha) > FIRM {
            let known = self.alpha.iter().copied().zip(row.iter().copied()).filter(|(_, x)| !x.is_nan());
            let missing = (!gaps.places.is_empty()).then(|| (sum(&gaps.alpha), gaps.mass()));
            let (alpha, shares): (Vec<_>, Vec<_>) = known.chain(missing).unzip();
            if !shares.contains(&0.0) {
                return ln_dirichlet_density(&alpha, &shares);
            }
        }
        let known = row.iter().zip(&self.alpha).filter(|(x, _)| !x.is_nan());
        let of_known = known.map(|(x, &alpha)| ln_power(alpha, x.ln())).sum::<f64>() - self.ln_normaliser;
        if gaps.places.is_empty() {
            return of_known;
        }
        of_known + ln_power(sum(&gaps.alpha), gaps.mass().ln()) + ln_normaliser(&gaps.alpha)
    }

    fn expect(&self, row: &mut [f64], cov: &mut [f64]) {
        let gaps = Gaps::of(row, &self.alpha);
        let mut shares = vec![0.0; gaps.places.len()];
        let mut spreads = shares.clone();
        moments(&gaps.alpha, &mut shares, &mut spreads);
        let width = row.len();
        let is_whole = cov.len() == width * width;
        let total = sum(&gaps.alpha);
        cov.fill(0.0);
        for (gap, &place) in gaps.places.iter().enumerate() {
            row[place] = gaps.mass() * shares[gap];
            if is_whole {
                for (&other, share) in gaps.places.iter().zip(&shares) {
                    cov[place * width + other] = -gaps.mass().powi(2) * (shares[gap] * share) / (total + 1.0);
                }
            }
            cov[if is_whole { place * width + place } else { place }] = gaps.mass().powi(2) * spreads[gap];
        }
    }

    fn draw(&self, row: &mut [f64], random: &mut dyn Rng) {
        let gaps = Gaps::of(row, &self.alpha);
        let mut shares = vec![0.0; gaps.places.len()];
        draw(&gaps.alpha, &mut shares, random);
        for (&place, share) in gaps.places.iter().zip(shares) {
            row[place] = gaps.mass() * share;
        }
    }
}

/// The sufficient statistics.
pub(super) struct LnSums {
    /// Σ weight · ln x for each coordinate. It is -∞ if that was ever 0.
    pub sums: Vec<f64>,
    pub weight: f64,
}

impl LnSums {
    /// A gap adds what `alpha` expects of it.
    fn of(gathered: &Gathered, alpha: &[f64]) -> Self {
        let mut sums = vec![0.0; alpha.len()];
        for (row, weight) in gathered.weighted(alpha.len()) {
            let gaps = Gaps::of(row, alpha);
            let of_gaps = gaps.mass().ln() - digamma(sum(&gaps.alpha));
            for (i, x) in row.iter().enumerate() {
                sums[i] += weight * if x.is_nan() { of_gaps + digamma(alpha[i]) } else { x.ln() };
            }
        }
        Self { sums, weight: gathered.weight(alpha.len()) }
    }

    pub fn maximise(&self, is_free: impl Fn(usize) -> bool, alpha: &mut [f64]) -> Maximised {
        let is_on_edge = |i: usize| self.sums[i] == f64::NEG_INFINITY;
        let (moving, fixed): (Vec<_>, Vec<_>) = (0..alpha.len()).partition(|&i| is_free(i) && !is_on_edge(i));
        let mut is_unbounded = fixed.iter().any(|&i| is_free(i));
        // A single coordinate is always 1, whatever its `alpha`.
        if alpha.len() > 1 && !moving.is_empty() {
            let fixed_total: f64 = fixed.iter().map(|&i| alpha[i]).sum();
            let best = |i: usize, moving_total: f64| {
                inverse_digamma(digamma(fixed_total + moving_total) + self.sums[i] / self.weight)
            };
            let total = solve(|total| moving.iter().map(|&i| best(i, total)).sum::<f64>() / total - 1.0);
            moving.iter().for_each(|&i| alpha[i] = best(i, total));
            is_unbounded |= total == MOST_LEARNED;
        }
        Maximised { is_unbounded, ..Maximised::default() }
    }

    pub fn gradient(&self, alpha: &[f64], gradient: &mut [f64]) {
        let of_total = digamma(sum(alpha));
        for (i, slope) in gradient.iter_mut().enumerate() {
            *slope = slope_unless_on_edge(self.sums[i] + self.weight * (of_total - digamma(alpha[i])));
        }
    }
}

/// Gives a law the means of the data, and the sum of its variances.
pub(super) fn match_moments(row: &[CoordinateScale], mut random: Option<&mut Random>, alpha: &mut [f64]) {
    if row.iter().any(|scale| scale.is_hidden) {
        return;
    }
    let widest: f64 = row.iter().map(|scale| scale.mean * (1.0 - scale.mean)).sum();
    let total = (widest / row.iter().map(|scale| scale.variance).sum::<f64>() - 1.0).max(0.1);
    for (alpha, scale) in alpha.iter_mut().zip(row) {
        *alpha = starting_concentration(total * scale.mean, random.as_deref_mut());
    }
}

pub(super) struct DirichletRule;

impl Rule for DirichletRule {
    fn name(&self) -> &'static str {
        "Dirichlet"
    }

    fn fields(&self, dimensions: Dimensions) -> Vec<Field> {
        vec![Field::new("alpha", &[dimensions.outputs], 1.0)]
    }

    fn prepare(&self, _: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String> {
        Ok(Box::new(DirichletDensity::new(set)?))
    }

    fn initialise(&self, _: Dimensions, row: &[CoordinateScale], random: Option<&mut Random>, set: &mut [f64]) {
        match_moments(row, random, set);
    }

    fn maximise(&self, _: Dimensions, gathered: &Gathered, constraints: Constraints<'_>, set: &mut [f64]) -> Maximised {
        LnSums::of(gathered, set).maximise(|_| constraints.is_free[0], set)
    }

    fn statistics(&self, _: Dimensions, gathered: &Gathered, set: &[f64], statistics: &mut [f64]) {
        statistics.copy_from_slice(&LnSums::of(gathered, set).sums);
    }

    fn gradient(&self, _: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]) {
        LnSums::of(gathered, set).gradient(set, gradient);
    }
}
