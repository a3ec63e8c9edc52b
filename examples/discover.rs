//! Finds a Bayesian network for a table, with each column as categories.
//!
//!     cargo run --release --example discover -- FILE.csv[.gz] [--json]

#[path = "shared/cli.rs"]
mod cli;

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::process::ExitCode;

use gpm::{Csv, SearchProgress, StructureSearch};
use indicatif::ProgressBar;
use serde_json::{Map, json};

const USAGE: &str = "usage: discover FILE.csv[.gz] [--json]";

fn discover() -> cli::Result<()> {
    let (flags, words): (Vec<_>, Vec<_>) = std::env::args_os().skip(1).partition(|word| word == "--json");
    let [file] = &words[..] else { return Err(USAGE.into()) };
    if file == "--help" {
        return Err(USAGE.into());
    }
    let table = Csv::new(file).read()?;

    // It shows only on a terminal.
    let spinner = ProgressBar::new_spinner();
    let report = |progress: SearchProgress| {
        if let Some(score) = progress.score {
            spinner.set_message(format!("BIC {score:.1}"));
        }
        ControlFlow::Continue(())
    };
    let found = StructureSearch::new().progress(report).run(&table);
    spinner.finish_and_clear();
    let found = found?;

    if flags.is_empty() {
        return Ok(writeln!(io::stdout(), "{found}")?);
    }
    let mut parents = Map::new();
    for variable in found.graph.variables() {
        parents.insert(variable.to_owned(), found.graph.parents(variable)?.into());
    }
    Ok(writeln!(io::stdout(), "{}", json!({ "score": found.score, "parents": parents }))?)
}

fn main() -> ExitCode {
    cli::report(discover())
}
