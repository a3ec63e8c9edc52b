//! A model with plates, sizes or real variables, put together at run time by the builder or from a file.

use std::sync::Arc;

use gpm_core::definition::UniqueNames;
use gpm_core::ir::{Family, Model, SlotId};
use gpm_core::plates::{add_starts, check_family};
use gpm_core::row::LITERAL_TOLERANCE;
use gpm_core::validate::{Purpose, mistakes_for};
use gpm_core::wording::Count;

use super::Network;
use crate::Error;
use crate::family::{Fields, Rule};
use crate::infer::Distribution;
use crate::model::{Omissions, ParameterSet, SizedModel, Source, Writer, fill_neutral};
use crate::plain::SchemaRef;

/// What is known of one slot.
#[derive(Debug, Clone)]
pub enum Given {
    Nothing,
    /// NaN marks a value that is to be learned.
    Flat(Vec<f64>),
    Sets(Vec<Fields>),
}

fn rule_of(custom: &[(SlotId, &'static dyn Rule)], slot: SlotId) -> Option<&'static dyn Rule> {
    custom.iter().find(|&&(owner, _)| owner == slot).map(|&(_, rule)| rule)
}

/// Checks the structure and the values that are given, one for each slot. The starts of arrows are added.
pub fn define(
    model: Model,
    sizes: &[usize],
    custom: Vec<(SlotId, &'static dyn Rule)>,
    given: Vec<Given>,
) -> Result<Network, Error> {
    define_for(Purpose::Distribution, model, sizes, custom, given)
}

/// The same for a model of any purpose.
pub fn define_for(
    purpose: Purpose,
    mut model: Model,
    sizes: &[usize],
    mut custom: Vec<(SlotId, &'static dyn Rule)>,
    given: Vec<Given>,
) -> Result<Network, Error> {
    for factor in &model.factors {
        let family = model.family_of(factor);
        let name = match (rule_of(&custom, factor.slot), family) {
            (Some(rule), _) => rule.name().to_owned(),
            (None, Family::LogLinear { .. }) => "LogLinear".to_owned(),
            (None, _) => format!("{family:?}"),
        };
        let checked = check_family(&model, factor.role, &factor.scope[factor.selectors..], family, &name);
        checked.map_err(|misfit| Error::bad_structure(format!("{}; {}", misfit.message, misfit.help)))?;
    }
    if let Some(mistake) = mistakes_for(&model, purpose).first() {
        return Err(Error::bad_structure(format!("{}; {}", mistake.message, mistake.help)));
    }
    let mut names = UniqueNames::avoiding(model.slots.iter().map(|slot| &*slot.name));
    let written = model.slots.len();
    for (start, arrow) in (written..).zip(add_starts(&mut model, &mut names)) {
        if let Some(rule) = rule_of(&custom, model.factors[arrow].slot) {
            custom.push((start, rule));
        }
    }
    let sized =
        Arc::new(SizedModel::new(SchemaRef::of(model), sizes, Source { custom: custom.into(), ..Source::NONE })?);
    let mut writer = Writer::new(&sized, vec![f64::NAN; sized.parameter_count()], 0);
    for (id, (slot, given)) in sized.slots.iter().zip(given).enumerate() {
        let layout = &slot.layout;
        let statement = sized.statement(slot.layout.factor);
        let misfit = |needed: Count, found: usize| {
            Err(Error::bad_values(format!("`{statement}` needs {needed}, but has {found}")))
        };
        writer.slot(id);
        match given {
            Given::Nothing => {}
            Given::Sets(sets) if sets.len() != layout.blocks() => {
                return misfit(Count(layout.blocks(), "set"), sets.len());
            }
            Given::Sets(sets) => sets.into_iter().for_each(|set| writer.set(set)),
            Given::Flat(values) if values.len() != layout.range.len() => {
                return misfit(Count(layout.range.len(), "value"), values.len());
            }
            Given::Flat(mut values) => {
                // Any fault comes again when the values are checked.
                if slot.sets.is_none() {
                    _ = layout.family.with(|family| family.settle(layout.shape(), &mut values, LITERAL_TOLERANCE));
                }
                writer.values[layout.range.clone()].copy_from_slice(&values);
            }
        }
    }
    let values = writer.finish()?;
    let mut known = values.clone();
    fill_neutral(&sized, &mut known);
    ParameterSet::checked(&sized, known, Omissions::default())?;
    let parameters = ParameterSet::written(&sized, values);
    Ok(Network::new(Distribution::new(sized, parameters)))
}
