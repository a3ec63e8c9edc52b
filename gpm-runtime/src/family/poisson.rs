//! The Poisson family: Pr(k) = meanᵏ · exp(-mean) / k!, with mean = rate · exp(weights · real parents).
//!
//! Without real parents it is a plain [`Family`], whose M step sets the rate to the weighted mean of the counts. With them it
//! is a [generalised linear model](super::glm) whose bias is ln rate. A set is the rate, and then any weights.

use std::sync::Arc;

use ndarray::Array1;
use rand::Rng;
use rand_distr::Distribution;

use super::counts::CountDistribution;
use super::fields::vector;
use super::glm::{Freedom, Glm, Response};
use super::{
    Constraints, Density, Dimensions, Family, Field, Fields, Gathered, Maximised, Parameters, Rule, ScalarRule,
};
use crate::evidence::cells::Cells;
use crate::math::{add_scaled, inner};

/// The positions of the fields.
const RATE: usize = 0;
const WEIGHTS: usize = 1;

/// Under real parents, a rate that is not 0 lies between this and its inverse.
const LARGEST_RATE: f64 = 1e300;

/// The number of events in one unit of time. Under real parents, its parameters are a [`PoissonRegression`].
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Poisson {
    /// Its mean.
    pub rate: f64,
}

/// The parameters of a [`Poisson`] under real parents, whose mean is `rate` · exp(`weights` · real parents).
#[derive(Clone, PartialEq)]
#[doc(alias = "glm", alias = "PoissonRegressor")]
pub struct PoissonRegression {
    /// The mean when the real parents are 0.
    pub rate: f64,
    /// One for each coordinate of the real parents, in the order of the arrow.
    pub weights: Array1<f64>,
}

impl Poisson {
    /// The same under real parents. The weights are a number, an array, a `Vec` or an `ndarray`.
    pub fn with_weights(self, weights: impl Cells<f64>) -> PoissonRegression {
        PoissonRegression { rate: self.rate, weights: vector(&weights) }
    }
}

impl Parameters for PoissonRegression {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::Poisson;

    fn read(_: Dimensions, set: &[f64]) -> Self {
        Self { rate: set[RATE], weights: vector(&set[WEIGHTS..]) }
    }

    fn to_fields(&self) -> Fields {
        Fields::default().with("rate", &self.rate).with("weights", &self.weights)
    }
}

impl Family for Poisson {
    type Value = u32;
    const NAME: &'static str = "Poisson";
    const FIELDS: &'static [(&'static str, f64)] = &[("rate", 1.0)];
    const BUILT_IN: gpm_core::ir::Family = gpm_core::ir::Family::Poisson;

    fn from_numbers(numbers: &[f64]) -> Self {
        Self { rate: numbers[0] }
    }

    fn numbers(&self) -> Vec<f64> {
        vec![self.rate]
    }

    fn check(&self) -> Result<(), String> {
        match (0.0..=f64::from(u32::MAX)).contains(&self.rate) {
            true => Ok(()),
            false => Err(format!("`rate` must be from 0 to {}, not {:?}", u32::MAX, self.rate)),
        }
    }

    fn ln_density(&self, count: u32) -> f64 {
        let count = f64::from(count);
        if count == 0.0 { -self.rate } else { count * self.rate.ln() - self.rate - libm::lgamma(count + 1.0) }
    }

    fn sample(&self, random: &mut dyn Rng) -> u32 {
        rand_distr::Poisson::new(self.rate).map_or(0, |poisson| poisson.sample(random) as u32)
    }

    fn mean_and_variance(&self) -> (f64, f64) {
        (self.rate, self.rate)
    }

    fn mode(&self) -> Option<u32> {
        Some(self.rate as u32)
    }

    fn estimate(weighted: impl Iterator<Item = (u32, f64)> + Clone) -> Option<Self> {
        let total: f64 = weighted.clone().map(|(_, weight)| weight).sum();
        Some(Self { rate: weighted.map(|(count, weight)| f64::from(count) * weight).sum::<f64>() / total })
    }
}

struct RegressionDensity {
    ln_rate: f64,
    weights: Vec<f64>,
}

impl RegressionDensity {
    fn ln_mean(&self, row: &[f64]) -> f64 {
        let ln_mean = self.ln_rate + inner(&self.weights, &row[..self.weights.len()]);
        // Terms that overflowed with both signs leave NaN, and a mean that is out of range.
        if ln_mean.is_nan() { f64::INFINITY } else { ln_mean }
    }

    fn at(&self, row: &[f64]) -> Poisson {
        Poisson { rate: self.ln_mean(row).exp() }
    }
}

