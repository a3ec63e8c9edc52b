//! What the Gibbs driver asks of a kind of Markov chain.

use super::averages::Averages;
use super::batch::Batch;
use super::scouts::StartStates;
use super::source::DrawSource;
use super::tables::forward::Forward;
use crate::Error;
use crate::support::parallel::{self, Random};

/// A kind of Markov chain on one query: sweeps of tables, of elements or of a point, or exact draws.
pub trait Transition: Sync {
    type Chain: Send;

    /// Whether it sweeps a point. Its reals may then have several modes, so scouts look for those too. Its sweeps may be
    /// costly, so a run ends as soon as scouts have shown that it will be unreliable.
    const IS_POINTWISE: bool = false;

    /// A chain in a possible state, as near to the wanted one as zeros allow.
    fn start(&self, wanted: Option<&StartStates>, random: Random) -> Result<Self::Chain, Error>;

    /// One of a run's own chains, from an ordinary start.
    fn start_chain(&self, seed: u64, number: usize) -> Result<Self::Chain, Error> {
        self.start(None, parallel::stream(seed, number))
    }

    fn sweep(&self, chain: &mut Self::Chain, sweeps: usize) -> Result<(), Error>;

    /// The next draws, each after `thin` sweeps.
    fn batch(&self, chain: &mut Self::Chain, rows: usize, thin: usize) -> Result<Batch, Error>;

    fn random(chain: &mut Self::Chain) -> &mut Random;
}

/// With one block, each sweep is an exact draw.
impl Transition for &Forward<'_> {
    type Chain = Random;

    fn start(&self, _: Option<&StartStates>, random: Random) -> Result<Random, Error> {
        Ok(random)
    }

    fn sweep(&self, _: &mut Random, _: usize) -> Result<(), Error> {
        Ok(())
    }

    fn batch(&self, random: &mut Random, rows: usize, _: usize) -> Result<Batch, Error> {
        Ok(Batch { ln_scale: None, ..Forward::batch(self, rows, random) })
    }

    fn random(chain: &mut Random) -> &mut Random {
        chain
    }
}

/// A transition whose draws are those of the whole query.
pub struct Sweeps<'a, T> {
    pub transition: T,
    pub source: &'a DrawSource<'a>,
}

impl<T: Transition> Sweeps<'_, T> {
    /// Hands over the next `count` draws, a batch at a time.
    pub fn draw(
        &self,
        chain: &mut T::Chain,
        count: usize,
        thin: usize,
        mut take: impl FnMut(Batch) -> Result<(), Error>,
    ) -> Result<(), Error> {
        for rows in self.source.batches(count) {
            let batch = self.transition.batch(chain, rows, thin)?;
            take(self.source.complete(batch, T::random(chain))?)?;
        }
        Ok(())
    }

    /// Sweeps, and gives the averages over those sweeps.
    pub fn watch(&self, chain: &mut T::Chain, sweeps: usize) -> Result<Averages<'_>, Error> {
        let mut averages = Averages::new(&self.source.estimands);
        self.draw(chain, sweeps, 1, |batch| {
            averages.add(&batch.rows, |_| 1.0);
            Ok(())
        })?;
        Ok(averages)
    }
}
