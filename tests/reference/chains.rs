//! Hidden Markov models, trees and Kalman filters.

use gpm::FirstSteps;
use gpm::ndarray::{Array2, Axis, s};
use gpm::prelude::*;
use gpm::{Fit, Learner, Model, Table};
use serde_json::Value;

use crate::series::{Case, array, case, cases, columns, diagonal, expand, flat, normals, table, utterances, whole};

model! {
    pub struct Symbols { size k, m; plate t { w[t]: 0..k; x[t]: 0..m;     w[t] <- w[t - 1]; x[t] <- w[t]; } }
    pub struct Counts  { size k;    plate t { w[t]: 0..k; x[t]: u32;      w[t] <- w[t - 1]; x[t] <- w[t]; } }
    struct Signs    { size k, d; plate t { w[t]: 0..k; x[t]: [f64; d]; w[t] <- w[t - 1]; x[t] <- w[t]; } }
    struct Diagonal { size k, d; plate t { w[t]: 0..k; x[t]: [f64; d]; w[t] <- w[t - 1]; x[t] <- w[t] ~ DiagonalNormal; } }
}

fn states(case: &Case) -> usize {
    flat(&case.params()["initial"]).len()
}

pub fn symbols(case: &Case) -> (SymbolsSizes, SymbolsParams, Vec<Option<usize>>) {
    let p = case.params();
    let params = SymbolsParams { w_0: table(&p["initial"]), w: table(&p["transition"]), x: table(&p["emission"]) };
    let seen = case.counts().into_iter().map(|symbol| symbol.map(|symbol| symbol as usize)).collect();
    (SymbolsSizes { k: states(case), m: params.x.shape()[1] }, params, seen)
}

pub fn counts(case: &Case) -> (CountsSizes, CountsParams, Vec<Option<u32>>) {
    let (p, rates) = (case.params(), flat(&case.params()["rate"]).into_iter().map(|rate| Poisson { rate }));
    (
        CountsSizes { k: states(case) },
        CountsParams { w_0: table(&p["initial"]), w: table(&p["transition"]), x: rates.collect() },
        case.counts(),
    )
}

fn signs(case: &Case) -> (SignsSizes, SignsParams, Array2<f64>) {
    let (p, rows) = (case.params(), case.rows());
    let params =
        SignsParams { w_0: table(&p["initial"]), w: table(&p["transition"]), x: normals(&p["mean"], &p["cov"]) };
    (SignsSizes { k: states(case), d: rows.ncols() }, params, rows)
}

fn diagonals(case: &Case) -> (DiagonalSizes, DiagonalParams, Array2<f64>) {
    let (p, rows) = (case.params(), case.rows());
    let params = DiagonalParams {
        w_0: table(&p["initial"]),
        w: table(&p["transition"]),
        x: diagonal(normals(&p["mean"], &p["var"])),
    };
    (DiagonalSizes { k: states(case), d: rows.ncols() }, params, rows)
}

/// Every expected value of an `hmm` case.
macro_rules! check_hmm {
    ($case:expr, $Model:ident, $parts:expr, $steps:ident) => {{
        let (case, (sizes, params, values)) = (&$case, $parts);
        let (model, seen) = ($Model::from_params(sizes, params).unwrap(), $Model::evidence().x(&values));
        let (belief, best) = (model.marginals(&seen).unwrap(), model.map_over(["w"], &seen).unwrap());
        case.check("log_likelihood", [&model.ln_evidence(&seen).unwrap()]);
        case.check("log_likelihood", [&belief.ln_score()]);
        case.check_steps("smoothed", |t| belief.w().row(t).to_vec());
        case.check("map_log_joint", [&best.ln_score]);
        assert_eq!(best.state.w.unwrap().to_vec(), expand(&case.expected()["map_path_runs"]));
        if case.expected().get("filtered").is_some() {
            let mut filter = model.filter();
            let filtered: Vec<_> = values
                .$steps()
                .map(|x| filter.step(&$Model::step().x(x.to_owned())).unwrap().w().as_slice().to_vec())
                .collect();
            case.check_steps("filtered", |t| filtered[t].clone());
            case.check("log_likelihood", [&filter.ln_score()]);
            case.check("transition_counts", model.statistics(&seen).unwrap().w.values());
        }
    }};
}

