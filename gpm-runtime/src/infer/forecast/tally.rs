//! Adding up the marginals of the future from those in each regime.

use gpm_core::wording::OverBudget;

use super::child::Prediction;
use super::quantiles::{NormalMixtures, WeightedNormal};
use crate::Error;
use crate::answers::Belief;
use crate::family::counts::CountComponent;
use crate::infer::gaussian::beyond_range;
use crate::infer::query::{Accumulator, Element, Query};

pub struct FutureMarginals {
    /// The first step of the future, counted from the first of all.
    first_step: usize,
    accumulator: Accumulator<'static>,
    mixtures: NormalMixtures,
    /// What the components of all mixtures take so far.
    bytes: usize,
}

impl FutureMarginals {
    /// The query has only the steps of the future.
    pub fn new(future: &Query<'_>) -> Result<Self, Error> {
        let accumulator = Accumulator::of_marginals(future)?;
        Ok(Self {
            first_step: future.origin,
            accumulator,
            mixtures: NormalMixtures::new(future.columns.len()),
            bytes: 0,
        })
    }

    /// An element of a query, counted from the first step of the future. Blank steps of the past are no part of the answer.
    fn in_future(&self, query: &Query<'_>, (variable, element): Element) -> Option<Element> {
        Some((variable, (query.origin + element).checked_sub(self.first_step)?))
    }

    pub fn add_probabilities(&mut self, query: &Query<'_>, child: Element, probabilities: &[f64], weight: f64) {
        if let Some(element) = self.in_future(query, child) {
            self.accumulator.add_probabilities(element, probabilities.len(), probabilities, weight);
        }
    }

    /// `is_normal` says whether the child is normal in this regime.
    pub fn add_prediction(
        &mut self,
        query: &Query<'_>,
        child: Element,
        prediction: &Prediction,
        is_normal: bool,
        weight: f64,
    ) -> Result<(), Error> {
        let Some((variable, step)) = self.in_future(query, child) else { return Ok(()) };
        self.accumulator.add_component((variable, step), &prediction.mean, |i, j| prediction.cov(i, j), weight);
        let width = prediction.mean.len();
        let belief = &mut self.accumulator.beliefs[variable];
        let is_infinite = |i: usize| belief.covs[(step * width + i) * width + i].is_infinite();
        if is_normal && (0..width).any(is_infinite) {
            return Err(beyond_range(query, child, "variance"));
        }

        if let Some(distribution) = prediction.counts.clone() {
            belief.counts.push(CountComponent { element: step, weight, distribution });
            self.bytes += size_of::<CountComponent>();
        } else if is_normal {
            let normal =
                |i: usize| WeightedNormal { weight, mean: prediction.mean[i], deviation: prediction.cov(i, i).sqrt() };
            self.bytes += self.mixtures.add((variable, step), (0..width).map(normal));
        } else {
            self.mixtures.give_up((variable, step));
        }
        let budget = query.distribution.budget;
        if self.bytes as u64 > budget {
            let excess = OverBudget { bytes: self.bytes as f64, budget };
            return Err(Error::too_large(format!("up to `{}`, this forecast takes {excess}", query.name(child))));
        }
        Ok(())
    }

    pub fn finish(self) -> (Vec<Belief>, NormalMixtures) {
        (self.accumulator.beliefs, self.mixtures)
    }
}
