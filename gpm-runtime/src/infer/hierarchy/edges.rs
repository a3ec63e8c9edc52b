//! Values of a `Beta`, a `Dirichlet` or a `Gamma` that lie nearer to an edge of the support than a float can tell.
//!
//! Under a concentration of 0.01, most draws of a Beta round to 1. Its children lose nothing by that, but a hidden
//! concentration is learned from ln(1 - x). So a [`Point`] also keeps the ln of each such value's distance from the edge.

use gpm_core::ir::{Family, VariableId};
use rand::Rng;

use super::point::Point;
use crate::family::conjugate::{NEAR_ONE, draw};
use crate::infer::query::{Element, Query};

/// For each variable that has had such a value, an ln distance for each of its numbers. It counts only while the number is at
/// an edge.
#[derive(Debug, Clone, Default)]
pub struct Edges(Vec<Vec<f64>>);

impl Point {
    fn keep_distance(&mut self, variable: VariableId, number: usize, ln_distance: f64) {
        let count = self.column(variable).reals.len();
        self.edges.0.resize(self.case.columns.len(), Vec::new());
        self.edges.0[variable].resize(count, f64::NAN);
        self.edges.0[variable][number] = ln_distance;
    }

    fn kept_distance(&self, variable: VariableId, number: usize) -> Option<f64> {
        self.edges.0.get(variable)?.get(number).copied().filter(|ln| !ln.is_nan())
    }

    /// ln x of one of a variable's numbers.
    pub fn ln_of(&self, variable: VariableId, number: usize) -> f64 {
        let x = self.column(variable).reals[number];
        self.kept_distance(variable, number).filter(|_| x == f64::MIN_POSITIVE).unwrap_or_else(|| x.ln())
    }

    /// ln(1 - x) of a Beta's element.
    pub fn ln_of_rest(&self, (variable, element): Element) -> f64 {
        let x = self.column(variable).reals[element];
        self.kept_distance(variable, element).filter(|_| x > NEAR_ONE).unwrap_or_else(|| (-x).ln_1p())
    }

    /// Sets one of a variable's numbers by its ln.
    pub fn set_ln(&mut self, variable: VariableId, number: usize, ln: f64) {
        let x = ln.exp().max(f64::MIN_POSITIVE);
        self.column_mut(variable).reals[number] = x;
        if x == f64::MIN_POSITIVE {
            self.keep_distance(variable, number, ln);
        }
    }

    /// Sets a Beta's element by ln x and ln(1 - x).
    pub fn set_probability(&mut self, (variable, element): Element, ln: f64, ln_rest: f64) {
        self.set_ln(variable, element, ln);
        let x = &mut self.column_mut(variable).reals[element];
        if *x > NEAR_ONE {
            *x = x.min(1_f64.next_down());
            self.keep_distance(variable, element, ln_rest);
        }
    }

    /// Draws an element from a law of one of the four priors.
    pub fn draw_prior(&mut self, query: &Query<'_>, at: Element, family: Family, set: &[f64], random: &mut dyn Rng) {
        let (variable, element) = at;
        let width = query.width(variable);
        let value = &mut self.column_mut(variable).reals[element * width..][..width];
        for near in draw(family, set, value, random) {
            self.keep_distance(variable, element * width + near.coordinate, near.ln_distance);
        }
    }

    pub fn has_been_at_edge(&self, variable: VariableId) -> bool {
        self.edges.0.get(variable).is_some_and(|distances| !distances.is_empty())
    }

    /// What rounding has taken off the ln density of an element, under a law with these fields.
    pub fn ln_lost_to_rounding(&self, query: &Query<'_>, at: Element, family: Family, set: &[f64]) -> f64 {
        let (variable, element) = at;
        let value = self.reals(query, at);
        let lost = |(coordinate, x): (usize, &f64)| {
            (set[coordinate] - 1.0) * (self.ln_of(variable, element * value.len() + coordinate) - x.ln())
        };
        let at_zero: f64 = value.iter().enumerate().filter(|&(_, &x)| x == f64::MIN_POSITIVE).map(lost).sum();
        match family {
            Family::Beta if value[0] < 1.0 => at_zero + (set[1] - 1.0) * (self.ln_of_rest(at) - (-value[0]).ln_1p()),
            Family::Beta | Family::Dirichlet | Family::Gamma => at_zero,
            _ => 0.0,
        }
    }
}
