//! A barren child of one affine field, whose parents are hidden normals. The field is then a normal too, N(m, v).

use gpm_core::ir::Family;

use super::covariances::Slope;
use super::{Predictor, mean_of};
use crate::Error;
use crate::infer::hierarchy::affine_field::{AffineField, custom_density};
use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::hierarchy::conjugate::pieces::{is_normal, not_conjugate};
use crate::infer::hierarchy::evaluation::Evaluator;
use crate::infer::hierarchy::switches::Setting;
use crate::infer::query::Query;
use crate::math::LN_TWO_PI;
use crate::math::quadrature::integrate;
use crate::math::special::normal_cdf;
use crate::math::tilted::Tilted;

/// Of one number.
#[derive(Debug, Clone, Copy)]
pub struct MeanAndVariance {
    pub mean: f64,
    pub variance: f64,
}

/// Whether a hidden parent reaches a cohort's child through an affine field, and the child is no normal.
pub fn has_hidden_field(query: &Query<'_>, cohort: &Cohort) -> bool {
    let mut parents = cohort.hidden_reals(query).into_iter().filter(|position| position + 1 < cohort.operands.len());
    let is_in_row = |position| query.model.factors[cohort.factor].row.contains(&position);
    match query.model.slot_of(cohort.factor).layout.family {
        Family::Probit | Family::Logistic | Family::Poisson => parents.any(is_in_row),
        Family::StudentT => query.width(cohort.last().variable) == 1 && parents.any(is_in_row),
        Family::Custom => parents.next().is_some(),
        _ => false,
    }
}

impl Predictor<'_, '_> {
    fn field(
        &mut self,
        cohort: &Cohort,
        evaluator: &mut Evaluator<'_>,
        setting: &Setting,
    ) -> Result<(AffineField, MeanAndVariance), Error> {
        let query = self.hierarchy.query;
        let mut field = AffineField::default();
        field.read(query, cohort, evaluator, setting)?;
        let mut mean = field.constant();
        let mut slopes: Vec<Slope> = Vec::new();
        for term in &field.terms {
            let parent = setting.element(query, term.position);
            mean += term.coefficient * mean_of(query, &self.beliefs, parent)[term.coordinate];
            if !query.has_gap(parent) {
                continue;
            } else if !is_normal(query, parent.0) {
                return Err(not_conjugate(query, cohort, parent.0));
            }
            let number = slopes.iter().position(|slope| slope.parent == parent).unwrap_or(slopes.len());
            if number == slopes.len() {
                slopes.push(Slope { parent, matrix: vec![0.0; query.width(parent.0)] });
            }
            slopes[number].matrix[term.coordinate] += term.coefficient;
        }
        let variance = self.covariances.of_sum(query, &self.beliefs, 1, &slopes)[0].max(0.0);
        Ok((field, MeanAndVariance { mean, variance }))
    }

    /// The probabilities of `false` and `true`. For a `Probit`, the second is Φ(m / √(1 + v)).
    pub(super) fn outcomes_of_field(
        &mut self,
        cohort: &Cohort,
        evaluator: &mut Evaluator<'_>,
        setting: &Setting,
    ) -> Result<[f64; 2], Error> {
        let (_, MeanAndVariance { mean, variance }) = self.field(cohort, evaluator, setting)?;
        // The less likely state has the digits, and the other follows from it.
        let unlikely = match self.hierarchy.query.model.slot_of(cohort.factor).layout.family {
            _ if variance == f64::INFINITY => 0.5,
            Family::Probit => normal_cdf(-mean.abs() / (1.0 + variance).sqrt()),
            _ => Tilted::of_logistic(-mean.abs(), variance).map_or(0.0, |tilted| tilted.ln_total.exp()),
        };
        Ok(if mean > 0.0 { [unlikely, 1.0 - unlikely] } else { [1.0 - unlikely, unlikely] })
    }

    /// Those of a real or a count.
    pub(super) fn moments_of_field(
        &mut self,
        cohort: &Cohort,
        evaluator: &mut Evaluator<'_>,
        setting: &Setting,
    ) -> Result<MeanAndVariance, Error> {
        let query = self.hierarchy.query;
        let (field, normal @ MeanAndVariance { mean, variance }) = self.field(cohort, evaluator, setting)?;
        match (query.model.slot_of(cohort.factor).layout.family, &field.set[..]) {
            (Family::Poisson, _) => {
                // The rate is log-normal.
                let rate = (mean + 0.5 * variance).exp();
                Ok(MeanAndVariance { mean: rate, variance: rate + super::times(rate * rate, variance.exp_m1()) })
            }
            (Family::StudentT, &[.., cov, dof]) => {
                Ok(MeanAndVariance { mean, variance: variance + cov * dof / (dof - 2.0).max(0.0) })
            }
            _ => custom_moments(query, cohort, field, normal).ok_or_else(|| {
                let instance = cohort.describe(query, setting.instance);
                Error::bad_values(format!("{instance} cannot be predicted, since its fields may well not be valid"))
            }),
        }
    }
}

/// By quadrature. `None` unless the fields are valid all over the bulk of the normal.
fn custom_moments(
    query: &Query<'_>,
    cohort: &Cohort,
    mut field: AffineField,
    normal: MeanAndVariance,
) -> Option<MeanAndVariance> {
    /// In standard deviations.
    const BREAKS: [f64; 11] = [-24.0, -12.0, -7.0, -4.0, -2.0, 0.0, 2.0, 4.0, 7.0, 12.0, 24.0];
    const MOST_INVALID: f64 = 1e-6;
    let mut given = |t: f64| {
        field.set[field.index] = normal.mean + normal.variance.sqrt() * t;
        let (mut row, mut variance) = ([f64::NAN], [0.0]);
        custom_density(query, cohort, &field.set)?.expect(&mut row, &mut variance);
        Some(MeanAndVariance { mean: row[0], variance: variance[0] })
    };
    let centre = given(0.0)?.mean;
    let [total, first, second] = integrate(&BREAKS, |t| {
        let Some(MeanAndVariance { mean, variance }) = given(t) else { return [0.0; 3] };
        let weight = (-0.5 * (t * t + LN_TWO_PI)).exp();
        [weight, weight * (mean - centre), weight * (variance + (mean - centre).powi(2))]
    });
    let shift = first / total;
    (total > 1.0 - MOST_INVALID)
        .then_some(MeanAndVariance { mean: centre + shift, variance: second / total - shift * shift })
}
