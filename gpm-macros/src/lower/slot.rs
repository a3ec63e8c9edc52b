//! A slot: the parameters that one or more tied factors share.

use gpm_core::ir::{Index, VariableId};
use proc_macro2::Span;
use syn::{Attribute, Ident, Path};

use super::literals::bound_names;
use super::locals::Mention;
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
    /// The parents that its values read by name.
    pub parents: MentionedParents,
    /// Whether it is a normal that is written by its `precision`.
    pub has_precision: bool,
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
                Part::Field { stored, is_computed: true, .. } => names.push(stored.clone()),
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
            parents: MentionedParents::default(),
            has_precision: false,
            custom: None,
            docs: Vec::new(),
            mentions: Vec::new(),
            leading: Vec::new(),
            selectors: 0,
            others: Vec::new(),
        }
    }
}

/// The random parents that the values of one statement read by name. Those need no instance.
#[derive(Clone, Default)]
pub struct MentionedParents {
    /// The discrete ones that are not written after `<-`.
    pub states: Vec<Mention>,
    /// For one that is: its place among the discrete parents there, and its local name.
    pub written_states: Vec<(usize, Ident)>,
    /// The reals in its affine field.
    pub reals: Vec<Mention>,
}

impl MentionedParents {
    /// Those that come before the variables that the statement lists.
    pub fn leading(&self) -> impl Iterator<Item = &Mention> {
        self.states.iter().chain(&self.reals)
    }
}

/// What the values of one statement read from each instance.
#[derive(Clone, Default)]
pub struct Mentions {
    /// What they read as plain Rust: givens, and the random reals in opaque fields.
    pub plain: Vec<Mention>,
    /// The random reals that are rows, scale a field, or are in an affine field of a user's family.
    pub linked: Vec<Mention>,
    pub indices: Vec<(Ident, Index)>,
    /// Whether its `scale` is not that of the statements tied to it, and so counts as computed.
    pub has_own_scale: bool,
}

impl Mentions {
    pub fn is_empty(&self) -> bool {
        self.plain.is_empty() && self.linked.is_empty() && self.indices.is_empty() && !self.has_own_scale
    }

    pub fn variables(&self) -> impl Iterator<Item = &Mention> {
        self.plain.iter().chain(&self.linked)
    }

    /// Whether some values, once rewritten, read any of these.
    pub fn are_in(&self, values: &Values) -> bool {
        let names = self.variables().map(|mention| &mention.name).chain(self.indices.iter().map(|(name, _)| name));
        let free = free_names(values.tokens.clone());
        let bound = bound_names(values);
        names.into_iter().any(|name| free.contains(name) && !bound.contains(name))
    }
}
