//! The kinds of invalid input and of invalid models, and an error of each.

use super::Error;
use crate::Text;

/// What is wrong with an input.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum InputKind {
    /// Lengths, indices or counts do not fit.
    Shape,
    /// A number or a value is not allowed there.
    Value,
    /// Something that is needed was not given.
    Missing,
    /// Something was given twice.
    Repeated,
    /// There is no factor, field or edge set of this name.
    UnknownName,
    /// The call is for another kind of variable or factor.
    WrongVariable,
    /// Evidence, parameters or data belong to another model.
    OtherModel,
    /// A setting is out of range.
    Setting,
    /// The call, method or format does not serve this model or this evidence.
    Unsupported,
    /// A result is beyond the range or the precision of a float.
    Precision,
    /// These lengths or edges make a cycle, or leave an element without exactly one distribution.
    Unrolling,
    /// Text could not be parsed.
    Syntax,
}

/// What is wrong with a model.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum ModelKind {
    /// A name comes twice, or names nothing.
    Name,
    /// Arrows, cliques, plates or ties break a rule, or do not fit their family.
    Structure,
    /// A size is out of range.
    Size,
    /// Parameters are not valid, or there are too many or too few.
    Values,
    /// Some values are still to be learned.
    Unfitted,
    /// The values give no proper density.
    Improper,
}

/// Why a causal question has more than one answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Obstacle {
    /// Hidden causes leave the effect open, however many rows there are.
    Confounding,
    /// The table has no rows, or too few, for a case that the effect depends on.
    NoOverlap,
    /// The table has gaps, and the rows without them may not be typical.
    Gaps,
    /// A variable's table says how often each state comes, but not which it would have had in another world.
    Mechanism,
}

/// A constructor for each kind of a variant.
macro_rules! constructors {
    ($variant:ident, $kinds:ident: $($name:ident => $kind:ident,)*) => {
        #[doc(hidden)]
        impl Error {
            $(pub fn $name(reason: impl Into<Text>) -> Self {
                Self::$variant { kind: $kinds::$kind, reason: reason.into(), row: None }
            })*
        }
    };
}

constructors! { InvalidInput, InputKind:
    shape => Shape,
    value => Value,
    missing => Missing,
    repeated => Repeated,
    unknown_name => UnknownName,
    wrong_variable => WrongVariable,
    other_model => OtherModel,
    setting => Setting,
    unsupported => Unsupported,
    precision => Precision,
    unrolling => Unrolling,
    syntax => Syntax,
}

constructors! { InvalidModel, ModelKind:
    bad_name => Name,
    bad_structure => Structure,
    bad_size => Size,
    bad_values => Values,
    unfitted => Unfitted,
    improper => Improper,
}
