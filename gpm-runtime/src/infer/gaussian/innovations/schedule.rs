//! The steps of the filter for one case. They depend on which values are missing, and not on the parameters.

use std::collections::HashMap;
use std::ops::Range;

use gpm_core::ir::{Family, SlotId};

use super::grouping::by_groups;
use crate::Error;
use crate::family::Dimensions;
use crate::infer::exact::ancestral::Lineage;
use crate::infer::query::{Element, FactorInstance, Query};
use crate::math::add_scaled;

/// With more hidden coordinates held at once, sparse elimination serves better.
const MOST_PLACES: usize = 96;
/// The same where indices are variables, since the normal equations then serve.
const MOST_PLACES_WITH_INDICES: usize = 32;

pub struct Schedule {
    pub(super) steps: Vec<Step>,
    /// The real parents' coordinates, for each arrow in turn.
    pub(super) inputs: Vec<Input>,
    /// The places of the children's coordinates, for each arrow in turn.
    pub(super) outputs: Vec<usize>,
    /// The full covariances, each of which is factored once.
    pub(super) noises: Vec<Noise>,
    /// The most coordinates that the filter holds at once. Each has a *place* in its vectors.
    pub(super) places: usize,
    /// The instances whose values are computed, in the order of their copies among the numbers.
    computed: Vec<FactorInstance>,
}

pub(super) enum Step {
    /// Takes in some coordinates of a child.
    Predict(Arrow),
    /// Conditions on a coordinate's value, and lets it go.
    Observe { place: usize, value: f64 },
    /// Integrates a coordinate out.
    Forget { place: usize },
}

/// child = mean + weights · inputs + noise. Each field is given by where it starts among the numbers.
pub(super) struct Arrow {
    pub slot: SlotId,
    pub mean: usize,
    pub weights: usize,
    pub cov: usize,
    /// A position in [`Schedule::noises`], if the arrow has several outputs.
    pub noise: usize,
    pub inputs: Range<usize>,
    pub outputs: Range<usize>,
}

#[derive(Clone, Copy)]
pub(super) enum Input {
    Hidden { place: usize },
    Known(f64),
}

pub(super) struct Noise {
    pub start: usize,
    pub side: usize,
}

impl FactorInstance {
    pub(super) fn child(&self, query: &Query<'_>) -> Element {
        let last = self.elements.len() - 1;
        (query.scope(self.factor)[last], self.elements[last])
    }

    pub(super) fn real_parents<'a>(&'a self, query: &'a Query<'_>) -> impl Iterator<Item = Element> + 'a {
        let row = &query.model.factors[self.factor].row;
        row[..row.len() - 1].iter().map(|&position| (query.scope(self.factor)[position], self.elements[position]))
    }

    /// Which set of its copy the discrete parents choose, if they are known.
    fn set(&self, query: &Query<'_>) -> Option<usize> {
        let choosers = query.model.factors[self.factor].choosers.iter();
        let state = |position: usize| query.state(query.scope(self.factor)[position], self.elements[position]);
        choosers.map(|&(position, stride)| Some(state(position)? * stride)).sum()
    }
}

/// What the scheduler knows of one element.
#[derive(Clone, Default)]
struct ElementState {
    /// The instance whose child it is, until that has been scheduled.
    waiting: Option<usize>,
    /// How many instances are still to read it.
    readers: usize,
    /// Where the places of its coordinates start in [`Schedule::outputs`].
    first_output: usize,
}

struct Scheduler<'a> {
    query: &'a Query<'a>,
    schedule: Schedule,
    /// For each variable and element.
    elements: Vec<Vec<ElementState>>,
    free_places: Vec<usize>,
    /// The position in [`Schedule::noises`] of the covariance that starts at some number.
    noise_at: HashMap<usize, usize>,
    /// How many numbers there are so far.
    numbers: usize,
}

