//! The entries of a model's tables: where each lies, what it is called, and how it is changed.

use std::ops::{Range, RangeInclusive};

use gpm_core::family::{Place, states_at};
use gpm_core::ir::{Family, SlotId};
use gpm_core::plates::access_text;
use gpm_core::wording::Count;

use crate::Error;
use crate::infer::Distribution;
use crate::model::slots::SlotForm;
use crate::network::params::unknown_factor;

/// What the numbers of a slot are.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum EntryKind {
    /// In a row that adds up to 1.
    Probability,
    /// Of a noisy-OR: a probability whose complement is not stored.
    Chance,
    Potential,
    Energy,
    /// Of a feature, in an energy.
    Weight,
}

impl EntryKind {
    /// `None` for a density, and for a table that is computed for each instance.
    pub fn of(slot: &SlotForm) -> Option<Self> {
        Some(match slot.layout.family {
            _ if slot.sets.is_some() || slot.is_computed[0] => return None,
            Family::Table if slot.is_clique() => Self::Potential,
            Family::Table | Family::NoisyMax | Family::NoisyMin => Self::Probability,
            Family::NoisyOr => Self::Chance,
            Family::Energy => Self::Energy,
            _ => Self::Weight,
        })
    }
}

/// A slot, and a position among its values that can be set.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct EntryId {
    pub slot: SlotId,
    pub index: usize,
}

#[derive(Clone, Copy)]
pub struct Entries<'a>(pub &'a Distribution);

