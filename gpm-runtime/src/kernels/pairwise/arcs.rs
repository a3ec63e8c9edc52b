//! The graphs that a flow runs on. Each node has a few slots, each with an arc. The two arcs of edge e are 2e and 2e + 1.

use std::collections::VecDeque;
use std::ops::Range;

use super::adjacency::{Adjacency, Arc};
use super::{EdgeRun, Field, LONGEST_RUN, Strip, direction};

/// A neighbour, and the arc that leads to it.
#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub node: usize,
    pub arc: usize,
}

pub trait FlowGraph {
    /// The nodes of the sites. The others are padding.
    fn nodes(&self) -> Range<usize>;
    fn edges(&self) -> usize;
    fn degree(&self, node: usize) -> usize;
    fn follow(&self, node: usize, slot: usize) -> Step;
    /// The slot of the neighbour that leads back.
    fn slot_back(&self, node: usize, slot: usize) -> usize;
    /// Lists the nodes with a mark that have a neighbour without it.
    fn list_border(&self, marks: &[u8], mark: u8, border: &mut VecDeque<u32>);
    /// Each edge once, with nodes for ends. Its even arc leads from the first to the second.
    fn for_each_run(&self, visit: &mut dyn FnMut(EdgeRun));
    /// The arc from the first end of one of a bond's edges to the second. Within a unit strip, the next edge's is 2 further.
    fn arc_of(&self, bond: usize, strip: &Strip, edge: usize) -> usize;
}

/// Every node has its neighbours at the same `D` distances. The edges of each distance are in plain row order, and one
/// that the field lacks has no capacity.
pub struct Lattice<const D: usize> {
    offsets: Vec<usize>,
    /// For each slot, how far its neighbour is from a node, and its arc from twice the node.
    steps: [[isize; 2]; D],
    sites: Range<usize>,
    /// The edges of each distance, and a few more that keep the arrays from meeting in the cache.
    length: usize,
}

impl<const D: usize> Lattice<D> {
    pub fn new(offsets: Vec<usize>, sites: usize) -> Self {
        let padding = offsets.iter().copied().fold(1, usize::max);
        let length = (sites + 2 * padding).next_multiple_of(256) + 36;
        let steps = std::array::from_fn(|slot| {
            let offset = offsets.get(slot / 2).map_or(1, |&offset| offset as isize);
            let first_arc = (2 * (slot / 2) * length) as isize;
            if slot % 2 == 0 { [offset, first_arc] } else { [-offset, first_arc - 2 * offset + 1] }
        });
        Self { offsets, steps, sites: padding..padding + sites, length }
    }
}

impl<const D: usize> FlowGraph for Lattice<D> {
    #[inline(always)]
    fn nodes(&self) -> Range<usize> {
        self.sites.clone()
    }

    fn edges(&self) -> usize {
        D / 2 * self.length
    }

    #[inline(always)]
    fn degree(&self, _: usize) -> usize {
        D
    }

    #[inline(always)]
    fn follow(&self, node: usize, slot: usize) -> Step {
        let [to_node, to_arc] = self.steps[slot];
        Step { node: node.wrapping_add_signed(to_node), arc: (2 * node).wrapping_add_signed(to_arc) }
    }

    #[inline(always)]
    fn slot_back(&self, _: usize, slot: usize) -> usize {
        slot ^ 1
    }

    fn list_border(&self, marks: &[u8], mark: u8, border: &mut VecDeque<u32>) {
        for first in self.nodes().step_by(LONGEST_RUN) {
            let count = LONGEST_RUN.min(self.sites.end - first);
            let mut is_on_border = [0; LONGEST_RUN];
            for [step, _] in self.steps {
                let pairs = marks[first..][..count].iter().zip(&marks[first.wrapping_add_signed(step)..]);
                for (is_on_border, (&here, &there)) in is_on_border.iter_mut().zip(pairs) {
                    *is_on_border |= u8::from(here == mark) & u8::from(there != mark);
                }
            }
            for (start, eight) in (first as u32..).step_by(8).zip(is_on_border.as_chunks().0) {
                let mut bits = u64::from_le_bytes(*eight);
                while bits != 0 {
                    border.push_back(start + bits.trailing_zeros() / 8);
                    bits &= bits - 1;
                }
            }
        }
    }

