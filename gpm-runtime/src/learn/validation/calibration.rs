//! Whether events that are given a probability p happen that often (Guo, Pleiss, Sun and Weinberger, 2017).
//!
//! Predictions go into ten bins of equal width. With the weight n(b) in the bin b, the expected calibration error is
//!
//! Σ n(b) · |mean prediction in b - share of events in b| / Σ n(b).

use std::fmt;

const BINS: usize = 10;

/// Predicted probabilities beside what happened. `Display` prints the bins.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
#[doc(alias("reliability", "calibration_curve"))]
pub struct Calibration {
    /// Those of the ten bins that hold some prediction, in rising order.
    pub bins: Vec<CalibrationBin>,
    /// The mean distance between `predicted` and `observed`, with each bin weighted by its rows.
    #[doc(alias = "ece")]
    pub expected_error: f64,
}

/// The predictions from `start` up to `start` + 0.1.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct CalibrationBin {
    /// 0, 0.1, … or 0.9.
    pub start: f64,
    /// The weight of the rows in it.
    pub rows: f64,
    /// Their mean prediction.
    pub predicted: f64,
    /// The share of them in which the event happened.
    pub observed: f64,
}

/// Weighted sums, for each bin.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CalibrationSums {
    rows: [f64; BINS],
    predicted: [f64; BINS],
    observed: [f64; BINS],
}

impl CalibrationSums {
    pub fn add(&mut self, probability: f64, has_happened: bool, weight: f64) {
        /// A probability of 0.7 starts its bin, even if it has been rounded down.
        const ROUNDING: f64 = 1e-12;
        let bin = (((probability + ROUNDING) * BINS as f64) as usize).min(BINS - 1);
        self.rows[bin] += weight;
        self.predicted[bin] += weight * probability;
        if has_happened {
            self.observed[bin] += weight;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for bin in 0..BINS {
            self.rows[bin] += other.rows[bin];
            self.predicted[bin] += other.predicted[bin];
            self.observed[bin] += other.observed[bin];
        }
    }

    /// Unless there is no prediction.
    pub fn calibration(&self) -> Option<Calibration> {
        let total: f64 = self.rows.iter().sum();
        let means = |bin: usize| CalibrationBin {
            start: bin as f64 / BINS as f64,
            rows: self.rows[bin],
            predicted: self.predicted[bin] / self.rows[bin],
            observed: self.observed[bin] / self.rows[bin],
        };
        let bins: Vec<_> = (0..BINS).filter(|&bin| self.rows[bin] > 0.0).map(means).collect();
        let expected_error = bins.iter().map(|bin| bin.rows / total * (bin.predicted - bin.observed).abs()).sum();
        (total > 0.0).then_some(Calibration { bins, expected_error })
    }
}

impl fmt::Display for Calibration {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut lines = vec![["probability", "rows", "predicted", "observed"].map(str::to_owned).to_vec()];
        for bin in &self.bins {
            lines.push(vec![
                format!("{:.1} to {:.1}", bin.start, bin.start + 1.0 / BINS as f64),
                super::report::weight_text(bin.rows),
                format!("{:.4}", bin.predicted),
                format!("{:.4}", bin.observed),
            ]);
        }
        super::report::write_grid(f, &lines)
    }
}
