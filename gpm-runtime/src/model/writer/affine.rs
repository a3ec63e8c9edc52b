//! Arrays whose entries are affine in random variables: c + Σ coefficient · coordinate.
//!
//! The macro rewrites an affine field, such as `level[j] + slope * floor[i]`, into calls of these methods. Arrays are combined
//! entry by entry, and one number stands for every entry.

use gpm_core::family::entries;

use super::fields::with_listed;
use super::mentions::Mention;
use crate::evidence::cells::{Cells, Tensor};
use crate::model::links::Term;

/// Part of one entry: a constant, or a multiple of one coordinate of a variable.
#[derive(Debug, Clone, Copy)]
struct Summand {
    entry: usize,
    /// The variable's position and its coordinate.
    unknown: Option<[usize; 2]>,
    coefficient: f64,
}

/// The value of an affine field.
#[derive(Debug, Clone, Default)]
pub struct Affine {
    shape: Vec<usize>,
    summands: Vec<Summand>,
    /// The first step whose shapes did not fit. If there is one, there are no summands.
    mistake: Option<String>,
}

/// A random vector as an operand in a value that is not affine.
#[must_use]
pub fn entrywise(coordinates: &[f64]) -> ndarray::Array1<f64> {
    ndarray::arr1(coordinates)
}

fn describe(shape: &[usize]) -> String {
    match shape {
        [] => "one number".to_owned(),
        [length] => format!("a vector of {length}"),
        _ => format!("an array of shape {shape:?}"),
    }
}

/// Lends an array's shape and numbers.
#[inline]
fn with_numbers(cells: &(impl Cells<f64> + ?Sized), run: impl FnOnce(&[usize], &[f64]) -> Affine) -> Affine {
    let mut run = Some(run);
    let mut run_once = |shape: &[usize], numbers: &[f64]| run.take().expect("it runs once")(shape, numbers);
    with_listed(cells, &mut run_once).unwrap_or_else(|| match Tensor::of(cells) {
        Tensor { is_ragged: true, .. } => Affine::failed("the rows of an array have different lengths".to_owned()),
        Tensor { shape, numbers, .. } => run_once(&shape, &numbers),
    })
}

impl Affine {
    /// The number 0.
    #[must_use]
    pub fn zero() -> Self {
        Self::default()
    }

    /// An array that depends on no variable.
    pub fn constant(numbers: &(impl Cells<f64> + ?Sized)) -> Self {
        with_numbers(numbers, Self::of_numbers)
    }

    /// A real or a vector. One whose value is known is a constant.
    #[must_use]
    pub fn variable(variable: Mention<'_>) -> Self {
        let shape = if variable.is_scalar { Vec::new() } else { vec![variable.width] };
        if let Some(value) = variable.value {
            return Self::of_numbers(&shape, value);
        }
        let summand = |entry| Summand { entry, unknown: Some([variable.position, entry]), coefficient: 1.0 };
        Self { shape, summands: (0..variable.width).map(summand).collect(), mistake: None }
    }

    fn of_numbers(shape: &[usize], numbers: &[f64]) -> Self {
        let summand = |(entry, &coefficient)| Summand { entry, unknown: None, coefficient };
        Self { shape: shape.to_vec(), summands: numbers.iter().enumerate().map(summand).collect(), mistake: None }
    }

    fn failed(why: String) -> Self {
        Self { mistake: Some(why), ..Self::default() }
    }

    /// An array of this shape as it is, and one number as every entry of such an array.
    fn spread_over(self, shape: &[usize]) -> Self {
        // `==` would call `memcmp`, which on some processors is very slow for empty slices.
        if self.mistake.is_some() || self.shape.iter().eq(shape) {
            return self;
        }
        if !self.shape.is_empty() {
            let [own, other] = [&self.shape, shape].map(describe);
            return Self::failed(format!("{own} and {other} do not match; for a product of a matrix, write `dot`"));
        }
        let copies = |entry| self.summands.iter().map(move |&summand| Summand { entry, ..summand });
        Self { shape: shape.to_vec(), summands: (0..entries(shape)).flat_map(copies).collect(), mistake: None }
    }

    /// `self + other`
    #[must_use]
    pub fn plus(self, other: Self) -> Self {
        let mut sum = if other.shape.is_empty() { self } else { self.spread_over(&other.shape) };
        let other = other.spread_over(&sum.shape);
        if let Some(why) = sum.mistake.take().or(other.mistake) {
            return Self::failed(why);
        }
        sum.summands.extend(other.summands);
        sum
    }

    /// `-self`
    #[must_use]
    pub fn negated(mut self) -> Self {
        self.summands.iter_mut().for_each(|summand| summand.coefficient = -summand.coefficient);
        self
    }

    /// `self * factors`
    #[must_use]
    pub fn times(self, factors: &(impl Cells<f64> + ?Sized)) -> Self {
        with_numbers(factors, |shape, numbers| self.scale(shape, numbers, |coefficient, factor| coefficient * factor))
    }

    /// `self / divisors`
    #[must_use]
    pub fn over(self, divisors: &(impl Cells<f64> + ?Sized)) -> Self {
        with_numbers(divisors, |shape, numbers| {
            self.scale(shape, numbers, |coefficient, divisor| coefficient / divisor)
        })
    }

