//! The compiled engine: the junction tree algorithm on a product of tables, as variable elimination that is planned once.
//!
//! The forward pass gives the total Z(e) = Σₓ Π tables · weights. Each marginal is a derivative of it, so one backward pass gives
//! all: P(x, e) = weight(x) · ∂Z(e) / ∂weight(x) (Darwiche, 2003). Each query here picks a plan, runs it and reads the answer.

mod aligned;
mod conditioning;
mod conflict;
mod counts;
mod derivatives;
mod descent;
mod few_gaps;
pub mod grounded;
mod k_best;
pub mod lanes;
mod marginals;
mod plans;
mod pool;
mod price;
pub mod reduction;
mod rounding;
mod search;
pub mod trace;
mod universal;
pub mod weighted;
pub mod workspace;

pub use conflict::narrow;
pub use counts::Counted;
pub use derivatives::SplitGradient;
pub use pool::{Lease, Pool};
pub use price::Wanted;
pub use rounding::check_rounding;

use few_gaps::FewGaps;
use gpm_core::family::{Local, advance, entries};
use gpm_core::ir::VariableId;
use gpm_core::plan::{Goal, Treatment};
use k_best::KBestPlan;
use lanes::{LANES, Lanes};
use plans::{Plans, Refusal, Request};
use search::Search;
use workspace::{Passes, Workspace};

use super::rounding::Aim;
use crate::Error;
use crate::answers::Factor;
use crate::evidence::{Cell, Findings, UNSET};
use crate::infer::Distribution;
use crate::infer::approx::minimum_cut;
use crate::math::pick;
use crate::model::SizedModel;
use crate::support::buffers::try_filled;

/// The plans and buffers of one structure, for one thread. Its ln scores leave out the tables' scales.
#[derive(Debug, Default)]
pub struct Engine {
    plans: Plans,
    lane: Option<Lanes<1>>,
    lanes: Option<Lanes<LANES>>,
    counting_lanes: Option<Lanes<LANES>>,
    pair_of_lanes: Option<Lanes<2>>,
    /// Of two totals, by each entry of the tables.
    derivatives: Vec<[f64; 2]>,
    /// Once it has been sought: the plan, if the model is small.
    k_best_plan: Option<Option<KBestPlan>>,
    search: Search,
    /// A state for each variable, helpers included.
    states: Vec<usize>,
    cells: Vec<Cell>,
}

/// Whether anything is observed that bears on other variables than its descendants.
fn has_observations(distribution: &Distribution, seen: Findings<'_>) -> bool {
    seen.known()
        .any(|variable| !distribution.model.graph.is_given(variable) && !matches!(seen.cells[variable], Cell::Set(_)))
}

/// Whether the caller's minimum cut finds the best state, which is much quicker than conditioning.
fn is_for_a_cut(distribution: &Distribution, seen: Findings<'_>, refusal: &Refusal) -> bool {
    refusal.has_outline() && minimum_cut(distribution, seen).is_some()
}

/// What Z depends on of one finding: a given, or an intervention on a variable of a clique.
pub fn context(model: &SizedModel, variable: VariableId, cell: Cell) -> Cell {
    match cell {
        _ if !model.graph.is_in_clique(variable) && !model.graph.is_given(variable) => Cell::Unseen,
        Cell::Seen(state) | Cell::Set(state) if model.graph.is_given(variable) => Cell::Seen(state),
        Cell::Set(state) => Cell::Set(state),
        _ => Cell::Unseen,
    }
}

/// For each variable: whether it is fixed, must be summed out, or has nothing known below it.
pub fn relevance(distribution: &Distribution, seen: Findings<'_>) -> Vec<Treatment> {
    Request::summing(Goal::Root).task(&distribution.model, seen).treatments
}

impl Engine {
    /// The memory of its plans.
    pub fn bytes(&self) -> u64 {
        self.plans.bytes()
    }

    /// Turns a total of zero into an error.
    #[inline]
    fn possible(&mut self, distribution: &Distribution, seen: Findings<'_>, ln_total: f64) -> Result<f64, Error> {
        if ln_total > f64::NEG_INFINITY { Ok(ln_total) } else { Err(self.explain_conflict(distribution, seen)) }
    }

    /// The same, and refuses an answer that rounding could change.
    #[inline]
    fn sound(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        aim: Aim,
        ln_total: f64,
    ) -> Result<f64, Error> {
        self.possible(distribution, seen, ln_total)?;
        check_rounding(distribution, seen, aim, ln_total)?;
        Ok(ln_total)
    }

    fn start_from_evidence(&mut self, distribution: &Distribution, seen: Findings<'_>) {
        self.states.clear();
        self.states.extend(seen.cells.iter().map(|cell| cell.state().unwrap_or(UNSET)));
        self.states.resize(distribution.model.ground().cards.len(), UNSET);
    }

