//! From a messy survey file to a validated network, its picture and its predictions. `docs/tutorial.md` explains each step.
//!
//!     cargo run --release --example survey -- [FOLDER]
//!
//! The files go in FOLDER, or else in a temporary one.

#[path = "shared/cli.rs"]
mod cli;
#[path = "shared/messy_survey.rs"]
mod messy_survey;

use std::path::PathBuf;
use std::process::ExitCode;

use gpm::{Bins, Bootstrap, CrossValidation, Csv, Dataset, Network, StructureSearch};

/// Bins the numbers by what they say of the answer.
fn binned(table: &Dataset) -> Result<Dataset, gpm::Error> {
    table.all_binned(Bins::by_target("renews"))
}

/// Age and region are settled before anyone joins, and renewing comes last.
fn search() -> StructureSearch<'static> {
    StructureSearch::new().tier(["age", "region"]).tier(["plan", "distance", "visits", "satisfaction"]).tier(["renews"])
}

fn learn(raw: &Dataset) -> Result<Network, gpm::Error> {
    let table = binned(raw)?;
    Ok(search().run(&table)?.fit(&table)?.model)
}

fn run() -> cli::Result<()> {
    let temporary = tempfile::tempdir()?;
    let folder = std::env::args_os().nth(1).map_or_else(|| temporary.path().to_owned(), PathBuf::from);
    std::fs::create_dir_all(&folder)?;
    std::fs::write(folder.join("survey.csv"), messy_survey::text(2000))?;

    let csv = Csv::new(folder.join("survey.csv")).missing(["NA"]).ordered("satisfaction", ["low", "medium", "high"]);
    let raw = csv.read_mixed()?;
    println!("{raw}\n");

    let table = binned(&raw)?;
    let found = search().run(&table)?;
    println!("{found}\n\n{}", found.to_declaration("Members")?);
    std::fs::write(folder.join("graph.svg"), found.class.picture().to_svg()?)?;

    let strengths = search().bootstrap(&table, 20)?;
    println!("{strengths}\n");
    std::fs::write(folder.join("strengths.svg"), strengths.picture(0.5)?.to_svg()?)?;

    println!("{}\n", CrossValidation::new().folds(5).target("renews").run(&raw, learn)?);

    let chance = Bootstrap::new().resamples(50).interval(&table, |sample| {
        let model = found.fit(sample)?.model;
        model.marginals(&model.evidence([("distance", "12.5")])?)?.probability("renews", "yes")
    })?;
    println!("P(renews | distance = 12.5): {chance}");

    found.fit(&table)?.model.save(folder.join("members.json"))?;
    let model = Network::load(folder.join("members.json"))?;
    let newcomers = raw.rows(0..20)?.without(["renews"])?;
    gpm::predict(&model, &newcomers, "renews")?.write_csv(folder.join("predictions.csv"))?;
    Ok(())
}

fn main() -> ExitCode {
    cli::report(run())
}
