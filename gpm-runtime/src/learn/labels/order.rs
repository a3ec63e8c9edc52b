//! Guesses for a hidden chain with forbidden moves, such as a left-to-right hidden Markov model.
//!
//! Its states cannot be swapped, so a guess must visit them in an order that the chain allows. Every third restart cuts each
//! sequence into a stretch for each state. The others rename their clusters to fit the moves.

use std::cmp::Reverse;

use gpm_core::ir::{FactorId, Family, Index, VariableId};
use rand::RngExt;

use super::{DOUBT, GuessedState, WeightedQuery};
use crate::infer::query::Query;
use crate::learn::problem::Problem;
use crate::support::parallel::Random;

/// One restart in this many cuts the sequences into stretches.
const PERIOD: usize = 3;

pub struct OrderedChain {
    pub variable: VariableId,
    /// Which of the variable's axes it runs along.
    axis: usize,
    /// `may_move[from][to]`
    may_move: Vec<Vec<bool>>,
    may_start: Vec<bool>,
    /// The states, in the order in which they can be reached.
    order: Vec<usize>,
    /// Whether some state, once left, cannot be reached again.
    is_one_way: bool,
}

/// Where an element lies in its sequence.
struct PlaceInSequence {
    time: usize,
    length: usize,
    /// How many elements before it the previous step is.
    stride: usize,
}

/// The position in a conditional's scope of its child's previous step, and the axis along which that lies.
fn previous_step(problem: &Problem<'_>, factor: FactorId) -> Option<(usize, usize)> {
    let factor = &problem.model.ir().factors[factor];
    let (child, parents) = factor.arrow()?;
    let of_child = factor.repeat.access(parents.len());
    (0..parents.len()).filter(|&position| parents[position] == child).find_map(|position| {
        let of_parent = factor.repeat.access(position);
        let axis = (0..of_child.len()).find(|&axis| of_parent[axis] != of_child[axis])?;
        let is_previous =
            matches!((of_parent[axis], of_child[axis]), (Index::Offset(_, a), Index::Offset(_, b)) if a + 1 == b);
        // Along a plate that another is `per`, the steps differ in their elements.
        let ir = problem.model.ir();
        let has_rows = ir.variables[child].axes.get(axis + 1).is_some_and(|&next| ir.axes[next].per.is_some());
        (is_previous && !has_rows).then_some((position, axis))
    })
}

/// For each state of the parent at a position, or else just once: which states of the child no frozen zero rules out.
fn allowed(problem: &Problem<'_>, factor: FactorId, parent: Option<usize>, card: usize) -> Vec<Vec<bool>> {
    let slot = problem.model.slot_of(factor);
    let is_plain_table = slot.layout.family == Family::Table && !slot.has_computed();
    let mut allowed = vec![vec![!is_plain_table; card]; if parent.is_some() { card } else { 1 }];
    if is_plain_table {
        let choosers = &problem.model.factors[factor].choosers;
        let stride = choosers.iter().find(|&&(position, _)| Some(position) == parent).map(|&(_, stride)| stride);
        for (entry, &probability) in problem.frozen[slot.layout.range.clone()].iter().enumerate() {
            let from = stride.map_or(0, |stride| entry / stride % card);
            allowed[from][entry % card] |= probability != 0.0;
        }
    }
    allowed
}

/// The states that can be reached from one, the nearest first.
fn breadth_first(may_move: &[Vec<bool>], first: usize) -> Vec<usize> {
    let mut reached = vec![first];
    let mut is_reached = vec![false; may_move.len()];
    is_reached[first] = true;
    let mut next = 0;
    while let Some(&from) = reached.get(next) {
        for (to, is_reached) in is_reached.iter_mut().enumerate() {
            if may_move[from][to] && !*is_reached {
                *is_reached = true;
                reached.push(to);
            }
        }
        next += 1;
    }
    reached
}

impl OrderedChain {
    pub fn all(problem: &Problem<'_>) -> Vec<Self> {
        (0..problem.model.variables.len()).filter_map(|variable| Self::of(problem, variable)).collect()
    }

    /// `None` unless the variable is a chain with gaps and a forbidden move.
    fn of(problem: &Problem<'_>, variable: VariableId) -> Option<Self> {
        let form = &problem.model.variables[variable];
        if form.card < 2 || !problem.summary.variables[variable].has_gaps {
            return None;
        }
        let mut moves = None;
        let mut may_start = vec![true; form.card];
        for &factor in &form.conditionals {
            match previous_step(problem, factor) {
                Some((position, axis)) => moves = Some((axis, allowed(problem, factor, Some(position), form.card))),
                None => may_start = allowed(problem, factor, None, form.card).remove(0),
            }
        }
        let (axis, may_move) = moves.filter(|(_, may_move)| may_move.iter().any(|row| row.contains(&false)))?;

        // A state that comes earlier can reach more.
        let reach: Vec<_> = (0..form.card).map(|state| breadth_first(&may_move, state).len()).collect();
        let first = (0..form.card).filter(|&state| may_start[state]).min_by_key(|&state| Reverse(reach[state]))?;
        let mut order = breadth_first(&may_move, first);
        order.sort_by_key(|&state| Reverse(reach[state]));
        let unreached: Vec<_> = (0..form.card).filter(|state| !order.contains(state)).collect();
        order.extend(unreached);
        let is_one_way = reach.iter().any(|&reach| reach < form.card);
        Some(Self { variable, axis, may_move, may_start, order, is_one_way })
    }

