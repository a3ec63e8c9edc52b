//! A part of a model keeps its methods and its kernels, whatever is beside it.

use gpm::ndarray::Array1;
use gpm::prelude::*;
use gpm::rand::RngExt;
use gpm::{Dataset, ExactDraws, Model};

use crate::support::{assert_close, assert_fails_with, assert_near, seeded};

model! {
    struct Machine {
        plate i in 0..6 { v[i]: bool; clique(v[i]) as visible[i]; }
        plate j in 0..3 { h[j]: bool; clique(h[j]) as hidden[j]; }
        plate i, j { clique(v[i], h[j]) as link[i, j] ~ LogLinear(|v, h| [f64::from(v && h)]); }
    }

    struct MachineOfImages {
        plate r in 0..2, c in 0..3 { v[r, c]: bool; clique(v[r, c]) as visible[r, c]; }
        plate j in 0..3 { h[j]: bool; clique(h[j]) as hidden[j]; }
        plate r, c, j { clique(h[j], v[r, c]) as link[r, c, j] ~ LogLinear(|h, v| [f64::from(v && h)]); }
        noise: f64;
        noise ~ Normal;
    }

    struct MachineWithLabel {
        label: bool;
        plate i in 0..3 { v[i]: bool; clique(v[i]) as visible[i]; }
        plate j in 0..2 { h[j]: bool; clique(label, h[j]) as vote[j]; }
        plate i, j { clique(v[i], h[j]) as link[j, i]; }
    }
}

/// Any other sampler would use its random numbers in another way.
#[test]
fn a_boltzmann_machine_takes_the_same_steps_as_an_image_beside_a_real() {
    let random = &mut seeded(1);
    let rows: Vec<_> =
        (0..200).map(|row| Array1::from_shape_fn(6, |i| random.random_bool([0.2, 0.8][(row + i / 3) % 2]))).collect();
    let plain: Vec<_> = rows.iter().map(|row| Machine::evidence().v(row)).collect();
    let image = |(number, row): (usize, &Array1<bool>)| {
        MachineOfImages::evidence().v(row.to_shape((2, 3)).unwrap().view()).noise((number % 2) as f64)
    };
    let images: Vec<_> = rows.iter().enumerate().map(image).collect();
    let plain = Machine::learner().method(Pcd::default()).max_iterations(60).fit(&plain).unwrap();
    let beside = MachineOfImages::learner().method(Pcd::default()).max_iterations(60).fit(&images).unwrap();
    let [expected, found] = [plain.model.network(), beside.model.network()].map(Network::params);
    assert_near(found.get("link").unwrap(), expected.get("link").unwrap(), 1e-9);
    assert_near(found.get("noise").unwrap(), &[0.5, 0.25], 1e-12);
}

#[test]
fn sampled_gradients_of_a_machine_with_two_seen_variables_near_the_exact_one() {
    let random = &mut seeded(2);
    let row = |_| {
        MachineWithLabel::evidence().label(random.random_bool(0.3)).v([0.2, 0.5, 0.9].map(|p| random.random_bool(p)))
    };
    let rows: Vec<_> = (0..100).map(row).collect();
    let model = MachineWithLabel::learner().restarts(1).max_iterations(0).fit(&rows).unwrap().model;
    let learner =
        MachineWithLabel::learner().start(model.params()).method(Cd::default().sweeps(10)).max_iterations(400);
    let [sampled, exact] = [learner.gradient(&rows), model.gradient(&rows)].map(|gradient| {
        let MachineWithLabelParams { visible, vote, link } = gradient.unwrap();
        [visible.values(), vote.values(), link.values()].concat()
    });
    // Each of 400 batches has a standard deviation of at most 100 · √(2 · 0.25 / 128), so their mean has 0.32.
    assert_near(&sampled, &exact, 1.6);
}

/// Forty causes of one effect, whose whole table would have 2⁴¹ entries.
fn wide_noisy_or(has_real: bool) -> Network {
    let causes: Vec<_> = (0..40).map(|cause| format!("c{cause}")).collect();
    let mut builder = Network::builder();
    for cause in &causes {
        builder.boolean(cause).table(cause, &[], [0.95, 0.05]);
    }
    builder.boolean("effect").noisy_or("effect", 0.1, causes.iter().map(|cause| (cause.as_str(), 0.5)));
    if has_real {
        builder.real("x").conditional("x", &[], [Normal::new(0.0, 1.0)]);
    }
    builder.build().unwrap()
}

