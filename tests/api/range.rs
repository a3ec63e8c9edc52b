//! Probabilities and weights beyond the range of a float.

use gpm::prelude::*;

use crate::enumeration::name;
use crate::support::{assert_all_close, assert_close, seeded};

/// A fair hidden variable that many readings depend on: `for_it` favour `true`, and `against` favour `false`.
fn readings(for_it: usize, against: usize) -> (Network, gpm::Evidence) {
    let (mut builder, names): (_, Vec<_>) = (Network::builder(), (0..for_it + against).map(name).collect());
    builder.boolean("hidden").table("hidden", &[], [0.5, 0.5]);
    names.iter().for_each(|name| _ = builder.boolean(name).table(name, &["hidden"], [0.9, 0.1, 0.1, 0.9]));
    let network = builder.build().unwrap();
    let seen = network.evidence(
        names.iter().enumerate().map(|(at, name)| (name.as_str(), if at < for_it { "true" } else { "false" })),
    );
    (network, seen.unwrap())
}

#[test]
fn a_state_that_underflows_half_way_still_wins_in_the_end() {
    for (for_it, against) in [(3001, 3000), (3000, 3001)] {
        let (network, seen) = readings(for_it, against);
        let (belief, ln_pairs) = (network.marginals(&seen).unwrap(), 3000.0 * 0.09_f64.ln());
        assert_close(belief.ln_score(), ln_pairs + 0.5_f64.ln());
        assert!(
            (belief.probability("hidden", "true").unwrap() - if for_it > against { 0.9 } else { 0.1 }).abs() < 1e-9
        );
        let best = network.map(&seen).unwrap();
        assert_eq!(best.state.index("hidden"), Ok(usize::from(for_it > against)));
        assert_close(best.ln_score, ln_pairs + 0.45_f64.ln());
    }
}

#[test]
fn a_long_chain_of_huge_weights_has_the_closed_form_partition_function() {
    let (mut builder, names): (_, Vec<_>) = (Network::builder(), (0..20_000).map(name).collect());
    names.iter().for_each(|name| _ = builder.boolean(name));
    names.windows(2).for_each(|pair| _ = builder.clique(&[&pair[0], &pair[1]], [3e200, 1e200, 1e200, 3e200]));
    let network = builder.build().unwrap();
    let belief = network.marginals(&network.evidence([("v0", "true")]).unwrap()).unwrap();
    assert_close(belief.ln_score(), 19_999.0 * 4e200_f64.ln());
    assert_all_close(belief.get("v3").unwrap(), &[0.4375, 0.5625]);
}

model! {
    struct Costly {
        x, y: bool;
        clique(x) = energy [0, 5000];
        clique(x, y) = energy [[5000, f64::INFINITY], [1, 0]];
    }
}

#[test]
fn energies_too_large_to_exponentiate_keep_their_differences() {
    let (costly, z) = (Costly::new(), 2.0 + (-1.0_f64).exp());
    let belief = costly.marginals(&Costly::evidence()).unwrap();
    assert_close(belief.ln_score(), z.ln() - 5000.0);
    assert_all_close(&[belief.x()[false], belief.y()[true]], &[1.0 / z, 1.0 / z]);
    assert_close(costly.ln_evidence(&Costly::evidence().x(false)).unwrap(), -z.ln());
    assert_eq!(costly.ln_evidence(&Costly::evidence().x(false).y(true)), Ok(f64::NEG_INFINITY));
    assert!(costly.sample(&Costly::evidence().y(true), &mut seeded(0)).unwrap().x);
}

model! {
    struct Steep {
        a, b: bool;
        clique(a) = energy [1e18, 1e18];
        clique(b) = energy [0.0, 1e308];
        clique(a, b) = energy |_, _| 1e15;
    }

    struct Faint {
        a, b: bool;
        level: 0..2;
        a = 1e-200;
        b = 0.5;
        level <- a, b = NoisyMax { leak: [1, 0], a: [_, 1e-200], b: [1, 0] };
    }
}

#[test]
fn huge_energies_that_cancel_leave_the_probability_intact() {
    assert_close(Steep::new().ln_evidence(&Steep::evidence().a(true)).unwrap(), 0.5_f64.ln());
}

#[test]
fn faint_causes_do_not_underflow() {
    assert_close(Faint::new().ln_evidence(&Faint::evidence().level(1)).unwrap(), 2.0 * 1e-200_f64.ln());
}
