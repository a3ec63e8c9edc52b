//! Learning cliques.

use gpm::prelude::*;
use gpm::{Error, Estimator, Features};

use crate::enumeration::{joint_states, name};
use crate::learning::{assert_never_falls, check_gradient, nudge_row, with_gaps};
use crate::support::{assert_fails_with, assert_near};

model! {
    struct Triangle {
        x1, x2, x3: 0..3;
        x4: bool;
        clique(x1, x2, x3);
        x4 <- x3;
    }

    struct Logistic {
        given g: bool;
        y: bool;
        clique(y) as data ~ LogLinear(|y| [f64::from(y), 1000.0 * f64::from(y && g)]);
    }

    struct Coin { y: bool; clique(y) as bias ~ LogLinear(|y| [f64::from(y)]); }
    struct Boltzmann { h, x, y: bool; clique(h, x); clique(h, y); }
    struct Veiled { h, x, y: bool; clique(h, x); y <- h; }
}

fn approximations() -> [Estimator; 3] {
    [Cd::default().batch(32).into(), Pcd::default().batch(32).into(), PseudoLikelihood.into()]
}

#[test]
fn one_full_clique_learns_the_frequencies_and_its_child_is_counted() {
    let weight = |x: &[usize]| (1 + x[0] * x[1] + 2 * x[2] + x[3] * x[2]) as f64;
    let states = joint_states(&[3, 3, 3, 2]);
    let rows: Vec<_> =
        states.iter().map(|x| (TriangleState { x1: x[0], x2: x[1], x3: x[2], x4: x[3] == 1 }, weight(x))).collect();
    let sum = |matches: &dyn Fn(&[usize]) -> bool| states.iter().filter(|x| matches(x)).map(|x| weight(x)).sum::<f64>();
    let chance =
        |x: &[usize]| sum(&|y| y[..3] == x[..3]) / sum(&|_| true) * sum(&|y| y[2..] == x[2..]) / sum(&|y| y[2] == x[2]);
    let best: f64 = states.iter().map(|x| weight(x) * chance(x).ln()).sum();

    let fit = Triangle::fit(&rows).unwrap();
    assert_near(&[fit.ln_likelihood, fit.trace[fit.trace.len() - 1]], &[best; 2], 1e-7);
    assert!(fit.converged && fit.free_parameters == 26 + 3);
    assert_never_falls(&fit);
    for method in approximations() {
        let fit = Triangle::learner().method(method).max_iterations(600).fit(&rows).unwrap();
        assert!(fit.converged && fit.ln_likelihood_is_exact);
        assert_near(&[fit.ln_likelihood], &[best], 0.002 * best.abs());
    }
}

#[test]
fn a_conditional_model_learns_the_odds_for_each_given_whatever_the_scale_of_its_features() {
    let rows = [(false, false, 3.0), (false, true, 1.0), (true, false, 1.0), (true, true, 9.0)]
        .map(|(g, y, weight)| (LogisticState { g, y }, weight));
    assert_near(&Logistic::fit(&rows).unwrap().model.params().data.weights, &[3_f64.ln(), -27_f64.ln() / 1000.0], 1e-5);
    for method in approximations() {
        let model = Logistic::learner().method(method).fit(&rows).unwrap().model;
        assert_near(
            &[false, true].map(|g| model.marginals(&Logistic::evidence(g)).unwrap().y()[true]),
            &[0.25, 0.9],
            0.03,
        );
    }
}

#[test]
fn l2_adds_its_strength_times_the_squared_weight() {
    // With n rows all false, the optimum has n P(true) = 2 c w, which w = 1 meets for this c.
    let (rows, strength) = ([(CoinState { y: false }, 10.0)], 5.0 / (1.0 + 1_f64.exp()));
    for learner in [Coin::learner().l2(strength), Coin::learner().l2_for("bias", strength).l2(100.0)] {
        let fit = learner.fit(&rows).unwrap();
        assert_near(&fit.model.params().bias.weights, &[1.0], 1e-6);
        assert_near(&[fit.trace[fit.trace.len() - 1]], &[fit.ln_likelihood - strength], 1e-5);
    }
}

