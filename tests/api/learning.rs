//! Learning conditionals: counting, priors and EM.

use std::ops::ControlFlow;

use gpm::prelude::*;
use gpm::rand::RngExt;
use gpm::{Dataset, Evidence, Fit, NoisyOr};

use crate::enumeration::{Spec, name};
use crate::support::{
    assert_all_close, assert_close, assert_fails_with, assert_near, on_one_and_three_threads, seeded,
};

#[track_caller]
pub fn assert_never_falls<M>(fit: &Fit<M>) {
    assert!(
        fit.trace.len() > 1 && fit.trace.windows(2).all(|pair| pair[1] >= pair[0] - 1e-12 * pair[0].abs()),
        "{:?}",
        fit.trace
    );
}

model! {
    struct Unseen { a: enum Letter { A, B, C }; b: bool; b <- a; }
    struct Pair { a, b: bool; b <- a; }
    struct Latent { h, x, y: bool; x <- h; y <- h; }
    struct Frozen { h, x, y: bool; h = [0.3, 0.7]; x <- h; y <- h; }
    struct Tied { a, b, c: bool; b <- a as step; c <- b as step; }
    struct Controlled { given u: bool; x, y: bool; x <- u; y <- x; }
}

fn unseen_rows() -> Vec<(UnseenState, f64)> {
    [(Letter::A, false, 3.0), (Letter::A, true, 1.0), (Letter::B, true, 2.0)]
        .map(|(a, b, weight)| (UnseenState { a, b }, weight))
        .to_vec()
}

#[test]
fn a_state_that_the_data_never_shows_is_reported() {
    let fit = Unseen::fit(&unseen_rows()).unwrap();
    assert_all_close(fit.model.params().a.values(), &[2.0 / 3.0, 1.0 / 3.0, 0.0]);
    assert_all_close(fit.model.params().b.values(), &[0.75, 0.25, 0.0, 1.0, 0.5, 0.5]);
    assert_eq!(fit.unsupported.iter().map(ToString::to_string).collect::<Vec<_>>(), ["b | a = C"]);
    let ln_likelihood = 3.0 * 0.5_f64.ln() + (1.0_f64 / 6.0).ln() + 2.0 * (1.0_f64 / 3.0).ln();
    assert_all_close(&[fit.ln_likelihood, fit.bic], &[ln_likelihood, ln_likelihood - 2.5 * 6_f64.ln()]);
    assert!(fit.converged && fit.iterations == 1 && fit.free_parameters == 5);
}

#[test]
fn a_bdeu_prior_counts_every_parent_state() {
    let learner = || Unseen::learner().prior(Prior::Bdeu(6.0));
    let params = learner().fit(&unseen_rows()).unwrap().model.params();
    assert_all_close(params.a.values(), &[0.5, 1.0 / 3.0, 1.0 / 6.0]);
    assert_all_close(&params.b.values()[..2], &[2.0 / 3.0, 1.0 / 3.0]);
    let score = learner().ln_marginal_likelihood(&unseen_rows()).unwrap();
    assert_close(score.get("b").unwrap(), (1.0_f64 / 60.0).ln());
    assert_close(
        score.total,
        (1.0_f64 / 60.0 * (2.0 * 3.0 * 4.0 * 5.0) * (2.0 * 3.0) / (6.0 * 7.0 * 8.0 * 9.0 * 10.0 * 11.0)).ln(),
    );
    assert_fails_with(Unseen::learner().ln_marginal_likelihood(&unseen_rows()), &["`prior`"]);
    assert_fails_with(learner().ln_marginal_likelihood(&[Unseen::evidence()]), &["complete rows"]);
}

fn gappy_pairs() -> Vec<PairEvidence> {
    let rows = [
        (Some(false), false, 3),
        (Some(true), false, 1),
        (Some(false), true, 1),
        (Some(true), true, 1),
        (None, true, 4),
    ];
    rows.into_iter().flat_map(|(a, b, times)| vec![Pair::evidence().a(a).b(b); times]).collect()
}

#[test]
fn em_uses_rows_with_gaps() {
    let fit = Pair::fit(&gappy_pairs()).unwrap();
    let params = fit.model.params();
    assert_near(&[params.a[true], params.b[(false, true)], params.b[(true, true)]], &[0.4, 0.5, 0.75], 1e-4);
    assert_near(&[fit.ln_likelihood], &[-10.365_751_610], 1e-8);
    assert!(fit.converged && fit.unsupported.is_empty());
    assert_never_falls(&fit);
}

