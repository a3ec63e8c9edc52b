//! Exact draws.

use super::batch::Batch;
use super::quality::{BlindSpots, Checks};
use super::sampler::{Fold, Sampler};
use super::source::DrawSource;
use super::tables::forward::Forward;
use crate::Error;
use crate::infer::approx::advice::Asking;
use crate::infer::conditioned::{Conditioned, Form};
use crate::infer::hierarchy::exact::with_draws;
use crate::infer::query::{Query, Task};
use crate::plain::Sealed;

/// Independent draws from the exact posterior. With no evidence that is ancestral sampling, which any Bayesian
/// network allows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use]
pub struct ExactDraws {
    draws: usize,
    seed: u64,
}

impl Default for ExactDraws {
    fn default() -> Self {
        Self { draws: 10_000, seed: 0 }
    }
}

impl ExactDraws {
    /// How many to make; 10,000 by default.
    pub fn draws(self, draws: usize) -> Self {
        Self { draws, ..self }
    }

    /// One seed gives the same draws on any number of threads; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }
}

impl Sealed for ExactDraws {}

impl Sampler for ExactDraws {
    type Draw<S> = S;
    const DRAWS_HIERARCHIES: bool = true;

    fn draw<S>(state: S, _: f64) -> S {
        state
    }

    fn size(&self) -> usize {
        self.draws
    }

    fn checks(&self) -> Result<Checks, Error> {
        Ok(Checks::Nothing)
    }

    fn run(&self, given: &Conditioned<'_>, fold: &mut impl Fold) -> Result<BlindSpots, Error> {
        if let Some(query) = given.hierarchy() {
            let source = DrawSource::new(given, Form::Elements(query));
            with_draws(query, &mut |ln_total, draw| {
                source.in_batches(self.draws, self.seed, fold, |rows, random| {
                    let batch = Batch::of_draws(query.distribution.schema(), rows, || draw(random))?;
                    Ok(Batch { ln_scale: Some(ln_total), ..batch })
                })
            })?;
            return Ok(BlindSpots::default());
        }
        given.in_best_form(
            Asking::Draws,
            |query| query.has_wide_factor_in_plates(),
            |form| self.run_on(&DrawSource::new(given, form), fold),
        )
    }
}

impl ExactDraws {
    pub(super) fn run_on(&self, source: &DrawSource<'_>, fold: &mut impl Fold) -> Result<BlindSpots, Error> {
        match source.form {
            Form::Tables(tables) => Forward::with(tables.distribution, tables.seen, tables.seen, |posterior| {
                source.in_batches(self.draws, self.seed, fold, |rows, random| Ok(posterior.batch(rows, random)))
            })?,
            Form::Elements(query) => {
                let ln_scale = Some(ln_total(query)?);
                source.in_batches(self.draws, self.seed, fold, |rows, random| {
                    Ok(Batch {
                        ln_scale,
                        ..Batch::of_draws(query.distribution.schema(), rows, || query.careful_sample(random))?
                    })
                })?;
            }
        }
        Ok(BlindSpots { is_exact_in_reach: true, ..BlindSpots::default() })
    }
}

/// With nothing known and no cliques, there is nothing to eliminate.
fn ln_total(query: &Query<'_>) -> Result<f64, Error> {
    let is_informed = (0..query.columns.len()).any(|variable| query.is_informed(variable));
    if is_informed || query.model.has_cliques { query.possible(query.solve(Task::Total)?) } else { Ok(0.0) }
}
