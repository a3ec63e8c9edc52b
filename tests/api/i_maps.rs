//! From a distribution to a graph.

use gpm::prelude::*;
use gpm::rand::RngExt;
use gpm::{Error, Factor, Graph, Joint, Markov};

use crate::enumeration::{Spec, joint_states, name};
use crate::structure::all_dags;
use crate::support::{assert_all_close, assert_close, assert_fails_with, seeded};

const NAMES: [&str; 7] = ["A", "B", "C", "D", "E", "F", "G"];

fn edges(list: &str) -> Vec<(&str, &str)> {
    list.split_whitespace().map(|edge| edge.split_at(1)).collect()
}

/// A factor over the first few of `NAMES`, all binary.
fn table(variables: usize, weight: impl Fn(&[usize]) -> f64) -> Factor {
    let shape = vec![2; variables];
    Factor::new(&NAMES[..variables], &shape, joint_states(&shape).iter().map(|states| weight(states)).collect())
        .unwrap()
}

model! {
    struct Misconception {
        A, B, C, D: 0..2;
        clique(A, B) = [[30, 5], [1, 10]];
        clique(B, C) = [[100, 1], [1, 100]];
        clique(C, D) = [[1, 100], [100, 1]];
        clique(D, A) = [[100, 1], [1, 100]];
    }
}

#[test]
fn no_dag_is_a_perfect_map_of_the_misconception_cycle() {
    let (cycle, nothing) = (Misconception::new(), Misconception::evidence());
    assert_close(cycle.ln_partition(&nothing).unwrap().exp(), 7_201_840.0);
    assert!((cycle.marginals(&nothing).unwrap().B()[1] - 0.736_132_710_5).abs() < 1e-10);
    assert_eq!(cycle.map(&nothing).unwrap().state, MisconceptionState { A: 0, B: 1, C: 1, D: 0 });

    let joint = Joint::new(&cycle.joint(&NAMES[..4], &nothing).unwrap()).unwrap();
    assert_eq!(joint.is_perfect_map(Misconception::structure()), Ok(true));
    let dags = all_dags(&NAMES[..4]);
    assert_eq!(dags.len(), 543);
    assert!(dags.iter().all(|dag| joint.is_perfect_map(dag) == Ok(false)));
    assert_eq!(joint.directed_i_map(&NAMES[..4]), Graph::directed(&NAMES[..4], &edges("AB AC BC AD CD")));
}

#[test]
fn no_undirected_graph_is_a_perfect_map_of_a_collider() {
    let p_c = |x: &[usize]| [[0.1, 0.5], [0.7, 0.8]][x[0]][x[1]];
    let joint = Joint::new(&table(3, |x| [0.7, 0.3][x[0]] * [0.4, 0.6][x[1]] * [1.0 - p_c(x), p_c(x)][x[2]])).unwrap();
    assert_eq!(joint.is_perfect_map(&Graph::directed(&NAMES[..3], &edges("AC BC")).unwrap()), Ok(true));
    for list in ["", "AB", "AC", "BC", "AB AC", "AB BC", "AC BC", "AB AC BC"] {
        let graph = Graph::undirected(&NAMES[..3], &edges(list)).unwrap();
        assert_eq!((joint.is_perfect_map(&graph), joint.is_i_map(&graph)), (Ok(false), Ok(list.len() == 8)));
    }
}

#[test]
fn cliques_and_the_graph_are_recovered_and_the_potentials_multiply_to_the_joint() {
    let graph = Graph::undirected(&NAMES, &edges("AE BC BD BE CD CE DE DF EF DG FG")).unwrap();
    let cliques = graph.maximal_cliques().unwrap();
    assert_eq!(cliques.iter().map(|clique| clique.concat()).collect::<Vec<_>>(), ["AE", "BCDE", "DEF", "DFG"]);

    let random = &mut seeded(0);
    let potential = |clique: &Vec<&str>| {
        Factor::new(
            clique,
            &vec![3; clique.len()],
            (0..3_usize.pow(clique.len() as u32)).map(|_| random.random_range(0.1..1.0)).collect(),
        )
    };
    let network =
        Network::from_factors(&cliques.iter().map(potential).collect::<Result<Vec<_>, _>>().unwrap()).unwrap();
    let table = network.joint(NAMES, &network.evidence([]).unwrap()).unwrap();
    for (a, b, given, holds) in [
        (&["A"][..], &["B"][..], &["E"][..], true),
        (&["B", "C"], &["F", "G"], &["D", "E"], true),
        (&["B"], &["G"], &["E"], false),
    ] {
        assert_eq!((graph.is_separated(a, b, given), table.is_independent(a, b, given)), (Ok(holds), Ok(holds)));
    }

    let joint = Joint::new(&table).unwrap();
    assert_eq!((joint.i_map_by_pairs().unwrap(), joint.i_map_by_blankets().unwrap()), (graph.clone(), graph.clone()));
    let potentials = joint.factorize(&graph).unwrap();
    assert_eq!(
        potentials.iter().map(|potential| potential.variables().collect::<Vec<_>>()).collect::<Vec<_>>(),
        cliques
    );
    let product = potentials.into_iter().reduce(|product, next| product.product(&next).unwrap()).unwrap();
    assert_all_close(product.marginal(&NAMES).unwrap().divide(&table).unwrap().values(), &[1.0; 2187]);
    assert_fails_with(joint.factorize(&Graph::undirected(&NAMES, &edges("AE")).unwrap()), &["not an I-map", "⊥"]);
}

