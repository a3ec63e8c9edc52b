//! A table in memory.

use std::collections::HashSet;
use std::fmt;

use gpm_core::ir::{Extent, Kind, StateName, Variable};
use gpm_core::row::check_weight;

use super::RowView;
use super::conversion::is_single;
use super::provenance::{Presence, Provenance};
use crate::Error;
use crate::answers::StateView;
use crate::evidence::{Case, Cell, Codes, Column, Evidence, Findings, GAP, StateTable};
use crate::network::Model;
use crate::network::builder::NetworkBuilder;
use crate::plain::SchemaRef;

/// Rows of values, perhaps with gaps and weights. A state takes about a byte. [`Csv`](crate::Csv) reads and writes one.
///
/// A model finds its variables and their states in it by name.
#[derive(Clone)]
pub struct Dataset {
    pub(crate) schema: SchemaRef,
    /// Whether some variable is a real or is in a plate.
    pub(crate) has_cases: bool,
    pub(crate) cells: StateTable,
    pub(crate) empty_rows: usize,
    /// One for each variable.
    pub(crate) provenance: Vec<Provenance>,
}

/// Where the columns came from makes no difference.
impl PartialEq for Dataset {
    fn eq(&self, other: &Self) -> bool {
        self.schema == other.schema && self.cells == other.cells && self.empty_rows == other.empty_rows
    }
}

pub(crate) fn check_row_weight(weight: f64, row: usize) -> Result<(), Error> {
    check_weight(weight).map_err(|fault| Error::value(format!("its weight is not valid: {fault}")).in_row(row))
}

impl Dataset {
    pub(crate) fn of_columns(
        schema: &SchemaRef,
        rows: usize,
        columns: impl Iterator<Item: Iterator<Item = u32>>,
        weights: Option<Vec<f64>>,
    ) -> Self {
        let cells = StateTable::new(schema, rows, columns, weights);
        let provenance = vec![Provenance::default(); schema.variables()];
        Self { schema: schema.clone(), has_cases: schema.has_columns(), cells, empty_rows: 0, provenance }
    }

