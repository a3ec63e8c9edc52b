//! Pairwise Markov random fields: discrete sites with an energy for each label and for each pair of neighbours.
//!
//! ```text
//! E(x) = constant + Σₐ Eₐ(xₐ) + Σₐᵦ Eₐᵦ(xₐ, xᵦ),  P(x) ∝ exp(-E(x))
//! ```
//!
//! | Purpose | Modules |
//! |---|---|
//! | Best labels by cuts | `graph_cut` (alpha-expansion), on `max_flow` (Boykov-Kolmogorov) or `push_relabel` |
//! | Best labels by messages | `trws` (TRW-S), `belief_propagation` (max-product) |
//! | Passing messages | `turns`, by `messages` or `potts`, in `mailboxes`; on threads by `wavefront` |
//! | Marginals | `belief_propagation` (sum-product), and `odds` for two labels |
//! | Sampling | `gibbs`, `checkerboard`, `layers`, `spins`, `swendsen_wang` |
//! | Finding grids and distances in other spellings | `regular` |
//! | Learning | `pseudo_likelihood` |
//!
//! Edges are strips of an array, so a grid has a few numbers for each row and no object for any pixel.

pub mod adjacency;
mod arcs;
pub mod belief_propagation;
mod ceiling;
mod checkerboard;
pub mod gibbs;
pub mod graph_cut;
pub mod layers;
mod mailboxes;
mod max_flow;
mod messages;
mod odds;
mod potts;
pub mod pseudo_likelihood;
mod push_relabel;
mod random_bytes;
pub mod regular;
mod spins;
pub mod swendsen_wang;
pub mod trws;
mod turns;
mod wavefront;

use gpm_core::ir::FactorId;
use gpm_core::limits::LARGEST_MEMORY_BUDGET;
use gpm_core::wording::OverBudget;

use crate::Error;
use crate::math::{larger, smaller, smallest};

/// Sums of larger energies could overflow.
const LARGEST: f64 = 1e150;
/// Adding a cost up to this size and taking it off again errs by 1e-11 at most.
pub const LARGE_COST: f64 = 65_536.0;

/// Edges whose ends each move by a constant stride.
#[derive(Debug, Clone, Copy)]
pub struct Strip {
    /// The number of its first edge within the bond.
    pub first: usize,
    pub count: usize,
    pub starts: [usize; 2],
    pub strides: [usize; 2],
}

/// The most edges of an [`EdgeRun`], which keeps its numbers in the cache.
const LONGEST_RUN: usize = 512;

/// Edges whose numbers and ends all go up by one from each to the next.
#[derive(Debug, Clone, Copy)]
pub struct EdgeRun {
    first: usize,
    count: usize,
    ends: [usize; 2],
}

impl Strip {
    fn runs(&self) -> impl Iterator<Item = EdgeRun> + use<> {
        let strip = *self;
        let longest = if strip.strides == [1, 1] { LONGEST_RUN } else { 1 };
        (0..strip.count).step_by(longest).map(move |index| EdgeRun {
            first: strip.first + index,
            count: longest.min(strip.count - index),
            ends: strip.ends(index),
        })
    }

    #[inline(always)]
    pub fn ends(&self, index: usize) -> [usize; 2] {
        [self.starts[0] + index * self.strides[0], self.starts[1] + index * self.strides[1]]
    }

    /// How far the second end is from the first, if that is the same for every edge.
    fn offset(&self) -> Option<isize> {
        (self.count == 1 || self.strides[0] == self.strides[1])
            .then(|| self.starts[1] as isize - self.starts[0] as isize)
    }
}

/// The edges of one statement. An edge's energies are its weight times its table.
#[derive(Debug, Clone, Default)]
pub struct Bond {
    pub factor: FactorId,
    /// How many labels each end has.
    pub cards: [usize; 2],
    pub strips: Vec<Strip>,
    /// One k x k table for all edges, or one for each.
    pub tables: Vec<f64>,
    /// One for all edges, or one for each.
    pub weights: Vec<f64>,
    /// Set if the table is min(|a - b|, cap), and no weight is negative.
    pub cap: Option<f64>,
    /// For each instance of the statement, the number of its edge. Empty if they are in the same order.
    pub edge_numbers: Vec<u32>,
}

