//! Learning `param`s and `_`s, and the standard errors of any fit, against closed forms.

use gpm::prelude::*;

use crate::noise::{assert_within, covariance, mean, normals};
use crate::support::assert_fails_with;

model! {
    struct Pooled { param spread: Covariance<2>; given group: bool; x: [f64; 2]; x <- group ~ Normal { cov: spread }; }
    struct Exposed { param rate: Positive; given years: f64; claims: u32; claims = Poisson { rate: rate * years }; }
    struct Sticky { param stay: Probability; plate t { w[t]: bool; w[0] = 0.5; w[t] <- w[t - 1] = { false => 1.0 - stay, true => stay }; } }
    struct Brownian {
        param drift: f64;
        param q: Positive;
        plate t { given dt[t]: f64; x[t]: f64; given x[0..1]; x[t] <- x[t - 1] = Normal { mean: drift * dt[t], weights: 1, cov: q * dt[t] }; }
    }
    struct Line { given x: f64; y: f64; y <- x; }
    struct Offset { given a, b: f64; y: f64; y <- a, b ~ Normal { weights: [1, _] }; }
    struct Agree { param bond: f64; a, b: bool; clique(a, b) = energy [[0.0, bond], [bond, 0.0]]; }
    struct Twice { param a, b: f64; y: f64; y = Normal { mean: a + b, cov: 1 }; }
}

#[test]
fn a_tied_covariance_is_the_pooled_one() {
    for scale in [1.0, 1e-7, 1e9] {
        let draws = normals(0, 120);
        let row =
            |i: usize| [scale * (draws[2 * i] + 5.0 * (i % 2) as f64), 1e6 + draws[2 * i] + 0.1 * draws[2 * i + 1]];
        let rows: Vec<_> = (0..60).map(|i| Pooled::evidence(i % 2 == 1).x(row(i))).collect();
        let fit = Pooled::fit(&rows).unwrap();
        assert!(fit.converged && fit.free_parameters == 7, "{fit}");
        let column = |group: usize, j: usize| (group..60).step_by(2).map(|i| row(i)[j]).collect::<Vec<_>>();
        for (i, j) in [(0, 0), (0, 1), (1, 1)] {
            let pooled = mean(&[0, 1].map(|group| covariance(&column(group, i), &column(group, j))));
            assert_within(fit.model.params().spread[[i, j]], pooled, 1e-5);
        }
    }
}

#[test]
fn a_rate_is_the_claims_over_the_exposure() {
    for scale in [1.0, 1e-8, 1e8] {
        let rows = [(0.5, 1), (2.0, 7), (1.5, 0), (4.0, 8)]
            .map(|(years, claims)| Exposed::evidence(scale * years).claims(claims));
        let fit = Exposed::fit(&rows).unwrap();
        assert_within(fit.model.params().rate, 2.0 / scale, 1e-5);
        assert_within(fit.standard_errors().unwrap().rate, 0.5 / scale, 1e-3);
    }
    assert_eq!(Exposed::fit(&[Exposed::evidence(2.0).claims(0)]).unwrap().model.params().rate, 0.0);
}

#[test]
fn a_chance_that_two_rows_share_pools_their_counts() {
    let w = [true, true, true, false, false, false, false, true, true];
    let fit = Sticky::fit(&[Sticky::evidence().w(w)]).unwrap();
    assert_within(fit.model.params().stay, 0.75, 1e-6);
    assert_within(fit.standard_errors().unwrap().stay, (0.75 * 0.25 / 8.0_f64).sqrt(), 1e-3);
    assert!(Sticky::fit(&[Sticky::evidence().w([true; 9])]).unwrap().model.params().stay > 1.0 - 1e-9);
}

#[test]
fn a_drift_and_a_variance_may_grow_with_the_time_step() {
    for (seconds, offset) in [(1.0, 0.0), (86_400.0, 5e6), (1e-6, 0.0)] {
        let days: Vec<_> = (0..50).map(|t| 0.25 + f64::from(t % 4)).collect();
        let moves: Vec<_> = days.iter().zip(normals(1, 50)).map(|(dt, noise)| 0.3 * dt + dt.sqrt() * noise).collect();
        let x: Vec<_> = (0..50).map(|t| offset + moves[1..=t].iter().sum::<f64>()).collect();
        let elapsed: f64 = days[1..].iter().sum();
        let drift = moves[1..].iter().sum::<f64>() / elapsed;
        let q = mean(&(1..50).map(|t| (moves[t] - drift * days[t]).powi(2) / days[t]).collect::<Vec<_>>());

        let dt: Vec<_> = days.iter().map(|days| seconds * days).collect();
        let fit = Brownian::fit(&[Brownian::evidence(dt).x(x)]).unwrap();
        let (params, errors) = (fit.model.params(), fit.standard_errors().unwrap());
        assert_within(params.drift * seconds, drift, 1e-4);
        assert_within(params.q * seconds, q, 1e-4);
        assert_within(errors.drift * seconds, (q / elapsed).sqrt(), 1e-3);
        assert_within(errors.q * seconds, q * (2.0 / 49.0_f64).sqrt(), 1e-3);
    }
}

