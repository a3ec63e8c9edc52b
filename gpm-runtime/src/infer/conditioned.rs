//! A model and checked evidence: what every approximate method is asked about.

use super::Distribution;
use super::approx::advice::Asking;
use super::exact::compiled::grounded::Grounding;
use super::exact::compiled::reduction::Reduction;
use super::exact::conflict::explain;
use super::hierarchy::exact::needs_other_method;
use super::query::{Element, Query};
use crate::Error;
use crate::answers::{Marginals, State};
use crate::evidence::Findings;
use crate::evidence::nesting::Nesting;

pub enum Conditioned<'a> {
    /// The model is a product of tables.
    Cells(&'a Distribution, Findings<'a>),
    Columns(&'a Query<'a>),
}

/// The form in which a method takes it.
pub enum Form<'a> {
    Tables(TableQuery<'a>),
    Elements(&'a Query<'a>),
}

/// A product of tables, with evidence on its cells.
#[derive(Clone, Copy)]
pub struct TableQuery<'a> {
    pub distribution: &'a Distribution,
    pub seen: Findings<'a>,
    /// If it is what a larger query comes down to, the way back to that.
    pub reduction: Option<&'a Reduction<'a>>,
}

impl Distribution {
    /// Checks the evidence, and asks about it. Unless the method `takes_hierarchies`, all that is mentioned must be known.
    pub fn given<T>(
        &self,
        seen: Findings<'_>,
        takes_hierarchies: bool,
        ask: impl FnOnce(&Conditioned<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let mut room = None;
        let seen = self.adopt(seen, &mut room)?;
        match self.case_of(seen)? {
            Some(case) => {
                let query = Query::hiding_mentions(self, &self.model, &case)?;
                match query.hidden_mention() {
                    Some(variable) if !takes_hierarchies => Err(needs_other_method(&query, variable)),
                    _ => ask(&Conditioned::Columns(&query)),
                }
            }
            None => self.check_evidence(seen).and_then(|()| ask(&Conditioned::Cells(self, seen))),
        }
    }
}

impl<'a> Conditioned<'a> {
    pub fn distribution(&self) -> &'a Distribution {
        match *self {
            Self::Cells(distribution, _) => distribution,
            Self::Columns(query) => query.distribution,
        }
    }

    /// The query, if it hides an index or a variable that a value mentions.
    pub fn hierarchy(&self) -> Option<&'a Query<'a>> {
        match *self {
            Self::Columns(query) if query.hidden_mention().is_some() => Some(query),
            _ => None,
        }
    }

    /// Runs a method on the elements, whatever the model.
    pub fn as_query<T>(&self, run: impl FnOnce(&Query<'_>) -> Result<T, Error>) -> Result<T, Error> {
        match *self {
            Self::Cells(distribution, seen) => run(&Query::new(distribution, &*seen.to_case()?)?),
            Self::Columns(query) => run(query),
        }
    }

    /// Runs a method on tables wherever all else comes down to weights on those, and else on the elements. A query with
    /// plates is first grounded if it `needs_tables`.
    pub fn in_best_form<T>(
        &self,
        asking: Asking,
        needs_tables: impl FnOnce(&Query<'_>) -> bool,
        run: impl FnOnce(Form<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        let query = match *self {
            Self::Cells(distribution, seen) => {
                return run(Form::Tables(TableQuery { distribution, seen, reduction: None }));
            }
            Self::Columns(query) => query,
        };
        // Taken directly, a wide factor in a plate would be written out to weigh its cell.
        let is_wide = query.has_wide_factor_in_plates();
        let direct = if is_wide { None } else { Reduction::of(query, None, asking)? };
        let grounding = if direct.is_none() && needs_tables(query) { Grounding::of(query)? } else { None };
        let flat = grounding.as_ref().map(Grounding::query).transpose()?;
        let reduction = match &flat {
            Some(flat) => Reduction::of(flat, grounding.as_ref(), asking)?,
            None if is_wide => Reduction::of(query, None, asking)?,
            None => direct,
        };
        let Some(reduction) = &reduction else { return run(Form::Elements(query)) };
        let tables =
            TableQuery { distribution: &reduction.distribution, seen: reduction.seen(), reduction: Some(reduction) };
        match run(Form::Tables(tables)) {
            // Its findings would be the weights, and not what the user gave.
            Err(Error::ImpossibleEvidence { .. }) => Err(explain(query)),
            outcome => outcome,
        }
    }

    /// `rain`, or `w[3]`
    pub fn name(&self, element @ (variable, _): Element) -> String {
        match self {
            Self::Cells(distribution, _) => distribution.model.ir().name_of(variable).to_owned(),
            Self::Columns(query) => query.name(element),
        }
    }

    /// Of a variable's plates.
    pub fn nesting(&self, variable: usize) -> Nesting {
        match self {
            Self::Cells(..) => Nesting::default(),
            Self::Columns(query) => {
                let shape: Vec<_> = query.plates.shape(variable).collect();
                Nesting::of(query.model.ir(), variable, &shape, &query.plates.offsets_of(variable))
            }
        }
    }

    pub fn has_gap(&self, element @ (variable, _): Element) -> bool {
        match self {
            Self::Cells(_, seen) => seen.cells[variable].state().is_none(),
            Self::Columns(query) => query.has_gap(element),
        }
    }
}

impl TableQuery<'_> {
    /// ln of what the whole query's scores are, over those of the tables.
    pub fn ln_scale(&self) -> f64 {
        self.reduction.map_or(0.0, Reduction::ln_scale)
    }

    /// The whole query's, from a probability for each state of each cell.
    pub fn marginals(&self, probabilities: &[f64], ln_score: f64) -> Result<Marginals, Error> {
        match self.reduction {
            Some(reduction) => reduction.marginals(probabilities, ln_score),
            None => Ok(Marginals::of_numbers(self.distribution.schema(), probabilities, ln_score)),
        }
    }

    /// The whole query's best state, given these states of the cells.
    pub fn best_state(&self, cells: &[usize]) -> Result<State, Error> {
        Ok(match self.reduction {
            Some(reduction) => {
                State::of_case(reduction.whole().distribution.schema(), reduction.complete(cells, None)?)
            }
            None => State::of_indices(self.distribution.schema(), cells.into()),
        })
    }
}
