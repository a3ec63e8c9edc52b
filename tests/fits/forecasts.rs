//! The next steps of a series.

use gpm::Error;
use gpm::prelude::*;
use gpm::rand::RngExt;

use crate::support::{Random, assert_all_close, assert_close, assert_fails_with, assert_near, seeded};

const NAN: f64 = f64::NAN;
/// The standard normal's quantile at 0.975.
const SCORE: f64 = 1.959_963_984_540_054;

fn flat<'a>(array: impl IntoIterator<Item = &'a f64>) -> Vec<f64> {
    array.into_iter().copied().collect()
}

fn normal_density(x: f64, mean: f64, variance: f64) -> f64 {
    (-0.5 * (x - mean).powi(2) / variance).exp() / (std::f64::consts::TAU * variance).sqrt()
}

fn normal_cdf(x: f64, mean: f64, variance: f64) -> f64 {
    0.5 * libm::erfc((mean - x) / (2.0 * variance).sqrt())
}

// Hidden Markov models

model! {
    struct Symbols {
        plate t {
            w[t], y[t]: 0..2;
            w[0] = [0.5, 0.5];
            w[t] <- w[t - 1] = [[0.9, 0.1], [0.2, 0.8]];
            y[t] <- w[t] = [[0.7, 0.3], [0.1, 0.9]];
        }
    }

    struct Quakes {
        plate t {
            era[t]: 0..2;
            count[t]: u32;
            depth[t]: f64;
            era[0] = [0.5, 0.5];
            era[t] <- era[t - 1] = [[0.9, 0.1], [0.2, 0.8]];
            count[t] <- era[t] = Poisson { rate: [2, 9] };
            depth[t] <- era[t] = Normal { mean: [10, 30], cov: [4, 25] };
        }
    }
}

#[test]
fn a_hidden_markov_model_goes_from_its_filter_to_its_stationary_law() {
    let past = Symbols::evidence().y([Some(0), None, Some(1)]);
    let forecast = Symbols::new().forecast(&past, 100_000).unwrap();
    // By the forward algorithm, in fractions.
    let next_symbol = 727.0 / 1300.0;
    assert_close(forecast.y()[[0, 1]], next_symbol);
    let next_state = (next_symbol - 0.3) / 0.6;
    for step in [0, 1, 5, 99_999] {
        assert_close(forecast.w()[[step, 1]], 1.0 / 3.0 + 0.7_f64.powi(step as i32) * (next_state - 1.0 / 3.0));
    }
}

#[test]
fn soft_evidence_in_the_past_counts() {
    let weighed = Symbols::evidence().w(Likelihood([[0.7, 0.1], [1.0, 1.0], [0.3, 0.9]]));
    assert_close(Symbols::new().forecast(&weighed, 1).unwrap().y()[[0, 1]], 727.0 / 1300.0);
}

#[test]
fn emissions_are_mixtures_with_exact_quantiles() {
    let forecast = Quakes::new().forecast(&Quakes::evidence().era([1, 0]), 2).unwrap();
    let counts = forecast.interval("count", 0.9).unwrap();
    let depths = forecast.interval(QuakesVariable::depth, 0.9).unwrap();
    for (step, busy) in [0.1, 0.17].into_iter().enumerate() {
        let calm = 1.0 - busy;
        assert_close(forecast.count().mean[step], 2.0 * calm + 9.0 * busy);
        assert_close(forecast.count().cov[step], 2.0 * calm + 9.0 * busy + calm * busy * 49.0);
        assert_close(forecast.depth().cov[step], 4.0 * calm + 25.0 * busy + calm * busy * 400.0);

        let cdf = |x| calm * normal_cdf(x, 10.0, 4.0) + busy * normal_cdf(x, 30.0, 25.0);
        assert_all_close(&[cdf(depths.lower[step]), cdf(depths.upper[step])], &[0.05, 0.95]);
        let poisson = |rate: f64, count: f64| (count * rate.ln() - rate - libm::lgamma(count + 1.0)).exp();
        let below = |limit: f64| {
            (0..limit as u32)
                .map(|count| calm * poisson(2.0, count.into()) + busy * poisson(9.0, count.into()))
                .sum::<f64>()
        };
        assert!(below(counts.upper[step]) < 0.95 && below(counts.upper[step] + 1.0) >= 0.95);
        assert_eq!(counts.lower[step], 0.0);
    }
    assert_eq!(forecast.modes().era.to_vec(), [0, 0]);
}

model! {
    struct Pair {
        plate t {
            a[t], b[t], alarm[t]: bool;
            a[0] = 0.5;
            b[0] = 0.2;
            a[t] <- a[t - 1], b[t - 1] = |a, b| if a == b { 0.9 } else { 0.3 };
            b[t] <- b[t - 1] = { false => 0.1, true => 0.6 };
            alarm[t] <- a[t], b[t] = NoisyOr { leak: 0.1, a: 0.5, b: 0.7 };
        }
    }
}

