//! Sum-product and max-product on a forest of discrete nodes, with a matrix on each branch.
//!
//! With the likelihood bᵥ of node v, and the matrix A on the branch from a parent p to its child c:
//!
//! ```text
//! upward pass:    λᵥ(i) = bᵥ(i) · Π over the children c of v of m꜀(i),   m꜀(i) = Σⱼ A[i, j] · λ꜀(j)
//! downward pass:  γ꜀(j) = λ꜀(j) · Σᵢ A[i, j] · γₚ(i) / m꜀(i),   and at a root γ ∝ λ
//! ```
//!
//! The total is the product of Σ λ over the roots, and γ is the posterior. With a maximum in place of the sum in m, the upward
//! pass finds the best score. A best state or a draw then picks each child's state by A[its parent's state, j] · λ꜀(j).
//!
//! | Module | Holds |
//! |---|---|
//! | `order` | Finding the roots, and putting the branches in order |
//! | `passes` | Sums on plain numbers, maxima, and picking states |
//! | `hubs` | Keeping the plain numbers of a node with many children in range |
//! | `logarithms` | Sums in logarithms, for where plain numbers may have underflowed |
//!
//! Pearl (1988), *Probabilistic Reasoning in Intelligent Systems*, section 4.2.

mod hubs;
pub mod logarithms;
mod order;
pub mod passes;

use super::matrices::Reading;

/// An edge, from the end that is nearer to the root.
#[derive(Debug, Clone, Copy)]
pub struct Branch {
    pub parent: u32,
    pub child: u32,
    /// Twice the number of its table, and 1 more if the table has a row for each state of the child.
    matrix: u32,
}

/// Trees over nodes that are numbered from 0.
#[derive(Debug)]
pub struct Forest {
    /// Each comes after the one that leads to its parent.
    branches: Vec<Branch>,
    roots: Vec<u32>,
}

impl Branch {
    /// The number of a table must be below 2³¹. The table has a row for each state of the parent.
    #[inline]
    pub fn new(parent: u32, child: u32, table: u32) -> Self {
        Self { parent, child, matrix: 2 * table }
    }

    /// The same edge from its other end.
    #[inline]
    fn turned(self) -> Self {
        Self { parent: self.child, child: self.parent, matrix: self.matrix ^ 1 }
    }

    #[inline(always)]
    fn table(self) -> usize {
        self.matrix as usize / 2
    }

    /// How to read its table to have a row for each state of the parent.
    #[inline(always)]
    fn reading(self) -> Reading {
        if self.matrix & 1 == 0 { Reading::AsWritten } else { Reading::Transposed }
    }
}

impl Forest {
    /// Whether it is one path through the nodes in order, with table t on the branch that leaves node t.
    pub fn is_path(&self) -> bool {
        let is_step = |(node, branch): (u32, &Branch)| {
            branch.parent == node && branch.child == node + 1 && branch.matrix == 2 * node
        };
        self.roots == [0] && (0..).zip(&self.branches).all(is_step)
    }

    /// Gives each branch another table.
    pub fn renumber(&mut self, table_for: impl Fn(usize) -> u32) {
        for branch in &mut self.branches {
            branch.matrix = 2 * table_for(branch.table()) + (branch.matrix & 1);
        }
    }
}
