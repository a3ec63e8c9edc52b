//! Functions of floats that `core` lacks.

/// ln 2π
pub const LN_TWO_PI: f64 = 1.837_877_066_409_345_5;

/// The natural logarithm.
#[inline(always)]
pub fn ln(x: f64) -> f64 {
    #[cfg(feature = "std")]
    return x.ln();
    #[cfg(not(feature = "std"))]
    return libm::log(x);
}

/// The square root.
#[inline(always)]
pub fn sqrt(x: f64) -> f64 {
    #[cfg(feature = "std")]
    return x.sqrt();
    #[cfg(not(feature = "std"))]
    return libm::sqrt(x);
}

/// e to a lower power is taken for 0.
pub const LN_LEAST: f64 = -708.0;

/// 2 to the power of each 256th, by its Taylor series.
const POWERS: [f64; 256] = {
    let mut powers = [1.0; 256];
    let mut at = 1;
    while at < 256 {
        let x = at as f64 / 256.0 * core::f64::consts::LN_2;
        let mut n = 20;
        while n > 0 {
            powers[at] = 1.0 + powers[at] * x / n as f64;
            n -= 1;
        }
        at += 1;
    }
    powers
};

/// eˣ for x ≤ 0, to three units in the last place; 0 below [`LN_LEAST`]. It is for a few numbers at a time, and calls nothing.
#[inline(always)]
pub fn exp(x: f64) -> f64 {
    // Adding 1.5 · 2⁵² rounds to an integer, and leaves it in the low bits.
    const ROUNDER: f64 = 6_755_399_441_055_744.0;
    const STEP: [f64; 2] = [0.693_147_180_369_123_8 / 256.0, 1.908_214_929_270_587_7e-10 / 256.0];
    // x = steps · ln 2 / 256 + r, so eˣ = 2^(steps / 256) · eʳ.
    let rounded = x * (256.0 * core::f64::consts::LOG2_E) + ROUNDER;
    let steps = rounded - ROUNDER;
    let r = (x - steps * STEP[0]) - steps * STEP[1];
    let bits = rounded.to_bits();
    let power = f64::from_bits(POWERS[bits as usize % 256].to_bits().wrapping_add(bits >> 8 << 52));
    let square = r * r;
    let excess = r + square * ((0.5 + r * (1.0 / 6.0)) + square * (1.0 / 24.0));
    if x >= LN_LEAST { power + power * excess } else { 0.0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_exponential_agrees_with_the_standard_one() {
        for step in 0..100_000 {
            let x = -700.0 * (f64::from(step) / 1e5).powi(3);
            assert!((exp(x) / x.exp() - 1.0).abs() < 7e-16, "at {x}");
        }
        assert_eq!([exp(0.0), exp(-709.0), exp(f64::NEG_INFINITY)], [1.0, 0.0, 0.0]);
    }
}
