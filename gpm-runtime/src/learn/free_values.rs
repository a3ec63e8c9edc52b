//! Which values are learned, and under what prior or penalty.

use gpm_core::ir::{Family, SlotId};
use gpm_core::size::Interactions;
use gpm_core::wording::Quoted;

use super::{Prior, Recipe};
use crate::Error;
use crate::family::{Constraints, FieldSpec};
use crate::model::SizedModel;
use crate::model::slots::SlotForm;
use crate::network::params::unknown_factor;

pub struct Unknowns {
    /// For each of the model's values.
    pub is_free: Vec<bool>,
    pub slots: Vec<SlotUnknowns>,
    /// For each slot, whether it is a clique with something to learn.
    pub cliques: Vec<bool>,
    /// The same for conditionals.
    pub conditionals: Vec<bool>,
}

pub struct SlotUnknowns {
    /// For each field, whether it is learned.
    pub fields: Vec<bool>,
    pub prior: f64,
    pub l2: f64,
    pub l1: f64,
}

/// A computed field that makes each row a problem of its own. A normal's mean and weights only come off its child.
pub fn obstacle(slot: &SlotForm) -> Option<&'static str> {
    let harmless = if matches!(slot.layout.family, Family::Normal | Family::DiagonalNormal) { 2 } else { 0 };
    let mut fields = slot.sets.as_ref()?.fields.iter().zip(&slot.is_computed).skip(harmless);
    fields.find(|&(_, &is_computed)| is_computed).map(|(field, _)| field.name)
}

fn field_name<'a>(model: &'a SizedModel, slot: SlotId, field: &FieldSpec) -> Option<&'a str> {
    field.place.field(model.ir(), &model.ir().factors[model.slots[slot].layout.factor])
}

fn find_slot(model: &SizedModel, name: &str) -> Result<SlotId, Error> {
    let names = model.ir().slots.iter().map(|slot| &*slot.name);
    names.clone().position(|known| known == name).ok_or_else(|| unknown_factor(name, names))
}

/// Marks, in a list for each slot, the fields that `factor` or `factor.field` names.
fn mark_named(model: &SizedModel, name: &str, fields: &[Vec<FieldSpec>], marks: &mut [Vec<bool>]) -> Result<(), Error> {
    // A factor's own name may have dots.
    let splits = name.match_indices('.').map(|(dot, _)| (&name[..dot], Some(&name[dot + 1..])));
    let mut readings = [(name, None)].into_iter().chain(splits);
    let Some((slot, wanted)) = readings.find_map(|(factor, field)| Some((find_slot(model, factor).ok()?, field)))
    else {
        return find_slot(model, name).map(drop);
    };
    let mut is_found = false;
    for (mark, field) in marks[slot].iter_mut().zip(&fields[slot]) {
        if field.is_parameter && (wanted.is_none() || wanted == field_name(model, slot, field)) {
            *mark = true;
            is_found = true;
        }
    }
    let factor = &model.ir().slots[slot].name;
    match wanted {
        _ if is_found => Ok(()),
        None => Err(Error::wrong_variable(format!("`{factor}` is computed from givens, so it has nothing to learn"))),
        Some(wanted) => {
            let parameters = fields[slot].iter().filter(|field| field.is_parameter);
            let mut names: Vec<_> = parameters.filter_map(|field| field_name(model, slot, field)).collect();
            names.dedup();
            let others = if names.is_empty() { String::new() } else { format!("; its fields are {}", Quoted(&names)) };
            Err(Error::unknown_name(format!("`{factor}` has no field `{wanted}` to learn{others}")))
        }
    }
}

