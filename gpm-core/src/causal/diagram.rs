//! A graph read as causes, some of them hidden.
//!
//! The literature first projects the hidden variables away (Verma and Pearl's latent projection): a path through hidden
//! variables becomes an arrow, and a hidden common cause a two-headed one. That can square the size of the graph, so
//! the walks here pass through the hidden variables instead, and find what they would find in the projection.

use crate::graph::Graph;
use crate::ir::VariableId;

/// Which way a walk follows the arrows.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Heading {
    ToParents,
    ToChildren,
}

/// Marks a variable that is in no district.
pub(super) const NO_DISTRICT: usize = usize::MAX;

/// A graph in which each arrow is a direct cause.
///
/// A model says nothing of how its givens come about, so they may depend on each other. Variables in cliques are
/// background: they depend on each other, and nothing causes them.
#[derive(Debug, Clone)]
pub struct CausalDiagram {
    /// The model's arrows and cliques, and one more clique of the givens.
    pub(super) mixed: Graph,
    /// Only arrows: a hidden *stand-in* is the parent of each set of variables that cliques connect. Stand-ins are
    /// numbered after the model's variables.
    pub(super) dag: Graph,
    pub(super) is_hidden: Vec<bool>,
    /// For each of the model's variables, whether it shares a clique with a random variable or is one in a clique.
    is_joined: Vec<bool>,
    /// The variables and links, which is what one walk costs.
    pub(super) size: usize,
}

impl CausalDiagram {
    /// The graph may have cycles only if nothing but [`is_identifiable`](Self::is_identifiable) is asked.
    pub fn new(graph: &Graph, hidden: &[VariableId]) -> Self {
        let count = graph.variables();
        let mut mixed = Graph::new(vec![false; count]);
        let mut is_joined = vec![false; count];
        let mut size = count;
        for clique in graph.cliques().iter().filter(|clique| clique.len() > 1) {
            if clique.iter().any(|&variable| !graph.is_given(variable)) {
                clique.iter().for_each(|&variable| is_joined[variable] = true);
            }
            size += clique.len();
            mixed.add_clique(clique.clone());
        }
        let givens: Vec<_> = (0..count).filter(|&variable| graph.is_given(variable)).collect();
        if givens.len() > 1 {
            mixed.add_clique(givens);
        }

        let components = mixed.clique_components();
        let mut dag = Graph::new(vec![false; count + components.len()]);
        for (parent, child) in graph.arrows() {
            size += 1;
            mixed.add_arrow(parent, child);
            dag.add_arrow(parent, child);
        }
        for (stand_in, members) in (count..).zip(&components) {
            members.iter().for_each(|&member| dag.add_arrow(stand_in, member));
        }
        let is_hidden = (0..dag.variables()).map(|variable| variable >= count).collect();
        Self { mixed, dag, is_hidden, is_joined, size }.hiding(hidden)
    }

    /// The same with more variables hidden.
    #[must_use]
    pub fn hiding(mut self, hidden: &[VariableId]) -> Self {
        hidden.iter().for_each(|&variable| self.is_hidden[variable] = true);
        self
    }

    /// Whether a variable is never observed.
    pub fn is_hidden(&self, variable: VariableId) -> bool {
        self.is_hidden[variable]
    }

    /// Whether a variable is in a clique, which does not say what it causes. No question may have it as a cause.
    pub fn is_joined(&self, variable: VariableId) -> bool {
        self.is_joined[variable]
    }

    pub(super) fn is_stand_in(&self, variable: VariableId) -> bool {
        variable >= self.mixed.variables()
    }

    /// For each variable, whether it is in the set.
    pub(super) fn mask(&self, set: &[VariableId]) -> Vec<bool> {
        let mut mask = vec![false; self.dag.variables()];
        set.iter().for_each(|&variable| mask[variable] = true);
        mask
    }

    /// The observed variables that a mask marks.
    pub(super) fn observed_in(&self, mask: &[bool]) -> Vec<VariableId> {
        (0..mask.len()).filter(|&variable| mask[variable] && !self.is_hidden[variable]).collect()
    }

    pub(super) fn next_to(&self, variable: VariableId, heading: Heading) -> &[VariableId] {
        match heading {
            Heading::ToParents => self.dag.parents(variable),
            Heading::ToChildren => self.dag.children(variable),
        }
    }

