//! What only a declaration can say: noisy minima, givens, sizes, params, and values of their own along a plate.

use gpm::Model;
use gpm::prelude::*;

use crate::checks::{Twins, check_all, untyped};
use crate::oracle::{Form, Known, Oracle};
use crate::support::{assert_all_close, assert_close, assert_fails_with};

model! {
    struct Severity {
        flu, cold: bool;
        fever: 0..3;
        flu = 0.2;
        cold = 0.4;
        fever <- flu, cold = NoisyMin {
            leak: [0, 0.1, 0.9],
            flu: { false => [0, 0, 1], true => [0.6, 0.3, 0.1] },
            cold: { false => [0, 0, 1], true => [0.2, 0.5, 0.3] },
        };
    }

    struct Shifts {
        size k;
        given night: bool;
        load: 0..k;
        alarm: bool;
        clique(load) = energy |load| load as f64;
        alarm <- load, night = |load, night| if night { 0.1 } else { 0.3 * load as f64 };
    }

    struct Door {
        given night: bool;
        open, ring: bool;
        open = if night { 0.1 } else { 0.5 };
        ring <- open = [0.2, 0.8];
    }

    struct Jury {
        guilty: bool;
        guilty = 0.5;
        plate i in 2 {
            vote[i]: bool;
            vote[i] <- guilty as juror[i] = [0.2, 0.8];
        }
    }

    struct Coin {
        param bias: Probability;
        heads: bool;
        heads = bias;
    }

    struct Die {
        param bias: Probability;
        face: 0..3;
        face = [bias / 2.0, _, _];
    }

    struct Walk {
        plate t {
            x[t]: f64;
            given x[0..1];
            x[t] <- x[t - 1] = Normal { mean: 0, weights: 1, cov: 1 };
        }
    }
}

#[test]
fn a_noisy_minimum() {
    let mut oracle = Oracle::default();
    for (name, prior) in [("flu", 0.2), ("cold", 0.4)] {
        let (variable, slot) = (oracle.variable(name, 2, Known::Nothing), oracle.slots.len());
        oracle.slot(name, Form::Conditional(2), &[1.0 - prior, prior]);
        oracle.factor(slot, &[variable]);
    }
    oracle.variable("fever", 3, Known::Seen(1));
    let rows = [[0.0, 0.1, 0.9], [0.0, 0.0, 1.0], [0.6, 0.3, 0.1], [0.0, 0.0, 1.0], [0.2, 0.5, 0.3]];
    let fever = oracle.slot("fever", Form::NoisyMin(3), rows.as_flattened());
    oracle.factor(fever, &[0, 1, 2]);
    let model = Severity::new();
    let seen = untyped(&model, &Severity::evidence().fever(1));
    check_all(&Twins { network: model.network(), seen: &seen, oracle: &oracle }, 0);
}

#[test]
fn givens_are_no_findings_and_sizes_may_come_late() {
    let model = Shifts::new(ShiftsSizes { k: 3 }).unwrap();
    let seen = Shifts::evidence(false).alarm(true);
    // The weights are 0.3 · load · exp(-load).
    let odds = 2.0 / std::f64::consts::E;
    let loads: Vec<_> = model.best_states(&seen).unwrap().map(|best| best.unwrap().state.load).collect();
    assert_eq!(loads, [1, 2]);

    let found = model.sensitivity(ShiftsVariable::load, 2, &seen).unwrap();
    let posterior = odds / (1.0 + odds);
    assert_close(found.entry("clique_load", 2).unwrap().derivative.unwrap(), -posterior * (1.0 - posterior));
    let impact = model.impact("load", &seen).unwrap();
    assert_eq!(impact.findings.len(), 1);
    assert_close(impact.findings[0].alone.as_ref().unwrap()[2], posterior);
    assert!(model.information("load", &seen).unwrap().variables.is_empty());
}

