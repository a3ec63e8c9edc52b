//! Finding the value of an entry by real queries.
//!
//! The search [walks](super::walk) away from the present value, in both directions, until the posterior has passed the wanted one.
//! The Illinois method (Dowell and Jarratt, 1971) then closes in. Where the posterior comes nearer and turns away again, it may have
//! passed within a step, so the search finds that turning point first.

use super::Sensitivity;
use super::entries::EntryId;
use super::walk::{Direction, Walk, log_odds};
use crate::Error;

/// A posterior this near the wanted one has reached it.
pub const TOLERANCE: f64 = 1e-9;
/// About how many queries one entry takes.
pub const QUERIES_PER_ENTRY: f64 = 20.0;
/// A turn is left alone if it is this many times further from the wanted posterior than it is deep.
const SHALLOW: f64 = 1000.0;

/// A value of an entry, and the posterior there.
#[derive(Debug, Clone, Copy)]
pub struct Probe {
    pub value: f64,
    pub posterior: f64,
}

/// Halfway between two floats in their order, so that 64 halvings leave none between.
fn middle_float(a: f64, b: f64) -> f64 {
    let rank = |number: f64| (number.abs().to_bits() as i64) * if number < 0.0 { -1 } else { 1 };
    let middle = rank(a).midpoint(rank(b));
    f64::from_bits(middle.unsigned_abs()).copysign(middle as f64)
}

/// Whether a posterior differs from the wanted one only by rounding.
pub fn is_at(posterior: f64, wanted: f64) -> bool {
    // A state that is certain may come out a little below 1.
    let rounding = if wanted == 1.0 { 1e-13 } else { f64::EPSILON * wanted };
    (posterior - wanted).abs() <= 1e-12 * wanted.min(1.0 - wanted) + rounding
}

/// Whether the wanted posterior is between those of two probes, or is that of the second.
fn has_passed(inner: Probe, outer: Probe, wanted: f64) -> bool {
    (inner.posterior < wanted) != (outer.posterior < wanted) || is_at(outer.posterior, wanted)
}

/// How far a probe is from the wanted posterior, in log odds. Beyond the limits, those would be mostly rounding.
fn gap(probe: Probe, wanted: f64) -> f64 {
    let [found, wanted] = [probe.posterior, wanted].map(|posterior| log_odds(posterior.clamp(1e-300, 1.0 - 1e-13)));
    (found - wanted).abs()
}

/// Whether the middle of three probes is the nearest to the wanted posterior, by enough that it may get there nearby.
fn is_turn(probes: [Probe; 3], wanted: f64) -> bool {
    let [before, middle, after] = probes.map(|probe| gap(probe, wanted));
    middle <= before.min(after) && middle < SHALLOW * (before.max(after) - middle)
}

/// The size of a change. An infinite energy may stay as it is.
pub fn distance(from: f64, to: f64) -> f64 {
    if from == to { 0.0 } else { (to - from).abs() }
}

