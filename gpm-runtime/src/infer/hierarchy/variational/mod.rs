//! Variational Bayes: its settings, its report, and the choice among its starts.

mod ascent;
pub mod starts;

use std::fmt;

use ascent::{Ascent, Limits};
use gpm_core::InputKind;
use gpm_core::wording::Count;
use starts::Start;

use super::conjugate::ConjugateModel;
use super::conjugate::states::{StateBlock, Treatment};
use super::listing::{Hierarchy, Keeping};
use super::point::{Point, Pointwise};
use crate::Error;
use crate::answers::{Marginals, State};
use crate::infer::approx::{Approximate, MarginalMethod, Method, needs};
use crate::infer::conditioned::Conditioned;
use crate::infer::query::Query;
use crate::plain::{Best, Sealed};
use crate::support::parallel;
use crate::support::settings::{at_least_one, check_tolerance};

/// Variational Bayes by coordinate ascent, for models of conjugate pairs.
///
/// It finds the nearest posterior in which some blocks are independent: the hidden states, the hidden normals, and each other
/// variable together with any normal that it scales. Its means are usually good, and its variances too small.
///
/// ```
/// use gpm::prelude::*;
///
/// model! {
///     struct Gauge {
///         level, sharpness: f64;
///         level = Normal { mean: 0, cov: 100 };
///         sharpness = Gamma { shape: 1, rate: 1 };
///         plate i { reading[i]: f64; reading[i] = Normal { mean: level, precision: sharpness }; }
///     }
/// }
///
/// let seen = Gauge::evidence().reading([4.8, 5.3, 5.1, 4.8]);
/// let belief = Gauge::new().marginals_with(Variational::default(), &seen)?;
/// assert!(belief.quality.converged && (belief.level().mean - 5.0).abs() < 0.01);
/// # Ok::<(), gpm::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq)]
#[must_use]
#[doc(alias("VB", "VMP", "CAVI", "mean_field", "ELBO"))]
pub struct Variational {
    start: Option<State>,
    restarts: Option<usize>,
    seed: u64,
    max_iterations: usize,
    tolerance: f64,
    has_blocks: bool,
    is_plain: bool,
}

/// How a variational ascent ended.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct EvidenceBound {
    /// A lower bound on ln P(evidence) + ln Z, with all its constants. It is the answer's `ln_score` too.
    pub bound: f64,
    /// The bound after each sweep, from the start that won.
    pub trace: Vec<f64>,
    /// Whether it has reached a fixed point. Another start may reach a better one.
    pub converged: bool,
    /// Sweeps from that start.
    pub iterations: usize,
}

impl fmt::Display for EvidenceBound {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.converged { "converged" } else { "NOT converged" };
        let sweeps = Count(self.iterations, "sweep");
        write!(f, "variational Bayes {verdict} after {sweeps}; the ln evidence is at least {:.3}", self.bound)
    }
}

impl Default for Variational {
    fn default() -> Self {
        Self {
            start: None,
            restarts: None,
            seed: 0,
            max_iterations: 1000,
            tolerance: 1e-6,
            has_blocks: true,
            is_plain: false,
        }
    }
}

impl Variational {
    /// Starts from these values, such as a label for each hidden state in a `…PartialState`. It then makes no other start,
    /// unless [`restarts`](Self::restarts) says so.
    pub fn start(self, start: impl Into<State>) -> Self {
        Self { start: Some(start.into()), ..self }
    }

    /// Starts to try. Each runs for a while, and the one with the highest bound goes on. By default there are 4 if states are
    /// hidden, or up to 32 while they find only one cluster; and else up to 2.
    pub fn restarts(self, restarts: usize) -> Self {
        Self { restarts: Some(restarts), ..self }
    }

    /// One seed gives the same answer on any number of threads; 0 by default.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// The most sweeps from one start; 1,000 by default.
    pub fn max_iterations(self, max_iterations: usize) -> Self {
        Self { max_iterations, ..self }
    }

    /// It has converged when all that is left to move is below this: a share of each parameter, or of a normal's standard
    /// deviation. That is judged from how fast the sweeps shrink. It is 1e-6 by default, and 0 never stops early.
    pub fn tolerance(self, tolerance: f64) -> Self {
        Self { tolerance, ..self }
    }

    /// Makes every element independent of all others, as the textbook's mean field does. That serves where a block is out of
    /// reach, and makes the variances smaller still.
    pub fn without_blocks(self) -> Self {
        Self { has_blocks: false, ..self }
    }

    /// Updates each factor once in a sweep: the normals, the priors and then the states. By default, the rows that states are
    /// drawn from, such as a document's mix of topics, are first settled afresh for as long as that raises the bound.
    pub fn plain_sweeps(self) -> Self {
        Self { is_plain: true, ..self }
    }

