//! Users' arrays, in whatever container they come.

use std::marker::PhantomData;

use ndarray::{ArrayBase, Data, Dimension};

use super::listed::{Content, Outline};
use super::nesting::ListLengths;
use super::{Column, GAP, LARGEST, Sparse};
use crate::plain::{Discrete, Do, Likelihood, place_weights};

/// The value of one cell: a state, a real, a count or a [`Sparse`].
pub trait Cell: Clone {
    #[doc(hidden)]
    fn push(cell: Option<Self>, column: &mut Column);
    #[doc(hidden)]
    fn push_all(cells: &[Self], column: &mut Column);
    #[doc(hidden)]
    fn cells(column: &Column) -> impl Iterator<Item = Self>;
    /// Whether `number` is all of it.
    #[doc(hidden)]
    const IS_NUMBER: bool = true;
    #[doc(hidden)]
    fn number(&self) -> f64;
}

impl<D: Discrete> Cell for D {
    #[inline]
    fn push(cell: Option<Self>, column: &mut Column) {
        column.states.push(cell.map_or(GAP, |value| value.to_state().min(gpm_core::limits::STATES) as u32));
    }

    fn push_all(cells: &[Self], column: &mut Column) {
        column.states.extend(cells.iter().map(|value| value.to_state().min(gpm_core::limits::STATES) as u32));
    }

    fn cells(column: &Column) -> impl Iterator<Item = Self> {
        column.states.iter().map(|&state| D::from_state(state as usize))
    }

    #[inline(always)]
    fn number(&self) -> f64 {
        f64::from(self.to_state().min(gpm_core::limits::STATES) as u32)
    }
}

impl Cell for f64 {
    #[inline]
    fn push(cell: Option<Self>, column: &mut Column) {
        column.reals.push(cell.unwrap_or(Self::NAN));
    }

    fn push_all(cells: &[Self], column: &mut Column) {
        column.reals.extend_from_slice(cells);
    }

    fn cells(column: &Column) -> impl Iterator<Item = Self> {
        column.reals.iter().copied()
    }

    #[inline(always)]
    fn number(&self) -> f64 {
        *self
    }
}

impl Cell for u32 {
    #[inline]
    fn push(cell: Option<Self>, column: &mut Column) {
        f64::push(cell.map(f64::from), column);
    }

    fn push_all(cells: &[Self], column: &mut Column) {
        column.reals.extend(cells.iter().copied().map(f64::from));
    }

    fn cells(column: &Column) -> impl Iterator<Item = Self> {
        column.reals.iter().map(|&count| count as Self)
    }

    #[inline(always)]
    fn number(&self) -> f64 {
        f64::from(*self)
    }
}

/// Each has a real beside it, which is 0 or else a value that the checks on reals refuse.
impl Cell for Sparse {
    fn push(cell: Option<Self>, column: &mut Column) {
        let refused = |pairs: &Self| pairs.iter().map(|pair| pair.1).find(|real| real.is_nan() || real.abs() > LARGEST);
        column.reals.push(cell.as_ref().map_or(f64::NAN, |pairs| refused(pairs).unwrap_or(0.0)));
        column.sparse.push(cell.unwrap_or_default());
    }

    fn push_all(cells: &[Self], column: &mut Column) {
        cells.iter().for_each(|cell| Self::push(Some(cell.clone()), column));
    }

    fn cells(column: &Column) -> impl Iterator<Item = Self> {
        column.sparse.iter().cloned()
    }

    const IS_NUMBER: bool = false;

    fn number(&self) -> f64 {
        f64::NAN
    }
}

/// A `D`, an `Option` of one, or arrays, slices, `Vec`s, `ndarray`s and [`Ragged`](crate::Ragged)s of those, nested to any depth. As evidence, the
/// whole may also be in a [`Do`], or be a [`Likelihood`] with one more axis, over the states. Its entries are
/// [`Weight`](crate::Weight)s.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array of `{D}`",
    note = "give a `{D}` or an `Option` of one, or arrays, slices, `Vec`s or an `ndarray` of those"
)]
pub trait Cells<D> {
    #[doc(hidden)]
    const IS_PLAIN: bool = true;

    /// Adds the cells to a column, and the lengths from `depth` on to its shape.
    #[doc(hidden)]
    fn pour(&self, depth: usize, column: &mut Column);

    #[doc(hidden)]
    #[inline]
    fn pour_each(items: &[Self], depth: usize, column: &mut Column)
    where
        Self: Sized,
    {
        items.iter().for_each(|item| item.pour(depth, column));
    }

