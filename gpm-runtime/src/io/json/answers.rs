//! `Serialize` for answers, each as a map by name.

use gpm_core::ir::{Family, Kind, VariableId};
use gpm_core::plates::Offsets;
use serde::ser::{Error as _, SerializeStruct};
use serde::{Serialize, Serializer};

use super::named::Named;
use crate::answers::{Factor, Marginals, MeanAndCov, Posterior};
use crate::evidence::nesting::{Nesting, offsets_of};
use crate::evidence::value_shape;
use crate::infer::sample::quality::SamplingQuality;
use crate::support::storage::Storage;

/// Numbers as nested lists.
struct Array<'a> {
    numbers: &'a [f64],
    /// For each depth of the plates, where the items of each list start among those of the next depth.
    plates: &'a [Offsets],
    /// Which list of the first depth it is.
    list: usize,
    /// Of one element.
    shape: &'a [usize],
    /// If there are any, the last axis is a map with these keys.
    keys: &'a [String],
}

impl Serialize for Array<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let list = self.list;
        match (self.plates, self.shape) {
            ([offsets, plates @ ..], _) => {
                serializer.collect_seq((offsets[list]..offsets[list + 1]).map(|list| Array { plates, list, ..*self }))
            }
            (_, []) => serializer.serialize_f64(self.numbers[list]),
            (_, [length]) if !self.keys.is_empty() => {
                serializer.collect_map(self.keys.iter().zip(&self.numbers[list * length..]))
            }
            (_, [length, shape @ ..]) => {
                serializer.collect_seq((list * length..(list + 1) * length).map(|list| Array { shape, list, ..*self }))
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
        let model = &marginals.schema.model;
        let nesting = Nesting::of(model, variable, marginals.shape(variable), marginals.rows(variable));
        let plates: Vec<_> = nesting.list_lengths().into_iter().map(offsets_of).collect();
        let array = |numbers, shape| Array { numbers, plates: &plates, list: 0, shape, keys: &[] };
        let kind = &model.variables[variable].kind;
        if let Kind::Discrete(states) = kind {
            let keys: Vec<_> = states.iter().map(|state| state.to_string()).collect();
            let shape = [keys.len()];
            return Array { keys: &keys, ..array(marginals.at(variable), &shape) }.serialize(serializer);
        }
        let belief = marginals.belief(gpm_core::step::Net::NONE, variable);
        let coordinates: Vec<_> = value_shape(kind, belief.width).collect();
        let twice = coordinates.repeat(2);
        let posterior = marginals.conjugate_posterior(variable);
        let prior = posterior.and_then(|posterior| posterior.entries[variable].prior);

        let mut fields = serializer.serialize_struct("Moments", 2 + usize::from(posterior.is_some()))?;
        fields.serialize_field("mean", &array(belief.means, &coordinates))?;
        if prior == Some(Family::Dirichlet) || matches!(kind, Kind::Matrix(_)) {
            fields.serialize_field("var", &array(belief.covs, &coordinates))?;
        } else {
            fields.serialize_field("cov", &array(belief.covs, &twice))?;
        }
        if let Some(posterior) = posterior {
            let laws = (0..posterior.entries[variable].elements()).map(|at| NestedLaws::of(posterior, variable, at));
            fields.serialize_field("law", &nesting.nest(laws.collect(), NestedLaws::List))?;
        }
        fields.end()
    }
}

/// The fields of each element's posterior in its prior's family.
#[derive(Serialize)]
#[serde(untagged)]
enum NestedLaws<'a> {
    Missing(()),
    Beta { a: f64, b: f64 },
    Dirichlet { alpha: &'a [f64] },
    Gamma { shape: f64, rate: f64 },
    Wishart { dof: f64, scale: Vec<&'a [f64]> },
    List(Vec<Self>),
}

impl<'a> NestedLaws<'a> {
    fn of(posterior: &'a Posterior, variable: VariableId, element: usize) -> Self {
        let entry = &posterior.entries[variable];
        match entry.prior.zip(posterior.law_fields(variable, element)) {
            Some((Family::Beta, &[a, b])) => Self::Beta { a, b },
            Some((Family::Dirichlet, alpha)) => Self::Dirichlet { alpha },
            Some((Family::Gamma, &[shape, rate])) => Self::Gamma { shape, rate },
            Some((Family::Wishart, [dof, scale @ ..])) => {
                Self::Wishart { dof: *dof, scale: scale.chunks(entry.side()).collect() }
            }
            _ => Self::Missing(()),
        }
    }
}

impl<N: Storage<f64>> Serialize for Marginals<N> {
    /// As `{"wet": {"false": 0.25, "true": 0.75}, "depth": {"mean": 1.5, "cov": 2.0}}`, with a list for each plate.
    /// A matrix or a Dirichlet's vector has `var` for `cov`. One with a conjugate prior also has a `law`, which may be `null`.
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
