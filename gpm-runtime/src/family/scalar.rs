//! Families of one real or one count, which users can write.
//!
//! The M step is [`Family::estimate`] where that has a formula. Otherwise L-BFGS climbs Σ weight · ln density, with
//! derivatives by finite differences.

use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use rand::Rng;

use super::counts::CountDistribution;
use super::{Constraints, Density, Dimensions, Field, Fields, Gathered, Maximised, Parameters, Rule, differences};
use crate::math::lbfgs::{Evaluation, climb};
use crate::math::{Batch, Lane, add_scaled};

/// The type of a [`Family`]'s variable: `f64`, or `u32` for a count.
pub trait Scalar: Copy + 'static {
    #[doc(hidden)]
    const IS_COUNT: bool;
    #[doc(hidden)]
    fn to_real(self) -> f64;
    #[doc(hidden)]
    fn from_real(real: f64) -> Self;
}

impl Scalar for f64 {
    const IS_COUNT: bool = false;

    fn to_real(self) -> f64 {
        self
    }

    fn from_real(real: f64) -> Self {
        real
    }
}

impl Scalar for u32 {
    const IS_COUNT: bool = true;

    fn to_real(self) -> f64 {
        self.into()
    }

    fn from_real(real: f64) -> Self {
        real.round() as Self
    }
}

/// A distribution of one real or one count, with numbers for fields. Implement it, and `model!` takes your type wherever
/// it takes `Poisson`: there is one value of it for each joint state of the discrete parents.
///
/// ```
/// use gpm::prelude::*;
/// use gpm::rand::{Rng, RngExt};
///
/// #[derive(Clone, Debug, PartialEq)]
/// struct Exponential { rate: f64 }
///
/// impl gpm::Family for Exponential {
///     type Value = f64;
///     const NAME: &str = "Exponential";
///     const FIELDS: &[(&str, f64)] = &[("rate", 1.0)];
///
///     fn from_numbers(numbers: &[f64]) -> Self { Self { rate: numbers[0] } }
///     fn numbers(&self) -> Vec<f64> { vec![self.rate] }
///     fn check(&self) -> Result<(), String> {
///         if self.rate > 0.0 { Ok(()) } else { Err("`rate` must be above 0".into()) }
///     }
///     fn ln_density(&self, x: f64) -> f64 {
///         if x < 0.0 { f64::NEG_INFINITY } else { self.rate.ln() - self.rate * x }
///     }
///     fn sample(&self, random: &mut dyn Rng) -> f64 { -(1.0 - random.random::<f64>()).ln() / self.rate }
///     fn mean_and_variance(&self) -> (f64, f64) { (1.0 / self.rate, self.rate.powi(-2)) }
/// }
///
/// model! { struct Wait { minutes: f64; minutes ~ Exponential; } }
///
/// let fit = Wait::fit(&[1.0, 2.0, 9.0].map(|minutes| WaitState { minutes }))?;
/// assert!((fit.model.params().minutes.rate - 0.25).abs() < 1e-6);
/// # Ok::<(), gpm::Error>(())
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a family",
    note = "the families are `Table`, `NoisyOr`, `NoisyMax`, `NoisyMin`, `LogLinear`, `Normal`, `DiagonalNormal`, \
            `StudentT`, `Poisson`, `Softmax`, `Quadratic`, `Potts`, `TruncatedLinear`, `Beta`, `Dirichlet`, `Gamma`, \
            `Wishart`, `Logistic`, `Probit`, `Flat`, and types that implement `gpm::Family`"
)]
pub trait Family: Clone + std::fmt::Debug + PartialEq + Send + Sync + 'static {
    /// `f64` or `u32`.
    type Value: Scalar;
    /// Its name in messages and saved files.
    const NAME: &'static str;
    /// The name of each field, and a valid number for learning to start from.
    const FIELDS: &'static [(&'static str, f64)];

    #[doc(hidden)]
    const BUILT_IN: gpm_core::ir::Family = gpm_core::ir::Family::Custom;

    /// From a number for each field, unchecked.
    fn from_numbers(numbers: &[f64]) -> Self;
    /// The inverse of [`from_numbers`](Self::from_numbers).
    fn numbers(&self) -> Vec<f64>;
    /// Says what is wrong with the fields. The methods below are called only if nothing is.
    ///
    /// # Errors
    /// A reason in the user's words.
    fn check(&self) -> Result<(), String>;
    /// ln of the density or the probability; -∞ outside the support.
    fn ln_density(&self, value: Self::Value) -> f64;
    /// One draw.
    fn sample(&self, random: &mut dyn Rng) -> Self::Value;
    /// What `marginals` reports where the variable is hidden.
    fn mean_and_variance(&self) -> (f64, f64);

    /// For a count whose probabilities fall on both sides of one value: that value, which `map` and `modes` report.
    /// Without a formula they search for it, through up to 16 million counts.
    fn mode(&self) -> Option<Self::Value> {
        None
    }

    /// The most likely fields for (value, weight) pairs, if there is a formula. Without one, or where some fields are
    /// known, the density is maximised numerically.
    fn estimate(_weighted: impl Iterator<Item = (Self::Value, f64)> + Clone) -> Option<Self> {
        None
    }

    /// What one value adds to a model's `statistics`, in the place of each field. By default the first field gets the value,
    /// the second its square, and so on. A family with other sufficient statistics, such as ln value, gives them here.
    fn statistics(value: Self::Value) -> Vec<f64> {
        (1..).take(Self::FIELDS.len()).map(|power| value.to_real().powi(power)).collect()
    }
}

