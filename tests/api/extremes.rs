//! Learning from so little data, or from such a start, that the maximum lies at the edge of what floats hold.

use gpm::prelude::*;
use gpm::{Estimator, Features};

use crate::support::assert_near;

model! {
    struct Chain {
        a, b: 0..3;
        c: bool;
        clique(a);
        clique(a, b);
        clique(b, c) ~ LogLinear(|b, c| [f64::from(c) * b as f64, f64::from(c)]);
    }

    struct Mixed {
        a, b, y: bool;
        clique(a, b);
        y <- a;
    }

    struct Classes {
        h, a, b, c: bool;
        a <- h;
        b <- h;
        c <- h;
    }

    struct Cause {
        a, y: bool;
        a = 0.5;
        y <- a ~ NoisyOr { leak: 0.5 };
    }
}

#[test]
fn potentials_that_the_data_drives_towards_zero_never_forbid_a_state() {
    let rows = [(0, true), (0, false), (1, true), (0, true)].map(|(a, c)| Chain::evidence().a(a).c(c));
    assert_near(&[Chain::fit(&rows).unwrap().ln_likelihood], &[-6.0 * 2_f64.ln()], 1e-4);

    let row = Mixed::evidence;
    let fit = Mixed::fit(&[row().b(true).y(false), row().a(true).y(false)]).unwrap();
    assert_near(&[fit.update(&[row().b(false).y(true)]).unwrap().ln_likelihood], &[(4.0_f64 / 27.0).ln()], 1e-3);
}

#[test]
fn an_update_escapes_the_model_that_one_row_gave() {
    let row = |a, b, c| Classes::evidence().a(a).b(b).c(c);
    let fit = Classes::fit(&[row(true, true, true)]).unwrap();
    let fit = fit.update(&[(row(true, true, true), 39.0), (row(false, false, false), 40.0)]).unwrap();
    assert_near(&[fit.ln_likelihood], &[-80.0 * 2_f64.ln()], 1e-6);
}

#[test]
fn em_leaves_a_start_at_the_boundary() {
    let mut start = Cause::fit(&[CauseState { a: true, y: true }]).unwrap().model.params();
    start.y.causes[0] = 1e-30;
    let rows = [(CauseState { a: true, y: true }, 3.0), (CauseState { a: true, y: false }, 1.0)];
    assert_near(&Cause::learner().start(start).fit(&rows).unwrap().model.params().y.causes, &[0.5], 1e-4);
}

#[test]
fn a_constant_added_to_a_feature_changes_no_weight() {
    for offset in [2000.0, -1e9] {
        let features = Features::new(&[2], |states| [states[0] as f64 + offset]).unwrap();
        let network = Network::builder().boolean("x").unknown_log_linear(&["x"], &features).named("w").build().unwrap();
        let rows = [("false", 3.0), ("true", 1.0)].map(|(x, weight)| (network.evidence([("x", x)]).unwrap(), weight));
        for (method, tolerance) in
            [(Estimator::Exact, 1e-5), (PseudoLikelihood.into(), 1e-5), (Pcd::default().into(), 0.05)]
        {
            let model = network.learner().method(method).fit(&rows).unwrap().model;
            assert_near(model.params().get("w").unwrap(), &[3_f64.ln()], tolerance);
            let ln_z = model.ln_partition(&model.evidence([]).unwrap()).unwrap();
            assert_near(&[ln_z / offset], &[-3_f64.ln()], tolerance + 1e-3);
        }
    }
}

#[test]
fn rows_that_say_nothing_leave_the_tables_uniform() {
    let fit = Classes::fit(&[Classes::evidence()]).unwrap();
    assert_eq!((fit.model.params().h.values(), fit.unsupported.len()), (&[0.5; 2][..], 7));
}

#[test]
fn a_huge_prior_scores_as_uniform_tables_do() {
    let rows = [ClassesState { h: true, a: true, b: false, c: true }; 3];
    for prior in [1e10, 1e100] {
        let score = Classes::learner().prior(Prior::Constant(prior)).ln_marginal_likelihood(&rows).unwrap();
        assert_near(&[score.total], &[-12.0 * 2_f64.ln()], 1e-8);
    }
}

#[test]
fn an_unsupported_row_of_a_noisy_max_names_its_parents_state() {
    let mut builder = Network::builder();
    let network = builder
        .numbered("dose", 3)
        .numbered("pain", 2)
        .unknown_table("dose", &[])
        .unknown_noisy_max("pain", &["dose"])
        .build()
        .unwrap();
    let fit = network.fit(&[network.evidence([("dose", "1"), ("pain", "1")]).unwrap()]).unwrap();
    assert_eq!(fit.unsupported.iter().map(|row| &row.row).collect::<Vec<_>>(), ["dose = 0", "dose = 2"]);
}
