//! One job written in several ways, each of which should take about as long as the others.
//!
//! `spelling/NAME` is the marginals of a hidden Markov model with 3 states, for each step. `spelling/NAME/QUESTION` is its
//! `ln_evidence`, `map` or `sample`. The names that start with `fit` are one iteration of EM, for each row or step.

use std::hint::black_box;

use gpm::prelude::*;
use gpm::rand::SeedableRng;
use gpm::rand::rngs::Xoshiro256PlusPlus;
use gpm::{Data, Learner, Model};

use crate::chains::uniform;
use crate::measure;

pub const ALL: [&str; 24] = [
    "spelling/chain",
    "spelling/sized",
    "spelling/clique",
    "spelling/reversed_clique",
    "spelling/two_links",
    "spelling/edges",
    "spelling/unrelated_real",
    "spelling/input_given",
    "spelling/input_parent",
    "spelling/input_closure",
    "spelling/input_softmax",
    "spelling/sensor_parent",
    "spelling/sensor_given",
    "spelling/one_do",
    "spelling/many_dos",
    "spelling/partly_seen",
    "spelling/gaps",
    "spelling/fit_sequence",
    "spelling/fit_short_sequences",
    "spelling/fit_weighted_sequences",
    "spelling/fit_input",
    "spelling/fit_rows",
    "spelling/fit_weighted_rows",
    "spelling/fit_plate",
];

const STEPS: usize = 100_000;
const START: [f64; 3] = [0.3, 0.3, 0.4];
const MOVES: [[f64; 3]; 3] = [[0.8, 0.1, 0.1], [0.2, 0.7, 0.1], [0.1, 0.3, 0.6]];
const OTHER_MOVES: [[f64; 3]; 3] = [[0.5, 0.3, 0.2], [0.1, 0.8, 0.1], [0.3, 0.3, 0.4]];

model! {
    struct Chain { plate t {
        w[t]: 0..3; x[t]: f64;
        w[0] = [0.3, 0.3, 0.4];
        w[t] <- w[t - 1] = |before| MOVES[before];
        x[t] <- w[t] = Normal { mean: [-1, 0, 1], cov: 1 };
    } }

    struct AnySize { size k; plate t {
        w[t]: 0..k; x[t]: f64;
        w[0] = START;
        w[t] <- w[t - 1] = |before| MOVES[before];
        x[t] <- w[t] = |w| Normal::new(w as f64 - 1.0, 1.0);
    } }

    struct Clique { plate t {
        w[t]: 0..3; x[t]: f64;
        clique(w[0]) as start = |w| START[w];
        clique(w[t - 1], w[t]) as link = |before, after| MOVES[before][after];
        x[t] <- w[t] = Normal { mean: [-1, 0, 1], cov: 1 };
    } }

    struct Reversed { plate t {
        w[t]: 0..3; x[t]: f64;
        clique(w[0]) as start = |w| START[w];
        clique(w[t], w[t - 1]) as link = |after, before| MOVES[before][after];
        x[t] <- w[t] = Normal { mean: [-1, 0, 1], cov: 1 };
    } }

    struct TwoLinks { plate t {
        w[t]: 0..3; x[t]: f64;
        clique(w[0]) as start = |w| START[w];
        clique(w[t - 1], w[t]) as link = |before, after| MOVES[before][after].sqrt();
        clique(w[t + 1], w[t]) as again = |after, before| MOVES[before][after].sqrt();
        x[t] <- w[t] = Normal { mean: [-1, 0, 1], cov: 1 };
    } }

    struct Edges {
        plate n { w[n]: 0..3; x[n]: f64; w[n] = [0.3, 0.3, 0.4]; x[n] <- w[n] = Normal { mean: [-1, 0, 1], cov: 1 }; }
        edges link: (child, parent) in n { w[child] <- w[parent] = |before| MOVES[before]; }
    }

    struct Beside {
        z: f64;
        z = Normal { mean: 0, cov: 1 };
        plate t {
            w[t]: 0..3; x[t]: f64;
            w[0] = [0.3, 0.3, 0.4];
            w[t] <- w[t - 1] = |before| MOVES[before];
            x[t] <- w[t] = Normal { mean: [-1, 0, 1], cov: 1 };
        }
    }

    struct ByGiven { plate t {
        given u[t]: bool; w[t]: 0..3; x[t]: f64;
        w[0] = [0.3, 0.3, 0.4];
        w[t] <- w[t - 1] = |before| if u[t] { OTHER_MOVES[before] } else { MOVES[before] };
        x[t] <- w[t] = Normal { mean: [-1, 0, 1], cov: 1 };
    } }

    struct ByParent { plate t {
        u[t]: bool; w[t]: 0..3; x[t]: f64;
        u[t] = 0.5;
        w[0] = [0.3, 0.3, 0.4];
        w[t] <- u[t], w[t - 1] = |u, before| if u { OTHER_MOVES[before] } else { MOVES[before] };
        x[t] <- w[t] = Normal { mean: [-1, 0, 1], cov: 1 };
    } }

    struct ByClosure { plate t {
        given u[t]: f64; w[t]: 0..3; x[t]: f64;
        w[0] = [0.3, 0.3, 0.4];
        w[t] <- w[t - 1] = |before| [0, 1, 2].map(|to| u[t] * OTHER_MOVES[before][to] + (1.0 - u[t]) * MOVES[before][to]);
        x[t] <- w[t] = Normal { mean: [-1, 0, 1], cov: 1 };
    } }

    struct BySoftmax { plate t {
        given u[t]: f64; w[t]: 0..3; x[t]: f64;
        w[0] = [0.3, 0.3, 0.4];
        w[t] <- w[t - 1], u[t] = |before: usize| Softmax::new([[0.0], [0.5], [1.0]], MOVES[before].map(f64::ln));
        x[t] <- w[t] = Normal { mean: [-1, 0, 1], cov: 1 };
    } }

    struct SensorAsParent { plate t {
        given u[t]: bool; w[t]: 0..3; x[t]: f64;
        w[0] = [0.3, 0.3, 0.4];
        w[t] <- w[t - 1] = |before| MOVES[before];
        x[t] <- u[t], w[t] = Normal { mean: [[-1, 0, 1], [-2, 0, 2]], cov: 1 };
    } }

    struct SensorInField { plate t {
        given u[t]: bool; w[t]: 0..3; x[t]: f64;
        w[0] = [0.3, 0.3, 0.4];
        w[t] <- w[t - 1] = |before| MOVES[before];
        x[t] <- w[t] = Normal { mean: if u[t] { [-2.0, 0.0, 2.0] } else { [-1.0, 0.0, 1.0] }, cov: 1 };
    } }

    struct Unknown { plate t { w[t]: 0..3; x[t]: f64; w[t] <- w[t - 1]; x[t] <- w[t]; } }

    struct UnknownByInput { plate t {
        given u[t]: bool; w[t]: 0..3; x[t]: f64;
        w[0] = [0.3, 0.3, 0.4];
        w[t] <- u[t], w[t - 1];
        x[t] <- w[t];
    } }

    struct Row { h: 0..3; x: f64; x <- h; }

    struct Rows { plate n { h[n]: 0..3; x[n]: f64; x[n] <- h[n]; } }
}

