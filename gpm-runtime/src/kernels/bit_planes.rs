//! Counting rows by their bits. A *plane* has a bit for each row, which is set where a column has one state. The rows that
//! have several states are then an AND of planes, and their number is a population count: 512 rows to an instruction.

use fearless_simd::{Level, Simd, SimdBase, SimdInt, SimdMask, u8x64, u64x8};

use crate::math::simd::{detect, dispatch};

/// The bits of 512 rows. Those beyond the last row are 0.
#[derive(Debug, Clone, Copy, Default)]
#[repr(align(64))]
pub struct RowBits([u64; 8]);

impl RowBits {
    pub fn has_rows(&self) -> bool {
        self.0 != [0; 8]
    }
}

const WORD_ROWS: usize = 64;
const BLOCK_ROWS: usize = 8 * WORD_ROWS;

/// A plane for each state of one column.
#[derive(Debug, Clone)]
pub struct BitPlanes {
    bits: Vec<RowBits>,
    /// In one plane.
    blocks: usize,
}

impl BitPlanes {
    /// A row whose code is none of the `states` is in no plane. There must be a row, and at most 255 states.
    pub fn of(codes: &[u8], states: usize) -> Self {
        let blocks = codes.len().div_ceil(BLOCK_ROWS);
        let mut planes = Self { bits: vec![RowBits::default(); states * blocks], blocks };
        dispatch!(detect(), simd => planes.fill(simd, codes));
        planes
    }

    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, codes: &[u8]) {
        let (words, rest) = codes.as_chunks::<WORD_ROWS>();
        let mut last = [u8::MAX; WORD_ROWS];
        last[..rest.len()].copy_from_slice(rest);
        for (state, plane) in self.bits.chunks_exact_mut(self.blocks).enumerate() {
            let state = u8x64::splat(simd, state as u8);
            for word in 0..codes.len().div_ceil(WORD_ROWS) {
                let codes = u8x64::load_array_ref(simd, words.get(word).unwrap_or(&last));
                plane[word / 8].0[word % 8] = codes.simd_eq(state).to_bitmask();
            }
        }
    }

    pub fn iter(&self) -> std::slice::ChunksExact<'_, RowBits> {
        self.bits.chunks_exact(self.blocks)
    }
}

/// The plane of all rows.
pub fn all_rows(rows: usize) -> Vec<RowBits> {
    BitPlanes::of(&vec![0; rows], 1).bits
}

/// The kernels, on the best instruction set of this processor.
#[derive(Debug, Clone, Copy)]
pub struct Popcount(Level);

impl Popcount {
    pub fn detect() -> Self {
        Self(detect())
    }

    /// Sets `both` to the rows of `a` and `b`, and counts them.
    pub fn intersect(self, a: &[RowBits], b: &[RowBits], both: &mut [RowBits]) -> u32 {
        dispatch!(self.0, simd => intersect(simd, a, b, both))
    }

    /// Counts the `rows` that are in each of the `planes`.
    pub fn overlaps(self, rows: &[RowBits], planes: &[&[RowBits]], counts: &mut [u32]) {
        dispatch!(self.0, simd => {
            let (fours, rest) = planes.as_chunks::<4>();
            let (counts_of_fours, counts_of_rest) = counts[..planes.len()].as_chunks_mut::<4>();
            for (planes, counts) in fours.iter().zip(counts_of_fours) {
                *counts = four_overlaps(simd, rows, planes);
            }
            for (plane, count) in rest.iter().zip(counts_of_rest) {
                *count = overlap(simd, rows, plane);
            }
        })
    }
}

#[inline(always)]
fn load<S: Simd>(simd: S, bits: &RowBits) -> u64x8<S> {
    u64x8::load_array_ref(simd, &bits.0)
}

#[inline(always)]
fn intersect<S: Simd>(simd: S, a: &[RowBits], b: &[RowBits], both: &mut [RowBits]) -> u32 {
    let mut sums = u64x8::splat(simd, 0);
    for ((a, b), both) in a.iter().zip(b).zip(both) {
        let bits = load(simd, a) & load(simd, b);
        bits.store_array(&mut both.0);
        sums += bits.count_ones();
    }
    sums.reduce_sum() as u32
}

#[inline(always)]
fn overlap<S: Simd>(simd: S, rows: &[RowBits], plane: &[RowBits]) -> u32 {
    let mut sums = u64x8::splat(simd, 0);
    for (rows, plane) in rows.iter().zip(plane) {
        sums += (load(simd, rows) & load(simd, plane)).count_ones();
    }
    sums.reduce_sum() as u32
}

/// Four planes share the loads of the rows.
#[inline(always)]
fn four_overlaps<S: Simd>(simd: S, rows: &[RowBits], [a, b, c, d]: &[&[RowBits]; 4]) -> [u32; 4] {
    let n = rows.len();
    let planes = [&a[..n], &b[..n], &c[..n], &d[..n]];
    let mut sums = [u64x8::splat(simd, 0); 4];
    for block in 0..n {
        let rows = load(simd, &rows[block]);
        for (sums, plane) in sums.iter_mut().zip(planes) {
            *sums += (rows & load(simd, &plane[block])).count_ones();
        }
    }
    // A count fits in 32 bits, so one sum across the lanes serves two planes.
    let first = (sums[0] | (sums[1] << 32)).reduce_sum();
    let second = (sums[2] | (sums[3] << 32)).reduce_sum();
    [first as u32, (first >> 32) as u32, second as u32, (second >> 32) as u32]
}
