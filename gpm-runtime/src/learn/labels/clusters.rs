//! Guessing hidden states from clusters of the observed reals that they explain.
//!
//! Each coordinate is measured from its mean in its own deviations, so units do not matter. The restarts take turns:
//!
//! | Turn | Clusters |
//! |---|---|
//! | 0, 4, 8, … | k-means, trimmed every other time, so that outliers take no centre |
//! | 1, 3, 5, … | Around rows drawn at random |
//! | 2, 6, 10, … | Some are set aside for a much repeated point or a stray one, if the data has any |

use gpm_core::ir::{Family, VariableId};

use super::{DOUBT, GuessedState, WeightedQuery};
use crate::learn::problem::Problem;
use crate::math::kmeans::{Assignment, Points, Seeding};
use crate::math::weighted::median;
use crate::support::parallel::Random;

/// Up to this many elements are sorted, which makes their order irrelevant.
const SORTED: usize = 20_000;
/// Centres are found among about this many of those, or this many for each cluster.
const SAMPLE: usize = 2000;
const SAMPLE_PER_CLUSTER: usize = 20;
/// The shares of the weight that trimmed k-means ignores, in turn.
const TRIMMED: [f64; 2] = [0.05, 0.2];
/// A point is much repeated if it has this many times the weight of a typical point, and of the points beside it.
const REPEATED: f64 = 4.0;
/// Coordinates are cut off at this many deviations, so that their squares stay finite.
const FARTHEST: f64 = 1e100;

/// Hidden discrete variables that together choose the parameters of some observed reals.
struct Choosers {
    hidden: Vec<VariableId>,
    reals: Vec<VariableId>,
    has_heavy_tails: bool,
}

fn choosers(problem: &Problem<'_>) -> Vec<Choosers> {
    let model = problem.model;
    let seen = &problem.summary.variables;
    let mut groups = Vec::<Choosers>::new();
    for (factor, form) in model.ir().factors.iter().zip(&model.factors) {
        let Some(child) = factor.child().filter(|&child| model.variables[child].card == 0 && seen[child].has_values)
        else {
            continue;
        };
        let is_beside =
            |position: usize| factor.repeat.access(position) == factor.repeat.access(factor.scope.len() - 1);
        let parents = form.choosers.iter().filter(|&&(position, _)| is_beside(position));
        let hidden: Vec<_> =
            parents.map(|&(position, _)| factor.scope[position]).filter(|&parent| seen[parent].has_gaps).collect();
        let has_heavy_tails = model.ir().family_of(factor) == Family::StudentT;
        match groups.iter_mut().find(|group| hidden.iter().any(|variable| group.hidden.contains(variable))) {
            Some(group) if !group.reals.contains(&child) => {
                group.reals.push(child);
                group.has_heavy_tails |= has_heavy_tails;
            }
            None if !hidden.is_empty() => groups.push(Choosers { hidden, reals: vec![child], has_heavy_tails }),
            _ => {}
        }
    }
    groups
}

/// The reals under some hidden variables, as points. There is a cluster for each joint state of those variables.
pub struct Clustering {
    pub hidden: Vec<VariableId>,
    pub cards: Vec<usize>,
    /// Whether the data gives some of the states, which then name the clusters.
    pub has_labels: bool,
    has_heavy_tails: bool,
    /// One for each element, batch after batch.
    points: Points,
    /// For each of those, the doubt of a guess. Even a sliver of a far row would stretch the other clusters, so it gets less.
    doubts: Vec<f64>,
    sample: Points,
    /// The points that are much repeated, the heaviest first.
    repeated: Vec<Vec<f64>>,
}

