//! Learning where indices are variables or plates are ragged.

use gpm::Error;
use gpm::ndarray::{Array2, Axis};
use gpm::prelude::*;
use rand::{RngExt, SeedableRng};

model! {
    struct Crowd {
        size items, raters;
        plate i in items { truth[i]: 0..3; }
        plate n { given item[n]: 0..items; given rater[n]: 0..raters; label[n]: 0..3; label[n] <- rater[n], truth[item[n]]; }
    }

    struct Groups {
        size m;
        plate j in m { level[j]: f64; }
        plate i { given group[i]: 0..m; y[i]: f64; y[i] <- level[group[i]] = Normal { mean: 0, weights: 1, cov: _ }; }
    }

    struct Rows {
        plate d { level[d]: f64; plate n per d { y[d, n]: f64; y[d, n] <- level[d] = Normal { mean: 0, weights: 1, cov: _ }; } }
    }

    struct Crossed {
        plate r in 60 { a[r]: f64; }
        plate c in 50 { b[c]: f64; b[c] = Normal { mean: 0, cov: _ }; }
        plate i { given row[i]: 0..60; given column[i]: 0..50; y[i]: f64; y[i] <- a[row[i]], b[column[i]] = Normal { mean: 0, weights: 1, cov: _ }; }
    }

    struct Chains { plate d { plate n per d { w[d, n]: 0..2; w[d, n] <- w[d, n - 1]; } } }

    struct Strips { plate d { plate n per d { x[d, n]: bool; clique(x[d, n], x[d, n + 1]) = Potts { weight: _, scale: 1 }; } } }
}

const GROUPS: usize = 150;
const EACH: usize = 4;

/// A balanced table, with a row for each group.
fn table() -> Vec<Vec<f64>> {
    let mut random = rand::rngs::StdRng::seed_from_u64(3);
    let mut row = |_| {
        let level = random.random_range(0.0..6.0);
        (0..EACH).map(|_| level + random.random_range(-1.0..1.0)).collect()
    };
    (0..GROUPS).map(&mut row).collect()
}

/// The maximum likelihood mean, variance between groups and variance within them (Searle, Casella and McCulloch, section 3.7).
fn analysis_of_variance(table: &[Vec<f64>]) -> [f64; 3] {
    let means: Vec<f64> = table.iter().map(|row| row.iter().sum::<f64>() / EACH as f64).collect();
    let mean = means.iter().sum::<f64>() / GROUPS as f64;
    let squares = table.iter().zip(&means).flat_map(|(row, mean)| row.iter().map(move |y| (y - mean).powi(2)));
    let within = squares.sum::<f64>() / (GROUPS * (EACH - 1)) as f64;
    let of_means = means.iter().map(|own| (own - mean).powi(2)).sum::<f64>() / GROUPS as f64;
    [mean, of_means - within / EACH as f64, within]
}

#[track_caller]
fn assert_within(found: f64, expected: f64, share: f64) {
    assert!((found - expected).abs() <= share * expected.abs(), "found {found}, expected {expected}");
}

#[test]
fn random_intercepts_have_the_variances_of_the_closed_form() -> Result<(), Error> {
    let table = table();
    let [mean, between, within] = analysis_of_variance(&table);
    let group: Vec<_> = (0..GROUPS * EACH).map(|i| i % GROUPS).collect();
    let y: Vec<_> = (0..GROUPS * EACH).map(|i| table[i % GROUPS][i / GROUPS]).collect();
    let fit = Groups::fit(GroupsSizes { m: GROUPS }, &[Groups::evidence(group).y(y)])?;
    let params = fit.model.params();
    assert_within(params.level.mean[0], mean, 1e-4);
    assert_within(params.level.cov[[0, 0]], between, 1e-4);
    assert_within(params.y.cov[[0, 0]], within, 1e-4);

    let of_mean = ((between + within / EACH as f64) / GROUPS as f64).sqrt();
    assert_within(fit.standard_errors()?.level.mean[0], of_mean, 1e-3);
    Ok(())
}

#[test]
fn ragged_groups_in_several_cases_learn_the_same() -> Result<(), Error> {
    let mut table = table();
    let [mean, between, within] = analysis_of_variance(&table);
    table.insert(7, Vec::new());
    let cases: Vec<_> = table.chunks(3).map(|rows| Rows::evidence().y(rows.to_vec())).collect();
    let params = Rows::fit(&cases)?.model.params();
    assert_within(params.level.mean[0], mean, 1e-4);
    assert_within(params.level.cov[[0, 0]], between, 1e-4);
    assert_within(params.y.cov[[0, 0]], within, 1e-4);
    Ok(())
}

