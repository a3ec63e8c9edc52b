//! Guessing hidden states from votes: observed children with the same states, which reach them through an index.
//!
//! The first start takes each element's majority, as Dawid and Skene (1979) suggest, and each later one takes a vote at random.
//! All of them name the states as the votes do, so the best is no permutation of that.

use gpm_core::ir::{FactorId, Index, VariableId};
use rand::RngExt;

use super::{DOUBT, GuessedState, WeightedQuery};
use crate::learn::problem::Problem;
use crate::math::draw;
use crate::plain::argmax;
use crate::support::parallel::Random;

/// The votes on the elements of one hidden variable.
pub struct Poll {
    pub variable: VariableId,
    card: usize,
    /// For each element, batch after batch: the votes for each state.
    counts: Vec<f64>,
}

/// A conditional whose child votes, and the position in its scope of the variable that it votes on.
struct Ballot {
    factor: FactorId,
    position: usize,
}

fn ballots(problem: &Problem<'_>, variable: VariableId) -> Vec<Ballot> {
    let ir = problem.model.ir();
    let mut ballots = Vec::new();
    for (id, factor) in ir.factors.iter().enumerate() {
        let Some((child, parents)) = factor.arrow() else { continue };
        if ir.variables[child].kind != ir.variables[variable].kind || !problem.summary.variables[child].has_values {
            continue;
        }
        let is_looked_up =
            |position: usize| factor.repeat.access(position).iter().any(|index| matches!(index, Index::Lookup(_)));
        let positions = (factor.selectors..parents.len()).filter(|&at| parents[at] == variable && is_looked_up(at));
        ballots.extend(positions.map(|position| Ballot { factor: id, position }));
    }
    ballots
}

impl Poll {
    pub(super) fn all(problem: &Problem<'_>, batches: &[WeightedQuery<'_>]) -> Vec<Self> {
        let model = problem.model;
        if model.ir().lookups.is_empty() {
            return Vec::new();
        }
        let is_hidden =
            |&variable: &VariableId| model.variables[variable].card > 0 && problem.summary.variables[variable].has_gaps;
        (0..model.variables.len())
            .filter(is_hidden)
            .filter_map(|variable| Self::of(problem, batches, variable))
            .collect()
    }

    fn of(problem: &Problem<'_>, batches: &[WeightedQuery<'_>], variable: VariableId) -> Option<Self> {
        let ballots = Some(ballots(problem, variable)).filter(|ballots| !ballots.is_empty())?;
        let card = problem.model.variables[variable].card;
        let mut counts = Vec::new();
        for WeightedQuery { query, .. } in batches {
            let first = counts.len();
            counts.resize(first + query.elements(variable) * card, 0.0);
            for &Ballot { factor, position } in &ballots {
                let factor = &problem.model.ir().factors[factor];
                let last = factor.scope.len() - 1;
                query.plates.for_each_instance(factor, |_, elements| {
                    if let Some(vote) = query.state(factor.scope[last], elements[last]) {
                        counts[first + elements[position] * card + vote] += 1.0;
                    }
                });
            }
        }
        Some(Self { variable, card, counts })
    }

    /// The state of each element, unless it has no votes.
    pub(super) fn guesses(&self, restart: usize, random: &mut Random) -> Vec<Option<GuessedState>> {
        let guess = |votes: &[f64]| {
            let most = votes[argmax(votes)];
            // A tie for the majority is settled at random too.
            let weight = |&count: &f64| if restart == 0 && count < most { 0.0 } else { count };
            let weights: Vec<_> = votes.iter().map(weight).collect();
            (most > 0.0).then(|| GuessedState { state: draw(&weights, random.random()), doubt: DOUBT })
        };
        self.counts.chunks_exact(self.card).map(guess).collect()
    }
}
