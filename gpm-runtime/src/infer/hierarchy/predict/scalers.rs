//! The moments of the inverse of a variable that scales a precision or a rate.

use foldhash::HashMap;
use gpm_core::ir::Family;

use super::times;
use crate::answers::Belief;
use crate::infer::query::{Element, Query};
use crate::math::cholesky;

/// E x⁻², E x⁻¹, E x and E x² of a positive x. Any may be infinite.
#[derive(Debug, Clone, Copy)]
pub struct Powers(pub [f64; 4]);

impl Powers {
    pub fn of_gamma(fields: &[f64]) -> Self {
        let (shape, rate) = (fields[0], fields[1]);
        let inverse = |lost: f64| if shape > lost { rate / (shape - lost) } else { f64::INFINITY };
        Self([inverse(1.0) * inverse(2.0), inverse(1.0), shape / rate, shape / rate * (shape + 1.0) / rate])
    }

    /// Those of x / s, for an independent s.
    pub fn over(self, divisor: Self) -> Self {
        Self(std::array::from_fn(|power| times(self.0[power], divisor.0[3 - power])))
    }

    pub fn mean(self) -> f64 {
        self.0[2]
    }

    pub fn variance(self) -> f64 {
        if self.0[3].is_finite() { self.0[3] - self.0[2] * self.0[2] } else { f64::INFINITY }
    }
}

/// For a Gamma its [`Powers`], and for a Wishart E x⁻¹ = scale⁻¹ / (dof - side - 1). Other families have none.
pub fn inverse_of_law(family: Family, fields: &[f64]) -> Vec<f64> {
    match family {
        Family::Gamma => Powers::of_gamma(fields).0.to_vec(),
        Family::Wishart => {
            let mut inverse = fields[1..].to_vec();
            let side = inverse.len().isqrt();
            cholesky::invert(&mut inverse, side);
            let spare = fields[0] - side as f64 - 1.0;
            inverse.iter().map(|&entry| times(entry, if spare > 0.0 { 1.0 / spare } else { f64::INFINITY })).collect()
        }
        _ => Vec::new(),
    }
}

/// What [`inverse_of_law`] gives, for each barren scaler so far.
#[derive(Debug, Default)]
pub struct Scalers(HashMap<Element, Vec<f64>>);

impl Scalers {
    pub fn note(&mut self, element: Element, inverse: Vec<f64>) {
        if !inverse.is_empty() {
            self.0.insert(element, inverse);
        }
    }

    fn of_hidden(&self, query: &Query<'_>, beliefs: &[Belief], at @ (variable, element): Element) -> Vec<f64> {
        self.0.get(&at).cloned().unwrap_or_else(|| {
            let family = query.model.variables[variable].prior.expect("a hidden scaler has a prior");
            let length = 1 + query.width(variable);
            inverse_of_law(family, &beliefs[variable].laws[element * length..][..length])
        })
    }

    /// Of a hidden Gamma element.
    pub fn powers(&self, query: &Query<'_>, beliefs: &[Belief], element: Element) -> Powers {
        Powers(self.of_hidden(query, beliefs, element).try_into().expect("a Gamma has four"))
    }

    /// Of a number or a matrix, hidden or known. It is NaN if there is no inverse.
    pub fn mean_inverse(&self, query: &Query<'_>, beliefs: &[Belief], at @ (variable, element): Element) -> Vec<f64> {
        if !query.has_gap(at) {
            let mut value = query.reals(variable, element).to_vec();
            if cholesky::invert(&mut value, query.width(variable).isqrt()).is_none() {
                value.fill(f64::NAN);
            }
            return value;
        }
        match query.model.variables[variable].prior {
            Some(Family::Gamma) => vec![self.powers(query, beliefs, at).0[1]],
            _ => self.of_hidden(query, beliefs, at),
        }
    }
}
