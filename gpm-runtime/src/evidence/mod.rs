//! What is known about each variable.
//!
//! A discrete variable outside plates is a [`Cell`], and any other a [`Column`]. A model of tables has no columns, so its
//! evidence can stay inline.

pub mod bins;
pub mod case;
pub mod cells;
pub mod codes;
mod findings;
pub mod listed;
mod named;
pub mod nesting;
pub mod ragged;
pub mod sparse;
pub mod table;
pub mod weights;

use std::fmt;
use std::sync::Arc;

use bins::Tiling;
use cells::Cells;
use gpm_core::ir::VariableId;
use gpm_core::limits::STATES;
use gpm_core::row::Fault;
use weights::{check_weights, invalid_likelihood};

use crate::Error;
use crate::plain::{Likelihood, Schema, SchemaRef, Weight, place_weights};
use crate::support::storage::{Shared, Storage};

pub use case::{Case, Column, GAP, IGNORED, LARGEST, Summary, element_number, value_shape};
pub use codes::Codes;
pub use findings::Findings;
pub(crate) use findings::LogEvidence;
pub use named::NamedFinding;
pub(crate) use named::parse_reals;
pub use sparse::{Sparse, Vocabulary};
pub use table::StateTable;

/// What is known about one variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Cell {
    /// Nothing.
    Unseen,
    /// Its state.
    Seen(u32),
    /// The state that it was set to.
    Set(u32),
    /// A likelihood.
    Weighed,
    /// A typed setter cannot fail, so its mistake waits here for the query.
    NoSuchState(u32),
    /// Likewise.
    BadLikelihood,
    /// An array among the evidence's own numbers. See `listed.rs`.
    Listed {
        /// Where it is.
        start: u16,
        /// As in its outline.
        lengths: [u16; 2],
        /// Likewise.
        content: listed::Content,
    },
}

impl Cell {
    /// The state, if it is certain.
    #[inline]
    pub(crate) fn state(self) -> Option<usize> {
        match self {
            Self::Seen(state) | Self::Set(state) => Some(state as usize),
            _ => None,
        }
    }
}

/// Observations, likelihoods and interventions, by name. Make one with [`Network::evidence`](crate::Network::evidence).
///
/// The type parameters only say where it is stored.
#[derive(Clone)]
pub struct Evidence<C = Shared<Cell>, W = Shared<f64>> {
    schema: SchemaRef,
    cells: C,
    /// Once some variable has a likelihood or is listed: a weight for each state of the cells, and then `listed` numbers.
    numbers: Option<W>,
    listed: u16,
    /// Whether every cell has always been unseen, seen or weighed.
    is_plain: bool,
    /// The columns, the edges and the lengths, once one of those is known. A variable with a column has an unseen cell.
    case: Option<Arc<Case>>,
    row_weight: f64,
}

fn check_likelihood(schema: &Schema, variable: VariableId, weights: &[f64]) -> Result<(), Error> {
    let (found, states) = (weights.len(), schema.states_of(variable).len());
    let checked = match found == states {
        true => check_weights(schema.model.variables[variable].states(), weights),
        false => Err(Fault::Length { found, states }.to_string()),
    };
    checked.map_err(|why| invalid_likelihood(&schema.model.variables[variable], why))
}

/// It takes no reference into the evidence, which can then stay in registers.
fn without_column(mut case: Arc<Case>, variable: VariableId) -> Arc<Case> {
    Arc::make_mut(&mut case).columns[variable] = None;
    case
}

impl<C: Storage<Cell>, W: Storage<f64>> Evidence<C, W> {
    #[doc(hidden)]
    #[inline(always)]
    pub fn nothing(schema: SchemaRef) -> Self {
        let cells = C::filled(Cell::Unseen, schema.variables());
        Self { cells, schema, numbers: None, listed: 0, is_plain: true, case: None, row_weight: 1.0 }
    }

    /// How many rows a fit counts this as, unless it is paired with another weight. That is 1, but for a weighted row from
    /// [`Dataset::evidence`](crate::Dataset::evidence). Queries, `==` and JSON ignore it.
    pub fn row_weight(&self) -> f64 {
        self.row_weight
    }

    /// Each variable goes to a cell or a column, as suits it.
    pub(crate) fn of_case(schema: SchemaRef, case: &Case) -> Self {
        let mut evidence = Self::nothing(schema);
        for (variable, column) in case.columns.iter().enumerate() {
            if let Some(column) = column
                && !evidence.list_column(variable, column)
            {
                evidence.put_column(variable, column.clone());
            }
        }
        if !case.edges.is_empty() || case.shape.is_some() || !case.rows.is_empty() || case.mistake.is_some() {
            let copy = evidence.case_mut();
            copy.edges = case.edges.clone();
            copy.shape = case.shape.clone();
            copy.rows = case.rows.clone();
            copy.mistake = case.mistake.clone();
        }
        evidence
    }

