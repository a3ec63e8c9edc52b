//! Fitting `Beta`, `Dirichlet` and `Gamma`.

use gpm::prelude::*;
use gpm::{Beta, Dirichlet, Gamma};

use super::{assert_near, assert_says, random};

model! {
    struct Waits { plate i { x[i]: f64; x[i] ~ Gamma; } }
    struct Exponential { plate i { x[i]: f64; x[i] ~ Gamma { shape: 1 }; } }
    struct Chances { plate i { x[i]: f64; x[i] ~ Beta; } }
    struct Powers { plate i { x[i]: f64; x[i] ~ Beta { b: 1 }; } }
    struct Shares { plate i { x[i]: [f64; 3]; x[i] ~ Dirichlet; } }
    struct OneShare { plate i { x[i]: [f64; 3]; x[i] ~ Dirichlet { alpha: [_, 1, 1] }; } }
    struct Tied { param c: Positive; plate i { x[i]: f64; x[i] = Gamma { shape: 2, rate: 2.0 / c }; } }
    struct Exposed { plate i { given size[i]: f64; x[i]: f64; x[i] ~ Gamma { shape: size[i] }; } }
    struct Mixed {
        plate i { z[i]: bool; wait[i]: f64; share[i]: [f64; 3]; wait[i] <- z[i] ~ Gamma; share[i] <- z[i] ~ Dirichlet; }
    }
    struct Truth {
        plate i {
            z[i]: bool;
            wait[i]: f64;
            share[i]: [f64; 3];
            z[i] = 0.3;
            wait[i] <- z[i] = Gamma { shape: [2, 9], rate: [2, 3] };
            share[i] <- z[i] = Dirichlet { alpha: [[1, 2, 6], [4, 0.5, 1]] };
        }
    }
}

const X: [f64; 6] = [0.1, 0.25, 0.3, 0.45, 0.7, 0.9];
const SHARES: [[f64; 3]; 5] = [[0.2, 0.3, 0.5], [0.1, 0.1, 0.8], [0.3, 0.3, 0.4], [0.05, 0.6, 0.35], [0.4, 0.1, 0.5]];

/// By central differences.
fn slope(ln_likelihood: &impl Fn(&[f64]) -> f64, at: &[f64], i: usize) -> f64 {
    let moved = |step: f64| ln_likelihood(&[&at[..i], &[at[i] + step], &at[i + 1..]].concat());
    (moved(1e-5) - moved(-1e-5)) / 2e-5
}

/// The fields have no slope, and the first one's error is that of the curvature.
#[track_caller]
fn assert_is_maximum(ln_likelihood: impl Fn(&[f64]) -> f64, [first, second]: [f64; 2], error: f64) {
    (0..2).for_each(|i| assert_near(slope(&ln_likelihood, &[first, second], i), 0.0, 1e-7));
    let bend = |i: usize, j: usize| slope(&|at| slope(&ln_likelihood, at, i), &[first, second], j);
    assert_near(error, (-bend(1, 1) / (bend(0, 0) * bend(1, 1) - bend(0, 1).powi(2))).sqrt(), 2e-3 * error);
}

#[test]
fn a_fitted_gamma_is_the_most_likely() {
    let fit = Waits::fit(&[Waits::evidence().x(X)]).unwrap();
    let Gamma { shape, rate } = fit.model.params().x;
    let ln_likelihood = |at: &[f64]| X.iter().map(|&x| Gamma { shape: at[0], rate: at[1] }.ln_density(x)).sum();
    assert_is_maximum(ln_likelihood, [shape, rate], fit.standard_errors().unwrap().x.shape);
    for unit in [1e-100, 1e100] {
        let scaled = Waits::fit(&[Waits::evidence().x(X.map(|x| x * unit))]).unwrap();
        assert_near(scaled.model.params().x.shape, shape, 1e-9);
    }
}

#[test]
fn a_fitted_beta_is_the_most_likely() {
    let fit = Chances::fit(&[Chances::evidence().x(X)]).unwrap();
    let Beta { a, b } = fit.model.params().x;
    let ln_likelihood = |at: &[f64]| X.iter().map(|&x| Beta { a: at[0], b: at[1] }.ln_density(x)).sum();
    assert_is_maximum(ln_likelihood, [a, b], fit.standard_errors().unwrap().x.a);
}

