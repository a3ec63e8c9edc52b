//! What the text of a cell says.

use std::collections::HashSet;

use super::Csv;
use crate::data::matching::composed;

/// A cell without the spaces round it, the quotes that a space kept the parser from seeing, or the apostrophe that keeps
/// a spreadsheet from running it.
pub fn clean(cell: &str) -> &str {
    let text = cell.trim();
    let unquoted = text.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).filter(|_| !cell.starts_with('"'));
    let text = unquoted.map_or(text, str::trim);
    unguarded(text)
}

pub fn unguarded(text: &str) -> &str {
    text.strip_prefix('\'').filter(|rest| super::write::needs_guard(rest)).unwrap_or(text)
}

/// Whether people often write this for a gap. It is one only if `missing` says so.
pub fn may_mean_missing(text: &str) -> bool {
    ["na", "n/a", "nan", "null", "none", "?", "-", "."].iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Whether this is a number under some decimal mark. `inf` is one, and `nan` is not.
pub fn is_numeral(text: &str) -> bool {
    text.replace(['.', ','], "").parse::<f64>().is_ok_and(|number| !number.is_nan())
}

/// The texts and numbers that mean missing.
pub struct Missing<'a> {
    texts: HashSet<&'a str>,
    numbers: Vec<f64>,
}

impl<'a> Missing<'a> {
    /// `value_of` reads a number as the file spells it. The user may have spelt it that way or as Rust does.
    pub fn new(csv: &'a Csv, value_of: impl Fn(&str) -> Option<f64>) -> Self {
        let numbers = csv.missing.iter().filter_map(|text| text.parse().ok().or_else(|| value_of(text)));
        Self { texts: csv.missing.iter().map(String::as_str).collect(), numbers: numbers.collect() }
    }

    pub fn has_text(&self, text: &str) -> bool {
        text.is_empty() || (!self.texts.is_empty() && self.texts.contains(&*composed(text)))
    }

    pub fn has_numbers(&self) -> bool {
        !self.numbers.is_empty()
    }

    pub fn has_number(&self, number: f64) -> bool {
        self.numbers.contains(&number)
    }
}
