//! `param`s: their names and types, and where they may be mentioned.

use proc_macro2::TokenStream;
use quote::ToTokens;
use syn::Ident;

use super::literals::{length_argument, names_read};
use super::model::{Contents, Param, ParamType};
use super::names::text_of;
use crate::mistakes::{Mistakes, mistake, mistake_in};
use crate::syntax::{self, Statements, Type, free_names};

const OWN_NAME: &str = "params, sizes, indices, variables and factors each need a name of their own";

/// Adds the params. The sizes and the plates are known by now.
pub fn declare(statements: &Statements, contents: &mut Contents, mistakes: &mut Mistakes) {
    let variables = statements.variables.iter().flat_map(|statement| &statement.names).map(|access| &access.name);
    let sizes = contents.sizes.iter().map(|(_, name)| name);
    let mut taken: Vec<_> = variables.chain(sizes).map(text_of).collect();
    for statement in &statements.params {
        let kind = mistakes.keep(param_type(statement, statements, contents)).unwrap_or(ParamType::Real);
        for access in &statement.names {
            let ident = &access.name;
            if access.indices.is_some() || !statement.within.is_empty() {
                let message = format!("`{ident}` is one unknown for the whole model, so it is in no plate");
                let help =
                    format!("declare `param {ident}: ..;` outside the plates; for one of each, make it a vector");
                mistakes.add(mistake_in(&access.tokens, message, help));
            }
            if taken.contains(&text_of(ident)) || contents.index_named(ident).is_some() {
                mistakes.add(mistake(ident.span(), format!("`{ident}` is declared twice"), OWN_NAME));
                continue;
            }
            taken.push(text_of(ident));
            contents.params.push(Param { ident: ident.clone(), docs: statement.docs.clone(), kind: kind.clone() });
        }
    }
}

fn param_type(param: &syntax::Params, statements: &Statements, contents: &mut Contents) -> syn::Result<ParamType> {
    check_is_structure(param.type_tokens.clone(), statements)?;
    match &param.kind {
        Type::Named(path) if path.is_ident("f64") => Ok(ParamType::Real),
        Type::Named(path) if path.is_ident("Positive") => Ok(ParamType::Positive),
        Type::Named(path) if path.is_ident("Probability") => Ok(ParamType::Probability),
        Type::Named(path) if path.segments.len() == 1 && path.segments[0].ident == "Covariance" => {
            let help = "write `Covariance<d>`, with a size, a constant or a number";
            let side = length_argument(path).ok_or_else(|| mistake_in(path, "this lacks its number of rows", help))?;
            Ok(ParamType::Covariance(contents.length(&side)))
        }
        Type::Vector(length) => Ok(ParamType::Vector(contents.length(length))),
        _ => {
            let help = "use `f64`, `[f64; d]`, `Positive`, `Probability` or `Covariance<d>`";
            Err(mistake_in(&param.type_tokens, "a param cannot have this type", help))
        }
    }
}

/// Refuses a param in a number of states, of coordinates or of repetitions.
pub fn check_is_structure(tokens: TokenStream, statements: &Statements) -> syn::Result<()> {
    let is_param =
        |name: &Ident| statements.params.iter().flat_map(|param| &param.names).any(|param| param.name == *name);
    match free_names(tokens).into_iter().find(is_param) {
        Some(name) => {
            let help =
                "a param is learned, and only values can mention it; for a number chosen at run time, declare a `size`";
            Err(mistake(name.span(), format!("`{name}` is a param, so it cannot be a length"), help))
        }
        None => Ok(()),
    }
}

/// Refuses a param among tokens that cannot be learned.
pub fn check_is_fixed(tokens: impl ToTokens, what: &str, help: &str, contents: &Contents) -> syn::Result<()> {
    match free_names(tokens.to_token_stream()).into_iter().find(|name| contents.param(name).is_some()) {
        Some(name) => Err(mistake(name.span(), format!("{what} cannot be learned, and `{name}` is a param"), help)),
        None => Ok(()),
    }
}

/// Reports each param that no value mentions, since no data could say what it is.
pub fn check_used(
    factors: &[syntax::Factor],
    utilities: &[syntax::Factor],
    contents: &Contents,
    mistakes: &mut Mistakes,
) {
    let [in_factors, in_utilities] = [factors, utilities].map(|statements| -> Vec<_> {
        statements.iter().flat_map(syntax::Factor::all_values).flat_map(names_read).map(|name| text_of(&name)).collect()
    });
    for Param { ident, .. } in contents.params.iter().filter(|param| !in_factors.contains(&text_of(&param.ident))) {
        if in_utilities.contains(&text_of(ident)) {
            let help = format!("for a number that is chosen at run time, write `given {ident}: f64;`");
            mistakes.add(mistake(
                ident.span(),
                format!("only a utility mentions `{ident}`, so no data can teach it"),
                help,
            ));
        } else {
            let help = format!("use it in a field or a row, as in `mean: {ident}`, or remove it");
            mistakes.add(mistake(ident.span(), format!("no value mentions the param `{ident}`"), help));
        }
    }
}

/// Reports and drops each param that has a factor's name. Both would be fields of `…Params`.
pub fn check_against_factors(contents: &mut Contents, mistakes: &mut Mistakes) {
    let factors: Vec<_> = contents.slots.iter().map(|slot| text_of(&slot.ident)).collect();
    for Param { ident, .. } in contents.params.extract_if(.., |param| factors.contains(&text_of(&param.ident))) {
        mistakes.add(mistake(ident.span(), format!("`{ident}` is also the name of a factor"), OWN_NAME));
    }
}
