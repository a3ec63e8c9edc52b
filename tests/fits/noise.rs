//! Seeded draws that several tests make their series from.

use rand_distr::{Distribution, StandardNormal};

use crate::support::seeded;

pub fn normals(seed: u64, count: usize) -> Vec<f64> {
    StandardNormal.sample_iter(seeded(seed)).take(count).collect()
}

/// A random walk whose steps have this deviation, read with a noise of that one.
pub fn noisy_walk(seed: u64, count: usize, step: f64, noise: f64) -> Vec<f64> {
    let mut level = 0.0;
    let read = |pair: &[f64]| {
        level += step * pair[0];
        level + noise * pair[1]
    };
    normals(seed, 2 * count).chunks(2).map(read).collect()
}

pub fn mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

pub fn covariance(a: &[f64], b: &[f64]) -> f64 {
    let (mean_a, mean_b) = (mean(a), mean(b));
    a.iter().zip(b).map(|(a, b)| (a - mean_a) * (b - mean_b)).sum::<f64>() / a.len() as f64
}

/// To within a share of the expected value.
#[track_caller]
pub fn assert_within(found: f64, expected: f64, share: f64) {
    assert!((found - expected).abs() <= share * expected.abs(), "found {found}, expected {expected}");
}
