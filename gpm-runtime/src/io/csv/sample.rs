//! The first rows of a file, as one delimiter would cut them.

use super::cells::clean;
use super::records::Records;
use super::split::Record;

const SAMPLED_ROWS: usize = 60;

/// The cleaned cells of a record, whether or not they are valid text.
pub fn texts_of(record: &Record) -> Vec<String> {
    record.iter().map(|cell| clean(&String::from_utf8_lossy(cell)).to_owned()).collect()
}

/// A row with something in it.
pub struct SampleRow {
    pub line: usize,
    pub cells: Vec<String>,
    pub is_quoted: bool,
}

impl SampleRow {
    pub fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

pub struct Sample {
    pub delimiter: u8,
    pub rows: Vec<SampleRow>,
}

impl Sample {
    pub fn new(bytes: &[u8], delimiter: u8, terminator: u8, from_line: usize) -> Self {
        let mut records = Records::new(bytes, delimiter, terminator, Default::default());
        let mut rows = Vec::new();
        while rows.len() < SAMPLED_ROWS && records.advance() == Ok(true) {
            if !records.is_empty() && records.line() >= from_line {
                let cells = texts_of(&records.record);
                rows.push(SampleRow { line: records.line(), cells, is_quoted: records.is_quoted() });
            }
        }
        Self { delimiter, rows }
    }

    fn rows_of_width(&self, width: usize) -> usize {
        self.rows.iter().filter(|row| row.cells.len() == width).count()
    }

    /// The commonest number of cells.
    pub fn usual_width(&self) -> usize {
        let widths = self.rows.iter().map(|row| row.cells.len());
        widths.max_by_key(|&width| (self.rows_of_width(width), width)).unwrap_or(0)
    }

    /// How many rows the delimiter cuts into the usual number of cells, if it cuts them at all.
    pub fn regularity(&self) -> usize {
        match self.usual_width() {
            0 | 1 => 0,
            width => self.rows_of_width(width),
        }
    }
}
