//! No forgetting: a decision sees all that earlier ones saw and did.

use super::with_arrows;
use crate::Error;
use crate::graph::Graph;
use crate::ir::{Factor, Model, VariableId};

/// The most arrows that are added.
const MOST_REMEMBERED: usize = 1 << 20;

/// The arrows of a valid model without plates, with each decision seeing what it remembers after its own parents. One
/// decision is earlier than another if a directed path leads from it to that.
pub fn with_recall(model: &Model, arrows: &[Factor]) -> Result<Vec<Factor>, Error> {
    let graph = Graph::of(&with_arrows(model, arrows));
    let mut remembering = arrows.to_vec();
    let mut is_seen = vec![false; model.variables.len()];
    let mut total = 0;
    for arrow in &mut remembering {
        let (decision, parents) = arrow.arrow().expect("it is an arrow");
        let earlier = graph.ancestors(decision).into_iter().filter(|&other| model.variables[other].is_decision);
        let families = earlier.flat_map(|other| graph.parents(other).iter().copied().chain([other]));

        parents.iter().for_each(|&parent| is_seen[parent] = true);
        let is_new = |variable: &VariableId| !std::mem::replace(&mut is_seen[*variable], true);
        let remembered: Vec<_> = families.filter(is_new).collect();
        total += remembered.len();
        if total > MOST_REMEMBERED {
            let why = format!("the decisions would remember more than {MOST_REMEMBERED} variables in all");
            return Err(Error::too_large(why));
        }
        arrow.scope = [parents, &remembered, &[decision]].concat().into();
        arrow.scope.iter().for_each(|&variable| is_seen[variable] = false);
    }
    Ok(remembering)
}