#[test]
fn hidden_markov_models_of_each_emission() {
    for case in cases("chains", &["hmm_lambda_categorical", "hmm_structural_zeros"]) {
        check_hmm!(case, Symbols, symbols(&case), iter);
    }
    for case in cases("chains", &["hmm_earthquakes", "hmm_one_step"]) {
        check_hmm!(case, Counts, counts(&case), iter);
    }
    for case in cases("chains", &["hmm_faithful"]) {
        check_hmm!(case, Signs, signs(&case), outer_iter);
    }
    let case = case("chains", "hmm_underflow");
    check_hmm!(case, Diagonal, diagonals(&case), outer_iter);
}

#[test]
fn five_hundred_states() {
    let (case, k) = (case("chains", "hmm_500_states_1000_steps"), 500);
    let weights = Array2::from_shape_fn((k, k), |(i, j)| {
        (1.0 + i.abs_diff(j) as f64).powi(-2) + ((7 * i + 13 * j) % 17 + 1) as f64 / 1e5
    });
    let params = DiagonalParams {
        w_0: Table::new(&[k], vec![1.0 / k as f64; k]).unwrap(),
        w: Table::new(&[k, k], (&weights / weights.sum_axis(Axis(1)).insert_axis(Axis(1))).into_iter().collect())
            .unwrap(),
        x: (0..k).map(|i| DiagonalNormal::new(i as f64 / 10.0, 1.0 + (i % 7) as f64 / 10.0)).collect(),
    };
    check_hmm!(case, Diagonal, (DiagonalSizes { k, d: 1 }, params, case.rows()), outer_iter);
}

#[test]
fn impossible_evidence_names_its_first_step() {
    let case = case("chains", "hmm_impossible_evidence");
    let (sizes, params, values) = symbols(&case);
    let (model, seen) = (Symbols::from_params(sizes, params).unwrap(), Symbols::evidence().x(&values));
    case.check("log_likelihood", [&model.ln_evidence(&seen).unwrap()]);
    let (step, mut filter) = (whole(&case.expected()["first_impossible_step"])[0], model.filter());
    assert!(model.marginals(&seen).unwrap_err().to_string().starts_with(&format!("impossible evidence: `x[{step}] =")));
    assert_eq!(values.iter().position(|&x| filter.step(&Symbols::step().x(x)).is_err()), Some(step));
}

/// Ten steps of EM against the trace, and the limit where there is one.
pub fn ten_steps<'a, M: Model>(case: &Case, learner: impl Fn() -> Learner<'a, M>, data: &impl gpm::Data<M>) -> Fit<M> {
    let learner = || learner().first_steps(FirstSteps::MaximumLikelihood);
    if case.expected().get("converged_log_likelihood").is_some() {
        let fit = learner().fit(data).unwrap();
        case.check("converged_log_likelihood", [&fit.ln_likelihood]);
        assert!(fit.converged);
    }
    let fit = learner().plain_em().max_iterations(10).tolerance(0.0).fit(data).unwrap();
    // A run that has stopped gaining ends early.
    case.check("log_likelihood_trace", fit.trace.iter().chain(std::iter::repeat(&fit.ln_likelihood)).take(11));
    fit
}

macro_rules! baum_welch {
    ($case:expr, $Model:ident, $sizes:expr, $start:expr, $data:expr) => {{
        let learned = ten_steps(&$case, || $Model::learner($sizes).start($start.clone()), &$data).model.params();
        $case.check_learned("initial", learned.w_0.values());
        $case.check_learned("transition", learned.w.values());
        learned.x
    }};
}

