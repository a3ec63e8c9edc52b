//! Where learning starts.

use gpm_core::ir::SlotId;
use rand::RngExt;

use super::e_step::{Pass, Side};
use super::em::maximise;
use super::first_steps::slots_of_first_steps;
use super::labels::Labeller;
use super::param_ranges::{place_chances, scatter_reals};
use super::param_starts::{aim_params, typical_values};
use super::problem::Problem;
use super::scales::LinearSet;
use crate::Error;
use crate::family::CoordinateScale;
use crate::infer::Distribution;
use crate::math::largest;
use crate::model::shared::ParamKind;
use crate::model::{Omissions, Prepared};
use crate::support::parallel::{self, Random};

/// The share of each row that is spread evenly, since EM never leaves a zero: after guessed labels, and on an update.
const SMOOTHING_OF_GUESSES: f64 = 0.1;
const SMOOTHING_ON_UPDATE: f64 = 1e-3;
/// The most steps of the search for what has no M step of its own.
const SEARCH_FROM_GUESSES: usize = 40;

/// Values that fit the scale of the data. With a generator, they also break the symmetry of hidden variables.
pub fn scaled(problem: &Problem<'_>, mut random: Option<&mut Random>) -> Vec<f64> {
    let model = problem.model;
    let unknowns = &problem.unknowns;
    let changing = problem.changing_slots(&unknowns.is_free);
    let changing: Vec<_> = (0..model.slots.len()).filter(|&slot| changing[slot]).collect();
    // What each value would start from if it were free.
    let mut targets = problem.neutral.values().to_vec();
    for &id in &changing {
        let row = problem.scales.of_row(model, id);
        let slot = &model.slots[id];
        slot.family().initialise(&row, random.as_deref_mut(), &mut targets[slot.layout.range.clone()]);
    }

    let mut values = problem.neutral.values().to_vec();
    for &id in &changing {
        take_targets(problem, id, &targets, &mut values);
    }
    problem.shaping_params.iter().for_each(|&(place, start)| values[place] = start);
    place_chances(problem, random, &mut values);
    // The intercepts follow from the weights, and those may follow from params.
    for _ in 0..if model.params.is_empty() { 1 } else { 2 } {
        for (place, intercept) in centre_all(problem, &mut values) {
            targets[place] = intercept;
        }
        aim_params(problem, &targets, &mut values);
    }
    values
}

/// Sets the free intercepts to suit the weights. Gives the place of every intercept, and what it would be set to.
fn centre_all(problem: &Problem<'_>, values: &mut [f64]) -> Vec<(usize, f64)> {
    let model = problem.model;
    let mut typical = typical_values(problem, values).unwrap_or_else(|| values.to_vec());
    let mut intercepts = Vec::new();
    for (id, slot) in model.slots.iter().enumerate() {
        let Some(first) = LinearSet::of(model, slot.layout.factor) else { continue };
        let row = problem.scales.of_row(model, id);
        for set in first.siblings(model) {
            centre(set, &row, &mut typical);
            intercepts.extend((0..set.dimensions.outputs).map(|output| (set.mean(output), typical[set.mean(output)])));
        }
    }
    for &(place, intercept) in intercepts.iter().filter(|&&(place, _)| problem.unknowns.is_free[place]) {
        values[place] = intercept;
    }
    intercepts
}

/// Gives a slot's free values their targets, unless those are not valid beside what is written.
fn take_targets(problem: &Problem<'_>, id: SlotId, targets: &[f64], values: &mut [f64]) {
    let slot = &problem.model.slots[id];
    let range = slot.layout.range.clone();
    let pick = |place: usize| if problem.unknowns.is_free[place] { targets[place] } else { values[place] };
    let mut taken: Vec<_> = range.clone().map(pick).collect();
    slot.family().smooth(&problem.unknowns.slots[id].rows, 0.0, &mut taken);
    if slot.sets.is_none() || Prepared::checked(problem.model, id, &mut taken, Omissions::default()).is_ok() {
        values[range].copy_from_slice(&taken);
    }
}

/// Sets the intercepts that give a child its mean where its parents have theirs.
pub fn centre(set: LinearSet, row: &[CoordinateScale], values: &mut [f64]) {
    let (parents, children) = row.split_at(set.dimensions.inputs);
    for (output, child) in children.iter().enumerate() {
        let explained =
            parents.iter().enumerate().map(|(input, parent)| values[set.weight(output, input)] * parent.mean);
        values[set.mean(output)] = child.mean - explained.sum::<f64>();
    }
}

