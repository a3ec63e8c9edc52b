//! Confidence intervals for a weighted sum of proportions or of means.
//!
//! A plain "estimate ± z · error" has no width where a stratum has no event, and so misses rare outcomes. The score
//! interval does not: it asks how far the proportions could move before the data would object. For one proportion it is
//! Wilson's, and Martín Andrés, Álvarez Hernández and Herranz Tejedor (2011) give it for a sum of several.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_PI};

use super::report::EffectEstimate;
use crate::infer::forecast::quantiles::bisect;

/// One of the independent proportions that an estimate is a weighted sum of.
#[derive(Clone, Copy)]
pub struct Proportion {
    pub coefficient: f64,
    pub share: f64,
    /// How many rows it was counted in.
    pub rows: f64,
}

/// The z with Pr(|Z| ≤ z) = `level`.
pub fn normal_score(level: f64) -> f64 {
    bisect(0.0, 40.0, |score| libm::erfc(score * FRAC_1_SQRT_2) <= 1.0 - level)
}

/// The same for Student's t. The degrees of freedom are rounded down, to no less than 1.
pub fn student_score(level: f64, freedom: f64) -> f64 {
    if freedom > 1000.0 {
        let z = normal_score(level);
        return z + (z.powi(3) + z) / (4.0 * freedom);
    }
    let freedom = ((freedom + 1e-9) as usize).max(1);
    // Abramowitz and Stegun, 26.7.3 and 26.7.4, with t = √freedom · tan(angle).
    let coverage = |angle: f64| {
        let is_odd = freedom % 2 == 1;
        let mut term = if is_odd { angle.cos() } else { 1.0 };
        let mut series = 0.0;
        for power in (freedom % 2..freedom - 1).step_by(2) {
            series += term;
            term *= angle.cos().powi(2) * (power + 1) as f64 / (power + 2) as f64;
        }
        if is_odd { FRAC_2_PI * (angle + angle.sin() * series) } else { angle.sin() * series }
    };
    (freedom as f64).sqrt() * bisect(0.0, std::f64::consts::FRAC_PI_2, |angle| coverage(angle) >= level).tan()
}

impl Proportion {
    fn variance(&self) -> f64 {
        self.coefficient.powi(2) * self.share * (1.0 - self.share) / self.rows
    }

    /// The likeliest share once a Lagrange multiplier pulls on the sum: rows · (p - share) = pull · coefficient · p (1 - p).
    fn pulled(&self, pull: f64) -> f64 {
        let b = pull * self.coefficient / self.rows;
        let root = ((1.0 - b).powi(2) + 4.0 * b * self.share).max(0.0).sqrt();
        if b < 1.0 { 2.0 * self.share / (1.0 - b + root) } else { (b - 1.0 + root) / (2.0 * b) }
    }
}

/// How far the sum can move up (`sign` = 1) or down (-1). The squared score statistic is the pull times that distance.
fn score_distance(proportions: &[Proportion], sign: f64, z: f64) -> f64 {
    let distance = |ln_pull: f64| {
        let shift = |each: &Proportion| each.coefficient * (each.pulled(sign * ln_pull.exp()) - each.share);
        (sign * proportions.iter().map(shift).sum::<f64>()).max(0.0)
    };
    let Some(most_rows) = proportions.iter().map(|each| each.rows).reduce(f64::max) else { return 0.0 };
    let middle = most_rows.ln();
    distance(bisect(middle - 120.0, middle + 40.0, |ln_pull| ln_pull.exp() * distance(ln_pull) >= z * z))
}

/// What the proportions' own variances lack where many strata have few rows. A stratum of one row shows none at all.
fn small_strata_variance(proportions: &[Proportion]) -> f64 {
    let rows: f64 = proportions.iter().map(|each| each.rows).sum();
    let pooled = proportions.iter().map(|each| each.rows * each.share).sum::<f64>() / rows;
    let lacking = |each: &Proportion| match each.rows < 2.0 {
        true => Proportion { share: pooled, ..*each }.variance(),
        false => each.variance() / (each.rows - 1.0),
    };
    proportions.iter().map(lacking).sum::<f64>() * (1.0 - 1.0 / proportions.len().max(1) as f64)
}

/// The interval of an estimate with this `variance` in all, some of which comes from the `proportions`. The distances
/// that the two parts allow are added in squares.
pub fn score_interval(estimate: f64, variance: f64, proportions: &[Proportion], level: f64) -> EffectEstimate {
    let z = normal_score(level);
    let explained: f64 = proportions.iter().map(Proportion::variance).sum();
    let lacking = small_strata_variance(proportions);
    let rest = (variance - explained).max(0.0) + lacking;
    let [down, up] = [-1.0, 1.0].map(|sign| score_distance(proportions, sign, z).hypot(z * rest.sqrt()));
    EffectEstimate {
        estimate,
        lower: estimate - down,
        upper: estimate + up,
        standard_error: (variance + lacking).sqrt(),
    }
}

/// The interval `centre` ± `score` · error, stretched to hold the estimate.
pub fn symmetric_interval(estimate: f64, centre: f64, standard_error: f64, score: f64) -> EffectEstimate {
    let distance = score * standard_error;
    EffectEstimate {
        estimate,
        lower: estimate.min(centre - distance),
        upper: estimate.max(centre + distance),
        standard_error,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_match_the_printed_tables() {
        assert!((normal_score(0.95) - 1.959964).abs() < 1e-6);
        for (freedom, printed) in
            [(1.0, 12.706), (2.0, 4.303), (3.0, 3.182), (10.0, 2.228), (25.0, 2.060), (1e9, 1.960)]
        {
            assert!((student_score(0.95, freedom) - printed).abs() < 1e-3, "with {freedom}");
        }
    }
}
