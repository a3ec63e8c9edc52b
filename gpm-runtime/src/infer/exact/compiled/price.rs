//! What the compiled engine would take for a query, without running it.

use gpm_core::ir::VariableId;
use gpm_core::plan::{Goal, Plan, Treatment};

use super::marginals::plan_parts;
use super::plans::Request;
use super::{Engine, has_observations, is_for_a_cut};
use crate::Error;
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::infer::exact::plan::Kernel;
use crate::infer::exact::solve::Price;

/// What is wanted of the engine.
#[derive(Debug, Clone, Copy)]
pub enum Wanted<'a> {
    Total,
    Marginals,
    /// The best state of these variables, or of all.
    Best(Option<&'a [VariableId]>),
}

impl Engine {
    /// It plans as the query itself does, so a later query finds its plan ready. The evidence has been checked.
    pub fn price(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        wanted: Wanted<'_>,
    ) -> Result<Price, Error> {
        let is_observed = has_observations(distribution, seen);
        let all_max = matches!(wanted, Wanted::Best(None)) && !distribution.model.ground().has_helpers();
        let (request, has_circuit) = match wanted {
            Wanted::Total => (Request::summing(Goal::Root).or_universal(is_observed), is_observed),
            Wanted::Marginals => (Request::marginals(), true),
            Wanted::Best(over) => (Request::about(over, Treatment::Max, Goal::Trace).or_universal(all_max), all_max),
        };
        let has_circuit =
            has_circuit && !seen.has_interventions() && distribution.circuit::<1>(Goal::Marginals).is_some();
        let kernels = vec![if has_circuit { Kernel::Circuit } else { Kernel::Contractions }];
        let price_of = |plan: &Plan, kernels| Price { kernels, multiplications: plan.work, bytes: plan.bytes() as f64 };
        let refusal = match self.plans.choose(distribution, seen, request) {
            Ok(workspace) => return Ok(price_of(&workspace.plan, kernels)),
            Err(refusal) => refusal,
        };
        match wanted {
            Wanted::Marginals if let Some(parts) = plan_parts(distribution, seen) => {
                let multiplications = parts.iter().map(|part| part.work()).sum();
                let bytes = parts.iter().map(|part| part.bottleneck().bytes).fold(0.0, f64::max);
                Ok(Price { kernels, multiplications, bytes })
            }
            Wanted::Best(None) if all_max && is_for_a_cut(distribution, seen, &refusal) => {
                Err(refusal.into_error(distribution))
            }
            // Branch and bound repeats this pass until it is sure, or gives up.
            Wanted::Best(over) if !all_max => {
                let bounds = self.plans.choose(distribution, seen, Request::about(over, Treatment::Max, Goal::Bound));
                bounds.map(|bounds| price_of(&bounds.plan, kernels)).map_err(|_| refusal.into_error(distribution))
            }
            _ => match refusal.conditioning(distribution) {
                Ok(runs) => Ok(Price { multiplications: runs.work, ..price_of(&runs.plan, kernels) }),
                Err(refusal) => Err(refusal.into_error(distribution)),
            },
        }
    }
}
