//! Hidden Markov models, a Kalman smoother and a mixture, on generated inputs. The checks are the peers' results.

use std::hint::black_box;

use gpm::ndarray::{Array1, Array2, Axis};
use gpm::prelude::*;
use gpm::{Data, Learner, Model, Table};

use crate::measure;

pub const ALL: [&str; 9] = [
    "forward_backward_500x1k",
    "forward_backward_32x100k",
    "forward_backward_4x1m",
    "viterbi_500x1k",
    "viterbi_32x100k",
    "viterbi_4x1m",
    "baum_welch_8x4x100k",
    "kalman_smoother_4x2x100k",
    "gmm_em_100kx16x16",
];

const SYMBOLS: usize = 32;

model! {
    struct Symbols { size k; plate t { w[t]: 0..k; y[t]: 0..SYMBOLS; w[t] <- w[t - 1]; y[t] <- w[t]; } }

    struct Signs { plate t { w[t]: 0..8; x[t]: [f64; 4]; w[t] <- w[t - 1]; x[t] <- w[t] ~ DiagonalNormal; } }

    struct Tracker {
        plate t {
            w[t]: [f64; 4];
            x[t]: [f64; 2];
            w[0] = Normal { mean: 0, cov: 1 };
            w[t] <- w[t - 1] = Normal { mean: 0, weights: [[1, 0, 1, 0], [0, 1, 0, 1], [0, 0, 1, 0], [0, 0, 0, 1]], cov: 0.01 };
            x[t] <- w[t] = Normal { mean: 0, weights: [[1, 0, 0, 0], [0, 1, 0, 0]], cov: 0.25 };
        }
    }

    struct Factorial {
        plate t {
            a[t], b[t]: bool;
            x[t]: f64;
            a[0] = 0.5;
            b[0] = 0.5;
            a[t] <- a[t - 1] = { false => 0.1, true => 0.8 };
            b[t] <- b[t - 1] = { false => 0.3, true => 0.9 };
            x[t] <- a[t], b[t] = Normal { mean: [[0.0, 0.3], [0.6, 1.0]], cov: 0.1 };
        }
    }

    struct Mixture { h: 0..16; x: [f64; 16]; x <- h; }
}

pub fn time(workload: &str) -> Option<f64> {
    Some(match workload {
        "forward_backward_500x1k" => forward_backward(500, 1000, -3_465.117_031_804_53),
        "forward_backward_32x100k" => forward_backward(32, 100_000, -346_834.812_303_971),
        "forward_backward_4x1m" => forward_backward(4, 1_000_000, -3_486_543.504_432_92),
        "viterbi_500x1k" => viterbi(500, 1000, 238_180.0),
        "viterbi_32x100k" => viterbi(32, 100_000, 1_717_566.0),
        "viterbi_4x1m" => viterbi(4, 1_000_000, 1_590_073.0),
        "baum_welch_8x4x100k" => baum_welch(),
        "kalman_smoother_4x2x100k" => kalman_smoother(),
        "gmm_em_100kx16x16" => mixture(),
        _ => {
            let (kind, steps) = workload.strip_prefix("growth/")?.split_once('/')?;
            return growth(kind, steps.parse().ok()?);
        }
    })
}

/// `growth/KIND/STEPS`, for how time and memory grow with the length.
fn growth(kind: &str, steps: usize) -> Option<f64> {
    let (x, (symbols, y), tracker) = (uniform(6, steps, 2), symbols(8, steps), Tracker::new());
    Some(match kind {
        "hmm" => measure(1, || _ = symbols.marginals(&Symbols::evidence().y(&y)).unwrap()),
        "kalman" => measure(1, || _ = tracker.marginals(&Tracker::evidence().x(&x)).unwrap()),
        "factorial" => measure(1, || _ = Factorial::new().marginals(&Factorial::evidence().x(x.column(0))).unwrap()),
        "filter" => measure(1, || {
            let mut filter = tracker.filter();
            x.outer_iter().for_each(|x| _ = filter.step(&Tracker::step().x(x)).unwrap());
        }),
        _ => return None,
    })
}

#[track_caller]
pub fn check(found: f64, expected: f64) {
    assert!((found / expected - 1.0).abs() < 1e-9, "found {found}, expected {expected}");
}