#[test]
fn coupled_chains_are_carried_together() {
    let pair = Pair::new();
    let forecast = pair.forecast(&Pair::evidence().alarm([true, false, true]), 2).unwrap();
    let whole = pair.marginals(&Pair::evidence().alarm([Some(true), Some(false), Some(true), None, None])).unwrap();
    assert_all_close(&flat(forecast.alarm()), &flat(whole.alarm())[6..]);
}

// Linear Gaussian chains

model! {
    struct Walk {
        given offset, noise: f64;
        plate t {
            level[t], y[t]: f64;
            level[0] = Normal { mean: offset, cov: 4 };
            level[t] <- level[t - 1] = Normal { mean: 0.5, weights: 1, cov: noise };
            y[t] <- level[t] = Normal { mean: 0, weights: 1, cov: 4.0 * noise };
        }
    }

    struct Arma {
        plate t {
            e[t], y[t]: f64;
            e[t] = Normal { mean: 0, cov: 2 };
            y[0] <- e[0] = Normal { mean: 0.5 / 0.3, weights: 1, cov: 2.0 * 1.21 / 0.51 };
            y[t] <- y[t - 1], e[t - 1], e[t] = Normal { mean: 0.5, weights: [0.7, 0.4, 1.0], cov: 0 };
        }
    }

    struct Carbon {
        plate t {
            level[t], slope[t], co2[t]: f64;
            season[t]: [f64; 11];
            level[0] = Normal { mean: 0, cov: 1e6 };
            slope[0] = Normal { mean: 0, cov: 1e6 };
            season[0] = Normal { mean: 0, cov: 1e6 };
            slope[t] <- slope[t - 1] = Normal { mean: 0, weights: 1, cov: 3.5e-6 };
            level[t] <- level[t - 1], slope[t - 1] = Normal { mean: 0, weights: [1, 1], cov: 0.05 };
            season[t] <- season[t - 1] = Normal { mean: 0, weights: companion(), cov: first_of_eleven(1e-5) };
            co2[t] <- level[t], season[t] = Normal { mean: 0, weights: [1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0], cov: 0.024 };
        }
    }

    struct Yearly {
        plate t {
            y[t]: f64;
            given y[0..12];
            y[t] <- y[t - 12] = Normal { mean: 1, weights: 0.5, cov: 3 };
        }
    }

    struct Twins {
        plate t {
            a[t], b[t], sum[t]: f64;
            a[0] = Normal { mean: 0, cov: 1e12 };
            b[0] = Normal { mean: 0, cov: 1e12 };
            a[t] <- a[t - 1] = Normal { mean: 0, weights: 1, cov: 0 };
            b[t] <- b[t - 1] = Normal { mean: 0, weights: 1, cov: 0 };
            sum[t] <- a[t], b[t] = Normal { mean: 0, weights: [1, 1], cov: 1e-4 };
        }
    }

    struct Joined {
        plate t {
            both[t]: [f64; 2];
            sum[t]: f64;
            both[0] = Normal { mean: 0, cov: 1e12 };
            both[t] <- both[t - 1] = Normal { mean: 0, weights: 1, cov: 0 };
            sum[t] <- both[t] = Normal { mean: 0, weights: [1, 1], cov: 1e-4 };
        }
    }
}

/// The newest of eleven seasons is minus the sum of the last ones, and the others move down by one.
fn companion() -> [[f64; 11]; 11] {
    std::array::from_fn(|row| std::array::from_fn(|column| if row == 0 { -1.0 } else { f64::from(row == column + 1) }))
}

fn first_of_eleven(value: f64) -> [f64; 11] {
    std::array::from_fn(|position| if position == 0 { value } else { 0.0 })
}

#[test]
fn a_random_walk_spreads_in_proportion_to_time_at_any_offset() {
    for offset in [0.0, 5e6] {
        // The reading and the prior have the same variance, so the level is halfway between them, with the variance 2.
        let forecast = Walk::new().forecast(&Walk::evidence(offset, 1.0).y([offset + 2.0]), 100_000).unwrap();
        let interval = forecast.interval("y", 0.95).unwrap();
        for step in [0, 1, 99_999] {
            let ahead = (step + 1) as f64;
            assert_close(forecast.y().mean[step] - offset, 1.0 + 0.5 * ahead);
            assert_close(forecast.level().cov[step], 2.0 + ahead);
            assert_close(forecast.y().cov[step], 6.0 + ahead);
            assert_close(interval.upper[step], offset + 1.0 + 0.5 * ahead + SCORE * (6.0 + ahead).sqrt());
            assert_close(interval.lower[step], offset + 1.0 + 0.5 * ahead - SCORE * (6.0 + ahead).sqrt());
        }
    }
}

