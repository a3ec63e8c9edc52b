//! Where learning starts.

use gpm_core::ir::{FactorId, VariableId};

use super::e_step::{Pass, Side};
use super::labels::Labeller;
use super::m_step::m_step;
use super::problem::Problem;
use crate::Error;
use crate::family::{CoordinateScale, ranges};
use crate::infer::Distribution;
use crate::support::parallel::{self, Random};

/// The share of each row that is spread evenly, since EM never leaves a zero: after guessed labels, and on an update.
const SMOOTHING_OF_GUESSES: f64 = 0.1;
const SMOOTHING_ON_UPDATE: f64 = 1e-3;

/// The mean and variance that a coordinate is taken to have. If it never varies in the data, its variance is that of its
/// written noise, or else a typical one.
pub fn scale(problem: &Problem<'_>, variable: VariableId, coordinate: usize) -> CoordinateScale {
    let summary = &problem.summary.variables[variable];
    let seen = summary.coordinates[coordinate];
    let variance = seen.map(|seen| seen.variance).filter(|&variance| variance > 0.0).or_else(|| {
        let conditionals = problem.model.variables[variable].conditionals.iter();
        let noises: Vec<_> =
            conditionals.map(|&factor| written_noise(problem, factor, coordinate)).collect::<Option<_>>()?;
        noises.into_iter().filter(|&variance| variance > 0.0).reduce(f64::min)
    });
    CoordinateScale {
        variable,
        coordinate,
        mean: seen.map_or(0.0, |seen| seen.mean),
        variance: variance.unwrap_or_else(|| problem.summary.typical_variance()),
        is_hidden: !summary.has_values,
    }
}

/// The variance of one coordinate of a normal's child, unless that is learned.
fn written_noise(problem: &Problem<'_>, factor: FactorId, coordinate: usize) -> Option<f64> {
    const COV: usize = 2;
    let id = problem.model.ir().factors[factor].slot;
    let slot = &problem.model.slots[id];
    let sets = slot.sets.as_ref().filter(|sets| sets.is_gaussian && !problem.unknowns.slots[id].fields[COV])?;
    let cov = &problem.frozen[slot.layout.range.clone()][ranges(&sets.fields).nth(COV)?];
    let side = sets.dimensions.outputs;
    Some(if cov.len() > side { cov[coordinate * side + coordinate] } else { cov[coordinate] })
}

/// Values that fit the scale of the data. With a generator, they also break the symmetry of hidden variables.
pub fn scaled(problem: &Problem<'_>, mut random: Option<&mut Random>) -> Vec<f64> {
    let model = problem.model;
    let mut values = problem.neutral.values().to_vec();
    for (slot, _) in model.slots.iter().zip(problem.unknowns.learned()).filter(|&(_, is_learned)| is_learned) {
        let scope = &model.ir().factors[slot.layout.factor].scope;
        let mut row = Vec::new();
        for variable in model.factors[slot.layout.factor].row.iter().map(|&position| scope[position]) {
            let coordinates = 0..problem.summary.variables[variable].coordinates.len();
            row.extend(coordinates.map(|coordinate| scale(problem, variable, coordinate)));
        }
        slot.family().initialise(&row, random.as_deref_mut(), &mut values[slot.layout.range.clone()]);
    }
    values
}

/// Random values, improved by one step on guessed labels.
pub fn random(problem: &Problem<'_>, labeller: &Labeller<'_>, restart: usize) -> Result<Distribution, Error> {
    let random = &mut parallel::stream(problem.settings.seed, restart);
    let distribution = problem.at(&scaled(problem, Some(random)))?;
    let Some(cases) = labeller.labelled(restart, random) else {
        return Ok(distribution);
    };
    let wanted = &cases.among(&problem.unknowns.conditionals);
    let seen = cases.expect(&distribution, Pass::new(Side::Data, problem.data.estimator, wanted))?;
    let mut values = distribution.values().to_vec();
    m_step(problem, &seen.statistics, wanted, &mut values);
    smoothed(problem, values, SMOOTHING_OF_GUESSES)
}

/// An earlier fit, whose data may have left zeros that new rows contradict.
pub fn resumed(problem: &Problem<'_>, values: &[f64]) -> Result<Distribution, Error> {
    smoothed(problem, values.to_vec(), SMOOTHING_ON_UPDATE)
}

fn smoothed(problem: &Problem<'_>, mut values: Vec<f64>, share: f64) -> Result<Distribution, Error> {
    for (slot, unknowns) in problem.model.slots.iter().zip(&problem.unknowns.slots) {
        if unknowns.fields.contains(&true) {
            slot.family().smooth(&unknowns.fields, share, &mut values[slot.layout.range.clone()]);
        }
    }
    problem.at(&values)
}
