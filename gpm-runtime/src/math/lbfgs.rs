//! L-BFGS: maximising a smooth function by the limited-memory BFGS quasi-Newton method.
//!
//! Each iteration moves to x + length · H · g, where g is the gradient and H estimates the inverse of minus the Hessian.
//! H is never stored. The two-loop recursion applies it from the last few steps s and falls of the gradient y:
//!
//! ```text
//! q = g
//! newest to oldest:  αᵢ = sᵢ·q / sᵢ·yᵢ;  q -= αᵢ yᵢ
//! q = H₀ q                                            H₀ is diagonal in a whitened basis
//! oldest to newest:  βᵢ = yᵢ·q / sᵢ·yᵢ;  q += (αᵢ - βᵢ) sᵢ
//! ```
//!
//! Nocedal and Wright, *Numerical Optimization*, chapter 7.
//!
//! With a penalty Σ l1 · |x| it is OWL-QN (Andrew and Gao, 2007, "Scalable training of L1-regularized log-linear models").
//! The penalised function is smooth within an orthant, so a coordinate that would cross 0 stops there, and g is the
//! pseudo-gradient:
//!
//! ```text
//! x ≠ 0:  ∂f/∂x - l1 · sign(x)
//! x = 0:  ∂f/∂x moved towards 0 by l1, and no further
//! ```
//!
//! Unlike in that paper, only a coordinate at 0 must move the way of its own g, and one that stays at 0 is left out of y.

use std::borrow::Cow;
use std::collections::VecDeque;

use super::whitening::Whitening;
use super::{add_scaled, inner, vectorised};
use crate::Error;
use crate::support::buffers::zeros;
use crate::support::parallel;

/// How many steps are remembered.
const MEMORY: usize = 12;
/// The same for a function of over a hundred thousand coordinates.
const SHORT_MEMORY: usize = 6;
/// The Armijo condition: a step must gain this share of what the slope promises.
const SUFFICIENT_GAIN: f64 = 1e-4;
/// The Wolfe curvature condition: a step is too short while the slope keeps more than this share of itself.
const STILL_STEEP: f64 = 0.9;
/// No coordinate moves by more than this many of its units at once, which keeps exponentials in range.
const LONGEST_STEP: f64 = 3.0;
/// The least curvature that is believed, as a share of the largest.
const FLATTEST: f64 = 1e-12;
/// Long vectors are taken in pieces that stay in the cache from one operation to the next.
const PIECE: usize = 1024;
/// What one thread takes at a time.
const PART: usize = 64 * PIECE;

/// The function at one point.
#[derive(Debug, Clone, Default)]
pub struct Evaluation {
    pub value: f64,
    pub gradient: Vec<f64>,
    /// A guess at minus the second derivative along each coordinate. If it is empty, the last guess stands.
    pub curvature: Vec<f64>,
}

/// A step s, how the gradient fell over it, y, and their product s·y.
#[derive(Default)]
struct CurvaturePair {
    step: Vec<f64>,
    fall: Vec<f64>,
    product: f64,
}

#[derive(Default)]
pub struct Lbfgs {
    pub point: Vec<f64>,
    /// Without the `l1` penalty.
    pub here: Evaluation,
    /// The coordinates that stay at 0 or above.
    pub bounded: Vec<usize>,
    /// For each coordinate, what its absolute value costs. Empty for no penalty.
    pub l1: Vec<f64>,
    /// The basis in which the units and the guesses at the curvature hold. Points and gradients are never in it.
    pub whitening: Whitening,
    /// The inverse of what counts as a step of 1 along each coordinate.
    scales: Vec<f64>,
    /// The inverse of the guessed curvature along each coordinate.
    inverses: Vec<f64>,
    /// H₀ = `stretch` · diag(`inverses`). The latest pair sets it.
    stretch: f64,
    history: VecDeque<CurvaturePair>,
    direction: Vec<f64>,
    trial: Vec<f64>,
}

