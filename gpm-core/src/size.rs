//! How many numbers a model has, beside the full joint.

use std::collections::HashSet;

use crate::family::advance;
use crate::ir::{Family, Model, Role, SlotId, VariableId};
use crate::layout::Layout;

/// The size of a model. Tied factors count once.
#[derive(Debug, Clone, Copy, PartialEq)]
#[non_exhaustive]
pub struct Size {
    /// The numbers that its factors store.
    pub table_entries: usize,
    /// How many of them can change the distribution independently. With tied or log-linear cliques, an upper bound.
    pub free_parameters: usize,
    /// The entries of one table over all variables; infinite beyond 1e308.
    pub joint_entries: f64,
    /// That table's free parameters: one fewer than its entries, for each state of the givens.
    pub joint_free_parameters: f64,
}

impl Size {
    /// Of a valid model.
    pub fn of(model: &Model, layout: &Layout) -> Self {
        let table_entries = layout.slots.iter().map(|slot| slot.adjustable().count()).sum();
        let free_parameters = free_parameters(model, layout, |_| true);
        let states = |given: bool| {
            model
                .variables
                .iter()
                .filter(|variable| variable.given == given)
                .map(|variable| variable.states().count() as f64)
                .product::<f64>()
        };
        let joint_free_parameters = if states(false) > 1.0 { states(true) * (states(false) - 1.0) } else { 0.0 };
        Self { table_entries, free_parameters, joint_entries: states(true) * states(false), joint_free_parameters }
    }
}

/// The free parameters of the slots that are `included`.
pub fn free_parameters(model: &Model, layout: &Layout, included: impl Fn(SlotId) -> bool) -> usize {
    let (mut users, mut interactions) = (vec![0; model.slots.len()], HashSet::new());
    model.factors.iter().for_each(|factor| users[factor.slot] += 1);
    let count = |id: SlotId| {
        let (slot, factor) = (&layout.slots[id], &model.factors[layout.slots[id].factor]);
        let is_full_clique =
            factor.role == Role::Potential && users[id] == 1 && matches!(slot.family, Family::Table | Family::Energy);
        if is_full_clique {
            new_interactions(model, &factor.scope, &mut interactions)
        } else {
            slot.blocks() * slot.free_parameters()
        }
    };
    (0..layout.slots.len()).filter(|&id| included(id)).map(count).sum()
}

/// Overlapping cliques can trade values without changing their product. What counts is each subset S of a clique once,
/// with Π (states - 1) parameters, unless S holds only givens, which Z absorbs.
fn new_interactions(model: &Model, scope: &[VariableId], seen: &mut HashSet<Vec<VariableId>>) -> usize {
    let card = |variable: VariableId| model.variables[variable].states().count();
    let mut scope: Vec<_> = scope.iter().copied().filter(|&variable| card(variable) > 1).collect();
    scope.sort_unstable();
    let (mut chosen, twos, mut count) = (vec![0; scope.len()], vec![2; scope.len()], 0);
    while advance(&mut chosen, &twos) {
        let subset: Vec<_> =
            scope.iter().zip(&chosen).filter(|&(_, &chosen)| chosen == 1).map(|(&variable, _)| variable).collect();
        let parameters: usize = subset.iter().map(|&variable| card(variable) - 1).product();
        if subset.iter().any(|&variable| !model.variables[variable].given) && seen.insert(subset) {
            count += parameters;
        }
    }
    count
}
