//! A table made from a model's rows, and read as them.

use std::sync::Arc;

use super::{Dataset, RowView};
use crate::Error;
use crate::answers::StateView;
use crate::evidence::{Case, Cell, Column, Evidence, Findings, GAP};
use crate::network::Model;

/// Room for one row of a table as [`Findings`].
#[derive(Debug, Default)]
pub struct RowBuffer {
    cells: Vec<Cell>,
    case: Option<Case>,
}

impl Dataset {
    /// The table of some states, or of some evidence.
    ///
    /// # Errors
    /// If a row does not fit the model, or has a likelihood or an intervention, which a cell cannot hold.
    pub fn from_rows<M: Model>(model: &M, rows: &[impl super::Case<M>]) -> Result<Self, Error> {
        let distribution = model.network().distribution();
        let mut table = Self::empty(distribution.schema());
        let mut take = |row: RowView<'_>, weight: f64| match row {
            RowView::State(state) => table.push_state(state, weight),
            RowView::Evidence(seen) => {
                table.push_findings(distribution.adopt(seen, &mut None)?, weight * seen.row_weight)
            }
        };
        for (index, row) in rows.iter().enumerate() {
            row.visit(1.0, &mut take).map_err(|error| error.in_row(index))?;
        }
        Ok(table)
    }

    #[inline]
    pub(crate) fn push_state(&mut self, state: StateView<'_>, weight: f64) -> Result<(), Error> {
        self.schema.check_owns(state.schema, "state")?;
        state.check_cells(&self.schema)?;
        self.cells.push(state.indices.iter().map(|&state| state as u32), weight);
        if self.has_columns {
            self.push_columns(state.columns)?;
        }
        Ok(())
    }

    fn push_findings(&mut self, seen: Findings<'_>, weight: f64) -> Result<(), Error> {
        self.schema.check_owns(seen.schema, "evidence")?;
        // Declared evidence does not know the sizes that its states must be within.
        let sized: Option<Evidence> = self.has_columns.then(|| Evidence::of_findings(self.schema.clone(), seen));
        let seen = sized.as_ref().map_or(seen, Evidence::findings);
        seen.check_cells()?;
        if let Some(variable) = seen.known().find(|&variable| !matches!(seen.cells[variable], Cell::Seen(_))) {
            return Err(Error::unsupported(format!("a table cannot hold `{}`", seen.describe(variable))));
        }
        if self.has_columns {
            seen.case.map_or(Ok(()), |case| self.check_is_observed(case))?;
            self.push_columns(seen.case)?;
        } else {
            seen.check_no_columns()?;
        }
        self.cells.push(seen.cells.iter().map(|cell| cell.state().map_or(GAP, |state| state as u32)), weight);
        Ok(())
    }

    fn check_is_observed(&self, case: &Case) -> Result<(), Error> {
        let is_soft_or_set = |column: &Column| !column.weights.is_empty() || column.is_set.contains(&true);
        match case.known(&self.schema.model).find(|(_, column)| is_soft_or_set(column)) {
            Some((variable, _)) => Err(Error::unsupported(format!(
                "a table cannot hold a likelihood of `{}`, or a `Do` on it",
                variable.name
            ))),
            None => Ok(()),
        }
    }

    /// Adds the numbers and the arrays of one row. Its cells and its weight are left to the caller.
    pub(super) fn push_columns(&mut self, case: Option<&Case>) -> Result<(), Error> {
        let mut arrays = self.has_cases.then(|| case.map_or_else(|| Case::of(&self.schema.model), Case::clone));
        for (id, variable) in self.schema.model.variables.iter().enumerate() {
            let column = case.and_then(|case| case.columns[id].as_deref());
            let misshapen = |column: &Column| {
                let Column { shape, .. } = column;
                Error::shape(format!("`{}` is in no plate, so it cannot be an array of shape {shape:?}", variable.name))
            };
            if let Some(column) = column.filter(|_| variable.is_cell()) {
                return Err(misshapen(column));
            }
            let Some(numbers) = &mut self.numbers[id] else { continue };
            match column {
                None => numbers.push(f64::NAN),
                Some(column) if column.reals.len() == 1 => numbers.push(column.reals[0]),
                Some(column) => return Err(misshapen(column)),
            }
            if let Some(arrays) = &mut arrays {
                arrays.columns[id] = None;
            }
        }
        self.cells.cases.extend(arrays);
        Ok(())
    }

    /// Each row as evidence for a model. It keeps its [weight](Evidence::row_weight), so a fit counts it as the table does.
    ///
    /// # Errors
    /// If one of the model's variables is not a column, a hidden name is misspelt, or a cell is not one of its states.
    pub fn evidence<M: Model>(&self, model: &M) -> Result<Vec<M::Evidence>, Error> {
        let table = self.in_terms_of(model.network().schema())?;
        let mut buffer = RowBuffer::default();
        let evidence = |row| {
            let seen = table.findings(row, &mut buffer).with_row_weight(self.cells.weight(row));
            M::evidence_of(model.network(), seen)
        };
        Ok((0..self.cells.rows).map(evidence).collect())
    }

    pub(crate) fn findings<'a>(&'a self, row: usize, buffer: &'a mut RowBuffer) -> Findings<'a> {
        buffer.cells.clear();
        let states = self.cells.columns.iter().map(|column| column.get(row));
        buffer.cells.extend(states.map(|state| state.map_or(Cell::Unseen, |state| Cell::Seen(state as u32))));
        buffer.case = self.has_columns.then(|| self.columns_at(row));
        let mut seen = Findings::of_cells(&self.schema, &buffer.cells);
        seen.case = buffer.case.as_ref();
        seen
    }

    /// The numbers and the arrays of one row.
    fn columns_at(&self, row: usize) -> Case {
        let mut case = self.cells.cases.get(row).map_or_else(|| Case::of(&self.schema.model), Case::clone);
        for (column, numbers) in case.columns.iter_mut().zip(&self.numbers) {
            if let Some(numbers) = numbers {
                *column = column_of_number(numbers[row]);
            }
        }
        case
    }

    /// One row, with every variable as a column.
    pub(super) fn case_at(&self, row: usize) -> Case {
        let mut case = self.columns_at(row);
        for (variable, column) in self.cells.columns.iter().enumerate() {
            if let Some(state) = column.get(row) {
                case.put::<usize>(variable, &state);
            }
        }
        case
    }
}

fn column_of_number(number: f64) -> Option<Arc<Column>> {
    (!number.is_nan()).then(|| Column::of::<f64>(&number))
}
