//! The parts that a slot's values are made of, from a whole table down to one number.

use std::ops::Range;

use gpm_core::ir::VariableId;
use proc_macro2::Span;
use quote::ToTokens;
use syn::{Expr, ExprClosure, Ident, Path};

use super::blanks::first_marked;
use crate::syntax::free_names;

pub enum FieldValues {
    /// For all sets at once.
    Every(Box<Expr>),
    Each(Tabulation),
}

pub enum Part {
    /// One field of all the sets of a density.
    Field {
        name: Ident,
        /// The field that it writes to: `cov` for a `precision`, and `weights` for the coefficients of an affine field.
        stored: String,
        values: FieldValues,
        is_computed: bool,
    },
    Known(Tabulation),
    /// A value for each joint state of these variables, to be learned.
    Unknown(Vec<VariableId>),
    /// A log-linear clique: its weights unless they are to be learned, then its features.
    LogLinear {
        weights: Option<Leaf>,
        features: Tabulation,
        /// For the weights, then for the features.
        is_computed: [bool; 2],
    },
    /// A field of a `Potts` or a `TruncatedLinear`.
    Number {
        name: &'static str,
        value: Leaf,
        is_computed: bool,
    },
    /// The weights of a log-linear clique over given inputs.
    Weights(Box<Expr>),
}

/// A value for each joint state of `over`.
pub struct Tabulation {
    pub over: Vec<VariableId>,
    pub meaning: Meaning,
    pub form: Form,
    /// The names that it reads from outside.
    pub names: Vec<Ident>,
    pub span: Span,
}

pub enum Form {
    Arms(Vec<(Vec<Alternative>, Leaf)>),
    Closure(Box<ExprClosure>),
    /// One leaf for each joint state, in order.
    List(Vec<Leaf>),
    /// For each state of the first variable, the values over the others.
    Parts(Vec<Form>),
    /// An expression whose value is nested arrays.
    Nested(Box<Expr>),
    /// An expression to call with the variables' values.
    Function(Box<Expr>),
    /// `_`, for all of them.
    Blank(Span),
}

/// The states of one variable that an arm matches.
#[derive(Clone)]
pub enum Pattern {
    Any,
    /// By number. A range that ends at `usize::MAX` is open.
    States(Vec<Range<usize>>),
    /// Variants of the user's own enum.
    Variants(Vec<Path>),
}

/// One way for an arm to match: a pattern for each variable, and where it is written.
pub type Alternative = (Vec<Pattern>, Span);

/// What a leaf is.
#[derive(Clone, Copy)]
pub enum Meaning {
    /// A distribution over the states of this variable.
    Row(VariableId),
    Chance,
    Weight,
    Energy,
    Utility,
    /// An array of weights or features.
    Numbers,
    /// One field of a density.
    Field,
    /// All its fields.
    Set,
    /// A call that writes one field.
    Call,
}

#[derive(Clone)]
pub enum Number {
    Known(f64),
    /// Made of constants, so the Rust compiler can check it.
    Constant(Box<Expr>),
    /// Checked when the model is made.
    Computed(Box<Expr>),
    /// `_`, to be learned.
    Blank(Span),
    /// The only `_` of a row, which is what the others leave.
    Remainder,
}

pub enum Leaf {
    /// In a row's place, the probability of `true`.
    Number(Number),
    /// Probabilities, or a log-linear clique's weights.
    Row { entries: Vec<Number>, span: Span },
    /// The child is certainly in this state.
    State(usize),
    /// A name that is a variant of the child's own enum, or perhaps a constant.
    Variant(Ident),
    /// An expression of any type that makes a row.
    Expr(Box<Expr>),
    /// `_`: all of it is to be learned.
    Blank(Span),
}

impl Part {
    /// The names that it reads. Of a log-linear clique, those that its weights read.
    pub fn names(&self) -> Vec<Ident> {
        match self {
            Self::Known(tabulation) | Self::Field { values: FieldValues::Each(tabulation), .. } => {
                tabulation.names.clone()
            }
            Self::Weights(expr) | Self::Field { values: FieldValues::Every(expr), .. } => {
                free_names(expr.to_token_stream())
            }
            Self::Number { value: leaf, .. } | Self::LogLinear { weights: Some(leaf), .. } => leaf.names(),
            Self::Unknown(_) | Self::LogLinear { weights: None, .. } => Vec::new(),
        }
    }

    /// Its first `_` that is to be learned.
    pub fn first_blank(&self) -> Option<Span> {
        match self {
            Self::Known(tabulation) | Self::Field { values: FieldValues::Each(tabulation), .. } => {
                tabulation.form.first_blank()
            }
            Self::Weights(expr) | Self::Field { values: FieldValues::Every(expr), .. } => {
                first_marked(expr.to_token_stream())
            }
            Self::Number { value: leaf, .. } | Self::LogLinear { weights: Some(leaf), .. } => leaf.first_blank(),
            Self::Unknown(_) | Self::LogLinear { weights: None, .. } => None,
        }
    }
}

impl Form {
    pub(super) fn first_blank(&self) -> Option<Span> {
        match self {
            Self::Arms(arms) => arms.iter().find_map(|(_, leaf)| leaf.first_blank()),
            Self::List(leaves) => leaves.iter().find_map(Leaf::first_blank),
            Self::Parts(parts) => parts.iter().find_map(Self::first_blank),
            Self::Closure(closure) => first_marked(closure.body.to_token_stream()),
            Self::Nested(expr) => first_marked(expr.to_token_stream()),
            Self::Function(_) => None,
            Self::Blank(span) => Some(*span),
        }
    }
}

impl Leaf {
    fn numbers(&self) -> &[Number] {
        match self {
            Self::Number(number) => std::slice::from_ref(number),
            Self::Row { entries, .. } => entries,
            _ => &[],
        }
    }

    fn names(&self) -> Vec<Ident> {
        if let Self::Expr(expr) = self {
            return free_names(expr.to_token_stream());
        }
        let names = self.numbers().iter().map(|number| match number {
            Number::Computed(expr) => free_names(expr.to_token_stream()),
            _ => Vec::new(),
        });
        names.flatten().collect()
    }

    fn first_blank(&self) -> Option<Span> {
        match self {
            Self::Blank(span) => Some(*span),
            Self::Expr(expr) => first_marked(expr.to_token_stream()),
            _ => self.numbers().iter().find_map(|number| match number {
                Number::Blank(span) => Some(*span),
                Number::Computed(expr) => first_marked(expr.to_token_stream()),
                _ => None,
            }),
        }
    }
}
