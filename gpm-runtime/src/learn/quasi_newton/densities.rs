//! The charts of one set of a density's parameters.

use std::ops::Range;

use gpm_core::ir::{Family, SlotId};

use super::atlas::{Atlas, Survey, Traits, UnitIs};
use super::charts::{
    Coordinate, CovarianceChart, EntryChart, Inputs, Link, Outputs, RegressionChart, Role, ShortcutChart, Variances,
};
use crate::family::{CoordinateScale, Dimensions, MOST_DOF, Sets, ranges};
use crate::math::Moments;

/// Beside hidden reals a noise may be 0, so this share of the child's whole variance is added to it for a unit.
const LEAST_NOISE: f64 = 1e-6;

pub struct SetCharts<'a> {
    survey: Survey<'a>,
    slot: SlotId,
    family: Family,
    sets: &'a Sets,
    /// Where the set starts among the values.
    start: usize,
    /// Those of its rows, if they were gathered.
    moments: Option<Moments>,
    /// For each coordinate of a row.
    scales: &'a [CoordinateScale],
    has_hidden_reals: bool,
    traits: Traits,
}

impl<'a> SetCharts<'a> {
    /// For each set of a slot that the data bears on.
    pub fn add_all(atlas: &mut Atlas, survey: Survey<'a>, slot: SlotId, traits: Traits) {
        let problem = survey.problem;
        let layout = &problem.model.slots[slot].layout;
        let sets = problem.model.slots[slot].sets.as_ref().expect("it is a density");
        let has_hidden_reals = problem.data.touches_hidden_reals(slot);
        let traits = Traits { unit_is: if has_hidden_reals { UnitIs::Guessed } else { traits.unit_is }, ..traits };
        let scales = &problem.scales.of_row(problem.model, slot);
        // A prior's charts need only the weight of its rows, which may be too wide for their products.
        let width = if layout.family.is_prior() { 1 } else { sets.width };
        for (number, start) in layout.range.clone().step_by(layout.block_len.max(1)).enumerate() {
            let moments = survey.statistics.map(|statistics| {
                let gathered = &statistics.0[slot].sets[number];
                let mut moments = if sets.is_gaussian {
                    gathered.moments.clone()
                } else {
                    Moments::with_inputs(sets.dimensions.inputs, width, width)
                };
                for (row, weight) in gathered.weighted(sets.width) {
                    if layout.family.is_prior() {
                        moments.add(&[0.0], weight);
                    } else if !row.iter().any(|x| x.is_nan()) {
                        moments.add(row, weight);
                    }
                }
                moments.settled()
            });
            // The rows of a count are weighted by its exposure, which may be tiny.
            let least = if sets.is_gaussian { f64::MIN_POSITIVE.sqrt() } else { 0.0 };
            if moments.as_ref().is_none_or(|moments| moments.weight > least) {
                let family = layout.family;
                SetCharts { survey, slot, family, sets, start, moments, scales, has_hidden_reals, traits }.add(atlas);
            }
        }
    }

    fn add(&self, atlas: &mut Atlas) {
        match self.family {
            Family::Normal | Family::DiagonalNormal | Family::StudentT => {
                self.add_regression(atlas, "mean");
                self.add_shortcuts(atlas);
                self.add_covariance(atlas);
                self.add_dof(atlas);
            }
            Family::Softmax => self.add_regression(atlas, "bias"),
            Family::Poisson => self.add_regression(atlas, "rate"),
            Family::Logistic | Family::Probit => self.add_regression(atlas, "score"),
            Family::Beta | Family::Dirichlet | Family::Gamma => {
                for field in &self.sets.fields {
                    self.add_logarithms(atlas, field.name, Link::Exponential);
                }
            }
            Family::Wishart => {
                let side = self.sets.dimensions.outputs.isqrt();
                self.add_logarithms(atlas, "dof", Link::Above { least: (side - 1) as f64 });
                self.add_scale(atlas, side);
            }
            _ => {
                for field in &self.sets.fields {
                    self.add_entries(atlas, field.name);
                }
            }
        }
    }

