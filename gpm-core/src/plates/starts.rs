//! What an arrow becomes where some of its parents do not exist: at a chain's start, a grid's border or a tree's root.

use crate::ir::{AxisId, Factor, Guard, Index, Model, Repeat};

/// An arrow with only the parents that exist somewhere. It has parameters of its own.
#[derive(Debug, Clone)]
pub struct Start {
    /// The positions in the arrow's scope that it keeps; the child is last.
    pub kept: Vec<usize>,
    /// How many of those are selectors. It keeps only those that are indices of its parents.
    pub selectors: usize,
    /// Where it applies.
    pub repeat: Repeat,
    /// Follows the child's name: the one index at which it applies, `root`, or `start` or `end` with, in a grid, the axis.
    pub suffix: String,
}

/// The starts of a conditional. Those whose every element is given or has a statement of its own are left out.
pub fn starts(model: &Model, factor: &Factor) -> Vec<Start> {
    let Some(child) = factor.child() else { return Vec::new() };
    match branch(factor) {
        Some(_) if model.factors.iter().any(|other| root_guard(other, factor).is_some()) => Vec::new(),
        Some((set, end)) => vec![root(model, factor, set, end)],
        None => borders(model, factor, model.variables[child].given_first),
    }
}

/// For an arrow along edges: the edge set, and the end that is its child.
fn branch(factor: &Factor) -> Option<(usize, usize)> {
    let access = factor.repeat.access(factor.scope.len().checked_sub(1)?);
    access.iter().find_map(|index| if let Index::End(set, end) = *index { Some((set, end)) } else { None })
}

/// If `root`, such as `w[n] = ..`, writes the roots of the `arrow` along edges: where it does not apply.
pub fn root_guard(root: &Factor, arrow: &Factor) -> Option<Guard> {
    let ((child, parents), (set, end)) = (root.arrow()?, branch(arrow)?);
    let is_kept = |parent: &usize| *parent != child && arrow.scope.contains(parent);
    let is_plain = (root.selectors..root.scope.len()).all(|at| super::is_plain(root.repeat.access(at)));
    (arrow.child() == Some(child) && is_plain && parents[root.selectors..].iter().all(is_kept))
        .then_some(Guard::Reached(set, end))
}

/// These positions of the scope, after those of the selectors that are their indices. Also how many of those there are.
fn with_indices(model: &Model, factor: &Factor, members: Vec<usize>) -> (Vec<usize>, usize) {
    let indices = members.iter().flat_map(|&position| model.nested_indices(factor.repeat.access(position)));
    let position_of =
        |index: Index| if let Index::Lookup(id) = index { factor.position_of(&model.lookups[id]) } else { None };
    let mut kept: Vec<_> = indices.filter_map(position_of).filter(|&position| position < factor.selectors).collect();
    kept.sort_unstable();
    kept.dedup();
    let selectors = kept.len();
    kept.extend(members);
    (kept, selectors)
}

fn keeping(factor: &Factor, kept: &[usize], change: impl Fn(Index) -> Index) -> Repeat {
    let access = |&position: &usize| factor.repeat.access(position).iter().copied().map(&change).collect();
    Repeat { accesses: kept.iter().map(access).collect(), ties: Vec::new().into(), ..factor.repeat.clone() }
}

fn root(model: &Model, factor: &Factor, set: usize, end: usize) -> Start {
    let (nodes, pairs) = (model.edge_sets[set].axis, model.edge_sets[set].pairs);
    let needs_pair = |index: &Index| match *index {
        Index::End(other, which) => (other, which) != (set, end),
        Index::Offset(axis, _) => axis == pairs,
        Index::At(_) | Index::Lookup(_) => false,
    };
    let members = (factor.selectors..factor.scope.len())
        .filter(|&position| !model.nested_indices(factor.repeat.access(position)).iter().any(needs_pair));
    let (kept, selectors) = with_indices(model, factor, members.collect());
    let mut repeat =
        keeping(factor, &kept, |index| if index == Index::End(set, end) { Index::Offset(nodes, 0) } else { index });
    repeat.axes = repeat.axes.iter().map(|&axis| if axis == pairs { nodes } else { axis }).collect();
    repeat.unless = repeat.unless.iter().cloned().chain([Guard::Reached(set, end)]).collect();
    Start { kept, selectors, repeat, suffix: "root".to_owned() }
}

