//! Adjustment by regression (standardisation, or the parametric g-formula): fit the outcome in the rows of a dose, predict
//! it for every row of the table, and take the mean.
//!
//! Each state of the discrete causes has a fit of its own, so the effect may vary with the confounders. A cause that is a
//! number is one more input. The variance has two parts: that of the predictions among the rows, and that of the fit.

use gpm_core::causal::CausalQuestion;
use gpm_core::ir::VariableId;
use gpm_core::wording::{Count, Quoted};

use super::columns::{Level, Observations, ReadColumn, level_text};
use super::design::{Design, Regressor, no_overlap, range_in, standardised};
use super::estimator::Linearising;
use super::intervals::{normal_score, student_score, symmetric_interval};
use super::logistic::{LogisticFit, LogisticRows};
use super::report::EffectEstimate;
use super::strata::Mass;
use crate::Error;
use crate::math::{Ldl, add_scaled, inner};

pub struct Standardisation {
    /// Its causes are all that were asked about, and only the `acting` ones have a path to the outcome.
    question: CausalQuestion,
    acting: Vec<VariableId>,
    confounders: Vec<VariableId>,
    rows: Observations,
    design: Design,
    level: f64,
}

pub struct RegressionEstimate {
    value: f64,
    /// The middle of its interval.
    centre: f64,
    /// Its error is the sum of these times independent standard normals, which all estimates share.
    errors: Vec<f64>,
    /// Of the fit's residuals; infinite for a logistic one.
    freedom: f64,
}

/// The rows that a dose is fitted on.
struct Arm {
    members: Vec<usize>,
    mass: Mass,
    /// The last inputs, at the dose.
    dose: Vec<f64>,
}

impl Standardisation {
    /// The question has one outcome. The rows are those that meet its conditions, and there are some.
    pub fn new(
        question: CausalQuestion,
        acting: Vec<VariableId>,
        confounders: Vec<VariableId>,
        rows: Observations,
        level: f64,
    ) -> Result<Self, Error> {
        let is_number = |cause: &VariableId| acting.contains(cause) && !rows.columns[cause].is_discrete();
        let numbers: Vec<_> = question.causes.iter().copied().filter(is_number).collect();
        let outputs = rows.columns[&question.outcomes[0]].card().max(2) - 1;
        let design = Design::new(&rows, &confounders, &numbers, outputs)?;
        Ok(Self { question, acting, confounders, rows, design, level })
    }

    fn outcome(&self) -> &ReadColumn {
        &self.rows.columns[&self.question.outcomes[0]]
    }

    /// The states of a logistic fit. A column that has only one gets a second, which never occurred.
    fn fitted_states(&self) -> usize {
        self.outcome().card().max(2)
    }

    /// What the estimate takes for granted, besides the graph.
    pub fn assumption(&self) -> String {
        let name = |id: &VariableId| &self.rows.columns[id].variable.name;
        let (discrete, numbers): (Vec<_>, Vec<_>) =
            self.acting.iter().partition(|id| self.rows.columns[id].is_discrete());
        let inputs = Quoted(numbers.iter().chain(&self.confounders).map(name));
        let within = if discrete.is_empty() {
            String::new()
        } else {
            format!(", for each state of {}", Quoted(discrete.iter().map(name)))
        };
        let outcome = &self.outcome().variable.name;
        match self.outcome().is_discrete() {
            true => format!("the log-odds of `{outcome}` are linear in {inputs}{within}"),
            false => format!("the mean of `{outcome}` is linear in {inputs}{within}"),
        }
    }

    fn arm(&self, dose: &[Level]) -> Result<Arm, Error> {
        let set = self.question.causes.iter().zip(dose).filter(|(cause, _)| self.acting.contains(cause));
        let set: Vec<_> = set.map(|(cause, &level)| (&self.rows.columns[cause], level)).collect();
        let causes: Vec<_> = set.iter().map(|&(column, _)| column).collect();
        let mut members: Vec<_> = (0..self.rows.len()).collect();
        let mut which = "rows".to_owned();
        let mut numbers = Vec::new();
        for &(column, level) in &set {
            match level {
                Level::Number(number) => numbers.push((column, number)),
                Level::State(state) => {
                    members.retain(|&row| column.states[row] == state);
                    let word = if which == "rows" { "with" } else { "and" };
                    which += &format!(" {word} `{} = {}`", column.variable.name, level_text(&column.variable, level));
                }
            }
        }
        let mass = Mass::of(&self.rows, &members);
        if members.is_empty() || mass.rows() <= self.design.width() as f64 {
            let count = if members.is_empty() { 0.0 } else { mass.rows() };
            let inputs = Count(self.design.width(), "input");
            let mut why = format!("the {which} count as {count:.0}, too few for a regression on {inputs}");
            if members.len() > self.design.width() {
                why += ". A weight counts as that many rows, unless you say `EffectQuery::whole_rows`";
            }
            return Err(no_overlap(&causes, why));
        }
        self.design.check_covers(&self.rows, &members, &self.confounders, &which)?;

        let mut dose = Vec::new();
        for (&(column, number), input) in numbers.iter().zip(&self.design.inputs[self.design.width() - numbers.len()..])
        {
            let range = range_in(&column.numbers, &members);
            if !range.contains(&number) {
                let (name, least, greatest) = (&column.variable.name, range.start(), range.end());
                return Err(no_overlap(
                    &[column],
                    format!("its {which} have `{name}` from {least} to {greatest}, and not {number}"),
                ));
            }
            if let Regressor::Number(_, moments) = *input {
                dose.push(standardised(number, moments));
            }
        }
        Ok(Arm { members, mass, dose })
    }

