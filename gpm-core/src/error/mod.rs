//! Errors, and their wording.

mod kinds;
#[cfg(feature = "std")]
mod source;

use core::fmt;

pub use kinds::{InputKind, ModelKind, Obstacle};
#[cfg(feature = "std")]
pub use source::IoError;

use crate::limits::LARGEST_MEMORY_BUDGET;
use crate::wording::{Bytes, Many, Quoted};
use crate::{List, Text};

/// What makes a table smaller in any query.
const OBSERVE: &str = "Observe some of those";

/// Everything that can go wrong in gpm.
///
/// `Debug` prints the same sentence as `Display`, so an error returned from `main` is readable. With `serde`, it is
/// a map of its fields, with the variant under `"error"`.
#[derive(Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize), serde(tag = "error"))]
#[non_exhaustive]
pub enum Error {
    /// No variable has this name.
    #[non_exhaustive]
    UnknownVariable {
        /// The name that was asked for.
        name: Text,
        /// The names that exist.
        valid: List<Text>,
        /// The index of the row of data that it was found in.
        row: Option<usize>,
    },
    /// A variable has no state of this name.
    #[non_exhaustive]
    UnknownState {
        /// The variable.
        variable: Text,
        /// The state that was asked for.
        name: Text,
        /// The variable's states.
        valid: List<Text>,
        /// Whether it is in a cell of a table, where `unseen_as_gaps` would take it as a gap.
        #[cfg_attr(feature = "serde", serde(skip))]
        is_in_table: bool,
        /// The index of the row of data that it was found in.
        row: Option<usize>,
    },
    /// The evidence has probability zero, so there is no posterior.
    #[non_exhaustive]
    ImpossibleEvidence {
        /// Findings that cannot all hold, each as `variable = state`. A first entry that starts with `…` stands
        /// for earlier findings that are not listed.
        conflict: List<Text>,
        /// The index of the row of data that it was found in.
        row: Option<usize>,
    },
    /// Evidence, a state or another argument does not fit the model.
    #[non_exhaustive]
    InvalidInput {
        /// Which kind of fault it is.
        kind: InputKind,
        /// What is wrong.
        reason: Text,
        /// The index of the row of data that it was found in.
        row: Option<usize>,
    },
    /// A model's structure or values are not valid.
    #[non_exhaustive]
    InvalidModel {
        /// Which kind of fault it is.
        kind: ModelKind,
        /// What is wrong.
        reason: Text,
        /// The index of the row of data that it was found in.
        row: Option<usize>,
    },
    /// An exact answer is out of reach.
    #[non_exhaustive]
    Intractable {
        /// Entries in the largest table.
        entries: f64,
        /// Memory that the query would take, at the least.
        bytes: f64,
        /// Memory that it may take.
        budget: u64,
        /// The variables of the largest table.
        variables: List<Text>,
        /// What would work.
        advice: &'static str,
        /// Whether some larger budget may be enough.
        may_raise_budget: bool,
    },
    /// An approximate method has no answer that can be trusted, or rounding could change an exact one.
    #[non_exhaustive]
    Unreliable {
        /// Why, and what to try.
        reason: Text,
        /// The index of the row of data that it was found in.
        row: Option<usize>,
    },
    /// What is known does not fix an effect or a counterfactual.
    #[non_exhaustive]
    NotIdentifiable {
        /// What stands in the way.
        obstacle: Obstacle,
        /// The variables that show it.
        variables: List<Text>,
        /// Why, and what would help.
        reason: Text,
    },
    /// A table, a list or a picture would be past a limit.
    #[non_exhaustive]
    TooLarge {
        /// What, and which limit.
        reason: Text,
        /// The index of the row of data that it was found in.
        row: Option<usize>,
    },
    /// The system refused memory that was within the budget.
    #[non_exhaustive]
    OutOfMemory {
        /// How much was asked for.
        bytes: u64,
    },
    /// A file could not be read or understood.
    #[non_exhaustive]
    File {
        /// The file.
        path: Text,
        /// The line and column of the fault, counted from 1, if it has a place.
        position: Option<(usize, usize)>,
        /// What is wrong.
        reason: Text,
        /// The system's error, if there was one. `source()` gives it too.
        #[cfg(feature = "std")]
        #[cfg_attr(feature = "serde", serde(skip))]
        source: Option<IoError>,
    },
}

