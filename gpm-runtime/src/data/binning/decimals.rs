//! Cuts with few digits. A cut c parts two neighbouring values a < b if a < c ≤ b, and any such c gives the same bins.

/// The number from `low` to `high` that `ideal` rounds to with the fewest digits. `ideal` must lie between them.
pub fn shortest_near(ideal: f64, low: f64, high: f64) -> f64 {
    /// With more decimals after the first digit, a float rounds to itself.
    const MOST_DECIMALS: usize = 16;
    let rounded = (0..MOST_DECIMALS).filter_map(|decimals| format!("{ideal:.decimals$e}").parse().ok());
    let mut candidates = std::iter::once(0.0).chain(rounded);
    candidates.find(|candidate| (low..=high).contains(candidate)).unwrap_or(ideal)
}

/// A short cut in the middle half of the gap between two values, so that a new value mostly goes with the nearer one.
pub fn cut_between(below: f64, above: f64) -> f64 {
    let quarter = (above - below) / 4.0;
    let low = (below + quarter).max(below.next_up());
    let high = above - quarter;
    if low > high {
        return above;
    }
    shortest_near(below.midpoint(above).clamp(low, high), low, high)
}
