//! Filtering a chain one step at a time: the forward algorithm, the Kalman filter, and their mixture.
//!
//! With y the evidence, and h(t) the hidden values that steps after t still read, one step is
//!
//! ```text
//! p(h(t), y(t) | y(..t)) = ∫ p(h(t - 1) | y(..t)) · factors(t)     over what is hidden and not in h(t)
//! ```
//!
//! Its total is the step's score, and the rest is the next belief. A belief is a sum of *branches*, each a table over the
//! states s in h times a Gaussian over its real coordinates x:
//!
//! ```text
//! p(s, x | y(..=t)) = Σ exp(ln[s]) · N(A x + b; 0, D)     with A unit triangular and D diagonal
//! ```
//!
//! Hidden states that switch the reals split each branch at each step. The integral is an unrolled query on a *window*:
//! the new step, and those before it that its factors can reach.

use std::collections::VecDeque;

use gpm_core::ir::{Kind, VariableId};
use gpm_core::plates::reaches;
use gpm_core::row::ln_add_exp;

use super::Distribution;
use super::exact::conflict::explain_step;
use super::exact::unrolled::{Branch, Carried, Listing, MixturePart, Unrolled, normalise_parts};
use super::exact::{StepTrial, checked};
use super::query::stack::stacked;
use super::query::{Accumulator, Element, Query};
use crate::Error;
use crate::answers::Posterior;
use crate::evidence::{Case, Column};
use crate::math::{ln_shares, ln_sum_exp};
use crate::model::SizedModel;

#[cfg(feature = "serde")]
pub use super::gaussian::kept::KeptReals;

/// The most Gaussian components that a belief may have.
pub const MOST_BRANCHES: usize = 4096;

/// All that later steps need of the earlier ones.
#[derive(Debug, Clone)]
pub struct Past {
    pub steps: usize,
    /// The last steps, the oldest first.
    pub window: VecDeque<Case>,
    /// The first step of all, which has the evidence on variables outside the plate.
    pub globals: Option<Case>,
    /// Its elements are counted from the first step of all.
    pub carried: Carried,
    /// Together they are normalised.
    pub branches: Vec<Branch>,
    pub ln_score: f64,
}

/// What one step gives.
pub struct Advance {
    pub posterior: Posterior,
    /// Of this step's evidence, given the earlier.
    pub ln_score: f64,
    /// Only if the filter moves.
    pub next: Option<Past>,
}

impl Default for Past {
    fn default() -> Self {
        Self {
            steps: 0,
            window: VecDeque::new(),
            globals: None,
            carried: Carried::default(),
            branches: vec![Branch::default()],
            ln_score: 0.0,
        }
    }
}

