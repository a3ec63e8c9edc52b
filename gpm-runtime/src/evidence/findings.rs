//! A view of evidence that does not depend on where it is stored.

use std::borrow::Cow;
use std::sync::Arc;

use gpm_core::ir::VariableId;

use super::{Case, Cell, Column, Evidence, check_likelihood};
use crate::Error;
use crate::plain::{Do, Likelihood, Schema, SchemaRef};

/// Evidence as the engines read it.
#[derive(Debug, Clone, Copy)]
pub struct Findings<'a> {
    pub(crate) schema: &'a Schema,
    pub(crate) cells: &'a [Cell],
    /// The weights of the cells' states, and then the listed arrays.
    pub(crate) numbers: &'a [f64],
    /// The logarithms of those weights, if those are known better. See [`LogEvidence`].
    pub(super) ln_weights: &'a [f64],
    /// States that a search has decided on, which rule out the others but keep their likelihood.
    pub(crate) pins: &'a [(VariableId, usize)],
    /// If false there may be interventions or mistakes.
    pub(crate) is_plain: bool,
    pub(crate) case: Option<&'a Case>,
    /// See [`Evidence::row_weight`].
    pub(crate) row_weight: f64,
}

/// Evidence whose likelihoods may span more than a float can hold. Among the plain weights, one that would underflow is
/// the least positive float, so that it rules nothing out.
pub(crate) struct LogEvidence {
    pub plain: Evidence,
    /// For each state, or for none. It is 0 where there is no likelihood.
    pub ln_weights: Vec<f64>,
}

impl LogEvidence {
    pub fn of_findings(schema: SchemaRef, seen: Findings<'_>) -> Self {
        Self { plain: Evidence::of_findings(schema, seen), ln_weights: seen.ln_weights.to_vec() }
    }

    pub fn findings(&self) -> Findings<'_> {
        Findings { ln_weights: &self.ln_weights, ..self.plain.findings() }
    }
}

impl<'a> Findings<'a> {
    /// Hard findings only.
    pub(crate) fn of_cells(schema: &'a Schema, cells: &'a [Cell]) -> Self {
        Self { schema, cells, numbers: &[], ln_weights: &[], pins: &[], is_plain: false, case: None, row_weight: 1.0 }
    }

