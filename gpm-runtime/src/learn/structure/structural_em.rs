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

use std::ops::ControlFlow;

use super::Algorithm;
use super::constraints::Unsearched;
use super::monitor::Monitor;
use super::networks::{cautious_learner, declare_column};
use super::problem::{NamedTable, SearchProblem, Searched};
use super::score::{Parents, Score, Scorer};
use super::table::SearchTable;
use crate::Error;
use crate::answers::State;
use crate::data::Dataset;
use crate::evidence::Codes;
use crate::learn::{Fit, Learner, Progress};
use crate::network::Network;
use crate::network::solver::Solver;
use crate::support::parallel::stream;

const MOST_ROUNDS: usize = 20;

/// A small table is filled in several times over, up to about this many rows.
const FILLED_ROWS: usize = 20_000;
const MOST_COPIES: usize = 10;

/// The rows that one random stream fills in.
const STREAM_ROWS: usize = 64;

/// The iterations of a fit, and the gain in ln likelihood at which it ends.
#[derive(Clone, Copy)]
struct Precision {
    iterations: usize,
    gain: f64,
}

/// Between two searches, and for the score that is reported.
const ROUGH: Precision = Precision { iterations: 30, gain: 0.3 };
const FINE: Precision = Precision { iterations: 1000, gain: 1e-7 };

/// Where the rounds are stuck, they go by way of the denser graphs that this many times the rows would give.
const DETOURS: [f64; 3] = [3.0, 2.0, 6.0];
/// Dense graphs are slow to fit, so a table with more cells takes only the first.
const MOST_CELLS_FOR_DETOURS: usize = 30_000;

/// A graph, the ln likelihood of its fit, and the table as that fills it in.
struct Round {
    parents: Parents,
    ln_likelihood: f64,
    filled: Dataset,
}

/// What is drawn for the gaps of one copy of a row.
struct DrawnRow {
    place: usize,
    state: State,
}

fn searched(filled: &Dataset) -> Result<SearchTable<'_>, Error> {
    NamedTable::of(filled).map(|named| named.table)
}

