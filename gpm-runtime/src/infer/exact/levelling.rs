//! Exact queries among huge energies and far outliers.
//!
//! The schedules add logarithms as they come. Where those turn out to be huge, the query runs again on tables whose
//! largest entry has been taken off, once the [check for huge costs](super::rounding) has passed.

use std::sync::atomic::{AtomicBool, Ordering};

use gpm_core::ir::FactorId;

use super::rounding::{Aim, Costs, HUGE_COST, Trial, are_certain, is_hugely_negative};
use super::unrolled::{Branch, Carried, Listing, Unrolled};
use crate::Error;
use crate::answers::Belief;
use crate::infer::query::{Accumulator, Choice, FactorView, Query, Run, Scratch, Task, for_each_run};
use crate::math::ln_sum_exp;
use crate::model::{Levelling, Prepared};

/// What the schedules noticed while they ran on a query.
#[derive(Debug, Default)]
pub struct Notes {
    met_huge_reward: AtomicBool,
    is_exact: AtomicBool,
}

impl Notes {
    /// An instance had a hugely negative energy. A state that misses it pays as much, which no total shows.
    pub fn note_huge_reward(&self) {
        self.met_huge_reward.store(true, Ordering::Relaxed);
    }

    pub fn adopt_rewards(&self, of_part: &Self) {
        self.met_huge_reward.fetch_or(of_part.met_huge_reward.load(Ordering::Relaxed), Ordering::Relaxed);
    }

    /// The answer was found with no rounding that could matter.
    pub fn note_exact(&self) {
        self.is_exact.store(true, Ordering::Relaxed);
    }
}

/// A query's answer, and the ln total of the pass that gave it.
pub struct Answered<T> {
    pub answer: T,
    pub ln_total: f64,
}

impl Query<'_> {
    /// Runs a query about the posterior, so that its answer is right or an error.
    pub fn carefully<T>(
        &self,
        aim: Aim,
        mut ask: impl FnMut(&Query<'_>) -> Result<Answered<T>, Error>,
    ) -> Result<Answered<T>, Error> {
        let first = ask(self)?;
        if !self.may_have_rounded(first.ln_total) || !self.has_hidden_states() {
            return Ok(first);
        }
        let costs = self.costs()?;
        let has_densities = self.model.slots.iter().any(|slot| slot.sets.is_some());
        if !costs.have_huge_energy() && !has_densities {
            return Ok(first);
        }
        let ln_total = first.ln_total;
        drop(first);
        let spared = self.without_far_states()?;
        match &spared {
            Some(spared) => costs.check(self.model, aim, &QueryTrial { query: &self.with(spared)?, aim })?,
            None => costs.check(self.model, aim, &QueryTrial { query: self, aim })?,
        }
        let levelled = self.distribution.levelled(Levelling::EVERYTHING)?;
        let answer = ask(&Query::of_model(&levelled, self.model, self.case)?)?.answer;
        Ok(Answered { answer, ln_total })
    }

    /// `ln_score` less ln Z, in which the huge energies that every state has cancel exactly.
    pub fn normalised(&self, ln_score: impl Fn(&Query<'_>) -> Result<f64, Error>) -> Result<f64, Error> {
        let ln_numerator = ln_score(self)?;
        let ln_partition = self.ln_partition(None)?;
        if !self.model.has_cliques || !self.may_have_rounded(ln_partition) {
            return Ok(ln_numerator - ln_partition);
        }
        let context = self.context();
        let cliques = self.with_context(&context)?;
        cliques.costs()?.check(self.model, Aim::Ratio, &QueryTrial { query: &cliques, aim: Aim::Ratio })?;
        let levelled = self.distribution.levelled(Levelling::CLIQUES)?;
        let query = Query::of_model(&levelled, self.model, self.case)?;
        Ok(ln_score(&query)? - query.ln_partition(None)?)
    }

    /// Refuses a filter's step that must pay a huge cost. The unrolled schedule levels its own tables.
    pub fn check_step(&self, ln_step: f64, trial: &impl Trial) -> Result<(), Error> {
        if !self.may_have_rounded(ln_step) {
            return Ok(());
        }
        self.far_states()?;
        self.costs()?.check(self.model, Aim::Sum, trial)
    }

    pub fn may_have_rounded(&self, ln_total: f64) -> bool {
        let is_huge = is_hugely_negative(ln_total) || self.has_huge_reward();
        is_huge && !self.notes.is_exact.load(Ordering::Relaxed)
    }

    /// Whether a table that is shared, or that a schedule has read, has a hugely negative energy.
    pub fn has_huge_reward(&self) -> bool {
        let mut cliques = (0..self.model.factors.len()).filter(|&factor| self.child(factor).is_none());
        let shares_one = |factor: FactorId| match self.shared(factor) {
            Prepared::Tables { ln_scale, .. } => *ln_scale >= HUGE_COST / 2.0,
            Prepared::Densities(_) => false,
        };
        self.notes.met_huge_reward.load(Ordering::Relaxed) || cliques.any(shares_one)
    }

    fn has_hidden_states(&self) -> bool {
        (0..self.columns.len()).any(|variable| self.is_discrete(variable) && self.has_gaps(variable))
    }

    /// Reads every instance of each clique of discrete variables.
    fn costs(&self) -> Result<Costs, Error> {
        let is_clique_table =
            |&factor: &FactorId| self.child(factor).is_none() && self.model.slot_of(factor).sets.is_none();
        let cliques: Vec<_> = (0..self.model.factors.len()).filter(is_clique_table).collect();
        let has_likelihoods = self.columns.iter().any(|column| !column.weights.is_empty());
        let mut costs = Costs::new(cliques.len() < self.model.factors.len() || has_likelihoods);
        let mut ln_tables = Vec::new();
        let mut scratch = Scratch::default();
        for clique in cliques {
            let view = FactorView::whole(self, clique);
            for_each_run(self, clique, view.entries, |run| {
                let count = if view.is_constant(self) { 1 } else { run.count };
                ln_tables.resize(count * view.entries, 0.0);
                view.ln_tables(self, Run { count, ..run }, &mut ln_tables, &mut scratch)?;
                for ln_table in ln_tables.chunks_exact(view.entries) {
                    costs.add(clique, ln_table);
                }
                Ok(())
            })?;
        }
        Ok(costs)
    }
}

struct QueryTrial<'a> {
    query: &'a Query<'a>,
    aim: Aim,
}

