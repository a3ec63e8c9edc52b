//! Exact and variational answers for models whose parameters are random.

use gpm::ndarray::{Array1, Array2};
use gpm::prelude::*;
use gpm::{Approximate, EvidenceBound};

use crate::corpora::{self, Topics, TopicsPartialState, TopicsSizes};
use crate::data::path;
use crate::series::{Case, case, cases, flat, own_columns, whole};

const FILE: &str = "hierarchies";
const MEAN: [f64; 2] = [3.0, 70.0];
const SCALE: [f64; 2] = [0.5, 0.005];

fn favour(truth: usize, k: usize) -> Vec<f64> {
    (0..k).map(|label| if label == truth { 5.0 } else { 1.0 }).collect()
}

model! {
    struct Coin { bias: f64; bias = Beta { a: 2, b: 3 }; plate i { flip[i]: bool; flip[i] = bias; } }

    struct Chains {
        first: [f64; 4];
        first = Dirichlet { alpha: 1 };
        plate s in 4 { moves[s]: [f64; 4]; moves[s] = Dirichlet { alpha: 0.5 }; }
        plate d { plate t per d { x[d, t]: 0..4; x[d, 0] = first; x[d, t] = moves[x[d, t - 1]]; } }
    }

    struct Cloud {
        tight: [[f64; 2]; 2];
        centre: [f64; 2];
        tight = Wishart { dof: 4, scale: SCALE };
        centre = Normal { mean: MEAN, precision: 0.1 * tight };
        plate i { x[i]: [f64; 2]; x[i] = Normal { mean: centre, precision: tight }; }
    }

    struct Schools {
        mu, tau: f64;
        mu = Normal { mean: 0, cov: 25 };
        tau = Gamma { shape: 1, rate: 10 };
        plate j {
            given se[j]: f64;
            effect[j], score[j]: f64;
            effect[j] = Normal { mean: mu, precision: tau };
            score[j] = Normal { mean: effect[j], cov: se[j].powi(2) };
        }
    }

    struct HalfCauchy {
        mu, tau, r: f64;
        mu = Normal { mean: 0, cov: 25 };
        r = Gamma { shape: 0.5, rate: 1 / 25 };
        tau = Gamma { shape: 0.5, rate: r };
        plate j {
            given se[j]: f64;
            effect[j], score[j]: f64;
            effect[j] = Normal { mean: mu, precision: tau };
            score[j] = Normal { mean: effect[j], cov: se[j].powi(2) };
        }
    }

    struct Radon {
        size m;
        mu, slope, between, within: f64;
        mu = Normal { mean: 0, cov: 100 };
        slope = Normal { mean: 0, cov: 100 };
        between = Gamma { shape: 1, rate: 0.1 };
        within = Gamma { shape: 1, rate: 0.1 };
        plate j in m { level[j]: f64; level[j] = Normal { mean: mu, precision: between }; }
        plate i {
            given county[i]: 0..m;
            given floor[i]: f64;
            y[i]: f64;
            y[i] = Normal { mean: level[county[i]] + slope * floor[i], precision: within };
        }
    }

    struct Clusters {
        size k;
        given alpha: f64;
        share: [f64; k];
        share = Dirichlet { alpha: alpha };
        plate c in k {
            tight[c]: [[f64; 2]; 2];
            centre[c]: [f64; 2];
            tight[c] = Wishart { dof: 4, scale: SCALE };
            centre[c] = Normal { mean: MEAN, precision: 0.1 * tight[c] };
        }
        plate i {
            z[i]: 0..k;
            x[i]: [f64; 2];
            z[i] = share;
            x[i] = Normal { mean: centre[z[i]], precision: tight[z[i]] };
        }
    }

    struct LooseClusters {
        share: [f64; 2];
        share = Dirichlet { alpha: 1 };
        plate c in 2 {
            tight[c]: [[f64; 2]; 2];
            centre[c]: [f64; 2];
            tight[c] = Wishart { dof: 4, scale: SCALE };
            centre[c] = Normal { mean: MEAN, cov: [4, 400] };
        }
        plate i {
            z[i]: 0..2;
            x[i]: [f64; 2];
            z[i] = share;
            x[i] = Normal { mean: centre[z[i]], precision: tight[z[i]] };
        }
    }

    struct Crowd {
        size items, raters, k;
        share: [f64; k];
        share = Dirichlet { alpha: 1 };
        plate r in raters { plate c in k { says[r, c]: [f64; k]; says[r, c] = Dirichlet { alpha: favour(c, k) }; } }
        plate i in items { truth[i]: 0..k; truth[i] = share; }
        plate n {
            given item[n]: 0..items;
            given rater[n]: 0..raters;
            label[n]: 0..k;
            label[n] = says[rater[n], truth[item[n]]];
        }
    }
}

