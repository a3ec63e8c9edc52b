//! Where params start. Nothing is known of a param but what it does to the fields that mention it. So each is set to give
//! one such field the value that the field would start from if it were learned itself.

use super::first_steps::slots_of_first_steps;
use super::problem::Problem;
use super::quasi_newton::Variances;
use super::scales::LinearSet;
use crate::math::add_scaled;
use crate::model::shared::{ParamForm, ParamKind};

/// A computed field is typified by its mean over this many instances.
const SAMPLE: usize = 8;

/// How one value follows one number of a param.
struct Response {
    place: usize,
    value: f64,
    slope: f64,
}

/// The values with what is derived written anew, and each computed field as a typical instance has it. `None` if the params
/// make any of that invalid.
pub fn typical_values(problem: &Problem<'_>, values: &[f64]) -> Option<Vec<f64>> {
    let at = problem.neutral.with_derived_values(values.to_vec()).ok()?;
    let mut typical = at.values().to_vec();
    let Some(cases) = &problem.data.cases else { return Some(typical) };
    for (id, slot) in problem.model.slots.iter().enumerate().filter(|(_, slot)| slot.has_computed()) {
        for batch in &cases.batches {
            let query = cases.query(&at, batch).ok()?;
            let instances = query.sample_instances(id, SAMPLE);
            if instances.is_empty() {
                continue;
            }
            let mut numbers = Vec::new();
            query.append_computed(at.values(), &instances, &mut numbers).ok()?;
            instances.iter().try_for_each(|it| query.held(it.factor, &it.at, &it.elements).map(drop)).ok()?;
            let first_copy = &mut typical[slot.layout.range.start..][..numbers.len() / instances.len()];
            first_copy.fill(0.0);
            for copy in numbers.chunks_exact(first_copy.len()) {
                add_scaled(first_copy, 1.0 / instances.len() as f64, copy);
            }
            break;
        }
    }
    Some(typical)
}

impl Response {
    /// That of the last value that it changes in the first slot, since an intercept often only follows the weights. A first
    /// step's law counts only if there is no other.
    fn to(problem: &Problem<'_>, values: &[f64], place: usize) -> Option<Self> {
        let model = problem.model;
        let step = 1e-3 * if values[place] == 0.0 { 1.0 } else { values[place].abs() };
        let mut nudged = values.to_vec();
        nudged[place] += step;
        let (before, after) = (typical_values(problem, values)?, typical_values(problem, &nudged)?);
        let is_first_step = slots_of_first_steps(model);
        let in_slot = |id: usize| {
            let changed = model.slots[id].layout.range.clone().rfind(|&place| before[place] != after[place])?;
            Some((is_first_step[id], changed))
        };
        let (_, changed) = (0..model.slots.len()).filter_map(in_slot).min()?;
        Some(Self { place: changed, value: before[changed], slope: (after[changed] - before[changed]) / step })
    }
}

/// The places of a param's numbers, or of a covariance's diagonal.
fn leading_places(param: &ParamForm) -> impl Iterator<Item = usize> {
    param.range.clone().step_by(if let ParamKind::Covariance { side } = param.kind { side + 1 } else { 1 })
}

/// The floor and the scale of each number of a param to which some variance is proportional.
pub fn variances_of_params(problem: &Problem<'_>) -> Vec<(usize, Variances)> {
    let model = problem.model;
    let values = problem.neutral.values();
    let of_place = |place: usize| {
        let response = Response::to(problem, values, place)?;
        let id = model.slots.iter().position(|slot| slot.layout.range.contains(&response.place))?;
        let mut sets = LinearSet::of(model, model.slots[id].layout.factor)?.siblings(model);
        let (set, output) = sets
            .find_map(|set| Some((set, (0..set.dimensions.outputs).find(|&i| set.variance(i) == response.place)?)))?;
        let floor = problem.summary.floors[id].variances[output] / response.slope;
        let whole = problem.scales.of_row(model, id)[set.dimensions.inputs + output].variance / response.slope;
        let is_proportional = (response.slope * values[place] / response.value - 1.0).abs() < 1e-6;
        is_proportional.then_some((place, Variances { floor, whole }))
    };
    let spreads =
        model.params.iter().filter(|param| matches!(param.kind, ParamKind::Positive | ParamKind::Covariance { .. }));
    spreads.flat_map(leading_places).filter_map(of_place).collect()
}

/// Moves the free params so that the fields come near their `targets`, but for those that have a [range](super::param_ranges)
/// of their own. The values stay valid.
pub fn aim_params(problem: &Problem<'_>, targets: &[f64], values: &mut [f64]) {
    let is_aimed = |param: &&ParamForm| {
        let is_shaping = problem.shaping_params.iter().any(|&(place, _)| place == param.range.start);
        problem.unknowns.is_free[param.range.start] && param.kind != ParamKind::Probability && !is_shaping
    };
    for param in problem.model.params.iter().filter(is_aimed) {
        leading_places(param).for_each(|place| aim(problem, param.kind, place, targets, values));
    }
}

/// One step of Newton's method, shortened until it helps. For a positive param it is in logarithms, so exact for any power.
fn aim(problem: &Problem<'_>, kind: ParamKind, place: usize, targets: &[f64], values: &mut [f64]) {
    let Some(response) = Response::to(problem, values, place) else { return };
    let (old, target) = (values[place], targets[response.place]);
    let power = response.slope * old / response.value;
    let step = |share: f64| match kind {
        ParamKind::Real => old + share * (target - response.value) / response.slope,
        _ => old * (target / response.value).powf(share / power),
    };
    // Inside an exponential, the step can be too long by all that a float can hold.
    for halvings in 0..if kind == ParamKind::Real { 1100 } else { 60 } {
        values[place] = step(0.5_f64.powi(halvings));
        let is_allowed = kind == ParamKind::Real || values[place] > 0.0;
        let typical = is_allowed.then(|| typical_values(problem, values)).flatten();
        if typical.is_some_and(|typical| (typical[response.place] - target).abs() <= (response.value - target).abs()) {
            return;
        }
    }
    values[place] = old;
}
