//! Starts, and what a run says when it cannot be trusted.

use gpm::Error;
use gpm::prelude::*;

use super::{assert_within, grid, ln_normal, moments, quick};

model! {
    struct Herds {
        plate c in 2 { centre[c]: f64; centre[c] = Normal { mean: 0, cov: 100 }; }
        plate i { z[i]: 0..2; z[i] = [0.5, 0.5]; y[i]: f64; y[i] = Normal { mean: centre[z[i]], cov: 0.01 }; }
    }
    struct Mirror { x, y: f64; x = Normal { mean: 0, cov: 100 }; y = Normal { mean: x * x, cov: 1e-4 }; }
    struct Funnel {
        mu, rate, tau: f64;
        mu = Normal { mean: 0, cov: 25 };  rate = Gamma { shape: 0.5, rate: 0.04 };  tau = Gamma { shape: 0.5, rate: rate };
        plate j { effect[j], y[j]: f64;
                  effect[j] = Normal { mean: mu, precision: tau };  y[j] = Normal { mean: effect[j], cov: 25 }; }
    }
    struct Twins {
        a, b: bool;  a = 0.5;  b <- a = |a| if a { 1.0 - 1e-12 } else { 1e-12 };
    }
    struct Never { bias: f64; bias = Beta { a: 1, b: 1 }; flip, sure: bool; flip = bias; sure = 1.0; }
}

fn herds() -> HerdsEvidence {
    Herds::evidence().y([-9.0, -9.2, -8.8, 7.0, 7.1, 6.9])
}

#[test]
fn labels_that_can_be_permuted_need_a_start() -> Result<(), Error> {
    let model = Herds::new();
    let error = model.marginals_with(quick(), &herds()).unwrap_err();
    assert!(matches!(error, Error::Unreliable { .. }) && error.to_string().contains("`Gibbs::start`"), "{error}");
    assert!(model.map_with(quick(), &herds()).is_ok());

    let labels = HerdsPartialState { z: Some(vec![1, 1, 1, 0, 0, 0].into()), ..Default::default() };
    let centres = HerdsPartialState { centre: Some(vec![5.0, -5.0].into()), ..Default::default() };
    for start in [labels, centres] {
        let belief = model.marginals_with(quick().start(start.clone()), &herds())?;
        assert_within(belief.centre().mean[1], -9.0 * 300.0 / 300.01, &belief.quality, ("centre", 1), 0.05);
        assert!(quick().start(start).chain(&model, &herds())?.take(50).all(|state| state.centre[0] > 6.0));
    }
    Ok(())
}

#[test]
fn a_start_must_have_the_shape_of_the_evidence() {
    let short = HerdsPartialState { z: Some(vec![1, 0].into()), ..Default::default() };
    let error = Herds::new().marginals_with(quick().start(short), &herds()).unwrap_err();
    assert!(error.to_string().contains("2 values for `z`"), "{error}");
}

#[test]
fn a_model_of_tables_takes_a_start_too() -> Result<(), Error> {
    for b in [Some(true), None] {
        let gibbs = quick().without_blocks().start(TwinsPartialState { a: Some(true), b });
        assert_eq!(Twins::new().marginals_with(gibbs.clone(), &Twins::evidence().b(true))?.a()[true], 1.0);
        assert!(gibbs.chain(&Twins::new(), &Twins::evidence().b(true))?.take(5).all(|state| state.a));
    }
    Ok(())
}

#[test]
fn two_modes_of_a_real_are_both_seen() {
    for seed in 0..8 {
        match Mirror::new().marginals_with(quick().seed(seed), &Mirror::evidence().y(25.0)) {
            Ok(belief) => assert_within(belief.x().mean, 0.0, &belief.quality, ("x", 0), 50.0),
            Err(error) => assert!(matches!(error, Error::Unreliable { .. }), "{error}"),
        }
    }
}

#[test]
fn a_funnel_is_within_its_errors_and_a_real_with_no_mean_has_none() -> Result<(), Error> {
    let y = [14.0, 4.0, -2.0, 3.0];
    let ln_weight = |mu: f64, spread: f64| {
        let ln_data: f64 = y.iter().map(|&y| ln_normal(y, mu, 25.0 + spread * spread)).sum();
        ln_normal(mu, 0.0, 25.0) - (spread * spread / 25.0).ln_1p() + ln_data
    };
    let shrunk = |mu: f64, spread: f64| mu + (y[0] - mu) * spread * spread / (25.0 + spread * spread);
    let points = grid(-25.0, 30.0, 100).flat_map(|mu| grid(0.0, 100.0, 500).map(move |spread| (mu, spread)));
    let (mean, deviation) = moments(points.map(|(mu, spread)| (shrunk(mu, spread), ln_weight(mu, spread))));
    let belief = Funnel::new().marginals_with(quick().draws(20_000), &Funnel::evidence().y(y))?;
    assert_within(belief.effect().mean[0], mean, &belief.quality, ("effect", 0), deviation);
    assert_eq!(belief.quality.standard_errors("tau")?, [f64::INFINITY]);
    Ok(())
}

#[test]
fn impossible_evidence_is_named() {
    let error = Never::new().marginals_with(quick(), &Never::evidence().flip(true).sure(false)).unwrap_err();
    assert!(matches!(error, Error::ImpossibleEvidence { .. }) && error.to_string().contains("sure"), "{error}");
}

#[test]
fn a_chain_goes_on_from_a_whole_state() -> Result<(), Error> {
    let model = Herds::new();
    let state = quick().chain(&model, &herds())?.nth(20).unwrap();
    assert!(quick().chain_from(&model, &herds(), &state)?.take(20).all(|next| next.z == state.z));
    Ok(())
}
