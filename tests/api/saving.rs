//! Saving and loading, and `serde`.

use std::path::Path;

use gpm::Experience;
use gpm::prelude::*;
use gpm::rand::RngExt;
use serde_json::json;

use crate::enumeration::Spec;
use crate::support::{assert_fails_with, assert_near, seeded};

model! {
    struct Stored {
        given g: bool;
        a, b: 0..3;
        sky: enum Sky { Clear, Storm };
        wet: bool;
        clique(a) = energy [0.1, f64::INFINITY, -1e-300];
        clique(a, b) as smooth = LogLinear(|a, b| [f64::from(a == b)]) { weights: [1 / 3] };
        sky <- b = NoisyMax { leak: [0.9, 0.1], b: [[1, 0], [0.5, 0.5], [0.25, 0.75]] };
        dry, flag: bool;
        dry <- sky = { Clear => 0.7, Storm => 5e-324 };
        flag <- dry = [0.5, 0.5];
        wet <- flag = NoisyOr { leak: if g { 0.2 } else { 0.0 }, flag: 0.6 };
    }

    struct Pair { a, b: bool; b <- a; }
    struct Reversed { a, b: bool; a <- b; }
    struct Wider { a: bool; b: 0..3; b <- a; }
    struct Linear { a: 0..2; clique(a) as w = LogLinear(|a| [a as f64]) { weights: [1] }; }
    struct Doubled { a: 0..2; clique(a) as w = LogLinear(|a| [2.0 * a as f64]) { weights: [1] }; }
}

fn with_path<T>(use_it: impl FnOnce(&Path) -> T) -> T {
    use_it(&tempfile::tempdir().unwrap().path().join("model.json"))
}

fn pair_rows() -> [PairEvidence; 4] {
    let row = Pair::evidence;
    [row().a(true).b(false), row().b(true), row().a(Do(false)).b(true), row().a(Likelihood([0.1, 0.7])).b(false)]
}

#[test]
fn every_float_comes_back_exactly() {
    with_path(|path| {
        Stored::new().save(path).unwrap();
        assert_eq!((Stored::load(path).unwrap(), Network::load(path).unwrap()), (Stored::new(), Stored::new().into()));
        for seed in 0..20 {
            let network =
                Spec::random(&mut seeded(seed), vec![3; 6], 4, |random| random.random_range(-200.0..200.0_f64).exp())
                    .network();
            network.save(path).unwrap();
            assert_eq!(Network::load(path).unwrap(), network);
        }
    });
}

/// These files were written by the first release, and must never be rewritten.
#[test]
fn files_of_format_version_1_open() {
    assert_eq!(Stored::load("tests/fixtures/v1/model.json").unwrap(), Stored::new());
    let fit = Pair::fit(&pair_rows()).unwrap();
    let again = Pair::fit(&Experience::load(&fit.model, "tests/fixtures/v1/experience.json").unwrap()).unwrap();
    assert_eq!((again.model, again.rows), (fit.model, 4.0));
}

#[test]
fn a_saved_model_and_experience_can_be_updated() {
    let (rows, learner) = (pair_rows(), || Pair::learner().prior(Prior::Constant(1.0)));
    let fit = learner().fit(&rows[1..]).unwrap();
    let experience =
        with_path(|path| fit.experience.save(path).and_then(|()| Experience::load(&fit.model, path))).unwrap();
    let updated = learner().update(&fit.model, &experience, &rows[..1]).unwrap();
    assert_near(updated.model.params().b.values(), learner().fit(&rows).unwrap().model.params().b.values(), 1e-5);
    assert_fails_with(Reversed::fit(&experience), &["another model", "`b <- a`"]);
}

#[test]
fn another_structure_is_refused_with_the_first_difference() {
    with_path(|path| {
        Pair::fit(&pair_rows()).unwrap().model.save(path).unwrap();
        assert_fails_with(
            Wider::load(path),
            &["not a saved `Wider`", "variable 2", "`b: {false, true}`", "`b: {0, 1, 2}`"],
        );
        assert_fails_with(Reversed::load(path), &["factor 1", "`b <- a`", "`a <- b`"]);
        assert_fails_with(Experience::load(&Stored::new(), path), &["a gpm-model file, not a gpm-experience file"]);
        Linear::new().save(path).unwrap();
        assert_fails_with(Doubled::load(path), &["the features of `w` differ"]);
    });
}

