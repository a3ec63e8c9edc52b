//! Following the gradient of the likelihood, its Bethe estimate or the pseudo-likelihood, by L-BFGS.
//!
//! ```text
//! ∂ ln L / ∂w = slope · (E[feature | data] - E[feature | model])
//! ```

pub mod coordinates;
mod inputs;
mod logits;
pub mod outliers;
mod quadratic;
mod weights;

use coordinates::{Coordinates, Sides, Span};
use gpm_core::ir::SlotId;

use super::Estimator;
use super::e_step::{LnTotal, Pass, Side};
use super::problem::Problem;
use super::trainer::{Candidate, Limits, Trainer};
use crate::Error;
use crate::infer::Distribution;
use crate::infer::query::Statistics;
use crate::math::lbfgs::{Evaluation, Lbfgs};
use crate::math::{add_scaled, largest};

/// One small gain may be only a poor direction.
const CALM_STEPS: usize = 5;
/// A gain in ln likelihood that is of no account.
const SLIGHT_GAIN: f64 = 1e-3;
/// After the last step that gains this much, a weight with a finite maximum has hardly any way to go.
const GAINFUL: f64 = 1e-4;
/// One that goes on for this many units, and can go far further at no cost to speak of, has none.
const RUNAWAY: f64 = 0.3;
/// The guessed curvature of sparse weights is far below the true one, so the gradient may promise this many times too much.
const CURVATURE_MARGIN: f64 = 1e5;

/// The objective as a function of some slots' coordinates.
pub struct Ascent<'a> {
    problem: &'a Problem<'a>,
    pub coordinates: Coordinates<'a>,
    fixed_data: Option<FixedData>,
    /// Squaring features takes a pass of its own, so then the first guess at the curvature stands.
    keeps_curvature: bool,
}

/// Where cliques have no gaps, the data's statistics never change, and its ln total is linear in the weights.
struct FixedData {
    ln_total_at_zero: f64,
    statistics: Statistics,
}

impl<'a> Ascent<'a> {
    pub fn new(problem: &'a Problem<'a>, origin: &Distribution, moving: &[bool]) -> Result<Self, Error> {
        let coordinates = Coordinates::new(problem, origin, moving)?;
        // Counted rows cost nothing to score anew, and their scores leave out a scale that is not linear.
        let is_fixed = problem.data.tables.is_none() && !problem.has_gaps_in_cliques() && problem.are_tables(moving);
        let mut fixed_data = None;
        if is_fixed {
            let point = coordinates.point();
            let seen = problem.data.expect(&coordinates.distribution(&point)?, Side::Data, moving)?;
            let ln_total_at_zero = seen.ln_total - coordinates.ln_weight(&point, &seen.statistics);
            fixed_data = Some(FixedData { ln_total_at_zero, statistics: seen.statistics });
        }
        let is_featured = problem.model.slots.iter().zip(moving).any(|(slot, &moves)| moves && slot.is_featured());
        Ok(Self { problem, coordinates, fixed_data, keeps_curvature: is_fixed || is_featured })
    }

    pub fn evaluate(&self, point: &[f64]) -> Result<Evaluation, Error> {
        let coordinates = &self.coordinates;
        let at = &coordinates.distribution(point)?;
        let seen;
        let (ln_data, data) = match &self.fixed_data {
            Some(fixed) => {
                (fixed.ln_total_at_zero + coordinates.ln_weight(point, &fixed.statistics), &fixed.statistics)
            }
            None => {
                seen = self.problem.data.expect(at, Side::Data, &coordinates.moving)?;
                (seen.possible()?.ln, &seen.statistics)
            }
        };
        let expected = self.problem.data.expect(at, Side::Model, &coordinates.moving)?;
        let sides = Sides { data, model: &expected.statistics };
        Ok(Evaluation {
            value: ln_data - expected.ln_total + coordinates.ln_prior(point),
            gradient: coordinates.gradient(point, sides),
            curvature: if self.keeps_curvature { Vec::new() } else { coordinates.curvature(point, sides) },
        })
    }

    pub fn start(&self) -> Result<Lbfgs, Error> {
        let coordinates = &self.coordinates;
        let point = coordinates.point();
        let mut here = self.evaluate(&point)?;
        if self.keeps_curvature {
            let data = &self.problem.data;
            let squares = |side| {
                let pass = Pass { of: Some(|x| x * x), ..Pass::new(side, data.estimator, &coordinates.moving) };
                data.run(&coordinates.origin, pass).map(|seen| seen.statistics)
            };
            here.curvature =
                coordinates.curvature(&point, Sides { data: &squares(Side::Data)?, model: &squares(Side::Model)? });
        }
        let mut climber = Lbfgs::new(point, here, coordinates.units()?);
        climber.bounded = coordinates.bounded();
        climber.l1 = coordinates.l1();
        climber.whitening = coordinates.whitening()?;
        Ok(climber)
    }

    /// Whether it is a clique that no penalty holds back.
    fn may_run_away(&self, span: &Span<'_>) -> bool {
        let unknowns = &self.problem.unknowns.slots[span.slot];
        self.problem.unknowns.cliques[span.slot] && unknowns.l1 == 0.0 && unknowns.l2 == 0.0
    }

