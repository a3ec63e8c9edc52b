//! Runs a declaration's own code for the values of one step.

use std::sync::Arc;

use gpm_core::ir::Family;
use gpm_core::row::LITERAL_TOLERANCE;
use gpm_core::step::{Instance, Net};

use super::Stepwise;
use crate::evidence::{Case, Column};
use crate::infer::Distribution;
use crate::model::Writer;
use crate::step::frame::Window;
use crate::step::{Soundness, derive};

/// The position of `cov` among the fields of a normal.
const COV: usize = 2;

#[derive(Clone, Default)]
pub struct Computer {
    /// A copy of all the values, if some are computed.
    values: Vec<f64>,
    /// The givens, as that code reads them. An element is a lag.
    givens: Case,
    elements: Vec<usize>,
    written: Vec<f64>,
}

impl Computer {
    pub fn serve(&mut self, Stepwise { net, values, .. }: &Stepwise) {
        if net.instances.is_empty() {
            return;
        }
        self.values.clone_from(values);
        let lags = net.lengths.frames + 1;
        let column = |variable: &gpm_core::step::Variable| Column {
            states: vec![0; lags],
            reals: vec![0.0; lags * variable.width],
            ..Column::default()
        };
        self.givens.columns =
            net.variables.iter().map(|variable| variable.is_given().then(|| column(variable).into())).collect();
    }

    /// The values of the step of this `index`, unless they or its givens are not valid.
    #[inline(always)]
    pub fn values<'a>(
        &'a mut self,
        stepwise: &'a Stepwise,
        net: &Net,
        distribution: &Distribution,
        window: Window<'_>,
        index: usize,
    ) -> Option<&'a [f64]> {
        if net.instances.is_empty() {
            return Some(&stepwise.values);
        }
        for instance in net.plan_of(index).instances.of(&net.instances) {
            self.compute(net, distribution, instance, window, index)?;
        }
        Some(&self.values)
    }

    /// As the last call of [`values`](Self::values) left them.
    #[inline(always)]
    pub fn last_values<'a>(&'a self, stepwise: &'a Stepwise, net: &Net) -> &'a [f64] {
        if net.instances.is_empty() { &stepwise.values } else { &self.values }
    }

    fn read_givens(&mut self, net: &Net, instance: &Instance, window: Window<'_>) -> Option<()> {
        self.elements.clear();
        for &node in instance.scope.of(&net.nodes) {
            let (variable, lag) = net.split(node);
            self.elements.push(lag);
            let Some(column) = &mut self.givens.columns[node - lag * net.variables.len()] else { continue };
            let (column, seen) = (Arc::make_mut(column), Some(window.of(node)).filter(|seen| seen.is_known())?);
            match variable.card {
                0 => column.reals[lag * variable.width..][..variable.width].copy_from_slice(seen.numbers),
                _ => column.states[lag] = seen.state()? as u32,
            }
        }
        Some(())
    }

    fn compute(
        &mut self,
        net: &Net,
        distribution: &Distribution,
        instance: &Instance,
        window: Window<'_>,
        index: usize,
    ) -> Option<()> {
        self.read_givens(net, instance, window)?;
        let (model, values) = (&*distribution.model, distribution.values());
        let (slot, form) = (&net.slots[instance.slot], &model.slots[instance.slot]);
        values[form.layout.range.clone()].clone_into(&mut self.written);
        let mut writer = Writer::new(model, std::mem::take(&mut self.written), form.layout.range.start);
        let at = [index.saturating_add_signed(instance.offset)];
        let (case, elements) = (&self.givens, &self.elements[..]);
        let (factor, has_read_index) = (instance.factor, false.into());
        let read = crate::model::Instance { model, values, case, origin: 0, factor, at: &at, elements, has_read_index };
        model.compute(&read, &mut writer);
        self.written = writer.finish().ok()?;

        if slot.family.is_tabular() {
            let shape = slot.shape(net);
            slot.family.with(|family| family.settle(shape, &mut self.written, LITERAL_TOLERANCE)).ok()?;
        }
        slot.written.of_mut(&mut self.values).copy_from_slice(&self.written);
        let keeps_cov = matches!(slot.family, Family::Normal | Family::DiagonalNormal) && !form.is_computed[COV];
        (keeps_cov || derive(net, slot, &mut self.values) == Soundness::Sound).then_some(())
    }
}
