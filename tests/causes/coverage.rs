//! How often the 95% intervals hold the truth, over seeded tables. `--nocapture` prints the figures, and `GPM_TABLES` sets
//! how many tables each case draws.

use gpm::rand::RngExt;
use gpm::{CausalGraph, Dataset, Error, Obstacle};
use rand_distr::{Exp1, StandardNormal};

use crate::support::{Random, seeded};
use crate::tables::{Tables, graph, name};

/// Checks the mean at dose 1, and its difference from dose 0.
fn check(
    case: &str,
    graph: &CausalGraph,
    [cause, outcome]: [&str; 2],
    truth: [f64; 2],
    draw: impl Fn(&mut Random) -> Dataset,
) {
    let tables = std::env::var("GPM_TABLES").map_or(250, |count| count.parse().unwrap());
    let random = &mut seeded(7);
    let mut hits = [0.0; 2];
    let mut answered = 0.0;
    for _ in 0..tables {
        let estimates = graph
            .effect(cause, outcome, &draw(random))
            .and_then(|effect| Ok([effect.mean(1)?, effect.mean_difference(1, 0)?]));
        let [mean, difference] = match estimates {
            Err(Error::NotIdentifiable { obstacle: Obstacle::NoOverlap, .. }) => continue,
            estimates => estimates.unwrap(),
        };
        answered += 1.0;
        hits[0] += f64::from(mean.contains(truth[1]));
        hits[1] += f64::from(difference.contains(truth[1] - truth[0]));
    }
    let [mean, difference] = hits.map(|hits| hits / answered);
    println!("{case}: {mean:.3} and {difference:.3} in {answered} of {tables} tables");
    assert!(answered > f64::from(tables) / 3.0, "{case}");
    // Three standard errors of the count.
    let slack = 3.0 * (0.95 * 0.05 / answered).sqrt();
    assert!(mean.min(difference) > 0.94 - slack, "{case}");
    assert!(!case.contains("large") || mean.max(difference) < 0.96 + slack, "{case}");
}

fn check_tables(case: &str, model: &Tables, cause: usize, rows: usize) {
    let outcome = model.cards.len() - 1;
    let effect = model.marginal(&[cause, outcome], &[cause]);
    let truth = [effect[1], effect[3]];
    check(case, &model.graph(), [&name(cause), &name(outcome)], truth, |random| model.sampled_table(rows, random));
}

fn model(cards: &[usize], parents: &[&[usize]], hidden: usize) -> Tables {
    let is_hidden = (0..cards.len()).map(|variable| variable < hidden).collect();
    Tables::with_random_rows(
        cards.to_vec(),
        parents.iter().map(|own| own.to_vec()).collect(),
        is_hidden,
        &mut seeded(11),
    )
}

#[test]
fn intervals_by_adjustment_cover_on_small_tables_and_rare_outcomes() {
    let mut back_door = model(&[3, 2, 2], &[&[], &[0], &[0, 1]], 0);
    check_tables("back door, large", &back_door, 1, 1000);
    check_tables("back door, 30 rows", &back_door, 1, 30);
    let mut lopsided = model(&[3, 2, 2], &[&[], &[0], &[0, 1]], 0);
    lopsided.rows[1] = vec![vec![0.95, 0.05], vec![0.5, 0.5], vec![0.05, 0.95]];
    check_tables("back door, 120 rows, dose in 5% of a stratum", &lopsided, 1, 120);
    back_door.rows[2].iter_mut().for_each(|row| *row = vec![1.0 - row[1] / 50.0, row[1] / 50.0]);
    check_tables("back door, 200 rows, outcome in 1%", &back_door, 1, 200);
    check_tables("20 strata, 300 rows", &model(&[20, 2, 2], &[&[], &[0], &[0, 1]], 0), 1, 300);
}

#[test]
fn intervals_of_other_formulas_cover() {
    let mut front_door = model(&[2; 4], &[&[], &[0], &[1], &[0, 2]], 1);
    // An effect near 0 is then a product of two small ones, whose error the delta method overstates.
    check_tables("front door, weak mediator, 1000 rows", &front_door, 1, 1000);
    front_door.rows[2] = vec![vec![0.8, 0.2], vec![0.25, 0.75]];
    check_tables("front door, large", &front_door, 1, 1000);
    check_tables("front door, 40 rows", &front_door, 1, 40);
    let napkin = model(&[2; 6], &[&[], &[], &[0, 1], &[2], &[0, 3], &[1, 4]], 2);
    check_tables("napkin, large", &napkin, 4, 1000);
    check_tables("napkin, 60 rows", &napkin, 4, 60);
}

fn logistic(score: f64) -> f64 {
    1.0 / (1.0 + (-score).exp())
}

/// z is standard normal, or its sign. `cause` gives x from z, and `outcome` gives y from both.
fn numbers(
    rows: usize,
    is_binned: bool,
    cause: fn(f64, &mut Random) -> f64,
    outcome: impl Fn(f64, f64, &mut Random) -> f64,
) -> impl Fn(&mut Random) -> Dataset {
    move |random| {
        let z = (0..rows).map(|_| random.sample::<f64, _>(StandardNormal));
        let z: Vec<_> = z.map(|z| if is_binned { z.signum() } else { z }).collect();
        let x: Vec<_> = z.iter().map(|&z| cause(z, random)).collect();
        let y: Vec<_> = x.iter().zip(&z).map(|(&x, &z)| outcome(x, z, random)).collect();
        Dataset::new().with_reals("z", z).unwrap().with_reals("x", x).unwrap().with_reals("y", y).unwrap()
    }
}

fn treatment(z: f64, random: &mut Random) -> f64 {
    f64::from(random.random_bool(logistic(z)))
}

#[test]
fn intervals_of_means_cover() {
    let confounded = graph("z>x z>y x>y");
    let noisy =
        |x: f64, z: f64, random: &mut Random| 2.0 * x + z + x * z + (1.0 + x) * random.sample::<f64, _>(StandardNormal);
    let skewed = |x: f64, z: f64, random: &mut Random| 2.0 * x + z + random.sample::<f64, _>(Exp1) - 1.0;
    let dose = |z: f64, random: &mut Random| 0.5 + z + random.sample::<f64, _>(StandardNormal);
    let check = |case, draw: &dyn Fn(&mut Random) -> Dataset| check(case, &confounded, ["x", "y"], [0.0, 2.0], draw);
    check("mean by strata, 40 rows", &numbers(40, true, treatment, noisy));
    check("linear, large", &numbers(400, false, treatment, noisy));
    check("linear, 40 rows", &numbers(40, false, treatment, noisy));
    check("real cause, skewed noise, 40 rows", &numbers(40, false, dose, skewed));
}

#[test]
fn intervals_by_logistic_regression_cover() {
    for (case, rows, intercept) in [
        ("logistic, large", 400, -0.5),
        ("logistic, 50 rows", 50, -0.5),
        ("logistic, 150 rows, outcome in 2%", 150, -5.0),
    ] {
        let chance = move |x: f64, z: f64| logistic(intercept + x + z);
        let density = |z: f64| (-z * z / 2.0).exp() / std::f64::consts::TAU.sqrt();
        let truth = [0.0, 1.0]
            .map(|x| (-800..800).map(|step| f64::from(step) / 100.0).map(|z| chance(x, z) * density(z) / 100.0).sum());
        let draw = numbers(rows, false, treatment, |x, z, random| f64::from(random.random_bool(chance(x, z))));
        check(case, &graph("z>x z>y x>y"), ["x", "y"], truth, draw);
    }
}
