//! How an exact query would be answered, in a form that users can read and match.

use std::fmt;

use gpm_core::wording::{Bytes, Many, Quoted};

/// An exact query, for `query_plan`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Question {
    /// `marginals`
    Marginals,
    /// `map`
    Map,
    /// `ln_evidence`, apart from its Z.
    LnEvidence,
}

/// A way to go through a model's factors. They are tried in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Schedule {
    /// A junction tree over discrete variables outside plates, planned once for all evidence.
    Compiled,
    /// Step by step along one plate.
    Scan,
    /// Each hidden element on its own.
    Independent,
    /// From the leaves to the roots and back, where pairs of hidden elements make no cycle.
    Forest,
    /// The best state of a binary field, by a minimum cut.
    MinCut,
    /// Variable elimination over every element, planned for this query.
    Unrolled,
}

/// The loop that does a schedule's arithmetic.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Kernel {
    /// Code that `model!` wrote for this model.
    StraightLine,
    /// A list of single sums.
    Circuit,
    /// Products of whole tables, in SIMD vectors.
    Contractions,
    /// One step at a time, as it was planned for the model.
    Step,
    /// Sums along a chain with a transition matrix for each step.
    ForwardBackward,
    /// The best path along such a chain.
    Viterbi,
    /// Sums over trees with a matrix for each edge.
    SumProduct,
    /// The best state of such trees.
    MaxProduct,
    /// The Kalman smoother.
    Kalman,
    /// One row of weights for each element.
    Rows,
    /// A junction tree in logarithms, whose tables may change from step to step.
    LogTree,
    /// Sparse elimination of real variables.
    Multifrontal,
    /// Maximum flow.
    MaxFlow,
}

/// Why a schedule does not take a part of a query.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub enum Declined {
    /// No variable but a given is discrete and outside plates.
    NoTables,
    /// Something in a plate is hidden.
    HiddenInPlate,
    /// A real variable that others depend on is hidden.
    HiddenReal,
    /// A factor that is no plain table has several hidden variables.
    SeveralHiddenParents,
    /// Weights or energies are too far apart for its arithmetic.
    Range,
    /// It does not leave out factors for a sampler, or find the mode of a mixture of counts.
    Task,
    /// The variables are in no plate.
    NoPlate,
    /// The variables are in several plates, or along edges.
    SeveralPlates,
    /// The plate is empty, wraps round, or has an arrow that points back.
    NotForward,
    /// A plate is ragged, or an index is a variable.
    RaggedOrIndexed,
    /// A factor reaches far along the plate, or interventions cut it into many pieces.
    Irregular,
    /// Hidden reals are outside the plate, or are switched by hidden states across steps.
    SwitchedReals,
    /// Its tables would be too large, or a sum would have to wait for a maximum.
    TooWide,
    /// A factor joins more than two hidden variables.
    NotPairwise,
    /// The pairs of hidden elements make a cycle.
    Cycle,
    /// No hidden element is joined to another.
    NotJoined,
    /// Hidden elements are joined to each other.
    Joined,
    /// It finds only the best state of variables with two states.
    NotBinaryMap,
    /// Some pair would rather differ than agree.
    NotSubmodular,
}

impl fmt::Display for Declined {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NoTables => "no variable but a given is discrete and outside plates",
            Self::HiddenInPlate => "something in a plate is hidden",
            Self::HiddenReal => "a real variable that others depend on is hidden",
            Self::SeveralHiddenParents => "a factor that is no plain table has several hidden variables",
            Self::Range => "weights or energies are too far apart for its arithmetic",
            Self::Task => "it does not do this task",
            Self::NoPlate => "the variables are in no plate",
            Self::SeveralPlates => "the variables are in several plates, or along edges",
            Self::NotForward => "the plate is empty, wraps round, or has an arrow that points back",
            Self::RaggedOrIndexed => "a plate is ragged, or an index is a variable",
            Self::Irregular => "a factor reaches far along the plate, or interventions cut it into many pieces",
            Self::SwitchedReals => "hidden reals are outside the plate, or are switched across steps",
            Self::TooWide => "its tables would be too large, or a sum would have to wait for a maximum",
            Self::NotPairwise => "a factor joins more than two hidden variables",
            Self::Cycle => "the pairs of hidden elements make a cycle",
            Self::NotJoined => "no hidden element is joined to another",
            Self::Joined => "hidden elements are joined to each other",
            Self::NotBinaryMap => "it finds only the best state of variables with two states",
            Self::NotSubmodular => "some pair would rather differ than agree",
        })
    }
}

/// How an exact query would be answered. `Display` gives a summary.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct QueryPlan {
    /// The parts of the model that no factor joins. Each is solved on its own.
    pub parts: Vec<PartPlan>,
}

/// The plan for one part of a model.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct PartPlan {
    /// Its variables, apart from givens.
    pub variables: Vec<String>,
    /// The schedule that takes it.
    pub schedule: Schedule,
    /// The kernels that it runs: that of the discrete variables, and then that of the real ones.
    pub kernels: Vec<Kernel>,
    /// About how many multiplications one pass takes. Marginals take up to three passes.
    pub multiplications: f64,
    /// About how much memory it takes beside the answer.
    pub bytes: f64,
    /// Each schedule that comes before, and why it declined.
    pub declined: Vec<(Schedule, Declined)>,
}

impl fmt::Display for PartPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kernels: Vec<_> = self.kernels.iter().map(|kernel| format!(", {kernel:?}")).collect();
        write!(f, "{}: {:?}{}; ", Quoted(&self.variables), self.schedule, kernels.concat())?;
        write!(f, "{} multiplications, {}", Many(self.multiplications), Bytes(self.bytes))?;
        self.declined.iter().try_for_each(|(schedule, why)| write!(f, "\n  not {schedule:?}: {why}"))
    }
}

impl fmt::Display for QueryPlan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.parts.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n"))
    }
}
