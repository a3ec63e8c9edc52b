//! The true posteriors of `hierarchies.json`, by Gibbs sampling.

use gpm::ndarray::{Array2, Axis, s};
use gpm::prelude::*;
use gpm::{Error, Ragged};

use crate::corpora::{Topics, TopicsSizes, reuters_with_gaps};
use crate::series::{Case, case, flat, own_columns, whole};

const NOISE: f64 = std::f64::consts::SQRT_2 * 25.0 / 6.0;
const ETA: [[f64; 4]; 2] = [[2.0, 1.0, 0.5, 0.5], [0.5, 0.5, 1.0, 2.0]];

fn favour(class: usize) -> [f64; 4] {
    std::array::from_fn(|label| if label == class { 5.0 } else { 1.0 })
}

model! {
    struct Schools {
        mu, tau: f64;  mu = Normal { mean: 0, cov: 25 };  tau = Gamma { shape: 1, rate: 10 };
        plate j { given se[j]: f64;  effect[j], score[j]: f64;
                  effect[j] = Normal { mean: mu, precision: tau };
                  score[j] = Normal { mean: effect[j], cov: se[j].powi(2) }; }
    }
    struct HalfCauchy {
        mu, tau, r: f64;  mu = Normal { mean: 0, cov: 25 };
        r = Gamma { shape: 0.5, rate: 0.04 };  tau = Gamma { shape: 0.5, rate: r };
        plate j { given se[j]: f64;  effect[j], score[j]: f64;
                  effect[j] = Normal { mean: mu, precision: tau };
                  score[j] = Normal { mean: effect[j], cov: se[j].powi(2) }; }
    }
    struct Radon {
        size m;  mu, slope, between, within: f64;
        mu = Normal { mean: 0, cov: 100 };        slope = Normal { mean: 0, cov: 100 };
        between = Gamma { shape: 1, rate: 0.1 };  within = Gamma { shape: 1, rate: 0.1 };
        plate j in m { level[j]: f64; level[j] = Normal { mean: mu, precision: between }; }
        plate i { given county[i]: 0..m;  given floor[i]: f64;  y[i]: f64;
                  y[i] = Normal { mean: level[county[i]] + slope * floor[i], precision: within }; }
    }
    struct Crowd {
        size items, raters;  share: [f64; 4];  share = Dirichlet { alpha: 1 };
        plate r in raters { plate c in 4 { says[r, c]: [f64; 4]; says[r, c] = Dirichlet { alpha: favour(c) }; } }
        plate i in items { truth[i]: 0..4; truth[i] = share; }
        plate n { given item[n]: 0..items;  given rater[n]: 0..raters;  label[n]: 0..4;
                  label[n] = says[rater[n], truth[item[n]]]; }
    }
    struct Tiny {
        plate c in 2 { topic[c]: [f64; 4]; topic[c] = Dirichlet { alpha: ETA[c] }; }
        plate d { mix[d]: [f64; 2];  mix[d] = Dirichlet { alpha: [0.8, 0.4] };
                  plate n per d { z[d, n]: 0..2; z[d, n] = mix[d]; word[d, n]: 0..4; word[d, n] = topic[z[d, n]]; } }
    }
    struct LogisticWells {
        w: [f64; 5];  w = Normal { mean: 0, cov: 6.25 };
        plate i { given x[i]: [f64; 5]; switched[i]: bool; switched[i] = Logistic { score: dot(w, x[i]) }; }
    }
    struct ProbitWells {
        w: [f64; 5];  w = Normal { mean: 0, cov: 6.25 };
        plate i { given x[i]: [f64; 5]; switched[i]: bool; switched[i] = Probit { score: dot(w, x[i]) }; }
    }
    struct Skills {
        size m;  plate p in m { skill[p]: f64; skill[p] = Normal { mean: 25, cov: 625 / 9 }; }
        plate g { given a[g], b[g]: 0..m; won[g]: bool; won[g] = Probit { score: (skill[a[g]] - skill[b[g]]) / NOISE }; }
    }
}

fn posterior(id: &str) -> Case {
    case("hierarchies", id)
}

fn table(case: &Case) -> Array2<f64> {
    own_columns(&case.0["data"])
}

fn states(table: &Array2<f64>, column: usize) -> Vec<usize> {
    table.column(column).iter().map(|&state| state as usize).collect()
}

