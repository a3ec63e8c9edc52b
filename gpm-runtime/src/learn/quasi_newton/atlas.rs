//! The charts of all the values that move, which together make one *point*.

use std::ops::Range;

use gpm_core::family::Place;
use gpm_core::ir::{Family, SlotId};

use super::charts::{Chart, Coordinate, CovarianceChart, EntryChart, Link, Role, RowChart, Variances};
use super::densities::SetCharts;
use crate::family::FieldSpec;
use crate::infer::query::Statistics;
use crate::learn::free_values::field_places;
use crate::learn::likelihood::Opacity;
use crate::learn::problem::Problem;
use crate::model::SizedModel;
use crate::model::shared::{ParamForm, ParamKind};
use crate::model::slots::SlotForm;

/// Units that are only guesses are measured, if there are no more than this many.
const MOST_MEASURED: usize = 64;

pub struct Atlas {
    /// The model's values where it was made.
    origin: Vec<f64>,
    charts: Vec<(Range<usize>, Box<dyn Chart>)>,
    pub axes: Vec<Axis>,
    ridges: Vec<Ridge>,
}

/// An axis that takes others along with it.
pub struct Ridge {
    pub axis: usize,
    /// Each other axis, and how far it moves for a step of 1.
    pub others: Vec<(usize, f64)>,
    pub unit: f64,
    /// The longest step that keeps all those within their reach.
    pub longest: f64,
}

/// One coordinate of the point.
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    pub coordinate: Coordinate,
    pub unit_is: UnitIs,
    /// Whether its derivative must be found by differences.
    pub is_opaque: bool,
    /// What its absolute value costs.
    pub l1: f64,
    /// Its place among the values, if it is a real param.
    pub param: Option<usize>,
    /// Whether it is a spread that has next to none of its variable's variance.
    pub is_beside_zero: bool,
    /// Whether it runs along a [ridge](super::ridges).
    pub is_ridge: bool,
}

impl Axis {
    pub fn is_measured(&self) -> bool {
        self.unit_is == UnitIs::ToBeMeasured
    }
}

/// How far a chart's units can be trusted.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnitIs {
    /// They are those of complete data, in which a step along the gradient is a step of EM.
    Known,
    /// The same, but hidden reals can make them far too small.
    Guessed,
    ToBeMeasured,
}

/// What the charts are made from.
#[derive(Clone, Copy)]
pub struct Survey<'a> {
    pub problem: &'a Problem<'a>,
    pub values: &'a [f64],
    /// For each value.
    pub moves: &'a [bool],
    /// They may be left out where only means and covariances move.
    pub statistics: Option<&'a Statistics>,
    pub opacity: &'a Opacity,
}

/// What all the coordinates of one slot or param have in common.
#[derive(Clone, Copy)]
pub struct Traits {
    pub unit_is: UnitIs,
    pub is_opaque: bool,
    pub l1: f64,
}

/// Whether params give a part of a density's mean, with which its free values may form a [ridge](super::ridges).
fn shares_means_with_params(model: &SizedModel, slot: &SlotForm) -> bool {
    let is_of_mean = |field: &FieldSpec| field.place != Place::Field("cov");
    let mut places =
        field_places(slot).into_iter().filter(|(field, _)| is_of_mean(field)).flat_map(|(_, ranges)| ranges.flatten());
    slot.sets.is_some() && (slot.mentions_params || places.any(|place| model.is_derived[place]))
}

