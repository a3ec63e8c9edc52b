//! Where a forecast starts: the posterior, given the past, of the hidden elements that later steps read.
//!
//! If that is one element, its marginal is all there is to it. Several states need their joint table. Anything else comes
//! from the filter, whose equations keep the digits that a covariance would lose.

use std::rc::Rc;

use gpm_core::ir::VariableId;
use gpm_core::plates::reaches;

use super::mixture::{Mixture, Regime};
use super::splice::one_step;
use crate::Error;
use crate::answers::{Belief, Posterior};
use crate::evidence::Case;
use crate::infer::exact::unrolled::Carried;
use crate::infer::filter::{Past, carried_of, gaps_read_later, is_global};
use crate::infer::gaussian::is_gaussian;
use crate::infer::gaussian::kept::KeptReals;
use crate::infer::query::{Element, Query, mix, mix_variances};
use crate::math::square_root::RootMoments;
use crate::math::{inner, substitute};
use crate::model::SizedModel;

const ADVICE: &str = "A forecast needs the exact posterior of the past. Observe more of its states, or draw past and \
                      future together with `samples_with` and `Gibbs`";

pub struct Outset {
    /// The first step that the posterior is not about.
    pub step: usize,
    pub strands: Vec<Strand>,
    /// The marginal of each variable outside the plate that has gaps.
    pub globals: Vec<(VariableId, Belief)>,
}

/// Variables in the plate that are independent of all its others.
pub struct Strand {
    pub variables: Vec<VariableId>,
    /// Its elements are counted from the first step of all.
    pub mixture: Mixture,
}

impl Outset {
    /// The query has all of the past that is known.
    pub fn of_evidence(query: &Query<'_>) -> Result<Self, Error> {
        Self::infer(query).map_err(|error| error.with_advice(ADVICE))
    }

    fn infer(query: &Query<'_>) -> Result<Self, Error> {
        let model = query.model;
        let (reaches, _) = reaches(model.ir())?;
        let mut gaps = gaps_read_later(query, &reaches);
        gaps.retain(|&(variable, _)| is_read_in_plate(model, variable));

        // This also finds out whether the past is possible, and whether rounding would decide the answer.
        let (marginals, _) = query.marginals()?;

        let mut filtered = None;
        let mut strands = Vec::new();
        for includes in independent_groups(model) {
            let variables: Vec<_> = in_plate(model).filter(|&variable| includes[variable]).collect();
            let kept: Vec<_> = gaps.iter().copied().filter(|&(variable, _)| includes[variable]).collect();
            let mixture = match without_filter(query, &marginals, &includes, &kept)? {
                Some(mixture) => mixture,
                None => {
                    let past = filtered.take().map_or_else(|| filter(query), Ok)?;
                    let mut mixture = of_branches(model, filtered.insert(past));
                    mixture.retain(|element| kept.contains(&element));
                    mixture
                }
            };
            strands.push(Strand { variables, mixture });
        }
        strands.retain(|strand| !strand.variables.is_empty());

        let hidden = query.variables_with_gaps().filter(|&variable| is_global(model, variable));
        let globals = hidden.map(|variable| (variable, marginals.belief(variable).clone())).collect();
        Ok(Self { step: query.plates.lengths[0], strands, globals })
    }

    /// `window` has the filter's evidence on the variables outside the plate.
    pub fn of_filter(model: &SizedModel, past: &Past, window: &Case) -> Self {
        let mixture = of_branches(model, past);
        let carried = mixture.states.iter().chain(mixture.coordinates.iter().map(|(element, _)| element));
        let mut hidden: Vec<_> = carried.map(|&(variable, _)| variable).filter(|&id| is_global(model, id)).collect();
        hidden.dedup();
        let globals = hidden.into_iter().map(|id| (id, belief_of_global(model, &mixture, window, id))).collect();
        Self { step: past.steps, strands: vec![Strand { variables: in_plate(model).collect(), mixture }], globals }
    }
}

fn in_plate(model: &SizedModel) -> impl Iterator<Item = VariableId> {
    (0..model.variables.len()).filter(|&variable| !is_global(model, variable))
}

