//! `Beta`, `Dirichlet`, `Gamma`, `Wishart`, `Logistic`, `Probit` and `Flat`, where no value mentions a random variable.

mod binary;
mod flat;
mod learning;
mod matrices;
mod priors;

use gpm::rand::SeedableRng;
use gpm::rand::rngs::StdRng;

fn random() -> StdRng {
    StdRng::seed_from_u64(7)
}

#[track_caller]
fn assert_near(found: f64, expected: f64, tolerance: f64) {
    assert!((found - expected).abs() <= tolerance, "{found} is not within {tolerance} of {expected}");
}

#[track_caller]
fn assert_says<T>(result: Result<T, gpm::Error>, words: &str) {
    let message = result.err().expect("it should be refused").to_string();
    assert!(message.contains(words), "{message}");
}

/// The mean of some draws is within five standard errors of the law's.
#[track_caller]
fn assert_mean(draws: impl Iterator<Item = f64>, mean: f64, variance: f64) {
    let draws: Vec<_> = draws.collect();
    let count = draws.len() as f64;
    assert_near(draws.iter().sum::<f64>() / count, mean, 5.0 * (variance / count).sqrt());
}
