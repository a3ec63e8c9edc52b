//! The checks on where a declaration's `_`s stand that need its sizes or its constants.

use gpm_core::row::{LITERAL_TOLERANCE, check_weight};

use crate::Error;
use crate::model::SizedModel;
use crate::model::neutral::SymmetricMatrix;

/// In `values`, NaN marks each `_`, and each value that is derived from params.
pub fn check_blanks(model: &SizedModel, values: &[f64]) -> Result<(), Error> {
    let is_blank = |at: usize| values[at].is_nan() && !model.is_derived[at];
    for (id, slot) in model.slots.iter().enumerate() {
        let refuse = |at: usize, why: String| Err(model.fault(id, at - slot.layout.range.start, why));
        for row in slot.rows().filter(|row| row.clone().any(is_blank)) {
            let written = || values[row.clone()].iter().copied().filter(|entry| !entry.is_nan());
            if let Err(fault) = written().try_for_each(check_weight) {
                return refuse(row.start, fault.to_string());
            }
            let sum: f64 = written().sum();
            if sum > 1.0 + LITERAL_TOLERANCE {
                return refuse(row.start, format!("the probabilities beside `_` sum to {}, over 1", sum as f32));
            }
        }
        for SymmetricMatrix { name, range, side } in slot.symmetric_matrices() {
            let is_blank_at = |row: usize, column: usize| is_blank(range.start + row * side + column);
            if (0..side).any(|row| (0..row).any(|column| is_blank_at(row, column) != is_blank_at(column, row))) {
                return refuse(range.start, format!("the `_`s of `{name}` are not symmetric"));
            }
        }
    }
    Ok(())
}
