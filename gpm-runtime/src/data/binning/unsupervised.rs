//! Cuts that depend on a column alone (Dougherty, Kohavi and Sahami, 1995).
//!
//! For k bins and j = 1 … k - 1, quantiles cut at the gap between two values that has nearest to j / k of the weight below
//! it. Equal widths cut at min + j · (max - min) / k.

use super::Point;
use super::decimals::shortest_near;

/// The positions of the `points` that start a new bin. Equal values stay together, so there may be fewer bins than `count`.
pub fn quantile_starts(points: &[Point], count: usize) -> Vec<usize> {
    struct Parting {
        /// The position of the point above it.
        start: usize,
        weight_below: f64,
    }

    let mut gaps = Vec::new();
    let mut total = 0.0;
    for (position, point) in points.iter().enumerate() {
        if position > 0 && points[position - 1].value < point.value {
            gaps.push(Parting { start: position, weight_below: total });
        }
        total += point.weight;
    }

    let nearest_start = |bin: usize| {
        let wanted = total / count as f64 * bin as f64;
        let next = gaps.partition_point(|gap| gap.weight_below < wanted);
        let neighbours = &gaps[next.saturating_sub(1)..gaps.len().min(next + 1)];
        let distance = |gap: &Parting| (gap.weight_below - wanted).abs();
        // Of two that are as near, the lower is taken, however the sums of the weights were rounded.
        match neighbours {
            [lower, upper] if distance(upper) < distance(lower) - 1e-12 * total => Some(upper.start),
            _ => neighbours.first().map(|gap| gap.start),
        }
    };
    let mut starts: Vec<_> = (1..count).filter_map(nearest_start).collect();
    starts.dedup();
    starts
}

/// The cuts of `count` bins of one width. Each may move by a hundredth of that to lose digits, but never past a point.
pub fn cuts_of_equal_widths(points: &[Point], count: usize) -> Vec<f64> {
    let [Point { value: least, .. }, .., Point { value: most, .. }] = *points else { return Vec::new() };
    let width = (most - least) / count as f64;
    let leeway = width / 100.0;
    let rounding = leeway.min(4.0 * f64::EPSILON * least.abs().max(most.abs()));

    let mut cuts = Vec::new();
    for bin in 1..count {
        // 3 · 0.1 is above 0.3, but a value of 0.3 is meant to start its bin.
        let computed = least + width * bin as f64;
        let exact = shortest_near(computed, computed - rounding, computed + rounding);
        let start = points.partition_point(|point| point.value < exact);
        if start == 0 || start == points.len() {
            continue;
        }
        let low = (exact - leeway).max(points[start - 1].value.next_up());
        let high = (exact + leeway).min(points[start].value);
        let cut = shortest_near(exact, low, high);
        if cuts.last().is_none_or(|&last| last < cut) {
            cuts.push(cut);
        }
    }
    cuts
}
