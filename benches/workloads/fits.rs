//! Whole default fits of textbook models, from data in memory to convergence. The checks are the peers' likelihoods.

use std::hint::black_box;

use gpm::{Error, Fit};

use crate::measure;
use crate::textbook::{self, as_good_as, peer};

pub const ALL: [&str; 8] = [
    "fit_trend_seasons",
    "fit_level_regressors",
    "fit_arma",
    "fit_dynamic_factor",
    "fit_switching_regression",
    "fit_hmm_tied",
    "fit_hmm_left_to_right",
    "fit_factor_analysis",
];

pub fn time(workload: &str) -> Option<f64> {
    Some(match workload {
        "fit_trend_seasons" => time_fit(peer::TREND_SEASONS, textbook::trend_seasons()),
        "fit_level_regressors" => time_fit(peer::LEVEL_REGRESSORS, textbook::level_regressors()),
        "fit_arma" => time_fit(peer::ARMA, textbook::arma()),
        "fit_dynamic_factor" => time_fit(peer::DYNAMIC_FACTOR, textbook::dynamic_factor()),
        "fit_switching_regression" => time_fit(peer::SWITCHING_REGRESSION, textbook::switching_regression()),
        "fit_hmm_tied" => time_fit(peer::HMM_TIED, textbook::hmm_tied()),
        "fit_hmm_left_to_right" => time_fit(peer::HMM_LEFT_TO_RIGHT, textbook::hmm_left_to_right()),
        "fit_factor_analysis" => time_fit(peer::FACTOR_ANALYSIS, textbook::factor_analysis()),
        _ => return None,
    })
}

fn time_fit<M>(peer: f64, fit: impl Fn() -> Result<Fit<M>, Error>) -> f64 {
    as_good_as(peer, fit());
    measure(1, || drop(black_box(fit())))
}
