//! The one representation of every model: a factor graph with plates. It holds structure; values lie beside it.

use core::fmt;

use crate::{List, Text};

/// A position in [`Model::variables`].
pub type VariableId = usize;
/// A position in [`Model::factors`].
pub type FactorId = usize;
/// A position in [`Model::slots`].
pub type SlotId = usize;
/// A position in [`Model::axes`].
pub type AxisId = usize;

/// A model's structure.
#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    /// The name of the declared type, or of the file.
    pub name: Text,
    /// Random and given variables.
    pub variables: List<Variable>,
    /// Conditionals and potentials.
    pub factors: List<Factor>,
    /// Sets of parameters. Factors that share a slot are tied.
    pub slots: List<Slot>,
    /// Names of the sizes that are not known yet.
    pub sizes: List<Text>,
    /// The indices of plates.
    pub axes: List<Axis>,
    /// Graphs over an axis, supplied at run time.
    pub edge_sets: List<EdgeSet>,
    /// The discrete variables that serve as indices.
    pub lookups: List<Lookup>,
}

impl Model {
    /// A model without plates or open sizes.
    pub const fn flat(name: Text, variables: List<Variable>, factors: List<Factor>, slots: List<Slot>) -> Self {
        let (sizes, axes, edge_sets, lookups) = (List::EMPTY, List::EMPTY, List::EMPTY, List::EMPTY);
        Self { name, variables, factors, slots, sizes, axes, edge_sets, lookups }
    }

    /// Whether it has no plates and no densities, and every variable has a known number of states.
    pub fn is_product_of_tables(&self) -> bool {
        self.axes.is_empty()
            && self.variables.iter().all(|variable| variable.is_cell() && variable.states().count() > 0)
            && self.slots.iter().all(|slot| slot.family.is_tabular())
    }

    /// Whether an index is a variable or a plate is ragged, so that an instance's elements do not follow from its place alone.
    pub fn has_irregular_plates(&self) -> bool {
        !self.lookups.is_empty() || self.axes.iter().any(|axis| axis.per.is_some())
    }

    /// The random variables that a factor has as indices, or mentions other than through `weights` or a table's axes.
    pub fn random_mentions<'a>(&'a self, factor: &'a Factor) -> impl Iterator<Item = VariableId> + 'a {
        let indices = factor.repeat.accesses.iter().flatten().filter_map(|index| match *index {
            Index::Lookup(id) => Some(self.lookups[id].variable),
            _ => None,
        });
        let mentions = factor.scope[..factor.selectors].iter().copied();
        mentions.chain(indices).filter(|&variable| !self.variables[variable].given)
    }

    /// The name of a variable.
    pub fn name_of(&self, variable: VariableId) -> &str {
        &self.variables[variable].name
    }

    /// `variable = state`
    #[cfg(feature = "std")]
    pub fn assignment(&self, variable: VariableId, state: usize) -> String {
        format!("{} = {}", self.name_of(variable), self.variables[variable].states().name(state))
    }

    /// The variables, sorted by name.
    #[cfg(feature = "std")]
    pub fn alphabetical(&self) -> Vec<VariableId> {
        let mut variables: Vec<_> = (0..self.variables.len()).collect();
        variables.sort_unstable_by_key(|&variable| self.name_of(variable));
        variables
    }

    /// The family of a factor.
    pub fn family_of(&self, factor: &Factor) -> Family {
        self.slots[factor.slot].family
    }
}

/// A number of states, coordinates or repetitions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// Known.
    Fixed(usize),
    /// A position in [`Model::sizes`].
    Size(usize),
}

/// One index of a plate.
#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    /// The index's name.
    pub name: Text,
    /// Its length, unless that comes from the evidence.
    pub bound: Option<Extent>,
    /// Whether offsets wrap around its ends.
    pub wraps: bool,
    /// For `plate n per d`, the axis `d` with which its length differs. In a variable's axes, it comes right after that one.
    pub per: Option<AxisId>,
}

