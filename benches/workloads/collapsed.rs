//! Collapsed Gibbs sampling of a topic model. An operation is one sweep, which draws the topic of each token.

use std::hint::black_box;

use gpm::prelude::*;

use crate::corpora::{Topics, TopicsEvidence, TopicsSizes, WORDS, reuters_with_labels};
use crate::measure;

pub const ALL: [&str; 1] = ["lda_gibbs_reuters_20"];

pub fn time(workload: &str) -> Option<f64> {
    if ALL.contains(&workload) {
        return Some(topics());
    }
    // For how time and memory grow: ten sweeps of so many copies of the stories, with all that comes before and after them.
    let (method, copies) = workload.strip_prefix("growth/")?.split_once('/')?;
    let (model, seen) = copied(copies.parse().ok().filter(|_| method.starts_with("tokens"))?);
    match method {
        "tokens_gibbs" => Some(measure(1, || _ = Gibbs::default().burn_in(10).chain(&model, &seen).unwrap().next())),
        "tokens_variational" => {
            let method = Variational::default().restarts(1).plain_sweeps().max_iterations(10);
            Some(measure(1, || _ = model.marginals_with(method.clone(), &seen).unwrap()))
        }
        _ => None,
    }
}

fn copied(copies: usize) -> (Topics, TopicsEvidence) {
    let documents = vec![reuters_with_labels().0; copies].concat();
    (Topics::new(TopicsSizes { k: 20, words: WORDS }).unwrap(), Topics::evidence().word(documents))
}

/// As for the peer, 50 sweeps go first and the rest come in runs of 20. Here each run also draws the topics and the mixes.
fn topics() -> f64 {
    const SWEEPS: usize = 20;
    /// A chain makes its draws ahead, in batches that grow to this many here. A pass must be a whole batch.
    const PASS: usize = 23;
    let (documents, _) = reuters_with_labels();
    let (model, seen) = copied(1);
    let mut chain = Gibbs::default().burn_in(50).thin(SWEEPS).chain(&model, &seen).unwrap();

    // With one topic, the perplexity is above 2,400.
    let draw = chain.next().unwrap();
    let tokens =
        documents.iter().enumerate().flat_map(|(document, words)| words.iter().map(move |&word| (document, word)));
    let ln_chance: f64 = tokens.map(|(document, word)| draw.mix.row(document).dot(&draw.topic.column(word)).ln()).sum();
    assert!((-ln_chance / 84_010.0).exp() < 1400.0);

    chain.nth(2 * PASS);
    measure(PASS * SWEEPS, || chain.by_ref().take(PASS).for_each(|draw| drop(black_box(draw))))
}