    /// Notes the length of every list from `depth` on.
    #[doc(hidden)]
    #[inline]
    fn measure(&self, _depth: usize, _lists: &mut ListLengths) {}

    /// Its shape, if it is a small rectangle of plain numbers.
    #[doc(hidden)]
    #[inline(always)]
    fn outline(&self) -> Option<Outline> {
        None
    }

    /// Writes the numbers of that rectangle.
    #[doc(hidden)]
    #[inline(always)]
    fn list(&self, _numbers: &mut [f64]) {}
}

impl<D: Cell> Cells<D> for D {
    #[inline]
    fn pour(&self, _: usize, column: &mut Column) {
        D::push(Some(self.clone()), column);
    }

    #[inline]
    fn pour_each(items: &[Self], _: usize, column: &mut Column) {
        D::push_all(items, column);
    }

    #[inline(always)]
    fn outline(&self) -> Option<Outline> {
        D::IS_NUMBER.then_some(Outline::NUMBER)
    }

    #[inline(always)]
    fn list(&self, numbers: &mut [f64]) {
        numbers[0] = self.number();
    }
}

impl<D: Cell> Cells<D> for Option<D> {
    #[inline]
    fn pour(&self, _: usize, column: &mut Column) {
        D::push(self.clone(), column);
    }

    #[inline(always)]
    fn outline(&self) -> Option<Outline> {
        D::IS_NUMBER.then_some(Outline::NUMBER)
    }

    #[inline(always)]
    fn list(&self, numbers: &mut [f64]) {
        numbers[0] = self.as_ref().map_or(f64::NAN, D::number);
    }
}

#[inline(always)]
fn outline_of_all<D, T: Cells<D>>(items: &[T]) -> Option<Outline> {
    let each = items.first()?.outline()?;
    each.times(items.len()).filter(|_| items.iter().all(|item| item.outline() == Some(each)))
}

#[inline(always)]
fn list_all<D, T: Cells<D>>(items: &[T], numbers: &mut [f64]) {
    let length = items.first().and_then(T::outline).map_or(1, Outline::count);
    items.iter().zip(numbers.chunks_exact_mut(length)).for_each(|(item, numbers)| item.list(numbers));
}

#[inline]
fn pour_all<'a, D, T: Cells<D> + 'a>(
    shape: &[usize],
    runs: impl IntoIterator<Item = &'a [T]>,
    depth: usize,
    column: &mut Column,
) {
    const { assert!(T::IS_PLAIN, "`Do` and `Likelihood` go round the whole array") };
    (depth..).zip(shape).for_each(|(axis, &length)| column.note_length(axis, length));
    runs.into_iter().for_each(|items| T::pour_each(items, depth + shape.len(), column));
}

macro_rules! lists {
    ($([$($generics:tt)*] $list:ty),*) => {$(
        impl<D, T: Cells<D>, $($generics)*> Cells<D> for $list {
            #[inline]
            fn pour(&self, depth: usize, column: &mut Column) {
                pour_all(&[self.len()], [&self[..]], depth, column);
            }

            fn measure(&self, depth: usize, lists: &mut ListLengths) {
                lists.note(depth, [self.len()]);
                self.iter().for_each(|item| item.measure(depth + 1, lists));
            }

            #[inline(always)]
            fn outline(&self) -> Option<Outline> {
                outline_of_all(&self[..])
            }

            #[inline(always)]
            fn list(&self, numbers: &mut [f64]) {
                list_all(&self[..], numbers);
            }
        }
    )*};
}

lists!([] [T], [] &[T], [] Vec<T>, [] &Vec<T>, [const N: usize] [T; N], [const N: usize] &[T; N]);

impl<D, T: Cells<D>, S: Data<Elem = T>, I: Dimension> Cells<D> for ArrayBase<S, I, T> {
    fn pour(&self, depth: usize, column: &mut Column) {
        match self.as_slice() {
            Some(items) => pour_all(self.shape(), [items], depth, column),
            None => pour_all(self.shape(), self.iter().map(std::slice::from_ref), depth, column),
        }
    }

    fn measure(&self, depth: usize, lists: &mut ListLengths) {
        let mut count = 1;
        for (depth, &length) in (depth..).zip(self.shape()) {
            lists.note(depth, std::iter::repeat_n(length, count));
            count *= length;
        }
        self.iter().for_each(|item| item.measure(depth + self.ndim(), lists));
    }

