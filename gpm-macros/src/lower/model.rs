//! A checked model, as the emitter reads it.

use std::path::PathBuf;

use gpm_core::ir::{self, VariableId};
use proc_macro2::Span;
use quote::ToTokens;
use syn::{Attribute, Expr, Ident, Path, Visibility};

use super::names::text_of;
use super::part::Part;
use super::slot::{Slot, Stage};

/// A model, and what the emitter needs beside its IR. The lists run parallel to the IR's.
pub struct Model {
    pub docs: Vec<Attribute>,
    pub visibility: Visibility,
    pub name: Ident,
    pub contents: Contents,
    /// Whether there were no mistakes. If there were, the types are still usable.
    pub is_sound: bool,
}

pub struct Contents {
    pub ir: ir::Model,
    pub variables: Vec<Variable>,
    pub enums: Vec<Enum>,
    pub params: Vec<Param>,
    pub slots: Vec<Slot>,
    pub file: Option<ImportedFile>,
    /// Checks that only the Rust compiler can make.
    pub size_checks: Vec<SizeCheck>,
    /// Whether some declaration writes a real, a count or a vector. It counts even if its variable was refused and so
    /// is broken or absent in `variables`: one mistake must not change how the other statements are read.
    pub(super) declares_non_discrete_type: bool,
    /// Whether some statement names a density, which discrete variables alone may then have.
    pub(super) names_density: bool,
    /// The IR's sizes are these, then the derived ones, then those that only the Rust compiler can count.
    pub sizes: Vec<(Vec<Attribute>, Ident)>,
    /// Such as `2 * d`.
    pub derived_sizes: Vec<Expr>,
    /// For each axis.
    pub bounds: Vec<Option<Length>>,
    /// For each edge set.
    pub edges: Vec<Ident>,
    /// If it is an influence diagram.
    pub decisions: Option<Box<Decisions>>,
    pub methods: Methods,
}

/// The approximate methods that cannot serve a model.
#[derive(Default)]
pub struct Methods {
    pub refusals: Vec<Refusal>,
    /// Whether it has a mention of a random real, a variable as an index, or a family that comes with those.
    pub is_hierarchy: bool,
}

/// A method that serves only some models.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Method {
    Variational,
    Ep,
}

pub struct Refusal {
    pub method: Method,
    /// Why, and which methods can.
    pub advice: String,
}

/// See [`gpm_core::decisions`].
pub struct Decisions {
    pub arrows: Vec<ir::Factor>,
    pub utilities: Contents,
}

/// A number of coordinates or repetitions.
#[derive(Clone)]
pub enum Length {
    Fixed(usize),
    Size(usize),
    /// One that the macro cannot evaluate.
    Constant(Box<Expr>),
}

/// A named unknown that values may mention.
#[derive(Clone)]
pub struct Param {
    pub ident: Ident,
    pub docs: Vec<Attribute>,
    pub kind: ParamType,
}

#[derive(Clone)]
pub enum ParamType {
    Real,
    Vector(Length),
    Positive,
    Probability,
    Covariance(Length),
}

impl ParamType {
    /// The lengths of its axes, if the macro can count them.
    pub(super) fn shape(&self) -> Option<Vec<usize>> {
        match *self {
            Self::Real | Self::Positive | Self::Probability => Some(Vec::new()),
            Self::Vector(Length::Fixed(length)) => Some(vec![length]),
            Self::Covariance(Length::Fixed(side)) => Some(vec![side, side]),
            Self::Vector(_) | Self::Covariance(_) => None,
        }
    }
}

#[derive(Clone)]
pub struct Variable {
    pub ident: Ident,
    pub docs: Vec<Attribute>,
    pub domain: Domain,
}

#[derive(Clone)]
pub enum Domain {
    Bool,
    /// `0..n`
    Range(usize),
    /// `0..N`, for a constant that the macro cannot evaluate.
    OpenRange(Box<Expr>),
    /// `0..k`, for a size.
    Sized(usize),
    Real,
    Count,
    Vector(Length),
    /// A square one, by its side.
    Matrix(Length),
    Sparse(Length),
    /// A position in [`Contents::enums`].
    Enum(usize),
    /// The user's own enum, whose states the macro cannot see.
    User(Path),
    /// A type that has been reported.
    Broken,
}

impl Domain {
    /// Whether its states are the numbers from 0.
    pub fn is_numbered(&self) -> bool {
        matches!(self, Self::Range(_) | Self::OpenRange(_) | Self::Sized(_))
    }

