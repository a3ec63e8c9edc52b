//! The M step where there are too many weights for Newton's method: L-BFGS, which is OWL-QN under an `l1` penalty.
//!
//! Its steps do not show whether there is a maximum. So this looks for a proof that there is none: a class that never occurs,
//! one that a single input or its own weights split from the rest, or weights that classify every row.

use super::{Freedom, Glm, GlmRow, Response};
use crate::family::binary::sign_of;
use crate::math::lbfgs::{Evaluation, Lbfgs};
use crate::math::{add_scaled, inner};
use crate::plain::argmax;

/// A row costs Newton's method about scores · coefficients² multiplications. This is the most that it is given.
const MOST_WORK: usize = 200_000;
const STEPS: usize = 200;
/// A step that gains less than this for each row is the last.
const SETTLED: f64 = 1e-14;

impl Glm<'_> {
    pub(super) fn is_wide(&self, freedom: Freedom) -> bool {
        let coefficients = self.scores + if freedom.weights { self.first_bias() } else { 0 };
        coefficients.saturating_mul(coefficients).saturating_mul(self.scores) > MOST_WORK
    }

    /// Returns whether there is provably no maximum.
    pub(super) fn climb(&self, freedom: Freedom, coefficients: &mut [f64]) -> bool {
        let total = self.gathered.weight(self.inputs + 1);
        let column = |a: usize| self.observations().map(|row| row.inputs[a] * (row.weight / total).sqrt()).collect();
        let columns: Vec<Vec<_>> = (0..self.inputs).map(column).collect();
        // A weight's natural size is 1 over the root mean square of its input.
        let unit =
            |column: &Vec<f64>| Some(inner(column, column).powf(-0.5)).filter(|unit| unit.is_finite()).unwrap_or(1.0);
        let mut units = columns.iter().map(unit).collect::<Vec<_>>().repeat(self.scores);
        units.resize(coefficients.len(), 1.0);

        let mean_squares: Vec<_> = columns.iter().map(|column| inner(column, column)).collect();
        let evaluate = |point: &[f64]| self.evaluate(freedom, &mean_squares, point);
        let mut climber = Lbfgs::new(coefficients.to_vec(), evaluate(coefficients), units);
        if freedom.weights && freedom.penalty.l1 > 0.0 {
            climber.l1 = vec![freedom.penalty.l1; self.first_bias()];
            climber.l1.resize(coefficients.len(), 0.0);
        } else if freedom.weights && freedom.penalty.is_none() {
            let by_score = (0..self.scores).map(|score| (score * self.inputs..(score + 1) * self.inputs).collect());
            climber.whitening.add(columns, by_score);
        }
        let least_gain = SETTLED * self.size();
        for _ in 0..STEPS {
            let before = climber.objective();
            let has_moved = climber.step(|point| Ok(evaluate(point))).is_ok_and(|has_moved| has_moved);
            if !has_moved || climber.objective() - before <= least_gain {
                break;
            }
        }
        coefficients.copy_from_slice(&climber.point);
        self.is_separated(freedom, coefficients)
    }

    /// The ln likelihood less the `l2` penalty. What is not free has no slope.
    fn evaluate(&self, freedom: Freedom, mean_squares: &[f64], coefficients: &[f64]) -> Evaluation {
        let first_bias = self.first_bias();
        let mut gradient = vec![0.0; coefficients.len()];
        let mut curvature = vec![0.0; coefficients.len()];
        let ln_likelihood = self.ln_likelihood(&self.all_scores(coefficients), |row, means| {
            self.add_slopes(row, means, &mut gradient);
            for (score, mean) in means.iter().enumerate() {
                let variance = match self.response {
                    Response::Count => *mean,
                    Response::Class => mean * (1.0 - mean),
                    Response::Binary(sigmoid) => sigmoid.curvature(sign_of(row.seen) * mean),
                };
                curvature[first_bias + score] += row.weight * variance;
            }
        });
        let l2 = freedom.penalty.l2;
        let weights = &coefficients[..first_bias];
        add_scaled(&mut gradient, -2.0 * l2, weights);
        for place in 0..first_bias {
            curvature[place] =
                curvature[first_bias + place / self.inputs] * mean_squares[place % self.inputs] + 2.0 * l2;
        }
        if !freedom.weights {
            gradient[..first_bias].fill(0.0);
        }
        if !freedom.biases {
            gradient[first_bias..].fill(0.0);
        }
        Evaluation { value: ln_likelihood - l2 * inner(weights, weights), gradient, curvature }
    }

    fn is_separated(&self, freedom: Freedom, coefficients: &[f64]) -> bool {
        let never_occurs = |score: usize| !self.observations().any(|row| self.needs_high(row, score));
        let is_always_true =
            matches!(self.response, Response::Binary(_)) && self.observations().all(|row| row.seen > 0.0);
        if freedom.biases && (is_always_true || (0..self.scores).any(never_occurs)) {
            return true;
        } else if !freedom.weights || !freedom.penalty.is_none() {
            return false;
        }
        let is_split = |score: usize| {
            let by_input =
                |a: usize| [1.0, -1.0].iter().any(|sign| self.splits(freedom, score, |inputs| sign * inputs[a]));
            let by_weights = self.splits(freedom, score, |inputs| inner(self.weights_of(coefficients, score), inputs));
            by_weights || (0..self.inputs).any(by_input)
        };
        let scores = self.all_scores(coefficients);
        let mut rows = self.observations().zip(scores.chunks_exact(self.scores));
        let classifies_all =
            self.response == Response::Class && rows.all(|(row, scores)| argmax(scores) == row.seen as usize);
        (classifies_all && freedom.biases) || (0..self.scores).any(is_split)
    }

    /// Whether the row becomes impossible as this score falls without limit.
    fn needs_high(&self, row: GlmRow<'_>, score: usize) -> bool {
        if self.response == Response::Class { row.seen as usize == score } else { row.seen > 0.0 }
    }

    /// Whether adding any multiple of `value` less a threshold to one score helps some rows, and hurts none.
    fn splits(&self, freedom: Freedom, score: usize, value: impl Fn(&[f64]) -> f64) -> bool {
        // The threshold must lie between these. Without a free bias it is 0.
        let mut least = if freedom.biases { f64::NEG_INFINITY } else { 0.0 };
        let mut most = -least;
        for row in self.observations() {
            let value = value(row.inputs);
            if self.needs_high(row, score) {
                most = most.min(value);
            }
            if self.response == Response::Count || !self.needs_high(row, score) {
                least = least.max(value);
            }
            if least > most {
                return false;
            }
        }
        self.observations().any(|row| value(row.inputs) != least)
    }
}
