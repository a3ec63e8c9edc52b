//! Columns of real numbers.

use gpm_core::ir::{Kind, Variable};
use ndarray::Array2;

use super::cells::clean;
use super::decimals::ADVICE;
use super::rows::{Row, Rows};
use super::{Csv, Places};
use crate::Error;
use crate::data::Dataset;
use crate::data::matching::{ColumnFinder, is_grouped};
use crate::evidence::{Case, Column};

impl Csv {
    /// The names of the columns that have one.
    ///
    /// # Errors
    /// [`Error::File`], if the file cannot be read or its header is in doubt.
    pub fn columns(&self) -> Result<Vec<String>, Error> {
        Ok(Rows::open(self, &[])?.header().iter().filter(|name| !name.is_empty()).cloned().collect())
    }

    /// These columns, or with `[]` every named column, as a matrix with the rows that [`read`](Self::read) gives. A
    /// missing cell is NaN.
    ///
    /// # Errors
    /// [`Error::File`], with the line and column of what is wrong.
    pub fn read_numbers(&self, columns: &[&str]) -> Result<Array2<f64>, Error> {
        let mut rows = Rows::open(self, columns)?;
        rows.holds_numbers = true;
        rows.check_units()?;
        let header = rows.header();
        let read: Vec<_> = if columns.is_empty() {
            (0..header.len()).filter(|&column| !header[column].is_empty()).collect()
        } else {
            let finder = ColumnFinder::new(header.iter().map(String::as_str), &[]);
            columns.iter().map(|name| finder.find(name).map_err(|why| rows.absent(why))).collect::<Result<_, _>>()?
        };
        if columns.is_empty() {
            rows.refuse_unnamed_columns();
        }
        let mut numbers = Vec::new();
        let mut count = 0;
        while let Some(row) = rows.advance()? {
            count += 1;
            if row == Row::Empty {
                numbers.resize(count * read.len(), f64::NAN);
                continue;
            }
            rows.note_decimal_marks();
            for &column in &read {
                numbers.push(rows.number(column)?);
            }
        }
        Ok(Array2::from_shape_vec((count, read.len()), numbers).expect("each row gave every column"))
    }
}

/// Adds the numbers and the arrays of the current row to a model's table. `states` has those of its discrete variables.
pub(super) fn push_columns(
    table: &mut Dataset,
    rows: &mut Rows<'_>,
    places: &Places,
    states: &[u32],
) -> Result<(), Error> {
    let model = &table.schema.model;
    let mut case = table.has_cases.then(|| Case::of(model));
    if rows.current == Row::Filled {
        rows.note_decimal_marks();
    }
    for (id, variable) in model.variables.iter().enumerate().filter(|(_, variable)| !variable.is_cell()) {
        let place = places.variables[id];
        if let Some(numbers) = &mut table.numbers[id] {
            numbers.push(place.map_or(Ok(f64::NAN), |column| number_for(rows, variable, column))?);
            table.provenance[id].decimals = place.and_then(|column| rows.decimals.fewest_in(column));
        } else if let (Some(case), Some(column)) = (&mut case, place) {
            let mut single = Column { shape: vec![1; variable.axes.len()], ..Column::default() };
            match variable.is_discrete() {
                true => single.states.push(states[id]),
                false => single.reals.push(number_for(rows, variable, column)?),
            }
            case.columns[id] = Some(single.sealed());
        }
    }
    table.cells.cases.extend(case);
    Ok(())
}

/// The value of a real or a count in the current row.
pub(super) fn number_for(rows: &mut Rows<'_>, variable: &Variable, column: usize) -> Result<f64, Error> {
    let is_empty = rows.current == Row::Empty;
    let number = if is_empty { f64::NAN } else { rows.number(column)? };
    if variable.given && number.is_nan() {
        let why = format!("`{}` is {}, so it cannot be missing", variable.name, variable.standing());
        return Err(if is_empty { rows.empty_row_error(column, why) } else { rows.error(column, why) });
    } else if variable.kind != Kind::Count || number.is_nan() || f64::from(number as u32) == number {
        return Ok(number);
    }
    let mut why = format!("`{}` is a count, and {number} is not one", variable.name);
    let text = clean(rows.records.text(column)?);
    if !rows.decimals.is_stated() && (is_grouped(text, '.') || is_grouped(text, ',')) {
        why += &format!(". If `{text}` is in thousands, {ADVICE}");
    }
    Err(rows.error(column, why))
}
