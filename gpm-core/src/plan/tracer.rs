//! Lists each single product of a tree, by the places of its factors among the numbers of a dense circuit.

use std::ops::Range;

use super::contraction::{Axis, Stride, push_offsets};
use super::tree::TableId;
use super::{Circuit, Outline};
use crate::ground::Ground;
use crate::ir::VariableId;
use crate::program::Pair;

/// The numbers of a table.
#[derive(Debug, Clone)]
pub struct Numbers {
    pub start: usize,
    /// In [`Tracer::strides`].
    axes: Range<usize>,
}

impl Numbers {
    pub const ONE: Self = Self { start: Circuit::ONE as usize, axes: 0..0 };
}

pub struct Tracer<'a> {
    cards: &'a [usize],
    strides: Vec<Stride>,
    // Reused by each product.
    axes: Vec<Axis>,
    pairs: Vec<Pair>,
}

impl<'a> Tracer<'a> {
    pub fn new(cards: &'a [usize]) -> Self {
        Self { cards, strides: Vec::new(), axes: Vec::new(), pairs: Vec::new() }
    }

    /// The last axis changes fastest.
    pub fn lay_out(&mut self, start: usize, scope: impl DoubleEndedIterator<Item = VariableId>) -> Numbers {
        let first = self.strides.len();
        let mut step = 1;
        for variable in scope.rev() {
            self.strides.push(Stride { variable, step });
            step *= self.cards[variable];
        }
        Numbers { start, axes: first..self.strides.len() }
    }

    pub fn leaf(&mut self, outline: &Outline, ground: &Ground, leaf: TableId) -> Numbers {
        let scope = outline.tree.nodes[leaf].scope.iter().copied();
        if let Some(&piece) = outline.pieces.get(leaf) {
            let piece = &ground.pieces[piece];
            let start = Circuit::WEIGHTS + ground.total_states() + piece.range.start;
            return self.lay_out(start, piece.scope.iter().copied());
        }
        match scope.clone().next() {
            Some(variable) => self.lay_out(Circuit::WEIGHTS + ground.offsets[variable], scope),
            None => Numbers::ONE,
        }
    }

    /// The places of the factors of each product of two tables, by the joint state of `scope` and then of the other axes.
    pub fn pair_up(&mut self, inputs: [&Numbers; 2], scope: &[VariableId]) -> &[Pair] {
        let [x, y] = inputs.map(|input| &self.strides[input.axes.clone()]);
        let step = |input: &[Stride], variable| {
            input.iter().find(|axis| axis.variable == variable).map_or(0, |axis| axis.step)
        };
        let both = x.iter().chain(y.iter().filter(|axis| step(x, axis.variable) == 0)).map(|axis| axis.variable);
        let variables = scope.iter().copied().chain(both.filter(|variable| !scope.contains(variable)));
        self.axes.clear();
        self.axes.extend(
            variables
                .map(|variable| Axis { card: self.cards[variable], steps: [step(x, variable), step(y, variable)] }),
        );
        self.pairs.clear();
        push_offsets(&mut self.pairs, Pair { x: inputs[0].start as u32, y: inputs[1].start as u32 }, &self.axes);
        &self.pairs
    }
}
