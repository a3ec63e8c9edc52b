//! Taking back many findings in one pass for each state of the target (Darwiche, 2003).
//!
//! A likelihood, or a finding on a variable without children, is one table f in the product. The total Z is linear in it, so
//!
//! ```text
//! Z without f = Σₓ ∂Z/∂f(x),    and with every such table set to 1,    Z with only f = Σₓ f(x) · ∂Z/∂f(x)
//! ```

use std::ops::Range;

use crate::Error;
use crate::explain::cases;
use crate::infer::exact::unrolled::{Flat, FlatListing, Origin};
use crate::infer::query::{Element, Query};
use crate::math::Wide;

/// With fewer findings than this for each state of the target, queries are as quick.
const FEWEST_PER_STATE: usize = 32;
/// Beside a cost of this size, a wide float has lost digits, and the queries decide whether that matters.
const LARGEST_COST: f64 = 1e6;

/// For each finding, the target's posterior, if a pass gives it.
pub struct Retractions {
    pub without: Vec<Option<Vec<f64>>>,
    pub alone: Vec<Option<Vec<f64>>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Keep {
    AllOthers,
    OnlyOne,
}

impl Retractions {
    /// The `findings` are in order.
    pub fn of(query: &Query<'_>, target: Element, findings: &[Element]) -> Self {
        let unanswered = || vec![None; findings.len()];
        if !query.is_discrete(target.0) || findings.len() < FEWEST_PER_STATE * query.card(target.0) {
            return Self { without: unanswered(), alone: unanswered() };
        }
        let without = posteriors(query, target, findings, Keep::AllOthers).unwrap_or_else(|_| unanswered());
        let is_table = |element: Element| findings.binary_search(&element).is_ok_and(|at| without[at].is_some());
        let case = cases::only(query, &is_table);
        let alone = query.with(&case).and_then(|query| posteriors(&query, target, findings, Keep::OnlyOne));
        Self { alone: alone.unwrap_or_else(|_| unanswered()), without }
    }
}

/// The finding that a leaf is all of, if any.
fn finding_of(flat: &Flat<'_>, leaf: usize) -> Option<Element> {
    let query = flat.query;
    if let Origin::Likelihood(element) = flat.tables[flat.table_of[leaf]].origin {
        return Some(element);
    }
    let instance = flat.instances[leaf]?;
    let child = instance.last(query);
    let is_childless = query.child(instance.factor).is_some() && query.model.variables[child.0].is_leaf;
    (is_childless && query.weights(child).is_none()).then_some(child)
}

fn posteriors(
    query: &Query<'_>,
    target: Element,
    findings: &[Element],
    keep: Keep,
) -> Result<Vec<Option<Vec<f64>>>, Error> {
    let listing = FlatListing::new(query, &|element| element == target)?;
    let mut flat = Flat::new(query, &listing, false)?;
    // The position of each finding that is one table, and where that is.
    let mut tables: Vec<(usize, Range<usize>)> = Vec::new();
    for leaf in 0..flat.table_of.len() {
        let finding = finding_of(&flat, leaf).filter(|&element| element != target);
        if let Some(position) = finding.and_then(|element| findings.binary_search(&element).ok()) {
            tables.push((position, flat.unshare(leaf)?));
        }
    }
    let mut posteriors = vec![None; findings.len()];
    let present = findings.iter().filter(|&&element| super::is_finding(query, element)).count();
    let has_huge_cost = flat.leaves.ln.iter().any(|ln| ln.is_finite() && -ln > LARGEST_COST);
    if has_huge_cost || (keep == Keep::OnlyOne && tables.len() < present) {
        return Ok(posteriors);
    }

    let weights = flat.add_weights(target)?;
    let program = flat.program(false)?;
    let written: Vec<_> = flat.leaves.ln.iter().map(|&ln| Wide::exp(ln)).collect();
    let mut entries = written.clone();
    if keep == Keep::OnlyOne {
        tables.iter().for_each(|(_, place)| entries[place.clone()].fill(Wide::ONE));
    }
    let mut totals = vec![Vec::new(); tables.len()];
    for state in weights.clone() {
        entries[weights.clone()].fill(Wide::ZERO);
        entries[state] = Wide::ONE;
        let by_entry = program.differentiate(&entries, &flat.leaves.places).by_entry;
        let term = |at: usize| if keep == Keep::OnlyOne { by_entry[at] * written[at] } else { by_entry[at] };
        for (totals, (_, place)) in totals.iter_mut().zip(&tables) {
            totals.push(place.clone().map(term).sum::<Wide>());
        }
    }
    for (totals, (position, _)) in totals.into_iter().zip(tables) {
        let sum: Wide = totals.iter().copied().sum();
        posteriors[position] = (!sum.is_zero()).then(|| totals.iter().map(|&total| (total / sum).to_f64()).collect());
    }
    Ok(posteriors)
}
