//! Variables and their types.

use std::collections::HashSet;

use gpm_core::identifiers::{GENERATED_SUFFIXES, PLATED_SUFFIXES};
use gpm_core::ir::{self, Extent, Kind, States};
use quote::ToTokens;
use syn::{Ident, LitStr};

use super::family_names::first_written;
use super::literals::length_argument;
use super::model::{Contents, Domain, Enum, Length, Variable, Variant};
use super::names::text_of;
use super::params::check_is_structure;
use super::plates;
use super::rules::reserves_plated_suffixes;
use super::scope::Scope;
use crate::mistakes::{Mistakes, mistake, mistake_in};
use crate::syntax::{Head, Statements, Type, Variables, WrittenVariant};

/// Adds the enums and the variables, and completes the sizes and the bounds of the axes.
pub fn declare(model: &Ident, all: &mut Statements, contents: &mut Contents, mistakes: &mut Mistakes) -> Scope {
    let statements = std::mem::take(&mut all.variables);
    let mut scope =
        Scope::new(all.unparsed.clone(), contents.params.iter().map(|param| text_of(&param.ident)).collect());
    // Enums first, since a variable may use one that is declared further down.
    for statement in &statements {
        if let Type::Enum { name, variants } = &statement.kind {
            declare_enum(model, name, variants, &mut contents.enums, mistakes);
        }
    }
    let domains = statements.iter().map(|statement| mistakes.keep(domain(&statement.kind, all, contents)));
    let domains: Vec<_> = domains.map(|domain| domain.unwrap_or(Domain::Broken)).collect();
    contents.declares_non_discrete_type = domains.iter().any(|domain| {
        matches!(domain, Domain::Real | Domain::Count | Domain::Vector(_) | Domain::Matrix(_) | Domain::Sparse(_))
    });
    let has_outcomes = |statement| {
        first_written(statement).is_some_and(|family| matches!(family, ir::Family::Logistic | ir::Family::Probit))
    };
    contents.names_density = all.factors.iter().any(has_outcomes);
    if reserves_plated_suffixes(contents) {
        for Enum { ident, .. } in &contents.enums {
            if PLATED_SUFFIXES.iter().any(|suffix| *ident == format!("{model}{suffix}")) {
                mistakes.add(generated_name(ident));
            }
        }
    }
    let mut variables = Vec::new();
    let mut sizes = contents.size_names().into_iter().map(Into::into).collect();
    for (Variables { docs, given, is_decision, names, within, .. }, domain) in statements.into_iter().zip(domains) {
        for access in names {
            let axes = mistakes.keep(plates::declared_axes(&access, &within, contents));
            let ident = access.name;
            let domain = if axes.is_some() { domain.clone() } else { Domain::Broken };
            let name = text_of(&ident);
            if scope.get(&ident).is_some() {
                let message = format!("`{name}` is declared twice");
                mistakes.add(mistake(ident.span(), message, "remove this one, or rename it"));
                continue;
            }
            if name == "modes" {
                mistakes.add(mistake(ident.span(), "`modes` is a method of the marginals", "rename this variable"));
            }
            if name == "shape" && !contents.ir.axes.is_empty() {
                mistakes.add(mistake(ident.span(), "`shape` is a method of the evidence", "rename this variable"));
                continue;
            }
            let kind = kind(&domain, &contents.enums, &mut sizes);
            if is_decision && !matches!(kind, Kind::Discrete(_)) {
                let help = "list its actions: use `bool`, `0..n` or an enum";
                mistakes.add(mistake(ident.span(), format!("`{name}` is a decision, so it must be discrete"), help));
            }
            scope.add(&ident);
            let axes = axes.unwrap_or_default().into();
            variables.push(ir::Variable { axes, is_decision, ..ir::Variable::single(name.into(), kind, given) });
            contents.variables.push(Variable { ident, docs: docs.clone(), domain });
        }
    }
    let utilities = all.factors.iter().filter(|statement| matches!(statement.head, Head::Utility(_)));
    scope.utilities = utilities.filter_map(|utility| Some(text_of(&utility.name.as_ref()?.name))).collect();
    for access in &all.given_firsts {
        if let Some(variable) = scope.resolve(&access.name, mistakes).map(|id| &mut variables[id]) {
            variable.given_first = mistakes.keep(plates::given_first(access, variable)).unwrap_or(0);
        }
    }
    let axes = contents.ir.axes.iter().zip(&contents.bounds);
    contents.ir.axes = axes
        .map(|(axis, bound)| ir::Axis {
            bound: bound.as_ref().map(|bound| plates::extent(bound, &mut sizes)),
            ..axis.clone()
        })
        .collect();
    contents.ir.variables = variables.into();
    contents.ir.sizes = sizes.into();
    scope
}

pub fn generated_name(name: &Ident) -> syn::Error {
    mistake(name.span(), format!("`{name}` is a type that the model generates"), "rename this enum")
}

