//! The E step on any model: a query for each [batch](super::batches) of cases.

use gpm_core::ir::SlotId;

pub use super::batches::{Batches, CaseBatch};
use super::{Expectation, LnTotal, Pass, Side, fields, rough_propagation};
use crate::Error;
use crate::family::units_of;
use crate::infer::Distribution;
use crate::infer::query::{Accumulator, FactorView, Query, Scratch, Statistics, Task, for_each_run};
use crate::infer::sites::Sites;
use crate::learn::Estimator;
use crate::learn::contrastive::boltzmann::Machine;
use crate::support::parallel;

impl Batches<'_> {
    /// For each slot, whether it has a real with gaps. One in a leaf does not count, since it is summed out on the spot.
    pub fn slots_with_hidden_reals(&self) -> Vec<bool> {
        let model = &self.model;
        let is_hidden = |variable: usize| {
            let form = &model.variables[variable];
            let mut columns = self.batches.iter().map(|batch| batch.case.columns[variable].as_deref());
            form.card == 0 && !form.is_leaf && columns.any(|column| column.is_none_or(|known| known.summary.gaps > 0))
        };
        let hidden: Vec<_> = (0..model.variables.len()).map(is_hidden).collect();
        let mut slots = vec![false; model.slots.len()];
        for factor in model.ir().factors.iter() {
            slots[factor.slot] |= factor.scope.iter().any(|&variable| hidden[variable]);
        }
        slots
    }

    /// Whether some discrete variable has gaps.
    pub fn has_hidden_states(&self) -> bool {
        let has_gaps = |batch: &CaseBatch| {
            let mut columns = self.model.variables.iter().zip(&batch.case.columns).filter(|(form, _)| form.card > 0);
            columns.any(|(_, column)| column.as_ref().is_none_or(|known| known.summary.gaps > 0))
        };
        self.batches.iter().any(has_gaps)
    }

    /// Those of some slots that its factors have.
    pub fn among(&self, slots: &[bool]) -> Vec<bool> {
        self.model.used_slots().iter().zip(slots).map(|(is_used, is_listed)| is_used & is_listed).collect()
    }

    pub fn expect(&self, at: &Distribution, pass: Pass<'_>) -> Result<Expectation, Error> {
        let wanted = &self.among(pass.wanted);
        let pass = Pass { wanted, ..pass };
        let shares_z = pass.side == Side::Model && pass.estimator != Estimator::PseudoLikelihood;
        let run = |job: usize| {
            let mut part =
                Expectation { statistics: Statistics::new(&at.model, wanted, true), ..Expectation::none(at) };
            part.statistics.0.iter_mut().for_each(|slot| slot.of = pass.of);
            for batch in &self.batches[self.jobs[job].clone()] {
                let weight = if shares_z { batch.shared_weight } else { batch.weight };
                if weight == 0.0 {
                    continue;
                }
                match self.query(at, batch).and_then(|query| add_case(&query, pass, weight, &mut part.statistics)) {
                    Ok(ln_total) if ln_total > f64::NEG_INFINITY => part.ln_total += weight * ln_total,
                    Err(error @ Error::Intractable { .. }) => return Err(error),
                    outcome => {
                        let error = self.blame(at, batch, pass, &mut part.statistics).or(outcome.err());
                        return Err(error.unwrap_or_else(|| Error::impossible(Vec::new().into())));
                    }
                }
            }
            Ok(part)
        };
        let mut total = Expectation { statistics: Statistics::new(&at.model, wanted, false), ..Expectation::none(at) };
        if pass.side == Side::Data || self.model.has_cliques {
            parallel::in_order(self.jobs.len(), run, |part| total.merge(part))?;
        }
        Ok(total)
    }

    /// A stack does not know its rows' numbers, so they are tried one by one.
    fn blame(
        &self,
        at: &Distribution,
        batch: &CaseBatch,
        pass: Pass<'_>,
        statistics: &mut Statistics,
    ) -> Option<Error> {
        self.cases_of(batch).find_map(|(row, case, _)| {
            let query = Query::of_model(at, &self.model, &case);
            let outcome = query.and_then(|query| query.possible(add_case(&query, pass, 0.0, statistics)?));
            Some(match outcome.err()? {
                error @ (Error::Intractable { .. } | Error::TooLarge { .. }) => error,
                error => error.in_row(row),
            })
        })
    }

    pub fn ln_total(&self, at: &Distribution, side: Side) -> Result<LnTotal, Error> {
        if side == Side::Data
            && let Some(ln_likelihood) = Machine::ln_total_of_data(self, at)
        {
            return Ok(LnTotal { ln: ln_likelihood, is_exact: true });
        }
        let nothing = vec![false; at.model.slots.len()];
        match self.expect(at, Pass::new(side, Estimator::Exact, &nothing)) {
            Err(error @ (Error::Intractable { .. } | Error::TooLarge { .. })) => {
                let estimate = self.expect(at, Pass::new(side, rough_propagation().into(), &nothing)).or(Err(error))?;
                Ok(LnTotal { ln: estimate.ln_total, is_exact: false })
            }
            exact => exact?.possible(),
        }
    }

    /// Whether each case, and its cliques alone, are fields. Every method but the exact one needs that.
    pub fn are_fields(&self, at: &Distribution) -> bool {
        let check = |batch| {
            let query = self.query(at, batch)?;
            Sites::informed(&query)?;
            Sites::informed(&query.with_context(&query.context())?).map(drop)
        };
        self.batches.iter().try_for_each(check).is_ok()
    }

    /// For each weight of a featured slot, the change that moves an energy by about 1, over all instances and states.
    pub fn feature_units(&self, at: &Distribution, slot: SlotId) -> Result<Vec<f64>, Error> {
        let wanted: Vec<_> = (0..at.model.slots.len()).map(|id| id == slot).collect();
        let mut sums = [f64::abs, |x: f64| x * x].map(|of| {
            let mut sums = Statistics::new(&at.model, &wanted, false);
            sums.0[slot].of = Some(of);
            sums
        });
        let mut scratch = Scratch::default();
        for batch in &self.batches {
            let query = self.query(at, batch)?;
            for factor in (0..self.model.factors.len()).filter(|&factor| self.model.ir().factors[factor].slot == slot) {
                let view = FactorView::whole(&query, factor);
                for_each_run(&query, factor, view.entries, |run| {
                    let ones = vec![1.0; run.count * view.entries];
                    sums.iter_mut().try_for_each(|sums| {
                        view.absorb(
                            &query,
                            run,
                            &ones,
                            &mut Accumulator::of_statistics(sums, batch.weight, false),
                            &mut scratch,
                        )
                    })
                })?;
            }
        }
        let [sizes, squares] = &sums;
        Ok(units_of(&sizes.0[slot].counts, &squares.0[slot].counts))
    }

    /// Adds each conditional's Σ weight · ln factor to its slot's entry. Only leaves may have gaps.
    pub fn add_ln_factors(&self, at: &Distribution, by_slot: &mut [f64]) -> Result<(), Error> {
        self.model.check_tables_fit()?;
        let mut scratch = Scratch::default();
        for batch in &self.batches {
            let query = self.query(at, batch)?;
            for (id, factor) in self.model.ir().factors.iter().enumerate() {
                let view = FactorView::new(&query, id, &vec![None; factor.scope.len()], &[]);
                for_each_run(&query, id, 1, |run| {
                    let mut ln_factors = vec![0.0; run.count];
                    view.ln_tables(&query, run, &mut ln_factors, &mut scratch)?;
                    let first = view.along.map_or(0, |axis| run.at[axis]);
                    by_slot[factor.slot] += batch.weight * query.weighted_sum(first, &ln_factors);
                    Ok(())
                })?;
            }
        }
        Ok(())
    }
}

