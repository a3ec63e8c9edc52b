//! The linear Gaussian families: child ~ N(mean + weights · inputs, cov).
//!
//! For the residual r = child - mean - weights · inputs, the density is exp(-½ rᵀ · cov⁻¹ · r) / √det(2π · cov); `linear`
//! evaluates it. The M step is weighted least squares on the rows' expected moments, in `regression`.

use ndarray::{Array1, Array2};

use super::fields::{shaped, square, vector, weights_of};
use super::linear::LinearGaussian;
use super::regression::Regression;
use super::{
    Constraints, CoordinateScale, Density, Dimensions, Field, Fields, Gathered, Maximised, Parameters, Rule, noise,
};
use crate::evidence::cells::Cells;
use crate::math::Moments;
use crate::support::parallel::Random;

/// N(`mean` + `weights` · real parents, `cov`). An `f64` child has one coordinate.
#[derive(Clone, PartialEq)]
pub struct Normal {
    /// The child's mean when its real parents are 0.
    pub mean: Array1<f64>,
    /// A row for each coordinate of the child, and a column for each of the real parents', in the order of the arrow.
    pub weights: Array2<f64>,
    /// Symmetric and positive semi-definite.
    pub cov: Array2<f64>,
}

/// A [`Normal`] whose coordinates are independent, given the parents.
#[derive(Clone, PartialEq)]
pub struct DiagonalNormal {
    /// As in [`Normal`].
    pub mean: Array1<f64>,
    /// As in [`Normal`].
    pub weights: Array2<f64>,
    /// The variance of each coordinate.
    pub cov: Array1<f64>,
}

impl Normal {
    /// One without real parents. Each argument is a number, arrays, `Vec`s or an `ndarray`. For `cov`, a vector is the
    /// diagonal, and a number is a multiple of the identity.
    pub fn new(mean: impl Cells<f64>, cov: impl Cells<f64>) -> Self {
        let mean = vector(&mean);
        Self { cov: square(&cov, mean.len()), weights: Array2::default((mean.len(), 0)), mean }
    }

    /// The same under real parents. One number is a multiple of the identity.
    #[must_use]
    pub fn with_weights(self, weights: impl Cells<f64>) -> Self {
        Self { weights: weights_of(&weights, self.mean.len()), ..self }
    }
}

impl DiagonalNormal {
    /// As [`Normal::new`], with a variance for each coordinate.
    pub fn new(mean: impl Cells<f64>, cov: impl Cells<f64>) -> Self {
        let mean = vector(&mean);
        let cov = vector(&cov);
        let cov = if cov.len() == 1 { Array1::from_elem(mean.len(), cov[0]) } else { cov };
        Self { cov, weights: Array2::default((mean.len(), 0)), mean }
    }

    /// The same under real parents. One number is a multiple of the identity.
    #[must_use]
    pub fn with_weights(self, weights: impl Cells<f64>) -> Self {
        Self { weights: weights_of(&weights, self.mean.len()), ..self }
    }
}

impl Parameters for Normal {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::Normal;

    fn read(dimensions @ Dimensions { inputs, outputs }: Dimensions, set: &[f64]) -> Self {
        let [mean, weights, cov] = split(dimensions, set);
        Self { mean: vector(mean), weights: shaped(outputs, inputs, weights), cov: shaped(outputs, outputs, cov) }
    }

    fn to_fields(&self) -> Fields {
        Fields::default().with("mean", &self.mean).with("weights", &self.weights).with("cov", &self.cov)
    }
}

impl Parameters for DiagonalNormal {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::DiagonalNormal;

    fn read(dimensions: Dimensions, set: &[f64]) -> Self {
        let [mean, weights, cov] = split(dimensions, set);
        Self { mean: vector(mean), weights: shaped(dimensions.outputs, dimensions.inputs, weights), cov: vector(cov) }
    }

    fn to_fields(&self) -> Fields {
        Fields::default().with("mean", &self.mean).with("weights", &self.weights).with("cov", &self.cov)
    }
}

/// The mean, the weights and the rest of a set.
pub(super) fn split(Dimensions { inputs, outputs }: Dimensions, set: &[f64]) -> [&[f64]; 3] {
    let (mean, rest) = set.split_at(outputs);
    let (weights, rest) = rest.split_at(outputs * inputs);
    [mean, weights, rest]
}

pub(super) struct NormalRule {
    pub is_diagonal: bool,
}

impl Rule for NormalRule {
    fn name(&self) -> &'static str {
        if self.is_diagonal { "DiagonalNormal" } else { "Normal" }
    }

    fn fields(&self, Dimensions { inputs, outputs }: Dimensions) -> Vec<Field> {
        let shape: &[usize] = if self.is_diagonal { &[outputs] } else { &[outputs, outputs] };
        let cov = Field::new("cov", shape, 1.0);
        let weights = Field { is_penalised: inputs > 0, ..Field::new("weights", &[outputs, inputs], 0.0) };
        vec![Field::new("mean", &[outputs], 0.0), weights, cov]
    }

    fn prepare(&self, dimensions: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String> {
        Ok(Box::new(LinearGaussian::new(dimensions, set, self.is_diagonal)?))
    }

    /// As wide as the data, and tied at random to hidden parents.
    fn initialise(
        &self,
        dimensions: Dimensions,
        row: &[CoordinateScale],
        mut random: Option<&mut Random>,
        set: &mut [f64],
    ) {
        /// How much of a hidden chain's last step it starts by keeping.
        const PERSISTENCE: f64 = 0.7;
        let Dimensions { inputs, outputs } = dimensions;
        let (parents, children) = row.split_at(inputs);
        let (mean, rest) = set.split_at_mut(outputs);
        let (weights, cov) = rest.split_at_mut(outputs * inputs);
        for (i, child) in children.iter().enumerate() {
            mean[i] = child.mean;
            cov[if self.is_diagonal { i } else { i * outputs + i }] = child.variance;
            let is_same =
                |parent: &CoordinateScale| (parent.variable, parent.coordinate) == (child.variable, child.coordinate);
            let predecessor = parents.iter().position(is_same);
            for (j, parent) in parents.iter().enumerate().filter(|(_, parent)| parent.is_hidden) {
                let share = if parent.variable == child.variable { 0.04 } else { 0.5 };
                let spread = child.variance / parent.variance / inputs as f64 * share;
                let jitter = random.as_deref_mut().map_or(0.0, |random| noise(spread, random));
                weights[i * inputs + j] = jitter + if predecessor == Some(j) { PERSISTENCE } else { 0.0 };
            }
        }
    }

    fn moments(&self, dimensions: Dimensions) -> Option<Moments> {
        Some(Regression::empty_moments(dimensions, self.is_diagonal))
    }

    fn maximise(
        &self,
        dimensions: Dimensions,
        gathered: &Gathered,
        constraints: Constraints<'_>,
        set: &mut [f64],
    ) -> Maximised {
        Maximised { floored: self.regression(dimensions, gathered).maximise(constraints, set), ..Maximised::default() }
    }

    fn statistics(&self, dimensions: Dimensions, gathered: &Gathered, _: &[f64], statistics: &mut [f64]) {
        self.regression(dimensions, gathered).statistics(statistics);
    }

    fn gradient(&self, dimensions: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]) {
        self.regression(dimensions, gathered).gradient(set, gradient);
    }
}

impl NormalRule {
    fn regression<'a>(&self, dimensions: Dimensions, gathered: &'a Gathered) -> Regression<'a> {
        Regression::new(dimensions, self.is_diagonal, &gathered.moments, gathered.moments.weight)
    }
}
