//! One column's values as those of another variable: states by name, and numbers for states or states for numbers.

use std::collections::HashMap;
use std::sync::Arc;

use gpm_core::ir::{Kind, Variable, VariableId};

use super::Dataset;
use super::dataset::width;
use super::matching::StateReader;
use super::notation::Notation;
use crate::Error;
use crate::evidence::bins::{Bin, Tiling};
use crate::evidence::{Column, GAP, LARGEST};

/// One column of a table, read as a variable. Plates are no concern here.
pub struct Translation<'a> {
    table: &'a Dataset,
    source: VariableId,
    target: Variable,
    recoding: Recoding,
}

enum Recoding {
    /// The numbers serve as they are.
    None,
    /// The numbers serve if they are counts.
    RealsAsCounts,
    /// For each state of the source, the target's of that name.
    StatesAsStates(Vec<Option<u32>>),
    /// For each state of the source, the number that its name is.
    StatesAsNumbers(Vec<Option<f64>>),
    /// The target's state for the bits of each number.
    NumbersAsStates(HashMap<u64, u32>),
    NumbersAsBins(Tiling),
}

/// A value that the target cannot take.
struct BadValue {
    position: usize,
    error: Error,
}

/// Accepts a gap, or a value that a real or a count can have.
pub fn check_number(variable: &Variable, number: f64) -> Result<(), Error> {
    let why = if number.is_infinite() {
        "is infinite; mark a missing value with NaN".to_owned()
    } else if number.abs() > LARGEST {
        format!("is {number:e}, beyond the limit of {LARGEST:e}")
    } else if variable.kind == Kind::Count && !number.is_nan() && f64::from(number as u32) != number {
        format!("is a count, and {number} is not one")
    } else {
        return Ok(());
    };
    Err(Error::value(format!("`{}` {why}", variable.name)))
}

/// Refuses a cell that is none of a variable's states, if it is a bin and those are bins too. That is no unseen category.
pub fn check_not_other_bin(variable: &Variable, cell: &str) -> Result<(), Error> {
    if Bin::parse(cell).is_none() || Tiling::of(variable).is_none() {
        return Ok(());
    }
    let name = &variable.name;
    Err(Error::value(format!(
        "`{name}` was binned at other cuts than the model's, which has no bin `{cell}`. Pass the raw numbers, or bin them \
         with `Bins::at(model.cuts({:?})?)`",
        &**name
    )))
}

/// 0 and -0 have the same.
fn bits_of(number: f64) -> u64 {
    (number + 0.0).to_bits()
}

/// The states that are named by numbers, as those of a `bool` may be by 0 and 1.
fn states_by_number(variable: &Variable) -> HashMap<u64, u32> {
    let reader = StateReader::new(variable);
    let numbers = variable.states().iter().filter_map(|state| state.to_string().parse::<f64>().ok());
    let entry = |number: f64| {
        let name = number.to_string();
        Some((bits_of(number), reader.read_exactly(&name).or_else(|| reader.read_respelt(&name))?))
    };
    numbers.chain([0.0, 1.0]).filter_map(entry).collect()
}

impl<'a> Translation<'a> {
    /// `None` if no value of the column could be one of the target's.
    pub fn new(table: &'a Dataset, source: VariableId, target: Variable) -> Option<Self> {
        let declared = table.variable(source);
        let names = declared.states().iter().map(|state| state.to_string());
        let notation = table.provenance[source].notation;
        let recoding = match (&declared.kind, &target.kind) {
            (Kind::Sparse(_), Kind::Sparse(_)) => Recoding::None,
            (Kind::Sparse(_), _) | (_, Kind::Sparse(_)) => return None,
            _ if width(declared) != width(&target) => return None,
            (Kind::Discrete(_), Kind::Discrete(_)) => {
                let reader = StateReader::new(&target);
                let tiling = Tiling::of(&target);
                let bin_of = |name: &str| Some(tiling.as_ref()?.state_of(notation.value_of(name)?));
                let state_of = |name: String| reader.read(&name).or_else(|| bin_of(&name).filter(|&bin| bin != GAP));
                Recoding::StatesAsStates(names.map(state_of).collect())
            }
            (Kind::Discrete(_), _) => Recoding::StatesAsNumbers(names.map(|name| notation.value_of(&name)).collect()),
            _ if let Some(tiling) = Tiling::of(&target) => Recoding::NumbersAsBins(tiling),
            (_, Kind::Discrete(_)) => {
                Recoding::NumbersAsStates(Some(states_by_number(&target)).filter(|states| !states.is_empty())?)
            }
            (Kind::Real | Kind::Vector(_) | Kind::Matrix(_), Kind::Count) => Recoding::RealsAsCounts,
            _ => Recoding::None,
        };
        Some(Self { table, source, target, recoding })
    }

    /// The values of a column that has one element in each row, row after row.
    pub fn all_rows(&self) -> Result<Column, Error> {
        self.recode(self.table.row_values(self.source)?).map_err(|bad| bad.error.in_row(bad.position))
    }

