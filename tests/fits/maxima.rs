//! The default fit ends at a maximum, in any units, and says so only there.

use gpm::ndarray::{Array2, Axis};
use gpm::prelude::*;

use crate::noise::{assert_within, covariance, mean, noisy_walk, normals};

model! {
    struct Drift {
        plate t {
            level[t], y[t]: f64;
            level[0] = Normal { mean: 0, cov: 1e10 };
            level[t] <- level[t - 1] ~ Normal { weights: 1, cov: 0 };
            y[t] <- level[t] ~ Normal { mean: 0, weights: 1 };
        }
    }
    struct Level {
        plate t { z[t], y[t]: f64; z[t] <- z[t - 1] ~ Normal { mean: 0, weights: 1 }; y[t] <- z[t] ~ Normal { mean: 0, weights: 1 }; }
    }
    struct Trend {
        plate t {
            given load[t]: f64;
            level[t], slope[t], season[t], y[t]: f64;
            level[t] <- level[t - 1], slope[t - 1] ~ Normal { mean: 0, weights: 1 };
            slope[t] <- slope[t - 1] ~ Normal { mean: 0, weights: 1 };
            season[t] <- season[t - 3..t] ~ Normal { mean: 0, weights: -1 };
            y[t] <- season[t], level[t], load[t] ~ Normal { mean: 0, weights: [1, 1, _] };
        }
    }
    struct Linear { plate t { z[t]: f64; y[t]: [f64; 2]; z[t] <- z[t - 1]; y[t] <- z[t] ~ DiagonalNormal; } }
    struct Analyser { z: [f64; 2]; x: [f64; 6]; z = Normal { mean: 0, cov: 1 }; x <- z ~ DiagonalNormal; }
    struct Pair { h: 0..2; x: f64; x <- h; }
}

/// With a vague start, the likelihood is that of a straight line's residuals, which have lost one degree of freedom.
#[test]
fn a_drift_without_noise_is_the_slope_of_least_squares() {
    for (seed, count) in [(0, 100), (1, 7), (2, 3000)] {
        let times: Vec<_> = (0..count).map(|t| t as f64).collect();
        let y: Vec<_> = times.iter().zip(normals(seed, count)).map(|(t, noise)| 0.5 * t + noise).collect();
        let slope = covariance(&times, &y) / covariance(&times, &times);
        let squares = count as f64 * (covariance(&y, &y) - slope * covariance(&times, &y));
        let fit = Drift::fit(&[Drift::evidence().y(&y)]).unwrap();
        assert!(fit.converged, "{fit}");
        assert_within(fit.model.params().level.mean[0], slope, 1e-5);
        assert_within(fit.model.params().y.cov[[0, 0]], squares / (count - 1) as f64, 1e-4);
    }
}

#[test]
fn plain_em_cannot_move_that_drift() {
    let y: Vec<_> = normals(0, 50).iter().zip(0..).map(|(noise, t)| 0.5 * f64::from(t) + noise).collect();
    let start = DriftParams {
        level_0: Normal::new(0.0, 1e10),
        level: Normal::new(0.125, 0.0).with_weights(1.0),
        y: Normal::new(0.0, 1.0).with_weights(1.0),
    };
    let data = [Drift::evidence().y(&y)];
    let plain = Drift::learner().start(start.clone()).plain_em().fit(&data).unwrap();
    assert_within(plain.model.params().level.mean[0], 0.125, 1e-6);
    let finished = Drift::learner().start(start.clone()).fit(&data).unwrap();
    assert_within(finished.model.params().level.mean[0], 0.5, 0.05);
    assert!(finished.converged && finished.trace.is_sorted());
    assert!(!Drift::learner().start(start).max_iterations(2).fit(&data).unwrap().converged);
}

