//! Finding the value of an entry by real queries, where the posterior is no ratio of linear functions of it.
//!
//! The search steps away from the present value, in both directions, until the posterior has passed the wanted one. The Illinois
//! method (Dowell and Jarratt, 1971) then closes in. A posterior that passes it and comes back within one step is missed.

use super::Sensitivity;
use super::entries::{EntryId, EntryKind};
use crate::Error;

/// A posterior this near the wanted one has reached it.
pub const TOLERANCE: f64 = 1e-9;
/// About how many queries one entry takes.
pub const QUERIES_PER_ENTRY: f64 = 20.0;
/// A search takes this many equal steps for the first unit. After that each step doubles the distance.
const EQUAL_STEPS: i32 = 32;
const DOUBLINGS: i32 = 40;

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

impl Sensitivity {
    /// The posterior at a value or, if the evidence is impossible just there, on the way there. `None` if there is none.
    pub(super) fn probe(&self, id: EntryId, end: f64) -> Result<Option<Probe>, Error> {
        let start = self.tables().value(id);
        for value in [end, end + 1e-12 * (start - end)] {
            match self.ask_at(id, value) {
                Ok(posterior) => return Ok(Some(Probe { value, posterior })),
                Err(error) if error.is_due_to_values() => {}
                Err(error) => return Err(error),
            }
        }
        Ok(None)
    }

    /// The nearest value within `reach` of the present one at which the posterior is `wanted`.
    pub(super) fn search(&self, id: EntryId, wanted: f64, mut reach: f64) -> Result<Option<f64>, Error> {
        let entries = self.tables();
        let start = Probe { value: entries.value(id), posterior: self.posterior };
        if start.posterior == wanted {
            return Ok(Some(start.value));
        } else if start.value.is_infinite() {
            return Ok(None);
        }
        let unit = match entries.kind(id) {
            EntryKind::Potential if start.value > 0.0 => start.value,
            _ => 1.0,
        };
        let equal = (1..=EQUAL_STEPS).map(|step| f64::from(step) / f64::from(EQUAL_STEPS));
        let distances = equal.chain((1..=DOUBLINGS).map(|step| 2.0_f64.powi(step))).map(|distance| distance * unit);
        let domain = entries.domain(id);
        let downhill = (wanted - start.posterior) * self.derivative(id).unwrap_or(0.0) < 0.0;

        let mut nearest = None;
        for sign in if downhill { [-1.0, 1.0] } else { [1.0, -1.0] } {
            let mut inner = start;
            let mut last_end = start.value;
            for distance in distances.clone() {
                let end = (start.value + sign * distance.min(reach)).clamp(*domain.start(), *domain.end());
                if std::mem::replace(&mut last_end, end) == end {
                    break;
                }
                let Some(outer) = self.probe(id, end)? else { break };
                if (inner.posterior < wanted) != (outer.posterior < wanted) || outer.posterior == wanted {
                    if let Some(value) = self.close_in(id, wanted, [inner, outer])? {
                        reach = (value - start.value).abs();
                        nearest = Some(value);
                    }
                    break;
                }
                inner = outer;
            }
        }
        Ok(nearest)
    }

    /// Given two values with the wanted posterior between theirs.
    fn close_in(&self, id: EntryId, wanted: f64, ends: [Probe; 2]) -> Result<Option<f64>, Error> {
        let miss = |probe: Probe| probe.posterior - wanted;
        let [mut older, mut newer] = ends;
        let mut older_miss = miss(older);
        for round in 1..=256 {
            if miss(newer).abs() <= 1e-12 * wanted.min(1.0 - wanted) + f64::EPSILON * wanted {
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
            let Some(next) = self.probe(id, value)? else { break };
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
