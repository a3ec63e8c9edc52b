//! A known `Poisson` count or `Gamma` value, whose `rate` is a constant times a hidden s:
//!
//! ```text
//! ln factor = constant + power · ln s - exposure · s
//! ```

use gpm_core::ir::Family;

use super::expectations::Expectations;
use super::pieces::{check_not_too_firm, check_prior, not_conjugate};
use crate::Error;
use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::hierarchy::components::Components;
use crate::infer::hierarchy::evaluation::Evaluator;
use crate::infer::hierarchy::switches::Setting;
use crate::infer::query::{Element, Query};
use crate::math::inner;
use crate::math::special::ln_gamma;

#[derive(Debug, Clone, Copy)]
pub struct Rate {
    constant: f64,
    pub power: f64,
    pub exposure: f64,
    /// `None` if the rate is known after all, and so is part of the constant.
    pub scaler: Option<Element>,
}

/// One for each component.
#[derive(Debug)]
pub struct RateLaw(pub Vec<Rate>);

/// The variable that scales a set's `rate`: hidden, or else its value.
pub enum RateScaler {
    Hidden(Element),
    Known(f64),
}

impl RateScaler {
    /// Of a `Poisson` or a `Gamma`, at the evaluator's instance.
    pub fn of(query: &Query<'_>, cohort: &Cohort, evaluator: &Evaluator<'_>, setting: &Setting) -> Result<Self, Error> {
        let set = setting.set(query);
        let Some(position) = evaluator.scaler_of(set.clone()) else { return Ok(Self::Known(1.0)) };
        let scaler = setting.element(query, position);
        let is_gamma = query.model.slot_of(setting.factor).layout.family == Family::Gamma;
        let rate = set.start + usize::from(is_gamma);
        if evaluator.links_in(set).any(|link| link.start != rate) {
            return Err(not_conjugate(query, cohort, scaler.0));
        }
        if query.has_gap(scaler) {
            return check_prior(query, cohort, scaler, &[Family::Gamma]).map(|()| Self::Hidden(scaler));
        }
        Ok(Self::Known(query.reals(scaler.0, scaler.1)[0]))
    }
}

/// x · ln y, which is 0 if x is.
fn times_ln(x: f64, y: f64) -> f64 {
    if x == 0.0 { 0.0 } else { x * y.ln() }
}

impl Rate {
    /// `row` has any known real parents, and then the count.
    fn of_count(set: &[f64], scale: f64, row: &[f64]) -> Self {
        let (&count, inputs) = row.split_last().expect("a row has its child");
        let rate = scale * set[0] * inner(&set[1..], inputs).exp();
        Self { constant: times_ln(count, rate) - ln_gamma(count + 1.0), power: count, exposure: rate, scaler: None }
    }

    fn of_gamma(set: &[f64], scale: f64, value: f64) -> Self {
        let (shape, rate) = (set[0], scale * set[1]);
        let constant = match value < 0.0 {
            true => f64::NEG_INFINITY,
            false => shape * rate.ln() - ln_gamma(shape) + times_ln(shape - 1.0, value),
        };
        Self { constant, power: shape, exposure: rate * value.max(0.0), scaler: None }
    }
}

impl RateLaw {
    pub fn of(query: &Query<'_>, cohort: &Cohort, components: &Components) -> Result<Self, Error> {
        let is_gamma = query.model.slot_of(cohort.factor).layout.family == Family::Gamma;
        let mut evaluator = Evaluator::linking(query, cohort.factor);
        let mut row = Vec::new();
        let mut rates = Vec::with_capacity(components.len());
        components.for_each(query, cohort, |setting| {
            evaluator.go_to(query.case, &setting.place)?;
            evaluator.check(&setting.place)?;
            let (scale, scaler) = match RateScaler::of(query, cohort, &evaluator, setting)? {
                RateScaler::Hidden(scaler) => (1.0, Some(scaler)),
                RateScaler::Known(scale) => (scale, None),
            };
            setting.read_row(query, &mut row);
            let set = &evaluator.values()[setting.set(query)];
            if is_gamma {
                check_not_too_firm(query, cohort, setting.instance, set[0])?;
            }
            let rate = if is_gamma { Rate::of_gamma(set, scale, row[0]) } else { Rate::of_count(set, scale, &row) };
            if rate.constant.is_nan() || rate.constant == f64::INFINITY || !rate.exposure.is_finite() {
                let instance = cohort.describe(query, setting.instance);
                return Err(Error::bad_values(format!("{instance} has no finite density at what is observed")));
            }
            rates.push(Rate { scaler, ..rate });
            Ok(())
        })?;
        Ok(Self(rates))
    }

    /// Writes E ln factor for each component.
    pub fn expected_lns(&self, expectations: &Expectations, lns: &mut [f64]) {
        for (ln, rate) in lns.iter_mut().zip(&self.0) {
            let (mean, mean_ln) = expectations.scale(rate.scaler);
            *ln = rate.constant + rate.power * mean_ln - rate.exposure * mean;
        }
    }
}
