//! Intercepts and weights, by their effects on whitened outputs of centred and whitened inputs:
//!
//! ```text
//! change of [intercept | weights] = A · X · B
//! ```
//!
//! The coordinates X then have about the same, independent errors, whatever the offsets and the scales of the data.

use super::{Chart, Coordinate, Role};
use crate::math::root::Root;
use crate::math::{Moments, add_scaled, inner};

/// A pivot is kept above this share of its diagonal, so that every output has a direction.
const LEAST_PIVOT: f64 = 1e-13;

/// The inputs whose weights move.
pub struct Inputs {
    pub means: Vec<f64>,
    /// Of their covariance.
    pub root: Root,
}

/// The directions in which the outputs move.
pub struct Outputs {
    /// A, by columns.
    pub directions: Vec<Vec<f64>>,
    /// For each direction, the step along it that changes the fit beyond recognition.
    pub reaches: Vec<f64>,
    /// The standard error of a step along any of them.
    pub unit: f64,
    /// Whether an intercept is the exponential of what is linear, as a rate is.
    pub is_rate: bool,
}

pub struct RegressionChart {
    /// For each output, the places of its intercept, if that moves, and of the weights that do.
    places: Vec<Vec<usize>>,
    has_intercept: bool,
    /// The values at those places.
    origin: Vec<Vec<f64>>,
    outputs: Outputs,
    /// B, by rows.
    basis: Vec<Vec<f64>>,
    coordinates: Vec<Coordinate>,
}

/// The lower triangular L with L Lᵀ = `matrix`, by columns. A coordinate with no variance has a column of zeros.
fn cholesky(matrix: &[f64], side: usize) -> Vec<Vec<f64>> {
    let mut columns: Vec<Vec<f64>> = Vec::new();
    for j in 0..side {
        let mut column: Vec<_> = (0..side).map(|i| if i < j { 0.0 } else { matrix[i * side + j] }).collect();
        for earlier in &columns {
            add_scaled(&mut column[j..], -earlier[j], &earlier[j..]);
        }
        column[j] = column[j].max(LEAST_PIVOT * matrix[j * side + j]);
        let scale = if column[j] > 0.0 { column[j].sqrt().recip() } else { 0.0 };
        columns.push(column.iter().map(|entry| entry * scale).collect());
    }
    columns
}

impl Outputs {
    /// Those of a normal with this noise, whose coordinates have these `whole` variances.
    pub fn of_noise(noise: &[f64], whole: &[f64], count: f64) -> Self {
        let directions = cholesky(noise, whole.len());
        let reach = |(j, direction): (usize, &Vec<f64>)| (whole[j].sqrt() / direction[j]).max(1.0);
        let reaches = directions.iter().enumerate().map(reach).collect();
        Self { directions, reaches, unit: count.sqrt().recip(), is_rate: false }
    }

    /// Those of a softmax, to which adding a constant means nothing: Helmert's contrasts.
    pub fn of_classes(classes: usize, count: f64) -> Self {
        let contrast = |last: usize| {
            let length = ((last * (last + 1)) as f64).sqrt();
            let entry = |class: usize| if class == last { last as f64 } else { -f64::from(class < last) };
            (0..classes).map(|class| entry(class) / length).collect()
        };
        let unit = (classes as f64 / count).sqrt();
        Self { directions: (1..classes).map(contrast).collect(), reaches: vec![1.0; classes - 1], unit, is_rate: false }
    }

    /// One output, as it is.
    pub fn single(unit: f64, reach: f64, is_rate: bool) -> Self {
        Self { directions: vec![vec![1.0]], reaches: vec![reach], unit, is_rate }
    }
}

impl Inputs {
    /// Those of some coordinates of settled moments.
    pub fn of(moments: &Moments, columns: &[usize]) -> Self {
        let mut root = Root::new(columns.len(), columns.len());
        for row in moments.root().rows() {
            root.add(&mut columns.iter().map(|&column| row[column]).collect::<Vec<_>>(), moments.weight.recip());
        }
        Self { means: columns.iter().map(|&column| moments.mean[column]).collect(), root }
    }

    /// Without an intercept to take up their means, they are not centred.
    fn root(&self, is_centred: bool) -> Root {
        let mut root = self.root.clone();
        if !is_centred {
            root.add(&mut self.means.clone(), 1.0);
        }
        let rounding = |(j, &mean): (usize, &f64)| Root::rounding(mean, root.product(j, j));
        let rounding: Vec<_> = self.means.iter().enumerate().map(rounding).collect();
        root.drop_dependent(&rounding);
        root
    }

    /// The columns of R⁻¹: weights whose effects are independent, with variance 1. An input that the earlier ones explain
    /// gets weights with no effect, so that a standard error can show it.
    fn whitened_weights(&self, is_centred: bool) -> Vec<Vec<f64>> {
        let root = self.root(is_centred);
        let of_input = |j: usize| {
            let size =
                if root.pivot(j) > 0.0 { root.pivot(j) } else { root.product(j, j).sqrt().max(self.means[j].abs()) };
            let own = if size > 0.0 { size.recip() } else { 1.0 };
            let mut weights: Vec<_> = (0..j).map(|i| -own * root.row(i)[j]).collect();
            root.solve(&mut weights);
            weights.push(own);
            weights.resize(self.means.len(), 0.0);
            weights
        };
        (0..self.means.len()).map(of_input).collect()
    }
}

