//! Where each slot's parameters lie, and what they are for.

use std::fmt::Display;
use std::ops::Range;

use gpm_core::family::{Shape, entries};
use gpm_core::ir::{FactorId, Family, Index, Role, SlotId};
use gpm_core::layout::SlotLayout;
use gpm_core::limits;

use super::{FactorForm, MOST_COORDINATES, SizedModel, fixed};
use crate::family::{Dimensions, FactorFamily, Field, Sets, Tabular};
use crate::{Error, family};

#[derive(Clone)]
pub struct SlotForm {
    /// Its leading cards count the copies. A block is a whole table, or one set of a density.
    pub layout: SlotLayout,
    /// How many copies there are: one for each untied index, and each state of the selectors.
    pub copies: usize,
    /// How many leading variables of the scope are givens whose states choose a copy.
    pub selectors: usize,
    /// The entries of one copy's table, or its sets.
    pub entries: usize,
    pub sets: Option<Sets>,
    /// For each field, or each of a tabular family's parts: whether it is computed for each instance, and so is no parameter.
    pub is_computed: Vec<bool>,
    /// Whether what is computed for each instance mentions a param.
    pub mentions_params: bool,
}

impl SlotForm {
    pub fn family(&self) -> Box<dyn FactorFamily + '_> {
        match &self.sets {
            Some(sets) => Box::new(sets),
            None => Box::new(self.as_table()),
        }
    }

    /// Of a slot without sets.
    pub fn as_table(&self) -> Tabular<'_> {
        let is_computed = self.is_computed[0];
        Tabular { layout: &self.layout, entries: self.entries, is_computed, is_featured: self.is_featured() }
    }

    /// Whether it is noisy, and far cheaper as a chain than as one table.
    pub fn is_wide(&self) -> bool {
        const WIDE: usize = 1 << 16;
        self.layout.family.is_noisy() && self.entries > WIDE
    }

    /// Whether its whole tables would be over the limit, as only those of a noisy family can be.
    pub fn is_too_wide(&self) -> bool {
        self.entries.saturating_mul(self.copies) > limits::PARAMETERS
    }

    pub fn is_clique(&self) -> bool {
        self.layout.shape().role == Role::Potential
    }

    /// Where each of its rows of probabilities lies among the values. A `NoisyOr` has single chances, and so no rows.
    pub fn rows(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let has_rows =
            !self.is_clique() && matches!(self.layout.family, Family::Table | Family::NoisyMax | Family::NoisyMin);
        let range = if has_rows { self.layout.range.clone() } else { 0..0 };
        let length = self.layout.shape().row_len().max(1);
        range.step_by(length).map(move |start| start..start + length)
    }

    pub fn has_computed(&self) -> bool {
        self.is_computed.contains(&true)
    }

    /// Whether each instance has values of its own.
    pub fn varies(&self) -> bool {
        self.has_computed() || matches!(self.layout.family, Family::Linear { .. })
    }

    /// Whether it is a clique of shared weights times each instance's own features. Its statistics are sums of those.
    pub fn is_featured(&self) -> bool {
        self.layout.family.has_weights() && self.varies() && !self.is_computed[0]
    }

    /// For a tabular family, how many numbers of one block can be learned.
    pub fn adjustable(&self) -> usize {
        self.layout.family.with(|family| family.adjustable(self.layout.shape()))
    }
}

impl SizedModel {
    pub fn has_sparse_inputs(&self, slot: SlotId) -> bool {
        let scope = &self.ir().factors[self.slots[slot].layout.factor].scope;
        let row = &self.factors[self.slots[slot].layout.factor].row;
        row.iter().any(|&position| self.variables[scope[position]].indices > 0)
    }

    pub fn is_flat(&self, factor: FactorId) -> bool {
        self.slot_of(factor).layout.family == Family::Flat
    }

    /// Whether its density need not fall in every direction.
    pub fn may_be_improper(&self) -> bool {
        self.has_cliques || (0..self.factors.len()).any(|factor| self.is_flat(factor))
    }

    /// For each slot, whether some factor has it. A part of a model has all the model's slots.
    pub fn used_slots(&self) -> Vec<bool> {
        let mut is_used = vec![false; self.slots.len()];
        self.ir().factors.iter().for_each(|factor| is_used[factor.slot] = true);
        is_used
    }

    /// The positions among the values of what is computed for each instance.
    pub fn computed(&self) -> impl Iterator<Item = usize> {
        self.slots.iter().flat_map(|slot| {
            let lengths = match &slot.sets {
                _ if !slot.has_computed() => Vec::new(),
                Some(sets) => sets.fields.iter().map(Field::len).collect(),
                None => vec![slot.adjustable(), slot.layout.block_len - slot.adjustable()],
            };
            let parts = lengths.iter().zip(&slot.is_computed);
            let block: Vec<_> = parts.flat_map(|(&length, &is_computed)| vec![is_computed; length]).collect();
            let places = slot.layout.range.clone().zip(block.into_iter().cycle());
            places.filter_map(|(at, is_computed)| is_computed.then_some(at))
        })
    }

    /// The cards that choose an entry or a set, and the sizes of a row.
    fn outline(&self, id: FactorId) -> (Vec<usize>, Dimensions) {
        let (factor, FactorForm { choosers, row }) = (&self.ir().factors[id], &self.factors[id]);
        let variable = |position: usize| &self.variables[factor.scope[position]];
        let width: usize = row.iter().map(|&position| variable(position).width).sum();
        let dimensions = match row.last().map(|&last| variable(last)) {
            Some(child) if factor.role == Role::Conditional => {
                Dimensions { inputs: width - child.width, outputs: child.width.max(child.card) }
            }
            _ => Dimensions { inputs: 0, outputs: width },
        };
        (choosers.iter().map(|&(position, _)| variable(position).card).collect(), dimensions)
    }

