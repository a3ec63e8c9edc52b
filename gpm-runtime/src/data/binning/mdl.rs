//! Cuts that tell classes apart, by minimum description length (Fayyad and Irani, 1993).
//!
//! A range S of weight N, with k classes and the entropy H(S), is cut into the S₁ and S₂ of least N₁ H(S₁) + N₂ H(S₂), if
//!
//! N H(S) - N₁ H(S₁) - N₂ H(S₂) > ln(N - 1) + ln(3ᵏ - 2) - k H(S) + k₁ H(S₁) + k₂ H(S₂).
//!
//! Each part is then cut in the same way.

use super::Point;

/// How often a range is cut again. Each level takes two passes over the points, so this keeps the time linear.
const DEEPEST: usize = 64;

/// The classes of some points, summed up.
#[derive(Clone, Copy, Default)]
struct ClassMix {
    /// N
    weight: f64,
    /// k
    classes: f64,
    /// N H
    information: f64,
}

impl ClassMix {
    /// k H, the cost of its code book.
    fn code_length(self) -> f64 {
        self.classes * self.information / self.weight
    }
}

fn x_ln_x(x: f64) -> f64 {
    if x > 0.0 { x * x.ln() } else { 0.0 }
}

/// The mix of the first point, of the first two, and so on. `counts` has a 0 for each class, before and after.
fn running_mixes<'a>(points: impl Iterator<Item = &'a Point> + Clone, counts: &mut [f64]) -> Vec<ClassMix> {
    let mut mixes = Vec::new();
    let mut mix = ClassMix::default();
    let mut sum_of_x_ln_x = 0.0;
    for point in points.clone() {
        let count = &mut counts[point.class];
        if *count == 0.0 {
            mix.classes += 1.0;
        }
        sum_of_x_ln_x += x_ln_x(*count + point.weight) - x_ln_x(*count);
        *count += point.weight;
        mix.weight += point.weight;
        mix.information = x_ln_x(mix.weight) - sum_of_x_ln_x;
        mixes.push(mix);
    }
    for point in points {
        counts[point.class] = 0.0;
    }
    mixes
}

/// The position of the first point above the best cut, if that cut pays for itself.
fn best_start(points: &[Point], counts: &mut [f64]) -> Option<usize> {
    let prefixes = running_mixes(points.iter(), counts);
    let whole = *prefixes.last().filter(|whole| whole.classes > 1.0 && whole.weight >= 2.0)?;
    let mut suffixes = running_mixes(points.iter().rev(), counts);
    suffixes.reverse();

    let gain = |start: usize| whole.information - prefixes[start - 1].information - suffixes[start].information;
    // The lowest of equally good cuts is taken, however their sums were rounded.
    let rounding = 1e-12 * x_ln_x(whole.weight);
    let starts = (1..points.len()).filter(|&start| points[start - 1].value < points[start].value);
    let best = starts.reduce(|best, start| if gain(start) > gain(best) + rounding { start } else { best })?;

    // ln(3ᵏ - 2), in a form that does not overflow.
    let ln_partitions = whole.classes * 3_f64.ln() + (-2.0 * 3_f64.powf(-whole.classes)).ln_1p();
    let code_books = prefixes[best - 1].code_length() + suffixes[best].code_length() - whole.code_length();
    let cost = (whole.weight - 1.0).ln() + ln_partitions + code_books;
    (gain(best) > cost.max(rounding)).then_some(best)
}

/// The positions of the `points` that start a new bin.
pub fn mdl_starts(points: &[Point]) -> Vec<usize> {
    let classes = points.iter().map(|point| point.class + 1).max().unwrap_or(0);
    let mut counts = vec![0.0; classes];
    let mut starts = Vec::new();
    let mut ranges = Vec::new();
    ranges.push(0..points.len());
    for _ in 0..DEEPEST {
        for range in std::mem::take(&mut ranges) {
            if let Some(offset) = best_start(&points[range.clone()], &mut counts) {
                let start = range.start + offset;
                starts.push(start);
                ranges.extend([range.start..start, start..range.end]);
            }
        }
    }
    starts.sort_unstable();
    starts
}
