//! Block-coordinate Frank-Wolfe with fully corrective steps, on the planes that each case has given so far.
//!
//! Each plane b + g · w has a share α, and those of a case add up to 1. The dual of F is
//!
//! ```text
//! D(α) = Σ α b - Σ l2 · w²,  where w = -Σ α g / (2 l2), or 0 if that is below a bound
//! ```
//!
//! A step maximises it over the shares of one case. That touches only the weights of the case's inputs, so it suits many
//! sparse ones, of which a bundle would need as many planes.
//!
//! Lacoste-Julien, Jaggi, Schmidt and Pletscher (2013), "Block-coordinate Frank-Wolfe optimization for structural SVMs".

use rand::seq::SliceRandom;

use super::dual::Dual;
use super::planes::{Bracket, Minimiser, Plane, Touch, out_of_range, penalty};
use crate::Error;
use crate::math::{inner, largest};
use crate::support::parallel::Random;

/// Between trials, it sweeps the cases until the gap of the known planes is this share of the whole gap, or this many times.
const CLOSE_ENOUGH: f64 = 0.1;
const MOST_SWEEPS: usize = 10;
/// A plane is dropped after this many trials without a share.
const MOST_IDLE: usize = 5;

/// The planes of one case, in the order of its dual's shares.
#[derive(Default)]
struct Block {
    planes: Vec<Plane>,
    /// For how many trials each has had no share.
    idle: Vec<usize>,
    dual: Dual,
}

pub struct FrankWolfe {
    bracket: Bracket,
    l2: Vec<f64>,
    is_bounded: Vec<bool>,
    blocks: Vec<Block>,
    /// -Σ α g / (2 l2)
    unbounded: Vec<f64>,
    weights: Vec<f64>,
    random: Random,
}

impl Block {
    /// `scratch` has a 0 for each coordinate, before and after.
    fn add(&mut self, plane: Plane, share: f64, l2: &[f64], scratch: &mut [f64]) {
        if let Some(known) = self.planes.iter().position(|known| known.slopes == plane.slopes) {
            // Of two parallel planes, only the higher counts.
            self.planes[known].intercept = self.planes[known].intercept.max(plane.intercept);
            self.idle[known] = 0;
            return;
        }
        plane.slopes.iter().for_each(|&(at, slope)| scratch[at] = slope / l2[at]);
        let products = self.planes.iter().chain([&plane]).map(|other| other.slope_along(scratch)).collect();
        plane.slopes.iter().for_each(|&(at, _)| scratch[at] = 0.0);
        self.dual.push(products, Some(0), share);
        self.planes.push(plane);
        self.idle.push(0);
    }

    fn drop_idle(&mut self) {
        for number in (0..self.planes.len()).rev() {
            self.idle[number] = if self.dual.shares[number] > 0.0 { 0 } else { self.idle[number] + 1 };
            if self.idle[number] > MOST_IDLE {
                self.planes.remove(number);
                self.idle.remove(number);
                self.dual.remove(number);
            }
        }
    }

    /// Σ α b
    fn loss(&self) -> f64 {
        self.planes.iter().zip(&self.dual.shares).map(|(plane, share)| share * plane.intercept).sum()
    }
}

impl FrankWolfe {
    pub fn new(first: Touch, l2: Vec<f64>, bounded: Vec<usize>, random: Random) -> Result<Self, Error> {
        let mut is_bounded = vec![false; l2.len()];
        bounded.into_iter().for_each(|at| is_bounded[at] = true);
        // The true labels have a hinge of 0.
        let truth = |_| {
            let mut block = Block::default();
            block.add(Plane::default(), 1.0, &l2, &mut []);
            block
        };
        let mut this = Self {
            bracket: Bracket::new(&first, &l2)?,
            blocks: (0..first.planes.len()).map(truth).collect(),
            unbounded: vec![0.0; l2.len()],
            weights: vec![0.0; l2.len()],
            l2,
            is_bounded,
            random,
        };
        this.take(first)?;
        Ok(this)
    }

    /// Gives the case's part of the gap before the step. It takes none if that is `slight`.
    fn step(&mut self, case: usize, slight: f64) -> f64 {
        let Block { planes, dual, .. } = &mut self.blocks[case];
        let heights: Vec<_> = planes.iter().map(|plane| plane.at(&self.weights)).collect();
        let gap = largest(&heights) - inner(&dual.shares, &heights);
        if gap <= slight {
            return gap;
        }

        let before = dual.shares.clone();
        // The heights that the planes would have without this case's own part of the weights.
        let bare: Vec<_> =
            heights.iter().enumerate().map(|(number, height)| height + 0.5 * dual.product(number)).collect();
        dual.maximise(&bare, 0.5, slight);
        let changes = dual.shares.iter().zip(before).map(|(share, before)| share - before);
        for (plane, change) in planes.iter().zip(changes).filter(|&(_, change)| change != 0.0) {
            for &(at, slope) in &plane.slopes {
                self.unbounded[at] -= change * slope / (2.0 * self.l2[at]);
                self.weights[at] = if self.is_bounded[at] { self.unbounded[at].max(0.0) } else { self.unbounded[at] };
            }
        }
        gap
    }
}

impl Minimiser for FrankWolfe {
    fn bracket(&self) -> &Bracket {
        &self.bracket
    }

    fn propose(&mut self, tolerance: f64) -> Option<Vec<f64>> {
        let aim = CLOSE_ENOUGH * (self.bracket.least - self.bracket.lower_bound);
        let slight = 0.1 * aim / self.blocks.len() as f64;
        let mut order: Vec<_> = (0..self.blocks.len()).collect();
        for _ in 0..MOST_SWEEPS {
            order.shuffle(&mut self.random);
            let gap: f64 = order.iter().map(|&case| self.step(case, slight)).sum();
            if gap <= aim {
                break;
            }
        }
        let losses: f64 = self.blocks.iter().map(Block::loss).sum();
        self.bracket.note_bound(losses - penalty(&self.weights, &self.l2));
        (!self.bracket.is_final(tolerance)).then(|| self.weights.clone())
    }

    fn take(&mut self, touch: Touch) -> Result<(), Error> {
        let objective = touch.objective(&self.l2);
        self.bracket.note_trial(touch.weights, objective);
        let mut scratch = vec![0.0; self.l2.len()];
        for (block, plane) in self.blocks.iter_mut().zip(touch.planes) {
            block.drop_idle();
            block.add(plane, 0.0, &self.l2, &mut scratch);
            if !block.dual.is_finite() {
                return Err(out_of_range());
            }
        }
        Ok(())
    }
}
