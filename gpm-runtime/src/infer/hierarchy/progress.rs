//! How far an iteration still is from its fixed point.
//!
//! A small step proves little. If each step is ρ times the one before, all those still to come add up to step · ρ / (1 - ρ),
//! which for a slow mode is hundreds of steps.

/// ρ is the worst of this many steps, since a slow mode can hide for a while behind a fast one.
const WATCHED: usize = 3;
/// After this many steps in a row that neither gain nor are shorter than the one before them all, only rounding is moving.
const JITTERS: usize = 8;
/// A step larger than this is never taken for rounding.
const LARGEST_JITTER: f64 = 1e-4;

#[derive(Debug, Clone, Default)]
pub struct Progress {
    /// The last few, oldest first.
    steps: Vec<f64>,
    /// The last step that was surely no rounding.
    before_jitters: f64,
    jitters: usize,
}

impl Progress {
    /// Records the length of a step, and whether the objective is the highest so far.
    pub fn note(&mut self, step: f64, has_gained: bool) {
        self.jitters += 1;
        if has_gained || step > LARGEST_JITTER || step < self.before_jitters || self.steps.is_empty() {
            self.before_jitters = step;
            self.jitters = 0;
        }
        self.steps.push(step);
        if self.steps.len() > WATCHED + 1 {
            self.steps.remove(0);
        }
    }

    /// An estimate of all the steps that are still to come.
    pub fn remaining(&self) -> f64 {
        match self.steps[..] {
            [.., 0.0] => 0.0,
            [.., last] if self.steps.len() > WATCHED => {
                let ratio = self.steps.windows(2).map(|pair| pair[1] / pair[0]).fold(0.0, f64::max);
                if ratio < 1.0 { last / (1.0 - ratio) } else { f64::INFINITY }
            }
            _ => f64::INFINITY,
        }
    }

    /// A tolerance of 0 is never reached.
    pub fn is_within(&self, tolerance: f64) -> bool {
        // Steps that grow steadily are leaving a saddle.
        let is_growing = self.steps.is_sorted_by(|earlier, later| earlier < later);
        tolerance > 0.0 && (self.remaining() <= tolerance || (self.jitters >= JITTERS && !is_growing))
    }
}

#[cfg(test)]
mod tests {
    use super::Progress;

    /// The number of steps, none of which gains, after which it has converged.
    fn steps_needed(step: impl Fn(i32) -> f64) -> Option<i32> {
        let mut progress = Progress::default();
        (0..400).find(|&number| {
            progress.note(step(number), false);
            progress.is_within(1e-9)
        })
    }

    #[test]
    fn only_steps_that_neither_shrink_nor_grow_are_rounding() {
        let wobble = |number: i32| f64::from(2 + number % 2);
        assert_eq!(steps_needed(|number| 1e-8 * wobble(number)), Some(8));
        assert_eq!(steps_needed(|number| 1e-5 * 0.999_f64.powi(number) * wobble(number)), None);
        assert_eq!(steps_needed(|number| 1e-8 * 1.01_f64.powi(number)), None);
    }
}
