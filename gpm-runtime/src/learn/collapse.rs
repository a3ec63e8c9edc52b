//! How much a mixture's likelihood owes to the covariance floor.
//!
//! A component can shrink onto any row, and the likelihood is then as high as the floor is low. That gain is a *windfall*, and
//! restarts are compared without it.
//!
//! - A component on one point that is **apart** from all the others, such as a stray row or an idle meter's 0, has no
//!   windfall. No other component could have made that point, so it deserves its own.
//! - Any other is credited only for **exact repeats**. A recorded value has a probability of at most 1, so each row gets a
//!   density of 1 / resolution in each floored direction. And any few rows lie on some flat, so each direction costs
//!   ln(number of rows) for each row that it takes to place one. A stuck sensor pays that easily, and ordinary rows cannot.
//!
//! The windfall is the same in any units, and grows in proportion if every row is repeated.

use std::f64::consts::TAU;

use gpm_core::ir::SlotId;

use super::problem::Problem;
use super::summary::{CoordinateSummary, CovarianceFloor};
use crate::family::{Sets, SlotStatistics};
use crate::math::Moments;

/// At most this share of ordinary data sets have a row that counts as apart.
const FALSE_ALARMS: f64 = 0.01;

/// One slot of densities, after an M step.
pub struct Components<'a> {
    pub problem: &'a Problem<'a>,
    pub slot: SlotId,
    pub sets: &'a Sets,
    pub seen: &'a SlotStatistics,
    pub values: &'a [f64],
    /// Each floored set, and in how many directions.
    pub floored: &'a [(usize, usize)],
}

impl Components<'_> {
    /// What one floored set adds to the ln likelihood, beyond what it deserves.
    pub fn windfall(&self, set: usize) -> f64 {
        let directions = self.collapsed_directions(set);
        if !self.floor().is_of_mixture || directions == 0 {
            return 0.0;
        }
        let varying = self.varying_coordinates();
        let row_weight = varying.iter().map(|(seen, _)| seen.tie_weight).fold(f64::INFINITY, f64::min);
        if varying.is_empty() || (directions >= varying.len() && self.is_apart(set, row_weight.min(self.weight(set)))) {
            return 0.0;
        }
        // ln of the density at the floor, over 1 / resolution.
        let excesses = varying.iter().map(|(seen, floor)| seen.resolution.ln() - 0.5 * (TAU * floor).ln());
        let excess = excesses.fold(0.0, f64::max);
        let placing = (self.sets.width + 1) as f64 * row_weight * (self.total_weight() / row_weight).max(2.0).ln();
        directions as f64 * (self.weight(set) * excess + placing)
    }

    fn floor(&self) -> &CovarianceFloor {
        &self.problem.summary.floors[self.slot]
    }

    /// Those of the child that vary in the data, each with its floor.
    fn varying_coordinates(&self) -> Vec<(CoordinateSummary, f64)> {
        let model = self.problem.model;
        let child = model.ir().factors[model.slots[self.slot].layout.factor].child();
        let coordinates = child.iter().flat_map(|&child| &self.problem.summary.variables[child].coordinates);
        let floored = coordinates.zip(&self.floor().variances).filter_map(|(seen, &floor)| Some(((*seen)?, floor)));
        floored.filter(|(seen, _)| seen.variance > 0.0).collect()
    }

    /// Those in which the set is floored, though the data varies.
    fn collapsed_directions(&self, set: usize) -> usize {
        let directions = self.floored.iter().find(|floored| floored.0 == set).map_or(0, |floored| floored.1);
        directions.saturating_sub(self.floor().constants)
    }

    fn weight(&self, set: usize) -> f64 {
        self.seen.sets[set].weight(self.sets.width)
    }

    fn total_weight(&self) -> f64 {
        (0..self.seen.sets.len()).map(|set| self.weight(set)).sum()
    }

    fn mean_row(&self, set: usize) -> Vec<f64> {
        let gathered = &self.seen.sets[set];
        if gathered.rows.is_empty() {
            return gathered.moments.mean.clone();
        }
        let mut moments = Moments::new(self.sets.width, 0);
        gathered.weighted(self.sets.width).for_each(|(row, weight)| moments.add(row, weight));
        moments.mean
    }

    /// Twice the fall of a set's ln density from its peak to this row. For a normal it is the squared Mahalanobis distance.
    fn squared_distance(&self, set: usize, row: &[f64]) -> f64 {
        let Sets { rule, dimensions, .. } = *self.sets;
        let block_len = self.values.len() / self.seen.sets.len();
        let Ok(density) = rule.prepare(dimensions, &self.values[set * block_len..][..block_len]) else { return 0.0 };
        let mut peak = row.to_vec();
        peak[dimensions.inputs..].fill(f64::NAN);
        density.expect(&mut peak, &mut vec![0.0; dimensions.outputs * dimensions.outputs]);
        2.0 * (density.ln_density(&peak) - density.ln_density(row))
    }

    /// Whether a set lies farther from each ordinary one than any of that's own rows would.
    fn is_apart(&self, set: usize, row_weight: f64) -> bool {
        let row = self.mean_row(set);
        let coordinates = self.sets.dimensions.outputs as f64;
        // χ² exceeds this with a probability below exp(-ln_odds): Laurent and Massart (2000), lemma 1.
        let ln_odds = (self.total_weight() / row_weight / FALSE_ALARMS).ln();
        let limit = coordinates + 2.0 * (coordinates * ln_odds).sqrt() + 2.0 * ln_odds;
        let is_far = |other: usize| {
            // A covariance from few rows is uncertain, so a new row has the tails of Student's t.
            let rows = self.weight(other) / row_weight;
            (rows - self.sets.width as f64) * (self.squared_distance(other, &row) / rows).ln_1p() > limit
        };
        let is_ordinary = |&other: &usize| self.collapsed_directions(other) == 0 && self.weight(other) > row_weight;
        let mut ordinary = (0..self.seen.sets.len()).filter(is_ordinary).peekable();
        ordinary.peek().is_some() && ordinary.all(is_far)
    }
}
