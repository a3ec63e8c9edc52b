//! Tables in CSV files.

mod cells;
mod columns;
mod decimals;
mod doubts;
mod header;
mod numbers;
mod order;
mod quotes;
mod records;
mod resemblance;
mod rows;
mod sample;
mod settings;
mod spellings;
mod split;
mod write;

use std::collections::HashSet;

use columns::{Columns, Decoder};
use gpm_core::ir::{States, Variable};
use rows::Rows;

use crate::Error;
use crate::data::conversion::is_single;
use crate::data::experience::Intake;
use crate::data::matching::{ColumnFinder, composed};
use crate::data::provenance::{Presence, Provenance};
use crate::data::{CHUNK_ROWS, Data, Dataset};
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
    /// Every named column. Its states are the texts that occur in it: in rising order if all are numbers, and otherwise in
    /// alphabetical order. Texts that differ only in their Unicode form are one state.
    ///
    /// # Errors
    /// [`Error::File`], with the line and column of what is wrong.
    pub fn read(&self) -> Result<Dataset, Error> {
        let mut rows = Rows::open(self, &[])?;
        rows.check_units()?;
        rows.refuse_unnamed_columns();
        let header = rows.header().to_vec();
        let weights = self.weight_column(&ColumnFinder::new(header.iter().map(String::as_str), &[]), &rows)?;
        let hidden: HashSet<_> = self.hidden.iter().map(|name| composed(name)).collect();
        let is_read = |&column: &usize| {
            !header[column].is_empty() && Some(column) != weights && !hidden.contains(&*header[column])
        };
        let read: Vec<_> = (0..header.len()).filter(is_read).collect();
        crate::answers::factor::check_distinct(read.iter().map(|&column| &*header[column]))
            .map_err(|twice| rows.error(0, format!("in the header, {twice}")))?;

        let decoders = read.iter().map(|&column| Some((column, Decoder::open()))).collect();
        let mut columns = Columns::new(decoders, weights);
        let mut codes = vec![Vec::new(); read.len()];
        let mut row_weights = Vec::new();
        while let Some((row, weight)) = columns.next_row(&mut rows)? {
            codes.iter_mut().zip(row).for_each(|(column, &code)| column.push(code));
            row_weights.push(weight);
        }

        let sorted: Vec<_> = columns.into_sorted_states(&rows.decimals).collect();
        let variables = read.iter().zip(&sorted).map(|(&column, states)| {
            Variable::discrete(header[column].clone().into(), States::Named(states.names.clone()), false)
        });
        let codes =
            codes.into_iter().zip(&sorted).map(|(codes, states)| codes.into_iter().map(|code| states.rank(code)));
        let mut table = Dataset::of_columns(
            &SchemaRef::of_variables("table", variables.collect()),
            row_weights.len(),
            codes,
            weights.map(|_| row_weights),
        );
        table.empty_rows = rows.skipped;
        for (column, states) in table.provenance.iter_mut().zip(&sorted) {
            *column = Provenance { presence: Presence::Expected, is_alphabetical: states.is_alphabetical };
        }
        Ok(if self.hidden.is_empty() { table } else { self.add_hidden(&table, &header) })
    }

    /// The table with a column of gaps for each hidden name. One that is in the header is no misspelling.
    fn add_hidden(&self, table: &Dataset, header: &[String]) -> Dataset {
        let mut table = table.with_hidden(&self.hidden);
        for column in header.iter().filter_map(|name| table.schema.get(name)) {
            if table.provenance[column].presence == Presence::OnlyNamed {
                table.provenance[column].presence = Presence::Optional;
            }
        }
        table
    }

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
                "`{}` is an array, so no one column holds it; make its evidence from `read_numbers`",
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
        let mut empty = Dataset::empty(schema);
        for (column, place) in empty.provenance.iter_mut().zip(&places.variables) {
            column.presence = if place.is_some() { Presence::Expected } else { Presence::Optional };
        }
        let mut table = empty.clone();
        while let Some((row, weight)) = columns.next_row(&mut rows)? {
            if table.has_cases {
                table.cells.push_case(schema, numbers::case_of_row(&mut rows, &schema.model, &places, row)?, weight);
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