    /// Marks the starts, and all that arrows lead to from them through variables that the walk `may_enter`.
    pub(super) fn reach(
        &self,
        starts: &[VariableId],
        heading: Heading,
        may_enter: &dyn Fn(VariableId) -> bool,
    ) -> Vec<bool> {
        let mut is_reached = self.mask(starts);
        let mut pending = starts.to_vec();
        while let Some(variable) = pending.pop() {
            for &next in self.next_to(variable, heading) {
                if !is_reached[next] && may_enter(next) {
                    is_reached[next] = true;
                    pending.push(next);
                }
            }
        }
        is_reached
    }

    /// The `starts` and their observed ancestors, in the graph over the observed variables `within`.
    pub(super) fn ancestors_within(&self, starts: &[VariableId], within: &[VariableId]) -> Vec<VariableId> {
        let is_within = self.mask(within);
        let may_enter = |variable: VariableId| is_within[variable] || self.is_hidden[variable];
        self.observed_in(&self.reach(starts, Heading::ToParents, &may_enter))
    }

    /// The `starts` and their observed ancestors, once the `causes` and their arrows are taken out.
    pub(super) fn ancestors_without(&self, starts: &[VariableId], causes: &[VariableId]) -> Vec<VariableId> {
        let is_cause = self.mask(causes);
        self.observed_in(&self.reach(starts, Heading::ToParents, &|variable| !is_cause[variable]))
    }

    /// The variables that an arrow out of a hidden variable joins to this one.
    pub(super) fn confounding_links(&self, variable: VariableId) -> impl Iterator<Item = VariableId> {
        let hidden_parents = self.dag.parents(variable).iter().filter(|&&parent| self.is_hidden[parent]);
        let children = if self.is_hidden[variable] { self.dag.children(variable) } else { &[] };
        hidden_parents.chain(children).copied()
    }

    /// Numbers the districts (c-components) of some observed variables: the sets that hidden common causes connect. A
    /// hidden variable that acts on a district has its number too, and any other variable has [`NO_DISTRICT`].
    pub(super) fn district_numbers(&self, members: &[VariableId]) -> Vec<usize> {
        let takes_part = self.reach(members, Heading::ToParents, &|variable| self.is_hidden[variable]);
        let mut numbers = vec![NO_DISTRICT; takes_part.len()];
        let mut count = 0;
        for &first in members {
            if numbers[first] != NO_DISTRICT {
                continue;
            }
            let mut pending = vec![first];
            while let Some(variable) = pending.pop() {
                if takes_part[variable] && numbers[variable] == NO_DISTRICT {
                    numbers[variable] = count;
                    pending.extend(self.confounding_links(variable));
                }
            }
            count += 1;
        }
        numbers
    }

    /// The members of each district of these observed variables.
    pub(super) fn districts(&self, members: &[VariableId]) -> Vec<Vec<VariableId>> {
        let numbers = self.district_numbers(members);
        let mut districts = Vec::new();
        for &member in members {
            if numbers[member] == districts.len() {
                districts.push(Vec::new());
            }
            districts[numbers[member]].push(member);
        }
        districts
    }

    /// The district of one of the `members`.
    pub(super) fn district_of(&self, variable: VariableId, members: &[VariableId]) -> Vec<VariableId> {
        let numbers = self.district_numbers(members);
        members.iter().copied().filter(|&member| numbers[member] == numbers[variable]).collect()
    }

    /// A shortest path from one of the `starts` to a variable that `is_end`. `next` lists the moves from a variable.
    pub(super) fn shortest_path(
        &self,
        starts: &[VariableId],
        next: &dyn Fn(VariableId) -> Vec<VariableId>,
        is_end: &dyn Fn(VariableId) -> bool,
    ) -> Option<Vec<VariableId>> {
        let mut is_reached = self.mask(starts);
        let mut came_from = vec![None; is_reached.len()];
        let mut queue: std::collections::VecDeque<_> = starts.iter().copied().collect();
        while let Some(variable) = queue.pop_front() {
            if is_end(variable) {
                let mut path: Vec<_> = std::iter::successors(Some(variable), |&later| came_from[later]).collect();
                path.reverse();
                return Some(path);
            }
            for other in next(variable) {
                if !std::mem::replace(&mut is_reached[other], true) {
                    came_from[other] = Some(variable);
                    queue.push_back(other);
                }
            }
        }
        None
    }

    /// A shortest path along the arrows, through variables that it `may_enter`.
    pub(super) fn directed_path(
        &self,
        starts: &[VariableId],
        ends: &[VariableId],
        may_enter: &dyn Fn(VariableId) -> bool,
    ) -> Option<Vec<VariableId>> {
        let is_end = self.mask(ends);
        let next = |variable| self.dag.children(variable).iter().copied().filter(|&child| may_enter(child)).collect();
        self.shortest_path(starts, &next, &|variable| is_end[variable])
    }
}