    /// Calls `visit(share of the table, inputs)` for each row, with the causes at the dose.
    fn for_each_dosed(&self, arm: &Arm, visit: &mut dyn FnMut(f64, &[f64])) {
        let total: f64 = self.rows.weights.iter().sum();
        let mut inputs = vec![0.0; self.design.width()];
        let first_cause = inputs.len() - arm.dose.len();
        for (row, weight) in self.rows.weights.iter().enumerate() {
            inputs.copy_from_slice(self.design.row(row));
            inputs[first_cause..].copy_from_slice(&arm.dose);
            visit(weight / total, &inputs);
        }
    }

    /// The mean of the rows' predictions, and the error that each row brings to it.
    fn average(&self, mut predictions: Vec<f64>) -> (f64, Vec<f64>) {
        let total: f64 = self.rows.weights.iter().sum();
        let mean: f64 = predictions.iter().zip(&self.rows.weights).map(|(value, weight)| weight / total * value).sum();
        for (prediction, weight) in predictions.iter_mut().zip(&self.rows.variance_weights) {
            *prediction = (*prediction - mean) * (weight.sqrt() / total);
        }
        (mean, predictions)
    }

    /// Least squares. Each residual stands for its row's noise, enlarged by the row's leverage (HC3).
    fn linear(&self, arm: &Arm) -> RegressionEstimate {
        let Observations { weights, variance_weights, .. } = &self.rows;
        let width = self.design.width();
        let (products, _) = Ldl::factor(&self.design.products(&arm.members, weights), width);
        let outcome = &self.outcome().numbers;
        let origin = outcome[arm.members[0]];
        let mut coefficients = vec![0.0; width];
        for &row in &arm.members {
            add_scaled(&mut coefficients, weights[row] * (outcome[row] - origin), self.design.row(row));
        }
        products.solve(&mut coefficients);

        let mut predictions = Vec::new();
        let mut direction = vec![0.0; width];
        self.for_each_dosed(arm, &mut |share, inputs| {
            predictions.push(inner(&coefficients, inputs));
            add_scaled(&mut direction, share, inputs);
        });
        products.solve(&mut direction);
        let (mean, mut errors) = self.average(predictions);

        let freedom = arm.mass.rows() - width as f64;
        let residual = |row: usize| outcome[row] - origin - inner(&coefficients, self.design.row(row));
        let square: f64 = arm.members.iter().map(|&row| weights[row] / arm.mass.weight * residual(row).powi(2)).sum();
        let typical_residual = (square * arm.mass.rows() / freedom).sqrt();
        errors.resize(2 * self.rows.len(), 0.0);
        for &row in &arm.members {
            let inputs = self.design.row(row);
            let mut solved = inputs.to_vec();
            products.solve(&mut solved);
            let leverage = variance_weights[row] / weights[row] * inner(&solved, inputs);
            // A row that alone fixes a coefficient has no residual to speak for it.
            let noise = if leverage < 0.99 { residual(row) / (1.0 - leverage) } else { typical_residual };
            errors[self.rows.len() + row] = variance_weights[row].sqrt() * inner(&direction, inputs) * noise;
        }
        RegressionEstimate { value: origin + mean, centre: origin + mean, errors, freedom }
    }

    fn logistic_fit(&self, arm: &Arm, pseudo_shares: Vec<f64>) -> LogisticFit {
        let Self { design, rows, .. } = self;
        LogisticRows {
            design,
            members: &arm.members,
            weights: &rows.weights,
            states: &self.outcome().states,
            pseudo_shares,
        }
        .fit()
    }

