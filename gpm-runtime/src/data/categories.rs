//! Finding the states of a column in its cells, and putting them in order.

use std::collections::{HashMap, HashSet};

use gpm_core::ir::{States, Variable};
use gpm_core::limits;

use super::matching::composed;
use crate::Error;
use crate::evidence::GAP;
use crate::evidence::bins::Bin;

/// The states seen so far, numbered in that order. Texts that differ only in their Unicode form are one.
#[derive(Debug, Default)]
pub struct SeenStates(HashMap<String, u32>);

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

impl SeenStates {
    /// The number of the state of this name. `None` if that would be one too many.
    pub fn code(&mut self, name: &str) -> Option<u32> {
        let name = composed(name);
        if let Some(&code) = self.0.get(&*name) {
            return Some(code);
        } else if self.0.len() == limits::STATES {
            return None;
        }
        let code = self.0.len() as u32;
        self.0.insert(name.into_owned(), code);
        Some(code)
    }

    /// In rising order if `value_of` reads all as numbers or they are bins, and otherwise in alphabetical order.
    pub fn sorted(self, value_of: &dyn Fn(&str) -> Option<f64>) -> SortedStates {
        let Self(codes) = self;
        let mut names: Vec<_> = codes.keys().cloned().collect();
        names.sort_unstable();
        let rank_of = |name: &str| value_of(name).or_else(|| Some(Bin::parse(name)?.start));
        let numbers: Option<HashMap<_, _>> = codes.keys().map(|name| Some((name, rank_of(name)?))).collect();
        if let Some(numbers) = &numbers {
            // The sort is stable, so `01`, `1` and `1.0` stay in that order.
            names.sort_by(|a, b| numbers[a].total_cmp(&numbers[b]));
        }
        let mut ranks = vec![0; names.len()];
        for (rank, name) in (0..).zip(&names) {
            ranks[codes[name] as usize] = rank;
        }
        let is_alphabetical = numbers.is_none() && names.len() > 1 && !are_truth_values(&names);
        SortedStates { names, ranks, is_alphabetical }
    }
}

impl SortedStates {
    /// Gives each state its final number.
    pub fn renumber(&self, codes: &mut [u32]) {
        for code in codes.iter_mut().filter(|code| **code != GAP) {
            *code = self.ranks[*code as usize];
        }
    }
}

/// The variable of a column whose states the user has listed in order.
pub fn ordered_variable(name: &str, states: &[String]) -> Result<Variable, Error> {
    let states: Vec<_> = states.iter().map(|state| composed(state.trim()).into_owned()).collect();
    let mut listed = HashSet::new();
    if states.is_empty() || states.iter().any(String::is_empty) {
        return Err(Error::missing(format!("the order of `{name}` needs at least one state, and a name for each")));
    } else if let Some(twice) = states.iter().find(|&state| !listed.insert(state)) {
        return Err(Error::repeated(format!("the order of `{name}` has `{twice}` twice")));
    } else if states.len() > limits::STATES {
        return Err(too_many_states(name));
    }
    Ok(Variable::discrete(name.to_owned().into(), States::Named(states), false))
}

pub fn too_many_states(name: &str) -> Error {
    Error::too_large(format!("`{name}` has over {} states", limits::STATES))
}
