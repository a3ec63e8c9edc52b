//! Which values are learned, and by what means.

use std::ops::Range;

use gpm_core::ir::{Family, SlotId};
use gpm_core::size::Interactions;

use super::likelihood::has_obstacle;
use super::only::{check_frozen, named_by_only};
use super::{Recipe, priors};
use crate::Error;
use crate::family::{Constraints, FieldSpec, RowRules};
use crate::model::SizedModel;
use crate::model::shared::ParamKind;
use crate::model::slots::SlotForm;
use crate::network::params::unknown_factor;

pub struct Unknowns {
    /// For each of the model's values.
    pub is_free: Vec<bool>,
    /// For each value, whether it is free but has no M step and is in no whole clique, so that only a search can move it.
    /// Such are params, and the `_`s in a field that is partly written.
    pub is_searched: Vec<bool>,
    /// For each value, whether it forbids a state of a clique.
    forbids: Vec<bool>,
    pub slots: Vec<SlotUnknowns>,
    /// For each slot, whether it is a clique with a whole field to learn.
    pub cliques: Vec<bool>,
    /// For each slot, whether it is a conditional with an M step to take.
    pub conditionals: Vec<bool>,
}

#[derive(Default)]
pub struct SlotUnknowns {
    /// For each field, whether its family learns it.
    pub fields: Vec<bool>,
    pub rows: RowRules,
    pub l2: f64,
    pub l1: f64,
}

/// Each field of a slot, with its places among the values: a range in each block.
pub fn field_places(slot: &SlotForm) -> Vec<(FieldSpec, impl Iterator<Item = Range<usize>> + Clone + use<>)> {
    let blocks = slot.layout.range.clone().step_by(slot.layout.block_len.max(1));
    let mut end = 0;
    let place = |field: FieldSpec| {
        end += field.len;
        let within = end - field.len..end;
        (field, blocks.clone().map(move |block| block + within.start..block + within.end))
    };
    slot.family().fields().into_iter().map(place).collect()
}

pub fn find_slot(model: &SizedModel, name: &str) -> Result<SlotId, Error> {
    let names = model.ir().slots.iter().map(|slot| &*slot.name);
    names.clone().position(|known| known == name).ok_or_else(|| unknown_factor(name, names))
}

/// For each value, whether it could be learned: it is neither structure, nor computed, nor derived from params.
fn learnable(model: &SizedModel) -> Vec<bool> {
    let mut marks = vec![false; model.parameter_count()];
    for (field, places) in model.slots.iter().flat_map(field_places) {
        places.for_each(|range| marks[range].fill(field.is_parameter));
    }
    model.params.iter().for_each(|param| marks[param.range.clone()].fill(true));
    marks.iter().zip(&model.is_derived).map(|(mark, is_derived)| mark & !is_derived).collect()
}

impl Unknowns {
    /// `given` are the values to start from, if there are any.
    pub fn new(recipe: &Recipe, given: Option<&[f64]>) -> Result<Self, Error> {
        let model = recipe.template.model();
        let template = recipe.template.values();
        let learnable = learnable(model);
        let left_out: Vec<_> = learnable.iter().zip(template).map(|(mark, value)| mark & value.is_nan()).collect();
        let is_free = match &recipe.settings.only {
            Some(names) => {
                let is_free = named_by_only(model, names, template, &learnable)?;
                check_frozen(model, given.unwrap_or(template), &learnable, &is_free).map(|()| is_free)?
            }
            None if recipe.relearns && !left_out.contains(&true) => learnable,
            None => left_out,
        };

        let mut unknowns = Self {
            forbids: vec![false; is_free.len()],
            is_free,
            is_searched: Vec::new(),
            slots: model.slots.iter().map(|_| SlotUnknowns::default()).collect(),
            cliques: Vec::new(),
            conditionals: Vec::new(),
        };
        // An import's zeros, like an earlier fit's, are only where it starts.
        let written = Some(template).filter(|_| !recipe.relearns);
        let ruling = recipe.start.as_deref().or(written);
        ruling.inspect(|values| unknowns.forbid_zeros_of_rows(model, values));
        given.or(written).inspect(|values| unknowns.forbid_zeros_of_cliques(model, values));
        unknowns.classify(model);
        for (slot, of_slot) in model.slots.iter().zip(&mut unknowns.slots) {
            of_slot.rows.is_movable = movable_entries(slot, &unknowns.is_free);
        }
        priors::apply(&mut unknowns, recipe)?;
        Ok(unknowns)
    }

    /// A probability that is written as 0, or starts there, stays 0. So a row's last free entry is settled too.
    fn forbid_zeros_of_rows(&mut self, model: &SizedModel, values: &[f64]) {
        for slot in &model.slots {
            if slot.layout.family == Family::NoisyOr {
                let certain = slot.layout.range.clone().filter(|&place| values[place] == 0.0 || values[place] == 1.0);
                certain.for_each(|place| self.is_free[place] = false);
            }
            for row in slot.rows().filter(|row| values[row.clone()].contains(&0.0)) {
                row.clone().filter(|&place| values[place] == 0.0).for_each(|place| self.is_free[place] = false);
                let free: Vec<_> = row.filter(|&place| self.is_free[place]).collect();
                if let [last] = free[..] {
                    self.is_free[last] = values[last].is_nan();
                }
            }
        }
    }