/// For each field of each slot, whether `values` leaves it out.
fn left_out(model: &SizedModel, fields: &[Vec<FieldSpec>], values: &[f64]) -> Vec<Vec<bool>> {
    let of_slot = |(slot, fields): (&SlotForm, &Vec<FieldSpec>)| {
        let mut end = slot.layout.range.start;
        let is_left_out = |field: &FieldSpec| {
            end += field.len;
            field.is_parameter && values[end - field.len].is_nan()
        };
        fields.iter().map(is_left_out).collect()
    };
    model.slots.iter().zip(fields).map(of_slot).collect()
}

/// Refuses fields that `only` freezes, though nothing gives their values.
fn check_frozen(
    model: &SizedModel,
    fields: &[Vec<FieldSpec>],
    values: &[f64],
    learned: &[Vec<bool>],
) -> Result<(), Error> {
    let mut lacking = Vec::new();
    for (slot, is_left_out) in left_out(model, fields, values).iter().enumerate() {
        let factor = &model.ir().slots[slot].name;
        for position in (0..is_left_out.len()).filter(|&position| is_left_out[position] && !learned[slot][position]) {
            lacking.push(match field_name(model, slot, &fields[slot][position]) {
                Some(field) if learned[slot].contains(&true) => format!("{factor}.{field}"),
                _ => factor.to_string(),
            });
        }
    }
    lacking.dedup();
    if lacking.is_empty() {
        return Ok(());
    }
    Err(Error::missing(format!(
        "no values stand for {}, which `only` freezes; give them with `start`",
        Quoted(&lacking)
    )))
}

/// The strength of a penalty on each slot. One that names a factor wins over the general one, and a later over an earlier.
fn penalty_by_slot(
    model: &SizedModel,
    fields: &[Vec<FieldSpec>],
    setting: &str,
    requests: &[(Option<String>, f64)],
) -> Result<Vec<f64>, Error> {
    let general = requests.iter().rfind(|(name, _)| name.is_none()).map_or(0.0, |&(_, strength)| strength);
    let mut strengths = vec![general; model.slots.len()];
    for (name, strength) in requests {
        let Some(name) = name else { continue };
        let slot = find_slot(model, name)?;
        if !model.slots[slot].is_clique() && !fields[slot].iter().any(|field| field.is_penalised) {
            let advice = if model.slots[slot].sets.is_none() { "; give it a `prior`" } else { "" };
            let complaint = format!("`{setting}` is for cliques, and `{name}` is a conditional{advice}");
            return Err(Error::wrong_variable(complaint));
        }
        strengths[slot] = *strength;
    }
    Ok(strengths)
}

impl Unknowns {
    /// `given` are the values to start from, if there are any.
    pub fn new(recipe: &Recipe, given: Option<&[f64]>) -> Result<Self, Error> {
        let model = recipe.template.model();
        let fields: Vec<_> = model.slots.iter().map(|slot| slot.family().fields()).collect();
        let mut learned = left_out(model, &fields, recipe.template.values());
        if let Some(names) = &recipe.settings.only {
            learned.iter_mut().for_each(|marks| marks.fill(false));
            names.iter().try_for_each(|name| mark_named(model, name, &fields, &mut learned))?;
            check_frozen(model, &fields, given.unwrap_or(recipe.template.values()), &learned)?;
        } else if recipe.relearns && !learned.iter().any(|marks| marks.contains(&true)) {
            learned = fields.iter().map(|fields| fields.iter().map(|field| field.is_parameter).collect()).collect();
        }

        let l2 = penalty_by_slot(model, &fields, "l2", &recipe.settings.l2)?;
        let l1 = penalty_by_slot(model, &fields, "l1", &recipe.settings.l1)?;
        let mut unknowns =
            Self { is_free: Vec::new(), slots: Vec::new(), cliques: Vec::new(), conditionals: Vec::new() };
        for (id, (slot, marks)) in model.slots.iter().zip(learned).enumerate() {
            let is_learned = marks.contains(&true);
            if let Some(field) = obstacle(slot).filter(|_| is_learned) {
                let name = &model.ir().slots[id].name;
                return Err(Error::unsupported(format!(
                    "the `{field}` of `{name}` mentions a given or an index, so its other fields cannot be learned; write them too"
                )));
            }
            let block: Vec<_> =
                fields[id].iter().zip(&marks).flat_map(|(field, &mark)| vec![mark; field.len]).collect();
            unknowns.is_free.extend(block.repeat(slot.layout.blocks()));
            unknowns.cliques.push(is_learned && slot.is_clique());
            unknowns.conditionals.push(is_learned && !slot.is_clique());
            let prior = match recipe.settings.prior.filter(|_| !slot.is_clique() && slot.sets.is_none()) {
                Some(Prior::Constant(count)) => count,
                Some(Prior::Bdeu(count)) => count / slot.as_table().block_coordinates() as f64,
                None => 0.0,
            };
            unknowns.slots.push(SlotUnknowns { fields: marks, prior, l2: l2[id], l1: l1[id] });
        }
        unknowns.is_free.resize(model.parameter_count(), false);
        given.inspect(|values| unknowns.freeze_forbidden(model, values));
        Ok(unknowns)
    }

