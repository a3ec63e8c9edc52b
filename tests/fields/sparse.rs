//! Sparse inputs and their vocabularies.

use gpm::prelude::*;

use crate::support::{assert_close, assert_fails_with, assert_near};

model! {
    struct Words {
        size n;
        plate t { given x[t]: Sparse<n>; y[t]: 0..2; clique(y[t], x[t]) as word; clique(y[t], y[t + 1]) as step; }
    }

    struct Dense {
        size n;
        plate t { given x[t]: [f64; n]; y[t]: 0..2; clique(y[t], x[t]) as word; clique(y[t], y[t + 1]) as step; }
    }
}

fn inputs() -> [Sparse; 4] {
    [[(0, 1.0), (2, 0.5), (0, 1.0)].into(), [(1, -1.0)].into(), Sparse::default(), [(2, 3.0)].into()]
}

fn fit() -> gpm::Fit<Words> {
    Words::learner(WordsSizes { n: 3 }).l2(0.1).fit(&[Words::evidence(inputs()).y([0, 1, 1, 0])]).unwrap()
}

#[test]
fn they_learn_and_answer_as_dense_ones() {
    let x = [[2.0, 0.0, 0.5], [0.0, -1.0, 0.0], [0.0; 3], [0.0, 0.0, 3.0]];
    let (sparse, dense) =
        (fit(), Dense::learner(DenseSizes { n: 3 }).l2(0.1).fit(&[Dense::evidence(x).y([0, 1, 1, 0])]).unwrap());
    assert_near(sparse.model.params().word.values(), dense.model.params().word.values(), 1e-4);
    let WordsParams { word, step } = sparse.model.params();
    let dense = Dense::from_params(DenseSizes { n: 3 }, DenseParams { word, step }).unwrap();
    assert_close(
        sparse.model.ln_partition(&Words::evidence(inputs())).unwrap(),
        dense.ln_partition(&Dense::evidence(x)).unwrap(),
    );
}

#[test]
fn bad_pairs_are_named() {
    let ask = |pair| fit().model.map(&Words::evidence([Sparse::default(), [pair].into()]));
    assert_fails_with(ask((3, 1.0)), &["`x[1]`", "3"]);
    assert_fails_with(ask((0, f64::NAN)), &["`x[1]`"]);
    assert_fails_with(ask((0, f64::INFINITY)), &["`x[1]`"]);
}

#[test]
fn vocabularies_and_inputs_are_saved() {
    let (fit, folder, names) = (fit(), tempfile::tempdir().unwrap(), ["w=\"a\"", "naïve\n", ""]);
    assert_fails_with(fit.model.vocabulary("x"), &["`x`", "with_vocabulary"]);
    assert_fails_with(fit.model.with_vocabulary("x", ["a", "b", "c", "d"].iter().collect()), &["`x`", "4", "3"]);
    let model = fit.model.with_vocabulary("x", names.iter().collect()).unwrap();
    model.save(folder.path().join("words.json")).unwrap();
    let loaded = Words::load(folder.path().join("words.json")).unwrap();
    assert!(loaded == model && loaded.vocabulary("x").unwrap().iter().eq(names));

    let network = gpm::Model::network(&model);
    network.with_params(&network.params()).unwrap().save(folder.path().join("words.json")).unwrap();
    assert!(Words::load(folder.path().join("words.json")).unwrap().vocabulary("x").unwrap().iter().eq(names));

    let seen = Words::evidence(inputs()).y([Some(1), None, None, None]);
    assert_eq!(serde_json::from_str::<WordsEvidence>(&serde_json::to_string(&seen).unwrap()).unwrap(), seen);
    fit.experience.save(folder.path().join("seen.json")).unwrap();
    let experience = gpm::Experience::load(&fit.model, folder.path().join("seen.json")).unwrap();
    assert_eq!(Words::learner(WordsSizes { n: 3 }).l2(0.1).fit(&experience).unwrap().model, fit.model);
}

#[test]
fn a_saved_model_of_version_2_opens() {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v2/words.json");
    let model = Words::load(path).unwrap();
    let x = ndarray::array![model.vocabulary("x").unwrap().encode(["b", "c"])];
    assert_close(model.ln_score(&WordsState { x, y: ndarray::array![1] }).unwrap(), -4.0);
}

#[test]
fn a_vocabulary_finds_its_strings_and_no_others() {
    // They have every length up to 300, and differ only at their ends.
    let names: Vec<_> = (0..5000).map(|number| format!("w={number:0width$}", width = number % 300)).collect();
    let words: Vocabulary = names.iter().collect();
    assert!(words.encode(&names).iter().map(|pair| pair.0).eq(0..5000));
    assert!(words.encode((0..5000).map(|number| format!("v={number}"))).is_empty());
}
