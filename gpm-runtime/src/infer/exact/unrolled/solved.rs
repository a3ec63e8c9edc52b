//! The forward pass over an unrolled graph, and the answers that are read from it.

use std::ops::Range;
use std::sync::Arc;

use gpm_core::family::{advance, entries, states_at};
use gpm_core::plan::order::KEPT;

use super::{Branch, FactorInstance, TableSource, Unrolled, intractable};
use crate::Error;
use crate::evidence::GAP;
use crate::infer::exact::outliers::{near_ties, too_far};
use crate::infer::gaussian::kept::KeptReals;
use crate::infer::query::{Accumulator, Choice, Element, FactorView, Scratch, degenerate};
use crate::kernels::log_tree::{Leaf, MAX, Memory, Program, SUM};
use crate::math::{largest, ln_sum_exp};
use crate::model::Prepared;

enum LeafTable<'a> {
    /// It is read in place, among the parameters.
    Shared(Leaf<'a>),
    /// It lies here among [`Solved::numbers`].
    Written(Range<usize>),
}

/// The forward pass of one branch.
pub struct Solved<'a> {
    unrolled: &'a Unrolled<'a>,
    branch: &'a Branch,
    program: Arc<Program>,
    tables: Vec<LeafTable<'a>>,
    numbers: Vec<f64>,
    memory: Memory,
    /// The ln of what all the parts have been divided by.
    pub ln_scale: f64,
}

impl<'a> Unrolled<'a> {
    /// The states of the evidence, and of a component's switches at an entry of its table.
    fn assuming(&self, component: usize, entry: usize) -> impl Fn(Element) -> usize {
        let switches = &self.components[component].switches;
        let states = states_at(entry, &self.query.cards(switches));
        move |element| match switches.binary_search(&element) {
            Ok(position) => states[position],
            Err(_) => self.query.state(element.0, element.1).expect("a parent with a gap is a switch"),
        }
    }

    /// The tree of products for [`Self::solve`].
    pub(super) fn program(&self, keeps: bool, maximises: impl Fn(Element) -> bool) -> Result<Arc<Program>, Error> {
        let query = self.query;
        let phase = |(number, &element): (usize, &Element)| match maximises(element) {
            _ if keeps && number < self.kept => KEPT,
            true => MAX,
            false => SUM,
        };
        let mut outline = self.outline.clone();
        outline.phases = self.variables.iter().enumerate().map(phase).collect();
        query.model.programs.get(outline, query.distribution.budget).map_err(|worst| {
            let elements = worst.variables.iter().map(|&variable| self.variables[variable]);
            intractable(query, elements, worst.entries, worst.bytes)
        })
    }

