//! The order of elimination: least degree, rearranged as a postorder of its elimination tree.
//!
//! A node's *neighbours* are those that it is joined to when it goes, and its *parent* is the first of them to go. In a postorder,
//! each subtree is consecutive. That changes no neighbours, and puts columns that are alike side by side.

use std::ops::Range;

use gpm_core::limits::{LARGEST_MEMORY_BUDGET, WORK_PER_BYTE};
use gpm_core::plan::MinimumDegree;

use super::TooLarge;

/// What a factorisation takes.
#[derive(Debug, Clone, Copy, Default)]
pub struct Expense {
    pub bytes: f64,
    pub multiplications: f64,
}

impl Expense {
    /// With that of `width` more columns, which have `below` rows under their diagonal block.
    pub fn with_columns(self, width: usize, below: usize) -> Self {
        let [width, below] = [width, below].map(|count| count as f64);
        Self {
            bytes: self.bytes + 8.0 * width * (0.5 * (width + 1.0) + below),
            multiplications: self.multiplications + width * (width * width / 6.0 + 0.5 * below * (width + below)),
        }
    }

    pub fn check(self, budget: u64) -> Result<(), TooLarge> {
        let bytes = self.bytes.max(self.multiplications / WORK_PER_BYTE);
        if bytes <= budget.min(LARGEST_MEMORY_BUDGET) as f64 { Ok(()) } else { Err(TooLarge { bytes }) }
    }
}

/// The elimination of one node.
#[derive(Debug, Clone, Default)]
pub struct Pivot {
    pub node: u32,
    pub parent: Option<u32>,
    /// The coordinates of all its neighbours.
    pub below: usize,
    /// Where those are in [`EliminationOrder::neighbours`].
    pub neighbours: Range<usize>,
}

pub struct EliminationOrder {
    /// One for each node that has coordinates.
    pub pivots: Vec<Pivot>,
    pub neighbours: Vec<u32>,
    pub multiplications: f64,
}

impl EliminationOrder {
    /// It stops as soon as the factor is sure to be over the budget.
    pub fn new<'a>(widths: &[usize], cliques: impl Iterator<Item = &'a [u32]>, budget: u64) -> Result<Self, TooLarge> {
        let coordinates = |nodes: &[u32]| nodes.iter().map(|&node| widths[node as usize]).sum::<usize>();
        let diagonal = widths.iter().fold(Expense::default(), |expense, &width| expense.with_columns(width, 0));
        diagonal.check(budget)?;
        let mut scopes = Vec::new();
        for clique in cliques.filter(|clique| clique.len() > 1) {
            let mut scope: Vec<_> = clique.iter().copied().filter(|&node| widths[node as usize] > 0).collect();
            scope.sort_unstable();
            scope.dedup();
            Expense::default().with_columns(coordinates(&scope), 0).check(budget)?;
            if scopes.last() != Some(&scope) {
                scopes.push(scope);
            }
        }

        let mut graph = MinimumDegree::new(widths.len(), scopes, (0..widths.len()).filter(|&node| widths[node] > 0));
        let mut pivots = Vec::with_capacity(widths.len());
        let mut neighbours = Vec::new();
        let mut of_node = Vec::new();
        let mut expense = Expense::default();
        while let Some(node) = graph.eliminate_next(&mut of_node) {
            let below = coordinates(&of_node);
            expense = expense.with_columns(widths[node], below);
            // The neighbours are now a clique, which is a dense matrix still to come.
            expense.with_columns(below, 0).check(budget)?;
            let first = neighbours.len();
            neighbours.extend_from_slice(&of_node);
            pivots.push(Pivot { node: node as u32, parent: None, below, neighbours: first..neighbours.len() });
        }
        let order = Self { pivots, neighbours, multiplications: expense.multiplications };
        Ok(order.into_postorder(widths.len()))
    }

    fn into_postorder(mut self, nodes: usize) -> Self {
        let mut ranks = vec![0; nodes];
        for (rank, pivot) in (0_u32..).zip(&self.pivots) {
            ranks[pivot.node as usize] = rank;
        }
        let mut subtree_sizes = vec![1_u32; nodes];
        for pivot in &mut self.pivots {
            let neighbours = self.neighbours[pivot.neighbours.clone()].iter();
            pivot.parent = neighbours.copied().min_by_key(|&node| ranks[node as usize]);
            if let Some(parent) = pivot.parent {
                subtree_sizes[parent as usize] += subtree_sizes[pivot.node as usize];
            }
        }
        // Each subtree takes the end of what is left of its parent's stretch, so the child that went last is next to its parent.
        let mut arranged = vec![Pivot::default(); self.pivots.len()];
        let mut ends = vec![0; nodes];
        let mut end_of_roots = self.pivots.len() as u32;
        for pivot in self.pivots.into_iter().rev() {
            let node = pivot.node as usize;
            let end = pivot.parent.map_or(&mut end_of_roots, |parent| &mut ends[parent as usize]);
            let place = *end - 1;
            *end -= subtree_sizes[node];
            ends[node] = place;
            arranged[place as usize] = pivot;
        }
        Self { pivots: arranged, ..self }
    }
}
