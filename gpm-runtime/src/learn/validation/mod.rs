//! How good a model is on rows that it has not seen, and how sure its answers are.
//!
//! `evaluate` and `predict` read a target's `posteriors`. `cross_validation` and `bootstrap` repeat the user's own pipeline,
//! as `jobs`. All of it works on the [`Network`](crate::network::Network) inside a model, so it is compiled once.

mod bootstrap;
mod calibration;
mod confusion;
mod cross_validation;
mod evaluate;
mod folds;
mod jobs;
mod losses;
mod metrics;
mod posteriors;
mod predict;
mod report;

pub use bootstrap::{Bootstrap, BootstrapInterval};
pub use calibration::{Calibration, CalibrationBin};
pub use confusion::Confusion;
pub use cross_validation::{CrossValidated, CrossValidation};
pub use evaluate::{evaluate, evaluate_target};
pub use jobs::ValidationProgress;
pub use metrics::Metrics;
pub use predict::predict;

/// The standard deviation of two or more finite numbers, with n - 1 as its divisor. No square overflows or underflows.
fn standard_deviation(numbers: &[f64]) -> f64 {
    let count = numbers.len() as f64;
    let first = numbers[0];
    let mean_offset: f64 = numbers.iter().map(|number| number / count - first / count).sum();
    let mean = first + mean_offset;
    let norm = numbers.iter().fold(0.0, |norm: f64, number| norm.hypot(number - mean));
    norm / (count - 1.0).sqrt()
}