    #[inline]
    fn outline(&self) -> Option<Outline> {
        let each = self.first()?.outline().filter(|&each| each == Outline::NUMBER)?;
        let whole = self.shape().iter().rev().try_fold(each, |inner, &length| inner.times(length))?;
        self.iter().all(|item| item.outline() == Some(each)).then_some(whole)
    }

    #[inline]
    fn list(&self, numbers: &mut [f64]) {
        self.iter().zip(numbers.chunks_exact_mut(1)).for_each(|(item, number)| item.list(number));
    }
}

impl<D, T: Cells<D>, S: Data<Elem = T>, I: Dimension> Cells<D> for &ArrayBase<S, I, T> {
    fn pour(&self, depth: usize, column: &mut Column) {
        (**self).pour(depth, column);
    }

    fn measure(&self, depth: usize, lists: &mut ListLengths) {
        (**self).measure(depth, lists);
    }

    #[inline]
    fn outline(&self) -> Option<Outline> {
        (**self).outline()
    }

    #[inline]
    fn list(&self, numbers: &mut [f64]) {
        (**self).list(numbers);
    }
}

impl<D, C: Cells<D>> Cells<D> for Do<C> {
    const IS_PLAIN: bool = false;

    fn pour(&self, depth: usize, column: &mut Column) {
        pour_all(&[], [std::slice::from_ref(&self.0)], depth, column);
        column.is_set = vec![true];
    }

    fn measure(&self, depth: usize, lists: &mut ListLengths) {
        self.0.measure(depth, lists);
    }

    #[inline(always)]
    fn outline(&self) -> Option<Outline> {
        Some(Outline { content: Content::Interventions, ..self.0.outline()? })
    }

    #[inline(always)]
    fn list(&self, numbers: &mut [f64]) {
        self.0.list(numbers);
    }
}

/// Stands for the entries of a [`Likelihood`] over the states of `D`.
#[derive(Debug)]
pub struct WeightOf<D>(PhantomData<D>);

impl<D> Cells<WeightOf<D>> for f64 {
    #[inline]
    fn pour(&self, _: usize, column: &mut Column) {
        column.weights.push(*self);
    }

    #[inline]
    fn pour_each(weights: &[Self], _: usize, column: &mut Column) {
        column.weights.extend_from_slice(weights);
    }

    #[inline(always)]
    fn outline(&self) -> Option<Outline> {
        Some(Outline::NUMBER)
    }

    #[inline(always)]
    fn list(&self, numbers: &mut [f64]) {
        numbers[0] = *self;
    }
}

/// The state waits in the column until its whole row is there.
impl<D: Discrete> Cells<WeightOf<D>> for (D, f64) {
    #[inline]
    fn pour(&self, _: usize, column: &mut Column) {
        D::push(Some(self.0), column);
        column.weights.push(self.1);
    }
}

impl<D: Discrete, C: Cells<WeightOf<D>>> Cells<D> for Likelihood<C> {
    const IS_PLAIN: bool = false;

    fn pour(&self, depth: usize, column: &mut Column) {
        pour_all(&[], [std::slice::from_ref(&self.0)], depth, column);
        let row_length = column.shape.last().copied().unwrap_or(1);
        if row_length == 0 {
            return;
        }
        if column.weights.is_empty() {
            // A plate of length 0 has no weights, and so says what an empty array of values does.
            column.shape.pop();
        }
        let states = std::mem::take(&mut column.states);
        for (states, weights) in states.chunks(row_length).zip(column.weights.chunks_mut(row_length)) {
            let entries = states.iter().map(|&state| state as usize).zip(weights.to_vec());
            place_weights::<usize>(entries, weights);
        }
    }

    fn measure(&self, depth: usize, lists: &mut ListLengths) {
        self.0.measure(depth, lists);
    }

    #[inline(always)]
    fn outline(&self) -> Option<Outline> {
        Some(Outline { content: Content::Weights, ..self.0.outline()? })
    }

    #[inline(always)]
    fn list(&self, numbers: &mut [f64]) {
        self.0.list(numbers);
    }
}

/// Numbers and their shape.
#[derive(Debug, Clone)]
pub struct Tensor {
    pub shape: Vec<usize>,
    pub numbers: Vec<f64>,
    pub is_ragged: bool,
}

impl Tensor {
    pub fn of(numbers: &(impl Cells<f64> + ?Sized)) -> Self {
        let mut column = Column::default();
        numbers.pour(0, &mut column);
        Self { shape: column.shape, numbers: column.reals, is_ragged: column.is_ragged }
    }
}
