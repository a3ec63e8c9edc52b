//! Exact inference. `questions` has each query, `solve` chooses among the schedules, and the rest are those or serve them.

pub mod ancestral;
mod by_element;
pub mod compiled;
pub mod conflict;
mod forest;
mod independent;
mod levelling;
mod min_cut;
pub mod outliers;
pub mod plan;
mod product;
pub mod questions;
pub mod rounding;
pub mod scan;
pub mod solve;
pub mod union_find;
pub mod unrolled;

pub use super::query::task::{Choice, Task};

use ancestral::complete;
use gpm_core::ir::VariableId;
use rand::Rng;
use rounding::Aim;
use unrolled::{Branch, Carried, Listing, MixturePart, Unrolled, normalise_parts, refuse_wide_grid};

use super::query::{Accumulator, Element, Query, Roles, open_axes};
use crate::Error;
use crate::answers::Posterior;
use crate::evidence::{Case, Column, GAP};

pub use levelling::{Answered, Notes, StepTrial};

/// The posterior over some elements.
pub struct JointParts {
    /// Together they are normalised.
    pub parts: Vec<MixturePart>,
    /// The elements that have discrete gaps.
    pub hidden: Vec<Element>,
}

impl Query<'_> {
    /// Turns a total of zero into an error.
    pub fn possible(&self, ln_total: f64) -> Result<f64, Error> {
        if ln_total > f64::NEG_INFINITY { Ok(ln_total) } else { Err(conflict::explain(self)) }
    }

    pub fn marginals(&self) -> Result<(Posterior, f64), Error> {
        let Answered { answer: beliefs, ln_total } = self.carefully(Aim::Sum, |query| {
            let mut accumulator = Accumulator::pending(query);
            let ln_total = query.possible(query.solve(Task::Expect(&mut accumulator))?)?;
            Ok(Answered { answer: accumulator.beliefs, ln_total })
        })?;
        Ok((Posterior::exact(self, beliefs)?, ln_total))
    }

    /// A draw that is right, or an error.
    pub fn careful_sample(&self, random: &mut dyn Rng) -> Result<Case, Error> {
        Ok(self.carefully(Aim::Sum, |query| query.draw(random))?.answer)
    }

    /// A draw for a Markov chain, which may pay huge costs on its way to the likely states.
    pub fn sample(&self, random: &mut dyn Rng) -> Result<Case, Error> {
        Ok(self.draw(random)?.answer)
    }

    fn draw(&self, random: &mut dyn Rng) -> Result<Answered<Case>, Error> {
        let mut ln_total = 0.0;
        let mut choice = Choice::pending(Some(random), vec![false; self.columns.len()], true);
        // With nothing known and no cliques there is nothing to eliminate, though the compiled engine draws tables faster.
        let is_informed = (0..self.columns.len()).any(|variable| self.is_informed(variable));
        if self.model.has_cliques || is_informed || self.model.table_part().is_some() || self.model.has_wide_factor() {
            ln_total = self.possible(self.solve(Task::Choose(&mut choice))?)?;
        } else {
            Task::Choose(&mut choice).make_room(self, 0.0)?;
        }
        complete(self, &mut choice)?;
        Ok(Answered { answer: choice.into_case(self), ln_total })
    }

    /// Of a state, which must have no gaps.
    pub fn ln_score(&self) -> Result<f64, Error> {
        for variable in self.variables_with_gaps() {
            if let Some(element) = (0..self.elements(variable)).find(|&element| self.has_gap((variable, element))) {
                let name = self.name((variable, element));
                return Err(Error::missing(format!("this state has no value for `{name}`")));
            }
        }
        self.solve(Task::Total)
    }

    /// For each variable, whether `map` maximises over it: it is discrete or a count, and among those asked for.
    pub fn maximised(&self, over: Option<&[VariableId]>) -> Vec<bool> {
        let is_asked = |variable: VariableId| over.is_none_or(|over| over.contains(&variable));
        let is_whole_number = |variable: VariableId| self.is_discrete(variable) || self.is_count(variable);
        (0..self.columns.len()).map(|variable| is_whole_number(variable) && is_asked(variable)).collect()
    }

    /// Where every discrete state is known: the ln total with each hidden count at its mode.
    pub fn ln_total_at_modes(&self) -> Result<f64, Error> {
        if (0..self.columns.len()).any(|variable| self.is_count(variable) && self.has_gaps(variable)) {
            self.solve(Task::Choose(&mut Choice::pending(None, self.maximised(None), false)))
        } else {
            self.solve(Task::Total)
        }
    }

    /// The same evidence with only what Z depends on: givens, interventions and lengths.
    pub fn context(&self) -> Case {
        let column = |(variable, column): (usize, &&Column)| {
            let declared = &self.model.ir().variables[variable];
            if declared.given {
                return self.case.columns[variable].clone();
            }
            let is_kept = |element: usize| element < declared.given_first || self.is_set((variable, element));
            (declared.given_first > 0 || !column.is_set.is_empty())
                .then(|| column.masked(self, variable, is_kept).sealed())
        };
        Case { columns: self.columns.iter().enumerate().map(column).collect(), ..self.blank() }
    }

    /// A case of the same lengths and edges, with nothing known.
    pub fn blank(&self) -> Case {
        let shape = Some(open_axes(self.model).map(|axis| self.plates.lengths[axis]).collect());
        Case {
            columns: vec![None; self.columns.len()],
            edges: self.case.edges.clone(),
            shape,
            rows: self.plates.all_offsets().to_vec(),
            ..Case::default()
        }
    }

    /// The same model under other evidence.
    pub fn with<'s>(&'s self, case: &'s Case) -> Result<Query<'s>, Error> {
        Ok(Query { row_weights: self.row_weights, ..Query::of_model(self.distribution, self.model, case)? })
    }

    /// The same for a [`context`](Self::context), of which only what bears on the cliques will be asked.
    pub fn with_context<'s>(&'s self, context: &'s Case) -> Result<Query<'s>, Error> {
        let query = Query::hiding_mentions(self.distribution, self.model, context)?;
        if query.hidden_mention().is_some() {
            query.check_cliques_need_no_mention()?;
        }
        Ok(Query { row_weights: self.row_weights, ..query })
    }

    fn check_cliques_need_no_mention(&self) -> Result<(), Error> {
        let ir = self.model.ir();
        let relevant = Roles::of(self, &Task::Total).relevant;
        for (id, factor) in ir.factors.iter().enumerate() {
            if factor.child().is_none_or(|child| relevant[child])
                && let Some(variable) = ir.random_mentions(factor).find(|&variable| self.has_gaps(variable))
            {
                let (name, statement) = (ir.name_of(variable), self.model.statement(id));
                return Err(Error::unsupported(format!(
                    "normalising the cliques needs a sum over `{name}`, which `{statement}` mentions; declare it `given`"
                )));
            }
        }
        Ok(())
    }

    /// ln Z, and with an accumulator what the model expects of its cliques.
    pub fn ln_partition(&self, accumulator: Option<&mut Accumulator<'_>>) -> Result<f64, Error> {
        if !self.model.has_cliques {
            return Ok(0.0);
        }
        let context = self.context();
        let query = self.with_context(&context)?;
        query.possible(query.solve(accumulator.map_or(Task::Total, Task::Expect))?)
    }

    pub fn parts(&self, asked: &[Element]) -> Result<JointParts, Error> {
        Ok(self.carefully(Aim::Sum, |query| query.unchecked_parts(asked))?.answer)
    }

    fn unchecked_parts(&self, asked: &[Element]) -> Result<Answered<JointParts>, Error> {
        if let Some(twice) = (0..asked.len()).find(|&at| asked[..at].contains(&asked[at])) {
            return Err(Error::repeated(format!("`{}` is asked for twice", self.name(asked[twice]))));
        }
        let kept: Vec<_> = asked.iter().copied().filter(|&element| self.has_gap(element)).collect();
        let states: Vec<_> = kept.iter().copied().filter(|element| self.is_discrete(element.0)).collect();
        refuse_wide_grid(self)?;
        let listing = Listing::new(self, |element| kept.contains(&element), |_| true)?;
        let unrolled = Unrolled::new(self, &listing, &Carried::default(), &kept)?.keeping_only_moments();
        let branch = Branch::default();
        let solved = unrolled.solve(&branch, true, |_| false)?;
        let mut parts = solved.parts(&states)?;
        let ln_sum = normalise_parts(&mut parts);
        let ln_total = self.possible(checked(solved.ln_scale + ln_sum)?)?;
        Ok(Answered { answer: JointParts { parts, hidden: states }, ln_total })
    }
}

/// Refuses a total that has overflowed.
pub fn checked(ln_total: f64) -> Result<f64, Error> {
    if ln_total < f64::INFINITY {
        return Ok(ln_total);
    }
    Err(Error::precision("a density has overflowed or is not a number; rescale the data and the parameters"))
}

impl Column {
    /// With only the elements that are kept known.
    pub fn masked(&self, query: &Query<'_>, variable: VariableId, is_kept: impl Fn(usize) -> bool) -> Self {
        let width = query.width(variable);
        let card = query.card(variable);
        let mut column = self.clone();
        for element in (0..query.elements(variable)).filter(|&element| !is_kept(element)) {
            if let Some(state) = column.states.get_mut(element) {
                *state = GAP;
            }
            if let Some(reals) = column.reals.get_mut(element * width..(element + 1) * width) {
                reals.fill(f64::NAN);
            }
            if let Some(weights) = column.weights.get_mut(element * card..(element + 1) * card) {
                weights.fill(1.0);
            }
        }
        column
    }
}
