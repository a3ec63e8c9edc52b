//! No prior: a density of 1 everywhere. To the Gaussian engines it is a factor with no equations. A set is empty.

use rand::Rng;

use super::{Constraints, Density, Dimensions, Field, Fields, Gathered, Maximised, Parameters, Rule};
use crate::math::{Equations, Moments};

/// No prior for a real or a vector. The other factors must bound it wherever it is hidden.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
#[doc(alias = "improper", alias = "diffuse")]
pub struct Flat;

impl Parameters for Flat {
    const FAMILY: gpm_core::ir::Family = gpm_core::ir::Family::Flat;

    fn read(_: Dimensions, _: &[f64]) -> Self {
        Self
    }

    fn to_fields(&self) -> Fields {
        Fields::default()
    }
}

struct FlatDensity(Equations);

/// A gap has neither a mean nor a draw, so it stays as it is.
impl Density for FlatDensity {
    fn ln_density(&self, _: &[f64]) -> f64 {
        0.0
    }

    fn expect(&self, _: &mut [f64], _: &mut [f64]) {}

    fn draw(&self, _: &mut [f64], _: &mut dyn Rng) {}

    fn equations(&self) -> Option<&Equations> {
        Some(&self.0)
    }
}

pub(super) struct FlatRule;

impl Rule for FlatRule {
    fn name(&self) -> &'static str {
        "Flat"
    }

    fn fields(&self, _: Dimensions) -> Vec<Field> {
        Vec::new()
    }

    fn prepare(&self, _: Dimensions, _: &[f64]) -> Result<Box<dyn Density>, String> {
        Ok(Box::new(FlatDensity(Equations::default())))
    }

    fn moments(&self, dimensions: Dimensions) -> Option<Moments> {
        Some(Moments::new(dimensions.outputs, 0))
    }

    fn maximise(&self, _: Dimensions, _: &Gathered, _: Constraints<'_>, _: &mut [f64]) -> Maximised {
        Maximised::default()
    }

    fn statistics(&self, _: Dimensions, _: &Gathered, _: &[f64], _: &mut [f64]) {}

    fn gradient(&self, _: Dimensions, _: &Gathered, _: &[f64], _: &mut [f64]) {}
}