impl Bond {
    pub fn edges(&self) -> usize {
        self.strips.last().map_or(0, |last| last.first + last.count)
    }

    /// Adds edges, to the last strip if they continue it.
    pub fn push(&mut self, count: usize, starts: [usize; 2], strides: [usize; 2]) {
        let first = self.edges();
        match self.strips.last_mut() {
            Some(last) if last.strides == strides && last.ends(last.count) == starts => last.count += count,
            _ => self.strips.push(Strip { first, count, starts, strides }),
        }
    }

    #[inline(always)]
    pub fn for_each_edge(&self, mut visit: impl FnMut(usize, [usize; 2])) {
        for strip in &self.strips {
            for index in 0..strip.count {
                visit(strip.first + index, strip.ends(index));
            }
        }
    }

    #[inline(always)]
    fn edge_of(&self, instance: usize) -> usize {
        self.edge_numbers.get(instance).map_or(instance, |&edge| edge as usize)
    }

    #[inline(always)]
    pub fn table(&self, edge: usize, k: usize) -> &[f64] {
        let start = if self.tables.len() > k * k { edge * k * k } else { 0 };
        &self.tables[start..][..k * k]
    }

    #[inline(always)]
    pub fn weight(&self, edge: usize) -> f64 {
        self.weights[if self.weights.len() > 1 { edge } else { 0 }]
    }

    fn is_uniform(&self, k: usize) -> bool {
        self.weights.len() == 1 && self.tables.len() == k * k
    }

    /// How many leading edges stand for all.
    fn distinct_edges(&self, k: usize) -> usize {
        if self.is_uniform(k) { 1 } else { self.edges() }
    }

    /// For two labels: E(a, b) = constant + first · a + second · b + both · a · b, in that order.
    #[inline(always)]
    fn polynomial(&self, edge: usize) -> [f64; 4] {
        let table = self.table(edge, 2);
        let weight = self.weight(edge);
        let first = table[2] - table[0];
        let second = table[1] - table[0];
        [weight * table[0], weight * first, weight * second, weight * (table[3] - table[2] - second)]
    }
}

#[derive(Debug, Clone, Default)]
pub struct Field {
    /// The most labels of any site. Those that a site lacks, or that evidence rules out, have infinite energy.
    pub k: usize,
    /// A row for each site.
    pub unary: Vec<f64>,
    pub bonds: Vec<Bond>,
    /// The energy of what has no hidden variable.
    pub constant: f64,
    /// What stands for an infinite energy in the tables, if they have one: more than any labelling could save.
    pub hard: Option<f64>,
    /// The size of the largest finite energy of a site, and a bound on that of an edge.
    pub largest_unary: f64,
    largest_pair: f64,
    pub budget: u64,
}

/// The least memory that a method takes beside the energies, so that it can refuse before those are read.
#[derive(Debug, Clone, Copy)]
pub struct Footprint {
    pub per_site: usize,
    pub per_edge: usize,
}

impl Footprint {
    pub const CUT: Self = Self { per_site: 36, per_edge: 16 };

    /// Of max-product over `k` labels. TRW-S takes less.
    pub fn of_messages(k: usize) -> Self {
        Self { per_site: 40, per_edge: 36 + 16 * k.next_multiple_of(mailboxes::LANES) }
    }

    /// Of sum-product, with the marginals that it writes.
    pub fn of_beliefs(k: usize) -> Self {
        let messages = if k == 2 { Self { per_site: 24, per_edge: 40 } } else { Self::of_messages(k) };
        Self { per_site: messages.per_site + 8 * k, ..messages }
    }
}

/// Refuses a field that takes this many bytes in all.
pub fn check_bytes(bytes: f64, budget: u64) -> Result<(), Error> {
    // Sites and arcs are numbered in 32 bits, and each takes more than 8 bytes.
    if bytes <= budget.min(LARGEST_MEMORY_BUDGET) as f64 {
        return Ok(());
    }
    Err(Error::too_large(format!("this field takes {}", OverBudget { bytes, budget })))
}

/// Something like a distribution over each site and each edge.
pub trait Beliefs {
    fn site(&self, site: usize, probabilities: &mut [f64]);
    fn edge(&self, bond: usize, instance: usize, ends: [usize; 2], probabilities: &mut [f64]);
}

