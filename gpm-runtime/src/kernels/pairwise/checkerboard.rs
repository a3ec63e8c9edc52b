//! Checkerboard (chromatic) Gibbs sampling of a binary lattice, such as an Ising model.
//!
//! Sites of one colour are not neighbours, so they are drawn together, a *chunk* of 128 at a time, with a byte for each.
//! A site's *code* counts its neighbours that are 1, with a digit for each distinct coupling. Its odds of 1 are
//!
//! ```text
//! its odds alone · exp(-Σ over the digits of count · coupling)
//! ```
//!
//! Each chunk has the first byte of every site's chance under every code. A random byte decides against that, and one time in
//! 256 they tie and more bits are drawn. Each band of chunks has its own generator, so threads change no draw.

use std::hash::Hash;
use std::ops::Range;

use fearless_simd::{Select, Simd, SimdBase, SimdMask, u8x64};
use foldhash::{HashMap, HashMapExt};
use rand::{Rng, RngExt};

use super::random_bytes::RandomBytes;
use super::{Field, direction};
use crate::math::{detect, exp, smaller, vectorised};
use crate::support::parallel::{self, Random};

/// While a site's couplings add up to less than this, its ln odds may be cut off at [`MOST_LN_ODDS`].
const MOST_EDGE_ENERGY: f64 = 200.0;
const MOST_LN_ODDS: f64 = 400.0;
const VECTOR: usize = 64;
/// Two vectors share the cost of each loop.
const VECTORS: usize = 2;
const CHUNK: usize = VECTORS * VECTOR;
/// The chunks that one thread takes at a time.
const BAND: usize = 256;
/// The colour of the padding at the end of the last chunk.
const NO_COLOUR: u8 = 7;

/// A byte for each site of a chunk.
type ChunkBytes = [u8; CHUNK];

/// The same in whole lines of the cache, which halves the time to load them.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
struct Aligned(ChunkBytes);

/// A byte for each site, 0 or 255 so that it can mask a place value, with a margin of zeros at each end.
struct States {
    bytes: Vec<u8>,
    /// They start a line of the cache.
    sites: Range<usize>,
}

impl States {
    fn new(chunks: usize, margin: usize) -> Self {
        let bytes = vec![0_u8; (chunks + 1) * CHUNK + 2 * margin];
        let start = (bytes.as_ptr().addr() + margin).next_multiple_of(CHUNK) - bytes.as_ptr().addr();
        Self { bytes, sites: start..start + chunks * CHUNK }
    }

    fn sites_mut(&mut self) -> &mut [u8] {
        &mut self.bytes[self.sites.clone()]
    }
}

/// The edges and colours of a chunk. Most chunks of a grid have the same.
#[derive(Debug)]
struct Stencil {
    /// For each direction in which a site has a neighbour: how far that is, and what it adds to the site's code if it is 1.
    neighbours: Vec<(isize, Aligned)>,
    colours: Aligned,
    /// A bit for each colour among those.
    palette: u8,
}

/// Which stencil a chunk has, and which odds.
#[derive(Debug, Clone, Copy)]
struct Chunk {
    stencil: u32,
    odds: u32,
}

#[derive(Debug)]
pub struct Checkerboard {
    /// The farthest that a neighbour is.
    reach: usize,
    chunks: Vec<Chunk>,
    stencils: Vec<Stencil>,
    /// Each distinct chunk of odds, for when no neighbour is 1.
    odds: Vec<[f64; CHUNK]>,
    /// What each code multiplies the odds by.
    factors: Vec<f64>,
    /// For each of the `odds` and each code, the whole part of each [`chance`].
    first_bytes: Vec<Aligned>,
}

/// The sites of a chunk whose random byte is the first byte of their chance.
#[derive(Clone, Copy, Default)]
struct Ties {
    chunk: usize,
    /// A bit for each.
    sites: u128,
}

/// A binary lattice as ln P(x) = Σ ln odds · x - Σ coupling · x · x′ + a constant, padded to whole chunks.
struct Couplings {
    ln_odds: Vec<f64>,
    /// For each site, a bit for each direction in which it has a neighbour.
    masks: Vec<u8>,
    /// One for each offset.
    couplings: Vec<f64>,
}

