//! Structural EM (Friedman, 1998), for a table with gaps.
//!
//! Each round fits the present graph by EM, fills the gaps with draws from their posterior, and searches on that table. The
//! new graph is kept if it scores higher on what was observed (Cheeseman and Stutz, 1996):
//!
//! ```text
//! score = greatest ln likelihood of the observed cells + (score - greatest ln likelihood) of the filled table
//! ```
//!
//! For BIC the bracket is just the penalty.

use std::borrow::Cow;

use super::Algorithm;
use super::constraints::Unsearched;
use super::discovery::{cautious_learner, declare_column};
use super::monitor::Monitor;
use super::problem::SearchProblem;
use super::score::{Parents, Score, Scorer};
use super::table::{RowWeights, SearchColumn, SearchTable};
use crate::Error;
use crate::answers::State;
use crate::evidence::Codes;
use crate::learn::Fit;
use crate::network::Network;
use crate::network::solver::Solver;
use crate::support::parallel::{in_order, stream};

const MOST_ROUNDS: usize = 20;

/// A small table is filled in several times over, up to about this many rows.
const FILLED_ROWS: usize = 20_000;
const MOST_COPIES: usize = 10;

/// The rows that one random stream fills in.
const STREAM_ROWS: usize = 256;

/// EM between two searches need not converge.
const ROUGH_ITERATIONS: usize = 30;
const ROUGH_TOLERANCE: f64 = 1e-6;

/// The denser graph is that of this many times the rows.
const LENIENCE: f64 = 3.0;

/// A graph, its score on what was observed, and the table as its fit fills it in.
struct Round {
    parents: Parents,
    score: f64,
    filled: SearchTable<'static>,
}

/// The values of one column, in each copy of each row.
enum FilledColumn {
    States(Codes),
    Numbers(Vec<f64>),
}