    /// ln P(evidence) + ln Z, for evidence that has been checked.
    pub fn ln_total(&mut self, distribution: &Distribution, seen: Findings<'_>) -> Result<f64, Error> {
        self.unconditioned_ln_total(distribution, seen)
            .or_else(|refusal| self.conditioned_ln_total(distribution, seen, refusal))
            .map_err(|refusal| refusal.into_error(distribution))
    }

    /// The same, if one pass within the budget gives it.
    fn unconditioned_ln_total(&mut self, distribution: &Distribution, seen: Findings<'_>) -> Result<f64, Refusal> {
        let is_observed = has_observations(distribution, seen);
        if is_observed && let Some(ln_total) = self.run_circuit(distribution, seen, None) {
            return Ok(ln_total);
        }
        if is_observed && let Some(row) = FewGaps::of(distribution, seen) {
            return Ok(row.ln_total);
        }
        let request = Request::summing(Goal::Root).or_universal(is_observed);
        Ok(self.plans.choose(distribution, seen, request)?.run(distribution, seen, Passes::Forward))
    }

    pub fn ln_partition(&mut self, distribution: &Distribution, seen: Findings<'_>, aim: Aim) -> Result<f64, Error> {
        distribution.check_evidence(seen)?;
        self.ln_partition_given(distribution, aim, |variable| seen.cells[variable])
    }

    /// ln Z for the givens of a valid state.
    pub fn ln_partition_at(&mut self, distribution: &Distribution, states: &[usize]) -> Result<f64, Error> {
        self.ln_partition_given(distribution, Aim::Ratio, |variable| Cell::Seen(states[variable] as u32))
    }

    fn ln_partition_given(
        &mut self,
        distribution: &Distribution,
        aim: Aim,
        cell: impl Fn(VariableId) -> Cell,
    ) -> Result<f64, Error> {
        if !distribution.model.has_cliques {
            return Ok(0.0);
        }
        let mut cells = std::mem::take(&mut self.cells);
        cells.clear();
        let variables = 0..distribution.schema().variables();
        cells.extend(variables.map(|variable| context(&distribution.model, variable, cell(variable))));
        let fixed = Findings::of_cells(distribution.schema(), &cells);
        let ln_partition =
            self.ln_total(distribution, fixed).and_then(|ln_total| self.sound(distribution, fixed, aim, ln_total));
        self.cells = cells;
        ln_partition
    }

    fn check_distinct(&mut self, distribution: &Distribution, variables: &[VariableId]) -> Result<(), Error> {
        self.states.clear();
        self.states.resize(distribution.schema().variables(), UNSET);
        for &variable in variables {
            if self.states[variable] != UNSET {
                let name = distribution.schema().model.name_of(variable);
                return Err(Error::repeated(format!("`{name}` is asked for twice")));
            }
            self.states[variable] = 0;
        }
        Ok(())
    }

    pub fn joint(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        variables: &[VariableId],
    ) -> Result<Factor, Error> {
        distribution.check_evidence(seen)?;
        self.check_distinct(distribution, variables)?;
        let all_cards = &distribution.model.ground().cards;
        let cards_of =
            |variables: &[VariableId]| variables.iter().map(|&variable| all_cards[variable]).collect::<Vec<_>>();
        let cards = cards_of(variables);
        let bytes = cards.iter().fold(8.0, |bytes, &card| bytes * card as f64);
        if bytes > distribution.budget as f64 {
            return Err(Refusal::of_table(variables, bytes).into_error(distribution));
        }

        self.start_from_evidence(distribution, seen);
        let request = Request::about(Some(variables), Treatment::Keep, Goal::Root);
        let workspace =
            self.plans.choose(distribution, seen, request).map_err(|refusal| refusal.into_error(distribution))?;
        let ln_total = workspace.run(distribution, seen, Passes::Forward);
        if ln_total == f64::NEG_INFINITY {
            return Err(self.explain_conflict(distribution, seen));
        }
        check_rounding(distribution, seen, Aim::Sum, ln_total)?;
        // The root's axes are the unobserved variables, in the order of declaration.
        let root = workspace.normalised_root();
        let mut kept: Vec<_> = variables.iter().copied().filter(|&variable| self.states[variable] == UNSET).collect();
        kept.sort_unstable();
        let kept_cards = cards_of(&kept);
        let mut kept_states = vec![0; kept.len()];
        let mut values = try_filled(0.0, entries(&cards))?;
        for &p in root {
            kept.iter().zip(&kept_states).for_each(|(&variable, &state)| self.states[variable] = state);
            values[Local { scope: variables, states: &self.states }.flat_index(&cards)] = p;
            advance(&mut kept_states, &kept_cards);
        }
        let axes = variables.iter().map(|&variable| distribution.schema().model.variables[variable].clone());
        Ok(Factor::from_parts(axes.collect(), values))
    }