impl Axis {
    /// One whose length comes from the evidence.
    pub const fn open(name: Text) -> Self {
        Self { name, bound: None, wraps: false, per: None }
    }
}

/// An element of a discrete variable whose state is an index, as `county[i]` is in `level[county[i]]`.
///
/// Each factor that has it as an index also has that element in its scope.
#[derive(Debug, Clone, PartialEq)]
pub struct Lookup {
    /// It has a state for each position of the plate that it indexes.
    pub variable: VariableId,
    /// Its own indices, which may be earlier lookups.
    pub access: List<Index>,
}

/// Pairs of positions on one axis.
#[derive(Debug, Clone, PartialEq)]
pub struct EdgeSet {
    /// The name under which the pairs are supplied.
    pub name: Text,
    /// The axis that both ends index.
    pub axis: AxisId,
    /// The axis that numbers the pairs.
    pub pairs: AxisId,
    /// The names of the two ends.
    pub ends: [Text; 2],
}

/// A variable, or an array of them if it has axes.
#[derive(Debug, Clone)]
pub struct Variable {
    /// Its name in text.
    pub name: Text,
    /// The values it takes.
    pub kind: Kind,
    /// Always conditioned on, never modelled.
    pub given: bool,
    /// Whether `decide` chooses its state. To every other query it is given.
    pub is_decision: bool,
    /// The plates it sits in.
    pub axes: List<AxisId>,
    /// How many of its first elements are given, as in `given x[0..4]`. It then has one axis.
    pub given_first: usize,
    /// Whether an import put its states in another order than the file's. A position could then mean either order, so
    /// evidence must name the states.
    pub is_reordered: bool,
}

/// Neither how the states came to be in their order, nor who chooses a given, makes a difference to a distribution.
impl PartialEq for Variable {
    fn eq(&self, other: &Self) -> bool {
        let Self { name, kind, given, axes, given_first, is_decision: _, is_reordered: _ } = self;
        (name, kind, given, axes, given_first)
            == (&other.name, &other.kind, &other.given, &other.axes, &other.given_first)
    }
}

impl Variable {
    /// A discrete variable outside any plate.
    pub const fn discrete(name: Text, states: States, given: bool) -> Self {
        Self::single(name, Kind::Discrete(states), given)
    }

    /// A variable outside any plate.
    pub const fn single(name: Text, kind: Kind, given: bool) -> Self {
        Self { name, kind, given, is_decision: false, axes: List::EMPTY, given_first: 0, is_reordered: false }
    }

    /// Whether it takes one of finitely many states.
    pub fn is_discrete(&self) -> bool {
        matches!(self.kind, Kind::Discrete(_))
    }

    /// Whether it is a vector of which only some entries are listed.
    pub fn is_sparse(&self) -> bool {
        matches!(self.kind, Kind::Sparse(_))
    }

    /// Whether it is discrete and outside every plate, so that one state is its whole value.
    pub fn is_cell(&self) -> bool {
        self.is_discrete() && self.axes.is_empty()
    }

    /// Why a query or a row of data needs its value, as in "`x` is given".
    pub fn standing(&self) -> &'static str {
        if self.is_decision { "a decision" } else { "given" }
    }

    /// Its states; none unless it is discrete.
    pub fn states(&self) -> &States {
        static NONE: States = States::Listed(&[]);
        match &self.kind {
            Kind::Discrete(states) => states,
            _ => &NONE,
        }
    }
}

/// The values that a variable takes.
#[derive(Debug, Clone, PartialEq)]
pub enum Kind {
    /// One of finitely many states.
    Discrete(States),
    /// A non-negative integer.
    Count,
    /// A real number.
    Real,
    /// A vector of reals.
    Vector(Extent),
    /// A square matrix of reals with this side. Its coordinates are its entries, row by row.
    Matrix(Extent),
    /// A given vector of reals, of which only those that are not 0 are listed.
    Sparse(Extent),
}

