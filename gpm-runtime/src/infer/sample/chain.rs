//! One endless Gibbs chain, with no scouts and no check that it has mixed.

use std::sync::Arc;

use super::elements::walker::{ElementSweeps, ElementWalker};
use super::gibbs::Gibbs;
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
}

impl EndlessChain {
    /// Past its burn-in.
    pub fn new(given: &Conditioned<'_>, settings: Gibbs, from: Option<StateView<'_>>) -> Result<Self, Error> {
        from.map_or(Ok(()), |state| check_start(given, state))?;
        let random = parallel::stream(settings.seed, 0);
        let walk = given.in_best_form(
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
        )?;
        Ok(Self { distribution: given.distribution().clone(), thin: settings.thin, walk })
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
            start.plates.lengths == query.plates.lengths
                && start.plates.all_offsets() == query.plates.all_offsets()
                && query.all_elements().all(agrees)
                && start.ln_score()? > f64::NEG_INFINITY
        }
    };
    if fits {
        Ok(())
    } else {
        Err(Error::value("the state to start from must be possible, and fit the evidence and its shape"))
    }
}
