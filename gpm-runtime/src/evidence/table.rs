//! Many rows of values.

use super::{Case, Codes, GAP, UNSET};
use crate::plain::Schema;

/// Rows of values, perhaps with gaps and weights. A discrete variable outside plates takes about a byte in each.
#[derive(Debug, Clone, PartialEq)]
pub struct StateTable {
    pub rows: usize,
    /// One for each variable. That of one which is no cell has only gaps.
    pub columns: Vec<Codes>,
    /// If the model has other variables: those of each row. A data set keeps only its arrays here.
    pub cases: Vec<Case>,
    /// Unless all are 1.
    pub weights: Option<Vec<f64>>,
}

/// The items at these positions.
pub fn gather<T: Clone>(items: &[T], positions: &[usize]) -> Vec<T> {
    positions.iter().map(|&position| items[position].clone()).collect()
}

impl StateTable {
    pub fn new(
        schema: &Schema,
        rows: usize,
        columns: impl Iterator<Item: Iterator<Item = u32>>,
        weights: Option<Vec<f64>>,
    ) -> Self {
        let column = |(variable, codes)| Codes::of(schema.states_of(variable).len(), codes);
        Self { rows, columns: columns.enumerate().map(column).collect(), cases: Vec::new(), weights }
    }

    pub fn empty(schema: &Schema) -> Self {
        Self::new(schema, 0, (0..schema.variables()).map(|_| std::iter::empty()), None)
    }

    /// Adds a row whose every variable is a column, with no likelihood or intervention on a cell.
    pub fn push_case(&mut self, schema: &Schema, mut case: Case, weight: f64) {
        let codes = schema.model.variables.iter().zip(&mut case.columns).map(|(variable, column)| {
            column.take_if(|_| variable.is_cell()).and_then(|column| column.states.first().copied()).unwrap_or(GAP)
        });
        self.push(codes, weight);
        if schema.has_columns() {
            self.cases.push(case);
        }
    }

    #[inline]
    pub fn push(&mut self, codes: impl Iterator<Item = u32>, weight: f64) {
        self.columns.iter_mut().zip(codes).for_each(|(column, code)| column.push(code));
        if weight != 1.0 || self.weights.is_some() {
            self.weights.get_or_insert_with(|| vec![1.0; self.rows]).push(weight);
        }
        self.rows += 1;
    }

    /// Adds rows over the same variables, with their weights multiplied by `scale`. Their cases are left to the caller.
    pub fn append_cells(&mut self, other: &Self, scale: f64) {
        self.columns.iter_mut().zip(&other.columns).for_each(|(column, more)| column.append(more));
        if scale != 1.0 || self.weights.is_some() || other.weights.is_some() {
            let weights = self.weights.get_or_insert_with(|| vec![1.0; self.rows]);
            weights.extend((0..other.rows).map(|row| scale * other.weight(row)));
        }
        self.rows += other.rows;
    }

    #[inline]
    pub fn weight(&self, row: usize) -> f64 {
        self.weights.as_ref().map_or(1.0, |weights| weights[row])
    }

    pub fn total_weight(&self) -> f64 {
        self.weights.as_ref().map_or(self.rows as f64, |weights| weights.iter().sum())
    }

    pub fn read_row(&self, row: usize, states: &mut [usize]) {
        states.iter_mut().zip(&self.columns).for_each(|(state, column)| *state = column.get(row).unwrap_or(UNSET));
    }

    /// These rows, in this order.
    pub fn take_rows(&self, rows: &[usize]) -> Self {
        Self {
            rows: rows.len(),
            columns: self.columns.iter().map(|column| column.take_rows(rows)).collect(),
            cases: if self.cases.is_empty() { Vec::new() } else { gather(&self.cases, rows) },
            weights: self.weights.as_ref().map(|weights| gather(weights, rows)),
        }
    }

    /// The states of a row, with [`UNSET`] for a gap.
    pub fn row(&self, row: usize) -> impl Iterator<Item = usize> {
        self.columns.iter().map(move |column| column.get(row).unwrap_or(UNSET))
    }
}
