//! What the posterior over a [factor's table](super::factor_view) adds to an accumulator: the expected statistics of the
//! E step, and the marginals of the gaps in a leaf.

use std::sync::Arc;

use super::{Accumulator, Element, FactorView, Query, Run, Scratch, Spread, read_row};
use crate::Error;
use crate::family::counts::{CountComponent, CountDistribution};
use crate::family::cov_entry;
use crate::math::add_scaled;
use crate::model::Prepared;

/// The distribution of a real or a count under one set of parameters.
struct BlankChild {
    mean: Vec<f64>,
    cov: Vec<f64>,
    distribution: Option<Arc<CountDistribution>>,
}

impl BlankChild {
    /// Makes it a component of an element's marginal.
    fn add_to(&self, accumulator: &mut Accumulator<'_>, child: Element, probability: f64) {
        accumulator.add_component(child, &self.mean, |i, j| cov_entry(&self.cov, self.mean.len(), i, j), probability);
        if let Some(distribution) = self.distribution.clone() {
            let weight = accumulator.weight * probability;
            accumulator.beliefs[child.0].counts.push(CountComponent { element: child.1, weight, distribution });
        }
    }
}

impl FactorView {
    /// Whether [`Self::absorb`] has anything to do.
    pub fn yields(&self, query: &Query<'_>, accumulator: &mut Accumulator<'_>) -> bool {
        accumulator.of_factor(query.model, self.factor).is_some()
            || (accumulator.wants_marginals() && self.sums_out_gaps(query))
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
        if accumulator.of_factor(query.model, self.factor).is_none() {
            return self.absorb_gaps(query, run, posteriors, accumulator, scratch);
        } else if self.batched_statistics(query, run, posteriors, accumulator, scratch)? {
            return Ok(());
        }
        self.absorb_each(query, run, 0..run.count, posteriors, accumulator, scratch)
    }

    /// The same for some instances of the run, one at a time.
    pub(super) fn absorb_each(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        mut indices: impl Iterator<Item = usize>,
        posteriors: &[f64],
        accumulator: &mut Accumulator<'_>,
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        indices.try_for_each(|index| {
            self.absorb_one(
                query,
                run,
                index,
                &posteriors[index * self.entries..][..self.entries],
                accumulator,
                scratch,
            )
        })
    }

    /// Adds only the marginals of a leaf's gaps.
    fn absorb_gaps(
        &self,
        query: &Query<'_>,
        run: Run<'_>,
        posteriors: &[f64],
        accumulator: &mut Accumulator<'_>,
        scratch: &mut Scratch,
    ) -> Result<(), Error> {
        if !accumulator.wants_marginals() {
            return Ok(());
        }
        let last = query.scope(self.factor).len() - 1;
        let mut of_blanks = None;
        for index in self.gapped(query, run) {
            let posterior = &posteriors[index * self.entries..][..self.entries];
            let child = (query.scope(self.factor)[last], self.element(run, index, last));
            match of_blanks.get_or_insert_with(|| self.blank_children(query)) {
                Some(components) if query.is_blank(child) => {
                    for (component, &p) in components.iter().zip(posterior).filter(|&(_, &p)| p != 0.0) {
                        component.add_to(accumulator, child, p);
                    }
                }
                _ => self.absorb_one(query, run, index, posterior, accumulator, scratch)?,
            }
        }
        Ok(())
    }

    /// For each entry, what its density expects of a child of which nothing is known, if that is the same in every instance.
    fn blank_children(&self, query: &Query<'_>) -> Option<Vec<BlankChild>> {
        let sets = query.model.slot_of(self.factor).sets.as_ref()?;
        if !query.is_uniform(self.factor) || !self.known.is_empty() || sets.dimensions.inputs > 0 {
            return None;
        }
        let Prepared::Densities(densities) = query.shared(self.factor) else { return None };
        let child = query.child(self.factor)?;
        let expected = |&set: &usize| {
            let mut mean = vec![f64::NAN; sets.width];
            let mut cov = vec![0.0; query.model.variables[child].spread];
            let distribution = densities[set].count_distribution(&mean);
            densities[set].expect(&mut mean, &mut cov);
            BlankChild { mean, cov, distribution }
        };
        Some(self.offsets.iter().map(expected).collect())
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
        let mut cov = vec![0.0; model.variables[child.0].spread];
        for (_, set, p) in possible {
            filled.copy_from_slice(row);
            densities[first_held + set].expect(&mut filled, &mut cov);
            accumulator.add_component(child, &filled[inputs..], |i, j| cov_entry(&cov, size, i, j), p);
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
