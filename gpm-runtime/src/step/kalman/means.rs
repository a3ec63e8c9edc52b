//! The part of a Kalman step that reads the data.
//!
//! ```text
//! mean = c + F · last mean,   and then for each reading:   surprise = y - d - h · mean,   mean += gain · surprise
//! ```

use gpm_core::step::KalmanLengths;

use super::form::{Form, value_at};
use super::gains::{Gains, unexplained};
use super::{Likelihood, Note, Stage, add_scaled, dot, room};
use crate::step::Stop;

/// The readings may shrink a mean to this share of what it was, and leave all but its last few digits right.
const SHRUNK: f64 = 1e-4;
/// Beyond this share, fewer than six of its digits are right.
const MOST_SHRUNK: f64 = 1e-10;
/// The rounding of a reading that is this many deviations from 0 moves its ln density by about 0.001.
const COARSE: f64 = 1e13;
/// A reading that has no variance may miss its forecast by this share of the forecast's terms.
const SLACK: f64 = 1e-9;

impl Stage<'_> {
    /// Writes the targets, in which a gap counts as 0.
    #[inline(always)]
    pub(super) fn aim(&mut self, frame: &[f64]) {
        let (n, m) = (self.lengths.states, self.lengths.readings);
        let (form, gains) = (Form::of(&self.lengths, self.form), Gains::of(&self.lengths, self.gains));
        for j in 0..m {
            let (value, offset) = (value_at(frame, form.places[n + j]), form.offsets[n + j]);
            self.targets[j] = if value.is_nan() { -offset } else { value - offset };
        }
        if self.notes[Note::IS_CORRELATED] == 1.0 {
            explain_noise(&gains.is_observed[n..], gains.noise, self.targets);
        }
    }

    /// Writes the `next` mean and root and, for a smoother, the `tape`: the predicted mean, and then G and S.
    #[inline(always)]
    pub(super) fn move_means<const ROOM: usize>(
        &mut self,
        last: Option<&[f64]>,
        frame: &[f64],
        next: &mut [f64],
        tape: &mut [f64],
    ) -> Result<Likelihood, Stop> {
        self.aim(frame);
        let n = self.lengths.states;
        let (form, gains) = (Form::of(&self.lengths, self.form), Gains::of(&self.lengths, self.gains));
        let (predicted, mean, mut spare) = (&mut [0.0; ROOM], &mut [0.0; ROOM], &mut *self.spare);
        let (predicted, mean) = (room(predicted, &mut spare, n), room(mean, &mut spare, n));
        predicted.copy_from_slice(&form.offsets[..n]);
        if let Some(last) = last {
            for k in 0..n {
                add_scaled(predicted, last[k], &form.transition[k * n..][..n]);
            }
        }
        mean.copy_from_slice(predicted);

        let is_doubtful = self.notes[Note::IS_DOUBTFUL] == 1.0;
        let mut likelihood = Likelihood { ln_density: self.notes[Note::LN_PEAK], is_degenerate: false, is_doubtful };
        for i in 0..n {
            if gains.is_observed[i] == 1.0 {
                let value = value_at(frame, form.places[i]);
                let surprise = value - mean[i];
                likelihood.weigh(value, surprise, gains.precisions[i], || form.offsets[i].abs());
                add_scaled(mean, surprise, &gains.gains[i * n..][..n]);
                mean[i] = value;
            }
        }
        for (j, &target) in self.targets.iter().enumerate() {
            if gains.is_observed[n + j] == 1.0 {
                let h = &gains.observation[j * n..][..n];
                let surprise = target - dot(h, mean);
                let offset = form.offsets[n + j];
                let terms = || h.iter().zip(&*mean).fold(offset.abs(), |sum, (h, z)| sum + (h * z).abs());
                likelihood.weigh(target + offset, surprise, gains.precisions[n + j], terms);
                let gain = &gains.gains[(n + j) * n..][..n];
                add_scaled(mean, surprise, gain);
                // A precise reading replaces its forecast, whose rounding a second correction takes out.
                let unexplained = gains.noise_share(&self.lengths, j);
                if unexplained < SHRUNK {
                    let miss = (target - unexplained * surprise) - dot(h, mean);
                    add_scaled(mean, miss, gain);
                }
            }
        }

        next[..n].copy_from_slice(mean);
        next[n..n * (1 + n)].copy_from_slice(gains.root);
        if !tape.is_empty() {
            tape[..n].copy_from_slice(predicted);
            tape[n..n * (1 + 2 * n)].copy_from_slice(gains.backward);
        }
        let mut has_shrunk = false;
        for i in 0..n {
            has_shrunk |= mean[i].abs() < SHRUNK * predicted[i].abs();
        }
        if !has_shrunk {
            return Ok(likelihood);
        }
        for i in 0..n {
            if gains.is_read_precisely(&self.lengths, i) {
                continue;
            }
            let variance = gains.cov[i * n + i];
            let is_within = |least: f64| mean[i].abs() < least && variance < least * least;
            likelihood.is_doubtful |= is_within(SHRUNK * predicted[i].abs());
            if variance > 0.0 && is_within(MOST_SHRUNK * predicted[i].abs()) {
                return Err(Stop::Swamped);
            }
        }
        Ok(likelihood)
    }
}

impl Gains<'_> {
    /// The share of a reading's variance that is its own noise.
    #[inline(always)]
    fn noise_share(&self, lengths: &KalmanLengths, reading: usize) -> f64 {
        let noise = self.noise[if lengths.has_full_noise { reading * (lengths.readings + 1) } else { reading }];
        noise * self.precisions[lengths.states + reading]
    }

    /// Whether a coordinate is observed, or is all that some precise reading reads.
    #[inline(always)]
    fn is_read_precisely(&self, lengths: &KalmanLengths, coordinate: usize) -> bool {
        let n = lengths.states;
        let mut is_read = self.is_observed[coordinate] == 1.0;
        for j in 0..lengths.readings {
            let mut is_alone = self.is_observed[n + j] == 1.0 && self.noise_share(lengths, j) < SHRUNK;
            for i in 0..n {
                is_alone &= (self.observation[j * n + i] != 0.0) == (i == coordinate);
            }
            is_read |= is_alone;
        }
        is_read
    }
}

impl Likelihood {
    /// Takes in one reading. `terms` gives the size of what its forecast is the sum of.
    #[inline(always)]
    fn weigh(&mut self, value: f64, surprise: f64, precision: f64, terms: impl FnOnce() -> f64) {
        if precision == 0.0 {
            self.is_degenerate = true;
            self.ln_density -= if surprise.abs() <= SLACK * (value.abs() + terms()) { 0.0 } else { f64::INFINITY };
        }
        self.ln_density -= 0.5 * (surprise * precision * surprise);
        self.is_doubtful |= value * precision * value > COARSE * COARSE;
    }
}

/// Does to the targets what whitening did to the rows.
#[inline(never)]
fn explain_noise(is_observed: &[f64], multipliers: &[f64], targets: &mut [f64]) {
    let m = targets.len();
    for j in (0..m).filter(|&j| is_observed[j] == 1.0) {
        for i in unexplained(is_observed, j) {
            targets[i] -= multipliers[i * m + j] * targets[j];
        }
    }
}
