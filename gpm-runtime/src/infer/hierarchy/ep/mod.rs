//! Expectation propagation: its settings and its report.

use crate::Error;
use crate::answers::{Marginals, State};
use crate::infer::approx::{Approximate, MarginalMethod, Method, needs};
use crate::infer::conditioned::Conditioned;
use crate::plain::{Best, Sealed};

/// Expectation propagation, for affine normals and factors of one affine field.
#[derive(Debug, Clone, Default, PartialEq)]
#[must_use]
#[non_exhaustive]
pub struct Ep {}

impl Sealed for Ep {}

impl Method for Ep {
    type Quality = ();
    type Needs = needs::AffineNormals;
    const TAKES_HIERARCHIES: bool = true;

    fn map(&self, _: &Conditioned<'_>) -> Result<(Best<State>, ()), Error> {
        Err(Error::unsupported("`Ep` cannot answer this; use `Gibbs`"))
    }
}

impl MarginalMethod for Ep {
    fn marginals(&self, _: &Conditioned<'_>) -> Result<Approximate<Marginals, ()>, Error> {
        Err(Error::unsupported("`Ep` cannot answer this; use `Gibbs`"))
    }
}
