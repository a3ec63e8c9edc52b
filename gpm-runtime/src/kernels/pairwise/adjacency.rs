//! The neighbours of each site, for methods that visit sites one by one.

use std::ops::Range;

use super::{Bond, Field};
use crate::Error;
use crate::math::add_scaled;

/// An edge as one of its ends sees it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Arc {
    pub head: u32,
    /// The same edge from its other end.
    pub sister: u32,
    pub edge: u32,
    /// Twice the bond's number, plus 1 if this is the edge's second end.
    side: u32,
}

/// An edge's energies, by one end's label and then the other's.
#[derive(Clone, Copy)]
pub struct Facing<'a> {
    pub bond: &'a Bond,
    pub table: &'a [f64],
    pub weight: f64,
    pub strides: [usize; 2],
}

impl<'a> Facing<'a> {
    /// As the first `end` sees it, or the second.
    #[inline(always)]
    pub fn new(bond: &'a Bond, edge: usize, end: usize, k: usize) -> Self {
        let strides = if end == 0 { [k, 1] } else { [1, k] };
        Self { bond, table: bond.table(edge, k), weight: bond.weight(edge), strides }
    }

    #[inline(always)]
    pub fn energy(&self, label: usize, other: usize) -> f64 {
        self.weight * self.table[label * self.strides[0] + other * self.strides[1]]
    }

    /// Adds the energy of each label of this end, given the other end's.
    #[inline(always)]
    pub fn add_given(&self, other: u32, energies: &mut [f64]) {
        // A table of distances is symmetric, so its row is also its column.
        if self.strides[0] == 1 || self.bond.cap.is_some() {
            return add_scaled(energies, self.weight, &self.table[other as usize * energies.len()..]);
        }
        for (label, energy) in energies.iter_mut().enumerate() {
            *energy += self.energy(label, other as usize);
        }
    }
}

impl Arc {
    #[inline(always)]
    pub fn bond(self) -> usize {
        self.side as usize / 2
    }

    /// 0 if it leaves the edge's first end, and 1 if the second.
    #[inline(always)]
    pub fn end(self) -> usize {
        self.side as usize % 2
    }

    #[inline(always)]
    pub fn facing(self, field: &Field) -> Facing<'_> {
        Facing::new(&field.bonds[self.bond()], self.edge as usize, self.end(), field.k)
    }
}

#[derive(Debug)]
pub struct Adjacency {
    starts: Vec<u32>,
    pub arcs: Vec<Arc>,
    /// For each bond and edge, the arc from its first end.
    pub forward: Vec<Vec<u32>>,
}

impl Adjacency {
    /// The caller will take `bytes_per_arc` more.
    pub fn new(field: &Field, bytes_per_arc: usize) -> Result<Self, Error> {
        field.check_room(2.0 * field.edges() as f64 * (18 + bytes_per_arc) as f64 + 40.0 * field.sites() as f64)?;
        // A counting sort of the arcs by their site.
        let mut starts = vec![0_u32; field.sites() + 1];
        for bond in &field.bonds {
            bond.for_each_edge(|_, [a, b]| {
                starts[a + 1] += 1;
                starts[b + 1] += 1;
            });
        }
        for site in 0..field.sites() {
            starts[site + 1] += starts[site];
        }
        let mut next = starts.clone();
        let mut arcs = vec![Arc::default(); 2 * field.edges()];
        let mut forward = Vec::new();
        for (bond, side) in field.bonds.iter().zip((0..).step_by(2)) {
            let forward = forward.push_mut(Vec::with_capacity(bond.edges()));
            bond.for_each_edge(|edge, [a, b]| {
                let edge = edge as u32;
                let (there, back) = (next[a], next[b]);
                arcs[there as usize] = Arc { head: b as u32, sister: back, edge, side };
                arcs[back as usize] = Arc { head: a as u32, sister: there, edge, side: side + 1 };
                next[a] = there + 1;
                next[b] = back + 1;
                forward.push(there);
            });
        }
        Ok(Self { starts, arcs, forward })
    }

    pub fn sites(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline(always)]
    pub fn arcs_of(&self, site: usize) -> &[Arc] {
        &self.arcs[self.of(site)]
    }

    #[inline(always)]
    pub fn of(&self, site: usize) -> Range<usize> {
        self.starts[site] as usize..self.starts[site + 1] as usize
    }
}
