//! Arrays whose rows differ in length.

use std::fmt;
use std::ops::Range;

use ndarray::{Array, Array1, Array2, ArrayView, Axis, Dimension};

use super::Column;
use super::cells::Cells;
use super::nesting::{Cut, ListLengths, Nesting, lengths_of, offsets_of};
use crate::Error;
use crate::plain::Sealed;

/// The values of a variable in a plate such as `plate n per d`: one flat array `A`, cut into a row for each `d`.
///
/// ```
/// let words = gpm::Ragged::from(vec![vec![4, 1], vec![], vec![7]]);
/// assert_eq!(words.row(2)[0], 7);
/// assert!(words.lengths().eq([2, 0, 1]));
/// assert_eq!(words.flat().to_vec(), [4, 1, 7]);
/// ```
///
/// A row has all the axes of the flat array. So for `x[a, d, n]`, `row(d)` is indexed by `[a, n]`. With a second ragged plate,
/// `A` is itself a `Ragged`, and so is each row.
#[derive(Clone)]
#[doc(alias = "jagged", alias = "csr")]
pub struct Ragged<A> {
    flat: A,
    cut: Cut,
    /// The rows of `cut` that it has. `flat` begins with the first of them.
    rows: Range<usize>,
}

/// What a [`Ragged`] can cut into rows: an `ndarray` array, a view of one, or another `Ragged`.
pub trait Rows: Sealed<Cut> + Sized {
    /// One row. That of a view borrows what the view does.
    type Row<'r>: Rows
    where
        Self: 'r;
    /// The type of its values.
    type Value;

    /// The places that can be cut apart along an axis, if it has that axis.
    #[doc(hidden)]
    fn places(&self, axis: usize) -> Option<usize>;
    #[doc(hidden)]
    fn part(&self, axis: usize, places: Range<usize>) -> Self::Row<'_>;
    /// Its array, under any cuts.
    #[doc(hidden)]
    fn values(&self) -> ndarray::ArrayViewD<'_, Self::Value>;
    /// From the coarsest to the finest.
    #[doc(hidden)]
    fn cuts(&self) -> Vec<Cut> {
        Vec::new()
    }
}

impl<T, D> Sealed<Cut> for Array<T, D> {}
impl<T, D> Sealed<Cut> for ArrayView<'_, T, D> {}
impl<A> Sealed<Cut> for Ragged<A> {}

impl<T, D: Dimension> Rows for Array<T, D> {
    type Row<'r>
        = ArrayView<'r, T, D>
    where
        Self: 'r;
    type Value = T;

    fn places(&self, axis: usize) -> Option<usize> {
        self.shape().get(axis).copied()
    }

    fn part(&self, axis: usize, places: Range<usize>) -> ArrayView<'_, T, D> {
        self.view().slice_axis_move(Axis(axis), places.into())
    }

    fn values(&self) -> ndarray::ArrayViewD<'_, T> {
        self.view().into_dyn()
    }
}

impl<T, D: Dimension> Rows for ArrayView<'_, T, D> {
    type Row<'r>
        = Self
    where
        Self: 'r;
    type Value = T;

    fn places(&self, axis: usize) -> Option<usize> {
        self.shape().get(axis).copied()
    }

    fn part(&self, axis: usize, places: Range<usize>) -> Self {
        self.clone().slice_axis_move(Axis(axis), places.into())
    }

    fn values(&self) -> ndarray::ArrayViewD<'_, T> {
        self.view().into_dyn()
    }
}

impl<A: Rows> Rows for Ragged<A> {
    type Row<'r>
        = Ragged<A::Row<'r>>
    where
        Self: 'r;
    type Value = A::Value;

    fn places(&self, axis: usize) -> Option<usize> {
        match axis.cmp(&self.cut.axis) {
            std::cmp::Ordering::Less => self.flat.places(axis),
            std::cmp::Ordering::Equal => Some(self.len()),
            // The outer of two cuts is that of the earlier plate.
            std::cmp::Ordering::Greater => None,
        }
    }

    fn part(&self, axis: usize, places: Range<usize>) -> Self::Row<'_> {
        if axis != self.cut.axis {
            return Ragged { flat: self.flat.part(axis, places), cut: self.cut.clone(), rows: self.rows.clone() };
        }
        let rows = self.rows.start + places.start..self.rows.start + places.end;
        Ragged { flat: self.flat.part(axis, self.span(places)), cut: self.cut.clone(), rows }
    }

    fn values(&self) -> ndarray::ArrayViewD<'_, A::Value> {
        self.flat.values()
    }

    fn cuts(&self) -> Vec<Cut> {
        let own = Cut { axis: self.cut.axis, offsets: offsets_of(self.lengths()) };
        std::iter::once(own).chain(self.flat.cuts()).collect()
    }
}

impl<A> Ragged<A> {
    pub(crate) fn of_cut(flat: A, cut: Cut) -> Self {
        Self { flat, rows: 0..cut.offsets.len() - 1, cut }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether it has no rows.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// The length of each row.
    pub fn lengths(&self) -> impl ExactSizeIterator<Item = usize> + Clone {
        lengths_of(self.offsets())
    }

    /// All the rows, end to end.
    pub fn flat(&self) -> &A {
        &self.flat
    }

    /// The same, by value.
    pub fn into_flat(self) -> A {
        self.flat
    }

    fn offsets(&self) -> &[usize] {
        &self.cut.offsets[self.rows.start..=self.rows.end]
    }

    /// Where some rows lie in the flat array.
    fn span(&self, rows: Range<usize>) -> Range<usize> {
        let offsets = self.offsets();
        offsets[rows.start] - offsets[0]..offsets[rows.end] - offsets[0]
    }
}

impl<A: Rows> Ragged<A> {
    /// Cuts the first axis of `flat` into rows of these lengths.
    ///
    /// # Errors
    /// If they do not add up to the length of that axis.
    pub fn new(flat: A, lengths: impl IntoIterator<Item = usize>) -> Result<Self, Error> {
        Self::along(0, flat, lengths)
    }

