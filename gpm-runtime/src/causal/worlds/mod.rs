//! Counterfactuals: what would have happened, given what did.
//!
//! | File | Holds |
//! |---|---|
//! | `scenario` | Each world's evidence, on the model's elements |
//! | `twin`, `nodes`, `noisy` | One network for all the worlds |
//! | `noise` | What the copies of a variable share, or why the model does not say |
//! | `flattening`, `questions` | That network as an ordinary model, and the answers from it |

mod flattening;
mod nodes;
mod noise;
mod noisy;
mod questions;
mod scenario;
mod twin;

use std::fmt;
use std::marker::PhantomData;

use questions::{InWorld, WorldSet};

use crate::Error;
use crate::answers::{Factor, Marginals, MeanAndCov};
use crate::infer::exact::questions::Asked;
use crate::network::model::{Model, VariableOf};

/// The actual world and some that might have been, which share all their chance. A model's `worlds` starts one.
///
/// A mistake in adding a world is reported by the next question. Each question fails as `marginals` does, or with
/// [`Error::NotIdentifiable`] if its answer depends on what the model leaves open.
///
/// ```
/// use gpm::prelude::*;
///
/// model! {
///     struct Pill {
///         frail, takes, well: bool;
///         frail = 0.3;
///         takes = 0.5;
///         well <- takes, frail = |takes, frail| takes || !frail;
///     }
/// }
///
/// let nothing = Pill::evidence;
/// let worlds = Pill::new().worlds(&nothing()).world("on", &nothing().takes(Do(true))).world("off", &nothing().takes(Do(false)));
/// let helped = worlds.probability([("on", &nothing().well(true)), ("off", &nothing().well(false))])?;
/// assert!((helped - 0.3).abs() < 1e-12);
/// # Ok::<(), gpm::Error>(())
/// ```
#[derive(Clone)]
#[must_use = "worlds do nothing until they are asked"]
#[doc(alias = "twin_network", alias = "potential_outcomes", alias = "mediation")]
pub struct Worlds<M> {
    set: Result<WorldSet, Error>,
    model: PhantomData<fn() -> M>,
}

impl<M: Model> Worlds<M> {
    /// The world `"actual"`, in which this was seen, as `model.worlds(seen)` gives.
    pub fn new(model: &M, seen: &M::Evidence) -> Self {
        let set = WorldSet { distribution: model.network().distribution().clone(), scenarios: Vec::new() };
        Self { set: Ok(set), model: PhantomData }.world("actual", seen)
    }

    #[doc(hidden)]
    pub fn counterfactual(model: &M, seen: &M::Evidence, changes: &M::Evidence) -> Result<M::Marginals, Error> {
        const NAME: &str = "the counterfactual";
        let worlds = Self::new(model, seen).world(NAME, changes);
        worlds.set()?.check_only_sets()?;
        worlds.marginals(NAME)
    }

    fn set(&self) -> Result<&WorldSet, Error> {
        self.set.as_ref().map_err(Error::clone)
    }

    /// Adds a world. Each `Do` of the evidence makes it differ, and any other finding is seen in it. It keeps the actual
    /// world's interventions and givens, but for those that the evidence has itself.
    pub fn world(self, name: &str, evidence: &M::Evidence) -> Self {
        Self { set: self.set.and_then(|mut set| set.add(name, M::findings(evidence)).map(|()| set)), ..self }
    }

    /// In the world added last, sets a variable, an array or an element to the value that it has in an earlier world.
    pub fn as_in(self, world: &str, variable: impl VariableOf<M>) -> Self {
        let borrow = |mut set: WorldSet| set.borrow(world, variable.element(set.distribution.schema())?).map(|()| set);
        Self { set: self.set.and_then(borrow), ..self }
    }

    /// The marginal of every variable in one world, given what is seen in all.
    pub fn marginals(&self, world: &str) -> Result<M::Marginals, Error> {
        let set = self.set()?;
        let (posterior, ln_score) = set.posterior(set.find(world)?)?;
        Ok(M::wrap(Marginals::of_posterior(set.distribution.schema(), posterior, ln_score)))
    }

    /// The probability that each world has the values of its event, given what is seen. An event's givens are not read.
    pub fn probability<'a>(&self, events: impl IntoIterator<Item = (&'a str, &'a M::Evidence)>) -> Result<f64, Error>
    where
        M::Evidence: 'a,
    {
        let set = self.set()?;
        let event = |(world, event)| Ok((set.find(world)?, set.case_of(M::findings(event))?));
        set.probability(&events.into_iter().map(event).collect::<Result<Vec<_>, Error>>()?)
    }

    fn asked<'a>(
        &self,
        variables: impl IntoIterator<Item = (&'a str, impl VariableOf<M>)>,
    ) -> Result<Vec<InWorld<Asked>>, Error> {
        let set = self.set()?;
        variables
            .into_iter()
            .map(|(world, variable)| Ok((set.find(world)?, variable.element(set.distribution.schema())?)))
            .collect()
    }

    /// The joint of a few discrete variables, each in its world. An axis is called `y in off`, or `y` in the actual world.
    pub fn joint<'a>(
        &self,
        variables: impl IntoIterator<Item = (&'a str, impl VariableOf<M>)>,
    ) -> Result<Factor, Error> {
        self.set()?.joint(&self.asked(variables)?)
    }

    /// The mean and covariance of a few real variables, each in its world.
    pub fn joint_moments<'a>(
        &self,
        variables: impl IntoIterator<Item = (&'a str, impl VariableOf<M>)>,
    ) -> Result<MeanAndCov, Error> {
        self.set()?.joint_moments(&self.asked(variables)?)
    }
}

impl<M> fmt::Debug for Worlds<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names = |set: &WorldSet| set.scenarios.iter().map(|scenario| scenario.name.clone()).collect::<Vec<_>>();
        f.debug_tuple("Worlds").field(&self.set.as_ref().map(names)).finish()
    }
}
