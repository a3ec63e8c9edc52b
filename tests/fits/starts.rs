//! Where the fit of a mixture or a hidden Markov model starts, and which restart wins.

use gpm::Fit;
use gpm::ndarray::Array1;
use gpm::prelude::*;
use gpm::rand::RngExt;
use gpm::rand::seq::SliceRandom;

use crate::support::{Random, assert_near, seeded};

model! {
    struct Line { size k; h: 0..k; x: f64; x <- h; }
    struct Plane { size k; h: 0..k; x: [f64; 2]; x <- h; }
    struct Robust { h: 0..2; x: f64; x <- h ~ StudentT; }
    struct Meter { plate t { w[t]: 0..3; x[t]: f64; w[t] <- w[t - 1]; x[t] <- w[t]; } }

    struct Word {
        plate t {
            w[t]: 0..5;
            x[t]: f64;
            w[0] = [0, 0, 1, 0, 0];
            // It goes 2, 0, 4, 1, 3.
            w[t] <- w[t - 1] =
                [[0.9, 0, 0, 0, 0.1], [0, 0.9, 0, 0.1, 0], [0.1, 0, 0.9, 0, 0], [0, 0, 0, 1, 0], [0, 0.1, 0, 0, 0.9]];
            x[t] <- w[t];
        }
    }

    struct Spelling {
        plate t {
            w[t], letter[t]: 0..4;
            w[0] = [1, 0, 0, 0];
            w[t] <- w[t - 1] = [[0.9, 0.1, 0, 0], [0, 0.9, 0.1, 0], [0, 0, 0.9, 0.1], [0, 0, 0, 1]];
            letter[t] <- w[t];
        }
    }

    struct Cycle {
        plate t {
            w[t]: 0..4;
            x[t]: f64;
            w[0] = [1, 0, 0, 0];
            w[t] <- w[t - 1] = [[0.8, 0.2, 0, 0], [0, 0.8, 0.2, 0], [0, 0, 0.8, 0.2], [0.2, 0, 0, 0.8]];
            x[t] <- w[t];
        }
    }
}

/// A standard normal, by Box and Muller's method.
pub fn normal(random: &mut Random) -> f64 {
    let radius = (-2.0 * (1.0 - random.random::<f64>()).ln()).sqrt();
    radius * (std::f64::consts::TAU * random.random::<f64>()).cos()
}

fn cluster(centre: f64, count: usize, random: &mut Random) -> Vec<f64> {
    (0..count).map(|_| centre + normal(random)).collect()
}

fn fit_line(k: usize, values: &[f64]) -> Fit<Line> {
    Line::fit(LineSizes { k }, &values.iter().map(|&x| Line::evidence().x(x)).collect::<Vec<_>>()).unwrap()
}

fn means(sets: &[Normal]) -> Vec<f64> {
    sets.iter().map(|set| set.mean[0]).collect()
}

fn sorted(mut values: Vec<f64>) -> Vec<f64> {
    values.sort_by(f64::total_cmp);
    values
}

fn mean(values: &[f64]) -> f64 {
    Array1::from(values.to_vec()).mean().unwrap()
}

#[test]
fn bins_of_almost_no_weight_draw_no_component() {
    let peaks = [40.0, 50.0, 62.0];
    let height = |x: f64| peaks.iter().map(|peak: &f64| 140.0 * (-(x - peak).powi(2) / 4.0).exp()).sum::<f64>();
    let bins = (0..400).map(|bin| f64::from(bin) / 2.0).map(|x| (Line::evidence().x(x), height(x).round() + 1e-6));
    let fit = Line::learner(LineSizes { k: 3 }).restarts(1).fit(&bins.collect::<Vec<_>>()).unwrap();
    assert_near(&sorted(means(&fit.model.params().x)), &peaks, 0.01);
}