/// The states of a discrete variable.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum States {
    /// Named `0`, `1`, ...
    Numbered(Extent),
    /// Named in the program.
    Listed(&'static [&'static str]),
    /// Named at run time.
    #[cfg(feature = "std")]
    Named(Vec<String>),
}

impl States {
    /// The states of a `bool`.
    pub const BOOL: Self = Self::Listed(&["false", "true"]);

    /// How many there are.
    pub const fn extent(&self) -> Extent {
        match self {
            Self::Numbered(extent) => *extent,
            Self::Listed(names) => Extent::Fixed(names.len()),
            #[cfg(feature = "std")]
            Self::Named(names) => Extent::Fixed(names.len()),
        }
    }

    /// How many there are, or 0 while that is an open size.
    pub const fn count(&self) -> usize {
        match self.extent() {
            Extent::Fixed(count) => count,
            Extent::Size(_) => 0,
        }
    }

    /// The name of the state at `index`.
    pub fn name(&self, index: usize) -> StateName<'_> {
        match self {
            Self::Numbered(_) => StateName::Number(index),
            Self::Listed(names) => StateName::Text(names[index]),
            #[cfg(feature = "std")]
            Self::Named(names) => StateName::Text(&names[index]),
        }
    }

    /// All names, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = StateName<'_>> + Clone {
        (0..self.count()).map(|index| self.name(index))
    }

    /// The index of the state called exactly `name`.
    pub fn find(&self, name: &str) -> Option<usize> {
        match self {
            Self::Numbered(_) => canonical_number(name).filter(|&index| index < self.count()),
            _ => self.iter().position(|state| state == name),
        }
    }

    /// The index of `true`, if the states are `true` and `false` in any order and letter case.
    pub fn index_of_true(&self) -> Option<usize> {
        let is =
            |index, word: &str| matches!(self.name(index), StateName::Text(name) if name.eq_ignore_ascii_case(word));
        (0..2).find(|&index| self.count() == 2 && is(index, "true") && is(1 - index, "false"))
    }
}

impl PartialEq for States {
    fn eq(&self, other: &Self) -> bool {
        self.extent() == other.extent() && self.iter().eq(other.iter())
    }
}

/// The number that prints as exactly `text`.
fn canonical_number(text: &str) -> Option<usize> {
    if text == "0" || !text.starts_with(['0', '+']) { text.parse().ok() } else { None }
}

/// The name of a state. It prints as text and compares with `&str`.
#[derive(Clone, Copy)]
pub enum StateName<'a> {
    /// A state with a name of its own.
    Text(&'a str),
    /// A state named by its index.
    Number(usize),
}

impl PartialEq<&str> for StateName<'_> {
    fn eq(&self, text: &&str) -> bool {
        match *self {
            Self::Text(name) => name == *text,
            Self::Number(index) => canonical_number(text) == Some(index),
        }
    }
}

impl PartialEq for StateName<'_> {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Number(a), Self::Number(b)) => a == b,
            (name, Self::Text(text)) | (Self::Text(text), name) => name == text,
        }
    }
}

impl fmt::Display for StateName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Text(name) => f.pad(name),
            Self::Number(index) => fmt::Display::fmt(index, f),
        }
    }
}

impl fmt::Debug for StateName<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Whether a factor is normalised on its own.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Pr(last variable | the others).
    Conditional,
    /// A clique's non-negative weight.
    Potential,
    /// A term of the total utility, held as a clique's energy. Only a model of utilities has these, and it has no other.
    Utility,
}

/// One statement of a model.
#[derive(Debug, Clone, PartialEq)]
pub struct Factor {
    /// Conditional or potential.
    pub role: Role,
    /// The selectors, then the variables as written; a conditional's child is last.
    pub scope: List<VariableId>,
    /// How many leading variables the values or the indices only mention. Where values mention givens, the slot has a
    /// block for each of their states, unless the declaration computes such values for each instance.
    pub selectors: usize,
    /// Where its parameters are.
    pub slot: SlotId,
    /// How it repeats.
    pub repeat: Repeat,
}

