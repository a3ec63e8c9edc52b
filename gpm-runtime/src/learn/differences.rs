//! Derivatives by finite differences, of a function that may not exist on both sides.
//!
//! Each takes the *change* of the function at some distance from the point, or `None` where that is not valid.

/// A derivative is taken over this many units. The rounding and the third derivative then both cost about 1e-8 of one.
pub const SHARE_OF_UNIT: f64 = 3e-4;

/// By the central difference, or else by the one-sided one of the same order.
pub fn slope(change: impl Fn(f64) -> Option<f64>, step: f64) -> Option<f64> {
    let one_sided = |step: f64, near: f64| Some((4.0 * near - change(2.0 * step)?) / (2.0 * step));
    match (change(-step), change(step)) {
        (Some(below), Some(above)) => Some((above - below) / (2.0 * step)),
        (None, Some(above)) => one_sided(step, above),
        (Some(below), None) => one_sided(-step, below),
        (None, None) => None,
    }
}

/// What is known of a ln likelihood along one line.
#[derive(Debug, Clone, Copy)]
pub struct Line {
    /// At the point.
    pub value: f64,
    pub slope: Option<f64>,
    /// The distance to try first.
    pub guess: f64,
    /// The farthest to try.
    pub longest: f64,
}

/// Over how many units a change stands out from the rounding of this value: 1, unless it is huge.
pub fn span(value: f64) -> f64 {
    (1e-9 * value.abs()).max(1.0).sqrt()
}

/// 1 / √|second derivative|, measured over about that distance. `None` if the line is flat however far it goes.
pub fn unit(change: impl Fn(f64) -> Option<f64>, line: Line) -> Option<f64> {
    // -(second derivative) · step², with as few evaluations as can be.
    let bend = |step: f64| match (line.slope, change(step)) {
        (Some(slope), Some(near)) => Some(2.0 * (slope * step - near)),
        (None, Some(near)) => {
            change(-step).map(|other| -near - other).or_else(|| Some(2.0 * near - change(2.0 * step)?))
        }
        (_, None) => Some(2.0 * change(-step)? - change(-2.0 * step)?),
    };
    let wanted = span(line.value).powi(2);
    // The last step that was too short, and its bend.
    let mut shorter: Option<(f64, f64)> = None;
    let mut longest = line.longest;
    let mut step = line.guess.min(longest);
    for _ in 0..20 {
        let Some(bend) = bend(step).map(f64::abs).filter(|bend| bend.is_finite()) else {
            step *= 0.1;
            longest = step;
            continue;
        };
        let shortfall = (wanted / bend).sqrt();
        if (0.1..=10.0).contains(&shortfall) || (shortfall > 1.0 && step >= longest) {
            return Some(step / bend.max(1e-4).sqrt());
        }
        // A bend that has stopped growing belongs to a bounded expression, such as a sine.
        if let Some((short, _)) =
            shorter.filter(|&(short, less)| step > short && less > 1e-3 * wanted && bend < 4.0 * less)
        {
            return Some(short);
        }
        if shortfall > 1.0 {
            shorter = Some((step, bend));
        }
        step = (step * shortfall.clamp(1e-4, 1e4)).min(longest);
    }
    (step < 1e30 * line.guess).then_some(step)
}
