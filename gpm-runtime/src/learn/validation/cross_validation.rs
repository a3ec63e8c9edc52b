//! k-fold cross-validation (Hastie, Tibshirani and Friedman, 2009, section 7.10).
//!
//! Each fold is scored by a model that was made from the other folds. The standard error of a figure is s / √k, where s is
//! its standard deviation over the k folds.

use std::fmt;
use std::ops::ControlFlow;

use super::evaluate::measure;
use super::folds::{Partition, Portion};
use super::jobs::{ProgressCallback, ValidationProgress, run_until, unwatched};
use super::metrics::Metrics;
use super::standard_deviation;
use crate::Error;
use crate::data::Dataset;
use crate::network::{Model, Network};

/// Scores a way of making a model on rows that it was not made from.
///
/// ```
/// use gpm::prelude::*;
/// use gpm::{CrossValidation, Dataset};
///
/// model! {
///     struct Ward { flu, fever: bool; fever <- flu; }
/// }
///
/// let cells = ["true", "false"].repeat(10);
/// let table = Dataset::new().with_categories("flu", cells.clone())?.with_categories("fever", cells)?;
/// let fit = |train: &Dataset| Ok(Ward::learner().prior(Prior::Constant(1.0)).fit(train)?.model);
/// assert_eq!(CrossValidation::new().target("flu").run(&table, fit)?.pooled.accuracy()?, 1.0);
/// # Ok::<(), gpm::Error>(())
/// ```
#[must_use = "cross-validation does nothing until `run`"]
#[doc(alias("k_fold", "cross_val_score"))]
pub struct CrossValidation<'a> {
    folds: usize,
    seed: u64,
    target: Option<String>,
    keeps_rows_whole: bool,
    progress: ProgressCallback<'a>,
}

/// The figures of the rows that were held out. `Display` prints the pooled ones, with their standard errors.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct CrossValidated {
    /// Of all folds together.
    pub pooled: Metrics,
    /// Of each fold. There are fewer than were asked for only if the run was stopped.
    pub folds: Vec<Metrics>,
    /// Whether whole weights were dealt to the folds as so many cases.
    pub(super) deals_weights: bool,
}

type Pipeline<'a> = &'a (dyn Fn(&Dataset) -> Result<Network, Error> + Sync);

impl Default for CrossValidation<'_> {
    fn default() -> Self {
        Self { folds: 10, seed: 0, target: None, keeps_rows_whole: false, progress: unwatched() }
    }
}

impl<'a> CrossValidation<'a> {
    /// The default settings.
    pub fn new() -> Self {
        Self::default()
    }

    /// How many parts to hold out in turn; 10 by default.
    pub fn folds(self, folds: usize) -> Self {
        Self { folds, ..self }
    }

    /// One seed gives the same folds and figures on any number of threads; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Also scores the predictions of this variable. If its column has categories, each fold gets its share of each.
    pub fn target(self, variable: impl AsRef<str>) -> Self {
        Self { target: Some(variable.as_ref().to_owned()), ..self }
    }

    /// Puts each row in one fold, with all its weight, as suits a survey's weights. By default, if all weights are whole
    /// numbers, a row of weight 3 is three rows, which may go to different folds.
    pub fn whole_rows(self) -> Self {
        Self { keeps_rows_whole: true, ..self }
    }

    /// Calls this after each fold. `ControlFlow::Break` stops the run, which returns the folds so far.
    pub fn progress(self, callback: impl FnMut(ValidationProgress) -> ControlFlow<()> + 'a) -> Self {
        Self { progress: Box::new(callback), ..self }
    }

    /// For each fold, gives `pipeline` the other rows, and scores its model on that fold. Do all that depends on the data
    /// in there: binning, a search and the fit. A held-out category that the model lacks is taken as a gap.
    ///
    /// # Errors
    /// If there are fewer than two folds or more folds than rows, or with the first error of `pipeline` or of
    /// [`evaluate_target`](super::evaluate_target).
    pub fn run<M: Model>(
        self,
        table: &Dataset,
        pipeline: impl Fn(&Dataset) -> Result<M, Error> + Sync,
    ) -> Result<CrossValidated, Error> {
        self.run_on_networks(table, &|train| pipeline(train).map(|model| model.network().clone()))
    }

    fn run_on_networks(mut self, table: &Dataset, pipeline: Pipeline<'_>) -> Result<CrossValidated, Error> {
        let target = self.target.as_deref();
        let partition = Partition::new(table, self.folds, self.seed, target, self.keeps_rows_whole)?;
        let score_fold = |fold: usize| {
            let train = partition.training(fold);
            let model = pipeline(&train.of(table)?).map_err(|error| train.locate(error))?;
            score(&model, table, partition.held_out(fold), target)
        };
        let mut results = Vec::new();
        run_until(partition.len(), &score_fold, &mut |result, progress| {
            let has_failed = result.is_err();
            results.push(result);
            if has_failed { ControlFlow::Break(()) } else { (self.progress)(progress) }
        });
        CrossValidated::of(results.into_iter().collect::<Result<_, _>>()?, partition.deals_weights)
    }
}

/// The figures of some rows, which they name by their indices in the whole table.
fn score(model: &Network, table: &Dataset, held_out: &Portion, target: Option<&str>) -> Result<Metrics, Error> {
    let test = held_out.of(table)?.unseen_as_gaps();
    let mut metrics = measure(model, &test, target).map_err(|error| held_out.locate(error))?;
    for row in &mut metrics.impossible_rows {
        *row = held_out.rows[*row];
    }
    Ok(metrics)
}

impl CrossValidated {
    /// From at least one fold.
    fn of(folds: Vec<Metrics>, deals_weights: bool) -> Result<Self, Error> {
        let mut pooled = folds[0].clone();
        for fold in &folds[1..] {
            pooled.merge(fold)?;
        }
        pooled.impossible_rows.sort_unstable();
        pooled.impossible_rows.dedup();
        pooled.check_target_has_values()?;
        Ok(Self { pooled, folds, deals_weights })
    }

    /// The standard error of a figure, as in `standard_error(Metrics::accuracy)`, from its spread over the folds that have
    /// it. It is ∞ if only one has, or if the figure is infinite in some fold.
    ///
    /// # Errors
    /// If the pooled folds do not have this figure.
    pub fn standard_error(&self, figure: impl Fn(&Metrics) -> Result<f64, Error>) -> Result<f64, Error> {
        figure(&self.pooled)?;
        let values: Vec<f64> = self.folds.iter().filter_map(|fold| figure(fold).ok()).collect();
        if values.len() < 2 || !values.iter().all(|value| value.is_finite()) {
            return Ok(f64::INFINITY);
        }
        Ok(standard_deviation(&values) / (values.len() as f64).sqrt())
    }
}

impl fmt::Debug for CrossValidation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("CrossValidation");
        fields.field("folds", &self.folds).field("seed", &self.seed).field("target", &self.target);
        fields.field("whole_rows", &self.keeps_rows_whole).finish_non_exhaustive()
    }
}
