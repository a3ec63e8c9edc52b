//! An influence diagram with no evidence, no plates and no cliques, and the rules that solve one.

use super::meter::{Meter, OutOfReach};
use super::potential::{NodeId, Potential, position};

/// An action must be better than another by this share to count as better. Less is rounding.
const ROUNDING: f64 = 8.0 * f64::EPSILON;

#[derive(Debug, Clone, Default)]
pub enum DiagramNode {
    /// It is known, or nothing that matters depends on it.
    #[default]
    Absent,
    /// Its conditional, in whose scope it is last.
    Chance(Potential),
    /// What it sees.
    Decision(Vec<NodeId>),
}

#[derive(Debug, Clone)]
pub struct InfluenceDiagram {
    /// Each node's number of states.
    pub cards: Vec<usize>,
    pub nodes: Vec<DiagramNode>,
    /// The decisions, each after those that are among its ancestors.
    pub decisions: Vec<NodeId>,
    pub utilities: Vec<Potential>,
}

impl InfluenceDiagram {
    pub fn parents(&self, node: NodeId) -> &[NodeId] {
        match &self.nodes[node] {
            DiagramNode::Absent => &[],
            DiagramNode::Chance(table) => &table.scope[..table.scope.len() - 1],
            DiagramNode::Decision(sees) => sees,
        }
    }

    /// For each node, whether a directed path leads from it to this one.
    pub fn ancestors(&self, node: NodeId) -> Vec<bool> {
        let mut is_ancestor = vec![false; self.nodes.len()];
        let mut waiting = self.parents(node).to_vec();
        while let Some(next) = waiting.pop() {
            if !std::mem::replace(&mut is_ancestor[next], true) {
                waiting.extend(self.parents(next));
            }
        }
        is_ancestor
    }
}

/// A policy, as a table.
#[derive(Debug, Clone)]
pub struct DecisionRule {
    /// Those of the decision's parents that can matter.
    pub scope: Vec<NodeId>,
    /// For each of their joint states.
    pub actions: Vec<u32>,
    /// A row cannot occur if one of these is 0 there.
    pub support: Vec<Potential>,
}

impl DecisionRule {
    pub fn always(action: usize) -> Self {
        Self { scope: Vec::new(), actions: vec![action as u32], support: Vec::new() }
    }

    pub fn action(&self, cards: &[usize], state_of: impl Fn(NodeId) -> usize) -> usize {
        self.actions[position(cards, &self.scope, state_of)] as usize
    }

    /// The conditional of a node that follows it.
    pub fn conditional(&self, decision: NodeId, meter: &mut Meter<'_>) -> Result<Potential, OutOfReach> {
        let mut table = meter.table([&self.scope[..], &[decision]].concat(), 0.0)?;
        for (row, &action) in table.values.chunks_exact_mut(meter.cards[decision]).zip(&self.actions) {
            row[action as usize] = 1.0;
        }
        Ok(table)
    }
}

/// Whether a joint state has a positive entry in each table.
pub fn is_supported(support: &[Potential], cards: &[usize], state_of: impl Fn(NodeId) -> usize) -> bool {
    support.iter().all(|table| table.values[position(cards, &table.scope, &state_of)] > 0.0)
}

pub fn is_better(utility: f64, than: f64) -> bool {
    utility - than > ROUNDING * than.abs()
}

/// The expected utility of each action in each row.
pub struct ActionValues {
    /// Over the decision, and then over some of what it sees.
    pub utilities: Potential,
    /// Their product is 0 in a row that cannot occur.
    pub support: Vec<Potential>,
}

impl ActionValues {
    /// The best action in each row, the first of those that tie, and the utility that it gives.
    pub fn maximise(self, cards: &[usize]) -> (DecisionRule, Potential) {
        let Potential { mut scope, mut values } = self.utilities;
        let rows = values.len() / cards[scope.remove(0)];
        let mut actions = vec![0; rows];
        let (best, others) = values.split_at_mut(rows);
        for (action, utilities) in (1..).zip(others.chunks_exact(rows)) {
            for ((best, chosen), &utility) in best.iter_mut().zip(&mut actions).zip(utilities) {
                let improves = is_better(utility, *best);
                *best = if improves { utility } else { *best };
                *chosen = if improves { action } else { *chosen };
            }
        }
        values.truncate(rows);
        (DecisionRule { scope: scope.clone(), actions, support: self.support }, Potential { scope, values })
    }
}
