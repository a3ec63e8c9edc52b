//! Loops that the compiler turns into vector code. None fuses a multiply with an add, so every processor gives the same
//! bits.

use std::ops::{Deref, DerefMut, Range};
use std::sync::atomic::{AtomicU8, Ordering};

use fearless_simd::{Level, Simd, SimdBase, f64x8};

use super::{larger, smaller};

/// Evaluates an expression with the token of an instruction set. A processor that lacks AVX2 gets the target's baseline, since
/// code for SSE 4.2 would add a third to the build time of the kernels, and little to their speed.
macro_rules! dispatch {
    ($level:expr, $simd:pat => $call:expr) => {{
        let level: fearless_simd::Level = $level;
        #[cfg(target_arch = "x86_64")]
        let result = match (level.as_avx512(), level.as_avx2(), level.as_sse2()) {
            (Some(token), ..) => $crate::math::simd::dispatch!(@with token, $simd => $call),
            (_, Some(token), _) => $crate::math::simd::dispatch!(@with token, $simd => $call),
            (.., Some(token)) => $crate::math::simd::dispatch!(@with token, $simd => $call),
            _ => unreachable!("every such processor has SSE2"),
        };
        #[cfg(not(target_arch = "x86_64"))]
        let result = fearless_simd::dispatch!(level, $simd => $call);
        result
    }};
    (@with $token:ident, $simd:pat => $call:expr) => {{
        let $simd = $token;
        fearless_simd::Simd::vectorize($token, #[inline(always)] || $call)
    }};
}
pub(crate) use dispatch;

/// Runs an `#[inline(always)]` function with the best instruction set of this processor.
macro_rules! vectorised {
    ($call:expr) => {
        $crate::math::simd::dispatch!($crate::math::simd::detect(), _simd => $call)
    };
}
pub(crate) use vectorised;

/// Evaluates an expression with the width of some rows as a constant where that is small, so that loops over a row unroll.
macro_rules! by_width {
    ($width:expr, |$name:ident| $body:expr) => {
        match $width {
            2 => {
                let $name = 2_usize;
                $body
            }
            3 => {
                let $name = 3_usize;
                $body
            }
            4 => {
                let $name = 4_usize;
                $body
            }
            $name => $body,
        }
    };
}
pub(crate) use by_width;

/// Rows in one batch.
pub const BATCH: usize = 128;

/// A number for each row of a batch.
pub type Lane = [f64; BATCH];

/// Lanes that start on a cache line, so that no vector of them lies across two.
#[derive(Debug, Default)]
pub struct AlignedLanes {
    numbers: Vec<f64>,
    /// Where the lanes lie among those.
    range: Range<usize>,
}

impl AlignedLanes {
    /// They then hold numbers that they held before, or zeros.
    pub fn resize(&mut self, count: usize) {
        const LINE: usize = 64;
        if self.numbers.len() < count * BATCH + LINE / size_of::<f64>() {
            self.numbers = vec![0.0; count * BATCH + LINE / size_of::<f64>()];
        }
        let start = self.numbers.as_ptr().addr().wrapping_neg() % LINE / size_of::<f64>();
        self.range = start..start + count * BATCH;
    }
}

impl Deref for AlignedLanes {
    type Target = [Lane];

    #[inline(always)]
    fn deref(&self) -> &[Lane] {
        self.numbers[self.range.clone()].as_chunks().0
    }
}

impl DerefMut for AlignedLanes {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [Lane] {
        self.numbers[self.range.clone()].as_chunks_mut().0
    }
}

/// Up to [`BATCH`] rows, stored by coordinate. The places beyond `count` hold finite numbers.
#[derive(Debug, Default)]
pub struct Batch {
    pub coordinates: AlignedLanes,
    pub count: usize,
}

impl Batch {
    pub fn row(&self, index: usize, row: &mut Vec<f64>) {
        row.clear();
        row.extend(self.coordinates.iter().map(|lane| lane[index]));
    }
}

/// ln 2 in two parts. The first has so few digits that its product with an exponent is exact.
const LN_TWO: [f64; 2] = [0.693_147_180_369_123_8, 1.908_214_929_270_587_7e-10];

/// eˣ for x ≤ 708, to two units in the last place; 0 below -708.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // Adding 1.5 · 2⁵² rounds to an integer, and leaves it in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    const INVERSE_FACTORIALS: [f64; 14] = {
        let mut terms = [1.0; 14];
        let mut n = 2;
        while n < 14 {
            terms[n] = terms[n - 1] / n as f64;
            n += 1;
        }
        terms
    };
    // x = power · ln 2 + r, so eˣ = 2^power · eʳ. The Taylor series of eʳ is summed by Estrin's scheme.
    let rounded = x * std::f64::consts::LOG2_E + ROUNDER;
    let power = rounded - ROUNDER;
    let r = (x - power * LN_TWO[0]) - power * LN_TWO[1];
    let square = r * r;
    let fourth = square * square;
    let pair = |n: usize| INVERSE_FACTORIALS[n] + INVERSE_FACTORIALS[n + 1] * r;
    let high = (pair(6) + square * pair(8)) + fourth * (pair(10) + square * pair(12));
    let series = 1.0 + (r + square * ((pair(2) + square * pair(4)) + fourth * high));
    let scale = f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52);
    if x >= -708.0 { series * scale } else { 0.0 }
}

