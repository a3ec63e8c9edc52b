//! The derivatives of two totals by every entry of every table, on plain numbers: with a variable in one state, and with it in
//! any other. Nothing is divided by an entry, so they are right at entries of 0.

use gpm_core::ir::VariableId;
use gpm_core::plan::Goal;

use super::Engine;
use super::lanes::Lanes;
use super::plans::Request;
use super::workspace::Passes;
use crate::evidence::{Evidence, Findings};
use crate::infer::Distribution;

/// With Z the total, `[Z(state), Z(any other)] / Z`, and the same for the derivatives by each entry of the scaled tables.
pub struct SplitGradient<'a> {
    pub shares: [f64; 2],
    pub by_entry: &'a [[f64; 2]],
}

impl Engine {
    /// `None` if plain numbers will not do, or there is no plan. The evidence has been checked, and leaves the variable open.
    pub fn split_gradient(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        variable: VariableId,
        state: usize,
    ) -> Option<SplitGradient<'_>> {
        if self.pair_of_lanes.is_none() {
            self.pair_of_lanes = distribution.circuit::<2>(Goal::Counts).cloned().map(Lanes::new);
        }
        let states = distribution.schema().states_of(variable);
        let shares = match &mut self.pair_of_lanes {
            Some(lanes) if !seen.has_interventions() => {
                lanes.split_gradient(distribution, seen, states, state, &mut self.derivatives)?
            }
            _ => self.split_gradient_by_plan(distribution, seen, variable, state)?,
        };
        Some(SplitGradient { shares, by_entry: &self.derivatives })
    }

    fn split_gradient_by_plan(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        variable: VariableId,
        state: usize,
    ) -> Option<[f64; 2]> {
        self.derivatives.clear();
        self.derivatives.resize(distribution.model.ground().table_entries(), [0.0; 2]);
        let mut ln_totals = [0.0; 2];
        for (side, ln_total) in ln_totals.iter_mut().enumerate() {
            let weight = |other: usize| match (other == state) == (side == 0) {
                true => seen.likelihood(variable).map_or(1.0, |weights| weights[other]),
                false => 0.0,
            };
            let weights: Vec<_> = (0..distribution.schema().states_of(variable).len()).map(weight).collect();
            if weights.iter().all(|&weight| weight == 0.0) {
                return None;
            }
            let mut restricted: Evidence = Evidence::of_findings(distribution.schema().clone(), seen);
            restricted.put_likelihood::<usize>(variable, weights);
            let restricted = restricted.findings();

            let workspace = match distribution.universal_plan(Goal::Counts).filter(|_| !seen.has_interventions()) {
                Some(plan) => self.plans.running(distribution, plan),
                None => self.plans.choose(distribution, restricted, Request::summing(Goal::Counts)),
            };
            let workspace = workspace.ok()?;
            *ln_total = workspace.run_linear(distribution, restricted, Passes::Both).filter(|ln| ln.is_finite())?;
            workspace.read_ln_gradient(distribution, restricted, |entry, slope| self.derivatives[entry][side] = slope);
        }
        let odds = (ln_totals[0] - ln_totals[1]).exp();
        let shares = [1.0 / (1.0 + 1.0 / odds), 1.0 / (1.0 + odds)];
        for pair in &mut self.derivatives {
            *pair = [pair[0] * shares[0], pair[1] * shares[1]];
        }
        let are_finite = self.derivatives.as_flattened().iter().all(|derivative| derivative.is_finite());
        (are_finite && shares[0].min(shares[1]) > 1e-290).then_some(shares)
    }
}
