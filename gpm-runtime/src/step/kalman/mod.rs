//! The Kalman filter of one component, with its covariance held as U D Uᵀ so that a vague start costs no accuracy and a
//! variance may be 0 (Bierman, *Factorization Methods for Discrete Sequential Estimation*, 1977).
//!
//! ```text
//! state      z(t) = c + F z(t - 1) + B e     with independent e of variances q
//! readings   y(t) = d + H z(t) + noise       of covariance R
//! ```
//!
//! `form` reads those matrices off the arrows. `gains` works out all that depends only on them, on the last root and on
//! where the gaps are. That is kept, so that a filter in its steady state only moves its means, which `means` does.
//!
//! A matrix is stored by columns, but for H. A *root* is U with D on its diagonal.

#![allow(clippy::needless_range_loop, reason = "indices up to a constant size unroll, and read as the equations do")]

mod form;
mod gains;
mod marginals;
mod means;
mod prediction;
mod root;
#[cfg(feature = "std")]
mod smoother;
#[cfg(feature = "std")]
mod stability;
mod update;

use gpm_core::step::{Component, KalmanLengths, ONE};
pub use root::root_of;
#[cfg(feature = "std")]
pub use smoother::{begin_smoothing, step_back};

use super::density::states_at;
use super::frame::{as_float, as_number};
use super::{Answer, Interpreted, Planned, Purpose, Step, Stop, cut};

/// The number of the state's coordinates. It is a constant where `N` is not 0, so that small loops unroll.
#[derive(Clone, Copy)]
struct Size<const N: usize>(usize);

impl<const N: usize> Size<N> {
    #[inline(always)]
    fn get(self) -> usize {
        if N > 0 { N } else { self.0 }
    }

    #[inline(always)]
    fn filter(self, component: &Component, switch: usize, ports: Ports<'_>) -> Result<Likelihood, Stop> {
        filter::<N>(self.get(), component, switch, ports)
    }
}

/// Evaluates an expression with a [`Size`]. A small device is spared the code for each.
macro_rules! with_size {
    ($n:expr, |$size:ident| $body:expr) => {
        with_size!(@among [1 2 3 4 6] $n, $size, $body)
    };
    (@among [$($fixed:literal)*] $n:expr, $size:ident, $body:expr) => {
        match $n {
            $(#[cfg(not(target_os = "none"))]
            $fixed => {
                let $size = $crate::step::kalman::Size::<$fixed>($fixed);
                $body
            })*
            n => {
                let $size = $crate::step::kalman::Size::<0>(n);
                $body
            }
        }
    };
}
use with_size;

#[inline(always)]
fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).fold(-0.0, |sum, (a, b)| sum + a * b)
}

/// `target += factor · source`
#[inline(always)]
fn add_scaled(target: &mut [f64], factor: f64, source: &[f64]) {
    let source = &source[..target.len()];
    for at in 0..target.len() {
        target[at] += factor * source[at];
    }
}

/// Room for some numbers: an array, if it is long enough, or else the start of the `spare` ones.
#[inline(always)]
fn room<'a, 'b: 'a>(on_stack: &'a mut [f64], spare: &mut &'b mut [f64], length: usize) -> &'a mut [f64] {
    if !on_stack.is_empty() && length <= on_stack.len() {
        return &mut on_stack[..length];
    }
    let (taken, rest) = core::mem::take(spare).split_at_mut(length);
    *spare = rest;
    taken
}

/// The positions of a copy's notes.
struct Note;

impl Note {
    /// Which plan and switch its form is for. It is 0 if that is not all that the form depends on.
    const KEY: usize = 0;
    /// 0 if it has no gains, 1 if it has a filter's, and 2 if a smoother's.
    const GAINS: usize = 1;
    /// ln of the density of readings that are just as predicted.
    const LN_PEAK: usize = 2;
    const IS_DOUBTFUL: usize = 3;
    /// Whether the noise of the readings has entries off its diagonal.
    const IS_CORRELATED: usize = 4;
}

/// A component's cache, under one state of its switches.
struct Stage<'a> {
    lengths: KalmanLengths,
    notes: &'a mut [f64],
    form: &'a mut [f64],
    gains: &'a mut [f64],
    /// Each reading less its offset, and less what the noise of the earlier ones says of its own.
    targets: &'a mut [f64],
    /// The mean and the root under the first switch that was possible.
    first: &'a mut [f64],
    spare: &'a mut [f64],
}

