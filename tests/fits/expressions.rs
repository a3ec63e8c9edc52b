//! Params inside expressions that are nearly collinear, that saturate, or that have an edge.

use gpm::prelude::*;

use crate::noise::{assert_within, covariance, mean, normals};
use crate::support::assert_fails_with;

model! {
    struct Line { param a, b: f64; given x: f64; y: f64; y ~ Normal { mean: a + b * x }; }
    struct Lagged { param ar: f64; plate t { y[t]: f64; given y[0..1]; y[t] <- y[t - 1] ~ Normal { weights: ar }; } }
    struct Hazard { param rate: Positive; given time: f64; failed: bool; failed = 1.0 - (-rate * time).exp(); }
    struct Reverting {
        param speed, variance: Positive;
        plate t {
            given dt[t]: f64;
            y[t]: f64;
            given y[0..1];
            y[t] <- y[t - 1] = Normal { mean: 0, weights: (-speed * dt[t]).exp(), cov: variance * (1.0 - (-2.0 * speed * dt[t]).exp()) };
        }
    }
    struct Claims { param base: Positive; given x, years: f64; n: u32; n <- x ~ Poisson { rate: base * years }; }
    struct Shares { param p, q: Probability; kind: 0..3; kind = [p, q, 1.0 - p - q]; }
    struct Logarithmic { param ln_variance: f64; y: f64; y = Normal { mean: 0, cov: ln_variance.exp() }; }
    struct Level {
        plate t {
            z[t], y[t]: f64;
            z[0] = Normal { mean: 0, cov: 1e8 };
            z[t] <- z[t - 1] ~ Normal { mean: 0, weights: 1 };
            y[t] <- z[t] ~ Normal { mean: 0, weights: 1 };
        }
    }
    struct Analyser { z: [f64; 2]; x: [f64; 5]; z = Normal { mean: 0, cov: 1 }; x <- z ~ DiagonalNormal; }
}

fn autoregression(seed: u64, count: usize) -> Vec<f64> {
    let mut last = 0.0;
    let step = |noise: f64| {
        last = 0.7 * last + noise;
        last
    };
    normals(seed, count).into_iter().map(step).collect()
}

#[test]
fn a_line_of_params_is_that_of_least_squares_at_any_offset() {
    let x: Vec<_> = (0..60).map(|minute| 60.0 * f64::from(minute)).collect();
    let y: Vec<_> = x.iter().zip(normals(0, 60)).map(|(x, noise)| 1e-3 * x + noise).collect();
    let slope = covariance(&x, &y) / covariance(&x, &x);
    let noise = covariance(&y, &y) - slope * covariance(&x, &y);
    for offset in [0.0, 1e6, 1.7e9] {
        let fit =
            Line::fit(&x.iter().zip(&y).map(|(x, &y)| Line::evidence(offset + x).y(y)).collect::<Vec<_>>()).unwrap();
        assert_within(fit.model.params().b, slope, 1e-4);
        assert_within(fit.standard_errors().unwrap().b, (noise / (60.0 * covariance(&x, &x))).sqrt(), 1e-3);
    }
}

#[test]
fn a_weight_that_is_a_param_does_not_depend_on_the_level() {
    let y = autoregression(1, 100);
    let slope = covariance(&y[1..], &y[..99]) / covariance(&y[..99], &y[..99]);
    for offset in [0.0, 1e3, 1e6] {
        let fit = Lagged::fit(&[Lagged::evidence().y(y.iter().map(|y| offset + y).collect::<Vec<_>>())]).unwrap();
        assert!(fit.converged, "{fit}");
        assert_within(fit.model.params().ar, slope, 1e-4);
    }
}

#[test]
fn a_rate_inside_an_exponential_is_found_in_any_unit_of_time() {
    let y = autoregression(2, 100);
    let products = |lag: usize| (1..100).map(|t| y[t - 1] * y[t - lag]).sum::<f64>();
    for (time, scale) in [(1.0, 1.0), (365.0, 0.1), (1e-6, 1e5), (86_400.0, 1e12)] {
        let rows = [(Hazard::evidence(time).failed(true), 3.0), (Hazard::evidence(time).failed(false), 7.0)];
        assert_within(Hazard::fit(&rows).unwrap().model.params().rate * time, -0.7_f64.ln(), 1e-4);

        let seen = Reverting::evidence([time; 100]).y(y.iter().map(|y| scale * y).collect::<Vec<_>>());
        let speed = Reverting::fit(&[seen]).unwrap().model.params().speed;
        assert_within(speed * time, -(products(0) / products(1)).ln(), 1e-4);
    }
}

