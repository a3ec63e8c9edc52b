//! Where each slot's parameters lie in the one flat list that holds a model's values.

use std::fmt::Display;
use std::ops::Range;

use crate::family::{Local, Place, Shape, advance, entries, states_at};
use crate::ir::{Factor, FactorId, Family, Model, Role, SlotId, VariableId};
use crate::plates::access_text;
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
    /// From `start` on, a block for each joint state of the first `selectors` cards. Sizes saturate.
    pub fn new(
        factor: FactorId,
        start: usize,
        cards: Vec<usize>,
        selectors: usize,
        role: Role,
        family: Family,
        block_len: usize,
    ) -> Self {
        let end = start.saturating_add(block_len.saturating_mul(entries(&cards[..selectors])));
        Self { factor, range: start..end, cards, block_len, family, selectors, role }
    }

    /// How many leading parameters of a block can be set or learned.
    fn adjustable_len(&self) -> usize {
        if self.family.is_tabular() {
            self.family.with(|family| family.adjustable(self.shape()))
        } else {
            self.block_len
        }
    }

    /// The shape of one block.
    pub fn shape(&self) -> Shape<'_> {
        Shape { role: self.role, cards: &self.cards[self.selectors..] }
    }

    /// How many parameters of one block can vary independently.
    pub fn free_parameters(&self) -> usize {
        self.family.with(|family| family.free_parameters(self.shape()))
    }

    /// The positions in the flat list that can be set or learned.
    pub fn adjustable(&self) -> impl Iterator<Item = usize> + Clone + use<> {
        let count = self.adjustable_len();
        self.range.clone().step_by(self.block_len.max(1)).flat_map(move |start| start..start + count)
    }

    /// The other positions: a log-linear clique's features, a `scale` or a `cap`.
    pub fn fixed(&self) -> impl Iterator<Item = usize> + use<> {
        let (count, length) = (self.adjustable_len(), self.block_len);
        self.range.clone().step_by(length.max(1)).flat_map(move |start| start + count..start + length)
    }

    /// The number of blocks.
    pub fn blocks(&self) -> usize {
        entries(&self.cards[..self.selectors])
    }

    /// What an offset into the slot's values belongs to, if its family is tabular.
    pub fn place(&self, offset: usize) -> Option<Place> {
        self.family.is_tabular().then(|| self.family.with(|family| family.place(self.shape(), offset % self.block_len)))
    }

    /// The indices and states that an offset into the slot's values is for, as `i = 3, w = 1`.
    ///
    /// The first cards are those of the untied indices. `positions` says where the others' variables are in the scope.
    pub fn locate(&self, model: &Model, offset: usize, positions: &[usize]) -> String {
        let factor = &model.factors[self.factor];
        let place = self.place(offset);
        let mut states = states_at(offset / self.block_len.max(1), &self.cards[..self.selectors]);
        if let Some(Place::Row(row)) = place {
            let axes = self.cards.len() - usize::from(self.role == Role::Conditional);
            states.extend(states_at(row, &self.cards[self.selectors..axes]));
        }

        let untied = &model.slots[factor.slot].untied;
        let (indices, states) = states.split_at(untied.len());
        let indices = untied.iter().zip(indices).map(|(&axis, index)| format!("{} = {index}", model.axes[axis].name));
        let mut choices: Vec<_> = positions.iter().copied().zip(states.iter().copied()).collect();
        if let Some(Place::Parent(parent, Some(state))) = place {
            choices.push((factor.selectors + parent, state));
        }
        let choices = choices.into_iter().map(|(position, state)| {
            let variable = factor.scope[position];
            let access = access_text(model, variable, factor.repeat.access(position));
            format!("{access} = {}", model.variables[variable].states().name(state))
        });
        indices.chain(choices).collect::<Vec<_>>().join(", ")
    }

    /// Says in the model's words where a fault lies, given what [`locate`](Self::locate) takes.
    pub fn describe(&self, model: &Model, offset: usize, positions: &[usize], why: impl Display) -> String {
        let factor = &model.factors[self.factor];
        let states = self.locate(model, offset, positions);
        let at = if states.is_empty() { states } else { format!(" at `{states}`") };
        let field = self.place(offset).and_then(|place| place.field(model, factor));
        let field = field.map(|name| format!(", field `{name}`")).unwrap_or_default();
        format!("in `{}`{at}{field}: {why}", statement(model, factor))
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
        let mut end = 0_usize;
        let slots = first_users(model).into_iter().map(|id| {
            let Factor { role, selectors, ref scope, .. } = model.factors[id];
            let family = model.family_of(&model.factors[id]);
            let cards: Vec<_> = scope.iter().map(|&variable| model.variables[variable].states().count()).collect();
            let block_len = family.with(|family| family.parameter_count(Shape { role, cards: &cards[selectors..] }));
            let slot = SlotLayout::new(id, end, cards, selectors, role, family, block_len);
            end = slot.range.end;
            slot
        });
        Self { slots: slots.collect() }
    }

    /// Checks one slot's values among all, and renormalises rounded rows.
    pub fn settle_slot(&self, model: &Model, id: SlotId, values: &mut [f64], tolerance: f64) -> Result<(), String> {
        let slot = &self.slots[id];
        slot.range.clone().step_by(slot.block_len).try_for_each(|start| {
            let block = &mut values[start..start + slot.block_len];
            let settled = slot.family.with(|family| family.settle(slot.shape(), block, tolerance));
            settled.map_err(|(position, fault)| self.describe(model, id, start + position, fault))
        })
    }

    /// Says in the model's words where a fault lies, given its position in the flat list.
    pub fn describe(&self, model: &Model, slot: SlotId, position: usize, fault: Fault) -> String {
        let slot = &self.slots[slot];
        slot.describe(model, position - slot.range.start, &Vec::from_iter(0..slot.cards.len()), fault)
    }

    /// The block of a factor's values that the states of its selectors choose.
    #[inline]
    fn block<'a>(&self, factor: &Factor, values: &'a [f64], state: impl Fn(usize) -> usize) -> &'a [f64] {
        let slot = &self.slots[factor.slot];
        let selectors = factor.scope[..factor.selectors].iter().zip(&slot.cards);
        let block = selectors.fold(0, |block, (&given, card)| block * card + state(given));
        &values[slot.range.start + block * slot.block_len..][..slot.block_len]
    }

    /// ln of one factor at a state of the whole model.
    pub fn ln_weight(&self, factor: &Factor, values: &[f64], states: &[usize]) -> f64 {
        let (slot, values) = (&self.slots[factor.slot], self.block(factor, values, |given| states[given]));
        slot.family.with(|family| {
            family.ln_weight(slot.shape(), values, Local { scope: &factor.scope[factor.selectors..], states })
        })
    }

    /// ln of one factor at each joint state of `over`, which has each of its variables once.
    pub fn ln_table(
        &self,
        model: &Model,
        factor: &Factor,
        over: &[VariableId],
        values: &[f64],
    ) -> impl Iterator<Item = f64> {
        let cards: Vec<_> = over.iter().map(|&variable| model.variables[variable].states().count()).collect();
        let scope = factor.scope.iter().filter_map(|variable| over.iter().position(|other| other == variable));
        let (local, mut states) = (Factor { scope: scope.collect(), ..factor.clone() }, vec![0; over.len()]);
        (0..entries(&cards)).map(move |_| {
            let ln_weight = self.ln_weight(&local, values, &states);
            advance(&mut states, &cards);
            ln_weight
        })
    }

    /// Whether a factor of several pieces is surely positive while each variable is in one of its `allowed` states.
    pub fn is_positive_on(&self, factor: &Factor, values: &[f64], allowed: &[Vec<usize>]) -> bool {
        let (slot, values) = (&self.slots[factor.slot], self.block(factor, values, |given| allowed[given][0]));
        let states: Vec<_> = factor.scope[factor.selectors..].iter().map(|&variable| &allowed[variable][..]).collect();
        slot.family.with(|family| family.is_positive_on(slot.shape(), values, &states))
    }
}

/// A factor as the language writes it: `wet <- sprinkler, rain`, `w[t] <- w[t - 1]`, `clique(a, b)` or `utility(a)`.
pub fn statement(model: &Model, factor: &Factor) -> String {
    let positions = factor.selectors..factor.scope.len();
    let members: Vec<_> = positions.map(|at| access_text(model, factor.scope[at], factor.repeat.access(at))).collect();
    match members.split_last() {
        Some((child, [])) if factor.role == Role::Conditional => child.clone(),
        Some((child, parents)) if factor.role == Role::Conditional => format!("{child} <- {}", parents.join(", ")),
        _ if factor.role == Role::Utility => format!("utility({})", members.join(", ")),
        _ => format!("clique({})", members.join(", ")),
    }
}

/// For each slot, the first factor that uses it.
pub fn first_users(model: &Model) -> Vec<FactorId> {
    let mut first_users = vec![0; model.slots.len()];
    for (id, factor) in model.factors.iter().enumerate().rev() {
        first_users[factor.slot] = id;
    }
    first_users
}
