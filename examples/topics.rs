//! Finds topics in documents: latent Dirichlet allocation, by variational Bayes.
//!
//! `cargo run --release --example topics -- [FILE.csv [DOCUMENT WORD COUNT]]`. Documents and words are numbered from 0.
//! Without a file, documents are sampled.
//! Unless you name the columns, they are `document`, `word` and `count`.

#[path = "shared/cli.rs"]
mod cli;
#[path = "shared/plot.rs"]
mod plot;

use cli::{Columns, Result};
use gpm::prelude::*;
use gpm::rand::{RngExt, SeedableRng, rngs::StdRng};
use ndarray::Array2;
use plot::{Plot, colour, series};

const TOPICS: usize = 5;

model! {
    struct Topics {
        size words;
        plate c in TOPICS { topic[c]: [f64; words]; topic[c] = Dirichlet { alpha: 0.05 }; }
        plate d {
            mix[d]: [f64; TOPICS];
            mix[d] = Dirichlet { alpha: 0.1 };
            plate n per d {
                z[d, n]: 0..TOPICS;
                word[d, n]: 0..words;
                z[d, n] = mix[d];
                word[d, n] = topic[z[d, n]];
            }
        }
    }
}

/// Each true topic uses ten words in a row, evenly.
fn sampled() -> Result<Vec<Vec<usize>>> {
    let words = 10 * TOPICS;
    let topics = Array2::from_shape_fn((TOPICS, words), |(topic, word)| if word / 10 == topic { 0.1 } else { 0.0 });
    let mut random = StdRng::seed_from_u64(1);
    let lengths: Vec<usize> = (0..200).map(|_| random.random_range(10..60)).collect();
    let seen = Topics::evidence().topic(Do(topics)).row_lengths("n", lengths);
    let truth = Topics::new(TopicsSizes { words })?.sample(&seen, &mut random)?;
    Ok(truth.word.iter().map(|document| document.to_vec()).collect())
}

fn counted(columns: Columns) -> Result<Vec<Vec<usize>>> {
    let columns = columns.exactly(3)?;
    let (documents, words, counts) = (columns.positions(0)?, columns.positions(1)?, columns.positions(2)?);
    let mut texts = vec![Vec::new(); cli::bound(&documents)];
    for row in 0..documents.len() {
        texts[documents[row]].extend(std::iter::repeat_n(words[row], counts[row]));
    }
    Ok(texts)
}

fn run() -> Result<()> {
    let texts = Columns::from_arguments_or(&["document", "word", "count"])?.map_or_else(sampled, counted)?;
    let words = cli::bound(texts.iter().flatten());
    let model = Topics::new(TopicsSizes { words })?;
    let belief = model.marginals_with(Variational::default(), &Topics::evidence().word(texts))?;
    println!("{}", belief.quality);

    let mut plot = Plot::new("The words of each topic", "word", "probability");
    for (topic, chances) in belief.topic().mean.outer_iter().enumerate() {
        let mut commonest: Vec<_> = (0..words).collect();
        commonest.sort_by(|&a, &b| chances[b].total_cmp(&chances[a]));
        commonest.truncate(10);
        println!("  topic {topic}: words {commonest:?}");
        plot.line(&format!("topic {topic}"), colour(topic), series(chances.iter().copied()));
    }
    plot.save("topics")
}

fn main() -> std::process::ExitCode {
    cli::report(run())
}
