//! Mistakes, extremes and limits.

use gpm::{Error, Likelihood, Network, NetworkBuilder};

use crate::language::{Echo, Wildcatter};
use crate::oracle::{Diagram, assert_close};

fn bet() -> NetworkBuilder {
    let mut builder = Network::builder();
    builder.boolean("win").table("win", &[], [0.6, 0.4]).decision("bet", ["no", "yes"]);
    builder.utility("gain", &["bet", "win"], [0.0, 0.0, -1.0, 2.0]);
    builder
}

#[track_caller]
fn assert_says<T: std::fmt::Debug>(result: Result<T, Error>, words: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(words), "{message}");
}

#[test]
fn the_builder_names_each_mistake() {
    let cycle = bet().boolean("paid").table("paid", &["bet"], [1.0, 0.0, 0.0, 1.0]).sees("bet", &["paid"]).build();
    assert_says(cycle, "closes a cycle: bet -> paid -> bet; a decision cannot see what comes after it");
    assert_says(bet().sees("bet", &["bet"]).build(), "closes a cycle: bet -> bet");
    assert_says(
        bet().boolean("glad").table("glad", &["gain"], [0.5, 0.5]).build(),
        "`gain` is a utility, so nothing can depend on it",
    );
    assert_says(bet().utility("more", &["gain"], [1.0]).build(), "`gain` is a utility");
    assert_says(bet().table("bet", &[], [0.5, 0.5]).build(), "`bet` is a decision, so it has no probabilities");
    assert_says(bet().sees("win", &["bet"]).build(), "`win` is not a decision");
    assert_says(bet().sees("bet", &["win"]).sees("bet", &[]).build(), "`bet` already has its parents");
    assert_says(bet().sees("bet", &["win", "win"]).build(), "`win` appears twice");
    assert_says(
        bet().boolean("a").clique(&["a", "bet"], [1.0; 4]).build(),
        "`bet` is a decision, so it cannot be in `clique(a, bet)`",
    );
    assert_says(bet().utility("gain", &["bet"], [0.0; 2]).build(), "`gain` is declared twice");
    assert_says(bet().utility("win", &["bet"], [0.0; 2]).build(), "`win` is declared twice");
    assert_says(bet().utility("fee", &["bet"], [0.0]).build(), "`utility(bet)` needs 2 values, but has 1");
    assert_says(bet().utility("fee", &["bet"], [0.0, f64::NAN]).build(), "in `utility(bet)`: a value is not a number");
    assert_says(bet().utility("fee", &["bet"], [0.0, f64::INFINITY]).build(), "a value is infinite");
    assert_says(bet().real("x").utility("fee", &["x"], [0.0]).build(), "`x` is not one");
}

#[test]
fn a_query_names_what_is_wrong_with_its_evidence() {
    let model = Wildcatter::new();
    let nothing = Wildcatter::evidence();
    assert_says(model.marginals(&nothing.clone().test(true)), "`drill` is a decision that is still open");
    assert_says(model.map(&nothing), "`test` is a decision that is still open");
    assert_says(model.decide(&nothing.clone().echo(Echo::Open)), "`echo` comes after the decision `test`");
    assert_says(
        model.decide(&nothing.clone().echo(Likelihood([1.0, 2.0, 1.0, 1.0]))),
        "`echo` comes after the decision `test`",
    );
    assert_says(
        model.decide(&nothing.clone().test(Likelihood([1.0, 2.0]))),
        "`test` is a decision, so it takes a state",
    );
    assert_says(model.decide(&nothing.clone().test(false).echo(Echo::Open)), "impossible evidence");
    assert_says(model.value_of_information("echo", "test", &nothing), "`echo` is not settled until `test`");
    assert_says(model.value_of_information("echo", "oil", &nothing), "`oil` is not a decision");
    assert_says(model.value_of_information("oil", "test", &nothing.clone().test(true)), "the evidence has set `test`");

    let plan = model.decide(&nothing).unwrap();
    assert_says(plan.policy("oil"), "`oil` is not a decision");
    assert_says(plan.policy("dril"), "did you mean `drill`");
    assert_says(plan.policy("drill").unwrap().action([("test", "true")]), "needs the state of `echo`");
    let untested = model.decide(&nothing.test(false)).unwrap();
    assert_says(untested.policy("drill").unwrap().action([("test", "true")]), "this strategy is for `test = false`");

    let coin = Network::builder().boolean("a").table("a", &[], [0.5, 0.5]).build().unwrap();
    assert_says(coin.decide(&coin.evidence([]).unwrap()), "has no utility");
    assert_says(bet().build().unwrap().decide(&coin.evidence([]).unwrap()), "this evidence is for another model");
}

