//! What an error recommends works on that model, and settings that make no sense are errors.

use gpm::prelude::*;
use ndarray::Array2;

use crate::support::{assert_fails_with, seeded};

model! {
    struct Smooth {
        plate r, c {
            y[r, c]: 0..3;
            clique(y[r, c], y[r + 1, c]) as pair = Potts { weight: 0.1 };
            clique(y[r, c], y[r, c + 1]) as pair;
        }
    }

    struct Rough {
        plate r, c {
            y[r, c]: bool;
            clique(y[r, c], y[r + 1, c]) as pair = energy [[0.1, 0], [0, 0.1]];
            clique(y[r, c], y[r, c + 1]) as pair;
        }
    }

    struct Corners {
        plate r, c { y[r, c]: bool; clique(y[r, c], y[r + 1, c], y[r, c + 1]) = energy |a, b, c| 0.1 * f64::from(a && b && c); }
    }

    struct Unknown {
        plate r, c {
            y[r, c]: bool;
            clique(y[r, c], y[r + 1, c]) as pair ~ Potts;
            clique(y[r, c], y[r, c + 1]) as pair;
        }
    }

    struct Robust { x, y: f64; x = Normal { mean: 0, cov: 1 }; y <- x = StudentT { mean: 0, weights: 1, cov: 1, dof: 3 }; }
    struct Plain { x, y: f64; x = Normal { mean: 0, cov: 1 }; y <- x = Normal { mean: 0, weights: 1, cov: 1 }; }
}

const METHODS: [&str; 8] =
    ["LoopyBp", "Gibbs", "Trws", "Expansion", "Pcd", "Cd", "PseudoLikelihood", "with_memory_budget"];

/// The methods and settings that an error names.
#[track_caller]
fn named<T>(answer: Result<T, gpm::Error>) -> Vec<&'static str> {
    let message = answer.map(drop).unwrap_err().to_string();
    METHODS.into_iter().filter(|method| message.contains(method)).collect()
}

fn short_gibbs() -> Gibbs {
    Gibbs::default().draws(64).burn_in(2).max_r_hat(1e9)
}

/// Checks which methods `marginals` and `map` recommend, and that each of them answers.
macro_rules! follow {
    ($model:expr, $seen:expr, $for_marginals:expr, $for_map:expr) => {
        let (model, seen) = (&$model, &$seen);
        assert_eq!(named(model.marginals(seen)), $for_marginals);
        for method in $for_marginals {
            match method {
                "LoopyBp" => _ = model.marginals_with(LoopyBp::default(), seen).unwrap(),
                _ => _ = model.marginals_with(short_gibbs(), seen).unwrap(),
            }
        }
        assert_eq!(named(model.map(seen)), $for_map);
        for method in $for_map {
            match method {
                "LoopyBp" => _ = model.map_with(LoopyBp::default().max_iterations(5), seen).unwrap(),
                "Trws" => _ = model.map_with(Trws::default().max_iterations(5), seen).unwrap(),
                "Expansion" => _ = model.map_with(Expansion::default(), seen).unwrap(),
                _ => _ = model.map_with(short_gibbs(), seen).unwrap(),
            }
        }
    };
}

#[test]
fn a_wide_grid_is_sent_to_the_methods_that_take_it() {
    follow!(Smooth::new(), Smooth::evidence().shape((48, 48)), ["LoopyBp", "Gibbs"], ["Trws", "Expansion"]);
    follow!(Rough::new(), Rough::evidence().shape((48, 48)), ["LoopyBp", "Gibbs"], ["LoopyBp", "Trws"]);

    let seen = Corners::evidence().shape((48, 48));
    assert_eq!(named(Corners::new().marginals(&seen)), ["Gibbs"]);
    assert_eq!(named(Corners::new().marginals_with(LoopyBp::default(), &seen)), ["Gibbs"]);
    Corners::new().marginals_with(short_gibbs(), &seen).unwrap();
    assert!(named(Corners::new().ln_partition(&seen)).is_empty());
}

#[test]
fn each_query_is_sent_to_a_method_that_answers_that_query() {
    let (model, seen) = (Smooth::new(), Smooth::evidence().shape((48, 48)));
    assert_eq!(named(model.ln_evidence(&seen)), ["LoopyBp"]);
    assert!(model.marginals_with(LoopyBp::default(), &seen).unwrap().ln_score().is_some());
    assert_eq!(named(model.sample(&seen, &mut seeded(0))), ["Gibbs"]);
    let draw = model.samples_with(short_gibbs(), &seen).unwrap().next().unwrap();
    assert_fails_with(model.ln_prob(&draw), &["`ln_score`"]);
    model.ln_score(&draw).unwrap();
}

fn all_pairs(count: usize, weights: [f64; 4]) -> Network {
    let mut builder = Network::builder();
    for a in 0..count {
        builder.boolean(&format!("v{a}"));
        (0..a).for_each(|b| _ = builder.clique(&[&format!("v{a}"), &format!("v{b}")], weights));
    }
    builder.build().unwrap()
}

