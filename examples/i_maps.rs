//! From edges to cliques to a distribution, and back to the graph.

use gpm::prelude::*;
use gpm::rand::{RngExt, SeedableRng};
use gpm::{Factor, Graph, Joint};

fn main() -> Result<(), gpm::Error> {
    let names = ["A", "B", "C", "D", "E", "F", "G"];
    let edges = ["AE", "BC", "BD", "BE", "CD", "CE", "DE", "DF", "EF", "DG", "FG"].map(|edge| edge.split_at(1));
    let graph = Graph::undirected(&names, &edges)?;
    let cliques = graph.maximal_cliques()?;
    println!("The maximal cliques are {cliques:?}.\n");

    let mut random = rand::rngs::Xoshiro256PlusPlus::seed_from_u64(1);
    let potentials = cliques.iter().map(|clique| {
        let weights = (0..1 << clique.len()).map(|_| random.random_range(0.1..1.0)).collect();
        Factor::new(clique, &vec![2; clique.len()], weights)
    });
    let network = Network::from_factors(&potentials.collect::<Result<Vec<_>, _>>()?)?;
    let table = network.joint(names, &network.evidence([])?)?;

    for (a, b, given) in
        [(&["A"][..], &["B"][..], &["E"][..]), (&["B", "C"], &["F", "G"], &["D", "E"]), (&["B"], &["G"], &["E"])]
    {
        let (separated, dependence) = (graph.is_separated(a, b, given)?, table.dependence(a, b, given)?);
        println!("{a:?} and {b:?} given {given:?}: separated {separated}, dependence {dependence:.3}");
    }

    let joint = Joint::new(&table)?;
    println!("\nThe pairwise method recovers the graph: {}", joint.i_map_by_pairs()? == graph);
    println!("The Markov-blanket method recovers the graph: {}", joint.i_map_by_blankets()? == graph);
    println!("\nThe first Hammersley-Clifford potential:\n{}", joint.factorize(&graph)?[0]);
    Ok(())
}