impl<F: Family> Parameters for F {
    const FAMILY: gpm_core::ir::Family = F::BUILT_IN;
    const RULE: Option<&'static dyn Rule> = match F::BUILT_IN {
        gpm_core::ir::Family::Custom => Some(&ScalarRule::<F>::NEW),
        _ => None,
    };

    fn read(_: Dimensions, set: &[f64]) -> Self {
        Self::from_numbers(set)
    }

    fn to_fields(&self) -> Fields {
        let mut fields = Fields::default();
        for ((name, _), number) in F::FIELDS.iter().zip(self.numbers()) {
            fields = fields.with(name, &number);
        }
        fields
    }
}

/// Counts below this have their densities looked up.
const TABULATED: u32 = 128;

struct ScalarDensity<F> {
    family: F,
    small_counts: OnceLock<Vec<f64>>,
    distribution: OnceLock<Arc<CountDistribution>>,
}

impl<F: Family> Density for ScalarDensity<F> {
    fn ln_density(&self, row: &[f64]) -> f64 {
        if row[0].is_nan() { 0.0 } else { self.family.ln_density(F::Value::from_real(row[0])) }
    }

    fn ln_densities(&self, batch: &Batch, ln_densities: &mut Lane) {
        let tabulate = || (0..TABULATED).map(|count| self.ln_density(&[count.into()])).collect();
        let table = if F::Value::IS_COUNT { &self.small_counts.get_or_init(tabulate)[..] } else { &[] };
        for (ln_density, &value) in ln_densities.iter_mut().zip(&batch.coordinates[0][..batch.count]) {
            *ln_density = match table.get(value as usize) {
                Some(&tabulated) if !value.is_nan() => tabulated,
                _ => self.ln_density(&[value]),
            };
        }
    }

    fn expect(&self, row: &mut [f64], cov: &mut [f64]) {
        if row[0].is_nan() {
            (row[0], cov[0]) = self.family.mean_and_variance();
        } else {
            cov[0] = 0.0;
        }
    }

    fn count_distribution(&self, _: &[f64]) -> Option<Arc<CountDistribution>> {
        let distribution = || Arc::new(CountDistribution::of(self.family.clone()));
        F::Value::IS_COUNT.then(|| self.distribution.get_or_init(distribution).clone())
    }

    fn draw(&self, row: &mut [f64], random: &mut dyn Rng) {
        if row[0].is_nan() {
            let value = self.family.sample(random).to_real();
            // A Poisson draw stops at the largest count, so that stands for any beyond it.
            let is_clipped = F::BUILT_IN == gpm_core::ir::Family::Poisson && value == f64::from(u32::MAX);
            row[0] = if is_clipped { f64::INFINITY } else { value };
        }
    }
}

/// The rule of a [`Family`].
#[derive(Debug)]
pub struct ScalarRule<F>(PhantomData<fn() -> F>);

impl<F: Family> ScalarRule<F> {
    /// The only one.
    pub const NEW: Self = Self(PhantomData);

    fn values(gathered: &Gathered) -> impl Iterator<Item = (F::Value, f64)> + Clone {
        gathered.weighted(1).map(|(row, weight)| (F::Value::from_real(row[0]), weight))
    }

    /// -∞ for fields that are not valid.
    fn ln_likelihood(gathered: &Gathered, set: &[f64]) -> f64 {
        let family = F::from_numbers(set);
        if family.check().is_err() {
            return f64::NEG_INFINITY;
        }
        let total: f64 = Self::values(gathered).map(|(value, weight)| weight * family.ln_density(value)).sum();
        if total.is_nan() { f64::NEG_INFINITY } else { total }
    }

