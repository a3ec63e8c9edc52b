//! Forward-backward and Viterbi in logarithms, over the transitions that are possible. No state is ever lost to underflow.
//!
//! The backward pass keeps no β. It smooths the forward pass's rows: γₜ₋₁(i) = Σⱼ γₜ(j) · αₜ₋₁(i) A[i, j] / Σₖ αₜ₋₁(k) A[k, j].

use crate::kernels::log_tree::SOUND;
use crate::kernels::matrices::Reading;
use crate::math::{exp, exp_all, larger, largest, ln_shares, ln_sum_exp};

/// An entry of a matrix that is not 0, over the matrix's largest.
#[derive(Debug, Clone, Copy)]
pub struct Inflow {
    pub from: usize,
    linear: f64,
    pub ln: f64,
}

/// For each state of each of some k x k matrices, the entries that lead to it.
#[derive(Debug)]
pub struct Sources {
    k: usize,
    inflows: Vec<Inflow>,
    /// Where those of each state of each matrix start; last, how many there are.
    starts: Vec<usize>,
    /// For each matrix, the ln of its largest entry.
    ln_scales: Vec<f64>,
}

/// A row of logarithms whose largest is 0, and the same as plain numbers.
#[derive(Debug, Default)]
pub struct LevelledRow {
    pub ln: Vec<f64>,
    linear: Vec<f64>,
}

impl LevelledRow {
    pub fn set(&mut self, ln: &[f64]) {
        ln.clone_into(&mut self.ln);
        ln.clone_into(&mut self.linear);
        exp_all(&mut self.linear);
    }

    #[inline]
    fn sum(&self, inflows: &[Inflow]) -> f64 {
        inflows.iter().map(|entry| self.linear[entry.from] * entry.linear).sum()
    }

    #[inline]
    fn ln_terms(&self, inflows: &[Inflow]) -> impl Iterator<Item = f64> + Clone {
        inflows.iter().map(|entry| self.ln[entry.from] + entry.ln)
    }

    /// ln Σᵢ row(i) A[i, j], given the inflows of j.
    #[inline]
    pub fn ln_sum(&self, inflows: &[Inflow]) -> f64 {
        let sum = self.sum(inflows);
        if sum > SOUND { sum.ln() } else { ln_sum_exp(self.ln_terms(inflows)) }
    }

    /// Shares a `probability` out among the terms of that sum. Calls `add(i, its share)`.
    #[inline]
    pub fn share_out(&self, inflows: &[Inflow], probability: f64, mut add: impl FnMut(usize, f64)) {
        let sum = self.sum(inflows);
        if sum > SOUND {
            let ratio = probability / sum;
            inflows.iter().for_each(|entry| add(entry.from, ratio * (self.linear[entry.from] * entry.linear)));
        } else {
            for (entry, ln_share) in inflows.iter().zip(ln_shares(self.ln_terms(inflows))) {
                add(entry.from, probability * exp(ln_share));
            }
        }
    }
}

impl Sources {
    pub fn new(k: usize) -> Self {
        Self { k, inflows: Vec::new(), starts: vec![0], ln_scales: Vec::new() }
    }

    /// How many matrices there are.
    pub fn count(&self) -> usize {
        self.ln_scales.len()
    }

    pub fn clear(&mut self) {
        self.inflows.clear();
        self.starts.truncate(1);
        self.ln_scales.clear();
    }

    /// Adds the matrices of some k x k tables of logarithms.
    pub fn extend(&mut self, ln_tables: &[f64], reading: Reading) {
        let k = self.k;
        let [down, across] = reading.strides(k);
        for table in ln_tables.chunks_exact(k * k) {
            let ln_scale = largest(table);
            for to in 0..k {
                for from in (0..k).filter(|from| table[from * down + to * across] > f64::NEG_INFINITY) {
                    let ln = table[from * down + to * across] - ln_scale;
                    self.inflows.push(Inflow { from, linear: exp(ln), ln });
                }
                self.starts.push(self.inflows.len());
            }
            self.ln_scales.push(ln_scale);
        }
    }

    /// The ln of what the entries of a matrix have been divided by.
    #[inline]
    pub fn ln_scale(&self, matrix: u32) -> f64 {
        self.ln_scales[matrix as usize]
    }

    #[inline]
    pub fn inflows(&self, matrix: u32, to: usize) -> &[Inflow] {
        let state = matrix as usize * self.k + to;
        &self.inflows[self.starts[state]..self.starts[state + 1]]
    }

    /// The forward pass or, with `maximises`, Viterbi's step. `choices` has the number of each step's matrix. The largest of
    /// each row is 0, and what was taken off is returned.
    pub fn forward(&self, choices: &[u32], ln_likelihoods: &[f64], rows: &mut [f64], maximises: bool) -> f64 {
        let k = self.k;
        let mut levelled = LevelledRow::default();
        let mut ln_scale = 0.0;
        let (mut before, rest) = rows.split_at_mut(k);
        for ((row, ln_likelihood), &matrix) in rest.chunks_exact_mut(k).zip(ln_likelihoods.chunks_exact(k)).zip(choices)
        {
            if !maximises {
                levelled.set(before);
            }
            for (to, (place, ln_likelihood)) in row.iter_mut().zip(ln_likelihood).enumerate() {
                let inflows = self.inflows(matrix, to);
                let predicted = match maximises {
                    true => inflows.iter().map(|entry| before[entry.from] + entry.ln).fold(f64::NEG_INFINITY, larger),
                    false => levelled.ln_sum(inflows),
                };
                *place = ln_likelihood + predicted;
            }
            let top = largest(row);
            if top == f64::NEG_INFINITY {
                return top;
            }
            row.iter_mut().for_each(|place| *place -= top);
            ln_scale += top + self.ln_scale(matrix);
            before = row;
        }
        ln_scale
    }

    /// The backward pass. The last row must be a posterior, and the others become posteriors. `counts`, unless it is
    /// empty, gains the expected count of each transition of each matrix.
    pub fn backward(&self, choices: &[u32], rows: &mut [f64], counts: &mut [f64]) {
        let k = self.k;
        let mut levelled = LevelledRow::default();
        for (step, &matrix) in choices.iter().enumerate().rev() {
            let (before, posterior) = rows[step * k..][..2 * k].split_at_mut(k);
            levelled.set(before);
            before.fill(0.0);
            for (to, &probability) in posterior.iter().enumerate().filter(|&(_, &probability)| probability > 0.0) {
                levelled.share_out(self.inflows(matrix, to), probability, |from, share| {
                    before[from] += share;
                    if let Some(count) = counts.get_mut((matrix as usize * k + from) * k + to) {
                        *count += share;
                    }
                });
            }
        }
    }
}
