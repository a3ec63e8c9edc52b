//! A coordinate that moves values which other charts already have, all at once along one direction.

use super::{Chart, Coordinate};

pub struct ShortcutChart {
    /// Each place, and how far a step of 1 moves it.
    pub direction: Vec<(usize, f64)>,
    pub coordinate: Coordinate,
}

impl Chart for ShortcutChart {
    fn coordinates(&self) -> Vec<Coordinate> {
        vec![self.coordinate]
    }

    /// It adds to what the earlier charts have written.
    fn write(&self, point: &[f64], values: &mut [f64]) {
        self.direction.iter().for_each(|&(place, share)| values[place] += point[0] * share);
    }

    fn pull_back(&self, _: &[f64], _: &[f64], by_values: &[f64], gradient: &mut [f64]) {
        gradient[0] = self.direction.iter().map(|&(place, share)| share * by_values[place]).sum();
    }
}