    /// Whether this restart cuts it into stretches. Those suit a one-way chain best, so there they come first.
    pub fn is_cut_in(&self, restart: usize) -> bool {
        restart % PERIOD == if self.is_one_way { 0 } else { PERIOD - 1 }
    }

    /// One for each element.
    fn steps<'s>(&'s self, query: &'s Query<'_>) -> impl Iterator<Item = PlaceInSequence> + 's {
        let axes = query.axes(self.variable);
        let stride = query.plates.strides(self.variable).nth(self.axis).expect("it is one of the axes");
        let mut at = vec![0; query.plates.lengths.len()];
        (0..query.elements(self.variable)).map(move |element| {
            query.plates.for_each_index(axes, element, |position, index| at[axes[position]] = index);
            let length = query.plates.running_length(axes[self.axis], axes, &at);
            PlaceInSequence { time: at[axes[self.axis]], length, stride }
        })
    }

    /// Gives each state in turn a stretch of each sequence. They are equally long at first, and of random lengths later.
    pub(super) fn stretches(
        &self,
        batches: &[WeightedQuery<'_>],
        restart: usize,
        random: &mut Random,
    ) -> Vec<Option<GuessedState>> {
        let mut total = 0.0;
        let mut ends = Vec::new();
        for _ in &self.order {
            total += if restart < PERIOD { 1.0 } else { 0.1 - libm::log(1.0 - random.random::<f64>()) };
            ends.push(total);
        }
        let guess = |step: PlaceInSequence| {
            let position = total * step.time as f64 / step.length as f64;
            Some(GuessedState { state: self.order[ends.partition_point(|&end| end <= position)], doubt: DOUBT })
        };
        batches.iter().flat_map(|batch| self.steps(&batch.query)).map(guess).collect()
    }

    /// Gives the clusters the states under which their sequences make few forbidden moves.
    pub(super) fn rename(&self, batches: &[WeightedQuery<'_>], guesses: &mut [Option<GuessedState>]) {
        let counts = self.count_moves(batches, guesses);
        let namings = (0..self.order.len()).map(|first| self.naming(&counts, first));
        let scored = namings.map(|states| (self.forbidden_weight(&counts, &states), states));
        let Some((_, states)) = scored.min_by(|a, b| a.0.total_cmp(&b.0)) else { return };
        guesses.iter_mut().flatten().for_each(|guess| guess.state = states[guess.state]);
    }

    fn count_moves(&self, batches: &[WeightedQuery<'_>], guesses: &[Option<GuessedState>]) -> MoveCounts {
        let card = self.order.len();
        let mut counts = MoveCounts { starts: vec![0.0; card], moves: vec![vec![0.0; card]; card] };
        let steps = batches.iter().flat_map(|WeightedQuery { query, batch }| {
            self.steps(query).enumerate().map(|(element, step)| (step, batch.weight_of(element)))
        });
        for (element, (step, weight)) in steps.enumerate() {
            let Some(to) = guesses[element] else { continue };
            if step.time == 0 {
                counts.starts[to.state] += weight;
            } else if let Some(from) = guesses[element - step.stride] {
                counts.moves[from.state][to.state] += weight;
            }
        }
        counts
    }

    /// The state of each cluster, if the chain starts in the `first`. Each later state gets the cluster that most often
    /// follows that of the state before it.
    fn naming(&self, counts: &MoveCounts, first: usize) -> Vec<usize> {
        let mut clusters = vec![first];
        let mut unnamed: Vec<_> = (0..self.order.len()).filter(|&cluster| cluster != first).collect();
        for (place, &state) in self.order.iter().enumerate().skip(1) {
            let before = (0..place).rfind(|&earlier| self.may_move[self.order[earlier]][state]).unwrap_or(place - 1);
            let followers: Vec<_> = unnamed.iter().map(|&cluster| counts.moves[clusters[before]][cluster]).collect();
            clusters.push(unnamed.remove(crate::plain::argmax(&followers)));
        }
        let mut states = vec![0; clusters.len()];
        clusters.iter().zip(&self.order).for_each(|(&cluster, &state)| states[cluster] = state);
        states
    }

    /// The weight of the starts and moves that are forbidden, if the clusters have these states.
    fn forbidden_weight(&self, counts: &MoveCounts, states: &[usize]) -> f64 {
        let forbidden = |weights: &[f64], is_allowed: &[bool]| -> f64 {
            weights.iter().zip(states).filter(|&(_, &state)| !is_allowed[state]).map(|(weight, _)| weight).sum()
        };
        let of_moves = counts.moves.iter().zip(states).map(|(row, &from)| forbidden(row, &self.may_move[from]));
        forbidden(&counts.starts, &self.may_start) + of_moves.sum::<f64>()
    }
}

/// How often the sequences start in each cluster, and go from each to each.
struct MoveCounts {
    starts: Vec<f64>,
    moves: Vec<Vec<f64>>,
}
