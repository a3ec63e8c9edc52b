//! How a contraction adds and multiplies: on single numbers, on vectors, or on logarithms.

use std::marker::PhantomData;

use fearless_simd::{Simd, SimdBase, f64x8};

use super::block::TILE;
use crate::math::{LogSum, Semiring, dot, exp_all};

/// A sum of products in each of some lanes. An array has a number for each lane, or one for all.
pub trait Arithmetic {
    type Sums: Copy;
    const ZERO: f64;
    fn start<const N: usize>(&self, from: &[f64; N]) -> Self::Sums;
    fn add_product<const X: usize, const Y: usize>(&self, sums: Self::Sums, x: &[f64; X], y: &[f64; Y]) -> Self::Sums;
    fn store(&self, sums: Self::Sums, lanes: &mut [f64]);
    /// For each, the sum of its lanes and of what was summed `before`.
    fn totals(&self, sums: [Self::Sums; TILE], before: [f64; TILE]) -> [f64; TILE];
}

/// Any semiring, a lane at a time.
pub struct Numbers<R, const L: usize>(pub PhantomData<R>);

impl<R: Semiring, const L: usize> Arithmetic for Numbers<R, L> {
    type Sums = [f64; L];
    const ZERO: f64 = R::ZERO;

    #[inline]
    fn start<const N: usize>(&self, from: &[f64; N]) -> [f64; L] {
        std::array::from_fn(|lane| from[lane % N])
    }

    #[inline]
    fn add_product<const X: usize, const Y: usize>(&self, sums: [f64; L], x: &[f64; X], y: &[f64; Y]) -> [f64; L] {
        std::array::from_fn(|lane| R::add(sums[lane], R::mul(x[lane % X], y[lane % Y])))
    }

    #[inline]
    fn store(&self, sums: [f64; L], lanes: &mut [f64]) {
        lanes.copy_from_slice(&sums);
    }

    fn totals(&self, sums: [[f64; L]; TILE], before: [f64; TILE]) -> [f64; TILE] {
        std::array::from_fn(|row| sums[row].into_iter().fold(before[row], R::add))
    }
}

/// Sums of logarithms, with one exponential for each term and one logarithm for each sum.
pub struct Logarithms<const L: usize>;

/// In each lane, ln Σ eᵛ = `top` + ln `share`.
#[derive(Clone, Copy)]
pub struct ShiftedSums<const L: usize> {
    /// The largest v so far. It is finite, so that a difference from it is never NaN.
    top: [f64; L],
    share: [f64; L],
}

impl<const L: usize> Arithmetic for Logarithms<L> {
    type Sums = ShiftedSums<L>;
    const ZERO: f64 = f64::NEG_INFINITY;

    fn start<const N: usize>(&self, from: &[f64; N]) -> ShiftedSums<L> {
        ShiftedSums {
            top: std::array::from_fn(|lane| from[lane % N].max(f64::MIN)),
            share: std::array::from_fn(|lane| if from[lane % N] > f64::NEG_INFINITY { 1.0 } else { 0.0 }),
        }
    }

    #[inline(never)]
    fn add_product<const X: usize, const Y: usize>(&self, sums: Self::Sums, x: &[f64; X], y: &[f64; Y]) -> Self::Sums {
        let ShiftedSums { mut top, mut share } = sums;
        let terms: [f64; L] = std::array::from_fn(|lane| x[lane % X] + y[lane % Y]);
        let mut ratios: [f64; L] = std::array::from_fn(|lane| -(terms[lane] - top[lane]).abs());
        exp_all(&mut ratios);
        for lane in 0..L {
            let is_top = terms[lane] > top[lane];
            share[lane] = if is_top { share[lane] * ratios[lane] + 1.0 } else { share[lane] + ratios[lane] };
            top[lane] = if is_top { terms[lane] } else { top[lane] };
        }
        ShiftedSums { top, share }
    }

    #[inline(never)]
    fn store(&self, sums: ShiftedSums<L>, lanes: &mut [f64]) {
        lanes.iter_mut().enumerate().for_each(|(lane, sum)| *sum = sums.top[lane] + sums.share[lane].ln());
    }

    fn totals(&self, sums: [ShiftedSums<L>; TILE], before: [f64; TILE]) -> [f64; TILE] {
        std::array::from_fn(|row| {
            let ShiftedSums { top, share } = sums[row];
            let largest = top.into_iter().fold(f64::MIN, f64::max);
            let mut ratios = top.map(|top| top - largest);
            exp_all(&mut ratios);
            LogSum::add(before[row], largest + dot(&ratios, &share).ln())
        })
    }
}

/// Plain numbers in the processor's vectors.
pub struct Vectors<S, const MAXIMISES: bool>(pub S);

impl<S: Simd, const MAXIMISES: bool> Vectors<S, MAXIMISES> {
    #[inline(always)]
    fn add(a: f64x8<S>, b: f64x8<S>) -> f64x8<S> {
        if MAXIMISES { a.max(b) } else { a + b }
    }

    /// The sums of neighbouring lanes of a, and then those of b.
    #[inline(always)]
    fn add_neighbours(a: f64x8<S>, b: f64x8<S>) -> f64x8<S> {
        Self::add(a.unzip_low(b), a.unzip_high(b))
    }
}

impl<S: Simd, const MAXIMISES: bool> Arithmetic for Vectors<S, MAXIMISES> {
    type Sums = f64x8<S>;
    const ZERO: f64 = 0.0;

    #[inline(always)]
    fn start<const N: usize>(&self, from: &[f64; N]) -> f64x8<S> {
        if N == 1 { f64x8::splat(self.0, from[0]) } else { f64x8::from_slice(self.0, from) }
    }

    #[inline(always)]
    fn store(&self, sums: f64x8<S>, lanes: &mut [f64]) {
        sums.store_slice(lanes);
    }

    #[inline(always)]
    fn add_product<const X: usize, const Y: usize>(&self, sums: f64x8<S>, x: &[f64; X], y: &[f64; Y]) -> f64x8<S> {
        Self::add(sums, self.start(x) * self.start(y))
    }

    #[inline(always)]
    fn totals(&self, [a, b, c, d]: [f64x8<S>; TILE], before: [f64; TILE]) -> [f64; TILE] {
        let halves = Self::add_neighbours(Self::add_neighbours(a, b), Self::add_neighbours(c, d));
        let before = f64x8::from_fn(self.0, |lane| before[lane % TILE]);
        let totals = Self::add(Self::add_neighbours(halves, halves), before);
        [totals[0], totals[1], totals[2], totals[3]]
    }
}
