//! Findings that come with a variable's name.

use gpm_core::ir::{Extent, Kind, VariableId};

use super::bins::StateFinder;
use super::cells::{Cells, Tensor};
use super::nesting::offsets_of;
use super::weights::{check_order_is_plain, weights_by_name};
use super::{Cell, Column, Evidence, GAP, check_likelihood};
use crate::Error;
use crate::plain::{Do, Likelihood, Schema};
use crate::support::storage::Storage;

/// What [`Evidence::set`] takes: a state's name, an `Option` of one, a [`Likelihood`] or a [`Do`]. For a real variable or
/// a count, it also takes an `f64`, an array, a slice or a `Vec` of them, in which NaN is missing, or one of those in a `Do`.
/// A variable in one plate takes a list with a state's name, an `Option` of one, or the numbers of each element.
/// One in two plates, of which the second may be ragged, takes a `Vec` of such `Vec`s, as does a matrix.
/// A variable whose states are [bins](crate::Dataset::binned) takes numbers as well as names.
///
/// A likelihood has pairs of a state's name and its weight, or only the weights. `Entry` is inferred, to tell them apart.
pub trait NamedFinding<Entry = f64> {
    #[doc(hidden)]
    fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, id: VariableId) -> Result<(), Error>;
}

impl NamedFinding for Option<&str> {
    fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, id: VariableId) -> Result<(), Error> {
        if let Some(text) = self
            && !to.schema.model.variables[id].is_discrete()
        {
            return to.put_reals(id, &parse_reals(&to.schema, id, text)?, false);
        }
        let state = self.map(|name| to.schema.find_state_or_bin(id, name)).transpose()?;
        to.put_state(id, state, Cell::Seen);
        Ok(())
    }
}

impl NamedFinding for &str {
    fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, id: VariableId) -> Result<(), Error> {
        Some(self).apply(to, id)
    }
}

impl NamedFinding for Do<&str> {
    fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, id: VariableId) -> Result<(), Error> {
        if !to.schema.model.variables[id].is_discrete() {
            return to.put_reals(id, &parse_reals(&to.schema, id, self.0)?, true);
        }
        to.put_state(id, Some(to.schema.find_state_or_bin(id, self.0)?), Cell::Set);
        Ok(())
    }
}

impl<L: AsRef<[f64]>> NamedFinding for Likelihood<L> {
    fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, id: VariableId) -> Result<(), Error> {
        check_order_is_plain(&to.schema.model.variables[id])?;
        to.put_checked_likelihood(id, self.0.as_ref())
    }
}

impl<Name: AsRef<str>, L: AsRef<[(Name, f64)]>> NamedFinding<(Name, f64)> for Likelihood<L> {
    fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, id: VariableId) -> Result<(), Error> {
        let weights = weights_by_name(&to.schema.model.variables[id], self.0.as_ref())?;
        to.put_checked_likelihood(id, &weights)
    }
}

impl<C: Storage<Cell>, W: Storage<f64>> Evidence<C, W> {
    fn put_checked_likelihood(&mut self, variable: VariableId, weights: &[f64]) -> Result<(), Error> {
        if matches!(self.schema.model.variables[variable].states().extent(), Extent::Size(_)) {
            // A query will know how many states there are.
            self.put_cells::<usize>(variable, &Likelihood(weights));
            return Ok(());
        }
        check_likelihood(&self.schema, variable, weights)?;
        self.put_likelihood::<usize>(variable, weights.iter().copied());
        Ok(())
    }