impl Sensitivity {
    /// The posterior at a value. `None` if the evidence is impossible there, or rounding would decide it.
    fn probe_at(&self, id: EntryId, value: f64) -> Result<Option<Probe>, Error> {
        match self.ask_at(id, value) {
            Ok(posterior) => Ok(Some(Probe { value, posterior })),
            Err(error) if error.is_due_to_values() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The posterior at a value or, if there is none, just short of it.
    pub(super) fn probe_near(&self, id: EntryId, end: f64) -> Result<Option<Probe>, Error> {
        if let Some(probe) = self.probe_at(id, end)? {
            return Ok(Some(probe));
        }
        let start = self.tables().value(id);
        let near = end + 1e-12 * (start - end);
        self.probe_at(id, if start < end { near.min(end.next_down()) } else { near.max(end.next_up()) })
    }

    /// The nearest value within `reach` of the present one at which the posterior is `wanted`.
    pub(super) fn search(&self, id: EntryId, wanted: f64, mut reach: f64) -> Result<Option<f64>, Error> {
        let start = self.tables().value(id);
        if is_at(self.posterior, wanted) {
            return Ok(Some(start));
        }
        let is_downhill = (wanted - self.posterior) * self.derivative(id).unwrap_or(0.0) < 0.0;
        let directions = if is_downhill { [Direction::Down, Direction::Up] } else { [Direction::Up, Direction::Down] };
        let mut nearest = None;
        for direction in directions {
            if let Some(value) = self.search_one_way(id, wanted, reach, direction)? {
                reach = distance(start, value);
                nearest = Some(value);
            }
        }
        Ok(nearest)
    }

    /// The same in one direction.
    pub(super) fn search_one_way(
        &self,
        id: EntryId,
        wanted: f64,
        reach: f64,
        direction: Direction,
    ) -> Result<Option<f64>, Error> {
        let start = Probe { value: self.tables().value(id), posterior: self.posterior };
        let is_in_reach = |value: &f64| distance(start.value, *value) <= reach;
        let slope = self.derivative(id).unwrap_or(0.0) / (self.posterior * (1.0 - self.posterior).max(f64::EPSILON));
        let walk = Walk::new(self.tables(), id, slope);
        if wanted == 0.0 || wanted == 1.0 {
            // Only a weight of 0 rules a state out.
            let Some(end) = walk.end(direction).filter(is_in_reach) else { return Ok(None) };
            return Ok(self.probe_at(id, end)?.filter(|probe| is_at(probe.posterior, wanted)).map(|_| end));
        }

        let mut earlier = None;
        let mut inner = start;
        for value in walk.values(direction) {
            let Some(outer) = self.probe_at(id, value)? else { break };
            if has_passed(inner, outer, wanted) {
                return Ok(self.close_in(id, wanted, [inner, outer])?.filter(is_in_reach));
            }
            if let Some(earlier) = earlier
                && let Some(value) = self.search_turn(id, wanted, walk, [earlier, inner, outer])?
            {
                return Ok(Some(value).filter(is_in_reach));
            }
            // It takes one step past the reach to see a turn just within it.
            if !is_in_reach(&inner.value) {
                break;
            }
            earlier = Some(inner);
            inner = outer;
        }
        Ok(None)
    }

    /// Narrows three probes down to the turning point between them, until one of them reaches the wanted posterior.
    fn search_turn(&self, id: EntryId, wanted: f64, walk: Walk, mut probes: [Probe; 3]) -> Result<Option<f64>, Error> {
        for _ in 0..128 {
            if !is_turn(probes, wanted) {
                break;
            }
            let [before, middle, after] = probes;
            let (early_value, early_width) = walk.halve(before.value, middle.value);
            let (late_value, late_width) = walk.halve(middle.value, after.value);
            let is_early = early_width > late_width;
            let Some(next) = self.probe_at(id, if is_early { early_value } else { late_value })? else { break };
            if has_passed(before, next, wanted) {
                return self.close_in(id, wanted, [before, next]);
            }
            let is_nearer = gap(next, wanted) < gap(middle, wanted);
            probes = match (is_early, is_nearer) {
                (true, true) => [before, next, middle],
                (true, false) => [next, middle, after],
                (false, true) => [middle, next, after],
                (false, false) => [before, middle, next],
            };
        }
        Ok(None)
    }

    /// Given two values with the wanted posterior between theirs.
    fn close_in(&self, id: EntryId, wanted: f64, ends: [Probe; 2]) -> Result<Option<f64>, Error> {
        let miss = |probe: Probe| probe.posterior - wanted;
        let [mut older, mut newer] = ends;
        let mut older_miss = miss(older);
        for round in 1..=256 {
            if is_at(newer.posterior, wanted) {
                break;
            }
            let secant = newer.value - miss(newer) * (newer.value - older.value) / (miss(newer) - older_miss);
            let is_between = |value: f64| older.value.min(newer.value) < value && value < older.value.max(newer.value);
            // Halving finds a value such as 1e-100, which secants would creep towards.
            let halves = (round > 8 && round % 2 == 0) || !is_between(secant);
            let value = if halves { middle_float(older.value, newer.value) } else { secant };
            if !is_between(value) {
                break;
            }
            let Some(next) = self.probe_at(id, value)? else { break };
            if (miss(next) < 0.0) == (miss(newer) < 0.0) {
                older_miss /= 2.0;
            } else {
                older = newer;
                older_miss = miss(newer);
            }
            newer = next;
        }
        let best = if miss(newer).abs() <= miss(older).abs() { newer } else { older };
        Ok((miss(best).abs() <= TOLERANCE).then_some(best.value))
    }
}
