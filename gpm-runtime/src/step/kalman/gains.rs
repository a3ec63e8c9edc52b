//! The part of a Kalman step that does not depend on the data: the next root, and the gain of each reading.
//!
//! The update first runs on plain sums. If some variance ends far below its terms, it runs again on [careful ones](Sums).

use gpm_core::step::{Component, KalmanLengths, ONE};

use super::form::{Form, value_at};
use super::root::{Sums, expand};
use super::update::update;
use super::{Note, Size, Stage, cut, with_size};

/// Numbers that differ by less than this share have stopped changing.
const SETTLED: f64 = 8.0 * f64::EPSILON;
/// Variances from the inverse of this up to it leave room for the products of an update.
const VAGUEST: f64 = 1e250;
/// A variance below this may soon need a wider exponent than a float has. But if ordinary matrices that never change have
/// brought it so low, it cannot come back. It is then taken for 0 below that range, before it reaches the slow subnormal numbers.
const FADING: f64 = 1e-130;

/// A list with an entry for each *coordinate* counts the state's, and then the readings.
pub(super) struct Gains<'a> {
    /// The last step's root, which they were worked out from.
    pub prior: &'a mut [f64],
    pub root: &'a mut [f64],
    pub cov: &'a mut [f64],
    /// For a smoother: z(t - 1) = its filtered mean + G · (z(t) - its predicted mean) + noise of covariance S. G, and then S.
    pub backward: &'a mut [f64],
    /// H and R, less what the noise of each observed reading says of the others'. R keeps those multipliers too.
    pub observation: &'a mut [f64],
    pub noise: &'a mut [f64],
    /// For each coordinate that is observed, how far its surprise moves the state, and the inverse of its variance.
    pub gains: &'a mut [f64],
    pub precisions: &'a mut [f64],
    /// For each coordinate, 1 if it is observed.
    pub is_observed: &'a mut [f64],
}

impl<'a> Gains<'a> {
    #[inline(always)]
    pub fn of(lengths: &KalmanLengths, numbers: &'a mut [f64]) -> Self {
        let (n, m) = (lengths.states, lengths.readings);
        let [prior, root, cov, backward, observation, noise, gains, precisions, is_observed] =
            cut(numbers, [n * n, n * n, n * n, 2 * n * n, m * n, lengths.noise(), (n + m) * n, n + m, n + m]);
        Self { prior, root, cov, backward, observation, noise, gains, precisions, is_observed }
    }
}

/// The readings whose noise is still to be explained once reading `j` is taken: the later ones, and the gaps.
#[inline(always)]
pub(super) fn unexplained(is_observed: &[f64], j: usize) -> impl Iterator<Item = usize> + Clone {
    (0..is_observed.len()).filter(move |&i| i > j || is_observed[i] == 0.0)
}

/// Works out the gains of one switch, from the prior root and the gaps that its cache has noted.
#[inline(never)]
pub(super) fn work_out(component: &Component, switch: usize, cache: &mut [f64], smooths: bool) {
    with_size!(component.kalman.states, |size| work_out_sized(size, component, switch, cache, smooths));
}

#[inline(never)]
fn work_out_sized<const N: usize>(
    size: Size<N>,
    component: &Component,
    switch: usize,
    cache: &mut [f64],
    smooths: bool,
) {
    Stage::of(size.get(), component, switch, cache).work_out_gains(size, component, smooths);
}

