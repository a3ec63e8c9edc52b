//! Ridge, lasso and elastic-net regression. With P = cov⁻¹, the M step maximises
//!
//! ```text
//! -½ count · ln det(cov) - ½ Σ weight · rᵀ P r - l2 · Σ weights² - l1 · Σ |weights|
//! ```
//!
//! Given the covariance, the weights solve an [elastic net](crate::math::elastic_net). A learned covariance alternates with them.
//! That can have two maxima: small weights with much noise, and large ones with little. So both ends are tried.

use std::ops::Range;

use super::{COV, NOISE, Regression};
use crate::family::Constraints;
use crate::family::normal::split;
use crate::math::elastic_net::{self, Coordinate, LEAST_DAMPING, Penalty};
use crate::math::root::Root;
use crate::math::{Ldl, add_scaled, inner};

/// The most alternations.
const ROUNDS: usize = 500;
/// They end when the fitted values move by less than this, as a mean square in units of the noise.
const SETTLED: f64 = 1e-22;
/// Or by less than this, but no less than before, which shows that rounding has taken over.
const NEARLY_SETTLED: f64 = 1e-10;
/// Coordinates with correlated noise are solved together, up to about this many weights at a time.
const TOGETHER: usize = 128;

impl Regression<'_> {
    pub(super) fn fit_penalised_weights(&self, root: &Root, constraints: Constraints<'_>, set: &mut [f64]) {
        self.alternate(root, constraints, set);
        if !constraints.is_free[COV] {
            return;
        }
        let mut without_weights = set.to_vec();
        (0..self.dimensions.outputs).for_each(|i| without_weights[self.weights_of(i)].fill(0.0));
        let mut least_squares = without_weights.clone();
        self.fit_weights(root, &mut least_squares);
        let floored = self.fit_mean_and_cov(constraints, &mut without_weights);
        // With as many inputs as rows, least squares has no noise, and would win only by the floor.
        let interpolates = self.fit_mean_and_cov(constraints, &mut least_squares) > floored;

        for mut other in [Some(without_weights), (!interpolates).then_some(least_squares)].into_iter().flatten() {
            self.alternate(root, constraints, &mut other);
            let [losses, other_losses] = [&*set, &other].map(|set| self.losses(constraints.penalty(), set));
            for (outputs, (loss, other_loss)) in self.independent_outputs().zip(losses.iter().zip(other_losses)) {
                if other_loss < loss - NEARLY_SETTLED * self.count {
                    let weights = self.weights_of(outputs.start).start..self.weights_of(outputs.end - 1).end;
                    set[weights.clone()].copy_from_slice(&other[weights]);
                }
            }
            self.fit_mean_and_cov(constraints, set);
        }
    }

    /// The coordinates of the child, in groups whose noises are independent.
    fn independent_outputs(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let size = if self.is_diagonal { 1 } else { self.dimensions.outputs };
        (0..self.dimensions.outputs).step_by(size).map(move |first| first..first + size)
    }

    /// The block of a covariance, or of anything laid out like one, for one of those groups.
    fn block<'m>(&self, matrix: &'m [f64], outputs: &Range<usize>) -> &'m [f64] {
        &matrix[outputs.start..][..outputs.len() * outputs.len()]
    }

    /// Minus the objective, for each of those groups.
    fn losses(&self, penalty: Penalty, set: &[f64]) -> Vec<f64> {
        let squares = self.squares(set);
        let loss = |outputs: Range<usize>| {
            let cov = self.factored_cov(set, &outputs);
            let mut loss = 0.5 * self.count * cov.diagonal.iter().map(|variance| variance.ln()).sum::<f64>();
            for (position, row) in self.block(&squares, &outputs).chunks_exact(outputs.len()).enumerate() {
                let mut row = row.to_vec();
                cov.solve(&mut row);
                loss += 0.5 * row[position];
            }
            loss + outputs.flat_map(|i| &set[self.weights_of(i)]).map(|&weight| penalty.of(weight)).sum::<f64>()
        };
        self.independent_outputs().map(loss).collect()
    }

    /// That of one group. A direction without noise gets a trace of it, so that there the data outweighs any penalty.
    fn factored_cov(&self, set: &[f64], outputs: &Range<usize>) -> Ldl {
        let [_, _, cov] = split(self.dimensions, set);
        let side = outputs.len();
        let mut cov = self.block(cov, outputs).to_vec();
        let (factored, _) = Ldl::factor(&cov, side);
        if factored.rank() == side {
            return factored;
        }
        for (variance, i) in cov.iter_mut().step_by(side + 1).zip(outputs.clone()) {
            let at = self.dimensions.inputs + i;
            let whole = self.moments().scatter(at, at) / self.count;
            *variance += (NOISE * variance.max(NOISE * whole)).max(f64::MIN_POSITIVE.sqrt());
        }
        Ldl::factor(&cov, side).0
    }

    fn alternate(&self, root: &Root, constraints: Constraints<'_>, set: &mut [f64]) {
        let mut previous = f64::INFINITY;
        for _ in 0..ROUNDS {
            let mut moved = 0.0;
            for outputs in self.independent_outputs() {
                moved += self.improve_weights(root, constraints.penalty(), outputs, set) / self.count;
            }
            self.fit_mean_and_cov(constraints, set);
            if moved <= SETTLED || (previous <= moved && moved <= NEARLY_SETTLED) {
                return;
            }
            previous = moved;
        }
    }

    /// Those of one group, given the covariance. Gives the sum of the squared moves of the fitted values, over the noise.
    fn improve_weights(&self, root: &Root, penalty: Penalty, outputs: Range<usize>, set: &mut [f64]) -> f64 {
        let p = self.dimensions.inputs;
        let cov = self.factored_cov(set, &outputs);
        let row_of_precision = |i: usize| {
            let mut row: Vec<_> = outputs.clone().map(|j| f64::from(i == j)).collect();
            cov.solve(&mut row);
            row
        };
        let inputs: Vec<_> = (0..p).map(|a| root.column(a)).collect();
        let mut moved = 0.0;
        for together in outputs.clone().collect::<Vec<_>>().chunks((TOGETHER / p).max(1)) {
            let precision: Vec<_> = together.iter().map(|&i| row_of_precision(i)).collect();
            let own = precision.iter().flat_map(|row| together.iter().map(|j| row[j - outputs.start]));
            let factors = columns_of_root(&own.collect::<Vec<_>>(), together.len());
            let misfits: Vec<_> = outputs.clone().map(|j| self.misfit(root, set, j)).collect();

            // The curvature is P ⊗ RᵀR, whose root is that of P ⊗ R.
            let mut coordinates = Vec::new();
            for ((&i, precision), factor) in together.iter().zip(&precision).zip(&factors) {
                let mut pull = vec![0.0; p];
                precision.iter().zip(&misfits).for_each(|(&entry, misfit)| add_scaled(&mut pull, entry, misfit));
                for (input, &value) in inputs.iter().zip(&set[self.weights_of(i)]) {
                    let column = factor.iter().flat_map(|times| input.iter().map(move |entry| times * entry)).collect();
                    let gradient = inner(input, &pull);
                    coordinates.push(Coordinate { column, gradient, penalty, damping: LEAST_DAMPING, value });
                }
            }
            moved += elastic_net::maximise(&mut coordinates);
            let weights = &mut set[self.weights_of(together[0]).start..];
            weights.iter_mut().zip(coordinates).for_each(|(weight, coordinate)| *weight = coordinate.value);
        }
        moved
    }
}

/// The columns of a matrix F with FᵀF = `matrix`.
fn columns_of_root(matrix: &[f64], side: usize) -> Vec<Vec<f64>> {
    let (Ldl { order, lower, diagonal }, _) = Ldl::factor(matrix, side);
    let mut columns = vec![Vec::new(); side];
    for (&i, row) in order.iter().zip(lower.chunks_exact(side)) {
        columns[i] = row.iter().zip(&diagonal).map(|(entry, variance)| entry * variance.sqrt()).collect();
    }
    columns
}