#[test]
fn a_dense_network_is_sent_to_gibbs_only_if_its_zeros_allow() {
    let free = all_pairs(50, [1.0, 1.01, 1.01, 1.0]);
    let nothing = free.evidence([]).unwrap();
    follow!(free, nothing, ["LoopyBp", "Gibbs"], ["LoopyBp", "Gibbs"]);
    assert!(named(free.map_over(["v0"], &nothing)).is_empty());

    let tied = all_pairs(50, [1.0, 0.0, 0.0, 1.0]);
    assert_eq!(named(tied.marginals(&tied.evidence([]).unwrap())), ["LoopyBp"]);
    tied.marginals_with(LoopyBp::default(), &tied.evidence([]).unwrap()).unwrap();
}

#[test]
fn a_larger_budget_is_recommended_if_it_can_be_enough() {
    let network = all_pairs(14, [1.0, 1.01, 1.01, 1.0]);
    let nothing = network.evidence([]).unwrap();
    assert!(named(network.with_memory_budget(1000).marginals(&nothing)).contains(&"with_memory_budget"));
    network.with_memory_budget(1 << 30).marginals(&nothing).unwrap();

    let huge = Smooth::evidence().shape((1 << 16, 1 << 16));
    let generous = Smooth::new().with_memory_budget(u64::MAX);
    assert!(named(generous.marginals(&huge)).is_empty());
    assert!(named(generous.map_with(Trws::default(), &huge)).is_empty());
}

#[test]
fn belief_propagation_passes_a_hidden_real_to_gibbs() {
    let seen = Plain::evidence().y(1.0);
    assert_eq!(named(Plain::new().marginals_with(LoopyBp::default(), &seen)), ["Gibbs"]);
    Plain::new().marginals_with(Gibbs::default(), &seen).unwrap();

    let seen = Robust::evidence().y(1.0);
    assert_fails_with(Robust::new().marginals_with(LoopyBp::default(), &seen), &["observe `x`"]);
    assert_eq!(named(Robust::new().map_with(Trws::default(), &seen)), ["Gibbs"]);
    Robust::new().marginals_with(Gibbs::default(), &seen).unwrap();
    Robust::new().marginals_with(LoopyBp::default(), &seen.x(0.0)).unwrap();
}

#[test]
fn an_intractable_fit_is_sent_to_the_methods_that_learn_from_its_data() {
    for (has_gap, expected) in
        [(false, &["LoopyBp", "Pcd", "Cd", "PseudoLikelihood"][..]), (true, &["LoopyBp", "Pcd", "Cd"])]
    {
        let label = |(r, c): (usize, usize)| (!has_gap || r + c > 0).then_some((r / 2 + c * c / 7) % 2 == 0);
        let data = [Unknown::evidence().y(Array2::from_shape_fn((48, 48), label))];
        assert_eq!(named(Unknown::fit(&data)), expected);
        for &method in expected {
            let learner = Unknown::learner().max_iterations(2).restarts(1);
            let learner = match method {
                "LoopyBp" => learner.method(LoopyBp::default().max_iterations(10)),
                "Pcd" => learner.method(Pcd::default()),
                "Cd" => learner.method(Cd::default()),
                _ => learner.method(PseudoLikelihood),
            };
            learner.fit(&data).unwrap();
        }
    }
}

#[test]
fn one_variable_is_not_a_plural() {
    let refusal = Smooth::new().marginals(&Smooth::evidence().shape((48, 48)));
    assert_fails_with(refusal, &["entries, over `y`."]);
}

#[test]
fn settings_that_make_no_sense_are_errors() {
    let (model, seen) = (Smooth::new(), Smooth::evidence().shape((2, 2)));
    let data = [Unknown::evidence().y([[true, false], [true, true]])];
    for bad in [f64::NAN, -1e-9, f64::INFINITY] {
        assert_fails_with(model.marginals_with(LoopyBp::default().tolerance(bad), &seen), &["`tolerance`"]);
        assert_fails_with(model.map_with(LoopyBp::default().damping(bad), &seen), &["`damping`"]);
        assert_fails_with(model.map_with(Trws::default().tolerance(bad), &seen), &["`tolerance`"]);
        assert_fails_with(Unknown::learner().method(LoopyBp::default().tolerance(bad)).fit(&data), &["`tolerance`"]);
        assert_fails_with(Unknown::learner().method(Pcd::default().rate(bad)).fit(&data), &["`rate`"]);
    }
    assert_fails_with(Unknown::learner().method(Cd::default().rate(0.0)).fit(&data), &["`rate`"]);
    assert_fails_with(model.map_with(Expansion::default().max_cycles(0), &seen), &["`max_cycles`"]);
    assert_fails_with(model.map_with(Trws::default().max_iterations(0), &seen), &["`max_iterations`"]);
}
