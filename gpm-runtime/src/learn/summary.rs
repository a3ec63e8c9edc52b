//! What the data looks like: where it has gaps, the scale of its reals, which starts are drawn to, and their resolution,
//! which sets the floor of a covariance. Rows count by their weights, and outliers are left out.

use gpm_core::ir::{Family, SlotId, VariableId};

use super::Settings;
use super::e_step::EStep;
use crate::Error;
use crate::evidence::{Cell, Column};
use crate::family::TINIEST_VARIANCE;
use crate::math::Moments;
use crate::math::weighted::{Thinning, Weighted, median, quantile};
use crate::model::SizedModel;

/// About this many elements of each variable are looked at.
const SAMPLE: usize = 20_000;
/// An outlier is this many times as far from the median as the bulk of the values: 10 deviations of a normal.
const OUTLYING: f64 = 8.0;
const BULK: f64 = 0.8;
/// Pooling cannot widen a relation that is exact in every set, so it keeps this share of the column's variance.
const POOLED_FLOOR: f64 = 1e-8;

pub struct DataSummary {
    pub variables: Vec<VariableSummary>,
    /// For each slot.
    pub floors: Vec<CovarianceFloor>,
}

pub struct VariableSummary {
    pub has_gaps: bool,
    pub has_values: bool,
    /// Whether some element has a value or a likelihood.
    pub is_informed: bool,
    /// For each coordinate of a real, if it is ever observed.
    pub coordinates: Vec<Option<CoordinateSummary>>,
}

/// One column of reals, without its outliers.
#[derive(Debug, Clone, Copy)]
pub struct CoordinateSummary {
    pub mean: f64,
    /// 0 only if the column never varies.
    pub variance: f64,
    /// The median step between its distinct values.
    pub resolution: f64,
    /// The median weight of those: 1 for rows that are neither weighted nor rounded.
    pub tie_weight: f64,
}

pub struct CovarianceFloor {
    /// The least variance of each coordinate of a slot's child or clique.
    pub variances: Vec<f64>,
    /// How many of those never vary in the data.
    pub constants: usize,
    /// Whether hidden states choose the slot's sets, so that one can shrink onto a few rows.
    pub is_of_mixture: bool,
}

impl CovarianceFloor {
    pub fn is_positive(&self) -> bool {
        self.variances.iter().any(|&variance| variance > 0.0)
    }
}

/// The distinct values of a sample of a column, in order, each with its total weight.
fn distinct_values(column: impl Iterator<Item = Weighted> + Clone) -> Vec<Weighted> {
    let column = column.filter(|entry| !entry.value.is_nan());
    let (count, total) = column.clone().fold((0, 0.0), |(count, total), entry| (count + 1, total + entry.weight));
    let thinning = Thinning::new(count, total, SAMPLE);
    let kept =
        |(number, entry): (usize, Weighted)| Some(Weighted { weight: thinning.keep(number, entry.weight)?, ..entry });
    let mut values: Vec<_> = column.enumerate().filter_map(kept).collect();
    values.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
    let merged = |equal: &[Weighted]| Weighted { weight: equal.iter().map(|entry| entry.weight).sum(), ..equal[0] };
    values.chunk_by(|a, b| a.value == b.value).map(merged).collect()
}

fn drop_outliers(values: &mut Vec<Weighted>) {
    let centre = quantile(values, 0.5);
    let distances = values.iter().map(|entry| Weighted { value: (entry.value - centre).abs(), ..*entry });
    // A long constant stretch at the median must not make outliers of all the rest.
    let mut distances: Vec<_> = distances.filter(|distance| distance.value > 0.0).collect();
    // Rounded data may lie exactly on the fence, so that is moved out a little.
    let fence = (OUTLYING + 1e-3) * quantile(&mut distances, BULK);
    values.retain(|entry| (entry.value - centre).abs() <= fence);
}

impl CoordinateSummary {
    fn of(column: impl Iterator<Item = Weighted> + Clone) -> Option<Self> {
        let mut values = distinct_values(column);
        drop_outliers(&mut values);
        let tie_weight = median(values.iter().map(|entry| entry.weight).collect())?;
        let resolution = median(values.windows(2).map(|pair| pair[1].value - pair[0].value).collect()).unwrap_or(0.0);
        let total: f64 = values.iter().map(|entry| entry.weight).sum();
        let mut moments = Moments::new(1, 0);
        values.iter().for_each(|entry| moments.add(&[entry.value], entry.weight / total));
        Some(Self { mean: moments.mean[0], variance: moments.scatter(0, 0), resolution, tie_weight })
    }

    /// The least variance of a mixture's component. A column that never varies has no scale, so its floor is a constant,
    /// unless the rounding of its value would show in that.
    fn floor(&self) -> f64 {
        if self.variance > 0.0 {
            (1e-3 * self.resolution * self.resolution).min(1e-4 * self.variance)
        } else {
            (16.0 * f64::EPSILON * self.mean).powi(2).max(1e-9)
        }
    }
}

