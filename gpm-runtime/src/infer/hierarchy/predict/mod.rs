//! The marginals of barren elements, from those of their parents.
//!
//! They are visited parents first. Each is a mixture over the entries of its hidden discrete parents, which count as
//! independent of each other and of its other parents. Normals keep their covariances with each other.

mod covariances;
mod fields;
mod reals;
mod scalers;

use std::sync::Arc;

use covariances::{Covariances, LiveCovariance};
use fields::has_hidden_field;
use gpm_core::ir::{Family, VariableId};
use scalers::Scalers;

use super::affine_field::affine_evaluator;
use super::cohort::{Cohort, Standing};
use super::conjugate::pieces::{check_is_taken_apart, check_prior, is_normal, not_conjugate};
use super::evaluation::Evaluator;
use super::listing::{Hierarchy, Keeping};
use super::point::probability_in;
use super::switches::{Setting, Switches};
use crate::Error;
use crate::answers::{Belief, Posterior};
use crate::infer::query::{Element, Query};
use crate::math::{add_scaled, exp};
use crate::model::Prepared;
use crate::support::buffers::try_filled;

/// A product in which 0 beats infinity, as for an entry of a covariance that is infinite in other directions.
#[inline]
pub fn times(a: f64, b: f64) -> f64 {
    if a == 0.0 || b == 0.0 { 0.0 } else { a * b }
}

/// Whether a variable's marginals are so many that they wait until they are asked for. Nothing may depend on them.
fn is_deferred(hierarchy: &Hierarchy<'_>, variable: VariableId) -> bool {
    const MOST_UNASKED: usize = 1 << 16;
    let query = hierarchy.query;
    query.model.variables[variable].is_leaf
        && query.has_gaps(variable)
        && query.elements(variable).saturating_mul(query.card(variable)) > MOST_UNASKED
        && !(0..query.elements(variable)).any(|element| hierarchy.is_live((variable, element)))
}

/// Room for the marginals of each variable with gaps. The known reals are filled in.
pub fn blank_beliefs(hierarchy: &Hierarchy<'_>) -> Result<Vec<Belief>, Error> {
    let query = hierarchy.query;
    let variables: Vec<_> = query.variables_with_gaps().filter(|&variable| !is_deferred(hierarchy, variable)).collect();
    let numbers = |&variable: &VariableId| {
        let form = &query.model.variables[variable];
        query.elements(variable) as f64 * if form.card > 0 { form.card } else { form.width + form.spread } as f64
    };
    let bytes = 8.0 * variables.iter().map(numbers).sum::<f64>();
    if bytes > query.distribution.budget as f64 {
        return Err(query.over_budget(bytes));
    }

    let mut beliefs = vec![Belief::default(); query.columns.len()];
    for variable in variables {
        let (belief, form, elements) =
            (&mut beliefs[variable], &query.model.variables[variable], query.elements(variable));
        if form.card > 0 {
            belief.probabilities = try_filled(0.0, elements * form.card)?;
            continue;
        }
        belief.means = (0..elements).flat_map(|element| query.reals(variable, element)).copied().collect();
        belief.covs = try_filled(0.0, elements * form.spread)?;
        if form.prior.is_some() {
            belief.laws = try_filled(f64::NAN, elements * query.model.slot_of(form.conditionals[0]).layout.block_len)?;
        }
    }
    Ok(beliefs)
}

/// Adds the barren elements to the marginals of the live ones. `covariance` gives that of two live normals.
pub fn complete(
    hierarchy: &Hierarchy<'_>,
    beliefs: Vec<Belief>,
    covariance: LiveCovariance<'_>,
) -> Result<Posterior, Error> {
    let query = hierarchy.query;
    let mut predictor = Predictor::new(hierarchy, beliefs, covariance)?;
    hierarchy.barren.iter().try_for_each(|&element| predictor.predict(element))?;
    let beliefs = predictor.beliefs;
    let deferred: Vec<_> = query.variables_with_gaps().filter(|&variable| is_deferred(hierarchy, variable)).collect();
    let predictions: Vec<_> = deferred.iter().map(|&variable| defer(query, &beliefs, variable)).collect();
    let posterior = Posterior::new(query, beliefs)?;
    Ok(deferred.into_iter().zip(predictions).fold(posterior, |all, (variable, later)| all.predicting(variable, later)))
}

