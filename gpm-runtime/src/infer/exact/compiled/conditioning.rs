//! Queries whose tables do not fit the budget, by [conditioning](gpm_core::plan::Conditioning).
//!
//! With the variables C fixed in turn, Z(e) = Σ_c Z(e, c), and P(x | e) = Σ_c P(x | e, c) · Z(e, c) / Z(e). The best state is
//! the best of those for each c.

use gpm_core::family::advance;
use gpm_core::limits::PLAIN_WORK_PER_BYTE;

use super::Engine;
use super::plans::{Refusal, most_work};
use super::workspace::{Passes, Workspace};
use crate::evidence::{Cell, Findings};
use crate::infer::Distribution;
use crate::math::{ln_add_exp, normalise};

/// Reads the passes of one run, given its evidence and its ln total, which is above -∞.
type Reader<'a> = &'a mut dyn FnMut(&mut Workspace, Findings<'_>, f64);

impl Engine {
    /// Runs the query that was refused once for each joint state of the conditioned variables, unless that is too much work.
    fn run_conditioned(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        refusal: Refusal,
        passes: Passes,
        read: Reader<'_>,
    ) -> Result<(), Refusal> {
        let conditioning = refusal.conditioning(distribution)?;
        let may_take_logarithms = conditioning.work <= most_work(distribution, PLAIN_WORK_PER_BYTE);
        let mut workspace = self.plans.make_workspace(distribution, conditioning.plan.clone())?;
        let ground = distribution.model.ground();
        let cards: Vec<_> = conditioning.variables.iter().map(|&variable| ground.cards[variable]).collect();
        let mut states = vec![0; cards.len()];
        let mut cells = seen.cells.to_vec();
        for _ in 0..cards.iter().product::<usize>() {
            // Fixing a variable replaces its likelihood, which then counts here.
            let mut ln_weight = 0.0;
            for (&variable, &state) in conditioning.variables.iter().zip(&states) {
                cells[variable] = Cell::Seen(state as u32);
                ln_weight += seen.ln_weight(variable, state);
            }
            advance(&mut states, &cards);
            if ln_weight == f64::NEG_INFINITY {
                continue;
            }
            let case = seen.with_cells(&cells);
            let ln_total = match may_take_logarithms {
                true => workspace.run(distribution, case, passes),
                false => workspace.run_linear(distribution, case, passes).ok_or_else(|| refusal.clone())?,
            };
            if ln_total > f64::NEG_INFINITY {
                read(&mut workspace, case, ln_total + ln_weight);
            }
        }
        Ok(())
    }

    pub(super) fn conditioned_ln_total(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        refusal: Refusal,
    ) -> Result<f64, Refusal> {
        let mut ln_total = f64::NEG_INFINITY;
        let add = &mut |_: &mut Workspace, _: Findings<'_>, ln_part| ln_total = ln_add_exp(ln_total, ln_part);
        self.run_conditioned(distribution, seen, refusal, Passes::Forward, add)?;
        Ok(ln_total)
    }

    /// Writes every marginal and returns the ln total.
    pub(super) fn conditioned_marginals(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        refusal: Refusal,
        marginals: &mut [f64],
    ) -> Result<f64, Refusal> {
        // `marginals` holds Σ_c Z(e, c) · P(x | e, c) over the largest Z(e, c) so far.
        let mut ln_largest = f64::NEG_INFINITY;
        let mut ln_total = f64::NEG_INFINITY;
        let mut part = vec![0.0; marginals.len()];
        marginals.fill(0.0);
        self.run_conditioned(distribution, seen, refusal, Passes::Both, &mut |workspace, _, ln_part| {
            workspace.read_marginals(&seen.schema.offsets, &mut part);
            let ln_unit = ln_largest.max(ln_part);
            let [old_share, new_share] = [ln_largest, ln_part].map(|ln| (ln - ln_unit).exp());
            marginals.iter_mut().zip(&part).for_each(|(sum, p)| *sum = old_share * *sum + new_share * p);
            ln_largest = ln_unit;
            ln_total = ln_add_exp(ln_total, ln_part);
        })?;
        for ends in seen.schema.offsets.windows(2).filter(|_| ln_total > f64::NEG_INFINITY) {
            normalise(&mut marginals[ends[0]..ends[1]]);
        }
        Ok(ln_total)
    }

    /// Leaves the best joint state in `self.states`, and returns its ln score.
    pub(super) fn conditioned_map(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        refusal: Refusal,
    ) -> Result<f64, Refusal> {
        let mut best = std::mem::take(&mut self.states);
        let mut ln_best = f64::NEG_INFINITY;
        let done =
            self.run_conditioned(distribution, seen, refusal, Passes::Maximise, &mut |workspace, case, ln_score| {
                if ln_score > ln_best {
                    ln_best = ln_score;
                    best.iter_mut().zip(case.cells).for_each(|(state, cell)| *state = cell.state().unwrap_or(0));
                    workspace.trace_best(true, &mut best);
                }
            });
        self.states = best;
        done.map(|()| ln_best)
    }
}
