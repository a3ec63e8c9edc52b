//! Square matrices of one size, laid out for their products with a vector.

use std::array::from_fn;

use fearless_simd::{Simd, SimdBase, f64x8};

use crate::math::detect;
use crate::math::simd::dispatch;

/// One cache line.
#[derive(Debug, Clone, Copy)]
#[repr(align(64))]
pub struct Eight(pub [f64; 8]);

/// Half of one.
#[derive(Debug, Clone, Copy)]
#[repr(align(32))]
struct Four([f64; 4]);

/// What a product of a vector with a matrix does with its terms.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    /// `out[j] = Σᵢ vector[i] · matrix[i, j]`
    SumOfProducts,
    /// `out[j] = maxᵢ (vector[i] + matrix[i, j])`
    LargestSum,
}

/// Up to this many rows, a strip is one [`Eight`] wide. Beyond, it is four.
pub const NARROW: usize = 24;

/// Matrices with k rows and columns, numbered from 0.
#[derive(Debug)]
pub struct Matrices {
    pub k: usize,
    count: usize,
    /// With 2, 3 or 4 rows: each matrix, row by row, filled up with zeros.
    plain: Vec<Four>,
    /// Otherwise: each matrix in strips of columns, so that a strip is contiguous and is summed over in registers. The last
    /// [`Eight`]s of a row [overlap](start_of).
    strips: Vec<Eight>,
}

/// Which way a table is read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reading {
    AsWritten,
    Transposed,
}

impl Reading {
    /// How far apart the rows are in a k x k table, and the columns.
    #[inline(always)]
    pub fn strides(self, k: usize) -> [usize; 2] {
        match self {
            Self::AsWritten => [k, 1],
            Self::Transposed => [1, k],
        }
    }
}

