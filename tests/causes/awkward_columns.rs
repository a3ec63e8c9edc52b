//! Columns that are nearly collinear, constant, tiny or misnamed.

use gpm::{Dataset, EffectQuery};

use crate::support::{assert_close, assert_fails_with};
use crate::tables::graph;

const BACK_DOOR: &str = "z>x z>y x>y";
const TWO_TIMES: &str = "called>x called>y arrived>x arrived>y x>y";

fn numbers(of: impl Fn(u32) -> f64) -> Vec<f64> {
    (0..400).map(of).collect()
}

/// From 0 to 9.
fn wait(row: u32) -> f64 {
    f64::from(row % 10)
}

/// Likelier after a long wait.
fn treated(row: u32) -> f64 {
    f64::from(row / 10 % 11 <= row % 10)
}

/// Two Unix times, which differ only by the wait. Calls are `spacing` apart.
fn calls(spacing: f64) -> Dataset {
    let called = |row| 1.7e9 + spacing * f64::from(row * 37 % 400);
    let table = Dataset::new().with_reals("called", numbers(called)).unwrap();
    table.with_reals("arrived", numbers(|row| called(row) + wait(row))).unwrap()
}

#[test]
fn the_small_difference_of_two_confounders_is_adjusted_for() {
    let dose = |row| wait(row) + f64::from(row % 7);
    for spacing in [1.0, 1e4, 1e6] {
        for cause in [treated, dose] {
            let table = calls(spacing).with_reals("x", numbers(cause)).unwrap();
            let table = table.with_reals("y", numbers(|row| 2.0 * cause(row) + 3.0 * wait(row))).unwrap();
            let slope = graph(TWO_TIMES).effect("x", "y", &table).unwrap().mean_difference(1, 0).unwrap();
            assert!((slope.estimate - 2.0).abs() < 1e-6, "{slope} with calls {spacing} apart");
        }
    }
}

#[test]
fn a_logistic_regression_adjusts_for_it_too() {
    let chance = |x: f64, wait: f64| 1.0 / (1.0 + (2.0 - x - 0.5 * wait).exp());
    // Each call has two rows, one for each outcome, weighted by its chance.
    let table = calls(1e6).with_reals("x", numbers(treated)).unwrap().rows((0..800).map(|row| row / 2)).unwrap();
    let table = table.with_categories("y", (0..800).map(|row| row % 2)).unwrap();
    let weights = numbers(|row| chance(treated(row), wait(row))).into_iter().flat_map(|p| [1.0 - p, p]);
    let effect = graph(TWO_TIMES).effect("x", "y", &table.with_weights(weights.collect()).unwrap()).unwrap();
    let expected: f64 = (0..10).map(|row| chance(1.0, wait(row)) / 10.0).sum();
    assert!((effect.mean(1).unwrap().estimate - expected).abs() < 1e-7);
}

#[test]
fn a_difference_that_varies_at_only_one_dose_is_refused() {
    // The waits of the treated average 0, and the others have none.
    let called = |row| f64::from(row / 4);
    let arrived = |row| called(row) + [0.0, 0.0, 1.0, -1.0][row as usize % 4];
    let table = Dataset::new().with_reals("called", numbers(called)).unwrap();
    let table = table.with_reals("arrived", numbers(arrived)).unwrap().with_reals("y", numbers(wait)).unwrap();
    let table = table.with_reals("x", numbers(|row| f64::from(row % 4 >= 2))).unwrap();
    assert_fails_with(graph(TWO_TIMES).effect("x", "y", &table), &["rows with `x = 0`, `arrived`", "follows from"]);
}

#[test]
fn numbers_too_small_to_square_are_refused_where_they_are_read() {
    let table = Dataset::new().with_reals("x", numbers(treated)).unwrap().with_reals("z", numbers(wait)).unwrap();
    let table = table.with_reals("y", numbers(|row| 2.0 * treated(row) + wait(row))).unwrap();
    let with_scaled = |name, scale: f64| table.clone().with_reals(name, numbers(|row| scale * wait(row))).unwrap();
    for name in ["x", "y", "z"] {
        let result = graph(BACK_DOOR).effect("x", "y", &with_scaled(name, 1e-200));
        assert_fails_with(result, &[&format!("`{name}`"), "rescale"]);
    }
    for table in [with_scaled("z", 1e-90), with_scaled("later", 1e-200)] {
        let effect = graph("z>x z>y x>y y>later").effect("x", "y", &table).unwrap();
        assert_close(effect.mean_difference(1, 0).unwrap().estimate, 2.0);
    }
}

#[test]
fn a_mean_of_equal_numbers_still_has_an_interval() {
    let table = Dataset::new().with_categories("x", [0, 0, 0, 1, 1, 1]).unwrap();
    let table = table.with_reals("y", [0.1, 0.1, 0.1, 0.1, 0.1, 6.1]).unwrap();
    let untreated = graph("x>y").effect("x", "y", &table).unwrap().mean(0).unwrap();
    // The column's variance is 5, and one of the three rows is taken to have it.
    assert_close(untreated.standard_error, 5_f64.sqrt() / 3.0);
    assert_fails_with(graph("x>y").effect("x", "y", &table.rows([5]).unwrap()), &["`y`", "two rows"]);
}

#[test]
fn a_state_that_never_occurs_has_probability_zero_and_an_interval() {
    let table = Dataset::new().with_reals("x", numbers(treated)).unwrap().with_reals("z", numbers(wait)).unwrap();
    let chance_of_well = |states: &[&str]| {
        let table = table.clone().with_ordered("y", states, ["well"; 400]).unwrap();
        graph(BACK_DOOR).effect("x", "y", &table).unwrap().probability("well", 1).unwrap()
    };
    let of_two = chance_of_well(&["well", "ill"]);
    assert_eq!(of_two.estimate, 1.0);
    assert!(of_two.lower < 0.99);
    assert_eq!(chance_of_well(&["well"]), of_two);
}

#[test]
fn a_dose_that_most_rows_lack_is_compared_with_its_usual_size() {
    let dose = |row: u32| if row < 350 { 0.0 } else { f64::from(1 + row % 5) };
    let table = Dataset::new().with_reals("x", numbers(dose)).unwrap();
    let table = table.with_reals("y", numbers(|row| 2.0 * dose(row))).unwrap();
    let rows = graph("x>y").effect("x", "y", &table).unwrap().rows;
    assert_eq!([&rows[0].dose, &rows[1].dose], [&["0"], &["3"]]);
    assert_close(rows[1].difference.unwrap().estimate, 6.0);
}

#[test]
fn a_misspelt_or_ambiguous_column_is_named() {
    let graph = graph("weight>drug weight>pulse drug>pulse");
    let ask = |names: &[&str]| {
        let column = |table: Dataset, name: &&str| table.with_categories(name, [0, 1]).unwrap();
        graph.effect_with(&EffectQuery::new(&["drug"], &["pulse"]), &names.iter().fold(Dataset::new(), column))
    };
    assert_fails_with(ask(&["wieght", "drug", "pulse"]), &["lacks `weight` (is it `wieght`?)"]);
    assert_fails_with(ask(&["weight", "drug", "puls"]), &["no column `pulse` (is it `puls`?)"]);
    assert_fails_with(ask(&["Weight", "WEIGHT", "drug", "pulse"]), &["both called `weight`"]);
}
