//! A factor as a function f of its one affine field, and the quadratic that matches it under a cavity.

use gpm_core::ir::Family;

use crate::infer::hierarchy::affine_field::custom_density;
use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::query::Query;
use crate::math::special::{MODERATE_TAIL, ln_normal_cdf, mills_excess, moderate_inverse_mills_ratio};
use crate::math::tilted::{Landmark, Tilted};
use crate::math::{BATCH, Lane};

/// The functions of the rows of one cohort, up to constant factors.
pub struct Curves<'a> {
    pub query: &'a Query<'a>,
    pub cohort: &'a Cohort,
    pub family: Family,
    /// As many numbers for each row as `stride`. They are a `Poisson`'s count, or a `StudentT`'s `dof`. A user's family has its
    /// child, the index of its affine field, and its set.
    pub details: Vec<f64>,
    pub stride: usize,
}

/// For some rows: the normal that s has without the row's own site.
pub struct Cavities {
    pub count: usize,
    pub means: Lane,
    /// NaN where it is improper.
    pub variances: Lane,
}

/// For those rows: the quadratic whose product with the cavity has the tilted moments.
pub struct Matches {
    /// At the tilted mean. It is the derivative of the ln total by the cavity's mean.
    pub slopes: Lane,
    pub precisions: Lane,
}

impl Curves<'_> {
    /// Whether no site can have a negative precision.
    pub fn is_log_concave(&self) -> bool {
        matches!(self.family, Family::Probit | Family::Logistic | Family::Poisson)
    }

    fn details(&self, row: usize) -> &[f64] {
        &self.details[row * self.stride..][..self.stride]
    }

    fn ln_custom(&self, row: usize) -> impl FnMut(f64) -> f64 {
        let &[child, index, ref set @ ..] = self.details(row) else { unreachable!("a set follows two numbers") };
        let mut set = set.to_vec();
        move |field| {
            set[index as usize] = field;
            let ln_density = custom_density(self.query, self.cohort, &set).map(|density| density.ln_density(&[child]));
            ln_density.filter(|ln| ln.is_finite()).unwrap_or(f64::NEG_INFINITY)
        }
    }

    /// The centre and the precision of a rough site, for a start where some prior is flat.
    pub fn guess(&self, row: usize) -> (f64, f64) {
        if self.family != Family::Custom {
            return (0.0, 1.0);
        }
        let child = self.details(row)[0];
        let mut ln_f = self.ln_custom(row);
        (if ln_f(child) > ln_f(1.0) { child } else { 1.0 }, child.abs().max(1.0).powi(-2))
    }

    fn tilt(&self, row: usize, mean: f64, variance: f64) -> Option<Tilted> {
        let at_zero = |scale: f64| Landmark { centre: 0.0, scale: Some(scale) };
        match (self.family, self.details(row)) {
            (Family::Logistic, _) => Tilted::of_logistic(mean, variance),
            (Family::Poisson, &[count]) => {
                // s is the ln of the rate over this unit, so that no large terms cancel.
                let unit = count.max(1.0);
                Tilted::of(|s| count * s - unit * s.exp_m1(), at_zero(unit.sqrt().recip()), mean, variance)
            }
            (Family::StudentT, &[dof]) => {
                let ln_f = |s: f64| -0.5 * (dof + 1.0) * (s * s / dof).ln_1p();
                Tilted::of(ln_f, at_zero(dof.sqrt().min(1.0)), mean, variance)
            }
            (_, details) => {
                Tilted::of(self.ln_custom(row), Landmark { centre: details[0], scale: None }, mean, variance)
            }
        }
    }

    /// ln ∫ f · cavity
    pub fn ln_total(&self, row: usize, mean: f64, variance: f64) -> Option<f64> {
        match self.family {
            Family::Probit => Some(ln_normal_cdf(mean / (1.0 + variance).sqrt())),
            _ => self.tilt(row, mean, variance).map(|tilted| tilted.ln_total),
        }
    }

    /// For the rows from `first` on. An improper cavity gives NaN. The error is a row whose f is 0 wherever it was tried.
    #[inline(always)]
    pub fn match_moments(&self, first: usize, cavities: &Cavities, matches: &mut Matches) -> Result<(), usize> {
        if self.family == Family::Probit {
            match_probits(cavities, matches);
            return Ok(());
        }
        self.match_by_quadrature(first, cavities, matches)
    }

    fn match_by_quadrature(&self, first: usize, cavities: &Cavities, matches: &mut Matches) -> Result<(), usize> {
        for at in 0..cavities.count {
            let (mean, variance) = (cavities.means[at], cavities.variances[at]);
            (matches.slopes[at], matches.precisions[at]) = if mean.is_finite() && variance.is_finite() {
                let tilted = self.tilt(first + at, mean, variance).ok_or(first + at)?;
                let precision = tilted.variance.recip() - variance.recip();
                match variance {
                    0.0 => (0.0, 0.0),
                    _ if self.is_log_concave() => (tilted.shift / variance, precision.max(0.0)),
                    _ => (tilted.shift / variance, precision),
                }
            } else {
                (f64::NAN, f64::NAN)
            };
        }
        Ok(())
    }
}

/// With z = mean / √(1 + V), λ = φ(z) / Φ(z) and w = λ (λ + z), the slope is λ / √(1 + V) and the precision is
/// w / (1 + V (1 - w)).
#[inline(always)]
fn match_probits(cavities: &Cavities, matches: &mut Matches) {
    let mut leads = [0.0; BATCH];
    for (at, lead) in leads.iter_mut().enumerate() {
        let variance = cavities.variances[at];
        let unit = (1.0 + variance).sqrt().recip();
        *lead = cavities.means[at] * unit;
        let ratio = moderate_inverse_mills_ratio(*lead);
        let shrinkage = ratio * (ratio + *lead);
        matches.slopes[at] = ratio * unit;
        matches.precisions[at] = shrinkage / (1.0 + variance * (1.0 - shrinkage));
    }
    for at in (0..cavities.count).filter(|&at| leads[at] < -MODERATE_TAIL) {
        let (lead, variance) = (leads[at], cavities.variances[at]);
        let excess = mills_excess(lead);
        // 1 - w, which far out would be all rounding.
        let kept =
            if lead < -1e3 { excess * excess * (1.0 - 2.0 * excess * excess) } else { 1.0 - (excess - lead) * excess };
        matches.slopes[at] = (excess - lead) / (1.0 + variance).sqrt();
        matches.precisions[at] = (1.0 - kept) / (1.0 + variance * kept);
    }
}
