//! Ancestral sampling: xᵢ ~ P(xᵢ | its parents), parents first, a whole column of draws at a time.
//!
//! Each draw inverts a cumulative distribution: the state is the number of running sums that a uniform number reaches.
//! The first 16 bits of that number nearly always decide, so the rest are drawn only where they tie with a sum's.

use fearless_simd::{Select, Simd, SimdBase, u32x16};
use gpm_core::ground::Piece;
use gpm_core::ir::VariableId;
use gpm_core::plan::Treatment;
use rand::{Rng, RngExt};

use crate::infer::Distribution;
use crate::math::simd::dispatch;
use crate::math::{by_width, detect, vectorised};
use crate::support::parallel::Random;

/// Rows that are drawn together, in vectors.
const BLOCK: usize = 256;
/// With more states or fewer rows, each draw takes a whole uniform number.
const MOST_COARSE_STATES: usize = 9;
const FEWEST_COARSE_ROWS: usize = 64;
/// Up to this many rows of a table are each compared with every draw's, which is quicker than looking one up.
const MOST_COMPARED: usize = 12;
/// Marks a state that the first 16 bits did not decide.
const TIE: u32 = 1 << 31;

/// A column of states for each variable, helpers included.
pub struct Draws(pub Vec<Vec<u32>>);

impl Draws {
    /// Rows that keep a batch in the cache, or for a large model at least in a few megabytes.
    pub fn rows_per_batch(distribution: &Distribution) -> usize {
        (1_000_000 / distribution.model.ground().cards.len().max(1)).clamp(16, 1024)
    }

    /// Rows that all start as `states`, in which an unset variable is at 0.
    pub fn repeat(distribution: &Distribution, states: &[usize], rows: usize) -> Self {
        let state = |variable| states.get(variable).and_then(|&state| u32::try_from(state).ok()).unwrap_or(0);
        Self((0..distribution.model.ground().cards.len()).map(|variable| vec![state(variable); rows]).collect())
    }

    pub fn set_row(&mut self, row: usize, variables: impl Iterator<Item = VariableId>, states: &[usize]) {
        variables.for_each(|variable| self.0[variable][row] = states[variable] as u32);
    }

    /// For each row, its position in a table over `scope`.
    pub fn positions(&self, distribution: &Distribution, scope: &[VariableId], positions: &mut [u32]) {
        positions.fill(0);
        for &variable in scope {
            let card = distribution.model.ground().cards[variable] as u32;
            vectorised!(deepen(positions, card, &self.0[variable]));
        }
    }
}

#[inline(always)]
fn deepen(positions: &mut [u32], card: u32, states: &[u32]) {
    for (position, &state) in positions.iter_mut().zip(states) {
        *position = position.wrapping_mul(card).wrapping_add(state);
    }
}

/// The running sums of each row of each conditional. From a row's last possible state on they are infinite, so that
/// rounding cannot choose an impossible one.
pub struct Thresholds(Vec<f64>);

impl Thresholds {
    pub fn of(distribution: &Distribution) -> Self {
        let ground = distribution.model.ground();
        let mut sums = distribution.tables().linear.clone();
        for piece in ground.pieces.iter().filter(|piece| piece.child.is_some()) {
            for row in sums[piece.range.clone()].chunks_exact_mut(ground.cards[piece.scope[piece.scope.len() - 1]]) {
                let last = row.iter().rposition(|&p| p > 0.0).unwrap_or(0);
                (1..last).for_each(|state| row[state] += row[state - 1]);
                row[last..].fill(f64::INFINITY);
            }
        }
        Self(sums)
    }

    /// Draws the variables that have nothing known below them, given the others.
    pub fn draw_pruned(
        &self,
        distribution: &Distribution,
        treatments: &[Treatment],
        draws: &mut Draws,
        rows: usize,
        random: &mut Random,
    ) {
        let mut positions = vec![0; rows];
        let pieces =
            distribution.model.tabulation().ancestral.iter().map(|&piece| &distribution.model.ground().pieces[piece]);
        for piece in pieces.filter(|piece| piece.child.is_some_and(|child| treatments[child] == Treatment::Pruned)) {
            self.draw(distribution, piece, draws, &mut positions, random);
        }
    }

    /// Draws a conditional's last variable in every row. `positions` is room for a number per row.
    pub fn draw(
        &self,
        distribution: &Distribution,
        piece: &Piece,
        draws: &mut Draws,
        positions: &mut [u32],
        random: &mut Random,
    ) {
        let (&child, parents) = piece.scope.split_last().expect("a conditional has a child");
        draws.positions(distribution, parents, positions);
        let table = &self.0[piece.range.clone()];
        let column = &mut draws.0[child];
        let card = distribution.model.ground().cards[child];
        if card <= MOST_COARSE_STATES && positions.len() >= FEWEST_COARSE_ROWS.max(table.len()) {
            draw_coarsely(table, card, positions, column, random);
        } else {
            draw_column(table, card, positions, column, random);
        }
    }
}

/// How many of a row's running sums a uniform number reaches.
#[inline(always)]
fn state_at(table: &[f64], card: usize, row: u32, uniform: f64) -> u32 {
    let thresholds = &table[row as usize * card..][..card - 1];
    match card {
        ..=8 => thresholds.iter().map(|&threshold| u32::from(threshold <= uniform)).sum(),
        _ => thresholds.partition_point(|&threshold| threshold <= uniform) as u32,
    }
}

