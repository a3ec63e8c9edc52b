//! Hidden concentrations so small that the draws under them round to 0 or to 1.

use gpm::prelude::*;

use super::{assert_within, grid, ln_normal, ln_urn, moments, quick};

model! {
    struct Coins {
        alpha: f64;  alpha = Gamma { shape: 1, rate: 20 };
        plate d { p[d]: f64; p[d] = Beta { a: alpha, b: alpha }; plate n in 3 { flip[d, n]: bool; flip[d, n] = p[d]; } }
    }
    struct Dice {
        alpha: f64;  alpha = Gamma { shape: 1, rate: 200 };
        plate d { p[d]: [f64; 3]; p[d] = Dirichlet { alpha: alpha }; plate n in 3 { roll[d, n]: 0..3; roll[d, n] = p[d]; } }
    }
    struct HiddenDice {
        alpha: f64;  alpha = Gamma { shape: 1, rate: 200 };
        plate d {
            p[d]: [f64; 3];  roll[d]: 0..3;  is_read[d]: bool;
            p[d] = Dirichlet { alpha: alpha };  roll[d] = p[d];  is_read[d] <- roll[d] = [[0.5, 0.5]; 3];
        }
    }
    struct Rates {
        power: f64;  power = Gamma { shape: 1, rate: 200 };
        plate d { rate[d]: f64; count[d]: u32; rate[d] = Gamma { shape: power, rate: 1 }; count[d] = Poisson { rate: rate[d] }; }
    }
    struct Switched {
        is_firm, is_heads, is_sharp: bool;  p, q, y: f64;
        is_firm = 0.5;  is_sharp = 0.5;
        p <- is_firm = { false => Beta { a: 0.002, b: 0.002 }, true => Beta { a: 0.006, b: 0.006 } };
        q <- is_sharp = { false => Gamma { shape: 1e-4, rate: 1 }, true => Gamma { shape: 3e-4, rate: 1 } };
        is_heads = p;
        y = Normal { mean: q.sqrt(), cov: 1e6 };
    }
    struct Shared {
        weight: f64;  base: [f64; 2];
        weight = Gamma { shape: 2, rate: 1 };  base = Dirichlet { alpha: 1 };
        plate d { mix[d]: [f64; 2]; mix[d] = Dirichlet { alpha: weight * base }; plate n in 3 { roll[d, n]: 0..2; roll[d, n] = mix[d]; } }
    }
    struct Freedom {
        c: f64;  tight: [[f64; 2]; 2];
        c = Gamma { shape: 0.5, rate: 0.1 };  tight = Wishart { dof: 1.0 + c, scale: 1 };
    }
    struct Squared { p, y: f64; p = Beta { a: 0.02, b: 0.02 }; y = Normal { mean: p * p, cov: 1 }; }
}

/// The posterior of a symmetric concentration under an exponential prior, if each of four urns gave one outcome three times.
fn of_concentration(rate: f64, outcomes: usize) -> (f64, f64) {
    let ln_likelihood = |alpha: f64| ln_urn((0..12).map(|draw| (draw / 3, 0)), |_| vec![alpha; outcomes]);
    moments(grid(0.0, 30.0 / rate, 3000).map(|alpha| (alpha, ln_likelihood(alpha) - rate * alpha)))
}

#[test]
fn a_beta_is_as_exact_near_1_as_near_0() {
    let (mean, deviation) = of_concentration(20.0, 2);
    for side in [true, false] {
        let seen = Coins::evidence().flip([[side; 3]; 4]);
        let belief = Coins::new().marginals_with(quick().draws(20_000), &seen).unwrap();
        assert_within(belief.alpha().mean, mean, &belief.quality, ("alpha", 0), deviation);
    }
}

#[test]
fn shares_that_underflow_still_tell_their_concentration() {
    let (mean, deviation) = of_concentration(200.0, 3);
    let belief = Dice::new().marginals_with(quick().draws(20_000), &Dice::evidence().roll([[0; 3]; 4])).unwrap();
    assert_within(belief.alpha().mean, mean, &belief.quality, ("alpha", 0), deviation);

    // The readings say nothing, so the prior stays.
    let seen = HiddenDice::evidence().is_read([true; 4]);
    let belief = HiddenDice::new().marginals_with(quick().draws(20_000), &seen).unwrap();
    assert_within(belief.alpha().mean, 0.005, &belief.quality, ("alpha", 0), 0.005);
}

#[test]
fn rates_that_underflow_still_tell_their_shape() {
    // A count is 0 with the chance 2^-power.
    let mean = 1.0 / (200.0 + 4.0 * 2_f64.ln());
    let belief = Rates::new().marginals_with(quick().draws(20_000), &Rates::evidence().count([0; 4])).unwrap();
    assert_within(belief.power().mean, mean, &belief.quality, ("power", 0), mean);
}

#[test]
fn a_slice_reaches_as_near_to_1_as_to_0() {
    let at_logit = |logit: f64| {
        let p = 1.0 / (1.0 + (-logit).exp());
        let ln_prior = -0.02 * (logit.abs() + 2.0 * (-logit.abs()).exp().ln_1p());
        (p, ln_prior + ln_normal(1.0, p * p, 1.0))
    };
    let (mean, deviation) = moments(grid(-1000.0, 1000.0, 20_000).map(at_logit));
    let belief = Squared::new().marginals_with(quick(), &Squared::evidence().y(1.0)).unwrap();
    assert_within(belief.p().mean, mean, &belief.quality, ("p", 0), deviation);
}

#[test]
fn a_state_may_choose_among_tiny_concentrations() {
    // Either Beta gives heads half the time, and `y` is too noisy to say anything.
    let belief = Switched::new().marginals_with(quick(), &Switched::evidence().is_heads(true).y(0.0)).unwrap();
    assert_within(belief.is_firm()[true], 0.5, &belief.quality, ("is_firm", 1), 0.5);
    assert_within(belief.is_sharp()[true], 0.5, &belief.quality, ("is_sharp", 1), 0.5);
}

#[test]
fn a_concentration_may_scale_a_random_vector() {
    let rolls = [[0, 0, 0], [0, 0, 1], [1, 1, 0], [0, 0, 0]];
    let pairs = || (0..12).map(|draw| (draw / 3, rolls[draw / 3][draw % 3]));
    let at = |weight: f64, first: f64| {
        (first, weight.ln() - weight + ln_urn(pairs(), |_| vec![weight * first, weight * (1.0 - first)]))
    };
    let (mean, deviation) =
        moments(grid(0.0, 20.0, 100).flat_map(|weight| grid(0.0, 1.0, 60).map(move |x| at(weight, x))));
    let belief = Shared::new().marginals_with(quick(), &Shared::evidence().roll(rolls)).unwrap();
    assert_within(belief.base().mean[0], mean, &belief.quality, ("base", 0), deviation);
}

#[test]
fn a_dof_that_rounds_to_its_bound_is_passed_over() {
    // At this matrix, the density is in proportion to 1 / (Γ((1 + c) / 2) · Γ(c / 2)), and so to 2^c / Γ(c).
    let at = |c: f64| (c, -0.5 * c.ln() - 0.1 * c + c * 2_f64.ln() - libm::lgamma(c));
    let (mean, deviation) = moments(grid(0.0, 30.0, 3000).map(at));
    let seen = Freedom::evidence().tight([[2.0, 0.0], [0.0, 2.0]]);
    let belief = Freedom::new().marginals_with(quick(), &seen).unwrap();
    assert_within(belief.c().mean, mean, &belief.quality, ("c", 0), deviation);
}
