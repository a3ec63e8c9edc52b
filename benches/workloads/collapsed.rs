//! Collapsed Gibbs sampling of a topic model. An operation is one sweep, which draws the topic of each token.

use std::hint::black_box;

use gpm::Csv;
use gpm::prelude::*;

use crate::{data, measure};

pub const ALL: [&str; 1] = ["lda_gibbs_reuters_20"];

model! {
    struct Topics {
        size k, words;
        plate c in k { topic[c]: [f64; words]; topic[c] = Dirichlet { alpha: 0.05 }; }
        plate d { mix[d]: [f64; k];  mix[d] = Dirichlet { alpha: 0.1 };
                  plate n per d { z[d, n]: 0..k; z[d, n] = mix[d]; word[d, n]: 0..words; word[d, n] = topic[z[d, n]]; } }
    }
}

pub fn time(workload: &str) -> Option<f64> {
    ALL.contains(&workload).then(topics)
}

/// As for the peer, 50 sweeps go first and the rest come in runs of 20. Here each run also draws the topics and the mixes.
fn topics() -> f64 {
    const SWEEPS: usize = 20;
    /// Batches of 1, 2, 4, 8 and 16 draws.
    const PASS: usize = 31;
    let rows =
        Csv::new(data::path("data/hierarchies/reuters.csv")).read_numbers(&["document", "word", "count"]).unwrap();
    let mut documents = vec![Vec::new(); 395];
    for row in rows.rows() {
        documents[row[0] as usize].extend(vec![row[1] as usize; row[2] as usize]);
    }
    let model = Topics::new(TopicsSizes { k: 20, words: 4258 }).unwrap();
    let seen = Topics::evidence().word(documents.clone());
    let mut chain = Gibbs::default().burn_in(50).thin(SWEEPS).chain(&model, &seen).unwrap();

    // With one topic, the perplexity is above 2,400.
    let draw = chain.next().unwrap();
    let tokens =
        documents.iter().enumerate().flat_map(|(document, words)| words.iter().map(move |&word| (document, word)));
    let ln_chance: f64 = tokens.map(|(document, word)| draw.mix.row(document).dot(&draw.topic.column(word)).ln()).sum();
    assert!((-ln_chance / 84_010.0).exp() < 1400.0);

    // A chain makes its draws ahead in batches, so each pass is a new chain, with its planning and its start.
    measure(PASS * SWEEPS, || {
        let chain = Gibbs::default().burn_in(0).thin(SWEEPS).chain_from(&model, &seen, &draw).unwrap();
        chain.take(PASS).for_each(|draw| drop(black_box(draw)));
    })
}
