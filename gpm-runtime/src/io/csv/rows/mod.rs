//! The rows of data in a CSV file. Every call takes its rows from here, so that all agree on them.

mod guards;
mod reals;
mod totals;

use std::fmt::Display;
use std::io::{Cursor, Read};

use super::cells::{Missing, clean};
use super::decimals::Decimals;
use super::records::Records;
use super::sample::SampleRow;
use super::settings::Header;
use super::split::Record;
use super::{Csv, header};
use crate::Error;
use crate::data::matching::composed;

/// The header must lie within this many bytes.
const SAMPLE_BYTES: u64 = 1 << 20;

const SPACED_ADVICE: &str = "If single spaces separate the cells, say `delimiter(b' ')`";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Row {
    /// Its cells are those of the current record.
    Filled,
    /// A row of gaps.
    Empty,
}

pub struct Rows<'a> {
    pub csv: &'a Csv,
    pub records: Records<'a>,
    /// The row that was given out last.
    pub current: Row,
    pub missing: Missing<'a>,
    pub decimals: Decimals,
    header: Vec<String>,
    header_line: Option<usize>,
    first_rows: Vec<SampleRow>,
    /// The filled row before the current record.
    previous: Record,
    is_header_quoted: bool,
    /// The header's cells up to its last name.
    width: usize,
    /// Columns that must be empty, since they would be lost for want of a name.
    unnamed: Vec<usize>,
    units_line: Option<usize>,
    /// Whether a label in the first column can mark a row of totals.
    pub watches_totals: bool,
    /// Whether cells are read as numbers. Any row of totals would then pass for data, and a lost gap would shift a series.
    pub holds_numbers: bool,
    totals: usize,
    /// The line of the latest row, if it is labelled `Total`.
    totals_line: Option<usize>,
    /// The number of filled rows that have been found.
    found: usize,
    /// Empty rows that come before the current record and are still to be given out, and the line of the last of them.
    waiting: usize,
    empty_line: usize,
    is_record_waiting: bool,
    is_finished: bool,
    /// The number of empty rows that were left out.
    pub skipped: usize,
}

