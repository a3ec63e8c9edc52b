//! Penalties, offsets, margins and sampled gradients of cliques.

use gpm::prelude::*;
use gpm::rand::RngExt;

use crate::support::{assert_near, seeded};

model! {
    struct Tagger { plate t { given x[t]: [f64; 3]; y[t]: bool; clique(y[t], x[t]) as data; clique(y[t], y[t + 1]) as link; } }

    struct Biased { plate t { given x[t]: f64; y[t]: bool; clique(y[t], x[t]); clique(y[t]); clique(y[t], y[t + 1]) ~ Potts; } }

    struct Split {
        plate t { given x[t]: f64; given one[t]: f64; y[t]: bool; clique(y[t], x[t]); clique(y[t], one[t]); }
    }

    struct Featured {
        plate t { given x[t]: f64; y[t]: bool; clique(y[t]) ~ LogLinear(|y| [f64::from(y), f64::from(y) * x[t]]); }
    }
}

/// Labels in runs of three, with an input that tells of them and one that does not.
struct Sentence {
    y: Vec<bool>,
    signal: Vec<f64>,
    noise: Vec<f64>,
}

fn sentences(count: usize, length: usize) -> Vec<Sentence> {
    let random = &mut seeded(1);
    let mut sentence = |_| {
        let runs: Vec<bool> = (0..length).map(|_| random.random()).collect();
        let y: Vec<_> = (0..length).map(|t| runs[t / 3]).collect();
        let signal = y.iter().map(|&y| f64::from(y) + random.random_range(-1.0..1.0)).collect();
        Sentence { y, signal, noise: (0..length).map(|_| random.random_range(-1.0..1.0)).collect() }
    };
    (0..count).map(&mut sentence).collect()
}

impl Sentence {
    fn moved(&self, offset: f64, scale: f64) -> Vec<f64> {
        self.signal.iter().map(|signal| scale * (offset + signal)).collect()
    }

    fn inputs(&self, offset: f64, scale: f64) -> Vec<[f64; 3]> {
        self.moved(offset, scale).into_iter().zip(&self.noise).map(|(x, noise)| [x, 1.0, offset + noise]).collect()
    }
}

fn tagged(offset: f64, scale: f64) -> Vec<TaggerEvidence> {
    sentences(30, 12).iter().map(|case| Tagger::evidence(case.inputs(offset, scale)).y(&case.y)).collect()
}

/// `fit(offset, scale)` gives the ln likelihood and whether it converged.
#[track_caller]
fn assert_ignores_units(largest_offset: f64, fit: impl Fn(f64, f64) -> (f64, bool)) {
    let (plain, _) = fit(0.0, 1.0);
    for (offset, scale) in [(largest_offset, 1.0), (-largest_offset, 1e-9), (0.0, 1e12), (largest_offset / 10.0, 1e30)]
    {
        let (moved, converged) = fit(offset, scale);
        assert!(converged && (moved - plain).abs() < 1e-4, "{offset} and {scale}: {moved}, not {plain}");
    }
}

#[test]
fn a_crf_does_not_depend_on_the_units_of_its_inputs() {
    assert_ignores_units(1e8, |offset, scale| {
        let fit = Tagger::fit(&tagged(offset, scale)).unwrap();
        (fit.ln_likelihood, fit.converged)
    });
    assert_ignores_units(1e6, |offset, scale| {
        let fit = Tagger::learner().method(PseudoLikelihood).fit(&tagged(offset, scale)).unwrap();
        (*fit.trace.last().unwrap(), fit.converged)
    });
}

#[test]
fn the_bias_may_be_in_another_clique_or_among_written_features() {
    let cases = sentences(30, 12);
    assert_ignores_units(1e6, |offset, scale| {
        let case = |case: &Sentence| Split::evidence(case.moved(offset, scale), [1.0; 12]).y(&case.y);
        let fit = Split::fit(&cases.iter().map(case).collect::<Vec<_>>()).unwrap();
        (fit.ln_likelihood, fit.converged)
    });
    assert_ignores_units(1e6, |offset, scale| {
        let case = |case: &Sentence| Featured::evidence(case.moved(offset, scale)).y(&case.y);
        let fit = Featured::fit(&cases.iter().map(case).collect::<Vec<_>>()).unwrap();
        (fit.ln_likelihood, fit.converged)
    });
    let biased = |offset, scale| {
        let case = |case: &Sentence| Biased::evidence(case.moved(offset, scale)).y(&case.y);
        let fit = Biased::fit(&cases.iter().map(case).collect::<Vec<_>>()).unwrap();
        (fit.ln_likelihood, fit.converged)
    };
    assert_ignores_units(300.0, biased);
    // No float holds the potential that this would take.
    assert!(!biased(1e6, 1.0).1);
}

#[test]
fn l1_ends_where_no_weight_earns_more_than_it_costs() {
    for (offset, l2) in [(0.0, 0.0), (0.0, 0.7), (30.0, 0.0), (300.0, 0.0), (1e4, 0.1), (-1e6, 0.0)] {
        let cases = tagged(offset, 1.0);
        let fit = Tagger::learner().l1(8.0).l1_for("link", 0.0).l2(l2).fit(&cases).unwrap();
        let weights = fit.model.params().data;
        let gradient = fit.model.gradient(&cases).unwrap().data;
        let mut zeros = 0;
        for (&weight, slope) in weights.values().iter().zip(gradient.values()) {
            if weight == 0.0 {
                zeros += 1;
                assert!(slope.abs() <= 8.0 + 1e-3, "{offset}: {slope}");
            } else {
                assert_near(&[*slope], &[8.0 * weight.signum() + 2.0 * l2 * weight], 1e-3 * (1.0 + offset.abs()));
            }
        }
        assert!(fit.converged && (2..6).contains(&zeros), "{offset}: {weights:?}");
    }
}
