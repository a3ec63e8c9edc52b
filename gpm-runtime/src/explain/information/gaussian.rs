//! The information between reals that are jointly Gaussian, from how much observing the target shrinks each covariance:
//!
//! ```text
//! I(T; X) = ½ ln det Cov(X) - ½ ln det Cov(X | T)
//! ```

use super::{Informant, Measured};
use crate::Error;
use crate::answers::Posterior;
use crate::explain::cases;
use crate::infer::exact::union_find::find;
use crate::infer::exact::unrolled::{FactorInstance, FlatListing};
use crate::infer::gaussian::is_gaussian;
use crate::infer::query::{Element, Query};
use crate::math::{LN_TWO_PI, Ldl};

pub const MIXTURE: &str = "no closed form: this real is a mixture, or is not Gaussian";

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

fn covariance<'a>(query: &Query<'_>, posterior: &'a Posterior, (variable, element): Element) -> &'a [f64] {
    let entries = query.width(variable).pow(2);
    &posterior.belief(variable).covs[element * entries..][..entries]
}

/// ln of the product of the pivots that are not 0.
fn ln_determinant(ldl: &Ldl) -> f64 {
    ldl.diagonal[..ldl.rank()].iter().map(|pivot| pivot.ln()).sum()
}

/// From an element's covariance before and after the target is observed.
fn information(before: &[f64], after: &[f64], width: usize) -> f64 {
    // Coordinates that are known, or that the others fix, are left out.
    let (before, _) = Ldl::factor(before, width);
    let free = &before.order[..before.rank()];
    let after: Vec<_> = free.iter().flat_map(|&i| free.iter().map(move |&j| after[i * width + j])).collect();
    let (after, _) = Ldl::factor(&after, free.len());
    if after.rank() < free.len() {
        return f64::INFINITY;
    }
    let nats = 0.5 * (ln_determinant(&before) - ln_determinant(&after));
    if nats > 1e-15 { nats } else { 0.0 }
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
    let width = query.width(target.0);
    let (spread, _) = Ldl::factor(covariance(query, &before, target), width);
    let free = &spread.order[..spread.rank()];
    // A covariance does not depend on the value that is observed, so that may as well be the mean.
    let mut value = query.reals(target.0, target.1).to_vec();
    free.iter().for_each(|&i| value[i] = before.belief(target.0).means[target.1 * width + i]);
    let case = cases::observing(query, target, &value);
    let (after, _) = query.with(&case)?.marginals()?;

    let is_real = |variable| !query.is_discrete(variable) && !query.is_count(variable);
    let row = |element: Element| {
        let nats = if free.is_empty() || !is_real(element.0) {
            Ok(0.0)
        } else if gaussians.contains(element) {
            let [before, after] = [&before, &after].map(|posterior| covariance(query, posterior, element));
            Ok(information(before, after, query.width(element.0)))
        } else {
            Err(MIXTURE)
        };
        Informant::new(query.name(element), element.0, nats)
    };
    let others = query.all_elements().filter(|&element| element != target && query.has_gap(element));
    let entropy = 0.5 * (free.len() as f64 * (1.0 + LN_TWO_PI) + ln_determinant(&spread)) + 0.0;
    Ok(Measured { entropy, variables: others.map(row).collect() })
}
