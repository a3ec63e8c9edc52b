//! Plates in a `Network`: built in code, loaded without the declaration, and printed.

use gpm::prelude::*;
use gpm::{Evidence, Model};

use crate::support::{assert_all_close, assert_close, assert_fails_with};

mod printed {
    include!("../fixtures/plated_declarations.in");
}

model! {
    struct Umbrella {
        plate t {
            rain[t], umbrella[t]: bool;
            rain[0] = 0.5;
            rain[t] <- rain[t - 1] = [0.3, 0.7];
            umbrella[t] <- rain[t] = [0.2, 0.9];
        }
    }

    struct Seasons { plate t { w[t]: bool; w[t] <- w[t - 3]; } }

    struct Quilt { plate r, c { y[r, c]: bool; y[r, c] <- y[r - 1, c], y[r, c - 1]; } }

    struct Ring {
        plate i in 4 wrap {
            y[i]: bool;
            clique(y[i]) as bias[i] = energy [0, 0.3];
            clique(y[i], y[i + 1]) as smooth = Potts { weight: 0.7 };
        }
    }

    struct Tree {
        plate n { w[n]: 0..2; x[n]: f64; x[n] <- w[n] = Normal { mean: [0, 2], cov: 1 }; }
        edges limb: (child, parent) in n { w[child] <- w[parent]; }
    }

    struct Series {
        plate t {
            x[t]: f64;
            given x[0..1];
            x[t] <- x[t - 1] = Normal { mean: 0.5, weights: 0.8, cov: 2 };
        }
    }
}

