//! The ends of a float's range, and the forms that evidence and answers take.

use gpm::prelude::*;
use gpm::{Evidence, Model};

use crate::models::{Blend, Gear, Regimes, Tracker, general};
use crate::support::{assert_all_close, assert_close, assert_fails_with, assert_near};

model! {
    /// It never mends.
    struct Wear {
        plate t {
            broken[t]: bool;
            x[t]: f64;
            broken[0] = 0.5;
            broken[t] <- broken[t - 1] = [0.0, 1.0];
            x[t] <- broken[t] = Normal { mean: [-1, 1], cov: 1 };
        }
    }

    /// ARMA(1, 1), whose shock soon has no variance to speak of.
    struct Arma {
        plate t {
            e[t], y[t]: f64;
            given y[0..1];
            e[t] = Normal { mean: 0, cov: 2 };
            y[t] <- y[t - 1], e[t], e[t - 1] = Normal { mean: 0, weights: [0.6, 1, 0.3], cov: 0 };
        }
    }

    struct Sized {
        size k, d;
        plate t {
            w[t]: 0..k;
            x[t]: [f64; d];
            w[0] = vec![1.0 / k as f64; k];
            w[t] <- w[t - 1] = |w| (w + 1) % k;
            x[t] <- w[t] = |w| Normal::new(vec![w as f64; d], 1.0);
        }
    }
}

#[test]
fn a_state_comes_back_from_far_below_every_float() {
    // Each reading moves the ln odds by twice itself.
    let mut filter = Wear::new().filter();
    for x in std::iter::repeat_n(1.0, 1000).chain(std::iter::repeat_n(-1.0, 999)) {
        filter.step(&Wear::step().x(x)).unwrap();
    }
    assert_near(&[filter.step(&Wear::step().x(-0.5)).unwrap().broken()[true]], &[1.0 / (1.0 + f64::exp(-1.0))], 1e-10);

    let smoothed = Wear::new().marginals(&Wear::evidence().x([400.0, 0.5, -400.0])).unwrap();
    assert_near(&[smoothed.broken()[[0, 1]]], &[1.0 / (1.0 + f64::exp(-1.0))], 1e-10);
}

#[test]
fn a_shock_that_becomes_certain_is_the_residual() {
    let mut filter = Arma::new().filter();
    let (mut last, mut shock) = (0.0, 0.0);
    for t in 0..600 {
        let y = f64::from(t).sin();
        let belief = filter.step(&Arma::step().y(y)).unwrap();
        shock = y - 0.6 * last - 0.3 * shock;
        last = y;
        if t > 40 {
            let ln_density = -0.25 * shock * shock - 0.5 * (2.0 * std::f64::consts::TAU).ln();
            assert_all_close(&[belief.e().mean, belief.e().cov, belief.ln_score()], &[shock, 0.0, ln_density]);
        }
    }
}

#[test]
fn a_steady_state_follows_gaps_and_interventions() {
    let (mut filter, mut twin) = (Tracker::new().filter(), general::Tracker::new().filter());
    for t in 0..900 {
        let x = [f64::from(t).sin(), if t == 300 { f64::NAN } else { 1.0 }];
        let w = Do([(t == 600).then_some(2.0); 4]);
        let found = filter.step(&Tracker::step().x(x).w(w)).unwrap();
        let expected = twin.step(&general::Tracker::step().x(x).w(w)).unwrap();
        assert_all_close(found.w().mean.as_slice().unwrap(), expected.w().mean.as_slice().unwrap());
        assert_all_close(found.w().cov.as_slice().unwrap(), expected.w().cov.as_slice().unwrap());
    }
    assert_close(filter.ln_score(), twin.ln_score());
}

#[test]
fn sizes_are_planned_at_run_time() {
    let model = Sized::new(SizedSizes { k: 3, d: 2 }).unwrap();
    // The path is a rotation from its first state, which is 0, 1 or 2 in the odds 1 : e⁻⁴ : e⁻³.
    let x = [[0.0; 2], [0.0; 2]];
    let total = 1.0 + f64::exp(-4.0) + f64::exp(-3.0);
    assert_close(model.marginals(&Sized::evidence().x(x)).unwrap().w()[[0, 0]], 1.0 / total);
    let mut filter = model.filter();
    let [_, last] = x.map(|x| filter.step(&Sized::step().x(x)).unwrap());
    assert_close(last.w()[1], 1.0 / total);
    assert_fails_with(filter.step(&Sized::step().x([0.0; 3])), &["`x`", "2"]);
    assert_fails_with(filter.step(&Sized::step().w(3)), &["`w[2]`", "3"]);
}

#[test]
fn small_arrays_say_what_columns_do() {
    let seen = Regimes::evidence().x(vec![9.0; 7]).x([1.0, f64::NAN]).n(vec![1; 1]).n([Some(2), None]);
    let seen = seen.w(Do([None, Some(Gear::High)])).symbol(Likelihood(ndarray::Array2::from_elem((2, 40), 0.5)));
    let by_name = Evidence::from(seen.clone());
    assert_eq!(seen.to_string(), by_name.to_string());
    assert_eq!(Regimes::evidence_from_json(&serde_json::to_string(&seen).unwrap()).unwrap(), seen);
    let model = Regimes::new();
    assert_eq!(model.marginals(&seen).unwrap().to_string(), model.network().marginals(&by_name).unwrap().to_string());

    assert_fails_with(model.marginals(&seen.clone().x([1.0; 3])), &["length 3"]);
    assert_fails_with(model.marginals(&seen.clone().x([1.0, 1e200])), &["`x[1]`", "limit"]);
    assert_fails_with(model.marginals(&seen.symbol([0, 40])), &["`symbol[1]`", "40"]);
    assert_fails_with(Blend::new().marginals(&Blend::evidence().x([1.0; 2])), &["`x`", "shape"]);
    assert_fails_with(Blend::new().marginals(&Blend::evidence().x(Do([1.0, f64::NAN, 2.0]))), &["only some"]);
}

#[test]
fn a_hidden_count_has_the_mode_of_its_mixture() {
    // 0.3 · Poisson(1) + 0.3 · Poisson(2) + 0.4 · Poisson(9) has the mean 4.5, and is highest at 1.
    let belief = Blend::new().marginals(&Blend::evidence()).unwrap();
    assert_close(belief.n().mean, 4.5);
    assert_eq!(belief.modes().n, 1);
    // Poisson(0.5) is highest at 0, and Poisson(30) at 29 and 30.
    let seen = Regimes::evidence().w(Do([Gear::Low, Gear::High]));
    let modes = Regimes::new().marginals(&seen).unwrap().modes().n;
    assert!(modes[0] == 0 && (29..=30).contains(&modes[1]), "{modes}");
}
