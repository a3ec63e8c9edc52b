//! The distribution of a hidden count, from a sampler's marginals of its parents, so that `modes` can find its mode.

use crate::Error;
use crate::answers::Belief;
use crate::family::counts::CountComponent;
use crate::infer::exact::ancestral::Lineage;
use crate::infer::query::{Query, read_row};
use crate::model::Prepared;

/// Gives each hidden count its mixture. Several hidden parents are taken to be independent.
pub fn estimate(query: &Query<'_>, beliefs: &mut [Belief]) -> Result<(), Error> {
    // Under a hidden mention it is no finite mixture.
    if query.hidden_mention().is_some() {
        return Ok(());
    }
    for count in (0..beliefs.len()).filter(|&variable| query.is_count(variable) && query.has_gaps(variable)) {
        let mut lineage = Lineage::new(query)?;
        for element in (0..query.elements(count)).filter(|&element| query.has_gap((count, element))) {
            lineage.push((count, element));
            let Some((_, Some(factor))) = lineage.next(|_| false)? else { continue };
            let (scope, place) = (&query.model.ir().factors[factor].scope, &lineage.place);
            let mut row = Vec::new();
            read_row(query, factor, &place.elements, &mut row);
            // Under a hidden real parent it is no finite mixture.
            if row[..row.len() - 1].iter().any(|input| input.is_nan()) {
                continue;
            }
            let (held, first, _) = query.held(factor, &place.at, &place.elements)?;
            let Prepared::Densities(densities) = &*held else { unreachable!("a count has no table") };
            let probability = |set: usize, &(position, stride): &(usize, usize)| {
                let (parent, at) = (scope[position], place.elements[position]);
                let card = query.model.variables[parent].card;
                let state = set / stride % card;
                query
                    .state(parent, at)
                    .map_or_else(|| beliefs[parent].probabilities[at * card + state], |known| f64::from(known == state))
            };
            let component = |set: usize| {
                let weight: f64 =
                    query.model.factors[factor].choosers.iter().map(|parent| probability(set, parent)).product();
                let distribution = densities[first + set].count_distribution(&row).filter(|_| weight > 0.0)?;
                Some(CountComponent { element, weight, distribution })
            };
            let mixture: Vec<_> = (0..query.model.slot_of(factor).entries).filter_map(component).collect();
            beliefs[count].counts.extend(mixture);
        }
    }
    Ok(())
}
