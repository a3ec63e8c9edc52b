//! From a gathered table back to one without plates.

use gpm_core::ir::{Variable, VariableId};

use crate::Error;
use crate::data::Dataset;
use crate::data::columns::owned_names;
use crate::data::dataset::width;
use crate::data::provenance::Provenance;
use crate::evidence::{Column, GAP};

/// One element of the arrays in a row of a gathered table.
#[derive(Clone, Copy)]
struct Visit {
    row: usize,
    element: usize,
}

impl Dataset {
    /// From a table [by subject](Self::by_subject), a plain one with a row for each subject: its name, and these columns.
    ///
    /// ```
    /// let visits = gpm::Dataset::new()
    ///     .with_categories("patient", ["bo", "al", "al"])?
    ///     .with_counts("week", [1, 1, 2])?
    ///     .with_reals("age", [61, 35, 35])?;
    /// let patients = visits.by_subject("patient", "week")?.per_subject(["age"])?;
    /// assert!(patients.variables().eq(["patient", "age"]));
    /// assert_eq!(patients.reals("age")?, [35.0, 61.0]);
    /// # Ok::<(), gpm::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the table was not gathered, or a column is absent or is not constant within each subject.
    pub fn per_subject(&self, columns: impl IntoIterator<Item: AsRef<str>>) -> Result<Self, Error> {
        self.check_is_gathered()?;
        let mut names = owned_names(columns);
        names.retain(|name| self.schema.get(name).is_some() || self.subject_column.as_deref() != Some(name));
        let rows: Vec<_> = (0..self.len()).collect();
        self.flat_table(&self.find_distinct(&names)?, &rows, &|id| self.row_values(id))
    }

    /// Undoes [`by_subject`](Self::by_subject) and its like: a row for each subject and step, with the subject first. A column
    /// outside the plates, such as a prediction, is repeated. A step at which no array has a value is left out, but every
    /// subject keeps a row.
    ///
    /// # Errors
    /// If the table was not gathered.
    #[doc(alias("melt", "explode"))]
    pub fn to_long(&self) -> Result<Self, Error> {
        self.check_is_gathered()?;
        let visits: Vec<_> = (0..self.len()).flat_map(|row| self.visits_in(row)).collect();
        let rows: Vec<_> = visits.iter().map(|visit| visit.row).collect();
        let columns: Vec<_> = (0..self.schema.variables()).collect();
        self.flat_table(&columns, &rows, &|id| Ok(self.values_at(id, &visits)))
    }

    fn check_is_gathered(&self) -> Result<(), Error> {
        if self.is_gathered {
            return Ok(());
        }
        Err(Error::shape("this table has no subjects or steps; gather its rows with `by_subject` first"))
    }

    fn visits_in(&self, row: usize) -> Vec<Visit> {
        let in_plates = (0..self.schema.variables()).filter(|&id| !self.variable(id).axes.is_empty());
        let mut is_filled = vec![false; self.lengths(row).iter().product()];
        for id in in_plates {
            let Some(array) = self.array(id, row) else { continue };
            for (is_filled, &state) in is_filled.iter_mut().zip(&array.states) {
                *is_filled |= state != GAP;
            }
            for (is_filled, reals) in is_filled.iter_mut().zip(array.reals.chunks(width(self.variable(id)))) {
                *is_filled |= reals.iter().any(|real| !real.is_nan());
            }
        }
        if !is_filled.contains(&true) {
            is_filled[0] = true;
        }
        (0..is_filled.len()).filter(|&element| is_filled[element]).map(|element| Visit { row, element }).collect()
    }

    fn values_at(&self, id: VariableId, visits: &[Visit]) -> Column {
        let variable = self.variable(id);
        let width = width(variable);
        let outside_plates = variable.axes.is_empty().then(|| self.values(id));
        let mut values = Column::default();
        for &Visit { row, element } in visits {
            let (source, at) = match &outside_plates {
                Some(of_rows) => (Some(of_rows), row),
                None => (self.array(id, row).map(|array| &**array), element),
            };
            match source {
                _ if variable.is_discrete() => values.states.push(source.map_or(GAP, |source| source.states[at])),
                Some(source) => values.reals.extend(&source.reals[at * width..][..width]),
                None => values.reals.extend(std::iter::repeat_n(f64::NAN, width)),
            }
        }
        values
    }

    /// These columns without their plates, after that of the subjects. `rows` says whose each new row is.
    fn flat_table(
        &self,
        columns: &[VariableId],
        rows: &[usize],
        values_of: &dyn Fn(VariableId) -> Result<Column, Error>,
    ) -> Result<Self, Error> {
        let mut table = Self::new();
        if let Some(name) = &self.subject_column {
            table = table.with_categories(name, rows.iter().map(|&row| &*self.subjects[row]))?;
        }
        for &id in columns {
            let Variable { name, kind, .. } = self.variable(id).clone();
            let provenance = Provenance { is_index: false, ..self.provenance[id] };
            table = table.with_values(Variable::single(name, kind, false), provenance, values_of(id)?)?;
        }
        table.takes_unseen_as_gaps = self.takes_unseen_as_gaps;
        match self.weights() {
            Some(weights) => table.with_weights(rows.iter().map(|&row| weights[row]).collect()),
            None => Ok(table),
        }
    }
}
