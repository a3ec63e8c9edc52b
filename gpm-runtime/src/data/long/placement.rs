//! A gathered table's arrays on the plates of a model. A variable that is outside a plate takes the one value that its column
//! has along it, and a plate with a bound is filled up with gaps.

use std::sync::Arc;

use gpm_core::family::advance;
use gpm_core::ir::{AxisId, Extent, Model, Variable, VariableId};
use gpm_core::wording::{Count, Quoted};

use super::groups::{Grouping, groupings};
use super::subject_text;
use crate::Error;
use crate::data::Dataset;
use crate::data::dataset::width;
use crate::data::translation::Translation;
use crate::evidence::nesting::{is_ragged, lengths_of};
use crate::evidence::{Column, GAP, value_shape};

/// Which of a table's plates each of a model's is.
pub struct Placement<'a> {
    table: &'a Dataset,
    model: &'a Model,
    /// For each of the model's plates.
    plates: Vec<Option<AxisId>>,
    /// For each of those that is none of the table's, but has a position for each group of its elements.
    groupings: Vec<Option<Grouping>>,
    /// The column of each of the model's variables.
    sources: &'a [VariableId],
}

/// One of the plates of a variable.
struct Dimension {
    /// Which of the table's it is.
    plate: AxisId,
    length: usize,
}

/// Two values that would be the same element.
type Clash = [String; 2];

impl<'a> Placement<'a> {
    /// `sources` are the columns of the model's variables.
    pub fn new(table: &'a Dataset, model: &'a Model, sources: &'a [VariableId]) -> Result<Self, Error> {
        let mut is_needed: Vec<_> = model.axes.iter().map(|axis| axis.bound.is_none()).collect();
        for (variable, &source) in model.variables.iter().zip(sources) {
            if !table.is_hidden(source) {
                variable.axes.iter().for_each(|&axis| is_needed[axis] = true);
            }
        }
        let offered = &table.schema.model.axes;
        let mut groupings = groupings(table, model, &|variable| !table.is_hidden(sources[variable]))?;
        let has_ungrouped = (0..is_needed.len()).any(|axis| is_needed[axis] && groupings[axis].is_none());
        if !has_ungrouped {
            groupings.fill(None);
        }
        let needed: Vec<_> =
            (0..is_needed.len()).filter(|&axis| is_needed[axis] && groupings[axis].is_none()).collect();
        let namesake = |&axis: &AxisId| offered.iter().position(|plate| plate.name == model.axes[axis].name);
        let found: Vec<_> = match needed.iter().map(namesake).collect() {
            Some(by_name) => by_name,
            None if needed.len() == offered.len() => (0..offered.len()).collect(),
            None => {
                return Err(Error::other_model(format!(
                    "the model needs an index for each of {}, and the table was gathered along {}; see `as_grid`",
                    Quoted(needed.iter().map(|&axis| &model.axes[axis].name)),
                    Quoted(offered.iter().map(|plate| &plate.name)),
                )));
            }
        };
        let mut plates = vec![None; model.axes.len()];
        for (&axis, plate) in needed.iter().zip(found) {
            plates[axis] = Some(plate);
        }
        Ok(Self { table, model, plates, groupings, sources })
    }

    /// Gives one of the model's variables its values in every row of the `converted` table.
    pub fn fill(&self, converted: &mut Dataset, id: VariableId, translation: &Translation<'_>) -> Result<(), Error> {
        let variable = &self.model.variables[id];
        if variable.axes.is_empty() {
            converted.set_values(id, self.table.constants(variable, &|row| translation.array(row), "")?);
            return Ok(());
        }
        for (row, case) in converted.cells.cases.iter_mut().enumerate() {
            let Some(array) = translation.array(row)? else { continue };
            let grouped = variable.axes.iter().find_map(|&axis| Some((axis, self.groupings[axis]?)));
            let array = match grouped {
                None => {
                    let dimensions: Vec<_> =
                        variable.axes.iter().map(|&axis| self.dimension(axis, row)).collect::<Result<_, _>>()?;
                    self.table.placed(array, variable, &dimensions, row, "")?
                }
                Some((axis, grouping)) if variable.axes.len() == 1 => {
                    self.by_group(&array, variable, axis, grouping, row)?
                }
                Some((_, Grouping::Rows)) if variable.axes.len() == 2 && is_ragged(self.model, id) => {
                    let rows = self.table.group_offsets(row).into_iter().cloned().collect();
                    Arc::new(Column { rows, ..Column::clone(&array) })
                }
                Some(_) => {
                    let why = format!("a long table cannot fill all the plates of `{}`; use its setter", variable.name);
                    return Err(Error::unsupported(why));
                }
            };
            self.check_givens(variable, &array, row)?;
            case.columns[id] = Some(array);
        }
        Ok(())
    }