impl Couplings {
    /// `None` if two edges with one offset have different couplings, or two sites have two edges.
    fn of(field: &Field, offsets: &[usize]) -> Option<Self> {
        let length = field.sites().next_multiple_of(CHUNK);
        let mut ln_odds = Vec::with_capacity(length);
        ln_odds.extend(field.unary.as_chunks().0.iter().map(|[zero, one]| zero - one));
        ln_odds.resize(length, 0.0);
        let mut masks = vec![0_u8; length];
        let mut couplings = vec![None; offsets.len()];
        for bond in &field.bonds {
            let [_, first, second, both] = bond.polynomial(0);
            for strip in &bond.strips {
                let there = direction(offsets, strip);
                if *couplings[there / 2].get_or_insert(both) != both {
                    return None;
                }
                for run in strip.runs() {
                    for (start, bit, energy) in [(run.ends[0], there, first), (run.ends[1], there ^ 1, second)] {
                        let masks = &mut masks[start..][..run.count];
                        if masks.iter().fold(0, |bits, mask| bits | mask) >> bit & 1 == 1 {
                            return None;
                        }
                        masks.iter_mut().for_each(|mask| *mask |= 1 << bit);
                        ln_odds[start..][..run.count].iter_mut().for_each(|ln_odds| *ln_odds -= energy);
                    }
                }
            }
        }
        Some(Self { ln_odds, masks, couplings: couplings.into_iter().collect::<Option<_>>()? })
    }
}

/// Gives each site the first colour that no earlier neighbour has.
fn colour(offsets: &[usize], masks: &[u8], sites: usize) -> Vec<u8> {
    let mut colours = vec![NO_COLOUR; masks.len()];
    for (site, mask) in masks[..sites].iter().enumerate() {
        let mut taken = 0_u8;
        for (pair, offset) in offsets.iter().enumerate() {
            if mask >> (2 * pair + 1) & 1 == 1 {
                taken |= 1 << colours[site - offset];
            }
        }
        colours[site] = taken.trailing_ones() as u8;
    }
    colours
}

/// For each item the number of its value, and the first item that has each value.
fn number_distinct<T: Hash + Eq>(items: impl Iterator<Item = T>) -> (Vec<u32>, Vec<usize>) {
    let mut numbers = HashMap::new();
    let mut firsts = Vec::new();
    let number = |(index, item)| {
        *numbers.entry(item).or_insert_with(|| {
            firsts.push(index);
            firsts.len() as u32 - 1
        })
    };
    (items.enumerate().map(number).collect(), firsts)
}

/// What a neighbour at each offset adds to a code, and what each code multiplies the odds by. There are at most 81 codes.
fn digits(couplings: &[f64], masks: &[u8]) -> (Vec<u8>, Vec<f64>) {
    let mut place_values = vec![0; couplings.len()];
    let mut energies = vec![0.0];
    for (pair, &coupling) in couplings.iter().enumerate() {
        if let Some(earlier) = couplings[..pair].iter().position(|&earlier| earlier == coupling) {
            place_values[pair] = place_values[earlier];
            continue;
        }
        let alike = (0..couplings.len()).filter(|&other| couplings[other] == coupling);
        let directions = alike.fold(0_u8, |bits, other| bits | 3 << (2 * other));
        let most = masks.iter().map(|mask| (mask & directions).count_ones()).max().unwrap_or(0);
        place_values[pair] = energies.len() as u8;
        let with_count = |count: u32| energies.iter().map(move |energy| energy + f64::from(count) * coupling);
        energies = (0..=most).flat_map(with_count).collect();
    }
    (place_values, energies.into_iter().map(|energy| exp(-energy)).collect())
}

/// Out of 256.
#[inline(always)]
fn chance(odds: f64) -> f64 {
    256.0 * odds / (1.0 + odds)
}

