//! The plug-in estimate: the formula, with the table's frequencies for its probabilities. It assumes only the graph.
//!
//! Its variance is by the delta method, Σ weight · influence² over the rows. A row's influence is the derivative of the
//! estimate by its weight.

use gpm_core::Obstacle;
use gpm_core::causal::{Derivation, Formula, Identified, Multiplicand};
use gpm_core::family::advance;
use gpm_core::ir::VariableId;

use super::columns::{Level, Observations, level_text};
use super::estimator::Linearising;
use super::evaluation::{FormulaRun, PartValue, Sensitivities, Shortage, TableStatistic};
use super::intervals::{Proportion, score_interval, student_score, symmetric_interval};
use super::nesting::Nesting;
use super::report::EffectEstimate;
use super::strata::{MeanAndVariance, RowGroups};
use crate::Error;

/// The most probabilities in a formula that is estimated.
const MOST_PROBABILITIES: usize = 256;

pub struct PlugIn {
    identified: Identified,
    rows: Observations,
    nesting: Nesting,
    /// The states of the conditions, among those of every variable.
    states: Vec<u32>,
    /// By the free variables, and then the discrete causes that the formula has.
    pools: RowGroups,
    /// The rows' variance and number, if the outcome is a number.
    overall: Option<(MeanAndVariance, f64)>,
    level: f64,
}

#[derive(Clone, Default)]
pub struct PlugInEstimate {
    value: f64,
    sensitivities: Sensitivities,
    /// A product of several zeros has no derivatives. It then counts as one proportion of 0 in the rows of its dose.
    unseen: Vec<Proportion>,
}

/// Each probability of a formula as (of, given), and whether it is in a denominator.
fn probabilities(formula: &Formula, is_below: bool) -> Vec<(&[VariableId], &[VariableId], bool)> {
    let mut found = Vec::new();
    for (position, part) in formula.parts().enumerate() {
        let is_below = is_below || position >= formula.numerator.len();
        match part {
            Multiplicand::Probability { of, given } => found.push((&of[..], &given[..], is_below)),
            Multiplicand::Sum { body, .. } => found.extend(probabilities(body, is_below)),
        }
    }
    found
}

impl PlugIn {
    /// Whether every variable is discrete, but for one outcome whose mean can stand in for its probability.
    pub fn serves(identified: &Identified, rows: &Observations) -> bool {
        let mut numbers = identified.formula.all_variables();
        numbers.retain(|variable| !rows.columns[variable].is_discrete());
        let mut uses = probabilities(&identified.formula, false);
        uses.retain(|(of, given, _)| of.iter().chain(*given).any(|variable| numbers.contains(variable)));
        match uses[..] {
            [] => true,
            [(of, _, is_below)] => !is_below && of.len() == 1 && of == numbers && of == identified.question.outcomes,
            _ => false,
        }
    }

    /// `conditions` has a state for each of the question's.
    pub fn new(identified: Identified, rows: Observations, conditions: &[u32], level: f64) -> Result<Self, Error> {
        if probabilities(&identified.formula, false).len() > MOST_PROBABILITIES {
            let why =
                format!("the formula of this effect has over {MOST_PROBABILITIES} probabilities; set fewer causes");
            return Err(Error::too_large(why));
        }
        let mut states = vec![0; rows.columns.keys().max().map_or(0, |last| last + 1)];
        identified.question.conditions.iter().zip(conditions).for_each(|(&variable, &state)| states[variable] = state);
        let mut pooled = identified.free_variables();
        if !pooled.is_empty() {
            let mentioned = identified.formula.variables();
            pooled.extend(identified.question.causes.iter().filter(|cause| mentioned.contains(cause)));
        }
        let outcome = &rows.columns[&identified.question.outcomes[0]];
        let overall = (!outcome.is_discrete()).then(|| {
            let all = RowGroups::new(&rows, Vec::new());
            (all.moments(&outcome.numbers, &rows.weights)[0], all.patterns[0].mass.rows())
        });
        if overall.is_some_and(|(moments, count)| moments.variance == 0.0 && count < 2.0) {
            let name = &outcome.variable.name;
            return Err(Error::missing(format!("an interval for the mean of `{name}` needs at least two rows")));
        }
        let nesting = Nesting::new(&identified.formula, &rows);
        Ok(Self { pools: RowGroups::new(&rows, pooled), identified, rows, nesting, states, overall, level })
    }