/// What works out a deferred variable's marginals. Its parents are states and rows, so it needs no covariances.
fn defer(query: &Query<'_>, beliefs: &[Belief], variable: VariableId) -> Arc<dyn Fn() -> Belief + Send + Sync> {
    let is_parent =
        |other| query.model.variables[variable].conditionals.iter().any(|&at| query.scope(at).contains(&other));
    let of_parent =
        |(other, belief): (usize, &Belief)| if is_parent(other) { belief.clone() } else { Belief::default() };
    let parents: Vec<_> = beliefs.iter().enumerate().map(of_parent).collect();
    let (distribution, case) = (query.distribution.clone(), query.case.clone());
    let predict = move || {
        let query = Query::hiding_mentions(&distribution, &distribution.model, &case)?;
        let hierarchy = Hierarchy::new(&query, Keeping::Nothing)?;
        let mut beliefs = parents.clone();
        beliefs[variable].probabilities = vec![0.0; query.elements(variable) * query.card(variable)];
        let mut none = |_, _| unreachable!("a table has no normal parent");
        let mut predictor = Predictor::without_checks(&hierarchy, beliefs, &mut none);
        hierarchy.barren.iter().filter(|element| element.0 == variable).try_for_each(|&at| predictor.predict(at))?;
        Ok::<_, Error>(predictor.beliefs.swap_remove(variable))
    };
    Arc::new(move || predict().expect("each step but the sums has been taken before"))
}

/// Whether the marginals of a barren cohort's children are exact, if those of their parents are.
pub fn is_exact(query: &Query<'_>, cohort: &Cohort) -> bool {
    let parents = cohort.operands[..cohort.operands.len() - 1].iter();
    let hidden: Vec<_> =
        parents.filter(|parent| parent.standing == Standing::Hidden).map(|parent| parent.variable).collect();
    let lineages: Vec<_> = hidden.iter().map(|&variable| hidden_lineage(query, variable)).collect();
    if has_hidden_field(query, cohort) {
        // The closed form needs a score that is exactly normal: no mixture, and with no hidden precision.
        let of_reals = hidden.iter().zip(&lineages).filter(|(variable, _)| !query.is_discrete(**variable));
        let mut ancestors = of_reals.flat_map(|(_, lineage)| (0..lineage.len()).filter(|&at| lineage[at]));
        let is_probit = query.model.slot_of(cohort.factor).layout.family == Family::Probit;
        if !(is_probit && ancestors.all(|variable| is_normal(query, variable))) {
            return false;
        }
    }
    let is_accounted_for = |first: usize, second: usize| {
        let mut shared = (0..query.columns.len()).filter(|&at| lineages[first][at] && lineages[second][at]);
        match [first, second].map(|at| query.is_discrete(hidden[at])) {
            [true, true] => false,
            // Of two rows or scalers, each entry has one. A variance is the sum of the mean's and the noise's.
            [false, false] if !(is_normal(query, hidden[first]) && is_normal(query, hidden[second])) => true,
            [false, false] => shared.all(|variable| !query.is_discrete(variable)),
            _ => shared.next().is_none(),
        }
    };
    (0..hidden.len()).all(|first| (0..first).all(|second| is_accounted_for(first, second)))
}

/// For each variable, whether it is this one or an ancestor of it, along variables that have gaps.
fn hidden_lineage(query: &Query<'_>, variable: VariableId) -> Vec<bool> {
    let mut is_reached = vec![false; query.columns.len()];
    let mut pending = vec![variable];
    while let Some(child) = pending.pop() {
        if query.has_gaps(child) && !std::mem::replace(&mut is_reached[child], true) {
            pending.extend(query.model.variables[child].conditionals.iter().flat_map(|&factor| query.scope(factor)));
        }
    }
    is_reached
}

/// How the children of one barren cohort are predicted.
struct Forecaster<'a> {
    /// Its hidden discrete parents.
    switches: Switches,
    evaluator: Evaluator<'a>,
    /// Whether some real parent or mention is hidden.
    is_uncertain: bool,
    /// Whether those are all in one affine field.
    has_field: bool,
}

struct Predictor<'a, 'c> {
    hierarchy: &'a Hierarchy<'a>,
    beliefs: Vec<Belief>,
    /// For each cohort, once it has been met.
    forecasters: Vec<Option<Forecaster<'a>>>,
    covariances: Covariances<'c>,
    scalers: Scalers,
    setting: Setting,
}

/// The mean of any real element.
fn mean_of<'b>(query: &Query<'b>, beliefs: &'b [Belief], (variable, element): Element) -> &'b [f64] {
    let width = query.width(variable);
    beliefs[variable]
        .means
        .get(element * width..(element + 1) * width)
        .unwrap_or_else(|| query.reals(variable, element))
}

impl<'a, 'c> Predictor<'a, 'c> {
    fn new(hierarchy: &'a Hierarchy<'a>, beliefs: Vec<Belief>, covariance: LiveCovariance<'c>) -> Result<Self, Error> {
        for cohort in hierarchy.cohorts.iter().filter(|cohort| !cohort.is_live) {
            check_is_taken_apart(hierarchy.query, cohort)?;
            hierarchy.query.model.check_tables_fit_among(|factor| factor == cohort.factor)?;
        }
        Ok(Self::without_checks(hierarchy, beliefs, covariance))
    }

