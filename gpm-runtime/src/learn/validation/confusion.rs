//! How often each state was taken for each other.

use std::collections::{BTreeMap, HashMap};
use std::fmt;

use gpm_core::ir::{States, Variable};

use super::report::{weight_text, write_grid};
use crate::Error;

/// The weight of the rows with each pair of an actual and a predicted state. `Display` prints it as a table.
#[derive(Debug, Clone, PartialEq)]
#[doc(alias = "confusion_matrix")]
pub struct Confusion {
    target: String,
    states: Vec<String>,
    positions: HashMap<String, usize>,
    /// Only the pairs that occur, since the states may be many.
    counts: BTreeMap<StatePair, f64>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct StatePair {
    actual: usize,
    predicted: usize,
}

impl Confusion {
    pub(super) fn of(target: &Variable) -> Self {
        let states: Vec<_> = target.states().iter().map(|state| state.to_string()).collect();
        let positions = states.iter().cloned().zip(0..).collect();
        Self { target: target.name.to_string(), states, positions, counts: BTreeMap::new() }
    }

    /// The position of a state, which is added if it is new.
    pub(super) fn admit(&mut self, state: &str) -> usize {
        *self.positions.entry(state.to_owned()).or_insert_with(|| {
            self.states.push(state.to_owned());
            self.states.len() - 1
        })
    }

    pub(super) fn add(&mut self, actual: usize, predicted: usize, weight: f64) {
        *self.counts.entry(StatePair { actual, predicted }).or_insert(0.0) += weight;
    }

    /// Adds the counts of another, matching states by name. Gives the position here of each of its states.
    pub(super) fn merge(&mut self, other: &Self) -> Vec<usize> {
        let positions: Vec<_> = other.states.iter().map(|state| self.admit(state)).collect();
        for (pair, &weight) in &other.counts {
            self.add(positions[pair.actual], positions[pair.predicted], weight);
        }
        positions
    }

    pub(super) fn position(&self, state: &str) -> Result<usize, Error> {
        self.positions.get(state).copied().ok_or_else(|| {
            let target = Variable::discrete(self.target.clone().into(), States::Named(self.states.clone()), false);
            Error::unknown_state(&target, state)
        })
    }

    /// The model's states, and after them any that only the table has.
    pub fn states(&self) -> &[String] {
        &self.states
    }

    /// The weight of the rows that have the state `actual`, and whose most probable state was `predicted`.
    ///
    /// # Errors
    /// If there is no such state.
    pub fn count(&self, actual: &str, predicted: &str) -> Result<f64, Error> {
        Ok(self.at(self.position(actual)?, self.position(predicted)?))
    }

    fn at(&self, actual: usize, predicted: usize) -> f64 {
        self.counts.get(&StatePair { actual, predicted }).copied().unwrap_or(0.0)
    }

    /// For too many states to print them all: the most frequent pairs.
    fn write_largest(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut counts: Vec<_> = self.counts.iter().collect();
        counts.sort_by(|a, b| b.1.total_cmp(a.1));
        let mut lines = vec![["actual", "predicted", "rows"].map(str::to_owned).to_vec()];
        for &(pair, &weight) in counts.iter().take(MOST_PRINTED) {
            lines.push(vec![
                self.states[pair.actual].clone(),
                self.states[pair.predicted].clone(),
                weight_text(weight),
            ]);
        }
        write_grid(f, &lines)?;
        match counts.len().saturating_sub(MOST_PRINTED) {
            0 => Ok(()),
            more => write!(f, "\nand {more} more"),
        }
    }
}

/// The most lines in a printed table.
const MOST_PRINTED: usize = 20;

impl fmt::Display for Confusion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.states.len() > MOST_PRINTED {
            return self.write_largest(f);
        }
        let mut lines = vec![[&["actual \\ predicted".to_owned()], &self.states[..]].concat()];
        for (actual, name) in self.states.iter().enumerate() {
            let counts = (0..self.states.len()).map(|predicted| weight_text(self.at(actual, predicted)));
            lines.push(std::iter::once(name.clone()).chain(counts).collect());
        }
        write_grid(f, &lines)
    }
}
