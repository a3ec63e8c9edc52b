//! The run-time form of a model.

pub mod agenda;
pub mod approximate;
pub mod builder;
pub mod chain;
pub mod define;
pub mod filter;
pub mod forecast;
pub mod model;
pub mod params;
mod queries;
pub mod samples;
pub mod solver;
#[cfg(test)]
mod structure_tests;
pub mod vocabulary;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use agenda::Agenda;
use builder::NetworkBuilder;
use gpm_core::definition::Definition;
use gpm_core::ir::{StateName, VariableId};
use gpm_core::layout::SlotLayout;
use params::Params;

use crate::Error;
use crate::answers::{Factor, Marginals, State, StateView, checked_entries, no_state, weight_of};
use crate::evidence::{Column, Evidence, Findings, Vocabulary};
use crate::infer::Distribution;
use crate::model::SizedModel;
use crate::plain::SchemaRef;
use crate::structure::Structure;
use crate::support::storage::Shared;

pub use model::Model;

#[derive(Clone)]
struct Inner {
    distribution: Distribution,
    vocabularies: BTreeMap<VariableId, Arc<Vocabulary>>,
    /// If it has decisions or utilities.
    agenda: Option<Arc<Agenda>>,
    structure: OnceLock<Structure>,
}

/// A model that is made at run time: read from a file, built in code, or converted from a
/// declared model. Clones are cheap and share their plans.
///
/// ```
/// let network = gpm::Network::builder()
///     .variable("sky", ["clear", "cloudy"])
///     .boolean("rain")
///     .table("sky", &[], [0.6, 0.4])
///     .table("rain", &["sky"], [0.9, 0.1, 0.4, 0.6])
///     .build()?;
/// let belief = network.marginals(&network.evidence([("rain", "true")])?)?;
/// assert!((belief.probability("sky", "cloudy")? - 0.8).abs() < 1e-12);
/// # Ok::<(), gpm::Error>(())
/// ```
#[derive(Clone)]
pub struct Network(Arc<Inner>);

impl Network {
    pub(crate) fn new(distribution: Distribution) -> Self {
        Self(Arc::new(Inner { distribution, vocabularies: BTreeMap::new(), agenda: None, structure: OnceLock::new() }))
    }

    pub(crate) fn define(mut definition: Definition) -> Result<Self, Error> {
        let agenda = definition.decisions.take().map(|decisions| Agenda::define(*decisions)).transpose()?;
        Ok(Self::new(Distribution::define(definition)?).with_agenda(agenda.map(Arc::new)))
    }

    /// The same vocabularies, decisions and utilities, with another distribution of the same model.
    pub(crate) fn with_distribution(&self, distribution: Distribution) -> Self {
        let Inner { vocabularies, agenda, .. } = &*self.0;
        let structure = OnceLock::new();
        Self(Arc::new(Inner { distribution, vocabularies: vocabularies.clone(), agenda: agenda.clone(), structure }))
    }

    /// The same with other decisions and utilities.
    pub(crate) fn with_agenda(&self, agenda: Option<Arc<Agenda>>) -> Self {
        if agenda.is_none() && self.0.agenda.is_none() {
            return self.clone();
        }
        Self(Arc::new(Inner { agenda, structure: OnceLock::new(), ..Inner::clone(&self.0) }))
    }

    pub(crate) fn agenda(&self) -> Option<&Agenda> {
        self.0.agenda.as_deref()
    }

    #[inline]
    pub(crate) fn distribution(&self) -> &Distribution {
        &self.0.distribution
    }

    #[inline]
    pub(crate) fn model(&self) -> &Arc<SizedModel> {
        &self.0.distribution.model
    }

    #[inline]
    pub(crate) fn schema(&self) -> &SchemaRef {
        &self.model().schema
    }

    pub(crate) fn values(&self) -> &[f64] {
        self.distribution().values()
    }

    pub(crate) fn vocabularies(&self) -> &BTreeMap<VariableId, Arc<Vocabulary>> {
        &self.0.vocabularies
    }

    /// Each slot's name and layout.
    pub(crate) fn slots(&self) -> impl Iterator<Item = (&str, &SlotLayout)> + Clone {
        let names = self.schema().model.slots.iter().map(|slot| &*slot.name);
        names.zip(self.model().slots.iter().map(|slot| &slot.layout))
    }

    /// This network with `params` written over its values, checked.
    pub(crate) fn with_params_of<M: Model>(&self, params: &M::Params) -> Result<Self, Error> {
        let mut values = self.values().to_vec();
        M::write_params(self, params, &mut values)?;
        Ok(self.with_distribution(self.distribution().with_derived_values(values)?))
    }

    /// The same structure with these values.
    ///
    /// # Errors
    /// If a factor is missing or has the wrong number of values, a value is negative or a row does not sum to 1.
    pub fn with_params(&self, params: &Params) -> Result<Self, Error> {
        self.with_params_of::<Self>(params)
    }

    /// Refuses a model that is more than a product of tables, or that lacks values.
    pub(crate) fn check_tables(&self) -> Result<(), Error> {
        if !self.model().is_product_of_tables {
            return Err(Error::unsupported(
                "this serves only a product of tables: a model with no plates, no real variables and no values that are computed",
            ));
        }
        self.distribution().check_values()
    }

    /// Starts to build a network in code.
    pub fn builder() -> NetworkBuilder {
        NetworkBuilder::default()
    }

    /// Its graph and factors, for questions of independence, sizes and pictures.
    pub fn structure(&self) -> &Structure {
        self.0
            .structure
            .get_or_init(|| Structure::of(self.schema().clone()).with_decisions(self.agenda().map(Agenda::graph)))
    }

