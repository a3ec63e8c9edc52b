//! Matching a saved model's states to a declaration's by name.

use gpm_core::reorder::Reordering;
use gpm_core::wording::Count;

use super::ModelFile;
use super::described::Described;
use super::number::Numbers;
use crate::network::Network;

impl ModelFile {
    /// Lists the states as `template` does, and moves the values with them. A file of another structure is left for
    /// the checks that follow to refuse.
    pub(super) fn match_states(&mut self, template: &Network) -> Result<(), String> {
        let model = &template.schema().model;
        let reordering = self.structure.adopt_order_of(model);
        if reordering.is_identity() {
            return Ok(());
        }
        self.structure.check_is(&Described::of(template))?;
        self.check_lengths(template)?;
        template.model().check_can_reorder().map_err(|why| format!("its states are in another order, and {why}"))?;
        self.reorder_values(template, &reordering)?;

        for (name, strings) in &mut self.vocabularies {
            let Some(variable) = template.schema().get(name).filter(|&variable| !reordering.keeps(&[variable])) else {
                continue;
            };
            if strings.len() != model.variables[variable].states().count() {
                return Err(format!(
                    "the states of `{name}` are in another order, and only some are in its vocabulary"
                ));
            }
            reordering.0[variable].apply(strings, 1);
        }
        Ok(())
    }

    pub(super) fn check_lengths(&self, template: &Network) -> Result<(), String> {
        let lengths = self.values.iter().map(|numbers| numbers.0.len());
        match lengths.eq(template.slots().map(|(_, slot)| slot.range.len())) {
            true => Ok(()),
            false => Err("its values do not fit its factors".to_owned()),
        }
    }

    /// Each of the template's params must be there with its length, in any order. Gives their numbers in the template's.
    pub(super) fn params_for(&self, template: &Network) -> Result<Vec<f64>, String> {
        let mut values = Vec::new();
        for param in &template.model().params {
            let Some((_, Numbers(numbers))) = self.params.iter().find(|(name, _)| name == param.name) else {
                return Err(format!("it lacks the param `{}`", param.name));
            };
            if numbers.len() != param.range.len() {
                let needed = Count(param.range.len(), "value");
                return Err(format!("the param `{}` needs {needed}, but has {}", param.name, numbers.len()));
            }
            values.extend(numbers);
        }
        let is_declared = |name: &str| template.model().params.iter().any(|param| param.name == name);
        match self.params.iter().find(|(name, _)| !is_declared(name)) {
            Some((name, _)) => Err(format!("it has a param `{name}`, which the declaration lacks")),
            None => Ok(values),
        }
    }

    fn reorder_values(&mut self, template: &Network, reordering: &Reordering) -> Result<(), String> {
        let layouts: Vec<_> = template.slots().map(|(_, layout)| layout).collect();
        let slots: Vec<_> = self.values.iter().map(|numbers| &numbers.0[..]).collect();
        let reordered = reordering.apply_to_slots(&template.schema().model, &layouts, &slots)?;
        self.values = reordered.into_iter().map(Numbers).collect();
        Ok(())
    }
}
