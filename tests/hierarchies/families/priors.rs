//! Densities, moments and draws.

use gpm::prelude::*;
use gpm::{Beta, Dirichlet, Gamma};

use super::{assert_mean, assert_near, assert_says, random};

const GAP: f64 = f64::NAN;
const NEVER: f64 = f64::NEG_INFINITY;

model! {
    struct Laws {
        chance, wait: f64;
        share: [f64; 3];
        chance = Beta { a: 2, b: 3 };
        wait = Gamma { shape: 3, rate: 2 };
        share = Dirichlet { alpha: [1, 2, 3] };
    }

    struct Tiny {
        plate i {
            chance[i], wait[i]: f64;
            share[i]: [f64; 3];
            chance[i] = Beta { a: 1e-3, b: 3e-3 };
            wait[i] = Gamma { shape: 1e-3, rate: 2 };
            share[i] = Dirichlet { alpha: [1e-3, 1e-3, 2e-3] };
        }
    }

    struct Long { size k; plate i { x[i]: [f64; k]; x[i] = Dirichlet { alpha: 2 }; } }
    struct LongUnknown { size k; plate i { x[i]: [f64; k]; x[i] ~ Dirichlet; } }

    struct Series {
        plate t {
            on[t]: bool;
            share[t]: [f64; 2];
            on[0] = 0.5;
            on[t] <- on[t - 1] = [0.5, 0.5];
            share[t] <- on[t] = Dirichlet { alpha: [[1, 3], [3, 1]] };
        }
    }

    struct Summed {
        plate t {
            share[t]: [f64; 3];
            y[t]: f64;
            share[t] = Dirichlet { alpha: [1, 1, 2] };
            y[t] <- share[t] = Normal { mean: 0, weights: [1, 1, 0], cov: 1 };
        }
    }

    struct Switched {
        plate i {
            slow[i]: bool;
            wait[i]: f64;
            slow[i] = 0.25;
            wait[i] <- slow[i] = |slow| Gamma { shape: 2.0, rate: if slow { 1.0 } else { 3.0 } };
        }
    }
}

#[test]
fn densities_have_their_closed_forms() {
    let chance = (12.0 * 0.25 * 0.75 * 0.75_f64).ln();
    let wait = (4.0 * 1.5 * 1.5 * (-3_f64).exp()).ln();
    let share = (60.0 * 0.3 * 0.5 * 0.5_f64).ln();
    assert_near(Beta { a: 2.0, b: 3.0 }.ln_density(0.25), chance, 1e-14);
    assert_near(Gamma { shape: 3.0, rate: 2.0 }.ln_density(1.5), wait, 1e-14);
    assert_near(Dirichlet::new([1.0, 2.0, 3.0]).ln_density([0.2, 0.3, 0.5]), share, 1e-14);
    let seen = Laws::evidence().chance(0.25).wait(1.5).share([0.2, 0.3, 0.5]);
    assert_near(Laws::new().ln_evidence(&seen).unwrap(), chance + wait + share, 1e-13);
}

#[test]
fn an_edge_is_in_the_support_only_where_the_density_is_finite_and_not_zero() {
    assert_eq!([0.5, 1.0, 2.0].map(|shape| Gamma { shape, rate: 1.0 }.ln_density(0.0)), [NEVER, 0.0, NEVER]);
    assert_eq!([-0.1, 0.0, 1.0, 1.1].map(|x| Beta { a: 1.0, b: 1.0 }.ln_density(x)), [NEVER, 0.0, 0.0, NEVER]);
    assert_eq!([0.0, 1.0].map(|x| Beta { a: 0.5, b: 2.0 }.ln_density(x)), [NEVER; 2]);
    let law = Dirichlet::new([1.0, 2.0]);
    assert_near(law.ln_density([0.0, 1.0]), 2_f64.ln(), 1e-15);
    assert_eq!([[1.0, 0.0], [0.5, 0.6], [-0.5, 1.5]].map(|x| law.ln_density(x)), [NEVER; 3]);
    assert_eq!(Laws::new().ln_evidence(&Laws::evidence().wait(-1.0)).unwrap(), NEVER);
    assert_says(Laws::new().marginals(&Laws::evidence().wait(-1.0)), "wait");
}

#[test]
fn a_hidden_variable_has_the_moments_of_its_law() {
    let belief = Laws::new().marginals(&Laws::evidence()).unwrap();
    assert_near(belief.chance().mean, 0.4, 1e-15);
    assert_near(belief.chance().cov, 0.04, 1e-15);
    assert_eq!([belief.wait().mean, belief.wait().cov], [1.5, 0.75]);
    assert_near(belief.share().mean[1], 1.0 / 3.0, 1e-15);
    assert_near(Dirichlet::new([1.0, 2.0, 3.0]).var()[2], 0.25 / 7.0, 1e-16);
    assert_near(Dirichlet::new([1e20, 1.0]).var()[0] * 1e40, 1.0, 1e-15);
}

