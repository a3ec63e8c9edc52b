//! The variables by name.

use std::collections::{HashMap, HashSet};

use gpm_core::ir::VariableId;
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::Ident;

use super::names::text_of;
use crate::mistakes::{Mistakes, mistake, suggestion};

pub struct Scope {
    ids: HashMap<String, VariableId>,
    names: Vec<String>,
    /// The names of the params, which may be taken for variables.
    params: Vec<String>,
    /// Those of the utilities, likewise.
    pub utilities: Vec<String>,
    /// Words of statements that did not parse, whose absence is not reported a second time.
    unparsed: HashSet<String>,
}

impl Scope {
    /// One with no variables yet. `unparsed` holds the statements that did not parse.
    pub fn new(unparsed: TokenStream, params: Vec<String>) -> Self {
        Self {
            ids: HashMap::new(),
            names: Vec::new(),
            params,
            utilities: Vec::new(),
            unparsed: free_words(unparsed).into_iter().collect(),
        }
    }

    /// Gives the next id to a name that is new.
    pub fn add(&mut self, name: &Ident) {
        self.ids.insert(text_of(name), self.names.len());
        self.names.push(text_of(name));
    }

    /// Whether every statement parsed.
    pub fn is_complete(&self) -> bool {
        self.unparsed.is_empty()
    }

    pub fn get(&self, name: &Ident) -> Option<VariableId> {
        self.ids.get(&text_of(name)).copied()
    }

    /// Reports a name that is unknown.
    pub fn resolve(&self, name: &Ident, mistakes: &mut Mistakes) -> Option<VariableId> {
        let found = self.get(name);
        let text = text_of(name);
        if found.is_none() && self.params.contains(&text) {
            let help = format!("only values can mention a param, as in `mean: {name}`");
            mistakes.add(mistake(name.span(), format!("`{text}` is a param, not a variable"), help));
        } else if found.is_none() && self.utilities.contains(&text) {
            let help = "use the variables that it depends on in its place";
            mistakes.add(mistake(name.span(), format!("`{text}` is a utility, so nothing can depend on it"), help));
        } else if found.is_none() && !self.unparsed.contains(&text) {
            let help = suggestion(&text, "variables", &self.names);
            mistakes.add(mistake(name.span(), format!("there is no variable `{text}`"), help));
        }
        found
    }
}

fn free_words(tokens: TokenStream) -> Vec<String> {
    let words = tokens.into_iter().map(|token| match token {
        TokenTree::Ident(word) => vec![text_of(&word)],
        TokenTree::Group(group) if group.delimiter() == Delimiter::Brace => free_words(group.stream()),
        _ => Vec::new(),
    });
    words.flatten().collect()
}
