//! One endless Gibbs chain, with no scouts and no check that it has mixed.

use std::collections::VecDeque;
use std::sync::Arc;

use super::elements::walker::{ElementSweeps, ElementWalker};
use super::gibbs::Gibbs;
use super::started::{checked_start, try_engines};
use super::tables::sweeps::{TableSweeps, TableWalker};
use super::transition::Transition;
use crate::Error;
use crate::answers::{State, StateView};
use crate::evidence::Case;
use crate::infer::Distribution;
use crate::infer::approx::advice::Asking;
use crate::infer::approx::ln_score_given;
use crate::infer::conditioned::{Conditioned, Form};
use crate::infer::exact::ancestral::complete_cells;
use crate::infer::hierarchy::exact::ln_scores;
use crate::infer::hierarchy::gibbs::{PointSweeps, Position, Request};
use crate::infer::query::Query;
use crate::support::parallel;

pub struct EndlessChain {
    distribution: Distribution,
    thin: usize,
    walk: Walk,
}

/// With the evidence, wherever each draw needs a query.
#[allow(clippy::large_enum_variant, reason = "a chain has one, which is never moved while it runs")]
enum Walk {
    Tables(TableWalker, Option<Case>),
    Elements(ElementWalker, Case),
    Points(PointWalk),
}

/// The sweeps of a point borrow their query, so they are planned anew for each batch of draws.
struct PointWalk {
    seen: Case,
    start: Option<Case>,
    settings: Gibbs,
    /// `None` once the chain has failed.
    position: Option<Position>,
    /// Draws that are still to come.
    ahead: VecDeque<Case>,
    next_batch: usize,
}

impl PointWalk {
    fn new(query: &Query<'_>, settings: Gibbs, start: Option<&Case>) -> Result<Self, Error> {
        let position = PointSweeps::with(query, Request { settings, start, unread: &[] }, |sweeps| {
            let mut walker = sweeps.start_chain(settings.seed, 0)?;
            sweeps.sweep(&mut walker, settings.burn_in).map(|()| walker.position)
        })?;
        let start = start.cloned();
        Ok(Self {
            seen: query.case.clone(),
            start,
            settings,
            position: Some(position),
            ahead: VecDeque::new(),
            next_batch: 1,
        })
    }

    fn advance(&mut self, distribution: &Distribution) -> Result<Case, Error> {
        /// Batches double in size, up to this many draws and about this many numbers.
        const MOST_DRAWS: usize = 1024;
        const MOST_NUMBERS: usize = 1 << 22;
        if let Some(position) = self.position.take_if(|_| self.ahead.is_empty()) {
            let query = Query::hiding_mentions(distribution, &distribution.model, &self.seen)?;
            let request = Request { settings: self.settings, start: self.start.as_ref(), unread: &[] };
            let made = PointSweeps::with(&query, request, |sweeps| {
                let mut walker = sweeps.resume(position);
                for _ in 0..self.next_batch {
                    self.ahead.push_back(sweeps.advance(&mut walker, self.settings.thin)?);
                }
                Ok(walker.position)
            });
            self.position = made.ok();
            let numbers: usize = query.variables_with_gaps().map(|at| query.elements(at) * query.width(at)).sum();
            self.next_batch = (2 * self.next_batch).min(MOST_NUMBERS / numbers.max(1)).clamp(1, MOST_DRAWS);
        }
        self.ahead.pop_front().ok_or_else(|| Error::unreliable("the chain cannot go on"))
    }
}

impl EndlessChain {
    /// Past its burn-in.
    pub fn new(given: &Conditioned<'_>, settings: Gibbs, from: Option<StateView<'_>>) -> Result<Self, Error> {
        from.map_or(Ok(()), |state| check_start(given, state))?;
        let start = from.map(|state| state.to_case());
        let walk = try_engines(given, None, |_| Self::walk_on_engines(given, settings, from));
        let walk = walk.unwrap_or_else(|| Self::walk_on_points(given, settings, start.as_ref()))?;
        Ok(Self { distribution: given.distribution().clone(), thin: settings.thin, walk })
    }

