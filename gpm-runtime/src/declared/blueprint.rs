//! A declared model, from which its instances are made.

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use gpm_core::ir::Factor;

use super::blanks::check_blanks;
use crate::Error;
use crate::infer::Distribution;
use crate::learn::Learner;
use crate::model::neutral::fill_slots;
use crate::model::{ParameterSet, SizedModel, Source, Writer};
use crate::network::agenda::Agenda;
use crate::network::{Model, Network};
use crate::plain::{Schema, SchemaRef};
use crate::structure::{DecisionGraph, Structure};

/// A declared model before its sizes are known.
pub struct Blueprint {
    schema: &'static Schema,
    /// Writes the values that the declaration gives, but for those that are derived from params or computed for each instance.
    declared: fn(&mut Writer<'_>),
    source: Source,
    decisions: Option<DeclaredDecisions>,
    /// Models of the same sizes as the last one share its plans.
    last: Mutex<Option<Arc<SizedModel>>>,
    structure: OnceLock<Structure>,
}

#[derive(Clone, Copy)]
struct DeclaredDecisions {
    arrows: &'static [Factor],
    utilities: &'static Blueprint,
}

impl Blueprint {
    /// The macro has checked the structure.
    pub const fn new(schema: &'static Schema, declared: fn(&mut Writer<'_>), source: Source) -> Self {
        Self { schema, declared, source, decisions: None, last: Mutex::new(None), structure: OnceLock::new() }
    }

    /// The same as an influence diagram, with the `arrows` into its decisions.
    #[must_use]
    pub const fn with_decisions(mut self, arrows: &'static [Factor], utilities: &'static Self) -> Self {
        self.decisions = Some(DeclaredDecisions { arrows, utilities });
        self
    }

    /// The graph and the factors.
    pub fn structure(&self) -> &Structure {
        let graph = |DeclaredDecisions { arrows, utilities }| DecisionGraph {
            arrows: arrows.to_vec(),
            utilities: SchemaRef::Static(utilities.schema),
        };
        self.structure
            .get_or_init(|| Structure::of(SchemaRef::Static(self.schema)).with_decisions(self.decisions.map(graph)))
    }

    /// With any decisions and utilities. `decide` reports a fault in the values of those.
    fn network(&self, model: Arc<SizedModel>, parameters: ParameterSet) -> Result<Network, Error> {
        let network = Network::new(Distribution::new(model, parameters));
        let Some(DeclaredDecisions { arrows, utilities }) = self.decisions else { return Ok(network) };
        let utilities = utilities.sized_network(&network.model().sizes)?.distribution().clone();
        Ok(network.with_agenda(Some(Arc::new(Agenda { arrows: arrows.to_vec(), utilities }))))
    }

    fn sized(&self, sizes: &[usize]) -> Result<Arc<SizedModel>, Error> {
        let mut last = self.last.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(same) = last.as_ref().filter(|model| model.sizes == sizes) {
            return Ok(same.clone());
        }
        let model = SizedModel::new(SchemaRef::Static(self.schema), sizes, self.source.clone())?;
        Ok(last.insert(Arc::new(model)).clone())
    }

    /// With NaN for the unknown, and for what is derived from params. What is computed has a placeholder.
    fn values(&self, model: &SizedModel) -> Result<Vec<f64>, Error> {
        let mut writer = Writer::new(model, vec![f64::NAN; model.parameter_count()], 0);
        (self.declared)(&mut writer);
        let mut values = writer.finish()?;
        if values.iter().any(|value| value.is_nan()) {
            // From here on, a `_` is a NaN like any other.
            values.iter_mut().filter(|value| value.is_nan()).for_each(|value| *value = f64::NAN);
            check_blanks(model, &values)?;
        }
        if !self.source.computed.is_empty() {
            let mut neutral = vec![f64::NAN; values.len()];
            fill_slots(model, &mut neutral);
            model.computed().for_each(|at| values[at] = neutral[at]);
        }
        Ok(values)
    }

    /// The model with the declared values, any fault in which its queries report.
    fn sized_network(&self, sizes: &[usize]) -> Result<Network, Error> {
        let model = self.sized(sizes)?;
        let parameters = match self.values(&model) {
            Ok(values) => ParameterSet::written(&model, values),
            Err(fault) => ParameterSet::failed(&model, fault),
        };
        self.network(model, parameters)
    }

    /// The same where there are no sizes. Queries report a limit that the macro could not check.
    pub fn instantiate(&self) -> Network {
        self.sized_network(&[]).unwrap_or_else(|fault| {
            let empty = Arc::new(SizedModel::empty(self.schema.model.name.clone()));
            let parameters = ParameterSet::failed(&empty, fault);
            Network::new(Distribution::new(empty, parameters))
        })
    }

    /// The same with any fault reported now.
    pub fn instantiate_checked(&self, sizes: &[usize]) -> Result<Network, Error> {
        let network = self.sized_network(sizes)?;
        network.distribution().check_values()?;
        Ok(network)
    }

    /// The declared values, checked only as far as they are known.
    pub fn template(&self, sizes: &[usize]) -> Result<Network, Error> {
        let model = self.sized(sizes)?;
        let parameters = ParameterSet::written(&model, self.values(&model)?);
        self.network(model, parameters)
    }

    /// See `from_params`.
    pub fn with_params<M: Model>(&self, sizes: &[usize], params: &M::Params) -> Result<M, Error> {
        let template = self.template(sizes)?;
        template.with_params_of::<M>(params).map(M::of_network)
    }

    /// See `learner`. With `relearns`, values that are all written are learned anew.
    pub fn learner<'a, M: Model>(&self, sizes: &[usize], relearns: bool) -> Learner<'a, M> {
        Learner::new(self.template(sizes), relearns)
    }

    /// See `load`.
    #[cfg(feature = "serde")]
    pub fn load(&self, path: &std::path::Path) -> Result<Network, Error> {
        crate::io::json::load_declared(&self.schema.model, |sizes| self.template(sizes), path)
    }
}

impl std::fmt::Debug for Blueprint {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_tuple("Blueprint").field(&self.schema.model.name).finish()
    }
}

/// See `sizes`.
pub fn sizes(network: &Network) -> &[usize] {
    &network.model().sizes
}
