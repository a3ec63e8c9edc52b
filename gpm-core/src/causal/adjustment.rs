//! Adjustment sets: the Z with Pr(y | do(x)) = Σ_z Pr(y | x, z) Pr(z).
//!
//! The complete criterion (Shpitser, VanderWeele and Robins, 2010) is that Z has no descendant of a variable on a causal
//! path, and separates X from Y in the *proper back-door graph*, which lacks the first arrow of each such path.
//!
//! The minimal sets are then the minimal separators in the moral graph of the ancestors (van der Zander, Liśkiewicz and
//! Textor, 2019). Takata's search lists those with polynomial delay.

use super::diagram::Heading;
use super::{CausalDiagram, CausalQuestion, FoundSets, SearchLimit};
use crate::graph::Graph;
use crate::ir::VariableId;

/// The two halves of the criterion.
struct Criterion {
    back_door_graph: Graph,
    is_forbidden: Vec<bool>,
}

/// A moral graph, kept as the sets whose members it joins.
struct Separation<'a> {
    question: &'a CausalQuestion,
    families: Vec<Vec<VariableId>>,
    families_of: Vec<Vec<usize>>,
    may_adjust: Vec<bool>,
}

/// The separators that have all of `inside` on the outcomes' side, and all of `kept` as members.
struct Branch {
    inside: Vec<VariableId>,
    kept: Vec<VariableId>,
}

/// What a walk from one side reached, and where it stopped.
struct Side {
    members: Vec<VariableId>,
    border: Vec<VariableId>,
}

impl CausalDiagram {
    fn criterion(&self, CausalQuestion { causes, outcomes, .. }: &CausalQuestion) -> Criterion {
        let is_cause = self.mask(causes);
        let is_no_cause = |variable: VariableId| !is_cause[variable];
        let is_affected = self.reach(causes, Heading::ToChildren, &is_no_cause);
        let affects = self.reach(outcomes, Heading::ToParents, &is_no_cause);
        let on_causal_paths: Vec<_> =
            (0..affects.len()).filter(|&variable| is_affected[variable] && affects[variable]).collect();
        let mut back_door_graph = self.mixed.clone();
        for &variable in &on_causal_paths {
            for &cause in self.dag.parents(variable).iter().filter(|&&parent| is_cause[parent]) {
                back_door_graph.remove_arrow(cause, variable);
            }
        }
        Criterion { back_door_graph, is_forbidden: self.reach(&on_causal_paths, Heading::ToChildren, &is_no_cause) }
    }

    /// Whether adjusting for a set gives the effect. The question has no conditions.
    pub fn is_adjustment_set(&self, question: &CausalQuestion, set: &[VariableId]) -> bool {
        let Criterion { back_door_graph, is_forbidden } = self.criterion(question);
        set.iter().all(|&variable| !is_forbidden[variable] && !self.is_hidden[variable])
            && back_door_graph.open_path(&question.causes, &question.outcomes, set).is_none()
    }

    /// The minimal adjustment sets. The first is the nearest to the outcomes, which tends to estimate best.
    ///
    /// With conditions w the formula is Σ_z Pr(y | x, z, w) Pr(z | w), and neither z nor w may descend from a cause.
    pub fn adjustment_sets(&self, question: &CausalQuestion, limit: SearchLimit) -> FoundSets {
        let Criterion { back_door_graph, mut is_forbidden } = self.criterion(question);
        if !question.conditions.is_empty() {
            is_forbidden = self.reach(&question.causes, Heading::ToChildren, &|_| true);
            if question.conditions.iter().any(|&condition| is_forbidden[condition]) {
                return FoundSets::default();
            }
        }
        let mut may_adjust: Vec<_> = (0..is_forbidden.len()).map(|v| !is_forbidden[v] && !self.is_hidden[v]).collect();
        question.variables().into_iter().for_each(|variable| may_adjust[variable] = false);

        // Taking arrows out of causes away leaves the ancestors of the causes and the outcomes together as they were.
        let is_ancestor = self.reach(&question.variables(), Heading::ToParents, &|_| true);
        let is_condition = self.mask(&question.conditions);
        let ancestors = (0..back_door_graph.variables()).filter(|&variable| is_ancestor[variable]);
        let families = ancestors.map(|child| [back_door_graph.parents(child), &[child]].concat());
        let mut families: Vec<_> = families.chain(back_door_graph.cliques().iter().cloned()).collect();
        let mut families_of = vec![Vec::new(); may_adjust.len()];
        for (number, family) in families.iter_mut().enumerate() {
            family.retain(|&member| !is_condition[member]);
            family.iter().for_each(|&member| families_of[member].push(number));
        }
        Separation { question, families, families_of, may_adjust }.list(limit, self.size)
    }
}

