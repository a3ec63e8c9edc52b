//! Forward-backward and Viterbi for a matrix so small that a step's latency is all that counts. The message stays in one
//! vector `V`, whose lanes beyond the `K` states hold 0. The arguments are those of the methods of [`Transitions`].

use fearless_simd::{Simd, SimdFloat, SimdMask};

use super::dense::{RANGE, SOUND, Transitions};
use crate::kernels::matrices::Matrices;

#[inline(always)]
fn load<S: Simd, V: SimdFloat<S, Element = f64>, const K: usize>(simd: S, row: &[f64; K]) -> V {
    let mut padded = [0.0; 8];
    padded[..K].copy_from_slice(row);
    V::from_slice(simd, &padded[..V::LEN])
}

#[inline(always)]
fn store<S: Simd, V: SimdFloat<S, Element = f64>, const K: usize>(vector: V, row: &mut [f64; K]) {
    row.copy_from_slice(&vector.as_slice()[..K]);
}

/// Combines in pairs, so that only log₂ K operations wait for each other.
#[inline(always)]
fn reduce<T: Copy, const K: usize>(mut terms: [T; K], combine: impl Fn(T, T) -> T) -> T {
    for half in [4, 2, 1] {
        for low in 0..half {
            if low + half < K {
                terms[low] = combine(terms[low], terms[low + half]);
            }
        }
    }
    terms[0]
}

/// `terms[i][j] = vector[i] ⊗ matrix[i][j]`
#[inline(always)]
fn terms<S: Simd, V: SimdFloat<S, Element = f64>, const K: usize>(
    simd: S,
    vector: &[f64],
    matrix: &[&[f64]; K],
    times: impl Fn(V, V) -> V,
) -> [V; K] {
    let mut terms = [V::splat(simd, 0.0); K];
    for from in 0..K {
        terms[from] = times(V::splat(simd, vector[from]), V::from_slice(simd, matrix[from]));
    }
    terms
}

#[inline(always)]
fn multiply<S: Simd, V: SimdFloat<S, Element = f64>, const K: usize>(
    simd: S,
    vector: &[f64],
    (matrices, number): (&Matrices, u32),
) -> V {
    let products = terms::<S, V, K>(
        simd,
        vector,
        &matrices.small(number),
        #[inline(always)]
        |a, b| a * b,
    );
    reduce(
        products,
        #[inline(always)]
        |a, b| a + b,
    )
}

/// The forward pass.
#[inline(always)]
pub fn forward<S: Simd, V: SimdFloat<S, Element = f64>, const K: usize>(
    simd: S,
    Transitions { matrices, choices }: Transitions<'_>,
    likelihoods: &[f64],
    alphas: &mut [f64],
) -> Option<f64> {
    let (first, rest) = alphas.as_chunks_mut::<K>().0.split_first_mut()?;
    let mut alpha: V = load(simd, first);
    let mut ln_scale = 0.0;
    let mut least = V::splat(simd, f64::INFINITY);
    for ((place, likelihood), &number) in rest.iter_mut().zip(likelihoods.as_chunks::<K>().0).zip(choices) {
        let predicted = multiply::<S, V, K>(simd, alpha.as_slice(), (matrices, number));
        least = least.min(predicted);
        alpha = predicted * load::<S, V, K>(simd, likelihood);
        let total = alpha.reduce_sum();
        if !RANGE.contains(&total) {
            if total < f64::MIN_POSITIVE {
                return None;
            }
            alpha *= 1.0 / total;
            ln_scale += total.ln();
        }
        store(alpha, place);
    }
    least.as_slice()[..K].iter().all(|&least| least >= SOUND).then_some(ln_scale)
}

/// The backward pass without β.
#[inline(always)]
pub fn smooth<S: Simd, V: SimdFloat<S, Element = f64>, const K: usize>(
    simd: S,
    Transitions { matrices, choices }: Transitions<'_>,
    transposed: &Matrices,
    rows: &mut [f64],
    pairs: &mut [f64],
) {
    let Some((last, rows)) = rows.as_chunks_mut::<K>().0.split_last_mut() else { return };
    let pairs = pairs.as_chunks_mut::<K>().0.as_chunks_mut::<K>().0;
    let mut posterior: V = load(simd, last);
    for (row, &number) in rows.iter_mut().zip(choices).rev() {
        // Neither the prediction nor its reciprocal waits for the later steps.
        let predicted = multiply::<S, V, K>(simd, row, (matrices, number));
        let ratios = posterior * (V::splat(simd, 1.0) / predicted);
        if let Some(pairs) = pairs.get_mut(number as usize) {
            for from in 0..K {
                store(load::<S, V, K>(simd, &pairs[from]) + ratios * row[from], &mut pairs[from]);
            }
        }
        posterior = load::<S, V, K>(simd, row) * multiply::<S, V, K>(simd, ratios.as_slice(), (transposed, number));
        store(posterior / posterior.reduce_sum(), row);
    }
}

/// Viterbi's step. Writes only the last row of `scores`. For each step and earlier state, `sources` gets a bit for each state
/// that is best reached from it.
#[inline(always)]
pub fn viterbi<S: Simd, V: SimdFloat<S, Element = f64>, const K: usize>(
    simd: S,
    Transitions { matrices, choices }: Transitions<'_>,
    ln_likelihoods: &[f64],
    scores: &mut [f64],
    sources: &mut [u8],
) {
    let scores = scores.as_chunks_mut::<K>().0;
    let mut score: V = load(simd, &scores[0]);
    let steps = ln_likelihoods.as_chunks::<K>().0.iter().zip(choices);
    for ((ln_likelihood, &number), place) in steps.zip(sources.as_chunks_mut::<K>().0) {
        let sums = terms::<S, V, K>(
            simd,
            score.as_slice(),
            &matrices.small(number),
            #[inline(always)]
            |a, b| a + b,
        );
        let best = reduce(sums, V::max);
        for from in 0..K {
            place[from] = sums[from].simd_eq(best).to_bitmask() as u8;
        }
        score = best + load::<S, V, K>(simd, ln_likelihood);
    }
    store(score, &mut scores[ln_likelihoods.len() / K]);
}

/// Follows those `sources` back from the `last` state, each time to the first of the best states before it.
pub fn trace_back<const K: usize>(sources: &[u8], last: usize, path: &mut [u32]) {
    let mut next = last as u32;
    for (state, sources) in path.iter_mut().zip(sources.as_chunks::<K>().0).rev() {
        *state = next;
        let mut bytes = [0; 8];
        bytes[..K].copy_from_slice(sources);
        next = (u64::from_le_bytes(bytes) & 0x0101_0101_0101_0101 << next).trailing_zeros() / 8;
    }
}
