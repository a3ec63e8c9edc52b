//! A scan over any discrete variables, like the interface algorithm for dynamic Bayesian networks (Murphy, 2002). The
//! *frontier* Fₜ is the elements up to step t that later steps still need, and its message is
//!
//! mₜ(Fₜ) = Σ mₜ₋₁(Fₜ₋₁) · Π tables of step t, summed over what leaves the frontier.
//!
//! Each step is one program. Walking back, each step is run again from its message.

use std::ops::Range;
use std::sync::Arc;

use gpm_core::ir::VariableId;
use gpm_core::plan::order::KEPT;

use super::feed::{Feed, Lagged, blocks};
use crate::Error;
use crate::infer::query::{Accumulator, Choice, Element, Query, Scratch, Task};
use crate::kernels::log_tree::{Leaf, MAX, Memory, Outline, Program, SUM};
use crate::math::{add_scaled, normalise};
use crate::model::Prepared;
use crate::support::buffers::try_filled;

/// Steps that run the same program. Its first table is the incoming message.
struct Stretch<'a> {
    steps: Range<usize>,
    /// In the order of their numbers in the program.
    variables: Vec<Lagged>,
    feeds: Vec<&'a Feed<'a>>,
    program: Arc<Program>,
    /// The entries of the incoming message, and where the first step's is kept.
    incoming: usize,
    start: usize,
}

pub struct Frontier<'a> {
    query: &'a Query<'a>,
    /// The last is one step beyond the end, and eliminates what is left.
    stretches: Vec<Stretch<'a>>,
    /// In the messages of all steps.
    pub numbers: usize,
}

/// The tables of a block of steps of one stretch. Each list has an entry for each feed.
#[derive(Default)]
struct StepTables<'a> {
    /// The table that all steps share, if there is one.
    shared: Vec<Option<Leaf<'a>>>,
    /// Or else one for each step.
    tables: Vec<Vec<f64>>,
    scratch: Scratch,
}

impl<'a> Frontier<'a> {
    /// `None` if the messages are too large, or a sum would have to wait for a maximum.
    pub fn plan(
        query: &'a Query<'a>,
        hidden: &[VariableId],
        feeds: &[&'a Feed<'a>],
        task: &Task<'_, '_>,
    ) -> Option<Self> {
        let length = query.plates.lengths[0];
        let is_global = |variable: VariableId| query.axes(variable).is_empty();
        // For each variable, the furthest that any step looks back at it.
        let mut reaches = vec![0; query.columns.len()];
        for &(variable, lag) in feeds.iter().flat_map(|feed| &feed.scope) {
            reaches[variable] = reaches[variable].max(lag);
        }
        let is_carried_sum =
            |&variable: &VariableId| !task.maximises(variable) && (is_global(variable) || reaches[variable] > 0);
        if hidden.iter().any(|&variable| task.maximises(variable)) && hidden.iter().any(is_carried_sum) {
            return None;
        }

        let ends = feeds.iter().flat_map(|feed| [feed.steps.start, feed.steps.end]);
        let longest = reaches.iter().copied().max().unwrap_or(0).max(1);
        let mut cuts: Vec<_> = ends.chain(0..=longest.min(length)).chain([length, length + 1]).collect();
        cuts.sort_unstable();
        cuts.dedup();
        let mut frontier = Self { query, stretches: Vec::new(), numbers: 0 };
        for steps in cuts.windows(2).map(|cut| cut[0]..cut[1]) {
            let step = steps.start;
            let is_closing = step == length;
            let lags =
                |variable: VariableId| usize::from(is_closing && !is_global(variable))..=reaches[variable].min(step);
            let variables: Vec<Lagged> =
                hidden.iter().flat_map(|&variable| lags(variable).map(move |lag| (variable, lag))).collect();
            let number = |lagged: &Lagged| variables.binary_search(lagged).expect("the reach covers every feed");
            let phase = |&(variable, lag): &Lagged| match task.maximises(variable) {
                _ if !is_closing && (is_global(variable) || lag < reaches[variable]) => KEPT,
                true => MAX,
                false => SUM,
            };
            let is_incoming = |&&(variable, lag): &&Lagged| lag > 0 || (is_global(variable) && step > 0);
            let incoming: Vec<_> = variables.iter().filter(is_incoming).map(number).collect();
            let feeds: Vec<_> = feeds.iter().copied().filter(|feed| feed.steps.contains(&step)).collect();
            let cards = query.cards(&variables);
            let entries = incoming.iter().fold(1_usize, |entries, &variable| entries.saturating_mul(cards[variable]));
            let mut scopes = vec![incoming];
            scopes.extend(feeds.iter().map(|feed| feed.scope.iter().map(number).collect()));
            let outline = Outline { cards, phases: variables.iter().map(phase).collect(), scopes, sweep: Vec::new() };
            let program = query.model.programs.get(outline, query.distribution.budget).ok()?;
            let start = frontier.numbers;
            frontier.numbers = start.saturating_add(entries.saturating_mul(steps.len()));
            frontier.stretches.push(Stretch { steps, variables, feeds, program, incoming: entries, start });
        }
        (matches!(task, Task::Total) || frontier.numbers as u64 <= query.distribution.budget / 8).then_some(frontier)
    }

