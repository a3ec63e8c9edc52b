//! Some of the best states, side by side.

use std::fmt;

use gpm_core::ir::VariableId;
use gpm_core::wording::OverBudget;

use super::StateList;
use crate::Error;
use crate::answers::State;
use crate::evidence::{Case, Evidence};
use crate::explain::inquiry::tinted_graph;
use crate::infer::exact::compiled::Lease;
use crate::infer::exact::rounding::HUGE_COST;
use crate::infer::query::{Element, Query, Task};
use crate::network::Network;
use crate::structure::Picture;
use crate::support::text_table::TextTable;

/// A line of the table names at most this many variables.
const MOST_NAMED: usize = 6;

/// One of the best states.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct RankedState<S> {
    /// The state.
    pub state: S,
    /// As in [`Best`](crate::Best).
    pub ln_score: f64,
    /// Its posterior probability, unless the sum over all states is out of reach.
    pub probability: Option<f64>,
    /// Where its discrete variables differ from those of the first state, each as `rain = true`. In one plate, a stretch of
    /// elements in the same state is `era[3..7] = 1`.
    pub differences: Vec<String>,
}

/// Some of the best states, from [`BestStates::top`](crate::BestStates::top). `Display` draws a table.
#[derive(Debug, Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct Ranking<S> {
    /// The most probable first.
    pub states: Vec<RankedState<S>>,
    #[cfg_attr(feature = "serde", serde(skip))]
    summary: Summary,
}

#[derive(Debug, Clone)]
struct Summary {
    network: Network,
    seen: Evidence,
    /// The hidden discrete variables of the first state.
    first: Vec<String>,
    /// For each variable with gaps, the share of the other states in which it differs.
    doubts: Vec<(VariableId, f64)>,
}

impl Ranking<State> {
    pub(super) fn of(list: &mut StateList, count: usize) -> Result<Self, Error> {
        let network = list.network.clone();
        let seen = list.seen.clone();
        let case = seen.findings().to_case()?;
        let query = Query::new(network.distribution(), &case)?;
        let hidden: Vec<_> = query.variables_with_gaps().filter(|&variable| query.is_discrete(variable)).collect();
        let ln_total = ln_total(&query, &seen);
        let bytes_per_state = 128 + 8 * query.all_elements().count();

        let mut states = Vec::new();
        let mut first: Option<Case> = None;
        let mut differing = vec![0.0; hidden.len()];
        let mut bytes = 0;
        while states.len() < count
            && let Some(ln_score) = list.advance()?
        {
            let whole = list.state.view().to_case();
            let first = first.get_or_insert_with(|| whole.clone());
            let mut differences = Vec::new();
            for (&variable, differing) in hidden.iter().zip(&mut differing) {
                let before = differences.len();
                let [these, those] = [&whole, first].map(|case| states_of(case, variable));
                describe(&query, variable, these, &|element| these[element] != those[element], &mut differences);
                *differing += f64::from(differences.len() > before);
            }
            bytes += bytes_per_state + 64 * differences.len();
            if bytes as u64 > query.distribution.budget {
                let excess = OverBudget { bytes: bytes as f64, budget: query.distribution.budget };
                return Err(Error::too_large(format!("the best {} states take {excess}", states.len() + 1)));
            }
            let probability = ln_total.map(|ln_total| (ln_score - ln_total).exp().min(1.0));
            states.push(RankedState { state: list.state.clone(), ln_score, probability, differences });
        }

        let mut of_first = Vec::new();
        for (first, &variable) in first.iter().flat_map(|first| std::iter::repeat(first).zip(&hidden)) {
            let is_hidden = |element| query.has_gap((variable, element));
            describe(&query, variable, states_of(first, variable), &is_hidden, &mut of_first);
        }
        let others = states.len().saturating_sub(1).max(1) as f64;
        let doubts =
            hidden.iter().zip(differing).map(|(&variable, differing)| (variable, differing / others)).collect();
        Ok(Self { states, summary: Summary { network: network.clone(), seen: seen.clone(), first: of_first, doubts } })
    }

    pub(super) fn map_states<S>(self, convert: impl Fn(State) -> S) -> Ranking<S> {
        let converted = |RankedState { state, ln_score, probability, differences }| RankedState {
            state: convert(state),
            ln_score,
            probability,
            differences,
        };
        Ranking { states: self.states.into_iter().map(converted).collect(), summary: self.summary }
    }
}

/// The ln of the sum of all scores, unless it is out of reach or too large to hold the digits of a probability.
fn ln_total(query: &Query<'_>, seen: &Evidence) -> Option<f64> {
    let distribution = query.distribution;
    let ln_total = if distribution.model.is_product_of_tables {
        let mut engine = Lease::default();
        let scaled = engine.of(distribution).ln_total(distribution, seen.findings());
        engine.give_back(distribution);
        scaled.ok()? + distribution.tables().ln_scale
    } else {
        query.solve(Task::Total).ok()?
    };
    (ln_total.abs() < HUGE_COST).then_some(ln_total)
}

fn states_of(whole: &Case, variable: VariableId) -> &[u32] {
    &whole.columns[variable].as_ref().expect("a state has every variable").states
}

/// Adds `element = state` for some elements of a variable.
fn describe(
    query: &Query<'_>,
    variable: VariableId,
    states: &[u32],
    is_shown: &dyn Fn(usize) -> bool,
    texts: &mut Vec<String>,
) {
    let declared = &query.model.ir().variables[variable];
    let shown: Vec<Element> = (0..states.len()).filter(|&at| is_shown(at)).map(|at| (variable, at)).collect();
    let goes_on = |a: &Element, b: &Element| declared.axes.len() == 1 && a.1 + 1 == b.1 && states[a.1] == states[b.1];
    for stretch in shown.chunk_by(goes_on) {
        let start = stretch[0].1;
        let name = match stretch.len() {
            1 => query.name(stretch[0]),
            length => format!("{}[{start}..{}]", declared.name, start + length),
        };
        texts.push(format!("{name} = {}", declared.states().name(states[start] as usize)));
    }
}

impl<S> Ranking<S> {
    /// The graph, with each hidden variable tinted by the share of the runners-up in which it differs from the first state.
    ///
    /// # Errors
    /// If the graph has too many edges to list.
    pub fn picture(&self) -> Result<Picture, Error> {
        tinted_graph(&self.summary.network, &self.summary.seen, &mut self.summary.doubts.iter().copied())
    }
}

/// The first few of some assignments, or with `{:#}` all.
fn some_of(assignments: &[String], f: &fmt::Formatter<'_>, most: usize) -> String {
    match assignments.split_at_checked(most) {
        Some((shown, rest)) if !f.alternate() && !rest.is_empty() => {
            format!("{} and {} more", shown.join(", "), rest.len())
        }
        _ => assignments.join(", "),
    }
}

impl<S> fmt::Display for Ranking<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.summary.first.is_empty() {
            writeln!(f, "first: {}\n", some_of(&self.summary.first, f, 2 * MOST_NAMED))?;
        }
        let mut table =
            TextTable::new(f, &[">rank", ">probability", ">ln score", "differs from the first in"], usize::MAX);
        for (rank, ranked) in (1..).zip(&self.states) {
            let probability = ranked.probability.map_or("?".to_owned(), |probability| table.probability(probability));
            let differences = some_of(&ranked.differences, f, MOST_NAMED);
            table.push(vec![format!("{rank}"), probability, table.number(ranked.ln_score), differences]);
        }
        table.write(f, self.states.len())
    }
}
