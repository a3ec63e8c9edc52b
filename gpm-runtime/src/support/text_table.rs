//! Tables of text.

use std::fmt;

use gpm_core::wording::{Probability, Rounded, with_precision};

/// A column is padded to at most this many characters, so that one long name does not push every row aside.
const WIDEST: usize = 72;

/// Rows of cells. Its numbers follow the precision of the format, and `{:#}` shows every row.
pub struct TextTable {
    rows: Vec<Vec<String>>,
    /// For each column, whether it holds numbers, which are set flush right.
    is_numeric: Vec<bool>,
    precision: Option<usize>,
    most_rows: usize,
}

impl TextTable {
    /// A heading that starts with `>` is that of a column of numbers.
    pub fn new(f: &fmt::Formatter<'_>, headings: &[&str], most_rows: usize) -> Self {
        Self {
            rows: vec![headings.iter().map(|heading| heading.trim_start_matches('>').to_owned()).collect()],
            is_numeric: headings.iter().map(|heading| heading.starts_with('>')).collect(),
            precision: f.precision(),
            most_rows: if f.alternate() { usize::MAX } else { most_rows },
        }
    }

    /// With headings that are users' names, each over a column of text.
    pub fn of_names(f: &fmt::Formatter<'_>, headings: Vec<String>, most_rows: usize) -> Self {
        Self { is_numeric: vec![false; headings.len()], rows: vec![headings], ..Self::new(f, &[], most_rows) }
    }

    /// How many rows to push.
    pub fn most_rows(&self) -> usize {
        self.most_rows
    }

    pub fn push(&mut self, cells: Vec<String>) {
        self.rows.push(cells);
    }

    pub fn probability(&self, probability: f64) -> String {
        with_precision(Probability(probability), self.precision)
    }

    pub fn number(&self, number: f64) -> String {
        with_precision(Rounded(number), self.precision)
    }

    /// With its sign, even if that is a plus.
    pub fn signed(&self, number: f64) -> String {
        if number > 0.0 { format!("+{}", self.number(number)) } else { self.number(number) }
    }

    /// Writes the table, and says how many of `all` its rows it leaves out.
    pub fn write(&self, f: &mut fmt::Formatter<'_>, all: usize) -> fmt::Result {
        let width_of = |column: usize| self.rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
        let widths: Vec<_> = (0..self.is_numeric.len()).map(|column| width_of(column).min(WIDEST)).collect();
        for (position, row) in self.rows.iter().enumerate() {
            let mut line = String::new();
            for ((cell, &width), &is_numeric) in row.iter().zip(&widths).zip(&self.is_numeric) {
                line += &if is_numeric { format!("{cell:>width$}  ") } else { format!("{cell:width$}  ") };
            }
            write!(f, "{}{}", if position == 0 { "" } else { "\n" }, line.trim_end())?;
        }
        match all.saturating_sub(self.rows.len() - 1) {
            0 => Ok(()),
            more => write!(f, "\n… and {more} more"),
        }
    }
}
