//! A factor as a table over its hidden discrete variables, for one instance or a run of them along an axis. Its real
//! parents are known, and gaps in a child that is a leaf are summed out.

use std::ops::Range;
use std::sync::Arc;

use gpm_core::family::{advance, entries};
use gpm_core::ir::{AxisId, FactorId, Index, Role};
use gpm_core::plates::Pairs;

use super::gather::Gather;
use super::{Element, Query, Task};
use crate::Error;
use crate::math::{AlignedLanes, Batch, largest};
use crate::model::Prepared;

/// Consecutive instances of a factor. Each further one is one step on along its last axis.
#[derive(Debug, Clone, Copy)]
pub struct Run<'a> {
    /// The running indices and the elements of some instance.
    pub at: &'a [usize],
    pub elements: &'a [usize],
    /// How many steps after that one the run starts.
    pub skip: usize,
    pub count: usize,
}

impl Run<'_> {
    /// `count` of its instances, from the `first`.
    #[inline]
    pub fn part(self, first: usize, count: usize) -> Self {
        Self { skip: self.skip + first, count, ..self }
    }
}

/// An index that is an end of the pairs that runs go along.
#[derive(Debug, Clone)]
pub struct PairEnd {
    /// In the scope.
    position: usize,
    pairs: Arc<Pairs>,
    end: usize,
    /// How far the element moves for each position along that index.
    stride: usize,
}

impl PairEnd {
    /// Changes an element from that at one pair to that at another.
    #[inline]
    fn follow(&self, from: usize, to: usize, elements: &mut [usize]) {
        if let Some(pair) = self.pairs.get(to) {
            let element = &mut elements[self.position];
            *element = *element + self.stride * pair[self.end] - self.stride * self.pairs[from][self.end];
        }
    }
}

/// Where one instance is.
#[derive(Debug, Clone, Default)]
pub struct Place {
    pub at: Vec<usize>,
    pub elements: Vec<usize>,
}

/// Buffers that views share.
#[derive(Debug, Default)]
pub struct Scratch {
    pub place: Place,
    pub(super) row: Vec<f64>,
    pub(super) batch: Batch,
    pub(super) lanes: AlignedLanes,
    /// For each instance of a batch, how far the known states move its entries or sets.
    pub(super) bases: Vec<u32>,
    /// The distinct ones of those.
    pub(super) groups: Vec<u32>,
    /// For each instance of a batch, its child's state.
    pub(super) states: Vec<u32>,
}

/// The axes of a table over what is hidden in a factor's scope.
pub struct TableAxes<T> {
    /// Each once, though the scope may repeat it.
    pub hidden: Vec<T>,
    /// For each position of the scope, which of those it is.
    pub axes: Vec<Option<usize>>,
}

impl<T: Copy + PartialEq> TableAxes<T> {
    /// `scope` has `None` at each position that is not hidden.
    pub fn of(scope: impl Iterator<Item = Option<T>>) -> Self {
        let mut hidden = Vec::new();
        let mut axis_of = |item: T| {
            hidden.iter().position(|&earlier| earlier == item).unwrap_or_else(|| {
                hidden.push(item);
                hidden.len() - 1
            })
        };
        let axes = scope.map(|item| item.map(&mut axis_of)).collect();
        Self { hidden, axes }
    }
}

#[derive(Debug, Clone)]
pub struct FactorView {
    pub factor: FactorId,
    pub entries: usize,
    /// For each entry: how far its entry or set is from that with every hidden state 0.
    pub offsets: Vec<usize>,
    /// For each entry, the state of a softmax's child if that is hidden.
    pub outcomes: Vec<usize>,
    /// The choosers whose states come from the evidence: the position of each in the scope, and its stride.
    pub known: Vec<(usize, usize)>,
    /// Whether a gap in a discrete child or a count takes its best value.
    pub maximises_gaps: bool,
    /// Whether its entries are all of the slot's, in order.
    pub is_whole: bool,
    /// The axis that runs go along, and how far each element moves in a step.
    pub along: Option<AxisId>,
    pub moves: Vec<usize>,
    /// If that axis numbers pairs, the indices that follow those instead.
    pub pair_ends: Vec<PairEnd>,
    /// The indices that are variables, which move elements further.
    pub gathers: Vec<Gather>,
}

