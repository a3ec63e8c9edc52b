//! Factors of one affine field s, and the normal *sites* that stand for them. All are updated at once.
//!
//! A row's site on one leg is exp(g · d - τ · d² / 2), where d is the distance of that leg's part of s from its mean. If that
//! part has the variance σ², the cavity is the approximation without the site:
//!
//! ```text
//! v = σ² / (1 - τ σ²) for each leg,    V = Σ v,    M = s - V g
//! ```
//!
//! The tilted distribution f(s) · N(s; M, V) has the moments of the cavity times a quadratic, with the precision p and the slope G
//! at the tilted mean. The new site is that quadratic with the other legs integrated out:
//!
//! ```text
//! g' = G + p V (G - g),    τ' = p / (1 + p (V - v))
//! ```

use super::curves::{Cavities, Curves, Matches};
use super::nodes::Nodes;
use super::rows::AffineRows;
use super::skips::Skips;
use crate::Error;
use crate::infer::hierarchy::cohort::Cohort;
use crate::math::{BATCH, Lane, larger, vectorised};

/// A cavity keeps at least this share of a leg's precision. Under a flat prior it has none, or only rounding.
const LEAST_KEPT: f64 = 1e-13;
/// One that keeps less than minus this is improper.
const ROUNDING: f64 = 1e-9;

/// Those of one cohort. Instances that are alike have the same site, and share a row.
pub struct FieldFactors<'a> {
    pub rows: AffineRows,
    pub curves: Curves<'a>,
    /// For each row, its first instance.
    pub instances: Vec<u32>,
    /// τ, for each leg and row.
    pub leg_precisions: Vec<Vec<f64>>,
}

/// The sites of a cohort as they were.
pub struct SavedSites {
    slopes: Vec<f64>,
    precisions: Vec<f64>,
    leg_precisions: Vec<Vec<f64>>,
}

/// Room for a batch of rows.
struct SiteBatch {
    cavities: Cavities,
    /// For each leg: 1 - τ σ², then v, and then V - v.
    kept: Vec<Lane>,
    spreads: Vec<Lane>,
    others: Vec<Lane>,
}

impl SiteBatch {
    fn new(legs: usize) -> Self {
        let cavities = Cavities { count: 0, means: [0.0; BATCH], variances: [0.0; BATCH] };
        let lanes = vec![[0.0; BATCH]; legs];
        Self { cavities, kept: lanes.clone(), spreads: lanes.clone(), others: lanes }
    }

    /// Adds up the legs before and after each, since taking v from V could leave only rounding.
    #[inline(always)]
    fn sum_others(&mut self) {
        let mut before = [0.0; BATCH];
        for (others, spreads) in self.others.iter_mut().zip(&self.spreads) {
            *others = before;
            (0..BATCH).for_each(|at| before[at] += spreads[at]);
        }
        self.cavities.variances = before;
        let mut after = [0.0; BATCH];
        for (others, spreads) in self.others.iter_mut().zip(&self.spreads).rev() {
            for at in 0..BATCH {
                others[at] += after[at];
                after[at] += spreads[at];
            }
        }
    }
}

/// Moves a number a share of the way to its target, unless that is NaN.
#[inline(always)]
fn approach(number: &mut f64, target: f64, share: f64) {
    *number = if target.is_nan() { *number } else { (1.0 - share) * *number + share * target };
}

