//! The semirings that one plan runs under. None fuses a multiply with an add, so every processor gives the same bits.

pub use gpm_core::row::ln_add_exp;

pub trait Semiring {
    const ZERO: f64;
    fn add(a: f64, b: f64) -> f64;
    fn mul(a: f64, b: f64) -> f64;
}

macro_rules! semiring {
    ($name:ident: $zero:expr, |$a:ident, $b:ident| $add:expr, $mul:expr) => {
        pub struct $name;

        impl Semiring for $name {
            const ZERO: f64 = $zero;

            #[inline(always)]
            fn add($a: f64, $b: f64) -> f64 {
                $add
            }

            #[inline(always)]
            fn mul($a: f64, $b: f64) -> f64 {
                $mul
            }
        }
    };
}

// Sum-product gives marginals, and max-product the most probable state. Each also runs on logarithms.
semiring!(Sum: 0.0, |a, b| a + b, a * b);
semiring!(Max: 0.0, |a, b| larger(a, b), a * b);
semiring!(LogSum: f64::NEG_INFINITY, |a, b| ln_add_exp(a, b), a + b);
semiring!(LogMax: f64::NEG_INFINITY, |a, b| larger(a, b), a + b);

/// One instruction, unlike `f64::max`, which must mind NaN.
#[inline(always)]
pub fn larger(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(0.0, |sum, (a, b)| sum + a * b)
}

/// The counterpart of [`larger`].
#[inline(always)]
pub fn smaller(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}
