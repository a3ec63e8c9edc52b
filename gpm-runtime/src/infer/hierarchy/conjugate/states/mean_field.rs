//! Independent factors for hidden states that share tables. Each node in turn takes
//!
//! ```text
//! ln q(s) = Σ over its tables of E[ln table | its state is s] + constant
//! ```

use gpm_core::family::advance;

use super::joined::{Coupling, StateGraph};
use crate::math::{largest, to_probabilities};

pub struct MeanField {
    /// For each node, its couplings.
    couplings: Vec<Vec<u32>>,
}

/// Visits each entry of a coupling that has a probability, with its address and its states. The member that is `left_out` does
/// not count towards that.
fn for_each_entry(
    graph: &StateGraph,
    coupling: &Coupling,
    posteriors: &[f64],
    left_out: Option<usize>,
    mut visit: impl FnMut(usize, &[usize], f64),
) {
    let members = graph.members(coupling);
    let cards: Vec<_> = members.iter().map(|&node| graph.cards[node as usize]).collect();
    let mut states = vec![0; cards.len()];
    for address in coupling.numbers.clone() {
        let counted = (0..members.len()).filter(|&at| Some(at) != left_out);
        let probability: f64 = counted.map(|at| posteriors[members[at] as usize * graph.k + states[at]]).product();
        if probability > 0.0 {
            visit(address, &states, probability);
        }
        advance(&mut states, &cards);
    }
}

impl MeanField {
    pub fn new(graph: &StateGraph) -> Self {
        let mut couplings = vec![Vec::new(); graph.nodes.len()];
        for (number, coupling) in (0..).zip(&graph.couplings) {
            graph.members(coupling).iter().for_each(|&node| couplings[node as usize].push(number));
        }
        Self { couplings }
    }

    /// Updates each node once, from the `marginals`. Turns each row of logarithms into a posterior, and adds to the counts of the
    /// couplings. Gives E Σ ln tables + the entropy.
    pub fn sweep(
        &self,
        graph: &StateGraph,
        lns: &[f64],
        marginals: &[Vec<f64>],
        rows: &mut Vec<f64>,
        counts: &mut [f64],
    ) -> f64 {
        let mut posteriors = vec![0.0; rows.len()];
        for (node, (&(variable, element), &card)) in graph.nodes.iter().zip(&graph.cards).enumerate() {
            posteriors[graph.row(node)].copy_from_slice(&marginals[variable][element * card..][..card]);
        }
        let mut bound = 0.0;
        for (node, couplings) in self.couplings.iter().enumerate() {
            let mut row = rows[graph.row(node)].to_vec();
            for coupling in couplings.iter().map(|&number| &graph.couplings[number as usize]) {
                let own = graph.members(coupling).iter().position(|&member| member as usize == node);
                let add = |address: usize, states: &[usize], probability: f64| {
                    row[states[own.expect("it is a member")]] += probability * lns[address];
                };
                for_each_entry(graph, coupling, &posteriors, own, add);
            }
            if largest(&row) == f64::NEG_INFINITY {
                return f64::NEG_INFINITY;
            }
            to_probabilities(&mut row, false);
            let possible = row.iter().zip(&rows[graph.row(node)]).filter(|&(&p, _)| p > 0.0);
            bound += possible.map(|(p, ln)| p * (ln - p.ln())).sum::<f64>();
            posteriors[graph.row(node)].copy_from_slice(&row);
        }
        for coupling in &graph.couplings {
            for_each_entry(graph, coupling, &posteriors, None, |address, _, probability| {
                counts[address] += probability;
                bound += probability * lns[address];
            });
        }
        *rows = posteriors;
        bound
    }
}
