//! Gibbs sampling: its settings, and the driver that runs its chains over any [`Transition`].

use std::sync::Arc;

use gpm_core::wording::Bytes;

use super::batch_means::{BATCHES_PER_CHAIN, MIXED};
use super::elements::walker::ElementSweeps;
use super::estimands::Estimands;
use super::quality::{BlindSpots, Checks, SamplingQuality};
use super::sampler::{Fold, Sampler};
use super::scouts::{StartStates, Starts};
use super::source::DrawSource;
use super::started::{checked_start, try_engines};
use super::tables::forward::{Forward, is_exact_cheap};
use super::tables::sweeps::TableSweeps;
use super::transition::{Sweeps, Transition};
use crate::Error;
use crate::answers::State;
use crate::evidence::Case;
use crate::infer::approx::advice::Asking;
use crate::infer::conditioned::{Conditioned, Form, TableQuery};
use crate::infer::hierarchy::gibbs::{PointSweeps, Request};
use crate::plain::Sealed;
use crate::support::parallel;
use crate::support::settings::at_least_one;

/// Gibbs sampling: each sweep draws every variable in turn, given all the others.
///
/// Chains start in different modes on purpose, and a run whose chains disagree is an error. Variables are drawn in blocks
/// where that helps: the whole posterior if that is cheap, those that zeros tie together, and clusters of a field. A state
/// that switches hidden reals is drawn with those integrated out.
///
/// It serves every model. Conjugate priors are drawn exactly, or integrated out where states are drawn from them one by one.
/// Any other real or count is drawn by slice sampling. Where labels can be permuted, give it a [`start`](Self::start).
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
#[doc(alias("MCMC", "slice_sampling", "collapsed"))]
pub struct Gibbs {
    pub(crate) draws: usize,
    pub(crate) chains: usize,
    pub(crate) burn_in: usize,
    pub(crate) thin: usize,
    pub(crate) seed: u64,
    pub(crate) max_r_hat: f64,
    pub(crate) blocks: bool,
    /// Whether `draws` and `thin` are the defaults.
    pub(crate) may_lengthen: bool,
}

impl Default for Gibbs {
    fn default() -> Self {
        Self {
            draws: 10_240,
            chains: 4,
            burn_in: 500,
            thin: 1,
            seed: 0,
            max_r_hat: MIXED,
            blocks: true,
            may_lengthen: true,
        }
    }
}

impl Gibbs {
    /// Draws to keep from all chains together, rounded up to a multiple of 16 for each; 10,240 by default. With
    /// plates or real variables, the default grows for marginals if the chains mix slowly.
    pub fn draws(self, draws: usize) -> Self {
        Self { draws, may_lengthen: false, ..self }
    }

    /// Chains from different starts, which run on separate threads; 4 by default. At least two run unless `max_r_hat` is
    /// infinite, since one alone cannot show that it is stuck.
    pub fn chains(self, chains: usize) -> Self {
        Self { chains, ..self }
    }

    /// Sweeps that each chain discards first; 500 by default.
    pub fn burn_in(self, burn_in: usize) -> Self {
        Self { burn_in, ..self }
    }

    /// Sweeps for each draw that is kept; 1 by default.
    pub fn thin(self, thin: usize) -> Self {
        Self { thin, may_lengthen: false, ..self }
    }

    /// One seed gives the same draws on any number of threads; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The largest split R-hat that is not an error; 1.1 by default. Infinity accepts any run, as a look at the modes
    /// that the chains found.
    pub fn max_r_hat(self, max_r_hat: f64) -> Self {
        Self { max_r_hat, ..self }
    }

    /// Always draws one variable at a time, as the textbook sampler does. Where zeros or strong ties then keep the
    /// chains apart, the run is an error.
    pub fn without_blocks(self) -> Self {
        Self { blocks: false, ..self }
    }

    /// One chain that is stuck agrees with itself, so R-hat needs two.
    pub(crate) fn chains_run(&self) -> usize {
        if self.max_r_hat.is_finite() { self.chains.max(2) } else { self.chains }
    }

