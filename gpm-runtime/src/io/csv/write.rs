//! Writing a table.

use std::borrow::Cow;
use std::collections::HashSet;
use std::io;
use std::ops::Range;
use std::path::Path;

use gpm_core::definition::UniqueNames;
use gpm_core::ir::Kind;

use super::cells::{is_numeral, may_mean_missing};
use super::codes::are_digits;
use super::survey::FEW;
use crate::Error;
use crate::data::Dataset;
use crate::data::conversion::is_single;
use crate::io::replace::write_atomically;

/// Whether a spreadsheet could run this text, now or once the apostrophes that it starts with are gone.
pub fn needs_guard(text: &str) -> bool {
    let bare = text.trim_start_matches(['\'', ' ']);
    let is_plain_number = text.strip_prefix('-').is_some_and(|digits| {
        digits.parse::<f64>().is_ok() && digits.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.')
    });
    bare.starts_with(['=', '+', '-', '@', '\t', '\r', '\n']) && !is_plain_number
}

fn guarded(text: &str) -> String {
    let is_signed_code = text.strip_prefix('+').is_some_and(|digits| !digits.is_empty() && are_digits(digits));
    if needs_guard(text) && !is_signed_code { format!("'{text}") } else { text.to_owned() }
}

/// The shortest digits that read back the same, with zeros up to so many decimals.
fn real_text(real: f64, fewest_decimals: usize) -> String {
    if real != 0.0 && !(1e-9..1e16).contains(&real.abs()) {
        return format!("{real:e}");
    }
    let mut text = real.to_string();
    let decimals = text.split_once('.').map_or(0, |(_, fraction)| fraction.len());
    if decimals == 0 && fewest_decimals > 0 {
        text.push('.');
    }
    text.extend(std::iter::repeat_n('0', fewest_decimals.saturating_sub(decimals)));
    text
}

/// How the cells of each column are written.
struct CellTexts {
    states: Vec<Vec<String>>,
    fewest_decimals: Vec<usize>,
}

impl Dataset {
    /// Writes the table as CSV, gzipped after `.gz`, replacing the file only once all is written. Weights go in a last column, `weight`,
    /// which is read back by [`Csv::weights`](crate::Csv::weights).
    ///
    /// A table [by subject](Self::by_subject) is written as its [long table](Self::to_long).
    ///
    /// A cell that a spreadsheet would take for a formula gets an apostrophe in front, which [`Csv`](crate::Csv) removes.
    ///
    /// # Errors
    /// If the file cannot be written, a variable is an array, or a state has an empty name and so would be read as missing.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        if self.is_gathered { self.to_long()?.write_flat(path.as_ref()) } else { self.write_flat(path.as_ref()) }
    }

    fn write_flat(&self, path: &Path) -> Result<(), Error> {
        let model = &self.schema.model;
        let variables = &model.variables;
        if let Some(array) = (0..variables.len()).find(|&id| !is_single(model, &variables[id]) && !self.is_hidden(id)) {
            let name = model.name_of(array);
            return Err(Error::wrong_variable(format!(
                "`{name}` is an array, so no one column holds it; hide it with `with_hidden`"
            )));
        }
        let states: Vec<Vec<_>> = variables
            .iter()
            .map(|variable| variable.states().iter().map(|state| guarded(&state.to_string())).collect())
            .collect();
        if let Some(variable) = states.iter().position(|states| states.iter().any(|state| state.trim().is_empty())) {
            return Err(Error::value(format!(
                "`{}` has a state with an empty name, which CSV cannot tell from a gap",
                variables[variable].name
            )));
        }
        let fewest_decimals = (0..variables.len()).map(|id| self.fewest_decimals(id)).collect();
        let texts = CellTexts { states, fewest_decimals };
        let states = &texts.states;
        let mut names = UniqueNames::default();
        let header: Vec<_> =
            self.variables().chain(self.weights().map(|_| "weight")).map(|name| guarded(&names.claim(name))).collect();
        // Where a spreadsheet splits at semicolons or tabs, an unquoted one would start a cell that has no guard.
        let could_split = states.iter().flatten().chain(&header).any(|text| text.contains([';', '\t', '|']));
        // One column of names such as `very low` could be taken for two.
        let could_be_spaced = header.len() == 1 && header[0].contains(' ');
        let style =
            if could_split || could_be_spaced { csv::QuoteStyle::NonNumeric } else { csv::QuoteStyle::Necessary };
        // Quotes tell a header from the data where its names are numbers or states.
        let looks_like_data = header.iter().any(|name| is_numeral(name) || may_mean_missing(name))
            || header.iter().zip(states).any(|(name, states)| states.contains(name));
        let header_style = if looks_like_data { csv::QuoteStyle::Always } else { style };

        // Rows of gaps at either end are quoted, to tell them from the commas that spreadsheets leave round a table.
        let is_filled = |&row: &usize| {
            self.weights().is_some()
                || (0..variables.len()).any(|variable| !self.text(variable, row, &texts).is_empty())
        };
        let start = (0..self.len()).find(is_filled).unwrap_or(self.len());
        let end = (start..self.len()).rfind(is_filled).map_or(start, |last| last + 1);

        write_atomically(path, |file| -> io::Result<()> {
            let mut writer = csv::WriterBuilder::new().quote_style(header_style).from_writer(file);
            writer.write_record(&header)?;
            let mut file = writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
            self.write_rows(&mut file, 0..start, &texts, csv::QuoteStyle::Always)?;
            self.write_rows(&mut file, start..end, &texts, style)?;
            self.write_rows(&mut file, end..self.len(), &texts, csv::QuoteStyle::Always)
        })
    }

    /// As many as a column's numbers came with. Other reals get enough to be read back as reals.
    fn fewest_decimals(&self, variable: usize) -> usize {
        let numbers = || (0..self.len()).filter_map(|row| self.number(variable, row));
        let are_whole = numbers().all(|real| real.fract() == 0.0);
        let are_few = || {
            let mut distinct = HashSet::new();
            numbers().all(|real| !distinct.insert(real.to_bits()) || distinct.len() <= FEW)
        };
        match self.provenance[variable].decimals {
            // With no commas between cells, only `2.0` shows that the point of a `1.125` groups no thousands.
            Some(0) if !are_whole && self.schema.variables() == 1 => 1,
            Some(decimals) => decimals.into(),
            // A column of nothing but `1.0` and `2.0` would be read back as categories.
            None if are_whole && are_few() => 2,
            None => 1,
        }
    }

    /// A gap is empty.
    fn text<'a>(&self, variable: usize, row: usize, texts: &'a CellTexts) -> Cow<'a, str> {
        if let Some(state) = self.state(variable, row) {
            return Cow::Borrowed(&texts.states[variable][state]);
        }
        match self.number(variable, row) {
            Some(count) if self.schema.model.variables[variable].kind == Kind::Count => count.to_string().into(),
            Some(real) => real_text(real, texts.fewest_decimals[variable]).into(),
            None => "".into(),
        }
    }

    fn write_rows(
        &self,
        file: impl io::Write,
        rows: Range<usize>,
        texts: &CellTexts,
        style: csv::QuoteStyle,
    ) -> io::Result<()> {
        let mut writer = csv::WriterBuilder::new().quote_style(style).from_writer(file);
        for row in rows {
            for variable in 0..texts.states.len() {
                writer.write_field(&*self.text(variable, row, texts))?;
            }
            writer.write_record(self.weights().map(|weights| weights[row].to_string()))?;
        }
        writer.flush()
    }
}
