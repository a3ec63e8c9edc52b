//! Whether a sampled fit has ended near the maximum.
//!
//! Small gradients on the way do not show that. Chains that seldom change their mode stay where the data put them, and so
//! agree with the data under any weights. The audit therefore holds the weights still, and starts new chains from a state that
//! owes nothing to the data. Those agree with the data only if they mix and the weights are right.
//!
//! The variance of the sampled gradient g tells the curvature c, which is the Fisher information. A Newton step along each
//! whitened coordinate would then gain
//!
//! ```text
//! Σ ḡ² / (2 c)
//! ```
//!
//! The two factors ḡ are means over different steps, so that their noise does not count as a gain.

use super::Contrast;
use crate::Error;
use crate::math::lbfgs::pseudo_gradient;
use crate::math::whitening::Whitening;

/// The steps in which the new chains settle, and those of each of the two means.
const STEPS: usize = 60;
/// The share of the ln pseudo-likelihood that may be left to gain. The ln likelihood is about as large, or larger.
const SLIGHT: f64 = 0.003;

/// The gradient of one coordinate over some steps.
#[derive(Debug, Clone, Copy, Default)]
struct Slope {
    mean: f64,
    /// Σ (g - mean)²
    scatter: f64,
}

/// The end of a sampled fit.
pub struct Audit<'a> {
    pub point: &'a [f64],
    /// For each coordinate, the change that moves an energy by about 1.
    pub units: &'a [f64],
    /// A basis for all coordinates.
    pub whitening: Whitening,
    /// The estimate of the ln pseudo-likelihood there.
    pub objective: f64,
}

impl Audit<'_> {
    pub fn passes(mut self, contrast: &mut Contrast<'_>) -> Result<bool, Error> {
        let mut l1 = contrast.coordinates.l1();
        l1.resize(self.point.len(), 0.0);
        self.whitening.restrict(|at| self.point[at] != 0.0 || l1[at] == 0.0);
        let mut is_bounded = vec![false; self.point.len()];
        contrast.coordinates.bounded().into_iter().for_each(|at| is_bounded[at] = true);
        // Exactly on its bound, a weight's gradient is cut off at 0, which would bias the mean.
        let inside = |(&weight, &is_bounded): (&f64, &bool)| if is_bounded { weight.max(1e-100) } else { weight };
        let point: Vec<_> = self.point.iter().zip(&is_bounded).map(inside).collect();

        contrast.start_afresh();
        for _ in 0..STEPS {
            contrast.evaluate(&point, false)?;
        }
        let first = self.slopes(contrast, &point, &l1)?;
        let second = self.slopes(contrast, &point, &l1)?;

        let mut gain = 0.0;
        for at in 0..point.len() {
            let kink = if point[at] == 0.0 { l1[at] } else { 0.0 };
            let [one, other] = [first[at], second[at]].map(|slope| pseudo_gradient(slope.mean, 0.0, kink));
            // Both sides of the gradient may vary, and each draw stands for many rows.
            let variance = (first[at].scatter + second[at].scatter) / (2 * STEPS) as f64;
            let information = variance / (2.0 * contrast.share());
            // Where nothing varies, as with a state that no chain visits, a step is at most 2 units long.
            let curvature = information.max(0.5 * one.abs() / self.units[at]);
            let step = if one == 0.0 { 0.0 } else { one / curvature };
            gain += 0.5 * other * if is_bounded[at] { step.max(-point[at]) } else { step };
        }
        Ok(gain <= SLIGHT * self.objective.abs())
    }

    /// Over the next steps, in the whitened basis, with the `l1` of the weights that are not 0.
    fn slopes(&self, contrast: &mut Contrast<'_>, point: &[f64], l1: &[f64]) -> Result<Vec<Slope>, Error> {
        let mut slopes = vec![Slope::default(); point.len()];
        for step in 1..=STEPS {
            let (_, mut gradient) = contrast.evaluate(point, false)?;
            for at in (0..point.len()).filter(|&at| point[at] != 0.0) {
                gradient[at] = pseudo_gradient(gradient[at], point[at], l1[at]);
            }
            self.whitening.whiten_gradient(&mut gradient);
            for (slope, sample) in slopes.iter_mut().zip(gradient) {
                let surprise = sample - slope.mean;
                slope.mean += surprise / step as f64;
                slope.scatter += surprise * (sample - slope.mean);
            }
        }
        Ok(slopes)
    }
}
