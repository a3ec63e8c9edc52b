//! What a model reads of a mixed table.

use gpm::prelude::*;
use gpm::{Dataset, Error};

use crate::columns::patients;
use crate::common::{cells, with_file};
use crate::support::{assert_fails_with, assert_near, seeded};

model! {
    struct Clinic { ill: bool; heat: f64; visits: u32; heat <- ill ~ Normal; visits <- ill ~ Poisson; }
    struct Reading { x: f64; x = Normal { mean: 0, cov: 1 }; }
    struct Tally { x: u32; x = Poisson { rate: 1 }; }
    struct Die { x: 0..3; x = [0.5, 0.25, 0.25]; }
    struct Colour { x: enum Hue { Red, Blue }; x = [0.5, 0.5]; }
    struct Point { at: [f64; 2]; at = Normal { mean: 0, cov: 1 }; }
}

#[test]
fn variables_of_declares_every_kind_and_a_saved_model_keeps_the_order() {
    let table = patients();
    let mut builder = Network::builder();
    builder.variables_of(&table, table.variables()).unknown_table("smoker", &[]).unknown_noisy_max("pain", &["smoker"]);
    builder.unknown_conditional::<Normal>("age", &[]).unknown_conditional::<Poisson>("visits", &["smoker"]);
    let model = builder.build().unwrap().fit(&table).unwrap().model;
    assert_near(model.params().get("visits").unwrap(), &[0.5, 3.0], 1e-6);
    assert_near(&model.params().get("age").unwrap()[..1], &[47.0], 1e-6);

    let file = tempfile::NamedTempFile::new().unwrap();
    model.save(file.path()).unwrap();
    let loaded = Network::load(file.path()).unwrap();
    let draws = loaded.samples(1, &loaded.evidence([]).unwrap(), &mut seeded(0)).unwrap().to_dataset().unwrap();
    assert_eq!(draws.states("pain").unwrap(), ["none", "mild", "severe"]);
    assert_fails_with(Network::builder().variables_of(&table, ["age", "age"]).build(), &["declared twice"]);
}

#[test]
fn many_rows_with_gaps_and_weights_fit_as_their_evidence_does() {
    const ROWS: u32 = 9000;
    let ill = |row: u32| row.is_multiple_of(3);
    let heat = |row: u32| (!row.is_multiple_of(7)).then_some(f64::from(row % 11 + 5 * u32::from(ill(row))));
    let weight = |row: u32| f64::from(row % 4);
    let table = Dataset::new().with_categories("ill", (0..ROWS).map(ill)).unwrap();
    let table = table.with_reals("heat", (0..ROWS).map(heat)).unwrap();
    let table = table.with_counts("visits", (0..ROWS).map(|row| row % 5)).unwrap();
    let table = table.with_weights((0..ROWS).map(weight).collect()).unwrap();
    let fit = Clinic::fit(&table).unwrap();

    let readings = (0..ROWS).filter(|&row| ill(row)).filter_map(|row| Some((weight(row), heat(row)?)));
    let total: f64 = readings.clone().map(|(weight, _)| weight).sum();
    let mean = readings.map(|(weight, heat)| weight * heat).sum::<f64>() / total;
    assert_near(&[fit.model.params().heat[1].mean[0]], &[mean], 1e-6);

    let rows = table.evidence(&fit.model).unwrap();
    assert_eq!(Clinic::fit(&rows).unwrap().ln_likelihood, fit.ln_likelihood);
    assert_eq!(Dataset::from_rows(&fit.model, &rows).unwrap(), table);
}

#[test]
fn a_fit_makes_no_object_for_a_row() {
    const ROWS: u32 = 30_000;
    let table = Dataset::new().with_categories("ill", (0..ROWS).map(|row| row % 2)).unwrap();
    let table = table.with_reals("heat", 0..ROWS).unwrap().with_counts("visits", (0..ROWS).map(|row| row % 5)).unwrap();
    let memory = allocation_counter::measure(|| assert!(Clinic::fit(&table).unwrap().converged));
    assert!(memory.count_total < u64::from(ROWS) / 2, "{memory:?}");
}

#[test]
fn categories_that_are_numbers_serve_as_numbers() {
    let table = Dataset::new().with_categories("x", ["2", "", "10"]).unwrap();
    let readings = [Reading::evidence().x(2.0), Reading::evidence(), Reading::evidence().x(10.0)];
    assert_eq!(table.evidence(&Reading::new()).unwrap(), readings);
    assert_eq!(table.evidence(&Tally::new()).unwrap()[2], Tally::evidence().x(10));

    let of = |cell| Dataset::new().with_categories("x", ["1", cell]).unwrap();
    assert_fails_with(of("NA").evidence(&Reading::new()), &["index 1", "`x` must hold numbers", "`NA`", "missing"]);
    assert_fails_with(of("inf").evidence(&Reading::new()), &["infinite"]);
    assert_fails_with(of("1.5").evidence(&Tally::new()), &["`x` is a count, and 1.5 is not one"]);
    assert_eq!(of("NA").rows([0]).unwrap().evidence(&Reading::new()).unwrap(), [Reading::evidence().x(1.0)]);
}

