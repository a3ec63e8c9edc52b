//! What is known, as one array.

use gpm_core::step::{Net, Variable};

use crate::plain::{Discrete, Do, Likelihood, Weight, place_weights};
use crate::step::frame::{Mark, put};

/// A frame of a step.
#[derive(Debug, Clone)]
pub struct Evidence<const N: usize>(pub(super) [f64; N]);

/// Evidence about a variable of type `D` with `N` states.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not evidence about a `{D}`",
    note = "give a `{D}`, an `Option` of one, `Do(value)`, or a `Likelihood` of {N} weights"
)]
pub trait Finding<D, const N: usize> {
    /// Writes it over zeros.
    fn write(self, numbers: &mut [f64]) -> Mark;
}

impl<D: Discrete, const N: usize> Finding<D, N> for D {
    #[inline]
    fn write(self, numbers: &mut [f64]) -> Mark {
        Mark::put_state(self.to_state(), false, numbers)
    }
}

impl<D: Discrete, const N: usize> Finding<D, N> for Option<D> {
    #[inline]
    fn write(self, numbers: &mut [f64]) -> Mark {
        self.map_or(Mark::UNSEEN, |value| Finding::<D, N>::write(value, numbers))
    }
}

impl<D: Discrete, const N: usize> Finding<D, N> for Do<D> {
    #[inline]
    fn write(self, numbers: &mut [f64]) -> Mark {
        Mark::put_state(self.0.to_state(), true, numbers)
    }
}

impl<D: Discrete, E: Weight<D>, const N: usize> Finding<D, N> for Likelihood<[E; N]> {
    #[inline]
    fn write(self, numbers: &mut [f64]) -> Mark {
        place_weights(self.0, numbers);
        Mark::of_weights(numbers)
    }
}

/// Evidence about a real variable or a count of type `T`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not evidence about a `{T}`",
    note = "give a `{T}`, an `Option` of one, or `Do(value)`"
)]
pub trait Reading<T> {
    /// Writes its coordinates, with NaN for gaps. Says whether they are set by `Do`.
    fn write(self, values: &mut [f64]) -> bool;
}

impl<const N: usize> Reading<[f64; N]> for [f64; N] {
    #[inline]
    fn write(self, values: &mut [f64]) -> bool {
        values.copy_from_slice(&self);
        false
    }
}

impl Reading<f64> for f64 {
    #[inline]
    fn write(self, values: &mut [f64]) -> bool {
        Reading::write([self], values)
    }
}

impl Reading<u32> for u32 {
    #[inline]
    fn write(self, values: &mut [f64]) -> bool {
        Reading::write(f64::from(self), values)
    }
}

impl<T: Reading<T>> Reading<T> for Option<T> {
    #[inline]
    fn write(self, values: &mut [f64]) -> bool {
        values.fill(f64::NAN);
        self.is_some_and(|value| value.write(values))
    }
}

impl<T: Reading<T>> Reading<T> for Do<T> {
    #[inline]
    fn write(self, values: &mut [f64]) -> bool {
        self.0.write(values);
        true
    }
}

impl<const N: usize> Evidence<N> {
    /// That says nothing.
    #[inline]
    pub fn nothing(net: &Net) -> Self {
        let mut frame = [0.0; N];
        for variable in net.variables.iter().filter(|variable| variable.width > 0) {
            frame[variable.seen + 1..][..variable.width].fill(f64::NAN);
        }
        Self(frame)
    }

    /// Replaces what is known of a discrete variable.
    #[inline]
    pub fn put_finding<D, const K: usize>(&mut self, variable: &Variable, finding: impl Finding<D, K>) {
        put(&mut self.0, variable, |numbers| {
            numbers.fill(0.0);
            finding.write(numbers)
        });
    }

    /// The same for any other.
    #[inline]
    pub fn put_reading<T>(&mut self, variable: &Variable, reading: impl Reading<T>) {
        put(&mut self.0, variable, |values| {
            let is_set = reading.write(values);
            Mark::of_reals(values, is_set)
        });
    }
}

impl<const N: usize> PartialEq for Evidence<N> {
    fn eq(&self, other: &Self) -> bool {
        self.0.iter().zip(other.0).all(|(a, b)| *a == b || (a.is_nan() && b.is_nan()))
    }
}
