//! Special functions: ln Γ and its derivatives, and the tails of the normal and logistic distribution functions.
//!
//! A small argument is raised by the recurrence Γ(x + 1) = x Γ(x) to where Stirling's series holds (Abramowitz and Stegun,
//! 6.1.40, 6.3.18 and 6.4.12).

use std::f64::consts::{FRAC_1_SQRT_2, PI};
use std::sync::LazyLock;

use super::simd::{exp, ln};
use super::{LN_TWO_PI, vectorised};

/// The Bernoulli numbers B₂, B₄, …, B₁₆.
const BERNOULLI: [f64; 8] =
    [1.0 / 6.0, -1.0 / 30.0, 1.0 / 42.0, -1.0 / 30.0, 5.0 / 66.0, -691.0 / 2730.0, 7.0 / 6.0, -3617.0 / 510.0];

/// An argument below this is raised by as much. The first term that the series leave out is then below 2e-16.
const SHIFT: f64 = 8.0;

/// Σ coefficient(2k) · B₂ₖ · powerᵏ⁻¹, by Estrin's scheme.
#[inline(always)]
fn bernoulli_series(power: f64, coefficient: impl Fn(f64) -> f64) -> f64 {
    let term = |k: usize| BERNOULLI[k] * coefficient(2.0 * (k + 1) as f64);
    let pair = |k: usize| term(k) + term(k + 1) * power;
    let square = power * power;
    (pair(0) + square * pair(2)) + (square * square) * (pair(4) + square * pair(6))
}

/// ln Γ(x) for x > 0.
pub fn ln_gamma(x: f64) -> f64 {
    libm::lgamma(x)
}

/// ln n! for a whole number n. That of a small one is looked up.
pub fn ln_factorial(n: f64) -> f64 {
    static SMALL: LazyLock<[f64; 1024]> = LazyLock::new(|| std::array::from_fn(|n| ln_gamma(n as f64 + 1.0)));
    SMALL.get(n as usize).copied().unwrap_or_else(|| ln_gamma(n + 1.0))
}

/// ln Γ(x) without branches. Near its zeros at 1 and 2 it is right to 1e-14, but not to its own last digits.
#[inline(always)]
fn stirling_ln_gamma(x: f64) -> f64 {
    let is_small = x < SHIFT;
    // In x (x + 1) … (x + 7), the factors pair off from both ends.
    let ends = x * (x + 7.0);
    let rising = if is_small { (ends * (ends + 6.0)) * ((ends + 10.0) * (ends + 12.0)) } else { 1.0 };
    let raised = if is_small { x + SHIFT } else { x };
    let inverse = 1.0 / raised;
    let series = inverse * bernoulli_series(inverse * inverse, |n| 1.0 / (n * (n - 1.0)));
    ((raised - 0.5) * (ln(raised) - 1.0) - ln(rising)) + (series + 0.5 * (LN_TWO_PI - 1.0))
}

/// Replaces each number, which must be finite and above 0, by its ln Γ.
pub fn ln_gamma_all(numbers: &mut [f64]) {
    #[inline(always)]
    fn each(numbers: &mut [f64]) {
        for number in numbers {
            *number = stirling_ln_gamma(*number);
        }
    }
    vectorised!(each(numbers));
}

/// ψ(x), the derivative of ln Γ, for a finite x > 0.
#[inline(always)]
pub fn digamma(x: f64) -> f64 {
    let is_small = x < SHIFT;
    // 1 / x + … + 1 / (x + 7) over one denominator. The terms pair off from both ends.
    let ends = x * (x + 7.0);
    let outer = ends * (ends + 6.0);
    let inner = (ends + 10.0) * (ends + 12.0);
    let numerator = (2.0 * x + 7.0) * ((2.0 * ends + 6.0) * inner + (2.0 * ends + 22.0) * outer);
    let skipped = if is_small { numerator / (outer * inner) } else { 0.0 };
    let raised = if is_small { x + SHIFT } else { x };
    let inverse = 1.0 / raised;
    let square = inverse * inverse;
    (ln(raised) - skipped) - (0.5 * inverse + square * bernoulli_series(square, |n| 1.0 / n))
}

/// Replaces each number by its [`digamma`].
pub fn digamma_all(numbers: &mut [f64]) {
    #[inline(always)]
    fn each(numbers: &mut [f64]) {
        for number in numbers {
            *number = digamma(*number);
        }
    }
    vectorised!(each(numbers));
}

/// ψ′(x) for x > 0. It is about 1 / x², and so overflows below 1e-154.
pub fn trigamma(x: f64) -> f64 {
    let mut raised = x;
    let mut skipped = 0.0;
    while raised > 0.0 && raised < 1.5 * SHIFT {
        skipped += raised.recip().powi(2);
        raised += 1.0;
    }
    let inverse = 1.0 / raised;
    let square = inverse * inverse;
    skipped + (inverse + square * (0.5 + inverse * bernoulli_series(square, |_| 1.0)))
}

