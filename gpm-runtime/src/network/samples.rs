//! Draws that are kept.

use std::fmt;
use std::marker::PhantomData;

use gpm_core::wording::Bytes;

use super::Model;
use crate::Error;
use crate::answers::State;
use crate::evidence::Evidence;
use crate::infer::approx::Approximate;
use crate::infer::conditioned::Conditioned;
use crate::infer::sample::batch::{Batch, as_map, better};
use crate::infer::sample::exact::ExactDraws;
use crate::infer::sample::quality::{BlindSpots, Checks, SamplingQuality};
use crate::infer::sample::sampler::{Sampler, marginals_of};
use crate::plain::Best;

/// Draws from a posterior. It iterates over them, and also serves as data to learn from.
pub struct Samples<M: Model, K: Sampler = ExactDraws> {
    pub(crate) model: M,
    seen: Evidence,
    pub(crate) batches: Vec<Batch>,
    /// What each batch's weights are multiplied by, so that all average 1.
    pub(crate) scales: Vec<f64>,
    checks: Checks,
    blind_spots: BlindSpots,
    /// Where the next draw is.
    next_batch: usize,
    next_row: usize,
    sampler: PhantomData<fn() -> K>,
}

impl<M: Model, K: Sampler> Samples<M, K> {
    #[doc(hidden)]
    pub fn draw(model: &M, sampler: &K, seen: &M::Evidence) -> Result<Self, Error> {
        let distribution = model.network().distribution();
        let checks = sampler.checks()?;
        let mut batches = Vec::new();
        let blind_spots = distribution.given(M::findings(seen), K::DRAWS_HIERARCHIES, |given| {
            sampler.check_room(given)?;
            check_room(given, sampler.size())?;
            let blind_spots = sampler.run(given, &mut batches)?;
            if checks != Checks::Nothing {
                marginals_of(&batches, given, checks, &blind_spots)?;
            }
            Ok(blind_spots)
        })?;
        let mut room = None;
        let seen =
            Evidence::of_findings(distribution.schema().clone(), distribution.adopt(M::findings(seen), &mut room)?);
        Ok(Self {
            model: model.clone(),
            seen,
            scales: scales(&batches),
            batches,
            checks,
            blind_spots,
            next_batch: 0,
            next_row: 0,
            sampler: PhantomData,
        })
    }

    fn given<T>(&self, ask: impl FnOnce(&Conditioned<'_>) -> Result<T, Error>) -> Result<T, Error> {
        self.model.network().distribution().given(self.seen.findings(), K::DRAWS_HIERARCHIES, ask)
    }

    /// The empirical marginals of all the draws, with their standard errors.
    ///
    /// # Errors
    /// If there are no draws.
    pub fn marginals(&self) -> Result<Approximate<M::Marginals, SamplingQuality>, Error> {
        let estimate = self.given(|given| marginals_of(&self.batches, given, self.checks, &self.blind_spots))?;
        Ok(estimate.map_answer(|marginals| M::wrap(marginals.into_storage())))
    }

    /// The draw with the highest score, which is an approximate MAP. `None` if there are no draws, or if hidden reals cannot
    /// be integrated out of their scores.
    pub fn best(&self) -> Option<Best<M::State>> {
        let best = self.given(|given| {
            let best =
                self.batches.iter().try_fold(None, |best, batch| Ok::<_, Error>(better(best, batch.best(given)?)))?;
            best.map(|draw| as_map(given, draw)).transpose()
        });
        best.ok()?.map(|Best { state, ln_score }| Best { state: M::decode(&state), ln_score })
    }
}

impl<M: Model, K: Sampler> Iterator for Samples<M, K> {
    type Item = K::Draw<M::State>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.next_row == self.batches.get(self.next_batch)?.rows.rows {
            self.next_batch += 1;
            self.next_row = 0;
        }
        let rows = &self.batches[self.next_batch].rows;
        let state = State::of_row(self.model.network().schema(), rows, self.next_row);
        let weight = rows.weight(self.next_row) * self.scales[self.next_batch];
        self.next_row += 1;
        Some(K::draw(M::decode(&state), weight))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        let left = self.batches[self.next_batch..].iter().map(|batch| batch.rows.rows).sum::<usize>() - self.next_row;
        (left, Some(left))
    }
}

impl<M: Model, K: Sampler> ExactSizeIterator for Samples<M, K> {}

impl<M: Model, K: Sampler> fmt::Debug for Samples<M, K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Samples").field("left", &self.len()).field("seen", &self.seen).finish_non_exhaustive()
    }
}

/// What each batch's weights are to be multiplied by, so that all average 1.
fn scales(batches: &[Batch]) -> Vec<f64> {
    let largest = batches.iter().filter_map(|batch| batch.ln_scale).fold(f64::NEG_INFINITY, f64::max);
    let scales = batches.iter().map(|batch| batch.ln_scale.map_or(1.0, |ln_scale| (ln_scale - largest).exp()));
    let count: usize = batches.iter().map(|batch| batch.rows.rows).sum();
    let total: f64 = batches.iter().zip(scales.clone()).map(|(batch, scale)| scale * batch.rows.total_weight()).sum();
    scales.map(|scale| scale * (count as f64 / total)).collect()
}

/// Refuses more draws than the memory budget holds.
fn check_room(given: &Conditioned<'_>, draws: usize) -> Result<(), Error> {
    /// What a case takes, and each of its columns, beside their numbers.
    const BYTES_PER_CASE: f64 = 100.0;
    const BYTES_PER_COLUMN: f64 = 200.0;
    let distribution = given.distribution();
    let mut bytes_per_draw = distribution.schema().variables().max(1) as f64;
    if let Conditioned::Columns(query) = given {
        let is_kept = |&variable: &usize| query.has_gaps(variable) && !query.model.ir().variables[variable].is_cell();
        let of_column = |variable| BYTES_PER_COLUMN + 8.0 * (query.elements(variable) * query.width(variable)) as f64;
        let pointers = 8.0 * query.columns.len() as f64;
        bytes_per_draw +=
            BYTES_PER_CASE + pointers + (0..query.columns.len()).filter(is_kept).map(of_column).sum::<f64>();
    }
    let bytes = draws as f64 * bytes_per_draw;
    let budget = distribution.budget as f64;
    if bytes <= budget {
        return Ok(());
    }
    Err(Error::too_large(format!("{draws} draws take {}, over the memory budget of {}", Bytes(bytes), Bytes(budget))))
}
