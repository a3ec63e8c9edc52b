//! What the data says of a model without fitting it: statistics and gradients, each number in the place of its parameter.

use std::ops::Range;

use gpm_core::family::Place;
use gpm_core::ir::Family;

use super::chain_rule::{ConstantSlopes, Nudge};
use super::contrastive::Contrast;
use super::differences::{self, Line, SHARE_OF_UNIT};
use super::e_step::EStep;
use super::e_step::tables::EntryCounts;
use super::free_values::{Unknowns, field_places};
use super::gradient::Ascent;
use super::gradient::coordinates::Coordinates;
use super::likelihood::{Likelihood, Slopes};
use super::problem::{Problem, needs_rows};
use super::{Estimator, Recipe};
use crate::Error;
use crate::data::Data;
use crate::data::experience::Intake;
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::infer::exact::Answered;
use crate::infer::exact::compiled::Counted;
use crate::infer::exact::rounding::Aim;
use crate::infer::query::{Accumulator, Query, Statistics, Task};
use crate::math::add_scaled;
use crate::model::shared::ParamKind;
use crate::network::Model;
use crate::support::parallel;

/// See `statistics`.
pub fn statistics<M: Model>(model: &M, seen: &M::Evidence) -> Result<M::Params, Error> {
    let at = model.network().distribution();
    let mut room = None;
    let seen = at.adopt(M::findings(seen), &mut room)?;
    let statistics = match at.case_of(seen)? {
        None => of_tables(at, seen)?,
        Some(case) => of_query(&Query::new(at, &case)?)?,
    };
    let slots = at.model.slots.iter().zip(&statistics.0);
    let mut sums: Vec<_> = slots
        .flat_map(|(slot, seen)| slot.family().statistics(seen, &at.values()[slot.layout.range.clone()]))
        .collect();
    sums.resize(at.values().len(), 0.0);
    if sums.iter().any(|sum| !sum.is_finite()) {
        return Err(Error::precision("an expected statistic is beyond the range of a float"));
    }
    Ok(M::params_of(model.network(), &sums))
}

fn of_tables(at: &Distribution, seen: Findings<'_>) -> Result<Statistics, Error> {
    at.check_evidence(seen)?;
    Ok(EntryCounts::expected(at, &[(seen, 1.0)], Counted::Everything)?.by_slot(at, &at.model.used_slots()))
}

fn of_query(query: &Query<'_>) -> Result<Statistics, Error> {
    let answered = query.carefully(Aim::Sum, |query| {
        let mut statistics = Statistics::new(query.model, &query.model.used_slots(), false);
        let ln_total = query.solve(Task::Expect(&mut Accumulator::of_statistics(&mut statistics, 1.0, true)))?;
        Ok(Answered { answer: statistics, ln_total: query.possible(ln_total)? })
    })?;
    Ok(answered.answer)
}

/// See `gradient`.
pub fn gradient<M: Model>(model: &M, data: &(impl Data<M> + ?Sized)) -> Result<M::Params, Error> {
    let at = model.network().distribution();
    at.check_values()?;
    let experience = Intake::read(at, data, false)?;
    let data = EStep::new(at, &experience, Estimator::Exact, false)?;
    let structure = &*at.model;
    let values = at.values();
    let (likelihood, _) = Likelihood::near(&data, at, &vec![true; structure.slots.len()], false)?;
    let everything = vec![true; values.len()];
    let nudges = Nudge::all(structure, values, &everything, &[]);
    let Slopes { ln, mut by_values } = likelihood.slopes(at, &everything, &nudges)?;
    ConstantSlopes::default().add_through_derived(structure, values, &nudges, &mut by_values)?;
    OpaqueSlopes { likelihood: &likelihood, at, ln }.write(&mut by_values);

    for slot in structure.slots.iter().filter(|slot| slot.sets.is_none()) {
        let range = slot.layout.range.clone();
        slot.as_table().to_logarithms(&mut by_values[range.clone()], &values[range]);
    }
    Ok(M::params_of(model.network(), &by_values))
}

/// The derivatives that only differences of the likelihood can give.
struct OpaqueSlopes<'a> {
    likelihood: &'a Likelihood<'a>,
    at: &'a Distribution,
    ln: f64,
}

