//! A small model's circuit, on one case in each of `L` lanes of a vector.

use std::cell::Cell;
use std::ops::Range;
use std::sync::Arc;

use gpm_core::plan::{Circuit, Run, Term};

use super::aligned::Aligned;
use super::descent::Descent;
use super::workspace::SMALLEST_SAFE_MAXIMUM;
use crate::evidence::Findings;
use crate::infer::Distribution;
use crate::math::{Max, Semiring, Sum, vectorised};

/// How many cases run side by side.
pub const LANES: usize = 8;

#[derive(Debug)]
pub struct Lanes<const L: usize> {
    pub circuit: Arc<Circuit>,
    memory: Aligned,
    /// Whose tables are among them.
    tables_id: Option<u64>,
    /// In a circuit for counts: the weighted derivatives so far, by each entry.
    sums: Vec<[f64; L]>,
    /// Made for the first query for a best state.
    descent: Option<Descent>,
}

#[inline(always)]
fn zip<const L: usize>(mut a: [f64; L], b: [f64; L], combine: impl Fn(f64, f64) -> f64) -> [f64; L] {
    for lane in 0..L {
        a[lane] = combine(a[lane], b[lane]);
    }
    a
}

/// Computes the sums that lead to the total, or all. Most variables have two to four states, and their sums are unrolled.
///
/// Bounds checks would take a third of the time.
#[inline(always)]
#[expect(unsafe_code)]
fn evaluate<R: Semiring, const L: usize>(circuit: &Circuit, numbers: &mut [[f64; L]], is_whole: bool) {
    assert!(circuit.terms.reach() <= numbers.len());
    let mut first = circuit.first_sum;
    let mut rest = circuit.terms.all();
    for &Run { count, width, .. } in &circuit.runs[..if is_whole { circuit.runs.len() } else { circuit.forward }] {
        let (terms, later) = rest.split_at(count * width);
        let cells = Cell::from_mut(&mut *numbers).as_slice_of_cells();
        // SAFETY: every place in a term is below their `reach`, and there are at least that many numbers.
        let read = |at: u16| unsafe { cells.get_unchecked(usize::from(at)) }.get();
        let outputs = &cells[first..][..count];
        match width {
            1 => sums::<R, L>(read, terms, 1, outputs),
            2 => sums::<R, L>(read, terms, 2, outputs),
            3 => sums::<R, L>(read, terms, 3, outputs),
            4 => sums::<R, L>(read, terms, 4, outputs),
            _ => sums::<R, L>(read, terms, width, outputs),
        }
        first += count;
        rest = later;
    }
}

#[inline(always)]
fn sums<R: Semiring, const L: usize>(
    read: impl Fn(u16) -> [f64; L],
    terms: &[Term],
    width: usize,
    outputs: &[Cell<[f64; L]>],
) {
    for (output, terms) in outputs.iter().zip(terms.chunks_exact(width)) {
        let product = |term: &Term| zip(read(term.factors()[0]), read(term.factors()[1]), |x, y| x * y);
        let mut total = product(&terms[0]);
        for term in &terms[1..] {
            total = zip(total, product(term), R::add);
        }
        output.set(total);
    }
}

/// Multiplies one variable's weights by their derivatives, and divides by the sum, so that a certain state gets exactly 1.
#[inline(always)]
fn settle<const L: usize>(weights: &mut [[f64; L]], derivative: impl Fn(usize) -> [f64; L]) {
    let mut total = [-0.0; L];
    for (state, weight) in weights.iter_mut().enumerate() {
        *weight = zip(*weight, derivative(state), |a, b| a * b);
        total = zip(total, *weight, |a, b| a + b);
    }
    for weight in weights {
        *weight = zip(*weight, total, |a, b| a / b);
    }
}

