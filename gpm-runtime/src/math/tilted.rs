//! The integral, mean and variance of a normal density times a function f that is not negative.
//!
//! The product is called the *tilted* distribution. Either part may be far narrower than the other, or lie far out in its tail.

use super::quadrature::integrate;
use super::special::ln_logistic;
use super::{LN_TWO_PI, exp, sum, vectorised};

/// A place where f changes, and the distance over which it does.
#[derive(Debug, Clone, Copy)]
pub struct Landmark {
    pub centre: f64,
    /// `None` if it must be measured.
    pub scale: Option<f64>,
}

#[derive(Debug, Clone, Copy)]
pub struct Tilted {
    /// ln ∫ f(s) · N(s) ds
    pub ln_total: f64,
    /// The tilted mean less the normal's.
    pub shift: f64,
    pub variance: f64,
}

/// The trapezoid rule covers this many deviations on each side of the mode.
const REACH: f64 = 8.5;
/// At a spacing of this many deviations, it integrates a normal to 1e-13.
const SPACING: f64 = 0.8;

impl Tilted {
    /// From Σ w, Σ w · t and Σ w · t², where the point is the normal's mean + `origin` + `unit` · t.
    fn of_sums([total, first, second]: [f64; 3], ln_scale: f64, origin: f64, unit: f64) -> Self {
        let mean = first / total;
        Self {
            ln_total: ln_scale + total.ln() - 0.5 * LN_TWO_PI,
            shift: origin + unit * mean,
            variance: unit * unit * (second / total - mean * mean),
        }
    }

    /// For any f, given its ln. `None` if it is 0 wherever it was tried.
    pub fn of(mut ln_f: impl FnMut(f64) -> f64, landmark: Landmark, mean: f64, variance: f64) -> Option<Self> {
        if variance == 0.0 {
            let ln_total = ln_f(mean);
            return ln_total.is_finite().then_some(Self { ln_total, shift: 0.0, variance });
        }
        let deviation = variance.sqrt();
        let scale = landmark.scale.unwrap_or_else(|| measure_scale(&mut ln_f, landmark.centre, deviation));
        let narrow = if deviation <= scale { Self::by_trapezoids(&mut ln_f, mean, deviation) } else { None };
        let landmark = Anchor { centre: landmark.centre, scale: scale.min(deviation) };
        let tilted = narrow.unwrap_or_else(|| Self::by_panels(&mut ln_f, landmark, mean, deviation));
        (tilted.ln_total.is_finite() && tilted.variance > 0.0).then_some(tilted)
    }

    /// For an f that changes little across the normal. `None` unless the ends are negligible, and every second node gives the
    /// same total.
    fn by_trapezoids(ln_f: &mut impl FnMut(f64) -> f64, mean: f64, deviation: f64) -> Option<Self> {
        const LAST: i32 = 24;
        const STEP: f64 = 0.375;
        let at_mean = ln_f(mean);
        let mut sums = [0.0; 3];
        let mut of_even = 0.0;
        let mut of_ends = 0.0;
        for node in -LAST..=LAST {
            let t = STEP * f64::from(node);
            let weight = (ln_f(mean + deviation * t) - at_mean - 0.5 * t * t).exp();
            sums = [sums[0] + weight, sums[1] + weight * t, sums[2] + weight * t * t];
            of_even += if node % 2 == 0 { weight } else { 0.0 };
            of_ends += if node.abs() == LAST { weight } else { 0.0 };
        }
        let is_right =
            sums[0].is_finite() && (2.0 * of_even / sums[0] - 1.0).abs() < 1e-10 && of_ends < 1e-13 * sums[0];
        is_right.then(|| Self::of_sums(sums, at_mean + STEP.ln(), 0.0, deviation))
    }

