//! A column of times as numbers that rise with time.

use gpm_core::ir::VariableId;

use super::Subject;
use super::dates::{Date, on_one_scale};
use crate::Error;
use crate::data::Dataset;
use crate::data::translation::check_number;
use crate::evidence::GAP;
use crate::math::LARGEST_EXACT;

/// The time of each row that belongs to a subject.
pub struct Times {
    pub values: Vec<f64>,
    /// Whether they are the column's own numbers, digit for digit.
    pub are_numbers: bool,
}

/// If the step `is_detected`, dates may be counted in months.
pub fn times_of_rows(
    table: &Dataset,
    column: VariableId,
    subjects: &[Subject],
    is_detected: bool,
) -> Result<Times, Error> {
    let variable = table.variable(column);
    let values = table.values(column);
    let of_dates =
        |date_of: &dyn Fn(usize) -> Option<Date>| times_of_dates(table.len(), subjects, date_of, is_detected);
    // As numbers, `202312` and `20231231` would leap at the new year.
    let of_numbers = |numbers: Vec<f64>| {
        of_dates(&|row| Date::of_digits(numbers[row])).unwrap_or(Times { values: numbers, are_numbers: true })
    };
    if !variable.is_discrete() {
        for (row, &time) in values.reals.iter().enumerate() {
            check_number(variable, time).map_err(|error| error.in_row(row))?;
        }
        return Ok(of_numbers(values.reals));
    } else if table.provenance[column].is_ordered {
        return Ok(Times { values: values.states.into_iter().map(f64::from).collect(), are_numbers: false });
    }

    // A subset keeps states that none of its rows has, and those need not be times.
    let mut states: Vec<_> = values.states.iter().copied().filter(|&state| state != GAP).collect();
    states.sort_unstable();
    states.dedup();
    let names: Vec<_> = states.iter().map(|&state| variable.states().name(state as usize).to_string()).collect();
    let name_in = |row: usize| states.binary_search(&values.states[row]).ok();
    let by_row =
        |times: &[f64]| (0..table.len()).map(|row| name_in(row).map_or(f64::NAN, |name| times[name])).collect();
    let notation = table.provenance[column].notation;
    let number_of = |name: &String| notation.value_of(name).filter(|number| number.is_finite());

    if let Some(numbers) = names.iter().map(number_of).collect::<Option<Vec<_>>>() {
        let are_huge = numbers.iter().any(|number| number.abs() >= LARGEST_EXACT);
        return Ok(match exact_offsets(&names).filter(|_| are_huge) {
            Some(offsets) => Times { values: by_row(&offsets), are_numbers: false },
            None => of_numbers(by_row(&numbers)),
        });
    }
    let dates: Vec<_> = names.iter().map(|name| Date::parse(name)).collect();
    of_dates(&|row| dates[name_in(row)?]).ok_or_else(|| {
        let why = match names.iter().find(|name| number_of(name).is_none() && Date::parse(name).is_none()) {
            Some(name) => format!("`{name}` is neither a number nor a date such as `2024-03-31`"),
            None => "they are not all written in one way".to_owned(),
        };
        Error::value(format!(
            "the times in `{}` have no clear order: {why}. Rewrite them, or list them in order with `with_order`",
            variable.name
        ))
    })
}

/// Whole numbers less the first of them, which keeps the last digits of time stamps that a float cannot hold.
fn exact_offsets(names: &[String]) -> Option<Vec<f64>> {
    let first: i64 = names.first()?.parse().ok()?;
    names.iter().map(|name| Some((i128::from(name.parse::<i64>().ok()?) - i128::from(first)) as f64)).collect()
}

/// `None` unless every row of every subject has a date, and all are of one kind.
fn times_of_dates(
    rows: usize,
    subjects: &[Subject],
    date_of: &dyn Fn(usize) -> Option<Date>,
    is_detected: bool,
) -> Option<Times> {
    let dates_of = |subject: &Subject| subject.rows.iter().map(|&row| date_of(row)).collect();
    let dates: Vec<Vec<Date>> = subjects.iter().map(dates_of).collect::<Option<_>>()?;
    let times = on_one_scale(&dates, is_detected)?;
    let mut values = vec![f64::NAN; rows];
    for (&row, time) in subjects.iter().flat_map(|subject| &subject.rows).zip(times) {
        values[row] = time;
    }
    Some(Times { values, are_numbers: false })
}
