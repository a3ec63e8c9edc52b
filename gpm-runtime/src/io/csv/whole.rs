//! Reading every column of a file, without a model.

use std::collections::HashSet;

use gpm_core::ir::{Kind, States, Variable};

use super::Csv;
use super::columns::{Columns, Decoder};
use super::decimals::Decimals;
use super::numbers::number_for;
use super::rows::{Row, Rows};
use super::settings::ColumnType;
use super::survey::infer_types;
use crate::Error;
use crate::data::Dataset;
use crate::data::categories::{SeenStates, ordered_variable};
use crate::data::matching::{ColumnFinder, composed};
use crate::data::provenance::{Presence, Provenance};
use crate::evidence::Column;
use crate::plain::SchemaRef;

/// What is to be read of a file.
struct Contents {
    /// Each column that is read, and its type if that is known.
    columns: Vec<(usize, Option<ColumnType>)>,
    weights: Option<usize>,
}

/// One column while its cells come in.
struct GrowingColumn {
    position: usize,
    /// A category has no states until the end of the file.
    variable: Variable,
    provenance: Provenance,
    values: Column,
}

impl GrowingColumn {
    fn new(position: usize, name: &str, column_type: Option<&ColumnType>) -> Result<Self, Error> {
        let of_kind = |kind| Variable::single(name.to_owned().into(), kind, false);
        let variable = match column_type {
            None | Some(ColumnType::Categories) => of_kind(Kind::Discrete(States::Listed(&[]))),
            Some(ColumnType::Ordered(states)) => ordered_variable(name, states)?,
            Some(ColumnType::Reals) => of_kind(Kind::Real),
            Some(ColumnType::Counts) => of_kind(Kind::Count),
        };
        let is_ordered = matches!(column_type, Some(ColumnType::Ordered(_)));
        let provenance = Provenance { is_ordered, ..Provenance::EXPECTED };
        Ok(Self { position, variable, provenance, values: Column::default() })
    }

    fn decoder(&self) -> Option<(usize, Decoder)> {
        match self.variable.is_discrete() {
            true if self.provenance.is_ordered => Some((self.position, Decoder::closed(&self.variable))),
            true => Some((self.position, Decoder::open())),
            false => None,
        }
    }

    fn take_states(&mut self, seen: SeenStates, decimals: &Decimals) {
        let sorted = seen.sorted(&|name| decimals.value_of(name));
        sorted.renumber(&mut self.values.states);
        self.provenance.is_alphabetical = sorted.is_alphabetical;
        self.variable.kind = Kind::Discrete(States::Named(sorted.names));
    }

    fn note_notation(&mut self, decimals: &Decimals) {
        self.provenance.decimals = decimals.fewest_in(self.position);
        if let States::Named(names) = self.variable.states() {
            self.provenance.notation = decimals.notation_of(names);
        }
    }
}

impl Csv {
    /// Every named column, as categories unless [`reals`](Self::reals), [`counts`](Self::counts) or [`ordered`](Self::ordered)
    /// names it. Its states are the texts that occur in it: in rising order if all are numbers, and otherwise in
    /// alphabetical order. Texts that differ only in their Unicode form are one state.
    ///
    /// # Errors
    /// [`Error::File`], with the line and column of what is wrong.
    pub fn read(&self) -> Result<Dataset, Error> {
        let mut rows = Rows::open(self, &[])?;
        let contents = self.contents(&rows)?;
        self.read_contents(&mut rows, &contents)
    }

