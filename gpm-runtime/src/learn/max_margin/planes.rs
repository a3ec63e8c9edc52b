//! What the hinge loss and its minimisers hand each other.

use crate::Error;

/// A search ends after this many trials that narrow the gap from neither side, as rounding then decides.
const PATIENCE: usize = 200;

/// A linear function of the weights: b + g · w.
#[derive(Debug, Clone, Default)]
pub struct Plane {
    pub intercept: f64,
    /// Each coordinate whose slope is not 0, in order, and that slope.
    pub slopes: Vec<(usize, f64)>,
}

/// For each group of cases, a plane that touches its hinge at these weights.
pub struct Touch {
    pub weights: Vec<f64>,
    pub planes: Vec<Plane>,
}

/// What is known of the minimum of F(w) = Σ l2 · w² + Σ over groups of hinge(w).
pub struct Bracket {
    pub best: Vec<f64>,
    /// F(best)
    pub least: f64,
    /// From the dual. The duality gap is its distance from `least`.
    pub lower_bound: f64,
    /// The trials since the gap last narrowed.
    stalled: usize,
}

/// Minimises F by asking for planes.
pub trait Minimiser {
    fn bracket(&self) -> &Bracket;

    /// The next weights to try. `None` once the gap is within the tolerance, or cannot be narrowed.
    fn propose(&mut self, tolerance: f64) -> Option<Vec<f64>>;

    /// Takes in what was found at those.
    fn take(&mut self, touch: Touch) -> Result<(), Error>;
}

pub fn out_of_range() -> Error {
    Error::precision("the margins are beyond the range of a float; scale the inputs down, or raise `l2`")
}

/// Σ l2 · w²
pub fn penalty(weights: &[f64], l2: &[f64]) -> f64 {
    weights.iter().zip(l2).map(|(weight, l2)| l2 * weight * weight).sum()
}

/// The sum for each coordinate, in order, without those that come to 0.
pub fn summed(mut slopes: Vec<(usize, f64)>) -> Vec<(usize, f64)> {
    slopes.sort_by_key(|&(at, _)| at);
    let sums = slopes.chunk_by(|a, b| a.0 == b.0).map(|terms| (terms[0].0, terms.iter().map(|term| term.1).sum()));
    sums.filter(|&(_, sum)| sum != 0.0).collect()
}

impl Plane {
    pub fn at(&self, weights: &[f64]) -> f64 {
        self.intercept + self.slope_along(weights)
    }

    pub fn slope_along(&self, direction: &[f64]) -> f64 {
        self.slopes.iter().map(|&(at, slope)| slope * direction[at]).sum()
    }

    pub fn add_slopes(&self, share: f64, sums: &mut [f64]) {
        self.slopes.iter().for_each(|&(at, slope)| sums[at] += share * slope);
    }
}

impl Touch {
    /// F at its weights.
    pub fn objective(&self, l2: &[f64]) -> f64 {
        let hinges = self.planes.iter().map(|plane| plane.at(&self.weights).max(0.0));
        penalty(&self.weights, l2) + hinges.sum::<f64>()
    }
}

impl Bracket {
    pub fn new(first: &Touch, l2: &[f64]) -> Result<Self, Error> {
        let least = first.objective(l2);
        if !least.is_finite() {
            return Err(out_of_range());
        }
        Ok(Self { best: first.weights.clone(), least, lower_bound: 0.0, stalled: 0 })
    }

    /// Whether F(best) is proved to be above the minimum by no more than this share of itself.
    pub fn is_within(&self, tolerance: f64) -> bool {
        self.least - self.lower_bound <= tolerance * self.least
    }

    /// Whether it is, or more trials are of no use.
    pub fn is_final(&self, tolerance: f64) -> bool {
        self.is_within(tolerance) || self.stalled >= PATIENCE
    }

    pub fn note_trial(&mut self, weights: Vec<f64>, objective: f64) {
        self.stalled += 1;
        if objective < self.least {
            self.best = weights;
            self.least = objective;
            self.stalled = 0;
        }
    }

    pub fn note_bound(&mut self, bound: f64) {
        if bound > self.lower_bound {
            self.lower_bound = bound;
            self.stalled = 0;
        }
    }
}
