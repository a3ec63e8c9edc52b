//! A [factor's tables](super::factor_view) and statistics for many instances at once, where its values allow that.

use gpm_core::ir::{Family, Role};
use gpm_core::row::{LITERAL_TOLERANCE, settle_row};

use super::{Accumulator, FactorView, Held, Query, Run, Scratch};
use crate::Error;
use crate::evidence::{Column, IGNORED};
use crate::family::Density;
use crate::math::{BATCH, Lane, Scale, by_width, exp_all, ln_all, smallest, sum, vectorised};
use crate::model::{Prepared, Writer};

/// A shorter run is taken an instance at a time.
const SHORTEST: usize = 4;
/// So is a batch in which the known states choose more groups of sets than this, since each is weighed against every row.
const MOST_GROUPS: usize = 16;

/// One for each set of a copy of a slot.
type Densities = Vec<Box<dyn Density>>;
/// Gives the density of a set, counting through all copies.
type DensityOf<'d> = &'d dyn Fn(usize) -> &'d dyn Density;

impl FactorView {
    /// Whether the states of its scope alone say which of the slot's values an instance has.
    pub fn is_chosen_by_states(&self, query: &Query<'_>) -> bool {
        let ir = query.model.ir();
        let is_tied = ir.slots[ir.factors[self.factor].slot].untied.is_empty();
        query.is_uniform(self.factor) || (is_tied && !query.model.slot_of(self.factor).varies())
    }

    /// How many leading variables of the scope are givens that choose its values, or that those are computed from.
    pub fn deciding_givens(&self, query: &Query<'_>) -> usize {
        let slot = query.model.slot_of(self.factor);
        if slot.has_computed() { query.model.ir().factors[self.factor].selectors } else { slot.selectors }
    }

    /// Whether what it computes depends on nothing but the states of givens. The run has one instance or more.
    pub fn is_computed_from_states(&self, query: &Query<'_>, run: Run<'_>) -> bool {
        let ir = query.model.ir();
        let declared = &ir.factors[self.factor];
        query.model.slot_of(self.factor).has_computed()
            && ir.slots[declared.slot].untied.is_empty()
            && declared.scope[..declared.selectors].iter().all(|&given| query.is_discrete(given))
            && !query.computes_from_indices(self.factor, run.at, run.elements)
    }

    /// Adds `stride` times each instance's state at a position of the scope. A state above `last`, or a gap, counts as that.
    pub fn add_states(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        position: usize,
        [stride, last]: [u32; 2],
        sums: &mut [u32],
    ) {
        let states = &query.columns[query.scope(self.factor)[position]].states;
        match self.consecutive(run, position) {
            _ if states.is_empty() => {}
            Some(elements) => vectorised!(add_clamped(sums, [stride, last], &states[elements])),
            None => {
                for (sum, element) in sums.iter_mut().zip(self.elements(run, position)) {
                    *sum += stride * states[element].min(last);
                }
            }
        }
    }

    /// For each instance, how far the known states move its entries or sets within the slot. A gap counts as the last state.
    /// The states of the first `selectors` choose a copy of the slot.
    fn find_bases(&self, query: &Query<'_>, run: Run<'_>, selectors: usize, bases: &mut Vec<u32>) {
        let scope = query.scope(self.factor);
        let slot = query.model.slot_of(self.factor);
        bases.clear();
        bases.resize(run.count, 0);
        let mut add = |position: usize, stride: usize| {
            self.add_states(query, run, position, [stride as u32, query.card(scope[position]) as u32 - 1], bases);
        };
        self.known.iter().for_each(|&(position, stride)| add(position, stride));
        let mut stride = slot.entries;
        for selector in (0..selectors).rev() {
            add(selector, stride);
            stride *= query.card(scope[selector]);
        }
    }

    /// The instances of a run whose child has a gap that is summed out here.
    pub(super) fn gapped<'s>(&'s self, query: &'s Query<'_>, run: Run<'s>) -> impl Iterator<Item = usize> + 's {
        self.with_gap_in_child(query, run.part(0, if self.sums_out_gaps(query) { run.count } else { 0 }))
    }

    /// The instances of a run whose child has a gap.
    pub fn with_gap_in_child<'s>(&'s self, query: &'s Query<'_>, run: Run<'s>) -> impl Iterator<Item = usize> + 's {
        let last = query.scope(self.factor).len() - 1;
        let child = query.scope(self.factor)[last];
        let Column { states, reals, .. } = query.columns[child];
        let width = query.width(child);
        let has_gap =
            move |element: usize| match (states.get(element), reals.get(element * width..(element + 1) * width)) {
                (Some(&state), _) => state >= IGNORED,
                (_, Some([real])) => real.is_nan(),
                (_, Some(reals)) => reals.iter().any(|real| real.is_nan()),
                (None, None) => true,
            };
        self.elements(run, last).enumerate().filter_map(move |(index, element)| has_gap(element).then_some(index))
    }