/// Turns the weights into marginals.
#[inline(always)]
fn settle_all<const L: usize>(circuit: &Circuit, offsets: &[usize], numbers: &mut [[f64; L]]) {
    let (weights, rest) = numbers.split_at_mut(Circuit::WEIGHTS + circuit.states);
    // A derivative is 1 or comes after the weights.
    let number = |at: u16| {
        rest.get(usize::from(at).wrapping_sub(Circuit::WEIGHTS + circuit.states)).copied().unwrap_or([1.0; L])
    };
    for ends in offsets.windows(2) {
        let marginal = &mut weights[Circuit::WEIGHTS..][ends[0]..ends[1]];
        let places = &circuit.derivatives[ends[0]..ends[1]];
        match places.len() {
            2 => settle(&mut marginal[..2], |state| number(places[state])),
            3 => settle(&mut marginal[..3], |state| number(places[state])),
            _ => settle(marginal, |state| number(places[state])),
        }
    }
}

impl<const L: usize> Lanes<L> {
    pub fn bytes(circuit: &Circuit) -> u64 {
        (size_of::<[f64; L]>() * circuit.numbers + size_of_val(circuit.terms.all())) as u64
    }

    pub fn new(circuit: Arc<Circuit>) -> Self {
        Self {
            memory: Aligned::within(vec![0.0; L * circuit.numbers + Aligned::SLACK]),
            circuit,
            tables_id: None,
            sums: Vec::new(),
            descent: None,
        }
    }

    #[inline]
    pub fn has_tables_of(&self, distribution: &Distribution) -> bool {
        self.tables_id == Some(distribution.tables().id)
    }

    /// The circuit, its numbers, and the sums.
    #[inline(always)]
    fn parts(&mut self) -> (&Circuit, &mut [[f64; L]], &mut Vec<[f64; L]>) {
        (&self.circuit, self.memory.as_chunks_mut().0, &mut self.sums)
    }

