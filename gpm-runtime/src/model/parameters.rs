//! A model's values, checked and made ready for use.

use std::ops::Range;
use std::sync::OnceLock;

use gpm_core::family::{Local, advance};
use gpm_core::ir::{Family, Role, SlotId};
use gpm_core::row::{Fault, LITERAL_TOLERANCE};
use gpm_core::wording::Quoted;

use super::SizedModel;
use super::slots::SlotForm;
use crate::Error;
use crate::family::{Density, Sets, ranges};
use crate::math::{exp_all, largest, level};

/// Which tables have their largest logarithm taken off, so that adding them loses no small difference.
#[derive(Debug, Clone, Copy)]
pub struct Levelling {
    /// A state of a clique that costs more than this is forbidden.
    pub ceiling: f64,
    /// Whether that includes what the evidence makes of each density. A total is then no longer comparable with Z.
    pub includes_densities: bool,
}

impl Levelling {
    pub const CLIQUES: Self = Self { ceiling: f64::INFINITY, includes_densities: false };
    pub const EVERYTHING: Self = Self { ceiling: f64::INFINITY, includes_densities: true };
}

/// Which constants a model leaves out of its factors. They cancel in a probability, and can be large enough to round away
/// the rest.
#[derive(Debug, Clone, Copy, Default)]
pub struct Omissions {
    /// Those of cliques of reals.
    pub gaussian_constants: bool,
    pub levelling: Option<Levelling>,
}

/// A slot's values, ready for use.
pub enum Prepared {
    /// For each copy, a number for each joint state: its logarithm, and itself over exp(`ln_scale`), which is at most 1.
    Tables { ln: Vec<f64>, linear: Vec<f64>, ln_scale: f64 },
    /// For each copy, one for each set.
    Densities(Vec<Box<dyn Density>>),
}

impl Prepared {
    /// Checks the values of a slot or of one copy, and renormalises rounded rows.
    pub fn checked(model: &SizedModel, id: SlotId, values: &mut [f64], omissions: Omissions) -> Result<Self, Error> {
        match &model.slots[id].sets {
            Some(sets) => Self::densities(model, id, sets, values, omissions),
            None => settle(model, id, values).map(|()| Self::tables(&model.slots[id], values, omissions)),
        }
    }

    fn densities(
        model: &SizedModel,
        id: SlotId,
        sets: &Sets,
        values: &[f64],
        omissions: Omissions,
    ) -> Result<Self, Error> {
        let layout = &model.slots[id].layout;
        let length = layout.block_len;
        // The sets of a `Flat` are empty.
        let count = values.len().checked_div(length).unwrap_or_else(|| layout.blocks());
        let prepare = |number: usize| {
            let set = &values[number * length..][..length];
            let fields = sets.fields.iter().zip(ranges(&sets.fields));
            let mut numbers = fields.flat_map(|(field, range)| set[range].iter().map(move |&number| (field, number)));
            let checked = match numbers.find(|(_, number)| !number.is_finite()) {
                Some((field, number)) => Err(format!("in `{}`, {}", field.name, Fault::NotFinite(number))),
                None => sets.rule.prepare(sets.dimensions, set),
            };
            let mut density = checked.map_err(|why| model.fault(id, number * length, why))?;
            if omissions.gaussian_constants {
                density.drop_constant();
            }
            Ok(density)
        };
        (0..count).map(prepare).collect::<Result<_, _>>().map(Self::Densities)
    }

    fn tables(slot: &SlotForm, values: &[f64], omissions: Omissions) -> Self {
        let (layout, shape) = (&slot.layout, slot.layout.shape());
        // A clique over inputs has a table only for an instance.
        let entries = if matches!(layout.family, Family::Linear { .. }) { 0 } else { slot.entries };
        let scope: Vec<_> = (0..shape.cards.len()).collect();
        let mut states = vec![0; shape.cards.len()];
        let mut ln = Vec::new();
        layout.family.with(|family| {
            for block in values.chunks_exact(layout.block_len.max(1)) {
                for _ in 0..entries {
                    ln.push(family.ln_weight(shape, block, Local { scope: &scope, states: &states }));
                    advance(&mut states, shape.cards);
                }
            }
        });
        if layout.family == Family::Table && shape.role == Role::Conditional {
            return Self::Tables { ln, linear: values.to_vec(), ln_scale: 0.0 };
        }
        if let Some(levelling) = omissions.levelling.filter(|_| shape.role == Role::Potential) {
            ln.chunks_exact_mut(entries.max(1)).for_each(|copy| level(copy, levelling.ceiling));
        }
        let ln_scale = largest(&ln).max(f64::MIN);
        let mut linear: Vec<_> = ln.iter().map(|ln| ln - ln_scale).collect();
        exp_all(&mut linear);
        Self::Tables { ln, linear, ln_scale }
    }
}

