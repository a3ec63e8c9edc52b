//! The same factor, with the states of its variables listed in another order.

use crate::ir::{Factor, Family, Model, States, VariableId};
use crate::layout::{SlotLayout, statement};

/// For each state in its new place, the place that it had.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Permutation(Vec<usize>);

impl Permutation {
    /// Leaves `count` states where they are.
    pub fn identity(count: usize) -> Self {
        Self((0..count).collect())
    }

    /// Lists `count` states backwards.
    pub fn reversal(count: usize) -> Self {
        Self((0..count).rev().collect())
    }

    /// From one list of distinct names to another, if they have the same names.
    pub fn between(old: &[String], new: &[String]) -> Option<Self> {
        let places: std::collections::HashMap<_, _> = old.iter().zip(0..).collect();
        let old_places: Vec<_> = new.iter().map(|name| places.get(name).copied()).collect::<Option<_>>()?;
        (old.len() == new.len()).then_some(Self(old_places))
    }

    /// The same between two variables' states. True and false match in any letter case.
    pub fn between_states(old: &States, new: &States) -> Option<Self> {
        if let (Some(old_true), Some(new_true)) = (old.index_of_true(), new.index_of_true()) {
            return Some(if old_true == new_true { Self::identity(2) } else { Self::reversal(2) });
        }
        if old.count() != new.count() {
            return None;
        }
        if old == new {
            return Some(Self::identity(new.count()));
        }
        let names = |states: &States| -> Vec<_> { states.iter().map(|name| name.to_string()).collect() };
        Self::between(&names(old), &names(new))
    }

    /// Whether no state moves.
    pub fn is_identity(&self) -> bool {
        self.0.iter().copied().eq(0..self.0.len())
    }

    fn is_reversal(&self) -> bool {
        self.0.iter().copied().eq((0..self.0.len()).rev())
    }

    /// Moves the entries along one axis of an array, in which neighbours on that axis are `stride` apart.
    pub fn apply<T: Clone>(&self, array: &mut [T], stride: usize) {
        if self.is_identity() {
            return;
        }
        for run in array.chunks_exact_mut(self.0.len() * stride) {
            let before = run.to_vec();
            for (entries, &old) in run.chunks_exact_mut(stride).zip(&self.0) {
                entries.clone_from_slice(&before[old * stride..][..stride]);
            }
        }
    }
}

/// A permutation for each variable of a model. One that is not discrete has no states to move.
#[derive(Debug, Clone)]
pub struct Reordering(pub Vec<Permutation>);

impl Reordering {
    /// Whether no state moves.
    pub fn is_identity(&self) -> bool {
        self.0.iter().all(Permutation::is_identity)
    }

    /// Whether no state of these variables moves.
    pub fn keeps(&self, variables: &[VariableId]) -> bool {
        variables.iter().all(|&variable| self.0[variable].is_identity())
    }

    /// Reorders tables over `scope`, the last variable changing fastest, in which each entry is `width` numbers.
    pub fn apply_to_tables(&self, tables: &mut [f64], scope: &[VariableId], width: usize) {
        let mut stride = width;
        for &variable in scope.iter().rev() {
            self.0[variable].apply(tables, stride);
            stride *= self.0[variable].0.len();
        }
    }

    /// Whether a noisy-MAX becomes a noisy-MIN, or the reverse: its child's highest state is now the lowest.
    pub fn swaps_max_and_min(&self, factor: &Factor) -> bool {
        factor.child().is_some_and(|child| !self.0[child].is_identity() && self.0[child].is_reversal())
    }