#[test]
fn a_diagram_may_lack_chance_or_decisions() {
    let sure = Network::builder()
        .decision("d", ["a", "b", "c"])
        .utility("u", &["d"], [1.0, 3.0, 3.0])
        .utility("gift", &[], [2.0])
        .build()
        .unwrap();
    let plan = sure.decide(&sure.evidence([]).unwrap()).unwrap();
    assert_eq!(plan.to_string(), "expected utility: 5\n\nd: b");

    let fate =
        Network::builder().boolean("a").table("a", &[], [0.25, 0.75]).utility("u", &["a"], [4.0, 8.0]).build().unwrap();
    let plan = fate.decide(&fate.evidence([]).unwrap()).unwrap();
    assert_eq!((plan.expected_utility, plan.first_moves().unwrap().len()), (7.0, 0));
}

#[test]
fn shifting_and_scaling_the_utilities_does_the_same_to_the_optimum() {
    for diagram in (0..120).map(Diagram::random) {
        let Some(best) = diagram.best() else { continue };
        for (scale, shift) in [(1e-250, 0.0), (1e250, 0.0), (1.0, 1e9), (1.0, -1e9)] {
            let mut moved = diagram.clone();
            moved
                .utilities
                .iter_mut()
                .flat_map(|utility| &mut utility.values)
                .for_each(|value| *value = *value * scale + shift);
            let network = moved.network(false);
            let found = network.decide(&network.evidence([]).unwrap()).unwrap().expected_utility;
            let restored = (found - shift * moved.utilities.len() as f64) / scale;
            assert!((restored - best).abs() < 1e-9 + 1e-14 * shift.abs(), "{restored} is not {best}");
        }
    }
}

#[test]
fn a_huge_penalty_that_is_avoided_hides_no_small_difference() {
    let network = bet()
        .decision("cheat", ["no", "yes"])
        .utility("jail", &["cheat", "bet"], [0.0, 0.0, -1e200, -1e200])
        .build()
        .unwrap();
    assert_close(network.decide(&network.evidence([]).unwrap()).unwrap().expected_utility, 0.2);
}

/// Half of the witnesses say one thing and half the other, so the posterior is the prior, far below the least float.
#[test]
fn thousands_of_findings_do_not_underflow() {
    let mut builder = bet();
    let names: Vec<_> = (0..4000).map(|number| format!("witness_{number}")).collect();
    for name in &names {
        builder.boolean(name).table(name, &["win"], [0.99, 0.01, 0.01, 0.99]);
    }
    let network = builder.build().unwrap();
    let pairs =
        names.iter().enumerate().map(|(number, name)| (name.as_str(), if number < 2000 { "true" } else { "false" }));
    assert_close(network.decide(&network.evidence(pairs).unwrap()).unwrap().expected_utility, 0.2);
}

#[test]
fn a_noisy_or_of_many_causes_is_never_written_out() {
    let mut builder = Network::builder();
    let names: Vec<_> = (0..200).map(|number| format!("cause_{number}")).collect();
    for name in &names {
        builder.boolean(name).table(name, &[], [0.99, 0.01]);
    }
    builder.decision("risk", ["false", "true"]).boolean("fails");
    builder.noisy_or("fails", 0.0, names.iter().map(|name| (name.as_str(), 0.5)).chain([("risk", 0.25)]));
    builder.utility("loss", &["fails"], [0.0, -10.0]).utility("gain", &["risk"], [0.0, 1.0]);
    let network = builder.build().unwrap();
    let holds = 0.995_f64.powi(200);
    let plan = network.decide(&network.evidence([]).unwrap()).unwrap();
    assert_close(plan.expected_utility, 1.0 - 10.0 * (1.0 - 0.75 * holds));
}

#[test]
fn a_policy_too_large_to_list_is_refused_at_once() {
    let mut builder = bet();
    let names: Vec<_> = (0..70).map(|number| format!("tip_{number}")).collect();
    for name in &names {
        builder.boolean(name).table(name, &["win"], [0.6, 0.4, 0.4, 0.6]);
    }
    let network = builder.sees("bet", &names.iter().map(String::as_str).collect::<Vec<_>>()).build().unwrap();
    let error = network.decide(&network.evidence([]).unwrap()).unwrap_err();
    assert!(matches!(error, Error::Intractable { entries, .. } if entries == 2_f64.powi(71)), "{error}");

    // With all but one of the tips known, and these split evenly but for one, it is small.
    let pairs =
        names[1..].iter().enumerate().map(|(number, name)| (name.as_str(), if number < 35 { "true" } else { "false" }));
    let plan = network.decide(&network.evidence(pairs).unwrap()).unwrap();
    assert_close(plan.expected_utility, 0.5);
}
