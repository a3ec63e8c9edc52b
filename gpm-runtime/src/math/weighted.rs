//! Values with weights: their quantiles, and thinning many to a few.

/// A value, and how many rows it stands for.
#[derive(Debug, Clone, Copy)]
pub struct Weighted {
    pub value: f64,
    pub weight: f64,
}

/// The least value that has at least this share of the weight at or below it. It sorts the values, and gives 0 for none.
pub fn quantile(values: &mut [Weighted], share: f64) -> f64 {
    values.sort_unstable_by(|a, b| a.value.total_cmp(&b.value));
    let total: f64 = values.iter().map(|entry| entry.weight).sum();
    // An exact tie must not be decided by the rounding of the sums.
    let target = share * total * (1.0 - 1e-9);
    let mut below = 0.0;
    for entry in values {
        below += entry.weight;
        if below >= target {
            return entry.value;
        }
    }
    0.0
}

/// The middle one, or the lower of two.
pub fn median(mut values: Vec<f64>) -> Option<f64> {
    let middle = values.len().checked_sub(1)? / 2;
    Some(*values.select_nth_unstable_by(middle, f64::total_cmp).1)
}

/// Keeps about a fixed number of rows. Every heavy row stays, and a light one stays in proportion to its weight.
#[derive(Debug, Clone, Copy)]
pub struct Thinning {
    /// The least weight of a row that is kept.
    least: f64,
}

impl Thinning {
    /// For `count` rows of this total weight. If there are no more than `most`, all are kept as they are.
    pub fn new(count: usize, total: f64, most: usize) -> Self {
        Self { least: if count <= most { 0.0 } else { total / most as f64 } }
    }

    /// The weight that the row of this number then has, if it is kept.
    pub fn keep(self, number: usize, weight: f64) -> Option<f64> {
        // The golden ratio's multiples spread evenly over [0, 1), and have no period for the data to share.
        let position = (number as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) as f64 / 2_f64.powi(64);
        (position * self.least < weight).then(|| weight.max(self.least))
    }
}
