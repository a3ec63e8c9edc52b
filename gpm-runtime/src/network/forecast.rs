//! Forecasts, in a model's own types. The algorithm is in `infer/forecast`.

use std::fmt;
use std::ops::Deref;

use gpm_core::ir::Kind;
use ndarray::ArrayD;

use super::filter::{Filter, Sequence};
use super::model::VariableOf;
use super::{Model, Network};
use crate::Error;
use crate::answers::Marginals;
use crate::evidence::Case;
use crate::infer::forecast::quantiles::NormalMixtures;
use crate::infer::forecast::{Outlook, after_evidence, after_filter, check_can_forecast};

/// The future that a forecast of the model `M` is about: a number of steps, or a reference to evidence for just those
/// steps, with their givens and any `Do`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a future for `{M}`",
    note = "give a number of steps as a `usize`, or `&evidence` with the givens of those steps"
)]
pub trait Horizon<M> {
    #[doc(hidden)]
    fn to_case(&self, network: &Network) -> Result<Case, Error>;
}

impl<M: Model> Horizon<M> for usize {
    fn to_case(&self, network: &Network) -> Result<Case, Error> {
        Ok(Case { shape: Some(vec![*self]), ..Case::of(&network.schema().model) })
    }
}

impl<M: Model> Horizon<M> for &M::Evidence {
    fn to_case(&self, network: &Network) -> Result<Case, Error> {
        let seen = M::findings(self);
        network.schema().check_owns(seen.schema, "evidence")?;
        Ok(seen.to_case()?.into_owned())
    }
}

/// The next steps of a chain. It dereferences to their marginals, in which the first step to come has the index 0.
#[derive(Clone)]
pub struct Forecast<M: Model> {
    /// Of each future step, and of each variable outside the plate, given the past. Their `ln_score` is 0.
    pub marginals: M::Marginals,
    steps: usize,
    /// The same, in the form that does not depend on the model's type.
    by_name: Marginals,
    mixtures: NormalMixtures,
}

/// A central prediction interval for each step. For a vector, the second axis has the coordinates.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Interval {
    /// The quantile at (1 - coverage) / 2.
    pub lower: ArrayD<f64>,
    /// The quantile at (1 + coverage) / 2.
    pub upper: ArrayD<f64>,
}

fn check_is_share(name: &str, share: f64) -> Result<(), Error> {
    if share > 0.0 && share < 1.0 {
        return Ok(());
    }
    Err(Error::setting(format!("{name} must be between 0 and 1, such as 0.95, not {share}")))
}

impl<M: Model> Forecast<M> {
    #[doc(hidden)]
    pub fn after(model: &M, past: &M::Evidence, future: impl Horizon<M>) -> Result<Self, Error> {
        let network = model.network();
        check_can_forecast(network.model())?;
        let past = Horizon::<M>::to_case(&past, network)?;
        Ok(Self::new(network, after_evidence(network.distribution(), &past, &future.to_case(network)?)?))
    }

    fn new(network: &Network, Outlook { steps, posterior, mixtures }: Outlook) -> Self {
        let by_name = Marginals::of_posterior(network.schema(), posterior, 0.0);
        Self { marginals: M::wrap(by_name.clone().into_storage()), steps, by_name, mixtures }
    }

    /// How many steps it has.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// For each step of a real variable or a count, the least value that it stays at or below with this probability. For
    /// a vector, the second axis has the coordinates.
    ///
    /// # Errors
    /// If the variable is discrete or outside the plate, or only its moments are exact. That is so if it is a real that is
    /// not normal once the recent states are known, such as a switching autoregression after its first step.
    pub fn quantile(&self, variable: impl VariableOf<M>, probability: f64) -> Result<ArrayD<f64>, Error> {
        check_is_share("the probability of a quantile", probability)?;
        let model = &self.by_name.schema.model;
        let id = variable.id(&self.by_name.schema)?;
        let declared = &model.variables[id];
        let posterior = &*self.by_name.posterior().expect("a forecast has a plate");
        let shape = match declared.kind {
            Kind::Real | Kind::Count if !declared.axes.is_empty() => vec![self.steps],
            Kind::Vector(_) if !declared.axes.is_empty() => vec![self.steps, posterior.entries[id].width],
            _ => {
                let why =
                    format!("`{}` is no real variable or count in the plate, so it has no quantiles", declared.name);
                return Err(Error::wrong_variable(why));
            }
        };
        let quantiles = self.mixtures.quantiles(model, posterior, id, probability)?;
        Ok(ArrayD::from_shape_vec(shape, quantiles).expect("each step has every coordinate"))
    }

    /// For each step, the central interval that holds a variable with the probability `coverage`, such as 0.95. A count's
    /// holds at least that much, with both ends included.
    ///
    /// # Errors
    /// As [`quantile`](Self::quantile).
    #[doc(alias = "conf_int")]
    pub fn interval(&self, variable: impl VariableOf<M>, coverage: f64) -> Result<Interval, Error> {
        check_is_share("the coverage of an interval", coverage)?;
        let tail = (1.0 - coverage) / 2.0;
        Ok(Interval { lower: self.quantile(&variable, tail)?, upper: self.quantile(&variable, 1.0 - tail)? })
    }
}

impl<M: Model> Deref for Forecast<M> {
    type Target = M::Marginals;

    fn deref(&self) -> &M::Marginals {
        &self.marginals
    }
}

impl<M: Model> fmt::Display for Forecast<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.by_name.fmt(f)
    }
}

impl<M: Model> fmt::Debug for Forecast<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.by_name.fmt(f)
    }
}

impl Network {
    /// The steps that follow `past`, in time linear in their number. `future` is that number, or evidence with their givens.
    ///
    /// # Errors
    /// Unless the model has one plate whose arrows run from the past to the present, and the posterior of the past is in
    /// reach. Also if a given is missing, or a child is not linear in a real parent that is uncertain.
    #[doc(alias = "get_forecast", alias = "predict")]
    pub fn forecast(
        &self,
        past: &<Self as Model>::Evidence,
        future: impl Horizon<Self>,
    ) -> Result<Forecast<Self>, Error> {
        Forecast::after(self, past, future)
    }
}

impl<M: Sequence> Filter<M> {
    /// The steps that follow those so far, as the model's own `forecast` gives them. The filter does not move.
    ///
    /// # Errors
    /// As [`Network::forecast`].
    pub fn forecast(&self, future: impl Horizon<M>) -> Result<Forecast<M>, Error> {
        let network = self.model.network();
        check_can_forecast(network.model())?;
        Ok(Forecast::new(network, after_filter(network.distribution(), &*self.general()?, &future.to_case(network)?)?))
    }
}
