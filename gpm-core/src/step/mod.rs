//! The plan for one row of a model without plates, or for one step of a chain, as plain data.
//!
//! [`plan`] needs no sizes, so the macro can run it on a model whose enums and constants only the Rust compiler can count.
//! [`Parts::lay_out`] then gives everything its place, as a `const fn` or at run time.
//!
//! A *node* is a variable some steps ago, numbered lag · variables + variable. Without a plate, the lag is always 0.

#[cfg(feature = "std")]
mod components;
#[cfg(feature = "std")]
mod elimination;
mod layout;
#[cfg(feature = "std")]
mod planner;

pub use layout::{Arrays, KalmanLengths, Parts};
#[cfg(feature = "std")]
pub use planner::{Draft, is_modest, plan};

use crate::List;
use crate::family::{Shape, entries};
use crate::ir::{FactorId, Family, Role, SlotId, VariableId};

/// A whole model, and its plans. A [`Span`] or a number in one list points into another.
#[derive(Debug, Clone)]
#[allow(missing_docs)]
pub struct Net {
    pub variables: List<Variable>,
    pub slots: List<Slot>,
    pub nodes: List<usize>,
    /// The number of states of each of `nodes`.
    pub cards: List<usize>,
    pub tables: List<Table>,
    pub findings: List<Finding>,
    pub contractions: List<Contraction>,
    pub terms: List<Term>,
    pub components: List<Component>,
    pub instances: List<Instance>,
    /// One for each of a chain's first steps. The last serves all later ones.
    pub plans: List<Plan>,
    pub has_plate: bool,
    pub lengths: Lengths,
}

impl Net {
    /// Of a model that has no plan.
    pub const NONE: &'static Self = &Self {
        variables: List::EMPTY,
        slots: List::EMPTY,
        nodes: List::EMPTY,
        cards: List::EMPTY,
        tables: List::EMPTY,
        findings: List::EMPTY,
        contractions: List::EMPTY,
        terms: List::EMPTY,
        components: List::EMPTY,
        instances: List::EMPTY,
        plans: List::EMPTY,
        has_plate: false,
        lengths: Lengths::NONE,
    };

    /// Whether it is not [`NONE`](Self::NONE).
    #[inline(always)]
    pub const fn exists(&self) -> bool {
        !self.plans.as_slice().is_empty()
    }

    /// The plan of a step, which counts from 0.
    #[inline(always)]
    pub const fn plan_of(&self, step: usize) -> &Plan {
        let plans = self.plans.as_slice();
        &plans[if step < plans.len() { step } else { plans.len() - 1 }]
    }

    /// The variable of a node, and its lag.
    #[inline(always)]
    pub fn split(&self, node: usize) -> (&Variable, usize) {
        match self.variables.get(node) {
            Some(variable) => (variable, 0),
            None => (&self.variables[node % self.variables.len()], node / self.variables.len()),
        }
    }
}

/// The lengths of the buffers, in numbers.
#[derive(Debug, Clone, Copy, Default)]
pub struct Lengths {
    /// The slots' values, and what is derived from them.
    pub values: usize,
    /// The evidence of one step.
    pub frame: usize,
    /// How many of the last steps' frames are kept.
    pub frames: usize,
    /// What one step hands to the next: those frames, the belief over the states, and a Gaussian for each component.
    pub past: usize,
    /// The tables of a pass forwards.
    pub forward: usize,
    /// Those and their derivatives.
    pub work: usize,
    /// Those and what a smoother keeps of a step's Kalman filters.
    pub tape: usize,
    /// What the Kalman filters keep, so that a step like the last need not work it out again.
    pub cache: usize,
    /// What a smoother hands from a step to the one before.
    pub smoothed: usize,
    /// The marginals of one step: those of the discrete variables, then those of the others, and then the mixtures of counts.
    pub answer: usize,
    /// Where those mixtures start.
    pub mixtures: usize,
    /// About how many multiplications a step takes.
    pub multiplications: usize,
    /// Whether every table is at hand as plain numbers, and few enough are multiplied that their sums cannot grow large.
    pub suits_plain_numbers: bool,
}

impl Lengths {
    /// Of no buffers.
    pub const NONE: Self = Self {
        values: 0,
        frame: 0,
        frames: 0,
        past: 0,
        forward: 0,
        work: 0,
        tape: 0,
        cache: 0,
        smoothed: 0,
        answer: 0,
        mixtures: 0,
        multiplications: 0,
        suits_plain_numbers: false,
    };

    /// All that a filter needs at once.
    pub const fn total(&self) -> usize {
        let past = self.past.saturating_mul(2);
        self.values.saturating_add(past).saturating_add(self.work).saturating_add(self.cache)
    }

    /// Where the belief over the states starts in the past.
    #[inline(always)]
    pub const fn belief(&self) -> usize {
        self.frames * self.frame
    }
}

/// Some consecutive items of a list.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Span {
    /// The position of the first.
    pub start: usize,
    /// How many there are.
    pub len: usize,
}