impl<'a> Entries<'a> {
    pub fn slot(self, slot: SlotId) -> &'a SlotForm {
        &self.0.model.slots[slot]
    }

    pub fn kind(self, id: EntryId) -> EntryKind {
        EntryKind::of(self.slot(id.slot)).expect("only a table has entries")
    }

    pub fn factor_name(self, slot: SlotId) -> &'a str {
        &self.0.model.ir().slots[slot].name
    }

    pub fn count(self, slot: SlotId) -> usize {
        let slot = self.slot(slot);
        EntryKind::of(slot).map_or(0, |_| slot.copies * slot.adjustable())
    }

    pub fn all(self) -> impl Iterator<Item = EntryId> + use<'a> {
        (0..self.0.model.slots.len())
            .flat_map(move |slot| (0..self.count(slot)).map(move |index| EntryId { slot, index }))
    }

    pub fn find(self, factor: &str, index: usize) -> Result<EntryId, Error> {
        let names = self.0.model.ir().slots.iter().map(|slot| &*slot.name);
        let slot = names.clone().position(|name| name == factor).ok_or_else(|| unknown_factor(factor, names))?;
        match self.count(slot) {
            0 => {
                Err(Error::wrong_variable(format!("`{factor}` has no table entries: it is a density, or is computed")))
            }
            count if index >= count => {
                Err(Error::shape(format!("`{factor}` has {}, so none has the index {index}", Count(count, "value"))))
            }
            _ => Ok(EntryId { slot, index }),
        }
    }

    /// Among all the model's values.
    pub fn position(self, id: EntryId) -> usize {
        let slot = self.slot(id.slot);
        if self.kind(id) != EntryKind::Weight {
            return slot.layout.range.start + id.index;
        }
        // Fixed features lie between the weights of one copy and those of the next.
        let weights = slot.adjustable();
        slot.layout.range.start + id.index / weights * slot.layout.block_len + id.index % weights
    }

    pub fn value(self, id: EntryId) -> f64 {
        self.0.values()[self.position(id)]
    }

    /// The indices of the entries that move together with one.
    pub fn row(self, id: EntryId) -> Range<usize> {
        let length = if self.kind(id) == EntryKind::Probability { self.slot(id.slot).as_table().row_len() } else { 1 };
        let start = id.index - id.index % length;
        start..start + length
    }

    /// The other entry of a row of two.
    pub fn partner(self, id: EntryId) -> Option<EntryId> {
        let row = self.row(id);
        (row.len() == 2).then(|| EntryId { index: 2 * row.start + 1 - id.index, ..id })
    }

    /// Whether it is the larger of a row of two or, if they are equal, the first.
    pub fn is_mirror(self, id: EntryId) -> bool {
        self.partner(id).is_some_and(|other| (self.value(id), other.index) > (self.value(other), id.index))
    }

    /// The values that it may take.
    pub fn domain(self, id: EntryId) -> RangeInclusive<f64> {
        match self.kind(id) {
            EntryKind::Probability if self.row(id).len() == 1 => 1.0..=1.0,
            EntryKind::Probability | EntryKind::Chance => 0.0..=1.0,
            EntryKind::Potential => 0.0..=f64::MAX,
            EntryKind::Energy => f64::MIN..=f64::INFINITY,
            EntryKind::Weight if self.slot(id.slot).layout.family.is_smoothing() => 0.0..=f64::MAX,
            EntryKind::Weight => f64::MIN..=f64::MAX,
        }
    }

    /// The model with one entry changed. The rest of its row keeps its proportions or, if it has none, shares equally.
    pub fn with(self, id: EntryId, value: f64) -> Result<Distribution, Error> {
        if !self.domain(id).contains(&value) {
            return Err(Error::value(format!("`{}` cannot be {value}", self.name(id))));
        }
        let mut values = self.0.values().to_vec();
        // A probability may read as 1 beside others of 1e-20, which writing it back must not erase.
        if value == self.value(id) {
            return self.0.with_checked_values(values);
        }
        let position = self.position(id);
        let own = id.index - self.row(id).start;
        let row = &mut values[position - own..][..self.row(id).len()];
        row[own] = 0.0;
        let rest: f64 = row.iter().sum();
        let equal_share = 1.0 / (row.len() - 1).max(1) as f64;
        for entry in row.iter_mut() {
            *entry = (1.0 - value) * if rest > 0.0 { *entry / rest } else { equal_share };
        }
        row[own] = value;
        self.0.with_checked_values(values)
    }

    /// In the model's words.
    pub fn name(self, id: EntryId) -> String {
        let model = &self.0.model;
        let slot = self.slot(id.slot);
        let factor = &model.ir().factors[slot.layout.factor];
        let factor_name = self.factor_name(id.slot);
        let offset = self.position(id) - slot.layout.range.start;
        let assignment = |position: usize, state: usize| {
            let variable = factor.scope[position];
            let states = model.ir().variables[variable].states();
            format!("{} = {}", access_text(model.ir(), variable, factor.repeat.access(position)), states.name(state))
        };
        let child = |state: usize| assignment(factor.scope.len() - 1, state);
        let joined =
            |parts: &[String]| parts.iter().filter(|part| !part.is_empty()).cloned().collect::<Vec<_>>().join(", ");
        let at = model.locate(id.slot, offset);
        let in_block = offset % slot.layout.block_len;

        match (self.kind(id), slot.layout.family, slot.layout.place(offset)) {
            (EntryKind::Probability, Family::Table, _) if at.is_empty() => format!("P({})", child(in_block)),
            (EntryKind::Probability, Family::Table, _) => format!("P({} | {at})", child(id.index - self.row(id).start)),
            (kind @ (EntryKind::Probability | EntryKind::Chance), _, place) => {
                let drawn = child(if kind == EntryKind::Chance { 1 } else { id.index - self.row(id).start });
                let source = match place {
                    Some(Place::Parent(parent, None)) => assignment(factor.selectors + parent, 1),
                    Some(Place::Parent(..)) => String::new(),
                    _ => "the leak".to_owned(),
                };
                format!("P({drawn} | only {})", joined(&[source, at]))
            }
            (EntryKind::Potential, ..) => format!("{factor_name}({at})"),
            (EntryKind::Energy, ..) => format!("energy of {factor_name}({at})"),
            (EntryKind::Weight, Family::Linear { .. }, _) => {
                let states = states_at(in_block % slot.entries, slot.layout.shape().cards);
                let choosers = model.factors[slot.layout.factor].choosers.iter().zip(states);
                let parts: Vec<_> = choosers.map(|(&(position, _), state)| assignment(position, state)).collect();
                format!(
                    "weight of input {} in {factor_name}({})",
                    in_block / slot.entries,
                    joined(&[at, joined(&parts)])
                )
            }
            (EntryKind::Weight, family, _) => {
                let number = if family.is_smoothing() { String::new() } else { format!(" {in_block}") };
                format!("weight{number} of {factor_name}{}", if at.is_empty() { at } else { format!("({at})") })
            }
        }
    }
}