fn indices(numbers: impl IntoIterator<Item = f64>) -> Vec<usize> {
    numbers.into_iter().map(|number| number as usize).collect()
}

/// The references run to their fixed points.
fn thorough() -> Variational {
    Variational::default().tolerance(1e-9).max_iterations(5000)
}

fn check_bound<T>(case: &Case, belief: &Approximate<T, EvidenceBound>) {
    assert!(belief.quality.converged);
    case.check("bound", [&belief.ln_score().unwrap()]);
    if case.expected().get("bound_trace").is_some() {
        case.check("bound_trace", &belief.quality.trace[..10]);
    }
}

#[test]
fn a_coin_has_a_beta_posterior() {
    let case = case(FILE, "coin");
    let flips: Vec<_> =
        flat(&case.0["data"]["flip"]).iter().map(|&flip| (!flip.is_nan()).then_some(flip == 1.0)).collect();
    let belief = Coin::new().marginals(&Coin::evidence().flip(&flips)).unwrap();
    let (bias, law) = (belief.bias(), belief.bias().law().unwrap());
    let gap = flips.iter().position(Option::is_none).unwrap();
    let found = [law.a, law.b, bias.mean, bias.cov, belief.flip()[[gap, 1]], belief.ln_score()];
    for (key, found) in
        ["bias_a", "bias_b", "bias_mean", "bias_var", "gap_true", "log_likelihood"].into_iter().zip(found)
    {
        case.check(key, [&found]);
    }
}

#[test]
fn ragged_chains_count_their_moves() {
    let case = case(FILE, "ragged_chains");
    let bases = indices(own_columns(&case.0["data"]));
    let rows: Vec<_> = whole(&case.0["data"]["cuts"]).windows(2).map(|cut| bases[cut[0]..cut[1]].to_vec()).collect();
    let seen = Chains::evidence().x(rows);
    let belief = Chains::new().marginals(&seen).unwrap();
    case.check("first_alpha", &belief.first().law().unwrap().alpha);
    case.check("move_alpha", belief.moves().law().unwrap().iter().flat_map(|law| &law.alpha));
    case.check("log_likelihood", [&Chains::new().ln_evidence(&seen).unwrap()]);
}

#[test]
fn a_centre_integrates_out_with_the_precision_that_scales_it() {
    let case = case(FILE, "faithful_normal_wishart");
    let belief = Cloud::new().marginals(&Cloud::evidence().x(case.rows())).unwrap();
    let law = belief.tight().law().unwrap();
    case.check("centre_mean", belief.centre().mean);
    case.check("centre_cov", belief.centre().cov);
    case.check("shape_dof", [&law.dof]);
    case.check("shape_scale", &law.scale);
    case.check("log_likelihood", [&belief.ln_score()]);
}

macro_rules! check_schools {
    ($Model:ident, $id:literal) => {{
        let case = case(FILE, $id);
        let rows = case.rows();
        let seen = $Model::evidence(rows.column(1)).score(rows.column(0));
        let belief = $Model::new().marginals_with(Variational::default(), &seen).unwrap();
        check_bound(&case, &belief);
        case.check("mu_mean", [&belief.mu().mean]);
        case.check("mu_sd", [&belief.mu().cov.sqrt()]);
        case.check("effect_mean", belief.effect().mean);
        case.check("effect_sd", &belief.effect().cov.sqrt());
        case.check("tau_shape", [&belief.tau().law().unwrap().shape]);
        case.check("tau_rate", [&belief.tau().law().unwrap().rate]);
        (case, belief)
    }};
}