fn draw_column(table: &[f64], card: usize, rows: &[u32], column: &mut [u32], random: &mut Random) {
    // A local copy stays in registers.
    let mut local = random.clone();
    by_width!(card, |card| {
        column.iter_mut().zip(rows).for_each(|(state, &row)| *state = state_at(table, card, row, local.random()));
    });
    *random = local;
}

/// The same, from 16 bits for nearly every draw.
fn draw_coarsely(table: &[f64], card: usize, rows: &[u32], column: &mut [u32], random: &mut Random) {
    // For each two thresholds, and each row of the table: the first 16 bits of both.
    let coarse = |threshold: f64| u32::from((threshold * 65_536.0) as u16);
    let of_pair =
        |first: usize| table.chunks_exact(card).map(move |row| coarse(row[first]) | coarse(row[first + 1]) << 16);
    let mut pairs = Vec::with_capacity(table.len() / 2);
    (0..card - 1).step_by(2).for_each(|first| pairs.extend(of_pair(first)));

    let mut uniforms = [0; BLOCK];
    let mut chosen = [0; BLOCK];
    for (rows, states) in rows.chunks(BLOCK).zip(column.chunks_mut(BLOCK)) {
        let seed = random.next_u64();
        vectorised!(fill_uniforms(seed, &mut uniforms));
        states.fill(0);
        let mut marks = 0;
        for pairs in pairs.chunks_exact(table.len() / card) {
            if pairs.len() <= MOST_COMPARED {
                dispatch!(detect(), simd => choose_by_comparing(simd, pairs, rows, &mut chosen));
            } else {
                chosen.iter_mut().zip(rows).for_each(|(pair, &row)| *pair = pairs[row as usize]);
            }
            marks |= vectorised!(count_passed(&chosen, &uniforms, states));
        }
        if marks & TIE == 0 {
            continue;
        }
        for ((state, &row), &first_bits) in states.iter_mut().zip(rows).zip(&uniforms) {
            if *state & TIE != 0 {
                let bits = u64::from(first_bits) << 37 | random.next_u64() >> 27;
                *state = state_at(table, card, row, bits as f64 / (1_u64 << 53) as f64);
            }
        }
    }
}

/// Numbers of 16 bits, four from each output of SplitMix64 (Steele, Lea and Flood, 2014). No output waits for another.
#[inline(always)]
fn fill_uniforms(seed: u64, uniforms: &mut [u32; BLOCK]) {
    const QUARTER: usize = BLOCK / 4;
    for index in 0..QUARTER {
        let word = seed.wrapping_add((index as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15));
        let word = (word ^ (word >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let word = (word ^ (word >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        let word = word ^ (word >> 31);
        for quarter in 0..4 {
            uniforms[quarter * QUARTER + index] = u32::from((word >> (16 * quarter)) as u16);
        }
    }
}

/// `chosen[i] = options[rows[i]]`
#[inline(always)]
fn choose_by_comparing<S: Simd>(simd: S, options: &[u32], rows: &[u32], chosen: &mut [u32; BLOCK]) {
    let (whole, rest) = rows.as_chunks::<32>();
    for (rows, chosen) in whole.iter().zip(chosen.as_chunks_mut::<32>().0) {
        let rows = [u32x16::from_slice(simd, &rows[..16]), u32x16::from_slice(simd, &rows[16..])];
        let mut found = [u32x16::splat(simd, 0); 2];
        for (number, &option) in (0_u32..).zip(options) {
            for half in 0..2 {
                found[half] = rows[half].simd_eq(number).select(u32x16::splat(simd, option), found[half]);
            }
        }
        found[0].store_slice(&mut chosen[..16]);
        found[1].store_slice(&mut chosen[16..]);
    }
    for (chosen, &row) in chosen[rows.len() - rest.len()..].iter_mut().zip(rest) {
        *chosen = options[row as usize];
    }
}

/// Adds to each state how many of a pair of thresholds its number is above, and marks the ties. Gives the union of the marks.
#[inline(always)]
fn count_passed(pairs: &[u32; BLOCK], uniforms: &[u32; BLOCK], states: &mut [u32]) -> u32 {
    let mut marks = 0;
    for ((state, &pair), &uniform) in states.iter_mut().zip(pairs).zip(uniforms) {
        let (first, second) = (pair & 0xFFFF, pair >> 16);
        let mark = if (uniform == first) | (uniform == second) { TIE } else { 0 };
        *state = state.wrapping_add(u32::from(uniform > first) + u32::from(uniform > second)) | mark;
        marks |= mark;
    }
    marks
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each of the middle states lies within one step of 16 bits, and one is impossible.
    #[test]
    fn states_too_rare_for_sixteen_bits_are_drawn_as_often_as_they_should_be() {
        const DRAWS: usize = 1 << 24;
        let table = [0.25 + 2e-6, 0.25 + 9e-6, 0.25 + 9e-6, 1.0 - 5e-6, f64::INFINITY];
        let mut random = crate::support::parallel::stream(0, 0);
        let mut column = [0; 1000];
        let mut counts = [0.0; 5];
        for _ in 0..DRAWS / 1000 {
            draw_coarsely(&table, 5, &[0; 1000], &mut column, &mut random);
            column.iter().for_each(|&state| counts[state as usize] += 1.0);
        }
        for (count, probability) in counts.into_iter().zip([0.25, 7e-6, 0.0, 0.75, 5e-6]) {
            let expected = probability * (DRAWS / 1000 * 1000) as f64;
            assert!((count - expected).abs() <= 4.0 * expected.sqrt(), "{counts:?}");
        }
    }
}
