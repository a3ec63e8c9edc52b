//! Cliques whose inputs have outliers.
//!
//! One huge input sets the scale of its weight, as if all the others were 0. Yet once its own label is certain, it has no say.
//! So such a fit is first made on *tamed* data, in which the outliers are pulled in, and then goes on in that data's units.

use std::sync::Arc;

use super::Ascent;
use crate::Error;
use crate::data::experience::Experience;
use crate::evidence::{Case, Column};
use crate::infer::Distribution;
use crate::learn::Estimator;
use crate::learn::problem::Problem;
use crate::learn::summary::CoordinateSummary;
use crate::math::lbfgs::Lbfgs;

/// An input this many deviations from the mean is an outlier, and is moved to that many.
const FAR: f64 = 100.0;
const TAMED: f64 = 10.0;
/// The most steps on tamed data, or in its units.
pub const TAMED_STEPS: usize = 300;

fn tamed_column(column: &Column, coordinates: &[Option<CoordinateSummary>]) -> Option<Arc<Column>> {
    let tame = |(&real, seen): (&f64, &Option<CoordinateSummary>)| match seen {
        Some(seen) if (real - seen.mean).abs() > FAR * seen.variance.sqrt() && seen.variance > 0.0 => {
            seen.mean + (TAMED * seen.variance.sqrt()).copysign(real - seen.mean)
        }
        _ => real,
    };
    let tamed = column.reals.iter().zip(coordinates.iter().cycle()).map(tame);
    let has_outlier = tamed.clone().zip(&column.reals).any(|(tamed, real)| tamed.to_bits() != real.to_bits());
    has_outlier.then(|| Column { reals: tamed.collect(), ..column.clone() }.sealed())
}

/// `None` unless the dense input of some learned clique has an outlier.
pub fn tamed_experience(problem: &Problem<'_>, experience: &Experience) -> Result<Option<Experience>, Error> {
    let model = problem.model;
    let mut inputs = Vec::new();
    for (factor, form) in model.ir().factors.iter().zip(&model.factors) {
        if problem.unknowns.cliques[factor.slot] && model.slots[factor.slot].is_featured() {
            inputs.extend(form.row.iter().map(|&position| factor.scope[position]));
        }
    }
    inputs.retain(|&variable| model.variables[variable].indices == 0);
    if inputs.is_empty() || !matches!(problem.settings.estimator, Estimator::Exact | Estimator::PseudoLikelihood) {
        return Ok(None);
    }
    let mut cases: Vec<(Case, f64)> = experience.all_cases()?.into_owned();
    let mut has_outlier = false;
    for (case, _) in &mut cases {
        for &variable in &inputs {
            let coordinates = &problem.summary.variables[variable].coordinates;
            if let Some(tamed) = case.columns[variable].as_ref().and_then(|column| tamed_column(column, coordinates)) {
                case.columns[variable] = Some(tamed);
                has_outlier = true;
            }
        }
    }
    has_outlier.then(|| Experience::of_cases(&problem.neutral, cases, true)).transpose()
}

impl Ascent<'_> {
    /// A climber in the units of the tamed problem. It stands at that problem's maximum, if that is above the origin.
    pub fn start_tamed(&self, tamed: &Problem<'_>, origin: &Distribution) -> Result<Lbfgs, Error> {
        let ascent = Ascent::new(tamed, origin, &self.coordinates.moving)?;
        let mut climber = ascent.start()?;
        for _ in 0..TAMED_STEPS {
            if !ascent.step(&mut climber)? {
                break;
            }
        }
        let mut fresh = ascent.start()?;
        fresh.here = self.evaluate(&fresh.point)?;
        climber.here = self.evaluate(&climber.point).unwrap_or_else(|_| fresh.here.clone());
        Ok(if climber.objective() > fresh.objective() { climber } else { fresh })
    }
}
