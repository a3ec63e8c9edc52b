//! The values of an entry that a [search](super::search) tries, from its present one to an end of its range.
//!
//! A posterior is a ratio of sums of exponentials of one coordinate: the log odds of a probability, the ln of a potential, or an
//! energy or a weight itself. The walk takes its steps in that coordinate, so the scale of a table does not matter. They are short
//! near the present value and near an ordinary one, and grow with the distance from both.

use super::entries::{Entries, EntryId, EntryKind};

/// The first step is so short that it shows which way the posterior sets out.
const FIRST_STEP: f64 = 1.0 / 1024.0;
const SHORTEST_STEP: f64 = 1.0 / 8.0;
/// Up to this distance, a step is a third of it. Further out, each step multiplies the distance by 8.
const NEAR: f64 = 2048.0;
/// How far an energy goes, and a weight whose feature is about 1.
const FARTHEST: f64 = 1e12;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Direction {
    Down,
    Up,
}

#[derive(Debug, Clone, Copy)]
pub struct Walk {
    kind: EntryKind,
    start: f64,
    /// The ends of the entry's range.
    least: f64,
    most: f64,
    /// The coordinate of a value that is ordinary for the entry's table.
    ordinary: f64,
    /// About the change in the coordinate that moves the log odds of the posterior by 1.
    unit: f64,
}

impl Walk {
    /// `slope` is the derivative of the posterior's log odds by the entry.
    pub fn new(entries: Entries<'_>, id: EntryId, slope: f64) -> Self {
        let kind = entries.kind(id);
        let table = entries.0.values()[entries.slot(id.slot).layout.range.clone()].iter().copied();
        let ordinary = match kind {
            EntryKind::Potential => table.fold(0.0, f64::max).ln(),
            EntryKind::Energy => table.fold(f64::INFINITY, f64::min),
            _ => 0.0,
        };
        // Only the slope tells how large a weight's feature is.
        let unit = if kind == EntryKind::Weight && slope.is_normal() { slope.abs().recip() } else { 1.0 };
        let (least, most) = entries.domain(id).into_inner();
        let ordinary = if ordinary.is_finite() { ordinary } else { 0.0 };
        Self { kind, start: entries.value(id), least, most, ordinary, unit }
    }

    fn coordinate(self, value: f64) -> f64 {
        match self.kind {
            EntryKind::Probability | EntryKind::Chance => log_odds(value),
            EntryKind::Potential => value.ln(),
            EntryKind::Energy | EntryKind::Weight => value,
        }
    }

    fn value(self, coordinate: f64) -> f64 {
        let value = match self.kind {
            EntryKind::Probability | EntryKind::Chance => 1.0 / (1.0 + (-coordinate).exp()),
            EntryKind::Potential => coordinate.exp(),
            EntryKind::Energy | EntryKind::Weight => coordinate,
        };
        value.clamp(self.least, self.most)
    }

    /// The lowest and the highest coordinate that a step may go to.
    fn bounds(self) -> (f64, f64) {
        match self.kind {
            EntryKind::Probability | EntryKind::Chance => (f64::MIN_POSITIVE.ln(), log_odds(1.0 - f64::EPSILON)),
            EntryKind::Potential => (f64::MIN_POSITIVE.ln(), f64::MAX.ln()),
            EntryKind::Energy | EntryKind::Weight => {
                let start = if self.start.is_finite() { self.start } else { self.ordinary };
                let farthest = FARTHEST * self.unit.max(start.abs()).max(1.0);
                let lowest = start.min(self.ordinary) - farthest;
                let highest = start.max(self.ordinary) + farthest;
                (lowest.max(self.least), highest.min(f64::MAX))
            }
        }
    }

    /// The value at the end of the range, if it makes some weights 0.
    pub fn end(self, direction: Direction) -> Option<f64> {
        match (self.kind, direction) {
            (EntryKind::Probability | EntryKind::Chance | EntryKind::Potential, Direction::Down) => Some(self.least),
            (EntryKind::Probability | EntryKind::Chance | EntryKind::Energy, Direction::Up) => Some(self.most),
            _ => None,
        }
    }

    /// The length of the step from a coordinate.
    fn step(self, from: f64, sign: f64) -> f64 {
        let unit = self.unit.min(1.0);
        let travelled = (from - self.coordinate(self.start)).abs();
        let distance = travelled.min((from - self.ordinary).abs());
        let step = if travelled == 0.0 {
            FIRST_STEP * unit
        } else if distance <= NEAR {
            (distance / 3.0).max(SHORTEST_STEP * unit)
        } else if sign * (self.ordinary - from) > 0.0 {
            // It slows down before the ordinary values, and does not leap over them.
            (distance * 7.0).min((self.ordinary - from).abs() * 0.875)
        } else {
            distance * 7.0
        };
        // A shorter step would be lost to rounding.
        step.max(4.0 * f64::EPSILON * from.abs())
    }

    /// The values in one direction, the nearest first.
    pub fn values(self, direction: Direction) -> Vec<f64> {
        let sign = if direction == Direction::Up { 1.0 } else { -1.0 };
        let (lowest, highest) = self.bounds();
        let last = if direction == Direction::Up { highest } else { lowest };
        let mut coordinate = self.coordinate(self.start).clamp(lowest, highest);
        let mut values = Vec::new();
        while coordinate != last {
            coordinate = (coordinate + sign * self.step(coordinate, sign)).clamp(lowest, highest);
            values.push(self.value(coordinate));
        }
        values.extend(self.end(direction));
        values.retain(|value| sign * (value - self.start) > 0.0);
        values.dedup();
        values
    }

    /// The value halfway between two, and how far apart they are. Both are by the coordinate.
    pub fn halve(self, a: f64, b: f64) -> (f64, f64) {
        let (lowest, highest) = self.bounds();
        let [a, b] = [a, b].map(|value| self.coordinate(value).clamp(lowest, highest));
        (self.value(a.midpoint(b)), (a - b).abs())
    }
}

pub fn log_odds(probability: f64) -> f64 {
    probability.ln() - (-probability).ln_1p()
}