    /// The formula for each state of the outcomes, or what the table lacks.
    fn evaluate(&self, mut states: Vec<u32>) -> Result<Result<Vec<PlugInEstimate>, Shortage>, Error> {
        let outcomes = &self.identified.question.outcomes;
        let cards: Vec<_> = outcomes.iter().map(|outcome| self.rows.columns[outcome].card().max(1)).collect();
        let mut outcome = vec![0; outcomes.len()];
        let mut estimates = Vec::new();
        let mut total = 0.0;
        let mut shortage = None;
        loop {
            outcomes.iter().zip(&outcome).for_each(|(&variable, &state)| states[variable] = state as u32);
            let mut estimate = PlugInEstimate::default();
            for is_totalling in [true, false].into_iter().filter(|&totals| !totals || self.overall.is_some()) {
                let mut evaluation = FormulaRun::new(&self.nesting, outcomes, states.clone());
                evaluation.is_totalling = is_totalling;
                match evaluation.run()? {
                    PartValue::Lacking(which) => return Ok(Err(evaluation.shortages.swap_remove(which))),
                    PartValue::Zero => {}
                    PartValue::At(at) if is_totalling => total = evaluation.numbers[at],
                    PartValue::At(at) => {
                        estimate.value = evaluation.numbers[at];
                        total += if self.overall.is_some() { 0.0 } else { evaluation.numbers[at] };
                        evaluation.differentiate(at, &mut estimate.sensitivities);
                    }
                }
                shortage = shortage.or(evaluation.shortages.pop());
            }
            estimates.push(estimate);
            if !advance(&mut outcome, &cards) {
                break;
            }
        }
        // A 0 / 0 that a sum skipped shows as probability that is missing.
        Ok(if total > 1.0 - 1e-9 { Ok(estimates) } else { Err(shortage.unwrap_or_default()) })
    }

    /// How many rows have the causes in these states, and at least 1.
    fn rows_with_dose(&self, states: &[u32]) -> f64 {
        let mut causes = self.identified.formula.variables();
        causes.retain(|variable| self.identified.question.causes.contains(variable));
        let doses = RowGroups::new(&self.rows, causes);
        doses.find_in(states).map_or(1.0, |dose| doses.patterns[dose].mass.rows())
    }

    fn no_overlap(&self, mut shortage: Shortage, states: &[u32]) -> Error {
        let causes = &self.identified.question.causes;
        if shortage.is_empty() {
            let discrete = causes.iter().filter(|cause| self.rows.columns[cause].is_discrete());
            shortage.extend(discrete.map(|&cause| (cause, states[cause])));
        }
        shortage.sort_by_key(|&(variable, _)| (!causes.contains(&variable), variable));
        shortage.dedup();
        let variable = |id: &VariableId| &self.rows.columns[id].variable;
        let finding = |(id, state): &(VariableId, u32)| {
            format!("`{} = {}`", variable(id).name, level_text(variable(id), Level::State(*state)))
        };
        let findings: Vec<_> = shortage.iter().map(finding).collect();
        let may_regress = matches!(&self.identified.derivation, Derivation::Adjustment(set) if !set.is_empty());
        let reason = format!(
            "the table does not identify this effect: it needs rows with {}, and has none. Merge rare states, or ask for \
             other doses with `EffectQuery::at`{}",
            findings.join(" and "),
            if may_regress { ", or accept the assumption of `EffectQuery::by_regression`" } else { "" },
        );
        Error::not_identifiable(
            Obstacle::NoOverlap,
            shortage.iter().map(|(id, _)| variable(id).name.clone()).collect(),
            reason,
        )
    }

    /// The variance that comes from the frequencies. A row raises its own entry's share, and lowers the rest of its stratum.
    fn variance_of_frequencies(&self, sensitivities: &Sensitivities) -> f64 {
        let mut influences = vec![0.0; self.rows.len()];
        for (id, frequencies) in self.nesting.frequencies.iter().enumerate() {
            let mut of_entries = vec![0.0; frequencies.entries.patterns.len()];
            let mut of_strata = vec![0.0; frequencies.strata.patterns.len()];
            for (&TableStatistic { stratum, entry, .. }, &derivative) in sensitivities.range(TableStatistic::all_of(id))
            {
                if let Some(seen) = entry {
                    of_entries[seen] = derivative;
                    of_strata[stratum] += derivative * frequencies.share(stratum, entry);
                }
            }
            for (row, influence) in influences.iter_mut().enumerate() {
                let stratum = frequencies.strata.of_row[row] as usize;
                let change = of_entries[frequencies.entries.of_row[row] as usize] - of_strata[stratum];
                *influence += change / frequencies.strata.patterns[stratum].mass.weight;
            }
        }
        influences
            .iter()
            .zip(&self.rows.variance_weights)
            .map(|(influence, weight)| influence * weight * influence)
            .sum()
    }