#[test]
fn baum_welch_follows_the_reference() {
    for case in cases("chains", &["hmm_em_earthquakes"]) {
        let (sizes, start, values) = counts(&case);
        case.check_learned(
            "rate",
            baum_welch!(case, Counts, sizes, start, [Counts::evidence().x(&values)]).iter().map(|x| &x.rate),
        );
    }
    let lambda = case("chains", "hmm_em_lambda");
    let (sizes, start, values) = symbols(&lambda);
    lambda.check_learned(
        "emission",
        baum_welch!(lambda, Symbols, sizes, start, [Symbols::evidence().x(&values)]).values(),
    );

    let faithful = case("chains", "hmm_em_faithful");
    let (sizes, start, values) = signs(&faithful);
    let learned = baum_welch!(faithful, Signs, sizes, start, [Signs::evidence().x(&values)]);
    faithful.check_learned("mean", learned.iter().flat_map(|x| &x.mean));
    faithful.check_learned("cov", learned.iter().flat_map(|x| &x.cov));

    let vowels = case("chains", "hmm_em_vowels_many_sequences");
    let (sizes, start, _) = diagonals(&vowels);
    let own = utterances(&vowels.0["data"]).into_iter().filter(|(_, speaker)| *speaker == 0);
    let learned = baum_welch!(
        vowels,
        Diagonal,
        sizes,
        start,
        own.map(|(frames, _)| Diagonal::evidence().x(frames)).collect::<Vec<_>>()
    );
    vowels.check_learned("mean", learned.iter().flat_map(|x| &x.mean));
    vowels.check_learned("var", learned.iter().flat_map(|x| &x.cov));
}

/// Each speaker's model starts from evenly labelled frames, and takes ten steps of Baum-Welch.
macro_rules! classify {
    ($id:literal, $Model:ident, $Sizes:ident) => {{
        let case = case("chains", $id);
        let (k, [train, test]) =
            (whole(&case.params()["states"])[0], ["train", "test"].map(|part| utterances(&case.0["data"][part])));
        let fit = |speaker: usize| {
            let (sizes, own) =
                ($Sizes { k, d: 12 }, train.iter().filter(|(_, own)| *own == speaker).map(|(frames, _)| frames));
            let learner = || $Model::learner(sizes).first_steps(FirstSteps::MaximumLikelihood).plain_em();
            let evenly = |length: usize| (0..length).map(|t| t * k / length).collect::<Vec<_>>();
            let labelled: Vec<_> =
                own.clone().map(|frames| $Model::evidence().x(frames).w(evenly(frames.nrows()))).collect();
            let mut start = learner().fit(&labelled).unwrap().model.params();
            (0..k - 1).for_each(|w| [w, w + 1].into_iter().for_each(|next| start.w[(w, next)] = 0.5));
            let unlabelled: Vec<_> = own.map(|frames| $Model::evidence().x(frames)).collect();
            learner().start(start).max_iterations(10).tolerance(0.0).fit(&unlabelled).unwrap()
        };
        let fits: Vec<_> = (0..9).map(fit).collect();
        case.check("train_log_likelihood_by_speaker", fits.iter().map(|fit| &fit.ln_likelihood));
        let scores = |frames: &Array2<f64>| {
            fits.iter().map(|fit| fit.model.ln_evidence(&$Model::evidence().x(frames)).unwrap()).collect::<Vec<_>>()
        };
        case.check("first_test_sequence_log_likelihoods", &scores(&test[0].0));
        let is_wrong = |&index: &usize| {
            let own = scores(&test[index].0);
            own.iter().any(|&other| other > own[test[index].1])
        };
        let wrong: Vec<_> = (0..test.len()).filter(is_wrong).collect();
        assert_eq!(wrong, whole(&case.expected()["wrong_sequences"]));
        test.len() - wrong.len()
    }};
}

