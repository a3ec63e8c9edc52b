//! The memory of an answer, which is taken only once a schedule has said what it needs beside it.

use gpm_core::ir::VariableId;

use super::{Accumulator, Choice, Query, Task};
use crate::Error;
use crate::answers::Belief;
use crate::family::counts::CountComponent;

impl Accumulator<'_> {
    /// For marginals, with no room for them until [`Task::make_room`].
    pub fn pending(query: &Query<'_>) -> Self {
        let beliefs = vec![Belief::default(); query.columns.len()];
        Self { beliefs, statistics: None, weight: 1.0, counts_blanks: true }
    }

    fn is_pending(&self) -> bool {
        let is_empty = |belief: &Belief| belief.probabilities.is_empty() && belief.means.is_empty();
        self.wants_marginals() && self.beliefs.iter().all(is_empty)
    }
}

impl Query<'_> {
    /// The error for a query that takes this much for its elements alone. It names the hidden variable with the most numbers.
    pub fn over_budget(&self, bytes: f64) -> Error {
        let entries = |&variable: &VariableId| {
            self.elements(variable) as f64 * self.card(variable).max(self.width(variable)) as f64
        };
        let open = self.variables_with_gaps();
        let largest = open.max_by(|a, b| entries(a).total_cmp(&entries(b)));
        let names = largest.iter().map(|&variable| self.model.ir().variables[variable].name.clone()).collect();
        Error::intractable(largest.as_ref().map_or(1.0, entries), bytes, self.distribution.budget, names)
    }
}

impl Task<'_, '_> {
    /// What the answer takes for one element of a variable that has gaps.
    fn bytes_per_element(&self, query: &Query<'_>, variable: VariableId) -> usize {
        let sizes = &query.model.variables[variable];
        match self {
            // A state is built, and then copied into the user's type.
            Self::Choose(_) if sizes.card > 0 => size_of::<u32>() + size_of::<usize>(),
            Self::Choose(_) => 16 * sizes.width,
            Self::Expect(accumulator) if accumulator.wants_marginals() && sizes.card > 0 => 8 * sizes.card,
            Self::Expect(accumulator) if accumulator.wants_marginals() => {
                let sets = sizes.conditionals.iter().map(|&factor| query.model.slot_of(factor).entries);
                let components = if query.is_count(variable) { sets.max().unwrap_or(0) } else { 0 };
                8 * (sizes.width + sizes.spread + 1) + components * size_of::<CountComponent>()
            }
            _ => 0,
        }
    }

    fn answer_bytes(&self, query: &Query<'_>) -> f64 {
        let of_variable = |variable| query.elements(variable) as f64 * self.bytes_per_element(query, variable) as f64;
        query.variables_with_gaps().map(of_variable).sum()
    }

    /// Whether the answer and a schedule's own `working_bytes` are within the budget.
    pub fn has_room(&self, query: &Query<'_>, working_bytes: f64) -> bool {
        working_bytes + self.answer_bytes(query) <= query.distribution.budget as f64
    }

    /// Makes room for the answer, unless that and the schedule's own `working_bytes` are over the budget.
    pub fn make_room(&mut self, query: &Query<'_>, working_bytes: f64) -> Result<(), Error> {
        let bytes = working_bytes + self.answer_bytes(query);
        if bytes > query.distribution.budget as f64 {
            return Err(query.over_budget(bytes).with_advice("Ask about fewer elements at a time"));
        }
        match self {
            Self::Choose(choice) if choice.states.is_empty() => {
                let maximised = std::mem::take(&mut choice.maximised);
                **choice = Choice::new(query, choice.random.take(), maximised, choice.fills_reals);
            }
            Self::Expect(accumulator) if accumulator.is_pending() => {
                accumulator.beliefs = Accumulator::of_marginals(query)?.beliefs
            }
            _ => {}
        }
        Ok(())
    }
}