#[test]
fn with_no_noise_the_future_is_certain() {
    let forecast = Walk::new().forecast(&Walk::evidence(5e6, 0.0).y([NAN, 5e6 + 2.0, NAN]), 3).unwrap();
    assert_eq!(flat(forecast.y().mean), [5e6 + 3.0, 5e6 + 3.5, 5e6 + 4.0]);
    assert_eq!(flat(forecast.y().cov), [0.0; 3]);
    assert_eq!(flat(&forecast.quantile("y", 0.01).unwrap()), flat(forecast.y().mean));
}

#[test]
fn an_empty_past_gives_the_prior_and_no_steps_give_nothing() {
    let walk = Walk::new();
    let nothing = Walk::evidence(7.0, 1.0);
    for past in [nothing.clone(), nothing.clone().y([0.0; 0]), nothing.clone().shape(0)] {
        let forecast = walk.forecast(&past, 2).unwrap();
        assert_all_close(&flat(forecast.y().mean), &[7.0, 7.5]);
        assert_all_close(&flat(forecast.y().cov), &[8.0, 9.0]);
    }
    assert_close(walk.forecast(&nothing.clone().shape(3), 1).unwrap().y().cov[0], 11.0);
    for past in [nothing.clone(), nothing.y([1.0, 2.0])] {
        let none = walk.forecast(&past, 0).unwrap();
        assert_eq!((none.steps(), none.y().mean.len(), none.quantile("y", 0.5).unwrap().len()), (0, 0, 0));
    }
}

/// statsmodels 0.15: `SARIMAX(y, order=(1, 0, 1), trend="c").smooth([0.5, 0.7, 0.4, 2.0]).get_forecast(4)`.
#[test]
fn arma_with_gaps_agrees_with_statsmodels() {
    let forecast = Arma::new().forecast(&Arma::evidence().y([1.2, 0.4, NAN, 2.9, 3.1, 1.7, NAN, 0.8]), 4).unwrap();
    assert_all_close(&flat(forecast.y().mean), &[0.952357126609, 1.166649988626, 1.316654992038, 1.421658494427]);
    assert_all_close(&flat(forecast.y().cov), &[2.175269121264, 4.505881869419, 5.647882116016, 6.207462236848]);
}

/// statsmodels 0.15: `UnobservedComponents(co2, "local linear trend", seasonal=12)`, with `initialize_known` at N(0, 1e6),
/// and then `smooth([0.024, 0.05, 3.5e-6, 1e-5]).get_forecast(120)`.
#[test]
fn a_trend_with_seasons_agrees_with_statsmodels() {
    let co2 = Csv::new("examples/data/co2.csv").read_numbers(&["co2"]).unwrap();
    let forecast = Carbon::new().forecast(&Carbon::evidence().co2(co2.column(0)), 120).unwrap();
    let interval = forecast.interval("co2", 0.95).unwrap();
    let expected = [
        (0, [371.931573323, 0.095050796, 371.327310368, 372.535836278]),
        (11, [372.464288124, 0.707929038, 370.815203454, 374.113372794]),
        (119, [386.414849378, 14.138095201, 379.045255731, 393.784443024]),
    ];
    for (step, figures) in expected {
        let found = [forecast.co2().mean[step], forecast.co2().cov[step], interval.lower[step], interval.upper[step]];
        assert_near(&found, &figures, 1e-7);
    }
    assert_eq!(forecast.quantile("season", 0.5).unwrap().shape(), [120, 11]);
    assert_all_close(&flat(&forecast.quantile("season", 0.5).unwrap()), &flat(forecast.season().mean));
}

#[test]
fn a_long_lag_reads_the_past_and_then_the_forecast() {
    let mut past: Vec<_> = (0..15).map(f64::from).collect();
    past[13] = NAN;
    let forecast = Yearly::new().forecast(&Yearly::evidence().y(&past), 24).unwrap();
    let moments = |step: usize| [forecast.y().mean[step], forecast.y().cov[step]];
    assert_all_close(&moments(0), &[2.5, 3.0]);
    assert_all_close(&moments(10), &[1.75, 3.75]);
    assert_all_close(&moments(12), &[2.25, 3.75]);
    assert_all_close(&moments(22), &[1.875, 3.9375]);
    assert_fails_with(Yearly::new().forecast(&Yearly::evidence().y([1.0]), 2), &["`y[1]` is given"]);
}

