//! What the gradient cannot show. By a square root, a variance or a probability near 0 has no slope, whether or not it
//! belongs there. So each is tried at 0, and far above where it is.

use super::atlas::{Axis, UnitIs};
use super::charts::{Role, ten_times_as_wide};
use super::objective::Objective;

/// A spread whose unit is over this may be anywhere from 0 to many times itself.
const VAGUE: f64 = 0.3;
/// A loss of this much shows that a spread has been tried far enough.
const CLEAR_LOSS: f64 = 1e-2;
/// A spread does not matter if nothing is lost at this many powers of ten above it.
const FAR_WIDER: usize = 6;
/// The roots of probabilities that are tried, in place of any that are smaller and would grow.
const LIFTS: [f64; 3] = [3e-2, 3e-3, 3e-4];

/// Whether it is a spread that may belong at 0, or far from it. In complete data, an M step would have seen to that.
pub fn is_vague(axis: &Axis) -> bool {
    let is_unsure = match axis.unit_is {
        UnitIs::ToBeMeasured => axis.coordinate.unit > VAGUE && !axis.is_ridge,
        UnitIs::Guessed => axis.is_beside_zero,
        UnitIs::Known => false,
    };
    axis.coordinate.role == Role::Spread && is_unsure
}

/// Moves the point wherever that gains more than what is `negligible`, or to 0 if that loses nothing. Gives the objective.
pub fn settle(objective: &Objective<'_>, point: &mut Vec<f64>, negligible: f64) -> f64 {
    let value_at = |point: &[f64]| {
        objective.value(point).map_or(f64::NEG_INFINITY, |value| value - objective.atlas.penalty(point))
    };
    let mut best = value_at(point);
    for (number, axis) in objective.atlas.axes.iter().enumerate() {
        if !is_vague(axis) {
            continue;
        }
        let mut trial = point.clone();
        trial[number] = 0.0;
        let at_zero = value_at(&trial);
        trial[number] = point[number].abs();
        let rounding = 4.0 * f64::EPSILON * best.abs();
        // A variance that the data says nothing of loses nothing at 0 either, and must stay where it is.
        let matters = || {
            let mut wide = trial.clone();
            (0..FAR_WIDER).for_each(|_| wide[number] = ten_times_as_wide(wide[number]));
            value_at(&wide) < best - negligible
        };
        if at_zero > best + rounding || (at_zero >= best - rounding && matters()) {
            best = at_zero;
            point[number] = 0.0;
        }
        // A float has no more powers of ten than this in a standard deviation.
        for _ in 0..150 {
            trial[number] = ten_times_as_wide(trial[number]);
            let value = value_at(&trial);
            if value > best + negligible {
                best = value;
                point[number] = trial[number];
            } else if value < best - CLEAR_LOSS {
                break;
            }
        }
    }
    lift_probabilities(objective, point, best + negligible, value_at).unwrap_or(best)
}

/// Gives the objective, if it beats `to_beat`.
fn lift_probabilities(
    objective: &Objective<'_>,
    point: &mut Vec<f64>,
    to_beat: f64,
    value_at: impl Fn(&[f64]) -> f64,
) -> Option<f64> {
    let axes = &objective.atlas.axes;
    let is_tiny = |number: usize| axes[number].coordinate.role == Role::Root && point[number].abs() < LIFTS[0];
    let tiny: Vec<_> = (0..axes.len()).filter(|&number| is_tiny(number)).collect();
    if tiny.is_empty() {
        return None;
    }
    let gradient = objective.evaluate(point).ok()?.gradient;
    // A step of EM would multiply the root by 1 + gradient · unit² / root.
    let grows = |&number: &usize| gradient[number] * axes[number].coordinate.unit.powi(2) / point[number] > 1e-3;
    let growing: Vec<_> = tiny.into_iter().filter(grows).collect();
    for lift in LIFTS.into_iter().filter(|_| !growing.is_empty()) {
        let mut trial = point.clone();
        growing.iter().for_each(|&number| trial[number] = lift.max(point[number].abs()));
        let value = value_at(&trial);
        if value > to_beat {
            *point = trial;
            return Some(value);
        }
    }
    None
}
