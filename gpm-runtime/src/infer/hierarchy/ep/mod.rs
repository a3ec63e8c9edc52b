//! Expectation propagation: its settings and its report.
//!
//! The posterior is approximated by one normal for each hidden element. Each factor has a normal *site* in its place, which is
//! chosen so that the approximation has the same means and variances with the site as with the factor itself.
//!
//! | Module | Holds |
//! |---|---|
//! | `nodes`, `rows`, `graph` | The hidden normals, and each factor as affine functions of them |
//! | `curves`, `sites` | Factors of one affine field, and their updates |
//! | `normals` | Normal factors, and their messages |
//! | `means` | Newton's step for all the means at once |
//! | `sweeps`, `skips` | The iteration, and what it leaves out |
//!
//! Minka (2001), "Expectation propagation for approximate Bayesian inference".

mod curves;
mod graph;
mod means;
mod nodes;
mod normals;
mod rows;
mod sites;
mod skips;
mod sweeps;

use std::fmt;

use gpm_core::InputKind;
use gpm_core::wording::Count;
use graph::EpGraph;
use sweeps::Sweeper;

use super::exact::is_conjugate;
use super::listing::{Hierarchy, Keeping};
use super::point::{Point, Pointwise};
use crate::Error;
use crate::answers::{Marginals, State};
use crate::infer::approx::{Approximate, MarginalMethod, Method, needs};
use crate::infer::conditioned::Conditioned;
use crate::infer::query::Query;
use crate::plain::{Best, Sealed};
use crate::support::settings::{at_least_one, check_tolerance};

/// Expectation propagation, for hidden normals under affine normals and factors of one affine field.
///
/// Those factors are `Probit`, `Logistic`, a `Poisson` with `weights`, a `StudentT` of one number, and a [`Family`](crate::Family)
/// of your own. It keeps one normal for each hidden element, a vector being whole. With one such factor, or on a tree of
/// normals, the means, the variances and the ln evidence are exact.
///
/// ```
/// use gpm::prelude::*;
///
/// model! {
///     struct Skills {
///         size m;
///         plate p in m { skill[p]: f64; skill[p] = Normal { mean: 0, cov: 1 }; }
///         plate g { given a[g], b[g]: 0..m; won[g]: bool; won[g] = Probit { score: skill[a[g]] - skill[b[g]] }; }
///     }
/// }
///
/// let seen = Skills::evidence([0, 1, 0], [1, 2, 2]).won([Some(true), Some(true), None]);
/// let belief = Skills::new(SkillsSizes { m: 3 })?.marginals_with(Ep::default(), &seen)?;
/// assert!(belief.quality.converged && belief.skill().mean[0] > belief.skill().mean[2]);
/// # Ok::<(), gpm::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[must_use]
#[doc(alias("expectation_propagation", "TrueSkill"))]
pub struct Ep {
    damping: f64,
    tolerance: f64,
    max_iterations: usize,
}

/// How expectation propagation ended.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Propagation {
    /// Whether it is within the tolerance of a fixed point, and its last sweep skipped nothing.
    pub converged: bool,
    /// Sweeps. Each updates every factor.
    pub iterations: usize,
    /// The most that the last sweep would have moved a mean or a standard deviation without damping, in standard deviations.
    pub last_step: f64,
    /// The updates, over all sweeps, that were left out because the other factors made no proper normal.
    pub skipped: usize,
    /// The statement and the instance of the last of those.
    pub last_skipped: Option<String>,
}

impl fmt::Display for Propagation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.converged { "converged" } else { "NOT converged" };
        write!(f, "expectation propagation {verdict} after {}", Count(self.iterations, "sweep"))?;
        match &self.last_skipped {
            Some(last) => write!(f, "; it skipped {}, last that of {last}", Count(self.skipped, "improper update")),
            None => Ok(()),
        }
    }
}

impl Default for Ep {
    fn default() -> Self {
        Self { damping: 0.0, tolerance: 1e-6, max_iterations: 500 }
    }
}

impl Ep {
    /// The least share of its old value that a site keeps in an update, from 0 to below 1. It is 0 by default, and more is kept
    /// while the sweeps swing to and fro. It changes no fixed point.
    pub fn damping(self, damping: f64) -> Self {
        Self { damping, ..self }
    }

    /// It has converged when all that is left to move is below this many standard deviations. That is judged from how fast the
    /// sweeps shrink, and by solving for all the means together. It is 1e-6 by default, and 0 never stops early.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// The most sweeps; 500 by default.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    fn check(&self) -> Result<(), Error> {
        if !(0.0..1.0).contains(&self.damping) {
            return Err(Error::setting(format!("`damping` must be at least 0 and below 1, not {}", self.damping)));
        }
        at_least_one(self.max_iterations, "max_iterations")?;
        check_tolerance(self.tolerance)
    }

    fn run<T>(
        &self,
        given: &Conditioned<'_>,
        finish: impl Fn(&Hierarchy<'_>, &Sweeper<'_>, Propagation) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.check()?;
        let run = |query: &Query<'_>| {
            let hierarchy = Hierarchy::new(query, Keeping::Nothing)?;
            let mut sweeper = Sweeper::new(EpGraph::new(&hierarchy)?)?;
            let report = sweeper.run(self)?;
            finish(&hierarchy, &sweeper, report)
        };
        given.as_query(|query| {
            run(query).map_err(|error| match error {
                Error::InvalidInput { kind: InputKind::Unsupported, reason, .. } => {
                    let methods = if is_conjugate(query) { "`Variational` or `Gibbs`" } else { "`Gibbs`" };
                    Error::unsupported(format!("`Ep` cannot answer this: {reason}; use {methods}"))
                }
                other => other,
            })
        })
    }
}

/// Whether `Ep` takes a hierarchy's live factors.
pub fn serves(hierarchy: &Hierarchy<'_>) -> bool {
    EpGraph::new(hierarchy).is_ok()
}

impl Sealed for Ep {}

impl Method for Ep {
    type Quality = Propagation;
    type Needs = needs::AffineNormals;
    const TAKES_HIERARCHIES: bool = true;

    fn map(&self, given: &Conditioned<'_>) -> Result<(Best<State>, Propagation), Error> {
        self.run(given, |hierarchy, sweeper, report| {
            let query = hierarchy.query;
            let point = Point::of(sweeper.posterior(hierarchy)?.modes());
            let ln_score = hierarchy.ln_score(&mut Pointwise::all(query), &point)?;
            let state = State::of_case(query.distribution.schema(), point.into_case(query));
            Ok((Best { state, ln_score }, report))
        })
    }
}

impl MarginalMethod for Ep {
    fn marginals(&self, given: &Conditioned<'_>) -> Result<Approximate<Marginals, Propagation>, Error> {
        self.run(given, |hierarchy, sweeper, quality| {
            let estimated_ln_score = sweeper.ln_evidence();
            let schema = hierarchy.query.distribution.schema();
            let answer = Marginals::of_posterior(
                schema,
                sweeper.posterior(hierarchy)?,
                estimated_ln_score.unwrap_or(f64::NEG_INFINITY),
            );
            Ok(Approximate { answer, estimated_ln_score, quality })
        })
    }
}
