//! The most probable value of a count, under one distribution or a mixture of them.
//!
//! At the mode of a mixture of n distributions, one of them has at least 1/n of its own greatest probability, whatever
//! the weights. So only the counts where that holds need be tried.

use std::fmt;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use super::{Family, Poisson, Scalar};
use crate::Error;
use crate::math::special::ln_gamma;

/// A search for a mode looks at no more counts than this.
const MOST_TRIED: usize = 1 << 24;

/// One set of parameters of a family of counts.
pub struct CountDistribution {
    name: &'static str,
    ln_probability: Box<dyn Fn(u32) -> f64 + Send + Sync>,
    mean: f64,
    /// The family's [`Family::mode`], with the probabilities falling on both sides of it.
    peak: Option<u32>,
    modes: OnceLock<Likely>,
}

/// The counts that come near the greatest probability, in rising order.
#[derive(Debug, Clone)]
struct Likely {
    counts: Vec<u32>,
    /// False if the search gave up, so that some may be missing.
    is_complete: bool,
}

impl CountDistribution {
    pub fn of<F: Family>(family: F) -> Self {
        Self {
            name: F::NAME,
            mean: family.mean_and_variance().0,
            peak: family.mode().map(|mode| mode.to_real() as u32),
            modes: OnceLock::new(),
            ln_probability: Box::new(move |count| family.ln_density(F::Value::from_real(count.into()))),
        }
    }

    /// A Poisson count whose rate is a Gamma variable with this mean and variance.
    pub fn negative_binomial(mean: f64, variance_of_rate: f64) -> Self {
        /// Beyond this shape, the rate is as good as known.
        const LARGEST_SHAPE: f64 = 1e8;
        let (shape, scale) = (mean / variance_of_rate * mean, variance_of_rate / mean);
        if mean == 0.0 || shape > LARGEST_SHAPE {
            return Self::of(Poisson { rate: mean.min(u32::MAX.into()) });
        }
        let ln_probability = move |count: u32| {
            let count = f64::from(count);
            let ln_ways = ln_gamma(shape + count) - ln_gamma(shape) - ln_gamma(count + 1.0);
            ln_ways + count * scale.ln() - (shape + count) * scale.ln_1p()
        };
        let peak = Some((mean - scale) as u32);
        Self { name: "Poisson", ln_probability: Box::new(ln_probability), mean, peak, modes: OnceLock::new() }
    }

    pub fn ln_probability(&self, count: u32) -> f64 {
        (self.ln_probability)(count)
    }

    /// The counts whose ln probability may reach `ln_least`. Without a known mode, they are all that a search would try.
    pub fn bulk(&self, ln_least: f64) -> RangeInclusive<u32> {
        let Some(peak) = self.peak else { return 0..=MOST_TRIED as u32 };
        // Bisection between a count that is in and the end of the range.
        let edge = |end: u32| {
            let (mut inside, mut outside) = (peak, end);
            while inside.abs_diff(outside) > 1 {
                let middle = inside.midpoint(outside);
                *(if self.ln_probability(middle) >= ln_least { &mut inside } else { &mut outside }) = middle;
            }
            outside
        };
        edge(0)..=edge(u32::MAX)
    }

    pub fn mode(&self) -> Result<u32, Error> {
        match (self.peak, self.modes()) {
            (Some(peak), _) => Ok(peak),
            (None, Likely { counts, is_complete: true }) if !counts.is_empty() => Ok(counts[0]),
            _ => Err(self.too_spread()),
        }
    }

    fn modes(&self) -> &Likely {
        self.modes.get_or_init(|| match self.peak {
            Some(peak) => Likely { counts: vec![peak], is_complete: true },
            None => self.search(1.0),
        })
    }

    fn too_spread(&self) -> Error {
        Error::too_large(format!(
            "the most probable count of this `{}` was not found among {MOST_TRIED} counts; implement `Family::mode` for it",
            self.name
        ))
    }

