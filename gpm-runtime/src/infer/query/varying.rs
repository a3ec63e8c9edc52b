//! Cliques of discrete variables whose energies differ from one instance to the next.

use gpm_core::ir::{FactorId, Family};

use super::{Accumulator, FactorView, Place, Query, Run};
use crate::Error;
use crate::evidence::Sparse;
use crate::family::SlotStatistics;
use crate::infer::exact::rounding::HUGE_COST;
use crate::math::{add_scaled, level, vectorised};
use crate::model::Writer;

/// Whether no logarithm is NaN or hugely positive.
#[inline(always)]
fn are_ordinary(ln_weights: &[f64]) -> bool {
    ln_weights.iter().fold(true, |are_ordinary, &ln| are_ordinary & (ln < HUGE_COST / 2.0))
}

/// Notes a huge reward or levels the table, as the query needs. Gives whether the table is valid.
#[cold]
fn settle_unusual(query: &Query<'_>, ln_table: &mut [f64]) -> bool {
    let is_valid = ln_table.iter().all(|&ln| ln < f64::INFINITY);
    match query.levelling() {
        Some(levelling) => level(ln_table, levelling.ceiling),
        None => query.notes.note_huge_reward(),
    }
    is_valid
}

/// Calls `visit(input, value)` for each of an instance's inputs that may not be 0.
#[inline(always)]
fn for_each_input(query: &Query<'_>, factor: FactorId, elements: &[usize], mut visit: impl FnMut(usize, f64)) {
    let mut first = 0;
    for &at in &query.model.factors[factor].row {
        let variable = query.scope(factor)[at];
        let sizes = &query.model.variables[variable];
        let column = query.columns[variable];
        if sizes.indices > 0 {
            for &(index, value) in column.sparse[elements[at]].iter() {
                visit(first + index, value);
            }
        } else {
            for (index, &value) in column.reals[elements[at] * sizes.width..][..sizes.width].iter().enumerate() {
                visit(first + index, value);
            }
        }
        first += sizes.width.max(sizes.indices);
    }
}

/// `ln[state] = -Σ x · weights[input, state]` over an instance's inputs.
#[inline(always)]
fn ln_linear(query: &Query<'_>, factor: FactorId, elements: &[usize], weights: &[f64], ln: &mut [f64]) {
    match ln.len() {
        ..LANES => {
            let n = ln.len();
            ln.fill(0.0);
            for_each_input(query, factor, elements, |input, x| add_scaled(ln, -x, &weights[input * n..][..n]));
        }
        LANES..=16 => ln_linear_in_vectors::<2>(query, factor, elements, weights, ln),
        _ => ln_linear_in_vectors::<3>(query, factor, elements, weights, ln),
    }
}

/// The states in one vector.
const LANES: usize = 8;

/// A few vectors of states at a time keep the sums in registers, and the rows of sparse inputs wait on memory together.
#[inline(always)]
fn ln_linear_in_vectors<const VECTORS: usize>(
    query: &Query<'_>,
    factor: FactorId,
    elements: &[usize],
    weights: &[f64],
    ln: &mut [f64],
) {
    let n = ln.len();
    for first in (0..n).step_by(VECTORS * LANES) {
        // The last vectors overlap those before.
        let starts: [usize; VECTORS] = std::array::from_fn(|vector| (first + vector * LANES).min(n - LANES));
        let mut sums = [[0.0; LANES]; VECTORS];
        for_each_input(
            query,
            factor,
            elements,
            #[inline(always)]
            |input, x| {
                for (sums, start) in sums.iter_mut().zip(starts) {
                    add_scaled(sums, -x, &weights[input * n + start..][..LANES]);
                }
            },
        );
        for (sums, start) in sums.iter().zip(starts) {
            ln[start..][..LANES].copy_from_slice(sums);
        }
    }
}

