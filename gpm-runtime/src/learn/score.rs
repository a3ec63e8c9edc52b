//! What the data says of a model without fitting it: statistics and gradients, each number in the place of its parameter.

use super::contrastive::Contrast;
use super::e_step::tables::EntryCounts;
use super::e_step::{EStep, Side};
use super::free_values::{Unknowns, obstacle};
use super::gradient::Ascent;
use super::gradient::coordinates::Coordinates;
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
    let slots = &at.model.slots;
    if let Some(slot) = slots.iter().find(|slot| obstacle(slot).is_some() && slot.is_computed.contains(&false)) {
        let statement = at.model.statement(slot.layout.factor);
        return Err(Error::unsupported(format!(
            "some fields of `{statement}` mention a given or an index, so the others have no gradient"
        )));
    }
    let experience = Intake::read(at, data, false)?;
    let data = EStep::new(at, &experience, Estimator::Exact, false)?;
    let seen = data.expect(at, Side::Data, &vec![true; slots.len()])?;
    seen.possible()?;
    let cliques: Vec<_> = slots.iter().map(|slot| slot.is_clique()).collect();
    let expected = data.expect(at, Side::Model, &cliques)?;

    let mut gradient = Vec::new();
    for (id, slot) in slots.iter().enumerate() {
        let values = &at.values()[slot.layout.range.clone()];
        let mut of_slot = slot.family().gradient(&seen.statistics.0[id], values);
        if slot.is_clique() {
            add_scaled(&mut of_slot, -1.0, &slot.family().gradient(&expected.statistics.0[id], values));
        }
        gradient.extend(of_slot);
    }
    gradient.resize(at.values().len(), 0.0);
    Ok(M::params_of(model.network(), &gradient))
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
