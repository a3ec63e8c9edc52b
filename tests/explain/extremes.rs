//! Much evidence, certain targets, wide factors and huge costs, against closed forms.

use gpm::prelude::*;
use gpm::{Error, Evidence};

use crate::support::{assert_close, assert_fails_with, assert_near};

/// A cause with so many signs, each with a table of its own, and the evidence that the first `present` are.
fn signs(prior: f64, count: usize, present: usize) -> (Network, Evidence) {
    let names: Vec<_> = (0..count).map(|sign| format!("s{sign}")).collect();
    let mut builder = Network::builder();
    builder.boolean("cause").table("cause", &[], [1.0 - prior, prior]);
    names.iter().for_each(|name| _ = builder.boolean(name).table(name, &["cause"], [0.8, 0.2, 0.2, 0.8]));
    let network = builder.build().unwrap();
    let findings =
        names.iter().enumerate().map(|(sign, name)| (&**name, if sign < present { "true" } else { "false" }));
    let seen = network.evidence(findings).unwrap();
    (network, seen)
}

#[test]
fn evidence_of_probability_1e_minus_800_is_explained() {
    let (network, seen) = signs(0.5, 2001, 1001);
    let found = network.sensitivity("cause", true, &seen).unwrap();
    assert_close(found.posterior(), 0.8);
    assert_close(found.entry("cause", 1).unwrap().derivative.unwrap(), 0.16 / 0.25);
    assert_close(found.entry("s0", 3).unwrap().derivative.unwrap(), 0.16 / 0.8);

    let ranking = network.best_states(&seen).unwrap().top(5).unwrap();
    assert_near(
        &ranking.states.iter().map(|ranked| ranked.probability.unwrap()).collect::<Vec<_>>(),
        &[0.8, 0.2],
        1e-9,
    );
    let impact = network.impact("cause", &seen).unwrap();
    assert_close(impact.findings[0].size().unwrap(), 0.3);
    assert_close(impact.findings[2000].size().unwrap(), 16.0 / 17.0 - 0.8);
}

#[test]
fn a_derivative_beyond_a_float_is_infinite_and_spoils_no_other() {
    let (network, seen) = signs(0.0, 700, 700);
    let found = network.sensitivity("cause", true, &seen).unwrap();
    assert_eq!(found.posterior(), 0.0);
    assert_eq!(found.entry("cause", 1).unwrap().derivative, Some(f64::INFINITY));
    assert_eq!(found.entry("cause", 0).unwrap().derivative, None);
    assert_eq!(found.ranked().len(), 1);
    assert_eq!(found.least_change(0.5).unwrap(), None);
    assert_eq!(found.tornado(3, 0.1).unwrap().bars[0].at_high, 1.0);
}

#[test]
fn a_nearly_certain_target_keeps_the_digits_of_its_doubt() {
    let (network, seen) = signs(0.5, 100, 100);
    let doubt = 0.25_f64.powi(100);
    let found = network.sensitivity("cause", true, &seen).unwrap();
    assert_close(found.entry("cause", 1).unwrap().derivative.unwrap() / doubt, 4.0);
    let change =
        found.least_changes(0.5, 200).unwrap().changes.into_iter().find(|change| change.entry.factor == "cause");
    assert_close(change.unwrap().to / doubt, 1.0);

    let seen = seen.with("s0", None).unwrap();
    let found = network.information("cause", &seen).unwrap();
    let doubt = 4.0 * doubt;
    assert_close(found.entropy / doubt, 1.0 - doubt.ln());
    assert_close(found.get("s0").unwrap() / doubt, 0.6 * 4_f64.ln());
}

#[test]
fn an_observed_target_cannot_be_moved_and_learns_nothing() {
    let (network, seen) = signs(0.3, 3, 2);
    let seen = seen.with("s1", None).unwrap();
    let found = network.sensitivity("s0", true, &seen).unwrap();
    assert_eq!((found.posterior(), found.ranked().len()), (1.0, 0));
    assert_eq!(found.least_change(0.5).unwrap(), None);
    let found = network.information("s0", &seen).unwrap();
    assert_eq!([found.entropy, found.get("cause").unwrap(), found.get("s1").unwrap()], [0.0; 3]);
}

#[test]
fn a_change_that_makes_the_evidence_impossible_is_no_answer() {
    let (network, seen) = signs(1.0, 1, 1);
    let found = network.sensitivity("cause", true, &seen).unwrap();
    let entry = found.entry("s0", 3).unwrap();
    assert!(matches!(found.posterior_at(&entry, 0.0), Err(Error::ImpossibleEvidence { .. })));
    assert_eq!(found.least_change_of(&entry, 0.0).unwrap(), None);
    let changes = found.least_changes(0.0, 9).unwrap().changes;
    assert_eq!(changes.iter().map(ToString::to_string).collect::<Vec<_>>(), ["P(cause = false) from 0.0000 to 1.0000"]);
    // The rest of the row of an entry of 1 shares equally.
    assert_close(found.posterior_at(&found.entry("cause", 1).unwrap(), 0.5).unwrap(), 0.8);
}

