//! One decision's part of a strategy.

use std::borrow::Cow;
use std::fmt;

use gpm_core::family::states_at;
use gpm_core::ir::StateName;

use super::diagram::{DecisionRule, is_supported};
use super::grounding::{Grounded, Knowledge};
use super::potential::NodeId;
use crate::Error;
use crate::support::text_table::TextTable;

/// `Display` lists at most this many rows, but for `{:#}`.
const MOST_SHOWN: usize = 64;

/// What to do at one decision, for each thing that may be seen before it. `Display` prints it as a table.
#[derive(Clone)]
pub struct Policy<'a> {
    grounded: &'a Grounded,
    node: NodeId,
    rule: Cow<'a, DecisionRule>,
}

/// One line of a [`Policy`].
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct PolicyRow<'a> {
    /// A state of each variable that the policy [depends on](Policy::depends_on).
    pub seen: Vec<StateName<'a>>,
    /// What to do then.
    pub action: StateName<'a>,
}

impl<'a> Policy<'a> {
    pub(super) fn new(grounded: &'a Grounded, node: NodeId, rule: &'a DecisionRule) -> Self {
        Self { grounded, node, rule: Cow::Borrowed(rule) }
    }

    pub(super) fn constant(grounded: &'a Grounded, node: NodeId, action: usize) -> Self {
        Self { grounded, node, rule: Cow::Owned(DecisionRule::always(action)) }
    }

    pub(super) fn node(&self) -> NodeId {
        self.node
    }

    pub(super) fn action_at(&self, state_of: impl Fn(NodeId) -> usize) -> usize {
        self.rule.action(&self.grounded.diagram.cards, state_of)
    }

    /// The rule's nodes, in the order of the decision's statement.
    fn columns(&self) -> Vec<NodeId> {
        let parents = self.grounded.diagram.parents(self.node).iter().copied();
        parents.filter(|parent| self.rule.scope.contains(parent)).collect()
    }

    /// The decision's name, with its indices if it is in a plate.
    pub fn decision(&self) -> String {
        self.grounded.numbering.name(self.node)
    }

    /// What the decision sees, but for what the evidence fixes and what the graph shows cannot matter.
    pub fn depends_on(&self) -> Vec<String> {
        self.columns().into_iter().map(|node| self.grounded.numbering.name(node)).collect()
    }

    /// The action for these (variable, state) pairs. Any that the policy does not depend on may be there or not.
    ///
    /// # Errors
    /// If a variable or a state does not exist, one that it depends on is missing, or a pair contradicts another or the
    /// evidence that the strategy was made for.
    pub fn action<'p>(&self, pairs: impl IntoIterator<Item = (&'p str, &'p str)>) -> Result<StateName<'a>, Error> {
        let numbering = &self.grounded.numbering;
        let mut seen = Vec::new();
        for (name, text) in pairs {
            let node = numbering.find_named(name)?;
            let variable = numbering.variable(node);
            let state = variable.states().find(text).ok_or_else(|| Error::unknown_state(variable, text))?;
            if let Knowledge::State(known) = self.grounded.knowledge[node]
                && known != state
            {
                let known = numbering.state_name(node, known);
                return Err(Error::value(format!(
                    "this strategy is for `{name} = {known}`, not for `{name} = {text}`"
                )));
            } else if seen.iter().any(|&(other, other_state)| other == node && other_state != state) {
                return Err(Error::repeated(format!("`{name}` is given two states")));
            }
            seen.push((node, state));
        }
        let state_of = |node: NodeId| seen.iter().find(|&&(other, _)| other == node).map(|&(_, state)| state);
        if let Some(missing) = self.columns().into_iter().find(|&node| state_of(node).is_none()) {
            let missing = numbering.name(missing);
            return Err(Error::missing(format!("the policy of `{}` needs the state of `{missing}`", self.decision())));
        }
        Ok(numbering.state_name(self.node, self.action_at(|node| state_of(node).unwrap_or(0))))
    }

    /// A row for each joint state of what it depends on, the last changing fastest. Rows that were found to be impossible
    /// under every strategy are left out.
    pub fn rows(&self) -> impl Iterator<Item = PolicyRow<'a>> + use<'a, '_> {
        let Grounded { numbering, diagram, .. } = self.grounded;
        let columns = self.columns();
        let lengths: Vec<_> = columns.iter().map(|&node| diagram.cards[node]).collect();
        (0..self.rule.actions.len()).filter_map(move |row| {
            let states = states_at(row, &lengths);
            let state_of = |node| columns.iter().position(|&column| column == node).map_or(0, |at| states[at]);
            is_supported(&self.rule.support, &diagram.cards, state_of).then(|| PolicyRow {
                seen: columns.iter().zip(&states).map(|(&node, &state)| numbering.state_name(node, state)).collect(),
                action: numbering.state_name(self.node, self.action_at(state_of)),
            })
        })
    }
}

impl fmt::Display for Policy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.rule.scope.is_empty() {
            return write!(
                f,
                "{}: {}",
                self.decision(),
                self.grounded.numbering.state_name(self.node, self.action_at(|_| 0))
            );
        }
        let headings = [self.depends_on(), vec![format!("-> {}", self.decision())]].concat();
        let mut table = TextTable::of_names(f, headings, MOST_SHOWN);
        for PolicyRow { seen, action } in self.rows().take(table.most_rows()) {
            table.push(seen.iter().map(ToString::to_string).chain([format!("   {action}")]).collect());
        }
        table.write(f, if self.rule.support.is_empty() { self.rule.actions.len() } else { self.rows().count() })
    }
}

impl fmt::Debug for Policy<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Policy");
        fields.field("decision", &self.decision()).field("depends_on", &self.depends_on()).finish_non_exhaustive()
    }
}