impl SearchProblem<'_> {
    /// Whether a variable is in the networks that fill the gaps. One that no arrow can reach need not be.
    fn is_modelled(&self, variable: usize) -> bool {
        let limits = &self.constraints.limits;
        self.named.unsearched[variable].is_none()
            || (0..limits.variables()).any(|other| limits.may_join(variable, other))
    }

    fn modelled(&self) -> Vec<usize> {
        (0..self.named.names.len()).filter(|&variable| self.is_modelled(variable)).collect()
    }

    fn unknown_network(&self, parents: &Parents) -> Result<Network, Error> {
        let names = &self.named.names;
        let mut builder = Network::builder();
        let modelled = self.modelled();
        modelled
            .iter()
            .for_each(|&variable| declare_column(&mut builder, self.named.source, self.named.positions[variable]));
        for child in modelled {
            let parents: Vec<_> = parents[child].iter().map(|&parent| names[parent]).collect();
            builder.unknown_family(names[child], &parents, self.named.table.is_real(child));
        }
        builder.build()
    }

    /// A few steps of EM, from one start.
    fn rough_fit(&self, parents: &Parents) -> Result<Fit<Network>, Error> {
        let network = self.unknown_network(parents)?;
        // Without a prior, a state that one graph makes impossible would never be drawn again.
        let learner = cautious_learner(&network).restarts(1).seed(self.settings.seed);
        learner.plain_em().max_iterations(ROUGH_ITERATIONS).tolerance(ROUGH_TOLERANCE).fit(self.named.source)
    }

    /// The table with its gaps drawn from their posterior. A variable that is not modelled keeps its gaps.
    fn filled(&self, network: &Network) -> Result<SearchTable<'static>, Error> {
        let table = &self.named.table;
        let copies = (FILLED_ROWS / table.rows).clamp(1, MOST_COPIES);
        let modelled = self.modelled();
        let mut places = vec![None; table.variables()];
        modelled.iter().enumerate().for_each(|(place, &variable)| places[variable] = Some(place));

        let draw_rows = |job: usize| {
            let rows = job * STREAM_ROWS..table.rows.min((job + 1) * STREAM_ROWS);
            let mut random = stream(self.settings.seed, job);
            let mut solver = Solver::lazy(network);
            let mut draws = Vec::new();
            for (row, seen) in rows.clone().zip(self.named.source.rows(rows)?.evidence(network)?) {
                let has_gaps = modelled.iter().any(|&variable| table.columns[variable].is_gap(row));
                for _ in 0..copies {
                    draws.push((row, has_gaps.then(|| solver.sample(&seen, &mut random)).transpose()?));
                }
            }
            Ok(draws)
        };
        let mut columns: Vec<_> = table.columns.iter().map(FilledColumn::like).collect();
        in_order(table.rows.div_ceil(STREAM_ROWS), draw_rows, |draws| {
            for (row, draw) in draws {
                for ((column, original), place) in columns.iter_mut().zip(&table.columns).zip(&places) {
                    column.push(original, row, draw.as_ref().zip(*place));
                }
            }
        })?;

        let rows = copies * table.rows;
        let share = |row: usize| table.weights.get(row / copies) / copies as f64;
        let weights = RowWeights::of(Some((0..rows).map(share).collect()));
        let columns = columns.into_iter().zip(&table.columns).map(|(column, original)| column.finish(original, rows));
        Ok(SearchTable::new(columns.collect(), rows, weights))
    }

    /// The formula above. `ln_likelihood` is that of the modelled variables.
    fn observed_score(&self, parents: &Parents, ln_likelihood: f64, filled: &SearchTable<'_>, score: Score) -> f64 {
        let plain = Scorer::new(filled, Score::LnLikelihood);
        let modelled: f64 = self.modelled().into_iter().map(|child| plain.family(child, &parents[child])).sum();
        ln_likelihood - modelled + self.sum_of_families(&Scorer::new(filled, score), parents)
    }

    pub fn structural_em(&self, monitor: &mut Monitor<'_>) -> Result<Parents, Error> {
        let parents = self.constraints.limits.required.clone();
        if self.settings.algorithm == Algorithm::Fixed || self.modelled().is_empty() {
            return Ok(parents);
        }
        let mut best = self.round(parents)?;
        let mut is_stuck = false;
        for _ in 0..MOST_ROUNDS {
            if is_stuck && !self.fill_more_fairly(&mut best.filled, monitor)? {
                break;
            }
            let parents = self.maximise(&Scorer::new(&best.filled, self.objective()), monitor)?;
            let next = if parents == best.parents { None } else { Some(self.round(parents)?) };
            match next.filter(|next| next.score > best.score) {
                Some(better) => {
                    is_stuck = false;
                    best = better;
                }
                None if is_stuck || self.objective() == Score::LnLikelihood => break,
                None => is_stuck = true,
            }
            if monitor.is_stopped {
                break;
            }
        }
        Ok(best.parents)
    }

    fn round(&self, parents: Parents) -> Result<Round, Error> {
        let fit = self.rough_fit(&parents)?;
        let filled = self.filled(&fit.model)?;
        Ok(Round {
            score: self.observed_score(&parents, fit.ln_likelihood, &filled, self.objective()),
            parents,
            filled,
        })
    }

    /// Filled cells favour the graph that filled them. This fills them from a denser graph: the one that more rows like these
    /// would support. False if that is too dense to fit.
    fn fill_more_fairly(&self, filled: &mut SearchTable<'static>, monitor: &mut Monitor<'_>) -> Result<bool, Error> {
        filled.multiply_weights(LENIENCE);
        let denser = self.maximise(&Scorer::new(filled, self.objective()), monitor)?;
        match self.round(denser) {
            Ok(round) => *filled = round.filled,
            Err(Error::Intractable { .. } | Error::TooLarge { .. }) => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    pub fn score_with_gaps(&self, parents: &Parents) -> Result<f64, Error> {
        if self.named.unsearched.iter().all(|why| *why == Some(Unsearched::Empty)) {
            return Err(Error::missing("the table has only gaps"));
        }
        if self.modelled().is_empty() {
            return Ok(self.observed_score(parents, 0.0, &self.named.table, self.settings.score));
        }
        let fit =
            self.unknown_network(parents)?.learner().restarts(1).seed(self.settings.seed).fit(self.named.source)?;
        Ok(self.observed_score(parents, fit.ln_likelihood, &self.filled(&fit.model)?, self.settings.score))
    }
}

impl FilledColumn {
    fn like(original: &SearchColumn<'_>) -> Self {
        match original {
            SearchColumn::Category(column) => Self::States(Codes::of(column.states, std::iter::empty())),
            SearchColumn::Measure(_) => Self::Numbers(Vec::new()),
        }
    }

    /// Adds a row's own value, or for a gap that of a draw, in which the column has this place.
    fn push(&mut self, original: &SearchColumn<'_>, row: usize, draw: Option<(&State, usize)>) {
        let draw = draw.filter(|_| original.is_gap(row));
        match (self, original) {
            (Self::States(codes), SearchColumn::Category(column)) => {
                let state = draw.map(|(state, place)| state.indices[place]).or(column.codes.get(row));
                codes.push(state.map_or(crate::evidence::GAP, |state| state as u32));
            }
            (Self::Numbers(numbers), SearchColumn::Measure(column)) => {
                let drawn =
                    draw.and_then(|(state, place)| Some(state.case.as_ref()?.columns[place].as_ref()?.reals[0]));
                numbers.push(drawn.unwrap_or(column.values[row]));
            }
            _ => unreachable!("it is like the original"),
        }
    }

    fn finish(self, original: &SearchColumn<'_>, rows: usize) -> SearchColumn<'static> {
        match (self, original) {
            (Self::States(codes), SearchColumn::Category(column)) => {
                SearchColumn::of_states(Cow::Owned(codes), column.states, rows)
            }
            (Self::Numbers(numbers), _) => SearchColumn::of_numbers(numbers.into()),
            _ => unreachable!("it is like the original"),
        }
    }
}
