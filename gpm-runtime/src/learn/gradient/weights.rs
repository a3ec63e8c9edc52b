//! A clique of discrete variables, by the weights w in which its logarithm is linear. Its penalty is
//! l1 · Σ |w| + l2 · Σ w².

use gpm_core::ir::Family;

use super::coordinates::{Chart, Sides};
use crate::family::{SlotStatistics, Tabular};
use crate::learn::free_values::SlotUnknowns;
use crate::math::{inner, largest};

/// The logarithm of a learned potential stays within this, so that none becomes a zero, which forbids a state.
const WIDEST: f64 = 700.0;

pub struct CliqueWeights<'a> {
    table: Tabular<'a>,
    /// The weights that forbid a state, and their places. A point has 0 there.
    forbidden: Vec<(usize, f64)>,
    l1: f64,
    l2: f64,
    /// What the squared features of each side count for in the curvature.
    share: f64,
    /// What the penalties add to it.
    stiffness: f64,
}

impl<'a> CliqueWeights<'a> {
    pub fn new(table: Tabular<'a>, origin: &[f64], unknowns: &SlotUnknowns, is_sparse: bool) -> Self {
        let weights = table.coordinates(origin).into_iter().enumerate();
        let forbidden = weights.filter(|(_, weight)| !weight.is_finite()).collect();
        let &SlotUnknowns { l1, l2, .. } = unknowns;
        let share = match (is_sparse, l1 > 0.0) {
            (false, _) => 0.5,
            // Fewer weights move together where most are 0.
            (true, true) => 1e-2,
            (true, false) => 1e-4,
        };
        // The weight of a rare feature comes to rest where its gradient is l1, and its curvature is about the same.
        let stiffness = 2.0 * l2 + if is_sparse { l1 } else { 0.0 };
        Self { table, forbidden, l1, l2, share, stiffness }
    }

    fn is_of_potentials(&self) -> bool {
        self.table.layout.family == Family::Table
    }
}

impl Chart for CliqueWeights<'_> {
    fn len(&self) -> usize {
        self.table.coordinate_count()
    }

    fn read(&self, origin: &[f64]) -> Vec<f64> {
        let mut point = self.table.coordinates(origin);
        // Dividing all potentials by the largest changes only Z, and leaves room to move.
        let top = largest(&point);
        if self.is_of_potentials() && top.abs() > WIDEST / 2.0 {
            point.iter_mut().for_each(|weight| *weight -= top);
        }
        self.forbidden.iter().for_each(|&(at, _)| point[at] = 0.0);
        point
    }

    fn write(&self, point: &[f64], values: &mut [f64]) {
        if self.forbidden.is_empty() && !self.is_of_potentials() {
            return self.table.set_coordinates(point, values);
        }
        let widest = self.widest();
        let mut weights: Vec<_> = point.iter().map(|weight| weight.clamp(-widest, widest)).collect();
        self.forbidden.iter().for_each(|&(at, weight)| weights[at] = weight);
        self.table.set_coordinates(&weights, values);
    }

    fn ln_prior(&self, point: &[f64], _: &[f64]) -> f64 {
        if self.l2 > 0.0 { -self.l2 * inner(point, point) } else { 0.0 }
    }

    fn gradient(&self, point: &[f64], origin: &[f64], sides: Sides<&SlotStatistics>, gradient: &mut [f64]) {
        let [data, model] = [sides.data, sides.model].map(|seen| self.table.sums(seen, origin, |x| x));
        let slope = self.table.slope();
        for (((derivative, data), model), weight) in gradient.iter_mut().zip(&*data).zip(&*model).zip(point) {
            *derivative = slope * (data - model) - 2.0 * self.l2 * weight;
        }
        self.forbidden.iter().for_each(|&(at, _)| gradient[at] = 0.0);
        if self.table.layout.family.is_smoothing() {
            // A weight at its bound of 0 can only rise.
            for (derivative, _) in gradient.iter_mut().zip(point).filter(|&(_, &weight)| weight <= 0.0) {
                *derivative = derivative.max(0.0);
            }
        }
    }

    fn curvature(&self, _: &[f64], origin: &[f64], sides: Sides<&SlotStatistics>, curvature: &mut [f64]) {
        let [data, model] = [sides.data, sides.model].map(|seen| self.table.sums(seen, origin, |x| x * x));
        for ((guess, data), model) in curvature.iter_mut().zip(&*data).zip(&*model) {
            // Under the pseudo-likelihood, the model's side can be negative.
            *guess = self.share * (data + model.abs()) + self.stiffness;
        }
    }

    fn units(&self, origin: &[f64]) -> Vec<f64> {
        self.table.units(origin)
    }

    fn l1(&self) -> f64 {
        self.l1
    }

    fn has_constraints(&self) -> bool {
        !self.forbidden.is_empty() || self.table.layout.family.is_smoothing()
    }

    fn widest(&self) -> f64 {
        if self.is_of_potentials() { WIDEST } else { f64::INFINITY }
    }
}
