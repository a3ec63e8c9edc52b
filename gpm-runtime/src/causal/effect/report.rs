//! An effect as it was estimated from a table.

use std::fmt;
use std::sync::Arc;

use gpm_core::ir::Variable;
use gpm_core::wording::{Count, Many, Quoted, Rounded, with_precision};

use super::columns::{Level, level_of, level_text};
use super::estimator::{DoseResponse, EffectEstimator};
use super::query::EffectValues;
use crate::Error;
use crate::causal::estimand::Estimand;

/// A number and its confidence interval. It prints as `0.4210 (0.3902 to 0.4523)`.
#[derive(Debug, Clone, Copy, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct EffectEstimate {
    /// The number on this table.
    pub estimate: f64,
    /// The lower end of the interval.
    pub lower: f64,
    /// Its upper end.
    pub upper: f64,
    /// How much the number varies between tables. It is too small for a rare outcome, and the interval is not.
    pub standard_error: f64,
}

/// One line of an [`Effect`].
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct EffectRow {
    /// The value of each cause.
    pub dose: Vec<String>,
    /// The state of each outcome; none for a mean.
    pub outcome: Vec<String>,
    /// The probability of that state, or the mean, had everyone got the dose.
    pub value: EffectEstimate,
    /// That, less its value at the first dose. The first dose has none.
    pub difference: Option<EffectEstimate>,
}

/// What would happen to the outcomes at each dose of the causes. `Display` prints it as a table.
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
#[doc(alias = "ATE", alias = "average_treatment_effect")]
pub struct Effect {
    /// What is set.
    pub causes: Vec<String>,
    /// What is asked about.
    pub outcomes: Vec<String>,
    /// Each condition, as `variable = state`.
    pub given: Vec<String>,
    /// The formula that was estimated.
    pub estimand: Estimand,
    /// What a regression took for granted. `None` if only the graph was assumed.
    pub assumption: Option<String>,
    /// The level of the intervals.
    pub level: f64,
    /// How many of the table's rows were read.
    pub rows_used: usize,
    /// The sum of their weights.
    pub weight_used: f64,
    /// How many were left out for their gaps.
    pub rows_dropped: usize,
    /// For each dose, a row for each joint state of the outcomes, the last changing fastest.
    pub rows: Vec<EffectRow>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(super) responder: Arc<Responder>,
}

/// Answers for any dose.
pub(super) struct Responder {
    pub estimator: Box<dyn EffectEstimator>,
    pub causes: Vec<Variable>,
    pub outcomes: Vec<Variable>,
    /// Those of the table that was asked for.
    pub doses: Vec<Vec<Level>>,
    pub responses: Vec<Vec<DoseResponse>>,
}

/// A value for each of some variables.
pub(super) fn levels_of(variables: &[Variable], texts: &[String]) -> Result<Vec<Level>, Error> {
    if texts.len() != variables.len() {
        let names = Quoted(variables.iter().map(|variable| &variable.name));
        return Err(Error::shape(format!(
            "this needs one value for each of {names}, and has {}",
            Count(texts.len(), "value")
        )));
    }
    variables.iter().zip(texts).map(|(variable, text)| level_of(variable, text)).collect()
}

impl EffectEstimate {
    /// Whether the interval holds a number.
    pub fn contains(&self, number: f64) -> bool {
        (self.lower..=self.upper).contains(&number)
    }

    fn map(self, change: impl Fn(f64) -> f64) -> Self {
        Self { estimate: change(self.estimate), lower: change(self.lower), upper: change(self.upper), ..self }
    }
}

impl Responder {
    fn is_mean(&self) -> bool {
        !self.outcomes[0].is_discrete()
    }

    /// With each probability and difference in its range.
    pub fn compare(&self, doses: &[Vec<Level>]) -> Result<Vec<Vec<DoseResponse>>, Error> {
        let mut responses = self.estimator.compare(doses)?;
        for DoseResponse { value, difference } in responses.iter_mut().flatten() {
            if [Some(*value), *difference].iter().flatten().any(|each| !(each.upper - each.lower).is_finite()) {
                return Err(Error::precision(
                    "the interval of this effect is beyond the range of a float; rescale the table",
                ));
            } else if !self.is_mean() {
                *value = value.map(|probability| probability.clamp(0.0, 1.0));
                *difference = difference.map(|each| each.map(|change| change.clamp(-1.0, 1.0)));
            }
        }
        Ok(responses)
    }

    pub fn rows(&self) -> Vec<EffectRow> {
        let cards: Vec<_> =
            self.outcomes.iter().map(|outcome| outcome.states().count()).filter(|&card| card > 0).collect();
        let mut rows = Vec::new();
        for (dose, responses) in self.doses.iter().zip(&self.responses) {
            for (number, &DoseResponse { value, difference }) in responses.iter().enumerate() {
                let states = self.outcomes.iter().zip(gpm_core::family::states_at(number, &cards));
                rows.push(EffectRow {
                    dose: self.causes.iter().zip(dose).map(|(cause, &level)| level_text(cause, level)).collect(),
                    outcome: states.map(|(outcome, state)| outcome.states().name(state).to_string()).collect(),
                    value,
                    difference,
                });
            }
        }
        rows
    }