fn declare_enum(
    model: &Ident,
    name: &Ident,
    written: &[WrittenVariant],
    enums: &mut Vec<Enum>,
    mistakes: &mut Mistakes,
) {
    if enums.iter().any(|other| other.ident == *name) {
        let help = format!("to use the same states again, write only `{name}` as the type");
        return mistakes.add(mistake(name.span(), format!("the enum `{name}` is declared twice"), help));
    }
    if GENERATED_SUFFIXES.iter().any(|suffix| *name == format!("{model}{suffix}")) {
        return mistakes.add(generated_name(name));
    }
    let mut variants = Vec::new();
    let mut idents = HashSet::new();
    let mut states = HashSet::new();
    for WrittenVariant { docs, ident, name: literal } in written {
        let state = literal.as_ref().map_or_else(|| text_of(ident), LitStr::value);
        let is_new_ident = idents.insert(text_of(ident));
        if is_new_ident && states.insert(state.clone()) {
            variants.push(Variant { ident: ident.clone(), docs: docs.clone(), name: state });
        } else {
            let repeated = if is_new_ident { state } else { ident.to_string() };
            let message = format!("`{name}` has the state `{repeated}` twice");
            mistakes.add(mistake(ident.span(), message, "remove this one, or rename it"));
        }
    }
    enums.push(Enum { ident: name.clone(), variants, aliases: Vec::new() });
}

fn domain(kind: &Type, all: &Statements, contents: &mut Contents) -> syn::Result<Domain> {
    const UNSUPPORTED: [&str; 14] =
        ["f32", "u8", "u16", "u64", "usize", "i8", "i16", "i32", "i64", "isize", "char", "String", "Vec", "Option"];
    let inline = |name: &Ident| contents.enums.iter().position(|other| other.ident == *name).map(Domain::Enum);
    let unsupported = |tokens: &dyn ToTokens| {
        let help = "use `bool`, `0..n`, `enum Name { .. }`, your own enum with `#[derive(Domain)]`, `f64`, `[f64; d]`, or `u32` for a count";
        Err(mistake_in(tokens, "a variable cannot have this type", help))
    };
    if let Type::Range(length) | Type::Vector(length) | Type::Matrix { rows: length, .. } = kind {
        check_is_structure(length.to_token_stream(), all)?;
    }
    match kind {
        Type::Range(end) => Ok(match contents.length(end) {
            Length::Fixed(count) => Domain::Range(count),
            Length::Size(size) => Domain::Sized(size),
            Length::Constant(end) => Domain::OpenRange(end),
        }),
        Type::Vector(length) => Ok(Domain::Vector(contents.length(length))),
        Type::Matrix { rows, columns }
            if rows.to_token_stream().to_string() != columns.to_token_stream().to_string() =>
        {
            Err(mistake_in(rows, "a matrix is square", "write `[[f64; d]; d]`, or put a vector in a plate"))
        }
        Type::Matrix { rows, .. } => Ok(Domain::Matrix(contents.length(rows))),
        Type::Enum { name, .. } => Ok(inline(name).unwrap_or(Domain::Broken)),
        Type::Named(path) if path.segments.len() == 1 && path.segments[0].ident == "Sparse" => {
            let length = length_argument(path).ok_or_else(|| {
                mistake_in(path, "this lacks its length", "write `Sparse<n>`, with a size or a number")
            })?;
            check_is_structure(length.to_token_stream(), all)?;
            Ok(Domain::Sparse(contents.length(&length)))
        }
        Type::Named(path) if path.is_ident("bool") => Ok(Domain::Bool),
        Type::Named(path) if path.is_ident("f64") => Ok(Domain::Real),
        Type::Named(path) if path.is_ident("u32") => Ok(Domain::Count),
        Type::Named(path)
            if path.segments.len() == 1 && UNSUPPORTED.iter().any(|name| path.segments[0].ident == name) =>
        {
            unsupported(&path)
        }
        Type::Named(path) => Ok(path.get_ident().and_then(inline).unwrap_or_else(|| Domain::User(path.clone()))),
        Type::Other(other) => unsupported(&other),
    }
}

/// States that the macro cannot count become an open size.
fn kind(domain: &Domain, enums: &[Enum], sizes: &mut Vec<gpm_core::Text>) -> Kind {
    let mut open = |name: String| {
        sizes.push(name.into());
        States::Numbered(Extent::Size(sizes.len() - 1))
    };
    Kind::Discrete(match domain {
        Domain::Real => return Kind::Real,
        Domain::Count => return Kind::Count,
        Domain::Vector(length) => return Kind::Vector(plates::extent(length, sizes)),
        Domain::Matrix(side) => return Kind::Matrix(plates::extent(side, sizes)),
        Domain::Sparse(length) => return Kind::Sparse(plates::extent(length, sizes)),
        Domain::Bool => States::BOOL,
        Domain::Range(count) => States::Numbered(Extent::Fixed(*count)),
        Domain::Sized(size) => States::Numbered(Extent::Size(*size)),
        Domain::Enum(index) => {
            States::Named(enums[*index].variants.iter().map(|variant| variant.name.clone()).collect())
        }
        Domain::OpenRange(end) => open(end.to_token_stream().to_string()),
        Domain::User(path) => open(path.to_token_stream().to_string()),
        Domain::Broken => open("?".to_owned()),
    })
}
