//! Sizes, the axes of plates and edge sets, and the indices of each access.

use gpm_core::ir::{self, AxisId, Extent, Index, VariableId};
use gpm_core::limits::AXES;
use gpm_core::plates::{access_text, plain_access, running_axis};
use gpm_core::wording::Count;
use quote::ToTokens;
use syn::{Expr, Ident};

use super::literals::integer;
use super::model::{Contents, Length};
use super::names::text_of;
use super::params::check_is_structure;
use crate::mistakes::{Mistakes, all, mistake, mistake_in, suggestion};
use crate::syntax::{self, Access, Position, Statements, free_names};

impl Contents {
    /// A number of states, coordinates or repetitions. One that is made of sizes becomes a further size.
    pub(super) fn length(&mut self, expr: &Expr) -> Length {
        let names = free_names(expr.to_token_stream());
        let text = expr.to_token_stream().to_string();
        let declared = self.sizes.iter().position(|(_, size)| *size == text);
        if let Some(count) = integer(expr) {
            Length::Fixed(count)
        } else if let Some(size) = declared {
            Length::Size(size)
        } else if self.sizes.iter().any(|(_, size)| names.contains(size)) {
            let known = self.derived_sizes.iter().position(|other| other.to_token_stream().to_string() == text);
            let position = known.unwrap_or(self.derived_sizes.len());
            if known.is_none() {
                self.derived_sizes.push(expr.clone());
            }
            Length::Size(self.sizes.len() + position)
        } else {
            Length::Constant(Box::new(expr.clone()))
        }
    }

    /// What a name stands for in brackets.
    pub(super) fn index_named(&self, name: &Ident) -> Option<(AxisId, Index)> {
        let text = text_of(name);
        if let Some(axis) = self.ir.axes.iter().position(|axis| *axis.name == text) {
            return Some((axis, Index::Offset(axis, 0)));
        }
        self.ir.edge_sets.iter().enumerate().find_map(|(id, set)| {
            let end = set.ends.iter().position(|end| **end == text)?;
            Some((set.axis, Index::End(id, end)))
        })
    }
}

/// Declares the sizes, the axes and the edge sets. The axes' bounds are left in `contents.bounds`.
pub fn declare(statements: &mut Statements, contents: &mut Contents, mistakes: &mut Mistakes) {
    let mut taken = Vec::<Ident>::new();
    let variables: Vec<_> =
        statements.variables.iter().flat_map(|statement| &statement.names).map(|access| access.name.clone()).collect();
    let mut claim = |name: &Ident, mistakes: &mut Mistakes| {
        let is_free = !taken.contains(name) && !variables.contains(name);
        if !is_free {
            let help = "sizes, indices, edge sets and variables each need a name of their own";
            mistakes.add(mistake(name.span(), format!("`{name}` is declared twice"), help));
        }
        taken.push(name.clone());
        is_free
    };
    contents.sizes =
        std::mem::take(&mut statements.sizes).into_iter().filter(|(_, name)| claim(name, mistakes)).collect();

    let mut axes = Vec::<ir::Axis>::new();
    for syntax::Axis { name, bound, wraps, .. } in &statements.axes {
        let id = axes.iter().position(|axis| *axis.name == text_of(name)).unwrap_or_else(|| {
            claim(name, mistakes);
            contents.bounds.push(None);
            axes.push(ir::Axis::open(text_of(name).into()));
            axes.len() - 1
        });
        axes[id].wraps |= wraps;
        let Some(bound) = bound else { continue };
        if mistakes.keep(check_is_structure(bound.to_token_stream(), statements)).is_none() {
            continue;
        }
        let length = contents.length(bound);
        if contents.bounds[id].replace(length).is_some() {
            let help = format!("write it once, and elsewhere just `plate {name}`");
            mistakes.add(mistake_in(bound, format!("`{name}` already has a bound"), help));
        }
    }
    for axis in &statements.axes {
        mistakes.keep(make_ragged(axis, statements, &mut axes));
    }
    let mut sets = Vec::new();
    for syntax::Edges { name, ends, axis } in &statements.edges {
        let plates: Vec<_> = statements.axes.iter().map(|axis| text_of(&axis.name)).collect();
        let plate = text_of(axis);
        let is_plate = |known: &ir::Axis| *known.name == plate && plates.contains(&plate);
        let Some(nodes) = axes.iter().position(is_plate) else {
            let help = suggestion(&plate, "plates", &plates);
            mistakes.add(mistake(axis.span(), format!("there is no plate `{axis}`"), help));
            continue;
        };
        for name in [name, &ends[0], &ends[1]] {
            claim(name, mistakes);
        }
        let ends = ends.each_ref().map(|end| text_of(end).into());
        sets.push(ir::EdgeSet { name: text_of(name).into(), axis: nodes, pairs: axes.len(), ends });
        axes.push(ir::Axis::open(text_of(name).into()));
        contents.bounds.push(None);
        contents.edges.push(name.clone());
    }
    contents.ir.axes = axes.into();
    contents.ir.edge_sets = sets.into();
}