/// The x > 0 with ψ(x) = `value`, by Newton's method from the start in Minka (2000), "Estimating a Dirichlet distribution".
pub fn inverse_digamma(value: f64) -> f64 {
    let mut x = if value >= -2.22 { value.exp() + 0.5 } else { -1.0 / (value - digamma(1.0)) };
    for _ in 0..6 {
        let step = (digamma(x) - value) / trigamma(x);
        x -= step;
        if step.abs() <= 1e-9 * x {
            break;
        }
    }
    x
}

/// The ln of the multivariate gamma function, for x > (`side` - 1) / 2.
pub fn ln_multigamma(x: f64, side: usize) -> f64 {
    let pairs = (side * side.saturating_sub(1) / 2) as f64;
    0.5 * pairs * PI.ln() + (0..side).map(|i| ln_gamma(x - 0.5 * i as f64)).sum::<f64>()
}

/// The derivative of that: Σ ψ(x - i / 2) over i below `side`.
pub fn multidigamma(x: f64, side: usize) -> f64 {
    (0..side).map(|i| digamma(x - 0.5 * i as f64)).sum()
}

/// Below this, the normal distribution function comes from a continued fraction.
const LOWER_TAIL: f64 = -4.0;

/// Φ(x), the standard normal distribution function.
pub fn normal_cdf(x: f64) -> f64 {
    0.5 * libm::erfc(-x * FRAC_1_SQRT_2)
}

/// ln Φ(x)
pub fn ln_normal_cdf(x: f64) -> f64 {
    if x > 0.0 {
        (-normal_cdf(-x)).ln_1p()
    } else if x > LOWER_TAIL {
        normal_cdf(x).ln()
    } else {
        -0.5 * x * x - (0.5 * LN_TWO_PI + inverse_mills_ratio(x).ln())
    }
}

/// φ(x) / Φ(x), the derivative of ln Φ.
pub fn inverse_mills_ratio(x: f64) -> f64 {
    if x > LOWER_TAIL { (-0.5 * (x * x + LN_TWO_PI)).exp() / normal_cdf(x) } else { mills_excess(x) - x }
}

/// φ(x) / Φ(x) + x, whose terms nearly cancel in the lower tail. The second derivative of ln Φ is minus the ratio times this.
pub fn mills_excess(x: f64) -> f64 {
    if x > LOWER_TAIL {
        return inverse_mills_ratio(x) + x;
    }
    // Laplace's continued fraction 1 / (t + 2 / (t + 3 / (t + …))) for t = -x, from its far end.
    let depth = 12 + (500.0 / (x * x)) as u32;
    (1..=depth).rev().fold(0.0, |rest, n| f64::from(n) / (rest - x))
}

/// How far below 0 [`moderate_inverse_mills_ratio`] holds.
pub const MODERATE_TAIL: f64 = 9.0;

/// φ(x) / Φ(x) without branches, so that a loop over it becomes vector code.
#[inline(always)]
pub fn moderate_inverse_mills_ratio(x: f64) -> f64 {
    /// Φ(-t) / φ(t) for t from 0 to 9, as a polynomial in (t - 5) / (t + 5) that meets it at the Chebyshev nodes.
    const MILLS: [f64; 18] = [
        0.19280810471531576,
        -0.35959476423421216,
        0.29094136567627865,
        -0.20274581371197886,
        0.11995557912848069,
        -0.05868994498425253,
        0.022538023622345135,
        -0.005962878529491063,
        0.0005503326249129303,
        0.0003365835259593527,
        -0.00015147206195913491,
        2.390203988332912e-06,
        1.6628074694664774e-05,
        -3.141498150139016e-06,
        -1.476483957238994e-06,
        9.829004937895913e-07,
        5.448497656767299e-07,
        7.915802019194724e-08,
    ];
    // Above 9, the tail is too small to change Φ.
    let t = if x.abs() < MODERATE_TAIL { x.abs() } else { MODERATE_TAIL };
    let u = (t - 5.0) / (t + 5.0);
    let square = u * u;
    let fourth = square * square;
    let pair = |n: usize| MILLS[n] + MILLS[n + 1] * u;
    let four = |n: usize| pair(n) + square * pair(n + 2);
    let mills = four(0) + fourth * (four(4) + fourth * (four(8) + fourth * (four(12) + fourth * pair(16))));
    let density = exp(-0.5 * (x * x + LN_TWO_PI));
    (if x < 0.0 { 1.0 } else { density }) / (if x < 0.0 { mills } else { 1.0 - density * mills })
}

/// 1 / (1 + exp(-x))
pub fn logistic(x: f64) -> f64 {
    let odds = (-x.abs()).exp();
    (if x < 0.0 { odds } else { 1.0 }) / (1.0 + odds)
}