#[test]
fn a_row_that_only_gaps_fall_in_is_unsupported_and_not_left_at_its_random_start() {
    let fit = Pair::fit(&[Pair::evidence().a(false).b(true), Pair::evidence().a(true)]).unwrap();
    assert_eq!((fit.unsupported[0].to_string(), fit.model.params().b[(true, true)]), ("b | a = true".to_owned(), 0.5));
}

#[test]
fn default_settings_leave_the_uniform_fixed_point() {
    let rows = [false, true].map(|value| (Latent::evidence().x(value).y(value), 5.0));
    assert_near(&[Latent::fit(&rows).unwrap().ln_likelihood], &[-6.931_471_806], 1e-6);

    let uniform = LatentParams { h: [0.5; 2].into(), x: [[0.5; 2]; 2].into(), y: [[0.5; 2]; 2].into() };
    assert_near(
        &[Latent::learner().start(uniform.clone()).fit(&rows).unwrap().ln_likelihood],
        &[-13.862_943_611],
        1e-8,
    );
    let start = LatentParams { x: [[0.1, 0.9], [1.0 / 3.0, 2.0 / 3.0]].into(), ..uniform };
    assert_eq!(Latent::learner().start(start.clone()).max_iterations(0).fit(&rows).unwrap().model.params(), start);
    let only_y = Latent::learner().start(start.clone()).only(["y"]).fit(&rows).unwrap().model.params();
    assert!(only_y.x == start.x && only_y.h == start.h && only_y.y != start.y);
}

#[test]
fn what_the_declaration_writes_comes_back_bit_for_bit() {
    let fit = Frozen::fit(&[false, true].map(|value| (Frozen::evidence().x(value).y(value), 5.0))).unwrap();
    assert_eq!((fit.model.params().h.values(), fit.free_parameters), (&[0.3, 0.7][..], 4));
}

#[test]
fn tied_factors_pool_their_counts_and_interventions_and_givens_count_for_nothing() {
    let rows = [TiedState { a: true, b: true, c: false }, TiedState { a: false, b: true, c: false }];
    assert_all_close(Tied::fit(&rows).unwrap().model.params().step.values(), &[0.0, 1.0, 2.0 / 3.0, 1.0 / 3.0]);

    let rows = [
        Controlled::evidence(true).x(true).y(true),
        Controlled::evidence(true).x(Do(false)).y(false),
        Controlled::evidence(false).x(false).y(true),
    ];
    let fit = Controlled::fit(&rows).unwrap();
    assert_eq!((fit.model.params().x[(true, true)], fit.model.params().y[(false, true)]), (1.0, 0.5));
    assert_close(fit.ln_likelihood, 0.25_f64.ln());
}

#[test]
fn updating_gives_what_fitting_all_the_rows_gives() {
    let (rows, learner) = (gappy_pairs(), || Pair::learner().prior(Prior::Constant(0.5)));
    let updated = learner().fit(&rows[..3]).unwrap().update(&rows[3..]).unwrap();
    assert_near(updated.model.params().b.values(), learner().fit(&rows).unwrap().model.params().b.values(), 1e-4);
    assert_eq!(updated.rows, 10.0);

    // The first rows alone make the later ones impossible.
    assert_near(&[Pair::fit(&rows[..3]).unwrap().update(&rows[3..]).unwrap().ln_likelihood], &[-10.365_751_610], 1e-8);
}

model! {
    struct Fever { a, b, c, fever: bool; fever <- a, b, c ~ NoisyOr { leak: 0.05 }; }
}

#[test]
fn a_noisy_or_learns_the_fields_that_are_left_out() {
    let fever = NoisyOr { leak: 0.05, causes: vec![0.8, 0.3, 0.5] };
    let truth =
        Fever::from_params(FeverParams { fever, a: [0.5; 2].into(), b: [0.6, 0.4].into(), c: [0.7, 0.3].into() })
            .unwrap();
    let rows = truth.samples(40_000, &Fever::evidence(), &mut seeded(1)).unwrap();
    let fit = Fever::fit(&rows).unwrap();
    assert_never_falls(&fit);
    assert_eq!(fit.model.params().fever.leak, 0.05);
    assert_near(&fit.model.params().fever.causes, &[0.8, 0.3, 0.5], 0.02);

    let one_field = Fever::learner().start(truth.params()).only(["fever.b"]).fit(&rows).unwrap().model.params().fever;
    assert!(one_field.causes[0] == 0.8 && one_field.causes[1] != 0.3);
    assert_fails_with(Fever::learner().only(["fever.d"]).fit(&rows), &["`fever` has no field `d`"]);
}

