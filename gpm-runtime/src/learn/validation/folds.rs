//! Which rows each fold holds out, and with how much of their weight.
//!
//! A row with a whole weight w stands for w cases. Holding all of them out together would show a model of a table of counts
//! only rows unlike any that it was fitted to. So it is the cases that are dealt to the folds.

use rand::RngExt;
use rand_distr::Binomial;

use crate::Error;
use crate::data::Dataset;
use crate::data::matching::ColumnFinder;
use crate::math::LARGEST_EXACT;
use crate::support::parallel;

/// Up to this many cases beyond the rows are dealt one by one. More are so many that chance makes the folds even.
const MOST_LISTED_CASES: f64 = 1e6;

/// Some rows of a table, in rising order.
#[derive(Default)]
pub struct Portion {
    pub rows: Vec<usize>,
    /// One for each of those.
    weights: Vec<f64>,
}

impl Portion {
    /// The row must not come before any that it has.
    fn add(&mut self, row: usize, weight: f64) {
        if self.rows.last() == Some(&row) {
            self.weights[self.rows.len() - 1] += weight;
        } else if weight > 0.0 {
            self.rows.push(row);
            self.weights.push(weight);
        }
    }

    pub fn of(&self, table: &Dataset) -> Result<Dataset, Error> {
        let rows = table.take_rows(&self.rows);
        if table.weights().is_some() { rows.with_weights(self.weights.clone()) } else { Ok(rows) }
    }

    /// An error in one of these rows, with that row's index in the whole table.
    pub fn locate(&self, error: Error) -> Error {
        match error.row().and_then(|row| self.rows.get(row)) {
            Some(&row) => error.in_row(row),
            None => error,
        }
    }
}

pub struct Partition {
    /// Of each row of the table.
    weights: Vec<f64>,
    folds: Vec<Portion>,
    /// Whether some row stands for several cases, which may go to different folds.
    pub deals_weights: bool,
}

impl Partition {
    pub fn new(
        table: &Dataset,
        count: usize,
        seed: u64,
        target: Option<&str>,
        keeps_rows_whole: bool,
    ) -> Result<Self, Error> {
        let weights = table.weights().map_or_else(|| vec![1.0; table.len()], <[f64]>::to_vec);
        let strata = target.map(|target| column_of_strata(table, target)).transpose()?.flatten();
        let is_count = |&weight: &f64| weight.fract() == 0.0 && weight < LARGEST_EXACT;
        let splits_rows = !keeps_rows_whole && weights.iter().all(is_count);
        let cases_in = |weight: f64| if splits_rows { weight } else { f64::from(weight > 0.0) };
        let cases: f64 = weights.iter().map(|&weight| cases_in(weight)).sum();
        if cases == 0.0 {
            return Err(Error::missing(
                "there is nothing to validate, since the table has no row with a weight above 0",
            ));
        } else if count < 2 || count as f64 > cases {
            let why = format!("`folds` must be at least 2 and at most the number of rows, {cases}, and {count} is not");
            return Err(Error::setting(why));
        }
        let deals_weights = splits_rows && weights.iter().any(|&weight| weight > 1.0);
        if cases > table.len() as f64 + MOST_LISTED_CASES {
            return Ok(Self { folds: scatter_cases(&weights, count, seed)?, weights, deals_weights });
        }

        let copies = |(row, &weight): (usize, &f64)| std::iter::repeat_n(row, cases_in(weight) as usize);
        let row_of_case: Vec<usize> = weights.iter().enumerate().flat_map(copies).collect();
        let portion = |cases: Vec<usize>| {
            let mut portion = Portion::default();
            for row in cases.into_iter().map(|case| row_of_case[case]) {
                portion.add(row, if splits_rows { 1.0 } else { weights[row] });
            }
            portion
        };
        let folds = deal_cases(table, &row_of_case, strata, count, seed)?.into_iter().map(portion).collect();
        Ok(Self { weights, folds, deals_weights })
    }

    pub fn len(&self) -> usize {
        self.folds.len()
    }

    pub fn held_out(&self, fold: usize) -> &Portion {
        &self.folds[fold]
    }

    /// All that a fold does not hold.
    pub fn training(&self, fold: usize) -> Portion {
        let mut left = self.weights.clone();
        let Portion { rows, weights } = &self.folds[fold];
        for (&row, weight) in rows.iter().zip(weights) {
            left[row] -= weight;
        }
        let mut portion = Portion::default();
        for (row, weight) in left.into_iter().enumerate() {
            portion.add(row, weight);
        }
        portion
    }
}

/// The name of the target's column, if that has categories.
fn column_of_strata<'a>(table: &'a Dataset, target: &str) -> Result<Option<&'a str>, Error> {
    let position = ColumnFinder::new(table.variables(), &[]).find(target).map_err(Error::missing)?;
    let column = &table.schema.model.variables[position];
    Ok(column.is_discrete().then_some(&*column.name))
}

/// The folds of the table that has a row for each case.
fn deal_cases(
    table: &Dataset,
    row_of_case: &[usize],
    strata: Option<&str>,
    count: usize,
    seed: u64,
) -> Result<Vec<Vec<usize>>, Error> {
    let cases = table.select(strata)?.take_rows(row_of_case);
    // A column of arrays has no strata, unless each array is constant.
    match strata.map(|column| cases.stratified_folds(column, count, seed)) {
        Some(Ok(folds)) => Ok(folds),
        _ => cases.folds(count, seed),
    }
}

/// Sends each case to a random fold, by one binomial draw for each row and fold.
fn scatter_cases(weights: &[f64], count: usize, seed: u64) -> Result<Vec<Portion>, Error> {
    /// With over a million cases, none of so many folds stays empty.
    const MOST_FOLDS: usize = 10_000;
    if count > MOST_FOLDS {
        return Err(Error::setting(format!(
            "with such large weights, `folds` can be at most {MOST_FOLDS}, not {count}"
        )));
    }
    let mut random = parallel::stream(seed, 0);
    let mut folds: Vec<_> = std::iter::repeat_with(Portion::default).take(count).collect();
    for (row, &weight) in weights.iter().enumerate() {
        let mut left = weight as u64;
        for (position, fold) in folds.iter_mut().enumerate() {
            let share = 1.0 / (count - position) as f64;
            let cases = random.sample(Binomial::new(left, share).expect("a share is a probability"));
            fold.add(row, cases as f64);
            left -= cases;
        }
    }
    Ok(folds)
}
