//! A model's structure as files hold it. These types are the format, so they change only with its version.

mod resolve;

use std::collections::{HashMap, HashSet};

use gpm_core::ir::{self, Family, Kind, Role, States};
use gpm_core::plates::access_text;
use gpm_core::reorder::{Permutation, Reordering};
use serde::{Deserialize, Serialize};

use super::named::state_names;
use crate::model::SizedModel;
use crate::network::Network;
use crate::plain::difference::first_difference;

#[derive(PartialEq, Serialize, Deserialize)]
pub struct Described {
    name: String,
    variables: Vec<SavedVariable>,
    parameters: Vec<SavedParameters>,
    factors: Vec<SavedFactor>,
    /// From version 2, as are the other fields that may be left out.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub sizes: Vec<(String, usize)>,
    /// Each as its name, its bound if it has one, and whether it wraps.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    plates: Vec<(String, Option<usize>, bool)>,
    /// Each as its name, which is also among the `plates`, the names of its ends, and the plate that they index.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    edges: Vec<(String, [String; 2], String)>,
    /// From version 4: each ragged plate, and the plate with which its length differs.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    ragged: Vec<(String, String)>,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SavedVariable {
    name: String,
    states: StateList,
    given: bool,
    /// The plates that it is in, and then how many of its first elements are given, if any are.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    within: Vec<String>,
    /// Whether an import changed the order of its states, so that weights for them must have names.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    reordered: bool,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "a number of states, a list of their names, \"real\", \"count\" or {\"vector\": length}")]
enum StateList {
    Numbered(usize),
    Named(Vec<String>),
    Other(OtherKind),
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum OtherKind {
    Real,
    Count,
    Vector(usize),
    Matrix(usize),
    Sparse(usize),
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SavedParameters {
    name: String,
    family: FamilyName,
    /// The plates along which each element has its own.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    untied: Vec<String>,
    /// The fields that the declaration computes from givens, for which the values are placeholders. A table has `values`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    computed: Vec<String>,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum FamilyName {
    Table,
    Energy,
    NoisyOr,
    NoisyMax,
    NoisyMin,
    LogLinear {
        features: std::num::NonZeroUsize,
    },
    Potts,
    TruncatedLinear,
    /// For each input, a weight for each joint state.
    LogLinearOverInputs,
    Normal,
    DiagonalNormal,
    StudentT,
    Poisson,
    Softmax,
    Quadratic,
    Beta,
    Dirichlet,
    Gamma,
    Wishart,
    Logistic,
    Probit,
    Flat,
    Custom(String),
}

#[derive(PartialEq, Serialize, Deserialize)]
struct SavedFactor {
    parameters: String,
    conditional: bool,
    /// A conditional's child is last.
    variables: Vec<String>,
    /// How many leading variables are only mentioned: as givens that choose among sets of values, as indices, or by code.
    selectors: usize,
}

impl Described {
    pub fn of(network: &Network) -> Self {
        let model = &network.schema().model;
        Self::of_model(model, (super::version_for(model) > 1).then(|| &**network.model()))
    }

    /// With `form`, it also has the sizes, and what is computed.
    pub fn of_model(model: &ir::Model, form: Option<&SizedModel>) -> Self {
        let names = |axes: &[usize]| axes.iter().map(|&axis| model.axes[axis].name.to_string()).collect::<Vec<_>>();
        let variable = |(id, variable): (usize, &ir::Variable)| {
            let states = match &variable.kind {
                Kind::Discrete(numbered @ States::Numbered(_)) => StateList::Numbered(numbered.count()),
                Kind::Discrete(named) => StateList::Named(named.iter().map(|state| state.to_string()).collect()),
                Kind::Real => StateList::Other(OtherKind::Real),
                Kind::Count => StateList::Other(OtherKind::Count),
                Kind::Vector(_) => StateList::Other(OtherKind::Vector(form.map_or(0, |form| form.variables[id].width))),
                Kind::Matrix(_) => {
                    StateList::Other(OtherKind::Matrix(form.map_or(0, |form| form.variables[id].width.isqrt())))
                }
                Kind::Sparse(_) => {
                    StateList::Other(OtherKind::Sparse(form.map_or(0, |form| form.variables[id].indices)))
                }
            };
            let mut within = names(&variable.axes);
            within.extend((variable.given_first > 0).then(|| variable.given_first.to_string()));
            let name = variable.name.to_string();
            SavedVariable { name, states, given: variable.given, within, reordered: variable.is_reordered }
        };
        let parameters = |(id, slot): (usize, &ir::Slot)| {
            let slot_form = form.map(|form| &form.slots[id]);
            let sets = slot_form.and_then(|slot_form| slot_form.sets.as_ref());
            let family = match slot.family {
                Family::Table => FamilyName::Table,
                Family::Energy => FamilyName::Energy,
                Family::NoisyOr => FamilyName::NoisyOr,
                Family::NoisyMax => FamilyName::NoisyMax,
                Family::NoisyMin => FamilyName::NoisyMin,
                Family::LogLinear { features } => {
                    FamilyName::LogLinear { features: features.try_into().expect("a clique has a feature") }
                }
                Family::Potts => FamilyName::Potts,
                Family::TruncatedLinear => FamilyName::TruncatedLinear,
                Family::Linear { .. } => FamilyName::LogLinearOverInputs,
                Family::Normal => FamilyName::Normal,
                Family::DiagonalNormal => FamilyName::DiagonalNormal,
                Family::StudentT => FamilyName::StudentT,
                Family::Poisson => FamilyName::Poisson,
                Family::Softmax => FamilyName::Softmax,
                Family::Quadratic => FamilyName::Quadratic,
                Family::Beta => FamilyName::Beta,
                Family::Dirichlet => FamilyName::Dirichlet,
                Family::Gamma => FamilyName::Gamma,
                Family::Wishart => FamilyName::Wishart,
                Family::Logistic => FamilyName::Logistic,
                Family::Probit => FamilyName::Probit,
                Family::Flat => FamilyName::Flat,
                Family::Custom => FamilyName::Custom(sets.map_or("", |sets| sets.rule.name()).to_owned()),
            };
            let is_computed = slot_form.map_or(&[][..], |slot_form| &slot_form.is_computed);
            let field_name =
                |field: usize| sets.map_or_else(|| slot.family.parts()[field], |sets| sets.fields[field].name);
            let computed = (0..is_computed.len()).filter(|&field| is_computed[field]);
            let computed = computed.map(|field| field_name(field).to_owned()).collect();
            SavedParameters { name: slot.name.to_string(), family, untied: names(&slot.untied), computed }
        };
        let factor = |factor: &ir::Factor| {
            let access = |(at, &variable)| access_text(model, variable, factor.repeat.access(at));
            SavedFactor {
                parameters: model.slots[factor.slot].name.to_string(),
                conditional: factor.role == Role::Conditional,
                variables: factor.scope.iter().enumerate().map(access).collect(),
                selectors: factor.selectors,
            }
        };
        let edge_set = |set: &ir::EdgeSet| {
            (set.name.to_string(), set.ends.each_ref().map(ToString::to_string), model.axes[set.axis].name.to_string())
        };
        let plate =
            |(id, axis): (usize, &ir::Axis)| (axis.name.to_string(), form.and_then(|form| form.bound(id)), axis.wraps);
        let ragged = |axis: &ir::Axis| Some((axis.name.to_string(), model.axes[axis.per?].name.to_string()));
        let sizes = form.map_or(&[][..], |form| &form.sizes);
        Self {
            name: model.name.to_string(),
            variables: model.variables.iter().enumerate().map(variable).collect(),
            parameters: model.slots.iter().enumerate().map(parameters).collect(),
            factors: model.factors.iter().map(factor).collect(),
            sizes: model.sizes.iter().map(ToString::to_string).zip(sizes.iter().copied()).collect(),
            plates: model.axes.iter().enumerate().map(plate).collect(),
            edges: model.edge_sets.iter().map(edge_set).collect(),
            ragged: model.axes.iter().filter_map(ragged).collect(),
        }
    }

    /// The names of the states of each variable that has any.
    pub fn state_names(&self) -> HashMap<String, Vec<String>> {
        let named = |variable: &SavedVariable| match &variable.states {
            StateList::Named(names) => Some((variable.name.clone(), names.clone())),
            _ => None,
        };
        self.variables.iter().filter_map(named).collect()
    }

    /// Where a variable has the states of the model's but in another order, takes the model's order. Says how they moved.
    pub fn adopt_order_of(&mut self, model: &ir::Model) -> Reordering {
        let mut permutations: Vec<_> =
            model.variables.iter().map(|variable| Permutation::identity(variable.states().count())).collect();
        for ((saved, expected), permutation) in self.variables.iter_mut().zip(&model.variables).zip(&mut permutations) {
            saved.reordered = expected.is_reordered;
            if let StateList::Named(names) = &mut saved.states
                && let Some(expected_names) = state_names(expected)
                && let Some(found) = Permutation::between(names, &expected_names)
            {
                *permutation = found;
                *names = expected_names;
            }
        }
        let reordering = Reordering(permutations);
        let swapping = model.factors.iter().filter(|factor| reordering.swaps_max_and_min(factor));
        let swapped: HashSet<_> = swapping.map(|factor| factor.slot).collect();
        for (_, parameters) in self.parameters.iter_mut().enumerate().filter(|(slot, _)| swapped.contains(slot)) {
            match parameters.family {
                FamilyName::NoisyMax => parameters.family = FamilyName::NoisyMin,
                FamilyName::NoisyMin => parameters.family = FamilyName::NoisyMax,
                _ => {}
            }
        }
        reordering
    }

    /// The first difference from what is expected, whatever the models are called.
    pub fn check_is(&self, expected: &Self) -> Result<(), String> {
        fn json(_: usize, item: &impl Serialize) -> String {
            serde_json::to_string(item).expect("it is plain data")
        }
        first_difference("size", [&self.sizes, &expected.sizes], json)?;
        first_difference("plate", [&self.plates, &expected.plates], json)?;
        first_difference("ragged plate", [&self.ragged, &expected.ragged], json)?;
        // A file may leave its edge sets out.
        if !self.edges.is_empty() {
            first_difference("edge set", [&self.edges, &expected.edges], json)?;
        }
        first_difference("variable", [&self.variables, &expected.variables], json)?;
        first_difference("factor", [&self.factors, &expected.factors], json)?;
        first_difference("set of parameters", [&self.parameters, &expected.parameters], json)
    }
}
