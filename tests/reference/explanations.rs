//! The best states, the derivatives and the information of published networks and chains.

use std::collections::HashSet;

use gpm::{Best, Model, Solver};
use serde_json::Value;

use crate::chains::{Counts, Symbols, counts, symbols};
use crate::data::{Published, assert_close, number, reference};
use crate::explained::{cases, check_scores};
use crate::series::{case, expand};

#[test]
fn the_best_states_of_each_network() {
    for case in cases("k_best", None) {
        let list = || case.network.best_states(&case.seen).unwrap();
        case.check_best(&list().take(case.k()).collect::<Result<Vec<_>, _>>().unwrap());
        let ranking = list().top(case.k()).unwrap();
        for (ranked, ln_joint) in ranking.states.iter().zip(case.expected["ln_joints"].as_array().unwrap()) {
            let expected = (number(ln_joint) - number(&case.expected["ln_evidence"])).exp();
            assert_close(ranked.probability.unwrap(), expected, "probability");
        }
    }
}

fn check_paths<M: Model>(model: &M, seen: &M::Evidence, expected: &Value, path: impl Fn(&M::State) -> Vec<usize>) {
    let mut solver = Solver::new(model).unwrap();
    let list = solver.best_states(seen).unwrap().take(number(&expected["k"]) as usize);
    let found: Vec<Best<M::State>> = list.map(Result::unwrap).collect();
    check_scores(found.iter().map(|best| best.ln_score), expected);
    assert_eq!(found.iter().map(|best| path(&best.state)).collect::<HashSet<_>>().len(), found.len());
    found.iter().for_each(|best| assert_close(solver.ln_score(&best.state).unwrap(), best.ln_score, "a path's score"));
    if expected["ties"] == false {
        let runs = expected["path_runs"].as_array().unwrap();
        found.iter().zip(runs).for_each(|(best, runs)| assert_eq!(path(&best.state), expand(runs)));
    }
}

#[test]
fn the_best_paths_of_each_chain() {
    let all = reference("explanations");
    let chains: Vec<_> = all["k_best"].as_array().unwrap().iter().filter(|case| case["chain"].is_string()).collect();
    assert!(!chains.is_empty());
    for expected in chains {
        let case = case("chains", expected["chain"].as_str().unwrap());
        if case.params().get("rate").is_some() {
            let (sizes, params, values) = counts(&case);
            let model = Counts::from_params(sizes, params).unwrap();
            check_paths(&model, &Counts::evidence().x(&values), expected, |state| state.w.to_vec());
        } else {
            let (sizes, params, values) = symbols(&case);
            let model = Symbols::from_params(sizes, params).unwrap();
            check_paths(&model, &Symbols::evidence().x(&values), expected, |state| state.w.to_vec());
        }
    }
}

#[test]
fn the_derivatives_by_every_entry() {
    for case in cases("sensitivity", None) {
        let found = case.network.sensitivity(case.text("target"), case.text("state"), &case.seen).unwrap();
        case.check_sensitivity(&found);

        // Moving the steepest entry to one half is some change, so the least is no larger.
        let top = &case.expected["top"][0];
        let wanted = number(&top["posterior_at_half"]);
        let change = found.least_change(wanted).unwrap().unwrap();
        assert!((change.to - change.entry.value).abs() <= (0.5 - number(&top["value"])).abs() + 1e-9, "{change}");
        let belief = change.apply(&case.network).unwrap().marginals(&case.seen).unwrap();
        assert_close(belief.probability(case.text("target"), case.text("state")).unwrap(), wanted, change);
    }
}

#[test]
fn the_information_of_every_variable() {
    for case in cases("information", None) {
        case.check_information(&case.network.information(case.text("target"), &case.seen).unwrap());
    }
}

#[test]
fn large_networks_are_explained_too() {
    for name in ["andes", "pigs", "pathfinder", "munin"] {
        let published = Published::named(name);
        let (network, case) = (published.read(), &published.cases[1]);
        let seen = network.evidence(case.evidence()).unwrap();
        let listed: Vec<_> = network.best_states(&seen).unwrap().take(20).map(Result::unwrap).collect();
        case.check_map(&network, &listed[0].state, listed[0].ln_score);
        assert_eq!(listed.iter().map(|best| best.state.to_string()).collect::<HashSet<_>>().len(), 20);
        listed.iter().for_each(|best| assert_close(network.ln_score(&best.state).unwrap(), best.ln_score, name));

        let belief = network.marginals(&seen).unwrap();
        let target = belief.iter().find(|marginal| (0.1..0.9).contains(&marginal.as_slice()[0])).unwrap();
        let state = target.iter().next().unwrap().0.to_string();
        let found = network.sensitivity(target.name(), &state, &seen).unwrap();
        for entry in found.ranked().filter(|entry| (0.01..0.99).contains(&entry.value)).take(3) {
            let [below, above] = [-1e-6, 1e-6].map(|step| found.posterior_at(&entry, entry.value + step).unwrap());
            let derivative = entry.derivative.unwrap();
            assert!(((above - below) / 2e-6 - derivative).abs() < 1e-6 * (1.0 + derivative.abs()), "{entry:?}");
        }
    }
}
