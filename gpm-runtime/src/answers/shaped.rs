//! Flat numbers as the arrays, ragged or not, that typed answers and states have.

use ndarray::{Array, ArrayView, Dimension};

use crate::evidence::nesting::Cut;
use crate::evidence::ragged::{Ragged, Rows};
use crate::plain::Moments;

const COUNTED_ALIKE: &str = "the macro and the runtime count alike";

/// An array that can be made of `Values` in row-major order.
pub trait Shaped<Values> {
    /// `length(axis)` gives the shape of the flat array.
    #[doc(hidden)]
    fn shaped(values: Values, length: impl Fn(usize) -> usize, cuts: &[Cut]) -> Self;
}

fn dimension<D: Dimension>(length: impl Fn(usize) -> usize) -> D {
    let mut shape = D::zeros(D::NDIM.unwrap_or(0));
    (0..shape.ndim()).for_each(|axis| shape[axis] = length(axis));
    shape
}

impl<'a, D: Dimension> Shaped<&'a [f64]> for ArrayView<'a, f64, D> {
    fn shaped(values: &'a [f64], length: impl Fn(usize) -> usize, _: &[Cut]) -> Self {
        Self::from_shape(dimension::<D>(length), values).expect(COUNTED_ALIKE)
    }
}

impl<T, D: Dimension> Shaped<Vec<T>> for Array<T, D> {
    fn shaped(values: Vec<T>, length: impl Fn(usize) -> usize, _: &[Cut]) -> Self {
        Self::from_shape_vec(dimension::<D>(length), values).expect(COUNTED_ALIKE)
    }
}

impl<Values, A: Shaped<Values>> Shaped<Values> for Ragged<A> {
    fn shaped(values: Values, length: impl Fn(usize) -> usize, cuts: &[Cut]) -> Self {
        let (coarsest, finer) = cuts.split_first().expect(COUNTED_ALIKE);
        Self::of_cut(A::shaped(values, length, finer), coarsest.clone())
    }
}

/// The posterior mean and variance of each entry of a matrix, or of a Dirichlet's vector, whose covariance is not kept.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct EntryMoments<A> {
    /// With the variable's own shape.
    pub mean: A,
    /// With the same shape.
    pub var: A,
}

impl<A: Rows> EntryMoments<Ragged<A>> {
    /// Those of one row of a ragged plate.
    ///
    /// # Panics
    /// If there is no such row.
    #[track_caller]
    pub fn row(&self, row: usize) -> EntryMoments<A::Row<'_>> {
        EntryMoments { mean: self.mean.row(row), var: self.var.row(row) }
    }
}

impl<M: Rows, C: Rows> Moments<Ragged<M>, Ragged<C>> {
    /// Those of one row of a ragged plate.
    ///
    /// # Panics
    /// If there is no such row.
    #[track_caller]
    pub fn row(&self, row: usize) -> Moments<M::Row<'_>, C::Row<'_>> {
        Moments { mean: self.mean.row(row), cov: self.cov.row(row) }
    }
}
