//! Sum-product belief propagation for two labels, where a message is one number: the odds of 1 against 0.
//!
//! With w the weights of an edge's pairs of labels over that of (0, 0), and c = belief(b) / message(a → b):
//!
//! ```text
//! message(b → a) = (w₁₀ + w₁₁ · c) / (1 + w₀₁ · c)
//! ```
//!
//! All messages are renewed together (the flooding schedule), so a whole strip is sent at once. Threads share the
//! *bands*: equal parts of the sites, each with that part of every bond's edges. On a grid, most of a band's edges end in its
//! own sites. The other messages, and those of edges that are not in runs, follow on one thread.

use std::ops::{Add, Div, Mul, Range};

use fearless_simd::{Simd, SimdBase, f64x8};

use super::{Beliefs, Bond, Field, Strip};
use crate::Error;
use crate::kernels::propagation::{Convergence, LoopyBp};
use crate::math::{detect, exp_all, larger};
use crate::support::buffers::{copied, zeros};
use crate::support::parallel;

/// While a site's edges add up to less than this in energy, its ln odds may be cut off at [`MOST_LN_ODDS`].
const MOST_EDGE_ENERGY: f64 = 100.0;
/// Nothing overflows below this.
const MOST_LN_ODDS: f64 = 200.0;
/// The sites of a band.
const BAND: usize = 8192;

struct Edges {
    /// The weights of (1, 0), (0, 1) and (1, 1) over that of (0, 0), for all edges or for each.
    weights: [Vec<f64>; 3],
    /// To the first ends, and to the second.
    messages: [Vec<f64>; 2],
    /// Whether the ends of some strip go up by one.
    has_runs: bool,
}

pub struct Odds<'a> {
    field: &'a Field,
    /// Each site's odds without its edges.
    unary_odds: Vec<f64>,
    /// Those odds times all the site's messages.
    beliefs: Vec<f64>,
    next: Vec<f64>,
    bonds: Vec<Edges>,
}

/// The new messages to both ends, from their beliefs: of one edge, or of a vector of edges. `shares` are those of the new
/// and the old message under damping.
#[inline(always)]
fn exchange<N>([first, second, both]: [N; 3], [a, b]: [N; 2], [to_a, to_b]: [N; 2], shares: [N; 2]) -> [N; 2]
where
    N: Copy + Add<Output = N> + Mul<Output = N> + Div<Output = N>,
{
    let new = [(first * to_b + both * b) / (to_b + second * b), (second * to_a + both * a) / (to_a + first * a)];
    [shares[0] * new[0] + shares[1] * to_a, shares[0] * new[1] + shares[1] * to_b]
}

const LANES: usize = 8;

#[inline(always)]
fn load<S: Simd>(simd: S, numbers: &[f64], start: usize) -> f64x8<S> {
    f64x8::from_slice(simd, &numbers[start..][..LANES])
}

#[inline(always)]
fn weights_of(weights: &[Vec<f64>; 3], edge: usize) -> [f64; 3] {
    let edge = if weights[0].len() > 1 { edge } else { 0 };
    [weights[0][edge], weights[1][edge], weights[2][edge]]
}

/// One bond's edges in a band.
struct BandEdges<'a> {
    bond: &'a Bond,
    edges: Range<usize>,
    weights: &'a [Vec<f64>; 3],
    /// Of these edges only.
    messages: [&'a mut [f64]; 2],
}

impl Bond {
    /// Its part of the edges for one of some bands.
    fn edges_of_band(&self, band: usize, bands: usize) -> Range<usize> {
        let start = |band: usize| (self.edges() as u64 * band as u64 / bands as u64) as usize;
        start(band)..start(band + 1)
    }

    /// Its strips, cut down to some edges.
    #[inline(always)]
    fn strips_of(&self, edges: Range<usize>) -> impl Iterator<Item = Strip> {
        let first = self.strips.partition_point(|strip| strip.first + strip.count <= edges.start);
        self.strips[first..].iter().take_while(move |strip| strip.first < edges.end).map(move |strip| {
            let first = strip.first.max(edges.start);
            let count = (strip.first + strip.count).min(edges.end) - first;
            Strip { first, count, starts: strip.ends(first - strip.first), strides: strip.strides }
        })
    }
}

