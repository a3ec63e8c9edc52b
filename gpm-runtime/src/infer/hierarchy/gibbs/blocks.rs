//! Draws of the conjugate variables in [blocks](crate::infer::hierarchy::conjugate), with all others *held* at their present
//! values.
//!
//! If no factor joins the two kinds, the blocks are laid out once. Otherwise they are laid out for each draw, from only the
//! factors that they are in.

use std::sync::Arc;

use gpm_core::ir::VariableId;

use super::updates::Update;
use crate::Error;
use crate::evidence::{Case, Column};
use crate::infer::exact::Notes;
use crate::infer::hierarchy::cohort::{Cohort, Standing};
use crate::infer::hierarchy::conjugate::ConjugateModel;
use crate::infer::hierarchy::conjugate::draws::Room;
use crate::infer::hierarchy::conjugate::pieces::is_normal;
use crate::infer::hierarchy::listing::Hierarchy;
use crate::infer::hierarchy::point::Point;
use crate::infer::query::{Element, Query};
use crate::support::parallel::Random;

/// The variables that are drawn in blocks, and the cohorts that they are in.
pub struct Part<'a> {
    whole: &'a Hierarchy<'a>,
    is_drawn: Vec<bool>,
    cohorts: Vec<&'a Cohort>,
    live: Vec<Element>,
}

impl<'a> Part<'a> {
    pub fn new(whole: &'a Hierarchy<'a>, updates: &[Update]) -> Self {
        let is_drawn: Vec<_> = updates.iter().map(|&update| update == Update::Block).collect();
        let cohorts = whole.live_cohorts().filter(|cohort| cohort.hidden_variables().any(|at| is_drawn[at])).collect();
        let live = whole.live.iter().copied().filter(|element| is_drawn[element.0]).collect();
        Self { whole, is_drawn, cohorts, live }
    }

    /// Whether its factors have no held variable.
    pub fn is_closed(&self) -> bool {
        self.cohorts.iter().all(|cohort| cohort.hidden_variables().all(|variable| self.is_drawn[variable]))
    }

    /// Its instances, under the states that the held indices have at a point.
    pub fn at<'q>(&self, query: &'q Query<'q>, point: &Point) -> Hierarchy<'q> {
        let hold = |cohort: &&Cohort| cohort.holding(|variable| !self.is_drawn[variable], |at| point.state(at));
        Hierarchy::of_part(query, self.cohorts.iter().map(hold).collect(), self.live.clone())
    }

    /// The evidence, with each held variable known to be as it is at a point.
    pub fn evidence(&self, point: &Point) -> Case {
        let seen = self.whole.query.case;
        let column = |(variable, &is_drawn): (usize, &bool)| {
            if is_drawn { &seen.columns[variable] } else { &point.case.columns[variable] }.clone()
        };
        Case { columns: self.is_drawn.iter().enumerate().map(column).collect(), ..self.whole.query.blank() }
    }

    /// Lends the query on that evidence.
    pub fn given<T>(&self, evidence: &Case, run: impl FnOnce(&Query<'_>) -> T) -> T {
        let whole = self.whole.query;
        let columns = evidence.columns.iter().zip(&whole.columns);
        let columns = columns.map(|(column, &seen)| column.as_deref().unwrap_or(seen)).collect();
        run(&Query { case: evidence, columns, plates: whole.plates.clone(), notes: Notes::default(), ..*whole })
    }
}

pub struct Blocks<'a> {
    part: Part<'a>,
    /// Its model, if the part is closed.
    lasting: Option<&'a ConjugateModel<'a>>,
    pub has_states: bool,
    has_reals: bool,
    /// The normals of the part.
    normals: Vec<VariableId>,
    /// Those that only the exact engines can draw.
    singular: Vec<VariableId>,
}

