//! The score of a graph is a sum over its *families*: each variable with its parents.

use super::gaussian::Gaussian;
use super::multinomial::Multinomial;
use super::table::SearchTable;
use crate::support::parallel::{for_each, threads};

/// The most entries that a search gives to one variable's table.
pub const MOST_ENTRIES: f64 = (1 << 22) as f64;

/// Passes over a row that are worth sharing among threads. On planes, a cell of 2,000 rows takes as long as one.
const WORTH_THREADS: f64 = 1e5;
const ROWS_TO_A_PASS: f64 = 2000.0;

/// How well a graph suits a table. Higher is better, and logarithms are natural.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
#[non_exhaustive]
pub enum Score {
    /// The greatest ln likelihood, less half the free parameters times ln rows.
    #[default]
    #[doc(alias = "MDL")]
    Bic,
    /// The ln marginal likelihood under a prior of this many imaginary rows, spread evenly. Only for categories.
    Bdeu(f64),
    /// The greatest ln likelihood. No arrow lowers it, so only a search of trees, or with `max_parents`, can use it.
    LnLikelihood,
}

impl Score {
    pub(super) fn penalty(self, free_parameters: f64, rows: f64) -> f64 {
        if self == Self::Bic { 0.5 * free_parameters * rows.ln() } else { 0.0 }
    }
}

/// The parents of each variable, in rising order.
pub type Parents = Vec<Vec<usize>>;

/// Scores the families of a table without gaps. A category has only categories as parents.
pub struct Scorer<'a> {
    pub table: &'a SearchTable<'a>,
    pub score: Score,
    pub multinomial: Multinomial<'a>,
    pub gaussian: Gaussian<'a>,
}

impl<'a> Scorer<'a> {
    pub fn new(table: &'a SearchTable<'a>, score: Score) -> Self {
        Self { table, score, multinomial: Multinomial::new(table, score), gaussian: Gaussian::new(table, score) }
    }

    pub fn family(&self, child: usize, parents: &[usize]) -> f64 {
        match self.table.is_real(child) {
            true => self.gaussian.family(child, parents),
            false => self.multinomial.family(child, parents),
        }
    }

    /// Whether a search may choose a family with this many strata and real parents. A table must fit in memory, and
    /// regressions must have more rows than parameters.
    pub fn admits(&self, child: usize, strata: f64, real_parents: usize) -> bool {
        match self.table.is_real(child) {
            true => strata * (real_parents + 2) as f64 <= self.table.total.min(MOST_ENTRIES),
            false => strata * self.table.category(child).states as f64 <= MOST_ENTRIES,
        }
    }

    pub fn can_add(&self, child: usize, parents: &[usize], candidate: usize) -> bool {
        let (reals, categories) = self.table.by_kind(with(parents, candidate));
        self.admits(child, self.table.joint_states(&categories), reals.len())
    }

    /// Each of the `candidates` that the child may take as one more parent, with the family's score if it does.
    pub fn additions(&self, child: usize, parents: &[usize], mut candidates: Vec<usize>) -> Vec<(usize, f64)> {
        let (reals, categories) = self.table.by_kind(parents.iter().copied());
        let strata = self.table.joint_states(&categories);
        candidates.retain(|&candidate| match self.table.is_real(candidate) {
            true => self.admits(child, strata, reals.len() + 1),
            false => self.admits(child, strata * self.table.category(candidate).states as f64, reals.len()),
        });
        let scores = |candidates: &[usize]| match self.table.is_real(child) {
            true => self.gaussian.additions(child, parents, candidates),
            false => self.multinomial.additions(child, parents, candidates),
        };
        if self.passes(child, &categories, &candidates) < WORTH_THREADS {
            return candidates.iter().copied().zip(scores(&candidates)).collect();
        }
        // A candidate's score does not depend on which others share its thread.
        let share = candidates.len().div_ceil(threads());
        let mut all = vec![0.0; candidates.len()];
        for_each(candidates.chunks(share).zip(all.chunks_mut(share)), |(part, out)| out.copy_from_slice(&scores(part)));
        candidates.into_iter().zip(all).collect()
    }

    /// Roughly, the rows that `additions` goes through.
    fn passes(&self, child: usize, categories: &[usize], candidates: &[usize]) -> f64 {
        let all = (self.table.rows * candidates.len()) as f64;
        if self.table.is_real(child) {
            let has_strata = !categories.is_empty() || candidates.iter().any(|&other| !self.table.is_real(other));
            return if has_strata { all } else { 0.0 };
        }
        let cells = self.table.joint_states(categories) * self.table.category(child).states as f64;
        if self.table.suits_planes(categories, cells) { all * cells / ROWS_TO_A_PASS } else { all }
    }
}

/// A list in rising order, with one more variable.
pub fn with(parents: &[usize], added: usize) -> Vec<usize> {
    let (before, after) = parents.split_at(parents.partition_point(|&parent| parent < added));
    [before, &[added], after].concat()
}

pub fn without(parents: &[usize], removed: usize) -> Vec<usize> {
    parents.iter().copied().filter(|&parent| parent != removed).collect()
}