#[test]
fn a_precise_sum_of_vague_terms_keeps_its_digits() {
    let apart = Twins::new().forecast(&Twins::evidence().sum([3.0, 5.0]), 1000).unwrap();
    let together = Joined::new().forecast(&Joined::evidence().sum([3.0, 5.0]), 1000).unwrap();
    for sum in [apart.sum(), together.sum()] {
        assert_near(&[sum.mean[999], sum.cov[999] / 1.5e-4], &[4.0, 1.0], 1e-6);
    }
}

// Switching autoregressions

const MOVES: [[f64; 2]; 2] = [[0.9, 0.1], [0.3, 0.7]];
const INTERCEPTS: [f64; 2] = [1.0, -2.0];
const LAGS: [[f64; 2]; 2] = [[0.5, 0.2], [1.1, -0.4]];
const NOISES: [f64; 2] = [0.5, 2.0];

model! {
    struct Switching {
        given offset: f64;
        plate t {
            s[t]: 0..2;
            y[t]: f64;
            given y[0..2];
            s[0] = [0.6, 0.4];
            s[t] <- s[t - 1] = MOVES;
            y[t] <- s[t], y[t - 1], y[t - 2] = Normal {
                mean: |s| INTERCEPTS[s] + offset * (1.0 - LAGS[s][0] - LAGS[s][1]),
                weights: |s| LAGS[s],
                cov: |s| NOISES[s],
            };
        }
    }
}

/// The weight of one path of states, and the moments of y's last value on it, by a Kalman filter over the last two values.
fn along_path(states: &[usize], series: &[f64]) -> [f64; 3] {
    let mut weight = states.windows(2).fold([0.6, 0.4][states[0]], |weight, pair| weight * MOVES[pair[0]][pair[1]]);
    let [mut newer, mut older] = [series[1], series[0]];
    let [mut of_newer, mut between, mut of_older] = [0.0; 3];
    for (step, &state) in states.iter().enumerate().skip(2) {
        let [a, b] = LAGS[state];
        (newer, older) = (INTERCEPTS[state] + a * newer + b * older, newer);
        let variance = a * a * of_newer + 2.0 * a * b * between + b * b * of_older + NOISES[state];
        [of_newer, between, of_older] = [variance, a * of_newer + b * between, of_newer];
        if let Some(&seen) = series.get(step).filter(|seen| !seen.is_nan()) {
            weight *= normal_density(seen, newer, of_newer);
            (newer, older) = (seen, older + between / of_newer * (seen - newer));
            [of_newer, between, of_older] = [0.0, 0.0, of_older - between * between / of_newer];
        }
    }
    [weight, newer, of_newer]
}

/// P(s = 1), and the mean and variance of y, at a step of the whole series, from every path of states.
fn by_enumeration(series: &[f64], step: usize) -> [f64; 3] {
    let [mut total, mut in_second, mut sum, mut squares] = [0.0; 4];
    for path in 0..2_usize << step {
        let states: Vec<_> = (0..=step).map(|position| path >> position & 1).collect();
        let [weight, mean, variance] = along_path(&states, series);
        total += weight;
        in_second += weight * states[step] as f64;
        sum += weight * mean;
        squares += weight * (variance + mean * mean);
    }
    [in_second / total, sum / total, squares / total - (sum / total).powi(2)]
}

const SERIES: [&[f64]; 4] =
    [&[0.5, 1.0], &[0.5, 1.0, 2.0, -1.5, -3.0], &[0.5, 1.0, NAN, 2.0, NAN, -1.0], &[0.5, 1.0, 2.0, NAN, NAN]];

#[test]
fn a_switching_autoregression_agrees_with_every_path() {
    for series in SERIES {
        let forecast = Switching::new().forecast(&Switching::evidence(0.0).y(series), 6).unwrap();
        for step in 0..6 {
            let found = [forecast.s()[[step, 1]], forecast.y().mean[step], forecast.y().cov[step]];
            assert_all_close(&found, &by_enumeration(series, series.len() + step));
        }
    }
}

#[test]
fn an_offset_moves_its_mean_and_nothing_else() {
    for series in SERIES {
        let shifted: Vec<_> = series.iter().map(|value| value + 5e6).collect();
        let forecast = Switching::new().forecast(&Switching::evidence(5e6).y(&shifted), 6).unwrap();
        let found = [forecast.s()[[5, 1]], forecast.y().mean[5] - 5e6, forecast.y().cov[5]];
        // A float near 5e6 has steps of 1e-9.
        assert_near(&found, &by_enumeration(series, series.len() + 5), 1e-7);
    }
}

