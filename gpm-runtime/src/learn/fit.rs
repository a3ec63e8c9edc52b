//! A fitted model, and its report.

use std::fmt;

use gpm_core::family::Place;
use gpm_core::ir::SlotId;
use gpm_core::wording::{Count, Quoted, Rounded};

use super::free_values::Unknowns;
use super::m_step::{FlooredSet, m_step};
use super::problem::Problem;
use super::standard_errors::standard_errors;
use super::trainer::Candidate;
use super::unbounded::unbounded_cliques;
use super::{Estimator, Learner, Recipe};
use crate::Error;
use crate::data::Data;
use crate::data::experience::Experience;
use crate::model::SizedModel;
use crate::network::Model;
use crate::network::params::params;

/// A covariance that learning held up, because the data would have made it smaller than its floor.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Floored {
    /// The name of its factor.
    pub factor: String,
    /// Which set of parameters, such as `w = 2`. Empty if there is one.
    pub set: String,
    /// The least variance of each coordinate.
    pub floor: Vec<f64>,
    /// In how many directions it is at the floor.
    pub directions: usize,
}

impl fmt::Display for Floored {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.factor, if self.set.is_empty() { "" } else { " | " }, self.set)
    }
}

/// A row of probabilities that no data bears on. It is the prior's mean, the start's value, or else uniform.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnsupportedRow {
    /// The name of its factor.
    pub factor: String,
    /// Which row: `sky = Storm, windy = true`, or a noisy family's field. Empty for a prior.
    pub row: String,
}

impl fmt::Display for UnsupportedRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.factor, if self.row.is_empty() { "" } else { " | " }, self.row)
    }
}

/// Parameters whose likelihood has no maximum, but rises for ever as they grow. Their sizes mean nothing; `l2` bounds them.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct UnboundedPart {
    /// The name of their factor.
    pub factor: String,
    /// A clique's state that the data never shows, or the set of a regression that separates the data. It may be empty.
    pub states: String,
}

impl fmt::Display for UnboundedPart {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}{}", self.factor, if self.states.is_empty() { "" } else { " | " }, self.states)
    }
}

/// A learned model, and how the learning went. `Display` gives a summary.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Fit<M> {
    /// The model.
    pub model: M,
    /// Σ weight · ln P(row | its givens), without any prior or penalty.
    pub ln_likelihood: f64,
    /// False where Z was out of reach, so that `ln_likelihood` and `bic` rest on the Bethe estimate of it.
    pub ln_likelihood_is_exact: bool,
    /// `ln_likelihood` - `free_parameters` / 2 · ln `rows`. Higher is better. With plates, the elements of each case's
    /// largest variable count as rows.
    pub bic: f64,
    /// The parameters that were learned and can vary independently. Those that a rotation of hidden reals makes redundant
    /// are counted. So are those that a tied clique shares with the cliques that it overlaps.
    pub free_parameters: usize,
    /// The number of rows, or their total weight.
    pub rows: f64,
    /// Whether it is at a maximum: the gradient promises no gain, within the bounds. A limit or the callback may stop it short.
    pub converged: bool,
    /// Those of the start that won.
    pub iterations: usize,
    /// The objective at that start and after each iteration, with any prior and penalty. Under `Cd` and `Pcd` it is an
    /// estimate of the pseudo-likelihood, every 20 steps.
    pub trace: Vec<f64>,
    /// The rows of conditionals that no data bears on.
    pub unsupported: Vec<UnsupportedRow>,
    /// The covariances that ended on their floor. In a mixture, the floor then sets `ln_likelihood` and `bic`, so do not
    /// compare those.
    pub floored: Vec<Floored>,
    /// The parameters that would grow for ever.
    pub unbounded: Vec<UnboundedPart>,
    /// What is needed of the data to [`update`](Self::update) the model.
    pub experience: Experience,
    pub(super) recipe: Recipe,
}

impl<M: Model> Fit<M> {
    /// Learns again, with the same settings, from the earlier data and `more`. The earlier rows are not needed.
    /// See [`Learner::update`].
    ///
    /// # Errors
    /// As [`Learner::fit`].
    pub fn update(&self, more: &(impl Data<M> + ?Sized)) -> Result<Self, Error> {
        Learner::of(Ok(self.recipe.clone())).update(&self.model, &self.experience, more)
    }

    /// The standard error of each parameter, in its place, from the curvature of the objective at the maximum.
    ///
    /// It is 0 for a value that is written or frozen, or has ended on a bound; the others' errors take those as known. It is
    /// infinite for one that the data does not determine, such as a loading that a rotation can change. A prior or `l2` counts
    /// as data. Weights count as repeated rows.
    ///
    /// # Errors
    /// If the fit has not converged or ended on the edge of what its params allow, its method was not the exact one, or
    /// it has over 2,000 free parameters.
    #[doc(alias("bse", "stderr", "hessian"))]
    pub fn standard_errors(&self) -> Result<M::Params, Error> {
        let recipe = &self.recipe;
        if recipe.settings.estimator != Estimator::Exact {
            let method = recipe.settings.estimator.name();
            return Err(Error::unsupported(format!(
                "standard errors need the exact likelihood, which `{method}` does not maximise"
            )));
        }
        if recipe.settings.pooled_rows.is_some() {
            return Err(Error::unsupported(
                "standard errors hold only at a maximum, which `pool_covariances` moves away from",
            ));
        }
        if !self.converged {
            return Err(Error::unsupported("standard errors hold only at a maximum, and this fit has not converged"));
        }
        let fitted = recipe.template.with_params_of::<M>(&params(&self.model))?;
        let values = Some(fitted.values());
        let mut problem = Problem::new(recipe, Unknowns::new(recipe, values)?, values, &self.experience)?;
        problem.neutral = problem.neutral.with_checked_values(fitted.values().to_vec())?;
        let errors = standard_errors(&problem, &problem.neutral)?;
        Ok(M::params_of(self.model.network(), &errors))
    }