#[test]
fn without_positivity_pairwise_is_weaker_than_local_and_local_than_global() {
    let properties = |joint: &Joint, graph: Graph| {
        [Markov::Pairwise, Markov::Local, Markov::Global].map(|property| joint.satisfies(property, &graph).unwrap())
    };
    let copies = Joint::new(&table(3, |x| f64::from(x[0] == x[1] && x[1] == x[2]))).unwrap();
    assert_eq!(properties(&copies, Graph::undirected(&NAMES[..3], &edges("AB")).unwrap()), [true, false, false]);
    assert_eq!(properties(&copies, Graph::undirected(&NAMES[..3], &edges("AB BC")).unwrap()), [true, true, true]);
    let either = Joint::new(&table(5, |x| f64::from(x[0] == x[1] && x[3] == x[4] && x[2] == x[1] | x[3]))).unwrap();
    assert_eq!(
        properties(&either, Graph::undirected(&NAMES[..5], &edges("AB BC CD DE")).unwrap()),
        [true, true, false]
    );

    let complete = Graph::undirected(&NAMES[..3], &edges("AB BC AC")).unwrap();
    for refusal in [copies.i_map_by_pairs().err(), copies.i_map_by_blankets().err(), copies.factorize(&complete).err()]
    {
        assert_fails_with(
            refusal.map_or(Ok(()), Err),
            &["needs a positive joint", "`A = 0, B = 0, C = 1` has probability 0", "with zeros"],
        );
    }
    assert_eq!(copies.directed_i_map(&NAMES[..3]).unwrap().arrows().len(), 2);
}

#[test]
fn a_random_model_is_a_perfect_map_of_its_own_joint() {
    for seed in 0..40 {
        let random = &mut seeded(seed);
        let spec = Spec::random(random, vec![2, 3, 2, 2, 3, 2], 3, |random| random.random_range(-2.0..2.0_f64).exp());
        let (network, names): (_, Vec<_>) = (spec.network(), (spec.givens..6).map(name).collect());
        let seen = network.evidence([("v0", "1")].into_iter().take(spec.givens)).unwrap();
        let (joint, graph) = (Joint::new(&network.joint(&names, &seen).unwrap()).unwrap(), network.structure().graph());
        assert_eq!((joint.is_perfect_map(graph), joint.is_i_map(graph)), (Ok(true), Ok(true)), "seed {seed}");
        if spec.givens == 0 {
            assert_eq!(joint.i_map_by_blankets().unwrap(), graph.moral_graph());
            assert!(!graph.edges().unwrap().is_empty() || joint.directed_i_map(&names).unwrap() == *graph);
        }
    }
}

#[test]
fn a_rounded_joint_needs_a_tolerance() {
    let rounded =
        Joint::new(&table(2, |x| ([1.0, 2.0][x[0]] / 3.0 * [3.0, 4.0][x[1]] / 7.0 * 1e4_f64).round())).unwrap();
    assert_eq!(rounded.i_map_by_pairs().unwrap().edges().unwrap(), [("A", "B")]);
    assert_eq!(rounded.with_tolerance(1e-3).unwrap().i_map_by_pairs().unwrap().edges().unwrap(), []);
}

#[test]
fn a_check_that_is_too_large_or_mismatched_is_refused() {
    let names: Vec<_> = (0..18).map(name).collect();
    let joint = Joint::new(&Factor::new(&names, &[2; 18], vec![1.0; 1 << 18]).unwrap()).unwrap();
    assert!(matches!(joint.is_perfect_map(&Graph::undirected(&names, &[]).unwrap()), Err(Error::TooLarge { .. })));
    assert_fails_with(joint.is_i_map(&Graph::undirected(&names[1..], &[]).unwrap()), &["no variable `v0`"]);
    assert_fails_with(joint.directed_i_map(&names[1..]), &["the order lacks `v0`"]);
}