/// The distances from one end of an axis at which something changes, and one just short of each.
fn distances(reaches: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut distances: Vec<_> = reaches.flat_map(|reach| [reach.saturating_sub(1), reach, reach + 1]).collect();
    distances.extend([0, 1]);
    distances.sort_unstable();
    distances.dedup();
    distances
}

fn borders(model: &Model, factor: &Factor, given_first: usize) -> Vec<Start> {
    let (repeat, last) = (&factor.repeat, factor.scope.len() - 1);
    let offsets = |axis: AxisId| {
        let on_axis = move |index: &Index| match *index {
            Index::Offset(running, offset) if running == axis && !model.axes[axis].wraps => Some(offset),
            _ => None,
        };
        repeat.accesses.iter().flatten().filter_map(on_axis)
    };
    let written: Vec<_> =
        repeat.unless.iter().filter_map(|guard| if let Guard::Written(at) = guard { Some(at) } else { None }).collect();
    let constants = written.iter().flat_map(|at| super::constants(at));

    // Each place gives the child's distance from the start and from the end of every running axis.
    let mut places = vec![vec![[0, 0]; model.axes.len()]];
    for &axis in &repeat.axes {
        let behind = offsets(axis).filter(|&offset| offset < 0).map(isize::unsigned_abs);
        let before = distances(behind.chain(constants.clone()).chain([given_first]));
        let after = distances(offsets(axis).filter(|&offset| offset > 0).map(isize::unsigned_abs));
        let both: Vec<_> = before.iter().flat_map(|&before| after.iter().map(move |&after| [before, after])).collect();
        let widen = |place: &Vec<[usize; 2]>| {
            both.iter()
                .map(|&distances| [&place[..axis], &[distances], &place[axis + 1..]].concat())
                .collect::<Vec<_>>()
        };
        places = places.iter().flat_map(widen).collect();
    }

    let mut patterns: Vec<(Vec<usize>, Vec<usize>)> = Vec::new();
    for place in places {
        let is_outside = |index: &Index| match *index {
            Index::Offset(axis, offset) if !model.axes[axis].wraps => {
                offset.unsigned_abs() > place[axis][usize::from(offset > 0)]
            }
            _ => false,
        };
        let at = repeat.access(last).iter().map(|index| match *index {
            Index::Offset(axis, _) => place[axis][0],
            Index::At(position) => position,
            Index::End(..) => unreachable!("an arrow along edges has a root instead"),
            Index::Lookup(_) => unreachable!("a child has plain indices"),
        });
        let at: Vec<_> = at.collect();
        let is_written = written.iter().any(|constants| {
            constants.iter().zip(&at).all(|(index, &at)| !matches!(*index, Index::At(other) if other != at))
        });
        let is_missing = |&position: &usize| model.nested_indices(repeat.access(position)).iter().any(is_outside);
        let missing: Vec<_> = (0..last).filter(is_missing).collect();
        if missing.is_empty() || is_written || at[0] < given_first {
            continue;
        }
        match patterns.iter_mut().find(|(known, _)| *known == missing) {
            Some((_, only)) if *only != at => only.clear(),
            Some(_) => {}
            None => patterns.push((missing, at)),
        }
    }
    patterns.into_iter().map(|(missing, only)| border(model, factor, &missing, &only)).collect()
}

fn border(model: &Model, factor: &Factor, missing: &[usize], only: &[usize]) -> Start {
    let members = (factor.selectors..factor.scope.len()).filter(|position| !missing.contains(position));
    let (kept, selectors) = with_indices(model, factor, members.collect());
    let mut repeat = keeping(factor, &kept, |index| index);
    let absent = missing
        .iter()
        .map(|&position| Guard::Exists(factor.scope[position], factor.repeat.access(position).to_vec().into()));
    repeat.unless = repeat.unless.iter().cloned().chain(absent).collect();
    let outside = missing.iter().flat_map(|&position| factor.repeat.access(position));
    let outside: Vec<_> = outside
        .filter_map(|index| match *index {
            Index::Offset(axis, offset) if offset != 0 => Some((axis, offset)),
            _ => None,
        })
        .collect();
    let side = if outside.iter().any(|&(_, offset)| offset < 0) { "start" } else { "end" };
    let suffix = match only {
        [] if factor.repeat.axes.len() > 1 && outside.iter().all(|&(axis, _)| axis == outside[0].0) => {
            format!("{side}_{}", model.axes[outside[0].0].name)
        }
        [] => side.to_owned(),
        at => at.iter().map(ToString::to_string).collect::<Vec<_>>().join("_"),
    };
    Start { kept, selectors, repeat, suffix }
}
