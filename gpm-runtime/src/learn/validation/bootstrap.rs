//! Percentile intervals by the bootstrap (Efron and Tibshirani, 1993, chapter 13).
//!
//! A number is worked out anew on each of B tables that are drawn from the rows with replacement. At the level 1 - α, its
//! interval runs from the α / 2 to the 1 - α / 2 quantile of those B values. The quantile q lies at the position
//! q · (B - 1) among them, counted from 0, and is interpolated.

use std::fmt;
use std::ops::ControlFlow;

use gpm_core::wording::{Count, Rounded, with_precision};
use rand::{Rng, RngExt};

use super::jobs::{ProgressCallback, ValidationProgress, run_until, unwatched};
use super::standard_deviation;
use crate::Error;
use crate::data::Dataset;
use crate::support::parallel::{self, Random};

const MOST_RESAMPLES: usize = 1_000_000_000;

/// Intervals for any number that is worked out from a table, such as a query on a model that is fitted to it.
///
/// ```
/// use gpm::{Bootstrap, Dataset};
///
/// let table = Dataset::new().with_reals("x", (0..100).map(f64::from))?;
/// let mean = Bootstrap::new().interval(&table, |sample| Ok(sample.reals("x")?.iter().sum::<f64>() / 100.0))?;
/// assert!(mean.lower < 49.5 && 49.5 < mean.upper);
/// # Ok::<(), gpm::Error>(())
/// ```
#[must_use = "a bootstrap does nothing until `interval`"]
#[doc(alias = "confidence_interval")]
pub struct Bootstrap<'a> {
    resamples: usize,
    level: f64,
    seed: u64,
    max_failures: usize,
    keeps_rows_whole: bool,
    progress: ProgressCallback<'a>,
}

/// A number, and how much it changes with the sample. `Display` prints it on one line.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct BootstrapInterval {
    /// The number on the table itself.
    pub estimate: f64,
    /// The lower end of the interval.
    pub lower: f64,
    /// Its upper end.
    pub upper: f64,
    /// The share of the `values` that the interval spans.
    pub level: f64,
    /// The standard deviation of the `values`.
    pub standard_error: f64,
    /// The number on each resample that did not fail, in the order of their drawing.
    pub values: Vec<f64>,
    /// The error of each resample that did, as [`Bootstrap::max_failures`] allows.
    pub failures: Vec<Error>,
}

type Statistic<'a> = &'a (dyn Fn(&Dataset) -> Result<Vec<f64>, Error> + Sync);

impl Default for Bootstrap<'_> {
    fn default() -> Self {
        Self { resamples: 1000, level: 0.95, seed: 0, max_failures: 0, keeps_rows_whole: false, progress: unwatched() }
    }
}

impl<'a> Bootstrap<'a> {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many tables to draw; 1,000 by default.
    pub fn resamples(self, resamples: usize) -> Self {
        Self { resamples, ..self }
    }

    /// The share of the resamples that an interval spans; 0.95 by default.
    pub fn level(self, level: f64) -> Self {
        Self { level, ..self }
    }

    /// One seed gives the same intervals on any number of threads; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Lets this many resamples fail, and leaves them out; 0 by default. Those that fail are seldom typical, so this biases
    /// the interval.
    pub fn max_failures(self, max_failures: usize) -> Self {
        Self { max_failures, ..self }
    }

    /// Draws whole rows, each with its weight, as suits a survey's weights. By default, a row of weight 3 is three rows.
    pub fn whole_rows(self) -> Self {
        Self { keeps_rows_whole: true, ..self }
    }