    /// The cliques whose weights have run on from an `earlier` point for no gain, and could do so for ever.
    fn runaways(&self, climber: &Lbfgs, earlier: &[f64]) -> Vec<SlotId> {
        let run: Vec<_> = climber.point.iter().zip(earlier).map(|(now, earlier)| now - earlier).collect();
        let sizes = climber.in_units(&run);
        let has_run =
            |span: &&Span<'_>| self.may_run_away(span) && sizes[span.range.clone()].iter().any(|&size| size > RUNAWAY);
        let slots: Vec<_> = self.coordinates.spans.iter().filter(has_run).map(|span| span.slot).collect();
        if slots.is_empty() {
            return slots;
        }
        let mut further = climber.point.clone();
        add_scaled(&mut further, 10.0 / largest(&sizes).min(1.0), &run);
        climber.bounded.iter().for_each(|&at| further[at] = further[at].max(0.0));
        let is_free_to_go = self.evaluate(&further).is_ok_and(|there| there.value > climber.here.value - 1.0);
        if is_free_to_go { slots } else { Vec::new() }
    }

    /// Returns `false` if no step gains anything. One that leads to values that are not valid is shortened.
    pub fn step(&self, climber: &mut Lbfgs) -> Result<bool, Error> {
        climber.step(|point| match self.evaluate(point) {
            Err(error) if error.is_due_to_values() => Err(Error::impossible(Vec::new().into())),
            there => there,
        })
    }
}

impl Trainer<'_> {
    /// Moves some slots by the learner's method.
    pub fn follow_gradient(&mut self, candidate: &mut Candidate, limits: Limits, moving: &[bool]) -> Result<(), Error> {
        let problem = self.problem;
        candidate.likelihood = None;
        if problem.settings.is_sampled() {
            return self.follow_samples(candidate, limits, moving);
        }
        let Some(tamed) = problem.tamed.as_deref().filter(|_| limits.iterations > candidate.iterations) else {
            return self.ascend(candidate, limits, moving, None).map(drop);
        };
        let iterations = limits.iterations.min(candidate.iterations + outliers::TAMED_STEPS);
        let has_settled = self.ascend(candidate, Limits { iterations, ..limits }, moving, Some(tamed))?;
        if !self.is_stopped {
            // An outlier that contradicts its label keeps its say, and then its own units are the right ones.
            candidate.trace.pop();
            self.ascend(candidate, limits, moving, None)?;
        }
        candidate.converged &= has_settled;
        Ok(())
    }

    /// By L-BFGS, perhaps in the units of [tamed](outliers) data. Returns whether its steps came to gain nothing.
    fn ascend(
        &mut self,
        candidate: &mut Candidate,
        limits: Limits,
        moving: &[bool],
        tamed: Option<&Problem<'_>>,
    ) -> Result<bool, Error> {
        let problem = self.problem;
        let ascent = Ascent::new(problem, &candidate.distribution, moving)?;
        let mut climber = match tamed {
            Some(tamed) => ascent.start_tamed(tamed, &candidate.distribution)?,
            None => ascent.start()?,
        };
        let resting = problem.unknowns.learned_besides(moving);
        let ln_prior_of_rest = problem.unknowns.ln_prior(problem.model, candidate.distribution.values(), &resting);
        let iterations_before = candidate.iterations;
        // The gradient of a Bethe estimate is only as exact as its messages.
        let is_loopy = matches!(problem.data.estimator, Estimator::Loopy(_));
        let is_level = |climber: &Lbfgs| {
            let allowed = CURVATURE_MARGIN * limits.tolerance * climber.objective().abs();
            is_loopy || climber.promised_gain() <= SLIGHT_GAIN.max(allowed)
        };
        let watches_runaways = !is_loopy && ascent.coordinates.spans.iter().any(|span| ascent.may_run_away(span));
        let mut last_gainful = watches_runaways.then(|| climber.point.clone());
        let mut calm = 0;
        while self.record(candidate, climber.objective() + ln_prior_of_rest, limits) && calm < CALM_STEPS {
            let before = climber.objective();
            if !ascent.step(&mut climber)? {
                calm = CALM_STEPS;
                break;
            }
            let has_stalled = climber.objective() - before <= limits.tolerance * before.abs();
            calm = if has_stalled && is_level(&climber) { calm + 1 } else { 0 };
            if let Some(last_gainful) = &mut last_gainful
                && climber.objective() - before > GAINFUL
            {
                last_gainful.copy_from_slice(&climber.point);
            }
            candidate.iterations += 1;
        }

        let is_held_back = ascent.coordinates.is_out_of_range(&climber.point) && climber.promised_gain() > SLIGHT_GAIN;
        candidate.converged = calm == CALM_STEPS && is_level(&climber) && !is_held_back;
        if candidate.iterations > iterations_before || tamed.is_some() {
            candidate.distribution = ascent.coordinates.distribution(&climber.point)?;
        }
        if problem.data.estimator == Estimator::Exact {
            let ln_likelihood = climber.here.value - ascent.coordinates.ln_prior(&climber.point);
            candidate.likelihood = Some(LnTotal { ln: ln_likelihood, is_exact: true });
        }
        ascent.coordinates.note_floors(&mut candidate.report);
        if calm == CALM_STEPS
            && let Some(last_gainful) = last_gainful
        {
            candidate.runaways.extend(ascent.runaways(&climber, &last_gainful));
        }
        Ok(calm == CALM_STEPS)
    }
}