impl Strip {
    /// Of a strip whose ends go up by one: the edges, counted from its first, that have one of their ends among some sites.
    #[inline(always)]
    fn ending_in(&self, end: usize, sites: &Range<usize>) -> Range<usize> {
        let edges_below = |site: usize| site.saturating_sub(self.starts[end]).min(self.count);
        edges_below(sites.start)..edges_below(sites.end)
    }
}

/// Multiplies messages into consecutive beliefs.
#[inline(always)]
fn deliver(messages: &[f64], beliefs: &mut [f64]) {
    beliefs.iter_mut().zip(messages).for_each(|(belief, message)| *belief *= message);
}

impl BandEdges<'_> {
    /// Renews the messages of the strips whose ends go up by one, and multiplies those to the band's `sites` into their
    /// `next` beliefs.
    #[inline(always)]
    fn send<S: Simd>(&mut self, simd: S, beliefs: &[f64], damping: f64, sites: &Range<usize>, next: &mut [f64]) {
        for strip in self.bond.strips_of(self.edges.clone()).filter(|strip| strip.strides == [1, 1]) {
            self.renew(simd, &strip, beliefs, damping);
            for (end, messages) in self.messages.iter().enumerate() {
                let own = strip.ending_in(end, sites);
                if !own.is_empty() {
                    let beliefs = &mut next[strip.starts[end] + own.start - sites.start..];
                    deliver(&messages[strip.first - self.edges.start..][own], beliefs);
                }
            }
        }
    }

    #[inline(always)]
    fn renew<S: Simd>(&mut self, simd: S, strip: &Strip, beliefs: &[f64], damping: f64) {
        let n = strip.count;
        let [to_a, to_b] = &mut self.messages;
        let to_a = &mut to_a[strip.first - self.edges.start..][..n];
        let to_b = &mut to_b[strip.first - self.edges.start..][..n];
        let a = &beliefs[strip.starts[0]..][..n];
        let b = &beliefs[strip.starts[1]..][..n];
        let [first, second, both] = self.weights;
        let is_shared = first.len() == 1;
        // The vectors are written out, since the compiler does not always find them here.
        let mut weights = [f64x8::splat(simd, first[0]), f64x8::splat(simd, second[0]), f64x8::splat(simd, both[0])];
        let shares = [f64x8::splat(simd, 1.0 - damping), f64x8::splat(simd, damping)];
        for group in 0..n / LANES {
            let i = group * LANES;
            if !is_shared {
                let edge = strip.first + i;
                weights = [load(simd, first, edge), load(simd, second, edge), load(simd, both, edge)];
            }
            let old = [load(simd, to_a, i), load(simd, to_b, i)];
            let [new_a, new_b] = exchange(weights, [load(simd, a, i), load(simd, b, i)], old, shares);
            new_a.store_slice(&mut to_a[i..][..LANES]);
            new_b.store_slice(&mut to_b[i..][..LANES]);
        }
        for i in n - n % LANES..n {
            let weights = weights_of(self.weights, strip.first + i);
            [to_a[i], to_b[i]] = exchange(weights, [a[i], b[i]], [to_a[i], to_b[i]], [1.0 - damping, damping]);
        }
    }
}

