//! Graph cuts and alpha-expansion: the best way for any sites at once to take one label α.
//!
//! In a move each site keeps its label or takes α. That choice is a minimum cut if every edge is submodular:
//!
//! ```text
//! E(a, b) + E(α, α) ≤ E(a, α) + E(α, b)
//! ```
//!
//! The labels take turns as α until no move gains. With two labels, one move from all zeros is the exact minimum.
//!
//! Boykov, Veksler and Zabih (2001), "Fast approximate energy minimization via graph cuts".

use std::fmt;

use super::adjacency::Adjacency;
use super::arcs::{FlowGraph, Lattice, Listed};
use super::max_flow::{CapacitiesMut, Flow};
use super::{Bond, EdgeRun, Field, LARGE_COST, LONGEST_RUN, lowest, push_relabel};
use crate::Error;
use crate::math::{add_scaled, larger, smaller};

/// A site with more neighbours than this is a hub.
const MOST_NEIGHBOURS: usize = 128;

/// An edge that no cut can stand for: E(a, b) + E(c, c) > E(a, c) + E(c, b), for the labels `[a, b, c]`.
#[derive(Debug, Clone, Copy)]
pub struct Violation {
    pub bond: usize,
    pub ends: [usize; 2],
    pub labels: [usize; 3],
}

/// The energies if neither end takes the label, only the second, only the first, and both.
#[inline(always)]
fn outcomes(bond: &Bond, edge: usize, k: usize, [a, b, c]: [usize; 3]) -> [f64; 4] {
    let table = bond.table(edge, k);
    let weight = bond.weight(edge);
    [weight * table[a * k + b], weight * table[a * k + c], weight * table[c * k + b], weight * table[c * k + c]]
}

/// Whether neither + both ≤ second + first. It allows for rounding, but not for that of a large cost which the dearer
/// way to differ does not share.
#[inline(always)]
fn is_submodular(energies @ [neither, second, first, both]: [f64; 4], most_slack: f64) -> bool {
    let dearer = larger(second, first);
    // Taking like from like lets large costs cancel before they meet small ones.
    let excess = (larger(neither, both) - dearer) + (smaller(neither, both) - smaller(second, first));
    let size = |energy: f64| smaller(energy.abs(), larger(dearer.abs(), LARGE_COST));
    excess <= 0.0 || excess <= smaller(4.0 * f64::EPSILON * energies.map(size).iter().sum::<f64>(), most_slack)
}

/// A solver of expansion moves.
pub(super) trait Mover {
    /// Makes the best move, and says whether that changed a label. `flows` is that of the label's last move, if it is kept.
    fn expand(&mut self, field: &Field, labels: &mut [u32], label: usize, flows: Option<&mut Vec<f64>>) -> bool;

    /// Whether its arithmetic rounds, as floats do.
    fn rounds(&self) -> bool {
        true
    }
}

/// The [`outcomes`] of a move, in which an end that lacks the label stays as it is.
#[inline(always)]
pub(super) fn move_energies(bond: &Bond, edge: usize, k: usize, labels: [usize; 3]) -> [f64; 4] {
    let [neither, mut second, mut first, mut both] = outcomes(bond, edge, k, labels);
    if labels[2] >= bond.cards[0] {
        (first, both) = (neither, second);
    }
    if labels[2] >= bond.cards[1] {
        (second, both) = (neither, first);
    }
    [neither, second, first, both]
}

/// What an edge adds to the graph of a move.
#[derive(Clone, Copy)]
struct EdgeCapacities {
    there: f64,
    back: f64,
    /// To the excess of each end: half the cost of both moving.
    half: f64,
}

#[inline(always)]
fn capacities(bond: &Bond, edge: usize, k: usize, labels: [usize; 3]) -> EdgeCapacities {
    let [neither, second, first, both] = move_energies(bond, edge, k, labels);
    let half = 0.5 * (both - neither);
    EdgeCapacities { there: second - neither - half, back: first - neither - half, half }
}

impl EdgeCapacities {
    /// Adds to both arcs, and notes the `half` that is still to be added to each end.
    #[inline(always)]
    fn add_to(self, arcs: &mut [f64; 2], half: &mut f64) {
        arcs[0] += self.there;
        arcs[1] += self.back;
        *half = self.half;
    }

    /// For a graph that has the edge's ends the other way round.
    #[inline(always)]
    fn reversed_if(self, is_reversed: bool) -> Self {
        if is_reversed { Self { there: self.back, back: self.there, ..self } } else { self }
    }
}

