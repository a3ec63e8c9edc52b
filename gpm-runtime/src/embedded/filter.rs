//! Filtering a chain.

use core::fmt;

use super::{Declared, Evidence, Instance, Marginals, Parameters, Values, explain};
use crate::Error;
use crate::step::frame::Window;
use crate::step::{self, Answer, Arithmetic, Interpreted, Later, Memory, Purpose, Stop, is_unrolled, shift_frames};

/// A declared model with one plate, which has a `filter`.
pub trait Sequence: Clone {
    /// What is known of one step.
    type Step;
    /// The marginals of one step.
    type Belief;

    #[doc(hidden)]
    type Past: Clone + Default;
    #[doc(hidden)]
    type Cache: Clone + Default;
    /// Also gives the step's ln score.
    #[doc(hidden)]
    fn advance(&self, turn: Turn<'_, Self::Past, Self::Cache>, step: &Self::Step)
    -> Result<(Self::Belief, f64), Error>;
}

/// Follows a chain as its observations arrive, in memory that does not grow. Clone it to look several steps ahead.
#[derive(Clone)]
pub struct Filter<M: Sequence> {
    model: M,
    /// The step of index i reads the past at i mod 2, and writes the other. One that fails has then changed nothing.
    pasts: [M::Past; 2],
    cache: M::Cache,
    /// That remainder, which goes on changing once the count of steps has saturated.
    is_odd: bool,
    steps: usize,
    ln_score: f64,
}

impl<M: Sequence> Filter<M> {
    /// As `model.filter()` gives.
    pub fn new(model: &M) -> Self {
        Self {
            model: model.clone(),
            pasts: Default::default(),
            cache: M::Cache::default(),
            is_odd: false,
            steps: 0,
            ln_score: 0.0,
        }
    }

    /// Takes in the next step, and gives its marginals given all steps so far.
    ///
    /// # Errors
    /// If the step is not valid or is impossible, or the belief would be a mixture. The filter is then as it was.
    pub fn step(&mut self, step: &M::Step) -> Result<M::Belief, Error> {
        let [even, odd] = &mut self.pasts;
        let (before, after) = if self.is_odd { (odd, even) } else { (even, odd) };
        let turn = Turn { index: self.steps, purpose: Purpose::Filter, before, after, cache: &mut self.cache };
        let (belief, ln_step) = self.model.advance(turn, step)?;
        self.is_odd = !self.is_odd;
        self.steps = self.steps.saturating_add(1);
        self.ln_score += ln_step;
        Ok(belief)
    }

    /// What [`step`](Self::step) would give, without moving on.
    ///
    /// # Errors
    /// As `step`.
    pub fn predict(&self, next: &M::Step) -> Result<M::Belief, Error> {
        let (before, after) = (&self.pasts[usize::from(self.is_odd)], &mut M::Past::default());
        let turn = Turn { index: self.steps, purpose: Purpose::Answer, before, after, cache: &mut M::Cache::default() };
        self.model.advance(turn, next).map(|(belief, _)| belief)
    }

    /// How many steps it has taken.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// ln P(all steps so far) + ln Z.
    pub fn ln_score(&self) -> f64 {
        self.ln_score
    }
}

impl<M: Sequence> fmt::Debug for Filter<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Filter").field("steps", &self.steps).field("ln_score", &self.ln_score).finish_non_exhaustive()
    }
}

/// Numbers that start as zeros.
#[derive(Debug, Clone)]
pub struct Buffer<const N: usize>([f64; N]);

impl<const N: usize> Default for Buffer<N> {
    fn default() -> Self {
        Self([0.0; N])
    }
}

/// Where a filter is, and what a step may change.
#[derive(Debug)]
pub struct Turn<'a, P, C> {
    index: usize,
    purpose: Purpose,
    before: &'a P,
    after: &'a mut P,
    cache: &'a mut C,
}

/// Writes the values that a step computes into a copy of all of them.
fn compute<M: Declared>(window: Window<'_>, index: usize, values: &mut [f64]) -> Result<(), Stop> {
    let net = M::NET;
    window.check(Interpreted::new(net, index, Arithmetic::Plain), index)?;
    for planned in net.plan_of(index).instances.of(&net.instances) {
        let instance = Instance {
            window,
            scope: planned.scope.of(&net.nodes),
            index: index.saturating_add_signed(planned.offset),
        };
        let fault = Values::write(net, values, |values| M::COMPUTE(planned.factor, &instance, values));
        if fault.is_some() || !super::values::prepare(net, planned.slot, values) {
            return Err(Stop::Values(planned.slot));
        }
    }
    Ok(())
}

impl<const N: usize> Parameters<N> {
    /// See [`Sequence`].
    #[inline]
    pub fn advance<M: Declared, const E: usize, const A: usize, const P: usize, const C: usize>(
        &self,
        Turn { index, purpose, before: Buffer(before), after: Buffer(after), cache: Buffer(cache) }: Turn<
            '_,
            Buffer<P>,
            Buffer<C>,
        >,
        Evidence(frame): &Evidence<E>,
        work: &mut [f64],
    ) -> Result<Marginals<A>, Error> {
        let mut values = self.checked::<M>()?;
        after[..E].copy_from_slice(frame);
        shift_frames(M::NET, before, after);
        let mut computed;
        if const { !M::NET.instances.as_slice().is_empty() } {
            computed = *values;
            compute::<M>(Window::new(M::NET, after, before), index, &mut computed).map_err(explain::<M>)?;
            values = &computed;
        }

        let mut memory = Memory { values, opaque: &(), before, after, work, cache };
        let mut numbers = [0.0; A];
        let answer = &mut Answer::single(&mut numbers);
        let mut outcome = Err(Stop::Interpret);
        if const { is_unrolled(M::NET) } && index >= M::NET.plans.len() - 1 {
            outcome = step::run(Later::<M>::NEW, index, purpose, memory.lend(), Some(answer));
        }
        let outcome = outcome.or_else(|_| step::interpret(M::NET, index, purpose, memory, Some(answer)));
        Ok(Marginals { numbers, ln_score: outcome.map_err(explain::<M>)?.ln_total() })
    }
}