impl<'a> Odds<'a> {
    /// If the field has two labels, and its edges are weak enough.
    pub fn of(field: &'a Field) -> Result<Option<Self>, Error> {
        if field.k != 2 {
            return Ok(None);
        }
        field.check_room(24.0 * field.sites() as f64 + 40.0 * field.edges() as f64)?;
        // For each site, the sum of its edges' ranges of energy.
        let mut ranges = zeros(field.sites());
        let mut bonds = Vec::new();
        for bond in &field.bonds {
            let energies = |edge: usize| {
                let [_, first, second, both] = bond.polynomial(edge);
                [first, second, first + second + both]
            };
            let range = |edge: usize| {
                let [first, second, both] = energies(edge);
                larger(larger(first, second), larger(both, 0.0)) + larger(larger(-first, -second), larger(-both, 0.0))
            };
            let shared_range = bond.is_uniform(2).then(|| range(0));
            for run in bond.strips.iter().flat_map(Strip::runs) {
                for end in run.ends {
                    let ranges = ranges[end..][..run.count].iter_mut();
                    match shared_range {
                        Some(range) => ranges.for_each(|sum| *sum += range),
                        None => ranges.zip(run.first..).for_each(|(sum, edge)| *sum += range(edge)),
                    }
                }
            }
            let edges = 0..bond.distinct_edges(2);
            let weights = [0, 1, 2].map(|which| edges.clone().map(|edge| (-energies(edge)[which]).exp()).collect());
            let has_runs = bond.strips.iter().any(|strip| strip.strides == [1, 1]);
            bonds.push(Edges { weights, messages: [(); 2].map(|()| vec![1.0; bond.edges()]), has_runs });
        }
        if !ranges.iter().all(|&range| range < MOST_EDGE_ENERGY) {
            return Ok(None);
        }
        let ln_odds = |[zero, one]: &[f64; 2]| (zero - one).clamp(-MOST_LN_ODDS, MOST_LN_ODDS);
        let mut unary_odds: Vec<_> = field.unary.as_chunks().0.iter().map(ln_odds).collect();
        exp_all(&mut unary_odds);
        // `next` is overwritten before it is read, so it takes over the memory of `ranges`.
        Ok(Some(Self { field, beliefs: copied(&unary_odds), unary_odds, next: ranges, bonds }))
    }

    /// Passes until the beliefs settle.
    pub fn settle(&mut self, settings: &LoopyBp) -> Result<Convergence, Error> {
        parallel::within_pool(self.bands() > 1, || {
            settings.iterate(|iteration, damping| Ok(self.pass(damping, settings.telling_change(iteration))))
        })
    }

    /// Gives the largest relative change of a belief, or any that is above `telling_change`.
    fn pass(&mut self, damping: f64, telling_change: f64) -> f64 {
        self.send_within_bands(damping);
        self.send_the_rest(damping);
        std::mem::swap(&mut self.beliefs, &mut self.next);
        let mut largest = 0.0;
        for (old, new) in self.next.iter().zip(&self.beliefs) {
            // Few beat the largest so far, and only those are divided.
            if (old - new).abs() > largest * (old + new) {
                largest = larger(largest, (old - new).abs() / (old + new));
                if largest > telling_change {
                    break;
                }
            }
        }
        largest
    }

    fn bands(&self) -> usize {
        self.field.sites().div_ceil(BAND)
    }

    /// Renews the messages of runs, and sets the next beliefs from those that stay within their band.
    fn send_within_bands(&mut self, damping: f64) {
        let count = self.bands();
        let mut bands: Vec<_> = (0..count).map(|_| Vec::new()).collect();
        for (bond, Edges { weights, messages, .. }) in
            self.field.bonds.iter().zip(&mut self.bonds).filter(|(_, edges)| edges.has_runs)
        {
            let mut rest = messages.each_mut().map(Vec::as_mut_slice);
            for (number, band) in bands.iter_mut().enumerate() {
                let edges = bond.edges_of_band(number, count);
                let messages = rest.each_mut().map(|rest| rest.split_off_mut(..edges.len()).expect("the parts add up"));
                band.push(BandEdges { bond, edges, weights, messages });
            }
        }
        parallel::for_each(self.next.chunks_mut(BAND).zip(bands).enumerate(), |(number, (next, band))| {
            let sites = number * BAND..number * BAND + next.len();
            next.copy_from_slice(&self.unary_odds[sites.clone()]);
            for mut edges in band {
                fearless_simd::dispatch!(detect(), simd => edges.send(simd, &self.beliefs, damping, &sites, next));
            }
        });
    }

