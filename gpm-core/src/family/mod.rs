//! What the parameters of each family over discrete variables mean. Engines see only the tables made here.

mod log_linear;
mod noisy;
mod smoothing;
mod table;

use crate::ir::{Factor, Family, Model, Role, VariableId};
use crate::row::Fault;

/// What `core` lacks.
#[cfg(not(feature = "std"))]
trait Float {
    fn ln(self) -> Self;
    fn exp(self) -> Self;
}

#[cfg(not(feature = "std"))]
impl Float for f64 {
    fn ln(self) -> Self {
        libm::log(self)
    }

    fn exp(self) -> Self {
        libm::exp(self)
    }
}

/// The variables of a factor as its family sees them, that is without selectors.
#[derive(Debug, Clone, Copy)]
pub struct Shape<'a> {
    /// Conditional or potential.
    pub role: Role,
    /// The number of states of each variable; a child is last.
    pub cards: &'a [usize],
}

impl Shape<'_> {
    /// The child's number of states; 1 in a clique.
    pub fn row_len(self) -> usize {
        if self.role == Role::Conditional { self.cards.last().copied().unwrap_or(1) } else { 1 }
    }
}

/// The states of a factor's variables, read from those of the whole model.
#[derive(Debug, Clone, Copy)]
pub struct Local<'a> {
    /// The factor's variables.
    pub scope: &'a [VariableId],
    /// The state of every variable of the model.
    pub states: &'a [usize],
}

impl Local<'_> {
    fn state(&self, position: usize) -> usize {
        self.states[self.scope[position]]
    }

    /// The position of these states in a table whose last axis changes fastest.
    pub fn flat_index(&self, cards: &[usize]) -> usize {
        self.scope.iter().zip(cards).fold(0, |index, (&variable, card)| index * card + self.states[variable])
    }
}

/// An axis of one of the tables that a factor is the product of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Link {
    /// The factor's variable at this position.
    Own(usize),
    /// A helper variable with the child's states, numbered from 0 within the factor. Helpers are always summed out.
    Helper(usize),
}

/// Where in a factor's parameters a fault lies.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Place {
    /// The row of a conditional table, or the entry of a potential, with this index.
    Row(usize),
    /// The field of this name.
    Field(&'static str),
    /// The field of the parent at this position and, if it has a row for each of its states, which.
    Parent(usize, Option<usize>),
}

impl Place {
    /// The name of the field that it is in, if it is in one.
    pub fn field<'a>(self, model: &'a Model, factor: &Factor) -> Option<&'a str> {
        match self {
            Self::Row(_) => None,
            Self::Field(name) => Some(name),
            Self::Parent(parent, _) => Some(model.name_of(factor.scope[factor.selectors + parent])),
        }
    }
}

