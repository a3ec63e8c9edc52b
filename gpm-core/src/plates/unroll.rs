//! A model with plates at given lengths, as a model with one variable for each element.

use std::collections::HashMap;

use super::elements::{Numbering, work};
use super::picks::Picks;
use super::{Pairs, Unrolling, element_text, has_lookup, resized};
use crate::graph::Graph;
use crate::ir::{AxisId, Extent, Factor, Kind, Model, Slot, Variable};
use crate::layout::statement;
use crate::wording::{Count, Quoted};
use crate::{Error, List};

/// Elements and places in scopes, together.
const MOST_WORK: usize = 1 << 22;

/// The model without plates. `shape` has a length for each axis that does not number pairs, and `edges` the pairs of
/// each edge set. A size that bounds a plate takes its length; the others stay open. A ragged plate becomes a rectangle, and
/// where an index is a variable, a factor has every element that it could pick.
pub fn unroll(model: &Model, shape: &[usize], edges: &[&Pairs]) -> Result<Model, Error> {
    let lengths = lengths(model, shape, edges)?;
    let sizes = sizes(model, &lengths)?;
    if lengths.iter().copied().fold(work(model, &lengths), usize::max) > MOST_WORK {
        return Err(Error::too_large(format!(
            "`{}` is too large to unroll to {shape:?}: the limit is {MOST_WORK} elements and links in all",
            model.name
        )));
    }
    check_pairs(model, &lengths, edges)?;
    let numbering = Numbering::new(Unrolling::new(model, lengths, edges.to_vec()));
    let known =
        |extent| if let Extent::Size(size) = extent { sizes[size].map_or(extent, Extent::Fixed) } else { extent };
    let variable = |element| {
        let kind = resized(&model.variables[numbering.variable_of(element)].kind, known);
        Variable::single(numbering.name(element).into(), kind, numbering.is_given(element))
    };
    let variables: List<_> = (0..numbering.count()).map(variable).collect();
    let (factors, slots) = instances(&numbering)?;
    let is_open = |variable: &Variable| match &variable.kind {
        Kind::Vector(extent) | Kind::Matrix(extent) | Kind::Sparse(extent) => matches!(extent, Extent::Size(_)),
        _ => matches!(variable.states().extent(), Extent::Size(_)),
    };
    let sizes = if variables.iter().any(is_open) { model.sizes.clone() } else { List::EMPTY };
    let flat = Model { sizes, ..Model::flat(model.name.clone(), variables, factors.into(), slots.into()) };
    check_arrows(&numbering, &flat)?;
    Ok(flat)
}

fn lengths(model: &Model, shape: &[usize], edges: &[&Pairs]) -> Result<Vec<usize>, Error> {
    let plates: Vec<AxisId> = (0..model.axes.len()).filter(|&axis| !model.numbers_pairs(axis)).collect();
    if shape.len() != plates.len() {
        let names = Quoted(plates.iter().map(|&axis| &model.axes[axis].name));
        let wanted =
            if plates.is_empty() { "has no plates".to_owned() } else { format!("needs one for each of {names}") };
        let found = Count(shape.len(), "length");
        return Err(Error::shape(format!("the shape has {found}, but `{}` {wanted}", model.name)));
    }
    if let Some(set) = model.edge_sets.get(edges.len()) {
        let name = &set.name;
        return Err(Error::missing(format!("the pairs of `{name}` are missing; give them to `unroll_with_edges`")));
    }
    let mut lengths = vec![0; model.axes.len()];
    plates.iter().zip(shape).for_each(|(&axis, &length)| lengths[axis] = length);
    model.edge_sets.iter().zip(edges).for_each(|(set, pairs)| lengths[set.pairs] = pairs.len());
    Ok(lengths)
}

/// The sizes that the lengths decide.
fn sizes(model: &Model, lengths: &[usize]) -> Result<Vec<Option<usize>>, Error> {
    let mut sizes = vec![None; model.sizes.len()];
    for (axis, &length) in model.axes.iter().zip(lengths) {
        let refuse = |why| Err(Error::shape(format!("`{}` cannot have length {length}: {why}", axis.name)));
        match axis.bound {
            Some(Extent::Fixed(bound)) if bound != length => return refuse(format!("its plate is `in {bound}`")),
            Some(Extent::Size(size)) => match (&model.sizes[size], sizes[size].replace(length)) {
                (name, _) if length == 0 => {
                    return refuse(format!("its plate is `in {name}`, and a size is at least 1"));
                }
                (name, Some(other)) if other != length => {
                    return refuse(format!("its plate is `in {name}`, as is one of length {other}"));
                }
                _ => {}
            },
            _ => {}
        }
    }
    Ok(sizes)
}