/// Checks the mean and the deviation of each coordinate of a variable.
#[track_caller]
fn check_moments<'a>(
    case: &Case,
    name: &str,
    means: impl IntoIterator<Item = &'a f64>,
    variances: impl IntoIterator<Item = &'a f64>,
) {
    case.check(&format!("{name}_mean"), means);
    case.check(&format!("{name}_sd"), &variances.into_iter().map(|variance| variance.sqrt()).collect::<Vec<_>>());
}

#[test]
fn eight_schools_have_their_posterior() -> Result<(), Error> {
    let case = posterior("schools");
    let data = table(&case);
    let seen = Schools::evidence(data.column(1).to_vec()).score(data.column(0).to_vec());
    let belief = Schools::new().marginals_with(Gibbs::default(), &seen)?;
    check_moments(&case, "mu", [&belief.mu().mean], [&belief.mu().cov]);
    check_moments(&case, "tau", [&belief.tau().mean], [&belief.tau().cov]);
    check_moments(&case, "effect", belief.effect().mean, belief.effect().cov);
    Ok(())
}

#[test]
fn eight_schools_have_their_posterior_under_a_half_cauchy() -> Result<(), Error> {
    let case = posterior("schools_half_cauchy");
    let data = table(&case);
    let seen = HalfCauchy::evidence(data.column(1).to_vec()).score(data.column(0).to_vec());
    let draws = HalfCauchy::new().samples_with(Gibbs::default().thin(20), &seen)?;
    let belief = draws.marginals()?;
    check_moments(&case, "mu", [&belief.mu().mean], [&belief.mu().cov]);
    check_moments(&case, "effect", belief.effect().mean, belief.effect().cov);
    let spreads: gpm::ndarray::Array1<_> = draws.map(|draw| draw.tau.sqrt().recip()).collect();
    check_moments(&case, "spread", &spreads.mean(), [&spreads.var(1.0)]);
    Ok(())
}

#[test]
fn radon_has_its_posterior() -> Result<(), Error> {
    let case = posterior("radon");
    let data = table(&case);
    let seen = Radon::evidence(states(&data, 0), data.column(1).to_vec()).y(data.column(2).to_vec());
    let belief = Radon::new(RadonSizes { m: 85 })?.marginals_with(Gibbs::default(), &seen)?;
    check_moments(&case, "mu", [&belief.mu().mean], [&belief.mu().cov]);
    check_moments(&case, "slope", [&belief.slope().mean], [&belief.slope().cov]);
    check_moments(&case, "between", [&belief.between().mean], [&belief.between().cov]);
    check_moments(&case, "within", [&belief.within().mean], [&belief.within().cov]);
    check_moments(&case, "level", belief.level().mean, belief.level().cov);
    Ok(())
}

#[test]
fn the_anaesthetists_grades_have_their_posterior_near_the_majority_vote() -> Result<(), Error> {
    let case = posterior("anaesthesia");
    let data = table(&case);
    let [item, rater, label] = [0, 1, 2].map(|column| states(&data, column));
    let votes =
        |patient: usize, grade: usize| item.iter().zip(&label).filter(|vote| *vote == (&patient, &grade)).count();
    let majority: Vec<_> = (0..45).map(|patient| (0..4).max_by_key(|&grade| votes(patient, grade)).unwrap()).collect();
    let start = CrowdPartialState { truth: Some(majority.into()), ..Default::default() };
    let seen = Crowd::evidence(item, rater).label(label);
    let belief =
        Crowd::new(CrowdSizes { items: 45, raters: 5 })?.marginals_with(Gibbs::default().start(start), &seen)?;
    case.check("truth", belief.truth());
    Ok(())
}

#[test]
fn a_tiny_corpus_has_its_enumerated_posterior() -> Result<(), Error> {
    let case = posterior("topics_tiny");
    assert_eq!(flat(&case.params()["eta"]), ETA.as_flattened());
    let words: Vec<Vec<usize>> = serde_json::from_value(case.0["data"]["word"].clone()).unwrap();
    let belief = Tiny::new().marginals_with(Gibbs::default(), &Tiny::evidence().word(words))?;
    case.check("z_is_1", belief.z().flat().column(1));
    case.check("mix_mean", belief.mix().mean);
    case.check("topic_mean", belief.topic().mean);
    Ok(())
}

