//! Numbers with a point or a comma as their decimal mark.
//!
//! `12.500` is 12.5 in one country and 12500 in another. Unless `decimal_mark` says which, the file's other numbers must.

use std::path::Path;

use super::records::Records;
use crate::Error;
use crate::data::matching::is_grouped;
use crate::data::notation::Notation;

pub const ADVICE: &str = "say which is the decimal mark with `decimal_mark(b'.')` or `decimal_mark(b',')`; the other then \
                      groups thousands";

/// A cell that was read as a number.
struct Sighting {
    text: String,
    position: (usize, usize),
}

/// What a file has shown of one mark.
#[derive(Default)]
struct Uses {
    /// Whether a number that was read has it.
    is_read: bool,
    /// Whether some number has it where it cannot group thousands.
    is_decimal: bool,
    /// The first number that was read and has it where it can.
    doubtful: Option<Sighting>,
}

/// What the numbers that were read from one column have shown.
#[derive(Default)]
struct Column {
    /// Whether one is like `987`, which is how thousands are mixed with smaller numbers.
    has_short_integer: bool,
    /// Whether one is like `9876`, so that thousands are not grouped.
    has_long_integer: bool,
    /// Whether one is like `12.500`. A program that pads fractions with zeros would also write `987.000`.
    has_final_zero: bool,
    /// The first whose mark could group thousands.
    doubtful: Option<Sighting>,
    /// The fewest digits that one has after its decimal mark.
    fewest_decimals: Option<u8>,
}

pub struct Decimals {
    stated: Option<u8>,
    /// Spreadsheets put `;` between cells where `,` is the decimal mark.
    allows_comma: bool,
    /// Whether commas separate cells, which is a sign that the decimal mark is a point.
    favours_point: bool,
    point: Uses,
    comma: Uses,
    columns: Vec<Column>,
}

impl Decimals {
    pub fn new(stated: Option<u8>, delimiter: u8, columns: usize) -> Self {
        Self {
            stated,
            allows_comma: delimiter == b';',
            favours_point: delimiter == b',' && columns > 1,
            point: Uses::default(),
            comma: Uses::default(),
            columns: std::iter::repeat_with(Column::default).take(columns).collect(),
        }
    }

    pub fn is_stated(&self) -> bool {
        self.stated.is_some()
    }

    pub fn value_of(&self, text: &str) -> Option<f64> {
        match self.stated {
            None if self.allows_comma => text.replacen(',', ".", 1).parse().ok(),
            None => text.parse().ok(),
            Some(b',') => Notation::Comma.value_of(text),
            Some(_) => Notation::Point.value_of(text),
        }
    }

    /// How to read the states of a column, should a model want numbers. They alone must leave no doubt.
    pub fn notation_of(&self, states: &[String]) -> Notation {
        let mark = match self.stated {
            Some(b',') => return Notation::Comma,
            Some(_) => return Notation::Point,
            None if self.allows_comma && states.iter().any(|state| state.contains(',')) => ',',
            None => '.',
        };
        let numbers: Vec<_> = states.iter().filter(|state| self.value_of(state).is_some()).collect();
        let marked = || numbers.iter().filter(|number| number.contains(mark));
        let has_two_marks = mark == ',' && numbers.iter().any(|number| number.contains('.'));
        let may_all_be_thousands = marked().count() > 0 && marked().all(|number| is_grouped(number, mark));
        let is_usual = marked().count() == numbers.len() && (mark == ',' || !self.allows_comma);
        match mark {
            _ if has_two_marks || (may_all_be_thousands && !is_usual) => Notation::InDoubt,
            ',' => Notation::Comma,
            _ => Notation::Plain,
        }
    }

    /// The mark in a number, and what the file has shown of it.
    fn uses_in(&mut self, number: &str) -> Option<(char, &mut Uses)> {
        if number.contains('.') {
            Some(('.', &mut self.point))
        } else if number.contains(',') {
            Some((',', &mut self.comma))
        } else {
            None
        }
    }

