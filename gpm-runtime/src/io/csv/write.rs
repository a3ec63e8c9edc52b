//! Writing a table.

use std::borrow::Cow;
use std::io;
use std::ops::Range;
use std::path::Path;

use gpm_core::definition::UniqueNames;
use gpm_core::ir::Kind;

use super::cells::{is_numeral, may_mean_missing};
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
    if needs_guard(text) { format!("'{text}") } else { text.to_owned() }
}

/// How the cells of each column are written.
struct CellTexts {
    states: Vec<Vec<String>>,
    /// Whether all its numbers are whole.
    are_whole: Vec<bool>,
}

impl Dataset {
    /// Writes the table as CSV, gzipped after `.gz`, replacing the file only once all is written. Weights go in a last column, `weight`,
    /// which is read back by [`Csv::weights`](crate::Csv::weights).
    ///
    /// A cell that a spreadsheet would take for a formula gets an apostrophe in front, which [`Csv`](crate::Csv) removes.
    ///
    /// # Errors
    /// If the file cannot be written, a variable is an array, or a state has an empty name and so would be read as missing.
    pub fn write_csv(&self, path: impl AsRef<Path>) -> Result<(), Error> {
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
        let are_whole = |id| (0..self.len()).filter_map(|row| self.number(id, row)).all(|real| real.fract() == 0.0);
        let texts = CellTexts { are_whole: (0..variables.len()).map(are_whole).collect(), states };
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

        write_atomically(path.as_ref(), |file| -> io::Result<()> {
            let mut writer = csv::WriterBuilder::new().quote_style(header_style).from_writer(file);
            writer.write_record(&header)?;
            let mut file = writer.into_inner().map_err(csv::IntoInnerError::into_error)?;
            self.write_rows(&mut file, 0..start, &texts, csv::QuoteStyle::Always)?;
            self.write_rows(&mut file, start..end, &texts, style)?;
            self.write_rows(&mut file, end..self.len(), &texts, csv::QuoteStyle::Always)
        })
    }

    /// A gap is empty.
    fn text<'a>(&self, variable: usize, row: usize, texts: &'a CellTexts) -> Cow<'a, str> {
        if let Some(state) = self.state(variable, row) {
            return Cow::Borrowed(&texts.states[variable][state]);
        }
        match self.number(variable, row) {
            Some(count) if self.schema.model.variables[variable].kind == Kind::Count => count.to_string().into(),
            // A column of nothing but `1.0` and `2.0` could be read back as categories.
            Some(real) if texts.are_whole[variable] && real.abs() < 1e15 => format!("{real:.2}").into(),
            // `Debug` gives the shortest digits that read back the same. It writes `2.0`, which shows that the point of
            // a `1.125` in the same column groups no thousands.
            Some(real) => format!("{real:?}").into(),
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
