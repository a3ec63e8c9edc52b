//! Zeros that forbid, experts' tables, settings that cannot apply, and parameters with no maximum.

use gpm::prelude::*;

use crate::noise::normals;
use crate::support::{assert_all_close, assert_close, assert_fails_with, seeded};

model! {
    struct Chain { plate t { w[t]: 0..3; w[0] = 0; w[t] <- w[t - 1]; } }
    struct Onwards { plate t { w[t]: 0..3; w[0] = 0; w[t] <- w[t - 1] = [[_, _, 0], [0.25, _, _], [0, 0, 1]]; } }
    struct Stages { plate t { w[t]: 0..2; x[t]: f64; w[t] <- w[t - 1]; x[t] <- w[t]; } }
    struct Ward { flu, fever: bool; fever <- flu; }
}

#[test]
fn blanks_share_what_the_written_entries_leave() {
    let data = [Onwards::evidence().w([0, 0, 0, 1, 0, 1, 1, 1, 1, 2, 2])];
    let fit = Onwards::learner().prior(Prior::Constant(1.0)).fit(&data).unwrap();
    assert_all_close(fit.model.params().w.values(), &[0.5, 0.5, 0.0, 0.25, 0.5, 0.25, 0.0, 0.0, 1.0]);
    assert_eq!(fit.free_parameters, 2);
    assert_fails_with(fit.update(&[Onwards::evidence().w([0, 2])]), &["probability zero"]);

    // 2! 2! / 5! for the first row. The second has 0.25 · 0.75⁴, and 3! 1! / 5!.
    let score = Onwards::learner().prior(Prior::Constant(1.0)).ln_marginal_likelihood(&data).unwrap();
    assert_close(score.total, (4.0 / 120.0 * 0.25 * 0.75_f64.powi(4) * 6.0 / 120.0).ln());
}

#[test]
fn a_zero_of_the_start_stays_through_priors_and_updates() {
    let case = |stages: usize| {
        let x = normals(stages as u64, 10 * stages)
            .into_iter()
            .enumerate()
            .map(|(t, noise)| 5.0 * (t / 10 % 2) as f64 + noise);
        Stages::evidence().x(x.collect::<Vec<_>>())
    };
    let x = vec![Normal::new(0.0, 1.0), Normal::new(5.0, 1.0)];
    let start = StagesParams { w_0: [1.0, 0.0].into(), w: [[0.5, 0.5], [0.0, 1.0]].into(), x };
    let fit = Stages::learner().start(start).prior(Prior::Constant(0.1)).fit(&[case(2)]).unwrap();
    for fit in [fit.update(&[case(4)]).unwrap(), fit] {
        let params = fit.model.params();
        assert_eq!((params.w_0.values(), &params.w.values()[2..]), (&[1.0, 0.0][..], &[0.0, 1.0][..]));
        assert_eq!(fit.free_parameters, 5);
    }
}

#[test]
fn a_learned_zero_does_not_forbid() {
    let fit = Chain::fit(&[Chain::evidence().w([0, 0, 1, 2, 2])]).unwrap();
    assert_eq!(fit.model.params().w[(0, 2)], 0.0);
    assert_close(fit.update(&[Chain::evidence().w([0, 2])]).unwrap().model.params().w[(0, 2)], 1.0 / 3.0);
}

#[test]
fn an_experts_row_counts_as_so_many_observations() {
    let expert = WardParams { flu: [0.9, 0.1].into(), fever: [[1.0, 0.0], [0.2, 0.8]].into() };
    let rows = [(WardState { flu: false, fever: true }, 2.0), (WardState { flu: false, fever: false }, 8.0)];
    let fit = Ward::learner().prior_from(expert.clone(), 10.0).fit(&rows).unwrap();
    assert_all_close(fit.model.params().flu.values(), &[0.95, 0.05]);
    assert_all_close(fit.model.params().fever.values(), &[0.9, 0.1, 0.2, 0.8]);
    assert_fails_with(Ward::learner().prior_from(expert, -1.0).fit(&rows), &["`sample_size`"]);
}

#[test]
fn an_experts_network_keeps_the_meaning_of_its_hidden_variable() {
    let mut builder = Network::builder();
    for name in ["lung", "tub", "either", "xray", "breath"] {
        builder.boolean(name);
    }
    builder.table("lung", &[], [0.9, 0.1]).table("tub", &[], [0.95, 0.05]);
    builder.table("either", &["lung", "tub"], [1.0, 0.0, 0.0, 1.0, 0.0, 1.0, 0.0, 1.0]);
    builder.table("xray", &["either"], [0.95, 0.05, 0.02, 0.98]).table("breath", &["either"], [0.7, 0.3, 0.2, 0.8]);
    let network = builder.build().unwrap();
    let nothing = network.evidence([]).unwrap();
    let draws = network.samples(2000, &nothing, &mut seeded(0)).unwrap();
    let table = draws.to_dataset().unwrap().with_hidden(["either"]);
    for seed in 0..6 {
        let model = network.learner().seed(seed).fit(&table).unwrap().model;
        let belief = model.marginals(&model.evidence([("lung", "true")]).unwrap()).unwrap();
        assert!(belief.probability("either", "true").unwrap() > 0.95, "seed {seed}");
    }
}

model! {
    struct Counts { n: u32; }
    struct Bond { a, b: bool; clique(a, b); }
    struct Alarm { fire, alarm: bool; heat: f64; heat <- fire; alarm <- fire ~ NoisyOr; }
}

#[test]
fn a_setting_that_cannot_apply_is_an_error() {
    let ward = [WardState { flu: true, fever: true }];
    let bond = [BondState { a: true, b: false }];
    let prior = Prior::Constant(1.0);
    assert_fails_with(Counts::learner().prior(prior).fit(&[Counts::evidence().n(3)]), &["`prior`", "learns none"]);
    assert_fails_with(Bond::learner().prior(prior).fit(&bond), &["`prior`", "`l2`"]);
    assert_fails_with(Ward::learner().l2(1.0).fit(&ward), &["`l2`", "`prior`"]);
    assert_fails_with(Ward::learner().l1(1.0).fit(&ward), &["`l1`", "learns none"]);
    assert_fails_with(Ward::learner().method(Pcd::default()).fit(&ward), &["`Pcd` learns cliques"]);
    assert_fails_with(Ward::learner().covariance_floor(1.0).fit(&ward), &["`covariance_floor`"]);
}

#[test]
fn a_prior_reaches_a_noisy_family_beside_a_real() {
    let rows: Vec<_> = (0..8).map(|row| Alarm::evidence().fire(false).alarm(false).heat(f64::from(row))).collect();
    let model = Alarm::learner().prior(Prior::Constant(1.0)).fit(&rows).unwrap().model;
    assert_close(model.marginals(&Alarm::evidence().fire(false)).unwrap().alarm()[true], 0.1);
}

#[test]
fn a_state_that_a_clique_never_shows_has_no_finite_maximum() {
    let rows = [(true, true), (true, false), (false, false)].map(|(a, b)| BondState { a, b });
    let fit = Bond::fit(&rows).unwrap();
    assert_eq!(fit.unbounded.iter().map(ToString::to_string).collect::<Vec<_>>(), ["clique_a_b | a = false, b = true"]);
    assert!(fit.to_string().contains("no finite maximum"));
    assert!(Bond::learner().l2(0.1).fit(&rows).unwrap().unbounded.is_empty());
    assert!(fit.update(&[BondState { a: false, b: true }]).unwrap().unbounded.is_empty());
}
