//! What a declaration's code reads its mentions from.

use std::cell::Cell;

use gpm_core::ir::FactorId;
use ndarray::ArrayView2;

use crate::evidence::{Case, Column, Sparse};
use crate::model::SizedModel;
use crate::model::shared::ParamValues;
use crate::plain::Discrete;

/// One instance of a factor: its indices, and the known variables in its scope.
pub struct Instance<'a> {
    pub(crate) model: &'a SizedModel,
    /// All those of the model, among which are its params.
    pub(crate) values: &'a [f64],
    pub(crate) case: &'a Case,
    /// The index that a filter's first step here has in its whole stream.
    pub(crate) origin: usize,
    pub(crate) factor: FactorId,
    pub(crate) at: &'a [usize],
    pub(crate) elements: &'a [usize],
    /// Set once an index has been read. A declaration's code reads all that it mentions before it computes anything.
    pub(crate) has_read_index: Cell<bool>,
}

impl<'a> Instance<'a> {
    /// All values of the given at a position, and which element this instance reads.
    #[inline(always)]
    fn given(&self, position: usize) -> (&'a Column, usize) {
        let variable = self.model.ir().factors[self.factor].scope[position];
        (self.case.columns[variable].as_ref().expect("givens have no gaps"), self.elements[position])
    }

    /// The params of the model that is being queried.
    #[inline]
    pub fn params(&self) -> ParamValues<'a> {
        ParamValues::new(self.model, self.values)
    }

    /// The running index of an axis.
    #[inline]
    pub fn index(&self, axis: usize) -> usize {
        self.has_read_index.set(true);
        self.origin + self.at[self.model.declared_axis(axis)]
    }

    /// One end of the running pair of an edge set.
    pub fn end(&self, set: usize, end: usize) -> usize {
        self.has_read_index.set(true);
        let set = self.model.declared_edge_set(set);
        self.case.edges[set][self.at[self.model.ir().edge_sets[set].pairs]][end]
    }

    /// A discrete given.
    #[inline]
    pub fn state<D: Discrete>(&self, position: usize) -> D {
        let (column, element) = self.given(position);
        D::from_state(column.states[element] as usize)
    }

    /// A sparse given.
    pub fn sparse(&self, position: usize) -> &'a Sparse {
        let (column, element) = self.given(position);
        &column.sparse[element]
    }

    /// The coordinates of any other given.
    #[inline]
    pub fn reals(&self, position: usize) -> &'a [f64] {
        let (column, element) = self.given(position);
        let width = self.model.variables[self.model.ir().factors[self.factor].scope[position]].width;
        &column.reals[element * width..][..width]
    }

    /// A matrix whose side is a size.
    pub fn matrix(&self, position: usize) -> ArrayView2<'a, f64> {
        let entries = self.reals(position);
        let side = entries.len().isqrt();
        ArrayView2::from_shape((side, side), entries).expect("a matrix is square")
    }

    /// A matrix whose side is a constant.
    pub fn square<const SIDE: usize>(&self, position: usize) -> [[f64; SIDE]; SIDE] {
        let (rows, _) = self.reals(position).as_chunks();
        std::array::from_fn(|row| rows[row])
    }
}
