//! One step of the root: the [time update](super::prediction), and then one of Bierman's updates for each reading, which
//! subtracts no variance from another. Here U is by rows, so that each inner loop has one length.

use gpm_core::step::KalmanLengths;

use super::form::Form;
use super::gains::Gains;
use super::prediction::{Prediction, Root};
use super::root::Sums;
use super::{Size, room};
use crate::plain::float::LN_TWO_PI;
use crate::step::values::LnProduct;

/// Plain sums serve while every variance, given the later coordinates, is at least this share of its terms.
const WELL_CONDITIONED: f64 = 1e-9;

/// What an update gives, beside the gains that it writes.
pub(super) struct Updated {
    /// ln of the density of readings that are just as predicted.
    pub ln_peak: f64,
    /// Whether no variance has ended far below the terms that it came from.
    pub is_well_conditioned: bool,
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
    let rows = &mut [[0.0; N]; N];
    let rows = room(rows.as_flattened_mut(), &mut spare, n * n);
    let variances = &mut [0.0; N];
    let mut root = Root { rows, variances: room(variances, &mut spare, n) };
    let terms = &mut [0.0; N];
    let terms = room(terms, &mut spare, n);
    let shares = &mut [0.0; N];
    let shares = room(shares, &mut spare, n);
    let factors = &mut [0.0; N];
    let factors = room(factors, &mut spare, n);
    let mut prediction = Prediction { root: &mut root, terms, backward: smooths.then_some(&mut *gains.backward) };
    if IS_CAREFUL || !prediction.by_covariance(size, form, gains.prior, spare) {
        prediction.by_gram_schmidt(size, form, gains.prior, spare, sums);
    }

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