    /// Writes the best state of the variables `over`, or of all, and returns its ln score.
    pub fn map(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        over: Option<&[VariableId]>,
        best: &mut [usize],
    ) -> Result<f64, Error> {
        distribution.check_evidence(seen)?;
        if let Some(variables) = over {
            self.check_distinct(distribution, variables)?;
        }
        let all_max = over.is_none() && !distribution.model.ground().has_helpers();
        if all_max
            && !seen.has_interventions()
            && let Some(lane) = marginals::lanes(&mut self.lane, distribution)
            && let Some(ln_score) = lane.map(distribution, seen, best)
        {
            return self.sound(distribution, seen, Aim::Best, ln_score);
        }
        self.start_from_evidence(distribution, seen);
        let request = Request::about(over, Treatment::Max, Goal::Trace).or_universal(all_max);
        let ln_score = match self.plans.choose(distribution, seen, request) {
            Ok(workspace) => {
                let passes = if all_max { Passes::Maximise } else { Passes::Forward };
                let ln_score = workspace.run(distribution, seen, passes);
                workspace.trace_best(all_max, &mut self.states);
                ln_score
            }
            Err(refusal) if all_max && is_for_a_cut(distribution, seen, &refusal) => {
                return Err(refusal.into_error(distribution));
            }
            Err(refusal) if all_max => {
                self.conditioned_map(distribution, seen, refusal).map_err(|refusal| refusal.into_error(distribution))?
            }
            Err(refusal) => {
                let bounds = self.plans.choose(distribution, seen, Request::about(over, Treatment::Max, Goal::Bound));
                let found =
                    bounds.ok().and_then(|bounds| self.search.run(bounds, distribution, seen, &mut self.states));
                found.ok_or_else(|| refusal.into_error(distribution))?
            }
        };
        match over {
            None => best.copy_from_slice(&self.states[..best.len()]),
            Some(variables) => {
                best.fill(UNSET);
                variables.iter().for_each(|&variable| best[variable] = self.states[variable]);
            }
        }
        self.sound(distribution, seen, if over.is_none() { Aim::Best } else { Aim::Sum }, ln_score)
    }

    /// Runs the forward pass that draws are traced from, and gives its ln total. Unless `may_be_universal`, the plan
    /// prunes whatever has nothing known below it.
    pub fn prepare_draws(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        may_be_universal: bool,
    ) -> Result<(&Workspace, f64), Error> {
        let request = Request::summing(Goal::Trace).or_universal(may_be_universal);
        let refused = |refusal: Refusal| refusal.into_error(distribution);
        let ln_total =
            self.plans.choose(distribution, seen, request).map_err(refused)?.run(distribution, seen, Passes::Forward);
        self.sound(distribution, seen, Aim::Sum, ln_total)?;
        Ok((self.plans.choose(distribution, seen, request).map_err(refused)?, ln_total))
    }

    /// Draws what the evidence bears on from its posterior, and the rest ancestrally. Gives the ln total.
    pub fn sample(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        uniform: &mut dyn FnMut() -> f64,
        draw: &mut [usize],
    ) -> Result<f64, Error> {
        distribution.check_evidence(seen)?;
        let is_observed = has_observations(distribution, seen);
        if is_observed && let Some(row) = FewGaps::of(distribution, seen) {
            row.sample(uniform, draw);
            return Ok(row.ln_total);
        }
        self.start_from_evidence(distribution, seen);
        let mut states = std::mem::take(&mut self.states);
        let (workspace, ln_total) = self.prepare_draws(distribution, seen, is_observed)?;
        workspace.trace_sample(uniform, &mut states);
        let ground = distribution.model.ground();
        let is_pruned = |child: VariableId| workspace.plan.task.treatments[child] == Treatment::Pruned;
        let pieces = distribution.model.tabulation().ancestral.iter().map(|&piece| &ground.pieces[piece]);
        for piece in pieces.filter(|piece| piece.child.is_some_and(is_pruned)) {
            let (&child, parents) = piece.scope.split_last().expect("a conditional has a child");
            let card = ground.cards[child];
            let row = parents.iter().fold(0, |row, &parent| row * ground.cards[parent] + states[parent]);
            let probabilities = &distribution.tables().linear[piece.range.start + row * card..][..card];
            states[child] = pick(probabilities.iter().copied(), uniform());
        }
        draw.copy_from_slice(&states[..draw.len()]);
        self.states = states;
        Ok(ln_total)
    }
}