    /// The same from a state that may leave values out.
    pub fn from_partial(given: &Conditioned<'_>, settings: Gibbs, start: &State) -> Result<Self, Error> {
        let walk = Self::walk_on_points(given, settings, Some(&checked_start(given, start)?))?;
        Ok(Self { distribution: given.distribution().clone(), thin: settings.thin, walk })
    }

    fn walk_on_points(given: &Conditioned<'_>, settings: Gibbs, start: Option<&Case>) -> Result<Walk, Error> {
        given.as_query(|query| PointWalk::new(query, settings, start)).map(Walk::Points)
    }

    fn walk_on_engines(given: &Conditioned<'_>, settings: Gibbs, from: Option<StateView<'_>>) -> Result<Walk, Error> {
        let random = parallel::stream(settings.seed, 0);
        given.in_best_form(
            Asking::Draws,
            |_| false,
            |form| match form {
                Form::Tables(tables) => {
                    let sweeps = Arc::new(TableSweeps::new(&settings, tables.distribution, tables.seen)?);
                    let mut walker = sweeps.start(None, random)?;
                    if let Some(state) = from {
                        // A variable that is no cell has one state among the tables.
                        let cells = state.indices.iter().zip(&state.schema.model.variables);
                        walker.move_to(
                            &cells
                                .map(|(&index, variable)| if variable.is_cell() { index } else { 0 })
                                .collect::<Vec<_>>(),
                        );
                    }
                    sweeps.sweep(&mut walker, settings.burn_in)?;
                    Ok(Walk::Tables(walker, tables.reduction.map(|reduction| reduction.whole().case.clone())))
                }
                Form::Elements(query) => {
                    let sweeps = ElementSweeps::new(query, settings, false)?;
                    let mut walker = match from {
                        Some(state) => sweeps.start_from(&query.with(&state.to_case())?, random),
                        None => sweeps.start(None, random)?,
                    };
                    sweeps.sweep(&mut walker, settings.burn_in)?;
                    Ok(Walk::Elements(walker, query.case.clone()))
                }
            },
        )
    }

    pub fn advance(&mut self) -> Result<State, Error> {
        let draw = match &mut self.walk {
            Walk::Tables(walker, None) => {
                return Ok(State::of_indices(self.distribution.schema(), walker.advance().into()));
            }
            Walk::Tables(walker, Some(seen)) => {
                complete_cells(&Query::new(&self.distribution, seen)?, &walker.advance(), Some(&mut walker.random))?
            }
            Walk::Elements(walker, seen) => walker.advance(&Query::new(&self.distribution, seen)?, self.thin)?,
            Walk::Points(walk) => walk.advance(&self.distribution)?,
        };
        Ok(State::of_case(self.distribution.schema(), draw))
    }
}

fn check_start(given: &Conditioned<'_>, state: StateView<'_>) -> Result<(), Error> {
    let fits = match *given {
        Conditioned::Cells(distribution, seen) => {
            distribution.score(state, false)?;
            ln_score_given(distribution, seen, state.indices) > f64::NEG_INFINITY
        }
        Conditioned::Columns(query) => {
            let mut case = query.distribution.case_of_state(state)?;
            // What the evidence sets need not be a value that its parents could have given it.
            for (column, seen) in case.columns.iter_mut().zip(&query.columns) {
                if let Some(column) = column.as_mut().filter(|column| column.shape == seen.shape) {
                    Arc::make_mut(column).is_set.clone_from(&seen.is_set);
                }
            }
            let start = query.with(&case)?;
            let agrees = |(variable, element)| {
                let seen = query.state(variable, element);
                seen.is_none() || seen == start.state(variable, element)
            };
            // A schedule would write out a row that is a variable for each instance that has it.
            let ln_score = || match query.hidden_mention() {
                Some(_) if start.variables_with_gaps().next().is_none() => {
                    ln_scores(&start, [case.clone()].into_iter()).map(|scores| scores[0])
                }
                _ => start.ln_score(),
            };
            start.plates.lengths == query.plates.lengths
                && start.plates.all_offsets() == query.plates.all_offsets()
                && query.all_elements().all(agrees)
                && ln_score()? > f64::NEG_INFINITY
        }
    };
    if fits {
        Ok(())
    } else {
        Err(Error::value("the state to start from must be possible, and fit the evidence and its shape"))
    }
}