/// The inputs and the outcome of every `step`th household.
fn wells(case: &Case, step: isize) -> (Array2<f64>, Vec<bool>) {
    let mut x = table(case).slice(s![..;step, ..]).to_owned();
    let switched = x.column(0).iter().map(|&switched| switched == 1.0).collect();
    x.column_mut(0).fill(1.0);
    (x / gpm::ndarray::array![1.0, 100.0, 1.0, 4.0, 1.0], switched)
}

#[test]
fn logistic_weights_have_their_posterior() -> Result<(), Error> {
    for (id, step) in [("wells_logistic", 1), ("wells_logistic_few", 100)] {
        let case = posterior(id);
        let (x, switched) = wells(&case, step);
        let belief =
            LogisticWells::new().marginals_with(Gibbs::default(), &LogisticWells::evidence(x).switched(switched))?;
        check_moments(&case, "w", belief.w().mean, belief.w().cov.diag());
    }
    Ok(())
}

#[test]
fn probit_weights_have_their_posterior() -> Result<(), Error> {
    for (id, step) in [("wells_probit", 1), ("wells_probit_few", 100)] {
        let case = posterior(id);
        let (x, switched) = wells(&case, step);
        let belief =
            ProbitWells::new().marginals_with(Gibbs::default(), &ProbitWells::evidence(x).switched(switched))?;
        check_moments(&case, "w", belief.w().mean, belief.w().cov.diag());
    }
    Ok(())
}

#[test]
fn south_american_teams_have_their_posterior() -> Result<(), Error> {
    let case = posterior("south_america");
    let [winner, loser] = ["winner", "loser"].map(|side| whole(&case.0["data"][side]));
    let seen = Skills::evidence(winner, loser).won([true; 32]);
    let belief = Skills::new(SkillsSizes { m: 10 })?.marginals_with(Gibbs::default(), &seen)?;
    check_moments(&case, "skill", belief.skill().mean, belief.skill().cov);
    Ok(())
}

/// The chance of each word that was left out, given the topics of the others.
fn chances(z: &Ragged<gpm::ndarray::Array1<usize>>, words: &[Vec<Option<usize>>], gaps: &[(usize, usize)]) -> Vec<f64> {
    let mut mix = Array2::from_elem((395, 20), 0.1);
    let mut topic = Array2::from_elem((4258, 20), 0.05);
    for (document, words) in words.iter().enumerate() {
        for (&z, word) in z.row(document).iter().zip(words) {
            if let &Some(word) = word {
                mix[[document, z]] += 1.0;
                topic[[word, z]] += 1.0;
            }
        }
    }
    let mix = &mix / mix.sum_axis(Axis(1)).insert_axis(Axis(1));
    let topic = &topic / topic.sum_axis(Axis(0));
    gaps.iter().map(|&(document, word)| mix.row(document).dot(&topic.row(word))).collect()
}

fn perplexity(chances: &[f64]) -> f64 {
    (-chances.iter().map(|chance| chance.ln()).sum::<f64>() / chances.len() as f64).exp()
}

#[test]
fn topics_predict_held_out_words_as_well_as_the_peers() -> Result<(), Error> {
    let case = posterior("reuters_gibbs_perplexity");
    let (documents, held_out) = reuters_with_gaps();
    assert_eq!(held_out.len(), 8438);
    let model = Topics::new(TopicsSizes { k: 20, words: 4258 })?;
    let chain = Gibbs::default().burn_in(200).thin(10).chain(&model, &Topics::evidence().word(documents.clone()))?;
    let of_draws: Vec<_> = chain.take(30).map(|draw| chances(&draw.z, &documents, &held_out)).collect();
    let averaged: Vec<_> = (0..8438).map(|gap| of_draws.iter().map(|draw| draw[gap]).sum::<f64>() / 30.0).collect();
    for (key, found) in [("last_draw", perplexity(&of_draws[29])), ("averaged", perplexity(&averaged))] {
        let ceiling = flat(&case.expected()[key])[0] * (1.0 + flat(&case.0["tolerance"]["default"]["rel"])[0]);
        assert!(found <= ceiling, "{key}: the perplexity is {found}");
    }
    Ok(())
}
