//! Runs the [plan](gpm_core::step) of one row, or of one step of a chain, on slices that the caller owns.
//!
//! With y the evidence, s the states that later steps read, and x the real variables, a step is
//!
//! ```text
//! p(s(t), y(t) | y(..t)) = Σ p(s(t - 1) | y(..t)) · tables(t) · Π ∫ p(x, y(t) | switches, y(..t)) dx
//! ```
//!
//! with one integral for each component of the real variables. `density` does it where that is one density of known inputs,
//! and `kalman` everywhere else. `tables` does the sum.
//!
//! The code is written once, over a [`Planned`]. For a plan that is a constant, the compiler unrolls it into straight-line
//! code on fixed arrays. That covers the usual step, and hands anything else to the same code on a plan that is data.

mod answer;
mod contraction;
mod density;
pub mod frame;
mod kalman;
mod planned;
mod tables;
mod values;

pub use answer::Answer;
use frame::{Mark, Window};
use gpm_core::ir::{Family, SlotId, VariableId};
use gpm_core::step::{Component, Net, ONE};
#[cfg(feature = "std")]
pub use kalman::{begin_smoothing, root_of};
pub use planned::{Compiled, First, Interpreted, Later, Loop, Planned, each, is_unrolled};
pub use values::{Soundness, derive};
#[cfg(feature = "std")]
pub use {planned::is_on_stack, tables::Belief, values::LnProduct};

/// How the tables of a step are kept and added up.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    /// As they are, scaled so that no entry is above 1.
    Plain,
    /// As logarithms, which cannot underflow.
    LnSum,
    /// The same with the maximum in place of the sum.
    LnMax,
}

/// Why a step has no answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    /// Unrolled code does not cover it.
    Interpret,
    /// Plain numbers may have underflowed.
    Logarithms,
    /// The evidence on this variable is not valid.
    Evidence(VariableId),
    /// The values that were computed for this slot are not valid.
    Values(SlotId),
    /// The evidence has the probability 0.
    Impossible,
    /// What is observed has no density by which to weigh the hidden states.
    Singular,
    /// A reading is so far from its forecast that rounding has swamped a mean.
    Swamped,
    /// The belief that later steps read would be a mixture of Gaussians.
    Mixture,
    /// A mean or a variance is beyond the range of a float.
    Overflow,
    /// Only the full library has a way to answer it.
    Unserved,
}

/// What a step is run for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Its own answer, and nothing later.
    Answer,
    /// Later steps too.
    Filter,
    /// A pass back over all steps.
    Smoother,
}

/// The densities that only the full library has.
pub trait Opaque {
    /// Of one set, at a row of the real parents and then the child.
    fn ln_density(&self, slot: SlotId, set: usize, row: &[f64]) -> f64;
}

/// Of a model that has none.
impl Opaque for () {
    fn ln_density(&self, _: SlotId, _: usize, _: &[f64]) -> f64 {
        f64::NAN
    }
}

/// The memory of one step. [`gpm_core::step::Lengths`] has the length of each part.
pub struct Memory<'a> {
    pub values: &'a [f64],
    pub opaque: &'a dyn Opaque,
    /// The past that the last step left. It is all zeros before the first, and may be empty for a row.
    pub before: &'a [f64],
    /// The past that this step leaves. Its first frame has this step's evidence.
    pub after: &'a mut [f64],
    pub work: &'a mut [f64],
    /// It starts as zeros, and serves one set of values.
    pub cache: &'a mut [f64],
}

/// One step, on its way forwards or back.
pub struct Step<'a, P> {
    planned: P,
    purpose: Purpose,
    window: Window<'a>,
    values: &'a [f64],
    opaque: &'a dyn Opaque,
    /// The belief and the Gaussians of the last step, and those of this one.
    last: &'a [f64],
    next: &'a mut [f64],
    work: &'a mut [f64],
    cache: &'a mut [f64],
    /// ln of all that has been divided out of the tables.
    ln_scale: f64,
    /// Whether a positive number became 0 on its way into a plain table.
    has_underflowed: bool,
    has_interventions: bool,
    /// Whether rounding may have taken more than the last few digits.
    pub is_doubtful: bool,
}