#[test]
fn japanese_vowels_are_classified() {
    assert_eq!(classify!("hmm_classify_vowels_diagonal", Diagonal, DiagonalSizes), 363);
    assert_eq!(classify!("hmm_classify_vowels_full", Signs, SignsSizes), 365);
}

model! {
    struct Primates {
        plate n in 8 { base[n]: 0..4; }
        edges descent: (child, parent) in n { base[child] <- base[parent] as branch[child]; }
    }

    struct Tree {
        size k;
        plate n { w[n]: 0..k; x[n]: f64; x[n] <- w[n]; }
        edges limb: (child, parent) in n { w[child] <- w[parent]; }
    }
}

#[test]
fn a_phylogeny_with_a_table_for_each_branch() {
    const NODES: [&str; 8] =
        ["root", "african", "human_chimp", "human", "chimpanzee", "gorilla", "orangutan", "gibbon"];
    let case = case("chains", "tree_primates");
    let p = case.params();
    let descent: Vec<_> = (1..8)
        .map(|child| (child, NODES.iter().position(|node| p["parent"][NODES[child]] == *node).unwrap()))
        .collect();
    let branches = NODES.iter().flat_map(|node| p["table"].get(node).map_or(vec![0.25; 16], flat)).collect();
    let model = Primates::from_params(PrimatesParams {
        base_root: table(&p["root"]),
        branch: Table::new(&[8, 4, 4], branches).unwrap(),
    })
    .unwrap();
    let site = |leaves: gpm::ndarray::ArrayView1<'_, f64>| {
        Primates::evidence(&descent)
            .base([None; 3].into_iter().chain(leaves.iter().map(|&base| Some(base as usize))).collect::<Vec<_>>())
    };
    let sites: Vec<_> = columns(&case.0["data"], &NODES[3..]).outer_iter().map(site).collect();
    case.check("log_likelihood", [&sites.iter().map(|site| model.ln_evidence(site).unwrap()).sum()]);
    case.check("map_log_joint", [&sites.iter().map(|site| model.map(site).unwrap().ln_score).sum()]);
    case.check_steps("site_log_likelihood", |site| vec![model.ln_evidence(&sites[site]).unwrap()]);
    for (site, expected) in case.expected()["posterior"].as_object().unwrap() {
        let seen = &sites[site.parse::<usize>().unwrap()];
        for (node, name) in NODES[..3].iter().enumerate() {
            case.compare("posterior", &expected[name], model.marginals(seen).unwrap().base().row(node));
            assert_eq!(case.expected()["map"][site][name], model.map(seen).unwrap().state.base[node]);
        }
    }
}

#[test]
fn a_tree_with_gaussian_emissions() {
    let case = case("chains", "tree_gaussian");
    let p = case.params();
    let limbs: Vec<_> = whole(&p["parent"]).into_iter().enumerate().skip(1).collect();
    let params =
        TreeParams { w_root: table(&p["initial"]), w: table(&p["transition"]), x: normals(&p["mean"], &p["var"]) };
    let (tree, seen) = (Tree::from_params(TreeSizes { k: 3 }, params).unwrap(), Tree::evidence(limbs).x(case.rows()));
    let (belief, best) = (tree.marginals(&seen).unwrap(), tree.map(&seen).unwrap());
    case.check("log_likelihood", [&belief.ln_score()]);
    case.check("posterior", belief.w());
    case.check("map_log_joint", [&best.ln_score]);
    assert_eq!(best.state.w.to_vec(), whole(&case.expected()["map"]));
}

model! {
    struct Linear { size n, d; plate t { w[t]: [f64; n]; x[t]: [f64; d]; w[t] <- w[t - 1]; x[t] <- w[t]; } }

    struct Tracker {
        plate t { given u[t]: [f64; 2]; w[t]: [f64; 4]; x[t]: [f64; 2]; w[0] ~ Normal; w[t] <- w[t - 1], u[t]; x[t] <- w[t]; }
    }
}