/// Times one question, with the making of its evidence.
macro_rules! ask {
    ($question:expr, $model:expr, $seen:expr) => {{
        let model = $model;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
        match $question {
            "marginals" => measure(STEPS, || _ = black_box(model.marginals(&$seen).unwrap())),
            "ln_evidence" => measure(STEPS, || _ = black_box(model.ln_evidence(&$seen).unwrap())),
            "map" => measure(STEPS, || _ = black_box(model.map(&$seen).unwrap())),
            "sample" => measure(STEPS, || _ = black_box(model.sample(&$seen, &mut random).unwrap())),
            _ => return None,
        }
    }};
}

/// The same for a spelling whose ln evidence must be that of the plain forward algorithm.
macro_rules! ask_same {
    ($question:expr, $x:expr, $model:expr, $seen:expr) => {{
        let found = $model.ln_evidence(&$seen).unwrap();
        assert!((found / ln_evidence_by_hand($x) - 1.0).abs() < 1e-9, "found {found}");
        ask!($question, $model, $seen)
    }};
}

fn ln_evidence_by_hand(readings: &[f64]) -> f64 {
    let mut predicted = START;
    let mut ln_evidence = 0.0;
    for x in readings {
        let density = |state: usize| (-0.5 * (x + 1.0 - state as f64).powi(2)).exp() / std::f64::consts::TAU.sqrt();
        let joint = [0, 1, 2].map(|state| predicted[state] * density(state));
        let total: f64 = joint.iter().sum();
        ln_evidence += total.ln();
        predicted = [0, 1, 2].map(|to| (0..3).map(|from| joint[from] / total * MOVES[from][to]).sum());
    }
    ln_evidence
}

