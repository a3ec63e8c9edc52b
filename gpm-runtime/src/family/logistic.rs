//! Logistic regression: a [`bool` child](super::binary) whose ln odds are its score.

use ndarray::Array1;

use super::fields::vector;
use super::{Dimensions, Fields, Parameters};
use crate::evidence::cells::Cells;

/// A `bool` that is true with probability 1 / (1 + exp(-s)), where s = `score` + `weights` · real parents.
#[derive(Clone, PartialEq)]
#[doc(alias = "logit", alias = "LogisticRegression")]
pub struct Logistic {
    /// The ln odds when the real parents are 0.
    pub score: f64,
    /// One for each coordinate of the real parents, in the order of the arrow.
    pub weights: Array1<f64>,
}

impl Logistic {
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

impl Parameters for Logistic {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::Logistic;

    fn read(_: Dimensions, set: &[f64]) -> Self {
        Self::new(set[0]).with_weights(&set[1..])
    }

    fn to_fields(&self) -> Fields {
        Fields::default().with("score", &self.score).with("weights", &self.weights)
    }
}
