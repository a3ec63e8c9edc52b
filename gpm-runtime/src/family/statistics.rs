//! What the data says about the parameters of one slot.

use crate::evidence::Sparse;
use crate::math::{Moments, add_scaled, vectorised};

/// The expected sufficient statistics of one slot. A list that does not apply is empty.
#[derive(Debug, Clone, Default)]
pub struct SlotStatistics {
    pub is_wanted: bool,
    /// For a table, the expected count of each entry. For a featured slot, the expected sum of each feature.
    pub counts: Vec<f64>,
    /// Beside those, what a kernel has already summed for each coordinate of a table.
    pub sums: Vec<f64>,
    /// What each feature goes through first, if anything.
    pub of: Option<fn(f64) -> f64>,
    /// For sparse inputs, what is still to be added to the counts. Those may be far more than one job touches.
    pub deferred: Option<Deferred>,
    /// For a density, one for each set.
    pub sets: Vec<Gathered>,
}

#[derive(Debug, Clone, Default)]
pub struct Deferred {
    /// For each instance: where its copy's counts start, and its inputs.
    pub inputs: Vec<(usize, Sparse)>,
    /// For each instance, the weight of each joint state.
    pub shares: Vec<f64>,
}

/// What the data says about one set of a density's parameters.
#[derive(Debug, Clone, Default)]
pub struct Gathered {
    /// For a Gaussian family, those of the rows.
    pub moments: Moments,
    /// For any other, each row and then its weight.
    pub rows: Vec<f64>,
}

impl SlotStatistics {
    pub fn merge(&mut self, other: Self) {
        for (total, more) in [(&mut self.counts, other.counts), (&mut self.sums, other.sums)] {
            if total.is_empty() {
                *total = more;
            } else {
                add_scaled(total, 1.0, &more);
            }
        }
        if let Some(deferred) = &other.deferred {
            vectorised!(deferred.add_to(&mut self.counts));
        }
        if self.sets.is_empty() {
            self.sets = other.sets;
            return;
        }
        for (set, mut more) in self.sets.iter_mut().zip(other.sets) {
            set.moments.merge(&more.moments);
            set.rows.append(&mut more.rows);
        }
    }

    /// Each Gaussian set that has data gains some `rows` about its own mean, which scatter as the rows of all sets do about
    /// theirs. This is regularised discriminant analysis (Friedman, 1989).
    pub fn pooled(&self, rows: f64) -> Self {
        let mut pooled = self.clone();
        let mut sets: Vec<_> =
            pooled.sets.iter_mut().map(|set| &mut set.moments).filter(|set| set.weight > 0.0).collect();
        let [first, others @ ..] = &sets[..] else { return pooled };
        let mut all = Moments::clone(first);
        others.iter().for_each(|set| all.add_scatter(set, 1.0));
        let total: f64 = sets.iter().map(|set| set.weight).sum();
        for set in &mut sets {
            set.add_scatter(&all, rows / total);
            set.weight += rows;
        }
        pooled
    }
}

impl Deferred {
    #[inline(always)]
    fn add_to(&self, counts: &mut [f64]) {
        let n = self.shares.len() / self.inputs.len().max(1);
        for ((first, inputs), shares) in self.inputs.iter().zip(self.shares.chunks_exact(n.max(1))) {
            for &(input, value) in inputs.iter() {
                add_scaled(&mut counts[first + input * n..][..n], value, shares);
            }
        }
    }
}

impl Gathered {
    /// Each row of `width` numbers, and its weight.
    pub fn weighted(&self, width: usize) -> impl Iterator<Item = (&[f64], f64)> + Clone {
        self.rows.chunks_exact(width + 1).map(move |row| (&row[..width], row[width]))
    }

    /// The total weight, if its rows have `width` numbers.
    pub fn weight(&self, width: usize) -> f64 {
        self.weighted(width).fold(self.moments.weight, |total, (_, weight)| total + weight)
    }

    pub fn is_empty(&self) -> bool {
        self.moments.weight == 0.0 && self.rows.is_empty()
    }
}
