//! Where a table's columns came from, which tells a variable that is hidden on purpose from one that is hidden by mistake.

use gpm_core::ir::{Model, VariableId};
use gpm_core::wording::near_miss;

use super::Dataset;
use super::experience::Experience;
use super::notation::Notation;
use crate::Error;

/// What a table knows of one column, apart from its cells.
#[derive(Debug, Clone, Copy, Default)]
pub struct Provenance {
    pub presence: Presence,
    /// Whether its states are words in alphabetical order, and so have no rank.
    pub is_alphabetical: bool,
    /// Whether the user listed its states in order.
    pub is_ordered: bool,
    /// Whether it placed the rows of a long table along a plate.
    pub is_index: bool,
    /// How to read its states as numbers.
    pub notation: Notation,
    /// The fewest digits that one of its numbers had after the decimal mark, if they came as text or as integers.
    pub decimals: Option<u8>,
}

impl Provenance {
    /// Of a column that the user supplied.
    pub const EXPECTED: Self = Self {
        presence: Presence::Expected,
        is_alphabetical: false,
        is_ordered: false,
        is_index: false,
        notation: Notation::Plain,
        decimals: None,
    };
}

/// Whether a column should have values.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Presence {
    /// The program made its rows, or hid it.
    #[default]
    Optional,
    /// It was read from a file, or added as a column.
    Expected,
    /// It was named as hidden, and was no column before. So it must be a variable of the model.
    OnlyNamed,
}

impl Dataset {
    /// Refuses a hidden name that was no column and is no variable. `sources` are the columns that the model reads.
    pub(super) fn check_hidden_names(&self, model: &Model, sources: &[VariableId]) -> Result<(), Error> {
        let mut is_read = vec![false; self.provenance.len()];
        sources.iter().for_each(|&source| is_read[source] = true);
        let is_stray = |&column: &usize| self.provenance[column].presence == Presence::OnlyNamed && !is_read[column];
        let Some(stray) = (0..is_read.len()).find(is_stray) else { return Ok(()) };
        let names = model.variables.iter().map(|variable| variable.name.clone());
        Err(Error::unknown_variable(self.schema.model.name_of(stray), names))
    }

    /// The error for a variable that has no column, if a hidden name looks like a misspelling of it.
    pub(super) fn misspelt_hidden_name(&self, model: &Model, variable: &str) -> Option<Error> {
        let columns = self.variables().zip(&self.provenance);
        let hidden = columns.filter(|(_, column)| column.presence == Presence::OnlyNamed).map(|(name, _)| name);
        let strays = hidden.filter(|&name| model.variables.iter().all(|variable| *variable.name != *name));
        let names = model.variables.iter().map(|variable| variable.name.clone());
        near_miss(variable, strays).map(|stray| Error::unknown_variable(stray, names))
    }
}

impl Experience {
    /// Refuses a variable that a file has a column for, if no row that counts says anything of it.
    pub(super) fn check_has_values(&self, variable: VariableId) -> Result<(), Error> {
        let is_in_open_rows = || self.open.rows.iter().any(|(row, _)| row.findings().has_value(variable));
        let is_in_cases = || {
            self.cases.counted().filter_map(|case| case.columns[variable].as_ref()).any(|column| column.has_values())
        };
        if self.counted > 0.0 || is_in_open_rows() || is_in_cases() {
            return Ok(());
        }
        let name = self.model.ir().name_of(variable);
        Err(Error::missing(format!(
            "the column `{name}` has no value in any row that counts. If it is never observed, name it as hidden, with \
             `Csv::hidden` or `Dataset::with_hidden`"
        )))
    }
}
