//! The variables of a twin network, and the equations that make them.

use gpm_core::family::{advance, entries};
use gpm_core::ir::{Family, Kind, SlotId};
use gpm_core::limits;

use crate::Error;
use crate::evidence::Column;
use crate::infer::query::Element;

/// A position among the [`TwinNodes`].
pub type TwinId = usize;

/// A variable in one or more worlds, or a part of its mechanism.
pub struct TwinNode {
    /// What it belongs to, and the first world that has it.
    pub element: Element,
    pub world: usize,
    pub kind: Kind,
    pub making: Making,
    /// What is seen of it, or the value of a constant.
    pub finding: Option<Column>,
}

pub enum Making {
    /// A given, or a value that was set or is known.
    Constant,
    /// A variable in cliques.
    Background,
    Equation(Mechanism),
}

/// A conditional with values of its own.
#[derive(Clone)]
pub struct Mechanism {
    pub family: Family,
    /// The slot of the model that it came from, which knows a user's own family.
    pub slot: SlotId,
    pub parents: Vec<TwinId>,
    /// In a table or a normal, a block for each joint state of the discrete parents.
    pub values: Vec<f64>,
    /// For each block, which situation it is. Two copies in the same situation have the same value.
    pub situations: Vec<Situation>,
}

/// A state of all the parents, as a block of the model's own factor under one set of givens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Situation {
    pub givens: usize,
    pub block: usize,
}

#[derive(Default)]
pub struct TwinNodes {
    pub all: Vec<TwinNode>,
    /// The sets of nodes that are copies of one mechanism.
    pub copies: Vec<Vec<TwinId>>,
    numbers: usize,
}

/// The state that a row of probabilities is sure of.
pub fn certain_state(row: &[f64]) -> Option<usize> {
    let mut possible = (0..row.len()).filter(|&state| row[state] > 0.0);
    possible.next().filter(|_| possible.next().is_none())
}

/// Calls `visit` with each joint state, the last changing fastest.
pub fn for_each_state(cards: &[usize], mut visit: impl FnMut(&[usize])) {
    let mut states = vec![0; cards.len()];
    for _ in 0..entries(cards) {
        visit(&states);
        advance(&mut states, cards);
    }
}

impl TwinNode {
    /// 0 unless it is discrete.
    pub fn card(&self) -> usize {
        if let Kind::Discrete(states) = &self.kind { states.count() } else { 0 }
    }

    pub fn mechanism(&self) -> Option<&Mechanism> {
        if let Making::Equation(mechanism) = &self.making { Some(mechanism) } else { None }
    }

    /// Its state, if it is a constant or its table has only one.
    pub fn fixed_state(&self) -> Option<usize> {
        match &self.making {
            Making::Constant => self.finding.as_ref()?.states.first().map(|&state| state as usize),
            Making::Equation(table) if table.family == Family::Table && table.parents.is_empty() => {
                certain_state(&table.values)
            }
            _ => None,
        }
    }
}

impl Mechanism {
    /// One block, to be split by [`TwinNodes::simplified`].
    pub fn new(family: Family, slot: SlotId, parents: Vec<TwinId>, values: Vec<f64>, givens: usize) -> Self {
        Self { family, slot, parents, values, situations: vec![Situation { givens, block: 0 }] }
    }

    pub fn blocks(&self) -> std::slice::ChunksExact<'_, f64> {
        self.values.chunks_exact(self.values.len() / self.situations.len())
    }

    pub fn is_normal(&self) -> bool {
        matches!(self.family, Family::Normal | Family::DiagonalNormal)
    }

    /// Whether it is a table that leaves nothing to chance.
    pub fn is_function(&self) -> bool {
        self.family == Family::Table && self.blocks().all(|row| certain_state(row).is_some())
    }

    /// Whether two copies of one mechanism must have the same value.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.parents == other.parents
            && (self.situations == other.situations || (self.is_function() && self.values == other.values))
    }
}

impl TwinNodes {
    /// Counts numbers that are about to be stored.
    pub fn reserve(&mut self, numbers: usize) -> Result<(), Error> {
        self.numbers = self.numbers.saturating_add(numbers);
        if self.numbers > limits::PARAMETERS {
            let why = format!("these worlds together would have over {} parameters", limits::PARAMETERS);
            return Err(Error::too_large(why));
        }
        Ok(())
    }

    pub fn add(&mut self, node: TwinNode) -> TwinId {
        self.all.push(node);
        self.all.len() - 1
    }

    /// The discrete ones among some nodes.
    pub fn discrete(&self, nodes: &[TwinId]) -> Vec<TwinId> {
        nodes.iter().copied().filter(|&node| self.all[node].card() > 0).collect()
    }

    pub fn cards(&self, nodes: &[TwinId]) -> Vec<usize> {
        nodes.iter().map(|&node| self.all[node].card()).collect()
    }

    /// The number of the block that a mechanism has where `nodes`, which hold its discrete `parents`, have these states.
    pub fn block_at(&self, parents: &[TwinId], nodes: &[TwinId], states: &[usize]) -> usize {
        let state = |parent| states[nodes.iter().position(|&node| node == parent).expect("the nodes hold the parents")];
        parents.iter().fold(0, |block, &parent| block * self.all[parent].card() + state(parent))
    }

    /// A table or a normal without the discrete parents whose state is fixed. A function also loses those that it ignores.
    pub fn simplified(&self, mut mechanism: Mechanism) -> Mechanism {
        if mechanism.family != Family::Table && !mechanism.is_normal() {
            return mechanism;
        }
        let givens = mechanism.situations[0].givens;
        let blocks = entries(&self.cards(&self.discrete(&mechanism.parents)));
        mechanism.situations = (0..blocks).map(|block| Situation { givens, block }).collect();
        for parent in self.discrete(&mechanism.parents) {
            if let Some(state) = self.all[parent].fixed_state() {
                mechanism = self.at_state(&mechanism, parent, state);
            }
        }
        if mechanism.is_function() {
            for parent in mechanism.parents.clone() {
                let first = self.at_state(&mechanism, parent, 0);
                if (1..self.all[parent].card())
                    .all(|state| self.at_state(&mechanism, parent, state).values == first.values)
                {
                    mechanism = first;
                }
            }
        }
        mechanism
    }

    fn at_state(&self, mechanism: &Mechanism, parent: TwinId, state: usize) -> Mechanism {
        let position = mechanism.parents.iter().position(|&other| other == parent).expect("it is a parent");
        let stride = entries(&self.cards(&self.discrete(&mechanism.parents[position + 1..])));
        let length = mechanism.values.len() / mechanism.situations.len();
        let mut parents = mechanism.parents.clone();
        parents.remove(position);
        let mut part = Mechanism { parents, values: Vec::new(), situations: Vec::new(), ..*mechanism };
        for first in (state * stride..mechanism.situations.len()).step_by(stride * self.all[parent].card()) {
            part.values.extend(&mechanism.values[first * length..][..stride * length]);
            part.situations.extend(&mechanism.situations[first..][..stride]);
        }
        part
    }
}