    /// Delivers the messages of runs that leave their band, and sends those of all other strips.
    fn send_the_rest(&mut self, damping: f64) {
        let bands = self.bands();
        let Self { field, beliefs, next, bonds, .. } = self;
        for (bond, Edges { weights, messages, has_runs }) in field.bonds.iter().zip(bonds) {
            for band in (0..bands).filter(|_| *has_runs) {
                for strip in bond.strips_of(bond.edges_of_band(band, bands)).filter(|strip| strip.strides == [1, 1]) {
                    for (end, messages) in messages.iter().enumerate() {
                        let own = strip.ending_in(end, &(band * BAND..(band + 1) * BAND));
                        for others in [0..own.start, own.end..strip.count] {
                            let beliefs = &mut next[strip.starts[end] + others.start..];
                            deliver(&messages[strip.first..][others], beliefs);
                        }
                    }
                }
            }
            let [to_a, to_b] = messages;
            for strip in bond.strips.iter().filter(|strip| strip.strides != [1, 1]) {
                for (index, edge) in (strip.first..strip.first + strip.count).enumerate() {
                    let [a, b] = strip.ends(index);
                    let old = [to_a[edge], to_b[edge]];
                    let new =
                        exchange(weights_of(weights, edge), [beliefs[a], beliefs[b]], old, [1.0 - damping, damping]);
                    [to_a[edge], to_b[edge]] = new;
                    next[a] *= new[0];
                    next[b] *= new[1];
                }
            }
        }
    }

    /// The weights of (0, 0), (0, 1), (1, 0) and (1, 1), times the messages to the edge.
    #[inline(always)]
    fn joint(&self, bond: usize, edge: usize, [a, b]: [usize; 2]) -> [f64; 4] {
        let edges = &self.bonds[bond];
        let [first, second, both] = weights_of(&edges.weights, edge);
        let (a, b) = (self.beliefs[a] / edges.messages[0][edge], self.beliefs[b] / edges.messages[1][edge]);
        [1.0, second * b, first * a, both * a * b]
    }

    /// The Bethe estimate of ln Z.
    pub fn bethe(&self) -> f64 {
        let mut ln_z = -self.field.constant;
        let mut product = 1.0;
        // Each ratio is within e^±400, so a logarithm is needed only now and then.
        let mut add = |ratio: f64, energy: f64| {
            product *= ratio;
            ln_z -= energy;
            if !(1e-20..1e20).contains(&product) {
                ln_z += f64::ln(product);
                product = 1.0;
            }
        };
        for ((row, unary_odds), belief) in self.field.unary.chunks_exact(2).zip(&self.unary_odds).zip(&self.beliefs) {
            add((1.0 + belief) / unary_odds.max(1.0), row[0].min(row[1]));
        }
        for (number, bond) in self.field.bonds.iter().enumerate() {
            bond.for_each_edge(|edge, ends @ [a, b]| {
                let total: f64 = self.joint(number, edge, ends).iter().sum();
                add(total / ((1.0 + self.beliefs[a]) * (1.0 + self.beliefs[b])), bond.polynomial(edge)[0]);
            });
        }
        ln_z + product.ln()
    }
}

impl Beliefs for Odds<'_> {
    #[inline]
    fn site(&self, site: usize, probabilities: &mut [f64]) {
        let odds = self.beliefs[site];
        let energies = self.field.unary(site);
        let weights = [f64::from(energies[0] < f64::INFINITY), if energies[1] < f64::INFINITY { odds } else { 0.0 }];
        let inverse = 1.0 / (weights[0] + weights[1]);
        probabilities.copy_from_slice(&weights.map(|weight| weight * inverse));
    }

    #[inline]
    fn edge(&self, bond: usize, instance: usize, ends: [usize; 2], probabilities: &mut [f64]) {
        let weights = self.joint(bond, self.field.bonds[bond].edge_of(instance), ends);
        let inverse = 1.0 / weights.iter().sum::<f64>();
        probabilities.copy_from_slice(&weights.map(|weight| weight * inverse));
    }
}