/// The error for a density on a subspace, under states that are not known.
pub fn degenerate(query: &Query<'_>, factor: FactorId) -> Error {
    let statement = query.model.statement(factor);
    Error::improper(format!(
        "`{statement}` has a singular `cov`, so what is observed has no density by which to weigh the hidden states; give \
         every direction some variance"
    ))
}

impl FactorView {
    /// `axes` says for each position of the scope which of the table's it is, if any.
    pub fn new(query: &Query<'_>, factor: FactorId, axes: &[Option<usize>], cards: &[usize]) -> Self {
        let choosers = &query.model.factors[factor].choosers;
        let entries = entries(cards);
        let outcome = query.model.factors[factor].row.last().and_then(|&child| axes[child]);
        let known: Vec<_> = choosers.iter().copied().filter(|&(at, _)| axes[at].is_none()).collect();
        let is_whole = outcome.is_none() && choosers.iter().map(|&(at, _)| axes[at]).eq((0..cards.len()).map(Some));
        let mut offsets = if is_whole { (0..entries).collect() } else { Vec::new() };
        let mut outcomes = Vec::new();
        let mut states = vec![0; cards.len()];
        while offsets.len() < entries {
            offsets.push(choosers.iter().filter_map(|&(at, stride)| Some(states[axes[at]?] * stride)).sum());
            outcomes.extend(outcome.map(|axis| states[axis]));
            advance(&mut states, cards);
        }

        let repeat = &query.model.ir().factors[factor].repeat;
        let along = repeat.axes.last().copied();
        let runs_along = |index: &Index| matches!(index, Index::Offset(axis, _) if Some(*axis) == along);
        let move_of = |(position, &variable)| {
            let indices = repeat.access(position).iter().zip(query.plates.strides(variable));
            indices.filter(|(index, _)| runs_along(index)).map(|(_, stride)| stride).sum()
        };
        let moves = query.scope(factor).iter().enumerate().map(move_of).collect();
        let mut pair_ends = Vec::new();
        for (position, &variable) in query.scope(factor).iter().enumerate() {
            for (index, stride) in repeat.access(position).iter().zip(query.plates.strides(variable)) {
                if let Index::End(set, end) = *index
                    && along == Some(query.model.ir().edge_sets[set].pairs)
                {
                    pair_ends.push(PairEnd { position, pairs: query.case.edges[set].clone(), end, stride });
                }
            }
        }
        let gathers = Gather::all_of(query, factor);
        Self {
            factor,
            entries,
            offsets,
            outcomes,
            known,
            maximises_gaps: false,
            is_whole,
            along,
            moves,
            pair_ends,
            gathers,
        }
    }

    /// The same, with a leaf's gaps summed out or maximised as the task has it.
    pub fn for_task(
        query: &Query<'_>,
        factor: FactorId,
        axes: &[Option<usize>],
        cards: &[usize],
        task: &Task<'_, '_>,
    ) -> Self {
        let is_leaf = axes.last().is_some_and(Option::is_none);
        let maximises_gaps = query.child(factor).is_some_and(|child| is_leaf && task.maximises(child));
        Self { maximises_gaps, ..Self::new(query, factor, axes, cards) }
    }

    /// Over every discrete variable, whatever is known.
    pub fn whole(query: &Query<'_>, factor: FactorId) -> Self {
        let choosers = &query.model.factors[factor].choosers;
        let axis_of = |position: usize| choosers.iter().position(|&(at, _)| at == position);
        let axes: Vec<_> = (0..query.scope(factor).len()).map(axis_of).collect();
        Self::new(query, factor, &axes, query.model.slot_of(factor).layout.shape().cards)
    }

    /// Writes the indices and elements of the instance at a position of a run.
    #[inline]
    pub fn place(&self, run: Run<'_>, index: usize, place: &mut Place) {
        let steps = run.skip + index;
        run.at.clone_into(&mut place.at);
        place.elements.clear();
        place.elements.extend(run.elements.iter().zip(&self.moves).map(|(element, moves)| element + moves * steps));
        if let Some(axis) = self.along {
            place.at[axis] += steps;
            self.pair_ends.iter().for_each(|end| end.follow(run.at[axis], place.at[axis], &mut place.elements));
        }
        for gather in &self.gathers {
            place.elements[gather.position] += gather.shift(place.elements[gather.index]);
            place.elements[gather.position] -= gather.shift(run.elements[gather.index]);
        }
    }

