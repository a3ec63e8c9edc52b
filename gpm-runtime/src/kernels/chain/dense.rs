//! Forward-backward and Viterbi with dense transition matrices, in vector code. The [parent](super) has the equations.
//!
//! Each runs over a block of steps, with a row of `k` numbers for each.

use fearless_simd::{Simd, SimdBase, f64x4, f64x8};

use super::outer_products::OuterProducts;
use super::small;
use crate::kernels::matrices::{Arithmetic, Eight, Matrices, NARROW, load_eight, start_of, store_eight};
use crate::math::simd::dispatch;
use crate::math::{AlignedLanes, BATCH, detect, larger, largest, smallest};

/// Messages are rescaled once their sum leaves this range.
pub const RANGE: std::ops::Range<f64> = 1e-20..1e20;
/// While every predicted weight is above this, what the step before lost to underflow cannot matter.
pub const SOUND: f64 = 1e-90;
/// With fewer states, choosing which to skip takes as long as trying them.
const LEAST_PRUNED: usize = 64;

/// The transitions into some consecutive steps.
#[derive(Debug, Clone, Copy)]
pub struct Transitions<'a> {
    pub matrices: &'a Matrices,
    /// For each step, the number of its matrix.
    pub choices: &'a [u32],
}

/// The best ways out of one state, as ln probabilities.
#[derive(Debug)]
pub struct StateExits {
    stay: f64,
    /// To the likeliest of the other states.
    leave: f64,
}

/// Calls the kernel of `small` if there is one of this size, or else evaluates the last expression.
macro_rules! small_or {
    ($transitions:ident, $kernel:ident($($argument:expr),*), $otherwise:expr) => {
        match $transitions.matrices.k {
            2 => dispatch!(detect(), simd => small::$kernel::<_, f64x4<_>, 2>(simd, $transitions, $($argument),*)),
            3 => dispatch!(detect(), simd => small::$kernel::<_, f64x4<_>, 3>(simd, $transitions, $($argument),*)),
            4 => dispatch!(detect(), simd => small::$kernel::<_, f64x4<_>, 4>(simd, $transitions, $($argument),*)),
            8 => dispatch!(detect(), simd => small::$kernel::<_, f64x8<_>, 8>(simd, $transitions, $($argument),*)),
            _ => $otherwise,
        }
    };
}

/// Calls a kernel with the strip's width as a constant.
macro_rules! by_strips {
    ($transitions:ident, $kernel:ident($($argument:expr),*)) => {
        match $transitions.matrices.k {
            ..=NARROW => dispatch!(detect(), simd => $kernel::<_, 1>(simd, $transitions, $($argument),*)),
            _ => dispatch!(detect(), simd => $kernel::<_, 4>(simd, $transitions, $($argument),*)),
        }
    };
}

/// Whether a message over this many states stays in one vector.
pub fn is_small(k: usize) -> bool {
    matches!(k, 2..=4 | 8)
}

/// Writes the path that ends in the `last` state, from the `sources` that were noted.
pub fn follow_sources(k: usize, sources: &[u8], last: usize, path: &mut [u32]) {
    match k {
        2 => small::trace_back::<2>(sources, last, path),
        3 => small::trace_back::<3>(sources, last, path),
        4 => small::trace_back::<4>(sources, last, path),
        _ => small::trace_back::<8>(sources, last, path),
    }
}

/// Adds those of each state of some k x k tables of logarithms, if [`Transitions::maximise`] needs them.
pub fn extend_exits(exits: &mut Vec<StateExits>, k: usize, ln_tables: &[f64]) {
    if k < LEAST_PRUNED {
        return;
    }
    for (from, row) in (0..k).cycle().zip(ln_tables.chunks_exact(k)) {
        exits.push(StateExits { stay: row[from], leave: larger(largest(&row[..from]), largest(&row[from + 1..])) });
    }
}

