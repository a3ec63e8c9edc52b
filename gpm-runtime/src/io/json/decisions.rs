//! The decisions and utilities of a saved model, and `Serialize` for a strategy.

use std::sync::Arc;

use gpm_core::decisions;
use gpm_core::ir::{self, Factor, Role};
use gpm_core::layout::statement;
use gpm_core::plates::access_text;
use gpm_core::validate::Purpose;
use serde::ser::SerializeStruct;
use serde::{Deserialize, Serialize, Serializer};

use super::ModelFile;
use super::described::Described;
use crate::Error;
use crate::decide::{Policy, PolicyRow, Strategy};
use crate::network::Network;
use crate::network::agenda::Agenda;
use crate::network::define::{Given, define_for};
use crate::plain::difference::first_difference;

/// From version 3.
#[derive(Serialize, Deserialize)]
pub struct SavedDecisions {
    /// Each as what a decision sees, and then that decision.
    arrows: Vec<Vec<String>>,
    /// A model over the same variables, whose energies are the utilities.
    utilities: Box<ModelFile>,
}

fn arrow_texts(model: &ir::Model, arrows: &[Factor]) -> Vec<Vec<String>> {
    let texts = |arrow: &Factor| {
        arrow
            .scope
            .iter()
            .enumerate()
            .map(|(at, &variable)| access_text(model, variable, arrow.repeat.access(at)))
            .collect()
    };
    arrows.iter().map(texts).collect()
}

impl SavedDecisions {
    pub fn of(network: &Network, agenda: &Agenda) -> Result<Self, Error> {
        let utilities = Box::new(ModelFile::of(&network.utility_network(agenda)?)?);
        Ok(Self { arrows: arrow_texts(&network.schema().model, &agenda.arrows), utilities })
    }

    /// The declared network, with the saved values for its utilities.
    pub fn into_declared(self, network: &Network) -> Result<Network, String> {
        let agenda = network.agenda().ok_or("it has decisions or utilities, which the declaration lacks")?;
        let arrows = arrow_texts(&network.schema().model, &agenda.arrows);
        first_difference("decision", [&self.arrows, &arrows], |_, arrow| match arrow.split_last() {
            Some((decision, [])) => decision.clone(),
            Some((decision, parents)) => format!("{decision} <- {}", parents.join(", ")),
            None => String::new(),
        })?;
        let template = Network::new(agenda.utilities.clone());
        let loaded =
            self.utilities.into_declared(&template, true).map_err(|why| format!("among its utilities, {why}"))?;
        let agenda = Agenda { arrows: agenda.arrows.clone(), utilities: loaded.distribution().clone() };
        Ok(network.with_agenda(Some(Arc::new(agenda))))
    }

    /// Marks the decisions among the variables of the file's own `model`, and gives the agenda.
    pub fn into_agenda(self, structure: &Described, model: &mut ir::Model) -> Result<Agenda, String> {
        let arrows = structure.arrows(&self.arrows).map_err(|error| error.to_string())?;
        let mut variables = model.variables.to_vec();
        for decision in arrows.iter().filter_map(Factor::child) {
            if !variables[decision].given || !variables[decision].is_discrete() {
                return Err(format!("the decision `{}` must be discrete and given", variables[decision].name));
            }
            variables[decision].is_decision = true;
        }
        model.variables = variables.into();

        let ModelFile { structure, values, .. } = *self.utilities;
        let mut utilities = structure.to_model()?;
        if utilities.variables != model.variables
            || utilities.axes != model.axes
            || utilities.edge_sets != model.edge_sets
        {
            return Err("its utilities are over other variables or plates than its distribution".to_owned());
        }
        if !utilities.lookups.is_empty() {
            return Err(format!("a utility has a variable as an index, so only `{}::load` can read it", model.name));
        }
        let is_table = |factor: &&Factor| factor.role == Role::Potential && utilities.family_of(factor).is_utility();
        if let Some(other) = utilities.factors.iter().find(|factor| !is_table(factor)) {
            return Err(format!("`{}` is no utility", statement(&utilities, other)));
        }
        utilities.factors =
            utilities.factors.iter().map(|factor| Factor { role: Role::Utility, ..factor.clone() }).collect();
        let sizes: Vec<_> = structure.sizes.iter().map(|&(_, size)| size).collect();
        let values = values.into_iter().map(|numbers| Given::Flat(numbers.0)).collect();
        let utilities = define_for(Purpose::Utilities, utilities, &sizes, Vec::new(), values);
        let utilities = utilities.map_err(|error| error.to_string())?.distribution().clone();
        utilities.check_values().map_err(|error| error.to_string())?;
        Ok(Agenda { arrows: decisions::complete(model, arrows), utilities })
    }
}

impl Serialize for Strategy {
    /// Its `expected_utility` and its `policies`.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Strategy", 2)?;
        fields.serialize_field("expected_utility", &self.expected_utility)?;
        fields.serialize_field("policies", &self.policies().collect::<Vec<_>>())?;
        fields.end()
    }
}

impl Serialize for Policy<'_> {
    /// Its `decision`, what it `depends_on`, and its `rows`.
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct PolicyRows<'a>(&'a Policy<'a>);

        impl Serialize for PolicyRows<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_seq(self.0.rows())
            }
        }

        let mut fields = serializer.serialize_struct("Policy", 3)?;
        fields.serialize_field("decision", &self.decision())?;
        fields.serialize_field("depends_on", &self.depends_on())?;
        fields.serialize_field("rows", &PolicyRows(self))?;
        fields.end()
    }
}

impl Serialize for PolicyRow<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("PolicyRow", 2)?;
        fields.serialize_field("seen", &self.seen.iter().map(ToString::to_string).collect::<Vec<_>>())?;
        fields.serialize_field("action", &self.action.to_string())?;
        fields.end()
    }
}
