//! The marginals of a large barren leaf, as the average of its conditional over a few draws of its parents.

use std::sync::Arc;

use gpm_core::ir::VariableId;

use crate::Error;
use crate::answers::Belief;
use crate::evidence::Case;
use crate::infer::hierarchy::listing::{Hierarchy, Keeping};
use crate::infer::hierarchy::point::{Point, Pointwise};
use crate::infer::query::Query;

/// The variables whose marginals are so many that they wait until they are asked for. Nothing depends on their gaps.
pub fn deferred(query: &Query<'_>) -> Vec<VariableId> {
    const MOST_UNASKED: usize = 1 << 16;
    let is_deferred = |&variable: &VariableId| {
        let form = &query.model.variables[variable];
        form.is_leaf
            && !query.model.ir().variables[variable].is_cell()
            && !form.conditionals.is_empty()
            && query.columns[variable].weights.is_empty()
            && query.elements(variable).saturating_mul(form.card) > MOST_UNASKED
    };
    query.variables_with_gaps().filter(is_deferred).collect()
}

/// What works out one such variable's marginals, from whole draws.
pub fn defer(
    query: &Query<'_>,
    draws: Arc<[Case]>,
    variable: VariableId,
) -> Result<Arc<dyn Fn() -> Belief + Send + Sync>, Error> {
    // A fault in the values must show now, since asking for a marginal cannot fail.
    average(query, &draws, variable, &mut [])?;
    let (distribution, case) = (query.distribution.clone(), query.case.clone());
    let predict = move || {
        let query = Query::hiding_mentions(&distribution, &distribution.model, &case)?;
        let mut probabilities = vec![0.0; query.elements(variable) * query.card(variable)];
        average(&query, &draws, variable, &mut probabilities)?;
        Ok::<_, Error>(Belief { probabilities, ..Belief::default() })
    };
    Ok(Arc::new(move || predict().expect("each step but the sums has been taken before")))
}

/// Adds to the rows of the gaps, unless `probabilities` is empty.
fn average(query: &Query<'_>, draws: &[Case], variable: VariableId, probabilities: &mut [f64]) -> Result<(), Error> {
    let hierarchy = Hierarchy::new(query, Keeping::Nothing)?;
    let mut factors = Pointwise::all(query);
    let card = query.card(variable);
    let share = 1.0 / draws.len() as f64;
    let points: Vec<_> = draws.iter().cloned().map(Point::of).collect();
    for &at @ (_, element) in hierarchy.barren.iter().filter(|element| element.0 == variable) {
        let member = hierarchy.conditionals.get(at).expect("a barren element has a conditional");
        let cohort = &hierarchy.cohorts[member.cohort as usize];
        let row = probabilities.get_mut(element * card..(element + 1) * card).unwrap_or_default();
        for point in &points {
            factors[cohort.factor].add_row(cohort, member.instance as usize, point, share, row)?;
        }
    }
    Ok(())
}
