//! One step of the root: Thornton's time update, and then one of Bierman's updates for each reading.
//!
//! The new state is [F U | B] times independent noise, and weighted Gram-Schmidt on those rows leaves a triangle again.
//! Neither update subtracts one variance from another. Here U is by rows, so that each inner loop has one length.

use gpm_core::step::KalmanLengths;

use super::form::Form;
use super::gains::Gains;
use super::root::Sums;
use super::{Size, add_scaled, room};
use crate::plain::float::LN_TWO_PI;
use crate::step::values::LnProduct;

/// Plain sums serve while every variance, given the later coordinates, is at least this share of its terms.
const WELL_CONDITIONED: f64 = 1e-9;

/// U with its ones and zeros, and D.
struct Root<'a> {
    rows: &'a mut [f64],
    variances: &'a mut [f64],
}

/// What an update gives, beside the gains that it writes.
pub(super) struct Updated {
    /// ln of the density of readings that are just as predicted.
    pub ln_peak: f64,
    /// Whether no variance has ended far below the terms that it came from.
    pub is_well_conditioned: bool,
}

/// a · b over an even length, in two lanes.
#[inline(always)]
fn paired_dot(a: &[f64], b: &[f64]) -> f64 {
    let mut lanes = [-0.0; 2];
    for (a, b) in a.as_chunks::<2>().0.iter().zip(b.as_chunks::<2>().0) {
        lanes = [lanes[0] + a[0] * b[0], lanes[1] + a[1] * b[1]];
    }
    lanes[0] + lanes[1]
}

/// Writes the root and the gains, and G and S if it `smooths`.
#[inline(never)]
pub(super) fn update<const N: usize, const IS_CAREFUL: bool>(
    size: Size<N>,
    lengths: &KalmanLengths,
    form: &Form<'_>,
    gains: &mut Gains<'_>,
    smooths: bool,
    mut spare: &mut [f64],
    sums: &mut Sums<IS_CAREFUL>,
) -> Updated {
    let (n, m) = (size.get(), lengths.readings);
    let mut on_stack = ([[0.0; N]; N], [0.0; N], [0.0; N], [0.0; N], [0.0; N]);
    let rows = room(on_stack.0.as_flattened_mut(), &mut spare, n * n);
    let mut root = Root { rows, variances: room(&mut on_stack.1, &mut spare, n) };
    let terms = room(&mut on_stack.2, &mut spare, n);
    let shares = room(&mut on_stack.3, &mut spare, n);
    let factors = room(&mut on_stack.4, &mut spare, n);
    let prior = &gains.prior[..n * n];
    for i in 0..n {
        for k in 0..n {
            root.rows[i * n + k] = if k == i { 1.0 } else { prior[k * n + i] };
        }
        root.variances[i] = prior[i * n + i];
    }
    predict(size, form, &mut root, terms, smooths.then_some(&mut *gains.backward), spare, sums);

    let mut variances = LnProduct::ONE;
    let mut count = 0.0;
    for coordinate in 0..n + m {
        if gains.is_observed[coordinate] == 0.0 {
            continue;
        }
        // The reading is its `shares` times the sources of the state's noise, plus noise of its own.
        let mut noise = 0.0;
        if let Some(j) = coordinate.checked_sub(n) {
            noise = gains.noise[if lengths.has_full_noise { j * m + j } else { j }];
            let h = &gains.observation[j * n..][..n];
            shares.fill(-0.0);
            for i in 0..n {
                sums.add_scaled(shares, h[i], &root.rows[i * n..][..n]);
            }
        } else {
            shares.copy_from_slice(&root.rows[coordinate * n..][..n]);
        }
        let gain = &mut gains.gains[coordinate * n..][..n];
        let (variance, precision) = observe(size, noise, &mut root, shares, factors, gain, sums);
        if coordinate < n {
            root.rows[coordinate * n..][coordinate + 1..n].fill(0.0);
            root.variances[coordinate] = 0.0;
        }
        gains.precisions[coordinate] = precision;
        if variance > 0.0 {
            variances.multiply(variance);
            count += 1.0;
        }
    }

    let next = &mut gains.root[..n * n];
    let mut is_well_conditioned = true;
    for i in 0..n {
        for k in 0..n {
            next[k * n + i] = if k == i { root.variances[i] } else { root.rows[i * n + k] };
        }
        is_well_conditioned &= root.variances[i] >= WELL_CONDITIONED * terms[i];
    }
    let ln_peak = if count == 0.0 { 0.0 } else { -0.5 * (count * LN_TWO_PI + variances.ln()) };
    Updated { ln_peak, is_well_conditioned }
}

