//! Estimating an effect from a table.
//!
//! The graph gives a formula in the table's columns, and the table gives the formula's terms. No hidden variable is ever
//! fitted, and nothing is drawn at random.
//!
//! | File | Holds |
//! |---|---|
//! | `query`, `report` | What is asked, and the answer |
//! | `column_names`, `columns`, `study` | Reading the table, and choosing a formula that it can serve |
//! | `plug_in`, with `strata`, `nesting` and `evaluation` | Any formula, by counting |
//! | `regression`, with `design`, `gram_schmidt` and `logistic` | Adjustment for numbers |
//! | `estimator`, `intervals` | What those two share |

mod column_names;
mod columns;
mod design;
mod estimator;
mod evaluation;
mod gram_schmidt;
mod intervals;
mod logistic;
mod nesting;
mod plug_in;
mod query;
mod regression;
mod report;
mod strata;
mod study;

use column_names::ColumnNames;
use columns::Observations;
pub use query::{EffectQuery, EffectValues};
pub use report::{Effect, EffectEstimate, EffectRow};
use study::Study;

use super::graph::{CausalGraph, texts};
use crate::Error;
use crate::data::Dataset;
use crate::structure::Graph;

impl Graph {
    /// Estimates from a table what would happen to `outcome` if `cause` were set, with 95% intervals. A variable that has
    /// no column is hidden.
    ///
    /// ```
    /// let graph = gpm::Graph::directed(&["old", "drug", "well"], &[("old", "drug"), ("old", "well"), ("drug", "well")])?;
    /// let table = gpm::Dataset::new()
    ///     .with_categories("old", [0, 0, 0, 0, 1, 1, 1, 1])?
    ///     .with_categories("drug", [0, 0, 1, 1, 0, 0, 1, 1])?
    ///     .with_categories("well", [0, 1, 0, 1, 0, 1, 0, 1])?
    ///     .with_weights(vec![16.0, 64.0, 2.0, 18.0, 14.0, 6.0, 48.0, 32.0])?;
    /// let gain = graph.effect("drug", "well", &table)?.difference(1, 1, 0)?;
    /// assert!((gain.estimate - 0.1).abs() < 1e-12);
    /// # Ok::<(), gpm::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::NotIdentifiable`] if hidden causes leave the effect open, if the table has no rows for a case that it
    /// depends on, or if it needs a column with gaps. Also if the formula has numbers where only categories will do.
    #[doc(alias = "estimate_ate", alias = "causal_effect", alias = "g_formula")]
    pub fn effect(&self, cause: impl AsRef<str>, outcome: impl AsRef<str>, table: &Dataset) -> Result<Effect, Error> {
        self.effect_with(&EffectQuery::new(&[cause.as_ref()], &[outcome.as_ref()]), table)
    }

    /// The same with several causes or outcomes, conditions, or other settings.
    pub fn effect_with(&self, query: &EffectQuery, table: &Dataset) -> Result<Effect, Error> {
        self.causal()?.effect_with(query, table)
    }
}

impl CausalGraph {
    /// As [`Graph::effect`]. A hidden variable's column is not read.
    pub fn effect(&self, cause: impl AsRef<str>, outcome: impl AsRef<str>, table: &Dataset) -> Result<Effect, Error> {
        self.effect_with(&EffectQuery::new(&[cause.as_ref()], &[outcome.as_ref()]), table)
    }

    /// As [`Graph::effect_with`].
    pub fn effect_with(&self, query: &EffectQuery, table: &Dataset) -> Result<Effect, Error> {
        let level = query.level;
        if !(level > 0.0 && level < 1.0) {
            return Err(Error::setting(format!(
                "`level` must lie between 0 and 1, as 0.95 does, and {level} does not"
            )));
        }
        let conditions: Vec<_> = query.conditions.iter().map(|(name, _)| name.as_str()).collect();
        let question = self.question(&texts(&query.causes), &texts(&query.outcomes), &conditions)?;
        let model = &self.graph.schema.model;
        let is_wanted = |variable| !self.diagram.is_hidden(variable);
        let rows = Observations::read(table, model, &question, &is_wanted, query.keeps_rows_whole)?;

        let is_absent = |variable: &usize| !rows.columns.contains_key(variable) && !rows.arrays.contains(variable);
        let absent: Vec<_> = (0..model.variables.len()).filter(is_absent).collect();
        let graph = Self { graph: self.graph.clone(), diagram: self.diagram.clone().hiding(&absent) };
        let lacking = graph.names(&absent.into_iter().filter(|&variable| is_wanted(variable)).collect::<Vec<_>>());
        let note = ColumnNames::new(table, model).note_on_lacking(&lacking);
        graph.check_identifiable(&question, &note)?;
        Study { graph, query, question, rows }.run()
    }
}
