//! Choosing among starts. Each runs roughly, and only the best goes on to the end.

use std::cmp::Ordering;
use std::ops::ControlFlow;

use super::labels::Labeller;
use super::problem::Problem;
use super::scales::LinearSet;
use super::trainer::{Candidate, Limits, Trainer};
use super::{Progress, Recipe, init};
use crate::Error;
use crate::model::shared::ParamKind;

/// Starts are compared once they gain less than this for each observed number, or have had this many iterations.
const ROUGH: Limits = Limits { tolerance: 1e-6, iterations: 150, is_rough: true };
/// The first start is the plainest, so it wins unless another is better by this much.
const TIE: f64 = 2e-3;

/// Rough objectives that are this close for each observed number are taken for one maximum.
const SAME: f64 = 3e-5;

/// How many starts to make.
#[derive(Clone, Copy)]
struct Effort {
    starts: usize,
    /// It stops sooner if this many have reached the best maximum.
    agreeing: usize,
}

impl Effort {
    fn all(starts: usize) -> Self {
        Self { starts, agreeing: usize::MAX }
    }
}

/// Whether the weight of some hidden real is free.
fn learns_hidden_weights(problem: &Problem<'_>) -> bool {
    let model = problem.model;
    let mut sets = (0..model.factors.len()).flat_map(|factor| LinearSet::all_of(model, factor));
    sets.any(|set| {
        let row = set.row(model);
        let is_hidden = |offset: usize| problem.summary.variables[row[offset % set.dimensions.inputs].0].has_gaps;
        set.weights().enumerate().any(|(offset, place)| problem.unknowns.is_free[place] && is_hidden(offset))
    })
}

/// The best candidate from `start`, or from as many starts as the gaps call for. One from an `earlier` model goes first, and
/// wins a near tie, so that hidden states keep their meaning.
pub fn best_candidate<'a>(
    problem: &'a Problem<'a>,
    recipe: &Recipe,
    earlier: Option<&[f64]>,
    progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
) -> Result<Candidate, Error> {
    let settings = problem.settings;
    let start = recipe.start.as_deref();
    // A gap in a leaf is summed out on the spot, and makes no second maximum.
    let variables = problem.model.variables.iter().zip(&problem.summary.variables);
    let hidden = variables.filter(|(form, seen)| seen.has_gaps && !form.is_leaf);
    let is_free = &problem.unknowns.is_free;
    let has_real_params =
        problem.model.params.iter().any(|param| param.kind == ParamKind::Real && is_free[param.range.start]);
    let is_random = start.is_none() && (hidden.clone().next().is_some() || has_real_params) && is_free.contains(&true);
    let has_gaps_in_states = hidden.clone().any(|(form, _)| form.card > 0);
    let has_hidden_state = hidden.clone().any(|(form, seen)| form.card > 0 && !seen.has_values);
    let usual = if !has_gaps_in_states {
        // A likelihood has fewer maxima in its variances than in its weights.
        Effort { starts: 10, agreeing: if has_real_params || learns_hidden_weights(problem) { 3 } else { 2 } }
    } else if has_hidden_state {
        Effort::all(20)
    } else {
        Effort::all(5)
    };
    let chosen = settings.restarts.or(settings.is_sampled().then_some(1));
    let effort = if is_random { chosen.map_or(usual, Effort::all) } else { Effort::all(1) };
    let restarts = effort.starts;
    let mut trainer = Trainer { problem, progress, restarts, is_stopped: false, known_maximum: 0.0..0.0 };
    let labeller = is_random.then(|| Labeller::new(problem)).transpose()?;
    let expert = expert_values(problem, recipe).filter(|_| is_random);
    let first_values = |restart| {
        let mut head_start = if restart == 0 { TIE } else { 0.0 };
        let distribution = match (start, &labeller, expert) {
            (Some(values), ..) => problem.at(values),
            (None, _, Some(values)) if restart == 0 => {
                // Fitting noise gains about half a unit for each parameter, so only a greater gain shows the expert wrong.
                if has_hidden_state {
                    head_start = 2.0 + problem.unknowns.count(problem.model, values) as f64 / 2.0;
                }
                init::resumed(problem, values)
            }
            (None, Some(labeller), _) => init::random(problem, labeller, restart),
            (None, None, _) => problem.at(&init::scaled(problem, None)),
        };
        let mut candidate = Candidate::new(restart, distribution?);
        candidate.head_start = head_start;
        Ok(candidate)
    };

    let mut best = match earlier {
        None => trainer.best_of_restarts(effort, first_values)?,
        Some(values) => {
            let mut resumed = Candidate::new(0, init::resumed(problem, values)?);
            trainer.improve(&mut resumed, trainer.full_limits())?;
            // Sampled objectives are too noisy to choose by.
            let tries_afresh = !trainer.is_stopped && !settings.is_sampled() && settings.max_iterations() > 0;
            let fresh = tries_afresh.then(|| trainer.best_of_restarts(effort, first_values)).transpose()?;
            resumed.head_start =
                fresh.as_ref().map_or(0.0, |fresh| fresh.head_start) + ROUGH.tolerance * problem.magnitude;
            fresh.filter(|fresh| compare(fresh, &resumed).is_gt()).unwrap_or(resumed)
        }
    };
    best.converged &= !trainer.is_stopped;
    Ok(best)
}

