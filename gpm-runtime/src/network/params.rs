//! A network's parameters, by the names of its factors.

use std::collections::HashMap;
use std::fmt;

use gpm_core::ir::Variable;
use gpm_core::reorder::{Permutation, Reordering};
use gpm_core::wording::{Count, Quoted, near_miss};

use super::Network;
use crate::Error;
use crate::plain::{Schema, SchemaRef};

/// The values of each factor of a [`Network`](crate::Network), flat, as its builder takes them. A factor is named by
/// `named`, by its child, or as `clique_a_b`. A family with fields has them one after another, for each set in turn.
/// Each `param` of a declaration follows the factors, under its own name.
///
/// They are in the order of the states of the network that they came from. A network that lists the same states in
/// another order matches them by name. Two `Params` are equal if their names and numbers are.
#[derive(Clone)]
pub struct Params {
    pub(crate) factors: Vec<(String, Vec<f64>)>,
    /// The variables whose order of states is known. Any other has the order of the network that takes the values.
    pub(crate) origin: Option<SchemaRef>,
}

impl PartialEq for Params {
    fn eq(&self, other: &Self) -> bool {
        self.factors == other.factors
    }
}

impl fmt::Debug for Params {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Params").field(&self.factors).finish()
    }
}

pub(crate) fn unknown_factor<'a>(name: &str, valid: impl Iterator<Item = &'a str> + Clone) -> Error {
    let guess = near_miss(name, valid.clone()).map(|meant| format!(" (did you mean `{meant}`?)")).unwrap_or_default();
    Error::unknown_name(format!("there is no factor `{name}`{guess}; the factors are {}", Quoted(valid)))
}

/// The name of each factor and each `param`, and where its values are.
fn places(network: &Network) -> impl Iterator<Item = (&str, Vec<usize>)> + Clone {
    let slots = network.slots().map(|(name, layout)| (name, layout.adjustable().collect()));
    slots.chain(network.model().params.iter().map(|param| (param.name, param.range.clone().collect())))
}

impl Params {
    pub(crate) fn read(network: &Network, values: &[f64]) -> Self {
        let factors =
            places(network).map(|(name, places)| (name.to_owned(), places.into_iter().map(|at| values[at]).collect()));
        Self { factors: factors.collect(), origin: Some(network.schema().clone()) }
    }

    /// Overwrites `values`, in the network's order of states, without checking more than names and lengths.
    pub(crate) fn write(&self, network: &Network, values: &mut [f64]) -> Result<(), Error> {
        let Some(reordering) = self.reordering_for(network.schema()) else {
            return self.write_by_position(network, values);
        };
        network.model().check_can_reorder().map_err(|why| {
            Error::other_model(format!(
                "these parameters are from a model that lists its states in another order: {why}"
            ))
        })?;
        // What is not a parameter, such as a clique's features, is the network's own and must not move.
        let mut unordered = vec![0.0; values.len()];
        self.write_by_position(network, &mut unordered)?;

        let layouts: Vec<_> = network.slots().map(|(_, layout)| layout).collect();
        let slots: Vec<_> = layouts.iter().map(|layout| &unordered[layout.range.clone()]).collect();
        let reordered = reordering.apply_to_slots(&network.schema().model, &layouts, &slots).map_err(|why| {
            Error::other_model(format!(
                "these parameters are from a model that lists its states in another order: {why}"
            ))
        })?;
        for (layout, slot) in layouts.iter().zip(reordered) {
            layout.adjustable().for_each(|at| values[at] = slot[at - layout.range.start]);
        }
        for param in &network.model().params {
            values[param.range.clone()].copy_from_slice(&unordered[param.range.clone()]);
        }
        Ok(())
    }

    /// How the states move from the order of these values to that of `schema`, if any do.
    fn reordering_for(&self, schema: &Schema) -> Option<Reordering> {
        let origin: &Schema = self.origin.as_ref()?;
        if std::ptr::eq(origin, schema) {
            return None;
        }
        let by_name = |variable: &Variable| {
            let namesake = &origin.model.variables[origin.get(&variable.name)?];
            Permutation::between_states(namesake.states(), variable.states())
        };
        let permutation =
            |variable: &Variable| by_name(variable).unwrap_or_else(|| Permutation::identity(variable.states().count()));
        let reordering = Reordering(schema.model.variables.iter().map(permutation).collect());
        (!reordering.is_identity()).then_some(reordering)
    }

    fn write_by_position(&self, network: &Network, values: &mut [f64]) -> Result<(), Error> {
        let mut unused: HashMap<_, _> = self.iter().collect();
        for (name, places) in places(network) {
            let given = unused.remove(name).ok_or_else(|| Error::missing(format!("these parameters lack `{name}`")))?;
            if given.len() != places.len() {
                let needed = Count(places.len(), "value");
                return Err(Error::shape(format!("`{name}` needs {needed}, but has {}", given.len())));
            }
            places.into_iter().zip(given).for_each(|(at, &value)| values[at] = value);
        }
        unused.keys().min().map_or(Ok(()), |extra| Err(unknown_factor(extra, places(network).map(|(name, _)| name))))
    }

    fn position(&self, factor: &str) -> Result<usize, Error> {
        self.iter()
            .position(|(name, _)| name == factor)
            .ok_or_else(|| unknown_factor(factor, self.iter().map(|(name, _)| name)))
    }

    /// The values of one factor.
    ///
    /// # Errors
    /// If there is no such factor.
    pub fn get(&self, factor: &str) -> Result<&[f64], Error> {
        Ok(&self.factors[self.position(factor)?].1)
    }

    /// The values of one factor, to change.
    ///
    /// # Errors
    /// If there is no such factor.
    pub fn get_mut(&mut self, factor: &str) -> Result<&mut [f64], Error> {
        let position = self.position(factor)?;
        Ok(&mut self.factors[position].1)
    }

    /// Each factor's name and values.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &[f64])> + Clone {
        self.factors.iter().map(|(name, values)| (name.as_str(), &values[..]))
    }
}

/// See `params`.
pub fn params<M: super::model::Model>(model: &M) -> M::Params {
    M::params_of(model.network(), model.network().values())
}
