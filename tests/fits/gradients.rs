//! `gradient` against finite differences of `ln_evidence`, where noises are singular and params are shared.

use gpm::ndarray::{Array2, array};
use gpm::prelude::*;

use crate::noise::normals;

/// `score` is the ln likelihood at some distance along a line. The one-sided difference has an error of the third order.
#[track_caller]
fn assert_slope(found: f64, step: f64, score: impl Fn(f64) -> f64) {
    let [a, b, c, d] = [0.0, 1.0, 2.0, 3.0].map(|steps| score(steps * step));
    let expected = (-11.0 * a + 18.0 * b - 9.0 * c + 2.0 * d) / (6.0 * step);
    assert!((found - expected).abs() <= 2e-5 * (1.0 + expected.abs()), "found {found}, expected {expected}");
}

/// Checks the derivative by each listed number of the parameters.
macro_rules! check {
    ($Model:ident, $params:expr, $seen:expr, $step:expr; $($field:ident $(.$part:ident)? $([$index:expr])? $(=> $inner:ident[$at:expr])?),*) => {{
        let gradient = $Model::from_params($params.clone()).unwrap().gradient(std::slice::from_ref(&$seen)).unwrap();
        $(assert_slope(gradient.$field $(.$part)? $([$index])? $(.$inner[$at])?, $step, |step| {
            let mut moved = $params.clone();
            moved.$field $(.$part)? $([$index])? $(.$inner[$at])? += step;
            $Model::from_params(moved).unwrap().ln_evidence(&$seen).unwrap()
        });)*
    }};
}

fn with_gaps(seed: u64, count: usize) -> Vec<f64> {
    let mut series = normals(seed, count);
    series[3 + seed as usize % 4] = f64::NAN;
    series
}

model! {
    struct Level { plate t { z[t], y[t]: f64; z[t] <- z[t - 1]; y[t] <- z[t]; } }
    struct Arma { plate t { e[t], y[t]: f64; y[0] <- e[0]; y[t] <- y[t - 1], e[t - 1], e[t]; } }
    struct Plane { plate t { z[t], y[t]: [f64; 2]; z[t] <- z[t - 1]; y[t] <- z[t] ~ DiagonalNormal; } }
    struct Switched { mode: bool; mode = 0.4; plate t { z[t], y[t]: f64; z[t] <- z[t - 1]; y[t] <- z[t], mode; } }
}

#[test]
fn a_level_without_noise_has_slopes() {
    for seed in 0..4 {
        let seen = Level::evidence().y(with_gaps(seed, 12));
        for (noise, reading) in [(0.0, 0.7), (0.4, 0.0), (1e-12, 0.7), (0.4, 0.7)] {
            let params = LevelParams {
                z_0: Normal::new(0.3, 2.0),
                z: Normal::new(0.1, noise).with_weights(0.9),
                y: Normal::new(-0.2, reading).with_weights(1.3),
            };
            check!(Level, params, seen, 1e-5; z_0.mean[0], z_0.cov[[0, 0]], z.mean[0], z.weights[[0, 0]], z.cov[[0, 0]],
                y.mean[0], y.weights[[0, 0]], y.cov[[0, 0]]);
        }
    }
}

#[test]
fn a_series_that_is_an_exact_sum_of_its_shocks_has_slopes() {
    for seed in 0..4 {
        let seen = Arma::evidence().y(with_gaps(seed, 15));
        let params = ArmaParams {
            e: Normal::new(0.0, 1.2),
            y_0: Normal::new(0.2, 0.5).with_weights(1.0),
            y: Normal::new(0.1, 0.0).with_weights([0.6, -0.4, 1.0]),
        };
        check!(Arma, params, seen, 1e-5; e.mean[0], e.cov[[0, 0]], y_0.weights[[0, 0]], y.mean[0], y.weights[[0, 0]],
            y.weights[[0, 1]], y.weights[[0, 2]], y.cov[[0, 0]]);
    }
}