#[test]
fn a_wide_noisy_or_is_sampled_and_learned_beside_a_real() {
    let beside = wide_noisy_or(true);
    let seen = beside.evidence([("effect", "true")]).unwrap();
    let quiet = |causes: i32| 0.9 * 0.975_f64.powi(causes);
    let expected = 0.05 * (1.0 - 0.5 * quiet(39)) / (1.0 - quiet(40));
    let weighted = beside.marginals_with(LikelihoodWeighting::default(), &seen).unwrap();
    assert_near(
        &weighted.get("c7").unwrap()[1..],
        &[expected],
        5.0 * weighted.quality.standard_errors("c7").unwrap()[1],
    );
    assert_near(&beside.marginals_with(LoopyBp::default(), &seen).unwrap().get("c7").unwrap()[1..], &[expected], 1e-8);
    assert_close(beside.statistics(&seen).unwrap().get("c7").unwrap()[1], expected);
    assert!(
        Gibbs::default().burn_in(1).chain(&beside, &seen).unwrap().next().unwrap().reals("x").unwrap()[0].is_finite()
    );

    let draws = beside.samples_with(ExactDraws::default().draws(300), &beside.evidence([]).unwrap()).unwrap();
    let fit = |network: &Network| {
        network.learner().only(["effect"]).prior(Prior::Constant(1.0)).max_iterations(20).fit(&draws)
    };
    let [plain, beside] = [wide_noisy_or(false), beside].map(|network| fit(&network).unwrap().model.params());
    assert_near(beside.get("effect").unwrap(), plain.get("effect").unwrap(), 1e-12);
}

model! {
    struct Gauges {
        a, b, c: bool;
        a = 0.3;
        b = 0.6;
        c <- a, b = |a, b| if a == b { 0.8 } else { 0.1 };
        plate i { reading[i]: f64; reading[i] <- c = |c| Normal { mean: f64::from(c), cov: 1 }; }
    }
}

#[test]
fn observed_readings_weigh_on_cells_for_every_method() {
    let model = Gauges::new();
    let seen = Gauges::evidence().reading([1.5, f64::NAN, 0.7]);
    let ln_reading =
        |mean: f64| [1.5, 0.7].iter().map(|x| -0.5 * ((x - mean).powi(2) + std::f64::consts::TAU.ln())).sum::<f64>();
    let prior = 0.8 * (0.3 * 0.6 + 0.7 * 0.4) + 0.1 * (0.3 * 0.4 + 0.7 * 0.6);
    let joint = [(1.0 - prior) * ln_reading(0.0).exp(), prior * ln_reading(1.0).exp()];
    let c = joint[1] / (joint[0] + joint[1]);

    // The clique of `c` and its parents has three hidden variables, which no field could hold.
    let messages = model.marginals_with(LoopyBp::default(), &seen).unwrap();
    assert_near(&[messages.c()[true], messages.reading().mean[1]], &[c, c], 1e-8);
    assert_near(&[messages.ln_score().unwrap()], &[(joint[0] + joint[1]).ln()], 1e-8);
    let best = model.map_with(LoopyBp::default(), &seen).unwrap().answer;
    assert_eq!((best.state.a, best.state.b, best.state.c, best.state.reading[1]), (false, false, true, 1.0));
    assert_close(best.ln_score, (0.7_f64 * 0.4 * 0.8).ln() + ln_reading(1.0));

    let weighted = model.marginals_with(LikelihoodWeighting::default(), &seen).unwrap();
    assert_near(&[weighted.ln_score().unwrap()], &[(joint[0] + joint[1]).ln()], 0.05);
    for draws in [weighted, model.marginals_with(Gibbs::default().without_blocks(), &seen).unwrap()] {
        assert_near(&[draws.c()[true]], &[c], 5.0 * draws.quality.standard_errors("c").unwrap()[1]);
        assert_near(&[draws.reading().mean[1]], &[c], 5.0 * draws.quality.standard_errors("reading").unwrap()[1]);
    }
}

model! {
    struct Heavy {
        level: f64;
        level = Normal { mean: 0, cov: 1 };
        plate i { x[i]: f64; x[i] <- level = StudentT { mean: 0, weights: 1, cov: 1, dof: 3 }; }
    }
}

