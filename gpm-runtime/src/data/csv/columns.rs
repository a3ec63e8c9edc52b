//! From a row's cells to state numbers.

use std::collections::HashMap;

use gpm_core::ir::Variable;
use gpm_core::limits;
use gpm_core::row::check_weight;
use gpm_core::wording::Count;

use super::Csv;
use super::records::{Records, clean, unguarded};
use super::spellings::Spellings;
use crate::Error;
use crate::data::column::GAP;
use crate::data::matching::StateReader;

enum States {
    /// A model's.
    Closed(Variable, StateReader),
    /// Those seen so far, numbered in that order.
    Open(HashMap<String, u32>),
}

/// Reads one column. Each spelling is worked out once.
pub struct Decoder {
    states: States,
    known: Spellings,
}

impl Decoder {
    pub fn closed(variable: Variable, reader: StateReader) -> Self {
        Self { states: States::Closed(variable, reader), known: Spellings::new() }
    }

    pub fn open() -> Self {
        Self { states: States::Open(HashMap::new()), known: Spellings::new() }
    }

    #[cold]
    fn learn(&mut self, cell: &str, missing: &[String]) -> Result<u32, String> {
        let text = clean(cell);
        let is_gap = text.is_empty() || missing.iter().any(|other| other == text);
        let code = match &mut self.states {
            States::Closed(variable, _) if variable.given && is_gap => {
                return Err(format!("`{}` is given, so it cannot be missing", variable.name));
            }
            _ if is_gap => GAP,
            States::Closed(variable, reader) => reader
                .read_exactly(unguarded(cell))
                .or_else(|| reader.read_exactly(cell))
                .or_else(|| reader.read(text))
                .ok_or_else(|| {
                    let means_missing =
                        ["na", "n/a", "nan", "null", "none", "?", "-", "."].contains(&&*text.to_lowercase());
                    let advice = if means_missing { ". If it means missing, say so with `missing`" } else { "" };
                    format!("{}{advice}", Error::unknown_state(variable, text))
                })?,
            States::Open(states) if states.len() == limits::STATES => {
                return Err(format!("this column has over {} states", limits::STATES));
            }
            States::Open(states) => {
                let next = states.len() as u32;
                *states.entry(text.to_owned()).or_insert(next)
            }
        };
        self.known.insert(cell.as_bytes(), code);
        Ok(code)
    }
}

pub struct Columns<'a> {
    csv: &'a Csv,
    header: &'a [String],
    /// The header's cells up to its last name.
    width: usize,
    /// For each variable its column and decoder, unless it is hidden.
    decoders: Vec<Option<(usize, Decoder)>>,
    /// Columns that would be lost for want of a name.
    unnamed: Vec<usize>,
    weights: Option<usize>,
    row: Vec<u32>,
}

impl<'a> Columns<'a> {
    pub fn new(
        csv: &'a Csv,
        header: &'a [String],
        decoders: Vec<Option<(usize, Decoder)>>,
        weights: Option<usize>,
    ) -> Self {
        let width = header.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        // A first column without a name is a row index.
        let reads_all = decoders.iter().flatten().any(|(_, decoder)| matches!(decoder.states, States::Open(_)));
        let unnamed = (1..header.len()).filter(|&column| reads_all && header[column].is_empty()).collect();
        Self { csv, header, width, row: vec![GAP; decoders.len()], decoders, unnamed, weights }
    }

    fn check_shape(&self, records: &Records<'_>) -> Result<(), Error> {
        let cells = &records.record;
        let is_filled = |&column: &usize| cells.get(column).is_some_and(|cell| !cell.trim_ascii().is_empty());
        if let Some(column) =
            (self.header.len()..cells.len()).find(is_filled).or((cells.len() < self.width).then_some(cells.len()))
        {
            let advice = "check its delimiters and quotes, or say where the header is with `header_row`";
            return Err(records.error(
                column,
                format!(
                    "this row has {}, but the header has {}; {advice}",
                    Count(cells.len(), "cell"),
                    self.header.len()
                ),
            ));
        }
        if let Some(column) = self.unnamed.iter().copied().find(is_filled) {
            return Err(records.error(column, "this column has no name in the header"));
        }
        let repeats_header =
            self.width > 1 && self.header.iter().zip(cells).all(|(name, cell)| name.as_bytes() == cell.trim_ascii());
        if repeats_header { Err(records.error(0, "this row repeats the header")) } else { Ok(()) }
    }

    /// The next row's state for each variable, and its weight.
    pub fn next_row(&mut self, records: &mut Records<'_>) -> Result<Option<(&[u32], f64)>, Error> {
        if !records.advance()? {
            return Ok(None);
        }
        self.check_shape(records)?;
        for (code, (column, decoder)) in
            self.row.iter_mut().zip(&mut self.decoders).filter_map(|(code, decoder)| Some((code, decoder.as_mut()?)))
        {
            let cell = records.record.range(*column).expect("the row is as wide as the header");
            *code = match decoder.known.get(records.record.as_slice(), cell) {
                Some(code) => code,
                None => decoder
                    .learn(records.text(*column)?, &self.csv.missing)
                    .map_err(|why| records.error(*column, why))?,
            };
        }
        let weight = self.weights.map_or(Ok(1.0), |column| {
            let text = clean(records.text(column)?);
            let weight = text.parse().ok().filter(|&weight| check_weight(weight).is_ok());
            weight.ok_or_else(|| {
                records.error(
                    column,
                    format!("a weight is a number that is not negative, such as 2.5, and `{text}` is not"),
                )
            })
        });
        Ok(Some((&self.row, weight?)))
    }

    /// For each open column: its states in order, and where each number of a state lies in that order.
    pub fn into_sorted_states(self) -> impl Iterator<Item = (Vec<String>, Vec<u32>)> {
        self.decoders.into_iter().flatten().filter_map(|(_, decoder)| {
            let States::Open(states) = decoder.states else { return None };
            let (mut states, mut ranks): (Vec<_>, _) = (states.iter().collect(), vec![0; states.len()]);
            states.sort_unstable();
            (0..).zip(&states).for_each(|(rank, (_, code))| ranks[**code as usize] = rank);
            Some((states.into_iter().map(|(name, _)| name.clone()).collect(), ranks))
        })
    }
}
