//! Cross-validation. Where each fold is one row, its figures have closed forms.

use std::ops::ControlFlow;
use std::sync::Mutex;

use gpm::prelude::*;
use gpm::{Bins, CrossValidation, Dataset, Error, Metrics};

use crate::support::{assert_close, assert_fails_with, on_one_and_three_threads};
use crate::tables::{fit_arrow, words};

fn smoothed(train: &Dataset) -> Result<Network, Error> {
    fit_arrow(train, "x", "y", 1.0)
}

fn counts(weights: [f64; 4]) -> Dataset {
    words(&[("x", "a a b b"), ("y", "u v u v")]).with_weights(weights.to_vec()).unwrap()
}

#[test]
fn leaving_one_out_gives_laplaces_rule_on_the_other_rows() {
    let validated = CrossValidation::new().folds(12).target("y").run(&counts([5.0, 1.0, 2.0, 4.0]), smoothed).unwrap();
    // Of the five other rows with its x, n - 1 share a row's y. So that has the probability n / 7.
    let log_loss = [5.0, 1.0, 2.0, 4.0].map(|n: f64| -n * (n / 7.0).ln()).iter().sum::<f64>();
    assert_close(validated.pooled.log_loss().unwrap(), log_loss / 12.0);
    assert_close(validated.pooled.ln_likelihood(), 12.0 * (6.0_f64 / 13.0).ln() - log_loss);
    assert_close(validated.pooled.accuracy().unwrap(), 0.75);
    assert_eq!(validated.pooled.confusion().unwrap().count("u", "v"), Ok(2.0));
    assert_close(validated.standard_error(Metrics::accuracy).unwrap(), (0.75_f64 * 0.25 / 11.0).sqrt());
    assert!(validated.to_string().contains("0.7500  ± 0.1306"), "{validated}");
}

model! {
    struct Level { y: f64; }
}

#[test]
fn leaving_one_out_stretches_the_distances_from_the_mean() {
    let table = Dataset::new().with_reals("y", [1.0, 2.0, 4.0, 9.0]).unwrap();
    let fit = |train: &Dataset| Ok(Level::fit(train)?.model);
    let pooled = CrossValidation::new().folds(4).target("y").run(&table, fit).unwrap().pooled;
    assert_close(pooled.rmse().unwrap(), 4.0 / 3.0 * (38.0_f64 / 4.0).sqrt());
    assert_close(pooled.mean_absolute_error().unwrap(), 4.0 / 3.0 * 2.5);
}

#[test]
fn a_row_of_weight_three_is_three_rows() {
    let repeats = [30, 7, 0, 12];
    let weighted = counts(repeats.map(|n| n as f64));
    let repeated = counts([1.0; 4]).rows((0..4).flat_map(|row| vec![row; repeats[row]])).unwrap();
    let [first, second] =
        [weighted, repeated].map(|table| CrossValidation::new().folds(5).target("y").run(&table, smoothed).unwrap());
    for (first, second) in first.folds.iter().zip(&second.folds) {
        assert_close(first.ln_likelihood(), second.ln_likelihood());
        assert_close(first.brier_score().unwrap(), second.brier_score().unwrap());
    }
}

#[test]
fn huge_counts_are_shared_among_the_folds() {
    let table = counts([4e12, 1e12, 2e12, 3e12]);
    let validated = CrossValidation::new().target("y").run(&table, smoothed).unwrap();
    assert_eq!(validated.pooled.rows(), 1e13);
    assert_close(validated.pooled.accuracy().unwrap(), 0.7);
    assert!(validated.folds.iter().all(|fold| (fold.rows() / 1e12 - 1.0).abs() < 1e-5));
}

#[test]
fn survey_weights_stay_with_their_rows() {
    let fractional = (CrossValidation::new(), [1.5, 2.0, 3.0, 4.0]);
    for (settings, weights) in [fractional, (CrossValidation::new().whole_rows(), [1.0, 2.0, 3.0, 4.0])] {
        let validated = settings.folds(4).run(&counts(weights), smoothed).unwrap();
        let mut held_out: Vec<_> = validated.folds.iter().map(Metrics::rows).collect();
        held_out.sort_by(f64::total_cmp);
        assert_eq!(held_out, weights);
    }
}

/// `y` says whether `x` is among the last 20 of 100 values.
fn threshold() -> Dataset {
    let table = Dataset::new().with_reals("x", (0..100).map(f64::from)).unwrap();
    table.with_categories("y", (0..100).map(|row| if row < 80 { "low" } else { "high" })).unwrap()
}

fn binned_by_target(train: &Dataset) -> Result<Network, Error> {
    smoothed(&train.all_binned(Bins::by_target("y"))?)
}

#[test]
fn each_row_is_held_out_once_and_each_fold_has_its_share_of_a_class() {
    let times_trained_on = Mutex::new([0; 100]);
    let pipeline = |train: &Dataset| {
        train.reals("x")?.iter().for_each(|&x| times_trained_on.lock().unwrap()[x as usize] += 1);
        assert_eq!(train.column("y")?.filter(|cell| cell.unwrap() == "high").count(), 18);
        binned_by_target(train)
    };
    let validated = CrossValidation::new().target("y").run(&threshold(), pipeline).unwrap();
    assert_eq!(times_trained_on.into_inner().unwrap(), [9; 100]);
    assert!(validated.pooled.accuracy().unwrap() >= 0.98);
}