    fn case_mut(&mut self) -> &mut Case {
        Arc::make_mut(self.case.get_or_insert_with(|| Arc::new(Case::of(&self.schema.model))))
    }

    /// One that has the shape of a cell becomes one. A query reports any other that a discrete variable outside plates has.
    pub(crate) fn put_column(&mut self, variable: VariableId, column: Arc<Column>) {
        if self.schema.model.variables[variable].is_cell() {
            let states = self.schema.states_of(variable).len();
            match (&column.shape[..], &column.states[..], &column.weights[..]) {
                _ if column.is_ragged => {}
                ([] | [1], &[state], []) => {
                    let cell = if column.sets(0) { Cell::Set } else { Cell::Seen };
                    return self.put_state(variable, (state != GAP).then_some(state as usize), cell);
                }
                (&[length], [], weights) if length == states && !weights.is_empty() => {
                    return self.put_likelihood::<usize>(variable, weights.iter().copied());
                }
                _ => self.is_plain = false,
            }
        }
        self.cells.edit()[variable] = Cell::Unseen;
        self.case_mut().columns[variable] = Some(column);
    }

    fn put_reals(&mut self, variable: VariableId, reals: &[f64], is_set: bool) -> Result<(), Error> {
        let column = match Tiling::of(&self.schema.model.variables[variable]) {
            Some(tiling) => tiling.column(&self.schema.model.variables[variable], reals, is_set)?,
            None => Column::of_reals(&self.schema.model, variable, reals, is_set)?,
        };
        self.put_column(variable, column);
        Ok(())
    }

    #[doc(hidden)]
    #[inline]
    pub fn put_cells<D>(&mut self, variable: VariableId, cells: &(impl Cells<D> + ?Sized)) {
        self.put_column(variable, Column::of(cells));
    }

    #[doc(hidden)]
    pub fn put_ragged<D>(&mut self, variable: VariableId, cells: &(impl Cells<D> + ?Sized)) {
        self.put_column(variable, Column::of_variable(&self.schema.model, variable, cells));
    }

    /// A typed setter cannot fail, so its mistake waits for the query.
    #[doc(hidden)]
    pub fn put_row_lengths(&mut self, plate: &str, lengths: &[usize]) {
        if let Err(mistake) = self.set_row_lengths(plate, lengths) {
            self.case_mut().mistake = Some(Box::new(mistake));
        }
    }

    #[doc(hidden)]
    pub fn put_edges(&mut self, set: usize, pairs: &[(usize, usize)]) {
        self.case_mut().put_edges(set, pairs);
    }

    #[doc(hidden)]
    pub fn put_shape(&mut self, lengths: impl ndarray::IntoDimension) {
        self.case_mut().shape = Some(ndarray::Dimension::as_array_view(&lengths.into_dimension()).to_vec());
    }

