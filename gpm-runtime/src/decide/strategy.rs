//! What `decide` answers.

use std::fmt;
use std::sync::OnceLock;

use gpm_core::ir::VariableId;

use super::diagram::DecisionRule;
use super::grounding::{Grounded, Knowledge, Sight, ground};
use super::induction::{Optimum, solve};
use super::policy::Policy;
use super::potential::NodeId;
use crate::Error;
use crate::evidence::{Column, Evidence, Findings};
use crate::network::Network;

/// A best policy for each decision, and the expected utility of following them. `Display` prints the policies as tables.
#[derive(Clone)]
#[doc(alias = "Plan", alias = "MEU")]
pub struct Strategy {
    /// The expected sum of all utilities, given the evidence. No strategy has more.
    pub expected_utility: f64,
    seen: Evidence,
    pub(super) grounded: Grounded,
    /// For each of the diagram's decisions.
    pub(super) rules: Vec<DecisionRule>,
    pub(super) followed: OnceLock<Result<Network, Error>>,
}

impl Grounded {
    pub(super) fn solve(&self) -> Result<Optimum, Error> {
        let budget = self.numbering.network.distribution().budget;
        solve(&self.diagram, budget).map_err(|why| self.numbering.explain(&self.diagram.cards, why))
    }

    /// What the decision at a node sees.
    pub(super) fn sight(&self, node: NodeId) -> Result<&Sight, Error> {
        let found = self.sights.binary_search_by_key(&node, |sight| sight.decision);
        let refuse = |_| Error::wrong_variable(format!("`{}` is not a decision", self.numbering.name(node)));
        found.map(|position| &self.sights[position]).map_err(refuse)
    }
}

impl Strategy {
    pub(super) fn new(network: &Network, seen: Findings<'_>) -> Result<Self, Error> {
        let grounded = ground(network, seen, &|_| Ok(None))?;
        let Optimum { expected_utility, rules } = grounded.solve()?;
        let seen = Evidence::of_findings(network.schema().clone(), seen);
        Ok(Self { expected_utility, seen, grounded, rules, followed: OnceLock::new() })
    }

    /// The strategy for the same evidence, but with some of its nodes in other states.
    fn revised(&self, changes: &[(NodeId, usize)]) -> Result<Self, Error> {
        let numbering = &self.grounded.numbering;
        let mut case = self.seen.findings().to_case()?.into_owned();
        for &(node, state) in changes {
            let (variable, element) = numbering.element(node);
            let mut column = Column::clone(case.columns[variable].as_ref().expect("the evidence has it"));
            column.states[element] = state as u32;
            case.columns[variable] = Some(column.sealed());
        }
        let seen: Evidence = Evidence::of_case(numbering.network.schema().clone(), &case);
        Self::new(&numbering.network, seen.findings())
    }

    /// The policies of the decisions that the evidence left open, earliest first.
    pub fn policies(&self) -> impl ExactSizeIterator<Item = Policy<'_>> {
        let decisions = self.grounded.diagram.decisions.iter().zip(&self.rules);
        decisions.map(|(&decision, rule)| Policy::new(&self.grounded, decision, rule))
    }

    /// The policy of one decision, such as `"drill"` or `"treat[2]"`. One that the evidence set keeps that action.
    ///
    /// # Errors
    /// If there is no such decision.
    pub fn policy(&self, decision: &str) -> Result<Policy<'_>, Error> {
        let node = self.grounded.numbering.find_named(decision)?;
        self.grounded.sight(node).map(|_| self.policy_at(node))
    }

    fn policy_at(&self, node: NodeId) -> Policy<'_> {
        match self.grounded.knowledge[node] {
            Knowledge::State(action) => Policy::constant(&self.grounded, node, action),
            Knowledge::Hidden => self.policies().find(|policy| policy.node() == node).expect("it is an open decision"),
        }
    }
}

/// The action of a decision outside plates, at a state of each variable that its statement lists. Where the evidence has
/// another state for one, it is the action that would be best with this one in its place.
///
/// # Panics
/// If a number is not one of its variable's states.
pub fn action_of(strategy: &Strategy, decision: VariableId, states: &[usize]) -> usize {
    let Grounded { numbering, diagram, knowledge, .. } = &strategy.grounded;
    let node = numbering.node((decision, 0));
    let parents = &strategy.grounded.sight(node).expect("the macro names a decision").parents;
    let mut changes = Vec::new();
    for (parent, &state) in parents.iter().zip(states) {
        let Some(parent) = parent.filter(|&parent| diagram.cards[parent] > 0) else { continue };
        assert!(state < diagram.cards[parent], "`{}` has no state {state}", numbering.name(parent));
        if matches!(knowledge[parent], Knowledge::State(known) if known != state) {
            changes.push((parent, state));
        }
    }
    // If the changed evidence is impossible, any action will do.
    let revised = if changes.is_empty() { None } else { strategy.revised(&changes).ok() };
    let state_of =
        |parent| states[parents.iter().position(|&listed| listed == Some(parent)).expect("a rule reads parents")];
    revised.as_ref().unwrap_or(strategy).policy_at(node).action_at(state_of)
}

/// To the decimals that were asked for, or else to ten digits, which hides rounding.
pub fn utility_text(utility: f64, decimals: Option<usize>) -> String {
    if let Some(decimals) = decimals {
        return format!("{utility:.decimals$}");
    }
    let rounded: f64 = format!("{utility:.9e}").parse().unwrap_or(utility);
    if rounded == 0.0 || (1e-4..1e15).contains(&rounded.abs()) { format!("{rounded}") } else { format!("{rounded:e}") }
}

impl fmt::Display for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "expected utility: {}", utility_text(self.expected_utility, f.precision()))?;
        self.policies().try_for_each(|policy| f.write_str("\n\n").and_then(|()| fmt::Display::fmt(&policy, f)))
    }
}

impl fmt::Debug for Strategy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decisions: Vec<_> = self.policies().map(|policy| policy.decision()).collect();
        let mut fields = f.debug_struct("Strategy");
        fields.field("expected_utility", &self.expected_utility).field("decisions", &decisions).finish_non_exhaustive()
    }
}