#[test]
fn likelihood_weighting_draws_from_the_prior_where_no_exact_method_can() {
    let readings = [0.4, 2.0];
    // Student's density with three degrees of freedom, and a sum over a fine grid.
    let student = |residual: f64| 6.0 * 3_f64.sqrt() / (std::f64::consts::PI * (3.0 + residual * residual).powi(2));
    let density = |level: f64| {
        (-0.5 * level * level).exp() / std::f64::consts::TAU.sqrt()
            * readings.iter().map(|x| student(x - level)).product::<f64>()
    };
    let grid = || (-8000..8000).map(|step| f64::from(step) / 1000.0);
    let total: f64 = grid().map(density).sum();
    let mean = grid().map(|level| level * density(level)).sum::<f64>() / total;

    let model = Heavy::new();
    assert_fails_with(model.marginals(&Heavy::evidence().x(readings)), &["`LikelihoodWeighting`"]);
    for seed in 0..5 {
        let belief =
            model.marginals_with(LikelihoodWeighting::default().seed(seed), &Heavy::evidence().x(readings)).unwrap();
        assert_near(&[belief.level().mean], &[mean], 5.0 * belief.quality.standard_errors("level").unwrap()[0]);
        assert_near(&[belief.ln_score().unwrap()], &[(total / 1000.0).ln()], 0.05);
    }
    let far = Heavy::evidence().x([9.0; 6]);
    assert_fails_with(model.marginals_with(LikelihoodWeighting::default(), &far), &["too surprising"]);
}

model! {
    struct NoisyPairs {
        plate i {
            a[i], b[i], copy[i]: bool;
            clique(a[i], b[i]) as pair;
            copy[i] <- a[i];
        }
    }
}

#[test]
fn conditionals_in_a_plate_are_learned_below_gaps_in_cliques() {
    let random = &mut seeded(3);
    let mut case = || {
        let a: Vec<_> = (0..50).map(|_| random.random_bool(0.4)).collect();
        let mut flipped = |chance| a.iter().map(|&a| a ^ random.random_bool(chance)).collect::<Vec<_>>();
        let (b, copy) = (flipped(0.2), flipped(0.1));
        NoisyPairs::evidence()
            .a(a.iter().enumerate().map(|(i, &a)| (i % 3 > 0).then_some(a)).collect::<Vec<_>>())
            .b(b)
            .copy(copy)
    };
    let cases: Vec<_> = (0..20).map(|_| case()).collect();
    let exact = NoisyPairs::fit(&cases).unwrap();
    let sampled = NoisyPairs::learner().method(Pcd::default()).max_iterations(400).fit(&cases).unwrap();
    assert!(
        exact.converged && (0.0..1.0).contains(&(exact.ln_likelihood - sampled.ln_likelihood)),
        "{exact}; {sampled}"
    );
    // About 500 draws bear on each row.
    assert_near(exact.model.network().params().get("copy").unwrap(), &[0.9, 0.1, 0.1, 0.9], 0.07);
}

model! {
    struct Patient { ill: bool; heat: f64; visits: u32; heat <- ill ~ Normal; visits <- ill ~ Poisson; }
    struct Walk { plate t { ill[t]: bool; ill[t] <- ill[t - 1]; } }
}

#[test]
fn a_dataset_holds_reals_counts_and_arrays() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("patients.csv");
    std::fs::write(&path, "ill,heat,visits\nyes,39.5,2\nno,,0\n,,\nyes,38.5,4\nno,36.5,1\nno,3.7e1,2\n").unwrap();
    let model = Patient::fit(&Csv::new(&path)).unwrap().model;
    let table = Csv::new(&path).read_for(&model).unwrap();
    assert_eq!(format!("{:?}", table.reals("heat").unwrap()), "[39.5, NaN, NaN, 38.5, 36.5, 37.0]");
    let fitted = Patient::fit(&table).unwrap().model.network().params();
    assert_near(fitted.get("visits").unwrap(), &[1.0, 3.0], 1e-6);
    assert_near(fitted.get("heat").unwrap(), &[36.75, 0.0625, 39.0, 0.25], 1e-6);

    table.write_csv(&path).unwrap();
    assert_eq!(Csv::new(&path).read_for(&model).unwrap(), table);
    assert!(table.with_hidden(["heat"]).reals("heat").unwrap().iter().all(|heat| heat.is_nan()));
    assert_fails_with(table.column("heat").map(drop), &["`reals`"]);
    assert_eq!(Patient::fit(&Csv::new(&path).read().unwrap()).unwrap().model.network().params(), fitted);
    // Rows of a file are not sequences of one step.
    assert_fails_with(Walk::fit(&table), &["`ill`", "in a plate"]);

    let cases = [Walk::evidence().ill([true, true, false]), Walk::evidence().ill([Some(false), None])];
    let walk = Walk::fit(&cases).unwrap().model;
    let sequences = Dataset::from_rows(&walk, &cases).unwrap();
    assert_eq!(sequences.evidence(&walk).unwrap(), cases);
    assert_fails_with(sequences.write_csv(&path), &["`ill` is an array"]);
}

