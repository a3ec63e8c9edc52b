//! The score of a category, given categories.
//!
//! The child has r states, and its parents q joint states. Stratum j has nⱼ rows, of which nⱼₖ have the child's state k. Every
//! score is a sum over those cells, less the same sum over the strata:
//!
//! ```text
//! ln likelihood = Σ nⱼₖ ln nⱼₖ - Σ nⱼ ln nⱼ
//! BIC           = ln likelihood - q (r - 1) / 2 · ln N
//! BDeu          = Σ ln [Γ(α / qr + nⱼₖ) / Γ(α / qr)] - Σ ln [Γ(α / q + nⱼ) / Γ(α / q)]
//! ```
//!
//! Koller and Friedman, *Probabilistic Graphical Models*, section 18.3.

use std::ops::ControlFlow;

use super::score::Score;
use super::strata::{RowPartition, StateWeights};
use super::table::SearchTable;
use crate::math::gamma::ln_rising;
use crate::math::ln_all;

/// Terms are tabulated for counts up to this.
const MOST_TABULATED: usize = 1 << 16;

pub struct Multinomial<'a> {
    table: &'a SearchTable<'a>,
    score: Score,
    /// n ln n for each number of rows, if they weigh the same.
    n_ln_n: Vec<f64>,
}

impl<'a> Multinomial<'a> {
    pub fn new(table: &'a SearchTable<'a>, score: Score) -> Self {
        let weight = table.weights.get(0);
        let mut n_ln_n: Vec<_> = (0..=table.rows.min(MOST_TABULATED)).map(|rows| weight * rows as f64).collect();
        ln_all(&mut n_ln_n);
        n_ln_n[0] = 0.0;
        n_ln_n.iter_mut().enumerate().for_each(|(rows, ln)| *ln *= weight * rows as f64);
        Self { table, score, n_ln_n }
    }

    /// The term of a cell or a stratum of this weight, which is one of `cells`.
    #[inline]
    pub fn term(&self, weight: f64, cells: f64) -> f64 {
        match self.score {
            Score::Bdeu(imaginary_rows) => ln_rising((imaginary_rows / cells).max(f64::MIN_POSITIVE), weight),
            _ if weight == 0.0 => 0.0,
            _ => weight * weight.ln(),
        }
    }

    /// The same for a number of rows that weigh the same.
    #[inline]
    fn term_of_rows(&self, rows: u32, cells: f64) -> f64 {
        match self.n_ln_n.get(rows as usize) {
            Some(&term) if !matches!(self.score, Score::Bdeu(_)) => term,
            _ => self.term(self.table.weights.get(0) * f64::from(rows), cells),
        }
    }

    pub fn penalty(&self, child: usize, strata: f64) -> f64 {
        let free = self.table.category(child).states.saturating_sub(1) as f64;
        self.score.penalty(strata * free, self.table.total)
    }

    pub fn family(&self, child: usize, parents: &[usize]) -> f64 {
        let table = self.table;
        let strata = table.joint_states(parents);
        let cells = strata * table.category(child).states as f64;
        let mut sum = 0.0;
        if table.suits_planes(parents.iter().chain([&child]), cells) {
            let planes: Vec<_> = table.planes(child).iter().collect();
            let mut counts = vec![0; planes.len()];
            table.for_each_stratum(parents, &mut Vec::new(), &mut |rows, _, _| {
                table.popcount.overlaps(rows, &planes, &mut counts);
                sum += counts.iter().map(|&count| self.term_of_rows(count, cells)).sum::<f64>();
                sum -= self.term_of_rows(counts.iter().sum(), strata);
                ControlFlow::Continue(())
            });
        } else {
            let mut weights = StateWeights::default();
            for rows in RowPartition::of(table, parents).strata() {
                weights.count(rows, table.category(child), &table.weights);
                sum += weights.iter().map(|(_, weight)| self.term(weight, cells)).sum::<f64>();
                sum -= self.term(weights.iter().map(|(_, weight)| weight).sum(), strata);
            }
        }
        sum - self.penalty(child, strata)
    }

    /// The score with each of the `candidates` as one more parent. They share the work of finding the strata.
    pub fn additions(&self, child: usize, parents: &[usize], candidates: &[usize]) -> Vec<f64> {
        let table = self.table;
        let strata = table.joint_states(parents);
        let cells = strata * table.category(child).states as f64;
        let has_planes = table.suits_planes(parents.iter().chain([&child]), cells);
        let suits_planes = |candidate: &usize| {
            has_planes && table.suits_planes([candidate], cells * (table.category(*candidate).states - 1) as f64)
        };
        let (with_planes, without): (Vec<_>, Vec<_>) = candidates.iter().copied().partition(suits_planes);
        let mut by_planes = self.sums_by_planes(child, parents, &with_planes).into_iter();
        let mut by_rows = self.sums_by_rows(child, parents, &without).into_iter();
        let score = |candidate: &usize| {
            let sum = if suits_planes(candidate) { by_planes.next() } else { by_rows.next() };
            let penalty = self.penalty(child, strata * table.category(*candidate).states as f64);
            sum.expect("each candidate has a sum") - penalty
        };
        candidates.iter().map(score).collect()
    }

