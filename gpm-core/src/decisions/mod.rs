//! What an influence diagram has beyond its distribution: what each decision sees, and the utilities.
//!
//! To the distribution a decision is a given, so no engine or learner knows of it. The utilities are a second model over
//! the same variables, whose factors have [`Role::Utility`] and whose energies are the utilities.

mod recall;
mod rules;

pub use recall::with_recall;
pub use rules::mistakes;

use crate::definition::Definition;
use crate::ir::{Factor, Family, Index, Kind, Model, Repeat, Role, Slot, Variable};
use crate::plates::{add_guards, constants, plain_access};

/// The decisions and utilities of a valid model without plates.
#[derive(Debug, Clone)]
pub struct DecisionDefinition {
    /// What each decision sees, as from [`complete`].
    pub arrows: Vec<Factor>,
    /// The utilities and their values.
    pub utilities: Definition,
}

/// The arrows into decisions, in the order of the decisions. One that no arrow covers gets one with no parents.
///
/// Such an arrow has no values, so its `slot` is 0 and means nothing.
pub fn complete(model: &Model, mut arrows: Vec<Factor>) -> Vec<Factor> {
    let mut is_covered = vec![false; model.variables.len()];
    for arrow in &arrows {
        let last = arrow.scope.len() - 1;
        is_covered[arrow.scope[last]] |= constants(arrow.repeat.access(last)).next().is_none();
    }
    for (id, variable) in model.variables.iter().enumerate() {
        if variable.is_decision && !is_covered[id] {
            let repeat = if model.axes.is_empty() { Repeat::ONCE } else { over_all_of(variable) };
            arrows.push(Factor { repeat, ..Factor::single(Role::Conditional, vec![id].into(), 0, 0) });
        }
    }
    arrows.sort_by_key(Factor::child);
    arrows
}

/// How a statement of this one variable repeats.
fn over_all_of(variable: &Variable) -> Repeat {
    let mut axes = variable.axes.to_vec();
    axes.sort_unstable();
    Repeat { axes: axes.into(), accesses: vec![plain_access(variable).into()].into(), ..Repeat::ONCE }
}

/// The same structure with each decision as a random variable whose parents are what it sees. The `arrows` follow the
/// model's own factors.
pub fn with_arrows(model: &Model, arrows: &[Factor]) -> Model {
    let as_random =
        |variable: &Variable| Variable { given: variable.given && !variable.is_decision, ..variable.clone() };
    let mut slots = model.slots.to_vec();
    let mut added = Vec::new();
    for arrow in arrows {
        added.push(Factor { slot: slots.len(), ..arrow.clone() });
        let decision = arrow.scope[arrow.scope.len() - 1];
        slots.push(Slot::tied(model.variables[decision].name.clone(), Family::Table));
    }
    add_guards(&mut added);
    Model {
        variables: model.variables.iter().map(as_random).collect(),
        factors: model.factors.iter().cloned().chain(added).collect(),
        slots: slots.into(),
        ..model.clone()
    }
}

/// The whole diagram as a graph to draw. Each utility is a further variable, after the model's own.
pub fn as_drawn(model: &Model, arrows: &[Factor], utilities: &Model) -> Model {
    let informed = with_arrows(model, arrows);
    let mut variables = informed.variables.to_vec();
    let mut factors = informed.factors.to_vec();
    let mut slots = informed.slots.to_vec();
    for utility in &utilities.factors {
        let slot = &utilities.slots[utility.slot];
        let axes = utility.repeat.axes.clone();
        let mut repeat = utility.repeat.clone();
        if !model.axes.is_empty() {
            let own_access = axes.iter().map(|&axis| Index::Offset(axis, 0)).collect();
            repeat.accesses = repeat.accesses.iter().cloned().chain([own_access]).collect();
        }
        let scope = utility.scope.iter().copied().chain([variables.len()]).collect();
        variables.push(Variable { axes, ..Variable::single(slot.name.clone(), Kind::Real, false) });
        factors.push(Factor {
            role: Role::Conditional,
            scope,
            selectors: utility.selectors,
            slot: slots.len(),
            repeat,
        });
        slots.push(slot.clone());
    }
    Model { variables: variables.into(), factors: factors.into(), slots: slots.into(), ..informed }
}
