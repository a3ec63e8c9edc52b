//! The derivative of the total by every entry of every table (Darwiche, 2003, "A differential approach to inference in
//! Bayesian networks").
//!
//! ```text
//! forward:   z(u) = Σᵥ x(u, v) · y(u, v)
//! backward:  ∂Z/∂x(u, v) = ∂Z/∂z(u) · y(u, v)
//! ```
//!
//! Nothing is divided, so this is right at entries of 0 and at a total of 0. The floats are wide, so nothing underflows.

use std::ops::Range;

use super::{Input, ProductNode, Program};
use crate::math::Wide;

/// A total, and its derivative by each entry.
#[derive(Debug)]
pub struct Gradient {
    pub total: Wide,
    pub by_entry: Vec<Wide>,
}

impl Program {
    /// Each leaf has its place among the `entries`. Where leaves share a place, their derivatives add up. Every variable must
    /// be summed out.
    pub fn differentiate(&self, entries: &[Wide], places: &[Range<usize>]) -> Gradient {
        // The messages follow the entries, and start with the tables of ones.
        let messages = entries.len();
        let mut values = Vec::with_capacity(messages + self.memory);
        values.extend_from_slice(entries);
        values.resize(messages + self.memory, Wide::ONE);
        let starts_of = |node: &ProductNode| {
            node.inputs.each_ref().map(|input| match input {
                Input::Leaf(leaf) => places[*leaf].start,
                Input::Memory(range) => messages + range.start,
            })
        };

        for node in &self.nodes {
            let (pattern, addresses) = &self.patterns[node.pattern];
            let [x, y] = starts_of(node);
            for (z, &at) in (messages + node.output..).zip(addresses) {
                values[z] = pattern.pairs(at).map(|(i, j)| values[x + i] * values[y + j]).sum();
            }
        }

        let root = messages + self.root.start;
        let mut derivatives = vec![Wide::ZERO; values.len()];
        derivatives[root] = Wide::ONE;
        for node in self.nodes.iter().rev() {
            let (pattern, addresses) = &self.patterns[node.pattern];
            let [x, y] = starts_of(node);
            for (z, &at) in (messages + node.output..).zip(addresses) {
                let by_z = derivatives[z];
                if by_z.is_zero() {
                    continue;
                }
                for (i, j) in pattern.pairs(at) {
                    derivatives[x + i] = derivatives[x + i] + by_z * values[y + j];
                    derivatives[y + j] = derivatives[y + j] + by_z * values[x + i];
                }
            }
        }
        derivatives.truncate(messages);
        derivatives.shrink_to_fit();
        Gradient { total: values[root], by_entry: derivatives }
    }
}