impl Density for RegressionDensity {
    fn ln_density(&self, row: &[f64]) -> f64 {
        let count = row[self.weights.len()];
        let ln_mean = self.ln_mean(row);
        match count {
            _ if count.is_nan() => 0.0,
            _ if count == 0.0 || ln_mean.exp() == f64::INFINITY => -ln_mean.exp(),
            _ => count * ln_mean - ln_mean.exp() - libm::lgamma(count + 1.0),
        }
    }

    fn expect(&self, row: &mut [f64], cov: &mut [f64]) {
        cov[0] = 0.0;
        if row[self.weights.len()].is_nan() {
            (row[self.weights.len()], cov[0]) = self.at(row).mean_and_variance();
        }
    }

    fn count_distribution(&self, row: &[f64]) -> Option<Arc<CountDistribution>> {
        Some(Arc::new(CountDistribution::of(Poisson { rate: self.at(row).rate.min(LARGEST_RATE) })))
    }

    fn draw(&self, row: &mut [f64], random: &mut dyn Rng) {
        if row[self.weights.len()].is_nan() {
            let poisson = self.at(row);
            let count = if poisson.check().is_ok() { poisson.sample(random) } else { u32::MAX };
            row[self.weights.len()] = if count == u32::MAX { f64::INFINITY } else { count.into() };
        }
    }
}

pub(super) struct PoissonRule;

const PLAIN: ScalarRule<Poisson> = ScalarRule::NEW;

impl Rule for PoissonRule {
    fn name(&self) -> &'static str {
        Poisson::NAME
    }

    fn fields(&self, dimensions: Dimensions) -> Vec<Field> {
        let mut fields = PLAIN.fields(dimensions);
        if dimensions.inputs > 0 {
            fields.push(Field { is_penalised: true, ..Field::new("weights", &[dimensions.inputs], 0.0) });
        }
        fields
    }

    fn prepare(&self, dimensions: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String> {
        let rate = set[RATE];
        if dimensions.inputs == 0 {
            PLAIN.prepare(dimensions, set)
        } else if rate < 0.0 {
            Err(format!("`rate` must not be negative, and it is {rate:?}"))
        } else if rate > LARGEST_RATE || (rate > 0.0 && rate < LARGEST_RATE.recip()) {
            Err("`rate` is the mean where the real parents are 0, and that is beyond the range of a float; \
                 subtract a typical value from each parent"
                .to_owned())
        } else {
            Ok(Box::new(RegressionDensity { ln_rate: rate.ln(), weights: set[WEIGHTS..].to_vec() }))
        }
    }

    fn maximise(
        &self,
        dimensions: Dimensions,
        gathered: &Gathered,
        constraints: Constraints<'_>,
        set: &mut [f64],
    ) -> Maximised {
        let inputs = dimensions.inputs;
        if inputs == 0 {
            return PLAIN.maximise(dimensions, gathered, constraints, set);
        }
        let freedom = Freedom {
            weights: constraints.is_free[WEIGHTS],
            biases: constraints.is_free[RATE],
            penalty: constraints.penalty(),
        };
        if set[RATE] == 0.0 && !freedom.biases {
            return Maximised::default();
        }
        let ln_rate = set[RATE].ln();
        let mut coefficients = [&set[WEIGHTS..], &[ln_rate]].concat();
        let is_unbounded =
            Glm { response: Response::Count, inputs, scores: 1, gathered }.maximise(freedom, &mut coefficients);
        set[WEIGHTS..].copy_from_slice(&coefficients[..inputs]);
        if coefficients[inputs] != ln_rate {
            // One that is out of range stays finite, so that `prepare` can say why.
            set[RATE] = coefficients[inputs].exp().clamp(f64::MIN_POSITIVE, f64::MAX);
        }
        Maximised { is_unbounded, ..Maximised::default() }
    }

    /// Σ weight · count, and Σ weight · count · inputs.
    fn statistics(&self, Dimensions { inputs, .. }: Dimensions, gathered: &Gathered, _: &[f64], sums: &mut [f64]) {
        for (row, weight) in gathered.weighted(inputs + 1) {
            sums[RATE] += weight * row[inputs];
            add_scaled(&mut sums[WEIGHTS..], weight * row[inputs], row);
        }
    }

    /// Σ weight · (count - mean) / rate, which has a limit at a rate of 0, and Σ weight · (count - mean) · inputs.
    fn gradient(&self, Dimensions { inputs, .. }: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]) {
        let rate = set[RATE];
        for (row, weight) in gathered.weighted(inputs + 1) {
            let ln_factor = inner(&set[WEIGHTS..], &row[..inputs]);
            let surprise = row[inputs] - (rate.ln() + ln_factor).exp();
            gradient[RATE] += weight * if rate > 0.0 { surprise / rate } else { -ln_factor.exp() };
            add_scaled(&mut gradient[WEIGHTS..], weight * surprise, row);
        }
    }
}