    /// The size of a field, by which its steps are measured.
    fn unit(number: f64) -> f64 {
        if number == 0.0 { 1.0 } else { number.abs() }
    }

    fn evaluate(gathered: &Gathered, set: &[f64], is_free: impl Fn(usize) -> bool) -> Evaluation {
        let total = gathered.weight(1);
        let along = |field: usize| {
            if !is_free(field) {
                return (0.0, 0.0);
            }
            let moved = |number| Self::ln_likelihood(gathered, &[&set[..field], &[number], &set[field + 1..]].concat());
            let first_step = 1e-5 * Self::unit(set[field]);
            let (slope, curvature) = scaled_differences(|number| moved(number) / total, set[field], first_step);
            (total * slope, total * curvature.abs())
        };
        let (gradient, curvature) = (0..set.len()).map(along).unzip();
        Evaluation { value: Self::ln_likelihood(gathered, set), gradient, curvature }
    }
}

/// The slope and the downward curvature of a mean ln density. A field's size need not be its scale, so the step is first
/// changed until it bends the function by a little, but by more than rounding does.
fn scaled_differences(value: impl Fn(f64) -> f64, at: f64, first_step: f64) -> (f64, f64) {
    let mut found = None;
    let mut step = first_step;
    for _ in 0..8 {
        // Exactly the distance between two floats.
        step = (at + step) - at;
        let (slope, curvature) = differences(&value, at, step);
        if step == 0.0 || !slope.is_finite() {
            break;
        }
        found = Some((slope, curvature));
        let bend = curvature.abs() * step * step;
        if bend > 1e-7 {
            step *= (1e-9 / bend).sqrt().max(1e-6);
        } else if bend < 1e-13 && slope.abs() * step < 1e-9 {
            step *= 1e3;
        } else {
            break;
        }
    }
    found.unwrap_or_default()
}

impl<F: Family> Rule for ScalarRule<F> {
    fn name(&self) -> &'static str {
        F::NAME
    }

    fn fields(&self, _: Dimensions) -> Vec<Field> {
        F::FIELDS.iter().map(|&(name, start)| Field::new(name, &[], start)).collect()
    }

    fn prepare(&self, _: Dimensions, set: &[f64]) -> Result<Box<dyn Density>, String> {
        let family = F::from_numbers(set);
        family.check()?;
        Ok(Box::new(ScalarDensity { family, small_counts: OnceLock::new(), distribution: OnceLock::new() }))
    }

    fn maximise(&self, _: Dimensions, gathered: &Gathered, constraints: Constraints<'_>, set: &mut [f64]) -> Maximised {
        let are_all_free = constraints.is_free.iter().all(|&is_free| is_free);
        let estimate = if are_all_free { F::estimate(Self::values(gathered)) } else { None };
        let is_valid = |family: &F| {
            let numbers = family.numbers();
            numbers.len() == set.len() && numbers.iter().all(|number| number.is_finite()) && family.check().is_ok()
        };
        match estimate.filter(is_valid) {
            Some(family) => set.copy_from_slice(&family.numbers()),
            None => {
                let units = set.iter().map(|&number| Self::unit(number).max(0.1)).collect();
                climb(set, units, 20, |set| Self::evaluate(gathered, set, |field| constraints.is_free[field]));
            }
        }
        Maximised::default()
    }

    fn statistics(&self, _: Dimensions, gathered: &Gathered, _: &[f64], statistics: &mut [f64]) {
        for (value, weight) in Self::values(gathered) {
            add_scaled(statistics, weight, &F::statistics(value));
        }
    }

    fn gradient(&self, _: Dimensions, gathered: &Gathered, set: &[f64], gradient: &mut [f64]) {
        gradient.copy_from_slice(&Self::evaluate(gathered, set, |_| true).gradient);
    }
}

/// Whether a family has a field of this name, for checks at compile time.
pub const fn has_field<F: Family>(name: &str) -> bool {
    let name = name.as_bytes();
    let mut field = 0;
    while field < F::FIELDS.len() {
        let candidate = F::FIELDS[field].0.as_bytes();
        let mut same = 0;
        while same < candidate.len() && same < name.len() && candidate[same] == name[same] {
            same += 1;
        }
        if same == candidate.len() && same == name.len() {
            return true;
        }
        field += 1;
    }
    false
}
