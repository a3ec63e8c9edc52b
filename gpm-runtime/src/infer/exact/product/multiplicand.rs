//! One of the things that a [product](super) multiplies: a factor, the evidence on a variable, or reals integrated out.

use std::ops::Range;

use gpm_core::ir::VariableId;

use crate::Error;
use crate::evidence::IGNORED;
use crate::infer::exact::scan::feed::{Feed, overlap};
use crate::infer::query::{Accumulator, FactorView, Query, Run, Scratch};
use crate::math::{larger, level, ln_all, smaller};

/// Consecutive instances of a factor, at consecutive positions.
#[derive(Debug, Clone)]
pub struct InstanceRange {
    pub positions: Range<usize>,
    /// The running indices and the elements of the first.
    pub at: Vec<usize>,
    pub elements: Vec<usize>,
}

/// Where a factor applies. It is also *absent* where an intervention has set its child.
#[derive(Debug)]
pub struct Instances<'a> {
    pub view: FactorView,
    /// In order, and apart from each other.
    pub ranges: Vec<InstanceRange>,
    /// If it is for the roots of trees: for each index of its last axis, whether that has a parent, so that it is absent.
    pub has_parent: Option<&'a [bool]>,
}

pub enum Multiplicand<'a> {
    Factor(Instances<'a>),
    /// The observations and likelihoods of a variable that also has gaps. Its elements are the positions.
    Evidence(VariableId),
    Reals(&'a Feed<'a>),
    /// A table for each position, worked out elsewhere.
    Logarithms(Vec<f64>),
}

/// A position of a factor's scope whose value helps to choose its table.
#[derive(Debug, Clone, Copy)]
pub struct Digit {
    position: usize,
    /// How many values it has, with a last one for a gap if it has any.
    radix: usize,
}

/// How a multiplicand's table at each position is told by a number, its *key*. The key 0 is a table of ones.
#[derive(Debug, Default)]
pub struct Keying {
    digits: Vec<Digit>,
    /// One more than the largest key.
    pub keys: usize,
}