    /// Fills the weights and the tables. Gives ln of what each case's weights were divided by.
    #[inline(always)]
    fn enter(&mut self, distribution: &Distribution, cases: [Option<Findings<'_>>; L]) -> [Option<f64>; L] {
        let is_stale = self.tables_id.replace(distribution.tables().id) != self.tables_id;
        let (circuit, numbers, _) = self.parts();
        let (weights, tables) = numbers.split_at_mut(Circuit::WEIGHTS + circuit.states);
        if is_stale {
            let all = &distribution.tables().linear;
            match &circuit.entries {
                None => tables.iter_mut().zip(all).for_each(|(place, &entry)| *place = [entry; L]),
                Some(some) => tables.iter_mut().zip(some).for_each(|(place, &at)| *place = [all[at as usize]; L]),
            }
        }
        weights.fill([1.0; L]);
        let weights = &mut weights[Circuit::WEIGHTS..];
        let mut ln_scales = [None; L];
        for (lane, case) in cases.iter().enumerate() {
            if let Some(case) = case {
                ln_scales[lane] =
                    Some(case.for_each_weight(|state, weight, largest| weights[state][lane] = weight / largest));
            }
        }
        ln_scales
    }

    /// Runs the forward pass, or both. Gives each case's ln score without the tables' scales, or `None` if it was left out
    /// or may have underflowed.
    #[inline]
    pub fn run(
        &mut self,
        distribution: &Distribution,
        cases: [Option<Findings<'_>>; L],
        is_whole: bool,
    ) -> [Option<f64>; L] {
        let ln_scales = self.enter(distribution, cases);
        let (circuit, numbers, _) = self.parts();
        if L == 1 {
            evaluate::<Sum, L>(circuit, numbers, is_whole)
        } else {
            vectorised!(evaluate::<Sum, L>(circuit, numbers, is_whole))
        }
        let totals = numbers[usize::from(circuit.total)];
        std::array::from_fn(|lane| {
            let ln_scale = ln_scales[lane]?;
            (totals[lane] >= circuit.smallest_safe_total).then(|| totals[lane].ln() + ln_scale)
        })
    }

    /// After both passes: makes the marginals that [`Self::read_marginals`] gives.
    #[inline]
    pub fn settle(&mut self, offsets: &[usize]) {
        let (circuit, numbers, _) = self.parts();
        if L == 1 { settle_all(circuit, offsets, numbers) } else { vectorised!(settle_all(circuit, offsets, numbers)) }
    }

    #[inline]
    pub fn read_marginals(&mut self, lane: usize, marginals: &mut [f64]) {
        marginals.iter_mut().zip(&self.parts().1[Circuit::WEIGHTS..]).for_each(|(p, lanes)| *p = lanes[lane]);
    }

    /// After both passes for counts. A lane adds to a piece, times its weight, if `counts_in(lane, piece)`.
    pub fn accumulate(
        &mut self,
        distribution: &Distribution,
        weights: [f64; L],
        counts_in: Option<&dyn Fn(usize, usize) -> bool>,
    ) {
        #[inline(always)]
        fn add<const L: usize>(sums: &mut [[f64; L]], places: &[u16], numbers: &[[f64; L]], shares: [f64; L]) {
            for (sum, &place) in sums.iter_mut().zip(places) {
                *sum = zip(*sum, zip(shares, numbers[usize::from(place)], |a, b| a * b), |a, b| a + b);
            }
        }
        let (circuit, numbers, sums) = self.parts();
        let totals = numbers[usize::from(circuit.total)];
        let shares = zip(weights, totals, |weight, total| if weight > 0.0 { weight / total } else { 0.0 });
        sums.resize(circuit.derivatives.len(), [0.0; L]);
        vectorised!(for (index, piece) in distribution.model.ground().pieces.iter().enumerate() {
            let share =
                |lane: usize| if counts_in.is_none_or(|counts_in| counts_in(lane, index)) { shares[lane] } else { 0.0 };
            let places = &circuit.derivatives[piece.range.clone()];
            add(&mut sums[piece.range.clone()], places, numbers, std::array::from_fn(share));
        });
    }

    /// Adds what has been accumulated to `counts`, and starts again.
    pub fn drain_counts(&mut self, distribution: &Distribution, counts: &mut [f64]) {
        for ((count, entry), sums) in counts.iter_mut().zip(&distribution.tables().linear).zip(self.sums.drain(..)) {
            *count += entry * sums.iter().sum::<f64>();
        }
    }
}

impl Lanes<2> {
    /// On a circuit for counts: runs a case with only one of a variable's `states` allowed, and with all but that one. Gives
    /// both totals over their sum, and writes their derivatives over that sum. `None` if it may have underflowed.
    pub fn split_gradient(
        &mut self,
        distribution: &Distribution,
        seen: Findings<'_>,
        states: Range<usize>,
        state: usize,
        by_entry: &mut Vec<[f64; 2]>,
    ) -> Option<[f64; 2]> {
        self.enter(distribution, [Some(seen); 2]);
        let (circuit, numbers, _) = self.parts();
        for (other, weights) in numbers[Circuit::WEIGHTS..][states].iter_mut().enumerate() {
            weights[usize::from(other == state)] = 0.0;
        }
        evaluate::<Sum, 2>(circuit, numbers, true);
        let totals = numbers[usize::from(circuit.total)];
        let total = Some(totals[0] + totals[1]).filter(|&total| total >= circuit.smallest_safe_total)?;
        let scale = 1.0 / total;
        by_entry.clear();
        by_entry.extend(circuit.derivatives.iter().map(|&at| numbers[usize::from(at)].map(|number| number * scale)));
        Some(totals.map(|part| part / total))
    }
}

impl Lanes<1> {
    /// Writes the best joint state and gives its ln score without the tables' scales, unless that may have underflowed.
    pub fn map(&mut self, distribution: &Distribution, seen: Findings<'_>, states: &mut [usize]) -> Option<f64> {
        let [ln_scale] = self.enter(distribution, [Some(seen)]);
        let Self { circuit, memory, descent, .. } = self;
        evaluate::<Max, 1>(circuit, memory.as_chunks_mut().0, false);
        let score = Some(memory[usize::from(circuit.total)]).filter(|&score| score >= SMALLEST_SAFE_MAXIMUM)?;
        descent.get_or_insert_with(|| Descent::new(circuit, &seen.schema.offsets)).choose(circuit, memory, states);
        Some(score.ln() + ln_scale?)
    }
}
