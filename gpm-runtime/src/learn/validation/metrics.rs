//! The figures of a model on a table.

use super::calibration::{Calibration, CalibrationSums};
use super::confusion::Confusion;
use super::losses::{ClassLosses, Losses, NumberLosses};
use crate::Error;

/// How well a model fits a table, and predicts a target in it. [`evaluate`](super::evaluate()) and
/// [`evaluate_target`](super::evaluate_target) make one, and `Display` prints all of it.
///
/// Every mean is weighted by the rows' weights, and no figure is NaN. A figure of a target is an error if there is no
/// target, if that is of the other kind, or if no row has a value for it.
#[derive(Debug, Clone, PartialEq)]
pub struct Metrics {
    pub(super) weight: f64,
    pub(super) ln_likelihood_of_possible_rows: f64,
    pub(super) impossible_rows: Vec<usize>,
    pub(super) unseen_cells: usize,
    pub(super) target: Option<ScoredTarget>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ScoredTarget {
    pub name: String,
    pub losses: Losses,
    /// The weight of the values that got no prediction, since the rest of their row is impossible.
    pub unanswered: f64,
}

impl Metrics {
    /// The number of rows, or their total weight.
    pub fn rows(&self) -> f64 {
        self.weight
    }

    /// Σ weight · ln P(row), with any target included and gaps summed out. It is -∞ if some row is impossible.
    pub fn ln_likelihood(&self) -> f64 {
        if self.impossible_rows.is_empty() { self.ln_likelihood_of_possible_rows } else { f64::NEG_INFINITY }
    }

    /// The same, divided by [`rows`](Self::rows).
    pub fn ln_likelihood_per_row(&self) -> f64 {
        self.ln_likelihood() / self.weight
    }

    /// The sum without the impossible rows. It flatters a model that has some.
    pub fn ln_likelihood_of_possible_rows(&self) -> f64 {
        self.ln_likelihood_of_possible_rows
    }

    /// The indices of the rows to which the model gives probability 0.
    pub fn impossible_rows(&self) -> &[usize] {
        &self.impossible_rows
    }

    /// How many cells were taken as gaps, because the model lacks their category.
    pub fn unseen_cells(&self) -> usize {
        self.unseen_cells
    }

    /// The share of the rows whose most probable state is the actual one. A tie goes to the first state.
    pub fn accuracy(&self) -> Result<f64, Error> {
        self.classes().map(|losses| losses.correct / losses.weight)
    }

    /// The mean of -ln P(actual state | the rest of the row). It is ∞ if that probability is ever 0.
    #[doc(alias = "cross_entropy")]
    pub fn log_loss(&self) -> Result<f64, Error> {
        self.classes().map(|losses| losses.log_loss / losses.weight)
    }

    /// The mean of Σ (P(state) - 1 if it is the actual one)², from 0 to 2. For two states, some tools give half of this.
    pub fn brier_score(&self) -> Result<f64, Error> {
        self.classes().map(|losses| losses.brier_score / losses.weight)
    }

    /// The actual states against the most probable ones.
    pub fn confusion(&self) -> Result<&Confusion, Error> {
        self.classes().map(|losses| &losses.confusion)
    }

    /// The probability of the most probable state, against how often that state is right.
    pub fn calibration(&self) -> Result<Calibration, Error> {
        calibration_from(&self.classes()?.calibration)
    }

    /// The probability of one state, against how often it occurs.
    pub fn calibration_of(&self, state: &str) -> Result<Calibration, Error> {
        let losses = self.classes()?;
        calibration_from(&losses.calibration_by_state[losses.confusion.position(state)?])
    }

    /// The root of the mean squared distance of a number from its posterior mean.
    #[doc(alias = "root_mean_squared_error")]
    pub fn rmse(&self) -> Result<f64, Error> {
        self.numbers().map(|losses| losses.norm / losses.weight.sqrt())
    }

    /// The mean distance of a number from its posterior mean.
    #[doc(alias = "mae")]
    pub fn mean_absolute_error(&self) -> Result<f64, Error> {
        self.numbers().map(|losses| losses.absolute / losses.weight)
    }

    fn scored_target(&self) -> Result<&ScoredTarget, Error> {
        let advice = "name one with `evaluate_target` or `CrossValidation::target`";
        let target =
            self.target.as_ref().ok_or_else(|| Error::missing(format!("this figure is of a target; {advice}")))?;
        if target.losses.weight() > 0.0 {
            return Ok(target);
        }
        Err(match target.unanswered > 0.0 {
            true => no_predictions(),
            false => no_values(&target.name),
        })
    }

    fn classes(&self) -> Result<&ClassLosses, Error> {
        match self.scored_target()? {
            ScoredTarget { losses: Losses::Classes(losses), .. } => Ok(losses),
            ScoredTarget { name, .. } => Err(Error::wrong_variable(format!(
                "`{name}` is a number, so it has no states to score; ask for `rmse` or `mean_absolute_error`"
            ))),
        }
    }

    fn numbers(&self) -> Result<&NumberLosses, Error> {
        match self.scored_target()? {
            ScoredTarget { losses: Losses::Numbers(losses), .. } => Ok(losses),
            ScoredTarget { name, .. } => Err(Error::wrong_variable(format!(
                "`{name}` is discrete, so it has no errors to measure; ask for `accuracy`, `log_loss` or `brier_score`"
            ))),
        }
    }

    /// Refuses a target that no row has a value for.
    pub(super) fn check_target_has_values(&self) -> Result<(), Error> {
        match &self.target {
            Some(target) if target.losses.weight() + target.unanswered == 0.0 => Err(no_values(&target.name)),
            _ => Ok(()),
        }
    }

    /// Adds the figures of other rows, perhaps under another model.
    pub(super) fn merge(&mut self, other: &Self) -> Result<(), Error> {
        self.weight += other.weight;
        self.ln_likelihood_of_possible_rows += other.ln_likelihood_of_possible_rows;
        self.impossible_rows.extend(&other.impossible_rows);
        self.unseen_cells += other.unseen_cells;
        let (Some(target), Some(more)) = (&mut self.target, &other.target) else { return Ok(()) };
        target.unanswered += more.unanswered;
        match (&mut target.losses, &more.losses) {
            (Losses::Classes(losses), Losses::Classes(more)) => losses.merge(more),
            (Losses::Numbers(losses), Losses::Numbers(more)) => losses.merge(more),
            _ => {
                let why = format!("`{}` is discrete in one fold's model, and a number in another's", target.name);
                return Err(Error::wrong_variable(why));
            }
        }
        Ok(())
    }
}

fn calibration_from(sums: &CalibrationSums) -> Result<Calibration, Error> {
    sums.calibration().ok_or_else(no_predictions)
}

fn no_values(target: &str) -> Error {
    Error::missing(format!("no row that counts has a value of `{target}` to compare a prediction with"))
}

fn no_predictions() -> Error {
    Error::missing("there is no prediction to score, since the model calls every row impossible; fit it with a `prior`")
}