impl Span {
    /// Those items.
    #[inline(always)]
    pub const fn of<T>(self, list: &[T]) -> &[T] {
        list.split_at(self.start).1.split_at(self.len).0
    }

    /// Those items, to change.
    #[inline(always)]
    pub const fn of_mut<T>(self, list: &mut [T]) -> &mut [T] {
        list.split_at_mut(self.start).1.split_at_mut(self.len).0
    }
}

/// A span with no items.
pub const NOTHING: Span = Span { start: 0, len: 0 };

/// One variable.
#[derive(Debug, Clone, Copy)]
pub struct Variable {
    /// Its number of states, or 0.
    pub card: usize,
    /// Its number of coordinates, or 0.
    pub width: usize,
    /// Whether a value of it has an axis of coordinates.
    pub is_vector: bool,
    /// How many of its first steps must be observed. For a given, that is all.
    pub given_steps: usize,
    /// Laid out: the place of its mark in a frame. Its state, its weights or its coordinates follow.
    pub seen: usize,
    /// Laid out: the place of its marginal in an answer.
    pub answer: usize,
}

impl Variable {
    /// Before it is laid out.
    pub const BLANK: Self = Self { card: 0, width: 0, is_vector: false, given_steps: 0, seen: 0, answer: 0 };

    /// Whether it is never modelled.
    #[inline(always)]
    pub const fn is_given(&self) -> bool {
        self.given_steps == usize::MAX
    }

    /// The numbers in its marginal.
    #[inline(always)]
    pub const fn answer_len(&self) -> usize {
        self.card + self.width * (1 + self.width)
    }
}

/// One set of parameters: a block for each joint state of its first `selectors` nodes.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Slot {
    pub family: Family,
    pub role: Role,
    /// The discrete variables of its first factor, and the real ones with the child last.
    pub nodes: Span,
    pub reals: Span,
    pub selectors: usize,
    /// Whether only the full library knows its density, which then has no values here.
    pub is_opaque: bool,
    /// Whether each instance computes some of its values.
    pub is_computed: bool,
    /// Laid out: the coordinates of the real parents, and those of the child.
    pub inputs: usize,
    pub outputs: usize,
    /// Laid out: the length of one block, and of what is derived from one set of a density.
    pub block_len: usize,
    pub derived_len: usize,
    /// Laid out: the values as they are written, and what is derived from them.
    pub written: Span,
    pub derived: Span,
}

impl Slot {
    /// Before it is laid out.
    pub const BLANK: Self = Self {
        family: Family::Table,
        role: Role::Conditional,
        nodes: NOTHING,
        reals: NOTHING,
        selectors: 0,
        is_opaque: false,
        is_computed: false,
        inputs: 0,
        outputs: 0,
        block_len: 0,
        derived_len: 0,
        written: NOTHING,
        derived: NOTHING,
    };

    /// What is derived from a tabular slot starts with its ln scale and its least positive entry. Its plain table follows.
    pub const TABLE_HEADER: usize = 2;
    /// What is derived from a normal's set starts with its ln peak, and whether it is diagonal. Its variances and its
    /// precisions follow, and then any triangle.
    pub const NORMAL_HEADER: usize = 2;

    /// Of one block.
    pub fn shape<'a>(&self, net: &'a Net) -> Shape<'a> {
        Shape { role: self.role, cards: &self.nodes.of(&net.cards)[self.selectors..] }
    }

    /// Whether its values are its plain table as they stand.
    #[inline(always)]
    pub const fn is_plain_as_written(&self) -> bool {
        matches!((self.family, self.role), (Family::Table, Role::Conditional))
    }

    const fn tabular_block_len(&self, cards: &[usize]) -> usize {
        match (self.family, cards) {
            (Family::NoisyOr, _) => cards.len(),
            (Family::NoisyMax | Family::NoisyMin, [parents @ .., levels]) => {
                let (mut rows, mut parent) = (1, 0);
                while parent < parents.len() {
                    rows += parents[parent];
                    parent += 1;
                }
                rows * *levels
            }
            (Family::LogLinear { features }, _) => entries(cards).saturating_add(1).saturating_mul(features),
            (Family::Potts | Family::TruncatedLinear, _) => 2,
            _ => entries(cards),
        }
    }
}

/// The table that holds only the number 1. It is the first of the tables, and of the work.
pub const ONE: usize = 0;

/// A number for each joint state of some nodes, the last changing fastest.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Table {
    pub nodes: Span,
    /// If it is among the values. Otherwise it is in the work.
    pub slot: Option<SlotId>,
    /// The variable whose `Do` turns it into ones.
    pub child: Option<VariableId>,
    /// Laid out.
    pub place: Span,
}

impl Table {
    /// Before it is laid out.
    pub const BLANK: Self = Self { nodes: NOTHING, slot: None, child: None, place: NOTHING };
}