    /// The estimate of maximum likelihood for each state of the outcome.
    fn likeliest_probabilities(&self, arm: &Arm) -> Vec<f64> {
        let card = self.fitted_states();
        let fit = self.logistic_fit(arm, vec![1e-10; card]);
        let mut sums = vec![0.0; card];
        let mut probabilities = vec![0.0; card];
        self.for_each_dosed(arm, &mut |share, inputs| {
            fit.predict(inputs, &mut probabilities);
            add_scaled(&mut sums, share, &probabilities);
        });
        // What the fit gives to a state that never occurs comes from the pseudo-shares alone.
        let mut of_seen = vec![0.0; self.outcome().card()];
        for &row in &arm.members {
            let state = self.outcome().states[row] as usize;
            of_seen[state] = sums[state];
        }
        let total: f64 = of_seen.iter().sum();
        of_seen.iter().map(|sum| sum / total).collect()
    }

    /// The estimates are those of maximum likelihood. As in Agresti and Coull's interval, each state's error comes from a
    /// fit with z² more rows, half of them in that state.
    fn logistic(&self, arm: &Arm) -> Vec<RegressionEstimate> {
        let card = self.fitted_states();
        let added = normal_score(self.level).powi(2) / arm.mass.rows();
        let mut padded = None;
        let mut estimates = Vec::new();
        for (state, value) in self.likeliest_probabilities(arm).into_iter().enumerate() {
            let share = |other: usize| added / 2.0 / if other == state { 1.0 } else { (card - 1) as f64 };
            // With two states, both have the same fit.
            let fit = padded.take().filter(|_| card == 2);
            let fit = padded.insert(fit.unwrap_or_else(|| self.logistic_fit(arm, (0..card).map(share).collect())));
            estimates.push(RegressionEstimate { value, ..self.logistic_errors(arm, fit, state, 1.0 + added) });
        }
        estimates
    }

    /// Each row has been fitted with `inflation` times its weight.
    fn logistic_errors(&self, arm: &Arm, fit: &LogisticFit, state: usize, inflation: f64) -> RegressionEstimate {
        let card = self.fitted_states();
        let width = self.design.width();
        let mut probabilities = vec![0.0; card];
        let mut predictions = Vec::new();
        let mut direction = vec![0.0; (card - 1) * width];
        self.for_each_dosed(arm, &mut |share, inputs| {
            fit.predict(inputs, &mut probabilities);
            predictions.push(probabilities[state]);
            for (other, block) in (1..).zip(direction.chunks_exact_mut(width)) {
                add_scaled(
                    block,
                    share * probabilities[state] * (f64::from(other == state) - probabilities[other]),
                    inputs,
                );
            }
        });
        fit.information.solve(&mut direction);
        let (centre, mut errors) = self.average(predictions);

        errors.resize((1 + card) * self.rows.len(), 0.0);
        for &row in &arm.members {
            let inputs = self.design.row(row);
            fit.predict(inputs, &mut probabilities);
            // How far the estimate would move if the row were in each state.
            let shifts = &mut errors[self.rows.len() + row * card..][..card];
            shifts[1..]
                .iter_mut()
                .zip(direction.chunks_exact(width))
                .for_each(|(shift, block)| *shift = inner(block, inputs));
            let expected = inner(shifts, &probabilities);
            for (shift, p) in shifts.iter_mut().zip(&probabilities) {
                *shift = (*shift - expected) * (inflation * self.rows.variance_weights[row] * p).sqrt();
            }
        }
        RegressionEstimate { value: centre, centre, errors, freedom: f64::INFINITY }
    }
}

impl Linearising for Standardisation {
    type Estimate = RegressionEstimate;

    fn estimate(&self, dose: &[Level]) -> Result<Vec<RegressionEstimate>, Error> {
        let arm = self.arm(dose)?;
        Ok(if self.outcome().is_discrete() { self.logistic(&arm) } else { vec![self.linear(&arm)] })
    }

    fn difference(&self, estimate: &RegressionEstimate, baseline: &RegressionEstimate) -> RegressionEstimate {
        RegressionEstimate {
            value: estimate.value - baseline.value,
            centre: estimate.centre - baseline.centre,
            errors: estimate.errors.iter().zip(&baseline.errors).map(|(a, b)| a - b).collect(),
            freedom: estimate.freedom.min(baseline.freedom),
        }
    }

    fn interval(&self, RegressionEstimate { value, centre, errors, freedom }: &RegressionEstimate) -> EffectEstimate {
        symmetric_interval(*value, *centre, inner(errors, errors).sqrt(), student_score(self.level, *freedom))
    }
}
