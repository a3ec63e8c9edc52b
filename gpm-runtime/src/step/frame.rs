//! The evidence of one step, as numbers. Each variable has a mark, and then its state, its weights or its coordinates.

use gpm_core::step::{Net, Variable};

use super::{Loop, Planned, Stop, each};

/// The squares of larger values could overflow.
pub const LARGEST: f64 = 1e150;

/// Keeps a whole number among floats, with no conversion.
#[inline(always)]
pub const fn as_float(number: usize) -> f64 {
    f64::from_bits(number as u64)
}

/// Undoes [`as_float`].
#[inline(always)]
pub const fn as_number(float: f64) -> usize {
    float.to_bits() as usize
}

/// What is known of a variable.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mark(usize);

impl Mark {
    /// Nothing. Any coordinates are NaN.
    pub const UNSEEN: Self = Self(0);
    /// Its state, or all its coordinates.
    pub const OBSERVED: Self = Self(1);
    /// The same, by `Do`.
    pub const SET: Self = Self(2);
    /// A weight for each state, or some of its coordinates.
    pub const PARTLY: Self = Self(3);
    /// A setter cannot fail, so its mistake waits for the step.
    pub const INVALID: Self = Self(4);

    /// Of coordinates in which NaN is a gap.
    #[inline(always)]
    pub fn of_reals(reals: &[f64], is_set: bool) -> Self {
        // NaN is not within any bound.
        if reals.iter().fold(true, |all, real| all & (real.abs() <= LARGEST)) {
            if is_set { Self::SET } else { Self::OBSERVED }
        } else if reals.iter().all(|real| real.is_nan()) {
            Self::UNSEEN
        } else if is_set || reals.iter().any(|real| real.abs() > LARGEST) {
            Self::INVALID
        } else {
            Self::PARTLY
        }
    }

    /// Of a likelihood.
    #[inline(always)]
    pub fn of_weights(weights: &[f64]) -> Self {
        let are_weights = weights.iter().all(|weight| (0.0..f64::INFINITY).contains(weight));
        if are_weights && weights.iter().any(|&weight| weight > 0.0) { Self::PARTLY } else { Self::INVALID }
    }

    /// Writes a state, which a variable of `numbers.len()` states may lack, and gives its mark.
    #[inline(always)]
    pub fn put_state(state: usize, is_set: bool, numbers: &mut [f64]) -> Self {
        numbers[0] = as_float(state);
        match is_set {
            _ if state >= numbers.len() => Self::INVALID,
            true => Self::SET,
            false => Self::OBSERVED,
        }
    }
}

/// Replaces what a frame says of a variable. `write` is given the room for its numbers.
#[inline(always)]
pub fn put(frame: &mut [f64], variable: &Variable, write: impl FnOnce(&mut [f64]) -> Mark) {
    let Mark(mark) = write(&mut frame[variable.seen + 1..][..variable.card + variable.width]);
    frame[variable.seen] = as_float(mark);
}

/// What a frame says of one variable.
#[derive(Debug, Clone, Copy)]
pub struct Seen<'a> {
    mark: Mark,
    /// Its weights or its coordinates.
    pub numbers: &'a [f64],
}

impl<'a> Seen<'a> {
    /// Reads it.
    #[inline(always)]
    pub fn of(frame: &'a [f64], variable: &Variable) -> Self {
        let place = &frame[variable.seen..][..1 + variable.card + variable.width];
        Self { mark: Mark(as_number(place[0])), numbers: &place[1..] }
    }

    /// Its mark.
    #[inline(always)]
    pub fn mark(self) -> Mark {
        self.mark
    }

    /// Whether it has a whole value.
    #[inline(always)]
    pub fn is_known(self) -> bool {
        self.mark == Mark::OBSERVED || self.mark == Mark::SET
    }

    /// That value, for a discrete variable.
    #[inline(always)]
    pub fn state(self) -> Option<usize> {
        self.is_known().then(|| as_number(self.numbers[0]))
    }

    /// Whether it leaves a state possible.
    pub fn allows(self, state: usize) -> bool {
        match self.state() {
            Some(known) => known == state,
            None => self.mark == Mark::UNSEEN || self.numbers[state] > 0.0,
        }
    }
}

/// The frames that a step reads.
#[derive(Debug, Clone, Copy)]
pub struct Window<'a> {
    net: &'a Net,
    /// Its own frame comes first.
    pub(super) now: &'a [f64],
    /// Those of the steps before it, the latest first.
    earlier: &'a [f64],
}

impl<'a> Window<'a> {
    /// Each slice is the start of a past: this step's, and the last one's.
    #[inline(always)]
    pub fn new(net: &'a Net, now: &'a [f64], earlier: &'a [f64]) -> Self {
        Self { net, now, earlier }
    }

    /// What is known of a node.
    #[inline(always)]
    pub fn of(self, node: usize) -> Seen<'a> {
        match self.net.split(node) {
            (variable, 0) => Seen::of(self.now, variable),
            (variable, lag) => Seen::of(&self.earlier[(lag - 1) * self.net.lengths.frame..], variable),
        }
    }

    /// Refuses a mistake, or a gap in a given. Says whether anything is set by `Do`.
    #[inline(always)]
    pub fn check<P: Planned<'a>>(self, planned: P, index: usize) -> Result<bool, Stop> {
        let mut has_interventions = false;
        each::<P, { Loop::VARIABLES }>(
            planned,
            #[inline(always)]
            |id| {
                let variable = &planned.net().variables[id];
                let seen = Seen::of(self.now, variable);
                has_interventions |= seen.mark == Mark::SET;
                let is_lacking = (variable.is_given() || index < variable.given_steps) && !seen.is_known();
                if seen.mark == Mark::INVALID || is_lacking { Err(Stop::Evidence(id)) } else { Ok(()) }
            },
        )?;
        Ok(has_interventions)
    }
}