    /// The counts that have at least `share` of the greatest probability.
    fn likely(&self, share: f64) -> Likely {
        let Some(peak) = self.peak else { return self.search(share) };
        let ln_least = self.ln_probability(peak) + share.ln();
        let is_likely = |&count: &u32| self.ln_probability(count) >= ln_least;
        let first = (0..peak).rev().take(MOST_TRIED).take_while(is_likely).last().unwrap_or(peak);
        let last = (peak..=u32::MAX).take(MOST_TRIED).take_while(is_likely).last().unwrap_or(peak);
        Likely { counts: (first..=last).collect(), is_complete: ((last - first) as usize) < MOST_TRIED - 1 }
    }

    /// Goes up from 0, and both ways from the mean, until too little probability is left for any count to be likely.
    fn search(&self, share: f64) -> Likely {
        let centre = if self.mean.is_finite() { self.mean as u32 } else { 0 };
        let mut below = 0..centre;
        let mut above = centre..=u32::MAX;
        let mut found = Vec::new();
        let mut greatest = 0.0_f64;
        let mut unseen = 1.0;
        for _ in 0..MOST_TRIED / 3 {
            for count in [below.next(), below.next_back(), above.next()].into_iter().flatten() {
                let probability = self.ln_probability(count).exp();
                unseen -= probability;
                greatest = greatest.max(probability);
                if probability > 0.0 && probability >= share * greatest {
                    found.push((count, probability));
                }
            }
            if unseen < share * greatest {
                break;
            }
        }
        found.retain(|&(_, probability)| probability >= share * greatest);
        let mut counts: Vec<_> = found.iter().map(|&(count, _)| count).collect();
        counts.sort_unstable();
        Likely { counts, is_complete: unseen < share * greatest }
    }
}

/// The counts among which any mixture of these has its mode, in rising order, and the first that may have more.
fn gather<'a>(all: impl ExactSizeIterator<Item = &'a CountDistribution>) -> (Vec<u32>, Option<&'a CountDistribution>) {
    let components = all.len();
    let mut counts = Vec::new();
    let mut incomplete = None;
    for distribution in all {
        let likely = match components {
            1 => distribution.modes().clone(),
            _ => distribution.likely(1.0 / components as f64),
        };
        counts.extend(likely.counts);
        if !likely.is_complete && incomplete.is_none() {
            incomplete = Some(distribution);
        }
    }
    counts.sort_unstable();
    counts.dedup();
    (counts, incomplete)
}

/// The counts among which any mixture of these has its mode.
pub fn candidates(distributions: &[Arc<CountDistribution>]) -> Result<Vec<u32>, Error> {
    let (counts, incomplete) = gather(distributions.iter().map(Arc::as_ref));
    incomplete.map_or(Ok(counts), |distribution| Err(distribution.too_spread()))
}

/// A part of the marginal of one element.
#[derive(Clone)]
pub struct CountComponent {
    pub element: usize,
    pub weight: f64,
    pub distribution: Arc<CountDistribution>,
}

/// The most probable count of one element's mixture. If a search gives up, it is the best that was found.
pub fn mode_of_mixture(components: &[&CountComponent]) -> Option<u32> {
    let (counts, _) = gather(components.iter().map(|part| &*part.distribution));
    let probability = |count: u32| -> f64 {
        components.iter().map(|part| part.weight * part.distribution.ln_probability(count).exp()).sum()
    };
    let probabilities: Vec<_> = counts.iter().map(|&count| probability(count)).collect();
    counts.get(crate::plain::answers::argmax(&probabilities)).copied()
}

impl PartialEq for CountComponent {
    fn eq(&self, other: &Self) -> bool {
        let means = [self, other].map(|part| part.distribution.mean.to_bits());
        self.element == other.element && self.weight == other.weight && means[0] == means[1]
    }
}

impl fmt::Debug for CountComponent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of a {} at {}", self.weight, self.distribution.name, self.element)
    }
}
