//! Gibbs sampling from a start that the user chooses, and which kind of sweep then serves a query.

use gpm_core::InputKind;

use super::gibbs::Gibbs;
use super::quality::{BlindSpots, Checks, SamplingQuality};
use super::sampler::{Fold, Sampler};
use super::scouts::StartStates;
use crate::Error;
use crate::answers::State;
use crate::evidence::{Case, IGNORED};
use crate::infer::conditioned::Conditioned;
use crate::infer::hierarchy::variational::starts::check_column;
use crate::infer::query::Query;
use crate::plain::Sealed;

/// [`Gibbs`] with a [start](Gibbs::start), and the same settings. It reports on the mode that it starts in.
#[derive(Debug, Clone, PartialEq)]
#[must_use]
pub struct StartedGibbs {
    pub(crate) settings: Gibbs,
    pub(crate) start: State,
}

impl Gibbs {
    /// Starts every chain from these values, such as a label for each hidden state in a `…PartialState`, or the `modes()` of
    /// [`Variational`](crate::Variational). What it leaves out is drawn given the rest, and what is observed stays as it is.
    ///
    /// No scout then looks for other modes, so where labels can be permuted, the answer is about this mode alone. Chains that
    /// leave it and disagree are still an error.
    ///
    /// ```
    /// use gpm::prelude::*;
    ///
    /// model! {
    ///     struct Herds {
    ///         plate c in 2 { centre[c]: f64; centre[c] = Normal { mean: 0, cov: 100 }; }
    ///         plate i {
    ///             herd[i]: 0..2;  herd[i] = [0.5, 0.5];
    ///             mass[i]: f64;   mass[i] = Normal { mean: centre[herd[i]], cov: 1 };
    ///         }
    ///     }
    /// }
    ///
    /// let (herds, seen) = (Herds::new(), Herds::evidence().mass([-9.0, -11.0, 9.5, 10.5]));
    /// let guess = herds.marginals_with(Variational::default(), &seen)?.modes();
    /// let belief = herds.marginals_with(Gibbs::default().start(guess), &seen)?;
    /// assert!((belief.centre().mean[0].abs() - 9.95).abs() < 0.05);
    /// # Ok::<(), gpm::Error>(())
    /// ```
    pub fn start(self, start: impl Into<State>) -> StartedGibbs {
        StartedGibbs { settings: self, start: start.into() }
    }
}

impl StartedGibbs {
    /// As [`Gibbs::draws`].
    pub fn draws(self, draws: usize) -> Self {
        Self { settings: self.settings.draws(draws), ..self }
    }

    /// As [`Gibbs::chains`].
    pub fn chains(self, chains: usize) -> Self {
        Self { settings: self.settings.chains(chains), ..self }
    }

    /// As [`Gibbs::burn_in`].
    pub fn burn_in(self, burn_in: usize) -> Self {
        Self { settings: self.settings.burn_in(burn_in), ..self }
    }

    /// As [`Gibbs::thin`].
    pub fn thin(self, thin: usize) -> Self {
        Self { settings: self.settings.thin(thin), ..self }
    }

    /// As [`Gibbs::seed`].
    pub fn seed(self, seed: u64) -> Self {
        Self { settings: self.settings.seed(seed), ..self }
    }

    /// As [`Gibbs::max_r_hat`].
    pub fn max_r_hat(self, max_r_hat: f64) -> Self {
        Self { settings: self.settings.max_r_hat(max_r_hat), ..self }
    }

    /// As [`Gibbs::without_blocks`].
    pub fn without_blocks(self) -> Self {
        Self { settings: self.settings.without_blocks(), ..self }
    }
}

impl Sealed for StartedGibbs {}

impl Sampler for StartedGibbs {
    type Draw<S> = S;
    const DRAWS_HIERARCHIES: bool = true;

    fn draw<S>(state: S, _: f64) -> S {
        state
    }

    fn size(&self) -> usize {
        self.settings.size()
    }

    fn checks(&self) -> Result<Checks, Error> {
        self.settings.checks()
    }

    fn check_room(&self, given: &Conditioned<'_>) -> Result<(), Error> {
        self.settings.check_room(given)
    }

    fn run(&self, given: &Conditioned<'_>, fold: &mut impl Fold) -> Result<BlindSpots, Error> {
        self.settings.run_from(given, Some(&self.start), fold)
    }

    fn lengthened(&self, given: &Conditioned<'_>, quality: &SamplingQuality) -> Option<Self> {
        Some(Self { settings: self.settings.lengthened(given, quality)?, start: self.start.clone() })
    }
}

/// The values of a start, if it is of this model and has the evidence's shape.
pub fn checked_start(given: &Conditioned<'_>, state: &State) -> Result<Case, Error> {
    given.distribution().schema().check_owns(&state.schema, "start")?;
    let case = state.view().to_case();
    given.as_query(|query| {
        let mut variables = query.variables_with_gaps();
        variables.try_for_each(|at| case.columns[at].iter().try_for_each(|column| check_column(query, at, column)))
    })?;
    Ok(case)
}

/// The states of a start, if it has one for every gap.
fn whole_states(query: &Query<'_>, start: &Case) -> Option<StartStates> {
    let of_variable = |variable: usize| {
        let wished = |element: usize| start.columns[variable].as_ref()?.states.get(element).copied();
        let state = |element| query.state(variable, element).map(|seen| seen as u32).or_else(|| wished(element));
        let elements = if query.is_discrete(variable) { query.elements(variable) } else { 0 };
        (0..elements).map(|element| state(element).filter(|&state| state < IGNORED)).collect()
    };
    (0..query.columns.len()).map(of_variable).collect()
}

/// Runs sweeps of tables or of elements, which the exact engines draw for, from the start's states if there is one. `None` if
/// only sweeps of a point can serve the query, or can take that start.
pub fn try_engines<T>(
    given: &Conditioned<'_>,
    start: Option<&Case>,
    run: impl FnOnce(Option<StartStates>) -> Result<T, Error>,
) -> Option<Result<T, Error>> {
    let is_scored_at_points = matches!(given, Conditioned::Columns(query) if query.is_scored_at_points());
    if given.hierarchy().is_some() || (is_scored_at_points && start.is_some()) {
        return None;
    }
    let wanted = match start {
        Some(start) => Some(given.as_query(|query| Ok(whole_states(query, start))).ok()??),
        None => None,
    };
    // The engines may serve even so, if the gaps that they could not integrate out have nothing known below them.
    match run(wanted) {
        Err(Error::InvalidInput { kind: InputKind::Unsupported, .. }) if is_scored_at_points => None,
        outcome => Some(outcome),
    }
}
