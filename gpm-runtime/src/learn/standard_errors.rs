//! Standard errors from the observed information, which is minus the second derivative H of the objective at its maximum.
//!
//! H comes from central differences of the gradient, in the coordinates of a [climb](super::quasi_newton). A value with the
//! derivatives j by those has the variance jᵀ · (-H)⁻¹ · j, by the delta method.

use super::problem::Problem;
use super::quasi_newton::{Axis, Objective, Role, Target};
use crate::Error;
use crate::infer::Distribution;
use crate::math::{Ldl, inner};

/// The time grows as the cube of this.
const MOST_PARAMETERS: usize = 2000;
/// Differences are taken over this share of a unit.
const STEP: f64 = 3e-3;
/// A direction with less than this share of its coordinates' information is one that the data says nothing of.
const LEAST_SHARE: f64 = 1e-7;

/// The derivatives by one coordinate, over one of its units.
struct Column {
    of_gradient: Vec<f64>,
    of_values: Vec<f64>,
}

/// A weight or a variance that `l1` or a bound holds at 0 is taken as known.
fn can_vary(axis: &Axis) -> bool {
    match axis.coordinate.role {
        Role::Redundant => false,
        Role::Spread => axis.coordinate.start != 0.0,
        Role::Bounded => axis.coordinate.start > STEP * axis.coordinate.unit.min(axis.coordinate.reach),
        _ => axis.l1 == 0.0 || axis.coordinate.start != 0.0,
    }
}

fn on_edge() -> Error {
    Error::unsupported(
        "the fit is on the edge of the values that the model allows, where the likelihood has no curvature to measure",
    )
}

/// The share of its unit over which an axis is differenced.
fn step_share(objective: &Objective<'_>, axis: &Axis) -> f64 {
    // A gradient may itself come from differences, so where the data has an offset, its rounding needs a much longer step.
    let for_rounding = if axis.is_ridge { 0.0 } else { (30.0 * objective.rounding().cbrt()).min(0.3) };
    STEP.max(3.0 * objective.share_of_unit(axis)).max(for_rounding)
}

/// Below this curvature, in its own units, an axis is flat or a variance is on its bound.
fn least_information(objective: &Objective<'_>, axis: &Axis) -> f64 {
    if axis.is_ridge {
        // A flat ridge that bends has a fourth derivative, of which a difference shows this much.
        (300.0 * step_share(objective, axis).powi(2)).min(3e-2)
    } else if axis.is_beside_zero {
        1e-3
    } else {
        1e-10
    }
}

fn column(objective: &Objective<'_>, varying: &[usize], number: usize) -> Result<Column, Error> {
    let axes = &objective.atlas.axes;
    let coordinate = axes[number].coordinate;
    let step = step_share(objective, &axes[number]) * coordinate.unit.min(coordinate.reach);
    let at = |step: f64| {
        let mut point = objective.atlas.start();
        point[number] += step;
        Ok::<_, Error>((point[number], objective.evaluate(&point)?.gradient, objective.distribution(&point)?))
    };
    let (low, gradient_below, below) = at(-step).map_err(|_| on_edge())?;
    let (high, gradient_above, above) = at(step).map_err(|_| on_edge())?;
    let scale = coordinate.unit / (high - low);
    let of_gradient =
        |&other: &usize| scale * (gradient_above[other] - gradient_below[other]) * axes[other].coordinate.unit;
    let of_value = |(above, below): (&f64, &f64)| if above == below { 0.0 } else { scale * (above - below) };
    Ok(Column {
        of_gradient: varying.iter().map(of_gradient).collect(),
        of_values: above.values().iter().zip(below.values()).map(of_value).collect(),
    })
}

/// One for each value: 0 if it is not learned, and ∞ if the data does not determine it.
pub fn standard_errors(problem: &Problem<'_>, at: &Distribution) -> Result<Vec<f64>, Error> {
    let count = problem.unknowns.count(problem.model, at.values());
    if count > MOST_PARAMETERS {
        return Err(Error::too_large(format!(
            "standard errors are limited to {MOST_PARAMETERS} free parameters, and this fit has {count}"
        )));
    }
    let is_free = &problem.unknowns.is_free;
    let mut objective = Objective::new(problem, Target::Likelihood, at, is_free)?;
    objective.calibrate(true)?;
    let axes = &objective.atlas.axes;
    let varying: Vec<_> = (0..axes.len()).filter(|&number| can_vary(&axes[number])).collect();
    let mut columns =
        varying.iter().map(|&number| column(&objective, &varying, number)).collect::<Result<Vec<_>, _>>()?;

    let side = varying.len();
    let mut information = Vec::with_capacity(side * side);
    for (i, column) in columns.iter().enumerate() {
        information.extend((0..side).map(|j| -0.5 * (column.of_gradient[j] + columns[j].of_gradient[i])));
    }
    let least: Vec<_> = varying.iter().map(|&number| least_information(&objective, &axes[number])).collect();
    for (i, column) in columns.iter_mut().enumerate() {
        if information[i * (side + 1)] < least[i] {
            information[i * (side + 1)] = 0.0;
            if axes[varying[i]].is_beside_zero && !axes[varying[i]].is_ridge {
                column.of_values.fill(0.0);
            }
        }
    }
    let (mut factors, _) = Ldl::factor(&information, side);
    let is_informed = |step: usize| {
        let i = factors.order[step];
        factors.diagonal[step] > least[i].max(LEAST_SHARE * information[i * (side + 1)])
    };
    let rank = (0..side).take_while(|&step| is_informed(step)).count();
    factors.diagonal[rank..].fill(0.0);

    let is_charted = objective.atlas.charted();
    let error = |place: usize| {
        if is_free[place] && !is_charted[place] {
            return f64::INFINITY;
        }
        let slopes: Vec<_> = columns.iter().map(|column| column.of_values[place]).collect();
        if slopes.iter().all(|&slope| slope == 0.0) {
            return 0.0;
        }
        let mut solved = slopes.clone();
        factors.solve(&mut solved);
        // The value is determined if it does not change along any direction that was left out.
        let misfit = |&i: &usize| (inner(&information[i * side..][..side], &solved) - slopes[i]).abs();
        let largest_misfit = factors.order[rank..].iter().map(misfit).fold(0.0, f64::max);
        if largest_misfit > 1e-2 * inner(&slopes, &slopes).sqrt() {
            f64::INFINITY
        } else {
            inner(&slopes, &solved).max(0.0).sqrt()
        }
    };
    Ok((0..is_free.len()).map(error).collect())
}
