//! From a model and its evidence to an influence diagram that has neither plates nor evidence.
//!
//! Findings and cliques come before every open decision. With their ancestors they are the *background*, which is
//! replaced by its posterior over the nodes that the rest depends on.

mod background;
mod cells;
mod elements;
pub mod numbering;

use background::Background;
use numbering::NodeNumbering;

use super::diagram::{DiagramNode, InfluenceDiagram};
use super::meter::Meter;
use super::potential::{NodeId, Potential};
use crate::Error;
use crate::evidence::Findings;
use crate::network::Network;
use crate::network::agenda::Agenda;

/// What the evidence says of one element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Knowledge {
    Hidden,
    /// It is observed, given or set. A real has the state 0.
    State(usize),
}

/// One element of a decision.
#[derive(Debug, Clone)]
pub struct Sight {
    pub decision: NodeId,
    /// In the order of its statement. One that is beyond the end of its plate is `None`.
    pub parents: Vec<Option<NodeId>>,
}

/// One table of the model, with what is known taken out.
struct Clause<P> {
    /// Its hidden nodes. A hidden child is last.
    scope: Vec<NodeId>,
    place: P,
}

/// A table that is not the conditional of a hidden node.
struct Weighing<P> {
    clause: Clause<P>,
    /// The node whose finding it is, unless it is a clique.
    finding: Option<NodeId>,
}

/// A model with a node for each element. A `P` says where a table comes from.
struct ElementModel<P> {
    /// 0 for a real or a count.
    cards: Vec<usize>,
    knowledge: Vec<Knowledge>,
    /// For each node.
    conditionals: Vec<Option<Clause<P>>>,
    weights: Vec<Weighing<P>>,
    sights: Vec<Sight>,
    utilities: Vec<Potential>,
}

/// Where the numbers of an [`ElementModel`] model come from. Only the tables that matter are asked for.
trait ClauseSource {
    type Place;

    fn table(&self, clause: &Clause<Self::Place>) -> Result<Vec<f64>, Error>;

    fn ln_table(&self, clause: &Clause<Self::Place>) -> Result<Vec<f64>, Error>;

    /// The exact posterior of some nodes of the background. Even for none, it refuses impossible evidence.
    fn joint(&self, nodes: &[NodeId]) -> Result<Vec<f64>, Error>;
}

/// A diagram, and how it came from its model.
#[derive(Debug, Clone)]
pub struct Grounded {
    pub numbering: NodeNumbering,
    pub diagram: InfluenceDiagram,
    pub knowledge: Vec<Knowledge>,
    /// Of every decision, open or set.
    pub sights: Vec<Sight>,
}

/// Gives a further node that the diagram must have.
pub type Extra<'a> = &'a dyn Fn(&NodeNumbering) -> Result<Option<NodeId>, Error>;

pub fn ground(network: &Network, seen: Findings<'_>, extra: Extra<'_>) -> Result<Grounded, Error> {
    let agenda = Agenda::with_utilities(network)?;
    network.distribution().check_values()?;
    let utilities = agenda.current_utilities(network)?;
    if network.model().is_product_of_tables && utilities.model.is_product_of_tables {
        cells::ground(network, &agenda.arrows, &utilities, seen, extra)
    } else {
        elements::ground(network, &agenda.arrows, &utilities, seen, extra)
    }
}

fn weighed_decision(name: &str) -> Error {
    Error::wrong_variable(format!("`{name}` is a decision, so it takes a state or nothing, and no likelihood"))
}

/// How far the walk up the arrows has come with a node.
#[derive(Clone, Copy, PartialEq, Eq)]
enum WalkMark {
    New,
    /// Its ancestors are being visited.
    Open,
    Done,
}

impl<P> ElementModel<P> {
    fn is_hidden(&self, node: NodeId) -> bool {
        self.knowledge[node] == Knowledge::Hidden
    }