    /// The places of a field among the values. There are none if the family lacks it.
    fn places(&self, name: &str) -> Range<usize> {
        let mut fields = self.sets.fields.iter().zip(ranges(&self.sets.fields));
        let within = fields.find(|(field, _)| field.name == name).map_or(0..0, |(_, range)| range);
        self.start + within.start..self.start + within.end
    }

    fn count(&self) -> f64 {
        self.moments.as_ref().map_or(self.survey.problem.data.elements, |moments| moments.weight)
    }

    /// The place of an entry of the covariance, unless that is off a diagonal one.
    fn cov_place(&self, i: usize, j: usize) -> Option<usize> {
        let cov = self.places("cov");
        let side = self.sets.dimensions.outputs;
        if cov.len() == side { (i == j).then_some(cov.start + i) } else { Some(cov.start + i * side + j) }
    }

    fn noise(&self, i: usize, j: usize) -> f64 {
        self.cov_place(i, j).map_or(0.0, |place| self.survey.values[place])
    }

    /// The variance of a coordinate of the child. Where all is observed, only its noise matters.
    fn whole_variance(&self, i: usize) -> f64 {
        let of_variable = self.scales[self.sets.dimensions.inputs + i].variance;
        let noise = self.noise(i, i);
        if self.has_hidden_reals || noise == 0.0 { of_variable.max(noise) } else { noise }
    }

    /// Where no weight moves, there may be no moments.
    fn inputs(&self, columns: &[usize]) -> Inputs {
        Inputs::of(self.moments.as_ref().unwrap_or(&Moments::default()), columns)
    }

    fn outputs(&self, rows: &[usize]) -> Outputs {
        let count = self.count();
        match self.family {
            Family::Softmax if rows.len() > 1 => Outputs::of_classes(rows.len(), count),
            Family::Softmax | Family::Logistic | Family::Probit => Outputs::single(2.0 / count.sqrt(), 1.0, false),
            Family::Poisson => {
                let mean = self.moments.as_ref().and_then(|moments| moments.mean.last().copied()).unwrap_or(1.0);
                Outputs::single((1.0 + count * mean).sqrt().recip(), 1.0, true)
            }
            _ => {
                let whole: Vec<_> = rows.iter().map(|&i| self.whole_variance(i)).collect();
                let mut noise = Vec::new();
                for (&i, whole) in rows.iter().zip(&whole) {
                    noise.extend(
                        rows.iter().map(|&j| self.noise(i, j) + if i == j { LEAST_NOISE * whole } else { 0.0 }),
                    );
                }
                Outputs::of_noise(&noise, &whole, count)
            }
        }
    }

    fn add_regression(&self, atlas: &mut Atlas, intercept: &str) {
        let Survey { values, moves, .. } = self.survey;
        let inputs = self.sets.dimensions.inputs;
        let intercepts = self.places(intercept);
        let outputs = intercepts.len();
        let weights = self.places("weights");
        let weight_place = |row: usize, column: usize| weights.start + row * inputs + column;
        // Whether a row's intercept moves, and which of its weights do.
        let pattern = |row: usize| {
            let columns: Vec<_> = (0..inputs).filter(|&column| moves[weight_place(row, column)]).collect();
            (moves[intercepts.start + row], columns)
        };

        let is_sparse = self.traits.l1 > 0.0;
        let are_coupled = self.family != Family::DiagonalNormal && !is_sparse;
        let at_once = if are_coupled && (1..outputs).all(|row| pattern(row) == pattern(0)) { outputs } else { 1 };
        for rows in Vec::from_iter(0..outputs).chunks(at_once) {
            let (has_intercept, columns) = pattern(rows[0]);
            let places_of = |&row: &usize| {
                let of_intercept = has_intercept.then_some(intercepts.start + row);
                of_intercept.into_iter().chain(columns.iter().map(|&column| weight_place(row, column))).collect()
            };
            let mut places: Vec<Vec<_>> = rows.iter().map(places_of).collect();
            if places[0].is_empty() {
                continue;
            }
            let (inputs, outputs) = (self.inputs(&columns), self.outputs(rows));
            let chart = match is_sparse {
                true => RegressionChart::sparse(places.remove(0), has_intercept, &inputs, outputs, values),
                false => RegressionChart::new(places, has_intercept, &inputs, outputs, values),
            };
            atlas.add(chart, self.traits);
        }
    }

