//! A slot: the parameters that one or more tied factors share.

use gpm_core::ir::{Index, VariableId};
use proc_macro2::Span;
use syn::{Attribute, Ident, Path};

use super::literals::bound_names;
use super::part::Part;
use crate::syntax::{Values, free_names};

/// Some fields of a family, and its name if they must be all.
pub type WrittenFields = (Vec<Ident>, Option<Span>);

/// When some values are written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stage {
    /// Once, as they mention nothing that changes.
    Declared,
    /// Whenever the params change, which they mention.
    Derived,
    /// For each instance, as they mention a given or an index.
    Computed,
}

pub struct Slot {
    pub ident: Ident,
    /// The factor that gives its values, or else its first.
    pub factor: usize,
    /// In a model with plates, what its values are computed from, in place of the next three fields.
    pub reads: Mentions,
    /// A user's own family, with each list of fields that is written for it.
    pub custom: Option<(Path, Vec<WrittenFields>)>,
    pub docs: Vec<Attribute>,
    /// The givens that its values mention, as written there.
    pub mentions: Vec<(VariableId, Ident)>,
    /// Those of them that come before a statement's own variables in its scope.
    pub leading: Vec<VariableId>,
    /// How many of those are selectors: all, or none where only shared features mention them.
    pub selectors: usize,
    /// The parts of one block of values, in order.
    pub parts: Vec<Part>,
    /// The tied statements that compute some fields for themselves.
    pub others: Vec<Slot>,
}

impl Slot {
    /// Itself and its others, as far as they compute something for each instance.
    pub fn computing(&self) -> impl Iterator<Item = &Self> + Clone {
        std::iter::once(self).chain(&self.others).filter(|slot| !slot.reads.is_empty())
    }

    /// Whether one of its parts is computed for each instance. Of a log-linear clique, that goes for its weights.
    pub fn computes(&self, part: &Part) -> bool {
        match part {
            Part::Field { is_computed, .. } | Part::Number { is_computed, .. } => *is_computed,
            Part::LogLinear { is_computed: [weights, _], .. } => *weights,
            Part::Known(_) => !self.reads.is_empty(),
            Part::Unknown(_) | Part::Weights(_) => false,
        }
    }

    /// The fields that it computes for each instance; none if that is its whole table.
    pub fn computed_fields(&self) -> Vec<String> {
        let mut names = Vec::new();
        for part in &self.parts {
            match part {
                Part::Field { name, is_computed: true, .. } => names.push(name.to_string()),
                Part::Number { name, is_computed: true, .. } => names.push((*name).to_owned()),
                Part::LogLinear { is_computed: [weights, features], .. } => {
                    if *weights {
                        names.push("weights".to_owned());
                    }
                    if *features {
                        names.push("features".to_owned());
                    }
                }
                _ => {}
            }
        }
        names
    }

    /// Whether some of its values are the same for every instance, and can be set.
    pub fn has_parameters(&self) -> bool {
        let is_parameter = |part: &Part| {
            matches!(
                part,
                Part::Unknown(_)
                    | Part::Field { is_computed: false, .. }
                    | Part::Number { name: "weight", is_computed: false, .. }
                    | Part::LogLinear { is_computed: [false, _], .. }
            )
        };
        self.reads.is_empty() || self.parts.iter().any(is_parameter)
    }

    /// One whose values mention nothing.
    pub(super) fn plain(ident: Ident, factor: usize, parts: Vec<Part>) -> Self {
        Self {
            ident,
            factor,
            parts,
            reads: Mentions::default(),
            custom: None,
            docs: Vec::new(),
            mentions: Vec::new(),
            leading: Vec::new(),
            selectors: 0,
            others: Vec::new(),
        }
    }
}

/// What the values of one statement read.
#[derive(Clone, Default)]
pub struct Mentions {
    /// Each element, and the local name that now stands for it.
    pub givens: Vec<(VariableId, Vec<Index>, Ident)>,
    pub indices: Vec<(Ident, Index)>,
    /// Whether its `scale` is not that of the statements tied to it, and so counts as computed.
    pub has_own_scale: bool,
}

impl Mentions {
    pub fn is_empty(&self) -> bool {
        self.givens.is_empty() && self.indices.is_empty() && !self.has_own_scale
    }

    /// Whether some values, once rewritten, read any of these.
    pub fn are_in(&self, values: &Values) -> bool {
        let names = self.givens.iter().map(|(.., name)| name).chain(self.indices.iter().map(|(name, _)| name));
        let free = free_names(values.tokens.clone());
        let bound = bound_names(values);
        names.into_iter().any(|name| free.contains(name) && !bound.contains(name))
    }
}
