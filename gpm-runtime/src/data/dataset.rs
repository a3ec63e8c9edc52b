//! A table in memory.

use std::fmt;
use std::sync::Arc;

use gpm_core::ir::{Extent, Kind, Model, StateName, Variable, VariableId};
use gpm_core::row::check_weight;
use gpm_core::wording::Count;

use super::conversion::is_single;
use super::provenance::Provenance;
use crate::Error;
use crate::evidence::{Case, Codes, Column, GAP, StateTable, value_shape};
use crate::plain::SchemaRef;

/// Rows of categories, reals, counts and arrays, perhaps with gaps and weights. A category takes about a byte, and a number
/// about eight. [`Csv`](crate::Csv) reads one, and [`new`](Self::new) starts one from columns.
///
/// A model finds its variables and their states in it by name.
///
/// ```
/// let table = gpm::Dataset::new()
///     .with_categories("smoker", [Some(true), Some(false), None])?
///     .with_reals("age", [61.0, 35.5, 48.0])?;
/// assert_eq!(table.complete_rows().reals("age")?, [61.0, 35.5]);
/// # Ok::<(), gpm::Error>(())
/// ```
#[derive(Clone)]
#[doc(alias = "DataFrame")]
pub struct Dataset {
    pub(crate) schema: SchemaRef,
    /// Whether some variable is a real or is in a plate.
    pub(crate) has_columns: bool,
    /// Whether there is a plate or a vector, and so a case for each row in `cells`.
    pub(crate) has_cases: bool,
    /// The categories, the arrays and the weights.
    pub(crate) cells: StateTable,
    /// For each variable that is a real or a count outside plates, its number in each row. NaN is a gap.
    pub(crate) numbers: Vec<Option<Vec<f64>>>,
    pub(crate) empty_rows: usize,
    /// One for each variable.
    pub(crate) provenance: Vec<Provenance>,
    /// Whether a cell that is none of a model's states is a gap, and not an error.
    pub(crate) takes_unseen_as_gaps: bool,
    /// Whether each row was gathered from rows of a long table. Its case then has a shape, and the rows of any groups.
    pub(crate) is_gathered: bool,
    /// The name of each row, if they were gathered by subject.
    pub(super) subjects: Vec<Arc<str>>,
    /// The column of the long table that had those names.
    pub(super) subject_column: Option<Arc<str>>,
}

/// What a column of a [`Dataset`] holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ColumnKind {
    /// States that nobody has ranked.
    Categories,
    /// States from the lowest to the highest.
    Ordered,
    /// An `f64` in each row.
    Reals,
    /// A whole number that is not negative.
    Counts,
    /// A vector, a matrix, or values along plates.
    Array,
}

/// Where the columns came from makes no difference.
impl PartialEq for Dataset {
    fn eq(&self, other: &Self) -> bool {
        let is_same = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
        let [numbers, others] = [self, other].map(|table| table.numbers.iter().flatten().flatten());
        self.schema == other.schema
            && self.cells == other.cells
            && numbers.zip(others).all(is_same)
            && self.empty_rows == other.empty_rows
            && self.subjects == other.subjects
    }
}

pub(crate) fn check_row_weight(weight: f64, row: usize) -> Result<(), Error> {
    check_weight(weight).map_err(|fault| Error::value(format!("its weight is not valid: {fault}")).in_row(row))
}

/// Whether a variable is one real or one count outside plates.
pub fn is_number(variable: &Variable) -> bool {
    matches!(variable.kind, Kind::Real | Kind::Count) && variable.axes.is_empty()
}

/// Whether a table keeps a variable's values in the cases of its rows.
pub fn is_array(variable: &Variable) -> bool {
    !variable.is_cell() && !is_number(variable)
}

/// Whether a table of these variables has a case for each row.
pub fn needs_cases(model: &Model) -> bool {
    !model.axes.is_empty() || model.variables.iter().any(is_array)
}

