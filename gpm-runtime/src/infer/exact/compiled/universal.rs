//! The plans that take evidence as weights, and so serve any pattern of it. Every engine of a structure shares them.

use std::sync::{Arc, PoisonError};

use gpm_core::plan::{Circuit, Goal, Likeness, MOST_CIRCUIT_WORK, Outline, Plan};

use super::lanes::Lanes;
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::model::tabulation::{SparseCircuit, UniversalPlan};

/// With more multiplications than this, a search for each pattern of evidence repays its time.
const MOST_UNIVERSAL_WORK: f64 = 4e7;
/// Rows to learn from are mostly observed, so for them that happens much sooner.
const MOST_COUNTING_WORK: f64 = 3e5;
/// The multiplications of a forward pass up to which a circuit beats the vector kernels, for many cases side by side.
const MOST_LANE_WORK: f64 = 30_000.0;
/// The multiplications up to which zeros are looked for, and the share of all entries that they must be.
const MOST_SPARSE_WORK: f64 = 4e5;
const LEAST_SHARE_OF_ZEROS: f64 = 0.1;
/// A plan with fewer multiplications serves every pattern, and so never allocates for a new one.
const LEAST_WORK_TO_SPECIALISE: f64 = 3e5;
/// A plan for a pattern must save this many multiplications for each op, which repays it in about ten queries.
const WORK_OF_PLANNING: f64 = 150.0;

impl Distribution {
    /// The plan for marginals or counts, if it is cheap and within the budget.
    #[inline]
    pub fn universal_plan(&self, goal: Goal) -> Option<&Arc<Plan>> {
        let tabulation = self.model.tabulation();
        let plan = self.universal(goal).plan.get_or_init(|| {
            let most_work = if goal == Goal::Counts { MOST_COUNTING_WORK } else { MOST_UNIVERSAL_WORK };
            let cheap = tabulation.outline().as_ref().ok().filter(|outline| outline.work() <= most_work)?;
            cheap.clone().with_goal(goal).compile(&tabulation.ground, u64::MAX).ok().map(Arc::new)
        });
        plan.as_ref().filter(|plan| plan.bytes() <= self.budget)
    }

    #[inline]
    fn universal(&self, goal: Goal) -> &UniversalPlan {
        let tabulation = self.model.tabulation();
        if goal == Goal::Counts { &tabulation.for_counts } else { &tabulation.for_marginals }
    }

    /// The same as a circuit, if the model is small or sparse enough for `L` lanes of it to pay. The values have been checked.
    #[inline]
    pub fn circuit<const L: usize>(&self, goal: Goal) -> Option<&Arc<Circuit>> {
        let outline = self.model.tabulation().outline().as_ref().ok()?;
        let sparse = (goal == Goal::Marginals && outline.work() <= MOST_SPARSE_WORK)
            .then(|| self.tables().sparse_circuit.get_or_init(|| self.sparse_circuit(outline)).as_ref())
            .flatten();
        let trace = || Circuit::of(outline, self.model.ground(), goal).map(|circuit| Arc::new(circuit.levelled()));
        let is_small = outline.work() <= if L > 1 { MOST_LANE_WORK } else { MOST_CIRCUIT_WORK };
        let circuit = sparse.or_else(|| is_small.then(|| self.universal(goal).circuit.get_or_init(trace).as_ref())?);
        circuit.filter(|circuit| Lanes::<L>::bytes(circuit) <= self.budget)
    }

    #[cold]
    fn sparse_circuit(&self, outline: &Outline) -> Option<Arc<Circuit>> {
        let tables = &self.tables().linear;
        let zeros = tables.iter().filter(|&&entry| entry == 0.0).count();
        if (zeros as f64) < LEAST_SHARE_OF_ZEROS * tables.len() as f64 {
            return None;
        }
        let likeness = Likeness::of(tables)?;
        let mut last = self.model.tabulation().last_sparse.lock().unwrap_or_else(PoisonError::into_inner);
        if last.as_ref().is_none_or(|last| last.likeness != likeness) {
            // As many terms as take the time of the vector kernels, or as a dense circuit has.
            let most_terms = (0.6 * outline.work() + 90.0 * outline.products() as f64).min(2.4 * outline.work());
            let circuit = Circuit::sparse(outline, self.model.ground(), &likeness, most_terms as usize);
            *last = Some(SparseCircuit { likeness, circuit: circuit.map(|circuit| Arc::new(circuit.levelled())) });
        }
        last.as_ref()?.circuit.clone()
    }

    /// Makes what a query for marginals will run.
    pub fn plan_marginals(&self) {
        if self.circuit::<1>(Goal::Marginals).is_none() {
            self.universal_plan(Goal::Marginals);
        }
    }

    /// Whether planning for this evidence would soon repay itself.
    #[inline]
    pub fn is_worth_specialising(&self, plan: &Plan, seen: Findings<'_>) -> bool {
        let is_fixed = |variable: usize| seen.cells.get(variable).is_some_and(|cell| cell.state().is_some());
        let saved = || self.model.tabulation().outline().as_ref().map_or(0.0, |outline| outline.work_saved(is_fixed));
        plan.work >= LEAST_WORK_TO_SPECIALISE
            && saved() >= (WORK_OF_PLANNING * plan.program.ops.len() as f64).max(0.08 * plan.work)
    }
}