impl Factor {
    /// A factor outside any plate.
    pub const fn single(role: Role, scope: List<VariableId>, selectors: usize, slot: SlotId) -> Self {
        Self { role, scope, selectors, slot, repeat: Repeat::ONCE }
    }

    /// A conditional's child and parents.
    pub fn arrow(&self) -> Option<(VariableId, &[VariableId])> {
        let (&child, parents) = self.scope.split_last()?;
        (self.role == Role::Conditional).then_some((child, parents))
    }

    /// A conditional's child.
    pub fn child(&self) -> Option<VariableId> {
        self.arrow().map(|(child, _)| child)
    }

    /// Where the element of one of its lookups is in its scope.
    pub fn position_of(&self, lookup: &Lookup) -> Option<usize> {
        (0..self.scope.len()).find(|&at| self.scope[at] == lookup.variable && *self.repeat.access(at) == *lookup.access)
    }
}

/// The instances of a factor in a plate.
#[derive(Debug, Clone, PartialEq)]
pub struct Repeat {
    /// The axes that it runs over. An edge set's is the one that numbers its pairs.
    pub axes: List<AxisId>,
    /// For each variable of the scope, its index on each of its axes. Empty if no variable has any.
    pub accesses: List<List<Index>>,
    /// It applies where every access is in range and none of these holds.
    pub unless: List<Guard>,
    /// Which parameters an instance has: an index on each untied axis of the slot.
    pub ties: List<Index>,
}

impl Repeat {
    /// Of a factor outside any plate.
    pub const ONCE: Self = Self { axes: List::EMPTY, accesses: List::EMPTY, unless: List::EMPTY, ties: List::EMPTY };

    /// The indices of the variable at a position of the scope.
    pub fn access(&self, position: usize) -> &[Index] {
        self.accesses.get(position).map_or(&[], |access| access)
    }
}

/// A reason for a conditional not to apply to some element of its child.
#[derive(Debug, Clone, PartialEq)]
pub enum Guard {
    /// This parent exists, which tells a chain's middle from its start.
    Exists(VariableId, List<Index>),
    /// Some pair of this edge set has the element as this end, which tells a tree's branches from its roots.
    Reached(usize, usize),
    /// The element has the constants among these indices, and so a statement of its own.
    Written(List<Index>),
}

/// One index of an access such as `y[r + 1, c]`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Index {
    /// A running index plus an offset.
    Offset(AxisId, isize),
    /// A constant.
    At(usize),
    /// The first (0) or second (1) end of the running pair of an edge set.
    End(usize, usize),
    /// The state of a variable: a position in [`Model::lookups`].
    Lookup(usize),
}

/// A set of parameters.
#[derive(Debug, Clone, PartialEq)]
pub struct Slot {
    /// The factor's name.
    pub name: Text,
    /// What the parameters mean.
    pub family: Family,
    /// Axes along which each instance has parameters of its own.
    pub untied: List<AxisId>,
}

impl Slot {
    /// Parameters that all instances share.
    pub const fn tied(name: Text, family: Family) -> Self {
        Self { name, family, untied: List::EMPTY }
    }
}