    /// The draws in each batch of each chain.
    pub(crate) fn batch_length(&self) -> usize {
        self.draws.div_ceil(self.chains_run()).div_ceil(BATCHES_PER_CHAIN)
    }

    pub(crate) fn draws_made(&self) -> usize {
        self.batch_length().saturating_mul(BATCHES_PER_CHAIN * self.chains_run())
    }

    /// Folds every chain's draws.
    fn run_chains<F: Fold, T: Transition>(
        &self,
        given: &Conditioned<'_>,
        sweeps: &Sweeps<'_, T>,
        origin: Origin,
        fold: &mut F,
    ) -> Result<BlindSpots, Error> {
        let is_exact = matches!(origin, Origin::Exact);
        let mut starts = match origin {
            Origin::Exact => Starts::ordinary(sweeps, *self, None),
            Origin::Chosen(wanted) => Starts::ordinary(sweeps, *self, wanted),
            Origin::Scouted => Starts::scouted(sweeps, *self)?,
        };
        if T::IS_POINTWISE {
            starts.blind_spots.lacks_start = starts.blind_spots.stranded.is_some();
            let name = |position| given.name(sweeps.source.estimands.locate(position));
            starts.blind_spots.check_stay(self.draws_made(), self.max_r_hat, name)?;
        }
        let empty = fold.empty();
        let run = |number: usize| {
            let mut chain = starts.take(number)?;
            let mut folded = empty.empty();
            for _ in 0..BATCHES_PER_CHAIN {
                sweeps.draw(&mut chain, self.batch_length(), self.thin, |batch| folded.add(batch))?;
            }
            Ok(folded)
        };
        parallel::in_order(self.chains_run(), run, |folded| fold.merge(folded))?;
        Ok(BlindSpots { is_exact_in_reach: is_exact, ..starts.blind_spots })
    }

    /// Sweeps of tables or of elements, or exact draws.
    fn run_on_engines(
        &self,
        given: &Conditioned<'_>,
        wanted: Option<StartStates>,
        fold: &mut impl Fold,
    ) -> Result<BlindSpots, Error> {
        let origin = wanted.map_or(Origin::Scouted, |states| Origin::Chosen(Some(states)));
        given.in_best_form(
            Asking::Draws,
            |query| query.has_wide_factor_in_plates(),
            |form| {
                let source = &DrawSource::new(given, form);
                match source.form {
                    Form::Tables(TableQuery { distribution, seen, .. })
                        if self.blocks && is_exact_cheap(distribution, seen) =>
                    {
                        Forward::with(distribution, seen, seen, |transition| {
                            self.run_chains(given, &Sweeps { transition, source }, Origin::Exact, fold)
                        })
                    }
                    Form::Tables(TableQuery { distribution, seen, .. }) => {
                        let transition = Arc::new(TableSweeps::new(self, distribution, seen)?);
                        self.run_chains(given, &Sweeps { transition, source }, origin, fold)
                    }
                    Form::Elements(query) => {
                        let transition = ElementSweeps::new(query, *self, true)?;
                        let origin = if transition.is_exact() { Origin::Exact } else { origin };
                        self.run_chains(given, &Sweeps { transition, source }, origin, fold)
                    }
                }
            },
        )
    }

    fn run_on_points(
        &self,
        given: &Conditioned<'_>,
        start: Option<&Case>,
        fold: &mut impl Fold,
    ) -> Result<BlindSpots, Error> {
        given.as_query(|query| {
            let source = &DrawSource::new(given, Form::Elements(query));
            let unread = if fold.reads_deferred() { &[] } else { &source.estimands.deferred[..] };
            let origin = if start.is_some() { Origin::Chosen(None) } else { Origin::Scouted };
            PointSweeps::with(query, Request { settings: *self, start, unread }, |transition| {
                let blind_spots = self.run_chains(given, &Sweeps { transition, source }, origin, fold)?;
                Ok(BlindSpots { is_pointwise: true, work: transition.work(), ..blind_spots })
            })
        })
    }

