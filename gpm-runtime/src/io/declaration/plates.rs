//! The blocks of a printed declaration, and statements for the starts of its arrows.

use gpm_core::family::{entries, states_at};
use gpm_core::ir::{AxisId, Extent, Factor, Guard, Index, Model, Repeat};
use gpm_core::plates::{Unrolling, constants, running_axes};

use super::joined;
use crate::Error;

/// The most statements that one start is written as.
const MOST_STATEMENTS: usize = 4096;

/// A statement, and the plates that it stands in.
pub struct Line {
    pub axes: Vec<AxisId>,
    pub text: String,
}

pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("    {line}").trim_end().to_owned() + "\n").collect()
}

/// Lines in their plates. Neighbours share a block.
fn in_plates(model: &Model, lines: &[&Line]) -> String {
    let block = |lines: &[&Line]| {
        let body: String = lines.iter().map(|line| format!("{}\n", line.text)).collect();
        let plates = lines[0].axes.iter().filter(|&&axis| !model.numbers_pairs(axis));
        match joined(plates.map(|&axis| &*model.axes[axis].name)) {
            names if names.is_empty() => body,
            names => format!("plate {names} {{\n{}}}\n", indented(&body)),
        }
    };
    lines.chunk_by(|a, b| a.axes == b.axes).map(block).collect()
}

/// `plate d { plate n per d { body } }`, for the axis `n`.
fn ragged_block(model: &Model, axis: AxisId, body: &str) -> String {
    let name = &model.axes[axis].name;
    match model.axes[axis].per {
        Some(outer) => ragged_block(model, outer, &format!(" plate {name} per {} {{{body}}} ", model.axes[outer].name)),
        None => format!("plate {name} {{{body}}}"),
    }
}

/// All lines in their blocks. An edge set has only one.
pub fn blocks(model: &Model, lines: &[Line]) -> Result<String, Error> {
    let edge_sets = |line: &Line| line.axes.iter().filter(|&&axis| model.numbers_pairs(axis)).count();
    if let Some(line) = lines.iter().find(|line| edge_sets(line) > 1) {
        return Err(Error::unsupported(format!("`{}` runs over two edge sets, which cannot be printed", line.text)));
    }
    let mut text = String::new();
    // These empty blocks settle each plate's place in a `shape`, its bound, and whether it wraps.
    for (id, axis) in model.axes.iter().enumerate().filter(|&(id, _)| !model.numbers_pairs(id)) {
        let bound = if let Some(Extent::Fixed(length)) = axis.bound { format!(" in {length}") } else { String::new() };
        let is_used = lines.iter().any(|line| line.axes.contains(&id));
        if axis.per.is_some() {
            text += &format!("{}\n", ragged_block(model, id, ""));
        } else if axis.bound.is_some() || axis.wraps || model.axes.len() > 1 || !is_used {
            text += &format!("plate {}{bound}{} {{}}\n", axis.name, if axis.wraps { " wrap" } else { "" });
        }
    }
    text += &in_plates(model, &lines.iter().filter(|line| edge_sets(line) == 0).collect::<Vec<_>>());
    for set in &model.edge_sets {
        let body = in_plates(model, &lines.iter().filter(|line| line.axes.contains(&set.pairs)).collect::<Vec<_>>());
        let [first, second] = &set.ends;
        let plate = &model.axes[set.axis].name;
        text += &format!("edges {}: ({first}, {second}) in {plate} {{\n{}}}\n", set.name, indented(&body));
    }
    Ok(text)
}

/// The indices of each parent that a start lacks. No other factor has any.
fn missing_parents(factor: &Factor) -> impl Iterator<Item = &[Index]> {
    let guards = factor.repeat.unless.iter();
    guards.filter_map(|guard| if let Guard::Exists(_, access) = guard { Some(&**access) } else { None })
}

pub fn is_start(factor: &Factor) -> bool {
    missing_parents(factor).next().is_some()
}

