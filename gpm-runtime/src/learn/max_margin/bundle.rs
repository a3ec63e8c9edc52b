//! The proximal bundle method, for F(w) = |w|² + Σ over groups of hinge(w), where |w|² = Σ l2 · w².
//!
//! The highest of a group's planes b + g · w is a model of its hinge, and is never above it. Each trial minimises
//!
//! ```text
//! |w|² + Σ over groups of max (b + g · w) + pull · |w - best|²
//! ```
//!
//! The pull keeps it near the best weights so far, where the model is good. The [dual](super::dual) gives each plane a share
//! α, and the shares of a group add up to 1. With ḡ = Σ α g,
//!
//! ```text
//! trial = (pull · best - ḡ / (2 l2)) / (1 + pull)
//! min F ≥ Σ α b - Σ ḡ² / (4 l2)
//! ```
//!
//! The *gap* between F(best) and that bound says when to stop. A bound w ≥ 0 is a plane -w in no group, whose share is its
//! Lagrange multiplier.
//!
//! Kiwiel (1990), "Proximity control in bundle methods for convex nondifferentiable minimization"; Teo, Vishwanathan, Smola
//! and Le (2010), "Bundle methods for regularized risk minimization".

use super::dual::Dual;
use super::planes::{Bracket, Minimiser, Plane, Touch, out_of_range, penalty};
use crate::Error;
use crate::math::inner;

/// A plane is dropped after this many trials without a share.
const MOST_IDLE: usize = 10;
/// Beyond this many planes, or this many slopes in all, those with the least shares are merged.
const MOST_PLANES: usize = 300;
const MOST_SLOPES: usize = 1 << 25;
/// By how much the pull changes at a time.
const PULL_FACTOR: f64 = 2.0;
/// A pull this weak makes no difference.
const FAINTEST_PULL: f64 = 1e-6;

struct Cut {
    plane: Plane,
    /// For how many trials it has had no share.
    idle: usize,
}

pub struct Bundle {
    bracket: Bracket,
    l2: Vec<f64>,
    /// The coordinates that are never negative, and have no plane yet.
    bounded: Vec<usize>,
    /// In the order of the dual's shares.
    cuts: Vec<Cut>,
    dual: Dual,
    groups: usize,
    pull: f64,
    /// By how much the model says that the last trial is below F(best).
    promised: f64,
}

impl Bundle {
    pub fn new(first: Touch, l2: Vec<f64>, bounded: Vec<usize>) -> Result<Self, Error> {
        let mut this = Self {
            bracket: Bracket::new(&first, &l2)?,
            l2,
            bounded,
            cuts: Vec::new(),
            dual: Dual::default(),
            groups: first.planes.len(),
            pull: 0.0,
            promised: 0.0,
        };
        for (group, plane) in first.planes.into_iter().enumerate() {
            this.add(plane, Some(group), 1.0);
        }
        // The first step is one that would halve F, were it linear.
        this.pull = (this.squared_norm_of_slope(&this.mean_slope()) / this.bracket.least).max(1.0);
        this.check_range()?;
        // The true labels have a hinge of 0.
        for group in 0..this.groups {
            this.add(Plane::default(), Some(group), 0.0);
        }
        Ok(this)
    }

    fn check_range(&self) -> Result<(), Error> {
        if self.dual.is_finite() { Ok(()) } else { Err(out_of_range()) }
    }

    /// Σ g² / l2
    fn squared_norm_of_slope(&self, slope: &[f64]) -> f64 {
        slope.iter().zip(&self.l2).map(|(slope, l2)| slope * slope / l2).sum()
    }

    /// What the planes take for F.
    fn model(&self, weights: &[f64]) -> f64 {
        let mut hinges = vec![0.0_f64; self.groups];
        for (cut, group) in self.cuts.iter().zip(&self.dual.groups) {
            if let &Some(group) = group {
                hinges[group] = hinges[group].max(cut.plane.at(weights));
            }
        }
        penalty(weights, &self.l2) + hinges.iter().sum::<f64>()
    }

    /// ḡ
    fn mean_slope(&self) -> Vec<f64> {
        let mut mean = vec![0.0; self.l2.len()];
        for (cut, &share) in self.cuts.iter().zip(&self.dual.shares).filter(|&(_, &share)| share > 0.0) {
            cut.plane.add_slopes(share, &mut mean);
        }
        mean
    }

    fn add(&mut self, plane: Plane, group: Option<usize>, share: f64) {
        let mut scaled = vec![0.0; self.l2.len()];
        plane.slopes.iter().for_each(|&(at, slope)| scaled[at] = slope / self.l2[at]);
        self.cuts.push(Cut { plane, idle: 0 });
        let products = self.cuts.iter().map(|cut| cut.plane.slope_along(&scaled)).collect();
        self.dual.push(products, group, share);
    }