#[test]
fn eight_schools() {
    check_schools!(Schools, "schools_variational");
    let (case, belief) = check_schools!(HalfCauchy, "schools_half_cauchy_variational");
    case.check("r_shape", [&belief.r().law().unwrap().shape]);
    case.check("r_rate", [&belief.r().law().unwrap().rate]);
}

#[test]
fn radon_with_and_without_blocks() {
    let methods =
        [("radon_variational", Variational::default()), ("radon_mean_field", Variational::default().without_blocks())];
    for (id, method) in methods {
        let case = case(FILE, id);
        let rows = case.rows();
        let seen = Radon::evidence(indices(rows.column(0).to_vec()), rows.column(1)).y(rows.column(2));
        let belief = Radon::new(RadonSizes { m: 85 }).unwrap().marginals_with(method, &seen).unwrap();
        check_bound(&case, &belief);
        for (name, moments) in [("mu", belief.mu()), ("slope", belief.slope())] {
            case.check(&format!("{name}_mean"), [&moments.mean]);
            case.check(&format!("{name}_sd"), [&moments.cov.sqrt()]);
        }
        case.check("level_mean", belief.level().mean);
        case.check("level_sd", &belief.level().cov.sqrt());
        for (name, law) in [("between", belief.between().law().unwrap()), ("within", belief.within().law().unwrap())] {
            case.check(&format!("{name}_shape"), [&law.shape]);
            case.check(&format!("{name}_rate"), [&law.rate]);
        }
    }
}

/// Equal shares of the rows, in the order of their first column.
fn by_rank(rows: &Array2<f64>, k: usize) -> Array1<usize> {
    let mut order: Vec<_> = (0..rows.nrows()).collect();
    order.sort_by(|&a, &b| rows[[a, 0]].total_cmp(&rows[[b, 0]]));
    let mut labels = Array1::zeros(order.len());
    order.iter().enumerate().for_each(|(rank, &row)| labels[row] = rank * k / order.len());
    labels
}

#[test]
fn normal_wishart_clusters_follow_the_trace() {
    for case in cases(FILE, &["faithful_variational_2", "faithful_variational_6"]) {
        let (k, alpha) = (whole(&case.params()["k"])[0], flat(&case.params()["alpha"])[0]);
        let rows = case.rows();
        let start = ClustersPartialState { z: Some(by_rank(&rows, k)), ..Default::default() };
        let (model, seen) = (Clusters::new(ClustersSizes { k }).unwrap(), Clusters::evidence(alpha).x(&rows));
        let belief = model.marginals_with(thorough().start(start).plain_sweeps(), &seen).unwrap();
        check_bound(&case, &belief);
        let dofs = belief.tight().law().unwrap().mapv(|law| law.dof);
        case.check("share_alpha", &belief.share().law().unwrap().alpha);
        case.check("centre_mean", belief.centre().mean);
        case.check("shape_dof", &dofs);
        case.check("shape_mean", belief.tight().mean);
        case.check_steps("z", |row| belief.z().row(row).to_vec());
        // Cov centre = scale⁻¹ / (strength · (dof - 3)), in two dimensions.
        let strength = |(c, law): (usize, &gpm::Wishart)| {
            let determinant = law.scale[[0, 0]] * law.scale[[1, 1]] - law.scale[[0, 1]].powi(2);
            law.scale[[1, 1]] / determinant / (belief.centre().cov[[c, 0, 0]] * (law.dof - 3.0))
        };
        case.check(
            "centre_strength",
            &belief.tight().law().unwrap().iter().enumerate().map(strength).collect::<Vec<_>>(),
        );

        for seed in 0..3 {
            case.check(
                "bound",
                [&model.marginals_with(Variational::default().seed(seed), &seen).unwrap().quality.bound],
            );
        }
    }
}

