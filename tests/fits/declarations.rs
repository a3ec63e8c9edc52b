//! `param`, `_` and the laws of first steps, as they are declared.

use gpm::ndarray::{Array2, arr1, arr2};
use gpm::prelude::*;
use gpm::{LogLinear, NoisyMax, NoisyOr, Potts, Table};

use crate::support::{assert_all_close, assert_close, assert_fails_with, assert_near};

/// ln N(x; mean, cov), by eliminating one coordinate at a time.
fn ln_normal(x: &[f64], mean: &[f64], cov: impl Fn(usize, usize) -> f64) -> f64 {
    let n = x.len();
    let mut cov = Array2::from_shape_fn((n, n), |(i, j)| cov(i, j));
    let mut residual: Vec<_> = x.iter().zip(mean).map(|(x, mean)| x - mean).collect();
    let mut total = 0.0;
    for k in 0..n {
        total -= 0.5 * ((std::f64::consts::TAU * cov[[k, k]]).ln() + residual[k].powi(2) / cov[[k, k]]);
        for i in k + 1..n {
            let gain = cov[[i, k]] / cov[[k, k]];
            residual[i] -= gain * residual[k];
            for j in k + 1..n {
                cov[[i, j]] -= gain * cov[[k, j]];
            }
        }
    }
    total
}

fn ln_scalar_normal(x: f64, mean: f64, variance: f64) -> f64 {
    ln_normal(&[x], &[mean], |_, _| variance)
}

/// ln of the sum over every path of `length` steps through `states` states.
fn ln_sum_over_paths(states: usize, length: u32, weight: impl Fn(&[usize]) -> f64) -> f64 {
    let path = |number: usize| (0..length).map(|t| number / states.pow(t) % states).collect::<Vec<_>>();
    (0..states.pow(length)).map(|number| weight(&path(number))).sum::<f64>().ln()
}

/// Stands for fields that follow from params, and so are not read.
fn unread() -> Normal {
    Normal::new(0.0, 0.0)
}

model! {
    /// Left to right, with one covariance for all states.
    pub struct Word {
        size d;
        param spread: Covariance<d>;
        plate t {
            w[t]: 0..3;  x[t]: [f64; d];
            w[0] = 0;
            w[t] <- w[t - 1] = [[_, _, 0], [0, _, _], [0, 0, 1]];
            x[t] <- w[t] ~ Normal { cov: spread };
        }
    }

    /// A drifting level, read at uneven times, with a regressor.
    pub struct Gauge {
        param drift: f64;
        param q, r: Positive;
        plate t {
            given dt[t], load[t]: f64;  level[t], y[t]: f64;
            level[0] = Normal { mean: 0, cov: 1e6 };
            level[t] <- level[t - 1] = Normal { mean: drift * dt[t], weights: 1, cov: q * dt[t] };
            y[t] <- level[t], load[t] = Normal { mean: 0, weights: [1, _], cov: r };
        }
    }
}

const MOVES: [[f64; 3]; 3] = [[0.6, 0.4, 0.0], [0.0, 0.7, 0.3], [0.0, 0.0, 1.0]];
const MEANS: [[f64; 2]; 3] = [[0.0, 0.0], [1.0, 2.0], [3.0, -1.0]];
const SPREAD: [[f64; 2]; 2] = [[2.0, 0.5], [0.5, 1.0]];

fn word_params() -> WordParams {
    WordParams {
        spread: arr2(&SPREAD),
        w_0: [1.0, 0.0, 0.0].into(),
        w: MOVES.into(),
        x: MEANS.map(|mean| Normal::new(mean, 1.0)).to_vec(),
    }
}

fn word(params: WordParams) -> Result<Word, gpm::Error> {
    Word::from_params(WordSizes { d: 2 }, params)
}

