//! The Bayesian score of a structure (Cooper and Herskovits, 1992). Each learned row, with counts n and pseudo-counts α, gives
//!
//! ```text
//! ln Γ(Σα) - ln Γ(Σα + Σn) + Σ (ln Γ(α + n) - ln Γ(α))
//! ```

use gpm_core::ir::Family;

use super::e_step::Side;
use super::problem::Problem;
use crate::Error;
use crate::math::gamma::ln_rising;
use crate::network::params::unknown_factor;

/// ln P(data) with the learned tables integrated out under their Dirichlet prior.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct MarginalLikelihood {
    /// The sum over all factors.
    pub total: f64,
    /// Each factor's name and share. A frozen factor's is its plain ln likelihood.
    pub factors: Vec<(String, f64)>,
}

impl MarginalLikelihood {
    /// One factor's share, its local score.
    ///
    /// # Errors
    /// If there is no such factor.
    pub fn get(&self, factor: &str) -> Result<f64, Error> {
        let found = self.factors.iter().find(|(name, _)| name == factor);
        found
            .map(|&(_, score)| score)
            .ok_or_else(|| unknown_factor(factor, self.factors.iter().map(|(name, _)| name.as_str())))
    }

    pub(super) fn of(problem: &Problem<'_>) -> Result<Self, Error> {
        check_closed_form(problem)?;
        let Problem { model, neutral, data, unknowns, .. } = problem;
        let mut scores = vec![0.0; model.slots.len()];
        data.tables.iter().for_each(|tables| tables.add_ln_factors(neutral, &mut scores));
        data.cases.iter().try_for_each(|cases| cases.add_ln_factors(neutral, &mut scores))?;

        let seen = data.expect(neutral, Side::Data, &unknowns.conditionals)?;
        for (id, slot) in model.slots.iter().enumerate().filter(|&(id, _)| unknowns.conditionals[id]) {
            let rules = &unknowns.slots[id].rows;
            let counts = &seen.statistics.0[id].counts;
            let values = &neutral.values()[slot.layout.range.clone()];
            let row_len = slot.as_table().row_len();
            let of_row = |first: usize| {
                let (movable, fixed): (Vec<_>, Vec<_>) = (first..first + row_len).partition(|&at| rules.is_movable[at]);
                let total = |of: &[f64]| movable.iter().map(|&at| of[at]).sum::<f64>();
                // A written entry has its plain likelihood, and so has the mass that it leaves to the others.
                let plain = fixed.iter().map(|&at| (counts[at], values[at])).chain([(total(counts), total(values))]);
                let of_fixed: f64 = plain.filter(|&(count, _)| count > 0.0).map(|(count, p)| count * p.ln()).sum();
                let of_entries: f64 = movable.iter().map(|&at| ln_rising(rules.pseudo_counts[at], counts[at])).sum();
                of_fixed + of_entries - ln_rising(total(&rules.pseudo_counts), total(counts))
            };
            scores[id] = (0..counts.len()).step_by(row_len).map(of_row).sum();
        }
        let names = model.ir().slots.iter().map(|slot| slot.name.to_string());
        Ok(Self { total: scores.iter().sum(), factors: names.zip(scores).collect() })
    }
}

fn check_closed_form(Problem { model, unknowns, summary, .. }: &Problem<'_>) -> Result<(), Error> {
    let mut learned = (0..model.slots.len()).filter(|&slot| unknowns.conditionals[slot]);
    // A real that has no child drops out where it is missing.
    let mut variables = model.variables.iter().zip(&summary.variables);
    let why = if model.has_cliques
        || unknowns.needs_search()
        || learned.clone().any(|slot| model.slots[slot].layout.family != Family::Table)
    {
        "for conditional tables, not for cliques, params or other families that are learned; compare those by the `bic` of their fits"
    } else if variables.any(|(form, seen)| seen.has_gaps && (form.card > 0 || !form.is_leaf)) {
        "for complete rows; with gaps, compare models by the `bic` of their fits"
    } else if learned.any(|slot| !unknowns.slots[slot].rows.has_prior()) {
        "under a `prior` above zero"
    } else {
        return Ok(());
    };
    Err(Error::unsupported(format!("the marginal likelihood has a closed form only {why}")))
}
