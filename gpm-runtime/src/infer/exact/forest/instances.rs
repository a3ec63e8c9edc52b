//! The instances of a factor over any plates and edges, as a few ranges along its last axis.

use gpm_core::ir::{AxisId, Factor, Guard, Index};

use crate::infer::exact::product::{InstanceRange, Instances};
use crate::infer::query::{FactorView, Query, leaves_its_row};

/// What the instances are numbered by.
#[derive(Debug, Clone, Copy)]
pub enum Numbered {
    /// Their running indices, the last changing fastest.
    ByIndices,
    /// Their element at this position of the scope.
    ByElement(usize),
}

/// How near the ends of the axis `along` one instance can be unlike the next. `None` if that depends on the pairs.
fn reach_along(query: &Query<'_>, factor: &Factor, along: AxisId) -> Option<usize> {
    let ir = query.model.ir();
    let follows_pairs = |index: &Index| matches!(*index, Index::End(set, _) if ir.edge_sets[set].pairs == along);
    let of_offset = |index: &Index| match *index {
        Index::Offset(axis, offset) if axis == along => offset.unsigned_abs(),
        _ => 0,
    };
    if factor.repeat.accesses.iter().any(|access| access.iter().filter(|index| follows_pairs(index)).count() > 1) {
        return None;
    }
    let mut reach = factor.repeat.accesses.iter().flatten().map(of_offset).max().unwrap_or(0);
    let Some(child) = factor.child() else { return Some(reach) };

    let of_child = factor.repeat.access(factor.scope.len() - 1);
    let mut first_elements = ir.variables[child].given_first;
    for guard in factor.repeat.unless.iter() {
        match guard {
            Guard::Exists(_, access) => reach = access.iter().map(of_offset).fold(reach, usize::max),
            Guard::Written(constants) => {
                for (constant, index) in constants.iter().zip(of_child) {
                    match (*constant, *index) {
                        (Index::At(_), Index::Offset(axis, _)) if axis != along => {}
                        (Index::At(position), _) => first_elements = first_elements.max(position + 1),
                        _ => {}
                    }
                }
            }
            Guard::Reached(..) => {}
        }
    }
    (first_elements == 0 || !of_child.iter().any(follows_pairs)).then_some(reach.max(first_elements))
}

/// `None` if they are not that regular, or two would have the same number.
pub fn instances<'a>(query: &'a Query<'a>, view: FactorView, numbered: Numbered) -> Option<Instances<'a>> {
    let ir = query.model.ir();
    let factor = &ir.factors[view.factor];
    let plates = &query.plates;
    let reach = view.along.map_or(Some(0), |along| reach_along(query, factor, along))?;
    let reach = if leaves_its_row(query, factor) { usize::MAX } else { reach };
    if let Numbered::ByElement(position) = numbered
        && !view.is_consecutive(position)
        && view.along.is_some_and(|axis| plates.lengths[axis] > 1)
    {
        return None;
    }

    // Roots may lie anywhere, so the ranges cover every node, and a mask leaves the others out.
    let marks_roots =
        |guard: &Guard| matches!(guard, Guard::Reached(set, _) if Some(ir.edge_sets[*set].axis) == view.along);
    let mut root_guards = factor.repeat.unless.iter().filter(|guard| marks_roots(guard));
    let has_parent = match (root_guards.next(), root_guards.next()) {
        (None, _) => None,
        (Some(&Guard::Reached(set, end)), None) => Some(query.plates.reached(set, end)),
        _ => return None,
    };

    let outer = &factor.repeat.axes[..factor.repeat.axes.len().saturating_sub(1)];
    let mut at = vec![0; plates.lengths.len()];
    let mut elements = Vec::new();
    let mut ranges = Vec::<InstanceRange>::new();
    let mut earlier_places = 0;
    let mut goes_on = plates.first_place(outer, &mut at);
    while goes_on {
        let length = view.along.map_or(1, |axis| plates.running_length(axis, &factor.repeat.axes, &at));
        let mut index = 0;
        while index < length {
            let count = if index == reach { length.saturating_sub(2 * reach).max(1) } else { 1 };
            if let Some(axis) = view.along {
                at[axis] = index;
            }
            if query.plates.instance_but_for(factor, &at, &mut elements, marks_roots) {
                let first = match numbered {
                    Numbered::ByIndices => earlier_places + index,
                    Numbered::ByElement(position) => elements[position],
                };
                ranges.push(InstanceRange {
                    positions: first..first + count,
                    at: at.clone(),
                    elements: elements.clone(),
                });
            }
            index += count;
        }
        earlier_places += length;
        goes_on = plates.next_place(outer, &mut at);
    }
    ranges.sort_by_key(|range| range.positions.start);
    let are_apart = ranges.windows(2).all(|pair| pair[0].positions.end <= pair[1].positions.start);
    are_apart.then_some(Instances { view, ranges, has_parent })
}
