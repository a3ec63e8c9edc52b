//! `Serialize` for answers, each as a map by name.

use gpm_core::ir::{Kind, VariableId};
use serde::ser::{Error as _, SerializeStruct};
use serde::{Serialize, Serializer};

use super::named::Named;
use crate::answers::{Factor, Marginals, MeanAndCov};
use crate::infer::sample::quality::SamplingQuality;
use crate::support::storage::Storage;

/// Numbers as lists nested to a shape.
#[derive(Clone, Copy)]
struct Array<'a> {
    shape: &'a [usize],
    numbers: &'a [f64],
    /// If there are any, the last axis is a map with these keys.
    keys: &'a [String],
}

impl Serialize for Array<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.shape {
            [] => serializer.serialize_f64(self.numbers[0]),
            [_] if !self.keys.is_empty() => serializer.collect_map(self.keys.iter().zip(self.numbers)),
            [length, shape @ ..] => {
                let size: usize = shape.iter().product();
                let item = |index: usize| Array { shape, numbers: &self.numbers[index * size..][..size], ..*self };
                serializer.collect_seq((0..*length).map(item))
            }
        }
    }
}

fn serialize_moments<S: Serializer>(
    mean: impl Serialize,
    cov: impl Serialize,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut fields = serializer.serialize_struct("Moments", 2)?;
    fields.serialize_field("mean", &mean)?;
    fields.serialize_field("cov", &cov)?;
    fields.end()
}

/// The marginals of one variable's elements.
struct OfVariable<'a, N> {
    marginals: &'a Marginals<N>,
    variable: VariableId,
}

impl<N: Storage<f64>> Serialize for OfVariable<'_, N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Self { marginals, variable } = *self;
        let plates = marginals.shape(variable);
        let kind = &marginals.schema.model.variables[variable].kind;
        if let Kind::Discrete(states) = kind {
            let keys: Vec<_> = states.iter().map(|state| state.to_string()).collect();
            let shape = [plates, &[keys.len()]].concat();
            return Array { shape: &shape, numbers: marginals.at(variable), keys: &keys }.serialize(serializer);
        }
        let belief = marginals.belief(gpm_core::step::Net::NONE, variable);
        let width = belief.width;
        let coordinates: &[usize] = if let Kind::Vector(_) = kind { &[width] } else { &[] };
        let mean = Array { shape: &[plates, coordinates].concat(), numbers: belief.means, keys: &[] };
        let cov = Array { shape: &[plates, coordinates, coordinates].concat(), numbers: belief.covs, keys: &[] };
        serialize_moments(mean, cov, serializer)
    }
}

impl<N: Storage<f64>> Serialize for Marginals<N> {
    /// As `{"wet": {"false": 0.25, "true": 0.75}, "depth": {"mean": 1.5, "cov": 2.0}}`, with a list for each plate.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let variables = self.schema.model.variables.iter().enumerate();
        let variables = variables.filter(|(_, declared)| !matches!(declared.kind, Kind::Sparse(_)));
        let entries =
            variables.map(|(variable, declared)| (declared.name.to_string(), OfVariable { marginals: self, variable }));
        Named(entries.collect()).serialize(serializer)
    }
}

impl Serialize for MeanAndCov {
    /// As `{"mean": [0.0, 1.0], "cov": [[1.0, 0.5], [0.5, 2.0]]}`.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rows: Vec<_> = self.cov.rows().into_iter().map(|row| row.to_vec()).collect();
        serialize_moments(self.mean.to_vec(), rows, serializer)
    }
}

impl Serialize for Factor {
    /// As `{"variables": [["wet", ["false", "true"]]], "values": [0.25, 0.75]}`, the last variable changing fastest.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let states = |axis: &gpm_core::ir::Variable| axis.states().iter().map(|state| state.to_string()).collect();
        let variables: Vec<(&str, Vec<String>)> = self.axes().iter().map(|axis| (&*axis.name, states(axis))).collect();
        let mut fields = serializer.serialize_struct("Factor", 2)?;
        fields.serialize_field("variables", &variables)?;
        fields.serialize_field("values", self.values())?;
        fields.end()
    }
}

impl Serialize for SamplingQuality {
    /// Its public fields, and the `standard_errors` of each variable.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let names = self.schema.model.variables.iter().map(|variable| &*variable.name);
        let errors = names.map(|name| Ok((name.to_owned(), self.standard_errors(name).map_err(S::Error::custom)?)));
        let errors = Named(errors.collect::<Result<_, S::Error>>()?);
        let mut fields = serializer.serialize_struct("SamplingQuality", 4)?;
        fields.serialize_field("draws", &self.draws)?;
        fields.serialize_field("effective_sample_size", &self.effective_sample_size)?;
        fields.serialize_field("r_hat", &self.r_hat)?;
        fields.serialize_field("standard_errors", &errors)?;
        fields.end()
    }
}