#[test]
fn those_of_a_file_follow_its_decimal_mark() {
    let reals = |text, set: fn(Csv) -> Csv| with_file(text, |csv| set(csv).read()).unwrap().reals("x");
    assert_eq!(reals("x;y\n1,5;a\n2;b\n", |csv| csv).unwrap(), [1.5, 2.0]);
    assert_eq!(reals("x,y\n1.125,a\n2.250,b\n", |csv| csv).unwrap(), [1.125, 2.25]);
    for text in ["x;y\n12.500;a\n987;b\n", "x;y\n12.500;a\n1,5;b\n", "x,y\n12.500,a\n987,b\n"] {
        assert_fails_with(reals(text, |csv| csv), &["`12.500` is in doubt", "decimal_mark"]);
    }
    assert_eq!(reals("x;y\n12.500;a\n1,5;b\n", |csv| csv.decimal_mark(b',')).unwrap(), [12500.0, 1.5]);
}

#[test]
fn numbers_serve_as_the_states_that_they_name() {
    let counts = Dataset::new().with_counts("x", [Some(2), None, Some(0)]).unwrap();
    assert_eq!(counts.evidence(&Die::new()).unwrap(), [Die::evidence().x(2), Die::evidence(), Die::evidence().x(0)]);
    let reals = Dataset::new().with_reals("x", [1.0, 1.5]).unwrap();
    assert_fails_with(reals.evidence(&Die::new()), &["index 1", "`x` has no state `1.5`"]);
    assert_fails_with(reals.evidence(&Tally::new()), &["index 1", "1.5 is not one"]);
    assert_fails_with(reals.unseen_as_gaps().evidence(&Colour::new()), &["the model needs states", "`f64`"]);

    let flags = Dataset::new().with_counts("ill", [1, 0, 0, 0]).unwrap();
    let network = Network::builder().boolean("ill").unknown_table("ill", &[]).build().unwrap();
    let shares = network.fit(&flags).unwrap().model.params();
    assert_eq!(shares.get("ill").unwrap(), [0.75, 0.25]);
}

#[test]
fn an_unseen_category_is_an_error_or_on_request_a_gap() {
    let table = Dataset::new().with_categories("x", ["Blue", "Green"]).unwrap().with_reals("y", [1, 2]).unwrap();
    let error = table.evidence(&Colour::new()).unwrap_err();
    assert!(matches!(error, Error::UnknownState { row: Some(1), .. }));
    assert!(error.to_string().contains("`unseen_as_gaps()`"), "{error}");

    let expected = [Colour::evidence().x(Hue::Blue), Colour::evidence()];
    let subset = table.unseen_as_gaps().select(["x"]).unwrap().rows(0..2).unwrap();
    assert_eq!(subset.evidence(&Colour::new()).unwrap(), expected);

    with_file("x,y\nBlue,1\nGreen,2\n", |csv| {
        assert_fails_with(csv.read_for(&Colour::new()), &["line 3", "`unseen_as_gaps()`"]);
        let csv = csv.unseen_as_gaps();
        assert_eq!(cells(&csv.read_for(&Colour::new()).unwrap(), "x"), "Blue _");
        assert_eq!(csv.read_mixed().unwrap().evidence(&Colour::new()).unwrap(), expected);
        let network = Network::from(Colour::new());
        assert_eq!(network.fit(&csv).unwrap().model.params().get("x").unwrap()[0].round(), 0.0);
    });
}

#[test]
fn a_vector_comes_from_its_coordinates() {
    let table = Dataset::new().with_reals("a", [1.0, 3.0]).unwrap().with_reals("b", [2.0, f64::NAN]).unwrap();
    let points = table.clone().with_vector("at", ["a", "b"]).unwrap().evidence(&Point::new()).unwrap();
    assert_eq!(points, [Point::evidence().at([1.0, 2.0]), Point::evidence().at([3.0, f64::NAN])]);
    assert_fails_with(
        table.with_reals("at", [1, 2]).unwrap().evidence(&Point::new()),
        &["`[f64; 2]`", "`with_vector`"],
    );
}

#[test]
fn a_plate_of_one_element_takes_a_plain_column() {
    let mut builder = Network::builder();
    builder.bounded_plate("i", 1).real("x[i]").boolean("b[i]").real("y").table("b[i]", &[], [0.25, 0.75]);
    builder.conditional("x[i]", &[], [Normal::new(0.0, 1.0)]).conditional("y", &[], [Normal::new(0.0, 1.0)]);
    let network = builder.build().unwrap();
    let expected = 0.75_f64.ln() - 0.5 * (1.5 * 1.5 + 0.5 * 0.5) - std::f64::consts::TAU.ln();
    for table in with_file("x,b,y\n1.5,yes,0.5\n", |csv| [csv.read(), csv.read_mixed(), csv.read_for(&network)]) {
        let table = table.unwrap();
        assert_near(&[network.ln_evidence(&table.evidence(&network).unwrap()[0]).unwrap()], &[expected], 1e-12);
        assert_eq!(table.select(["x"]).unwrap().evidence(&Reading::new()).unwrap(), [Reading::evidence().x(1.5)]);
    }
}

#[test]
fn a_list_is_not_cut_down_to_one_number() {
    let network = Network::from(Reading::new());
    let table = Dataset::from_rows(&network, &[gpm::Evidence::from(Reading::evidence().x([1.0, 2.0]))]);
    assert_fails_with(table, &["`x` is in no plate"]);
}
