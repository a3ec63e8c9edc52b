//! Reals whose tails are too heavy for the mean of some draws to have an error that can be estimated.
//!
//! If a real has a variance, long batches of draws agree on it roughly. If it has none, one or two batches outweigh the rest,
//! so the arithmetic mean of the batches' variances is far above their geometric mean.

use gpm_core::ir::Family;

use super::estimands::{Estimands, Segment};
use crate::infer::query::Query;

/// Above this ratio of the two means, the tails are too heavy. It is near 1 for a normal, and about 20 for a Cauchy.
const HEAVY: f64 = 8.0;
/// The variances of shorter batches differ widely under any law.
const SHORTEST_BATCH: usize = 16;

#[derive(Debug, Default)]
pub struct Tails {
    batches: f64,
    /// For each real coordinate: the sum over batches of their variances, and that of the logarithms of those.
    sums: Vec<[f64; 2]>,
}

fn reals(estimands: &Estimands) -> impl Iterator<Item = (usize, Segment)> {
    estimands.segments.iter().copied().enumerate().filter(|(_, segment)| !segment.is_discrete)
}

impl Tails {
    /// Adds a batch, by the variance of each estimand in it.
    pub fn add(&mut self, estimands: &Estimands, variances: &[f64]) {
        let variances = reals(estimands).flat_map(|(_, segment)| &variances[segment.range()]);
        self.merge(&Self { batches: 1.0, sums: variances.map(|&variance| [variance, variance.ln()]).collect() });
    }

    pub fn merge(&mut self, other: &Self) {
        self.batches += other.batches;
        self.sums.resize(other.sums.len(), [0.0; 2]);
        for (sums, more) in self.sums.iter_mut().zip(&other.sums) {
            *sums = [sums[0] + more[0], sums[1] + more[1]];
        }
    }

    /// Makes the variance of each estimate infinite if its tails are too heavy. A probability is left as it is.
    pub fn widen(&self, query: &Query<'_>, estimands: &Estimands, batch_length: usize, variances: &mut [f64]) {
        let positions = reals(estimands).flat_map(|(variable, segment)| segment.range().map(move |at| (variable, at)));
        for ((variable, position), &[sum, sum_of_lns]) in positions.zip(&self.sums) {
            let is_bounded = matches!(query.model.variables[variable].prior, Some(Family::Beta | Family::Dirichlet));
            let geometric_mean = (sum_of_lns / self.batches).exp();
            // The batches of a count that is seldom above 0 differ widely too.
            let least = if query.is_count(variable) { 1.0 } else { 0.0 };
            let is_heavy = geometric_mean > least && sum / self.batches > HEAVY * geometric_mean;
            if is_heavy && batch_length >= SHORTEST_BATCH && !is_bounded {
                variances[position] = f64::INFINITY;
            }
        }
    }
}
