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

/// A part of a contraction that is small enough to stay in the cache.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    /// Where it starts in the inputs.
    pub inputs: Pair,
    /// Where it starts in the output.
    pub z: u32,
    /// Whether it adds to what an earlier block wrote.
    pub adds: bool,
}

/// The innermost loop, over `l < width`. For each row r and term t, x and y are read at `rows[r] + terms[t]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// For small contractions, which have no blocks or terms: the rows are the addresses of all products, and each
    /// `width` of them add up to one entry of z.
    Listed,
    /// `z[r] = Σₜ x · y`
    Scalar,
    /// `z[r, l] = Σₜ x[l] · y[l]`
    Zip,
    /// `z[r, l] = Σₜ x[l] · y`
    Scale,
    /// `z[r] = Σₜ Σₗ x[l] · y[l]`
    Dot,
}

/// One contraction: `z = Σ x · y` over the axes that z lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Op {
    /// The memory of the first input.
    pub x: Span,
    /// The memory of the second.
    pub y: Span,
    /// The memory of the output, which overlaps neither.
    pub z: Span,
    /// In [`Program::blocks`].
    pub blocks: Span,
    /// In [`Program::pairs`].
    pub rows: Span,
    /// In [`Program::pairs`].
    pub terms: Span,
    /// The length of the innermost loop.
    pub width: u32,
    /// The shape of the innermost loop.
    pub form: Form,
    /// Whether the maximum takes the place of the sum.
    pub maximises: bool,
}

/// A forward pass that eliminates variables, then perhaps a backward pass that differentiates it.
#[derive(Debug, Clone)]
pub struct Program {
    /// Both passes.
    pub ops: List<Op>,
    /// How many of `ops` are the forward pass.
    pub forward: usize,
    /// The blocks of all ops.
    pub blocks: List<Block>,
    /// The rows and terms of all ops.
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

    /// The contractions that lead from the root to the derivatives.
    pub fn backward_ops(&self) -> &[Op] {
        &self.ops[self.forward..]
    }

    /// Calls `visit(z, x, y)` with the addresses of every product of `op`.
    pub fn for_each_product(&self, op: &Op, mut visit: impl FnMut(usize, usize, usize)) {
        if op.form == Form::Listed {
            for (z, products) in op.z.range().zip(self.pairs[op.rows.range()].chunks(op.width as usize)) {
                products.iter().for_each(|pair| visit(z, pair.x as usize, pair.y as usize));
            }
        }
        let (z_step, y_step) = (u32::from(op.form != Form::Dot), u32::from(op.form != Form::Scale));
        for block in &self.blocks[op.blocks.range()] {
            for (r, row) in (0..).zip(&self.pairs[op.rows.range()]) {
                let z = op.z.start + block.z + r * if op.form == Form::Dot { 1 } else { op.width };
                for term in &self.pairs[op.terms.range()] {
                    let x = op.x.start + block.inputs.x + row.x + term.x;
                    let y = op.y.start + block.inputs.y + row.y + term.y;
                    (0..op.width)
                        .for_each(|l| visit((z + l * z_step) as usize, (x + l) as usize, (y + l * y_step) as usize));
                }
            }
        }
    }
}