impl Instances<'_> {
    /// Each run among some positions, and how far after the first of those it starts. Absent instances are included.
    pub fn runs(&self, positions: &Range<usize>) -> impl Iterator<Item = (usize, Run<'_>)> {
        let first = self.ranges.partition_point(|range| range.positions.end <= positions.start);
        let met = self.ranges[first..].iter().take_while(|range| range.positions.start < positions.end);
        met.map(|InstanceRange { positions: own, at, elements }| {
            let shared = overlap(own, positions);
            (shared.start - positions.start, Run { at, elements, skip: shared.start - own.start, count: shared.len() })
        })
    }

    /// The child, if an intervention sets some of its elements.
    fn cut_child(&self, query: &Query<'_>) -> Option<VariableId> {
        query.child(self.view.factor).filter(|&child| !query.columns[child].is_set.is_empty())
    }

    fn may_be_absent(&self, query: &Query<'_>) -> bool {
        self.has_parent.is_some() || self.cut_child(query).is_some()
    }

    /// Zeroes the number of each instance of a run that is absent.
    fn zero_absent(&self, query: &Query<'_>, run: Run<'_>, numbers: &mut [u32]) {
        if let (Some(has_parent), Some(along)) = (self.has_parent, self.view.along) {
            let marked = numbers.iter_mut().zip(&has_parent[run.at[along] + run.skip..]);
            marked.for_each(|(number, &has_parent)| *number = if has_parent { 0 } else { *number });
        }
        let Some(child) = self.cut_child(query) else { return };
        let column = query.columns[child];
        let last = query.scope(self.view.factor).len() - 1;
        match self.view.consecutive(run, last) {
            Some(elements) if column.is_set == [true] && !column.states.is_empty() => {
                let marked = numbers.iter_mut().zip(&column.states[elements]);
                marked.for_each(|(number, &state)| *number = if state < IGNORED { 0 } else { *number });
            }
            _ => {
                let marked = numbers.iter_mut().zip(self.view.elements(run, last));
                marked.filter(|&(_, element)| query.is_set((child, element))).for_each(|(number, _)| *number = 0);
            }
        }
    }

    /// As [`Self::runs`], without the absent instances.
    fn for_each_present(
        &self,
        query: &Query<'_>,
        positions: &Range<usize>,
        visit: &mut dyn FnMut(usize, Run<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for (offset, run) in self.runs(positions) {
            if !self.may_be_absent(query) {
                visit(offset, run)?;
                continue;
            }
            let mut is_present = vec![1; run.count];
            self.zero_absent(query, run, &mut is_present);
            let mut first = 0;
            for alike in is_present.chunk_by(|a, b| a == b) {
                if alike[0] == 1 {
                    visit(offset + first, run.part(first, alike.len()))?;
                }
                first += alike.len();
            }
        }
        Ok(())
    }

    /// Whether it is present at all these positions.
    fn covers(&self, query: &Query<'_>, positions: &Range<usize>) -> bool {
        !self.may_be_absent(query) && self.runs(positions).map(|(_, run)| run.count).sum::<usize>() == positions.len()
    }

    /// `None` unless a few whole numbers of the evidence decide each table.
    fn digits(&self, query: &Query<'_>) -> Option<Vec<Digit>> {
        let factor = self.view.factor;
        let scope = query.scope(factor);
        let selectors = 0..self.view.deciding_givens(query);
        let is_computed_from_states =
            || self.runs(&(0..usize::MAX)).next().is_some_and(|(_, run)| self.view.is_computed_from_states(query, run));
        let row = &query.model.factors[factor].row;
        let is_count = |position: usize| query.is_count(scope[position]) && position + 1 == scope.len();
        if !row.iter().copied().all(is_count) || !(self.view.is_chosen_by_states(query) || is_computed_from_states()) {
            return None;
        }
        let of_state = |position: usize| {
            let column = query.columns[scope[position]];
            Digit { position, radix: column.summary.states + usize::from(query.has_gaps(scope[position])) }
        };
        let known = self.view.known.iter().map(|&(position, _)| position);
        let mut digits: Vec<_> = selectors.chain(known).map(of_state).collect();
        for &position in row {
            let counts = query.columns[scope[position]].reals.iter();
            let largest = counts.fold(0.0, |largest, &count| larger(count, largest));
            digits.push(Digit { position, radix: (largest as usize).saturating_add(2) });
        }
        Some(digits)
    }

    /// Adds `stride` times the key of each instance of a run, as if all were present.
    fn add_keys(&self, query: &Query<'_>, (digits, mut stride): (&[Digit], u32), run: Run<'_>, sums: &mut [u32]) {
        sums.iter_mut().for_each(|sum| *sum += stride);
        for &Digit { position, radix } in digits {
            let variable = query.scope(self.view.factor)[position];
            let last = radix.max(1) as u32 - 1;
            if query.is_discrete(variable) {
                self.view.add_states(query, run, position, [stride, last], sums);
            } else if let counts @ [_, ..] = &query.columns[variable].reals[..] {
                for (sum, element) in sums.iter_mut().zip(self.view.elements(run, position)) {
                    // The smaller of NaN and a number is that number.
                    *sum += stride * smaller(counts[element], last.into()) as u32;
                }
            }
            stride *= last + 1;
        }
    }
}