#[test]
fn every_state_has_the_shared_covariance() {
    let x = [[0.2, -0.1], [1.1, 1.7], [0.8, 2.2], [2.9, -0.5]];
    let expected = ln_sum_over_paths(3, 4, |w| {
        let moves: f64 = w.windows(2).map(|pair| MOVES[pair[0]][pair[1]]).product();
        let readings: f64 = (0..4).map(|t| ln_normal(&x[t], &MEANS[w[t]], |i, j| SPREAD[i][j])).sum();
        f64::from(w[0] == 0) * moves * readings.exp()
    });
    let model = word(word_params()).unwrap();
    assert_close(model.ln_evidence(&Word::evidence().x(x)).unwrap(), expected);
    assert!(model.params().x.iter().all(|set| set.cov == arr2(&SPREAD)));
}

fn gauge_params() -> GaugeParams {
    GaugeParams {
        drift: 0.3,
        q: 0.5,
        r: 0.2,
        level_0: Normal::new(0.0, 1e6),
        level: unread().with_weights(1.0),
        y: unread().with_weights([1.0, 2.0]),
    }
}

const DT: [f64; 4] = [0.0, 1.0, 2.5, 0.5];
const LOAD: [f64; 4] = [1.0, -1.0, 0.5, 2.0];
const READINGS: [f64; 4] = [3.0, -0.5, 3.2, 6.9];

fn ln_gauge(drift: f64, q: f64, r: f64) -> f64 {
    let time = |t: usize| DT[..=t].iter().sum::<f64>();
    let mean: Vec<_> = (0..4).map(|t| drift * time(t) + 2.0 * LOAD[t]).collect();
    ln_normal(&READINGS, &mean, |s, t| 1e6 + q * time(s.min(t)) + r * f64::from(s == t))
}

#[test]
fn values_for_each_instance_read_the_params_of_the_model_that_is_asked() {
    let seen = Gauge::evidence(DT, LOAD).y(READINGS);
    let first = Gauge::from_params(gauge_params()).unwrap();
    let second = Gauge::from_params(GaugeParams { drift: -1.0, q: 3.0, r: 0.7, ..first.params() }).unwrap();
    assert_near(&[second.ln_evidence(&seen).unwrap()], &[ln_gauge(-1.0, 3.0, 0.7)], 1e-8);
    assert_near(&[first.ln_evidence(&seen).unwrap()], &[ln_gauge(0.3, 0.5, 0.2)], 1e-8);

    let mut filter = second.filter();
    for t in 0..4 {
        filter.step(&Gauge::step(DT[t], LOAD[t]).y(READINGS[t])).unwrap();
    }
    assert_near(&[filter.ln_score()], &[ln_gauge(-1.0, 3.0, 0.7)], 1e-8);
}

#[test]
fn a_param_is_checked_by_its_type() {
    assert_fails_with(Gauge::from_params(GaugeParams { q: -1.0, ..gauge_params() }), &["param `q`", "negative"]);
    assert_fails_with(Gauge::from_params(GaugeParams { drift: f64::NAN, ..gauge_params() }), &["param `drift`"]);
    assert_fails_with(Coins::from_params(coin_params(1.5)), &["param `p`", "above 1"]);
    let with_spread = |spread| word(WordParams { spread, ..word_params() });
    assert_fails_with(with_spread(arr2(&[[1.0, 2.0], [2.0, 1.0]])), &["param `spread`", "positive semi-definite"]);
    assert_fails_with(with_spread(arr2(&[[1.0, 0.5], [0.0, 1.0]])), &["param `spread`", "symmetric"]);
    assert_fails_with(with_spread(Array2::eye(3)), &["param `spread`", "[2, 2], not [3, 3]"]);

    let start = Gauge::learner().start(GaugeParams { r: -2.0, ..gauge_params() });
    assert_fails_with(start.fit(&[Gauge::evidence(DT, LOAD).y(READINGS)]), &["param `r`", "negative"]);
}

#[test]
fn stale_derived_values_never_count() {
    let mut params = gauge_params();
    let expected = Gauge::from_params(params.clone()).unwrap();
    for stale in [arr2(&[[-5.0]]), arr2(&[[f64::NAN]]), Array2::eye(3)] {
        params.y.cov = stale;
        assert_eq!(Gauge::from_params(params.clone()).unwrap(), expected);
    }
    assert_eq!(expected.params().y.cov, arr2(&[[0.2]]));
}