/// A family of factors over discrete variables.
///
/// Learning moves a family's coordinates: for a conditional, rows of probabilities over the child's states; for a
/// clique, unconstrained numbers in which its ln weights are linear. By default they are the parameters themselves.
pub trait Discrete: Sync {
    /// The number of parameters, saturating.
    fn parameter_count(&self, shape: Shape<'_>) -> usize;

    /// How many of them can vary independently. Each row of a conditional loses one to its sum, and a clique one to Z.
    fn free_parameters(&self, shape: Shape<'_>) -> usize {
        let count = self.parameter_count(shape);
        count - if shape.role == Role::Conditional { count / shape.row_len() } else { 1 }
    }

    /// Checks the parameters, and renormalises rows that are within `tolerance`. A fault comes with its position.
    fn settle(&self, shape: Shape<'_>, values: &mut [f64], tolerance: f64) -> Result<(), (usize, Fault)>;

    /// What the parameter at a position belongs to.
    fn place(&self, shape: Shape<'_>, position: usize) -> Place {
        Place::Row(position / shape.row_len())
    }

    /// ln of the factor at one joint state.
    fn ln_weight(&self, shape: Shape<'_>, values: &[f64], at: Local<'_>) -> f64;

    /// The axes of the tables whose product is this factor. Those of a conditional are conditionals, in ancestral order.
    #[cfg(feature = "std")]
    fn pieces(&self, shape: Shape<'_>) -> Vec<Vec<Link>> {
        whole(shape)
    }

    /// Writes the tables of all pieces, one after another.
    fn tabulate(&self, shape: Shape<'_>, values: &[f64], tables: &mut [f64]);

    /// Whether `tabulate` writes logarithms, because the weights may be beyond the range of a float.
    fn tabulates_logarithms(&self) -> bool {
        false
    }

    /// For a factor of several pieces: whether it is surely positive while each variable is in one of its `allowed` states.
    fn is_positive_on(&self, _shape: Shape<'_>, _values: &[f64], _allowed: &[&[usize]]) -> bool {
        false
    }

    /// How many leading parameters can be set or learned. The rest are part of the structure.
    fn adjustable(&self, shape: Shape<'_>) -> usize {
        self.parameter_count(shape)
    }

    /// The number of coordinates.
    fn coordinate_count(&self, shape: Shape<'_>) -> usize {
        self.adjustable(shape)
    }

    /// Writes the coordinates.
    fn coordinates(&self, _shape: Shape<'_>, values: &[f64], coordinates: &mut [f64]) {
        coordinates.copy_from_slice(&values[..coordinates.len()]);
    }

    /// The inverse of `coordinates`.
    fn set_coordinates(&self, _shape: Shape<'_>, coordinates: &[f64], values: &mut [f64]) {
        self.present(coordinates, values);
    }

    /// Puts a number for each coordinate in the place of the parameter that it stands for.
    fn present(&self, numbers: &[f64], values: &mut [f64]) {
        values[..numbers.len()].copy_from_slice(numbers);
    }

    /// Adds each coordinate's sufficient statistic, given `counts` for the entries of the pieces. A feature that is not
    /// an indicator is passed through `of` first.
    fn add_statistics(
        &self,
        _shape: Shape<'_>,
        _values: &[f64],
        counts: &[f64],
        _of: fn(f64) -> f64,
        statistics: &mut [f64],
    ) {
        statistics.iter_mut().zip(counts).for_each(|(statistic, count)| *statistic += count);
    }

    /// The same, given `counts` for the entries of the whole table, however many pieces it has.
    fn add_table_statistics(
        &self,
        shape: Shape<'_>,
        values: &[f64],
        counts: &[f64],
        of: fn(f64) -> f64,
        statistics: &mut [f64],
    ) {
        self.add_statistics(shape, values, counts, of, statistics);
    }

    /// For a clique, the derivative of a ln weight by a coordinate whose feature is 1: an energy's is -1.
    fn slope(&self) -> f64 {
        -1.0
    }
}

#[cfg(feature = "std")]
fn whole(shape: Shape<'_>) -> Vec<Vec<Link>> {
    vec![(0..shape.cards.len()).map(Link::Own).collect()]
}

impl Family {
    /// Calls `use_it` with the behaviour of a tabular family.
    #[inline]
    pub fn with<T>(self, use_it: impl FnOnce(&dyn Discrete) -> T) -> T {
        match self {
            Self::Table => use_it(&table::Table),
            Self::Energy => use_it(&table::Energy),
            Self::NoisyOr => use_it(&noisy::NoisyOr),
            Self::NoisyMax => use_it(&noisy::Graded::<false>),
            Self::NoisyMin => use_it(&noisy::Graded::<true>),
            Self::LogLinear { features } => use_it(&log_linear::LogLinear { features }),
            Self::Linear { inputs } => use_it(&log_linear::OverInputs { inputs }),
            Self::Potts | Self::TruncatedLinear => use_it(&smoothing::Smoothing(self)),
            _ => unreachable!("{self:?} is not tabular"),
        }
    }
}

/// The number of joint states, saturating.
pub const fn entries(mut cards: &[usize]) -> usize {
    let mut product = 1_usize;
    while let [card, rest @ ..] = cards {
        (product, cards) = (product.saturating_mul(*card), rest);
    }
    product
}

/// Steps `states` to the next joint state, the last changing fastest. Returns `false` on wrapping round to zeros.
#[inline]
pub fn advance(states: &mut [usize], cards: &[usize]) -> bool {
    for (state, &card) in states.iter_mut().zip(cards).rev() {
        *state += 1;
        if *state < card {
            return true;
        }
        *state = 0;
    }
    false
}

/// The joint state at a position of a table whose last axis changes fastest.
#[cfg(feature = "std")]
pub fn states_at(mut index: usize, cards: &[usize]) -> Vec<usize> {
    let mut states = vec![0; cards.len()];
    for (state, card) in states.iter_mut().zip(cards).rev() {
        (*state, index) = (index % card, index / card);
    }
    states
}

/// The step between neighbours along each axis of a table whose last axis changes fastest.
#[cfg(feature = "std")]
pub fn strides(cards: &[usize]) -> Vec<usize> {
    let mut strides = vec![1; cards.len()];
    for axis in (1..cards.len()).rev() {
        strides[axis - 1] = strides[axis] * cards[axis];
    }
    strides
}
