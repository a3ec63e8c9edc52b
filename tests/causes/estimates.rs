//! Effects from tables, against closed forms.

use gpm::prelude::*;
use gpm::rand::RngExt;
use gpm::{Dataset, EffectQuery, Graph, Identification};
use rand_distr::StandardNormal;

use crate::support::{assert_close, seeded};
use crate::tables::graph;

model! {
    struct Stones {
        large, surgery, cured: bool;
        surgery <- large;
        cured <- surgery, large;
    }
}

/// Made up so that surgery is better for either size of stone, and looks worse overall.
pub fn stones() -> Dataset {
    let columns = [("large", 4), ("surgery", 2), ("cured", 1)];
    let column = |table: Dataset, (name, bit)| table.with_categories(name, (0..8).map(|row| row & bit != 0)).unwrap();
    let table = columns.into_iter().fold(Dataset::new(), column);
    table.with_weights(vec![60.0, 240.0, 10.0, 90.0, 40.0, 60.0, 150.0, 350.0]).unwrap()
}

#[test]
fn adjustment_undoes_simpsons_paradox() {
    let effect = Stones::structure().effect(StonesVariable::surgery, StonesVariable::cured, &stones()).unwrap();
    assert_close(effect.probability(true, true).unwrap().estimate, 0.4 * 0.9 + 0.6 * 0.7);
    assert_close(effect.mean("false").unwrap().estimate, 0.4 * 0.8 + 0.6 * 0.6);
    let gain = effect.difference(true, true, false).unwrap();
    assert_close(gain.estimate, 0.1);
    // The gain is the same in both strata, so only the four proportions vary.
    let variance: f64 = 0.16 * (0.09 / 100.0 + 0.16 / 300.0) + 0.36 * (0.21 / 500.0 + 0.24 / 100.0);
    assert!((gain.standard_error / variance.sqrt() - 1.0).abs() < 0.005);
    let loss = effect.difference(true, false, true).unwrap();
    assert_close(loss.lower, -gain.upper);

    let fitted = Stones::fit(&stones()).unwrap().model;
    assert_eq!(fitted.effect("surgery", "cured", &stones()).unwrap().rows, effect.rows);
    let json = serde_json::to_value(&effect).unwrap();
    assert_eq!(json["rows"][3]["difference"]["upper"], gain.upper);
    assert_eq!(json["estimand"]["identification"]["Adjustment"][0], "large");
    let text = effect.to_string();
    assert!(
        text.starts_with("Pr(cured|do(surgery)) = ∑_{large} ") && text.contains("true         true   0.7800 ("),
        "{text}"
    );
}

#[test]
fn one_proportion_has_wilsons_interval() {
    for (events, rows) in [(0.0, 20.0), (3.0, 20.0), (500.0, 1000.0), (7.0, 7.0)] {
        let table = Dataset::new().with_categories("x", [0, 0, 1]).unwrap().with_categories("y", [1, 0, 0]).unwrap();
        let table = table.with_weights(vec![events, rows - events, 5.0]).unwrap();
        let found = graph("x>y").effect("x", "y", &table).unwrap().probability(1, 0).unwrap();
        let z: f64 = 1.959963984540054;
        let half = z * (events * (rows - events) / rows + z * z / 4.0).sqrt();
        assert!((found.lower - (events + z * z / 2.0 - half) / (rows + z * z)).abs() < 1e-9);
        assert!((found.upper - (events + z * z / 2.0 + half) / (rows + z * z)).abs() < 1e-9);
    }
}