impl Atlas {
    pub fn new(survey: Survey<'_>) -> Self {
        let model = survey.problem.model;
        let mut atlas =
            Self { origin: survey.values.to_vec(), charts: Vec::new(), axes: Vec::new(), ridges: Vec::new() };
        for (id, slot) in model.slots.iter().enumerate() {
            if !survey.moves[slot.layout.range.clone()].contains(&true) {
                continue;
            }
            let is_opaque = survey.opacity.slots[id];
            let unit_is = if shares_means_with_params(model, slot) { UnitIs::Guessed } else { UnitIs::Known };
            let traits = Traits { unit_is, is_opaque, l1: survey.problem.unknowns.slots[id].l1 };
            match &slot.sets {
                Some(_) => SetCharts::add_all(&mut atlas, survey, id, traits),
                None if slot.is_clique() => atlas.add_clique(survey, id, traits),
                None => atlas.add_rows(survey, id, traits),
            }
        }
        for param in model.params.iter().filter(|param| survey.moves[param.range.start]) {
            atlas.add_param(survey, param);
        }

        let guessed = atlas.axes.iter().filter(|axis| axis.unit_is == UnitIs::Guessed).count();
        for axis in &mut atlas.axes {
            if axis.is_opaque || (axis.unit_is == UnitIs::Guessed && guessed <= MOST_MEASURED) {
                axis.unit_is = UnitIs::ToBeMeasured;
            }
        }
        atlas
    }

    pub fn add(&mut self, chart: impl Chart + 'static, Traits { unit_is, is_opaque, l1 }: Traits) {
        let start = self.axes.len();
        for coordinate in chart.coordinates() {
            let l1 = if matches!(coordinate.role, Role::Weight | Role::Bounded) { l1 } else { 0.0 };
            self.axes.push(Axis {
                coordinate,
                unit_is,
                is_opaque,
                l1,
                param: None,
                is_beside_zero: false,
                is_ridge: false,
            });
        }
        self.charts.push((start..self.axes.len(), Box::new(chart)));
    }

    pub fn add_covariance(&mut self, chart: CovarianceChart, traits: Traits) {
        let first = self.axes.len();
        let beside_zero = chart.beside_zero();
        self.add(chart, traits);
        for spread in beside_zero {
            self.axes[first + spread].is_beside_zero = true;
        }
    }

    fn add_rows(&mut self, survey: Survey<'_>, id: SlotId, traits: Traits) {
        let slot = &survey.problem.model.slots[id];
        let table = slot.as_table();
        let rules = &survey.problem.unknowns.slots[id].rows;
        let seen = &survey.statistics.expect("tables are surveyed with their counts").0[id];
        let counts = rules.with_prior(&table.sums(seen, &survey.values[slot.layout.range.clone()], |x| x));
        for (number, counts) in counts.chunks_exact(table.row_len()).enumerate() {
            let first = number * table.row_len();
            let movable: Vec<_> = (first..first + counts.len()).filter(|&at| rules.is_movable[at]).collect();
            let count: f64 = movable.iter().map(|&at| counts[at - first]).sum();
            // A noisy-OR stores one chance for each row of two.
            let offsets = if slot.layout.family == Family::NoisyOr { vec![number] } else { movable.clone() };
            let places: Vec<_> = offsets.iter().map(|offset| slot.layout.range.start + offset).collect();
            if movable.len() > 1 && count > f64::MIN_POSITIVE.sqrt() && survey.moves[places[0]] {
                self.add(RowChart::new(places, survey.values, count), traits);
            }
        }
    }

    fn add_clique(&mut self, survey: Survey<'_>, id: SlotId, traits: Traits) {
        let layout = &survey.problem.model.slots[id].layout;
        let link = if layout.family == Family::Table { Link::Exponential } else { Link::Identity };
        let role = if layout.family.is_smoothing() { Role::Bounded } else { Role::Weight };
        let unit = survey.problem.data.elements.sqrt().recip();
        // A weight's scale is that of its feature.
        let unit_is = if layout.family.has_weights() { UnitIs::ToBeMeasured } else { UnitIs::Guessed };
        let reach = if layout.family.has_weights() { f64::INFINITY } else { 1.0 };
        for place in layout.range.clone().filter(|&place| survey.moves[place]) {
            let coordinate = Coordinate { start: link.inverse(survey.values[place]), role, unit, reach };
            self.add(EntryChart { place, mirror: place, link, coordinate }, Traits { unit_is, ..traits });
        }
    }

