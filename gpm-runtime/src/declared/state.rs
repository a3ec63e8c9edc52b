//! From a state to the fields of a `…State` struct.

use std::fmt;

use gpm_core::ir::{Kind, StateName, States, VariableId};
use ndarray::{Array, ArrayD, Dimension};

use crate::answers::shaped::Shaped;
use crate::answers::{State, StateView};
use crate::evidence::cells::Cell;
use crate::evidence::nesting::{Cut, Nesting};
use crate::evidence::ragged::Rows;
use crate::evidence::{Column, UNSET};
use crate::plain::Discrete;

/// The type of a state's field.
pub trait FromColumn {
    #[doc(hidden)]
    fn read(column: &Column) -> Self;
}

impl<D: Cell> FromColumn for D {
    fn read(column: &Column) -> Self {
        D::cells(column).next().expect("a state has every value")
    }
}

impl<const N: usize> FromColumn for [f64; N] {
    fn read(column: &Column) -> Self {
        *crate::plain::cursor::exactly(&column.reals)
    }
}

impl<const N: usize> FromColumn for [[f64; N]; N] {
    fn read(column: &Column) -> Self {
        *crate::plain::cursor::exactly(column.reals.as_chunks().0)
    }
}

impl<D: Cell, I: Dimension> FromColumn for Array<D, I> {
    fn read(column: &Column) -> Self {
        let array = ArrayD::from_shape_vec(&column.shape[..], D::cells(column).collect());
        array.and_then(ArrayD::into_dimensionality).expect("the macro and the runtime count alike")
    }
}

/// A field of a partial state that is not a cell.
pub fn partial_field<F: FromColumn>(state: &State, variable: VariableId) -> Option<F> {
    state.view().columns?.columns[variable].as_deref().map(F::read)
}

/// The same of a whole state.
pub fn field<F: FromColumn>(state: &State, variable: VariableId) -> F {
    partial_field(state, variable).expect("a state has every variable")
}

/// A field of a partial state that is in a ragged plate.
pub fn partial_ragged_field<F: Rows<Value: Cell> + Shaped<Vec<F::Value>>>(
    state: &State,
    variable: VariableId,
) -> Option<F> {
    let column = state.view().columns?.columns[variable].as_deref()?;
    let cuts = Cut::all_of(&state.schema.model, variable, &column.rows);
    Some(F::shaped(F::Value::cells(column).collect(), |axis| column.shape[axis], &cuts))
}

/// The same of a whole state.
pub fn ragged_field<F: Rows<Value: Cell> + Shaped<Vec<F::Value>>>(state: &State, variable: VariableId) -> F {
    partial_ragged_field(state, variable).expect("a state has every variable")
}

/// Prints a state as a struct, so that its fields' types need no `Debug`.
pub fn debug_case(f: &mut fmt::Formatter<'_>, name: &str, state: StateView<'_>) -> fmt::Result {
    fn shown<T: fmt::Debug + 'static>(nesting: Nesting, cells: Vec<T>) -> impl fmt::Debug + use<T> {
        struct Plain<T>(T);
        impl<T: fmt::Debug> fmt::Display for Plain<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.fmt(f)
            }
        }
        let array = ArrayD::from_shape_vec(nesting.shape(), cells.into_iter().map(Plain).collect());
        fmt::from_fn(move |f| match &array {
            Ok(array) if nesting.rows().is_empty() => fmt::Display::fmt(array, f),
            Ok(array) => f.write_str(&nesting.text(array.iter().map(ToString::to_string).collect())),
            Err(_) => Err(fmt::Error),
        })
    }
    let model = &state.schema.model;
    let case = state.to_case();
    let mut fields = f.debug_struct(name);
    for (id, variable) in model.variables.iter().enumerate() {
        let Some(column) = &case.columns[id] else { continue };
        let nesting = column.nesting(model, id);
        match &variable.kind {
            Kind::Discrete(States::Listed(names)) => {
                let states = column.states.iter().map(|&state| StateName::Text(names[state as usize]));
                fields.field(&variable.name, &shown(nesting, states.collect()))
            }
            Kind::Discrete(_) => fields.field(&variable.name, &shown(nesting, column.states.clone())),
            Kind::Sparse(_) => fields.field(&variable.name, &shown(nesting, column.sparse.clone())),
            Kind::Count => fields.field(&variable.name, &shown(nesting, u32::cells(column).collect())),
            _ => fields.field(&variable.name, &shown(nesting, column.reals.clone())),
        };
    }
    for (id, set) in model.edge_sets.iter().enumerate() {
        fields.field(&set.name, &case.pairs(id));
    }
    fields.finish()
}

/// A cell of a partial state.
#[inline]
pub fn partial_value<D: Discrete>(state: usize) -> Option<D> {
    (state != UNSET).then(|| D::from_state(state))
}

/// The inverse of [`partial_value`].
#[inline]
pub fn partial_state<D: Discrete>(value: Option<D>) -> usize {
    value.map_or(UNSET, D::to_state)
}

/// The pairs of an edge set.
pub fn pairs(state: &State, set: usize) -> Vec<(usize, usize)> {
    state.view().columns.map(|case| case.pairs(set)).unwrap_or_default()
}