impl<'a> FieldFactors<'a> {
    pub fn cohort(&self) -> &'a Cohort {
        self.curves.cohort
    }

    /// Gives each row a rough site, so that no cavity is flat merely for want of a first message.
    pub fn guess(&mut self) {
        for row in 0..self.rows.len() {
            let (centre, precision) = self.curves.guess(row);
            self.rows.slopes[row] = precision * (centre - self.rows.values[row]);
            self.rows.precisions[row] = precision;
            self.leg_precisions.iter_mut().for_each(|leg| leg[row] = precision);
        }
    }

    /// Of the rows from `first` on.
    #[inline(always)]
    fn find_cavities(&self, first: usize, nodes: &Nodes, covariances: &[f64], batch: &mut SiteBatch) {
        let count = BATCH.min(self.rows.len() - first);
        for (number, leg) in self.rows.legs.iter().enumerate() {
            let spreads = &mut batch.spreads[number][..count];
            self.rows.project_blocks(leg, first, nodes, covariances, spreads);
            let precisions = &self.leg_precisions[number][first..];
            for ((spread, kept), precision) in spreads.iter_mut().zip(&mut batch.kept[number]).zip(precisions) {
                let share = 1.0 - precision * *spread;
                *kept = if share > -ROUNDING { larger(share, LEAST_KEPT) } else { f64::NAN };
                *spread /= *kept;
            }
        }
        batch.sum_others();
        let Cavities { means, variances, .. } = &mut batch.cavities;
        let sites = self.rows.values[first..].iter().zip(&self.rows.slopes[first..]);
        for ((mean, variance), (value, slope)) in means.iter_mut().zip(&*variances).zip(sites) {
            *mean = value - variance * slope;
        }
        batch.cavities.count = count;
    }

    /// Moves each site a share of the way to its update.
    pub fn update(
        &mut self,
        nodes: &Nodes,
        covariances: &[f64],
        share: f64,
        skips: &mut Skips<'a>,
    ) -> Result<(), Error> {
        vectorised!(self.update_batches(nodes, covariances, share, skips)).map_err(|row| {
            let instance = self.cohort().describe(self.curves.query, self.instances[row] as usize);
            Error::bad_values(format!(
                "{instance} has a density of 0, or fields that are not valid, wherever it was tried"
            ))
        })
    }

    #[inline(always)]
    fn update_batches(
        &mut self,
        nodes: &Nodes,
        covariances: &[f64],
        share: f64,
        skips: &mut Skips<'a>,
    ) -> Result<(), usize> {
        let mut batch = SiteBatch::new(self.rows.legs.len());
        // A site that joins nodes moves the means as if its precision were not negative. That changes no fixed point.
        let least_precision = if self.rows.legs.len() > 1 { 0.0 } else { f64::NEG_INFINITY };
        let mut matches = Matches { slopes: [0.0; BATCH], precisions: [0.0; BATCH] };
        for first in (0..self.rows.len()).step_by(BATCH) {
            self.find_cavities(first, nodes, covariances, &mut batch);
            self.curves.match_moments(first, &batch.cavities, &mut matches)?;
            let count = batch.cavities.count.min(BATCH);
            let slopes = &mut self.rows.slopes[first..][..count];
            let precisions = &mut self.rows.precisions[first..][..count];
            let mut is_any_improper = false;
            for at in 0..count {
                let (slope, precision) = (matches.slopes[at], matches.precisions[at]);
                let at_value = slope + precision * batch.cavities.variances[at] * (slope - slopes[at]);
                approach(&mut slopes[at], at_value, share);
                approach(
                    &mut precisions[at],
                    if precision < least_precision { least_precision } else { precision },
                    share,
                );
                is_any_improper |= at_value.is_nan();
            }
            for (leg, others) in self.leg_precisions.iter_mut().zip(&batch.others) {
                for ((own, precision), others) in leg[first..].iter_mut().zip(&matches.precisions).zip(others) {
                    approach(own, precision / (1.0 + precision * others), share);
                }
            }
            if is_any_improper {
                for row in (first..first + count).filter(|row| !matches.slopes[row - first].is_finite()) {
                    skips.note(self.cohort(), self.instances[row], self.rows.counts[row]);
                }
            }
        }
        Ok(())
    }

    pub fn add_precisions(&self, nodes: &Nodes, blocks: &mut [f64]) {
        for (leg, precisions) in self.rows.legs.iter().zip(&self.leg_precisions) {
            self.rows.add_to_blocks(leg, precisions, nodes, blocks);
        }
    }

    pub fn save(&self) -> SavedSites {
        SavedSites {
            slopes: self.rows.slopes.clone(),
            precisions: self.rows.precisions.clone(),
            leg_precisions: self.leg_precisions.clone(),
        }
    }

    /// Moves each site half of the way back.
    pub fn retreat(&mut self, saved: &SavedSites) {
        let of_rows = [(&mut self.rows.slopes, &saved.slopes), (&mut self.rows.precisions, &saved.precisions)];
        for (new, old) in of_rows.into_iter().chain(self.leg_precisions.iter_mut().zip(&saved.leg_precisions)) {
            new.iter_mut().zip(old).for_each(|(new, &old)| approach(new, old, 0.5));
        }
    }

    /// Their share of the ln evidence: Σ ln ∫ f · cavity + g² V / 2 - Σ ln(1 - τ σ²) / 2. It is NaN if a cavity is improper.
    pub fn ln_evidence(&self, nodes: &Nodes, covariances: &[f64]) -> f64 {
        let mut batch = SiteBatch::new(self.rows.legs.len());
        let mut total = 0.0;
        for first in (0..self.rows.len()).step_by(BATCH) {
            self.find_cavities(first, nodes, covariances, &mut batch);
            for (at, row) in (first..first + batch.cavities.count).enumerate() {
                let (mean, variance) = (batch.cavities.means[at], batch.cavities.variances[at]);
                let Some(ln_total) = mean.is_finite().then(|| self.curves.ln_total(row, mean, variance)).flatten()
                else {
                    return f64::NAN;
                };
                let ln_kept: f64 = batch.kept.iter().map(|kept| kept[at].ln()).sum();
                total +=
                    self.rows.counts[row] * (ln_total + 0.5 * (self.rows.slopes[row].powi(2) * variance - ln_kept));
            }
        }
        total
    }
}
