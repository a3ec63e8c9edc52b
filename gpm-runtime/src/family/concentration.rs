//! What the four priors share. Each has a power of its variable in its density, whose *concentration* is a field: the higher
//! that is, the narrower the law.

use rand::{Rng, RngExt};
use rand_distr::Distribution;

use super::noise;
use crate::support::parallel::Random;

/// Learning keeps a concentration within these. Data that would take it higher has next to no spread.
const LEAST_LEARNED: f64 = 1e-6;
pub const MOST_LEARNED: f64 = 1e10;

/// Refuses a field that is not above 0, or that leaves no room for the arithmetic of a density.
pub fn check_positive(name: &str, number: f64) -> Result<(), String> {
    if (1e-300..=1e300).contains(&number) {
        Ok(())
    } else if number > 0.0 {
        Err(format!("`{name}` must be from 1e-300 to 1e300, not {number:?}"))
    } else {
        Err(format!("`{name}` must be above 0, not {number:?}"))
    }
}

/// ln x^(`concentration` - 1), given ln x.
///
/// The edge x = 0 belongs to the support only if the concentration is 1. Below that the density would be infinite there, and
/// no other could be compared with it.
pub fn ln_power(concentration: f64, ln_x: f64) -> f64 {
    if ln_x > f64::NEG_INFINITY {
        (concentration - 1.0) * ln_x
    } else if concentration == 1.0 {
        0.0
    } else {
        f64::NEG_INFINITY
    }
}

/// A derivative by a concentration. There is none if a value is on the edge, which only one concentration allows.
pub fn slope_unless_on_edge(slope: f64) -> f64 {
    if slope == f64::NEG_INFINITY { 0.0 } else { slope }
}

/// The ln of a draw from Gamma(`shape`, 1). Under a small shape the draw itself would often underflow.
pub fn ln_gamma_draw(shape: f64, random: &mut (impl Rng + ?Sized)) -> f64 {
    // For a uniform U, Gamma(shape + 1) · U^(1 / shape) is Gamma(shape): Marsaglia and Tsang (2000), section 6.
    let is_boosted = shape <= 1.0;
    let law = rand_distr::Gamma::new(shape + f64::from(is_boosted), 1.0).expect("the shape has been checked");
    let ln_draw = law.sample(random).ln();
    if is_boosted { ln_draw + (1.0 - random.random::<f64>()).ln() / shape } else { ln_draw }
}

/// Where learning starts. With a generator, it is moved a little, so that the components of a mixture differ.
pub fn starting_concentration(estimate: f64, random: Option<&mut Random>) -> f64 {
    let jitter = random.map_or(0.0, |random| noise(0.04, random));
    estimate.clamp(1e-3, 1e6) * jitter.exp()
}

/// The concentration at which `excess`, which is positive below it and negative above, is 0; or the nearer limit.
///
/// On the scale of logarithms, it halves the bracket until that is narrow, and goes on by the Illinois variant of false position.
pub fn solve(excess: impl Fn(f64) -> f64) -> f64 {
    let mut ends = [LEAST_LEARNED.ln(), MOST_LEARNED.ln()];
    let mut values = [excess(LEAST_LEARNED), excess(MOST_LEARNED)];
    if values[1] >= 0.0 {
        return MOST_LEARNED;
    } else if values[0] <= 0.0 {
        return LEAST_LEARNED;
    }
    let mut last_moved = None;
    for _ in 0..100 {
        let width = ends[1] - ends[0];
        let share = if width > 1.0 { 0.5 } else { values[0] / (values[0] - values[1]) };
        let guess = ends[0] + share * width;
        let value = excess(guess.exp());
        if value == 0.0 || width < 1e-13 || ends.contains(&guess) {
            return guess.exp();
        }
        let moved = usize::from(value < 0.0);
        if last_moved.replace(moved) == Some(moved) {
            values[1 - moved] *= 0.5;
        }
        ends[moved] = guess;
        values[moved] = value;
    }
    (0.5 * (ends[0] + ends[1])).exp()
}
