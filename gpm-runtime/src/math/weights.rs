//! From weights to probabilities, and to draws.

use super::{add_scaled, by_width, exp_all, larger, largest, sum, vectorised};

/// How weights are written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    Logarithms,
    /// Plain numbers of at most 1.
    Linear,
}

/// The first state at which the running sum of the weights passes `target`. Never one of weight zero.
#[inline]
pub fn pick(weights: impl Iterator<Item = f64>, mut target: f64) -> usize {
    let mut last_possible = 0;
    for (state, weight) in weights.enumerate().filter(|&(_, weight)| weight > 0.0) {
        if target < weight {
            return state;
        }
        target -= weight;
        last_possible = state;
    }
    last_possible
}

/// A state in proportion to some weights that are not all zero, given a number from [0, 1). Never one of weight zero.
#[inline(always)]
pub fn draw(weights: &[f64], uniform: f64) -> usize {
    let target = uniform * weights.iter().sum::<f64>();
    // Counting needs no branch, whose outcome would be as random as the draw.
    let mut running = 0.0;
    let mut state = 0;
    for weight in weights {
        running += weight;
        state += usize::from(running <= target);
    }
    if state < weights.len() { state } else { first_largest(weights) }
}

/// The position of the first of the largest.
#[inline(always)]
pub fn first_largest(numbers: &[f64]) -> usize {
    let top = largest(numbers);
    if numbers.len() > 8 {
        return numbers.iter().position(|&number| number == top).unwrap_or(0);
    }
    let mut first = 0;
    for (position, &number) in numbers.iter().enumerate().rev() {
        first = std::hint::select_unpredictable(number == top, position, first);
    }
    first
}

/// Turns each row of logarithms into plain numbers whose largest is 1. `ln_scales` gets what was taken off each.
pub fn exponentiate_rows(rows: &mut [f64], width: usize, ln_scales: &mut Vec<f64>) {
    #[inline(always)]
    fn lower(rows: &mut [f64], width: usize, ln_scales: &mut [f64]) {
        for (row, ln_scale) in rows.chunks_exact_mut(width).zip(ln_scales) {
            *ln_scale = largest(row);
            row.iter_mut().for_each(|entry| *entry -= *ln_scale);
        }
    }
    ln_scales.resize(rows.len() / width, 0.0);
    by_width!(width, |width| match width {
        ..=4 => lower(rows, width, ln_scales),
        _ => vectorised!(lower(rows, width, ln_scales)),
    });
    exp_all(rows);
}

/// Divides each row by its sum. `totals` gets those, as far as it has room.
pub fn normalise_rows(rows: &mut [f64], width: usize, totals: &mut [f64]) {
    #[inline(always)]
    fn divide(rows: &mut [f64], width: usize, totals: &mut [f64]) {
        for (number, row) in rows.chunks_exact_mut(width).enumerate() {
            let total = sum(row);
            row.iter_mut().for_each(|entry| *entry /= total);
            if let Some(place) = totals.get_mut(number) {
                *place = total;
            }
        }
    }
    by_width!(width, |width| match width {
        ..=4 => divide(rows, width, totals),
        _ => vectorised!(divide(rows, width, totals)),
    });
}

/// Adds each of some rows to a row of sums.
pub fn add_rows(sums: &mut [f64], rows: &[f64]) {
    // Eight rows go side by side, so that no sum waits for the last to be stored.
    let mut wide = vec![0.0; rows.len().min(8 * sums.len())];
    for eight in rows.chunks(8 * sums.len()) {
        add_scaled(&mut wide, 1.0, eight);
    }
    wide.chunks_exact(sums.len()).for_each(|row| add_scaled(sums, 1.0, row));
}

/// Keeps a huge logarithm from swallowing the digits of those that it is added to. Returns what was subtracted.
pub fn subtract_largest(logarithms: &mut [f64]) -> f64 {
    let largest = logarithms.iter().copied().fold(f64::NEG_INFINITY, larger);
    let largest = if largest.is_finite() { largest } else { 0.0 };
    logarithms.iter_mut().for_each(|logarithm| *logarithm -= largest);
    largest
}

/// From weights, or their logarithms, that are not all zero.
#[inline]
pub fn to_probabilities(numbers: &mut [f64], is_linear: bool) {
    if !is_linear {
        subtract_largest(numbers);
        numbers.iter_mut().for_each(|number| *number = number.exp());
    }
    normalise(numbers);
}

/// Divides by the sum, so that a certain state gets exactly 1.
#[inline]
pub fn normalise(weights: &mut [f64]) {
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
}

/// Makes the largest of a table's logarithms 0, and forbids the entries that then cost more than `ceiling`.
pub fn level(ln_table: &mut [f64], ceiling: f64) {
    let top = largest(ln_table).max(f64::MIN);
    for ln in ln_table {
        *ln = if top - *ln > ceiling { f64::NEG_INFINITY } else { *ln - top };
    }
}