    pub(crate) fn empty(schema: &SchemaRef) -> Self {
        Self::of_columns(schema, 0, (0..schema.variables()).map(|_| std::iter::empty()), None)
    }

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
        if self.has_cases {
            self.cells.cases.push(state.columns.map_or_else(|| Case::of(&self.schema.model), Case::clone));
        }
        Ok(())
    }

    fn push_findings(&mut self, seen: Findings<'_>, weight: f64) -> Result<(), Error> {
        self.schema.check_owns(seen.schema, "evidence")?;
        // Declared evidence does not know the sizes that its states must be within.
        let sized: Option<Evidence> = self.has_cases.then(|| Evidence::of_findings(self.schema.clone(), seen));
        let seen = sized.as_ref().map_or(seen, Evidence::findings);
        seen.check_cells()?;
        if let Some(variable) = seen.known().find(|&variable| !matches!(seen.cells[variable], Cell::Seen(_))) {
            return Err(Error::unsupported(format!("a table cannot hold `{}`", seen.describe(variable))));
        }
        if self.has_cases {
            let case = seen.case.map_or_else(|| Case::of(&self.schema.model), Case::clone);
            let is_soft_or_set = |column: &Column| !column.weights.is_empty() || column.is_set.contains(&true);
            if let Some(variable) = case.columns.iter().position(|column| column.as_deref().is_some_and(is_soft_or_set))
            {
                let name = self.schema.model.name_of(variable);
                return Err(Error::unsupported(format!(
                    "a table cannot hold a likelihood of `{name}`, or a `Do` on it"
                )));
            }
            self.cells.cases.push(case);
        } else {
            seen.check_no_columns()?;
        }
        self.cells.push(seen.cells.iter().map(|cell| cell.state().map_or(GAP, |state| state as u32)), weight);
        Ok(())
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

    /// The names of a column's states.
    ///
    /// # Errors
    /// If there is no such column.
    pub fn states(&self, variable: &str) -> Result<Vec<StateName<'_>>, Error> {
        Ok(self.schema.model.variables[self.schema.find(variable)?].states().iter().collect())
    }

    /// The numbers of an `f64`, a count or a vector, row after row. NaN is a gap.
    ///
    /// # Errors
    /// If there is no such column, or it is discrete, sparse or in a plate.
    pub fn reals(&self, variable: &str) -> Result<Vec<f64>, Error> {
        let id = self.schema.find(variable)?;
        let declared = &self.schema.model.variables[id];
        let width = match declared.kind {
            Kind::Real | Kind::Count if declared.axes.is_empty() => 1,
            Kind::Vector(Extent::Fixed(width)) if declared.axes.is_empty() => width,
            _ => return Err(Error::wrong_variable(format!("`{variable}` is no number or vector outside plates"))),
        };
        let number =
            |case: &Case, at: usize| case.columns[id].as_ref().and_then(|column| column.reals.get(at).copied());
        let cases = self.cells.cases.iter();
        Ok(cases.flat_map(|case| (0..width).map(move |at| number(case, at).unwrap_or(f64::NAN))).collect())
    }

    /// A column's cells; `None` is a gap.
    ///
    /// # Errors
    /// If there is no such column, or it does not hold one state in each row.
    pub fn column(&self, variable: &str) -> Result<impl ExactSizeIterator<Item = Option<StateName<'_>>>, Error> {
        let id = self.schema.find(variable)?;
        let declared = &self.schema.model.variables[id];
        if !declared.is_discrete() || !is_single(&self.schema.model, declared) {
            let call = if is_single(&self.schema.model, declared) { "its `reals`" } else { "the rows' `evidence`" };
            return Err(Error::wrong_variable(format!(
                "`{variable}` does not have one state in each row; ask for {call}"
            )));
        }
        Ok((0..self.cells.rows).map(move |row| self.state(id, row).map(|state| declared.states().name(state))))
    }

    /// Of a discrete variable that has one in each row.
    pub(crate) fn state(&self, variable: usize, row: usize) -> Option<usize> {
        let in_plate = || self.cells.cases.get(row)?.columns[variable].as_ref()?.states.first().copied();
        let states = self.schema.model.variables[variable].states().count();
        self.cells.columns[variable].get(row).or_else(|| Some(in_plate()? as usize).filter(|&state| state < states))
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

    /// The same rows with nothing known of these variables, whether or not they were columns. A misspelt name is an
    /// error when a model reads the table: each of its variables must be a column or be hidden, and each hidden name
    /// must have been a column or be one of its variables.
    #[must_use]
    pub fn with_hidden(&self, variables: impl IntoIterator<Item: AsRef<str>>) -> Self {
        let mut model = self.schema.model.clone();
        let mut cells = self.cells.clone();
        let mut all = model.variables.to_vec();
        let mut provenance = self.provenance.clone();
        let mut added = HashSet::new();
        for name in variables {
            let name = name.as_ref();
            let gaps = |states| Codes::of(states, std::iter::repeat_n(GAP, self.cells.rows));
            if let Some(position) = self.schema.get(name) {
                cells.columns[position] = gaps(all[position].states().count());
                cells.cases.iter_mut().for_each(|case| case.columns[position] = None);
                if provenance[position].presence == Presence::Expected {
                    provenance[position].presence = Presence::Optional;
                }
            } else if added.insert(name.to_owned()) {
                all.push(Variable::discrete(name.to_owned().into(), gpm_core::ir::States::Listed(&[]), false));
                cells.columns.push(gaps(0));
                cells.cases.iter_mut().for_each(|case| case.columns.push(None));
                provenance.push(Provenance { presence: Presence::OnlyNamed, is_alphabetical: false });
            }
        }
        model.variables = all.into();
        Self { schema: SchemaRef::of(model), cells, provenance, ..*self }
    }

    /// Each row as evidence for a model. It keeps its [weight](Evidence::row_weight), so a fit counts it as the table does.
    ///
    /// # Errors
    /// If one of the model's variables is not a column, a hidden name is misspelt, or a cell is not one of its states.
    pub fn evidence<M: Model>(&self, model: &M) -> Result<Vec<M::Evidence>, Error> {
        let table = self.in_terms_of(model.network().schema())?;
        let mut cells = Vec::new();
        let evidence = |row| {
            let seen = table.findings(row, &mut cells).with_row_weight(self.cells.weight(row));
            M::evidence_of(model.network(), seen)
        };
        Ok((0..self.cells.rows).map(evidence).collect())
    }

    pub(crate) fn findings<'a>(&'a self, row: usize, cells: &'a mut Vec<Cell>) -> Findings<'a> {
        cells.clear();
        let states = self.cells.columns.iter().map(|column| column.get(row));
        cells.extend(states.map(|state| state.map_or(Cell::Unseen, |state| Cell::Seen(state as u32))));
        let mut seen = Findings::of_cells(&self.schema, cells);
        seen.case = self.cells.cases.get(row);
        seen
    }
}

impl fmt::Debug for Dataset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let columns: Vec<_> = self.variables().collect();
        f.debug_struct("Dataset").field("rows", &self.cells.rows).field("columns", &columns).finish_non_exhaustive()
    }
}

impl NetworkBuilder {
    /// A variable for each of these columns, with the states that it has there.
    ///
    /// [`Csv::read`](crate::Csv::read) puts numbers in rising order, and words in alphabetical order. That says nothing of
    /// their rank, so such a variable cannot be the child of a noisy-MAX. Declare that with [`variable`](Self::variable).
    pub fn variables_of(&mut self, table: &Dataset, columns: impl IntoIterator<Item: AsRef<str>>) -> &mut Self {
        for name in columns {
            self.attempt(|this| {
                let name = name.as_ref();
                drop(table.column(name)?);
                let states = table.states(name)?;
                if states.is_empty() {
                    let advice = "declare it with `variable`, and name it as hidden";
                    return Err(Error::missing(format!(
                        "the column `{name}` has no value, and so no states; {advice}"
                    )));
                }
                if table.provenance[table.schema.find(name)?].is_alphabetical {
                    this.alphabetical.insert(name.to_owned());
                }
                Ok(_ = this.variable(name, states.iter().map(ToString::to_string)))
            });
        }
        self
    }
}
