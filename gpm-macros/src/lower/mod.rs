//! From syntax to a checked model: names resolved, the IR built, and every mistake that can be seen reported.
//!
//! Imports run one way. Each group below uses only its own files and those of the groups before it.

// Reading Rust tokens.
mod blanks;
mod family_names;
mod fields;
mod floats;
mod linear;
mod literals;
mod locals;
mod names;
mod results;
mod scope;

// The checked model.
mod model;
mod part;
mod rules;
mod slot;

// Declarations.
mod import;
mod lookups;
mod params;
mod plates;
mod variables;

// One statement and its values.
mod densities;
mod families;
mod leaf;
mod linked;
mod mentions;
mod parents;
mod patterns;
mod random;
mod ranges;
mod sorting;
mod statement;
mod values;
mod weighted;

// All the statements together.
mod assertions;
mod decisions;
mod factors;
mod identifiability;
mod methods;
mod repeats;
mod support;
mod tying;

pub use densities::choosers;
use gpm_core::validate::Purpose;
pub use locals::{Local, Mention};
pub use model::{
    Contents, Decisions, Domain, Enum, Length, Method, Model, Param, ParamType, Refusal, Size, SizeCheck, Variable,
};
pub use names::raw_if_keyword;
pub use part::{Alternative, FieldValues, Form, Leaf, Meaning, Number, Part, Pattern, Tabulation};
pub use results::returning_results;
pub use slot::{Slot, Stage};
use syn::Ident;

use crate::mistakes::{Mistakes, mistake};
use crate::syntax::{Body, Declaration, Statements};

pub fn lower(Declaration { docs, visibility, name, body }: Declaration, mistakes: &mut Mistakes) -> Model {
    let before = mistakes.count();
    let is_parsed = match &body {
        Body::File(_) => true,
        Body::Statements(statements) => statements.unparsed.is_empty(),
    };
    let contents = match body {
        Body::File(path) => {
            let mut contents = mistakes.keep(import::import(&name, &path)).unwrap_or_else(|| Contents::empty(&name));
            contents.methods = methods::that_serve(&[], &contents);
            contents
        }
        Body::Statements(statements) => declared(&name, *statements, mistakes),
    };
    let is_sound = is_parsed && mistakes.count() == before;
    if is_sound && contents.variables.is_empty() {
        mistakes.add(mistake(name.span(), format!("`{name}` has no variables"), "declare one: `rain: bool;`"));
    }
    Model { docs, visibility, name, contents, is_sound }
}

/// The stages for a model that is written as statements.
fn declared(name: &Ident, mut statements: Statements, mistakes: &mut Mistakes) -> Contents {
    let mut contents = Contents::empty(name);
    plates::declare(&mut statements, &mut contents, mistakes);
    params::declare(&statements, &mut contents, mistakes);
    let scope = variables::declare(name, &mut statements, &mut contents, mistakes);
    let deciding = decisions::Written::extract(&mut statements.factors, &scope, &contents);
    if statements.unparsed.is_empty() {
        params::check_used(&statements.factors, deciding.utilities(), &contents, mistakes);
    }
    let distribution = factors::declare(statements.factors, Purpose::Distribution, &scope, &mut contents, mistakes);
    let graph_is_whole = distribution.is_whole && statements.unparsed.is_empty();
    if graph_is_whole {
        contents.methods = methods::that_serve(&distribution.statements, &contents);
    }
    params::check_against_factors(&mut contents, mistakes);
    decisions::declare(deciding, &distribution, &scope, &mut contents, mistakes);
    assertions::check(&statements.assertions, &scope, &contents, graph_is_whole, mistakes);
    contents
}
