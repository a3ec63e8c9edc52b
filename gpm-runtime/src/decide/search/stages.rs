//! The expected utility as a chain of linear maps, one for each decision, from the last to the first.
//!
//! Before stage k, all that comes after its decision d is one table W over a *frontier* of nodes. The stage multiplies W by
//! its own chance tables, and keeps d, d's parents and the next frontier:
//!
//! ```text
//! T[row, action, ·] = Σ kernel · W          W' = base + Σ_row T[row, policy(row), ·]
//! ```
//!
//! The frontier after the last stage is empty, and W is then the expected utility. The chain is cut in one of two ways:
//!
//! - By *states*. Each chance node belongs to the earliest decision that it is an ancestor of. A long chain of decisions
//!   then has narrow frontiers, and W is an expectation given the frontier.
//! - By *histories*. All chance nodes are multiplied in at the start, and a frontier is all that the remaining decisions see
//!   and do. That is wider, but the bounds of the search are tighter.

use std::borrow::Cow;

use crate::decide::expectation::{Valuation, product};
use crate::decide::meter::{Meter, OutOfReach};
use crate::decide::potential::{NodeId, Potential, joint_states, offsets};
use crate::decide::reduction::{ReducedDiagram, Vertex};

/// Up to this many joint states of all that the decisions see and do, the cut by histories is tried first.
const FEW_HISTORIES: f64 = 16384.0;

pub struct DecisionStage {
    pub decision: NodeId,
    pub parents: Vec<NodeId>,
    pub actions: usize,
    pub kernel: Potential,
    /// The utilities that join at the next frontier, over that.
    pub base: Potential,
    /// The parents, the decision, and then the rest of the next frontier.
    pub terms_scope: Vec<NodeId>,
    /// Where each row starts in the next frontier, and where each entry of a term lies from there.
    pub row_offsets: Vec<usize>,
    pub term_offsets: Vec<usize>,
    /// In a chain that is cut by states, the entries of W that some strategy can reach. Adding a constant to them adds the
    /// same to the expected utility. In any other, it is empty.
    pub reachable: Vec<usize>,
}

pub struct StageChain {
    pub start: Potential,
    pub stages: Vec<DecisionStage>,
}

/// Which stage each vertex is in. Stage 0 is the start, and the decision `order[k]` is in stage k + 1.
pub struct StageCut {
    is_by_states: bool,
    /// Of each node: the last stage that needs it.
    last_stages: Vec<usize>,
    /// For each stage, the chance nodes and the utilities whose tables it takes.
    members: Vec<Vec<NodeId>>,
    /// The one before each decision, and the empty one at the end.
    frontiers: Vec<Vec<NodeId>>,
}

/// Gives a stage to some vertices, and to those of their ancestors that have none yet.
fn mark_ancestors(
    reduction: &ReducedDiagram<'_>,
    mut waiting: Vec<NodeId>,
    stage: usize,
    stages: &mut [Option<usize>],
) {
    while let Some(vertex) = waiting.pop() {
        if stages[vertex].is_none() {
            stages[vertex] = Some(stage);
            waiting.extend(reduction.parents(vertex));
        }
    }
}

fn family(reduction: &ReducedDiagram<'_>, decision: NodeId) -> Vec<NodeId> {
    [reduction.parents(decision), &[decision]].concat()
}

impl StageCut {
    fn by_states(reduction: &ReducedDiagram<'_>, order: &[NodeId]) -> Self {
        let mut stages = vec![None; reduction.vertices.len()];
        for (turn, &decision) in order.iter().enumerate().rev() {
            mark_ancestors(reduction, vec![decision], turn + 1, &mut stages);
        }
        mark_ancestors(reduction, reduction.utilities(), 0, &mut stages);
        let last_stages: Vec<_> = stages.iter().map(|stage| stage.unwrap_or(0)).collect();

        let mut members = vec![Vec::new(); order.len() + 1];
        for (vertex, stage) in stages.into_iter().enumerate() {
            match (&reduction.vertices[vertex], stage) {
                (Vertex::Chance(_), Some(stage)) => members[stage].push(vertex),
                // It joins just before the first of its nodes is summed out.
                (Vertex::Utility(table), _) => {
                    let first = table.scope.iter().map(|&node| last_stages[node]).min().unwrap_or(0);
                    members[first.saturating_sub(1)].push(vertex);
                }
                _ => {}
            }
        }
        Self { is_by_states: true, ..Self::new(reduction, order, last_stages, members) }
    }

    /// From the other cut, which has found the vertices that matter.
    fn by_histories(reduction: &ReducedDiagram<'_>, order: &[NodeId], by_states: &Self) -> Self {
        let mut last_stages = vec![0; reduction.vertices.len()];
        for (turn, &decision) in order.iter().enumerate() {
            family(reduction, decision).into_iter().for_each(|node| last_stages[node] = turn + 1);
        }
        let mut members = vec![Vec::new(); order.len() + 1];
        members[0] = by_states.members.concat();
        Self::new(reduction, order, last_stages, members)
    }

    fn new(
        reduction: &ReducedDiagram<'_>,
        order: &[NodeId],
        last_stages: Vec<usize>,
        members: Vec<Vec<NodeId>>,
    ) -> Self {
        let mut frontiers = Vec::new();
        let mut frontier = Vec::new();
        for (stage, vertices) in members.iter().enumerate() {
            for &vertex in vertices {
                frontier.extend(reduction.parents(vertex));
                frontier.extend((!reduction.is_utility(vertex)).then_some(vertex));
            }
            if stage > 0 {
                frontier.extend(reduction.parents(order[stage - 1]));
            }
            frontier.retain(|&node| last_stages[node] > stage);
            // Those that leave first change slowest.
            frontier.sort_unstable_by_key(|&node| (last_stages[node], node));
            frontier.dedup();
            frontiers.push(frontier.clone());
        }
        Self { is_by_states: false, last_stages, members, frontiers }
    }