    fn sums_by_planes(&self, child: usize, parents: &[usize], candidates: &[usize]) -> Vec<f64> {
        if candidates.is_empty() {
            return Vec::new();
        }
        let table = self.table;
        let strata = table.joint_states(parents);
        let cells = strata * table.category(child).states as f64;
        let states: Vec<_> = candidates.iter().map(|&candidate| table.category(candidate).states).collect();
        // A candidate's last state has the rows that its others leave.
        let mut planes = Vec::new();
        for (&candidate, states) in candidates.iter().zip(&states) {
            planes.extend(table.planes(candidate).iter().take(states - 1));
        }

        let mut sums = vec![0.0; candidates.len()];
        let mut in_cell = vec![0; planes.len()];
        let mut in_stratum = vec![0; planes.len()];
        table.for_each_stratum(parents, &mut Vec::new(), &mut |stratum, stratum_rows, cell| {
            in_stratum.fill(0);
            for plane in table.planes(child).iter() {
                let cell_rows = table.popcount.intersect(stratum, plane, cell);
                // Where the child has one state, its ln likelihood is 0 under any parents.
                if cell_rows == stratum_rows && !matches!(self.score, Score::Bdeu(_)) {
                    return ControlFlow::Continue(());
                }
                if cell_rows > 0 {
                    table.popcount.overlaps(cell, &planes, &mut in_cell);
                    in_stratum.iter_mut().zip(&in_cell).for_each(|(total, count)| *total += count);
                    self.add_terms(&mut sums, 1.0, &states, (&in_cell, cell_rows), cells);
                }
            }
            self.add_terms(&mut sums, -1.0, &states, (&in_stratum, stratum_rows), strata);
            ControlFlow::Continue(())
        });
        sums
    }

    /// Adds the terms of the parts into which each candidate splits some rows, which are one of `cells`.
    fn add_terms(&self, sums: &mut [f64], sign: f64, states: &[usize], (counts, rows): (&[u32], u32), cells: f64) {
        let is_tabulated = !matches!(self.score, Score::Bdeu(_)) && (rows as usize) < self.n_ln_n.len();
        if is_tabulated {
            add_split_terms(sums, sign, states, (counts, rows), |count, _| self.n_ln_n[count as usize]);
        } else {
            let term = |count, states: usize| self.term_of_rows(count, cells * states as f64);
            add_split_terms(sums, sign, states, (counts, rows), term);
        }
    }

    fn sums_by_rows(&self, child: usize, parents: &[usize], candidates: &[usize]) -> Vec<f64> {
        if candidates.is_empty() {
            return Vec::new();
        }
        let table = self.table;
        let strata = RowPartition::of(table, parents);
        let cells = strata.split_by(table.category(child));
        let mut weights = StateWeights::default();
        let mut terms = |partition: &RowPartition, candidate: usize, count: f64| {
            let mut sum = 0.0;
            for rows in partition.strata() {
                weights.count(rows, table.category(candidate), &table.weights);
                sum += weights.iter().map(|(_, weight)| self.term(weight, count)).sum::<f64>();
            }
            sum
        };
        let sum = |&candidate: &usize| {
            let count = table.joint_states(parents) * table.category(candidate).states as f64;
            terms(&cells, candidate, count * table.category(child).states as f64) - terms(&strata, candidate, count)
        };
        candidates.iter().map(sum).collect()
    }
}

/// `counts` has those of each candidate's states but its last. `term` takes a count, and the candidate's number of states.
#[inline(always)]
fn add_split_terms(
    sums: &mut [f64],
    sign: f64,
    states: &[usize],
    (mut counts, rows): (&[u32], u32),
    term: impl Fn(u32, usize) -> f64,
) {
    for (sum, &states) in sums.iter_mut().zip(states) {
        let (listed, rest) = counts.split_at(states - 1);
        counts = rest;
        let terms = match *listed {
            [first] => term(first, states) + term(rows - first, states),
            [first, second] => term(first, states) + term(second, states) + term(rows - first - second, states),
            _ => {
                let last = rows - listed.iter().sum::<u32>();
                listed.iter().fold(term(last, states), |terms, &count| terms + term(count, states))
            }
        };
        *sum += sign * terms;
    }
}
