//! Which row of a long table fills each element of a subject's arrays.

use std::sync::Arc;

use gpm_core::ir::{Variable, VariableId};
use gpm_core::wording::Many;

use super::steps::{MOST_STEPS_FOR_A_ROW, TimeColumn};
use super::{Subject, subject_text};
use crate::Error;
use crate::data::Dataset;
use crate::data::dataset::width;
use crate::evidence::{Column, GAP, value_shape};

/// So many values are allowed however many of them are gaps.
const ALWAYS_ALLOWED: f64 = (1 << 26) as f64;

/// Where a subject's rows go in its arrays.
pub struct Arrangement {
    /// Of each plate.
    pub lengths: Vec<usize>,
    /// The row that fills each element, if one does.
    rows: Vec<Option<usize>>,
}

impl Dataset {
    /// One for each subject. `columns` are those of the `indices`.
    pub(super) fn arrangements(
        &self,
        subjects: &[Subject],
        indices: &[TimeColumn],
        columns: &[VariableId],
    ) -> Result<Vec<Arrangement>, Error> {
        let steps_along = |(index, &column): (&TimeColumn, _)| index.steps_of_rows(self, column, subjects);
        let steps: Vec<_> = indices.iter().zip(columns).map(steps_along).collect::<Result<_, _>>()?;
        let lengths_of = |subject: &Subject| -> Vec<f64> {
            let length = |steps: &Vec<f64>| subject.rows.iter().map(|&row| steps[row] + 1.0).fold(0.0, f64::max);
            steps.iter().map(length).collect()
        };
        self.check_room(subjects.iter().map(|subject| lengths_of(subject).iter().product::<f64>()).sum())?;

        let mut arrangements = Vec::with_capacity(subjects.len());
        for subject in subjects {
            let lengths: Vec<_> = lengths_of(subject).into_iter().map(|length| length as usize).collect();
            let mut rows = vec![None; lengths.iter().product()];
            for &row in &subject.rows {
                let places = steps.iter().map(|steps| steps[row] as usize);
                let element = places.zip(&lengths).fold(0, |element, (place, length)| element * length + place);
                if let Some(earlier) = rows[element].replace(row) {
                    return Err(self.repeated_time(subject, columns, [earlier, row]));
                }
            }
            arrangements.push(Arrangement { lengths, rows });
        }
        Ok(arrangements)
    }

    /// Refuses arrays of so many `elements` in all, if they would be huge and nearly all gaps.
    fn check_room(&self, elements: f64) -> Result<(), Error> {
        let values_in_row: usize = self.schema.model.variables.iter().map(width).sum();
        if elements <= MOST_STEPS_FOR_A_ROW * self.len() as f64 || elements * values_in_row as f64 <= ALWAYS_ALLOWED {
            return Ok(());
        }
        Err(Error::too_large(format!(
            "{} rows would be spread over {} steps, nearly all of them gaps; take longer steps with `TimeColumn::every`",
            self.len(),
            Many(elements)
        )))
    }

    fn repeated_time(&self, subject: &Subject, columns: &[VariableId], rows: [usize; 2]) -> Error {
        let [first, second] = rows.map(|row| {
            let finding = |&id: &VariableId| format!("{} = {}", self.schema.model.name_of(id), self.cell_text(id, row));
            columns.iter().map(finding).collect::<Vec<_>>().join(", ")
        });
        let clash = match first == second {
            true => format!("has `{first}` twice"),
            false => format!("has `{first}` and `{second}` in one step"),
        };
        let who = subject_text(subject.name.as_ref());
        Error::repeated(format!("{who} {clash}: here, and in the row at index {}", rows[0])).in_row(rows[1])
    }
}

impl Arrangement {
    /// Along one plate, with an element for each of these rows.
    pub fn in_order(rows: &[usize]) -> Self {
        Self { lengths: vec![rows.len()], rows: rows.iter().copied().map(Some).collect() }
    }

    /// A subject's array, from the `values` of all rows.
    pub fn array(&self, variable: &Variable, values: &Column) -> Arc<Column> {
        let width = width(variable);
        let mut array = Column { shape: self.lengths.clone(), ..Column::default() };
        array.shape.extend(value_shape(&variable.kind, width));
        if variable.is_discrete() {
            array.states = self.rows.iter().map(|row| row.map_or(GAP, |row| values.states[row])).collect();
            return array.sealed();
        }
        array.reals = vec![f64::NAN; self.rows.len() * width];
        for (element, row) in array.reals.chunks_exact_mut(width).zip(&self.rows) {
            if let Some(row) = row {
                element.copy_from_slice(&values.reals[row * width..][..width]);
            }
        }
        array.sealed()
    }
}
