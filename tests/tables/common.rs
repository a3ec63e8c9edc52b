//! Tables as text.

use gpm::{Csv, Dataset, Error};

pub fn with_file<T>(text: &str, read: impl FnOnce(Csv) -> T) -> T {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    read(Csv::new(file.path()))
}

pub fn mixed(text: &str) -> Result<Dataset, Error> {
    with_file(text, |csv| csv.read_mixed())
}

fn joined(cells: impl IntoIterator<Item = Option<impl ToString>>) -> String {
    let texts: Vec<_> = cells.into_iter().map(|cell| cell.map_or("_".to_owned(), |cell| cell.to_string())).collect();
    texts.join(" ")
}

fn known(number: f64) -> Option<f64> {
    (!number.is_nan()).then_some(number)
}

/// A column's cells, with `_` for a gap.
pub fn cells(table: &Dataset, column: &str) -> String {
    match table.column(column) {
        Ok(states) => joined(states),
        Err(_) => joined(table.reals(column).unwrap().into_iter().map(known)),
    }
}

/// The same for each row's array.
pub fn arrays(table: &Dataset, column: &str) -> Vec<String> {
    let array = |row| match table.states_in(column, row) {
        Ok(states) => joined(states),
        Err(_) => joined(table.reals_in(column, row).unwrap().into_iter().map(known)),
    };
    (0..table.len()).map(array).collect()
}

/// The text of a table's file.
pub fn written(table: &Dataset) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    table.write_csv(file.path()).unwrap();
    std::fs::read_to_string(file.path()).unwrap()
}
