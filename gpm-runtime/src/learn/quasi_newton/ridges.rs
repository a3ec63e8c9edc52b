//! Coordinates that the data pins one by one, but hardly together, as it does `a` and `b` in `a + b * year`.
//!
//! The maximum then lies along a narrow *ridge*, on which no single coordinate has any slope to speak of. So one coordinate of
//! each ridge is turned to run along it. The directions come from Gram-Schmidt under the curvature H, which is measured. A
//! ridge can be narrower than that measure is exact, so each direction is corrected and lengthened by turns.

use super::atlas::{Axis, Ridge};
use super::boundaries::is_vague;
use super::charts::Role;
use super::objective::Objective;
use crate::learn::differences::{self, Line};
use crate::math::{Ldl, add_scaled, inner};

/// A coordinate is on a ridge if the others leave it less than this share of its curvature.
const NARROW: f64 = 3e-3;
/// H is measured over this share of a unit.
const STEP: f64 = 0.1;
/// A direction with no curvature over this many units is flat. Rounding would give it one not much further on.
const FLAT: f64 = 1e13;
/// The work grows as the square of the coordinates that are found by differences.
const MOST_OPAQUE: usize = 16;

/// A direction over the members, in their units.
struct Direction {
    steps: Vec<f64>,
    /// -H along it. It is 1, unless a reach keeps the direction shorter.
    curvature: f64,
}

struct Search<'a> {
    objective: &'a Objective<'a>,
    /// The axes that take part.
    members: Vec<usize>,
    start: Vec<f64>,
    value: f64,
}

fn can_turn(axis: &Axis) -> bool {
    let is_free = axis.l1 == 0.0 && !matches!(axis.coordinate.role, Role::Bounded | Role::Redundant);
    axis.is_measured() && is_free && !is_vague(axis)
}

/// Those at the origin of an objective whose units have been measured, and which has this value there.
pub fn find(objective: &Objective<'_>, value: f64) -> Vec<Ridge> {
    let axes = &objective.atlas.axes;
    let members: Vec<_> = (0..axes.len()).filter(|&number| can_turn(&axes[number])).collect();
    if members.len() < 2 || axes.iter().filter(|axis| axis.is_opaque).count() > MOST_OPAQUE {
        return Vec::new();
    }
    Search { objective, members, start: objective.atlas.start(), value }.run().unwrap_or_default()
}