    fn scale(self, shape: &[usize], numbers: &[f64], apply: impl Fn(f64, f64) -> f64) -> Self {
        let mut scaled = if shape.is_empty() { self } else { self.spread_over(shape) };
        for summand in &mut scaled.summands {
            let number = if shape.is_empty() { numbers[0] } else { numbers[summand.entry] };
            summand.coefficient = apply(summand.coefficient, number);
        }
        scaled
    }

    /// `self[index]`
    #[must_use]
    pub fn at(mut self, index: usize) -> Self {
        if self.mistake.is_some() {
            return self;
        }
        if self.shape.first().is_none_or(|&length| index >= length) {
            return Self::failed(format!("{} has no coordinate {index}", describe(&self.shape)));
        }
        self.shape.remove(0);
        let length = entries(&self.shape);
        self.summands.retain(|summand| summand.entry / length == index);
        self.summands.iter_mut().for_each(|summand| summand.entry %= length);
        self
    }

    /// `[a, b]`
    #[must_use]
    pub fn array<const N: usize>(elements: [Self; N]) -> Self {
        let inner = elements.iter().map(|element| &element.shape).max_by_key(|shape| shape.len());
        let inner = inner.cloned().unwrap_or_default();
        Self::stack(elements.into_iter().map(|element| element.spread_over(&inner)), &inner)
    }

    /// `[self; count]`
    #[must_use]
    pub fn repeated(self, count: usize) -> Self {
        let inner = self.shape.clone();
        Self::stack(std::iter::repeat_n(self, count), &inner)
    }

    fn stack(elements: impl ExactSizeIterator<Item = Self>, inner: &[usize]) -> Self {
        let mut whole = Self { shape: [&[elements.len()], inner].concat(), ..Self::default() };
        for (index, Self { summands, mistake, .. }) in elements.enumerate() {
            if let Some(why) = mistake {
                return Self::failed(why);
            }
            let first = index * entries(inner);
            whole.summands.extend(summands.iter().map(|&summand| Summand { entry: first + summand.entry, ..summand }));
        }
        whole
    }

    /// `dot(self, other)`: the sum over the last axis of `self` and the first of `other`.
    #[must_use]
    pub fn dot(self, other: &(impl Cells<f64> + ?Sized)) -> Self {
        with_numbers(other, |shape, numbers| match (self.shape.split_last(), shape.split_first()) {
            (Some((&length, before)), Some((&first, after))) if length == first => {
                let columns = entries(after);
                self.products([before, after].concat(), columns, |entry, column| {
                    (entry / length * columns + column, numbers[entry % length * columns + column])
                })
            }
            _ => self.without_product(&self.shape, shape),
        })
    }

    /// `dot(other, self)`
    #[must_use]
    pub fn dot_after(self, other: &(impl Cells<f64> + ?Sized)) -> Self {
        with_numbers(other, |shape, numbers| match (shape.split_last(), self.shape.split_first()) {
            (Some((&length, before)), Some((&first, after))) if length == first => {
                let columns = entries(after);
                self.products([before, after].concat(), entries(before), |entry, row| {
                    (row * columns + entry % columns, numbers[row * length + entry / columns])
                })
            }
            _ => self.without_product(shape, &self.shape),
        })
    }

    /// Each summand goes to `count` entries of a new array. `target(entry, k)` gives the k-th of those, and its factor.
    fn products(&self, shape: Vec<usize>, count: usize, target: impl Fn(usize, usize) -> (usize, f64)) -> Self {
        let mut summands = Vec::with_capacity(self.summands.len());
        for summand in &self.summands {
            for (entry, factor) in (0..count).map(|k| target(summand.entry, k)).filter(|&(_, factor)| factor != 0.0) {
                summands.push(Summand { entry, coefficient: summand.coefficient * factor, ..*summand });
            }
        }
        Self { shape, summands, mistake: self.mistake.clone() }
    }

    fn without_product(&self, left: &[usize], right: &[usize]) -> Self {
        let why = || format!("{} and {} have no `dot`", describe(left), describe(right));
        Self::failed(self.mistake.clone().unwrap_or_else(why))
    }

    /// Its shape, or else why it has none.
    pub(super) fn shape(&self) -> Result<&[usize], &str> {
        self.mistake.as_deref().map_or(Ok(&self.shape), Err)
    }

    /// Its entries where every variable is 0.
    pub(super) fn constants(&self) -> Vec<f64> {
        let mut constants = vec![0.0; entries(&self.shape)];
        for summand in self.summands.iter().filter(|summand| summand.unknown.is_none()) {
            let constant = &mut constants[summand.entry];
            // A `_` is told by its bits, which a sum need not keep.
            *constant = if *constant == 0.0 { summand.coefficient } else { *constant + summand.coefficient };
        }
        constants
    }

    /// Each multiple of a coordinate, with its entry. One coordinate may come more than once.
    pub(super) fn terms(&self) -> impl Iterator<Item = (usize, Term)> {
        self.summands.iter().filter_map(|&Summand { entry, unknown, coefficient }| {
            let [position, coordinate] = unknown?;
            Some((entry, Term { position, coordinate, coefficient }))
        })
    }
}