    /// The values of each slot, reordered.
    ///
    /// # Errors
    /// As [`apply`](Self::apply), or if tied factors would no longer have the same values.
    pub fn apply_to_slots(
        &self,
        model: &Model,
        layouts: &[&SlotLayout],
        slots: &[&[f64]],
    ) -> Result<Vec<Vec<f64>>, String> {
        let are_same = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(a, b)| a == b || (a.is_nan() && b.is_nan()));
        let mut reordered: Vec<Option<Vec<f64>>> = vec![None; slots.len()];
        for factor in &model.factors {
            let mut values = slots[factor.slot].to_vec();
            self.apply(model, factor, layouts[factor.slot], &mut values)?;
            if reordered[factor.slot].as_ref().is_some_and(|tied| !are_same(tied, &values)) {
                let statement = statement(model, factor);
                let name = &model.slots[factor.slot].name;
                return Err(format!(
                    "with its states in this order, `{statement}` cannot share the values of `{name}`"
                ));
            }
            reordered[factor.slot] = Some(values);
        }
        Ok(reordered.into_iter().map(|values| values.expect("every slot has a factor")).collect())
    }

    /// Reorders the values of a factor's slot.
    ///
    /// # Errors
    /// If the order of the states is part of what the family means.
    pub fn apply(&self, model: &Model, factor: &Factor, slot: &SlotLayout, values: &mut [f64]) -> Result<(), String> {
        let discrete = |scope: &[VariableId]| -> Vec<_> {
            scope.iter().copied().filter(|&variable| model.variables[variable].is_discrete()).collect()
        };
        let (selectors, members) = factor.scope.split_at(factor.selectors);
        // Values that are computed for each instance have no block for each state of the selectors.
        let has_blocks = slot.family.is_tabular() && model.slots[factor.slot].untied.is_empty() && slot.blocks() > 1;
        let selectors = if has_blocks { selectors } else { &[] };
        let members = discrete(members);

        self.apply_to_tables(values, selectors, slot.block_len);
        if self.keeps(&members) {
            return Ok(());
        }
        let depends_on_order =
            || format!("`{}` means something else with its states in this order", statement(model, factor));
        let blocks = values.chunks_exact_mut(slot.block_len);
        let is_alike = || self.0[members[0]] == self.0[members[1]];
        match slot.family {
            Family::Table | Family::Energy | Family::Linear { .. } => self.apply_to_tables(values, &members, 1),
            Family::LogLinear { features } => {
                blocks.for_each(|block| self.apply_to_tables(&mut block[features..], &members, features));
            }
            Family::NoisyMax | Family::NoisyMin => {
                let (&child, parents) = members.split_last().expect("a conditional has a child");
                if !self.keeps(&[child]) && !self.swaps_max_and_min(factor) {
                    return Err(depends_on_order());
                }
                blocks.for_each(|block| self.apply_to_noisy_rows(block, child, parents));
            }
            // These have one weight, and compare the positions of two states.
            Family::Potts if is_alike() => {}
            Family::TruncatedLinear if is_alike() && self.0[members[0]].is_reversal() => {}
            Family::Potts | Family::TruncatedLinear | Family::NoisyOr => return Err(depends_on_order()),
            Family::Softmax => {
                let (&child, parents) = members.split_last().expect("a conditional has a child");
                blocks.for_each(|block| self.apply_to_softmax(block, child));
                self.apply_to_tables(values, parents, slot.block_len);
            }
            Family::Logistic | Family::Probit => {
                let (&child, parents) = members.split_last().expect("a conditional has a child");
                if !self.keeps(&[child]) {
                    return Err(depends_on_order());
                }
                self.apply_to_tables(values, parents, slot.block_len);
            }
            // These have a set of fields for each joint state.
            Family::Normal
            | Family::DiagonalNormal
            | Family::StudentT
            | Family::Poisson
            | Family::Quadratic
            | Family::Beta
            | Family::Dirichlet
            | Family::Gamma
            | Family::Wishart
            | Family::Flat
            | Family::Custom => self.apply_to_tables(values, &members, slot.block_len),
        }
        Ok(())
    }

    /// The leak's row over the child's states, and then one for each state of each parent.
    fn apply_to_noisy_rows(&self, block: &mut [f64], child: VariableId, parents: &[VariableId]) {
        let levels = self.0[child].0.len();
        self.0[child].apply(block, 1);
        let mut start = levels;
        for &parent in parents {
            let length = self.0[parent].0.len() * levels;
            self.0[parent].apply(&mut block[start..][..length], levels);
            start += length;
        }
    }

    /// A row of weights for each state of the child, and then a bias for each.
    fn apply_to_softmax(&self, block: &mut [f64], child: VariableId) {
        let states = self.0[child].0.len();
        let (weights, biases) = block.split_at_mut(block.len() - states);
        if !weights.is_empty() {
            self.0[child].apply(weights, weights.len() / states);
        }
        self.0[child].apply(biases, 1);
    }
}