pub fn linear_map(weights: &Value, cov: &Value) -> Normal {
    Normal::new(vec![0.0; array(cov).shape()[0]], array(cov)).with_weights(array(weights))
}

fn linear(case: &Case) -> (LinearSizes, LinearParams) {
    let p = case.params();
    let params = LinearParams {
        w_0: Normal::new(array(&p["m0"]), array(&p["P0"])),
        w: linear_map(&p["A"], &p["Q"]),
        x: linear_map(&p["C"], &p["R"]),
    };
    (LinearSizes { n: params.w.mean.len(), d: params.x.mean.len() }, params)
}

macro_rules! check_kalman {
    ($case:expr, $model:expr, $seen:expr, $steps:expr) => {{
        let (belief, mut filter) = ($model.marginals(&$seen).unwrap(), $model.filter());
        let filtered: Vec<_> = $steps.map(|step| filter.step(&step).unwrap()).collect();
        $case.check("log_likelihood", [&belief.ln_score()]);
        $case.check("log_likelihood", [&filter.ln_score()]);
        $case.check_steps("filtered_mean", |t| filtered[t].w().mean.to_vec());
        $case.check_steps("filtered_cov", |t| filtered[t].w().cov.flatten().to_vec());
        $case.check_steps("smoothed_mean", |t| belief.w().mean.row(t).to_vec());
        $case.check_steps("smoothed_cov", |t| belief.w().cov.slice(s![t, .., ..]).flatten().to_vec());
    }};
}

#[test]
fn kalman_filters_and_smoothers() {
    for case in
        cases("chains", &["kalman_nile", "kalman_vague_prior"]).into_iter().filter(|case| case.0["kind"] == "kalman")
    {
        let ((sizes, params), rows) = (linear(&case), case.rows());
        let model = Linear::from_params(sizes, params).unwrap();
        check_kalman!(case, model, Linear::evidence().x(&rows), rows.outer_iter().map(|x| Linear::step().x(x)));
    }
    for case in cases("chains", &["kalman_tracker"]) {
        let (LinearParams { w_0, w, x }, rows, u) = (linear(&case).1, case.rows(), array(&case.0["data"]["u"]));
        let weights = gpm::ndarray::concatenate![Axis(1), array(&case.params()["A"]), array(&case.params()["B"])];
        let model = Tracker::from_params(TrackerParams { w_0, w: w.with_weights(weights), x }).unwrap();
        check_kalman!(
            case,
            model,
            Tracker::evidence(&u).x(&rows),
            rows.outer_iter().zip(u.outer_iter()).map(|(x, u)| Tracker::step(u).x(x))
        );
    }
}

#[test]
fn linear_systems_are_learned() {
    for case in cases("chains", &["kalman_em", "kalman_nile_optimum"]) {
        let ((sizes, start), data) = (linear(&case), [Linear::evidence().x(case.rows())]);
        let free = case.0["free"].as_array().unwrap().iter().map(|name| name.as_str().unwrap());
        let field = |name: &str| ["w.weights", "w.cov", "x.weights", "x.cov"]["AQCR".find(name).unwrap()];
        let learner = || Linear::learner(sizes).start(start.clone()).only(free.clone().map(field));
        let is_recipe = case.0["kind"] == "kalman_em";
        let fit = if is_recipe { ten_steps(&case, learner, &data) } else { learner().fit(&data).unwrap() };
        let LinearParams { w_0, w, x } = fit.model.params();
        assert_eq!((w_0, &w.mean, &x.mean), (start.w_0.clone(), &start.w.mean, &start.x.mean));
        for (name, learned) in
            free.clone().map(|name| (name, [&w.weights, &w.cov, &x.weights, &x.cov]["AQCR".find(name).unwrap()]))
        {
            if is_recipe { case.check_learned(name, learned) } else { case.check(name, learned) }
        }
        if !is_recipe {
            case.check("log_likelihood", [&fit.ln_likelihood]);
        }
    }
}