/// Replaces each number by its [`exp`].
pub fn exp_all(numbers: &mut [f64]) {
    #[inline(always)]
    fn each(numbers: &mut [f64]) {
        for number in numbers {
            *number = exp(*number);
        }
    }
    if numbers.len() < 8 { each(numbers) } else { vectorised!(each(numbers)) }
}

/// ln x for a finite x ≥ 0, to two units in the last place.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    const TWO_TO_52: f64 = 4_503_599_627_370_496.0;
    let is_subnormal = x < f64::MIN_POSITIVE;
    let bits = if is_subnormal { x * TWO_TO_52 } else { x }.to_bits();
    // x = 2^power · (1 + f), with 1 + f between √½ and √2.
    let biased = bits.wrapping_add(1_f64.to_bits() - std::f64::consts::FRAC_1_SQRT_2.to_bits()) >> 52;
    let f = f64::from_bits(bits.wrapping_sub(biased.wrapping_sub(1023) << 52)) - 1.0;
    let power = f64::from_bits(TWO_TO_52.to_bits() | biased) - (TWO_TO_52 + if is_subnormal { 1075.0 } else { 1023.0 });
    // With s = f / (2 + f), ln(1 + f) = 2 atanh s = f - s · (f - 2 s² / 3 - 2 s⁴ / 5 - …).
    let s = f / (2.0 + f);
    let square = s * s;
    let fourth = square * square;
    let pair = |odd: f64| 2.0 / odd + 2.0 / (odd + 2.0) * square;
    let high = pair(11.0) + fourth * (pair(15.0) + fourth * pair(19.0));
    let series = square * (pair(3.0) + fourth * (pair(7.0) + fourth * high));
    let ln = power * LN_TWO[0] + (f - (s * (f - series) - power * LN_TWO[1]));
    if x > 0.0 { ln } else { f64::NEG_INFINITY }
}

/// Replaces each number, which must be finite and not negative, by its logarithm.
pub fn ln_all(numbers: &mut [f64]) {
    #[inline(always)]
    fn each(numbers: &mut [f64]) {
        for number in numbers {
            *number = ln(*number);
        }
    }
    vectorised!(each(numbers));
}

/// Folds in eight independent lanes, which floats would not be reassociated into.
#[inline(always)]
fn fold(numbers: &[f64], start: f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let (chunks, rest) = numbers.as_chunks::<8>();
    let mut result = start;
    if !chunks.is_empty() {
        let mut lanes = [start; 8];
        for chunk in chunks {
            for lane in 0..8 {
                lanes[lane] = combine(lanes[lane], chunk[lane]);
            }
        }
        let [a, b, c, d] = std::array::from_fn(|lane| combine(lanes[lane], lanes[lane + 4]));
        result = combine(combine(a, c), combine(b, d));
    }
    for &number in rest {
        result = combine(result, number);
    }
    result
}

#[inline(always)]
pub fn sum(numbers: &[f64]) -> f64 {
    fold(numbers, -0.0, |a, b| a + b)
}

#[inline(always)]
pub fn largest(numbers: &[f64]) -> f64 {
    fold(numbers, f64::NEG_INFINITY, larger)
}

#[inline(always)]
pub fn smallest(numbers: &[f64]) -> f64 {
    fold(numbers, f64::INFINITY, smaller)
}

