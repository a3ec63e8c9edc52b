//! The gradient from samples: contrastive divergence (Hinton, 2002) and its persistent form (Tieleman, 2008), followed by Adam.
//!
//! What the model expects comes from a few Gibbs sweeps, which start at a batch of the data or go on from the last step.

mod audit;
pub mod boltzmann;
mod fields;
mod strata;
mod tables;

use audit::Audit;
use boltzmann::MachineChains;
use fields::FieldChains;
use tables::TableChains;

use super::Estimator;
use super::gradient::coordinates::{Coordinates, Sides};
use super::problem::Problem;
use super::trainer::{Candidate, Limits, Trainer};
use crate::Error;
use crate::infer::query::Statistics;
use crate::math::adam::Stochastic;
use crate::support::parallel::{self, Random};

/// The sweeps that take a chain from noise to a state to start from.
const SETTLING_SWEEPS: usize = 20;

#[derive(Debug, Clone, Copy)]
pub struct Sampling {
    pub sweeps: usize,
    pub batch: usize,
    pub persistent: bool,
    /// Whether new chains ignore the data. All those with the same Z then start from one state.
    pub starts_afresh: bool,
}

impl Sampling {
    fn afresh(self) -> Self {
        Self { persistent: true, starts_afresh: true, ..self }
    }
}

/// What one batch says of all the data.
pub struct Estimate {
    /// 0 unless it was asked for.
    pub ln_pseudo_likelihood: f64,
    pub data: Statistics,
    pub model: Statistics,
}

/// The Gibbs chains of one part of a model.
trait Chains {
    fn estimate(&mut self, coordinates: &Coordinates<'_>, point: &[f64], scores: bool) -> Result<Estimate, Error>;

    /// Drops the model's chains. New ones [start afresh](Sampling::starts_afresh), and persist.
    fn start_afresh(&mut self);

    /// The weight that each draw of a batch stands for.
    fn share(&self) -> f64;
}

impl Estimate {
    fn merge(&mut self, other: Self) {
        self.ln_pseudo_likelihood += other.ln_pseudo_likelihood;
        self.data.merge(other.data);
        self.model.merge(other.model);
    }
}

/// Gives a noisy gradient.
pub struct Contrast<'a> {
    coordinates: &'a Coordinates<'a>,
    parts: Vec<Box<dyn Chains + 'a>>,
}

impl<'a> Contrast<'a> {
    /// The learner's method must be `Cd` or `Pcd`.
    pub fn new(problem: &'a Problem<'a>, coordinates: &'a Coordinates<'a>, random: Random) -> Result<Self, Error> {
        let Estimator::Contrastive { sweeps, batch, persistent, .. } = problem.settings.estimator else {
            unreachable!("the method draws samples")
        };
        if !problem.are_tables(&coordinates.moving) {
            return Err(Error::unsupported(
                "`Cd` and `Pcd` learn only cliques of discrete variables; a `Quadratic` is learned exactly",
            ));
        }
        let sampling = Sampling { sweeps, batch, persistent, starts_afresh: false };
        let moves_in =
            |model: &crate::model::SizedModel| model.ir().factors.iter().any(|factor| coordinates.moving[factor.slot]);
        let mut parts = Vec::<Box<dyn Chains>>::new();
        if let Some(rows) = problem.data.tables.as_ref().filter(|rows| moves_in(&rows.experience.model)) {
            parts.push(Box::new(TableChains::new(rows, coordinates, sampling, random.clone())?));
        }
        if let Some(cases) = problem.data.cases.as_ref().filter(|cases| moves_in(&cases.model)) {
            parts.push(match MachineChains::of(cases, coordinates, sampling, random.clone()) {
                Some(machine) => Box::new(machine),
                None => Box::new(FieldChains::new(cases, sampling, random)),
            });
        }
        Ok(Self { coordinates, parts })
    }

    fn start_afresh(&mut self) {
        self.parts.iter_mut().for_each(|part| part.start_afresh());
    }

    /// The most that a draw stands for.
    fn share(&self) -> f64 {
        self.parts.iter().map(|part| part.share()).fold(0.0, f64::max)
    }

    /// If it `scores`, an estimate of the ln pseudo-likelihood and the ln prior; and the gradient.
    pub fn evaluate(&mut self, point: &[f64], scores: bool) -> Result<(f64, Vec<f64>), Error> {
        let coordinates = self.coordinates;
        let none = || Statistics::none(&coordinates.origin.model);
        let mut total = Estimate { ln_pseudo_likelihood: 0.0, data: none(), model: none() };
        for part in &mut self.parts {
            total.merge(part.estimate(coordinates, point, scores)?);
        }
        let objective = if scores { total.ln_pseudo_likelihood + coordinates.ln_prior(point) } else { 0.0 };
        Ok((objective, coordinates.gradient(point, Sides { data: &total.data, model: &total.model })))
    }
}

impl Trainer<'_> {
    pub fn follow_samples(&mut self, candidate: &mut Candidate, limits: Limits, moving: &[bool]) -> Result<(), Error> {
        let problem = self.problem;
        let Estimator::Contrastive { rate, .. } = problem.settings.estimator else {
            unreachable!("the method draws samples")
        };
        let coordinates = Coordinates::new(problem, &candidate.distribution, moving)?;
        let mut contrast =
            Contrast::new(problem, &coordinates, parallel::stream(!problem.settings.seed, candidate.restart))?;
        let units = coordinates.units()?;
        let mut strides = units.clone();
        let mut terms = vec![0.0; units.len()];
        for span in &coordinates.spans {
            let copies = problem.model.slots[span.slot].copies as f64;
            terms[span.range.clone()].fill(problem.data.rows.max(problem.data.elements / copies));
            // Untied weights that meet at an element move its energy together, so many of them take shorter steps.
            let damping = (2.0 * copies.powf(-0.25)).min(1.0);
            strides[span.range.clone()].iter_mut().for_each(|stride| *stride *= damping);
        }

        // Adam moves in a whitened basis, but for the weights that must be able to stop at 0.
        let l1 = coordinates.l1();
        let mut whitening = coordinates.whitening()?;
        whitening.restrict(|at| l1.get(at).is_none_or(|&strength| strength == 0.0));
        let mut point = coordinates.point();
        let start = whitening.whitened(&point).into_owned();
        let mut climber = Stochastic::new(start, terms, strides, coordinates.bounded(), limits.iterations, rate);
        climber.l1 = l1;
        loop {
            let is_recorded = climber.is_recorded(candidate.iterations);
            let (objective, mut gradient) = contrast.evaluate(&point, is_recorded)?;
            if is_recorded {
                let penalty = climber.l1.iter().zip(&point).map(|(strength, weight)| strength * weight.abs());
                if !self.record(candidate, objective - penalty.sum::<f64>(), limits) {
                    break;
                }
            }
            whitening.whiten_gradient(&mut gradient);
            climber.step(candidate.iterations, gradient);
            point.copy_from_slice(&climber.point);
            whitening.unwhiten(&mut point);
            candidate.iterations += 1;
        }
        if candidate.iterations > 0 {
            candidate.distribution = coordinates.distribution(&point)?;
        }
        let audit = Audit { point: &point, units: &units, whitening, objective: candidate.objective() };
        candidate.converged = !self.is_stopped && climber.has_settled() && audit.passes(&mut contrast)?;
        Ok(())
    }
}
