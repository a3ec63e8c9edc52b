//! Long tables, which have a row for each subject and time. Gathering gives one row for each subject, whose columns are arrays.

mod arrangement;
mod coded;
mod dates;
mod flat;
mod groups;
mod observations;
mod placement;
mod steps;
mod times;

use std::sync::Arc;

use gpm_core::ir::{Axis, Model, Variable, VariableId};
use gpm_core::limits;

use arrangement::Arrangement;
pub use placement::Placement;
pub use steps::TimeColumn;

use super::Dataset;
use super::dataset::is_array;
use super::editing::with_plates_of;
use crate::Error;
use crate::math::LARGEST_EXACT;
use crate::plain::SchemaRef;

/// The rows of one subject.
struct Subject {
    /// `None` if the whole table is one series.
    name: Option<Arc<str>>,
    rows: Vec<usize>,
}

/// A subject as messages call it.
fn subject_text(name: Option<&Arc<str>>) -> String {
    name.map_or("the table".to_owned(), |name| format!("the subject `{name}`"))
}

fn time_columns(columns: impl IntoIterator<Item: Into<TimeColumn>>) -> Vec<TimeColumn> {
    columns.into_iter().map(Into::into).collect()
}

impl Dataset {
    /// From a row for each subject and time, one row for each subject. Every other column becomes an array along the plate
    /// `t`, in the order of time. A time that is skipped is a gap; [`TimeColumn`] has the rules and their settings.
    ///
    /// The result serves any model with one plate. A variable outside the plate takes a column that is constant within each
    /// subject. So must the weights be.
    ///
    /// ```
    /// let visits = gpm::Dataset::new()
    ///     .with_categories("patient", ["bo", "al", "al", "bo"])?
    ///     .with_counts("week", [2, 3, 1, 1])?
    ///     .with_categories("cough", ["no", "no", "yes", "yes"])?;
    /// let patients = visits.by_subject("patient", "week")?;
    /// assert!(patients.subjects().eq(["al", "bo"]));
    /// assert_eq!(format!("{:?}", patients.states_in("cough", 0)?), "[Some(yes), None, Some(no)]");
    /// # Ok::<(), gpm::Error>(())
    /// ```
    ///
    /// # Errors
    /// If a row lacks its subject or its time, a subject has a time twice or two weights, or the times have no clear order
    /// or no clear step.
    #[doc(alias = "panel", alias = "pivot", alias = "groupby")]
    pub fn by_subject(&self, subject: &str, time: impl Into<TimeColumn>) -> Result<Self, Error> {
        self.gathered(Some(subject), &[time.into()], Some("t"))
    }

    /// The same for a table that is one series. The result has one row.
    ///
    /// # Errors
    /// As [`by_subject`](Self::by_subject).
    pub fn as_series(&self, time: impl Into<TimeColumn>) -> Result<Self, Error> {
        self.gathered(None, &[time.into()], Some("t"))
    }

    /// One row, with a plate for each of these columns of indices. A model's plates are found by those names, or else
    /// taken in the same order. A variable in only some of them takes a column that is constant along the others.
    ///
    /// # Errors
    /// As [`by_subject`](Self::by_subject).
    pub fn as_grid(&self, indices: impl IntoIterator<Item: Into<TimeColumn>>) -> Result<Self, Error> {
        self.gathered(None, &time_columns(indices), None)
    }

    /// Such a grid for each subject. All have a [common start](TimeColumn::common_start).
    ///
    /// # Errors
    /// As [`by_subject`](Self::by_subject).
    pub fn grids_by_subject(
        &self,
        subject: &str,
        indices: impl IntoIterator<Item: Into<TimeColumn>>,
    ) -> Result<Self, Error> {
        let indices: Vec<_> = time_columns(indices).into_iter().map(TimeColumn::common_start).collect();
        self.gathered(Some(subject), &indices, None)
    }

    /// The name of each row of a table [by subject](Self::by_subject). Other tables have none.
    pub fn subjects(&self) -> impl ExactSizeIterator<Item = &str> {
        self.subjects.iter().map(|name| &**name)
    }

    /// Without a name for the `plate`, each is called as its column is.
    fn gathered(&self, subject: Option<&str>, indices: &[TimeColumn], plate: Option<&str>) -> Result<Self, Error> {
        self.check_can_be_gathered()?;
        if !(1..=limits::AXES).contains(&indices.len()) {
            return Err(Error::shape(format!("a grid has from 1 to {} indices, not {}", limits::AXES, indices.len())));
        }
        let keys = self.find_keys(&indices.iter().map(TimeColumn::column).chain(subject).collect::<Vec<_>>())?;
        let subject = subject.map(|_| keys[indices.len()]);
        let subjects = self.subjects_in(subject, self.keyed_rows(&keys)?)?;
        let arrangements = self.arrangements(&subjects, indices, &keys[..indices.len()])?;
        let plates = indices.iter().map(|index| plate.unwrap_or(index.column())).collect();
        self.arranged(subjects, arrangements, &keys, subject, plates)
    }

