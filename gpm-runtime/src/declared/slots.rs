//! Between flat values and the fields of a `…Params` struct.

use gpm_core::ir::SlotId;
use gpm_core::wording::Count;
use ndarray::Array2;

use crate::Error;
use crate::declared::params::SlotValues;
use crate::family::{Parameters, ranges};
use crate::model::shared::{ParamKind, ParamValues};
use crate::model::{SizedModel, Writer};
use crate::network::Network;

/// Reads a model's slots and params.
#[derive(Debug)]
pub struct ParamsReader<'a>(&'a SizedModel, &'a [f64]);

impl<'a> ParamsReader<'a> {
    /// Of values that are laid out as the network's are.
    pub fn new(network: &'a Network, values: &'a [f64]) -> Self {
        Self(network.model(), values)
    }

    /// A tabular slot.
    pub fn table<F: SlotValues>(&self, slot: SlotId) -> F {
        let layout = &self.0.slots[slot].layout;
        F::read(layout, &self.1[layout.range.clone()])
    }

    /// All the sets of a density.
    pub fn sets<P: Parameters>(&self, slot: SlotId) -> Vec<P> {
        let layout = &self.0.slots[slot].layout;
        let sets = self.0.slots[slot].sets.as_ref().expect("it is a density");
        let set = |number: usize| &self.1[layout.range.start + number * layout.block_len..][..layout.block_len];
        (0..layout.blocks()).map(|number| P::read(sets.dimensions, set(number))).collect()
    }

    /// Its only set.
    pub fn set<P: Parameters>(&self, slot: SlotId) -> P {
        self.sets(slot).swap_remove(0)
    }

    /// The params.
    pub fn params(&self) -> ParamValues<'a> {
        ParamValues::new(self.0, self.1)
    }
}

/// Overwrites a model's slots and params. What is computed for each instance is left as it is. What is derived from params is
/// about to be written anew, so nothing in it is a mistake.
#[derive(Debug)]
pub struct ParamsWriter<'a>(Writer<'a>);

impl<'a> ParamsWriter<'a> {
    /// Starts from these values.
    pub fn new(network: &'a Network, values: &[f64]) -> Self {
        let writer = Writer::new(network.model(), values.to_vec(), 0);
        Self(if network.model().params.is_empty() { writer } else { writer.accepting_any_number() })
    }

    fn is_derived(&self, mut places: impl Iterator<Item = usize>) -> bool {
        places.all(|at| self.0.model().is_derived[at])
    }

    /// A tabular slot.
    pub fn table(&mut self, slot: SlotId, field: &dyn SlotValues) {
        let layout = &self.0.model().slots[slot].layout;
        if let Err(why) = field.write(layout, &mut self.0.values[layout.range.clone()])
            && !self.is_derived(layout.adjustable())
        {
            self.0.fail(Error::bad_values(format!("in `{}`: {why}", self.0.model().ir().slots[slot].name)));
        }
    }

    /// All the sets of a density.
    pub fn sets<P: Parameters>(&mut self, slot: SlotId, sets: &[P]) {
        let model = self.0.model();
        let form = &model.slots[slot];
        if sets.len() != form.layout.blocks() {
            if self.is_derived(form.layout.range.clone()) {
                return;
            }
            return self.0.fail(Error::bad_values(format!(
                "`{}` needs {} of parameters, one for each state of its discrete parents, but has {}",
                model.ir().slots[slot].name,
                Count(form.layout.blocks(), "set"),
                sets.len()
            )));
        }
        self.0.slot(slot);
        let fields = &form.sets.as_ref().expect("it is a density").fields;
        for (set, start) in sets.iter().zip(form.layout.range.clone().step_by(form.layout.block_len.max(1))) {
            let mut given = set.to_fields();
            for ((field, within), &is_computed) in fields.iter().zip(ranges(fields)).zip(&form.is_computed) {
                let is_derived = !within.is_empty() && self.is_derived(within.map(|at| start + at));
                if is_derived && let Some((name, tensor)) = given.0.iter().find(|(name, _)| *name == field.name) {
                    self.0.offer(name, tensor);
                }
                if is_derived || is_computed {
                    given.0.retain(|(name, _)| *name != field.name);
                }
            }
            self.0.fields(&given);
        }
    }

    /// Its only set.
    pub fn set<P: Parameters>(&mut self, slot: SlotId, set: &P) {
        self.sets(slot, std::slice::from_ref(set));
    }

    /// A param that is one number.
    pub fn number(&mut self, param: usize, &number: &f64) {
        self.param(param, &[1], [number].iter());
    }

    /// One that is a vector.
    pub fn vector<'n>(&mut self, param: usize, vector: impl IntoIterator<Item = &'n f64, IntoIter: ExactSizeIterator>) {
        let numbers = vector.into_iter();
        self.param(param, &[numbers.len()], numbers);
    }

    /// One that is a covariance.
    pub fn matrix(&mut self, param: usize, matrix: &Array2<f64>) {
        self.param(param, matrix.shape(), matrix.iter());
    }

    fn param<'n>(&mut self, param: usize, shape: &[usize], numbers: impl Iterator<Item = &'n f64>) {
        let form = &self.0.model().params[param];
        let needed = match form.kind {
            ParamKind::Covariance { side } => vec![side, side],
            _ => vec![form.range.len()],
        };
        if shape != needed {
            let complaint = format!("the param `{}` should have the shape {needed:?}, not {shape:?}", form.name);
            return self.0.fail(Error::bad_values(complaint));
        }
        self.0.values[form.range.clone()].iter_mut().zip(numbers).for_each(|(value, &number)| *value = number);
    }

    /// Hands over the values.
    pub fn finish(self, values: &mut [f64]) -> Result<(), Error> {
        self.0.finish().map(|written| values.copy_from_slice(&written))
    }
}
