//! The k best states from `map` alone (Murty, 1968; Lawler, 1972).
//!
//! Once the best state of a set has been listed, the rest of the set falls into one part for each variable: the states that agree
//! with the best on all earlier variables, and differ on that one. `map` finds the best of each part, with the other states
//! ruled out by likelihoods of 0. The next state to list is the best of all parts so far.

use std::cmp::Ordering;
use std::collections::BinaryHeap;
use std::sync::Arc;

use gpm_core::limits::WORK_PER_BYTE;
use gpm_core::wording::Count;

use crate::Error;
use crate::answers::State;
use crate::evidence::{Case, Evidence};
use crate::explain::cases;
use crate::infer::Distribution;
use crate::infer::exact::compiled::Lease;
use crate::infer::exact::plan::Question;
use crate::infer::query::{Element, Query};
use crate::plain::Best;

/// Besides its multiplications, a query takes about as long as this many for each element.
const WORK_PER_ELEMENT: f64 = 500.0;

/// A set of joint states.
#[derive(Debug, Clone, Default)]
struct StateSet {
    /// Before `position`, the open elements have these states.
    fixed: Arc<[u32]>,
    position: usize,
    /// The states that the element at `position` does not have.
    excluded: Vec<u32>,
}

/// A set, and the ln score of its best state.
struct Candidate {
    ln_score: f64,
    set: StateSet,
}

impl Ord for Candidate {
    fn cmp(&self, other: &Self) -> Ordering {
        self.ln_score.total_cmp(&other.ln_score)
    }
}

impl PartialOrd for Candidate {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Candidate {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Candidate {}

pub struct Partition {
    case: Case,
    /// The hidden discrete elements.
    open: Vec<Element>,
    engine: Lease,
    /// The state that was listed last, and the set that it is the best of. It is split only when the next is wanted.
    last: Option<(Best<State>, StateSet)>,
    queue: BinaryHeap<Candidate>,
    splits: usize,
    /// Why the model was not written out as tables.
    refusal: Error,
}

impl Partition {
    /// For the states after the `best`.
    pub fn new(query: &Query<'_>, best: Best<State>, refusal: Error) -> Self {
        let is_open = |&element: &Element| query.is_discrete(element.0) && query.has_gap(element);
        Self {
            case: query.case.clone(),
            open: query.all_elements().filter(is_open).collect(),
            engine: Lease::default(),
            last: Some((best, StateSet::default())),
            queue: BinaryHeap::new(),
            splits: 0,
            refusal,
        }
    }

    pub fn bytes(&self) -> usize {
        self.queue.len() * 2 * size_of::<Candidate>() + self.splits * self.open.len() * size_of::<u32>()
    }

    pub fn advance(&mut self, distribution: &Distribution) -> Result<Option<Best<State>>, Error> {
        let Some((last, set)) = self.last.take() else { return Ok(None) };
        let case = self.case.clone();
        let query = Query::new(distribution, &case)?;
        if self.splits == 0 {
            self.check_work(&query)?;
        }
        self.split(&query, &last, &set)?;

        let Some(Candidate { ln_score, set }) = self.queue.pop() else { return Ok(None) };
        let best = self.best_of(&query, &set)?.map(|best| Best { ln_score, ..best });
        self.last = best.clone().map(|best| (best, set));
        Ok(best)
    }

    /// Refuses if one split would take more work than the budget allows a query.
    fn check_work(&mut self, query: &Query<'_>) -> Result<(), Error> {
        let distribution = query.distribution;
        let seen: Evidence = Evidence::of_case(distribution.schema().clone(), query.case);
        let plan = distribution.query_plan(&mut self.engine, seen.findings(), Question::Map);
        let multiplications = plan.map_or(0.0, |plan| plan.parts.iter().map(|part| part.multiplications).sum());
        let one_query = multiplications + WORK_PER_ELEMENT * query.all_elements().count() as f64;
        if self.open.len() as f64 * one_query <= WORK_PER_BYTE * distribution.budget as f64 {
            return Ok(());
        }
        Err(Error::too_large(format!(
            "the states after the best are out of reach. Each needs a `map` query for each of {}, or else the model \
             written out as tables, and for that {}",
            Count(self.open.len(), "hidden variable"),
            self.refusal
        )))
    }

    /// Queues the parts that a set falls into without its best state.
    fn split(&mut self, query: &Query<'_>, best: &Best<State>, set: &StateSet) -> Result<(), Error> {
        let fixed: Arc<[u32]> = cases::states_in(&best.state, &self.open).collect();
        self.splits += 1;
        for position in set.position..self.open.len() {
            let mut excluded = if position == set.position { set.excluded.clone() } else { Vec::new() };
            excluded.push(fixed[position]);
            let part = StateSet { fixed: fixed.clone(), position, excluded };
            if let Some(found) = self.best_of(query, &part)? {
                // Rounding must not put a part above the whole.
                self.queue.push(Candidate { ln_score: found.ln_score.min(best.ln_score), set: part });
            }
        }
        Ok(())
    }

    /// `None` if no state of the set is possible.
    fn best_of(&mut self, query: &Query<'_>, set: &StateSet) -> Result<Option<Best<State>>, Error> {
        let mut case = query.case.clone();
        let mut position = 0;
        for elements in self.open[..=set.position].chunk_by(|a, b| a.0 == b.0) {
            let variable = elements[0].0;
            let card = query.card(variable);
            let mut column = cases::weighed(query, variable);
            for &(_, element) in elements {
                let weights = &mut column.weights[element * card..][..card];
                let is_ruled_out = |state: u32| match position == set.position {
                    true => set.excluded.contains(&state),
                    false => state != set.fixed[position],
                };
                (0..card).filter(|&state| is_ruled_out(state as u32)).for_each(|state| weights[state] = 0.0);
                if weights.iter().all(|&weight| weight == 0.0) {
                    return Ok(None);
                }
                position += 1;
            }
            case.columns[variable] = Some(column.sealed());
        }
        match cases::map(query.distribution, &mut self.engine, &case) {
            Err(Error::ImpossibleEvidence { .. }) => Ok(None),
            best => best.map(Some),
        }
    }
}
