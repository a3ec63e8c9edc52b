//! `dot` in a field that is plain Rust.

use std::marker::PhantomData;

use ndarray::{ArrayBase, Data, Ix1, Ix2};

use crate::evidence::cells::{Cells, Tensor};

/// The rank of an array whose elements have the rank `R`. That of one number is `()`.
#[derive(Debug)]
pub struct Above<R>(PhantomData<R>);

type VectorRank = Above<()>;
type MatrixRank = Above<VectorRank>;

/// An array whose type says how many axes it has.
#[diagnostic::on_unimplemented(message = "`dot` takes vectors and matrices of `f64`, and not `{Self}`")]
pub trait Ranked {
    type Rank;
}

impl Ranked for f64 {
    type Rank = ();
}

impl<T: Ranked + ?Sized> Ranked for &T {
    type Rank = T::Rank;
}

impl<T: Ranked> Ranked for [T] {
    type Rank = Above<T::Rank>;
}

impl<T: Ranked, const N: usize> Ranked for [T; N] {
    type Rank = Above<T::Rank>;
}

impl<T: Ranked> Ranked for Vec<T> {
    type Rank = Above<T::Rank>;
}

impl<S: Data<Elem = f64>> Ranked for ArrayBase<S, Ix1, f64> {
    type Rank = VectorRank;
}

impl<S: Data<Elem = f64>> Ranked for ArrayBase<S, Ix2, f64> {
    type Rank = MatrixRank;
}

/// The ranks of two arrays that have a product.
#[diagnostic::on_unimplemented(message = "`dot` takes two vectors, or a vector and a matrix")]
pub trait HasDot {
    type Product;

    fn product(entries: Vec<f64>) -> Self::Product;
}

impl HasDot for (VectorRank, VectorRank) {
    type Product = f64;

    fn product(entries: Vec<f64>) -> f64 {
        entries[0]
    }
}

impl HasDot for (MatrixRank, VectorRank) {
    type Product = Vec<f64>;

    fn product(entries: Vec<f64>) -> Vec<f64> {
        entries
    }
}

impl HasDot for (VectorRank, MatrixRank) {
    type Product = Vec<f64>;

    fn product(entries: Vec<f64>) -> Vec<f64> {
        entries
    }
}

/// The sum of products over the last axis of `left` and the first of `right`. If their lengths differ, it is all NaN, which
/// the field then refuses.
pub fn dot<L, R>(left: &L, right: &R) -> <(L::Rank, R::Rank) as HasDot>::Product
where
    L: Ranked + Cells<f64> + ?Sized,
    R: Ranked + Cells<f64> + ?Sized,
    (L::Rank, R::Rank): HasDot,
{
    let left = Tensor::of(left);
    let right = Tensor::of(right);
    let rows = if let [rows, _] = left.shape[..] { rows } else { 1 };
    let columns = if let [_, columns] = right.shape[..] { columns } else { 1 };
    let length = left.shape.last().copied().unwrap_or(0);
    let fits = right.shape.first() == Some(&length) && !left.is_ragged && !right.is_ragged;

    let entry = |at: usize| {
        let (row, column) = (at / columns, at % columns);
        (0..length).map(|k| left.numbers[row * length + k] * right.numbers[k * columns + column]).sum()
    };
    let entries = (0..rows * columns).map(|at| if fits { entry(at) } else { f64::NAN });
    <(L::Rank, R::Rank)>::product(entries.collect())
}
