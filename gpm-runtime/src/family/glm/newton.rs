//! Newton's method, which for these models is iteratively reweighted least squares. Each step maximises
//!
//! ```text
//! gradient · Δ - ½ Δᵀ H Δ - penalties,    H = Σ weight · cov(response) ⊗ (1, x)(1, x)ᵀ
//! ```
//!
//! H is only ever held as its [square root](crate::math::root), so inputs may be nearly collinear and of any scale.
//!
//! Near a maximum the steps shrink quadratically. Where there is none, as for separable classes, the gains vanish too, but each
//! step still moves some score by about 1. That tells the two apart.

use super::{Freedom, Glm, GlmRow, Response};
use crate::family::binary::{Sigmoid, sign_of};
use crate::math::elastic_net::{self, Coordinate, LEAST_DAMPING, Penalty};
use crate::math::root::{Root, RootBuilder};
use crate::math::{inner, largest, smallest};

const STEPS: usize = 200;
const HALVINGS: i32 = 60;
/// A step must gain this share of what its slope promises.
const SUFFICIENT: f64 = 0.1;
/// A step that moves no score by more than this is the last.
const SETTLED: f64 = 1e-6;
/// A step is idle if it promises less than this for each row. So many of those in a row end the search.
const IDLE: f64 = 1e-10;
const IDLE_STEPS: usize = 4;
/// If the last of them moves a score this far, there is no maximum.
const RECEDING: f64 = 0.5;
/// A normal tail is thinner, so there each step moves a score only by about its inverse.
const RECEDING_PROBIT: f64 = 0.05;
/// A pivot below this share of its column shows that the curvature has vanished, far out on the way to no maximum. Steps are
/// damped by as much, since along such a direction the gradient is only rounding.
const FLAT: f64 = 1e-7;
/// In the curvature, what was seen is expected at least this much, so that a row that is far off asks for a finite step.
const LEAST_EXPECTED: f64 = 1e-10;

/// A coefficient that moves.
struct Mover {
    score: usize,
    /// `None` for a bias.
    input: Option<usize>,
    /// Among the coefficients.
    place: usize,
    penalty: Penalty,
}

struct NewtonStep {
    /// For each coefficient.
    change: Vec<f64>,
    /// For each score of each row.
    moves: Vec<f64>,
    /// The most that a row's scores move, against each other or against 0.
    reach: f64,
    /// The gain to first order, with the penalties.
    promise: f64,
    is_flat: bool,
}