impl Schedule {
    /// `None` unless every factor is a normal conditional, no discrete variable has a gap, and the filter stays narrow.
    pub fn of(query: &Query<'_>) -> Option<Self> {
        let ir = query.model.ir();
        let mut instances = Vec::new();
        for (id, factor) in ir.factors.iter().enumerate() {
            if !matches!(ir.family_of(factor), Family::Normal | Family::DiagonalNormal) {
                return None;
            }
            query.plates.for_each_instance(factor, |at, elements| {
                instances.push(FactorInstance { factor: id, at: at.to_vec(), elements: elements.to_vec() });
            });
        }
        instances.retain(|instance| !query.is_set(instance.child(query)));
        if query.may_have_cycle() || query.needs_walk_of_arrows() {
            Lineage::check_all(query).ok()?;
        }
        if ir.has_irregular_plates() {
            instances = by_groups(query, instances);
        } else {
            instances.sort_by_cached_key(|instance| position_on_first_axis(query, instance.child(query)));
        }

        let mut scheduler = Scheduler::new(query, &instances);
        for instance in &instances {
            scheduler.add_with_ancestors(instance.child(query), &instances)?;
        }
        Some(scheduler.schedule)
    }

    /// Whether some instance has values of its own.
    pub fn computes(&self) -> bool {
        !self.computed.is_empty()
    }

    /// What the steps read: the model's values, and then a copy of its slot's for each instance that computes some.
    pub fn numbers(&self, query: &Query<'_>, values: &[f64]) -> Result<Vec<f64>, Error> {
        let mut numbers = values.to_vec();
        query.append_computed(values, &self.computed, &mut numbers)?;
        Ok(numbers)
    }

    /// Adds the derivatives by the instances' copies to those by the values that they were copied from.
    pub fn gather(&self, query: &Query<'_>, by_numbers: &mut [f64]) -> Result<(), Error> {
        let (by_values, mut rest) = by_numbers.split_at_mut(query.distribution.values().len());
        for instance in &self.computed {
            let copy = query.range_of_copy(instance)?;
            let (by_copy, later) = rest.split_at_mut(copy.len());
            add_scaled(&mut by_values[copy], 1.0, by_copy);
            rest = later;
        }
        Ok(())
    }
}

/// A variable outside the plates comes last, unless a child has called for it before.
fn position_on_first_axis(query: &Query<'_>, (variable, element): Element) -> usize {
    match query.plates.shape(variable).next() {
        Some(length) => element / (query.elements(variable) / length),
        None => usize::MAX,
    }
}

impl<'a> Scheduler<'a> {
    fn new(query: &'a Query<'a>, instances: &[FactorInstance]) -> Self {
        let blank = |variable| vec![ElementState::default(); query.elements(variable)];
        let mut elements: Vec<_> = (0..query.model.variables.len()).map(blank).collect();
        for (number, instance) in instances.iter().enumerate() {
            let (variable, element) = instance.child(query);
            elements[variable][element].waiting = Some(number);
            for (variable, element) in instance.real_parents(query) {
                elements[variable][element].readers += 1;
            }
        }
        let schedule = Schedule {
            steps: Vec::new(),
            inputs: Vec::new(),
            outputs: Vec::new(),
            noises: Vec::new(),
            places: 0,
            computed: Vec::new(),
        };
        let numbers = query.distribution.values().len();
        Self { query, schedule, elements, free_places: Vec::new(), noise_at: HashMap::new(), numbers }
    }

    /// Depth first. A parent that is observed is only a number, so it need not come before its child.
    fn add_with_ancestors(&mut self, child: Element, instances: &[FactorInstance]) -> Option<()> {
        let query = self.query;
        let mut path = vec![child];
        while let Some(&(variable, element)) = path.last() {
            let Some(number) = self.elements[variable][element].waiting else {
                path.pop();
                continue;
            };
            let is_due =
                |&parent: &Element| self.elements[parent.0][parent.1].waiting.is_some() && query.has_gap(parent);
            let due = instances[number].real_parents(query).find(is_due);
            match due {
                Some(parent) => path.push(parent),
                None => self.add(&instances[number])?,
            }
        }
        Some(())
    }

