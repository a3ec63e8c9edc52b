//! Predictions for a table.

use gpm::prelude::*;
use gpm::{Dataset, predict};

use crate::support::{assert_all_close, assert_fails_with};
use crate::tables::{Line, Ward, cells, fit_arrow, words};

#[test]
fn the_target_is_no_evidence_and_other_columns_stay() {
    let table = words(&[("id", "p q r"), ("flu", "false unheard ?"), ("fever", "true false ?")]);
    for table in [table.without(["flu"]).unwrap(), table] {
        let predictions = predict(&Ward::new(), &table, "flu").unwrap();
        assert!(predictions.variables().eq(table.variables().chain(["flu_predicted", "P(flu=false)", "P(flu=true)"])));
        assert_eq!(predictions.select(table.variables()).unwrap(), table);
        assert_eq!(cells(&predictions, "flu_predicted"), "true false false");
        assert_all_close(&predictions.reals("P(flu=true)").unwrap(), &[0.18 / 0.26, 0.02 / 0.74, 0.2]);
    }
}

#[test]
fn a_long_table_keeps_its_order_through_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("predictions.csv");
    let has_fever = || (0..20_000).map(|row| row % 7 == 0);
    let table = Dataset::new().with_categories("fever", has_fever().map(|has| if has { "yes" } else { "no" })).unwrap();
    predict(&Ward::new(), &table, "flu").unwrap().write_csv(&path).unwrap();
    let expected: Vec<_> = has_fever().map(|has| if has { 0.18 / 0.26 } else { 0.02 / 0.74 }).collect();
    assert_all_close(Csv::new(&path).read_numbers(&["P(flu=true)"]).unwrap().as_slice().unwrap(), &expected);
}

#[test]
fn a_real_target_gets_its_mean_and_deviation() {
    let predictions = predict(&Line::new(), &Dataset::new().with_reals("x", [3.0, f64::NAN]).unwrap(), "y").unwrap();
    assert_all_close(&predictions.reals("y_predicted").unwrap(), &[7.0, 1.0]);
    assert_all_close(&predictions.reals("y_deviation").unwrap(), &[3.0, 13_f64.sqrt()]);
}

model! {
    struct Visits {
        frail: bool;
        frail = 0.5;
        plate t { fell[t]: bool; fell[t] <- frail = { true => 0.6, false => 0.2 }; }
    }

    struct Shop { sale: bool; buyers: u32; sale = 0.5; buyers <- sale = Poisson { rate: [4, 9] }; }
}

#[test]
fn a_count_gets_its_mean_and_deviation() {
    let predictions = predict(&Shop::new(), &words(&[("sale", "true ?")]), "buyers").unwrap();
    assert_all_close(&predictions.reals("buyers_predicted").unwrap(), &[9.0, 6.5]);
    assert_all_close(&predictions.reals("buyers_deviation").unwrap(), &[3.0, (6.5_f64 + 6.25).sqrt()]);
}

#[test]
fn a_sequence_predicts_what_is_outside_its_plate() {
    let rows = [Visits::evidence().fell([true, true]), Visits::evidence().fell([false])];
    let table = Dataset::from_rows(&Visits::new(), &rows).unwrap();
    let predictions = predict(&Visits::new(), &table, "frail").unwrap();
    assert_all_close(&predictions.reals("P(frail=true)").unwrap(), &[0.9, 1.0 / 3.0]);
    assert_fails_with(predict(&Visits::new(), &table, "fell"), &["in a plate", "marginals_many"]);
}

#[test]
fn an_unseen_category_is_an_error_or_a_gap() {
    let model = fit_arrow(&words(&[("x", "a a a b"), ("y", "u u u v")]), "x", "y", 0.0).unwrap();
    let table = words(&[("x", "b new")]);
    assert_fails_with(predict(&model, &table, "y"), &["index 1", "`new`", "unseen_as_gaps"]);
    assert_all_close(&predict(&model, &table.unseen_as_gaps(), "y").unwrap().reals("P(y=u)").unwrap(), &[0.0, 0.75]);
}

#[test]
fn an_impossible_row_is_named() {
    let train = words(&[("x", "a b"), ("y", "u v")]).with_weights(vec![1.0, 0.0]).unwrap();
    let model = fit_arrow(&train, "x", "y", 0.0).unwrap();
    assert_fails_with(predict(&model, &words(&[("x", "a a b")]), "y"), &["index 2", "x = b", "`prior`"]);
}

#[test]
fn no_column_is_overwritten() {
    let table = words(&[("fever", "true"), ("flu_predicted", "mine")]);
    assert_fails_with(predict(&Ward::new(), &table, "flu"), &["`flu_predicted` already"]);
}

#[test]
fn no_rows_get_no_predictions() {
    let predictions = predict(&Ward::new(), &words(&[("fever", "true")]).rows(0..0).unwrap(), "flu").unwrap();
    assert_eq!((predictions.len(), predictions.variables().len()), (0, 4));
}

#[test]
fn unseen_categories_are_counted_in_plates_and_outside_them() {
    let visits = words(&[
        ("who", "al al al bo bo"),
        ("week", "1 2 4 1 2"),
        ("frail", "? very very true true"),
        ("fell", "nearly true nearly ? nearly"),
    ]);
    let table = visits.by_subject("who", "week").unwrap().unseen_as_gaps();
    assert_eq!(gpm::evaluate(&Visits::new(), &table).unwrap().unseen_cells(), 1 + 3);
}

#[test]
fn nothing_of_one_row_is_left_in_a_later_one() {
    let known = |row: u32| (!row.is_multiple_of(3)).then_some(f64::from(row % 7));
    let table = Dataset::new().with_reals("x", (0..20_000).map(known)).unwrap();
    let means: Vec<_> = (0..20_000).map(|row| 1.0 + 2.0 * known(row).unwrap_or(0.0)).collect();
    assert_all_close(&predict(&Line::new(), &table, "y").unwrap().reals("y_predicted").unwrap(), &means);

    let actual = means.iter().enumerate().map(|(row, mean)| (row % 5 != 0).then_some(mean + 2.0));
    let metrics = gpm::evaluate_target(&Line::new(), &table.with_reals("y", actual).unwrap(), "y").unwrap();
    assert_all_close(&[metrics.rmse().unwrap()], &[2.0]);
}