#[test]
fn a_variance_that_belongs_at_zero_gets_there_and_one_that_does_not_leaves() {
    // Readings that alternate have no room for a moving level.
    let alternating: Vec<_> = normals(3, 60).iter().zip(0..).map(|(noise, t)| f64::from(t % 2) + 0.1 * noise).collect();
    let fit = Level::fit(&[Level::evidence().y(&alternating)]).unwrap();
    assert!(fit.converged && fit.model.params().z.cov[[0, 0]] == 0.0, "{fit}");

    let data = [Level::evidence().y(noisy_walk(4, 200, 0.5, 1.0))];
    let best = Level::fit(&data).unwrap();
    for noise in [0.0, 1e-30] {
        let mut start = best.model.params();
        start.z.cov[[0, 0]] = noise;
        let fit = Level::learner().start(start).fit(&data).unwrap();
        assert!(fit.converged && (fit.ln_likelihood - best.ln_likelihood).abs() < 1e-6, "{fit}, not {best}");
    }
}

/// A column can be rescaled freely, so at the maximum the model has its variance.
#[test]
fn precise_factors_reproduce_each_variance() {
    let loadings = [[1.0, 0.0], [0.8, 0.3], [0.6, 0.6], [0.2, 0.9], [0.0, 1.0], [-0.5, 0.7]];
    for (seed, noise) in [(0, 3e-3), (1, 1e-4), (2, 0.3), (3, 1e-6)] {
        let draws = normals(seed, 8 * 100);
        let entry = |(i, j): (usize, usize)| {
            loadings[j][0] * draws[8 * i] + loadings[j][1] * draws[8 * i + 1] + noise * draws[8 * i + 2 + j]
        };
        let x = Array2::from_shape_fn((100, 6), entry);
        let fit = Analyser::fit(&x.outer_iter().map(|row| Analyser::evidence().x(row)).collect::<Vec<_>>()).unwrap();
        assert!(fit.converged, "{fit}");
        let found = fit.model.marginals(&Analyser::evidence()).unwrap().x().cov.diag().to_owned();
        found.iter().zip(x.var_axis(Axis(0), 0.0)).for_each(|(&found, expected)| assert_within(found, expected, 2e-3));
    }
}

const UNITS: [(f64, f64); 4] = [(5e6, 1.0), (0.0, 1e-9), (-3e12, 1e8), (1e3, 1e-3)];

#[test]
fn a_trend_with_seasons_does_not_depend_on_units() {
    for seed in 0..3 {
        let load = normals(seed + 10, 80);
        let walk = noisy_walk(seed, 80, 0.5, 0.5);
        let y: Vec<_> =
            (0..80).map(|t| walk[t] + 0.1 * t as f64 + [2.0, -1.0, 0.0, -1.0][t % 4] + 0.7 * load[t]).collect();
        let fit = |(shift, scale): (f64, f64)| {
            let y: Vec<_> = y.iter().map(|y| shift + scale * y).collect();
            let load: Vec<_> = load.iter().map(|load| 1e4 * scale * load).collect();
            let fit = Trend::fit(&[Trend::evidence(load).y(y)]).unwrap();
            assert!(fit.converged, "{shift} {scale}: {fit}");
            let params = fit.model.params();
            [fit.ln_likelihood + 80.0 * scale.ln(), params.y.cov[[0, 0]] / (scale * scale), params.y.weights[[0, 2]]]
        };
        let plain = fit((0.0, 1.0));
        for units in UNITS {
            fit(units).into_iter().zip(plain).for_each(|(found, expected)| assert_within(found, expected, 1e-3));
        }
    }
}

