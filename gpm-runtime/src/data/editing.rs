//! Putting a column in a table, at its end or in the place of its namesake.

use std::sync::Arc;

use gpm_core::ir::{Model, Variable, VariableId};
use gpm_core::wording::Count;

use super::Dataset;
use super::dataset::{is_number, needs_cases, width};
use super::provenance::Provenance;
use crate::evidence::{Case, Codes, Column, GAP};
use crate::plain::{Schema, SchemaRef};
use crate::{Error, List};

pub fn check_name(name: &str) -> Result<(), Error> {
    if name.trim().is_empty() { Err(Error::missing("a column needs a name")) } else { Ok(()) }
}

/// A model with the plates of another, and no factors.
pub fn with_plates_of(model: &Model, variables: Vec<Variable>) -> Model {
    Model {
        sizes: model.sizes.clone(),
        axes: model.axes.clone(),
        edge_sets: model.edge_sets.clone(),
        ..Model::flat("table".into(), variables.into(), List::EMPTY, List::EMPTY)
    }
}

fn into_vec<T: Clone>(list: List<T>) -> Vec<T> {
    match list {
        List::Owned(items) => items,
        list => list.to_vec(),
    }
}

/// The schema with a variable in the place of its namesake, or at the end. One that is not shared is changed in place, so that
/// a wide table's states are not copied, nor its names sorted, for each of its columns.
fn with_variable(schema: SchemaRef, id: VariableId, variable: Variable) -> SchemaRef {
    let unshared = match schema {
        SchemaRef::Shared(shared) => Arc::try_unwrap(shared).map_err(SchemaRef::Shared),
        schema => Err(schema),
    };
    let copy = |shared: SchemaRef| Schema::of(with_plates_of(&shared.model, shared.model.variables.to_vec()));
    let mut schema = unshared.unwrap_or_else(copy);

    let mut variables = into_vec(std::mem::replace(&mut schema.model.variables, List::EMPTY));
    let mut alphabetical = into_vec(schema.alphabetical);
    if id < variables.len() {
        variables[id] = variable;
    } else {
        let place = alphabetical.partition_point(|&other| *variables[other].name < *variable.name);
        alphabetical.insert(place, id);
        variables.push(variable);
    }
    SchemaRef::Shared(Arc::new(Schema::with_order(with_plates_of(&schema.model, variables), alphabetical)))
}

impl Dataset {
    /// Leaves only gaps in a column.
    pub(super) fn clear(&mut self, variable: VariableId) {
        let rows = self.len();
        let states = self.schema.states_of(variable).len();
        self.cells.columns[variable] = Codes::of(states, std::iter::repeat_n(GAP, rows));
        self.numbers[variable] = is_number(self.variable(variable)).then(|| vec![f64::NAN; rows]);
        self.cells.cases.iter_mut().for_each(|case| case.columns[variable] = None);
    }

    /// With a column of gaps for this variable, and that column's position.
    pub(super) fn with_blank(mut self, variable: Variable, provenance: Provenance) -> (Self, VariableId) {
        let columns = self.schema.variables();
        let id = self.schema.get(&variable.name).unwrap_or(columns);
        if id == columns {
            self.cells.columns.push(Codes::Narrow(Vec::new()));
            self.cells.cases.iter_mut().for_each(|case| case.columns.push(None));
            self.numbers.push(None);
            self.provenance.push(provenance);
        } else {
            self.provenance[id] = provenance;
        }
        self.schema = with_variable(self.schema, id, variable);
        self.has_columns = self.schema.has_columns();
        self.has_cases = needs_cases(&self.schema.model);

        let cases = if self.has_cases { self.len() } else { 0 };
        self.cells.cases.resize_with(cases, || Case::of(&self.schema.model));
        self.clear(id);
        (self, id)
    }

    /// With a variable outside plates, whose states or numbers come row after row.
    pub(super) fn with_values(
        mut self,
        variable: Variable,
        provenance: Provenance,
        values: Column,
    ) -> Result<Self, Error> {
        check_name(&variable.name)?;
        let rows = (values.states.len() + values.reals.len()) / width(&variable);
        if self.schema.variables() == 0 && self.is_empty() && !self.has_cases {
            self.cells.rows = rows;
            self.cells.weights = None;
        } else if rows != self.len() {
            let (cells, rows) = (Count(rows, "cell"), Count(self.len(), "row"));
            return Err(Error::shape(format!("`{}` has {cells}, but the table has {rows}", variable.name)));
        }
        let (mut table, id) = self.with_blank(variable, provenance);
        table.set_values(id, values);
        Ok(table)
    }

    pub(super) fn with_arrays(
        self,
        variable: Variable,
        provenance: Provenance,
        arrays: Vec<Option<Arc<Column>>>,
    ) -> Self {
        let (mut table, id) = self.with_blank(variable, provenance);
        for (case, array) in table.cells.cases.iter_mut().zip(arrays) {
            case.columns[id] = array;
        }
        table
    }
}