/// Checks the values of a tabular slot or of one copy, and renormalises rounded rows.
fn settle(model: &SizedModel, id: SlotId, values: &mut [f64]) -> Result<(), Error> {
    let layout = &model.slots[id].layout;
    let length = layout.block_len.max(1);
    values.chunks_exact_mut(length).enumerate().try_for_each(|(number, block)| {
        let settled = layout.family.with(|family| family.settle(layout.shape(), block, LITERAL_TOLERANCE));
        settled.map_err(|(position, fault)| model.fault(id, number * length + position, fault))
    })
}

/// The values of all of a model's slots and params.
pub struct ParameterSet {
    /// As the slots' layouts arrange them. NaN marks one that is still to be learned.
    pub values: Vec<f64>,
    /// One for each slot, or else what every query reports. Tables are written out on first use.
    prepared: Result<Vec<OnceLock<Prepared>>, Error>,
    pub omissions: Omissions,
}

impl ParameterSet {
    /// Refuses values that are not valid, and renormalises rounded rows.
    pub fn checked(model: &SizedModel, mut values: Vec<f64>, omissions: Omissions) -> Result<Self, Error> {
        let prepared = Ok(prepare(model, &mut values, omissions, true)?);
        Ok(Self { values, prepared, omissions })
    }

    /// Values whose tables are known to be valid, and keep their bits. Queries report any that are still to be learned.
    pub fn trusted(model: &SizedModel, mut values: Vec<f64>) -> Self {
        let omissions = Omissions::default();
        let prepared = check_known(model, &values).and_then(|()| prepare(model, &mut values, omissions, false));
        Self { values, prepared, omissions }
    }

    /// Values as a program wrote them. Queries report whatever is wrong with them.
    pub fn written(model: &SizedModel, mut values: Vec<f64>) -> Self {
        let omissions = Omissions::default();
        let prepared = check_known(model, &values).and_then(|()| prepare(model, &mut values, omissions, true));
        Self { values, prepared, omissions }
    }

    /// No values, but the reason why, which queries report.
    pub fn failed(model: &SizedModel, fault: Error) -> Self {
        Self { values: vec![f64::NAN; model.parameter_count()], prepared: Err(fault), omissions: Omissions::default() }
    }

    #[inline]
    pub fn check(&self) -> Result<(), Error> {
        self.prepared.as_ref().map(drop).map_err(Error::clone)
    }

    /// Of values that have passed the [check](Self::check).
    #[inline]
    pub fn prepared(&self, model: &SizedModel, id: SlotId) -> &Prepared {
        let slots = self.prepared.as_ref().expect("a query checks the values first");
        slots[id].get_or_init(|| {
            let slot = &model.slots[id];
            Prepared::tables(slot, &self.values[slot.layout.range.clone()], self.omissions)
        })
    }
}

fn check_known(model: &SizedModel, values: &[f64]) -> Result<(), Error> {
    let is_unknown = |range: &Range<usize>| {
        let marked = values[range.clone()].iter().zip(&model.is_derived[range.clone()]);
        marked.fold(false, |any, (value, is_derived)| any | (value.is_nan() & !is_derived))
    };
    let slots = model.slots.iter().zip(&model.ir().slots).map(|(form, slot)| (&*slot.name, &form.layout.range));
    let params = model.params.iter().map(|param| (param.name, &param.range));
    let unknown: Vec<_> = slots.chain(params).filter(|(_, range)| is_unknown(range)).map(|(name, _)| name).collect();
    if unknown.is_empty() {
        return Ok(());
    }
    Err(Error::unfitted(format!("there are no values for {}; `fit` them first", Quoted(&unknown))))
}

fn prepare(
    model: &SizedModel,
    values: &mut [f64],
    omissions: Omissions,
    settles_tables: bool,
) -> Result<Vec<OnceLock<Prepared>>, Error> {
    let prepare = |(id, slot): (SlotId, &SlotForm)| {
        let values = &mut values[slot.layout.range.clone()];
        match &slot.sets {
            Some(sets) => Prepared::densities(model, id, sets, values, omissions).map(OnceLock::from),
            None if settles_tables => settle(model, id, values).map(|()| OnceLock::new()),
            None => Ok(OnceLock::new()),
        }
    };
    model.slots.iter().enumerate().map(prepare).collect()
}