/// Independent causes of a noisy-MAX with three levels, at random values.
fn noisy_network(parents: usize, seed: u64) -> Network {
    let (mut builder, names, random): (_, Vec<_>, _) =
        (Network::builder(), (0..parents).map(name).collect(), &mut seeded(seed));
    names.iter().for_each(|name| _ = builder.boolean(name).table(name, &[], [0.7, 0.3]));
    let mut row = || {
        let (mild, severe) = (random.random_range(0.02..0.3), random.random_range(0.02..0.2));
        [1.0 - mild - severe, mild, severe]
    };
    let (leak, causes): (_, Vec<_>) =
        (row(), names.iter().map(|name| (name.as_str(), [row(), row()].concat())).collect());
    builder
        .numbered("y", 3)
        .noisy_max("y", leak, causes)
        .boolean("z")
        .noisy_or("z", 0.1, names.iter().map(|name| (name.as_str(), 0.3)))
        .build()
        .unwrap()
}

pub fn with_gaps(network: &Network, rows: usize, seed: u64, seen: &Evidence) -> Vec<Evidence> {
    let random = &mut seeded(seed);
    let hide = |state: gpm::State| {
        let is_shown = |&(variable, _): &(&str, _)| seen.to_string().contains(variable) || random.random_bool(0.75);
        let shown: Vec<_> =
            state.iter().filter(is_shown).map(|(variable, state)| (variable.to_owned(), state.to_string())).collect();
        network.evidence(shown.iter().map(|(variable, state)| (variable.as_str(), state.as_str()))).unwrap()
    };
    network.samples(rows, seen, &mut seeded(!seed)).unwrap().map(hide).collect()
}

/// Compares each derivative with a central difference of the exact ln likelihood. `nudge(factor, values, at, by)` moves
/// one value along the coordinate that the derivative is by.
pub fn check_gradient(network: &Network, rows: &[Evidence], nudge: impl Fn(&str, &mut [f64], usize, f64)) {
    const STEP: f64 = 1e-5;
    for (factor, derivatives) in network.gradient(rows).unwrap().iter() {
        for (at, &derivative) in derivatives.iter().enumerate() {
            let [above, below] = [STEP, -STEP].map(|by| {
                let mut params = network.params();
                nudge(factor, params.get_mut(factor).unwrap(), at, by);
                network
                    .with_params(&params)
                    .unwrap()
                    .solver()
                    .unwrap()
                    .ln_evidence_many(rows)
                    .into_iter()
                    .sum::<Result<f64, _>>()
                    .unwrap()
            });
            assert_near(&[derivative], &[(above - below) / (2.0 * STEP)], 1e-6);
        }
    }
}

pub fn nudge_row(values: &mut [f64], length: usize, at: usize, by: f64) {
    values[at] *= by.exp();
    let row = &mut values[at / length * length..][..length];
    let sum: f64 = row.iter().sum();
    row.iter_mut().for_each(|p| *p /= sum);
}

#[test]
fn gradients_of_noisy_families_match_finite_differences_whole_or_chained() {
    for parents in [3, 9] {
        let network = noisy_network(parents, 0);
        check_gradient(
            &network,
            &with_gaps(&network, 20, 0, &network.evidence([]).unwrap()),
            |factor, values, at, by| match factor {
                "z" => values[at] = values[at] * by.exp() / (1.0 - values[at] + values[at] * by.exp()),
                _ => nudge_row(values, if factor == "y" { 3 } else { 2 }, at, by),
            },
        );
        let rows = with_gaps(&network, 150, 1, &network.evidence([]).unwrap());
        assert_never_falls(&network.learner().restarts(1).max_iterations(40).fit(&rows).unwrap());
    }
}

#[test]
fn gradients_and_statistics_of_random_models_match_finite_differences_and_enumeration() {
    for seed in 0..30 {
        let random = &mut seeded(seed);
        let spec = Spec::random(random, vec![2, 3, 2, 2, 3], 3, |random| random.random_range(0.1..2.0));
        let (network, cases): (_, Vec<_>) =
            (spec.network(), (0..6).map(|case| spec.random_knowledge(random, case % 2 == 0)).collect());
        let rows: Vec<_> = cases.iter().map(|knowledge| Spec::evidence(&network, knowledge)).collect();
        check_gradient(&network, &rows, |factor, values, at, by| match factor.strip_prefix('v') {
            Some(child) => nudge_row(values, spec.cards[child.parse::<usize>().unwrap()], at, by),
            None => values[at] *= by.exp(),
        });
        for (table, (_, counts)) in spec.tables.iter().zip(network.statistics(&rows[1]).unwrap().iter()) {
            assert_all_close(counts, &spec.enumerate(&cases[1]).posterior(&table.scope));
        }
    }
}

