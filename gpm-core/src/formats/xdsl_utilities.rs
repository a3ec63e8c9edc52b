//! GeNIe's utility nodes, and the `mau` nodes that add them up with weights.

use std::collections::HashMap;

use super::assembly::Assembly;
use super::xml::Element;
use super::{Flaw, utility};
use crate::wording::Count;

/// A `utility` or a `mau`.
pub struct ValueNode<'a, 'x> {
    pub id: String,
    pub name: String,
    pub element: &'a Element<'x>,
}

/// Adds each utility, times its weight in the total. The `nodes` come parents first.
pub fn read(all: &mut Assembly, nodes: &[ValueNode<'_, '_>]) -> Result<(), Flaw> {
    for (node, weight) in nodes.iter().zip(weights(nodes)?) {
        if node.element.is("utility") {
            let scope = all.scope(node.element.optional("parents")?.into_iter().flat_map(Element::words))?;
            let listed = node.element.one("utilities")?;
            let mut values = all.utilities(&node.name, &scope, listed.at, Some(listed.words()))?;
            values.iter_mut().for_each(|value| *value *= weight);
            all.add_utility(&node.name, scope, values, listed.at)?;
        }
    }
    Ok(())
}

/// How much each node counts in the total, which is the sum of the nodes that no `mau` takes.
fn weights(nodes: &[ValueNode<'_, '_>]) -> Result<Vec<f64>, Flaw> {
    let positions: HashMap<_, _> = nodes.iter().map(|node| node.id.as_str()).zip(0..).collect();
    let mut weights: Vec<Option<f64>> = vec![None; nodes.len()];
    for (position, ValueNode { id, element, .. }) in nodes.iter().enumerate().rev() {
        let own_weight = *weights[position].get_or_insert(1.0);
        if !element.is("mau") {
            continue;
        }
        if let Some(expressions) = element.optional("expressions")? {
            let why = format!("the expression of `{id}` is not supported; gpm adds utilities up, so give it weights");
            return Err(Flaw::new(expressions.at, why));
        }
        let mut parents = Vec::new();
        for (at, parent) in element.optional("parents")?.into_iter().flat_map(Element::words) {
            let earlier = positions.get(&*parent).copied().filter(|&parent| parent < position);
            let why = || format!("`{id}` can add up only utilities that come before it, and `{parent}` is not one");
            parents.push(earlier.ok_or_else(|| Flaw::new(at, why()))?);
        }
        let listed = element.one("weights")?;
        let found = listed.words().count();
        if found != parents.len() {
            let needed = Count(parents.len(), "weight");
            return Err(Flaw::new(listed.at, format!("`{id}` needs {needed}, but has {found}")));
        }
        for (parent, (at, word)) in parents.into_iter().zip(listed.words()) {
            *weights[parent].get_or_insert(0.0) += own_weight * utility(&word, at)?;
        }
    }
    Ok(weights.into_iter().flatten().collect())
}
