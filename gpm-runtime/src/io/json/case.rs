//! Evidence or a state as a map from names to values, or to nested lists of them.

use std::collections::HashMap;
use std::sync::Arc;

use gpm_core::ir::{Extent, Kind, Model, States, Variable, VariableId};
use serde::{Deserialize, Serialize};

use super::named::Named;
use crate::Error;
use crate::answers::{State, no_state};
use crate::evidence::bins::StateFinder;
use crate::evidence::cells::Cell;
use crate::evidence::nesting::{ListLengths, lengths_of, offsets_of};
use crate::evidence::weights::{check_order_is_plain, weights_by_name};
use crate::evidence::{Case, Column, Evidence, GAP, Sparse, value_shape};
use crate::plain::{Schema, SchemaRef};
use crate::support::storage::Storage;

/// Under this name are the lengths that `shape` gave. No variable can have it.
const SHAPE: &str = "[shape]";

/// Under this name, with a variable's and `]` after it, is a shape that nested lists cannot show.
const SHAPE_OF: &str = "[shape of ";

/// Under this name, with a ragged plate's and `]` after it, are the lengths that `row_lengths` gave.
const ROWS_OF: &str = "[rows of ";

/// The ragged plate `n` in `[rows of n]`.
fn rows_owner(model: &Model, name: &str) -> Option<usize> {
    let plate = name.strip_prefix(ROWS_OF)?.strip_suffix(']')?;
    model.axes.iter().position(|axis| *axis.name == *plate && axis.per.is_some())
}

/// The `x` in `[shape of x]`.
fn shape_owner(name: &str) -> Option<&str> {
    name.strip_prefix(SHAPE_OF)?.strip_suffix(']')
}

/// Whether there are lengths after an empty axis, as in `[0, 3]`, which is written as `[]`.
fn has_hidden_lengths(shape: &[usize]) -> bool {
    shape.iter().skip_while(|&&length| length > 0).any(|&length| length > 0)
}

/// Gives an empty column the lengths that its lists could not show.
fn restore_shape(variable: &Variable, shape: &NestedCells, column: &mut Column) -> Result<(), Error> {
    let fits = |shape: &Vec<usize>| {
        // An array's other lengths must have a product that is an `isize`, even if it is empty.
        let span = shape.iter().fold(1_usize, |product, &length| product.saturating_mul(length.max(1)));
        column.shape.contains(&0) && shape.starts_with(&column.shape) && isize::try_from(span).is_ok()
    };
    let name = &variable.name;
    let misfit = || Error::shape(format!("`{SHAPE_OF}{name}]` is not a shape that the values of `{name}` can have"));
    column.shape = shape.indices().filter(fits).ok_or_else(misfit)?;
    Ok(())
}

#[derive(Serialize, Deserialize)]
#[serde(
    untagged,
    deny_unknown_fields,
    expecting = "expected a state or values, {\"do\": values} or {\"likelihood\": {state: weight}}"
)]
pub enum NestedCells {
    Missing(()),
    Bool(bool),
    Whole(u64),
    Real(f64),
    Name(String),
    List(Vec<NestedCells>),
    Do { r#do: Box<NestedCells> },
    Sparse { sparse: Vec<(usize, f64)> },
    Likelihood { likelihood: NestedWeights },
}

/// The weights of a likelihood. The last axis, over the states, is a list or a map.
#[derive(Serialize, Deserialize)]
#[serde(untagged)]
pub enum NestedWeights {
    Weight(f64),
    List(Vec<NestedWeights>),
    ByName(Named<f64>),
}

impl NestedWeights {
    /// Turns each innermost list with a weight for every state into a map.
    fn name(&mut self, states: &[String]) {
        let Self::List(items) = self else { return };
        let weights = items.iter().map(|item| if let Self::Weight(weight) = *item { Some(weight) } else { None });
        match weights.collect::<Option<Vec<_>>>().filter(|weights| weights.len() == states.len()) {
            Some(weights) => *self = Self::ByName(Named(states.iter().cloned().zip(weights).collect())),
            None => items.iter_mut().for_each(|item| item.name(states)),
        }
    }