/// Builds the graph of a move, in which a site on the sink's side takes the label.
///
/// Says whether some capacity is negative. The sum of an arc's and its reverse's never is.
fn build(capacity: CapacitiesMut<'_>, graph: &dyn FlowGraph, field: &Field, labels: &[u32], label: usize) -> bool {
    let k = field.k;
    let excesses = &mut capacity.excesses[graph.nodes()];
    for ((excess, row), &current) in excesses.iter_mut().zip(field.unary.chunks_exact(k)).zip(labels) {
        *excess = if row[label] == f64::INFINITY { f64::INFINITY } else { row[label] - row[current as usize] };
    }
    let all_labels_are_zero = labels.iter().fold(0, |bits, current| bits | current) == 0;
    let mut halves = [0.0; LONGEST_RUN];
    let mut least = 0.0;
    for (number, bond) in field.bonds.iter().enumerate() {
        // If many edges share one table, the capacities for each pair of labels are worked out once, each way round.
        let mut shared = [Vec::new(), Vec::new()];
        if bond.is_uniform(k) && k * k < bond.edges() {
            shared[0].extend((0..k * k).map(|at| capacities(bond, 0, k, [at / k, at % k, label])));
            shared[1] = shared[0].iter().map(|added| added.reversed_if(true)).collect();
            for added in &shared[0][..if all_labels_are_zero { 1 } else { k * k }] {
                least = smaller(least, smaller(added.there, added.back));
            }
        }
        for strip in &bond.strips {
            for EdgeRun { first, count, ends } in strip.runs() {
                let arc = graph.arc_of(number, strip, first);
                let shared = &shared[arc % 2][..];
                let arcs = &mut capacity.residuals[arc / 2..][..count];
                let [a, b] = ends.map(|end| &labels[end..][..count]);
                let edges = arcs.iter_mut().zip(&mut halves).zip(a.iter().zip(b));
                if shared.is_empty() {
                    for (edge, ((arcs, half), (&a, &b))) in (first..).zip(edges) {
                        let added = capacities(bond, edge, k, [a as usize, b as usize, label]);
                        added.reversed_if(arc % 2 == 1).add_to(arcs, half);
                        least = smaller(least, smaller(added.there, added.back));
                    }
                } else if all_labels_are_zero {
                    let added = shared[0];
                    edges.for_each(|((arcs, half), _)| added.add_to(arcs, half));
                } else {
                    for ((arcs, half), (&a, &b)) in edges {
                        shared[a as usize * k + b as usize].add_to(arcs, half);
                    }
                }
                for end in ends {
                    add_scaled(&mut excesses[end..], 1.0, &halves[..count]);
                }
            }
        }
    }
    least < 0.0
}

/// Sends as much as fits of each edge's flow, which also lifts a negative capacity to 0. The flows become the capacities
/// that there were; if there are none, they are taken for 0.
fn preload(capacity: CapacitiesMut<'_>, graph: &dyn FlowGraph, flows: &mut [f64]) {
    let mut amounts = [0.0; LONGEST_RUN];
    graph.for_each_run(&mut |EdgeRun { first, count, ends: [a, b] }| {
        let arcs = &mut capacity.residuals[first..][..count];
        let amounts = &mut amounts[..count];
        match flows.get_mut(first..first + count) {
            Some(flows) => {
                amounts.copy_from_slice(flows);
                flows.iter_mut().zip(&*arcs).for_each(|(flow, [there, _])| *flow = *there);
            }
            None => amounts.fill(0.0),
        }
        for ([there, back], amount) in arcs.iter_mut().zip(&mut *amounts) {
            *amount = smaller(larger(*amount, -*back), *there);
            *there -= *amount;
            *back = larger(*back + *amount, 0.0);
        }
        add_scaled(&mut capacity.excesses[a..], -1.0, amounts);
        add_scaled(&mut capacity.excesses[b..], 1.0, amounts);
    });
}

impl<G: FlowGraph> Mover for Flow<G> {
    fn expand(&mut self, field: &Field, labels: &mut [u32], label: usize, flows: Option<&mut Vec<f64>>) -> bool {
        self.clear();
        let has_negative = build(self.capacities.parts(), &self.graph, field, labels, label);
        // Few labels change in a cycle, so a label's last flow is nearly its next (Alahari, Kohli and Torr, 2008).
        if let Some(flows) = flows {
            flows.resize(self.graph.edges(), 0.0);
            preload(self.capacities.parts(), &self.graph, flows);
            self.maximise();
            let arcs = self.capacities.parts().residuals;
            flows.iter_mut().zip(arcs).for_each(|(flow, [there, _])| *flow -= *there);
        } else {
            if has_negative {
                preload(self.capacities.parts(), &self.graph, &mut []);
            }
            self.maximise();
        }
        labels.iter_mut().zip(self.are_with_sink()).fold(false, |has_moved, (current, moves)| {
            let before = std::mem::replace(current, if moves { label as u32 } else { *current });
            has_moved | (before != *current)
        })
    }
}

impl Field {
    /// Whether a flow in floats could lose a small cost beside a large one.
    fn needs_integers(&self) -> bool {
        let Some(hard) = self.hard.filter(|_| self.largest_pair <= LARGE_COST) else { return self.has_large_pairs() };
        // Between two labels, a ban on differing is an arc that never fills, and is added to nothing.
        let bans_agreeing = |bond: &Bond| bond.tables.chunks_exact(4).any(|table| table[0] == hard || table[3] == hard);
        hard > LARGE_COST && (self.k > 2 || self.largest_unary > LARGE_COST || self.bonds.iter().any(bans_agreeing))
    }