fn is_read_in_plate(model: &SizedModel, variable: VariableId) -> bool {
    let mut stepwise =
        model.ir().factors.iter().filter(|factor| factor.child().is_some_and(|id| !is_global(model, id)));
    stepwise.any(|factor| factor.scope.contains(&variable))
}

/// For each group that no factor joins to another, whether each variable is in it.
fn independent_groups(model: &SizedModel) -> Vec<Vec<bool>> {
    match model.parts() {
        [] => vec![vec![true; model.variables.len()]],
        parts => parts.iter().map(|part| part.includes.clone()).collect(),
    }
}

/// The posterior over the `kept` elements of the group that `includes` marks, unless only a filter can find it.
fn without_filter(
    query: &Query<'_>,
    marginals: &Posterior,
    includes: &[bool],
    kept: &[Element],
) -> Result<Option<Mixture>, Error> {
    let has_hidden_states = query.variables_with_gaps().any(|id| includes[id] && query.is_discrete(id));
    let from_marginal = match *kept {
        [] => Some(of_table(query.model, Carried::default(), [1.0])),
        [state] if query.is_discrete(state.0) => Some(of_one_state(query, marginals, state)),
        [real] if !has_hidden_states => of_one_real(query, marginals, real),
        _ => None,
    };
    // With no step to take, a filter knows nothing yet of the variables outside the plate.
    let has_no_steps = query.plates.lengths[0] == 0;
    let has_only_states = kept.iter().all(|&(variable, _)| query.is_discrete(variable));
    match from_marginal {
        None if has_no_steps || has_only_states => of_parts(query, kept).map(Some),
        mixture => Ok(mixture),
    }
}

fn empty(model: &SizedModel, carried: Carried) -> Mixture {
    let cards = carried.states.iter().map(|&(variable, _)| model.variables[variable].card).collect();
    Mixture::empty(carried.states, cards, carried.coordinates)
}

/// Adds a probability for each joint state, all with the same reals.
fn add_part(mixture: &mut Mixture, probabilities: impl IntoIterator<Item = f64>, reals: RootMoments) {
    let reals = Rc::new(reals);
    for (entry, probability) in probabilities.into_iter().enumerate() {
        mixture.add(entry, Regime { probability, reals: reals.clone() });
    }
}

/// Where no real is carried.
fn of_table(model: &SizedModel, carried: Carried, probabilities: impl IntoIterator<Item = f64>) -> Mixture {
    let mut mixture = empty(model, carried);
    add_part(&mut mixture, probabilities, RootMoments::default());
    mixture
}

fn of_one_state(query: &Query<'_>, marginals: &Posterior, state @ (variable, element): Element) -> Mixture {
    let card = query.card(variable);
    let probabilities = &marginals.belief(variable).probabilities[element * card..][..card];
    of_table(query.model, carried_of(query, &[state]), probabilities.iter().copied())
}

/// By elimination on the unrolled graph.
fn of_parts(query: &Query<'_>, kept: &[Element]) -> Result<Mixture, Error> {
    let mut mixture = empty(query.model, carried_of(query, kept));
    for part in query.parts(kept)?.parts {
        let reals = root_moments(&part.reals, mixture.coordinates.len());
        add_part(&mut mixture, part.ln.iter().map(|ln| ln.exp()), reals);
    }
    Ok(mixture)
}

/// `None` unless it is normal, and its covariance is far enough from singular to have kept its digits.
fn of_one_real(query: &Query<'_>, marginals: &Posterior, real @ (variable, element): Element) -> Option<Mixture> {
    /// The least share of a coordinate's variance that the others may leave unexplained.
    const LEAST_SHARE: f64 = 1e-4;
    if !query.model.variables[variable].conditionals.iter().all(|&factor| is_gaussian(query, factor)) {
        return None;
    }
    let mut mixture = empty(query.model, carried_of(query, &[real]));
    let Belief { means, covs, .. } = marginals.belief(variable);
    let width = query.width(variable);
    let gaps: Vec<_> = mixture.coordinates.iter().map(|&(_, coordinate)| coordinate).collect();
    let entry = |i: usize, j: usize| covs[(element * width + i) * width + j];
    let cov: Vec<_> = gaps.iter().flat_map(|&i| gaps.iter().map(move |&j| entry(i, j))).collect();
    let mut reals = RootMoments::certain(gaps.iter().map(|&i| means[element * width + i]).collect());
    reals.add_cov(&cov, gaps.len());
    let is_precise = gaps.iter().enumerate().all(|(at, &i)| reals.row(at)[at].powi(2) >= LEAST_SHARE * entry(i, i));
    add_part(&mut mixture, [1.0], reals);
    is_precise.then_some(mixture)
}