impl<'a> Blocks<'a> {
    pub fn new(part: Part<'a>, lasting: Option<&'a ConjugateModel<'a>>, updates: &[Update]) -> Self {
        let query = part.whole.query;
        let with = |update: Update| (0..updates.len()).filter(move |&variable| updates[variable] == update);
        Self {
            has_states: with(Update::Block).any(|variable| query.is_discrete(variable)),
            has_reals: with(Update::Block).any(|variable| !query.is_discrete(variable)),
            normals: with(Update::Block).filter(|&variable| is_normal(query, variable)).collect(),
            singular: with(Update::Singular).collect(),
            part,
            lasting,
        }
    }

    pub fn are_laid_out_anew(&self) -> bool {
        self.lasting.is_none()
    }

    fn with_model<T>(
        &self,
        point: &mut Point,
        room: &mut Room,
        draw: impl FnOnce(&ConjugateModel<'_>, &mut Point, &mut Room) -> Result<T, Error>,
    ) -> Result<T, Error> {
        if let Some(model) = self.lasting {
            return draw(model, point, room);
        }
        self.part.given(&self.part.evidence(point), |query| {
            let hierarchy = self.part.at(query, point);
            draw(&ConjugateModel::for_draws(&hierarchy)?, point, &mut Room::default())
        })
    }

    /// Draws the normals, and then each prior.
    pub fn draw_reals(&self, point: &mut Point, room: &mut Room, random: &mut Random) -> Result<(), Error> {
        self.draw_singular(point, random)?;
        if !self.has_reals {
            return Ok(());
        }
        self.with_model(point, room, |model, point, room| {
            room.load_reals(model, point);
            room.load_states(model, point);
            // Precisions that are far apart are beyond a Cholesky factor, but not beyond the exact engines' rotations.
            if let Err(error) = model.draw_normals(room, point, random) {
                self.draw_exactly(&self.normals, point, random).map_err(|_| error)?;
                room.load_reals(model, point);
            }
            model.draw_priors(room, point, random)
        })
    }

    /// Draws all the states. If none of them is possible, they stay as they are, and it says so.
    pub fn draw_states(&self, point: &mut Point, room: &mut Room, random: &mut Random) -> Result<bool, Error> {
        if !self.has_states {
            return Ok(true);
        }
        self.with_model(point, room, |model, point, room| {
            room.load_reals(model, point);
            Ok(model.draw_states(room, point, random))
        })
    }

    pub fn draw_singular(&self, point: &mut Point, random: &mut Random) -> Result<(), Error> {
        if self.singular.is_empty() { Ok(()) } else { self.draw_exactly(&self.singular, point, random) }
    }

    /// Draws some normals by the exact engines, given all other live elements.
    fn draw_exactly(&self, variables: &[VariableId], point: &mut Point, random: &mut Random) -> Result<(), Error> {
        let whole = self.part.whole;
        let query = whole.query;
        let mut case = Case { columns: query.case.columns.clone(), ..query.blank() };
        for variable in query.variables_with_gaps() {
            // A barren element must not inform its parents, so it counts as an intervention.
            let is_cut = |at: Element| query.is_set(at) || (query.has_gap(at) && !whole.is_live(at));
            let is_set = (0..query.elements(variable)).map(|element| is_cut((variable, element))).collect();
            let mut column = Column { is_set, weights: Vec::new(), ..point.column(variable).clone() };
            if variables.contains(&variable) {
                let values = column.reals.chunks_exact_mut(query.width(variable)).enumerate();
                for (element, value) in values.filter(|&(element, _)| whole.is_live((variable, element))) {
                    value.copy_from_slice(query.reals(variable, element));
                }
            }
            case.columns[variable] = Some(column.sealed());
        }
        let mut draw = Query::hiding_mentions(query.distribution, query.model, &case)?.sample(random)?;
        for &variable in variables {
            let column = draw.columns[variable].take().expect("a draw has every column");
            point.column_mut(variable).reals = Arc::unwrap_or_clone(column).reals;
        }
        Ok(())
    }
}

impl Cohort {
    /// The variable at each position that is not known.
    pub fn hidden_variables(&self) -> impl Iterator<Item = VariableId> {
        self.operands.iter().filter(|operand| operand.standing != Standing::Known).map(|operand| operand.variable)
    }
}
