//! The known values of a normal's child. The states need a density at each, and the other blocks need only their moments.

use gpm_core::ir::Family;

use super::expectations::Counts;
use super::normal_law::quadratic_form;
use crate::family::{Dimensions, rule};
use crate::infer::hierarchy::cohort::Cohort;
use crate::infer::hierarchy::components::Components;
use crate::infer::query::Query;
use crate::math::{AlignedLanes, BATCH, Batch, Lane, Moments, cholesky};

/// A group of fewer instances goes one at a time.
const FEWEST_IN_BATCHES: usize = 32;

pub struct Pool {
    width: usize,
    entries: usize,
    /// The instances, group by group, and where each group starts; last, their number.
    instances: Vec<u32>,
    starts: Vec<usize>,
    /// For each group, its values in batches, or none.
    batches: Vec<Vec<Batch>>,
    /// The values of the other groups, in the order of `instances`. Those in batches are left 0.
    values: Vec<f64>,
}

/// One component's density, as a function of the child y: peak - (y - centre)ᵀ · precision · (y - centre) / 2.
pub struct Bell {
    pub peak: f64,
    pub centre: Vec<f64>,
    pub precision: Vec<f64>,
}

impl Pool {
    pub fn new(query: &Query<'_>, cohort: &Cohort, components: &Components) -> Self {
        let child = cohort.last();
        let width = query.width(child.variable);
        let mut instances: Vec<_> = (0..cohort.count as u32).collect();
        instances.sort_by_key(|&instance| components.groups[instance as usize]);
        let value = |instance: u32| query.reals(child.variable, child.elements[instance as usize] as usize);
        let batch = |instances: &[u32]| {
            let mut batch = Batch { count: instances.len(), ..Batch::default() };
            batch.coordinates.resize(width);
            for (row, &instance) in instances.iter().enumerate() {
                batch.coordinates.iter_mut().zip(value(instance)).for_each(|(lane, &value)| lane[row] = value);
            }
            batch
        };

        let mut starts = vec![0];
        let mut batches = Vec::new();
        let mut values = vec![0.0; instances.len() * width];
        for group in instances.chunk_by(|&a, &b| components.groups[a as usize] == components.groups[b as usize]) {
            let start = starts[starts.len() - 1];
            starts.push(start + group.len());
            if group.len() >= FEWEST_IN_BATCHES {
                batches.push(group.chunks(BATCH).map(batch).collect());
                continue;
            }
            batches.push(Vec::new());
            for (place, &instance) in values[start * width..].chunks_exact_mut(width).zip(group) {
                place.copy_from_slice(value(instance));
            }
        }
        Self { width, entries: components.switches.entries, instances, starts, batches, values }
    }

    /// The instances of a group that is not in batches, with their values.
    fn loose(&self, group: usize) -> impl Iterator<Item = (usize, &[f64])> {
        let values = self.values[self.starts[group] * self.width..].chunks_exact(self.width);
        self.members(group).iter().map(|&instance| instance as usize).zip(values)
    }

    fn members(&self, group: usize) -> &[u32] {
        &self.instances[self.starts[group]..self.starts[group + 1]]
    }

    /// Writes E ln factor for each instance and entry. `shape` writes the bell of a component.
    pub fn expected_lns(&self, mut shape: impl FnMut(usize, &mut Bell), lns: &mut [f64]) {
        let Self { width, entries, .. } = *self;
        let mut bell = Bell { peak: 0.0, centre: vec![0.0; width], precision: vec![0.0; width * width] };
        let mut distance = vec![0.0; width];
        let mut lane = [0.0; BATCH];
        for (group, batches) in self.batches.iter().enumerate() {
            let mut densities = Vec::new();
            for entry in 0..entries {
                shape(group * entries + entry, &mut bell);
                if !batches.is_empty() {
                    densities.push(bell.as_density());
                    continue;
                }
                for (instance, value) in self.loose(group) {
                    distance
                        .iter_mut()
                        .zip(value.iter().zip(&bell.centre))
                        .for_each(|(d, (y, centre))| *d = y - centre);
                    lns[instance * entries + entry] = bell.peak - 0.5 * quadratic_form(&bell.precision, &distance);
                }
            }
            for (batch, instances) in batches.iter().zip(self.members(group).chunks(BATCH)) {
                for (entry, density) in densities.iter().enumerate() {
                    density(batch, &mut lane);
                    instances
                        .iter()
                        .zip(&lane)
                        .for_each(|(&instance, &ln)| lns[instance as usize * entries + entry] = ln);
                }
            }
        }
    }

