//! Adding columns to a table, and replacing them.

use std::sync::Arc;

use gpm_core::ir::{Extent, Kind, Model, States, Variable, VariableId};
use gpm_core::limits;
use gpm_core::wording::Count;

use super::Dataset;
use super::categories::{SeenStates, ordered_variable, too_many_states};
use super::cell_types::{CategoryCell, NumberCell};
use super::dataset::{is_array, is_number};
use super::provenance::{Presence, Provenance};
use super::translation::{Translation, check_number};
use crate::evidence::{Case, Codes, Column, GAP};
use crate::plain::{Schema, SchemaRef};
use crate::{Error, List};

/// A column of categories while its cells come in.
struct NewCategories<'a> {
    name: &'a str,
    states: SeenStates,
    codes: Vec<u32>,
}

impl<'a> NewCategories<'a> {
    fn new(name: &'a str, known: &[&str]) -> Self {
        let mut states = SeenStates::default();
        for state in known {
            states.code(state);
        }
        Self { name, states, codes: Vec::new() }
    }

    fn push(&mut self, cell: &str) -> Result<(), Error> {
        let code = match cell.trim() {
            "" => GAP,
            state => self.states.code(state).ok_or_else(|| too_many_states(self.name))?,
        };
        self.codes.push(code);
        Ok(())
    }
}

pub(crate) fn state_names(states: impl IntoIterator<Item: CategoryCell>) -> Vec<String> {
    states.into_iter().map(|state| state.state_name().into_owned()).collect()
}

pub(super) fn owned_names(names: impl IntoIterator<Item: AsRef<str>>) -> Vec<String> {
    names.into_iter().map(|name| name.as_ref().to_owned()).collect()
}