/// The time update. It writes the size of the `terms` that each new variance is the sum of. For a smoother, the last state's
/// rows are projected on the new one's as those are made orthogonal.
#[inline(always)]
fn predict<const N: usize, const IS_CAREFUL: bool>(
    size: Size<N>,
    form: &Form<'_>,
    root: &mut Root<'_>,
    terms: &mut [f64],
    mut backward: Option<&mut [f64]>,
    mut spare: &mut [f64],
    sums: &mut Sums<IS_CAREFUL>,
) {
    let n = size.get();
    let (transition, loading) = (&form.transition[..n * n], &form.loading[..n * n]);
    // A row has an entry for each source of noise: the last state's, and then the new ones.
    let sources = 2 * n;
    let (mut new_rows, mut last_rows) = ([[[0.0; 2]; N]; N], [[[0.0; 2]; N]; N]);
    let new = room(new_rows.as_flattened_mut().as_flattened_mut(), &mut spare, n * sources);
    let last = room(last_rows.as_flattened_mut().as_flattened_mut(), &mut spare, n * sources);
    let mut on_stack = ([[0.0; 2]; N], [[0.0; 2]; N], [[0.0; 2]; N]);
    let variances = room(on_stack.0.as_flattened_mut(), &mut spare, sources);
    let pivot = room(on_stack.1.as_flattened_mut(), &mut spare, sources);
    let weighted = room(on_stack.2.as_flattened_mut(), &mut spare, sources);
    variances[..n].copy_from_slice(root.variances);
    variances[n..].copy_from_slice(&form.variances[..n]);

    terms.fill(-0.0);
    for k in 0..n {
        let mut variance = -0.0;
        for source in 0..n {
            variance += root.rows[k * n + source] * variances[source] * root.rows[k * n + source];
        }
        for i in 0..n {
            let (weight, share) = (transition[k * n + i], loading[k * n + i]);
            terms[i] += weight * variance * weight + share * variances[n + k] * share;
        }
    }
    for i in 0..n {
        let (old, own) = pivot.split_at_mut(n);
        old.fill(-0.0);
        for k in 0..n {
            sums.add_scaled(old, transition[k * n + i], &root.rows[k * n..][..n]);
            own[k] = loading[k * n + i];
        }
        new[i * sources..][..sources].copy_from_slice(pivot);
        if backward.is_some() {
            last[i * sources..][..n].copy_from_slice(&root.rows[i * n..][..n]);
            last[i * sources + n..][..n].fill(0.0);
        }
    }

    for j in (0..n).rev() {
        pivot.copy_from_slice(&new[j * sources..][..sources]);
        for source in 0..sources {
            weighted[source] = variances[source] * pivot[source];
        }
        let variance = paired_dot(weighted, pivot);
        let inverse = if variance > 0.0 { 1.0 / variance } else { 0.0 };
        root.variances[j] = variance;
        for i in (0..j).rev() {
            root.rows[i * n + j] = project_out(&mut new[i * sources..][..sources], pivot, weighted, inverse, sums);
        }
        if let Some(backward) = &mut backward {
            for i in 0..n {
                backward[j * n + i] = project_out(&mut last[i * sources..][..sources], pivot, weighted, inverse, sums);
            }
        }
    }

    // The projections are G U, and what is left of the last state's rows is the noise.
    let Some(backward) = backward else { return };
    let (gain, noise) = backward[..2 * n * n].split_at_mut(n * n);
    for k in 0..n {
        let column = &mut pivot[..n];
        column.copy_from_slice(&gain[k * n..][..n]);
        for i in 0..k {
            add_scaled(column, -root.rows[i * n + k], &gain[i * n..][..n]);
        }
        gain[k * n..][..n].copy_from_slice(column);
        for source in 0..sources {
            weighted[source] = variances[source] * last[k * sources + source];
        }
        for i in 0..=k {
            noise[k * n + i] = paired_dot(weighted, &last[i * sources..][..sources]);
            noise[i * n + k] = noise[k * n + i];
        }
    }
}

/// Takes off a row its projection on the pivot, and gives the coefficient. `inverse` is that of the pivot's variance.
#[inline(always)]
fn project_out<const IS_CAREFUL: bool>(
    row: &mut [f64],
    pivot: &[f64],
    weighted: &[f64],
    inverse: f64,
    sums: &mut Sums<IS_CAREFUL>,
) -> f64 {
    let coefficient = paired_dot(weighted, row) * inverse;
    sums.add_scaled(row, -coefficient, pivot);
    coefficient
}

/// Bierman's update. Writes the gain, and gives the reading's variance and its inverse. A variance of 0 has the inverse 0.
#[inline(always)]
fn observe<const N: usize, const IS_CAREFUL: bool>(
    size: Size<N>,
    noise: f64,
    root: &mut Root<'_>,
    shares: &mut [f64],
    factors: &mut [f64],
    gain: &mut [f64],
    sums: &mut Sums<IS_CAREFUL>,
) -> (f64, f64) {
    let n = size.get();
    // The variance of the reading that the sources so far explain, and its inverse.
    let mut explained = noise;
    let mut inverse = if noise > 0.0 { 1.0 / noise } else { 0.0 };
    for k in 0..n {
        factors[k] = -shares[k] * inverse;
        let covariance = root.variances[k] * shares[k];
        let total = explained + shares[k] * covariance;
        if total > explained {
            inverse = 1.0 / total;
            root.variances[k] *= explained * inverse;
        }
        (explained, shares[k]) = (total, covariance);
    }

    let covariances = &*shares;
    sums.has_cancelled = false;
    for i in 0..n {
        let mut covariance = covariances[i];
        for k in i + 1..n {
            let old = root.rows[i * n + k];
            root.rows[i * n + k] = sums.add(old, factors[k] * covariance);
            covariance += old * covariances[k];
        }
        gain[i] = covariance * inverse;
    }
    // A reading that has noise leaves something of every entry, however little.
    sums.is_unclear |= sums.has_cancelled && noise > 0.0;
    (explained, inverse)
}
