//! The terms of the factorization of a model with plates, and the indices that each runs over.

use std::ops::Range;

use super::{array_order, constants, has_lookup};
use crate::ir::{AxisId, Factor, Guard, Index, Model, SlotId, VariableId};

type Element = (VariableId, Vec<Index>);

/// What limits a product, beyond that the elements of its term exist.
#[derive(Debug, Clone)]
pub enum Condition {
    /// This parent does not exist.
    Missing(Element),
    /// The child is not this one.
    Except(Element),
    /// The child is a root of this edge set.
    Root(usize),
    /// The index is at least this.
    From(AxisId, usize),
}

/// A factor as it is written in a product.
#[derive(Debug, Clone, Default)]
pub struct Term {
    /// A clique's slot, and the indices on its name.
    pub clique: Option<(SlotId, Vec<Index>)>,
    /// Each once; a child is last.
    pub elements: Vec<Element>,
    pub axes: Vec<AxisId>,
    pub conditions: Vec<Condition>,
}

/// The cliques, then the conditionals with parents first.
pub fn terms(model: &Model) -> Vec<Term> {
    let order = array_order(model);
    let mut factors: Vec<_> = model.factors.iter().collect();
    factors.sort_by_key(|factor| factor.child().and_then(|child| order.iter().position(|&other| other == child)));
    let mut terms: Vec<_> = factors.into_iter().map(|factor| (factor.child(), term(model, factor))).collect();
    // The statements of one child go from its start to its middle.
    for group in terms.chunk_by_mut(|a, b| a.0.is_some() && a.0 == b.0) {
        group.sort_by_key(|(_, term)| {
            let positions = term.elements.last().into_iter().flat_map(|child| constants(&child.1));
            (term.axes.len(), positions.collect::<Vec<_>>(), term.elements.len())
        });
    }
    terms.into_iter().map(|(_, term)| term).collect()
}

/// If an access has one offset that can lead outside, and that is backwards: its axis, and how far it reaches.
fn sole_look_back(model: &Model, access: &[Index]) -> Option<(AxisId, usize)> {
    let mut offsets = access.iter().filter_map(|index| match *index {
        Index::Offset(axis, offset) if offset != 0 && !model.axes[axis].wraps => Some((axis, offset)),
        _ => None,
    });
    let (axis, offset) = offsets.next().filter(|_| offsets.next().is_none())?;
    (offset < 0).then_some((axis, offset.unsigned_abs()))
}

/// The first index on an axis at which no offset of a factor falls off the start.
fn first_in_range(model: &Model, factor: &Factor, axis: AxisId) -> usize {
    let reach = |index: &Index| match *index {
        Index::Offset(running, offset @ ..0) if running == axis && !model.axes[axis].wraps => offset.unsigned_abs(),
        _ => 0,
    };
    factor.repeat.accesses.iter().flatten().map(reach).max().unwrap_or(0)
}

/// The index on an axis at which a start applies, if there is only one.
fn only_index(model: &Model, factor: &Factor, axis: AxisId) -> Option<usize> {
    // The indices inside a lookup are written as they run.
    if factor.repeat.accesses.iter().any(|access| has_lookup(access)) {
        return None;
    }
    let guards = factor.repeat.unless.iter();
    let ends = guards.clone().filter_map(|guard| match guard {
        Guard::Exists(_, access) => sole_look_back(model, access).filter(|found| found.0 == axis).map(|found| found.1),
        _ => None,
    });
    let child = &model.variables[factor.child()?];
    let range: Range<usize> = first_in_range(model, factor, axis).max(child.given_first)..ends.min()?;
    let is_written =
        |at: usize| guards.clone().any(|guard| matches!(guard, Guard::Written(access) if **access == [Index::At(at)]));
    let mut left = range.filter(|&at| !is_written(at));
    left.next().filter(|_| left.next().is_none())
}

fn term(model: &Model, factor: &Factor) -> Term {
    let repeat = &factor.repeat;
    let pinned: Vec<_> = (0..model.axes.len()).map(|axis| only_index(model, factor, axis)).collect();
    let pin = |access: &[Index]| -> Vec<_> {
        let pin = |&index: &Index| match index {
            Index::Offset(axis, offset) => {
                pinned[axis].and_then(|at| at.checked_add_signed(offset)).map_or(index, Index::At)
            }
            _ => index,
        };
        access.iter().map(pin).collect()
    };
    let mut elements: Vec<Element> =
        factor.scope.iter().enumerate().map(|(position, &variable)| (variable, pin(repeat.access(position)))).collect();
    let members = elements.split_off(factor.selectors);
    elements.retain(|selector| !members.contains(selector));
    elements.extend(members);
    let axes: Vec<_> = repeat.axes.iter().copied().filter(|&axis| pinned[axis].is_none()).collect();
    let Some(child) = factor.child() else {
        return Term { clique: Some((factor.slot, repeat.ties.to_vec())), elements, axes, conditions: Vec::new() };
    };

    let variable = &model.variables[child];
    let is_reached = |(&axis, index): (&AxisId, &Index)| match (*index, pinned[axis]) {
        (Index::At(at), Some(only)) => at == only,
        (Index::At(at), None) => at >= first_in_range(model, factor, axis),
        _ => true,
    };
    let conditions = repeat.unless.iter().filter_map(|guard| match guard {
        Guard::Exists(parent, access) => {
            let falls_off = |index: &Index| match *index {
                Index::Offset(axis, offset) => pinned[axis].is_some_and(|at| at.checked_add_signed(offset).is_none()),
                _ => false,
            };
            (!access.iter().any(falls_off)).then(|| Condition::Missing((*parent, pin(access))))
        }
        Guard::Reached(set, _) => Some(Condition::Root(*set)),
        Guard::Written(access) => {
            variable.axes.iter().zip(access).all(is_reached).then(|| Condition::Except((child, access.to_vec())))
        }
    });
    let past_givens = variable.axes.iter().filter(|axis| axes.contains(axis));
    let past_givens = past_givens
        .filter(|&&axis| variable.given_first > first_in_range(model, factor, axis))
        .map(|&axis| Condition::From(axis, variable.given_first));
    let conditions = past_givens.chain(conditions).collect();
    Term { clique: None, elements, axes, conditions }
}
