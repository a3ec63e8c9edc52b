//! Which schedule and kernel a query takes, and that each part of a model gets its own.

use gpm::prelude::*;
use gpm::{Declined, Kernel, QueryPlan, Question, Schedule};

use crate::support::{assert_all_close, assert_close};

model! {
    struct Lawn {
        rain, wet: bool;
        rain = 0.2;
        wet <- rain = [0.1, 0.9];
    }

    struct Forwards {
        plate t {
            w[t]: bool;
            clique(w[t]) as lean = energy [0.3, 0];
            clique(w[t - 1], w[t]) as link = energy [[0, 1], [2, 0.5]];
        }
    }

    struct Backwards {
        plate t {
            w[t]: bool;
            clique(w[t]) as lean = energy [0.3, 0];
            clique(w[t], w[t - 1]) as link = energy [[0, 2], [1, 0.5]];
        }
    }

    struct Crowded {
        given step: f64;
        rain, wet: bool;
        rain = 0.2;
        wet <- rain = [0.1, 0.9];
        plate r, c {
            y[r, c]: bool;
            clique(y[r, c]) as tilt = energy [0.1, 0];
            clique(y[r, c], y[r + 1, c]) as smooth = Potts { weight: 0.4 };
            clique(y[r, c], y[r, c + 1]) as smooth;
        }
        plate t {
            w[t]: bool;
            level[t], reading[t]: f64;
            clique(w[t]) as lean = energy [step * t as f64, 0.0];
            clique(w[t - 1], w[t]) as link = energy [[0, 1], [2, 0.5]];
            level[0] = Normal { mean: 0, cov: 1 };
            level[t] <- level[t - 1] = Normal { mean: 0, weights: 1, cov: 1 };
            reading[t] <- level[t] = Normal { mean: 0, weights: 1, cov: 1 };
        }
    }

    struct Markov {
        plate t {
            w[t], x[t]: bool;
            w[0] = 0.3;
            w[t] <- w[t - 1] = [0.2, 0.9];
            x[t] <- w[t] = [0.25, 0.75];
        }
    }

    struct Gauge {
        rain, wet: bool;
        depth: f64;
        rain = 0.2;
        wet <- rain = [0.1, 0.9];
        depth <- wet = Normal { mean: [0, 2], cov: 1 };
    }
}

fn routes(plan: &QueryPlan) -> Vec<(String, Schedule, Vec<Kernel>)> {
    plan.parts.iter().map(|part| (part.variables.join(" "), part.schedule, part.kernels.clone())).collect()
}

fn logistic(ln_odds: f64) -> f64 {
    1.0 / (1.0 + (-ln_odds).exp())
}

#[test]
fn a_small_declared_network_runs_its_own_code_until_something_is_set() {
    let kernels =
        |seen: &LawnEvidence| Lawn::new().query_plan(Question::Marginals, seen).unwrap().parts.remove(0).kernels;
    assert_eq!(kernels(&Lawn::evidence().wet(true)), [Kernel::StraightLine]);
    assert_eq!(kernels(&Lawn::evidence().wet(Do(true))), [Kernel::Contractions]);
    let network = Network::from(Lawn::new());
    let plan = network.query_plan(Question::Marginals, &network.evidence([]).unwrap()).unwrap();
    assert_eq!(routes(&plan), [("rain wet".into(), Schedule::Compiled, vec![Kernel::Circuit])]);
}

#[test]
fn a_chain_takes_its_kernels_however_its_pair_is_ordered() {
    let mut states = vec![None; 600];
    (states[1], states[4]) = (Some(true), Some(false));
    let (forwards, backwards) = (Forwards::evidence().w(&states), Backwards::evidence().w(&states));
    for (question, kernel) in [(Question::Marginals, Kernel::ForwardBackward), (Question::Map, Kernel::Viterbi)] {
        let plan = Backwards::new().query_plan(question, &backwards).unwrap();
        assert_eq!(plan, Forwards::new().query_plan(question, &forwards).unwrap());
        assert_eq!(routes(&plan), [("w".into(), Schedule::Scan, vec![kernel])]);
        assert_eq!(plan.parts[0].declined, [(Schedule::Compiled, Declined::NoTables)]);
        assert_close(plan.parts[0].multiplications, 600.0 * 4.0);
    }
    // w[2] and w[3] lie between a true and a false.
    let weight = |a: usize, b: usize| {
        (-([2.0, 0.5][a] + [[0.0, 1.0], [2.0, 0.5]][a][b] + [0.0, 2.0][b] + 0.3 * (2 - a - b) as f64)).exp()
    };
    let total = weight(0, 0) + weight(0, 1) + weight(1, 0) + weight(1, 1);
    assert_close(Backwards::new().marginals(&backwards).unwrap().w()[[2, 1]], (weight(1, 0) + weight(1, 1)) / total);
    let counts = Forwards::new().statistics(&forwards).unwrap().link;
    let turned = Backwards::new().statistics(&backwards).unwrap().link;
    assert_close(turned[(false, true)], counts[(true, false)]);
    assert_eq!(Backwards::new().map(&backwards).unwrap().state.w, Forwards::new().map(&forwards).unwrap().state.w);
}

