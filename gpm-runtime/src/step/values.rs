//! What a step needs of a slot's values, beside the values themselves.

use gpm_core::family::Local;
use gpm_core::ir::Family;
use gpm_core::step::{Net, Slot};

use super::kalman::root_of;
use crate::plain::float::{LN_TWO_PI, exp, ln};

/// A table whose scale is beyond this rounds away the small terms of a step's ln score.
const LARGEST_LN_SCALE: f64 = 1e8;
/// No factor that fits in memory has more variables with several states.
const WIDEST_SCOPE: usize = 64;

/// How far some values can be trusted, from best to worst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Soundness {
    /// To their last few digits.
    Sound,
    /// Rounding may have taken more.
    Doubtful,
    /// They are not values of their family.
    Invalid,
}

/// ln of one entry of a tabular slot, before any scale is taken off.
pub(super) fn ln_entry(net: &Net, slot: &Slot, written: &[f64], entry: usize) -> f64 {
    match slot.family {
        Family::Table => ln(written[entry]),
        Family::Energy => -written[entry],
        family => {
            const POSITIONS: [usize; WIDEST_SCOPE] = {
                let (mut positions, mut at) = ([0; WIDEST_SCOPE], 0);
                while at < WIDEST_SCOPE {
                    positions[at] = at;
                    at += 1;
                }
                positions
            };
            let shape = slot.shape(net);
            let mut states = [0; WIDEST_SCOPE];
            let mut block = entry;
            for (state, card) in states.iter_mut().zip(shape.cards).rev() {
                *state = block % card;
                block /= card;
            }
            let block = &written[block * slot.block_len..][..slot.block_len];
            let at = Local { scope: &POSITIONS[..shape.cards.len()], states: &states };
            family.with(|family| family.ln_weight(shape, block, at))
        }
    }
}

/// Works out what is derived from the values of a slot as they are written. A table's must have been checked.
pub fn derive(net: &Net, slot: &Slot, values: &mut [f64]) -> Soundness {
    let (earlier, derived) = values.split_at_mut(slot.derived.start);
    let (written, derived) = (slot.written.of(earlier), &mut derived[..slot.derived.len]);
    if slot.is_opaque {
        return Soundness::Sound;
    } else if slot.family.is_tabular() {
        return derive_table(net, slot, written, derived);
    }
    let mut worst = Soundness::Sound;
    for (set, derived) in written.chunks_exact(slot.block_len).zip(derived.chunks_exact_mut(slot.derived_len)) {
        worst = worst.max(match slot.family {
            _ if !set.iter().all(|number| number.is_finite()) => Soundness::Invalid,
            Family::Poisson if !(0.0..=f64::from(u32::MAX)).contains(&set[0]) => Soundness::Invalid,
            Family::Poisson => {
                derived[0] = ln(set[0]);
                Soundness::Sound
            }
            _ => derive_normal(slot, set, derived),
        });
    }
    worst
}

fn derive_table(net: &Net, slot: &Slot, written: &[f64], derived: &mut [f64]) -> Soundness {
    if slot.nodes.len > WIDEST_SCOPE {
        return Soundness::Invalid;
    }
    let (header, plain) = derived.split_at_mut(Slot::TABLE_HEADER);
    let mut ln_scale = 0.0;
    let mut least = 1.0_f64;
    if slot.is_plain_as_written() {
        least = written.iter().fold(least, |least, &entry| if entry > 0.0 && entry < least { entry } else { least });
    } else if !plain.is_empty() {
        for (entry, ln) in plain.iter_mut().enumerate() {
            *ln = ln_entry(net, slot, written, entry);
        }
        ln_scale = plain.iter().fold(f64::MIN, |top, &ln| top.max(ln));
        for entry in plain {
            let is_possible = *entry > f64::NEG_INFINITY;
            *entry = exp(*entry - ln_scale);
            least = if is_possible { least.min(*entry) } else { least };
        }
    }
    header.copy_from_slice(&[ln_scale, least]);
    if ln_scale.abs() <= LARGEST_LN_SCALE { Soundness::Sound } else { Soundness::Doubtful }
}

/// With cov = U D Uᵀ, the density at the mean is Π (2π D)^(-½). It is infinite if the covariance is singular.
fn derive_normal(slot: &Slot, set: &[f64], derived: &mut [f64]) -> Soundness {
    let width = slot.outputs;
    let cov = &set[width * (1 + slot.inputs)..];
    let (header, rest) = derived.split_at_mut(Slot::NORMAL_HEADER);
    let (variances, rest) = rest.split_at_mut(width);
    let (precisions, root) = rest.split_at_mut(width);
    let mut is_diagonal = true;
    let soundness = if slot.family == Family::DiagonalNormal {
        variances.copy_from_slice(cov);
        if cov.iter().all(|&variance| variance >= 0.0) { Soundness::Sound } else { Soundness::Invalid }
    } else {
        let soundness = root_of(cov, width, root);
        for (k, column) in root.chunks_exact(width).enumerate() {
            variances[k] = column[k];
            is_diagonal &= column[..k].iter().all(|&entry| entry == 0.0);
        }
        soundness
    };
    let mut ln_determinant = LnProduct::ONE;
    for (precision, &variance) in precisions.iter_mut().zip(&*variances) {
        *precision = 1.0 / variance;
        ln_determinant.multiply(variance);
    }
    // A variance that is too small to invert is left to the Kalman filter, as 0 is.
    let is_singular = precisions.contains(&f64::INFINITY);
    header[0] = if is_singular { f64::INFINITY } else { -0.5 * (width as f64 * LN_TWO_PI + ln_determinant.ln()) };
    header[1] = f64::from(is_diagonal);
    soundness
}

/// A sum of logarithms, most of which are taken as one.
pub struct LnProduct {
    ln: f64,
    product: f64,
}

impl LnProduct {
    pub const ONE: Self = Self { ln: 0.0, product: 1.0 };

    #[inline(always)]
    pub fn multiply(&mut self, factor: f64) {
        let product = self.product * factor;
        if (1e-100..1e100).contains(&product) {
            self.product = product;
        } else {
            self.ln += ln(factor);
        }
    }

    #[inline(always)]
    pub fn ln(&self) -> f64 {
        self.ln + ln(self.product)
    }
}