impl Search<'_> {
    fn axis(&self, member: usize) -> &Axis {
        &self.objective.atlas.axes[self.members[member]]
    }

    fn point(&self, steps: &[f64], times: f64) -> Vec<f64> {
        let mut point = self.start.clone();
        for (member, step) in steps.iter().enumerate() {
            point[self.members[member]] += times * step * self.axis(member).coordinate.unit;
        }
        point
    }

    fn change(&self, steps: &[f64], times: f64) -> Option<f64> {
        Some(self.objective.value(&self.point(steps, times))? - self.value)
    }

    /// How many times a direction can be taken. Only the charts of spreads and probabilities bend.
    fn longest(&self, steps: &[f64]) -> f64 {
        let of_member = |(member, step): (usize, &f64)| {
            let coordinate = self.axis(member).coordinate;
            let bends = matches!(coordinate.role, Role::Spread | Role::Root);
            if bends { 0.3 * coordinate.reach / (coordinate.unit * step.abs()) } else { f64::INFINITY }
        };
        steps.iter().enumerate().map(of_member).fold(f64::INFINITY, f64::min)
    }

    fn step_along(&self, steps: &[f64]) -> f64 {
        STEP * differences::span(self.value).min(self.longest(steps))
    }

    /// -H times a direction.
    fn bend(&self, steps: &[f64]) -> Option<Vec<f64>> {
        let times = self.step_along(steps);
        let gradient = |times: f64| self.objective.evaluate(&self.point(steps, times)).ok().map(|there| there.gradient);
        let (below, above) = (gradient(-times)?, gradient(times)?);
        let of_member = |(member, &number): (usize, &usize)| {
            (below[number] - above[number]) * self.axis(member).coordinate.unit / (2.0 * times)
        };
        Some(self.members.iter().enumerate().map(of_member).collect())
    }

    /// -a H b, from values alone, since the gradient is not exact enough along a ridge.
    fn cross(&self, a: &[f64], b: &[f64]) -> Option<f64> {
        let times = self.step_along(a).min(self.step_along(b));
        let second_difference = |sign: f64| {
            let mut steps = a.to_vec();
            add_scaled(&mut steps, sign, b);
            Some(self.change(&steps, times)? + self.change(&steps, -times)?)
        };
        Some((second_difference(-1.0)? - second_difference(1.0)?) / (4.0 * times * times))
    }

    fn run(&self) -> Option<Vec<Ridge>> {
        let side = self.members.len();
        let own = |member: usize| (0..side).map(|other| f64::from(other == member)).collect::<Vec<_>>();
        let columns = (0..side).map(|member| self.bend(&own(member))).collect::<Option<Vec<_>>>()?;
        let matrix: Vec<_> = (0..side * side)
            .map(|at| f64::midpoint(columns[at / side][at % side], columns[at % side][at / side]))
            .collect();
        let (mut firm, _) = Ldl::factor(&matrix, side);
        let is_firm = |step: usize| firm.diagonal[step] > NARROW * matrix[firm.order[step] * (side + 1)].abs();
        let rank = (0..side).take_while(|&step| is_firm(step)).count();
        firm.diagonal[rank..].fill(0.0);

        let mut directions = Vec::new();
        let mut ridges = Vec::new();
        for &member in &firm.order[rank..] {
            let mut steps = own(member);
            let mut correction = columns[member].clone();
            firm.solve(&mut correction);
            add_scaled(&mut steps, -1.0, &correction);
            if let Some(direction) = self.follow(member, steps, &firm, &directions) {
                ridges.push(self.ridge(member, &direction));
                directions.push(direction);
            }
        }
        Some(ridges)
    }

    /// Makes a direction conjugate to the `firm` coordinates and the `earlier` ridges. `None` if it is flat, or does not
    /// settle.
    fn follow(&self, member: usize, mut steps: Vec<f64>, firm: &Ldl, earlier: &[Direction]) -> Option<Direction> {
        for _ in 0..10 {
            let longest = self.longest(&steps).min(FLAT / steps[member]);
            let line = Line { value: self.value, slope: None, guess: 10.0, longest };
            let unit = differences::unit(|times| self.change(&steps, times), line)?;
            let times = unit.min(longest);
            steps.iter_mut().for_each(|step| *step *= times);
            let curvature = (times / unit).powi(2);
            if steps[member] > 0.99 * FLAT {
                return None;
            }

            // The part of that curvature which belongs to other directions.
            let bend = self.bend(&steps)?;
            let mut correction = bend.clone();
            firm.solve(&mut correction);
            let mut borrowed = inner(&correction, &bend);
            add_scaled(&mut steps, -1.0, &correction);
            for other in earlier {
                let share = self.cross(&steps, &other.steps)? / other.curvature;
                add_scaled(&mut steps, -share, &other.steps);
                borrowed += share * share * other.curvature.abs();
            }
            if !borrowed.is_finite() || !curvature.is_normal() {
                return None;
            } else if borrowed < 0.1 * curvature {
                // Away from a maximum, it may be of either sign.
                return Some(Direction { curvature: curvature.copysign(self.cross(&steps, &steps)?), steps });
            }
        }
        None
    }

    fn ridge(&self, member: usize, direction: &Direction) -> Ridge {
        let moved = |member: usize| direction.steps[member] * self.axis(member).coordinate.unit;
        let others = (0..self.members.len()).filter(|&other| other != member && moved(other) != 0.0);
        Ridge {
            axis: self.members[member],
            others: others.map(|other| (self.members[other], moved(other) / moved(member))).collect(),
            unit: moved(member) / direction.curvature.abs().sqrt(),
            longest: moved(member) * self.longest(&direction.steps),
        }
    }
}
