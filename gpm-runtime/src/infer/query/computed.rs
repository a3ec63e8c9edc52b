//! What instances compute from their givens, as plain numbers.

use gpm_core::ir::{FactorId, SlotId};

use super::Query;
use crate::Error;
use crate::model::Writer;

/// One use of a factor.
#[derive(Debug, Clone)]
pub struct FactorInstance {
    pub factor: FactorId,
    /// The running index of each axis.
    pub at: Vec<usize>,
    /// One for each variable of the scope.
    pub elements: Vec<usize>,
}

impl Query<'_> {
    /// Up to `count` instances of a slot, from evenly spread indices.
    pub fn sample_instances(&self, slot: SlotId, count: usize) -> Vec<FactorInstance> {
        let mut instances = Vec::new();
        let mut elements = Vec::new();
        for (id, factor) in self.model.ir().factors.iter().enumerate().filter(|(_, factor)| factor.slot == slot) {
            for number in 0..count {
                let mut at: Vec<_> = self.plates.lengths.iter().map(|length| length * number / count).collect();
                // A place along a flat axis stands for a row, and an index in that.
                for axis in factor.repeat.axes.iter().copied().filter(|&axis| self.plates.lengths[axis] > 0) {
                    self.plates.move_to(axis, self.plates.lengths[axis] * number / count, &mut at);
                }
                if !self.plates.lengths.contains(&0) && self.plates.instance(factor, &at, &mut elements) {
                    instances.push(FactorInstance { factor: id, at, elements: elements.clone() });
                }
            }
        }
        instances.truncate(count);
        instances
    }

    /// Whether what a factor computes mentions an index. It runs the declaration's code for one instance to find out.
    pub fn computes_from_indices(&self, factor: FactorId, at: &[usize], elements: &[usize]) -> bool {
        let values = self.distribution.values();
        let range = self.model.slot_of(factor).layout.range.clone();
        let instance = self.instance(values, factor, at, elements);
        self.model.compute(&instance, &mut Writer::new(self.model, values[range.clone()].to_vec(), range.start));
        instance.has_read_index.get()
    }

    /// Where the copy of its slot that an instance reads lies among the values.
    pub fn range_of_copy(&self, instance: &FactorInstance) -> Result<std::ops::Range<usize>, Error> {
        let slot = self.model.slot_of(instance.factor);
        let length = slot.layout.range.len() / slot.copies;
        let start = slot.layout.range.start + self.copy(instance.factor, &instance.at, &instance.elements)? * length;
        Ok(start..start + length)
    }

    /// Appends each instance's copy of its slot, with what it computes filled in. `values` stand for the distribution's own.
    pub fn append_computed(
        &self,
        values: &[f64],
        instances: &[FactorInstance],
        numbers: &mut Vec<f64>,
    ) -> Result<(), Error> {
        let model = self.model;
        let mut writer = Writer::new(model, Vec::new(), 0);
        for instance @ FactorInstance { factor, at, elements } in instances {
            let copy = self.range_of_copy(instance)?;
            writer.reset(&values[copy.clone()], copy.start);
            model.compute(&self.instance(values, *factor, at, elements), &mut writer);
            if writer.has_failed() {
                break;
            }
            numbers.extend_from_slice(&writer.values);
        }
        writer.finish().map(drop)
    }
}
