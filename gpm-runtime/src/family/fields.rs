//! A family's fields, and fitting the numbers that users write into them.

use super::Dimensions;
use crate::evidence::cells::{Cells, Tensor};

/// What a lone number stands for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fill {
    /// Every entry.
    Constant,
    /// A multiple of the identity. A vector is the diagonal.
    Identity,
}

/// One field of a family.
#[derive(Debug, Clone)]
pub struct Field {
    pub name: &'static str,
    pub shape: Vec<usize>,
    pub fill: Fill,
    /// The lone number that it has until something better is known.
    pub start: f64,
    /// Whether `l1` and `l2` apply to it.
    pub is_penalised: bool,
}

/// The shape without its axes of length 1.
fn squeezed(shape: &[usize]) -> impl Iterator<Item = usize> {
    shape.iter().copied().filter(|&length| length != 1)
}

impl Field {
    pub fn new(name: &'static str, shape: &[usize], start: f64) -> Self {
        let is_square = matches!(*shape, [rows, columns] if rows == columns);
        let fill = if is_square { Fill::Identity } else { Fill::Constant };
        Self { name, shape: shape.to_vec(), fill, start, is_penalised: false }
    }

    pub fn len(&self) -> usize {
        gpm_core::family::entries(&self.shape)
    }

    /// Writes numbers of some shape, if that shape fits.
    pub fn fit(&self, shape: &[usize], numbers: &[f64], place: &mut [f64]) -> bool {
        let side = self.shape.first().copied().unwrap_or(1);
        let diagonal = |i: usize| i * side + i;
        let is_wide = matches!(self.shape[..], [rows, columns] if rows > 1 && columns > 1);
        match (numbers, self.fill) {
            _ if squeezed(shape).eq(squeezed(&self.shape)) => place.copy_from_slice(numbers),
            ([], _) => return place.is_empty(),
            (&[number], Fill::Constant) if shape.is_empty() && (number == 0.0 || !is_wide) => place.fill(number),
            (_, Fill::Identity) if shape.is_empty() || *shape == [side] => {
                place.fill(0.0);
                (0..side).for_each(|i| place[diagonal(i)] = numbers[i % numbers.len()]);
            }
            // A diagonal that is stored as a vector may be written as a matrix.
            _ if self.name == "cov" && self.shape.len() == 1 && *shape == [side, side] => {
                place.iter_mut().enumerate().for_each(|(i, entry)| *entry = numbers[diagonal(i)]);
                let is_on_diagonal = |at: usize| at.is_multiple_of(side + 1);
                return numbers.iter().enumerate().all(|(at, &number)| is_on_diagonal(at) || number == 0.0);
            }
            _ => return false,
        }
        true
    }

    /// Why numbers of some shape did not fit.
    pub fn misfit(&self, shape: &[usize]) -> String {
        let describe = |shape: &[usize]| match shape {
            [] => "one number".to_owned(),
            [length] => format!("a vector of {length}"),
            [rows, columns] => format!("a {rows} x {columns} matrix"),
            _ => format!("an array of shape {shape:?}"),
        };
        format!("`{}` should be {}, not {}", self.name, describe(&self.shape), describe(shape))
    }
}

/// Some fields of one set of parameters, by name.
#[derive(Debug, Clone, Default)]
pub struct Fields(pub(crate) Vec<(&'static str, Tensor)>);

impl Fields {
    /// Adds one.
    #[must_use]
    pub fn with(mut self, name: &'static str, numbers: &(impl Cells<f64> + ?Sized)) -> Self {
        self.0.push((name, Tensor::of(numbers)));
        self
    }
}

/// The typed form of one set of parameters.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a family",
    note = "write a family such as `Normal {{ mean: 0, cov: 1 }}`, or implement `gpm::Family` for your own"
)]
pub trait Parameters: Sized {
    #[doc(hidden)]
    const FAMILY: gpm_core::ir::Family;
    /// Of a user's own family.
    #[doc(hidden)]
    const RULE: Option<&'static dyn super::Rule> = None;
    #[doc(hidden)]
    fn read(dimensions: Dimensions, set: &[f64]) -> Self;
    #[doc(hidden)]
    fn to_fields(&self) -> Fields;
}

pub(super) fn vector(numbers: &(impl Cells<f64> + ?Sized)) -> ndarray::Array1<f64> {
    let Tensor { numbers, is_ragged, .. } = Tensor::of(numbers);
    if is_ragged { Vec::new().into() } else { numbers.into() }
}

/// A matrix as it is, a vector as one row, and a number as one entry.
pub(super) fn matrix(numbers: &(impl Cells<f64> + ?Sized)) -> ndarray::Array2<f64> {
    let Tensor { shape, numbers, is_ragged } = Tensor::of(numbers);
    if is_ragged {
        return ndarray::Array2::default((0, 0));
    }
    let columns = shape.last().copied().unwrap_or(1);
    let rows = numbers.len().checked_div(columns).unwrap_or(0);
    ndarray::Array2::from_shape_vec((rows, columns), numbers).unwrap_or_default()
}

/// A matrix as it is, a vector as the diagonal, and a number as a multiple of the identity of this side.
pub(super) fn square(numbers: &(impl Cells<f64> + ?Sized), side: usize) -> ndarray::Array2<f64> {
    match Tensor::of(numbers) {
        Tensor { shape, numbers, .. } if shape.is_empty() => ndarray::Array2::from_diag_elem(side, numbers[0]),
        Tensor { shape, numbers, .. } if shape.len() == 1 => {
            ndarray::Array2::from_diag(&ndarray::Array1::from(numbers))
        }
        _ => matrix(numbers),
    }
}

/// For a child of this many coordinates: a number as a multiple of the identity, and a vector as one row or column.
pub(super) fn weights_of(numbers: &(impl Cells<f64> + ?Sized), rows: usize) -> ndarray::Array2<f64> {
    match Tensor::of(numbers).shape[..] {
        [] => square(numbers, rows),
        _ => matrix(numbers),
    }
}

pub(super) fn shaped(rows: usize, columns: usize, numbers: &[f64]) -> ndarray::Array2<f64> {
    ndarray::Array2::from_shape_fn((rows, columns), |(row, column)| numbers[row * columns + column])
}
