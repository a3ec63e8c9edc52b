//! A noisy family as what it stands for: the leak and each parent draw a level, and the child is the highest (or the lowest).
//!
//! Each draw is a table of its own, so a cause that is present in two worlds fails in both or in neither.

use gpm_core::ir::Family;

use super::nodes::{Mechanism, TwinId};
use super::twin::Twin;
use crate::Error;
use crate::infer::query::Element;

impl Twin<'_> {
    /// Gives the element's node in each of the `worlds`, from its noisy mechanism there.
    pub fn add_noisy(
        &mut self,
        element: Element,
        worlds: &[usize],
        mechanisms: &[Mechanism],
    ) -> Result<Vec<TwinId>, Error> {
        let Mechanism { family, slot, .. } = mechanisms[0];
        let levels = self.actual().card(element.0);
        self.nodes.reserve(levels.saturating_pow(3))?;
        let mut winner = vec![0.0; levels.pow(3)];
        for (pair, row) in winner.chunks_exact_mut(levels).enumerate() {
            let (a, b) = (pair / levels, pair % levels);
            row[if family == Family::NoisyMin { a.min(b) } else { a.max(b) }] = 1.0;
        }

        let mut so_far: Vec<TwinId> = Vec::new();
        let mut start = 0;
        for source in 0..=mechanisms[0].parents.len() {
            let parent_of = |mechanism: &Mechanism| source.checked_sub(1).map(|parent| mechanism.parents[parent]);
            let states = parent_of(&mechanisms[0]).map_or(1, |parent| self.nodes.all[parent].card());
            let draw = |mechanism: &Mechanism| {
                let rows = match family {
                    Family::NoisyOr => {
                        let chance = mechanism.values[source];
                        [1.0, 0.0, 1.0 - chance, chance][4 - 2 * states..].to_vec()
                    }
                    _ => mechanism.values[start..][..states * levels].to_vec(),
                };
                let parents = parent_of(mechanism).into_iter().collect();
                Mechanism::new(Family::Table, slot, parents, rows, mechanism.situations[0].givens)
            };
            let draws = self.add_copies(element, worlds, mechanisms.iter().map(draw).collect())?;
            start += states * levels;
            let combine =
                |(&a, &b): (&TwinId, &TwinId)| Mechanism::new(Family::Table, slot, vec![a, b], winner.clone(), 0);
            let combined: Vec<_> = so_far.iter().zip(&draws).map(combine).collect();
            so_far = if source == 0 { draws } else { self.add_copies(element, worlds, combined)? };
        }
        Ok(so_far)
    }
}
