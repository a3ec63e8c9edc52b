//! An instance's *switches* are its hidden discrete elements. An *entry* is one joint state of those.

use std::ops::Range;

use gpm_core::family::advance;
use gpm_core::ir::FactorId;

use super::cohort::{Cohort, Standing};
use crate::Error;
use crate::infer::exact::unrolled::intractable;
use crate::infer::query::{Element, Place, Query};

#[derive(Debug, Clone)]
pub struct Switches {
    /// In the scope.
    pub positions: Vec<usize>,
    /// The last changes fastest.
    pub cards: Vec<usize>,
    pub entries: usize,
}

/// One instance at one entry.
#[derive(Debug, Default)]
pub struct Setting {
    pub factor: FactorId,
    pub instance: usize,
    pub entry: usize,
    pub place: Place,
    /// For each position of the scope; 0 where it is not discrete.
    pub states: Vec<usize>,
    joint_state: Vec<usize>,
    /// The same, by position.
    of_switches: Vec<usize>,
}

impl Setting {
    pub fn element(&self, query: &Query<'_>, position: usize) -> Element {
        (query.scope(self.factor)[position], self.place.elements[position])
    }

    /// In a conditional, that is the child.
    pub fn last(&self, query: &Query<'_>) -> Element {
        self.element(query, self.states.len() - 1)
    }

    /// The entry or the set of its slot that its states choose.
    pub fn chosen(&self, query: &Query<'_>) -> usize {
        let choosers = query.model.factors[self.factor].choosers.iter();
        choosers.map(|&(position, stride)| stride * self.states[position]).sum()
    }

    /// Where that set lies among the values of a copy of the slot.
    pub fn set(&self, query: &Query<'_>) -> Range<usize> {
        let length = query.model.slot_of(self.factor).layout.block_len;
        let start = self.chosen(query) * length;
        start..start + length
    }

    /// Writes the row of a density, as the evidence has it. A discrete child is its state here.
    pub fn read_row(&self, query: &Query<'_>, row: &mut Vec<f64>) {
        row.clear();
        for &position in &query.model.factors[self.factor].row {
            let (variable, element) = self.element(query, position);
            match query.is_discrete(variable) {
                true => row.push(self.states[position] as f64),
                false => row.extend_from_slice(query.reals(variable, element)),
            }
        }
    }
}

impl Switches {
    /// Those at some positions, unless the entries are over the budget at `bytes` each.
    pub fn at(query: &Query<'_>, cohort: &Cohort, positions: Vec<usize>, bytes: f64) -> Result<Self, Error> {
        let operands = positions.iter().map(|&position| &cohort.operands[position]);
        let elements: Vec<_> = operands.map(|operand| (operand.variable, operand.elements[0] as usize)).collect();
        let entries = query.joint_states(&elements);
        if bytes * entries > query.distribution.budget as f64 {
            return Err(intractable(query, elements.into_iter(), entries, bytes * entries));
        }
        Ok(Self { positions, cards: query.cards(&elements), entries: entries as usize })
    }

    /// A hidden discrete element that is not among them counts as being in its first state.
    pub fn for_each_entry(
        &self,
        query: &Query<'_>,
        cohort: &Cohort,
        instance: usize,
        setting: &mut Setting,
        mut visit: impl FnMut(&Setting) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let zeros = |numbers: &mut Vec<usize>, length: usize| {
            numbers.clear();
            numbers.resize(length, 0);
        };
        zeros(&mut setting.joint_state, self.positions.len());
        zeros(&mut setting.of_switches, cohort.operands.len());
        zeros(&mut setting.states, cohort.operands.len());
        setting.factor = cohort.factor;
        setting.instance = instance;
        for entry in 0..self.entries {
            let Setting { place, states, joint_state, of_switches, .. } = setting;
            self.positions.iter().zip(&*joint_state).for_each(|(&position, &state)| of_switches[position] = state);
            let state_at = |position: usize, element: usize| match cohort.operands[position].standing {
                Standing::Known => query.state(cohort.operands[position].variable, element).unwrap_or(0),
                Standing::Hidden => of_switches[position],
                Standing::SameAs(earlier) => of_switches[earlier],
            };
            cohort.place(query, instance, place, state_at);
            for (position, state) in states.iter_mut().enumerate() {
                *state = state_at(position, place.elements[position]);
            }
            advance(joint_state, &self.cards);
            setting.entry = entry;
            visit(setting)?;
        }
        Ok(())
    }

    /// Writes the probability of each entry, if the switches are independent. `marginal` gives that of an element.
    pub fn independent_entries<'m>(
        &self,
        cohort: &Cohort,
        instance: usize,
        marginal: impl Fn(Element) -> &'m [f64],
        shares: &mut Vec<f64>,
    ) {
        shares.clear();
        shares.push(1.0);
        for (&position, &card) in self.positions.iter().zip(&self.cards) {
            let operand = &cohort.operands[position];
            let marginal = marginal((operand.variable, operand.elements[instance] as usize));
            let earlier = shares.len();
            shares.resize(earlier * card, 0.0);
            for before in (0..earlier).rev() {
                let share = shares[before];
                shares[before * card..][..card].iter_mut().zip(marginal).for_each(|(entry, p)| *entry = share * p);
            }
        }
    }
}
