//! A state for each variable.

use std::fmt;
use std::sync::Arc;

use gpm_core::ir::{StateName, Variable, VariableId};

use crate::Error;
use crate::evidence::{Case, Cell, Column, Evidence, StateTable, UNSET, element_number, parse_reals};
use crate::plain::{Schema, SchemaRef};
use crate::support::storage::{Shared, Storage};

/// A state for every variable of a [`Network`](crate::Network) or, from `map_over`, for some of them.
#[derive(Clone, PartialEq)]
pub struct State {
    pub(crate) schema: SchemaRef,
    pub(crate) indices: Shared<usize>,
    /// The variables that are in plates or are not discrete, if there are any, and the edges.
    pub(crate) case: Option<Arc<Case>>,
}

/// A state, wherever its values are stored.
#[derive(Debug, Clone, Copy)]
pub struct StateView<'a> {
    /// The variables that it is of.
    pub schema: &'a Schema,
    /// For each variable, its state if it is discrete and outside plates.
    pub indices: &'a [usize],
    /// The other variables.
    pub columns: Option<&'a Case>,
}

impl StateView<'_> {
    /// With each cell as a column of one element.
    pub fn to_case(self) -> Case {
        let mut case = self.columns.map_or_else(|| Case::of(&self.schema.model), Case::clone);
        for (variable, state) in self.indices.iter().enumerate().filter(|&(_, &state)| state != UNSET) {
            case.put::<usize>(variable, state);
        }
        case
    }

    /// A copy, for the same variables.
    pub fn to_state(self, schema: SchemaRef) -> State {
        State { schema, indices: self.indices.into(), case: self.columns.cloned().map(Arc::new) }
    }

    /// The same, if every state is one that its variable has.
    pub fn to_checked_state(self, schema: SchemaRef) -> Result<State, Error> {
        self.check_cells(&schema).map(|()| self.to_state(schema))
    }

    /// Evidence that observes all that it has.
    pub fn to_evidence<C: Storage<Cell>, W: Storage<f64>>(self, schema: SchemaRef) -> Evidence<C, W> {
        let mut evidence = match self.columns {
            Some(columns) => Evidence::of_case(schema, columns),
            None => Evidence::nothing(schema),
        };
        for (variable, &state) in self.indices.iter().enumerate().filter(|&(_, &state)| state != UNSET) {
            evidence.put_state(variable, Some(state), Cell::Seen);
        }
        evidence
    }

    /// Accepts a state that exists for each variable whose states `schema` counts.
    #[inline]
    pub(crate) fn check_cells(self, schema: &Schema) -> Result<(), Error> {
        let is_beyond =
            |&variable: &VariableId| (1..=self.indices[variable]).contains(&schema.states_of(variable).len());
        match (0..self.indices.len()).find(is_beyond) {
            None => Ok(()),
            Some(variable) if self.indices[variable] == UNSET => Err(no_state(schema.model.name_of(variable))),
            Some(variable) => {
                Err(Error::unknown_state(&schema.model.variables[variable], &self.indices[variable].to_string()))
            }
        }
    }
}

impl From<&State> for Evidence {
    /// Observes every variable that has a value.
    fn from(state: &State) -> Self {
        state.view().to_evidence(state.schema.clone())
    }
}

impl State {
    pub(crate) fn of_indices(schema: &SchemaRef, indices: Shared<usize>) -> Self {
        Self { schema: schema.clone(), indices, case: None }
    }

    pub(crate) fn of_row(schema: &SchemaRef, table: &StateTable, row: usize) -> Self {
        let case = table.cases.get(row).cloned().map(Arc::new);
        Self { schema: schema.clone(), indices: table.row(row).collect(), case }
    }

    /// Each variable goes to a cell or a column, as suits it.
    pub(crate) fn of_case(schema: &SchemaRef, mut case: Case) -> Self {
        let cell = |(variable, column): (&Variable, &mut Option<Arc<Column>>)| {
            let column = column.take_if(|_| variable.is_cell());
            column.and_then(|column| column.states.first().copied()).map_or(UNSET, |state| state as usize)
        };
        let indices = schema.model.variables.iter().zip(&mut case.columns).map(cell).collect();
        Self { schema: schema.clone(), indices, case: schema.has_columns().then(|| Arc::new(case)) }
    }

