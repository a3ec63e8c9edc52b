//! Improving one start. Conditionals are improved by [EM](super::em), and cliques follow the [gradient](super::gradient).

use std::ops::ControlFlow;

use super::advice::advise;
use super::e_step::LnTotal;
use super::m_step::Report;
use super::problem::Problem;
use super::{Estimator, Progress};
use crate::Error;
use crate::infer::Distribution;

/// One start, as far as it has come.
#[derive(Clone)]
pub struct Candidate {
    pub restart: usize,
    pub distribution: Distribution,
    /// The objective at the start and after each iteration.
    pub trace: Vec<f64>,
    pub iterations: usize,
    pub converged: bool,
    /// Of `distribution`, if the method found it on the way.
    pub likelihood: Option<LnTotal>,
    pub report: Report,
}

/// When a candidate stops.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The share of the objective that an iteration must gain.
    pub tolerance: f64,
    pub iterations: usize,
}

pub struct Trainer<'a> {
    pub problem: &'a Problem<'a>,
    pub progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    pub restarts: usize,
    /// Whether the callback has asked for that.
    pub is_stopped: bool,
}

impl Candidate {
    pub fn new(restart: usize, distribution: Distribution) -> Self {
        let report = Report::default();
        Self { restart, distribution, trace: Vec::new(), iterations: 0, converged: false, likelihood: None, report }
    }

    pub fn objective(&self) -> f64 {
        self.trace.last().copied().unwrap_or(f64::NEG_INFINITY)
    }
}

impl Trainer<'_> {
    /// Notes the objective. Returns whether the candidate may go on.
    pub fn record(&mut self, candidate: &mut Candidate, objective: f64, limits: Limits) -> bool {
        candidate.trace.push(objective);
        let progress = Progress {
            restart: candidate.restart,
            restarts: self.restarts,
            iteration: candidate.iterations,
            max_iterations: self.problem.settings.max_iterations(),
            objective,
        };
        self.is_stopped = self.is_stopped || (self.progress)(progress).is_break();
        !self.is_stopped && candidate.iterations < limits.iterations
    }

    pub fn improve(&mut self, candidate: &mut Candidate, limits: Limits) -> Result<(), Error> {
        // A candidate that is taken up again starts by finding its last objective anew.
        candidate.trace.pop();
        self.choose_method(candidate, limits).map_err(|error| advise(error, self.problem, &candidate.distribution))
    }

    fn choose_method(&mut self, candidate: &mut Candidate, limits: Limits) -> Result<(), Error> {
        let problem = self.problem;
        let unknowns = &problem.unknowns;
        if problem.settings.estimator == Estimator::MaxMargin {
            return self.widen_margins(candidate, limits);
        }
        if !unknowns.cliques.contains(&true) {
            return self.em(candidate, limits, &unknowns.conditionals, false);
        }
        let coupled = problem.coupled();
        if problem.are_tables(&coupled) {
            let moving: Vec<_> =
                unknowns.cliques.iter().zip(&coupled).map(|(clique, coupled)| clique | coupled).collect();
            self.learn_apart(candidate, limits, &moving)
        } else if problem.settings.is_sampled() {
            Err(super::advice::densities_under_gaps(problem, &candidate.distribution))
        } else {
            self.em(candidate, limits, &unknowns.conditionals, true)
        }
    }

    /// The `moving` slots follow the gradient, and EM learns the other conditionals, which have no bearing on them. The
    /// trace is that of a step of each at a time.
    fn learn_apart(&mut self, candidate: &mut Candidate, limits: Limits, moving: &[bool]) -> Result<(), Error> {
        let problem = self.problem;
        let first_entry = candidate.trace.len();
        let first_iteration = candidate.iterations;
        self.follow_gradient(candidate, limits, moving)?;
        let resting = problem.unknowns.learned_besides(moving);
        if !resting.contains(&true) {
            return Ok(());
        }
        let mut rest = Candidate {
            iterations: first_iteration,
            ..Candidate::new(candidate.restart, candidate.distribution.clone())
        };
        self.em(&mut rest, limits, &resting, false)?;

        if !problem.settings.is_sampled() {
            candidate.iterations = candidate.iterations.max(rest.iterations);
            candidate.trace.resize(candidate.trace.len().max(first_entry + rest.trace.len()), candidate.objective());
            for (step, objective) in candidate.trace[first_entry..].iter_mut().enumerate() {
                let of_rest = rest.trace.get(step).copied().unwrap_or(rest.objective());
                *objective = if objective.is_finite() { *objective + (of_rest - rest.trace[0]) } else { of_rest };
            }
        }
        candidate.distribution = rest.distribution;
        candidate.converged &= rest.converged;
        candidate.likelihood = rest.likelihood;
        rest.report.add_floors_of(&candidate.report, &problem.unknowns.cliques);
        candidate.report = rest.report;
        Ok(())
    }
}
