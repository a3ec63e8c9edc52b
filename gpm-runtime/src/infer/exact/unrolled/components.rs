//! Which hidden real elements must be integrated out together: the connected components, by union-find.

use super::{FactorInstance, Listing, NONE};
use crate::Error;
use crate::infer::exact::union_find::find;
use crate::infer::gaussian::multifrontal::{Component, Coordinate};
use crate::infer::gaussian::{is_gaussian, unbounded, uncovered};
use crate::infer::query::{Element, Query};

/// The sets of hidden real elements that Gaussian factors connect, and the instances that belong to none.
pub fn group<'a>(
    query: &'a Query<'a>,
    listing: &'a Listing,
    carried: &[Coordinate],
    kept: &[Element],
) -> Result<(Vec<Component<'a>>, Vec<FactorInstance<'a>>), Error> {
    let is_hidden = |&element: &Element| !query.is_discrete(element.0) && query.has_gap(element);
    // Hidden real elements are numbered from the first of their variable.
    let mut firsts = vec![0];
    for variable in 0..query.columns.len() {
        let is_open = !query.is_discrete(variable) && query.has_gaps(variable);
        firsts.push(firsts[variable] + if is_open { query.elements(variable) } else { 0 });
    }
    let id = |(variable, element): Element| firsts[variable] + element;
    let count = firsts[query.columns.len()];
    let mut parents: Vec<_> = (0..count).collect();
    // A child with only one use is a leaf, which its own factor integrates out. Being pinned counts as two.
    let mut uses = vec![0_u8; count];
    let pinned: Vec<_> = kept.iter().copied().chain(carried.iter().map(|&(element, _)| element)).collect();
    let mut join = |elements: &mut dyn Iterator<Item = Element>, weight: u8| {
        let mut first_root = None;
        for node in elements.map(id) {
            uses[node] = uses[node].saturating_add(weight);
            let root = find(&mut parents, node);
            parents[root] = *first_root.get_or_insert(root);
        }
    };
    join(&mut pinned.iter().copied(), 2);
    listing.instances(query).for_each(|instance| join(&mut instance.scope(query).filter(is_hidden), 1));
    if let Some(&alone) = listing.hidden.iter().find(|element| is_hidden(element) && uses[id(**element)] == 0) {
        return Err(unbounded(query, alone));
    }

    let mut groups = Vec::<Vec<_>>::new();
    let mut group_of = vec![NONE; count];
    let mut plain = Vec::new();
    if let Some(&first) = pinned.first() {
        group_of[find(&mut parents, id(first))] = 0;
        groups.push(Vec::new());
    }
    for instance in listing.instances(query) {
        let child = query.child(instance.factor).map(|_| instance.last(query));
        match instance.scope(query).find(is_hidden) {
            Some(hidden) if Some(hidden) != child || uses[id(hidden)] > 1 || query.model.is_flat(instance.factor) => {
                if !is_gaussian(query, instance.factor) {
                    return Err(uncovered(query, instance.factor, hidden));
                }
                let group = &mut group_of[find(&mut parents, id(hidden))];
                if *group == NONE {
                    *group = groups.len();
                    groups.push(Vec::new());
                }
                groups[*group].push(instance);
            }
            _ => plain.push(instance),
        }
    }
    let component = |(group, instances): (usize, &Vec<_>)| match group {
        0 => Component::new(query, instances, carried, kept),
        _ => Component::new(query, instances, &[], &[]),
    };
    Ok((groups.iter().enumerate().map(component).collect::<Result<_, _>>()?, plain))
}
