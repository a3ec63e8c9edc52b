//! A model of bins takes numbers, wherever they come from.

use std::path::PathBuf;

use gpm::prelude::*;
use gpm::{Bins, Dataset};
use tempfile::TempDir;

use crate::support::assert_fails_with;
use crate::tables::{cells, fit_arrow, words};

const CUTS: [f64; 3] = [-1.5, 1e-7, 20.0];
const SECOND: &str = "from_-1.5_to_1e-7";

fn raw() -> Dataset {
    words(&[("y", "a b a b b")]).with_reals("x", [-7.0, -1.5, 2.25, 20.0, 1234.5]).unwrap()
}

fn binned() -> Dataset {
    raw().binned("x", Bins::at(CUTS)).unwrap()
}

fn model() -> Network {
    fit_arrow(&binned(), "x", "y", 1.0).unwrap()
}

fn file(folder: &TempDir, text: &str) -> PathBuf {
    let path = folder.path().join("table.csv");
    std::fs::write(&path, text).unwrap();
    path
}

#[test]
fn every_kind_of_evidence_finds_the_bin_after_a_save() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    model().save(&path).unwrap();
    let model = Network::load(&path).unwrap();
    let nothing = || model.evidence([]).unwrap();

    let seen = model.evidence([("x", SECOND)]).unwrap();
    assert_eq!(nothing().with("x", -1.5).unwrap(), seen);
    assert_eq!(model.evidence([("x", "-1"), ("x", "0")]).unwrap(), seen);
    for json in [r#"{"x": -1.5}"#, r#"{"x": -1}"#, r#"{"x": 0}"#, r#"{"x": "-0.5"}"#] {
        assert_eq!(model.evidence_from_json(json).unwrap(), seen);
    }

    let set = nothing().with("x", Do(SECOND)).unwrap();
    assert_eq!(nothing().with("x", Do(0.0)).unwrap(), set);
    assert_eq!(nothing().with("x", Do("0")).unwrap(), set);
    assert_eq!(model.evidence_from_json(r#"{"x": {"do": -0.1}}"#).unwrap(), set);
    assert_eq!(seen.with("x", f64::NAN).unwrap(), nothing());

    let mut state = model.state([("x", "99"), ("y", "a")]).unwrap();
    state.set("x", "0").unwrap();
    assert_eq!(state.get("x").unwrap(), SECOND);
}

#[test]
fn what_is_no_number_is_refused() {
    let model = model();
    assert_fails_with(model.evidence([("x", "nan")]), &["no state `nan`"]);
    assert_fails_with(model.evidence([("x", "0"), ("x", "30")]), &["both", SECOND, "x = 30"]);
    assert_fails_with(model.evidence([]).unwrap().with("x", [1.0, 2.0]), &["one number"]);
    assert!(model.evidence([]).unwrap().with("y", 1.0).is_err());
}

#[test]
fn only_bins_that_cover_the_line_once_take_numbers() {
    let with_states = |states: &[&str]| {
        let uniform = vec![1.0 / states.len() as f64; states.len()];
        Network::builder().variable("x", states).table("x", &[], uniform).build().unwrap()
    };
    let not_bins: [&[&str]; 5] = [
        &["below_1", "from_2"],
        &["below_2", "from_1"],
        &["below_1", "from_1_to_2"],
        &["below_1", "from_1", "other"],
        &["below_2", "from_2_to_1", "from_1"],
    ];
    for states in not_bins {
        assert_fails_with(with_states(states).evidence([("x", "0")]), &["no state `0`"]);
        assert_fails_with(with_states(states).cuts("x"), &["no cuts"]);
    }
    let shuffled = with_states(&["from_10", "below_2", "from_2_to_10"]);
    assert_eq!(shuffled.cuts("x").unwrap(), [2.0, 10.0]);
    assert_eq!(shuffled.evidence([("x", "1")]).unwrap().to_string(), "x = below_2");
}

#[test]
fn a_table_of_raw_numbers_reads_as_its_bins() {
    let model = model();
    let expected = binned().evidence(&model).unwrap();
    assert_eq!(raw().evidence(&model).unwrap(), expected);
    assert_eq!(words(&[("y", "a b a b b"), ("x", "-7 -1.5 2.250 20 from_20")]).evidence(&model).unwrap(), expected);
    assert_eq!(model.fit(&raw()).unwrap().model, model.fit(&binned()).unwrap().model);

    let counts = words(&[("y", "a a a")]).with_counts("x", [Some(0), None, Some(20)]).unwrap();
    let seen: Vec<_> = counts.evidence(&model).unwrap().iter().map(ToString::to_string).collect();
    assert_eq!(seen, [&format!("x = {SECOND}, y = a"), "y = a", "x = from_20, y = a"]);
}

#[test]
fn a_file_of_raw_numbers_is_read_by_its_decimal_mark() {
    let folder = tempfile::tempdir().unwrap();
    let model = model();
    let expected = cells(&binned(), "x");
    let read = |csv: Csv| cells(&csv.read_for(&model).unwrap(), "x");

    let points = file(&folder, "x,y\n-7,a\n-1.5,b\n2.25,a\nfrom_20,b\n1234.5,b\n");
    assert_eq!(read(Csv::new(&points)), expected);
    assert_eq!(model.fit(&Csv::new(&points)).unwrap().model, model.fit(&binned()).unwrap().model);
    assert_eq!(read(Csv::new(file(&folder, "x;y\n-7;a\n-1,5;b\n2,25;a\n20;b\n1234,5;b\n"))), expected);

    let thousands = file(&folder, "x;y\n1.234;a\n-99;b\n;b\n");
    assert_fails_with(Csv::new(&thousands).read_for(&model), &["`1.234` could be", "decimal_mark"]);
    assert_eq!(read(Csv::new(&thousands).decimal_mark(b',').missing(["-99"])), "from_20 ? ?");
    let categories = Csv::new(&thousands).read().unwrap().unseen_as_gaps();
    assert_fails_with(categories.evidence(&model), &["`1.234`", "decimal_mark"]);
    let categories = Csv::new(&thousands).decimal_mark(b',').read().unwrap();
    assert_eq!(cells(&categories.binned("x", Bins::at([20])).unwrap(), "x"), "from_20 below_20 ?");
    assert_fails_with(Csv::new(file(&folder, "x,y\n1,a\nNA,b\n")).read_for(&model), &["line 3", "missing"]);
}

#[test]
fn a_binned_table_reads_back_with_its_order() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("binned.csv");
    let table = raw().binned("x", Bins::at([-2, 2, 10, 100])).unwrap();
    table.write_csv(&path).unwrap();
    let read = Csv::new(&path).read().unwrap();
    assert_eq!(read.states("x").unwrap(), table.states("x").unwrap());
    assert_eq!(cells(&read, "x"), cells(&table, "x"));
}

