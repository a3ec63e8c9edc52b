//! The independencies that a graph states, and whether two DAGs state the same.
//!
//! One definition serves directed, undirected and mixed graphs (Lauritzen 1996, section 3.2). A variable's boundary is
//! its parents and neighbours. Its descendants lie below it or below a variable that undirected edges connect it to.

use std::collections::HashSet;

use super::Graph;
use crate::ir::VariableId;
use crate::limits::ENUMERATION;

/// `a` is independent of `b`, given `given`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Statement {
    /// One side.
    pub a: Vec<VariableId>,
    /// The other.
    pub b: Vec<VariableId>,
    /// What is conditioned on, the graph's givens included.
    pub given: Vec<VariableId>,
}

impl Graph {
    /// Marks `start` and all that `step` leads to from it.
    fn reach<'a, I: IntoIterator<Item = &'a VariableId>>(
        &self,
        start: &[VariableId],
        mut step: impl FnMut(VariableId) -> I,
    ) -> Vec<bool> {
        let (mut reached, mut stack) = (vec![false; self.variables()], start.to_vec());
        while let Some(variable) = stack.pop() {
            if !std::mem::replace(&mut reached[variable], true) {
                stack.extend(step(variable));
            }
        }
        reached
    }

    fn marked(&self, is: impl Fn(VariableId) -> bool) -> Vec<VariableId> {
        (0..self.variables()).filter(|&variable| is(variable)).collect()
    }

    /// The variables from which arrows lead to this one, in order.
    pub fn ancestors(&self, variable: VariableId) -> Vec<VariableId> {
        let reached = self.reach(&self.parents[variable], |other| &self.parents[other]);
        self.marked(|other| reached[other])
    }

    /// The variables to which arrows lead from this one, in order.
    pub fn descendants(&self, variable: VariableId) -> Vec<VariableId> {
        let reached = self.reach(&self.children[variable], |other| &self.children[other]);
        self.marked(|other| reached[other])
    }

    /// The variables that share a clique with this one, in order.
    pub fn neighbours(&self, variable: VariableId) -> Vec<VariableId> {
        let partners = self.cliques_of[variable].iter().flat_map(|&clique| &self.cliques[clique]);
        super::sorted_without(partners, variable)
    }

    /// The other variables that are not descendants: those on the boundary or given, then the rest.
    fn non_descendants(&self, variable: VariableId) -> (Vec<VariableId>, Vec<VariableId>) {
        let mut crossed = vec![false; self.cliques.len()];
        let component = self.reach(&[variable], |other| {
            let cliques = self.cliques_of[other]
                .iter()
                .filter(|&&clique| !self.given[other] && !std::mem::replace(&mut crossed[clique], true));
            cliques.flat_map(|&clique| &self.cliques[clique]).collect::<Vec<_>>()
        });
        let below =
            self.reach(&self.marked(|other| component[other] && !self.given[other]), |other| &self.children[other]);
        let mut on_boundary = self.given.clone();
        self.neighbours(variable).iter().chain(&self.parents[variable]).for_each(|&other| on_boundary[other] = true);
        self.marked(|other| other != variable && (component[other] || !below[other]))
            .into_iter()
            .partition(|&other| on_boundary[other])
    }

    /// Each variable is independent of its other non-descendants, given its boundary. `None` if that is too much to list.
    pub fn local_statements(&self) -> Option<Vec<Statement>> {
        let statements = self.marked(|variable| !self.given[variable]).into_iter().filter_map(|variable| {
            let (given, b) = self.non_descendants(variable);
            (!b.is_empty()).then(|| Statement { a: vec![variable], b, given })
        });
        (self.variables().saturating_mul(self.size()) <= ENUMERATION).then(|| statements.collect())
    }

    /// Each variable is independent of each non-adjacent non-descendant, given the others. `None` if that is too much.
    pub fn pairwise_statements(&self) -> Option<Vec<Statement>> {
        let local = self.local_statements()?;
        if local.iter().map(|local| local.b.len() * (local.b.len() + local.given.len())).sum::<usize>() > ENUMERATION {
            return None;
        }
        let (mut statements, mut seen) = (Vec::new(), HashSet::new());
        for Statement { a, b, given } in local {
            for &other in &b {
                let given = super::sorted_without(given.iter().chain(&b), other);
                if seen.insert((a[0].min(other), a[0].max(other), given.clone())) {
                    statements.push(Statement { a: a.clone(), b: vec![other], given });
                }
            }
        }
        Some(statements)
    }

    fn size(&self) -> usize {
        self.variables() + self.parents.iter().chain(&self.cliques).map(Vec::len).sum::<usize>()
    }

    /// Whether no clique joins two variables.
    pub fn is_directed(&self) -> bool {
        self.cliques.iter().all(|clique| clique.len() < 2)
    }

    /// For two DAGs over the same variables: whether they have the same edges and the same unshielded colliders.
    pub fn is_markov_equivalent(&self, other: &Self) -> bool {
        let arrows = |graph: &Self| -> HashSet<_> { graph.arrows().collect() };
        let (mine, theirs) = (arrows(self), arrows(other));
        let joins = |arrows: &HashSet<_>, a, b| arrows.contains(&(a, b)) || arrows.contains(&(b, a));
        // An arrow may turn round only if its tail is joined to all other parents of its head.
        let may_turn = |graph: &Self, arrows: &HashSet<(usize, usize)>, others: &HashSet<_>| {
            arrows.difference(others).all(|&(tail, head)| {
                joins(others, tail, head)
                    && graph.parents[head].iter().all(|&parent| parent == tail || joins(arrows, parent, tail))
            })
        };
        may_turn(self, &mine, &theirs) && may_turn(other, &theirs, &mine)
    }
}
