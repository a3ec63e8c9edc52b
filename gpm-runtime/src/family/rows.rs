//! Which probabilities of a conditional may move, and what is believed of them beforehand.
//!
//! The entries of a row that move share what the others leave. For expected counts n and pseudo-counts α, the M step is
//!
//! ```text
//! θₖ = mass · (nₖ + αₖ) / Σⱼ (nⱼ + αⱼ)
//! ```

use crate::math::add_scaled;

/// Each list has an entry for each of a slot's coordinates. Both are empty unless it is a learned table or noisy family.
#[derive(Debug, Clone, Default)]
pub struct RowRules {
    /// False where the probability is written, frozen or forbidden.
    pub is_movable: Vec<bool>,
    /// 0 for an entry that cannot move. Empty if there is no prior.
    pub pseudo_counts: Vec<f64>,
}

impl RowRules {
    pub fn has_prior(&self) -> bool {
        !self.pseudo_counts.is_empty()
    }

    pub fn pseudo_count(&self, coordinate: usize) -> f64 {
        self.pseudo_counts.get(coordinate).copied().unwrap_or(0.0)
    }

    /// Adds `count(coordinate)` for each entry that can move.
    pub fn add_prior(&mut self, count: impl Fn(usize) -> f64) {
        self.pseudo_counts.resize(self.is_movable.len(), 0.0);
        for (at, pseudo_count) in self.pseudo_counts.iter_mut().enumerate().filter(|&(at, _)| self.is_movable[at]) {
            *pseudo_count += count(at);
        }
        if self.pseudo_counts.iter().all(|&count| count == 0.0) {
            self.pseudo_counts.clear();
        }
    }

    /// Unless there is a prior, gives each row one observation, spread evenly over the entries that can move.
    pub fn spread_one_count(&mut self, row_len: usize) {
        if !self.has_prior() {
            let movable: Vec<_> = self.is_movable.chunks_exact(row_len).map(count_movable).collect();
            self.add_prior(|at| 1.0 / movable[at / row_len] as f64);
        }
    }

    /// n + α
    pub fn with_prior(&self, counts: &[f64]) -> Vec<f64> {
        let mut totals = counts.to_vec();
        add_scaled(&mut totals, 1.0, &self.pseudo_counts);
        totals
    }

    /// Σ α ln θ
    pub fn ln_prior(&self, probabilities: &[f64]) -> f64 {
        let believed = self.pseudo_counts.iter().zip(probabilities).filter(|&(&count, _)| count > 0.0);
        believed.map(|(count, probability)| count * probability.ln()).sum()
    }

    /// How many of them can vary independently, in rows of this length.
    pub fn free_parameters(&self, row_len: usize) -> usize {
        self.is_movable.chunks_exact(row_len).map(|row| count_movable(row).saturating_sub(1)).sum()
    }
}

pub fn count_movable(row: &[bool]) -> usize {
    row.iter().filter(|&&is_movable| is_movable).count()
}

/// Shares what the fixed entries of a row leave among the others, in proportion to their `weights`. If those are all 0,
/// the row stays as it is.
pub fn share_out(row: &mut [f64], is_movable: &[bool], weights: &[f64]) {
    let mut mass = 1.0;
    let mut total = 0.0;
    for k in 0..row.len() {
        if is_movable[k] {
            total += weights[k];
        } else {
            mass -= row[k];
        }
    }
    if total > 0.0 {
        for k in (0..row.len()).filter(|&k| is_movable[k]) {
            row[k] = mass.max(0.0) * (weights[k] / total);
        }
    }
}