    /// The one value that an array has in each group, as an array along the groups' `axis`.
    fn by_group(
        &self,
        array: &Column,
        variable: &Variable,
        axis: AxisId,
        grouping: Grouping,
        row: usize,
    ) -> Result<Arc<Column>, Error> {
        let (values, group) = match grouping {
            Grouping::Rows => {
                let lengths = lengths_of(self.table.group_offsets(row).expect("the grouping saw them"));
                let groups = lengths.len();
                let places = lengths.enumerate().flat_map(|(group, length)| std::iter::repeat_n(Some(group), length));
                (projected(array, variable, vec![groups], places), &self.model.axes[axis].name)
            }
            Grouping::Index(id) => {
                let index = &self.model.variables[id];
                let translation = Translation::new(self.table, self.sources[id], index.clone());
                let states =
                    translation.map(|translation| translation.array(row)).transpose()?.flatten().unwrap_or_default();
                let places = states.states.iter().map(|&state| (state != GAP).then_some(state as usize));
                (projected(array, variable, vec![index.states().count()], places), &index.name)
            }
        };
        let name = &variable.name;
        let values = values.map(Column::sealed).map_err(|[first, second]| {
            Error::value(format!(
                "`{name}` must be constant within each `{group}`, but one has both `{first}` and `{second}`"
            ))
        })?;
        if variable.given && values.summary.gaps > 0 {
            let why =
                format!("`{name}` is given, so it cannot be missing, but some `{group}` has no row with a value of it");
            return Err(Error::missing(why));
        }
        Ok(values)
    }

    fn dimension(&self, axis: AxisId, row: usize) -> Result<Dimension, Error> {
        let plate = self.plates[axis].expect("the plates of a variable that has values are needed");
        let steps = self.table.lengths(row)[plate];
        match self.model.axes[axis].bound {
            Some(Extent::Fixed(bound)) if steps > bound => {
                let (who, steps) = (subject_text(self.table.subjects.get(row)), Count(steps, "step"));
                let name = &self.model.axes[axis].name;
                Err(Error::shape(format!("{who} has {steps}, but the plate `{name}` has only {bound}")).in_row(row))
            }
            Some(Extent::Fixed(bound)) => Ok(Dimension { plate, length: bound }),
            _ => Ok(Dimension { plate, length: steps }),
        }
    }

    /// A query would refuse this too, but could not name the subject.
    fn check_givens(&self, variable: &Variable, array: &Column, row: usize) -> Result<(), Error> {
        if !variable.given || array.summary.gaps == 0 {
            return Ok(());
        }
        let who = subject_text(self.table.subjects.get(row));
        let why = format!(
            "`{}` is given, so it cannot be missing, but {who} has a gap in it. If that is a skipped time, add its row, or \
             close it up with `TimeColumn::consecutive`",
            variable.name
        );
        Err(Error::missing(why).in_row(row))
    }

    /// Says how long the plates are in each row where no array does.
    pub fn add_lengths(&self, converted: &mut Dataset) {
        let open: Vec<_> = (0..self.plates.len()).filter(|&axis| self.model.axes[axis].bound.is_none()).collect();
        let ragged = self.model.axes.iter().position(|axis| axis.per.is_some());
        for (row, case) in converted.cells.cases.iter_mut().enumerate() {
            if let Some(ragged) = ragged {
                if !case.known(self.model).any(|(variable, _)| variable.axes.contains(&ragged)) {
                    case.rows = vec![None; self.plates.len()];
                    case.rows[ragged] = self.table.group_offsets(row).cloned();
                }
                continue;
            }
            let has_array = |axis| case.known(self.model).any(|(variable, _)| variable.axes.contains(axis));
            if !open.iter().all(has_array) {
                let lengths = self.table.lengths(row);
                case.shape = Some(open.iter().filter_map(|&axis| Some(lengths[self.plates[axis]?])).collect());
            }
        }
    }
}

