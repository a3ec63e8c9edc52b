//! What a table says of one graph, or of one claim of independence.

use super::independence::{IndependenceTest, Tester};
use super::monitor::Monitor;
use super::problem::{NamedTable, SearchProblem, Searched, counted_rows, without_unused_states};
use super::score::Score;
use super::slices::Slices;
use super::{Algorithm, SearchSettings};
use crate::Error;
use crate::answers::check_distinct;
use crate::data::Dataset;
use crate::network::Network;
use crate::structure::Graph;

impl Dataset {
    /// The score of a DAG on the columns that it names. With gaps, it is that of the cells that were observed.
    ///
    /// # Errors
    /// Unless it is a DAG over columns of this table, in which no category has a real parent.
    pub fn score(&self, graph: &Graph, score: Score) -> Result<f64, Error> {
        graph.check_is_dag("a score")?;
        let slices = Slices::of(self)?;
        let columns = graph.variables();
        columns.iter().try_for_each(|name| slices.table.schema.find(name).map(drop))?;
        let is_named = |name: &&str| graph.schema.get(name).is_some();
        let earlier = slices.table.variables().take(slices.earlier()).filter(is_named).count();
        let table = slices.table.select(slices.table.variables().filter(is_named))?;

        let mut settings = SearchSettings { algorithm: Algorithm::Fixed, score, ..SearchSettings::default() };
        for (parent, child) in graph.arrows() {
            if table.numbers(table.schema.find(parent)?).is_some() && table.numbers(table.schema.find(child)?).is_none()
            {
                let why =
                    format!("the category `{child}` has the real parent `{parent}`, which has no score; bin the real");
                return Err(Error::unsupported(why));
            }
            settings.constraints.required.push([parent.to_owned(), child.to_owned()]);
        }
        let table = without_unused_states(&table)?;
        let problem = SearchProblem::new(&settings, &table, earlier)?;
        problem.score(&Searched::of(problem.constraints.limits.required.clone()), &mut Monitor::new(None))
    }

    /// Tests whether two columns are independent given some others, on the rows that have values for all of them. In a
    /// table of subjects, they are named as in a search: `x[t - 1]`, `x[t]`.
    ///
    /// # Errors
    /// If a column is unknown, is named twice or is a vector, or there are no rows.
    #[doc(alias("ci.test", "G-test", "fisher_z"))]
    pub fn test_independence(&self, x: &str, y: &str, given: &[&str]) -> Result<IndependenceTest, Error> {
        let names = [&[x, y], given].concat();
        check_distinct(names.iter().copied())?;
        let selected = if self.schema.model.axes.is_empty() {
            self.select(&names)
        } else {
            Slices::of(self)?.table.select(&names)
        }?;
        let selected = counted_rows(&selected);
        let named = NamedTable::of(&selected)?;
        let variables: Vec<_> = names.iter().map(|name| named.find(name)).collect::<Result<_, _>>()?;
        named.check_testable(variables[..2].iter().copied())?;
        Ok(Tester::new(&named.table).test(variables[0], variables[1], &variables[2..], f64::NEG_INFINITY).report())
    }

    /// The network of a DAG over columns of this table, with every value still to be learned: a table for each category, and a
    /// linear [`Normal`](crate::Normal) for each real or count.
    ///
    /// # Errors
    /// Unless it is a DAG over single columns of this table, in which no category has a real parent.
    pub fn network_of(&self, graph: &Graph) -> Result<Network, Error> {
        graph.check_is_dag("`network_of`")?;
        let slices = Slices::of(self)?;
        let positions = graph.variables().into_iter().map(|name| slices.table.schema.find(name));
        slices.network(graph, &positions.collect::<Result<Vec<_>, _>>()?)
    }
}
