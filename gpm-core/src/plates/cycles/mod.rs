//! Arrows that make a cycle at some length. Most are cleared by an order of the elements; the rest are searched.

mod order;
mod search;

use super::{access_text, constants, index_on};
use crate::ir::{AxisId, Extent, FactorId, Index, Model, VariableId};
use crate::validate::{Culprit, Mistake};
use crate::wording::Quoted;
use search::{Cycle, Outcome};

/// One parent of one conditional.
#[derive(Debug)]
struct Arrow {
    factor: FactorId,
    position: usize,
    child: VariableId,
    parent: VariableId,
    /// The child's indices.
    child_access: Vec<Index>,
    /// The parent's.
    access: Vec<Index>,
    /// The indices of the child's statements with more constants.
    overridden_at: Vec<Vec<Index>>,
}

impl Arrow {
    /// How far along an axis the parent is from the child, if that is always the same.
    fn step(&self, model: &Model, axis: AxisId) -> Option<i128> {
        let index = |variable: VariableId, access: &[Index]| index_on(axis, &model.variables[variable], access);
        match (index(self.child, &self.child_access), index(self.parent, &self.access)) {
            (None, None) => Some(0),
            (Some(Index::Offset(..)), Some(Index::Offset(_, offset))) => Some(offset as i128),
            (Some(Index::At(child_at)), Some(Index::At(at))) => Some(at as i128 - child_at as i128),
            _ => None,
        }
    }

    fn has_constants(&self) -> bool {
        constants(&self.child_access).chain(constants(&self.access)).next().is_some()
    }
}

/// The arrows that do not depend on the pairs of an edge set, or on the state of an index.
fn arrows(model: &Model) -> Vec<Arrow> {
    let mut arrows = Vec::new();
    for (id, factor) in model.factors.iter().enumerate() {
        let Some((child, parents)) = factor.arrow() else { continue };
        let written = factor.repeat.access(parents.len());
        // A parent at the child's own end of a pair stays, whatever the pairs are.
        let running = |access: &[Index]| -> Option<Vec<_>> {
            let index = |index: &Index| match *index {
                Index::End(set, _) => written.contains(index).then(|| Index::Offset(model.edge_sets[set].axis, 0)),
                Index::Offset(axis, _) if !written.contains(&Index::Offset(axis, 0)) => None,
                Index::Lookup(_) => None,
                index => Some(index),
            };
            access.iter().map(index).collect()
        };
        let rivals = model.factors.iter().filter(|other| other.child() == Some(child));
        let accesses = rivals.map(|other| other.repeat.access(other.scope.len() - 1).to_vec());
        let overridden_at: Vec<_> =
            accesses.filter(|other| constants(other).count() > constants(written).count()).collect();
        arrows.extend(parents.iter().enumerate().filter_map(|(position, &parent)| {
            let (child_access, access) = (running(written)?, running(factor.repeat.access(position))?);
            let overridden_at = overridden_at.clone();
            Some(Arrow { factor: id, position, child, parent, child_access, access, overridden_at })
        }));
    }
    arrows
}

/// Blames each cycle on its last-written arrow.
pub fn cycles(model: &Model) -> Vec<Mistake> {
    const MOST_REPORTED: usize = 8;
    let arrows = arrows(model);
    let does_not_wrap = |axis: AxisId| !model.axes[axis].wraps;
    let (mut tangles, mut found) = (order::tangles(model, arrows.iter().collect(), &does_not_wrap), Vec::new());
    while found.len() < MOST_REPORTED
        && let Some(mut tangle) = tangles.pop()
    {
        let mistake = match search::search(model, &tangle) {
            Outcome::Found(cycle) => certain(model, cycle),
            Outcome::NoneInReach if !leads_both_ways(model, &tangle) => continue,
            Outcome::NoneInReach | Outcome::TooLarge => possible(model, &tangle),
        };
        tangle.retain(|arrow| Culprit::Access(arrow.factor, arrow.position) != mistake.culprit);
        tangles.extend(order::tangles(model, tangle, &does_not_wrap));
        found.push(mistake);
    }
    found
}

