//! Plain queries that hide a mentioned variable or an index.
//!
//! They are exact if no factor joins two [blocks](super::conjugate): each prior then has known parents and children, and each
//! hidden index picks among known values. Failing that, a few hidden indices are [tried in each state](super::conditioning).

use std::collections::BTreeSet;

use gpm_core::InputKind;
use gpm_core::ir::{Family, VariableId};
use rand::Rng;

use super::cohort::Cohort;
use super::conditioning::{Conditioning, filled};
use super::conjugate::pieces::{Law, Piece};
use super::conjugate::states::{Tables, Treatment};
use super::conjugate::{Approximation, ConjugateModel};
use super::listing::{Hierarchy, Keeping};
use super::point::{Point, Pointwise};
use super::predict;
use crate::Error;
use crate::answers::Posterior;
use crate::evidence::Case;
use crate::infer::approx::needs::{AffineNormals, ConjugatePairs, Needs};
use crate::infer::query::Query;
use crate::plain::Best;

/// Every block at its posterior.
struct Solved<'a> {
    model: ConjugateModel<'a>,
    approximation: Approximation,
    tables: Tables,
    ln_total: f64,
}

impl<'a> Solved<'a> {
    fn new(hierarchy: &'a Hierarchy<'a>, treatment: Treatment) -> Result<Self, Error> {
        let model = ConjugateModel::new(hierarchy, treatment)?;
        if let Some(piece) = model.pieces.iter().find(|piece| !stays_in_one_block(&model, piece)) {
            return Err(joins_hidden(hierarchy.query, piece.cohort));
        }
        let mut tables = model.states.tables();
        let mut approximation = model.at_priors(&mut tables)?;
        model.update_reals(&mut approximation)?;
        let ln_total = match treatment {
            Treatment::Maximise => model.bound_without_states(&approximation)?,
            _ => model.update_states(&mut approximation, &mut tables).and_then(|_| model.bound(&approximation))?,
        };
        Ok(Self { model, approximation, tables, ln_total })
    }

    fn possible(self) -> Result<Self, Error> {
        if self.ln_total > f64::NEG_INFINITY {
            Ok(self)
        } else {
            Err(self.model.impossible(&self.approximation.expectations))
        }
    }
}

fn stays_in_one_block(model: &ConjugateModel<'_>, piece: &Piece<'_>) -> bool {
    let is_switched = piece.components.switches.entries > 1;
    match &piece.law {
        Law::Table(law) => !is_switched || law.addresses.is_empty(),
        Law::Rate(_) => !is_switched,
        Law::Prior(law) => !is_switched && law.components.iter().all(|component| component.scaler.is_none()),
        Law::Normal(law) => (0..law.components.len()).all(|component| {
            let has_normals = law.inputs(component).iter().any(|input| model.normals.node(input.element()).is_some());
            match (has_normals, law.components[component].scaler.is_some()) {
                (false, false) => true,
                (true, true) => !is_switched && model.ties.holds_for(&model.normals, law, component),
                _ => !is_switched,
            }
        }),
    }
}

fn joins_hidden(query: &Query<'_>, cohort: &Cohort) -> Error {
    let positions = cohort.switches(query).into_iter().chain(cohort.hidden_reals(query));
    let variables: BTreeSet<_> = positions.map(|position| cohort.operands[position].variable).collect();
    let names: Vec<_> = variables.into_iter().map(|variable| query.model.ir().name_of(variable)).collect();
    let (statement, names) = (query.model.statement(cohort.factor), gpm_core::wording::Quoted(&names));
    Error::unsupported(format!("`{statement}` joins the hidden {names}, so there is no exact answer"))
}

/// Whether `Variational` takes a query's live factors.
pub fn is_conjugate(query: &Query<'_>) -> bool {
    Hierarchy::new(query, Keeping::Nothing)
        .is_ok_and(|hierarchy| ConjugateModel::new(&hierarchy, Treatment::MeanField).is_ok())
}

