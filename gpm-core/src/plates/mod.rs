//! Plates: which instances a factor has once the lengths are known, and what holds for every length.

mod access;
mod cycles;
mod elements;
mod families;
mod implied;
mod links;
mod picks;
mod product;
mod proof;
mod ragged;
mod reaches;
mod starts;
mod text;
mod unroll;

pub use access::{constants, plain_access};
pub(crate) use access::{index_on, is_plain};
pub(crate) use cycles::cycles;
pub use families::{Misfit, check_family, default_family, has_real_parents};
pub use implied::{add_guards, add_starts, running_axes, running_axis};
pub use links::{Link, array_order, is_start, links};
pub use picks::has_lookup;
pub(crate) use product::{Condition, Term, terms};
pub use proof::{Claim, Elements, Refutation, prove, treewidth};
pub use ragged::Offsets;
pub use reaches::reaches;
pub use starts::{Start, root_guard, starts};
pub use text::{access_text, element_text, index_text, indexed_text, type_text};
pub use unroll::{check_pairs, unroll};

use crate::ir::{AxisId, Extent, Factor, Guard, Index, Kind, Lookup, Model, States, Variable, VariableId};

/// The pairs of one edge set.
pub type Pairs = [[usize; 2]];

/// A model with a length for each axis and the pairs of each edge set, all of which are in range.
#[derive(Debug, Clone)]
pub struct Unrolling<'a> {
    /// The structure.
    pub model: &'a Model,
    /// The length of each axis. That of a ragged one is the total of its rows.
    pub lengths: Vec<usize>,
    edges: Vec<&'a Pairs>,
    /// For each edge set and end: whether some pair has each position there.
    reached: Vec<[Vec<bool>; 2]>,
    /// For each lookup, the states of its variable's elements.
    looked_up: Vec<&'a [u32]>,
    /// For each axis, its rows if it is ragged. Without any, every plate is a rectangle.
    rows: Vec<Option<Offsets>>,
    longest_rows: Vec<usize>,
}

impl<'a> Unrolling<'a> {
    /// The length of an edge set's own axis must be the number of its pairs.
    pub fn new(model: &'a Model, lengths: Vec<usize>, edges: Vec<&'a Pairs>) -> Self {
        let reached = model.edge_sets.iter().zip(&edges).map(|(set, pairs)| {
            [0, 1].map(|end| {
                let mut reached = vec![false; lengths[set.axis]];
                pairs.iter().for_each(|pair| reached[pair[end]] = true);
                reached
            })
        });
        let reached = reached.collect();
        let looked_up = vec![&[][..]; model.lookups.len()];
        Self { model, reached, lengths, edges, looked_up, rows: Vec::new(), longest_rows: Vec::new() }
    }

    /// With the states of each variable that is an index. One that is missing, or is no state, counts as 0.
    #[must_use]
    pub fn with_states(self, states_of: impl Fn(VariableId) -> &'a [u32]) -> Self {
        Self { looked_up: self.model.lookups.iter().map(|lookup| states_of(lookup.variable)).collect(), ..self }
    }

    fn look_up(&self, id: usize, length: usize, at: &[usize]) -> Option<usize> {
        let Lookup { variable, access } = &self.model.lookups[id];
        let element = self.element(&self.model.variables[*variable].axes, access, at)?;
        Some(self.looked_up[id].get(element).map(|&state| state as usize).filter(|&state| state < length).unwrap_or(0))
    }

    /// For each position of an edge set's plate, whether some pair has it at this end.
    pub fn reached(&self, set: usize, end: usize) -> &[bool] {
        &self.reached[set][end]
    }

    /// The lengths of a variable's axes. A ragged axis and the one that it is `per` count as one, of their total length.
    pub fn shape(&self, variable: VariableId) -> impl Iterator<Item = usize> + Clone {
        let axes = &self.model.variables[variable].axes;
        (0..axes.len()).filter(|&position| !self.is_merged(axes, position)).map(|position| self.lengths[axes[position]])
    }

    /// How many elements a variable has, saturating.
    pub fn elements(&self, variable: VariableId) -> usize {
        self.shape(variable).fold(1, usize::saturating_mul)
    }

    /// Where an index points on an axis that is not ragged, unless that is out of range. `at` has a running index for each
    /// axis; that of a ragged one counts from the start of its row.
    #[inline]
    pub fn position(&self, axis: AxisId, index: Index, at: &[usize]) -> Option<usize> {
        self.position_within(axis, self.lengths[axis], index, at)
    }

