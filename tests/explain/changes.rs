//! Least changes at the ends of a range, at any scale, and where a posterior turns back, against closed forms.

use gpm::prelude::*;
use gpm::{Evidence, Features, Sensitivity};

use crate::support::{assert_close, assert_near};

fn nothing(network: &Network) -> Evidence {
    network.evidence([]).unwrap()
}

/// That of P(a = true), where `a` has the clique `f` so many times.
fn repeated(times: usize, add_clique: impl Fn(&mut gpm::NetworkBuilder)) -> Sensitivity {
    let mut builder = Network::builder();
    add_clique(builder.boolean("a"));
    builder.named("f");
    for _ in 1..times {
        builder.tied_clique(&["a"], "f");
    }
    let network = builder.build().unwrap();
    network.sensitivity("a", true, &nothing(&network)).unwrap()
}

/// The new value of the entry of `f`, by `least_change_of` and by `least_changes`.
fn both_ways(found: &Sensitivity, index: usize, wanted: f64) -> [Option<f64>; 2] {
    let entry = found.entry("f", index).unwrap();
    let among_all = found.least_changes(wanted, 9).unwrap().changes.into_iter().find(|change| change.entry == entry);
    [found.least_change_of(&entry, wanted).unwrap(), among_all].map(|change| change.map(|change| change.to))
}

#[test]
fn a_potential_may_have_to_move_by_any_factor() {
    for times in [1, 2] {
        for (own, other) in [(0.0, 1e100), (0.0, 1e-100), (1e-80, 1.0), (1.0, 1e-30), (3.0, 1e20)] {
            let found = repeated(times, |builder| _ = builder.clique(&["a"], [other, own]));
            for to in both_ways(&found, 1, 0.8) {
                assert_close(to.unwrap() / other, 4_f64.powf(1.0 / times as f64));
            }
        }
    }
}

#[test]
fn a_weight_is_found_whatever_the_units_of_its_feature() {
    for unit in [1e-20, 1.0, 1e9] {
        let features = Features::new(&[2], |states| [states[0] as f64 * unit]).unwrap();
        for start in [0.0, -50.0] {
            let found = repeated(1, |builder| _ = builder.log_linear(&["a"], &features, [start / unit]));
            both_ways(&found, 0, 0.2).into_iter().for_each(|to| assert_close(to.unwrap() * unit, 4_f64.ln()));
        }
    }
}

#[test]
fn a_forbidden_state_can_be_allowed() {
    for times in [1, 2] {
        let found = repeated(times, |builder| _ = builder.energy(&["a"], [1000.0, f64::INFINITY]));
        for to in both_ways(&found, 1, 0.2) {
            assert_near(&[to.unwrap()], &[1000.0 + 4_f64.ln() / times as f64], 1e-9);
        }
    }
}

#[test]
fn only_an_infinite_energy_makes_a_state_certain() {
    for times in [1, 2] {
        let found = repeated(times, |builder| _ = builder.energy(&["a"], [0.0, 1.0]));
        assert_eq!(both_ways(&found, 0, 1.0), [Some(f64::INFINITY); 2]);
        assert_eq!(both_ways(&found, 1, 1.0), [None; 2]);
    }
}

#[test]
fn a_posterior_that_is_as_wanted_needs_a_change_of_0() {
    let found = repeated(1, |builder| _ = builder.clique(&["a"], [1.0, 0.0]));
    let change = found.least_change(0.0).unwrap().unwrap();
    assert_eq!(change.to, change.entry.value);
}

/// Two tosses of one coin, which differ with probability 2 p (1 - p).
fn tosses(heads: f64) -> Sensitivity {
    let mut builder = Network::builder();
    builder.boolean("first").boolean("second").boolean("differ");
    builder.table("first", &[], [1.0 - heads, heads]).named("f").tied_conditional("second", &[], "f");
    builder.table("differ", &["first", "second"], [1.0, 0.0, 0.0, 1.0, 0.0, 1.0, 1.0, 0.0]);
    let network = builder.build().unwrap();
    network.sensitivity("differ", true, &nothing(&network)).unwrap()
}