#[test]
fn a_weight_is_a_count_unless_rows_are_whole() {
    let table = stones();
    let copies = (0..8).flat_map(|row| vec![row; table.weights().unwrap()[row] as usize]);
    let long = table.rows(copies).unwrap();
    let query = EffectQuery::new(&["surgery"], &["cured"]);
    let gain = |query: &EffectQuery, table: Dataset, weight: f64| {
        let table = if weight > 0.0 { table.with_weights(vec![weight; 1000]).unwrap() } else { table };
        Stones::structure().effect_with(query, &table).unwrap().mean_difference(true, false).unwrap()
    };
    let expected = gain(&query, table, 0.0);
    assert_close(gain(&query, long.clone(), 1.0).lower, expected.lower);
    assert_close(gain(&query.clone().whole_rows(), long.clone(), 250.0).lower, expected.lower);
    assert!(gain(&query, long.clone(), 250.0).standard_error < expected.standard_error / 15.0);
    assert!(gain(&query.level(0.5), long, 1.0).lower > expected.lower);
}

#[test]
fn a_difference_of_two_means_has_welchs_interval() {
    let table =
        Dataset::new().with_categories("x", [0, 0, 0, 1, 1, 1]).unwrap().with_reals("y", [1, 2, 3, 5, 6, 7]).unwrap();
    let effect = graph("x>y").effect("x", "y", &table).unwrap();
    let gain = effect.mean_difference(1, 0).unwrap();
    assert_close(gain.estimate, 4.0);
    // Student's t with 4 degrees of freedom.
    assert!((gain.upper - 4.0 - 2.776445 * (2.0_f64 / 3.0).sqrt()).abs() < 1e-6);
    assert_eq!(effect.assumption, None);
}

#[test]
fn a_mean_goes_through_the_front_door() {
    let table = Dataset::new().with_categories("x", [0, 0, 1, 1]).unwrap().with_categories("m", [0, 1, 0, 1]).unwrap();
    let table =
        table.with_reals("y", [1.0, 4.0, 2.0, 8.0]).unwrap().with_weights(vec![30.0, 10.0, 12.0, 48.0]).unwrap();
    let effect = graph("x>m m>y u>x u>y").effect("x", "y", &table).unwrap();
    assert_close(effect.mean(1).unwrap().estimate, 0.2 * (0.4 * 1.0 + 0.6 * 2.0) + 0.8 * (0.4 * 4.0 + 0.6 * 8.0));
}

#[test]
fn regression_recovers_exact_equations() {
    let z: Vec<_> = (0..40).map(|row| 1e6 + f64::from(row * 7 % 40)).collect();
    let x: Vec<_> = (0..40).map(|row| f64::from(row % 5) + (z[row as usize] - 1e6) / 10.0).collect();
    let treated: Vec<_> = (0..40).map(|row| f64::from(row % 3 == 0)).collect();
    let table = |cause: &[f64], outcome: &dyn Fn(f64, f64) -> f64| {
        let y = cause.iter().zip(&z).map(|(&x, z)| outcome(x, z - 1e6));
        let table = Dataset::new().with_reals("x", cause).unwrap().with_reals("y", y).unwrap();
        table.with_reals("z", &z).unwrap().with_reals("twice", z.iter().map(|z| 2.0 * z)).unwrap()
    };
    let confounded = graph("z>x z>y twice>x twice>y x>y");

    let effect = confounded.effect("x", "y", &table(&x, &|x, z| 3.0 - 2.0 * x + z)).unwrap();
    assert!((effect.mean_difference(2.0, 1.0).unwrap().estimate + 2.0).abs() < 1e-9);
    assert!((effect.mean(1.5).unwrap().estimate - 19.5).abs() < 1e-9);
    assert_eq!(effect.assumption.unwrap(), "the mean of `y` is linear in `x`, `z`, `twice`");

    // The effect is 1 + z, and z averages 19.5.
    let effect = confounded.effect("x", "y", &table(&treated, &|x, z| x * (1.0 + z) - z)).unwrap();
    assert!((effect.mean_difference(1, 0).unwrap().estimate - 20.5).abs() < 1e-9);
}

