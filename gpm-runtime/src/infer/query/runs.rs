//! The instances of a factor over any plates, in runs along its last axis.

use gpm_core::ir::{AxisId, Factor, FactorId, Guard, Index, Model};

use super::{Query, Run};
use crate::Error;

/// The entries of one run's tables stay within about this many.
const ENTRIES: usize = 8192;

/// Only within this distance of an axis's ends can one instance be unlike the next.
pub fn reach(ir: &Model, factor: &Factor) -> usize {
    let guards = factor.repeat.unless.iter().flat_map(|guard| match guard {
        Guard::Exists(_, indices) | Guard::Written(indices) => &indices[..],
        Guard::Reached(..) => &[Index::End(0, 0)],
    });
    let reaches = factor.repeat.accesses.iter().flatten().chain(guards).map(|index| match *index {
        Index::Offset(_, offset) => offset.unsigned_abs(),
        Index::At(position) => position + 1,
        Index::End(..) | Index::Lookup(_) => usize::MAX,
    });
    let given_first = factor.child().map(|child| ir.variables[child].given_first);
    reaches.chain(given_first).fold(reach_of_meetings(factor), usize::max)
}

/// A fixed index and a running one may pick the same element, as `y[2]` and `y[t - 3]` do where t is 5. Such an instance
/// is within this distance of an end.
fn reach_of_meetings(factor: &Factor) -> usize {
    let mut farthest_position = None;
    let mut farthest_offset = 0;
    for index in factor.repeat.accesses.iter().flatten() {
        match *index {
            Index::At(position) => farthest_position = farthest_position.max(Some(position)),
            Index::Offset(_, offset) => farthest_offset = farthest_offset.max(offset.unsigned_abs()),
            Index::End(..) | Index::Lookup(_) => {}
        }
    }
    farthest_position.map_or(0, |position| (position + 1).saturating_add(farthest_offset))
}

/// Whether a step along the factor's last axis moves some element by an amount that depends on the rows, or may take it past
/// the end of another row than the instance's own.
pub fn leaves_its_row(query: &Query<'_>, factor: &Factor) -> bool {
    let Some(&along) = factor.repeat.axes.last() else { return false };
    let leaves = |axes: &[AxisId], access: &[Index]| {
        let runs = |&position: &usize| matches!(access[position], Index::Offset(axis, _) if axis == along);
        let picks_row =
            |position: usize| query.plates.is_merged(axes, position) && matches!(access[position], Index::Lookup(_));
        (0..access.len()).any(picks_row)
            || (0..access.len()).filter(runs).any(|position| {
                let mut outer = (0..position).rev().take_while(|&outer| query.plates.is_merged(axes, outer));
                query.plates.is_merged(axes, position)
                    || outer.any(|outer| access[outer] != Index::Offset(axes[outer], 0))
            })
    };
    let guarded = factor.repeat.unless.iter().filter_map(|guard| match guard {
        Guard::Exists(parent, access) => Some((parent, access)),
        _ => None,
    });
    let mut accesses = factor.scope.iter().zip(&factor.repeat.accesses).chain(guarded);
    !query.plates.all_offsets().is_empty() && accesses.any(|(&variable, access)| leaves(query.axes(variable), access))
}

/// Leaves out those that an intervention has cut. Each instance has a table of `entries`.
pub fn for_each_run(
    query: &Query<'_>,
    id: FactorId,
    entries: usize,
    mut visit: impl FnMut(Run<'_>) -> Result<(), Error>,
) -> Result<(), Error> {
    let factor = &query.model.ir().factors[id];
    let plates = &query.plates;
    let cut = factor.child().filter(|&child| !query.columns[child].is_set.is_empty());
    let reach =
        if cut.is_some() || leaves_its_row(query, factor) { usize::MAX } else { reach(query.model.ir(), factor) };
    let (along, outer) = factor.repeat.axes.split_last().map_or((None, &[][..]), |(&last, outer)| (Some(last), outer));
    let mut at = vec![0; plates.lengths.len()];
    let mut elements = Vec::new();
    let mut goes_on = along.is_none_or(|axis| plates.lengths[axis] > 0) && plates.first_place(outer, &mut at);
    while goes_on {
        let length = along.map_or(1, |axis| plates.running_length(axis, &factor.repeat.axes, &at));
        let regular = reach..length.saturating_sub(reach);
        let mut index = 0;
        while index < length {
            let count = if regular.contains(&index) { (regular.end - index).min(ENTRIES.div_ceil(entries)) } else { 1 };
            if let Some(axis) = along {
                at[axis] = index;
            }
            if query.plates.instance(factor, &at, &mut elements)
                && !cut.is_some_and(|child| query.is_set((child, elements[elements.len() - 1])))
            {
                visit(Run { at: &at, elements: &elements, skip: 0, count })?;
            }
            index += count;
        }
        goes_on = plates.next_place(outer, &mut at);
    }
    Ok(())
}