#[test]
fn one_share_of_a_dirichlet_is_a_beta_and_the_others_divide_the_rest() {
    let seen = Laws::evidence().share([GAP, 0.3, GAP]);
    assert_near(Laws::new().ln_evidence(&seen).unwrap(), (20.0 * 0.3 * 0.7_f64.powi(3)).ln(), 1e-14);
    assert_near(Laws::new().marginals(&seen).unwrap().share().mean[2], 0.7 * 0.75, 1e-15);
    let share = Laws::new().sample(&seen, &mut random()).unwrap().share;
    assert_near(share[0] + share[2], 0.7, 1e-15);
    let all_but_one = Laws::evidence().share([0.2, 0.3, GAP]);
    assert_near(Laws::new().ln_evidence(&all_but_one).unwrap(), 4.5_f64.ln(), 1e-14);
}

#[test]
fn draws_have_the_moments_of_their_laws() {
    let random = &mut random();
    let laws = Laws::new();
    let draws: Vec<_> = (0..4000).map(|_| laws.sample(&Laws::evidence(), random).unwrap()).collect();
    assert_mean(draws.iter().map(|draw| draw.chance), 0.4, 0.04);
    assert_mean(draws.iter().map(|draw| draw.wait), 1.5, 0.75);
    assert_mean(draws.iter().map(|draw| draw.wait.powi(2)), 3.0, 13.5);
    assert_mean(draws.iter().map(|draw| draw.share[0]), 1.0 / 6.0, 5.0 / 252.0);
}

#[test]
fn draws_under_tiny_shapes_are_right_and_possible() {
    let state = Tiny::new().sample(&Tiny::evidence().shape([10_000]), &mut random()).unwrap();
    assert_mean(state.chance.iter().copied(), 0.25, 0.1875);
    assert_mean(state.share.column(2).iter().copied(), 0.5, 0.25);
    // For a small x, Pr(wait < x) is (rate · x)^shape / Γ(1 + shape).
    let below = 2e-100_f64.powf(1e-3) / 0.999_423_772;
    assert_mean(state.wait.iter().map(|&wait| f64::from(wait < 1e-100)), below, below * (1.0 - below));
    assert!(Tiny::new().ln_prob(&state).unwrap().is_finite());
}

#[test]
fn a_wait_tells_which_law_it_came_from() {
    let waits: Vec<_> = (1..200).map(|step| f64::from(step) / 50.0).collect();
    let belief = Switched::new().marginals(&Switched::evidence().wait(waits.clone())).unwrap();
    for (i, wait) in waits.into_iter().enumerate() {
        let odds = 0.25 * (-wait).exp() / (0.75 * 9.0 * (-3.0 * wait).exp());
        assert_near(belief.slow()[[i, 1]], odds / (1.0 + odds), 1e-13);
    }
}

#[test]
fn a_mixture_of_dirichlets_has_the_variances_of_both_and_of_their_means() {
    let variance = 3.0 / 80.0 + 1.0 / 16.0;
    let model = Series::new();
    let belief = model.marginals(&Series::evidence().shape([300])).unwrap();
    assert_near(belief.share().var[[299, 1]], variance, 1e-14);
    let past = Series::evidence().share([[0.2, 0.8]]);
    assert_near(model.forecast(&past, 2).unwrap().share().var[[1, 1]], variance, 1e-14);
    assert_near(model.filter().step(&Series::step()).unwrap().share().var[1], variance, 1e-14);
}

#[test]
fn a_forecast_through_a_dirichlet_has_its_covariances() {
    // Two shares add up to a Beta(2, 2).
    let past = Summed::evidence().share([[0.2, 0.3, 0.5]]);
    assert_near(Summed::new().forecast(&past, 1).unwrap().y().cov[0], 1.05, 1e-14);
}

#[test]
fn a_dirichlet_may_be_far_too_long_for_a_covariance() {
    let k = 100_000;
    let model = Long::new(LongSizes { k }).unwrap();
    let blank = Long::evidence().shape([3]);
    assert_near(model.marginals(&blank).unwrap().x().mean[[2, k - 1]], 1e-5, 1e-18);
    assert!(model.map(&blank).is_ok());
    let drawn = model.sample(&blank, &mut random()).unwrap();
    let ln_prob = model.ln_prob(&drawn).unwrap();
    let fit = LongUnknown::fit(LongUnknownSizes { k }, &[LongUnknown::evidence().x(drawn.x)]).unwrap();
    assert!(ln_prob.is_finite() && fit.ln_likelihood > ln_prob);
}

#[test]
fn a_field_that_is_not_positive_is_named() {
    let mut params = Laws::new().params();
    params.share.alpha[1] = 0.0;
    assert_says(Laws::from_params(params), "`alpha` must be above 0");
    assert_eq!(Gamma { shape: -1.0, rate: 1.0 }.ln_density(1.0), NEVER);
}