    /// A precise child pins each of its weights, but not a shift, a stretch or a shear of the hidden inputs, which changes
    /// them all together. Those get coordinates of their own, as in parameter-expanded EM (Liu, Rubin and Wu, 1998).
    fn add_shortcuts(&self, atlas: &mut Atlas) {
        let Survey { values, moves, .. } = self.survey;
        let Dimensions { inputs, outputs } = self.sets.dimensions;
        let Some(moments) = self.moments.as_ref().filter(|_| outputs > 1 && self.traits.l1 == 0.0) else { return };
        let (means, weights) = (self.places("mean").start, self.places("weights").start);
        let deviation = |input: usize| (moments.scatter(input, input) / moments.weight).sqrt();
        let coordinate =
            Coordinate { start: 0.0, role: Role::Redundant, unit: self.count().sqrt().recip(), reach: 0.3 };
        let mut add = |direction: Vec<(usize, f64)>| {
            if direction.iter().all(|&(place, share)| moves[place] && share.is_finite()) {
                atlas.add(ShortcutChart { direction, coordinate }, Traits { unit_is: UnitIs::Known, ..self.traits });
            }
        };
        for hidden in (0..inputs).filter(|&input| self.scales[input].is_hidden) {
            // What one deviation of the hidden input does to each output.
            let effects = (0..outputs).map(|row| (row, values[weights + row * inputs + hidden] * deviation(hidden)));
            let effects: Vec<_> = effects.filter(|&(_, effect)| effect != 0.0).collect();
            add(effects.iter().map(|&(row, effect)| (means + row, effect)).collect());
            for input in 0..inputs {
                let slopes = effects.iter().map(|&(row, effect)| (row, effect / deviation(input)));
                let of_weights = slopes.clone().map(|(row, slope)| (weights + row * inputs + input, slope));
                let of_means = slopes.map(|(row, slope)| (means + row, -slope * moments.mean[input]));
                add(of_weights.chain(of_means.filter(|&(place, _)| moves[place])).collect());
            }
        }
    }

    /// The groups of the child's coordinates between which the covariance is fixed at 0.
    fn independent_groups(&self) -> Vec<Vec<usize>> {
        let Survey { values, moves, .. } = self.survey;
        let are_linked =
            |i: usize, j: usize| self.cov_place(i, j).is_some_and(|place| moves[place] || values[place] != 0.0);
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for i in 0..self.sets.dimensions.outputs {
            let linked = groups.extract_if(.., |group| group.iter().any(|&j| are_linked(i, j)));
            let merged = linked.flatten().chain([i]).collect();
            groups.push(merged);
        }
        groups
    }

    fn add_covariance(&self, atlas: &mut Atlas) {
        let Survey { problem, values, moves, .. } = self.survey;
        let floors = &problem.summary.floors[self.slot].variances;
        for group in self.independent_groups() {
            let pairs: Vec<_> = group.iter().flat_map(|&i| group.iter().map(move |&j| (i, j))).collect();
            let places: Vec<_> = pairs.iter().filter_map(|&(i, j)| self.cov_place(i, j)).collect();
            if places.iter().all(|&place| moves[place]) {
                let variances = |&i: &usize| Variances { floor: floors[i], whole: self.whole_variance(i) };
                let variances: Vec<_> = group.iter().map(variances).collect();
                atlas.add_covariance(CovarianceChart::new(&places, &variances, values, self.count()), self.traits);
                continue;
            }
            // Beside written entries, the others move as they are. A step to a matrix that is not valid is shortened.
            for (&(i, j), &place) in pairs.iter().zip(&places).filter(|&(&(i, j), &place)| i >= j && moves[place]) {
                let size = (self.whole_variance(i) * self.whole_variance(j)).sqrt();
                let unit = size / self.count().sqrt();
                let coordinate = Coordinate { start: values[place], role: Role::Plain, unit, reach: 0.3 * size };
                let mirror = self.cov_place(j, i).unwrap_or(place);
                let traits = Traits { unit_is: UnitIs::ToBeMeasured, ..self.traits };
                atlas.add(EntryChart { place, mirror, link: Link::Identity, coordinate }, traits);
            }
        }
    }