/// For each axis, how many of its first positions lack one of a start's parents; 0 where none does.
fn depths(model: &Model, start: &Factor) -> Option<Vec<usize>> {
    let mut depths = vec![0; model.axes.len()];
    for access in missing_parents(start) {
        let offsets = access.iter().filter_map(|index| match *index {
            Index::Offset(axis, offset) if offset != 0 && !model.axes[axis].wraps => Some((axis, offset)),
            _ => None,
        });
        // No constant index names the end of a plate, or the union of two borders.
        let [(axis, offset @ ..0)] = offsets.collect::<Vec<_>>()[..] else { return None };
        depths[axis] = depths[axis].max(offset.unsigned_abs());
    }
    let looks_ahead = |index: &Index| matches!(*index, Index::Offset(axis, 1..) if !model.axes[axis].wraps);
    let counts: Vec<_> = depths.iter().map(|&depth| depth.max(1)).collect();
    let is_writable = entries(&counts) <= MOST_STATEMENTS && !start.repeat.accesses.iter().flatten().any(looks_ahead);
    is_writable.then_some(depths)
}

/// The statements, such as `w[1] <- w[0]` or `y[0, c] <- y[0, c - 1]`, that together are a start.
pub fn statements_of_start(model: &Model, start: &Factor) -> Option<Vec<Factor>> {
    let has_lookups = |access: &[Index]| access.iter().any(|index| matches!(index, Index::Lookup(_)));
    if missing_parents(start).any(has_lookups) || start.repeat.accesses.iter().any(|access| has_lookups(access)) {
        return None;
    }
    let depths = depths(model, start)?;
    let written =
        start.repeat.unless.iter().filter_map(|guard| if let Guard::Written(at) = guard { Some(at) } else { None });
    let behind = start.repeat.accesses.iter().flatten().map(|index| match *index {
        Index::Offset(_, offset) => offset.unsigned_abs(),
        Index::At(position) => position,
        Index::End(..) | Index::Lookup(_) => 0,
    });
    let given = model.variables[start.child()?].given_first;
    // On the other axes, a position beyond every border and every constant stands for all.
    let interior = 1 + behind.chain(written.flat_map(|at| constants(at))).chain(depths.clone()).fold(given, usize::max);
    let is_pairs = |axis| model.numbers_pairs(axis);
    let lengths = (0..model.axes.len()).map(|axis| if is_pairs(axis) { 0 } else { interior + 1 }).collect();
    let plates = Unrolling::new(model, lengths, vec![&[]; model.edge_sets.len()]);

    let counts: Vec<_> = depths.iter().map(|&depth| depth.max(1)).collect();
    let mut statements = Vec::new();
    for place in 0..entries(&counts) {
        let positions = states_at(place, &counts).into_iter().zip(&depths);
        let at: Vec<_> = positions.map(|(position, &depth)| if depth > 0 { position } else { interior }).collect();
        let is_past_bound = |axis: usize| {
            depths[axis] > 0 && matches!(model.axes[axis].bound, Some(Extent::Fixed(length)) if at[axis] >= length)
        };
        if (0..at.len()).any(is_past_bound) || !plates.instance(start, &at, &mut Vec::new()) {
            continue;
        }
        let pinned = |&index: &Index| match index {
            Index::Offset(axis, offset) if depths[axis] > 0 => Index::At(at[axis] - offset.unsigned_abs()),
            running => running,
        };
        let accesses: Vec<Vec<_>> =
            start.repeat.accesses.iter().map(|access| access.iter().map(pinned).collect()).collect();
        let axes = running_axes(&model.edge_sets, accesses.iter().flatten()).into();
        let repeat = Repeat { axes, accesses: accesses.into_iter().map(Into::into).collect(), ..Repeat::ONCE };
        statements.push(Factor { repeat, ..start.clone() });
    }
    Some(statements)
}