impl SearchProblem<'_> {
    /// The variables of the networks that fill the gaps. One that no arrow can reach need not be among them.
    fn modelled(&self) -> Vec<usize> {
        let limits = &self.constraints.limits;
        let all = 0..limits.variables();
        let is_reached = |variable: usize| all.clone().any(|other| limits.may_join(variable, other));
        all.clone().filter(|&variable| self.named.unsearched[variable].is_none() || is_reached(variable)).collect()
    }

    /// The fit of a graph to a table that has been filled in, or else to the cells that are there. EM starts from that.
    fn first_fit(&self, parents: &Parents, table: &Dataset) -> Result<Network, Error> {
        let names = &self.named.names;
        let mut builder = Network::builder();
        let modelled = self.modelled();
        modelled.iter().for_each(|&variable| declare_column(&mut builder, table, self.named.positions[variable]));
        for child in modelled {
            let parents: Vec<_> = parents[child].iter().map(|&parent| names[parent]).collect();
            builder.unknown_family(names[child], &parents, self.named.table.is_real(child));
        }
        Ok(cautious_learner(&builder.build()?).max_iterations(ROUGH.iterations).fit(table)?.model)
    }

    fn em(
        &self,
        learner: Learner<'static, Network>,
        precision: Precision,
        monitor: &mut Monitor<'_>,
    ) -> Result<Fit<Network>, Error> {
        let report = |progress: Progress| match monitor.stops_after(progress.iteration, precision.iterations) {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        };
        let tolerance = precision.gain / (self.named.table.total * self.named.names.len() as f64);
        learner
            .plain_em()
            .max_iterations(precision.iterations)
            .tolerance(tolerance)
            .progress(report)
            .fit(self.named.source)
    }

    /// The table with its gaps drawn from their posterior, unless that is stopped. A variable that is not modelled keeps its gaps.
    fn filled(&self, network: &Network, monitor: &mut Monitor<'_>) -> Result<Option<Dataset>, Error> {
        let NamedTable { table, source, positions, .. } = &self.named;
        let copies = (FILLED_ROWS / table.rows).clamp(1, MOST_COPIES);
        let modelled = self.modelled();
        let repeated = source.rows((0..copies * table.rows).map(|place| place / copies))?;
        let weights = (0..repeated.len()).map(|place| table.weights.get(place / copies) / copies as f64).collect();
        let mut filled = repeated.with_weights(weights)?;

        let draw = |job: usize| {
            let has_gaps = |&row: &usize| modelled.iter().any(|&variable| table.columns[variable].is_gap(row));
            let rows: Vec<_> = (job * STREAM_ROWS..table.rows.min((job + 1) * STREAM_ROWS)).filter(has_gaps).collect();
            let mut random = stream(self.settings.seed, job);
            let mut solver = Solver::lazy(network);
            let mut draws = Vec::new();
            for (row, seen) in rows.iter().zip(source.rows(&rows)?.evidence(network)?) {
                for place in row * copies..(row + 1) * copies {
                    draws.push(DrawnRow { place, state: solver.sample(&seen, &mut random)? });
                }
            }
            Ok(draws)
        };
        let mut outcome = Ok(());
        monitor.take_all(table.rows.div_ceil(STREAM_ROWS), draw, |draws: Result<Vec<DrawnRow>, Error>| match draws {
            Err(error) => outcome = Err(error),
            Ok(draws) => {
                for (drawn, (at, &variable)) in
                    draws.iter().flat_map(|drawn| modelled.iter().enumerate().map(move |own| (drawn, own)))
                {
                    drawn.copy(at, &mut filled, positions[variable]);
                }
            }
        });
        outcome.map(|()| (!monitor.is_stopped).then_some(filled))
    }

    /// The graph without arrows.
    fn first_round(&self) -> Result<Round, Error> {
        let parents = vec![Vec::new(); self.named.names.len()];
        let network = self.first_fit(&parents, self.named.source)?;
        let filled = self.filled(&network, &mut Monitor::new(None))?.expect("nothing stops it");
        Ok(Round { parents, ln_likelihood: f64::NEG_INFINITY, filled })
    }

    /// `None` if it is stopped.
    fn round(&self, parents: Parents, earlier: &Dataset, monitor: &mut Monitor<'_>) -> Result<Option<Round>, Error> {
        if monitor.is_stopped {
            return Ok(None);
        }
        // Without a prior, a state that one graph makes impossible would never be drawn again.
        let start = self.first_fit(&parents, earlier)?;
        let fit = self.em(cautious_learner(&start).start(start.params()), ROUGH, monitor)?;
        Ok(self.filled(&fit.model, monitor)?.map(|filled| Round { parents, ln_likelihood: fit.ln_likelihood, filled }))
    }

    /// The formula above.
    fn observed_score(&self, round: &Round, score: Score) -> Result<f64, Error> {
        let filled = searched(&round.filled)?;
        let plain = Scorer::new(&filled, Score::LnLikelihood);
        let modelled: f64 = self.modelled().into_iter().map(|child| plain.family(child, &round.parents[child])).sum();
        Ok(round.ln_likelihood - modelled + self.sum_of_families(&Scorer::new(&filled, score), &round.parents))
    }

    /// Searches on a filled table, as if it had this many times its rows, and fits the graph unless it is the `known` one.
    fn next_round(
        &self,
        filled: &Dataset,
        times: f64,
        known: &Parents,
        monitor: &mut Monitor<'_>,
    ) -> Result<Option<Round>, Error> {
        let mut table = searched(filled)?;
        table.multiply_weights(times);
        let parents = self.maximise(&Scorer::new(&table, self.objective()), monitor)?;
        if parents == *known { Ok(None) } else { self.round(parents, filled, monitor) }
    }

    /// Filled cells favour the graph that filled them. So this goes by way of a denser graph, unless that is too dense to fit.
    fn detour(&self, best: &Round, times: f64, monitor: &mut Monitor<'_>) -> Result<Option<Round>, Error> {
        match self.next_round(&best.filled, times, &best.parents, monitor) {
            Ok(Some(denser)) => self.next_round(&denser.filled, 1.0, &best.parents, monitor),
            Err(Error::Intractable { .. } | Error::TooLarge { .. }) => Ok(None),
            other => other,
        }
    }

    pub fn structural_em(&self, monitor: &mut Monitor<'_>) -> Result<Searched, Error> {
        let mut found = Searched::of(self.constraints.limits.required.clone());
        if self.settings.algorithm == Algorithm::Fixed || self.modelled().is_empty() {
            return Ok(found);
        }
        let mut best = self.first_round()?;
        let mut best_score = f64::NEG_INFINITY;
        let detours = match self.named.table.rows * self.named.names.len() {
            // No more rows would make a tree denser.
            _ if self.objective() == Score::LnLikelihood => &[][..],
            ..=MOST_CELLS_FOR_DETOURS => &DETOURS,
            _ => &DETOURS[..1],
        };
        let mut untried = detours.iter();
        let mut detour = None;
        for _ in 0..MOST_ROUNDS {
            let next = match detour {
                None => self.next_round(&best.filled, 1.0, &best.parents, monitor)?,
                Some(times) => self.detour(&best, times, monitor)?,
            };
            let score = next.as_ref().map(|next| self.observed_score(next, self.objective())).transpose()?;
            if let Some((better, score)) = next.zip(score).filter(|&(_, score)| score > best_score) {
                found.parents.clone_from(&better.parents);
                best = better;
                best_score = score;
                detour = None;
                continue;
            }
            detour = untried.next().copied();
            if detour.is_none() || monitor.is_stopped {
                break;
            }
        }
        if best_score > f64::NEG_INFINITY && monitor.is_stopped {
            found.score = Some(self.observed_score(&best, self.settings.score)?);
        } else {
            found.filled = Some(best.filled);
        }
        Ok(found)
    }

    /// If it is stopped, the fit is not the best, and the score is too low.
    pub fn score_with_gaps(&self, found: &Searched, monitor: &mut Monitor<'_>) -> Result<f64, Error> {
        if self.named.unsearched.iter().all(|why| *why == Some(Unsearched::Empty)) {
            return Err(Error::missing("the table has only gaps"));
        }
        let parents = found.parents.clone();
        if self.modelled().is_empty() {
            return self.observed_score(
                &Round { parents, ln_likelihood: 0.0, filled: self.named.source.clone() },
                self.settings.score,
            );
        }
        let mut filled = found.filled.clone().map_or_else(|| self.first_round().map(|round| round.filled), Ok)?;
        let start = self.first_fit(&parents, &filled)?;
        let fit = self.em(start.learner().start(start.params()), FINE, monitor)?;
        // Only BDeu, and a slice that is not scored, depend on how the table is filled.
        if matches!(self.settings.score, Score::Bdeu(_)) || self.is_earlier.contains(&true) {
            filled = self.filled(&fit.model, monitor)?.unwrap_or(filled);
        }
        self.observed_score(&Round { parents, ln_likelihood: fit.ln_likelihood, filled }, self.settings.score)
    }
}

impl DrawnRow {
    /// Writes the value of one of the network's variables into a column.
    fn copy(&self, variable: usize, table: &mut Dataset, column: usize) {
        match (&mut table.numbers[column], &mut table.cells.columns[column]) {
            (Some(numbers), _) => {
                let drawn = self.state.case.as_ref().and_then(|case| case.columns[variable].as_ref());
                numbers[self.place] = drawn.expect("a draw has every real").reals[0];
            }
            (None, Codes::Narrow(codes)) => codes[self.place] = self.state.indices[variable] as u8,
            (None, Codes::Wide(codes)) => codes[self.place] = self.state.indices[variable] as u32,
        }
    }
}
