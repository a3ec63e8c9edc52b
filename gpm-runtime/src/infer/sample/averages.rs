//! The weighted frequencies, means and covariances of some draws.

use super::estimands::{Estimands, Segment};
use crate::answers::Belief;
use crate::evidence::StateTable;
use crate::infer::query::{mix, mix_variances};
use crate::math::add_scaled;

#[derive(Debug, Clone)]
pub struct Averages<'a> {
    estimands: &'a Estimands,
    /// Of all the draws.
    pub weight: f64,
    /// For a state, the weight of the draws in it. For a coordinate, its running mean.
    firsts: Vec<f64>,
    /// The running covariance of each real element.
    covs: Vec<f64>,
}

impl<'a> Averages<'a> {
    pub fn new(estimands: &'a Estimands) -> Self {
        Self { estimands, weight: 0.0, firsts: vec![0.0; estimands.len()], covs: vec![0.0; estimands.covs()] }
    }

    #[inline]
    pub fn add(&mut self, draws: &StateTable, weight_of_row: impl Fn(usize) -> f64) {
        for (variable, segment) in
            self.estimands.segments.iter().enumerate().filter(|(_, segment)| segment.elements > 0)
        {
            let firsts = &mut self.firsts[segment.range()];
            if segment.is_cell {
                (0..draws.rows)
                    .for_each(|row| firsts[draws.columns[variable].get(row).unwrap_or(0)] += weight_of_row(row));
                continue;
            }
            let mut before = self.weight;
            for (row, draw) in draws.cases.iter().enumerate() {
                let column = draw.columns[variable].as_ref().expect("a draw has every column");
                let weight = weight_of_row(row);
                if segment.is_discrete {
                    let elements = firsts.chunks_exact_mut(segment.width).zip(&column.states);
                    elements.for_each(|(weights, &state)| weights[state as usize] += weight);
                } else {
                    let covs = &mut self.covs[segment.cov_range()];
                    add_moments(firsts, covs, before, segment, (&column.reals, &[]), weight);
                }
                before += weight;
            }
        }
        self.weight += (0..draws.rows).map(weight_of_row).sum::<f64>();
    }

    /// With each of the other's weights times `scale`.
    pub fn merge(&mut self, other: &Self, scale: f64) {
        for segment in &self.estimands.segments {
            let firsts = &mut self.firsts[segment.range()];
            if segment.is_discrete {
                add_scaled(firsts, scale, &other.firsts[segment.range()]);
                continue;
            }
            let more = (&other.firsts[segment.range()], &other.covs[segment.cov_range()]);
            add_moments(firsts, &mut self.covs[segment.cov_range()], self.weight, segment, more, scale * other.weight);
        }
        self.weight += scale * other.weight;
    }

    /// Multiplies every weight.
    pub fn rescale(&mut self, factor: f64) {
        self.weight *= factor;
        for segment in self.estimands.discrete() {
            self.firsts[segment.range()].iter_mut().for_each(|weight| *weight *= factor);
        }
    }

    /// Of each estimand.
    pub fn means(&self) -> Vec<f64> {
        let mut means = self.firsts.clone();
        for segment in self.estimands.discrete() {
            means[segment.range()].iter_mut().for_each(|weight| *weight /= self.weight);
        }
        means
    }

    /// The marginal of each variable.
    pub fn beliefs(&self) -> Vec<Belief> {
        let means = self.means();
        let belief = |segment: &Segment| {
            let means = means[segment.range()].to_vec();
            match segment.is_discrete {
                true => Belief { probabilities: means, ..Belief::default() },
                false => Belief { means, covs: self.covs[segment.cov_range()].to_vec(), ..Belief::default() },
            }
        };
        self.estimands.segments.iter().map(belief).collect()
    }

    /// The mean squared deviation of each estimand.
    pub fn variances(&self) -> Vec<f64> {
        variances(self.estimands, &self.beliefs())
    }
}

/// The variance of each estimand under these marginals. One that has none gets 0.
pub fn variances(estimands: &Estimands, beliefs: &[Belief]) -> Vec<f64> {
    let mut variances = Vec::with_capacity(estimands.len());
    for (belief, segment) in beliefs.iter().zip(&estimands.segments) {
        variances.extend(belief.probabilities.iter().map(|p| (p * (1.0 - p)).max(0.0)));
        let step = if segment.spread == segment.width { 1 } else { segment.width + 1 };
        for cov in belief.covs.chunks_exact(segment.spread) {
            variances.extend(cov.iter().step_by(step));
        }
        variances.resize(segment.range().end, 0.0);
    }
    variances
}

/// Adds `more` means and covariances, with this weight, to those of draws that weigh `before`. No covariances means zeros.
fn add_moments(
    means: &mut [f64],
    covs: &mut [f64],
    before: f64,
    segment: &Segment,
    more: (&[f64], &[f64]),
    weight: f64,
) {
    let (more_means, more_covs) = more;
    let &Segment { width, spread, .. } = segment;
    let elements = means.chunks_exact_mut(width).zip(covs.chunks_exact_mut(spread));
    for (element, ((mean, cov), more_mean)) in elements.zip(more_means.chunks_exact(width)).enumerate() {
        let more_entry = |at: usize| more_covs.get(element * spread + at).copied().unwrap_or(0.0);
        if spread == width {
            mix_variances(mean, cov, before, more_mean, more_entry, weight);
        } else {
            mix(mean, cov, before, more_mean, |i, j| more_entry(i * width + j), weight);
        }
    }
}
