//! Values near the ends of a float's digits and range, with and without `std`. The expected values are closed forms.

use gpm::prelude::*;

use crate::support::{assert_fails_with, assert_near};

macro_rules! both {
    ($($declarations:tt)*) => {
        mod full {
            gpm::model! { $($declarations)* }
        }

        mod small {
            gpm::__private::embedded::model! { $($declarations)* }
        }
    };
}

both! {
    pub struct Stretched {
        plate t {
            given scale[t]: f64;
            x[t]: [f64; 2];
            y[t]: f64;
            x[0] = Normal { mean: 0, cov: 1 };
            x[t] <- x[t - 1] = Normal { mean: 0, weights: [[0.0, 0.0], [0.0, scale[t]]], cov: [1, 0] };
            y[t] <- x[t] = Normal { mean: 0, weights: [1, 1], cov: 1 };
        }
    }

    pub struct Precise {
        plate t {
            level[t], y[t]: f64;
            level[0] = Normal { mean: 0, cov: 1 };
            level[t] <- level[t - 1] = Normal { mean: 0, weights: 1, cov: 1 };
            y[t] <- level[t] = Normal { mean: 0, weights: 1, cov: 1e-24 };
        }
    }

    pub struct Apart {
        plate t {
            high[t]: bool;
            y[t]: f64;
            high[0] = 0.5;
            high[t] <- high[t - 1] = [0.1, 0.8];
            y[t] <- high[t] = Normal { mean: [-50, 50], cov: 1 };
        }
    }
}

model! {
    struct Slow {
        plate t {
            level[t], y[t]: f64;
            level[0] = Normal { mean: 0, cov: 1e20 };
            level[t] <- level[t - 1] = Normal { mean: 0, weights: 1, cov: 1e-10 };
            y[t] <- level[t] = Normal { mean: 0, weights: 1, cov: 1 };
        }
    }
}

/// Runs the same test on each kind of model.
macro_rules! with_each {
    ($body:block) => {{
        {
            use full::*;
            $body
        }
        {
            use small::*;
            $body
        }
    }};
}

#[test]
fn a_variance_comes_back_from_next_to_nothing() {
    with_each!({
        let mut filter = Stretched::new().filter();
        for scale in [1.0, 1e-126] {
            filter.step(&Stretched::step(scale)).unwrap();
        }
        // The reading is the sum of three independent standard normals.
        let belief = filter.step(&Stretched::step(1e126).y(9.0)).unwrap();
        assert_near(&[belief.x().mean[1], belief.x().cov[[1, 1]]], &[3.0, 2.0 / 3.0], 1e-10);
    });
}

#[test]
fn a_precise_reading_replaces_a_wild_forecast() {
    with_each!({
        let mut filter = Precise::new().filter();
        for y in [1.0, 0.0, 1e12, 0.3, 0.7] {
            let mean = filter.step(&Precise::step().y(y)).unwrap().level().mean;
            assert!((mean - y).abs() <= 2e-12 + 1e-15 * y, "{mean} at {y}");
        }
    });
}

#[test]
fn a_reading_too_far_to_weigh_is_refused() {
    with_each!({
        let mut filter = Apart::new().filter();
        assert_eq!(filter.step(&Apart::step().y(-1e9)).unwrap().high()[true], 0.0);
        for y in [1e19, -9.9e37] {
            assert_fails_with(filter.step(&Apart::step().y(y)), &["rounding"]);
        }
    });
}

#[test]
fn states_that_are_far_apart_are_each_certain_in_turn() {
    let ys = [-50.0, 50.0, 50.0, 0.01, -50.0];
    // At 0.01 the readings' ln odds are 1.
    let odds = 0.8 / 0.2 * f64::exp(1.0);
    with_each!({
        let mut filter = Apart::new().filter();
        let found = ys.map(|y| filter.step(&Apart::step().y(y)).unwrap().high()[true]);
        assert_near(&found, &[0.0, 1.0, 1.0, odds / (1.0 + odds), 0.0], 1e-10);
    });
    let smoothed = full::Apart::new().marginals(&full::Apart::evidence().y(ys)).unwrap();
    let odds = odds * 0.2 / 0.9;
    assert_near(&[smoothed.high()[[3, 1]]], &[odds / (1.0 + odds)], 1e-10);
}

#[test]
fn a_slow_smoother_moves_with_its_data() {
    const SHIFT: f64 = 1e9;
    // Under a vague start, a shift of the readings shifts the levels. These readings survive it exactly.
    let noise: Vec<_> = (0..50_000_u64).map(|t| ((t * t) as f64).sin() + SHIFT - SHIFT).collect();
    let smooth = |shift: f64| {
        let y: Vec<_> = noise.iter().map(|noise| noise + shift).collect();
        Slow::new().marginals(&Slow::evidence().y(y)).unwrap()
    };
    let (centred, shifted) = (smooth(0.0), smooth(SHIFT));
    for t in (0..noise.len()).step_by(997) {
        let error = shifted.level().mean[t] - SHIFT - centred.level().mean[t];
        assert!(error.abs() < 0.01 * centred.level().cov[t].sqrt(), "{error} at {t}");
    }
}
