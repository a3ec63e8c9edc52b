//! What `Logistic` and `Probit` share: a `bool` child that is true with probability F(score + weights · x), and false with
//! probability F of minus that.
//!
//! It is a [generalised linear model](super::glm), which has the M step. A set is the score, and then the weights. In a row, the
//! child is 0 or 1.

use rand::{Rng, RngExt};

use super::glm::{Freedom, Glm, Response};
use super::{Constraints, CoordinateScale, Density, Dimensions, Field, Gathered, Maximised, Rule, noise};
use crate::math::special::{inverse_mills_ratio, ln_logistic, ln_normal_cdf, logistic, mills_excess, normal_cdf};
use crate::math::{BATCH, Batch, Lane, Scale, add_scaled, inner, vectorised};
use crate::support::parallel::Random;

/// The positions of the fields.
const SCORE: usize = 0;
const WEIGHTS: usize = 1;

/// The distribution function F.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sigmoid {
    Logistic,
    Probit,
}

impl Sigmoid {
    pub fn probability(self, score: f64) -> f64 {
        match self {
            Self::Logistic => logistic(score),
            Self::Probit => normal_cdf(score),
        }
    }

    pub fn ln_probability(self, score: f64) -> f64 {
        match self {
            Self::Logistic => ln_logistic(score),
            Self::Probit => ln_normal_cdf(score),
        }
    }

    /// The derivative of ln F.
    pub fn slope(self, score: f64) -> f64 {
        match self {
            Self::Logistic => logistic(-score),
            Self::Probit => inverse_mills_ratio(score),
        }
    }

    /// Minus its second derivative.
    pub fn curvature(self, score: f64) -> f64 {
        match self {
            Self::Logistic => logistic(-score) * logistic(score),
            Self::Probit => inverse_mills_ratio(score) * mills_excess(score),
        }
    }
}

/// 1 for a child that is true, and -1 for one that is false.
pub fn sign_of(child: f64) -> f64 {
    2.0 * child - 1.0
}

struct BinaryDensity {
    sigmoid: Sigmoid,
    set: Vec<f64>,
}

impl BinaryDensity {
    fn inputs(&self) -> usize {
        self.set.len() - WEIGHTS
    }

    fn score(&self, row: &[f64]) -> f64 {
        self.set[SCORE] + inner(&self.set[WEIGHTS..], &row[..self.inputs()])
    }

    #[inline(always)]
    fn scores(&self, batch: &Batch) -> Lane {
        let mut scores = [self.set[SCORE]; BATCH];
        for (&weight, input) in self.set[WEIGHTS..].iter().zip(&*batch.coordinates) {
            add_scaled(&mut scores, weight, input);
        }
        scores
    }

    /// Gives the child a state by its score, or NaN if that has overflowed.
    fn choose(&self, row: &mut [f64], is_true: impl FnOnce(f64) -> bool) {
        let score = self.score(row);
        row[self.inputs()] = if score.is_nan() { score } else { f64::from(is_true(score)) };
    }
}

impl Density for BinaryDensity {
    fn ln_density(&self, row: &[f64]) -> f64 {
        self.sigmoid.ln_probability(sign_of(row[self.inputs()]) * self.score(row))
    }

    fn outcomes(&self, batch: &Batch, scale: Scale, outcomes: &mut [Lane]) {
        let scores = vectorised!(self.scores(batch));
        for (row, &score) in scores[..batch.count].iter().enumerate() {
            // The less likely state has the digits, and the other follows from it.
            let likely = usize::from(score > 0.0);
            (outcomes[1 - likely][row], outcomes[likely][row]) = if scale == Scale::Linear {
                let probability = self.sigmoid.probability(-score.abs());
                (probability, 1.0 - probability)
            } else {
                let ln_probability = self.sigmoid.ln_probability(-score.abs());
                (ln_probability, (-ln_probability.exp()).ln_1p())
            };
        }
    }

    /// A state has no mean, so this gives the more probable.
    fn expect(&self, row: &mut [f64], _: &mut [f64]) {
        self.choose(row, |score| score > 0.0);
    }

    fn draw(&self, row: &mut [f64], random: &mut dyn Rng) {
        self.choose(row, |score| random.random::<f64>() < self.sigmoid.probability(score));
    }
}

pub(super) struct BinaryRule(pub Sigmoid);

impl BinaryRule {
    fn glm<'a>(&self, dimensions: Dimensions, gathered: &'a Gathered) -> Glm<'a> {
        Glm { response: Response::Binary(self.0), inputs: dimensions.inputs, scores: 1, gathered }
    }
}

/// A regression has its bias last.
fn coefficients_of(set: &[f64]) -> Vec<f64> {
    [&set[WEIGHTS..], &set[..WEIGHTS]].concat()
}

fn write_as_set(coefficients: &[f64], set: &mut [f64]) {
    set.copy_from_slice(coefficients);
    set.rotate_right(1);
}

impl Rule for BinaryRule {
    fn name(&self) -> &'static str {
        match self.0 {
            Sigmoid::Logistic => "Logistic",
            Sigmoid::Probit => "Probit",
        }
    }

    fn fields(&self, Dimensions { inputs, .. }: Dimensions) -> Vec<Field> {
        vec![Field::new("score", &[], 0.0), Field { is_penalised: inputs > 0, ..Field::new("weights", &[inputs], 0.0) }]
    }

    fn prepare(&self, _: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String> {
        Ok(Box::new(BinaryDensity { sigmoid: self.0, set: set.to_vec() }))
    }

    fn initialise(&self, _: Dimensions, _: &[CoordinateScale], random: Option<&mut Random>, set: &mut [f64]) {
        if let Some(random) = random {
            set[SCORE] = noise(0.5, random);
        }
    }

    fn maximise(
        &self,
        dimensions: Dimensions,
        gathered: &Gathered,
        constraints: Constraints<'_>,
        set: &mut [f64],
    ) -> Maximised {
        let freedom = Freedom {
            weights: constraints.is_free[WEIGHTS] && dimensions.inputs > 0,
            biases: constraints.is_free[SCORE],
            penalty: constraints.penalty(),
        };
        let mut coefficients = coefficients_of(set);
        let is_unbounded = self.glm(dimensions, gathered).maximise(freedom, &mut coefficients);
        write_as_set(&coefficients, set);
        Maximised { is_unbounded, ..Maximised::default() }
    }

    /// The weight of the rows whose child is true, and the weighted sum of their inputs.
    fn statistics(&self, Dimensions { inputs, .. }: Dimensions, gathered: &Gathered, _: &[f64], sums: &mut [f64]) {
        for (row, weight) in gathered.weighted(inputs + 1) {
            sums[SCORE] += weight * row[inputs];
            add_scaled(&mut sums[WEIGHTS..], weight * row[inputs], row);
        }
    }

    fn gradient(&self, dimensions: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]) {
        write_as_set(&self.glm(dimensions, gathered).gradient(&coefficients_of(set)), gradient);
    }
}
