//! The rules for probabilities and weights, shared by literals, files and parameters.

use core::fmt;

/// How far from 1 a row written in a program may sum.
pub const LITERAL_TOLERANCE: f64 = 1e-6;
/// How far from 1 a row in a file may sum.
pub const ROUNDED_TOLERANCE: f64 = 1e-2;
/// Admits a row such as (0.33, 0.33, 0.33), which is off by exactly the tolerance.
const SUM_SLACK: f64 = 1e-12;

/// Why a value or a row is refused.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Fault {
    /// A probability or a weight below zero.
    Negative(f64),
    /// NaN, or an infinity that has no meaning here.
    NotFinite(f64),
    /// A probability above one.
    AboveOne(f64),
    /// The row's sum, which is not 1.
    Sum(f64),
    /// A row with the wrong number of values.
    Length {
        /// How many it has.
        found: usize,
        /// How many states the variable has.
        states: usize,
    },
    /// The index of a state that does not exist.
    NoSuchState(usize),
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use crate::wording::Count;
        match *self {
            Self::Negative(value) => write!(f, "{value} is negative"),
            Self::NotFinite(value) if value.is_nan() => f.write_str("a value is not a number"),
            Self::NotFinite(value @ 0.0..=f64::MAX) => write!(f, "{value:e} is above the limit of 1e300"),
            Self::NotFinite(value) if value.is_finite() => write!(f, "{value:e} is below the limit of -1e300"),
            Self::NotFinite(_) => f.write_str("a value is infinite"),
            Self::AboveOne(value) => write!(f, "the probability {value} is above 1"),
            // Single precision hides the noise of adding decimals.
            Self::Sum(sum) => write!(f, "the probabilities sum to {}, not 1", sum as f32),
            Self::Length { found, states } => write!(f, "{} for {}", Count(found, "value"), Count(states, "state")),
            Self::NoSuchState(index) => write!(f, "there is no state {index}"),
        }
    }
}

/// Accepts a finite, non-negative weight.
pub const fn check_weight(value: f64) -> Result<(), Fault> {
    if !value.is_finite() {
        Err(Fault::NotFinite(value))
    } else if value < 0.0 {
        Err(Fault::Negative(value))
    } else {
        Ok(())
    }
}

/// Accepts a cost; +∞ forbids a state. A sum of costs below -1e300 could overflow, so they count as infinite.
pub const fn check_energy(value: f64) -> Result<(), Fault> {
    if value >= -1e300 { Ok(()) } else { Err(Fault::NotFinite(value)) }
}

/// Accepts a number that is small enough to be summed with many others.
pub const fn check_utility(value: f64) -> Result<(), Fault> {
    if value.abs() <= 1e300 { Ok(()) } else { Err(Fault::NotFinite(value)) }
}

/// Accepts a number from 0 to 1.
pub const fn check_probability(value: f64) -> Result<(), Fault> {
    match check_weight(value) {
        Ok(()) if value > 1.0 => Err(Fault::AboveOne(value)),
        verdict => verdict,
    }
}

/// The sum of a row of probabilities, if it is within `tolerance` of 1.
pub const fn check_row(row: &[f64], tolerance: f64) -> Result<f64, Fault> {
    let (mut sum, mut position) = (0.0, 0);
    while position < row.len() {
        if let Err(fault) = check_weight(row[position]) {
            return Err(fault);
        }
        sum += row[position];
        position += 1;
    }
    if (sum - 1.0).abs() <= tolerance + SUM_SLACK { Ok(sum) } else { Err(Fault::Sum(sum)) }
}

/// Sets `row[position]` to what the other entries leave of 1.
pub const fn fill_remainder(row: &mut [f64], position: usize) {
    row[position] = 0.0;
    let (mut left, mut other) = (1.0, 0);
    while other < row.len() {
        left -= row[other];
        other += 1;
    }
    // What rounding alone leaves must not make a state possible.
    if left > f64::EPSILON {
        row[position] = left;
    }
}

/// Checks a row and divides it by its sum. A row that is right but for its last bits stays as it is, so that settling
/// twice changes nothing.
pub fn settle_row(row: &mut [f64], tolerance: f64) -> Result<(), Fault> {
    let sum = check_row(row, tolerance)?;
    if (sum - 1.0).abs() > f64::EPSILON * row.len().max(4) as f64 {
        row.iter_mut().for_each(|p| *p /= sum);
    }
    Ok(())
}

/// Whether a row's sum misses 1 by no more than rounding explains.
///
/// Entries are taken to be rounded to as many decimals as the longest has, and at least `least_places`. So with three,
/// (0.333, 0.333, 0.333) is rounded, while (0.999, 0.01) has a slip in it.
#[cfg(feature = "std")]
pub fn is_rounded(row: &[f64], least_places: usize) -> bool {
    let excess = row.iter().sum::<f64>() - 1.0;
    if excess.abs() <= LITERAL_TOLERANCE {
        return true;
    }
    let entries = || row.iter().copied().filter(|&entry| entry > f64::from(f32::EPSILON));
    // Single precision hides the noise that arithmetic or an `f32` leaves in the last digits.
    let decimals = |entry: f64| (entry as f32).to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
    let unit = 0.1_f64.powi(entries().map(decimals).fold(least_places, usize::max) as i32);
    // To reach half a unit each, all entries must be ties that were rounded up, as 1/16 and 15/16 are in (0.063, 0.938).
    // Where an entry has a single digit, as in (0.999, 0.002), a slip is likelier and does more harm.
    let may_be_ties = excess > 0.0 && entries().all(|entry| entry > 9.5 * unit);
    let half_units = entries().count() as f64 + if may_be_ties { 0.1 } else { -0.1 };
    excess.abs() <= (half_units * unit / 2.0).min(ROUNDED_TOLERANCE) + SUM_SLACK
}

/// Renormalises a row that was rounded to three or more decimals, and leaves any other as it is. An entry that
/// arithmetic took just below 0, as in `1.0 - 0.9 - 0.1`, is 0.
#[cfg(feature = "std")]
pub fn undo_rounding(row: &mut [f64]) {
    row.iter_mut().filter(|entry| (-LITERAL_TOLERANCE..0.0).contains(*entry)).for_each(|entry| *entry = 0.0);
    if let Err(Fault::Sum(sum)) = check_row(row, LITERAL_TOLERANCE)
        && is_rounded(row, 3)
    {
        row.iter_mut().for_each(|entry| *entry /= sum);
    }
}

/// ln(eᵃ + eᵇ)
pub fn ln_add_exp(a: f64, b: f64) -> f64 {
    let (high, low) = if a > b { (a, b) } else { (b, a) };
    // A term that is further below the other leaves no trace in it.
    if low == f64::NEG_INFINITY || low - high < -746.0 { high } else { high + libm::log1p(libm::exp(low - high)) }
}
