//! One number for each element of each variable, once the lengths are known.

use super::picks::Picks;
use super::{Unrolling, element_text, has_lookup};
use crate::family::states_at;
use crate::graph::Graph;
use crate::ir::{AxisId, Factor, Index, Model, VariableId};

/// The elements of all variables and the places in the scopes of all instances, saturating.
pub fn work(model: &Model, lengths: &[usize]) -> usize {
    let count =
        |axes: &[AxisId], each: usize| axes.iter().fold(each, |count, &axis| count.saturating_mul(lengths[axis]));
    let elements = model.variables.iter().map(|variable| count(&variable.axes, 1));
    // An index that is a variable may pick any position of its axis.
    let candidates = |factor: &Factor, position: usize| {
        let indices = model.variables[factor.scope[position]].axes.iter().zip(factor.repeat.access(position));
        let open = indices.filter(|(_, index)| matches!(index, Index::Lookup(_)));
        open.fold(1_usize, |count, (&axis, _)| count.saturating_mul(lengths[axis]))
    };
    let places = model.factors.iter().map(|factor| {
        let of_one =
            (0..factor.scope.len()).map(|position| candidates(factor, position)).fold(0, usize::saturating_add);
        count(&factor.repeat.axes, of_one)
    });
    elements.chain(places).fold(0, usize::saturating_add)
}

/// The elements, numbered variable by variable.
pub struct Numbering<'a> {
    pub unrolling: Unrolling<'a>,
    /// The first number of each variable; last, how many there are.
    firsts: Vec<usize>,
}

impl<'a> Numbering<'a> {
    pub fn new(unrolling: Unrolling<'a>) -> Self {
        let mut firsts = vec![0];
        for variable in 0..unrolling.model.variables.len() {
            firsts.push(firsts[variable] + unrolling.elements(variable));
        }
        Self { unrolling, firsts }
    }

    pub fn count(&self) -> usize {
        self.firsts[self.firsts.len() - 1]
    }

    pub fn all_of(&self, variable: VariableId) -> std::ops::Range<usize> {
        self.firsts[variable]..self.firsts[variable + 1]
    }

    /// The element that an access points at, if it exists.
    pub fn find(&self, variable: VariableId, access: &[Index], at: &[usize]) -> Option<usize> {
        let element = self.unrolling.element(&self.unrolling.model.variables[variable].axes, access, at)?;
        Some(self.firsts[variable] + element)
    }

    pub fn variable_of(&self, element: usize) -> VariableId {
        self.firsts.partition_point(|&first| first <= element) - 1
    }

    /// Each axis of an element's variable, with its position there.
    pub fn positions(&self, element: usize) -> impl Iterator<Item = (AxisId, usize)> + use<'a> {
        let variable = self.variable_of(element);
        let positions = states_at(element - self.firsts[variable], &self.unrolling.shape(variable).collect::<Vec<_>>());
        self.unrolling.model.variables[variable].axes.iter().copied().zip(positions)
    }

    pub fn name(&self, element: usize) -> String {
        let variable = self.variable_of(element);
        let shape: Vec<_> = self.unrolling.shape(variable).collect();
        element_text(self.unrolling.model.name_of(variable), &shape, element - self.firsts[variable])
    }

    pub fn is_given(&self, element: usize) -> bool {
        let id = self.variable_of(element);
        let variable = &self.unrolling.model.variables[id];
        variable.given || element - self.firsts[id] < variable.given_first
    }

    /// Calls `visit(running indices, scope)` for each instance of a factor.
    pub fn for_each_instance(&self, factor: &Factor, mut visit: impl FnMut(&[usize], Vec<usize>)) {
        self.unrolling.for_each_instance(factor, |at, elements| {
            visit(at, factor.scope.iter().zip(elements).map(|(&variable, at)| self.firsts[variable] + at).collect());
        });
    }

    /// The elements that a position of an instance's scope may have.
    pub fn candidates(&self, factor: &Factor, position: usize, at: &[usize], picks: Picks) -> Vec<usize> {
        let variable = factor.scope[position];
        let elements = self.unrolling.candidates(variable, factor.repeat.access(position), at, picks);
        elements.into_iter().map(|element| self.firsts[variable] + element).collect()
    }

    /// An element that no conditional applies to, since a constant index of its parents is out of range.
    pub fn without_distribution(&self) -> Option<usize> {
        let conditionals = self.unrolling.model.factors.iter().filter_map(|factor| Some((factor.child()?, factor)));
        let mut is_covered = vec![false; self.count()];
        for (_, factor) in conditionals.clone() {
            self.for_each_instance(factor, |_, scope| is_covered[scope[scope.len() - 1]] = true);
        }
        conditionals
            .flat_map(|(child, _)| self.all_of(child))
            .find(|&element| !is_covered[element] && !self.is_given(element))
    }

    /// The graph over the elements, of the factors that are `kept`.
    pub fn graph(&self, picks: Picks, kept: impl Fn(&Factor) -> bool) -> Graph {
        let mut graph = Graph::new((0..self.count()).map(|element| self.is_given(element)).collect());
        for factor in self.unrolling.model.factors.iter().filter(|factor| kept(factor)) {
            let has_lookups = factor.repeat.accesses.iter().any(|access| has_lookup(access));
            self.for_each_instance(factor, |at, mut scope| {
                let child = factor.child().and_then(|_| scope.pop());
                if has_lookups {
                    let all = (0..scope.len()).flat_map(|position| self.candidates(factor, position, at, picks));
                    scope = all.filter(|&element| Some(element) != child).collect();
                }
                scope.sort_unstable();
                scope.dedup();
                match child {
                    Some(child) => scope.into_iter().for_each(|parent| graph.add_arrow(parent, child)),
                    None => graph.add_clique(scope),
                }
            });
        }
        graph
    }
}
