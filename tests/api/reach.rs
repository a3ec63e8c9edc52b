//! What is too large is refused, and what evidence or pruning makes small is solved.

use gpm::{Error, Network};

use crate::enumeration::name;
use crate::support::{assert_close, assert_fails_with, seeded};

fn all_pairs(count: usize) -> (Network, Vec<String>) {
    let (mut builder, names): (_, Vec<_>) = (Network::builder(), (0..count).map(name).collect());
    for (position, name) in names.iter().enumerate() {
        builder.boolean(name);
        names[..position].iter().for_each(|other| _ = builder.clique(&[other, name], [2.0, 1.0, 1.0, 2.0]));
    }
    (builder.build().unwrap(), names)
}

#[test]
fn a_table_whose_size_wraps_to_zero_is_refused_until_evidence_shrinks_it() {
    let (network, names) = all_pairs(70);
    let mut solver = network.solver().unwrap();
    let nothing = network.evidence([]).unwrap();
    assert!(
        matches!(solver.ln_partition(&nothing), Err(Error::Intractable { entries, .. }) if entries == 2_f64.powi(70))
    );
    assert_close(solver.map(&nothing).unwrap().ln_score, 35.0 * 69.0 * 2_f64.ln());
    assert_fails_with(solver.marginals(&nothing), &["1.18e21 entries", "70 variables", "`v0`", "2.0 GiB"]);
    assert!(matches!(solver.joint(&names, &nothing), Err(Error::Intractable { .. })));

    let seen = network.evidence((0..68).map(|at| (names[at].as_str(), ["false", "true"][at % 2]))).unwrap();
    let pair = solver.joint(["v68", "v69"], &seen).unwrap();
    assert_close(pair.get(&["false", "false"]).unwrap() + pair.get(&["true", "true"]).unwrap(), 2.0 / 3.0);
    assert_close(solver.marginals(&seen).unwrap().probability("v69", "true").unwrap(), 0.5);
    assert!(matches!(solver.ln_evidence(&seen), Err(Error::Intractable { .. })));
}

#[test]
fn the_budget_is_adjustable() {
    let (network, _) = all_pairs(22);
    let nothing = network.evidence([]).unwrap();
    assert_fails_with(network.with_memory_budget(50_000).marginals(&nothing), &["budget of 48.8 KiB"]);
    assert_close(
        network.with_memory_budget(5_000_000).marginals(&nothing).unwrap().probability("v3", "true").unwrap(),
        0.5,
    );
    assert!(matches!(
        all_pairs(38).0.marginals(&all_pairs(38).0.evidence([]).unwrap()),
        Err(Error::Intractable { .. })
    ));
}

/// 40 fair causes, and for each pair an effect that is true when they agree.
fn pairwise_effects() -> Network {
    let mut builder = Network::builder();
    for a in 0..40 {
        builder.boolean(&name(a)).table(&name(a), &[], [0.5, 0.5]);
        for b in 0..a {
            let effect = format!("same_{b}_{a}");
            builder.boolean(&effect).table(&effect, &[&name(a), &name(b)], [0.0, 1.0, 1.0, 0.0, 1.0, 0.0, 0.0, 1.0]);
        }
    }
    builder.build().unwrap()
}

#[test]
fn unobserved_effects_do_not_make_a_query_intractable() {
    let network = pairwise_effects();
    let seen = network.evidence([("same_0_1", "true"), ("same_1_2", "false")]).unwrap();
    assert_close(network.ln_evidence(&seen).unwrap(), 0.25_f64.ln());
    assert_eq!(network.sample(&seen, &mut seeded(0)).unwrap().get("same_0_2").unwrap(), "false");
    let belief = network.marginals(&seen).unwrap();
    assert_close(belief.ln_score(), 0.25_f64.ln());
    assert_eq!(belief.get("same_0_2").unwrap(), [1.0, 0.0]);
    assert_eq!(belief.get("same_2_39").unwrap(), [0.5, 0.5]);
    assert!(matches!(network.map(&seen), Err(Error::Intractable { .. })));
}
