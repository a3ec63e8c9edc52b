//! Structure search, on tables that are already in memory. No count or score is kept from one operation to the next.

use std::hint::black_box;
use std::ops::ControlFlow;

use gpm::{Csv, Dataset, Discovery, Pc, StructureSearch};
use serde_json::Value;

use crate::data::{number, path, reference};
use crate::measure;

pub const ALL: [&str; 14] = [
    "hc/alarm",
    "hc/hepar2",
    "hc/andes",
    "hc/pigs",
    "tabu/alarm",
    "search/alarm",
    "pc/alarm",
    "pc/hepar2",
    "chow_liu/link",
    "gaussian_hc/ecoli70",
    "bootstrap/alarm",
    "default_search/alarm",
    "default_search/pigs",
    "exact_search/child",
];

/// `search` is the mean over this many seeds.
const SEEDS: u64 = 8;

pub fn time(workload: &str) -> Option<f64> {
    let (kind, name) = workload.split_once('/')?;
    let known = || reference("structure_learning")["tables"][name].take();
    let csv = || Csv::new(path(known()["file"].as_str().unwrap()));
    let table = || csv().read().unwrap();
    Some(match kind {
        "hc" => climb(&table(), StructureSearch::hill_climbing, worst_climb(&known())),
        "gaussian_hc" => climb(&csv().read_mixed().unwrap(), StructureSearch::hill_climbing, worst_climb(&known())),
        "tabu" => climb(&table(), StructureSearch::tabu, worst_climb(&known())),
        "default_search" => climb(&table(), StructureSearch::new, number(&known()["best_peer"]["bic"]["value"])),
        "exact_search" => climb(&table(), StructureSearch::exact, number(&known()["optimum"]["bic"]["score"])),
        "search" => reach(&table(), number(&known()["peers"]["bnlearn/hc_restarts"]["bic"])),
        "pc" => {
            let edges = known()["pc_skeleton"]["edges"].as_array().unwrap().len();
            checked(&table(), || StructureSearch::pc(Pc::default()), |found| found.graph.arrows().len() == edges)
        }
        "chow_liu" => {
            let (table, expected) = (table(), number(&known()["chow_liu"]["ln_likelihood"]));
            let ln_likelihood = |found: &Discovery| table.score(&found.graph, gpm::Score::LnLikelihood).unwrap();
            checked(&table, StructureSearch::chow_liu, |found| (ln_likelihood(found) - expected).abs() < 1e-5)
        }
        "bootstrap" => {
            let table = table();
            let strengths = || StructureSearch::hill_climbing().bootstrap(black_box(&table), 20).unwrap();
            assert!(strengths().iter().filter(|pair| pair.strength > 0.9).count() > table.variables().len() / 2);
            measure(1, || _ = black_box(strengths()))
        }
        _ => return None,
    })
}

/// The lowest BIC at which a peer's hill climbing ends.
fn worst_climb(known: &Value) -> f64 {
    let climbs = known["peers"].as_object().unwrap().iter().filter(|(peer, _)| peer.ends_with("/hc"));
    climbs.map(|(_, peer)| number(&peer["bic"])).fold(0.0, f64::min)
}

fn checked(table: &Dataset, search: fn() -> StructureSearch<'static>, is_right: impl Fn(&Discovery) -> bool) -> f64 {
    let found = search().run(table).unwrap();
    assert!(is_right(&found), "{found}");
    measure(1, || _ = black_box(search().run(black_box(table))))
}

fn climb(table: &Dataset, search: fn() -> StructureSearch<'static>, least: f64) -> f64 {
    checked(table, search, |found| found.score >= least - 1e-3)
}

/// The default search, stopped once it has a score.
fn reach(table: &Dataset, wanted: f64) -> f64 {
    let stop = |progress: gpm::SearchProgress| match progress.score {
        Some(score) if score >= wanted - 1e-3 => ControlFlow::Break(()),
        _ => ControlFlow::Continue(()),
    };
    let search = |seed| StructureSearch::new().seed(seed).progress(stop).run(black_box(table)).unwrap();
    measure(SEEDS as usize, || (0..SEEDS).for_each(|seed| assert!(search(seed).score >= wanted - 1e-3)))
}
