//! Collapsed Gibbs sampling of a topic model. An operation is one sweep, which draws the topic of each token.

use std::hint::black_box;

use gpm::prelude::*;

use crate::corpora::{Topics, TopicsSizes, reuters_with_labels};
use crate::measure;

pub const ALL: [&str; 1] = ["lda_gibbs_reuters_20"];

pub fn time(workload: &str) -> Option<f64> {
    ALL.contains(&workload).then(topics)
}

/// As for the peer, 50 sweeps go first and the rest come in runs of 20. Here each run also draws the topics and the mixes.
fn topics() -> f64 {
    const SWEEPS: usize = 20;
    /// A chain makes its draws ahead, in batches that grow to this many here. A pass must be a whole batch.
    const PASS: usize = 23;
    let (documents, _) = reuters_with_labels();
    let model = Topics::new(TopicsSizes { k: 20, words: 4258 }).unwrap();
    let seen = Topics::evidence().word(documents.clone());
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