#[test]
fn each_part_of_a_model_gets_its_own_schedule() {
    let grid = [[Some(true), None], [None, None]];
    let seen = Crowded::evidence(0.5).wet(true).y(grid).reading([1.0, 2.0]);
    let model = Crowded::new();
    let plan = model.query_plan(Question::Map, &seen).unwrap();
    let mut found = routes(&plan);
    found.sort_by(|a, b| a.0.cmp(&b.0));
    let expected = [
        ("level reading".into(), Schedule::Scan, vec![Kernel::Kalman]),
        ("rain wet".into(), Schedule::Compiled, vec![Kernel::Circuit]),
        ("w".into(), Schedule::Scan, vec![Kernel::Viterbi]),
        ("y".into(), Schedule::MinCut, vec![Kernel::MaxFlow]),
    ];
    assert_eq!(found, expected);
    assert!(plan.to_string().contains("not Independent: hidden elements are joined"));

    let belief = model.marginals(&seen).unwrap();
    assert_close(belief.rain()[true], 0.18 / 0.26);
    // The covariances of the levels with the readings are [[1, 1], [1, 2]], and those of the readings [[2, 1], [1, 3]].
    assert_all_close(&belief.level().mean.to_vec(), &[0.8, 1.4]);
    let weights = [-0.5, -1.0, -2.5, -0.5].map(f64::exp);
    assert_close(belief.w()[[1, 1]], (weights[1] + weights[3]) / weights.iter().sum::<f64>());
}

#[test]
fn an_intervention_leaves_a_chain_on_the_scan() {
    let model = Markov::new();
    let set_readings = Markov::evidence().x(Do([true, false, true]));
    assert_eq!(routes(&model.query_plan(Question::Marginals, &set_readings).unwrap())[0].2, [Kernel::Step]);
    assert_close(model.marginals(&set_readings).unwrap().w()[[1, 1]], 0.3 * 0.9 + 0.7 * 0.2);

    let seen = Markov::evidence().w(Do([None, Some(false), None])).x([true; 3]);
    assert_eq!(model.query_plan(Question::Marginals, &seen).unwrap().parts[0].schedule, Schedule::Scan);
    let belief = model.marginals(&seen).unwrap();
    let first = 0.3 * 0.75 + 0.7 * 0.25;
    let last = 0.2 * 0.75 + 0.8 * 0.25;
    assert_all_close(&belief.w().column(1).to_vec(), &[0.3 * 0.75 / first, 0.0, 0.2 * 0.75 / last]);
    assert_close(model.ln_evidence(&seen).unwrap(), f64::ln(first * 0.25 * last));
}

#[test]
fn an_observed_real_is_a_weight_on_the_compiled_engine_however_extreme() {
    let model = Gauge::new();
    for depth in [1.5, f64::NAN, 400.0] {
        let seen = Gauge::evidence().depth(depth);
        assert_eq!(model.query_plan(Question::Marginals, &seen).unwrap().parts[0].schedule, Schedule::Compiled);
        let ln_ratio = if depth.is_nan() { 0.0 } else { 2.0 * depth - 2.0 };
        assert_close(model.marginals(&seen).unwrap().wet()[true], logistic(f64::ln(0.26 / 0.74) + ln_ratio));
    }
    assert_close(model.marginals(&Gauge::evidence()).unwrap().depth().mean, 0.52);
}

#[test]
fn a_wide_noisy_or_is_answered_beside_a_real() {
    let causes: Vec<_> = (0..100).map(|number| format!("cause{number}")).collect();
    let mut builder = Network::builder();
    builder.boolean("alarm").real("volume");
    for cause in &causes {
        builder.boolean(cause).table(cause, &[], [0.9, 0.1]);
    }
    builder.noisy_or("alarm", 0.0, causes.iter().map(|cause| (&**cause, 0.1)));
    builder.conditional("volume", &["alarm"], [Normal::new(0.0, 1.0), Normal::new(2.0, 1.0)]);
    let network = builder.build().unwrap();
    let seen = network.evidence([("volume", "1.5")]).unwrap();
    let quiet = 0.99_f64.powi(100);
    let expected = logistic(f64::ln((1.0 - quiet) / quiet) + 1.0);
    assert_close(network.marginals(&seen).unwrap().probability("alarm", "true").unwrap(), expected);
    assert_close(network.joint(["alarm"], &seen).unwrap().values()[1], expected);
    network.sample(&seen, &mut crate::support::seeded(0)).unwrap().index("alarm").unwrap();
}

#[test]
fn a_chain_of_mixtures_with_many_states_keeps_no_table_for_each_step() {
    const STATES: usize = 17;
    const STEPS: usize = 500;
    let mut builder = Network::builder();
    builder.plate("t").numbered("w[t]", STATES).numbered("part[t]", 2).real("x[t]");
    builder.table("w[0]", &[], [1.0 / STATES as f64; STATES]);
    builder.table("w[t]", &["w[t - 1]"], [1.0 / STATES as f64; STATES * STATES]);
    builder.table("part[t]", &["w[t]"], [0.25, 0.75].repeat(STATES));
    builder.conditional("x[t]", &["w[t]", "part[t]"], (0..2 * STATES).map(|mean| Normal::new(mean as f64, 0.01)));
    let network = builder.build().unwrap();
    let readings: Vec<_> = (0..STEPS).map(|step| (7 * step % (2 * STATES)) as f64).collect();
    let seen = network.evidence([]).unwrap().with("x", &readings[..]).unwrap();

    let plan = network.query_plan(Question::Map, &seen).unwrap();
    assert!(plan.parts[0].bytes < (8 * STEPS * STATES * STATES) as f64, "{plan}");
    // Each reading lies on one mean, ten deviations from the next.
    let best = network.map(&seen).unwrap().state;
    for (step, &reading) in readings.iter().enumerate() {
        let [state, part] = ["w", "part"].map(|name| best.index(&format!("{name}[{step}]")).unwrap());
        assert_eq!(2 * state + part, reading as usize);
    }
}
