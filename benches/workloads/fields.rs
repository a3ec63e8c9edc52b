//! Cuts, messages, sweeps and a chain CRF. The checks are the peers' results, or the known optima.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::time::Instant;

use gpm::ndarray::{Array2, Axis, s};
use gpm::prelude::*;
use gpm::{Data, Learner, Model};

use crate::measure;
use crate::shared::chunks::{Chunker, Corpus};
use crate::shared::disparity::{Stereo, costs};
use crate::shared::{Rbm, RbmSizes, Torus, sentences, tsukuba};

pub const ALL: [&str; 11] = [
    "graph_cut_512",
    "graph_cut_2048",
    "expansion_potts",
    "expansion_truncated_linear",
    "bp_tsukuba_crop",
    "bp_ising_256",
    "gibbs_ising_512",
    "crf_train_quick",
    "crf_train_full",
    "crf_tag",
    "rbm_pcd_10kx784x256",
];

model! {
    struct Bright {
        plate r, c {
            given score[r, c]: f64;
            y[r, c]: bool;
            clique(y[r, c], score[r, c]) = LogLinear { weights: [0, -1] };
            clique(y[r, c], y[r + 1, c]) as smooth ~ Potts;
            clique(y[r, c], y[r, c + 1]) as smooth;
        }
    }

    struct Scan {
        plate z, r, c {
            given x[z, r, c]: [f64; 3];
            y[z, r, c]: bool;
            clique(y[z, r, c], x[z, r, c]) = LogLinear { weights: [[0, 0, 0], [-0.02, -0.01, -0.01]] };
            clique(y[z, r, c], y[z + 1, r, c]) as smooth = Potts { weight: 0.5 };
            clique(y[z, r, c], y[z, r + 1, c]) as smooth;
            clique(y[z, r, c], y[z, r, c + 1]) as smooth;
        }
    }

    struct GrabCut {
        plate r, c {
            label[r, c]: bool;
            part[r, c]: 0..5;
            colour[r, c]: [f64; 3];
            clique(label[r, c], label[r + 1, c]) as smooth = Potts { weight: 2 };
            clique(label[r, c], label[r, c + 1]) as smooth;
            part[r, c] <- label[r, c] = |_| [0.2; 5];
            colour[r, c] <- label[r, c], part[r, c]
                = Normal { mean: |label, part| [25.0 * part as f64 + 125.0 * f64::from(label); 3], cov: 900 };
        }
    }

    struct Ising {
        plate r, c {
            up[r, c]: bool;
            clique(up[r, c]) = energy [0.05, -0.05];
            clique(up[r, c], up[r + 1, c]) as smooth = Potts { weight: 0.4 };
            clique(up[r, c], up[r, c + 1]) as smooth;
        }
    }
}

pub fn time(workload: &str) -> Option<f64> {
    Some(match workload {
        "graph_cut_512" => graph_cut(2, 13_058_308.0),
        "graph_cut_2048" => graph_cut(8, 208_932_928.0),
        "expansion_potts" => expansion(30.0, 1, 1_067_581.0),
        "expansion_truncated_linear" => expansion(15.0, 3, 1_065_032.0),
        "bp_tsukuba_crop" => max_product(),
        "bp_ising_256" => sum_product(),
        "gibbs_ising_512" => gibbs(),
        "crf_train_quick" => crf_train(500, 34_167.269_914_247_37),
        "crf_train_full" => crf_train(8936, 654_457.145_522_196_2),
        "crf_tag" => crf_tag(),
        "sweeps/512" => sweeps(512),
        "sweeps/2048" => sweeps(2048),
        "segment/slice" => segment([1, 512, 512]),
        "segment/volume" => segment([128, 256, 256]),
        "segment/mixtures" => mixtures(),
        "messages/trws" => tree_reweighted(),
        "rbm_pcd_10kx784x256" => rbm(),
        _ => return None,
    })
}

fn graph_cut(zoom: usize, ln_score: f64) -> f64 {
    let crop = tsukuba("left").slice(s![16..272, 64..320, ..]).sum_axis(Axis(2)) - 256.0;
    let score = Array2::from_shape_fn((256 * zoom, 256 * zoom), |(r, c)| crop[[r / zoom, c / zoom]]);
    let params =
        BrightParams { clique_y_score: [[0.0], [-1.0]].into(), smooth: gpm::Potts { weight: 64.0 * zoom as f64 } };
    let model = Bright::from_params(params).unwrap();
    let cut = || model.map(&Bright::evidence(&score)).unwrap();
    assert_eq!(cut().ln_score, ln_score);
    measure(1, || _ = black_box(cut()))
}

/// For the peak memory. Each slice is the picture, moved by a pixel.
fn segment([depth, rows, columns]: [usize; 3]) -> f64 {
    let picture = tsukuba("left");
    let level = |(z, r, c, own)| picture[[r % 288, (c + z) % 384, own]] - 85.0;
    let seen = Scan::evidence(ndarray::Array4::from_shape_fn((depth, rows, columns, 3), level));
    let start = Instant::now();
    assert!(Scan::new().map(&seen).unwrap().ln_score > 0.0);
    start.elapsed().as_secs_f64()
}