/// A model with the plates of another, and no factors.
pub(super) fn with_plates_of(model: &Model, variables: Vec<Variable>) -> Model {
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

/// The schema with one more variable, last. One that is not shared is extended in place, so that a wide table is not copied
/// and sorted again for each of its columns.
fn extended(schema: SchemaRef, variable: Variable) -> SchemaRef {
    let unshared = match schema {
        SchemaRef::Shared(shared) => Arc::try_unwrap(shared).map_err(SchemaRef::Shared),
        schema => Err(schema),
    };
    let Schema { mut model, offsets, alphabetical } =
        unshared.unwrap_or_else(|shared| Schema::of(with_plates_of(&shared.model, shared.model.variables.to_vec())));

    let mut alphabetical = into_vec(alphabetical);
    let place = alphabetical.partition_point(|&other| model.name_of(other) < &*variable.name);
    alphabetical.insert(place, model.variables.len());

    let mut offsets = into_vec(offsets);
    let states = if variable.is_cell() { variable.states().count() } else { 0 };
    offsets.push(offsets[offsets.len() - 1] + states);

    let mut variables = into_vec(model.variables);
    variables.push(variable);
    model.variables = variables.into();
    SchemaRef::Shared(Arc::new(Schema { model, offsets: offsets.into(), alphabetical: alphabetical.into() }))
}

impl Default for Dataset {
    fn default() -> Self {
        Self::new()
    }
}

impl Dataset {
    /// A table with no columns. The first that is added says how many rows it has.
    pub fn new() -> Self {
        Self::empty(&SchemaRef::of_variables("table", Vec::new()))
    }

    /// Adds a column of categories, or replaces the column of this name. Its states are those that occur in it: in rising
    /// order if all are numbers, and otherwise in alphabetical order. Spaces round a cell are ignored.
    ///
    /// # Errors
    /// If the name is empty, or there is not one cell for each row.
    pub fn with_categories<C: CategoryCell>(
        self,
        name: &str,
        cells: impl IntoIterator<Item = C>,
    ) -> Result<Self, Error> {
        let mut column = NewCategories::new(name, C::STATES);
        for cell in cells {
            column.push(&cell.state_name())?;
        }
        self.with_new_categories(column)
    }

    fn with_new_categories(self, mut column: NewCategories<'_>) -> Result<Self, Error> {
        let sorted = column.states.sorted(&|name| name.parse().ok());
        sorted.renumber(&mut column.codes);
        let provenance = Provenance { is_alphabetical: sorted.is_alphabetical, ..Provenance::EXPECTED };
        let variable = Variable::discrete(column.name.to_owned().into(), States::Named(sorted.names), false);
        self.with_values(variable, provenance, Column { states: column.codes, ..Column::default() })
    }

    /// Likewise, with these states from the lowest to the highest.
    ///
    /// # Errors
    /// As [`with_categories`](Self::with_categories) and [`with_order`](Self::with_order).
    pub fn with_ordered(
        self,
        name: &str,
        states: impl IntoIterator<Item: CategoryCell>,
        cells: impl IntoIterator<Item: CategoryCell>,
    ) -> Result<Self, Error> {
        self.with_categories(name, cells)?.with_order(name, states)
    }

    /// Adds a column of reals, or replaces the column of this name.
    ///
    /// # Errors
    /// If the name is empty, there is not one number for each row, or one is infinite or beyond 1e150.
    pub fn with_reals(self, name: &str, numbers: impl IntoIterator<Item: NumberCell>) -> Result<Self, Error> {
        self.with_numbers(name, Kind::Real, numbers.into_iter().map(|number| number.to_number()).collect())
    }

    /// Adds a column of counts, or replaces the column of this name.
    ///
    /// # Errors
    /// If the name is empty, there is not one count for each row, or one is no `u32`.
    pub fn with_counts(self, name: &str, counts: impl IntoIterator<Item: NumberCell>) -> Result<Self, Error> {
        self.with_numbers(name, Kind::Count, counts.into_iter().map(|count| count.to_number()).collect())
    }

    fn with_numbers(self, name: &str, kind: Kind, reals: Vec<f64>) -> Result<Self, Error> {
        let variable = Variable::single(name.to_owned().into(), kind, false);
        for (row, &number) in reals.iter().enumerate() {
            check_number(&variable, number).map_err(|error| error.in_row(row))?;
        }
        self.with_values(variable, Provenance::EXPECTED, Column { reals, ..Column::default() })
    }

    /// Ranks the states of a column, from the lowest to the highest. A state that no cell has may be among them.
    ///
    /// # Errors
    /// If there is no such column, a state comes twice, or a cell is none of them and [`unseen_as_gaps`](Self::unseen_as_gaps)
    /// was not called.
    pub fn with_order(self, name: &str, states: impl IntoIterator<Item: CategoryCell>) -> Result<Self, Error> {
        self.with_listed_order(name, &state_names(states))
    }

    fn with_listed_order(self, name: &str, states: &[String]) -> Result<Self, Error> {
        let id = self.schema.find(name)?;
        let variable = Variable { axes: self.variable(id).axes.clone(), ..ordered_variable(name, states)? };
        let translation = Translation::new(&self, id, variable.clone()).ok_or_else(|| {
            Error::wrong_variable(format!("`{name}` holds numbers that are none of these states; bin it instead"))
        })?;
        let provenance = Provenance { is_alphabetical: false, is_ordered: true, ..self.provenance[id] };
        if variable.is_cell() {
            let values = translation.all_rows()?;
            return self.with_values(variable, provenance, values);
        }
        let arrays = (0..self.len()).map(|row| translation.array(row)).collect::<Result<_, _>>()?;
        Ok(self.with_arrays(variable, provenance, arrays))
    }

    /// Adds a column of vectors, whose coordinates are these columns of numbers. Those stay in the table.
    ///
    /// # Errors
    /// If the name is empty, a column is absent or not of numbers, or only some are arrays.
    pub fn with_vector(self, name: &str, coordinates: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        self.with_vector_of(name, &owned_names(coordinates))
    }

    fn with_vector_of(self, name: &str, coordinates: &[String]) -> Result<Self, Error> {
        check_name(name)?;
        let ids = self.find_distinct(coordinates)?;
        if !(1..=limits::COORDINATES).contains(&ids.len()) {
            let most = limits::COORDINATES;
            return Err(Error::shape(format!("the vector `{name}` needs from 1 to {most} columns, not {}", ids.len())));
        }
        let axes = self.variable(ids[0]).axes.clone();
        for coordinate in ids.iter().map(|&id| self.variable(id)) {
            if coordinate.axes != axes || matches!(coordinate.kind, Kind::Vector(_) | Kind::Sparse(_)) {
                return Err(Error::wrong_variable(format!(
                    "`{}` cannot be a coordinate of `{name}`; each must be a real, and all in the same plates",
                    coordinate.name
                )));
            }
        }
        let coordinates: Vec<_> = ids.iter().map(|&id| self.as_reals(id)).collect::<Result<_, _>>()?;
        let kind = Kind::Vector(Extent::Fixed(ids.len()));
        let variable = Variable { axes, ..Variable::single(name.to_owned().into(), kind, false) };

        if variable.axes.is_empty() {
            let columns: Vec<_> = coordinates.iter().map(Translation::all_rows).collect::<Result<_, _>>()?;
            let columns: Vec<_> = columns.iter().map(Some).collect();
            let vectors = side_by_side(&columns, self.len());
            return self.with_values(variable, Provenance::EXPECTED, vectors);
        }
        let arrays = (0..self.len()).map(|row| vector_array(&coordinates, row)).collect::<Result<_, _>>()?;
        Ok(self.with_arrays(variable, Provenance::EXPECTED, arrays))
    }

    /// The same rows with nothing known of these variables, whether or not they were columns. A misspelt name is an
    /// error when a model reads the table: each of its variables must be a column or be hidden, and each hidden name
    /// must have been a column or be one of its variables.
    #[must_use]
    pub fn with_hidden(&self, variables: impl IntoIterator<Item: AsRef<str>>) -> Self {
        owned_names(variables).into_iter().fold(self.clone(), Self::hiding)
    }

    fn hiding(mut self, name: String) -> Self {
        let Some(id) = self.schema.get(&name) else {
            let variable = Variable::discrete(name.into(), States::Listed(&[]), false);
            return self.with_blank(variable, Provenance { presence: Presence::OnlyNamed, ..Provenance::default() }).0;
        };
        self.clear(id);
        if self.provenance[id].presence == Presence::Expected {
            self.provenance[id].presence = Presence::Optional;
        }
        self
    }

    /// Leaves only gaps in a column.
    fn clear(&mut self, variable: VariableId) {
        let rows = self.len();
        let states = self.schema.states_of(variable).len();
        self.cells.columns[variable] = Codes::of(states, std::iter::repeat_n(GAP, rows));
        self.numbers[variable] = is_number(self.variable(variable)).then(|| vec![f64::NAN; rows]);
        self.cells.cases.iter_mut().for_each(|case| case.columns[variable] = None);
    }

    /// With a column of gaps for this variable, and that column's position.
    fn with_blank(mut self, variable: Variable, provenance: Provenance) -> (Self, VariableId) {
        self.has_columns |= !variable.is_cell();
        self.has_cases |= is_array(&variable);
        let id = if let Some(id) = self.schema.get(&variable.name) {
            let mut variables = self.schema.model.variables.to_vec();
            variables[id] = variable;
            self.has_cases = !self.schema.model.axes.is_empty() || variables.iter().any(is_array);
            self.schema = SchemaRef::of(with_plates_of(&self.schema.model, variables));
            self.has_columns = self.schema.has_columns();
            self.provenance[id] = provenance;
            id
        } else {
            self.schema = extended(self.schema, variable);
            self.cells.columns.push(Codes::Narrow(Vec::new()));
            self.cells.cases.iter_mut().for_each(|case| case.columns.push(None));
            self.numbers.push(None);
            self.provenance.push(provenance);
            self.provenance.len() - 1
        };
        let cases = if self.has_cases { self.len() } else { 0 };
        self.cells.cases.resize_with(cases, || Case::of(&self.schema.model));
        self.clear(id);
        (self, id)
    }

    /// With a variable outside plates, whose states or numbers come row after row.
    fn with_values(mut self, variable: Variable, provenance: Provenance, values: Column) -> Result<Self, Error> {
        check_name(&variable.name)?;
        let rows = (values.states.len() + values.reals.len()) / super::dataset::width(&variable);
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

    fn with_arrays(self, variable: Variable, provenance: Provenance, arrays: Vec<Option<Arc<Column>>>) -> Self {
        let (mut table, id) = self.with_blank(variable, provenance);
        for (case, array) in table.cells.cases.iter_mut().zip(arrays) {
            case.columns[id] = array;
        }
        table
    }
}

fn check_name(name: &str) -> Result<(), Error> {
    if name.trim().is_empty() { Err(Error::missing("a column needs a name")) } else { Ok(()) }
}

/// So many vectors, one after another, from a column for each coordinate. One that is absent is all gaps.
fn side_by_side(coordinates: &[Option<&Column>], vectors: usize) -> Column {
    let mut reals = Vec::with_capacity(vectors * coordinates.len());
    for at in 0..vectors {
        reals.extend(coordinates.iter().map(|column| column.map_or(f64::NAN, |column| column.reals[at])));
    }
    Column { reals, ..Column::default() }
}

/// One row's array of vectors.
fn vector_array(coordinates: &[Translation<'_>], row: usize) -> Result<Option<Arc<Column>>, Error> {
    let arrays: Vec<_> = coordinates.iter().map(|coordinate| coordinate.array(row)).collect::<Result<_, _>>()?;
    let Some(first) = arrays.iter().flatten().next() else { return Ok(None) };
    if arrays.iter().flatten().any(|array| array.shape != first.shape || array.reals.len() != first.reals.len()) {
        return Err(Error::shape("the coordinates of a vector have arrays of different shapes").in_row(row));
    }
    let columns: Vec<_> = arrays.iter().map(Option::as_deref).collect();
    let mut vectors = side_by_side(&columns, first.reals.len());
    vectors.shape = [&first.shape[..], &[coordinates.len()]].concat();
    Ok(Some(vectors.sealed()))
}
