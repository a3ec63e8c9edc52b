//! Sum-product on a forest in logarithms, over the entries that are not 0. No state is ever lost to underflow.

use super::Forest;
use super::passes::weight_of;
use crate::kernels::chain::sparse::{LevelledRow, Sources};
use crate::kernels::matrices::Reading;
use crate::math::{exp_all, largest, ln_sum_exp, normalise};

/// Each of some k x k tables of logarithms, and then its transpose.
pub fn both_ways(k: usize, ln_tables: &[f64]) -> Sources {
    let mut sources = Sources::new(k);
    for table in ln_tables.chunks_exact(k * k) {
        sources.extend(table, Reading::AsWritten);
        sources.extend(table, Reading::Transposed);
    }
    sources
}

/// Makes the largest entry 0, unless all are -∞. Gives what it was.
fn lower(row: &mut [f64]) -> f64 {
    let top = largest(row);
    row.iter_mut().for_each(|entry| *entry -= top.max(f64::MIN));
    top
}

impl Forest {
    /// As [`Self::collect`]. The largest entry of each row is then 0.
    pub fn collect_in_logarithms(&self, k: usize, sources: &Sources, rows: &mut [f64], weights: &[f64]) -> f64 {
        let mut lambda = LevelledRow::default();
        let mut ln_total = 0.0;
        for &branch in self.branches.iter().rev() {
            let matrix = branch.turned().matrix;
            let row = &mut rows[branch.child as usize * k..][..k];
            let of_child = lower(row) + sources.ln_scale(matrix);
            lambda.set(row);
            let row = &mut rows[branch.parent as usize * k..][..k];
            for (state, entry) in row.iter_mut().enumerate() {
                *entry += lambda.ln_sum(sources.inflows(matrix, state));
            }
            // A hub's row would grow with its children, and lose the digits of its differences.
            ln_total += weight_of(weights, branch.child) * (of_child + lower(row));
            if ln_total == f64::NEG_INFINITY {
                return ln_total;
            }
        }
        for &root in &self.roots {
            let row = &mut rows[root as usize * k..][..k];
            ln_total += weight_of(weights, root) * (lower(row) + ln_sum_exp(row.iter().copied()));
        }
        ln_total
    }

    /// As [`Self::distribute`], but `counts` gains the expected counts themselves.
    pub fn distribute_in_logarithms(
        &self,
        k: usize,
        sources: &Sources,
        rows: &mut [f64],
        weights: &[f64],
        counts: &mut [f64],
    ) {
        for &root in &self.roots {
            let row = &mut rows[root as usize * k..][..k];
            exp_all(row);
            normalise(row);
            row.iter_mut().for_each(|entry| *entry *= weight_of(weights, root));
        }
        let mut lambda = LevelledRow::default();
        let mut posterior = vec![0.0; k];
        for &branch in &self.branches {
            let [down, across] = branch.reading().strides(k);
            lambda.set(&rows[branch.child as usize * k..][..k]);
            posterior.fill(0.0);
            let of_parent = rows[branch.parent as usize * k..][..k].iter().enumerate();
            for (above, &probability) in of_parent.filter(|&(_, &probability)| probability > 0.0) {
                lambda.share_out(sources.inflows(branch.turned().matrix, above), probability, |below, share| {
                    posterior[below] += share;
                    if let Some(count) = counts.get_mut(branch.table() * k * k + above * down + below * across) {
                        *count += share;
                    }
                });
            }
            rows[branch.child as usize * k..][..k].copy_from_slice(&posterior);
        }
    }
}
