//! Where a param's expression is alive. A rate k in exp(-k · dt) does nothing once k · dt is large, and `[p, q, 1 - p - q]` has
//! no room at p = q = ½. Probabilities and weights show this in any units, so they are what is watched.

use rand::RngExt;

use super::param_starts::typical_values;
use super::problem::Problem;
use super::scales::LinearSet;
use crate::family::noise;
use crate::model::shared::ParamKind;
use crate::support::parallel::Random;

/// A change of a probability or a weight that is neither slight nor drastic.
const TELLING: f64 = 0.2;

/// The first place of each free param of this kind, or every place of a vector.
fn free_places(problem: &Problem<'_>, kind: ParamKind) -> Vec<usize> {
    let params = problem.model.params.iter().filter(|param| param.kind == kind);
    params.flat_map(|param| param.range.clone()).filter(|&place| problem.unknowns.is_free[place]).collect()
}

/// The entries of tables and the weights of normals, for a typical instance. `None` if the values are not valid.
fn watched(problem: &Problem<'_>, values: &[f64]) -> Option<Vec<f64>> {
    let model = problem.model;
    let typical = typical_values(problem, values)?;
    let mut numbers = Vec::new();
    for slot in &model.slots {
        if slot.sets.is_none() {
            numbers.extend_from_slice(&typical[slot.layout.range.clone()]);
        }
        for set in LinearSet::all_of(model, slot.layout.factor) {
            numbers.extend_from_slice(&typical[set.weights()]);
        }
    }
    Some(numbers)
}

fn largest_change(before: &[f64], after: &[f64]) -> f64 {
    before
        .iter()
        .zip(after)
        .filter(|(before, after)| before != after)
        .map(|(before, after)| (after - before).abs())
        .fold(0.0, f64::max)
}

/// How much of a change a step in one param makes, if the values stay valid.
fn effect(problem: &Problem<'_>, values: &[f64], place: usize, step: f64) -> Option<f64> {
    let mut moved = values.to_vec();
    moved[place] += step;
    Some(largest_change(&watched(problem, values)?, &watched(problem, &moved)?))
}

/// Where positive params shape probabilities or weights: their places, and the value at which they begin to tell.
pub fn shaping_positives(problem: &Problem<'_>) -> Vec<(usize, f64)> {
    let positives = free_places(problem, ParamKind::Positive);
    if positives.is_empty() {
        return Vec::new();
    }
    let all_at = |size: f64| {
        let mut values = problem.neutral.values().to_vec();
        positives.iter().for_each(|&place| values[place] = size);
        values
    };
    // The search is spared where they shape nothing, as variances do not.
    let ends: Vec<_> = [1e-24, 1.0, 1e24].map(|size| watched(problem, &all_at(size))).into();
    if ends.iter().all(|end| end.is_some() && *end == ends[0]) {
        return Vec::new();
    }
    let sizes = (-60..=60).map(|half_power| libm::pow(10.0, f64::from(half_power) / 2.0));
    let mut valid = sizes.filter_map(|size| Some((size, watched(problem, &all_at(size))?)));
    let Some((_, least)) = valid.next() else { return Vec::new() };
    let Some((size, _)) = valid.find(|(_, numbers)| largest_change(&least, numbers) > TELLING) else {
        return Vec::new();
    };
    let values = all_at(size);
    let shapes = |&place: &usize| effect(problem, &values, place, -0.5 * size).is_some_and(|change| change > 0.0);
    positives.iter().copied().filter(shapes).map(|place| (place, size)).collect()
}

/// Starts the free chances where they make the fewest entries 0, and with a generator moves each from there.
pub fn place_chances(problem: &Problem<'_>, random: Option<&mut Random>, values: &mut [f64]) {
    let chances = free_places(problem, ParamKind::Probability);
    if chances.is_empty() {
        return;
    }
    let zeros = |values: &[f64]| {
        watched(problem, values).map(|numbers| numbers.iter().filter(|number| number.abs() < 1e-12).count())
    };
    let mut fewest = zeros(values).unwrap_or(usize::MAX);
    for guess in [0.3, 0.1, 1e-2, 1e-3, 0.7, 0.9] {
        let mut guessed = values.to_vec();
        chances.iter().for_each(|&place| guessed[place] = guess);
        if let Some(count) = zeros(&guessed).filter(|&count| count < fewest) {
            fewest = count;
            values.copy_from_slice(&guessed);
        }
    }
    let Some(random) = random else { return };
    for place in chances {
        let old = std::mem::replace(&mut values[place], random.random_range(0.1..0.9));
        if zeros(values).is_none_or(|count| count > fewest) {
            values[place] = old;
        }
    }
}

/// Moves each real param at random, by about `boldness` times what changes a weight or a probability by a half.
pub fn scatter_reals(problem: &Problem<'_>, boldness: f64, random: &mut Random, values: &mut [f64]) {
    for place in free_places(problem, ParamKind::Real) {
        let mut size = 0.5 + 0.1 * values[place].abs();
        for _ in 0..30 {
            match effect(problem, values, place, 0.1 * size) {
                Some(change) if change <= TELLING => break,
                _ => size *= 0.1,
            }
        }
        let step = boldness * size * noise(1.0, random);
        if let Some(step) =
            [step, step / boldness].into_iter().find(|&step| effect(problem, values, place, step).is_some())
        {
            values[place] += step;
        }
    }
}
