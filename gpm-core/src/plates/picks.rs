//! The elements that an index may pick, where it is a variable whose state is not known.

use super::Unrolling;
use crate::ir::{AxisId, Index, Lookup, Model, VariableId};

/// What an index that is a given is taken to pick. A random one may always pick any element.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Picks {
    /// Every element, which gives all the links that any of its states would.
    Any,
    /// The one that the unrolling's states say.
    Stated,
    /// None, which leaves only links that are there whatever its states are.
    Nothing,
}

impl Model {
    /// These indices, and those of each variable among them, at any depth.
    pub fn nested_indices(&self, access: &[Index]) -> Vec<Index> {
        let mut indices = access.to_vec();
        let mut done = 0;
        while let Some(&index) = indices.get(done) {
            done += 1;
            if let Index::Lookup(id) = index {
                indices.extend(self.lookups[id].access.iter());
            }
        }
        indices
    }

    /// The lookups whose variables are givens.
    pub(super) fn given_lookups(&self) -> impl Iterator<Item = &Lookup> + Clone {
        self.lookups.iter().filter(|lookup| self.variables[lookup.variable].given)
    }

    /// The axes on which some factor has a given as an index.
    pub(super) fn axes_indexed_by_givens(&self) -> Vec<AxisId> {
        let accesses = self.factors.iter().flat_map(|factor| factor.scope.iter().zip(&factor.repeat.accesses));
        let indices = accesses.flat_map(|(&variable, access)| self.variables[variable].axes.iter().zip(access));
        let is_given =
            |index: Index| matches!(index, Index::Lookup(id) if self.variables[self.lookups[id].variable].given);
        let mut axes: Vec<_> = indices.filter(|&(_, &index)| is_given(index)).map(|(&axis, _)| axis).collect();
        axes.sort_unstable();
        axes.dedup();
        axes
    }
}

/// Whether some index of an access is a variable.
pub fn has_lookup(access: &[Index]) -> bool {
    access.iter().any(|index| matches!(index, Index::Lookup(_)))
}

impl Unrolling<'_> {
    /// The elements that an access may point at.
    pub(super) fn candidates(&self, variable: VariableId, access: &[Index], at: &[usize], picks: Picks) -> Vec<usize> {
        let axes = &self.model.variables[variable].axes;
        let is_open = |index: Index| match index {
            Index::Lookup(id) => picks == Picks::Any || !self.model.variables[self.model.lookups[id].variable].given,
            _ => false,
        };
        match access.iter().position(|&index| is_open(index)) {
            Some(position) => {
                let in_state = |state: usize| {
                    let fixed = |&index: &Index| if index == access[position] { Index::At(state) } else { index };
                    self.candidates(variable, &access.iter().map(fixed).collect::<Vec<_>>(), at, picks)
                };
                (0..self.lengths[axes[position]]).flat_map(in_state).collect()
            }
            None if picks == Picks::Nothing && has_lookup(access) => Vec::new(),
            None => self.element(axes, access, at).into_iter().collect(),
        }
    }
}
