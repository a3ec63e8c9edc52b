//! From the derivatives of N and R to those of the posterior.
//!
//! With sᵢ the derivative by one probability θᵢ on its own, the derivative while the rest of its row keeps its proportions is
//!
//! ```text
//! dᵢ = sᵢ - Σⱼ θⱼ sⱼ / Σⱼ θⱼ,    over j ≠ i
//! ```

use std::ops::{Add, Div, Mul, Sub};

use gpm_core::ir::Family;

use super::entries::{Entries, EntryKind};
use super::partials::Partials;
use crate::explain::inquiry::Inquiry;
use crate::infer::Distribution;
use crate::infer::exact::compiled::{Lease, SplitGradient};
use crate::math::Wide;

/// A difference below this share of its terms is only rounding, and is reported as 0.
const ROUNDING: f64 = 2e-14;
/// At most one entry of a row is above this. The sum of the others is then taken afresh, and not by subtracting from 1.
const DOMINANT: f64 = 0.75;

/// A plain or a wide float.
trait Float:
    Copy + PartialOrd + From<f64> + Add<Output = Self> + Sub<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    fn abs(self) -> Self;
    fn to_f64(self) -> f64;
}

impl Float for f64 {
    #[inline(always)]
    fn abs(self) -> Self {
        self.abs()
    }

    #[inline(always)]
    fn to_f64(self) -> f64 {
        self
    }
}

impl Float for Wide {
    fn abs(self) -> Self {
        self.abs()
    }

    fn to_f64(self) -> f64 {
        self.to_f64()
    }
}

/// `a - b`, or 0 if that is within the rounding of a number of this size.
#[inline(always)]
fn difference<T: Float>(a: T, b: T, size: T) -> T {
    if (a - b).abs() <= size.abs() * ROUNDING.into() { 0.0.into() } else { a - b }
}

/// The derivative of the posterior by one number on its own, from those of N and R.
#[inline(always)]
fn slope<T: Float>([by_n, by_r]: [T; 2], [n, r]: [T; 2]) -> T {
    difference(by_n * r, by_r * n, by_n * r)
}

/// Adds the derivative by each probability of a row. That by a probability of 1 is NaN.
#[inline(always)]
fn add_row<T: Float>(row: &[f64], partials: &[[T; 2]], shares: [T; 2], derivatives: &mut [f64]) {
    if let (&[first, second], &[by_first, by_second]) = (row, partials) {
        let size = (by_first[0] + by_second[0]) * shares[1];
        let derivative = difference(slope(by_first, shares), slope(by_second, shares), size).to_f64();
        derivatives[0] += if second > 0.0 { derivative } else { f64::NAN };
        derivatives[1] -= if first > 0.0 { derivative } else { f64::NAN };
        return;
    }
    let mut sum = T::from(0.0);
    let mut minor_sum = T::from(0.0);
    let mut minor_mass = 0.0;
    for (&probability, &pair) in row.iter().zip(partials) {
        let minor = if probability > DOMINANT { 0.0 } else { probability };
        sum = sum + slope(pair, shares) * probability.into();
        minor_sum = minor_sum + slope(pair, shares) * minor.into();
        minor_mass += minor;
    }
    for ((&probability, &pair), derivative) in row.iter().zip(partials).zip(derivatives) {
        let own = slope(pair, shares);
        let rest = if probability > DOMINANT { minor_sum } else { sum - own * probability.into() };
        let mass = if probability > DOMINANT { minor_mass } else { 1.0 - probability };
        *derivative +=
            if mass > 0.0 { difference(own, rest / mass.into(), pair[0] * shares[1]).to_f64() } else { f64::NAN };
    }
}

/// The same for all the rows of a table. Most have two to four entries, and those loops are unrolled.
fn add_rows(length: usize, table: &[f64], partials: &[[f64; 2]], shares: [f64; 2], derivatives: &mut [f64]) {
    #[inline(always)]
    fn each(length: usize, table: &[f64], partials: &[[f64; 2]], shares: [f64; 2], derivatives: &mut [f64]) {
        let rows = table.chunks_exact(length).zip(partials.chunks_exact(length));
        for ((row, partials), derivatives) in rows.zip(derivatives.chunks_exact_mut(length)) {
            add_row(row, partials, shares, derivatives);
        }
    }
    match length {
        2 => each(2, table, partials, shares, derivatives),
        3 => each(3, table, partials, shares, derivatives),
        4 => each(4, table, partials, shares, derivatives),
        _ => each(length, table, partials, shares, derivatives),
    }
}

/// By the compiled engine, if the model's values are its tables and plain numbers will do. Gives the posterior.
pub fn of_plain_tables(inquiry: &Inquiry, engine: &mut Lease, state: usize, derivatives: &mut [f64]) -> Option<f64> {
    let distribution = inquiry.distribution();
    let model = &distribution.model;
    let seen = inquiry.seen.findings();
    let are_tables = model.ir().slots.iter().all(|slot| matches!(slot.family, Family::Table | Family::Energy));
    if !model.is_product_of_tables || !are_tables || seen.cells[inquiry.target.0].state().is_some() {
        return None;
    }
    let SplitGradient { shares, by_entry } =
        engine.of(distribution).split_gradient(distribution, seen, inquiry.target.0, state)?;
    let tables = distribution.tables();
    for (piece, ln_scale) in model.ground().pieces.iter().zip(&tables.ln_scales) {
        let slot = model.slot_of(piece.factor);
        let scaled = &tables.linear[piece.range.clone()];
        let partials = &by_entry[piece.range.clone()];
        let derivatives = &mut derivatives[slot.layout.range.clone()];
        if !slot.is_clique() {
            add_rows(slot.as_table().row_len(), scaled, partials, shares, derivatives);
            continue;
        }
        let scale = ln_scale.exp();
        for ((derivative, &pair), &weight) in derivatives.iter_mut().zip(partials).zip(scaled) {
            let by_weight = slope(pair, shares);
            *derivative += if slot.layout.family == Family::Energy { -by_weight * weight } else { by_weight / scale };
        }
    }
    Some(shares[0])
}

pub fn of_partials(distribution: &Distribution, partials: &Partials, derivatives: &mut [f64]) {
    let entries = Entries(distribution);
    for id in entries.all() {
        let position = entries.position(id);
        let row = entries.row(id);
        let pairs = &partials.slots[id.slot].by_coordinate;
        let slope_at = |coordinate: usize| slope(pairs[coordinate], partials.shares);
        match entries.kind(id) {
            EntryKind::Probability if id.index == row.start => {
                let values = &distribution.values()[position..][..row.len()];
                let zeros = vec![[Wide::ZERO; 2]; if pairs.is_empty() { row.len() } else { 0 }];
                add_row(values, pairs.get(row).unwrap_or(&zeros), partials.shares, &mut derivatives[position..]);
            }
            EntryKind::Probability => {}
            _ if pairs.is_empty() => {}
            EntryKind::Chance => {
                let size = pairs[2 * id.index][0] * partials.shares[1];
                derivatives[position] = difference(slope_at(2 * id.index + 1), slope_at(2 * id.index), size).to_f64();
            }
            EntryKind::Potential => derivatives[position] = slope_at(id.index).to_f64(),
            EntryKind::Energy | EntryKind::Weight => derivatives[position] = 0.0 - slope_at(id.index).to_f64(),
        }
    }
}
