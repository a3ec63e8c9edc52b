//! A variable whose elements share no table. The posterior of each is the normalised product of a few rows.
//!
//! Each distinct row is exponentiated once. An element then costs a few vector products, and its posterior goes straight to the
//! counts of those rows. Neighbours that have the same rows are done together.

use fearless_simd::{Simd, SimdBase, f64x4};
use foldhash::HashMap;
use gpm_core::ir::VariableId;
use rand::Rng;

use super::{Tabled, Tables};
use crate::infer::query::Query;
use crate::kernels::log_tree::choose;
use crate::math::simd::{detect, dispatch};
use crate::math::{add_scaled, exp_all, inner, largest, ln_all, ln_sum_exp, normalise, subtract_largest};

/// A product above this has lost nothing that matters to underflow.
const SOUND: f64 = 1e-250;
const LANES: usize = 4;

pub struct Apart {
    pub variable: VariableId,
    card: usize,
    /// Its live elements, in order.
    elements: Vec<u32>,
    /// The address of each distinct row, and how often it is used.
    addresses: Vec<u32>,
    usages: Vec<f64>,
    /// For each *run* of like elements: how many they are, and where their rows end in `uses`.
    lengths: Vec<f64>,
    ends: Vec<u32>,
    /// Numbers of distinct rows.
    uses: Vec<u32>,
}

/// Each distinct row as plain numbers, and its counts. Both are padded to whole vectors.
#[derive(Debug, Clone, Default)]
pub struct Room {
    rows: Vec<f64>,
    sums: Vec<f64>,
    /// For each run, the sum of its product.
    totals: Vec<f64>,
}

/// What one pass over the runs reads and writes.
struct Pass<'a> {
    lns: &'a [f64],
    rows: &'a [f64],
    sums: &'a mut [f64],
    totals: &'a mut [f64],
    marginals: &'a mut [f64],
}

impl Apart {
    pub fn new(query: &Query<'_>, variable: VariableId, live: &[u32], tabled: &[Tabled]) -> Self {
        let mut pairs = Vec::new();
        for each in tabled.iter().filter(|each| each.has(variable)) {
            pairs.extend(each.members[0].1.iter().copied().zip(each.addresses.iter().copied()));
        }
        pairs.sort_by_key(|&(element, _)| element);
        let (lengths, ends, uses) = (Vec::new(), Vec::new(), Vec::new());
        let (card, elements) = (query.card(variable), live.to_vec());
        let mut apart =
            Self { variable, card, elements, addresses: Vec::new(), usages: Vec::new(), lengths, ends, uses };

        let mut numbers = HashMap::default();
        let (mut rest, mut last_start) = (&pairs[..], 0);
        for &element in live {
            let own = rest.iter().take_while(|pair| pair.0 == element).count();
            let start = apart.uses.len();
            for &(_, address) in rest.split_off(..own).expect("they were counted") {
                let number = *numbers.entry(address).or_insert(apart.addresses.len());
                if number == apart.addresses.len() {
                    apart.addresses.push(address);
                    apart.usages.push(0.0);
                }
                apart.usages[number] += 1.0;
                apart.uses.push(number as u32);
            }
            match apart.lengths.last_mut() {
                Some(length) if apart.uses[last_start..start] == apart.uses[start..] => {
                    *length += 1.0;
                    apart.uses.truncate(start);
                }
                _ => {
                    apart.lengths.push(1.0);
                    apart.ends.push(apart.uses.len() as u32);
                    last_start = start;
                }
            }
        }
        apart
    }

    /// For each run, its rows and its elements.
    #[inline(always)]
    fn runs(&self) -> impl Iterator<Item = (&[u32], &[u32])> {
        self.ends.iter().zip(&self.lengths).scan((0, 0), |(start, first), (&end, &length)| {
            let uses = &self.uses[std::mem::replace(start, end as usize)..end as usize];
            *first += length as usize;
            Some((uses, &self.elements[*first - length as usize..*first]))
        })
    }

    fn add_lns(&self, lns: &[f64], uses: &[u32], row: &mut [f64]) {
        row.fill(0.0);
        for &number in uses {
            add_scaled(row, 1.0, &lns[self.addresses[number as usize] as usize..][..self.card]);
        }
    }

