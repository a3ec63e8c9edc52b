//! The M step of a linear Gaussian: weighted least squares from moments, with any field held fixed.
//!
//! The moments hold the [square root](crate::math::root) (R Z) of the scatter of the inputs x and the child y, where R is
//! triangular. With r = y - mean - weights · x and every field free,
//!
//! ```text
//! weightsᵀ = R⁻¹ · Z        mean = E y - weights · E x        cov = Σ weight · r rᵀ / count
//! ```
//!
//! Here p counts the inputs, which a and b index, and n the coordinates of the child, which i and j index. Weights with a
//! penalty are found in [`penalised`].

mod penalised;

use super::normal::split;
use super::{Constraints, Dimensions};
use crate::math::root::Root;
use crate::math::{Ldl, Moments, add_scaled, clamp, inner};

/// Below this share of its diagonal, a covariance is rounding noise.
const NOISE: f64 = 1e-13;

/// No variance is learned below this.
pub const TINIEST_VARIANCE: f64 = 1e-300;

/// A floor that keeps a density finite. A hidden child has none of its own, and could shrink until its products underflow.
pub fn least_variance(floor: f64) -> f64 {
    if floor > 0.0 { floor.max(TINIEST_VARIANCE) } else { f64::MIN_POSITIVE.sqrt() }
}

/// The positions of the fields.
const MEAN: usize = 0;
const WEIGHTS: usize = 1;
const COV: usize = 2;

pub(super) struct Regression<'a> {
    dimensions: Dimensions,
    is_diagonal: bool,
    /// Of the inputs, then the child.
    gathered: &'a Moments,
    /// The same with all that the inputs explain in the root, if there are any.
    settled: Option<Moments>,
    /// What the squares are divided by to give the covariance.
    count: f64,
}

impl<'a> Regression<'a> {
    /// Empty moments of the kind that it takes.
    pub fn empty_moments(Dimensions { inputs, outputs }: Dimensions, is_diagonal: bool) -> Moments {
        Moments::with_inputs(inputs, inputs + outputs, if is_diagonal { inputs } else { inputs + outputs })
    }

    pub fn new(dimensions: Dimensions, is_diagonal: bool, moments: &'a Moments, count: f64) -> Self {
        let settled = (dimensions.inputs > 0).then(|| moments.settled());
        Self { dimensions, is_diagonal, gathered: moments, settled, count }
    }

    fn moments(&self) -> &Moments {
        self.settled.as_ref().unwrap_or(self.gathered)
    }

    /// The pairs of coordinates that the covariance has an entry for.
    fn pairs(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let n = self.dimensions.outputs;
        let is_diagonal = self.is_diagonal;
        let entries = if is_diagonal { n } else { n * n };
        (0..entries).map(move |at| if is_diagonal { (at, at) } else { (at / n, at % n) })
    }

    /// Where the weights of one coordinate of the child lie in a set.
    fn weights_of(&self, i: usize) -> std::ops::Range<usize> {
        let Dimensions { inputs: p, outputs: n } = self.dimensions;
        n + i * p..n + (i + 1) * p
    }

    /// The mean of r[i].
    fn bias(&self, set: &[f64], i: usize) -> f64 {
        let (of_inputs, of_child) = self.moments().mean.split_at(self.dimensions.inputs);
        of_child[i] - set[i] - inner(&set[self.weights_of(i)], of_inputs)
    }

    /// r[i] in each row of a root: Z - R · weights.
    fn misfit(&self, root: &Root, set: &[f64], i: usize) -> Vec<f64> {
        let p = self.dimensions.inputs;
        root.rows().map(|row| row[p + i] - inner(&set[self.weights_of(i)], &row[..p])).collect()
    }

    /// Σ weight · r rᵀ, laid out as the covariance is.
    fn squares(&self, set: &[f64]) -> Vec<f64> {
        let Dimensions { inputs: p, outputs: n } = self.dimensions;
        let moments = self.moments();
        let biases: Vec<_> = (0..n).map(|i| self.bias(set, i)).collect();
        let misfits: Vec<_> = (0..n).map(|i| self.misfit(moments.root(), set, i)).collect();
        let entry = |(i, j): (usize, usize)| {
            moments.unexplained(p + i, p + j)
                + inner(&misfits[i], &misfits[j])
                + moments.weight * (biases[i] * biases[j])
        };
        self.pairs().map(entry).collect()
    }

    /// The M step. Gives the number of directions that the floor holds up.
    pub fn maximise(&self, constraints: Constraints<'_>, set: &mut [f64]) -> usize {
        if constraints.is_free[WEIGHTS] && self.dimensions.inputs > 0 {
            let root = self.root_for_weights(constraints, set);
            if constraints.penalty().is_none() {
                self.fit_weights(&root, set);
            } else {
                self.fit_penalised_weights(&root, constraints, set);
            }
        }
        self.fit_mean_and_cov(constraints, set)
    }