#[test]
fn a_damaged_or_later_file_is_an_error() {
    let clean = std::fs::read_to_string("tests/fixtures/v1/model.json").unwrap();
    let load = |text: String| with_path(|path| std::fs::write(path, text).map(|()| Network::load(path)).unwrap());
    assert_eq!(load(format!("\u{feff}{clean}\r\n")).unwrap(), Stored::new().into());
    assert_fails_with(load(clean.replace("\"version\":1", "\"version\":99")), &["version 99"]);
    assert_fails_with(load(clean[..200].to_owned()), &["line 1, column 200", "not a valid gpm-model file"]);
    assert_fails_with(load(clean.replace("0.9,0.1", "0.9,0.2")), &["field `leak`", "sum to 1.1"]);

    let (numbers, random) = (["0", "1", "2", "7", "99999999999999", "18446744073709551615"], &mut seeded(0));
    let digits: Vec<_> = clean.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| at).collect();
    for at in digits.into_iter().flat_map(|at| [at; 3]) {
        let loaded = load([&clean[..at], numbers[random.random_range(0..numbers.len())], &clean[at + 1..]].concat());
        assert!(loaded.err().is_none_or(|error| matches!(error, gpm::Error::File { .. })));
    }
}

#[test]
fn a_failed_save_leaves_the_old_file_and_nothing_else() {
    with_path(|path| {
        Stored::new().save(path).unwrap();
        let unfitted = Network::builder().boolean("a").unknown_table("a", &[]).build().unwrap();
        assert_fails_with(unfitted.save(path), &["no values for `a`"]);
        assert_fails_with(Stored::new().save(path.parent().unwrap()), &["could not be written"]);
        assert_eq!(
            (Stored::load(path).unwrap(), std::fs::read_dir(path.parent().unwrap()).unwrap().count()),
            (Stored::new(), 1)
        );
    });
}

#[test]
fn states_evidence_and_parameters_go_through_serde_by_name() {
    let seen = Stored::evidence(true).sky(Do(Sky::Storm)).a(Likelihood([1.0, 0.0, 0.5])).b(2);
    let written = json!({ "g": "true", "a": { "likelihood": [1.0, 0.0, 0.5] }, "b": "2", "sky": { "do": "Storm" } });
    assert_eq!(serde_json::to_value(&seen).unwrap(), written);
    assert_eq!(serde_json::from_value::<StoredEvidence>(written.clone()).unwrap(), seen);
    assert_eq!(Network::from(Stored::new()).deserialize_evidence(written).unwrap(), seen.clone().into());
    assert_eq!(
        serde_json::from_value::<StoredEvidence>(json!({ "g": true, "b": 2, "wet": null })).unwrap(),
        Stored::evidence(true).b(2)
    );

    let state = Stored::new().map(&seen).unwrap().state;
    assert_eq!(serde_json::from_str::<StoredState>(&serde_json::to_string(&state).unwrap()).unwrap(), state);
    let params = serde_json::to_value(Stored::new().params()).unwrap();
    assert_eq!((&params["clique_a"], &params["smooth"]), (&json!([0.1, "inf", -1e-300]), &json!([1.0 / 3.0])));
    assert_eq!(serde_json::from_value::<StoredParams>(params).unwrap(), Stored::new().params());

    assert_fails_with(serde_json::from_value::<PairState>(json!({ "a": true })), &["no value for `b`"]);
    assert_fails_with(serde_json::from_str::<PairEvidence>(r#"{"a": true, "a": false}"#), &["`a` appears twice"]);
    assert_fails_with(
        serde_json::from_value::<PairParams>(json!({ "a": [0.5, 0.5], "b": [1.0] })),
        &["`b` needs 4 values"],
    );
}
