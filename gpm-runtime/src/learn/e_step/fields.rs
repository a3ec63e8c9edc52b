//! The approximate expectations of one case, read as a field.

use super::pseudo_likelihood::needs_no_gaps;
use crate::Error;
use crate::infer::query::{Accumulator, Query, Task};
use crate::infer::sites::Sites;
use crate::kernels::pairwise::pseudo_likelihood::Pseudo;
use crate::kernels::pairwise::{Certain, Footprint, belief_propagation};
use crate::kernels::propagation::LoopyBp;

/// The Bethe estimate of the ln total, or the total itself where the sites are independent.
///
/// Messages can settle far below the best estimate. Any one labelling is a lower bound too, so the best that is known, from
/// a cut or from the `data`, stands in where it is higher.
pub fn bethe(
    query: &Query<'_>,
    data: &Query<'_>,
    settings: &LoopyBp,
    accumulator: Option<&mut Accumulator<'_>>,
) -> Result<f64, Error> {
    let sites = Sites::informed(query)?;
    if !sites.has_edges() {
        return query.solve(accumulator.map_or(Task::Total, Task::Expect));
    }
    sites.check_room(query, Footprint::of_beliefs(sites.labels_per_site()))?;
    let field = sites.possible_field(query)?;
    let (beliefs, report) = belief_propagation::beliefs(&field, settings)?;
    let estimate = report.bethe_ln_z.expect("sums have it");
    let labels = field.minimum_cut()?.or_else(|| sites.labels(data)).filter(|labels| field.ln_score(labels) > estimate);
    match (accumulator, &labels) {
        (Some(accumulator), Some(labels)) => sites.absorb(query, &Certain(labels, field.k), accumulator)?,
        (Some(accumulator), None) => sites.absorb(query, &beliefs, accumulator)?,
        (None, _) => {}
    }
    Ok(labels.map_or(estimate, |labels| field.ln_score(&labels)))
}

/// What stands for ln Z in the pseudo-likelihood.
pub fn pseudo_partition(query: &Query<'_>, accumulator: Option<&mut Accumulator<'_>>) -> Result<f64, Error> {
    let context = query.context();
    let cliques = query.with_context(&context)?;
    let sites = Sites::of_cliques(&cliques, query)?;
    let field = sites.possible_field(&cliques)?;
    let labels = sites.labels(query).ok_or_else(needs_no_gaps)?;
    let pseudo = Pseudo::new(&field, &labels);
    if let Some(accumulator) = accumulator {
        sites.absorb(&cliques, &pseudo, accumulator)?;
    }
    Ok(field.ln_score(&labels) - pseudo.ln_likelihood)
}
