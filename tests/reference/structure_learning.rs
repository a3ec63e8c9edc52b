//! Scores, tests, trees, skeletons, classes and searches, against other libraries and proven optima.

use std::collections::BTreeSet;

use gpm::{Csv, Dataset, Graph, Network, Pc, Score, StructureSearch};
use serde_json::Value;

use crate::data::{names, number, path, reference};

struct Known {
    name: String,
    table: Dataset,
    facts: Value,
}

fn tables() -> impl Iterator<Item = Known> {
    let Value::Object(tables) = reference("structure_learning")["tables"].take() else { panic!("there are no tables") };
    tables.into_iter().map(|(name, facts)| {
        let csv = Csv::new(path(facts["file"].as_str().unwrap()));
        let is_gaussian = facts["empty_graph"]["bdeu_1"].is_null();
        Known { name, table: if is_gaussian { csv.read_mixed() } else { csv.read() }.unwrap(), facts }
    })
}

fn tables_with(key: &'static str) -> impl Iterator<Item = Known> {
    let is_blank = |value: &Value| value.is_null() || value.as_object().is_some_and(|entries| entries.is_empty());
    let chosen: Vec<_> = tables().filter(|known| !is_blank(&known.facts[key])).collect();
    assert!(!chosen.is_empty(), "no table has `{key}`");
    chosen.into_iter()
}

fn true_graph(name: &str) -> Graph {
    let file = |extension: &str| Some(path(format!("data/networks/{name}.{extension}"))).filter(|file| file.exists());
    if let Some(file) = file("bif").or(file("bif.gz")) {
        return Network::read(file).unwrap().structure().graph().clone();
    }
    let network: Value = serde_json::from_slice(&std::fs::read(file("json").unwrap()).unwrap()).unwrap();
    let arrows: Vec<_> = network["arcs"].as_array().unwrap().iter().map(|arc| (names(arc)[0], names(arc)[1])).collect();
    Graph::directed(&names(&network["nodes"]), &arrows).unwrap()
}

fn skeleton<'a>(pairs: impl IntoIterator<Item = (&'a str, &'a str)>) -> BTreeSet<(&'a str, &'a str)> {
    pairs.into_iter().map(|(a, b)| (a.min(b), a.max(b))).collect()
}

fn listed_skeleton(edges: &Value) -> BTreeSet<(&str, &str)> {
    skeleton(edges.as_array().unwrap().iter().map(|edge| (names(edge)[0], names(edge)[1])))
}

#[track_caller]
fn assert_near(found: f64, expected: &Value, tolerance: f64, what: impl std::fmt::Display) {
    let expected = number(expected);
    assert!((found - expected).abs() <= tolerance * expected.abs(), "{what}: found {found}, expected {expected}");
}

#[test]
fn empty_and_true_graphs_have_their_scores() {
    let scores = [
        ("ln_likelihood", Score::LnLikelihood),
        ("bic", Score::Bic),
        ("bdeu_1", Score::Bdeu(1.0)),
        ("bdeu_10", Score::Bdeu(10.0)),
    ];
    for Known { name, table, facts } in tables() {
        let mut graphs = vec![("empty_graph", Graph::directed(&table.variables().collect::<Vec<_>>(), &[]).unwrap())];
        graphs.extend(facts["true_graph"].is_object().then(|| ("true_graph", true_graph(&name))));
        for (which, graph) in graphs {
            for (key, score) in scores.into_iter().filter(|(key, _)| !facts[which][key].is_null()) {
                let found = table.score(&graph, score).unwrap();
                assert_near(found, &facts[which][key], 1e-11, format_args!("{key} of the {which} of {name}"));
            }
        }
    }
}

#[test]
fn tests_of_independence_have_their_statistics() {
    for Known { name, table, facts } in tables_with("tests") {
        for case in facts["tests"].as_array().unwrap() {
            let (x, y) = (case["x"].as_str().unwrap(), case["y"].as_str().unwrap());
            let test = table.test_independence(x, y, &names(&case["given"])).unwrap();
            let figures = match test.partial_correlation {
                Some(r) => vec![("partial_correlation", r), ("z", test.statistic), ("p", test.p)],
                None => vec![
                    ("g2", test.statistic),
                    ("df", test.freedom),
                    ("p", test.p),
                    ("df_adjusted", test.adjusted_freedom),
                    ("p_adjusted", test.adjusted_p),
                ],
            };
            for (key, found) in figures {
                assert_near(found, &case[key], 1e-8, format_args!("{key} of {case} in {name}"));
            }
        }
    }
}

#[test]
fn pc_finds_the_skeletons() {
    for Known { name, table, facts } in tables_with("pc_skeleton") {
        let found = StructureSearch::pc(Pc::default()).run(&table).unwrap();
        assert_eq!(skeleton(found.graph.arrows()), listed_skeleton(&facts["pc_skeleton"]["edges"]), "{name}");
    }
}

#[test]
fn chow_liu_finds_the_trees() {
    for Known { name, table, facts } in tables_with("chow_liu") {
        let tree = &facts["chow_liu"];
        let found = StructureSearch::chow_liu().score(Score::LnLikelihood).run(&table).unwrap();
        assert_near(found.score, &tree["ln_likelihood"], 1e-11, &name);
        let information = (found.score - number(&facts["empty_graph"]["ln_likelihood"])) / table.len() as f64;
        assert_near(information, &tree["total_information"], 1e-9, &name);
        if tree["unique"] == true && tree["edges"].is_array() {
            assert_eq!(skeleton(found.graph.arrows()), listed_skeleton(&tree["edges"]), "{name}");
        }
    }
}

#[test]
fn published_networks_have_their_equivalence_classes() {
    for (name, expected) in reference("structure_learning")["cpdags"].as_object().unwrap() {
        let class = true_graph(name).equivalence_class().unwrap();
        assert_eq!(class.arrows().len(), expected["directed"], "{name}");
        assert_eq!(skeleton(class.edges()), listed_skeleton(&expected["undirected_edges"]), "{name}");
    }
}

#[test]
fn the_exact_and_the_default_search_reach_the_proven_optima() {
    for Known { name, table, facts } in tables_with("optimum") {
        for (key, score) in [("bic", Score::Bic), ("bdeu_1", Score::Bdeu(1.0))] {
            for search in [StructureSearch::exact(), StructureSearch::new()] {
                let what = format!("{key} of {name} by {search:?}");
                assert_near(
                    search.score(score).run(&table).unwrap().score,
                    &facts["optimum"][key]["score"],
                    1e-11,
                    what,
                );
            }
        }
    }
}

#[test]
fn the_default_search_reaches_the_best_peer_and_the_best_known_score() {
    for Known { name, table, facts } in tables_with("best_peer") {
        let found = StructureSearch::new().run(&table).unwrap();
        let known = &facts["best_known"];
        for level in [&facts["best_peer"]["bic"]["value"], &known["from_empty"]["bic"], &known["from_truth"]["bic"]] {
            assert!(
                level.as_f64().is_none_or(|level| found.score >= level - 1e-3),
                "{name}: {} < {level}",
                found.score
            );
        }
        // Where it has found that very graph, it is as far from the truth.
        if known["from_truth"]["bic"].as_f64().is_some_and(|level| (found.score - level).abs() < 1e-3) {
            let distance = found.graph.distance(&true_graph(&name)).unwrap();
            let counts = [distance.total(), distance.missing().len(), distance.extra().len()];
            assert_eq!(
                counts.map(Value::from),
                ["shd", "missing", "extra"].map(|key| known["from_truth"][key].clone()),
                "{name}"
            );
        }
    }
}
