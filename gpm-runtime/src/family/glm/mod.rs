//! Generalised linear models: what `Softmax`, `Logistic`, `Probit` and `Poisson` regressions share. A row with inputs x has the *scores*
//!
//! ```text
//! score[c] = bias[c] + weights[c] · x
//! ```
//!
//! one for each class, or one for a count or a `bool`. Its ln likelihood is concave in those. The M step maximises the sum over the rows,
//! less the penalties on the weights, by [Newton's method](newton), or by [L-BFGS](wide) where there are too many weights for that.
//!
//! The *coefficients* are the weights, class by class, and then the biases.

mod newton;
mod whitened;
mod wide;

use super::Gathered;
use super::binary::{Sigmoid, sign_of};
use crate::math::elastic_net::Penalty;
use crate::math::weighted::{Weighted, quantile};
use crate::math::{add_scaled, inner, largest};

/// What a row's last number is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Response {
    /// A class, with Pr(c) ∝ exp(score[c]).
    Class,
    /// A Poisson count, with the mean exp(score).
    Count,
    /// 1 with the probability that this gives its score, or else 0.
    Binary(Sigmoid),
}

impl Response {
    /// Writes the probability of each class, the mean count, or the score of a `bool`. Gives the ln likelihood, but for a count's
    /// ln factorial.
    fn predict(self, scores: &[f64], seen: f64, means: &mut [f64]) -> f64 {
        if let Self::Binary(sigmoid) = self {
            means[0] = scores[0];
            return sigmoid.ln_probability(sign_of(seen) * scores[0]);
        }
        if self == Self::Count {
            means[0] = scores[0].exp();
            return if seen > 0.0 { seen * scores[0] - means[0] } else { -means[0] };
        }
        let top = largest(scores);
        means.iter_mut().zip(scores).for_each(|(mean, score)| *mean = (score - top).exp());
        let total: f64 = means.iter().sum();
        means.iter_mut().for_each(|mean| *mean /= total);
        scores[seen as usize] - top - total.ln()
    }

    /// The derivative of the ln likelihood by one score: what was seen less what is expected.
    fn slope(self, means: &[f64], seen: f64, score: usize) -> f64 {
        match self {
            Self::Count => seen - means[0],
            Self::Binary(sigmoid) => sign_of(seen) * sigmoid.slope(sign_of(seen) * means[0]),
            // 1 - p would lose the digits of a class that is nearly certain.
            Self::Class if score == seen as usize => means[..score].iter().chain(&means[score + 1..]).sum(),
            Self::Class => -means[score],
        }
    }
}

/// Which coefficients may change, and what the weights cost.
#[derive(Debug, Clone, Copy)]
pub struct Freedom {
    pub weights: bool,
    pub biases: bool,
    pub penalty: Penalty,
}

/// One row of the data.
#[derive(Clone, Copy)]
struct GlmRow<'a> {
    inputs: &'a [f64],
    seen: f64,
    weight: f64,
}

/// The data of one regression.
#[derive(Clone, Copy)]
pub struct Glm<'a> {
    pub response: Response,
    pub inputs: usize,
    pub scores: usize,
    pub gathered: &'a Gathered,
}

