//! Finding the [`Whitening`] of the cliques' dense inputs, so that a fit does not depend on their offsets.
//!
//! Cliques over the same elements, such as `clique(y[t], x[t])` and `clique(y[t])`, add up to one linear model of their
//! joint state. So they form a *group*, whose inputs are whitened together; a table's input is the constant 1. The inputs
//! come from an even sample of the instances. A basis changes only the path to the maximum, so a rough one will do.

use gpm_core::ir::{FactorId, Family};

use super::coordinates::{Coordinates, Span};
use crate::Error;
use crate::infer::query::{Accumulator, FactorView, Place, Query, Run, Scratch, Statistics, for_each_run};
use crate::learn::e_step::cases::Batches;
use crate::learn::problem::Problem;
use crate::math::whitening::Whitening;
use crate::model::SizedModel;

/// Whitening takes time cubic in a group's inputs. A clique that would take it past this many is left out.
const MOST_INPUTS: usize = 512;
/// About how many rows are sampled: this many, and some more for each input.
const ROWS: usize = 1000;
const ROWS_PER_INPUT: usize = 4;
/// The typical variance of a state's indicator, which turns squared inputs into a curvature.
const STATE_VARIANCE: f64 = 0.25;

/// Cliques over the same elements.
struct Group<'s, 'a> {
    model: &'a SizedModel,
    spans: Vec<&'s Span<'a>>,
    /// The first factor of each one's slot.
    factors: Vec<FactorId>,
}

/// The inputs in some rows.
struct Sample {
    /// For each input, its value in each row, times the root of the weight that the row stands for.
    inputs: Vec<Vec<f64>>,
    statistics: Statistics,
    scratch: Scratch,
}

pub fn whitening(problem: &Problem<'_>, coordinates: &Coordinates<'_>) -> Result<Whitening, Error> {
    let mut whitening = Whitening::default();
    let Some(cases) = &problem.data.cases else { return Ok(whitening) };
    for group in groups(&cases.model, coordinates) {
        let mut inputs = group.sample(cases, coordinates)?;
        // A penalty l2 · w² curves the objective as one more row does, in which only its own input is not 0.
        let count = inputs.len();
        let strengths = group.spans.iter().flat_map(|span| {
            std::iter::repeat_n(problem.unknowns.slots[span.slot].l2, span.range.len() / group.sets())
        });
        for (position, (input, l2)) in inputs.iter_mut().zip(strengths).enumerate() {
            let rows = input.len();
            input.resize(rows + count, 0.0);
            input[rows + position] = (2.0 * l2 / STATE_VARIANCE).sqrt();
        }
        whitening.add(inputs, (0..group.sets()).map(|set| group.coordinates(set)));
    }
    Ok(whitening)
}

/// Those that have dense inputs to mix.
fn groups<'s, 'a>(model: &'a SizedModel, coordinates: &'s Coordinates<'a>) -> Vec<Group<'s, 'a>> {
    let mut first_factors = vec![None; model.slots.len()];
    for (id, factor) in model.ir().factors.iter().enumerate() {
        first_factors[factor.slot].get_or_insert(id);
    }
    let mut groups: Vec<Group<'_, '_>> = Vec::new();
    let (featured, tables): (Vec<_>, Vec<_>) =
        coordinates.spans.iter().partition(|span| model.slots[span.slot].is_featured());
    for span in featured.into_iter().chain(tables) {
        let slot = &model.slots[span.slot];
        let Some(factor) = first_factors[span.slot] else { continue };
        if !slot.is_clique() || model.has_sparse_inputs(span.slot) || span.has_constraints() {
            continue;
        }
        let position = groups.iter().position(|group| have_the_same_elements(model, group.factors[0], factor));
        match position {
            Some(position) => groups[position].admit(span, factor),
            None if slot.is_featured() => {
                let mut group = Group { model, spans: Vec::new(), factors: Vec::new() };
                group.admit(span, factor);
                groups.extend((!group.spans.is_empty()).then_some(group));
            }
            None => {}
        }
    }
    groups.retain(|group| group.inputs() > 1);
    groups
}

fn have_the_same_elements(model: &SizedModel, a: FactorId, b: FactorId) -> bool {
    let elements = |id: FactorId| {
        let factor = &model.ir().factors[id];
        model.factors[id].choosers.iter().map(move |&(at, _)| (factor.scope[at], factor.repeat.access(at)))
    };
    let axes = |id: FactorId| &model.ir().factors[id].repeat.axes;
    axes(a) == axes(b) && elements(a).eq(elements(b))
}

impl<'s, 'a> Group<'s, 'a> {
    /// Adds a clique if there is room for its inputs.
    fn admit(&mut self, span: &'s Span<'a>, factor: FactorId) {
        self.spans.push(span);
        self.factors.push(factor);
        if self.inputs() > MOST_INPUTS {
            self.spans.pop();
            self.factors.pop();
        }
    }

