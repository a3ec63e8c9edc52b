//! Gibbs chains on cases that are fields.

use std::collections::HashMap;

use rand::Rng;

use super::strata::Strata;
use super::{Chains, Estimate, SETTLING_SWEEPS, Sampling};
use crate::Error;
use crate::evidence::Case;
use crate::infer::Distribution;
use crate::infer::query::{Accumulator, Query, Statistics, Task};
use crate::infer::sites::Sites;
use crate::kernels::pairwise::gibbs::{Sweeper, apart};
use crate::kernels::pairwise::pseudo_likelihood::Pseudo;
use crate::kernels::pairwise::{Certain, Field};
use crate::learn::e_step::cases::Batches;
use crate::learn::gradient::coordinates::Coordinates;
use crate::support::parallel::{self, Random};

/// Sweeps that refresh a case's gaps each time it is used.
const GAP_SWEEPS: usize = 2;
/// About how many elements one thread takes at a time. A batch has no more cases than the data, unless it is this small.
const JOB: f64 = 4096.0;

/// What a chain's labels are kept under.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum ChainKey {
    Gaps { row: usize },
    Model { context: usize, turn: usize },
}

/// A case in a batch, and how many with the same Z came before it there.
#[derive(Debug, Clone, Copy)]
struct Pick {
    row: usize,
    turn: usize,
}

pub struct FieldChains<'a> {
    data: &'a Batches<'a>,
    sampling: Sampling,
    strata: Strata,
    cases_per_job: usize,
    chains: HashMap<ChainKey, Vec<u32>>,
    random: Random,
}

/// The cliques alone, which cases with the same Z share.
struct CliqueField {
    context: usize,
    sites: Sites,
    field: Field,
    sweeper: Sweeper,
}

/// What one thread has done.
struct Job {
    estimate: Estimate,
    chains: Vec<(ChainKey, Vec<u32>)>,
    /// Those of its last case.
    cliques: Option<CliqueField>,
    random: Random,
}

impl<'a> FieldChains<'a> {
    pub fn new(data: &'a Batches<'a>, sampling: Sampling, random: Random) -> Self {
        let rows: f64 = data.cases.iter().map(|(_, weight)| weight).sum();
        let cases_per_job = (JOB * rows / data.elements.max(rows)).ceil().max(1.0) as usize;
        let strata = Strata::new(&data.cases, sampling.batch.min(data.cases.len().max(cases_per_job)));
        Self { data, sampling, strata, cases_per_job, chains: HashMap::new(), random }
    }

    /// Adds the data's side. Where edges join the case's gaps, it draws them, and gives the case with those filled.
    fn add_data(&self, query: &Query<'_>, row: usize, job: &mut Job) -> Result<Option<Case>, Error> {
        let mut seen = Accumulator::of_statistics(&mut job.estimate.data, self.strata.share(), false);
        let gaps = Sites::informed(query)?;
        if !gaps.has_edges() {
            return query.possible(query.solve(Task::Expect(&mut seen))?).map(|_| None);
        }
        let field = gaps.possible_field(query)?;
        let key = ChainKey::Gaps { row };
        let mut labels = self.chains.get(&key).cloned().unwrap_or_else(|| apart(&field, &mut job.random));
        Sweeper::new(&field)?.sweep(&field, &mut labels, GAP_SWEEPS, &mut job.random);
        gaps.absorb(query, &Certain(&labels, field.k), &mut seen)?;
        let filled = gaps.state(query, &labels, Some(&mut job.random))?;
        job.chains.push((key, labels));
        Ok(Some(filled))
    }

    fn add(&self, at: &Distribution, Pick { row, turn }: Pick, scores: bool, job: &mut Job) -> Result<(), Error> {
        let query = self.data.query_of_row(at, row)?;
        let filled = self.add_data(&query, row, job)?;

        let context = self.data.contexts[row];
        let givens = query.context();
        let cliques = query.with_context(&givens)?;
        if job.cliques.as_ref().is_none_or(|last| last.context != context) {
            let sites = Sites::unreduced(&cliques).or_else(|_| Sites::informed(&cliques))?;
            let field = sites.possible_field(&cliques)?;
            job.cliques = Some(CliqueField { context, sweeper: Sweeper::new(&field)?, sites, field });
        }
        let CliqueField { sites, field, sweeper, .. } = job.cliques.as_ref().expect("it was just made");
        let key = ChainKey::Model { context, turn };
        let chain = self.chains.get(&key);
        let labels_of_case = match sites.labels(&query) {
            Some(labels) => labels,
            None if chain.is_some() && !scores => Vec::new(),
            None => {
                let filled = filled.map_or_else(|| query.sample(&mut job.random), Ok)?;
                sites.labels(&query.with(&filled)?).expect("it has no gaps")
            }
        };
        let share = self.strata.share();
        if scores {
            job.estimate.ln_pseudo_likelihood += share * Pseudo::new(field, &labels_of_case).ln_likelihood;
        }
        let mut labels = match chain {
            Some(labels) => labels.clone(),
            None if self.sampling.starts_afresh => {
                let random = &mut parallel::stream(0, context);
                let mut labels = apart(field, random);
                sweeper.sweep(field, &mut labels, SETTLING_SWEEPS, random);
                // Where some pairs are forbidden, noise may never find a possible state.
                if field.ln_score(&labels) > f64::NEG_INFINITY { labels } else { labels_of_case }
            }
            None => labels_of_case,
        };
        sweeper.sweep(field, &mut labels, self.sampling.sweeps, &mut job.random);
        let mut expected = Accumulator::of_statistics(&mut job.estimate.model, share, false);
        sites.absorb(&cliques, &Certain(&labels, field.k), &mut expected)?;
        if self.sampling.persistent {
            job.chains.push((key, labels));
        }
        Ok(())
    }
}

impl Chains for FieldChains<'_> {
    fn estimate(&mut self, coordinates: &Coordinates<'_>, point: &[f64], scores: bool) -> Result<Estimate, Error> {
        let at = &coordinates.distribution(point)?;
        let mut turns = HashMap::new();
        let pick = |row: usize| Pick {
            row,
            turn: *turns.entry(self.data.contexts[row]).and_modify(|turn| *turn += 1).or_insert(0),
        };
        let picks: Vec<_> = self.strata.draw(&mut self.random).into_iter().map(pick).collect();
        let jobs: Vec<_> = picks.chunks(self.cases_per_job).collect();
        let seed = self.random.next_u64();
        let wanted = self.data.among(&coordinates.moving);
        let empty = |defers| {
            let side = || Statistics::new(&at.model, &wanted, defers);
            Estimate { ln_pseudo_likelihood: 0.0, data: side(), model: side() }
        };
        let run = |number: usize| {
            let mut job = Job {
                estimate: empty(true),
                chains: Vec::new(),
                cliques: None,
                random: parallel::stream(seed, number),
            };
            for &pick in jobs[number] {
                self.add(at, pick, scores, &mut job).map_err(|error| error.in_row(pick.row))?;
            }
            Ok((job.estimate, job.chains))
        };
        let mut total = empty(false);
        let mut moved = Vec::new();
        parallel::in_order(jobs.len(), run, |(estimate, chains)| {
            total.merge(estimate);
            moved.extend(chains);
        })?;
        self.chains.extend(moved);
        Ok(total)
    }

    fn start_afresh(&mut self) {
        self.sampling = self.sampling.afresh();
        self.chains.retain(|key, _| matches!(key, ChainKey::Gaps { .. }));
    }

    fn share(&self) -> f64 {
        self.strata.share()
    }
}
