//! An exact plan as plain data: a list of contractions over one block of memory.
//!
//! Memory starts with the constant 1, then a weight for each state of each variable (the evidence), then the
//! derivative of the total by each of those weights. A marginal is weight times derivative, normalised.

use core::ops::Range;

use crate::List;

/// Where the constant 1 is kept.
pub const ONE: usize = 0;
/// Where the evidence weights start.
pub const WEIGHTS: usize = 2;
/// The lanes of a vector. It is the same on every processor, so that all add in the same order.
pub const VECTOR: usize = 8;

/// A range of memory, or of one of a program's lists.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Span {
    /// The first position.
    pub start: u32,
    /// One past the last.
    pub end: u32,
}

impl Span {
    /// The same as a `Range`.
    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Offsets into both inputs of a contraction.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Pair {
    /// Into the first.
    pub x: u32,
    /// Into the second.
    pub y: u32,
}

impl Pair {
    /// The sum of both offsets. Only a program that is refused for its size has one that wraps.
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        Self { x: self.x.wrapping_add(other.x), y: self.y.wrapping_add(other.y) }
    }
}

/// What a contraction multiplies. An input that is read in vectors has its offsets in vectors too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// For small contractions: the rows are the addresses of all products, and each `terms.len()` of them add up to one
    /// entry of z.
    Listed,
    /// `z[r] = Σₜ x · y`
    Scalar,
    /// `z[r, l] = Σₜ x[l] · y[l]`, for each lane l of a vector.
    Zip,
    /// `z[r, l] = Σₜ x[l] · y`
    Scale,
    /// `z[r] = Σₜ Σₗ x[l] · y[l]`
    Dot,
    /// `z[r, t] = x`, and then zeros up to a whole number of vectors.
    Pack,
}

/// One contraction: `z = Σ x · y` over the axes that z lacks.
///
/// It is four nested loops over lists in [`Program::pairs`], and reads x and y at `group + pass + row + term`. Each row of each
/// group is the next output. The rows and terms are few enough for what they read to stay in the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Op {
    /// The memory of the first input.
    pub x: Span,
    /// The memory of the second.
    pub y: Span,
    /// The memory of the output, which overlaps neither.
    pub z: Span,
    /// The outer axes of z.
    pub groups: Span,
    /// The outer axes of the sum. Each pass adds to what the one before wrote.
    pub passes: Span,
    /// The inner axes of z.
    pub rows: Span,
    /// The inner axes of the sum.
    pub terms: Span,
    /// What is multiplied.
    pub form: Form,
    /// Whether the maximum takes the place of the sum.
    pub maximises: bool,
    /// Whether it is long enough for threads to share its groups.
    pub is_shared: bool,
}

/// A forward pass that eliminates variables, then perhaps a backward pass that differentiates it.
#[derive(Debug, Clone)]
pub struct Program {
    /// Both passes.
    pub ops: List<Op>,
    /// How many of `ops` are the forward pass.
    pub forward: usize,
    /// The offsets of all ops.
    pub pairs: List<Pair>,
    /// What the forward pass leaves: the total, or a table over the variables that were kept.
    pub root: Span,
    /// The numbers of memory that it needs.
    pub memory: usize,
}

impl Program {
    /// The contractions that lead to the root.
    pub fn forward_ops(&self) -> &[Op] {
        &self.ops[..self.forward]
    }

    /// The contractions that lead from the root to the derivatives, or that compute messages again for the way back.
    pub fn backward_ops(&self) -> &[Op] {
        &self.ops[self.forward..]
    }
}
