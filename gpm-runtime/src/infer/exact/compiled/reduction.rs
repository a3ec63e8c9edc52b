//! A query as a product of tables and weights on its cells, for an approximate method to take.

use rand::Rng;

use super::grounded::Grounding;
use super::weighted::{CellWeighing, Weights};
use crate::Error;
use crate::answers::{Marginals, Posterior};
use crate::evidence::{Case, Findings};
use crate::infer::Distribution;
use crate::infer::approx::advice::Asking;
use crate::infer::exact::ancestral::complete_cells;
use crate::infer::exact::rounding::is_hugely_negative;
use crate::infer::query::{Accumulator, Choice, Query, Task};

pub struct Reduction<'a> {
    /// Of the tables.
    pub distribution: Distribution,
    /// If the cells are the elements of a query with plates.
    pub grounding: Option<&'a Grounding<'a>>,
    weighing: CellWeighing<'a>,
    weights: Weights,
}

impl<'a> Reduction<'a> {
    /// `None` unless the query comes down to that. With a `grounding`, it is the query which that gives.
    pub fn of(
        query: &'a Query<'a>,
        grounding: Option<&'a Grounding<'a>>,
        asking: Asking,
    ) -> Result<Option<Self>, Error> {
        let maximised =
            if matches!(asking, Asking::Map) { query.maximised(None) } else { vec![false; query.columns.len()] };
        let weighing = match asking {
            Asking::Marginals => CellWeighing::plan(query, &Task::Expect(&mut Accumulator::pending(query))),
            _ => CellWeighing::plan(query, &Task::Choose(&mut Choice::pending(None, maximised, true))),
        };
        let Ok(weighing) = weighing else { return Ok(None) };
        // Samplers draw each cell from a conditional or from cliques, so the tables must have one of those.
        let tables = &weighing.tables.part.model;
        let is_modelled = |cell| tables.graph.is_in_clique(cell) || !tables.variables[cell].conditionals.is_empty();
        if !weighing.open_cells().all(is_modelled) {
            return Ok(None);
        }
        let distribution = query.distribution.on_part(tables);
        let Some(weights) = weighing.weights(&distribution)? else { return Ok(None) };
        // Only an exact query can tell whether such a cost is paid, and would round the rest away.
        let is_huge = |&ln_weight: &f64| ln_weight.is_finite() && is_hugely_negative(ln_weight);
        let is_sound = weights.ln_scale > f64::NEG_INFINITY
            && !query.may_have_rounded(weights.ln_scale)
            && !weights.seen.ln_weights.iter().any(is_huge);
        Ok(is_sound.then_some(Self { distribution, grounding, weighing, weights }))
    }

    /// The query that the user asked.
    pub fn whole(&self) -> &'a Query<'a> {
        self.grounding.map_or(self.weighing.query, |grounding| grounding.whole)
    }

    pub fn seen(&self) -> Findings<'_> {
        self.weights.seen.findings()
    }

    pub fn ln_scale(&self) -> f64 {
        self.weights.ln_scale
    }

    /// A state of the whole with these states of the cells. The rest is drawn or, without a generator, at its best.
    pub fn complete(&self, cells: &[usize], random: Option<&mut dyn Rng>) -> Result<Case, Error> {
        let state = complete_cells(self.weighing.query, cells, random)?;
        Ok(self.grounding.map(|grounding| grounding.gather_state(&state)).unwrap_or(state))
    }

    /// Those of the whole, from those of the tables. It must have been made for marginals.
    pub fn marginals(&self, probabilities: &[f64], ln_score: f64) -> Result<Marginals, Error> {
        let mut accumulator = Accumulator::of_marginals(self.weighing.query)?;
        self.weighing.absorb(self.distribution.schema(), probabilities, &mut accumulator)?;
        let mut beliefs = accumulator.beliefs;
        if let Some(grounding) = self.grounding {
            let by_element = std::mem::replace(&mut beliefs, Accumulator::of_marginals(grounding.whole)?.beliefs);
            grounding.gather_beliefs(by_element, &mut beliefs);
        }
        Ok(Marginals::of_posterior(
            self.whole().distribution.schema(),
            Posterior::exact(self.whole(), beliefs)?,
            ln_score,
        ))
    }
}
