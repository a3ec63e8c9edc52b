//! Which column each variable has, and what to say of one that has none.

use gpm_core::ir::Model;
use gpm_core::wording::{Quoted, near_miss};

use crate::Error;
use crate::data::Dataset;
use crate::data::matching::{ColumnFinder, folded};

pub struct ColumnNames<'a> {
    table: &'a Dataset,
    finder: ColumnFinder<'a>,
    /// The columns that are no variable's.
    spare: Vec<&'a str>,
}

impl<'a> ColumnNames<'a> {
    pub fn new(table: &'a Dataset, model: &'a Model) -> Self {
        let finder = ColumnFinder::new(table.variables(), &model.variables);
        let mut columns: Vec<_> = table.variables().map(Some).collect();
        for column in model.variables.iter().filter_map(|variable| finder.find(&variable.name).ok()) {
            columns[column] = None;
        }
        Self { table, finder, spare: columns.into_iter().flatten().collect() }
    }

    /// A variable's column, if it has one. It is an error if spelling leaves that in doubt.
    pub fn find(&self, name: &str) -> Result<Option<usize>, Error> {
        let wanted = folded(name);
        match self.finder.find(name) {
            Ok(column) => Ok(Some(column)),
            Err(doubt) if self.spare.iter().any(|column| folded(column) == wanted) => Err(Error::repeated(doubt)),
            Err(_) => Ok(None),
        }
    }

    /// `` `age` (is it `aeg`?) ``, for a variable without a column.
    fn with_guess(&self, name: &str) -> String {
        match near_miss(name, self.spare.iter().copied()) {
            Some(column) => format!("`{name}` (is it `{column}`?)"),
            None => format!("`{name}`"),
        }
    }

    /// For a variable that the question names, and of which the table has no values.
    pub fn refusal(&self, name: &str) -> Error {
        if self.finder.find(name).is_ok() {
            return Error::missing(format!("the column `{name}` has no values"));
        }
        let columns = Quoted(self.table.variables().collect::<Vec<_>>());
        Error::unknown_name(format!("there is no column {}; the columns are {columns}", self.with_guess(name)))
    }

    /// What follows the reason why an effect is not identifiable without these variables.
    pub fn note_on_lacking(&self, lacking: &[String]) -> String {
        const MOST_NAMED: usize = 8;
        if lacking.is_empty() {
            return String::new();
        }
        let named: Vec<_> = lacking.iter().take(MOST_NAMED).map(|name| self.with_guess(name)).collect();
        let mut note = format!(". The table lacks {}", named.join(", "));
        if lacking.len() > MOST_NAMED {
            note += &format!(" and {} more", lacking.len() - MOST_NAMED);
        }
        note
    }
}
