//! What a model's statements imply: where each gives way to another, and the starts of its arrows.

use super::{Start, check_family, constants, default_family, root_guard, starts};
use crate::List;
use crate::definition::UniqueNames;
use crate::ir::{AxisId, EdgeSet, Factor, FactorId, Guard, Index, Lookup, Model, Role, Slot};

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

/// The same indices at a root, which has no pair. Within a lookup, the child's end becomes its plate's own index.
fn at_root(access: &[Index], edge_sets: &[EdgeSet], lookups: &mut Vec<Lookup>) -> List<Index> {
    let changed = |&index: &Index| match index {
        Index::End(set, _) => Index::Offset(edge_sets[set].axis, 0),
        Index::Lookup(id) => {
            let Lookup { variable, access } = lookups[id].clone();
            let lookup = Lookup { variable, access: at_root(&access, edge_sets, lookups) };
            let known = lookups.iter().position(|other| *other == lookup);
            Index::Lookup(known.unwrap_or_else(|| {
                lookups.push(lookup);
                lookups.len() - 1
            }))
        }
        _ => index,
    };
    access.iter().map(changed).collect()
}

/// Adds a factor and a slot for each place where an arrow lacks some of its parents. Gives the arrow of each.
pub fn add_starts(model: &mut Model, names: &mut UniqueNames) -> Vec<FactorId> {
    if model.axes.is_empty() {
        return Vec::new();
    }
    let mut factors = model.factors.to_vec();
    let mut slots = model.slots.to_vec();
    let mut lookups = model.lookups.to_vec();
    let mut arrows = Vec::new();
    for (id, arrow) in model.factors.iter().enumerate() {
        for Start { kept, selectors, mut repeat, suffix } in starts(model, arrow) {
            let scope: Vec<_> = kept.iter().map(|&position| arrow.scope[position]).collect();
            let members = &scope[selectors..];
            let inherited = model.family_of(arrow);
            let fits = check_family(model, Role::Conditional, members, inherited, "").is_ok()
                && (members.len() > 1 || !inherited.is_tabular());
            let family = if fits { inherited } else { default_family(model, Role::Conditional, members) };
            if repeat.unless.iter().any(|guard| matches!(guard, Guard::Reached(..))) {
                let mut at_root = |access: &List<Index>| at_root(access, &model.edge_sets, &mut lookups);
                repeat.accesses = repeat.accesses.iter().map(&mut at_root).collect();
            }
            let name = names.claim(&format!("{}_{suffix}", model.name_of(scope[scope.len() - 1])));
            let slot = slots.len();
            factors.push(Factor { role: Role::Conditional, scope: scope.into(), selectors, slot, repeat });
            slots.push(Slot::tied(name.into(), family));
            arrows.push(id);
        }
    }
    model.factors = factors.into();
    model.slots = slots.into();
    model.lookups = lookups.into();
    arrows
}
