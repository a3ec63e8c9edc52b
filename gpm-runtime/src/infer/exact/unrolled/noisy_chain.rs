//! A noisy factor as a chain of small tables (Heckerman, 1993), so that it may have any number of parents:
//!
//! ```text
//! y₀ = the leak's draw,    yᵢ = max(yᵢ₋₁, the draw of parent i),    child = the last y
//! ```
//!
//! Each draw is a helper variable, whose table holds the factor's own parameters.

use std::collections::HashMap;

use gpm_core::family::advance;
use gpm_core::ir::Family;

use super::flat::{Flat, Origin};
use super::{FactorInstance, Listing};
use crate::Error;

/// The tables that all instances with the same values share.
struct ChainTables {
    leak: usize,
    parents: Vec<usize>,
    /// Over the draw, the running result before it, and that after it.
    combine: usize,
    /// Over the child and the last result.
    identity: usize,
}

impl Flat<'_> {
    pub(super) fn add_noisy(&mut self, listing: &Listing) -> Result<(), Error> {
        let query = self.query;
        let mut chains = HashMap::new();
        for instance in listing.instances(query) {
            let factor = &query.model.ir().factors[instance.factor];
            let copy = query.copy(instance.factor, instance.at, instance.elements)?;
            let chain = match chains.entry((factor.slot, copy)) {
                std::collections::hash_map::Entry::Occupied(known) => known.into_mut(),
                std::collections::hash_map::Entry::Vacant(new) => new.insert(self.chain_tables(instance, copy)?),
            };

            let child = instance.last(query);
            let levels = query.card(child.0);
            let mut result = self.add_helper(levels);
            self.add_leaf(vec![result], chain.leak, self.tables[chain.leak].place.clone());
            for (position, &table) in (factor.selectors..).zip(&chain.parents) {
                let draw = self.add_helper(levels);
                self.add_leaf_on(
                    instance.element(query, position),
                    vec![draw],
                    table,
                    self.tables[table].place.clone(),
                );
                let next = self.add_helper(levels);
                self.add_leaf(vec![draw, result, next], chain.combine, self.tables[chain.combine].place.clone());
                result = next;
            }
            self.add_leaf_on(child, vec![result], chain.identity, self.tables[chain.identity].place.clone());
        }
        Ok(())
    }

    fn add_helper(&mut self, levels: usize) -> usize {
        self.outline.cards.push(levels);
        self.outline.cards.len() - 1
    }

    fn chain_tables(&mut self, instance: FactorInstance<'_>, copy: usize) -> Result<ChainTables, Error> {
        let query = self.query;
        let slot = query.model.ir().factors[instance.factor].slot;
        let form = &query.model.slots[slot];
        let family = form.layout.family;
        let block = &query.distribution.values()[form.layout.range.clone()][copy * form.layout.block_len..];
        let mut rows = vec![0.0; form.as_table().block_coordinates()];
        form.as_table().with(|family, shape| family.coordinates(shape, &block[..form.layout.block_len], &mut rows));
        let (&levels, parent_cards) = form.layout.shape().cards.split_last().expect("it has a child");
        let child = [instance.last(query)];

        let mut first = 0;
        let mut add_draws = |flat: &mut Self, constant: &[f64], count: usize| {
            let entries = constant.iter().chain(&rows[first..first + count * levels]);
            let start = flat.make_room((constant.len() + count * levels) as f64, &child)?;
            flat.leaves.ln[start..].iter_mut().zip(entries).for_each(|(ln, entry)| *ln = entry.ln());
            let origin = Origin::Draws { slot, coordinate: copy * rows.len() + first, skipped: constant.len() };
            first += count * levels;
            Ok::<_, Error>(flat.store(origin, start))
        };
        let leak = add_draws(self, &[], 1)?;
        let mut parents = Vec::new();
        for &card in parent_cards {
            // In a noisy-OR, a cause that is absent draws `false` for certain.
            parents.push(match family {
                Family::NoisyOr => add_draws(self, &[1.0, 0.0], 1)?,
                _ => add_draws(self, &[], card)?,
            });
        }

        let mut add_rule = |axes: usize, holds: &dyn Fn(&[usize]) -> bool| {
            let start = self.make_room((levels as f64).powi(axes as i32), &child)?;
            let (cards, mut states) = (vec![levels; axes], vec![0; axes]);
            for ln in &mut self.leaves.ln[start..] {
                *ln = if holds(&states) { 0.0 } else { f64::NEG_INFINITY };
                advance(&mut states, &cards);
            }
            Ok::<_, Error>(self.store(Origin::Other, start))
        };
        let winner = if family == Family::NoisyMin { usize::min } else { usize::max };
        let combine = add_rule(3, &|states| winner(states[0], states[1]) == states[2])?;
        let identity = add_rule(2, &|states| states[0] == states[1])?;
        Ok(ChainTables { leak, parents, combine, identity })
    }
}
