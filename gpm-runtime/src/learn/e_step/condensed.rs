//! Many rows of a network of normals as a few with the same mean and covariance, which are all that its likelihood reads.
//!
//! For d observed coordinates with the covariance Rᵀ R, those are the 2d rows mean ± √d · R[j], each with an equal share of the
//! weight. Only rows with the same gaps go together.

use std::collections::BTreeMap;

use gpm_core::ir::Family;

use super::cases::Batches;
use crate::evidence::{Case, Column};
use crate::infer::Distribution;
use crate::math::Moments;
use crate::model::{Prepared, SizedModel};

/// Rows are condensed only where that leaves less than this share of them.
const WORTHWHILE: f64 = 0.5;

/// A row's numbers must all be the inputs and outputs of normals, and none a function of the others.
fn is_linear_gaussian(model: &SizedModel, at: &Distribution) -> bool {
    let is_plain = |factor: &gpm_core::ir::Factor| {
        let slot = &model.slots[factor.slot];
        let is_normal = matches!(slot.layout.family, Family::Normal | Family::DiagonalNormal);
        let has_one_set = slot.layout.blocks() == 1 && !slot.has_computed();
        let is_regular = || matches!(at.parameters.prepared(model, factor.slot), Prepared::Densities(sets) if !sets[0].is_singular());
        is_normal && has_one_set && is_regular()
    };
    model.ir().axes.is_empty() && model.ir().factors.iter().all(is_plain)
}

/// The coordinates of all real variables, with NaN for a gap.
fn reals_of(model: &SizedModel, case: &Case) -> Vec<f64> {
    let mut reals = Vec::new();
    for (form, column) in model.variables.iter().zip(&case.columns).filter(|(form, _)| form.card == 0) {
        let known = column.as_deref().map_or(&[][..], |column| &column.reals);
        reals.extend((0..form.width).map(|coordinate| known.get(coordinate).copied().unwrap_or(f64::NAN)));
    }
    reals
}

/// The `pattern` with these numbers in place of its observed ones.
fn with_reals(model: &SizedModel, pattern: &Case, observed: &[f64]) -> Case {
    let mut observed = observed.iter();
    let mut case = pattern.clone();
    for (_, column) in model.variables.iter().zip(&mut case.columns).filter(|(form, _)| form.card == 0) {
        if let Some(column) = column {
            let mut changed = Column::clone(column);
            changed
                .reals
                .iter_mut()
                .filter(|real| !real.is_nan())
                .zip(&mut observed)
                .for_each(|(real, new)| *real = *new);
            *column = changed.sealed();
        }
    }
    case
}

/// The rows that have the same gaps.
struct Pattern {
    moments: Moments,
    /// The first of them, up to one more than would stand for all.
    rows: Vec<(Case, f64)>,
}

/// `None` if the model needs each row, or there is little to gain.
pub fn condensed(all: &Batches<'_>, at: &Distribution) -> Option<Vec<(Case, f64)>> {
    let model = &*all.model;
    if !is_linear_gaussian(model, at) {
        return None;
    }
    let mut count = 0;
    let mut by_gaps = BTreeMap::<Vec<bool>, Pattern>::new();
    for (_, case, weight) in all.batches.iter().flat_map(|batch| all.cases_of(batch)) {
        if case.columns.iter().flatten().any(|column| column.sets(0)) {
            return None;
        }
        count += 1;
        let mut reals = reals_of(model, &case);
        let gaps = reals.iter().map(|real| real.is_nan()).collect();
        reals.retain(|real| !real.is_nan());
        let width = reals.len();
        let empty = || Pattern { moments: Moments::with_inputs(width, width, width), rows: Vec::new() };
        let pattern = by_gaps.entry(gaps).or_insert_with(empty);
        pattern.moments.add(&reals, weight);
        if pattern.rows.len() <= 2 * width || width == 0 {
            pattern.rows.push((case.into_owned(), weight));
        }
    }

    let mut cases = Vec::new();
    for Pattern { moments, rows } in by_gaps.into_values() {
        let width = moments.mean.len();
        if rows.len() <= 2 * width || width == 0 {
            cases.extend(rows);
            continue;
        }
        let stretch = (width as f64 / moments.weight).sqrt();
        for (direction, sign) in moments.root().rows().flat_map(|row| [(row, -1.0), (row, 1.0)]) {
            let observed: Vec<_> =
                moments.mean.iter().zip(direction).map(|(mean, step)| mean + sign * stretch * step).collect();
            cases.push((with_reals(model, &rows[0].0, &observed), moments.weight / (2 * width) as f64));
        }
    }
    Some(cases).filter(|cases| (cases.len() as f64) < WORTHWHILE * count as f64)
}