    /// Moves on to the next.
    #[inline(always)]
    pub fn step(&self, place: &mut Place) {
        for gather in self.gathers.iter().rev() {
            place.elements[gather.position] -= gather.shift(place.elements[gather.index]);
        }
        if let Some(axis) = self.along {
            place.at[axis] += 1;
            self.pair_ends.iter().for_each(|end| end.follow(place.at[axis] - 1, place.at[axis], &mut place.elements));
        }
        place.elements.iter_mut().zip(&self.moves).for_each(|(element, moves)| *element += moves);
        for gather in &self.gathers {
            place.elements[gather.position] += gather.shift(place.elements[gather.index]);
        }
    }

    /// The element that each instance of a run has at a position of the scope. At most one of its indices is a pair's end.
    #[inline]
    pub fn elements<'s>(&'s self, run: Run<'s>, position: usize) -> impl Iterator<Item = usize> + 's {
        let (pairs, end, stride) = match (self.pair_ends.iter().find(|end| end.position == position), self.along) {
            (Some(PairEnd { pairs, end, stride, .. }), Some(axis)) => (&pairs[run.at[axis]..], *end & 1, *stride),
            _ => (&[][..], 0, 0),
        };
        let of_pair = move |steps: usize| pairs.get(steps).map_or(0, |pair| stride * pair[end]);
        let base = run.elements[position] - of_pair(0);
        let moves = self.moves[position];
        let is_gathered = self.is_gathered(position);
        (run.skip..run.skip + run.count).map(move |steps| {
            let element = base + moves * steps + of_pair(steps);
            if is_gathered { self.gathered(run, steps, position, element) } else { element }
        })
    }

    /// An element that is so many steps into a run, moved by how its indices have changed since the run's own instance.
    fn gathered(&self, run: Run<'_>, steps: usize, position: usize, mut element: usize) -> usize {
        for gather in self.gathers.iter().filter(|gather| gather.position == position) {
            element += gather.shift(self.element(Run { skip: 0, ..run }, steps, gather.index));
            element -= gather.shift(run.elements[gather.index]);
        }
        element
    }

    /// Whether some index at a position of the scope is a variable.
    #[inline]
    fn is_gathered(&self, position: usize) -> bool {
        self.gathers.iter().any(|gather| gather.position == position)
    }

    /// Whether the elements at a position of the scope follow each other along a run.
    #[inline]
    pub fn is_consecutive(&self, position: usize) -> bool {
        let follows_pairs = self.pair_ends.iter().any(|end| end.position == position);
        self.moves[position] == 1 && !follows_pairs && !self.is_gathered(position)
    }

    /// The elements of a run at a position of the scope, if they are just the states of consecutive elements of its index.
    pub fn index_states<'q>(&self, query: &Query<'q>, run: Run<'_>, position: usize) -> Option<&'q [u32]> {
        let scope = query.scope(self.factor);
        let gather = self.gathers.iter().find(|gather| gather.position == position)?;
        let is_whole = query.axes(scope[position]).len() == 1 && !query.has_gaps(scope[gather.index]);
        query.columns[scope[gather.index]].states.get(self.consecutive(run, gather.index).filter(|_| is_whole)?)
    }

    /// That of one instance.
    #[inline]
    pub fn element(&self, run: Run<'_>, index: usize, position: usize) -> usize {
        self.elements(run.part(index, 1), position).next().expect("the part has one instance")
    }

    /// The same as a range, if they follow each other.
    #[inline]
    pub fn consecutive(&self, run: Run<'_>, position: usize) -> Option<Range<usize>> {
        let first = run.elements[position] + run.skip;
        self.is_consecutive(position).then_some(first..first + run.count)
    }

    /// Whether the child has gaps that are not among the table's axes.
    pub fn sums_out_gaps(&self, query: &Query<'_>) -> bool {
        let is_known = || self.known.iter().any(|&(position, _)| position + 1 == query.scope(self.factor).len());
        query.child(self.factor).is_some_and(|child| query.has_gaps(child) && (!query.is_discrete(child) || is_known()))
    }

    /// Whether every instance has the same table, whatever the evidence.
    pub fn is_constant(&self, query: &Query<'_>) -> bool {
        self.known.is_empty() && query.is_uniform(self.factor) && query.model.slot_of(self.factor).sets.is_none()
    }