/// Turns ln odds into odds, and lists the first bytes of their chances.
#[inline(always)]
fn tabulate(chunks: &mut [[f64; CHUNK]], factors: &[f64], first_bytes: &mut [Aligned]) {
    // Adding 1.5 · 2⁵² rounds to an integer, and leaves it in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    for (chunk, first_bytes) in chunks.iter_mut().zip(first_bytes.chunks_exact_mut(factors.len())) {
        for odds in &mut *chunk {
            *odds = exp(odds.clamp(-MOST_LN_ODDS, MOST_LN_ODDS));
        }
        for (bytes, factor) in first_bytes.iter_mut().zip(factors) {
            for (byte, odds) in bytes.0.iter_mut().zip(&*chunk) {
                *byte = (smaller(chance(odds * factor) - 0.5, 255.0) + ROUNDER).to_bits() as u8;
            }
        }
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, bytes: &[u8]) -> [u8x64<S>; VECTORS] {
    let (first, second) = bytes[..CHUNK].split_at(VECTOR);
    [u8x64::from_slice(simd, first), u8x64::from_slice(simd, second)]
}

impl Stencil {
    fn new(masks: &ChunkBytes, colours: &ChunkBytes, offsets: &[usize], place_values: &[u8]) -> Self {
        let in_use = masks.iter().fold(0, |bits, mask| bits | mask);
        let neighbour = |direction: usize| {
            let step = offsets[direction / 2] as isize * [1, -1][direction % 2];
            (step, Aligned(masks.map(|mask| (mask >> direction & 1) * place_values[direction / 2])))
        };
        Self {
            neighbours: (0..8).filter(|direction| in_use >> direction & 1 == 1).map(neighbour).collect(),
            colours: Aligned(*colours),
            palette: colours.iter().fold(0, |bits, colour| bits | 1 << colour),
        }
    }
}

impl Checkerboard {
    /// If there are two labels, at most eight directions, and in each one coupling.
    pub fn of(field: &Field) -> Option<Self> {
        if field.k != 2 || !field.bonds.iter().all(|bond| bond.is_uniform(2)) {
            return None;
        }
        let offsets = field.offsets()?;
        let Couplings { ln_odds, masks, couplings } = Couplings::of(field, &offsets)?;
        if 2.0 * couplings.iter().map(|coupling| coupling.abs()).sum::<f64>() >= MOST_EDGE_ENERGY {
            return None;
        }
        let colours = colour(&offsets, &masks, field.sites());
        let [masks, colours] = [&masks, &colours].map(|bytes| bytes.as_chunks::<CHUNK>().0);
        let (stencil_numbers, firsts) = number_distinct(masks.iter().zip(colours));
        let distinct_masks: Vec<_> = firsts.iter().flat_map(|&first| masks[first]).collect();
        let (place_values, factors) = digits(&couplings, &distinct_masks);
        let stencil = |first: usize| Stencil::new(&masks[first], &colours[first], &offsets, &place_values);
        let stencils = firsts.into_iter().map(stencil).collect();

        let ln_odds = ln_odds.as_chunks::<CHUNK>().0;
        let (odds_numbers, firsts) = number_distinct(ln_odds.iter().map(|chunk| chunk.map(f64::to_bits)));
        field.check_room((firsts.len() * CHUNK * (24 + factors.len())) as f64).ok()?;
        let mut odds: Vec<_> = firsts.into_iter().map(|first| ln_odds[first]).collect();
        let mut first_bytes = vec![Aligned([0; CHUNK]); odds.len() * factors.len()];
        vectorised!(tabulate(&mut odds, &factors, &mut first_bytes));
        let chunks = stencil_numbers.into_iter().zip(odds_numbers).map(|(stencil, odds)| Chunk { stencil, odds });
        let reach = offsets.iter().copied().max().unwrap_or(0);
        Some(Self { reach, chunks: chunks.collect(), stencils, odds, factors, first_bytes })
    }

    pub fn sweep(&self, labels: &mut [u32], sweeps: usize, random: &mut Random) {
        let [mut states, mut next] = [(); 2].map(|()| States::new(self.chunks.len(), self.reach));
        states.sites_mut().iter_mut().zip(&*labels).for_each(|(state, &label)| *state = (label as u8).wrapping_neg());
        let seed = random.next_u64();
        let mut generators: Vec<_> =
            (0..self.chunks.len().div_ceil(BAND)).map(|band| parallel::stream(seed, band)).collect();
        let palette = self.stencils.iter().fold(0, |bits, stencil| bits | stencil.palette);
        parallel::within_pool(generators.len() > 1, || {
            for colour in (0..sweeps).flat_map(|_| 0..palette.trailing_ones() as u8) {
                let bands = next.sites_mut().as_chunks_mut().0.chunks_mut(BAND).zip(&mut generators).enumerate();
                parallel::for_each(bands, |(band, (next, random))| {
                    fearless_simd::dispatch!(detect(), simd => self.draw(simd, colour, &states, band * BAND, next, random));
                });
                std::mem::swap(&mut states, &mut next);
            }
        });
        labels.iter_mut().zip(states.sites_mut()).for_each(|(label, state)| *label = (*state & 1).into());
    }

