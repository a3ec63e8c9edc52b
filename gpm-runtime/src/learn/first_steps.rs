//! The law of a chain's first step, which one sequence would make certain. [`FirstSteps`] has the rule.

use gpm_core::ir::{FactorId, Index, SlotId, VariableId};
use gpm_core::plates::is_start;

use super::init;
use super::problem::Problem;
use super::scales::LinearSet;
use crate::Error;
use crate::model::SizedModel;

/// A density is learned from this many sequences for each number of its row, and one more.
const SEQUENCES_FOR_EACH: f64 = 10.0;
/// A hidden series that the data gives no scale starts this many times as wide as its noise.
const NOISES_WIDE: f64 = 10.0;

/// How to learn the law of a chain's first step, a grid's border or a tree's root, where the model leaves it out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum FirstSteps {
    /// A few sequences do not make it certain.
    ///
    /// - A table without a `prior` gets one more sequence, spread evenly over the states that are not forbidden.
    /// - A density is learned only from enough sequences: 20, and 10 more for each further coordinate of the child and its
    ///   real parents, for each state of its discrete parents.
    /// - With fewer, an observed series starts from its own mean and variance, and ignores its real parents. A hidden one
    ///   learns only its mean, and starts as wide as the series that it explains.
    #[default]
    Safe,
    /// As any other factor. One sequence then gives a probability of 1, or a variance on its floor.
    MaximumLikelihood,
}

/// Whether a conditional stands in for its child's arrow where that cannot apply, or is written for one index of several.
pub fn is_first_step(model: &SizedModel, id: FactorId) -> bool {
    let factor = &model.ir().factors[id];
    let Some(child) = factor.child() else { return false };
    let is_pinned = factor.repeat.access(factor.scope.len() - 1).iter().any(|index| matches!(index, Index::At(_)));
    let mut others = model.variables[child].conditionals.iter().map(|&other| &model.ir().factors[other]);
    is_start(factor) || (is_pinned && others.any(|other| other.repeat.axes.len() > factor.repeat.axes.len()))
}

/// For each slot, whether only first steps have it.
pub fn slots_of_first_steps(model: &SizedModel) -> Vec<bool> {
    let mut marks = model.used_slots();
    for (id, factor) in model.ir().factors.iter().enumerate() {
        marks[factor.slot] &= is_first_step(model, id);
    }
    marks
}

/// The total weight of a slot's instances.
fn instances(problem: &Problem<'_>, slot: SlotId) -> Result<f64, Error> {
    let Some(cases) = &problem.data.cases else { return Ok(0.0) };
    let mut total = 0.0;
    for batch in &cases.batches {
        let query = cases.query(&problem.neutral, batch)?;
        for factor in query.model.ir().factors.iter().filter(|factor| factor.slot == slot) {
            query.plates.for_each_instance(factor, |_, _| total += batch.weight);
        }
    }
    Ok(total)
}

/// Applies [`FirstSteps::Safe`]. What is not learned keeps the values of the user's `start`, if there is one.
pub fn make_safe(problem: &mut Problem<'_>, start: Option<&[f64]>) -> Result<(), Error> {
    let model = problem.model;
    let mut values = None;
    let mut held = Vec::new();
    for id in slots_of_first_steps(model).into_iter().enumerate().filter_map(|(id, is_first)| is_first.then_some(id)) {
        let slot = &model.slots[id];
        if !problem.unknowns.is_free[slot.layout.range.clone()].contains(&true) {
            continue;
        }
        let Some(sets) = &slot.sets else {
            problem.unknowns.slots[id].rows.spread_one_count(slot.as_table().row_len());
            continue;
        };
        if instances(problem, id)? >= SEQUENCES_FOR_EACH * ((sets.width + 1) * slot.layout.blocks()) as f64 {
            continue;
        }
        let values = values.get_or_insert_with(|| init::scaled(problem, None));
        let child = model.ir().factors[slot.layout.factor].child().expect("it is a conditional");
        match LinearSet::of(model, slot.layout.factor) {
            Some(first) => {
                first.siblings(model).for_each(|set| widen(problem, id, set, values));
                let is_hidden = !problem.summary.variables[child].has_values;
                let is_mean = |place: &usize| (place - first.start) % slot.layout.block_len < first.dimensions.outputs;
                held.extend(slot.layout.range.clone().filter(|place| !(is_hidden && is_mean(place))));
                held.extend(noise_that_sets_scale(problem, child).filter(|_| is_hidden).into_iter().flatten());
            }
            None => held.extend(slot.layout.range.clone()),
        }
    }
    match values {
        Some(values) => problem.hold(held, start.unwrap_or(&values)),
        None => Ok(()),
    }
}

/// Gives the free values of a set the mean and the variance of its child, whatever its parents are.
fn widen(problem: &Problem<'_>, slot: SlotId, set: LinearSet, values: &mut [f64]) {
    let is_free = &problem.unknowns.is_free;
    set.weights().filter(|&place| is_free[place]).for_each(|place| values[place] = 0.0);
    let row = problem.scales.of_row(problem.model, slot);
    for (output, child) in row[set.dimensions.inputs..].iter().enumerate() {
        if is_free[set.variance(output)] && !problem.scales.is_anchored(child.variable, child.coordinate) {
            values[set.variance(output)] = NOISES_WIDE * child.variance;
        }
    }
    init::centre(set, &row, values);
}

/// If every value that touches a hidden series is learned, the series can be rescaled at will. It would grow until its wide
/// start was a narrow one. So its noise is held, which costs no likelihood. These are the places of that noise.
fn noise_that_sets_scale(problem: &Problem<'_>, variable: VariableId) -> Option<std::ops::Range<usize>> {
    let model = problem.model;
    let is_free = &problem.unknowns.is_free;
    let mut noise = None;
    for id in (0..model.factors.len()).filter(|&id| model.ir().factors[id].scope.contains(&variable)) {
        let first = LinearSet::of(model, id)?;
        let is_own = model.ir().factors[id].child() == Some(variable);
        if is_own && is_first_step(model, id) {
            continue;
        }
        for set in first.siblings(model) {
            let row = set.row(model);
            for (output, input) in (0..set.dimensions.outputs)
                .flat_map(|output| (0..set.dimensions.inputs).map(move |input| (output, input)))
            {
                // Rescaling changes the weights into the series and out of it, but not those of a lone coordinate on itself.
                let reads_it = row[input].0 == variable;
                let is_rescaled = if is_own { !reads_it || set.dimensions.outputs > 1 } else { reads_it };
                if is_rescaled && !is_free[set.weight(output, input)] && !is_first_step(model, id) {
                    return None;
                }
            }
            let has_written_mean =
                |output: usize| !is_free[set.mean(output)] && problem.frozen[set.mean(output)] != 0.0;
            if is_own && (!set.cov().all(|place| is_free[place]) || (0..set.dimensions.outputs).any(has_written_mean)) {
                return None;
            }
        }
        noise = noise.or(is_own.then(|| first.cov()));
    }
    noise
}
