//! The supernodal Cholesky factorisation A = L Lᵀ of a sparse matrix of blocks.
//!
//! A *node* is a few coordinates, and each pair of nodes in a clique has a block. The nodes are put in order of least degree,
//! once. Consecutive columns of L that have about the same rows then make a *panel*, or supernode, which is dense. The matrix, its
//! factor and its inverse are all stored as those panels, column by column. The factor holds the inverse of each diagonal entry.
//!
//! Every sum is taken in a fixed order and no multiply is fused with an add, so all processors give the same bits.
//!
//! Davis, Rajamanickam and Sid-Lakhdar (2016), "A survey of direct methods for sparse linear systems", section 9.

mod analysis;
mod degree_queue;
mod dense;
mod factor;
mod ordering;
mod quotient_graph;
mod solve;
mod takahashi;
#[cfg(test)]
mod tests;

use std::ops::Range;

use dense::Tile;

/// What the factorisation of any matrix with some pattern of blocks does, and where its numbers lie.
#[derive(Debug, Clone, Default)]
pub struct Pattern {
    nodes: Vec<NodePlace>,
    /// In the order of elimination.
    panels: Vec<Panel>,
    /// The rows of each panel in turn, rising. Its own columns come first.
    rows: Vec<u32>,
    updates: Vec<Update>,
    /// What the updates point into.
    positions: Vec<u32>,
    /// For each column, its place in a vector.
    places: Vec<u32>,
    len: usize,
}

/// Entry (i of the first node, j of the second) is at `offset + i * row_stride + j * column_stride`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    pub offset: usize,
    pub row_stride: usize,
    pub column_stride: usize,
}

/// The factor would be over the budget.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct TooLarge {
    /// A budget of less than this does not cover its memory and its work.
    pub bytes: f64,
}

/// The matrix is not positive definite, or only within rounding.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Singular {
    /// It has a part in a direction that is not bounded.
    pub node: u32,
}

/// Room to work in, which grows on first use.
#[derive(Debug, Clone, Default)]
pub struct Scratch {
    /// A number for each column.
    by_column: Vec<f64>,
    /// A number for each row of a panel.
    by_row: Vec<f64>,
    products: Vec<f64>,
    packed_panel: Vec<Tile>,
    packed_inverse: Vec<Tile>,
}

#[derive(Debug, Clone, Copy, Default)]
struct NodePlace {
    /// In a vector.
    start: u32,
    width: u32,
    /// Its first, in the order of elimination.
    column: u32,
    panel: u32,
}

#[derive(Debug, Clone)]
struct Panel {
    /// Where its numbers start.
    offset: u32,
    width: u32,
    rows: Range<u32>,
    updates: Range<u32>,
}

/// How the rows below a panel's diagonal meet a later panel, the *target*. The next few rows are columns of the target, and those
/// and all the later ones are rows of it.
#[derive(Debug, Clone, Copy)]
struct Update {
    /// Where the target's numbers start.
    offset: u32,
    /// The target's.
    height: u32,
    /// How many of the target's columns it meets.
    columns: u32,
    /// Where the list starts that gives each row's position in the target.
    positions: u32,
    /// What that list is too high by. So the panels of one dense front can share a list.
    shift: u32,
}

/// The entries of a later panel that stand for one row below a panel's diagonal, paired with itself and each later row.
struct TargetColumn<'a> {
    /// Among the rows below the diagonal.
    row: usize,
    /// The entries are at this offset plus each position.
    base: usize,
    positions: &'a [u32],
}

impl TargetColumn<'_> {
    /// Where the entries are, if they lie side by side.
    #[inline(always)]
    fn as_range(&self) -> Option<Range<usize>> {
        let first = self.positions[0] as usize;
        let end = first + self.positions.len();
        (self.positions[self.positions.len() - 1] as usize + 1 == end).then(|| self.base + first..self.base + end)
    }
}

/// Goes through the [`TargetColumn`]s of a panel.
struct TargetColumns<'a> {
    pattern: &'a Pattern,
    /// The present one comes first.
    updates: &'a [Update],
    /// How many columns of the present update have been given.
    taken: usize,
    rows: Range<usize>,
}

impl<'a> Iterator for TargetColumns<'a> {
    type Item = TargetColumn<'a>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let row = self.rows.next()?;
        let update = self.updates[0];
        let positions = &self.pattern.positions[update.positions as usize + self.taken..][..self.rows.end - row];
        let column = (positions[0] - update.shift) as usize;
        self.taken += 1;
        if self.taken == update.columns as usize {
            self.updates = &self.updates[1..];
            self.taken = 0;
        }
        let base = update.offset as usize + column * update.height as usize - update.shift as usize;
        Some(TargetColumn { row, base, positions })
    }
}

impl Panel {
    #[inline(always)]
    fn width(&self) -> usize {
        self.width as usize
    }

    #[inline(always)]
    fn height(&self) -> usize {
        (self.rows.end - self.rows.start) as usize
    }

    /// How many rows lie below its square of diagonal entries.
    #[inline(always)]
    fn below(&self) -> usize {
        self.height() - self.width()
    }

    #[inline(always)]
    fn numbers(&self) -> Range<usize> {
        self.offset as usize..self.offset as usize + self.width() * self.height()
    }
}

impl Pattern {
    /// The numbers of a matrix's storage. Those that belong to no block of the matrix must be 0.
    pub fn len(&self) -> usize {
        self.len
    }

    /// The numbers of a vector.
    pub fn coordinates(&self) -> usize {
        self.places.len()
    }

    /// Where a node's coordinates start in a vector, which has the nodes in their own order.
    pub fn start(&self, node: u32) -> usize {
        self.nodes[node as usize].start as usize
    }

    /// There is one for each node with itself, for each pair in a clique, and for some other pairs. (a, b) and (b, a) are the same
    /// numbers. A node's own block is stored whole.
    pub fn block(&self, a: u32, b: u32) -> Option<Block> {
        let [a, b] = [a, b].map(|node| self.nodes[node as usize]);
        if a.width == 0 || b.width == 0 {
            return None;
        }
        let (earlier, later) = if a.column < b.column { (a, b) } else { (b, a) };
        let panel = &self.panels[earlier.panel as usize];
        let rows = self.rows_of(panel);
        let row = rows.binary_search(&later.column).ok()?;
        let offset = panel.offset as usize + (earlier.column - rows[0]) as usize * rows.len() + row;
        Some(if a.column < b.column {
            Block { offset, row_stride: rows.len(), column_stride: 1 }
        } else {
            Block { offset, row_stride: 1, column_stride: rows.len() }
        })
    }

    #[inline(always)]
    fn rows_of(&self, panel: &Panel) -> &[u32] {
        &self.rows[panel.rows.start as usize..panel.rows.end as usize]
    }

    #[inline(always)]
    fn target_columns(&self, panel: &Panel) -> TargetColumns<'_> {
        let updates = &self.updates[panel.updates.start as usize..panel.updates.end as usize];
        TargetColumns { pattern: self, updates, taken: 0, rows: 0..panel.below() }
    }
}

/// The start of a buffer, which grows if it is too short.
#[inline(always)]
fn room<T: Clone + Default>(buffer: &mut Vec<T>, length: usize) -> &mut [T] {
    if buffer.len() < length {
        buffer.resize(length, T::default());
    }
    &mut buffer[..length]
}
