//! Subsets, splits, folds and resamples.

use gpm::{ColumnKind, Dataset, Split};

use crate::columns::patients;
use crate::common::cells;
use crate::support::{assert_fails_with, fits};

/// Each row has its index as `id`. One in ten is ill.
fn numbered(rows: usize) -> Dataset {
    let table = Dataset::new().with_counts("id", 0..rows).unwrap();
    table.with_categories("ill", (0..rows).map(|row| row % 10 == 3)).unwrap()
}

fn ids(table: &Dataset) -> Vec<usize> {
    table.reals("id").unwrap().into_iter().map(|id| id as usize).collect()
}

fn ill_among(rows: &[usize]) -> usize {
    rows.iter().filter(|&row| row % 10 == 3).count()
}

#[test]
fn columns_are_chosen_by_name() {
    let table = patients().with_weights(vec![1.0, 2.0, 3.0, 4.0]).unwrap();
    let chosen = table.select(["age", "pain"]).unwrap();
    assert!(chosen.variables().eq(["age", "pain"]));
    assert_eq!([cells(&chosen, "age"), cells(&chosen, "pain")], ["61 _ 38.5 41.5", "severe mild _ none"]);
    assert_eq!((chosen.kind("pain").unwrap(), chosen.weights()), (ColumnKind::Ordered, table.weights()));
    assert_eq!(table.without(["visits", "smoker"]).unwrap(), table.select(["pain", "age"]).unwrap());
    assert_fails_with(table.select(["age", "age"]), &["`age` is named twice"]);
    assert_fails_with(table.without(["ages"]), &["did you mean `age`"]);
}

#[test]
fn rows_come_in_any_order_with_their_weights_and_all_states() {
    let table = patients().with_weights(vec![1.0, 2.0, 3.0, 4.0]).unwrap();
    let chosen = table.rows([3, 1, 3]).unwrap();
    assert_eq!([cells(&chosen, "age"), cells(&chosen, "pain")], ["41.5 _ 41.5", "none mild none"]);
    assert_eq!(chosen.weights().unwrap(), [4.0, 2.0, 4.0]);
    assert_eq!(chosen.states("pain").unwrap(), ["none", "mild", "severe"]);
    assert_eq!(table.rows(0..4).unwrap(), table);
    assert_eq!(table.filter(|row| row % 2 == 1), table.rows([1, 3].iter()).unwrap());
    assert!(table.rows(0..0).unwrap().is_empty());
    assert_fails_with(table.rows(0..usize::MAX), &["4 rows", "index 4"]);
}

#[test]
fn complete_rows_may_lack_what_is_hidden() {
    assert_eq!(cells(&patients().complete_rows(), "visits"), "4 1");
    assert_eq!(cells(&patients().with_hidden(["age", "flu"]).complete_rows(), "visits"), "4 2 1");
    assert!(patients().with_reals("empty", [f64::NAN; 4]).unwrap().complete_rows().is_empty());
}

#[test]
fn a_split_parts_the_rows_and_a_seed_repeats_it() {
    let table = numbered(103);
    let Split { train, test } = table.split(0.2, 1).unwrap();
    assert_eq!((train.len(), test.len()), (82, 21));
    assert!(ids(&train).is_sorted() && ids(&test).is_sorted());
    let mut all = [ids(&train), ids(&test)].concat();
    all.sort_unstable();
    assert_eq!(all, ids(&table));
    assert_eq!(table.split(0.2, 1).unwrap().test, test);
    assert_ne!(table.split(0.2, 2).unwrap().test, test);
    assert_eq!([1e-9, 1.0 - 1e-9].map(|share| table.split(share, 0).unwrap().test.len()), [1, 102]);
}

#[test]
fn every_row_is_as_likely_to_be_held_out() {
    let table = numbered(10);
    let mut counts = [0; 10];
    for seed in 0..2000 {
        ids(&table.split(0.1, seed).unwrap().test).into_iter().for_each(|id| counts[id] += 1);
    }
    assert!(fits(&counts, &[0.1; 10]), "{counts:?}");
}

#[test]
fn strata_keep_their_shares() {
    let table = numbered(200);
    for seed in 0..20 {
        let test = ids(&table.stratified_split("ill", 0.25, seed).unwrap().test);
        assert_eq!((test.len(), ill_among(&test)), (50, 5));
        for fold in table.stratified_folds("ill", 5, seed).unwrap() {
            assert_eq!((fold.len(), ill_among(&fold)), (40, 4));
        }
    }
    assert_fails_with(patients().stratified_folds("age", 2, 0), &["`age` holds reals"]);
}

#[test]
fn folds_hold_out_each_row_once() {
    let folds = numbered(11).folds(3, 5).unwrap();
    assert_eq!(folds.iter().map(Vec::len).collect::<Vec<_>>(), [4, 4, 3]);
    let mut all = folds.concat();
    all.sort_unstable();
    assert!(all.into_iter().eq(0..11) && folds.iter().all(|fold| fold.is_sorted()));
    assert_ne!(numbered(11).folds(3, 6).unwrap(), folds);
}

#[test]
fn a_split_that_means_nothing_is_refused() {
    for share in [0.0, 1.0, -0.5, 20.0, f64::NAN] {
        assert_fails_with(numbered(10).split(share, 0), &["between 0 and 1"]);
    }
    assert_fails_with(numbered(1).split(0.5, 0), &["needs two rows"]);
    assert_fails_with(numbered(10).folds(1, 0), &["at least 2 folds"]);
    assert_fails_with(numbered(3).folds(usize::MAX, 0), &["3 rows cannot fill"]);
    assert_fails_with(numbered(0).resample(0), &["no rows"]);
    for weight in [0.0, 0.25, 1e300] {
        assert_fails_with(numbered(4).with_weights(vec![weight; 4]).unwrap().resample(0), &["weights add up to"]);
    }
}

#[test]
fn a_resample_draws_whole_rows_with_replacement() {
    let sample = numbered(10_000).resample(3).unwrap();
    let mut drawn = ids(&sample);
    assert!(sample.column("ill").unwrap().zip(&drawn).all(|(ill, id)| (ill.unwrap() == "true") == (id % 10 == 3)));
    assert_eq!(drawn.len(), 10_000);
    drawn.sort_unstable();
    drawn.dedup();
    // A row is missed with probability 1 / e, and the count's deviation is 31.
    assert!(drawn.len().abs_diff(6321) < 160, "{}", drawn.len());
}

#[test]
fn weights_are_resampled_as_the_rows_that_they_stand_for() {
    let table = numbered(4).with_weights(vec![0.0, 1.0, 2.0, 0.0]).unwrap();
    let mut counts = [0; 4];
    for seed in 0..3000 {
        let sample = table.resample(seed).unwrap();
        let &[0.0, second, third, 0.0] = sample.weights().unwrap() else { panic!("a row of weight 0 was drawn") };
        assert_eq!(second + third, 3.0);
        counts[second as usize] += 1;
    }
    assert!(fits(&counts, &[8.0, 12.0, 6.0, 1.0].map(|ways| ways / 27.0)), "{counts:?}");

    let census = numbered(2).with_weights(vec![3e12, 1e12]).unwrap().resample(0).unwrap();
    assert_eq!(census.weights().unwrap().iter().sum::<f64>(), 4e12);
    assert!((census.weights().unwrap()[1] - 1e12).abs() < 5e6);
}
