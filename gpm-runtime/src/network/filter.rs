//! Filtering a chain, one step at a time. A plan of one step takes the usual ones, and `infer/filter.rs` all others.

use std::borrow::Cow;
use std::fmt;

use super::{Model, Network};
use crate::Error;
use crate::answers::Marginals;
use crate::evidence::{Evidence, Findings};
use crate::infer::filter::{Advance, Past, check_has_one_plate};
use crate::infer::stepwise::Stream;
use crate::support::storage::{Shared, Storage, moved};

/// A model that has a `filter`: a declared one with one plate, or a [`Network`].
pub trait Sequence: Model {
    /// What is known of one step.
    type Step;
    /// The marginals of one step.
    type Belief;

    #[doc(hidden)]
    fn findings_of_step(step: &Self::Step) -> Findings<'_>;
    #[doc(hidden)]
    type StepNumbers: Storage<f64>;
    #[doc(hidden)]
    fn belief(marginals: Marginals<Self::StepNumbers>) -> Self::Belief;
    /// What a declared model's types have already checked.
    #[doc(hidden)]
    fn check_step(&self, _: Findings<'_>) -> Result<(), Error> {
        Ok(())
    }
}

impl Sequence for Network {
    type Step = Evidence;
    type Belief = Marginals;
    type StepNumbers = Shared<f64>;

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
    /// Only its steps and its score are up to date while the stream has the belief.
    pub(crate) past: Past,
    /// If the model has a plan of one step.
    pub(crate) stream: Option<Stream>,
    pub(crate) is_streaming: bool,
    /// The product of the last steps' totals, whose logarithm has yet to be added to the score of the past.
    pub(crate) totals: f64,
}

impl<M: Sequence> Filter<M> {
    /// As `model.filter()` gives.
    pub fn new(model: &M) -> Self {
        let stream = Stream::new::<M>(model.network().distribution());
        Self { model: model.clone(), past: Past::default(), is_streaming: stream.is_some(), stream, totals: 1.0 }
    }

    /// Its belief in the general form.
    pub(crate) fn general(&self) -> Result<Cow<'_, Past>, Error> {
        let Some(stream) = self.stream.as_ref().filter(|_| self.is_streaming) else {
            return Ok(Cow::Borrowed(&self.past));
        };
        stream.to_general(self.model.network().distribution(), self.past.steps, self.ln_score()).map(Cow::Owned)
    }

    #[inline(never)]
    fn advance(&self, step: Findings<'_>, moves: bool) -> Result<(M::Belief, Option<Past>), Error> {
        let network = self.model.network();
        M::check_step(&self.model, step)?;
        let Advance { posterior, ln_score, next } =
            self.general()?.advance(network.distribution(), &*step.to_case()?, moves)?;
        Ok((M::belief(Marginals::of_posterior(network.schema(), posterior, ln_score)), next))
    }

    /// Counts a step that the stream has taken.
    #[inline(always)]
    fn count(&mut self, marginals: Marginals<M::StepNumbers>) -> M::Belief {
        self.past.steps += 1;
        self.past.ln_score += marginals.ln_score;
        let totals = self.totals * marginals.total;
        if (1e-150..1e150).contains(&totals) {
            self.totals = totals;
        } else {
            self.past.ln_score += self.totals.ln() + marginals.total.ln();
            self.totals = 1.0;
        }
        M::belief(marginals)
    }

    /// A step that no unrolled code has taken. The stream takes the belief back as soon as it can.
    #[inline(never)]
    fn step_otherwise(&mut self, step: &M::Step) -> Result<M::Belief, Error> {
        let (distribution, step) = (self.model.network().distribution(), M::findings_of_step(step));
        if let Some(stream) = &mut self.stream
            && (self.is_streaming || stream.adopt(distribution, &self.past).is_some())
            && let Some(marginals) = stream.advance::<M, _>(distribution, step, self.past.steps)
        {
            self.is_streaming = true;
            return Ok(self.count(marginals));
        }
        let (belief, next) = self.advance(step, true)?;
        self.past = next.expect("the filter moved");
        self.is_streaming = false;
        self.totals = 1.0;
        Ok(belief)
    }

    /// Takes in the next step, and gives its marginals given all steps so far. Their `ln_score` is that of this step's
    /// evidence given the earlier.
    ///
    /// # Errors
    /// If the step is not valid or is impossible, or the belief has no exact form of bounded size. The filter is then as
    /// it was.
    #[inline(always)]
    pub fn step(&mut self, step: &M::Step) -> Result<M::Belief, Error> {
        M::in_caller(
            #[inline(always)]
            || self.step_inline(step),
        )
    }

    #[inline(always)]
    fn step_inline(&mut self, step: &M::Step) -> Result<M::Belief, Error> {
        let distribution = self.model.network().distribution();
        if let Some(stream) = self.stream.as_mut().filter(|_| self.is_streaming)
            && let Some(marginals) =
                stream.advance_unrolled::<M, _>(distribution, M::findings_of_step(step), self.past.steps)
        {
            return Ok(self.count(marginals));
        }
        moved(self.step_otherwise(step))
    }

    /// What [`step`](Self::step) would give, without moving on. With nothing observed in `next`, that is the forecast.
    ///
    /// # Errors
    /// As `step`.
    pub fn predict(&self, next: &M::Step) -> Result<M::Belief, Error> {
        let (distribution, next) = (self.model.network().distribution(), M::findings_of_step(next));
        let stream = self.stream.as_ref().and_then(|stream| match self.is_streaming {
            true => Some(Cow::Borrowed(stream)),
            false => {
                let mut copy = stream.clone();
                copy.adopt(distribution, &self.past).map(|()| Cow::Owned(copy))
            }
        });
        match stream.and_then(|stream| stream.predict::<M, _>(distribution, next, self.past.steps)) {
            Some(marginals) => Ok(M::belief(marginals)),
            None => self.advance(next, false).map(|(belief, _)| belief),
        }
    }

    /// How many steps it has taken.
    pub fn steps(&self) -> usize {
        self.past.steps
    }

    /// ln P(all steps so far) + ln Z. Without cliques, Z is 1.
    pub fn ln_score(&self) -> f64 {
        self.past.ln_score + self.totals.ln()
    }
}

impl<M> fmt::Debug for Filter<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ln_score = self.past.ln_score + self.totals.ln();
        f.debug_struct("Filter").field("steps", &self.past.steps).field("ln_score", &ln_score).finish_non_exhaustive()
    }
}
