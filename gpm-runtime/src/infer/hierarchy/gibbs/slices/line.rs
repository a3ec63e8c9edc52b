//! One slice-sampling update along a line, by doubling and shrinkage.
//!
//! Neal (2003), "Slice sampling", figures 4 to 6.

use rand::RngExt;

use crate::Error;
use crate::support::parallel::Random;

/// A slice that is wider than this many doublings has no end.
pub const MOST_DOUBLINGS: usize = 200;
/// By then an interval has shrunk to the present point.
const MOST_SHRINKS: usize = 400;

/// An interval, with the ln density at both ends.
#[derive(Clone, Copy)]
struct Interval {
    ends: [f64; 2],
    lns: [f64; 2],
}

impl Interval {
    fn width(self) -> f64 {
        self.ends[1] - self.ends[0]
    }

    fn reaches_beyond(self, level: f64) -> bool {
        self.lns[0] <= level && self.lns[1] <= level
    }
}

/// A step from 0, where the ln density is `ln_here`, that leaves the density invariant. The first interval has this `width`,
/// and doubles up to `limit` times. `None` if the slice has no end.
pub fn step(
    mut ln_density: impl FnMut(f64) -> Result<f64, Error>,
    ln_here: f64,
    width: f64,
    limit: usize,
    random: &mut Random,
) -> Result<Option<f64>, Error> {
    let level = ln_here + (1.0 - random.random::<f64>()).ln();
    let left = -width * random.random::<f64>();
    let mut doubled = Interval { ends: [left, left + width], lns: [ln_density(left)?, ln_density(left + width)?] };
    let mut doublings = 0;
    while !doubled.reaches_beyond(level) {
        if doublings == MOST_DOUBLINGS {
            return Ok(None);
        } else if doublings == limit {
            break;
        }
        let side = usize::from(random.random::<bool>());
        doubled.ends[side] += [-1.0, 1.0][side] * doubled.width();
        doubled.lns[side] = ln_density(doubled.ends[side])?;
        doublings += 1;
    }

    let mut ends = doubled.ends;
    for _ in 0..MOST_SHRINKS {
        let candidate = ends[0] + random.random::<f64>() * (ends[1] - ends[0]);
        if ln_density(candidate)? > level && is_reversible(&mut ln_density, doubled, doublings, candidate, level)? {
            return Ok(Some(candidate));
        }
        ends[usize::from(candidate > 0.0)] = candidate;
    }
    Ok(Some(0.0))
}

/// Whether doubling from the candidate could have led to the same interval. An end is evaluated only once that matters.
fn is_reversible(
    ln_density: &mut impl FnMut(f64) -> Result<f64, Error>,
    mut interval: Interval,
    doublings: usize,
    candidate: f64,
    level: f64,
) -> Result<bool, Error> {
    let mut have_parted = false;
    for _ in 0..doublings {
        let middle = 0.5 * (interval.ends[0] + interval.ends[1]);
        have_parted |= (0.0 < middle) != (candidate < middle);
        let side = usize::from(candidate < middle);
        interval.ends[side] = middle;
        interval.lns[side] = f64::NAN;
        if have_parted && !interval.lns.iter().any(|&ln| ln > level) {
            for (ln, &end) in interval.lns.iter_mut().zip(&interval.ends).filter(|(ln, _)| ln.is_nan()) {
                *ln = ln_density(end)?;
            }
            if interval.reaches_beyond(level) {
                return Ok(false);
            }
        }
    }
    Ok(true)
}
