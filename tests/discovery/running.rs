//! Threads, progress, the bootstrap, and what becomes of a result.

use std::ops::ControlFlow;

use gpm::{Dataset, Network, Pc, Score, StructureSearch};

use crate::oracle::{Plain, assert_near, assert_refused};

fn on_threads<T: Send>(threads: usize, work: impl FnOnce() -> T + Send) -> T {
    rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(work)
}

#[test]
fn one_seed_gives_one_graph_on_any_number_of_threads() {
    let mut gapped = Plain::draw(&[2, 3, 2, 0], 700, 1);
    gapped.columns[1][100..300].fill(f64::NAN);
    // The weights make each family slow enough to be shared among threads.
    let long = Plain::draw(&[2, 3, 2, 2, 0, 0], 30_000, 2).weighted(3);
    for table in [gapped.dataset(), long.dataset()] {
        let all = || {
            let searches =
                [StructureSearch::new().patience(10), StructureSearch::exact(), StructureSearch::pc(Pc::default())];
            let found =
                searches.map(|search| search.seed(5).run(&table).map(|found| (found.graph, found.score)).unwrap());
            (found, StructureSearch::hill_climbing().seed(5).bootstrap(&table, 4).unwrap().to_string())
        };
        assert_eq!(on_threads(1, all), on_threads(3, all));
    }
}

#[test]
fn a_search_that_is_stopped_gives_its_best_graph_so_far() {
    let table = Plain::draw(&[2, 3, 2, 4, 3, 2, 2, 3], 600, 3).dataset();
    let searches = || {
        [StructureSearch::new(), StructureSearch::tabu(), StructureSearch::exact(), StructureSearch::pc(Pc::default())]
    };
    for allowed in [0, 2] {
        for search in searches() {
            let mut reports = Vec::new();
            let report = |progress: gpm::SearchProgress| {
                reports.push(progress);
                if reports.len() > allowed { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            };
            let found = search.progress(report).run(&table).unwrap();
            assert!(found.stopped == (reports.len() > allowed) && (1..=allowed + 1).contains(&reports.len()));
            assert_near(found.score, table.score(&found.graph, Score::Bic).unwrap());
            reports
                .get(allowed)
                .and_then(|last| last.score)
                .into_iter()
                .for_each(|score| assert_near(found.score, score));
        }
    }
    assert!(
        searches().into_iter().all(|search| !search
            .progress(|_| ControlFlow::Continue(()))
            .run(&table)
            .unwrap()
            .stopped)
    );
}

/// `wet` is `rain` or `sprinkler`, `cloud` mostly agrees with `rain`, and `coin` has nothing to do with any.
fn lawn() -> Dataset {
    let column = |value: fn(usize) -> bool| (0..800).map(value);
    let columns = [
        ("rain", column(|row| row % 2 == 0)),
        ("sprinkler", column(|row| row % 4 < 2)),
        ("wet", column(|row| row % 4 < 3)),
        ("cloud", column(|row| (row % 2 == 0) != (row < 160))),
        ("coin", column(|row| row % 8 < 4)),
    ];
    columns.into_iter().fold(Dataset::new(), |table, (name, cells)| table.with_categories(name, cells).unwrap())
}

#[test]
fn the_bootstrap_tells_sure_arrows_from_those_that_the_data_cannot_orient() {
    let strengths = StructureSearch::new().bootstrap(&lawn(), 40).unwrap();
    let pair =
        |child: &str, parent: &str| strengths.iter().find(|pair| (pair.parent, pair.child) == (parent, child)).unwrap();
    assert!(pair("wet", "rain").strength == 1.0 && pair("wet", "sprinkler").direction > 0.9);
    assert!(
        strengths.iter().any(|pair| [pair.parent, pair.child].contains(&"cloud") && (pair.direction - 0.5).abs() < 0.1)
    );
    assert!(strengths.strength("coin", "wet").unwrap() < 0.2 && strengths.resamples() == 40);

    let consensus = strengths.consensus(0.5).unwrap();
    assert_eq!(
        consensus.equivalence_class().unwrap().to_string(),
        "rain -> wet, sprinkler -> wet, rain -- cloud, coin"
    );
    assert_eq!(lawn().network_of(&consensus).unwrap().fit(&lawn()).unwrap().free_parameters, 9);
    assert_eq!(strengths.picture(0.5).unwrap().to_svg().unwrap().matches(">1.00<").count(), 3);
    assert_refused(strengths.consensus(50.0), "between 0 and 1");
    assert_refused(StructureSearch::new().bootstrap(&lawn(), 0), "`resamples`");
    let stopped = StructureSearch::new().progress(|_| ControlFlow::Break(())).bootstrap(&lawn(), 40).unwrap();
    assert_eq!(stopped.resamples(), 1);
}

#[test]
fn a_result_prints_fits_and_saves() {
    let found = StructureSearch::new().tier(["cloud"]).tier(["rain"]).run(&lawn()).unwrap();
    assert!(found.to_string().ends_with("\nsprinkler\ncloud\ncoin\nrain <- cloud\nwet <- rain, sprinkler"), "{found}");
    assert!(found.to_declaration("Lawn").unwrap().contains("wet <- rain, sprinkler;"));

    let model = found.fit(&lawn()).unwrap().model;
    let folder = tempfile::tempdir().unwrap();
    model.save(folder.path().join("lawn.json")).unwrap();
    let loaded = Network::load(folder.path().join("lawn.json")).unwrap();
    let belief = loaded.marginals(&loaded.evidence([("cloud", "true")]).unwrap()).unwrap();
    assert_near(belief.probability("rain", "true").unwrap(), (320.0 + 0.25) / (400.0 + 0.5));
}

#[test]
fn a_consensus_does_not_depend_on_the_order_of_the_columns() {
    for seed in 0..20 {
        let table = Plain::draw(&[2, 3, 2, 2, 3, 2], 150, seed).dataset();
        let reversed = table.select(table.variables().collect::<Vec<_>>().iter().rev()).unwrap();
        let [one, other] = [table, reversed]
            .map(|table| StructureSearch::hill_climbing().bootstrap(&table, 6).unwrap().consensus(0.3).unwrap());
        assert_eq!(one, other);
    }
}
