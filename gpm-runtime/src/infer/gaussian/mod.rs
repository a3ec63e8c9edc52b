//! Integrating real variables out, for given states of the discrete ones.
//!
//! `kalman` is the Kalman smoother, for one axis, and `multifrontal` is sparse QR elimination, for any graph. Each first
//! tries one pass of elimination in plain floats, and substitutes back through the conditionals that it leaves. Where that
//! may have lost accuracy, it gives the same equations to `two_filter`.
//!
//! A step of a Kalman filter is a multifrontal elimination on a short window, and `kept` is what it carries to the next.
//! `innovations` gives the learner a likelihood with its gradient.

pub mod innovations;
pub mod kalman;
pub mod kept;
mod minimum_degree;
pub mod multifrontal;
mod two_filter;

use gpm_core::ir::FactorId;

use super::hierarchy::exact::methods_that_serve;
use super::query::{Element, Query};
use crate::Error;
use crate::math::Equations;
use crate::model::Prepared;

fn equations(prepared: &Prepared, set: usize) -> &Equations {
    let Prepared::Densities(densities) = prepared else { unreachable!("a table has no real variables") };
    densities[set].equations().expect("only Gaussian factors are integrated")
}

pub fn is_gaussian(query: &Query<'_>, factor: FactorId) -> bool {
    query.model.slot_of(factor).sets.as_ref().is_some_and(|sets| sets.is_gaussian)
}

/// The error for a direction along which the density does not fall.
pub fn unbounded(query: &Query<'_>, element: Element) -> Error {
    if !query.model.may_be_improper() {
        return beyond_range(query, element, "variance");
    }
    let why = if query.model.has_cliques {
        "the precisions of its cliques leave some direction unbounded"
    } else {
        "a `Flat` prior leaves some direction unbounded; observe more, or write a prior such as `Normal`"
    };
    Error::improper(format!("`{}` has no proper distribution: {why}", query.name(element)))
}

/// The error for an element's mean, variance or value that a float cannot hold.
pub fn beyond_range(query: &Query<'_>, element: Element, what: &str) -> Error {
    Error::precision(format!("the {what} of `{}` is beyond the range of a float", query.name(element)))
}

/// The error for a factor that is not Gaussian, on a real variable that must be integrated out.
pub fn uncovered(query: &Query<'_>, factor: FactorId, hidden: Element) -> Error {
    let family = query.model.slot_of(factor).sets.as_ref().map_or("Table", |sets| sets.rule.name());
    let (statement, name) = (query.model.statement(factor), query.name(hidden));
    let methods = methods_that_serve(query);
    let or_weighting = if query.model.has_cliques { "" } else { ", or for a few findings `LikelihoodWeighting`" };
    Error::unsupported(format!(
        "`{statement}` has no exact answer while `{name}` is hidden: it is a `{family}`, and a hidden real variable can be \
         integrated out only of Gaussian factors; observe `{name}`, or approximate with `marginals_with` and \
         {methods}{or_weighting}"
    ))
}