impl RegressionChart {
    pub fn new(
        places: Vec<Vec<usize>>,
        has_intercept: bool,
        inputs: &Inputs,
        outputs: Outputs,
        values: &[f64],
    ) -> Self {
        let basis = basis_of(inputs.whitened_weights(has_intercept), inputs, has_intercept);
        let mut coordinates = Vec::new();
        for &reach in &outputs.reaches {
            for row in 0..basis.len() {
                let role = if has_intercept && row == 0 { Role::Location } else { Role::Plain };
                coordinates.push(Coordinate { start: 0.0, role, unit: outputs.unit, reach });
            }
        }
        let origin = places.iter().map(|places| places.iter().map(|&place| values[place]).collect()).collect();
        Self { places, has_intercept, origin, outputs, basis, coordinates }
    }

    /// For one output under `l1`. Each weight is a coordinate of its own, so that it can be exactly 0.
    pub fn sparse(places: Vec<usize>, has_intercept: bool, inputs: &Inputs, output: Outputs, values: &[f64]) -> Self {
        let side = inputs.means.len();
        let scale = output.directions[0][0];
        let output = Outputs::single(output.unit * scale, output.reaches[0] * scale, output.is_rate);
        let own_weights = (0..side).map(|j| (0..side).map(|i| f64::from(i == j)).collect()).collect();
        let basis = basis_of(own_weights, inputs, has_intercept);
        let origin: Vec<_> = places.iter().map(|&place| values[place]).collect();

        let intercept = Coordinate { start: 0.0, role: Role::Location, unit: output.unit, reach: output.reaches[0] };
        let mut coordinates = Vec::from_iter(has_intercept.then_some(intercept));
        let root = inputs.root(has_intercept);
        for (j, &start) in origin[usize::from(has_intercept)..].iter().enumerate() {
            let size = Some(root.product(j, j).sqrt()).filter(|&size| size > 0.0).unwrap_or(1.0);
            coordinates.push(Coordinate {
                start,
                role: Role::Weight,
                unit: intercept.unit / size,
                reach: intercept.reach / size,
            });
        }
        Self { places: vec![places], has_intercept, origin: vec![origin], outputs: output, basis, coordinates }
    }

    fn is_rate(&self, position: usize) -> bool {
        self.outputs.is_rate && self.has_intercept && position == 0
    }
}

/// Puts the intercept before each row of weights. It changes so that their effect at the inputs' means is 0.
fn basis_of(weights: Vec<Vec<f64>>, inputs: &Inputs, has_intercept: bool) -> Vec<Vec<f64>> {
    if !has_intercept {
        return weights;
    }
    let alone = (0..=inputs.means.len()).map(|position| f64::from(position == 0)).collect();
    let centred = weights.iter().map(|row| [&[-inner(row, &inputs.means)], &row[..]].concat());
    [alone].into_iter().chain(centred).collect()
}

impl Chart for RegressionChart {
    fn coordinates(&self) -> Vec<Coordinate> {
        self.coordinates.clone()
    }

    fn write(&self, point: &[f64], values: &mut [f64]) {
        let width = self.places[0].len();
        let mut changes = vec![0.0; self.places.len() * width];
        let mut moves = point.iter().zip(&self.coordinates).map(|(x, coordinate)| x - coordinate.start);
        for direction in &self.outputs.directions {
            let mut change = vec![0.0; width];
            self.basis.iter().zip(&mut moves).for_each(|(row, step)| add_scaled(&mut change, step, row));
            for (of_output, &share) in changes.chunks_exact_mut(width).zip(direction) {
                add_scaled(of_output, share, &change);
            }
        }
        for ((places, origin), changes) in self.places.iter().zip(&self.origin).zip(changes.chunks_exact(width)) {
            for (position, &place) in places.iter().enumerate() {
                let (origin, change) = (origin[position], changes[position]);
                values[place] = if self.is_rate(position) { origin * change.exp() } else { origin + change };
            }
        }
    }

    fn pull_back(&self, _: &[f64], values: &[f64], by_values: &[f64], gradient: &mut [f64]) {
        let mut gradient = gradient.iter_mut();
        for direction in &self.outputs.directions {
            let mut by_change = vec![0.0; self.places[0].len()];
            for (places, share) in self.places.iter().zip(direction) {
                for (position, &place) in places.iter().enumerate() {
                    let link = if self.is_rate(position) { values[place] } else { 1.0 };
                    by_change[position] += share * link * by_values[place];
                }
            }
            self.basis.iter().zip(&mut gradient).for_each(|(row, derivative)| *derivative = inner(row, &by_change));
        }
    }
}
