//! Columns from the user's own lists, their order, and hidden ones.

use gpm_core::ir::{Kind, States, Variable};

use super::Dataset;
use super::categories::{SeenStates, ordered_variable, too_many_states};
use super::cell_types::{CategoryCell, NumberCell};
use super::provenance::{Presence, Provenance};
use super::translation::{Translation, check_number};
use crate::Error;
use crate::evidence::{Column, GAP};
use crate::plain::SchemaRef;

/// A column of categories while its cells come in.
struct NewCategories<'a> {
    name: &'a str,
    states: SeenStates,
    codes: Vec<u32>,
}

impl<'a> NewCategories<'a> {
    fn new(name: &'a str, known: &[&str]) -> Self {
        let mut states = SeenStates::default();
        for state in known {
            states.code(state);
        }
        Self { name, states, codes: Vec::new() }
    }

    fn push(&mut self, cell: &str) -> Result<(), Error> {
        let code = match cell.trim() {
            "" => GAP,
            state => self.states.code(state).ok_or_else(|| too_many_states(self.name))?,
        };
        self.codes.push(code);
        Ok(())
    }
}

pub(crate) fn state_names(states: impl IntoIterator<Item: CategoryCell>) -> Vec<String> {
    states.into_iter().map(|state| state.state_name().into_owned()).collect()
}

pub(super) fn owned_names(names: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}

impl Default for Dataset {
    fn default() -> Self {
        Self::new()
    }
}

impl Dataset {
    /// A table with no columns. The first that is added says how many rows it has.
    pub fn new() -> Self {
        Self::empty(&SchemaRef::of_variables("table", Vec::new()))
    }

    /// Adds a column of categories, or replaces the column of this name. Its states are those that occur in it: in rising
    /// order if all are numbers, and otherwise in alphabetical order. Spaces round a cell are ignored.
    ///
    /// # Errors
    /// If the name is empty, or there is not one cell for each row.
    pub fn with_categories<C: CategoryCell>(
        self,
        name: &str,
        cells: impl IntoIterator<Item = C>,
    ) -> Result<Self, Error> {
        let mut column = NewCategories::new(name, C::STATES);
        for cell in cells {
            column.push(&cell.state_name())?;
        }
        self.with_new_categories(column)
    }

    fn with_new_categories(self, mut column: NewCategories<'_>) -> Result<Self, Error> {
        let sorted = column.states.sorted(&|name| name.parse().ok());
        sorted.renumber(&mut column.codes);
        let provenance = Provenance { is_alphabetical: sorted.is_alphabetical, ..Provenance::EXPECTED };
        let variable = Variable::discrete(column.name.to_owned().into(), States::Named(sorted.names), false);
        self.with_values(variable, provenance, Column { states: column.codes, ..Column::default() })
    }

    /// Likewise, with these states from the lowest to the highest.
    ///
    /// # Errors
    /// As [`with_categories`](Self::with_categories) and [`with_order`](Self::with_order).
    pub fn with_ordered(
        self,
        name: &str,
        states: impl IntoIterator<Item: CategoryCell>,
        cells: impl IntoIterator<Item: CategoryCell>,
    ) -> Result<Self, Error> {
        self.with_categories(name, cells)?.with_order(name, states)
    }

    /// Adds a column of reals, or replaces the column of this name.
    ///
    /// # Errors
    /// If the name is empty, there is not one number for each row, or one is infinite or beyond 1e150.
    pub fn with_reals<N: NumberCell>(self, name: &str, numbers: impl IntoIterator<Item = N>) -> Result<Self, Error> {
        let reals = numbers.into_iter().map(|number| number.to_number()).collect();
        self.with_numbers(name, Kind::Real, reals, N::IS_INTEGER)
    }

    /// Adds a column of counts, or replaces the column of this name.
    ///
    /// # Errors
    /// If the name is empty, there is not one count for each row, or one is no `u32`.
    pub fn with_counts(self, name: &str, counts: impl IntoIterator<Item: NumberCell>) -> Result<Self, Error> {
        self.with_numbers(name, Kind::Count, counts.into_iter().map(|count| count.to_number()).collect(), true)
    }

    fn with_numbers(self, name: &str, kind: Kind, reals: Vec<f64>, are_integers: bool) -> Result<Self, Error> {
        let variable = Variable::single(name.to_owned().into(), kind, false);
        for (row, &number) in reals.iter().enumerate() {
            check_number(&variable, number).map_err(|error| error.in_row(row))?;
        }
        let provenance = Provenance { decimals: are_integers.then_some(0), ..Provenance::EXPECTED };
        self.with_values(variable, provenance, Column { reals, ..Column::default() })
    }

    /// Ranks the states of a column, from the lowest to the highest. A state that no cell has may be among them.
    ///
    /// # Errors
    /// If there is no such column, a state comes twice, or a cell is none of them and [`unseen_as_gaps`](Self::unseen_as_gaps)
    /// was not called.
    pub fn with_order(self, name: &str, states: impl IntoIterator<Item: CategoryCell>) -> Result<Self, Error> {
        self.with_listed_order(name, &state_names(states))
    }

    fn with_listed_order(self, name: &str, states: &[String]) -> Result<Self, Error> {
        let id = self.schema.find(name)?;
        let variable = Variable { axes: self.variable(id).axes.clone(), ..ordered_variable(name, states)? };
        let translation = Translation::new(&self, id, variable.clone()).ok_or_else(|| {
            Error::wrong_variable(format!("`{name}` holds numbers that are none of these states; bin it instead"))
        })?;
        let provenance = Provenance { is_alphabetical: false, is_ordered: true, ..self.provenance[id] };
        if variable.is_cell() {
            let values = translation.all_rows()?;
            return self.with_values(variable, provenance, values);
        }
        let arrays = (0..self.len()).map(|row| translation.array(row)).collect::<Result<_, _>>()?;
        Ok(self.with_arrays(variable, provenance, arrays))
    }

    /// The same rows with nothing known of these variables, whether or not they were columns. A misspelt name is an
    /// error when a model reads the table: each of its variables must be a column or be hidden, and each hidden name
    /// must have been a column or be one of its variables.
    #[must_use]
    pub fn with_hidden(&self, variables: impl IntoIterator<Item: AsRef<str>>) -> Self {
        owned_names(variables).into_iter().fold(self.clone(), Self::hiding)
    }

    fn hiding(mut self, name: String) -> Self {
        let Some(id) = self.schema.get(&name) else {
            let variable = Variable::discrete(name.into(), States::Listed(&[]), false);
            let provenance = Provenance { presence: Presence::OnlyNamed, ..Provenance::default() };
            return self.with_blank(variable, provenance).0;
        };
        self.clear(id);
        if self.provenance[id].presence == Presence::Expected {
            self.provenance[id].presence = Presence::Optional;
        }
        self
    }
}
