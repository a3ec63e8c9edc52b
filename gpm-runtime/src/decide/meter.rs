//! Holds a solution to the memory budget, and to the work that goes with it.

use gpm_core::limits::LARGEST_MEMORY_BUDGET;

use super::potential::{NodeId, Potential, joint_states};

/// A product, its sum and two utilities may be alive together, so one table takes at most a quarter of the budget.
pub const BYTES_PER_ENTRY: f64 = 32.0;
/// As for the other exact queries that keep one plan.
const WORK_PER_BYTE: f64 = 4.0;

/// Why there is no exact answer.
#[derive(Debug)]
pub enum OutOfReach {
    /// A table over these nodes is too large.
    Table(Vec<NodeId>),
    /// All the tables together are too much work, or too much to keep.
    Total,
    /// The strategies of these decisions are too many to search within the budget.
    Search(Vec<NodeId>),
    /// They have too many rows to search with any budget.
    Entangled(Vec<NodeId>),
}

pub struct Meter<'a> {
    pub cards: &'a [usize],
    pub budget: f64,
    work: f64,
    kept_bytes: f64,
}

impl<'a> Meter<'a> {
    pub fn new(cards: &'a [usize], budget: u64) -> Self {
        Self { cards, budget: budget.min(LARGEST_MEMORY_BUDGET) as f64, work: 0.0, kept_bytes: 0.0 }
    }

    /// Counts one pass over a table of these nodes, and gives its entries.
    pub fn admit(&mut self, scope: &[NodeId]) -> Result<usize, OutOfReach> {
        let entries = joint_states(self.cards, scope);
        if entries * BYTES_PER_ENTRY > self.budget {
            return Err(OutOfReach::Table(scope.to_vec()));
        }
        self.work += entries;
        self.foresee(0.0).map(|()| entries as usize)
    }

    /// Refuses this much more work before it is done.
    pub fn foresee(&self, work: f64) -> Result<(), OutOfReach> {
        if self.work + work > WORK_PER_BYTE * self.budget { Err(OutOfReach::Total) } else { Ok(()) }
    }

    /// Counts memory that the answer holds on to.
    pub fn keep(&mut self, bytes: usize) -> Result<(), OutOfReach> {
        self.kept_bytes += bytes as f64;
        if self.kept_bytes > self.budget { Err(OutOfReach::Total) } else { Ok(()) }
    }

    /// A table with one value everywhere.
    pub fn table(&mut self, scope: Vec<NodeId>, value: f64) -> Result<Potential, OutOfReach> {
        let entries = self.admit(&scope)?;
        Ok(Potential { scope, values: vec![value; entries] })
    }
}