/// Notes the `d` of `plate n per d`.
fn make_ragged(written: &syntax::Axis, statements: &Statements, axes: &mut [ir::Axis]) -> syn::Result<()> {
    let syntax::Axis { name, per: Some(outer), .. } = written else { return Ok(()) };
    let find = |name: &Ident| axes.iter().position(|axis| *axis.name == text_of(name));
    let id = find(name).expect("every plate has an axis");
    let Some(outer_id) = find(outer).filter(|&outer_id| outer_id < id) else {
        let help = format!("write `plate {outer} {{ plate {name} per {outer} {{ .. }} }}`");
        return Err(mistake(outer.span(), format!("there is no plate `{outer}` around `{name}`"), help));
    };
    let is_bounded = statements.axes.iter().any(|axis| axis.name == *name && axis.bound.is_some());
    let has_edges = statements.edges.iter().any(|edges| edges.axis == *name || edges.axis == *outer);
    if is_bounded || has_edges || axes[id].wraps {
        let message = format!("the length of `{name}` differs with `{outer}`, so it takes no bound, `wrap` or `edges`");
        return Err(mistake(name.span(), message, format!("remove that, or remove `per {outer}`")));
    }
    if axes[id].per.replace(outer_id).is_some_and(|earlier| earlier != outer_id) {
        let help = format!("write it once, and elsewhere just `plate {name}`");
        return Err(mistake(outer.span(), format!("`{name}` is already `per` another plate"), help));
    }
    Ok(())
}

/// The extent of a length. One that only the Rust compiler can count becomes one more open size.
pub fn extent(length: &Length, open: &mut Vec<gpm_core::Text>) -> Extent {
    match length {
        Length::Fixed(count) => Extent::Fixed(*count),
        Length::Size(size) => Extent::Size(*size),
        Length::Constant(expr) => {
            open.push(expr.to_token_stream().to_string().into());
            Extent::Size(open.len() - 1)
        }
    }
}

/// One index, and the axis that it names unless it is a number. `within` has the indices in scope, if not all are.
fn index(
    written: &syntax::Index,
    within: Option<&[Ident]>,
    contents: &Contents,
) -> syn::Result<(Option<AxisId>, Index)> {
    let (name, offset) = match &written.form {
        Position::At(position) => return Ok((None, Index::At(*position))),
        Position::Range(..) => {
            let help = "only the variables of an arrow or a clique take one, and `given x[0..n];`";
            return Err(mistake_in(&written.tokens, "a range is not an index", help));
        }
        Position::Element(element) => return Err(misplaced_variable(written, &element.name)),
        Position::Offset(name, offset) => (name, *offset),
    };
    if contents.variables.iter().any(|variable| text_of(&variable.ident) == text_of(name)) {
        return Err(misplaced_variable(written, name));
    }
    let in_scope: Vec<_> = within.map_or_else(
        || contents.ir.axes.iter().map(|axis| axis.name.to_string()).collect(),
        |within| within.iter().map(text_of).collect(),
    );
    match contents.index_named(name) {
        None => Err(mistake(
            name.span(),
            format!("there is no index `{name}`"),
            suggestion(&text_of(name), "indices here", &in_scope),
        )),
        Some(_) if within.is_some_and(|within| !within.contains(name)) => Err(mistake(
            name.span(),
            format!("this statement is outside the block of `{name}`"),
            "move it inside, or index by a number",
        )),
        Some((axis, Index::Offset(..))) if offset == 0 || !contents.ir.numbers_pairs(axis) => {
            Ok((Some(axis), Index::Offset(axis, offset)))
        }
        Some(_) if offset != 0 => Err(mistake_in(
            &written.tokens,
            format!("`{name}` belongs to an edge, so it takes no offset"),
            format!("write `{name}`"),
        )),
        Some((axis, end)) => Ok((Some(axis), end)),
    }
}