    /// Climbs from the mean and from the landmark, since a heavy tail can leave a mode near each. Panels then grow outwards
    /// from those places.
    fn by_panels(ln_f: &mut impl FnMut(f64) -> f64, landmark: Anchor, mean: f64, deviation: f64) -> Self {
        /// A panel that holds less than e to minus this of the second moment is left out.
        const NEGLIGIBLE: f64 = 36.0;
        let mut ln_product = |s: f64| ln_f(s) - 0.5 * ((s - mean) / deviation).powi(2);
        let modes = [Anchor { centre: mean, scale: deviation }, landmark].map(|start| start.climb(&mut ln_product));
        let top = if ln_product(modes[0].centre) > ln_product(modes[1].centre) { modes[0] } else { modes[1] };

        // From here on, a point is top.centre + t, so that no large terms of the normal cancel.
        let at_top = ln_f(top.centre);
        let lead = (top.centre - mean) / deviation;
        let mut ln_relative = |t: f64| (ln_f(top.centre + t) - at_top) - t / deviation * (lead + 0.5 * t / deviation);
        let mut breaks = Vec::new();
        let mut anchors = vec![top];
        for other in [modes[0], modes[1], landmark] {
            if !anchors.iter().any(|anchor| anchor.covers(other)) {
                anchors.push(other);
            }
        }
        for anchor in anchors {
            let origin = anchor.centre - top.centre;
            breaks.push(origin);
            for direction in [-1.0, 1.0] {
                let mut distance = anchor.scale;
                loop {
                    let t = origin + direction * distance;
                    breaks.push(t);
                    let ln_moment = ln_relative(t) + 3.0 * ((origin.abs() + distance) / top.scale).ln();
                    if ln_moment.is_nan() || ln_moment < -NEGLIGIBLE || distance > 40.0 * deviation {
                        break;
                    }
                    distance *= 2.5;
                }
            }
        }
        breaks.sort_by(f64::total_cmp);
        breaks.dedup();
        let sums = integrate(&breaks, |t| {
            let weight = ln_relative(t).exp() / deviation;
            let distance = t / deviation;
            [weight, weight * distance, weight * distance * distance]
        });
        Self::of_sums(sums, at_top - 0.5 * lead * lead, top.centre - mean, deviation)
    }

    /// For the logistic function. Its poles are π from the real line, so the trapezoid rule converges at a known rate
    /// (Trefethen and Weideman, 2014, "The exponentially convergent trapezoidal rule").
    pub fn of_logistic(mean: f64, variance: f64) -> Option<Self> {
        /// Beyond this deviation, panels take fewer nodes.
        const WIDE: f64 = 100.0;
        if variance == 0.0 || variance > WIDE * WIDE {
            return Self::of(ln_logistic, Landmark { centre: 0.0, scale: Some(1.0) }, mean, variance);
        }
        Some(vectorised!(logistic_by_trapezoids(mean, variance)))
    }
}

#[inline(always)]
fn logistic_by_trapezoids(mean: f64, variance: f64) -> Tilted {
    /// The spacing that the poles allow.
    const POLE_SPACING: f64 = 0.65;
    const LANES: [f64; 8] = [0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0];
    let deviation = variance.sqrt();
    // With min(1, eˢ) in place of the function, the mode is `lead` deviations above the mean.
    let lead = (-mean / deviation).clamp(0.0, deviation);
    let mode = mean + lead * deviation;
    let step = (SPACING.powi(-2) + variance / (POLE_SPACING * POLE_SPACING)).sqrt().recip();
    let chunks = (2.0 * REACH / step / 8.0) as u32 + 1;
    let middle = 4.0 * f64::from(chunks) - 0.5;
    let [above, below] = [mode.max(0.0), mode.min(0.0)];
    let mut sums = [[0.0; 8]; 3];
    for chunk in 0..chunks {
        let first = 8.0 * f64::from(chunk) - middle;
        for lane in 0..8 {
            let t = step * (first + LANES[lane]);
            let rise = super::smaller(above + deviation * t, -below);
            let weight = exp(rise - t * (lead + 0.5 * t)) / (1.0 + exp(-(mode + deviation * t).abs()));
            sums[0][lane] += weight;
            sums[1][lane] += weight * t;
            sums[2][lane] += weight * t * t;
        }
    }
    let sums = [step * sum(&sums[0]), step * sum(&sums[1]), step * sum(&sums[2])];
    Tilted::of_sums(sums, below - 0.5 * lead * lead, lead * deviation, deviation)
}

/// A point, and a distance over which a logarithm changes by about 1 there.
#[derive(Debug, Clone, Copy)]
struct Anchor {
    centre: f64,
    scale: f64,
}

/// At the edge of a support, a step is shortened this many times.
const MOST_SHORTENINGS: usize = 24;

/// The longest distance up to `longest` over which ln f changes by at most 1.
fn measure_scale(ln_f: &mut impl FnMut(f64) -> f64, centre: f64, longest: f64) -> f64 {
    let here = ln_f(centre);
    let mut scale = longest;
    for _ in 0..if here.is_finite() { MOST_SHORTENINGS } else { 0 } {
        if [-scale, scale].into_iter().all(|step| (ln_f(centre + step) - here).abs() <= 1.0) {
            break;
        }
        scale *= 0.25;
    }
    scale
}

impl Anchor {
    /// Whether the panels around it serve another as well.
    fn covers(self, other: Self) -> bool {
        other.centre == self.centre && other.scale >= 0.25 * self.scale
    }

