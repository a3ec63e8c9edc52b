//! Softmax, or multinomial logistic regression: a discrete child of real parents.
//!
//! ```text
//! p(state | x) = exp(bias[state] + weights[state] · x) / Σ over all states of the same
//! ```
//!
//! It is a [generalised linear model](super::glm), which has the M step.
//!
//! A set is the weights, state by state, and then the biases. In a row, the child is the number of its state.

use ndarray::{Array1, Array2};
use rand::{Rng, RngExt};

use super::fields::{matrix, shaped, vector};
use super::glm::{Freedom, Glm, Response};
use super::{
    Constraints, CoordinateScale, Density, Dimensions, Field, Fields, Fill, Gathered, Maximised, Parameters, Rule,
};
use crate::evidence::cells::Cells;
use crate::math::{BATCH, Batch, Lane, Scale, add_scaled, exp, inner, larger, ln_all, ln_sum_exp, pick, vectorised};
use crate::plain::argmax;
use crate::support::parallel::Random;

/// The positions of the fields.
const WEIGHTS: usize = 0;
const BIAS: usize = 1;

/// Pr(state) ∝ exp(`bias[state]` + `weights[state]` · real parents).
#[derive(Clone, PartialEq)]
pub struct Softmax {
    /// A row for each state of the child, and a column for each coordinate of the real parents.
    pub weights: Array2<f64>,
    /// One for each state.
    pub bias: Array1<f64>,
}

impl Softmax {
    /// Each argument is arrays, `Vec`s or an `ndarray`.
    pub fn new(weights: impl Cells<f64>, bias: impl Cells<f64>) -> Self {
        Self { weights: matrix(&weights), bias: vector(&bias) }
    }
}

impl Parameters for Softmax {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::Softmax;

    fn read(Dimensions { inputs, outputs }: Dimensions, set: &[f64]) -> Self {
        Self { weights: shaped(outputs, inputs, set), bias: vector(&set[outputs * inputs..]) }
    }

    fn to_fields(&self) -> Fields {
        Fields::default().with("weights", &self.weights).with("bias", &self.bias)
    }
}

fn ln_probabilities(Dimensions { inputs, outputs }: Dimensions, set: &[f64], row: &[f64]) -> Vec<f64> {
    let (weights, bias) = set.split_at(outputs * inputs);
    let score = |state: usize| bias[state] + inner(&weights[state * inputs..][..inputs], &row[..inputs]);
    let mut scores: Vec<_> = (0..outputs).map(score).collect();
    // Beside a huge score, the ln of the total would round to that score alone.
    let top = crate::math::simd::largest(&scores);
    scores.iter_mut().for_each(|score| *score -= top);
    let ln_total = ln_sum_exp(scores.iter().copied());
    scores.iter_mut().for_each(|score| *score -= ln_total);
    scores
}

struct SoftmaxDensity {
    dimensions: Dimensions,
    set: Vec<f64>,
}

impl Density for SoftmaxDensity {
    fn ln_density(&self, row: &[f64]) -> f64 {
        let state = row[self.dimensions.inputs] as usize;
        ln_probabilities(self.dimensions, &self.set, row)[state]
    }

    fn outcomes(&self, batch: &Batch, scale: Scale, outcomes: &mut [Lane]) {
        let mut totals = [0.0; BATCH];
        vectorised!(self.level_scores(batch, scale, outcomes, &mut totals));
        if scale == Scale::Logarithms {
            ln_all(&mut totals);
            outcomes.iter_mut().for_each(|scores| add_scaled(scores, -1.0, &totals));
        }
    }

    /// A state has no mean, so this gives the most probable.
    fn expect(&self, row: &mut [f64], _: &mut [f64]) {
        self.choose(row, argmax);
    }

    fn draw(&self, row: &mut [f64], random: &mut dyn Rng) {
        self.choose(row, |ln_probabilities| pick(ln_probabilities.iter().map(|ln| ln.exp()), random.random()));
    }
}