    /// A potential that starts at zero is a hard constraint, and stays one.
    fn freeze_forbidden(&mut self, model: &SizedModel, values: &[f64]) {
        for slot in model.slots.iter().filter(|slot| slot.is_clique()) {
            let forbidding = if slot.layout.family == Family::Table { 0.0 } else { f64::INFINITY };
            for at in slot.layout.range.clone().filter(|&at| values[at] == forbidding) {
                self.is_free[at] = false;
            }
        }
    }

    /// For each slot, whether it has something to learn.
    pub fn learned(&self) -> Vec<bool> {
        self.cliques.iter().zip(&self.conditionals).map(|(clique, conditional)| clique | conditional).collect()
    }

    /// The same, but for some slots.
    pub fn learned_besides(&self, slots: &[bool]) -> Vec<bool> {
        self.learned().iter().zip(slots).map(|(is_learned, is_listed)| is_learned & !is_listed).collect()
    }

    /// Overwrites the free values.
    pub fn copy_free(&self, from: &[f64], to: &mut [f64]) {
        for ((to, from), &is_free) in to.iter_mut().zip(from).zip(&self.is_free) {
            *to = if is_free { *from } else { *to };
        }
    }

    /// How many of the learned values can vary independently.
    pub fn count(&self, model: &SizedModel) -> usize {
        let mut interactions = Interactions::new(model.ir());
        let mut of_conditionals = 0;
        let mut of_cliques = 0;
        let mut free_in_cliques = 0;
        for (id, slot) in model.slots.iter().enumerate() {
            let apart = || slot.layout.blocks() * slot.family().free_parameters(&self.slots[id].fields);
            if self.conditionals[id] {
                of_conditionals += apart();
            } else if self.cliques[id] {
                of_cliques += interactions.add(&model.ir().factors[slot.layout.factor]).unwrap_or_else(apart);
                free_in_cliques += self.is_free[slot.layout.range.clone()].iter().filter(|&&is_free| is_free).count();
            }
        }
        of_conditionals + of_cliques.min(free_in_cliques)
    }

    /// What the priors and penalties of some slots add to the objective.
    pub fn ln_prior(&self, model: &SizedModel, values: &[f64], included: &[bool]) -> f64 {
        let of_slot = |id: SlotId| {
            let slot = &model.slots[id];
            slot.family().ln_prior(self.slots[id].constraints(&[]), &values[slot.layout.range.clone()])
        };
        (0..self.slots.len()).filter(|&id| included[id]).map(of_slot).fold(0.0, |sum, term| sum + term)
    }
}

impl SlotUnknowns {
    pub fn constraints<'a>(&'a self, floor: &'a [f64]) -> Constraints<'a> {
        Constraints { is_free: &self.fields, floor, l2: self.l2, l1: self.l1, prior: self.prior }
    }
}
