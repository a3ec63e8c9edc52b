//! Sums of Kullback-Leibler divergences, for many variables at once.
//!
//! With r = P(x | t) / P(x), each term is P(t) · P(x) · (r ln r - (r - 1)). These add up to the usual sum, but none is
//! negative, so a tiny information keeps its digits.

use std::ops::Range;

use crate::math::ln_all;

/// A value of the target that is less probable adds nothing that a float could show, and its ratios could overflow.
pub const NEGLIGIBLE: f64 = 1e-290;
/// A ratio this near 1 differs from it only by rounding.
const ROUNDING: f64 = 1e-13;

pub struct Divergences {
    /// P(x), for each value of each variable.
    pub base: Vec<f64>,
    sums: Vec<f64>,
    logarithms: Vec<f64>,
}

impl Divergences {
    pub fn new(base: Vec<f64>) -> Self {
        Self { sums: vec![0.0; base.len()], logarithms: vec![0.0; base.len()], base }
    }

    /// Adds the terms of one value t of the target. `given` is P(x | t), and is overwritten.
    pub fn add(&mut self, probability: f64, given: &mut [f64]) {
        let ratios = given;
        for ((ratio, &base), ln) in ratios.iter_mut().zip(&self.base).zip(&mut self.logarithms) {
            let is_unmoved = base < f64::MIN_POSITIVE || (*ratio - base).abs() <= ROUNDING * base;
            *ratio = if is_unmoved { 1.0 } else { *ratio / base };
            // 0 ln 0 is 0.
            *ln = if *ratio > 0.0 { *ratio } else { 1.0 };
        }
        ln_all(&mut self.logarithms);
        for (((sum, &base), &ratio), &ln) in self.sums.iter_mut().zip(&self.base).zip(&*ratios).zip(&self.logarithms) {
            *sum += probability * (base * (ratio * ln - (ratio - 1.0)));
        }
    }

    /// The mutual information with the variable whose values these are.
    pub fn information(&self, values: Range<usize>) -> f64 {
        self.sums[values].iter().fold(0.0, |total, sum| total + sum).max(0.0)
    }
}

/// -Σ p ln p. The likeliest value's logarithm comes from the sum of the others, which a float near 1 would lose.
pub fn entropy(probabilities: &[f64]) -> f64 {
    const DOMINANT: f64 = 0.75;
    let minor: f64 = probabilities.iter().filter(|&&p| p <= DOMINANT).sum();
    let term = |&p: &f64| if p > DOMINANT { p * (-minor).ln_1p() } else { p * p.ln() };
    0.0 - probabilities.iter().filter(|&&p| p > 0.0).map(term).sum::<f64>()
}
