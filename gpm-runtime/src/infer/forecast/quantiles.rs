//! The quantiles of a forecast: the least q with `P(x ≤ q) ≥ p`.
//!
//! They are exact where an element is a mixture of known parts, one for each regime: normals, or distributions of counts.

use std::f64::consts::FRAC_1_SQRT_2;

use gpm_core::ir::{Kind, Model, VariableId};

use crate::Error;
use crate::answers::Posterior;
use crate::family::counts::CountComponent;
use crate::infer::query::Element;

/// No normal has a tail beyond this many deviations that a float can hold.
const FARTHEST: f64 = 40.0;
/// A count is passed over if the ln of its probability is this far below that of the tail in question.
const NEGLIGIBLE: f64 = 45.0;

/// One coordinate of an element, in one regime.
#[derive(Debug, Clone, Copy)]
pub struct WeightedNormal {
    pub weight: f64,
    pub mean: f64,
    pub deviation: f64,
}

/// The regimes of one variable's elements.
#[derive(Debug, Clone)]
enum Regimes {
    /// For each step, the coordinates of one regime after another. An element that is known has none.
    Normals(Vec<Vec<WeightedNormal>>),
    /// At this step, only its moments are known.
    Unknown(usize),
}

/// What a forecast keeps of each real variable, beside its moments.
#[derive(Debug, Clone)]
pub struct NormalMixtures(Vec<Regimes>);

impl NormalMixtures {
    pub fn new(variables: usize) -> Self {
        Self(vec![Regimes::Normals(Vec::new()); variables])
    }

    /// Adds one regime of an element, and gives the bytes that it takes.
    pub fn add(
        &mut self,
        (variable, step): Element,
        coordinates: impl ExactSizeIterator<Item = WeightedNormal>,
    ) -> usize {
        let Regimes::Normals(steps) = &mut self.0[variable] else { return 0 };
        let bytes = coordinates.len() * size_of::<WeightedNormal>();
        steps.resize(steps.len().max(step + 1), Vec::new());
        steps[step].extend(coordinates);
        bytes
    }

    /// Notes that an element is not normal in some regime.
    pub fn give_up(&mut self, (variable, step): Element) {
        if let Regimes::Normals(_) = self.0[variable] {
            self.0[variable] = Regimes::Unknown(step);
        }
    }

    /// For each step and coordinate of a variable in the plate. The probability is strictly between 0 and 1.
    pub fn quantiles(
        &self,
        model: &Model,
        posterior: &Posterior,
        variable: VariableId,
        probability: f64,
    ) -> Result<Vec<f64>, Error> {
        let name = model.name_of(variable);
        let steps = match &self.0[variable] {
            Regimes::Normals(steps) => steps,
            Regimes::Unknown(step) => {
                return Err(Error::unsupported(format!(
                    "the forecast `{name}[{step}]` is not normal, even given the states of its own step, so only its `mean` and `cov` are \
                     exact; for quantiles, draw `samples` for evidence that ends in gaps"
                )));
            }
        };
        let belief = posterior.belief(variable);
        // An element that is given or set is its own quantile.
        let mut quantiles = belief.means.clone();
        if model.variables[variable].kind == Kind::Count {
            for mixture in belief.counts.chunk_by(|a, b| a.element == b.element) {
                let too_high = || Error::too_large(format!("this quantile of `{name}` is too far out to be found"));
                quantiles[mixture[0].element] = count_quantile(mixture, probability).ok_or_else(too_high)?.into();
            }
            return Ok(quantiles);
        }
        let width = posterior.entries[variable].width;
        let standard = WeightedNormal { weight: 1.0, mean: 0.0, deviation: 1.0 };
        let score = bisect(-FARTHEST, FARTHEST, |x| reaches(&[standard], x, probability));
        for (step, regimes) in steps.iter().enumerate().filter(|(_, regimes)| !regimes.is_empty()) {
            for coordinate in 0..width {
                let mixture: Vec<_> = regimes[coordinate..].iter().step_by(width).copied().collect();
                quantiles[step * width + coordinate] = normal_quantile(&mixture, probability, score);
            }
        }
        Ok(quantiles)
    }
}

/// Whether `P(x ≤ limit) ≥ probability`. It sums the smaller tail, which keeps its digits.
fn reaches(mixture: &[WeightedNormal], limit: f64, probability: f64) -> bool {
    let tail = |normal: &WeightedNormal, side: f64| {
        let score = match normal.deviation {
            0.0 if limit >= normal.mean => f64::INFINITY,
            0.0 => f64::NEG_INFINITY,
            deviation => (limit - normal.mean) / deviation,
        };
        normal.weight * 0.5 * libm::erfc(side * score * FRAC_1_SQRT_2)
    };
    if probability <= 0.5 {
        mixture.iter().map(|normal| tail(normal, -1.0)).sum::<f64>() >= probability
    } else {
        mixture.iter().map(|normal| tail(normal, 1.0)).sum::<f64>() <= 1.0 - probability
    }
}

/// The least number from `low` to `high` that `is_enough`, to the precision of those two.
pub fn bisect(mut low: f64, mut high: f64, is_enough: impl Fn(f64) -> bool) -> f64 {
    if is_enough(low) {
        return low;
    }
    for _ in 0..128 {
        let middle = low.midpoint(high);
        if middle == low || middle == high {
            break;
        } else if is_enough(middle) {
            high = middle;
        } else {
            low = middle;
        }
    }
    high
}

/// `score` is the quantile of the standard normal. That of a mixture lies between those of its parts.
fn normal_quantile(mixture: &[WeightedNormal], probability: f64, score: f64) -> f64 {
    let of_parts = mixture.iter().map(|normal| normal.mean + score * normal.deviation);
    let low = of_parts.clone().fold(f64::INFINITY, f64::min);
    let high = of_parts.fold(f64::NEG_INFINITY, f64::max);
    if low == high { low } else { bisect(low, high, |limit| reaches(mixture, limit, probability)) }
}

/// It adds up the probabilities in rising order, but only where some part has any to speak of.
fn count_quantile(mixture: &[CountComponent], probability: f64) -> Option<u32> {
    let ln_least = probability.min(1.0 - probability).ln() - NEGLIGIBLE;
    let mut bulks: Vec<_> = mixture.iter().map(|part| (part, part.distribution.bulk(ln_least))).collect();
    bulks.sort_by_key(|(_, bulk)| *bulk.start());
    let mut cumulative = 0.0;
    let mut next = 0;
    for (_, bulk) in &bulks {
        for count in next.max(*bulk.start())..=*bulk.end() {
            let parts = bulks.iter().filter(|(_, bulk)| bulk.contains(&count));
            cumulative +=
                parts.map(|(part, _)| part.weight * part.distribution.ln_probability(count).exp()).sum::<f64>();
            if cumulative >= probability {
                return Some(count);
            }
        }
        next = next.max(bulk.end().checked_add(1)?);
    }
    None
}
