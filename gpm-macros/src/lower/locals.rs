//! The local names that stand for the variables that values mention.

use gpm_core::ir::{Index, VariableId};
use proc_macro2::Span;
use quote::{ToTokens, format_ident};
use syn::{Expr, Ident};

use super::literals::bare;
use crate::hygiene::generated;
use crate::syntax::free_names;

/// What a local name holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Local {
    /// The value of a given.
    Given,
    /// The state of a random discrete variable.
    State,
    /// The value of a random real or count.
    Real,
    /// A handle for a real parent, whose coefficients are among the `weights`.
    Parent,
    /// A handle for any other random real in a value that is taken apart.
    Linked,
}

impl Local {
    fn prefix(self) -> &'static str {
        match self {
            Self::Given => "__given_",
            Self::State => "__state_",
            Self::Real => "__real_",
            Self::Parent => "__parent_",
            Self::Linked => "__linked_",
        }
    }

    /// The name with this number, which errors show at `span`.
    pub fn name(self, number: usize, span: Span) -> Ident {
        format_ident!("{}{number}", self.prefix(), span = generated(span))
    }

    /// The number of a name of this kind.
    pub fn number(self, name: &Ident) -> Option<usize> {
        name.to_string().strip_prefix(self.prefix())?.parse().ok()
    }

    /// The name of this kind that is all of an expression.
    pub fn as_whole(self, expr: &Expr) -> Option<&Ident> {
        let Expr::Path(path) = bare(expr) else { return None };
        path.path.get_ident().filter(|name| self.number(name).is_some())
    }

    /// The numbers of all such names among some tokens.
    pub fn numbers_in(self, tokens: &impl ToTokens) -> Vec<usize> {
        free_names(tokens.to_token_stream()).iter().filter_map(|name| self.number(name)).collect()
    }

    pub fn is_in(self, tokens: &impl ToTokens) -> bool {
        !self.numbers_in(tokens).is_empty()
    }
}

/// One element of a variable that some values mention.
#[derive(Clone)]
pub struct Mention {
    pub variable: VariableId,
    pub access: Vec<Index>,
    /// The local name that now stands for it, at its first mention.
    pub name: Ident,
}

impl Mention {
    /// The name for one more mention of an element, which is added to `known` if it is new.
    pub fn add(known: &mut Vec<Self>, kind: Local, variable: VariableId, access: Vec<Index>, span: Span) -> Ident {
        let position = known.iter().position(|mention| mention.is(variable, &access));
        let name = kind.name(position.unwrap_or(known.len()), span);
        if position.is_none() {
            known.push(Self { variable, access, name: name.clone() });
        }
        name
    }

    pub fn is(&self, variable: VariableId, access: &[Index]) -> bool {
        self.variable == variable && self.access == access
    }
}
