//! A table in the terms of a model: its columns found by name, and their states renumbered.

use std::borrow::Cow;
use std::mem::discriminant;
use std::sync::Arc;

use gpm_core::ir::{Extent, Kind, Model, Variable, VariableId};
use gpm_core::plates::type_text;

use super::Dataset;
use super::matching::{ColumnFinder, StateReader};
use crate::Error;
use crate::evidence::{Case, Codes, Column, GAP};
use crate::plain::SchemaRef;

/// Whether a variable has one state or number, as one in no plate or in a plate of length 1 does.
pub fn is_single(model: &Model, variable: &Variable) -> bool {
    !matches!(variable.kind, Kind::Vector(_) | Kind::Sparse(_))
        && variable.axes.iter().all(|&axis| model.axes[axis].bound == Some(Extent::Fixed(1)))
}

/// The column of such a variable: either list has its value.
pub fn single(variable: &Variable, states: Vec<u32>, reals: Vec<f64>) -> Option<Arc<Column>> {
    Some(Column { shape: vec![1; variable.axes.len()], states, reals, ..Column::default() }.sealed())
}

/// One column of a table, read as a model's variable.
struct Translation<'a> {
    table: &'a Dataset,
    source: VariableId,
    target: &'a Variable,
    /// For each state of the source, the target's of that name.
    codes: Vec<Option<u32>>,
}

impl Translation<'_> {
    fn code(&self, state: Option<usize>, row: usize) -> Result<u32, Error> {
        let Some(state) = state.filter(|&state| state != GAP as usize) else { return Ok(GAP) };
        self.codes.get(state).copied().flatten().ok_or_else(|| {
            let states = self.table.schema.model.variables[self.source].states();
            let name = if state < states.count() { states.name(state).to_string() } else { state.to_string() };
            Error::unknown_state(self.target, &name).in_row(row)
        })
    }

    /// Where both have one state in each row.
    fn state(&self, row: usize) -> Result<u32, Error> {
        self.code(self.table.state(self.source, row), row)
    }

    /// Where the source is no cell.
    fn column(&self, row: usize) -> Result<Option<Arc<Column>>, Error> {
        let Some(column) = &self.table.cells.cases[row].columns[self.source] else { return Ok(None) };
        let states = column.states.iter().map(|&state| self.code(Some(state as usize), row));
        let states: Vec<_> = states.collect::<Result<_, _>>()?;
        Ok(Some(if states == column.states {
            column.clone()
        } else {
            Column { states, ..Column::clone(column) }.sealed()
        }))
    }
}

impl Dataset {
    pub(crate) fn in_terms_of(&self, schema: &SchemaRef) -> Result<Cow<'_, Self>, Error> {
        if *schema == self.schema {
            return Ok(Cow::Borrowed(self));
        }
        let (from, to) = (&self.schema.model, &schema.model);
        let rows = 0..self.len();
        let finder = ColumnFinder::new(self.variables(), &to.variables);
        let mut cases = self.blank_cases(schema)?;
        let source_of = |target: &Variable| {
            let absent = |why| self.misspelt_hidden_name(to, &target.name).unwrap_or_else(|| Error::missing(why));
            finder.find(&target.name).map_err(absent)
        };
        let sources: Vec<_> = to.variables.iter().map(source_of).collect::<Result<_, _>>()?;
        self.check_hidden_names(to, &sources)?;

        let mut columns = Vec::new();
        for (id, (target, &source)) in to.variables.iter().zip(&sources).enumerate() {
            let declared = &from.variables[source];
            let reader = StateReader::new(target);
            let codes = declared.states().iter().map(|state| reader.read(&state.to_string())).collect();
            let translation = Translation { table: self, source, target, codes };
            let is_same_kind = discriminant(&declared.kind) == discriminant(&target.kind)
                || (declared.kind == Kind::Count && target.kind == Kind::Real);
            let are_single = is_same_kind && is_single(from, declared) && is_single(to, target);

            let mut states = vec![GAP; self.len()];
            if are_single && target.is_cell() {
                states = rows.clone().map(|row| translation.state(row)).collect::<Result<_, _>>()?;
            } else if is_same_kind && !declared.is_cell() && declared.axes.len() == target.axes.len() {
                rows.clone()
                    .try_for_each(|row| translation.column(row).map(|column| cases[row].columns[id] = column))?;
            } else if are_single {
                for (row, case) in cases.iter_mut().enumerate() {
                    case.columns[id] = match target.is_discrete() {
                        true => single(target, vec![translation.state(row)?], Vec::new()),
                        false => {
                            translation.column(row)?.and_then(|column| single(target, Vec::new(), column.reals.clone()))
                        }
                    };
                }
            } else if !self.is_hidden(source) {
                return Err(mismatch(from, source, to, id));
            }
            columns.push(Codes::of(schema.states_of(id).len(), states.into_iter()));
        }
        let cells = self.cells.with_values(columns, cases);
        let provenance = sources.iter().map(|&source| self.provenance[source]).collect();
        Ok(Cow::Owned(Self { schema: schema.clone(), has_cases: schema.has_columns(), cells, provenance, ..*self }))
    }

    /// If another model has columns: for each row, a case of that model with only its edges and its lengths.
    fn blank_cases(&self, schema: &SchemaRef) -> Result<Vec<Case>, Error> {
        let (from, to) = (&self.schema.model, &schema.model);
        if !to.edge_sets.is_empty() && from.edge_sets != to.edge_sets {
            return Err(Error::other_model(format!("this table does not have the edge sets of `{}`", to.name)));
        }
        let blank = |row: usize| {
            let mut case = Case::of(to);
            if let Some(original) = self.cells.cases.get(row) {
                case.edges.iter_mut().zip(&original.edges).for_each(|(edges, pairs)| edges.clone_from(pairs));
                case.shape = original.shape.clone().filter(|_| from.axes == to.axes);
            }
            case
        };
        Ok(if schema.has_columns() { (0..self.len()).map(blank).collect() } else { Vec::new() })
    }

    /// Whether no row has a value for a variable.
    pub(crate) fn is_hidden(&self, variable: VariableId) -> bool {
        (0..self.len()).all(|row| self.cells.columns[variable].get(row).is_none())
            && self.cells.cases.iter().all(|case| case.columns[variable].is_none())
    }
}

fn mismatch(from: &Model, source: VariableId, to: &Model, target: VariableId) -> Error {
    let describe = |model: &Model, variable: VariableId| {
        let place = if model.variables[variable].axes.is_empty() { "" } else { " in a plate" };
        let kind = if model.variables[variable].is_discrete() {
            "states".to_owned()
        } else {
            format!("`{}`", type_text(model, variable))
        };
        format!("{kind}{place}")
    };
    let advice = match from.variables[source].is_cell() {
        true if is_single(to, &to.variables[target]) => "; read a file's numbers with `read_for`",
        true => "; make its evidence from `read_numbers`",
        false => "",
    };
    let name = to.name_of(target);
    let (needed, found) = (describe(to, target), describe(from, source));
    Error::wrong_variable(format!("for `{name}` the model needs {needed}, and the table has {found}{advice}"))
}