    fn put_names<'a>(
        &mut self,
        variable: VariableId,
        names: impl Iterator<Item = Option<&'a str>>,
        is_set: bool,
    ) -> Result<(), Error> {
        let declared = &self.schema.model.variables[variable];
        if declared.axes.len() != 1 || !declared.is_discrete() {
            let why = format!("`{}` takes no list of states, since it is not discrete and in one plate", declared.name);
            return Err(Error::wrong_variable(why));
        }
        let finder = StateFinder::new(declared);
        let state = |name: Option<&'a str>| name.map_or(Ok(GAP), |name| finder.find(name));
        let states: Vec<_> = names.map(state).collect::<Result<_, _>>()?;
        let is_set = vec![true; usize::from(is_set)];
        self.put_column(variable, Column { shape: vec![states.len()], states, is_set, ..Column::default() }.sealed());
        Ok(())
    }

    fn put_rows_of_names(
        &mut self,
        variable: VariableId,
        rows: Vec<Vec<Option<&str>>>,
        is_set: bool,
    ) -> Result<(), Error> {
        let declared = &self.schema.model.variables[variable];
        if declared.axes.len() != 2 || !declared.is_discrete() {
            let why =
                format!("`{}` takes no rows of states, since it is not discrete and in two plates", declared.name);
            return Err(Error::wrong_variable(why));
        }
        let finder = StateFinder::new(declared);
        let state = |name: &Option<&str>| name.map(|name| finder.find(name).map(|state| state as usize)).transpose();
        let states = rows.iter().map(|row| row.iter().map(state).collect()).collect::<Result<Vec<Vec<_>>, _>>()?;
        self.put_rows::<usize, _>(variable, states, is_set);
        Ok(())
    }

    fn put_rows_of_reals(&mut self, variable: VariableId, rows: Vec<Vec<f64>>, is_set: bool) -> Result<(), Error> {
        let model = &self.schema.model;
        let is_count = |&real: &f64| real.is_nan() || f64::from(real as u32) == real;
        let fits = match model.variables[variable].kind {
            Kind::Real | Kind::Vector(_) | Kind::Matrix(_) => true,
            Kind::Count => rows.iter().flatten().all(is_count),
            Kind::Discrete(_) | Kind::Sparse(_) => false,
        };
        if !fits {
            let kind = gpm_core::plates::type_text(model, variable);
            return Err(Error::value(format!(
                "`{}` is `{kind}`, so it cannot be these numbers",
                model.name_of(variable)
            )));
        }
        self.put_rows::<f64, _>(variable, rows, is_set);
        Ok(())
    }

    fn put_rows<D, R: Cells<D>>(&mut self, variable: VariableId, rows: R, is_set: bool) {
        if is_set { self.put_ragged(variable, &Do(rows)) } else { self.put_ragged(variable, &rows) }
    }

    /// Gives the length of each row of a ragged plate, for when no array says so.
    ///
    /// # Errors
    /// If there is no such plate, or it is not ragged.
    pub fn set_row_lengths(&mut self, plate: &str, lengths: impl AsRef<[usize]>) -> Result<(), Error> {
        let axes = &self.schema.model.axes;
        let axis = axes.iter().position(|axis| *axis.name == *plate && axis.per.is_some());
        let axis = axis.ok_or_else(|| Error::unknown_name(format!("there is no ragged plate `{plate}`")))?;
        let count = axes.len();
        let rows = &mut self.case_mut().rows;
        rows.resize(count, None);
        rows[axis] = Some(offsets_of(lengths.as_ref().iter().copied()));
        Ok(())
    }

    /// Like [`set_row_lengths`](Self::set_row_lengths), for chaining.
    ///
    /// # Errors
    /// As `set_row_lengths`.
    pub fn with_row_lengths(mut self, plate: &str, lengths: impl AsRef<[usize]>) -> Result<Self, Error> {
        self.set_row_lengths(plate, lengths).map(|()| self)
    }

    /// The same evidence with the pairs of an edge set.
    ///
    /// # Errors
    /// If there is no such edge set.
    pub fn with_edges(mut self, edge_set: &str, pairs: &[(usize, usize)]) -> Result<Self, Error> {
        let set = self.schema.model.edge_sets.iter().position(|set| *set.name == *edge_set);
        self.put_edges(set.ok_or_else(|| Error::unknown_name(format!("there is no edge set `{edge_set}`")))?, pairs);
        Ok(self)
    }

    /// The same evidence with the length of each plate that has no bound, for when no array says so.
    #[must_use]
    pub fn with_shape(mut self, lengths: impl ndarray::IntoDimension) -> Self {
        self.put_shape(lengths);
        self
    }
}

macro_rules! listed_findings {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<$($generics)*> NamedFinding for $list {
            fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, variable: VariableId) -> Result<(), Error> {
                to.put_names(variable, self.iter().map(|&name| name.into()), false)
            }
        }

        impl<$($generics)*> NamedFinding for Do<$list> {
            fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, variable: VariableId) -> Result<(), Error> {
                to.put_names(variable, self.0.iter().map(|&name| name.into()), true)
            }
        }
    )*};
}

listed_findings!([] &[&str], [] Vec<&str>, [const N: usize] [&str; N]);
listed_findings!([] &[Option<&str>], [] Vec<Option<&str>>, [const N: usize] [Option<&str>; N]);

/// `Vec`s of `Vec`s of an item, which `$put` takes once they have been through `$convert`.
macro_rules! rows_of_findings {
    ($($item:ty => $put:ident($convert:expr)),*) => {$(
        impl NamedFinding for Vec<Vec<$item>> {
            fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, variable: VariableId) -> Result<(), Error> {
                to.$put(variable, $convert(self), false)
            }
        }

        impl NamedFinding for Do<Vec<Vec<$item>>> {
            fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, variable: VariableId) -> Result<(), Error> {
                to.$put(variable, $convert(self.0), true)
            }
        }
    )*};
}

fn without_gaps(rows: Vec<Vec<&str>>) -> Vec<Vec<Option<&str>>> {
    rows.into_iter().map(|row| row.into_iter().map(Some).collect()).collect()
}

rows_of_findings!(
    &str => put_rows_of_names(without_gaps),
    Option<&str> => put_rows_of_names(std::convert::identity),
    f64 => put_rows_of_reals(std::convert::identity)
);

macro_rules! real_findings {
    ($([$($generics:tt)*] $numbers:ty),*) => {$(
        impl<$($generics)*> NamedFinding for $numbers {
            fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, variable: VariableId) -> Result<(), Error> {
                to.put_reals(variable, &Tensor::of(&self).numbers, false)
            }
        }

        impl<$($generics)*> NamedFinding for Do<$numbers> {
            fn apply<C: Storage<Cell>, W: Storage<f64>>(self, to: &mut Evidence<C, W>, variable: VariableId) -> Result<(), Error> {
                to.put_reals(variable, &Tensor::of(&self.0).numbers, true)
            }
        }
    )*};
}

real_findings!([] f64, [] &[f64], [] Vec<f64>, [const N: usize] [f64; N]);

/// `1.5`, or `1.5, 2` for a vector.
pub(crate) fn parse_reals(schema: &Schema, variable: VariableId, text: &str) -> Result<Vec<f64>, Error> {
    let numbers =
        text.trim().trim_start_matches('[').trim_end_matches(']').split(',').map(|number| number.trim().parse());
    let refuse = |_| Error::value(format!("`{}` takes numbers, not `{text}`", schema.model.name_of(variable)));
    numbers.collect::<Result<_, _>>().map_err(refuse)
}