    pub(super) fn slot_form(&self, id: SlotId, first: FactorId) -> Result<SlotForm, Error> {
        let (slot, factor) = (&self.ir().slots[id], &self.ir().factors[first]);
        let role = factor.role;
        let (choice_cards, dimensions) = self.outline(first);
        let too_large = |what: String| Error::too_large(format!("`{}` {what}", self.statement(first)));
        let bound = |&axis: &usize| self.ir().axes[axis].bound.map_or(1, fixed);
        let mut computed = self.source.computed.iter();
        let computed = computed.find(|(factor, _)| self.ir().factors[*factor].slot == id).map(|(_, fields)| *fields);
        // Values that mention givens are computed for each instance, or else written out for each state of those.
        // A variable that is only an index chooses among elements, and not among values.
        let has_lookups = factor.repeat.accesses.iter().flatten().any(|index| matches!(index, Index::Lookup(_)));
        let givens = &factor.scope[..if computed.is_some() || has_lookups { 0 } else { factor.selectors }];
        let given_cards = givens.iter().map(|&given| self.variables[given].card);
        let copies: Vec<_> = slot.untied.iter().map(bound).chain(given_cards).collect();
        let custom = self.source.custom.iter().find(|(slot, _)| *slot == id).map(|(_, rule)| *rule);
        let row = self.factors[first].row.iter().map(|&at| &self.variables[factor.scope[at]]);
        let width = row.clone().map(|form| form.width).sum();
        let most = if slot.family == Family::Dirichlet { limits::STATES } else { MOST_COORDINATES };
        if width > most {
            return Err(too_large(format!("has {width} real coordinates, over the limit of {most}")));
        }
        let is_computed = |name: &str| computed.is_some_and(|fields| fields.is_empty() || fields.contains(&name));
        let sets = custom.or(family::rule(slot.family)).map(|rule| {
            let is_gaussian =
                matches!(slot.family, Family::Normal | Family::DiagonalNormal | Family::Quadratic | Family::Flat);
            let fields = rule.fields(dimensions);
            let is_computed = fields.iter().map(|field| is_computed(field.name)).collect();
            Sets { rule, dimensions, fields, is_computed, width, is_gaussian }
        });
        let cards = [&copies[..], &choice_cards].concat();
        let family = match slot.family {
            Family::Linear { .. } => Family::Linear { inputs: row.map(|form| form.width.max(form.indices)).sum() },
            other => other,
        };
        let (selectors, block_len) = match &sets {
            Some(sets) => (cards.len(), sets.fields.iter().map(Field::len).sum()),
            None => (copies.len(), family.with(|family| family.parameter_count(Shape { role, cards: &choice_cards }))),
        };
        let layout = SlotLayout::new(first, self.parameter_count(), cards, selectors, role, family, block_len);
        // The compiled engine splits a noisy factor into small tables. Other schedules refuse one that is too wide.
        let table_entries = if family.is_noisy() { 0 } else { entries(&layout.cards) };
        if layout.range.end.max(table_entries) > limits::PARAMETERS {
            return Err(too_large(format!("takes the model past the limit of {} parameters", limits::PARAMETERS)));
        }

        let is_computed = match &sets {
            Some(sets) => sets.is_computed.clone(),
            None => family.parts().iter().map(|part| is_computed(part)).collect(),
        };
        let copies = entries(&copies);
        let mentions_params = self.source.params.computing_slots.contains(&id);
        let entries = entries(&choice_cards);
        Ok(SlotForm { layout, copies, selectors: givens.len(), entries, sets, is_computed, mentions_params })
    }

    pub(super) fn check_tie(&self, factor: FactorId) -> Result<(), Error> {
        let (slot, first) = (self.ir().factors[factor].slot, self.slot_of(factor).layout.factor);
        let indices = |id: FactorId| {
            self.factors[id].row.iter().map(move |&at| self.variables[self.ir().factors[id].scope[at]].indices)
        };
        if self.outline(factor) == self.outline(first)
            && indices(factor).sum::<usize>() == indices(first).sum::<usize>()
        {
            return Ok(());
        }
        let name = &self.ir().slots[slot].name;
        let [this, other] = [factor, first].map(|id| self.statement(id));
        Err(Error::bad_structure(format!("`{name}` ties `{this}` to `{other}`, which has other sizes")))
    }

    /// The positions in the scope of the variables whose states choose among a slot's values.
    fn choosing_positions(&self, slot: SlotId) -> Vec<usize> {
        let SlotForm { layout, selectors, .. } = &self.slots[slot];
        (0..*selectors).chain(self.factors[layout.factor].choosers.iter().map(|&(position, _)| position)).collect()
    }

    /// The indices and states that a position in a slot's values is for, as `i = 3, w = 1`.
    pub fn locate(&self, slot: SlotId, offset: usize) -> String {
        self.slots[slot].layout.locate(self.ir(), offset, &self.choosing_positions(slot))
    }

    /// Says where in a slot's values a fault lies.
    pub fn fault(&self, slot: SlotId, offset: usize, why: impl Display) -> Error {
        Error::bad_values(self.slots[slot].layout.describe(self.ir(), offset, &self.choosing_positions(slot), why))
    }
}