impl Clustering {
    pub(super) fn all(problem: &Problem<'_>, batches: &[WeightedQuery<'_>]) -> Vec<Self> {
        let all = choosers(problem).into_iter().map(|choosers| Self::new(problem, batches, choosers));
        all.filter(|clustering| clustering.sample.len() > 0).collect()
    }

    fn new(problem: &Problem<'_>, batches: &[WeightedQuery<'_>], choosers: Choosers) -> Self {
        let cards: Vec<_> = choosers.hidden.iter().map(|&variable| problem.model.variables[variable].card).collect();
        let points = standardised(problem, batches, &choosers);
        let sizes = points.squared_distances(&vec![0.0; points.width()]);
        let distinct = points.thinned(SORTED).distinct();
        Self {
            has_labels: points.labels.iter().any(Option::is_some),
            has_heavy_tails: choosers.has_heavy_tails,
            doubts: sizes.iter().map(|size| DOUBT / size.max(1.0)).collect(),
            sample: distinct.thinned(SAMPLE.max(SAMPLE_PER_CLUSTER * cards.iter().product::<usize>())),
            repeated: much_repeated(&distinct),
            hidden: choosers.hidden,
            cards,
            points,
        }
    }

    fn clusters(&self) -> usize {
        self.cards.iter().product()
    }

    /// The joint state of each element, unless it has no reals.
    pub(super) fn guesses(&self, turn: usize, random: &mut Random) -> Vec<Option<GuessedState>> {
        let round = turn / 4;
        // One more is set aside in each round, if the data has that many.
        let most_spares = if turn % 4 == 2 { 1 + round % self.clusters().saturating_sub(1).max(1) } else { 0 };
        let spared = (1..=most_spares).rev().find_map(|spares| self.with_spares(spares, random));
        let assignment = spared.unwrap_or_else(|| {
            // Heavy tails explain outliers, so there the first turn is a trimmed one.
            let is_trimmed = turn.is_multiple_of(4) && round.is_multiple_of(2) == self.has_heavy_tails;
            let seeding = match is_trimmed {
                _ if turn % 2 == 1 => Seeding::Rows,
                true => Seeding::Means { trimmed: TRIMMED[round / 2 % TRIMMED.len()] },
                false => Seeding::Means { trimmed: 0.0 },
            };
            self.points.assign(&self.sample.centres(self.clusters(), seeding, random))
        });
        let guess = |(index, &state): (usize, &usize)| {
            (self.points.weights[index] > 0.0).then(|| GuessedState { state, doubt: self.doubts[index] })
        };
        assignment.clusters.iter().enumerate().map(guess).collect()
    }

    /// Gives each of the last clusters to a much repeated point, or else to a stray one. `None` if there are too few of those.
    fn with_spares(&self, spares: usize, random: &mut Random) -> Option<Assignment> {
        let ordinary = self.clusters().checked_sub(spares).filter(|&ordinary| ordinary > 0)?;
        if self.sample.labels.iter().flatten().any(|&label| label >= ordinary) {
            return None;
        }
        let repeated = &self.repeated[..spares.min(self.repeated.len())];
        let mut rest = self.sample.clone();
        for point in repeated {
            let distances = rest.squared_distances(point);
            rest.weights.iter_mut().zip(distances).for_each(|(weight, distance)| *weight *= f64::from(distance > 0.0));
        }
        let centres = rest.centres(ordinary, Seeding::Means { trimmed: TRIMMED[0] }, random);
        let mut assignment = self.points.assign(&centres);

        let mut spare_clusters = ordinary..self.clusters();
        for (point, cluster) in repeated.iter().zip(&mut spare_clusters) {
            let mut distances = self.points.squared_distances(point);
            // Its neighbours belong to the ordinary clusters.
            distances.iter_mut().filter(|distance| **distance > 0.0).for_each(|distance| *distance = f64::INFINITY);
            assignment.offer(cluster, &distances);
        }
        // A stray point is twice as far out as all but a few.
        let stray_distance = 4.0 * rest.cutoff(&rest.assign(&centres).distances, TRIMMED[0]);
        for cluster in spare_clusters {
            let farthest = crate::plain::argmax(&assignment.distances);
            if assignment.distances[farthest] <= stray_distance {
                return None;
            }
            assignment.offer(cluster, &self.points.squared_distances(&self.points.centre_at(farthest)));
        }
        Some(assignment)
    }
}

/// A point for each element, with its joint state if the data gives that.
fn standardised(problem: &Problem<'_>, batches: &[WeightedQuery<'_>], choosers: &Choosers) -> Points {
    let Choosers { hidden, reals, .. } = choosers;
    let mut means = Vec::new();
    let mut inverse_deviations = Vec::new();
    for seen in reals.iter().flat_map(|&variable| &problem.summary.variables[variable].coordinates) {
        means.push(seen.map_or(0.0, |seen| seen.mean));
        inverse_deviations.push(seen.filter(|seen| seen.variance > 0.0).map_or(0.0, |seen| seen.variance.powf(-0.5)));
    }
    let mut points = Points::new(means.len());
    for WeightedQuery { query, batch } in batches {
        for element in 0..query.elements(hidden[0]) {
            let values = reals.iter().flat_map(|&variable| query.reals(variable, element));
            let point = values.enumerate().map(|(at, value)| (value - means[at]) * inverse_deviations[at]);
            let with_state = |label, &variable| Some(label * query.card(variable) + query.state(variable, element)?);
            let label = hidden.iter().try_fold(0, with_state);
            let weight = batch.weight_of(element);
            // Adding 0 turns -0 into 0, which sorts apart from it.
            points.push(point.map(|value| value.clamp(-FARTHEST, FARTHEST) + 0.0), weight / problem.data.rows, label);
        }
    }
    points
}

/// Those of some sorted points that occur far more often than rounding explains, the heaviest first.
fn much_repeated(distinct: &Points) -> Vec<Vec<f64>> {
    let weights = &distinct.weights;
    let typical = median(weights.clone()).unwrap_or(0.0);
    let stands_out = |&index: &usize| {
        let beside = [index.wrapping_sub(1), index + 1].map(|other| weights.get(other).copied().unwrap_or(0.0));
        weights[index] > (REPEATED + 1e-6) * typical.max(beside[0]).max(beside[1])
    };
    let mut repeated: Vec<_> = (0..distinct.len()).filter(stands_out).collect();
    repeated.sort_by(|&a, &b| weights[b].total_cmp(&weights[a]));
    repeated.into_iter().map(|index| distinct.centre_at(index)).collect()
}
