//! From what a schedule accumulated to the marginals that users read.

use std::sync::OnceLock;

use gpm_core::ir::VariableId;

use super::{Held, Query, chosen};
use crate::Error;
use crate::answers::{Belief, Entry, Posterior, mark_known};
use crate::infer::gaussian::beyond_range;
use crate::support::buffers::try_filled;

impl Entry {
    /// With no belief yet.
    pub(crate) fn of(query: &Query<'_>, variable: VariableId) -> Self {
        let form = &query.model.variables[variable];
        Self {
            shape: query.plates.shape(variable).collect(),
            rows: query.plates.offsets_of(variable),
            card: form.card,
            kind: query.model.ir().variables[variable].kind.clone(),
            width: form.width,
            spread: form.spread,
            prior: form.prior,
            has_gaps: query.has_gaps(variable),
            belief: OnceLock::new(),
            prediction: None,
        }
    }
}

impl Posterior {
    /// The belief of a variable without gaps may be empty, as may one that is left to [`predicting`](Self::predicting).
    pub(crate) fn new(query: &Query<'_>, beliefs: Vec<Belief>) -> Result<Self, Error> {
        let entry = |(variable, mut belief): (usize, Belief)| {
            let form = &query.model.variables[variable];
            // A sum is quicker than a search, and is finite only if every term is.
            let suspect = |all: &[f64]| !crate::math::simd::sum(all).is_finite();
            if suspect(&belief.means)
                && let Some(position) = belief.means.iter().position(|mean| !mean.is_finite())
            {
                return Err(beyond_range(query, (variable, position / form.width), "mean"));
            } else if suspect(&belief.covs)
                && let Some(position) = belief.covs.iter().position(|cov| cov.is_nan())
            {
                return Err(beyond_range(query, (variable, position / form.spread), "variance"));
            }
            mark_known(&mut belief.probabilities, form.card, &query.columns[variable].states);
            belief.masses = Vec::new();
            let belief = if query.has_gaps(variable) { belief.into() } else { OnceLock::new() };
            Ok(Entry { belief, ..Entry::of(query, variable) })
        };
        let entries = beliefs.into_iter().enumerate().map(entry).collect::<Result<_, _>>()?;
        Ok(Self { entries, seen: query.case.clone() })
    }

    /// The same for beliefs that come from no draws, to which it adds the laws of the priors that nothing depends on.
    pub(crate) fn exact(query: &Query<'_>, mut beliefs: Vec<Belief>) -> Result<Self, Error> {
        for (variable, form) in query.model.variables.iter().enumerate() {
            if form.prior.is_some() && form.is_leaf && query.has_gaps(variable) {
                beliefs[variable].laws = laws_of_leaf(query, variable)?;
            }
        }
        Self::new(query, beliefs)
    }
}

/// A blank element with no children keeps its own conditional as its law, if its parents are known.
fn laws_of_leaf(query: &Query<'_>, variable: VariableId) -> Result<Vec<f64>, Error> {
    let conditionals = &query.model.variables[variable].conditionals;
    let length = query.model.slot_of(conditionals[0]).layout.block_len;
    let mut laws = try_filled(f64::NAN, query.elements(variable) * length)?;
    for &factor in conditionals {
        let mut fill = |at: &[usize], elements: &[usize]| {
            let (&child, parents) = elements.split_last().expect("a conditional has a child");
            let mut parents = query.scope(factor).iter().copied().zip(parents.iter().copied());
            if !query.is_blank((variable, child)) || parents.any(|parent| query.has_gap(parent)) {
                return Ok(());
            }
            let (held, _, first) = query.held(factor, at, elements)?;
            let set = chosen(query, factor, elements, |(parent, at)| query.state(parent, at).expect("it has no gap"));
            let sets = match &held {
                Held::Computed(_, values) => values,
                Held::Shared(_) => {
                    &query.distribution.values()[query.model.slot_of(factor).layout.range.start + first * length..]
                }
            };
            laws[child * length..][..length].copy_from_slice(&sets[set * length..][..length]);
            Ok(())
        };
        let mut outcome: Result<(), Error> = Ok(());
        query.plates.for_each_instance(&query.model.ir().factors[factor], |at, elements| {
            if outcome.is_ok() {
                outcome = fill(at, elements);
            }
        });
        outcome?;
    }
    Ok(laws)
}