impl OpaqueSlopes<'_> {
    fn write(&self, by_values: &mut [f64]) {
        let model = &*self.at.model;
        let opacity = &self.likelihood.opacity;
        for (slot, _) in model.slots.iter().zip(&opacity.slots).filter(|&(_, &is_opaque)| is_opaque) {
            for (field, ranges) in field_places(slot).into_iter().filter(|(field, _)| field.is_parameter) {
                let is_matrix = match slot.layout.family {
                    Family::Wishart => field.place == Place::Field("scale"),
                    family => field.place == Place::Field("cov") && family != Family::DiagonalNormal,
                };
                ranges.for_each(|range| self.write_field(range, is_matrix, by_values));
            }
        }
        for param in model.params.iter().filter(|_| opacity.params) {
            self.write_field(param.range.clone(), matches!(param.kind, ParamKind::Covariance { .. }), by_values);
        }
    }

    /// A singular covariance stays valid only if it gains some v vᵀ. The slope along that is vᵀ G v, which gives G.
    fn write_field(&self, range: Range<usize>, is_covariance: bool, by_values: &mut [f64]) {
        let side = range.len().isqrt();
        let mut units = Vec::new();
        for place in range.clone().step_by(if is_covariance { side + 1 } else { 1 }) {
            let size = self.at.values()[place].abs();
            let (slope, unit) = self.along(&[(place, 1.0)], if size > 0.0 { 1e-2 * size } else { 1.0 });
            by_values[place] = slope;
            units.push(unit);
        }
        let place = |i: usize, j: usize| range.start + i * side + j;
        for (i, j) in (0..side).flat_map(|i| (0..i).map(move |j| (i, j))).filter(|_| is_covariance) {
            let across = (units[i] * units[j]).sqrt();
            let direction =
                [(place(i, i), units[i]), (place(j, j), units[j]), (place(i, j), across), (place(j, i), across)];
            let of_diagonal = units[i] * by_values[place(i, i)] + units[j] * by_values[place(j, j)];
            by_values[place(i, j)] = (self.along(&direction, 1.0).0 - of_diagonal) / (2.0 * across);
            by_values[place(j, i)] = by_values[place(i, j)];
        }
    }

    /// The slope along a direction, which has a share for each of some places, and the unit of that line.
    fn along(&self, direction: &[(usize, f64)], guess: f64) -> (f64, f64) {
        let is_param = self.at.model.params.iter().any(|param| param.range.contains(&direction[0].0));
        let change = |step: f64| {
            let mut values = self.at.values().to_vec();
            direction.iter().for_each(|&(place, share)| values[place] += step * share);
            let moved =
                if is_param { self.at.with_derived_values(values) } else { self.at.with_checked_values(values) };
            Some(self.likelihood.value(&moved.ok()?).ok()? - self.ln).filter(|change| change.is_finite())
        };
        let unit = differences::unit(change, Line { value: self.ln, slope: None, guess, longest: f64::INFINITY });
        let unit = unit.unwrap_or(guess);
        (differences::slope(change, 0.1 * SHARE_OF_UNIT * unit).unwrap_or(0.0), unit)
    }
}

/// See `Learner::gradient`.
pub(super) fn estimate_gradient<M>(recipe: &Recipe, data: &(impl Data<M> + ?Sized)) -> Result<Vec<f64>, Error> {
    let start = recipe.start.as_deref().ok_or_else(|| Error::missing("a learner's `gradient` needs a `start`"))?;
    let unknowns = Unknowns::new(recipe, Some(start))?;
    let experience = Intake::read(recipe.template.distribution(), data, needs_rows(&recipe.settings, &unknowns))?;
    let problem = &Problem::new(recipe, unknowns, Some(start), &experience)?;
    let cliques = &problem.unknowns.cliques;
    if !problem.are_tables(cliques) {
        return Err(Error::unsupported("a `Quadratic` is learned exactly, so ask the model's own `gradient`"));
    }
    let at = &problem.at(start)?;
    let coordinates = Coordinates::new(problem, at, cliques)?;
    let point = coordinates.point();
    let mut gradient = vec![0.0; point.len()];
    if problem.settings.is_sampled() {
        let mut contrast = Contrast::new(problem, &coordinates, parallel::stream(problem.settings.seed, 0))?;
        let batches = problem.settings.max_iterations().max(1);
        for _ in 0..batches {
            add_scaled(&mut gradient, (batches as f64).recip(), &contrast.evaluate(&point, false)?.1);
        }
    } else if !point.is_empty() {
        gradient = Ascent::new(problem, at, cliques)?.evaluate(&point)?.gradient;
    }

    let mut values = vec![0.0; start.len()];
    for span in &coordinates.spans {
        let table = problem.model.slots[span.slot].as_table();
        values[table.layout.range.clone()].copy_from_slice(&table.present(&gradient[span.range.clone()]));
    }
    Ok(values)
}