    fn add(&mut self, instance: &FactorInstance) -> Option<()> {
        let query = self.query;
        let slot = query.model.slot_of(instance.factor);
        let Dimensions { inputs, outputs } = slot.sets.as_ref()?.dimensions;
        let mean = self.start_of_set(instance)?;
        let weights = mean + outputs;
        let cov = weights + outputs * inputs;
        let input_range = self.add_inputs(instance);

        let child = instance.child(query);
        let first_output = self.schedule.outputs.len();
        let state = &mut self.elements[child.0][child.1];
        state.waiting = None;
        state.first_output = first_output;
        let is_read = state.readers > 0;

        // Independent coordinates come one at a time, which keeps the filter narrow.
        let at_once = if slot.layout.family == Family::Normal { outputs } else { 1 };
        for first in (0..outputs).step_by(at_once) {
            let start = first_output + first;
            for _ in 0..at_once {
                let place = self.take_place()?;
                self.schedule.outputs.push(place);
            }
            let arrow = Arrow {
                slot: query.model.ir().factors[instance.factor].slot,
                mean: mean + first,
                weights: weights + first * inputs,
                cov: cov + first,
                noise: if at_once > 1 { self.noise(cov, outputs) } else { 0 },
                inputs: input_range.clone(),
                outputs: start..start + at_once,
            };
            self.schedule.steps.push(Step::Predict(arrow));
            for (coordinate, &value) in query.reals(child.0, child.1).iter().enumerate().skip(first).take(at_once) {
                let place = self.schedule.outputs[first_output + coordinate];
                if !value.is_nan() {
                    self.release(place, Step::Observe { place, value });
                } else if !is_read {
                    self.release(place, Step::Forget { place });
                }
            }
        }
        instance.real_parents(query).for_each(|parent| self.finish_reading(parent));
        Some(())
    }

    fn start_of_set(&mut self, instance: &FactorInstance) -> Option<usize> {
        let slot = self.query.model.slot_of(instance.factor);
        let copy = self.query.range_of_copy(instance).ok()?;
        let mut start_of_copy = copy.start;
        if slot.has_computed() {
            self.schedule.computed.push(instance.clone());
            start_of_copy = self.numbers;
            self.numbers += copy.len();
        }
        Some(start_of_copy + instance.set(self.query)? * slot.layout.block_len)
    }

    fn add_inputs(&mut self, instance: &FactorInstance) -> Range<usize> {
        let Schedule { inputs, outputs, .. } = &mut self.schedule;
        let start = inputs.len();
        for (variable, element) in instance.real_parents(self.query) {
            let first_output = self.elements[variable][element].first_output;
            for (coordinate, &value) in self.query.reals(variable, element).iter().enumerate() {
                let is_hidden = value.is_nan();
                inputs.push(if is_hidden {
                    Input::Hidden { place: outputs[first_output + coordinate] }
                } else {
                    Input::Known(value)
                });
            }
        }
        start..inputs.len()
    }

    fn noise(&mut self, start: usize, side: usize) -> usize {
        let noises = &mut self.schedule.noises;
        *self.noise_at.entry(start).or_insert_with(|| {
            noises.push(Noise { start, side });
            noises.len() - 1
        })
    }

    fn take_place(&mut self) -> Option<usize> {
        let most = if self.query.model.ir().lookups.is_empty() { MOST_PLACES } else { MOST_PLACES_WITH_INDICES };
        self.free_places.pop().or_else(|| {
            self.schedule.places += 1;
            (self.schedule.places <= most).then_some(self.schedule.places - 1)
        })
    }

    fn release(&mut self, place: usize, step: Step) {
        self.schedule.steps.push(step);
        self.free_places.push(place);
    }

    /// The last reader of an element lets its hidden coordinates go.
    fn finish_reading(&mut self, (variable, element): Element) {
        let state = &mut self.elements[variable][element];
        state.readers -= 1;
        if state.readers > 0 {
            return;
        }
        let first_output = state.first_output;
        for (coordinate, value) in self.query.reals(variable, element).iter().enumerate() {
            if value.is_nan() {
                let place = self.schedule.outputs[first_output + coordinate];
                self.release(place, Step::Forget { place });
            }
        }
    }
}