    fn measure(&self, depth: usize, lists: &mut ListLengths) {
        match self {
            Self::Weight(_) => {}
            Self::List(items) => {
                lists.note(depth, [items.len()]);
                items.iter().for_each(|item| item.measure(depth + 1, lists));
            }
            Self::ByName(Named(named)) => lists.note(depth, [named.len()]),
        }
    }

    fn pour(&self, variable: &Variable, depth: usize, column: &mut Column) -> Result<(), Error> {
        match self {
            Self::Weight(weight) => {
                column.is_ragged |= depth < column.shape.len();
                column.weights.push(*weight);
            }
            Self::List(items) => {
                column.note_length(depth, items.len());
                items.iter().try_for_each(|item| item.pour(variable, depth + 1, column))?;
            }
            Self::ByName(Named(named)) => {
                column.note_length(depth, named.len());
                column.weights.extend(match variable.states() {
                    // Their number may be a size, which only a query knows.
                    States::Numbered(Extent::Size(_)) => {
                        let states = States::Numbered(Extent::Fixed(named.len()));
                        weights_by_name(&Variable::discrete(variable.name.clone(), states, false), named)?
                    }
                    _ => weights_by_name(variable, named)?,
                });
            }
        }
        Ok(())
    }
}

impl NestedCells {
    fn of(model: &Model, id: VariableId, column: &Column) -> Result<Self, Error> {
        let variable = &model.variables[id];
        let nesting = column.nesting(model, id);
        if column.is_ragged || column.summary.overflow.is_some() {
            let why = format!("`{}` has rows of different lengths, or a value that is too large", variable.name);
            return Err(Error::shape(why));
        }
        if !column.weights.is_empty() {
            let weights = column.weights.iter().copied().map(NestedWeights::Weight).collect();
            return Ok(Self::Likelihood { likelihood: nesting.nest(weights, NestedWeights::List) });
        }
        let state = |&state: &u32| match variable.states() {
            _ if state == GAP => Self::Missing(()),
            States::Numbered(_) if !variable.is_cell() => Self::Whole(state.into()),
            named => Self::Name(named.name(state as usize).to_string()),
        };
        let real = |&real: &f64| match variable.kind {
            _ if real.is_nan() => Self::Missing(()),
            Kind::Count => Self::Whole(real as u64),
            _ => Self::Real(real),
        };
        let sparse = |(pairs, real): (&Sparse, &f64)| {
            if real.is_nan() { Self::Missing(()) } else { Self::Sparse { sparse: pairs.to_vec() } }
        };
        let states = column.states.iter().map(state);
        let sparse = column.sparse.iter().zip(&column.reals).map(sparse);
        let reals = column.reals.iter().skip(column.sparse.len()).map(real);
        let nested = nesting.nest(states.chain(sparse).chain(reals).collect(), Self::List);
        Ok(if column.sets(0) { Self::Do { r#do: Box::new(nested) } } else { nested })
    }

    /// Notes the length of every list.
    fn measure(&self, depth: usize, lists: &mut ListLengths) {
        match self {
            Self::List(items) => {
                lists.note(depth, [items.len()]);
                items.iter().for_each(|item| item.measure(depth + 1, lists));
            }
            Self::Do { r#do } => r#do.measure(depth, lists),
            Self::Likelihood { likelihood } => likelihood.measure(depth, lists),
            _ => {}
        }
    }

    /// Adds the cells to a column.
    fn pour(&self, finder: &StateFinder<'_>, depth: usize, column: &mut Column) -> Result<(), Error> {
        let variable = finder.variable;
        let kind = &variable.kind;
        let state = |name: &str| match variable.states().extent() {
            Extent::Size(_) => {
                let state = name.parse::<usize>().ok().filter(|&state| state < gpm_core::limits::STATES);
                state.map(|state| state as u32).ok_or_else(|| Error::unknown_state(variable, name))
            }
            Extent::Fixed(_) => finder.find(name),
        };
        column.is_ragged |=
            !matches!(self, Self::List(_) | Self::Do { .. } | Self::Likelihood { .. }) && depth < column.shape.len();
        match (self, kind) {
            (Self::List(items), _) => {
                column.note_length(depth, items.len());
                items.iter().try_for_each(|item| item.pour(finder, depth + 1, column))?;
            }
            (Self::Do { r#do }, _) if depth == 0 => {
                column.is_set = vec![true];
                r#do.pour(finder, 0, column)?;
            }
            (Self::Likelihood { likelihood }, Kind::Discrete(_)) if depth == 0 && column.is_set.is_empty() => {
                if !matches!(likelihood, NestedWeights::ByName(_)) {
                    check_order_is_plain(variable)?;
                }
                likelihood.pour(variable, 0, column)?;
            }
            (Self::Missing(()), Kind::Discrete(_)) => column.states.push(GAP),
            (&Self::Whole(state), Kind::Discrete(States::Numbered(_))) => {
                column.states.push(state.min(gpm_core::limits::STATES as u64) as u32)
            }
            (Self::Whole(number), Kind::Discrete(_)) => column.states.push(state(&number.to_string())?),
            (&Self::Bool(value), Kind::Discrete(states)) if let Some(yes) = states.index_of_true() => {
                column.states.push(if value { yes } else { 1 - yes } as u32);
            }
            (Self::Bool(value), Kind::Discrete(_)) => column.states.push(state(&value.to_string())?),
            (&Self::Real(number), Kind::Discrete(_)) if let Some(tiling) = finder.tiling() => {
                column.states.push(tiling.state_of(number));
            }
            (Self::Name(name), Kind::Discrete(_)) => column.states.push(state(name)?),
            (Self::Sparse { sparse }, Kind::Sparse(_)) => {
                Cell::push(Some(Sparse::from_iter(sparse.iter().copied())), column)
            }
            (Self::Missing(()), Kind::Sparse(_)) => Sparse::push(None, column),
            (Self::Missing(()), _) => column.reals.push(f64::NAN),
            (&Self::Whole(count), Kind::Real | Kind::Vector(_) | Kind::Matrix(_) | Kind::Count)
                if *kind != Kind::Count || count <= u32::MAX.into() =>
            {
                column.reals.push(count as f64)
            }
            (&Self::Real(real), Kind::Real | Kind::Vector(_) | Kind::Matrix(_)) => column.reals.push(real),
            _ => return Err(Error::value(format!("this is not a value of `{}`", variable.name))),
        }
        Ok(())
    }

    fn indices(&self) -> Option<Vec<usize>> {
        let Self::List(items) = self else { return None };
        items.iter().map(|item| if let Self::Whole(index) = *item { index.try_into().ok() } else { None }).collect()
    }
}

pub type NamedCase = Named<NestedCells>;

impl NamedCase {
    /// Its likelihoods have their weights by position.
    pub fn of_case(model: &Model, case: &Case) -> Result<Self, Error> {
        let indices = |indices: &[usize]| {
            NestedCells::List(indices.iter().map(|&index| NestedCells::Whole(index as u64)).collect())
        };
        let mut entries = Vec::new();
        for (id, (variable, column)) in model.variables.iter().zip(&case.columns).enumerate() {
            let Some(column) = column else { continue };
            entries.push((variable.name.to_string(), NestedCells::of(model, id, column)?));
            if has_hidden_lengths(&column.shape) {
                entries.push((format!("{SHAPE_OF}{}]", variable.name), indices(&column.shape)));
            }
        }
        let edges = model.edge_sets.iter().zip(&case.edges);
        entries.extend(edges.map(|(set, pairs)| {
            (set.name.to_string(), NestedCells::List(pairs.iter().map(|pair| indices(pair)).collect()))
        }));
        entries.extend(case.shape.as_ref().map(|shape| (SHAPE.to_owned(), indices(shape))));
        for (axis, offsets) in model.axes.iter().zip(&case.rows) {
            let lengths = offsets.as_deref().map(|offsets| lengths_of(offsets).collect::<Vec<_>>());
            entries.extend(lengths.map(|lengths| (format!("{ROWS_OF}{}]", axis.name), indices(&lengths))));
        }
        Ok(Self(entries))
    }

    /// Names the weights of its likelihoods, given the names of each variable's states if it has any.
    pub fn with_named_weights(mut self, states_of: impl Fn(&str) -> Option<Vec<String>>) -> Self {
        for (variable, nested) in &mut self.0 {
            if let NestedCells::Likelihood { likelihood } = nested
                && let Some(states) = states_of(variable)
            {
                likelihood.name(&states);
            }
        }
        self
    }

    pub fn into_case(self, schema: &Schema) -> Result<Case, Error> {
        let model = &schema.model;
        let mut case = Case::of(model);
        let shapes: HashMap<_, _> =
            self.0.iter().filter_map(|(name, nested)| Some((shape_owner(name)?, nested))).collect();
        for (name, nested) in self.0.iter().filter(|(name, _)| model.axes.is_empty() || shape_owner(name).is_none()) {
            let malformed = || Error::shape(format!("`{name}` should be a list of whole numbers, or of pairs of them"));
            if name == SHAPE && !model.axes.is_empty() {
                case.shape = Some(nested.indices().ok_or_else(malformed)?);
            } else if let Some(axis) = rows_owner(model, name) {
                case.rows.resize(model.axes.len(), None);
                case.rows[axis] = Some(offsets_of(nested.indices().ok_or_else(malformed)?));
            } else if let Some(set) = model.edge_sets.iter().position(|set| *set.name == **name) {
                let NestedCells::List(pairs) = nested else { return Err(malformed()) };
                let pairs = pairs.iter().map(|pair| <[usize; 2]>::try_from(pair.indices()?).ok());
                case.edges[set] = pairs.collect::<Option<Arc<_>>>().ok_or_else(malformed)?;
            } else {
                let id = schema.find(name)?;
                let mut column = Column::default();
                nested.pour(&StateFinder::new(&model.variables[id]), 0, &mut column)?;
                column.flatten_rows(model, id, |lists| nested.measure(0, lists));
                if let Some(shape) = shapes.get(name.as_str()) {
                    restore_shape(&model.variables[id], shape, &mut column)?;
                }
                column.is_ragged |= gpm_core::family::entries(&column.shape)
                    != column.states.len() + column.reals.len() + column.weights.len();
                case.columns[id] = (!matches!(nested, NestedCells::Missing(()))).then(|| column.sealed());
            }
        }
        Ok(case)
    }

    /// Refuses a state or a likelihood that its variable cannot have.
    pub fn into_evidence<C: Storage<crate::evidence::Cell>, W: Storage<f64>>(
        self,
        schema: &SchemaRef,
    ) -> Result<Evidence<C, W>, Error> {
        let evidence = Evidence::of_case(schema.clone(), &self.into_case(schema)?);
        evidence.findings().check_cells()?;
        if schema.model.is_product_of_tables() {
            evidence.findings().check_no_columns()?;
        }
        Ok(evidence)
    }

    /// A state has every value, and the declared number of axes.
    pub fn into_state(self, schema: &SchemaRef) -> Result<State, Error> {
        let mut case = self.into_case(schema)?;
        for (variable, column) in schema.model.variables.iter().zip(&mut case.columns) {
            let column = column.as_mut().ok_or_else(|| no_state(&variable.name))?;
            let axes = variable.axes.len() - column.rows.len() + value_shape(&variable.kind, 0).count();
            let has_length = match variable.kind {
                Kind::Vector(Extent::Fixed(length)) => column.shape.ends_with(&[length]),
                Kind::Matrix(Extent::Fixed(side)) => column.shape.ends_with(&[side, side]),
                _ => true,
            };
            let has_axes =
                (column.shape.len() == axes && has_length) || (column.shape.len() < axes && column.shape.contains(&0));
            let has_only_values = column.summary.gaps == 0 && column.weights.is_empty() && column.is_set.is_empty();
            if !has_axes || column.is_ragged || !has_only_values {
                let why = format!("this state lacks a value of `{}`, or its shape is wrong", variable.name);
                return Err(Error::missing(why));
            }
            Arc::make_mut(column).shape.resize(axes, 0);
        }
        let state = State::of_case(schema, case);
        state.view().check_cells(schema).map(|()| state)
    }
}