/// How many numbers or states each element has.
pub fn width(variable: &Variable) -> usize {
    match variable.kind {
        Kind::Vector(Extent::Fixed(width)) => width,
        Kind::Matrix(Extent::Fixed(side)) => side * side,
        _ => 1,
    }
}

impl Dataset {
    /// So many rows, in which nothing is known.
    pub(crate) fn of_gaps(schema: &SchemaRef, rows: usize) -> Self {
        let model = &schema.model;
        let gaps = (0..schema.variables()).map(|_| std::iter::repeat_n(GAP, rows));
        let mut cells = StateTable::new(schema, rows, gaps, None);
        let has_cases = needs_cases(model);
        if has_cases {
            cells.cases = vec![Case::of(model); rows];
        }
        let numbers = model.variables.iter().map(|variable| is_number(variable).then(|| vec![f64::NAN; rows]));
        Self {
            schema: schema.clone(),
            has_columns: schema.has_columns(),
            has_cases,
            cells,
            numbers: numbers.collect(),
            empty_rows: 0,
            provenance: vec![Provenance::default(); schema.variables()],
            takes_unseen_as_gaps: false,
            is_gathered: false,
            subjects: Vec::new(),
            subject_column: None,
        }
    }

    pub(crate) fn empty(schema: &SchemaRef) -> Self {
        Self::of_gaps(schema, 0)
    }

    /// The same rows, weights and settings, with nothing known of these variables.
    pub(super) fn blank_with(&self, schema: &SchemaRef) -> Self {
        let mut blank = Self::of_gaps(schema, self.len());
        blank.cells.weights.clone_from(&self.cells.weights);
        blank.empty_rows = self.empty_rows;
        blank.takes_unseen_as_gaps = self.takes_unseen_as_gaps;
        blank.subjects.clone_from(&self.subjects);
        blank.subject_column.clone_from(&self.subject_column);
        blank
    }

    pub(super) fn variable(&self, variable: VariableId) -> &Variable {
        &self.schema.model.variables[variable]
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.cells.rows
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.cells.rows == 0
    }

    /// How many rows of empty cells in its file were skipped.
    pub fn empty_rows(&self) -> usize {
        self.empty_rows
    }

    /// The names of the columns.
    pub fn variables(&self) -> impl ExactSizeIterator<Item = &str> {
        self.schema.model.variables.iter().map(|variable| &*variable.name)
    }

    /// What a column holds.
    ///
    /// # Errors
    /// If there is no such column.
    pub fn kind(&self, variable: &str) -> Result<ColumnKind, Error> {
        let id = self.schema.find(variable)?;
        Ok(if is_array(self.variable(id)) { ColumnKind::Array } else { self.kind_of_elements(id) })
    }

    /// Never `Array`.
    pub(super) fn kind_of_elements(&self, variable: VariableId) -> ColumnKind {
        match self.variable(variable).kind {
            Kind::Discrete(_) if self.provenance[variable].is_ordered => ColumnKind::Ordered,
            Kind::Discrete(_) => ColumnKind::Categories,
            Kind::Count => ColumnKind::Counts,
            Kind::Real | Kind::Vector(_) | Kind::Matrix(_) | Kind::Sparse(_) => ColumnKind::Reals,
        }
    }

