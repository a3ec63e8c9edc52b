//! What supplies a scan with one table at each step of some range.

use std::ops::Range;

use gpm_core::family::states_at;
use gpm_core::ir::VariableId;

use super::timeline::Span;
use crate::Error;
use crate::infer::exact::outliers::{near_ties, too_far};
use crate::infer::exact::product::write_evidence;
use crate::infer::gaussian::kalman::KalmanChain;
use crate::infer::query::{Accumulator, Element, FactorView, Query, Run, Scratch};
use crate::math::level;
use crate::model::Prepared;

/// A variable, and how many steps back its element is. For one outside the plate that is 0.
pub type Lagged = (VariableId, usize);

/// Where a feed's tables come from.
pub enum Supplier<'a> {
    Factor(&'a Span, FactorView),
    /// The observations and likelihoods of a variable that also has gaps.
    Evidence,
    /// Real variables that are linked only within a step, integrated out for each entry.
    Reals(&'a KalmanChain<'a>),
}

pub struct Feed<'a> {
    pub steps: Range<usize>,
    pub scope: Vec<Lagged>,
    pub cards: Vec<usize>,
    pub entries: usize,
    pub supplier: Supplier<'a>,
}

pub fn overlap(a: &Range<usize>, b: &Range<usize>) -> Range<usize> {
    let start = a.start.max(b.start);
    start..a.end.min(b.end).max(start)
}

/// Cuts steps into blocks whose tables, of `entries` each, stay in the cache.
pub fn blocks(steps: Range<usize>, entries: usize) -> impl DoubleEndedIterator<Item = Range<usize>> + use<> {
    let length = match 16_384 / entries.max(1) {
        _ if entries > 1 << 16 => 1,
        fitting if fitting < 128 && entries > 4096 => 16,
        fitting => fitting.clamp(128, 1024) / 128 * 128,
    };
    steps.clone().step_by(length).map(move |start| start..steps.end.min(start + length))
}

impl<'a> Feed<'a> {
    pub fn new(query: &Query<'_>, steps: Range<usize>, scope: Vec<Lagged>, supplier: Supplier<'a>) -> Self {
        let cards = query.cards(&scope);
        Self { steps, scope, entries: gpm_core::family::entries(&cards), supplier, cards }
    }

    fn run<'s>(span: &'s Span, steps: &Range<usize>) -> Run<'s> {
        Run { at: &span.at, elements: &span.elements, skip: steps.start - span.steps.start, count: steps.len() }
    }

    /// The slot's own table, if that is the table of every step.
    pub fn shared<'s>(&self, query: &Query<'s>) -> Option<&'s Prepared> {
        let Supplier::Factor(_, view) = &self.supplier else { return None };
        let is_whole = view.known.is_empty() && view.entries == query.model.slot_of(view.factor).entries;
        let prepared = query.shared(view.factor);
        (is_whole && query.is_uniform(view.factor) && matches!(prepared, Prepared::Tables { .. })).then_some(prepared)
    }

    /// The states that an entry stands for, and those of the evidence.
    fn assuming<'s>(&'s self, query: &'s Query<'_>, entry: usize) -> impl Fn(Element) -> usize + 's {
        let states = states_at(entry, &self.cards);
        move |(variable, element)| match self.scope.iter().position(|&(hidden, _)| hidden == variable) {
            Some(axis) => states[axis],
            None => query.state(variable, element).expect("a variable with gaps is in the scope"),
        }
    }

    /// Writes the ln table of each of some steps.
    pub fn fill(
        &self,
        query: &Query<'_>,
        steps: Range<usize>,
        tables: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        match &self.supplier {
            Supplier::Factor(span, view) => view.ln_tables(query, Self::run(span, &steps), tables, scratch)?,
            Supplier::Evidence => write_evidence(query, self.scope[0].0, steps, tables),
            Supplier::Reals(kalman) => {
                for entry in 0..self.entries {
                    let note =
                        &mut |step: usize, ln_density| tables[(step - steps.start) * self.entries + entry] = ln_density;
                    kalman.ln_total(steps.clone(), &self.assuming(query, entry), note)?;
                }
                if query.levelling().is_some()
                    && let Some(step) = tables.chunks_exact(self.entries).position(|table| !near_ties(table).is_empty())
                {
                    return Err(too_far(&query.name((kalman.variables[0].0, steps.start + step))));
                }
            }
        }
        if query.levels_densities() {
            tables.chunks_exact_mut(self.entries).for_each(|table| level(table, f64::INFINITY));
        }
        Ok(())
    }

    /// Whether [`Self::absorb`] has anything to do.
    pub fn yields(&self, query: &Query<'_>, accumulator: &mut Accumulator<'_>) -> bool {
        match &self.supplier {
            Supplier::Factor(_, view) => view.yields(query, accumulator),
            Supplier::Evidence => false,
            Supplier::Reals(_) => true,
        }
    }

    /// Takes the posterior over the table of each of some steps.
    pub fn absorb(
        &self,
        query: &Query<'_>,
        steps: Range<usize>,
        posteriors: &[f64],
        accumulator: &mut Accumulator<'_>,
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        match &self.supplier {
            _ if steps.is_empty() || !self.yields(query, accumulator) => Ok(()),
            Supplier::Factor(span, view) => {
                view.absorb(query, Self::run(span, &steps), posteriors, accumulator, scratch)
            }
            Supplier::Evidence => Ok(()),
            Supplier::Reals(kalman) => (0..self.entries).try_for_each(|entry| {
                let weight = |step: usize| posteriors[(step - steps.start) * self.entries + entry];
                kalman.expect(steps.clone(), &self.assuming(query, entry), &weight, accumulator).map(drop)
            }),
        }
    }
}
