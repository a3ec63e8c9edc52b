//! A variable whose elements share no table. The posterior of each is the normalised product of a few rows.
//!
//! Each distinct row is exponentiated once. An element then costs a few vector products, and its posterior goes straight to the
//! counts of those rows. Neighbours that have the same rows are done together.

use foldhash::HashMap;
use gpm_core::ir::VariableId;
use rand::Rng;

use super::{Tabled, Tables};
use crate::infer::query::Query;
use crate::kernels::log_tree::choose;
use crate::math::{add_scaled, exp_all, inner, largest, ln_all, ln_sum_exp, normalise, subtract_largest, vectorised};

/// A product above this has lost nothing that matters to underflow.
const SOUND: f64 = 1e-250;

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
        let lanes = if self.card <= 4 { 4 } else { 8 };
        let padded = self.card.next_multiple_of(lanes);
        room.rows.clear();
        room.rows.resize(self.addresses.len() * padded, f64::NEG_INFINITY);
        let mut ln_scale = 0.0;
        for ((row, &address), usage) in room.rows.chunks_exact_mut(padded).zip(&self.addresses).zip(&self.usages) {
            let ln_row = &lns[address as usize..][..self.card];
            let top = largest(ln_row);
            row.iter_mut().zip(ln_row).for_each(|(entry, ln)| *entry = ln - top);
            ln_scale += usage * top;
        }
        if !ln_scale.is_finite() {
            return ln_scale;
        }
        exp_all(&mut room.rows);
        room.sums.clear();
        room.sums.resize(room.rows.len(), 0.0);
        room.totals.resize(self.ends.len(), 0.0);

        let ln_of_tiny = match padded / lanes {
            _ if lanes == 4 => vectorised!(self.multiply(lns, room, marginals, &mut [[0.0; 4]; 1])),
            1 => vectorised!(self.multiply(lns, room, marginals, &mut [[0.0; 8]; 1])),
            2 => vectorised!(self.multiply(lns, room, marginals, &mut [[0.0; 8]; 2])),
            3 => vectorised!(self.multiply(lns, room, marginals, &mut [[0.0; 8]; 3])),
            vectors => vectorised!(self.multiply(lns, room, marginals, &mut vec![[0.0; 8]; vectors])),
        };
        for (sums, &address) in room.sums.chunks_exact(padded).zip(&self.addresses) {
            counts[address as usize..][..self.card].copy_from_slice(&sums[..self.card]);
        }
        ln_all(&mut room.totals);
        ln_scale + ln_of_tiny + inner(&room.totals, &self.lengths)
    }

    /// Gives the ln total of the runs that had to be done in logarithms. Their `totals` are 1.
    #[inline(always)]
    fn multiply<const L: usize>(
        &self,
        lns: &[f64],
        room: &mut Room,
        marginals: &mut [f64],
        product: &mut [[f64; L]],
    ) -> f64 {
        let vectors = product.len();
        let (rows, sums) = (room.rows.as_chunks::<L>().0, room.sums.as_chunks_mut::<L>().0);
        let mut ones = vec![0.0; vectors * L];
        ones[..self.card].fill(1.0);
        let ones = &ones.as_chunks::<L>().0[..vectors];
        let mut ln_of_tiny = 0.0;
        for ((uses, elements), total) in self.runs().zip(&mut room.totals) {
            product.copy_from_slice(ones);
            for &number in uses {
                for (product, row) in product.iter_mut().zip(&rows[number as usize * vectors..][..vectors]) {
                    *product = std::array::from_fn(|lane| product[lane] * row[lane]);
                }
            }
            *total = sum_of_vectors(product);
            if *total < SOUND {
                let (ln_total, posterior) = self.in_logarithms(lns, uses, vectors * L);
                product.copy_from_slice(&posterior.as_chunks().0[..vectors]);
                ln_of_tiny += elements.len() as f64 * ln_total;
                *total = 1.0;
            }

            if !marginals.is_empty() {
                let posterior = product.to_vec();
                for &element in elements {
                    let marginal = &mut marginals[element as usize * self.card..][..self.card];
                    marginal.iter_mut().zip(posterior.as_flattened()).for_each(|(p, weight)| *p = weight / *total);
                }
            }
            let share = elements.len() as f64 / *total;
            product.iter_mut().for_each(|vector| *vector = vector.map(|entry| entry * share));
            for &number in uses {
                for (sum, product) in sums[number as usize * vectors..][..vectors].iter_mut().zip(&*product) {
                    *sum = std::array::from_fn(|lane| sum[lane] + product[lane]);
                }
            }
        }
        ln_of_tiny
    }

    /// The ln of one run's total, with each row's largest at 1, and its posterior.
    #[cold]
    #[inline(never)]
    fn in_logarithms(&self, lns: &[f64], uses: &[u32], padded: usize) -> (f64, Vec<f64>) {
        let mut row = vec![0.0; self.card];
        self.add_lns(lns, uses, &mut row);
        let tops = uses.iter().map(|&number| largest(&lns[self.addresses[number as usize] as usize..][..self.card]));
        let ln_total = ln_sum_exp(row.iter().copied()) - tops.sum::<f64>();
        subtract_largest(&mut row);
        exp_all(&mut row);
        if ln_total > f64::NEG_INFINITY {
            normalise(&mut row);
        }
        row.resize(padded, 0.0);
        (ln_total, row)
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
fn sum_of_vectors<const L: usize>(vectors: &[[f64; L]]) -> f64 {
    let mut lanes = vectors[0];
    for vector in &vectors[1..] {
        lanes = std::array::from_fn(|lane| lanes[lane] + vector[lane]);
    }
    let mut half = L / 2;
    while half > 0 {
        for lane in 0..half {
            lanes[lane] += lanes[lane + half];
        }
        half /= 2;
    }
    lanes[0]
}
