//! What a search found, and the network that it makes.

use std::fmt;

use gpm_core::ir::VariableId;

use super::SearchSettings;
use super::constraints::Unsearched;
use super::monitor::Monitor;
use super::networks::cautious_learner;
use super::problem::{SearchProblem, without_unused_states};
use super::score::Parents;
use super::slices::{Slice, Slices};
use crate::Error;
use crate::data::{Data, Dataset};
use crate::learn::Fit;
use crate::network::Network;
use crate::structure::{EquivalenceClass, Graph};

/// The outcome of a [`StructureSearch`](crate::StructureSearch). `Display` gives the score, and each variable's parents.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Discovery {
    /// A DAG over all the columns. Other DAGs may score the same, so read the directions from `class`.
    pub graph: Graph,
    /// Which of its arrows the data or the constraints orient, and which could point either way.
    pub class: EquivalenceClass,
    /// The graph's score. With gaps, it is that of the cells that were observed.
    pub score: f64,
    /// After PC: where the graph goes against the tests, since no DAG could follow them all. Empty if it fits them.
    pub conflicts: Vec<String>,
    /// The columns that can say nothing of the others, and so have no arrows but those that were required.
    pub unsearched: Vec<(String, Unsearched)>,
    /// Whether the callback stopped the search.
    pub stopped: bool,
    /// The columns that were searched, without their rows.
    columns: Slices<'static>,
}

impl SearchProblem<'_> {
    /// Over the columns in the order of the table, and its class.
    pub fn graph_of(&self, parents: &Parents) -> Result<(Graph, EquivalenceClass), Error> {
        let named = &self.named;
        let columns: Vec<_> = named.source.variables().collect();
        let mut arrows = Vec::new();
        for (child, parents) in parents.iter().enumerate() {
            arrows.extend(parents.iter().map(|&parent| (named.names[parent], named.names[child])));
        }
        let graph = Graph::directed(&columns, &arrows)?;
        let variables: Vec<_> = columns.iter().map(|name| named.find(name)).collect::<Result<_, _>>()?;
        let class =
            graph.class_knowing(|parent, child| self.constraints.known.orients(variables[parent], variables[child]));
        Ok((graph, class))
    }
}

impl Discovery {
    pub(super) fn of(settings: &SearchSettings, table: &Dataset, monitor: &mut Monitor<'_>) -> Result<Self, Error> {
        let slices = Slices::of(table)?;
        let table = without_unused_states(&slices.table)?;
        let problem = SearchProblem::new(settings, &table, slices.earlier())?;
        let found = problem.search(monitor)?;
        let (graph, class) = problem.graph_of(&found.parents)?;
        let reasons = problem.named.names.iter().zip(&problem.named.unsearched);
        Ok(Self {
            graph,
            class,
            score: problem.score(&found, monitor)?,
            conflicts: found.conflicts,
            unsearched: reasons.filter_map(|(&name, &why)| Some((name.to_owned(), why?))).collect(),
            stopped: monitor.is_stopped,
            columns: slices.without_rows()?,
        })
    }

    /// Whether a column would only get in the way: a new row may have another identifier, or another value of a constant.
    fn is_left_out(&self, position: VariableId) -> bool {
        let variable = &self.columns.table.schema.model.variables[position];
        let is_useless = |(name, why): &(String, Unsearched)| {
            **name == *variable.name && (*why != Unsearched::Constant || variable.states().count() <= 1)
        };
        let is_alone = |position: VariableId| self.graph.core.is_isolated(position);
        // The previous slice is as far before the present one as it is long.
        let length = self.columns.slices.iter().filter(|&&slice| slice == Slice::Previous).count();
        let is_past_alone = self.columns.slices[position] != Slice::Present || is_alone(position - length);
        is_alone(position) && is_past_alone && self.unsearched.iter().any(is_useless)
    }

    /// The network of the graph, with every value still to be learned: a table for each category, and a linear
    /// [`Normal`](crate::Normal) for each real or count. It leaves out identifiers, and empty and constant columns.
    ///
    /// # Errors
    /// If a table would be too large.
    pub fn network(&self) -> Result<Network, Error> {
        let kept: Vec<_> = (0..self.columns.slices.len()).filter(|&position| !self.is_left_out(position)).collect();
        self.columns.network(&self.graph, &kept)
    }

    /// Learns the values of the [`network`](Self::network). Each table has a prior of one imaginary row, so that no new row is
    /// impossible, and each normal [borrows](crate::Learner::pool_covariances) one. For other settings, use `network()?.learner()`.
    ///
    /// # Errors
    /// As [`Learner::fit`](crate::Learner::fit).
    pub fn fit(&self, data: &(impl Data<Network> + ?Sized)) -> Result<Fit<Network>, Error> {
        let network = self.network()?;
        cautious_learner(&network).fit(data)
    }
}

impl fmt::Display for Discovery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "score {:.3}{}", self.score, if self.stopped { ", when the search was stopped" } else { "" })?;
        let names = self.graph.variables();
        for child in self.graph.core.topological_order() {
            let parents: Vec<_> = self.graph.core.parents(child).iter().map(|&parent| names[parent]).collect();
            if !parents.is_empty() {
                write!(f, "\n{} <- {}", names[child], parents.join(", "))?;
            } else if self.columns.slices[child] != Slice::Previous {
                write!(f, "\n{}", names[child])?;
            }
        }
        let edges: Vec<_> = self.class.edges().into_iter().map(|(a, b)| format!("{a} -- {b}")).collect();
        if !edges.is_empty() {
            write!(f, "\nthe data cannot orient {}", edges.join(", "))?;
        }
        self.unsearched.iter().try_for_each(|(name, why)| write!(f, "\n`{name}` {why}, and was not searched"))?;
        self.conflicts.iter().try_for_each(|conflict| write!(f, "\nno DAG fits every test: {conflict}"))
    }
}
