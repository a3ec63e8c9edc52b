//! The empirical marginals of any sampler's draws, and their standard errors.
//!
//! Independent draws x with weights w estimate a mean by μ = Σ w x / Σ w, whose variance is Σ w² (x - μ)² / (Σ w)².
//! Markov chains are judged by their [batch means](super::batch_means).

use std::sync::Arc;

use super::averages::{Averages, variances};
use super::batch::Batch;
use super::batch_means::BatchMeans;
use super::elements::count_mixtures;
use super::estimands::Estimands;
use super::quality::{BlindSpots, Checks, SamplingQuality, Uncertainty, check_chains, check_weights};
use super::tails::Tails;
use crate::Error;
use crate::answers::{Belief, Marginals, Posterior, State};
use crate::evidence::Case;
use crate::infer::approx::Approximate;
use crate::infer::conditioned::Conditioned;
use crate::infer::hierarchy::gibbs::prediction::defer;
use crate::infer::query::{Accumulator, Query, Task};
use crate::plain::SchemaRef;
use crate::support::settings::at_least_one;

/// About this many draws predict a deferred variable.
const MOST_KEPT: usize = 128;

#[derive(Debug)]
pub struct Tally<'a> {
    schema: SchemaRef,
    estimands: &'a Estimands,
    checks: Checks,
    attempts: usize,
    /// ln of what the weights have been divided by, so that the largest is 1.
    ln_scale: Option<f64>,
    all: Averages<'a>,
    /// If the draws have weights: the same under the squares of those.
    squared: Option<Averages<'a>>,
    /// For Markov chains: the batch that is under way, which is not yet in `all`, and those before it.
    window: Option<Averages<'a>>,
    batches: BatchMeans,
    tails: Tails,
    /// Evenly spaced draws, from which the deferred variables are predicted.
    kept: Vec<Case>,
    draws_per_kept: usize,
}

impl<'a> Tally<'a> {
    /// Refuses marginals that are over the budget. There will be about this many `draws`.
    pub fn new(given: &Conditioned<'_>, estimands: &'a Estimands, checks: Checks, draws: usize) -> Result<Self, Error> {
        if let Conditioned::Columns(query) = given {
            let bytes = 8.0 * (estimands.len() as f64 + estimands.covs() as f64);
            if estimands.deferred.is_empty() {
                Accumulator::check_room_for_marginals(query)?;
            } else if bytes > query.distribution.budget as f64 {
                return Err(query.over_budget(bytes));
            }
        }
        Ok(Self::of_no_draws(
            given.distribution().schema().clone(),
            estimands,
            checks,
            draws.div_ceil(MOST_KEPT).max(1),
        ))
    }

    fn of_no_draws(schema: SchemaRef, estimands: &'a Estimands, checks: Checks, draws_per_kept: usize) -> Self {
        let all = Averages::new(estimands);
        Self {
            schema,
            estimands,
            checks,
            attempts: 0,
            ln_scale: None,
            all,
            squared: None,
            window: None,
            batches: BatchMeans::default(),
            tails: Tails::default(),
            kept: Vec::new(),
            draws_per_kept,
        }
    }

    /// One of the same kind.
    pub fn empty(&self) -> Self {
        Self::of_no_draws(self.schema.clone(), self.estimands, self.checks, self.draws_per_kept)
    }

    /// Takes on the larger of two scales, and gives what the weights on the `other` are to be multiplied by.
    fn align(&mut self, other: Option<f64>) -> f64 {
        match (self.ln_scale, other) {
            (Some(ours), Some(theirs)) if theirs < ours => return (theirs - ours).exp(),
            (Some(ours), Some(theirs)) if ours < theirs => {
                let factor = (ours - theirs).exp();
                self.all.rescale(factor);
                self.squared.iter_mut().for_each(|squared| squared.rescale(factor * factor));
            }
            _ => {}
        }
        self.ln_scale = other.or(self.ln_scale);
        1.0
    }

    pub fn add(&mut self, Batch { rows, attempts, ln_scale }: &Batch) {
        if !self.estimands.deferred.is_empty() {
            let is_kept = |row: &usize| (self.attempts + row).is_multiple_of(self.draws_per_kept);
            let schema = &self.schema;
            self.kept
                .extend((0..rows.rows).filter(is_kept).map(|row| State::of_row(schema, rows, row).view().to_case()));
        }
        self.attempts += attempts;
        let scale = self.align(*ln_scale);
        let none = || Averages::new(self.estimands);
        if let Checks::Chains { batch_length, .. } = self.checks {
            self.window.get_or_insert_with(none).add(rows, |_| 1.0);
            if let Some(window) = self.window.take_if(|window| window.weight == batch_length as f64) {
                let variances = window.variances();
                self.batches.add(&window.means(), &variances);
                self.tails.add(self.estimands, &variances);
                self.all.merge(&window, 1.0);
            }
        } else if let Some(weights) = &rows.weights {
            self.all.add(rows, |row| scale * weights[row]);
            self.squared.get_or_insert_with(none).add(rows, |row| (scale * weights[row]).powi(2));
        } else {
            self.all.add(rows, |_| scale);
        }
    }

