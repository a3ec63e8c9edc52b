//! `struct Name from "file";`

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use gpm_core::decisions::DecisionDefinition;
use gpm_core::definition::Definition;
use gpm_core::identifiers::{DECIDING_SUFFIX, GENERATED_SUFFIXES, capitalised};
use gpm_core::ir::{self, Family, Kind, States};
use gpm_core::layout::Layout;
use gpm_core::reorder::{Permutation, Reordering};
use gpm_core::{Error, formats};
use syn::{Ident, LitStr};

use super::model::{Contents, Decisions, Domain, Enum, ImportedFile, Variable, Variant};
use super::names::Identifiers;
use super::slot::Slot;
use crate::mistakes::mistake;

pub fn import(name: &Ident, literal: &LitStr) -> syn::Result<Contents> {
    let path = locate(literal);
    let mut definition = formats::read(&path).map_err(|error| {
        let (place, help) = match &error {
            Error::File { position: Some((line, column)), .. } => {
                (format!(", line {line}, column {column}"), "correct the file")
            }
            _ => (
                String::new(),
                "give a BIF, XMLBIF, NET, XDSL or UAI file, by a path that is absolute or relative to this source file",
            ),
        };
        let reason = if let Error::File { reason, .. } = &error { reason.to_string() } else { error.to_string() };
        mistake(literal.span(), format!("{}{place}: {reason}", literal.value()), help)
    })?;
    let is_diagram = definition.decisions.is_some();
    let decisions = definition.decisions.take().map(|decisions| {
        let DecisionDefinition { arrows, utilities } = *decisions;
        Box::new(Decisions { arrows, utilities: contents(name, &path, utilities, true) })
    });
    Ok(Contents { decisions, ..contents(name, &path, definition, is_diagram) })
}

fn contents(name: &Ident, path: &Path, mut definition: Definition, is_diagram: bool) -> Contents {
    put_false_first(&mut definition);
    let Definition { model, values, .. } = definition;

    let (variables, enums) = typed_variables(name, &model, is_diagram);
    let mut fields = Identifiers::new();
    let slots = model.slots.iter().zip(Layout::of(&model).slots);
    let slots = slots.map(|(slot, layout)| Slot::plain(fields.claim(&slot.name), layout.factor, Vec::new()));
    let slots = slots.collect();
    let file = Some(ImportedFile { path: path.to_owned(), values });
    let ir = ir::Model { name: name.to_string().into(), ..model };
    Contents { ir, variables, enums, slots, file, ..Contents::empty(name) }
}

/// An editor may not say which file it is expanding; the crate's `src` is then the best guess.
fn locate(literal: &LitStr) -> PathBuf {
    let beside_source = literal.span().unwrap().local_file().and_then(|file| file.parent().map(Path::to_owned));
    let folder = beside_source
        .unwrap_or_else(|| Path::new(&std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()).join("src"));
    let path = folder.join(literal.value());
    std::path::absolute(&path).unwrap_or(path)
}

/// Variables whose states are named true and false become `bool`, whose first state is `false`.
fn put_false_first(Definition { model, values, .. }: &mut Definition) {
    let is_reversed = |variable: &ir::Variable| variable.states().index_of_true() == Some(0);
    let permutation = |variable: &ir::Variable| match is_reversed(variable) {
        true => Permutation::reversal(2),
        false => Permutation::identity(variable.states().count()),
    };
    let reordering = Reordering(model.variables.iter().map(permutation).collect());

    let mut slots = model.slots.to_vec();
    for (layout, slot) in Layout::of(model).slots.iter().zip(&mut slots) {
        let factor = &model.factors[layout.factor];
        reordering
            .apply(model, factor, layout, &mut values[layout.range.clone()])
            .expect("a file has only tables and noisy-MINs, whose states can be reversed");
        if slot.family == Family::NoisyMin && reordering.swaps_max_and_min(factor) {
            slot.family = Family::NoisyMax;
        }
    }
    model.slots = slots.into();

    let mut variables = model.variables.to_vec();
    for variable in variables.iter_mut().filter(|variable| is_reversed(variable)) {
        let names = [1, 0].map(|state| variable.states().name(state).to_string());
        variable.kind = Kind::Discrete(States::Named(names.to_vec()));
        variable.is_reordered = true;
    }
    model.variables = variables.into();
}

/// Variables with the same states share one enum, which keeps a large import quick to compile.
fn typed_variables(model_name: &Ident, model: &ir::Model, is_diagram: bool) -> (Vec<Variable>, Vec<Enum>) {
    let mut fields = Identifiers::avoiding(["clone", "ln_score", "modes"]);
    let suffixes = GENERATED_SUFFIXES.into_iter().chain(is_diagram.then_some(DECIDING_SUFFIX));
    let mut types = Identifiers::avoiding(suffixes.map(|suffix| format!("{model_name}{suffix}")));
    let mut enums = Vec::<Enum>::new();
    let mut enum_of_states = HashMap::new();
    let variables = model.variables.iter().map(|variable| {
        let ident = fields.claim(&variable.name);
        let domain = match variable.states() {
            states if states.index_of_true().is_some() => Domain::Bool,
            States::Named(names) => {
                let type_name = types.claim(&format!("{model_name}{}", capitalised(&ident.to_string())));
                let index = *enum_of_states.entry(names).or_insert(enums.len());
                match enums.get_mut(index) {
                    Some(shared) => shared.aliases.push(type_name),
                    None => enums.push(Enum { ident: type_name, variants: variants(names), aliases: Vec::new() }),
                }
                Domain::Enum(index)
            }
            numbered => Domain::Range(numbered.count()),
        };
        Variable { ident, docs: Vec::new(), domain }
    });
    (variables.collect(), enums)
}

fn variants(names: &[String]) -> Vec<Variant> {
    let mut identifiers = Identifiers::new();
    let variant =
        |name: &String| Variant { ident: identifiers.claim(&capitalised(name)), docs: Vec::new(), name: name.clone() };
    names.iter().map(variant).collect()
}