#[test]
fn clusters_with_independent_centres() {
    let case = case(FILE, "faithful_variational_independent");
    let rows = case.rows();
    let start = LooseClustersPartialState { z: Some(by_rank(&rows, 2)), ..Default::default() };
    let seen = LooseClusters::evidence().x(&rows);
    let belief = LooseClusters::new().marginals_with(Variational::default().start(start), &seen).unwrap();
    check_bound(&case, &belief);
    case.check("share_alpha", &belief.share().law().unwrap().alpha);
    case.check("centre_mean", belief.centre().mean);
    case.check("centre_cov", belief.centre().cov);
    case.check("shape_dof", &belief.tight().law().unwrap().mapv(|law| law.dof));
    case.check("shape_mean", belief.tight().mean);
    case.check_steps("z", |row| belief.z().row(row).to_vec());
    check_bound(&case, &LooseClusters::new().marginals_with(Variational::default(), &seen).unwrap());
}

#[test]
fn annotators_follow_the_trace() {
    for case in cases(FILE, &["bluebirds_variational", "anaesthesia_variational"]) {
        let rows = case.rows();
        let [item, rater, label] = [0, 1, 2].map(|column| indices(rows.column(column).to_vec()));
        let [items, raters, k] = [&item, &rater, &label].map(|column| column.iter().max().unwrap() + 1);
        let mut votes = Array2::<usize>::zeros((items, k));
        item.iter().zip(&label).for_each(|(&item, &label)| votes[[item, label]] += 1);
        let commonest = votes.outer_iter().map(|votes| (0..k).rev().max_by_key(|&label| votes[label]).unwrap());
        let start = CrowdPartialState { truth: Some(commonest.collect()), ..Default::default() };

        let (model, seen) =
            (Crowd::new(CrowdSizes { items, raters, k }).unwrap(), Crowd::evidence(item, rater).label(label));
        let belief = model.marginals_with(thorough().start(start).plain_sweeps(), &seen).unwrap();
        check_bound(&case, &belief);
        let says = belief.says().law().unwrap();
        case.check("share_alpha", &belief.share().law().unwrap().alpha);
        case.check_steps("confusion_alpha", |rater| {
            says.row(rater).iter().flat_map(|law| law.alpha.to_vec()).collect()
        });
        case.check("truth", belief.truth());
        if case.expected().get("right").is_some() {
            let truths = gpm::Csv::new(path("data/hierarchies/bluebirds_truth.csv")).read_numbers(&["truth"]).unwrap();
            let right =
                belief.modes().truth.iter().zip(truths).filter(|&(&found, truth)| found == truth as usize).count();
            case.check("right", [&(right as f64)]);
        }
        let unstarted = model.marginals_with(Variational::default(), &seen).unwrap();
        assert!(unstarted.quality.bound > belief.quality.bound - 1e-6, "{}", unstarted.quality);
    }
}

#[test]
fn plain_sweeps_of_topics_follow_the_trace() {
    let case = case(FILE, "reuters_variational");
    let (words, labels) = corpora::reuters_with_labels();
    let (model, seen) =
        (Topics::new(TopicsSizes { k: 20, words: corpora::WORDS }).unwrap(), Topics::evidence().word(words));
    let method = Variational::default().start(TopicsPartialState { z: Some(labels.into()), ..Default::default() });
    let after = |sweeps| model.marginals_with(method.clone().plain_sweeps().max_iterations(sweeps), &seen).unwrap();
    case.check("tokens_by_topic_after_10", &after(10).z().flat().sum_axis(gpm::ndarray::Axis(0)));
    let trace = after(100).quality.trace;
    case.check("bound_trace", &trace[..10]);
    case.check("bound_after_100", [&trace[99]]);
}

#[test]
fn topics_predict_words_that_were_held_out() {
    let case = case(FILE, "reuters_variational_perplexity");
    let (documents, held_out) = corpora::reuters_with_gaps();
    let seen = Topics::evidence().word(documents);
    let model = Topics::new(TopicsSizes { k: 20, words: corpora::WORDS }).unwrap();
    let belief = model.marginals_with(Variational::default(), &seen).unwrap();

    let chances = belief.mix().mean.dot(&belief.topic().mean);
    let lns: Vec<_> = held_out.iter().map(|&(document, word)| chances[[document, word]].ln()).collect();
    assert_eq!(lns.len(), 8438);
    let perplexity = (-lns.iter().sum::<f64>() / lns.len() as f64).exp();
    assert!(perplexity <= 1.05 * flat(&case.expected()["perplexity"])[0], "{perplexity}");
}
