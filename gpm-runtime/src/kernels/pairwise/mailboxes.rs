//! Where the messages along a field's edges are kept, and passes in which each site in turn reads and writes its own.
//!
//! A message is a row of energies whose least is 0. It is padded with zeros to whole vectors.

use std::marker::PhantomData;
use std::ops::Range;

use super::adjacency::{Adjacency, Arc};
use super::wavefront::{self, Tile};
use super::{Field, lowest};
use crate::Error;
use crate::math::{add_scaled, larger};
use crate::support::buffers::try_filled;
use crate::support::parallel;

/// The numbers in one vector.
pub const LANES: usize = 4;

/// The bytes in a line of the cache.
const LINE: usize = 64;

/// How many messages an edge keeps.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Keeping {
    BothWays,
    /// Each takes the place of the last one in the other direction. That serves if messages only go the way of the pass.
    Latest,
}

pub struct Mailboxes<'a> {
    pub field: &'a Field,
    graph: Adjacency,
    /// The length of a row, with its padding.
    width: usize,
    /// For each bond and end, the row of the first edge's message to that end.
    first_rows: Vec<[usize; 2]>,
    /// Before the first row, a few numbers are skipped so that it starts a line of the cache.
    numbers: Vec<f64>,
    skipped: usize,
    fronts: Vec<Vec<Tile>>,
}

/// The turns of one tile's sites.
pub struct Turns<'a> {
    mailboxes: RawMailboxes<'a>,
    is_backwards: bool,
    run: Range<usize>,
    later_runs: std::slice::Iter<'a, Range<usize>>,
}

/// The messages on one site's edges.
pub struct Turn<'a> {
    pub site: usize,
    arcs: &'a [Arc],
    mailboxes: RawMailboxes<'a>,
}

/// The rows, borrowed for a pass in which several threads write to them.
#[derive(Clone, Copy)]
struct RawMailboxes<'a> {
    graph: &'a Adjacency,
    first_rows: &'a [[usize; 2]],
    width: usize,
    rows: *mut f64,
    borrow: PhantomData<&'a mut [f64]>,
}

// SAFETY: the rows are reached only through a `Turn`, and only those of its site's edges. `Turns` lends one at a time, and
// tiles that run together have no edge between them, so no row is in two turns at once.
#[expect(unsafe_code)]
unsafe impl Sync for RawMailboxes<'_> {}

impl RawMailboxes<'_> {
    /// The message to one end of an arc's edge.
    #[inline(always)]
    fn row(&self, arc: Arc, end: usize) -> *mut [f64] {
        let row = self.first_rows[arc.bond()][end] + arc.edge as usize;
        std::ptr::slice_from_raw_parts_mut(self.rows.wrapping_add(row * self.width), self.width)
    }
}

#[expect(unsafe_code)]
impl<'a> Turn<'a> {
    #[inline(always)]
    pub fn arcs(&self) -> &'a [Arc] {
        self.arcs
    }

    /// The message that the site has had along one of its arcs.
    #[inline(always)]
    pub fn incoming(&self, slot: usize) -> &[f64] {
        let arc = self.arcs[slot];
        // SAFETY: each edge of the graph has its rows within the buffer, and this turn alone has those of its edges.
        unsafe { &*self.mailboxes.row(arc, arc.end()) }
    }

    #[inline(always)]
    pub fn outgoing(&mut self, slot: usize) -> &mut [f64] {
        let arc = self.arcs[slot];
        // SAFETY: as above, and the turn is borrowed mutably, so no other of its rows is lent.
        unsafe { &mut *self.mailboxes.row(arc, 1 - arc.end()) }
    }
}

impl Turns<'_> {
    #[inline(always)]
    pub fn next_turn(&mut self) -> Option<Turn<'_>> {
        while self.run.is_empty() {
            self.run = if self.is_backwards { self.later_runs.next_back() } else { self.later_runs.next() }?.clone();
        }
        let site = if self.is_backwards { self.run.next_back() } else { self.run.next() }?;
        Some(Turn { site, arcs: self.mailboxes.graph.arcs_of(site), mailboxes: self.mailboxes })
    }
}

impl<'a> Mailboxes<'a> {
    pub fn new(field: &'a Field, keeping: Keeping) -> Result<Self, Error> {
        let width = field.k.next_multiple_of(LANES);
        let edges = field.edges();
        let (rows_per_edge, between_ends) = if keeping == Keeping::BothWays { (2, edges) } else { (1, 0) };
        let graph = Adjacency::new(field, 4 * rows_per_edge * width)?;
        let mut first_rows = Vec::new();
        let mut first = 0;
        for bond in &field.bonds {
            first_rows.push([first, first + between_ends]);
            first += bond.edges();
        }
        let numbers = try_filled(0.0, rows_per_edge * edges * width + LINE / size_of::<f64>())?;
        let skipped = numbers.as_ptr().addr().wrapping_neg() % LINE / size_of::<f64>();
        let fronts = wavefront::fronts(&graph, width);
        Ok(Self { field, graph, width, first_rows, numbers, skipped, fronts })
    }

    pub fn arcs_of(&self, site: usize) -> &[Arc] {
        self.graph.arcs_of(site)
    }

    /// Gives every site a turn, first to last or last to first, and returns the largest of what `take_turns` does.
    pub fn pass(&mut self, is_backwards: bool, take_turns: &(dyn Fn(Turns<'_>) -> f64 + Sync)) -> f64 {
        let mailboxes = &RawMailboxes {
            graph: &self.graph,
            first_rows: &self.first_rows,
            width: self.width,
            rows: self.numbers[self.skipped..].as_mut_ptr(),
            borrow: PhantomData,
        };
        let fronts = &self.fronts;
        let mut largest = 0.0;
        parallel::within_pool(fronts.len() > 1, || {
            for step in 0..fronts.len() {
                let front = &fronts[if is_backwards { fronts.len() - 1 - step } else { step }];
                let mut results = vec![0.0; front.len()];
                parallel::for_each(front.iter().zip(&mut results), |(tile, result)| {
                    *result =
                        take_turns(Turns { mailboxes: *mailboxes, is_backwards, run: 0..0, later_runs: tile.iter() });
                });
                largest = results.into_iter().fold(largest, larger);
            }
        });
        largest
    }

    /// The message to one end of an edge, without its padding.
    #[inline(always)]
    pub fn to_end(&self, bond: usize, edge: usize, end: usize) -> &[f64] {
        &self.numbers[self.skipped + (self.first_rows[bond][end] + edge) * self.width..][..self.field.k]
    }

    /// The message that has come back along an arc.
    #[inline(always)]
    pub fn along(&self, arc: Arc) -> &[f64] {
        self.to_end(arc.bond(), arc.edge as usize, arc.end())
    }

    /// Labels the sites in order, each given the labels before it and the messages from after it.
    pub fn decode(&self) -> Vec<u32> {
        let mut labels = Vec::with_capacity(self.field.sites());
        let mut energies = vec![0.0; self.field.k];
        for site in 0..self.field.sites() {
            energies.copy_from_slice(self.field.unary(site));
            for &arc in self.graph.arcs_of(site) {
                match labels.get(arc.head as usize) {
                    Some(&label) => arc.facing(self.field).add_given(label, &mut energies),
                    None => add_scaled(&mut energies, 1.0, self.along(arc)),
                }
            }
            labels.push(lowest(&energies));
        }
        labels
    }
}