impl Stage<'_> {
    /// Whether the matrices, the last root or the gaps are not those that the gains are for. It notes the new ones.
    #[inline(always)]
    pub(super) fn is_stale(&mut self, prior: Option<&[f64]>, frame: &[f64], smooths: bool) -> bool {
        let has_moved = self.note_gaps(frame) || self.notes[Note::GAINS] != if smooths { 2.0 } else { 1.0 };
        let Some(prior) = prior else { return has_moved };
        let old = &mut Gains::of(&self.lengths, self.gains).prior[..prior.len()];
        let changes = prior.iter().zip(&*old).fold(0, |any, (new, old)| any | (new.to_bits() ^ old.to_bits()));
        if changes != 0 {
            old.copy_from_slice(prior);
        }
        has_moved || changes != 0
    }

    /// Says whether they have moved.
    #[inline(always)]
    pub(super) fn note_gaps(&mut self, frame: &[f64]) -> bool {
        let places = Form::of(&self.lengths, self.form).places;
        let mut has_moved = false;
        for (was_observed, &place) in Gains::of(&self.lengths, self.gains).is_observed.iter_mut().zip(&*places) {
            let is_observed = if value_at(frame, place).is_nan() { 0.0 } else { 1.0 };
            has_moved |= core::mem::replace(was_observed, is_observed) != is_observed;
        }
        has_moved
    }

    #[inline(always)]
    fn work_out_gains<const N: usize>(&mut self, size: Size<N>, component: &Component, smooths: bool) {
        let (has_memory, never_changes) = (component.has_memory(), component.is_constant && component.table == ONE);
        let n = size.get();
        let lengths = KalmanLengths { states: n, ..self.lengths };
        let mut is_doubtful = self.whiten(size);
        let (form, mut gains) = (Form::of(&lengths, self.form), Gains::of(&lengths, self.gains));
        let mut updated = update(size, &lengths, &form, &mut gains, smooths, self.spare, &mut Sums::<false>::default());
        if !updated.is_well_conditioned {
            // This is rare, so one copy of the code serves every size.
            let mut sums = Sums::<true>::default();
            updated = update(Size::<0>(n), &lengths, &form, &mut gains, smooths, self.spare, &mut sums);
            is_doubtful |= sums.is_unclear;
        }
        let is_moderate = |variance: f64| variance == 0.0 || (1.0 / VAGUEST..=VAGUEST).contains(&variance);
        for k in 0..n {
            let variance = &mut gains.root[k * n + k];
            if (FADING..=VAGUEST).contains(variance) {
                continue;
            }
            if *variance < FADING && *variance > 0.0 {
                let is_negligible = never_changes && *variance <= gains.prior[k * n + k] && form.is_ordinary();
                is_doubtful |= !is_negligible;
                *variance = if *variance < 1.0 / VAGUEST && is_negligible { 0.0 } else { *variance };
            }
            is_doubtful |= !is_moderate(*variance);
            // Equal Gaussians then have equal roots.
            if *variance == 0.0 {
                gains.root[k * n..][..k].fill(0.0);
            }
        }
        for (&precision, &is_observed) in gains.precisions.iter().zip(&*gains.is_observed) {
            is_doubtful |= is_observed == 1.0 && !is_moderate(precision);
        }
        #[cfg(feature = "std")]
        if has_memory && (!updated.is_well_conditioned || (0..n).any(|k| gains.root[k * n + k] == 0.0)) {
            is_doubtful |= super::stability::magnifies_errors(&lengths, &form, &gains, self.spare);
        }
        // Keeping the old root makes the steady state exact, so that no answer depends on what the cache held.
        if has_memory && has_settled(size, gains.prior, gains.root) {
            gains.root.copy_from_slice(gains.prior);
        }
        expand(size, gains.root, gains.cov);
        self.notes[Note::GAINS] = if smooths { 2.0 } else { 1.0 };
        self.notes[Note::LN_PEAK] = updated.ln_peak;
        self.notes[Note::IS_DOUBTFUL] = f64::from(is_doubtful);
    }

    /// Leaves the noise of each observed reading independent of the rest. Says whether it was unclear if one had any of its own.
    #[inline(always)]
    pub(super) fn whiten<const N: usize>(&mut self, size: Size<N>) -> bool {
        let lengths = KalmanLengths { states: size.get(), ..self.lengths };
        let is_correlated = self.notes[Note::IS_CORRELATED] == 1.0;
        let (form, mut gains) = (Form::of(&lengths, self.form), Gains::of(&lengths, self.gains));
        // Independent noise stays as it is for as long as the form does.
        if is_correlated || self.notes[Note::GAINS] == 0.0 {
            gains.observation.copy_from_slice(form.observation);
            gains.noise.copy_from_slice(form.noise);
        }
        is_correlated && gains.eliminate_noise(&lengths)
    }
}

impl Gains<'_> {
    /// Gaussian elimination on R, whose row operations are done to H too.
    #[inline(never)]
    fn eliminate_noise(&mut self, lengths: &KalmanLengths) -> bool {
        let KalmanLengths { states: n, readings: m, .. } = *lengths;
        let mut sums = Sums::<true>::default();
        let is_observed = &self.is_observed[n..];
        for j in (0..m).filter(|&j| is_observed[j] == 1.0) {
            let pivot = self.noise[j * m + j];
            for i in unexplained(is_observed, j) {
                let multiplier = if pivot > 0.0 { self.noise[i * m + j] / pivot } else { 0.0 };
                self.noise[i * m + j] = multiplier;
                if multiplier == 0.0 {
                    continue;
                }
                for k in unexplained(is_observed, j) {
                    self.noise[i * m + k] = sums.add(self.noise[i * m + k], -multiplier * self.noise[j * m + k]);
                }
                self.noise[i * m + i] = self.noise[i * m + i].max(0.0);
                for k in 0..n {
                    let rows = &mut *self.observation;
                    rows[i * n + k] = sums.add(rows[i * n + k], -multiplier * rows[j * n + k]);
                }
            }
        }
        sums.is_unclear
    }
}

#[inline(always)]
fn has_settled<const N: usize>(size: Size<N>, old: &[f64], new: &[f64]) -> bool {
    let n = size.get();
    let variance = |k: usize| old[k * n + k];
    // An entry that tends to 0 never gets close to itself, but comes to move its row by nothing.
    let is_same = |k: usize, i: usize| {
        let change = (new[k * n + i] - old[k * n + i]).abs();
        change <= SETTLED * old[k * n + i].abs()
            || (i < k && change <= SETTLED && change * change * variance(k) <= SETTLED * SETTLED * variance(i))
    };
    is_same(0, 0) && (0..n).all(|k| (0..=k).all(|i| is_same(k, i)))
}
