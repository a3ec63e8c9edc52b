//! Explanations of the published networks and of a long chain. An operation starts from the evidence, and keeps no answer.

#[path = "../../tests/reference/explained.rs"]
mod explained;

use std::hint::black_box;

use explained::Explained;
use gpm::prelude::*;
use gpm::{Error, Solver};

use crate::data::assert_close;
use crate::measure;

pub const ALL: [&str; 8] = [
    "k_best/alarm",
    "k_best/hepar2",
    "sensitivity/alarm",
    "sensitivity/hepar2",
    "information/hepar2",
    "k_best/chain",
    "sensitivity/chain",
    "impact/chain",
];

model! {
    struct Chain {
        plate t {
            w[t], x[t]: 0..3;
            w[0] = [0.5, 0.3, 0.2];
            w[t] <- w[t - 1] = [[0.9, 0.07, 0.03], [0.04, 0.85, 0.11], [0.06, 0.13, 0.81]];
            x[t] <- w[t] = [[0.7, 0.2, 0.1], [0.15, 0.6, 0.25], [0.05, 0.3, 0.65]];
        }
    }
}

pub fn time(workload: &str) -> Option<f64> {
    let (kind, name) = workload.split_once('/')?;
    Some(match kind {
        "k_best" | "sensitivity" | "impact" if name == "chain" => chain(kind),
        "k_best" => each_case(
            &explained::cases(kind, Some(name)),
            |solver, case| solver.best_states(&case.seen)?.take(case.k()).collect::<Result<Vec<_>, _>>(),
            |case, found| case.check_best(found),
        ),
        "sensitivity" => each_case(
            &explained::cases(kind, Some(name)),
            |solver, case| solver.sensitivity(case.text("target"), case.text("state"), &case.seen),
            Explained::check_sensitivity,
        ),
        "information" => each_case(
            &explained::cases(kind, Some(name)),
            |solver, case| solver.information(case.text("target"), &case.seen),
            Explained::check_information,
        ),
        _ => return None,
    })
}

fn each_case<T>(
    cases: &[Explained],
    ask: impl Fn(&mut Solver<Network>, &Explained) -> Result<T, Error>,
    check: impl Fn(&Explained, &T),
) -> f64 {
    let mut solver = cases[0].network.solver().unwrap();
    cases.iter().for_each(|case| check(case, &ask(&mut solver, case).unwrap()));
    measure(cases.len(), || cases.iter().for_each(|case| drop(black_box(ask(&mut solver, black_box(case))))))
}

/// On 100,000 steps: the 100 best paths, or the derivatives of the middle state, or what each symbol did to it.
fn chain(kind: &str) -> f64 {
    let model = Chain::new();
    let rng = &mut <rand::rngs::StdRng as rand::SeedableRng>::seed_from_u64(0);
    let seen = Chain::evidence().x(&model.sample(&Chain::evidence().shape(100_000), rng).unwrap().x);
    let posterior = model.marginals(&seen).unwrap().w()[[50_000, 0]];
    let ln_best = model.map(&seen).unwrap().ln_score;
    measure(1, || match kind {
        "k_best" => {
            let scores: Vec<_> =
                model.best_states(&seen).unwrap().take(100).map(|best| best.unwrap().ln_score).collect();
            assert!(scores[0] == ln_best && scores.is_sorted_by(|a, b| a >= b));
        }
        "sensitivity" => assert_close(model.sensitivity("w[50000]", 0, &seen).unwrap().posterior(), posterior, kind),
        _ => assert_close(model.impact("w[50000]", &seen).unwrap().posterior[0], posterior, kind),
    })
}