    /// Calls this after each resample. `ControlFlow::Break` stops the run, which goes by the resamples so far.
    pub fn progress(self, callback: impl FnMut(ValidationProgress) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Box::new(callback), ..self }
    }

    /// The interval of a number. `statistic` gets the table itself, and then each [resample](Dataset::resample).
    ///
    /// # Errors
    /// If a setting is out of range, if `statistic` fails or is not finite on the table or on more resamples than may fail,
    /// or if fewer than two resamples are left.
    pub fn interval(
        self,
        table: &Dataset,
        statistic: impl Fn(&Dataset) -> Result<f64, Error> + Sync,
    ) -> Result<BootstrapInterval, Error> {
        Ok(self.run(table, &|sample| Ok(vec![statistic(sample)?]))?.remove(0))
    }

    /// An interval for each of several numbers, from the same resamples.
    ///
    /// # Errors
    /// As [`interval`](Self::interval). A resample also fails if it gives another count of numbers than the table does.
    pub fn intervals<Numbers: AsRef<[f64]>>(
        self,
        table: &Dataset,
        statistic: impl Fn(&Dataset) -> Result<Numbers, Error> + Sync,
    ) -> Result<Vec<BootstrapInterval>, Error> {
        self.run(table, &|sample| Ok(statistic(sample)?.as_ref().to_vec()))
    }

    fn check_settings(&self) -> Result<(), Error> {
        let Self { resamples, level, .. } = *self;
        if !(2..=MOST_RESAMPLES).contains(&resamples) {
            return Err(Error::setting(format!("`resamples` must be from 2 to {MOST_RESAMPLES}, not {resamples}")));
        }
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::setting(format!(
                "`level` must lie between 0 and 1, as 0.95 does, and {level} does not"
            )));
        }
        Ok(())
    }

    fn run(mut self, table: &Dataset, statistic: Statistic<'_>) -> Result<Vec<BootstrapInterval>, Error> {
        self.check_settings()?;
        let Self { seed, keeps_rows_whole, .. } = self;
        let resample = |index: usize| {
            let mut random = parallel::stream(seed, index);
            match keeps_rows_whole && table.weights().is_some() {
                true => resample_whole_rows(table, &mut random),
                false => table.resample(random.next_u64()),
            }
        };
        // A table that cannot be resampled is no failure of one resample.
        resample(0)?;
        let estimates = statistic(table)?;
        check_numbers(&estimates, estimates.len())?;

        let replicate = |index: usize| {
            let numbers = statistic(&resample(index)?)?;
            check_numbers(&numbers, estimates.len()).map(|()| numbers)
        };
        let mut replicates = Vec::new();
        let mut failures = Vec::new();
        run_until(self.resamples, &replicate, &mut |result, progress| {
            match result {
                Ok(numbers) => replicates.push(numbers),
                Err(error) => failures.push(error),
            }
            if failures.len() > self.max_failures { ControlFlow::Break(()) } else { (self.progress)(progress) }
        });
        self.check_enough_succeeded(replicates.len(), &failures)?;

        let interval = |(position, &estimate): (usize, &f64)| {
            let values = replicates.iter().map(|numbers| numbers[position]).collect();
            BootstrapInterval::of(estimate, values, self.level, failures.clone())
        };
        Ok(estimates.iter().enumerate().map(interval).collect())
    }

    fn check_enough_succeeded(&self, successes: usize, failures: &[Error]) -> Result<(), Error> {
        let tried = Count(successes + failures.len(), "resample");
        let why = match failures.first() {
            Some(first) if failures.len() > self.max_failures || successes < 2 => format!(
                "{} of the first {tried} failed, the first with this error: {first}. A resample lacks about a third of \
                 the rows, so fit with a `prior`, or let some fail with `max_failures`",
                failures.len()
            ),
            None if successes < 2 => format!("the run was stopped after {tried}, and an interval needs two"),
            _ => return Ok(()),
        };
        Err(Error::unreliable(why))
    }
}

/// Of the rows that have some weight.
fn resample_whole_rows(table: &Dataset, random: &mut Random) -> Result<Dataset, Error> {
    let rows: Vec<_> = (0..table.len()).filter(|&row| table.cells.weight(row) > 0.0).collect();
    if rows.is_empty() {
        return Err(Error::missing("there are no rows to resample"));
    }
    table.rows((0..rows.len()).map(|_| rows[random.random_range(0..rows.len())]))
}

fn check_numbers(numbers: &[f64], count: usize) -> Result<(), Error> {
    if numbers.len() != count {
        let found = Count(numbers.len(), "number");
        return Err(Error::shape(format!("the statistic gave {found}, but {count} on the whole table")));
    }
    match numbers.iter().find(|number| !number.is_finite()) {
        Some(number) => Err(Error::value(format!("the statistic gave {number}, which is not a finite number"))),
        None => Ok(()),
    }
}

/// Of two or more numbers in rising order.
fn interpolated_quantile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let index = (position as usize).min(sorted.len() - 2);
    let fraction = position - index as f64;
    let [below, above] = [sorted[index], sorted[index + 1]];
    (below * (1.0 - fraction) + above * fraction).clamp(below, above)
}

impl BootstrapInterval {
    fn of(estimate: f64, values: Vec<f64>, level: f64, failures: Vec<Error>) -> Self {
        let mut sorted = values.clone();
        sorted.sort_by(f64::total_cmp);
        let tail = (1.0 - level) / 2.0;
        let lower = interpolated_quantile(&sorted, tail);
        let upper = interpolated_quantile(&sorted, 1.0 - tail);
        Self { estimate, lower, upper, level, standard_error: standard_deviation(&values), values, failures }
    }
}

impl fmt::Display for BootstrapInterval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let numbers = [self.estimate, self.lower, self.upper, self.standard_error];
        let [estimate, lower, upper, error] = numbers.map(|number| with_precision(Rounded(number), f.precision()));
        let percent = (self.level * 1e10).round() / 1e8;
        write!(f, "{estimate} ({percent}% from {lower} to {upper}; standard error {error}")?;
        if !self.failures.is_empty() {
            write!(f, "; {} failed", Count(self.failures.len(), "resample"))?;
        }
        f.write_str(")")
    }
}

impl fmt::Debug for Bootstrap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Bootstrap");
        fields.field("resamples", &self.resamples).field("level", &self.level).field("seed", &self.seed);
        fields
            .field("max_failures", &self.max_failures)
            .field("whole_rows", &self.keeps_rows_whole)
            .finish_non_exhaustive()
    }
}
