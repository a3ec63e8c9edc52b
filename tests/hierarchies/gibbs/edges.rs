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