/// The ln of that.
pub fn ln_logistic(x: f64) -> f64 {
    x.min(0.0) - (-x.abs()).exp().ln_1p()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// x, ln Γ, ψ and ψ′, from mpmath with 60 digits.
    const GAMMA: [[f64; 4]; 13] = [
        [1e-150, 345.38776394910684, -1e+150, 1e+300],
        [1e-08, 18.42068073818021, -100000000.57721564, 1.0000000000000002e+16],
        [0.05, 2.9688792010517306, -20.497844991299868, 401.53235734211506],
        [0.6, 0.39823385806923495, -1.5406192138931905, 3.6362096709023577],
        [1.0, 0.0, -0.5772156649015329, 1.6449340668482264],
        [1.4616, -0.12148629003589732, -3.110625123034165e-05, 0.9677007114650835],
        [2.5, 0.2846828704729192, 0.7031566406452432, 0.49035775610023485],
        [7.999, 8.523145786158915, 2.015508332090348, 0.1331547166131586],
        [8.0, 8.525161361065415, 2.01564147795561, 0.1331370146940314],
        [11.9, 17.25847745059552, 2.4339335368825377, 0.08766320119000419],
        [123.4, 469.3360974421906, 4.8113737751162775, 0.008136651610865263],
        [10000000.0, 151180949.3694739, 16.11809560095832, 1.0000000500000017e-07],
        [1e+300, 6.897755278982137e+302, 690.7755278982137, 1e-300],
    ];

    /// x, ln Φ, φ / Φ and φ / Φ + x, from the same.
    const NORMAL: [[f64; 4]; 9] = [
        [-100000.0, -5000000012.431864, 100000.00001, 9.999999998e-06],
        [-50.0, -1254.8313611394199, 50.019984031905636, 0.01998403190563981],
        [-12.0, -75.4106730015688, 12.082214175254284, 0.08221417525428433],
        [-6.0, -20.736768949974707, 6.158482604544599, 0.15848260454459892],
        [-4.0, -10.360101486527292, 4.225607144489471, 0.22560714448947108],
        [-3.9, -9.942304391691357, 4.130365320908112, 0.23036532090811224],
        [-1.0, -1.8410216450092636, 1.525135276160981, 0.5251352761609812],
        [0.5, -0.3689464152886564, 0.5091604338370335, 1.0091604338370335],
        [3.0, -0.0013508099647481938, 0.004437839042125664, 3.004437839042126],
    ];

    fn is_close(found: f64, expected: f64) -> bool {
        (found - expected).abs() <= 1e-14 * expected.abs().max(1.0)
    }

    #[test]
    fn the_gamma_functions_have_their_reference_values() {
        for [x, ln, first, second] in GAMMA {
            assert!(is_close(ln_gamma(x), ln) && is_close(digamma(x), first), "at {x}");
            assert!((trigamma(x) / second - 1.0).abs() < 1e-15, "at {x}");
            assert!((inverse_digamma(first) / x - 1.0).abs() < 1e-13, "at {x}");
        }
        assert!(is_close(digamma(1e-300), -1e300));
    }

    #[test]
    fn the_vector_gamma_functions_agree_with_the_plain_ones() {
        let points: Vec<_> = (-50_000..=50_000).map(|step| 1e300_f64.powf((f64::from(step) / 5e4).powi(5))).collect();
        let mut lns = points.clone();
        let mut digammas = points.clone();
        ln_gamma_all(&mut lns);
        digamma_all(&mut digammas);
        for (at, &x) in points.iter().enumerate() {
            assert!(is_close(lns[at], libm::lgamma(x)), "at {x}");
            assert_eq!(digammas[at], digamma(x));
        }
    }

    #[test]
    fn the_multivariate_gamma_of_side_two_follows_the_duplication_formula() {
        let x = 3.3;
        assert!(is_close(ln_multigamma(x, 2), PI.ln() + (2.0 - 2.0 * x) * 2_f64.ln() + ln_gamma(2.0 * x - 1.0)));
        assert!(is_close(multidigamma(x, 2), 2.0 * (digamma(2.0 * x - 1.0) - 2_f64.ln())));
    }

    #[test]
    fn the_normal_tail_keeps_its_digits() {
        for [x, ln, ratio, excess] in NORMAL {
            let tolerance = if x <= LOWER_TAIL { 5e-16 } else { 5e-15 };
            assert!((ln_normal_cdf(x) / ln - 1.0).abs() < tolerance, "at {x}");
            assert!((inverse_mills_ratio(x) / ratio - 1.0).abs() < tolerance, "at {x}");
            assert!(
                (mills_excess(x) - excess).abs() < tolerance * if x <= LOWER_TAIL { excess } else { 4.0 },
                "at {x}"
            );
        }
        assert_eq!([f64::NEG_INFINITY, f64::INFINITY].map(ln_normal_cdf), [f64::NEG_INFINITY, 0.0]);
    }

    #[test]
    fn the_inverse_mills_ratio_is_the_same_without_branches() {
        for x in (-900..3000).map(|step| f64::from(step) / 100.0) {
            assert!((moderate_inverse_mills_ratio(x) / inverse_mills_ratio(x) - 1.0).abs() < 1e-14, "at {x}");
        }
    }

    #[test]
    fn the_logistic_tails_keep_their_digits() {
        assert_eq!([-1e5, 0.0, 50.0].map(ln_logistic), [-1e5, -(2_f64.ln()), -(-50_f64).exp()]);
    }
}
