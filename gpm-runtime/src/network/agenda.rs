//! What a network has beside its distribution if it is an influence diagram.

use std::borrow::Cow;
use std::sync::Arc;

use gpm_core::decisions::{DecisionDefinition, with_recall};
use gpm_core::ir::{Factor, FactorId};
use gpm_core::row::check_utility;

use super::Network;
use super::params::Params;
use crate::Error;
use crate::infer::Distribution;
use crate::model::SizedModel;
use crate::model::slots::SlotForm;
use crate::structure::DecisionGraph;

/// See [`gpm_core::decisions`].
pub struct Agenda {
    /// What each decision sees.
    pub arrows: Vec<Factor>,
    /// Over the network's variables, and with its params.
    pub utilities: Distribution,
}

impl Agenda {
    pub fn define(DecisionDefinition { arrows, utilities }: DecisionDefinition) -> Result<Self, Error> {
        Ok(Self { arrows, utilities: Distribution::define(utilities)? })
    }

    /// That of a network that has a utility.
    pub fn with_utilities(network: &Network) -> Result<&Self, Error> {
        let agenda = network.agenda().filter(|agenda| !agenda.utilities.model.factors.is_empty());
        agenda.ok_or_else(|| {
            let name = &network.schema().model.name;
            Error::unsupported(format!("`{name}` has no utility, so no choice is better than another; give it one"))
        })
    }

    /// The utilities, at the values that the network's params have now.
    pub fn current_utilities(&self, network: &Network) -> Result<Cow<'_, Distribution>, Error> {
        let model = &self.utilities.model;
        if model.params.is_empty() {
            return self.utilities.check_values().map(|()| Cow::Borrowed(&self.utilities));
        }
        network.distribution().check_values()?;
        let mut values = self.utilities.values().to_vec();
        for (copy, param) in model.params.iter().zip(&network.model().params) {
            values[copy.range.clone()].copy_from_slice(&network.values()[param.range.clone()]);
        }
        self.utilities.with_derived_values(values).map(Cow::Owned)
    }

    pub fn graph(&self) -> DecisionGraph {
        DecisionGraph { arrows: self.arrows.clone(), utilities: self.utilities.schema().clone() }
    }
}

/// Refuses a utility that is infinite, as an energy may be.
pub fn check_utilities(model: &SizedModel, factor: FactorId, values: &[f64]) -> Result<(), Error> {
    let checked = values.iter().try_for_each(|&value| check_utility(value));
    checked.map_err(|fault| Error::bad_values(format!("in `{}`: {fault}", model.statement(factor))))
}

/// Takes the params, and the utilities that the declaration works out, from among all the values of the utilities.
fn take_derived(all: &mut Params, model: &SizedModel) -> Vec<(String, Vec<f64>)> {
    let is_derived =
        |slot: &SlotForm| slot.is_computed[0] || model.is_derived[slot.layout.range.clone()].contains(&true);
    let mut are_derived = model.slots.iter().map(is_derived);
    all.factors.extract_if(.., |_| are_derived.next().unwrap_or(true)).collect()
}

impl Network {
    /// The utilities as a network of their own, which is never queried.
    pub(crate) fn utility_network(&self, agenda: &Agenda) -> Result<Self, Error> {
        Ok(Self::new(agenda.current_utilities(self)?.into_owned()))
    }

    /// The names of the decisions, in the order of declaration.
    pub fn decisions(&self) -> impl Iterator<Item = &str> {
        self.schema().model.variables.iter().filter(|variable| variable.is_decision).map(|variable| &*variable.name)
    }

    /// A copy of each utility's values, flat, under its name. One that is worked out from a param, or for each instance from
    /// a given or an index, has none of its own and is left out.
    ///
    /// # Errors
    /// If it has no utility, or one follows from params that have no values yet.
    pub fn utilities(&self) -> Result<Params, Error> {
        let utilities = self.utility_network(Agenda::with_utilities(self)?)?;
        let mut all = utilities.params();
        take_derived(&mut all, utilities.model());
        Ok(all)
    }

    /// The same model with these values for its [`utilities`](Self::utilities).
    ///
    /// # Errors
    /// If a utility is missing or has the wrong number of values, or a value is not finite.
    pub fn with_utilities(&self, values: &Params) -> Result<Self, Error> {
        let agenda = Agenda::with_utilities(self)?;
        let old = self.utility_network(agenda)?;
        let derived = take_derived(&mut old.params(), old.model());
        if let Some((name, _)) = derived.iter().find(|(name, _)| values.get(name).is_ok()) {
            return Err(Error::value(format!("`{name}` is worked out by the declaration, so it takes no values")));
        }
        let mut all = values.clone();
        all.factors.extend(derived);
        let utilities = old.with_params(&all)?.distribution().clone();
        for slot in &utilities.model.slots {
            check_utilities(&utilities.model, slot.layout.factor, &utilities.values()[slot.layout.range.clone()])?;
        }
        Ok(self.with_agenda(Some(Arc::new(Agenda { arrows: agenda.arrows.clone(), utilities }))))
    }

    /// The same model in which each decision also sees all that earlier ones saw and did. One decision is earlier than
    /// another if arrows lead from it to that.
    ///
    /// # Errors
    /// If the model has plates.
    #[doc(alias = "no_forgetting")]
    pub fn with_recall(&self) -> Result<Self, Error> {
        let Some(agenda) = self.agenda() else { return Ok(self.clone()) };
        let model = &self.schema().model;
        if !model.axes.is_empty() {
            return Err(Error::unsupported(
                "`with_recall` does not serve plates; list what a decision remembers, as in `act[t] <- y[t - 3..=t]`",
            ));
        }
        let arrows = with_recall(model, &agenda.arrows)?;
        Ok(self.with_agenda(Some(Arc::new(Agenda { arrows, utilities: agenda.utilities.clone() }))))
    }
}

impl PartialEq for Agenda {
    fn eq(&self, other: &Self) -> bool {
        let [this, that] = [self, other].map(|agenda| &agenda.utilities);
        let same_value = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
        self.arrows == other.arrows
            && this.model.ir().factors == that.model.ir().factors
            && this.model.ir().slots == that.model.ir().slots
            && this.values().iter().zip(that.values()).all(same_value)
    }
}