impl VariableSummary {
    /// In a part of the data that does not have it, a variable counts as observed.
    fn new(model: &SizedModel, data: &EStep<'_>, variable: VariableId) -> Self {
        let mut summary = Self { has_gaps: false, has_values: true, is_informed: true, coordinates: Vec::new() };
        if let Some(tables) = &data.tables {
            let cells = || tables.open.iter().map(|(row, _)| row.findings().cells[variable]);
            summary.has_gaps = cells().any(|cell| cell.state().is_none());
            summary.has_values = tables.has_complete_rows || cells().any(|cell| cell.state().is_some());
            summary.is_informed = tables.has_complete_rows || cells().any(|cell| cell != Cell::Unseen);
        }
        let Some(cases) = &data.cases else { return summary };
        let columns = || cases.batches.iter().map(|batch| batch.case.columns[variable].as_deref());
        let is_soft = |column: &Column| !column.weights.is_empty();
        summary.has_gaps |= columns().any(|column| column.is_none_or(|known| known.summary.gaps > 0 || is_soft(known)));
        summary.has_values &= columns().flatten().any(Column::has_values);
        summary.is_informed &= columns().flatten().any(|column| column.has_values() || is_soft(column));

        let form = &model.variables[variable];
        for coordinate in 0..if form.card == 0 { form.width } else { 0 } {
            let column = cases.batches.iter().flat_map(|batch| {
                let reals = batch.case.columns[variable].as_deref().map_or(&[][..], |column| &column.reals);
                let values = reals.iter().skip(coordinate).step_by(form.width).enumerate();
                values.map(|(element, &value)| Weighted { value, weight: batch.weight_of(element) })
            });
            summary.coordinates.push(CoordinateSummary::of(column));
        }
        summary
    }
}

impl DataSummary {
    pub fn new(model: &SizedModel, data: &EStep<'_>, settings: &Settings) -> Self {
        let variables = (0..model.variables.len()).map(|variable| VariableSummary::new(model, data, variable));
        let mut summary = Self { variables: variables.collect(), floors: Vec::new() };
        summary.floors = (0..model.slots.len()).map(|slot| summary.floor(model, slot, settings)).collect();
        summary
    }

    /// Refuses a column that varies, but by so little that its variance would be lost under the least floor.
    pub fn check_scales(&self, model: &SizedModel) -> Result<(), Error> {
        let is_tiny = |seen: &CoordinateSummary| seen.resolution > 0.0 && seen.variance < 1e4 * TINIEST_VARIANCE;
        match self.variables.iter().position(|variable| variable.coordinates.iter().flatten().any(is_tiny)) {
            Some(tiny) => Err(Error::precision(format!(
                "`{}` varies by under 1e-148, too little for its variance to be learned; give it in a smaller unit",
                model.ir().name_of(tiny)
            ))),
            None => Ok(()),
        }
    }

    /// The most deviations that any column's mean is from 0.
    pub fn largest_offset(&self) -> f64 {
        let coordinates = self.variables.iter().flat_map(|variable| &variable.coordinates).flatten();
        let varying = coordinates.filter(|seen| seen.variance > 0.0);
        varying.map(|seen| seen.mean.abs() / seen.variance.sqrt()).fold(0.0, f64::max)
    }

    /// The mean variance of all that is observed and varies.
    pub fn typical_variance(&self) -> f64 {
        let coordinates = self.variables.iter().flat_map(|variable| &variable.coordinates).flatten();
        let variances: Vec<_> = coordinates.map(|seen| seen.variance).filter(|&variance| variance > 0.0).collect();
        if variances.is_empty() { 1.0 } else { variances.iter().sum::<f64>() / variances.len() as f64 }
    }

    /// A mixture's component can shrink onto a few points, so its floor is near the resolution of the data. Elsewhere a
    /// small variance is a finding, and the floor only keeps the density finite. What is never observed needs none.
    fn floor(&self, model: &SizedModel, slot: SlotId, settings: &Settings) -> CovarianceFloor {
        let layout = &model.slots[slot].layout;
        let scope = &model.ir().factors[layout.factor].scope;
        let form = &model.factors[layout.factor];
        let floored = match layout.family {
            Family::Normal | Family::DiagonalNormal | Family::StudentT => &form.row[form.row.len() - 1..],
            Family::Quadratic => &form.row,
            _ => &[][..],
        };
        let is_of_mixture = form.choosers.iter().any(|&(position, _)| self.variables[scope[position]].has_gaps);
        let share = if is_of_mixture && form.row.len() == 1 { 1.0 } else { 1e-9 };
        let least_share = if settings.pooled_rows.is_some() { POOLED_FLOOR } else { 0.0 };
        let default = |seen: &Option<CoordinateSummary>| match seen {
            Some(seen) if seen.variance > 0.0 => (share * seen.floor()).max(least_share * seen.variance),
            Some(constant) => constant.floor(),
            None => 0.0,
        };
        let coordinates = floored.iter().flat_map(|&position| &self.variables[scope[position]].coordinates);
        CovarianceFloor {
            variances: coordinates
                .clone()
                .map(|seen| settings.covariance_floor.unwrap_or_else(|| default(seen)))
                .collect(),
            constants: coordinates.flatten().filter(|seen| seen.variance == 0.0).count(),
            is_of_mixture,
        }
    }
}
