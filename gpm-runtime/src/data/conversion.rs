//! A table in the terms of a model: its columns found by name, and laid out as the model's variables.

use std::borrow::Cow;

use gpm_core::ir::{Extent, Kind, Model, Variable, VariableId};
use gpm_core::plates::type_text;

use super::Dataset;
use super::dataset::is_array;
use super::long::Placement;
use super::matching::ColumnFinder;
use super::translation::Translation;
use crate::Error;
use crate::plain::SchemaRef;

/// Whether a variable has one state or number, as one in no plate or in a plate of length 1 does.
pub fn is_single(model: &Model, variable: &Variable) -> bool {
    !matches!(variable.kind, Kind::Vector(_) | Kind::Matrix(_) | Kind::Sparse(_)) && has_one_element(model, variable)
}

fn has_one_element(model: &Model, variable: &Variable) -> bool {
    variable.axes.iter().all(|&axis| model.axes[axis].bound == Some(Extent::Fixed(1)))
}

impl Dataset {
    pub(crate) fn in_terms_of(&self, schema: &SchemaRef) -> Result<Cow<'_, Self>, Error> {
        let (from, to) = (&self.schema.model, &schema.model);
        if *schema == self.schema && from.axes.len() == to.axes.len() && !self.is_gathered {
            return Ok(Cow::Borrowed(self));
        }
        let mut table = self.blank_with(schema);
        self.copy_plates_to(&mut table)?;
        let sources = self.sources_for(to)?;
        table.provenance = sources.iter().map(|&source| self.provenance[source]).collect();
        let placement = self.is_gathered.then(|| Placement::new(self, to, &sources)).transpose()?;

        for (id, &source) in sources.iter().enumerate().filter(|&(_, &source)| !self.is_hidden(source)) {
            let (declared, target) = (&from.variables[source], &to.variables[id]);
            let misfit = || mismatch(from, source, to, id);
            let translation = Translation::new(self, source, target.clone()).ok_or_else(misfit)?;
            if let Some(placement) = placement.as_ref().filter(|_| !declared.axes.is_empty()) {
                placement.fill(&mut table, id, &translation)?;
            } else if is_array(declared) && is_array(target) && declared.axes.len() == target.axes.len() {
                for (row, case) in table.cells.cases.iter_mut().enumerate() {
                    case.columns[id] = translation.array(row)?;
                }
            } else if has_one_element(from, declared) && has_one_element(to, target) && !target.is_sparse() {
                table.set_values(id, translation.all_rows()?);
            } else {
                return Err(misfit());
            }
        }
        if let Some(placement) = placement {
            placement.add_lengths(&mut table);
        }
        Ok(Cow::Owned(table))
    }

    /// The column of each of a model's variables.
    fn sources_for(&self, model: &Model) -> Result<Vec<VariableId>, Error> {
        let finder = ColumnFinder::new(self.variables(), &model.variables);
        let source_of = |target: &Variable| {
            let absent = |why| self.misspelt_hidden_name(model, &target.name).unwrap_or_else(|| Error::missing(why));
            finder.find(&target.name).map_err(absent)
        };
        let sources: Vec<_> = model.variables.iter().map(source_of).collect::<Result<_, _>>()?;
        self.check_hidden_names(model, &sources)?;
        Ok(sources)
    }

    /// Gives the rows of another model's table the edges and the lengths of these.
    fn copy_plates_to(&self, table: &mut Self) -> Result<(), Error> {
        let (from, to) = (&self.schema.model, &table.schema.model);
        if !to.edge_sets.is_empty() && from.edge_sets != to.edge_sets {
            return Err(Error::other_model(format!("this table does not have the edge sets of `{}`", to.name)));
        }
        let keeps_lengths = from.axes == to.axes && !self.is_gathered;
        for (case, original) in table.cells.cases.iter_mut().zip(&self.cells.cases) {
            case.edges.iter_mut().zip(&original.edges).for_each(|(edges, pairs)| edges.clone_from(pairs));
            if keeps_lengths {
                case.shape.clone_from(&original.shape);
                case.rows.clone_from(&original.rows);
            }
        }
        Ok(())
    }
}

fn mismatch(from: &Model, source: VariableId, to: &Model, target: VariableId) -> Error {
    let describe = |model: &Model, variable: VariableId| {
        let place = if model.variables[variable].axes.is_empty() { "" } else { " in a plate" };
        let kind = if model.variables[variable].is_discrete() {
            "states".to_owned()
        } else {
            format!("`{}`", type_text(model, variable))
        };
        format!("{kind}{place}")
    };
    let variable = &to.variables[target];
    let advice = if from.axes.is_empty() && !variable.axes.is_empty() {
        "; gather its rows with `by_subject` or `as_series`, or in no order of time with `as_plate` or `as_ragged`"
    } else if matches!(variable.kind, Kind::Vector(_) | Kind::Matrix(_)) {
        "; join the columns of its coordinates with `with_vector`"
    } else {
        ""
    };
    let name = &variable.name;
    let (needed, found) = (describe(to, target), describe(from, source));
    Error::wrong_variable(format!("for `{name}` the model needs {needed}, and the table has {found}{advice}"))
}
