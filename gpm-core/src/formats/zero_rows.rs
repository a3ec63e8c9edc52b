//! Rows of zeros or NaNs, which tools write for states of the parents that never occur.
//!
//! If the parents cannot be in those states, any row gives the same joint distribution. If they can, the file does not
//! say what the child does then.

use std::collections::HashMap;

use super::possible::{Possible, Table};
use crate::definition::Definition;
use crate::family::states_at;
use crate::graph::Graph;
use crate::ir::{FactorId, Family};
use crate::layout::Layout;
use crate::row::Fault;
use crate::validate::Culprit;

pub fn is_zero(row: &[f64]) -> bool {
    row.iter().all(|&entry| entry == 0.0)
}

pub fn is_blank(row: &[f64]) -> bool {
    is_zero(row) || row.iter().all(|entry| entry.is_nan())
}

/// For each table that had any, which of its rows were blank.
#[derive(Default)]
pub struct ZeroRows(HashMap<FactorId, Vec<bool>>);

impl ZeroRows {
    /// Notes the blank rows in a table whose child has `states` states, and makes them uniform.
    pub fn make_uniform(&mut self, factor: FactorId, table: &mut [f64], states: usize) {
        if table.chunks(states).any(is_blank) {
            self.0.insert(factor, table.chunks(states).map(is_blank).collect());
            table.chunks_mut(states).filter(|row| is_blank(row)).for_each(|row| row.fill(1.0 / states as f64));
        }
    }

    /// Refuses a blank row unless the zeros in the tables above it rule out its parents' states.
    pub fn check_unused(&self, Definition { model, values, .. }: &Definition) -> Result<(), (Culprit, String)> {
        if self.0.is_empty() {
            return Ok(());
        }
        let layout = Layout::of(model);
        let factor_of: HashMap<_, _> = model.factors.iter().map(|factor| factor.child()).zip(0_usize..).collect();
        let mut possible = Possible::new(model);
        for child in Graph::of(model).topological_order() {
            // A decision has no table, and may take any state.
            let Some(&id) = factor_of.get(&Some(child)) else { continue };
            let factor = &model.factors[id];
            let slot = &layout.slots[factor.slot];
            if slot.family != Family::Table {
                continue;
            }
            let (&states, parent_cards) = slot.cards.split_last().expect("a conditional has a child");
            let was_blank = self.0.get(&id).map_or(&[][..], Vec::as_slice);
            for row in (0..was_blank.len()).filter(|&row| was_blank[row]) {
                let parents: Vec<_> = factor.scope.iter().copied().zip(states_at(row, parent_cards)).collect();
                if !possible.rules_out(&parents) {
                    let fault = layout.describe(model, factor.slot, slot.range.start + row * states, Fault::Sum(0.0));
                    let advice = "These states of the parents may occur, so write probabilities in this row of zeros \
                                  or NaNs: equal ones, if nothing is known";
                    return Err((Culprit::Factor(id), format!("{fault}. {advice}")));
                }
            }
            possible.add(Table { scope: &factor.scope, cards: &slot.cards, values: &values[slot.range.clone()] });
        }
        Ok(())
    }
}