/// Adds the statistics of one query, and gives its ln total.
fn add_case(query: &Query<'_>, pass: Pass<'_>, weight: f64, statistics: &mut Statistics) -> Result<f64, Error> {
    let is_of_fields =
        matches!((pass.side, pass.estimator), (_, Estimator::Loopy(_)) | (Side::Model, Estimator::PseudoLikelihood));
    if !query.row_weights.is_empty() && is_of_fields {
        return query.weighted_by_rows(&mut |row, of_row| add_case(row, pass, weight * of_row, statistics));
    }
    let mut accumulator = Accumulator::of_statistics(statistics, weight, false);
    let accumulator = pass.wanted.contains(&true).then_some(&mut accumulator);
    match (pass.side, pass.estimator) {
        (Side::Data, Estimator::Loopy(settings)) => fields::bethe(query, query, &settings, accumulator),
        (Side::Data, _) => query.solve(accumulator.map_or(Task::Total, Task::Expect)),
        (Side::Model, Estimator::Loopy(settings)) => {
            fields::bethe(&query.with_context(&query.context())?, query, &settings, accumulator)
        }
        (Side::Model, Estimator::PseudoLikelihood) => fields::pseudo_partition(query, accumulator),
        (Side::Model, _) => query.ln_partition(accumulator),
    }
}