#[test]
fn a_noisy_or_may_have_hundreds_of_causes() {
    let names: Vec<_> = (0..200).map(|cause| format!("c{cause}")).collect();
    let mut builder = Network::builder();
    names.iter().for_each(|name| _ = builder.boolean(name).table(name, &[], [0.99, 0.01]));
    builder.boolean("effect").noisy_or("effect", 0.0, names.iter().map(|name| (&**name, 0.5)));
    let network = builder.build().unwrap();

    let found = network.sensitivity("effect", true, &network.evidence([]).unwrap()).unwrap();
    assert_close(found.entry("effect", 0).unwrap().derivative.unwrap(), 0.995_f64.powi(200));
    assert_close(found.entry("effect", 7).unwrap().derivative.unwrap(), 0.01 * 0.995_f64.powi(199));
    assert_eq!(found.entry("effect", 7).unwrap().name, "P(effect = true | only c6 = true)");
    let leak = found.least_change_of(&found.entry("effect", 0).unwrap(), 0.9).unwrap().unwrap();
    assert_close(leak.to, 1.0 - 0.1 / 0.995_f64.powi(200));

    let absent = names[3..].iter().map(|name| (&**name, "false"));
    let seen = network.evidence(absent.chain([("effect", "true")])).unwrap();
    assert_eq!(network.best_states(&seen).unwrap().count(), 7);
}

model! {
    struct Between {
        a, b, c: bool;
        clique(a, c) = energy [[0, 1e16], [1e16, 0]];
        clique(b, c) = energy [[0, 1e16], [1e16, 0]];
        clique(c) = energy [0.3, 0];
    }
}

#[test]
fn a_huge_cost_is_harmless_unless_it_must_be_paid() {
    let model = Between::new();
    let listed: Vec<_> =
        model.best_states(&Between::evidence()).unwrap().take(2).map(|best| best.unwrap().ln_score).collect();
    assert_near(&listed, &[0.0, -0.3], 1e-12);
    let found = model.sensitivity("a", true, &Between::evidence()).unwrap();
    assert_close(found.least_change(0.5).unwrap().map(|change| (change.to - change.entry.value).abs()).unwrap(), 0.3);

    let torn = Between::evidence().a(true).b(false);
    assert_fails_with(model.best_states(&torn), &["rounding"]);
    assert_fails_with(model.sensitivity("c", true, &torn), &["rounding"]);
    assert_fails_with(model.information("c", &torn), &["rounding"]);
    assert_fails_with(model.impact("c", &torn), &["rounding"]);
}

/// This table is too large for a circuit, so the vector kernels run.
#[test]
fn a_large_table_is_differentiated_too() {
    let names: Vec<_> = (0..16).map(|coin| format!("c{coin}")).collect();
    let parents: Vec<_> = names.iter().map(String::as_str).collect();
    let mut builder = Network::builder();
    names.iter().for_each(|name| _ = builder.boolean(name).table(name, &[], [0.5, 0.5]));
    let all_heads: Vec<_> = (0..1 << 16).flat_map(|row| if row == 0xffff { [0.0, 1.0] } else { [1.0, 0.0] }).collect();
    let network = builder.boolean("all").table("all", &parents, all_heads).build().unwrap();

    let found = network.sensitivity("all", true, &network.evidence([("c0", "true")]).unwrap()).unwrap();
    let chance = 0.5_f64.powi(15);
    assert_close(found.entry("c1", 1).unwrap().derivative.unwrap() / chance, 2.0);
    assert_close(found.entry("all", 0x10001).unwrap().derivative.unwrap() / chance, 1.0);
    assert_eq!(found.entry("all", 1).unwrap().derivative, Some(0.0));
}

#[test]
fn a_target_may_have_more_states_than_a_vector_has_lanes() {
    let parity: Vec<_> = (0..20).flat_map(|roll| [[1.0, 0.0], [0.0, 1.0]][roll % 2]).collect();
    let mut builder = Network::builder();
    builder.numbered("roll", 20).table("roll", &[], [0.05; 20]).boolean("odd").table("odd", &["roll"], parity);
    let network = builder.build().unwrap();
    let nothing = network.evidence([]).unwrap();
    let found = network.information("roll", &nothing).unwrap();
    assert_close(found.entropy, 20_f64.ln());
    assert_close(found.get("odd").unwrap(), 2_f64.ln());
    assert_fails_with(network.with_memory_budget(100).information("roll", &nothing), &["`roll` has 20 values"]);
}
