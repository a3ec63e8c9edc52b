//! A few hidden indices, tried in each of their joint states. Each trial is a query that any schedule can take.

use gpm_core::family::states_at;
use gpm_core::ir::VariableId;
use rand::Rng;

use super::point::Point;
use crate::Error;
use crate::answers::{Belief, Posterior};
use crate::evidence::{Case, Column};
use crate::family::counts::CountComponent;
use crate::infer::query::{Element, Query, Task};
use crate::kernels::log_tree::choose;
use crate::math::{add_scaled, ln_sum_exp};
use crate::plain::Best;

/// The evidence, with some discrete variables given all their states. Interventions stay, and likelihoods go.
pub fn filled(query: &Query<'_>, variables: impl Iterator<Item = (VariableId, Vec<u32>)>) -> Case {
    let (mut case, shaped) = (query.case.clone(), Point::new(query));
    for (variable, states) in variables {
        let elements = if query.columns[variable].is_set.is_empty() { 0 } else { states.len() };
        let is_set = (0..elements).map(|element| query.is_set((variable, element))).collect();
        case.columns[variable] = Some(Column { states, is_set, ..shaped.column(variable).clone() }.sealed());
    }
    case
}

pub struct Conditioning<'a> {
    query: &'a Query<'a>,
    variables: Vec<VariableId>,
    /// The gaps of those.
    elements: Vec<Element>,
    trials: usize,
}

impl<'a> Conditioning<'a> {
    /// `None` if a mentioned real is hidden, or the trials would be too many.
    pub fn of(query: &'a Query<'a>) -> Option<Self> {
        /// Trials times the elements of each.
        const MOST_WORK: f64 = 4e6;
        let is_mentioned = |variable: &VariableId| query.model.mentioned.contains(variable);
        let variables: Vec<_> = query.variables_with_gaps().filter(is_mentioned).collect();
        if variables.is_empty() || !variables.iter().all(|&variable| query.is_discrete(variable)) {
            return None;
        }
        let elements: Vec<_> =
            query.all_elements().filter(|&at| variables.contains(&at.0) && query.has_gap(at)).collect();
        let trials = query.joint_states(&elements);
        let work = trials * query.all_elements().count() as f64;
        (work <= MOST_WORK).then_some(Self { query, variables, elements, trials: trials as usize })
    }

    /// Asks one trial. Also gives the ln of the likelihoods of its states.
    fn ask<T>(&self, trial: usize, ask: impl FnOnce(&Query<'_>) -> Result<T, Error>) -> Result<(T, f64), Error> {
        let query = self.query;
        let mut point = Point::new(query);
        let mut ln_weight = 0.0;
        for (&at @ (variable, element), state) in
            self.elements.iter().zip(states_at(trial, &query.cards(&self.elements)))
        {
            point.column_mut(variable).states[element] = state as u32;
            ln_weight += query.weights(at).map_or(0.0, |weights| weights[state].ln());
        }
        let case = filled(query, self.variables.iter().map(|&at| (at, point.column(at).states.clone())));
        Ok((ask(&query.with(&case)?)?, ln_weight))
    }

    pub fn ln_totals(&self) -> Result<Vec<f64>, Error> {
        let ln_total = |trial| self.ask(trial, |query| query.solve(Task::Total)).map(|(ln, ln_weight)| ln + ln_weight);
        (0..self.trials).map(ln_total).collect()
    }

    pub fn ln_total(&self) -> Result<f64, Error> {
        Ok(ln_sum_exp(self.ln_totals()?.iter().copied()))
    }

    /// Their sum, unless that is 0.
    pub fn possible(&self, ln_totals: &[f64]) -> Result<f64, Error> {
        let ln_total = ln_sum_exp(ln_totals.iter().copied());
        if ln_total > f64::NEG_INFINITY { Ok(ln_total) } else { Err(Error::impossible(Vec::new().into())) }
    }

    /// With the ln total.
    pub fn marginals(&self) -> Result<(Posterior, f64), Error> {
        let query = self.query;
        let ln_totals = self.ln_totals()?;
        let ln_total = self.possible(&ln_totals)?;
        let mut beliefs = vec![Belief::default(); query.columns.len()];
        let mut so_far = 0.0;
        for (trial, share) in
            ln_totals.iter().map(|ln| (ln - ln_total).exp()).enumerate().filter(|&(_, share)| share > 0.0)
        {
            let ((posterior, _), _) = self.ask(trial, |query| query.marginals())?;
            so_far += share;
            for variable in query.variables_with_gaps() {
                mix_in(&mut beliefs[variable], posterior.belief(variable), query.width(variable), share / so_far);
            }
        }
        Ok((Posterior::new(query, beliefs)?, ln_total))
    }

    pub fn draw(&self, ln_totals: &[f64], random: &mut dyn Rng) -> Result<Case, Error> {
        let trial = choose(ln_totals.iter().copied(), Some(random));
        Ok(self.ask(trial, |query| query.careful_sample(random))?.0)
    }

    pub fn map(&self) -> Result<Best<Case>, Error> {
        let ln_totals = self.ln_totals()?;
        self.possible(&ln_totals)?;
        let mut best: Option<Best<Case>> = None;
        for trial in (0..self.trials).filter(|&trial| ln_totals[trial] > f64::NEG_INFINITY) {
            let (found, ln_weight) = self.ask(trial, |query| query.distribution.map_of_case(query.case, None))?;
            let found = Best { ln_score: found.ln_score + ln_weight, ..found };
            if best.as_ref().is_none_or(|best| found.ln_score > best.ln_score) {
                best = Some(found);
            }
        }
        Ok(best.expect("some trial is possible"))
    }
}

/// Makes a belief the mixture of itself and another, which has this share of the whole.
fn mix_in(belief: &mut Belief, other: &Belief, width: usize, share: f64) {
    if share == 1.0 {
        return *belief = Belief { laws: Vec::new(), ..other.clone() };
    }
    belief.counts.iter_mut().for_each(|part| part.weight *= 1.0 - share);
    belief
        .counts
        .extend(other.counts.iter().map(|part| CountComponent { weight: share * part.weight, ..part.clone() }));
    let steps: Vec<_> = other.means.iter().zip(&belief.means).map(|(new, old)| new - old).collect();
    add_scaled(&mut belief.means, share, &steps);
    for (own, other) in [(&mut belief.probabilities, &other.probabilities), (&mut belief.covs, &other.covs)] {
        own.iter_mut().zip(other).for_each(|(own, other)| *own = (1.0 - share) * *own + share * other);
    }
    let Some(spread) = belief.covs.len().checked_div(steps.len() / width) else { return };
    for (cov, step) in belief.covs.chunks_exact_mut(spread).zip(steps.chunks_exact(width)) {
        for (at, entry) in cov.iter_mut().enumerate() {
            let [i, j] = if spread == width * width { [at / width, at % width] } else { [at, at] };
            *entry += share * (1.0 - share) * step[i] * step[j];
        }
    }
}
