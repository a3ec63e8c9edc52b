//! Where each slot's parameters lie in the one flat list that holds a model's values.

use std::ops::Range;

use crate::family::{Local, Place, Shape, entries, states_at};
use crate::ir::{Factor, FactorId, Family, Model, Role, SlotId};
use crate::row::Fault;

/// The parameters of one slot: a block for each state of its selectors.
#[derive(Debug, Clone)]
pub struct SlotLayout {
    /// The first factor that uses the slot.
    pub factor: FactorId,
    /// Its place in the flat list.
    pub range: Range<usize>,
    /// The number of states of each selector and variable.
    pub cards: Vec<usize>,
    /// Parameters in one block.
    pub block_len: usize,
    /// What the parameters mean.
    pub family: Family,
    selectors: usize,
    role: Role,
}

impl SlotLayout {
    /// The shape of one block.
    pub fn shape(&self) -> Shape<'_> {
        Shape { role: self.role, cards: &self.cards[self.selectors..] }
    }

    /// How many parameters of one block can vary independently.
    pub fn free_parameters(&self) -> usize {
        self.family.with(|family| family.free_parameters(self.shape()))
    }

    /// The number of blocks.
    pub fn blocks(&self) -> usize {
        entries(&self.cards[..self.selectors])
    }
}

/// The layout of all parameters of a model without plates.
#[derive(Debug, Clone)]
pub struct Layout {
    /// One for each slot.
    pub slots: Vec<SlotLayout>,
}

impl Layout {
    /// Lays out a model whose every slot is used. Sizes saturate.
    pub fn of(model: &Model) -> Self {
        let mut first_users = vec![0; model.slots.len()];
        for (id, factor) in model.factors.iter().enumerate().rev() {
            first_users[factor.slot] = id;
        }
        let mut end = 0_usize;
        let slots = first_users.into_iter().map(|id| {
            let Factor { role, selectors, ref scope, .. } = model.factors[id];
            let family = model.family_of(&model.factors[id]);
            let cards: Vec<_> = scope.iter().map(|&variable| model.variables[variable].states().count()).collect();
            let block_len = family.with(|family| family.parameter_count(Shape { role, cards: &cards[selectors..] }));
            let start = end;
            end = start.saturating_add(block_len.saturating_mul(entries(&cards[..selectors])));
            SlotLayout { factor: id, range: start..end, cards, block_len, family, selectors, role }
        });
        Self { slots: slots.collect() }
    }

    /// The number of parameters.
    pub fn parameter_count(&self) -> usize {
        self.slots.last().map_or(0, |slot| slot.range.end)
    }

    /// Checks all values and renormalises rounded rows. A fault comes with its slot and a message.
    pub fn settle(&self, model: &Model, values: &mut [f64], tolerance: f64) -> Result<(), (SlotId, String)> {
        for (id, slot) in self.slots.iter().enumerate() {
            for (block, values) in values[slot.range.clone()].chunks_exact_mut(slot.block_len).enumerate() {
                let settled = slot.family.with(|family| family.settle(slot.shape(), values, tolerance));
                let start = slot.range.start + block * slot.block_len;
                settled.map_err(|(position, fault)| (id, self.describe(model, id, start + position, fault)))?;
            }
        }
        Ok(())
    }

    /// Says in the model's words where a fault lies, given its position in the flat list.
    pub fn describe(&self, model: &Model, slot: SlotId, position: usize, fault: Fault) -> String {
        let layout = &self.slots[slot];
        let (block, position) =
            ((position - layout.range.start) / layout.block_len, (position - layout.range.start) % layout.block_len);
        let factor = &model.factors[layout.factor];
        let mut states = states_at(block, &layout.cards[..layout.selectors]);
        let field = match layout.family.with(|family| family.place(layout.shape(), position)) {
            Place::Row(row) => {
                let axes = layout.cards.len() - usize::from(layout.role == Role::Conditional);
                states.extend(states_at(row, &layout.cards[layout.selectors..axes]));
                String::new()
            }
            Place::Field(name) => format!(", field `{name}`"),
            Place::Parent(parent) => format!(", field `{}`", model.name_of(factor.scope[layout.selectors + parent])),
        };
        let conditions = factor.scope.iter().zip(states).map(|(&variable, state)| {
            format!("{} = {}", model.name_of(variable), model.variables[variable].states().name(state))
        });
        let conditions = conditions.collect::<Vec<_>>().join(", ");
        let at = if conditions.is_empty() { conditions } else { format!(" at `{conditions}`") };
        format!("in `{}`{at}{field}: {fault}", statement(model, factor))
    }

    /// ln of one factor at a state of the whole model.
    pub fn ln_weight(&self, factor: &Factor, values: &[f64], states: &[usize]) -> f64 {
        let slot = &self.slots[factor.slot];
        let (selectors, scope) = factor.scope.split_at(factor.selectors);
        let block = Local { scope: selectors, states }.flat_index(&slot.cards);
        let values = &values[slot.range.start + block * slot.block_len..][..slot.block_len];
        slot.family.with(|family| family.ln_weight(slot.shape(), values, Local { scope, states }))
    }
}

/// A factor as the language writes it: `wet <- sprinkler, rain` or `clique(a, b)`.
pub fn statement(model: &Model, factor: &Factor) -> String {
    let list = |variables: &[usize]| variables.iter().map(|&v| model.name_of(v)).collect::<Vec<_>>().join(", ");
    match factor.arrow().map(|(child, parents)| (model.name_of(child), &parents[factor.selectors..])) {
        Some((child, [])) => child.to_owned(),
        Some((child, parents)) => format!("{child} <- {}", list(parents)),
        None => format!("clique({})", list(&factor.scope[factor.selectors..])),
    }
}
