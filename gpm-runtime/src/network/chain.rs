//! One endless Gibbs chain, in a model's own types.

use std::fmt;
use std::marker::PhantomData;

use super::Model;
use crate::Error;
use crate::infer::conditioned::Conditioned;
use crate::infer::sample::chain::EndlessChain;
use crate::infer::sample::gibbs::Gibbs;
use crate::infer::sample::sampler::Sampler;
use crate::infer::sample::started::StartedGibbs;

impl Gibbs {
    /// One endless chain, past its burn-in, as an iterator. Nothing checks whether it has mixed.
    ///
    /// # Errors
    /// If the evidence is impossible or not valid, or zeros tie too many variables together.
    pub fn chain<M: Model>(&self, model: &M, seen: &M::Evidence) -> Result<Chain<M>, Error> {
        self.walk(model, seen, None)
    }

    /// The same from a state of your choice, such as an ordered one.
    ///
    /// # Errors
    /// As [`chain`](Self::chain), or if the state is impossible or does not fit the evidence.
    pub fn chain_from<M: Model>(&self, model: &M, seen: &M::Evidence, start: &M::State) -> Result<Chain<M>, Error> {
        self.walk(model, seen, Some(start))
    }

    fn walk<M: Model>(&self, model: &M, seen: &M::Evidence, from: Option<&M::State>) -> Result<Chain<M>, Error> {
        self.checks()?;
        let chain = model.network().distribution().given(M::findings(seen), true, |given| match from {
            Some(state) => M::with_view(state, |state| EndlessChain::new(given, *self, Some(state))),
            None => EndlessChain::new(given, *self, None),
        })?;
        Ok(Chain { chain, model: PhantomData })
    }
}

impl StartedGibbs {
    /// One endless chain from its start, as for [`Gibbs::chain`].
    ///
    /// # Errors
    /// If the evidence is not valid, or the start is impossible or does not fit its shape.
    pub fn chain<M: Model>(&self, model: &M, seen: &M::Evidence) -> Result<Chain<M>, Error> {
        self.checks()?;
        let start = |given: &Conditioned<'_>| EndlessChain::from_partial(given, self.settings, &self.start);
        Ok(Chain { chain: model.network().distribution().given(M::findings(seen), true, start)?, model: PhantomData })
    }
}

/// An endless Gibbs chain. With plates or real variables, it ends if it reaches a state from which it cannot go on.
pub struct Chain<M> {
    chain: EndlessChain,
    model: PhantomData<fn() -> M>,
}

impl<M: Model> Iterator for Chain<M> {
    type Item = M::State;

    fn next(&mut self) -> Option<M::State> {
        self.chain.advance().ok().map(|state| M::decode(&state))
    }
}

impl<M> fmt::Debug for Chain<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chain").finish_non_exhaustive()
    }
}
