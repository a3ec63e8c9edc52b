//! The determinant of a Gaussian element's covariance, by the chain rule:
//!
//! ```text
//! det Cov(X) = Πᵢ Var(Xᵢ | X₁, …, Xᵢ₋₁)
//! ```
//!
//! Those variances are the pivots of the covariance. But a vague prior can swamp them: two precise readings of it have entries such
//! as 1e6 + 1e-9 and 1e6. Each variance then comes from a query that observes the earlier coordinates.

use crate::Error;
use crate::answers::Posterior;
use crate::evidence::Case;
use crate::explain::cases;
use crate::infer::query::{Element, Query};
use crate::math::Ldl;

/// A pivot that is a smaller share of its coordinate's variance has fewer than ten digits left.
const LEAST_SHARE: f64 = 1e-6;

pub struct Volume {
    /// The coordinates that are not known, and that the others do not fix.
    pub free: Vec<usize>,
    /// Of their covariance.
    pub ln_determinant: f64,
}

pub fn covariance<'a>(query: &Query<'_>, posterior: &'a Posterior, (variable, element): Element) -> &'a [f64] {
    let entries = query.width(variable).pow(2);
    &posterior.belief(variable).covs[element * entries..][..entries]
}

/// The evidence with these coordinates of an element observed. A covariance does not depend on the values, so they are the means.
fn observing_means(query: &Query<'_>, posterior: &Posterior, element: Element, coordinates: &[usize]) -> Case {
    let mut value = query.reals(element.0, element.1).to_vec();
    let means = &posterior.belief(element.0).means[element.1 * value.len()..];
    coordinates.iter().for_each(|&i| value[i] = means[i]);
    cases::observing(query, element, &value)
}

impl Volume {
    /// `None` if a pivot has lost too many digits.
    pub fn of_covariance(covariance: &[f64], width: usize) -> Option<Self> {
        let (ldl, _) = Ldl::factor(covariance, width);
        let free = ldl.order[..ldl.rank()].to_vec();
        let pivots = &ldl.diagonal[..free.len()];
        let is_sound = free.iter().zip(pivots).all(|(&i, &pivot)| pivot >= LEAST_SHARE * covariance[i * width + i]);
        is_sound.then(|| Self { ln_determinant: pivots.iter().map(|pivot| pivot.ln()).sum(), free })
    }

    /// With a query for each free coordinate. Also gives the evidence with those observed.
    pub fn by_queries(query: &Query<'_>, posterior: &Posterior, element: Element) -> Result<(Self, Case), Error> {
        let width = query.width(element.0);
        let mut volume = Self { free: Vec::new(), ln_determinant: 0.0 };
        let mut case = query.case.clone();
        let mut latest = None;
        for i in 0..width {
            let posterior = latest.as_ref().unwrap_or(posterior);
            let variance = covariance(query, posterior, element)[i * width + i];
            if variance <= 0.0 {
                continue;
            }
            volume.free.push(i);
            volume.ln_determinant += variance.ln();
            let further = observing_means(&query.with(&case)?, posterior, element, &[i]);
            case = further;
            if i + 1 < width {
                latest = Some(query.with(&case)?.marginals()?.0);
            }
        }
        Ok((volume, case))
    }

    /// By queries only where the covariance leaves a doubt. Also gives the evidence with the element observed.
    pub fn observe(query: &Query<'_>, posterior: &Posterior, element: Element) -> Result<(Self, Case), Error> {
        let width = query.width(element.0);
        let covariance = covariance(query, posterior, element);
        let uncertain = (0..width).filter(|i| covariance[i * width + i] > 0.0).count();
        match Self::of_covariance(covariance, width).filter(|volume| volume.free.len() == uncertain) {
            Some(volume) => {
                let case = observing_means(query, posterior, element, &volume.free);
                Ok((volume, case))
            }
            None => Self::by_queries(query, posterior, element),
        }
    }
}