    /// A potential that starts at zero is a hard constraint, and stays one.
    fn forbid_zeros_of_cliques(&mut self, model: &SizedModel, values: &[f64]) {
        for slot in model.slots.iter().filter(|slot| slot.is_clique()) {
            let forbidding = if slot.layout.family == Family::Table { 0.0 } else { f64::INFINITY };
            for place in slot.layout.range.clone().filter(|&place| values[place] == forbidding) {
                self.is_free[place] = false;
                self.forbids[place] = true;
            }
        }
    }

    /// Works out from `is_free` what learns each value.
    fn classify(&mut self, model: &SizedModel) {
        self.is_searched.clone_from(&self.is_free);
        for (slot, unknowns) in model.slots.iter().zip(&mut self.slots) {
            let has_rows = slot.sets.is_none() && !slot.is_clique();
            unknowns.fields.clear();
            for (_, ranges) in field_places(slot) {
                let places = ranges.flatten();
                let is_whole = places.clone().all(|place| self.is_free[place] || self.forbids[place]);
                let is_learned =
                    places.clone().any(|place| self.is_free[place]) && (has_rows || is_whole) && !has_obstacle(slot);
                unknowns.fields.push(is_learned);
                if is_learned {
                    places.for_each(|place| self.is_searched[place] = false);
                }
            }
        }
        let learned = || {
            model
                .slots
                .iter()
                .zip(&self.slots)
                .map(|(slot, unknowns)| (slot.is_clique(), unknowns.fields.contains(&true)))
        };
        self.cliques = learned().map(|(is_clique, is_learned)| is_learned && is_clique).collect();
        self.conditionals = learned().map(|(is_clique, is_learned)| is_learned && !is_clique).collect();
    }

    /// Freezes some values of densities.
    pub fn hold(&mut self, model: &SizedModel, places: impl IntoIterator<Item = usize>) {
        places.into_iter().for_each(|place| self.is_free[place] = false);
        self.classify(model);
    }

    /// For each slot, whether it has a whole field or a row to learn.
    pub fn learned(&self) -> Vec<bool> {
        self.cliques.iter().zip(&self.conditionals).map(|(clique, conditional)| clique | conditional).collect()
    }

    /// The same, but for some slots.
    pub fn learned_besides(&self, slots: &[bool]) -> Vec<bool> {
        self.learned().iter().zip(slots).map(|(is_learned, is_listed)| is_learned & !is_listed).collect()
    }

    pub fn needs_search(&self) -> bool {
        self.is_searched.contains(&true)
    }

    /// Overwrites the free values.
    pub fn copy_free(&self, from: &[f64], to: &mut [f64]) {
        for ((to, from), &is_free) in to.iter_mut().zip(from).zip(&self.is_free) {
            *to = if is_free { *from } else { *to };
        }
    }

    /// How many of the learned values can vary independently. A weight that `l1` holds at 0 cannot.
    pub fn count(&self, model: &SizedModel, values: &[f64]) -> usize {
        let mut interactions = Interactions::new(model.ir());
        let mut of_conditionals = 0;
        let mut of_cliques = 0;
        let mut free_in_cliques = 0;
        for (id, slot) in model.slots.iter().enumerate() {
            let apart = || slot.layout.blocks() * slot.family().free_parameters(&self.slots[id].fields);
            let dropped = self.dropped_weights(model, id, values);
            if self.conditionals[id] && slot.sets.is_none() {
                of_conditionals += self.slots[id].rows.free_parameters(slot.as_table().row_len());
            } else if self.conditionals[id] {
                of_conditionals += apart().saturating_sub(dropped);
            } else if self.cliques[id] {
                of_cliques += interactions.add(&model.ir().factors[slot.layout.factor]).unwrap_or_else(apart);
                free_in_cliques +=
                    self.is_free[slot.layout.range.clone()].iter().filter(|&&is_free| is_free).count() - dropped;
            }
        }
        of_conditionals + of_cliques.min(free_in_cliques) + self.count_searched(model)
    }

    /// A symmetric matrix counts only on and below its diagonal.
    fn count_searched(&self, model: &SizedModel) -> usize {
        let of_slots =
            model.slots.iter().flat_map(SlotForm::symmetric_matrices).map(|matrix| (matrix.range.start, matrix.side));
        let of_params = model.params.iter().filter_map(|param| match param.kind {
            ParamKind::Covariance { side } => Some((param.range.start, side)),
            _ => None,
        });
        let mut counts = self.is_searched.clone();
        for (start, side) in of_slots.chain(of_params) {
            (0..side).for_each(|row| counts[start + row * side..][row + 1..side].fill(false));
        }
        counts.into_iter().filter(|&counts| counts).count()
    }
}

/// For each coordinate of a conditional's rows, whether it is free. A noisy-OR has two for each value.
fn movable_entries(slot: &SlotForm, is_free: &[bool]) -> Vec<bool> {
    let is_free = &is_free[slot.layout.range.clone()];
    if slot.sets.is_some() || slot.is_clique() || !is_free.contains(&true) {
        return Vec::new();
    }
    let repeats = slot.as_table().coordinate_count() / is_free.len();
    is_free.iter().flat_map(|&is_free| std::iter::repeat_n(is_free, repeats)).collect()
}

impl SlotUnknowns {
    pub fn constraints<'a>(&'a self, floor: &'a [f64]) -> Constraints<'a> {
        Constraints { is_free: &self.fields, floor, l2: self.l2, l1: self.l1, rows: &self.rows }
    }
}