/// A component's first note: how it was integrated out.
const BY_DENSITY: f64 = 0.0;
const BY_KALMAN: f64 = 1.0;

/// Cuts a slice into parts of these lengths.
#[inline(always)]
fn cut<const K: usize>(mut numbers: &mut [f64], lengths: [usize; K]) -> [&mut [f64]; K] {
    let mut parts: [&mut [f64]; K] = core::array::from_fn(|_| Default::default());
    for (at, part) in parts.iter_mut().enumerate() {
        (*part, numbers) = numbers.split_at_mut(lengths[at]);
    }
    parts
}

/// Copies the frames that stay in reach. The first is left for the new step's evidence.
#[inline(always)]
pub fn shift_frames(net: &Net, before: &[f64], after: &mut [f64]) {
    let kept = net.lengths.belief() - net.lengths.frame;
    if kept > 0 {
        after[net.lengths.frame..][..kept].copy_from_slice(&before[..kept]);
    }
}

impl<'a, P: Planned<'a>> Step<'a, P> {
    /// The step of this `index`, which counts from 0. It fails if its evidence does not suit it.
    #[inline(always)]
    pub fn new(planned: P, index: usize, purpose: Purpose, memory: Memory<'a>) -> Result<Self, Stop> {
        let Memory { values, opaque, before, after, work, cache } = memory;
        let net = planned.net();
        let (frames, next) = after[..net.lengths.past].split_at_mut(net.lengths.belief());
        let (earlier, last) = before.split_at_checked(net.lengths.belief()).unwrap_or_default();
        let window = Window::new(net, frames, earlier);
        let has_interventions = window.check(planned, index)?;
        if has_interventions && P::IS_UNROLLED {
            return Err(Stop::Interpret);
        }
        Ok(Self {
            planned,
            purpose,
            window,
            values: &values[..net.lengths.values],
            opaque,
            last,
            next,
            work,
            cache,
            ln_scale: 0.0,
            has_underflowed: false,
            has_interventions,
            is_doubtful: false,
        })
    }

    /// Leaves the next belief, and gives P(this step's evidence | the earlier).
    #[inline(always)]
    pub fn forward(&mut self) -> Result<Outcome, Stop> {
        let (planned, net) = (self.planned, self.planned.net());
        self.enter_carried();
        each::<P, { Loop::FINDINGS }>(
            planned,
            #[inline(always)]
            |at| {
                self.enter_finding(&net.findings[at]);
                Ok(())
            },
        )?;
        each::<P, { Loop::COMPONENTS }>(
            planned,
            #[inline(always)]
            |at| self.integrate(&net.components[at]),
        )?;
        each::<P, { Loop::FORWARD }>(
            planned,
            #[inline(always)]
            |at| {
                self.multiply(&net.contractions[at]);
                Ok(())
            },
        )?;
        let total = self.normalise_root()?;
        match self.ln_scale {
            ln_scale if ln_scale.is_finite() => Ok(Outcome { total, ln_scale, is_doubtful: self.is_doubtful }),
            f64::NEG_INFINITY => Err(Stop::Impossible),
            _ => Err(Stop::Overflow),
        }
    }

    /// After [`forward`](Self::forward): writes the marginals, given the steps so far.
    #[inline(always)]
    pub fn backward(&mut self, answer: &mut Answer<'_>) -> Result<(), Stop> {
        let needs_derivatives = self.needs_derivatives();
        if needs_derivatives {
            self.seed_with_ones();
        }
        self.answer_from_seed(answer, &[], needs_derivatives)
    }

    /// After every step has gone forwards in plain numbers, and the later ones back: writes the marginals given all steps.
    /// `smoothed` has what the later steps say of this one, and is left with what they and this say of the one before.
    #[cfg(feature = "std")]
    #[inline(always)]
    pub fn smooth(&mut self, index: usize, smoothed: &mut [f64], answer: &mut Answer<'_>) -> Result<(), Stop> {
        let (planned, net) = (self.planned, self.planned.net());
        self.seed_from_later(smoothed);
        self.answer_from_seed(answer, smoothed, true)?;
        if index == 0 {
            return Ok(());
        }
        each::<P, { Loop::SMOOTHING }>(
            planned,
            #[inline(always)]
            |at| {
                self.differentiate(&net.contractions[at]);
                Ok(())
            },
        )?;
        self.hand_back(smoothed);
        each::<P, { Loop::COMPONENTS }>(
            planned,
            #[inline(always)]
            |at| match &net.components[at] {
                component if component.has_memory() => {
                    kalman::step_back(component, index, [self.last, self.next], self.work, smoothed)
                }
                _ => Ok(()),
            },
        )
    }

    /// Whether some marginal is neither known nor the belief itself.
    #[inline(always)]
    fn needs_derivatives(&self) -> bool {
        let (planned, net) = (self.planned, self.planned.net());
        let mut needs = false;
        _ = each::<P, { Loop::FINDINGS }>(
            planned,
            #[inline(always)]
            |at| {
                let variable = net.findings[at].variable;
                needs |= !self.window.of(variable).is_known() && !self.is_belief(variable);
                Ok(())
            },
        );
        _ = each::<P, { Loop::COMPONENTS }>(
            planned,
            #[inline(always)]
            |at| {
                let component = &net.components[at];
                let is_known = component.is_single && self.window.of(net.terms[component.terms.start].child).is_known();
                needs |= component.table != ONE && !(is_known && self.work[component.work] == BY_DENSITY);
                Ok(())
            },
        );
        needs
    }

    #[inline(always)]
    fn answer_from_seed(
        &mut self,
        answer: &mut Answer<'_>,
        smoothed: &[f64],
        needs_derivatives: bool,
    ) -> Result<(), Stop> {
        let (planned, net) = (self.planned, self.planned.net());
        answer.clear_mixtures(&net.lengths);
        each::<P, { Loop::VARIABLES }>(
            planned,
            #[inline(always)]
            |id| {
                answer.put_known(id, &net.variables[id], self.window.of(id));
                Ok(())
            },
        )?;
        if needs_derivatives {
            each::<P, { Loop::BACKWARD }>(
                planned,
                #[inline(always)]
                |at| {
                    self.differentiate(&net.contractions[at]);
                    Ok(())
                },
            )?;
        }
        each::<P, { Loop::FINDINGS }>(
            planned,
            #[inline(always)]
            |at| self.answer_finding(&net.findings[at], answer),
        )?;
        each::<P, { Loop::COMPONENTS }>(
            planned,
            #[inline(always)]
            |at| self.answer_component(&net.components[at], smoothed, answer),
        )
    }

    /// Integrates a component out, which leaves its table.
    #[inline(always)]
    fn integrate(&mut self, component: &Component) -> Result<(), Stop> {
        if component.is_single && self.integrate_density(component) {
            self.work[component.work] = BY_DENSITY;
        } else if component.is_single && !self.is_normal(component) {
            return Err(Stop::Unserved);
        } else if component.is_single && P::IS_UNROLLED {
            return Err(Stop::Interpret);
        } else {
            self.work[component.work] = BY_KALMAN;
            self.integrate_kalman(component)?;
        }
        self.scale_table(component.table)
    }

    /// Whether the first density of a component is one.
    #[inline(always)]
    fn is_normal(&self, component: &Component) -> bool {
        let net = self.planned.net();
        matches!(net.slots[net.terms[component.terms.start].slot].family, Family::Normal | Family::DiagonalNormal)
    }

    #[inline(always)]
    fn answer_component(
        &mut self,
        component: &Component,
        smoothed: &[f64],
        answer: &mut Answer<'_>,
    ) -> Result<(), Stop> {
        if component.is_single && self.work[component.work] == BY_DENSITY {
            self.answer_density(component, answer)
        } else if component.is_single && P::IS_UNROLLED {
            Err(Stop::Interpret)
        } else {
            self.answer_kalman(component, smoothed, answer)
        }
    }

    /// Runs code that is compiled once, in the library, on the same memory.
    #[inline(always)]
    fn interpret<T>(&mut self, run: impl for<'s> FnOnce(&mut Step<'s, Interpreted<'s>>) -> T) -> T {
        let mut step = Step {
            planned: Interpreted::of(self.planned),
            purpose: self.purpose,
            window: self.window,
            values: self.values,
            opaque: self.opaque,
            last: self.last,
            next: self.next,
            work: self.work,
            cache: self.cache,
            ln_scale: self.ln_scale,
            has_underflowed: self.has_underflowed,
            has_interventions: self.has_interventions,
            is_doubtful: self.is_doubtful,
        };
        let outcome = run(&mut step);
        self.is_doubtful = step.is_doubtful;
        outcome
    }

    /// Whether `Do` has cut a variable off from its parents.
    #[inline(always)]
    fn is_set(&self, variable: VariableId) -> bool {
        !P::IS_UNROLLED && self.has_interventions && self.window.of(variable).mark() == Mark::SET
    }
}