    #[doc(hidden)]
    pub fn parse<'a>(schema: SchemaRef, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Self, Error> {
        let mut evidence = Self::nothing(schema);
        for (name, state) in pairs {
            let variable = evidence.schema.find(name)?;
            let states = evidence.schema.model.variables[variable].states();
            if let Some(earlier) = evidence.cells.as_ref()[variable].state()
                && evidence.schema.find_state_or_bin(variable, state) != Ok(earlier)
            {
                let earlier = states.name(earlier);
                return Err(Error::repeated(format!(
                    "the evidence says both `{name} = {earlier}` and `{name} = {state}`"
                )));
            }
            let before = evidence.case.as_ref().and_then(|case| case.columns[variable].clone());
            state.apply(&mut evidence, variable)?;
            if before.is_some() && evidence.case.as_ref().is_some_and(|case| case.columns[variable] != before) {
                return Err(Error::repeated(format!("the evidence gives `{name}` two values")));
            }
        }
        Ok(evidence)
    }

    /// Replaces what is known about a variable. After an error the evidence is as it was.
    ///
    /// # Errors
    /// If there is no such variable or state, or the likelihood is not valid.
    pub fn set<E>(&mut self, variable: &str, finding: impl NamedFinding<E>) -> Result<(), Error> {
        finding.apply(self, self.schema.find(variable)?)
    }

    /// Like [`set`](Self::set), for chaining.
    ///
    /// # Errors
    /// As `set`.
    pub fn with<E>(mut self, variable: &str, finding: impl NamedFinding<E>) -> Result<Self, Error> {
        self.set(variable, finding).map(|()| self)
    }

    #[inline(always)]
    fn put(&mut self, variable: VariableId, cell: Cell) {
        self.is_plain &= matches!(cell, Cell::Unseen | Cell::Seen(_) | Cell::Weighed);
        self.cells.edit()[variable] = cell;
        if let Some(case) = self.case.take() {
            self.case = Some(without_column(case, variable));
        }
    }

    #[inline]
    pub(crate) fn put_state(&mut self, variable: VariableId, state: Option<usize>, cell: fn(u32) -> Cell) {
        let cell = match state {
            None => Cell::Unseen,
            Some(state) if state < self.schema.states_of(variable).len() => cell(state as u32),
            // Its number of states is a size, which only a query knows.
            Some(state) if state < STATES && self.schema.states_of(variable).is_empty() => cell(state as u32),
            Some(state) => Cell::NoSuchState(u32::try_from(state).unwrap_or(u32::MAX)),
        };
        self.put(variable, cell);
    }

    /// There are as many `entries` as the variable has states.
    pub(crate) fn put_likelihood<D>(&mut self, variable: VariableId, entries: impl IntoIterator<Item: Weight<D>>) {
        let all = self.numbers.get_or_insert_with(|| W::filled(1.0, self.schema.total_states()));
        let weights = &mut all.edit()[self.schema.states_of(variable)];
        place_weights(entries, weights);
        let is_valid = check_likelihood(&self.schema, variable, weights).is_ok();
        self.put(variable, if is_valid { Cell::Weighed } else { Cell::BadLikelihood });
    }

    #[doc(hidden)]
    #[inline(always)]
    pub fn findings(&self) -> Findings<'_> {
        let numbers = self.numbers.as_ref().map_or(&[][..], AsRef::as_ref);
        let case = self.case.as_deref();
        Findings {
            schema: &self.schema,
            cells: self.cells.as_ref(),
            numbers,
            ln_weights: &[],
            pins: &[],
            is_plain: self.is_plain,
            case,
            row_weight: self.row_weight,
        }
    }

    /// A copy of findings about these variables.
    #[doc(hidden)]
    pub fn of_findings(schema: SchemaRef, seen: Findings<'_>) -> Self {
        if seen.has_arrays()
            && let Ok(case) = seen.to_case()
        {
            return Self { row_weight: seen.row_weight, ..Self::of_case(schema, &case) };
        }
        let mut evidence = Self { row_weight: seen.row_weight, ..Self::nothing(schema) };
        for (copy, &cell) in evidence.cells.edit().iter_mut().zip(seen.cells) {
            *copy = if matches!(cell, Cell::Listed { .. }) { Cell::Unseen } else { cell };
        }
        if let Some(mistake) = seen.case.and_then(|case| case.mistake.clone()) {
            evidence.case_mut().mistake = Some(mistake);
        }
        evidence.is_plain = seen.cells.iter().all(|cell| matches!(cell, Cell::Unseen | Cell::Seen(_) | Cell::Weighed));
        for (variable, weights) in seen.known().filter_map(|variable| Some((variable, seen.likelihood(variable)?))) {
            let column = || Column::of::<usize>(&Likelihood(weights));
            match evidence.schema.states_of(variable).len() == weights.len() {
                true => evidence.put_likelihood::<usize>(variable, weights.iter().copied()),
                false => evidence.put_column(variable, column()),
            }
        }

        evidence
    }

    #[doc(hidden)]
    pub fn to_shared(&self) -> Evidence {
        Evidence::of_findings(self.schema.clone(), self.findings())
    }
}

impl<C: Storage<Cell>, W: Storage<f64>> PartialEq for Evidence<C, W> {
    fn eq(&self, other: &Self) -> bool {
        let (this, that) = (self.findings(), other.findings());
        if this.has_arrays() || that.has_arrays() {
            return self.schema == other.schema && this.to_case() == that.to_case();
        }
        self.schema == other.schema
            && this.cells == that.cells
            && this.known().all(|v| this.likelihood(v) == that.likelihood(v))
    }
}

impl<C: Storage<Cell>, W: Storage<f64>> fmt::Display for Evidence<C, W> {
    /// The findings, as `rain = true, do(sprinkler = false)`.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.findings().has_arrays()
            && let Ok(case) = self.findings().to_case()
        {
            return case.describe(&self.schema.model, f);
        }
        let findings: Vec<_> = self.findings().known().map(|variable| self.findings().describe(variable)).collect();
        f.write_str(if findings.is_empty() { "no evidence" } else { "" })?;
        f.write_str(&findings.join(", "))
    }
}

impl<C: Storage<Cell>, W: Storage<f64>> fmt::Debug for Evidence<C, W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{{{self}}}")
    }
}

/// Marks a variable without a state.
pub const UNSET: usize = usize::MAX;