    /// Writes the counts of its rows, and its marginals unless those are empty. Gives the ln total.
    pub fn expect(&self, Tables { lns, counts, room }: &mut Tables, marginals: &mut [f64]) -> f64 {
        let padded = self.card.next_multiple_of(LANES);
        let rows = aligned(&mut room.rows, self.addresses.len() * padded, f64::NEG_INFINITY);
        let mut ln_scale = 0.0;
        for ((row, &address), usage) in rows.chunks_exact_mut(padded).zip(&self.addresses).zip(&self.usages) {
            let ln_row = &lns[address as usize..][..self.card];
            let top = largest(ln_row);
            row.iter_mut().zip(ln_row).for_each(|(entry, ln)| *entry = ln - top);
            ln_scale += usage * top;
        }
        if !ln_scale.is_finite() {
            return ln_scale;
        }
        exp_all(rows);
        let sums = aligned(&mut room.sums, rows.len(), 0.0);
        room.totals.resize(self.ends.len(), 0.0);

        let pass = Pass { lns, rows, sums, totals: &mut room.totals, marginals };
        // With a constant number of vectors, the product stays in registers.
        let ln_of_tiny = dispatch!(detect(), simd => {
            let zero = f64x4::splat(simd, 0.0);
            match padded / LANES {
                1 => self.multiply(simd, pass, &mut [zero; 1]),
                2 => self.multiply(simd, pass, &mut [zero; 2]),
                3 => self.multiply(simd, pass, &mut [zero; 3]),
                4 => self.multiply(simd, pass, &mut [zero; 4]),
                5 => self.multiply(simd, pass, &mut [zero; 5]),
                vectors => self.multiply(simd, pass, &mut vec![zero; vectors]),
            }
        });
        for (sums, &address) in sums.chunks_exact(padded).zip(&self.addresses) {
            counts[address as usize..][..self.card].copy_from_slice(&sums[..self.card]);
        }
        ln_all(&mut room.totals);
        ln_scale + ln_of_tiny + inner(&room.totals, &self.lengths)
    }

    /// Gives the ln total of the runs that had to be done in logarithms. Their `totals` are 1.
    #[inline(always)]
    fn multiply<S: Simd>(&self, simd: S, pass: Pass<'_>, product: &mut [f64x4<S>]) -> f64 {
        let vectors = product.len();
        let (rows, sums) = (pass.rows.as_chunks::<LANES>().0, pass.sums.as_chunks_mut::<LANES>().0);
        let load = |numbers: &[f64; LANES]| f64x4::load_array_ref(simd, numbers);
        let last_ones = load(&std::array::from_fn(|lane| f64::from((vectors - 1) * LANES + lane < self.card)));
        let mut posterior = vec![[0.0; LANES]; vectors];
        let mut ln_of_tiny = 0.0;
        for ((uses, elements), own_total) in self.runs().zip(pass.totals) {
            product.fill(f64x4::splat(simd, 1.0));
            product[vectors - 1] = last_ones;
            for &number in uses {
                let row = &rows[number as usize * vectors..][..vectors];
                for vector in 0..vectors {
                    product[vector] *= load(&row[vector]);
                }
            }
            let mut total = sum_of_vectors(product);
            if total < SOUND {
                ln_of_tiny += elements.len() as f64 * self.in_logarithms(pass.lns, uses, posterior.as_flattened_mut());
                for vector in 0..vectors {
                    product[vector] = load(&posterior[vector]);
                }
                total = 1.0;
            }
            *own_total = total;

            if !pass.marginals.is_empty() {
                for vector in 0..vectors {
                    (product[vector] / total).store_array(&mut posterior[vector]);
                }
                for &element in elements {
                    pass.marginals[element as usize * self.card..][..self.card]
                        .copy_from_slice(&posterior.as_flattened()[..self.card]);
                }
            }
            let share = elements.len() as f64 / total;
            for &number in uses {
                let sums = &mut sums[number as usize * vectors..][..vectors];
                for vector in 0..vectors {
                    (load(&sums[vector]) + product[vector] * share).store_array(&mut sums[vector]);
                }
            }
        }
        ln_of_tiny
    }

    /// The ln of one run's total, with each row's largest at 1. It writes the posterior, and leaves any padding alone.
    #[cold]
    #[inline(never)]
    fn in_logarithms(&self, lns: &[f64], uses: &[u32], padded: &mut [f64]) -> f64 {
        let row = &mut padded[..self.card];
        self.add_lns(lns, uses, row);
        let tops = uses.iter().map(|&number| largest(&lns[self.addresses[number as usize] as usize..][..self.card]));
        let ln_total = ln_sum_exp(row.iter().copied()) - tops.sum::<f64>();
        subtract_largest(row);
        exp_all(row);
        if ln_total > f64::NEG_INFINITY {
            normalise(row);
        }
        ln_total
    }

    pub fn choose(&self, lns: &[f64], states: &mut [u32], mut random: Option<&mut (dyn Rng + '_)>) -> f64 {
        let mut row = vec![0.0; self.card];
        let mut ln_total = 0.0;
        for (uses, elements) in self.runs() {
            self.add_lns(lns, uses, &mut row);
            let ln_of_one = if random.is_some() { ln_sum_exp(row.iter().copied()) } else { largest(&row) };
            ln_total += elements.len() as f64 * ln_of_one;
            for &element in elements {
                states[element as usize] = choose(row.iter().copied(), random.as_deref_mut()) as u32;
            }
        }
        ln_total
    }
}

/// In an order that does not depend on the processor.
#[inline(always)]
fn sum_of_vectors<S: Simd>(vectors: &[f64x4<S>]) -> f64 {
    let mut sum = vectors[0];
    for &vector in &vectors[1..] {
        sum += vector;
    }
    let [a, b, c, d] = *sum.as_array();
    (a + c) + (b + d)
}

/// So many copies of a number, placed so that no vector of them straddles two cache lines.
fn aligned(room: &mut Vec<f64>, length: usize, number: f64) -> &mut [f64] {
    room.clear();
    room.resize(length + LANES, number);
    let offset = room.as_ptr().align_offset(size_of::<[f64; LANES]>()).min(LANES);
    &mut room[offset..][..length]
}
