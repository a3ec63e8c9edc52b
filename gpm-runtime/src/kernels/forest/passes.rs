//! The passes over a forest. The [parent](super) has the equations. Each takes a row of k numbers for each node.
//!
//! The sums run on plain numbers of at most 1. A node's row then only shrinks as messages come in, so underflow takes less
//! than 1e-300 from any entry. That is harmless if the row ends above [`LEAST_TOTAL`] and its message above [`SOUND`].

use std::f64::consts::LN_2;

use super::hubs::{Hubs, SHRUNK};
use super::{Branch, Forest};
use crate::kernels::chain::dense::SOUND;
use crate::kernels::matrices::{Arithmetic, Matrices, Reading};
use crate::math::{add_scaled, larger, largest, normalise, smaller, sum};

/// What a row must still add up to when all its messages are in.
const LEAST_TOTAL: f64 = 1e-190;
/// Up to this many states, a product with a table is written out in place.
const SMALL: usize = 4;
/// A product of this many numbers in [½, 1) cannot underflow.
const ROOTS_AT_ONCE: usize = 512;

/// The k x k tables of a forest's branches.
#[derive(Debug)]
pub struct BranchTables {
    k: usize,
    pub numbers: Vec<f64>,
    /// Unless they are small: each table, and then its transpose.
    both_ways: Matrices,
}

impl BranchTables {
    pub fn new(k: usize, numbers: Vec<f64>) -> Self {
        let mut both_ways = Matrices::new(k);
        if k > SMALL {
            for table in numbers.chunks_exact(k * k) {
                both_ways.extend(table, Reading::AsWritten);
                both_ways.extend(table, Reading::Transposed);
            }
        }
        Self { k, numbers, both_ways }
    }

    /// Multiplies a vector over the states of a branch's parent with its table.
    #[inline(always)]
    fn multiply(&self, arithmetic: Arithmetic, branch: Branch, vector: &[f64], out: &mut [f64]) {
        let k = out.len();
        if k > SMALL {
            return self.both_ways.multiply(arithmetic, branch.matrix, vector, out);
        }
        let table = &self.numbers[branch.table() * k * k..][..k * k];
        // Each arm has constant strides.
        match branch.reading() {
            Reading::AsWritten => multiply_small(arithmetic, vector, (table, [k, 1]), out),
            Reading::Transposed => multiply_small(arithmetic, vector, (table, [1, k]), out),
        }
    }
}

#[inline(always)]
fn multiply_small(
    arithmetic: Arithmetic,
    vector: &[f64],
    (table, [down, across]): (&[f64], [usize; 2]),
    out: &mut [f64],
) {
    let k = out.len();
    for j in 0..k {
        for i in 0..k {
            let entry = table[i * down + j * across];
            out[j] = match arithmetic {
                Arithmetic::SumOfProducts if i == 0 => vector[i] * entry,
                Arithmetic::SumOfProducts => out[j] + vector[i] * entry,
                Arithmetic::LargestSum if i == 0 => vector[i] + entry,
                Arithmetic::LargestSum => larger(out[j], vector[i] + entry),
            };
        }
    }
}

/// Calls a pass with room for three rows. With few states their number is a constant, and the room is in registers.
macro_rules! with_room {
    ($k:expr, |$room:ident| $pass:expr) => {
        match $k {
            2 => with_room!(@in [0.0; 6], $room, $pass),
            3 => with_room!(@in [0.0; 9], $room, $pass),
            4 => with_room!(@in [0.0; 12], $room, $pass),
            k => with_room!(@in vec![0.0; 3 * k], $room, $pass),
        }
    };
    (@in $numbers:expr, $room:ident, $pass:expr) => {{
        let $room = &mut $numbers[..];
        $pass
    }};
}

/// The power of two that takes a normal number into [½, 1), and minus its exponent.
#[inline(always)]
fn scale_of(total: f64) -> (f64, f64) {
    let biased = total.to_bits() >> 52;
    (f64::from_bits(2045_u64.wrapping_sub(biased) << 52), exponent_of(total).into())
}

