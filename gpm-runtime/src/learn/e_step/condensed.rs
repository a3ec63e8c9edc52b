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

/// `None` if the model needs each row, or there is little to gain.
pub fn condensed(all: &Batches<'_>, at: &Distribution) -> Option<Vec<(Case, f64)>> {
    let model = &*all.model;
    let is_set = |(case, _): &(Case, f64)| case.columns.iter().flatten().any(|column| column.sets(0));
    if !is_linear_gaussian(model, at) || all.cases.iter().any(is_set) {
        return None;
    }
    let mut by_gaps = BTreeMap::<Vec<bool>, Vec<&(Case, f64)>>::new();
    for row in all.cases.iter().filter(|(_, weight)| *weight > 0.0) {
        by_gaps.entry(reals_of(model, &row.0).iter().map(|real| real.is_nan()).collect()).or_default().push(row);
    }

    let mut cases = Vec::new();
    for (gaps, rows) in by_gaps {
        let width = gaps.iter().filter(|&&is_gap| !is_gap).count();
        if rows.len() <= 2 * width || width == 0 {
            cases.extend(rows.into_iter().cloned());
            continue;
        }
        let mut moments = Moments::with_inputs(width, width, width);
        for (case, weight) in &rows {
            moments.add(&reals_of(model, case).into_iter().filter(|real| !real.is_nan()).collect::<Vec<_>>(), *weight);
        }
        let stretch = (width as f64 / moments.weight).sqrt();
        for (direction, sign) in moments.root().rows().flat_map(|row| [(row, -1.0), (row, 1.0)]) {
            let observed: Vec<_> =
                moments.mean.iter().zip(direction).map(|(mean, step)| mean + sign * stretch * step).collect();
            cases.push((with_reals(model, &rows[0].0, &observed), moments.weight / (2 * width) as f64));
        }
    }
    Some(cases).filter(|cases| (cases.len() as f64) < WORTHWHILE * all.cases.len() as f64)
}