/// Whether offsets alone may cancel, given more room than the search had.
fn leads_both_ways(model: &Model, tangle: &[&Arrow]) -> bool {
    let running = tangle.iter().copied().filter(|arrow| !arrow.has_constants()).collect();
    let is_open = |axis: AxisId| !matches!(model.axes[axis].bound, Some(Extent::Fixed(_)));
    order::tangles(model, running, &|_| true).iter().any(|tangle| moving_axes(model, tangle).any(is_open))
}

fn moving_axes(model: &Model, arrows: &[&Arrow]) -> impl Iterator<Item = AxisId> + Clone {
    (0..model.axes.len()).filter(move |&axis| arrows.iter().any(|arrow| arrow.step(model, axis) != Some(0)))
}

/// `a -> b -> a`, without the middle of a long path.
pub fn path_text(mut names: Vec<String>) -> String {
    const SHOWN_AT_EACH_END: usize = 5;
    if names.len() > 2 * SHOWN_AT_EACH_END + 1 {
        names.splice(SHOWN_AT_EACH_END..names.len() - SHOWN_AT_EACH_END, ["...".to_owned()]);
    }
    names.join(" -> ")
}

fn certain(model: &Model, Cycle { mut steps, lengths }: Cycle<'_>) -> Mistake {
    let last_written = (0..steps.len()).max_by_key(|&at| (steps[at].0.factor, steps[at].0.position)).unwrap_or(0);
    steps.rotate_left(last_written);
    let (closing, origin) = (steps[0].0, &steps[0].1);
    let arrows: Vec<_> = steps.iter().map(|step| step.0).collect();
    let around = moving_axes(model, &arrows).find(|&axis| {
        model.axes[axis].wraps
            && arrows.iter().map(|arrow| arrow.step(model, axis)).sum::<Option<i128>>().is_some_and(|sum| sum != 0)
    });
    let wraps = moving_axes(model, &arrows).any(|axis| model.axes[axis].wraps);
    let is_anywhere = !wraps && !arrows.iter().any(|arrow| arrow.has_constants());
    let name = |(arrow, positions): &(&Arrow, Vec<i128>)| {
        let index = |(at, &axis): (usize, &AxisId)| match is_anywhere {
            true => Index::Offset(axis, (positions[at] - origin[at]) as isize),
            false => Index::At(positions[at] as usize),
        };
        let access: Vec<_> = model.variables[arrow.child].axes.iter().enumerate().map(index).collect();
        access_text(model, arrow.child, &access)
    };
    let mut message =
        format!("this edge closes a cycle: {}", path_text(steps.iter().chain(&steps[..1]).map(name).collect()));
    let [parent, child] = [(closing.parent, &closing.access), (closing.child, &closing.child_access)]
        .map(|(variable, access)| access_text(model, variable, access));
    let help = match around {
        Some(axis) => {
            message += &format!(", where `{}` has length {}", model.axes[axis].name, lengths[axis]);
            format!("remove `wrap`, or write `clique({parent}, {child})`")
        }
        None if parent == child => "a variable cannot be its own parent".to_owned(),
        None if steps.len() == 1 => format!("give `{}` a statement of its own", name(&steps[0])),
        None => format!("remove an edge, or write `clique({parent}, {child})` if neither causes the other"),
    };
    Mistake { culprit: Culprit::Access(closing.factor, closing.position), message, help }
}

fn possible(model: &Model, tangle: &[&Arrow]) -> Mistake {
    let last = tangle.iter().map(|arrow| (arrow.factor, arrow.position)).max().unwrap_or_default();
    let axes = Quoted(moving_axes(model, tangle).map(|axis| &model.axes[axis].name));
    Mistake {
        culprit: Culprit::Access(last.0, last.1),
        message: format!("this edge may close a cycle: the arrows lead both ways along {axes}, too far to follow"),
        help: "let every offset point the same way, or write a `clique` if neither end causes the other".to_owned(),
    }
}
