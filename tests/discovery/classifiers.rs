//! The default fit of a discovered network, on rows that it has not seen.

use gpm::prelude::*;
use gpm::rand::RngExt;
use gpm::{Dataset, StructureSearch};
use rand_distr::StandardNormal;

use crate::oracle::{assert_near, assert_refused, random};

fn classifiers() -> [StructureSearch<'static>; 3] {
    [StructureSearch::naive_bayes("class"), StructureSearch::tree_augmented("class"), StructureSearch::new()]
}

fn noise(seed: u64, rows: usize) -> Vec<f64> {
    random(seed).sample_iter(StandardNormal).take(rows).collect()
}

fn with_reals(table: Dataset, columns: &[(&str, Vec<f64>)]) -> Dataset {
    columns.iter().fold(table, |table, (name, values)| table.with_reals(name, values.clone()).unwrap())
}

fn chance_of_b(model: &Network, row: &[(&str, f64)]) -> f64 {
    let columns: Vec<_> = row.iter().map(|&(name, value)| (name, vec![value])).collect();
    gpm::predict(model, &with_reals(Dataset::new(), &columns), "class").unwrap().reals("P(class=b)").unwrap()[0]
}

/// The first `rows_of_b` of 200 rows are of the class `b`.
fn classes(rows_of_b: usize) -> Dataset {
    Dataset::new().with_categories("class", (0..200).map(|row| if row < rows_of_b { "b" } else { "a" })).unwrap()
}

#[test]
fn a_default_classifier_calls_no_row_impossible() {
    let table = Dataset::new().with_categories("class", ["a", "b"].repeat(20)).unwrap();
    let table = table.with_categories("u", [0, 1].repeat(20)).unwrap().with_categories("v", [0, 1].repeat(20)).unwrap();
    let new = Dataset::new().with_categories("u", [0]).unwrap().with_categories("v", [1]).unwrap();
    for search in classifiers() {
        let model = search.run(&table).unwrap().fit(&table).unwrap().model;
        let chance = gpm::predict(&model, &new, "class").unwrap().reals("P(class=a)").unwrap()[0];
        assert!(chance > 0.0 && chance < 1.0);
    }
}

model! {
    struct Spending { class: bool; spend: f64; spend <- class; }
}

#[test]
fn pooling_adds_rows_of_the_scatter_within_all_classes() {
    let rows = [(false, 1.0), (false, 3.0), (false, 8.0), (true, 50.0)]
        .map(|(class, spend)| Spending::evidence().class(class).spend(spend));
    let fit = Spending::learner().pool_covariances(2.0).fit(&rows).unwrap();
    let sets = fit.model.params().spend;
    // The squares about the classes' means add up to 26, which is 6.5 for a row.
    assert_near(sets[0].cov[[0, 0]], (26.0 + 13.0) / 5.0);
    assert_near(sets[1].cov[[0, 0]], 13.0 / 3.0);
    assert_eq!([sets[0].mean[0], sets[1].mean[0]], [4.0, 50.0]);
    assert_refused(fit.standard_errors(), "`pool_covariances`");
    let coin = Network::builder().boolean("class").unknown_table("class", &[]).build().unwrap();
    assert_refused(
        coin.learner().pool_covariances(1.0).fit(&[coin.evidence([("class", "true")]).unwrap()]),
        "is for normals",
    );
}

#[test]
fn a_class_of_one_or_two_rows_is_found_again() {
    for rows_of_b in [1, 2] {
        let far = |seed| {
            noise(seed, 200).iter().zip(0..).map(|(x, row)| x + if row < rows_of_b { 9.0 } else { 0.0 }).collect()
        };
        let table = with_reals(classes(rows_of_b), &[("u", far(1)), ("v", far(2))]);
        for search in classifiers().into_iter().take(2) {
            let model = search.run(&table).unwrap().fit(&table).unwrap().model;
            assert!(
                chance_of_b(&model, &[("u", 8.5), ("v", 9.5)]) > 0.99
                    && chance_of_b(&model, &[("u", 0.0), ("v", 0.0)]) < 0.01
            );
        }
    }
}

#[test]
fn a_column_that_is_constant_in_a_class_allows_a_value_beside_that() {
    let spend = noise(3, 200).iter().zip(0..).map(|(x, row)| if row < 100 { 0.0 } else { 50.0 + 10.0 * x }).collect();
    let table = with_reals(classes(100), &[("spend", spend)]);
    for search in classifiers() {
        assert!(chance_of_b(&search.run(&table).unwrap().fit(&table).unwrap().model, &[("spend", 0.01)]) > 0.99);
    }
}

#[test]
fn an_exact_relation_allows_a_rounded_row() {
    let celsius: Vec<_> =
        noise(4, 200).iter().zip(0..).map(|(x, row)| 0.3 * x + if row < 100 { 39.0 } else { 36.6 }).collect();
    let fahrenheit = celsius.iter().map(|celsius| 1.8 * celsius + 32.0).collect();
    let table = with_reals(classes(100), &[("c", celsius), ("f", fahrenheit)]);
    for search in classifiers() {
        assert!(
            chance_of_b(&search.run(&table).unwrap().fit(&table).unwrap().model, &[("c", 36.4), ("f", 97.5)]) < 0.01
        );
    }
}

#[test]
fn a_variance_that_no_row_bears_on_does_not_collapse() {
    let lab =
        noise(5, 200).iter().zip(0..).map(|(x, row)| if row < 100 { f64::NAN } else { 500.0 + 10.0 * x }).collect();
    let x = noise(6, 200).iter().zip(0..).map(|(x, row)| x + if row < 100 { 8.0 } else { 0.0 }).collect();
    let table = with_reals(classes(100), &[("lab", lab), ("x", x)]);
    let found = StructureSearch::tree_augmented("class").require("lab", "x").run(&table).unwrap();
    for fit in [found.fit(&table).unwrap(), found.network().unwrap().fit(&table).unwrap()] {
        assert!(fit.floored.is_empty() && chance_of_b(&fit.model, &[("lab", 505.0), ("x", 8.0)]) > 0.99, "{fit}");
    }
}

#[test]
fn a_fit_at_a_tiny_scale_is_right_or_refused() {
    let rows = |scale: f64| [1.0, 3.0, 8.0].map(|spend| Spending::evidence().class(false).spend(scale * spend));
    for scale in [1e-80, 1e-120, 1e-147] {
        let variance = Spending::fit(&rows(scale)).unwrap().model.params().spend[0].cov[[0, 0]];
        assert_near(variance / scale / scale, 26.0 / 3.0);
    }
    [1e-152, 1e-200]
        .into_iter()
        .for_each(|scale| assert_refused(Spending::fit(&rows(scale)), "`spend` varies by under"));
}
