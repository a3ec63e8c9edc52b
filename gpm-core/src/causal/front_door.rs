//! Front-door sets: the M with Pr(y | do(x)) = Σ_m Pr(m | x) Σ_x' Pr(y | x', m) Pr(x').
//!
//! Pearl's criterion is that (1) M cuts every directed path from X to Y, (2) no back-door path from X to M is open, and
//! (3) X blocks every back-door path from M to Y. Given (2), a path that breaks (3) has no collider: it leads down from
//! an ancestor of Y to a member of M. So walks along the arrows decide all three.
//!
//! A union of sets that meet (2) and (3) meets them too, so any candidates hold a largest such set (Jeong, Tian and
//! Bareinboim, 2022). The search adds one member for each path that breaks the criterion, and that set prunes it.

use std::cell::Cell;

use super::diagram::Heading;
use super::{CausalDiagram, CausalQuestion, FoundSets, SearchLimit};
use crate::ir::VariableId;

struct FrontDoorSearch<'a> {
    diagram: &'a CausalDiagram,
    question: &'a CausalQuestion,
    steps: Cell<usize>,
}

/// The sets that have all the `members`, and nothing but `candidates`.
struct PartialSet {
    members: Vec<VariableId>,
    candidates: Vec<VariableId>,
    /// The variables of a path that the members leave open, last first. One must be added.
    choices: Vec<VariableId>,
}

impl CausalDiagram {
    /// The minimal front-door sets of a question without conditions. If no path leads to the outcomes, there are none.
    pub fn front_door_sets(&self, question: &CausalQuestion, limit: SearchLimit) -> FoundSets {
        let is_cause = self.mask(&question.causes);
        let is_no_cause = |variable: VariableId| !is_cause[variable];
        let is_above_causes = self.reach(&question.causes, Heading::ToParents, &is_no_cause);
        let above_causes: Vec<_> = (0..is_cause.len()).filter(|&v| is_above_causes[v] && !is_cause[v]).collect();
        let has_back_door = self.reach(&above_causes, Heading::ToChildren, &is_no_cause);
        let is_outcome = self.mask(&question.outcomes);
        let mut candidates = self.ancestors_without(&question.outcomes, &question.causes);
        candidates.retain(|&variable| !has_back_door[variable] && !is_outcome[variable]);
        FrontDoorSearch { diagram: self, question, steps: Cell::new(0) }.list(candidates, limit)
    }
}

impl FrontDoorSearch<'_> {
    /// The causes and the members, at which every walk stops.
    fn barriers(&self, members: &[VariableId]) -> Vec<bool> {
        self.steps.set(self.steps.get() + self.diagram.size);
        self.diagram.mask(&[&self.question.causes, members].concat())
    }

    /// The outcomes, and the variables that reach them without passing a barrier.
    fn above_outcomes(&self, is_barrier: &[bool]) -> Vec<bool> {
        self.diagram.reach(&self.question.outcomes, Heading::ToParents, &|variable| !is_barrier[variable])
    }

    fn has_child_in(&self, variable: VariableId, mask: &[bool]) -> bool {
        self.diagram.dag.children(variable).iter().any(|&child| mask[child])
    }

    /// The largest front-door set among the candidates, if they hold any.
    fn largest(&self, mut candidates: Vec<VariableId>) -> Option<Vec<VariableId>> {
        loop {
            let is_barrier = self.barriers(&candidates);
            let is_above = self.above_outcomes(&is_barrier);
            if self.question.causes.iter().any(|&cause| self.has_child_in(cause, &is_above)) {
                return None;
            }
            let above: Vec<_> = (0..is_above.len()).filter(|&variable| is_above[variable]).collect();
            let is_linked = self.diagram.reach(&above, Heading::ToChildren, &|variable| !is_barrier[variable]);
            let count = candidates.len();
            candidates.retain(|&member| self.diagram.dag.parents(member).iter().all(|&parent| !is_linked[parent]));
            if candidates.len() == count {
                return Some(candidates);
            }
        }
    }

    /// A directed path to an outcome that the members must cut and do not: from a cause, or from an ancestor of theirs.
    fn uncut_path(&self, members: &[VariableId]) -> Option<Vec<VariableId>> {
        let is_barrier = self.barriers(members);
        let is_open = |variable: VariableId| !is_barrier[variable];
        let is_above_members = self.diagram.reach(members, Heading::ToParents, &is_open);
        let above_members: Vec<_> = (0..is_barrier.len()).filter(|&v| is_above_members[v] && is_open(v)).collect();
        let path_from = |starts: &[VariableId]| self.diagram.directed_path(starts, &self.question.outcomes, &is_open);
        path_from(&self.question.causes).or_else(|| path_from(&above_members))
    }

    /// A member whose every path to the outcomes another member cuts is needed for nothing.
    fn has_idle_member(&self, members: &[VariableId]) -> bool {
        let is_above = self.above_outcomes(&self.barriers(members));
        members.iter().any(|&member| !self.has_child_in(member, &is_above))
    }

    fn is_minimal(&self, members: &[VariableId]) -> bool {
        let without = |left_out| members.iter().copied().filter(|&member| member != left_out).collect();
        members.iter().all(|&member| self.largest(without(member)).is_none())
    }

    /// `None` if no minimal set has these members and only such candidates.
    fn partial_set(&self, members: Vec<VariableId>, candidates: Vec<VariableId>) -> Option<PartialSet> {
        if self.has_idle_member(&members) {
            return None;
        }
        let candidates = self.largest(candidates)?;
        let is_candidate = self.diagram.mask(&candidates);
        if members.iter().any(|&member| !is_candidate[member]) {
            return None;
        }
        let path = self.uncut_path(&members).unwrap_or_default();
        let choices = path.into_iter().rev().filter(|&variable| is_candidate[variable]).collect();
        Some(PartialSet { members, candidates, choices })
    }

    fn list(&self, candidates: Vec<VariableId>, limit: SearchLimit) -> FoundSets {
        let mut found = FoundSets::default();
        let mut pending: Vec<_> = self.partial_set(Vec::new(), candidates).into_iter().collect();
        while let Some(partial) = pending.last_mut() {
            let Some(choice) = partial.choices.pop() else {
                pending.pop();
                continue;
            };
            if self.steps.get() > limit.steps {
                return FoundSets { is_cut_short: true, ..found };
            }
            let next = self.partial_set([&partial.members[..], &[choice]].concat(), partial.candidates.clone());
            // Later choices leave this one out, so no set is found twice.
            partial.candidates.retain(|&candidate| candidate != choice);
            match next {
                Some(next) if !next.choices.is_empty() => pending.push(next),
                Some(PartialSet { mut members, .. }) if self.is_minimal(&members) => {
                    if found.sets.len() == limit.sets {
                        return FoundSets { is_cut_short: true, ..found };
                    }
                    members.sort_unstable();
                    found.sets.push(members);
                }
                _ => {}
            }
        }
        found
    }
}