    pub fn multiplications(&self) -> f64 {
        self.stretches.iter().map(|stretch| stretch.steps.len() as f64 * stretch.program.multiplications()).sum()
    }

    fn element(&self, (variable, lag): Lagged, step: usize) -> Element {
        (variable, if self.query.axes(variable).is_empty() { 0 } else { step - lag })
    }

    pub fn run(&self, task: &mut Task<'_, '_>) -> Result<f64, Error> {
        let mut messages = try_filled(0.0, if matches!(task, Task::Total) { 0 } else { self.numbers })?;
        let mut memory = Memory::default();
        let mut block = StepTables::default();
        let mut message = vec![0.0];
        let mut ln_total = 0.0;
        for stretch in &self.stretches {
            for steps in block.enter(self.query, stretch) {
                block.fill(self.query, stretch, &steps)?;
                let mut ln_block = 0.0;
                for step in steps.clone() {
                    if let Some(kept) = messages.get_mut(stretch.message(step)) {
                        kept.copy_from_slice(&message);
                    }
                    let ln_step =
                        stretch.program.forward(&block.leaves(stretch, step - steps.start, &message), &mut memory);
                    if ln_step == f64::NEG_INFINITY {
                        return Ok(ln_step);
                    }
                    stretch.program.root(&memory).clone_into(&mut message);
                    ln_block += match self.query.row_weights.get(step) {
                        // Between the rows of a stack, the message is one number.
                        Some(weight) => weight * (ln_step + std::mem::take(&mut message[0])),
                        None => ln_step,
                    };
                }
                ln_total += ln_block;
            }
        }
        match task {
            Task::Total => {}
            Task::Expect(accumulator) => self.expect(&messages, accumulator)?,
            Task::Choose(choice) => self.trace(&messages, choice)?,
        }
        Ok(ln_total + message[0])
    }

    fn expect(&self, messages: &[f64], accumulator: &mut Accumulator<'_>) -> Result<(), Error> {
        let query = self.query;
        let mut memory = Memory::default();
        let mut block = StepTables::default();
        // The posteriors over a step's two messages, and over each feed's tables.
        let mut outgoing = vec![1.0];
        let mut incoming = Vec::new();
        let mut posteriors = Vec::new();
        for stretch in self.stretches.iter().rev() {
            for steps in block.enter(query, stretch).rev() {
                block.fill(query, stretch, &steps)?;
                let shared = &block.shared;
                // The steps of a shared table add up in one.
                let steps_of =
                    |feed: usize| if shared[feed].is_some() { steps.start..steps.start + 1 } else { steps.clone() };
                posteriors.resize_with(stretch.feeds.len(), Vec::new);
                for (position, (feed, posteriors)) in stretch.feeds.iter().zip(&mut posteriors).enumerate() {
                    posteriors.clear();
                    if feed.yields(query, accumulator) {
                        posteriors.resize(steps_of(position).len() * feed.entries, 0.0);
                    }
                }
                for step in steps.clone().rev() {
                    let leaves = block.leaves(stretch, step - steps.start, &messages[stretch.message(step)]);
                    stretch.program.forward(&leaves, &mut memory);
                    let on_leaf = |leaf: usize, posterior: &[f64]| match leaf.checked_sub(1) {
                        None => posterior.clone_into(&mut incoming),
                        Some(feed) => {
                            let first = if shared[feed].is_some() { 0 } else { (step - steps.start) * posterior.len() };
                            add_scaled(posteriors[feed].get_mut(first..).unwrap_or_default(), 1.0, posterior);
                        }
                    };
                    let on_variable = |variable: usize, marginal: &[f64]| {
                        let element = self.element(stretch.variables[variable], step);
                        accumulator.add_probabilities(element, marginal.len(), marginal, 1.0);
                    };
                    if let Some(&weight) = query.row_weights.get(step) {
                        outgoing[0] = weight;
                    }
                    stretch.program.backward(&leaves, &mut memory, &outgoing, on_leaf, on_variable);
                    normalise(&mut incoming);
                    std::mem::swap(&mut outgoing, &mut incoming);
                }
                for (position, feed) in stretch.feeds.iter().enumerate() {
                    feed.absorb(query, steps_of(position), &posteriors[position], accumulator, &mut block.scratch)?;
                }
            }
        }
        Ok(())
    }