/// Calls `work(where the part starts, the part)` on threads, and adds up the results in order.
fn by_parts<T: Send, const N: usize>(
    parts: impl ExactSizeIterator<Item = T>,
    work: impl Fn(usize, T) -> [f64; N] + Sync,
) -> [f64; N] {
    let mut results = vec![[0.0; N]; parts.len()];
    parallel::for_each(parts.zip(&mut results).enumerate(), |(index, (part, result))| {
        *result = work(index * PART, part)
    });
    let mut sums = [0.0; N];
    for result in &results {
        add_scaled(&mut sums, 1.0, result);
    }
    sums
}

/// Adds `factor · added` to a vector, and gives its product with `other`. Either may be empty.
fn add_and_multiply(vector: &mut [f64], factor: f64, added: &[f64], other: &[f64]) -> f64 {
    #[inline(always)]
    fn by_pieces(vector: &mut [f64], factor: f64, added: &[f64], other: &[f64]) -> f64 {
        let mut added = added.chunks(PIECE);
        let mut other = other.chunks(PIECE);
        let mut product = 0.0;
        for piece in vector.chunks_mut(PIECE) {
            add_scaled(piece, factor, added.next().unwrap_or_default());
            if let Some(other) = other.next() {
                product += inner(piece, other);
            }
        }
        product
    }
    by_parts(vector.chunks_mut(PART), |first, part| {
        let [added, other] = [added, other].map(|whole| whole.get(first..).unwrap_or_default());
        [vectorised!(by_pieces(part, factor, added, other))]
    })[0]
}

/// The slope of f - `strength` · |x| along its steepest ascent, where f has this `slope`.
pub fn pseudo_gradient(slope: f64, x: f64, strength: f64) -> f64 {
    if x == 0.0 { slope - slope.clamp(-strength, strength) } else { slope - strength.copysign(x) }
}

impl Lbfgs {
    pub fn new(point: Vec<f64>, here: Evaluation, mut units: Vec<f64>) -> Self {
        units.iter_mut().for_each(|unit| *unit = unit.recip());
        let direction = zeros(point.len());
        let mut this = Self { direction, point, here, scales: units, stretch: 1.0, ..Self::default() };
        this.take_curvature();
        this
    }

    /// What is maximised: the function less the `l1` penalty.
    pub fn objective(&self) -> f64 {
        self.here.value - self.penalty(&self.point)
    }

    fn penalty(&self, point: &[f64]) -> f64 {
        self.l1.iter().zip(point).fold(0.0, |sum, (strength, entry)| sum + strength * entry.abs())
    }