#[inline(always)]
fn exponent_of(total: f64) -> i32 {
    (total.to_bits() >> 52) as i32 - 1022
}

/// What a node's tree counts for. With no weights, it is 1.
#[inline(always)]
pub(super) fn weight_of(weights: &[f64], node: u32) -> f64 {
    weights.get(node as usize).copied().unwrap_or(1.0)
}

impl Forest {
    /// The upward pass, which turns each b into a multiple of λ. No entry of a row or a table may be above 1.
    ///
    /// Gives Σ weight · ln total over the trees, or `None` if an underflow may have mattered.
    pub fn collect(&self, tables: &BranchTables, rows: &mut [f64], weights: &[f64]) -> Option<f64> {
        with_room!(tables.k, |room| self.collect_in(tables, rows, weights, room))
    }

    #[inline(always)]
    fn collect_in(&self, tables: &BranchTables, rows: &mut [f64], weights: &[f64], room: &mut [f64]) -> Option<f64> {
        let k = room.len() / 3;
        let message = &mut room[..k];
        let mut hubs = Hubs::default();
        // The total is exp(`ln_total`) · 2^`exponents`.
        let mut ln_total = 0.0;
        let mut exponents = 0.0;
        for &branch in self.branches.iter().rev() {
            let weight = weight_of(weights, branch.child);
            if hubs.contains(branch.child) {
                ln_total += weight * hubs.restore(branch.child, k, rows)?;
            }
            let row = &mut rows[branch.child as usize * k..][..k];
            let total = sum(row);
            tables.multiply(Arithmetic::SumOfProducts, branch.turned(), row, message);
            let (scale, exponent) = scale_of(total);
            exponents += weight * exponent;
            row.iter_mut().for_each(|entry| *entry *= scale);

            let mut least = 1.0;
            let mut top = 0.0;
            for (entry, sent) in rows[branch.parent as usize * k..][..k].iter_mut().zip(&*message) {
                *entry *= sent * scale;
                least = smaller(least, sent * scale);
                top = larger(top, *entry);
            }
            if total < LEAST_TOTAL || least < SOUND {
                return None;
            } else if top < SHRUNK {
                ln_total += weight * hubs.set_aside(branch.parent, k, rows).unwrap_or(0.0);
            }
        }
        // The totals of roots of equal weight are multiplied, to share one logarithm.
        let mut rest = &self.roots[..];
        while let Some(&first) = rest.first() {
            let weight = weight_of(weights, first);
            let differs = |&root: &u32| weight_of(weights, root) != weight;
            let alike = if weights.is_empty() { None } else { rest.iter().skip(1).position(differs) };
            let roots;
            (roots, rest) = rest.split_at(alike.map_or(rest.len(), |others| others + 1));
            let mut product = 1.0;
            for roots in roots.chunks(ROOTS_AT_ONCE) {
                // Each total is scaled by itself, so that none waits for the last.
                let mut exponent_of_all = 0;
                for &root in roots {
                    if hubs.contains(root) {
                        ln_total += weight * hubs.restore(root, k, rows)?;
                    }
                    let total = sum(&rows[root as usize * k..][..k]);
                    if total < LEAST_TOTAL {
                        return None;
                    }
                    product *= total * scale_of(total).0;
                    exponent_of_all += exponent_of(total);
                }
                let (scale, exponent) = scale_of(product);
                product *= scale;
                exponents += weight * (f64::from(exponent_of_all) + exponent);
            }
            ln_total += weight * product.ln();
        }
        Some(ln_total + exponents * LN_2)
    }

    /// The downward pass, which turns each row into a posterior times its tree's weight.
    ///
    /// `pairs` gains the expected count of each entry of each table, over that entry. It may be empty.
    pub fn distribute(&self, tables: &BranchTables, rows: &mut [f64], weights: &[f64], pairs: &mut [f64]) {
        with_room!(tables.k, |room| self.distribute_in(tables, rows, weights, pairs, room));
    }

