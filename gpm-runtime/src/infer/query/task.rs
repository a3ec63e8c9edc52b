//! What a query asks of a schedule.

use gpm_core::ir::VariableId;
use rand::Rng;

use super::{Accumulator, Element, Query};
use crate::evidence::{Case, Column, GAP, IGNORED};

/// A state under construction.
pub struct Choice<'r> {
    /// For each variable that has gaps, all its values. The others' are empty.
    pub states: Vec<Vec<u32>>,
    pub reals: Vec<Vec<f64>>,
    /// With a generator this is a draw, and without one a best state.
    pub random: Option<&'r mut dyn Rng>,
    /// For each variable. The other discrete ones and counts are summed out or drawn.
    pub maximised: Vec<bool>,
    /// Whether every element is to have a value in the end.
    pub fills_reals: bool,
}

impl<'r> Choice<'r> {
    /// With no room for the values until [`Task::make_room`].
    pub fn pending(random: Option<&'r mut dyn Rng>, maximised: Vec<bool>, fills_reals: bool) -> Self {
        Self { states: Vec::new(), reals: Vec::new(), random, maximised, fills_reals }
    }

    pub fn new(query: &Query<'_>, random: Option<&'r mut dyn Rng>, maximised: Vec<bool>, fills_reals: bool) -> Self {
        fn known_or_gaps<T: Copy>(known: &[T], gap: T, length: usize) -> Vec<T> {
            if known.is_empty() { vec![gap; length] } else { known.to_vec() }
        }
        let mut states = vec![Vec::new(); query.columns.len()];
        let mut reals = vec![Vec::new(); query.columns.len()];
        for (variable, column) in query.columns.iter().enumerate().filter(|&(variable, _)| query.has_gaps(variable)) {
            let length = query.elements(variable) * query.width(variable);
            match query.is_discrete(variable) {
                true => states[variable] = known_or_gaps(&column.states, GAP, length),
                false => reals[variable] = known_or_gaps(&column.reals, f64::NAN, length),
            }
        }
        Self { states, reals, random, maximised, fills_reals }
    }

    #[inline]
    pub fn state(&self, query: &Query<'_>, (variable, element): Element) -> Option<usize> {
        match self.states[variable].get(element) {
            Some(&state) => (state < IGNORED).then_some(state as usize),
            None => query.state(variable, element),
        }
    }

    #[inline]
    pub fn reals<'s>(&'s self, query: &Query<'s>, (variable, element): Element) -> &'s [f64] {
        let width = query.width(variable);
        let chosen = self.reals[variable].get(element * width..(element + 1) * width);
        chosen.unwrap_or_else(|| query.reals(variable, element))
    }

    #[inline]
    pub fn is_open(&self, query: &Query<'_>, at @ (variable, element): Element) -> bool {
        match query.is_discrete(variable) {
            true => self.states[variable].get(element) == Some(&GAP),
            false => self.reals(query, at).iter().any(|real| real.is_nan()) && !query.is_ignored(at),
        }
    }

    /// The evidence with its gaps filled.
    pub fn into_case(self, query: &Query<'_>) -> Case {
        let column = |(variable, (states, mut reals)): (usize, (Vec<u32>, Vec<f64>))| {
            let known = query.columns[variable];
            let Column { shape, rows, .. } = query.empty_column(variable);
            if query.is_count(variable) {
                reals.iter_mut().for_each(|count| *count = count.round());
            }
            Some(match &query.case.columns[variable] {
                _ if query.has_gaps(variable) => Column { shape, rows, states, reals, ..Column::default() }.sealed(),
                Some(column) if column.shape == shape && column.is_set.is_empty() => column.clone(),
                _ => Column { shape, rows, weights: Vec::new(), is_set: Vec::new(), ..known.clone() }.sealed(),
            })
        };
        let columns = self.states.into_iter().zip(self.reals).enumerate().map(column).collect();
        Case { columns, edges: query.case.edges.clone(), ..Case::default() }
    }
}

/// What to do after the forward pass.
pub enum Task<'a, 'b> {
    Total,
    Expect(&'a mut Accumulator<'b>),
    Choose(&'a mut Choice<'b>),
}

impl Task<'_, '_> {
    /// Whether it is after a best state, and not a draw.
    pub fn wants_best(&self) -> bool {
        matches!(self, Self::Choose(Choice { random: None, .. }))
    }

    pub fn maximises(&self, variable: VariableId) -> bool {
        matches!(self, Self::Choose(choice) if choice.maximised[variable])
    }

    /// Whether it maximises over a count whose distribution is a mixture, since a hidden parent is summed out.
    pub fn maximises_mixture(&self, query: &Query<'_>) -> bool {
        let is_summed = |&parent: &VariableId| query.has_gaps(parent) && !self.maximises(parent);
        let is_mixed = |count: VariableId| {
            let mut conditionals = query.model.variables[count].conditionals.iter();
            conditionals.any(|&factor| query.scope(factor).iter().any(is_summed))
        };
        let is_hidden_count = |variable: VariableId| query.is_count(variable) && query.has_gaps(variable);
        (0..query.columns.len())
            .any(|variable| self.maximises(variable) && is_hidden_count(variable) && is_mixed(variable))
    }

    /// Whether a variable matters even if nothing is known at or below it.
    pub fn needs(&self, variable: VariableId) -> bool {
        self.maximises(variable) || matches!(self, Self::Expect(accumulator) if accumulator.counts_blanks)
    }
}