/// A fit to one case, smoothed by a prior.
fn fitted<M: Model>(learner: gpm::Learner<'_, M>, case: M::Evidence) -> Network
where
    M::Evidence: gpm::Case<M>,
{
    learner.prior(Prior::Constant(1.0)).fit(&[case][..]).unwrap().model.network().clone()
}

/// Each with a question as JSON.
fn networks() -> [(&'static str, Network, &'static str); 6] {
    let seasons = fitted(Seasons::learner(), Seasons::evidence().w([true, true, false, true, false, false, true]));
    let quilt =
        fitted(Quilt::learner(), Quilt::evidence().y([[true, true, false], [false, true, true], [false, false, true]]));
    let tree = fitted(Tree::learner(), Tree::evidence([(1, 0), (2, 0)]).w([0, 1, 1]));
    [
        ("Umbrella", Umbrella::new().into(), r#"{"umbrella": [true, null, false]}"#),
        ("Seasons", seasons, r#"{"w": [true, false, null, true, null, false]}"#),
        ("Quilt", quilt, r#"{"y": [[true, null, false], [false, true, null], [null, true, true]]}"#),
        ("Ring", Ring::new().into(), r#"{"y": [true, null, false, null]}"#),
        ("Tree", tree, r#"{"x": [0.5, 1.5, null], "limb": [[0, 1], [2, 0]]}"#),
        ("Series", Series::new().into(), r#"{"x": [1.0, null, 3.0]}"#),
    ]
}

fn ln_evidence(network: &Network, json: &str) -> f64 {
    network.ln_evidence(&network.evidence_from_json(json).unwrap()).unwrap()
}

#[test]
fn a_saved_model_with_plates_loads_without_its_declaration() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    for (name, network, question) in networks() {
        network.save(&path).unwrap();
        let loaded = Network::load(&path).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(loaded.params(), network.params());
        assert_close(ln_evidence(&loaded, question), ln_evidence(&network, question));
    }
    assert_fails_with(Network::load("tests/fixtures/v2/model.json"), &["only `Stored::load`"]);
}

#[test]
fn a_damaged_structure_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("model.json");
    let slips = [
        ("[t]", "[t + 1]"),
        ("[t - 1]", "[t]"),
        ("[t]", "[s]"),
        ("r - 1", "c - 1"),
        ("[child]", "[n]"),
        ("[\"t\"]", "[]"),
        ("[\"i\",4", "[\"i\",null"),
        ("[r, c]", "[r]"),
    ];
    for (_, network, _) in networks() {
        network.save(&path).unwrap();
        let clean = std::fs::read_to_string(&path).unwrap();
        for (from, to) in slips.into_iter().filter(|(from, _)| clean.contains(from)) {
            std::fs::write(&path, clean.replace(from, to)).unwrap();
            assert!(Network::load(&path).is_err(), "{from} as {to} in {clean}");
        }
    }
}

#[test]
fn printed_declarations_are_the_same_models() {
    let text: String = networks().iter().map(|(name, network, _)| network.to_declaration(name).unwrap()).collect();
    assert_eq!(text, include_str!("../fixtures/plated_declarations.in").replace("\r\n", "\n"));
    let again: [Network; 6] = [
        printed::Umbrella::new().into(),
        printed::Seasons::new().into(),
        printed::Quilt::new().into(),
        printed::Ring::new().into(),
        printed::Tree::new().into(),
        printed::Series::new().into(),
    ];
    for ((_, network, question), again) in networks().iter().zip(again) {
        assert_close(ln_evidence(&again, question), ln_evidence(network, question));
    }
}

fn built_umbrella() -> Network {
    let mut builder = Network::builder();
    builder.plate("t").boolean("rain[t]").boolean("umbrella[t]").table("rain[0]", &[], [0.5, 0.5]);
    builder.table("rain[t]", &["rain[t-1]"], [0.7, 0.3, 0.3, 0.7]);
    builder.table("umbrella[t]", &["rain[ t ]"], [0.8, 0.2, 0.1, 0.9]).build().unwrap()
}

#[test]
fn a_built_chain_smooths_and_filters() {
    let network = built_umbrella();
    let seen = |umbrellas: &[&str]| -> Evidence { network.evidence([]).unwrap().with("umbrella", umbrellas).unwrap() };
    // The joint weights of no rain and of rain after one umbrella, and after two.
    let first = [0.5 * 0.2, 0.5 * 0.9];
    let second = [(0.7 * first[0] + 0.3 * first[1]) * 0.2, (0.3 * first[0] + 0.7 * first[1]) * 0.9];
    let expected = second[1] / (second[0] + second[1]);
    assert_close(
        network.marginals(&seen(&["true", "true"])).unwrap().probability("rain[1]", "true").unwrap(),
        expected,
    );

    let mut filter = network.filter();
    filter.step(&seen(&["true"])).unwrap();
    assert_fails_with(filter.step(&seen(&["true", "true"])), &["in one step"]);
    assert_close(filter.step(&seen(&["true"])).unwrap().probability("rain", "true").unwrap(), expected);
    assert_close(filter.ln_score(), f64::ln(second[0] + second[1]));
    assert_fails_with(filter.step(&Network::from(Series::new()).evidence([]).unwrap()), &["is for `Series`"]);
    let quilt = &networks()[2].1;
    assert_fails_with(quilt.filter().step(&quilt.evidence([]).unwrap()), &["one plate"]);
}

#[test]
fn a_built_tree_has_reals_and_a_root_to_learn() {
    let mut builder = Network::builder();
    builder.plate("n").edges("limb", ["child", "parent"], "n").numbered("w[n]", 2).real("x[n]");
    builder.table("w[child]", &["w[parent]"], [0.9, 0.1, 0.2, 0.8]);
    builder.conditional("x[n]", &["w[n]"], [Normal::new(0.0, 1.0), Normal::new(2.0, 1.0)]);
    let network = builder.build().unwrap();
    let shaped = network.evidence([]).unwrap().with_edges("limb", &[(1, 0)]).unwrap();
    let cases = ["0", "1", "1", "1"].map(|root| shaped.clone().with("w", [root, "0"]).unwrap());
    let model = network.learner().first_steps(gpm::FirstSteps::MaximumLikelihood).fit(&cases[..]).unwrap().model;
    assert_all_close(model.params().get("w_root").unwrap(), &[0.25, 0.75]);

    // The reading 1 is as likely in either state.
    let belief = model.marginals(&shaped.clone().with("x", [1.0, f64::NAN]).unwrap()).unwrap();
    assert_close(belief.moments("x[1]").unwrap().mean[0], 2.0 * (0.25 * 0.1 + 0.75 * 0.8));
    assert_close(model.marginals(&shaped.with_shape(3)).unwrap().probability("w[2]", "1").unwrap(), 0.75);
}

#[test]
fn mistakes_in_built_plates_are_named() {
    let build = |child: &str, parents: &[&str]| {
        let mut builder = Network::builder();
        builder.plate("t").bounded_plate("i", 2).boolean("a[t]").boolean("b[i]").unknown_table("b[i]", &[]);
        builder.unknown_table(child, parents).build()
    };
    assert_fails_with(build("a", &[]), &["takes an index for each"]);
    assert_fails_with(build("a[i]", &[]), &["`i` is no index along `t`"]);
    assert_fails_with(build("a[t + 1]", &["a[t]"]), &["takes no offset"]);
    assert_fails_with(build("a[t]", &["b[i]"]), &["a distribution for each `i`"]);
    assert_fails_with(build("a[t]", &["b[2]"]), &["there is no `b[2]`"]);
    assert_fails_with(build("a[t]", &["a[t - 1]", "a[t + 1]"]), &["cycle"]);
    assert_fails_with(Network::builder().plate("t").boolean("a[s]").build(), &["there is no plate `s`"]);
    assert_fails_with(Network::builder().plate("t").boolean("t").build(), &["declared twice"]);
    let gapped = Network::builder().plate("t").boolean("a[t]").table("a[0]", &[], [0.5, 0.5]).build();
    assert_fails_with(gapped, &["`a[t]` has no probabilities"]);
}
