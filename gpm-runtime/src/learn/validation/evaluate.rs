//! A model's figures on a table: ln P(row), and the losses of P(target | the rest of the row).

use std::borrow::Cow;
use std::sync::Arc;

use gpm_core::ir::{Variable, VariableId};

use super::losses::Losses;
use super::metrics::{Metrics, ScoredTarget};
use super::posteriors::{EvidenceBatch, TargetVariable, for_each_batch};
use crate::Error;
use crate::answers::Marginals;
use crate::data::Dataset;
use crate::data::conversion::is_single;
use crate::data::matching::ColumnFinder;
use crate::evidence::{Cell, Column, Evidence, GAP};
use crate::network::solver::Solver;
use crate::network::{Model, Network};

/// The likelihood of a table's rows under a model. A row that is impossible is reported, and is no error.
///
/// # Errors
/// If the table has no rows, does not fit the model as for [`Dataset::evidence`], or an answer is out of reach.
#[doc(alias("score", "log_likelihood"))]
pub fn evaluate(model: &impl Model, table: &Dataset) -> Result<Metrics, Error> {
    measure(model.network(), table, None)
}

/// The same, and how well the model predicts `target` from the rest of each row. Gaps in the target are left out of that.
///
/// A target in a plate is hidden as a whole, and each of its elements is scored.
///
/// # Errors
/// As [`evaluate`], or if the target is a given or a vector, or no row has a value for it.
pub fn evaluate_target(model: &impl Model, table: &Dataset, target: impl AsRef<str>) -> Result<Metrics, Error> {
    let metrics = measure(model.network(), table, Some(target.as_ref()))?;
    metrics.check_target_has_values().map(|()| metrics)
}

pub(super) fn measure(network: &Network, table: &Dataset, target: Option<&str>) -> Result<Metrics, Error> {
    let target = target.map(|name| TargetVariable::find(network, name)).transpose()?;
    let weight = table.finite_weight()?;
    if weight == 0.0 {
        return Err(Error::missing("there is nothing to evaluate, since the table has no row with a weight above 0"));
    }
    let mut solver = Solver::new(network)?;
    let translated = Translated::new(network, table)?;
    let mut metrics = Metrics {
        weight,
        ln_likelihood_of_possible_rows: 0.0,
        impossible_rows: Vec::new(),
        unseen_cells: translated.unseen_cells()?,
        target: target.as_ref().map(|target| ScoredTarget {
            name: target.variable.name.to_string(),
            losses: Losses::of(target.variable),
            unanswered: 0.0,
        }),
    };
    for_each_batch(network, &translated.table, &mut |batch| {
        let ln_likelihoods = add_likelihoods(&mut solver, batch, &mut metrics)?;
        if let (Some(target), Some(scored)) = (&target, &mut metrics.target) {
            let mut scorer = TargetScorer { solver: &mut solver, translated: &translated, target, scored };
            scorer.add_batch(batch, &ln_likelihoods)?;
        }
        Ok(())
    })?;
    Ok(metrics)
}

/// Gives the ln likelihood of each row, too. That of a row without weight is not looked at.
fn add_likelihoods(
    solver: &mut Solver<Network>,
    batch: &EvidenceBatch,
    metrics: &mut Metrics,
) -> Result<Vec<f64>, Error> {
    let mut ln_likelihoods = Vec::new();
    for ((row, seen), answer) in batch.rows.clone().zip(&batch.cases).zip(solver.ln_evidence_many(&batch.cases)) {
        let ln_likelihood = match answer {
            _ if seen.row_weight() == 0.0 => 0.0,
            Err(Error::ImpossibleEvidence { .. }) => f64::NEG_INFINITY,
            answer => answer.map_err(|error| error.in_row(row))?,
        };
        if ln_likelihood == f64::NEG_INFINITY {
            metrics.impossible_rows.push(row);
        } else {
            metrics.ln_likelihood_of_possible_rows += seen.row_weight() * ln_likelihood;
        }
        ln_likelihoods.push(ln_likelihood);
    }
    Ok(ln_likelihoods)
}

/// A table in a model's terms, beside the original. That still has the categories which became gaps.
struct Translated<'a> {
    original: &'a Dataset,
    table: Cow<'a, Dataset>,
    /// For each of the model's variables that may have unseen categories, its column in the original.
    sources: Vec<Option<VariableId>>,
}

impl<'a> Translated<'a> {
    fn new(network: &Network, original: &'a Dataset) -> Result<Self, Error> {
        let table = original.in_terms_of(network.schema())?;
        let model = &network.schema().model;
        let finder = ColumnFinder::new(original.variables(), &model.variables);
        let source_of = |variable: &Variable| {
            let may_be_unseen = original.takes_unseen_as_gaps && variable.is_discrete();
            finder.find(&variable.name).ok().filter(|_| may_be_unseen)
        };
        Ok(Self { original, table, sources: model.variables.iter().map(source_of).collect() })
    }

    fn is_single(&self, variable: VariableId) -> bool {
        let model = &self.table.schema.model;
        is_single(model, &model.variables[variable])
    }

    /// The category of a variable that has one in each row, if the model lacks it.
    fn unseen_category(&self, variable: VariableId, row: usize) -> Option<String> {
        let column = self.sources[variable]?;
        if !self.is_single(variable) || self.table.state(variable, row).is_some() {
            return None;
        }
        self.original.first_value_text(column, row)
    }

