//! Priors and penalties: which values they apply to, and what they add to the objective.

use gpm_core::ir::{Family, SlotId};

use super::free_values::{Unknowns, field_places, find_slot};
use super::{Prior, Recipe};
use crate::Error;
use crate::math::add_scaled;
use crate::math::elastic_net::Penalty;
use crate::model::SizedModel;
use crate::model::slots::SlotForm;

/// An expert's values, which count as `sample_size` observations for each row of a table.
#[derive(Debug, Clone)]
pub struct Expert {
    pub values: Vec<f64>,
    pub sample_size: f64,
}

/// The places of a slot's weights that `l1` and `l2` apply to.
fn penalised<'a>(slot: &SlotForm, is_free: &'a [bool]) -> impl Iterator<Item = usize> + use<'a> {
    let fields = field_places(slot).into_iter().filter(|(field, _)| field.is_penalised);
    fields.flat_map(|(_, ranges)| ranges.flatten()).filter(|&place| is_free[place])
}

/// Gives each slot its prior and its penalties. A setting that no slot can take is an error.
pub fn apply(unknowns: &mut Unknowns, recipe: &Recipe) -> Result<(), Error> {
    let model = recipe.template.model();
    let settings = &recipe.settings;
    let l2 = penalty_by_slot(unknowns, model, "l2", &settings.l2)?;
    let l1 = penalty_by_slot(unknowns, model, "l1", &settings.l1)?;
    let mut has_rows = false;
    for (id, (slot, of_slot)) in model.slots.iter().zip(&mut unknowns.slots).enumerate() {
        of_slot.l2 = l2[id];
        of_slot.l1 = l1[id];
        if of_slot.rows.is_movable.is_empty() {
            continue;
        }
        has_rows = true;
        match settings.prior {
            Some(Prior::Constant(count)) => of_slot.rows.add_prior(|_| count),
            Some(Prior::Bdeu(count)) => {
                let each = count / slot.as_table().block_coordinates() as f64;
                of_slot.rows.add_prior(|_| each);
            }
            None => {}
        }
        if let Some(Expert { values, sample_size }) = &recipe.expert {
            let believed = slot.as_table().coordinates(&values[slot.layout.range.clone()]);
            of_slot.rows.add_prior(|at| sample_size * believed[at]);
        }
    }

    let asked = [("prior", settings.prior.is_some()), ("prior_from", recipe.expert.is_some())];
    match asked.into_iter().find(|&(_, is_asked)| is_asked && !has_rows) {
        Some((setting, _)) => Err(Error::setting(format!(
            "`{setting}` is for the probabilities of conditional tables and noisy families, and this fit learns none; \
             `l2` shrinks the weights of cliques and regressions"
        ))),
        None => Ok(()),
    }
}

/// The strength of a penalty on each slot. One that names a factor wins over the general one, and a later over an earlier.
fn penalty_by_slot(
    unknowns: &Unknowns,
    model: &SizedModel,
    setting: &str,
    requests: &[(Option<String>, f64)],
) -> Result<Vec<f64>, Error> {
    if requests.is_empty() {
        return Ok(vec![0.0; model.slots.len()]);
    }
    let has_weights = |slot: &SlotForm| penalised(slot, &unknowns.is_free).next().is_some();
    let refuse = |which: String, has_tables: bool| {
        let advice = if has_tables { "; a conditional table takes a `prior`" } else { "" };
        format!("`{setting}` is for the weights of cliques and regressions, and {which}{advice}")
    };
    let general = requests.iter().rfind(|(name, _)| name.is_none()).map_or(0.0, |&(_, strength)| strength);
    if general > 0.0 && !model.slots.iter().any(has_weights) {
        let has_tables = unknowns.slots.iter().any(|slot| !slot.rows.is_movable.is_empty());
        return Err(Error::setting(refuse("this fit learns none".to_owned(), has_tables)));
    }

    let mut strengths: Vec<_> = model.slots.iter().map(|slot| if has_weights(slot) { general } else { 0.0 }).collect();
    for (name, strength) in requests {
        let Some(name) = name else { continue };
        let id = find_slot(model, name)?;
        let slot = &model.slots[id];
        if !has_weights(slot) {
            let is_table = slot.sets.is_none() && !slot.is_clique();
            return Err(Error::wrong_variable(refuse(format!("`{name}` has none to learn"), is_table)));
        }
        strengths[id] = *strength;
    }
    Ok(strengths)
}

impl Unknowns {
    /// What the priors and penalties of some slots add to the objective.
    pub fn ln_prior(&self, model: &SizedModel, values: &[f64], included: &[bool]) -> f64 {
        let of_slot = |id: SlotId| {
            let (slot, unknowns) = (&model.slots[id], &self.slots[id]);
            if unknowns.rows.has_prior() {
                return unknowns.rows.ln_prior(&slot.as_table().coordinates(&values[slot.layout.range.clone()]));
            }
            let penalty = Penalty { l1: unknowns.l1, l2: unknowns.l2 };
            -self.weights(model, id, values).map(|weight| penalty.of(weight.size)).sum::<f64>()
        };
        (0..self.slots.len()).filter(|&id| included[id]).map(of_slot).fold(0.0, |sum, term| sum + term)
    }

    /// Adds the derivatives of that by each value, but for those of `l1`.
    pub fn add_prior_slopes(&self, model: &SizedModel, values: &[f64], by_values: &mut [f64]) {
        for (id, (slot, unknowns)) in model.slots.iter().zip(&self.slots).enumerate() {
            let range = slot.layout.range.clone();
            if unknowns.rows.has_prior() {
                let slopes = slot.as_table().by_values(&unknowns.rows.pseudo_counts, &values[range.clone()]);
                add_scaled(&mut by_values[range], 1.0, &slopes);
            }
            for weight in self.weights(model, id, values) {
                by_values[weight.place] -= 2.0 * unknowns.l2 * weight.size * weight.by_value;
            }
        }
    }

    /// How many of a slot's weights `l1` holds at 0.
    pub fn dropped_weights(&self, model: &SizedModel, id: SlotId, values: &[f64]) -> usize {
        self.weights(model, id, values).filter(|weight| self.slots[id].l1 > 0.0 && weight.size == 0.0).count()
    }

    /// Those of a slot that are under a penalty.
    fn weights<'a>(
        &'a self,
        model: &'a SizedModel,
        id: SlotId,
        values: &'a [f64],
    ) -> impl Iterator<Item = Weight> + 'a {
        let slot = &model.slots[id];
        let has_penalty = self.slots[id].l1 > 0.0 || self.slots[id].l2 > 0.0;
        let places = has_penalty.then(|| penalised(slot, &self.is_free)).into_iter().flatten();
        // The weight of a potential is its logarithm.
        let is_potential = slot.layout.family == Family::Table;
        places.map(move |place| match is_potential {
            true => Weight { place, size: values[place].ln(), by_value: values[place].recip() },
            false => Weight { place, size: values[place], by_value: 1.0 },
        })
    }
}

struct Weight {
    place: usize,
    size: f64,
    /// Its derivative by the value that is stored.
    by_value: f64,
}
