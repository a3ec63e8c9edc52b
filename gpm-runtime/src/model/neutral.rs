//! Valid values that say as little as they can, for whatever is still to be learned.

use std::ops::Range;

use super::shared::Guess;
use super::slots::SlotForm;
use super::{Omissions, ParameterSet, SizedModel};
use crate::Error;
use crate::family::ranges;
use crate::math::{Ldl, inner};

/// Fills each place that is NaN, and derives what follows from the params.
///
/// If what is written leaves no valid values to be found, the check that follows says what is wrong.
pub fn fill_neutral(model: &SizedModel, values: &mut [f64]) {
    if model.params.is_empty() {
        return fill_slots(model, values);
    }
    for guess in [Guess::NEUTRAL].into_iter().chain(Guess::OTHERS) {
        let mut filled = values.to_vec();
        let is_valid = fill_with_guess(model, guess, &mut filled).is_ok()
            && ParameterSet::checked(model, filled.clone(), Omissions::default()).is_ok();
        if is_valid {
            return values.copy_from_slice(&filled);
        }
    }
    if fill_with_guess(model, Guess::NEUTRAL, values).is_err() {
        fill_slots(model, values);
    }
}

fn fill_with_guess(model: &SizedModel, guess: Guess, values: &mut [f64]) -> Result<(), Error> {
    model.params.iter().for_each(|param| param.fill(guess, values));
    model.derive(values)?;
    fill_slots(model, values);
    Ok(())
}

/// The same for the slots alone, whatever the params are.
pub fn fill_slots(model: &SizedModel, values: &mut [f64]) {
    for slot in &model.slots {
        for row in slot.rows() {
            if is_partly_known(&values[row.clone()]) {
                share_evenly(&mut values[row]);
            }
        }
        for SymmetricMatrix { range, side, .. } in slot.symmetric_matrices() {
            if is_partly_known(&values[range.clone()]) {
                complete(&mut values[range], side);
            }
        }
        let neutral = slot.family().neutral();
        let pairs = values[slot.layout.range.clone()].iter_mut().zip(neutral.iter().cycle());
        pairs.filter(|(value, _)| value.is_nan()).for_each(|(value, &neutral)| *value = neutral);
    }
}

fn is_partly_known(values: &[f64]) -> bool {
    values.iter().any(|value| value.is_nan()) && !values.iter().all(|value| value.is_nan())
}

/// Gives each unknown probability of a row an equal share of what the others leave.
fn share_evenly(row: &mut [f64]) {
    let unknown = row.iter().filter(|entry| entry.is_nan()).count();
    let remainder = 1.0 - row.iter().filter(|entry| !entry.is_nan()).sum::<f64>();
    // What rounding alone leaves must not make a state possible.
    let share = if remainder > f64::EPSILON { remainder / unknown as f64 } else { 0.0 };
    row.iter_mut().filter(|entry| entry.is_nan()).for_each(|entry| *entry = share);
}

/// A full `cov`, a `precision` or a `scale` of one set.
pub struct SymmetricMatrix {
    pub name: &'static str,
    /// Its place in the flat list of values.
    pub range: Range<usize>,
    pub side: usize,
}

impl SlotForm {
    /// Those of each of its sets.
    pub fn symmetric_matrices(&self) -> Vec<SymmetricMatrix> {
        let Some(sets) = &self.sets else { return Vec::new() };
        let mut matrices = Vec::new();
        for (field, within) in sets.fields.iter().zip(ranges(&sets.fields)) {
            let ("cov" | "precision" | "scale", &[side, _]) = (field.name, &field.shape[..]) else { continue };
            for set in self.layout.range.clone().step_by(self.layout.block_len) {
                matrices.push(SymmetricMatrix { name: field.name, range: set + within.start..set + within.end, side });
            }
        }
        matrices
    }
}

/// Fills the gaps of a symmetric matrix so that it is positive definite, if what is written allows that.
///
/// It starts from variances of 1 and covariances of 0. While that will not do, each unknown variance grows, and each unknown
/// covariance is set to make its two coordinates independent given the others, which maximises the determinant.
fn complete(matrix: &mut [f64], side: usize) {
    /// Enough for a variance to grow from 1 to 1e300.
    const MOST_ROUNDS: usize = 500;
    let gaps = (0..matrix.len()).filter(|&at| matrix[at].is_nan());
    let (variances, covariances): (Vec<_>, Vec<_>) = gaps.partition(|at| at.is_multiple_of(side + 1));
    variances.iter().for_each(|&at| matrix[at] = 1.0);
    covariances.iter().for_each(|&at| matrix[at] = 0.0);

    // A coordinate that is written with no variance is the only excuse for a singular matrix.
    let full_rank = (0..side).filter(|&i| matrix[i * side + i] != 0.0).count();
    let mut singular = None;
    for _ in 0..MOST_ROUNDS {
        match Ldl::of(matrix, side) {
            Ok(factors) if factors.rank() == full_rank => return,
            Ok(_) => _ = singular.get_or_insert_with(|| matrix.to_vec()),
            Err(_) => {}
        }
        variances.iter().for_each(|&at| matrix[at] *= 4.0);
        for &at in &covariances {
            let (i, j) = (at / side, at % side);
            if i < j {
                matrix[at] = covariance_through_others(matrix, side, i, j);
                matrix[j * side + i] = matrix[at];
            }
        }
    }
    if let Some(singular) = singular {
        matrix.copy_from_slice(&singular);
    }
}

/// `A[i, others] · A[others, others]⁻¹ · A[others, j]`
fn covariance_through_others(matrix: &[f64], side: usize, i: usize, j: usize) -> f64 {
    let others: Vec<_> = (0..side).filter(|&other| other != i && other != j).collect();
    let row_of = |row: usize| others.iter().map(|&column| matrix[row * side + column]).collect::<Vec<_>>();
    let among_others: Vec<_> = others.iter().flat_map(|&row| row_of(row)).collect();
    let mut weights = row_of(j);
    Ldl::factor(&among_others, others.len()).0.solve(&mut weights);
    inner(&row_of(i), &weights)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GAP: f64 = f64::NAN;

    #[test]
    fn unknown_probabilities_share_the_remainder() {
        let mut row = [GAP, 0.5, GAP, 0.0];
        share_evenly(&mut row);
        assert_eq!(row, [0.25, 0.5, 0.25, 0.0]);
    }

    #[test]
    fn an_unknown_variance_outgrows_the_written_covariances() {
        let mut matrix = [GAP, 1e3, 1e3, 4.0];
        complete(&mut matrix, 2);
        assert!(matrix[0] * 4.0 > 1e3 * 1e3 && matrix[1..] == [1e3, 1e3, 4.0]);
    }

    #[test]
    fn an_unknown_covariance_that_cannot_be_zero_is_that_of_a_chain() {
        let mut matrix = [1.0, 0.9, GAP, 0.9, 1.0, 0.9, GAP, 0.9, 1.0];
        complete(&mut matrix, 3);
        assert_eq!([matrix[2], matrix[6]], [0.9 * 0.9; 2]);
    }

    #[test]
    fn a_written_variance_of_zero_stays() {
        let mut matrix = [GAP, 0.0, 0.0, 0.0];
        complete(&mut matrix, 2);
        assert_eq!(matrix, [1.0, 0.0, 0.0, 0.0]);
    }
}
