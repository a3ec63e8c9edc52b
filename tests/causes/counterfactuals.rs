//! Counterfactuals in declared models of tables.

use gpm::prelude::*;
use gpm::{Error, Obstacle};

use crate::support::{assert_close, assert_fails_with};

model! {
    struct Squad {
        court, nerves, a, b, dead, report: bool;
        court = 0.3; nerves = 0.1;
        a <- court, nerves = |court, nerves| court || nerves;
        b <- court = |court| court;
        dead <- a, b = |a, b| a || b;
        report <- dead = [0.2, 0.9];
    }
    struct Coin {
        frail, x, y: bool;
        frail = 0.4;
        x <- frail = [0.2, 0.7];
        y <- x, frail = [[0.5, 0.1], [0.8, 0.3]];
    }
    struct Mail {
        given words: Sparse<3>;
        given strictness: f64;
        spam, blocked: bool;
        clique(spam, words) = LogLinear { weights: [[0, 0, 0], [0, 2, 0]] };
        blocked <- spam = |spam| spam && strictness > 0.5;
    }
    struct Ward {
        given open: bool;
        a, b, x, y: bool;
        clique(a, b) = [[3, 1], [1, 3]];
        x <- a = |a| a;
        y <- x, b = |x, b| open && x && b;
    }
}

#[test]
fn an_intervention_beside_an_observed_descendant_is_no_counterfactual() {
    let squad = Squad::new();
    let held_fire = Squad::evidence().a(Do(false));
    assert_close(squad.marginals(&held_fire.clone().dead(true)).unwrap().dead()[true], 1.0);
    let belief = squad.counterfactual(&Squad::evidence().dead(true), &held_fire).unwrap();
    assert_close(belief.dead()[true], 0.3 / 0.37);
    assert_close(belief.report()[true], (0.3 * 0.9 + 0.07 * 0.2) / 0.37);
    assert_close(belief.ln_score(), 0.37_f64.ln());
    assert!(!belief.modes().a);
}

#[test]
fn a_noisy_reading_is_evidence_though_its_own_counterfactual_is_open() {
    let (seen, held_fire) = (Squad::evidence().report(true), Squad::evidence().a(Do(false)));
    assert_fails_with(
        Squad::new().counterfactual(&seen, &held_fire),
        &["`report` is left to chance", "noise variable"],
    );
    let worlds = Squad::new().worlds(&seen).world("held", &held_fire);
    let expected = 0.3 * 0.9 / (0.37 * 0.9 + 0.63 * 0.2);
    assert_close(worlds.probability([("held", &Squad::evidence().dead(true))]).unwrap(), expected);
    let joint = worlds.joint([("held", SquadVariable::dead), ("actual", SquadVariable::dead)]).unwrap();
    assert!(joint.variables().eq(["dead in held", "dead"]));
    assert_close(joint.values()[3], expected);
}

#[test]
fn soft_evidence_keeps_its_weight_in_an_event() {
    let worlds = Squad::new().worlds(&Squad::evidence().dead(Likelihood([0.2, 0.9])));
    let found = worlds.probability([("actual", &Squad::evidence().dead(true))]).unwrap();
    assert_close(found, 0.37 * 0.9 / (0.37 * 0.9 + 0.63 * 0.2));
}

#[test]
fn plain_tables_answer_what_every_noise_agrees_on() {
    let (coin, nothing) = (Coin::new(), Coin::evidence);
    let untreated = nothing().x(Do(false));
    // The effect on the treated, and a change that changes nothing.
    assert_close(coin.counterfactual(&nothing().x(true), &untreated).unwrap().y()[true], 0.7 * 0.1 + 0.3 * 0.5);
    assert_close(coin.counterfactual(&nothing().x(false).y(true), &untreated).unwrap().y()[true], 1.0);
    let error = coin.counterfactual(&nothing().x(true).y(true), &untreated).unwrap_err();
    assert!(
        matches!(error, Error::NotIdentifiable { obstacle: Obstacle::Mechanism, ref variables, .. } if *variables[0] == *"y")
    );
}

#[test]
fn what_was_set_stays_set_and_givens_may_change() {
    let seen = Ward::evidence(false).x(true).y(false);
    assert_close(Ward::new().counterfactual(&seen, &Ward::evidence(true)).unwrap().y()[true], 0.75);
    let experiment = Ward::evidence(false).x(Do(true));
    assert_close(Ward::new().counterfactual(&experiment, &Ward::evidence(true)).unwrap().y()[true], 0.5);
    assert_fails_with(Ward::new().counterfactual(&seen, &Ward::evidence(true).a(Do(false))), &["`clique(a, b)`"]);
}

#[test]
fn a_table_that_is_computed_from_a_given_is_computed_in_each_world() {
    let mail = |strictness| Mail::evidence([(1, 0.5)].into_iter().collect::<Sparse>(), strictness);
    let belief = Mail::new().counterfactual(&mail(0.0).blocked(false), &mail(1.0)).unwrap();
    assert_close(belief.blocked()[true], 1.0 / (1.0 + 1_f64.exp()));
    assert_close(belief.modes().strictness, 1.0);
}

#[test]
fn mistakes_are_named() {
    let (squad, nothing) = (Squad::new(), Squad::evidence);
    assert_fails_with(squad.counterfactual(&nothing(), &nothing().a(false)), &["`a` is observed", "`Do(..)`"]);
    let impossible = nothing().court(true).dead(false);
    assert_fails_with(squad.counterfactual(&impossible, &nothing().a(Do(true))), &["`court = true`", "`dead = false`"]);
    let worlds = squad.worlds(&nothing().court(true)).world("off", &nothing().a(Do(false)));
    assert_fails_with(worlds.clone().world("odd", &nothing().b(false)).marginals("off"), &["b = false in odd"]);
    assert_fails_with(worlds.marginals("of"), &["no world `of`", "`actual`, `off`"]);
    assert_fails_with(worlds.clone().world("off", &nothing()).marginals("off"), &["`off` already"]);
    assert_fails_with(worlds.clone().as_in("off", "b").marginals("off"), &["earlier world"]);
    assert_fails_with(worlds.clone().as_in("actual", "a").marginals("off"), &["`a` is set twice"]);
    assert_fails_with(worlds.probability([("off", &nothing().b(Do(true)))]), &["plain values"]);
    assert_fails_with(worlds.joint([("off", "b"), ("off", "b")]), &["`b in off`"]);
    assert_fails_with(worlds.joint_moments([("off", "b")]), &["is discrete"]);
    assert_eq!(worlds.probability([("off", &nothing().a(true))]).unwrap(), 0.0);
    assert_eq!(worlds.probability([]).unwrap(), 1.0);
}
