//! Planning exact inference: choose an elimination order, multiply two tables at a time, anneal that tree of products, then
//! compile the loops.

mod annealing;
mod circuit;
mod compile;
mod conditioning;
mod contraction;
mod elimination;
mod forest;
mod memory;
mod minimum_degree;
pub mod order;
mod outline;
mod packing;
mod products;
mod sparse;
mod tracer;
pub mod tree;

pub use circuit::{Circuit, Run, Term, Terms};
pub use compile::{Choice, ChoiceAxis, Load, Plan};
pub use conditioning::Conditioning;
pub use minimum_degree::MinimumDegree;
pub use outline::{MOST_CIRCUIT_WORK, Outline};
pub use sparse::Likeness;

use crate::ground::{Ground, Piece};
use crate::ir::VariableId;

/// What a query does with a variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Treatment {
    /// Left out with its conditional, since nothing observed or asked for lies below it.
    Pruned,
    /// Fixed in every table.
    Observed,
    /// Fixed in every table, and its conditional left out.
    Intervened,
    /// Summed out.
    Sum,
    /// Maximised over.
    Max,
    /// An axis of the result.
    Keep,
}

impl Treatment {
    /// Whether the variable's state comes from the evidence.
    pub fn is_fixed(self) -> bool {
        matches!(self, Self::Observed | Self::Intervened)
    }
}

/// What a plan must leave in memory.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Goal {
    /// Only the result of the forward pass.
    Root,
    /// Every message, so that states can be chosen by walking back.
    Trace,
    /// Like `Root`, but sums and maxima may come in any order, which gives an upper bound.
    Bound,
    /// Every message after the forward pass, and the derivatives by the evidence after the backward pass.
    Marginals,
    /// The same with derivatives by the tables, which give expected counts.
    Counts,
}

/// A question, apart from the values observed.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Task {
    /// One for each of the model's variables.
    pub treatments: Vec<Treatment>,
    /// What must be left in memory.
    pub goal: Goal,
}

impl Task {
    /// The task that serves any observations, which enter as weights.
    pub fn universal(ground: &Ground) -> Self {
        Self { treatments: vec![Treatment::Sum; ground.variables()], goal: Goal::Marginals }
    }

    fn treatment(&self, variable: VariableId) -> Treatment {
        self.treatments.get(variable).copied().unwrap_or(Treatment::Sum)
    }

    fn includes(&self, piece: &Piece) -> bool {
        !piece.child.is_some_and(|child| matches!(self.treatments[child], Treatment::Pruned | Treatment::Intervened))
    }

    /// Eliminating goes by rising phase.
    fn phase(&self, variable: VariableId) -> Option<u8> {
        match self.treatment(variable) {
            Treatment::Pruned | Treatment::Observed | Treatment::Intervened => None,
            Treatment::Sum => Some(0),
            Treatment::Max => Some(u8::from(self.goal != Goal::Bound)),
            Treatment::Keep => Some(order::KEPT),
        }
    }
}

/// The largest table of a plan, which is what makes it expensive.
#[derive(Debug, Clone)]
pub struct Bottleneck {
    /// Its variables, helpers included.
    pub variables: Vec<VariableId>,
    /// Its entries.
    pub entries: f64,
    /// A lower bound on the memory of the whole plan.
    pub bytes: f64,
}
