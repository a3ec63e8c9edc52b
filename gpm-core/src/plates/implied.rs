//! What a model's statements imply: where each gives way to another, and the starts of its arrows.

use super::{Start, check_family, constants, default_family, root_guard, starts};
use crate::definition::UniqueNames;
use crate::ir::{AxisId, EdgeSet, Factor, FactorId, Guard, Index, Model, Role, Slot};

/// The axis whose running index an index reads.
pub fn running_axis(edge_sets: &[EdgeSet], index: Index) -> Option<AxisId> {
    match index {
        Index::Offset(axis, _) => Some(axis),
        Index::End(set, _) => Some(edge_sets[set].pairs),
        // Its own indices are those of another variable of the same statement.
        Index::At(_) | Index::Lookup(_) => None,
    }
}

/// The axes that a statement with these indices runs over, in order.
pub fn running_axes<'a>(edge_sets: &[EdgeSet], indices: impl Iterator<Item = &'a Index>) -> Vec<AxisId> {
    let mut axes: Vec<_> = indices.filter_map(|&index| running_axis(edge_sets, index)).collect();
    axes.sort_unstable();
    axes.dedup();
    axes
}

/// The indices of a conditional's child, if that is in a plate.
fn child_access(factor: &Factor) -> Option<&[Index]> {
    factor.child()?;
    Some(factor.repeat.access(factor.scope.len() - 1)).filter(|access| !access.is_empty())
}

/// A conditional gives way to those of its child that have more constant indices. A plate's own statement is confined to
/// the roots, where an arrow along edges has the same child.
pub fn add_guards(factors: &mut [Factor]) {
    for id in 0..factors.len() {
        let factor = &factors[id];
        let Some(access) = child_access(factor) else { continue };
        let rivals = factors.iter().filter(|rival| rival.child() == factor.child());
        let accesses = rivals.clone().filter_map(child_access);
        let written = accesses.filter(|rival| constants(rival).count() > constants(access).count());
        let mut guards: Vec<_> = written.map(|rival| Guard::Written(rival.to_vec().into())).collect();
        if !factor.repeat.axes.is_empty() {
            guards.extend(rivals.filter_map(|arrow| root_guard(factor, arrow)));
        }
        factors[id].repeat.unless = guards.into();
    }
}

/// Adds a factor and a slot for each place where an arrow lacks some of its parents. Gives the arrow of each.
pub fn add_starts(model: &mut Model, names: &mut UniqueNames) -> Vec<FactorId> {
    if model.axes.is_empty() {
        return Vec::new();
    }
    let mut factors = model.factors.to_vec();
    let mut slots = model.slots.to_vec();
    let mut arrows = Vec::new();
    for (id, arrow) in model.factors.iter().enumerate() {
        for Start { kept, repeat, suffix } in starts(model, arrow) {
            let scope: Vec<_> = kept.iter().map(|&position| arrow.scope[position]).collect();
            let inherited = model.family_of(arrow);
            let fits = check_family(model, Role::Conditional, &scope, inherited, "").is_ok()
                && (scope.len() > 1 || !inherited.is_tabular());
            let family = if fits { inherited } else { default_family(model, Role::Conditional, &scope) };
            let name = names.claim(&format!("{}_{suffix}", model.name_of(scope[scope.len() - 1])));
            let slot = slots.len();
            factors.push(Factor { role: Role::Conditional, scope: scope.into(), selectors: 0, slot, repeat });
            slots.push(Slot::tied(name.into(), family));
            arrows.push(id);
        }
    }
    model.factors = factors.into();
    model.slots = slots.into();
    arrows
}
