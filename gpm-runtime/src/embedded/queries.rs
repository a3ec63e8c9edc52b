//! The queries of a model without a plate.

use gpm_core::step::Net;
use rand::{Rng, RngExt};

use super::{Declared, Evidence, Marginals, Parameters};
use crate::Error;
use crate::plain::Best;
use crate::plain::float::ln;
use crate::step::{self, Answer, Arithmetic, First, Interpreted, Memory, Outcome, Purpose, Step, Stop, is_unrolled};

impl<const N: usize> Parameters<N> {
    /// `room` is for a past and then the work.
    fn memory<'a, M: Declared>(&'a self, frame: &[f64], room: &'a mut [f64]) -> Result<Memory<'a>, Error> {
        let (after, work) = room.split_at_mut(M::NET.lengths.past);
        after[..frame.len()].copy_from_slice(frame);
        Ok(Memory { values: self.checked::<M>()?, opaque: &(), before: &[], after, work, cache: &mut [] })
    }

    /// Every marginal.
    #[inline]
    pub fn marginals<M: Declared, const E: usize, const A: usize>(
        &self,
        seen: &Evidence<E>,
        room: &mut [f64],
    ) -> Result<Marginals<A>, Error> {
        let mut memory = self.memory::<M>(&seen.0, room)?;
        let mut numbers = [0.0; A];
        let answer = &mut Answer::single(&mut numbers);
        let mut outcome = Err(Stop::Interpret);
        if const { is_unrolled(M::NET) } {
            outcome = step::run(First::<M>::NEW, 0, Purpose::Answer, memory.lend(), Some(answer));
        }
        let outcome = outcome.or_else(|_| step::interpret(M::NET, 0, Purpose::Answer, memory, Some(answer)));
        Ok(Marginals { numbers, ln_score: outcome.map_err(super::explain::<M>)?.ln_total() })
    }

    /// The best state, as `decode` reads it.
    pub fn map<M: Declared, const E: usize, S>(
        &self,
        seen: &Evidence<E>,
        states: &mut [usize],
        room: &mut [f64],
        decode: fn(&[usize]) -> S,
    ) -> Result<Best<S>, Error> {
        let outcome = choose(M::NET, Arithmetic::LnMax, self.memory::<M>(&seen.0, room)?, states, &mut || 0.0);
        Ok(Best { ln_score: outcome.map_err(super::explain::<M>)?.ln_total(), state: decode(states) })
    }

    /// Leaves a draw in `states`. The highest of ln weights plus Gumbel noise is a draw in proportion to the weights.
    pub fn sample<M: Declared, const E: usize>(
        &self,
        seen: &Evidence<E>,
        states: &mut [usize],
        room: &mut [f64],
        random: &mut (impl Rng + ?Sized),
    ) -> Result<(), Error> {
        let gumbel = &mut || -ln(-ln(random.sample(rand::distr::Open01)));
        let outcome = choose(M::NET, Arithmetic::LnSum, self.memory::<M>(&seen.0, room)?, states, gumbel);
        outcome.map(drop).map_err(super::explain::<M>)
    }
}

fn choose(
    net: &Net,
    arithmetic: Arithmetic,
    mut memory: Memory<'_>,
    states: &mut [usize],
    noise: &mut dyn FnMut() -> f64,
) -> Result<Outcome, Stop> {
    let planned = Interpreted::new(net, 0, arithmetic);
    let outcome = step::interpret_in(planned, 0, Purpose::Answer, memory.lend(), None)?;
    Step::new(planned, 0, Purpose::Answer, memory)?.trace(states, noise);
    Ok(outcome)
}
