//! The structural rules for decisions.

use super::with_arrows;
use crate::ir::{Factor, Index, Model, Role};
use crate::layout::statement;
use crate::validate::{self, Culprit, Mistake, Purpose};

/// Every mistake that decisions add to a valid model. A culprit's factor counts the model's own, then the `arrows`.
pub fn mistakes(model: &Model, arrows: &[Factor]) -> Vec<Mistake> {
    let informed = with_arrows(model, arrows);
    let mut found = Vec::new();
    for (id, factor) in informed.factors.iter().enumerate() {
        for (position, &variable) in factor.scope.iter().enumerate() {
            let culprit = Culprit::Access(id, position);
            let name = model.name_of(variable);
            if factor.role == Role::Potential && model.variables[variable].is_decision {
                let message = format!("`{name}` is a decision, so it cannot be in `{}`", statement(model, factor));
                let help =
                    format!("make `{name}` a parent of what it changes, or write a `utility` for what it is worth");
                found.push(Mistake { culprit, message, help });
            }
            let follows_edges = factor.repeat.access(position).iter().any(|index| matches!(index, Index::End(..)));
            if id >= model.factors.len() && follows_edges {
                let message = format!("a decision cannot see along edges, as in `{}`", statement(model, factor));
                found.push(Mistake { culprit, message, help: "use the plate's own index".to_owned() });
            }
        }
    }
    if found.is_empty() { validate::mistakes_for(&informed, Purpose::Information) } else { found }
}