    fn trace(&self, messages: &[f64], choice: &mut Choice<'_>) -> Result<(), Error> {
        let mut memory = Memory::default();
        let mut block = StepTables::default();
        let mut states = Vec::new();
        for stretch in self.stretches.iter().rev() {
            for steps in block.enter(self.query, stretch).rev() {
                block.fill(self.query, stretch, &steps)?;
                for step in steps.clone().rev() {
                    let leaves = block.leaves(stretch, step - steps.start, &messages[stretch.message(step)]);
                    stretch.program.forward(&leaves, &mut memory);
                    let elements = stretch.variables.iter().map(|&lagged| self.element(lagged, step));
                    states.clear();
                    states
                        .extend(elements.clone().map(|(variable, element)| choice.states[variable][element] as usize));
                    stretch.program.trace(&leaves, &memory, &mut states, choice.random.as_deref_mut());
                    for ((variable, element), &state) in elements.zip(&states) {
                        choice.states[variable][element] = state as u32;
                    }
                }
            }
        }
        Ok(())
    }
}

impl Stretch<'_> {
    /// Where the incoming message of a step is kept.
    fn message(&self, step: usize) -> Range<usize> {
        let start = self.start + (step - self.steps.start) * self.incoming;
        start..start + self.incoming
    }
}

impl<'a> StepTables<'a> {
    /// Moves to a stretch, and gives its blocks of steps.
    fn enter(
        &mut self,
        query: &Query<'a>,
        stretch: &Stretch<'_>,
    ) -> impl DoubleEndedIterator<Item = Range<usize>> + use<> {
        let leaf = |prepared: &'a Prepared| match prepared {
            Prepared::Tables { ln, linear, ln_scale } => Some(Leaf { ln, linear: Some((linear, *ln_scale)) }),
            Prepared::Densities(_) => None,
        };
        self.shared = stretch.feeds.iter().map(|feed| feed.shared(query).and_then(leaf)).collect();
        self.tables.resize_with(stretch.feeds.len(), Vec::new);
        let varying = stretch.feeds.iter().zip(&self.shared).filter(|(_, shared)| shared.is_none());
        blocks(stretch.steps.clone(), varying.map(|(feed, _)| feed.entries).sum())
    }

    fn fill(&mut self, query: &Query<'_>, stretch: &Stretch<'_>, steps: &Range<usize>) -> Result<(), Error> {
        for ((feed, tables), shared) in stretch.feeds.iter().zip(&mut self.tables).zip(&self.shared) {
            if shared.is_none() {
                tables.resize(steps.len() * feed.entries, 0.0);
                feed.fill(query, steps.clone(), tables, &mut self.scratch)?;
            }
        }
        Ok(())
    }

    /// The tables of the block's step at an `index`, in the order of the program.
    fn leaves<'s>(&'s self, stretch: &'s Stretch<'_>, index: usize, message: &'s [f64]) -> impl Fn(usize) -> Leaf<'s> {
        move |leaf| match leaf.checked_sub(1) {
            None => Leaf::of(message),
            Some(feed) => {
                let entries = stretch.feeds[feed].entries;
                self.shared[feed].unwrap_or_else(|| Leaf::of(&self.tables[feed][index * entries..][..entries]))
            }
        }
    }
}
