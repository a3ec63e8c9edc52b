//! Weighted k-means, for starting a mixture. NaN marks a missing coordinate.
//!
//! k-means++ draws each centre from the points, in proportion to their weight times their squared distance from the nearest
//! centre so far; of a few such draws it keeps the one that leaves the least. Lloyd's algorithm then gives each point to its
//! nearest centre and moves each centre to its points' mean, in turns. *Trimmed* k-means ignores the farthest points.
//!
//! Arthur and Vassilvitskii (2007), "k-means++: the advantages of careful seeding". Cuesta-Albertos, Gordaliza and Matrán
//! (1997), "Trimmed k-means: an attempt to robustify quantizers".

use std::cmp::Ordering;

use rand::RngExt;

use super::weighted::{Thinning, Weighted, quantile};
use super::{pick, vectorised};
use crate::support::parallel::Random;

/// The most rounds of Lloyd's algorithm.
const ROUNDS: usize = 10;
/// The draws among which k-means++ chooses each centre.
const DRAWS: usize = 3;
/// A centre must be this much nearer than an earlier one to win a point, so that rounding decides no tie.
const NEARER: f64 = 1.0 - 1e-6;

/// How centres are found.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Seeding {
    /// By k-means++ and Lloyd's algorithm. This share of the weight, the farthest from the centres, has no say.
    Means { trimmed: f64 },
    /// Rows drawn at random, which reach optima that k-means never does.
    Rows,
}

#[derive(Debug, Clone)]
pub struct Points {
    /// For each coordinate, its value at each point.
    coordinates: Vec<Vec<f64>>,
    /// 0 for a point that is all gaps.
    pub weights: Vec<f64>,
    /// The cluster that a point is known to be in.
    pub labels: Vec<Option<usize>>,
}

/// For each point, its nearest centre and the squared distance to that.
pub struct Assignment {
    pub clusters: Vec<usize>,
    pub distances: Vec<f64>,
}

impl Points {
    pub fn new(width: usize) -> Self {
        Self { coordinates: vec![Vec::new(); width], weights: Vec::new(), labels: Vec::new() }
    }

    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn width(&self) -> usize {
        self.coordinates.len()
    }

    pub fn push(&mut self, point: impl Iterator<Item = f64>, weight: f64, label: Option<usize>) {
        let mut has_value = false;
        for (coordinate, value) in self.coordinates.iter_mut().zip(point) {
            coordinate.push(value);
            has_value |= !value.is_nan();
        }
        self.weights.push(if has_value { weight } else { 0.0 });
        self.labels.push(label);
    }

    pub fn point(&self, index: usize) -> impl Iterator<Item = f64> {
        self.coordinates.iter().map(move |coordinate| coordinate[index])
    }

    /// A centre on a point, with 0 for its gaps.
    pub fn centre_at(&self, index: usize) -> Vec<f64> {
        self.point(index).map(|value| if value.is_nan() { 0.0 } else { value }).collect()
    }

    /// About `most` points that stand for all. Those with labels are kept, and those without weight are not.
    pub fn thinned(&self, most: usize) -> Self {
        let thinning = Thinning::new(self.len(), self.weights.iter().sum(), most);
        let mut kept = Self::new(self.width());
        for (index, (&weight, &label)) in self.weights.iter().zip(&self.labels).enumerate() {
            let weight = if label.is_some() && weight > 0.0 { Some(weight) } else { thinning.keep(index, weight) };
            if let Some(weight) = weight {
                kept.push(self.point(index), weight, label);
            }
        }
        kept
    }

    /// Sorted, with equal points as one. That is the same for any order of the rows, and whether they are repeated or weighted.
    pub fn distinct(&self) -> Self {
        let compare = |&a: &usize, &b: &usize| {
            let mut orders = self.coordinates.iter().map(|coordinate| coordinate[a].total_cmp(&coordinate[b]));
            orders.find(|order| order.is_ne()).unwrap_or(Ordering::Equal).then(self.labels[a].cmp(&self.labels[b]))
        };
        let mut order: Vec<_> = (0..self.len()).collect();
        order.sort_unstable_by(compare);
        let mut distinct = Self::new(self.width());
        for equal in order.chunk_by(|a, b| compare(a, b).is_eq()) {
            let weight = equal.iter().map(|&index| self.weights[index]).sum();
            distinct.push(self.point(equal[0]), weight, self.labels[equal[0]]);
        }
        distinct
    }

    /// From each point to a centre, over the coordinates that the point has.
    pub fn squared_distances(&self, centre: &[f64]) -> Vec<f64> {
        let mut distances = vec![0.0; self.len()];
        for (coordinate, &centre) in self.coordinates.iter().zip(centre) {
            vectorised!(add_squares(&mut distances, coordinate, centre));
        }
        distances
    }

    pub fn assign(&self, centres: &[Vec<f64>]) -> Assignment {
        let mut assignment = Assignment { clusters: vec![0; self.len()], distances: vec![f64::INFINITY; self.len()] };
        for (cluster, centre) in centres.iter().enumerate() {
            assignment.offer(cluster, &self.squared_distances(centre));
        }
        assignment
    }