    #[doc(hidden)]
    #[inline]
    pub fn view(&self) -> StateView<'_> {
        StateView { schema: &self.schema, indices: &self.indices, columns: self.case.as_deref() }
    }

    pub(crate) fn unset(schema: &SchemaRef) -> Self {
        Self { indices: Shared::filled(UNSET, schema.variables()), schema: schema.clone(), case: None }
    }

    /// The coordinates of a real variable, or the one number of an `f64` or a count. In a plate, the elements follow each other.
    ///
    /// # Errors
    /// If there is no such variable, it is discrete, or it was not asked for.
    pub fn reals(&self, variable: &str) -> Result<&[f64], Error> {
        let id = self.schema.find(variable)?;
        match self.case.as_ref().and_then(|case| case.columns[id].as_ref()) {
            Some(column) if column.states.is_empty() => Ok(&column.reals),
            _ => Err(Error::missing(format!("this state has no real value for `{variable}`"))),
        }
    }

    #[doc(hidden)]
    #[inline]
    pub fn indices(&self) -> &[usize] {
        &self.indices
    }

    #[inline]
    pub(crate) fn at(&self, variable: VariableId) -> Option<usize> {
        Some(self.indices[variable]).filter(|&index| index != UNSET)
    }

    /// The position of a variable's state among its states, or that of an element such as `w[3]`.
    ///
    /// # Errors
    /// If there is no such variable, or it was not asked for.
    pub fn index(&self, variable: &str) -> Result<usize, Error> {
        let (id, indices) = self.schema.find_element(variable)?;
        let declared = &self.schema.model.variables[id];
        if declared.axes.is_empty() {
            element_number(&declared.name, &[], &indices)?;
            return self.at(id).ok_or_else(|| no_state(variable));
        }
        let column = self.case.as_ref().and_then(|case| case.columns[id].as_ref()).ok_or_else(|| no_state(variable))?;
        let state = column.states.get(column.nesting(&self.schema.model, id).element(&declared.name, &indices)?);
        state.map(|&state| state as usize).ok_or_else(|| no_state(variable))
    }

    /// The name of a variable's state.
    ///
    /// # Errors
    /// As [`index`](Self::index).
    pub fn get(&self, variable: &str) -> Result<StateName<'_>, Error> {
        Ok(self.schema.model.variables[self.schema.find_element(variable)?.0].states().name(self.index(variable)?))
    }

    /// Changes a variable's state, or its numbers.
    ///
    /// # Errors
    /// If there is no such variable or state.
    pub fn set(&mut self, variable: &str, state: &str) -> Result<(), Error> {
        let variable = self.schema.find(variable)?;
        if self.schema.model.variables[variable].is_discrete() {
            self.indices.edit()[variable] = self.schema.find_state_or_bin(variable, state)?;
            return Ok(());
        }
        let column =
            Column::of_reals(&self.schema.model, variable, &parse_reals(&self.schema, variable, state)?, false)?;
        let case = self.case.get_or_insert_with(|| Arc::new(Case::of(&self.schema.model)));
        Arc::make_mut(case).columns[variable] = Some(column);
        Ok(())
    }

    /// The name of each variable that has a state, and of that state.
    pub fn iter(&self) -> impl Iterator<Item = (&str, StateName<'_>)> {
        let variables = self.schema.model.variables.iter().enumerate();
        variables.filter_map(|(id, variable)| Some((&*variable.name, variable.states().name(self.at(id)?))))
    }
}

pub fn no_state(variable: &str) -> Error {
    Error::missing(format!("this state has no value for `{variable}`"))
}

impl fmt::Display for State {
    /// As `rain = true, sky = Clear`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.case.is_some() {
            return self.view().to_case().describe(&self.schema.model, f);
        }
        self.iter().enumerate().try_for_each(|(position, (variable, state))| {
            write!(f, "{}{variable} = {state}", if position == 0 { "" } else { ", " })
        })
    }
}

impl fmt::Debug for State {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.case.is_some() { write!(f, "{{{self}}}") } else { f.debug_map().entries(self.iter()).finish() }
    }
}
