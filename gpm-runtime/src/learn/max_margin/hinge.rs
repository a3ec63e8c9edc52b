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

use super::loss::{Augmented, Loss};
use super::planes::{Plane, Touch, summed};
use crate::Error;
use crate::infer::Distribution;
use crate::infer::query::factor_view::chosen;
use crate::infer::query::{
    Accumulator, Choice, FactorView, Place, Query, Run, Scratch, Statistics, Task, for_each_run,
};
use crate::learn::e_step::cases::Batches;
use crate::learn::gradient::coordinates::Coordinates;
use crate::learn::problem::Problem;
use crate::support::parallel;

/// More planes to a pass make for fewer passes, but for larger quadratic programs.
const MOST_GROUPS: usize = 24;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Grouping {
    /// The batches, in up to [`MOST_GROUPS`] groups.
    Few,
    EachCase,
}

pub struct Hinge<'a> {
    cases: &'a Batches<'a>,
    coordinates: &'a Coordinates<'a>,
    grouping: Grouping,
    groups: Vec<Group>,
}

struct Group {
    /// The numbers of its batches, or the row of its case.
    members: Range<usize>,
    /// One for each of those.
    augmented: Vec<Augmented>,
    /// Σ weight · score(y), which is linear in the weights.
    true_score: Plane,
}

/// A batch or a case, under some values.
struct Member<'q> {
    query: Query<'q>,
    weight: f64,
    rows: Range<usize>,
}

/// The state of every element under which a query's score is highest, and that score.
fn best(query: &Query<'_>) -> Result<(Choice<'static>, f64), Error> {
    let mut choice = Choice::pending(None, query.maximised(None), false);
    let score = query.possible(query.solve(Task::Choose(&mut choice))?)?;
    Ok((choice, score))
}

impl<'a> Hinge<'a> {
    pub fn new(problem: &'a Problem<'a>, coordinates: &'a Coordinates<'a>, grouping: Grouping) -> Result<Self, Error> {
        let cases = problem.data.cases.as_ref().expect("margins are of cases");
        let loss = Loss::new(problem.model, &problem.settings.max_margin)?;
        let mut this = Self { cases, coordinates, grouping, groups: Vec::new() };
        let at = coordinates.distribution(&coordinates.point())?;
        let weights = coordinates.weights(&at);
        let members: Vec<_> = match grouping {
            Grouping::Few => {
                let batches = cases.batches.len();
                let count = batches.min(MOST_GROUPS);
                (0..count).map(|number| number * batches / count..(number + 1) * batches / count).collect()
            }
            Grouping::EachCase => {
                cases.batches.iter().flat_map(|batch| batch.rows.clone()).map(|row| row..row + 1).collect()
            }
        };
        let group = |number: usize| this.group(&at, &weights, &loss, members[number].clone());
        let mut groups = Vec::new();
        parallel::in_order(members.len(), group, |group| groups.push(group))?;
        this.groups = groups;
        Ok(this)
    }

    fn member<'q>(&'q self, at: &'q Distribution, number: usize) -> Result<Member<'q>, Error> {
        let cases = self.cases;
        Ok(match self.grouping {
            Grouping::Few => {
                let batch = &cases.batches[number];
                Member { query: cases.query(at, batch)?, weight: batch.weight, rows: batch.rows.clone() }
            }
            Grouping::EachCase => Member {
                query: cases.query_of_row(at, number)?,
                weight: cases.cases[number].1,
                rows: number..number + 1,
            },
        })
    }

    fn group(&self, at: &Distribution, weights: &[f64], loss: &Loss, members: Range<usize>) -> Result<Group, Error> {
        let mut features = Statistics::new(&at.model, &self.coordinates.moving, true);
        let mut augmented = Vec::new();
        let mut score = 0.0;
        for number in members.clone() {
            let Member { query, weight, rows } = self.member(at, number)?;
            score += weight * best(&query).map_err(|error| self.blame(at, rows, error))?.1;
            self.add_features(&query, None, &mut Accumulator::of_statistics(&mut features, weight, false))?;
            augmented.push(loss.augmented(&query));
        }
        Ok(Group { members, augmented, true_score: self.plane(at, &features, weights, score) })
    }

    /// The error of the first of these rows whose own labels are impossible, if there is one.
    fn blame(&self, at: &Distribution, mut rows: Range<usize>, error: Error) -> Error {
        if !matches!(error, Error::ImpossibleEvidence { .. }) {
            return error;
        }
        let error_of = |row: usize| {
            let outcome = self.cases.query_of_row(at, row).and_then(|query| best(&query));
            outcome.err().map(|error| error.in_row(row))
        };
        rows.find_map(error_of).unwrap_or(error)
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
        let mut features = Statistics::new(&at.model, &self.coordinates.moving, true);
        let mut hinge = -group.true_score.at(weights);
        for (number, augmented) in group.members.clone().zip(&group.augmented) {
            let Member { query, weight, .. } = self.member(at, number)?;
            let (rival, score) = best(&query.with(&augmented.case)?)?;
            hinge += weight * (score + augmented.largest_loss);
            let accumulator = &mut Accumulator::of_statistics(&mut features, weight, false);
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
            let sign = table.slope();
            if let Some(deferred) = &features.0[span.slot].deferred {
                for ((first, inputs), shares) in deferred.inputs.iter().zip(deferred.shares.chunks(table.entries)) {
                    for (state, share) in shares.iter().enumerate().filter(|&(_, &share)| share != 0.0) {
                        let coordinate = |input: usize| span.range.start + first + input * table.entries + state;
                        slopes.extend(inputs.iter().map(|&(input, value)| (coordinate(input), sign * share * value)));
                    }
                }
                continue;
            }
            let sums = table.sums(&features.0[span.slot], &at.values()[table.layout.range.clone()], |x| x);
            let nonzero = span.range.clone().zip(&*sums).filter(|&(_, &sum)| sum != 0.0);
            slopes.extend(nonzero.map(|(coordinate, sum)| (coordinate, sign * sum)));
        }
        let mut plane = Plane { intercept: 0.0, slopes: summed(slopes) };
        plane.intercept = height - plane.at(weights);
        plane
    }
}