    fn add_param(&mut self, survey: Survey<'_>, param: &ParamForm) {
        let problem = survey.problem;
        let count = problem.data.elements;
        let traits = Traits { unit_is: UnitIs::ToBeMeasured, is_opaque: survey.opacity.params, l1: 0.0 };
        let places: Vec<_> = param.range.clone().collect();
        let variances_at = |place: usize| problem.scales.of_param(place);
        match param.kind {
            ParamKind::Real => {
                for place in places {
                    let start = survey.values[place];
                    let unit = 0.05 * if start == 0.0 { 1.0 } else { start.abs() };
                    let coordinate = Coordinate { start, role: Role::Location, unit, reach: f64::INFINITY };
                    self.add(EntryChart { place, mirror: place, link: Link::Identity, coordinate }, traits);
                    self.axes.last_mut().expect("one was added").param = Some(place);
                }
            }
            ParamKind::Probability => self.add(RowChart::new(places, survey.values, count), traits),
            ParamKind::Positive => {
                self.add_covariance(
                    CovarianceChart::new(&places, &[variances_at(places[0])], survey.values, count),
                    traits,
                );
            }
            ParamKind::Covariance { side } => {
                let variances: Vec<Variances> = places.iter().step_by(side + 1).map(|&at| variances_at(at)).collect();
                let unit_is = if problem.data.has_hidden_reals() { UnitIs::Guessed } else { UnitIs::Known };
                self.add_covariance(
                    CovarianceChart::new(&places, &variances, survey.values, count),
                    Traits { unit_is, ..traits },
                );
            }
        }
    }

    pub fn start(&self) -> Vec<f64> {
        self.axes.iter().map(|axis| axis.coordinate.start).collect()
    }

    /// Its derivative is then found by differences, since those by its parts nearly cancel.
    pub fn turn_along(&mut self, ridge: Ridge, reach: f64) {
        let axis = &mut self.axes[ridge.axis];
        axis.coordinate.unit = ridge.unit;
        axis.coordinate.reach = reach.min(3.0 * ridge.longest);
        axis.is_opaque = true;
        axis.is_ridge = true;
        self.ridges.push(ridge);
    }

    /// What the charts' own coordinates are at a point.
    fn in_charts(&self, point: &[f64]) -> Vec<f64> {
        let mut own = point.to_vec();
        for ridge in &self.ridges {
            let step = point[ridge.axis] - self.axes[ridge.axis].coordinate.start;
            ridge.others.iter().for_each(|&(other, share)| own[other] += step * share);
        }
        own
    }

    /// Those that are derived from params are still the origin's.
    pub fn values(&self, point: &[f64]) -> Vec<f64> {
        let point = self.in_charts(point);
        let mut values = self.origin.clone();
        for (range, chart) in &self.charts {
            chart.write(&point[range.clone()], &mut values);
        }
        values
    }

    /// For each value, whether some chart has it.
    pub fn charted(&self) -> Vec<bool> {
        let point = self.start();
        let mut values = vec![f64::NAN; self.origin.len()];
        self.charts.iter().for_each(|(range, chart)| chart.write(&point[range.clone()], &mut values));
        values.iter().map(|value| !value.is_nan()).collect()
    }

    pub fn gradient(&self, point: &[f64], values: &[f64], by_values: &[f64]) -> Vec<f64> {
        let point = self.in_charts(point);
        let mut gradient = vec![0.0; point.len()];
        for (range, chart) in &self.charts {
            chart.pull_back(&point[range.clone()], values, by_values, &mut gradient[range.clone()]);
        }
        gradient
    }

    /// How far a point is from the origin, in reaches.
    pub fn distance(&self, point: &[f64]) -> f64 {
        let of_axis = |(axis, x): (&Axis, &f64)| (x - axis.coordinate.start).abs() / axis.coordinate.reach;
        self.axes.iter().zip(point).map(of_axis).fold(0.0, f64::max)
    }

    /// Σ l1 · |x|
    pub fn penalty(&self, point: &[f64]) -> f64 {
        self.axes.iter().zip(point).map(|(axis, x)| axis.l1 * x.abs()).sum()
    }
}
