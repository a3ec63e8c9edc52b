//! Counting complete rows, a column at a time.

use std::ops::{Add, Mul};

use gpm_core::family::advance;
use gpm_core::ground::Piece;
use gpm_core::ir::VariableId;

use super::Dataset;
use crate::model::SizedModel;

/// With many rows, tables are counted together while their variables have at most this many joint states.
const MOST_JOINT_STATES: usize = 1024;
/// A table looks for company among this many of the latest groups.
const GROUPS_TRIED: usize = 16;

/// Tables that are counted as one, over all their variables, and summed out afterwards.
pub struct TableGroup<'a> {
    scope: Vec<VariableId>,
    pieces: Vec<&'a Piece>,
}

fn joint_states(model: &SizedModel, scope: &[VariableId]) -> usize {
    scope.iter().fold(1, |states, &variable| states.saturating_mul(model.ground().cards[variable]))
}

impl<'a> TableGroup<'a> {
    /// Each table joins the group that it enlarges least.
    pub fn all(model: &'a SizedModel) -> Vec<Self> {
        let mut groups = Vec::<Self>::new();
        for piece in &model.ground().pieces {
            let added = |group: &Self| -> Vec<_> {
                piece.scope.iter().copied().filter(|variable| !group.scope.contains(variable)).collect()
            };
            let growth = |group: &Self| joint_states(model, &added(group));
            let has_room = |group: &&mut Self| {
                joint_states(model, &group.scope).saturating_mul(growth(group)) <= MOST_JOINT_STATES
            };
            match groups.iter_mut().rev().take(GROUPS_TRIED).filter(has_room).min_by_key(|group| growth(group)) {
                Some(group) => {
                    group.scope.extend(added(group));
                    group.pieces.push(piece);
                }
                None => groups.push(Self { scope: piece.scope.to_vec(), pieces: vec![piece] }),
            }
        }
        groups
    }

    /// The count of each joint state in a table without gaps.
    pub fn count(&self, model: &SizedModel, table: &Dataset) -> Vec<f64> {
        let mut joint = vec![0.0; joint_states(model, &self.scope)];
        count_columns(model, &self.scope, table, &mut joint);
        joint
    }

    /// Adds those to the counts of all the model's tables.
    pub fn sum_out(&self, model: &SizedModel, joint: &[f64], counts: &mut [f64]) {
        let cards: Vec<_> = self.scope.iter().map(|&variable| model.ground().cards[variable]).collect();
        for piece in &self.pieces {
            let axis_of = |variable| self.scope.iter().position(|other| other == variable);
            let axes: Vec<_> = piece.scope.iter().filter_map(axis_of).collect();
            let mut states = vec![0; cards.len()];
            for count in joint {
                let entry = axes.iter().fold(0, |entry, &axis| entry * cards[axis] + states[axis]);
                counts[piece.range.start + entry] += count;
                advance(&mut states, &cards);
            }
        }
    }
}

/// Gives the joint state of each row, a block at a time with its first row. Narrow positions fill more lanes.
#[inline(always)]
fn for_each_block<P>(
    model: &SizedModel,
    scope: &[VariableId],
    table: &Dataset,
    narrowed: fn(u32) -> P,
    mut take: impl FnMut(usize, &[P]),
) where
    P: Copy + Add<Output = P> + Mul<Output = P>,
{
    const BLOCK: usize = 2048;
    let mut positions = [narrowed(0); BLOCK];
    for first in (0..table.len()).step_by(BLOCK) {
        let positions = &mut positions[..BLOCK.min(table.len() - first)];
        positions.fill(narrowed(0));
        for &variable in scope {
            let card = narrowed(model.ground().cards[variable] as u32);
            table.cells.columns[variable].deepen(first, card, positions, narrowed);
        }
        take(first, positions);
    }
}

/// Counts the joint states of some variables in the rows of a table without gaps.
pub fn count_columns(model: &SizedModel, scope: &[VariableId], table: &Dataset, counts: &mut [f64]) {
    // Rows in turn count in separate copies of a small table, so that a common entry does not wait on itself.
    const COPIES: usize = 8;
    const MOST_COPIED: usize = 1 << 12;
    let is_small = counts.len() <= MOST_COPIED.min(table.len() / COPIES);
    if table.weights().is_some() || !is_small || u32::try_from(table.len()).is_err() {
        let add_weights = |first: usize, positions: &[u32]| {
            (first..).zip(positions).for_each(|(row, &at)| counts[at as usize] += table.cells.weight(row))
        };
        return for_each_block(model, scope, table, |position| position, add_weights);
    }
    let mut copies = vec![[0_u32; COPIES]; counts.len()];
    let count = |_, positions: &[u16]| {
        let (groups, rest) = positions.as_chunks::<COPIES>();
        for group in groups {
            (0..COPIES).for_each(|copy| copies[usize::from(group[copy])][copy] += 1);
        }
        rest.iter().for_each(|&at| copies[usize::from(at)][0] += 1);
    };
    for_each_block(model, scope, table, |position| position as u16, count);
    counts.iter_mut().zip(copies).for_each(|(count, copies)| *count += f64::from(copies.iter().sum::<u32>()));
}
