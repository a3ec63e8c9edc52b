//! Cases side by side along a new axis, which is the last. Each is a *row* of the stack.

use std::sync::Arc;

use gpm_core::ir::VariableId;

use super::Query;
use crate::Error;
use crate::evidence::{Case, Column, GAP};
use crate::math::{inner, sum};
use crate::model::{SizedModel, VariableForm};

/// One column from columns of one element each.
pub fn stacked<'a>(
    model: &SizedModel,
    variable: VariableId,
    rows: impl ExactSizeIterator<Item = Option<&'a Column>> + Clone,
) -> Option<Arc<Column>> {
    let sizes = &model.variables[variable];
    let known = rows.clone().flatten();
    // With nothing known in any row, there is no column.
    known.clone().next()?;
    let mut all = Column { shape: vec![rows.len(), sizes.width], ..Column::default() };
    let has_weights = known.clone().any(|row| !row.weights.is_empty());
    let has_set = known.clone().any(|row| row.sets(0));
    for row in rows {
        match sizes.card {
            0 => {
                all.reals.extend((0..sizes.width).map(|at| row.and_then(|row| row.reals.get(at)).unwrap_or(&f64::NAN)))
            }
            _ => all.states.push(row.and_then(|row| row.states.first().copied()).unwrap_or(GAP)),
        }
        if sizes.indices > 0 {
            all.sparse.push(row.and_then(|row| row.sparse.first().cloned()).unwrap_or_default());
        }
        if has_weights {
            all.weights.extend((0..sizes.card).map(|at| row.and_then(|row| row.weights.get(at)).unwrap_or(&1.0)));
        }
        if has_set {
            all.is_set.push(row.is_some_and(|row| row.sets(0)));
        }
    }
    Some(all.sealed())
}

/// The case of a model's [stacked](SizedModel::stacked) form whose elements are these cases, each of which has been checked.
pub fn stack(model: &SizedModel, cases: &[&Case]) -> Case {
    let column = |variable| stacked(model, variable, cases.iter().map(|case| case.columns[variable].as_deref()));
    let columns = (0..model.variables.len()).map(column).collect();
    Case { columns, shape: Some(vec![cases.len()]), ..Case::default() }
}

/// The lists of a stack's column with only some of its `rows`. The shape is left to the caller.
pub fn take_rows(column: &Column, form: &VariableForm, rows: usize, taken: &[usize]) -> Column {
    fn take<T: Clone>(list: &[T], width: usize, rows: usize, taken: &[usize]) -> Vec<T> {
        let of_element = list.chunks_exact(rows * width.max(1));
        of_element.flat_map(|all| taken.iter().flat_map(move |row| &all[row * width..][..width])).cloned().collect()
    }
    Column {
        states: take(&column.states, 1, rows, taken),
        reals: take(&column.reals, form.width, rows, taken),
        sparse: take(&column.sparse, 1, rows, taken),
        weights: take(&column.weights, form.card, rows, taken),
        is_set: if column.is_set.len() == 1 { column.is_set.clone() } else { take(&column.is_set, 1, rows, taken) },
        ..Column::default()
    }
}

impl Query<'_> {
    /// Of a stack.
    pub fn rows_in_stack(&self) -> usize {
        self.plates.lengths[self.plates.lengths.len() - 1]
    }

    /// A stack of only some of its rows.
    pub fn rows_of_stack(&self, taken: &[usize]) -> Case {
        let mut case = self.blank();
        *case.shape.iter_mut().flatten().last().expect("the rows have no bound") = taken.len();
        for (variable, column) in self.case.columns.iter().enumerate() {
            let form = &self.model.variables[variable];
            let mut shape: Vec<_> = self.plates.shape(variable).collect();
            case.columns[variable] = match (column, shape.pop()) {
                (Some(column), Some(rows)) => {
                    shape.extend([taken.len(), form.width]);
                    Some(Column { shape, ..take_rows(column, form, rows, taken) }.sealed())
                }
                _ => column.clone(),
            };
        }
        case
    }

    /// Σ weight · `of_row(a query on that row alone, its weight)` over a stack that has row weights.
    pub fn weighted_by_rows(
        &self,
        of_row: &mut dyn FnMut(&Query<'_>, f64) -> Result<f64, Error>,
    ) -> Result<f64, Error> {
        let mut total = 0.0;
        for (row, &weight) in self.row_weights.iter().enumerate() {
            let case = self.rows_of_stack(&[row]);
            total += weight * of_row(&Query::of_model(self.distribution, self.model, &case)?, weight)?;
        }
        Ok(total)
    }

    /// The sum of a number for each of some consecutive elements or instances from the `first`, each times its row's weight.
    pub fn weighted_sum(&self, first: usize, numbers: &[f64]) -> f64 {
        let weights = self.row_weights;
        let Some(row) = first.checked_rem(weights.len()) else { return sum(numbers) };
        let (head, rest) = numbers.split_at(numbers.len().min(weights.len() - row));
        let of_rest = rest.chunks(weights.len()).map(|numbers| inner(numbers, &weights[..numbers.len()]));
        inner(head, &weights[row..][..head.len()]) + of_rest.sum::<f64>()
    }

    /// Multiplies a table of so many `entries` for each of those by its row's weight.
    pub fn weigh_rows(&self, first: usize, entries: usize, tables: &mut [f64]) {
        let Some(row) = first.checked_rem(self.row_weights.len()) else { return };
        let weights = self.row_weights[row..].iter().chain(self.row_weights.iter().cycle());
        for (table, weight) in tables.chunks_exact_mut(entries).zip(weights) {
            table.iter_mut().for_each(|entry| *entry *= weight);
        }
    }
}