    /// The distance beyond which this share of the weight lies.
    pub fn cutoff(&self, distances: &[f64], share: f64) -> f64 {
        if share == 0.0 {
            return f64::INFINITY;
        }
        let pairs = distances.iter().zip(&self.weights).filter(|&(&distance, _)| distance > 0.0);
        let mut weighted: Vec<_> = pairs.map(|(&value, &weight)| Weighted { value, weight }).collect();
        quantile(&mut weighted, 1.0 - share) / NEARER
    }

    /// The mean of each cluster's points, where it has any.
    fn means(&self, count: usize, clusters: &[Option<usize>]) -> Vec<Option<Vec<f64>>> {
        let mut means = vec![None; count];
        for (position, coordinate) in self.coordinates.iter().enumerate() {
            let mut sums = vec![0.0; count];
            let mut totals = vec![0.0; count];
            for ((value, weight), cluster) in coordinate.iter().zip(&self.weights).zip(clusters) {
                if let Some(cluster) = cluster.filter(|_| !value.is_nan()) {
                    sums[cluster] += weight * value;
                    totals[cluster] += weight;
                }
            }
            for cluster in (0..count).filter(|&cluster| totals[cluster] > 0.0) {
                let mean = means[cluster].get_or_insert_with(|| vec![0.0; self.width()]);
                mean[position] = sums[cluster] / totals[cluster];
            }
        }
        means
    }

    /// A centre for each of `count` clusters. One that has labelled points starts at their mean. There must be a point.
    pub fn centres(&self, count: usize, seeding: Seeding, random: &mut Random) -> Vec<Vec<f64>> {
        let known = self.means(count, &self.labels);
        let mut nearest = self.assign(&known.iter().flatten().cloned().collect::<Vec<_>>());
        let mut centres = Vec::new();
        for (cluster, centre) in known.into_iter().enumerate() {
            let centre = centre.unwrap_or_else(|| self.seed(&nearest.distances, seeding, random));
            nearest.offer(cluster, &self.squared_distances(&centre));
            centres.push(centre);
        }
        if let Seeding::Means { trimmed } = seeding {
            self.lloyd(&mut centres, trimmed);
        }
        centres
    }

    /// One more centre, given each point's squared distance from those so far.
    fn seed(&self, distances: &[f64], seeding: Seeding, random: &mut Random) -> Vec<f64> {
        let mut draw = |appeal: &dyn Fn(f64) -> f64| {
            let chances = distances.iter().zip(&self.weights).map(|(&distance, weight)| weight * appeal(distance));
            let target = random.random::<f64>() * chances.clone().sum::<f64>();
            self.centre_at(pick(chances, target))
        };
        let cutoff = match seeding {
            Seeding::Means { trimmed } if distances[0].is_finite() => self.cutoff(distances, trimmed),
            _ => return draw(&|distance| f64::from(distance > 0.0)),
        };
        let mut best = Vec::new();
        let mut least_left = f64::INFINITY;
        for _ in 0..DRAWS {
            let centre = draw(&|distance| distance.min(cutoff));
            let nearest = self.squared_distances(&centre).into_iter().zip(distances).map(|(new, &old)| new.min(old));
            let left: f64 = nearest.zip(&self.weights).map(|(distance, weight)| weight * distance.min(cutoff)).sum();
            if best.is_empty() || left < NEARER * least_left {
                best = centre;
                least_left = left;
            }
        }
        best
    }

    fn lloyd(&self, centres: &mut [Vec<f64>], trimmed: f64) {
        let mut previous = Vec::new();
        for _ in 0..ROUNDS {
            let Assignment { clusters, distances } = self.assign(centres);
            let cutoff = self.cutoff(&distances, trimmed);
            let cluster_of =
                |index: usize| self.labels[index].or((distances[index] <= cutoff).then_some(clusters[index]));
            let clusters: Vec<_> = (0..self.len()).map(cluster_of).collect();
            if clusters == previous {
                return;
            }
            for (cluster, mean) in self.means(centres.len(), &clusters).into_iter().enumerate() {
                if let Some(mean) = mean {
                    centres[cluster] = mean;
                }
            }
            previous = clusters;
        }
    }
}

impl Assignment {
    /// Gives a cluster the points that are nearer to it, at these squared distances.
    pub fn offer(&mut self, cluster: usize, distances: &[f64]) {
        for ((nearest, least), &distance) in self.clusters.iter_mut().zip(&mut self.distances).zip(distances) {
            let is_nearer = distance < NEARER * *least;
            *nearest = if is_nearer { cluster } else { *nearest };
            *least = if is_nearer { distance } else { *least };
        }
    }
}

#[inline(always)]
fn add_squares(sums: &mut [f64], values: &[f64], centre: f64) {
    for (sum, value) in sums.iter_mut().zip(values) {
        let square = (value - centre) * (value - centre);
        // That of a gap is NaN, which fails the test.
        *sum += if square > 0.0 { square } else { 0.0 };
    }
}