    /// The steepest ascent of the objective within the bounds: the pseudo-gradient, projected. It is 0 at a maximum.
    pub fn projected_gradient(&self) -> Cow<'_, [f64]> {
        let mut gradient = Cow::Borrowed(&self.here.gradient[..]);
        if !self.l1.is_empty() {
            let terms = self.here.gradient.iter().zip(&self.point).zip(&self.l1);
            gradient = terms.map(|((&slope, &entry), &strength)| pseudo_gradient(slope, entry, strength)).collect();
        }
        for &at in &self.bounded {
            if self.point[at] <= 0.0 && gradient[at] < 0.0 {
                gradient.to_mut()[at] = 0.0;
            }
        }
        gradient
    }

    /// What a Newton step would gain if the guessed curvature were right: ½ Σ g² / curvature, for the projected gradient in
    /// the whitened basis. It measures that gradient in the objective's own units.
    pub fn promised_gain(&self) -> f64 {
        let gradient = self.projected_gradient();
        let whitened = self.whitening.whitened_gradient(&gradient);
        0.5 * whitened.iter().zip(&self.inverses).map(|(slope, inverse)| slope * inverse * slope).sum::<f64>()
    }

    /// The size of each coordinate of a step, in its unit and in the whitened basis.
    pub fn in_units(&self, step: &[f64]) -> Vec<f64> {
        self.whitening.whitened(step).iter().zip(&self.scales).map(|(entry, scale)| (entry * scale).abs()).collect()
    }

    /// Takes `inverses` from the curvature at this point, if the function gave one.
    fn take_curvature(&mut self) {
        if !self.here.curvature.is_empty() {
            self.inverses = std::mem::take(&mut self.here.curvature);
            // Without a floor, a state that no row has would sink at full speed for ever.
            let curvatures = self.inverses.iter().zip(&self.scales).map(|(curvature, scale)| curvature / scale / scale);
            let least = (FLATTEST * curvatures.fold(0.0, f64::max)).max(f64::MIN_POSITIVE);
            for (entry, scale) in self.inverses.iter_mut().zip(&self.scales) {
                *entry = entry.max(least * scale * scale).recip();
            }
        }
    }

    /// Sets `direction` to H · g.
    ///
    /// Each update `direction += factor · pending` waits for the next inner product, so that one pass does both.
    fn two_loop_recursion(&self, gradient: &[f64], direction: &mut [f64]) {
        by_parts(direction.chunks_mut(PART).zip(gradient.chunks(PART)), |_, (part, gradient)| {
            part.copy_from_slice(gradient);
            []
        });

        let mut alphas = Vec::new();
        let mut factor = 0.0;
        let mut pending: &[f64] = &[];
        for pair in self.history.iter().rev() {
            let alpha = add_and_multiply(direction, factor, pending, &pair.step) / pair.product;
            alphas.push(alpha);
            factor = -alpha;
            pending = &pair.fall;
        }

        if !self.whitening.is_empty() {
            add_and_multiply(direction, std::mem::take(&mut factor), pending, &[]);
            self.whitening.whiten_gradient(direction);
        }
        // Multiply by H₀. Without a history the factor is 0, and any vector of the right length will do.
        let stretch = if self.history.is_empty() { 1.0 } else { self.stretch };
        let last = if self.history.is_empty() { &self.inverses[..] } else { pending };
        by_parts(direction.chunks_mut(PART), |first, part| {
            for ((entry, fall), inverse) in part.iter_mut().zip(&last[first..]).zip(&self.inverses[first..]) {
                *entry = (*entry + factor * fall) * inverse * stretch;
            }
            []
        });
        self.whitening.unwhiten(direction);

        factor = 0.0;
        pending = &[];
        for (pair, alpha) in self.history.iter().zip(alphas.into_iter().rev()) {
            let beta = add_and_multiply(direction, factor, pending, &pair.fall) / pair.product;
            factor = alpha - beta;
            pending = &pair.step;
        }
        add_and_multiply(direction, factor, pending, &[]);
    }

    /// Whitened coordinates move in step, and holding one at 0 afterwards would spoil that. So this first settles which
    /// stay at 0, and whitens only the others. Gives the projected gradient along those.
    fn choose_face(&mut self) -> Vec<f64> {
        let before: Vec<_> = self.whitening.members().collect();
        let mut gradient = self.projected_gradient().into_owned();
        let is_at_kink = |at: usize| self.point[at] == 0.0 && self.l1[at] > 0.0;
        loop {
            self.whitening.restrict(|at| !is_at_kink(at) || gradient[at] != 0.0);
            let mut direction = gradient.clone();
            self.whitening.whiten_gradient(&mut direction);
            self.whitening.members().for_each(|at| direction[at] *= self.inverses[at]);
            self.whitening.unwhiten(&mut direction);
            let turns_back = |&at: &usize| is_at_kink(at) && direction[at] * gradient[at] <= 0.0;
            let staying: Vec<_> = self.whitening.members().filter(turns_back).collect();
            if staying.is_empty() {
                break;
            }
            staying.into_iter().for_each(|at| gradient[at] = 0.0);
        }
        if !self.whitening.members().eq(before) {
            self.history.clear();
        }
        gradient
    }

    /// The length of step at which the first whitened coordinate stops at 0, rounded up. Beyond it the others are out of step.
    fn first_kink(&self) -> f64 {
        let is_kinked = |&at: &usize| self.l1.get(at).is_some_and(|&strength| strength > 0.0);
        let lengths = self.whitening.members().filter(is_kinked).map(|at| -self.point[at] / self.direction[at]);
        lengths.filter(|&length| length > 0.0).fold(f64::INFINITY, f64::min) * (1.0 + 4.0 * f64::EPSILON)
    }

    /// Sets `direction`, and gives the objective's slope along it.
    fn choose_direction(&mut self) -> f64 {
        let is_on_a_face = !self.l1.is_empty() && !self.whitening.is_empty();
        let on_face = is_on_a_face.then(|| self.choose_face());
        let mut direction = std::mem::take(&mut self.direction);
        let gradient = on_face.map_or_else(|| self.projected_gradient(), Cow::Owned);
        self.two_loop_recursion(&gradient, &mut direction);

        // A coordinate at a bound or a kink stays there, unless both the direction and the gradient lead the same way.
        let kinked = (0..self.l1.len()).filter(|&at| self.l1[at] > 0.0);
        for at in kinked.chain(self.bounded.iter().copied()) {
            if self.point[at] == 0.0 && direction[at] * gradient[at] <= 0.0 {
                direction[at] = 0.0;
            }
        }
        let slope = add_and_multiply(&mut direction, 0.0, &[], &gradient);
        self.direction = direction;
        slope
    }

    /// The objective's slope along `direction` at `trial`, where the function has this gradient.
    fn slope_at_trial(&self, gradient: &[f64]) -> f64 {
        if self.l1.is_empty() {
            return inner(gradient, &self.direction);
        }
        let moving = (0..gradient.len()).filter(|&at| self.trial[at] != 0.0);
        moving.map(|at| pseudo_gradient(gradient[at], self.trial[at], self.l1[at]) * self.direction[at]).sum()
    }

    /// `trial = point + length · direction`, within the bounds and the orthant.
    fn move_trial(&mut self, length: f64) {
        if self.trial.is_empty() {
            self.trial = zeros(self.point.len());
        }
        by_parts(self.trial.chunks_mut(PART), |first, part| {
            let moves = self.point[first..].iter().zip(&self.direction[first..]);
            for (trial, (entry, direction)) in part.iter_mut().zip(moves) {
                *trial = entry + length * direction;
            }
            []
        });
        for ((trial, entry), &strength) in self.trial.iter_mut().zip(&self.point).zip(&self.l1) {
            if strength > 0.0 && *trial * entry < 0.0 {
                *trial = 0.0;
            }
        }
        for &at in &self.bounded {
            self.trial[at] = self.trial[at].max(0.0);
        }
    }

    /// Shortens the step until it gains, or lengthens it while the slope has hardly fallen. It ends at `trial`.
    fn line_search(
        &mut self,
        mut evaluate: impl FnMut(&[f64]) -> Result<Evaluation, Error>,
    ) -> Result<Option<Evaluation>, Error> {
        let slope = self.choose_direction();
        let objective = self.objective();
        let whitened = self.whitening.whitened(&self.direction);
        let sizes = whitened.iter().zip(&self.scales).map(|(entry, scale)| (entry * scale).abs());
        let mut longest = LONGEST_STEP / sizes.fold(0.0, super::semiring::larger);
        let mut length = longest.min(1.0);
        // The length and the outcome of the best step so far, and its objective.
        let mut best_objective = objective;
        let mut best: Option<(f64, Evaluation)> = None;
        // The history can make a coordinate that no longer matters race ahead, and so hold all others back.
        if longest < 0.02 && !self.history.is_empty() {
            return Ok(None);
        }
        for _ in 0..30 {
            // A gain below the value's rounding could not be seen.
            if slope.is_nan() || length * slope <= f64::EPSILON * objective.abs() {
                break;
            }
            self.move_trial(length);
            let there = match evaluate(&self.trial) {
                Err(Error::ImpossibleEvidence { .. }) => None,
                there => Some(there?),
            };
            let to_beat = if best.is_some() { best_objective } else { objective + SUFFICIENT_GAIN * length * slope };
            let penalty = self.penalty(&self.trial);
            match there.filter(|there| there.value - penalty > to_beat) {
                Some(there) if length < longest && self.slope_at_trial(&there.gradient) > STILL_STEEP * slope => {
                    best_objective = there.value - penalty;
                    best = Some((length, there));
                    length = longest.min(4.0 * length);
                }
                Some(there) => return Ok(Some(there)),
                None if best.is_some() => break,
                None => {
                    let kink = self.first_kink();
                    length = if kink < length { kink } else { 0.4 * length };
                    // A step that has been shortened is not lengthened again.
                    longest = 0.0;
                }
            }
        }
        let Some((length, there)) = best else { return Ok(None) };
        self.move_trial(length);
        Ok(Some(there))
    }

    /// Moves uphill. Returns `false` if no step gains anything, even along the gradient.
    pub fn step(&mut self, mut evaluate: impl FnMut(&[f64]) -> Result<Evaluation, Error>) -> Result<bool, Error> {
        loop {
            if let Some(there) = self.line_search(&mut evaluate)? {
                let old_gradient = std::mem::replace(&mut self.here, there).gradient;
                let old_point = std::mem::replace(&mut self.point, std::mem::take(&mut self.trial));
                self.take_curvature();
                self.remember(old_point, old_gradient);
                return Ok(true);
            }
            // Forget the history, and try once more along the gradient.
            if std::mem::take(&mut self.history).is_empty() {
                return Ok(false);
            }
        }
    }

    /// Turns the last point and its gradient, in place, into the newest pair.
    fn remember(&mut self, old_point: Vec<f64>, mut old_gradient: Vec<f64>) {
        // Leaving out what stayed at 0 makes H the inverse for the coordinates that move.
        for at in 0..self.l1.len() {
            if old_point[at] == 0.0 && self.point[at] == 0.0 {
                old_gradient[at] = self.here.gradient[at];
            }
        }
        let mut pair = CurvaturePair { step: old_point, fall: old_gradient, product: 0.0 };
        let parts = pair.step.chunks_mut(PART).zip(pair.fall.chunks_mut(PART));
        let [step_fall, mut fall_weighted] = by_parts(parts, |first, (step, fall)| {
            let mut sums = [0.0; 2];
            let mut weighted = [0.0; PIECE];
            let pieces = step.chunks_mut(PIECE).zip(fall.chunks_mut(PIECE));
            for (first, (step, fall)) in (first..).step_by(PIECE).zip(pieces) {
                step.iter_mut().zip(&self.point[first..]).for_each(|(old, new)| *old = new - *old);
                add_scaled(fall, -1.0, &self.here.gradient[first..]);
                let weighted = &mut weighted[..fall.len()];
                for ((entry, fall), inverse) in weighted.iter_mut().zip(&*fall).zip(&self.inverses[first..]) {
                    *entry = fall * inverse;
                }
                add_scaled(&mut sums, 1.0, &[inner(step, fall), inner(fall, weighted)]);
            }
            sums
        });
        if !self.whitening.is_empty() {
            let fall = self.whitening.whitened_gradient(&pair.fall);
            fall_weighted = fall.iter().zip(&self.inverses).map(|(fall, inverse)| fall * inverse * fall).sum();
        }
        // A step over which the function was not concave would spoil the estimate.
        if step_fall > f64::EPSILON * fall_weighted && fall_weighted > 0.0 {
            pair.product = step_fall;
            self.stretch = step_fall / fall_weighted;
            self.history.push_back(pair);
        }
        let memory = if self.point.len() > 100_000 { SHORT_MEMORY } else { MEMORY };
        if self.history.len() > memory {
            // The oldest step's buffer serves for the next trial.
            self.trial = self.history.pop_front().unwrap_or_default().step;
        }
    }
}

/// Takes up to `steps` steps on a function that cannot fail, and stops once they gain next to nothing.
pub fn climb(point: &mut [f64], units: Vec<f64>, steps: usize, evaluate: impl Fn(&[f64]) -> Evaluation) {
    let mut climber = Lbfgs::new(point.to_vec(), evaluate(point), units);
    for _ in 0..steps {
        let before = climber.here.value;
        let has_moved = climber.step(|point| Ok(evaluate(point))).is_ok_and(|has_moved| has_moved);
        if !has_moved || climber.here.value - before <= 1e-14 * before.abs() {
            break;
        }
    }
    point.copy_from_slice(&climber.point);
}
