//! Some of a table's columns, or some of its rows. A subset keeps every state, and the weights.

use std::borrow::Borrow;

use gpm_core::ir::VariableId;

use super::Dataset;
use super::columns::owned_names;
use super::editing::with_plates_of;
use super::provenance::Presence;
use crate::Error;
use crate::evidence::table::gather;
use crate::plain::SchemaRef;

impl Dataset {
    /// These columns, in this order.
    ///
    /// # Errors
    /// If one is absent, or named twice.
    pub fn select(&self, columns: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        Ok(self.take_columns(&self.find_distinct(&owned_names(columns))?))
    }

    /// All columns but these.
    ///
    /// # Errors
    /// If one is absent, or named twice.
    #[doc(alias = "drop")]
    pub fn without(&self, columns: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        Ok(self.take_other_columns(&self.find_distinct(&owned_names(columns))?))
    }

    pub(super) fn find_distinct(&self, names: &[String]) -> Result<Vec<VariableId>, Error> {
        let mut is_named = vec![false; self.schema.variables()];
        let mut ids = Vec::new();
        for name in names {
            let id = self.schema.find(name)?;
            if std::mem::replace(&mut is_named[id], true) {
                return Err(Error::repeated(format!("the column `{name}` is named twice")));
            }
            ids.push(id);
        }
        Ok(ids)
    }

    fn take_other_columns(&self, left_out: &[VariableId]) -> Self {
        let mut is_kept = vec![true; self.schema.variables()];
        left_out.iter().for_each(|&id| is_kept[id] = false);
        let kept: Vec<_> = (0..is_kept.len()).filter(|&id| is_kept[id]).collect();
        self.take_columns(&kept)
    }

    fn take_columns(&self, ids: &[VariableId]) -> Self {
        let variables = gather(&self.schema.model.variables, ids);
        let mut table = self.blank_with(&SchemaRef::of(with_plates_of(&self.schema.model, variables)));
        table.cells.columns = gather(&self.cells.columns, ids);
        table.numbers = gather(&self.numbers, ids);
        table.provenance = gather(&self.provenance, ids);
        table.is_gathered = self.is_gathered;
        for (case, original) in table.cells.cases.iter_mut().zip(&self.cells.cases) {
            case.columns = gather(&original.columns, ids);
            case.edges.clone_from(&original.edges);
            case.shape.clone_from(&original.shape);
            case.rows.clone_from(&original.rows);
        }
        table
    }

    /// The rows at these indices, in this order. One may come several times, and a range works: `rows(0..100)`.
    ///
    /// # Errors
    /// If an index is beyond the last row.
    #[doc(alias = "take", alias = "iloc")]
    pub fn rows(&self, indices: impl IntoIterator<Item: Borrow<usize>>) -> Result<Self, Error> {
        let mut rows = Vec::new();
        for index in indices {
            self.check_row(*index.borrow())?;
            rows.push(*index.borrow());
        }
        Ok(self.take_rows(&rows))
    }

    /// The rows whose index passes a test.
    #[must_use]
    pub fn filter(&self, mut keeps: impl FnMut(usize) -> bool) -> Self {
        let rows: Vec<_> = (0..self.len()).filter(|&row| keeps(row)).collect();
        self.take_rows(&rows)
    }

    /// The rows without a gap. Columns that are [hidden](Self::with_hidden) do not count.
    #[must_use]
    #[doc(alias = "dropna")]
    pub fn complete_rows(&self) -> Self {
        let counts = |&id: &VariableId| self.provenance[id].presence == Presence::Expected || !self.is_hidden(id);
        let mut is_complete = vec![true; self.len()];
        for id in (0..self.schema.variables()).filter(counts) {
            for (row, is_complete) in is_complete.iter_mut().enumerate() {
                *is_complete &= self.has_cell(id, row) && self.array(id, row).is_none_or(|all| all.summary.gaps == 0);
            }
        }
        self.filter(|row| is_complete[row])
    }

    /// Each of the `rows` must exist.
    pub(crate) fn take_rows(&self, rows: &[usize]) -> Self {
        let numbers = self.numbers.iter().map(|numbers| numbers.as_ref().map(|numbers| gather(numbers, rows)));
        Self {
            schema: self.schema.clone(),
            cells: self.cells.take_rows(rows),
            numbers: numbers.collect(),
            provenance: self.provenance.clone(),
            subjects: if self.subjects.is_empty() { Vec::new() } else { gather(&self.subjects, rows) },
            subject_column: self.subject_column.clone(),
            ..*self
        }
    }
}