    fn add_dof(&self, atlas: &mut Atlas) {
        for place in self.places("dof").filter(|&place| self.survey.moves[place]) {
            let link = Link::Below { most: MOST_DOF };
            let start = link.inverse(self.survey.values[place]);
            let coordinate = Coordinate { start, role: Role::Bounded, unit: 3.0 / self.count().sqrt(), reach: 1.0 };
            let traits = Traits { unit_is: UnitIs::ToBeMeasured, l1: 0.0, ..self.traits };
            atlas.add(EntryChart { place, mirror: place, link, coordinate }, traits);
        }
    }

    /// For a field whose entries have a lower bound.
    fn add_logarithms(&self, atlas: &mut Atlas, field: &str, link: Link) {
        for place in self.places(field).filter(|&place| self.survey.moves[place]) {
            let start = link.inverse(self.survey.values[place]);
            let coordinate = Coordinate { start, role: Role::Plain, unit: self.count().sqrt().recip(), reach: 1.0 };
            let traits = Traits { unit_is: UnitIs::ToBeMeasured, ..self.traits };
            atlas.add(EntryChart { place, mirror: place, link, coordinate }, traits);
        }
    }

    /// That of a Wishart, each of whose values counts as `dof` residuals of a normal.
    fn add_scale(&self, atlas: &mut Atlas, side: usize) {
        let Survey { values, moves, .. } = self.survey;
        let places: Vec<_> = self.places("scale").collect();
        let count = self.count() * values[self.places("dof").start];
        let diagonal = |i: usize| values[places[i * side + i]];
        if places.iter().all(|&place| moves[place]) {
            let variances: Vec<_> = (0..side).map(|i| Variances { floor: 0.0, whole: diagonal(i) }).collect();
            return atlas.add(CovarianceChart::new(&places, &variances, values, count), self.traits);
        }
        for (i, j) in (0..side).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            let place = places[i * side + j];
            let size = (diagonal(i) * diagonal(j)).sqrt();
            let coordinate =
                Coordinate { start: values[place], role: Role::Plain, unit: size / count.sqrt(), reach: 0.3 * size };
            if moves[place] {
                let traits = Traits { unit_is: UnitIs::ToBeMeasured, ..self.traits };
                atlas.add(EntryChart { place, mirror: places[j * side + i], link: Link::Identity, coordinate }, traits);
            }
        }
    }

    /// For a field of which nothing is known but, for a precision, that it is symmetric.
    fn add_entries(&self, atlas: &mut Atlas, field: &str) {
        let places = self.places(field);
        let side = if field == "precision" { self.sets.dimensions.outputs } else { 0 };
        for place in places.clone().filter(|&place| self.survey.moves[place]) {
            let offset = place - places.start;
            let mirror = if side > 0 { places.start + offset % side * side + offset / side } else { place };
            let start = self.survey.values[place];
            let unit = 1e-2 * if start == 0.0 { 1.0 } else { start.abs() };
            let coordinate = Coordinate { start, role: Role::Plain, unit, reach: f64::INFINITY };
            if mirror <= place {
                let traits = Traits { unit_is: UnitIs::ToBeMeasured, ..self.traits };
                atlas.add(EntryChart { place, mirror, link: Link::Identity, coordinate }, traits);
            }
        }
    }
}
