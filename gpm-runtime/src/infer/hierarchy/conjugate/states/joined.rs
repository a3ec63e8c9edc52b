//! Hidden states that share tables. Each live element is a *node*, with a row for all the tables that are over it alone.

use std::ops::Range;
use std::sync::Arc;

use gpm_core::ir::VariableId;
use rand::Rng;

use super::forest::Trees;
use super::mean_field::MeanField;
use super::{Tabled, Tables, Treatment};
use crate::Error;
use crate::infer::exact::unrolled::intractable;
use crate::infer::hierarchy::point::Point;
use crate::infer::query::{Element, Query};
use crate::kernels::log_tree::{Leaf, MAX, Memory, Outline, Program, SUM};
use crate::math::add_scaled;

/// A table over several nodes.
#[derive(Debug, Clone)]
pub struct Coupling {
    /// In the list of tables.
    pub numbers: Range<usize>,
    /// Among the graph's members.
    members: Range<usize>,
}

#[derive(Debug, Default)]
pub struct StateGraph {
    pub nodes: Vec<Element>,
    pub cards: Vec<usize>,
    /// The largest of those, to which every row is padded.
    pub k: usize,
    /// A node and an address, for each table over one node.
    singles: Vec<[u32; 2]>,
    pub couplings: Vec<Coupling>,
    members: Vec<u32>,
}

impl StateGraph {
    fn new(query: &Query<'_>, variables: &[VariableId], live: &[Vec<u32>], tabled: &[Tabled]) -> Self {
        let mut graph = Self::default();
        let mut numbers = vec![Vec::new(); live.len()];
        for &variable in variables {
            numbers[variable] = vec![0; query.elements(variable)];
            for &element in &live[variable] {
                numbers[variable][element as usize] = graph.nodes.len() as u32;
                graph.nodes.push((variable, element as usize));
            }
        }
        graph.cards = query.cards(&graph.nodes);
        graph.k = graph.cards.iter().copied().max().unwrap_or(1);
        for each in tabled.iter().filter(|each| variables.contains(&each.members[0].0)) {
            for (instance, &address) in each.addresses.iter().enumerate() {
                let mut nodes =
                    each.members.iter().map(|(variable, elements)| numbers[*variable][elements[instance] as usize]);
                if each.members.len() == 1 {
                    graph.singles.extend(nodes.next().map(|node| [node, address]));
                    continue;
                }
                let first = graph.members.len();
                graph.members.extend(nodes);
                let numbers = address as usize..address as usize + each.entries;
                graph.couplings.push(Coupling { numbers, members: first..graph.members.len() });
            }
        }
        graph
    }

    pub fn members(&self, coupling: &Coupling) -> &[u32] {
        &self.members[coupling.members.clone()]
    }

    /// A node's states, among padded rows.
    #[inline]
    pub fn row(&self, node: usize) -> Range<usize> {
        node * self.k..node * self.k + self.cards[node]
    }

    /// For each node, the sum of the tables over it alone. The padding is impossible.
    pub fn ln_rows(&self, lns: &[f64]) -> Vec<f64> {
        let mut rows = vec![0.0; self.nodes.len() * self.k];
        rows.chunks_exact_mut(self.k).zip(&self.cards).for_each(|(row, &card)| row[card..].fill(f64::NEG_INFINITY));
        for &[node, address] in &self.singles {
            let row = &mut rows[self.row(node as usize)];
            add_scaled(row, 1.0, &lns[address as usize..][..row.len()]);
        }
        rows
    }

    /// Hands each node's posterior to the counts of its own tables, and to the marginals that have room for it.
    fn absorb(&self, posteriors: &[f64], counts: &mut [f64], marginals: &mut [Vec<f64>]) {
        for &[node, address] in &self.singles {
            let posterior = &posteriors[self.row(node as usize)];
            add_scaled(&mut counts[address as usize..][..posterior.len()], 1.0, posterior);
        }
        for (node, (&(variable, element), &card)) in self.nodes.iter().zip(&self.cards).enumerate() {
            if let Some(marginal) = marginals[variable].get_mut(element * card..(element + 1) * card) {
                marginal.copy_from_slice(&posteriors[self.row(node)]);
            }
        }
    }

    /// The junction tree. Its first tables are the nodes' rows.
    fn program(&self, query: &Query<'_>, treatment: Treatment) -> Result<Arc<Program>, Error> {
        let of_couplings =
            self.couplings.iter().map(|each| self.members(each).iter().map(|&node| node as usize).collect());
        let outline = Outline {
            cards: self.cards.clone(),
            phases: vec![if treatment == Treatment::Maximise { MAX } else { SUM }; self.nodes.len()],
            scopes: (0..self.nodes.len()).map(|node| vec![node]).chain(of_couplings).collect(),
            sweep: Vec::new(),
        };
        query.model.programs.get(outline, query.distribution.budget).map_err(|widest| {
            intractable(query, widest.variables.iter().map(|&node| self.nodes[node]), widest.entries, widest.bytes)
        })
    }