/// Σ a · b over slices of one length.
#[inline(always)]
pub fn inner(a: &[f64], b: &[f64]) -> f64 {
    let (a, a_rest) = a.as_chunks::<16>();
    let (b, b_rest) = b.as_chunks::<16>();
    let mut result = -0.0;
    if !a.is_empty() {
        let mut lanes = [0.0; 16];
        for (a, b) in a.iter().zip(b) {
            for lane in 0..16 {
                lanes[lane] += a[lane] * b[lane];
            }
        }
        result = sum(&lanes);
    }
    for (a, b) in a_rest.iter().zip(b_rest) {
        result += a * b;
    }
    result
}

/// Σ a · b for each of four b, which share the loads of a. The length must be a multiple of 8.
#[inline(always)]
pub fn inners<S: Simd>(simd: S, a: &[f64], others: &[Lane; 4]) -> [f64; 4] {
    let mut lanes = [f64x8::splat(simd, 0.0); 4];
    for (chunk, a) in a.as_chunks::<8>().0.iter().enumerate().take(BATCH / 8) {
        let a = f64x8::load_array_ref(simd, a);
        for (lanes, other) in lanes.iter_mut().zip(others) {
            *lanes += a * f64x8::load_array_ref(simd, &other.as_chunks().0[chunk]);
        }
    }
    [lanes[0].reduce_sum(), lanes[1].reduce_sum(), lanes[2].reduce_sum(), lanes[3].reduce_sum()]
}

/// `target += factor · source`
#[inline(always)]
pub fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    for (target, source) in target.iter_mut().zip(source) {
        *target += factor * source;
    }
}

/// `matrix += weight · vector · vectorᵀ`, in as many rows as it has.
#[inline]
pub fn add_outer_product(matrix: &mut [f64], weight: f64, vector: &[f64]) {
    for (row, entry) in matrix.chunks_exact_mut(vector.len()).zip(vector) {
        add_scaled(row, weight * entry, vector);
    }
}

/// ln Σ eˣ
pub fn ln_sum_exp(terms: impl Iterator<Item = f64> + Clone) -> f64 {
    let top = terms.clone().fold(f64::NEG_INFINITY, larger);
    if top == f64::NEG_INFINITY { top } else { top + terms.map(|term| exp(term - top)).sum::<f64>().ln() }
}

/// The ln of each term's share of their sum. The shares add up to 1 even where the terms are too large to hold the
/// digits of [`ln_sum_exp`].
#[inline]
pub fn ln_shares(terms: impl Iterator<Item = f64> + Clone) -> impl Iterator<Item = f64> {
    let top = terms.clone().fold(f64::MIN, larger);
    let ln_sum = terms.clone().map(|term| exp(term - top)).sum::<f64>().ln();
    terms.map(move |term| (term - top) - ln_sum)
}

/// For tests: 1 holds every kernel to AVX2, and 2 to the target's baseline.
pub static INSTRUCTION_SET_LIMIT: AtomicU8 = AtomicU8::new(0);

/// The best instruction set of this processor.
pub fn detect() -> Level {
    let best = Level::try_detect();
    let limited = match INSTRUCTION_SET_LIMIT.load(Ordering::Relaxed) {
        0 => best,
        #[cfg(target_arch = "x86_64")]
        1 => best.and_then(Level::as_avx2).map(Level::Avx2),
        _ => None,
    };
    limited.unwrap_or(Level::baseline())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_vector_exponential_agrees_with_the_standard_one() {
        let points: Vec<_> = (0..100_000).map(|step| -708.0 * (f64::from(step) / 1e5).powi(3)).collect();
        let mut values = points.clone();
        exp_all(&mut values);
        for (x, value) in points.into_iter().zip(values) {
            assert!((value / x.exp() - 1.0).abs() < 5e-16, "at {x}");
            assert_eq!(value, exp(x));
        }
        assert_eq!([exp(0.0), exp(-709.0), exp(f64::NEG_INFINITY)], [1.0, 0.0, 0.0]);
    }

    #[test]
    fn the_vector_logarithm_agrees_with_the_standard_one() {
        let exponents = (-100_000..95_000).map(|step| 744.0 * (f64::from(step) / 1e5).powi(3));
        let points: Vec<_> = exponents.map(f64::exp).chain([5e-324, f64::MAX]).collect();
        let mut values = points.clone();
        ln_all(&mut values);
        for (x, value) in points.into_iter().zip(values) {
            assert!((value - x.ln()).abs() <= 4.5e-16 * x.ln().abs(), "at {x}");
        }
        assert_eq!([ln(1.0), ln(0.0), ln(-0.0)], [0.0, f64::NEG_INFINITY, f64::NEG_INFINITY]);
    }
}
