//! Tying the copies of a mechanism together by the noise that they share.
//!
//! A function has no noise. A normal has additive noise, which becomes a node of its own. A table that leaves something to
//! chance says only that equal parents give an equal value. So each such row that several copies have gets a node for the
//! value in that situation. If two copies can be in *different* such situations, the model does not say how their values
//! go together, and the counterfactual is refused.

use std::collections::{BTreeMap, BTreeSet};

use gpm_core::Obstacle;
use gpm_core::family::entries;
use gpm_core::ir::Family;

use super::nodes::{Making, Mechanism, Situation, TwinId, TwinNode, certain_state, for_each_state};
use super::twin::Twin;
use crate::Error;

/// The most situations left to chance that the copies of a table may share.
const MOST_SHARED: usize = 8;

/// Two copies of a table that must never be in different situations that are left to chance.
pub struct Doubt {
    pub node: TwinId,
    pub tables: [Mechanism; 2],
}

/// For each row of a table, its situation if it is left to chance.
pub fn chance_situations(table: &Mechanism) -> Vec<Option<Situation>> {
    let rows = table.blocks().zip(&table.situations);
    rows.map(|(row, &situation)| certain_state(row).is_none().then_some(situation)).collect()
}

impl Twin<'_> {
    pub fn refusal(&self, node: TwinId) -> Error {
        let node = &self.nodes.all[node];
        let name = self.actual().name(node.element);
        let why = match node.mechanism() {
            Some(normal) if normal.is_normal() => format!(
                "the noise of `{name}` has another variance in each world. Give it one `cov`, or make the noise a variable of its own"
            ),
            _ => format!(
                "`{name}` is left to chance under other parents in each world, and its distribution does not say how those \
                 chances go together. Make it a function of its parents and a noise variable of its own"
            ),
        };
        let reason = format!(
            "this counterfactual is not fixed by the model: {why}. Or ask `worlds` only about what does not depend on `{name}`"
        );
        Error::not_identifiable(Obstacle::Mechanism, vec![name.into()].into(), reason)
    }

    fn mechanism(&self, node: TwinId) -> &Mechanism {
        self.nodes.all[node].mechanism().expect("a copy has a mechanism")
    }

    /// Gives these copies of one mechanism their common noise, and lists what remains to be checked.
    pub fn share_noise(&mut self, copies: &[TwinId]) -> Result<Vec<Doubt>, Error> {
        let first = self.mechanism(copies[0]);
        if first.is_normal() {
            self.share_additive_noise(copies).map(|()| Vec::new())
        } else if first.family == Family::Table {
            self.share_chances(copies)
        } else {
            Err(self.refusal(copies[0]))
        }
    }

    fn add_noise(&mut self, copy: TwinId, mechanism: Mechanism) -> TwinId {
        let TwinNode { element, world, .. } = self.nodes.all[copy];
        self.nodes.add(self.node(element, world, Making::Equation(mechanism)))
    }

    fn share_chances(&mut self, copies: &[TwinId]) -> Result<Vec<Doubt>, Error> {
        let tables: Vec<_> = copies.iter().map(|&copy| self.mechanism(copy).clone()).collect();
        let chances: Vec<BTreeSet<_>> =
            tables.iter().map(|table| chance_situations(table).into_iter().flatten().collect()).collect();
        let mut doubts = Vec::new();
        let mut shared = BTreeSet::new();
        for (later, of_later) in chances.iter().enumerate() {
            for (earlier, of_earlier) in chances[..later].iter().enumerate() {
                shared.extend(of_later.intersection(of_earlier).copied());
                if !of_later.is_empty() && !of_earlier.is_empty() && of_later.union(of_earlier).count() > 1 {
                    doubts
                        .push(Doubt { node: copies[later], tables: [tables[earlier].clone(), tables[later].clone()] });
                }
            }
        }
        let card = self.nodes.all[copies[0]].card();
        if shared.len() > MOST_SHARED || card.saturating_pow(shared.len() as u32) > 1 << 12 && shared.len() > 1 {
            return Err(self.refusal(copies[0]));
        }

        let mut noises = BTreeMap::new();
        for ((&copy, table), chances) in copies.iter().zip(&tables).zip(&chances) {
            let own_shared: Vec<_> = chances.intersection(&shared).copied().collect();
            let noise_cards = vec![card; own_shared.len()];
            self.nodes.reserve(table.values.len().saturating_mul(entries(&noise_cards)))?;
            let mut values = Vec::new();
            for (row, situation) in table.blocks().zip(&table.situations) {
                let position = own_shared.iter().position(|other| other == situation);
                if position.is_some() && !noises.contains_key(situation) {
                    let noise = Mechanism::new(Family::Table, table.slot, Vec::new(), row.to_vec(), 0);
                    noises.insert(*situation, self.add_noise(copy, noise));
                }
                for_each_state(&noise_cards, |noise| match position {
                    Some(position) => values.extend((0..card).map(|state| f64::from(state == noise[position]))),
                    None => values.extend(row),
                });
            }
            let parents =
                table.parents.iter().copied().chain(own_shared.iter().map(|situation| noises[situation])).collect();
            self.nodes.all[copy].making =
                Making::Equation(Mechanism::new(Family::Table, table.slot, parents, values, 0));
        }
        Ok(doubts)
    }

    /// Each copy becomes mean + weights · parents + noise, exactly. The noise's covariance may depend on discrete parents
    /// that all the copies have.
    fn share_additive_noise(&mut self, copies: &[TwinId]) -> Result<(), Error> {
        let normals: Vec<_> = copies.iter().map(|&copy| self.mechanism(copy).clone()).collect();
        let Mechanism { family, slot, .. } = normals[0];
        let width = self.actual().width(self.nodes.all[copies[0]].element.0);
        let cov_length = if family == Family::Normal { width * width } else { width };
        let mut common = self.nodes.discrete(&normals[0].parents);
        common.retain(|parent| normals.iter().all(|normal| normal.parents.contains(parent)));

        let mut covs: Vec<Option<&[f64]>> = vec![None; entries(&self.nodes.cards(&common))];
        let mut is_additive = true;
        for normal in &normals {
            let switches = self.nodes.discrete(&normal.parents);
            let mut blocks = normal.blocks();
            for_each_state(&self.nodes.cards(&switches), |states| {
                let block = blocks.next().expect("each joint state has a block");
                let cov = &block[block.len() - cov_length..];
                is_additive &= *covs[self.nodes.block_at(&common, &switches, states)].get_or_insert(cov) == cov;
            });
        }
        if !is_additive {
            return Err(self.refusal(copies[0]));
        } else if covs.iter().flatten().all(|cov| cov.iter().all(|&entry| entry == 0.0)) {
            return Ok(());
        }

        let values = covs.iter().flatten().flat_map(|cov| [&vec![0.0; width], *cov].concat()).collect();
        let noise = self.add_noise(copies[0], Mechanism::new(family, slot, common, values, 0));
        for (&copy, normal) in copies.iter().zip(&normals) {
            self.nodes.reserve(normal.values.len() + normal.situations.len() * width * width)?;
            let mut values = Vec::new();
            for block in normal.blocks() {
                let (mean, weights) = block[..block.len() - cov_length].split_at(width);
                let inputs = weights.len() / width;
                values.extend(mean);
                for output in 0..width {
                    values.extend(&weights[output * inputs..][..inputs]);
                    values.extend((0..width).map(|coordinate| f64::from(coordinate == output)));
                }
                values.resize(values.len() + cov_length, 0.0);
            }
            let parents = [&normal.parents[..], &[noise]].concat();
            self.nodes.all[copy].making = Making::Equation(Mechanism::new(family, slot, parents, values, 0));
        }
        Ok(())
    }
}