#[test]
fn only_the_table_that_a_given_chooses_matters() {
    let found = Door::new().sensitivity("open", true, &Door::evidence(true).ring(true)).unwrap();
    let by_night = found.entry("open", 3).unwrap();
    assert_eq!(by_night.name, "P(open = true | night = true)");
    assert_close(by_night.derivative.unwrap(), 0.16 / 0.26_f64.powi(2));
    assert_eq!(found.entry("open", 1).unwrap().derivative, Some(0.0));
    let changes = found.least_changes(0.5, 9).unwrap().changes;
    assert_eq!(changes[0].entry, by_night);
    assert_close(changes[0].to, 0.2);
    assert_eq!(Door::new().best_states(&Door::evidence(true)).unwrap().count(), 4);
}

#[test]
fn each_element_may_have_a_table_of_its_own() {
    let mut oracle = Oracle::default();
    let guilty = oracle.variable("guilty", 2, Known::Nothing);
    let prior = oracle.slot("guilty", Form::Conditional(2), &[0.5, 0.5]);
    oracle.factor(prior, &[guilty]);
    for (i, vote) in [1, 0].into_iter().enumerate() {
        let vote = oracle.variable(format!("vote[{i}]"), 2, Known::Seen(vote));
        let juror = oracle.slot("juror", Form::Conditional(2), &[0.8, 0.2, 0.2, 0.8]);
        oracle.factor(juror, &[guilty, vote]);
    }
    let found = Jury::new().sensitivity("guilty", true, &Jury::evidence().vote([true, false])).unwrap();
    for entry in found.entries().filter(|entry| entry.factor == "juror") {
        let (slot, index) = (1 + entry.index / 4, entry.index % 4);
        assert_close(
            entry.derivative.unwrap(),
            oracle.posterior_at((guilty, 1), slot, index, entry.value).unwrap().slope,
        );
    }
    for change in found.least_changes(0.6, 9).unwrap().changes.iter().filter(|change| change.entry.factor == "juror") {
        let (slot, index) = (1 + change.entry.index / 4, change.entry.index % 4);
        assert_close(oracle.posterior_at((guilty, 1), slot, index, change.to).unwrap().value, 0.6);
    }
    assert_eq!(found.entry("juror", 7).unwrap().name, "P(vote[i] = true | i = 1, guilty = true)");
}

#[test]
fn an_entry_that_follows_from_a_param_is_not_overwritten() {
    let heads = gpm::Table::new(&[2], vec![0.75, 0.25]).unwrap();
    let coin = Coin::from_params(CoinParams { bias: 0.25, heads }).unwrap();
    let change = coin.sensitivity("heads", true, &Coin::evidence()).unwrap().least_change(0.5).unwrap().unwrap();
    assert_close(change.to, 0.5);
    assert_fails_with(change.apply(&coin).map(drop), &["follows from a `param`"]);
}

#[test]
fn nor_is_it_rescaled_with_its_row() {
    let face = gpm::Table::new(&[3], vec![0.25, 0.25, 0.5]).unwrap();
    let die = Die::from_params(DieParams { bias: 0.5, face }).unwrap();
    let found = die.sensitivity("face", 1, &Die::evidence()).unwrap();
    let change = found.least_change_of(&found.entry("face", 1).unwrap(), 0.4).unwrap().unwrap();
    assert_fails_with(change.apply(&die).map(drop), &["`P(face = 0)` follows from a `param`"]);
}

#[test]
fn the_given_start_of_a_series_is_never_taken_back() {
    let impact = Walk::new().impact("x[1]", &Walk::evidence().x([2.0, f64::NAN, 6.0])).unwrap();
    assert_eq!(impact.findings.len(), 1);
    assert_all_close(&[impact.prior.unwrap()[0], impact.posterior[0]], &[2.0, 4.0]);
    assert_all_close(impact.findings[0].without.as_ref().unwrap(), &[2.0]);
}