/// Shares the variance out anew among the noises beside hidden reals.
fn scatter_noises(problem: &Problem<'_>, random: &mut Random, values: &mut [f64]) {
    let model = problem.model;
    let is_first_step = slots_of_first_steps(model);
    let mut noises = Vec::new();
    for id in (0..model.slots.len()).filter(|&id| problem.data.touches_hidden_reals(id) && !is_first_step[id]) {
        noises.extend(LinearSet::all_of(model, model.slots[id].layout.factor).map(LinearSet::cov));
    }
    let spreads =
        model.params.iter().filter(|param| matches!(param.kind, ParamKind::Positive | ParamKind::Covariance { .. }));
    noises.extend(spreads.map(|param| param.range.clone()));
    noises.retain(|range| range.clone().all(|place| problem.unknowns.is_free[place]));
    // The largest share is 1, so that together they still cover the data.
    let powers: Vec<f64> = noises.iter().map(|_| random.random_range(-3.0..0.0)).collect();
    for (range, power) in noises.into_iter().zip(&powers) {
        let share = libm::pow(10.0, power - largest(&powers));
        let mut changed = values.to_vec();
        changed[range].iter_mut().for_each(|entry| *entry *= share);
        if model.params.is_empty() || typical_values(problem, &changed).is_some() {
            values.copy_from_slice(&changed);
        }
    }
}

/// Beside a covariate that is far from 0, random intercepts and slopes are very wide and almost wholly correlated. From a
/// narrow start the slopes' variance only falls to 0, so this makes each covariance as wide as that may need.
fn widen_covariances(problem: &Problem<'_>, values: &mut [f64]) {
    for param in problem.model.params.iter().filter(|param| problem.unknowns.is_free[param.range.start]) {
        if matches!(param.kind, ParamKind::Covariance { side: 2.. }) {
            values[param.range.clone()].iter_mut().for_each(|entry| *entry *= problem.summary.largest_offset().powi(2));
        }
    }
}

/// Random values, improved by one step on guessed labels.
pub fn random(problem: &Problem<'_>, labeller: &Labeller<'_>, restart: usize) -> Result<Distribution, Error> {
    let random = &mut parallel::stream(problem.settings.seed, restart);
    let mut values = scaled(problem, Some(random));
    if restart > 0 && !problem.model.params.is_empty() {
        scatter_reals(problem, restart as f64, random, &mut values);
        centre_all(problem, &mut values);
    }
    if restart > 0 && problem.data.has_hidden_reals() {
        scatter_noises(problem, random, &mut values);
    }
    if restart % 2 == 1 && problem.data.has_hidden_reals() && problem.has_offsets() {
        widen_covariances(problem, &mut values);
    }
    let distribution = problem.at(&values)?;
    let Some(cases) = labeller.labelled(restart, true, &mut random.clone()) else {
        return Ok(distribution);
    };
    let wanted = &cases.among(&problem.slots_with_m_step());
    let pass = Pass::new(Side::Data, problem.data.estimator, wanted);
    // Known values may rule the guesses out.
    let seen = match cases.expect(&distribution, pass) {
        Err(error) if error.is_due_to_values() => {
            labeller.labelled(restart, false, random).ok_or(error)?.expect(&distribution, pass)?
        }
        seen => seen?,
    };
    let (values, _) = maximise(problem, &seen.statistics, wanted, &distribution, SEARCH_FROM_GUESSES)?;
    smoothed(problem, values, SMOOTHING_OF_GUESSES)
}

/// An earlier fit or an expert's values, which may have zeros that new rows contradict.
pub fn resumed(problem: &Problem<'_>, values: &[f64]) -> Result<Distribution, Error> {
    smoothed(problem, values.to_vec(), SMOOTHING_ON_UPDATE)
}

fn smoothed(problem: &Problem<'_>, mut values: Vec<f64>, share: f64) -> Result<Distribution, Error> {
    for (slot, unknowns) in problem.model.slots.iter().zip(&problem.unknowns.slots) {
        slot.family().smooth(&unknowns.rows, share, &mut values[slot.layout.range.clone()]);
    }
    problem.at(&values)
}