    fn finish(
        mut self,
        source: &impl ClauseSource<Place = P>,
        numbering: NodeNumbering,
        extra: Extra<'_>,
    ) -> Result<Grounded, Error> {
        let mut nodes = vec![DiagramNode::Absent; self.cards.len()];
        let open = || self.sights.iter().filter(|sight| self.is_hidden(sight.decision));
        for sight in open() {
            let mut sees = Vec::with_capacity(sight.parents.len());
            for &parent in sight.parents.iter().flatten() {
                // In a short plate that wraps, two indices may name one element.
                if self.is_hidden(parent) && !sees.contains(&parent) {
                    sees.push(parent);
                }
            }
            nodes[sight.decision] = DiagramNode::Decision(sees);
        }
        let mut background = Background::new(&self, &nodes, &numbering)?;

        let mut roots = Vec::with_capacity(self.cards.len());
        roots.extend(extra(&numbering)?.filter(|&node| self.is_hidden(node)));
        roots.extend(self.utilities.iter().flat_map(|utility| &utility.scope));
        roots.extend(open().rev().map(|sight| sight.decision));
        let decisions = self.walk(roots, &mut nodes, &mut background, source, &numbering)?;

        let meter = &mut Meter::new(&self.cards, numbering.network.distribution().budget);
        for conditional in background.posterior(&self, source, &numbering, meter)? {
            let node = conditional.scope[conditional.scope.len() - 1];
            nodes[node] = DiagramNode::Chance(conditional);
        }
        let diagram = InfluenceDiagram { cards: self.cards, nodes, decisions, utilities: self.utilities };
        Ok(Grounded { numbering, diagram, knowledge: self.knowledge, sights: self.sights })
    }

    /// Fills in the nodes that are `waiting` and their ancestors, up to the background. Gives the decisions, earliest first.
    fn walk(
        &mut self,
        mut waiting: Vec<NodeId>,
        nodes: &mut [DiagramNode],
        background: &mut Background,
        source: &impl ClauseSource<Place = P>,
        numbering: &NodeNumbering,
    ) -> Result<Vec<NodeId>, Error> {
        let mut progress = vec![WalkMark::New; nodes.len()];
        let mut decisions = Vec::with_capacity(self.sights.len());
        while let Some(&node) = waiting.last() {
            if progress[node] != WalkMark::New || background.claims(node) {
                waiting.pop();
                if progress[node] == WalkMark::Open && matches!(nodes[node], DiagramNode::Decision(_)) {
                    decisions.push(node);
                }
                progress[node] = WalkMark::Done;
                continue;
            }
            progress[node] = WalkMark::Open;
            let parents = match (&nodes[node], &self.conditionals[node]) {
                (DiagramNode::Decision(sees), _) => sees,
                (_, Some(clause)) => &clause.scope[..clause.scope.len() - 1],
                (_, None) => unreachable!("a node with no conditional is in a clique, and so in the background"),
            };
            for &parent in parents {
                if self.cards[parent] == 0 {
                    return Err(hidden_real(numbering, parent, node));
                } else if progress[parent] == WalkMark::Open {
                    let [parent, node] = [parent, node].map(|node| numbering.name(node));
                    return Err(Error::unrolling(format!("the arrow from `{parent}` to `{node}` closes a cycle")));
                }
                waiting.extend((progress[parent] == WalkMark::New).then_some(parent));
            }
            if let Some(clause) = self.conditionals[node].take() {
                let values = source.table(&clause)?;
                nodes[node] = DiagramNode::Chance(Potential { scope: clause.scope, values });
            }
        }
        Ok(decisions)
    }
}

fn hidden_real(numbering: &NodeNumbering, real: NodeId, child: NodeId) -> Error {
    let [real, child] = [real, child].map(|node| numbering.name(node));
    Error::unsupported(format!(
        "`{child}` depends on `{real}`, which is neither discrete nor observed, so `decide` has no exact answer; observe \
         `{real}`, or bin it"
    ))
}