/// The evidence on a discrete variable, as a table of weights. Its marginal is those times the derivative by them.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Finding {
    pub variable: VariableId,
    pub weights: usize,
    pub derivative: usize,
    /// Whether only a [pinned](Contraction::pin) contraction reads it.
    pub is_pinned: bool,
}

/// One loop of a contraction.
#[derive(Debug, Clone, Copy)]
pub struct Axis {
    /// The number of states.
    pub length: usize,
    /// In z, x and y.
    pub strides: [usize; 3],
}

impl Axis {
    /// A loop that runs once.
    pub const ONCE: Self = Self { length: 1, strides: [0; 3] };
}

/// z = Σ x · y, over the nodes that z lacks.
#[derive(Debug, Clone, Copy)]
pub struct Contraction {
    /// The tables z, x and y.
    pub tables: [usize; 3],
    /// Those of all three but the pin, from the outermost loop to the innermost.
    pub nodes: Span,
    /// A node whose loop has only one state when that is known. Its x is then the number 1.
    pub pin: Option<usize>,
    /// The node that it sums out, on the way forwards.
    pub summed: Option<usize>,
    /// Laid out: the pin's loop.
    pub pinned: Axis,
    /// Laid out: the three innermost loops.
    pub inner: [Axis; 3],
    /// Laid out: the joint states of the nodes outside those.
    pub outer: usize,
}

impl Contraction {
    /// Before it is laid out.
    pub const BLANK: Self = Self {
        tables: [ONE; 3],
        nodes: NOTHING,
        pin: None,
        summed: None,
        pinned: Axis::ONCE,
        inner: [Axis::ONCE; 3],
        outer: 1,
    };
}

/// One instance of a density.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Term {
    pub slot: SlotId,
    pub child: VariableId,
    /// Its discrete nodes, and its real parents.
    pub nodes: Span,
    pub parents: Span,
    /// Whether its discrete nodes are just those of its component's table, in order.
    pub is_aligned: bool,
}

/// Real variables that arrows join, or one count. Integrating them out leaves a table over their discrete parents, the
/// *switches*.
#[derive(Debug, Clone, Copy)]
pub struct Component {
    /// Parents first.
    pub terms: Span,
    /// The nodes of its Kalman filter's state. Those that later steps read come last.
    pub state: Span,
    /// How many of them no later step reads.
    pub forgotten: usize,
    /// Its variables that are nobody's parent.
    pub leaves: Span,
    /// The table over the switches.
    pub table: usize,
    /// The derivative by that table.
    pub derivative: usize,
    /// Whether it is one density of one variable.
    pub is_single: bool,
    /// Whether its matrices depend on nothing but the switches.
    pub is_constant: bool,
    /// Laid out: the sizes of its Kalman filter.
    pub kalman: KalmanLengths,
    /// Laid out: its mean and then its root, in the past, from the start of the belief.
    pub past: usize,
    /// Laid out: its notes and then a row, in the work.
    pub work: usize,
    /// Laid out: what a smoother keeps of it, in the work.
    pub tape: usize,
    /// Laid out: in the cache.
    pub cache: usize,
    /// Laid out: in what a smoother hands back.
    pub smoothed: usize,
    /// Laid out: in an answer, for a count.
    pub mixture: usize,
}

impl Component {
    /// Before it is laid out.
    pub const BLANK: Self = Self {
        terms: NOTHING,
        state: NOTHING,
        forgotten: 0,
        leaves: NOTHING,
        table: ONE,
        derivative: ONE,
        is_single: false,
        is_constant: false,
        kalman: KalmanLengths::NONE,
        past: 0,
        work: 0,
        tape: 0,
        cache: 0,
        smoothed: 0,
        mixture: 0,
    };

    /// Its notes say how the pass forwards integrated it out, and under which switch it last did so.
    pub const NOTES: usize = 2;
    /// A part of a count's mixture is its variable, its weight and its rate.
    pub const MIXTURE_PART: usize = 3;

    /// Whether later steps read it.
    #[inline(always)]
    pub const fn has_memory(&self) -> bool {
        self.forgotten < self.state.len
    }
}

/// A factor whose values mention givens or the index.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Instance {
    pub factor: FactorId,
    pub slot: SlotId,
    /// The nodes of its whole scope.
    pub scope: Span,
    /// Its running index less the step's.
    pub offset: isize,
}

/// How to answer for a row, or for one step.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs)]
pub struct Plan {
    pub instances: Span,
    pub findings: Span,
    pub components: Span,
    /// Its tables. Those from the `seed` on are derivatives.
    pub tables: Span,
    /// The contractions that give the root.
    pub forward: Span,
    /// Those that then give the derivatives by the findings and by the components' tables.
    pub backward: Span,
    /// Those that then give the derivative by the carried table, which only a smoother needs.
    pub smoothing: Span,
    /// The belief over the states that this step reads of earlier ones, and the derivative by it.
    pub carried: usize,
    pub carried_derivative: usize,
    /// The product of all tables, over the states that later steps read, and the derivative by it.
    pub root: usize,
    pub seed: usize,
}
