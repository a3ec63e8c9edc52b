//! A column of vectors, from the columns of its coordinates.

use std::sync::Arc;

use gpm_core::ir::{Extent, Kind, Variable};
use gpm_core::limits;

use super::Dataset;
use super::columns::owned_names;
use super::editing::check_name;
use super::provenance::Provenance;
use super::translation::Translation;
use crate::Error;
use crate::evidence::Column;

impl Dataset {
    /// Adds a column of vectors, whose coordinates are these columns of numbers. Those stay in the table. A matrix takes such a
    /// vector of its entries, row by row.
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
            if coordinate.axes != axes || matches!(coordinate.kind, Kind::Vector(_) | Kind::Matrix(_) | Kind::Sparse(_))
            {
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
    if arrays
        .iter()
        .flatten()
        .any(|array| array.shape != first.shape || array.rows != first.rows || array.reals.len() != first.reals.len())
    {
        return Err(Error::shape("the coordinates of a vector have arrays of different shapes").in_row(row));
    }
    let columns: Vec<_> = arrays.iter().map(Option::as_deref).collect();
    let mut vectors = side_by_side(&columns, first.reals.len());
    vectors.shape = [&first.shape[..], &[coordinates.len()]].concat();
    vectors.rows.clone_from(&first.rows);
    Ok(Some(vectors.sealed()))
}