    /// The joint states of its elements.
    fn states(&self) -> usize {
        self.model.slots[self.spans[0].slot].entries
    }

    /// Whether each joint state has weights of its own, on the same inputs. Else the features are written for each state.
    fn has_weights_by_state(&self) -> bool {
        let family = |span: &&Span<'_>| self.model.slots[span.slot].layout.family;
        self.spans.iter().all(|span| matches!(family(span), Family::Table | Family::Energy | Family::Linear { .. }))
    }

    /// How many sets of weights multiply the same inputs.
    fn sets(&self) -> usize {
        if self.has_weights_by_state() { self.states() } else { 1 }
    }

    fn inputs(&self) -> usize {
        self.spans.iter().map(|span| span.range.len()).sum::<usize>() / self.sets()
    }

    /// The weight of each input in one set.
    fn coordinates(&self, set: usize) -> Vec<usize> {
        self.spans.iter().flat_map(|span| span.range.clone().skip(set).step_by(self.sets())).collect()
    }

    /// For each row that an instance gives, what each state's features count for in it.
    fn contrasts(&self) -> Vec<Vec<f64>> {
        let states = self.states();
        let indicator = |state: usize| (0..states).map(move |other| f64::from(other == state));
        if self.has_weights_by_state() {
            return vec![indicator(0).collect()];
        }
        // What all states share changes only Z.
        (0..states).map(|state| indicator(state).map(|entry| entry - 1.0 / states as f64).collect()).collect()
    }

    /// See [`Sample::inputs`].
    fn sample(&self, cases: &Batches<'_>, coordinates: &Coordinates<'_>) -> Result<Vec<Vec<f64>>, Error> {
        let at = &coordinates.origin;
        let leader = self.factors[0];
        let contrasts = self.contrasts();
        let mut instances = 0.0;
        for batch in &cases.batches {
            instances += cases.query(at, batch)?.most_instances(leader);
        }
        let wanted_rows = ROWS + ROWS_PER_INPUT * self.inputs();
        let share = (wanted_rows as f64 / (instances * contrasts.len() as f64)).min(1.0);

        let mut is_wanted = vec![false; at.model.slots.len()];
        self.spans.iter().for_each(|span| is_wanted[span.slot] = true);
        let mut sample = Sample {
            inputs: vec![Vec::new(); self.inputs()],
            statistics: Statistics::new(&at.model, &is_wanted, false),
            scratch: Scratch::default(),
        };
        // The golden ratio spreads the sample evenly, and has no period for the data to share.
        let mut phase = 0.0;
        for batch in &cases.batches {
            let query = cases.query(at, batch)?;
            let views: Vec<_> = self.factors.iter().map(|&factor| FactorView::whole(&query, factor)).collect();
            let mut place = Place::default();
            for_each_run(&query, leader, views[0].entries, |run| {
                for index in 0..run.count {
                    if phase < share {
                        views[0].place(run, index, &mut place);
                        for contrast in &contrasts {
                            let scaled = contrast.iter().map(|entry| entry * (batch.weight / share).sqrt());
                            self.add_row(&query, &views, &place.at, &scaled.collect::<Vec<_>>(), &mut sample)?;
                        }
                    }
                    phase += 0.618_033_988_749_895;
                    phase -= f64::from(phase >= 1.0);
                }
                Ok(())
            })?;
        }
        Ok(sample.inputs)
    }

    /// Adds Σ contrast · ∂ ln potential / ∂ weight over the states, for the instances at these indices.
    fn add_row(
        &self,
        query: &Query<'_>,
        views: &[FactorView],
        at: &[usize],
        contrast: &[f64],
        sample: &mut Sample,
    ) -> Result<(), Error> {
        let mut inputs = sample.inputs.iter_mut();
        let mut elements = Vec::new();
        for (span, view) in self.spans.iter().zip(views) {
            sample.statistics.0[span.slot].counts.fill(0.0);
            if query.plates.instance(&query.model.ir().factors[view.factor], at, &mut elements) {
                let instance = Run { at, elements: &elements, skip: 0, count: 1 };
                let accumulator = &mut Accumulator::of_statistics(&mut sample.statistics, 1.0, false);
                view.absorb(query, instance, contrast, accumulator, &mut sample.scratch)?;
            }
            let table = self.model.slots[span.slot].as_table();
            let values = &query.distribution.values()[table.layout.range.clone()];
            let features = table.sums(&sample.statistics.0[span.slot], values, |x| x);
            for (feature, input) in features.iter().step_by(self.sets()).zip(&mut inputs) {
                input.push(table.slope() * feature);
            }
        }
        Ok(())
    }
}
