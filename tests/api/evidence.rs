//! Hard and soft evidence and interventions, on small cases with known answers.

use gpm::Error;
use gpm::prelude::*;

use crate::support::{assert_all_close, assert_close, assert_fails_with};

model! {
    struct Collider {
        a, b, c, d: bool;
        a = 0.5;
        b = 0.5;
        c <- a, b = |a, b| a || b;
        d <- c = { false => 0.1, true => 0.9 };

        assert independent(a, b);
        assert !independent(a, b | c);
        assert !independent(a, b | d);
    }

    struct Pair {
        x: 0..3;
        y: 0..2;
        clique(x, y) = [[0.30, 0.02], [0.20, 0.21], [0.01, 0.26]];
    }

    struct Differ {
        x, y: bool;
        clique(x, y) = [[0, 1], [1, 0]];
    }

    struct Soft {
        x, y: bool;
        x = 0.8;
        y <- x = [0.5, 0.25];
    }

    struct Confounded {
        z, x, w, y: bool;
        z = 0.5;
        x <- z = [0.2, 0.8];
        w <- z = [0.25, 0.75];
        y <- x, z = [[0.1, 0.5], [0.3, 0.9]];
    }
}

#[test]
fn one_cause_explains_away_the_other() {
    let a = |seen| Collider::new().marginals(&seen).unwrap().a()[true];
    assert_close(a(Collider::evidence().b(false)), 0.5);
    assert_close(a(Collider::evidence().d(true)), 9.0 / 14.0);
    assert_close(a(Collider::evidence().d(true).b(false)), 0.9);
    assert_close(a(Collider::evidence().d(true).b(true)), 0.5);
    assert_close(a(Collider::evidence().d(true).b(true).b(None)), 9.0 / 14.0);
}

#[test]
fn bad_evidence_is_an_error_that_leaves_the_solver_usable() {
    let mut solver = Collider::new().solver().unwrap();
    let impossible = Collider::evidence().a(true).c(false).d(true);
    assert!(matches!(solver.joint([ColliderVariable::d], &impossible), Err(Error::ImpossibleEvidence { .. })));
    assert_eq!(
        solver.marginals(&impossible).unwrap_err().to_string(),
        "impossible evidence: `c = false` cannot hold given `a = true`"
    );
    assert_eq!(solver.ln_evidence(&impossible), Ok(f64::NEG_INFINITY));

    assert_fails_with(Collider::parse_evidence([("e", "true")]), &["no variable `e`", "`a`, `b`, `c`, `d`"]);
    assert_fails_with(Collider::parse_evidence([("a", "ture")]), &["did you mean `true`?", "`false`, `true`"]);
    assert_fails_with(Collider::parse_evidence([("a", "true"), ("a", "false")]), &["both `a = true` and `a = false`"]);

    let d = Collider::evidence().d(true);
    assert_eq!(solver.marginals(&d).unwrap().d().as_slice(), [0.0, 1.0]);
    assert_eq!(solver.joint(["d"], &d).unwrap().values(), [0.0, 1.0]);
    assert_close(solver.ln_evidence(&d).unwrap(), 0.7_f64.ln());
    assert_close(solver.marginals(&Collider::evidence()).unwrap().a()[true], 0.5);
}

#[test]
fn arguments_that_do_not_fit_the_model_are_errors() {
    let pair = Pair::new();
    assert_fails_with(pair.marginals(&Pair::evidence().x(3)), &["`x` has no state `3`"]);
    assert_fails_with(pair.ln_score(&PairState { x: 0, y: 7 }), &["`y` has no state `7`"]);
    assert_fails_with(pair.joint(["x", "x"], &Pair::evidence()), &["`x` is asked for twice"]);
    assert_fails_with(Network::from(pair).marginals(&Soft::evidence().into()), &["is for `Soft`", "`Pair`"]);
}

#[test]
fn most_probable_has_three_meanings() {
    let (pair, nothing) = (Pair::new(), Pair::evidence());
    let joint = pair.map(&nothing).unwrap();
    assert_eq!(joint.state, PairState { x: 0, y: 0 });
    assert_close(joint.ln_score, 0.30_f64.ln());

    let marginal = pair.map_over([PairVariable::x], &nothing).unwrap();
    assert_eq!(marginal.state, PairPartialState { x: Some(1), y: None });
    assert_close(marginal.ln_score, 0.41_f64.ln());

    let modes = pair.marginals(&nothing).unwrap().modes();
    assert_eq!(modes, PairState { x: 1, y: 0 });
    assert_close(pair.ln_prob(&modes).unwrap(), 0.20_f64.ln());
}

#[test]
fn a_tie_gives_one_of_the_best_states_and_not_a_mixture() {
    let best = Differ::new().map(&Differ::evidence()).unwrap().state;
    assert_ne!(best.x, best.y);
}

#[test]
fn soft_evidence_is_a_likelihood() {
    let soft = Soft::new();
    for weights in [[0.9, 0.3], [3.0, 1.0], [3e-320, 1e-320], [3e307, 1e307]] {
        let belief = soft.marginals(&Soft::evidence().x(Likelihood(weights))).unwrap();
        assert_all_close(&[belief.x()[false], belief.y()[true]], &[3.0 / 7.0, 5.0 / 14.0]);
    }
    assert_close(soft.ln_evidence(&Soft::evidence().x(Likelihood([3.0, 1.0]))).unwrap(), 1.4_f64.ln());
    for (weights, why) in [
        ([0.0, 0.0], "zero"),
        ([-1.0, 2.0], "negative"),
        ([f64::NAN, 1.0], "not a number"),
        ([f64::INFINITY, 1.0], "infinite"),
    ] {
        assert_fails_with(soft.marginals(&Soft::evidence().x(Likelihood(weights))), &["likelihood of `x`", why]);
    }
    assert_fails_with(Soft::evidence().set("x", Likelihood([1.0; 3])), &["3 values for 2 states"]);
}

#[test]
fn an_intervention_cuts_a_variable_from_its_parents() {
    let belief = |seen| Confounded::new().marginals(&seen).unwrap();
    assert_close(belief(Confounded::evidence().x(true)).y()[true], 39.0 / 50.0);
    assert_close(belief(Confounded::evidence().x(Do(true))).y()[true], 3.0 / 5.0);
    assert_close(belief(Confounded::evidence().x(Do(true)).w(true)).y()[true], 3.0 / 4.0);
    assert_close(belief(Confounded::evidence().x(Do(true))).z()[true], 0.5);
}
