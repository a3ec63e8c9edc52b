//! Plates of a model that a table's one plate stands for by its groups: the rows of a ragged plate, or the states of an index.

use gpm_core::ir::{AxisId, Index, Model, VariableId};
use gpm_core::plates::Offsets;

use crate::Error;
use crate::data::Dataset;

/// What says which position along a model's plate each element of the table belongs to.
#[derive(Clone, Copy, PartialEq)]
pub enum Grouping {
    /// The rows of [`Dataset::as_ragged`].
    Rows,
    /// The states of one of the model's variables.
    Index(VariableId),
}

/// The grouping of each of a model's plates that has one. `is_observed` tells the variables that have values in the table.
pub fn groupings(
    table: &Dataset,
    model: &Model,
    is_observed: &dyn Fn(VariableId) -> bool,
) -> Result<Vec<Option<Grouping>>, Error> {
    let mut groupings = vec![None; model.axes.len()];
    if table.schema.model.axes.len() == 1 {
        for (axis, grouping) in groupings.iter_mut().enumerate() {
            *grouping = only_index(model, axis, is_observed).map(Grouping::Index);
        }
    }
    let ragged: Vec<_> = model.axes.iter().filter_map(|axis| Some((&axis.name, axis.per?))).collect();
    match ragged[..] {
        [] => {}
        [(_, outer)] if (0..table.len()).all(|row| table.group_offsets(row).is_some()) => {
            groupings[outer] = Some(Grouping::Rows);
        }
        [(name, _)] => {
            return Err(Error::other_model(format!("the plate `{name}` is ragged; gather the rows with `as_ragged`")));
        }
        [(first, _), (second, _), ..] => {
            return Err(Error::unsupported(format!(
                "a long table can fill one ragged plate, and the model has `{first}` and `{second}`; use its setters"
            )));
        }
    }
    Ok(groupings)
}

/// The one variable that indexes a plate, if it is observed and runs along another.
fn only_index(model: &Model, axis: AxisId, is_observed: &dyn Fn(VariableId) -> bool) -> Option<VariableId> {
    let mut indices = Vec::new();
    for factor in &model.factors {
        for (position, &variable) in factor.scope.iter().enumerate() {
            let along = model.variables[variable].axes.iter().position(|&other| other == axis);
            if let Some(Index::Lookup(id)) = along.map(|along| factor.repeat.access(position)[along]) {
                indices.push(model.lookups[id].variable);
            }
        }
    }
    let &index = indices.first()?;
    let plates = &model.variables[index].axes;
    let runs_along_another = !plates.is_empty() && !plates.contains(&axis);
    (indices.iter().all(|&other| other == index) && runs_along_another && is_observed(index)).then_some(index)
}

impl Dataset {
    /// Where each group starts, in a row of a table that [`as_ragged`](Self::as_ragged) made.
    pub(super) fn group_offsets(&self, row: usize) -> Option<&Offsets> {
        self.cells.cases[row].rows.first()?.as_ref()
    }
}
