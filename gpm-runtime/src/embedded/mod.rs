//! Small declared models with no allocator. The macro plans them, [`crate::step`] runs them, and every buffer is an array whose length is a constant.

mod evidence;
mod filter;
mod queries;
mod values;

use core::ops::Index;

pub use evidence::{Evidence, Finding, Reading};
pub use filter::{Buffer, Filter, Sequence, Turn};
use gpm_core::step::Variable;
pub use values::{Fields, Instance, Parameters, Values};

use crate::plain::{Marginal, Moments};
use crate::step::{Compiled, Stop};
use crate::{Error, List, Text};

/// A table of another family is written out if it has at most this many entries. Otherwise the model runs in logarithms.
pub const MOST_TABULATED: usize = 256;

/// What the macro writes beside a model's plan.
pub trait Declared: Compiled {
    /// Writes the values.
    const DECLARE: fn(&mut Values<'_>);
    /// Writes those of one factor that mention givens or the index.
    const COMPUTE: fn(usize, &Instance<'_>, &mut Values<'_>);
    /// The error for each variable's evidence.
    const INVALID_EVIDENCE: &'static [&'static str];
    /// The error for each slot's values.
    const INVALID_VALUES: &'static [&'static str];
}

fn explain<M: Declared>(stop: Stop) -> Error {
    static CONFLICT: [Text; 1] = [Text::Static("the evidence")];
    match stop {
        Stop::Evidence(variable) => Error::value(M::INVALID_EVIDENCE[variable]),
        Stop::Values(slot) => Error::value(M::INVALID_VALUES[slot]),
        Stop::Impossible => Error::impossible(List::Static(&CONFLICT)),
        Stop::Singular => Error::improper(
            "what is observed has a singular `cov`, and so no density by which to weigh the hidden states",
        ),
        Stop::Swamped => Error::precision(
            "this reading is so far from its forecast that rounding would swamp the answer, which needs the feature `std`. \
             Leave it out or, if an earlier reading was the wild one, start a new filter",
        ),
        Stop::Mixture => Error::unsupported(
            "hidden states switch a hidden real that later steps read, which needs the feature `std`",
        ),
        Stop::Overflow | Stop::Logarithms => Error::precision("a mean or a variance of this step has overflowed"),
        Stop::Unserved | Stop::Interpret => Error::unsupported("this step needs the feature `std`"),
    }
}

/// The marginals of all variables, or of one step's.
#[derive(Debug, Clone, PartialEq)]
pub struct Marginals<const N: usize> {
    numbers: [f64; N],
    /// ln P(evidence) + ln Z.
    pub ln_score: f64,
}

/// A covariance, indexed by `[row, column]`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Matrix<'a>(&'a [f64], usize);

impl<I: Into<[usize; 2]>> Index<I> for Matrix<'_> {
    type Output = f64;

    fn index(&self, index: I) -> &f64 {
        let [row, column] = index.into();
        &self.0[row * self.1..][..self.1][column]
    }
}

impl<const N: usize> Marginals<N> {
    /// Of a discrete variable.
    pub fn typed<D>(&self, variable: &Variable) -> Marginal<'_, D> {
        Marginal::of(&self.numbers[variable.answer..][..variable.card])
    }

    /// Of a vector.
    pub fn vector(&self, variable: &Variable) -> Moments<&[f64], Matrix<'_>> {
        let (mean, cov) = self.numbers[variable.answer..][..variable.answer_len()].split_at(variable.width);
        Moments { mean, cov: Matrix(cov, variable.width) }
    }

    /// Of a real or a count.
    pub fn scalar(&self, variable: &Variable) -> Moments<f64, f64> {
        let Moments { mean, cov } = self.vector(variable);
        Moments { mean: mean[0], cov: cov.0[0] }
    }
}
