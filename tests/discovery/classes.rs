//! Equivalence classes, distances and their pictures.

use gpm::{Graph, StructureSearch};

use crate::oracle::{Dag, NAMES, Plain, all_dags, assert_refused, dag_of, graph_of, members};

/// The arrows that all these DAGs have, sorted.
fn shared_arrows(dags: &[&Dag]) -> Vec<(&'static str, &'static str)> {
    let shared = |child: usize| dags.iter().fold(usize::MAX, |set, dag| set & dag[child]);
    let mut arrows: Vec<_> =
        (0..4).flat_map(|child| members(shared(child)).map(move |parent| (NAMES[parent], NAMES[child]))).collect();
    arrows.sort_unstable();
    arrows
}

#[test]
fn a_class_has_the_arrows_that_all_equivalent_graphs_share() {
    let dags = all_dags(4);
    let graphs: Vec<_> = dags.iter().map(graph_of).collect();
    let mut classes = 0.0;
    for graph in &graphs {
        let is_equivalent = |&at: &usize| graph.is_markov_equivalent(&graphs[at]).unwrap();
        let equivalent: Vec<_> = (0..dags.len()).filter(is_equivalent).map(|at| &dags[at]).collect();
        let class = graph.equivalence_class().unwrap();
        let mut arrows = class.arrows();
        arrows.sort_unstable();
        assert_eq!(arrows, shared_arrows(&equivalent));
        assert_eq!(arrows.len() + class.edges().len(), graph.arrows().len());
        assert_eq!(graph_of(equivalent[0]).equivalence_class().unwrap(), class);
        classes += 1.0 / equivalent.len() as f64;
    }
    // Gillispie and Perlman (2001) count 185 classes on four variables.
    assert!((classes - 185.0).abs() < 1e-9);
}

#[test]
fn a_known_arrow_orients_what_follows_from_it() {
    let dags = all_dags(4);
    for seed in 0..30 {
        let table = Plain::draw(&[0; 4], 500, seed).dataset();
        let (parent, child) = (seed as usize % 4, (seed as usize % 4 + 1 + seed as usize % 3) % 4);
        let found = StructureSearch::new().require(NAMES[parent], NAMES[child]).run(&table).unwrap();
        let fits =
            |dag: &&Dag| dag[child] >> parent & 1 == 1 && graph_of(dag).is_markov_equivalent(&found.graph).unwrap();
        let equivalent: Vec<_> = dags.iter().filter(fits).collect();
        assert!(equivalent.contains(&&dag_of(&found.graph)));
        let mut arrows = found.class.arrows();
        arrows.sort_unstable();
        assert_eq!(arrows, shared_arrows(&equivalent));
    }
}

#[test]
fn a_distance_counts_each_pair_once_and_ignores_what_no_data_shows() {
    let chain = Graph::directed(&["a", "b", "c", "d"], &[("a", "b"), ("b", "c"), ("c", "d")]).unwrap();
    let reversed = Graph::directed(&["d", "c", "b", "a"], &[("b", "a"), ("c", "b"), ("d", "c")]).unwrap();
    assert_eq!(chain.distance(&reversed).unwrap().total(), 0);

    let other = Graph::directed(&["a", "b", "c", "d"], &[("a", "b"), ("c", "b"), ("a", "d")]).unwrap();
    let distance = other.distance(&reversed).unwrap();
    assert_eq!(distance.to_string(), "distance 4\nturned  a -> b\nturned  c -> b\nextra   a -- d\nmissing d -- c");
    assert_eq!(
        (distance.missing(), distance.extra(), distance.turned().len()),
        (vec![("d", "c")], vec![("a", "d")], 2)
    );
    assert_refused(chain.distance(&Graph::directed(&["a", "b", "c"], &[]).unwrap()), "`d`");
    assert_refused(chain.moral_graph().equivalence_class(), "graphs of arrows");
}

#[test]
fn pictures_have_their_labels_and_keep_names_as_text() {
    let names = ["<b>", "a&\"", "c"];
    let collider = Graph::directed(&names, &[("<b>", "c"), ("a&\"", "c")]).unwrap();
    let picture = collider.distance(&Graph::directed(&names, &[("<b>", "a&\"")]).unwrap()).unwrap().picture();
    let svg = picture.to_svg().unwrap();
    let document = roxmltree::Document::parse(&svg).unwrap();
    let mut texts: Vec<_> =
        document.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).collect();
    texts.sort_unstable();
    assert_eq!(texts, ["<b>", "a&\"", "c", "extra", "extra", "missing"]);
    assert!(picture.to_dot().contains("missing") && picture.to_mermaid().contains("missing"));

    let heads =
        |graph: &Graph| graph.equivalence_class().unwrap().picture().to_svg().unwrap().matches("<polygon").count();
    assert_eq!(heads(&collider), 2);
    assert_eq!(heads(&Graph::directed(&names, &[("c", "<b>"), ("<b>", "a&\"")]).unwrap()), 0);
}