/// Each row has thirty causes, of which the first depends on the row before.
fn wide_rows() -> Network {
    let causes: Vec<_> = (0..30).map(|cause| format!("c{cause}[t]")).collect();
    let mut builder = Network::builder();
    builder.plate("t").boolean("c0[t]").table("c0[0]", &[], [0.9, 0.1]).table(
        "c0[t]",
        &["c0[t - 1]"],
        [0.9, 0.1, 0.3, 0.7],
    );
    for cause in &causes[1..] {
        builder.boolean(cause).table(cause, &[], [0.95, 0.05]);
    }
    builder.boolean("effect[t]").noisy_or("effect[t]", 0.1, causes.iter().map(|cause| (cause.as_str(), 0.5)));
    builder.build().unwrap()
}

#[test]
fn a_wide_noisy_or_in_a_plate_is_never_written_out() {
    let network = wide_rows();
    let seen = network.evidence_from_json(r#"{"effect": [true, false]}"#).unwrap();
    let quiet = |first: usize| 0.9 * 0.975_f64.powi(29) * [1.0, 0.5][first];
    let joint = [[0, 0], [0, 1], [1, 0], [1, 1]]
        .map(|[a, b]| [0.9, 0.1][a] * [[0.9, 0.1], [0.3, 0.7]][a][b] * (1.0 - quiet(a)) * quiet(b));
    let total: f64 = joint.iter().sum();
    let second = (joint[1] + joint[3]) / total;

    assert_close(network.ln_evidence(&seen).unwrap(), total.ln());
    assert_close(network.marginals(&seen).unwrap().get("c0[1]").unwrap()[1], second);
    assert_near(network.joint(["c0[0]", "c0[1]"], &seen).unwrap().values(), &joint.map(|p| p / total), 1e-12);
    assert_near(network.statistics(&seen).unwrap().get("c0").unwrap(), &joint.map(|p| p / total), 1e-12);
    // With no cause at all, only the leak explains the first effect.
    assert_close(network.map(&seen).unwrap().ln_score, (0.9 * 0.9 * 0.95_f64.powi(58) * 0.1 * 0.9).ln());
    assert_near(
        &network.marginals_with(LoopyBp::default(), &seen).unwrap().get("c0[1]").unwrap()[1..],
        &[second],
        1e-8,
    );
    let by_sites = network.marginals_with(Gibbs::default().without_blocks().draws(4000), &seen).unwrap();
    for draws in [by_sites, network.marginals_with(LikelihoodWeighting::default(), &seen).unwrap()] {
        assert_near(
            &draws.get("c0[1]").unwrap()[1..],
            &[second],
            5.0 * draws.quality.standard_errors("c0").unwrap()[3],
        );
        let errors = |name| draws.quality.standard_errors(name);
        assert_eq!(errors("c0[1]").unwrap(), &errors("c0").unwrap()[2..]);
        assert_fails_with(errors("c0[2]"), &["no element"]);
    }

    let state = network.sample(&network.evidence([]).unwrap().with_shape([40]), &mut seeded(4)).unwrap();
    let fit = network
        .learner()
        .only(["effect"])
        .start(network.params())
        .max_iterations(3)
        .fit(std::slice::from_ref(&state))
        .unwrap();
    assert_close(fit.trace[0], network.ln_prob(&state).unwrap());
    assert!(fit.trace.windows(2).all(|pair| pair[1] > pair[0]));
}
