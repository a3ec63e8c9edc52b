//! The directions and widths of a group's slices, which are learned during the burn-in and then stay as they are.
//!
//! The directions are the columns of the Cholesky factor of the draws' covariance. Along those, a normal posterior is
//! independent. A group may move only along the first few, one for each of its *leading* coordinates. The others then follow
//! by their regression on those.

use crate::math::{add_outer_product, add_scaled};

/// A group with more leading coordinates moves along its axes.
pub const MOST_TURNED: usize = 64;
/// The covariance is estimated afresh in each of some windows, which end at these shares of the burn-in.
const WINDOW_ENDS: [f64; 8] = [0.04, 0.08, 0.13, 0.2, 0.3, 0.42, 0.6, 0.9];
/// A slice's first interval is about this many standard deviations wide.
const WIDTH_IN_DEVIATIONS: f64 = 5.0;
/// Draws creep if they spread this many times as far as their steps suggest.
const CREEPING: f64 = 3.0;

pub struct Tuning {
    /// The number of coordinates.
    size: usize,
    /// For each direction.
    pub widths: Vec<f64>,
    /// One after another. It is empty while they are the axes.
    directions: Vec<f64>,
    /// Whether the last window's draws spread much farther along some direction than its steps, as a slow walk does.
    pub is_creeping: bool,
    /// Of the draws in the present window.
    count: f64,
    mean: Vec<f64>,
    /// A row for each leading coordinate.
    scatter: Vec<f64>,
}

impl Tuning {
    pub fn new(size: usize, leading: usize) -> Self {
        Self {
            size,
            widths: vec![1.0; leading],
            directions: Vec::new(),
            is_creeping: false,
            count: 0.0,
            mean: Vec::new(),
            scatter: Vec::new(),
        }
    }

    pub fn direction(&self, number: usize, direction: &mut Vec<f64>) {
        let size = self.size;
        direction.clear();
        match self.directions.get(number * size..(number + 1) * size) {
            Some(learned) => direction.extend_from_slice(learned),
            None => direction.extend((0..size).map(|axis| f64::from(axis == number))),
        }
    }

    /// Moves a width towards the size of a step that was taken, in a sweep that is counted from 1.
    pub fn adapt_width(&mut self, number: usize, step: f64, sweep: usize) {
        /// The geometric mean of a normal's steps is about 0.7 deviations.
        const WIDTH_IN_STEPS: f64 = WIDTH_IN_DEVIATIONS / 0.7;
        let rate = (2.0 / (sweep as f64 + 2.0)).max(0.04);
        if step != 0.0 {
            self.widths[number] *= (WIDTH_IN_STEPS * step.abs() / self.widths[number]).powf(rate);
        }
    }

    /// Takes note of where a sweep of the burn-in has ended.
    pub fn observe(&mut self, coordinates: &[f64], sweep: usize, burn_in: usize) {
        const FEWEST_DRAWS: f64 = 10.0;
        let (size, leading) = (self.size, self.widths.len());
        if size == 1 || leading > MOST_TURNED {
            return;
        }
        self.mean.resize(size, 0.0);
        self.scatter.resize(leading * size, 0.0);
        self.count += 1.0;
        let step: Vec<_> = coordinates.iter().zip(&self.mean).map(|(x, mean)| x - mean).collect();
        add_scaled(&mut self.mean, 1.0 / self.count, &step);
        add_outer_product(&mut self.scatter, 1.0 - 1.0 / self.count, &step);
        let is_end = WINDOW_ENDS.iter().any(|share| (share * burn_in as f64) as usize == sweep);
        if is_end && self.count >= FEWEST_DRAWS {
            self.turn();
        }
    }

    /// Ends a window. The old directions count as one draw for each of them, which keeps the covariance regular.
    fn turn(&mut self) {
        let leading = self.widths.len();
        let mut cov = std::mem::take(&mut self.scatter);
        let mut direction = Vec::new();
        let mut old_deviations = Vec::new();
        for (number, width) in self.widths.iter().enumerate() {
            self.direction(number, &mut direction);
            old_deviations.push(direction[number] * width / WIDTH_IN_DEVIATIONS);
            add_outer_product(&mut cov, leading as f64 * (width / WIDTH_IN_DEVIATIONS).powi(2), &direction);
        }
        cov.iter_mut().for_each(|entry| *entry /= self.count + leading as f64);
        if let Some(directions) = leading_columns(cov, self.size) {
            let deviations = directions.iter().step_by(self.size + 1);
            self.is_creeping = deviations.zip(old_deviations).any(|(new, old)| *new > CREEPING * old);
            self.directions = directions;
            self.widths.fill(WIDTH_IN_DEVIATIONS);
        }
        self.count = 0.0;
        self.mean.clear();
    }
}

/// The first columns of the Cholesky factor of a matrix of this side, from as many of its rows.
fn leading_columns(mut rows: Vec<f64>, side: usize) -> Option<Vec<f64>> {
    for pivot in 0..rows.len() / side {
        let (own, later) = rows[pivot * side..].split_at_mut(side);
        let deviation = Some(own[pivot].sqrt()).filter(|deviation| deviation.is_normal())?;
        own[..pivot].fill(0.0);
        own.iter_mut().for_each(|entry| *entry /= deviation);
        for (row, &share) in later.chunks_exact_mut(side).zip(&own[pivot + 1..]) {
            add_scaled(row, -share, own);
        }
    }
    Some(rows)
}