impl<'a> Rows<'a> {
    /// Opens the file, and reads up to its header, which is the row with the most of `wanted` if it has any.
    pub fn open(csv: &'a Csv, wanted: &[&str]) -> Result<Self, Error> {
        if let Some(mark) = csv.decimal_mark.filter(|mark| !b".,".contains(mark)) {
            return Err(Error::setting(format!("a decimal mark is `b'.'` or `b','`, not {:?}", char::from(mark))));
        }
        let unreadable = |error| Error::io(&csv.path, "", error);
        let mut text = open_text(csv)?;
        let mut sample = Vec::new();
        text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(unreadable)?;
        let count = |byte| sample.iter().filter(|&&other| other == byte).count();
        let terminator = if count(b'\r') > 2 * count(b'\n') { b'\r' } else { b'\n' };
        let start =
            header::locate(csv, &sample, terminator, wanted).map_err(|why| Error::file(&csv.path, None, why))?;

        let mut records = Records::new(Cursor::new(sample).chain(text), start.delimiter, terminator, csv.path.clone());
        let mut header = read_header(csv, &mut records, &start)?;
        if csv.has_row_names && header.len() + 1 == start.width {
            header.insert(0, String::new());
        }
        let decimals = Decimals::new(csv.decimal_mark, start.delimiter, header.len());
        Ok(Self {
            csv,
            missing: Missing::new(csv, |text| decimals.value_of(text)),
            decimals,
            is_header_quoted: start.header_line.is_some() && records.is_quoted(),
            records,
            current: Row::Empty,
            width: header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1),
            header,
            header_line: start.header_line,
            first_rows: start.rows,
            previous: Record::default(),
            unnamed: Vec::new(),
            units_line: start.units_line,
            watches_totals: true,
            holds_numbers: false,
            totals: 0,
            totals_line: None,
            found: 0,
            waiting: 0,
            empty_line: 0,
            is_record_waiting: false,
            is_finished: false,
            skipped: 0,
        })
    }

    pub fn header(&self) -> &[String] {
        &self.header
    }

    /// Moves to the next row.
    #[inline]
    pub fn advance(&mut self) -> Result<Option<Row>, Error> {
        if self.waiting == 0 && !self.is_record_waiting && !self.is_finished {
            self.find_filled_row()?;
        }
        self.current = if self.waiting > 0 { Row::Empty } else { Row::Filled };
        if self.waiting > 0 {
            self.waiting -= 1;
            return Ok(Some(Row::Empty));
        }
        Ok(std::mem::take(&mut self.is_record_waiting).then_some(Row::Filled))
    }

    /// Reads up to the next filled row or the end, and decides which of the empty rows on the way are data.
    fn find_filled_row(&mut self) -> Result<(), Error> {
        std::mem::swap(&mut self.previous, &mut self.records.record);
        let (mut empty_rows, mut quoted_rows) = (0, 0);
        while !self.is_record_waiting && self.advance_to_data_line()? {
            empty_rows += self.blank_lines_that_are_gaps()?;
            if self.records.is_empty() {
                empty_rows += 1;
                quoted_rows += usize::from(self.records.is_quoted());
                self.empty_line = self.records.line();
            } else {
                self.is_record_waiting = true;
            }
        }
        let is_between_rows = self.found > 0 && self.is_record_waiting;
        self.waiting = if self.csv.skips_empty_rows {
            0
        } else if is_between_rows || self.header.len() == 1 || self.csv.keeps_all_rows {
            empty_rows
        } else {
            // Spreadsheets leave rows of commas round a table, but `"",""` is written on purpose.
            quoted_rows
        };
        self.skipped += empty_rows - self.waiting;
        if !self.is_record_waiting {
            return self.finish();
        }
        self.found += 1;
        self.check_shape()?;
        if !self.csv.keeps_all_rows {
            self.check_repeated_header()?;
            self.note_totals()?;
        }
        Ok(())
    }

    fn advance_to_data_line(&mut self) -> Result<bool, Error> {
        let Some(lines) = &self.csv.data_lines else { return self.records.advance() };
        while self.records.advance()? {
            if self.records.line() >= *lines.start() {
                return Ok(self.records.line() <= *lines.end());
            }
        }
        Ok(false)
    }

    /// In a file of one column, a missing value and a blank line look the same.
    fn blank_lines_that_are_gaps(&mut self) -> Result<usize, Error> {
        let blank_lines = self.records.blank_lines;
        if blank_lines == 0 || self.header.len() > 1 || self.csv.skips_empty_rows {
            Ok(0)
        } else if self.csv.keeps_all_rows {
            self.empty_line = self.records.line() - 1;
            let first_line = self.csv.data_lines.as_ref().map_or(0, |lines| *lines.start());
            Ok(blank_lines.min(self.records.line() - first_line))
        } else if self.holds_numbers && self.found > 0 && !self.records.is_empty() {
            let advice = "If it is one, say `keep_all_rows()`; if not, `skip_empty_rows()`";
            Err(self.error(0, format!("the blank line before this could be a missing value. {advice}")))
        } else {
            Ok(0)
        }
    }

    fn finish(&mut self) -> Result<(), Error> {
        self.is_finished = true;
        if self.totals == 1 {
            self.refuse_totals()?;
        }
        self.decimals.check_settled(&self.csv.path)?;
        if self.csv.keeps_all_rows { Ok(()) } else { self.check_last_row_is_no_sum() }
    }

    /// An error in a cell of the current record.
    pub fn error(&self, column: usize, why: impl Display) -> Error {
        self.records.error(column, why)
    }

    /// The same for a cell that cannot be read, which in the first row may be a unit.
    pub fn bad_cell(&self, column: usize, why: String) -> Error {
        match self.units_line.filter(|&line| line == self.records.line()) {
            Some(line) => {
                self.error(column, format!("{why}. If this is a row of units, say `data_lines({}..)`", line + 1))
            }
            None => self.error(column, why),
        }
    }

    /// The error for a column that is not in the header.
    pub fn absent(&self, why: String) -> Error {
        match &self.csv.header {
            Header::Absent(names) if !names.is_empty() => self.error(0, why),
            _ if self.could_be_spaced(&self.header.concat()) => self.error(0, format!("{why}. {SPACED_ADVICE}")),
            _ => self.error(0, format!("{why}. If the file has no header, give `column_names`")),
        }
    }

    /// Whether this cell could be a whole row, with spaces between its cells.
    fn could_be_spaced(&self, text: &str) -> bool {
        self.header.len() == 1 && self.csv.delimiter.is_none() && text.contains(' ')
    }

    /// An error in the empty row that was given out last.
    pub fn empty_row_error(&self, column: usize, why: impl Display) -> Error {
        let why = format!("{why}. To leave out empty rows, say `skip_empty_rows()`");
        Error::file(&self.csv.path, Some((self.empty_line, column + 1)), why)
    }
}

/// The file as UTF-8.
fn open_text(csv: &Csv) -> Result<impl Read, Error> {
    let file = gpm_core::files::open(&csv.path).map_err(|error| Error::io(&csv.path, "", error))?;
    Ok(encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file))
}

/// The names of the columns. Leaves `records` at the header, if the file has one.
fn read_header(csv: &Csv, records: &mut Records<'_>, start: &header::Start) -> Result<Vec<String>, Error> {
    let Some(line) = start.header_line else {
        return Ok(match &csv.header {
            Header::Absent(names) if !names.is_empty() => names.iter().map(|name| composed(name).into()).collect(),
            _ => (1..=start.width - usize::from(csv.has_row_names && start.width > 0))
                .map(|own| own.to_string())
                .collect(),
        });
    };
    while records.advance()? && records.line() < line {}
    (0..records.record.len()).map(|column| Ok(composed(clean(records.text(column)?)).into())).collect()
}