    /// `given` are the values that it started from, if there were any. The fit's experience is still to be put in.
    pub(super) fn conclude(
        problem: &Problem<'_>,
        mut candidate: Candidate,
        given: Option<&[f64]>,
        recipe: &Recipe,
        named: &crate::network::Network,
    ) -> Result<Self, Error> {
        let model = problem.model;
        let likelihood = candidate.likelihood.map_or_else(|| problem.data.likelihood(&candidate.distribution), Ok)?;
        let mut values = problem.frozen.clone();
        problem.unknowns.copy_free(candidate.distribution.values(), &mut values);

        let conditionals = &problem.unknowns.conditionals;
        if !candidate.report.knows_support && conditionals.contains(&true) {
            let informed = problem.data.informed(&candidate.distribution, conditionals)?;
            let report = informed.map(|seen| m_step(problem, &seen, conditionals, &mut values.clone()));
            candidate.report.unsupported = report.unwrap_or_default().unsupported;
        }
        // A row that nothing supports must not keep what a random start put there. Under a prior, an M step has replaced that.
        for (id, place) in candidate.report.unsupported.iter().filter(|&&(id, _)| model.slots[id].sets.is_none()) {
            if problem.unknowns.slots[*id].rows.has_prior() && candidate.iterations > 0 {
                continue;
            }
            let fallback = given.unwrap_or(&problem.frozen);
            let slot = model.slots[*id].layout.range.clone();
            values[slot.clone()][place.clone()].copy_from_slice(&fallback[slot][place.clone()]);
        }

        let free_parameters = problem.unknowns.count(model, &values);
        let distribution = recipe.template.distribution().with_derived_values(values)?;
        let of_regressions = candidate
            .report
            .unbounded
            .iter()
            .map(|&(slot, set)| (slot, Some(set * model.slots[slot].layout.block_len)));
        let describe = |(slot, offset): (SlotId, Option<usize>)| UnboundedPart {
            factor: model.ir().slots[slot].name.to_string(),
            states: offset.map(|offset| model.locate(slot, offset)).unwrap_or_default(),
        };
        let of_cliques = unbounded_cliques(problem, &candidate, likelihood.ln);
        let unbounded = of_regressions.chain(of_cliques).map(describe).collect();
        Ok(Self {
            unbounded,
            model: M::of_network(named.with_distribution(distribution)),
            ln_likelihood: likelihood.ln,
            ln_likelihood_is_exact: likelihood.is_exact,
            bic: likelihood.ln - free_parameters as f64 / 2.0 * problem.data.elements.max(1.0).ln(),
            free_parameters,
            rows: problem.data.rows,
            converged: candidate.converged,
            iterations: candidate.iterations,
            trace: candidate.trace,
            unsupported: candidate
                .report
                .unsupported
                .iter()
                .map(|(slot, place)| describe_row(model, *slot, place.start))
                .collect(),
            floored: candidate.report.floored.iter().map(|floored| describe_floor(problem, floored)).collect(),
            experience: Experience::none(&recipe.template.distribution().model),
            recipe: recipe.clone(),
        })
    }
}

fn describe_row(model: &SizedModel, slot: SlotId, offset: usize) -> UnsupportedRow {
    let factor = &model.ir().factors[model.slots[slot].layout.factor];
    let states = Some(model.locate(slot, offset)).filter(|states| !states.is_empty());
    // The state of a noisy cause already names that cause.
    let place = model.slots[slot].layout.place(offset).filter(|place| !matches!(place, Place::Parent(_, Some(_))));
    let field = place.and_then(|place| place.field(model.ir(), factor));
    let row: Vec<_> = states.as_deref().into_iter().chain(field).collect();
    UnsupportedRow { factor: model.ir().slots[slot].name.to_string(), row: row.join(", ") }
}

fn describe_floor(problem: &Problem<'_>, &FlooredSet { slot, set, directions, .. }: &FlooredSet) -> Floored {
    let model = problem.model;
    Floored {
        factor: model.ir().slots[slot].name.to_string(),
        set: model.locate(slot, set * model.slots[slot].layout.block_len),
        floor: problem.summary.floors[slot].variances.clone(),
        directions,
    }
}

impl<M> fmt::Display for Fit<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rows = if self.rows == 1.0 { "row" } else { "rows" };
        write!(f, "{} {rows}, {}: ", self.rows, Count(self.free_parameters, "free parameter"))?;
        let about = if self.ln_likelihood_is_exact { "" } else { "about " };
        write!(f, "ln likelihood {about}{}, BIC {about}{}; ", Rounded(self.ln_likelihood), Rounded(self.bic))?;
        let ending = if self.converged { "converged" } else { "NOT converged" };
        write!(f, "{ending} after {}", Count(self.iterations, "iteration"))?;
        if !self.floored.is_empty() {
            write!(f, "; at the covariance floor: {}", Quoted(&self.floored))?;
        }
        if !self.unbounded.is_empty() {
            write!(f, "; no finite maximum for {}", Quoted(&self.unbounded))?;
        }
        if !self.unsupported.is_empty() {
            write!(f, "; no data for {}", Quoted(&self.unsupported))?;
        }
        Ok(())
    }
}
