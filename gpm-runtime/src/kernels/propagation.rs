//! What every form of loopy belief propagation shares: its settings, its loop and its report.

use std::fmt;

use crate::Error;
use crate::support::settings::{at_least_one, check_tolerance};

/// Loopy belief propagation: exact on a tree, and elsewhere fast but without guarantees, even when it converges.
///
/// With a noisy factor of many parents, its best state is only one that no change of a single variable improves.
#[derive(Debug, Clone, Copy, PartialEq)]
#[must_use]
pub struct LoopyBp {
    damping: f64,
    tolerance: f64,
    max_iterations: usize,
}

/// How belief propagation ended.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Convergence {
    /// Whether the messages settled. If not, the answer is only their last state.
    pub converged: bool,
    /// Passes over all factors.
    pub iterations: usize,
    /// The largest change of a message or a belief in the last pass.
    pub residual: f64,
    /// For marginals, the Bethe estimate of ln P(evidence) + ln Z.
    pub bethe_ln_z: Option<f64>,
}

impl fmt::Display for Convergence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.converged { "converged" } else { "NOT converged" };
        let iterations = gpm_core::wording::Count(self.iterations, "iteration");
        write!(f, "loopy belief propagation {verdict} after {iterations}, with residual {:.1e}", self.residual)
    }
}

impl Default for LoopyBp {
    fn default() -> Self {
        Self { damping: 0.3, tolerance: 1e-10, max_iterations: 1000 }
    }
}

impl LoopyBp {
    /// The share of the old message that stays in the new, from 0 up to 1; 0.3 by default.
    pub fn damping(self, damping: f64) -> Self {
        Self { damping, ..self }
    }

    /// It stops when no message or belief changes by more than this; 1e-10 by default. With 0 it makes all its passes.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The most passes over all factors; 1,000 by default.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// Refuses settings that make no sense.
    pub(crate) fn check(&self) -> Result<(), Error> {
        if !(0.0..1.0).contains(&self.damping) {
            return Err(Error::setting(format!("`damping` must be at least 0 and below 1, not {}", self.damping)));
        }
        at_least_one(self.max_iterations, "max_iterations")?;
        check_tolerance(self.tolerance)
    }

    /// Whether no pass may follow this one.
    pub(crate) fn is_last(&self, iteration: usize) -> bool {
        iteration + 1 == self.max_iterations
    }

    /// Once a pass has found a change above this, the size of its largest does not matter.
    pub(crate) fn telling_change(&self, iteration: usize) -> f64 {
        if self.is_last(iteration) { f64::INFINITY } else { self.tolerance }
    }

    /// Repeats `pass(iteration, damping)`, which gives the largest change, until that is small.
    pub(crate) fn iterate(&self, mut pass: impl FnMut(usize, f64) -> Result<f64, Error>) -> Result<Convergence, Error> {
        self.check()?;
        let mut report = Convergence { converged: false, iterations: 0, residual: 0.0, bethe_ln_z: None };
        while !(report.converged && self.tolerance > 0.0) && report.iterations < self.max_iterations {
            report.residual = pass(report.iterations, self.damping)?;
            report.converged = report.residual <= self.tolerance;
            report.iterations += 1;
        }
        Ok(report)
    }
}