    /// With that of a whole stream of draws.
    pub fn merge(&mut self, other: Self) {
        self.attempts += other.attempts;
        let scale = self.align(other.ln_scale);
        self.all.merge(&other.all, scale);
        if let Some(more) = &other.squared {
            self.squared.get_or_insert_with(|| Averages::new(self.estimands)).merge(more, scale * scale);
        }
        if let Checks::Chains { .. } = self.checks {
            self.batches.merge(&other.batches);
            self.tails.merge(&other.tails);
        }
        self.kept.extend(other.kept);
        // Short streams each keep their first draw.
        if self.kept.len() > 2 * MOST_KEPT {
            self.kept = std::mem::take(&mut self.kept).into_iter().step_by(2).collect();
        }
    }

    fn spread_of_independent_draws(&self, ln_heaviest: Option<f64>) -> Uncertainty {
        let squared = self.squared.as_ref().unwrap_or(&self.all);
        let worth = self.all.weight * self.all.weight / squared.weight;
        let offsets = squared.means().into_iter().zip(self.all.means()).map(|(of_squares, mean)| of_squares - mean);
        let variances =
            squared.variances().into_iter().zip(offsets).map(|(variance, offset)| (variance + offset * offset) / worth);
        let heaviest = ln_heaviest.zip(self.ln_scale).map_or(1.0, |(bound, largest)| (bound - largest).exp());
        Uncertainty {
            draws: self.attempts,
            effective_sample_size: worth,
            heaviest_share: heaviest / self.all.weight,
            disagreement: None,
            variances: variances.collect(),
        }
    }

    /// Fails if the draws do not pass the checks.
    pub fn finish(
        self,
        given: &Conditioned<'_>,
        blind_spots: &BlindSpots,
    ) -> Result<Approximate<Marginals, SamplingQuality>, Error> {
        let draws = at_least_one(self.attempts, "draws")?;
        if self.all.weight == 0.0 {
            return Err(Error::unreliable(format!(
                "none of {draws} draws fits the evidence: it is impossible, or too rare for this sampler"
            )));
        }
        let mut spread = match self.checks {
            Checks::Chains { .. } => self.batches.spread(draws),
            _ => self.spread_of_independent_draws(blind_spots.ln_heaviest),
        };
        match self.checks {
            Checks::Chains { max_r_hat, .. } => {
                check_chains(&spread, blind_spots, max_r_hat, |position| given.name(self.estimands.locate(position)))?;
            }
            Checks::Weights => check_weights(&spread, blind_spots)?,
            Checks::Nothing => {}
        }

        let schema = given.distribution().schema();
        let estimated_ln_score = self.ln_scale.map(|ln_scale| ln_scale + (self.all.weight / draws as f64).ln());
        // With no estimate, the marginals hold the one sure lower bound.
        let ln_score = estimated_ln_score.unwrap_or(f64::NEG_INFINITY);
        let answer = match given {
            Conditioned::Cells(..) => Marginals::of_numbers(schema, &self.all.means(), ln_score),
            Conditioned::Columns(query) => {
                if let Some(exact) = blind_spots.is_exact_in_reach.then(|| mixture_moments(query)).flatten() {
                    let pairs = spread.variances.iter_mut().zip(variances(self.estimands, &exact));
                    pairs.for_each(|(variance, of_draw)| *variance = variance.max(of_draw / draws as f64));
                }
                let mut beliefs = self.all.beliefs();
                if !blind_spots.is_pointwise {
                    count_mixtures::estimate(query, &mut beliefs)?;
                }
                // A rare component of a mixture looks like a heavy tail, but the engines' scouts have allowed for it.
                let may_be_mixed =
                    !blind_spots.is_pointwise && query.variables_with_gaps().any(|at| query.is_discrete(at));
                if !may_be_mixed && let Checks::Chains { batch_length, .. } = self.checks {
                    self.tails.widen(query, self.estimands, batch_length, &mut spread.variances);
                }
                let mut posterior = Posterior::new(query, beliefs)?;
                let kept: Arc<[Case]> = self.kept.into();
                for &variable in &self.estimands.deferred {
                    posterior = posterior.predicting(variable, defer(query, kept.clone(), variable)?);
                }
                Marginals::of_posterior(schema, posterior, ln_score)
            }
        };
        Ok(Approximate { answer, quality: spread.report(given, self.estimands, blind_spots), estimated_ln_score })
    }
}

/// The exact marginals, if some real is a mixture and they are in reach. A component that is too rare to be drawn
/// may lie so far out that it has most of the variance.
fn mixture_moments(query: &Query<'_>) -> Option<Vec<Belief>> {
    let has_hidden = |is_discrete: bool| {
        (0..query.columns.len()).any(|variable| query.has_gaps(variable) && query.is_discrete(variable) == is_discrete)
    };
    if !(has_hidden(true) && has_hidden(false)) {
        return None;
    }
    let mut accumulator = Accumulator::of_marginals(query).ok()?;
    query.solve(Task::Expect(&mut accumulator)).ok()?;
    Some(accumulator.beliefs)
}