#[test]
fn a_system_with_nothing_written_does_not_depend_on_the_units_of_a_column() {
    for seed in 0..3 {
        let draws = normals(seed, 3 * 120);
        let mut state = 0.0;
        let mut read = |draws: &[f64]| {
            state = 0.8 * state + draws[0];
            [state + 0.5 * draws[1], draws[2] - 2.0 * state]
        };
        let y: Vec<_> = draws.chunks(3).map(&mut read).collect();
        let fit = |(shift, scale): (f64, f64)| {
            let y: Vec<_> = y.iter().map(|&[a, b]| [a, shift + scale * b]).collect();
            let fit = Linear::fit(&[Linear::evidence().y(y)]).unwrap();
            assert!(fit.converged, "{shift} {scale}: {fit}");
            [fit.ln_likelihood + 120.0 * scale.ln(), fit.model.params().z.weights[[0, 0]]]
        };
        let plain = fit((0.0, 1.0));
        for units in UNITS {
            fit(units).into_iter().zip(plain).for_each(|(found, expected)| assert_within(found, expected, 1e-4));
        }
    }
}

#[test]
fn a_weighted_sequence_is_a_repeated_one() {
    let [a, b] = [5, 6].map(|seed| Level::evidence().y(noisy_walk(seed, 50, 0.5, 1.0)));
    let repeated = Level::fit(&[a.clone(), b.clone(), a.clone(), a.clone()]).unwrap();
    let weighted = Level::fit(&[(a, 3.0), (b, 1.0)]).unwrap();
    assert_within(weighted.ln_likelihood, repeated.ln_likelihood, 1e-9);
    assert_within(weighted.bic, repeated.bic, 1e-9);
    assert_within(weighted.model.params().z.cov[[0, 0]], repeated.model.params().z.cov[[0, 0]], 1e-4);
}

/// At a mixture's maximum, its mean and variance are those of the data.
#[test]
fn components_that_overlap_are_finished_in_far_fewer_steps_than_em_takes() {
    let x: Vec<_> = normals(7, 600).iter().zip(0..).map(|(noise, row)| noise + 1.5 * f64::from(row % 3 == 0)).collect();
    let data: Vec<_> = x.iter().map(|&x| Pair::evidence().x(x)).collect();
    let start = PairParams { h: [0.5, 0.5].into(), x: vec![Normal::new(0.0, 1.0), Normal::new(1.0, 1.0)] };
    let plain = Pair::learner().start(start.clone()).plain_em().fit(&data).unwrap();
    let fit = Pair::learner().start(start).fit(&data).unwrap();
    assert!(fit.converged && fit.ln_likelihood >= plain.ln_likelihood, "{fit}, against {plain}");
    assert!(5 * fit.iterations < plain.iterations, "{fit}, against {plain}");
    let belief = fit.model.marginals(&Pair::evidence()).unwrap().x();
    assert_within(belief.mean, mean(&x), 1e-4);
    assert_within(belief.cov, covariance(&x, &x), 1e-4);
}

model! {
    struct Forwards { plate t { w[t]: 0..2; y[t]: enum Up { Low, Middle, High }; w[t] <- w[t - 1]; y[t] <- w[t]; } }
    struct Backwards { plate t { w[t]: 0..2; y[t]: enum Down { High, Middle, Low }; w[t] <- w[t - 1]; y[t] <- w[t]; } }
}

#[test]
fn the_order_of_states_does_not_matter() {
    let level = |(t, noise): (usize, f64)| (noise + if t / 15 % 2 == 0 { 0.7 } else { 2.2 }).clamp(0.0, 2.0) as usize;
    let levels: Vec<_> = normals(8, 150).into_iter().enumerate().map(level).collect();
    let up: Vec<_> = levels.iter().map(|&level| [Up::Low, Up::Middle, Up::High][level]).collect();
    let down: Vec<_> = levels.iter().map(|&level| [Down::Low, Down::Middle, Down::High][level]).collect();
    let forwards = Forwards::fit(&[Forwards::evidence().y(up)]).unwrap();
    let backwards = Backwards::fit(&[Backwards::evidence().y(down)]).unwrap();
    assert!(forwards.converged && backwards.converged);
    assert_within(forwards.ln_likelihood, backwards.ln_likelihood, 1e-6);
}