pub fn uniform(seed: u64, rows: usize, columns: usize) -> Array2<f64> {
    Array2::from_shape_vec((rows, columns), crate::corpora::uniform(seed).take(rows * columns).collect()).unwrap()
}

fn stochastic<K>(seed: u64, rows: usize, columns: usize) -> Table<K> {
    let weights = uniform(seed, rows, columns) + 0.05;
    Table::new(&[rows, columns], (&weights / weights.sum_axis(Axis(1)).insert_axis(Axis(1))).into_iter().collect())
        .unwrap()
}

fn even<K>(states: usize) -> Table<K> {
    Table::new(&[states], vec![1.0 / states as f64; states]).unwrap()
}

fn symbols(k: usize, steps: usize) -> (Symbols, Array1<usize>) {
    let params = SymbolsParams { w_0: even(k), w: stochastic(1, k, k), y: stochastic(2, k, SYMBOLS) };
    (
        Symbols::from_params(SymbolsSizes { k }, params).unwrap(),
        uniform(3, 1, steps).row(0).mapv(|u| (u * SYMBOLS as f64) as usize),
    )
}

fn forward_backward(k: usize, steps: usize, ln_likelihood: f64) -> f64 {
    let (model, y) = symbols(k, steps);
    let smooth = || model.marginals(&Symbols::evidence().y(&y)).unwrap();
    check(smooth().ln_score(), ln_likelihood);
    measure(1, || _ = black_box(smooth().w()))
}

fn viterbi(k: usize, steps: usize, sum_of_states: f64) -> f64 {
    let (model, y) = symbols(k, steps);
    let path = || model.map_over(["w"], &Symbols::evidence().y(&y)).unwrap().state.w.unwrap();
    check(path().sum() as f64, sum_of_states);
    measure(1, || _ = black_box(path()))
}

/// One iteration, as the difference between a fit of four and a fit of one.
fn iteration<'a, M: Model>(learner: impl Fn() -> Learner<'a, M>, data: &impl Data<M>, first_ln_likelihood: f64) -> f64 {
    let learner = || learner().plain_em().first_steps(gpm::FirstSteps::MaximumLikelihood);
    let trace = |iterations| learner().max_iterations(iterations).tolerance(0.0).fit(data).unwrap().trace;
    check(trace(4)[0], first_ln_likelihood);
    assert_eq!(trace(4).len(), 5);
    (measure(1, || _ = trace(4)) - measure(1, || _ = trace(1))) / 3.0
}

fn baum_welch() -> f64 {
    let (means, steps) = (uniform(4, 8, 4) * 4.0, (0..100_000).map(|t| t / 20 % 8).collect::<Vec<_>>());
    let data = [Signs::evidence().x(means.select(Axis(0), &steps) + (uniform(5, 100_000, 4) - 0.5) * 3.0)];
    let start = SignsParams {
        w_0: even(8),
        w: stochastic(1, 8, 8),
        x: means.outer_iter().map(|mean| DiagonalNormal::new(mean, 1.0)).collect(),
    };
    iteration(|| Signs::learner().start(start.clone()), &data, -623_150.173_390_438)
}

fn kalman_smoother() -> f64 {
    let mut x = uniform(6, 100_000, 2) - 0.5;
    x.accumulate_axis_inplace(Axis(0), |before, own| *own += before);
    let (tracker, x) = (Tracker::new(), x + uniform(7, 100_000, 2) - 0.5);
    let smooth = || tracker.marginals(&Tracker::evidence().x(&x)).unwrap();
    check(smooth().w().mean.column(2).sum(), 282.919_970_472_196);
    measure(1, || _ = black_box(smooth().w()))
}

fn mixture() -> f64 {
    let (means, components) = (uniform(8, 16, 16) * 2.0, (0..100_000).map(|row| row % 16).collect::<Vec<_>>());
    let rows = means.select(Axis(0), &components) + (uniform(9, 100_000, 16) - 0.5) * 3.0;
    let data: Vec<_> = rows.outer_iter().map(|row| Mixture::evidence().x(row)).collect();
    let start = MixtureParams { h: even(16), x: means.outer_iter().map(|mean| Normal::new(mean, 1.0)).collect() };
    iteration(|| Mixture::learner().start(start.clone()), &data, -2_266_876.680_021_085)
}
