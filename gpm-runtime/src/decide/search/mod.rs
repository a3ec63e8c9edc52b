//! The best policies of decisions that depend on each other, as those without recall may.
//!
//! Improving one policy at a time can stop far from the best strategy, so all strategies are searched. That is NP-hard
//! (Mauá, de Campos and Zaffalon, 2012), and the search gives up after a few seconds.

mod branch_and_bound;
mod stages;

use branch_and_bound::{BranchAndBound, GaveUp};
use gpm_core::family::advance;
use stages::{StageChain, StageCut};

use super::diagram::{ActionValues, DecisionRule, is_better, is_supported};
use super::meter::{Meter, OutOfReach};
use super::potential::{NodeId, joint_states, position};
use super::reduction::ReducedDiagram;

/// The search keeps a frame of the stack for each decision, and plans in time that grows with their square.
pub const MOST_DECISIONS: usize = 1000;
/// A change in one rare row can change the best action in another, but seldom for long.
const MOST_SWEEPS: usize = 8;

/// A rule for each of the `open` decisions, which come earliest first.
pub fn best_rules(
    reduction: &mut ReducedDiagram<'_>,
    open: &[NodeId],
    meter: &mut Meter<'_>,
) -> Result<Vec<DecisionRule>, OutOfReach> {
    let too_many = |why| match why {
        GaveUp::OverBudget => OutOfReach::Search(open.to_vec()),
        GaveUp::TooDeep => OutOfReach::Entangled(open.to_vec()),
    };
    let precedence = Precedence::new(reduction, open);
    let order = precedence.search_order(reduction, open, meter.cards);
    let [first, second] = StageCut::both(reduction, &order, meter.cards);
    let mut search = |cut: &StageCut| {
        let chain = StageChain::new(reduction, &order, cut, meter)?;
        let found = BranchAndBound::run(&chain, meter.cards, meter.budget).map_err(too_many)?;
        Ok((chain, found))
    };
    let (chain, found) = search(&first).or_else(|why| search(&second).map_err(|_: OutOfReach| why))?;

    let mut rules = vec![DecisionRule::always(0); open.len()];
    for (stage, actions) in chain.stages.into_iter().zip(found) {
        let place = open.iter().position(|&decision| decision == stage.decision).expect("it is open");
        rules[place] = DecisionRule { scope: stage.parents, actions, support: Vec::new() };
    }
    for _ in 0..MOST_SWEEPS {
        if !settle_rare_rows(reduction, open, &precedence, &mut rules, meter)? {
            break;
        }
    }
    Ok(rules)
}

/// For each two of the open decisions, whether a directed path leads from the first to the second.
struct Precedence(Vec<Vec<bool>>);

impl Precedence {
    fn new(reduction: &mut ReducedDiagram<'_>, open: &[NodeId]) -> Self {
        let later_than = |&decision: &NodeId| {
            let mut later = reduction.with_descendants(decision).split_off(1);
            later.sort_unstable();
            open.iter().map(|other| later.binary_search(other).is_ok()).collect()
        };
        Self(open.iter().map(later_than).collect())
    }

    /// Later decisions first. Where there is a choice, the one with most policies waits, since the last needs no search.
    fn search_order(&self, reduction: &ReducedDiagram<'_>, open: &[NodeId], cards: &[usize]) -> Vec<NodeId> {
        let ln_policies =
            |place: usize| joint_states(cards, reduction.parents(open[place])) * (cards[open[place]] as f64).ln();
        let mut later_counts: Vec<_> =
            self.0.iter().map(|later| later.iter().filter(|&&is_later| is_later).count()).collect();
        let mut waiting: Vec<_> = (0..open.len()).rev().collect();
        let mut order = Vec::new();
        loop {
            let ready = waiting.iter().copied().filter(|&place| later_counts[place] == 0);
            let Some(next) = ready.min_by(|&a, &b| ln_policies(a).total_cmp(&ln_policies(b))) else { return order };
            order.push(open[next]);
            waiting.retain(|&place| place != next);
            waiting.iter().filter(|&&place| self.0[place][next]).for_each(|&place| later_counts[place] -= 1);
        }
    }
}

/// The search cannot tell actions apart in a row that its strategy never reaches, or too rarely to move the total. This
/// gives each row its best action, given the other policies. Says whether any changed.
fn settle_rare_rows(
    reduction: &ReducedDiagram<'_>,
    open: &[NodeId],
    precedence: &Precedence,
    rules: &mut [DecisionRule],
    meter: &mut Meter<'_>,
) -> Result<bool, OutOfReach> {
    let mut has_changed = false;
    for place in (0..open.len()).rev() {
        let mut values_if = |follows: &dyn Fn(usize) -> bool| {
            let mut reduction = reduction.clone();
            for other in (0..open.len()).filter(|&other| other != place && follows(other)) {
                reduction.follow(open[other], &rules[other], meter)?;
            }
            let utilities = reduction.utilities_after(open[place]);
            let requisite = reduction.requisite(&utilities, Some(open[place]));
            reduction.action_values(open[place], &utilities, &requisite.tables, meter)
        };
        let as_planned = values_if(&|_| true)?;
        // A row that the strategy never reaches is judged as if the earlier decisions had been made at random.
        let after_slips = match as_planned.support[..] {
            [] => None,
            _ => Some(values_if(&|other| !precedence.0[other][place])?),
        };
        has_changed |= improve(&mut rules[place], &as_planned, after_slips.as_ref(), meter.cards);
        rules[place].support = after_slips.map(|values| values.support).unwrap_or_default();
    }
    Ok(has_changed)
}

fn improve(
    rule: &mut DecisionRule,
    as_planned: &ActionValues,
    after_slips: Option<&ActionValues>,
    cards: &[usize],
) -> bool {
    let decision = as_planned.utilities.scope[0];
    let lengths: Vec<_> = rule.scope.iter().map(|&parent| cards[parent]).collect();
    let mut states = vec![0; lengths.len()];
    let mut has_changed = false;
    for chosen in &mut rule.actions {
        let state_of = |node| rule.scope.iter().position(|&parent| parent == node).map_or(0, |at| states[at]);
        let is_reached = is_supported(&as_planned.support, cards, state_of);
        let table = &after_slips.filter(|_| !is_reached).unwrap_or(as_planned).utilities;
        let row = position(cards, &table.scope, state_of);
        let utility = |action: u32| table.values[action as usize * (table.values.len() / cards[decision]) + row];
        for action in 0..cards[decision] as u32 {
            if is_better(utility(action), utility(*chosen)) {
                *chosen = action;
                has_changed = true;
            }
        }
        advance(&mut states, &lengths);
    }
    has_changed
}
