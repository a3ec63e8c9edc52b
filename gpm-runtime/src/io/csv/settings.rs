//! What a user can say about a CSV file.

use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::path::PathBuf;

use crate::data::CategoryCell;
use crate::data::columns::state_names;
use crate::data::matching::composed;

/// A CSV file, plain or gzipped. A learner streams it; [`read`](Self::read), [`read_mixed`](Self::read_mixed) and
/// [`read_for`](Self::read_for) load it.
///
/// The delimiter and any title above the header are detected. Spaces round a cell are ignored, and an empty cell is
/// missing. Where the file could be read in two ways, the error names the setting that settles it.
///
/// ```
/// # let folder = tempfile::tempdir().unwrap();
/// # let path = folder.path().join("weather.csv");
/// std::fs::write(&path, "temp\n°C\n21,5\n19,8\n").unwrap();
/// let csv = gpm::Csv::new(&path).decimal_mark(b',').data_lines(3..);
/// assert_eq!(csv.read_numbers(&["temp"])?.as_slice().unwrap(), [21.5, 19.8]);
/// # Ok::<(), gpm::Error>(())
/// ```
#[derive(Debug, Clone, PartialEq, Eq)]
#[must_use]
pub struct Csv {
    pub(super) path: PathBuf,
    pub(super) missing: Vec<String>,
    pub(super) hidden: Vec<String>,
    pub(super) weights: Option<String>,
    pub(super) delimiter: Option<u8>,
    pub(super) decimal_mark: Option<u8>,
    pub(super) header: Header,
    pub(super) has_row_names: bool,
    pub(super) data_lines: Option<RangeInclusive<usize>>,
    pub(super) keeps_all_rows: bool,
    pub(super) skips_empty_rows: bool,
    pub(super) types: Vec<(String, ColumnType)>,
    pub(super) takes_unseen_as_gaps: bool,
}

/// How to read a column without a model.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ColumnType {
    Categories,
    Ordered(Vec<String>),
    Reals,
    Counts,
}

/// Where the names of the columns are.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Header {
    Detected,
    OnLine(usize),
    /// Not in the file. With none here either, the columns are numbered.
    Absent(Vec<String>),
}

fn owned(texts: impl IntoIterator<Item: AsRef<str>>) -> impl Iterator<Item = String> {
    texts.into_iter().map(|text| text.as_ref().to_owned())
}

impl Csv {
    /// Names the file. Nothing is read yet.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            missing: Vec::new(),
            hidden: Vec::new(),
            weights: None,
            delimiter: None,
            decimal_mark: None,
            header: Header::Detected,
            has_row_names: false,
            data_lines: None,
            keeps_all_rows: false,
            skips_empty_rows: false,
            types: Vec::new(),
            takes_unseen_as_gaps: false,
        }
    }

    /// Adds texts that also mean missing, such as `NA` or `?`. A number does so however it is spelt: `-99` covers `-99.0`.
    pub fn missing(mut self, texts: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.missing.extend(owned(texts).map(|text| composed(text.trim()).into_owned()));
        self
    }

    /// Adds variables that are never observed. They need no column, and one that they have is not read.
    pub fn hidden(mut self, variables: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.hidden.extend(owned(variables));
        self
    }

    /// Adds columns that [`read`](Self::read) and [`read_mixed`](Self::read_mixed) take as reals.
    pub fn reals(self, columns: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.typed(&mut owned(columns), &ColumnType::Reals)
    }

    /// Adds columns that they take as counts.
    pub fn counts(self, columns: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.typed(&mut owned(columns), &ColumnType::Counts)
    }

    /// Adds columns that they take as categories, even if those are numbers.
    pub fn categories(self, columns: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.typed(&mut owned(columns), &ColumnType::Categories)
    }

    /// A column that they take as these states, from the lowest to the highest.
    pub fn ordered(self, column: &str, states: impl IntoIterator<Item: CategoryCell>) -> Self {
        self.typed(&mut owned([column]), &ColumnType::Ordered(state_names(states)))
    }

    fn typed(mut self, columns: &mut dyn Iterator<Item = String>, column_type: &ColumnType) -> Self {
        self.types.extend(columns.map(|column| (column, column_type.clone())));
        self
    }

    /// A cell that is not one of a model's states, or of an [`ordered`](Self::ordered) column's, is a gap. Otherwise it is an
    /// error. A table that is read keeps this setting.
    pub fn unseen_as_gaps(self) -> Self {
        Self { takes_unseen_as_gaps: true, ..self }
    }

    /// The column that holds each row's weight. To [`read_numbers`](Self::read_numbers) it is a column like any other.
    pub fn weights(self, column: &str) -> Self {
        Self { weights: Some(column.to_owned()), ..self }
    }

    /// The byte between cells, in place of detecting `,`, `;`, `|` or a tab.
    pub fn delimiter(self, delimiter: u8) -> Self {
        Self { delimiter: Some(delimiter), ..self }
    }

    /// `b'.'` or `b','`. The other of the two may then group thousands, as in `12.500,5`.
    pub fn decimal_mark(self, mark: u8) -> Self {
        Self { decimal_mark: Some(mark), ..self }
    }

    /// The line of the header, counted from 1, in place of detecting it.
    pub fn header_row(self, line: usize) -> Self {
        Self { header: Header::OnLine(line), ..self }
    }

    /// The file has no header. Its columns are called `1`, `2` and so on.
    pub fn no_header(self) -> Self {
        Self { header: Header::Absent(Vec::new()), ..self }
    }

    /// The file has no header, and these are the names of its columns.
    pub fn column_names(self, names: impl IntoIterator<Item: AsRef<str>>) -> Self {
        Self { header: Header::Absent(owned(names).collect()), ..self }
    }

    /// Each row starts with a name that the header has no cell for, as R's `write.table` has it. Those are not read.
    pub fn row_names(self) -> Self {
        Self { has_row_names: true, ..self }
    }

    /// The lines that hold data, counted from 1. `3..` leaves out units on line 2, and `..=40` totals on line 41.
    pub fn data_lines(self, lines: impl RangeBounds<usize>) -> Self {
        let first = match lines.start_bound() {
            Bound::Included(&line) => line,
            Bound::Excluded(&line) => line.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let last = match lines.end_bound() {
            Bound::Included(&line) => line,
            Bound::Excluded(&line) => line.saturating_sub(1),
            Bound::Unbounded => usize::MAX,
        };
        Self { data_lines: Some(first..=last), ..self }
    }

    /// Every row is data, even if it looks like the header, units or totals. Empty rows at either end are kept, and in a
    /// file of one column a blank line above the last row is a gap.
    pub fn keep_all_rows(self) -> Self {
        Self { keeps_all_rows: true, ..self }
    }

    /// Leaves out rows of empty cells. Otherwise one between other rows is a row of gaps, so that a series keeps its time.
    pub fn skip_empty_rows(self) -> Self {
        Self { skips_empty_rows: true, ..self }
    }

    pub(super) fn is_data_line(&self, line: usize) -> bool {
        self.data_lines.as_ref().is_none_or(|lines| lines.contains(&line))
    }
}