    fn mover(&self) -> Result<Box<dyn Mover>, Error> {
        if self.needs_integers() {
            return push_relabel::mover(self);
        }
        let Some(offsets) = self.offsets() else {
            let lists = Adjacency::new(self, Listed::BYTES_PER_ARC)?;
            if (0..self.sites()).any(|site| lists.of(site).len() > MOST_NEIGHBOURS) {
                drop(lists);
                return push_relabel::mover(self);
            }
            return Ok(Box::new(Flow::new(Listed::new(self, lists))));
        };
        let nodes = self.sites() + 2 * offsets.iter().max().unwrap_or(&1);
        self.check_room(nodes as f64 * (36 + 16 * offsets.len().max(2)) as f64)?;
        Ok(match offsets.len() {
            ..=2 => Box::new(Flow::new(Lattice::<4>::new(offsets, self.sites()))),
            3 => Box::new(Flow::new(Lattice::<6>::new(offsets, self.sites()))),
            _ => Box::new(Flow::new(Lattice::<8>::new(offsets, self.sites()))),
        })
    }

    /// The first edge at which some move could not be a cut.
    pub fn violation(&self) -> Option<Violation> {
        let k = self.k;
        // A cut of two labels is given out as exact, so no offset of the energies may hide a violation that matters.
        let most_slack = if k == 2 { 1e-6 } else { f64::INFINITY };
        let triples = (0..k).flat_map(|a| (0..k).flat_map(move |b| (0..k).map(move |c| [a, b, c])));
        for (number, bond) in self.bonds.iter().enumerate() {
            // A truncated distance is a metric, so it has no violation.
            if bond.cap.is_some() {
                continue;
            }
            let [card_a, card_b] = bond.cards;
            let is_possible = |&[a, b, c]: &[usize; 3]| a < card_a && b < card_b && c < card_a && c < card_b;
            let edges = bond.strips.iter().flat_map(|strip| (0..strip.count).map(|index| strip.ends(index)));
            for (edge, ends) in edges.take(bond.distinct_edges(k)).enumerate() {
                let violates = |&labels: &[usize; 3]| !is_submodular(outcomes(bond, edge, k, labels), most_slack);
                if let Some(labels) = triples.clone().filter(is_possible).find(violates) {
                    return Some(Violation { bond: number, ends, labels });
                }
            }
        }
        None
    }

    /// The labels of least energy, if there are two and no edge is a [`Violation`].
    pub fn minimum_cut(&self) -> Result<Option<Vec<u32>>, Error> {
        if self.k != 2 || self.violation().is_some() {
            return Ok(None);
        }
        let mut labels = vec![0; self.sites()];
        self.mover()?.expand(self, &mut labels, 1, None);
        Ok(Some(labels))
    }

    /// Alpha-expansion: takes the labels in turn until none helps. No edge may be a [`Violation`].
    pub fn expand(&self, max_cycles: usize) -> Result<(Vec<u32>, Descent), Error> {
        if let Some(labels) = self.minimum_cut()? {
            return Ok((labels, Descent { cycles: 1, converged: true }));
        }
        let mut mover = self.mover()?;
        let mut flows = vec![Vec::new(); self.k];
        let keeps_flows = self.check_room(16.0 * (self.k + 16) as f64 * (self.edges() + self.sites()) as f64).is_ok();
        // From a good start, the first flows are small and few cycles follow.
        let rough = if keeps_flows { super::trws::rough(self).ok() } else { None };
        let rough = rough.filter(|labels| self.energy(labels).is_finite());
        let mut labels = rough.unwrap_or_else(|| self.unary.chunks_exact(self.k).map(lowest).collect());
        // How many labels in a row have nothing more to gain. One that has just moved is the first of them.
        let mut calm = 0;
        let mut last_energy = f64::INFINITY;
        for cycle in 1..=max_cycles {
            for (label, flows) in flows.iter_mut().enumerate() {
                let has_moved = mover.expand(self, &mut labels, label, keeps_flows.then_some(flows));
                calm = if has_moved { 1 } else { calm + 1 };
                if calm == self.k {
                    return Ok((labels, Descent { cycles: cycle, converged: true }));
                }
            }
            // Rounding can make ties trade places for ever.
            if mover.rounds() {
                let energy = self.energy(&labels);
                if last_energy <= energy {
                    return Ok((labels, Descent { cycles: cycle, converged: true }));
                }
                last_energy = energy;
            }
        }
        Ok((labels, Descent { cycles: max_cycles, converged: false }))
    }
}

/// How expansion moves ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct Descent {
    /// Whether no move can gain any more.
    pub converged: bool,
    /// Passes over the labels.
    pub cycles: usize,
}

impl fmt::Display for Descent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.converged { "converged" } else { "NOT converged" };
        write!(f, "expansion moves {verdict} after {}", gpm_core::wording::Count(self.cycles, "cycle"))
    }
}
