//! Climbing to a maximum by L-BFGS on the exact gradient, for any values and params.
//!
//! The coordinates come from `charts`, and are scaled by the information of complete data. The first step is then much like a
//! step of EM, and the later ones accelerate it: Jamshidian and Jennrich (1997), "Acceleration of the EM algorithm by using
//! quasi-Newton methods". Beside hidden reals that information can be far too great, so the scales are measured instead.
//!
//! A climb has *rounds*. Each makes charts where it stands, and goes on until it is calm or has left them behind. It has
//! converged when, in charts made on the spot, a Newton step promises no gain, and no bound is worth leaving.

mod atlas;
mod boundaries;
mod charts;
mod densities;
mod expected;
mod objective;
mod ridges;

pub use atlas::Axis;
pub use charts::{Role, Variances};
use objective::Barrier;
pub use objective::{Objective, Target};

use super::init;
use super::problem::Problem;
use super::trainer::Limits;
use crate::Error;
use crate::infer::Distribution;
use crate::math::lbfgs::{Evaluation, Lbfgs};

/// One small gain may be only a poor direction. A rough climb waits for one step fewer.
const CALM_STEPS: usize = 3;
/// A round has at least this many steps, unless it is calm, and at most that many.
const FEWEST_STEPS: usize = 6;
const MOST_STEPS: usize = 200;
/// It ends at this many reaches from its charts' origin. Within that many, they count as made on the spot.
const FAR: f64 = 3.0;
const NEAR: f64 = 0.5;
/// Where rounding hides every gain, this much may still be promised. It is a hundredth of a standard error.
const SLIGHT_GAIN: f64 = 5e-5;

pub struct Climb<'a> {
    pub problem: &'a Problem<'a>,
    pub target: Target<'a>,
    /// For each value.
    pub moves: &'a [bool],
    pub limits: Limits,
}

pub struct Summit {
    pub distribution: Distribution,
    pub converged: bool,
    /// Whether no step gains, though the gradient is not small.
    is_stuck: bool,
}

struct RoundEnd {
    point: Vec<f64>,
    /// The objective there.
    reached: f64,
    ending: Ending,
}

/// Why a round ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ending {
    Calm,
    /// No step gains, though the gradient is not small.
    Stuck,
    Strayed,
    Stopped,
}

/// Hears the objective at the start and after each step, and says whether to go on.
pub type Listener<'a> = &'a mut dyn FnMut(f64) -> bool;

