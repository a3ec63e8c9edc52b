//! What each action of the first decision is worth.

use std::fmt;

use gpm_core::family::states_at;

use super::Strategy;
use super::diagram::{ActionValues, is_supported};
use super::meter::{Meter, OutOfReach};
use super::potential::{NodeId, position};
use super::reduction::ReducedDiagram;
use super::strategy::utility_text;
use crate::Error;
use crate::support::text_table::TextTable;

/// About what one [`FirstMove`] takes, for each name in it.
const BYTES_PER_NAME: usize = 64;

/// One action of a first decision, in one case of what it sees.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct FirstMove {
    /// The decision.
    pub decision: String,
    /// Each variable that it sees and the evidence does not fix, with its state.
    pub seen: Vec<(String, String)>,
    /// The action.
    pub action: String,
    /// The expected sum of all utilities in that case, if the other decisions follow their policies.
    pub expected_utility: f64,
    /// Whether the strategy takes it.
    pub is_chosen: bool,
}

/// A list of [`FirstMove`]s. `Display` prints it as a table.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
pub struct FirstMoves(Vec<FirstMove>);

impl std::ops::Deref for FirstMoves {
    type Target = [FirstMove];

    fn deref(&self) -> &[FirstMove] {
        &self.0
    }
}

impl Strategy {
    /// The value of each action of each open decision that no other open one comes before, in each case of what it sees
    /// that can occur. The last of what it sees changes fastest, and then the action.
    ///
    /// # Errors
    /// If the list is out of reach.
    pub fn first_moves(&self) -> Result<FirstMoves, Error> {
        let diagram = &self.grounded.diagram;
        let numbering = &self.grounded.numbering;
        let meter = &mut Meter::new(&diagram.cards, numbering.network.distribution().budget);
        self.list_first_moves(meter).map(FirstMoves).map_err(|why| numbering.explain(&diagram.cards, why))
    }

    fn list_first_moves(&self, meter: &mut Meter<'_>) -> Result<Vec<FirstMove>, OutOfReach> {
        let diagram = &self.grounded.diagram;
        let mut followed = ReducedDiagram::new(diagram);
        let mut is_later = vec![false; followed.vertices.len()];
        let mut firsts = Vec::new();
        for (turn, &decision) in diagram.decisions.iter().enumerate() {
            if !is_later[decision] {
                followed.with_descendants(decision).into_iter().for_each(|vertex| is_later[vertex] = true);
                firsts.push(turn);
            }
        }
        for (&decision, rule) in diagram.decisions.iter().zip(&self.rules) {
            followed.follow(decision, rule, meter)?;
        }

        let utilities = followed.utilities();
        let mut moves = Vec::new();
        for turn in firsts {
            let decision = diagram.decisions[turn];
            followed.reopen(decision, diagram.parents(decision));
            // With every ancestor of what it sees, the support is whole.
            let mut tables = followed.requisite(&utilities, Some(decision)).tables;
            tables.extend(followed.requisite(diagram.parents(decision), None).tables);
            tables.sort_unstable();
            tables.dedup();
            let values = followed.action_values(decision, &utilities, &tables, meter)?;
            meter.keep(values.utilities.values.len() * 2 * BYTES_PER_NAME * values.utilities.scope.len())?;
            self.list(turn, &values, &mut moves);
            followed.follow(decision, &self.rules[turn], meter)?;
        }
        Ok(moves)
    }

    fn list(&self, turn: usize, values: &ActionValues, moves: &mut Vec<FirstMove>) {
        let diagram = &self.grounded.diagram;
        let numbering = &self.grounded.numbering;
        let decision = diagram.decisions[turn];
        let family = [diagram.parents(decision), &[decision]].concat();
        let lengths: Vec<_> = family.iter().map(|&node| diagram.cards[node]).collect();
        for entry in 0..values.utilities.values.len() {
            let states = states_at(entry, &lengths);
            let state_of = |node: NodeId| family.iter().position(|&member| member == node).map_or(0, |at| states[at]);
            let named = |&node: &NodeId| (numbering.name(node), numbering.state_name(node, state_of(node)).to_string());
            if is_supported(&values.support, &diagram.cards, state_of) {
                let (name, action) = named(&decision);
                moves.push(FirstMove {
                    decision: name,
                    seen: diagram.parents(decision).iter().map(named).collect(),
                    action,
                    expected_utility: values.utilities.values
                        [position(&diagram.cards, &values.utilities.scope, state_of)],
                    is_chosen: self.rules[turn].action(&diagram.cards, state_of) == state_of(decision),
                });
            }
        }
    }
}

impl fmt::Display for FirstMoves {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, moves) in self.chunk_by(|a, b| a.decision == b.decision).enumerate() {
            let names = moves[0].seen.iter().map(|(name, _)| name.as_str());
            let headings = names.chain([moves[0].decision.as_str(), "expected utility", ""]);
            let mut table = TextTable::of_names(f, headings.map(str::to_owned).collect(), usize::MAX);
            for FirstMove { seen, action, expected_utility, is_chosen, .. } in moves {
                let mark = if *is_chosen { "<- best" } else { "" };
                let figures = [action.clone(), utility_text(*expected_utility, f.precision()), mark.to_owned()];
                table.push(seen.iter().map(|(_, state)| state.clone()).chain(figures).collect());
            }
            f.write_str(if number == 0 { "" } else { "\n\n" })?;
            table.write(f, moves.len())?;
        }
        Ok(())
    }
}