    /// As [`read`](Self::read), but a column of numbers is reals unless a setting says otherwise. It stays categories if it has
    /// at most ten different whole numbers, or codes such as `007`, `+4420` or `3.10` after `3.9`.
    ///
    /// # Errors
    /// As `read`, and if a column is nearly all numbers, or could be codes as well as numbers.
    /// The file is read twice, so it cannot be a pipe.
    pub fn read_mixed(&self) -> Result<Dataset, Error> {
        if self.path.metadata().is_ok_and(|file| !file.is_file() && !file.is_dir()) {
            let why =
                "`read_mixed` reads its file twice, so it cannot be a pipe; call `read`, with `reals` and `counts`";
            return Err(Error::file(&self.path, None, why));
        }
        let mut rows = Rows::open(self, &[])?;
        let mut contents = self.contents(&rows)?;
        rows.check_units()?;
        let untyped = contents.columns.iter_mut().filter(|(_, column_type)| column_type.is_none());
        let (positions, types): (Vec<_>, Vec<_>) =
            untyped.map(|(position, column_type)| (*position, column_type)).unzip();
        for (column_type, inferred) in types.into_iter().zip(infer_types(&mut rows, &positions)?) {
            *column_type = Some(inferred);
        }
        self.read_contents(&mut Rows::open(self, &[])?, &contents)
    }

    fn contents(&self, rows: &Rows<'_>) -> Result<Contents, Error> {
        let header = rows.header();
        let finder = ColumnFinder::new(header.iter().map(String::as_str), &[]);
        let weights = self.weight_column(&finder, rows)?;
        let hidden: HashSet<_> = self.hidden.iter().map(|name| composed(name)).collect();
        let is_read = |&column: &usize| {
            !header[column].is_empty() && Some(column) != weights && !hidden.contains(&*header[column])
        };
        let read: Vec<_> = (0..header.len()).filter(is_read).collect();
        crate::answers::factor::check_distinct(read.iter().map(|&column| &*header[column]))
            .map_err(|twice| rows.error(0, format!("in the header, {twice}")))?;

        let mut types = vec![None; header.len()];
        for (name, column_type) in &self.types {
            let column = finder.find(name).map_err(|why| rows.absent(why))?;
            if types[column].replace(column_type).is_some_and(|earlier| earlier != column_type) {
                return Err(Error::setting(format!("the settings give the column `{name}` two types")));
            }
        }
        Ok(Contents { columns: read.into_iter().map(|column| (column, types[column].cloned())).collect(), weights })
    }

    fn read_contents(&self, rows: &mut Rows<'_>, contents: &Contents) -> Result<Dataset, Error> {
        let header = rows.header().to_vec();
        let mut columns = Vec::new();
        for (position, column_type) in &contents.columns {
            columns.push(GrowingColumn::new(*position, &header[*position], column_type.as_ref())?);
        }
        rows.holds_numbers = columns.iter().any(|column| !column.variable.is_discrete());
        rows.check_units()?;
        rows.refuse_unnamed_columns();

        let mut decoders = Columns::new(columns.iter().map(GrowingColumn::decoder).collect(), contents.weights);
        let mut weights = Vec::new();
        while let Some((states, weight)) = decoders.next_row(rows)? {
            if rows.holds_numbers && rows.current == Row::Filled {
                rows.note_decimal_marks();
            }
            for (column, &state) in columns.iter_mut().zip(states) {
                match column.variable.is_discrete() {
                    true => column.values.states.push(state),
                    false => column.values.reals.push(number_for(rows, &column.variable, column.position)?),
                }
            }
            weights.push(weight);
        }
        for (column, seen) in columns.iter_mut().zip(decoders.into_seen_states()) {
            if let Some(seen) = seen {
                column.take_states(seen, &rows.decimals);
            }
            column.note_notation(&rows.decimals);
        }

        let mut table = table_of(columns, weights.len());
        table.cells.weights = contents.weights.map(|_| weights);
        table.empty_rows = rows.skipped;
        table.takes_unseen_as_gaps = self.takes_unseen_as_gaps;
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
}

fn table_of(columns: Vec<GrowingColumn>, rows: usize) -> Dataset {
    let variables = columns.iter().map(|column| column.variable.clone()).collect();
    let mut table = Dataset::of_gaps(&SchemaRef::of_variables("table", variables), rows);
    for (id, mut column) in columns.into_iter().enumerate() {
        column.values.reals.shrink_to_fit();
        table.set_values(id, column.values);
        table.provenance[id] = column.provenance;
    }
    table
}