/// The methods that serve a query, as a sentence ends.
pub fn methods_that_serve(query: &Query<'_>) -> &'static str {
    let by_ep = Hierarchy::new(query, Keeping::Nothing).is_ok_and(|hierarchy| super::ep::serves(&hierarchy));
    let compiles = |needs: usize| !query.model.source.refused.contains(&needs);
    match (compiles(ConjugatePairs::NUMBER) && is_conjugate(query), compiles(AffineNormals::NUMBER) && by_ep) {
        (true, true) => "`Variational`, `Ep` or `Gibbs`",
        (true, false) => "`Variational` or `Gibbs`",
        (false, true) => "`Ep` or `Gibbs`",
        (false, false) => "`Gibbs`",
    }
}

/// Whether a `Probit` or a `Logistic` may have a hidden real parent. No schedule can predict its child.
pub fn hides_a_score(query: &Query<'_>) -> bool {
    let ir = query.model.ir();
    let mut scored =
        ir.factors.iter().filter(|factor| matches!(ir.family_of(factor), Family::Probit | Family::Logistic));
    scored.any(|factor| factor.scope.iter().any(|&variable| !query.is_discrete(variable) && query.has_gaps(variable)))
}

/// The error of a method that needs a hidden variable to be known.
pub fn needs_other_method(query: &Query<'_>, variable: VariableId) -> Error {
    let (name, methods) = (query.model.ir().name_of(variable), methods_that_serve(query));
    Error::unsupported(format!(
        "a value or an index mentions `{name}`, so this method needs it observed; use {methods}"
    ))
}

/// Tries the conjugate answer and then each state of the indices. If neither serves, the error says what would.
fn answer<T>(
    query: &Query<'_>,
    conjugate: impl FnOnce() -> Result<T, Error>,
    by_states: impl FnOnce(Conditioning<'_>) -> Result<T, Error>,
) -> Result<T, Error> {
    match conjugate() {
        Err(Error::InvalidInput { kind: InputKind::Unsupported, reason, .. }) => match Conditioning::of(query) {
            Some(conditioning) => by_states(conditioning),
            None => {
                let methods = methods_that_serve(query);
                Err(Error::unsupported(format!("{reason}; approximate with `marginals_with` and {methods}")))
            }
        },
        outcome => outcome,
    }
}

/// With the ln total.
pub fn marginals(query: &Query<'_>) -> Result<(Posterior, f64), Error> {
    let conjugate = || {
        let hierarchy = Hierarchy::new(query, Keeping::Joined)?;
        let mut solved = Solved::new(&hierarchy, Treatment::Sum)?.possible()?;
        let mut barren = hierarchy.cohorts.iter().filter(|cohort| !cohort.is_live);
        if let Some(cohort) = barren.find(|cohort| !predict::is_exact(query, cohort)) {
            return Err(joins_hidden(query, cohort));
        }
        Ok((solved.model.posterior(&solved.approximation, &mut solved.tables)?, solved.ln_total))
    };
    answer(query, conjugate, |conditioning| conditioning.marginals())
}

/// ln P(evidence) + ln Z
pub fn ln_total(query: &Query<'_>) -> Result<f64, Error> {
    let conjugate = || Ok(Solved::new(&Hierarchy::new(query, Keeping::Nothing)?, Treatment::Sum)?.ln_total);
    answer(query, conjugate, |conditioning| conditioning.ln_total())
}

/// Makes one exact draw.
type Drawer<'d> = &'d (dyn Fn(&mut dyn Rng) -> Result<Case, Error> + Sync);

/// Hands `take` the ln total, and a function that makes exact draws.
pub fn with_draws<T>(query: &Query<'_>, take: &mut dyn FnMut(f64, Drawer<'_>) -> Result<T, Error>) -> Result<T, Error> {
    let take = std::cell::RefCell::new(take);
    let conjugate = || {
        let hierarchy = Hierarchy::new(query, Keeping::Nothing)?;
        let Solved { model, approximation, tables, ln_total } = Solved::new(&hierarchy, Treatment::Sum)?.possible()?;
        take.borrow_mut()(ln_total, &|random| {
            let mut point = Point::new(query);
            model.states.choose(&tables, &mut point, Some(random));
            model.choose_reals(&approximation, &mut point, Some(random))?;
            hierarchy.draw_forwards(&hierarchy.barren, &mut Pointwise::all(query), &mut point, random)?;
            Ok(point.into_case(query))
        })
    };
    answer(query, conjugate, |conditioning| {
        let ln_totals = conditioning.ln_totals()?;
        take.borrow_mut()(conditioning.possible(&ln_totals)?, &|random| conditioning.draw(&ln_totals, random))
    })
}

/// The best states, with the hidden reals integrated out of the choice and then set to their means.
pub fn map(query: &Query<'_>) -> Result<Best<Case>, Error> {
    let conjugate = || {
        let hierarchy = Hierarchy::new(query, Keeping::Tables)?;
        let is_whole_number = |variable: VariableId| query.is_discrete(variable) || query.is_count(variable);
        let mut barren = hierarchy.cohorts.iter().filter(|cohort| !cohort.is_live);
        if let Some(cohort) = barren.find(|cohort| is_whole_number(cohort.last().variable)) {
            return Err(joins_hidden(query, cohort));
        }
        let Solved { model, approximation, mut tables, ln_total } =
            Solved::new(&hierarchy, Treatment::Maximise)?.possible()?;
        let mut point = Point::new(query);
        model.fill_tables(&approximation.expectations, &mut tables);
        let ln_score = ln_total + model.states.choose(&tables, &mut point, None);
        if ln_score == f64::NEG_INFINITY {
            return Err(model.impossible(&approximation.expectations));
        }
        let states = |variable| query.is_discrete(variable).then(|| point.column(variable).states.clone());
        let with_states = filled(query, query.variables_with_gaps().filter_map(|at| Some((at, states(at)?))));
        let given_states = Query::hiding_mentions(query.distribution, query.model, &with_states)?;
        Ok(Best { state: marginals(&given_states)?.0.modes(), ln_score })
    };
    answer(query, conjugate, |conditioning| conditioning.map())
}

/// ln of the product of a query's factors and likelihoods, at each of some states.
pub fn ln_scores(query: &Query<'_>, states: impl Iterator<Item = Case>) -> Result<Vec<f64>, Error> {
    let hierarchy = Hierarchy::new(query, Keeping::Nothing)?;
    let mut factors = Pointwise::all(query);
    states.map(|case| hierarchy.ln_score(&mut factors, &Point::of(case))).collect()
}
