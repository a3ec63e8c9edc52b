//! Floats with a wider exponent (Fukushima, 2012). Without noise, the variance of a message changes by a constant factor at
//! each step, and soon leaves the range of an `f64`.

use std::cmp::Ordering;
use std::iter::Sum;
use std::ops::{Add, Div, Mul, Neg, Sub};

const fn power_of_two(exponent: i64) -> f64 {
    f64::from_bits(((1023 + exponent) as u64) << 52)
}

const RADIX: f64 = power_of_two(512);
const ROOT_OF_RADIX: f64 = power_of_two(256);

/// `fraction` · 2^(512 · `exponent`), with the precision of an `f64`.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Wide {
    /// 0, or in [2^-256, 2^256) in size.
    fraction: f64,
    exponent: i64,
}

impl Wide {
    pub const ZERO: Self = Self { fraction: 0.0, exponent: 0 };
    pub const ONE: Self = Self { fraction: 1.0, exponent: 0 };

    #[inline]
    fn new(fraction: f64, exponent: i64) -> Self {
        match fraction.abs() {
            size if (1.0 / ROOT_OF_RADIX..ROOT_OF_RADIX).contains(&size) => Self { fraction, exponent },
            0.0 => Self::ZERO,
            _ => Self::rescaled(fraction, exponent),
        }
    }

    #[cold]
    fn rescaled(fraction: f64, exponent: i64) -> Self {
        if !fraction.is_finite() {
            Self { fraction: f64::NAN, exponent: 0 }
        } else if fraction.abs() > 1.0 {
            Self::new(fraction / RADIX, exponent + 1)
        } else {
            Self::new(fraction * RADIX, exponent - 1)
        }
    }

    /// `fraction` · 2^`twos`
    pub fn from_parts(fraction: f64, twos: i64) -> Self {
        Self::new(fraction * power_of_two(twos.rem_euclid(512)), twos.div_euclid(512))
    }

    /// e to a power, which may be -∞.
    pub fn exp(power: f64) -> Self {
        /// A product of many numbers this small still has an exponent.
        const LARGEST_POWER: f64 = 1e13;
        const LN_RADIX: f64 = 512.0 * std::f64::consts::LN_2;
        if power == f64::NEG_INFINITY {
            return Self::ZERO;
        }
        let power = power.clamp(-LARGEST_POWER, LARGEST_POWER);
        let exponent = (power / LN_RADIX).round();
        Self::new((power - exponent * LN_RADIX).exp(), exponent as i64)
    }

    /// The arguments of [`Self::from_parts`].
    pub fn to_parts(self) -> (f64, i64) {
        (self.fraction, 512 * self.exponent)
    }

    pub fn max(self, other: Self) -> Self {
        if other > self { other } else { self }
    }

    /// The nearest float, which may be 0 or infinite.
    pub fn to_f64(self) -> f64 {
        let factor = if self.exponent > 0 { RADIX } else { 1.0 / RADIX };
        (0..self.exponent.abs().min(3)).fold(self.fraction, |value, _| value * factor)
    }

    #[inline]
    pub fn is_zero(self) -> bool {
        self.fraction == 0.0
    }

    #[inline]
    pub fn abs(self) -> Self {
        Self { fraction: self.fraction.abs(), ..self }
    }

    #[inline]
    pub fn squared(self) -> Self {
        self * self
    }

    pub fn sqrt(self) -> Self {
        let odd_part = if self.exponent % 2 == 0 { 1.0 } else { ROOT_OF_RADIX };
        Self::new(self.fraction.sqrt() * odd_part, self.exponent.div_euclid(2))
    }

    pub fn ln(self) -> f64 {
        self.fraction.ln() + self.exponent as f64 * 512.0 * std::f64::consts::LN_2
    }
}

impl From<f64> for Wide {
    #[inline]
    fn from(value: f64) -> Self {
        Self::new(value, 0)
    }
}

impl Add for Wide {
    type Output = Self;

    #[inline]
    fn add(self, other: Self) -> Self {
        match self.exponent - other.exponent {
            0 => Self::new(self.fraction + other.fraction, self.exponent),
            _ if self.is_zero() => other,
            _ if other.is_zero() => self,
            1 => Self::new(self.fraction + other.fraction / RADIX, self.exponent),
            -1 => Self::new(self.fraction / RADIX + other.fraction, other.exponent),
            2.. => self,
            ..=-2 => other,
        }
    }
}

impl Neg for Wide {
    type Output = Self;

    #[inline]
    fn neg(self) -> Self {
        Self { fraction: -self.fraction, ..self }
    }
}

impl Sub for Wide {
    type Output = Self;

    #[inline]
    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

impl Mul for Wide {
    type Output = Self;

    #[inline]
    fn mul(self, other: Self) -> Self {
        Self::new(self.fraction * other.fraction, self.exponent + other.exponent)
    }
}

impl Div for Wide {
    type Output = Self;

    #[inline]
    fn div(self, other: Self) -> Self {
        Self::new(self.fraction / other.fraction, self.exponent - other.exponent)
    }
}

impl Sum for Wide {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        terms.fold(Self::ZERO, Add::add)
    }
}

impl PartialOrd for Wide {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        (*self - *other).fraction.partial_cmp(&0.0)
    }
}
