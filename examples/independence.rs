//! What a graph saves, and what it claims: chains, forks and colliders.

use gpm::prelude::*;

model! {
    struct Chain { x1: 0..4; x2: 0..3; x3: 0..2; x2 <- x1; x3 <- x2; }
    struct LongerChain { x1, x2, x3: 0..10; x2 <- x1; x3 <- x2; }
    struct Fork { x1, x2, x3: bool; x1 <- x2; x3 <- x2; }
    struct Undirected { x1, x2, x3: bool; clique(x1, x2); clique(x2, x3); }

    /// Either cause is enough.
    struct Collider {
        x1, x2, x3: bool;
        x1 = 0.1;
        x3 = 0.1;
        x2 <- x1, x3 = |x1, x3| x1 || x3;
    }
}

fn main() -> Result<(), gpm::Error> {
    for structure in [Chain::structure(), LongerChain::structure()] {
        let size = structure.size();
        println!("{structure} has {} table entries; the joint has {}.", size.table_entries, size.joint_entries);
    }

    for structure in [Chain::structure(), Fork::structure(), Collider::structure(), Undirected::structure()] {
        println!("\n{}", structure.graph());
        for given in [&[][..], &["x2"]] {
            match structure.open_path(&["x1"], &["x3"], given)? {
                Some(path) => println!("  given {given:?}: x1 and x3 may be dependent, along {path}"),
                None => println!("  given {given:?}: x1 and x3 are independent"),
            }
        }
    }
    println!("\nOnly in the collider does conditioning open a path. Without arrows it never does.");
    println!("The chain and the fork are equivalent: {}", Chain::structure().is_markov_equivalent(Fork::structure())?);

    let x1 = |seen| Collider::new().marginals(&seen).map(|belief| belief.x1()[true]);
    let effect = Collider::evidence().x2(true);
    println!(
        "\nExplaining away: P(x1 | x2) = {:.3}, but P(x1 | x2, x3) = {:.3}.",
        x1(effect.clone())?,
        x1(effect.x3(true))?
    );
    Ok(())
}