    /// Gives the trial at the present pull, and raises the lower bound.
    fn minimise_model(&mut self, tolerance: f64) -> Vec<f64> {
        let closeness = self.pull / (1.0 + self.pull);
        loop {
            let height = |cut: &Cut| cut.plane.intercept + closeness * cut.plane.slope_along(&self.bracket.best);
            let heights: Vec<_> = self.cuts.iter().map(height).collect();
            self.dual.maximise(&heights, 0.5 / (1.0 + self.pull), 1e-3 * tolerance * self.bracket.least);

            let slope = self.mean_slope();
            let intercepts: Vec<_> = self.cuts.iter().map(|cut| cut.plane.intercept).collect();
            let bound = inner(&self.dual.shares, &intercepts) - self.squared_norm_of_slope(&slope) / 4.0;
            self.bracket.note_bound(bound);

            let weight =
                |at: usize| closeness * self.bracket.best[at] - 0.5 * slope[at] / self.l2[at] / (1.0 + self.pull);
            let mut trial: Vec<_> = (0..slope.len()).map(weight).collect();
            let broken: Vec<_> = self.bounded.extract_if(.., |at| trial[*at] < 0.0).collect();
            if broken.is_empty() {
                self.clamp(&mut trial);
                return trial;
            }
            for at in broken {
                self.add(Plane { intercept: 0.0, slopes: vec![(at, -1.0)] }, None, 0.0);
            }
        }
    }

    /// Puts a weight that its bound holds, or that rounding has left below it, exactly on it.
    fn clamp(&self, weights: &mut [f64]) {
        for (number, cut) in self.cuts.iter().enumerate().filter(|&(number, _)| self.dual.groups[number].is_none()) {
            let (at, _) = cut.plane.slopes[0];
            if weights[at] < 0.0 || self.dual.shares[number] > 0.0 {
                weights[at] = 0.0;
            }
        }
    }

    fn remove(&mut self, number: usize) -> Plane {
        self.dual.remove(number);
        self.cuts.remove(number).plane
    }

    /// Bounds stay, and so do flat planes, which cost nothing.
    fn drop_idle(&mut self) {
        let mut has_flat = vec![false; self.groups];
        for number in (0..self.cuts.len()).rev() {
            let Some(group) = self.dual.groups[number] else { continue };
            let cut = &mut self.cuts[number];
            cut.idle = if self.dual.shares[number] > 0.0 { 0 } else { cut.idle + 1 };
            let is_first_flat = cut.plane.slopes.is_empty() && !std::mem::replace(&mut has_flat[group], true);
            if cut.idle > MOST_IDLE && !is_first_flat {
                self.remove(number);
            }
        }
    }

    fn is_crowded(&self) -> bool {
        let slopes: usize = self.cuts.iter().map(|cut| cut.plane.slopes.len()).sum();
        self.dual.groups.iter().flatten().count() > MOST_PLANES || slopes > MOST_SLOPES
    }

    /// Replaces the two planes of the fullest group that have the least shares by their mean, which leaves the dual's
    /// solution as it is. Returns `false` if no group has two.
    fn merge_slightest(&mut self) -> bool {
        let members = |group: usize| -> Vec<_> {
            (0..self.cuts.len()).filter(|&number| self.dual.groups[number] == Some(group)).collect()
        };
        let mut fullest = (0..self.groups).map(members).max_by_key(Vec::len).unwrap_or_default();
        fullest.sort_by(|&a, &b| self.dual.shares[a].total_cmp(&self.dual.shares[b]));
        let [slightest, next, ..] = fullest[..] else { return false };
        if self.dual.shares[slightest] == 0.0 {
            self.remove(slightest);
            return true;
        }

        let group = self.dual.groups[slightest];
        let total = self.dual.shares[slightest] + self.dual.shares[next];
        let mut intercept = 0.0;
        let mut slopes = vec![0.0; self.l2.len()];
        for number in [slightest.max(next), slightest.min(next)] {
            let share = self.dual.shares[number] / total;
            let plane = self.remove(number);
            intercept += share * plane.intercept;
            plane.add_slopes(share, &mut slopes);
        }
        let slopes = slopes.into_iter().enumerate().filter(|&(_, slope)| slope != 0.0).collect();
        self.add(Plane { intercept, slopes }, group, total);
        true
    }
}

impl Minimiser for Bundle {
    fn bracket(&self) -> &Bracket {
        &self.bracket
    }

    fn propose(&mut self, tolerance: f64) -> Option<Vec<f64>> {
        while !self.bracket.is_final(tolerance) {
            let trial = self.minimise_model(tolerance);
            self.promised = self.bracket.least - self.model(&trial);
            // Where the model promises little nearby, only a look further away can close the gap.
            let is_worth_trying = self.promised > 0.5 * tolerance * self.bracket.least;
            if is_worth_trying || self.pull < FAINTEST_PULL {
                return (!self.bracket.is_within(tolerance) && self.promised > 0.0).then_some(trial);
            }
            self.pull /= PULL_FACTOR;
        }
        None
    }

    fn take(&mut self, touch: Touch) -> Result<(), Error> {
        let objective = touch.objective(&self.l2);
        let gained = self.bracket.least - objective;
        if gained > 0.5 * self.promised {
            self.pull /= PULL_FACTOR;
        } else if gained < -self.promised {
            self.pull = PULL_FACTOR * self.pull.max(FAINTEST_PULL);
        }
        self.bracket.note_trial(touch.weights, objective);
        self.drop_idle();
        while self.is_crowded() && self.merge_slightest() {}
        for (group, plane) in touch.planes.into_iter().enumerate() {
            self.add(plane, Some(group), 0.0);
        }
        self.check_range()
    }
}