impl Past {
    /// Takes in one more step. The next belief is worked out only if the filter `moves`.
    pub fn advance(&self, distribution: &Distribution, step: &Case, moves: bool) -> Result<Advance, Error> {
        let model = &*distribution.model;
        let (reaches, window_length) = reaches(model.ir())?;
        let case = self.evidence_with(model, Some(step))?;
        let last = self.window.len();
        let query = Query::in_stream(distribution, &case, self.steps - last..self.steps + 1)?;

        let is_new =
            |(variable, element): Element| if is_global(model, variable) { self.steps == 0 } else { element == last };
        let listing = Listing::new(&query, |_| true, is_new)?;
        let before = renumbered(model, &self.carried, |element| element - query.origin);
        let kept = gaps_read_later(&query, &reaches);
        let unrolled = Unrolled::new(&query, &listing, &before, &kept)?;

        let solved = self.branches.iter().map(|branch| unrolled.solve(branch, false, |_| false));
        let mut solved = solved.collect::<Result<Vec<_>, _>>()?;
        let ln_score = checked(ln_sum_exp(solved.iter().map(|branch| branch.ln_total())))?;
        if ln_score == f64::NEG_INFINITY {
            return Err(explain_step(&query, is_new, &before, &self.branches));
        }

        let ln_shares: Vec<_> = ln_shares(solved.iter().map(|branch| branch.ln_total())).collect();
        let mut accumulator = Accumulator::of_marginals(&query)?;
        // Some gaps of earlier steps get no marginal, and must not pass for an overflow.
        for mean in accumulator.beliefs.iter_mut().flat_map(|belief| &mut belief.means) {
            if mean.is_nan() {
                *mean = 0.0;
            }
        }
        for (branch, &ln_share) in solved.iter_mut().zip(&ln_shares) {
            if ln_share > f64::NEG_INFINITY {
                accumulator.weight = ln_share.exp();
                branch.expect(&mut accumulator)?;
            }
        }
        let beliefs = &accumulator.beliefs;
        let trial = StepTrial { query: &query, listing: &listing, carried: &before, branches: &self.branches, beliefs };
        query.check_step(ln_score, &trial)?;
        let posterior = Posterior::new(&query, accumulator.beliefs)?.last_step();
        if !moves {
            return Ok(Advance { posterior, ln_score, next: None });
        }

        let carried = carried_of(&query, &kept);
        let mut window = self.window.clone();
        window.push_back(step.clone());
        window.drain(..window.len().saturating_sub(window_length));
        let next = Self {
            steps: self.steps + 1,
            window,
            globals: Some(self.globals.as_ref().unwrap_or(step).clone()),
            branches: self.next_branches(&unrolled, &carried, &ln_shares)?,
            carried: renumbered(model, &carried, |element| element + query.origin),
            ln_score: self.ln_score + ln_score,
        };
        Ok(Advance { posterior, ln_score, next: Some(next) })
    }

    /// Splits each branch by the states that switch its reals. Neighbours with the same equations are joined.
    fn next_branches(
        &self,
        unrolled: &Unrolled<'_>,
        carried: &Carried,
        ln_shares: &[f64],
    ) -> Result<Vec<Branch>, Error> {
        let mut branches = Vec::<Branch>::new();
        for (branch, ln_share) in self.branches.iter().zip(ln_shares) {
            let mut parts = unrolled.solve(branch, true, |_| false)?.parts(&carried.states)?;
            normalise_parts(&mut parts);
            for MixturePart { mut ln, reals: equations } in parts {
                ln.iter_mut().for_each(|ln| *ln += ln_share);
                match branches.last_mut() {
                    Some(previous) if previous.equations == equations => {
                        previous.ln.iter_mut().zip(ln).for_each(|(sum, more)| *sum = ln_add_exp(*sum, more));
                    }
                    _ => branches.push(Branch { ln, equations }),
                }
            }
            if branches.len() > MOST_BRANCHES {
                return Err(Error::too_large(format!(
                    "an exact filter is intractable here: hidden states that switch real variables have split its belief into over \
                     {MOST_BRANCHES} parts; observe those states, or use `marginals_with` and `Gibbs`"
                )));
            }
        }
        Ok(branches)
    }

    /// The evidence of the window and of any next step, as one case.
    pub fn evidence_with(&self, model: &SizedModel, next: Option<&Case>) -> Result<Case, Error> {
        let mut case = Case::of(model.ir());
        for (id, column) in case.columns.iter_mut().enumerate() {
            if !is_global(model, id) {
                let rows: Vec<_> = self.window.iter().chain(next).map(|step| step.columns[id].as_deref()).collect();
                rows.iter().flatten().try_for_each(|row| check_is_one_element(model, id, row))?;
                *column = stacked(model, id, rows.into_iter());
                continue;
            }
            *column = self.globals.as_ref().or(next).and_then(|first| first.columns[id].clone());
            if self.globals.is_some()
                && let Some(new) = next.and_then(|step| step.columns[id].as_deref())
                && (new.has_values() || !new.weights.is_empty())
                && Some(new) != column.as_deref()
            {
                let name = model.ir().name_of(id);
                return Err(Error::value(format!(
                    "`{name}` is outside the plate, so it stays as the filter's first step had it"
                )));
            }
        }
        Ok(case)
    }

