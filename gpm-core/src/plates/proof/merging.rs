//! A small graph into which that of every length maps, cell by cell.

use std::collections::HashMap;

use super::cases::{Case, Detail};
use super::setting::{Sample, Setting};
use crate::graph::Graph;

/// Tried in turn. The longer periods tell apart walks that, say, only ever reach every third position.
pub const DETAILS: [Detail; 5] = [
    Detail { margin: 0, periods: 1 },
    Detail { margin: 1, periods: 2 },
    Detail { margin: 2, periods: 6 },
    Detail { margin: 6, periods: 12 },
    Detail { margin: 24, periods: 60 },
];

/// A sample in which the elements of each cell have become one. Its graph may have cycles.
pub struct Merged {
    pub graph: Graph,
    /// For each element, the first of its cell, which has all the cell's links.
    pub first_alike: Vec<usize>,
}

impl Merged {
    pub fn of(setting: &Setting<'_>, sample: &Sample<'_>, cases: &[Case], detail: Detail) -> Self {
        let numbering = &sample.numbering;
        let mut firsts = HashMap::new();
        let first_of_cell = |element| {
            let cell = |(axis, at): (usize, usize)| setting.profiles[axis].cell(cases[axis], detail, at);
            let cells: Vec<_> = numbering.positions(element).map(cell).collect();
            *firsts.entry((numbering.variable_of(element), cells)).or_insert(element)
        };
        let first_alike: Vec<_> = (0..numbering.count()).map(first_of_cell).collect();
        let mut graph = sample.without_links();
        sample.graph.arrows().for_each(|(parent, child)| graph.add_arrow(first_alike[parent], first_alike[child]));
        for clique in sample.graph.cliques() {
            graph.add_clique(clique.iter().map(|&element| first_alike[element]).collect());
        }
        Self { graph, first_alike }
    }
}