    /// The fewest digits after the decimal mark, among the numbers that were read from a column.
    pub fn fewest_in(&self, column: usize) -> Option<u8> {
        self.columns[column].fewest_decimals
    }

    fn note_decimals(&mut self, text: &str, column: usize) {
        let is_mark = |byte: &u8| self.stated.map_or(matches!(byte, b'.' | b','), |mark| *byte == mark);
        let fraction = text.bytes().skip_while(|byte| !is_mark(byte)).skip(1);
        let decimals = u8::try_from(fraction.take_while(u8::is_ascii_digit).count()).unwrap_or(u8::MAX);
        let fewest = self.columns[column].fewest_decimals.get_or_insert(decimals);
        *fewest = decimals.min(*fewest);
    }

    /// Notes the mark of a number that is read from the current row.
    pub fn note_read(&mut self, text: &str, records: &Records<'_>, column: usize) -> Result<(), Error> {
        self.note_decimals(text, column);
        if self.stated.is_some() {
            return Ok(());
        }
        let Some((mark, uses)) = self.uses_in(text) else {
            let integers = &mut self.columns[column];
            match text.trim_start_matches(['+', '-']).len() {
                ..=3 => integers.has_short_integer |= text.ends_with(|last: char| last.is_ascii_digit()),
                _ => integers.has_long_integer = true,
            }
            return Ok(());
        };
        uses.is_read = true;
        if is_grouped(text, mark) {
            let sighting = || Sighting { text: text.to_owned(), position: (records.line(), column + 1) };
            uses.doubtful.get_or_insert_with(sighting);
            self.columns[column].doubtful.get_or_insert_with(sighting);
            self.columns[column].has_final_zero |= text.ends_with('0');
        } else {
            uses.is_decimal = true;
        }
        if self.point.is_read && self.comma.is_read {
            return Err(records.error(column, format!("with `{text}`, the file has two decimal marks; {ADVICE}")));
        }
        Ok(())
    }

    /// Notes the marks in all cells of the current row, since columns that are not read show the file's habit too.
    pub fn note_row(&mut self, records: &Records<'_>) {
        let is_news = |mark, uses: &Uses| !uses.is_decimal && records.record.contains(mark);
        if self.stated.is_some() || !(is_news(b',', &self.comma) || is_news(b'.', &self.point)) {
            return;
        }
        for text in records.record.iter().filter_map(|cell| str::from_utf8(cell.trim_ascii()).ok()) {
            if let Some((mark, uses)) = self.uses_in(text)
                && !uses.is_decimal
            {
                uses.is_decimal = !is_grouped(text, mark) && text.replacen(',', ".", 1).parse::<f64>().is_ok();
            }
        }
    }

    /// A number like `12.500` in a column with one like `987`, if no number shows a decimal mark.
    fn doubtful_among_integers(&self) -> Option<&Sighting> {
        if self.point.is_decimal || self.comma.is_decimal {
            return None;
        }
        let is_mixed = |column: &&Column| {
            column.has_short_integer && !column.has_long_integer && (column.has_final_zero || !self.favours_point)
        };
        self.columns.iter().filter(is_mixed).find_map(|column| column.doubtful.as_ref())
    }

    /// At the end of the file, refuses a number whose mark may have grouped thousands.
    pub fn check_settled(&self, path: &Path) -> Result<(), Error> {
        let doubts_point = match self.allows_comma {
            true => self.comma.is_decimal || !self.point.is_decimal,
            false => self.comma.is_decimal && !self.point.is_decimal,
        };
        let point = if doubts_point { self.point.doubtful.as_ref() } else { None };
        let comma = if self.point.is_decimal { self.comma.doubtful.as_ref() } else { None };
        let Some(Sighting { text, position }) = point.or(comma).or_else(|| self.doubtful_among_integers()) else {
            return Ok(());
        };
        let why = format!("`{text}` could be a fraction or {}; {ADVICE}", text.replace(['.', ','], ""));
        Err(Error::file(path, Some(*position), why))
    }
}