#[test]
fn wild_rows_draw_no_component_of_a_robust_mixture() {
    let random = &mut seeded(1);
    for wild in [1e2, 1e4, 1e8, 1e30] {
        let values = [cluster(0.0, 60, random), cluster(10.0, 60, random), vec![wild, -wild, wild / 2.0]].concat();
        let rows: Vec<_> = values.iter().map(|&x| Robust::evidence().x(x)).collect();
        let fit = Robust::learner().restarts(1).fit(&rows).unwrap();
        assert_near(&sorted(fit.model.params().x.iter().map(|set| set.mean[0]).collect()), &[0.0, 10.0], 0.5);
    }
}

#[test]
fn a_spare_state_takes_a_constant_stretch() {
    // The meter sticks at a level of its own, or in the middle of another.
    for stuck in [0.0, 100.0] {
        let random = &mut seeded(2);
        let level = |t: usize| t / 20 % 3;
        let reading = |t| if level(t) == 0 { stuck } else { 100.0 * level(t) as f64 + 5.0 * normal(random) };
        let x: Vec<_> = (0..240).map(reading).collect();
        let of_level = |wanted| mean(&(0..240).filter(|&t| level(t) == wanted).map(|t| x[t]).collect::<Vec<_>>());
        let fit = Meter::fit(&[Meter::evidence().x(&x)]).unwrap();
        assert_near(&sorted(means(&fit.model.params().x)), &sorted([0, 1, 2].map(of_level).into()), 1e-3);
        assert_eq!(fit.floored.len(), 1);
    }
}

#[test]
fn spare_components_take_stray_rows() {
    for strays in [&[-12.0][..], &[60.0], &[1e6], &[-1e15], &[-1e3, 1e5]] {
        let random = &mut seeded(3);
        let clusters = [cluster(0.0, 60, random), cluster(20.0, 40, random)];
        let fit = fit_line(2 + strays.len(), &[&clusters[0], &clusters[1], strays].concat());
        let expected = sorted([&[mean(&clusters[0]), mean(&clusters[1])], strays].concat());
        assert_near(&sorted(means(&fit.model.params().x)), &expected, 1e-6);
        assert_eq!(fit.floored.len(), strays.len());
    }

    // In a plane, a component could also stretch from the stray row to two ordinary ones.
    let random = &mut seeded(3);
    let ordinary = (0..100).map(|row| [normal(random), normal(random) + 12.0 * f64::from(row % 2)]);
    let rows: Vec<_> = ordinary.chain([[-9.0, 0.0]]).map(|x| Plane::evidence().x(x)).collect();
    let shares = Plane::fit(PlaneSizes { k: 3 }, &rows).unwrap().model.params().h;
    assert_near(&sorted(shares.values().to_vec()), &[1.0 / 101.0, 50.0 / 101.0, 50.0 / 101.0], 1e-6);
}

#[test]
fn ordinary_rows_keep_no_collapsed_component() {
    for seed in 0..4 {
        let random = &mut seeded(seed);
        let few = [cluster(0.0, 8, random), cluster(4.0, 8, random)].concat();
        assert_eq!(fit_line(2, &few).floored, []);
        let many = [cluster(0.0, 40, random), cluster(4.0, 40, random)].concat();
        let rounded: Vec<_> = many.iter().map(|x| (3.0 * x).round()).collect();
        assert_eq!(fit_line(3, &rounded).floored, []);

        let rows = (0..24).map(|_| (Plane::evidence().x([normal(random), normal(random)]), 1000.0));
        assert_eq!(Plane::fit(PlaneSizes { k: 2 }, &rows.collect::<Vec<_>>()).unwrap().floored, []);
    }
}

#[test]
fn the_floor_follows_the_scale_and_neither_the_offset_nor_an_outlier() {
    let values = [2.0, 2.0, 2.0, 2.0, 2.0, 7.0, 8.0, 9.0, 10.0, 11.0, 12.0];
    let floor = |k, values: &[f64]| fit_line(k, values).floored[0].floor[0];
    let floors = [
        floor(2, &values),
        floor(2, &values.map(|x| x + 1e9)),
        floor(2, &values.map(|x| x * 1e-20)) * 1e40,
        floor(3, &[&values[..], &[1e12]].concat()),
    ];
    assert_near(&floors, &[1e-3; 4], 1e-12);
    assert_eq!(floor(1, &[0.0; 3]), floor(1, &[1e9; 3]));
}

