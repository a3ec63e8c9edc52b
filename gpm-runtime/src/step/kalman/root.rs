//! Between a covariance and its root: cov = U D Uᵀ, with U unit upper triangular.

use super::{Size, add_scaled};
use crate::plain::float::sqrt;
use crate::step::Soundness;

/// What is left of a number by rounding alone, as a share of it.
pub(super) const ROUNDING: f64 = 1e-14;
/// A number that cancels to less than this share has lost so many digits that it is unclear if anything is left.
pub(super) const UNCLEAR: f64 = 1e-8;

/// Writes the root of a covariance. It is not valid unless that is symmetric and positive semi-definite.
pub fn root_of(cov: &[f64], n: usize, root: &mut [f64]) -> Soundness {
    let mut worst = Soundness::Sound;
    let mut note = |is_so: bool, soundness: Soundness| worst = if is_so { worst.max(soundness) } else { worst };
    root.fill(0.0);
    for k in (0..n).rev() {
        let (column, later) = root[k * n..n * n].split_at_mut(n);
        column[..=k].copy_from_slice(&cov[k * n..][..=k]);
        for (l, other) in (k + 1..).zip(later.chunks_exact(n)) {
            if other[k] != 0.0 {
                add_scaled(&mut column[..=k], -other[l] * other[k], other);
            }
        }

        let (variance, left) = (cov[k * n + k], column[k]);
        note(left < -1e-9 * variance.abs() || variance < 0.0, Soundness::Invalid);
        note(left.abs() > ROUNDING * variance && left < UNCLEAR * variance, Soundness::Doubtful);
        column[k] = if left > ROUNDING * variance { left } else { 0.0 };
        for i in 0..k {
            let (upper, lower) = (cov[i * n + k], cov[k * n + i]);
            let scale = || sqrt(variance.abs()) * sqrt(cov[i * n + i].abs());
            note(upper != lower && (upper - lower).abs() > 1e-9 * scale(), Soundness::Invalid);
            if column[k] > 0.0 {
                column[i] /= column[k];
            } else {
                note(column[i] != 0.0 && column[i].abs() > 1e-6 * scale(), Soundness::Invalid);
                column[i] = 0.0;
            }
        }
    }
    worst
}

/// Writes U D Uᵀ.
#[inline(always)]
pub(super) fn expand<const N: usize>(size: Size<N>, root: &[f64], cov: &mut [f64]) {
    let n = size.get();
    let (root, cov) = (&root[..n * n], &mut cov[..n * n]);
    for j in 0..n {
        for i in 0..j + 1 {
            let mut sum = if i == j { root[j * n + j] } else { root[j * n + j] * root[j * n + i] + 0.0 };
            for k in j + 1..n {
                sum += root[k * n + i] * root[k * n + k] * root[k * n + j];
            }
            (cov[i * n + j], cov[j * n + i]) = (sum, sum);
        }
    }
}

/// Adds numbers that may cancel. With `IS_CAREFUL`, it takes what only rounding has left for 0, since a vague source of
/// noise would magnify that.
#[derive(Default)]
pub(super) struct Sums<const IS_CAREFUL: bool> {
    /// Whether it was unclear if anything was left.
    pub is_unclear: bool,
    pub has_cancelled: bool,
}

impl<const IS_CAREFUL: bool> Sums<IS_CAREFUL> {
    #[inline(always)]
    pub fn add(&mut self, a: f64, b: f64) -> f64 {
        let sum = a + b;
        if !IS_CAREFUL || sum.abs() >= UNCLEAR * a.abs() {
            return sum;
        }
        self.has_cancelled = true;
        if sum.abs() < ROUNDING * a.abs() {
            return 0.0;
        }
        self.is_unclear = true;
        sum
    }

    /// `target += factor · source`
    #[inline(always)]
    pub fn add_scaled(&mut self, target: &mut [f64], factor: f64, source: &[f64]) {
        let source = &source[..target.len()];
        for at in 0..target.len() {
            target[at] = self.add(target[at], factor * source[at]);
        }
    }

    /// `start` + a · b
    #[inline(always)]
    pub fn dot(&mut self, start: f64, a: &[f64], b: &[f64]) -> f64 {
        a.iter().zip(b).fold(start, |sum, (a, b)| self.add(sum, a * b))
    }
}
