//! A topic model and the Reuters stories. The benchmarks use them too.

use gpm::prelude::*;

use crate::data::path;

pub const WORDS: usize = 4258;

model! {
    pub struct Topics {
        size k, words;
        plate c in k { topic[c]: [f64; words]; topic[c] = Dirichlet { alpha: 0.05 }; }
        plate d {
            mix[d]: [f64; k];
            mix[d] = Dirichlet { alpha: 0.1 };
            plate n per d { z[d, n]: 0..k; z[d, n] = mix[d]; word[d, n]: 0..words; word[d, n] = topic[z[d, n]]; }
        }
    }
}

/// The top 53 bits of SplitMix64's outputs, in [0, 1).
pub fn uniform(seed: u64) -> impl Iterator<Item = f64> {
    (1_u64..).map(move |count| {
        let z = seed.wrapping_add(count.wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let z = (z ^ (z >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let z = (z ^ (z >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        ((z ^ (z >> 31)) >> 11) as f64 / (1_u64 << 53) as f64
    })
}

/// The words of each story, and the references' first topic for each token.
pub fn reuters_with_labels() -> (Vec<Vec<usize>>, Vec<Vec<usize>>) {
    let rows = Csv::new(path("data/hierarchies/reuters.csv")).read_numbers(&["document", "word", "count"]).unwrap();
    let documents = rows[[rows.nrows() - 1, 0]] as usize + 1;
    let (mut words, mut labels) = (vec![Vec::new(); documents], vec![Vec::new(); documents]);
    for (row, draw) in rows.outer_iter().zip(uniform(1)) {
        let [document, word, count] = [0, 1, 2].map(|column| row[column] as usize);
        words[document].extend(std::iter::repeat_n(word, count));
        labels[document].extend(std::iter::repeat_n((20.0 * draw) as usize, count));
    }
    (words, labels)
}

pub type Document = Vec<Option<usize>>;

/// The words of each document with a tenth left out, and the document and the word of each of those.
pub fn reuters_with_gaps() -> (Vec<Document>, Vec<(usize, usize)>) {
    let mut documents = Vec::new();
    let mut held_out = Vec::new();
    let mut draws = uniform(2);
    for (document, words) in reuters_with_labels().0.into_iter().enumerate() {
        let seen: Vec<_> = words.iter().zip(&mut draws).map(|(&word, draw)| (draw >= 0.1).then_some(word)).collect();
        held_out.extend(words.iter().zip(&seen).filter(|(_, seen)| seen.is_none()).map(|(&word, _)| (document, word)));
        documents.push(seen);
    }
    (documents, held_out)
}
