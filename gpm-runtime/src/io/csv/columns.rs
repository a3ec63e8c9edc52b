//! From a row's cells to state numbers.

use std::collections::HashMap;

use gpm_core::ir::{Model, Variable};
use gpm_core::limits;
use gpm_core::row::check_weight;

use super::Places;
use super::cells::{clean, is_numeral, may_mean_missing, unguarded};
use super::decimals::{ADVICE, Decimals};
use super::order::SortedStates;
use super::rows::{Row, Rows};
use super::spellings::Spellings;
use crate::Error;
use crate::data::matching::{StateReader, composed};
use crate::evidence::GAP;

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
    fn closed(variable: &Variable) -> Self {
        Self { states: States::Closed(variable.clone(), StateReader::new(variable)), known: Spellings::new() }
    }

    pub fn open() -> Self {
        Self { states: States::Open(HashMap::new()), known: Spellings::new() }
    }

    fn gap(&self) -> Result<u32, String> {
        match &self.states {
            States::Closed(variable, _) if variable.given => {
                Err(format!("`{}` is given, so it cannot be missing", variable.name))
            }
            _ => Ok(GAP),
        }
    }

    #[cold]
    fn learn(&mut self, rows: &Rows<'_>, column: usize) -> Result<u32, Error> {
        let cell = rows.records.text(column)?;
        let text = clean(cell);
        let is_state = matches!(&self.states, States::Closed(_, reader) if reader.read_exactly(text).is_some());
        let code = match rows.missing.has_text(text) || (!is_state && rows.is_missing_number(text)) {
            true => self.gap().map_err(|why| rows.error(column, why))?,
            false => self.state(cell, &rows.decimals).map_err(|why| rows.bad_cell(column, why))?,
        };
        self.known.insert(cell.as_bytes(), code);
        Ok(code)
    }

    fn state(&mut self, cell: &str, decimals: &Decimals) -> Result<u32, String> {
        let text = clean(cell);
        match &mut self.states {
            States::Closed(variable, reader) => [unguarded(cell), cell, text]
                .into_iter()
                .find_map(|spelling| reader.read_exactly(spelling))
                .map_or_else(|| respelt_state(variable, reader, text, decimals), Ok),
            States::Open(states) if states.len() == limits::STATES => {
                Err(format!("this column has over {} states", limits::STATES))
            }
            States::Open(states) => {
                let next = states.len() as u32;
                Ok(*states.entry(composed(text).into_owned()).or_insert(next))
            }
        }
    }
}

/// The state that a cell stands for, though none has just that name. A number is read by the file's decimal mark.
fn respelt_state(variable: &Variable, reader: &StateReader, text: &str, decimals: &Decimals) -> Result<u32, String> {
    let has_mark = is_numeral(text) && text.contains(['.', ',']);
    let state = match has_mark {
        true => decimals.value_of(text).and_then(|number| reader.read_respelt(&number.to_string())),
        false => reader.read_respelt(text),
    };
    let may_be_thousands = !decimals.is_stated() && reader.read_as_thousands(text).is_some();
    let unknown = || Error::unknown_state(variable, text);
    match state {
        Some(_) if may_be_thousands => {
            Err(format!("`{text}` could be either of two states of `{}`; {ADVICE}", variable.name))
        }
        Some(state) => Ok(state),
        None if may_be_thousands || (has_mark && decimals.value_of(text).is_none()) => {
            Err(format!("{}. If it is one of them, {ADVICE}", unknown()))
        }
        None if may_mean_missing(text) => Err(format!("{}. If it means missing, say so with `missing`", unknown())),
        None => Err(unknown().to_string()),
    }
}

pub struct Columns {
    /// For each variable its column and decoder, unless it is hidden or not discrete.
    decoders: Vec<Option<(usize, Decoder)>>,
    weights: Option<usize>,
    row: Vec<u32>,
}

impl Columns {
    pub fn new(decoders: Vec<Option<(usize, Decoder)>>, weights: Option<usize>) -> Self {
        Self { row: vec![GAP; decoders.len()], decoders, weights }
    }

    pub fn of_model(model: &Model, places: &Places) -> Self {
        let decoder = |(variable, place): (&Variable, &Option<usize>)| {
            if variable.is_discrete() { place.map(|column| (column, Decoder::closed(variable))) } else { None }
        };
        Self::new(model.variables.iter().zip(&places.variables).map(decoder).collect(), places.weights)
    }

    /// The next row's state for each variable, and its weight.
    pub fn next_row(&mut self, rows: &mut Rows<'_>) -> Result<Option<(&[u32], f64)>, Error> {
        let Some(row) = rows.advance()? else { return Ok(None) };
        let read = self.row.iter_mut().zip(&mut self.decoders).filter_map(|(code, slot)| Some((code, slot.as_mut()?)));
        if row == Row::Empty {
            for (code, (column, decoder)) in read {
                *code = decoder.gap().map_err(|why| rows.empty_row_error(*column, why))?;
            }
            return Ok(Some((&self.row, if self.weights.is_some() { 0.0 } else { 1.0 })));
        }
        let record = &rows.records.record;
        for (code, (column, decoder)) in read {
            let cell = record.range(*column).expect("the row is as wide as the header");
            *code = match decoder.known.get(record.bytes(), cell) {
                Some(code) => code,
                None => decoder.learn(rows, *column)?,
            };
        }
        let Some(column) = self.weights else { return Ok(Some((&self.row, 1.0))) };
        rows.note_decimal_marks();
        let weight = rows.number(column)?;
        if check_weight(weight).is_err() {
            let text = clean(rows.records.text(column)?);
            let why = format!("a weight is a number that is not negative, such as 2.5, and `{text}` is not");
            return Err(rows.error(column, why));
        }
        Ok(Some((&self.row, weight)))
    }

    /// The states of each open column.
    pub fn into_sorted_states(self, decimals: &Decimals) -> impl Iterator<Item = SortedStates> {
        self.decoders.into_iter().flatten().filter_map(|(_, decoder)| match decoder.states {
            States::Open(states) => Some(SortedStates::of(states, decimals)),
            States::Closed(..) => None,
        })
    }
}
