//! The pass back of the Rauch-Tung-Striebel smoother, from the G and S that each step's time update left:
//!
//! ```text
//! mean(t - 1) = filtered mean(t - 1) + G · (mean(t) - predicted mean(t))        cov(t - 1) = G · cov(t) · Gᵀ + S
//! ```
//!
//! The *correction* to the filtered mean is carried apart from it, since it may change by less than the last digit of a mean.
//!
//! G can magnify rounding, as under a stable map with no noise. So made-up errors, of the size of each step's own, go back
//! along with the moments, and the smoother stops if they grow.

use gpm_core::step::{Component, Net};

use super::root::expand;
use super::{Size, add_scaled, cut, room, with_size};
use crate::step::{BY_KALMAN, Stop};

/// The error of a mean may be this many ε of the size of such values.
const GROWTH_IN_MEANS: f64 = 1e4;
/// The error of a variance may be this many ε of it.
const GROWTH_IN_VARIANCES: f64 = 1e6;

/// Writes what the steps after the last say: nothing. `next` is the belief and the Gaussians that the last one left.
pub fn begin_smoothing(net: &Net, next: &[f64], smoothed: &mut [f64]) {
    smoothed.fill(1.0);
    for component in net.plan_of(usize::MAX).components.of(&net.components).iter().filter(|each| each.has_memory()) {
        let n = component.kalman.states;
        let [mean, cov, probes] = cut(&mut smoothed[component.smoothed..], [n, n * n, 4 * n]);
        mean.copy_from_slice(&next[component.past..][..n]);
        expand(Size::<0>(n), &next[component.past + n..], cov);
        probes.fill(0.0);
    }
}

/// Turns the `smoothed` moments of the step of this `index` into those of the one before. They left the `next` and the
/// `last` Gaussians.
#[inline(never)]
pub fn step_back(
    component: &Component,
    index: usize,
    [last, next]: [&[f64]; 2],
    work: &[f64],
    smoothed: &mut [f64],
) -> Result<(), Stop> {
    let n = component.kalman.states;
    let (filtered, smoothed) =
        ([&last[component.past..], &next[component.past..]], &mut smoothed[component.smoothed..]);
    if work[component.work] == BY_KALMAN {
        return with_size!(n, |size| through_gain(size, index, filtered, &work[component.tape..], smoothed));
    }
    // The whole state was known.
    smoothed[..n].copy_from_slice(&filtered[0][..n]);
    smoothed[n..n * (5 + n)].fill(0.0);
    Ok(())
}

/// `vector = matrix · vector`, by way of `spare`.
#[inline(always)]
fn apply(matrix: &[f64], vector: &mut [f64], spare: &mut [f64]) {
    let n = spare.len();
    spare.fill(-0.0);
    for k in 0..n {
        add_scaled(spare, vector[k], &matrix[k * n..][..n]);
    }
    vector[..n].copy_from_slice(spare);
}

#[inline(always)]
fn through_gain<const N: usize>(
    size: Size<N>,
    index: usize,
    [last, next]: [&[f64]; 2],
    tape: &[f64],
    smoothed: &mut [f64],
) -> Result<(), Stop> {
    let n = size.get();
    let (predicted, rest) = tape[..n * (1 + 2 * n)].split_at(n);
    let (gain, noise) = rest.split_at(n * n);
    let [mean, cov, correction, mean_errors, draw_errors, peaks, mut spare] =
        cut(smoothed, [n, n * n, n, n, n, n, n * (1 + n)]);
    let column = &mut [0.0; N];
    let column = room(column, &mut spare, n);
    let product = &mut [[0.0; N]; N];
    let product = room(product.as_flattened_mut(), &mut spare, n * n);

    // The signs of this step's errors, from a multiplicative hash.
    let signs = (index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let signs = (signs ^ signs >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9) >> 32;
    for i in 0..n {
        let signed = |size: f64| f64::from_bits(size.to_bits() ^ (signs >> (i % 32)) << 63);
        mean_errors[i] += signed(mean[i].abs() + predicted[i].abs());
        draw_errors[i] += signed(cov[i * n + i].sqrt());
        correction[i] += next[i] - predicted[i];
    }
    apply(gain, correction, column);
    apply(gain, mean_errors, column);
    apply(gain, draw_errors, column);
    for i in 0..n {
        mean[i] = last[i] + correction[i];
    }

    product.copy_from_slice(cov);
    for k in 0..n {
        apply(gain, &mut product[k * n..][..n], column);
    }
    for k in 0..n {
        column.copy_from_slice(&noise[k * n..][..n]);
        for l in 0..n {
            add_scaled(column, gain[l * n + k], &product[l * n..][..n]);
        }
        cov[k * n..][..n].copy_from_slice(column);
    }
    // The two halves were summed in different orders.
    for k in 0..n {
        for i in 0..k {
            cov[i * n + k] = cov[k * n + i];
        }
    }

    let mut is_sound = true;
    for i in 0..n {
        let variance = cov[i * n + i];
        peaks[i] = if mean[i].abs() > peaks[i] { mean[i].abs() } else { peaks[i] };
        let mean_error = mean_errors[i].abs() / GROWTH_IN_MEANS;
        is_sound &= (mean_error <= peaks[i]) | (mean_error * mean_error <= variance);
        is_sound &= draw_errors[i] * draw_errors[i] <= GROWTH_IN_VARIANCES * variance;
    }
    if is_sound { Ok(()) } else { Err(Stop::Swamped) }
}