impl Dataset {
    /// Of the plates, in one row of a gathered table.
    pub(super) fn lengths(&self, row: usize) -> &[usize] {
        self.cells.cases[row].shape.as_deref().expect("a gathered row has a shape")
    }

    /// The one value that a column has in each row of a gathered table. If it has two, the error ends with the `advice`.
    pub(in crate::data) fn constant_values(&self, column: VariableId, advice: &str) -> Result<Column, Error> {
        self.constants(self.variable(column), &|row| Ok(self.array(column, row).cloned()), advice)
    }

    /// The one value that each row's array has, row after row.
    fn constants(
        &self,
        variable: &Variable,
        array_of: &dyn Fn(usize) -> Result<Option<Arc<Column>>, Error>,
        advice: &str,
    ) -> Result<Column, Error> {
        let mut values = Column::default();
        for row in 0..self.len() {
            let constant = match array_of(row)? {
                Some(array) => self.placed(array, variable, &[], row, advice)?,
                None => gaps(variable, Vec::new()).sealed(),
            };
            values.states.extend(&constant.states);
            values.reals.extend(&constant.reals);
        }
        Ok(values)
    }

    /// One row's array, along these dimensions alone.
    fn placed(
        &self,
        array: Arc<Column>,
        variable: &Variable,
        dimensions: &[Dimension],
        row: usize,
        advice: &str,
    ) -> Result<Arc<Column>, Error> {
        let lengths = self.lengths(row);
        let kept = dimensions.iter().map(|dimension| (dimension.plate, dimension.length));
        if kept.eq(lengths.iter().copied().enumerate()) {
            return Ok(array);
        }
        let mut indices = vec![0; lengths.len()];
        let places = (0..lengths.iter().product()).map(|_| {
            let to = dimensions.iter().fold(0, |to, dimension| to * dimension.length + indices[dimension.plate]);
            advance(&mut indices, lengths);
            Some(to)
        });
        let shape = dimensions.iter().map(|dimension| dimension.length).collect();
        projected(&array, variable, shape, places).map(Column::sealed).map_err(|[first, second]| {
            let is_dropped = |&plate: &AxisId| dimensions.iter().all(|dimension| dimension.plate != plate);
            let dropped = (0..lengths.len()).filter(is_dropped).map(|plate| &self.schema.model.axes[plate].name);
            let who = subject_text(self.subjects.get(row));
            let name = &variable.name;
            let why = format!(
                "`{name}` must be constant along {}, but {who} has both `{first}` and `{second}`{advice}",
                Quoted(dropped)
            );
            Error::value(why).in_row(row)
        })
    }
}

/// An array along plates of these lengths, in which nothing is known.
fn gaps(variable: &Variable, mut shape: Vec<usize>) -> Column {
    shape.extend(value_shape(&variable.kind, width(variable)));
    let values = shape.iter().product();
    match variable.is_discrete() {
        true => Column { shape, states: vec![GAP; values], ..Column::default() },
        false => Column { shape, reals: vec![f64::NAN; values], ..Column::default() },
    }
}

/// Moves each element of an array to its place, if it has one, along plates of this `shape`. A gap agrees with any value.
fn projected(
    array: &Column,
    variable: &Variable,
    shape: Vec<usize>,
    places: impl Iterator<Item = Option<usize>>,
) -> Result<Column, Clash> {
    let width = width(variable);
    let mut result = gaps(variable, shape);
    for (from, to) in places.enumerate() {
        let Some(to) = to else { continue };
        if variable.is_discrete() {
            match (result.states[to], array.states[from]) {
                (GAP, state) => result.states[to] = state,
                (known, state) if state == GAP || state == known => {}
                (known, state) => return Err([known, state].map(|s| variable.states().name(s as usize).to_string())),
            }
            continue;
        }
        for (known, &real) in result.reals[to * width..][..width].iter_mut().zip(&array.reals[from * width..]) {
            if known.is_nan() {
                *known = real;
            } else if !real.is_nan() && real != *known {
                return Err([known.to_string(), real.to_string()]);
            }
        }
    }
    Ok(result)
}
