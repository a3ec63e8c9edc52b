//! Improving one start. Conditionals are improved by [EM](super::em) and a [quasi-Newton method](super::quasi_newton), and
//! cliques follow the [gradient](super::gradient).

use std::ops::{ControlFlow, Range};

use gpm_core::ir::SlotId;

use super::advice::advise;
use super::climb_report::report_after_climb;
use super::e_step::LnTotal;
use super::em::EmRun;
use super::m_step::Report;
use super::problem::Problem;
use super::quasi_newton::{Climb, Target};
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
    /// The cliques whose weights were seen to grow without end.
    pub runaways: Vec<SlotId>,
    /// Whether EM has handed it over.
    has_left_em: bool,
    /// By how much another start must beat it.
    pub head_start: f64,
}

/// When a candidate stops.
#[derive(Debug, Clone, Copy)]
pub struct Limits {
    /// The gain for each observed number that is too small to go on for.
    pub tolerance: f64,
    pub iterations: usize,
    /// Whether the end needs no proof.
    pub is_rough: bool,
}

pub struct Trainer<'a> {
    pub problem: &'a Problem<'a>,
    pub progress: &'a mut dyn FnMut(Progress) -> ControlFlow<()>,
    pub restarts: usize,
    /// Whether the callback has asked for that.
    pub is_stopped: bool,
    /// The objectives at a maximum that an earlier start has reached. One that lands among them need go no further.
    pub known_maximum: Range<f64>,
}

impl Candidate {
    pub fn new(restart: usize, distribution: Distribution) -> Self {
        let report = Report::default();
        Self {
            restart,
            distribution,
            trace: Vec::new(),
            iterations: 0,
            converged: false,
            likelihood: None,
            report,
            runaways: Vec::new(),
            has_left_em: false,
            head_start: 0.0,
        }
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
        self.may_go_on(candidate, limits)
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
            return self.improve_conditionals(candidate, limits, &problem.slots_with_m_step());
        }
        if unknowns.needs_search() {
            return self.climb(candidate, limits, &unknowns.is_free);
        }
        let coupled = problem.coupled();
        if problem.are_tables(&coupled) {
            let moving: Vec<_> =
                unknowns.cliques.iter().zip(&coupled).map(|(clique, coupled)| clique | coupled).collect();
            self.learn_apart(candidate, limits, &moving)
        } else if problem.settings.is_sampled() {
            Err(super::advice::densities_under_gaps(problem, &candidate.distribution))
        } else {
            let hands_over = self.may_climb() && problem.data.has_hidden_reals();
            self.em(candidate, limits, EmRun { wanted: &unknowns.conditionals, moves_cliques: true, hands_over })?;
            if hands_over && self.may_go_on(candidate, limits) {
                candidate.trace.pop();
                self.climb(candidate, limits, &unknowns.is_free)?;
            }
            Ok(())
        }
    }

    /// Belief propagation gives no gradient that is exact enough to finish on.
    fn may_climb(&self) -> bool {
        !self.problem.settings.is_plain_em && !matches!(self.problem.data.estimator, Estimator::Loopy(_))
    }

    fn may_go_on(&self, candidate: &Candidate, limits: Limits) -> bool {
        let is_repeat = limits.is_rough && self.known_maximum.contains(&candidate.objective());
        !self.is_stopped && !is_repeat && candidate.iterations < limits.iterations
    }

    /// Learns the `wanted` slots, and all that needs a search.
    pub fn improve_conditionals(
        &mut self,
        candidate: &mut Candidate,
        limits: Limits,
        wanted: &[bool],
    ) -> Result<(), Error> {
        let problem = self.problem;
        let unknowns = &problem.unknowns;
        let must_climb = unknowns.needs_search() && !problem.settings.is_plain_em;
        let hands_over = must_climb || (self.may_climb() && unknowns.is_free.contains(&true));
        // Along a plate, the filter's steps cost less than those of EM, and gain more.
        let is_filtered = || {
            let is_plated = !problem.model.ir().axes.is_empty();
            is_plated && problem.data.has_hidden_reals() && problem.data.filters(&candidate.distribution).is_some()
        };
        let skips_em = hands_over && (candidate.has_left_em || !wanted.contains(&true) || is_filtered());
        if !skips_em {
            self.em(candidate, limits, EmRun { wanted, moves_cliques: false, hands_over })?;
            let is_done = candidate.converged && (!must_climb || (limits.is_rough && problem.searches_statistics()));
            if is_done || !hands_over {
                return Ok(());
            }
            candidate.converged = false;
            if !self.may_go_on(candidate, limits) {
                return Ok(());
            }
            candidate.trace.pop();
        }
        let mut moves = unknowns.is_searched.clone();
        for (slot, _) in problem.model.slots.iter().zip(wanted).filter(|&(_, &is_wanted)| is_wanted) {
            moves[slot.layout.range.clone()].copy_from_slice(&unknowns.is_free[slot.layout.range.clone()]);
        }
        self.climb(candidate, limits, &moves)
    }

    /// Moves some values by the quasi-Newton method.
    fn climb(&mut self, candidate: &mut Candidate, limits: Limits, moves: &[bool]) -> Result<(), Error> {
        let problem = self.problem;
        candidate.has_left_em = true;
        candidate.likelihood = None;
        let start = candidate.distribution.clone();
        let mut is_at_start = true;
        let mut listener = |objective: f64| {
            candidate.iterations += usize::from(!std::mem::take(&mut is_at_start));
            self.record(candidate, objective, limits)
        };
        let summit = Climb { problem, target: Target::Likelihood, moves, limits }.from(start, &mut listener)?;
        candidate.converged = summit.converged;
        candidate.distribution = summit.distribution;
        candidate.report = report_after_climb(problem, &candidate.distribution)?;
        Ok(())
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
        self.improve_conditionals(&mut rest, limits, &resting)?;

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
