//! Whether a filter lets the rounding errors of its means grow.
//!
//! An error passes from one step to the next through the *closed loop* (I - K H) F, as the covariance does. So it stays a tiny
//! share of the deviation, unless some direction has next to no variance. There, the loop itself must not magnify.

use gpm_core::step::KalmanLengths;

use super::form::Form;
use super::gains::Gains;
use super::{add_scaled, cut, dot};

/// The loop is squared this often, which shows an eigenvalue of 1.0001.
const SQUARINGS: usize = 16;
/// A power whose entries are all below this has died out.
const VANISHED: f64 = 1e-30;

/// Whether an eigenvalue of the closed loop is beyond 1. If none is, no power has a trace beyond the number of states.
#[inline(never)]
pub(super) fn magnifies_errors(lengths: &KalmanLengths, form: &Form<'_>, gains: &Gains<'_>, spare: &mut [f64]) -> bool {
    let n = lengths.states;
    let [mut power, mut square] = cut(spare, [n * n; 2]);
    power.copy_from_slice(form.transition);
    for error in power.chunks_exact_mut(n) {
        for coordinate in (0..n + lengths.readings).filter(|&at| gains.is_observed[at] == 1.0) {
            let forecast = match coordinate.checked_sub(n) {
                Some(reading) => dot(&gains.observation[reading * n..][..n], error),
                None => error[coordinate],
            };
            add_scaled(error, -forecast, &gains.gains[coordinate * n..][..n]);
        }
    }
    for _ in 0..SQUARINGS {
        square.fill(0.0);
        for (target, factors) in square.chunks_exact_mut(n).zip(power.chunks_exact(n)) {
            for (&factor, column) in factors.iter().zip(power.chunks_exact(n)) {
                add_scaled(target, factor, column);
            }
        }
        core::mem::swap(&mut power, &mut square);
        let trace: f64 = power.iter().step_by(n + 1).sum();
        if trace.is_nan() || trace.abs() > 2.0 * n as f64 {
            return true;
        }
        if power.iter().all(|entry| entry.abs() < VANISHED) {
            break;
        }
    }
    false
}
