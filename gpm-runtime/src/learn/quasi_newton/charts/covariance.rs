//! A covariance or a variance, by changes to the factors L D Lᵀ that it has above its floor:
//!
//! ```text
//! cov = floor + (L X) · D(u) · (L X)ᵀ        X unit lower triangular        D(u) = D · (sinh u / sinh 4)²
//! ```
//!
//! Each u starts at 4. There it acts as a logarithm, which crosses many powers of ten in a few steps. Near 0 it acts as a
//! standard deviation, so a variance that belongs at 0 is an ordinary maximum.

use super::{Chart, Coordinate, Role};
use crate::math::Ldl;

const START: f64 = 4.0;
/// A variance of 0 cannot be scaled, so D is this share of the coordinate's whole variance, and u is 0.
const SEED: f64 = 1e-14;

/// What is known of one coordinate of the covariance.
#[derive(Debug, Clone, Copy)]
pub struct Variances {
    pub floor: f64,
    /// That of the variable itself, or a guess at it.
    pub whole: f64,
}

/// Its coordinates are the u's, and then X by rows.
pub struct CovarianceChart {
    side: usize,
    /// Those of the matrix, by rows, in the order of its pivots.
    places: Vec<usize>,
    variances: Vec<Variances>,
    lower: Vec<f64>,
    diagonal: Vec<f64>,
    count: f64,
}

/// The u at which a standard deviation is ten times what it is at this one.
pub fn ten_times_as_wide(u: f64) -> f64 {
    if u == 0.0 { START } else { (10.0 * u.sinh()).asinh() }
}

impl CovarianceChart {
    /// `places` are those of a matrix with a row for each of the `variances`. It rests on `count` residuals.
    pub fn new(places: &[usize], variances: &[Variances], values: &[f64], count: f64) -> Self {
        let side = variances.len();
        let mut excess: Vec<_> = places.iter().map(|&place| values[place]).collect();
        (0..side).for_each(|i| excess[i * side + i] -= variances[i].floor);
        let (Ldl { order, lower, diagonal }, _) = Ldl::factor(&excess, side);
        let places = order.iter().flat_map(|&i| order.iter().map(move |&j| places[i * side + j])).collect();
        Self { side, places, variances: order.iter().map(|&i| variances[i]).collect(), lower, diagonal, count }
    }

    /// The u's whose variances are next to nothing.
    pub fn beside_zero(&self) -> Vec<usize> {
        (0..self.side).filter(|&column| self.diagonal[column] < 1e-4 * self.variances[column].whole).collect()
    }

    /// D
    fn base(&self, column: usize) -> f64 {
        if self.diagonal[column] > 0.0 { self.diagonal[column] } else { SEED * self.variances[column].whole }
    }

    fn variance(&self, column: usize, point: &[f64]) -> f64 {
        self.base(column) * (point[column].sinh() / START.sinh()).powi(2)
    }

    /// The entries of X below its diagonal.
    fn below_diagonal(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        (0..self.side).flat_map(|row| (0..row).map(move |column| (row, column)))
    }

    /// L X, by columns.
    fn directions(&self, point: &[f64]) -> Vec<f64> {
        let side = self.side;
        let mut columns: Vec<_> = (0..side * side).map(|at| self.lower[at % side * side + at / side]).collect();
        for ((row, column), x) in self.below_diagonal().zip(&point[side..]) {
            (row..side).for_each(|i| columns[column * side + i] += self.lower[i * side + row] * x);
        }
        columns
    }
}

impl Chart for CovarianceChart {
    fn coordinates(&self) -> Vec<Coordinate> {
        let spread = |&variance: &f64| Coordinate {
            start: if variance > 0.0 { START } else { 0.0 },
            role: Role::Spread,
            unit: (0.5 / self.count).sqrt(),
            reach: 1.0,
        };
        // An entry of X is the weight of one independent source in a later one.
        let weight = |(row, column): (usize, usize)| {
            let residual = self.base(row) + self.variances[row].floor;
            let reach = (residual.max(1e-2 * self.variances[row].whole) / self.base(column)).sqrt();
            Coordinate {
                start: 0.0,
                role: Role::Plain,
                unit: (residual / self.base(column) / self.count).sqrt(),
                reach,
            }
        };
        self.diagonal.iter().map(spread).chain(self.below_diagonal().map(weight)).collect()
    }

    fn write(&self, point: &[f64], values: &mut [f64]) {
        let side = self.side;
        let directions = self.directions(point);
        let variances: Vec<_> = (0..side).map(|column| self.variance(column, point)).collect();
        for i in 0..side {
            for j in 0..=i {
                let term =
                    |column: usize| directions[column * side + i] * variances[column] * directions[column * side + j];
                let entry = (0..=j).map(term).sum::<f64>() + if i == j { self.variances[i].floor } else { 0.0 };
                values[self.places[i * side + j]] = entry;
                values[self.places[j * side + i]] = entry;
            }
        }
    }

    /// For a column m of L X, and the derivatives G by the matrix: ∂/∂D = mᵀ G m and ∂/∂m = 2 D G m.
    fn pull_back(&self, point: &[f64], _: &[f64], by_values: &[f64], gradient: &mut [f64]) {
        let side = self.side;
        let directions = self.directions(point);
        let mut by_directions = vec![0.0; side * side];
        for column in 0..side {
            let direction = &directions[column * side..][..side];
            let variance = self.variance(column, point);
            let mut by_variance = 0.0;
            for i in column..side {
                let product: f64 = (column..side).map(|j| by_values[self.places[i * side + j]] * direction[j]).sum();
                by_variance += direction[i] * product;
                by_directions[column * side + i] = 2.0 * variance * product;
            }
            gradient[column] = by_variance * self.base(column) * (2.0 * point[column]).sinh() / START.sinh().powi(2);
        }
        for ((row, column), derivative) in self.below_diagonal().zip(&mut gradient[side..]) {
            *derivative = (row..side).map(|i| self.lower[i * side + row] * by_directions[column * side + i]).sum();
        }
    }
}
