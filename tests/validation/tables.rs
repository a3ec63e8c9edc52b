//! The tables and models that several files use.

use gpm::Dataset;
use gpm::prelude::*;

model! {
    pub struct Ward {
        flu, fever: bool;
        flu = 0.2;
        fever <- flu = { true => 0.9, false => 0.1 };
    }

    pub struct Line {
        x, y: f64;
        x = Normal { mean: 0, cov: 1 };
        y <- x = Normal { mean: 1, weights: 2, cov: 9 };
    }
}

/// A table of categories from its columns, each as words. `?` is a gap.
pub fn words(columns: &[(&str, &str)]) -> Dataset {
    columns.iter().fold(Dataset::new(), |table, (name, cells)| {
        table.with_categories(name, cells.split(' ').map(|cell| Some(cell).filter(|&cell| cell != "?"))).unwrap()
    })
}

/// A column of categories in the same form.
pub fn cells(table: &Dataset, column: &str) -> String {
    let cells = table.column(column).unwrap().map(|cell| cell.map_or("?".to_owned(), |state| state.to_string()));
    cells.collect::<Vec<_>>().join(" ")
}

/// `child <- parent`, with so many pseudo-counts.
pub fn fit_arrow(table: &Dataset, parent: &str, child: &str, prior: f64) -> Result<Network, gpm::Error> {
    let mut builder = Network::builder();
    builder.variables_of(table, [parent, child]).unknown_table(parent, &[]).unknown_table(child, &[parent]);
    Ok(builder.build()?.learner().prior(Prior::Constant(prior)).fit(table)?.model)
}
