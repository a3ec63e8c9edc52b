//! What the names in `only` stand for, and what it leaves without values.

use gpm_core::ir::SlotId;
use gpm_core::wording::Quoted;

use super::free_values::{field_places, find_slot};
use crate::Error;
use crate::family::FieldSpec;
use crate::model::SizedModel;
use crate::network::params::unknown_factor;

fn field_name<'a>(model: &'a SizedModel, slot: SlotId, field: &FieldSpec) -> Option<&'a str> {
    field.place.field(model.ir(), &model.ir().factors[model.slots[slot].layout.factor])
}

/// The places of the param, the factor or the `factor.field` that has this name.
fn places_named(model: &SizedModel, name: &str) -> Result<Vec<usize>, Error> {
    if let Some(param) = model.params.iter().find(|param| param.name == name) {
        return Ok(param.range.clone().collect());
    }
    // A factor's own name may have dots.
    let splits = name.match_indices('.').map(|(dot, _)| (&name[..dot], Some(&name[dot + 1..])));
    let mut readings = [(name, None)].into_iter().chain(splits);
    let Some((slot, wanted)) = readings.find_map(|(factor, field)| Some((find_slot(model, factor).ok()?, field)))
    else {
        let factors = model.ir().slots.iter().map(|slot| &*slot.name);
        return Err(unknown_factor(name, factors.chain(model.params.iter().map(|param| param.name))));
    };

    let mut places = Vec::new();
    let mut names = Vec::new();
    for (field, ranges) in field_places(&model.slots[slot]).into_iter().filter(|(field, _)| field.is_parameter) {
        let name = field_name(model, slot, &field);
        names.extend(name);
        if wanted.is_none() || wanted == name {
            places.extend(ranges.flatten());
        }
    }
    names.dedup();
    let factor = &model.ir().slots[slot].name;
    match wanted {
        None if places.is_empty() => {
            Err(Error::wrong_variable(format!("`{factor}` is computed from givens, so it has nothing to learn")))
        }
        Some(wanted) if places.is_empty() => {
            let others = if names.is_empty() { String::new() } else { format!("; its fields are {}", Quoted(&names)) };
            Err(Error::unknown_name(format!("`{factor}` has no field `{wanted}` to learn{others}")))
        }
        _ if places.iter().all(|&place| model.is_derived[place]) => {
            let params = Quoted(model.params.iter().map(|param| param.name));
            Err(Error::wrong_variable(format!("`{name}` follows from params, so name those instead: {params}")))
        }
        _ => Ok(places),
    }
}

/// For each value, whether `only` learns it. Where the named thing has `_`s, those are what is learned.
pub fn named_by_only(
    model: &SizedModel,
    names: &[String],
    template: &[f64],
    learnable: &[bool],
) -> Result<Vec<bool>, Error> {
    let mut is_free = vec![false; learnable.len()];
    for name in names {
        places_named(model, name)?.into_iter().for_each(|place| is_free[place] = learnable[place]);
    }
    for (_, ranges) in model.slots.iter().flat_map(field_places) {
        if ranges.clone().flatten().any(|place| template[place].is_nan()) {
            ranges.flatten().for_each(|place| is_free[place] &= template[place].is_nan());
        }
    }
    Ok(is_free)
}

/// Refuses what `only` freezes, though nothing gives its values.
pub fn check_frozen(model: &SizedModel, values: &[f64], learnable: &[bool], is_free: &[bool]) -> Result<(), Error> {
    let is_lacking = |place: usize| learnable[place] && !is_free[place] && values[place].is_nan();
    let mut lacking = Vec::new();
    for (id, slot) in model.slots.iter().enumerate() {
        let factor = &model.ir().slots[id].name;
        let is_partly_free = is_free[slot.layout.range.clone()].contains(&true);
        for (field, _) in field_places(slot).into_iter().filter(|(_, ranges)| ranges.clone().flatten().any(is_lacking))
        {
            lacking.push(match field_name(model, id, &field) {
                Some(field) if is_partly_free => format!("{factor}.{field}"),
                _ => factor.to_string(),
            });
        }
    }
    lacking
        .extend(model.params.iter().filter(|param| is_lacking(param.range.start)).map(|param| param.name.to_owned()));
    lacking.dedup();
    if lacking.is_empty() {
        return Ok(());
    }
    Err(Error::missing(format!(
        "no values stand for {}, which `only` freezes; give them with `start`",
        Quoted(&lacking)
    )))
}