    fn unseen_cells(&self) -> Result<usize, Error> {
        let rows = (0..self.table.len()).filter(|&row| self.table.cells.weight(row) > 0.0);
        let mut count = 0;
        for (variable, &source) in self.sources.iter().enumerate() {
            let Some(source) = source.filter(|&source| !self.original.is_hidden(source)) else { continue };
            if self.is_single(variable) {
                count += rows.clone().filter(|&row| self.unseen_category(variable, row).is_some()).count();
            } else {
                let in_rows = self.original.unseen_elements(source, &self.table.schema.model.variables[variable])?;
                count += rows.clone().map(|row| in_rows[row]).sum::<usize>();
            }
        }
        Ok(count)
    }
}

/// What a row says of the target.
struct Actual {
    row: usize,
    weight: f64,
    /// Of the whole row.
    ln_likelihood: f64,
    values: Arc<Column>,
}

struct TargetScorer<'a> {
    solver: &'a mut Solver<Network>,
    translated: &'a Translated<'a>,
    target: &'a TargetVariable<'a>,
    scored: &'a mut ScoredTarget,
}

impl TargetScorer<'_> {
    fn add_batch(&mut self, batch: &mut EvidenceBatch, ln_likelihoods: &[f64]) -> Result<(), Error> {
        let mut actuals = Vec::new();
        for (index, (row, &ln_likelihood)) in batch.rows.clone().zip(ln_likelihoods).enumerate() {
            let weight = batch.cases[index].row_weight();
            if weight > 0.0
                && let Some(values) = self.take_target(&mut batch.cases[index], row)
            {
                // The rows that have a target move to the front.
                batch.cases.swap(actuals.len(), index);
                actuals.push(Actual { row, weight, ln_likelihood, values });
            }
        }
        let questions = &batch.cases[..actuals.len()];
        let answers = self.solver.marginals_many(questions);
        for ((actual, seen), answer) in actuals.iter().zip(questions).zip(answers) {
            if let Err(Error::ImpossibleEvidence { .. }) = answer {
                self.add_unanswered(actual);
                continue;
            }
            let added = answer.and_then(|marginals| self.add_answer(actual, seen, &marginals));
            added.map_err(|error| error.in_row(actual.row))?;
        }
        Ok(())
    }

    /// Takes the target's values out of the evidence, if it has any. An array leaves gaps, which keep its plates' lengths.
    fn take_target(&mut self, seen: &mut Evidence, row: usize) -> Option<Arc<Column>> {
        let id = self.target.id;
        let one_state = |state: usize| Column { states: vec![state as u32], ..Column::default() }.sealed();
        if let Some(category) = self.translated.unseen_category(id, row)
            && let Losses::Classes(losses) = &mut self.scored.losses
        {
            return Some(one_state(losses.admit(&category)));
        }
        if let Some(numbers) = self.translated.table.numbers(id) {
            seen.put_state(id, None, Cell::Seen);
            return (!numbers[row].is_nan()).then(|| Column::of::<f64>(&numbers[row]));
        } else if self.target.variable.is_cell() {
            let state = seen.findings().cells[id].state()?;
            seen.put_state(id, None, Cell::Seen);
            return Some(one_state(state));
        }
        let values = seen.findings().case?.columns[id].clone().filter(|values| values.has_values())?;
        let states = vec![GAP; values.states.len()];
        let reals = vec![f64::NAN; values.reals.len()];
        seen.put_column(
            id,
            Column { shape: values.shape.clone(), rows: values.rows.clone(), states, reals, ..Column::default() }
                .sealed(),
        );
        Some(values)
    }

    /// `seen` is the row without its target.
    fn add_answer(&mut self, actual: &Actual, seen: &Evidence, marginals: &Marginals) -> Result<(), Error> {
        /// A smaller probability may have lost digits to underflow.
        const SMALLEST_PLAIN: f64 = 1e-290;
        let Column { states, reals, .. } = &*actual.values;
        match &mut self.scored.losses {
            Losses::Classes(losses) => {
                for (element, &state) in states.iter().enumerate().filter(|&(_, &state)| state != GAP) {
                    let probabilities = self.target.probabilities(marginals, element);
                    let ln_probability = match probabilities.get(state as usize) {
                        None => f64::NEG_INFINITY,
                        Some(&probability) if probability < SMALLEST_PLAIN && states.len() == 1 => {
                            actual.ln_likelihood - self.solver.ln_evidence(seen)?
                        }
                        Some(probability) => probability.ln(),
                    };
                    losses.add(probabilities, state as usize, ln_probability.min(0.0), actual.weight);
                }
            }
            Losses::Numbers(losses) => {
                for (element, number) in reals.iter().enumerate().filter(|(_, number)| !number.is_nan()) {
                    losses.add(number - self.target.mean(marginals, element), actual.weight);
                }
            }
        }
        Ok(())
    }

    fn add_unanswered(&mut self, actual: &Actual) {
        let Column { states, reals, summary, .. } = &*actual.values;
        let weight = actual.weight * (states.len() + reals.len() - summary.gaps) as f64;
        self.scored.unanswered += weight;
        if let Losses::Classes(losses) = &mut self.scored.losses {
            losses.add_unanswered(weight);
        }
    }
}
