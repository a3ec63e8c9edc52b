//! All marginals: in one plan, in several, or for several cases at once.

use std::sync::Arc;

use gpm_core::plan::order::FULL_EFFORT;
use gpm_core::plan::{Goal, Outline, Treatment};

use super::Engine;
use super::lanes::{LANES, Lanes};
use super::plans::{Refusal, Request};
use super::workspace::{Passes, Workspace};
use crate::Error;
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::infer::exact::rounding::Aim;

/// Solving in parts is given up beyond this many variables times parts, or this many multiplications.
const MOST_PLANNED: usize = 2_000_000;
const MOST_WORK_IN_PARTS: f64 = 1e10;

/// Runs both passes and writes the marginals of the variables that were not pruned. Returns the ln score.
#[inline]
fn solve(workspace: &mut Workspace, distribution: &Distribution, seen: Findings<'_>, marginals: &mut [f64]) -> f64 {
    let ln_score = workspace.run(distribution, seen, Passes::Both);
    if ln_score > f64::NEG_INFINITY {
        workspace.read_marginals(&seen.schema.offsets, marginals);
    }
    ln_score
}

/// The lanes in `place`, which are made if the model is small. Other values may have another circuit.
#[inline]
pub(super) fn lanes<'a, const L: usize>(
    place: &'a mut Option<Lanes<L>>,
    distribution: &Distribution,
) -> Option<&'a mut Lanes<L>> {
    if place.as_ref().is_none_or(|lanes| !lanes.has_tables_of(distribution)) {
        let circuit = distribution.circuit::<L>(Goal::Marginals)?;
        if place.as_ref().is_none_or(|lanes| !Arc::ptr_eq(&lanes.circuit, circuit)) {
            *place = Some(Lanes::new(circuit.clone()));
        }
    }
    place.as_mut()
}

impl Engine {
    /// The ln score and perhaps the marginals, if the model is small and plain numbers will do.
    #[inline]
    pub(super) fn run_circuit(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        marginals: Option<&mut [f64]>,
    ) -> Option<f64> {
        if seen.has_interventions() {
            return None;
        }
        let lane = lanes(&mut self.lane, distribution)?;
        let [ln_score] = lane.run(distribution, [Some(seen)], marginals.is_some());
        if let Some(marginals) = marginals {
            lane.settle(&seen.schema.offsets);
            lane.read_marginals(0, marginals);
        }
        ln_score
    }

    /// Writes every marginal and returns the ln score, for evidence that has been checked.
    pub fn marginals(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        marginals: &mut [f64],
    ) -> Result<f64, Error> {
        let ln_score = self.unchecked_marginals(distribution, seen, marginals)?;
        self.sound(distribution, seen, Aim::Sum, ln_score)
    }

    /// The same, whatever the ln score turns out to be.
    #[inline]
    pub(super) fn unchecked_marginals(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        marginals: &mut [f64],
    ) -> Result<f64, Error> {
        if let Some(ln_score) = self.run_circuit(distribution, seen, Some(marginals)) {
            return Ok(ln_score);
        }
        match self.plans.choose(distribution, seen, Request::marginals()) {
            Ok(workspace) => Ok(solve(workspace, distribution, seen, marginals)),
            Err(refusal) => plan_parts(distribution, seen)
                .and_then(|parts| self.solve_parts(distribution, seen, &parts, marginals).ok())
                .map_or_else(|| self.conditioned_marginals(distribution, seen, refusal, marginals), Ok)
                .map_err(|refusal| refusal.into_error(distribution)),
        }
    }

    fn solve_parts(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        parts: &[Outline],
        marginals: &mut [f64],
    ) -> Result<f64, Refusal> {
        let mut ln_score = 0.0;
        for part in parts {
            let plan = part.compile(distribution.model.ground(), distribution.budget);
            let plan = plan.map_err(|bottleneck| Refusal::new(bottleneck, None))?;
            let mut workspace = self.plans.make_workspace(distribution, Arc::new(plan))?;
            ln_score = solve(&mut workspace, distribution, seen, marginals);
        }
        Ok(ln_score)
    }

    /// Runs up to [`LANES`] cases side by side, and gives the ln score of each that could be answered that way.
    pub fn run_side_by_side(
        &mut self,
        distribution: &Distribution,
        cases: &mut dyn Iterator<Item = Findings<'_>>,
        with_marginals: bool,
    ) -> [Option<f64>; LANES] {
        let Some(lanes) = lanes(&mut self.lanes, distribution) else { return [None; LANES] };
        let fits = |seen: &Findings<'_>| distribution.check_evidence(*seen).is_ok() && !seen.has_interventions();
        let ln_scores = lanes.run(distribution, std::array::from_fn(|_| cases.next().filter(fits)), with_marginals);
        if with_marginals {
            lanes.settle(&distribution.schema().offsets);
        }
        ln_scores
    }

    /// The marginals of a case that [`Self::run_side_by_side`] answered.
    pub fn read_lane(&mut self, lane: usize, marginals: &mut [f64]) {
        self.lanes.as_mut().expect("a case was answered in it").read_marginals(lane, marginals);
    }
}

/// Unobserved childless variables do not bear on each other, so each can be solved with only its own ancestors and the
/// evidence's. Gives a plan for each, if all are within reach.
pub fn plan_parts(distribution: &Distribution, seen: Findings<'_>) -> Option<Vec<Outline>> {
    let model = &distribution.model;
    let relevant = Request::summing(Goal::Marginals).task(model, seen).treatments;
    let is_end = |&variable: &usize| {
        let is_cut = |&child: &usize| relevant[child] == Treatment::Intervened;
        relevant[variable] == Treatment::Pruned && model.graph.children(variable).iter().all(is_cut)
    };
    let ends: Vec<_> = model.topological.iter().copied().rev().filter(is_end).collect();
    if ends.len() < 2 || ends.len() * model.ground().cards.len() > MOST_PLANNED {
        return None;
    }
    let mut work = 0.0;
    let plan = |&end| {
        let task = Request::about(Some(&[end]), Treatment::Sum, Goal::Marginals).task(model, seen);
        let outline = Outline::search(model.ground(), task, FULL_EFFORT / ends.len() as f64).ok()?;
        work += outline.work();
        (work <= MOST_WORK_IN_PARTS && outline.bottleneck().bytes <= distribution.budget as f64).then_some(outline)
    };
    ends.iter().map(plan).collect()
}
