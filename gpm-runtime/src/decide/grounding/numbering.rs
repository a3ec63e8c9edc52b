//! Which element of the model each node is.

use gpm_core::ir::{StateName, Variable, VariableId};
use gpm_core::plates::element_text;
use gpm_core::wording::{Bytes, Quoted};

use crate::Error;
use crate::decide::meter::{BYTES_PER_ENTRY, OutOfReach};
use crate::decide::potential::{NodeId, joint_states};
use crate::evidence::element_number;
use crate::infer::exact::questions::Asked;
use crate::infer::query::Element;
use crate::network::Network;

/// The elements in order, and after them any helpers of noisy factors.
#[derive(Debug, Clone)]
pub struct NodeNumbering {
    pub network: Network,
    /// Of each plate.
    pub lengths: Vec<usize>,
    /// The node of each variable's first element, and then their number. Without plates it is empty.
    firsts: Vec<NodeId>,
}

impl NodeNumbering {
    pub fn new(network: &Network, lengths: Vec<usize>) -> Self {
        let mut numbering = Self { network: network.clone(), lengths, firsts: Vec::new() };
        if !numbering.lengths.is_empty() {
            numbering.firsts.push(0);
            for variable in 0..network.schema().variables() {
                let elements: usize = numbering.shape(variable).iter().product();
                numbering.firsts.push(numbering.firsts[variable] + elements);
            }
        }
        numbering
    }

    fn variables(&self) -> &[Variable] {
        &self.network.schema().model.variables
    }

    pub fn shape(&self, variable: VariableId) -> Vec<usize> {
        self.variables()[variable].axes.iter().map(|&axis| self.lengths[axis]).collect()
    }

    pub fn node(&self, (variable, element): Element) -> NodeId {
        self.firsts.get(variable).map_or(variable, |first| first + element)
    }

    /// The node at some indices of a variable.
    pub fn find(&self, (variable, indices): &Asked) -> Result<NodeId, Error> {
        let element = element_number(&self.variables()[*variable].name, &self.shape(*variable), indices)?;
        Ok(self.node((*variable, element)))
    }

    /// The node that text such as `treat[2]` names.
    pub fn find_named(&self, text: &str) -> Result<NodeId, Error> {
        self.find(&self.network.schema().find_element(text)?)
    }

    pub fn element(&self, node: NodeId) -> Element {
        match self.firsts.partition_point(|&first| first <= node) {
            0 => (node, 0),
            after => (after - 1, node - self.firsts[after - 1]),
        }
    }

    /// The variable and the indices of a node.
    pub fn asked(&self, node: NodeId) -> Asked {
        let (variable, element) = self.element(node);
        (variable, gpm_core::family::states_at(element, &self.shape(variable)))
    }

    pub fn is_helper(&self, node: NodeId) -> bool {
        self.element(node).0 >= self.variables().len()
    }

    pub fn variable(&self, node: NodeId) -> &Variable {
        &self.variables()[self.element(node).0]
    }

    /// `treat[2]`
    pub fn name(&self, node: NodeId) -> String {
        let (variable, element) = self.element(node);
        element_text(&self.variables()[variable].name, &self.shape(variable), element)
    }

    pub fn state_name(&self, node: NodeId, state: usize) -> StateName<'_> {
        self.variable(node).states().name(state)
    }

    /// Says in the model's words why there is no exact answer.
    pub fn explain(&self, cards: &[usize], why: OutOfReach) -> Error {
        let budget = self.network.distribution().budget;
        let names = |nodes: &[NodeId]| -> Vec<_> {
            nodes.iter().filter(|&&node| !self.is_helper(node)).map(|&node| self.name(node)).collect()
        };
        match why {
            OutOfReach::Table(scope) => {
                let entries = joint_states(cards, &scope);
                let variables = names(&scope).into_iter().map(Into::into).collect();
                Error::intractable(entries, BYTES_PER_ENTRY * entries, budget, variables)
                    .with_advice("Observe some of those, or let the decisions see fewer")
            }
            OutOfReach::Total => Error::too_large(format!(
                "the tables of this diagram are too much for the budget of {}; observe more, let the decisions see less, or \
                 raise it with `with_memory_budget`",
                Bytes(budget as f64)
            )),
            OutOfReach::Entangled(decisions) => Error::too_large(format!(
                "the best policies of {} depend on each other in more rows than can be searched; set some in the evidence, \
                 look fewer steps ahead, or let each decision see all that matters to it",
                Quoted(&names(&decisions))
            )),
            OutOfReach::Search(decisions) => Error::too_large(format!(
                "the best policies of {} depend on each other, and there are too many to prove which are best; let later \
                 decisions see what earlier ones saw and did, set some in the evidence, or allow a longer search with \
                 `with_memory_budget`",
                Quoted(&names(&decisions))
            )),
        }
    }
}