    /// The names of a column's states.
    ///
    /// # Errors
    /// If there is no such column.
    pub fn states(&self, variable: &str) -> Result<Vec<StateName<'_>>, Error> {
        Ok(self.variable(self.schema.find(variable)?).states().iter().collect())
    }

    /// Those of a real or a count outside plates, one for each row. NaN is a gap.
    pub(crate) fn numbers(&self, variable: VariableId) -> Option<&[f64]> {
        self.numbers[variable].as_deref()
    }

    /// The numbers of an `f64`, a count or a vector, row after row. NaN is a gap. Categories serve if all are numbers.
    /// In a table [by subject](Self::by_subject), so does a column that is constant within each subject.
    ///
    /// # Errors
    /// If there is no such column, a cell is not a number, or the column is sparse or varies along a plate.
    pub fn reals(&self, variable: &str) -> Result<Vec<f64>, Error> {
        let id = self.schema.find(variable)?;
        let declared = self.variable(id);
        if !declared.axes.is_empty() && !self.is_gathered {
            let why = format!("`{variable}` is no number or vector outside plates; ask for each row's with `reals_in`");
            return Err(Error::wrong_variable(why));
        }
        Ok(self.as_reals(id)?.all_rows()?.reals)
    }

    /// A column's cells; `None` is a gap. In a table [by subject](Self::by_subject), it must be constant within each subject.
    ///
    /// # Errors
    /// If there is no such column, or it does not hold one state in each row.
    pub fn column(&self, variable: &str) -> Result<impl ExactSizeIterator<Item = Option<StateName<'_>>>, Error> {
        let id = self.schema.find(variable)?;
        let declared = self.variable(id);
        let may_be_single = self.is_gathered || is_single(&self.schema.model, declared);
        if !declared.is_discrete() || !may_be_single {
            let call = match (declared.is_discrete(), declared.axes.is_empty()) {
                (true, _) => "each row's with `states_in`",
                (false, true) => "its `reals`",
                (false, false) => "its `reals`, or each row's with `reals_in`",
            };
            return Err(Error::wrong_variable(format!(
                "`{variable}` does not have one state in each row; ask for {call}"
            )));
        }
        let name = |state: u32| (state != GAP).then(|| declared.states().name(state as usize));
        Ok(self.row_values(id)?.states.into_iter().map(name))
    }

    /// The states in one row's array, the last plate changing fastest. `None` is a gap, and a hidden array is empty.
    ///
    /// # Errors
    /// If there is no such column or row, or the column is no array of states.
    pub fn states_in(&self, variable: &str, row: usize) -> Result<Vec<Option<StateName<'_>>>, Error> {
        let id = self.find_array(variable, row)?;
        if !self.variable(id).is_discrete() {
            return Err(Error::wrong_variable(format!("`{variable}` holds numbers; ask for them with `reals_in`")));
        }
        let states = self.variable(id).states();
        let name = |&state: &u32| Some(state as usize).filter(|&state| state < states.count()).map(|s| states.name(s));
        Ok(self.array(id, row).map_or(Vec::new(), |array| array.states.iter().map(name).collect()))
    }

    /// The numbers in one row's array, likewise. NaN is a gap.
    ///
    /// # Errors
    /// If there is no such column or row, or the column is no array of numbers.
    pub fn reals_in(&self, variable: &str, row: usize) -> Result<Vec<f64>, Error> {
        let array = self.as_reals(self.find_array(variable, row)?)?.array(row)?;
        Ok(array.map_or(Vec::new(), |array| array.reals.clone()))
    }

    fn find_array(&self, variable: &str, row: usize) -> Result<VariableId, Error> {
        let id = self.schema.find(variable)?;
        self.check_row(row)?;
        if !is_array(self.variable(id)) {
            return Err(Error::wrong_variable(format!("`{variable}` is no array; ask for its `column` or `reals`")));
        }
        Ok(id)
    }

    #[inline]
    pub(super) fn check_row(&self, row: usize) -> Result<(), Error> {
        if row < self.len() {
            return Ok(());
        }
        Err(Error::shape(format!("the table has {}, so none is at index {row}", Count(self.len(), "row"))))
    }

    /// Of a discrete variable that has one in each row.
    pub(crate) fn state(&self, variable: VariableId, row: usize) -> Option<usize> {
        let in_plate = || self.array(variable, row)?.states.first().copied();
        let states = self.variable(variable).states().count();
        self.cells.columns[variable].get(row).or_else(|| Some(in_plate()? as usize).filter(|&state| state < states))
    }

    /// Of a real or a count that has one in each row.
    pub(crate) fn number(&self, variable: VariableId, row: usize) -> Option<f64> {
        let number = match self.numbers(variable) {
            Some(numbers) => numbers[row],
            None => *self.array(variable, row)?.reals.first()?,
        };
        (!number.is_nan()).then_some(number)
    }

    pub(super) fn array(&self, variable: VariableId, row: usize) -> Option<&Arc<Column>> {
        self.cells.cases.get(row)?.columns[variable].as_ref()
    }

    /// Whether a row has a state, a number or an array for a variable.
    pub(super) fn has_cell(&self, variable: VariableId, row: usize) -> bool {
        match self.numbers(variable) {
            Some(numbers) => !numbers[row].is_nan(),
            None => self.cells.columns[variable].get(row).is_some() || self.array(variable, row).is_some(),
        }
    }

    /// Whether no row has one.
    pub(crate) fn is_hidden(&self, variable: VariableId) -> bool {
        !(0..self.len()).any(|row| self.has_cell(variable, row))
    }

    /// The states or the numbers of a variable that has one element in each row, row after row.
    pub(super) fn values(&self, variable: VariableId) -> Column {
        let declared = self.variable(variable);
        let mut values = Column::default();
        if declared.is_cell() {
            values.states = self.cells.columns[variable].to_vec();
        } else if let Some(numbers) = self.numbers(variable) {
            values.reals = numbers.to_vec();
        } else if declared.is_discrete() {
            let state = |row| self.state(variable, row).map_or(GAP, |state| state as u32);
            values.states = (0..self.len()).map(state).collect();
        } else {
            for row in 0..self.len() {
                let reals = self.array(variable, row).map_or(&[][..], |array| &array.reals);
                values.reals.extend((0..width(declared)).map(|at| reals.get(at).copied().unwrap_or(f64::NAN)));
            }
        }
        values
    }

    /// The same, or the one value that each row of a gathered table has along its plates.
    pub(super) fn row_values(&self, variable: VariableId) -> Result<Column, Error> {
        let declared = self.variable(variable);
        if !self.is_gathered || declared.axes.is_empty() {
            return Ok(self.values(variable));
        }
        let call = if declared.is_discrete() { "states_in" } else { "reals_in" };
        self.constant_values(variable, &format!("; ask for each row's array with `{call}`"))
    }

    /// Replaces those.
    pub(crate) fn set_values(&mut self, variable: VariableId, values: Column) {
        let declared = &self.schema.model.variables[variable];
        if declared.is_cell() {
            self.cells.columns[variable] = Codes::of(declared.states().count(), values.states.into_iter());
            return;
        } else if is_number(declared) {
            self.numbers[variable] = Some(values.reals);
            return;
        }
        let width = width(declared);
        let mut shape = vec![1; declared.axes.len()];
        shape.extend(value_shape(&declared.kind, width));
        for (row, case) in self.cells.cases.iter_mut().enumerate() {
            let mut array = Column { shape: shape.clone(), ..Column::default() };
            if declared.is_discrete() {
                array.states.push(values.states[row]);
            } else {
                array.reals.extend(&values.reals[row * width..][..width]);
            }
            case.columns[variable] = Some(array.sealed());
        }
    }

    /// The weight of each row, unless all are 1.
    pub fn weights(&self) -> Option<&[f64]> {
        self.cells.weights.as_deref()
    }

    /// The same rows with these weights.
    ///
    /// # Errors
    /// Unless there is one for each row, finite and not negative.
    pub fn with_weights(self, weights: Vec<f64>) -> Result<Self, Error> {
        if weights.len() != self.cells.rows {
            return Err(Error::shape(format!("{} weights do not fit {} rows", weights.len(), self.cells.rows)));
        }
        weights.iter().enumerate().try_for_each(|(row, &weight)| check_row_weight(weight, row))?;
        Ok(Self { cells: StateTable { weights: Some(weights), ..self.cells }, ..self })
    }

    /// The same table, in which a cell that is not one of a model's states is a gap to that model. Otherwise it is an error.
    #[must_use]
    pub fn unseen_as_gaps(self) -> Self {
        Self { takes_unseen_as_gaps: true, ..self }
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<_> = self.variables().collect();
        f.debug_struct("Dataset").field("rows", &self.cells.rows).field("columns", &columns).finish_non_exhaustive()
    }
}
