//! How far an iteration still is from its fixed point.
//!
//! A small step proves little. If each step is ρ times the one before, all those still to come add up to step · ρ / (1 - ρ),
//! which for a slow mode is hundreds of steps.

/// ρ is the worst of this many steps, since a slow mode can hide for a while behind a fast one.
const WATCHED: usize = 3;
/// After this many steps in a row that neither gain nor shrink, only rounding is moving.
const JITTERS: usize = 5;
/// A step larger than this is never taken for rounding.
const LARGEST_JITTER: f64 = 1e-4;

#[derive(Debug, Clone, Default)]
pub struct Progress {
    /// The last few, oldest first.
    steps: Vec<f64>,
    jitters: usize,
}

impl Progress {
    /// Records the length of a step, and whether the objective rose.
    pub fn note(&mut self, step: f64, has_gained: bool) {
        match self.steps.last() {
            _ if step > LARGEST_JITTER => self.jitters = 0,
            Some(&last) if step >= last && !has_gained => self.jitters += 1,
            _ => {}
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
        tolerance > 0.0 && (self.remaining() <= tolerance || self.jitters >= JITTERS)
    }
}
