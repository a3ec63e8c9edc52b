//! A factor as a table over its hidden discrete variables, for one instance or a run of them along an axis. Its real
//! parents are known, and gaps in a child that is a leaf are summed out.

use gpm_core::family::{advance, entries};
use gpm_core::ir::{AxisId, FactorId, Index, Role};

use super::{Element, Query};
use crate::Error;
use crate::family::Density;
use crate::math::{BATCH, Batch, Lane, largest};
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
    pub(super) lanes: Vec<Lane>,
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
            let indices = query.axes(variable).iter().zip(repeat.access(position));
            indices.fold(0, |moves, (&axis, index)| moves * query.plates.lengths[axis] + usize::from(runs_along(index)))
        };
        let moves = query.scope(factor).iter().enumerate().map(move_of).collect();
        Self { factor, entries, offsets, outcomes, known, maximises_gaps: false, is_whole, along, moves }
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
        if let Some(axis) = self.along {
            place.at[axis] += steps;
        }
        place.elements.clear();
        place.elements.extend(run.elements.iter().zip(&self.moves).map(|(element, moves)| element + moves * steps));
    }

    /// Moves on to the next.
    #[inline(always)]
    pub fn step(&self, place: &mut Place) {
        if let Some(axis) = self.along {
            place.at[axis] += 1;
        }
        place.elements.iter_mut().zip(&self.moves).for_each(|(element, moves)| *element += moves);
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

    /// The densities of a run that has the same ones throughout and is worth batching.
    pub(super) fn batched<'a>(&self, query: &Query<'a>, run: Run<'_>) -> Option<&'a [Box<dyn Density>]> {
        let Prepared::Densities(densities) = query.shared(self.factor) else { return None };
        let is_real = |&at: &usize| !query.is_discrete(query.scope(self.factor)[at]);
        let suits = run.count >= 4 && self.known.is_empty() && query.is_uniform(self.factor);
        (suits && query.model.factors[self.factor].row.iter().all(is_real)).then_some(densities)
    }

    /// Loads the rows from `first` on. Gaps become 0, and the rows that have them are returned.
    pub(super) fn load(&self, query: &Query<'_>, run: Run<'_>, first: usize, scratch: &mut Scratch) -> Vec<usize> {
        let Scratch { place, batch, .. } = scratch;
        let mut gapped = Vec::new();
        self.place(run, first, place);
        batch.count = BATCH.min(run.count - first);
        let width = query.model.slot_of(self.factor).sets.as_ref().map_or(0, |sets| sets.width);
        batch.coordinates.resize(width, [0.0; BATCH]);
        let mut lanes = &mut batch.coordinates[..];
        for &at in &query.model.factors[self.factor].row {
            let variable = query.scope(self.factor)[at];
            let moves = self.moves[at];
            let may_lack = query.has_gaps(variable);
            let coordinates = lanes.split_off_mut(..query.width(variable)).expect("the widths add up");
            for index in 0..batch.count {
                let reals = query.reals(variable, place.elements[at] + moves * index);
                if may_lack && reals.iter().any(|real| real.is_nan()) {
                    gapped.push(index);
                    coordinates.iter_mut().for_each(|lane| lane[index] = 0.0);
                } else {
                    coordinates.iter_mut().zip(reals).for_each(|(lane, &real)| lane[index] = real);
                }
            }
        }
        gapped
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
        if slot.sets.is_none() && slot.varies() && slot.layout.shape().role == Role::Potential {
            return self.ln_varying(query, run, tables, &mut scratch.place);
        } else if run.count > 1 && self.is_constant(query) {
            let (first, rest) = tables[..run.count * self.entries].split_at_mut(self.entries);
            self.ln_table(query, run, 0, first, scratch)?;
            rest.iter_mut().zip(first.iter().cycle()).for_each(|(entry, ln)| *entry = *ln);
            return Ok(());
        } else if let Prepared::Tables { ln, .. } = query.shared(self.factor)
            && query.is_uniform(self.factor)
            && run.count >= 4
            && !self.known.iter().any(|&(at, _)| query.has_gaps(query.scope(self.factor)[at]))
        {
            let mut bases = vec![0; run.count];
            for &(at, stride) in &self.known {
                let states = &query.columns[query.scope(self.factor)[at]].states;
                let moves = self.moves[at];
                let elements = (run.skip..).map(|steps| run.elements[at] + moves * steps);
                bases.iter_mut().zip(elements).for_each(|(base, element)| *base += states[element] as usize * stride);
            }
            for (table, base) in tables.chunks_exact_mut(self.entries).zip(bases) {
                table.iter_mut().zip(&self.offsets).for_each(|(entry, offset)| *entry = ln[base + offset]);
            }
            return Ok(());
        }
        let batched =
            self.batched(query, run).filter(|densities| !densities.iter().any(|density| density.is_singular()));
        let Some(densities) = batched else {
            let mut tables = tables.chunks_exact_mut(self.entries).take(run.count).enumerate();
            return tables.try_for_each(|(index, table)| self.ln_table(query, run, index, table, scratch));
        };
        let mut lane = [0.0; BATCH];
        for (first, tables) in (0..run.count).step_by(BATCH).zip(tables.chunks_mut(BATCH * self.entries)) {
            let gapped = self.load(query, run, first, scratch);
            for (entry, &set) in self.offsets.iter().enumerate() {
                densities[set].ln_densities(&scratch.batch, &mut lane);
                let column = tables[entry..].iter_mut().step_by(self.entries);
                column.zip(&lane[..scratch.batch.count]).for_each(|(place, &ln_density)| *place = ln_density);
            }
            for index in gapped {
                self.ln_table(query, run, first + index, &mut tables[index * self.entries..][..self.entries], scratch)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn ln_table(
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