/// In a full table, the covariance has one eigenvalue for each of the grand mean, the rows, the columns and the rest.
#[test]
fn crossed_effects_reach_the_maximum_of_the_closed_form() -> Result<(), Error> {
    let mut random = rand::rngs::StdRng::seed_from_u64(8);
    let effects: Vec<f64> = (0..110).map(|_| random.random_range(0.0..2.0)).collect();
    let y = Array2::from_shape_fn((60, 50), |(r, c)| effects[r] + effects[60 + c] + random.random_range(-1.0..1.0));
    let (rows, columns): (Vec<_>, Vec<_>) = y.indexed_iter().map(|(at, _)| at).unzip();
    let seen = Crossed::evidence(rows, columns).y(y.flatten().to_vec());
    let fit = Crossed::fit(std::slice::from_ref(&seen))?;

    let mean = y.mean().unwrap();
    let [of_columns, of_rows] =
        [0, 1].map(|axis| y.len_of(Axis(axis)) as f64 * (y.mean_axis(Axis(axis)).unwrap() - mean).pow2().sum());
    let of_rest = (&y - mean).pow2().sum() - of_rows - of_columns;
    let ln_likelihood = |[a, b, noise]: [f64; 3]| {
        let part = |count: f64, squares: f64, variance: f64| {
            -0.5 * (count * (std::f64::consts::TAU * variance).ln() + squares / variance)
        };
        part(1.0, 0.0, noise + 50.0 * a + 60.0 * b)
            + part(59.0, of_rows, noise + 50.0 * a)
            + part(49.0, of_columns, noise + 60.0 * b)
            + part(59.0 * 49.0, of_rest, noise)
    };
    let params = fit.model.params();
    let variances = [params.a.cov[[0, 0]], params.b.cov[[0, 0]], params.y.cov[[0, 0]]];
    assert_within(fit.ln_likelihood, ln_likelihood(variances), 1e-8);
    for (which, factor) in [0, 1, 2].into_iter().flat_map(|which| [(which, 0.995), (which, 1.005)]) {
        let mut moved = variances;
        moved[which] *= factor;
        assert!(ln_likelihood(moved) < ln_likelihood(variances));
    }

    // One element's joint moments come from rotations, and all the marginals from the normal equations.
    let (belief, alone) = (fit.model.marginals(&seen)?, fit.model.joint_moments(["b[7]"], &seen)?);
    assert_within(belief.b().mean[7], alone.mean[0], 1e-9);
    assert_within(belief.b().cov[7], alone.cov[[0, 0]], 1e-9);
    let drawn = fit.model.sample(&seen, &mut random)?;
    assert!((drawn.b[7] - alone.mean[0]).abs() < 5.0 * alone.cov[[0, 0]].sqrt());
    Ok(())
}

#[test]
fn no_move_is_counted_from_one_row_to_the_next() -> Result<(), Error> {
    let seen = Chains::evidence().w(vec![vec![0, 0, 1], vec![], vec![0, 1, 1], vec![1, 0]]);
    let params = Chains::fit(&vec![seen; 40])?.model.params();
    assert_within(params.w[(0, 1)], 2.0 / 3.0, 1e-12);
    assert_within(params.w[(1, 0)], 0.5, 1e-12);
    Ok(())
}

#[test]
fn cases_with_other_rows_have_other_normalisers() -> Result<(), Error> {
    // Three pairs, of which one differs. The totals of the two cases are equal.
    let cases = [
        Strips::evidence().x(vec![vec![true, true, false], vec![]]),
        Strips::evidence().x(vec![vec![true, true], vec![false]]),
    ];
    let fit = Strips::fit(&cases)?;
    let expected = 3.0 * 0.5_f64.ln() + 2.0 * (2.0_f64 / 3.0).ln() + (1.0_f64 / 3.0).ln();
    assert_within(fit.ln_likelihood, expected, 1e-6);
    Ok(())
}

#[test]
fn a_default_fit_names_the_classes_as_the_raters_do() -> Result<(), Error> {
    const ITEMS: usize = 200;
    let mut random = rand::rngs::StdRng::seed_from_u64(5);
    let (item, rater): (Vec<_>, Vec<_>) = (0..5 * ITEMS).map(|n| (n / 5, n % 5)).unzip();
    let mut vote = |&item: &usize| if random.random_bool(0.7) { item % 3 } else { random.random_range(0..3) };
    let labels: Vec<_> = item.iter().map(&mut vote).collect();
    let seen = Crowd::evidence(item, rater).label(labels);
    let fit = Crowd::fit(CrowdSizes { items: ITEMS, raters: 5 }, std::slice::from_ref(&seen))?;
    let truth = fit.model.map(&seen)?.state.truth;
    assert!((0..ITEMS).filter(|&item| truth[item] == item % 3).count() > ITEMS * 9 / 10);
    Ok(())
}
