//! Loopy belief propagation.

use gpm::prelude::*;
use gpm::rand::RngExt;

use crate::enumeration::{Spec, name};
use crate::support::{assert_close, assert_near, seeded};

#[test]
fn on_a_tree_it_is_exact() {
    let mut possible = 0;
    for seed in 0..120 {
        let random = &mut seeded(seed);
        // Each table joins a variable to at most one earlier one; cliques may also close a loop.
        let spec = Spec::random(random, vec![2, 3, 2, 4, 2, 3], 2, |random| f64::from(random.random_range(0..5)));
        let (network, knowledge) = (spec.network(), spec.random_knowledge(random, true));
        let mut pairs: Vec<_> = spec
            .tables
            .iter()
            .filter(|table| table.scope.len() == 2)
            .map(|table| (table.scope[0].min(table.scope[1]), table.scope[0].max(table.scope[1])))
            .collect();
        pairs.sort_unstable();
        let (seen, listing) = (Spec::evidence(&network, &knowledge), spec.enumerate(&knowledge));
        if network.structure().treewidth().at_most > 1 || pairs.windows(2).any(|pair| pair[0] == pair[1]) {
            continue;
        } else if listing.ln_total == f64::NEG_INFINITY {
            assert!(network.marginals_with(LoopyBp::default(), &seen).is_err());
            continue;
        }
        let belief = network.marginals_with(LoopyBp::default(), &seen).unwrap();
        assert!(belief.quality.converged);
        assert_near(&[belief.quality.bethe_ln_z.unwrap()], &[listing.ln_total], 1e-9);
        (0..6).for_each(|variable| {
            assert_near(belief.get(&name(variable)).unwrap(), &listing.posterior(&[variable]), 1e-9)
        });
        assert_close(
            network.map_with(LoopyBp::default(), &seen).unwrap().ln_score,
            listing.ln_best(&[0, 1, 2, 3, 4, 5]),
        );
        possible += 1;
    }
    assert!(possible > 40);
}

model! {
    struct Diamond {
        a, b, c, d: bool;
        a = 0.5;
        b <- a = [0.1, 0.9];
        c <- a = [0.1, 0.9];
        d <- b, c = |b, c| b != c;
    }

    struct Ring {
        a, b, c: bool;
        clique(a, b) as link = [[3, 1], [1, 3]];
        clique(b, c) as link;
        clique(c, a) as link;
    }
}

#[test]
fn on_a_loop_it_converges_to_a_wrong_answer_and_says_that_it_is_approximate() {
    let (diamond, nothing) = (Diamond::new(), Diamond::evidence());
    assert_close(diamond.marginals(&nothing).unwrap().d()[true], 9.0 / 50.0);
    let loopy = diamond.marginals_with(LoopyBp::default(), &nothing).unwrap();
    assert_near(&[loopy.d()[true]], &[0.5], 1e-9);
    assert!(loopy.to_string().contains("approximate: loopy belief propagation converged"));
    assert!(!diamond.marginals_with(LoopyBp::default().max_iterations(1), &nothing.b(true)).unwrap().quality.converged);
}

#[test]
fn the_bethe_estimate_of_a_ring_keeps_only_the_largest_eigenvalue() {
    // Z = 4³ + 2³.
    assert_close(Ring::new().ln_partition(&Ring::evidence()).unwrap(), 72_f64.ln());
    assert_close(
        Ring::new().marginals_with(LoopyBp::default(), &Ring::evidence()).unwrap().ln_score().unwrap(),
        64_f64.ln(),
    );
}
