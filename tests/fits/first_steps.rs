//! A few sequences do not make the first step of a chain certain.

use gpm::FirstSteps;
use gpm::prelude::*;

use crate::noise::{assert_within, covariance, mean, noisy_walk, normals};
use crate::support::assert_all_close;

model! {
    struct Lagged { plate t { y[t]: f64; y[t] <- y[t - 1]; } }
    struct Monthly { plate t { y[t]: f64; y[t] <- y[t - 11..t]; } }
    struct Weather { plate t { sky[t]: 0..3; sky[t] <- sky[t - 1]; } }
    struct Hidden { plate t { z[t], y[t]: f64; z[t] <- z[t - 1]; y[t] <- z[t]; } }
    struct Level {
        plate t { z[t], y[t]: f64; z[t] <- z[t - 1] ~ Normal { mean: 0, weights: 1 }; y[t] <- z[t] ~ Normal { mean: 0, weights: 1 }; }
    }
}

#[test]
fn one_series_starts_from_its_own_mean_and_variance() {
    let y: Vec<_> = normals(0, 100).iter().map(|noise| 1e6 + 3.0 * noise).collect();
    let data = [Lagged::evidence().y(&y)];
    let fit = Lagged::fit(&data).unwrap();
    assert_within(fit.model.params().y_0.mean[0], mean(&y), 1e-12);
    assert_within(fit.model.params().y_0.cov[[0, 0]], covariance(&y, &y), 1e-8);
    assert!(fit.floored.is_empty() && fit.free_parameters == 3);

    let plain = Lagged::learner().first_steps(FirstSteps::MaximumLikelihood).fit(&data).unwrap();
    assert_eq!((plain.model.params().y_0.mean[0], plain.floored.len()), (y[0], 1));
}

#[test]
fn many_series_teach_their_first_step() {
    let series: Vec<_> = (0..20).map(|seed| noisy_walk(seed, 30, 1.0, 0.1)).collect();
    let firsts: Vec<_> = series.iter().map(|y| y[0]).collect();
    let fit = Lagged::fit(&series.iter().map(|y| Lagged::evidence().y(y)).collect::<Vec<_>>()).unwrap();
    assert_within(fit.model.params().y_0.mean[0], mean(&firsts), 1e-9);
    assert_within(fit.model.params().y_0.cov[[0, 0]], covariance(&firsts, &firsts), 1e-9);
}

#[test]
fn eleven_lags_make_one_regression() {
    let y = normals(1, 340);
    let fit = Monthly::fit(&[Monthly::evidence().y(&y[..300])]).unwrap();
    assert_eq!(fit.free_parameters, 13);
    // A standard normal value scores -1.42 on average, with a deviation of 0.71.
    assert!(fit.model.ln_evidence(&Monthly::evidence().y(&y[300..])).unwrap() > -1.42 * 40.0 - 15.0);
}

#[test]
fn a_table_gets_one_more_sequence() {
    let data = [Weather::evidence().sky([0, 1, 2, 2]), Weather::evidence().sky([0, 0, 1])];
    assert_all_close(Weather::fit(&data).unwrap().model.params().sky_0.values(), &[7.0 / 9.0, 1.0 / 9.0, 1.0 / 9.0]);
    let smoothed = Weather::learner().prior(Prior::Constant(1.0)).fit(&data).unwrap();
    assert_all_close(smoothed.model.params().sky_0.values(), &[0.6, 0.2, 0.2]);
    let plain = Weather::learner().first_steps(FirstSteps::MaximumLikelihood).fit(&data).unwrap();
    assert_all_close(plain.model.params().sky_0.values(), &[1.0, 0.0, 0.0]);
}

/// The first value of a continuation is no more surprising than four deviations of the series that was fitted.
#[test]
fn a_hidden_series_can_start_anywhere_that_it_has_been() {
    for seed in 0..4 {
        let y = noisy_walk(seed, 150, 0.5, 0.3);
        let worst = -8.0 - 0.5 * (std::f64::consts::TAU * covariance(&y, &y)).ln();
        let level = Level::fit(&[Level::evidence().y(&y)]).unwrap().model;
        assert!(level.ln_evidence(&Level::evidence().y([y[149]])).unwrap() > worst);

        let mut state = 0.0;
        let mut step = |pair: &[f64]| {
            state = 0.8 * state + pair[0];
            state + 0.5 * pair[1]
        };
        let y: Vec<_> = normals(seed, 400).chunks(2).map(&mut step).collect();
        let worst = -8.0 - 0.5 * (std::f64::consts::TAU * covariance(&y, &y)).ln();
        let fit = Hidden::fit(&[Hidden::evidence().y(&y)]).unwrap();
        assert!(fit.converged, "{fit}");
        assert!(y.iter().all(|&first| fit.model.ln_evidence(&Hidden::evidence().y([first])).unwrap() > worst));
    }
}