impl<'a> Stage<'a> {
    /// Of a switch's copy. If there is room for only one, all share that.
    #[inline(always)]
    fn start(lengths: &KalmanLengths, switch: usize) -> usize {
        if switch > 0 && switch < lengths.copies { switch * lengths.copy() } else { 0 }
    }

    #[inline(always)]
    fn of(states: usize, component: &Component, switch: usize, cache: &'a mut [f64]) -> Self {
        let lengths = KalmanLengths { states, ..component.kalman };
        let copies = lengths.copies * lengths.copy();
        let [copies, first, spare] = cut(&mut cache[component.cache..], [copies, lengths.gaussian(), lengths.spare()]);
        let copy = &mut copies[Self::start(&lengths, switch)..];
        let [notes, form, gains, targets] =
            cut(copy, [KalmanLengths::NOTES, lengths.form(), lengths.gains(), lengths.readings]);
        Self { lengths, notes, form, gains, targets, first, spare }
    }
}

/// The density of a step's readings.
#[derive(Clone, Copy)]
struct Likelihood {
    ln_density: f64,
    /// Whether something was observed that had no variance, and so no density.
    is_degenerate: bool,
    is_doubtful: bool,
}

/// What one step of a filter reads and writes. `last` is empty without memory, and `tape` but for a smoother.
struct Ports<'a> {
    frame: &'a [f64],
    last: &'a [f64],
    next: &'a mut [f64],
    tape: &'a mut [f64],
    cache: &'a mut [f64],
}

/// One step under one switch, whose form is in the cache. A state of up to `ROOM` coordinates stays on the stack.
#[inline(always)]
fn filter<const ROOM: usize>(
    n: usize,
    component: &Component,
    switch: usize,
    ports: Ports<'_>,
) -> Result<Likelihood, Stop> {
    let Ports { frame, last, next, tape, cache } = ports;
    let last = (!last.is_empty()).then(|| last[..n * (1 + n)].split_at(n));
    let smooths = !tape.is_empty();
    if Stage::of(n, component, switch, cache).is_stale(last.map(|(_, root)| root), frame, smooths) {
        gains::work_out(component, switch, cache, smooths);
    }
    Stage::of(n, component, switch, cache).move_means::<ROOM>(last.map(|(mean, _)| mean), frame, next, tape)
}

/// The same for a plan that is data.
#[inline(never)]
fn filter_any_size(component: &Component, switch: usize, ports: Ports<'_>) -> Result<Likelihood, Stop> {
    with_size!(component.kalman.states, |size| size.filter(component, switch, ports))
}

/// A component's second note, where several switches are allowed.
const SEVERAL: usize = usize::MAX;

impl<'a, P: Planned<'a>> Step<'a, P> {
    /// Brings the cache of one switch up to date with this step's values.
    #[inline(always)]
    fn stage(&mut self, component: &Component, switch: usize) {
        let key = match component.is_constant && !self.has_interventions {
            true => f64::from_bits(1 + ((component.terms.start as u64) << 32 | switch as u64)),
            false => 0.0,
        };
        let cached = self.cache[component.cache + Stage::start(&component.kalman, switch) + Note::KEY];
        if key.to_bits() == 0 || key.to_bits() != cached.to_bits() {
            self.interpret(|step| step.read_form(component, switch, key));
        }
    }

    /// Runs the filter under one switch, and leaves its mean and root for the next step.
    #[inline(always)]
    fn filter(&mut self, component: &Component, switch: usize) -> Result<Likelihood, Stop> {
        self.stage(component, switch);
        let smooths = self.purpose == Purpose::Smoother && component.has_memory();
        let last = if component.has_memory() { &self.last[component.past..] } else { &[] };
        let tape = if smooths { &mut self.work[component.tape..] } else { &mut [] };
        let ports =
            Ports { frame: self.window.now, last, next: &mut self.next[component.past..], tape, cache: self.cache };
        let likelihood = match const { P::IS_UNROLLED } {
            true => filter::<8>(component.kalman.states, component, switch, ports)?,
            false => filter_any_size(component, switch, ports)?,
        };
        self.is_doubtful |= likelihood.is_doubtful || likelihood.is_degenerate;
        Ok(likelihood)
    }

    /// Writes the ln density under each state of the switches.
    #[inline(always)]
    pub(super) fn integrate_kalman(&mut self, component: &Component) -> Result<(), Stop> {
        if !P::IS_UNROLLED || component.table != ONE {
            return self.interpret(|step| step.filter_each_switch(component));
        }
        let likelihood = self.filter(component, 0)?;
        self.ln_table(ONE)[0] = likelihood.ln_density;
        self.work[component.work + 1] = as_float(0);
        Ok(())
    }

    /// Writes the marginals of a component's gaps. Under several switches, this also decides what the next step reads.
    #[inline(always)]
    pub(super) fn answer_kalman(
        &mut self,
        component: &Component,
        smoothed: &[f64],
        answer: &mut Answer<'_>,
    ) -> Result<(), Stop> {
        if !P::IS_UNROLLED || component.table != ONE || (self.purpose == Purpose::Smoother && !component.has_memory()) {
            return self.interpret(|step| step.answer_each_switch(component, smoothed, answer));
        }
        self.add_marginals(component, 0, smoothed, (0.0, 1.0), answer)
    }
}