/// Those of a prior, or of a model that is learned anew. They give its hidden states their meaning, unless they are only
/// uniform tables that stand in for what is not known.
fn expert_values<'a>(problem: &Problem<'_>, recipe: &'a Recipe) -> Option<&'a [f64]> {
    let values = recipe.expert.as_ref().map_or(recipe.template.values(), |expert| &expert.values);
    let mut free = (0..values.len()).filter(|&place| problem.unknowns.is_free[place]);
    let is_complete = free.clone().all(|place| !values[place].is_nan());
    let says_something = free.any(|place| (values[place] - problem.frozen[place]).abs() > 1e-6);
    (is_complete && says_something).then_some(values)
}

/// By their objectives, less what those [owe to the covariance floor](super::collapse).
fn compare(this: &Candidate, that: &Candidate) -> Ordering {
    let merit = |candidate: &Candidate| candidate.objective() - candidate.report.windfall() + candidate.head_start;
    merit(this).total_cmp(&merit(that))
}

impl Trainer<'_> {
    fn full_limits(&self) -> Limits {
        Limits {
            tolerance: self.problem.settings.tolerance(),
            iterations: self.problem.settings.max_iterations(),
            is_rough: false,
        }
    }

    /// If the best collapses on its way to the end, the next best gets its turn.
    fn best_of_restarts(
        &mut self,
        effort: Effort,
        start: impl Fn(usize) -> Result<Candidate, Error>,
    ) -> Result<Candidate, Error> {
        let full = self.full_limits();
        let has_heats = self.restarts > 1 && !self.problem.settings.is_sampled();
        let rough = Limits {
            tolerance: full.tolerance.max(ROUGH.tolerance),
            iterations: full.iterations.min(ROUGH.iterations),
            ..ROUGH
        };
        let mut candidates = Vec::new();
        let mut failure = None;
        for restart in 0..self.restarts {
            let candidate = start(restart).and_then(|mut candidate| {
                self.improve(&mut candidate, if has_heats { rough } else { full }).map(|()| candidate)
            });
            match candidate {
                Ok(candidate) => candidates.push(candidate),
                // One start may lead to values that are not valid. Any other mistake would come again.
                Err(error @ Error::InvalidModel { .. }) => failure = failure.or(Some(error)),
                // Random params can also put the data out of reach.
                Err(error) if error.is_due_to_values() && !self.problem.model.params.is_empty() => {
                    failure = failure.or(Some(error))
                }
                Err(error) => return Err(error),
            }
            let best = candidates.iter().map(Candidate::objective).fold(f64::NEG_INFINITY, f64::max);
            let least = best - SAME * self.problem.magnitude;
            if effort.agreeing < effort.starts {
                self.known_maximum = least..best;
            }
            let is_at_best = |candidate: &&Candidate| candidate.objective() >= least;
            if self.is_stopped || candidates.iter().filter(is_at_best).count() >= effort.agreeing {
                break;
            }
        }

        let mut is_finished = vec![!has_heats; self.restarts];
        loop {
            candidates.sort_by(|a, b| compare(a, b).then(b.restart.cmp(&a.restart)));
            let Some(mut best) = candidates.pop() else { return Err(failure.expect("there is at least one start")) };
            if self.is_stopped || is_finished[best.restart] {
                return Ok(best);
            }
            self.improve(&mut best, full)?;
            is_finished[best.restart] = true;
            candidates.push(best);
        }
    }
}
