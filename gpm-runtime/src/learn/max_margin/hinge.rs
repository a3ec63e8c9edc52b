//! The hinge loss of the data at some weights, by loss-augmented `map`.
//!
//! The labels ŷ that break a case's margin the most give a plane, which touches its hinge loss here and is below it elsewhere:
//!
//! ```text
//! hinge(w) ≥ Δ(y, ŷ) + w · (φ(ŷ) - φ(y)) + what the other factors add
//! ```
//!
//! The features φ are the derivatives of the score. Cases are taken in *groups*, and each group gives one plane.

use std::ops::Range;

use super::bundle::{Plane, Touch};
use super::loss::{Augmented, Loss};
use crate::Error;
use crate::infer::Distribution;
use crate::infer::query::factor_view::chosen;
use crate::infer::query::{
    Accumulator, Choice, FactorView, Place, Query, Run, Scratch, Statistics, Task, for_each_run,
};
use crate::learn::e_step::cases::{Batches, CaseBatch};
use crate::learn::gradient::coordinates::Coordinates;
use crate::learn::problem::Problem;
use crate::support::parallel;

/// More planes to a pass make for fewer passes, but for larger quadratic programs.
const MOST_GROUPS: usize = 24;

pub struct Hinge<'a> {
    cases: &'a Batches<'a>,
    coordinates: &'a Coordinates<'a>,
    groups: Vec<Group>,
}

struct Group {
    batches: Range<usize>,
    /// One for each of those.
    augmented: Vec<Augmented>,
    /// Σ weight · score(y), which is linear in the weights.
    true_score: Plane,
}

/// The state of every element under which a query's score is highest, and that score.
fn best(query: &Query<'_>) -> Result<(Choice<'static>, f64), Error> {
    let mut choice = Choice::pending(None, query.maximised(None), false);
    let score = query.possible(query.solve(Task::Choose(&mut choice))?)?;
    Ok((choice, score))
}

impl<'a> Hinge<'a> {
    pub fn new(problem: &'a Problem<'a>, coordinates: &'a Coordinates<'a>) -> Result<Self, Error> {
        let cases = problem.data.cases.as_ref().expect("margins are of cases");
        let loss = Loss::new(problem.model, &problem.settings.max_margin)?;
        let mut this = Self { cases, coordinates, groups: Vec::new() };
        let at = coordinates.distribution(&coordinates.point())?;
        let batches = cases.batches.len();
        let count = batches.min(MOST_GROUPS);
        let group = |number: usize| this.group(&at, &loss, number * batches / count..(number + 1) * batches / count);
        let mut groups = Vec::new();
        parallel::in_order(count, group, |group| groups.push(group))?;
        this.groups = groups;
        Ok(this)
    }

    fn group(&self, at: &Distribution, loss: &Loss, batches: Range<usize>) -> Result<Group, Error> {
        let mut features = Statistics::new(&at.model, &self.coordinates.moving, false);
        let mut augmented = Vec::new();
        let mut score = 0.0;
        for batch in &self.cases.batches[batches.clone()] {
            let query = self.cases.query(at, batch)?;
            score += batch.weight * best(&query).map_err(|error| self.blame(at, batch, error))?.1;
            self.add_features(&query, None, &mut Accumulator::of_statistics(&mut features, batch.weight, false))?;
            augmented.push(loss.augmented(&query));
        }
        let true_score = self.plane(at, &features, &self.coordinates.weights(at), score);
        Ok(Group { batches, augmented, true_score })
    }

    /// The error of the first row of a batch whose own labels are impossible, if there is one.
    fn blame(&self, at: &Distribution, batch: &CaseBatch, error: Error) -> Error {
        if !matches!(error, Error::ImpossibleEvidence { .. }) {
            return error;
        }
        let error_of = |row: usize| {
            let outcome = self.cases.query_of_row(at, row).and_then(|query| best(&query));
            outcome.err().map(|error| error.in_row(row))
        };
        batch.rows.clone().find_map(error_of).unwrap_or(error)
    }

    /// The weights are those nearest to the point that the model can hold.
    pub fn evaluate(&self, point: &[f64]) -> Result<Touch, Error> {
        let at = self.coordinates.distribution(point)?;
        let weights = self.coordinates.weights(&at);
        let mut planes = Vec::new();
        let plane = |number: usize| self.most_violated(&at, &weights, &self.groups[number]);
        parallel::in_order(self.groups.len(), plane, |plane| planes.push(plane))?;
        Ok(Touch { weights, planes })
    }

    fn most_violated(&self, at: &Distribution, weights: &[f64], group: &Group) -> Result<Plane, Error> {
        let mut features = Statistics::new(&at.model, &self.coordinates.moving, false);
        let mut hinge = -group.true_score.at(weights);
        for (batch, augmented) in self.cases.batches[group.batches.clone()].iter().zip(&group.augmented) {
            let query = self.cases.query(at, batch)?;
            let (rival, score) = best(&query.with(&augmented.case)?)?;
            hinge += batch.weight * (score + augmented.largest_loss);
            let accumulator = &mut Accumulator::of_statistics(&mut features, batch.weight, false);
            self.add_features(&query, Some(&rival), accumulator)?;
        }
        Ok(self.plane(at, &features, weights, hinge))
    }

    /// Adds φ(rival) - φ(y) or, without a rival, φ(y). Where the rival has an instance right, that adds nothing.
    fn add_features(
        &self,
        query: &Query<'_>,
        rival: Option<&Choice<'_>>,
        accumulator: &mut Accumulator<'_>,
    ) -> Result<(), Error> {
        let mut scratch = Scratch::default();
        let mut place = Place::default();
        let factors = query.model.ir().factors.iter().enumerate();
        for (factor, _) in factors.filter(|(_, factor)| self.coordinates.moving[factor.slot]) {
            let view = FactorView::whole(query, factor);
            let mut counts = vec![0.0; view.entries];
            for_each_run(query, factor, view.entries, |run| {
                for index in 0..run.count {
                    view.place(run, index, &mut place);
                    let truth = chosen(query, factor, &place.elements, |(variable, element)| {
                        query.state(variable, element).expect("labels have no gaps")
                    });
                    let guess = rival.map(|rival| {
                        let state = |element| rival.state(query, element).expect("every label is maximised");
                        chosen(query, factor, &place.elements, state)
                    });
                    if guess == Some(truth) {
                        continue;
                    }
                    counts[truth] = -1.0;
                    counts[guess.unwrap_or(truth)] = 1.0;
                    let instance = Run { skip: run.skip + index, count: 1, ..run };
                    view.absorb(query, instance, &counts, accumulator, &mut scratch)?;
                    counts.fill(0.0);
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// The plane whose slopes are these features, and which has this height at these weights.
    fn plane(&self, at: &Distribution, features: &Statistics, weights: &[f64], height: f64) -> Plane {
        let mut slopes = Vec::new();
        for span in &self.coordinates.spans {
            let table = at.model.slots[span.slot].as_table();
            let sums = table.sums(&features.0[span.slot], &at.values()[table.layout.range.clone()], |x| x);
            let sign = table.slope();
            let nonzero = span.range.clone().zip(&*sums).filter(|&(_, &sum)| sum != 0.0);
            slopes.extend(nonzero.map(|(coordinate, sum)| (coordinate, sign * sum)));
        }
        let mut plane = Plane { intercept: 0.0, slopes };
        plane.intercept = height - plane.at(weights);
        plane
    }
}