fn misplaced_variable(written: &syntax::Index, name: &Ident) -> syn::Error {
    let help = "a variable, with no offset, can be an index only of a parent, of a clique's variable or in a value";
    mistake_in(&written.tokens, format!("`{name}` cannot be an index here"), help)
}

fn declaration_help(variable: VariableId, contents: &Contents) -> String {
    let declared = access_text(&contents.ir, variable, &plain_access(&contents.ir.variables[variable]));
    format!("it is declared as `{declared}`")
}

/// The indices that an access writes, each with the axis that the variable has there.
pub fn along_axes<'a>(
    access: &'a Access,
    variable: VariableId,
    contents: &Contents,
) -> syn::Result<Vec<(&'a syntax::Index, AxisId)>> {
    let name = &access.name;
    let axes = &contents.ir.variables[variable].axes;
    let written = access.indices.as_deref().unwrap_or_default();
    if written.len() != axes.len() || (axes.is_empty() && access.indices.is_some()) {
        let message = match axes.len() {
            0 => format!("`{name}` is in no plate, so it takes no index"),
            1 => format!("`{name}` takes 1 index, not {}", written.len()),
            count => format!("`{name}` takes {count} indices, not {}", written.len()),
        };
        return Err(mistake_in(&access.tokens, message, declaration_help(variable, contents)));
    }
    Ok(written.iter().zip(axes.iter().copied()).collect())
}

/// One index of a variable that is no variable itself, and must run along the axis `expected`.
pub fn index_along(
    written: &syntax::Index,
    expected: AxisId,
    variable: VariableId,
    within: Option<&[Ident]>,
    contents: &Contents,
) -> syn::Result<Index> {
    match index(written, within, contents)? {
        (Some(axis), _) if axis != expected => {
            let name = &contents.variables[variable].ident;
            let [expected, found] = [expected, axis].map(|axis| &contents.ir.axes[axis].name);
            let message = format!("`{name}` runs along `{expected}` here, not `{found}`");
            Err(mistake_in(&written.tokens, message, declaration_help(variable, contents)))
        }
        (_, index) => Ok(index),
    }
}

/// The indices of an access to a variable, where none may be a variable.
pub fn indices(
    access: &Access,
    variable: VariableId,
    within: Option<&[Ident]>,
    contents: &Contents,
) -> syn::Result<Vec<Index>> {
    let written = along_axes(access, variable, contents)?;
    all(written.into_iter().map(|(written, axis)| index_along(written, axis, variable, within, contents)))
}

