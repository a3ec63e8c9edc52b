//! With zeros in the joint, the three Markov properties come apart.

use gpm::prelude::*;
use gpm::{Graph, Joint, Markov};

model! {
    struct Copies {
        a, b, c: bool;
        a = 0.5;
        b <- a = |a| a;
        c <- a = |a| a;
    }

    struct Either {
        a, b, c, d, e: bool;
        a = 0.5;
        e = 0.5;
        b <- a = |a| a;
        d <- e = |e| e;
        c <- b, d = |b, d| b || d;
    }
}

fn compare(joint: &Joint, graph: &Graph) -> Result<(), gpm::Error> {
    println!("On the graph {graph}:");
    for property in [Markov::Pairwise, Markov::Local, Markov::Global] {
        match joint.violation(property, graph)? {
            Some(claim) => println!("  {property:?} fails at {claim}"),
            None => println!("  {property:?} holds"),
        }
    }
    Ok(())
}

fn main() -> Result<(), gpm::Error> {
    let names = ["a", "b", "c"];
    let copies = Joint::new(&Copies::new().joint(names, &Copies::evidence())?)?;
    compare(&copies, &Graph::undirected(&names, &[("a", "b")])?)?;

    let names = ["a", "b", "c", "d", "e"];
    let either = Joint::new(&Either::new().joint(names, &Either::evidence())?)?;
    compare(&either, &Graph::undirected(&names, &[("a", "b"), ("b", "c"), ("c", "d"), ("d", "e")])?)?;

    if let Err(refusal) = copies.i_map_by_pairs() {
        println!("\nSo {refusal}.");
    }
    Ok(())
}