#[test]
fn a_filter_forecasts_the_same_and_does_not_move() {
    for series in SERIES {
        let mut filter = Switching::new().filter();
        series.iter().for_each(|&y| _ = filter.step(&Switching::step(0.0).y(y)).unwrap());
        let forecast = filter.forecast(4).unwrap();
        let found = [forecast.s()[[3, 1]], forecast.y().mean[3], forecast.y().cov[3]];
        assert_all_close(&found, &by_enumeration(series, series.len() + 3));
        assert_eq!(filter.steps(), series.len());
    }
    let fresh = Walk::new().filter().forecast(&Walk::evidence(7.0, 1.0).shape(2)).unwrap();
    assert_all_close(&flat(fresh.y().mean), &[7.0, 7.5]);
}

model! {
    struct Coin {
        plate t {
            s[t]: bool;
            y[t]: f64;
            s[t] = 0.25;
            y[0] <- s[0] = Normal { mean: 0, cov: 1 };
            y[t] <- s[t], y[t - 1] = Normal { mean: [1, 3], weights: [0.8, -0.4], cov: [0, 2] };
        }
    }
}

#[test]
fn far_ahead_a_switching_autoregression_has_its_stationary_moments() {
    // With independent states, E y = E c + E a · E y, and E y² = E (c² + v) + 2 E (c a) · E y + E a² · E y².
    let mean = 1.5 / (1.0 - 0.5);
    let square = (0.75 + 0.25 * 11.0 + 2.0 * (0.6 - 0.3) * mean) / (1.0 - 0.48 - 0.04);
    let ends_in_gaps: Vec<_> = [2.0].into_iter().chain([NAN; 200]).collect();
    for (past, steps) in [(&[2.0][..], 100_000), (&ends_in_gaps, 1)] {
        let forecast = Coin::new().forecast(&Coin::evidence().y(past), steps).unwrap();
        assert_all_close(&[forecast.y().mean[steps - 1], forecast.y().cov[steps - 1]], &[mean, square - mean * mean]);
    }
}

#[test]
fn its_quantiles_are_exact_for_one_step_and_then_refused() {
    let past = Coin::evidence().y([2.0]);
    let next = Coin::new().forecast(&past, 1).unwrap();
    // Three quarters of the mass are at 2.6, and the rest is N(2.2, 2).
    assert_close(next.quantile("y", 0.5).unwrap()[0], 2.6);
    assert_close(next.quantile("y", 0.125).unwrap()[0], 2.2);
    assert_fails_with(
        Coin::new().forecast(&past, 2).unwrap().interval("y", 0.9),
        &["`y[1]`", "not normal", "`samples`"],
    );
}

// Anything else that has a filter

model! {
    /// Hidden variables outside the plate, a switch of a hidden vector, regressors at two lags, and a chain of its own.
    struct Plant {
        kind: bool;
        bias: [f64; 2];
        kind = 0.3;
        bias <- kind = Normal { mean: [[0, 1], [2, 0]], cov: [[1, 0.5], [0.5, 2]] };
        plate t {
            given dt[t], load[t]: f64;
            mode[t]: 0..3;
            x[t]: [f64; 2];
            y[t], apart[t]: f64;
            alarm[t]: bool;
            mode[t] <- load[t] = Softmax { weights: [0.0, 1.0, -1.0], bias: [0.0, 0.5, 0.2] };
            x[0] <- mode[0], bias = Normal { mean: 0, weights: 1, cov: 1 };
            x[t] <- mode[t], x[t - 1], bias = Normal {
                mean: |mode| [mode as f64, load[t - 1]],
                weights: [[0.9, 0.1, 1.0, 0.0], [-0.2, 0.7, 0.0, 0.5]],
                cov: |mode| [[dt[t], 0.1], [0.1, 1.0 + mode as f64]],
            };
            y[t] <- kind, x[t], load[t] = Normal { mean: [0, 1], weights: [1, -1, 2], cov: 0.5 };
            alarm[t] <- kind, mode[t] = |kind, mode| if kind && mode == 2 { 0.9 } else { 0.2 };
            apart[0] = Normal { mean: 3, cov: 1 };
            apart[t] <- apart[t - 1] = Normal { mean: 0, weights: 0.5, cov: 1 };
        }
    }
}

