//! The likelihood of a network of normals, and its exact gradient, by the prediction error decomposition.
//!
//! A Kalman filter takes the arrows one at a time, parents first. It holds the joint normal of the hidden coordinates that
//! later arrows still read. Each observed coordinate has an error v against its prediction, of variance F:
//!
//! ```text
//! ln L = -½ Σ (ln 2π + ln F + v² / F)
//! ```
//!
//! A pass back over the same steps gives the derivatives. Neither pass divides by an arrow's own noise, so both hold where
//! that is singular, which the expected statistics of EM do not. See Durbin and Koopman, *Time Series Analysis by State
//! Space Methods*, 2012, sections 4.5 and 7.3.
//!
//! `schedule` lists the steps once for each case, `filter` runs them, and `adjoint` runs them backwards.

mod adjoint;
mod filter;
mod grouping;
mod schedule;

use adjoint::Adjoint;
use filter::{Filter, Tape};
pub use schedule::Schedule;

use crate::math::{Ldl, vectorised};

/// The length of a vector over the places. It is a constant where `S` is not 0, so that small loops unroll.
#[derive(Clone, Copy)]
struct Stride<const S: usize>(usize);

impl<const S: usize> Stride<S> {
    #[inline(always)]
    fn get(self) -> usize {
        if S > 0 { S } else { self.0 }
    }

    /// One vector of a matrix.
    #[inline(always)]
    fn of(self, matrix: &[f64], place: usize) -> &[f64] {
        &matrix[place * self.get()..][..self.get()]
    }

    #[inline(always)]
    fn of_mut(self, matrix: &mut [f64], place: usize) -> &mut [f64] {
        &mut matrix[place * self.get()..][..self.get()]
    }
}

/// Where derivatives are to be added.
pub struct Derivatives<'a> {
    /// One for each of the schedule's numbers.
    pub numbers: &'a mut [f64],
    /// What the case counts for.
    pub weight: f64,
    /// For each slot, whether those by the weights of hidden parents are wanted. They cost the most.
    pub by_weights: &'a [bool],
}

impl Schedule {
    /// The ln likelihood under some [numbers](Self::numbers). `None` if a covariance is not valid, or an observed coordinate
    /// is certain, so that it has no density.
    pub fn ln_likelihood(&self, numbers: &[f64], derivatives: Option<Derivatives<'_>>) -> Option<f64> {
        match self.places.next_multiple_of(4) {
            // A wide load just after a narrow store must wait for it, which costs more than so short a vector gains.
            0 | 4 => self.run(Stride::<4>(4), numbers, derivatives),
            8 => vectorised!(self.run(Stride::<8>(8), numbers, derivatives)),
            12 | 16 => vectorised!(self.run(Stride::<16>(16), numbers, derivatives)),
            stride => vectorised!(self.run(Stride::<0>(stride), numbers, derivatives)),
        }
    }

    #[inline(always)]
    fn run<const S: usize>(
        &self,
        stride: Stride<S>,
        numbers: &[f64],
        derivatives: Option<Derivatives<'_>>,
    ) -> Option<f64> {
        let factor = |noise: &schedule::Noise| Ldl::of(&numbers[noise.start..][..noise.side * noise.side], noise.side);
        let noises = self.noises.iter().map(factor).collect::<Result<Vec<_>, _>>().ok()?;
        let mut tape =
            derivatives.as_ref().map(|derivatives| Tape::new(derivatives.by_weights, self.steps.len() * stride.get()));
        let ln_likelihood = Filter::new(stride, self, numbers, &noises).run(tape.as_mut())?;
        if let Some((derivatives, tape)) = derivatives.zip(tape) {
            Adjoint::new(stride, self, numbers).run(&tape, derivatives);
        }
        Some(ln_likelihood)
    }
}