impl FactorView {
    /// The inputs of a run, and how many each instance has, if they lie in one row and share the weights of two hidden states.
    fn dense_inputs<'a>(&self, query: &Query<'a>, run: Run<'_>) -> Option<(&'a [f64], usize)> {
        let [at] = query.model.factors[self.factor].row[..] else { return None };
        let slot = query.model.slot_of(self.factor);
        let variable = query.scope(self.factor)[at];
        let width = query.width(variable);
        let is_shared = slot.copies == 1 && !slot.has_computed();
        let is_dense = query.model.variables[variable].indices == 0 && width > 0;
        let is_binary = matches!(slot.layout.family, Family::Linear { .. }) && slot.entries == 2 && self.is_whole;
        (is_binary && is_shared && is_dense && self.is_consecutive(at)).then(|| {
            (&query.columns[variable].reals[(run.elements[at] + run.skip) * width..][..run.count * width], width)
        })
    }

    /// Calls `visit(index, place, copy, values)` for each instance of a run, with what it computes filled in and unchecked.
    /// If that returns `false`, the values are not valid.
    #[inline(always)]
    pub fn for_each_block(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        place: &mut Place,
        mut visit: impl FnMut(usize, &Place, usize, &[f64]) -> bool,
    ) -> Result<(), Error> {
        let factor = self.factor;
        let slot = query.model.slot_of(factor);
        let computes = slot.has_computed();
        let mut writer = Writer::new(query.model, Vec::new(), 0);
        let mut loaded = None;
        self.place(run, 0, place);
        for index in 0..run.count {
            let copy = if slot.copies > 1 { query.copy(factor, &place.at, &place.elements)? } else { 0 };
            let origin = slot.layout.range.start + copy * slot.layout.block_len;
            let mut block = &query.distribution.values()[origin..][..slot.layout.block_len];
            if computes {
                if loaded.replace(copy) != Some(copy) {
                    writer.reset(block, origin);
                }
                query.compute(factor, &place.at, &place.elements, &mut writer);
                block = &writer.values;
            }
            if writer.has_failed() || !visit(index, place, copy, block) {
                // If a field is at fault, this says which.
                query.held(factor, &place.at, &place.elements)?;
                let statement = query.model.statement(factor);
                return Err(Error::precision(format!("an energy of `{statement}` has overflowed")));
            }
            self.step(place);
        }
        Ok(())
    }

    /// As [`Self::ln_tables`].
    pub(super) fn ln_varying(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        tables: &mut [f64],
        place: &mut Place,
    ) -> Result<(), Error> {
        let layout = &query.model.slot_of(self.factor).layout;
        let n = query.model.slot_of(self.factor).entries;
        let mut values = Vec::new();
        if let Some((inputs, width)) = self.dense_inputs(query, run)
            && query.levelling().is_none()
        {
            let weights = query.distribution.values()[layout.range.clone()].as_chunks::<2>().0;
            for (ln, inputs) in tables.as_chunks_mut::<2>().0.iter_mut().zip(inputs.chunks_exact(width)) {
                let terms = inputs.iter().zip(weights);
                *ln = terms.fold([0.0; 2], |sums, (x, weight)| [sums[0] - x * weight[0], sums[1] - x * weight[1]]);
            }
            if are_ordinary(&tables[..2 * run.count]) {
                return Ok(());
            }
        }
        match layout.family {
            Family::Energy => self.fill(query, run, tables, place, n, |_, block, ln| {
                ln.iter_mut().zip(block).for_each(|(ln, energy)| *ln = -energy);
            }),
            Family::Linear { .. } => vectorised!(self.fill(
                query,
                run,
                tables,
                place,
                n,
                #[inline(always)]
                |place, block, ln| ln_linear(query, self.factor, &place.elements, block, ln)
            )),
            other => other.with(|family| {
                self.fill(query, run, tables, place, n, |_, block, ln| {
                    block.clone_into(&mut values);
                    family.tabulate(layout.shape(), block, ln);
                    if !family.tabulates_logarithms() {
                        ln.iter_mut().for_each(|weight| *weight = weight.ln());
                    }
                    if family.settle(layout.shape(), &mut values, 0.0).is_err() {
                        ln[0] = f64::NAN;
                    }
                })
            }),
        }
    }

    /// `write` gives the `n` ln weights of all the slot's joint states.
    #[inline(always)]
    fn fill(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        tables: &mut [f64],
        place: &mut Place,
        n: usize,
        mut write: impl FnMut(&Place, &[f64], &mut [f64]),
    ) -> Result<(), Error> {
        let mut whole = vec![0.0; if self.is_whole { 0 } else { n }];
        let is_levelled = query.levelling().is_some();
        self.for_each_block(
            query,
            run,
            place,
            #[inline(always)]
            |index, place, _, block| {
                let ln = if self.is_whole { &mut tables[index * n..][..n] } else { &mut whole[..n] };
                write(place, block, ln);
                let is_valid = (are_ordinary(ln) && !is_levelled) || settle_unusual(query, ln);
                if !self.is_whole {
                    let (base, _) = self.locate(query, &place.elements);
                    let table = tables[index * self.entries..].iter_mut().zip(&self.offsets);
                    table.for_each(|(entry, offset)| *entry = whole[base + offset]);
                }
                is_valid
            },
        )
    }

    /// As [`Self::absorb`], for a slot that is featured.
    pub(super) fn add_features(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        posteriors: &[f64],
        accumulator: &mut Accumulator<'_>,
        place: &mut Place,
    ) -> Result<(), Error> {
        let slot = query.model.slot_of(self.factor);
        let weight = accumulator.weight;
        let Some(statistics) = accumulator.of_factor(query.model, self.factor) else { return Ok(()) };
        let SlotStatistics { counts, deferred, of, .. } = statistics;
        let layout = &slot.layout;
        let n = slot.entries;
        let length = slot.adjustable();
        let scope = query.scope(self.factor);
        let row = &query.model.factors[self.factor].row;
        let mut shares = vec![0.0; n];
        if let (Some((inputs, width)), None) = (self.dense_inputs(query, run), *of) {
            for (posterior, inputs) in posteriors.as_chunks::<2>().0.iter().zip(inputs.chunks_exact(width)) {
                let shares = posterior.map(|p| weight * p);
                let sums = counts.as_chunks_mut::<2>().0;
                sums.iter_mut().zip(inputs).for_each(|(sums, &x)| add_scaled(sums, x, &shares));
            }
            return Ok(());
        }
        self.for_each_block(query, run, place, |index, place, copy, block| {
            let posterior = &posteriors[index * self.entries..][..self.entries];
            if self.is_whole {
                shares.iter_mut().zip(posterior).for_each(|(share, p)| *share = weight * p);
            } else {
                let (base, _) = self.locate(query, &place.elements);
                shares.fill(0.0);
                self.offsets.iter().zip(posterior).for_each(|(offset, p)| shares[base + offset] += weight * p);
            }
            if let Some(deferred) = deferred {
                let inputs = match row[..] {
                    [at] if of.is_none() => query.columns[scope[at]].sparse[place.elements[at]].clone(),
                    _ => {
                        let mut pairs = Vec::new();
                        for_each_input(query, self.factor, &place.elements, |input, x| {
                            pairs.push((input, of.map_or(x, |of| of(x))))
                        });
                        Sparse::from_iter(pairs)
                    }
                };
                deferred.inputs.push((copy * length, inputs));
                deferred.shares.extend_from_slice(&shares);
                return true;
            }
            let sums = &mut counts[copy * length..][..length];
            match layout.family {
                Family::Linear { .. } => for_each_input(query, self.factor, &place.elements, |input, x| {
                    add_scaled(&mut sums[input * n..], of.map_or(x, |of| of(x)), &shares);
                }),
                other => other
                    .with(|family| family.add_statistics(layout.shape(), block, &shares, of.unwrap_or(|x| x), sums)),
            }
            true
        })
    }
}