#[test]
fn a_covariance_of_rank_one_has_slopes() {
    for seed in 0..4 {
        let seen = Plane::evidence().y(Array2::from_shape_vec((8, 2), with_gaps(seed, 16)).unwrap());
        let params = PlaneParams {
            z_0: Normal::new([0.0, 1.0], [1.0, 0.0]),
            z: Normal::new([0.1, 0.0], [[0.25, 0.5], [0.5, 1.0]]).with_weights([[1.0, 0.5], [-0.2, 0.7]]),
            y: DiagonalNormal::new([0.0, 0.3], [0.5, 0.2]).with_weights([[1.0, 0.0], [0.4, -1.0]]),
        };
        check!(Plane, params, seen, 1e-5; z_0.mean[1], z_0.cov[[1, 1]], z.mean[0], z.mean[1], z.weights[[0, 1]],
            z.weights[[1, 0]], z.cov[[0, 0]], z.cov[[1, 1]], y.weights[[0, 1]], y.cov[1]);
        let direction = array![[1.0, -1.0], [-1.0, 1.0]];
        let gradient = Plane::from_params(params.clone()).unwrap().gradient(std::slice::from_ref(&seen)).unwrap();
        assert_slope((&gradient.z.cov * &direction).sum(), 1e-5, |step| {
            let mut moved = params.clone();
            moved.z.cov += &(step * &direction);
            Plane::from_params(moved).unwrap().ln_evidence(&seen).unwrap()
        });
    }
}

#[test]
fn a_hidden_switch_does_not_hide_the_slopes_of_a_singular_noise() {
    for seed in 0..3 {
        let seen = Switched::evidence().y(with_gaps(seed, 9));
        let params = SwitchedParams {
            mode: [0.6, 0.4].into(),
            z_0: Normal::new(0.3, 2.0),
            z: Normal::new(0.1, 0.0).with_weights(0.9),
            y: vec![Normal::new(-0.2, 0.7).with_weights(1.3), Normal::new(0.5, 1.5).with_weights(0.5)],
        };
        check!(Switched, params, seen, 1e-5; z_0.mean[0], z.mean[0], z.weights[[0, 0]], z.cov[[0, 0]], y[1] => mean[0]);
    }
}

model! {
    struct Gauge {
        param drift: f64;
        param q, r: Positive;
        plate t {
            given dt[t]: f64;
            level[t], y[t]: f64;
            level[0] = Normal { mean: 0, cov: 10.0 * r };
            level[t] <- level[t - 1] ~ Normal { mean: drift * dt[t], cov: q * dt[t] };
            y[t] <- level[t] = Normal { mean: 0, weights: 1, cov: r };
        }
    }
    struct Claims {
        param stay: Probability;
        param rate: Positive;
        plate t {
            given exposure[t]: f64;
            risky[t]: bool;
            claims[t]: u32;
            risky[0] = 0.5;
            risky[t] <- risky[t - 1] = { false => 1.0 - stay, true => stay };
            claims[t] <- risky[t] = |risky| Poisson { rate: rate * exposure[t] * if risky { 3.0 } else { 1.0 } };
        }
    }
}

#[test]
fn a_param_has_the_slopes_of_all_the_fields_that_mention_it() {
    let dt: Vec<_> = (0..10).map(|t| 0.5 + f64::from(t % 3)).collect();
    let seen = Gauge::evidence(&dt).y(with_gaps(1, 10));
    for q in [0.0, 0.3] {
        let mut params = Gauge::fit(std::slice::from_ref(&seen)).unwrap().model.params();
        (params.drift, params.q, params.r) = (0.2, q, 0.8);
        check!(Gauge, params, seen, 1e-5; drift, q, r, level.weights[[0, 0]]);
    }

    let seen = Claims::evidence(&dt).claims([0, 1, 7, 2, 5, 1, 0, 0, 9, 1]);
    let mut params = Claims::fit(std::slice::from_ref(&seen)).unwrap().model.params();
    (params.stay, params.rate) = (0.8, 0.7);
    check!(Claims, params, seen, 1e-5; stay, rate);
}