    /// A row for each subject. `keys` are the columns that placed the rows, of which that of the `subject` is left out.
    fn arranged(
        &self,
        subjects: Vec<Subject>,
        arrangements: Vec<Arrangement>,
        keys: &[VariableId],
        subject: Option<VariableId>,
        plates: Vec<&str>,
    ) -> Result<Self, Error> {
        let kept: Vec<_> = (0..self.schema.variables()).filter(|&id| Some(id) != subject).collect();
        let mut table = Self::of_gaps(&self.gathered_schema(&kept, plates), subjects.len());
        for (id, &source) in kept.iter().enumerate() {
            table.provenance[id] = self.provenance[source];
            table.provenance[id].is_index = keys.contains(&source);
            if self.is_hidden(source) {
                continue;
            }
            let values = self.values(source);
            for (case, arrangement) in table.cells.cases.iter_mut().zip(&arrangements) {
                case.columns[id] = Some(arrangement.array(self.variable(source), &values));
            }
        }
        for (case, arrangement) in table.cells.cases.iter_mut().zip(arrangements) {
            case.shape = Some(arrangement.lengths);
        }
        table.cells.weights = self.weights().map(|weights| weights_of(&subjects, weights)).transpose()?;
        table.subjects = subjects.into_iter().filter_map(|subject| subject.name).collect();
        table.subject_column = subject.map(|id| self.schema.model.name_of(id).into());
        table.is_gathered = true;
        table.empty_rows = self.empty_rows;
        table.takes_unseen_as_gaps = self.takes_unseen_as_gaps;
        Ok(table)
    }

    fn check_can_be_gathered(&self) -> Result<(), Error> {
        if !self.schema.model.axes.is_empty() || self.schema.model.variables.iter().any(Variable::is_sparse) {
            return Err(Error::unsupported("only a table without plates or sparse vectors can have its rows gathered"));
        }
        Ok(())
    }

    /// The columns that place the rows.
    fn find_keys(&self, names: &[&str]) -> Result<Vec<VariableId>, Error> {
        let keys = self.find_distinct(&names.iter().map(|&name| name.to_owned()).collect::<Vec<_>>())?;
        match keys.iter().map(|&key| self.variable(key)).find(|variable| is_array(variable)) {
            Some(vector) => Err(Error::wrong_variable(format!("`{}` is a vector, so it names no row", vector.name))),
            None => Ok(keys),
        }
    }

    /// All rows but those that are wholly empty. Each must have its subject and its time.
    fn keyed_rows(&self, keys: &[VariableId]) -> Result<Vec<usize>, Error> {
        let has_value = |id, row| self.has_cell(id, row) && self.array(id, row).is_none_or(|all| all.has_values());
        let mut rows = Vec::with_capacity(self.len());
        for row in 0..self.len() {
            let Some(&absent) = keys.iter().find(|&&key| !self.has_cell(key, row)) else {
                rows.push(row);
                continue;
            };
            if (0..self.schema.variables()).any(|id| has_value(id, row)) {
                let name = self.schema.model.name_of(absent);
                let why = format!("`{name}` is missing, so the row has no place; fill it in, or `filter` the row out");
                return Err(Error::missing(why).in_row(row));
            }
        }
        if rows.is_empty() { Err(Error::missing("there are no rows to gather")) } else { Ok(rows) }
    }

    /// In the order of the column's states or numbers, so that the order of the rows makes no difference.
    fn subjects_in(&self, column: Option<VariableId>, mut rows: Vec<usize>) -> Result<Vec<Subject>, Error> {
        let Some(column) = column else { return Ok(vec![Subject { name: None, rows }]) };
        let values = self.values(column);
        if let Some(row) = values.reals.iter().position(|number| number.abs() >= LARGEST_EXACT) {
            let name = self.schema.model.name_of(column);
            let why = format!("`{name}` has more digits than a real can hold; read it with `categories`");
            return Err(Error::precision(why).in_row(row));
        }
        let was_text = self.provenance[column].decimals.is_some();
        if was_text
            && let Some(&row) = rows.iter().find(|&&row| values.reals.get(row).is_some_and(|name| name.fract() != 0.0))
        {
            let name = self.schema.model.name_of(column);
            let why = format!(
                "`{name}` was read as reals, in which `3.2` and `3.20` are one subject; read it with `categories`"
            );
            return Err(Error::precision(why).in_row(row));
        }
        let key = |row: usize| values.states.get(row).map_or_else(|| values.reals[row] + 0.0, |&state| state.into());
        rows.sort_by(|&a, &b| key(a).total_cmp(&key(b)));
        let subject =
            |rows: &[usize]| Subject { name: Some(self.cell_text(column, rows[0]).into()), rows: rows.into() };
        Ok(rows.chunk_by(|&a, &b| key(a) == key(b)).map(subject).collect())
    }

    /// A state or a number, as messages show it.
    fn cell_text(&self, column: VariableId, row: usize) -> String {
        match self.state(column, row) {
            Some(state) => self.variable(column).states().name(state).to_string(),
            None => self.number(column, row).map_or(String::new(), |number| number.to_string()),
        }
    }

    /// These columns, each along all the plates.
    fn gathered_schema(&self, columns: &[VariableId], plates: Vec<&str>) -> SchemaRef {
        let in_plates = |&id: &VariableId| Variable { axes: (0..plates.len()).collect(), ..self.variable(id).clone() };
        let variables = columns.iter().map(in_plates).collect();
        let axes = plates.iter().map(|&name| Axis::open(name.to_owned().into()));
        SchemaRef::of(Model { axes: axes.collect(), ..with_plates_of(&self.schema.model, variables) })
    }
}

/// The weight of each subject, which all its rows must have.
fn weights_of(subjects: &[Subject], weights: &[f64]) -> Result<Vec<f64>, Error> {
    let weight_of = |subject: &Subject| {
        let weight = weights[subject.rows[0]];
        let Some(&row) = subject.rows.iter().find(|&&row| weights[row] != weight) else { return Ok(weight) };
        let who = subject_text(subject.name.as_ref());
        let why = format!("a sequence has one weight, but {who} has both {weight} and {}", weights[row]);
        Err(Error::value(why).in_row(row))
    };
    subjects.iter().map(weight_of).collect()
}
