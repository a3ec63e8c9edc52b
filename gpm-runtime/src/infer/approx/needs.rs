//! What a method needs of a model, as a type, so that a declared model can refuse it at compile time.

/// One of the types below.
pub trait Needs {
    /// Tells it from the others in a constant.
    const NUMBER: usize;
}

/// Of a method that finds out at run time whether it can serve.
#[derive(Debug)]
pub struct AnyModel;

/// Of [`Variational`](crate::Variational).
#[derive(Debug)]
pub struct ConjugatePairs;

/// Of [`Ep`](crate::Ep).
#[derive(Debug)]
pub struct AffineNormals;

impl Needs for AnyModel {
    const NUMBER: usize = 0;
}

impl Needs for ConjugatePairs {
    const NUMBER: usize = 1;
}

impl Needs for AffineNormals {
    const NUMBER: usize = 2;
}

/// The message for these needs among a model's refusals, if they are refused.
pub const fn refusal<N: Needs>(mut refusals: &[(usize, &'static str)]) -> Option<&'static str> {
    while let [(number, message), rest @ ..] = refusals {
        if *number == N::NUMBER {
            return Some(message);
        }
        refusals = rest;
    }
    None
}
