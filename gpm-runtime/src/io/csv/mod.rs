//! Tables in CSV files.

mod cells;
mod codes;
mod columns;
mod decimals;
mod doubts;
mod header;
mod numbers;
mod quotes;
mod records;
mod resemblance;
mod rows;
mod sample;
mod settings;
mod spellings;
mod split;
mod survey;
mod whole;
mod write;

use std::collections::HashSet;

use columns::Columns;
use gpm_core::ir::Variable;
use rows::Rows;

use crate::Error;
use crate::data::conversion::is_single;
use crate::data::experience::Intake;
use crate::data::matching::ColumnFinder;
use crate::data::provenance::Presence;
use crate::data::{CHUNK_ROWS, Data, Dataset};
use crate::evidence::GAP;
use crate::network::Model;
use crate::plain::{SchemaRef, Sealed};

pub use settings::Csv;

/// Where a model's data is in a file.
struct Places {
    /// The column of each variable, unless it is hidden.
    variables: Vec<Option<usize>>,
    weights: Option<usize>,
}

impl Csv {
    /// The columns of a model's variables; others are ignored. A name or a state may differ in letter case if only one
    /// fits. A number may be respelt, and a `bool` may be `1`, `0`, `yes` or `no`.
    ///
    /// # Errors
    /// [`Error::File`], with the line and column of what is wrong.
    pub fn read_for(&self, model: &impl Model) -> Result<Dataset, Error> {
        let mut all = None;
        self.stream(model.network().schema(), usize::MAX, &mut |table| {
            all = Some(table);
            Ok(())
        })?;
        Ok(all.expect("the last chunk comes even if it is empty"))
    }

    fn weight_column(&self, finder: &ColumnFinder<'_>, rows: &Rows<'_>) -> Result<Option<usize>, Error> {
        self.weights.as_ref().map(|name| finder.find(name).map_err(|why| rows.error(0, why))).transpose()
    }

    /// The file after its header, and the model's columns in it.
    fn open_for(&self, schema: &SchemaRef) -> Result<(Rows<'_>, Places), Error> {
        self.hidden.iter().try_for_each(|name| schema.find(name).map(drop))?;
        let hidden: HashSet<_> = self.hidden.iter().map(String::as_str).collect();
        let is_read = |variable: &&Variable| !hidden.contains(&*variable.name);
        let read = schema.model.variables.iter().filter(is_read);
        if let Some(array) = read.clone().find(|variable| !is_single(&schema.model, variable)) {
            return Err(Error::wrong_variable(format!(
                "`{}` is an array, so no one column holds it; read the table, and gather it with `by_subject`, `as_series` or \
                 `with_vector`, or make its evidence from `read_numbers`. If each row is an element, use `as_plate` or \
                 `as_ragged`",
                array.name
            )));
        }
        let mut rows = Rows::open(self, &read.map(|variable| &*variable.name).collect::<Vec<_>>())?;
        let finder = ColumnFinder::new(rows.header().iter().map(String::as_str), &schema.model.variables);
        let place = |variable: &Variable| {
            is_read(&variable).then(|| finder.find(&variable.name).map_err(|why| rows.absent(why))).transpose()
        };
        let variables: Vec<_> = schema.model.variables.iter().map(place).collect::<Result<_, _>>()?;
        let weights = self.weight_column(&finder, &rows)?;
        // If the first column holds a variable's states, `Total` is one of them or else an error.
        rows.watches_totals &= !variables.contains(&Some(0));
        Ok((rows, Places { variables, weights }))
    }

    fn stream(
        &self,
        schema: &SchemaRef,
        chunk_rows: usize,
        take: &mut dyn FnMut(Dataset) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut rows, places) = self.open_for(schema)?;
        rows.holds_numbers = schema.model.variables.iter().any(|variable| !variable.is_discrete());
        let mut columns = Columns::of_model(&schema.model, &places);
        rows.holds_numbers |= columns.has_bins;
        let mut empty = Dataset::empty(schema);
        empty.takes_unseen_as_gaps = self.takes_unseen_as_gaps;
        for (column, place) in empty.provenance.iter_mut().zip(&places.variables) {
            column.presence = if place.is_some() { Presence::Expected } else { Presence::Optional };
        }
        let mut table = empty.clone();
        while let Some((row, weight)) = columns.next_row(&mut rows)? {
            if table.has_columns {
                numbers::push_columns(&mut table, &mut rows, &places, row)?;
                let variables = schema.model.variables.iter().zip(row);
                table
                    .cells
                    .push(variables.map(|(variable, &state)| if variable.is_cell() { state } else { GAP }), weight);
            } else {
                table.cells.push(row.iter().copied(), weight);
            }
            if table.len() == chunk_rows {
                take(std::mem::replace(&mut table, empty.clone()))?;
            }
        }
        table.empty_rows = rows.skipped;
        take(table)
    }
}

impl Sealed for Csv {}

impl<M> Data<M> for Csv {
    fn read_into(&self, intake: &mut Intake) -> Result<(), Error> {
        // A row of gaps teaches nothing.
        let csv = self.clone().skip_empty_rows();
        csv.stream(&intake.schema().clone(), CHUNK_ROWS, &mut |table| intake.add_table(&table))
    }
}
