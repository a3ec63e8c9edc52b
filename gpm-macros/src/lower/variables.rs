//! Variables and their types.

use std::collections::{HashMap, HashSet};

use gpm_core::ir::{self, Extent, States, VariableId};
use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{Attribute, Ident};

use super::leaf::integer;
use super::names::GENERATED_SUFFIXES;
use super::{Contents, Domain, Enum, Variable, Variant};
use crate::mistakes::{Mistakes, mistake, mistake_in, suggestion};
use crate::syntax::{Type, Variables};

/// The variables by name.
pub struct Scope {
    ids: HashMap<String, VariableId>,
    names: Vec<String>,
    /// Words of statements that did not parse, whose absence is not reported a second time.
    unparsed: HashSet<String>,
}

pub fn text_of(ident: &Ident) -> String {
    ident.unraw().to_string()
}

impl Scope {
    pub fn get(&self, name: &Ident) -> Option<VariableId> {
        self.ids.get(&text_of(name)).copied()
    }

    /// Reports a name that is unknown.
    pub fn resolve(&self, name: &Ident, mistakes: &mut Mistakes) -> Option<VariableId> {
        let (found, text) = (self.get(name), text_of(name));
        if found.is_none() && !self.unparsed.contains(&text) {
            let help = suggestion(&text, "variables", &self.names);
            mistakes.add(mistake(name.span(), format!("there is no variable `{text}`"), help));
        }
        found
    }
}

pub fn declare(
    model: &Ident,
    statements: Vec<Variables>,
    unparsed: TokenStream,
    contents: &mut Contents,
    mistakes: &mut Mistakes,
) -> Scope {
    let words = unparsed
        .into_iter()
        .filter_map(|token| if let TokenTree::Ident(word) = token { Some(text_of(&word)) } else { None });
    let mut scope = Scope { ids: HashMap::new(), names: Vec::new(), unparsed: words.collect() };
    // Enums first, since a variable may use one that is declared further down.
    for statement in &statements {
        if let Type::Enum { name, variants } = &statement.kind {
            declare_enum(model, name, variants, &mut contents.enums, mistakes);
        }
    }
    let (mut variables, mut sizes) = (Vec::new(), Vec::new());
    for Variables { docs, given, names, kind } in statements {
        let domain = mistakes.keep(domain(kind, &contents.enums)).unwrap_or(Domain::Broken);
        for ident in names {
            let name = text_of(&ident);
            if scope.ids.contains_key(&name) {
                mistakes.add(mistake(
                    ident.span(),
                    format!("`{name}` is declared twice"),
                    "remove this one, or rename it",
                ));
                continue;
            }
            if name == "modes" {
                mistakes.add(mistake(ident.span(), "`modes` is a method of the marginals", "rename this variable"));
            }
            let states = states(&domain, &contents.enums, &mut sizes);
            scope.ids.insert(name.clone(), variables.len());
            scope.names.push(name.clone());
            variables.push(ir::Variable::discrete(name.into(), states, given));
            contents.variables.push(Variable { ident, docs: docs.clone(), domain: domain.clone() });
        }
    }
    (contents.ir.variables, contents.ir.sizes) = (variables.into(), sizes.into());
    scope
}

fn declare_enum(
    model: &Ident,
    name: &Ident,
    written: &[(Vec<Attribute>, Ident)],
    enums: &mut Vec<Enum>,
    mistakes: &mut Mistakes,
) {
    if enums.iter().any(|other| other.ident == *name) {
        let help = format!("to use the same states again, write only `{name}` as the type");
        return mistakes.add(mistake(name.span(), format!("the enum `{name}` is declared twice"), help));
    }
    if GENERATED_SUFFIXES.iter().any(|suffix| *name == format!("{model}{suffix}")) {
        return mistakes.add(mistake(
            name.span(),
            format!("`{name}` is a type that the model generates"),
            "rename this enum",
        ));
    }
    let (mut variants, mut seen) = (Vec::new(), HashSet::new());
    for (docs, ident) in written {
        if seen.insert(text_of(ident)) {
            variants.push(Variant { ident: ident.clone(), docs: docs.clone(), name: text_of(ident) });
        } else {
            mistakes.add(mistake(
                ident.span(),
                format!("`{name}` has the state `{ident}` twice"),
                "remove this one, or rename it",
            ));
        }
    }
    enums.push(Enum { ident: name.clone(), variants, aliases: Vec::new() });
}

fn domain(kind: Type, enums: &[Enum]) -> syn::Result<Domain> {
    const NOT_DISCRETE: [&str; 15] = [
        "f32", "f64", "u8", "u16", "u32", "u64", "usize", "i8", "i16", "i32", "i64", "isize", "char", "String",
        "Sparse",
    ];
    let inline = |name: &Ident| enums.iter().position(|other| other.ident == *name).map(Domain::Enum);
    let unsupported = |tokens: &dyn ToTokens| {
        let help = "use `bool`, `0..n`, `enum Name { .. }` or your own enum with `#[derive(Domain)]`";
        Err(mistake_in(tokens, "this is not a type with a few states", help))
    };
    match kind {
        Type::Range(end) => Ok(integer(&end).map_or_else(|| Domain::OpenRange(Box::new(end)), Domain::Range)),
        Type::Enum { name, .. } => Ok(inline(&name).unwrap_or(Domain::Broken)),
        Type::Named(path) if path.is_ident("bool") => Ok(Domain::Bool),
        Type::Named(path)
            if path.segments.len() == 1 && NOT_DISCRETE.iter().any(|name| path.segments[0].ident == name) =>
        {
            unsupported(&path)
        }
        Type::Named(path) => Ok(path.get_ident().and_then(inline).unwrap_or(Domain::User(path))),
        Type::Other(other) => unsupported(&other),
    }
}

/// States that the macro cannot count become an open size.
fn states(domain: &Domain, enums: &[Enum], sizes: &mut Vec<gpm_core::Text>) -> States {
    let mut open = |name: String| {
        sizes.push(name.into());
        States::Numbered(Extent::Size(sizes.len() - 1))
    };
    match domain {
        Domain::Bool => States::BOOL,
        Domain::Range(count) => States::Numbered(Extent::Fixed(*count)),
        Domain::Enum(index) => {
            States::Named(enums[*index].variants.iter().map(|variant| variant.name.clone()).collect())
        }
        Domain::OpenRange(end) => open(end.to_token_stream().to_string()),
        Domain::User(path) => open(path.to_token_stream().to_string()),
        Domain::Broken => open("?".to_owned()),
    }
}