    /// The root in which the weights are to be fitted.
    fn root_for_weights(&self, constraints: Constraints<'_>, set: &[f64]) -> Root {
        let Dimensions { inputs: p, outputs: n } = self.dimensions;
        let moments = self.moments();
        let mut root = moments.root().clone();
        if !constraints.is_free[MEAN] {
            // A fixed mean cannot take up the bias, so that is one more row.
            let mut row = moments.mean.clone();
            add_scaled(&mut row[p..], -1.0, &set[..n]);
            root.add(&mut row, moments.weight);
        }
        root
    }

    /// Least squares. An input that the data cannot tell from the earlier ones keeps its weight.
    fn fit_weights(&self, root: &Root, set: &mut [f64]) {
        let mut root = root.clone();
        root.drop_dependent(&self.gathered.rounding());
        let independent: Vec<_> = (0..root.pivots()).filter(|&a| root.pivot(a) > 0.0).collect();
        for i in 0..self.dimensions.outputs {
            let first = self.weights_of(i).start;
            independent.iter().for_each(|a| set[first + a] = 0.0);
            let mut weights = self.misfit(&root, set, i);
            root.solve(&mut weights);
            independent.iter().for_each(|&a| set[first + a] = weights[a]);
        }
    }

    /// Those that are free, given the weights. Gives the number of directions that the floor holds up.
    fn fit_mean_and_cov(&self, constraints: Constraints<'_>, set: &mut [f64]) -> usize {
        if constraints.is_free[MEAN] {
            // The best mean is the bias that a mean of 0 leaves.
            for i in 0..self.dimensions.outputs {
                set[i] = 0.0;
                set[i] = self.bias(set, i);
            }
        }
        if constraints.is_free[COV] { self.fit_cov(constraints.floor, set) } else { 0 }
    }

    /// Gives the number of directions that the floor holds up.
    fn fit_cov(&self, floors: &[f64], set: &mut [f64]) -> usize {
        let Dimensions { inputs: p, outputs: n } = self.dimensions;
        let squares = self.squares(set);
        let cov = &mut set[n * (1 + p)..][..squares.len()];
        cov.iter_mut().zip(squares).for_each(|(entry, square)| *entry = square / self.count);
        let floor = |i: usize, variance: f64| least_variance(floors[i]).max(NOISE * variance);
        if !self.is_diagonal && n > 1 {
            let least: Vec<_> = (0..n).map(|i| floor(i, cov[i * n + i].abs())).collect();
            return clamp(cov, &least);
        }
        let mut raised = 0;
        for (i, variance) in cov.iter_mut().enumerate() {
            let least = floor(i, 0.0);
            raised += usize::from(*variance < least);
            *variance = variance.max(least);
        }
        raised
    }

    /// Σ weight · child, Σ weight · child · inputsᵀ and Σ weight · child · childᵀ.
    pub fn statistics(&self, statistics: &mut [f64]) {
        let Dimensions { inputs: p, outputs: n } = self.dimensions;
        let moments = self.gathered;
        let sums = (0..n).map(|i| moments.weight * moments.mean[p + i]);
        let cross = (0..n).flat_map(|i| (0..p).map(move |a| moments.product(p + i, a)));
        let squares = self.pairs().map(|(i, j)| moments.product(p + i, p + j));
        for (place, statistic) in statistics.iter_mut().zip(sums.chain(cross).chain(squares)) {
            *place = statistic;
        }
    }

    /// With P = cov⁻¹: P · Σ r, P · Σ r · inputsᵀ, and P · excess · P, where excess = ½ (Σ r rᵀ - count · cov).
    pub fn gradient(&self, set: &[f64], gradient: &mut [f64]) {
        let Dimensions { inputs: p, outputs: n } = self.dimensions;
        let moments = self.moments();
        let [_, _, stored_cov] = split(self.dimensions, set);
        let mut cov = vec![0.0; n * n];
        let mut excess = vec![0.0; n * n];
        for (((i, j), &entry), square) in self.pairs().zip(stored_cov).zip(self.squares(set)) {
            cov[i * n + j] = entry;
            excess[i * n + j] = 0.5 * (square - self.count * entry);
        }
        let (cov, _) = Ldl::factor(&cov, n);
        let precision_times = |entry: &dyn Fn(usize) -> f64| {
            let mut column: Vec<_> = (0..n).map(entry).collect();
            cov.solve(&mut column);
            column
        };

        let sums: Vec<_> = (0..n).map(|i| moments.weight * self.bias(set, i)).collect();
        let misfits: Vec<_> = (0..n).map(|i| self.misfit(moments.root(), set, i)).collect();
        let (for_mean, rest) = gradient.split_at_mut(n);
        let (for_weights, for_cov) = rest.split_at_mut(n * p);
        for_mean.copy_from_slice(&precision_times(&|i| sums[i]));
        for a in 0..p {
            let input = moments.root().column(a);
            let column = precision_times(&|i| inner(&misfits[i], &input) + sums[i] * moments.mean[a]);
            for_weights.chunks_exact_mut(p).zip(column).for_each(|(row, entry)| row[a] = entry);
        }
        let half: Vec<_> = (0..n).map(|j| precision_times(&|i| excess[i * n + j])).collect();
        let whole: Vec<_> = (0..n).map(|i| precision_times(&|j| half[j][i])).collect();
        for_cov.iter_mut().zip(self.pairs()).for_each(|(place, (i, j))| *place = whole[i][j]);
    }
}