#[test]
fn a_fitted_dirichlet_is_the_most_likely_even_with_gaps() {
    let mut gapped = SHARES;
    gapped[1] = [f64::NAN, 0.1, f64::NAN];
    for (shares, tolerance) in [(SHARES, 1e-7), (gapped, 1e-3)] {
        let fit = Shares::fit(&[Shares::evidence().x(shares)]).unwrap();
        let alpha = fit.model.params().x.alpha.to_vec();
        let ln_likelihood = |at: &[f64]| shares.iter().map(|&x| Dirichlet::new(at).ln_density(x)).sum();
        (0..3).for_each(|i| assert_near(slope(&ln_likelihood, &alpha, i), 0.0, tolerance));
        assert!(fit.standard_errors().unwrap().x.alpha.iter().all(|error| error.is_normal()));
    }
}

#[test]
fn beside_known_fields_the_estimates_have_closed_forms() {
    let total: f64 = X.iter().sum();
    let lns: f64 = X.iter().map(|x| x.ln()).sum();
    let with_zero = Exponential::fit(&[Exponential::evidence().x([0.0, 1.0, 5.0])]).unwrap();
    assert_near(with_zero.model.params().x.rate, 0.5, 1e-14);
    assert_near(with_zero.standard_errors().unwrap().x.rate, 0.5 / 3_f64.sqrt(), 1e-4);
    assert_near(Powers::fit(&[Powers::evidence().x(X)]).unwrap().model.params().x.a, -6.0 / lns, 1e-12);
    assert_near(Tied::fit(&[Tied::evidence().x(X)]).unwrap().model.params().c, total / 6.0, 1e-5);
    let sizes = [1.0, 2.0, 1.0, 3.0, 2.0, 4.0];
    assert_near(Exposed::fit(&[Exposed::evidence(sizes).x(X)]).unwrap().model.params().x.rate, 13.0 / total, 1e-4);

    // The normaliser of [a, 1, 1] is 1 / (a (a + 1)).
    let a = OneShare::fit(&[OneShare::evidence().x(SHARES)]).unwrap().model.params().x.alpha[0];
    assert_near(1.0 / a + 1.0 / (a + 1.0), -SHARES.iter().map(|x| x[0].ln()).sum::<f64>() / 5.0, 1e-4);
}

#[test]
fn statistics_and_gradients_have_their_closed_forms() {
    let model = Waits::from_params(WaitsParams { x: Gamma { shape: 1.0, rate: 2.0 } }).unwrap();
    let seen = Waits::evidence().x([1.0, 3.0]);
    assert_eq!(model.statistics(&seen).unwrap().x, Gamma { shape: 3_f64.ln(), rate: 4.0 });
    let gradient = model.gradient(&[seen]).unwrap().x;
    assert_near(gradient.shape, 12_f64.ln() + 2.0 * 0.577_215_664_901_532_9, 1e-14);
    assert_near(gradient.rate, -3.0, 1e-14);
}

#[test]
fn data_without_spread_has_no_maximum_and_a_value_outside_the_support_is_named() {
    assert_eq!(Waits::fit(&[Waits::evidence().x([2.0; 4])]).unwrap().unbounded.len(), 1);
    assert_eq!(Chances::fit(&[Chances::evidence().x([0.25; 4])]).unwrap().unbounded.len(), 1);
    assert_says(Waits::fit(&[Waits::evidence().x([1.0, -2.0, 7.0])]), "x[1]");
    assert_says(Waits::fit(&[Waits::evidence().x([1.0, 0.0, 7.0])]), "x[1]");
    assert_says(Chances::fit(&[Chances::evidence().x([0.2, 1.0, 0.3])]), "x[1]");
}

#[test]
fn a_mixture_is_recovered_within_its_standard_errors() {
    let state = Truth::new().sample(&Truth::evidence().shape([1000]), &mut random()).unwrap();
    let fit = Mixed::fit(&[Mixed::evidence().wait(state.wait).share(state.share)]).unwrap();
    let params = fit.model.params();
    let errors = fit.standard_errors().unwrap();
    let slow = usize::from(params.wait[1].mean() > params.wait[0].mean());
    assert!(errors.wait[slow].shape < 1.5 && errors.share[1 - slow].alpha[2] < 0.6);
    assert_near(params.wait[slow].shape, 9.0, 4.0 * errors.wait[slow].shape);
    assert_near(params.share[1 - slow].alpha[2], 6.0, 4.0 * errors.share[1 - slow].alpha[2]);
}
