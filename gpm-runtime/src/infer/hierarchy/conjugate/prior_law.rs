//! The prior of a hidden Beta, Dirichlet, Gamma or Wishart variable x.
//!
//! Its *natural* parameters are those that a conjugate update adds to. They are its fields, but with the inverse of a Wishart's
//! `scale`:
//!
//! ```text
//! Beta, Dirichlet:  ln p = Σ αᵢ · ln xᵢ              - ln Z
//! Gamma:            ln p = shape · ln x - rate · x   - ln Z
//! Wishart:          ln p = (dof · ln |x| - tr(scale⁻¹ · x)) / 2 - ln Z
//! ```
//!
//! Each leaves out a term that has no parameter, such as -Σ ln xᵢ. The entropy leaves it out too, and in a bound they cancel.

use gpm_core::ir::Family;

use super::expectations::Expectations;
use super::pieces::{check_not_too_firm, check_prior};
use super::rate_law::RateScaler;
use crate::Error;
use crate::family::conjugate::ln_normaliser;
use crate::family::firm::{FIRM, concentration, divergence};
use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::hierarchy::components::Components;
use crate::infer::hierarchy::evaluation::Evaluator;
use crate::infer::query::{Element, Query};
use crate::math::{cholesky, inner};

#[derive(Debug, Clone, Copy)]
pub struct PriorComponent {
    pub child: Element,
    set: usize,
    /// The hidden variable that scales a Gamma's `rate`.
    pub scaler: Option<Element>,
}

#[derive(Debug)]
pub struct PriorLaw {
    family: Family,
    /// Natural parameters, one set after another.
    sets: Vec<f64>,
    set_len: usize,
    ln_normalisers: Vec<f64>,
    are_firm: Vec<bool>,
    pub components: Vec<PriorComponent>,
}

/// Turns fields into natural parameters, or those back. `None` if a matrix is not positive definite.
pub fn swap_form(family: Family, set: &mut [f64]) -> Option<()> {
    if family == Family::Wishart {
        let side = (set.len() - 1).isqrt();
        cholesky::invert(&mut set[1..], side)?;
    }
    Some(())
}

/// E ln p + ln Z, given E x and the mean logarithms of x.
pub fn expected_exponent(family: Family, natural: &[f64], mean: &[f64], mean_lns: &[f64]) -> f64 {
    match family {
        Family::Gamma => natural[0] * mean_lns[0] - natural[1] * mean[0],
        Family::Wishart => 0.5 * (natural[0] * mean_lns[0] - inner(&natural[1..], mean)),
        _ => inner(natural, mean_lns),
    }
}

impl PriorLaw {
    pub fn of(query: &Query<'_>, cohort: &Cohort, components: &Components) -> Result<Self, Error> {
        let layout = &query.model.slot_of(cohort.factor).layout;
        let (family, set_len) = (layout.family, layout.block_len);
        let mut law = Self {
            family,
            sets: Vec::new(),
            set_len,
            ln_normalisers: Vec::new(),
            are_firm: Vec::new(),
            components: Vec::new(),
        };
        let mut evaluator = Evaluator::linking(query, cohort.factor);
        // The number of each of the evaluator's sets, once it has been stored.
        let mut stored = Vec::new();
        components.for_each(query, cohort, |setting| {
            if evaluator.go_to(query.case, &setting.place)? {
                evaluator.check(&setting.place)?;
                stored = vec![None; query.model.slot_of(cohort.factor).entries];
            }
            let child = setting.last(query);
            check_prior(query, cohort, child, &[family])?;
            let fields = &evaluator.values()[setting.set(query)];
            let (set, scaler) = match RateScaler::of(query, cohort, &evaluator, setting)? {
                RateScaler::Known(scale) if scale != 1.0 => (law.store(&[fields[0], scale * fields[1]]), None),
                scaler => {
                    let set = *stored[setting.chosen(query)].get_or_insert_with(|| law.store(fields));
                    (set, if let RateScaler::Hidden(scaler) = scaler { Some(scaler) } else { None })
                }
            };
            if !law.ln_normalisers[set].is_finite() {
                let instance = cohort.describe(query, setting.instance);
                return Err(Error::bad_values(format!("{instance} has fields that are not valid")));
            }
            if scaler.is_some() || components.switches.entries > 1 {
                check_not_too_firm(query, cohort, setting.instance, concentration(family, fields))?;
            }
            law.components.push(PriorComponent { child, set, scaler });
            Ok(())
        })?;
        Ok(law)
    }

    fn store(&mut self, fields: &[f64]) -> usize {
        self.are_firm.push(concentration(self.family, fields) > FIRM);
        let start = self.sets.len();
        self.sets.extend_from_slice(fields);
        let is_valid = swap_form(self.family, &mut self.sets[start..]).is_some();
        self.ln_normalisers.push(if is_valid { ln_normaliser(self.family, fields) } else { f64::NAN });
        self.ln_normalisers.len() - 1
    }

    /// With any scaler at 1.
    pub fn natural(&self, component: &PriorComponent) -> &[f64] {
        &self.sets[component.set * self.set_len..][..self.set_len]
    }

    /// Whether it is so concentrated that E ln factor and the entropy would each lose what is left of their sum.
    pub fn is_firm(&self, component: &PriorComponent) -> bool {
        self.are_firm[component.set]
    }

    /// That sum: E ln factor - E ln q, where the child's law q has these natural parameters.
    pub fn ln_beside(&self, component: &PriorComponent, posterior: &[f64], expectations: &Expectations) -> f64 {
        match (self.natural(component), component.scaler) {
            (&[shape, rate], Some(_)) => {
                let (scale, ln_scale) = expectations.scale(component.scaler);
                shape * (ln_scale - scale.ln()) - divergence(self.family, posterior, &[shape, rate * scale])
            }
            (prior, _) => -divergence(self.family, posterior, prior),
        }
    }

    /// Writes E ln factor for each component.
    pub fn expected_lns(&self, query: &Query<'_>, expectations: &Expectations, lns: &mut [f64]) {
        for (ln, component) in lns.iter_mut().zip(&self.components) {
            let mean = expectations.mean(query, component.child);
            let mean_lns = expectations.mean_lns_of(component.child);
            let exponent = match (self.natural(component), component.scaler) {
                (&[shape, rate], Some(_)) => {
                    let (scale, ln_scale) = expectations.scale(component.scaler);
                    shape * (mean_lns[0] + ln_scale) - rate * scale * mean[0]
                }
                (natural, _) => expected_exponent(self.family, natural, mean, mean_lns),
            };
            *ln = exponent - self.ln_normalisers[component.set];
        }
    }
}
