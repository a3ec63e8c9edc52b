//! Textbook models and their data, as `benches/peers/fits.py` gives them to other libraries. The benchmarks time these fits.
//!
//! Each function reads its data, and gives a closure that fits anew at each call.

use gpm::ndarray::{Array2, Axis, s};
use gpm::prelude::*;
use gpm::{Error, FirstSteps, Fit};

use crate::data::path;

/// The greatest ln likelihood that the peer finds: `maximum` in the output of `fits.py`.
pub mod peer {
    pub const TREND_SEASONS: f64 = -248.937_630;
    pub const LEVEL_REGRESSORS: f64 = -443.912_662;
    pub const ARMA: f64 = -453.836_187;
    pub const DYNAMIC_FACTOR: f64 = -1_542.361_607;
    pub const SWITCHING_REGRESSION: f64 = -384.440_679;
    pub const HMM_TIED: f64 = 4_918.000_985;
    pub const HMM_LEFT_TO_RIGHT: f64 = 3_697.934_591;
    pub const FACTOR_ANALYSIS: f64 = -3_477.042_559;
}

model! {
    /// statsmodels has its eleven vague seasons end at the first step, where these start. With a variance of 1e6, that
    /// moves the ln likelihood by less than 1e-4.
    pub struct TrendSeasons {
        plate t {
            level[t], slope[t], season[t], y[t]: f64;
            level[0] = Normal { mean: 0, cov: 1e6 };
            slope[0] = Normal { mean: 0, cov: 1e6 };
            season[0..11] = Normal { mean: 0, cov: 1e6 };
            level[t] <- level[t - 1], slope[t - 1] ~ Normal { mean: 0, weights: 1 };
            slope[t] <- slope[t - 1] ~ Normal { mean: 0, weights: 1 };
            season[t] <- season[t - 11..t] ~ Normal { mean: 0, weights: -1 };
            y[t] <- level[t], season[t] ~ Normal { mean: 0, weights: 1 };
        }
    }

    pub struct LevelRegressors {
        plate t {
            given x[t]: [f64; 2];
            level[t], y[t]: f64;
            level[0] = Normal { mean: 0, cov: 1e6 };
            level[t] <- level[t - 1] ~ Normal { mean: 0, weights: 1 };
            y[t] <- level[t], x[t] ~ Normal { mean: 0, weights: [1, _, _] };
        }
    }

    /// The first value has the stationary law, given its own shock.
    pub struct Arma {
        param constant, ar, ma: f64;
        param variance: Positive;
        plate t {
            e[t], y[t]: f64;
            e[t] = Normal { mean: 0, cov: variance };
            y[0] <- e[0]
                = Normal { mean: constant / (1.0 - ar), weights: 1, cov: variance * (ar + ma).powi(2) / (1.0 - ar * ar) };
            y[t] <- y[t - 1], e[t - 1], e[t] = Normal { mean: constant, weights: [ar, ma, 1.0], cov: 0 };
        }
    }

    pub struct DynamicFactor {
        param ar: f64;
        plate t {
            factor[t]: f64;
            y[t]: [f64; 4];
            factor[0] = Normal { mean: 0, cov: 1.0 / (1.0 - ar * ar) };
            factor[t] <- factor[t - 1] = Normal { mean: 0, weights: ar, cov: 1 };
            y[t] <- factor[t] ~ DiagonalNormal { mean: 0 };
        }
    }

    /// The first regime has the stationary law.
    pub struct SwitchingRegression {
        param enter, leave: Probability;
        param variance: Positive;
        plate t {
            given x[t]: f64;
            high[t]: bool;
            y[t]: f64;
            high[0] = enter / (enter + leave);
            high[t] <- high[t - 1] = { false => enter, true => 1.0 - leave };
            y[t] <- high[t], x[t] ~ Normal { cov: variance };
        }
    }

    pub struct TiedHmm {
        param spread: Covariance<12>;
        plate t {
            w[t]: 0..3;
            x[t]: [f64; 12];
            w[t] <- w[t - 1];
            x[t] <- w[t] ~ Normal { cov: spread };
        }
    }

    pub struct LeftToRight {
        plate t {
            w[t]: 0..3;
            x[t]: [f64; 12];
            w[0] = 0;
            w[t] <- w[t - 1] = [[_, _, 0], [0, _, _], [0, 0, 1]];
            x[t] <- w[t] ~ DiagonalNormal;
        }
    }

    pub struct FactorAnalysis {
        factors: [f64; 2];
        x: [f64; 13];
        factors = Normal { mean: 0, cov: 1 };
        x <- factors ~ DiagonalNormal;
    }
}