impl Climb<'_> {
    /// The gain that is too small to go on for.
    fn negligible(&self) -> f64 {
        self.limits.tolerance * self.problem.magnitude
    }

    /// Hidden reals and params make ridges. A rough climb looks for them only where an offset in the data makes them likely.
    fn finds_ridges(&self) -> bool {
        let has_params = !self.problem.model.params.is_empty();
        matches!(self.target, Target::Likelihood)
            && (!self.limits.is_rough || (has_params && self.problem.has_offsets()))
    }

    pub fn from(&self, start: Distribution, listener: Listener<'_>) -> Result<Summit, Error> {
        let summit = self.behind(&Barrier::default(), start, true, listener)?;
        if summit.is_stuck && !self.limits.is_rough { self.along_edge(summit, listener) } else { Ok(summit) }
    }

    /// A maximum may lie where a derived probability is 0, as 1 - p - q can be. Steps along that edge are not valid, so it is
    /// approached from inside, behind a barrier that fades.
    fn along_edge(&self, stuck: Summit, listener: Listener<'_>) -> Result<Summit, Error> {
        let problem = self.problem;
        let inside = init::scaled(problem, None);
        let mut values = stuck.distribution.values().to_vec();
        for place in problem.model.params.iter().flat_map(|param| param.range.clone()) {
            values[place] += 0.1 * (inside[place] - values[place]);
        }
        let Ok(distribution) = problem.at(&values) else { return Ok(stuck) };
        let rows = problem.model.slots.iter().flat_map(|slot| slot.rows()).flatten();
        let places: Vec<_> =
            rows.filter(|&place| problem.model.is_derived[place] && distribution.values()[place] > 0.0).collect();
        if places.is_empty() {
            return Ok(stuck);
        }
        let mut summit = Summit { distribution, ..stuck };
        for count in [1e-1, 1e-3, 1e-5, 1e-7] {
            summit = self.behind(&Barrier { places: places.clone(), count }, summit.distribution, false, listener)?;
            if !summit.converged && !summit.is_stuck {
                break;
            }
        }
        Ok(summit)
    }

    /// The listener hears the start only if it `is_first`.
    fn behind(
        &self,
        barrier: &Barrier,
        mut distribution: Distribution,
        mut is_first: bool,
        listener: Listener<'_>,
    ) -> Result<Summit, Error> {
        let mut may_be_far_off = true;
        loop {
            let mut objective = Objective::new(self.problem, self.target, &distribution, self.moves)?;
            objective.barrier = barrier.clone();
            let here = objective.calibrate(self.finds_ridges())?;
            let start = objective.atlas.start();
            let at_start = here.value - objective.atlas.penalty(&start);
            if std::mem::take(&mut is_first) && !listener(at_start) {
                return Ok(Summit { distribution, converged: false, is_stuck: false });
            }
            // Means that are far off would drag the variances with them, so they go first, alone.
            may_be_far_off &= self.are_means_far_off(&objective, &here);
            let RoundEnd { mut point, reached, ending } = self.round(&objective, here, may_be_far_off, listener)?;

            let is_near = objective.atlas.distance(&point) < NEAR;
            let has_gained = reached - at_start > self.negligible();
            let mut is_done = match ending {
                Ending::Stopped => true,
                _ if may_be_far_off => false,
                Ending::Calm => is_near || !has_gained || self.limits.is_rough,
                Ending::Stuck => !has_gained,
                Ending::Strayed => false,
            };
            may_be_far_off &= has_gained;
            let mut converged = is_done && ending == Ending::Calm;
            if is_done && ending != Ending::Stopped && !self.limits.is_rough {
                let settled = boundaries::settle(&objective, &mut point, self.negligible());
                if settled > reached + self.negligible() {
                    is_done = !listener(settled);
                    converged = false;
                }
            }
            if point != start {
                distribution = objective.distribution(&point)?;
            }
            if is_done {
                return Ok(Summit { distribution, converged, is_stuck: ending == Ending::Stuck });
            }
        }
    }

    fn are_means_far_off(&self, objective: &Objective<'_>, here: &Evaluation) -> bool {
        let slopes = objective.atlas.axes.iter().zip(&here.gradient);
        let of_means = slopes.filter(|(axis, _)| axis.coordinate.role == Role::Location && axis.is_measured());
        of_means.map(|(axis, slope)| (slope * axis.coordinate.unit).powi(2)).sum::<f64>()
            > 10.0 * self.problem.magnitude
    }

    fn round(
        &self,
        objective: &Objective<'_>,
        here: Evaluation,
        moves_only_means: bool,
        listener: Listener<'_>,
    ) -> Result<RoundEnd, Error> {
        let axes = &objective.atlas.axes;
        let is_held = |axis: &Axis| moves_only_means && axis.coordinate.role != Role::Location;
        let held = |mut evaluation: Evaluation| {
            let slopes = evaluation.gradient.iter_mut().zip(axes);
            slopes.filter(|(_, axis)| is_held(axis)).for_each(|(slope, _)| *slope = 0.0);
            evaluation
        };
        let evaluate = |point: &[f64]| match objective.evaluate(point) {
            // The step is shortened.
            Err(error) if error.is_due_to_values() => Err(Error::impossible(Vec::new().into())),
            there => there.map(held),
        };

        // In their own units, the coordinates' curvatures are all alike.
        let units: Vec<_> = axes.iter().map(|axis| axis.coordinate.unit).collect();
        let curvature = units.iter().map(|unit| unit.powi(-2)).collect();
        let reach = |axis: &Axis| if moves_only_means { 1e100 * axis.coordinate.unit } else { axis.coordinate.reach };
        let reaches = axes.iter().map(reach).collect();
        let mut climber = Lbfgs::new(objective.atlas.start(), Evaluation { curvature, ..held(here) }, reaches);
        climber.bounded = (0..axes.len()).filter(|&axis| axes[axis].coordinate.role == Role::Bounded).collect();
        if !moves_only_means && axes.iter().any(|axis| axis.l1 > 0.0) {
            climber.l1 = axes.iter().map(|axis| axis.l1).collect();
        }

        let negligible = if moves_only_means { 1e-2 * self.problem.magnitude } else { self.negligible() };
        let end = |climber: Lbfgs, ending| {
            let reached = climber.here.value - objective.atlas.penalty(&climber.point);
            RoundEnd { point: climber.point, reached, ending }
        };
        let mut calm = 0;
        for steps in 1.. {
            let before = climber.objective();
            if !climber.step(evaluate)? {
                let is_calm =
                    climber.promised_gain() <= SLIGHT_GAIN.max(1e3 * negligible).max(30.0 * self.problem.rounding);
                return Ok(end(climber, if is_calm { Ending::Calm } else { Ending::Stuck }));
            }
            let is_calm = climber.objective() - before <= negligible && climber.promised_gain() <= negligible;
            calm = if is_calm { calm + 1 } else { 0 };
            let has_strayed = steps >= FEWEST_STEPS && objective.atlas.distance(&climber.point) > FAR;
            let ending = if !listener(climber.here.value - objective.atlas.penalty(&climber.point)) {
                Ending::Stopped
            } else if calm == CALM_STEPS - usize::from(self.limits.is_rough) {
                Ending::Calm
            } else if steps == MOST_STEPS || (has_strayed && !moves_only_means) {
                Ending::Strayed
            } else {
                continue;
            };
            return Ok(end(climber, ending));
        }
        unreachable!("a round has a last step")
    }
}