#[test]
fn a_forecast_is_the_marginals_of_evidence_that_ends_in_gaps() {
    let plant = Plant::new();
    let dt = [1.0, 0.5, 2.0, 1.5, 0.25, 1.0];
    let load = [0.3, -1.0, 2.0, 0.7, 0.1, -0.4];
    let y = [1.0, NAN, 4.0, NAN, NAN, NAN];
    let x = [[NAN; 2], [NAN; 2], [0.5, NAN], [NAN; 2], [NAN; 2], [NAN; 2]];
    let set = [None, None, None, None, Some(2), None];
    let bias = [NAN, 0.4];
    let whole = plant.marginals(&Plant::evidence(dt, load).bias(bias).y(y).x(x).mode(Do(set))).unwrap();

    let past = Plant::evidence(&dt[..3], &load[..3]).bias(bias).y(&y[..3]).x(&x[..3]);
    let future = Plant::evidence(&dt[3..], &load[3..]).mode(Do(&set[3..]));
    let mut filter = plant.filter();
    for step in 0..3 {
        filter.step(&Plant::step(dt[step], load[step]).bias(bias).y(y[step]).x(x[step])).unwrap();
    }
    for forecast in [plant.forecast(&past, &future).unwrap(), filter.forecast(&future).unwrap()] {
        let assert_is_end = |found: Vec<f64>, all: Vec<f64>| assert_all_close(&found, &all[all.len() / 2..]);
        assert_is_end(flat(forecast.mode()), flat(whole.mode()));
        assert_is_end(flat(forecast.alarm()), flat(whole.alarm()));
        assert_is_end(flat(forecast.x().mean), flat(whole.x().mean));
        assert_is_end(flat(forecast.x().cov), flat(whole.x().cov));
        assert_is_end(flat(forecast.y().mean), flat(whole.y().mean));
        assert_is_end(flat(forecast.y().cov), flat(whole.y().cov));
        assert_is_end(flat(forecast.apart().cov), flat(whole.apart().cov));
        assert_close(forecast.kind()[true], whole.kind()[true]);
        assert_all_close(&flat(forecast.bias().mean), &flat(whole.bias().mean));
        assert_all_close(&flat(forecast.bias().cov), &flat(whole.bias().cov));
    }
}

#[test]
fn so_it_is_with_no_past_and_with_a_likelihood_in_the_past() {
    let plant = Plant::new();
    let future = Plant::evidence([1.0], [0.3]);
    let prior = plant.marginals(&future).unwrap();
    let none: [f64; 0] = [];
    for forecast in [plant.forecast(&Plant::evidence(none, none), &future), plant.filter().forecast(&future)] {
        assert_all_close(&flat(forecast.unwrap().x().cov), &flat(prior.x().cov));
    }

    let whole = Plant::evidence([1.0; 2], [0.3; 2]).mode(Likelihood([[1.0, 0.2, 3.0], [1.0; 3]]));
    let past = future.clone().mode(Likelihood([[1.0, 0.2, 3.0]]));
    assert_close(plant.forecast(&past, &future).unwrap().y().cov[0], plant.marginals(&whole).unwrap().y().cov[1]);
}

#[test]
fn chains_that_nothing_joins_are_forecast_apart() {
    let mut builder = Network::builder();
    builder.plate("t");
    for chain in 0..30 {
        let now = format!("w{chain}[t]");
        builder.boolean(&now).table(&format!("w{chain}[0]"), &[], [1.0, 0.0]);
        builder.table(&now, &[&format!("w{chain}[t - 1]")], [0.9, 0.1, 0.2, 0.8]);
    }
    let network = builder.build().unwrap();
    let forecast = network.forecast(&network.evidence([]).unwrap().with("w3", ["false", "true"]).unwrap(), 2).unwrap();
    assert_close(forecast.probability("w3[1]", "true").unwrap(), 0.66);
    assert_close(forecast.probability("w29[0]", "true").unwrap(), 0.17);
}

#[test]
fn a_network_forecasts_by_name() {
    let mut builder = Network::builder();
    builder.plate("t").given_reals("load[t]", 1).real("heat[t]");
    builder.conditional("heat[0]", &["load[0]"], [Normal::new(0.0, 1.0).with_weights(1.0)]);
    builder.conditional("heat[t]", &["heat[t - 1]", "load[t]"], [Normal::new(1.0, 2.0).with_weights([0.5, 3.0])]);
    let network = builder.build().unwrap();
    let loads = |loads: &[f64]| network.evidence([]).unwrap().with("load", loads).unwrap();
    let forecast = network.forecast(&loads(&[0.0]).with("heat", [4.0]).unwrap(), &loads(&[1.0, 2.0])).unwrap();
    let second = forecast.moments("heat[1]").unwrap();
    assert_all_close(&[second.mean[0], second.cov[[0, 0]]], &[10.0, 2.5]);
    assert!(forecast.to_string().contains("heat[1]"));
}