    /// Eliminates everything or, if it `keeps`, all but the kept elements. Those that it `maximises` go last.
    pub fn solve(
        &'a self,
        branch: &'a Branch,
        keeps: bool,
        maximises: impl Fn(Element) -> bool,
    ) -> Result<Solved<'a>, Error> {
        let query = self.query;
        let program = self.program(keeps, maximises)?;
        let mut tables = Vec::new();
        let mut numbers = Vec::new();
        let mut scratch = Scratch::default();
        for (source, scope) in self.sources.iter().zip(&self.outline.scopes) {
            if let TableSource::Factor { instance, view } = *source
                && let Some(leaf) = self.shared(instance, &self.views[view])?
            {
                tables.push(LeafTable::Shared(leaf));
                continue;
            }
            let start = numbers.len();
            let length: usize = scope.iter().map(|&variable| self.outline.cards[variable]).product();
            if 8 * (start + length) as u64 > query.distribution.budget {
                let elements = scope.iter().map(|&variable| self.variables[variable]);
                return Err(intractable(query, elements, length as f64, 8.0 * (start + length) as f64));
            }
            numbers.resize(start + length, 0.0);
            tables.push(LeafTable::Written(start..start + length));
            self.write_table(source, branch, &mut numbers[start..], &mut scratch)?;
        }
        let mut memory = Memory::default();
        let ln_scale = program.forward(&leaves(&tables, &numbers), &mut memory);
        Ok(Solved { unrolled: self, branch, program, tables, numbers, memory, ln_scale })
    }

    /// Writes the logarithms of one table of the outline.
    pub(super) fn write_table(
        &self,
        source: &TableSource<'_>,
        branch: &Branch,
        table: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        let query = self.query;
        match *source {
            TableSource::Factor { instance, view } => {
                self.views[view].ln_tables(query, instance.run(), table, scratch)?
            }
            TableSource::Likelihood(weights) => {
                table.iter_mut().zip(weights).for_each(|(entry, weight)| *entry = weight.ln())
            }
            TableSource::Count { variable, ref distributions } => {
                let counts = &self.candidates[&variable];
                for (row, distribution) in table.chunks_exact_mut(counts.len()).zip(distributions) {
                    for (entry, &count) in row.iter_mut().zip(counts) {
                        *entry = distribution.ln_probability(count);
                    }
                }
            }
            TableSource::Carried => table.copy_from_slice(&branch.ln),
            TableSource::Reals(id) => {
                let is_switched = table.len() > 1;
                for (entry, place) in table.iter_mut().enumerate() {
                    let factored = self.components[id].factor(&self.assuming(id, entry), &branch.equations)?;
                    if is_switched && factored.is_degenerate && factored.ln_total.is_finite() {
                        return Err(degenerate(query, self.components[id].switched()));
                    }
                    *place = factored.ln_total;
                }
                if query.levelling().is_some() && !near_ties(table).is_empty() {
                    return Err(too_far(&query.model.statement(self.components[id].switched())));
                }
            }
        }
        Ok(())
    }

    /// An instance's table where it lies among its slot's, if all of it is needed.
    fn shared(&self, instance: FactorInstance<'_>, view: &FactorView) -> Result<Option<Leaf<'a>>, Error> {
        let slot = self.query.model.slot_of(instance.factor);
        let Prepared::Tables { ln, linear, ln_scale } = self.query.shared(instance.factor) else { return Ok(None) };
        if slot.varies() || view.entries != slot.entries {
            return Ok(None);
        }
        let (_, first, _) = self.query.held(instance.factor, instance.at, instance.elements)?;
        Ok(Some(Leaf { ln: &ln[first..][..slot.entries], linear: Some((&linear[first..][..slot.entries], *ln_scale)) }))
    }
}

fn leaves<'s>(tables: &'s [LeafTable<'_>], numbers: &'s [f64]) -> impl Fn(usize) -> Leaf<'s> {
    |leaf| match &tables[leaf] {
        LeafTable::Shared(leaf) => *leaf,
        LeafTable::Written(range) => Leaf::of(&numbers[range.clone()]),
    }
}

/// The posterior over the kept elements for one joint state of the switches of the real ones.
pub struct MixturePart {
    /// Over the kept discrete elements; unnormalised, and without [`Solved::ln_scale`].
    pub ln: Vec<f64>,
    /// Over the gaps of the kept real elements.
    pub reals: KeptReals,
}

/// Makes the parts' weights add up to 1, and gives the ln of what they were divided by.
pub fn normalise_parts(parts: &mut [MixturePart]) -> f64 {
    // The largest goes first, since it may be too large to hold the digits of the sum.
    let top = parts.iter().map(|part| largest(&part.ln)).fold(f64::MIN, f64::max);
    let ln_sum = ln_sum_exp(parts.iter().flat_map(|part| &part.ln).map(|ln| ln - top));
    for ln in parts.iter_mut().flat_map(|part| &mut part.ln) {
        *ln = (*ln - top) - ln_sum;
    }
    top + ln_sum
}

