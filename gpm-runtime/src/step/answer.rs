//! Where a step writes its marginals.

use gpm_core::ir::VariableId;
use gpm_core::step::{Component, Lengths, Variable};

use super::Stop;
use super::frame::Seen;

/// One step's part of the marginals of some steps. Each variable has all its steps' probabilities, or all their means and
/// then all their covariances.
#[derive(Debug)]
pub struct Answer<'a> {
    /// They are zeros, or an earlier answer of as many steps.
    pub numbers: &'a mut [f64],
    pub steps: usize,
    pub step: usize,
    /// A bit for each of the first 64 variables, which is set if nobody reads its marginal where it is known.
    pub unread: u64,
}

impl<'a> Answer<'a> {
    /// Of one step alone.
    #[inline(always)]
    pub fn single(numbers: &'a mut [f64]) -> Self {
        Self { numbers, steps: 1, step: 0, unread: 0 }
    }

    #[inline(always)]
    fn part(&mut self, start: usize, length: usize) -> &mut [f64] {
        &mut self.numbers[start * self.steps + length * self.step..][..length]
    }

    #[inline(always)]
    pub(super) fn probabilities(&mut self, variable: &Variable) -> &mut [f64] {
        self.part(variable.answer, variable.card)
    }

    /// The mean and the covariance.
    #[inline(always)]
    pub(super) fn moments(&mut self, variable: &Variable) -> (&mut [f64], &mut [f64]) {
        moments_at(self.numbers, variable, self.steps, self.step)
    }

    #[inline(always)]
    pub(super) fn check_is_finite(&mut self, variable: &Variable) -> Result<(), Stop> {
        let (mean, cov) = self.moments(variable);
        // Only a finite number times 0 is 0.
        let mut zero = 0.0;
        for i in 0..variable.width {
            zero += mean[i] * 0.0 + cov[i * variable.width + i] * 0.0;
        }
        if zero == 0.0 { Ok(()) } else { Err(Stop::Overflow) }
    }

    /// The mixtures of all counts are together for each step, after all else.
    #[inline(always)]
    pub(super) fn clear_mixtures(&mut self, lengths: &Lengths) {
        if lengths.answer > lengths.mixtures {
            self.part(lengths.mixtures, lengths.answer - lengths.mixtures).fill(0.0);
        }
    }

    /// The moments, and the first `count` numbers of a count's mixture: its variable, weight and rate under each switch.
    #[inline(always)]
    pub(super) fn moments_and_parts(
        &mut self,
        lengths: &Lengths,
        variable: &Variable,
        component: &Component,
        count: usize,
    ) -> (&mut [f64], &mut [f64], &mut [f64]) {
        let (numbers, mixtures) = self.numbers.split_at_mut(lengths.mixtures * self.steps);
        let (mean, cov) = moments_at(numbers, variable, self.steps, self.step);
        if count == 0 {
            return (mean, cov, &mut []);
        }
        let of_step = &mut mixtures[(lengths.answer - lengths.mixtures) * self.step..];
        (mean, cov, &mut of_step[component.mixture - lengths.mixtures..][..count])
    }

    /// Writes the marginal of a variable, if it has a whole value.
    #[inline(always)]
    pub(super) fn put_known(&mut self, id: VariableId, variable: &Variable, seen: Seen<'_>) {
        if !seen.is_known() || (id < 64 && self.unread >> id & 1 == 1) {
            return;
        }
        if variable.card > 0 {
            return put_one(self.probabilities(variable), seen.state().unwrap_or(0), [0.0, 1.0]);
        }
        let (mean, cov) = self.moments(variable);
        mean.copy_from_slice(seen.numbers);
        // A covariance whose diagonal is zero is all zeros, which spares a long vector the square of its length.
        if variable.width <= 4 || cov.iter().step_by(variable.width + 1).any(|&variance| variance != 0.0) {
            cov.fill(0.0);
        }
    }
}

#[inline(always)]
fn moments_at<'a>(
    numbers: &'a mut [f64],
    variable: &Variable,
    steps: usize,
    step: usize,
) -> (&'a mut [f64], &'a mut [f64]) {
    let width = variable.width;
    let (means, covs) = numbers[variable.answer * steps..].split_at_mut(width * steps);
    (&mut means[width * step..][..width], &mut covs[width * width * step..][..width * width])
}

/// Writes `one` at a state, and `zero` at the others. A short list is written with no index, so that it can stay in registers.
#[inline(always)]
pub(super) fn put_one(numbers: &mut [f64], state: usize, [zero, one]: [f64; 2]) {
    if numbers.len() > 8 {
        numbers.fill(zero);
        numbers[state] = one;
        return;
    }
    for (other, number) in numbers.iter_mut().enumerate() {
        *number = if other == state { one } else { zero };
    }
}

/// Adds a part to the moments of a mixture. `total` is the weight of the parts before it, and gains its `weight`.
#[inline(always)]
pub(super) fn mix(
    (means, covs): (&mut [f64], &mut [f64]),
    total: &mut f64,
    weight: f64,
    mean: &[f64],
    cov: impl Fn(usize, usize) -> f64,
) {
    let width = means.len();
    let before = core::mem::replace(total, *total + weight);
    if before == 0.0 {
        means.copy_from_slice(mean);
        for (i, row) in covs.chunks_exact_mut(width).enumerate() {
            row.iter_mut().enumerate().for_each(|(j, entry)| *entry = cov(i, j));
        }
        return;
    }
    let (kept, share) = (before / *total, weight / *total);
    for (i, row) in covs.chunks_exact_mut(width).enumerate() {
        for (j, entry) in row.iter_mut().enumerate() {
            *entry = kept * *entry + share * cov(i, j) + kept * share * ((mean[i] - means[i]) * (mean[j] - means[j]));
        }
    }
    // Starting from the heavier side keeps the digits of its mean.
    for (mixed, &other) in means.iter_mut().zip(mean) {
        *mixed = if kept < 0.5 { other + kept * (*mixed - other) } else { *mixed + share * (other - *mixed) };
    }
}