    /// Writes the ln tables of a run if it can be batched, and says whether it could.
    pub(super) fn batched_ln_tables(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        tables: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<bool, Error> {
        if run.count < SHORTEST {
            return Ok(false);
        } else if self.computes_table(query) {
            self.probabilities(query, run, tables, scratch)?;
            ln_all(&mut tables[..run.count * self.entries]);
            return Ok(true);
        }
        let slot = query.model.slot_of(self.factor);
        match query.shared(self.factor) {
            _ if !self.is_chosen_by_states(query) => {
                let Some(copies) = self.computed_copies(query, run, scratch)? else { return Ok(false) };
                let density = |set: usize| &*copies[set / slot.entries][set % slot.entries];
                self.weigh_run(query, run, (&density, Scale::Logarithms), tables, scratch)?;
            }
            Prepared::Tables { ln, .. } => {
                self.find_bases(query, run, slot.selectors, &mut scratch.bases);
                by_width!(self.entries, |entries| {
                    let offsets = &self.offsets[..entries];
                    for (table, &base) in tables.chunks_exact_mut(entries).zip(&scratch.bases) {
                        table.iter_mut().zip(offsets).for_each(|(entry, offset)| *entry = ln[base as usize + offset]);
                    }
                });
            }
            Prepared::Densities(densities) if densities.iter().any(|density| density.is_singular()) => {
                return Ok(false);
            }
            Prepared::Densities(densities) => {
                self.weigh_run(query, run, (&|set| &*densities[set], Scale::Logarithms), tables, scratch)?;
            }
        }
        let last = query.scope(self.factor).len() - 1;
        for index in self.gapped(query, run) {
            let table = &mut tables[index * self.entries..][..self.entries];
            let child = (query.scope(self.factor)[last], self.element(run, index, last));
            match query.is_blank(child) && !self.maximises_gaps {
                true => table.fill(0.0),
                false => self.ln_table(query, run, index, table, scratch)?,
            }
        }
        Ok(true)
    }

    /// If a few states of givens decide the densities that it computes: those for each joint state that the run has.
    /// `None` also if one is singular.
    fn computed_copies(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        scratch: &mut Scratch,
    ) -> Result<Option<Vec<Densities>>, Error> {
        let slot = query.model.slot_of(self.factor);
        let givens = &query.scope(self.factor)[..self.deciding_givens(query)];
        let count = givens.iter().fold(1_usize, |count, &given| count.saturating_mul(query.card(given)));
        if slot.sets.is_none() || count > MOST_GROUPS || !self.is_computed_from_states(query, run) {
            return Ok(None);
        }
        let Scratch { bases, place, .. } = scratch;
        self.find_bases(query, run, givens.len(), bases);
        let mut copies = Vec::new();
        for sets in (0..count).map(|copy| copy * slot.entries..(copy + 1) * slot.entries) {
            let Some(index) = bases.iter().position(|&base| sets.contains(&(base as usize))) else {
                copies.push(Vec::new());
                continue;
            };
            self.place(run, index, place);
            match query.held(self.factor, &place.at, &place.elements)?.0 {
                Held::Computed(Prepared::Densities(all), _) if !all.iter().any(|one| one.is_singular()) => {
                    copies.push(all)
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(copies))
    }

    /// Writes the tables of a run of densities, a batch at a time. Those of the instances with gaps are not yet right.
    fn weigh_run(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        how: (DensityOf<'_>, Scale),
        tables: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        for (first, tables) in (0..run.count).step_by(BATCH).zip(tables.chunks_mut(BATCH * self.entries)) {
            let batch = run.part(first, BATCH.min(run.count - first));
            if self.load(query, batch, scratch) {
                self.weigh_batch(query, batch, how, tables, scratch);
            } else {
                self.each_ln_table(query, batch, tables, scratch)?;
            }
        }
        Ok(())
    }

    /// Whether each instance computes a plain conditional table, whose child has no gaps to sum out.
    fn computes_table(&self, query: &Query<'_>) -> bool {
        let slot = query.model.slot_of(self.factor);
        let is_conditional_table = slot.layout.family == Family::Table && slot.layout.shape().role == Role::Conditional;
        is_conditional_table && slot.has_computed() && slot.copies == 1 && !self.sums_out_gaps(query)
    }

    /// Whether its tables come as probabilities, whose logarithms would only have to be undone.
    pub fn has_probabilities(&self, query: &Query<'_>) -> bool {
        let has_outcomes = query.model.slot_of(self.factor).layout.family.has_outcomes();
        self.computes_table(query) || (has_outcomes && query.is_uniform(self.factor) && self.known.is_empty())
    }

    /// Writes those.
    pub fn probabilities(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        tables: &mut [f64],
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        let tables = &mut tables[..run.count * self.entries];
        if let Prepared::Densities(densities) = query.shared(self.factor) {
            self.weigh_run(query, run, (&|set| &*densities[set], Scale::Linear), tables, scratch)?;
        } else if self.compute_tables(query, run, tables, scratch).is_none() {
            // This says what is wrong.
            self.each_ln_table(query, run, tables, scratch)?;
            exp_all(tables);
        }
        Ok(())
    }

    /// Runs the declaration's code for each instance, and only then checks all that it wrote. `None` if that is not valid.
    fn compute_tables(&self, query: &Query<'_>, run: Run<'_>, tables: &mut [f64], scratch: &mut Scratch) -> Option<()> {
        let slot = query.model.slot_of(self.factor);
        let Scratch { place, row: room, bases, .. } = scratch;
        room.resize(run.count * slot.entries, 0.0);
        let mut writer = Writer::new(query.model, std::mem::take(room), slot.layout.range.start);
        self.place(run, 0, place);
        for index in 0..run.count {
            writer.copy_start = index * slot.entries;
            query.compute(self.factor, &place.at, &place.elements, &mut writer);
            self.step(place);
        }
        if writer.has_failed() {
            return None;
        }
        *room = writer.finish().ok()?;
        by_width!(slot.layout.shape().row_len(), |length| {
            for row in room.chunks_exact_mut(length) {
                if !is_settled(row) {
                    settle_row(row, LITERAL_TOLERANCE).ok()?;
                }
            }
        });
        if self.is_whole {
            tables.copy_from_slice(room);
            return Some(());
        }
        self.find_bases(query, run, 0, bases);
        for ((table, whole), &base) in
            tables.chunks_exact_mut(self.entries).zip(room.chunks_exact(slot.entries)).zip(&*bases)
        {
            table.iter_mut().zip(&self.offsets).for_each(|(entry, offset)| *entry = whole[base as usize + offset]);
        }
        Some(())
    }

    /// Loads the real coordinates of one batch, with 0 for each gap, and its bases and the groups of those. Says whether
    /// there are few enough groups.
    fn load(&self, query: &Query<'_>, run: Run<'_>, scratch: &mut Scratch) -> bool {
        let Scratch { batch, bases, groups, .. } = scratch;
        self.find_bases(query, run, self.deciding_givens(query), bases);
        groups.clear();
        groups.push(bases[0]);
        if bases.iter().fold(0, |differences, base| differences | (base ^ bases[0])) != 0 {
            for base in &*bases {
                if !groups.contains(base) {
                    groups.push(*base);
                }
            }
        }

        batch.count = run.count;
        let width = query.model.slot_of(self.factor).sets.as_ref().map_or(0, |sets| sets.width);
        batch.coordinates.resize(width);
        let mut lanes = &mut batch.coordinates[..];
        for &position in &query.model.factors[self.factor].row {
            let variable = query.scope(self.factor)[position];
            let width = query.width(variable);
            let coordinates = lanes.split_off_mut(..width).expect("the widths add up");
            let reals = &query.columns[variable].reals;
            let has_gaps = query.has_gaps(variable);
            let consecutive = self.consecutive(run, position);
            for (coordinate, lane) in coordinates.iter_mut().enumerate() {
                match consecutive.clone() {
                    _ if reals.is_empty() => lane.fill(0.0),
                    Some(elements) if width == 1 => lane[..run.count].copy_from_slice(&reals[elements]),
                    Some(elements) => {
                        let places = lane.iter_mut().zip(elements);
                        places.for_each(|(place, element)| *place = reals[element * width + coordinate]);
                    }
                    None => {
                        let places = lane.iter_mut().zip(self.elements(run, position));
                        places.for_each(|(place, element)| *place = reals[element * width + coordinate]);
                    }
                }
                if has_gaps {
                    lane.iter_mut().for_each(|real| *real = if real.is_nan() { 0.0 } else { *real });
                }
            }
        }
        groups.len() <= MOST_GROUPS
    }

    /// Writes the tables of the batch that is loaded. Only those of a softmax can be linear.
    fn weigh_batch(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        (density_of, scale): (DensityOf<'_>, Scale),
        tables: &mut [f64],
        scratch: &mut Scratch,
    ) {
        let Scratch { batch, bases, groups, lanes: of_outcomes, states, .. } = scratch;
        let last = query.scope(self.factor).len() - 1;
        let outcomes = query.card(query.scope(self.factor)[last]);
        let has_outcomes = query.model.slot_of(self.factor).layout.family.has_outcomes();
        let lane = &mut [0.0; BATCH];
        if has_outcomes {
            of_outcomes.resize(outcomes);
            states.clear();
            states.resize(run.count, 0);
            self.add_states(query, run, last, [1, outcomes as u32 - 1], states);
        }
        for &group in &*groups {
            let mut weighed = None;
            for (entry, offset) in self.offsets.iter().enumerate() {
                let density = density_of(group as usize + offset);
                if !has_outcomes {
                    density.ln_densities(batch, lane);
                } else if weighed.replace(offset) != Some(offset) {
                    density.outcomes(batch, scale, of_outcomes);
                }
                let weights: &Lane = match self.outcomes.get(entry) {
                    Some(&outcome) => &of_outcomes[outcome],
                    None if has_outcomes => {
                        (0..run.count).for_each(|row| lane[row] = of_outcomes[states[row] as usize][row]);
                        lane
                    }
                    None => lane,
                };
                let rows = tables.chunks_exact_mut(self.entries).zip(&weights[..run.count]);
                if groups.len() == 1 {
                    rows.for_each(|(table, &weight)| table[entry] = weight);
                } else {
                    for ((table, &weight), &base) in rows.zip(&*bases) {
                        table[entry] = std::hint::select_unpredictable(base == group, weight, table[entry]);
                    }
                }
            }
        }
    }

    /// Adds the statistics of a run if it can be batched, and says whether it could. They must be wanted.
    pub(super) fn batched_statistics(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        posteriors: &[f64],
        accumulator: &mut Accumulator<'_>,
        scratch: &mut Scratch,
    ) -> Result<bool, Error> {
        let sets = query.model.slot_of(self.factor).sets.as_ref();
        if run.count < SHORTEST || !self.is_chosen_by_states(query) || sets.is_some_and(|sets| !sets.is_gaussian) {
            return Ok(false);
        }
        let weight = accumulator.weight;
        for (first, posteriors) in (0..run.count).step_by(BATCH).zip(posteriors.chunks(BATCH * self.entries)) {
            let batch = run.part(first, BATCH.min(run.count - first));
            let mut row_weights = [weight; BATCH];
            self.gapped(query, batch).for_each(|index| row_weights[index] = 0.0);
            let statistics = accumulator.of_factor(query.model, self.factor).expect("they are wanted");
            if sets.is_none() {
                self.find_bases(query, batch, query.model.slot_of(self.factor).selectors, &mut scratch.bases);
                for ((posterior, &base), weight) in
                    posteriors.chunks_exact(self.entries).zip(&scratch.bases).zip(row_weights)
                {
                    let counts = &mut statistics.counts[base as usize..];
                    self.offsets.iter().zip(posterior).for_each(|(&offset, p)| counts[offset] += weight * p);
                }
            } else if self.load(query, batch, scratch) {
                let mut weights = [0.0; BATCH];
                for &group in &scratch.groups {
                    for (entry, offset) in self.offsets.iter().enumerate() {
                        let rows = posteriors.chunks_exact(self.entries).zip(&scratch.bases).zip(&row_weights);
                        for (place, ((posterior, &base), weight)) in weights.iter_mut().zip(rows) {
                            *place = if base == group { weight * significant(posterior[entry]) } else { 0.0 };
                        }
                        let moments = &mut statistics.sets[group as usize + offset].moments;
                        moments.add_batch(&scratch.batch, &weights, &mut scratch.lanes);
                    }
                }
            } else {
                self.absorb_each(query, batch, 0..batch.count, posteriors, accumulator, scratch)?;
                continue;
            }
            self.absorb_each(query, batch, self.gapped(query, batch), posteriors, accumulator, scratch)?;
        }
        Ok(true)
    }
}

#[inline(always)]
fn add_clamped(sums: &mut [u32], [stride, last]: [u32; 2], states: &[u32]) {
    for (sum, &state) in sums.iter_mut().zip(states) {
        *sum = sum.wrapping_add(stride.wrapping_mul(state.min(last)));
    }
}

/// Whether a row of probabilities adds up to 1 as it is, so that settling it would change nothing.
#[inline(always)]
fn is_settled(row: &[f64]) -> bool {
    (smallest(row) >= 0.0) & ((sum(row) - 1.0).abs() <= 2.0 * f64::EPSILON)
}

/// Products of a smaller weight would be subnormal, which some processors take a hundred times longer over.
#[inline(always)]
fn significant(probability: f64) -> f64 {
    if probability > 1e-200 { probability } else { 0.0 }
}