    fn widest(&self, cards: &[usize]) -> f64 {
        self.frontiers.iter().map(|frontier| joint_states(cards, frontier)).fold(0.0, f64::max)
    }

    /// Both, the more promising first. No decision of the `order` may be an ancestor of a later one.
    pub fn both(reduction: &ReducedDiagram<'_>, order: &[NodeId], cards: &[usize]) -> [Self; 2] {
        let by_states = Self::by_states(reduction, order);
        let by_histories = Self::by_histories(reduction, order, &by_states);
        match by_histories.widest(cards) > FEW_HISTORIES.max(by_states.widest(cards)) {
            true => [by_states, by_histories],
            false => [by_histories, by_states],
        }
    }
}

impl StageChain {
    pub fn new(
        reduction: &ReducedDiagram<'_>,
        order: &[NodeId],
        cut: &StageCut,
        meter: &mut Meter<'_>,
    ) -> Result<Self, OutOfReach> {
        let cards = meter.cards;
        let first = reduction.valuation(cut.members[0].iter().copied(), cards);
        meter.admit(&cut.frontiers[0])?;
        let first = first.keeping(|node| cut.last_stages[node] > 0, meter)?;
        let mut start = first.total(cut.frontiers[0].clone(), meter)?;
        first.probabilities.iter().for_each(|table| start.multiply(cards, table));

        let stage = |(turn, &decision)| DecisionStage::new(reduction, cut, turn + 1, decision, meter);
        let mut stages: Vec<_> = order.iter().enumerate().map(stage).collect::<Result<_, _>>()?;
        if cut.is_by_states {
            let mut possible = Potential::constant(1.0);
            for (stage, frontier) in stages.iter_mut().zip(&cut.frontiers).rev() {
                possible = stage.rule_out(&possible, frontier, meter)?;
            }
        }
        Ok(Self { start, stages })
    }
}

impl DecisionStage {
    fn new(
        reduction: &ReducedDiagram<'_>,
        cut: &StageCut,
        stage: usize,
        decision: NodeId,
        meter: &mut Meter<'_>,
    ) -> Result<Self, OutOfReach> {
        let cards = meter.cards;
        let parents = reduction.parents(decision).to_vec();
        let next = &cut.frontiers[stage];
        let rest: Vec<_> = next.iter().copied().filter(|node| !parents.contains(node)).collect();
        let terms_scope = [&parents[..], &[decision], &rest].concat();
        let mut all = [&terms_scope[..], &cut.frontiers[stage - 1]].concat();
        all.sort_unstable();
        all.dedup();
        let entries = meter.admit(&all)?;
        meter.keep(2 * size_of::<f64>() * entries)?;

        let Valuation { probabilities, utilities } = reduction.valuation(cut.members[stage].iter().copied(), cards);
        let base = Valuation { probabilities: Vec::new(), utilities }.total(next.clone(), meter)?;
        let chance = Valuation { probabilities, utilities: Vec::new() }.keeping(|node| all.contains(&node), meter)?;
        Ok(Self {
            decision,
            actions: cards[decision],
            kernel: product(chance.probabilities, meter)?.into_owned(),
            base,
            row_offsets: offsets(cards, &parents, next),
            term_offsets: offsets(cards, &rest, next),
            reachable: Vec::new(),
            terms_scope,
            parents,
        })
    }

    /// Takes out of the kernel what cannot occur at the next frontier, so that the search never branches on it. Gives what
    /// can occur at its own `frontier`, as 1 or 0.
    fn rule_out(
        &mut self,
        possible: &Potential,
        frontier: &[NodeId],
        meter: &mut Meter<'_>,
    ) -> Result<Potential, OutOfReach> {
        if possible.values.contains(&0.0) {
            self.kernel = product(vec![Cow::Borrowed(&self.kernel), Cow::Borrowed(possible)], meter)?.into_owned();
        }
        let mut own = meter.table(frontier.to_vec(), 0.0)?;
        own.absorb(meter.cards, &self.kernel, |own, weight| if weight > 0.0 { 1.0 } else { own });
        self.reachable = (0..own.values.len()).filter(|&entry| own.values[entry] > 0.0).collect();
        Ok(own)
    }

    /// T, from the table before this stage.
    pub fn terms(&self, cards: &[usize], before: &Potential) -> Potential {
        let entries = self.row_offsets.len() * self.actions * self.term_offsets.len();
        let mut terms = Potential { scope: self.terms_scope.clone(), values: vec![0.0; entries] };
        terms.add_product(cards, &self.kernel, before);
        terms
    }

    /// What an action in a row adds to the next table.
    pub fn term<'a>(&self, terms: &'a Potential, row: usize, action: usize) -> &'a [f64] {
        let length = self.term_offsets.len();
        &terms.values[(row * self.actions + action) * length..][..length]
    }

    /// The most that any action in a row adds at one entry.
    pub fn best_at(&self, terms: &Potential, row: usize, entry: usize) -> f64 {
        (0..self.actions).map(|action| self.term(terms, row, action)[entry]).fold(f64::NEG_INFINITY, f64::max)
    }

    /// The next table if the decision could see the next frontier too. No policy gives more at any entry.
    pub fn optimistic(&self, terms: &Potential) -> Potential {
        let mut next = self.base.clone();
        for (row, row_offset) in self.row_offsets.iter().enumerate() {
            for (entry, offset) in self.term_offsets.iter().enumerate() {
                next.values[row_offset + offset] += self.best_at(terms, row, entry);
            }
        }
        next
    }
}