impl<'a> Step<'a, Interpreted<'a>> {
    fn allows(&self, component: &Component, switch: usize) -> bool {
        let mut states = states_at(self.planned.net(), component, switch);
        component.table == ONE || states.all(|(node, state)| self.window.of(node).allows(state))
    }

    fn filter_each_switch(&mut self, component: &Component) -> Result<(), Stop> {
        let mut possible = 0;
        let mut is_degenerate = false;
        let mut last_run = SEVERAL;
        let mut runs = 0;
        for switch in 0..self.planned.net().tables[component.table].place.len {
            let mut ln_density = f64::NEG_INFINITY;
            if self.allows(component, switch) {
                let likelihood = self.filter(component, switch)?;
                ln_density = likelihood.ln_density;
                is_degenerate |= likelihood.is_degenerate;
                possible += usize::from(ln_density > f64::NEG_INFINITY);
                (last_run, runs) = (switch, runs + 1);
            }
            if ln_density.is_nan() {
                return Err(Stop::Overflow);
            }
            self.ln_table(component.table)[switch] = ln_density;
        }
        self.work[component.work + 1] = as_float(if runs == 1 { last_run } else { SEVERAL });
        if is_degenerate && possible > 1 {
            return Err(Stop::Singular);
        }
        // Only logarithms tell a switch that is impossible from one that is very unlikely.
        if runs > 1 && component.has_memory() && self.purpose != Purpose::Answer && self.is_plain() {
            return Err(Stop::Logarithms);
        }
        Ok(())
    }

    fn answer_each_switch(
        &mut self,
        component: &Component,
        smoothed: &[f64],
        answer: &mut Answer<'_>,
    ) -> Result<(), Stop> {
        let only = as_number(self.work[component.work + 1]);
        if only != SEVERAL {
            if self.purpose == Purpose::Smoother && !component.has_memory() {
                self.filter(component, only)?;
            }
            return self.add_marginals(component, only, smoothed, (0.0, 1.0), answer);
        }
        if component.has_memory() && self.purpose == Purpose::Filter {
            self.check_is_one_gaussian(component)?;
        }
        let weights = self.weigh_switches(component.table, component.derivative)?;
        let mut total = 0.0;
        for switch in 0..weights.len {
            let weight = self.work[weights.start + switch];
            if weight > 0.0 {
                self.filter(component, switch)?;
                self.add_marginals(component, switch, smoothed, (total, weight), answer)?;
                total += weight;
            }
        }
        Ok(())
    }

    /// Refuses switches that are all possible, and leave later steps different Gaussians. The tables are logarithms.
    fn check_is_one_gaussian(&mut self, component: &Component) -> Result<(), Stop> {
        let KalmanLengths { states: n, forgotten, .. } = component.kalman;
        let mut is_first = true;
        for switch in 0..self.table(component.table).len() {
            if self.table(component.table)[switch] + self.table(component.derivative)[switch] == f64::NEG_INFINITY {
                continue;
            }
            self.filter(component, switch)?;
            let gaussian = &self.next[component.past..][..n * (1 + n)];
            let first = Stage::of(n, component, switch, self.cache).first;
            if core::mem::take(&mut is_first) {
                first.copy_from_slice(gaussian);
            }
            // The mean is one more column. The rows of what is read later have nothing in the other columns.
            if first.chunks_exact(n).zip(gaussian.chunks_exact(n)).any(|(a, b)| a[forgotten..] != b[forgotten..]) {
                return Err(Stop::Mixture);
            }
        }
        Ok(())
    }
}