/// The pattern of every variant that may have a row.
macro_rules! with_row {
    ($row:ident) => {
        Error::UnknownVariable { row: $row, .. }
            | Error::UnknownState { row: $row, .. }
            | Error::ImpossibleEvidence { row: $row, .. }
            | Error::InvalidInput { row: $row, .. }
            | Error::InvalidModel { row: $row, .. }
            | Error::Unreliable { row: $row, .. }
            | Error::TooLarge { row: $row, .. }
    };
}

impl Error {
    /// The index of the row of data that it was found in, if any. A file's error has a `position` instead.
    pub fn row(&self) -> Option<usize> {
        if let with_row!(row) = self { *row } else { None }
    }
}

#[doc(hidden)]
impl Error {
    /// The same error, found in a row of data.
    #[must_use]
    pub fn in_row(mut self, index: usize) -> Self {
        if let with_row!(row) = &mut self {
            *row = Some(index);
        }
        self
    }

    /// Whether other values of the same parameters might have served, so that a learner may try a shorter step.
    pub fn is_due_to_values(&self) -> bool {
        matches!(
            self,
            Self::InvalidModel { .. }
                | Self::ImpossibleEvidence { .. }
                | Self::Unreliable { .. }
                | Self::InvalidInput { kind: InputKind::Precision, .. }
        )
    }

    pub fn too_large(reason: impl Into<Text>) -> Self {
        Self::TooLarge { reason: reason.into(), row: None }
    }

    pub fn impossible(conflict: List<Text>) -> Self {
        Self::ImpossibleEvidence { conflict, row: None }
    }

    pub fn intractable(entries: f64, bytes: f64, budget: u64, variables: List<Text>) -> Self {
        Self::Intractable {
            entries: entries.min(f64::MAX),
            bytes: bytes.min(f64::MAX),
            budget: budget.min(LARGEST_MEMORY_BUDGET),
            variables,
            advice: OBSERVE,
            may_raise_budget: bytes > budget as f64 && bytes <= LARGEST_MEMORY_BUDGET as f64,
        }
    }

    /// Whether this is an `Intractable` whose caller may know of methods that would serve.
    pub fn lacks_advice(&self) -> bool {
        matches!(self, Self::Intractable { advice: OBSERVE, .. })
    }

    /// For a caller whose budget cannot be changed.
    #[must_use]
    pub fn with_fixed_budget(mut self) -> Self {
        if let Self::Intractable { may_raise_budget, .. } = &mut self {
            *may_raise_budget = false;
        }
        #[cfg(feature = "std")]
        if let Self::TooLarge { reason, .. } | Self::InvalidInput { reason, .. } = &mut self {
            *reason = reason.replace(crate::wording::RAISE_THE_BUDGET, "").into();
        }
        self
    }

    /// Changes what an `Intractable` recommends.
    #[must_use]
    pub fn with_advice(mut self, better: &'static str) -> Self {
        if let Self::Intractable { advice, .. } = &mut self {
            *advice = better;
        }
        self
    }

    pub fn unreliable(reason: impl Into<Text>) -> Self {
        Self::Unreliable { reason: reason.into(), row: None }
    }

    pub fn not_identifiable(obstacle: Obstacle, variables: List<Text>, reason: impl Into<Text>) -> Self {
        Self::NotIdentifiable { obstacle, variables, reason: reason.into() }
    }

    pub fn out_of_memory(bytes: u64) -> Self {
        Self::OutOfMemory { bytes }
    }

    #[cfg(feature = "std")]
    pub fn file(path: &std::path::Path, position: Option<(usize, usize)>, reason: impl fmt::Display) -> Self {
        let reason = reason.to_string().into();
        Self::File { path: path.display().to_string().into(), position, reason, source: None }
    }

    /// A file's error that the system reported. `preface` goes before the system's words.
    #[cfg(feature = "std")]
    pub fn io(path: &std::path::Path, preface: &str, error: std::io::Error) -> Self {
        let reason = format!("{preface}{error}").into();
        let source = Some(IoError(error.into()));
        Self::File { path: path.display().to_string().into(), position: None, reason, source }
    }

    #[cfg(feature = "std")]
    pub fn unknown_variable(name: &str, valid: impl IntoIterator<Item = Text>) -> Self {
        Self::UnknownVariable { name: name.to_owned().into(), valid: valid.into_iter().collect(), row: None }
    }

