//! The cases of kind `ep` in `hierarchies.json`, under the default settings.

use gpm::ndarray::{Array2, s};
use gpm::prelude::*;

use crate::series::{Case, case, cases, own_columns, whole};

const NOISE: f64 = std::f64::consts::SQRT_2 * 25.0 / 6.0;

model! {
    struct Skills {
        size m;
        plate p in m { skill[p]: f64; skill[p] = Normal { mean: 25, cov: 625 / 9 }; }
        plate g { given a[g], b[g]: 0..m; won[g]: bool; won[g] = Probit { score: (skill[a[g]] - skill[b[g]]) / NOISE }; }
    }

    struct LogisticWells {
        w: [f64; 5];
        w = Normal { mean: 0, cov: 6.25 };
        plate i { given x[i]: [f64; 5]; switched[i]: bool; switched[i] = Logistic { score: dot(w, x[i]) }; }
    }

    struct ProbitWells {
        w: [f64; 5];
        w = Normal { mean: 0, cov: 6.25 };
        plate i { given x[i]: [f64; 5]; switched[i]: bool; switched[i] = Probit { score: dot(w, x[i]) }; }
    }
}

fn check_skills(case: &Case, a: Vec<usize>, b: Vec<usize>, won: Vec<bool>) {
    let model = Skills::new(SkillsSizes { m: case.expected()["skill_mean"].as_array().unwrap().len() }).unwrap();
    let belief = model.marginals_with(Ep::default(), &Skills::evidence(a, b).won(won)).unwrap();
    assert!(belief.quality.converged && belief.quality.iterations < 40, "{}", belief.quality);
    case.check("skill_mean", belief.skill().mean);
    case.check("skill_sd", &belief.skill().cov.sqrt());
    case.check("log_likelihood", &belief.ln_score());
}

#[test]
fn a_few_games_give_the_reference_ratings() {
    for case in cases("hierarchies", &["skill_one_game", "south_america_ep"]) {
        let [winners, losers] = ["winner", "loser"].map(|side| whole(&case.0["data"][side]));
        let won = vec![true; winners.len()];
        check_skills(&case, winners, losers, won);
    }
}

#[test]
fn all_internationals_give_the_reference_ratings() {
    let case = case("hierarchies", "football_ep");
    let games = own_columns(&case.0["data"]);
    let decided = || games.rows().into_iter().filter(|game| game[3] != game[4]);
    let [home, away] = [1, 2].map(|column| decided().map(|game| game[column] as usize).collect());
    check_skills(&case, home, away, decided().map(|game| game[3] > game[4]).collect());
}

/// The inputs and the outcomes.
fn wells(case: &Case) -> (Array2<f64>, Vec<bool>) {
    let stride = if case.id().contains("few") { 100 } else { 1 };
    let mut rows = own_columns(&case.0["data"]).slice(s![..;stride, ..]).to_owned();
    let switched = rows.column(0).iter().map(|&flag| flag == 1.0).collect();
    rows.column_mut(0).fill(1.0);
    (rows / gpm::ndarray::arr1(&[1.0, 100.0, 1.0, 4.0, 1.0]), switched)
}

#[test]
fn a_logistic_regression_has_the_reference_weights() {
    for case in cases("hierarchies", &["wells_logistic_ep", "wells_logistic_few_ep"]) {
        let (x, switched) = wells(&case);
        let seen = LogisticWells::evidence(x).switched(switched);
        let belief = LogisticWells::new().marginals_with(Ep::default(), &seen).unwrap();
        assert!(belief.quality.converged, "{}", belief.quality);
        case.check("w_mean", belief.w().mean);
        case.check("w_cov", belief.w().cov);
        case.check("log_likelihood", &belief.ln_score());
    }
}

#[test]
fn a_probit_regression_has_the_reference_weights() {
    for case in cases("hierarchies", &["wells_probit_ep", "wells_probit_few_ep"]) {
        let (x, switched) = wells(&case);
        let seen = ProbitWells::evidence(x).switched(switched);
        let belief = ProbitWells::new().marginals_with(Ep::default(), &seen).unwrap();
        assert!(belief.quality.converged, "{}", belief.quality);
        case.check("w_mean", belief.w().mean);
        case.check("w_cov", belief.w().cov);
        case.check("log_likelihood", &belief.ln_score());
    }
}
