//! Each update of Gibbs sampling, against enumeration, quadrature or a closed form.

mod blocks;
mod collapsed;
mod edges;
mod reports;
mod slices;

use gpm::{Gibbs, SamplingQuality};

fn quick() -> Gibbs {
    Gibbs::default().draws(4096).burn_in(200).seed(3)
}

/// Asserts that an estimate is within five standard errors, and that those are at most a tenth of `scale`.
#[track_caller]
fn assert_within(found: f64, expected: f64, quality: &SamplingQuality, (name, index): (&str, usize), scale: f64) {
    let error = quality.standard_errors(name).unwrap()[index];
    assert!((found - expected).abs() <= 5.0 * error, "{name}: {found} ± {error} is not {expected}");
    assert!(error < 0.1 * scale, "{name}: the error is {error}");
}

/// The midpoints of equal steps.
fn grid(low: f64, high: f64, steps: u32) -> impl Iterator<Item = f64> + Clone {
    (0..steps).map(move |step| low + (high - low) * (f64::from(step) + 0.5) / f64::from(steps))
}

/// The mean and the deviation of values, each with the ln of its weight.
fn moments(terms: impl Iterator<Item = (f64, f64)>) -> (f64, f64) {
    let terms: Vec<_> = terms.collect();
    let top = terms.iter().map(|term| term.1).fold(f64::NEG_INFINITY, f64::max);
    let sum = |power: i32| terms.iter().map(|(value, ln)| value.powi(power) * (ln - top).exp()).sum::<f64>();
    let mean = sum(1) / sum(0);
    (mean, (sum(2) / sum(0) - mean * mean).sqrt())
}

fn ln_normal(x: f64, mean: f64, variance: f64) -> f64 {
    -0.5 * ((x - mean).powi(2) / variance + variance.ln())
}

/// Every list of states with these numbers of states.
fn joint_states(cards: &[usize]) -> Vec<Vec<usize>> {
    let longer = |lists: Vec<Vec<usize>>, &card: &usize| {
        lists.iter().flat_map(|list| (0..card).map(move |state| [&list[..], &[state]].concat())).collect()
    };
    cards.iter().fold(vec![Vec::new()], longer)
}

/// ln of the probability of (row, outcome) pairs, by Pólya's urn. `alpha` gives a row's prior.
fn ln_urn(pairs: impl Iterator<Item = (usize, usize)>, alpha: impl Fn(usize) -> Vec<f64>) -> f64 {
    let mut urns = std::collections::BTreeMap::new();
    let draw = |(row, outcome): (usize, usize)| {
        let urn = urns.entry(row).or_insert_with(|| alpha(row));
        let share = urn[outcome] / urn.iter().sum::<f64>();
        urn[outcome] += 1.0;
        share.ln()
    };
    pairs.map(draw).sum()
}

/// The probability that one of some enumerated states has a value.
fn probability(all: &[Vec<usize>], ln_weight: impl Fn(&[usize]) -> f64, position: usize, state: usize) -> f64 {
    moments(all.iter().map(|states| (f64::from(states[position] == state), ln_weight(states)))).0
}