    fn leaf<'n>(&self, ln_rows: &'n [f64], lns: &'n [f64], leaf: usize) -> Leaf<'n> {
        Leaf::of(match leaf.checked_sub(self.nodes.len()) {
            None => &ln_rows[self.row(leaf)],
            Some(coupling) => &lns[self.couplings[coupling].numbers.clone()],
        })
    }
}

enum Engine {
    Forest(Trees),
    JunctionTree(Arc<Program>),
    MeanField(MeanField),
}

pub struct Joined {
    pub variables: Vec<VariableId>,
    graph: StateGraph,
    engine: Engine,
}

impl Joined {
    pub fn new(
        query: &Query<'_>,
        variables: &[VariableId],
        live: &[Vec<u32>],
        tabled: &[Tabled],
        treatment: Treatment,
    ) -> Result<Self, Error> {
        let graph = StateGraph::new(query, variables, live, tabled);
        let engine = match treatment {
            Treatment::MeanField => Engine::MeanField(MeanField::new(&graph)),
            _ if let Some(trees) = Trees::of(&graph, query.distribution.budget) => Engine::Forest(trees),
            _ => Engine::JunctionTree(graph.program(query, treatment)?),
        };
        Ok(Self { variables: variables.to_vec(), graph, engine })
    }

    pub fn is_cheap_to_draw(&self) -> bool {
        const DEARER: usize = 64;
        let Engine::JunctionTree(program) = &self.engine else { return true };
        let entries: usize = self.graph.couplings.iter().map(|coupling| coupling.numbers.len()).sum();
        program.numbers() <= DEARER * (entries + self.graph.nodes.len())
    }

    pub fn is_mean_field(&self) -> bool {
        matches!(self.engine, Engine::MeanField(_))
    }

    pub fn expect(&self, Tables { lns, counts, .. }: &mut Tables, marginals: &mut [Vec<f64>]) -> f64 {
        let graph = &self.graph;
        let mut rows = graph.ln_rows(lns);
        let ln_total = match &self.engine {
            Engine::Forest(trees) => trees.expect(graph, lns, &mut rows, counts),
            Engine::MeanField(field) => field.sweep(graph, lns, marginals, &mut rows, counts),
            Engine::JunctionTree(program) => {
                let ln_rows = rows.clone();
                let leaves = |leaf| graph.leaf(&ln_rows, lns, leaf);
                let mut memory = Memory::default();
                let ln_total = program.forward(&leaves, &mut memory) + program.root(&memory)[0];
                let on_leaf = |leaf: usize, posterior: &[f64]| match leaf.checked_sub(graph.nodes.len()) {
                    None => rows[graph.row(leaf)].copy_from_slice(posterior),
                    Some(coupling) => {
                        add_scaled(&mut counts[graph.couplings[coupling].numbers.clone()], 1.0, posterior)
                    }
                };
                if ln_total.is_finite() {
                    program.backward(&leaves, &mut memory, &[1.0], on_leaf, |_, _| {});
                }
                ln_total
            }
        };
        graph.absorb(&rows, counts, marginals);
        ln_total
    }

    pub fn choose(&self, lns: &[f64], point: &mut Point, random: Option<&mut (dyn Rng + '_)>) -> f64 {
        let graph = &self.graph;
        let mut rows = graph.ln_rows(lns);
        let mut states = vec![0; graph.nodes.len()];
        let ln_total = match &self.engine {
            Engine::Forest(trees) => trees.choose(graph, lns, &mut rows, &mut states, random),
            Engine::MeanField(_) => unreachable!("independent factors are only asked for marginals"),
            Engine::JunctionTree(program) => {
                let leaves = |leaf| graph.leaf(&rows, lns, leaf);
                let mut memory = Memory::default();
                let ln_total = program.forward(&leaves, &mut memory) + program.root(&memory)[0];
                let mut chosen = vec![0; states.len()];
                if ln_total.is_finite() {
                    program.trace(&leaves, &memory, &mut chosen, random);
                }
                states.iter_mut().zip(chosen).for_each(|(state, chosen)| *state = chosen as u32);
                ln_total
            }
        };
        let mut rest = &states[..];
        for nodes in graph.nodes.chunk_by(|a, b| a.0 == b.0) {
            let column = &mut point.column_mut(nodes[0].0).states;
            let own = rest.split_off(..nodes.len()).expect("each node has a state");
            nodes.iter().zip(own).for_each(|(&(_, element), &state)| column[element] = state);
        }
        ln_total
    }
}
