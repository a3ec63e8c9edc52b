//! Expectation-maximisation (Dempster, Laird and Rubin, 1977). On a hidden Markov model it is the Baum-Welch algorithm.
//!
//! ```text
//! E step:  s = Σ over cases of E[statistics | case, θ]
//! M step:  θ ← argmax of the ln factors at s, plus the ln prior
//! ```
//!
//! With complete data the E step only counts, and the first M step is the answer.
//!
//! A step of EM is the gradient in the units of complete data. So where its gains fall fast to nothing, it has converged.
//! Where they fall slowly it *crawls*, and hands over to the [quasi-Newton method](super::quasi_newton).

use super::Estimator;
use super::e_step::{LnTotal, Side};
use super::gradient::Ascent;
use super::m_step::{Report, m_step};
use super::problem::Problem;
use super::quasi_newton::{Climb, Target};
use super::trainer::{Candidate, Limits, Trainer};
use crate::Error;
use crate::infer::Distribution;
use crate::infer::query::Statistics;
use crate::model::SizedModel;

/// Steps of L-BFGS on the cliques after each step of EM.
const CLIQUE_STEPS: usize = 10;

/// The same for what has no M step of its own.
const SEARCH_STEPS: usize = 4;
/// EM crawls if a gain is over this share of the last one. It is given this many steps first.
const CRAWL: f64 = 0.8;
const PATIENCE: usize = 10;

/// What a run of EM is to do.
#[derive(Clone, Copy)]
pub struct EmRun<'a> {
    /// For each slot, whether it is learned.
    pub wanted: &'a [bool],
    /// Whether the cliques take some steps after each of its own.
    pub moves_cliques: bool,
    /// Whether it stops, unconverged, once it crawls.
    pub hands_over: bool,
}

/// The whole M step: the families' own, and then a search of some steps for params and the like.
pub fn maximise(
    problem: &Problem<'_>,
    statistics: &Statistics,
    wanted: &[bool],
    at: &Distribution,
    steps: usize,
) -> Result<(Vec<f64>, Report), Error> {
    let unknowns = &problem.unknowns;
    let own: Vec<_> =
        wanted.iter().zip(&unknowns.conditionals).map(|(is_wanted, has_step)| is_wanted & has_step).collect();
    let mut values = at.values().to_vec();
    let report = m_step(problem, statistics, &own, &mut values);
    let has_all = || {
        problem
            .changing_slots(&unknowns.is_searched)
            .iter()
            .zip(wanted)
            .all(|(changes, is_wanted)| is_wanted | !changes)
    };
    if problem.searches_statistics() && has_all() {
        let limits = Limits { tolerance: problem.settings.tolerance(), iterations: steps, is_rough: true };
        let climb = Climb { problem, target: Target::Expected(statistics), moves: &unknowns.is_searched, limits };
        let mut taken = 0;
        let mut count = |_| {
            taken += 1;
            taken <= steps
        };
        values = climb.from(at.with_derived_values(values)?, &mut count)?.distribution.values().to_vec();
    }
    Ok((values, report))
}

impl Trainer<'_> {
    pub fn em(&mut self, candidate: &mut Candidate, limits: Limits, run: EmRun<'_>) -> Result<(), Error> {
        let EmRun { wanted, moves_cliques, hands_over } = run;
        let problem = self.problem;
        let (model, data, unknowns) = (problem.model, &problem.data, &problem.unknowns);
        let ln_partition = |candidate: &Candidate| match moves_cliques {
            true => data.expect(&candidate.distribution, Side::Model, &vec![false; wanted.len()])?.possible(),
            false => data.ln_total(&candidate.distribution, Side::Model),
        };
        let mut partition = ln_partition(candidate)?;
        let mut last_gain = f64::INFINITY;
        for step in 0.. {
            let seen = data.expect(&candidate.distribution, Side::Data, wanted)?;
            let old = candidate.distribution.values();
            let (new, mut report) = maximise(problem, &seen.statistics, wanted, &candidate.distribution, SEARCH_STEPS)?;
            report.knows_support = !seen.counts_blanks && wanted == unknowns.conditionals;

            let ln_likelihood = seen.ln_total - partition.ln;
            let objective = ln_likelihood + problem.ln_prior(old);
            let gain = if step > 0 { objective - candidate.objective() } else { f64::INFINITY };
            let has_stalled = gain <= limits.tolerance * problem.magnitude;
            let is_fixed_point = new == old;
            candidate.converged =
                (is_fixed_point && !moves_cliques) || (step > 0 && has_stalled && !any_grows(model, old, &new, limits));
            // Beside hidden reals, EM can stand still far from a maximum.
            let crawls = hands_over && (data.has_hidden_reals() || (gain > CRAWL * last_gain && !is_fixed_point));
            let is_last =
                !self.record(candidate, objective, limits) || candidate.converged || (crawls && step >= PATIENCE);
            candidate.converged &= !crawls || (limits.is_rough && !data.has_hidden_reals());
            last_gain = gain;
            // Complete rows may contradict the start, since their counts do not depend on it.
            if step > 0 || is_last {
                seen.possible()?;
            }
            if is_last {
                // A report of floors is about the values that its step made.
                if step == 0 && is_fixed_point {
                    candidate.report = report;
                }
                let is_exact = !matches!(data.estimator, Estimator::Loopy(_));
                candidate.likelihood = is_exact.then_some(LnTotal { ln: ln_likelihood, ..partition });
                break;
            }
            candidate.distribution = candidate.distribution.with_checked_values(new)?;
            candidate.report = report;
            candidate.iterations += 1;
            if moves_cliques {
                self.move_cliques(candidate)?;
                partition = ln_partition(candidate)?;
            }
        }
        if moves_cliques && data.estimator != Estimator::Exact {
            candidate.likelihood = None;
        }
        Ok(())
    }

    fn move_cliques(&self, candidate: &mut Candidate) -> Result<(), Error> {
        let ascent = Ascent::new(self.problem, &candidate.distribution, &self.problem.unknowns.cliques)?;
        let mut climber = ascent.start()?;
        for _ in 0..CLIQUE_STEPS {
            if !ascent.step(&mut climber)? {
                break;
            }
        }
        ascent.coordinates.note_floors(&mut candidate.report);
        candidate.distribution = ascent.coordinates.distribution(&climber.point)?;
        Ok(())
    }
}

/// Whether some probability grew. A tiny one can double for many iterations before the objective shows it.
fn any_grows(model: &SizedModel, old: &[f64], new: &[f64], limits: Limits) -> bool {
    let growth = 1.0 + (100.0 * limits.tolerance.sqrt()).max(0.01);
    let tables = model.slots.iter().filter(|slot| slot.sets.is_none());
    tables.flat_map(|slot| slot.layout.range.clone()).any(|at| new[at] != old[at] && new[at] > growth * old[at])
}