    /// Each factor as a table, whatever its family, in the order of [`Structure::factors`].
    ///
    /// # Errors
    /// If a table would be too large, or an energy too large for its weight to be a float.
    pub fn factors(&self) -> Result<Vec<Factor>, Error> {
        self.check_tables()?;
        let layout = self.model().layout();
        let model = &self.schema().model;
        let sizes = model.factors.iter().map(|factor| checked_entries(&layout.slots[factor.slot].cards));
        checked_entries(&[sizes.sum::<Result<_, _>>()?])?;
        let table = |factor: &gpm_core::ir::Factor| {
            let slot = &layout.slots[factor.slot];
            let axes = factor.scope.iter().map(|&variable| model.variables[variable].clone()).collect();
            if slot.family == gpm_core::ir::Family::Table {
                return Ok(Factor::from_parts(axes, self.values()[slot.range.clone()].to_vec()));
            }
            let weights = layout.ln_table(model, factor, &factor.scope, self.values()).map(|ln| weight_of(-ln));
            Ok(Factor::from_parts(axes, weights.collect::<Result<_, _>>()?))
        };
        model.factors.iter().map(table).collect()
    }

    /// The Markov network with a clique for each factor.
    ///
    /// # Errors
    /// If a variable has different states in two factors.
    pub fn from_factors(factors: &[Factor]) -> Result<Self, Error> {
        factors.iter().fold(&mut Self::builder(), NetworkBuilder::add_factor).build()
    }

    /// The names of the variables, in the order of declaration.
    pub fn variables(&self) -> impl ExactSizeIterator<Item = &str> {
        self.schema().model.variables.iter().map(|variable| &*variable.name)
    }

    /// The names of a variable's states, in order.
    ///
    /// # Errors
    /// If there is no such variable.
    pub fn states(&self, variable: &str) -> Result<Vec<StateName<'_>>, Error> {
        Ok(self.schema().model.variables[self.schema().find(variable)?].states().iter().collect())
    }

    /// The cuts between a [binned](crate::Dataset::binned) variable's states, in rising order.
    ///
    /// # Errors
    /// If there is no such variable, or its states are not bins.
    pub fn cuts(&self, variable: &str) -> Result<Vec<f64>, Error> {
        self.schema().cuts(variable)
    }

    /// Evidence from (variable, state) pairs; `[]` is none. A real is written as text, and a vector as `1.5, 2`.
    /// [`Evidence::set`] adds numbers, likelihoods and interventions.
    ///
    /// # Errors
    /// If a variable or state does not exist, or a variable is given two states.
    pub fn evidence<'a>(&self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<Evidence, Error> {
        Evidence::parse(self.schema().clone(), pairs)
    }

    /// A joint state from (variable, state) pairs.
    ///
    /// # Errors
    /// As [`evidence`](Self::evidence), or if a variable is left out.
    pub fn state<'a>(&self, pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> Result<State, Error> {
        let evidence = self.evidence(pairs)?;
        let case = evidence.findings().to_case()?.into_owned();
        let is_lacking = |column: &Option<Arc<Column>>| column.as_ref().is_none_or(|column| column.summary.gaps > 0);
        match case.columns.iter().position(is_lacking) {
            Some(variable) => Err(no_state(self.schema().model.name_of(variable))),
            None => Ok(State::of_case(self.schema(), case)),
        }
    }

    /// The same model, whose exact queries may take this much memory in place of 2 GiB.
    #[must_use]
    pub fn with_memory_budget(&self, bytes: u64) -> Self {
        self.with_distribution(self.distribution().with_budget(bytes))
    }

    crate::__queries!(Evidence, Marginals, State, State, Params, [], &[]);
}

impl Model for Network {
    type State = State;
    type PartialState = State;
    type Evidence = Evidence;
    type Marginals = Marginals;
    type Params = Params;
    type Numbers = Shared<f64>;

    #[inline]
    fn network(&self) -> &Self {
        self
    }

    #[inline]
    fn findings(seen: &Evidence) -> Findings<'_> {
        seen.findings()
    }

    #[inline]
    fn wrap(marginals: Marginals) -> Marginals {
        marginals
    }

    fn of_network(network: Self) -> Self {
        network
    }

    fn evidence_of(network: &Self, seen: Findings<'_>) -> Evidence {
        Evidence::of_findings(network.schema().clone(), seen)
    }

    fn params_of(network: &Self, values: &[f64]) -> Params {
        Params::read(network, values)
    }

    fn write_params(network: &Self, params: &Params, values: &mut [f64]) -> Result<(), Error> {
        params.write(network, values)
    }

    fn decode(state: &State) -> State {
        state.clone()
    }

    fn decode_partial(state: &State) -> State {
        state.clone()
    }

    fn with_view<T>(state: &State, read: impl FnOnce(StateView<'_>) -> T) -> T {
        read(state.view())
    }
}

impl PartialEq for Network {
    /// Equal variables, factors, values, decisions and utilities, whatever the networks are called.
    fn eq(&self, other: &Self) -> bool {
        let (this, that) = (&self.schema().model, &other.schema().model);
        this.variables == that.variables
            && this.factors == that.factors
            && this.slots == that.slots
            && self.values() == other.values()
            && self.agenda() == other.agenda()
    }
}

impl fmt::Debug for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let model = &self.schema().model;
        let mut fields = f.debug_struct(&model.name);
        fields.field("variables", &model.variables.len()).field("factors", &model.factors.len()).finish_non_exhaustive()
    }
}
