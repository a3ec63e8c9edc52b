//! Filtering a chain, one step at a time. The algorithm is in `infer/filter.rs`.

use std::fmt;

use super::{Model, Network};
use crate::Error;
use crate::answers::Marginals;
use crate::evidence::{Evidence, Findings};
use crate::infer::filter::{Advance, Past, check_has_one_plate};

/// A model that has a `filter`: a declared one with one plate, or a [`Network`].
pub trait Sequence: Model {
    /// What is known of one step.
    type Step;
    /// The marginals of one step.
    type Belief;

    #[doc(hidden)]
    fn findings_of_step(step: &Self::Step) -> Findings<'_>;
    #[doc(hidden)]
    fn belief(marginals: Marginals<Self::Numbers>) -> Self::Belief;
    /// What a declared model's types have already checked.
    #[doc(hidden)]
    fn check_step(&self, _: Findings<'_>) -> Result<(), Error> {
        Ok(())
    }
}

impl Sequence for Network {
    type Step = Evidence;
    type Belief = Marginals;

    fn findings_of_step(step: &Evidence) -> Findings<'_> {
        step.findings()
    }

    fn belief(marginals: Marginals) -> Marginals {
        marginals
    }

    fn check_step(&self, step: Findings<'_>) -> Result<(), Error> {
        check_has_one_plate(self.model())?;
        self.schema().check_owns(step.schema, "evidence")
    }
}

impl Network {
    /// A filter before its first step. A step is evidence with one element for each variable in the plate.
    #[must_use]
    pub fn filter(&self) -> Filter<Self> {
        Filter::new(self)
    }
}

/// Follows a chain as its observations arrive, in memory that does not grow. [`forecast`](Self::forecast) looks ahead.
#[derive(Clone)]
pub struct Filter<M> {
    pub(crate) model: M,
    pub(crate) past: Past,
}

impl<M: Sequence> Filter<M> {
    /// As `model.filter()` gives.
    pub fn new(model: &M) -> Self {
        Self { model: model.clone(), past: Past::default() }
    }

    fn advance(&self, step: &M::Step, moves: bool) -> Result<(M::Belief, Option<Past>), Error> {
        let network = self.model.network();
        let distribution = network.distribution();
        let step = M::findings_of_step(step);
        M::check_step(&self.model, step)?;
        let Advance { posterior, ln_score, next } = self.past.advance(distribution, &*step.to_case()?, moves)?;
        Ok((M::belief(Marginals::of_posterior(network.schema(), posterior, ln_score)), next))
    }

    /// Takes in the next step, and gives its marginals given all steps so far. Their `ln_score` is that of this step's
    /// evidence given the earlier.
    ///
    /// # Errors
    /// If the step is not valid or is impossible, or the belief has no exact form of bounded size. The filter is then as
    /// it was.
    pub fn step(&mut self, step: &M::Step) -> Result<M::Belief, Error> {
        let (belief, next) = self.advance(step, true)?;
        self.past = next.expect("the filter moved");
        Ok(belief)
    }

    /// What [`step`](Self::step) would give, without moving on. With nothing observed in `next`, that is the forecast.
    ///
    /// # Errors
    /// As `step`.
    pub fn predict(&self, next: &M::Step) -> Result<M::Belief, Error> {
        self.advance(next, false).map(|(belief, _)| belief)
    }

    /// How many steps it has taken.
    pub fn steps(&self) -> usize {
        self.past.steps
    }

    /// ln P(all steps so far) + ln Z. Without cliques, Z is 1.
    pub fn ln_score(&self) -> f64 {
        self.past.ln_score
    }
}

impl<M> fmt::Debug for Filter<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Past { steps, ln_score, .. } = &self.past;
        f.debug_struct("Filter").field("steps", steps).field("ln_score", ln_score).finish_non_exhaustive()
    }
}
