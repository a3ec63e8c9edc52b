//! The order of elimination: approximately least degree, rearranged as a postorder of its elimination tree.
//!
//! A node's *neighbours* are those that it is joined to when it goes, and its *parent* is the first of them to go. In a postorder,
//! each subtree is consecutive. That changes no neighbours, and puts columns that are alike side by side.

use std::ops::Range;

use gpm_core::limits::{LARGEST_MEMORY_BUDGET, WORK_PER_BYTE};

use super::TooLarge;
use super::quotient_graph::QuotientGraph;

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
        let mut members = Vec::new();
        let mut ends = vec![0];
        let mut scope = Vec::new();
        for clique in cliques {
            scope.clear();
            scope.extend(clique.iter().filter(|&&node| widths[node as usize] > 0));
            scope.sort_unstable();
            scope.dedup();
            if scope.len() > 1 {
                Expense::default().with_columns(coordinates(&scope), 0).check(budget)?;
                members.extend_from_slice(&scope);
                ends.push(members.len());
            }
        }
        // A clique that is repeated would count twice in an estimate of a degree.
        let mut seen = foldhash::HashSet::default();
        let scopes = ends.windows(2).map(|ends| &members[ends[0]..ends[1]]);
        let scopes: Vec<_> = scopes.filter(|&scope| seen.insert(scope)).collect();

        let mut graph = QuotientGraph::new(widths, &scopes);
        let mut pivots = Vec::with_capacity(widths.len());
        let mut neighbours = Vec::new();
        let mut expense = Expense::default();
        let mut first = 0;
        while let Some(count) = graph.eliminate_next(&mut scope, &mut neighbours) {
            // Of the nodes that go together, each has the later ones as neighbours.
            let mut below = coordinates(&neighbours[first..]);
            // They are a clique with their neighbours, which is a dense matrix.
            expense.with_columns(below, 0).check(budget)?;
            for (at, &node) in neighbours.iter().enumerate().skip(first).take(count) {
                below -= widths[node as usize];
                expense = expense.with_columns(widths[node as usize], below);
                pivots.push(Pivot { node, parent: None, below, neighbours: at + 1..neighbours.len() });
            }
            first = neighbours.len();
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
