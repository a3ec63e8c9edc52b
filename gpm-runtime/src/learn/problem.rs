//! One fit before it starts: the model, what is to be learned of it, and the data.

use gpm_core::ir::{Family, Role};

use super::chain_rule::ConstantSlopes;
use super::e_step::EStep;
use super::free_values::Unknowns;
use super::likelihood::Opacity;
use super::scales::{Scales, Written};
use super::summary::DataSummary;
use super::{Estimator, FirstSteps, Recipe, Settings, first_steps, param_ranges, param_starts};
use crate::Error;
use crate::data::experience::Experience;
use crate::infer::Distribution;
use crate::model::slots::SlotForm;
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
    pub scales: Scales,
    pub constant_slopes: ConstantSlopes,
    /// About how many numbers the data has. Gains are judged against this, since the objective's size depends on the units.
    pub magnitude: f64,
    /// About how much rounding the data's offsets leave in its ln likelihood.
    pub rounding: f64,
    /// Positive params that shape probabilities or weights, and where each starts.
    pub shaping_params: Vec<(usize, f64)>,
    /// The same with the [outliers](super::gradient::outliers) of the cliques' inputs pulled in, if there are any.
    pub tamed: Option<Box<Problem<'a>>>,
}

/// Whether the method needs each row, where the exact one would need only counts.
pub fn needs_rows(settings: &Settings, unknowns: &Unknowns) -> bool {
    match settings.estimator {
        Estimator::Exact => false,
        Estimator::Loopy(_) | Estimator::MaxMargin => true,
        _ => unknowns.cliques.contains(&true) || unknowns.needs_search(),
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
        let observed = model.ir().variables.iter().zip(&model.variables).zip(&summary.variables);
        let observed = observed.filter(|((variable, _), seen)| !variable.given && seen.is_informed);
        let magnitude = data.elements * observed.map(|((_, form), _)| form.width).sum::<usize>().max(1) as f64;
        let rounding = f64::EPSILON * summary.largest_offset() * magnitude.sqrt();
        let scales = Scales::default();
        let constant_slopes = ConstantSlopes::of(model, neutral.values());
        let mut problem = Self {
            model,
            settings,
            unknowns,
            frozen,
            neutral,
            data,
            summary,
            scales,
            constant_slopes,
            magnitude,
            rounding,
            shaping_params: Vec::new(),
            tamed: None,
        };

        let typical = param_starts::typical_values(&problem, problem.neutral.values());
        let written =
            Written { model, unknowns: &problem.unknowns, values: typical.as_ref().unwrap_or(&problem.frozen) };
        problem.scales = Scales::new(written, &problem.summary);
        problem.scales.params = param_starts::variances_of_params(&problem);
        problem.shaping_params = param_ranges::shaping_positives(&problem);
        if settings.first_steps == FirstSteps::Safe {
            first_steps::make_safe(&mut problem, recipe.start.as_deref())?;
        }
        Ok(problem)
    }

    /// Whether some column lies far from 0.
    pub fn has_offsets(&self) -> bool {
        self.summary.largest_offset() > 20.0
    }

    /// Freezes some free values of densities at these ones.
    pub fn hold(&mut self, mut places: Vec<usize>, values: &[f64]) -> Result<(), Error> {
        places.retain(|&place| self.unknowns.is_free[place]);
        let mut neutral = self.neutral.values().to_vec();
        for &place in &places {
            self.frozen[place] = values[place];
            neutral[place] = values[place];
        }
        self.neutral = self.neutral.with_checked_values(neutral)?;
        self.unknowns.hold(self.model, places);
        Ok(())
    }

    /// For each slot, whether it changes with the values that move, or through the params among them.
    pub fn changing_slots(&self, moves: &[bool]) -> Vec<bool> {
        let model = self.model;
        let moves_params = model.params.iter().any(|param| moves[param.range.start]);
        let changes = |slot: &SlotForm| {
            let range = slot.layout.range.clone();
            moves[range.clone()].contains(&true)
                || (moves_params && (slot.mentions_params || model.is_derived[range].contains(&true)))
        };
        model.slots.iter().map(changes).collect()
    }

    /// What all priors and penalties add to the objective.
    pub fn ln_prior(&self, values: &[f64]) -> f64 {
        self.unknowns.ln_prior(self.model, values, &vec![true; self.model.slots.len()])
    }

    /// Refuses settings that could have no effect, or cannot learn all that is free.
    pub fn check_settings(&self) -> Result<(), Error> {
        let settings = self.settings;
        let changing = self.changing_slots(&self.unknowns.is_free);
        let changes = |is_such: &dyn Fn(usize) -> bool| (0..changing.len()).any(|slot| changing[slot] && is_such(slot));
        let method = settings.estimator.name();
        let is_for_cliques = !matches!(settings.estimator, Estimator::Exact | Estimator::Loopy(_));
        let complaint = if is_for_cliques && !changes(&|slot| self.model.slots[slot].is_clique()) {
            format!("`{method}` learns cliques, and this fit learns none; conditionals need no `method`")
        } else if self.unknowns.needs_search() && (settings.is_sampled() || settings.estimator == Estimator::MaxMargin)
        {
            format!(
                "`{method}` cannot learn a param, or a `_` beside written entries; use `PseudoLikelihood`, `LoopyBp` or the default"
            )
        } else if settings.covariance_floor.is_some()
            && !changes(&|slot| !self.summary.floors[slot].variances.is_empty())
        {
            "`covariance_floor` is for covariances, and this fit learns none".to_owned()
        } else if settings.pooled_rows.is_some()
            && !changes(&|slot| self.model.slots[slot].sets.as_ref().is_some_and(|sets| sets.is_gaussian))
        {
            "`pool_covariances` is for normals, and this fit learns none".to_owned()
        } else if settings.is_plain_em && self.unknowns.needs_search() && !self.searches_statistics() {
            "`plain_em` cannot learn a param or a `_` that is in a clique, beside a hidden real, or in a field that mentions a given".to_owned()
        } else {
            return Ok(());
        };
        Err(Error::setting(complaint))
    }

    /// For each slot, whether a step of EM changes it.
    pub fn slots_with_m_step(&self) -> Vec<bool> {
        let mut slots = self.unknowns.conditionals.clone();
        if self.searches_statistics() {
            let searched = self.changing_slots(&self.unknowns.is_searched);
            slots.iter_mut().zip(searched).for_each(|(has_step, is_searched)| *has_step |= is_searched);
        }
        slots
    }

    /// Whether the values that have no M step of their own can get one by a search on the expected statistics.
    pub fn searches_statistics(&self) -> bool {
        if !self.unknowns.needs_search() {
            return false;
        }
        let changing = self.changing_slots(&self.unknowns.is_searched);
        let is_served = |slot: usize| !self.model.slots[slot].is_clique() && !self.data.touches_hidden_reals(slot);
        !Opacity::of_structure(self.model, &changing).is_any()
            && (0..changing.len()).all(|slot| !changing[slot] || is_served(slot))
    }

    /// Refuses data that says nothing, unless all that is learned are rows, which the fit then lists as unsupported.
    pub fn check_informed(&self) -> Result<(), Error> {
        let learns_only_rows = !self.unknowns.needs_search()
            && !self.unknowns.cliques.contains(&true)
            && self.are_tables(&self.unknowns.conditionals);
        let mut variables = self.model.ir().variables.iter().zip(&self.summary.variables);
        if learns_only_rows || variables.any(|(variable, seen)| !variable.given && seen.is_informed) {
            return Ok(());
        }
        Err(Error::missing("the data has nothing to learn from: no case sets any variable but the givens"))
    }

    /// Refuses a Poisson whose rate would have to offset, through a param, a parent that is very far from 0.
    pub fn check_rates_in_range(&self) -> Result<(), Error> {
        /// At this many deviations, even a slight weight takes the rate beyond the range of a float.
        const FARTHEST: f64 = 1e4;
        let model = self.model;
        for (id, slot) in model.slots.iter().enumerate().filter(|(_, slot)| slot.layout.family == Family::Poisson) {
            let has_param = slot.mentions_params || model.is_derived[slot.layout.range.start];
            let learns_weights = self.unknowns.is_free[slot.layout.range.clone()].contains(&true);
            let row = self.scales.of_row(model, id);
            let far = row[..row.len() - 1].iter().find(|parent| parent.mean.abs() > FARTHEST * parent.variance.sqrt());
            if let Some(parent) = far.filter(|_| has_param && learns_weights) {
                let (statement, name) = (model.statement(slot.layout.factor), model.ir().name_of(parent.variable));
                return Err(Error::precision(format!(
                    "in `{statement}`: `rate` is the mean where the real parents are 0, and `{name}` is too far from 0 for a \
                     float to hold that; subtract a typical value from it"
                )));
            }
        }
        Ok(())
    }

    /// The model to learn with, at the free ones of these values.
    pub fn at(&self, values: &[f64]) -> Result<Distribution, Error> {
        let mut placed = self.neutral.values().to_vec();
        self.unknowns.copy_free(values, &mut placed);
        self.neutral.with_derived_values(placed)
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