fn series(file: &str, columns: &[&str]) -> Array2<f64> {
    Csv::new(path("data/series").join(file)).read_numbers(columns).unwrap()
}

/// Columns of the US quarterly series, without the first quarter, which has no inflation.
fn quarterly(columns: &[&str]) -> Array2<f64> {
    series("us_macro.csv", columns).slice_move(s![1.., ..])
}

/// The frames of each of the first speaker's 30 utterances.
fn utterances() -> Vec<Array2<f64>> {
    let table = series("japanese_vowels_train.csv", &[]);
    let (sequences, speakers) = (table.column(0), table.column(1));
    let rows: Vec<_> = (0..table.nrows()).filter(|&row| speakers[row] == 0.0).collect();
    let frames = table.slice(s![.., 3..]);
    rows.chunk_by(|&a, &b| sequences[a] == sequences[b]).map(|rows| frames.select(Axis(0), rows)).collect()
}

pub fn trend_seasons() -> impl Fn() -> Result<Fit<TrendSeasons>, Error> {
    let co2 = Csv::new(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/data/co2.csv")).read_numbers(&["co2"]).unwrap();
    move || TrendSeasons::fit(&[TrendSeasons::evidence().y(co2.column(0))])
}

pub fn level_regressors() -> impl Fn() -> Result<Fit<LevelRegressors>, Error> {
    let inflation = quarterly(&["infl"]);
    let regressors = quarterly(&["unemp", "tbilrate"]);
    move || LevelRegressors::fit(&[LevelRegressors::evidence(&regressors).y(inflation.column(0))])
}

pub fn arma() -> impl Fn() -> Result<Fit<Arma>, Error> {
    let inflation = quarterly(&["infl"]);
    move || Arma::fit(&[Arma::evidence().y(inflation.column(0))])
}

pub fn dynamic_factor() -> impl Fn() -> Result<Fit<DynamicFactor>, Error> {
    let logarithms = quarterly(&["realcons", "realinv", "realdpi", "unemp"]).ln();
    let growth = 100.0 * (&logarithms.slice(s![1.., ..]) - &logarithms.slice(s![..-1, ..]));
    let centred = &growth - growth.mean_axis(Axis(0)).unwrap();
    move || DynamicFactor::fit(&[DynamicFactor::evidence().y(&centred)])
}

pub fn switching_regression() -> impl Fn() -> Result<Fit<SwitchingRegression>, Error> {
    let table = quarterly(&["infl", "tbilrate"]);
    move || SwitchingRegression::fit(&[SwitchingRegression::evidence(table.column(0)).y(table.column(1))])
}

pub fn hmm_tied() -> impl Fn() -> Result<Fit<TiedHmm>, Error> {
    let utterances = utterances();
    move || {
        let cases: Vec<_> = utterances.iter().map(|frames| TiedHmm::evidence().x(frames)).collect();
        TiedHmm::learner().first_steps(FirstSteps::MaximumLikelihood).fit(&cases)
    }
}

pub fn hmm_left_to_right() -> impl Fn() -> Result<Fit<LeftToRight>, Error> {
    let utterances = utterances();
    move || LeftToRight::fit(&utterances.iter().map(|frames| LeftToRight::evidence().x(frames)).collect::<Vec<_>>())
}

pub fn factor_analysis() -> impl Fn() -> Result<Fit<FactorAnalysis>, Error> {
    let wines = series("wine.csv", &[]).slice_move(s![.., ..13]);
    move || FactorAnalysis::fit(&wines.outer_iter().map(|wine| FactorAnalysis::evidence().x(wine)).collect::<Vec<_>>())
}

/// The fit, if it has converged to at least the peer's ln likelihood, less 0.01.
#[track_caller]
pub fn as_good_as<M>(peer: f64, fit: Result<Fit<M>, Error>) -> Fit<M> {
    let fit = fit.unwrap();
    assert!(fit.converged, "not converged after {} iterations, at {}", fit.iterations, fit.ln_likelihood);
    assert!(fit.ln_likelihood >= peer - 0.01, "ln likelihood {}, where the peer has {peer}", fit.ln_likelihood);
    fit
}