#[test]
fn one_seed_gives_one_result_on_any_threads() {
    let run =
        |seed| CrossValidation::new().folds(20).seed(seed).target("y").run(&threshold(), binned_by_target).unwrap();
    let [one, three] = on_one_and_three_threads(|| run(1));
    assert_eq!(one, three);
    assert_ne!(one, run(2));
}

#[test]
fn a_category_that_only_the_held_out_fold_has_is_no_error() {
    let table = words(&[("x", "a a b b rare a"), ("y", "u u v v u odd")]);
    let unsmoothed = |train: &Dataset| fit_arrow(train, "x", "y", 0.0);
    let validated = CrossValidation::new().folds(6).target("y").run(&table, unsmoothed).unwrap();
    assert_eq!(validated.pooled.impossible_rows(), [4, 5]);
    assert_eq!(validated.standard_error(Metrics::log_loss), Ok(f64::INFINITY));
    assert!(!validated.to_string().contains("NaN"));

    let of_seen_states = |train: &Dataset| {
        let column = |name| crate::tables::cells(train, name);
        smoothed(&words(&[("x", &column("x")), ("y", &column("y"))]))
    };
    let pooled = CrossValidation::new().folds(6).target("y").run(&table, of_seen_states).unwrap().pooled;
    assert_eq!(pooled.unseen_cells(), 2);
    assert_eq!(pooled.confusion().unwrap().count("odd", "u"), Ok(1.0));
}

#[test]
fn a_stopped_run_has_the_first_folds() {
    let all = CrossValidation::new().folds(30).run(&threshold(), binned_by_target).unwrap();
    let mut reports = Vec::new();
    let settings = CrossValidation::new().folds(30).progress(|progress| {
        reports.push((progress.done, progress.total));
        if progress.done == 2 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    assert_eq!(settings.run(&threshold(), binned_by_target).unwrap().folds, all.folds[..2]);
    assert_eq!(reports, [(1, 30), (2, 30)]);
}

model! {
    struct Visits { frail: bool; plate t { fell[t]: bool; fell[t] <- frail; } }
}

#[test]
fn subjects_are_held_out_whole() {
    let is_frail = || (0..60).map(|row| row < 15);
    let long = Dataset::new()
        .with_categories("subject", (0..60).map(|row| row / 3))
        .and_then(|table| table.with_counts("time", (0..60).map(|row| row % 3)))
        .and_then(|table| table.with_categories("frail", is_frail()))
        .and_then(|table| table.with_categories("fell", is_frail()))
        .unwrap();
    let table = long.by_subject("subject", "time").unwrap();
    let fit = |train: &Dataset| Ok(Visits::fit(train)?.model);
    let validated = CrossValidation::new().folds(5).target("frail").run(&table, fit).unwrap();
    assert!(validated.folds.iter().all(|fold| fold.confusion().unwrap().count("true", "true") == Ok(1.0)));
    assert_close(validated.pooled.ln_likelihood(), 5.0 * 0.25_f64.ln() + 15.0 * 0.75_f64.ln());
    let of_falls = CrossValidation::new().folds(5).target("fell").run(&table, fit).unwrap().pooled;
    assert_eq!(of_falls.confusion().unwrap().count("false", "false"), Ok(45.0));
}

model! {
    struct Strict { x: enum Letter { a, b }; }
}

#[test]
fn mistakes_are_named() {
    let table = counts([1.0; 4]);
    assert_fails_with(CrossValidation::new().folds(1).run(&table, smoothed), &["`folds`", "at least 2"]);
    assert_fails_with(CrossValidation::new().run(&table, smoothed), &["number of rows, 4", "10"]);
    assert_fails_with(CrossValidation::new().folds(2).target("z").run(&table, smoothed), &["`z`"]);
    let unlabelled = table.with_hidden(["y"]);
    let fit = |train: &Dataset| Ok(Strict::fit(train)?.model);
    assert_fails_with(CrossValidation::new().folds(2).target("y").run(&unlabelled, fit), &["no variable `y`"]);
    // The index is that of the whole table, not of a fold's rows.
    assert_fails_with(CrossValidation::new().folds(3).run(&words(&[("x", "a b a b a c")]), fit), &["index 5", "`c`"]);
}

#[test]
fn the_report_says_when_weights_were_dealt_out_as_cases() {
    let table = words(&[("x", "a b a b"), ("y", "a a b b")]);
    let weighted = table.clone().with_weights(vec![3.0; 4]).unwrap();
    let names_the_setting = |settings: CrossValidation<'_>, table: &Dataset| {
        settings.folds(2).run(table, smoothed).unwrap().to_string().contains("`whole_rows()`")
    };
    assert!(names_the_setting(CrossValidation::new(), &weighted));
    assert!(!names_the_setting(CrossValidation::new().whole_rows(), &weighted));
    assert!(!names_the_setting(CrossValidation::new(), &table));
    assert_fails_with(CrossValidation::new().run(&table.filter(|_| false), smoothed), &["has no row"]);
}
