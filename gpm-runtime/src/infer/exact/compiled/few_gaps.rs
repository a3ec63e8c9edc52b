//! A row that is nearly complete needs no plan. Its gaps fall into *groups* that share no table, and the posterior of each group
//! is the normalised product of its own tables, at each of its joint states.

use gpm_core::family::advance;
use gpm_core::ir::VariableId;

use crate::evidence::{Cell, Findings};
use crate::infer::Distribution;
use crate::infer::exact::union_find::find;
use crate::math::{ln_sum_exp, pick};

/// A model whose one plan takes fewer multiplications is quicker by that.
const LEAST_PLAN_WORK: f64 = 3e5;
/// The lookups that a row may take. A plan for its gaps takes about as long.
const MOST_LOOKUPS: f64 = 1e5;

/// Gaps that tables join, and those tables.
#[derive(Default)]
struct GapGroup {
    gaps: Vec<VariableId>,
    pieces: Vec<usize>,
    /// For each joint state of the gaps, the last changing fastest.
    posterior: Vec<f64>,
}

pub struct FewGaps<'a> {
    distribution: &'a Distribution,
    /// Each variable's state. That of a gap changes as its group is gone through.
    states: Vec<usize>,
    /// The first has no gaps, and so all the tables that have none.
    groups: Vec<GapGroup>,
    pub ln_total: f64,
}

fn groups_of(distribution: &Distribution, seen: Findings<'_>) -> Vec<GapGroup> {
    let pieces = &distribution.model.ground().pieces;
    let is_gap = |variable: &VariableId| seen.cells[*variable] == Cell::Unseen;
    let mut links: Vec<_> = (0..seen.cells.len()).collect();
    for piece in pieces {
        let mut gaps = piece.scope.iter().copied().filter(is_gap);
        let Some(first) = gaps.next() else { continue };
        for other in gaps {
            let other = find(&mut links, other);
            links[other] = find(&mut links, first);
        }
    }
    let mut groups = vec![GapGroup::default()];
    let mut group_of = vec![0; links.len()];
    for gap in (0..links.len()).filter(is_gap) {
        let root = find(&mut links, gap);
        if group_of[root] == 0 {
            group_of[root] = groups.len();
            groups.push(GapGroup::default());
        }
        group_of[gap] = group_of[root];
        groups[group_of[gap]].gaps.push(gap);
    }
    for (id, piece) in pieces.iter().enumerate() {
        groups[piece.scope.iter().copied().find(is_gap).map_or(0, |gap| group_of[gap])].pieces.push(id);
    }
    groups
}

impl<'a> FewGaps<'a> {
    /// `None` if a plan would be quicker or is needed, or if the evidence is impossible. The evidence has been checked.
    pub fn of(distribution: &'a Distribution, seen: Findings<'_>) -> Option<Self> {
        let model = &distribution.model;
        let ground = model.ground();
        let has_quick_plan = || model.tabulation().outline().as_ref().is_ok_and(|plan| plan.work() <= LEAST_PLAN_WORK);
        if model.has_cliques || ground.has_helpers() || has_quick_plan() {
            return None;
        }
        let is_hard = |cell: &Cell| matches!(cell, Cell::Unseen | Cell::Seen(_));
        if !seen.cells.iter().all(is_hard) || !seen.pins.is_empty() {
            return None;
        }
        let mut groups = groups_of(distribution, seen);
        let joint_states = |group: &GapGroup| group.gaps.iter().map(|&gap| ground.cards[gap] as f64).product::<f64>();
        if groups.iter().map(|group| joint_states(group) * group.pieces.len() as f64).sum::<f64>() > MOST_LOOKUPS {
            return None;
        }
        let states = seen.cells.iter().map(|cell| cell.state().unwrap_or(0)).collect();
        let mut row = Self { distribution, states, groups: Vec::new(), ln_total: 0.0 };
        let logarithms = distribution.logarithms();
        for group in &mut groups {
            let mut ln_weights = vec![0.0; joint_states(group) as usize];
            row.for_each_entry(group, |joint_state, _, entry| ln_weights[joint_state] += logarithms[entry]);
            let ln_sum = ln_sum_exp(ln_weights.iter().copied());
            group.posterior = ln_weights.into_iter().map(|ln_weight| (ln_weight - ln_sum).exp()).collect();
            row.ln_total += ln_sum;
        }
        (row.ln_total > f64::NEG_INFINITY).then_some(Self { groups, ..row })
    }

    /// Calls `visit(joint state, piece, entry)` for the entry of each of a group's tables, at each of its joint states.
    fn for_each_entry(&mut self, group: &GapGroup, mut visit: impl FnMut(usize, usize, usize)) {
        let ground = self.distribution.model.ground();
        let cards: Vec<_> = group.gaps.iter().map(|&gap| ground.cards[gap]).collect();
        let mut states = vec![0; cards.len()];
        for joint_state in 0..cards.iter().product() {
            group.gaps.iter().zip(&states).for_each(|(&gap, &state)| self.states[gap] = state);
            for &id in &group.pieces {
                let piece = &ground.pieces[id];
                let place = piece
                    .scope
                    .iter()
                    .fold(0, |place, &variable| place * ground.cards[variable] + self.states[variable]);
                visit(joint_state, id, piece.range.start + place);
            }
            advance(&mut states, &cards);
        }
    }

    /// Adds the posterior of each entry, times the `weight` of its table.
    pub fn add_counts(mut self, weight: &dyn Fn(usize) -> f64, counts: &mut [f64]) {
        for group in std::mem::take(&mut self.groups) {
            self.for_each_entry(&group, |joint_state, piece, entry| {
                counts[entry] += weight(piece) * group.posterior[joint_state]
            });
        }
    }

    pub fn sample(&self, uniform: &mut dyn FnMut() -> f64, draw: &mut [usize]) {
        let cards = &self.distribution.model.ground().cards;
        draw.copy_from_slice(&self.states[..draw.len()]);
        for group in &self.groups[1..] {
            let mut joint_state = pick(group.posterior.iter().copied(), uniform());
            for &gap in group.gaps.iter().rev() {
                draw[gap] = joint_state % cards[gap];
                joint_state /= cards[gap];
            }
        }
    }
}
