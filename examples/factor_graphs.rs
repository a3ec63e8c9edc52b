//! One Markov network, two factor graphs.

use gpm::prelude::*;

model! {
    struct OneClique { a, b, c: 0..4; clique(a, b, c); }
    struct ThreePairs { a, b, c: 0..4; clique(a, b); clique(b, c); clique(a, c); }
}

fn main() {
    for structure in [OneClique::structure(), ThreePairs::structure()] {
        println!(
            "{structure}\n  graph: {}\n  free parameters: {}",
            structure.graph(),
            structure.size().free_parameters
        );
        for factor in structure.factors() {
            println!("  factor {} joins {:?}", factor.name, factor.variables);
        }
    }
    println!("The graphs are equal: {}", OneClique::structure().graph() == ThreePairs::structure().graph());
}
