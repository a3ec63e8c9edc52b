//! `Cd` and `Pcd`, against the exact maximum.

use std::ops::ControlFlow;

use gpm::Estimator;
use gpm::prelude::*;
use gpm::rand::RngExt;

use crate::support::seeded;

model! {
    struct Ring { a, b, c, d: bool; clique(a, b) as ab; clique(b, c) as bc; clique(c, d) as cd; clique(d, a) as da; }

    struct Chain { plate t { y[t]: bool; clique(y[t]) as bias; clique(y[t], y[t + 1]) as bond ~ Potts; } }

    struct Tagger {
        plate t { given x[t]: [f64; 3]; y[t]: bool; clique(y[t], x[t]) as data; clique(y[t], y[t + 1]) as bond ~ Potts; }
    }
}

fn methods() -> [Estimator; 3] {
    [Pcd::default().into(), Cd::default().into(), Cd::default().sweeps(1).into()]
}

/// A fit that says it converged must be within 1% of the maximum. With weak bonds, it must say so.
#[track_caller]
fn assert_is_honest<M>(fit: &gpm::Fit<M>, maximum: f64, bond: f64) {
    assert!(!fit.converged || fit.ln_likelihood > 1.01 * maximum, "bond {bond}: {fit}; the maximum is {maximum}");
    assert!(fit.converged || bond > 1.0, "bond {bond}: {fit}; the maximum is {maximum}");
}

#[test]
fn tables_converge_only_near_the_maximum() {
    for (bond, tilt) in [(1.0, 1.0), (3.0, 2.0), (5.0, 2.0), (5.0, 0.0), (7.0, 0.5)] {
        let table = |tilt: f64| [[0.0, bond], [bond, tilt]].map(|row| row.map(|energy: f64| (-energy).exp())).into();
        let truth = Ring::from_params(RingParams { ab: table(0.0), bc: table(0.0), cd: table(0.0), da: table(tilt) });
        let data = truth.unwrap().samples(5000, &Ring::evidence(), &mut seeded(0)).unwrap().to_dataset().unwrap();
        let maximum = Ring::fit(&data).unwrap().ln_likelihood;
        for (seed, method) in (0..6).zip(methods().into_iter().cycle()) {
            assert_is_honest(&Ring::learner().seed(seed).method(method).fit(&data).unwrap(), maximum, bond);
        }
    }
}

fn chains(bond: f64) -> Vec<ChainEvidence> {
    let truth = Chain::from_params(ChainParams { bias: [1.0, 0.9].into(), bond: gpm::Potts { weight: bond } }).unwrap();
    let random = &mut seeded(1);
    let draw = |_| Chain::evidence().y(truth.sample(&Chain::evidence().shape(8), random).unwrap().y);
    (0..400).map(draw).collect()
}

#[test]
fn fields_converge_only_near_the_maximum() {
    for bond in [0.0, 1.0, 4.0, 7.0] {
        let cases = chains(bond);
        let maximum = Chain::fit(&cases).unwrap().ln_likelihood;
        for method in methods() {
            assert_is_honest(&Chain::learner().method(method).max_iterations(600).fit(&cases).unwrap(), maximum, bond);
        }
    }
}

#[test]
fn an_update_goes_on_from_the_model_and_tries_no_other_start() {
    let cases = chains(1.0);
    let learner = || Chain::learner().method(Cd::default()).max_iterations(40);
    let fit = learner().fit(&cases[..200]).unwrap();
    let mut starts = 0;
    let count = |progress: gpm::Progress| {
        starts += usize::from(progress.iteration == 0);
        ControlFlow::Continue(())
    };
    learner().progress(count).update(&fit.model, &fit.experience, &cases[200..]).unwrap();
    assert_eq!(starts, 1);
}

/// The first input tells of the label, the second is constant, and the third is noise.
fn tagged(offset: f64) -> Vec<TaggerEvidence> {
    let random = &mut seeded(2);
    let case = |_| {
        let y: Vec<bool> = (0..4).flat_map(|_| [random.random(); 3]).collect();
        let input =
            |&y: &bool| [offset + f64::from(y) + random.random_range(-1.0..1.0), 1.0, random.random_range(-1.0..1.0)];
        Tagger::evidence(y.iter().map(input).collect::<Vec<_>>()).y(y)
    };
    (0..60).map(case).collect()
}

#[test]
fn a_sampled_fit_does_not_depend_on_an_offset() {
    let maximum = Tagger::fit(&tagged(0.0)).unwrap().ln_likelihood;
    for offset in [0.0, 1e6] {
        let fit = Tagger::learner().method(Pcd::default()).max_iterations(1000).fit(&tagged(offset)).unwrap();
        assert!(fit.converged && fit.ln_likelihood > 1.002 * maximum, "{offset}: {fit}; the maximum is {maximum}");
    }
}

#[test]
fn l1_gives_the_zeros_of_the_exact_fit() {
    let cases = tagged(0.0);
    let learner = || Tagger::learner().l1(20.0).l2(0.5);
    let exact = learner().fit(&cases).unwrap().model.params();
    let fit = learner().method(Pcd::default()).fit(&cases).unwrap();
    let sampled = fit.model.params();
    assert!(fit.converged && exact.data.values().contains(&0.0), "{fit}");
    for (exact_weight, weight) in exact.data.values().iter().zip(sampled.data.values()) {
        let is_same = (*exact_weight == 0.0) == (*weight == 0.0) && (exact_weight - weight).abs() < 0.05;
        assert!(is_same, "{sampled:?}, not {exact:?}");
    }
}
