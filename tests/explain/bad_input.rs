//! Mistakes, and questions that are out of reach.

use gpm::prelude::*;

use crate::support::assert_fails_with;

model! {
    struct Weather {
        plate t {
            rain[t]: bool;
            heat[t]: f64;
            rain[0] = 0.5;
            rain[t] <- rain[t - 1] = [0.3, 0.7];
            heat[t] <- rain[t] = Normal { mean: [20, 15], cov: 9 };
        }
    }

    struct Spots {
        plate r, c {
            y[r, c]: bool;
            clique(y[r, c]) = energy [0, 1];
            clique(y[r, c], y[r + 1, c]) as smooth = Potts { weight: 0.5 };
            clique(y[r, c], y[r, c + 1]) as smooth;
        }
    }
}

#[test]
fn a_target_must_be_one_element_with_that_state() {
    let (model, seen) = (Weather::new(), Weather::evidence().heat([14.0, 22.0]));
    assert_fails_with(model.information("rian[0]", &seen), &["no variable `rian`", "did you mean `rain`"]);
    assert_fails_with(model.impact("rain", &seen), &["name one element"]);
    assert_fails_with(model.information("rain[2]", &seen), &["no element [2]"]);
    assert_fails_with(model.sensitivity("rain[0]", "wet", &seen), &["no state `wet`"]);
    assert_fails_with(model.sensitivity("rain[0]", 1, &seen), &["no state `1`"]);
    assert_fails_with(model.sensitivity("heat[0]", 1, &seen), &["`heat[0]` is not discrete"]);
    assert_fails_with(model.best_states(&Weather::evidence()), &["how long the plate"]);
    assert_fails_with(model.information("rain[0]", &seen).unwrap().get("heat[1]"), &["`heat[1]` is observed"]);
}

#[test]
fn evidence_must_be_for_this_model() {
    let network = Network::read("tests/fixtures/pump.bif").unwrap();
    let other = Network::builder().boolean("a").table("a", &[], [0.5, 0.5]).build().unwrap().evidence([]).unwrap();
    assert_fails_with(network.best_states(&other), &["evidence"]);
    assert_fails_with(network.information("type", &other), &["evidence"]);
}

#[test]
fn entries_and_their_values_are_checked() {
    let found = Weather::new().sensitivity("rain[0]", true, &Weather::evidence().heat([14.0, 22.0])).unwrap();
    assert_fails_with(found.entry("rein", 0), &["no factor `rein`"]);
    assert_fails_with(found.entry("rain", 4), &["4 values", "index 4"]);
    assert_fails_with(found.entry("heat", 0), &["no table entries"]);
    let entry = found.entry("rain", 1).unwrap();
    for bad in [-0.1, 1.1, f64::NAN] {
        assert_fails_with(found.posterior_at(&entry, bad), &["`P(rain[t] = true | rain[t - 1] = false)` cannot be"]);
        assert_fails_with(found.least_change(bad), &["from 0 to 1"]);
    }
    assert_fails_with(found.tornado(5, 0.0), &["positive"]);
    assert!(found.least_changes(0.5, 0).unwrap().changes.is_empty());
    assert_fails_with(found.least_change(0.5).unwrap().unwrap().apply(&Spots::new()).map(drop), &["no factor"]);
}

#[test]
fn an_empty_plate_has_one_state() {
    assert_eq!(Weather::new().best_states(&Weather::evidence().shape(0)).unwrap().count(), 1);
}

#[test]
fn a_large_image_has_a_best_state_but_refuses_the_next() {
    let seen = Spots::evidence().shape((200, 200));
    let mut list = Spots::new().best_states(&seen).unwrap();
    assert_eq!(list.next().unwrap().unwrap().ln_score, 0.0);
    assert_fails_with(list.next().unwrap(), &["out of reach", "40000 hidden variables"]);
    assert!(list.next().is_none());
    assert_fails_with(Spots::new().sensitivity("y[0, 0]", true, &seen), &["intractable"]);
}

#[test]
fn a_list_that_outgrows_the_budget_ends_with_an_error() {
    let model = Weather::new().with_memory_budget(1 << 17);
    let seen = Weather::evidence().heat([17.0; 40]);
    assert_fails_with(model.best_states(&seen).unwrap().last().unwrap(), &["over the budget"]);
    assert_fails_with(model.best_states(&seen).unwrap().top(usize::MAX), &["over the budget"]);
}

#[test]
fn too_many_findings_for_queries_are_refused() {
    let seen = Weather::evidence().rain(vec![true; 30_000]);
    assert_fails_with(Weather::new().impact("heat[0]", &seen), &["60000 queries", "shorter"]);
}