#[test]
fn a_posterior_that_passes_and_comes_straight_back_is_found() {
    for heads in [0.0, 0.013, 0.3, 0.49] {
        for short_of_half in [1e-3, 1e-4] {
            let wanted = 0.5 - 2.0 * short_of_half * short_of_half;
            for to in both_ways(&tosses(heads), 1, wanted) {
                assert_near(&[to.unwrap()], &[0.5 - short_of_half], 1e-8);
            }
        }
        // It only touches 0.5, and never gets further.
        assert_near(&[both_ways(&tosses(heads), 1, 0.5)[0].unwrap()], &[0.5], 1e-6);
        assert_eq!(both_ways(&tosses(heads), 1, 0.500001), [None; 2]);
    }
}

#[test]
fn a_repeated_probability_may_have_to_be_all_but_0() {
    let mut builder = Network::builder();
    builder.boolean("a").boolean("b").table("a", &[], [0.7, 0.3]).named("f").tied_conditional("b", &[], "f");
    let network = builder.build().unwrap();
    let seen = network.evidence([("b", "true")]).unwrap().with("a", Likelihood([1.0, 1e-40])).unwrap();
    let change = network.sensitivity("a", true, &seen).unwrap().least_change(0.5).unwrap().unwrap();
    assert_eq!(change.entry.index, 0);
    assert_close(change.to / 1e-40, 1.0);
}

#[test]
fn a_probability_that_reads_as_1_keeps_the_rest_of_its_row() {
    let mut builder = Network::builder();
    builder.boolean("a").table("a", &[], [1.0, 1e-30]);
    let network = builder.build().unwrap();
    let seen = network.evidence([("a", "true")]).unwrap();
    let found = network.sensitivity("a", true, &seen).unwrap();
    let change = found.least_change_of(&found.entry("a", 0).unwrap(), 1.0).unwrap().unwrap();
    assert_close(change.apply(&network).unwrap().ln_evidence(&seen).unwrap(), 1e-30_f64.ln());
}

#[test]
fn a_tornado_stops_short_of_1_however_near_it_starts() {
    let mut builder = Network::builder();
    builder.numbered("a", 3).table("a", &[], [0.99999, 0.000005, 0.000005]).named("f");
    builder.numbered("b", 3).tied_conditional("b", &[], "f");
    let network = builder.build().unwrap();
    let found = network.sensitivity("a", 0, &network.evidence([("b", "1")]).unwrap()).unwrap();
    let bar = found.tornado(3, 0.05).unwrap().bars.into_iter().find(|bar| bar.entry.index == 0).unwrap();
    assert!(0.99999 < bar.high && bar.high < 1.0);
    assert_close(bar.at_high, bar.high);
}

#[test]
fn a_probability_of_1_is_lowered_in_equal_shares() {
    let mut builder = Network::builder();
    builder.numbered("a", 3).table("a", &[], [1.0, 0.0, 0.0]).named("f");
    let network = builder.build().unwrap();
    let found = network.sensitivity("a", 1, &nothing(&network)).unwrap();
    both_ways(&found, 0, 0.2).into_iter().for_each(|to| assert_close(to.unwrap(), 0.6));
}

#[test]
fn a_noisy_cause_that_is_all_but_certain_keeps_the_digits_of_its_absence() {
    for absent in [1e-10, 1e-20] {
        let mut builder = Network::builder();
        builder.boolean("a").table("a", &[], [0.5, 0.5]).boolean("cause");
        builder.table("cause", &["a"], [absent, 1.0 - absent, 3.0 * absent, 1.0 - 3.0 * absent]);
        builder.boolean("effect").noisy_or("effect", 0.5, [("cause", 0.5)]).named("f");
        let network = builder.build().unwrap();
        let found = network.sensitivity("a", true, &network.evidence([("effect", "false")]).unwrap()).unwrap();
        // Only a cause that never fails rules itself out, which leaves odds of 3 to 1.
        assert_eq!(both_ways(&found, 1, 0.75), [Some(1.0); 2]);
    }
}
