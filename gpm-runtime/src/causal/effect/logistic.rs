//! Multinomial logistic regression by Newton's method: Pr(state k | x) ∝ exp(βₖ · x), with β₀ = 0.
//!
//! Each row also counts a little for every state, as `pseudo_shares` says. That keeps β finite where the inputs separate
//! the states, or where a state never occurs.

use super::design::Design;
use crate::math::{Ldl, add_scaled, inner, to_probabilities};

/// The rows to fit.
pub struct LogisticRows<'a> {
    pub design: &'a Design,
    pub members: &'a [usize],
    pub weights: &'a [f64],
    pub states: &'a [u32],
    /// For each state, what a row adds to it for each unit of its weight.
    pub pseudo_shares: Vec<f64>,
}

pub struct LogisticFit {
    /// A row for each state but the first.
    coefficients: Vec<f64>,
    /// The Fisher information, factored.
    pub information: Ldl,
}

/// The likelihood and its first two derivatives.
struct Curvature {
    ln_likelihood: f64,
    gradient: Vec<f64>,
    information: Vec<f64>,
}

fn write_probabilities(coefficients: &[f64], inputs: &[f64], probabilities: &mut [f64]) {
    probabilities[0] = 0.0;
    for (logit, row) in probabilities[1..].iter_mut().zip(coefficients.chunks_exact(inputs.len())) {
        *logit = inner(row, inputs);
    }
    to_probabilities(probabilities, false);
}

impl LogisticFit {
    /// Writes the probability of each state.
    pub fn predict(&self, inputs: &[f64], probabilities: &mut [f64]) {
        write_probabilities(&self.coefficients, inputs, probabilities);
    }
}

impl LogisticRows<'_> {
    fn curvature(&self, coefficients: &[f64]) -> Curvature {
        let width = self.design.width();
        let unknowns = coefficients.len();
        let total_share = 1.0 + self.pseudo_shares.iter().sum::<f64>();
        let mut sums = Curvature {
            ln_likelihood: 0.0,
            gradient: vec![0.0; unknowns],
            information: vec![0.0; unknowns * unknowns],
        };
        let mut probabilities = vec![0.0; self.pseudo_shares.len()];
        for &member in self.members {
            let inputs = self.design.row(member);
            let weight = self.weights[member];
            write_probabilities(coefficients, inputs, &mut probabilities);
            for (state, &p) in probabilities.iter().enumerate() {
                let share = self.pseudo_shares[state] + f64::from(self.states[member] as usize == state);
                sums.ln_likelihood += weight * share * p.max(f64::MIN_POSITIVE).ln();
                let Some(block) = state.checked_sub(1) else { continue };
                add_scaled(&mut sums.gradient[block * width..][..width], weight * (share - total_share * p), inputs);
                for (other, &q) in probabilities[1..].iter().enumerate() {
                    let covariance = weight * total_share * p * (f64::from(other == block) - q);
                    for (at, input) in inputs.iter().enumerate() {
                        let row = &mut sums.information[(block * width + at) * unknowns + other * width..][..width];
                        add_scaled(row, covariance * input, inputs);
                    }
                }
            }
        }
        sums
    }

    pub fn fit(&self) -> LogisticFit {
        const MOST_STEPS: usize = 200;
        let unknowns = (self.pseudo_shares.len() - 1) * self.design.width();
        let total: f64 = self.members.iter().map(|&member| self.weights[member]).sum();
        let mut coefficients = vec![0.0; unknowns];
        let mut current = self.curvature(&coefficients);
        let mut length = 1.0;
        for _ in 0..MOST_STEPS {
            let mut step = current.gradient.clone();
            Ldl::factor(&current.information, unknowns).0.solve(&mut step);
            if length * inner(&step, &current.gradient) <= 1e-14 * total {
                break;
            }
            let mut moved = coefficients.clone();
            add_scaled(&mut moved, length, &step);
            let there = self.curvature(&moved);
            if there.ln_likelihood >= current.ln_likelihood {
                coefficients = moved;
                current = there;
                length = 1.0;
            } else {
                length /= 2.0;
            }
        }
        LogisticFit { coefficients, information: Ldl::factor(&current.information, unknowns).0 }
    }
}
