//! Two slices of a dynamic network: a table of subjects becomes one with a row for each step from one time to the next
//! (Friedman, Murphy and Russell, 1998).

use std::borrow::Cow;
use std::ops::Range;

use gpm_core::ir::{Kind, VariableId};
use rand::RngExt;

use super::problem::counted_rows;
use crate::Error;
use crate::data::Dataset;
use crate::support::parallel::stream;

/// Resamples of fewer subjects would be too much alike.
const FEWEST_SUBJECTS: usize = 10;

/// Where a column of the searched table comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Slice {
    /// It has one value for each row, or for each subject.
    Timeless,
    Previous,
    Present,
}

/// A table without plates, whose columns are in the order of [`Slice`].
#[derive(Debug, Clone)]
pub struct Slices<'a> {
    pub table: Cow<'a, Dataset>,
    /// For each column.
    pub slices: Vec<Slice>,
    /// The index of the plate, if there was one.
    pub plate: Option<String>,
    /// If so, the rows of each subject.
    subjects: Vec<Range<usize>>,
}

/// One subject's values of one column: the numbers of states, or reals, with NaN for a gap. It is empty if none is known.
fn series(table: &Dataset, subject: usize, variable: VariableId) -> Vec<f64> {
    let declared = &table.schema.model.variables[variable];
    let number = |state: usize| if state < declared.states().count() { state as f64 } else { f64::NAN };
    if declared.axes.is_empty() {
        let real = table.numbers(variable).map(|numbers| numbers[subject]);
        return real.or_else(|| table.state(variable, subject).map(number)).into_iter().collect();
    }
    match &table.cells.cases[subject].columns[variable] {
        Some(column) if declared.is_discrete() => column.states.iter().map(|&state| number(state as usize)).collect(),
        Some(column) => column.reals.clone(),
        None => Vec::new(),
    }
}

/// A column of a table of subjects.
struct SubjectSeries {
    variable: VariableId,
    /// For each subject.
    series: Vec<Vec<f64>>,
}

impl SubjectSeries {
    fn known(&self, subject: usize) -> impl Iterator<Item = f64> {
        self.series[subject].iter().copied().filter(|value| !value.is_nan())
    }

    /// Whether no subject's value ever changes.
    fn is_timeless(&self) -> bool {
        (0..self.series.len()).all(|subject| self.known(subject).zip(self.known(subject).skip(1)).all(|(a, b)| a == b))
    }

    fn at(&self, subject: usize, time: usize) -> f64 {
        self.series[subject].get(time).copied().unwrap_or(f64::NAN)
    }
}

impl<'a> Slices<'a> {
    pub fn of(table: &'a Dataset) -> Result<Self, Error> {
        let model = &table.schema.model;
        let Some(plated) = model.variables.iter().find(|variable| !variable.axes.is_empty()) else {
            let slices = vec![Slice::Timeless; model.variables.len()];
            return Ok(Self { table: counted_rows(table), slices, plate: None, subjects: Vec::new() });
        };
        for variable in &model.variables {
            let is_in_other_plate = variable.axes.iter().any(|&axis| axis != plated.axes[0]);
            if is_in_other_plate || matches!(variable.kind, Kind::Vector(_) | Kind::Matrix(_) | Kind::Sparse(_)) {
                let name = &variable.name;
                return Err(Error::wrong_variable(format!(
                    "`{name}` is a vector or is in a second plate, and a search takes single values along one plate"
                )));
            }
        }
        Self::of_subjects(&counted_rows(table), &model.axes[plated.axes[0]].name)
    }

    fn of_subjects(subjects: &Dataset, plate: &str) -> Result<Self, Error> {
        let variables = &subjects.schema.model.variables;
        let panel = |variable| SubjectSeries {
            variable,
            series: (0..subjects.len()).map(|row| series(subjects, row, variable)).collect(),
        };
        let searched = (0..variables.len()).filter(|&variable| !subjects.provenance[variable].is_index);
        let (timeless, changing): (Vec<_>, Vec<_>) = searched.map(panel).partition(SubjectSeries::is_timeless);

        // A step is a subject and a time. It says nothing if either of its ends has only gaps.
        let mut steps = Vec::new();
        for subject in 0..subjects.len() {
            let length = changing.iter().map(|panel| panel.series[subject].len()).max().unwrap_or(0);
            let is_seen = |time: usize| changing.iter().any(|panel| !panel.at(subject, time).is_nan());
            steps.extend((1..length).filter(|&time| is_seen(time - 1) && is_seen(time)).map(|time| (subject, time)));
        }
        if steps.is_empty() {
            return Err(Error::missing("two slices need a column that changes, and a subject with two times in a row"));
        }

        let mut table = Dataset::new();
        let mut slices = Vec::new();
        for (slice, panels) in [(Slice::Timeless, &timeless), (Slice::Previous, &changing), (Slice::Present, &changing)]
        {
            for panel in panels {
                let variable = &variables[panel.variable];
                let name = match slice {
                    Slice::Timeless => variable.name.to_string(),
                    Slice::Previous => format!("{}[{plate} - 1]", variable.name),
                    Slice::Present => format!("{}[{plate}]", variable.name),
                };
                if table.schema.get(&name).is_some() {
                    return Err(Error::repeated(format!("`{name}` is a column, and also names a slice of another")));
                }
                let values = steps.iter().map(|&(subject, time)| match slice {
                    Slice::Timeless => panel.known(subject).next().unwrap_or(f64::NAN),
                    Slice::Previous => panel.at(subject, time - 1),
                    Slice::Present => panel.at(subject, time),
                });
                let states: Vec<_> = variable.states().iter().map(|state| state.to_string()).collect();
                let state = |value: f64| (!value.is_nan()).then(|| states[value as usize].as_str());
                table = match variable.is_discrete() {
                    true => table.with_ordered(&name, &states, values.map(state))?,
                    false => table.with_reals(&name, values)?,
                };
                slices.push(slice);
            }
        }
        if let Some(weights) = subjects.weights() {
            table = table.with_weights(steps.iter().map(|&(subject, _)| weights[subject]).collect())?;
        }
        let mut subjects: Vec<Range<usize>> = Vec::new();
        for run in steps.chunk_by(|a, b| a.0 == b.0) {
            let start = subjects.last().map_or(0, |rows| rows.end);
            subjects.push(start..start + run.len());
        }
        Ok(Self { table: Cow::Owned(table), slices, plate: Some(plate.to_owned()), subjects })
    }

    /// A bootstrap resample, without rows of weight 0. It draws whole subjects, since their steps are alike. If those are few,
    /// or weighted, it draws steps.
    pub fn resample(&self, seed: u64) -> Result<Dataset, Error> {
        if self.subjects.len() < FEWEST_SUBJECTS || self.table.weights().is_some() {
            let sample = self.table.resample(seed)?;
            return Ok(if sample.weights().is_some() { counted_rows(&sample).into_owned() } else { sample });
        }
        let mut random = stream(seed, 0);
        let count = self.subjects.len() as u64;
        self.table.rows((0..count).flat_map(|_| self.subjects[random.random_range(0..count) as usize].clone()))
    }

    pub fn without_rows(&self) -> Result<Slices<'static>, Error> {
        let table = Cow::Owned(self.table.rows(0..0)?);
        Ok(Slices { table, slices: self.slices.clone(), plate: self.plate.clone(), subjects: Vec::new() })
    }

    /// How many columns come before the present slice.
    pub fn earlier(&self) -> usize {
        self.slices.iter().position(|&slice| slice == Slice::Present).unwrap_or(0)
    }
}
