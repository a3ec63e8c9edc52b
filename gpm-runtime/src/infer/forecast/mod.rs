//! Forecasts: the marginals of the steps that follow a chain's evidence, in time linear in their number.
//!
//! Let s be the hidden states and x the hidden real coordinates that later steps still read. The forecast carries
//!
//! ```text
//! P(s),   E[x | s],   Cov[x | s]
//! ```
//!
//! forward, one element at a time. A discrete child extends s by its table. A real child, `mean + weights · x + noise` for
//! each s, extends x. What nothing reads any longer is summed out, by the laws of total expectation and total variance.
//!
//! No step approximates. Nothing is observed in the future, so no density ever weighs the states, and a real child is
//! linear in x: its first two moments need only those of x, however far from normal x has become. See Costa, Fragoso and
//! Marques, *Discrete-Time Markov Jump Linear Systems* (2005), chapter 3.
//!
//! `start` finds the first such `mixture` from the past, and `propagate` carries it on, through each `child`. The `tally` adds
//! up the answers, and `quantiles` inverts them.

mod child;
mod mixture;
mod propagate;
pub mod quantiles;
mod splice;
mod start;
mod tally;

use gpm_core::plates::reaches;
use gpm_core::wording::Count;
use propagate::Propagation;
use quantiles::NormalMixtures;
use splice::{Excerpt, spliced, steps_of};
use start::Outset;
use tally::FutureMarginals;

use super::Distribution;
use super::filter::{Past, is_global};
use super::query::Query;
use crate::Error;
use crate::answers::Posterior;
use crate::evidence::Case;
use crate::model::SizedModel;

/// The marginals of the future steps, and of the variables outside the plate.
pub struct Outlook {
    pub steps: usize,
    pub posterior: Posterior,
    pub mixtures: NormalMixtures,
}

/// Refuses a model whose present would depend on how much future there is.
pub fn check_can_forecast(model: &SizedModel) -> Result<(), Error> {
    let ir = model.ir();
    if ir.axes.len() != 1 {
        return Err(Error::unsupported("a forecast needs a model with one plate, and no edges"));
    }
    reaches(ir).map_err(|error| Error::unsupported(format!("{error} and no forecast")))?;
    let is_stepwise = |&variable: &usize| !is_global(model, variable);
    match ir.factors.iter().position(|factor| factor.child().is_none() && factor.scope.iter().any(is_stepwise)) {
        None => Ok(()),
        Some(clique) => Err(Error::unsupported(format!(
            "`{}` lets later steps bear on earlier ones, so this model has no forecast; ask for the `marginals` of evidence \
             that ends in gaps",
            model.statement(clique)
        ))),
    }
}

/// The steps of `future`, after those of `past`.
pub fn after_evidence(distribution: &Distribution, past: &Case, future: &Case) -> Result<Outlook, Error> {
    let model = &*distribution.model;
    let steps = steps_of(model, past)?.unwrap_or(0);
    let whole = Query::in_stream(distribution, past, 0..steps)?;
    // Nothing is inferred from blank steps at the end, which are cheaper to forecast through.
    let known = (0..steps).rfind(|&step| is_informed(&whole, step)).map_or(0, |last| last + 1);
    let (_, window) = reaches(model.ir())?;
    let recent = Excerpt { case: past, steps: known.saturating_sub(window)..steps };
    forecast(distribution, recent, steps, future, || {
        let head = spliced(model, past, &[Excerpt { case: past, steps: 0..known }]);
        Outset::of_evidence(&Query::in_stream(distribution, &head, 0..known)?)
    })
}

/// The steps of `future`, after those that a filter has taken.
pub fn after_filter(distribution: &Distribution, past: &Past, future: &Case) -> Result<Outlook, Error> {
    let model = &*distribution.model;
    if past.steps == 0 {
        return after_evidence(distribution, &spliced(model, future, &[]), future);
    }
    let window = past.evidence_with(model, None)?;
    let recent = Excerpt { case: &window, steps: 0..past.window.len() };
    forecast(distribution, recent, past.steps, future, || Ok(Outset::of_filter(model, past, &window)))
}