    /// How far the known states move the entry or set, and the child if it is a leaf's gap.
    #[inline]
    pub fn locate(&self, query: &Query<'_>, elements: &[usize]) -> (usize, Option<Element>) {
        let scope = query.scope(self.factor);
        let mut base = 0;
        let mut gap = None;
        for &(at, stride) in &self.known {
            match query.state(scope[at], elements[at]) {
                Some(state) => base += state * stride,
                None => gap = Some((scope[at], elements[at])),
            }
        }
        (base, gap)
    }

    /// Writes the ln table of each instance, one after another.
    pub fn ln_tables(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        tables: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        let slot = query.model.slot_of(self.factor);
        if slot.sets.is_none() && slot.varies() && slot.layout.shape().role != Role::Conditional {
            return self.ln_varying(query, run, tables, &mut scratch.place);
        } else if run.count > 1 && self.is_constant(query) {
            let (first, rest) = tables[..run.count * self.entries].split_at_mut(self.entries);
            self.ln_table(query, run, 0, first, scratch)?;
            rest.iter_mut().zip(first.iter().cycle()).for_each(|(entry, ln)| *entry = *ln);
            return Ok(());
        } else if self.batched_ln_tables(query, run, tables, scratch)? {
            return Ok(());
        }
        self.each_ln_table(query, run, tables, scratch)
    }

    /// The same, an instance at a time.
    pub(super) fn each_ln_table(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        tables: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        let mut tables = tables.chunks_exact_mut(self.entries).take(run.count).enumerate();
        tables.try_for_each(|(index, table)| self.ln_table(query, run, index, table, scratch))
    }

    #[inline]
    pub(super) fn ln_table(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        index: usize,
        table: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        let Scratch { place, row, .. } = scratch;
        self.place(run, index, place);
        let (held, first, _) = query.held(self.factor, &place.at, &place.elements)?;
        let (base, gap) = self.locate(query, &place.elements);
        let places = table.iter_mut().zip(self.offsets.iter().map(|offset| first + base + offset));
        match (&*held, gap) {
            (Prepared::Tables { ln, .. }, None) => places.for_each(|(entry, at)| *entry = ln[at]),
            (Prepared::Tables { ln, .. }, Some((child, _))) if self.maximises_gaps => {
                places.for_each(|(entry, at)| *entry = largest(&ln[at..][..query.card(child)]));
            }
            (Prepared::Tables { .. }, Some(_)) => table.fill(0.0),
            (Prepared::Densities(densities), _) => {
                read_row(query, self.factor, &place.elements, row);
                for (index, (entry, set)) in places.enumerate() {
                    self.choose_outcome(index, row);
                    *entry = densities[set].ln_density(row);
                    if self.maximises_gaps
                        && row[row.len() - 1].is_nan()
                        && let Some(distribution) = densities[set].count_distribution(row)
                    {
                        *entry = distribution.ln_probability(distribution.mode()?);
                    }
                    if self.entries > 1 && *entry > f64::NEG_INFINITY && densities[set].is_degenerate(row) {
                        return Err(degenerate(query, self.factor));
                    }
                }
            }
        }
        Ok(())
    }

    /// Writes into a row the state that a softmax's hidden child has at an entry.
    pub(super) fn choose_outcome(&self, entry: usize, row: &mut [f64]) {
        if let (Some(&state), Some(child)) = (self.outcomes.get(entry), row.last_mut()) {
            *child = state as f64;
        }
    }
}

/// An instance's row as the evidence has it. A softmax's child is its state, if that is known.
pub fn read_row(query: &Query<'_>, factor: FactorId, elements: &[usize], row: &mut Vec<f64>) {
    row.clear();
    for &at in &query.model.factors[factor].row {
        let variable = query.scope(factor)[at];
        match query.is_discrete(variable) {
            true => row.push(query.state(variable, elements[at]).map_or(f64::NAN, |state| state as f64)),
            false => row.extend_from_slice(query.reals(variable, elements[at])),
        }
    }
}

/// The entry or set that the states of an instance's choosers pick.
#[inline]
pub fn chosen(query: &Query<'_>, factor: FactorId, elements: &[usize], state: impl Fn(Element) -> usize) -> usize {
    let scope = query.scope(factor);
    query.model.factors[factor].choosers.iter().map(|&(at, stride)| state((scope[at], elements[at])) * stride).sum()
}
