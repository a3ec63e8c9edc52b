//! Indices that are variables, as `county[i]` is in `level[county[i]]`.

use gpm_core::ir::{self, AxisId, Index, Lookup, Role, VariableId};
use gpm_core::plates::type_text;
use quote::ToTokens;
use syn::Ident;
use syn::spanned::Spanned;

use super::model::{Contents, Domain, Length, Size, SizeCheck};
use super::plates::{along_axes, index_along};
use super::scope::Scope;
use crate::mistakes::{all, mistake, mistake_in};
use crate::syntax::{self, Access, Position};

/// Where an access stands.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub scope: &'a Scope,
    /// The indices of the blocks that its statement is in.
    pub within: &'a [Ident],
    pub role: Role,
}

/// The indices of an access to a variable. Those that are variables are added to the model's lookups.
pub fn indices(
    access: &Access,
    variable: VariableId,
    site: Site<'_>,
    contents: &mut Contents,
) -> syn::Result<Vec<Index>> {
    let written = along_axes(access, variable, contents)?;
    all(written.into_iter().map(|(written, axis)| match as_element(written, site.scope) {
        Some(element) => lookup(&element, variable, axis, site, contents),
        None => index_along(written, axis, variable, Some(site.within), contents),
    }))
}

fn as_element(written: &syntax::Index, scope: &Scope) -> Option<Access> {
    match &written.form {
        Position::Element(element) => Some((**element).clone()),
        Position::Offset(name, 0) if scope.get(name).is_some() => Some(Access::bare(name.clone())),
        _ => None,
    }
}

/// The index that `element` is, along one axis of the variable `indexed`.
fn lookup(
    element: &Access,
    indexed: VariableId,
    axis: AxisId,
    site: Site<'_>,
    contents: &mut Contents,
) -> syn::Result<Index> {
    let name = &element.name;
    let Some(variable) = site.scope.get(name) else {
        let help = "an index is a plate's own, a number, or a variable with the states `0..n`";
        return Err(mistake(name.span(), format!("there is no variable `{name}`"), help));
    };
    check_can_be_index(element, variable, indexed, site.role, &contents.ir)?;
    check_states(element, variable, axis, contents)?;
    let lookup = Lookup { variable, access: indices(element, variable, site, contents)?.into() };

    let known = contents.ir.lookups.iter().position(|other| *other == lookup);
    let id = known.unwrap_or(contents.ir.lookups.len());
    if known.is_none() {
        contents.ir.lookups = contents.ir.lookups.iter().cloned().chain([lookup]).collect();
    }
    Ok(Index::Lookup(id))
}

fn check_can_be_index(
    element: &Access,
    variable: VariableId,
    indexed: VariableId,
    role: Role,
    model: &ir::Model,
) -> syn::Result<()> {
    let name = &element.name;
    let refuse = |message: String, help: &str| Err(mistake_in(&element.tokens, message, help));
    let is_ragged = model.variables[indexed].axes.iter().any(|&axis| model.axes[axis].per.is_some());
    if model.variables[variable].is_decision {
        refuse(format!("`{name}` is a decision, so it cannot be an index"), "make it a parent, and match on it")
    } else if model.variables[variable].given {
        Ok(())
    } else if role != Role::Conditional {
        let statement = if role == Role::Utility { "utility" } else { "clique" };
        refuse(format!("`{name}` is random, so it cannot be an index in a {statement}"), "declare it `given`")
    } else if is_ragged {
        let message =
            format!("`{name}` is random, so it cannot be an index of the ragged `{}`", model.name_of(indexed));
        refuse(message, "declare it `given`")
    } else {
        Ok(())
    }
}

/// An index has a state for each position of its plate.
fn check_states(element: &Access, variable: VariableId, axis: AxisId, contents: &mut Contents) -> syn::Result<()> {
    let name = &element.name;
    let plate = &contents.ir.axes[axis].name;
    let kind = type_text(&contents.ir, variable);
    let Some(bound) = &contents.bounds[axis] else {
        let message = format!("`{plate}` has no bound, so a variable cannot be its index");
        let help = format!("write `plate {plate} in m`, and give `{name}` the states `0..m`");
        return Err(mistake_in(&element.tokens, message, help));
    };
    let end = match bound {
        Length::Fixed(count) => count.to_string(),
        Length::Size(size) => contents.size_names()[*size].clone(),
        Length::Constant(expr) => expr.to_token_stream().to_string(),
    };
    let message = format!("`{name}` is `{kind}`, but an index of the plate `{plate}` must be `0..{end}`");
    let size = match (&contents.variables[variable].domain, bound) {
        (Domain::Broken, _) => return Ok(()),
        (Domain::Range(states), Length::Fixed(length)) | (Domain::Sized(states), Length::Size(length))
            if states == length =>
        {
            return Ok(());
        }
        (Domain::OpenRange(_), Length::Fixed(length)) => Size::Exactly(*length),
        (Domain::Range(_) | Domain::OpenRange(_), Length::Constant(length)) => Size::Constant(length.clone()),
        _ => return Err(mistake_in(&element.tokens, message, format!("declare it with the states `0..{end}`"))),
    };
    contents.size_checks.push(SizeCheck { span: element.tokens.span(), variable, size, message });
    Ok(())
}

/// Each variable among some indices, and among its own, once. An index comes before what it is an index of.
pub fn elements<'a>(indices: impl IntoIterator<Item = &'a Index>, model: &'a ir::Model) -> Vec<&'a Lookup> {
    fn collect<'a>(index: Index, model: &'a ir::Model, found: &mut Vec<&'a Lookup>) {
        let Index::Lookup(id) = index else { return };
        let lookup = &model.lookups[id];
        lookup.access.iter().for_each(|&inner| collect(inner, model, found));
        if !found.contains(&lookup) {
            found.push(lookup);
        }
    }
    let mut found = Vec::new();
    indices.into_iter().for_each(|&index| collect(index, model, &mut found));
    found
}