    pub(super) fn run_from(
        &self,
        given: &Conditioned<'_>,
        start: Option<&State>,
        fold: &mut impl Fold,
    ) -> Result<BlindSpots, Error> {
        let start = start.map(|state| checked_start(given, state)).transpose()?;
        let on_engines = try_engines(given, start.as_ref(), |wanted| self.run_on_engines(given, wanted, fold));
        on_engines.unwrap_or_else(|| self.run_on_points(given, start.as_ref(), fold))
    }
}

/// Where a run's chains start.
enum Origin {
    /// It does not matter, since the draws are independent.
    Exact,
    /// At the user's start: these states, or else one that the transition has.
    Chosen(Option<StartStates>),
    Scouted,
}

impl Sealed for Gibbs {}

impl Sampler for Gibbs {
    type Draw<S> = S;
    const DRAWS_HIERARCHIES: bool = true;

    fn draw<S>(state: S, _: f64) -> S {
        state
    }

    fn size(&self) -> usize {
        self.draws.max(self.chains.saturating_mul(BATCHES_PER_CHAIN))
    }

    fn checks(&self) -> Result<Checks, Error> {
        at_least_one(self.draws, "draws")?;
        at_least_one(self.chains, "chains")?;
        at_least_one(self.thin, "thin")?;
        if self.max_r_hat.is_nan() || self.max_r_hat < 1.0 {
            return Err(Error::setting(format!("`max_r_hat` must be at least 1, not {}", self.max_r_hat)));
        }
        Ok(Checks::Chains { batch_length: self.batch_length(), max_r_hat: self.max_r_hat })
    }

    fn check_room(&self, given: &Conditioned<'_>) -> Result<(), Error> {
        /// The lists that a chain keeps, each with a number for every estimand.
        const LISTS_PER_CHAIN: usize = 11;
        /// About as many chains as wait to be merged at one time. The scouts need no more than four.
        const MOST_CHAINS_AT_ONCE: usize = 32;
        /// A budget this small is meant for exact queries, and should not bar the way round them.
        const ALWAYS_ALLOWED: u64 = 1 << 20;

        let estimands = Estimands::of(given).len();
        let budget = given.distribution().budget;
        let lists = LISTS_PER_CHAIN * (self.chains.clamp(4, MOST_CHAINS_AT_ONCE) + 1);
        let bytes = 8.0 * lists as f64 * estimands as f64;
        if bytes <= budget.max(ALWAYS_ALLOWED) as f64 {
            return Ok(());
        }
        Err(Error::too_large(format!(
            "comparing Gibbs chains on {estimands} probabilities and means takes {}, over the memory budget of {}",
            Bytes(bytes),
            Bytes(budget as f64)
        )))
    }

    fn run(&self, given: &Conditioned<'_>, fold: &mut impl Fold) -> Result<BlindSpots, Error> {
        self.run_from(given, None, fold)
    }

    fn run_leniently(&self, given: &Conditioned<'_>, fold: &mut impl Fold) -> Result<BlindSpots, Error> {
        Self { chains: self.chains_run(), max_r_hat: f64::INFINITY, ..*self }.run(given, fold)
    }

    fn lengthened(&self, given: &Conditioned<'_>, quality: &SamplingQuality) -> Option<Self> {
        /// A run that mixed slowly is made again, long enough to be worth this many draws.
        const WORTH: f64 = 16_000.0;
        /// Unless that is more draws than this, or more draws times estimands.
        const MOST_DRAWS: f64 = 1e6;
        const MOST_NUMBERS: f64 = 3e7;
        /// Or more evaluations of an instance, each of which takes about 50 ns.
        const MOST_WORK: f64 = 2e8;

        let draws = quality.draws as f64;
        let worth = quality.effective_sample_size;
        let longer = (draws * WORTH / worth).min(MOST_NUMBERS / Estimands::of(given).len() as f64).min(MOST_DRAWS);
        let longer = longer.min(MOST_WORK / quality.work);
        let may_lengthen = self.may_lengthen && matches!(given, Conditioned::Columns(_));
        (may_lengthen && 4.0 * worth < draws && longer > 2.0 * draws).then(|| self.draws(longer as usize))
    }
}
