//! The k most probable states.
//!
//! Where the model can be written out as tables, one pass of max-product serves them all (`kernels/log_tree/k_best.rs`).
//! Any other model that `map` reaches is [partitioned](partition), at the price of many such queries for each state.

mod partition;
mod ranking;

use std::fmt;
use std::iter::FusedIterator;
use std::marker::PhantomData;
use std::sync::Arc;

use gpm_core::wording::{Count, OverBudget};
use partition::Partition;

use super::cases;
use crate::Error;
use crate::answers::State;
use crate::evidence::{Case, Evidence, Findings};
use crate::infer::exact::compiled::{Lease, check_rounding};
use crate::infer::exact::conflict;
use crate::infer::exact::rounding::Aim;
use crate::infer::exact::unrolled::{Flat, FlatListing};
use crate::infer::query::{Choice, Element, Query};
use crate::kernels::log_tree::KBest;
use crate::network::{Model, Network};
use crate::plain::Best;

pub use ranking::{RankedState, Ranking};

/// The possible states of a model, the most probable first. States that tie come in a fixed order.
///
/// Any two differ in some discrete variable. As in `map`, hidden reals are integrated out and then set to their means, and a
/// hidden count is at its mode. An item is an error if finding it is out of reach, and the list then ends.
#[doc(alias = "KBest")]
pub struct BestStates<M> {
    list: StateList,
    model: PhantomData<fn() -> M>,
}

impl<M: Model> BestStates<M> {
    pub(super) fn new(network: &Network, engine: &mut Lease, seen: Findings<'_>) -> Result<Self, Error> {
        Ok(Self { list: StateList::new(network, engine, seen)?, model: PhantomData })
    }

    /// The next `count` states, or all if there are fewer, with their probabilities and how they differ from the first.
    ///
    /// # Errors
    /// If one of them is out of reach.
    pub fn top(mut self, count: usize) -> Result<Ranking<M::State>, Error> {
        Ok(Ranking::of(&mut self.list, count)?.map_states(|state| M::decode(&state)))
    }
}

impl<M: Model> Iterator for BestStates<M> {
    type Item = Result<Best<M::State>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let ln_score = self.list.advance().transpose()?;
        Some(ln_score.map(|ln_score| Best { state: M::decode(&self.list.state), ln_score }))
    }
}

impl<M: Model> FusedIterator for BestStates<M> {}

impl<M> fmt::Debug for BestStates<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("BestStates").field("listed", &self.list.listed).finish_non_exhaustive()
    }
}

/// How the states are found.
enum Lister {
    /// Only `map` has run. It is far quicker than the others' first pass, so those wait until a second state is wanted.
    First,
    /// Over all the variables of a product of tables.
    Cells(KBest),
    /// Over the hidden discrete elements of any model.
    Elements {
        list: KBest,
        elements: Vec<Element>,
        case: Case,
        /// What `map` chose, until the list comes to it. Among ties, it may not be the list's first.
        given_out: Option<Vec<usize>>,
    },
    Partition(Box<Partition>),
    Failed,
}

/// The same list for any type of model.
struct StateList {
    network: Network,
    seen: Evidence,
    lister: Lister,
    ln_best: f64,
    /// The state that was listed last.
    state: State,
    listed: usize,
}

impl StateList {
    fn new(network: &Network, engine: &mut Lease, seen: Findings<'_>) -> Result<Self, Error> {
        let distribution = network.distribution();
        let mut room = None;
        let seen = distribution.adopt(seen, &mut room)?;
        let mut state = State::unset(network.schema());
        let small = match distribution.model.is_product_of_tables {
            true => distribution.check_evidence(seen).map(|()| engine.of(distribution).k_best(distribution, seen))?,
            false => None,
        };
        let (lister, ln_best) = if let Some(list) = small {
            check_rounding(distribution, seen, Aim::Best, list.ln_best())?;
            let ln_best = list.ln_best() + distribution.tables().ln_scale;
            (Lister::Cells(list), ln_best)
        } else {
            // This also reports whatever is wrong with the evidence.
            (Lister::First, distribution.map(engine, seen, None, &mut state)?)
        };
        let seen = Evidence::of_findings(network.schema().clone(), seen);
        Ok(Self { network: network.clone(), seen, lister, ln_best, state, listed: 0 })
    }