    fn for_each_run(&self, visit: &mut dyn FnMut(EdgeRun)) {
        for node in self.nodes().step_by(LONGEST_RUN) {
            let count = LONGEST_RUN.min(self.sites.end - node);
            for (pair, offset) in self.offsets.iter().enumerate() {
                visit(EdgeRun { first: pair * self.length + node, count, ends: [node, node + offset] });
            }
        }
    }

    fn arc_of(&self, _: usize, strip: &Strip, edge: usize) -> usize {
        self.follow(self.sites.start + strip.ends(edge - strip.first)[0], direction(&self.offsets, strip)).arc
    }
}

/// Any graph whose sites have fewer than 255 neighbours.
pub struct Listed {
    /// Where each node's slots start, and last where they all end.
    starts: Vec<u32>,
    /// For each slot, the neighbour and the arc.
    steps: Vec<[u32; 2]>,
    slots_back: Vec<u8>,
    runs: Vec<EdgeRun>,
    /// The number of each bond's first edge.
    first_edges: Vec<usize>,
}

impl Listed {
    /// A step, a slot back, and half an edge's run. The residuals come once the lists have gone.
    pub const BYTES_PER_ARC: usize = 25;

    pub fn new(field: &Field, lists: Adjacency) -> Self {
        let mut first_edges = Vec::new();
        let mut runs = Vec::new();
        let mut edges = 0;
        for bond in &field.bonds {
            first_edges.push(edges);
            for strip in &bond.strips {
                runs.extend(strip.runs().map(|run| EdgeRun { first: edges + run.first, ..run }));
            }
            edges += bond.edges();
        }
        let starts = (0..field.sites()).map(|site| lists.of(site).start).chain([lists.arcs.len()]);
        let step = |arc: &Arc| [arc.head, 2 * (first_edges[arc.bond()] as u32 + arc.edge) + arc.end() as u32];
        let slot_back = |arc: &Arc| (arc.sister as usize - lists.of(arc.head as usize).start) as u8;
        Self {
            starts: starts.map(|start| start as u32).collect(),
            steps: lists.arcs.iter().map(step).collect(),
            slots_back: lists.arcs.iter().map(slot_back).collect(),
            runs,
            first_edges,
        }
    }
}

impl FlowGraph for Listed {
    fn nodes(&self) -> Range<usize> {
        0..self.starts.len() - 1
    }

    fn edges(&self) -> usize {
        self.steps.len() / 2
    }

    #[inline(always)]
    fn degree(&self, node: usize) -> usize {
        (self.starts[node + 1] - self.starts[node]) as usize
    }

    #[inline(always)]
    fn follow(&self, node: usize, slot: usize) -> Step {
        let [node, arc] = self.steps[self.starts[node] as usize + slot];
        Step { node: node as usize, arc: arc as usize }
    }

    #[inline(always)]
    fn slot_back(&self, node: usize, slot: usize) -> usize {
        self.slots_back[self.starts[node] as usize + slot].into()
    }

    fn list_border(&self, marks: &[u8], mark: u8, border: &mut VecDeque<u32>) {
        let leads_out = |node| (0..self.degree(node)).any(|slot| marks[self.follow(node, slot).node] != mark);
        border.extend(self.nodes().filter(|&node| marks[node] == mark && leads_out(node)).map(|node| node as u32));
    }

    fn for_each_run(&self, visit: &mut dyn FnMut(EdgeRun)) {
        self.runs.iter().copied().for_each(visit);
    }

    fn arc_of(&self, bond: usize, _: &Strip, edge: usize) -> usize {
        2 * (self.first_edges[bond] + edge)
    }
}