#[test]
fn a_network_has_the_params_by_name() {
    let network = Network::from(word(word_params()).unwrap());
    let mut params = network.params();
    assert_eq!(params.get("spread").unwrap(), SPREAD.as_flattened());
    params.get_mut("spread").unwrap().copy_from_slice(&[1.0, 0.0, 0.0, 4.0]);
    let expected = word(WordParams { spread: arr2(&[[1.0, 0.0], [0.0, 4.0]]), ..word_params() }).unwrap();
    assert_eq!(network.with_params(&params).unwrap(), Network::from(expected));
}

#[test]
fn params_are_saved_and_loaded() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    let gauge = Gauge::from_params(gauge_params()).unwrap();
    gauge.save(&path).unwrap();
    assert_eq!(Gauge::load(&path).unwrap(), gauge);
    assert_fails_with(Network::load(&path), &["code of its own"]);
    let json = serde_json::to_string(&gauge.params()).unwrap();
    assert_eq!(serde_json::from_str::<GaugeParams>(&json).unwrap(), gauge.params());

    let saved = std::fs::read_to_string(&path).unwrap();
    let load_with = |changed: &str| {
        assert!(saved.contains(r#"["r",[0.2]]"#));
        std::fs::write(&path, saved.replace(r#"["r",[0.2]]"#, changed)).unwrap();
        Gauge::load(&path)
    };
    assert_eq!(load_with(r#"["r",[0.9]]"#).unwrap().params().y.cov, arr2(&[[0.9]]));
    assert_fails_with(load_with(r#"["r",[-1]]"#), &["param `r`", "negative"]);
    assert_fails_with(load_with(r#"["r",[1,2]]"#), &["param `r` needs 1 value, but has 2"]);
    assert_fails_with(load_with(r#"["s",[0.2]]"#), &["lacks the param `r`"]);
    assert_fails_with(load_with(r#"["r",[0.2]],["s",[1]]"#), &["param `s`, which the declaration lacks"]);
}

#[test]
fn without_its_declaration_a_model_keeps_the_values_that_its_params_gave() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    let model = word(word_params()).unwrap();
    model.save(&path).unwrap();
    assert_eq!(Word::load(&path).unwrap(), model);
    let network = Network::load(&path).unwrap();
    assert_eq!(network.params().get("x").unwrap(), Network::from(&model).params().get("x").unwrap());
    assert!(Network::from(&model).to_declaration("Word").unwrap().contains("cov: [[2.0, 0.5], [0.5, 1.0]]"));
}

model! {
    /// y[t] = phi · y[t - 1] + e[t] + theta · e[t - 1], from its stationary law.
    pub struct Arma {
        param phi, theta: f64;
        param sigma2: Positive;
        plate t {
            e[t], y[t]: f64;
            e[t] = Normal { mean: 0, cov: sigma2 };
            y[0] <- e[0] = Normal { mean: 0, weights: 1, cov: sigma2 * (phi + theta).powi(2) / (1 - phi * phi) };
            y[t] <- y[t - 1], e[t - 1], e[t] = Normal { mean: 0, weights: [phi, theta, 1], cov: 0 };
        }
    }

    /// The same with `_`, for a series that starts at its first shock.
    pub struct ArmaFromRest {
        plate t {
            e[t], y[t]: f64;
            e[t] = Normal { mean: 0, cov: _ };
            y[0] <- e[0] = Normal { mean: 0, weights: 1, cov: 0 };
            y[t] <- y[t - 1], e[t - 1], e[t] = Normal { mean: 0, weights: [_, _, 1], cov: 0 };
        }
    }
}

const SERIES: [f64; 5] = [0.5, 1.2, -0.3, -1.0, 0.4];

#[test]
fn an_arma_model_has_the_textbook_autocovariances() {
    let [phi, theta, sigma2] = [0.6, 0.3, 1.5];
    let params = ArmaParams { phi, theta, sigma2, e: unread(), y_0: unread().with_weights(1.0), y: unread() };
    // Brockwell and Davis, Introduction to Time Series and Forecasting, example 3.2.1.
    let variance = sigma2 * (1.0 + (phi + theta).powi(2) / (1.0 - phi * phi));
    let first = sigma2 * (phi + theta + (phi + theta).powi(2) * phi / (1.0 - phi * phi));
    let autocovariance =
        |s: usize, t: usize| if s == t { variance } else { first * phi.powi(s.abs_diff(t) as i32 - 1) };
    let found = Arma::from_params(params).unwrap().ln_evidence(&Arma::evidence().y(SERIES)).unwrap();
    assert_close(found, ln_normal(&SERIES, &[0.0; 5], autocovariance));
}

#[test]
fn an_arma_model_from_rest_scores_its_shocks() {
    let params = ArmaFromRestParams {
        e: Normal::new(0.0, 1.5),
        y_0: Normal::new(0.0, 0.0).with_weights(1.0),
        y: Normal::new(0.0, 0.0).with_weights([0.6, 0.3, 1.0]),
    };
    let mut shock = SERIES[0];
    let mut expected = ln_scalar_normal(shock, 0.0, 1.5);
    for pair in SERIES.windows(2) {
        shock = pair[1] - 0.6 * pair[0] - 0.3 * shock;
        expected += ln_scalar_normal(shock, 0.0, 1.5);
    }
    let model = ArmaFromRest::from_params(params).unwrap();
    assert_close(model.ln_evidence(&ArmaFromRest::evidence().y(SERIES)).unwrap(), expected);
}

model! {
    pub struct Regimes {
        param sigma2: Positive;
        plate t {
            given x[t]: f64;  w[t]: 0..2;  y[t]: f64;
            w[0] = [0.5, 0.5];
            w[t] <- w[t - 1];
            y[t] <- w[t], x[t] ~ Normal { cov: sigma2 };
        }
    }
}

#[test]
fn a_switching_regression_has_one_variance() {
    let moves = [[0.9, 0.1], [0.3, 0.7]];
    let lines = [(1.0, 2.0), (-1.0, 0.5)];
    let y = lines.map(|(mean, slope)| Normal::new(mean, 1.0).with_weights(slope)).to_vec();
    let model =
        Regimes::from_params(RegimesParams { sigma2: 0.8, w_0: [0.5, 0.5].into(), w: moves.into(), y }).unwrap();
    let expected = ln_sum_over_paths(2, 4, |w| {
        let reading = |t: usize| ln_scalar_normal(READINGS[t], lines[w[t]].0 + lines[w[t]].1 * LOAD[t], 0.8);
        0.5 * w.windows(2).map(|pair| moves[pair[0]][pair[1]]).product::<f64>() * (0..4).map(reading).sum::<f64>().exp()
    });
    assert_close(model.ln_evidence(&Regimes::evidence(LOAD).y(READINGS)).unwrap(), expected);
}

model! {
    /// A local linear trend with twelve seasons.
    pub struct Monthly {
        plate t {
            level[t], slope[t], season[t], y[t]: f64;
            level[0] = Normal { mean: 0, cov: 100 };
            slope[0] = Normal { mean: 0, cov: 4 };
            season[0..11] = Normal { mean: 0, cov: 9 };
            level[t] <- level[t - 1], slope[t - 1] = Normal { mean: 0, weights: 1, cov: _ };
            slope[t] <- slope[t - 1] = Normal { mean: 0, weights: 1, cov: _ };
            season[t] <- season[t - 11..t] = Normal { mean: 0, weights: -1, cov: _ };
            y[t] <- level[t], season[t] = Normal { mean: 0, weights: 1, cov: _ };
        }
    }
}

#[test]
fn a_trend_with_seasons_is_the_sum_of_its_shocks() {
    const N: usize = 30;
    let model = Monthly::from_params(MonthlyParams {
        level_0: Normal::new(0.0, 100.0),
        slope_0: Normal::new(0.0, 4.0),
        season_start: Normal::new(0.0, 9.0),
        level: Normal::new(0.0, 0.5).with_weights([1.0; 2]),
        slope: Normal::new(0.0, 0.01).with_weights(1.0),
        season: Normal::new(0.0, 0.2).with_weights([-1.0; 11]),
        y: Normal::new(0.0, 0.3).with_weights([1.0; 2]),
    });
    // Each quantity as a row of its weights on 4 · N independent shocks of variance 1.
    let shock = |kind: usize, t: usize, variance: f64| {
        gpm::ndarray::Array1::from_shape_fn(4 * N, |at| if at == kind * N + t { variance.sqrt() } else { 0.0 })
    };
    let mut level = shock(0, 0, 100.0);
    let mut slope = shock(1, 0, 4.0);
    let mut seasons = Vec::new();
    let mut rows = Vec::new();
    for t in 0..N {
        if t > 0 {
            level = level + &slope + shock(0, t, 0.5);
            slope = slope + shock(1, t, 0.01);
        }
        let season = match t.checked_sub(11) {
            Some(first) => seasons[first..].iter().fold(shock(2, t, 0.2), |sum, earlier| sum - earlier),
            None => shock(2, t, 9.0),
        };
        rows.push(&level + &season + shock(3, t, 0.3));
        seasons.push(season);
    }
    let y: Vec<_> = (0..N).map(|t| 5.0 + 0.2 * t as f64 + 3.0 * (t as f64 * 0.5).sin()).collect();
    let found = model.unwrap().ln_evidence(&Monthly::evidence().y(&y)).unwrap();
    assert_near(&[found], &[ln_normal(&y, &[0.0; N], |s, t| rows[s].dot(&rows[t]))], 1e-9);
}

model! {
    pub struct Ranged {
        given origin: f64;
        plate t {
            w[t]: bool;  x[t], z[t]: f64;
            w[..2] = 0.3;
            w[2..=3] <- w[0..2] = [0.1, 0.8];
            w[t] <- w[t - 2..=t - 1] = [[0.1, 0.2], [0.6, 0.9]];
            x[0..2] <- w[0..2] = { false => Normal { mean: 0, cov: 1 }, true => Normal { mean: 2, cov: 3 } };
            x[t] <- x[t - 2..t] = Normal { mean: 0, weights: [0.2, 0.7], cov: 1 };
            z[0..2] = Normal { mean: origin, cov: 2 };
            z[2..4] = Normal { mean: origin, cov: origin * origin };
            z[t] <- z[t - 1] = Normal { mean: 0, weights: 1, cov: 1 };
        }
    }

    pub struct Listed {
        given origin: f64;
        plate t {
            w[t]: bool;  x[t], z[t]: f64;
            w[0] = 0.3;
            w[1] = 0.3;
            w[2] <- w[0] = [0.1, 0.8];
            w[3] <- w[1] = [0.1, 0.8];
            w[t] <- w[t - 2], w[t - 1] = [[0.1, 0.2], [0.6, 0.9]];
            x[0] <- w[0] = { false => Normal { mean: 0, cov: 1 }, true => Normal { mean: 2, cov: 3 } };
            x[1] <- w[1] = { false => Normal { mean: 0, cov: 1 }, true => Normal { mean: 2, cov: 3 } };
            x[t] <- x[t - 2], x[t - 1] = Normal { mean: 0, weights: [0.2, 0.7], cov: 1 };
            z[0] = Normal { mean: origin, cov: 2 };
            z[1] = Normal { mean: origin, cov: 2 };
            z[2] = Normal { mean: origin, cov: origin * origin };
            z[3] = Normal { mean: origin, cov: origin * origin };
            z[t] <- z[t - 1] = Normal { mean: 0, weights: 1, cov: 1 };
        }
    }
}

#[test]
fn a_range_stands_for_its_positions_written_out() {
    let w = [None, None, Some(true), None, Some(false)];
    for length in 1..=5 {
        let ranged = Ranged::evidence(1.5).w(&w[..length]).x(&SERIES[..length]).z(&SERIES[..length]);
        let listed = Listed::evidence(1.5).w(&w[..length]).x(&SERIES[..length]).z(&SERIES[..length]);
        assert_close(Ranged::new().ln_evidence(&ranged).unwrap(), Listed::new().ln_evidence(&listed).unwrap());
    }
    let RangedParams { w_start, w_2_to_3, .. } = Ranged::new().params();
    assert_all_close(&[w_start[true], w_2_to_3[(true, true)]], &[0.3, 0.8]);
}

model! {
    /// With no plate and no real, its tables are written out.
    pub struct Coins {
        param p: Probability;
        given is_bent: bool;
        param, b: bool;
        c, d: 0..3;
        param = p;
        b <- param = if is_bent { [[p, 1.0 - p], [1 - p, p]] } else { [[0.5; 2]; 2] };
        c <- b = { false => [p * p, 2 * p * (1 - p), _], true => [p, _, _] };
        d <- b = |b| if b { [p / 2, p / 2, _] } else { [0, _, 0] };
    }
}

fn coin_params(p: f64) -> CoinsParams {
    let c = [[0.0; 3], [0.0, 0.25, 0.75]].into();
    CoinsParams { p, param: [0.0].into(), b: [0.0].into(), c, d: [0.0].into() }
}

#[test]
fn tables_follow_from_a_param_and_blanks_share_what_it_leaves() {
    let coins = Coins::from_params(coin_params(0.2)).unwrap();
    assert_all_close(coins.params().c.values(), &[0.04, 0.32, 0.64, 0.2, 0.2, 0.6]);
    assert_all_close(coins.params().d.values(), &[0.0, 1.0, 0.0, 0.1, 0.1, 0.8]);
    assert_close(coins.marginals(&Coins::evidence(true)).unwrap().b()[true], 0.8 * 0.8 + 0.2 * 0.2);
    assert_close(coins.marginals(&Coins::evidence(false)).unwrap().b()[true], 0.5);
    assert_eq!(Coins::from_params(coins.params()).unwrap(), coins);
}

const PAIR: usize = 2;

model! {
    pub struct Mixed {
        param cost: [f64; PAIR];
        param J: Positive;
        param chance: Probability;
        a, b, c, alarm: bool;
        level: 0..3;
        clique(a) = energy cost;
        clique(a, b) = Potts { weight: 2 * J };
        clique(b, c) = LogLinear(|b, c| [f64::from(b), f64::from(b && c)]) { weights: [cost[1], _] };
        clique(c) = energy [0, _];
        alarm <- a, b, c = NoisyOr { leak: 0.1, a: chance, b: _, c: chance * chance };
        level <- a = NoisyMax { leak: [_, _, 0], a: [1 - chance, 0, _] };
    }
}

#[test]
fn cliques_and_noisy_families_take_params_and_blanks() {
    let model = Mixed::from_params(MixedParams {
        cost: [0.5, -0.25],
        J: 0.4,
        chance: 0.6,
        clique_a: Table::from([0.0; 2]),
        clique_a_b: Potts { weight: 0.0 },
        clique_b_c: LogLinear { weights: vec![0.0, 1.5] },
        clique_c: [0.0, 0.7].into(),
        alarm: NoisyOr { leak: 0.1, causes: vec![0.0, 0.3, 0.0] },
        level: NoisyMax { leak: vec![0.9, 0.1, 0.0], causes: vec![vec![vec![0.0; 3]; 2]] },
    });
    let weight = |states: &[usize]| {
        let [a, b, c] = [0, 1, 2].map(|at| states[at] as f64);
        (-([0.5, -0.25][states[0]] + 0.8 * f64::from(a != b) - 0.25 * b + 1.5 * b * c + 0.7 * c)).exp()
    };
    let quiet = |states: &[usize]| {
        let no_alarm: f64 = (0..3).map(|at| 1.0 - [0.6, 0.3, 0.36][at] * states[at] as f64).product();
        weight(states) * 0.9 * no_alarm * 0.9 * [1.0, 0.4][states[0]]
    };
    let found = model.unwrap().ln_evidence(&Mixed::evidence().alarm(false).level(0)).unwrap();
    assert_close(found, ln_sum_over_paths(2, 3, quiet) - ln_sum_over_paths(2, 3, weight));
}

model! {
    pub struct Exposed {
        size d, m;
        param lambda, q: Positive;
        param centre: [f64; d];
        param noise: Covariance<2>;
        plate i in m {
            given exposure[i]: f64;
            count[i]: u32;  u[i]: [f64; d];  v[i], z[i]: [f64; 2];
            count[i] = Poisson { rate: lambda * exposure[i] };
            u[i] as own[i] = Normal { mean: centre, cov: q };
            v[i] = Normal { mean: [centre[0], 0], cov: noise * exposure[i] };
            z[i] <- v[i] = Normal { mean: 0, weights: [[1, 0], [q, q * lambda]], cov: [q, 2 * noise[[1, 1]]] };
        }
    }
}

#[test]
fn vectors_and_covariances_enter_expressions() {
    let zero = Normal::new([0.0; 2], 0.0);
    let params = ExposedParams {
        lambda: 3.0,
        q: 0.5,
        centre: arr1(&[1.0, -1.0]),
        noise: arr2(&SPREAD),
        own: Vec::new(),
        v: zero.clone(),
        z: zero,
    };
    let sizes = ExposedSizes { d: 2, m: 2 };
    let exposure = [0.5, 2.0];
    let x = [[0.3, 0.9], [-1.0, 2.0]];
    let ln_element = |i: usize| {
        let rate: f64 = 3.0 * exposure[i];
        let count = 2.0 * rate.ln() - rate - 2_f64.ln();
        let u = ln_normal(&x[i], &[1.0, -1.0], |j, k| 0.5 * f64::from(j == k));
        let v = ln_normal(&x[i], &[1.0, 0.0], |j, k| SPREAD[j][k] * exposure[i]);
        let z = ln_normal(&x[i], &[x[i][0], 0.5 * x[i][0] + 1.5 * x[i][1]], |j, k| [[0.5, 0.0], [0.0, 2.0]][j][k]);
        count + u + v + z
    };
    let seen = Exposed::evidence(exposure).count([2, 2]).u(x).v(x).z(x);
    let found = Exposed::from_params(sizes, params.clone()).unwrap().ln_evidence(&seen).unwrap();
    assert_close(found, ln_element(0) + ln_element(1));

    let short = ExposedParams { centre: arr1(&[1.0]), ..params };
    assert_fails_with(Exposed::from_params(sizes, short), &["param `centre`", "[2], not [1]"]);
}

/// The density rate · exp(-rate · (x - shift)).
#[derive(Clone, Debug, PartialEq)]
pub struct Waiting {
    rate: f64,
    shift: f64,
}

impl gpm::Family for Waiting {
    type Value = f64;
    const NAME: &str = "Waiting";
    const FIELDS: &[(&str, f64)] = &[("rate", 1.0), ("shift", 0.0)];

    fn from_numbers(numbers: &[f64]) -> Self {
        Self { rate: numbers[0], shift: numbers[1] }
    }

    fn numbers(&self) -> Vec<f64> {
        vec![self.rate, self.shift]
    }

    fn ln_density(&self, x: f64) -> f64 {
        if x < self.shift { f64::NEG_INFINITY } else { self.rate.ln() - self.rate * (x - self.shift) }
    }

    fn check(&self) -> Result<(), String> {
        if self.rate > 0.0 { Ok(()) } else { Err("`rate` must be above 0".into()) }
    }

    fn mean_and_variance(&self) -> (f64, f64) {
        (self.shift + 1.0 / self.rate, self.rate.powi(-2))
    }

    fn sample(&self, random: &mut dyn rand::Rng) -> f64 {
        self.shift - (1.0 - rand::RngExt::random::<f64>(random)).ln() / self.rate
    }
}

model! {
    pub struct Counter {
        param speed: Positive;
        given x: [f64; 2];
        is_busy: bool;
        wait, tip: f64;
        clique(is_busy, x) = LogLinear { weights: [[0, 0], [speed, _]] };
        wait <- is_busy = Waiting { rate: |is_busy| if is_busy { speed / 2 } else { speed }, shift: [0, _] };
        tip <- is_busy = { false => _, true => Normal { mean: _, cov: 1 / speed } };
    }
}

#[test]
fn a_family_of_your_own_and_arms_of_families_take_params_and_blanks() {
    let model = Counter::from_params(CounterParams {
        speed: 4.0,
        clique_is_busy_x: [[0.0, 0.0], [0.0, -1.0]].into(),
        wait: vec![Waiting { rate: 0.0, shift: 0.0 }, Waiting { rate: 0.0, shift: 0.25 }],
        tip: vec![Normal::new(1.0, 2.0), Normal::new(0.5, 0.0)],
    });
    let busy = 1.0 / (1.0 + (4.0 * 0.1 - 0.7_f64).exp());
    let if_idle = 4.0 * (-4.0_f64).exp() * ln_scalar_normal(0.3, 1.0, 2.0).exp();
    let if_busy = 2.0 * (-2.0 * 0.75_f64).exp() * ln_scalar_normal(0.3, 0.5, 0.25).exp();
    let found = model.unwrap().ln_evidence(&Counter::evidence([0.1, 0.7]).wait(1.0).tip(0.3)).unwrap();
    assert_close(found, ((1.0 - busy) * if_idle + busy * if_busy).ln());
}

fn most() -> f64 {
    0.8
}

model! {
    pub struct Overfull {
        a: 0..4;
        a = [most(), most(), _, _];
    }

    pub struct Lopsided {
        size d;
        x: [f64; d];
        x = Normal { mean: 0, cov: [[1, _], [0, 1]] };
    }

    pub struct Misshapen {
        param spread: Covariance<{ PAIR + 1 }>;
        x: [f64; 2];
        x = Normal { mean: 0, cov: spread };
    }
}

#[test]
fn mistakes_that_the_macro_cannot_see_are_errors_later() {
    assert_fails_with(Overfull::from_params(OverfullParams { a: [0.25; 4].into() }), &["beside `_` sum to 1.6"]);
    let x = Normal::new([0.0; 2], 1.0);
    let lopsided = Lopsided::from_params(LopsidedSizes { d: 2 }, LopsidedParams { x: x.clone() });
    assert_fails_with(lopsided, &["`_`s of `cov` are not symmetric"]);
    let misshapen = Misshapen::from_params(MisshapenParams { spread: Array2::eye(3), x });
    assert_fails_with(misshapen, &["`cov` should be a 2 x 2 matrix, not a 3 x 3 matrix"]);
}

model! {
    pub struct Upwards {
        param chances: [f64; 2];
        tide: enum Rising { Low, High };
        is_wet: bool;
        tide = [0.3, 0.7];
        is_wet <- tide = chances;
    }

    pub struct Downwards {
        param chances: [f64; 2];
        tide: enum Falling { High, Low };
        is_wet: bool;
        tide = [0.7, 0.3];
        is_wet <- tide = chances;
    }
}

#[test]
fn a_vector_param_is_not_carried_to_another_order_of_states() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    let params = UpwardsParams { chances: [0.1, 0.8], tide: [0.3, 0.7].into(), is_wet: [0.0].into() };
    let model = Upwards::from_params(params).unwrap();
    assert_close(model.marginals(&Upwards::evidence()).unwrap().is_wet()[true], 0.3 * 0.1 + 0.7 * 0.8);
    model.save(&path).unwrap();
    assert_fails_with(Downwards::load(&path), &["another order", "param `chances`"]);
}
