//! What the two ways of estimating have in common.

use super::columns::Level;
use super::report::EffectEstimate;
use crate::Error;

/// One state of the outcomes, or their mean, at one dose.
#[derive(Clone, Copy)]
pub struct DoseResponse {
    pub value: EffectEstimate,
    /// From the first dose, unless this is it.
    pub difference: Option<EffectEstimate>,
}

/// Gives estimates together with how they move with the data, so that a difference has an interval too.
pub trait Linearising {
    type Estimate;

    /// One for each joint state of the outcomes, or one mean.
    fn estimate(&self, dose: &[Level]) -> Result<Vec<Self::Estimate>, Error>;
    fn difference(&self, estimate: &Self::Estimate, baseline: &Self::Estimate) -> Self::Estimate;
    fn interval(&self, estimate: &Self::Estimate) -> EffectEstimate;
}

pub trait EffectEstimator: Send + Sync {
    /// For each dose, a response for each joint state of the outcomes.
    fn compare(&self, doses: &[Vec<Level>]) -> Result<Vec<Vec<DoseResponse>>, Error>;
}

impl<E: Linearising + Send + Sync> EffectEstimator for E {
    fn compare(&self, doses: &[Vec<Level>]) -> Result<Vec<Vec<DoseResponse>>, Error> {
        let mut baselines = Vec::new();
        let mut responses = Vec::new();
        for dose in doses {
            let estimates = self.estimate(dose)?;
            let respond = |(state, estimate): (usize, &E::Estimate)| DoseResponse {
                value: self.interval(estimate),
                difference: baselines.get(state).map(|baseline| self.interval(&self.difference(estimate, baseline))),
            };
            responses.push(estimates.iter().enumerate().map(respond).collect());
            if baselines.is_empty() {
                baselines = estimates;
            }
        }
        Ok(responses)
    }
}
