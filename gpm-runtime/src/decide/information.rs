//! The value of perfect information: how much the best expected utility rises if a decision sees one more variable.

use super::diagram::{DiagramNode, InfluenceDiagram};
use super::grounding::numbering::NodeNumbering;
use super::grounding::{Knowledge, ground};
use crate::Error;
use crate::evidence::Findings;
use crate::infer::exact::questions::Asked;
use crate::network::Network;

/// See `value_of_information`.
pub fn value_of_seeing(network: &Network, variable: &Asked, before: &Asked, seen: Findings<'_>) -> Result<f64, Error> {
    let discrete_node = |numbering: &NodeNumbering| {
        let node = numbering.find(variable)?;
        match numbering.variable(node).is_discrete() {
            true => Ok(Some(node)),
            false => Err(Error::wrong_variable(format!(
                "`{}` is not discrete, so no policy can list its values; bin it first",
                numbering.name(node)
            ))),
        }
    };
    let mut grounded = ground(network, seen, &discrete_node)?;
    let shown = grounded.numbering.find(variable)?;
    let decision = grounded.sight(grounded.numbering.find(before)?)?.decision;
    let [shown_name, decision_name] = [shown, decision].map(|node| grounded.numbering.name(node));
    if grounded.knowledge[decision] != Knowledge::Hidden {
        return Err(Error::value(format!(
            "the evidence has set `{decision_name}`, so it is too late to see anything first"
        )));
    } else if shown == decision || grounded.diagram.ancestors(shown)[decision] {
        return Err(Error::wrong_variable(format!(
            "`{shown_name}` is not settled until `{decision_name}` has been decided, so it cannot be seen before that"
        )));
    }

    let without = grounded.solve()?.expected_utility;
    if grounded.knowledge[shown] != Knowledge::Hidden {
        return Ok(0.0);
    }
    let is_passed_on = has_perfect_recall(&grounded.diagram);
    for &other in &grounded.diagram.decisions {
        if let DiagramNode::Decision(sees) = &mut grounded.diagram.nodes[other]
            && (other == decision || (is_passed_on && sees.contains(&decision)))
            && !sees.contains(&shown)
        {
            sees.push(shown);
        }
    }
    // Seeing more never hurts, though rounding may say so.
    Ok((grounded.solve()?.expected_utility - without).max(0.0))
}

/// Whether each open decision sees all that the one before saw and did. All of them know the evidence.
fn has_perfect_recall(diagram: &InfluenceDiagram) -> bool {
    diagram.decisions.windows(2).all(|pair| {
        let mut earlier = diagram.parents(pair[0]).iter().chain([&pair[0]]);
        earlier.all(|node| diagram.parents(pair[1]).contains(node))
    })
}
