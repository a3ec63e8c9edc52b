//! The records of a CSV file, with their line numbers.

use std::fmt::Display;
use std::io::{Cursor, Read};
use std::ops::Range;
use std::path::PathBuf;

use super::quotes::runaway_cell;
use super::split::{Record, Separators};
use crate::Error;

/// At least this many bytes are asked for at a time.
const CHUNK: usize = 1 << 16;

pub struct Records<'a> {
    source: Box<dyn Read + 'a>,
    is_exhausted: bool,
    /// What has been read of it, from the record on.
    text: Vec<u8>,
    /// Where the record lies in that.
    written: Range<usize>,
    pub delimiter: u8,
    pub terminator: u8,
    path: PathBuf,
    pub record: Record,
    /// How many blank lines come just before the record.
    pub blank_lines: usize,
    /// The line on which the record starts, and how many end in it.
    line: usize,
    line_ends: usize,
}

impl<'a> Records<'a> {
    pub fn new(source: impl Read + 'a, delimiter: u8, terminator: u8, path: PathBuf) -> Self {
        Self {
            source: Box::new(source.chain(Cursor::new([terminator]))),
            is_exhausted: false,
            text: Vec::new(),
            written: 0..0,
            delimiter,
            terminator,
            path,
            record: Record::default(),
            blank_lines: 0,
            line: 1,
            line_ends: 0,
        }
    }

    /// Moves to the next record that is not a blank line. Returns `false` at the end.
    pub fn advance(&mut self) -> Result<bool, Error> {
        self.blank_lines = 0;
        while self.read_record()? {
            if self.record.len() > 1 || !self.is_empty() || self.count(b'"') > 0 {
                return Ok(true);
            }
            self.blank_lines += 1;
        }
        Ok(false)
    }

    /// Moves past any lines that have nothing at all, to the next record.
    fn read_record(&mut self) -> Result<bool, Error> {
        let separators = Separators { delimiter: self.delimiter, terminator: self.terminator };
        self.line += std::mem::take(&mut self.line_ends);
        let mut skipped = 0;
        loop {
            let empty = self.text[self.written.end..].iter().take_while(|&&byte| byte == self.terminator).count();
            let start = self.written.end + empty;
            self.written = start..start;
            self.line += empty;
            skipped += empty;

            let rest = &self.text[start..];
            if rest.is_empty() && self.is_exhausted {
                self.record.clear();
                return Ok(false);
            } else if let Some(length) = self.record.read_plain(rest, separators) {
                self.written.end += length;
                self.line_ends = 1;
                break;
            } else if let Some(length) = self.record.read(rest, separators, self.is_exhausted) {
                self.written.end += length;
                self.line_ends = self.count(self.terminator);
                self.check_quotes()?;
                break;
            }
            self.read_more()?;
        }
        self.blank_lines += skipped;
        Ok(true)
    }

    /// Forgets the text before the record. A long record doubles what is read, so that it is not cut over and over.
    fn read_more(&mut self) -> Result<(), Error> {
        let is_first = self.text.is_empty();
        self.text.drain(..self.written.start);
        let wanted = self.text.len().max(CHUNK);
        self.text.reserve(wanted);
        let count = self.source.by_ref().take(wanted as u64).read_to_end(&mut self.text);
        self.is_exhausted = count.map_err(|error| Error::io(&self.path, "", error))? < wanted;
        let mark = "\u{feff}".as_bytes();
        let start = if is_first && self.text.starts_with(mark) { mark.len() } else { 0 };
        self.written = start..start;
        Ok(())
    }

    fn check_quotes(&self) -> Result<(), Error> {
        let written = &self.text[self.written.clone()];
        if self.record.contains(self.terminator)
            && let Some(column) = runaway_cell(written, self.delimiter, self.terminator)
        {
            return Err(self.error(column, "this cell's quotation mark is never closed"));
        }
        Ok(())
    }

    /// Whether no cell has anything but spaces.
    pub fn is_empty(&self) -> bool {
        self.record.iter().all(|cell| cell.iter().all(u8::is_ascii_whitespace))
    }

    /// Whether every cell is in quotes.
    pub fn is_quoted(&self) -> bool {
        self.count(b'"') >= 2 * self.record.len()
    }

    /// How often a byte is in the record, as it was written.
    fn count(&self, byte: u8) -> usize {
        self.text[self.written.clone()].iter().filter(|&&other| other == byte).count()
    }

    /// The line on which the record starts.
    pub fn line(&self) -> usize {
        self.line
    }

    /// An error in a cell of the record.
    pub fn error(&self, column: usize, why: impl Display) -> Error {
        Error::file(&self.path, Some((self.line(), column + 1)), why)
    }

    pub fn text(&self, column: usize) -> Result<&str, Error> {
        str::from_utf8(&self.record[column])
            .map_err(|_| self.error(column, "this text is not UTF-8; save the file as UTF-8"))
    }
}
