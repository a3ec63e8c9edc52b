//! In which order nodes are summed out.

use gpm_core::plan::order::{self, FULL_EFFORT, KEPT, ONE_PASS, Problem};

use super::meter::{Meter, OutOfReach};
use super::potential::{NodeId, joint_states};

/// Up to this many joint states of all the nodes, any order is quicker than a search for a good one.
const NOT_WORTH_A_SEARCH: f64 = 1024.0;
/// Beyond this many entries in all, one greedy pass is not enough.
const WORTH_A_LONG_SEARCH: f64 = 1e6;

/// The nodes to sum out of some tables, in turn.
pub struct SumOrder {
    pub nodes: Vec<NodeId>,
    /// Each of those with its turn, sorted by node.
    turns: Vec<(NodeId, usize)>,
}

impl SumOrder {
    /// Of all nodes in the scopes that are not kept. An order that is out of reach is refused here.
    pub fn new<'a>(
        scopes: impl Iterator<Item = &'a [NodeId]> + Clone,
        is_kept: impl Fn(NodeId) -> bool,
        meter: &mut Meter<'_>,
    ) -> Result<Self, OutOfReach> {
        let mut nodes = Vec::with_capacity(scopes.clone().map(<[_]>::len).sum());
        scopes.clone().for_each(|scope| nodes.extend_from_slice(scope));
        nodes.sort_unstable();
        nodes.dedup();
        let hidden = nodes.iter().filter(|&&node| !is_kept(node)).count();
        if hidden <= 1 || joint_states(meter.cards, &nodes) <= NOT_WORTH_A_SEARCH {
            // Children mostly come after their parents, and summing a child out first widens nothing.
            nodes.retain(|&node| !is_kept(node));
            nodes.reverse();
        } else {
            nodes = searched(&nodes, scopes, is_kept, meter)?;
        }
        let mut turns: Vec<_> = nodes.iter().copied().zip(0..).collect();
        turns.sort_unstable();
        Ok(Self { nodes, turns })
    }

    /// The turn at which a table is first needed. For one over kept nodes, that is after the last.
    pub fn turn_of(&self, scope: &[NodeId]) -> usize {
        let turn = |node: &NodeId| self.turns.binary_search_by_key(node, |&(node, _)| node).ok();
        scope.iter().filter_map(turn).map(|found| self.turns[found].1).min().unwrap_or(self.nodes.len())
    }
}

/// By the planner's search, on the sorted `nodes` alone.
fn searched<'a>(
    nodes: &[NodeId],
    scopes: impl Iterator<Item = &'a [NodeId]>,
    is_kept: impl Fn(NodeId) -> bool,
    meter: &mut Meter<'_>,
) -> Result<Vec<NodeId>, OutOfReach> {
    let local = |node: &NodeId| nodes.partition_point(|other| other < node);
    let global = |locals: &[usize]| locals.iter().map(|&local| nodes[local]).collect::<Vec<_>>();
    let cards: Vec<_> = nodes.iter().map(|&node| meter.cards[node]).collect();
    let phases: Vec<_> = nodes.iter().map(|&node| Some(if is_kept(node) { KEPT } else { 0 })).collect();
    let scopes: Vec<_> = scopes.map(|scope| scope.iter().map(local).collect()).collect();
    let problem = Problem { cards: &cards, scopes: &scopes, phases: &phases };

    let found = match order::search(&problem, ONE_PASS) {
        Ok(order) if order.entries <= WORTH_A_LONG_SEARCH => Ok(order),
        _ => order::search(&problem, FULL_EFFORT),
    };
    let order = found.map_err(|bottleneck| OutOfReach::Table(global(&bottleneck.variables)))?;
    meter.admit(&global(&order.widest))?;
    meter.foresee(order.entries)?;
    Ok(global(&order.variables[..order.eliminated]))
}