/// What a step gave.
#[derive(Debug, Clone, Copy)]
pub struct Outcome {
    /// P(this step's evidence | the earlier) is `total` · exp(`ln_scale`).
    pub total: f64,
    pub ln_scale: f64,
    /// See [`Step::is_doubtful`].
    #[cfg_attr(not(feature = "std"), expect(dead_code, reason = "there is no more careful way to go"))]
    pub is_doubtful: bool,
}

impl Outcome {
    /// ln of that probability.
    #[inline(always)]
    pub fn ln_total(self) -> f64 {
        if self.total == 1.0 { self.ln_scale } else { crate::plain::float::ln(self.total) + self.ln_scale }
    }
}

impl Memory<'_> {
    /// The same memory, for a while.
    #[inline(always)]
    pub fn lend(&mut self) -> Memory<'_> {
        let &mut Self { values, opaque, before, .. } = self;
        Memory { values, opaque, before, after: self.after, work: self.work, cache: self.cache }
    }
}

/// Goes forwards, and then back if there is an `answer` to write.
#[inline(always)]
pub fn run<'a>(
    planned: impl Planned<'a>,
    index: usize,
    purpose: Purpose,
    memory: Memory<'a>,
    answer: Option<&mut Answer<'_>>,
) -> Result<Outcome, Stop> {
    let mut step = Step::new(planned, index, purpose, memory)?;
    let outcome = step.forward()?;
    if let Some(answer) = answer {
        step.backward(answer)?;
    }
    Ok(Outcome { is_doubtful: step.is_doubtful, ..outcome })
}

/// The same on a plan that is data.
#[inline(never)]
pub fn interpret_in(
    planned: Interpreted<'_>,
    index: usize,
    purpose: Purpose,
    memory: Memory<'_>,
    answer: Option<&mut Answer<'_>>,
) -> Result<Outcome, Stop> {
    run(planned, index, purpose, memory, answer)
}

/// The same in plain numbers and, if those will not do, in logarithms.
#[inline(never)]
pub fn interpret(
    net: &Net,
    index: usize,
    purpose: Purpose,
    mut memory: Memory<'_>,
    mut answer: Option<&mut Answer<'_>>,
) -> Result<Outcome, Stop> {
    if net.lengths.suits_plain_numbers {
        let plain = Interpreted::new(net, index, Arithmetic::Plain);
        match interpret_in(plain, index, purpose, memory.lend(), answer.as_deref_mut()) {
            Err(Stop::Logarithms) => {}
            outcome => return outcome,
        }
    }
    interpret_in(Interpreted::new(net, index, Arithmetic::LnSum), index, purpose, memory, answer)
}
