//! Branch and bound for a MAP whose sums cannot all come before its maxima within the budget.
//!
//! Eliminating in any order bounds the answer from above, since Σ max ≥ max Σ, and the bound is exact once every
//! maximised variable is decided (Park and Darwiche, 2003).

use gpm_core::ir::VariableId;
use gpm_core::plan::Treatment;

use super::workspace::{Passes, Workspace};
use crate::evidence::Findings;
use crate::infer::Distribution;

/// The search gives up after about this many multiplications: a few seconds.
const MOST_WORK: f64 = 2e9;
/// What an op costs apart from its multiplications, in multiplications.
const OP_OVERHEAD: f64 = 16.0;
/// A bound must beat the best by more than rounding, or every tie would be explored.
const TIE: f64 = 1e-12;

/// A state for the variable at a depth, and a bound on the ln score of all that lies below.
#[derive(Debug, Clone, Copy)]
struct SearchNode {
    depth: usize,
    state: usize,
    bound: f64,
}

#[derive(Debug, Default)]
pub struct Search {
    variables: Vec<VariableId>,
    pins: Vec<(VariableId, usize)>,
    open: Vec<SearchNode>,
}

impl Search {
    /// Writes the best state of the variables that `bounds` maximises over and returns its ln score, unless it gives up.
    pub fn run(
        &mut self,
        bounds: &mut Workspace,
        distribution: &Distribution,
        seen: Findings<'_>,
        best: &mut [usize],
    ) -> Option<f64> {
        let Self { variables, pins, open } = self;
        let plan = bounds.plan.clone();
        let treatments = &plan.task.treatments;
        variables.clear();
        variables.extend((0..treatments.len()).filter(|&variable| treatments[variable] == Treatment::Max));
        // Children first: a finding's state decides how loose the bound on its causes is.
        variables.sort_unstable_by_key(|&variable| (!distribution.model.graph.children(variable).is_empty(), variable));
        let mut passes_left = MOST_WORK / (plan.work + OP_OVERHEAD * plan.program.ops.len() as f64);
        if passes_left < variables.iter().map(|&variable| distribution.model.ground().cards[variable] as f64).sum() {
            return None;
        }

        let mut best_score = f64::NEG_INFINITY;
        let mut score = bounds.run(distribution, seen, Passes::Forward);
        pins.clear();
        open.clear();
        loop {
            let depth = pins.len();
            if let Some(&variable) = variables.get(depth) {
                let first = open.len();
                for state in 0..distribution.model.ground().cards[variable] {
                    pins.push((variable, state));
                    let bound = bounds.run(distribution, seen.with_pins(pins), Passes::Forward);
                    open.push(SearchNode { depth, state, bound });
                    pins.pop();
                    passes_left -= 1.0;
                }
                open[first..].sort_unstable_by(|a, b| a.bound.total_cmp(&b.bound).then(b.state.cmp(&a.state)));
            } else {
                best_score = score;
                pins.iter().for_each(|&(variable, state)| best[variable] = state);
            }
            let Some(node) = std::iter::from_fn(|| open.pop()).find(|node| node.bound > best_score + TIE) else {
                return Some(best_score);
            };
            if passes_left < 0.0 {
                return None;
            }
            pins.truncate(node.depth);
            pins.push((variables[node.depth], node.state));
            score = node.bound;
        }
    }
}