    /// The name of a type that the macro does not know. It is taken for an enum, but may be an alias.
    pub(super) fn possible_alias(&self) -> Option<&Ident> {
        let Self::User(path) = self else { return None };
        Some(&path.segments.last()?.ident)
    }
}

/// An enum to generate.
#[derive(Clone)]
pub struct Enum {
    pub ident: Ident,
    pub variants: Vec<Variant>,
    /// Other names for it, one for each further imported variable with these states.
    pub aliases: Vec<Ident>,
}

impl Enum {
    /// The state of the variant that is written so.
    pub fn position(&self, written: &str) -> Option<usize> {
        self.variants.iter().position(|variant| text_of(&variant.ident) == written)
    }
}

#[derive(Clone)]
pub struct Variant {
    pub ident: Ident,
    pub docs: Vec<Attribute>,
    /// Its name in text.
    pub name: String,
}

pub struct ImportedFile {
    pub path: PathBuf,
    pub values: Vec<f64>,
}

/// A variable must have this many states.
pub struct SizeCheck {
    pub span: Span,
    pub variable: VariableId,
    pub size: Size,
    pub message: String,
}

pub enum Size {
    Exactly(usize),
    SameAs(VariableId),
    Constant(Box<Expr>),
}

impl Contents {
    pub(super) fn empty(name: &Ident) -> Self {
        let ir = ir::Model::flat(name.to_string().into(), Vec::new().into(), Vec::new().into(), Vec::new().into());
        Self {
            ir,
            variables: Vec::new(),
            enums: Vec::new(),
            params: Vec::new(),
            slots: Vec::new(),
            file: None,
            size_checks: Vec::new(),
            declares_non_discrete_type: false,
            names_density: false,
            sizes: Vec::new(),
            derived_sizes: Vec::new(),
            bounds: Vec::new(),
            edges: Vec::new(),
            decisions: None,
            methods: Methods::default(),
        }
    }

    /// The same declarations, with no factor and no values.
    pub(super) fn without_factors(&self) -> Self {
        Self {
            ir: ir::Model { factors: Vec::new().into(), slots: Vec::new().into(), ..self.ir.clone() },
            variables: self.variables.clone(),
            enums: self.enums.clone(),
            params: self.params.clone(),
            slots: Vec::new(),
            file: None,
            size_checks: Vec::new(),
            declares_non_discrete_type: self.declares_non_discrete_type,
            names_density: self.names_density,
            sizes: self.sizes.clone(),
            derived_sizes: self.derived_sizes.clone(),
            bounds: self.bounds.clone(),
            edges: self.edges.clone(),
            decisions: None,
            methods: Methods::default(),
        }
    }

    /// The number of states, if the macro can see it.
    pub fn card(&self, variable: VariableId) -> Option<usize> {
        match self.ir.variables[variable].states().extent() {
            ir::Extent::Fixed(count) => Some(count),
            ir::Extent::Size(_) => None,
        }
    }

    /// A state that the macro can see, as a pattern writes it.
    pub fn written_state(&self, variable: VariableId, state: usize) -> String {
        match self.variables[variable].domain {
            Domain::Enum(index) => text_of(&self.enums[index].variants[state].ident),
            _ => self.ir.variables[variable].states().name(state).to_string(),
        }
    }

    /// The names of the sizes that are chosen at run time, then of those that follow from them.
    pub fn size_names(&self) -> Vec<String> {
        let derived = self.derived_sizes.iter().map(|expr| expr.to_token_stream().to_string());
        self.sizes.iter().map(|(_, size)| text_of(size)).chain(derived).collect()
    }

    /// The position of the param with this name.
    pub fn param(&self, name: &Ident) -> Option<usize> {
        self.params.iter().position(|param| text_of(&param.ident) == text_of(name))
    }

    /// When a part of a slot is written. Of a log-linear clique, that goes for its weights.
    pub fn stage(&self, slot: &Slot, part: &Part) -> Stage {
        if slot.computes(part) {
            Stage::Computed
        } else if !self.params.is_empty() && part.names().iter().any(|name| self.param(name).is_some()) {
            Stage::Derived
        } else {
            Stage::Declared
        }
    }

    /// The names of the slots with values left to learn, and of the params.
    pub fn unknowns(&self) -> Vec<&Ident> {
        let is_unknown = |part: &Part| {
            matches!(part, Part::Unknown(_) | Part::LogLinear { weights: None, .. }) || part.first_blank().is_some()
        };
        let slots = self.slots.iter().filter(|slot| slot.parts.iter().any(is_unknown));
        slots.map(|slot| &slot.ident).chain(self.params.iter().map(|param| &param.ident)).collect()
    }
}
