//! The order of the states that a column of a file has.

use std::collections::HashMap;

use super::decimals::Decimals;
use crate::evidence::GAP;

pub struct SortedStates {
    pub names: Vec<String>,
    /// For each state in the order in which it was first seen, its position among the names.
    ranks: Vec<u32>,
    /// Whether nothing but their spelling orders them.
    pub is_alphabetical: bool,
}

/// Whether these are the words for a `bool`, false first.
fn are_truth_values(names: &[String]) -> bool {
    let are = |words: [&str; 2]| names.len() == 2 && names.iter().zip(words).all(|(a, b)| a.eq_ignore_ascii_case(b));
    are(["false", "true"]) || are(["no", "yes"])
}

impl SortedStates {
    /// `codes` numbers the states in the order in which they were first seen.
    pub fn of(codes: HashMap<String, u32>, decimals: &Decimals) -> Self {
        let mut names: Vec<_> = codes.keys().cloned().collect();
        names.sort_unstable();
        let numbers: Option<HashMap<_, _>> = codes.keys().map(|name| Some((name, decimals.value_of(name)?))).collect();
        if let Some(numbers) = &numbers {
            // The sort is stable, so `01`, `1` and `1.0` stay in that order.
            names.sort_by(|a, b| numbers[a].total_cmp(&numbers[b]));
        }
        let mut ranks = vec![0; names.len()];
        for (rank, name) in (0..).zip(&names) {
            ranks[codes[name] as usize] = rank;
        }
        let is_alphabetical = numbers.is_none() && names.len() > 1 && !are_truth_values(&names);
        Self { names, ranks, is_alphabetical }
    }

    /// The final number of a state, or of a gap.
    pub fn rank(&self, code: u32) -> u32 {
        if code == GAP { GAP } else { self.ranks[code as usize] }
    }
}