#[test]
fn logistic_regression_recovers_an_exact_softmax() {
    let logits = |x: f64, z: f64| [0.0, 0.5 * z - x, x * z - 1.0].map(f64::exp);
    let share = |x: f64, z: f64, y: usize| logits(x, z)[y] / logits(x, z).iter().sum::<f64>();
    let rows: Vec<_> = (0..24_usize).map(|row| ((row % 2) as f64, (row / 2 % 4) as f64, row / 8)).collect();
    let weight = |&(x, z, y): &(f64, f64, usize)| 100.0 * share(x, z, y) * if x == 1.0 { 1.0 + z } else { 4.0 - z };
    let table = Dataset::new().with_reals("x", rows.iter().map(|row| row.0)).unwrap();
    let table =
        table.with_reals("z", rows.iter().map(|row| row.1)).unwrap().with_categories("y", rows.iter().map(|row| row.2));
    let table = table.unwrap().with_weights(rows.iter().map(weight).collect()).unwrap();
    let effect = graph("z>x z>y x>y").effect("x", "y", &table).unwrap();
    for (x, y) in [(0, 0), (0, 2), (1, 1), (1, 2)] {
        let expected = (0..4).map(|z| share(f64::from(x), f64::from(z), y) / 4.0).sum::<f64>();
        assert!((effect.probability(y, x).unwrap().estimate - expected).abs() < 1e-7);
    }
}

#[test]
fn a_regression_given_a_state_reads_only_those_rows() {
    let random = &mut seeded(1);
    let z: Vec<f64> = (0..200).map(|_| random.sample(StandardNormal)).collect();
    let y = (0..200).map(|row| z[row] + ((row % 2) * (1 + 4 * (row / 100))) as f64);
    let table = Dataset::new().with_reals("z", &z).unwrap().with_reals("y", y).unwrap();
    let table = table.with_categories("x", (0..200).map(|row| row % 2)).unwrap();
    let table = table.with_categories("s", (0..200).map(|row| row / 100)).unwrap();
    let query = EffectQuery::new(&["x"], &["y"]).given("s", 1);
    let effect = graph("z>x z>y s>y x>y").effect_with(&query, &table).unwrap();
    assert_close(effect.mean_difference(1, 0).unwrap().estimate, 5.0);
    assert_eq!(effect.rows_used, 100);
}

#[test]
fn sixty_confounders_cost_no_more_than_their_rows() {
    let names: Vec<_> = (0..60).map(|at| format!("z{at}")).chain(["x".to_owned(), "y".to_owned()]).collect();
    let mut arrows = vec![(&names[60], &names[61])];
    arrows.extend(names[..60].iter().flat_map(|z| [(z, &names[60]), (z, &names[61])]));
    let graph = Graph::directed(&names.iter().collect::<Vec<_>>(), &arrows).unwrap();
    // Fifty matched pairs. The treated one of every fifth pair has the outcome.
    let mut table = Dataset::new().with_categories("x", (0..100).map(|row| row % 2)).unwrap();
    table = table.with_categories("y", (0..100).map(|row| row % 10 == 1)).unwrap();
    for (at, name) in names[..60].iter().enumerate() {
        table = table.with_categories(name, (0..100).map(|row| (row / 2) >> (at % 6) & 1)).unwrap();
    }
    let effect = graph.effect("x", "y", &table).unwrap();
    assert_close(effect.mean_difference(1, 0).unwrap().estimate, 0.2);
    assert!(matches!(effect.estimand.identification, Identification::Adjustment(set) if set.len() == 60));
}

#[test]
fn a_column_with_brackets_in_its_name_goes_in_a_plate() {
    let log = Dataset::new().with_reals("day", [1, 2, 3]).unwrap().with_categories("dose[mg]", [5, 10, 5]).unwrap();
    let series = log.as_series("day").unwrap();
    let mut builder = Network::builder();
    builder.plate("t").variables_of(&series, ["dose[mg][t]"]).unknown_table("dose[mg][t]", &[]);
    let model = builder.build().unwrap().fit(&series).unwrap().model;
    let belief = model.marginals(&model.evidence([]).unwrap().with_shape(2)).unwrap();
    assert_close(belief.probability("dose[mg][1]", "5").unwrap(), 2.0 / 3.0);
}