/// Whether a step has a finding that says something of the hidden variables.
fn is_informed(query: &Query<'_>, step: usize) -> bool {
    query.model.ir().variables.iter().enumerate().any(|(id, variable)| {
        let is_given = variable.given || query.origin + step < variable.given_first;
        !is_global(query.model, id) && !is_given && !query.is_blank((id, step)) && !query.is_set((id, step))
    })
}

/// `recent` ends the past, which has `past_steps`. It goes back as far as the steps after the start can read.
fn forecast(
    distribution: &Distribution,
    recent: Excerpt<'_>,
    past_steps: usize,
    future: &Case,
    start: impl FnOnce() -> Result<Outset, Error>,
) -> Result<Outlook, Error> {
    let model = &*distribution.model;
    let unknown_length =
        || Error::missing("nothing says how many steps to forecast; pass their number, or call `shape`");
    let steps = steps_of(model, future)?.ok_or_else(unknown_length)?;
    let too_many = || Error::too_large(format!("{steps} steps are too many to forecast"));
    let end = past_steps.checked_add(steps).ok_or_else(too_many)?;

    let future = with_globals_of(model, future, recent.case)?;
    check_has_givens(model, &future, steps)?;
    let answered = Query::in_stream(distribution, &future, past_steps..end)?;
    check_is_unobserved(&answered)?;
    let mut tally = FutureMarginals::new(&answered)?;

    let origin = past_steps - recent.steps.len();
    let joined = spliced(model, &future, &[recent, Excerpt { case: &future, steps: 0..steps }]);
    let query = Query::in_stream(distribution, &joined, origin..end)?;
    query.check_tables_fit()?;
    let Outset { step, strands, globals } = start()?;
    for strand in strands {
        Propagation::new(&query, strand, &mut tally)?.run(step..end)?;
    }
    let (mut beliefs, mixtures) = tally.finish();
    for (variable, belief) in globals {
        beliefs[variable] = belief;
    }
    Ok(Outlook { steps, posterior: Posterior::new(&answered, beliefs)?, mixtures })
}

/// The future with the past's evidence on the variables outside the plate, which it may repeat and must not change.
fn with_globals_of(model: &SizedModel, future: &Case, past: &Case) -> Result<Case, Error> {
    let mut case = future.clone();
    for variable in (0..case.columns.len()).filter(|&variable| is_global(model, variable)) {
        let says_something =
            case.columns[variable].as_ref().is_some_and(|new| new.has_values() || !new.weights.is_empty());
        if says_something && case.columns[variable] != past.columns[variable] {
            let name = model.ir().name_of(variable);
            return Err(Error::value(format!("`{name}` is outside the plate, so it stays as the past has it")));
        }
        case.columns[variable].clone_from(&past.columns[variable]);
    }
    Ok(case)
}

fn check_has_givens(model: &SizedModel, future: &Case, steps: usize) -> Result<(), Error> {
    let is_lacking = |&&given: &&usize| steps > 0 && !is_global(model, given) && future.columns[given].is_none();
    let Some(&given) = model.givens.iter().find(is_lacking) else { return Ok(()) };
    Err(Error::missing(format!(
        "`{}` is {}, so a forecast needs it for the next {}; in place of their number, pass evidence that has it",
        model.ir().name_of(given),
        model.ir().variables[given].standing(),
        Count(steps, "step"),
    )))
}

fn check_is_unobserved(future: &Query<'_>) -> Result<(), Error> {
    match (0..future.plates.lengths[0]).find(|&step| is_informed(future, step)) {
        None => Ok(()),
        Some(step) => Err(Error::unsupported(format!(
            "the future of a forecast has only givens and `Do`, but {} ahead something is observed; to condition on it, \
             ask for the `marginals` of past and future together",
            Count(step + 1, "step")
        ))),
    }
}