impl Trial for QueryTrial<'_> {
    fn ln_total_below(&self, ceiling: f64) -> Result<f64, Error> {
        let levelled = self.query.distribution.levelled(Levelling { ceiling, ..Levelling::EVERYTHING })?;
        let query = Query::of_model(&levelled, self.query.model, self.query.case)?;
        match self.aim {
            Aim::Sum | Aim::Ratio => query.solve(Task::Total),
            // A cut finds the best state of a field that is too wide to sum over.
            Aim::Best => query.solve(Task::Choose(&mut Choice::pending(None, query.maximised(None), false))),
        }
    }

    fn has_one_likely_state(&self) -> Result<bool, Error> {
        let levelled = self.query.distribution.levelled(Levelling::EVERYTHING)?;
        let query = Query::of_model(&levelled, self.query.model, self.query.case)?;
        let mut accumulator = Accumulator::pending(&query);
        query.solve(Task::Expect(&mut accumulator))?;
        Ok(accumulator.beliefs.iter().all(|belief| are_certain(&belief.probabilities)))
    }
}

/// A filter's step, with what it carries from the earlier ones and the marginals that it found.
pub struct StepTrial<'a> {
    pub query: &'a Query<'a>,
    pub listing: &'a Listing,
    pub carried: &'a Carried,
    pub branches: &'a [Branch],
    pub beliefs: &'a [Belief],
}

impl Trial for StepTrial<'_> {
    fn ln_total_below(&self, ceiling: f64) -> Result<f64, Error> {
        let levelled = self.query.distribution.levelled(Levelling { ceiling, ..Levelling::CLIQUES })?;
        let steps = self.query.origin..self.query.origin + self.query.plates.lengths[0];
        let query = Query::in_stream(&levelled, self.query.case, steps)?;
        let unrolled = Unrolled::new(&query, self.listing, self.carried, &[])?;
        let mut ln_totals = Vec::new();
        for mut branch in self.branches.iter().cloned() {
            // These states paid in an earlier step.
            branch.ln.iter_mut().filter(|ln| -**ln > ceiling).for_each(|ln| *ln = f64::NEG_INFINITY);
            ln_totals.push(unrolled.solve(&branch, false, |_| false)?.ln_total());
        }
        Ok(ln_sum_exp(ln_totals.into_iter()))
    }

    fn has_one_likely_state(&self) -> Result<bool, Error> {
        Ok(self.beliefs.iter().all(|belief| are_certain(&belief.probabilities)))
    }
}