impl<'a> Glm<'a> {
    fn observations(&self) -> impl Iterator<Item = GlmRow<'a>> + Clone + use<'a> {
        let inputs = self.inputs;
        let observation =
            move |(row, weight): (&'a [f64], f64)| GlmRow { inputs: &row[..inputs], seen: row[inputs], weight };
        self.gathered.weighted(inputs + 1).map(observation)
    }

    fn first_bias(&self) -> usize {
        self.scores * self.inputs
    }

    fn weights_of<'c>(&self, coefficients: &'c [f64], score: usize) -> &'c [f64] {
        &coefficients[score * self.inputs..][..self.inputs]
    }

    /// The scores of each row, one row after another.
    fn all_scores(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut scores = Vec::new();
        for row in self.observations() {
            let score =
                |c: usize| coefficients[self.first_bias() + c] + inner(self.weights_of(coefficients, c), row.inputs);
            scores.extend((0..self.scores).map(score));
        }
        scores
    }

    /// The ln likelihood at these scores. `visit` gets each row, with what is expected of it.
    fn ln_likelihood(&self, scores: &[f64], mut visit: impl FnMut(GlmRow<'_>, &[f64])) -> f64 {
        let mut means = vec![0.0; self.scores];
        let mut total = 0.0;
        for (row, scores) in self.observations().zip(scores.chunks_exact(self.scores)) {
            total += row.weight * self.response.predict(scores, row.seen, &mut means);
            visit(row, &means);
        }
        total
    }

    /// Adds one row's part of the gradient.
    fn add_slopes(&self, row: GlmRow<'_>, means: &[f64], gradient: &mut [f64]) {
        for score in 0..self.scores {
            let slope = row.weight * self.response.slope(means, row.seen, score);
            add_scaled(&mut gradient[score * self.inputs..][..self.inputs], slope, row.inputs);
            gradient[self.first_bias() + score] += slope;
        }
    }

    /// That of the ln likelihood, by the coefficients.
    pub fn gradient(&self, coefficients: &[f64]) -> Vec<f64> {
        let mut gradient = vec![0.0; coefficients.len()];
        self.ln_likelihood(&self.all_scores(coefficients), |row, means| self.add_slopes(row, means, &mut gradient));
        gradient
    }

    fn penalty(&self, freedom: Freedom, coefficients: &[f64]) -> f64 {
        coefficients[..self.first_bias()].iter().map(|&weight| freedom.penalty.of(weight)).sum()
    }

    /// How much the rows say. Gains in the ln likelihood are measured against this.
    fn size(&self) -> f64 {
        let total = self.gathered.weight(self.inputs + 1);
        let events: f64 = self.observations().map(|row| row.weight * row.seen).sum();
        if self.response == Response::Count && events > 0.0 { events.min(total) } else { total }
    }

    /// The M step. Returns whether the likelihood has no maximum, but rises for ever as some coefficients grow. They are then
    /// left where next to nothing is still to be gained.
    pub fn maximise(&self, freedom: Freedom, coefficients: &mut [f64]) -> bool {
        // Inputs far from 0 would tie the weights to the biases.
        let centre = &if freedom.biases { self.medians() } else { vec![0.0; self.inputs] };
        let mut gathered = self.gathered.clone();
        gathered.rows.chunks_exact_mut(self.inputs + 2).for_each(|row| add_scaled(row, -1.0, centre));
        let centred = Glm { gathered: &gathered, ..*self };

        let mut start = coefficients.to_vec();
        self.shift_biases(&mut start, centre, 1.0);
        let mut best = centred.better_start(freedom, &start);
        let is_unbounded = if centred.is_wide(freedom) {
            centred.climb(freedom, &mut best)
        } else if freedom.weights && freedom.penalty.is_none() {
            centred.newton_on_whitened_inputs(freedom, centre, &mut best)
        } else {
            centred.newton(freedom, centred.all_scores(&best), &mut best)
        };
        if best != start {
            self.shift_biases(&mut best, centre, -1.0);
            coefficients.copy_from_slice(&best);
        }
        is_unbounded
    }

    /// That of each input. One far row would drag a mean away from all the rows that matter.
    fn medians(&self) -> Vec<f64> {
        let median = |a: usize| {
            let values = self.observations().map(|row| Weighted { value: row.inputs[a], weight: row.weight });
            quantile(&mut values.collect::<Vec<_>>(), 0.5)
        };
        (0..self.inputs).map(median).collect()
    }

    /// Adds `sign` · weights · `centre` to each bias. A sign of 1 suits inputs that are measured from `centre`, and -1 undoes it.
    fn shift_biases(&self, coefficients: &mut [f64], centre: &[f64], sign: f64) {
        for score in 0..self.scores {
            coefficients[self.first_bias() + score] += sign * inner(self.weights_of(coefficients, score), centre);
        }
    }

    /// The `start`, unless it is worse than ignoring the inputs. Far from the data, the likelihood has no curvature to go by.
    fn better_start(&self, freedom: Freedom, start: &[f64]) -> Vec<f64> {
        let mut plain = start.to_vec();
        if freedom.weights {
            plain[..self.first_bias()].fill(0.0);
        }
        if freedom.biases {
            plain[self.first_bias()..].fill(0.0);
        }
        if freedom.biases && self.response == Response::Count {
            // The bias that makes the expected total the seen one.
            let scores = self.all_scores(&plain);
            let top = largest(&scores);
            let expected: f64 =
                self.observations().zip(scores).map(|(row, score)| row.weight * (score - top).exp()).sum();
            let seen: f64 = self.observations().map(|row| row.weight * row.seen).sum();
            plain[self.inputs] = if seen > 0.0 { (seen / expected).ln() } else { 0.0 } - top;
        }
        let objective = |at: &[f64]| self.ln_likelihood(&self.all_scores(at), |_, _| {}) - self.penalty(freedom, at);
        if start.iter().all(|x| x.is_finite()) && objective(start) >= objective(&plain) {
            start.to_vec()
        } else {
            plain
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FREE: Freedom = Freedom { weights: true, biases: true, penalty: Penalty { l1: 0.0, l2: 0.0 } };
    const RIDGE: Freedom = Freedom { penalty: Penalty { l1: 0.0, l2: 0.01 }, ..FREE };

    /// For rows of one input and a response, with as many more inputs as `padding`, all 0. A second M step must agree, and
    /// so must one from much farther out.
    fn is_unbounded(scores: usize, rows: &[(f64, u8)], freedom: Freedom, padding: usize) -> bool {
        let row = |&(input, seen): &(f64, u8)| [vec![input], vec![0.0; padding], vec![seen.into(), 1.0]].concat();
        let gathered = Gathered { rows: rows.iter().flat_map(row).collect(), ..Gathered::default() };
        let response = if scores == 1 { Response::Count } else { Response::Class };
        let glm = Glm { response, inputs: 1 + padding, scores, gathered: &gathered };
        let mut coefficients = vec![0.0; scores * (2 + padding)];
        let first = glm.maximise(freedom, &mut coefficients);
        assert_eq!(glm.maximise(freedom, &mut coefficients), first);
        coefficients.iter_mut().for_each(|coefficient| *coefficient *= 100.0);
        assert_eq!(glm.maximise(freedom, &mut coefficients), first);
        first
    }

    #[test]
    fn separable_classes_have_a_maximum_only_under_a_penalty() {
        let split = [(-2.0, 0), (-1.0, 0), (1.0, 1), (3.0, 1)];
        let tied = [(-2.0, 0), (0.0, 0), (0.0, 1), (3.0, 1)];
        let one_of_three = [(-2.0, 0), (-1.0, 1), (0.0, 0), (1.0, 1), (5.0, 2)];
        for padding in [0, 500] {
            for (classes, rows) in [(2, &split[..]), (2, &tied), (3, &one_of_three)] {
                assert!(is_unbounded(classes, rows, FREE, padding));
                assert!(!is_unbounded(classes, rows, RIDGE, padding));
            }
        }
    }

    #[test]
    fn overlapping_classes_have_a_maximum_even_with_a_far_row() {
        for far in [3.0, 1e4, 1e8] {
            assert!(!is_unbounded(2, &[(-2.0, 0), (-1.0, 1), (1.0, 0), (2.0, 1), (far, 1)], FREE, 0));
        }
        assert!(!is_unbounded(2, &[(-2.0, 0), (-1.0, 1), (1.0, 0), (2.0, 1)], FREE, 500));
    }

    #[test]
    fn no_penalty_bounds_what_never_occurs() {
        for padding in [0, 500] {
            assert!(is_unbounded(3, &[(0.0, 0), (1.0, 2), (2.0, 0)], RIDGE, padding));
            assert!(is_unbounded(3, &[(0.0, 0), (1.0, 1), (2.0, 0)], RIDGE, padding));
            assert!(is_unbounded(1, &[(0.0, 0), (1.0, 0)], RIDGE, padding));
        }
    }

    #[test]
    fn counts_have_no_maximum_if_all_events_are_at_one_edge() {
        for padding in [0, 500] {
            assert!(is_unbounded(1, &[(0.0, 2), (0.0, 5), (1.0, 0), (2.0, 0)], FREE, padding));
            assert!(!is_unbounded(1, &[(-1.0, 0), (0.0, 2), (0.0, 5), (2.0, 0)], FREE, padding));
        }
    }
}