    /// The same for another axis, as when a rectangular plate comes first.
    ///
    /// # Errors
    /// As [`new`](Self::new), or if there is no such axis.
    pub fn along(axis: usize, flat: A, lengths: impl IntoIterator<Item = usize>) -> Result<Self, Error> {
        let offsets = offsets_of(lengths);
        let total = offsets[offsets.len() - 1];
        match flat.places(axis) {
            Some(places) if places == total => Ok(Self::of_cut(flat, Cut { axis, offsets })),
            Some(places) => Err(Error::shape(format!("the rows add up to {total}, but the array has length {places}"))),
            None => Err(Error::shape(format!("this array has no axis {axis} to cut into rows"))),
        }
    }

    /// One row.
    ///
    /// # Panics
    /// If there is no such row.
    #[track_caller]
    pub fn row(&self, row: usize) -> A::Row<'_> {
        assert!(row < self.len(), "there is no row {row} among {} rows", self.len());
        self.flat.part(self.cut.axis, self.span(row..row + 1))
    }

    /// One row, if there is such a row.
    pub fn get(&self, row: usize) -> Option<A::Row<'_>> {
        (row < self.len()).then(|| self.row(row))
    }

    /// Each row in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = A::Row<'_>> + DoubleEndedIterator {
        (0..self.len()).map(|row| self.row(row))
    }

    fn nesting(&self) -> Nesting {
        Nesting::new(self.values().shape(), &self.cuts())
    }
}

impl<T> From<Vec<Vec<T>>> for Ragged<Array1<T>> {
    fn from(rows: Vec<Vec<T>>) -> Self {
        let offsets = offsets_of(rows.iter().map(Vec::len));
        Self::of_cut(rows.into_iter().flatten().collect(), Cut { axis: 0, offsets })
    }
}

impl<T, const N: usize> From<Vec<Vec<[T; N]>>> for Ragged<Array2<T>> {
    /// Rows of vectors.
    fn from(rows: Vec<Vec<[T; N]>>) -> Self {
        let offsets = offsets_of(rows.iter().map(Vec::len));
        let values = rows.into_iter().flatten().flatten().collect();
        let flat = Array2::from_shape_vec((offsets[offsets.len() - 1], N), values).expect("each has `N` coordinates");
        Self::of_cut(flat, Cut { axis: 0, offsets })
    }
}

impl<T> From<Vec<Vec<Vec<T>>>> for Ragged<Ragged<Array1<T>>> {
    /// Rows of rows.
    fn from(rows: Vec<Vec<Vec<T>>>) -> Self {
        of_rows_of_rows(rows)
    }
}

impl<T, const N: usize> From<Vec<Vec<Vec<[T; N]>>>> for Ragged<Ragged<Array2<T>>> {
    /// Rows of rows of vectors.
    fn from(rows: Vec<Vec<Vec<[T; N]>>>) -> Self {
        of_rows_of_rows(rows)
    }
}

/// As one recursive `From`, this would leave the compiler unable to infer the type of any `Ragged::from`.
fn of_rows_of_rows<T, A: From<Vec<T>>>(rows: Vec<Vec<T>>) -> Ragged<A> {
    let offsets = offsets_of(rows.iter().map(Vec::len));
    Ragged::of_cut(rows.into_iter().flatten().collect::<Vec<_>>().into(), Cut { axis: 0, offsets })
}

impl<A: PartialEq> PartialEq for Ragged<A> {
    fn eq(&self, other: &Self) -> bool {
        self.cut.axis == other.cut.axis && self.lengths().eq(other.lengths()) && self.flat == other.flat
    }
}

impl<A: Rows<Value: fmt::Debug>> fmt::Debug for Ragged<A> {
    /// As nested lists.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = |value: &A::Value| match f.precision() {
            Some(digits) => format!("{value:.digits$?}"),
            None => format!("{value:?}"),
        };
        let values = self.values().iter().map(text).collect();
        f.write_str(&self.nesting().text(values))
    }
}

impl<D, A: Rows<Value: Cells<D>>> Cells<D> for Ragged<A> {
    fn pour(&self, depth: usize, column: &mut Column) {
        let lists = self.nesting().list_lengths();
        for (depth, lengths) in (depth..).zip(&lists) {
            lengths.iter().for_each(|&length| column.note_length(depth, length));
        }
        self.values().iter().for_each(|value| value.pour(depth + lists.len(), column));
    }

    fn measure(&self, depth: usize, lists: &mut ListLengths) {
        let own = self.nesting().list_lengths();
        let inner = depth + own.len();
        (depth..).zip(own).for_each(|(depth, lengths)| lists.note(depth, lengths));
        self.values().iter().for_each(|value| value.measure(inner, lists));
    }
}

impl<D, A: Rows<Value: Cells<D>>> Cells<D> for &Ragged<A> {
    fn pour(&self, depth: usize, column: &mut Column) {
        (**self).pour(depth, column);
    }

    fn measure(&self, depth: usize, lists: &mut ListLengths) {
        (**self).measure(depth, lists);
    }
}