impl SoftmaxDensity {
    /// Writes each state's score less the row's best, and adds the exponentials of those to the row's total. On the
    /// linear scale, it goes on to write the probabilities.
    #[inline(always)]
    fn level_scores(&self, batch: &Batch, scale: Scale, outcomes: &mut [Lane], totals: &mut Lane) {
        let Dimensions { inputs, outputs } = self.dimensions;
        let (weights, bias) = self.set.split_at(outputs * inputs);
        let mut tops = [f64::NEG_INFINITY; BATCH];
        for (state, scores) in outcomes.iter_mut().enumerate() {
            *scores = [bias[state]; BATCH];
            for (&weight, input) in weights[state * inputs..][..inputs].iter().zip(&*batch.coordinates) {
                add_scaled(scores, weight, input);
            }
            for row in 0..BATCH {
                tops[row] = larger(tops[row], scores[row]);
            }
        }
        for scores in &mut *outcomes {
            for row in 0..BATCH {
                let score = scores[row] - tops[row];
                let weight = exp(score);
                totals[row] += weight;
                scores[row] = if scale == Scale::Linear { weight } else { score };
            }
        }
        for weights in outcomes.iter_mut().filter(|_| scale == Scale::Linear) {
            for row in 0..BATCH {
                weights[row] /= totals[row];
            }
        }
    }

    /// Gives the child a state by its ln probabilities, or NaN if the scores have overflowed.
    fn choose(&self, row: &mut [f64], state: impl FnOnce(&[f64]) -> usize) {
        let ln_probabilities = ln_probabilities(self.dimensions, &self.set, row);
        let has_overflowed = ln_probabilities.iter().any(|ln| ln.is_nan());
        row[self.dimensions.inputs] = if has_overflowed { f64::NAN } else { state(&ln_probabilities) as f64 };
    }
}

fn glm(Dimensions { inputs, outputs }: Dimensions, gathered: &Gathered) -> Glm<'_> {
    Glm { response: Response::Class, inputs, scores: outputs, gathered }
}

pub(super) struct SoftmaxRule;

impl Rule for SoftmaxRule {
    fn name(&self) -> &'static str {
        "Softmax"
    }

    fn fields(&self, Dimensions { inputs, outputs }: Dimensions) -> Vec<Field> {
        let weights =
            Field { is_penalised: true, fill: Fill::Constant, ..Field::new("weights", &[outputs, inputs], 0.0) };
        vec![weights, Field::new("bias", &[outputs], 0.0)]
    }

    /// Adding one number to every state's score changes nothing.
    fn free_parameters(&self, field: &Field) -> usize {
        field.len() - field.len() / field.shape[0]
    }

    fn initialise(&self, dimensions: Dimensions, _: &[CoordinateScale], random: Option<&mut Random>, set: &mut [f64]) {
        if let Some(random) = random {
            set.iter_mut().rev().take(dimensions.outputs).for_each(|bias| *bias = super::noise(0.25, random));
        }
    }

    fn prepare(&self, dimensions: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String> {
        Ok(Box::new(SoftmaxDensity { dimensions, set: set.to_vec() }))
    }

    fn maximise(
        &self,
        dimensions: Dimensions,
        gathered: &Gathered,
        constraints: Constraints<'_>,
        set: &mut [f64],
    ) -> Maximised {
        let freedom = Freedom {
            weights: constraints.is_free[WEIGHTS],
            biases: constraints.is_free[BIAS],
            penalty: constraints.penalty(),
        };
        Maximised { is_unbounded: glm(dimensions, gathered).maximise(freedom, set), ..Maximised::default() }
    }

    /// For each state, the weighted sum of its rows' inputs, and their weight.
    fn statistics(&self, Dimensions { inputs, outputs }: Dimensions, gathered: &Gathered, _: &[f64], sums: &mut [f64]) {
        for (row, weight) in gathered.weighted(inputs + 1) {
            let state = row[inputs] as usize;
            add_scaled(&mut sums[state * inputs..][..inputs], weight, row);
            sums[outputs * inputs + state] += weight;
        }
    }

    fn gradient(&self, dimensions: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]) {
        gradient.copy_from_slice(&glm(dimensions, gathered).gradient(set));
    }
}