    #[cfg(feature = "std")]
    pub fn unknown_state(variable: &crate::ir::Variable, name: &str) -> Self {
        let valid = variable.states().iter().map(|state| state.to_string().into()).collect();
        let name = name.to_owned().into();
        Self::UnknownState { variable: variable.name.clone(), name, valid, is_in_table: false, row: None }
    }

    /// The same, for a cell of a table.
    #[cfg(feature = "std")]
    pub fn unseen_state(variable: &crate::ir::Variable, name: &str) -> Self {
        let mut error = Self::unknown_state(variable, name);
        if let Self::UnknownState { is_in_table, .. } = &mut error {
            *is_in_table = true;
        }
        error
    }
}

#[cfg_attr(not(feature = "std"), expect(unused_variables))]
fn write_choices(f: &mut fmt::Formatter<'_>, name: &str, kind: &str, valid: &[Text]) -> fmt::Result {
    #[cfg(feature = "std")]
    if let Some(meant) = crate::wording::near_miss(name, valid.iter().map(|text| &**text)) {
        write!(f, " (did you mean `{meant}`?)")?;
    }
    write!(f, "; the {kind} are {}", Quoted(valid))
}

fn write_conflict(f: &mut fmt::Formatter<'_>, conflict: &[Text]) -> fmt::Result {
    let earlier = conflict.first().and_then(|first| first.strip_prefix("… "));
    let findings = &conflict[usize::from(earlier.is_some())..];
    f.write_str("impossible evidence: ")?;
    match (findings.split_last(), earlier) {
        (None, None) => f.write_str("the model gives every state probability zero"),
        (None, Some(earlier)) => write!(f, "every state has probability zero given {earlier}"),
        (Some((last, [])), None) => write!(f, "`{last}` has probability zero"),
        (Some((last, [])), Some(earlier)) => write!(f, "`{last}` cannot hold given {earlier}"),
        (Some((last, rest)), None) => write!(f, "`{last}` cannot hold given {}", Quoted(rest)),
        (Some((last, rest)), Some(earlier)) => write!(f, "`{last}` cannot hold given {earlier} and {}", Quoted(rest)),
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(row) = self.row() {
            write!(f, "in the row at index {row}: ")?;
        }
        match self {
            Self::UnknownVariable { name, valid, .. } => {
                write!(f, "there is no variable `{name}`")?;
                write_choices(f, name, "variables", valid)
            }
            Self::UnknownState { variable, name, valid, is_in_table, .. } => {
                write!(f, "`{variable}` has no state `{name}`")?;
                write_choices(f, name, "states", valid)?;
                f.write_str(if *is_in_table { ". To take such a cell as a gap, say `unseen_as_gaps()`" } else { "" })
            }
            Self::ImpossibleEvidence { conflict, .. } => write_conflict(f, conflict),
            Self::InvalidInput { reason, .. }
            | Self::InvalidModel { reason, .. }
            | Self::NotIdentifiable { reason, .. }
            | Self::TooLarge { reason, .. }
            | Self::Unreliable { reason, .. } => f.write_str(reason),
            Self::Intractable { entries, bytes, budget, variables, advice, may_raise_budget } => {
                let [bytes, budget] = [*bytes, *budget as f64].map(Bytes);
                write!(
                    f,
                    "exact inference is intractable here: it needs at least {bytes}, over the budget of {budget}. "
                )?;
                write!(f, "Its largest table has {} entries", Many(*entries))?;
                match variables.len() {
                    0 => {}
                    1 => write!(f, ", over {}", Quoted(variables))?,
                    count => write!(f, ", over the {count} variables {}", Quoted(variables))?,
                }
                write!(f, ". {advice}")?;
                f.write_str(if *may_raise_budget { ". Or raise the budget with `with_memory_budget`" } else { "" })
            }
            Self::OutOfMemory { bytes } => write!(f, "the system refused the {} that this needs", Bytes(*bytes as f64)),
            Self::File { path, position: Some((line, column)), reason, .. } => {
                write!(f, "{path}, line {line}, column {column}: {reason}")
            }
            Self::File { path, position: None, reason, .. } => write!(f, "{path}: {reason}"),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl core::error::Error for Error {
    #[cfg(feature = "std")]
    fn source(&self) -> Option<&(dyn core::error::Error + 'static)> {
        if let Self::File { source: Some(source), .. } = self { Some(&**source) } else { None }
    }
}