/// The means that each of several seeds has after two iterations, before EM has forgotten its start.
fn early_means(rows: &[([f64; 2], f64)]) -> Vec<f64> {
    let rows: Vec<_> = rows.iter().map(|&(x, weight)| (Plane::evidence().x(x), weight)).collect();
    let of_seed = |seed| {
        let learner = Plane::learner(PlaneSizes { k: 3 }).seed(seed).restarts(1 + seed as usize).max_iterations(2);
        sorted(means(&learner.fit(&rows).unwrap().model.params().x))
    };
    (0..6).flat_map(of_seed).collect()
}

#[test]
fn starts_depend_on_neither_units_nor_order_nor_repeats() {
    let random = &mut seeded(4);
    let row = |_| ([(10.0 * normal(random)).round(), normal(random)], f64::from(random.random_range(1..4)));
    let mut rows: Vec<_> = (0..60).map(row).collect();
    let expected = early_means(&rows);

    let rescaled: Vec<_> = rows.iter().map(|&([a, b], weight)| ([a, 1e-7 * b + 3.0], weight)).collect();
    assert_near(&early_means(&rescaled), &expected, 1e-5);
    let repeated: Vec<_> = rows.iter().flat_map(|&(x, weight)| vec![(x, 1.0); weight as usize]).collect();
    assert_near(&early_means(&repeated), &expected, 1e-9);
    rows.shuffle(random);
    assert_near(&early_means(&rows), &expected, 1e-9);
}

/// Noisy readings that stay at each level for some steps.
fn staircase(levels: &[f64], lengths: &[usize], random: &mut Random) -> Vec<f64> {
    levels.iter().zip(lengths).flat_map(|(&level, &length)| cluster(level, length, random)).collect()
}

#[test]
fn a_left_to_right_chain_meets_its_states_in_order() {
    let random = &mut seeded(5);
    let in_order = |fit: Fit<Word>| [2, 0, 4, 1, 3].map(|state| fit.model.params().x[state].mean[0]);

    // Two levels come twice, so clusters cannot tell their states apart.
    let levels = [0.0, 10.0, 0.0, 10.0, 20.0];
    let words = [8, 12, 15].map(|length| Word::evidence().x(staircase(&levels, &[length; 5], random)));
    assert_near(&in_order(Word::learner().restarts(1).fit(&words).unwrap()), &levels, 0.6);

    // Here equal stretches are far off.
    let levels = [30.0, 0.0, 40.0, 10.0, 20.0];
    let word = Word::evidence().x(staircase(&levels, &[150, 10, 10, 10, 10], random));
    assert_near(&in_order(Word::learner().restarts(2).fit(&[word]).unwrap()), &levels, 1.0);
}

#[test]
fn a_left_to_right_chain_of_symbols_meets_its_states_in_order() {
    let letters = [3, 1, 3, 0];
    let word =
        |length: usize| Spelling::evidence().letter((0..4 * length).map(|t| letters[t / length]).collect::<Vec<_>>());
    let fit = Spelling::learner().restarts(1).fit(&[word(5), word(9)]).unwrap();
    let learned = fit.model.params().letter;
    assert_near(&[0, 1, 2, 3].map(|state| learned[(state, letters[state])]), &[1.0; 4], 1e-6);
}

#[test]
fn a_cycle_meets_its_states_in_order() {
    let levels = [20.0, 0.0, 30.0, 10.0];
    let x = staircase(&levels.repeat(8), &[5; 32], &mut seeded(6));
    for seed in 0..4 {
        let fit = Cycle::learner().restarts(1).seed(seed).fit(&[Cycle::evidence().x(&x)]).unwrap();
        assert_near(&means(&fit.model.params().x), &levels, 0.5);
    }
}