    #[inline]
    fn position_within(&self, axis: AxisId, length: usize, index: Index, at: &[usize]) -> Option<usize> {
        let position = match index {
            Index::Offset(running, offset) if self.model.axes[axis].wraps => {
                (at[running] as isize + offset).checked_rem_euclid(length as isize)? as usize
            }
            Index::Offset(running, offset) => at[running].checked_add_signed(offset)?,
            Index::At(position) => position,
            Index::End(set, end) => self.edges[set][at[self.model.edge_sets[set].pairs]][end],
            Index::Lookup(id) => self.look_up(id, length, at)?,
        };
        (position < length).then_some(position)
    }

    /// The number of the element that an access points at, the last axis changing fastest.
    #[inline]
    pub fn element(&self, axes: &[AxisId], access: &[Index], at: &[usize]) -> Option<usize> {
        if !self.rows.is_empty() {
            return self.ragged_element(axes, access, at);
        }
        axes.iter().zip(access).try_fold(0, |element, (&axis, &index)| {
            Some(element * self.lengths[axis] + self.position(axis, index, at)?)
        })
    }

    fn holds(&self, guard: &Guard, factor: &Factor, child: usize, at: &[usize]) -> bool {
        match guard {
            Guard::Exists(parent, access) => self.element(&self.model.variables[*parent].axes, access, at).is_some(),
            Guard::Reached(set, end) => self.reached[*set][*end][at[self.model.edge_sets[*set].axis]],
            Guard::Written(constants) => {
                let axes = &self.model.variables[factor.scope[factor.scope.len() - 1]].axes;
                let mut has_constants = true;
                self.for_each_index(axes, child, |position, index| {
                    has_constants &= !matches!(constants[position], Index::At(other) if other != index);
                });
                has_constants
            }
        }
    }

    /// Whether a factor applies at these running indices. If so, `elements` has one for each variable of its scope.
    pub fn instance(&self, factor: &Factor, at: &[usize], elements: &mut Vec<usize>) -> bool {
        self.instance_but_for(factor, at, elements, |_| false)
    }

    /// The same, whatever the guards that are `waived` say.
    pub fn instance_but_for(
        &self,
        factor: &Factor,
        at: &[usize],
        elements: &mut Vec<usize>,
        waived: impl Fn(&Guard) -> bool,
    ) -> bool {
        let (variables, repeat) = (&self.model.variables, &factor.repeat);
        elements.clear();
        for (position, &variable) in factor.scope.iter().enumerate() {
            match self.element(&variables[variable].axes, repeat.access(position), at) {
                Some(element) => elements.push(element),
                None => return false,
            }
        }
        let Some((child, &element)) = factor.child().zip(elements.last()) else { return true };
        element >= variables[child].given_first
            && !repeat.unless.iter().any(|guard| !waived(guard) && self.holds(guard, factor, element, at))
    }

    /// Calls `visit(running indices, elements)` for each instance of a factor, the last axis changing fastest.
    pub fn for_each_instance(&self, factor: &Factor, mut visit: impl FnMut(&[usize], &[usize])) {
        let mut at = vec![0; self.lengths.len()];
        let mut elements = Vec::new();
        let mut goes_on = self.first_place(&factor.repeat.axes, &mut at);
        while goes_on {
            if self.instance(factor, &at, &mut elements) {
                visit(&at, &elements);
            }
            goes_on = self.next_place(&factor.repeat.axes, &mut at);
        }
    }
}

impl Model {
    /// Whether an axis numbers the pairs of an edge set, and so is no plate.
    pub fn numbers_pairs(&self, axis: AxisId) -> bool {
        self.edge_sets.iter().any(|set| set.pairs == axis)
    }

    /// The same model with a number for each of its sizes. Their names stay.
    #[must_use]
    pub fn with_sizes(&self, sizes: &[usize]) -> Self {
        let fixed = |extent| {
            Extent::Fixed(match extent {
                Extent::Fixed(count) => count,
                Extent::Size(size) => sizes[size],
            })
        };
        let variables = self.variables.iter().map(|old| Variable { kind: resized(&old.kind, fixed), ..old.clone() });
        let axes = self.axes.iter().map(|axis| crate::ir::Axis { bound: axis.bound.map(fixed), ..axis.clone() });
        Self { variables: variables.collect(), axes: axes.collect(), ..self.clone() }
    }
}

/// The same kind, with its number of states or coordinates changed.
fn resized(kind: &Kind, change: impl Fn(Extent) -> Extent) -> Kind {
    match *kind {
        Kind::Discrete(States::Numbered(extent)) => Kind::Discrete(States::Numbered(change(extent))),
        Kind::Vector(extent) => Kind::Vector(change(extent)),
        Kind::Matrix(extent) => Kind::Matrix(change(extent)),
        Kind::Sparse(extent) => Kind::Sparse(change(extent)),
        _ => kind.clone(),
    }
}