    /// Moves `state` on to the next, and gives its ln score.
    fn advance(&mut self) -> Result<Option<f64>, Error> {
        let next = self.try_to_advance();
        match next {
            Ok(Some(_)) => self.listed += 1,
            Ok(None) => {}
            Err(_) => self.lister = Lister::Failed,
        }
        next
    }

    fn try_to_advance(&mut self) -> Result<Option<f64>, Error> {
        let distribution = self.network.distribution();
        if matches!(self.lister, Lister::First) && self.listed > 0 {
            let best = Best { state: self.state.clone(), ln_score: self.ln_best };
            self.lister = Lister::after(&Query::new(distribution, &*self.seen.findings().to_case()?)?, best)?;
        }
        let bytes = self.lister.bytes();
        if bytes as u64 > distribution.budget {
            let excess = OverBudget { bytes: bytes as f64, budget: distribution.budget };
            return Err(Error::too_large(format!("going on after {} takes {excess}", Count(self.listed, "state"))));
        }
        let loss = match &mut self.lister {
            Lister::First => 0.0,
            Lister::Cells(list) => {
                let Some(loss) = list.advance() else { return Ok(None) };
                match Arc::get_mut(&mut self.state.indices) {
                    Some(indices) => indices.copy_from_slice(list.states()),
                    None => self.state.indices = list.states().into(),
                }
                loss
            }
            Lister::Elements { list, elements, case, given_out } => {
                let mut next = list.advance();
                if given_out.take_if(|states| list.states().starts_with(states)).is_some() {
                    next = list.advance();
                }
                let Some(loss) = next else { return Ok(None) };
                self.state = whole_state(&Query::new(distribution, case)?, elements, list.states())?;
                loss
            }
            Lister::Partition(partition) => {
                let Some(best) = partition.advance(distribution)? else { return Ok(None) };
                self.state = best.state;
                return Ok(Some(best.ln_score));
            }
            Lister::Failed => return Ok(None),
        };
        Ok(Some(self.ln_best - loss))
    }
}

impl Lister {
    /// For the states after the one that `map` has found.
    fn after(query: &Query<'_>, best: Best<State>) -> Result<Self, Error> {
        match Self::by_elimination(query, &best.state) {
            Err(refusal @ (Error::Intractable { .. } | Error::TooLarge { .. })) => {
                Ok(Self::Partition(Box::new(Partition::new(query, best, refusal))))
            }
            lister => lister,
        }
    }

    fn by_elimination(query: &Query<'_>, best: &State) -> Result<Self, Error> {
        let maximised = query.maximised(None);
        let listing = FlatListing::new(query, &|(variable, _)| maximised[variable])?;
        let flat = Flat::new(query, &listing, true)?;
        let program = flat.program(true)?;
        let variables = flat.variables();
        let list = KBest::new(&program, flat.leaves, variables).ok_or_else(|| conflict::explain(query))?;
        let given_out = Some(cases::states_in(best, &flat.elements).map(|state| state as usize).collect());
        Ok(Self::Elements { list, elements: flat.elements, case: query.case.clone(), given_out })
    }

    /// The memory that grows as states are listed.
    fn bytes(&self) -> usize {
        match self {
            Self::Cells(list) | Self::Elements { list, .. } => list.bytes(),
            Self::Partition(partition) => partition.bytes(),
            Self::First | Self::Failed => 0,
        }
    }
}

/// The evidence with these states in its discrete gaps, and all else filled in as `map` does.
fn whole_state(query: &Query<'_>, elements: &[Element], states: &[usize]) -> Result<State, Error> {
    let mut choice = Choice::new(query, None, Vec::new(), true);
    for (&(variable, element), &state) in elements.iter().zip(states) {
        choice.states[variable][element] = state as u32;
    }
    let (discrete, others): (Vec<_>, Vec<_>) = query.variables_with_gaps().partition(|&v| query.is_discrete(v));
    if others.is_empty() {
        return Ok(State::of_case(query.distribution.schema(), choice.into_case(query)));
    }
    let mut case = query.case.clone();
    for variable in discrete {
        case.columns[variable] =
            Some(cases::with_states(query, variable, std::mem::take(&mut choice.states[variable])));
    }
    Ok(cases::map(query.distribution, &mut Lease::default(), &case)?.state)
}
