//! Findings that come with a variable's name.

use gpm_core::ir::{Extent, VariableId};

use super::bins::StateFinder;
use super::cells::Tensor;
use super::weights::{check_order_is_plain, weights_by_name};
use super::{Cell, Column, Evidence, GAP, check_likelihood};
use crate::Error;
use crate::plain::{Do, Likelihood, Schema};
use crate::support::storage::Storage;

/// What [`Evidence::set`] takes: a state's name, an `Option` of one, a [`Likelihood`] or a [`Do`]. For a real variable or
/// a count, it also takes an `f64`, an array, a slice or a `Vec` of them, in which NaN is missing, or one of those in a `Do`.
/// A variable in one plate takes a list with a state's name, an `Option` of one, or the numbers of each element.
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