#[test]
fn em_on_random_models_never_falls_and_reports_its_models_likelihood() {
    for seed in 0..30 {
        let spec = Spec::random(&mut seeded(seed), vec![2, 3, 2, 2, 3], 3, |random| random.random_range(0.1..2.0));
        let network = spec.network();
        let rows =
            with_gaps(&network, 60, seed, &network.evidence([("v0", "1")].into_iter().take(spec.givens)).unwrap());
        let fit = network.learner().restarts(2).max_iterations(60).fit(&rows).unwrap();
        assert_never_falls(&fit);
        let ln_likelihood = |network: &Network| rows.iter().map(|row| network.ln_evidence(row).unwrap()).sum::<f64>();
        assert_close(fit.ln_likelihood, ln_likelihood(&fit.model));
        assert_close(fit.ln_likelihood, fit.trace[fit.trace.len() - 1]);
        assert!(fit.ln_likelihood > ln_likelihood(&network), "seed {seed}");
    }
}

#[test]
fn one_seed_gives_the_same_fit_on_any_number_of_threads() {
    let network = noisy_network(7, 0);
    let rows = with_gaps(&network, 1500, 0, &network.evidence([]).unwrap());
    let [one, three] = on_one_and_three_threads(|| network.learner().restarts(2).max_iterations(4).fit(&rows).unwrap());
    assert_eq!((one.model, one.trace), (three.model, three.trace));
}

#[test]
fn many_complete_rows_are_counted_as_few_are() {
    let network = Spec::random(&mut seeded(4), vec![2, 3, 300, 2], 2, |random| random.random_range(0.1..2.0)).network();
    let table = network
        .samples(70_001, &network.evidence([("v0", "1")]).unwrap(), &mut seeded(0))
        .unwrap()
        .to_dataset()
        .unwrap();
    let rows = table.evidence(&network).unwrap();
    assert_eq!(network.gradient(&table).unwrap(), network.gradient(&rows).unwrap());
    assert_eq!(Dataset::from_rows(&network, &rows).unwrap(), table);
}

#[test]
fn the_callback_sees_each_iteration_and_can_stop_the_fit() {
    let mut seen = Vec::new();
    let watch = |progress: gpm::Progress| {
        seen.push(progress.objective);
        if progress.iteration == 3 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    let fit = Pair::learner().progress(watch).fit(&gappy_pairs()).unwrap();
    assert_eq!((fit.converged, fit.iterations, fit.trace), (false, 3, seen));
}

#[test]
fn a_network_left_unknown_answers_nothing_until_it_is_fitted() {
    let network = Network::builder()
        .boolean("a")
        .boolean("b")
        .table("a", &[], [0.3, 0.7])
        .unknown_table("b", &["a"])
        .build()
        .unwrap();
    assert_fails_with(network.marginals(&network.evidence([]).unwrap()), &["no values for `b`", "`fit`"]);
    let fitted = network.fit(&[network.state([("a", "true"), ("b", "false")]).unwrap()]).unwrap().model;
    assert_eq!(fitted.params().iter().collect::<Vec<_>>(), [("a", &[0.3, 0.7][..]), ("b", &[0.5, 0.5, 1.0, 0.0])]);
}

#[test]
fn mistakes_are_errors() {
    let row = PairState { a: true, b: true };
    assert_fails_with(Pair::fit(&[row; 0]), &["no rows"]);
    assert_fails_with(Pair::fit(&[(row, 1.0), (row, -1.0)]), &["index 1", "negative"]);
    assert_fails_with(Pair::fit(&[Pair::evidence().a(Likelihood([0.0, 0.0]))]), &["index 0", "likelihood of `a`"]);
    assert_fails_with(Pair::learner().only(["B"]).fit(&[row]), &["no factor `B`", "did you mean `b`?"]);
    assert_fails_with(Pair::learner().only(["b"]).fit(&[row]), &["no values stand for `a`", "`start`"]);
    assert_fails_with(Pair::learner().prior(Prior::Constant(f64::NAN)).fit(&[row]), &["`prior`"]);
    assert_fails_with(Pair::learner().l2_for("b", 1.0).fit(&[row]), &["`b` has none to learn", "`prior`"]);
    assert_fails_with(Controlled::fit(&[Controlled::parse_evidence([]).unwrap()]), &["`u` is given"]);

    let never = PairParams { a: [1.0, 0.0].into(), b: [[0.5; 2]; 2].into() };
    assert_fails_with(Pair::learner().start(never.clone()).only(["b"]).fit(&[row]), &["impossible", "`a = true`"]);
    assert_fails_with(
        Pair::learner().start(never).only(["b"]).fit(&[Pair::evidence().a(true)]),
        &["impossible", "`a = true`"],
    );
}
