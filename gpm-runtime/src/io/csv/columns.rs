//! From a row's cells to state numbers.

use gpm_core::ir::{Model, Variable};
use gpm_core::limits;
use gpm_core::row::check_weight;

use super::Places;
use super::cells::{clean, is_numeral, may_mean_missing, unguarded};
use super::decimals::ADVICE;
use super::rows::{Row, Rows};
use super::spellings::Spellings;
use crate::Error;
use crate::data::categories::SeenStates;
use crate::data::matching::StateReader;
use crate::data::translation::check_not_other_bin;
use crate::evidence::GAP;
use crate::evidence::bins::Tiling;

enum States {
    /// A model's, or those that the user listed.
    Closed(Variable, StateReader),
    Open(SeenStates),
}

/// Reads one column. Each spelling is worked out once.
pub struct Decoder {
    states: States,
    known: Spellings,
    /// If the states are bins. The numbers in them are too many to remember, so each is read anew.
    tiling: Option<Tiling>,
}

impl Decoder {
    pub fn closed(variable: &Variable) -> Self {
        let states = States::Closed(variable.clone(), StateReader::new(variable));
        Self { states, known: Spellings::new(), tiling: Tiling::of(variable) }
    }

    pub fn open() -> Self {
        Self { states: States::Open(SeenStates::default()), known: Spellings::new(), tiling: None }
    }

    fn gap(&self) -> Result<u32, String> {
        match &self.states {
            States::Closed(variable, _) if variable.given => {
                Err(format!("`{}` is {}, so it cannot be missing", variable.name, variable.standing()))
            }
            _ => Ok(GAP),
        }
    }

    #[cold]
    fn learn(&mut self, rows: &mut Rows<'_>, column: usize) -> Result<u32, Error> {
        let starts_number = |first: char| first.is_ascii_digit() || "+-.,".contains(first);
        if let Some(tiling) = &self.tiling
            && clean(rows.records.text(column)?).starts_with(starts_number)
        {
            return match tiling.state_of(rows.number(column)?) {
                GAP => self.gap().map_err(|why| rows.error(column, why)),
                state => Ok(state),
            };
        }
        let cell = rows.records.text(column)?;
        let text = clean(cell);
        let is_state = matches!(&self.states, States::Closed(_, reader) if reader.read_exactly(text).is_some());
        let state = match rows.missing.has_text(text) || (!is_state && rows.is_missing_number(text)) {
            true => None,
            false => self.state(cell, rows).map_err(|why| rows.bad_cell(column, why))?,
        };
        let code = state.map_or_else(|| self.gap(), Ok).map_err(|why| rows.error(column, why))?;
        self.known.insert(cell.as_bytes(), code);
        Ok(code)
    }

    /// `None` for an unseen state that is taken as a gap.
    fn state(&mut self, cell: &str, rows: &Rows<'_>) -> Result<Option<u32>, String> {
        let text = clean(cell);
        match &mut self.states {
            States::Closed(variable, reader) => {
                match [unguarded(cell), cell, text].into_iter().find_map(|spelling| reader.read_exactly(spelling)) {
                    Some(state) => Ok(Some(state)),
                    None => respelt_state(variable, reader, text, rows),
                }
            }
            States::Open(states) => match states.code(text) {
                Some(state) => Ok(Some(state)),
                None => Err(format!("this column has over {} states", limits::STATES)),
            },
        }
    }
}

/// The state that a cell stands for, though none has just that name. A number is read by the file's decimal mark.
fn respelt_state(
    variable: &Variable,
    reader: &StateReader,
    text: &str,
    rows: &Rows<'_>,
) -> Result<Option<u32>, String> {
    let decimals = &rows.decimals;
    let has_mark = is_numeral(text) && text.contains(['.', ',']);
    let state = match has_mark {
        true => decimals.value_of(text).and_then(|number| reader.read_respelt(&number.to_string())),
        false => reader.read_respelt(text),
    };
    let may_be_thousands = !decimals.is_stated() && reader.read_as_thousands(text).is_some();
    let unknown = || Error::unknown_state(variable, text);
    let may_be_misread = may_be_thousands || (has_mark && decimals.value_of(text).is_none());
    if state.is_none() {
        check_not_other_bin(variable, text).map_err(|error| error.to_string())?;
    }
    match state {
        Some(_) if may_be_thousands => {
            Err(format!("`{text}` could be either of two states of `{}`; {ADVICE}", variable.name))
        }
        Some(state) => Ok(Some(state)),
        None if may_be_misread => Err(format!("{}. If it is one of them, {ADVICE}", unknown())),
        None if rows.csv.takes_unseen_as_gaps => Ok(None),
        None if may_mean_missing(text) => Err(format!("{}. If it means missing, say so with `missing`", unknown())),
        None => Err(Error::unseen_state(variable, text).to_string()),
    }
}

pub struct Columns {
    /// For each variable its column and decoder, unless it is hidden or not discrete.
    decoders: Vec<Option<(usize, Decoder)>>,
    weights: Option<usize>,
    row: Vec<u32>,
    pub has_bins: bool,
}

impl Columns {
    pub fn new(decoders: Vec<Option<(usize, Decoder)>>, weights: Option<usize>) -> Self {
        let has_bins = decoders.iter().flatten().any(|(_, decoder)| decoder.tiling.is_some());
        Self { row: vec![GAP; decoders.len()], decoders, weights, has_bins }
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
        if self.has_bins {
            rows.note_decimal_marks();
        }
        for (code, (column, decoder)) in read {
            let record = &rows.records.record;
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

    /// For each variable, its states if the file decided on them.
    pub fn into_seen_states(self) -> impl Iterator<Item = Option<SeenStates>> {
        self.decoders.into_iter().map(|decoder| match decoder?.1.states {
            States::Open(states) => Some(states),
            States::Closed(..) => None,
        })
    }
}
