//! Random parts of a table: a test set, the folds of a cross-validation, and bootstrap resamples.

use gpm_core::ir::Kind;
use gpm_core::wording::Count;
use rand::RngExt;
use rand::seq::SliceRandom;
use rand_distr::{Binomial, Distribution};

use super::Dataset;
use crate::Error;
use crate::math::LARGEST_EXACT;
use crate::support::parallel::{Random, stream};

/// The two parts of a table. Each row is in one of them, and the rows keep their order.
#[derive(Debug, Clone, PartialEq)]
pub struct Split {
    /// The rows to learn from.
    pub train: Dataset,
    /// The rows that are held out.
    pub test: Dataset,
}

impl Dataset {
    /// Holds out this share of the rows, chosen at random. Each part has at least one. A row goes whole, whatever its weight.
    ///
    /// # Errors
    /// Unless the share is between 0 and 1, and there are two rows.
    #[doc(alias = "train_test_split")]
    pub fn split(&self, test_share: f64, seed: u64) -> Result<Split, Error> {
        self.split_along(&self.shuffled_rows(seed), test_share)
    }

    /// Likewise, and each state of a column is held out in that share, to within one row. So are its gaps.
    ///
    /// # Errors
    /// As [`split`](Self::split), or if the column does not have one category or count in each row.
    pub fn stratified_split(&self, column: &str, test_share: f64, seed: u64) -> Result<Split, Error> {
        self.split_along(&self.shuffled_strata(column, seed)?, test_share)
    }

    /// The indices of the rows that each fold holds out, in rising order. Their numbers differ by at most one.
    ///
    /// # Errors
    /// Unless there are at least two folds, and a row for each.
    #[doc(alias = "KFold")]
    pub fn folds(&self, count: usize, seed: u64) -> Result<Vec<Vec<usize>>, Error> {
        deal(&self.shuffled_rows(seed), count)
    }

    /// Likewise, and each state of a column is spread evenly over the folds.
    ///
    /// # Errors
    /// As [`folds`](Self::folds), or if the column does not have one category or count in each row.
    #[doc(alias = "StratifiedKFold")]
    pub fn stratified_folds(&self, column: &str, count: usize, seed: u64) -> Result<Vec<Vec<usize>>, Error> {
        deal(&self.shuffled_strata(column, seed)?, count)
    }

    /// As many rows as the table has, drawn from it with replacement.
    ///
    /// A row of weight 3 is three rows. So a table with weights keeps its rows, and gets new weights: how often each row was
    /// drawn, in as many draws as the weights add up to.
    ///
    /// # Errors
    /// If there are no rows, or the weights add up to less than 2 or more than 2⁵³.
    #[doc(alias = "bootstrap")]
    pub fn resample(&self, seed: u64) -> Result<Self, Error> {
        let mut random = stream(seed, 0);
        if self.is_empty() {
            return Err(Error::missing("there are no rows to resample"));
        } else if let Some(weights) = self.weights() {
            return self.clone().with_weights(multinomial(weights, &mut random)?);
        }
        let rows: Vec<_> = (0..self.len()).map(|_| random.random_range(0..self.len())).collect();
        Ok(self.take_rows(&rows))
    }

    fn shuffled_rows(&self, seed: u64) -> Vec<usize> {
        let mut rows: Vec<_> = (0..self.len()).collect();
        rows.shuffle(&mut stream(seed, 0));
        rows
    }

    /// All rows: those with the same value in a column together, and otherwise in a random order.
    fn shuffled_strata(&self, column: &str, seed: u64) -> Result<Vec<usize>, Error> {
        let id = self.schema.find(column)?;
        let variable = self.variable(id);
        if !matches!(variable.kind, Kind::Discrete(_) | Kind::Count) {
            let why = format!("strata need categories or counts, and `{column}` holds reals; bin it first");
            return Err(Error::wrong_variable(why));
        }
        let values = match (variable.axes.is_empty(), self.is_gathered) {
            (true, _) => self.values(id),
            (false, true) => self.constant_values(id, "")?,
            (false, false) => {
                return Err(Error::wrong_variable(format!(
                    "strata need one value in a row, and `{column}` is an array"
                )));
            }
        };
        let mut rows = self.shuffled_rows(seed);
        // Both sorts are stable.
        if variable.is_discrete() {
            rows.sort_by_key(|&row| values.states[row]);
        } else {
            rows.sort_by(|&a, &b| values.reals[a].total_cmp(&values.reals[b]));
        }
        Ok(rows)
    }

    /// Holds out rows at even intervals along an order, so that any stretch of it gives its share.
    fn split_along(&self, order: &[usize], test_share: f64) -> Result<Split, Error> {
        let rows = order.len();
        if !(test_share > 0.0 && test_share < 1.0) {
            return Err(Error::setting(format!("the share to test on must be between 0 and 1, not {test_share}")));
        } else if rows < 2 {
            return Err(Error::missing(format!("a split needs two rows, and the table has {rows}")));
        }
        let held_out = ((test_share * rows as f64).round() as usize).clamp(1, rows - 1);
        let mut is_held_out = vec![false; rows];
        // In units of 1 / rows, what the test set is owed. Starting from a half rounds to the nearest row.
        let mut owed = rows / 2;
        for &row in order {
            owed += held_out;
            if owed >= rows {
                owed -= rows;
                is_held_out[row] = true;
            }
        }
        Ok(Split { train: self.filter(|row| !is_held_out[row]), test: self.filter(|row| is_held_out[row]) })
    }
}

/// Gives the rows to the folds in turn.
fn deal(order: &[usize], count: usize) -> Result<Vec<Vec<usize>>, Error> {
    if count < 2 {
        return Err(Error::setting(format!("there must be at least 2 folds, not {count}")));
    } else if count > order.len() {
        return Err(Error::setting(format!("{} cannot fill {count} folds", Count(order.len(), "row"))));
    }
    let mut fold_of_row = vec![0; order.len()];
    for (place, &row) in order.iter().enumerate() {
        fold_of_row[row] = place % count;
    }
    let mut folds = vec![Vec::new(); count];
    for (row, &fold) in fold_of_row.iter().enumerate() {
        folds[fold].push(row);
    }
    Ok(folds)
}

/// How often each row is drawn, in Σ `weights` draws. Given the counts of the rows after it, a row's is binomial.
fn multinomial(weights: &[f64], random: &mut Random) -> Result<Vec<f64>, Error> {
    let mut total = 0.0;
    let mut shares = Vec::with_capacity(weights.len());
    for &weight in weights {
        total += weight;
        // The first row that has any weight takes all the draws that are left.
        shares.push(if weight > 0.0 { weight / total } else { 0.0 });
    }
    if !(2.0..=LARGEST_EXACT).contains(&total) {
        return Err(Error::value(format!(
            "a resample takes a row of weight 3 for three rows, and these weights add up to {total:.3e}; scale them to \
             add up to the number of cases that were observed"
        )));
    }
    let mut draws = total.round() as u64;
    let mut counts = vec![0.0; weights.len()];
    for (count, &share) in counts.iter_mut().zip(&shares).rev() {
        let drawn = Binomial::new(draws, share).expect("a share is from 0 to 1").sample(random);
        *count = drawn as f64;
        draws -= drawn;
    }
    Ok(counts)
}
