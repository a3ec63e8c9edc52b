//! Some independencies only an undirected graph can state, and some only a DAG. The cycle is the misconception example
//! of Koller and Friedman (2009).

use gpm::prelude::*;
use gpm::{Graph, Joint};

model! {
    struct Misconception {
        a, b, c, d: 0..2;
        clique(a, b) = [[30, 5], [1, 10]];
        clique(b, c) = [[100, 1], [1, 100]];
        clique(c, d) = [[1, 100], [100, 1]];
        clique(d, a) = [[100, 1], [1, 100]];

        assert independent(a, c | b, d);
        assert independent(b, d | a, c);
    }

    struct Collider {
        a, b, c: bool;
        a = 0.3;
        b = 0.6;
        c <- a, b = [[0.1, 0.5], [0.7, 0.8]];
    }
}

/// Every subset of `pairs`.
fn subsets<T: Copy>(pairs: &[T]) -> impl Iterator<Item = Vec<T>> {
    (0..1 << pairs.len())
        .map(|bits| (0..pairs.len()).filter(|bit| bits >> bit & 1 == 1).map(|bit| pairs[bit]).collect())
}

fn perfect_maps(joint: &Joint, graphs: &[Graph]) -> Result<usize, gpm::Error> {
    graphs.iter().map(|graph| joint.is_perfect_map(graph).map(usize::from)).sum()
}

fn main() -> Result<(), gpm::Error> {
    let (cycle, nothing) = (Misconception::new(), Misconception::evidence());
    println!("{}", Misconception::structure());
    println!("Z = {:.0}", cycle.ln_partition(&nothing)?.exp());
    println!("P(b = 1) = {:.10}", cycle.marginals(&nothing)?.b()[1]);
    println!("The best state is {:?}", cycle.map(&nothing)?.state);

    let names = ["a", "b", "c", "d"];
    let joint = Joint::new(&cycle.joint(names, &nothing)?)?;
    let arrows: Vec<_> =
        names.iter().flat_map(|&from| names.map(|to| (from, to))).filter(|(from, to)| from != to).collect();
    let dags: Vec<_> = subsets(&arrows).filter_map(|arrows| Graph::directed(&names, &arrows).ok()).collect();
    println!("\nThe cycle is a perfect map: {}", joint.is_perfect_map(Misconception::structure())?);
    println!("Of the {} DAGs, {} are.", dags.len(), perfect_maps(&joint, &dags)?);

    let joint = Joint::new(&Collider::new().joint(&names[..3], &Collider::evidence())?)?;
    let graphs = subsets(&[("a", "b"), ("a", "c"), ("b", "c")]).map(|edges| Graph::undirected(&names[..3], &edges));
    let graphs = graphs.collect::<Result<Vec<_>, _>>()?;
    println!("\nThe collider is a perfect map of its own joint: {}", joint.is_perfect_map(Collider::structure())?);
    println!("Of the {} undirected graphs, {} are.", graphs.len(), perfect_maps(&joint, &graphs)?);
    Ok(())
}