    /// Checks evidence that no step has seen, as from a file, and gives what a belief after it must be over.
    pub fn implied_carried(&self, distribution: &Distribution) -> Result<Carried, Error> {
        let model = &*distribution.model;
        let (reaches, window_length) = reaches(model.ir())?;
        let needed = window_length.min(self.steps);
        if self.window.len() != needed {
            let found = gpm_core::wording::Count(self.window.len(), "recent step");
            return Err(Error::shape(format!("it has the evidence of {found}, where the model needs {needed}")));
        }
        if self.steps == 0 {
            return Ok(Carried::default());
        }
        let case = self.evidence_with(model, None)?;
        let query = Query::in_stream(distribution, &case, self.steps - needed..self.steps)?;
        let carried = carried_of(&query, &gaps_read_later(&query, &reaches));
        Ok(renumbered(model, &carried, |element| element + query.origin))
    }
}

pub fn check_has_one_plate(model: &SizedModel) -> Result<(), Error> {
    match model.ir().axes.len() {
        1 => Ok(()),
        _ => Err(Error::unsupported("a filter needs a model with one plate, and no edges")),
    }
}

/// Whether a variable is outside the plate.
pub fn is_global(model: &SizedModel, variable: VariableId) -> bool {
    model.ir().variables[variable].axes.is_empty()
}

fn check_is_one_element(model: &SizedModel, id: VariableId, column: &Column) -> Result<(), Error> {
    let sized = &model.variables[id];
    let length = if column.weights.is_empty() { sized.width } else { sized.card };
    let fits = column.shape == [length] || column.shape == [1, length] || (column.shape.is_empty() && length == 1);
    let variable = &model.ir().variables[id];
    let is_square = matches!(variable.kind, Kind::Matrix(_)) && column.shape == [sized.width.isqrt(); 2];
    if (fits || is_square) && !column.is_ragged {
        return Ok(());
    }
    let needed = match variable.kind {
        Kind::Vector(_) => format!("a vector of {}", sized.width),
        Kind::Matrix(_) => format!("a matrix of {0} x {0}", sized.width.isqrt()),
        _ => "one value".to_owned(),
    };
    Err(Error::shape(format!("in one step, `{}` is {needed}, not an array of shape {:?}", variable.name, column.shape)))
}

/// The elements with gaps that steps after the window will read. Those reach so many steps back for each variable.
pub fn gaps_read_later(query: &Query<'_>, reaches: &[usize]) -> Vec<Element> {
    let mut gaps = Vec::new();
    for (variable, &reach) in reaches.iter().enumerate() {
        let end = query.elements(variable);
        let start = if is_global(query.model, variable) { 0 } else { end.saturating_sub(reach) };
        gaps.extend((start..end).map(|element| (variable, element)).filter(|&element| query.has_gap(element)));
    }
    gaps
}

/// The states and the unknown coordinates among some elements with gaps.
pub fn carried_of(query: &Query<'_>, gaps: &[Element]) -> Carried {
    let mut carried = Carried::default();
    for &gap @ (variable, element) in gaps {
        if query.is_discrete(variable) {
            carried.states.push(gap);
        } else {
            let unknown = query.reals(variable, element).iter().enumerate().filter(|(_, real)| real.is_nan());
            carried.coordinates.extend(unknown.map(|(coordinate, _)| (gap, coordinate)));
        }
    }
    carried
}

/// The same, with other numbers for the steps.
fn renumbered(model: &SizedModel, carried: &Carried, number: impl Fn(usize) -> usize) -> Carried {
    let moved = |(variable, element): Element| (variable, if is_global(model, variable) { 0 } else { number(element) });
    Carried {
        states: carried.states.iter().copied().map(moved).collect(),
        coordinates: carried.coordinates.iter().map(|&(element, coordinate)| (moved(element), coordinate)).collect(),
    }
}
