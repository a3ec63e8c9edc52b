use std::fmt::{Debug, Display};

use gpm::rand::SeedableRng;
use gpm::rand::rngs::Xoshiro256PlusPlus;

pub type Random = Xoshiro256PlusPlus;

pub fn seeded(seed: u64) -> Random {
    Random::seed_from_u64(seed)
}

/// Equal to 1e-11, relatively so above 1.
#[track_caller]
pub fn assert_close(found: f64, expected: f64) {
    let is_close =
        found == expected || (expected.is_finite() && (found - expected).abs() <= 1e-11 * expected.abs().max(1.0));
    assert!(is_close, "found {found}, expected {expected}");
}

#[track_caller]
pub fn assert_all_close(found: &[f64], expected: &[f64]) {
    assert_eq!(found.len(), expected.len());
    for (&found, &expected) in found.iter().zip(expected) {
        assert_close(found, expected);
    }
}

#[track_caller]
pub fn assert_fails_with<T: Debug>(result: Result<T, impl Display>, parts: &[&str]) {
    let message = result.map_err(|error| error.to_string()).unwrap_err();
    for part in parts {
        assert!(message.contains(part), "`{message}` lacks `{part}`");
    }
}

/// Whether counts could come from these probabilities: Pearson's statistic is within five standard deviations of its
/// mean, with rare cells pooled, and nothing impossible was drawn.
pub fn fits(counts: &[usize], probabilities: &[f64]) -> bool {
    let draws = counts.iter().sum::<usize>() as f64;
    let cells = counts.iter().zip(probabilities).map(|(&count, p)| (count as f64, p * draws));
    let (mut common, rare): (Vec<_>, Vec<_>) = cells.partition(|cell| cell.1 >= 20.0);
    let pooled = rare.iter().fold((0.0, 0.0), |sum, cell| (sum.0 + cell.0, sum.1 + cell.1));
    common.push(pooled);
    let statistic: f64 = common.iter().map(|(seen, expected)| (seen - expected).powi(2) / expected.max(20.0)).sum();
    let freedom = common.len() as f64;
    statistic < freedom + 5.0 * (2.0 * freedom).sqrt() + 5.0
        && rare.iter().all(|&(seen, expected)| expected > 0.0 || seen == 0.0)
}

#[track_caller]
pub fn assert_near(found: &[f64], expected: &[f64], tolerance: f64) {
    let is_near = found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_near, "found {found:?}, expected {expected:?}");
}

/// The same job's results on one thread and on three.
pub fn on_one_and_three_threads<T: Send>(job: impl Fn() -> T + Sync) -> [T; 2] {
    [1, 3].map(|threads| rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(&job))
}
