//! Probabilities that share some mass, by their square roots u: θₖ = mass · uₖ² / Σ u².
//!
//! The information of n counts is then 4n in every direction, and a probability of 0 is an ordinary point.

use super::{Chart, Coordinate, Role};

pub struct RowChart {
    /// A lone place is a chance, whose complement has a coordinate but is not stored.
    places: Vec<usize>,
    mass: f64,
    roots: Vec<f64>,
    count: f64,
}

impl RowChart {
    pub fn new(places: Vec<usize>, values: &[f64], count: f64) -> Self {
        let mut shares: Vec<_> = places.iter().map(|&place| values[place]).collect();
        if let [chance] = shares[..] {
            shares.push(1.0 - chance);
        }
        let mass: f64 = shares.iter().sum();
        Self { places, mass, roots: shares.iter().map(|share| (share / mass).sqrt()).collect(), count }
    }
}

fn sum_of_squares(point: &[f64]) -> f64 {
    point.iter().map(|root| root * root).sum()
}

impl Chart for RowChart {
    fn coordinates(&self) -> Vec<Coordinate> {
        let largest = (0..self.roots.len()).max_by(|&a, &b| self.roots[a].total_cmp(&self.roots[b]));
        let coordinate = |(k, &start): (usize, &f64)| Coordinate {
            start,
            role: if Some(k) == largest { Role::Redundant } else { Role::Root },
            unit: 0.5 / self.count.sqrt(),
            reach: 0.2,
        };
        self.roots.iter().enumerate().map(coordinate).collect()
    }

    fn write(&self, point: &[f64], values: &mut [f64]) {
        let total = sum_of_squares(point);
        for (&place, root) in self.places.iter().zip(point) {
            values[place] = self.mass * (root * root / total);
        }
    }

    /// ∂/∂uₖ = 2 · mass · uₖ / Σ u² · (gₖ - Σ θ g / mass), for the derivatives g by the probabilities.
    fn pull_back(&self, point: &[f64], values: &[f64], by_values: &[f64], gradient: &mut [f64]) {
        // The params in a row may have changed what they leave to these.
        let mass = if self.places.len() == 1 { 1.0 } else { self.places.iter().map(|&place| values[place]).sum() };
        let expected: f64 = self.places.iter().map(|&place| values[place] * by_values[place]).sum();
        let total = sum_of_squares(point);
        for (k, (derivative, root)) in gradient.iter_mut().zip(point).enumerate() {
            let by_probability = self.places.get(k).map_or(0.0, |&place| by_values[place]);
            *derivative = 2.0 * root / total * (mass * by_probability - expected);
        }
    }
}