pub fn time(workload: &str) -> Option<f64> {
    let name = workload.strip_prefix("spelling/")?;
    let (name, question) = name.split_once('/').unwrap_or((name, "marginals"));
    let x = &(uniform(1, 1, STEPS) * 4.0 - 2.0).into_iter().collect::<Vec<_>>()[..];
    let chances = &uniform(2, 1, STEPS).into_iter().collect::<Vec<_>>()[..];
    let flags = &chances.iter().map(|&chance| chance < 0.5).collect::<Vec<_>>()[..];
    let some_states: Vec<_> = (0..STEPS).map(|step| (chances[step] < 0.1).then_some(step % 3)).collect();
    let one_state: Vec<_> = (0..STEPS).map(|step| (step == STEPS / 2).then_some(1)).collect();
    let gapped: Vec<_> = x.iter().zip(chances).map(|(&x, &chance)| if chance < 0.1 { f64::NAN } else { x }).collect();
    let pairs: Vec<_> = (1..STEPS).map(|step| (step, step - 1)).collect();
    Some(match name {
        "chain" => ask_same!(question, x, Chain::new(), Chain::evidence().x(x)),
        "sized" => ask_same!(question, x, AnySize::new(AnySizeSizes { k: 3 }).unwrap(), AnySize::evidence().x(x)),
        "clique" => ask_same!(question, x, Clique::new(), Clique::evidence().x(x)),
        "reversed_clique" => ask_same!(question, x, Reversed::new(), Reversed::evidence().x(x)),
        "two_links" => ask_same!(question, x, TwoLinks::new(), TwoLinks::evidence().x(x)),
        "edges" => ask_same!(question, x, Edges::new(), Edges::evidence(&pairs[..]).x(x)),
        "unrelated_real" => ask_same!(question, x, Beside::new(), Beside::evidence().x(x)),
        "input_given" => ask!(question, ByGiven::new(), ByGiven::evidence(flags).x(x)),
        "input_parent" => ask!(question, ByParent::new(), ByParent::evidence().u(flags).x(x)),
        "input_closure" => ask!(question, ByClosure::new(), ByClosure::evidence(chances).x(x)),
        "input_softmax" => ask!(question, BySoftmax::new(), BySoftmax::evidence(chances).x(x)),
        "sensor_parent" => ask!(question, SensorAsParent::new(), SensorAsParent::evidence(flags).x(x)),
        "sensor_given" => ask!(question, SensorInField::new(), SensorInField::evidence(flags).x(x)),
        "one_do" => ask!(question, Chain::new(), Chain::evidence().w(Do(&one_state)).x(x)),
        "many_dos" => ask!(question, Chain::new(), Chain::evidence().w(Do(&some_states)).x(x)),
        "partly_seen" => ask!(question, Chain::new(), Chain::evidence().w(&some_states).x(x)),
        "gaps" => ask!(question, Chain::new(), Chain::evidence().x(&gapped)),
        _ => return fit(name.strip_prefix("fit_")?, x, chances),
    })
}

/// The difference between a fit of eleven iterations and a fit of one.
fn iteration<'a, M: Model>(learner: impl Fn() -> Learner<'a, M>, data: &impl Data<M>) -> f64 {
    let run = |iterations| learner().plain_em().max_iterations(iterations).tolerance(0.0).fit(data).unwrap().iterations;
    assert_eq!(run(11), 11);
    (measure(STEPS, || _ = run(11)) - measure(STEPS, || _ = run(1))) / 10.0
}

fn fit(name: &str, x: &[f64], chances: &[f64]) -> Option<f64> {
    let normals = || vec![Normal::new(-1.0, 1.0), Normal::new(0.0, 1.0), Normal::new(1.0, 1.0)];
    let chain = || Unknown::learner().start(UnknownParams { w_0: START.into(), w: MOVES.into(), x: normals() });
    let mixture = || Row::learner().start(RowParams { h: START.into(), x: normals() });
    let sequences = || x.chunks(10).map(|x| Unknown::evidence().x(x));
    let rows = || x.iter().map(|&x| Row::evidence().x(x));
    let weights = chances.iter().map(|chance| 0.5 + chance);
    Some(match name {
        "sequence" => iteration(chain, &[Unknown::evidence().x(x)]),
        "short_sequences" => iteration(chain, &sequences().collect::<Vec<_>>()),
        "weighted_sequences" => iteration(chain, &sequences().zip(weights).collect::<Vec<_>>()),
        "input" => {
            let start = UnknownByInputParams { w_0: START.into(), w: [MOVES, OTHER_MOVES].into(), x: normals() };
            let flags: Vec<_> = chances.iter().map(|&chance| chance < 0.5).collect();
            iteration(|| UnknownByInput::learner().start(start.clone()), &[UnknownByInput::evidence(flags).x(x)])
        }
        "rows" => iteration(mixture, &rows().collect::<Vec<_>>()),
        "weighted_rows" => iteration(mixture, &rows().zip(weights).collect::<Vec<_>>()),
        "plate" => {
            let learner = || Rows::learner().start(RowsParams { h: START.into(), x: normals() });
            iteration(learner, &[Rows::evidence().x(x)])
        }
        _ => return None,
    })
}
