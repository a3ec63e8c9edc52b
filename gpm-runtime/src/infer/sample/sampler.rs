//! What every sampler is, and how its draws become marginals or a best state.

use super::batch::{Batch, as_map, better};
use super::estimands::Estimands;
use super::quality::{BlindSpots, Checks, SamplingQuality};
use super::tally::Tally;
use crate::Error;
use crate::answers::{Marginals, State};
use crate::infer::approx::{Approximate, MarginalMethod, Method, needs};
use crate::infer::conditioned::Conditioned;
use crate::plain::{Best, Sealed};

type SampledMarginals = Approximate<Marginals, SamplingQuality>;

/// A state or a row of data, with a weight.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Weighted<S> {
    /// The state, or the row.
    pub state: S,
    /// How many times it counts. Those of likelihood weighting average 1.
    pub weight: f64,
}

/// What is kept of some draws. Each stream of draws is folded on its own thread, and the streams are merged in order.
pub trait Fold: Send + Sync {
    /// One of the same kind, with no draws.
    fn empty(&self) -> Self;
    fn add(&mut self, batch: Batch) -> Result<(), Error>;
    fn merge(&mut self, stream: Self);

    /// Whether it reads the draws of variables that are predicted only when asked for.
    fn reads_deferred(&self) -> bool {
        true
    }
}

impl Fold for Vec<Batch> {
    fn empty(&self) -> Self {
        Self::new()
    }

    fn add(&mut self, batch: Batch) -> Result<(), Error> {
        self.push(batch);
        Ok(())
    }

    fn merge(&mut self, stream: Self) {
        self.extend(stream);
    }
}

/// The tally of some draws and, if it `scores` them, the best.
struct Digest<'a> {
    given: &'a Conditioned<'a>,
    scores: bool,
    tally: Tally<'a>,
    best: Option<Best<State>>,
}

impl Fold for Digest<'_> {
    fn empty(&self) -> Self {
        Self { tally: self.tally.empty(), best: None, ..*self }
    }

    fn add(&mut self, batch: Batch) -> Result<(), Error> {
        self.tally.add(&batch);
        if self.scores {
            self.best = better(self.best.take(), batch.best(self.given)?);
        }
        Ok(())
    }

    fn merge(&mut self, stream: Self) {
        self.tally.merge(stream.tally);
        self.best = better(self.best.take(), stream.best);
    }

    fn reads_deferred(&self) -> bool {
        self.scores
    }
}

/// A [`Method`] that makes draws: [`ExactDraws`](crate::ExactDraws),
/// [`LikelihoodWeighting`](crate::LikelihoodWeighting) or [`Gibbs`](crate::Gibbs).
pub trait Sampler: Sealed + Sized {
    /// One draw of a state `S`: that state, or a [`Weighted`] one.
    type Draw<S>;

    /// See [`Method::TAKES_HIERARCHIES`].
    #[doc(hidden)]
    const DRAWS_HIERARCHIES: bool = false;

    #[doc(hidden)]
    fn draw<S>(state: S, weight: f64) -> Self::Draw<S>;

    /// About how many draws it makes.
    #[doc(hidden)]
    fn size(&self) -> usize;

    /// What its draws must pass. Fails if a setting makes no sense.
    #[doc(hidden)]
    fn checks(&self) -> Result<Checks, Error>;

    /// Refuses a query that it has no room for, before anything is allocated.
    #[doc(hidden)]
    fn check_room(&self, _: &Conditioned<'_>) -> Result<(), Error> {
        Ok(())
    }

    /// Makes its draws, once those checks have passed.
    #[doc(hidden)]
    fn run(&self, given: &Conditioned<'_>, fold: &mut impl Fold) -> Result<BlindSpots, Error>;

    /// The same for a best state, which is what it is whether or not the draws are a fair sample.
    #[doc(hidden)]
    fn run_leniently(&self, given: &Conditioned<'_>, fold: &mut impl Fold) -> Result<BlindSpots, Error> {
        self.run(given, fold)
    }

    /// The settings for another run, if this one's marginals call for that.
    #[doc(hidden)]
    fn lengthened(&self, _: &Conditioned<'_>, _: &SamplingQuality) -> Option<Self> {
        None
    }
}

/// The marginals of new draws, which are not kept, and the best of those if it `scores` them.
fn digest(
    sampler: &impl Sampler,
    given: &Conditioned<'_>,
    checks: Checks,
    scores: bool,
) -> Result<(SampledMarginals, Option<Best<State>>), Error> {
    sampler.check_room(given)?;
    let estimands = Estimands::of(given);
    let mut digest =
        Digest { given, scores, tally: Tally::new(given, &estimands, checks, sampler.size())?, best: None };
    let blind_spots =
        if scores { sampler.run_leniently(given, &mut digest)? } else { sampler.run(given, &mut digest)? };
    Ok((digest.tally.finish(given, &blind_spots)?, digest.best))
}

/// The marginals of draws that were kept.
pub fn marginals_of(
    batches: &[Batch],
    given: &Conditioned<'_>,
    checks: Checks,
    blind_spots: &BlindSpots,
) -> Result<SampledMarginals, Error> {
    let estimands = Estimands::of(given);
    let mut tally = Tally::new(given, &estimands, checks, batches.iter().map(|batch| batch.attempts).sum())?;
    batches.iter().for_each(|batch| tally.add(batch));
    tally.finish(given, blind_spots)
}

impl<K: Sampler> Method for K {
    type Quality = SamplingQuality;
    type Needs = needs::AnyModel;
    const TAKES_HIERARCHIES: bool = K::DRAWS_HIERARCHIES;

    fn map(&self, given: &Conditioned<'_>) -> Result<(Best<State>, SamplingQuality), Error> {
        let (marginals, best) = digest(self, given, self.checks()?.lenient(), true)?;
        Ok((as_map(given, best.expect("a tally of no draws is an error"))?, marginals.quality))
    }
}

impl<K: Sampler> MarginalMethod for K {
    fn marginals(&self, given: &Conditioned<'_>) -> Result<SampledMarginals, Error> {
        let (marginals, _) = digest(self, given, self.checks()?, false)?;
        self.lengthened(given, &marginals.quality).map_or(Ok(marginals), |longer| longer.marginals(given))
    }
}
