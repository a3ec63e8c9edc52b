//! The findings, the cliques and their ancestors, which no decision can change.

use super::numbering::NodeNumbering;
use super::{Clause, ClauseSource, ElementModel};
use crate::Error;
use crate::decide::diagram::DiagramNode;
use crate::decide::meter::Meter;
use crate::decide::posterior::conditionals;
use crate::decide::potential::{NodeId, Potential, joint_states};
use crate::infer::exact::union_find::find;

/// A part of more nodes than this goes to the exact engines, which are faster on it.
const MANY_NODES: usize = 64;
/// But only if the rest of the diagram depends on no more than this many of its joint states.
const FEW_STATES: f64 = 4096.0;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Membership {
    Outside,
    Inside,
    /// Inside, and something outside depends on it.
    Needed,
}

/// For each node. It is empty if there are no findings and no cliques.
pub struct Background(Vec<Membership>);

/// Nodes of the background that its tables join.
struct BackgroundPart<'a, P> {
    nodes: Vec<NodeId>,
    clauses: Vec<&'a Clause<P>>,
}

impl Background {
    /// Refuses a finding that comes after one of the open decisions among the `nodes`.
    pub fn new<P>(model: &ElementModel<P>, nodes: &[DiagramNode], numbering: &NodeNumbering) -> Result<Self, Error> {
        let mut memberships =
            if model.weights.is_empty() { Vec::new() } else { vec![Membership::Outside; nodes.len()] };
        let mut waiting = Vec::new();
        for weight in &model.weights {
            waiting.extend(&weight.clause.scope);
            while let Some(node) = waiting.pop() {
                if let (DiagramNode::Decision(_), Some(finding)) = (&nodes[node], weight.finding) {
                    return Err(found_too_early(numbering, finding, node));
                }
                if std::mem::replace(&mut memberships[node], Membership::Inside) == Membership::Outside {
                    waiting.extend(model.conditionals[node].iter().flat_map(|clause| &clause.scope));
                }
            }
        }
        Ok(Self(memberships))
    }

    /// Whether a node is in it. If so, its posterior is needed.
    pub fn claims(&mut self, node: NodeId) -> bool {
        let inside = self.0.get_mut(node).filter(|membership| **membership != Membership::Outside);
        inside.map(|membership| *membership = Membership::Needed).is_some()
    }

    fn parts<'a, P>(&self, model: &'a ElementModel<P>) -> Vec<BackgroundPart<'a, P>> {
        let inside = (0..self.0.len()).filter(|&node| self.0[node] != Membership::Outside);
        let weights = model.weights.iter().map(|weight| &weight.clause).filter(|clause| !clause.scope.is_empty());
        let clauses = weights.chain(inside.clone().filter_map(|node| model.conditionals[node].as_ref()));
        let mut sets: Vec<_> = (0..self.0.len()).collect();
        for clause in clauses.clone() {
            let first = find(&mut sets, clause.scope[0]);
            for &node in &clause.scope {
                let root = find(&mut sets, node);
                sets[root] = first;
            }
        }
        let mut parts: Vec<_> =
            sets.iter().map(|_| BackgroundPart { nodes: Vec::new(), clauses: Vec::new() }).collect();
        inside.for_each(|node| parts[find(&mut sets, node)].nodes.push(node));
        clauses.for_each(|clause| parts[find(&mut sets, clause.scope[0])].clauses.push(clause));
        parts
    }

    /// Conditionals whose product is the posterior of the nodes that are needed, and perhaps of others.
    pub fn posterior<P>(
        &self,
        model: &ElementModel<P>,
        source: &impl ClauseSource<Place = P>,
        numbering: &NodeNumbering,
        meter: &mut Meter<'_>,
    ) -> Result<Vec<Potential>, Error> {
        let mut all = Vec::new();
        if model.weights.is_empty() {
            return Ok(all);
        }
        source.joint(&[])?;
        for BackgroundPart { nodes, clauses } in self.parts(model) {
            let needed: Vec<_> = nodes.iter().copied().filter(|&node| self.0[node] == Membership::Needed).collect();
            if needed.is_empty() {
                continue;
            }
            let has_reals = nodes.iter().any(|&node| model.cards[node] == 0);
            let is_long = nodes.len() > MANY_NODES && joint_states(&model.cards, &needed) <= FEW_STATES;
            let ln_tables = if has_reals || is_long {
                let values = source.joint(&needed)?.into_iter().map(f64::ln).collect();
                vec![Potential { scope: needed, values }]
            } else {
                let ln_table = |clause: &Clause<P>| {
                    Ok(Potential { scope: clause.scope.clone(), values: source.ln_table(clause)? })
                };
                clauses.into_iter().map(ln_table).collect::<Result<_, Error>>()?
            };
            all.extend(conditionals(ln_tables, meter).map_err(|why| numbering.explain(&model.cards, why))?);
        }
        Ok(all)
    }
}

fn found_too_early(numbering: &NodeNumbering, finding: NodeId, decision: NodeId) -> Error {
    let [finding, decision] = [finding, decision].map(|node| numbering.name(node));
    Error::unsupported(format!(
        "`{finding}` comes after the decision `{decision}`, so it cannot be known while that is open. Say in the evidence \
         what `{decision}` was, or leave `{finding}` out. If it was seen before, give the model one variable for before \
         and one for after"
    ))
}
