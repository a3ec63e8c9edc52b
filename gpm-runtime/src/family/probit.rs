//! Probit regression: a [`bool` child](super::binary) that is true if its score plus a standard normal noise is above 0.

use ndarray::Array1;

use super::fields::vector;
use super::{Dimensions, Fields, Parameters};
use crate::evidence::cells::Cells;

/// A `bool` that is true with probability Φ(`score` + `weights` · real parents), for the normal distribution function Φ.
#[derive(Clone, PartialEq)]
#[doc(alias = "ProbitRegression")]
pub struct Probit {
    /// The score when the real parents are 0.
    pub score: f64,
    /// One for each coordinate of the real parents, in the order of the arrow.
    pub weights: Array1<f64>,
}

impl Probit {
    /// One without real parents.
    pub fn new(score: f64) -> Self {
        Self { score, weights: Array1::default(0) }
    }

    /// The same under real parents. The weights are a number, an array, a `Vec` or an `ndarray`.
    #[must_use]
    pub fn with_weights(self, weights: impl Cells<f64>) -> Self {
        Self { weights: vector(&weights), ..self }
    }
}

impl Parameters for Probit {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::Probit;

    fn read(_: Dimensions, set: &[f64]) -> Self {
        Self::new(set[0]).with_weights(&set[1..])
    }

    fn to_fields(&self) -> Fields {
        Fields::default().with("score", &self.score).with("weights", &self.weights)
    }
}