/// One labelling, which is certain, and the field's number of labels.
pub struct Certain<'a>(pub &'a [u32], pub usize);

impl Beliefs for Certain<'_> {
    #[inline]
    fn site(&self, site: usize, probabilities: &mut [f64]) {
        probabilities.iter_mut().zip(0..).for_each(|(p, label)| *p = f64::from(label == self.0[site]));
    }

    #[inline]
    fn edge(&self, _: usize, _: usize, [a, b]: [usize; 2], probabilities: &mut [f64]) {
        let entry = self.0[a] as usize * self.1 + self.0[b] as usize;
        probabilities.iter_mut().enumerate().for_each(|(at, p)| *p = f64::from(at == entry));
    }
}

/// The first of the lowest.
#[inline(always)]
pub fn lowest(energies: &[f64]) -> u32 {
    let least = smallest(energies);
    energies.iter().position(|&energy| energy == least).unwrap_or(0) as u32
}

/// The largest size among energies that forbid nothing. A NaN counts as infinite.
fn largest_size(energies: &[f64]) -> f64 {
    let size = |energy: f64| if energy == f64::INFINITY { 0.0 } else { smaller(energy.abs(), f64::INFINITY) };
    let (eights, rest) = energies.as_chunks::<8>();
    let mut lanes = [0.0; 8];
    for eight in eights {
        lanes.iter_mut().zip(eight).for_each(|(most, &energy)| *most = larger(*most, size(energy)));
    }
    rest.iter().map(|&energy| size(energy)).chain(lanes).fold(0.0, larger)
}

/// Turns energies into probabilities, and gives ln Σ exp(-energy).
#[inline(always)]
pub fn energies_to_probabilities(energies: &mut [f64]) -> f64 {
    let least = smallest(energies);
    let mut total = 0.0;
    for energy in &mut *energies {
        *energy = crate::math::simd::exp(least - *energy);
        total += *energy;
    }
    energies.iter_mut().for_each(|weight| *weight /= total);
    total.ln() - least
}

impl Field {
    /// With no energies yet.
    pub fn new(sites: usize, k: usize, budget: u64) -> Result<Self, Error> {
        let mut field = Self { k, budget, ..Self::default() };
        field.check_room(8.0 * sites as f64 * k as f64)?;
        field.unary = crate::support::buffers::try_filled(0.0, sites * k)?;
        Ok(field)
    }

    pub fn sites(&self) -> usize {
        self.unary.len() / self.k
    }

    pub fn edges(&self) -> usize {
        self.bonds.iter().map(Bond::edges).sum()
    }

    #[inline(always)]
    pub fn unary(&self, site: usize) -> &[f64] {
        &self.unary[site * self.k..][..self.k]
    }

    /// What the energies take.
    fn bytes(&self) -> f64 {
        let on_edges = self.bonds.iter().map(|bond| bond.tables.len() + bond.weights.len());
        8.0 * (self.unary.len() + on_edges.sum::<usize>()) as f64
    }

    /// Refuses to take this many bytes more than the energies do.
    pub fn check_room(&self, bytes: f64) -> Result<(), Error> {
        check_bytes(bytes + self.bytes(), self.budget)
    }

    /// Whether some site has no possible label, or what is known is impossible by itself.
    pub fn is_plainly_impossible(&self) -> bool {
        self.constant == f64::INFINITY
            || self.unary.chunks_exact(self.k).any(|row| row.iter().all(|&energy| energy == f64::INFINITY))
    }

    /// Checks the energies, and makes those of the edges finite.
    pub fn seal(&mut self) -> Result<(), Error> {
        self.largest_unary = largest_size(&self.unary);
        let mut total = self.largest_unary * self.sites() as f64;
        for bond in &self.bonds {
            let largest = largest_size(&bond.tables) * largest_size(&bond.weights);
            self.largest_pair = self.largest_pair.max(largest);
            total += largest * bond.edges() as f64;
        }
        if total.is_nan() || total > LARGEST {
            return Err(Error::precision(format!(
                "the energies add up to more than {LARGEST:e}; rescale them, or write `f64::INFINITY` to forbid a state"
            )));
        }
        let hard = (1000.0 + 2.0 * total).ceil();
        for energy in self.bonds.iter_mut().flat_map(|bond| &mut bond.tables) {
            if *energy == f64::INFINITY {
                *energy = hard;
                self.hard = Some(hard);
            }
        }
        Ok(())
    }