/// A 512 × 512 picture with five Gaussians for each label.
fn mixtures() -> f64 {
    let picture = tsukuba("left");
    let colours = ndarray::Array3::from_shape_fn((512, 512, 3), |(r, c, channel)| picture[[r / 2, c / 2, channel]]);
    let seen = GrabCut::evidence().colour(colours);
    measure(1, || _ = black_box(GrabCut::new().map(&seen).unwrap()))
}

/// An iteration on the whole picture, for how threads scale.
fn tree_reweighted() -> f64 {
    let model = Stereo::with(15.0, 3).unwrap();
    let seen = Stereo::evidence(costs(&tsukuba("left"), &tsukuba("right")));
    let settings = Trws::default().tolerance(0.0).max_iterations(20);
    measure(20, || _ = black_box(model.map_with(settings, &seen).unwrap()))
}

fn expansion(weight: f64, cap: usize, optimum: f64) -> f64 {
    let (model, costs) = (Stereo::with(weight, cap).unwrap(), costs(&tsukuba("left"), &tsukuba("right")));
    let label = || model.map_with(Expansion::default(), &Stereo::evidence(&costs)).unwrap();
    assert!(label().quality.converged && -label().answer.ln_score < 1.0015 * optimum);
    measure(1, || _ = black_box(label()))
}

/// Undamped, and never stopped early.
fn passes(iterations: usize) -> LoopyBp {
    LoopyBp::default().damping(0.0).tolerance(0.0).max_iterations(iterations)
}

/// The set-up counts, spread over as many iterations as the peer takes.
fn max_product() -> f64 {
    let (model, costs) = (Stereo::with(30.0, 1).unwrap(), costs(&tsukuba("left"), &tsukuba("right")));
    let seen = Stereo::evidence(costs.slice(s![96..192, 128..256, ..]));
    let best = model.map_with(passes(10), &seen).unwrap();
    assert!(best.quality.iterations == 10 && -best.answer.ln_score <= 173_526.0);
    measure(10, || _ = black_box(model.map_with(passes(10), &seen)))
}

fn sum_product() -> f64 {
    let beliefs = || Ising::new().marginals_with(passes(50), &Ising::evidence().shape([256, 256])).unwrap();
    assert!((beliefs().up()[[128, 128, 1]] - 0.572_324).abs() < 1e-6);
    measure(50, || _ = black_box(beliefs()))
}

fn gibbs() -> f64 {
    let sample = || Torus::chain(0.5, 512, Gibbs::default().burn_in(0).thin(300)).next().unwrap();
    let [energy, magnetisation] = sample().summary();
    assert!((energy + 1.7456).abs() < 0.015 && (magnetisation - 0.9113).abs() < 0.01);
    measure(300, || _ = black_box(sample()))
}

/// One sweep of a chain that has started, for how threads scale.
fn sweeps(side: usize) -> f64 {
    let mut chain = Torus::chain(0.5, side, Gibbs::default().burn_in(0).thin(200));
    measure(200, || _ = black_box(chain.next()))
}

/// The time and the objective at each report of a fit, up to this many iterations.
fn reports<'a, M: Model>(learner: Learner<'a, M>, data: &impl Data<M>, iterations: usize) -> Vec<(Instant, f64)> {
    let (sender, receiver) = std::sync::mpsc::channel();
    let report = move |progress: gpm::Progress| {
        sender.send((Instant::now(), progress.objective)).unwrap();
        if progress.iteration < iterations { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    learner.progress(report).fit(data).unwrap();
    receiver.into_iter().collect()
}

fn median_interval(reports: &[(Instant, f64)]) -> f64 {
    let mut seconds: Vec<_> = reports.windows(2).map(|pair| (pair[1].0 - pair[0].0).as_secs_f64()).collect();
    seconds.sort_by(f64::total_cmp);
    seconds[seconds.len() / 2]
}

fn crf_train(count: usize, objective_at_zero: f64) -> f64 {
    let corpus = Corpus::of(&sentences("train")[..count]);
    let reports = reports(Chunker::learner(corpus.sizes).l2(1.0), &corpus.cases, 12);
    assert!((reports[0].1 / objective_at_zero + 1.0).abs() < 1e-9 && reports[12].1 > -0.06 * objective_at_zero);
    median_interval(&reports[6..])
}

fn crf_tag() -> f64 {
    let (corpus, test) = (Corpus::of(&sentences("train")), sentences("test"));
    let model = Chunker::learner(corpus.sizes).l2(1.0).max_iterations(12).fit(&corpus.cases).unwrap().model;
    let model = corpus.name(&model).unwrap();
    assert!(model.score(&test).unwrap() > 0.85);
    let tokens = test.iter().map(|sentence| sentence.words.len()).sum();
    measure(tokens, || test.iter().for_each(|sentence| _ = black_box(model.tag(sentence))))
}

/// An epoch is 100 batches, and there is a report every 20.
fn rbm() -> f64 {
    let rows = crate::chains::uniform(10, 10_000, 784).mapv(|u| u < 0.2);
    let data: Vec<_> = rows.outer_iter().map(|row| Rbm::evidence().v(row)).collect();
    let learner = Rbm::learner(RbmSizes { m: 784, n: 256 }).method(Pcd::default().batch(100).sweeps(1));
    let reports = reports(learner, &data, 200);
    assert!(reports[10].1 > reports[0].1);
    5.0 * median_interval(&reports)
}
