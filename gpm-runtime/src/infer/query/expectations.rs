//! What the posterior over a [factor's table](super::factor_view) adds to an accumulator: the expected statistics of the
//! E step, and the marginals of the gaps in a leaf.

use super::{Accumulator, FactorView, Query, Run, Scratch, Spread, read_row};
use crate::Error;
use crate::family::counts::CountComponent;
use crate::math::{BATCH, add_scaled};
use crate::model::Prepared;

impl FactorView {
    /// Whether [`Self::absorb`] has anything to do.
    pub fn yields(&self, query: &Query<'_>, accumulator: &mut Accumulator<'_>) -> bool {
        let is_summed_here = |child| {
            !query.is_discrete(child) || self.known.iter().any(|&(at, _)| at + 1 == query.scope(self.factor).len())
        };
        let has_leaf_gaps =
            || query.child(self.factor).is_some_and(|child| query.has_gaps(child) && is_summed_here(child));
        accumulator.of_factor(query.model, self.factor).is_some() || (accumulator.wants_marginals() && has_leaf_gaps())
    }

    /// Takes the posterior over each instance's table, and adds statistics and the marginals of a leaf's gaps.
    pub fn absorb(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        posteriors: &[f64],
        accumulator: &mut Accumulator<'_>,
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        if query.model.slot_of(self.factor).is_featured() {
            return self.add_features(query, run, posteriors, accumulator, &mut scratch.place);
        } else if run.count > 1 && self.is_constant(query) {
            let mut total = vec![0.0; self.entries];
            for posterior in posteriors.chunks_exact(self.entries).take(run.count) {
                add_scaled(&mut total, 1.0, posterior);
            }
            return self.absorb_one(query, run, 0, &total, accumulator, scratch);
        }
        if !crate::infer::gaussian::is_gaussian(query, self.factor) || self.batched(query, run).is_none() {
            let mut posteriors = posteriors.chunks_exact(self.entries).take(run.count).enumerate();
            return posteriors.try_for_each(|(index, posterior)| {
                self.absorb_one(query, run, index, posterior, accumulator, scratch)
            });
        }
        for (first, posteriors) in (0..run.count).step_by(BATCH).zip(posteriors.chunks(BATCH * self.entries)) {
            let gapped = self.load(query, run, first, scratch);
            let weight = accumulator.weight;
            if let Some(statistics) = accumulator.of_factor(query.model, self.factor) {
                let mut weights = [0.0; BATCH];
                for (entry, &set) in self.offsets.iter().enumerate() {
                    let column = posteriors[entry..].iter().step_by(self.entries);
                    let places = weights[..scratch.batch.count].iter_mut();
                    places.zip(column).for_each(|(place, &p)| *place = weight * significant(p));
                    gapped.iter().for_each(|&index| weights[index] = 0.0);
                    statistics.sets[set].moments.add_batch(&scratch.batch, &weights, &mut scratch.lanes);
                }
            }
            for index in gapped {
                let posterior = &posteriors[index * self.entries..][..self.entries];
                self.absorb_one(query, run, first + index, posterior, accumulator, scratch)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn absorb_one(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        index: usize,
        posterior: &[f64],
        accumulator: &mut Accumulator<'_>,
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        let Scratch { place, row, .. } = scratch;
        let model = query.model;
        let weight = accumulator.weight;
        self.place(run, index, place);
        let (held, first_held, first) = query.held(self.factor, &place.at, &place.elements)?;
        let (base, gap) = self.locate(query, &place.elements);
        let possible = posterior.iter().zip(&self.offsets).enumerate().filter(|&(_, (&p, _))| p != 0.0);
        let possible = possible.map(|(entry, (&p, offset))| (entry, base + offset, p));
        let densities = match (&*held, gap) {
            (Prepared::Densities(densities), _) => densities,
            (Prepared::Tables { .. }, None) => {
                if let Some(statistics) = accumulator.of_factor(model, self.factor) {
                    possible.for_each(|(_, at, p)| statistics.counts[first + at] += weight * p);
                }
                return Ok(());
            }
            (Prepared::Tables { linear, ln_scale, .. }, Some(child)) => {
                let card = query.card(child.0);
                let counts_blanks = accumulator.counts_blanks;
                for (_, at, p) in possible {
                    let row = &linear[first_held + at..][..card];
                    let p = p * ln_scale.exp();
                    accumulator.add_probabilities(child, card, row, p);
                    if let Some(statistics) = accumulator.of_factor(model, self.factor)
                        && counts_blanks
                    {
                        add_scaled(&mut statistics.counts[first + at..], weight * p, row);
                    }
                }
                return Ok(());
            }
        };

        read_row(query, self.factor, &place.elements, row);
        let sets = model.slot_of(self.factor).sets.as_ref().expect("it has densities");
        let inputs = sets.dimensions.inputs;
        let last = place.elements.len() - 1;
        let child = (query.scope(self.factor)[last], place.elements[last]);
        if query.is_discrete(child.0) || !query.has_gap(child) {
            for (entry, set, p) in possible {
                self.choose_outcome(entry, row);
                accumulator.add_row(model, self.factor, (&held, first_held, first), set, (row, Spread::default()), p);
            }
            return Ok(());
        }

        // The child has gaps, so each set adds what it expects of them.
        let size = row.len() - inputs;
        let is_blank = query.is_blank(child);
        if is_blank && !accumulator.counts_blanks {
            return Ok(());
        }
        let places: Vec<_> = (0..size).filter(|i| row[inputs + i].is_nan()).map(|i| (inputs + i, i)).collect();
        let mut filled = row.clone();
        let mut cov = vec![0.0; size * size];
        for (_, set, p) in possible {
            filled.copy_from_slice(row);
            densities[first_held + set].expect(&mut filled, &mut cov);
            accumulator.add_component(child, &filled[inputs..], |i, j| cov[i * size + j], p);
            if let Some(belief) = accumulator.beliefs.get_mut(child.0)
                && let Some(distribution) = densities[first_held + set].count_distribution(row)
            {
                belief.counts.push(CountComponent { element: child.1, weight: weight * p, distribution });
            }
            if sets.is_gaussian || !is_blank {
                let row = if sets.is_gaussian { &filled } else { &*row };
                let spread = Spread { places: &places, cov: &cov, size };
                accumulator.add_row(model, self.factor, (&held, first_held, first), set, (row, spread), p);
            }
        }
        Ok(())
    }
}

/// Products of a smaller weight would be subnormal, which some processors take a hundred times longer over.
#[inline(always)]
fn significant(probability: f64) -> f64 {
    if probability > 1e-200 { probability } else { 0.0 }
}