impl Separation<'_> {
    /// Walks from the `starts`, and stops at each variable that `stops` marks.
    fn side(&self, starts: &[VariableId], stops: &[bool]) -> Side {
        let mut is_reached = vec![false; stops.len()];
        starts.iter().for_each(|&start| is_reached[start] = true);
        let mut is_crossed = vec![false; self.families.len()];
        let mut side = Side { members: starts.to_vec(), border: Vec::new() };
        let mut done = 0;
        while let Some(&variable) = side.members.get(done) {
            done += 1;
            for &family in &self.families_of[variable] {
                if std::mem::replace(&mut is_crossed[family], true) {
                    continue;
                }
                for &other in &self.families[family] {
                    if !std::mem::replace(&mut is_reached[other], true) {
                        if stops[other] { side.border.push(other) } else { side.members.push(other) }
                    }
                }
            }
        }
        side
    }

    fn mask(&self, set: &[VariableId]) -> Vec<bool> {
        let mut mask = vec![false; self.may_adjust.len()];
        set.iter().for_each(|&variable| mask[variable] = true);
        mask
    }

    /// The outcomes' side of the minimal separator that is nearest to them in a branch, if the branch has any.
    fn nearest(&self, branch: &Branch) -> Option<Side> {
        let near = self.side(&branch.inside, &self.may_adjust);
        let is_cause = self.mask(&self.question.causes);
        if near.members.iter().any(|&member| is_cause[member]) {
            return None;
        }
        // Of the border, only what the causes reach is needed.
        let is_needed = self.mask(&self.side(&self.question.causes, &self.mask(&near.border)).border);
        branch.kept.iter().all(|&kept| is_needed[kept]).then(|| self.side(&self.question.outcomes, &is_needed))
    }

    /// Each other separator of a branch has some member of the nearest one on the outcomes' side. The first such
    /// member splits them into smaller branches.
    fn list(&self, limit: SearchLimit, size: usize) -> FoundSets {
        /// A separator whose branches are being gone through.
        struct Fork {
            side: Side,
            kept: Vec<VariableId>,
            movable: Vec<VariableId>,
        }

        let mut found = FoundSets::default();
        let mut forks: Vec<Fork> = Vec::new();
        let mut branch = Branch { inside: self.question.outcomes.clone(), kept: Vec::new() };
        let mut steps = 0;
        loop {
            steps += size;
            if let Some(mut side) = self.nearest(&branch) {
                if found.sets.len() == limit.sets {
                    return FoundSets { is_cut_short: true, ..found };
                }
                side.border.sort_unstable();
                found.sets.push(side.border.clone());
                let is_kept = self.mask(&branch.kept);
                let movable = side.border.iter().copied().filter(|&member| !is_kept[member]).collect();
                forks.push(Fork { side, kept: branch.kept, movable });
            }
            branch = loop {
                let Some(fork) = forks.last_mut() else { return found };
                if let Some(moved) = fork.movable.pop() {
                    let inside = [&fork.side.members[..], &[moved]].concat();
                    let kept = fork.kept.clone();
                    fork.kept.push(moved);
                    forks.pop_if(|fork| fork.movable.is_empty());
                    break Branch { inside, kept };
                }
                forks.pop();
            };
            if steps > limit.steps {
                return FoundSets { is_cut_short: true, ..found };
            }
        }
    }
}