    /// The size of the largest energy of an edge, in which a forbidden pair counts as `hard`.
    fn largest_on_edges(&self) -> f64 {
        self.hard.unwrap_or(self.largest_pair)
    }

    fn has_large_pairs(&self) -> bool {
        self.largest_on_edges() > LARGE_COST
    }

    /// The energy of a labelling, in which a forbidden pair counts as `hard`.
    pub fn energy(&self, labels: &[u32]) -> f64 {
        self.total(labels, |energy| energy)
    }

    /// Minus the true energy.
    pub fn ln_score(&self, labels: &[u32]) -> f64 {
        let hard = self.hard.unwrap_or(f64::INFINITY);
        -self.total(labels, |energy| if energy == hard { f64::INFINITY } else { energy })
    }

    #[inline(always)]
    fn total(&self, labels: &[u32], read: impl Fn(f64) -> f64) -> f64 {
        if self.largest_unary.max(self.largest_pair) > LARGE_COST {
            return self.compensated_total(labels, read);
        }
        let k = self.k;
        let rows = self.unary.chunks_exact(k).zip(labels);
        let mut total = self.constant + rows.map(|(row, &label)| row[label as usize]).sum::<f64>();
        for bond in &self.bonds {
            let is_uniform = bond.is_uniform(k);
            for strip in &bond.strips {
                if k == 2 && is_uniform && strip.strides == [1, 1] {
                    // Count the edges with each of the four pairs of labels, which vectorises.
                    let [a, b] = strip.starts.map(|start| &labels[start..][..strip.count]);
                    let [first, second, both] =
                        a.iter().zip(b).fold([0; 3], |sums, (a, b)| [sums[0] + a, sums[1] + b, sums[2] + (a & b)]);
                    let counts = [strip.count as u32 + both - first - second, second - both, first - both, both];
                    let pairs = counts.iter().zip(&bond.tables).filter(|(count, _)| **count > 0);
                    total +=
                        bond.weights[0] * pairs.map(|(&count, &energy)| f64::from(count) * read(energy)).sum::<f64>();
                    continue;
                }
                for index in 0..strip.count {
                    let edge = strip.first + index;
                    let [a, b] = strip.ends(index);
                    total += bond.weight(edge) * read(bond.table(edge, k)[labels[a] as usize * k + labels[b] as usize]);
                }
            }
        }
        total
    }

    /// Keeps what each addition rounds away (Neumaier, 1974), for large costs may cancel.
    fn compensated_total(&self, labels: &[u32], read: impl Fn(f64) -> f64) -> f64 {
        let mut total = self.constant;
        let mut lost = 0.0;
        let mut add = |term: f64| {
            let sum = total + term;
            lost += if total.abs() >= term.abs() { (total - sum) + term } else { (term - sum) + total };
            total = sum;
        };
        for (site, &label) in labels.iter().enumerate() {
            add(self.unary(site)[label as usize]);
        }
        for bond in &self.bonds {
            bond.for_each_edge(|edge, [a, b]| {
                let entry = labels[a] as usize * self.k + labels[b] as usize;
                add(bond.weight(edge) * read(bond.table(edge, self.k)[entry]));
            });
        }
        if total.is_finite() { total + lost } else { total }
    }

    /// The distinct distances between the ends of edges, if there are at most four.
    fn offsets(&self) -> Option<Vec<usize>> {
        let mut offsets = Vec::new();
        for strip in self.bonds.iter().flat_map(|bond| &bond.strips) {
            let offset = strip.offset()?.unsigned_abs();
            if !offsets.contains(&offset) {
                offsets.push(offset);
            }
            if offsets.len() > 4 {
                return None;
            }
        }
        Some(offsets)
    }
}

/// Among the directions +offsets[0], -offsets[0], +offsets[1], …: the one from a strip's first ends to its second.
fn direction(offsets: &[usize], strip: &Strip) -> usize {
    let offset = strip.offset().expect("the field has offsets");
    let pair = offsets.iter().position(|&distance| distance == offset.unsigned_abs()).expect("it is among them");
    2 * pair + usize::from(offset < 0)
}
