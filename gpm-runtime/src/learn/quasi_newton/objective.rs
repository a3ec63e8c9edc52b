//! What a climb maximises, as a function of the point.

use super::atlas::{Atlas, Axis, Survey, UnitIs};
use super::charts::Role;
use crate::Error;
use crate::family::ranges;
use crate::infer::Distribution;
use crate::infer::query::Statistics;
use crate::learn::chain_rule::Nudge;
use crate::learn::differences::{self, Line, SHARE_OF_UNIT};
use crate::learn::likelihood::{Likelihood, Opacity, Slopes, add_by_statistics};
use crate::learn::problem::Problem;
use crate::math::lbfgs::Evaluation;
use crate::model::slots::SlotForm;

/// What is to be maximised, beside the ln prior.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    Likelihood,
    /// The expected ln factors under these statistics, as in an M step.
    Expected(&'a Statistics),
}

enum Source<'a> {
    Likelihood(Likelihood<'a>),
    Expected(&'a Statistics),
}

/// It holds near the values that it was made at.
pub struct Objective<'a> {
    problem: &'a Problem<'a>,
    source: Source<'a>,
    pub atlas: Atlas,
    /// For each value.
    moves: &'a [bool],
    /// For each slot, whether something in it changes.
    changing: Vec<bool>,
    /// For each value that is a real param, its own scale, once that is measured.
    param_scales: Vec<f64>,
    pub barrier: Barrier,
}

/// A pseudo-count for probabilities that are derived from params, which keeps the params off the edge of what is valid.
#[derive(Clone, Default)]
pub struct Barrier {
    pub places: Vec<usize>,
    pub count: f64,
}

/// Whether the chart of a slot needs its statistics: for its counts, or to centre the inputs whose weights move.
fn is_surveyed_by_statistics(slot: &SlotForm, moves: &[bool]) -> bool {
    let moves = &moves[slot.layout.range.clone()];
    match slot.sets.as_ref().and_then(|sets| ranges(&sets.fields).nth(1)) {
        Some(weights) => moves.chunks_exact(slot.layout.block_len).any(|set| set[weights.clone()].contains(&true)),
        None => moves.contains(&true),
    }
}

impl Barrier {
    pub fn ln(&self, values: &[f64]) -> f64 {
        self.places.iter().map(|&place| self.count * values[place].ln()).sum()
    }
}

impl<'a> Objective<'a> {
    pub fn new(
        problem: &'a Problem<'a>,
        target: Target<'a>,
        at: &Distribution,
        moves: &'a [bool],
    ) -> Result<Self, Error> {
        let model = problem.model;
        let changing = problem.changing_slots(moves);
        let survey = |statistics: Option<&Statistics>, opacity: &Opacity| {
            Atlas::new(Survey { problem, values: at.values(), moves, statistics, opacity })
        };
        let (source, atlas) = match target {
            Target::Expected(statistics) => {
                (Source::Expected(statistics), survey(Some(statistics), &Opacity::none(model)))
            }
            Target::Likelihood => {
                let needs_statistics = model.slots.iter().any(|slot| is_surveyed_by_statistics(slot, moves));
                let (likelihood, statistics) = Likelihood::near(&problem.data, at, &changing, needs_statistics)?;
                let atlas = survey(statistics.as_ref(), &likelihood.opacity);
                (Source::Likelihood(likelihood), atlas)
            }
        };
        Ok(Self {
            problem,
            source,
            atlas,
            moves,
            changing,
            param_scales: vec![0.0; moves.len()],
            barrier: Barrier::default(),
        })
    }

    pub fn distribution(&self, point: &[f64]) -> Result<Distribution, Error> {
        self.problem.neutral.with_derived_values(self.atlas.values(point))
    }

    /// But for the `l1` penalty of the point, which is not smooth.
    fn ln_prior(&self, at: &Distribution, point: &[f64]) -> f64 {
        self.problem.ln_prior(at.values()) + self.atlas.penalty(point) + self.barrier.ln(at.values())
    }

    fn expected_ln_factors(&self, at: &Distribution, statistics: &Statistics) -> f64 {
        let changing = (0..self.changing.len()).filter(|&slot| self.changing[slot]);
        changing.map(|slot| super::expected::ln_factor(at, slot, &statistics.0[slot])).sum()
    }

    /// Without the `l1` penalty. `None` where the point is not valid.
    pub fn value(&self, point: &[f64]) -> Option<f64> {
        let at = self.distribution(point).ok()?;
        let ln_likelihood = match &self.source {
            Source::Likelihood(likelihood) => likelihood.value(&at).ok()?,
            Source::Expected(statistics) => self.expected_ln_factors(&at, statistics),
        };
        Some(ln_likelihood + self.ln_prior(&at, point)).filter(|value| value.is_finite())
    }

