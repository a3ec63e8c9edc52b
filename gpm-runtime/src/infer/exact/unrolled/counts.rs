//! Counts that are maximised over.

use std::sync::Arc;

use super::{FactorInstance, TableSource, Unrolled, intractable, sweep};
use crate::Error;
use crate::family::counts::{CountDistribution, candidates};
use crate::infer::query::{FactorView, Task, read_row};
use crate::model::Prepared;

impl Unrolled<'_> {
    /// A count whose hidden parents are all maximised takes its mode under each of their states. If one is summed out,
    /// the count becomes a variable of the outline, whose states are the candidates for the mode of the mixture.
    pub(super) fn maximise_counts(&mut self, task: &Task<'_, '_>) -> Result<(), Error> {
        let query = self.query;
        let mut bytes = 0.0;
        for position in 0..self.sources.len() {
            let TableSource::Factor { instance, view } = self.sources[position] else { continue };
            let child = instance.last(query);
            if !(task.maximises(child.0) && query.is_count(child.0) && query.has_gap(child)) {
                continue;
            }
            if self.outline.scopes[position].iter().all(|&parent| task.maximises(self.variables[parent].0)) {
                self.views[view].maximises_gaps = true;
                continue;
            }
            let distributions = self.distributions(instance, &self.views[view])?;
            let counts = candidates(&distributions)?;
            let entries = distributions.len() as f64 * counts.len() as f64;
            bytes += 8.0 * entries;
            if bytes > query.distribution.budget as f64 {
                return Err(intractable(query, [child].into_iter(), entries, bytes));
            }
            let variable = self.variables.len();
            self.variables.push(child);
            self.outline.cards.push(counts.len());
            self.outline.scopes[position].push(variable);
            self.candidates.insert(variable, counts);
            self.sources[position] = TableSource::Count { variable, distributions };
        }
        if !self.candidates.is_empty() {
            self.outline.sweep = sweep(query, &self.variables);
        }
        Ok(())
    }

    /// That of an instance's child, for each joint state of its hidden parents.
    fn distributions(
        &self,
        instance: FactorInstance<'_>,
        view: &FactorView,
    ) -> Result<Vec<Arc<CountDistribution>>, Error> {
        let (held, first, _) = self.query.held(instance.factor, instance.at, instance.elements)?;
        let Prepared::Densities(densities) = &*held else { unreachable!("a count has no table") };
        let (base, _) = view.locate(self.query, instance.elements);
        let mut row = Vec::new();
        read_row(self.query, instance.factor, instance.elements, &mut row);
        let distribution = |offset: &usize| densities[first + base + offset].count_distribution(&row);
        Ok(view.offsets.iter().map(|offset| distribution(offset).expect("the child is a count")).collect())
    }
}