impl Transitions<'_> {
    /// The forward pass: `alphas[t + 1] ∝ likelihoods[t] ∘ (alphas[t] · matrix)`.
    ///
    /// Gives the ln of what they were divided by, or `None` if an underflow may have mattered.
    pub fn forward(self, likelihoods: &[f64], alphas: &mut [f64]) -> Option<f64> {
        small_or!(self, forward(likelihoods, alphas), by_strips!(self, forward(likelihoods, alphas)))
    }

    /// The backward pass for matrices that are not [small](is_small), to be called on their transposes.
    ///
    /// - `beta` comes as that of the block's last step, and leaves as that of the step before its first.
    /// - `rows` starts with α of that earlier step. All but the last become posteriors.
    /// - `pairs[matrix, i, j]` gains the expected count of the transition over its probability. It may be empty.
    pub fn backward(self, likelihoods: &[f64], rows: &mut [f64], beta: &mut [f64], pairs: &mut [f64]) {
        by_strips!(self, backward(likelihoods, rows, beta, pairs));
    }

    /// The backward pass for [small](is_small) matrices, which needs no likelihoods but multiplies twice in each step.
    ///
    /// The last of the `rows` must be a posterior, and the others become posteriors. `pairs` is as in [`Self::backward`].
    pub fn smooth(self, transposed: &Matrices, rows: &mut [f64], pairs: &mut [f64]) {
        small_or!(self, smooth(transposed, rows, pairs), unreachable!("the matrices are small"));
    }

    /// Viterbi's step, on matrices of logarithms: `scores[t + 1] = ln_likelihoods[t] + max(scores[t] + matrix)`.
    ///
    /// With [small](is_small) ones it notes `sources`, which are the back pointers, and writes only the last row of `scores`.
    pub fn maximise(self, exits: &[StateExits], ln_likelihoods: &[f64], scores: &mut [f64], sources: &mut [u8]) {
        small_or!(
            self,
            viterbi(ln_likelihoods, scores, sources),
            match self.matrices.k {
                ..LEAST_PRUNED => by_strips!(self, viterbi(ln_likelihoods, scores)),
                _ => dispatch!(detect(), simd => viterbi_pruned(simd, self, exits, ln_likelihoods, scores)),
            }
        );
    }
}

/// `best[j] = max(best[j], scores[i] + matrix[i, j])` over the chosen i. The strips must be the wide ones.
#[inline(always)]
fn raise<S: Simd>(simd: S, matrix: &[[Eight; 4]], chosen: &[usize], scores: &[f64], best: &mut [f64]) {
    let k = scores.len();
    for (strip, rows) in matrix.chunks_exact(k).enumerate() {
        let mut running = [f64x8::splat(simd, 0.0); 4];
        for (eight, running) in running.iter_mut().enumerate() {
            *running = load_eight(simd, best, start_of(4 * strip + eight, k));
        }
        for &from in chosen {
            for (running, Eight(entries)) in running.iter_mut().zip(&rows[from]) {
                *running = running.max(f64x8::load_array_ref(simd, entries) + scores[from]);
            }
        }
        for (eight, &running) in running.iter().enumerate() {
            store_eight(running, best, start_of(4 * strip + eight, k));
        }
    }
}

/// As `viterbi`, with the same results, but it skips the states whose best way out cannot match the worst way in. Those
/// within the last step's `gap` of the best are tried first.
#[inline(always)]
fn viterbi_pruned<S: Simd>(
    simd: S,
    transitions: Transitions<'_>,
    exits: &[StateExits],
    ln_likelihoods: &[f64],
    scores: &mut [f64],
) {
    let Transitions { matrices, choices } = transitions;
    let k = matrices.k;
    let mut gap = 0.0;
    // The best way into each state so far, and the most that each state can offer another.
    let mut best = vec![0.0; k];
    let mut reaches = vec![0.0; k];
    let mut chosen = vec![0; k];
    let (mut before, rest) = scores.split_at_mut(k);
    for ((score, ln_likelihood), &number) in rest.chunks_exact_mut(k).zip(ln_likelihoods.chunks_exact(k)).zip(choices) {
        let exits = &exits[number as usize * k..][..k];
        let states = best.iter_mut().zip(&mut reaches).zip(&*before).zip(exits);
        for (((best, reach), previous), exit) in states {
            *best = previous + exit.stay;
            *reach = previous + exit.leave;
        }
        let top = largest(&reaches);
        // Each round tries the states whose reach is in (low, high].
        let mut high = f64::INFINITY;
        let mut low = larger(top - gap, smallest(&best));
        for _ in 0..2 {
            let mut count = 0;
            for (from, &reach) in reaches.iter().enumerate() {
                chosen[count] = from;
                count += usize::from((low < reach) & (reach <= high));
            }
            raise(simd, matrices.strips(number), &chosen[..count], before, &mut best);
            high = low;
            low = smallest(&best);
        }
        gap = (top - low).max(0.0);
        for ((score, best), ln_likelihood) in score.iter_mut().zip(&best).zip(ln_likelihood) {
            *score = best + ln_likelihood;
        }
        before = score;
    }
}

#[inline(always)]
fn scale(numbers: &mut [f64], factor: f64) {
    for number in numbers {
        *number *= factor;
    }
}

#[inline(always)]
fn sum_in_eights<S: Simd>(simd: S, numbers: &[f64]) -> f64 {
    let (eights, rest) = numbers.as_chunks::<8>();
    let mut sums = f64x8::splat(simd, 0.0);
    for eight in eights {
        sums += f64x8::load_array_ref(simd, eight);
    }
    sums.reduce_sum() + rest.iter().sum::<f64>()
}