impl Solved<'_> {
    /// If nothing was kept.
    pub fn ln_total(&self) -> f64 {
        if self.ln_scale == f64::NEG_INFINITY {
            self.ln_scale
        } else {
            self.ln_scale + self.program.root(&self.memory)[0]
        }
    }

    /// If something was kept: each part that is possible, with `states` as the axes of its table.
    pub fn parts(&self, states: &[Element]) -> Result<Vec<MixturePart>, Error> {
        let unrolled = self.unrolled;
        let mut parts = Vec::new();
        if self.ln_scale == f64::NEG_INFINITY {
            return Ok(parts);
        }
        let kept = &unrolled.variables[..unrolled.kept];
        let cards = &unrolled.outline.cards[..unrolled.kept];
        let axis_of = |state| kept.iter().position(|element| element == state).expect("it was kept");
        let axes: Vec<_> = states.iter().map(axis_of).collect();
        let switches = if unrolled.keeps_reals { unrolled.components[0].switches.len() } else { 0 };
        let length = entries(&axes.iter().map(|&axis| cards[axis]).collect::<Vec<_>>());
        let mut kept_states = vec![0; cards.len()];
        for (entry, roots) in self.program.root(&self.memory).chunks(entries(&cards[switches..])).enumerate() {
            let mut ln = vec![f64::NEG_INFINITY; length];
            for root in roots {
                ln[axes.iter().fold(0, |at, &axis| at * cards[axis] + kept_states[axis])] = *root;
                advance(&mut kept_states, cards);
            }
            if roots.iter().any(|root| root.is_finite()) {
                let reals = match unrolled.keeps_reals {
                    true => unrolled.components[0].kept(&unrolled.assuming(0, entry), &self.branch.equations)?,
                    false => KeptReals::default(),
                };
                parts.push(MixturePart { ln, reals });
            }
        }
        Ok(parts)
    }

    /// The backward pass.
    pub fn expect(&mut self, accumulator: &mut Accumulator<'_>) -> Result<(), Error> {
        let unrolled = self.unrolled;
        let query = unrolled.query;
        let mut scratch = Scratch::default();
        let mut absorb = |leaf: usize, posterior: &[f64], accumulator: &mut Accumulator<'_>| match unrolled.sources
            [leaf]
        {
            TableSource::Factor { instance, view } if unrolled.views[view].yields(query, accumulator) => {
                unrolled.views[view].absorb(query, instance.run(), posterior, accumulator, &mut scratch)
            }
            TableSource::Reals(id) => {
                let component = &unrolled.components[id];
                for (entry, &p) in posterior.iter().enumerate().filter(|&(_, &p)| p > 1e-300) {
                    let states = unrolled.assuming(id, entry);
                    component.expect(&component.factor(&states, &self.branch.equations)?, &states, p, accumulator)?;
                }
                Ok(())
            }
            _ => Ok(()),
        };
        let accumulator = std::cell::RefCell::new(accumulator);
        let mut outcome = Ok(());
        let on_leaf = |leaf, posterior: &[f64]| {
            if outcome.is_ok() {
                outcome = absorb(leaf, posterior, &mut accumulator.borrow_mut());
            }
        };
        let on_variable = |variable: usize, marginal: &[f64]| {
            accumulator.borrow_mut().add_probabilities(unrolled.variables[variable], marginal.len(), marginal, 1.0);
        };
        self.program.backward(&leaves(&self.tables, &self.numbers), &mut self.memory, &[1.0], on_leaf, on_variable);
        outcome
    }

    pub(super) fn choose(&self, choice: &mut Choice<'_>) -> Result<(), Error> {
        let unrolled = self.unrolled;
        let leaves = leaves(&self.tables, &self.numbers);
        let mut states = vec![GAP as usize; unrolled.variables.len()];
        self.program.trace(&leaves, &self.memory, &mut states, choice.random.as_deref_mut());
        for (number, (&(variable, element), state)) in unrolled.variables.iter().zip(states).enumerate() {
            match unrolled.candidates.get(&number) {
                Some(counts) => choice.reals[variable][element] = counts[state].into(),
                None => choice.states[variable][element] = state as u32,
            }
        }
        if !choice.fills_reals {
            return Ok(());
        }
        for component in &unrolled.components {
            let chosen = |element| choice.state(unrolled.query, element).expect("every state has been chosen");
            let factored = component.factor(&chosen, &self.branch.equations)?;
            component.fill(&factored, choice.random.as_deref_mut(), &mut choice.reals)?;
        }
        Ok(())
    }
}
