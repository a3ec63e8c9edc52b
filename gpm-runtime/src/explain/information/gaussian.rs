//! The information between reals that are jointly Gaussian, from how much observing the target shrinks each covariance:
//!
//! ```text
//! I(T; X) = ½ ln det Cov(X) - ½ ln det Cov(X | T)
//! ```

use super::volume::{Volume, covariance};
use super::{Informant, Measured};
use crate::Error;
use crate::infer::exact::union_find::find;
use crate::infer::exact::unrolled::{FactorInstance, FlatListing};
use crate::infer::gaussian::is_gaussian;
use crate::infer::query::{Element, Query};
use crate::math::{LN_TWO_PI, Ldl};

pub const MIXTURE: &str = "no closed form: this real is a mixture, or is not Gaussian";
const COLLINEAR: &str = "no exact answer within the budget: this vector's coordinates nearly fix each other";
/// The further queries may go through one coordinate for each so many bytes of the budget.
const BYTES_PER_VISIT: f64 = 256.0;

/// The hidden reals whose posterior is one joint Gaussian. No hidden state bears on them, so they are independent of every
/// discrete variable and count.
pub struct Gaussians {
    /// For each variable, the number of its first element.
    firsts: Vec<usize>,
    is_gaussian: Vec<bool>,
}

impl Gaussians {
    pub fn of(query: &Query<'_>) -> Result<Self, Error> {
        let is_real = |variable| !query.is_discrete(variable) && !query.is_count(variable);
        let mut firsts = vec![0];
        for variable in 0..query.columns.len() {
            let is_open = is_real(variable) && query.has_gaps(variable);
            firsts.push(firsts[variable] + if is_open { query.elements(variable) } else { 0 });
        }
        let count = firsts[query.columns.len()];
        if count == 0 {
            return Ok(Self { firsts, is_gaussian: Vec::new() });
        }
        let hidden_reals = |instance: FactorInstance<'_>| -> Vec<usize> {
            let hidden = instance.scope(query).filter(|&element| is_real(element.0) && query.has_gap(element));
            hidden.map(|(variable, element)| firsts[variable] + element).collect()
        };
        let is_plain = |instance: FactorInstance<'_>| {
            is_gaussian(query, instance.factor) && instance.scope(query).all(|at| is_real(at.0) || !query.has_gap(at))
        };

        // Among the factors that bear on the evidence, one that is not plain spoils all the reals that it is connected to.
        let informed = FlatListing::new(query, &|_| false)?;
        let mut roots: Vec<_> = (0..count).collect();
        for instance in informed.instances(query) {
            for pair in hidden_reals(instance).windows(2) {
                let root = find(&mut roots, pair[0]);
                roots[root] = find(&mut roots, pair[1]);
            }
        }
        let mut is_spoiled = vec![false; count];
        for instance in informed.instances(query).filter(|&instance| !is_plain(instance)) {
            hidden_reals(instance).into_iter().for_each(|real| is_spoiled[find(&mut roots, real)] = true);
        }
        let mut is_gaussian: Vec<_> = (0..count).map(|real| !is_spoiled[find(&mut roots, real)]).collect();

        // Any other factor spoils only its child, and so that child's descendants.
        let all = FlatListing::new(query, &|_| true)?;
        for instance in all.instances(query).filter(|instance| query.child(instance.factor).is_some()) {
            let child @ (variable, element) = instance.last(query);
            if is_real(variable) && query.has_gap(child) {
                let stays = is_plain(instance) && hidden_reals(instance).iter().all(|&real| is_gaussian[real]);
                is_gaussian[firsts[variable] + element] = stays;
            }
        }
        Ok(Self { firsts, is_gaussian })
    }

    /// Of an element that has a gap.
    pub fn contains(&self, (variable, element): Element) -> bool {
        self.is_gaussian[self.firsts[variable]..self.firsts[variable + 1]].get(element) == Some(&true)
    }
}

/// From an element's covariance before and after the target is observed. `None` if those have lost the digits that it takes.
fn by_covariances(before: &[f64], after: &[f64], width: usize) -> Option<f64> {
    let (whole_after, _) = Ldl::factor(after, width);
    // Coordinates that are known, or that the others fix, are left out.
    let before = Volume::of_covariance(before, width)?;
    if whole_after.rank() > before.free.len() {
        return None;
    }
    let free = &before.free;
    let after: Vec<_> = free.iter().flat_map(|&i| free.iter().map(move |&j| after[i * width + j])).collect();
    Some(information(&before, &Volume::of_covariance(&after, free.len())?))
}

fn information(before: &Volume, after: &Volume) -> f64 {
    if after.free.len() < before.free.len() {
        return f64::INFINITY;
    }
    let nats = 0.5 * (before.ln_determinant - after.ln_determinant);
    if nats > 1e-15 { nats } else { 0.0 }
}

/// How many further queries the budget allows.
fn spare_queries(query: &Query<'_>) -> usize {
    let coordinates: usize = (0..query.columns.len()).map(|at| query.elements(at) * query.width(at).max(1)).sum();
    (query.distribution.budget as f64 / (BYTES_PER_VISIT * coordinates as f64)) as usize
}

/// For a target that is real.
pub fn of_real(query: &Query<'_>, target: Element) -> Result<Measured, Error> {
    let (before, _) = query.marginals()?;
    let gaussians = Gaussians::of(query)?;
    if query.has_gap(target) && !gaussians.contains(target) {
        return Err(Error::unsupported(format!(
            "the information about `{}` has no closed form, since its posterior is a mixture or is not Gaussian. `impact` \
             shows how the findings move its mean",
            query.name(target)
        )));
    }
    let (volume, case) = Volume::observe(query, &before, target)?;
    let given = query.with(&case)?;
    let (after, _) = given.marginals()?;

    let by_queries = |element: Element| -> Result<f64, Error> {
        let (wide, _) = Volume::by_queries(query, &before, element)?;
        let (narrow, _) = Volume::by_queries(&given, &after, element)?;
        Ok(information(&wide, &narrow))
    };
    let mut spare_queries = spare_queries(query);
    let mut of_gaussian = |element: Element| {
        let width = query.width(element.0);
        let quick = by_covariances(covariance(query, &before, element), covariance(query, &after, element), width);
        // A vector's covariance may be singular only because of rounding.
        let is_sure = quick.is_some_and(|nats| nats.is_finite() || width == 1);
        if is_sure || spare_queries < 2 * width {
            return quick;
        }
        spare_queries -= 2 * width;
        by_queries(element).ok().or(quick)
    };

    let is_real = |variable| !query.is_discrete(variable) && !query.is_count(variable);
    let row = |element: Element| {
        let nats = if volume.free.is_empty() || !is_real(element.0) {
            Ok(0.0)
        } else if gaussians.contains(element) {
            of_gaussian(element).ok_or(COLLINEAR)
        } else {
            Err(MIXTURE)
        };
        Informant::new(query.name(element), element.0, nats)
    };
    let others = query.all_elements().filter(|&element| element != target && query.has_gap(element));
    let entropy = 0.5 * (volume.free.len() as f64 * (1.0 + LN_TWO_PI) + volume.ln_determinant) + 0.0;
    Ok(Measured { entropy, variables: others.map(row).collect() })
}
