//! Functions that come from Γ.

/// ln Γ(α + n) - ln Γ(α). For a large α the two cancel, so their Stirling series are subtracted term by term.
pub fn ln_rising(prior: f64, count: f64) -> f64 {
    let both = prior + count;
    if count == 0.0 {
        0.0
    } else if prior < 1e4 {
        libm::lgamma(both) - libm::lgamma(prior)
    } else {
        (both - 0.5) * (count / prior).ln_1p() + count * (prior.ln() - 1.0) - count / (12.0 * prior * both)
    }
}

/// ln P(χ² ≥ `statistic`), which is 0 if there is no `freedom`. With a = freedom / 2 and x = statistic / 2 the tail is the
/// regularised incomplete gamma function Q(a, x) (Abramowitz and Stegun, 6.5.29 and 6.5.31).
pub fn ln_chi_squared_tail(statistic: f64, freedom: f64) -> f64 {
    let (a, x) = (0.5 * freedom, 0.5 * statistic);
    if a <= 0.0 || x <= 0.0 || a == f64::INFINITY {
        return 0.0;
    }
    let ln_front = a * x.ln() - x - libm::lgamma(a);
    if x < a + 1.0 {
        (-(ln_front.exp() * lower_series(a, x)).min(1.0 - f64::EPSILON)).ln_1p()
    } else {
        ln_front - upper_fraction(a, x).ln()
    }
}

/// Σ xⁿ / (a (a + 1) … (a + n))
fn lower_series(a: f64, x: f64) -> f64 {
    let mut term = 1.0 / a;
    let mut sum = term;
    let mut n = 0.0;
    while term > f64::EPSILON * sum {
        n += 1.0;
        term *= x / (a + n);
        sum += term;
    }
    sum
}

/// b₀ + 1 (a - 1) / (b₁ + 2 (a - 2) / (b₂ + …)) with bₙ = x + 2n + 1 - a, by Lentz's method.
fn upper_fraction(a: f64, x: f64) -> f64 {
    let mut fraction = x + 1.0 - a;
    // The ratios of successive numerators, and of successive denominators, of its convergents.
    let mut numerators = fraction;
    let mut denominators = f64::INFINITY;
    let mut n = 0.0;
    loop {
        n += 1.0;
        let partial = n * (a - n);
        let b = x + 2.0 * n + 1.0 - a;
        numerators = b + partial / numerators;
        denominators = b + partial / denominators;
        let change = numerators / denominators;
        fraction *= change;
        if change.is_nan() || (change - 1.0).abs() <= 4.0 * f64::EPSILON {
            return fraction;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_chi_squared_tail_has_its_closed_forms() {
        for statistic in [1e-3, 0.5, 2.0, 3.1, 9.0, 40.0, 900.0_f64] {
            let x = statistic / 2.0;
            let one = libm::erfc(x.sqrt());
            let six = (-x).exp() * (1.0 + x + x * x / 2.0);
            assert!((ln_chi_squared_tail(statistic, 1.0) - one.ln()).abs() < 1e-12, "at {statistic}");
            assert!((ln_chi_squared_tail(statistic, 6.0) - six.ln()).abs() < 1e-12, "at {statistic}");
        }
    }
}
