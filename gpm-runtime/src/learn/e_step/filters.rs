//! The likelihood of cases that are networks of normals, and its derivatives, by a filter for each.

use super::cases::{Batches, CaseBatch};
use super::{EStep, Side};
use crate::Error;
use crate::family::ranges;
use crate::infer::Distribution;
use crate::infer::gaussian::innovations::{Derivatives, Schedule};
use crate::learn::chain_rule::Nudge;
use crate::learn::likelihood::Slopes;
use crate::math::add_scaled;
use crate::model::Prepared;
use crate::model::slots::SlotForm;
use crate::support::parallel;

/// One for each batch.
pub struct Filters(Vec<Schedule>);

fn has_no_density() -> Error {
    Error::precision("under these values, the data has no density")
}

fn cases_of<'a>(data: &'a EStep<'a>) -> &'a Batches<'a> {
    data.working_cases().expect("filters are made from cases")
}

/// Whether some variable that is observed may have a singular noise.
fn has_exact_readings(cases: &Batches<'_>, at: &Distribution) -> bool {
    let model = &*cases.model;
    model.ir().factors.iter().any(|factor| {
        let is_singular = match at.parameters.prepared(model, factor.slot) {
            Prepared::Densities(sets) => sets.iter().any(|set| set.is_singular()),
            Prepared::Tables { .. } => false,
        };
        let child = factor.scope[factor.scope.len() - 1];
        let is_observed = || cases.batches.iter().any(|batch| batch.case.columns[child].is_some());
        (is_singular || model.slots[factor.slot].has_computed()) && is_observed()
    })
}

impl Filters {
    /// `None` unless every case has a schedule, and at these values they find what an exact query does. They do not if some
    /// observed coordinate is a function of the others.
    pub fn of(data: &EStep<'_>, at: &Distribution) -> Option<Self> {
        let cases = data.working_cases().filter(|cases| !cases.has_row_weights())?;
        let schedules = cases.batches.iter().map(|batch| Schedule::of(&cases.query(at, batch).ok()?));
        let filters = Self(schedules.collect::<Option<_>>()?);
        let filtered = filters.ln_likelihood(data, at).ok()?;
        if !has_exact_readings(cases, at) {
            return Some(filters);
        }
        let exact = cases.ln_total(at, Side::Data).ok()?.ln;
        ((filtered - exact).abs() <= 1e-6 * (exact.abs() + data.elements)).then_some(filters)
    }

    pub fn ln_likelihood(&self, data: &EStep<'_>, at: &Distribution) -> Result<f64, Error> {
        let cases = cases_of(data);
        let of_batch = |number: usize| {
            let (schedule, batch) = (&self.0[number], &cases.batches[number]);
            let ln_likelihood = match schedule.computes() {
                true => schedule.ln_likelihood(&schedule.numbers(&cases.query(at, batch)?, at.values())?, None),
                false => schedule.ln_likelihood(at.values(), None),
            };
            Ok(batch.weight * ln_likelihood.ok_or_else(has_no_density)?)
        };
        let mut total = 0.0;
        let run = |job: usize| cases.jobs[job].clone().map(of_batch).sum::<Result<f64, Error>>();
        parallel::in_order(cases.jobs.len(), run, |part| total += part)?;
        Ok(total)
    }

    /// Those by the params have what comes through the values of instances.
    pub fn slopes(
        &self,
        data: &EStep<'_>,
        at: &Distribution,
        moves: &[bool],
        nudges: &[Nudge],
    ) -> Result<Slopes, Error> {
        let cases = cases_of(data);
        let model = &at.model;
        let wants_weights = |slot: &SlotForm| {
            let Some(weights) = slot.sets.as_ref().and_then(|sets| ranges(&sets.fields).nth(1)) else { return false };
            let mut places = slot
                .layout
                .range
                .clone()
                .step_by(slot.layout.block_len)
                .flat_map(|set| set + weights.start..set + weights.end);
            slot.mentions_params || places.any(|place| moves[place] || model.is_derived[place])
        };
        let pass = FilterPass { cases, at, nudges, by_weights: model.slots.iter().map(wants_weights).collect() };
        let none = || Slopes { ln: 0.0, by_values: vec![0.0; at.values().len()] };
        let run = |job: usize| {
            let mut part = none();
            for number in cases.jobs[job].clone() {
                pass.add(&self.0[number], &cases.batches[number], &mut part)?;
            }
            Ok(part)
        };
        let mut total = none();
        parallel::in_order(cases.jobs.len(), run, |part: Slopes| {
            total.ln += part.ln;
            add_scaled(&mut total.by_values, 1.0, &part.by_values);
        })?;
        Ok(total)
    }
}

struct FilterPass<'a> {
    cases: &'a Batches<'a>,
    at: &'a Distribution,
    nudges: &'a [Nudge],
    /// For each slot, whether the derivatives by its weights are wanted.
    by_weights: Vec<bool>,
}

impl FilterPass<'_> {
    fn add(&self, schedule: &Schedule, batch: &CaseBatch, slopes: &mut Slopes) -> Result<(), Error> {
        let values = self.at.values();
        let run = |numbers: &[f64], by_numbers: &mut [f64]| {
            let derivatives = Derivatives { numbers: by_numbers, weight: batch.weight, by_weights: &self.by_weights };
            schedule.ln_likelihood(numbers, Some(derivatives)).map(|ln| batch.weight * ln).ok_or_else(has_no_density)
        };
        if !schedule.computes() {
            slopes.ln += run(values, &mut slopes.by_values)?;
            return Ok(());
        }

        let query = self.cases.query(self.at, batch)?;
        let numbers = schedule.numbers(&query, values)?;
        let mut by_numbers = vec![0.0; numbers.len()];
        slopes.ln += run(&numbers, &mut by_numbers)?;
        if self.at.model.slots.iter().any(|slot| slot.mentions_params) {
            for nudge in self.nudges {
                let slope = nudge.slope(values, &by_numbers, |nudged| schedule.numbers(&query, &nudged))?;
                nudge.add_to(&mut slopes.by_values, slope);
            }
        }
        schedule.gather(&query, &mut by_numbers)?;
        add_scaled(&mut slopes.by_values, 1.0, &by_numbers);
        Ok(())
    }
}
