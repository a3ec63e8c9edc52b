//! The marginals of a component's gaps, from the moments of its state.

use gpm_core::step::{Component, KalmanLengths};

use super::form::blocks;
use super::gains::Gains;
use super::root::Sums;
use super::{Note, Size, Stage, cut, dot};
use crate::step::answer::mix;
use crate::step::{Answer, Interpreted, Planned, Purpose, Step, Stop};

/// A variance that is summed from a covariance's entries is right to about 1e-10 while it is this share of its terms.
const LEAST_SHARE: f64 = 1e-6;

/// The covariance of the state.
#[derive(Clone, Copy)]
enum Spread<'a> {
    Root(&'a [f64]),
    /// A smoother has no root.
    Entries(&'a [f64]),
}

impl Spread<'_> {
    /// Writes two vectors for the sum h · z. The covariance of two such sums is the `left` of one times the `right` of the
    /// other. Says whether rounding may have spoilt that.
    fn project(self, h: &[f64], left: &mut [f64], right: &mut [f64]) -> bool {
        let n = h.len();
        match self {
            Self::Root(root) => {
                let mut sums = Sums::<true>::default();
                for k in 0..n {
                    left[k] = sums.dot(h[k], &root[k * n..][..k], h);
                    right[k] = root[k * n + k] * left[k];
                }
                sums.is_unclear
            }
            Self::Entries(cov) => {
                let mut terms = 0.0;
                for k in 0..n {
                    left[k] = h[k];
                    right[k] = dot(&cov[k * n..][..n], h);
                    terms += h[k] * cov[k * n + k] * h[k];
                }
                dot(left, right) < LEAST_SHARE * terms
            }
        }
    }
}

/// The weight of the parts of a mixture so far, and that of the next.
type Weights = (f64, f64);

impl<'a, P: Planned<'a>> Step<'a, P> {
    /// Adds the part of one switch. The cache has that switch's gains, unless the moments are `smoothed`.
    #[inline(always)]
    pub(super) fn add_marginals(
        &mut self,
        component: &Component,
        switch: usize,
        smoothed: &[f64],
        weights: Weights,
        answer: &mut Answer<'_>,
    ) -> Result<(), Stop> {
        let is_smoothed = self.purpose == Purpose::Smoother && component.has_memory();
        let smoothed = if is_smoothed { Some(&smoothed[component.smoothed..]) } else { None };
        self.add_state(component, switch, smoothed, weights, answer)?;
        let mut are_known = true;
        for &leaf in component.leaves.of(&self.planned.net().nodes) {
            are_known &= self.window.of(leaf).is_known();
        }
        if are_known {
            Ok(())
        } else {
            self.interpret(|step| step.add_leaves(component, switch, smoothed, weights, answer))
        }
    }

    #[inline(always)]
    fn add_state(
        &mut self,
        component: &Component,
        switch: usize,
        smoothed: Option<&[f64]>,
        (total, weight): Weights,
        answer: &mut Answer<'_>,
    ) -> Result<(), Stop> {
        let (net, n) = (self.planned.net(), component.kalman.states);
        let (mean, cov) = match smoothed {
            Some(smoothed) => smoothed[..n * (1 + n)].split_at(n),
            None => {
                let stage = Stage::of(n, component, switch, self.cache);
                (&self.next[component.past..][..n], &*Gains::of(&stage.lengths, stage.gains).cov)
            }
        };
        let mut end = 0;
        for &node in component.state.of(&net.nodes) {
            let first = end;
            end += net.split(node).0.width;
            let Some(variable) = net.variables.get(node).filter(|_| !self.window.of(node).is_known()) else { continue };
            if variable.width == n && total == 0.0 {
                let (means, covs) = answer.moments(variable);
                means[..n].copy_from_slice(mean);
                covs[..n * n].copy_from_slice(cov);
            } else if variable.width == 1 && total == 0.0 {
                let (means, covs) = answer.moments(variable);
                (means[0], covs[0]) = (mean[first], cov[first * n + first]);
            } else {
                let mean = &mean[first..][..variable.width];
                mix_block(answer.moments(variable), (total, weight), mean, &cov[first * n + first..], n);
            }
            answer.check_is_finite(variable)?;
        }
        Ok(())
    }
}

impl<'a> Step<'a, Interpreted<'a>> {
    /// A gap is h · z less its target, plus the noise that the observed readings do not explain.
    #[inline(never)]
    fn add_leaves(
        &mut self,
        component: &Component,
        switch: usize,
        smoothed: Option<&[f64]>,
        (total, weight): Weights,
        answer: &mut Answer<'_>,
    ) -> Result<(), Stop> {
        let net = self.planned.net();
        let KalmanLengths { states: n, readings: m, has_full_noise, .. } = component.kalman;
        if smoothed.is_some() {
            self.stage(component, switch);
        }
        let mut stage = Stage::of(n, component, switch, self.cache);
        let (mean, spread) = match smoothed {
            Some(smoothed) => {
                stage.notes[Note::GAINS] = 0.0;
                stage.note_gaps(self.window.now);
                stage.whiten(Size::<0>(n));
                stage.aim(self.window.now);
                (&smoothed[..n], Spread::Entries(&smoothed[n..]))
            }
            None => (&self.next[component.past..][..n], Spread::Root(&self.next[component.past + n..])),
        };
        let gains = Gains::of(&component.kalman, stage.gains);
        for (leaf, first) in blocks(net, component.leaves).filter(|&(leaf, _)| !self.window.of(leaf).is_known()) {
            let variable = &net.variables[leaf];
            let (width, seen) = (variable.width, self.window.of(leaf).numbers);
            let [means, lefts, rights] = cut(stage.spare, [width, width * n, width * n]);
            for i in 0..width {
                let h = &gains.observation[(first + i) * n..][..n];
                means[i] = if seen[i].is_nan() { dot(h, mean) - stage.targets[first + i] } else { seen[i] };
                self.is_doubtful |=
                    seen[i].is_nan() && spread.project(h, &mut lefts[i * n..][..n], &mut rights[i * n..][..n]);
            }
            let noise = |i: usize, j: usize| match has_full_noise {
                true => gains.noise[(first + i) * m + first + j],
                false if i == j => gains.noise[first + i],
                false => 0.0,
            };
            let cov = |i: usize, j: usize| match (i.min(j), i.max(j)) {
                (i, j) if seen[i].is_nan() && seen[j].is_nan() => {
                    dot(&lefts[i * n..][..n], &rights[j * n..][..n]) + noise(i, j)
                }
                _ => 0.0,
            };
            mix(answer.moments(variable), &mut { total }, weight, means, cov);
            answer.check_is_finite(variable)?;
        }
        Ok(())
    }
}

/// Mixes in a block of a covariance that has `n` rows.
#[inline(never)]
fn mix_block(moments: (&mut [f64], &mut [f64]), (mut total, weight): Weights, mean: &[f64], block: &[f64], n: usize) {
    mix(moments, &mut total, weight, mean, |i, j| block[i * n + j]);
}
