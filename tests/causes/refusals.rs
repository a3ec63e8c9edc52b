//! Tables that do not identify an effect, or that `effect` cannot read.

use gpm::{Dataset, Effect, EffectQuery, Error, Obstacle};

use crate::estimates::stones;
use crate::formulas::NAPKIN;
use crate::support::{assert_close, assert_fails_with};
use crate::tables::graph;

const STONES: &str = "large>surgery large>cured surgery>cured";

#[track_caller]
fn assert_refused(result: Result<Effect, Error>, expected: Obstacle, parts: &[&str]) {
    assert!(matches!(&result, Err(Error::NotIdentifiable { obstacle, .. }) if *obstacle == expected), "{result:?}");
    assert_fails_with(result, parts);
}

fn table(columns: &[(&str, &str)]) -> Dataset {
    let column = |table: Dataset, &(name, cells): &(&str, &str)| {
        table.with_categories(name, cells.chars().map(|cell| (cell != '?').then_some(cell))).unwrap()
    };
    columns.iter().fold(Dataset::new(), column)
}

#[test]
fn a_confounder_without_a_column_is_hidden() {
    for table in [stones().without(["large"]).unwrap(), stones().with_hidden(["large"])] {
        let result = graph(STONES).effect("surgery", "cured", &table);
        assert_refused(result, Obstacle::Confounding, &["surgery <- large -> cured", "measure `large`"]);
    }
}

#[test]
fn an_empty_stratum_is_named_and_other_doses_are_still_served() {
    let table = stones().filter(|row| row < 6);
    let query = EffectQuery::new(&["surgery"], &["cured"]);
    assert_refused(
        graph(STONES).effect_with(&query, &table),
        Obstacle::NoOverlap,
        &["`surgery = true` and `large = true`"],
    );
    assert_refused(
        graph(STONES).effect_with(&query.clone().by_regression(), &table),
        Obstacle::NoOverlap,
        &["`large = true`"],
    );
    let untreated = graph(STONES).effect_with(&query.at(false), &table).unwrap();
    assert_close(untreated.mean(false).unwrap().estimate, 0.8 * 0.8 + 0.2 * 0.6);
    assert_fails_with(untreated.mean(true), &["has none"]);
}

#[test]
fn another_adjustment_set_serves_where_the_first_has_no_overlap() {
    let table = table(&[("a", "00001111"), ("b", "00020001"), ("x", "01010101"), ("y", "01100111")]);
    let effect = graph("a>x a>b b>y x>y").effect("x", "y", &table).unwrap();
    assert_eq!(effect.estimand.variables, ["a", "x", "y"]);
    assert_close(effect.mean(1).unwrap().estimate, 0.75);
}

#[test]
fn a_free_variable_is_pooled_over_the_values_that_have_rows() {
    // With z = 1 there is no row with w = 1, so only z = 0 speaks.
    let table = table(&[("w", "0001100"), ("z", "0000011"), ("x", "1101011"), ("y", "1001000")]);
    let effect = graph(NAPKIN).effect_with(&EffectQuery::new(&["x"], &["y"]).at(1), &table).unwrap();
    assert_close(effect.mean(1).unwrap().estimate, (5.0 / 3.0 + 2.0 / 2.0) / (5.0 * 2.0 / 3.0 + 2.0 / 2.0));
}

#[test]
fn gaps_are_avoided_or_refused_unless_the_user_drops_them() {
    let table = table(&[("a", "00001111"), ("b", "0?0011?1"), ("x", "01010101"), ("y", "01100111")]);
    let effect = graph("a>x a>b b>y x>y").effect("x", "y", &table).unwrap();
    assert_eq!((effect.rows_used, effect.rows_dropped), (8, 0));

    let needs_b = graph("b>x b>y x>y");
    assert_refused(needs_b.effect("x", "y", &table), Obstacle::Gaps, &["`b` has 2 gaps", "complete_rows"]);
    assert_refused(graph("x>b").effect("x", "b", &table), Obstacle::Gaps, &["`b` has 2 gaps"]);
    let effect = needs_b.effect_with(&EffectQuery::new(&["x"], &["y"]).complete_rows(), &table).unwrap();
    assert_eq!((effect.rows_used, effect.rows_dropped), (6, 2));
    assert_close(effect.mean(1).unwrap().estimate, 0.5);
}

#[test]
fn a_regression_does_not_reach_beyond_its_rows() {
    let numbers = |of: fn(f64) -> f64| (0..100).map(move |row| of(f64::from(row)));
    let table = Dataset::new().with_reals("z", numbers(|row| row)).unwrap().with_reals("y", numbers(f64::sin)).unwrap();
    let confounded = graph("z>x z>y x>y");
    let with_cause = |cause| confounded.effect("x", "y", &table.clone().with_reals("x", numbers(cause)).unwrap());
    assert_refused(with_cause(|row| f64::from(row > 49.0)), Obstacle::NoOverlap, &["50% of it", "`z`"]);
    assert_refused(with_cause(|row| 3.0 * row + 1.0), Obstacle::NoOverlap, &["follows from the other columns"]);
    assert_refused(with_cause(|row| f64::from(row == 50.0)), Obstacle::NoOverlap, &["too few"]);
    assert_fails_with(with_cause(|row| row % 7.0).unwrap().mean(9.0), &["from 0 to 6, and not 9"]);

    // Either confounder overlaps by itself, but their sum decides the cause.
    let table =
        table.with_reals("z", numbers(|row| row % 10.0)).unwrap().with_reals("v", numbers(|row| (row / 10.0).floor()));
    let table =
        table.unwrap().with_reals("x", numbers(|row| f64::from(row % 10.0 + (row / 10.0).floor() > 9.0))).unwrap();
    assert_refused(graph("z>x z>y v>x v>y x>y").effect("x", "y", &table), Obstacle::NoOverlap, &["`z`, `v`"]);
}

#[test]
fn numbers_that_no_estimate_takes_are_to_be_binned() {
    let table = table(&[("x", "010101"), ("y", "011001")]).with_reals("m", 0..6).unwrap();
    assert_fails_with(graph("x>m m>y u>x u>y").effect("x", "y", &table), &["numbers in `m`", "bin them"]);
    let query = EffectQuery::new(&["x"], &["y"]).given("m", 2);
    assert_fails_with(graph("m>y x>y").effect_with(&query, &table), &["`m`", "Dataset::binned"]);
}

#[test]
fn bad_input_is_named() {
    let graph = graph(STONES);
    let query = EffectQuery::new(&["surgery"], &["cured"]);
    let ask = |query: EffectQuery| graph.effect_with(&query, &stones());
    assert_fails_with(graph.effect_with(&query, &stones().without(["cured"]).unwrap()), &["`cured`"]);
    assert_fails_with(graph.effect_with(&query, &stones().with_hidden(["cured"])), &["`cured` has no values"]);
    assert_fails_with(graph.effect_with(&query, &stones().filter(|_| false)), &["no rows"]);
    assert_fails_with(ask(query.clone().level(f64::NAN)), &["`level`"]);
    assert_fails_with(ask(query.clone().at("maybe")), &["no state `maybe`"]);
    assert_fails_with(ask(query.clone().at([true, false])), &["one value for each of `surgery`"]);
    assert_fails_with(ask(query.given("large", "huge")), &["no state `huge`"]);
}
