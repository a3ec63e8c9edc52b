//! Gibbs chains on a product of tables, one variable at a time. Its cliques may have any size.

use std::collections::HashMap;

use super::strata::Strata;
use super::{Chains, Estimate, SETTLING_SWEEPS, Sampling};
use crate::Error;
use crate::data::experience::count_state;
use crate::evidence::{Cell, Findings};
use crate::infer::Distribution;
use crate::infer::approx::{is_cut, ln_score_given};
use crate::infer::exact::compiled::context;
use crate::infer::sample::tables::conditionals::{Blankets, draw};
use crate::infer::sample::tables::sweeps::possible_state;
use crate::learn::e_step::pseudo_likelihood;
use crate::learn::e_step::tables::{EntryCounts, TableRows, complete_states};
use crate::learn::gradient::coordinates::Coordinates;
use crate::support::parallel::{self, Random};

/// Sweeps that refresh a row's gaps each time it is used.
const GAP_SWEEPS: usize = 2;

pub struct TableChains<'a> {
    data: &'a TableRows<'a>,
    rows: Vec<(Findings<'a>, f64)>,
    sampling: Sampling,
    strata: Strata,
    /// Each row with its gaps filled in, as a chain of its own.
    completed: Vec<Vec<usize>>,
    /// For each row, which of the distinct settings of the givens it has.
    contexts: Vec<usize>,
    /// The chains that persist, for each such setting.
    chains: Vec<Vec<Vec<usize>>>,
    everything: Blankets,
    cliques: Blankets,
    ln_weights: Vec<f64>,
    random: Random,
}

impl<'a> TableChains<'a> {
    pub fn new(
        data: &'a TableRows<'a>,
        coordinates: &Coordinates<'_>,
        sampling: Sampling,
        random: Random,
    ) -> Result<Self, Error> {
        let at = &data.at(&coordinates.origin);
        let model = &at.model;
        for (id, factor) in model.ir().factors.iter().enumerate() {
            if coordinates.moving[factor.slot] && model.ground().whole_table(id).is_none() {
                let name = &model.ir().slots[factor.slot].name;
                return Err(Error::unsupported(format!(
                    "`Cd` and `Pcd` cannot learn `{name}`, which has many parents, while cliques have gaps; freeze it with `only`"
                )));
            }
        }
        let rows = data.experience.open.cases();
        let mut settings = HashMap::new();
        let mut contexts = Vec::new();
        let mut completed = Vec::new();
        for &(seen, _) in &rows {
            let givens: Vec<_> =
                seen.cells.iter().enumerate().map(|(variable, &cell)| context(model, variable, cell)).collect();
            let next = settings.len();
            contexts.push(*settings.entry(givens).or_insert(next));
            let states = complete_states(seen).filter(|states| ln_score_given(at, seen, states) > f64::NEG_INFINITY);
            completed.push(states.map_or_else(|| possible_state(at, seen), Ok)?);
        }
        Ok(Self {
            data,
            sampling,
            strata: Strata::new(&rows, sampling.batch),
            chains: vec![Vec::new(); settings.len()],
            everything: Blankets::new(model, |_| true),
            cliques: Blankets::new(model, |factor| factor.child().is_none()),
            ln_weights: Vec::new(),
            completed,
            contexts,
            rows,
            random,
        })
    }

    fn refresh_gaps(&mut self, at: &Distribution, row: usize) {
        let (seen, _) = self.rows[row];
        let states = &mut self.completed[row];
        let term =
            |factor: usize, ln_weight| if is_cut(&at.model.ir().factors[factor], seen) { 0.0 } else { ln_weight };
        for _ in 0..GAP_SWEEPS {
            for variable in (0..seen.cells.len()).filter(|&variable| seen.cells[variable].state().is_none()) {
                self.everything.ln_weights(at, variable, states, term, &mut self.ln_weights);
                if seen.cells[variable] == Cell::Weighed {
                    self.ln_weights
                        .iter_mut()
                        .enumerate()
                        .for_each(|(state, sum)| *sum += seen.ln_weight(variable, state));
                }
                states[variable] = draw(&mut self.ln_weights, &mut self.random);
            }
        }
    }
}

/// Moves to a state that depends on the generator, and hardly on the first one: by sweeps that heed only what is forbidden,
/// and then by plain ones.
fn forget(at: &Distribution, cliques: &Blankets, seen: Findings<'_>, states: &mut [usize], random: &mut Random) {
    let mut ln_weights = Vec::new();
    for sweep in 0..2 * SETTLING_SWEEPS {
        let is_noise = sweep < SETTLING_SWEEPS;
        let term = |_, ln_weight: f64| if is_noise && ln_weight.is_finite() { 0.0 } else { ln_weight };
        for variable in pseudo_likelihood::modelled(at, seen) {
            cliques.ln_weights(at, variable, states, term, &mut ln_weights);
            states[variable] = draw(&mut ln_weights, random);
        }
    }
}

impl Chains for TableChains<'_> {
    fn estimate(&mut self, coordinates: &Coordinates<'_>, point: &[f64], scores: bool) -> Result<Estimate, Error> {
        let at = &self.data.at(&coordinates.distribution(point)?);
        let mut data = EntryCounts::none(at);
        let mut model = EntryCounts::none(at);
        let share = self.strata.share();
        let mut turns = HashMap::new();
        for stratum in 0..self.strata.count {
            let row = self.strata.case(stratum, &mut self.random);
            self.refresh_gaps(at, row);
            let (seen, _) = self.rows[row];
            let completed = &mut self.completed[row];
            count_state(&at.model, seen, completed, share, &mut data.counts);
            if scores {
                data.ln_score += share * pseudo_likelihood::of_row(at, &self.cliques, seen, completed, |_, _, _| {});
            }

            let mut fresh;
            let states = if self.sampling.persistent {
                let turn = *turns.entry(self.contexts[row]).and_modify(|turn| *turn += 1).or_insert(0);
                let chains = &mut self.chains[self.contexts[row]];
                if chains.len() == turn {
                    let mut start = completed.clone();
                    if self.sampling.starts_afresh {
                        forget(at, &self.cliques, seen, &mut start, &mut parallel::stream(0, self.contexts[row]));
                    }
                    chains.push(start);
                }
                &mut chains[turn]
            } else {
                fresh = completed.clone();
                &mut fresh
            };
            for variable in (0..self.sampling.sweeps).flat_map(|_| pseudo_likelihood::modelled(at, seen)) {
                self.cliques.ln_weights(at, variable, states, |_, ln_weight| ln_weight, &mut self.ln_weights);
                states[variable] = draw(&mut self.ln_weights, &mut self.random);
            }
            count_state(&at.model, seen, states, share, &mut model.counts);
        }
        Ok(Estimate {
            ln_pseudo_likelihood: data.ln_score,
            data: data.by_slot(at, &coordinates.moving),
            model: model.by_slot(at, &coordinates.moving),
        })
    }

    fn start_afresh(&mut self) {
        self.sampling = self.sampling.afresh();
        self.chains.iter_mut().for_each(Vec::clear);
    }

    fn share(&self) -> f64 {
        self.strata.share()
    }
}
