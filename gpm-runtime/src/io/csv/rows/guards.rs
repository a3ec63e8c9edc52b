//! Refusing rows that may not be data, or do not fit the header.

use gpm_core::wording::Count;

use super::Rows;
use crate::Error;
use crate::io::csv::settings::Header;

impl Rows<'_> {
    /// Refuses a first row that could be units. A model needs no such check, since it knows its states.
    pub fn check_units(&self) -> Result<(), Error> {
        let is_stated = self.csv.keeps_all_rows || self.csv.data_lines.as_ref().is_some_and(|lines| *lines.start() > 0);
        let Some(line) = self.units_line.filter(|_| !is_stated) else { return Ok(()) };
        let mut why = format!(
            "this row is unlike those below, and could be a row of units. To leave it out, say `data_lines({}..)`. If a \
             cell of it means missing, say so with `missing`",
            line + 1
        );
        if !self.holds_numbers {
            why += ". If it is data, say `keep_all_rows()`";
        }
        Err(Error::file(&self.csv.path, Some((line, 1)), why))
    }

    /// For a call that reads all columns: refuses any cell that is under no name, but for a row index in the first.
    pub fn refuse_unnamed_columns(&mut self) {
        self.unnamed = (1..self.header.len()).filter(|&column| self.header[column].is_empty()).collect();
    }

    pub(super) fn check_shape(&self) -> Result<(), Error> {
        let cells = &self.records.record;
        let is_filled = |&column: &usize| cells.get(column).is_some_and(|cell| !cell.trim_ascii().is_empty());
        let extra = (self.header.len()..cells.len()).find(is_filled);
        if let Some(column) = extra.or((cells.len() < self.width).then_some(cells.len())) {
            return Err(self.error(column, self.misfit()));
        }
        match self.unnamed.iter().copied().find(is_filled) {
            Some(column) => Err(self.error(column, "this column has no name in the header; give it one")),
            None => Ok(()),
        }
    }

    #[cold]
    fn misfit(&self) -> String {
        let (cells, names) = (self.records.record.len(), self.header.len());
        let mut why = format!(
            "this row has {}, but the header has {names}; check its delimiters and quotes",
            Count(cells, "cell")
        );
        if self.found > 1 {
            why += &format!(". If the data ends above it, say `data_lines(..{})`", self.records.line());
        } else if !matches!(self.csv.header, Header::Absent(_)) {
            why += ", or say where the header is with `header_row`";
        }
        if self.found == 1 && cells == names + 1 {
            why += ". If each row starts with a name, as from R, say `row_names()`";
        }
        if names == 1 && self.records.delimiter == b',' {
            why += ". If the comma is a decimal mark, say `decimal_mark(b',')`";
        }
        why
    }

    pub(super) fn check_repeated_header(&self) -> Result<(), Error> {
        let is_same = |(name, cell): (&String, &[u8])| name.as_bytes() == cell.trim_ascii();
        if self.width <= 1 || !self.header.iter().zip(self.records.record.iter()).all(is_same) {
            return Ok(());
        }
        let is_told_apart = self.is_header_quoted && !self.records.is_quoted();
        if is_told_apart || self.csv.header == Header::Absent(Vec::new()) {
            return Ok(());
        }
        Err(self.error(
            0,
            "this row repeats the header; remove it or, if it is data, say `keep_all_rows()`. If the file has no header, \
             say `no_header()` or `column_names`",
        ))
    }
}
