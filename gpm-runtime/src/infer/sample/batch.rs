//! Some consecutive draws.

use super::elements::{best_of_draw, ln_score};
use super::tables::ancestral::Draws;
use crate::Error;
use crate::answers::State;
use crate::evidence::{Case, StateTable};
use crate::infer::Distribution;
use crate::infer::approx::ln_score_given;
use crate::infer::conditioned::Conditioned;
use crate::infer::hierarchy;
use crate::plain::{Best, Schema};

#[derive(Debug, Clone)]
pub struct Batch {
    /// Those of weight above zero.
    pub rows: StateTable,
    /// How many were made.
    pub attempts: usize,
    /// ln of what the weights were divided by, if their mean estimates the score.
    pub ln_scale: Option<f64>,
}

impl Batch {
    /// Of a product of tables.
    pub fn of(
        distribution: &Distribution,
        draws: &Draws,
        attempts: usize,
        ln_weights: Option<Vec<f64>>,
        ln_scale: Option<f64>,
    ) -> Self {
        let columns = &draws.0[..distribution.schema().variables()];
        let Some(ln_weights) = ln_weights else {
            let rows = StateTable::new(
                distribution.schema(),
                attempts,
                columns.iter().map(|column| column.iter().copied()),
                None,
            );
            return Self { rows, attempts, ln_scale };
        };
        let largest = ln_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let kept: Vec<_> = (0..attempts).filter(|&row| ln_weights[row] > f64::NEG_INFINITY).collect();
        let weights = kept.iter().map(|&row| (ln_weights[row] - largest).exp()).collect();
        let columns = columns.iter().map(|column| kept.iter().map(|&row| column[row]));
        Self {
            rows: StateTable::new(distribution.schema(), kept.len(), columns, Some(weights)),
            attempts,
            ln_scale: ln_scale.map(|ln| ln + largest),
        }
    }

    /// Of this many unweighted draws.
    pub fn of_draws(
        schema: &Schema,
        attempts: usize,
        mut draw: impl FnMut() -> Result<Case, Error>,
    ) -> Result<Self, Error> {
        let mut rows = StateTable::empty(schema);
        for _ in 0..attempts {
            rows.push_case(schema, draw()?, 1.0);
        }
        Ok(Self { rows, attempts, ln_scale: None })
    }

    /// ln of the average weight, on the scale of the score.
    pub fn ln_mean_weight(&self) -> f64 {
        self.ln_scale.unwrap_or(0.0) + (self.rows.total_weight() / self.attempts as f64).ln()
    }

    /// The draw of the highest score, as it was drawn.
    pub fn best(&self, given: &Conditioned<'_>) -> Result<Option<Best<State>>, Error> {
        let schema = given.distribution().schema();
        let mut cells = vec![0; schema.variables()];
        let case = |row: usize| State::of_row(schema, &self.rows, row).view().to_case();
        let ln_scores_at_points = match *given {
            Conditioned::Columns(query) if query.is_scored_at_points() => {
                hierarchy::exact::ln_scores(query, (0..self.rows.rows).map(case))?
            }
            _ => Vec::new(),
        };
        let mut best = None;
        for row in 0..self.rows.rows {
            let ln_score = match *given {
                _ if let Some(&ln_score) = ln_scores_at_points.get(row) => ln_score,
                Conditioned::Columns(query) => ln_score(query, &case(row))?,
                Conditioned::Cells(distribution, seen) => {
                    self.rows.read_row(row, &mut cells);
                    ln_score_given(distribution, seen, &cells)
                }
            };
            best = better(best, Some(Best { state: row, ln_score }));
        }
        Ok(best.map(|Best { state: row, ln_score }| Best { state: State::of_row(schema, &self.rows, row), ln_score }))
    }
}

/// The first, if they tie.
pub fn better<S>(first: Option<Best<S>>, second: Option<Best<S>>) -> Option<Best<S>> {
    first
        .into_iter()
        .chain(second)
        .reduce(|first, second| if second.ln_score > first.ln_score { second } else { first })
}

/// A best draw as `map` would give it, with its hidden reals moved to their means. If those cannot be integrated out, it
/// stays as it is.
pub fn as_map(given: &Conditioned<'_>, draw: Best<State>) -> Result<Best<State>, Error> {
    let query = match given {
        Conditioned::Columns(query) if !query.is_scored_at_points() => query,
        _ => return Ok(draw),
    };
    let state = best_of_draw(query, &draw.state.view().to_case())?;
    Ok(Best { state: State::of_case(query.distribution.schema(), state), ..draw })
}