    fn check(&self) -> Result<(), Error> {
        at_least_one(self.max_iterations, "max_iterations")?;
        at_least_one(self.restarts.unwrap_or(1), "restarts")?;
        check_tolerance(self.tolerance)
    }

    /// The ascent from the best start, at its end.
    fn best_ascent<'a>(&self, model: &'a ConjugateModel<'a>) -> Result<Ascent<'a>, Error> {
        /// How far each of several starts goes.
        const TRIAL: Limits = Limits { sweeps: 40, tolerance: 1e-3 };
        /// A later start must be this much higher to win, so that rounding does not choose among equal modes.
        const HIGHER: f64 = 1e-3;
        /// One cluster can be a maximum that most starts fall into, as in a block model. Then further rounds of them are made.
        const MOST_ROUNDS: usize = 8;

        let count = self.restarts.unwrap_or_else(|| if self.start.is_some() { 1 } else { starts::useful_count(model) });
        let limits = Limits { sweeps: self.max_iterations, tolerance: self.tolerance };
        let attempt = |number: usize| {
            let start = match &self.start {
                Some(state) if number == 0 => Start::Given(state),
                _ => Start::numbered(number, self.seed),
            };
            let mut ascent = Ascent::new(model, start, self.is_plain)?;
            if count > 1 {
                ascent.run(Limits { sweeps: TRIAL.sweeps.min(limits.sweeps), ..TRIAL })?;
            }
            Ok(ascent)
        };
        let keep = |best: &mut Option<Result<Ascent<'a>, Error>>, next: Result<Ascent<'a>, Error>| {
            let is_better = match (&*best, &next) {
                (Some(Ok(best)), Ok(next)) => next.bound() > best.bound() + HIGHER,
                // A mistake in the user's start is not to be passed over.
                (Some(Err(_)), Ok(_)) => self.start.is_none(),
                (best, _) => best.is_none(),
            };
            if is_better {
                *best = Some(next);
            }
        };
        let may_add_rounds = self.restarts.is_none() && count > 1;
        let mut best = None;
        for round in 0..MOST_ROUNDS {
            parallel::in_order(count, |number| Ok(attempt(round * count + number)), |next| keep(&mut best, next))?;
            if !may_add_rounds || !best.iter_mut().flatten().any(Ascent::has_found_nothing) {
                break;
            }
        }
        let mut best = best.expect("there is a start")?;
        best.run(limits).map(|()| best)
    }

    fn run<T>(
        &self,
        given: &Conditioned<'_>,
        finish: impl Fn(&ConjugateModel<'_>, Ascent<'_>) -> Result<T, Error>,
    ) -> Result<T, Error> {
        self.check()?;
        let (keeping, treatment) =
            if self.has_blocks { (Keeping::Joined, Treatment::Sum) } else { (Keeping::Nothing, Treatment::MeanField) };
        let run = |query: &Query<'_>| {
            let hierarchy = Hierarchy::new(query, keeping)?;
            let model = ConjugateModel::new(&hierarchy, treatment)?;
            finish(&model, self.best_ascent(&model)?)
        };
        given.as_query(run).map_err(|error| match error {
            Error::InvalidInput { kind: InputKind::Unsupported, reason, .. } => {
                Error::unsupported(format!("`Variational` cannot answer this: {reason}; use `Gibbs`"))
            }
            Error::Intractable { .. } if self.has_blocks => error.with_advice("Try `Variational::without_blocks`"),
            other => other,
        })
    }
}

impl Sealed for Variational {}

impl Method for Variational {
    type Quality = EvidenceBound;
    type Needs = needs::ConjugatePairs;
    const TAKES_HIERARCHIES: bool = true;

    fn map(&self, given: &Conditioned<'_>) -> Result<(Best<State>, EvidenceBound), Error> {
        self.run(given, |model, mut ascent| {
            let query = model.query();
            let mut point = Point::of(model.posterior(&ascent.approximation, &mut ascent.tables)?.modes());
            if self.has_blocks {
                // The modes of states that share tables may be impossible together.
                StateBlock::new(model.hierarchy, &model.pieces, Treatment::Maximise)?.choose(
                    &ascent.tables,
                    &mut point,
                    None,
                );
            }
            let ln_score = model.hierarchy.ln_score(&mut Pointwise::all(query), &point)?;
            let state = State::of_case(query.distribution.schema(), point.into_case(query));
            Ok((Best { state, ln_score }, ascent.report()))
        })
    }
}

impl MarginalMethod for Variational {
    fn marginals(&self, given: &Conditioned<'_>) -> Result<Approximate<Marginals, EvidenceBound>, Error> {
        self.run(given, |model, mut ascent| {
            let posterior = model.posterior(&ascent.approximation, &mut ascent.tables)?;
            let answer = Marginals::of_posterior(model.query().distribution.schema(), posterior, ascent.bound());
            Ok(Approximate { answer, estimated_ln_score: Some(ascent.bound()), quality: ascent.report() })
        })
    }
}
