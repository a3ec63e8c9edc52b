//! `chunking.json`: a chain CRF on CoNLL-2000.

use crate::data::{number, reference};
use crate::fields::chunks::{Chunker, Corpus};
use crate::fields::sentences;
use crate::series::flat;

/// Gives the model, its reference, and its test score.
fn train(variant: &str, tolerance: f64) -> (Chunker, serde_json::Value, f64) {
    let expected = reference("chunking")["variants"][variant].clone();
    let corpus = Corpus::of(&sentences("train")[..number(&expected["train_sentences"]) as usize]);
    assert_eq!(corpus.sizes.attributes as f64, number(&expected["attributes"]));
    let fit = Chunker::learner(corpus.sizes).l2(1.0).tolerance(tolerance).fit(&corpus.cases).unwrap();
    let (objective, model) = (-fit.trace.last().unwrap(), corpus.name(&fit.model).unwrap());
    let score = model.score(&sentences("test")).unwrap();
    assert!(fit.converged && (objective / number(&expected["objective"]) - 1.0).abs() < 1e-4);
    (model, expected, score)
}

#[test]
fn five_hundred_sentences() {
    let ((model, expected, score), folder) = (train("quick", 1e-11), tempfile::tempdir().unwrap());
    assert!((score - number(&expected["test"]["chunk_f1"])).abs() < 1e-4);
    model.save(folder.path().join("chunker.json")).unwrap();
    let (model, first) = (Chunker::load(folder.path().join("chunker.json")).unwrap(), &sentences("test")[0]);
    let (expected, seen) = (&expected["first_test_sentence"], model.read(first).unwrap());
    assert_eq!(serde_json::json!(model.tag(first).unwrap()), expected["viterbi"]);
    let (path, belief) = (model.map(&seen).unwrap().state, model.marginals(&seen).unwrap());
    assert!((model.ln_prob(&path).unwrap().exp() - number(&expected["viterbi_probability"])).abs() < 1e-4);
    for (t, p) in flat(&expected["marginal_of_viterbi_label"]).into_iter().enumerate() {
        assert!((belief.y()[[t, path.y[t]]] - p).abs() < 1e-4);
    }
}

/// The figures are those of python-crfsuite 0.9.12 on the same attributes, by `lbfgs` with `c1 = 1`, `c2 = 0` and its default
/// stopping rule. `feature.possible_states` and `feature.possible_transitions` are on, so that it has the same 799,919 weights.
/// Without them it has only the 55,403 whose attribute and label occur together, and ends at 2062.06.
#[test]
fn l1_reaches_the_objective_of_crfsuite_with_as_few_weights() {
    const OBJECTIVE: f64 = 2030.48337;
    const ACTIVE_FEATURES: f64 = 1243.0;
    /// After 1,500 iterations with `epsilon = 1e-7` and `delta = 1e-9`. It then has 1,212 weights.
    const NEARLY_LEAST: f64 = 2030.400942;

    let corpus = Corpus::of(&sentences("train")[..500]);
    let fit = Chunker::learner(corpus.sizes).l1(1.0).max_iterations(300).fit(&corpus.cases).unwrap();
    let params = fit.model.params();
    let transitions = params.step.values().iter().map(|potential| potential.ln());
    let weights: Vec<_> = params.word.values().iter().copied().chain(transitions).collect();
    assert_eq!(weights.len(), 799_919);

    let objective = weights.iter().map(|weight| weight.abs()).sum::<f64>() - fit.ln_likelihood;
    assert!((objective + fit.trace.last().unwrap()).abs() < 1e-6);
    assert!((NEARLY_LEAST - 0.01..=OBJECTIVE).contains(&objective), "{objective}");
    let active = weights.iter().filter(|&&weight| weight != 0.0).count() as f64;
    assert!((active / ACTIVE_FEATURES - 1.0).abs() < 0.05, "{active}");
}

#[test]
fn all_sentences() {
    assert!(train("full", 3e-6).2 >= 0.936);
}
