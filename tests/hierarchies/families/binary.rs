//! `Logistic` and `Probit`.

use gpm::prelude::*;

use super::{assert_mean, assert_near, random};

/// Φ(1), φ(1) and Φ⁻¹(0.75).
const CDF_AT_ONE: f64 = 0.841_344_746_068_542_9;
const DENSITY_AT_ONE: f64 = 0.241_970_724_519_143_37;
const QUARTILE: f64 = 0.674_489_750_196_081_7;

model! {
    struct Bare { a, b: bool; a = Probit { score: 1 }; b <- a = Logistic { score: [-1, 2] }; }
    struct Chain {
        plate t { on[t]: bool; on[0] = Probit { score: 1 }; on[t] <- on[t - 1] = Logistic { score: [-1, 2] }; }
    }
    struct Known {
        plate i {
            given x[i]: f64;
            a[i], b[i]: bool;
            a[i] <- x[i] = Probit { score: -1, weights: 2 };
            b[i] <- x[i] = Logistic { score: -1, weights: 2 };
        }
    }
    struct Computed { plate i { given x[i]: f64; a[i]: bool; a[i] = Probit { score: x[i].sqrt() }; } }
    struct Learned {
        plate i { given x[i]: f64; a[i], b[i]: bool; a[i] <- x[i] ~ Probit; b[i] <- x[i] ~ Logistic; }
    }
    struct Intercept { a: bool; a ~ Probit; }
    struct Shifted { param c: f64; plate i { given x[i]: f64; a[i]: bool; a[i] <- x[i] ~ Probit { score: -c }; } }
    struct Wide { size d; plate i { given x[i]: [f64; d]; a[i]: bool; a[i] <- x[i] ~ Probit; } }
    struct Classes { plate i { given x[i]: f64; z[i], a[i]: bool; z[i] = 0.5; a[i] <- z[i], x[i] ~ Logistic { weights: 1 }; } }
}