/// A filter that has taken every step of a query.
fn filter(query: &Query<'_>) -> Result<Past, Error> {
    let mut past = Past::default();
    for step in 0..query.plates.lengths[0] {
        let advance = past.advance(query.distribution, &one_step(query.model, query.case, step), true)?;
        past = advance.next.expect("the filter moved");
    }
    Ok(past)
}

fn of_branches(model: &SizedModel, past: &Past) -> Mixture {
    let mut mixture = empty(model, past.carried.clone());
    for branch in &past.branches {
        let reals = root_moments(&branch.equations, mixture.coordinates.len());
        add_part(&mut mixture, branch.ln.iter().map(|ln| ln.exp()), reals);
    }
    mixture
}

/// Of this many coordinates. The noise of each equation is one source of their variance.
fn root_moments(reals: &KeptReals, size: usize) -> RootMoments {
    if size == 0 {
        return RootMoments::default();
    }
    let mut moments = RootMoments::certain(reals.means());
    match reals {
        KeptReals::Plain(triangle) => {
            for equation in 0..size {
                let mut source = vec![0.0; triangle.width];
                let noise = |row: usize, variance: f64| if row == equation { variance.sqrt() } else { 0.0 };
                substitute(&triangle.rows, triangle.width, &mut source, noise);
                moments.add_source(&mut source[..size]);
            }
        }
        KeptReals::Pivoted(pivoted) => {
            for (variance, response) in pivoted.responses() {
                let mut source: Vec<_> = response.into_iter().map(|entry| (entry * variance.sqrt()).to_f64()).collect();
                moments.add_source(&mut source);
            }
        }
        KeptReals::Moments { cov, .. } => moments.add_cov(cov, size),
    }
    moments
}

/// The marginal of a variable outside the plate, whose gaps the mixture carries.
fn belief_of_global(model: &SizedModel, mixture: &Mixture, seen: &Case, variable: VariableId) -> Belief {
    let form = &model.variables[variable];
    let regimes = mixture.regimes.iter().enumerate().filter_map(|(entry, regime)| Some((entry, regime.as_ref()?)));
    let mut belief = Belief::default();
    if let Some(digit) = mixture.digit((variable, 0)) {
        belief.probabilities = vec![0.0; form.card];
        regimes.for_each(|(entry, regime)| belief.probabilities[digit.of(entry)] += regime.probability);
        return belief;
    }
    belief.means = vec![0.0; form.width];
    belief.covs = vec![0.0; form.spread];
    let positions: Vec<_> = (0..form.width).map(|coordinate| mixture.position(((variable, 0), coordinate))).collect();
    let observed = |coordinate: usize| seen.columns[variable].as_ref().map_or(0.0, |column| column.reals[coordinate]);
    let mut total = 0.0;
    for (_, Regime { probability, reals }) in regimes {
        let mean: Vec<_> =
            (0..form.width).map(|i| positions[i].map_or_else(|| observed(i), |at| reals.means[at])).collect();
        let row = |i: usize| positions[i].map_or(&[][..], |at| reals.row(at));
        let cov = |i: usize, j: usize| {
            let shared = row(i).len().min(row(j).len());
            inner(&row(i)[..shared], &row(j)[..shared])
        };
        if form.spread == form.width {
            mix_variances(&mut belief.means, &mut belief.covs, total, &mean, |i| cov(i, i), *probability);
        } else {
            mix(&mut belief.means, &mut belief.covs, total, &mean, cov, *probability);
        }
        total += probability;
    }
    belief
}