    /// The position of a joint state among the responses. No state stands for the mean, which a 0-or-1 outcome has too.
    fn position(&self, state: Option<&[String]>) -> Result<usize, Error> {
        let name = &self.outcomes[0].name;
        let one = ["1".to_owned()];
        let is_binary = |outcome: &Variable| outcome.states().count() == 2 && level_of(outcome, "0").is_ok();
        let state = match (state, &self.outcomes[..]) {
            (None, _) if self.is_mean() => return Ok(0),
            (None, [outcome]) if is_binary(outcome) => &one,
            (None, _) => return Err(Error::wrong_variable(format!("`{name}` has states, so ask for a `probability`"))),
            (Some(_), _) if self.is_mean() => {
                return Err(Error::wrong_variable(format!("`{name}` is a number, so ask for its `mean`")));
            }
            (Some(state), _) => state,
        };
        let mut position = 0;
        for (outcome, level) in self.outcomes.iter().zip(levels_of(&self.outcomes, state)?) {
            if let Level::State(state) = level {
                position = position * outcome.states().count() + state as usize;
            }
        }
        Ok(position)
    }

    fn answer(
        &self,
        state: Option<&[String]>,
        dose: &[String],
        baseline: Option<&[String]>,
    ) -> Result<EffectEstimate, Error> {
        let position = self.position(state)?;
        let dose = levels_of(&self.causes, dose)?;
        let known = self.doses.iter().position(|other| *other == dose).map(|at| self.responses[at][position]);
        let Some(baseline) = baseline else {
            return Ok(known.map_or_else(|| self.compare(&[dose]).map(|found| found[0][position]), Ok)?.value);
        };
        let baseline = levels_of(&self.causes, baseline)?;
        match known.and_then(|known| known.difference).filter(|_| baseline == self.doses[0]) {
            Some(difference) => Ok(difference),
            None => Ok(self.compare(&[baseline, dose])?[1][position].difference.expect("a second dose has one")),
        }
    }
}

/// Each method takes any dose, whether or not it is among the [`rows`](Self::rows). It fails if a value is unknown, if the
/// outcome is of the other kind, or if the table does not identify the effect at that dose.
impl Effect {
    /// Pr(outcome = `state` | do(`dose`)).
    pub fn probability(&self, state: impl EffectValues, dose: impl EffectValues) -> Result<EffectEstimate, Error> {
        self.responder.answer(Some(&state.texts()), &dose.texts(), None)
    }

    /// That probability at `dose`, less that at `baseline`.
    #[doc(alias = "risk_difference", alias = "contrast")]
    pub fn difference(
        &self,
        state: impl EffectValues,
        dose: impl EffectValues,
        baseline: impl EffectValues,
    ) -> Result<EffectEstimate, Error> {
        self.responder.answer(Some(&state.texts()), &dose.texts(), Some(&baseline.texts()))
    }

    /// E(outcome | do(`dose`)), of an outcome that is a number or a `bool`.
    pub fn mean(&self, dose: impl EffectValues) -> Result<EffectEstimate, Error> {
        self.responder.answer(None, &dose.texts(), None)
    }

    /// That mean at `dose`, less that at `baseline`. For two doses one unit apart, it is the slope.
    #[doc(alias = "slope")]
    pub fn mean_difference(
        &self,
        dose: impl EffectValues,
        baseline: impl EffectValues,
    ) -> Result<EffectEstimate, Error> {
        self.responder.answer(None, &dose.texts(), Some(&baseline.texts()))
    }
}

impl fmt::Display for EffectEstimate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [estimate, lower, upper] =
            [self.estimate, self.lower, self.upper].map(|x| with_precision(Rounded(x), f.precision()));
        write!(f, "{estimate} ({lower} to {upper})")
    }
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let outcomes = self.outcomes.join(", ");
        let [state, value] = match self.responder.is_mean() {
            true => [String::new(), format!("mean of {outcomes}")],
            false => [outcomes, "probability".to_owned()],
        };
        let difference = if self.responder.doses.len() > 1 { "difference from the first dose" } else { "" };
        let mut lines = vec![[format!("do({})", self.causes.join(", ")), state, value, difference.to_owned()]];
        for row in &self.rows {
            let [value, difference] = [Some(row.value), row.difference]
                .map(|estimate| estimate.map(|estimate| with_precision(estimate, f.precision())).unwrap_or_default());
            lines.push([row.dose.join(", "), row.outcome.join(", "), value, difference]);
        }
        let widths =
            [0, 1, 2, 3].map(|at| lines.iter().map(|line| line[at].chars().count()).max().unwrap_or(0).min(60));
        writeln!(f, "{}", self.estimand)?;
        for line in &lines {
            let cells = line.iter().zip(widths).filter(|&(_, width)| width > 0);
            let cells: Vec<_> = cells.map(|(cell, width)| format!("{cell:width$}")).collect();
            writeln!(f, "{}", cells.join("  ").trim_end())?;
        }
        write!(f, "{}% intervals from {}", (self.level * 1e8).round() / 1e6, Count(self.rows_used, "row"))?;
        if self.weight_used != self.rows_used as f64 {
            write!(f, " of total weight {}", Many(self.weight_used))?;
        }
        if self.rows_dropped > 0 {
            write!(f, ", without {} with gaps", self.rows_dropped)?;
        }
        if !self.given.is_empty() {
            write!(f, ", given {}", self.given.join(", "))?;
        }
        self.assumption.as_ref().map_or(Ok(()), |assumption| write!(f, ", assuming that {assumption}"))
    }
}

impl fmt::Debug for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