    fn without_checks(hierarchy: &'a Hierarchy<'a>, beliefs: Vec<Belief>, covariance: LiveCovariance<'c>) -> Self {
        Self {
            hierarchy,
            beliefs,
            forecasters: hierarchy.cohorts.iter().map(|_| None).collect(),
            covariances: Covariances::new(covariance),
            scalers: Scalers::default(),
            setting: Setting::default(),
        }
    }

    fn forecaster(&self, cohort: &Cohort) -> Result<Forecaster<'a>, Error> {
        let query = self.hierarchy.query;
        let is_parent = |&position: &usize| position + 1 < cohort.operands.len();
        let switches =
            Switches::at(query, cohort, cohort.switches(query).into_iter().filter(is_parent).collect(), 64.0)?;
        let is_uncertain = cohort.hidden_reals(query).iter().any(is_parent);
        let family = query.model.slot_of(cohort.factor).layout.family;
        let has_field = has_hidden_field(query, cohort);
        let evaluator = match is_uncertain || family.is_tabular() || family.is_prior() {
            _ if has_field => affine_evaluator(query, cohort)?,
            true => Evaluator::linking(query, cohort.factor),
            false => Evaluator::new(query, cohort.factor),
        };
        Ok(Forecaster { switches, evaluator, is_uncertain, has_field })
    }

    fn predict(&mut self, child: Element) -> Result<(), Error> {
        let query = self.hierarchy.query;
        let member = self.hierarchy.conditionals.get(child).expect("a barren element has a conditional");
        let (cohort, instance) = (&self.hierarchy.cohorts[member.cohort as usize], member.instance as usize);
        let mut forecaster = match self.forecasters[member.cohort as usize].take() {
            Some(forecaster) => forecaster,
            None => self.forecaster(cohort)?,
        };
        let marginal = |(variable, element): Element| {
            &self.beliefs[variable].probabilities[element * query.card(variable)..][..query.card(variable)]
        };
        let mut shares = Vec::new();
        forecaster.switches.independent_entries(cohort, instance, marginal, &mut shares);
        match query.is_discrete(child.0) {
            true => self.predict_state(cohort, instance, &mut forecaster, &shares)?,
            false => self.predict_real(cohort, instance, &mut forecaster, &shares)?,
        }
        self.forecasters[member.cohort as usize] = Some(forecaster);
        Ok(())
    }

    fn predict_state(
        &mut self,
        cohort: &Cohort,
        instance: usize,
        forecaster: &mut Forecaster<'_>,
        shares: &[f64],
    ) -> Result<(), Error> {
        let query = self.hierarchy.query;
        let (variable, element) = (cohort.last().variable, cohort.last().elements[instance] as usize);
        let Forecaster { switches, evaluator, is_uncertain, has_field } = forecaster;
        let family = query.model.slot_of(cohort.factor).layout.family;
        if *is_uncertain && !*has_field && family != Family::Table {
            return Err(not_conjugate(query, cohort, cohort.operands[cohort.hidden_reals(query)[0]].variable));
        }
        // A deferred variable has no room, and its instances are only checked.
        let card = if self.beliefs[variable].probabilities.is_empty() { 0 } else { query.card(variable) };
        let mut marginal = vec![0.0; card];
        let mut row = Vec::new();
        let mut setting = std::mem::take(&mut self.setting);
        switches.for_each_entry(query, cohort, instance, &mut setting, |setting| {
            let share = shares[setting.entry];
            evaluator.go_to(query.case, &setting.place)?;
            if *has_field {
                add_scaled(&mut marginal, share, &self.outcomes_of_field(cohort, evaluator, setting)?);
                return Ok(());
            }
            let start = setting.chosen(query);
            if let Some(position) = evaluator.scaler_of(start..start + 1).filter(|_| family == Family::Table) {
                let linked = setting.element(query, position);
                if query.reals(linked.0, linked.1)[0].is_nan() {
                    check_prior(query, cohort, linked, &[Family::Beta, Family::Dirichlet])?;
                }
                match mean_of(query, &self.beliefs, linked) {
                    &[of_true] => {
                        add_scaled(&mut marginal, share, &[0, 1].map(|state| probability_in(&[of_true], state, card)))
                    }
                    mean => add_scaled(&mut marginal, share, mean),
                }
                return Ok(());
            }
            let (prepared, first) = evaluator.prepared(&setting.place)?;
            setting.read_row(query, &mut row);
            for (state, probability) in marginal.iter_mut().enumerate() {
                *probability += share
                    * exp(match prepared {
                        Prepared::Tables { ln, .. } => ln[first + start + state],
                        Prepared::Densities(densities) => {
                            *row.last_mut().expect("a row has its child") = state as f64;
                            densities[first + start].ln_density(&row)
                        }
                    });
            }
            Ok(())
        })?;
        self.setting = setting;
        self.beliefs[variable].probabilities[element * card..][..card].copy_from_slice(&marginal);
        Ok(())
    }
}