impl Multiplicand<'_> {
    /// `None` if each position has a table of its own.
    pub fn keying(&self, query: &Query<'_>) -> Option<Keying> {
        match self {
            Self::Factor(instances) => {
                let digits = instances.digits(query)?;
                let tables = digits.iter().try_fold(1_usize, |tables, digit| tables.checked_mul(digit.radix.max(1)))?;
                Some(Keying { digits, keys: tables.checked_add(1)? })
            }
            Self::Evidence(variable) if query.columns[*variable].weights.is_empty() => {
                Some(Keying { keys: query.columns[*variable].summary.states + 1, ..Keying::default() })
            }
            _ => None,
        }
    }

    /// Adds `stride` times its key at each of some positions. `room` is for its own use.
    pub fn add_keys(
        &self,
        query: &Query<'_>,
        (keying, stride): (&Keying, u32),
        positions: &Range<usize>,
        sums: &mut [u32],
        room: &mut Vec<u32>,
    ) {
        match self {
            Self::Factor(instances) => {
                for (offset, run) in instances.runs(positions) {
                    let sums = &mut sums[offset..][..run.count];
                    if !instances.may_be_absent(query) {
                        instances.add_keys(query, (&keying.digits, stride), run, sums);
                        continue;
                    }
                    room.clear();
                    room.resize(run.count, 0);
                    instances.add_keys(query, (&keying.digits, stride), run, room);
                    instances.zero_absent(query, run, room);
                    sums.iter_mut().zip(&*room).for_each(|(sum, key)| *sum += key);
                }
            }
            // A gap is the largest number, so it wraps round to 0.
            Self::Evidence(variable) => {
                let states = &query.columns[*variable].states[positions.clone()];
                sums.iter_mut().zip(states).for_each(|(sum, state)| *sum += stride * state.wrapping_add(1));
            }
            Self::Reals(_) | Self::Logarithms(_) => unreachable!("these have no keys"),
        }
    }

    /// Whether its table is all ones at all these positions, since it applies elsewhere.
    pub fn misses(&self, positions: &Range<usize>) -> bool {
        matches!(self, Self::Factor(instances) if instances.runs(positions).next().is_none())
    }

    /// Writes its ln table, of so many `entries`, at each of some positions.
    pub fn write_logarithms(
        &self,
        query: &Query<'_>,
        (positions, entries): (&Range<usize>, usize),
        tables: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        match self {
            Self::Factor(instances) => {
                if !instances.covers(query, positions) {
                    tables.fill(0.0);
                }
                instances.for_each_present(query, positions, &mut |offset, run| {
                    instances.view.ln_tables(
                        query,
                        run,
                        &mut tables[offset * entries..][..run.count * entries],
                        scratch,
                    )
                })?;
            }
            Self::Evidence(variable) => write_evidence(query, *variable, positions.clone(), tables),
            Self::Logarithms(all) => tables.copy_from_slice(&all[positions.start * entries..positions.end * entries]),
            Self::Reals(feed) => feed.fill(query, positions.clone(), tables, scratch)?,
        }
        if query.levels_densities() {
            tables.chunks_exact_mut(entries).for_each(|table| level(table, f64::INFINITY));
        }
        Ok(())
    }

    /// Writes its tables as plain numbers if it has those for all these positions, and says whether it does.
    pub fn write_probabilities(
        &self,
        query: &Query<'_>,
        positions: &Range<usize>,
        tables: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<bool, Error> {
        let Self::Factor(instances @ Instances { view, .. }) = self else { return Ok(false) };
        if !view.has_probabilities(query) || !instances.covers(query, positions) || query.levels_densities() {
            return Ok(false);
        }
        for (offset, run) in instances.runs(positions) {
            view.probabilities(query, run, &mut tables[offset * view.entries..], scratch)?;
        }
        Ok(true)
    }

    /// Whether some posterior gives the marginal of a leaf's gap.
    pub fn sums_out_gaps(&self, query: &Query<'_>) -> bool {
        matches!(self, Self::Factor(instances) if instances.view.sums_out_gaps(query))
    }

    /// Whether [`Self::absorb`] has anything to do.
    pub fn yields(&self, query: &Query<'_>, accumulator: &mut Accumulator<'_>) -> bool {
        match self {
            Self::Factor(instances) => instances.view.yields(query, accumulator),
            Self::Evidence(_) | Self::Logarithms(_) => false,
            Self::Reals(_) => true,
        }
    }

    /// Takes the posterior over the table at each of some positions.
    pub fn absorb(
        &self,
        query: &Query<'_>,
        positions: &Range<usize>,
        posteriors: &[f64],
        accumulator: &mut Accumulator<'_>,
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        match self {
            _ if !self.yields(query, accumulator) => Ok(()),
            Self::Factor(instances @ Instances { view, .. }) => {
                instances.for_each_present(query, positions, &mut |offset, run| {
                    view.absorb(query, run, &posteriors[offset * view.entries..], accumulator, scratch)
                })
            }
            Self::Evidence(_) | Self::Logarithms(_) => Ok(()),
            Self::Reals(feed) => feed.absorb(query, positions.clone(), posteriors, accumulator, scratch),
        }
    }
}

/// Writes the ln weight that the evidence gives each state of some elements.
pub fn write_evidence(query: &Query<'_>, variable: VariableId, elements: Range<usize>, rows: &mut [f64]) {
    let card = query.card(variable);
    let column = query.columns[variable];
    let rows = &mut rows[..elements.len() * card];
    match column.weights.get(elements.start * card..elements.end * card) {
        Some(weights) => {
            rows.copy_from_slice(weights);
            ln_all(rows);
        }
        None => rows.fill(0.0),
    }
    let states = rows.chunks_exact_mut(card).zip(column.states.get(elements).unwrap_or_default());
    for (row, &state) in states.filter(|&(_, &state)| state < IGNORED) {
        row.fill(f64::NEG_INFINITY);
        row[state as usize] = 0.0;
    }
}