    /// How the value changes with one coordinate.
    fn along(&self, point: &[f64], value: f64, axis: usize) -> impl Fn(f64) -> Option<f64> {
        let point = point.to_vec();
        move |step| {
            let mut moved = point.clone();
            moved[axis] += step;
            let is_out_of_bounds = self.atlas.axes[axis].coordinate.role == Role::Bounded && moved[axis] < 0.0;
            if is_out_of_bounds { None } else { Some(self.value(&moved)? - value) }
        }
    }

    /// The derivatives by opaque coordinates are still missing.
    fn evaluate_exactly(&self, point: &[f64]) -> Result<Evaluation, Error> {
        let at = &self.distribution(point)?;
        let model = self.problem.model;
        let nudges = Nudge::all(model, at.values(), self.moves, &self.param_scales);
        let Slopes { ln, mut by_values } = match &self.source {
            Source::Likelihood(likelihood) => likelihood.slopes(at, self.moves, &nudges)?,
            Source::Expected(statistics) => {
                let mut by_values = vec![0.0; at.values().len()];
                add_by_statistics(at, statistics, &self.changing, 1.0, &mut by_values);
                Slopes { ln: self.expected_ln_factors(at, statistics), by_values }
            }
        };
        self.problem.unknowns.add_prior_slopes(model, at.values(), &mut by_values);
        self.barrier.places.iter().for_each(|&place| by_values[place] += self.barrier.count / at.values()[place]);
        self.problem.constant_slopes.add_through_derived(model, at.values(), &nudges, &mut by_values)?;
        let gradient = self.atlas.gradient(point, at.values(), &by_values);
        Ok(Evaluation { value: ln + self.ln_prior(at, point), gradient, curvature: Vec::new() })
    }

    /// About how much is in its value.
    pub fn rounding(&self) -> f64 {
        self.problem.rounding
    }

    /// The share of its unit over which to take a difference along an axis. It grows with the rounding of the likelihood.
    pub fn share_of_unit(&self, axis: &Axis) -> f64 {
        // Along a ridge, large terms cancel.
        let rounding = self.problem.rounding * if axis.is_ridge { 100.0 } else { 1.0 };
        rounding.cbrt().clamp(if axis.is_ridge { 1e-3 } else { SHARE_OF_UNIT }, 0.1)
    }

    fn add_opaque_slopes(&self, point: &[f64], evaluation: &mut Evaluation) {
        for (number, axis) in self.atlas.axes.iter().enumerate().filter(|(_, axis)| axis.is_opaque) {
            let unit = axis.coordinate.unit * differences::span(evaluation.value);
            let step = self.share_of_unit(axis) * unit.min(axis.coordinate.reach);
            evaluation.gradient[number] =
                differences::slope(self.along(point, evaluation.value, number), step).unwrap_or(0.0);
        }
    }

    pub fn evaluate(&self, point: &[f64]) -> Result<Evaluation, Error> {
        let mut evaluation = self.evaluate_exactly(point)?;
        self.add_opaque_slopes(point, &mut evaluation);
        if !evaluation.value.is_finite() || evaluation.gradient.iter().any(|slope| !slope.is_finite()) {
            return Err(Error::precision("the likelihood's gradient is beyond the range of a float"));
        }
        Ok(evaluation)
    }

    /// Measures the units that the charts could not give, perhaps looks for ridges, and evaluates the origin.
    pub fn calibrate(&mut self, finds_ridges: bool) -> Result<Evaluation, Error> {
        let point = self.atlas.start();
        let here = self.evaluate_exactly(&point)?;
        // About how many units a coordinate can move before the fit is another.
        let units_in_reach = self.problem.data.elements.sqrt().max(3.0).max(differences::span(here.value));
        let mut is_stale = false;
        for number in 0..point.len() {
            let axis = self.atlas.axes[number];
            if axis.unit_is != UnitIs::ToBeMeasured {
                continue;
            }
            // A param's derivative needs its unit first.
            let is_slope_known = !axis.is_opaque && axis.param.is_none();
            let is_linear = axis.coordinate.role == Role::Location;
            let line = Line {
                value: here.value,
                slope: Some(here.gradient[number]).filter(|_| is_slope_known),
                guess: axis.coordinate.unit,
                longest: if is_linear { f64::INFINITY } else { 0.3 * axis.coordinate.reach },
            };
            let unit = differences::unit(self.along(&point, here.value, number), line).unwrap_or(line.guess);
            let coordinate = &mut self.atlas.axes[number].coordinate;
            coordinate.unit = unit;
            if coordinate.reach.is_infinite() {
                coordinate.reach = unit * units_in_reach;
            }
            if let Some(place) = axis.param {
                self.param_scales[place] = unit * units_in_reach;
            }
            is_stale |= !is_slope_known;
        }
        for ridge in if finds_ridges { super::ridges::find(self, here.value) } else { Vec::new() } {
            let reach = ridge.unit * units_in_reach;
            self.atlas.turn_along(ridge, reach);
            is_stale = true;
        }
        if is_stale || !here.value.is_finite() { self.evaluate(&point) } else { Ok(here) }
    }
}