    /// A compass search for a mode. The step doubles after a gain, and else shrinks until the drop on both sides is small.
    fn climb(mut self, ln_product: &mut impl FnMut(f64) -> f64) -> Self {
        const MOST_STEPS: usize = 400;
        let shortest = self.scale * 0.25_f64.powi(MOST_SHORTENINGS as i32);
        let mut here = ln_product(self.centre);
        for _ in 0..MOST_STEPS {
            let [left, right] = [-self.scale, self.scale].map(|step| ln_product(self.centre + step));
            if left.max(right) > here {
                self.centre += if left > right { -self.scale } else { self.scale };
                here = left.max(right);
                self.scale *= 2.0;
            } else if here == f64::NEG_INFINITY && self.scale < 1e100 {
                self.scale *= 2.0;
            } else if here - left.min(right) > 2.0 && self.scale > shortest {
                self.scale /= 3.0;
            } else {
                break;
            }
        }
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::math::special::{inverse_mills_ratio, ln_normal_cdf, mills_excess};

    const ORIGIN: Landmark = Landmark { centre: 0.0, scale: Some(1.0) };

    /// Normals that are far narrower and far wider than 1, near 0 and far from it.
    fn normals() -> impl Iterator<Item = (f64, f64)> {
        let deviations = [1e-9_f64, 1e-3, 0.1, 0.7, 1.0, 3.0, 30.0, 99.0, 1e3, 1e8].into_iter();
        deviations.flat_map(|deviation| {
            [-50.0, -6.0, -1.0, 0.0, 0.4, 5.0, 50.0].map(|lead| (lead * deviation.max(1.0), deviation * deviation))
        })
    }

    #[track_caller]
    fn assert_same(found: Option<Tilted>, expected: Tilted, normal: (f64, f64)) {
        let found = found.unwrap();
        let errors = [
            (found.ln_total - expected.ln_total).abs() / expected.ln_total.abs().max(1.0),
            (found.shift - expected.shift).abs() / (expected.variance.sqrt() + 1e-5 * expected.shift.abs()),
            (found.variance / expected.variance - 1.0).abs(),
        ];
        assert!(errors.iter().all(|&error| error < 1e-10), "{normal:?}: {errors:?}");
    }

    #[test]
    fn a_normal_times_a_normal_has_its_closed_form() {
        for normal @ (mean, variance) in normals() {
            let total = 1.0 + variance;
            let ln_total = -0.5 * (mean * mean / total + total.ln());
            let expected = Tilted { ln_total, shift: -mean * variance / total, variance: variance / total };
            for scale in [Some(1.0), None] {
                assert_same(
                    Tilted::of(|s| -0.5 * s * s, Landmark { scale, ..ORIGIN }, mean, variance),
                    expected,
                    normal,
                );
            }
        }
    }

    #[test]
    fn a_soft_and_a_sharp_step_have_their_closed_forms() {
        for normal @ (mean, variance) in normals() {
            let closed_form = |total: f64| {
                let lead = mean / total.sqrt();
                let ratio = inverse_mills_ratio(lead);
                let kept = 1.0 - variance / total * ratio * mills_excess(lead);
                Tilted {
                    ln_total: ln_normal_cdf(lead),
                    shift: variance * ratio / total.sqrt(),
                    variance: variance * kept,
                }
            };
            assert_same(Tilted::of(ln_normal_cdf, ORIGIN, mean, variance), closed_form(1.0 + variance), normal);
            if variance >= 1.0 {
                let ln_step = |s: f64| if s > 0.0 { 0.0 } else { f64::NEG_INFINITY };
                let elsewhere = Landmark { centre: 0.7, scale: None };
                assert_same(Tilted::of(ln_step, elsewhere, mean, variance), closed_form(variance), normal);
            }
        }
    }

    #[test]
    fn the_two_rules_for_the_logistic_function_agree() {
        for normal @ (mean, variance) in normals() {
            let by_panels = Tilted::by_panels(
                &mut ln_logistic,
                Anchor { centre: 0.0, scale: variance.sqrt().min(1.0) },
                mean,
                variance.sqrt(),
            );
            assert_same(Tilted::of_logistic(mean, variance), by_panels, normal);
        }
    }

    #[test]
    fn both_modes_under_a_heavy_tail_count() {
        // A narrow Cauchy, five deviations from the mean. The sum is over a grid that is even in asinh(s / width).
        let ln_cauchy = |s: f64| -(s * s * 1e12).ln_1p();
        let mut sums = [0.0; 3];
        for u in (-20_000..20_000).map(|node| 1e-3 * f64::from(node)) {
            let t = 1e-6 * u.sinh() - 5.0;
            let weight = 1e-9 * u.cosh() * (ln_cauchy(1e-6 * u.sinh()) - 0.5 * t * t).exp();
            sums = [sums[0] + weight, sums[1] + weight * t, sums[2] + weight * t * t];
        }
        let found = Tilted::of(ln_cauchy, Landmark { centre: 0.0, scale: None }, 5.0, 1.0);
        assert_same(found, Tilted::of_sums(sums, 0.0, 0.0, 1.0), (5.0, 1.0));
    }
}
