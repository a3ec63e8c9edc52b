//! One fit before it starts: the model, what is to be learned of it, and the data.

use gpm_core::ir::{Family, Role};

use super::e_step::EStep;
use super::free_values::Unknowns;
use super::summary::DataSummary;
use super::{Estimator, Recipe, Settings};
use crate::Error;
use crate::data::experience::Experience;
use crate::infer::Distribution;
use crate::model::{Omissions, SizedModel, fill_neutral};

pub struct Problem<'a> {
    pub model: &'a SizedModel,
    pub settings: &'a Settings,
    pub unknowns: Unknowns,
    /// The values that are frozen, and neutral ones in place of the others.
    pub frozen: Vec<f64>,
    /// The same, in the form to learn with: its features are centred, and constants that cancel are left out.
    pub neutral: Distribution,
    pub data: EStep<'a>,
    pub summary: DataSummary,
}

/// Whether the method needs each row, where the exact one would need only counts.
pub fn needs_rows(settings: &Settings, unknowns: &Unknowns) -> bool {
    match settings.estimator {
        Estimator::Exact => false,
        Estimator::Loopy(_) | Estimator::MaxMargin => true,
        _ => unknowns.cliques.contains(&true),
    }
}

impl<'a> Problem<'a> {
    /// `given` are the values that `unknowns` was made for.
    pub fn new(
        recipe: &'a Recipe,
        unknowns: Unknowns,
        given: Option<&[f64]>,
        experience: &'a Experience,
    ) -> Result<Self, Error> {
        let template = recipe.template.distribution();
        let model = &*template.model;
        let known = given.unwrap_or(template.values()).iter().zip(&unknowns.is_free);
        let mut frozen: Vec<_> = known.map(|(&value, &is_free)| if is_free { f64::NAN } else { value }).collect();
        fill_neutral(model, &mut frozen);
        let neutral =
            template.omitting(centred(model, &frozen), Omissions { gaussian_constants: true, levelling: None })?;
        let settings = &recipe.settings;
        let data = EStep::new(&neutral, experience, settings.estimator, needs_rows(settings, &unknowns))?;
        let summary = DataSummary::new(model, &data, settings);
        Ok(Self { model, settings, unknowns, frozen, neutral, data, summary })
    }

    /// Refuses data that says nothing, unless all that is learned are rows, which the fit then lists as unsupported.
    pub fn check_informed(&self) -> Result<(), Error> {
        let learns_only_rows = !self.unknowns.cliques.contains(&true) && self.are_tables(&self.unknowns.conditionals);
        let mut variables = self.model.ir().variables.iter().zip(&self.summary.variables);
        if learns_only_rows || variables.any(|(variable, seen)| !variable.given && seen.is_informed) {
            return Ok(());
        }
        Err(Error::missing("the data has nothing to learn from: no case sets any variable but the givens"))
    }

    /// The model to learn with, at the free ones of these values.
    pub fn at(&self, values: &[f64]) -> Result<Distribution, Error> {
        let mut placed = self.neutral.values().to_vec();
        self.unknowns.copy_free(values, &mut placed);
        self.neutral.with_checked_values(placed)
    }

    /// Whether some variable of a clique has gaps.
    pub fn has_gaps_in_cliques(&self) -> bool {
        (0..self.model.variables.len()).any(|variable| self.is_gap_in_clique(variable))
    }

    fn is_gap_in_clique(&self, variable: usize) -> bool {
        self.summary.variables[variable].has_gaps && self.model.graph.is_in_clique(variable)
    }

    /// For each slot, whether it is a learned conditional that gaps or ties join to the cliques, so that it cannot be
    /// learned apart from them.
    pub fn coupled(&self) -> Vec<bool> {
        let factors = &self.model.ir().factors;
        let mut is_joined: Vec<_> = (0..self.model.variables.len()).map(|id| self.is_gap_in_clique(id)).collect();
        let mut coupled = vec![false; self.model.slots.len()];
        let mut apart: Vec<_> = factors.iter().filter(|factor| factor.role == Role::Conditional).collect();
        loop {
            let before = apart.len();
            apart.retain(|factor| {
                if !coupled[factor.slot] && !factor.scope.iter().any(|&variable| is_joined[variable]) {
                    return true;
                }
                coupled[factor.slot] = self.unknowns.conditionals[factor.slot];
                for &variable in &factor.scope {
                    is_joined[variable] = self.summary.variables[variable].has_gaps;
                }
                false
            });
            if apart.len() == before {
                return coupled;
            }
        }
    }

    /// Whether each of these slots is a table.
    pub fn are_tables(&self, slots: &[bool]) -> bool {
        self.model.slots.iter().zip(slots).all(|(slot, is_included)| !is_included || slot.sets.is_none())
    }
}

/// Moves each written feature by a constant until its range holds zero. That changes only Z, and makes its size its spread.
fn centred(model: &SizedModel, values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    for slot in model.slots.iter().filter(|slot| !slot.varies()) {
        let Family::LogLinear { features: width } = slot.layout.family else { continue };
        for block in values[slot.layout.range.clone()].chunks_mut(slot.layout.block_len) {
            // The weights come first, and then a row of features for each joint state.
            for first in width..2 * width {
                let column = || block[first..].iter().step_by(width).copied();
                let offset = 0_f64.max(column().fold(f64::MAX, f64::min)).min(column().fold(f64::MIN, f64::max));
                block[first..].iter_mut().step_by(width).for_each(|feature| *feature -= offset);
            }
        }
    }
    values
}
