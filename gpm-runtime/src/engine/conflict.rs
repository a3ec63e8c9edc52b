//! Saying which findings make evidence impossible.

use super::Engine;
use crate::evidence::{Cell, Findings};
use crate::{Error, Network};

/// Narrowing a conflict down may take this many multiplications.
const MOST_WORK: f64 = 5e7;

impl Engine {
    /// Where that is cheap, drops each finding without which the evidence is still impossible.
    #[cold]
    pub fn explain_conflict(&mut self, network: &Network, seen: Findings<'_>) -> Error {
        let mut cells = seen.cells.to_vec();
        let work =
            network.shape().universal.plan(network).map_or(f64::INFINITY, |plan| plan.work + 50.0 * cells.len() as f64);
        if work * seen.known().count() as f64 <= MOST_WORK && !seen.has_interventions() {
            for variable in seen.known().filter(|&variable| !network.shape().graph.is_given(variable)) {
                cells[variable] = Cell::Unseen;
                if self.ln_total(network, seen.with_cells(&cells)) != Ok(f64::NEG_INFINITY) {
                    cells[variable] = seen.cells[variable];
                }
            }
        }
        // Effects come last, since a message reads "the last cannot hold given the rest".
        let conflict = network.shape().topological.iter().filter(|&&variable| cells[variable] != Cell::Unseen);
        Error::impossible(conflict.map(|&variable| seen.describe(variable).into()).collect())
    }
}