    /// Writes the `next` states of the chunks from `first` on, with those of one colour drawn anew.
    #[inline(always)]
    fn draw<S: Simd>(
        &self,
        simd: S,
        colour: u8,
        States { bytes: states, sites }: &States,
        first: usize,
        next: &mut [ChunkBytes],
        random: &mut Random,
    ) {
        let mut random_bytes = RandomBytes::new(simd, random);
        let codes = self.factors.len();
        let mut ties = vec![Ties::default(); next.len()];
        let mut tied_chunks = 0;
        for (number, (next, chunk)) in (first..).zip(next.iter_mut().zip(&self.chunks[first..])) {
            let start = sites.start + number * CHUNK;
            let old = &states[start..start + CHUNK];
            let stencil = &self.stencils[chunk.stencil as usize];
            if stencil.palette >> colour & 1 == 0 {
                next.copy_from_slice(old);
                continue;
            }
            let zero = u8x64::splat(simd, 0);
            let mut code = [zero; VECTORS];
            for (step, Aligned(place_values)) in &stencil.neighbours {
                let neighbours = load(simd, &states[start.wrapping_add_signed(*step)..]);
                let place_values = load(simd, place_values);
                for vector in 0..VECTORS {
                    code[vector] += neighbours[vector] & place_values[vector];
                }
            }
            let mut first_byte = [zero; VECTORS];
            for (candidate, Aligned(bytes)) in (0_u8..).zip(&self.first_bytes[chunk.odds as usize * codes..][..codes]) {
                let bytes = load(simd, bytes);
                for vector in 0..VECTORS {
                    first_byte[vector] = code[vector].simd_eq(candidate).select(bytes[vector], first_byte[vector]);
                }
            }

            let old = load(simd, old);
            let colours = load(simd, &stencil.colours.0);
            let mut tied = 0;
            for (vector, next) in next.as_chunks_mut::<VECTOR>().0.iter_mut().enumerate() {
                let draws = random_bytes.draw();
                let is_drawn = colours[vector].simd_eq(colour);
                let new = draws.simd_lt(first_byte[vector]).select(!zero, zero);
                is_drawn.select(new, old[vector]).store_slice(next);
                tied |= u128::from((is_drawn & draws.simd_eq(first_byte[vector])).to_bitmask()) << (vector * VECTOR);
            }
            // Ties are too common for a branch to be predicted, so each chunk is listed, and most are then overwritten.
            ties[tied_chunks] = Ties { chunk: number, sites: tied };
            tied_chunks += usize::from(tied != 0);
        }
        for ties in &ties[..tied_chunks] {
            self.break_ties(*ties, &states[sites.start - self.reach..], &mut next[ties.chunk - first], random);
        }
    }

    /// Decides by what a chance has beyond its first byte. The `states` start with a margin of `reach`.
    #[inline(always)]
    fn break_ties(&self, Ties { chunk, mut sites }: Ties, states: &[u8], next: &mut ChunkBytes, random: &mut Random) {
        let Chunk { stencil, odds } = self.chunks[chunk];
        while sites != 0 {
            let site = sites.trailing_zeros() as usize;
            let here = self.reach + chunk * CHUNK + site;
            let neighbours = self.stencils[stencil as usize].neighbours.iter();
            let digits =
                neighbours.map(|(step, Aligned(values))| states[here.wrapping_add_signed(*step)] & values[site]);
            let code = usize::from(digits.sum::<u8>());
            let first_byte = self.first_bytes[odds as usize * self.factors.len() + code].0[site];
            let rest = chance(self.odds[odds as usize][site] * self.factors[code]) - f64::from(first_byte);
            next[site] = u8::from(1.0 - random.random::<f64>() <= rest).wrapping_neg();
            sites &= sites - 1;
        }
    }
}
