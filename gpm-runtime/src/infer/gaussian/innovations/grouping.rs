//! An order for the filter where plates are ragged or indices are variables.
//!
//! The readings of one group, such as the homes of a county, may lie anywhere among the rows. Taken together, they let the
//! filter forget the group's effect before it takes in the next one.

use crate::infer::query::{Element, FactorInstance, Query};

/// The instances that bear on a reading, with the readings first and group by group. Each brings its ancestors along.
pub fn by_groups(query: &Query<'_>, instances: Vec<FactorInstance>) -> Vec<FactorInstance> {
    let mut own: Vec<_> = (0..query.columns.len()).map(|variable| vec![None; query.elements(variable)]).collect();
    for (number, instance) in instances.iter().enumerate() {
        let (variable, element) = instance.child(query);
        own[variable][element] = Some(number);
    }
    let number_of = |(variable, element): Element| own[variable][element];

    let is_reading = |number: usize| !query.is_blank(instances[number].child(query));
    let mut bears: Vec<_> = (0..instances.len()).map(is_reading).collect();
    let mut pending: Vec<_> = (0..instances.len()).filter(|&number| bears[number]).collect();
    while let Some(number) = pending.pop() {
        for parent in instances[number].real_parents(query).filter_map(number_of) {
            if !std::mem::replace(&mut bears[parent], true) {
                pending.push(parent);
            }
        }
    }

    // The groups that a reading is in, the widest first: its school, and then its class.
    let groups_of = |number: usize| {
        let mut groups = Vec::new();
        let mut instance = Some(&instances[number]);
        let mut size = usize::MAX;
        while let Some(parent) = instance.and_then(|instance| finest_parent(query, instance, size)) {
            groups.push(parent.1);
            size = query.elements(parent.0);
            instance = number_of(parent).map(|number| &instances[number]);
        }
        groups.reverse();
        groups
    };
    let mut order: Vec<_> = (0..instances.len()).filter(|&number| bears[number]).collect();
    order.sort_by_cached_key(|&number| (!is_reading(number), groups_of(number)));
    let mut instances: Vec<_> = instances.into_iter().map(Some).collect();
    order.into_iter().filter_map(|number| instances[number].take()).collect()
}

/// The hidden parent whose variable has the most elements, among those with more than one and fewer than `limit`.
fn finest_parent(query: &Query<'_>, instance: &FactorInstance, limit: usize) -> Option<Element> {
    let is_group = |&parent: &Element| query.has_gap(parent) && (2..limit).contains(&query.elements(parent.0));
    instance.real_parents(query).filter(is_group).max_by_key(|parent| query.elements(parent.0))
}