impl Matrices {
    pub fn new(k: usize) -> Self {
        Self { k, count: 0, plain: Vec::new(), strips: Vec::new() }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn clear(&mut self) {
        self.count = 0;
        self.plain.clear();
        self.strips.clear();
    }

    /// Adds the matrices of some k x k tables.
    pub fn extend(&mut self, tables: &[f64], reading: Reading) {
        let k = self.k;
        self.count += tables.len() / (k * k);
        match k {
            2 => extend_small::<2>(&mut self.plain, tables, reading),
            3 => extend_small::<3>(&mut self.plain, tables, reading),
            4 => extend_small::<4>(&mut self.plain, tables, reading),
            _ => tables.chunks_exact(k * k).for_each(|table| self.push_strips(table, reading)),
        }
    }

    fn push_strips(&mut self, table: &[f64], reading: Reading) {
        let k = self.k;
        let width = if k <= NARROW { 1 } else { 4 };
        let eights = k.div_ceil(8).next_multiple_of(width);
        let first = self.strips.len();
        self.strips.resize(first + k * eights, Eight([0.0; 8]));
        for eight in 0..eights {
            let start = start_of(eight, k);
            let places = self.strips[first + (eight / width) * k * width + eight % width..].iter_mut().step_by(width);
            for (row, Eight(place)) in places.take(k).enumerate() {
                *place = match reading {
                    Reading::AsWritten if k >= 8 => from_fn(|lane| table[row * k + start..][..8][lane]),
                    Reading::AsWritten => from_fn(|lane| table[row * k + lane.min(k - 1)]),
                    Reading::Transposed => from_fn(|lane| table[(start + lane).min(k - 1) * k + row]),
                };
            }
        }
    }

    /// The rows of a matrix that has `K`, which must be 2, 3, 4 or 8. Each has 4 or 8 numbers.
    #[inline(always)]
    pub fn small<const K: usize>(&self, number: u32) -> [&[f64]; K] {
        let mut rows: [&[f64]; K] = [&[]; K];
        for (from, row) in rows.iter_mut().enumerate() {
            *row = match K {
                ..=4 => &self.plain.as_chunks::<K>().0[number as usize][from].0,
                _ => &self.strips.as_chunks::<K>().0[number as usize][from].0,
            };
        }
        rows
    }

    /// The k rows of each strip of a matrix, if strips are `W` [`Eight`]s wide.
    #[inline(always)]
    pub fn strips<const W: usize>(&self, number: u32) -> &[[Eight; W]] {
        let rows = self.k * self.k.div_ceil(8 * W);
        &self.strips.as_chunks::<W>().0[number as usize * rows..][..rows]
    }

    /// Multiplies a vector with a matrix in strips, and calls `take(the first column, eight results)` until it has had them all.
    /// Odd steps go backwards, to start with the strips that are still cached.
    #[inline(always)]
    pub fn for_each_product<S: Simd, const W: usize>(
        &self,
        (simd, arithmetic): (S, Arithmetic),
        (number, step): (u32, usize),
        vector: &[f64],
        mut take: impl FnMut(usize, f64x8<S>),
    ) {
        let k = self.k;
        let matrix = self.strips::<W>(number);
        let strips = k.div_ceil(8 * W);
        let none = if arithmetic == Arithmetic::SumOfProducts { 0.0 } else { f64::NEG_INFINITY };
        for turn in 0..strips {
            let strip = if step % 2 == 0 { turn } else { strips - 1 - turn };
            let mut results = [f64x8::splat(simd, none); W];
            for (row, &weight) in matrix[strip * k..][..k].iter().zip(vector) {
                for (result, Eight(entries)) in results.iter_mut().zip(row) {
                    let entries = f64x8::load_array_ref(simd, entries);
                    *result = match arithmetic {
                        Arithmetic::SumOfProducts => *result + entries * weight,
                        Arithmetic::LargestSum => result.max(entries + weight),
                    };
                }
            }
            // A loop here might not be unrolled, and the results would then be summed in memory.
            take(start_of(W * strip, k), results[0]);
            if let [_, second, third, fourth] = results[..] {
                take(start_of(W * strip + 1, k), second);
                take(start_of(W * strip + 2, k), third);
                take(start_of(W * strip + 3, k), fourth);
            }
        }
    }

    /// The same, into a row.
    #[inline(always)]
    pub fn apply<S: Simd, const W: usize>(
        &self,
        how: (S, Arithmetic),
        at: (u32, usize),
        vector: &[f64],
        out: &mut [f64],
    ) {
        self.for_each_product::<S, W>(
            how,
            at,
            vector,
            #[inline(always)]
            |start, results| store_eight(results, out, start),
        );
    }

    /// The same, for a caller that is not itself vector code.
    pub fn multiply(&self, arithmetic: Arithmetic, number: u32, vector: &[f64], out: &mut [f64]) {
        use Arithmetic::{LargestSum, SumOfProducts};
        dispatch!(detect(), simd => match (arithmetic, self.k) {
            (SumOfProducts, ..=NARROW) => self.apply::<_, 1>((simd, SumOfProducts), (number, 0), vector, out),
            (SumOfProducts, _) => self.apply::<_, 4>((simd, SumOfProducts), (number, 0), vector, out),
            (LargestSum, ..=NARROW) => self.apply::<_, 1>((simd, LargestSum), (number, 0), vector, out),
            (LargestSum, _) => self.apply::<_, 4>((simd, LargestSum), (number, 0), vector, out),
        });
    }
}

/// The first column of an [`Eight`] in a row of k. One that would pass the end moves back over the one before, so that rows are
/// read and written in whole vectors. In a row of fewer than eight, the last column is repeated.
#[inline(always)]
pub fn start_of(eight: usize, k: usize) -> usize {
    (8 * eight).min(k.saturating_sub(8))
}

#[inline(always)]
pub fn load_eight<S: Simd>(simd: S, row: &[f64], start: usize) -> f64x8<S> {
    match row.get(start..start + 8) {
        Some(eight) => f64x8::from_slice(simd, eight),
        None => {
            let mut padded = [0.0; 8];
            for (lane, place) in padded.iter_mut().enumerate() {
                *place = row[lane.min(row.len() - 1)];
            }
            f64x8::load_array(simd, padded)
        }
    }
}

#[inline(always)]
pub fn store_eight<S: Simd>(vector: f64x8<S>, row: &mut [f64], start: usize) {
    match row.get_mut(start..start + 8) {
        Some(eight) => vector.store_slice(eight),
        None => {
            // A loop of constant length needs no call.
            for (lane, number) in vector.to_array().into_iter().enumerate() {
                row[lane.min(row.len() - 1)] = number;
            }
        }
    }
}

fn extend_small<const K: usize>(plain: &mut Vec<Four>, tables: &[f64], reading: Reading) {
    let [down, across] = reading.strides(K);
    let first = plain.len();
    plain.resize(first + tables.len() / K, Four([0.0; 4]));
    for (rows, table) in plain[first..].chunks_exact_mut(K).zip(tables.chunks_exact(K * K)) {
        for (from, Four(row)) in rows.iter_mut().enumerate() {
            (0..K).for_each(|to| row[to] = table[from * down + to * across]);
        }
    }
}
