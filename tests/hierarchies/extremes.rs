//! Priors that are all but certain, huge exposures, offsets, and models whose states no prior tells apart.

use gpm::prelude::*;
use gpm::rand::rngs::StdRng;
use gpm::rand::{RngExt, SeedableRng};

use crate::closed_forms::{assert_close, assert_fails, assert_near, ln_normal};

model! {
    struct Firm {
        given a: f64;
        p, rate, sharp: f64;  shares: [f64; 4];  tight: [[f64; 2]; 2];
        p = Beta { a: a, b: a };
        shares = Dirichlet { alpha: a };
        rate = Gamma { shape: a, rate: a };
        sharp = Gamma { shape: a, rate: a };
        tight = Wishart { dof: a, scale: 1.0 / a };
        plate i { flip[i]: bool; flip[i] = p; }
        roll: 0..4;  count: u32;  y: f64;  pair: [f64; 2];
        roll = shares;
        count = Poisson { rate: rate };
        y = Normal { mean: 0, precision: sharp };
        pair = Normal { mean: 0, precision: tight };
    }

    struct Scaled { given a: f64; h, l: f64; h = Gamma { shape: 2, rate: 2 }; l = Gamma { shape: a, rate: a * h }; }

    struct Cases {
        risk: f64;  risk = Gamma { shape: 2, rate: 1e9 };
        plate i { given people[i]: f64; cases[i]: u32; cases[i] = Poisson { rate: risk * people[i] }; }
    }

    struct Counts {
        plate c in 2 { rate[c]: f64; rate[c] = Gamma { shape: 1, rate: 0.1 }; }
        plate i { z[i]: 0..2; y[i]: u32; z[i] = [0.5, 0.5]; y[i] = Poisson { rate: rate[z[i]] }; }
    }

    struct Blocks {
        size m;
        plate a in 2 { plate b in 2 { p[a, b]: f64; p[a, b] = Beta { a: 1, b: 1 }; } }
        plate i in m { z[i]: 0..2; z[i] = [0.5, 0.5]; }
        plate e { given from[e], to[e]: 0..m; is_linked[e]: bool; is_linked[e] = p[z[from[e]], z[to[e]]]; }
    }

    struct Walk {
        plate c in 2 { moves[c]: [f64; 2]; moves[c] = Dirichlet { alpha: 0.5 }; }
        plate t { s[t]: 0..2; s[0] = moves[0]; s[t] = moves[s[t - 1]]; }
    }

    struct Moods {
        plate c in 2 { moves[c]: [f64; 2]; says[c]: [f64; 4]; moves[c] = Dirichlet { alpha: 1 }; says[c] = Dirichlet { alpha: 1 }; }
        plate t { s[t]: 0..2; word[t]: 0..4; s[0] = [0.5, 0.5]; s[t] = moves[s[t - 1]]; word[t] = says[s[t]]; }
    }

    struct Separated { x: f64; x = Flat; plate i { y[i]: bool; y[i] = Logistic { score: x }; } }

    struct Slopes {
        param mu: [f64; 2];  param between: Covariance<2>;  param within: Positive;
        plate j in 15 { u[j]: [f64; 2]; u[j] = Normal { mean: mu, cov: between }; }
        plate i {
            given group[i]: 0..15;  given x[i]: f64;  y[i]: f64;
            y[i] = Normal { mean: u[group[i]][0] + u[group[i]][1] * x[i], cov: within };
        }
    }

    struct Intercepts {
        param mu, beta: f64;  param between, within: Positive;
        plate j in 12 { u[j]: f64; u[j] = Normal { mean: 0, cov: between }; }
        plate i { given group[i]: 0..12; given x[i]: f64; y[i]: f64; y[i] = Normal { mean: mu + beta * x[i] + u[group[i]], cov: within }; }
    }

    struct Spread { x: f64; n: u32; x = Normal { mean: 0, cov: 16 }; n <- x = Poisson { rate: 1, weights: 1 }; }
}