/// The axes of a variable that is declared inside these blocks.
pub fn declared_axes(access: &Access, within: &[Ident], contents: &Contents) -> syn::Result<Vec<AxisId>> {
    let running = within.iter().filter(|name| matches!(contents.index_named(name), Some((_, Index::Offset(..)))));
    let running: Vec<_> = running.map(text_of).collect();
    let name = &access.name;
    let written = access.indices.as_deref().unwrap_or_default();
    let help = if running.is_empty() {
        format!("write `{name}`, or declare it inside a `plate`")
    } else {
        format!("write `{name}[{}]`", running.join(", "))
    };
    let axes = all(written.iter().map(|written| match index(written, Some(within), contents)? {
        (_, Index::Offset(axis, 0)) => Ok(axis),
        _ => Err(mistake_in(&written.tokens, "a declaration takes the plain indices of its plates", &help)),
    }))?;
    let is_whole = axes.len() == running.len()
        && running.iter().all(|name| axes.iter().any(|&axis| *contents.ir.axes[axis].name == **name));
    if !is_whole || (axes.is_empty() && access.indices.is_some()) {
        let message =
            format!("`{name}` is declared inside {}, so it takes the index of each", Count(running.len(), "plate"));
        Err(mistake_in(&access.tokens, message, help))
    } else if let Some((ragged, outer)) = misplaced_ragged_axis(&axes, &contents.ir) {
        let [ragged, outer] = [ragged, outer].map(|axis| &contents.ir.axes[axis].name);
        let help = format!("declare it inside both plates, as `{name}[{outer}, {ragged}]`");
        Err(mistake_in(
            &access.tokens,
            format!("`{ragged}` is `per {outer}`, so it comes right after that index"),
            help,
        ))
    } else if axes.len() > AXES {
        Err(mistake_in(&access.tokens, format!("`{name}` has more than {AXES} axes"), "merge some of its plates"))
    } else {
        Ok(axes)
    }
}

/// A ragged axis that does not follow the axis it is `per`, and that one.
fn misplaced_ragged_axis(axes: &[AxisId], model: &ir::Model) -> Option<(AxisId, AxisId)> {
    axes.iter().enumerate().find_map(|(position, &axis)| {
        let outer = model.axes[axis].per?;
        (axes[..position].last() != Some(&outer)).then_some((axis, outer))
    })
}

/// The indices after a factor's name, and their axes, which must have bounds.
pub fn ties(name: &Access, within: &[Ident], contents: &Contents) -> syn::Result<Vec<(AxisId, Index)>> {
    all(name.indices.iter().flatten().map(|written| match index(written, Some(within), contents)? {
        (Some(axis), index @ (Index::Offset(_, 0) | Index::End(..))) if contents.bounds[axis].is_some() => {
            Ok((axis, index))
        }
        (Some(axis), Index::Offset(_, 0) | Index::End(..)) => {
            let axis = &contents.ir.axes[axis].name;
            let message = format!("`{axis}` has no bound, so it cannot have parameters for each of its elements");
            let help = "bound the plate, as in `plate i in m`, or mention a given in a field";
            Err(mistake_in(&written.tokens, message, help))
        }
        _ => Err(mistake_in(
            &written.tokens,
            "a factor's name takes plain indices",
            format!("write `as {}[i]`", name.name),
        )),
    }))
}

/// A conditional must give each element of its child one distribution.
pub fn check_child(child: &Access, indices: &[Index], running: &[AxisId], contents: &Contents) -> syn::Result<()> {
    let name = &child.name;
    let mut written = child.indices.iter().flatten().zip(indices);
    if let Some((written, _)) = written.find(|(_, index)| matches!(index, Index::Offset(_, offset) if *offset != 0)) {
        let help = format!("shift the statement, as in `{name}[t] <- {name}[t - 1]`");
        return Err(mistake_in(&written.tokens, "a child takes no offset", help));
    }
    match running
        .iter()
        .find(|&&axis| indices.iter().all(|&index| running_axis(&contents.ir.edge_sets, index) != Some(axis)))
    {
        None => Ok(()),
        Some(&axis) => {
            let axis = &contents.ir.axes[axis].name;
            let message = format!("`{name}` would get a distribution for each `{axis}`");
            let help = "a child carries every index of its statement; for many sources, write a `clique`";
            Err(mistake_in(&child.tokens, message, help))
        }
    }
}

/// `given x[0..4];`
pub fn given_first(access: &Access, variable: &ir::Variable) -> syn::Result<usize> {
    match access.indices.as_deref() {
        Some([syntax::Index { form: Position::Range(None, first), .. }])
            if first.start == 0 && variable.axes.len() == 1 && !variable.given =>
        {
            Ok(first.len())
        }
        _ => {
            let help = format!(
                "write `given {0}: TYPE;`, or for the first values of a series in one plate, `given {0}[0..4];`",
                access.name
            );
            Err(mistake_in(&access.tokens, "this `given` has no type", help))
        }
    }
}