    #[inline(always)]
    fn distribute_in(
        &self,
        tables: &BranchTables,
        rows: &mut [f64],
        weights: &[f64],
        pairs: &mut [f64],
        room: &mut [f64],
    ) {
        let k = room.len() / 3;
        let (lambda, room) = room.split_at_mut(k);
        let (ratios, prior) = room.split_at_mut(k);
        for &root in &self.roots {
            let row = &mut rows[root as usize * k..][..k];
            normalise(row);
            row.iter_mut().for_each(|entry| *entry *= weight_of(weights, root));
        }
        for &branch in &self.branches {
            lambda.copy_from_slice(&rows[branch.child as usize * k..][..k]);
            tables.multiply(Arithmetic::SumOfProducts, branch.turned(), lambda, ratios);
            for (ratio, posterior) in ratios.iter_mut().zip(&rows[branch.parent as usize * k..][..k]) {
                // The reciprocal need not wait for the parent.
                *ratio = posterior * (1.0 / *ratio);
            }
            tables.multiply(Arithmetic::SumOfProducts, branch, ratios, prior);
            for (entry, prior) in rows[branch.child as usize * k..][..k].iter_mut().zip(&*prior) {
                *entry *= prior;
            }
            if let Some(pairs) = pairs.get_mut(branch.table() * k * k..(branch.table() + 1) * k * k) {
                match branch.reading() {
                    Reading::AsWritten => add_outer_product(pairs, ratios, lambda),
                    Reading::Transposed => add_outer_product(pairs, lambda, ratios),
                }
            }
        }
    }

    /// The upward pass with maxima, on logarithms. Gives the best ln score.
    pub fn maximise(&self, ln_tables: &BranchTables, rows: &mut [f64]) -> f64 {
        with_room!(ln_tables.k, |room| self.maximise_in(ln_tables, rows, room))
    }

    #[inline(always)]
    fn maximise_in(&self, ln_tables: &BranchTables, rows: &mut [f64], room: &mut [f64]) -> f64 {
        let k = room.len() / 3;
        let message = &mut room[..k];
        let mut ln_score = 0.0;
        for &branch in self.branches.iter().rev() {
            ln_tables.multiply(
                Arithmetic::LargestSum,
                branch.turned(),
                &rows[branch.child as usize * k..][..k],
                message,
            );
            // Scores that grew with the size of the tree would round away small differences.
            let top = largest(message);
            if top == f64::NEG_INFINITY {
                return top;
            }
            ln_score += top;
            for (entry, sent) in rows[branch.parent as usize * k..][..k].iter_mut().zip(&*message) {
                *entry += sent - top;
            }
        }
        self.roots.iter().fold(ln_score, |ln_score, &root| ln_score + largest(&rows[root as usize * k..][..k]))
    }

    /// After an upward pass, writes a state for each node from the roots down. `pick` is given each state's row entry,
    /// which for a child is first `combine`d with the table's entry under its parent's state.
    pub fn trace(
        &self,
        tables: &BranchTables,
        rows: &[f64],
        states: &mut [u32],
        combine: impl Fn(f64, f64) -> f64,
        mut pick: impl FnMut(&[f64]) -> usize,
    ) {
        for &root in &self.roots {
            states[root as usize] = pick(&rows[root as usize * tables.k..][..tables.k]) as u32;
        }
        with_room!(tables.k, |room| {
            let k = room.len() / 3;
            let terms = &mut room[..k];
            for &branch in &self.branches {
                let [down, across] = branch.reading().strides(k);
                let first = branch.table() * k * k + states[branch.parent as usize] as usize * down;
                let row = &rows[branch.child as usize * k..][..k];
                for (state, (term, &entry)) in terms.iter_mut().zip(row).enumerate() {
                    *term = combine(entry, tables.numbers[first + state * across]);
                }
                states[branch.child as usize] = pick(terms) as u32;
            }
        });
    }
}

/// `table[i, j] += down[i] · across[j]`
#[inline(always)]
fn add_outer_product(table: &mut [f64], down: &[f64], across: &[f64]) {
    for (row, &factor) in table.chunks_exact_mut(across.len()).zip(down) {
        add_scaled(row, factor, across);
    }
}