#[test]
fn the_formats_of_other_tools_carry_the_cuts() {
    let folder = tempfile::tempdir().unwrap();
    for extension in ["bif", "net", "bifxml", "xdsl"] {
        let path = folder.path().join("model").with_extension(extension);
        model().write(&path).unwrap();
        assert_eq!(Network::read(&path).unwrap().cuts("x").unwrap(), CUTS, "{extension}");
    }
}

model! {
    pub struct Printed {
        x: enum PrintedX { below_minus1_5 = "below_-1.5", from_minus1_5_to_2 = "from_-1.5_to_2", from_2 };
        y: bool;

        x = [0.25, 0.25, 0.5];
        y <- x = {
            below_minus1_5 => [1.0, 0.0],
            from_minus1_5_to_2 => [0.5, 0.5],
            from_2 => [0.0, 1.0],
        };
    }

    struct Readings {
        plate t {
            level[t]: enum Level { Low = "below_2.5", High = "from_2.5" };
            level[0] = [0.5, 0.5];
            level[t] <- level[t - 1] = { Low => [0.9, 0.1], High => [0.2, 0.8] };
        }
    }

    struct RawReadings {
        plate t { level[t]: f64; level[t] = Normal { mean: 0, cov: 1 }; }
    }
}

#[test]
fn a_printed_declaration_keeps_the_cuts() {
    let network = Network::builder()
        .variable("x", ["below_-1.5", "from_-1.5_to_2", "from_2"])
        .boolean("y")
        .table("x", &[], [0.25, 0.25, 0.5])
        .table("y", &["x"], [1.0, 0.0, 0.5, 0.5, 0.0, 1.0])
        .build()
        .unwrap();
    let printed = network.to_declaration("Printed").unwrap();
    assert!(include_str!("raw_numbers.rs").contains(printed.trim_start_matches("gpm::").trim_end_matches("}\n")));
    assert_eq!(Network::from(Printed::new()), network);
    assert_eq!(Printed::parse_evidence([("x", "0")]).unwrap(), Printed::evidence().x(PrintedX::from_minus1_5_to_2));
}

#[test]
fn a_plate_takes_a_list_of_numbers() {
    let expected = Readings::evidence().level([Some(Level::Low), None, Some(Level::High)]);
    let mut seen = Readings::evidence();
    seen.set("level", [1.0, f64::NAN, 2.5]).unwrap();
    assert_eq!(seen, expected);
    seen.set("level", [Some("1"), None, Some("from_2.5")]).unwrap();
    assert_eq!(seen, expected);
    assert_eq!(Readings::evidence_from_json(r#"{"level": [1, null, 2.5]}"#).unwrap(), expected);

    let table =
        Dataset::from_rows(&RawReadings::new(), &[RawReadings::evidence().level([1.0, f64::NAN, 2.5])]).unwrap();
    assert_eq!(table.evidence(&Readings::new()).unwrap(), [expected]);
}

#[test]
fn bins_of_other_cuts_are_never_taken_as_gaps() {
    let raw = words(&[("y", "a a b b")]).with_reals("x", 0..4).unwrap();
    let model = fit_arrow(&raw.binned("x", Bins::at([2])).unwrap(), "x", "y", 1.0).unwrap();
    let other = raw.binned("x", Bins::at([1])).unwrap();
    let advice = ["`below_1`", "raw numbers", "`Bins::at(model.cuts(\"x\")?)`"];
    assert_fails_with(gpm::evaluate(&model, &other), &advice);
    assert_fails_with(gpm::evaluate(&model, &other.clone().unseen_as_gaps()), &advice);
    assert_fails_with(gpm::CrossValidation::new().folds(2).run(&other, |_| Ok(model.clone())), &advice[1..]);

    let file = tempfile::NamedTempFile::new().unwrap();
    other.write_csv(file.path()).unwrap();
    assert_fails_with(gpm::Csv::new(file.path()).unseen_as_gaps().read_for(&model), &advice);
}
