//! Default fits of textbook models, against those of statsmodels 0.15.0, hmmlearn 0.3.3 and scikit-learn 1.9.1.
//!
//! The figures are those that `benches/peers/fits.py` prints as `maximum`. statsmodels' default fit is refined by Nelder-Mead,
//! and its standard errors are from the numerical Hessian, `cov_type="approx"`. The others' best start goes on to a
//! tolerance of 1e-9.

use crate::textbook::{self, as_good_as, peer};

/// An estimate and its standard error.
type Estimate = [f64; 2];

/// Standard errors agree to 2%. Within 0.01 of the greatest ln likelihood, an estimate is within √0.02 of them.
#[track_caller]
fn assert_agrees(found: &[Estimate], expected: &[Estimate]) {
    let agrees = |(&[value, error], &[peer_value, peer_error]): (&Estimate, &Estimate)| {
        (value - peer_value).abs() <= 0.02_f64.sqrt() * peer_error && (error - peer_error).abs() <= 0.02 * peer_error
    };
    assert!(found.len() == expected.len() && found.iter().zip(expected).all(agrees), "{found:?}, not {expected:?}");
}

/// `UnobservedComponents(co2, "local linear trend", seasonal=12)`, from N(0, 1e6) with no burn-in.
#[test]
fn a_local_linear_trend_with_seasons() {
    let fit = as_good_as(peer::TREND_SEASONS, textbook::trend_seasons()());
    let both = [fit.model.params(), fit.standard_errors().unwrap()];
    let found = [
        both.each_ref().map(|params| params.y.cov[[0, 0]]),
        both.each_ref().map(|params| params.level.cov[[0, 0]]),
        both.each_ref().map(|params| params.slope.cov[[0, 0]]),
        both.each_ref().map(|params| params.season.cov[[0, 0]]),
    ];
    assert_agrees(
        &found,
        &[[0.024028, 0.0046756], [0.050836, 0.0073778], [3.4686e-6, 4.3933e-6], [1.0352e-5, 5.3281e-5]],
    );
}

/// `UnobservedComponents(infl, "local level", exog=[unemp, tbilrate])`, from N(0, 1e6) with no burn-in.
#[test]
fn a_level_with_regressors() {
    let fit = as_good_as(peer::LEVEL_REGRESSORS, textbook::level_regressors()());
    let both = [fit.model.params(), fit.standard_errors().unwrap()];
    let found = [
        both.each_ref().map(|params| params.y.cov[[0, 0]]),
        both.each_ref().map(|params| params.level.cov[[0, 0]]),
        both.each_ref().map(|params| params.y.weights[[0, 1]]),
        both.each_ref().map(|params| params.y.weights[[0, 2]]),
    ];
    assert_agrees(&found, &[[3.27356, 0.39853], [0.32039, 0.12807], [-0.40359, 0.22832], [0.63700, 0.13517]]);
}

/// `SARIMAX(infl, order=(1, 0, 1), trend="c")`
#[test]
fn arma_from_its_stationary_law() {
    let fit = as_good_as(peer::ARMA, textbook::arma()());
    let both = [fit.model.params(), fit.standard_errors().unwrap()];
    let found = [
        both.each_ref().map(|params| params.constant),
        both.each_ref().map(|params| params.ar),
        both.each_ref().map(|params| params.ma),
        both.each_ref().map(|params| params.variance),
    ];
    assert_agrees(&found, &[[0.25733, 0.14239], [0.93166, 0.031574], [-0.57154, 0.070076], [5.21269, 0.51874]]);
}

/// `DynamicFactor(growth, k_factors=1, factor_order=1)`
#[test]
fn a_dynamic_factor() {
    let fit = as_good_as(peer::DYNAMIC_FACTOR, textbook::dynamic_factor()());
    let (params, errors) = (fit.model.params(), fit.standard_errors().unwrap());
    // The factor's sign is arbitrary.
    let sign = params.y.weights[[3, 0]].signum();
    let loadings = [0, 1, 2, 3].map(|series| [sign * params.y.weights[[series, 0]], errors.y.weights[[series, 0]]]);
    assert_agrees(&loadings, &[[-0.28281, 0.033983], [-2.12872, 0.22845], [-0.21933, 0.046530], [3.69165, 0.29303]]);
    let noises = [0, 1, 2, 3].map(|series| [params.y.cov[series], errors.y.cov[series]]);
    assert_agrees(&noises, &[[0.32768, 0.035017], [13.07335, 1.37637], [0.70553, 0.071775], [2.07292, 1.33453]]);
    assert_agrees(&[[params.ar, errors.ar]], &[[0.68739, 0.058338]]);
}

/// `MarkovRegression(tbilrate, k_regimes=2, exog=infl)`
#[test]
fn a_switching_regression_with_one_variance() {
    let fit = as_good_as(peer::SWITCHING_REGRESSION, textbook::switching_regression()());
    let (params, errors) = (fit.model.params(), fit.standard_errors().unwrap());
    // For each regime: the chance of leaving it, its intercept and its slope.
    let exits = [[params.enter, errors.enter], [params.leave, errors.leave]];
    let mut regimes = [0, 1].map(|regime| {
        let (set, error) = (&params.y[regime], &errors.y[regime]);
        [exits[regime], [set.mean[0], error.mean[0]], [set.weights[[0, 0]], error.weights[[0, 0]]]]
    });
    regimes.sort_by(|a, b| a[1][0].total_cmp(&b[1][0]));
    assert_agrees(&regimes[0], &[[0.011257, 0.0080069], [2.90113, 0.19067], [0.42165, 0.042333]]);
    assert_agrees(&regimes[1], &[[0.062301, 0.040352], [7.21301, 0.48483], [0.42401, 0.072484]]);
    assert_agrees(&[[params.variance, errors.variance]], &[[2.29828, 0.23327]]);
}

/// `GaussianHMM(3, covariance_type="tied", covars_prior=0)`
#[test]
fn a_hidden_markov_model_with_a_tied_covariance() {
    let params = as_good_as(peer::HMM_TIED, textbook::hmm_tied()()).model.params();
    assert!(params.x.iter().all(|set| set.cov == params.spread));
}

/// `GaussianHMM(3, covariance_type="diag", covars_prior=0)`, with `startprob_` fixed and zeros in the first `transmat_`.
#[test]
fn a_left_to_right_hidden_markov_model() {
    let moves = as_good_as(peer::HMM_LEFT_TO_RIGHT, textbook::hmm_left_to_right()()).model.params().w;
    assert_eq!([(0, 2), (1, 0), (2, 0), (2, 1)].map(|forbidden| moves[forbidden]), [0.0; 4]);
}

/// `FactorAnalysis(2, svd_method="lapack")`
#[test]
fn factor_analysis_of_columns_in_their_own_units() {
    as_good_as(peer::FACTOR_ANALYSIS, textbook::factor_analysis()());
}
