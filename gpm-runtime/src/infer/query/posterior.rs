//! From what a schedule accumulated to the marginals that users read.

use std::sync::OnceLock;

use gpm_core::ir::VariableId;

use super::Query;
use crate::Error;
use crate::answers::{Belief, Entry, Posterior, mark_known};
use crate::infer::gaussian::beyond_range;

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
}