#[test]
fn shares_that_leave_a_remainder_are_the_datas_also_where_that_is_zero() {
    let fit = |counts: [f64; 3]| Shares::fit(&[0, 1, 2].map(|kind| (SharesState { kind }, counts[kind]))).unwrap();
    let (inside, on_edge) = (fit([20.0, 30.0, 50.0]), fit([40.0, 60.0, 0.0]));
    assert!(inside.converged && on_edge.converged);
    assert_within(inside.model.params().q, 0.3, 1e-5);
    assert_within(inside.standard_errors().unwrap().p, 0.04, 1e-3);
    assert_within(on_edge.model.params().q, 0.6, 1e-5);
    assert_fails_with(on_edge.standard_errors(), &["edge"]);
}

#[test]
fn the_logarithm_of_a_variance_may_be_far_from_zero() {
    for scale in [1e-12, 1e12] {
        let rows = [-1.0, 2.0, 3.0].map(|y| Logarithmic::evidence().y(scale * y));
        assert_within(
            Logarithmic::fit(&rows).unwrap().model.params().ln_variance.exp(),
            scale * scale * 14.0 / 3.0,
            1e-4,
        );
    }
}

/// Two groups have a rate each, so the weight is the logarithm of their ratio.
#[test]
fn a_rate_that_is_a_param_cannot_offset_a_parent_far_from_zero() {
    let fit = |offset: f64| Claims::fit(&[(0.0, 4), (1.0, 12)].map(|(x, n)| Claims::evidence(offset + x, 2.0).n(n)));
    assert_within(fit(10.0).unwrap().model.params().n.weights[0], 3_f64.ln(), 1e-4);
    assert_fails_with(fit(1e10), &["`x`", "subtract a typical value"]);
}

/// With a constant level, the readings' variance is that of a sample, which has n - 1 degrees of freedom.
#[test]
fn a_variance_on_its_bound_leaves_the_other_errors_finite() {
    for seed in 0..4 {
        let y: Vec<_> = normals(seed, 50).iter().zip(0..).map(|(noise, t)| f64::from(t % 2) + 0.1 * noise).collect();
        let errors = Level::fit(&[Level::evidence().y(&y)]).unwrap().standard_errors().unwrap();
        assert_eq!(errors.z.cov[[0, 0]], 0.0);
        assert_within(errors.y.cov[[0, 0]], covariance(&y, &y) * 50.0 / 49.0 * (2.0 / 49.0_f64).sqrt(), 1e-3);
    }
}

#[test]
fn loadings_that_can_rotate_have_no_errors_but_means_do() {
    let draws = normals(5, 7 * 200);
    let row = |draws: &[f64]| [0, 1, 2, 3, 4].map(|j| draws[5] + (j as f64 - 2.0) * draws[6] + 0.7 * draws[j]);
    let rows: Vec<_> = draws.chunks(7).map(row).collect();
    let fit = |rows: &[[f64; 5]]| Analyser::fit(&rows.iter().map(|&x| Analyser::evidence().x(x)).collect::<Vec<_>>());
    let errors = fit(&rows).unwrap().standard_errors().unwrap().x;
    let column: Vec<_> = rows.iter().map(|row| row[0]).collect();
    assert_within(errors.mean[0], (covariance(&column, &column) / 200.0).sqrt(), 1e-3);
    assert!(errors.cov.iter().all(|error| error.is_finite()) && errors.weights[[0, 0]].is_infinite(), "{errors:?}");

    // Two rows lie on a line, which the floor keeps from having infinite density.
    let degenerate = fit(&rows[..2]).unwrap();
    assert!(!degenerate.floored.is_empty());
    assert_within(degenerate.model.params().x.mean[0], mean(&column[..2]), 0.5);
}