#[test]
fn a_line_has_the_errors_of_least_squares() {
    for offset in [0.0, 1.7e9] {
        let x: Vec<_> = normals(2, 40).iter().map(|x| offset + 3.0 * x).collect();
        let y: Vec<_> = x.iter().zip(normals(3, 40)).map(|(x, noise)| 2.0 * (x - offset) + noise).collect();
        let slope = covariance(&x, &y) / covariance(&x, &x);
        let noise = covariance(&y, &y) - slope * covariance(&x, &y);
        let slope_error = (noise / (40.0 * covariance(&x, &x))).sqrt();

        let fit = Line::fit(&x.iter().zip(&y).map(|(&x, &y)| Line::evidence(x).y(y)).collect::<Vec<_>>()).unwrap();
        let errors = fit.standard_errors().unwrap().y;
        assert_within(errors.weights[[0, 0]], slope_error, 1e-3);
        assert_within(errors.mean[0], (noise / 40.0 + (mean(&x) * slope_error).powi(2)).sqrt(), 1e-3);
        assert_within(errors.cov[[0, 0]], noise * (2.0 / 40.0_f64).sqrt(), 1e-3);

        // A weight that is written takes its input off the child.
        let rows = x.iter().zip(&y).zip(normals(4, 40)).map(|((&x, &y), a)| Offset::evidence(a, x).y(y + a));
        let fit = Offset::fit(&rows.collect::<Vec<_>>()).unwrap();
        let (found, errors) = (fit.model.params().y, fit.standard_errors().unwrap().y);
        assert_eq!((found.weights[[0, 0]], errors.weights[[0, 0]], fit.free_parameters), (1.0, 0.0, 3));
        assert_within(found.weights[[0, 1]], slope, 1e-5);
        assert_within(errors.weights[[0, 1]], slope_error, 1e-3);
    }
}

#[test]
fn a_param_may_be_a_cliques_energy() {
    let rows = [((true, true), 5.0), ((false, false), 3.0), ((true, false), 2.0)]
        .map(|((a, b), weight)| (AgreeState { a, b }, weight));
    let fit = Agree::fit(&rows).unwrap();
    assert_within(fit.model.params().bond, 4_f64.ln(), 1e-5);
    assert_within(fit.standard_errors().unwrap().bond, (1.0 / 8.0 + 1.0 / 2.0_f64).sqrt(), 1e-3);
    assert_within(Agree::learner().method(PseudoLikelihood).fit(&rows).unwrap().model.params().bond, 4_f64.ln(), 1e-5);
    assert_fails_with(Agree::learner().method(Pcd::default()).fit(&rows), &["`Pcd` cannot learn a param"]);
}

#[test]
fn what_the_data_does_not_determine_has_an_infinite_error() {
    let rows = [1.0, 2.0, 6.0, 7.0].map(|y| Twice::evidence().y(y));
    let fit = Twice::fit(&rows).unwrap();
    let errors = fit.standard_errors().unwrap();
    assert_eq!([errors.a, errors.b], [f64::INFINITY; 2]);
    assert_within(errors.y.mean[0], 0.5, 1e-3);

    let mut start = fit.model.params();
    (start.a, start.b) = (1.0, 0.0);
    let fit = Twice::learner().start(start.clone()).only(["b"]).fit(&rows).unwrap();
    assert_within(fit.model.params().b, 3.0, 1e-6);
    assert_eq!(fit.standard_errors().unwrap().a, 0.0);
    assert_fails_with(Twice::learner().only(["b"]).fit(&rows), &["no values stand for `a`"]);
    assert_fails_with(
        Twice::learner().start(start).max_iterations(0).fit(&rows).unwrap().standard_errors(),
        &["not converged"],
    );
}