    /// All that is known, with each cell as a column of one element.
    pub(crate) fn to_case(self) -> Result<Cow<'a, Case>, Error> {
        self.check_cells()?;
        if let Some(mistake) = self.case.and_then(|case| case.mistake.clone()) {
            return Err(*mistake);
        }
        let mut case = self.case.map_or_else(|| Cow::Owned(Case::of(&self.schema.model)), Cow::Borrowed);
        for variable in self.known() {
            match (self.cells[variable], self.cells[variable].state()) {
                _ if let Some(column) = self.listed_column(variable) => case.to_mut().columns[variable] = Some(column),
                (Cell::Set(_), state) => case.to_mut().put::<usize>(variable, &Do(state)),
                (_, Some(state)) => case.to_mut().put::<usize>(variable, &state),
                _ => case.to_mut().put::<usize>(variable, &Likelihood(self.likelihood(variable).unwrap_or_default())),
            }
        }
        Ok(case)
    }

    /// Whether a variable is observed or set, at least in part.
    pub(crate) fn has_value(self, variable: VariableId) -> bool {
        let column = self.case.and_then(|case| case.columns[variable].as_ref());
        self.cells.get(variable).is_some_and(|cell| cell.state().is_some())
            || column.is_some_and(|column| column.has_values())
            || (variable < self.cells.len() && self.listed_column(variable).is_some_and(|column| column.has_values()))
    }

    fn listed_column(self, variable: VariableId) -> Option<Arc<Column>> {
        let (outline, numbers) = self.listed(variable)?;
        Some(Column::of_listed(outline, numbers, self.schema.model.variables[variable].is_discrete()))
    }

    pub(crate) fn with_cells(self, cells: &'a [Cell]) -> Self {
        Self { cells, ..self }
    }

    pub(crate) fn with_row_weight(self, row_weight: f64) -> Self {
        Self { row_weight, ..self }
    }

    pub(crate) fn with_pins(self, pins: &'a [(VariableId, usize)]) -> Self {
        Self { pins, ..self }
    }

    /// The variables that something is known about.
    pub(crate) fn known(self) -> impl Iterator<Item = VariableId> {
        (0..self.cells.len()).filter(|&variable| self.cells[variable] != Cell::Unseen)
    }

    pub(crate) fn likelihood(self, variable: VariableId) -> Option<&'a [f64]> {
        let is_weighed = matches!(self.cells[variable], Cell::Weighed | Cell::BadLikelihood);
        is_weighed.then(|| &self.numbers[self.schema.states_of(variable)])
    }

    /// ln of the weight that the evidence gives a state.
    pub(crate) fn ln_weight(self, variable: VariableId, state: usize) -> f64 {
        match self.cells[variable].state() {
            Some(seen) if seen == state => 0.0,
            Some(_) => f64::NEG_INFINITY,
            None => self
                .likelihood(variable)
                .map_or(0.0, |weights| self.ln_of(self.schema.offsets[variable] + state, weights[state])),
        }
    }

    /// ln of the `weight` of a state, numbered across all variables.
    pub(crate) fn ln_of(self, state: usize, weight: f64) -> f64 {
        self.ln_weights.get(state).copied().filter(|_| weight > 0.0).unwrap_or_else(|| weight.ln())
    }

    #[inline]
    pub(crate) fn has_interventions(self) -> bool {
        !self.is_plain && self.cells.iter().any(|cell| matches!(cell, Cell::Set(_)))
    }

    /// Reports the first mistake that a typed setter put off.
    pub(crate) fn check_cells(self) -> Result<(), Error> {
        self.known().try_for_each(|variable| match self.cells[variable] {
            Cell::NoSuchState(u32::MAX) => Err(Error::value(format!(
                "the number given for `{}` is far beyond its states",
                self.schema.model.name_of(variable)
            ))),
            Cell::NoSuchState(state) => {
                Err(Error::unknown_state(&self.schema.model.variables[variable], &state.to_string()))
            }
            _ => self.likelihood(variable).map_or(Ok(()), |weights| check_likelihood(self.schema, variable, weights)),
        })
    }

    /// Reports an array that was given for a variable which has only a cell.
    pub(crate) fn check_no_columns(self) -> Result<(), Error> {
        let columns = self.case.iter().flat_map(|case| case.columns.iter().enumerate());
        let Some((variable, column)) =
            columns.filter_map(|(variable, column)| Some((variable, column.as_ref()?))).next()
        else {
            return Ok(());
        };
        if !column.weights.is_empty() && column.shape.len() == 1 {
            check_likelihood(self.schema, variable, &column.weights)?;
        }
        let name = self.schema.model.name_of(variable);
        Err(Error::shape(format!("`{name}` is in no plate, so it cannot be an array of shape {:?}", column.shape)))
    }

    /// Calls `set(state, weight, largest)` where the weight of a state, numbered across all variables, may not be 1.
    /// Callers enter `weight / largest`; the result is the sum of ln `largest` over the variables.
    #[inline(always)]
    pub(crate) fn for_each_weight(self, mut set: impl FnMut(usize, f64, f64)) -> f64 {
        let mut ln_scale = 0.0;
        for (&cell, ends) in self.cells.iter().zip(self.schema.offsets.windows(2)) {
            let states = ends[0]..ends[1];
            if let Some(seen) = cell.state() {
                states.for_each(|state| set(state, 0.0, 1.0));
                set(ends[0] + seen, 1.0, 1.0);
            } else if cell == Cell::Weighed {
                let largest = self.numbers[states.clone()].iter().copied().fold(0.0, f64::max);
                states.for_each(|state| set(state, self.numbers[state], largest));
                ln_scale += largest.ln();
            }
        }
        for &(variable, pinned) in self.pins {
            let others = self.schema.states_of(variable).enumerate().filter(|&(state, _)| state != pinned);
            others.for_each(|(_, state)| set(state, 0.0, 1.0));
        }
        ln_scale
    }

    /// One finding in the user's words.
    pub(crate) fn describe(self, variable: VariableId) -> String {
        let (name, states) = (self.schema.model.name_of(variable), self.schema.model.variables[variable].states());
        match self.cells[variable] {
            Cell::Seen(state) => format!("{name} = {}", states.name(state as usize)),
            Cell::Set(state) => format!("do({name} = {})", states.name(state as usize)),
            Cell::NoSuchState(state) => format!("{name} = {state}"),
            _ if let Some((_, numbers)) = self.listed(variable) => format!("{name} = {numbers:?}"),
            _ => format!("{name} = Likelihood({:?})", self.likelihood(variable).unwrap_or_default()),
        }
    }
}