/// Checks that each pair of each edge set lies within its plate.
pub fn check_pairs(model: &Model, lengths: &[usize], edges: &[&Pairs]) -> Result<(), Error> {
    for (set, pairs) in model.edge_sets.iter().zip(edges) {
        let (axis, length) = (&model.axes[set.axis].name, lengths[set.axis]);
        if let Some([a, b]) = pairs.iter().find(|pair| pair.iter().any(|&end| end >= length)) {
            let name = &set.name;
            return Err(Error::shape(format!("`{name}` has the pair ({a}, {b}), but `{axis}` has length {length}")));
        }
    }
    Ok(())
}

/// A factor for each instance, and a slot for each set of parameters that is used.
fn instances(numbering: &Numbering<'_>) -> Result<(Vec<Factor>, Vec<Slot>), Error> {
    let (unrolling, model) = (&numbering.unrolling, numbering.unrolling.model);
    let (mut factors, mut slots, mut slot_of) = (Vec::new(), Vec::new(), HashMap::new());
    for factor in &model.factors {
        let slot = &model.slots[factor.slot];
        // A start has no indices on its name.
        let untied = &slot.untied[..factor.repeat.ties.len().min(slot.untied.len())];
        let shape: Vec<_> = untied.iter().map(|&axis| unrolling.lengths[axis]).collect();
        let mut is_outside = false;
        numbering.for_each_instance(factor, |at, scope| {
            let Some(copy) = unrolling.element(untied, &factor.repeat.ties, at) else { return is_outside = true };
            let id = *slot_of.entry((factor.slot, copy)).or_insert_with(|| {
                slots.push(Slot::tied(element_text(&slot.name, &shape, copy).into(), slot.family));
                slots.len() - 1
            });
            let (scope, selectors) = with_candidates(numbering, factor, at, scope);
            factors.push(Factor::single(factor.role, scope.into(), selectors, id));
        });
        if is_outside {
            let statement = statement(model, factor);
            return Err(Error::unrolling(format!("an index on `{}` is out of range in `{statement}`", slot.name)));
        }
    }
    Ok((factors, slots))
}

/// An instance's scope with all that its indices could pick, and the number of its selectors. One candidate of each access
/// stays in its place, so that the factor keeps its shape. The others become selectors.
fn with_candidates(
    numbering: &Numbering<'_>,
    factor: &Factor,
    at: &[usize],
    mut scope: Vec<usize>,
) -> (Vec<usize>, usize) {
    let open: Vec<_> = (0..scope.len()).filter(|&position| has_lookup(factor.repeat.access(position))).collect();
    if open.is_empty() {
        return (scope, factor.selectors);
    }
    let mut selectors = scope[..factor.selectors].to_vec();
    let child = factor.child().map(|_| scope[scope.len() - 1]);
    for position in open {
        let mut candidates = numbering.candidates(factor, position, at, Picks::Any);
        candidates.retain(|&element| Some(element) != child);
        let is_free = |element: &&usize| {
            (factor.selectors..scope.len()).all(|other| other == position || scope[other] != **element)
        };
        if let Some(&element) = candidates.iter().find(is_free) {
            scope[position] = element;
        }
        selectors.extend(candidates);
    }
    let members = &scope[factor.selectors..];
    selectors.sort_unstable();
    selectors.dedup();
    selectors.retain(|element| !members.contains(element));
    ([&selectors, members].concat(), selectors.len())
}

/// What depends on the lengths and pairs: each element has one distribution, and there is no cycle.
fn check_arrows(numbering: &Numbering<'_>, flat: &Model) -> Result<(), Error> {
    let mut source: Vec<Option<&Factor>> = vec![None; flat.variables.len()];
    for (child, factor) in flat.factors.iter().filter_map(|factor| Some((factor.child()?, factor))) {
        if let Some(first) = source[child].replace(factor) {
            let [first, second] = [first, factor].map(|factor| statement(flat, factor));
            let name = flat.name_of(child);
            return Err(Error::unrolling(format!("`{name}` would have two distributions, `{first}` and `{second}`")));
        }
    }
    if let Some(bare) = numbering.without_distribution() {
        let name = flat.name_of(bare);
        return Err(Error::unrolling(format!(
            "these lengths are too short: a parent of `{name}` has an index beyond them"
        )));
    }
    let Some(cycle) = Graph::of(flat).find_cycle() else { return Ok(()) };
    let names = cycle.iter().chain(&cycle[..1]).map(|&element| flat.name_of(element).to_owned());
    let verb = if numbering.unrolling.model.lookups.is_empty() { "make" } else { "that the indices could pick make" };
    Err(Error::unrolling(format!("the arrows {verb} a cycle: {}", super::cycles::path_text(names.collect()))))
}
