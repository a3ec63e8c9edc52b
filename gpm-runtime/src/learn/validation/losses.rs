//! Sums of what the predictions of a target have cost (Gneiting and Raftery, 2007).
//!
//! Where the probabilities were p and the state is y, the log loss is -ln p(y), and the Brier score is
//! Σₛ (p(s) - [s = y])². Where the mean was m and the number is y, the error is y - m.

use gpm_core::ir::Variable;

use super::calibration::CalibrationSums;
use super::confusion::Confusion;
use crate::plain::argmax;

/// Of a discrete target. Each is a sum over the rows, with their weights.
#[derive(Debug, Clone, PartialEq)]
pub struct ClassLosses {
    pub weight: f64,
    pub correct: f64,
    pub log_loss: f64,
    pub brier_score: f64,
    pub confusion: Confusion,
    /// Of the most probable state.
    pub calibration: CalibrationSums,
    /// Of each state of the confusion table.
    pub calibration_by_state: Vec<CalibrationSums>,
}

/// The most probable state. Of several that only rounding tells apart, it is the first.
pub fn most_probable(probabilities: &[f64]) -> usize {
    let best = argmax(probabilities);
    let is_tied = |&probability: &f64| probability >= probabilities[best] * (1.0 - 1e-12);
    probabilities.iter().position(is_tied).unwrap_or(best)
}

impl ClassLosses {
    pub fn of(target: &Variable) -> Self {
        Self {
            weight: 0.0,
            correct: 0.0,
            log_loss: 0.0,
            brier_score: 0.0,
            confusion: Confusion::of(target),
            calibration: CalibrationSums::default(),
            calibration_by_state: vec![CalibrationSums::default(); target.states().count()],
        }
    }

    /// The number for a state that the model lacks. It comes after those that have probabilities.
    pub fn admit(&mut self, state: &str) -> usize {
        let position = self.confusion.admit(state);
        self.calibration_by_state.resize_with(self.confusion.states().len(), CalibrationSums::default);
        position
    }

    /// `ln_probability` is that of the `actual` state. It may be known where the probability has underflowed.
    pub fn add(&mut self, probabilities: &[f64], actual: usize, ln_probability: f64, weight: f64) {
        let predicted = most_probable(probabilities);
        self.weight += weight;
        if predicted == actual {
            self.correct += weight;
        }
        self.log_loss -= weight * ln_probability;
        self.confusion.add(actual, predicted, weight);
        self.calibration.add(probabilities[predicted], predicted == actual, weight);
        for (state, &probability) in probabilities.iter().enumerate() {
            self.brier_score += weight * (probability - f64::from(state == actual)).powi(2);
            self.calibration_by_state[state].add(probability, state == actual, weight);
        }
        if actual >= probabilities.len() {
            self.brier_score += weight;
            self.calibration_by_state[actual].add(0.0, true, weight);
        }
    }

    /// A row without a prediction is scored as if every state had probability 0.
    pub fn add_unanswered(&mut self, weight: f64) {
        self.weight += weight;
        self.log_loss = f64::INFINITY;
        self.brier_score += weight;
    }

    pub fn merge(&mut self, other: &Self) {
        self.weight += other.weight;
        self.correct += other.correct;
        self.log_loss += other.log_loss;
        self.brier_score += other.brier_score;
        self.calibration.merge(&other.calibration);
        let positions = self.confusion.merge(&other.confusion);
        self.calibration_by_state.resize_with(self.confusion.states().len(), CalibrationSums::default);
        for (sums, position) in other.calibration_by_state.iter().zip(positions) {
            self.calibration_by_state[position].merge(sums);
        }
    }
}

/// Of a real target or a count.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NumberLosses {
    pub weight: f64,
    /// √(Σ weight · error²), which is kept as a root so that no square overflows or underflows.
    pub norm: f64,
    /// Σ weight · |error|
    pub absolute: f64,
}

impl NumberLosses {
    pub fn add(&mut self, error: f64, weight: f64) {
        self.merge(&Self { weight, norm: weight.sqrt() * error.abs(), absolute: weight * error.abs() });
    }

    pub fn merge(&mut self, other: &Self) {
        self.weight += other.weight;
        self.norm = self.norm.hypot(other.norm);
        self.absolute += other.absolute;
    }
}

#[derive(Debug, Clone, PartialEq)]
pub enum Losses {
    Classes(Box<ClassLosses>),
    Numbers(NumberLosses),
}

impl Losses {
    pub fn of(target: &Variable) -> Self {
        match target.is_discrete() {
            true => Self::Classes(Box::new(ClassLosses::of(target))),
            false => Self::Numbers(NumberLosses::default()),
        }
    }

    pub fn weight(&self) -> f64 {
        match self {
            Self::Classes(losses) => losses.weight,
            Self::Numbers(losses) => losses.weight,
        }
    }
}