model! {
    struct Heavy {
        given dof: f64;
        plate t {
            y[t]: f64;
            given y[0..1];
            y[t] <- y[t - 1] = StudentT { mean: 0, weights: 0.5, cov: 1, dof: dof };
        }
    }

    struct Threshold {
        plate t {
            y[t]: f64;
            high[t]: bool;
            y[0] = Normal { mean: 0, cov: 1 };
            high[0] = 0.5;
            y[t] <- y[t - 1] = Normal { mean: 0, weights: 2, cov: 1 };
            high[t] <- y[t - 1] = Softmax { weights: [0, 1], bias: 0 };
        }
    }

    struct Unstable {
        plate t {
            y[t]: f64;
            given y[0..1];
            y[t] <- y[t - 1] = Normal { mean: 0, weights: 2, cov: 1 };
        }
    }

    struct Field { plate t { w[t]: bool; clique(w[t - 1], w[t]) = [[2, 1], [1, 2]]; } }

    struct Backwards { plate t { w[t]: bool; w[t] <- w[t + 1]; } }

    struct Week { plate t in 3 { w[t]: bool; w[t] = 0.5; } }
}

#[test]
fn heavy_tails_have_moments_while_their_variance_is_finite() {
    let forecast = Heavy::new().forecast(&Heavy::evidence(4.0).y([8.0]), 2).unwrap();
    assert_all_close(&flat(forecast.y().mean), &[4.0, 2.0]);
    assert_all_close(&flat(forecast.y().cov), &[2.0, 2.5]);
    assert_fails_with(forecast.quantile("y", 0.5), &["not normal"]);
    assert_eq!(Heavy::new().forecast(&Heavy::evidence(2.0).y([8.0]), 1).unwrap().y().cov[0], f64::INFINITY);
    assert_fails_with(Heavy::new().forecast(&Heavy::evidence(2.0).y([8.0]), 2), &["`y[1]`", "infinite variance"]);
}

#[test]
fn a_softmax_is_forecast_only_while_its_parents_are_known() {
    let past = Threshold::evidence().y([3.0_f64.ln()]);
    assert_close(Threshold::new().forecast(&past, 1).unwrap().high()[[0, 1]], 0.75);
    assert_fails_with(Threshold::new().forecast(&past, 2), &["`high[2]`", "`Softmax`", "`y[1]` is uncertain"]);
}

model! {
    struct Calls { plate t { given heat[t]: f64; calls[t]: u32; calls[t] <- heat[t] = Poisson { rate: 2, weights: 1 }; } }
}

#[test]
fn a_count_is_forecast_from_its_regressors() {
    let forecast =
        Calls::new().forecast(&Calls::evidence([0.0]).calls([1]), &Calls::evidence([0.0, 5.0_f64.ln()])).unwrap();
    assert_all_close(&flat(forecast.calls().mean), &[2.0, 10.0]);
    // The median of a Poisson with a whole rate is that rate.
    assert_eq!(flat(&forecast.quantile("calls", 0.5).unwrap()), [2.0, 10.0]);
}

#[test]
fn a_model_without_a_forecast_says_why() {
    assert_fails_with(Field::new().forecast(&Field::evidence().w([true]), 1), &["`clique(", "no forecast"]);
    let cases = [Backwards::evidence().w([true, false, false, true, true])];
    let backwards = Backwards::fit(&cases).unwrap().model;
    assert_fails_with(backwards.forecast(&cases[0], 1), &["from the past to the present", "no forecast"]);
    let flat = Network::builder().boolean("a").table("a", &[], [0.5, 0.5]).build().unwrap();
    assert_fails_with(flat.forecast(&flat.evidence([]).unwrap(), 1), &["one plate"]);
    assert_close(Week::new().forecast(&Week::evidence().w([true]), 2).unwrap().w()[[1, 1]], 0.5);
    assert_fails_with(Week::new().forecast(&Week::evidence().w([true]), 3), &["ends after 3 steps"]);

    let long_gap: Vec<_> = [0.5, 1.0].into_iter().chain([NAN; 60]).chain([1.0]).collect();
    let refusal = Switching::new().forecast(&Switching::evidence(0.0).y(long_gap), 1);
    assert!(matches!(refusal, Err(Error::Intractable { .. })));
    assert_fails_with(refusal, &["posterior of the past", "`Gibbs`"]);
    assert_fails_with(Unstable::new().forecast(&Unstable::evidence().y([1.0]), 2000), &["variance of `y[", "range"]);
}