    /// The array in one row. It is shared if nothing changes.
    pub fn array(&self, row: usize) -> Result<Option<Arc<Column>>, Error> {
        let Some(array) = self.table.array(self.source, row) else { return Ok(None) };
        if matches!(self.recoding, Recoding::None) {
            return Ok(Some(array.clone()));
        }
        let recoded = self.recode(Column::clone(array)).map_err(|bad| bad.error.in_row(row))?;
        Ok(Some(if recoded == **array { array.clone() } else { recoded.sealed() }))
    }

    fn recode(&self, mut values: Column) -> Result<Column, BadValue> {
        let at = |position: usize| move |error| BadValue { position, error };
        match &self.recoding {
            Recoding::None => {}
            Recoding::RealsAsCounts => {
                for (position, &number) in values.reals.iter().enumerate() {
                    check_number(&self.target, number).map_err(at(position))?;
                }
            }
            Recoding::StatesAsStates(codes) => {
                for (position, state) in values.states.iter_mut().enumerate().filter(|(_, state)| **state != GAP) {
                    *state = match codes.get(*state as usize) {
                        Some(&Some(code)) => code,
                        _ => self.unseen(&self.state_name(*state)).map_err(at(position))?,
                    };
                }
            }
            Recoding::StatesAsNumbers(numbers) => {
                for (position, state) in std::mem::take(&mut values.states).into_iter().enumerate() {
                    values.reals.push(self.number_of(state, numbers).map_err(at(position))?);
                }
            }
            Recoding::NumbersAsStates(states) => {
                for (position, number) in std::mem::take(&mut values.reals).into_iter().enumerate() {
                    values.states.push(match states.get(&bits_of(number)) {
                        _ if number.is_nan() => GAP,
                        Some(&state) => state,
                        None => self.unseen(&number.to_string()).map_err(at(position))?,
                    });
                }
            }
            Recoding::NumbersAsBins(tiling) => {
                values.states = std::mem::take(&mut values.reals).into_iter().map(|x| tiling.state_of(x)).collect();
            }
        }
        Ok(values)
    }

    fn state_name(&self, state: u32) -> String {
        let states = self.table.variable(self.source).states();
        if (state as usize) < states.count() { states.name(state as usize).to_string() } else { state.to_string() }
    }

    /// For a cell that is none of the target's states.
    fn unseen(&self, cell: &str) -> Result<u32, Error> {
        check_not_other_bin(&self.target, cell)?;
        if Notation::may_be_number(cell) && cell.contains(['.', ',']) && Tiling::of(&self.target).is_some() {
            return Err(self.not_a_number(cell));
        }
        if self.table.takes_unseen_as_gaps { Ok(GAP) } else { Err(Error::unseen_state(&self.target, cell)) }
    }

    fn number_of(&self, state: u32, numbers: &[Option<f64>]) -> Result<f64, Error> {
        if state == GAP {
            return Ok(f64::NAN);
        } else if let Some(&Some(number)) = numbers.get(state as usize) {
            return check_number(&self.target, number).map(|()| number);
        }
        Err(self.not_a_number(&self.state_name(state)))
    }

    fn not_a_number(&self, cell: &str) -> Error {
        let why = match Notation::may_be_number(cell) {
            true => "is in doubt; say which is the decimal mark with `Csv::decimal_mark`",
            false => "is not one. If it means missing, say so with `Csv::missing`",
        };
        Error::wrong_variable(format!("`{}` must hold numbers, and `{cell}` {why}", self.target.name))
    }
}

impl Dataset {
    /// How many values in one row's array are none of the `target`'s states, for each row.
    pub(crate) fn unseen_elements(&self, source: VariableId, target: &Variable) -> Result<Vec<usize>, Error> {
        let Some(translation) = Translation::new(self, source, target.clone()) else { return Ok(vec![0; self.len()]) };
        let gaps = |array: Option<&Arc<Column>>| array.map_or(0, |array| array.summary.gaps);
        (0..self.len()).map(|row| Ok(gaps(translation.array(row)?.as_ref()) - gaps(self.array(source, row)))).collect()
    }

    /// A row's state or number as text. Of an array, it is the first that is no gap.
    pub(crate) fn first_value_text(&self, column: VariableId, row: usize) -> Option<String> {
        let array = self.array(column, row);
        let first_state = || array?.states.iter().find(|&&state| state != GAP).map(|&state| state as usize);
        let first_number = || array?.reals.iter().copied().find(|number| !number.is_nan());
        match self.state(column, row).or_else(first_state) {
            Some(state) => Some(self.variable(column).states().name(state).to_string()),
            None => self.number(column, row).or_else(first_number).map(|number| number.to_string()),
        }
    }

    /// A column as reals, or as vectors of them.
    pub(super) fn as_reals(&self, source: VariableId) -> Result<Translation<'_>, Error> {
        let declared = self.variable(source);
        let kind =
            if let Kind::Vector(_) | Kind::Matrix(_) = declared.kind { declared.kind.clone() } else { Kind::Real };
        Translation::new(self, source, Variable::single(declared.name.clone(), kind, false)).ok_or_else(|| {
            Error::wrong_variable(format!("`{}` is sparse; ask for the rows' `evidence`", declared.name))
        })
    }
}