fn logistic(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

/// One in four is true at 0, and three in four at 1.
const X: [f64; 8] = [0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0];
const Y: [bool; 8] = [true, false, false, false, true, true, true, false];

#[test]
fn without_real_parents_they_are_tables() {
    let second = CDF_AT_ONE * logistic(2.0) + (1.0 - CDF_AT_ONE) * logistic(-1.0);
    let posterior = CDF_AT_ONE * logistic(2.0) / second;
    assert_near(Bare::new().marginals(&Bare::evidence()).unwrap().b()[true], second, 1e-15);
    assert_near(Bare::new().marginals(&Bare::evidence().b(true)).unwrap().a()[true], posterior, 1e-15);
    assert!(Bare::new().map(&Bare::evidence().b(true)).unwrap().state.a);
    let mut steps = vec![None; 300];
    steps[1] = Some(true);
    assert_near(Chain::new().marginals(&Chain::evidence().on(steps)).unwrap().on()[[0, 1]], posterior, 1e-14);
    let mut filter = Chain::new().filter();
    filter.step(&Chain::step()).unwrap();
    assert_near(filter.step(&Chain::step()).unwrap().on()[true], second, 1e-15);
}

#[test]
fn probabilities_follow_the_score_for_few_rows_and_many() {
    for rows in [1, 300] {
        let belief = Known::new().marginals(&Known::evidence(vec![1.0; rows])).unwrap();
        assert_near(belief.a()[[rows - 1, 1]], CDF_AT_ONE, 1e-15);
        assert_near(belief.b()[[rows - 1, 0]], logistic(-1.0), 1e-15);
        let computed = Computed::new().marginals(&Computed::evidence(vec![1.0; rows])).unwrap();
        assert_near(computed.a()[[rows - 1, 1]], CDF_AT_ONE, 1e-15);
        // ln Φ(-50), from mpmath.
        let unlikely = Known::evidence(vec![-24.5; rows]).a(vec![true; rows]).b(vec![true; rows]);
        assert_near(Known::new().ln_evidence(&unlikely).unwrap() / rows as f64, -1_254.831_361_139_42 - 50.0, 1e-10);
    }
    let state = Known::new().sample(&Known::evidence(vec![1.0; 4000]), &mut random()).unwrap();
    assert_mean(state.a.iter().map(|&a| f64::from(a)), CDF_AT_ONE, CDF_AT_ONE * (1.0 - CDF_AT_ONE));
}

#[test]
fn two_groups_are_fitted_exactly() {
    let fit = Learned::fit(&[Learned::evidence(X).a(Y).b(Y)]).unwrap();
    let params = fit.model.params();
    assert_near(params.a.score, -QUARTILE, 1e-9);
    assert_near(params.a.weights[0], 2.0 * QUARTILE, 1e-9);
    assert_near(params.b.score, -(3_f64.ln()), 1e-9);
    assert_near(params.b.weights[0], 9_f64.ln(), 1e-9);
    assert!(fit.unbounded.is_empty() && fit.free_parameters == 4);

    // By the delta method, from the binomial variance of each group's share.
    let errors = fit.standard_errors().unwrap();
    let density = (-0.5 * QUARTILE * QUARTILE).exp() / std::f64::consts::TAU.sqrt();
    assert_near(errors.a.score, (3.0 / 64.0_f64).sqrt() / density, 1e-4);
    assert_near(errors.b.weights[0], (8.0 / 3.0_f64).sqrt(), 1e-4);
}

#[test]
fn an_intercept_a_param_and_many_weights_are_learned() {
    let fit = Intercept::fit(&[true, true, true, false].map(|a| InterceptState { a })).unwrap();
    assert_near(fit.model.params().a.score, QUARTILE, 1e-9);
    assert!(fit.standard_errors().unwrap().a.score.is_normal());
    assert_near(Shifted::fit(&[Shifted::evidence(X).a(Y)]).unwrap().model.params().c, QUARTILE, 1e-4);
    let padded = X.map(|x| [vec![x], vec![0.0; 499]].concat()).to_vec();
    let wide = Wide::learner(WideSizes { d: 500 }).fit(&[Wide::evidence(padded).a(Y)]).unwrap();
    assert_near(wide.model.params().a.weights[0], 2.0 * QUARTILE, 1e-5);
}

#[test]
fn separable_classes_have_no_maximum() {
    let x = [-2.0, -1.0, 1.0, 3.0];
    for y in [[false, false, true, true], [true; 4]] {
        assert_eq!(Learned::fit(&[Learned::evidence(x).a(y).b(y)]).unwrap().unbounded.len(), 2);
    }
    let y = [false, true, false, true, true];
    assert!(Learned::fit(&[Learned::evidence([-2.0, -1.0, 1.0, 2.0, 1e6]).a(y).b(y)]).unwrap().unbounded.is_empty());
}

#[test]
fn the_gradient_is_the_inverse_mills_ratio() {
    let gradient = Known::new().gradient(&[Known::evidence([1.0]).a([true]).b([false])]).unwrap();
    assert_near(gradient.a.weights[0], DENSITY_AT_ONE / CDF_AT_ONE, 1e-14);
    assert_near(gradient.b.score, -logistic(1.0), 1e-14);
}

#[test]
fn a_mixture_of_regressions_fits_two_steps() {
    // A quarter of the rows are true at -6, half at 0 and three quarters at 6, as under scores near -6 and 6.
    let x: Vec<_> = [-6.0, 0.0, 6.0].iter().flat_map(|&x| [x; 4]).collect();
    let a: Vec<_> = (0..12).map(|row| row % 4 <= row / 4).collect();
    let fit = Classes::fit(&[Classes::evidence(x).a(a)]).unwrap();
    fit.model.params().a.iter().for_each(|set| assert_near(set.score.abs(), 6.0, 1e-2));
}