impl Glm<'_> {
    /// Moves the coefficients, and with them the `scores` that they start at. Finding those anew would bring in the rounding of
    /// large weights that nearly cancel. Returns whether there is no maximum.
    pub(super) fn newton(&self, freedom: Freedom, mut scores: Vec<f64>, coefficients: &mut [f64]) -> bool {
        let movers = self.movers(freedom);
        if self.is_mirrored(freedom) {
            self.centre_weights(coefficients);
        }
        let least_gain = IDLE * self.size();
        let mut before_idling = coefficients.to_vec();
        let mut idle_steps = 0;
        for _ in 0..STEPS {
            let step = self.step(freedom, &movers, coefficients, &scores);
            let share =
                if step.reach <= SETTLED { Some(1.0) } else { self.line_search(freedom, coefficients, &scores, &step) };
            if let Some(share) = share {
                coefficients.iter_mut().zip(&step.change).for_each(|(value, change)| *value += share * change);
                scores.iter_mut().zip(&step.moves).for_each(|(score, change)| *score += share * change);
            }
            if step.promise > least_gain {
                idle_steps = 0;
                before_idling.copy_from_slice(coefficients);
            } else {
                idle_steps += 1;
            }
            if step.reach <= SETTLED || share.is_none() || idle_steps == IDLE_STEPS {
                let is_probit = self.response == Response::Binary(Sigmoid::Probit);
                let is_unbounded = step.is_flat || step.reach >= if is_probit { RECEDING_PROBIT } else { RECEDING };
                if is_unbounded {
                    // The next M step then changes nothing, and the fit ends.
                    coefficients.copy_from_slice(&before_idling);
                }
                return is_unbounded;
            }
        }
        false
    }

    /// The penalties of two classes are least if each has minus the other's weights. One difference then stands for both.
    fn is_mirrored(&self, freedom: Freedom) -> bool {
        self.scores == 2 && freedom.weights && !freedom.penalty.is_none()
    }

    /// The biases come first.
    fn movers(&self, freedom: Freedom) -> Vec<Mover> {
        // Only the differences between classes count, so the last one can stand still, unless a penalty tells it apart.
        let distinct_scores = self.scores - usize::from(self.response == Response::Class);
        let is_mirrored = self.is_mirrored(freedom);
        let weighted_scores = if freedom.penalty.is_none() || is_mirrored { distinct_scores } else { self.scores };
        let penalty =
            if is_mirrored { Penalty { l2: 0.5 * freedom.penalty.l2, ..freedom.penalty } } else { freedom.penalty };
        let mut movers = Vec::new();
        if freedom.biases {
            let bias =
                |score| Mover { score, input: None, place: self.first_bias() + score, penalty: Penalty::default() };
            movers.extend((0..distinct_scores).map(bias));
        }
        if freedom.weights {
            let weight = |place| Mover { score: place / self.inputs, input: Some(place % self.inputs), place, penalty };
            movers.extend((0..weighted_scores * self.inputs).map(weight));
        }
        movers
    }

    /// Adds the root of one row's curvature. For classes, cov = diag(p) - p pᵀ has a term for each class but the last: the
    /// choice between it and all later ones.
    fn add_curvature(&self, row: GlmRow<'_>, means: &[f64], movers: &[Mover], root: &mut RootBuilder) {
        let input = |mover: &Mover| mover.input.map_or(1.0, |a| row.inputs[a]);
        if self.response == Response::Count {
            return root.add(movers.iter().map(input), row.weight * means[0].max(LEAST_EXPECTED * row.seen));
        }
        if let Response::Binary(sigmoid) = self.response {
            let score = sign_of(row.seen) * means[0];
            let curvature = sigmoid.curvature(score).max(if score < 0.0 { LEAST_EXPECTED } else { 0.0 });
            return root.add(movers.iter().map(input), row.weight * curvature);
        }
        let probability = |c: usize| if c == row.seen as usize { means[c].max(LEAST_EXPECTED) } else { means[c] };
        let mut later = probability(self.scores - 1);
        for class in (0..self.scores - 1).rev() {
            let variance = probability(class) * later / (probability(class) + later);
            if variance > 0.0 {
                let contrast = |c: usize| if c > class { -probability(c) / later } else { f64::from(c == class) };
                root.add(movers.iter().map(|mover| contrast(mover.score) * input(mover)), row.weight * variance);
            }
            later += probability(class);
        }
    }

    fn step(&self, freedom: Freedom, movers: &[Mover], coefficients: &[f64], scores: &[f64]) -> NewtonStep {
        let mut gradient = vec![0.0; coefficients.len()];
        let mut root = RootBuilder::new(Root::new(movers.len(), movers.len()));
        self.ln_likelihood(scores, |row, means| {
            self.add_slopes(row, means, &mut gradient);
            self.add_curvature(row, means, movers, &mut root);
        });
        let root = root.finish();
        let value = |mover: &Mover| coefficients[mover.place] * if self.is_mirrored(freedom) { 2.0 } else { 1.0 };
        let coordinate = |(j, mover): (usize, &Mover)| Coordinate {
            column: root.column(j),
            gradient: gradient[mover.place],
            penalty: mover.penalty,
            damping: if mover.penalty.is_none() { FLAT } else { LEAST_DAMPING },
            value: value(mover),
        };
        let mut coordinates: Vec<_> = movers.iter().enumerate().map(coordinate).collect();
        elastic_net::maximise(&mut coordinates);

        let mut change = vec![0.0; coefficients.len()];
        for (mover, coordinate) in movers.iter().zip(&coordinates) {
            change[mover.place] = coordinate.value - value(mover);
        }
        // A class that stood still takes its part of the change.
        if self.response == Response::Class {
            centre(&mut change[self.first_bias()..], 1);
            if freedom.penalty.is_none() || self.is_mirrored(freedom) {
                self.centre_weights(&mut change);
            }
        }
        let promise = inner(&gradient, &change) - self.added_penalty(freedom, coefficients, &change, 1.0);
        let moves = self.all_scores(&change);
        let reach_of = |moves: &[f64]| if let [only] = moves { only.abs() } else { largest(moves) - smallest(moves) };
        let is_flat = |j: usize| movers[j].penalty.is_none() && root.pivot(j) <= FLAT * root.product(j, j).sqrt();
        NewtonStep {
            reach: moves.chunks_exact(self.scores).map(reach_of).fold(0.0, f64::max),
            is_flat: (0..movers.len()).any(is_flat),
            change,
            moves,
            promise,
        }
    }

    /// Makes the weights of each input add up to 0 over the classes.
    fn centre_weights(&self, coefficients: &mut [f64]) {
        (0..self.inputs).for_each(|a| centre(&mut coefficients[a..self.first_bias()], self.inputs));
    }

    fn added_penalty(&self, freedom: Freedom, coefficients: &[f64], change: &[f64], share: f64) -> f64 {
        let weights = coefficients[..self.first_bias()].iter().zip(change);
        weights.map(|(&old, change)| freedom.penalty.of(old + share * change) - freedom.penalty.of(old)).sum()
    }

    /// The share of a step to take, if any gains enough.
    fn line_search(&self, freedom: Freedom, coefficients: &[f64], scores: &[f64], step: &NewtonStep) -> Option<f64> {
        let mut shares =
            (0..HALVINGS).map(|halvings| 0.5_f64.powi(halvings)).take_while(|share| share * step.reach > SETTLED);
        shares.find(|&share| {
            let gain =
                self.gain(scores, &step.moves, share) - self.added_penalty(freedom, coefficients, &step.change, share);
            gain > 0.0 && gain >= SUFFICIENT * share * step.promise
        })
    }

    /// What the ln likelihood gains by a share of these moves. It is summed row by row, so that a small gain keeps its digits.
    fn gain(&self, scores: &[f64], moves: &[f64], share: f64) -> f64 {
        let mut means = vec![0.0; self.scores];
        let mut moved = vec![0.0; self.scores];
        let mut total = 0.0;
        let rows = self.observations().zip(scores.chunks_exact(self.scores)).zip(moves.chunks_exact(self.scores));
        for ((row, scores), moves) in rows {
            let before = self.response.predict(scores, row.seen, &mut means);
            let gain = if self.response == Response::Count && (share * moves[0]).abs() < 1.0 {
                row.seen * share * moves[0] - means[0] * (share * moves[0]).exp_m1()
            } else {
                (0..self.scores).for_each(|c| moved[c] = scores[c] + share * moves[c]);
                self.response.predict(&moved, row.seen, &mut means) - before
            };
            total += row.weight * gain;
        }
        total
    }
}

/// Takes their mean off the numbers that lie a stride apart.
fn centre(numbers: &mut [f64], stride: usize) {
    let mean = numbers.iter().step_by(stride).sum::<f64>() / numbers.len().div_ceil(stride) as f64;
    numbers.iter_mut().step_by(stride).for_each(|number| *number -= mean);
}
