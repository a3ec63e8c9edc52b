//! Guessing hidden states, so that EM starts near a good maximum.
//!
//! States that choose the parameters of observed reals are guessed from [`clusters`] of those. Where a chain has forbidden
//! moves, the guesses follow its [`order`]. Items that raters label are guessed from their [`votes`]. Each restart guesses in another way.

mod clusters;
mod order;
mod votes;

use clusters::Clustering;
use gpm_core::family::states_at;
use gpm_core::ir::VariableId;
use order::OrderedChain;
use votes::Poll;

use super::e_step::cases::{Batches, CaseBatch};
use super::problem::Problem;
use crate::Error;
use crate::evidence::{Column, GAP};
use crate::infer::query::Query;
use crate::support::parallel::Random;

/// The weight that a guess leaves to each other state, in case known values rule the guess out.
const DOUBT: f64 = 1e-6;

/// The state that one element is taken to have.
#[derive(Debug, Clone, Copy)]
struct GuessedState {
    state: usize,
    /// The weight of each other state.
    doubt: f64,
}

/// A batch of cases, bound to the model.
struct WeightedQuery<'a> {
    query: Query<'a>,
    batch: &'a CaseBatch,
}

/// What all the restarts of one fit share.
pub struct Labeller<'a> {
    cases: Option<&'a Batches<'a>>,
    batches: Vec<WeightedQuery<'a>>,
    clusterings: Vec<Clustering>,
    chains: Vec<OrderedChain>,
    polls: Vec<Poll>,
}

impl<'a> Labeller<'a> {
    pub fn new(problem: &'a Problem<'a>) -> Result<Self, Error> {
        let mut labeller =
            Self { cases: None, batches: Vec::new(), clusterings: Vec::new(), chains: Vec::new(), polls: Vec::new() };
        let Some(cases) = problem.data.cases_for_guesses() else { return Ok(labeller) };
        labeller.cases = Some(cases);
        for batch in &cases.batches {
            labeller.batches.push(WeightedQuery { query: cases.query(&problem.neutral, batch)?, batch });
        }
        labeller.clusterings = Clustering::all(problem, &labeller.batches);
        labeller.chains = OrderedChain::all(problem);
        labeller.polls = Poll::all(problem, &labeller.batches);
        Ok(labeller)
    }

    /// The data with this restart's guesses at the hidden states. `None` if it makes none.
    ///
    /// Clusters that `are_sure` leave no doubt. Even a sliver of a far row would stretch a tight cluster.
    pub fn labelled(&self, restart: usize, are_sure: bool, random: &mut Random) -> Option<Batches<'a>> {
        let mut labelled = None;
        let mut put = |variable: VariableId, guesses: &[Option<GuessedState>]| {
            let Some(cases) = self.cases else { return };
            let mut rest = guesses;
            let copies = &mut labelled.get_or_insert_with(|| cases.clone()).batches;
            for (WeightedQuery { query, .. }, copy) in self.batches.iter().zip(copies) {
                let (guesses, later) = rest.split_at(query.elements(variable));
                copy.case.columns[variable] = Some(with_guesses(query, variable, guesses).sealed());
                rest = later;
            }
        };

        for poll in &self.polls {
            put(poll.variable, &poll.guesses(restart, random));
        }
        // The restarts that cut some chain into stretches take no turn from the ways of clustering.
        let is_clustered = |&earlier: &usize| self.chains.iter().all(|chain| !chain.is_cut_in(earlier));
        let turn = (0..restart).filter(is_clustered).count();
        for clustering in &self.clusterings {
            let mut guesses = clustering.guesses(turn, random);
            let chain = self.chains.iter().find(|chain| clustering.hidden == [chain.variable]);
            if let Some(chain) = chain.filter(|_| !clustering.has_labels) {
                chain.rename(&self.batches, &mut guesses);
            }
            for (position, &variable) in clustering.hidden.iter().enumerate() {
                let joint_states = 0..clustering.cards.iter().product();
                let states: Vec<_> = joint_states.map(|joint| states_at(joint, &clustering.cards)[position]).collect();
                let of_variable = |joint: &Option<GuessedState>| {
                    joint.map(|joint| GuessedState {
                        state: states[joint.state],
                        doubt: if are_sure { 0.0 } else { joint.doubt },
                    })
                };
                put(variable, &guesses.iter().map(of_variable).collect::<Vec<_>>());
            }
        }
        for chain in self.chains.iter().filter(|chain| chain.is_cut_in(restart)) {
            put(chain.variable, &chain.stretches(&self.batches, restart, random));
        }
        labelled
    }
}

/// A variable's column, with a likelihood that favours each element's guess.
fn with_guesses(query: &Query<'_>, variable: VariableId, guesses: &[Option<GuessedState>]) -> Column {
    let card = query.model.variables[variable].card;
    let mut column = Column {
        shape: query.column_shape(variable),
        rows: query.plates.offsets_of(variable),
        ..query.columns[variable].clone()
    };
    column.states.resize(guesses.len(), GAP);
    column.weights.resize(guesses.len() * card, 1.0);
    for (weights, guess) in column.weights.chunks_exact_mut(card).zip(guesses) {
        let Some(guess) = guess else { continue };
        (0..card).filter(|&state| state != guess.state).for_each(|state| weights[state] *= guess.doubt);
    }
    column
}