#[test]
fn a_prior_that_is_all_but_certain_has_the_evidence_of_its_mean() {
    let ln_certain = 0.25_f64.ln() + 0.25_f64.ln() + (-1.0 - 2_f64.ln()) + 3.0 * ln_normal(1.0, 0.0, 1.0);
    for a in [2e5, 1e9, 1e12, 1e15, 1e18, 1e100] {
        let seen = Firm::evidence(a).flip([true, false]).roll(0).count(2).y(1.0).pair([1.0, 1.0]);
        let bound = Firm::new().marginals_with(Variational::default(), &seen).unwrap().quality.bound;
        assert_near(Firm::new().ln_evidence(&seen).unwrap(), ln_certain, 1e-12 + 1.0 / a);
        assert_near(bound, ln_certain, 1e-12 + 1.0 / a);
    }
}

#[test]
fn a_firm_prior_still_yields_to_enough_data() {
    let (a, heads) = (2e5, 30_000);
    let by_urn: f64 = (0..heads).map(f64::from).map(|before| ((a + before) / (2.0 * a + before)).ln()).sum();
    let found = Firm::new().ln_evidence(&Firm::evidence(a).flip(vec![true; heads as usize])).unwrap();
    assert_close(found, by_urn);

    // A negative binomial, and a Student's t by its ratio to the density at 0.
    let by_steps: f64 = (0..3000).map(f64::from).map(|k| ((a + k) / (k + 1.0) / (a + 1.0)).ln()).sum();
    let nothing = || Firm::evidence(a).flip([true; 0]);
    let ln_evidence = |seen| Firm::new().ln_evidence(&seen).unwrap();
    assert_close(ln_evidence(nothing().count(3000)), by_steps - a * (1.0 / a).ln_1p());
    for y in [30.0, 3000.0] {
        let ratio = ln_evidence(nothing().pair([y, -y])) - ln_evidence(nothing().pair([0.0, 0.0]));
        assert_close(ratio, -0.5 * (a + 1.0) * (2.0 * y * y / a).ln_1p());
    }
}

#[test]
fn a_firm_density_is_that_of_a_normal() {
    for a in [1e10, 1e16, 1e24_f64] {
        let step = 2_f64.powi(-(a.sqrt().log2() as i32));
        let check = |found: f64, expected: f64| assert_near(found, expected, 1e-5);
        check(gpm::Gamma { shape: a, rate: a }.ln_density(1.0 + step), ln_normal(step, 0.0, 1.0 / a));
        check(gpm::Beta { a, b: a }.ln_density(0.5 + step), ln_normal(step, 0.0, 0.125 / a));
        check(gpm::Dirichlet::new([a, a]).ln_density([0.5 + step, 0.5 - step]), ln_normal(step, 0.0, 0.125 / a));
        let of_matrix = gpm::Wishart::new(a, [[1.0 / a, 0.0], [0.0, 1.0 / a]]).ln_density([[1.0, step], [step, 1.0]]);
        check(of_matrix, 2.0 * ln_normal(0.0, 0.0, 2.0 / a) + ln_normal(step, 0.0, 1.0 / a));
    }
}

#[test]
fn a_bound_that_rounding_would_hide_is_refused() {
    let seen = Scaled::evidence(1e16).l(2.0);
    assert_fails(Scaled::new().ln_evidence(&seen), &["`l` depends on a hidden variable", "1e10", "`Gibbs`"]);
}

#[test]
fn an_exposure_may_be_beyond_any_count() {
    let belief = Cases::new().marginals(&Cases::evidence([8e9, 9e9]).cases([Some(16), None])).unwrap();
    assert_close(belief.risk().mean * 1e9, 2.0);
    assert_close(belief.cases().mean[1], 18.0);
}

#[test]
fn a_single_start_tells_like_components_apart() {
    let seen = Counts::evidence().y((0..100).map(|i| i % 2 * 50).collect::<Vec<u32>>());
    let belief = Counts::new().marginals_with(Variational::default().restarts(1), &seen).unwrap();
    let mut rates = belief.rate().mean.to_vec();
    rates.sort_by(f64::total_cmp);
    assert_close(rates[0], 1.0 / 50.1);
    assert_close(rates[1], 2501.0 / 50.1);
}