#[test]
fn a_future_that_does_not_fit_is_refused() {
    let plant = Plant::new();
    let one_step = || Plant::evidence([1.0], [0.0]);
    assert_fails_with(plant.forecast(&one_step(), 3), &["`dt` is given", "next 3 steps"]);
    assert_fails_with(plant.forecast(&one_step(), &Plant::evidence([1.0], [0.0, 1.0])), &["`load` has length 2"]);
    assert_fails_with(plant.forecast(&one_step(), &Plant::evidence([1.0], [NAN])), &["`load[1]` is given"]);
    assert_fails_with(plant.forecast(&one_step(), &Plant::evidence([-1.0], [0.0])), &["`x[1]`", "`cov`"]);
    assert_fails_with(plant.forecast(&one_step(), &one_step().y([2.0])), &["only givens and `Do`"]);
    assert_fails_with(plant.forecast(&one_step(), &one_step().kind(true)), &["`kind` is outside the plate"]);

    let past = Symbols::evidence().y([0]);
    assert_fails_with(Symbols::new().forecast(&past, &Symbols::evidence()), &["how many steps"]);
    for steps in [1 << 40, usize::MAX] {
        assert!(matches!(Symbols::new().forecast(&past, steps), Err(Error::TooLarge { .. })));
    }
    let impossible = Walk::new().forecast(&Walk::evidence(0.0, 0.0).y([1.0, 7.0]), 1);
    assert!(matches!(impossible, Err(Error::ImpossibleEvidence { .. })));

    let forecast = Quakes::new().forecast(&Quakes::evidence(), 1).unwrap();
    assert_fails_with(forecast.quantile("era", 0.5), &["`era`", "no quantiles"]);
    assert_fails_with(forecast.quantile("dept", 0.5), &["`dept`", "`depth`"]);
    for share in [0.0, 1.0, 95.0, NAN] {
        assert_fails_with(forecast.interval("depth", share), &["between 0 and 1"]);
    }
}

/// Two states and two reals in each step, with random arrows at lags of up to two steps, and random values.
fn random_chain(random: &mut Random) -> Network {
    const NAMES: [&str; 4] = ["a", "b", "x", "y"];
    let mut builder = Network::builder();
    builder.plate("t").boolean("a[t]").boolean("b[t]").real("x[t]").real("y[t]");
    for (child, name) in NAMES.into_iter().enumerate() {
        let is_real = child >= 2;
        let candidates = (0..if is_real { 4 } else { 2 }).flat_map(|parent| (0..3).map(move |lag| (parent, lag)));
        let parents: Vec<_> =
            candidates.filter(|&(parent, lag)| (lag > 0 || parent < child) && random.random_bool(0.3)).collect();
        for step in [Some(0), Some(1), None] {
            let element = |name: &str, lag: usize| match step {
                Some(step) => format!("{name}[{}]", step - lag),
                None if lag == 0 => format!("{name}[t]"),
                None => format!("{name}[t - {lag}]"),
            };
            let present = parents.iter().filter(|&&(_, lag)| step.is_none_or(|step| lag <= step));
            let names: Vec<_> = present.clone().map(|&(parent, lag)| element(NAMES[parent], lag)).collect();
            let names: Vec<_> = names.iter().map(String::as_str).collect();
            let inputs = present.filter(|&&(parent, _)| parent >= 2).count();
            let sets = 0..1 << (names.len() - inputs);
            if is_real {
                let normal = |_| {
                    let normal = Normal::new(random.random_range(-2.0..2.0), random.random_range(0.2..2.0));
                    normal.with_weights((0..inputs).map(|_| random.random_range(-1.0..1.0)).collect::<Vec<f64>>())
                };
                builder.conditional(&element(name, 0), &names, sets.map(normal));
            } else {
                let rows = sets.map(|_| random.random_range(0.05..0.95)).flat_map(|p: f64| [p, 1.0 - p]);
                builder.table(&element(name, 0), &names, rows.collect::<Vec<_>>());
            }
        }
    }
    builder.build().unwrap()
}

#[test]
fn random_chains_agree_with_their_marginals() {
    const STEPS: usize = 4;
    for seed in 0..40 {
        let random = &mut seeded(seed);
        let network = random_chain(random);
        let known = random.random_range(0..STEPS);
        let mut past = network.evidence([]).unwrap();
        let mut whole = past.clone();
        for name in ["x", "y"] {
            let mut value =
                |step| if step < known && random.random_bool(0.6) { random.random_range(-2.0..2.0) } else { NAN };
            let series: Vec<f64> = (0..STEPS).map(&mut value).collect();
            past.set(name, &series[..known]).unwrap();
            whole.set(name, &series[..]).unwrap();
        }
        let forecast = network.forecast(&past, STEPS - known).unwrap();
        let marginals = network.marginals(&whole).unwrap();
        let summary = |belief: &gpm::Marginals, step: usize| {
            let [a, b] = ["a", "b"].map(|name| belief.get(&format!("{name}[{step}]")).unwrap()[1]);
            let [x, y] = ["x", "y"].map(|name| belief.moments(&format!("{name}[{step}]")).unwrap());
            [a, b, x.mean[0], x.cov[[0, 0]], y.mean[0], y.cov[[0, 0]]]
        };
        for step in known..STEPS {
            assert_all_close(&summary(&forecast, step - known), &summary(&marginals, step));
        }
    }
}
