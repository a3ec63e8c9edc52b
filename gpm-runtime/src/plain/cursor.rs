//! What a declaration's code writes its values with.

use core::ops::DerefMut;

use gpm_core::family::advance;
use gpm_core::row::{Fault, LITERAL_TOLERANCE, check_row, fill_remainder};

use super::Discrete;

/// What a declaration's `_` is written as: a NaN that no arithmetic makes, so that it is told from a value that went wrong.
pub const BLANK: f64 = f64::from_bits(0x7ff8_0000_0000_005f);

/// The same, as the only one of its row.
pub const REMAINDER: f64 = BLANK;

/// Whether a number stands for `_`.
#[inline]
pub fn is_blank(number: f64) -> bool {
    number.to_bits() == BLANK.to_bits()
}

/// The distribution of a variable of type `D` with `N` states, as an arm or a closure may give it: a probability for
/// each state, the one value that it takes, or for a `bool` the probability of `true`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a distribution over the {N} states of `{D}`",
    label = "expected {N} probabilities, or one `{D}`",
    note = "for a `bool`, one `f64` is the probability of `true`"
)]
pub trait Row<D, const N: usize> {
    #[doc(hidden)]
    fn write(self, row: &mut [f64]) -> Result<(), Fault>;
}

impl<D: Discrete, const N: usize> Row<D, N> for [f64; N] {
    #[inline]
    fn write(self, row: &mut [f64]) -> Result<(), Fault> {
        row.copy_from_slice(&self);
        Ok(())
    }
}

impl<D: Discrete, const N: usize> Row<D, N> for D {
    fn write(self, row: &mut [f64]) -> Result<(), Fault> {
        row.fill(0.0);
        row.get_mut(self.to_state()).map(|p| *p = 1.0).ok_or(Fault::NoSuchState(self.to_state()))
    }
}

impl Row<bool, 2> for f64 {
    fn write(self, row: &mut [f64]) -> Result<(), Fault> {
        if is_blank(self) {
            row.fill(BLANK);
            return Ok(());
        }
        row.copy_from_slice(&[1.0 - self, self]);
        gpm_core::row::check_probability(self)
    }
}

/// Writes numbers one after another, and remembers the first fault and its position.
#[derive(Debug)]
pub struct Cursor<S> {
    pub(crate) values: S,
    pub(crate) next: usize,
    pub(crate) fault: Option<(usize, Fault)>,
}

impl<S: DerefMut<Target = [f64]>> Cursor<S> {
    pub(crate) fn over(values: S) -> Self {
        Self { values, next: 0, fault: None }
    }

    /// Leaves some values as they are.
    #[inline]
    pub fn skip(&mut self, count: usize) {
        self.next += count;
    }

    pub(crate) fn report(&mut self, fault: Fault) {
        self.fault.get_or_insert((self.next, fault));
    }

    /// Moves past what was just written, none of which may pass for unknown unless it is a `_`.
    fn advance(&mut self, count: usize) {
        if self.values[self.next..self.next + count].iter().any(|&value| value.is_nan() && !is_blank(value)) {
            self.report(Fault::NotFinite(f64::NAN));
        }
        self.next += count;
    }

    /// A weight, an energy or a chance.
    #[inline]
    pub fn number(&mut self, number: f64) {
        self.values[self.next] = number;
        if number.is_nan() && !is_blank(number) {
            self.report(Fault::NotFinite(number));
        }
        self.next += 1;
    }

    /// A row of `count` equal probabilities, which may be too long for the stack.
    pub fn repeat(&mut self, probability: f64, count: usize) {
        (0..count).for_each(|_| self.number(probability));
        self.end_row(count);
    }

    /// Weights or features.
    pub fn numbers<const N: usize>(&mut self, numbers: [f64; N]) {
        numbers.into_iter().for_each(|number| self.number(number));
    }

    /// A distribution over the `N` states of `D`.
    #[inline]
    pub fn row<D, const N: usize>(&mut self, row: impl Row<D, N>) {
        if let Err(fault) = row.write(&mut self.values[self.next..self.next + N]) {
            self.report(fault);
        }
        // A `_` is a NaN too.
        if self.values[self.next..self.next + N].iter().fold(false, |any, value| any | value.is_nan()) {
            self.advance(N);
            self.end_row(N);
        } else {
            self.next += N;
        }
    }

    /// If the row just written has a single `_`, sets that to what the other entries leave.
    pub(crate) fn end_row(&mut self, length: usize) {
        let row = &mut self.values[self.next - length..self.next];
        let mut blanks = (0..length).filter(|&position| is_blank(row[position]));
        if let (Some(position), None) = (blanks.next(), blanks.next()) {
            fill_remainder(row, position);
        }
    }

    /// All values, as little-endian bytes.
    pub fn bytes(&mut self, bytes: &[u8]) {
        bytes.as_chunks().0.iter().for_each(|&number| self.number(f64::from_le_bytes(number)));
    }
}

/// Every joint state, the last variable changing fastest.
pub fn joint_states<const N: usize>(cards: [usize; N]) -> impl Iterator<Item = [usize; N]> {
    core::iter::successors(Some([0; N]), move |&(mut states)| advance(&mut states, &cards).then_some(states))
}

/// The position of a joint state among [`joint_states`].
pub fn flat_index<const N: usize>(states: [usize; N], cards: [usize; N]) -> usize {
    states.iter().zip(cards).fold(0, |index, (state, card)| index * card + state)
}

/// Whether constants make a valid row, with a `_` at `remainder`. Any other `_` is given as 0.
pub const fn is_row<const N: usize>(mut row: [f64; N], remainder: Option<usize>) -> bool {
    if let Some(position) = remainder {
        fill_remainder(&mut row, position);
    }
    check_row(&row, LITERAL_TOLERANCE).is_ok()
}

/// How many features a function gives.
pub const fn width<const N: usize>(_: &impl Fn() -> [f64; N]) -> usize {
    assert!(N > 0, "a `LogLinear` needs at least one feature");
    N
}

/// Runs a closure's body, in which `return` must leave only the closure.
pub fn call<T>(body: impl FnOnce() -> T) -> T {
    body()
}

/// A value of any type, for code that is only there to be typed.
pub fn never<T>() -> T {
    unreachable!("this closure is never run")
}

/// A slice whose length generated code knows, so that its indexing needs no checks.
#[inline(always)]
pub fn exactly<const N: usize, T>(slice: &[T]) -> &[T; N] {
    slice.try_into().expect("the macro and the runtime count alike")
}