#[test]
fn starts_go_on_while_they_find_one_cluster() {
    let mut random = StdRng::seed_from_u64(1);
    let (from, to): (Vec<_>, Vec<_>) = (0..40).flat_map(|i| (0..i).map(move |j| (i, j))).unzip();
    let link = |(i, j): (&usize, &usize)| random.random_bool(if i % 2 == j % 2 { 0.8 } else { 0.1 });
    let links: Vec<_> = from.iter().zip(&to).map(link).collect();
    let seen = Blocks::evidence(from, to).is_linked(links);
    for seed in 0..6 {
        let method = Variational::default().without_blocks().seed(seed);
        let z = Blocks::new(BlocksSizes { m: 40 }).unwrap().marginals_with(method, &seen).unwrap().modes().z;
        assert!((0..40).all(|i| (z[i] == z[0]) == (i % 2 == 0)), "seed {seed}: {z:?}");
    }
}

#[test]
fn a_chain_whose_states_last_is_found() {
    let mut random = StdRng::seed_from_u64(1);
    let mood = |t: usize| t / 25 % 2;
    let seen = Moods::evidence().word((0..500).map(|t| 2 * mood(t) + random.random_range(0..2)).collect::<Vec<_>>());
    for seed in 0..6 {
        let s = Moods::new().marginals_with(Variational::default().seed(seed), &seen).unwrap().modes().s;
        assert!((0..500).all(|t| (s[t] == s[0]) == (mood(t) == 0)), "seed {seed}");
    }
}

#[test]
fn a_flat_variable_that_drifts_for_ever_is_named() {
    let outcome = Separated::new().marginals_with(Ep::default(), &Separated::evidence().y([true; 3]));
    assert_fails(outcome, &["nothing bounds `x`"]);
}

#[test]
fn a_refusal_advises_only_methods_that_compile() {
    let message = "joins the hidden `moves`, `s`, so there is no exact answer; approximate with `marginals_with` and \
                   `Variational` or `Gibbs`";
    assert_fails(Walk::new().marginals(&Walk::evidence().shape(3)), &[message]);
}

#[test]
fn random_slopes_do_not_depend_on_the_origin_of_their_covariate() {
    for seed in 0..2 {
        let mut random = StdRng::seed_from_u64(seed);
        let mut noise = || random.random_range(-2.0..2.0);
        let lines: Vec<[f64; 2]> = (0..15).map(|_| [2.0 * noise(), noise()]).collect();
        let x: Vec<f64> = (0..120).map(|_| noise()).collect();
        let y: Vec<_> = (0..120).map(|i| lines[i % 15][0] + lines[i % 15][1] * x[i] + noise()).collect();
        let best = |origin: f64| {
            let groups: Vec<_> = (0..120).map(|i| i % 15).collect();
            let seen = Slopes::evidence(groups, x.iter().map(|x| x + origin).collect::<Vec<_>>()).y(y.clone());
            Slopes::fit(&[seen]).unwrap().ln_likelihood
        };
        assert_near(best(1e5), best(0.0), 1e-5);
    }
}

#[test]
fn a_standard_error_does_not_depend_on_the_origin_of_the_response() {
    let mut random = StdRng::seed_from_u64(3);
    let x: Vec<f64> = (0..96).map(|i| if i / 12 % 2 == 0 { 1.0 } else { -1.0 }).collect();
    let y: Vec<_> = (0..96).map(|i| (i % 12) as f64 + x[i] + random.random_range(-2.0..2.0)).collect();
    for origin in [0.0, 1e7, 1e8, 1e9] {
        let groups: Vec<_> = (0..96).map(|i| i % 12).collect();
        let seen = Intercepts::evidence(groups, x.clone()).y(y.iter().map(|y| y + origin).collect::<Vec<_>>());
        let fit = Intercepts::fit(&[seen]).unwrap();
        // Each group has as many of either `x`, so the groups add nothing to the slope's variance.
        assert_near(fit.standard_errors().unwrap().beta / (fit.model.params().within / 96.0).sqrt(), 1.0, 5e-3);
    }
}

#[test]
fn a_count_with_too_heavy_a_tail_claims_no_standard_error() {
    let belief = Spread::new().marginals_with(Gibbs::default(), &Spread::evidence()).unwrap();
    assert_eq!(belief.quality.standard_errors("n").unwrap(), [f64::INFINITY]);
}
