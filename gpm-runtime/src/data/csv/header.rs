//! Finding the delimiter and the header in the start of a file.

use std::collections::HashSet;

use super::Csv;
use super::records::{Records, clean};
use crate::data::matching::folded;

const DELIMITERS: [u8; 4] = [b',', b';', b'\t', b'|'];
const SAMPLED_ROWS: usize = 60;

/// The first rows that have something in them, under one delimiter.
struct Reading {
    delimiter: u8,
    lines: Vec<usize>,
    rows: Vec<Vec<String>>,
}

impl Reading {
    fn new(sample: &[u8], delimiter: u8, terminator: u8, until_line: usize) -> Self {
        let mut records = Records::new(sample, delimiter, terminator, Default::default());
        let mut reading = Self { delimiter, lines: Vec::new(), rows: Vec::new() };
        while (reading.rows.len() < SAMPLED_ROWS || records.line() < until_line) && records.advance() == Ok(true) {
            reading.lines.push(records.line());
            reading
                .rows
                .push(records.record.iter().map(|cell| clean(&String::from_utf8_lossy(cell)).to_owned()).collect());
        }
        reading
    }

    /// The commonest number of cells, and how many rows have it.
    fn usual_width(&self) -> (usize, usize) {
        let rows_of = |width: usize| self.rows.iter().filter(|row| row.len() == width).count();
        self.rows
            .iter()
            .map(|row| (row.len(), rows_of(row.len())))
            .max_by_key(|&(width, rows)| (rows, width))
            .unwrap_or((0, 0))
    }

    /// Whether one of a row's cells comes again further down its column.
    fn looks_like_data(&self, row: usize) -> bool {
        let (own, later) = (&self.rows[row], &self.rows[row + 1..]);
        later.iter().any(|other| own.iter().zip(other).any(|(cell, below)| !cell.is_empty() && cell == below))
    }

    /// The first row that is no title. A title has one cell filled, or is much shorter than the table.
    fn first_of_table(&self) -> usize {
        let filled = |row: &Vec<String>| row.iter().filter(|cell| !cell.is_empty()).count();
        let (width, most_filled) = (self.usual_width().0, self.rows.iter().map(filled).max().unwrap_or(0));
        let is_title = |row: &Vec<String>| {
            let is_lone = width.min(most_filled) > 1 && filled(row) == 1 && (!row[0].is_empty() || width > 2);
            is_lone || (2 * row.len() <= width && row.len() + 1 < width)
        };
        self.rows.iter().position(|row| !is_title(row)).unwrap_or(0)
    }
}

/// The delimiter, and how many rows with something in them come before the header.
pub fn locate(csv: &Csv, sample: &[u8], terminator: u8, wanted: Option<&[&str]>) -> Result<(u8, usize), String> {
    let delimiters = csv.delimiter.as_ref().map_or(&DELIMITERS[..], std::slice::from_ref);
    let readings: Vec<_> = delimiters
        .iter()
        .map(|&delimiter| Reading::new(sample, delimiter, terminator, csv.header_row.unwrap_or(0)))
        .collect();
    if sample.iter().all(u8::is_ascii_whitespace) {
        return Err("the file is empty".to_owned());
    }
    let allows = |reading: &Reading, row: usize| csv.header_row.is_none_or(|line| reading.lines[row] == line);

    let wanted: HashSet<_> = wanted.unwrap_or_default().iter().map(|name| folded(name)).collect();
    let candidates = readings
        .iter()
        .flat_map(|reading| (0..reading.rows.len()).map(move |row| (reading, row)))
        .filter(|&(reading, row)| allows(reading, row));
    let names_in = |&(reading, row): &(&Reading, usize)| {
        reading.rows[row]
            .iter()
            .map(|cell| folded(cell))
            .filter(|name| wanted.contains(name))
            .collect::<HashSet<_>>()
            .len()
    };
    if let Some((reading, row)) = candidates.rev().max_by_key(names_in).filter(|best| names_in(best) > 0) {
        return Ok((reading.delimiter, row));
    }

    let regularity =
        |reading: &&Reading| Some(reading.usual_width()).filter(|&(width, _)| width > 1).map_or(0, |(_, rows)| rows);
    let best = readings.iter().rev().max_by_key(regularity).expect("there is a delimiter");
    if let Some(rival) = readings.iter().find(|other| {
        other.delimiter != best.delimiter && regularity(&best) > 0 && regularity(other) == regularity(&best)
    }) {
        let [first, second] = [best, rival].map(|reading| char::from(reading.delimiter).escape_debug());
        return Err(format!("both `{first}` and `{second}` could separate the cells; say which with `delimiter`"));
    }
    let row = match csv.header_row {
        Some(line) => {
            (0..best.rows.len()).find(|&row| allows(best, row)).ok_or(format!("line {line} has no header"))?
        }
        None => match best.first_of_table() {
            row if row > 0 && best.looks_like_data(row) => {
                return Err(format!(
                    "line {} is too short for the header, and line {} looks like data; complete the header, or say where \
                     it is with `header_row`",
                    best.lines[row - 1],
                    best.lines[row]
                ));
            }
            row => row,
        },
    };
    Ok((best.delimiter, row))
}