    /// Adds the variance of each stratum's mean, and takes the degrees of freedom by Welch and Satterthwaite.
    fn interval_of_mean(&self, estimate: &PlugInEstimate, overall: MeanAndVariance, all_rows: f64) -> EffectEstimate {
        let most_freedom = (all_rows - 1.0).max(1.0);
        let mut variances = vec![(self.variance_of_frequencies(&estimate.sensitivities), most_freedom)];
        for (statistic, derivative) in &estimate.sensitivities {
            let frequencies = &self.nesting.frequencies[statistic.frequencies];
            let Some(means) = &frequencies.means else { continue };
            let rows = frequencies.strata.patterns[statistic.stratum].mass.rows();
            let own_variance = means[statistic.stratum].variance;
            // One row shows no spread, and nor do equal rows. One of them is then given that of the whole column.
            let (variance_of_mean, freedom) = if rows < 2.0 {
                (overall.variance / rows, most_freedom)
            } else if own_variance == 0.0 {
                (overall.variance / (rows * rows), most_freedom)
            } else {
                (own_variance / (rows - 1.0), rows - 1.0)
            };
            variances.push((derivative.powi(2) * variance_of_mean, freedom));
        }
        let variance: f64 = variances.iter().map(|(variance, _)| variance).sum();
        let spread: f64 = variances.iter().map(|(part, freedom)| (part / variance).powi(2) / freedom).sum();
        let freedom = if variance > 0.0 { most_freedom.min(1.0 / spread) } else { most_freedom };
        symmetric_interval(estimate.value, estimate.value, variance.sqrt(), student_score(self.level, freedom))
    }
}

impl PlugInEstimate {
    fn add(&mut self, other: &Self, scale: f64) {
        self.value += scale * other.value;
        self.unseen
            .extend(other.unseen.iter().map(|&each| Proportion { coefficient: scale * each.coefficient, ..each }));
        for (&statistic, derivative) in &other.sensitivities {
            *self.sensitivities.entry(statistic).or_default() += scale * derivative;
        }
    }
}

impl Linearising for PlugIn {
    type Estimate = PlugInEstimate;

    /// Any value of the free variables gives an estimate. They are pooled by how many rows have that value and the dose.
    fn estimate(&self, dose: &[Level]) -> Result<Vec<PlugInEstimate>, Error> {
        let mut states = self.states.clone();
        for (&cause, level) in self.identified.question.causes.iter().zip(dose) {
            if let &Level::State(state) = level {
                states[cause] = state;
            }
        }
        let free = self.identified.free_variables();
        let has_dose =
            |pool: &[u32]| self.pools.variables.iter().zip(pool).skip(free.len()).all(|(&v, &s)| states[v] == s);
        let mut pools: Vec<_> = self.pools.patterns.iter().filter(|pool| has_dose(&pool.states)).collect();
        if pools.is_empty() {
            pools.extend(&self.pools.patterns);
        }

        let mut pooled: Vec<PlugInEstimate> = Vec::new();
        let mut weight = 0.0;
        let mut shortage = None;
        for pool in pools {
            free.iter().zip(&pool.states).for_each(|(&variable, &state)| states[variable] = state);
            match self.evaluate(states.clone())? {
                Err(lacking) => shortage = shortage.or(Some(lacking)),
                Ok(estimates) => {
                    weight += pool.mass.weight;
                    pooled.resize(estimates.len(), PlugInEstimate::default());
                    pooled.iter_mut().zip(&estimates).for_each(|(sum, estimate)| sum.add(estimate, pool.mass.weight));
                }
            }
        }
        if pooled.is_empty() {
            return Err(self.no_overlap(shortage.unwrap_or_default(), &states));
        }
        for estimate in &mut pooled {
            estimate.value /= weight;
            estimate.sensitivities.values_mut().for_each(|derivative| *derivative /= weight);
            if self.overall.is_none() && estimate.value == 0.0 && estimate.sensitivities.is_empty() {
                estimate.unseen.push(Proportion { coefficient: 1.0, share: 0.0, rows: self.rows_with_dose(&states) });
            }
        }
        Ok(pooled)
    }

    fn difference(&self, estimate: &PlugInEstimate, baseline: &PlugInEstimate) -> PlugInEstimate {
        let mut difference = estimate.clone();
        difference.add(baseline, -1.0);
        difference
    }

    fn interval(&self, estimate: &PlugInEstimate) -> EffectEstimate {
        if let Some((overall, rows)) = self.overall {
            return self.interval_of_mean(estimate, overall, rows);
        }
        let proportion = |(&TableStatistic { frequencies, stratum, entry }, &coefficient): (&TableStatistic, &f64)| {
            let frequencies = &self.nesting.frequencies[frequencies];
            let is_outcome = frequencies.of.iter().any(|variable| self.identified.question.outcomes.contains(variable));
            let rows = frequencies.strata.patterns[stratum].mass.rows();
            (is_outcome && coefficient != 0.0).then(|| Proportion {
                coefficient,
                share: frequencies.share(stratum, entry),
                rows,
            })
        };
        let proportions: Vec<_> =
            estimate.sensitivities.iter().filter_map(proportion).chain(estimate.unseen.iter().copied()).collect();
        score_interval(estimate.value, self.variance_of_frequencies(&estimate.sensitivities), &proportions, self.level)
    }
}
