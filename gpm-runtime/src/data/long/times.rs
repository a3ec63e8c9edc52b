//! A column of times as numbers that rise with time.

use gpm_core::ir::VariableId;

use super::dates::{Date, on_one_scale};
use crate::Error;
use crate::data::Dataset;
use crate::data::translation::check_number;
use crate::evidence::GAP;

/// One for each row, or NaN. Unless the step `is_stated`, dates may be counted in months.
pub fn times_of_rows(table: &Dataset, column: VariableId, is_stated: bool) -> Result<Vec<f64>, Error> {
    let variable = table.variable(column);
    let values = table.values(column);
    if !variable.is_discrete() {
        for (row, &time) in values.reals.iter().enumerate() {
            check_number(variable, time).map_err(|error| error.in_row(row))?;
        }
        return Ok(dates_in_digits(&values.reals, is_stated).unwrap_or(values.reals));
    }

    // A subset keeps states that none of its rows has, and those need not be times.
    let mut states: Vec<_> = values.states.iter().copied().filter(|&state| state != GAP).collect();
    states.sort_unstable();
    states.dedup();
    let times = match table.provenance[column].is_ordered {
        true => states.iter().copied().map(f64::from).collect(),
        false => times_of_states(table, column, &states, is_stated)?,
    };
    Ok(values.states.iter().map(|state| states.binary_search(state).map_or(f64::NAN, |at| times[at])).collect())
}

fn times_of_states(table: &Dataset, column: VariableId, states: &[u32], is_stated: bool) -> Result<Vec<f64>, Error> {
    let variable = table.variable(column);
    let names: Vec<_> = states.iter().map(|&state| variable.states().name(state as usize).to_string()).collect();
    let notation = table.provenance[column].notation;
    let number_of = |name: &String| notation.value_of(name).filter(|number| number.is_finite());

    if let Some(numbers) = names.iter().map(number_of).collect::<Option<Vec<_>>>() {
        return Ok(dates_in_digits(&numbers, is_stated).or_else(|| exact_offsets(&names)).unwrap_or(numbers));
    } else if let Some(dates) = names.iter().map(|name| Date::parse(name)).collect::<Option<Vec<_>>>()
        && let Some(times) = on_one_scale(&dates, is_stated)
    {
        return Ok(times);
    }
    let why = match names.iter().find(|name| number_of(name).is_none() && Date::parse(name).is_none()) {
        Some(name) => format!("`{name}` is neither a number nor a date such as `2024-03-31`"),
        None => "they are not all written in one way".to_owned(),
    };
    Err(Error::value(format!(
        "the times in `{}` have no clear order: {why}. Rewrite them, or list them in order with `with_order`",
        variable.name
    )))
}

/// Whole numbers less the first of them, which keeps the last digits of time stamps that a float cannot hold.
fn exact_offsets(names: &[String]) -> Option<Vec<f64>> {
    let first: i64 = names.first()?.parse().ok()?;
    names.iter().map(|name| Some((i128::from(name.parse::<i64>().ok()?) - i128::from(first)) as f64)).collect()
}

/// If all these numbers are like `202403` or `20240331`, the times of those dates. As numbers, they would leap at each new year.
fn dates_in_digits(numbers: &[f64], is_stated: bool) -> Option<Vec<f64>> {
    let known = numbers.iter().filter(|number| !number.is_nan());
    let dates: Vec<_> = known.map(|&number| Date::of_digits(number)).collect::<Option<_>>()?;
    let mut times = on_one_scale(&dates, is_stated)?.into_iter();
    numbers.iter().map(|number| if number.is_nan() { Some(f64::NAN) } else { times.next() }).collect()
}
