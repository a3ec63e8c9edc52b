//! Tables named on the command line, and errors that end a program.

#![allow(dead_code, reason = "each example uses a part")]

use std::process::ExitCode;

use gpm::Csv;
use gpm::ndarray::Array2;

pub type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Columns of numbers, with NaN for gaps.
pub struct Columns {
    pub names: Vec<String>,
    pub values: Array2<f64>,
}

impl Columns {
    /// The named columns of a CSV file, or all of them if none is named.
    pub fn read(path: &str, names: &[impl AsRef<str>]) -> Result<Self> {
        let csv = Csv::new(path).missing(["NA", "?"]);
        let mut names: Vec<String> = names.iter().map(|name| name.as_ref().to_owned()).collect();
        if names.is_empty() {
            names = csv.columns()?;
        }
        let values = csv.read_numbers(&names.iter().map(String::as_str).collect::<Vec<_>>())?;
        if values.is_empty() {
            return Err(format!("{path} has no rows").into());
        }
        Ok(Self { names, values })
    }

    /// What the arguments `FILE.csv [COLUMN ...]` name, if there are any.
    pub fn from_arguments() -> Result<Option<Self>> {
        Self::from_arguments_or(&[])
    }

    /// The same where each column has a role of its own. Without names, it takes those that are called as `usual`.
    pub fn from_arguments_or(usual: &[&str]) -> Result<Option<Self>> {
        let arguments: Vec<String> = std::env::args().skip(1).collect();
        let Some((path, names)) = arguments.split_first() else { return Ok(None) };
        let columns = if names.is_empty() { Self::read(path, usual)? } else { Self::read(path, names)? };
        match columns.values.columns().into_iter().position(|column| column.iter().all(|value| value.is_nan())) {
            Some(empty) => Err(format!("{path} has no numbers in `{}`", columns.names[empty]).into()),
            None => Ok(Some(columns)),
        }
    }

    pub fn exactly(self, count: usize) -> Result<Self> {
        if self.names.len() == count { Ok(self) } else { Err(self.wrong_count(&format!("exactly {count}"))) }
    }

    pub fn at_least(self, count: usize) -> Result<Self> {
        if self.names.len() >= count { Ok(self) } else { Err(self.wrong_count(&format!("at least {count}"))) }
    }

    /// A column of numbers that count from 0.
    pub fn positions(&self, column: usize) -> Result<Vec<usize>> {
        /// Above this it is a label, for which no list could be made.
        const MOST: u32 = 10_000_000;
        if self.values.column(column).iter().any(|number| number.is_nan()) {
            return Err(format!("`{}` has a gap, but each row needs a number there", self.names[column]).into());
        }
        let position = |&number: &f64| {
            let refusal =
                || format!("`{}` has {number}, which is no whole number from 0 to {MOST}", self.names[column]);
            Ok(whole(number).filter(|&position| position <= MOST).ok_or_else(refusal)? as usize)
        };
        self.values.column(column).iter().map(position).collect()
    }

    fn wrong_count(&self, wanted: &str) -> Box<dyn std::error::Error> {
        format!("name {wanted} of the file's columns after it; got {:?}", self.names).into()
    }
}

/// The number as a count or a position, if it is one.
pub fn whole(number: f64) -> Option<u32> {
    (f64::from(number as u32) == number).then_some(number as u32)
}

/// One more than the largest.
pub fn bound<'a>(positions: impl IntoIterator<Item = &'a usize>) -> usize {
    positions.into_iter().max().map_or(0, |largest| largest + 1)
}

pub fn report(outcome: Result<()>) -> ExitCode {
    outcome.inspect_err(|error| eprintln!("{error}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