/// The forward pass, for strips that are `W` wide.
#[inline(always)]
fn forward<S: Simd, const W: usize>(
    simd: S,
    transitions: Transitions<'_>,
    likelihoods: &[f64],
    alphas: &mut [f64],
) -> Option<f64> {
    let Transitions { matrices, choices } = transitions;
    let k = matrices.k;
    let mut ln_scale = 0.0;
    let mut least = f64x8::splat(simd, f64::INFINITY);
    let (mut before, rest) = alphas.split_at_mut(k);
    for (step, (alpha, likelihood)) in rest.chunks_exact_mut(k).zip(likelihoods.chunks_exact(k)).enumerate() {
        // Columns that overlap count twice in the total, which serves as well to scale by.
        let mut totals = f64x8::splat(simd, 0.0);
        matrices.for_each_product::<S, W>(
            (simd, Arithmetic::SumOfProducts),
            (choices[step], step),
            before,
            #[inline(always)]
            |start, predicted| {
                let weights = predicted * load_eight(simd, likelihood, start);
                least = least.min(predicted);
                totals += weights;
                store_eight(weights, alpha, start);
            },
        );
        let total = totals.reduce_sum();
        if !RANGE.contains(&total) {
            if total < f64::MIN_POSITIVE || least.reduce_min() < SOUND {
                return None;
            }
            scale(alpha, 1.0 / total);
            ln_scale += total.ln();
        }
        before = alpha;
    }
    (least.reduce_min() >= SOUND).then_some(ln_scale)
}

/// The backward pass, for strips that are `W` wide.
#[inline(always)]
fn backward<S: Simd, const W: usize>(
    simd: S,
    Transitions { matrices, choices }: Transitions<'_>,
    likelihoods: &[f64],
    rows: &mut [f64],
    last_beta: &mut [f64],
    pairs: &mut [f64],
) {
    let k = matrices.k;
    let mut pending = OuterProducts::new(if pairs.is_empty() { 0 } else { k });
    // β, α ∘ β, and b ∘ β of this step and of the one before.
    let mut room = AlignedLanes::default();
    room.resize(4 * k.div_ceil(BATCH));
    let mut quarters = room.as_flattened_mut().chunks_exact_mut(k.next_multiple_of(BATCH));
    let [beta, joint, mut weighted, mut earlier] = [(); 4].map(|()| &mut quarters.next().expect("there are four")[..k]);
    beta.copy_from_slice(last_beta);
    for ((place, likelihood), beta) in weighted.iter_mut().zip(&likelihoods[likelihoods.len() - k..]).zip(&*beta) {
        *place = likelihood * beta;
    }
    for (step, &number) in choices.iter().enumerate().rev() {
        let likelihood = &likelihoods[step.saturating_sub(1) * k..][..k];
        let row = &mut rows[step * k..][..k];
        let mut totals = f64x8::splat(simd, 0.0);
        matrices.for_each_product::<S, W>(
            (simd, Arithmetic::SumOfProducts),
            (number, step),
            weighted,
            #[inline(always)]
            |start, products| {
                totals += products;
                store_eight(products * load_eight(simd, likelihood, start), earlier, start);
                store_eight(products * load_eight(simd, row, start), joint, start);
                store_eight(products, beta, start);
            },
        );
        let inverse = 1.0 / sum_in_eights(simd, joint);
        if !pairs.is_empty() {
            scale(weighted, inverse);
            pending.push(simd, pairs, number, [row, weighted]);
        }
        for start in (0..k.div_ceil(8)).map(|eight| start_of(eight, k)) {
            store_eight(load_eight(simd, joint, start) * inverse, row, start);
        }
        let total = totals.reduce_sum();
        if !RANGE.contains(&total) {
            scale(beta, 1.0 / total);
            scale(earlier, 1.0 / total);
        }
        std::mem::swap(&mut weighted, &mut earlier);
    }
    pending.flush(simd, pairs);
    last_beta.copy_from_slice(beta);
}

/// Viterbi's step, over all pairs of states.
#[inline(always)]
fn viterbi<S: Simd, const W: usize>(simd: S, transitions: Transitions<'_>, ln_likelihoods: &[f64], scores: &mut [f64]) {
    let Transitions { matrices, choices } = transitions;
    let k = matrices.k;
    let (mut before, rest) = scores.split_at_mut(k);
    for (step, (score, ln_likelihood)) in rest.chunks_exact_mut(k).zip(ln_likelihoods.chunks_exact(k)).enumerate() {
        matrices.for_each_product::<S, W>(
            (simd, Arithmetic::LargestSum),
            (choices[step], step),
            before,
            #[inline(always)]
            |start, best| store_eight(best + load_eight(simd, ln_likelihood, start), score, start),
        );
        before = score;
    }
}
