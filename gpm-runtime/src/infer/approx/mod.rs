//! Approximations, which are asked for by name and report their own quality.

pub mod advice;
mod energies;
mod loopy;
pub mod messages;
pub mod needs;
mod suitability;
pub mod table_field;

use std::fmt;
use std::ops::Deref;

use gpm_core::plan::Treatment;

use super::Distribution;
use super::conditioned::Conditioned;
use super::exact::compiled::Lease;
use crate::Error;
use crate::answers::{Marginals, State};
use crate::evidence::{Cell, Findings};
use crate::plain::{Best, Sealed};

pub(crate) use energies::minimum_cut;
pub use energies::{Expansion, Trws};

/// An approximate method: [`Expansion`], [`Trws`], or any [`MarginalMethod`].
pub trait Method: Sealed {
    /// What it reports of its answer.
    type Quality;

    /// What it needs of a model.
    #[doc(hidden)]
    type Needs: needs::Needs;

    /// Whether it takes a query that hides an index, or a variable that a value mentions.
    #[doc(hidden)]
    const TAKES_HIERARCHIES: bool = false;

    /// A good state, and its exact ln score.
    #[doc(hidden)]
    fn map(&self, given: &Conditioned<'_>) -> Result<(Best<State>, Self::Quality), Error>;
}

/// A method that also gives marginals: [`Gibbs`](crate::Gibbs), [`LikelihoodWeighting`](crate::LikelihoodWeighting),
/// [`ExactDraws`](crate::ExactDraws), [`LoopyBp`](crate::LoopyBp), [`Variational`](crate::Variational) or [`Ep`](crate::Ep).
#[diagnostic::on_unimplemented(
    message = "`{Self}` gives no marginals",
    note = "use `LoopyBp` or `Gibbs`; `Expansion` and `Trws` find one good state, for `map_with`"
)]
pub trait MarginalMethod: Method {
    #[doc(hidden)]
    fn marginals(&self, given: &Conditioned<'_>) -> Result<Approximate<Marginals, Self::Quality>, Error>;
}

/// An approximate answer, which it dereferences to, and how far to trust it.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Approximate<T, Q> {
    /// The marginals, or the best state found.
    pub answer: T,
    /// The method's own report.
    pub quality: Q,
    #[cfg_attr(feature = "serde", serde(rename = "ln_score"))]
    pub(crate) estimated_ln_score: Option<f64>,
}

impl<T, Q> Approximate<T, Q> {
    pub(crate) fn map_answer<U>(self, convert: impl FnOnce(T) -> U) -> Approximate<U, Q> {
        Approximate { answer: convert(self.answer), quality: self.quality, estimated_ln_score: self.estimated_ln_score }
    }

    /// For marginals, the estimate of ln P(evidence) + ln Z; Gibbs sampling has none. For a state, its exact score.
    pub fn ln_score(&self) -> Option<f64> {
        self.estimated_ln_score
    }
}

impl<T, Q> Deref for Approximate<T, Q> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.answer
    }
}

impl<T: fmt::Display, Q: fmt::Display> fmt::Display for Approximate<T, Q> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.answer.fmt(f)?;
        write!(f, "\napproximate: {}", self.quality)
    }
}

/// Whether an intervention has removed a factor.
pub(crate) fn is_cut(factor: &gpm_core::ir::Factor, seen: Findings<'_>) -> bool {
    factor.child().is_some_and(|child| matches!(seen.cells[child], Cell::Set(_)))
}

/// Whether a factor bears on the evidence: it is not cut, and something is known at or below it.
pub fn matters(factor: &gpm_core::ir::Factor, seen: Findings<'_>, treatments: &[Treatment]) -> bool {
    !is_cut(factor, seen) && factor.child().is_none_or(|child| treatments[child] != Treatment::Pruned)
}

/// The error for evidence that has been proved impossible.
pub fn impossible(distribution: &Distribution, seen: Findings<'_>) -> Error {
    Lease::default().of(distribution).explain_conflict(distribution, seen)
}

/// ln of the product of the factors that no intervention removed, and of the evidence's weights.
pub(crate) fn ln_score_given(distribution: &Distribution, seen: Findings<'_>, states: &[usize]) -> f64 {
    let factors = distribution.schema().model.factors.iter().filter(|factor| !is_cut(factor, seen));
    let ln_factors = factors.map(|factor| distribution.model.layout().ln_weight(factor, distribution.values(), states));
    ln_factors
        .chain(seen.known().map(|variable| seen.ln_weight(variable, states[variable])))
        .fold(0.0, |sum, term| sum + term)
}