/// The form of a factor.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Family {
    /// A probability or weight for each joint state, the last variable changing fastest.
    Table,
    /// The same layout, holding -ln weights.
    Energy,
    /// The leak, then each parent's chance of causing the effect alone.
    NoisyOr,
    /// Rows over the child's states: the leak's, then one for each state of each parent. The highest draw wins.
    NoisyMax,
    /// The same, but the lowest draw wins.
    NoisyMin,
    /// A weight for each feature, then the features of each joint state. The energy is weights · features.
    LogLinear {
        /// How many features there are.
        features: usize,
    },
    /// A `weight`, then a `scale`. The energy is their product where two states differ.
    Potts,
    /// A `weight`, then a `cap`. The energy is weight · min(|a - b|, cap).
    TruncatedLinear,
    /// A log-linear clique of discrete variables and given inputs: for each input, a weight for each joint state.
    Linear {
        /// How many inputs there are; 0 until the sizes are known.
        inputs: usize,
    },
    /// N(`mean` + `weights` · real parents, `cov`), for each state of the discrete parents.
    Normal,
    /// The same with independent coordinates.
    DiagonalNormal,
    /// The same with heavy tails.
    StudentT,
    /// A count with a `rate` for each state of the discrete parents.
    Poisson,
    /// A discrete child with Pr ∝ exp(`bias` + `weights` · real parents).
    Softmax,
    /// The clique exp(-½ xᵀ · `precision` · x + `shift` · x).
    Quadratic,
    /// A real between 0 and 1, with density ∝ x^(`a` - 1) · (1 - x)^(`b` - 1).
    Beta,
    /// A vector of probabilities, with density ∝ Π xᵢ^(`alpha`ᵢ - 1).
    Dirichlet,
    /// A positive real, with density ∝ x^(`shape` - 1) · exp(-`rate` · x).
    Gamma,
    /// A positive definite matrix, whose mean is `dof` · `scale`.
    Wishart,
    /// A `bool` that is true with probability 1 / (1 + exp(-s)), where s = `score` + `weights` · real parents.
    Logistic,
    /// The same with probability Φ(s), the normal distribution function.
    Probit,
    /// No prior: a real or a vector with a density of 1 everywhere.
    Flat,
    /// A user's own density, of one real or count.
    Custom,
}

impl Family {
    /// Whether all its variables are discrete or given, so that an instance can be written out as a table.
    pub const fn is_tabular(self) -> bool {
        self.has_weights() || self.is_noisy() || matches!(self, Self::Table | Self::Energy)
    }

    /// Whether a utility can have this form.
    pub const fn is_utility(self) -> bool {
        self.has_weights() || matches!(self, Self::Energy)
    }

    /// The utility of an entry with this ln weight. That is its energy, but what a difference costs is still a cost.
    pub const fn utility(self, ln_weight: f64) -> f64 {
        if self.is_smoothing() { 0.0 + ln_weight } else { 0.0 - ln_weight }
    }

    /// Whether it is a density whose child is discrete.
    pub const fn has_outcomes(self) -> bool {
        matches!(self, Self::Softmax | Self::Logistic | Self::Probit)
    }

    /// Whether it is a law for the parameters of other families, whose posterior can be of the same family.
    pub const fn is_prior(self) -> bool {
        matches!(self, Self::Beta | Self::Dirichlet | Self::Gamma | Self::Wishart)
    }

    /// Whether its parents act on the child independently.
    pub const fn is_noisy(self) -> bool {
        matches!(self, Self::NoisyOr | Self::NoisyMax | Self::NoisyMin)
    }

    /// Whether it is a clique whose energy is some weights times features.
    pub const fn has_weights(self) -> bool {
        self.is_smoothing() || matches!(self, Self::LogLinear { .. } | Self::Linear { .. })
    }

    /// Whether its one weight is the cost of a difference between two states, and so is never negative.
    pub const fn is_smoothing(self) -> bool {
        matches!(self, Self::Potts | Self::TruncatedLinear)
    }

    /// For a tabular family, the names of the parts of a block: what can be learned, and then what is fixed.
    pub const fn parts(self) -> &'static [&'static str] {
        match self {
            Self::Potts => &["weight", "scale"],
            Self::TruncatedLinear => &["weight", "cap"],
            Self::LogLinear { .. } => &["weights", "features"],
            Self::Linear { .. } => &["weights"],
            _ => &["values"],
        }
    }
}