#[test]
fn hidden_variables_of_cliques_are_learned_with_or_without_conditionals() {
    let counts = [(false, false, 45.0), (true, true, 35.0), (false, true, 15.0), (true, false, 5.0)];
    let saturated: f64 = counts.iter().map(|&(.., count)| count * f64::ln(count / 100.0)).sum();
    let (boltzmann, veiled) = (
        counts.map(|(x, y, count)| (Boltzmann::evidence().x(x).y(y), count)),
        counts.map(|(x, y, count)| (Veiled::evidence().x(x).y(y), count)),
    );
    assert_near(
        &[Boltzmann::fit(&boltzmann).unwrap().ln_likelihood, Veiled::fit(&veiled).unwrap().ln_likelihood],
        &[saturated; 2],
        1e-6,
    );
    for method in &approximations()[..2] {
        let found = [
            Boltzmann::learner().method(*method).fit(&boltzmann).unwrap().ln_likelihood,
            Veiled::learner().method(*method).fit(&veiled).unwrap().ln_likelihood,
        ];
        assert_near(&found, &[saturated; 2], 0.01 * saturated.abs());
    }
    assert_fails_with(
        Boltzmann::learner().method(PseudoLikelihood).fit(&boltzmann),
        &["every variable of a clique observed", "`Pcd`"],
    );
}

#[test]
fn gradients_by_energies_and_weights_match_finite_differences() {
    let features =
        Features::new(&[3, 3], |states| [states[0] as f64 - states[1] as f64, f64::from(states[0] == states[1])])
            .unwrap();
    let mut builder = Network::builder();
    builder.numbered("a", 3).numbered("b", 3).numbered("c", 3).boolean("d");
    builder.log_linear(&["a", "b"], &features, [0.3, -0.8]).named("smooth").tied_clique(&["b", "c"], "smooth");
    let network =
        builder.energy(&["c"], [0.0, 1.0, -0.5]).table("d", &["c"], [0.2, 0.8, 0.5, 0.5, 0.9, 0.1]).build().unwrap();
    check_gradient(&network, &with_gaps(&network, 20, 0, &network.evidence([]).unwrap()), |factor, values, at, by| {
        match factor {
            "d" => nudge_row(values, 2, at, by),
            _ => values[at] += by,
        }
    });
}

#[test]
fn a_zero_in_the_start_stays_a_zero() {
    let start = BoltzmannParams { clique_h_x: [[1.0, 0.0], [1.0, 1.0]].into(), clique_h_y: [[1.0; 2]; 2].into() };
    let rows =
        [(false, false, true), (true, true, false), (true, false, false)].map(|(h, x, y)| BoltzmannState { h, x, y });
    let fit = Boltzmann::learner().start(start.clone()).fit(&rows).unwrap();
    assert_eq!(fit.model.params().clique_h_x[(false, true)], 0.0);
    assert_near(&[fit.ln_likelihood], &[-3.0 * 3_f64.ln()], 1e-6);
    for method in approximations().into_iter().chain([Estimator::Exact]) {
        let fit = Boltzmann::learner().start(start.clone()).method(method).fit(&[BoltzmannState {
            h: false,
            x: true,
            y: true,
        }]);
        assert!(matches!(fit, Err(Error::ImpossibleEvidence { .. })), "{method:?}");
    }
}

#[test]
fn where_z_is_out_of_reach_plain_fit_names_the_methods_that_work() {
    let (features, names): (_, Vec<_>) =
        (Features::new(&[2, 2], |states| [f64::from(states[0] != states[1])]).unwrap(), (0..32).map(name).collect());
    let mut builder = Network::builder();
    names.iter().for_each(|name| _ = builder.boolean(name));
    builder.log_linear(&["v1", "v0"], &features, [0.04]).named("link");
    (2..32)
        .flat_map(|a| (0..a).map(move |b| (a, b)))
        .for_each(|(a, b)| _ = builder.tied_clique(&[&names[a], &names[b]], "link"));
    let network = builder.build().unwrap();
    let rows =
        network.samples_with(Gibbs::default().draws(2048).burn_in(20).thin(2), &network.evidence([]).unwrap()).unwrap();

    assert_fails_with(network.fit(&rows), &["intractable", "Pcd", "`PseudoLikelihood`"]);
    for method in [Pcd::default().batch(16).rate(0.005).into(), Estimator::from(PseudoLikelihood)] {
        let fit = network.learner().method(method).max_iterations(150).fit(&rows).unwrap();
        assert_near(fit.model.params().get("link").unwrap(), &[0.04], 0.006);
        assert!(!fit.ln_likelihood_is_exact && fit.to_string().contains("about"));
    }
}
