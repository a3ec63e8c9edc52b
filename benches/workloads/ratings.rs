//! Ratings by expectation propagation, on the 18,425 decided internationals.

use std::hint::black_box;

use gpm::Csv;
use gpm::prelude::*;

use crate::data::{number, path, reference};
use crate::measure;

pub const ALL: [&str; 2] = ["skill_ep_football", "skill_ep_football_whole"];

const NOISE: f64 = std::f64::consts::SQRT_2 * 25.0 / 6.0;

model! {
    struct Skills {
        size m;
        plate p in m { skill[p]: f64; skill[p] = Normal { mean: 25, cov: 625 / 9 }; }
        plate g { given a[g], b[g]: 0..m; won[g]: bool; won[g] = Probit { score: (skill[a[g]] - skill[b[g]]) / NOISE }; }
    }
}

/// Each game so many times.
fn games(copies: usize) -> SkillsEvidence {
    let file = Csv::new(path("data/hierarchies/football.csv"));
    let games = file.read_numbers(&["home", "away", "home_goals", "away_goals"]).unwrap();
    let decided = || (0..copies).flat_map(|_| games.rows()).filter(|game| game[2] != game[3]);
    let [home, away] = [0, 1].map(|column| decided().map(|game| game[column] as usize).collect::<Vec<_>>());
    Skills::evidence(home, away).won(decided().map(|game| game[2] > game[3]).collect::<Vec<_>>())
}

/// An operation of the first workload is one sweep, with its solution for the means, averaged over a default run to convergence.
/// One of the second is that whole query.
pub fn time(workload: &str) -> Option<f64> {
    let model = Skills::new(SkillsSizes { m: 320 }).unwrap();
    if let Some(copies) = workload.strip_prefix("growth/games/") {
        let seen = games(copies.parse().ok()?);
        return Some(measure(1, || assert!(model.marginals_with(Ep::default(), &seen).unwrap().quality.converged)));
    }
    ALL.contains(&workload).then_some(())?;
    let seen = games(1);
    let rate = |method: Ep| black_box(model.marginals_with(method, black_box(&seen)).unwrap());

    let belief = rate(Ep::default());
    let all = reference("hierarchies");
    let case = all["cases"].as_array().unwrap().iter().find(|case| case["id"] == "football_ep").unwrap();
    let means = case["expected"]["skill_mean"].as_array().unwrap().iter().zip(belief.skill().mean.to_vec());
    let worst = means.map(|(expected, found)| (number(expected) - found).abs()).fold(0.0, f64::max);
    assert!(belief.quality.converged && worst < 1e-5, "a mean is off by {worst}");

    let whole = measure(1, || _ = rate(Ep::default()));
    if workload.ends_with("whole") {
        return Some(whole);
    }
    let first = measure(1, || _ = rate(Ep::default().max_iterations(1)));
    Some((whole - first) / (belief.quality.iterations - 1) as f64)
}