    /// The moments of each component. `share` gives the probability of an entry at an instance.
    pub fn count(&self, share: impl Fn(usize, usize) -> f64, counts: &mut Counts) {
        let Self { width, entries, .. } = *self;
        let components = self.batches.len() * entries;
        for (list, each) in
            [(&mut counts.weights, 1), (&mut counts.means, width), (&mut counts.scatters, width * width)]
        {
            list.clear();
            list.resize(components * each, 0.0);
        }
        let mut step = vec![0.0; width];
        let mut room = AlignedLanes::default();
        for (group, batches) in self.batches.iter().enumerate() {
            if batches.is_empty() {
                for (instance, value) in self.loose(group) {
                    (0..entries).for_each(|entry| {
                        counts.add(group * entries + entry, value, share(instance, entry), &mut step)
                    });
                }
                continue;
            }
            let mut moments = vec![Moments::new(width, width); entries];
            for (batch, instances) in batches.iter().zip(self.members(group).chunks(BATCH)) {
                let mut lane: Lane = [0.0; BATCH];
                for (entry, moments) in moments.iter_mut().enumerate() {
                    lane.iter_mut()
                        .zip(instances)
                        .for_each(|(weight, &instance)| *weight = share(instance as usize, entry));
                    moments.add_batch(batch, &lane, &mut room);
                }
            }
            moments.iter().enumerate().for_each(|(entry, moments)| counts.put(group * entries + entry, moments));
        }
    }
}

impl Bell {
    /// The same function on a batch, by the kernel of a plain normal.
    fn as_density(&self) -> impl Fn(&Batch, &mut Lane) + use<> {
        let width = self.centre.len();
        let mut set = [&self.centre[..], &self.precision].concat();
        let normal = rule(Family::Normal).expect("it is built in");
        let dimensions = Dimensions { inputs: 0, outputs: width };
        let density = cholesky::invert(&mut set[width..], width).and_then(|_| normal.prepare(dimensions, &set).ok());
        let offset = density.as_ref().map_or(f64::NAN, |density| self.peak - density.ln_density(&self.centre));
        move |batch, lns| {
            // Without a density, each is NaN, and so is the total.
            density.iter().for_each(|density| density.ln_densities(batch, lns));
            lns.iter_mut().for_each(|ln| *ln += offset);
        }
    }
}

impl Counts {
    /// Adds one value to a component, by Welford's method.
    #[inline]
    fn add(&mut self, component: usize, value: &[f64], weight: f64, step: &mut [f64]) {
        if weight == 0.0 {
            return;
        }
        let width = value.len();
        let before = self.weights[component];
        self.weights[component] += weight;
        let share = weight / self.weights[component];
        for ((mean, step), value) in self.means[component * width..].iter_mut().zip(&mut *step).zip(value) {
            *step = value - *mean;
            *mean += share * *step;
        }
        let scatter = &mut self.scatters[component * width * width..][..width * width];
        for (row, first) in scatter.chunks_exact_mut(width).zip(&*step) {
            row.iter_mut().zip(&*step).for_each(|(entry, second)| *entry += before * share * first * second);
        }
    }

    fn put(&mut self, component: usize, moments: &Moments) {
        let width = moments.mean.len();
        self.weights[component] = moments.weight;
        self.means[component * width..][..width].copy_from_slice(&moments.mean);
        let scatter = &mut self.scatters[component * width * width..][..width * width];
        scatter.iter_mut().enumerate().for_each(|(at, entry)| *entry = moments.scatter(at / width, at % width));
    }
}
